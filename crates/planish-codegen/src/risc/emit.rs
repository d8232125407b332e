//! Hands each allocated instruction to the target's assembler, with its frame addresses and symbols resolved.

use std::ops::{Deref, DerefMut};

use planish_ir::{Align, IdVec, Loc};
use planish_object::Target;

use super::frame::Frame;
use super::{Access, Assemble, Callee, Inst, Isa, Kind, Machine, Memory, Registers};
use crate::{Anchor, Class, CodeBuffer, Emit, Emitting, Location, Node, RecordKind, Reg, Unwinding};

pub(super) struct Emitter<'a, I: Isa> {
    common: Emitting<'a, Inst<I::Op>>,
    frame: Frame<I>,
    pub asm: &'a mut I::Assembler,
    /// The node before the current one.
    previous: Node,
    /// Each node's one predecessor, or itself if it has several.
    only_ways_in: IdVec<Node, Node>,
}

impl<'a, I: Isa> Deref for Emitter<'a, I> {
    type Target = Emitting<'a, Inst<I::Op>>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.common
    }
}

impl<I: Isa> DerefMut for Emitter<'_, I> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.common
    }
}

impl<'a, I: Isa> Emit<'a, Inst<I::Op>> for Emitter<'a, I> {
    type Holes = I::Assembler;
    const ALIGNMENTS: (Align, Align) = I::MACHINE.alignments;
    const CHECKS_TABLE_JUMPS: bool = true;

    #[inline]
    fn buffer(&mut self) -> &mut CodeBuffer {
        self.asm.buffer()
    }

    fn enter_node(&mut self, is_framed: bool) {
        let (node, previous) = (self.at.node, std::mem::replace(&mut self.previous, self.common.at.node));
        match self.only_ways_in[node] == previous && previous != Node::NONE {
            true => self.asm.enter_from_branch(),
            false => self.asm.barrier(),
        }
        self.frame.describe(self.asm, is_framed);
    }

    fn land(&mut self) {
        self.asm.land(self.common.at.node == Node(0));
    }

    fn prologue(&mut self) {
        self.frame.prologue(self.asm);
    }

    #[inline]
    fn loc(inst: &Inst<I::Op>) -> Loc {
        inst.loc
    }

    #[inline]
    fn inst(&mut self, index: usize) {
        let (inst, operands) = (&self.insts[index], self.code.operands(index));
        let mut registers = [I::MACHINE.zero; 8];
        let mut given = 0u8;
        for operand in operands {
            registers[usize::from(operand.field & 7)] = operand.reg;
            given |= 1 << (operand.field & 7);
        }
        let [registers @ .., _] = registers;
        self.expand(inst, registers, given);
    }

    fn copy(&mut self, to: Location, from: Location, bytes: u8) {
        let size = |reg: Reg| if reg.class() == Class::Int { I::MACHINE.word_bytes } else { bytes };
        match (to, from) {
            (Location::Reg(to), Location::Reg(from)) => self.asm.copy(to, from, size(to)),
            (Location::Reg(reg), Location::Slot(web)) | (Location::Slot(web), Location::Reg(reg)) => {
                let access = Access { is_store: to != Location::Reg(reg), ..Access::load(size(reg).into()) };
                self.asm.access(access, reg, Memory::at(self.map.base.0, self.spill_offset(web)));
            }
            (Location::Reg(to), Location::Recipe(vreg)) => {
                let Some(&inst) = self.recipe(vreg) else { return };
                let mut registers = [I::MACHINE.zero; 7];
                registers[0] = to;
                self.expand(&inst, registers, 1);
            }
            _ => unreachable!("one end of a move is a register"),
        }
    }

    fn swap(&mut self, first: Reg, second: Reg) {
        self.asm.swap(first, second);
    }
}

impl<'a, I: Isa> Emitter<'a, I> {
    pub fn new(common: Emitting<'a, Inst<I::Op>>, frame: Frame<I>, asm: &'a mut I::Assembler) -> Self {
        let mut only_ways_in = IdVec::filled(common.allocation.nodes.len(), Node::NONE);
        for &node in &common.layout.order {
            for &(target, _) in common.allocation.successors(node) {
                only_ways_in[target] = if only_ways_in[target] == Node::NONE { node } else { target };
            }
        }
        Emitter { common, frame, asm, previous: Node::NONE, only_ways_in }
    }

    /// An anchor as a register and an offset, or else as what a relocation names.
    #[inline]
    fn resolve(&self, anchor: Anchor, base: Reg) -> Result<(Reg, i32), Target> {
        let (frame_base, bottom) = self.map.base;
        match anchor {
            Anchor::Local(slot) => Ok((frame_base, self.local_offset(slot))),
            Anchor::Scratch => Ok((frame_base, bottom + self.map.areas.scratch)),
            Anchor::Canary => Ok((frame_base, bottom + self.map.areas.canary)),
            Anchor::Incoming => Ok(self.frame.arguments(self.at.is_framed)),
            Anchor::Outgoing => Ok((I::MACHINE.stack_pointer, 0)),
            Anchor::Place(place) => Err(Target::Place(place)),
            Anchor::Constant(number) => Err(Target::Constant(number)),
            Anchor::JumpTable(number) => Err(Target::JumpTable(number)),
            _ => Ok((base, 0)),
        }
    }

