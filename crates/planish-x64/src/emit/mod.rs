//! Turns allocated machine IR into bytes, in the order of the layout.

mod assembler;
mod expand;
mod frame;
mod inline_asm;
mod listing;
mod records;
mod tables;
mod variables;

use planish_codegen::{
    Allocation, Class, Flow, Layout, Locals, Location, MachineFunction, Node, Reg, Step, Vreg, has_prologue,
};
use planish_ir::{Align, FnFlags, Function, IdSet, Loc, Module, Place};
use planish_object::{CompiledFunction, Piece, RelocationKind, Target};

pub use self::assembler::Assembler;
use self::assembler::{Fields, Memory, Rm};
pub use self::frame::{Frame, FrameOptions};
pub use self::variables::Provenance;
use crate::form::{Cond, Quirks};
use crate::forms;
use crate::inst::{Anchor, Displacement, Field, Inst, Kind};
use crate::registers::RSP;
use crate::select::Findings;

pub struct Emitter<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub flow: &'a Flow,
    pub code: &'a MachineFunction,
    pub insts: &'a [Inst],
    pub findings: &'a mut Findings,
    pub allocation: &'a Allocation,
    pub layout: &'a Layout,
    pub locals: &'a Locals,
    pub frame: Frame,
    pub asm: &'a mut Assembler,
    pub provenance: Provenance<'a>,
    pub gc: planish_gc::Options,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    node: Node,
    next: Node,
    is_framed: bool,
    /// The instruction being emitted.
    inst: usize,
    records: records::Records,
    /// The steps of the node that come after the current one.
    later_steps: std::ops::Range<usize>,
    /// Control does not reach the end of the code so far.
    has_left: bool,
    uses_upper_halves: bool,
    loc: Loc,
    /// The node that each jump table is used in.
    table_nodes: Vec<(u32, Node)>,
    /// For a debugger: where the code of each node starts and ends, and where that of each step ends.
    node_offsets: rustc_hash::FxHashMap<Node, (u32, u32)>,
    step_ends: Vec<u32>,
    unwinding_calls: Vec<tables::UnwindingCall>,
}

