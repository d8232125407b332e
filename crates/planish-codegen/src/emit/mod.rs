//! Turns allocated machine IR into bytes, in the order of the layout.
//!
//! A target's emitter wraps an [`Emitting`], and implements [`Emit`].

mod buffer;
mod records;
mod tables;
mod variables;

use std::ops::{DerefMut, Range};

use planish_ir::{Align, FnFlags, Function, IdSet, Loc, Module};
use planish_object::CompiledFunction;
use rustc_hash::FxHashMap;

pub use self::buffer::{CodeBuffer, HoleEncoding};
use crate::{
    Allocation, Allocator, Findings, Flow, FrameMap, Layout, Locals, Location, MachineFunction, Node, Placement, Reg,
    Selection, Step, Unwinding, Vreg, has_prologue,
};

/// One function's emission in progress.
pub struct Emitting<'a, Payload> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub flow: &'a Flow,
    pub code: &'a MachineFunction,
    pub insts: &'a [Payload],
    pub selection: &'a Selection<Payload>,
    pub findings: &'a mut Findings<Payload>,
    pub placement: &'a Placement,
    pub allocator: &'a Allocator,
    pub allocation: &'a Allocation,
    pub layout: &'a Layout,
    pub locals: &'a Locals,
    pub map: FrameMap,
    pub gc: planish_gc::Options,
    pub wants_speed: bool,
    pub at: Cursor,
}

/// Where emission is, and what it has gathered so far.
#[derive(Default)]
pub struct Cursor {
    pub node: Node,
    pub next: Node,
    pub is_framed: bool,
    /// The instruction being emitted.
    pub inst: usize,
    /// The steps of the node that come after the current one.
    pub later_steps: Range<usize>,
    /// Control does not reach the end of the code so far.
    pub has_left: bool,
    records: records::Records,
    loc: Loc,
    /// The node that each jump table is used in.
    table_nodes: Vec<(u32, Node)>,
    /// For a debugger: where the code of each node starts and ends, and where that of each step ends.
    node_offsets: FxHashMap<Node, (u32, u32)>,
    step_ends: Vec<u32>,
    unwinding_calls: Vec<tables::UnwindingCall>,
}

/// A target's half of emission.
pub trait Emit<'a, Payload: 'a>: DerefMut<Target = Emitting<'a, Payload>> {
    type Holes: HoleEncoding;
    /// The least alignment of a function, and that of fast functions and their loops.
    const ALIGNMENTS: (Align, Align);
    /// Whether branch protection has no exemption for a jump by a table.
    const CHECKS_TABLE_JUMPS: bool = false;

    fn buffer(&mut self) -> &mut CodeBuffer;
    /// Says that the code that follows starts with a whole frame, or with none, and may be jumped to.
    fn enter_node(&mut self, is_framed: bool);
    /// Marks the place as one that an indirect branch may lead to.
    fn land(&mut self);
    fn prologue(&mut self);
    fn loc(payload: &Payload) -> Loc;
    fn inst(&mut self, index: usize);
    fn copy(&mut self, to: Location, from: Location, bytes: u8);
    fn swap(&mut self, first: Reg, second: Reg);

    /// Goes to a node, by falling through if it is the next.
    #[inline]
    fn jump(&mut self, target: Node) {
        if target != self.at.next {
            self.buffer().branch::<Self::Holes>(Self::Holes::ALWAYS, target);
        }
    }
}

pub fn emit_function<'a, Payload: 'a, Target: Emit<'a, Payload>>(target: &mut Target) -> CompiledFunction {
    let Emitting { module, function, code, allocation, layout, wants_speed, .. } = **target;
    let is_naked = module.signature_of(function.symbol).flags.contains(FnFlags::NAKED);
    let (least_align, fast_align) = Target::ALIGNMENTS;
    target.buffer().reset(function.symbol, allocation.nodes.len());
    target.buffer().out.align = if wants_speed { fast_align } else { least_align };
    let indirect_targets = if module.flags.protect_branches {
        target.indirect_targets(Target::CHECKS_TABLE_JUMPS)
    } else {
        IdSet::default()
    };
    let tracks_values = !function.debug.values.is_empty();
    target.at.step_ends.resize(if tracks_values { allocation.steps.len() } else { 0 }, 0);
    for (position, &node) in layout.order.iter().enumerate() {
        (target.at.node, target.at.next) = (node, layout.order.get(position + 1).copied().unwrap_or(Node::NONE));
        if wants_speed
            && fast_align > least_align
            && let Some(after) = layout.after_loop(node)
        {
            target.buffer().align_loop(fast_align, after);
        }
        target.buffer().start_node(node);
        let (is_framed, has_prologue) =
            (allocation.frame.is_framed(allocation.nodes[node].block), has_prologue(code, allocation, node));
        target.at.is_framed = is_framed;
        target.enter_node(is_framed && !has_prologue);
        if indirect_targets.contains(node) {
            target.land();
        }
        if has_prologue && !is_naked {
            target.prologue();
        }
        emit_node(target, node);
        if tracks_values {
            let range = (target.buffer().offset_of(node), target.buffer().offset());
            target.at.node_offsets.insert(node, range);
        }
    }
    let mut buffer = std::mem::take(target.buffer());
    if tracks_values {
        buffer.out.value_ranges = target.locate_values(buffer.offset());
    }
    target.fill_tables(&mut buffer);
    buffer.out.stack_map = target.finish_stack_map();
    let compiled = buffer.finish::<Target::Holes>();
    *target.buffer() = buffer;
    compiled
}

