//! Moves a test or a narrowing of a phi up into the phi's operands, where most of them fold.
//!
//! This is what turns a chain of three-way comparisons into plain ones, and bytes that hold truth values into bits.

use planish_ir::{Block, Function, Inst, Op, Value, eval};
use smallvec::SmallVec;

use crate::analysis::Flow;
use crate::context::Context;
use crate::edit::{Cursor, Edit};
use crate::sweep::Uses;

const MAX_OPERANDS: usize = 8;
/// How many phis that feed each other are followed.
const MAX_DEPTH: u32 = 4;
/// How far below the phis of a block their users are looked for.
const REACH: usize = 6;

/// An operation whose only variable operand is at `position`.
#[derive(Clone, Copy)]
struct Operation {
    inst: Inst,
    position: usize,
}

struct Mover<'a> {
    f: &'a mut Function,
    flow: &'a Flow,
    uses: &'a Uses,
}

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, uses: &Uses) -> bool {
    let flow = flow.update_cfg(f);
    let (mut mover, mut changed) = (Mover { f, flow, uses }, false);
    for &block in flow.cfg.order().iter().filter(|&&block| flow.cfg.predecessors(block).len() > 1) {
        let mut cursor = Cursor::new(mover.f, block);
        let mut left = if mover.f.has_phis(block) { REACH } else { 0 };
        while left > 0
            && let Some(value) = cursor.next(mover.f)
        {
            left -= usize::from(mover.f[value].op != Op::Phi);
            if let Some((operation, phi)) = mover.candidate(value, block).filter(|_| cx.spend()) {
                let moved = mover.apply(operation, phi, block, MAX_DEPTH);
                mover.f.replace(value, moved);
                changed = true;
            }
        }
    }
    changed
}

impl Mover<'_> {
    fn candidate(&self, value: Value, block: Block) -> Option<(Operation, Value)> {
        let (f, inst) = (&*self.f, self.f[value]);
        let position = match inst.op {
            Op::Trunc => 0,
            Op::ICmp | Op::And | Op::Xor if f[inst.args[1]].op == Op::Const => 0,
            Op::Sub if f.as_word(inst.args[0]) == Some(0) => 1,
            _ => return None,
        };
        let phi = f.arg(value, position);
        (f.block_of(phi) == Some(block) && f.ty(phi).is_int() && f.ty(phi).fits_word()).then_some(())?;
        // A branch would have to test the new phi, so no comparison may be left over.
        let end = &f[f.terminator(block)];
        let spare = u32::from(!(end.op == Op::Branch && end.args[0] == value));
        (self.is_open(phi) && self.leftovers(inst.op, phi, MAX_DEPTH) <= spare)
            .then_some((Operation { inst, position }, phi))
    }

    /// Whether `value` is a phi that nothing else needs, outside a loop's header, whose ways in can take more work.
    fn is_open(&self, value: Value) -> bool {
        let (f, block) = (&*self.f, self.f.block_of(value).unwrap_or_default());
        f[value].op == Op::Phi
            && self.uses.get(value).is_none_or(|&count| count == 1)
            && f.operands(value).len() <= MAX_OPERANDS
            && f.phi_blocks(value)
                .iter()
                .all(|&from| f.has_plain_edges(from) && !self.flow.cfg.is_retreating(from, block))
    }

    /// How many copies of the operation would stay, if it were applied to `value`.
    fn leftovers(&self, op: Op, value: Value, depth: u32) -> u32 {
        let (f, value) = (&*self.f, self.f.resolve(value));
        let of = |operand: Value| self.leftovers(op, operand, depth - 1);
        match f[value].op {
            Op::Const | Op::Undef | Op::Poison => 0,
            _ if depth == 0 => 1,
            Op::Phi if self.is_open(value) => f.operands(value).iter().map(|&operand| of(operand)).sum(),
            Op::Select => (of(f[value].args[1]) + of(f[value].args[2])).min(1),
            Op::ZExt if op != Op::Sub && op != Op::Xor => 0,
            Op::Sub if matches!(op, Op::ICmp | Op::Sub) && f.as_word(f[value].args[0]) == Some(0) => {
                of(f[value].args[1])
            }
            _ => u32::from(!matches!(op, Op::ICmp | Op::Sub) || f.as_three_way(value).is_none()),
        }
    }

    /// The result of the operation on `value`, by the end of `block`.
    fn apply(&mut self, operation: Operation, value: Value, block: Block, depth: u32) -> Value {
        let (mut inst, value) = (operation.inst, self.f.resolve(value));
        if depth > 0 && self.is_open(value) {
            let incoming: SmallVec<_, 4> = self.f.incoming(value).collect();
            let moved = |(from, operand)| (from, self.apply(operation, operand, from, depth - 1));
            let incoming: SmallVec<_, 4> = incoming.into_iter().map(moved).collect();
            let phi = self.f.phi_inst(inst.ty, incoming);
            return self.f.insert_before(value, phi);
        }
        inst.args[operation.position] = value;
        let word = |at: usize| if inst.op == Op::Trunc && at == 1 { Some(0) } else { self.f.as_word(inst.args[at]) };
        match word(0).zip(word(1)).map(|(a, b)| eval::words(&inst, self.f.ty(value), [a, b, 0])) {
            Some(Ok(word)) => self.f.word_constant(inst.ty, word),
            _ => self.f.insert_before(self.f.terminator(block), inst),
        }
    }
}
