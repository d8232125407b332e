//! What is known at the point that the walk has reached: facts from definitions, and from the branches taken.

use planish_ir::{Align, Flags, IdVec, Inst, IntCond, Linkage, Op, Param, ParamFlags, Type, Value};

use super::Reducer;
use crate::analysis::Facts;
use crate::edit::Edit;

/// How many of a value's comparisons to look through.
const MAX_RELATIONS: usize = 6;

/// Positions in [`Knowledge`]'s lists, counted from 1. 0 is none.
#[derive(Clone, Copy, Default)]
struct Entry {
    defined: u32,
    learnt: u32,
    relation: u32,
}

#[derive(Default)]
pub struct Knowledge {
    entries: IdVec<Value, Entry>,
    facts: Vec<Facts>,
    /// A condition that a value has to another, and the value's previous relation.
    relations: Vec<(IntCond, Value, u32)>,
    /// What to restore on leaving a part of the dominator tree.
    undo: Vec<(Value, Entry)>,
    /// The length of `undo` at the start of each block on the way down.
    scopes: Vec<usize>,
    is_in_doubt: bool,
}

impl Knowledge {
    pub fn reset(&mut self, values: usize) {
        self.entries.reset(values, Entry::default());
        self.facts.clear();
        self.relations.clear();
        self.undo.clear();
        self.scopes.clear();
        self.is_in_doubt = false;
    }

    /// Forgets what was learnt in blocks that do not dominate the next one, which is at `depth`.
    pub fn enter(&mut self, depth: usize) {
        if let Some(&len) = self.scopes.get(depth) {
            for (value, old) in self.undo.drain(len..).rev() {
                self.entries[value] = Entry { defined: self.entries[value].defined, ..old };
            }
        }
        self.scopes.truncate(depth);
        self.scopes.resize(depth + 1, self.undo.len());
    }

    #[inline]
    pub fn facts(&self, value: Value) -> Option<&Facts> {
        let entry = self.entries.get(value)?;
        self.facts.get((if entry.learnt != 0 { entry.learnt } else { entry.defined } as usize).wrapping_sub(1))
    }

    /// Whether the value can be only one thing here.
    #[inline(always)]
    pub fn is_settled(&self, value: Value) -> bool {
        self.facts(value).is_some_and(|facts| facts.umin == facts.umax)
    }

    /// Notes what holds wherever the value is available.
    #[inline]
    pub fn define(&mut self, value: Value, facts: Facts) {
        self.facts.push(facts);
        self.entries.grow(value.0 as usize + 1, Entry::default());
        self.entries[value].defined = self.facts.len() as u32;
    }

    /// Notes that some instruction has lost a flag.
    pub fn doubt(&mut self) {
        self.is_in_doubt = true;
    }

    pub fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    /// Weakens what is known from a value's definition until `facts` imply it.
    pub fn revise(&mut self, value: Value, facts: Option<Facts>) {
        let Some(entry) = self.entries.get(value).filter(|entry| entry.defined != 0) else { return };
        match facts {
            Some(facts) => self.define(value, facts.or(self.facts[entry.defined as usize - 1])),
            None => self.entries[value].defined = 0,
        }
    }

    fn scoped(&mut self, value: Value) -> &mut Entry {
        self.entries.grow(value.0 as usize + 1, Entry::default());
        self.undo.push((value, self.entries[value]));
        &mut self.entries[value]
    }

    fn relate(&mut self, a: Value, cond: IntCond, b: Value) {
        let position = self.relations.len() as u32 + 1;
        let previous = std::mem::replace(&mut self.scoped(a).relation, position);
        self.relations.push((cond, b, previous));
    }

    fn relations(&self, value: Value) -> impl Iterator<Item = (IntCond, Value)> {
        let at = |position: u32| self.relations.get((position as usize).wrapping_sub(1));
        let first = self.entries.get(value).and_then(|entry| at(entry.relation));
        std::iter::successors(first, move |relation| at(relation.2)).take(MAX_RELATIONS).map(|r| (r.0, r.1))
    }
}