impl Emitter<'_> {
    pub fn emit(mut self, optimize: bool) -> CompiledFunction {
        let flags = self.module.signature_of(self.function.symbol).flags;
        let wants_speed =
            optimize && !flags.intersects(FnFlags::OPTIMIZE_SIZE | FnFlags::MINIMIZE_SIZE | FnFlags::COLD);
        self.asm.buffer.reset(self.function.symbol, self.allocation.nodes.len());
        self.asm.buffer.out.align = if wants_speed { Align(4) } else { Align::ONE };
        self.state.uses_upper_halves = self.asm.has_avx && self.code.vregs.iter().any(|info| info.bytes > 16);
        let indirect_targets =
            if self.module.flags.protect_branches { self.indirect_targets() } else { IdSet::default() };
        let tracks_values = !self.function.debug.values.is_empty();
        self.state.step_ends.resize(if tracks_values { self.allocation.steps.len() } else { 0 }, 0);
        for (position, &node) in self.layout.order.iter().enumerate() {
            (self.state.node, self.state.next) =
                (node, self.layout.order.get(position + 1).copied().unwrap_or(Node::NONE));
            if wants_speed && self.layout.is_aligned(node) {
                self.align(Align(4));
            }
            self.asm.buffer.start_node(node);
            self.asm.flags_describe = None;
            self.state.is_framed = self.allocation.frame.is_framed(self.allocation.nodes[node].block);
            let has_prologue = has_prologue(self.code, self.allocation, node);
            self.frame.describe(self.asm, self.state.is_framed && !has_prologue);
            if indirect_targets.contains(node) {
                self.asm.bare(&forms::ENDBR);
            }
            if has_prologue && !flags.contains(FnFlags::NAKED) {
                self.frame.prologue(self.asm);
            }
            self.emit_node(node);
            if tracks_values {
                self.state.node_offsets.insert(node, (self.asm.buffer.offset_of(node), self.asm.buffer.offset()));
            }
        }
        if tracks_values {
            self.locate_values();
        }
        self.fill_tables();
        self.finish_stack_map();
        self.asm.buffer.finish::<Assembler>()
    }

    fn align(&mut self, align: Align) {
        if self.asm.wants_listing {
            self.asm.buffer.list(vec![Piece::Text(format!(".p2align\t{}", align.0))]);
        }
        self.asm.buffer.align(align);
    }

    fn emit_node(&mut self, node: Node) {
        self.state.has_left = false;
        self.state.later_steps = self.allocation.nodes[node].steps.range();
        while let Some(position) = self.state.later_steps.next() {
            match self.allocation.steps[position] {
                Step::Inst(index) => self.emit_inst(index as usize),
                Step::Move { to, from, bytes } => self.emit_move(to, from, bytes),
                Step::Swap(a, b) if a.class() == Class::Int => self.asm.binary(&forms::XCHG, 8, a, b),
                Step::Swap(a, b) => {
                    let size = if self.state.uses_upper_halves { 32 } else { 16 };
                    [(a, b), (b, a), (a, b)]
                        .into_iter()
                        .for_each(|(to, from)| self.asm.in_place(&forms::XORPS, size, to, from));
                }
            }
            if let Some(end) = self.state.step_ends.get_mut(position) {
                *end = self.asm.buffer.offset();
            }
        }
        if let (false, Some(&(target, _))) = (self.state.has_left, self.allocation.successors(node).first()) {
            self.jump(target);
        }
    }

    fn jump(&mut self, target: Node) {
        if target != self.state.next {
            self.asm.branch(Cond::ALWAYS, target);
        }
    }

    fn spill_slot(&self, vreg: Vreg) -> Memory {
        self.frame.at(self.frame.spills + self.allocation.spill_offsets[vreg] as i32)
    }

    fn recipe(&self, vreg: Vreg) -> Option<Inst> {
        self.code.vregs[vreg].recipe.map(|recipe| self.findings.recipes[recipe.index as usize])
    }

    fn emit_move(&mut self, to: Location, from: Location, bytes: u8) {
        let scalar = usize::from(bytes == 8);
        match (to, from) {
            (Location::Reg(to), Location::Reg(from)) if to.class() == Class::Int => {
                self.asm.binary(&forms::MOV, bytes, to, from)
            }
            (Location::Reg(to), Location::Reg(from)) => self.asm.binary(&forms::MOVAPS, bytes.max(16), to, from),
            (Location::Reg(to), Location::Slot(web)) => {
                let form = if to.class() == Class::Int {
                    &forms::MOV
                } else {
                    forms::MOVS.get(scalar).filter(|_| bytes <= 8).unwrap_or(&forms::MOVUPS)
                };
                self.asm.binary(form, bytes, to, self.spill_slot(web));
            }
            (Location::Slot(web), Location::Reg(from)) if from.class() == Class::Int => {
                self.asm.binary(&forms::MOV_STORE, 8, from, self.spill_slot(web));
            }
            (Location::Slot(web), Location::Reg(from)) => {
                let form = if bytes <= 8 { &forms::MOVS_STORE[scalar] } else { &forms::MOVUPS_STORE };
                self.asm.binary(form, bytes, from, self.spill_slot(web));
            }
            (Location::Reg(to), Location::Recipe(vreg)) => {
                let Some(inst) = self.recipe(vreg) else { return };
                let rm = inst.memory.map_or(Rm::None, |memory| self.memory(memory, Reg::NONE, Reg::NONE).into());
                self.expand(&inst, Fields { immediate: inst.immediate, ..Fields::new(to, rm) });
            }
            _ => unreachable!("one end of a move is a register"),
        }
    }

    fn memory(&self, displacement: Displacement, base: Reg, index: Reg) -> Memory {
        let Displacement { anchor, offset, scale } = displacement;
        let symbol = |kind, symbol| Memory::of(kind, Target::Place(Place::Symbol(symbol)));
        let start = match anchor {
            Anchor::Nothing => Memory::at(base, 0),
            Anchor::Local(slot) => self.frame.at(self.frame.locals + self.locals.offset(slot) as i32),
            Anchor::Scratch => self.frame.at(self.frame.scratch),
            Anchor::Canary => self.frame.at(self.frame.canary),
            Anchor::Incoming => {
                let (base, offset) = self.frame.arguments(self.state.is_framed);
                Memory::at(base, offset)
            }
            Anchor::Outgoing => Memory::at(RSP, 0),
            Anchor::Place(place) => Memory::of(RelocationKind::Relative32, Target::Place(place)),
            Anchor::Got(id) => symbol(RelocationKind::Got32, id),
            Anchor::Constant(number) => Memory::of(RelocationKind::Relative32, Target::Constant(number)),
            Anchor::JumpTable(number) => Memory::of(RelocationKind::Relative32, Target::JumpTable(number)),
            Anchor::Thread => Memory { in_thread: true, ..Memory::at(base, 0) },
            Anchor::ThreadOffset(id) => Memory { base, ..symbol(RelocationKind::TlsLocalExec32, id) },
            Anchor::ThreadOffsetInGot(id) => symbol(RelocationKind::TlsInitialExec, id),
        };
        Memory { index, scale, displacement: start.displacement.wrapping_add(offset), ..start }
    }

    #[inline]
    fn emit_inst(&mut self, index: usize) {
        let inst = &self.insts[index];
        self.state.inst = index;
        if inst.loc != self.state.loc && inst.loc != Loc::NONE {
            self.state.loc = inst.loc;
            let offset = self.asm.buffer.offset();
            self.asm.buffer.out.lines.push((offset, inst.loc));
        }
        let operands = self.code.operands(index);
        if let Kind::InlineAsm = inst.kind {
            return self.inline_asm(inst.immediate as usize, operands);
        }
        let (mut regs, mut rm) = ([Reg::NONE; 8], Rm::None);
        for operand in operands {
            regs[usize::from(operand.field & 7)] = operand.reg;
            if operand.field == Field::Rm as u8 {
                rm = match (operand.reg.some(), self.recipe(operand.vreg).and_then(|recipe| recipe.memory)) {
                    (Some(reg), _) => reg.into(),
                    (None, Some(memory)) => self.memory(memory, Reg::NONE, Reg::NONE).into(),
                    (None, None) => self.spill_slot(operand.vreg).into(),
                };
            }
        }
        if let Some(memory) = inst.memory {
            rm = self.memory(memory, regs[Field::Base as usize], regs[Field::Index as usize]).into();
        }
        let immediate = regs[Field::Fourth as usize].some().map_or(inst.immediate, |reg| i64::from(reg.number() << 4));
        let is_exchanged = matches!(inst.kind, Kind::MoveIf) && i64::from(operands[1].vreg.0) != inst.immediate;
        let (reg, vvvv, cond) =
            (regs[Field::Reg as usize], regs[Field::Vvvv as usize], inst.cond.negated_if(is_exchanged));
        self.expand(inst, Fields { reg, rm, vvvv, immediate, cond });
    }

    /// Whether a later step of this node reads the flags as they are now.
    fn are_flags_live(&self) -> bool {
        let steps = self.allocation.steps[self.state.later_steps.clone()].iter();
        let insts = steps
            .filter_map(|step| if let Step::Inst(index) = *step { Some(&self.insts[index as usize]) } else { None });
        for inst in insts {
            match inst.kind {
                Kind::Plain(form) if form.has(Quirks::READS_FLAGS) => return true,
                Kind::Plain(form) if !form.has(Quirks::WRITES_FLAGS) => {}
                Kind::SetCond | Kind::MoveIf | Kind::Branch => return true,
                _ => return false,
            }
        }
        false
    }
}
