//! Rules for comparisons of integers and pointers of at most 64 bits.

use planish_ir::IntCond::{self, *};
use planish_ir::{AddressUse, Flags, Inst, Op, SymbolKind, Type, Value, eval};

use super::Reducer;
use super::conditions::implies;
use crate::analysis::{Facts, split_offset};
use crate::edit::Edit;

impl Reducer<'_> {
    pub(super) fn compare_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (cond, [a, b, _]) = (inst.int_cond(), inst.args);
        inst.flags = Flags::empty();
        if let Some(outcome) = self.decide(cond, a, b) {
            return Some(self.truth(outcome));
        }
        if let Some(c) = self.as_word(b) {
            return self.compare_with_constant(inst, c);
        }
        let (left, right) = (self.f[a], self.f[b]);
        let ([p, q, _], [r, s, _]) = (left.args, right.args);
        // Whether adding the same to both sides keeps the outcome.
        let is_monotonic =
            |flags: Flags| cond.is_equality() || flags.contains(if cond.is_signed() { Flags::NSW } else { Flags::NUW });
        Some(match (left.op, right.op) {
            _ if left.ty.is_pointer() => return self.compare_pointers(cond, a, b),
            (Op::ZExt, Op::ZExt) if self.ty(p) == self.ty(r) => self.icmp(cond.unsigned(), p, r),
            (Op::SExt, Op::SExt) | (Op::PtrToInt, Op::PtrToInt)
                if self.ty(p) == self.ty(r) && self.ty(p).kind() != planish_ir::Kind::Ref =>
            {
                self.icmp(cond, p, r)
            }
            (Op::Add, Op::Add) if q == s && is_monotonic(left.flags & right.flags) => self.icmp(cond, p, r),
            (Op::Shl, Op::Shl)
                if q == s
                    && (left.flags & right.flags).contains(if cond.is_signed() { Flags::NSW } else { Flags::NUW }) =>
            {
                self.icmp(cond, p, r)
            }
            _ if is_monotonic(left.flags)
                && let Some(rest) = self.partner(a, Op::Add, b) =>
            {
                self.icmp_word(cond, rest, 0)
            }
            _ if is_monotonic(right.flags)
                && let Some(rest) = self.partner(b, Op::Add, a) =>
            {
                self.icmp_word(cond.swapped(), rest, 0)
            }
            _ => return None,
        })
    }

    fn compare_pointers(&mut self, cond: IntCond, a: Value, b: Value) -> Option<Value> {
        let ((p, c), (q, d)) = (split_offset(self.f, a), split_offset(self.f, b));
        let as_step =
            |x: Value, base: Value| self.binary(x, Op::PtrAdd).filter(|step| step.0 == base).map(|step| step.1);
        let base = [Some(b), Some(a), self.unary(a, Op::PtrAdd)].into_iter().flatten();
        let offsets = base.into_iter().find_map(|base| {
            let offset = |x: Value| if x == base { Some(None) } else { as_step(x, base).map(Some) };
            Some([offset(a)?, offset(b)?])
        });
        if let Some(offsets) = offsets {
            let is_ordered =
                [a, b].iter().zip(offsets).all(|(&x, offset)| offset.is_none() || self.has(x, Flags::INBOUNDS));
            if cond.is_equality() || (is_ordered && !cond.is_signed()) {
                let [x, y] = offsets.map(|offset| offset.unwrap_or_else(|| self.word(self.ty(a).as_int(), 0)));
                return Some(self.icmp(if cond.is_equality() { cond } else { IntCond::ALL[cond as usize + 4] }, x, y));
            }
        }
        let (left, right) = (self.f[p], self.f[q]);
        if left.op == Op::Symbol && right.op == Op::Symbol && left.symbol() == right.symbol() && !cond.is_signed() {
            let order = (left.word() as i64).wrapping_add(c).cmp(&(right.word() as i64).wrapping_add(d));
            return implies([Ult, Eq, Ugt][(order as i32 + 1) as usize], cond).map(|outcome| self.truth(outcome));
        }
        // Addresses strictly inside different objects differ.
        let is_inside = |object: &Inst, offset: i64| match object.op {
            Op::Slot => (offset as u64) < object.word(),
            Op::Symbol => {
                let symbol = &self.cx.module[object.symbol()];
                let size = match &symbol.kind {
                    SymbolKind::Variable(variable) => variable.size,
                    kind => matches!(kind, SymbolKind::Function(_)).into(),
                };
                let is_own =
                    symbol.address != AddressUse::Insignificant && !self.cx.module.is_interposable(object.symbol());
                is_own && object.word().wrapping_add(offset as u64) < size
            }
            _ => false,
        };
        (cond.is_equality() && p != q && is_inside(&left, c) && is_inside(&right, d)).then(|| self.truth(cond == Ne))
    }

    fn compare_with_constant(&mut self, inst: &Inst, c: u64) -> Option<Value> {
        let (cond, a) = (inst.int_cond(), inst.args[0]);
        let (ty, inner) = (self.ty(a), self.f[a]);
        let ([x, y, _], facts, signed) = (inner.args, self.facts(a), ty.sign_extend(c));
        let (before, after) = (c.wrapping_sub(1), c.wrapping_add(1));
        let is_equality = cond.is_equality();
        Some(match (cond, inner.op) {
            (_, Op::IntToPtr | Op::PtrToInt) if c == 0 && self.f[x].ty.kind() != planish_ir::Kind::Ref => {
                self.icmp_word(cond, x, 0)
            }
            (_, Op::Select) if let Some(chosen) = self.compare_arms(cond, a, inst.args[1]) => chosen,
            _ if ty.is_pointer() => return None,
            (_, Op::Sub) if let Some((less, p, q)) = self.f.as_three_way(a) => {
                let holds = |result: u64| eval::words(inst, ty, [result & ty.mask(), c, 0]) == Ok(1);
                self.compare_by_outcomes(less, p, q, [u64::MAX, 0, 1].map(holds))
            }
            // The bounds themselves were decided already, so these do not wrap.
            (Ule, _) => self.icmp_word(Ult, a, after),
            (Uge, _) => self.icmp_word(Ugt, a, before),
            (Sle, _) => self.icmp_word(Slt, a, after),
            (Sge, _) => self.icmp_word(Sgt, a, before),
            (Ult, _) if c == 1 => self.icmp_word(Eq, a, 0),
            (Ugt, _) if c == 0 => self.icmp_word(Ne, a, 0),
            (Ugt, _) if c == ty.mask() >> 1 && ty != Type::I1 => self.icmp_word(Slt, a, 0),
            (Ult, _) if before == ty.mask() >> 1 => self.icmp_word(Sgt, a, u64::MAX),
            (Eq | Ne, _) if ty == Type::I1 => {
                if (cond == Eq) == (c == 1) {
                    a
                } else {
                    self.not(a)
                }
            }
            (Eq | Ne, _) if c != 0 && facts.bits == c && c.is_power_of_two() => self.icmp_word(cond.negated(), a, 0),
            (_, Op::ZExt) if c <= self.ty(x).mask() => self.icmp_word(cond.unsigned(), x, c),
            (_, Op::SExt) if self.ty(x).sign_extend(c) == signed => self.icmp_word(cond, x, c),
            (_, Op::Trunc) if inner.flags.contains(Flags::NUW) && !cond.is_signed() && self.ty(x).fits_word() => {
                self.icmp_word(cond, x, c)
            }
            (Eq | Ne, Op::Sub | Op::Xor) if c == 0 => self.icmp(cond, x, y),
            (Eq | Ne, Op::Sub) if let Some(d) = self.as_word(x) => self.icmp_word(cond, y, d.wrapping_sub(c)),
            (Eq | Ne, Op::UMulHi) if c == 0 && self.is_sole(a) => {
                let overflows = self.emit(Inst::new(Op::UMulOverflow, Type::I1, [x, y]));
                if cond == Ne { overflows } else { self.not(overflows) }
            }
            (Eq | Ne, Op::CountOnes | Op::Abs) if c == 0 => self.icmp_word(cond, x, 0),
            (Eq | Ne, Op::CountOnes) if c == ty.bits().into() => self.icmp_word(cond, x, u64::MAX),
            (Eq | Ne, Op::LeadingZeros | Op::TrailingZeros) if c == ty.bits().into() => self.icmp_word(cond, x, 0),
            (Ult, Op::LeadingZeros | Op::TrailingZeros) if c == ty.bits().into() => self.icmp_word(Ne, x, 0),
            (Ugt, Op::LeadingZeros | Op::TrailingZeros) if after == ty.bits().into() => self.icmp_word(Eq, x, 0),
            // Only with a single one do the bits up to the lowest one exceed what is below the whole value.
            (Eq | Ne, Op::CountOnes)
                if c == 1
                    && self.is_sole(a)
                    && !self.cx.attributes(self.f).features().any(|it| matches!(it, "+popcnt" | "+zbb")) =>
            {
                let below = self.op_word(Op::Add, x, u64::MAX);
                let low = self.op(Op::Xor, x, below);
                self.icmp(if cond == Eq { Ugt } else { Ule }, low, below)
            }
            (Eq | Ne, Op::SwapBytes) => {
                let swapped = self.cast(Op::SwapBytes, ty, inst.args[1]);
                self.icmp(cond, x, swapped)
            }
            (Eq | Ne, Op::UDiv | Op::SDiv | Op::LShr | Op::AShr) if c == 0 && inner.flags.contains(Flags::EXACT) => {
                self.icmp_word(cond, x, 0)
            }
            (Eq | Ne, Op::LShr) if c == 0 && self.as_word(y) == Some((ty.bits() - 1).into()) => {
                self.icmp_word(if cond == Eq { Sge } else { Slt }, x, 0)
            }
            (_, Op::Xor | Op::Add | Op::Shl | Op::Mul | Op::SRem) => {
                let d = self.as_word(y)?;
                let fits =
                    |flag| Facts::no_wrap(Op::Sub, ty, &Facts::exactly(ty, c), &Facts::exactly(ty, d)).contains(flag);
                let flag = if cond.is_signed() { Flags::NSW } else { Flags::NUW };
                match inner.op {
                    Op::Xor if is_equality => self.icmp_word(cond, x, c ^ d),
                    Op::Add if self.is_sole(a) && (is_equality || (inner.flags.contains(flag) && fits(flag))) => {
                        self.icmp_word(cond, x, c.wrapping_sub(d))
                    }
                    Op::Shl | Op::Mul if is_equality && c == 0 && d != 0 && !inner.flags.is_empty() => {
                        self.icmp_word(cond, x, 0)
                    }
                    Op::SRem if is_equality && c == 0 && d.is_power_of_two() => {
                        let low = self.op_word(Op::And, x, d - 1);
                        self.icmp_word(cond, low, 0)
                    }
                    _ => return None,
                }
            }
            (Eq | Ne, Op::And) if c == 0 && self.is_sole(a) => {
                let (mask, (word, amount)) = (self.as_word(y)?, self.with_word(x, Op::LShr)?);
                let moved =
                    mask.checked_shl(amount as u32).filter(|&moved| moved >> amount == mask && moved < 1 << 31)?;
                let tested = self.op_word(Op::And, word, moved);
                self.icmp_word(cond, tested, 0)
            }
            _ => return None,
        })
    }

    /// The test of `a` and `b` that holds as told where `a` is less, equal and greater.
    pub(super) fn compare_by_outcomes(&mut self, less: IntCond, a: Value, b: Value, outcomes: [bool; 3]) -> Value {
        let cond = match outcomes {
            [true, false, false] => less,
            [false, true, true] => less.negated(),
            [false, false, true] => less.swapped(),
            [true, true, false] => less.swapped().negated(),
            [false, true, false] => Eq,
            [true, false, true] => Ne,
            [always, ..] => return self.truth(always),
        };
        self.icmp(cond, a, b)
    }

    /// Compares each arm of a select instead, if that settles one of them or spares it a three-way comparison.
    fn compare_arms(&mut self, cond: IntCond, select: Value, constant: Value) -> Option<Value> {
        let [condition, yes, no] = self.f[select].args;
        let settled = [yes, no].iter().filter(|&&arm| self.decide(cond, arm, constant).is_some()).count();
        let has_order = || [yes, no].iter().any(|&arm| self.f.as_three_way(arm).is_some());
        let is_worthwhile = match self.is_sole(select) {
            true => settled >= 1 || has_order(),
            false => settled == 2 || [yes, no].iter().all(|&arm| self.f.as_three_way(arm).is_some()),
        };
        is_worthwhile.then_some(())?;
        let [yes, no] = [yes, no].map(|arm| self.icmp(cond, arm, constant));
        Some(self.select(condition, yes, no))
    }

    /// A comparison as a test of whether a value is among the `count` from `start` on, wrapping around.
    fn as_range_test(&self, test: Value) -> Option<(Value, u64, u64)> {
        let (a, c) = self.with_word(test, Op::ICmp).filter(|&(a, _)| self.ty(a).is_int())?;
        let least = 1 << (self.ty(a).bits() - 1);
        let (start, end) = match self.f[test].int_cond() {
            Eq => (c, c.wrapping_add(1)),
            Ne => (c.wrapping_add(1), c),
            Ult => (0, c),
            Ugt => (c.wrapping_add(1), 0),
            Slt => (least, c),
            Sgt => (c.wrapping_add(1), least),
            _ => return None,
        };
        // A sum that may be poison would not be when it is taken apart, which is allowed.
        let (x, shift) = self.with_word(a, Op::Add).unwrap_or((a, 0));
        let mask = self.ty(a).mask();
        Some((x, start.wrapping_sub(shift) & mask, end.wrapping_sub(start) & mask)).filter(|range| range.2 != 0)
    }

    /// One comparison that equals the `And` or the `Or` of two. It is poison only if the first is.
    pub(super) fn join_comparisons(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if self.binary(a, Op::ICmp)? == self.binary(b, Op::ICmp)? {
            let [p, q] =
                [a, b].map(|test| self.f[test].int_cond()).map(|cond| if op == Op::Or { cond.negated() } else { cond });
            return match (implies(p, q), implies(q, p)) {
                (Some(false), _) => Some(self.truth(op == Op::Or)),
                (Some(true), _) => Some(a),
                (_, Some(true)) => Some(b),
                _ => {
                    let less = if p.is_signed() || q.is_signed() { Slt } else { Ult };
                    let holds = |order: IntCond| Some((implies(order, p)? && implies(order, q)?) == (op == Op::And));
                    let (outcomes, [x, y, _]) = ([holds(less)?, holds(Eq)?, holds(less.swapped())?], self.f[a].args);
                    Some(self.compare_by_outcomes(less, x, y, outcomes))
                }
            };
        }
        let ((x, first, first_count), (y, second, second_count)) = (self.as_range_test(a)?, self.as_range_test(b)?);
        let mask = (x == y).then(|| self.ty(x).mask())?;
        let total = u128::from(mask) + 1;
        // A union is the complement of the complements' intersection.
        let side = |start: u64, count: u64| match op {
            Op::Or => (start.wrapping_add(count) & mask, total - u128::from(count)),
            _ => (start, u128::from(count)),
        };
        let ((first, first_count), (second, second_count)) = (side(first, first_count), side(second, second_count));
        let gap = u128::from(second.wrapping_sub(first) & mask);
        let wrapped = (gap + second_count).saturating_sub(total).min(first_count);
        let direct = first_count.saturating_sub(gap).min(second_count);
        if wrapped != 0 && direct != 0 {
            return None;
        }
        let (start, count) = if direct != 0 { (second, direct as u64) } else { (first, wrapped as u64) };
        let (start, count, cond) = match op {
            Op::Or if count > mask / 2 => (start.wrapping_add(count), count.wrapping_neg(), Ult),
            Op::Or => (start, count, Uge),
            _ => (start, count, Ult),
        };
        let shifted = self.op_word(Op::Add, x, start.wrapping_neg());
        Some(self.icmp_word(cond, shifted, count))
    }
}
