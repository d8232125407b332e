//! Runs both sides of a small branch, and selects between their results.

use planish_ir::{AccessId, Block, Builder, Flags, Inst, Op, Type, Value};

use super::Graph;
use crate::analysis::{dereferenceable, size_of_inst, strip_promises};
use crate::edit::{Cursor, Edit};

/// The most instructions, selects included, that may replace a branch.
const MAX_COST: u32 = 5;
/// A branch that goes one way this many times as often as the other is better predicted than computed.
const BIAS: u32 = 64;

impl Graph<'_> {
    /// What it costs to run a block's instructions whether they are needed or not.
    fn speculation_cost(&self, block: Block, paired: Option<[Value; 2]>) -> Option<u32> {
        let mut total = 0;
        for (count, value) in self.f.insts(block).enumerate() {
            let inst = &self.f[value];
            total += match inst.op {
                _ if count > 3 * MAX_COST as usize => return None,
                Op::Jump | Op::Assume => 0,
                _ if paired.is_some_and(|pair| pair.contains(&value)) => 1,
                Op::Load if inst.flags.is_plain_access() => {
                    dereferenceable(self.cx, self.f, inst.args[0], inst.ty.bytes().into(), inst.align()).then_some(1)?
                }
                Op::FDiv | Op::FRem | Op::Sqrt | Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::ThreadAddress => {
                    return None;
                }
                Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundEven | Op::RoundAway | Op::Fma => return None,
                _ if !self.f.is_speculatable(value) || !(inst.ty.fits_word() || inst.ty.is_vector()) => return None,
                _ => size_of_inst(self.f, value),
            };
        }
        Some(total)
    }

    /// The loads that both sides end with, which may be one load from a choice of addresses.
    fn paired_loads(&self, sides: [Block; 2]) -> Option<[Value; 2]> {
        let is_unused_here = |side: Block, load: Value| {
            let uses = |value: Value| self.f.operands(value).iter().any(|&operand| self.f.resolve(operand) == load);
            !self.f.insts_reversed(side).take_while(|&value| value != load).any(uses)
        };
        let [a, b] = sides.map(|side| self.last_access(side, Op::Load).filter(|&load| is_unused_here(side, load)));
        let types = |load: Value| (self.f.ty(load), self.f.ty(self.f[load].args[0]));
        (types(a?) == types(b?)).then_some([a?, b?])
    }

    fn speculate(&mut self, arm: Block, block: Block) {
        let mut cursor = Cursor::new(self.f, arm);
        while let Some(value) = cursor.next(self.f) {
            match self.f[value].op {
                Op::Assume => self.f.remove(value),
                Op::Load => self.f[value] = strip_promises(self.cx.module, self.f[value]),
                _ => {}
            }
        }
        self.move_body(arm, block);
        self.predecessors[arm].clear();
    }

    pub(super) fn make_selects(&mut self, block: Block) -> bool {
        let [yes, no] = [0, 1].map(|side| self.f.edges(block)[side]);
        let onward = |arm: Block| {
            (self.is_only_entry(block, arm) && self.f.end_op(arm) == Op::Jump).then(|| self.f.edges(arm)[0].target)
        };
        // The blocks that each side reaches the join from.
        let (join, sides) = match (onward(yes.target), onward(no.target)) {
            (Some(join), Some(other)) if join == other => (join, [yes.target, no.target]),
            (Some(join), _) if join == no.target => (join, [yes.target, block]),
            (_, Some(join)) if join == yes.target => (join, [block, no.target]),
            _ => return false,
        };
        let end = self.f.terminator(block);
        let paired = self.paired_loads(sides).filter(|_| !sides.contains(&block));
        let arms = sides.into_iter().filter(|&side| side != block);
        let Some(mut cost) = arms.clone().map(|arm| self.speculation_cost(arm, paired)).sum::<Option<u32>>() else {
            return false;
        };
        let choices =
            |this: &Self, phi: Value| sides.map(|side| this.f.resolve(this.f.incoming_from(phi, side).unwrap_or(phi)));
        if self.predecessors[join].len() > super::MAX_PREDECESSORS || yes.target == no.target {
            return false;
        }
        for phi in self.f.phis(join) {
            let ([a, b], ty) = (choices(self, phi), self.f.ty(phi));
            let is_free = a == b || [a, b].iter().any(|&value| matches!(self.f[value].op, Op::Undef | Op::Poison));
            cost += if is_free {
                0
            } else if ty.fits_word() {
                1
            } else {
                3
            };
        }
        let is_biased = yes.weight.max(no.weight) / BIAS > yes.weight.min(no.weight);
        let flags = self.f[end].flags & Flags::UNPREDICTABLE;
        if cost
            > if is_biased {
                0
            } else if flags.is_empty() {
                MAX_COST
            } else {
                3 * MAX_COST
            }
        {
            return false;
        }
        arms.clone().for_each(|arm| self.speculate(arm, block));
        if let Some([a, b]) = paired {
            let (left, right) = (self.f[a], self.f[b]);
            let mut builder = Builder::before(self.cx.module, self.f, end);
            let address = builder.select(builder.function[end].args[0], left.args[0], right.args[0]);
            let access = if left.access() == right.access() { left.access() } else { AccessId::NONE };
            let load = builder
                .add(Inst::new(Op::Load, left.ty, [address]).with_aux(left.aux.min(right.aux)).with_payload(access.0));
            [a, b].into_iter().for_each(|old| self.f.replace(old, load));
        }
        let (condition, mut cursor) = (self.f[end].args[0], Cursor::new(self.f, join));
        while let Some(phi) = cursor.next_phi(self.f) {
            let [a, b] = choices(self, phi);
            let select = Inst::new(Op::Select, self.f.ty(phi), [condition, a, b]).with_flags(flags);
            let chosen = if a == b { a } else { Builder::before(self.cx.module, self.f, end).add(select) };
            self.f.set_incoming_from(phi, block, chosen);
        }
        arms.for_each(|arm| self.unlink(arm, join));
        if !sides.contains(&block) {
            self.predecessors[join].push(block);
        }
        self.f.set_jump(block, join);
        self.has_news = true;
        true
    }

    /// Joins two tests of one value against constants that share a successor, into a range test or a switch.
    pub(super) fn join_tests(&mut self, block: Block) -> bool {
        let end = self.f.terminator(block);
        let Some((subject, _)) =
            self.f.with_constant(self.f.arg(end, 0), Op::ICmp).filter(|test| self.f.ty(test.0).is_int())
        else {
            return false;
        };
        if self.f[self.f.arg(end, 0)].int_cond().is_equality() {
            return self.extend_switch(block);
        }
        for side in 0..2 {
            let (next, shared) = (self.f.edges(block)[side].target, self.f.edges(block)[1 - side].target);
            if self.only_compares(next, subject) && self.f.successors(next).eq([shared]) && self.make_selects(block) {
                return true;
            }
            let Some(test) = self.lone_test(block, next, subject) else { continue };
            let Some(shared_side) = self.f.successors(next).position(|target| target == shared) else { continue };
            let (first, onward) = (self.f.arg(end, 0), self.f.edges(next)[1 - shared_side].target);
            if onward == shared || self.f[test].int_cond().is_equality() || !self.agrees(shared, block, next) {
                continue;
            }
            self.move_body(next, block);
            let mut builder = Builder::before(self.cx.module, self.f, end);
            let [first, second] = [(first, side == 0), (test, shared_side == 1)].map(|(test, holds)| match holds {
                true => test,
                false => builder.op_int(Op::Xor, test, -1),
            });
            let no = builder.int(Type::I1, 0);
            let both = builder.select(first, second, no);
            self.f.set_branch(block, both, [onward.into(), shared.into()]);
            self.unlink(next, shared);
            self.f.rename_predecessor(onward, next, block);
            self.predecessors[onward].iter_mut().filter(|from| **from == next).for_each(|from| *from = block);
            self.predecessors[next].clear();
            self.has_news = true;
            return true;
        }
        false
    }

    /// Whether all that a block does before its jump is to find whether `subject` is above or below a constant.
    fn only_compares(&self, block: Block, subject: Value) -> bool {
        let mut body = self.f.insts(block);
        let is_bound = |test: Value| {
            self.f.with_constant(test, Op::ICmp).is_some_and(|it| it.0 == subject)
                && !self.f[test].int_cond().is_equality()
        };
        body.next().is_some_and(is_bound) && body.take(3).all(|value| matches!(self.f[value].op, Op::ZExt | Op::Jump))
    }

    /// The comparison, if `next` follows only `block` and does nothing but branch on `subject` against a constant.
    pub(super) fn lone_test(&self, block: Block, next: Block, subject: Value) -> Option<Value> {
        let end = Some(self.f.terminator(next))
            .filter(|&end| self.is_only_entry(block, next) && self.f[end].op == Op::Branch)?;
        let test = self.f.arg(end, 0);
        let is_alone =
            self.f.first(next) == Some(end) || (self.f.first(next) == Some(test) && self.f.next(test) == Some(end));
        (is_alone && self.f.with_constant(test, Op::ICmp)?.0 == subject).then_some(test)
    }
}