#[inline]
fn emit_node<'a, Payload: 'a, Target: Emit<'a, Payload>>(target: &mut Target, node: Node) {
    const MOVES_AHEAD: usize = 32;
    let (allocation, has_lines) = (target.allocation, !target.function.debug.instances.is_empty());
    target.at.has_left = false;
    target.at.later_steps = allocation.nodes[node].steps.range();
    while let Some(position) = target.at.later_steps.next() {
        if has_lines {
            // A move belongs to the instruction that it prepares for.
            let mut steps = allocation.steps[position..target.at.later_steps.end].iter().take(MOVES_AHEAD);
            let next = steps.find_map(|step| if let Step::Inst(index) = *step { Some(index) } else { None });
            let loc = next.map_or(Loc::NONE, |index| Target::loc(&target.insts[index as usize]));
            if loc != target.at.loc && loc != Loc::NONE {
                target.at.loc = loc;
                let offset = target.buffer().offset();
                target.buffer().out.lines.push((offset, loc));
            }
        }
        match allocation.steps[position] {
            Step::Inst(index) => {
                target.at.inst = index as usize;
                target.inst(index as usize);
            }
            Step::Move { to, from, bytes } => target.copy(to, from, bytes),
            Step::Swap(first, second) => target.swap(first, second),
        }
        if !target.at.step_ends.is_empty() {
            target.at.step_ends[position] = target.buffer().offset();
        }
    }
    if let (false, Some(&(next, _))) = (target.at.has_left, allocation.successors(node).first()) {
        target.jump(next);
    }
}

impl<Payload> Emitting<'_, Payload> {
    /// The offset of a value's spill slot from the frame's base register.
    #[inline]
    pub fn spill_offset(&self, vreg: Vreg) -> i32 {
        self.map.base.1 + self.map.areas.spills + self.allocation.spill_offsets[vreg] as i32
    }

    /// The same for the `Slot` value with this number.
    #[inline]
    pub fn local_offset(&self, slot: u32) -> i32 {
        self.map.base.1 + self.map.areas.locals + self.locals.offset(slot) as i32
    }

    #[inline]
    pub fn recipe(&self, vreg: Vreg) -> Option<&Payload> {
        self.code.vregs[vreg].recipe.map(|recipe| &self.findings.recipes[recipe.index as usize].1)
    }

    /// Ends the node with a two-way branch. Gives the node to branch to, the other one, and whether the first is
    /// that for a false condition. `is_reversed` may force that.
    #[inline]
    pub fn arrange_branch(&mut self, is_reversed: Option<bool>) -> (Node, Node, bool) {
        self.at.has_left = true;
        let &[(if_true, true_frequency), (if_false, false_frequency)] = self.allocation.successors(self.at.node) else {
            unreachable!("a branch has two successors")
        };
        let is_better = if_true == self.at.next || if_false != self.at.next && false_frequency > true_frequency;
        if is_reversed.unwrap_or(is_better) { (if_false, if_true, true) } else { (if_true, if_false, false) }
    }

    /// Ends the node with a jump through the table with this number.
    pub fn note_table_jump(&mut self, table: u32) {
        self.at.table_nodes.push((table, self.at.node));
        self.at.has_left = true;
    }

    /// Notes the code of a call that returns here, for the exception tables.
    pub fn note_call(&mut self, code: Range<u32>, unwinding: Unwinding) {
        if unwinding != Unwinding::Never {
            let pad = (unwinding == Unwinding::ToLandingPad).then(|| {
                let block = self.allocation.nodes[self.at.node].block;
                (self.allocation.successors(self.at.node)[1].0, self.code.successors(block)[1].block)
            });
            self.at.unwinding_calls.push(tables::UnwindingCall { start: code.start, end: code.end, pad });
        }
    }
}