    /// `given` has a bit for each of the registers that is an operand.
    #[inline]
    fn expand(&mut self, inst: &Inst<I::Op>, registers: Registers, given: u8) {
        let (immediate, [first, second, third, ..]) = (inst.immediate, registers);
        match inst.kind {
            Kind::Op(op) => self.asm.instruction(op, registers, immediate, inst.anchor),
            Kind::Access(access) => match self.resolve(inst.anchor, second) {
                Ok((base, offset)) => {
                    let index = if given & 4 != 0 { third } else { Reg::NONE };
                    self.asm.access(access, first, Memory { base, index, offset: offset + immediate as i32 });
                }
                Err(target) => self.asm.access_near(access, first, target, immediate),
            },
            Kind::Branch(op) => {
                let condition = self.asm.condition(op, registers, immediate);
                let (taken, other, is_reversed) = self.arrange_branch(None);
                if taken != other {
                    let condition = if is_reversed { I::Assembler::negated(condition) } else { condition };
                    self.asm.buffer().branch::<I::Assembler>(condition, taken);
                }
                self.jump(other);
            }
            Kind::Marker => {}
            Kind::InlineAsm => self.inline_asm(immediate as usize),
            Kind::Copy => self.asm.copy(first, second, immediate as u8),
            Kind::Constant => self.asm.constant(first, immediate),
            Kind::Address => self.address(first, inst.anchor, immediate),
            Kind::AddConstant => self.asm.add_constant(first, second, immediate),
            Kind::ReadFixed(reg) => self.asm.add_constant(first, reg, 0),
            Kind::SetStackPointer => self.asm.add_constant(I::MACHINE.stack_pointer, first, 0),
            Kind::DynamicAlloca => self.dynamic_alloca(first, second, Align(immediate as u8)),
            Kind::TableJump => {
                self.asm.table_jump(first, second);
                self.note_table_jump(immediate as u32);
            }
            Kind::IndirectJump => {
                self.asm.call(Callee::Register(first), true);
                self.at.has_left = true;
            }
            Kind::Call { callee, is_tail, unwinding } => {
                let callee = callee.some().map(Callee::Symbol).or((given & 1 != 0).then_some(Callee::Register(first)));
                self.call(callee, is_tail, unwinding, (immediate as usize).checked_sub(1));
            }
            Kind::StackMap => {
                self.record(immediate as usize - 1);
                self.no_ops(self.findings.records[immediate as usize - 1].patch_bytes);
            }
            Kind::Return => {
                self.leave();
                self.asm.ret();
            }
            Kind::Trap => self.asm.trap(),
        }
    }

    fn address(&mut self, to: Reg, anchor: Anchor, offset: i64) {
        if let Anchor::Got(symbol) = anchor {
            self.asm.far_address(to, symbol);
            if offset != 0 {
                self.asm.add_constant(to, to, offset);
            }
            return;
        }
        match self.resolve(anchor, I::MACHINE.zero) {
            Ok((base, start)) => self.asm.add_constant(to, base, i64::from(start) + offset),
            Err(target) => self.asm.near_address(to, target, offset),
        }
    }

    fn dynamic_alloca(&mut self, result: Reg, size: Reg, align: Align) {
        let Machine { stack_pointer, stack_align, .. } = I::MACHINE;
        self.asm.add_constant(result, size, align.bytes() as i64 - 1);
        self.asm.align_down(result, result, stack_align);
        self.asm.lower_stack(result, self.frame.options.probes);
        let slack = (align.bytes() - stack_align.bytes()) as i64;
        self.asm.add_constant(result, stack_pointer, i64::from(self.map.areas.outgoing_bytes) + slack);
        if slack != 0 {
            self.asm.align_down(result, result, align);
        }
    }

    fn record(&mut self, number: usize) {
        self.asm.barrier();
        self.common.record(number, self.asm.buffer().offset());
    }

    fn no_ops(&mut self, bytes: u32) {
        self.asm.buffer().no_ops::<I::Assembler>(bytes.next_multiple_of(I::MACHINE.alignments.0.bytes() as u32));
    }

    fn leave(&mut self) {
        if self.at.is_framed {
            self.frame.epilogue(self.asm);
        }
        self.at.has_left = true;
    }

    fn call(&mut self, callee: Option<Callee>, is_tail: bool, unwinding: Unwinding, record: Option<usize>) {
        if is_tail {
            self.leave();
        }
        let start = self.asm.buffer().offset();
        let plan = record
            .map(|number| (number, self.findings.records[number].kind, self.findings.records[number].patch_bytes));
        if let Some((number, RecordKind::Patchpoint(address), _)) = plan {
            self.record(number);
            if address != 0 {
                self.asm.call(Callee::Address(address), false);
            }
        }
        if let Some(callee) = callee {
            self.asm.call(callee, is_tail);
        }
        if let Some((number, kind, patch_bytes)) = plan {
            let used = self.asm.buffer().offset() - start;
            self.no_ops(patch_bytes.saturating_sub(used));
            if let RecordKind::Safepoint { .. } = kind {
                self.record(number);
            }
        }
        if !is_tail {
            self.common.note_call(start..self.asm.buffer().offset(), unwinding);
        }
        // `longjmp` comes back by an indirect jump.
        if self.module.flags.protect_branches && self.code.returns_twice && !is_tail {
            self.asm.land(false);
        }
    }
}