/// What a comparison of two values tells about another comparison of the same two.
pub fn implies(known: IntCond, asked: IntCond) -> Option<bool> {
    // The outcomes: equal, then less or greater as unsigned for each of less or greater as signed.
    let outcomes = |cond: IntCond| [1, 30, 20, 21, 10, 11, 24, 25, 6, 7][cond as usize];
    let (known, asked): (u8, u8) = (outcomes(known), outcomes(asked));
    if known & !asked == 0 { Some(true) } else { (known & asked == 0).then_some(false) }
}

impl Reducer<'_> {
    /// For an integer or pointer of at most 64 bits.
    #[inline]
    pub(super) fn facts(&self, value: Value) -> Facts {
        let inst = &self.f[value];
        match inst.op {
            Op::Const => Facts::exactly(inst.ty, inst.word()),
            Op::Slot => pointer_facts(inst.ty, true, inst.align()),
            Op::Symbol => {
                let symbol = &self.cx.module[inst.symbol()];
                let align = if symbol.as_variable().is_some() { symbol.align } else { Align::ONE };
                pointer_facts(inst.ty, symbol.linkage != Linkage::ExternWeak, align.at_offset(inst.word()))
            }
            _ => self.known.facts(value).copied().unwrap_or(Facts::any(inst.ty)),
        }
    }

    pub(super) fn promised(&self, ty: Type, param: &Param) -> Facts {
        let is_nonnull =
            param.flags.contains(ParamFlags::NONNULL) || (param.dereferenceable > 0 && !self.null_is_valid);
        match param.range {
            Some(range) => Facts::of_range(ty, range),
            // The low bits of a reference are a dynamic language's tags.
            None if ty.kind() == planish_ir::Kind::Ref => pointer_facts(ty, is_nonnull, param.align),
            None => pointer_facts(ty, is_nonnull, Align::ONE),
        }
    }

    /// Notes what is known about a value from its definition.
    pub(super) fn define(&mut self, value: Value, facts: Facts) {
        if facts != Facts::any(self.ty(value)) {
            self.known.define(value, facts);
        }
    }

    pub(super) fn learn_parameters(&mut self) {
        for (position, param) in self.cx.signature(self.f).params.iter().enumerate() {
            if has_facts(param.ty) {
                self.define(self.f.params[position], self.promised(param.ty, param));
            }
        }
    }

    /// What is known about a pure instruction's result. It gains the flags that its operands prove.
    #[inline]
    pub(super) fn derive_facts(&self, inst: &mut Inst) -> Option<Facts> {
        let (ty, [a, b, c]) = (inst.ty, inst.args);
        if !has_facts(ty) || !has_facts(self.ty(a)) {
            return None;
        }
        let facts = match inst.op {
            Op::ICmp | Op::Freeze => return None,
            Op::PtrAdd => {
                let keeps = inst.flags.contains(Flags::INBOUNDS) && !self.null_is_valid && self.facts(a).umin > 0;
                return keeps.then(|| pointer_facts(ty, true, Align::ONE));
            }
            Op::Select => self.arm_facts(a, true, b).or(self.arm_facts(a, false, c)),
            Op::Add | Op::Sub | Op::Mul | Op::Shl => {
                let (facts, flags) = Facts::of_arithmetic(inst.op, ty, inst.flags, &self.facts(a), &self.facts(b));
                inst.flags = flags;
                facts
            }
            _ => {
                let left = self.facts(a);
                let right = if inst.op.fixed_operands() == Some(2) { self.facts(b) } else { left };
                Facts::of_operation(inst, self.ty(a), &left, &right)
            }
        };
        (facts != Facts::any(ty)).then_some(facts)
    }

    fn arm_facts(&self, condition: Value, outcome: bool, arm: Value) -> Facts {
        match self.binary(condition, Op::ICmp) {
            Some((a, b)) if a == arm => {
                let cond = self.f[condition].int_cond();
                self.facts(arm).given(if outcome { cond } else { cond.negated() }, self.facts(b), self.ty(arm))
            }
            _ => self.facts(arm),
        }
    }

    /// Notes what holds from here on, in the blocks that this one dominates.
    pub(super) fn learn(&mut self, value: Value, facts: Facts, depth: u32) {
        let (ty, old) = (self.ty(value), self.facts(value));
        let facts = facts.and(old, ty);
        if facts == old || self.f[value].op.is_constant() {
            return;
        }
        self.known.facts.push(facts);
        self.known.scoped(value).learnt = self.known.facts.len() as u32;
        let (inst, Some(depth)) = (self.f[value], depth.checked_sub(1)) else { return };
        let [a, b, c] = inst.args;
        match (inst.op, facts.constant()) {
            (Op::ICmp, Some(outcome)) if has_facts(self.ty(a)) => {
                self.learn_relation(
                    a,
                    if outcome != 0 { inst.int_cond() } else { inst.int_cond().negated() },
                    b,
                    depth,
                );
            }
            (Op::And, Some(word)) if word == ty.mask() => [a, b].into_iter().for_each(|x| self.learn(x, facts, depth)),
            (Op::Or, Some(0)) => [a, b].into_iter().for_each(|x| self.learn(x, facts, depth)),
            (Op::And, Some(word)) if let Some(mask) = self.as_word(b) => {
                self.learn(a, Facts::any(ty).with_bits(word | !mask, ty), depth);
            }
            (Op::Xor, Some(word)) if let Some(flip) = self.as_word(b) => {
                self.learn(a, Facts::exactly(ty, word ^ flip), depth)
            }
            (Op::Trunc, Some(word)) if inst.flags.contains(Flags::NUW) && has_facts(self.ty(a)) => {
                self.learn(a, Facts::exactly(self.ty(a), word), depth);
            }
            (Op::Select, _) => {
                let is_excluded = |arm: Value| self.as_word(arm).is_some_and(|word| !facts.admits(ty, word));
                if let Some((outcome, arm)) =
                    [(1, b, c), (0, c, b)].iter().find(|x| is_excluded(x.2)).map(|x| (x.0, x.1))
                {
                    self.learn(a, Facts::exactly(Type::I1, outcome), depth);
                    self.learn(arm, facts, depth);
                }
            }
            (Op::Add, _) if let Some(step) = self.as_word(b) => {
                let (start, end) = (facts.umin.wrapping_sub(step), facts.umax.wrapping_sub(step).wrapping_add(1));
                self.learn(a, Facts::of_range(ty, planish_ir::IntRange { start, end }), depth);
            }
            (Op::ZExt, _) => {
                self.learn(a, Facts::unsigned(self.ty(a), facts.umin, facts.umax.min(self.ty(a).mask())), depth)
            }
            _ => {}
        }
    }

    pub(super) fn learn_relation(&mut self, a: Value, cond: IntCond, b: Value, depth: u32) {
        let (ty, left, right) = (self.ty(a), self.facts(a), self.facts(b));
        if self.f[b].op == Op::Const && cond != IntCond::Ne {
            return self.learn(a, left.given(cond, right, ty), depth);
        }
        self.learn(a, left.given(cond, right, ty), depth);
        self.known.relate(a, cond, b);
        if self.f[b].op != Op::Const {
            self.learn(b, right.given(cond.swapped(), left, ty), depth);
            self.known.relate(b, cond.swapped(), a);
        }
    }

    /// The outcome of `a cond b` here, if it is known.
    pub(super) fn decide(&self, cond: IntCond, a: Value, b: Value) -> Option<bool> {
        if a == b {
            return implies(IntCond::Eq, cond);
        }
        let (left, right) = (self.facts(a), self.facts(b));
        let is_unsigned = left.is_nonnegative() && right.is_nonnegative();
        let settles = |known: IntCond| match is_unsigned {
            true => implies(known.unsigned(), cond.unsigned()),
            false => implies(known, cond),
        };
        let direct = || self.known.relations(a).filter(|r| r.1 == b).find_map(|r| settles(r.0));
        if let outcome @ Some(_) = left.compare(cond, &right).or_else(direct) {
            return outcome;
        }
        if self.f[b].op.is_constant() {
            return None;
        }
        let is_signed = cond.is_signed() && !is_unsigned;
        let (less, at_most) = if is_signed { (IntCond::Slt, IntCond::Sle) } else { (IntCond::Ult, IntCond::Ule) };
        let order = |a, b| self.is_below(a, b, at_most, 2).map(|is_strict| if is_strict { less } else { at_most });
        order(a, b).and_then(settles).or_else(|| order(b, a).map(IntCond::swapped).and_then(settles))
    }

    /// If a short chain of comparisons and definitions shows `a at_most b`, whether it shows them unequal too.
    fn is_below(&self, a: Value, b: Value, at_most: IntCond, depth: u32) -> Option<bool> {
        if a == b {
            return Some(false);
        }
        let depth = depth.checked_sub(1)?;
        let less = at_most.swapped().negated();
        let compared =
            self.known.relations(a).filter(|r| implies(r.0, at_most) == Some(true)).map(|r| (r.1, r.0 == less));
        let mut best = None;
        for (above, is_strict) in compared.chain(self.bounds(a, at_most.is_signed(), true)) {
            best = best.max(self.is_below(above, b, at_most, depth).map(|rest| rest || is_strict));
        }
        for (below, is_strict) in self.bounds(b, at_most.is_signed(), false) {
            best = best.max(self.is_below(a, below, at_most, depth).map(|rest| rest || is_strict));
        }
        // One more than something less is at most equal.
        let precedes = |(x, step)| step == 1 && self.known.relations(x).any(|relation| relation == (less, b));
        best.or_else(|| self.with_word(a, Op::Add).is_some_and(precedes).then_some(false))
    }

    /// The operands that a value's definition puts above it, or below it, and whether strictly.
    fn bounds(&self, value: Value, is_signed: bool, above: bool) -> impl Iterator<Item = (Value, bool)> {
        let inst = &self.f[value];
        let [a, b, _] = inst.args;
        let keeps = inst.flags.contains(if is_signed { Flags::NSW } else { Flags::NUW });
        let found = match (inst.op, is_signed, above) {
            (Op::UMin | Op::And, false, true) | (Op::UMax | Op::Or, false, false) => {
                [Some((a, false)), Some((b, false))]
            }
            (Op::SMin, true, true) | (Op::SMax, true, false) => [Some((a, false)), Some((b, false))],
            (Op::LShr | Op::UDiv | Op::USubSat, false, true) => [Some((a, false)), None],
            (Op::URem, false, true) => [Some((a, false)), Some((b, true))],
            (Op::Sub, false, true) if keeps => [Some((a, self.facts(b).umin > 0)), None],
            (Op::Add, false, false) if keeps => [Some((a, self.facts(b).umin > 0)), Some((b, false))],
            (Op::Add, ..) if let Some(step) = self.f.as_signed(b) => {
                let stays = if is_signed { keeps } else { step < 0 && self.facts(a).umin >= step.unsigned_abs() };
                [(stays && (step < 0) == above).then_some((a, step != 0)), None]
            }
            _ => [None, None],
        };
        found.into_iter().flatten()
    }

    /// Notes that a counter never comes back past its start.
    pub(super) fn learn_direction(&mut self, counter: Value, cond: IntCond, start: Value) {
        if !self.f[start].op.is_constant() {
            self.known.relate(counter, cond, start);
        }
    }

    pub(super) fn is_never_poison(&self, value: Value, depth: u32) -> bool {
        let inst = &self.f[value];
        let operands =
            || depth > 0 && self.f.operands(value).iter().all(|&x| self.is_never_poison(self.f.resolve(x), depth - 1));
        match inst.op {
            Op::Const | Op::WideConst | Op::Symbol | Op::Slot | Op::Freeze => true,
            Op::Param => self.cx.param(self.f, value).flags.contains(ParamFlags::NOUNDEF),
            Op::Load => inst.access().some().is_some_and(|access| self.cx.module.accesses[access].noundef),
            Op::Add
            | Op::Sub
            | Op::And
            | Op::Or
            | Op::Xor
            | Op::ICmp
            | Op::Trunc
            | Op::ZExt
            | Op::SExt
            | Op::Select => inst.flags.is_empty() && operands(),
            _ => false,
        }
    }
}

#[inline]
pub fn has_facts(ty: Type) -> bool {
    ty.fits_word() && (ty.is_int() || ty.is_pointer())
}

#[inline]
pub fn pointer_facts(ty: Type, is_nonnull: bool, align: Align) -> Facts {
    Facts { umin: is_nonnull.into(), ..Facts::any(ty) }.with_bits(!(align.bytes() - 1), ty)
}
