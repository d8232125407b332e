//! Rules for selects.

use planish_ir::IntCond::*;
use planish_ir::{Flags, Inst, Op, Type, Value};

use super::Reducer;
use crate::edit::Edit;

impl Reducer<'_> {
    pub(super) fn select_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (ty, [condition, yes, no]) = (inst.ty, inst.args);
        let is_unset = |arm: Value| matches!(self.f[arm].op, Op::Poison | Op::Undef);
        let gives_way = |arm: Value, other: Value| {
            is_unset(arm) && (self.f[arm].op == Op::Poison || self.is_never_poison(other, 2))
        };
        match self.as_word(condition) {
            Some(outcome) => return Some(if outcome != 0 { yes } else { no }),
            None if yes == no || gives_way(no, yes) => return Some(yes),
            None if gives_way(yes, no) => return Some(no),
            None if self.ty(condition) != Type::I1 => return None,
            None => {}
        }
        let with = |args| Inst { args, ..*inst };
        let inner = |arm: Value| Some(self.f[arm]).filter(|arm| arm.op == Op::Select && arm.args[0] == condition);
        Some(match (self.as_word(yes), self.as_word(no)) {
            _ if let Some(opposite) = self.as_not(condition) => self.emit(with([opposite, no, yes])),
            _ if let Some(arm) = inner(yes) => self.emit(with([condition, arm.args[1], no])),
            _ if let Some(arm) = inner(no) => self.emit(with([condition, yes, arm.args[2]])),
            (Some(1), Some(0)) if ty.is_int() => self.resize(condition, ty, Op::ZExt),
            (Some(0), Some(1)) if ty.is_int() => {
                let opposite = self.not(condition);
                self.resize(opposite, ty, Op::ZExt)
            }
            (Some(ones), Some(0)) if ty.is_int() && ones == ty.mask() => self.cast(Op::SExt, ty, condition),
            (Some(1), None) | (None, Some(0)) if ty == Type::I1 => {
                let (op, other) = if self.as_word(no).is_some() { (Op::And, yes) } else { (Op::Or, no) };
                match self.is_never_poison(other, 3) || other == condition {
                    true => self.op(op, condition, other),
                    false => self.join_comparisons(op, condition, other)?,
                }
            }
            (Some(0), None) | (None, Some(1)) if ty == Type::I1 && self.f[condition].op == Op::ICmp => {
                let opposite = self.not(condition);
                self.emit(with([opposite, no, yes]))
            }
            (None, Some(0 | 1)) | (Some(0 | 1), None)
                if let Some(bit) = self.unary(yes, Op::ZExt).or(self.unary(no, Op::ZExt))
                    && self.ty(bit) == Type::I1 =>
            {
                let [yes, no] = [yes, no].map(|arm| self.cast(Op::Trunc, Type::I1, arm));
                let chosen = self.select(condition, yes, no);
                self.cast(Op::ZExt, ty, chosen)
            }
            _ if self.with_word(yes, Op::Add) == Some((no, 1)) && self.is_sole(yes) => {
                let step = self.resize(condition, ty, Op::ZExt);
                self.op(Op::Add, no, step)
            }
            _ if ty.is_pointer()
                && let Some(kept) = self.null_test_result(condition, yes, no) =>
            {
                kept
            }
            _ if ty.is_int()
                && ty.fits_word()
                && let Some(whole) = self.guarded_idiom(condition, yes, no) =>
            {
                whole
            }
            _ => return self.compared_select(condition, yes, no),
        })
    }

    /// Null if a pointer is null, and otherwise the pointer, is the pointer.
    fn null_test_result(&self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let (pointer, null) = self.binary(condition, Op::ICmp).filter(|&(_, null)| self.as_word(null) == Some(0))?;
        match self.f[condition].int_cond() {
            Eq => (yes, no) == (null, pointer),
            Ne => (yes, no) == (pointer, null),
            _ => false,
        }
        .then_some(pointer)
    }

    /// A select that only deals with the edge case of an operation that can do so itself.
    fn guarded_idiom(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let ty = self.ty(yes);
        if self.as_word(yes) == Some(ty.mask()) && self.f.as_carry(condition).is_some_and(|it| self.f.is_sum_of(no, it))
        {
            return Some(self.op(Op::UAddSat, self.f[no].args[0], self.f[no].args[1]));
        }
        let (a, b) = self.binary(condition, Op::ICmp)?;
        let cond = self.f[condition].int_cond();
        // `usual` is chosen when `cond` holds.
        let (cond, usual, edge) =
            if self.as_word(yes).is_some() || cond == Eq { (cond.negated(), no, yes) } else { (cond, yes, no) };
        let source = self.unary(usual, Op::Trunc).or(self.unary(usual, Op::ZExt)).unwrap_or(usual);
        let (inner, is_zero) = (self.f[source], |value: Value| self.as_word(value) == Some(0));
        let [p, q, r] = inner.args;
        Some(match (inner.op, cond) {
            (Op::LeadingZeros | Op::TrailingZeros, Ne)
                if p == a && is_zero(b) && self.as_word(edge)? == inner.ty.bits().into() =>
            {
                let count = self.cast(inner.op, inner.ty, a);
                self.resize(count, ty, Op::ZExt)
            }
            _ if source != usual => return None,
            (Op::Sub, Ugt | Uge) if (p, q) == (a, b) && is_zero(edge) && self.is_sole(condition) => {
                self.op(Op::USubSat, p, q)
            }
            (Op::Sub, Ult | Ule) if (p, q) == (b, a) && is_zero(edge) && self.is_sole(condition) => {
                self.op(Op::USubSat, p, q)
            }
            (Op::FunnelLeft | Op::FunnelRight, Ne)
                if is_zero(b)
                    && (r == a
                        || ty.bits().is_power_of_two()
                            && self.with_word(a, Op::And) == Some((r, (ty.bits() - 1).into()))) =>
            {
                let (kept, entering) = if inner.op == Op::FunnelLeft { (p, 1) } else { (q, 0) };
                (edge == kept).then_some(())?;
                let mut args = inner.args;
                args[entering] = if p == q { p } else { self.cast(Op::Freeze, ty, args[entering]) };
                self.emit(Inst { args, ..inner })
            }
            (Op::SMin, Sge) if p == a && edge == b && self.f.as_signed(b)? <= self.f.as_signed(q)? => {
                let raised = self.op(Op::SMax, a, b);
                self.op(Op::SMin, raised, q)
            }
            _ => return None,
        })
    }

    /// A select that chooses between the things that it compares.
    pub(super) fn compared_select(&mut self, condition: Value, yes: Value, no: Value) -> Option<Value> {
        let (a, b) =
            self.binary(condition, Op::ICmp).filter(|&(a, _)| self.ty(a) == self.ty(yes) && self.ty(a).is_int())?;
        let (cond, ty) = (self.f[condition].int_cond(), self.ty(a));
        // From here on, the left side of the comparison is chosen when it holds.
        let (cond, other) = if yes == a { (cond, no) } else { (no == a).then_some((cond.negated(), yes))? };
        if self.as_negation(other) == Some(a) {
            let bound = (cond, self.f.as_signed(b)?);
            if matches!(bound, (Slt, 0 | 1) | (Sle, -1 | 0)) {
                let absolute = self.cast(Op::Abs, ty, a);
                return Some(self.negate(absolute));
            }
            let is_absolute = matches!(bound, (Sgt, -1 | 0) | (Sge, 0 | 1));
            let flags = self.f[other].flags & Flags::NSW;
            return is_absolute.then(|| self.emit(Inst::new(Op::Abs, ty, [a]).with_flags(flags)));
        }
        // `a < c + 1` chooses as `a <= c` does.
        let is_adjacent = |(bound, arm): (u64, u64)| {
            let read = |word: u64| if cond.is_signed() { ty.sign_extend(word).into() } else { i128::from(word) };
            read(bound) - read(arm) == if matches!(cond, Ult | Slt | Uge | Sge) { 1 } else { -1 }
        };
        if other != b && (cond.is_equality() || !self.as_word(b).zip(self.as_word(other)).is_some_and(is_adjacent)) {
            return None;
        }
        Some(match cond {
            Eq => b,
            Ne => a,
            Ult | Ule => self.op(Op::UMin, a, other),
            Ugt | Uge => self.op(Op::UMax, a, other),
            Slt | Sle => self.op(Op::SMin, a, other),
            Sgt | Sge => self.op(Op::SMax, a, other),
        })
    }

    /// Folds an operation with a constant, or a cast, into a select of two constants.
    #[inline]
    pub(super) fn push_into_select(&mut self, inst: &Inst) -> Option<Value> {
        let select = self.f[inst.args[0]];
        let [condition, yes, no] = select.args;
        if select.op != Op::Select || self.as_word(yes).and(self.as_word(no)).is_none() || !self.is_sole(inst.args[0]) {
            return None;
        }
        let [yes, no] = [yes, no].map(|arm| self.emit(Inst { args: [arm, inst.args[1], inst.args[2]], ..*inst }));
        Some(self.select(condition, yes, no))
    }
}
