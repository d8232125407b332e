//! Rules for masks and shifts.

use planish_ir::eval::Datum;
use planish_ir::{Flags, Inst, IntCond, Op, Type, Value};

use super::Reducer;

impl Reducer<'_> {
    pub(super) fn logic_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (op, ty, [a, b, _]) = (inst.op, inst.ty, inst.args);
        if let Some(c) = self.as_word(b) {
            return self.mask_rules(inst, c);
        }
        if a == b {
            return Some(if op == Op::Xor { self.word(ty, 0) } else { a });
        }
        for (x, y) in [(a, b), (b, a)] {
            let absorber = if op == Op::And { Op::Or } else { Op::And };
            match op {
                _ if self.as_not(x) == Some(y) => return Some(self.word(ty, if op == Op::And { 0 } else { u64::MAX })),
                Op::Xor if let Some(rest) = self.partner(x, op, y) => return Some(rest),
                Op::And | Op::Or if self.partner(x, op, y).is_some() => return Some(x),
                Op::And | Op::Or if self.partner(x, absorber, y).is_some() => return Some(y),
                _ => {}
            }
        }
        if ty == Type::I1 && op != Op::Xor {
            return self.join_comparisons(op, a, b);
        }
        if let (Some((x, c)), Some((y, d))) = (self.with_word(a, Op::And), self.with_word(b, Op::And))
            && x == y
            && op == Op::Or
        {
            return Some(self.op_word(Op::And, x, c | d));
        }
        if let (Some(x), Some(y)) = (self.unary(a, Op::ZExt), self.unary(b, Op::ZExt))
            && self.ty(x) == self.ty(y)
            && self.is_sole(a)
            && self.is_sole(b)
        {
            let narrow = self.op(op, x, y);
            return Some(self.cast(Op::ZExt, ty, narrow));
        }
        if op == Op::Or && self.facts(a).bits & self.facts(b).bits == 0 {
            inst.flags |= Flags::DISJOINT;
        }
        let simpler = self.logic_idiom(op, a, b).or_else(|| self.logic_idiom(op, b, a));
        simpler.or_else(|| self.minimize_logic(inst)).or_else(|| (op != Op::And).then(|| self.permutation(inst, ty))?)
    }

    fn mask_rules(&mut self, inst: &Inst, c: u64) -> Option<Value> {
        let (op, ty, [a, b, _]) = (inst.op, inst.ty, inst.args);
        let bits = self.facts(a).bits;
        let inner = self.f[a];
        Some(match op {
            Op::And if bits & !c == 0 => a,
            Op::Or if bits & !c == 0 => b,
            Op::Or | Op::Xor if c == 0 => a,
            _ if let Some((x, d)) = self.with_word(a, op) => {
                self.op_word(op, x, [c & d, c | d, c ^ d][op as usize - Op::And as usize])
            }
            Op::And if let Some(simpler) = self.under_mask(a, c, 3) => self.op(op, simpler, b),
            Op::And if self.with_word(a, Op::Or).is_some_and(|(_, set)| c & !set == 0) => b,
            Op::Xor if ty == Type::I1 && inner.op == Op::ICmp => {
                self.emit(inner.with_aux(inner.int_cond().negated() as u8))
            }
            Op::Xor if ty == Type::I1 && inner.op == Op::FCmp => {
                self.emit(inner.with_aux(inner.float_cond().negated().0))
            }
            Op::Xor if c == 1 && inner.op == Op::ZExt && self.ty(inner.args[0]) == Type::I1 => {
                let flipped = self.not(inner.args[0]);
                self.cast(Op::ZExt, ty, flipped)
            }
            Op::Xor if c == ty.mask() && self.is_sole(a) && ty != Type::I1 => match inner.op {
                Op::Sub if let Some(d) = self.as_word(inner.args[0]) => self.op_word(Op::Add, inner.args[1], !d),
                Op::Add if self.as_word(inner.args[1]) == Some(c) => self.negate(inner.args[0]),
                _ => return self.minimize_logic(inst).or_else(|| self.push_into_select(inst)),
            },
            _ => return self.push_into_select(inst),
        })
    }

    /// Something simpler that equals `value` in the bits of `mask`.
    pub(super) fn under_mask(&mut self, value: Value, mask: u64, depth: u32) -> Option<Value> {
        let (inst, depth) = (self.f[value], depth.checked_sub(1)?);
        let [a, b, _] = inst.args;
        let low_bits = u64::MAX.checked_shr(mask.leading_zeros())?;
        let rest = match inst.op {
            Op::Or | Op::Xor | Op::Add => {
                let mask = if inst.op == Op::Add { low_bits } else { mask };
                [(a, b), (b, a)].into_iter().find(|&(_, other)| self.facts(other).bits & mask == 0)?.0
            }
            Op::And if self.as_word(b)? & mask == mask => a,
            Op::SExt if mask <= self.ty(a).mask() => return Some(self.cast(Op::ZExt, inst.ty, a)),
            Op::AShr if self.is_sole(value) && mask <= inst.ty.mask().checked_shr(self.as_word(b)? as u32)? => {
                return Some(self.op(Op::LShr, a, b));
            }
            _ => return None,
        };
        Some(self.under_mask(rest, mask, depth).unwrap_or(rest))
    }

    pub(super) fn shift_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (op, ty, [a, b, _]) = (inst.op, inst.ty, inst.args);
        let facts = self.facts(a);
        if op == Op::AShr && facts.is_nonnegative() {
            return Some(self.flagged(Op::LShr, a, b, inst.flags));
        }
        let (n, bits) = (self.as_word(b)?, u64::from(ty.bits()));
        if n == 0 || n >= bits {
            return Some(if n == 0 { a } else { self.f.poison(ty) });
        }
        if op != Op::Shl && u64::from(facts.bits.trailing_zeros()) >= n {
            inst.flags |= Flags::EXACT;
        }
        let inner = self.f[a];
        if op == Op::LShr
            && let Some(simpler) = self.under_mask(a, ty.mask() >> n << n, 3)
        {
            return Some(self.op(op, simpler, b));
        }
        if let Some(simpler) = self.is_sole(a).then(|| self.shift_inwards(op, a, n)).flatten() {
            return Some(simpler);
        }
        if !matches!(inner.op, Op::Shl | Op::LShr | Op::AShr | Op::Mul) {
            return self.push_into_select(inst);
        }
        let (x, m) = (inner.args[0], self.as_word(inner.args[1])?);
        let keeps = |flag: Flags| inner.flags.contains(flag);
        Some(match (inner.op, op) {
            (Op::Mul, Op::Shl) => self.op_word(Op::Mul, x, m << n),
            _ if m >= bits || inner.op == Op::Mul => return None,
            (Op::AShr, Op::AShr) => self.op_word(op, x, (m + n).min(bits - 1)),
            _ if inner.op == op && m + n >= bits => self.word(ty, 0),
            _ if inner.op == op => self.flagged_word(op, x, m + n, inst.flags & inner.flags),
            (Op::Shl, _) if keeps(if op == Op::LShr { Flags::NUW } else { Flags::NSW }) => match m >= n {
                true => self.flagged_word(Op::Shl, x, m - n, if op == Op::LShr { Flags::NUW } else { Flags::NSW }),
                false => self.op_word(op, x, n - m),
            },
            (Op::LShr | Op::AShr, Op::Shl) if keeps(Flags::EXACT) => match m >= n {
                true => self.flagged_word(inner.op, x, m - n, Flags::EXACT),
                false => self.op_word(op, x, n - m),
            },
            (Op::Shl, Op::LShr) if m == n => self.op_word(Op::And, x, ty.mask() >> n),
            (Op::LShr | Op::AShr, Op::Shl) if m == n => self.op_word(Op::And, x, u64::MAX << n),
            (Op::Shl, Op::AShr) if m == n && matches!(bits - n, 8 | 16 | 32) => {
                let low = self.cast(Op::Trunc, Type::int((bits - n) as u32), x);
                self.cast(Op::SExt, ty, low)
            }
            _ => return None,
        })
    }

    /// A shift by `n` of a mask, a truncation or a product that has no other user.
    fn shift_inwards(&mut self, op: Op, value: Value, n: u64) -> Option<Value> {
        let (ty, inner) = (self.ty(value), self.f[value]);
        let x = inner.args[0];
        Some(match (op, inner.op) {
            (Op::Shl, Op::And) if !self.as_word(inner.args[1])? << n & ty.mask() == 0 => self.op_word(op, x, n),
            (Op::LShr, Op::And) => {
                let (mask, shifted) = (self.as_word(inner.args[1])?, self.op_word(op, x, n));
                self.op_word(Op::And, shifted, mask >> n)
            }
            (Op::LShr, Op::Trunc) if self.with_word(x, op).is_some() && self.is_sole(x) && self.ty(x).fits_word() => {
                let shifted = self.op_word(op, x, n);
                let narrow = self.cast(Op::Trunc, ty, shifted);
                self.op_word(Op::And, narrow, ty.mask() >> n)
            }
            (Op::LShr, Op::Mul) if n + 8 == ty.bits().into() => {
                self.cast(Op::CountOnes, ty, self.as_parallel_count(value)?)
            }
            _ => return None,
        })
    }

    /// The word in each lane of a constant of any type.
    pub(super) fn as_splat(&self, value: Value) -> Option<u64> {
        let datum = Datum::of_constant(self.cx.module, &self.f[value]).filter(|_| self.f[value].op <= Op::WideConst)?;
        datum.word().filter(|_| datum.lanes.iter().all(|lane| *lane == datum.lanes[0]))
    }

    /// The few rules for vectors, and for integers wider than a word.
    pub(super) fn wide_rules(&mut self, inst: &Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        if inst.op == Op::Expect {
            return Some(a);
        }
        let c = (inst.op.fixed_operands() == Some(2)).then(|| self.as_splat(b))??;
        let is_unsigned = |value: Value| self.f[value].op == Op::ZExt;
        // Vector intrinsics pass truth values in whole lanes, and then read the lanes' signs.
        let truths = self.unary(a, Op::SExt).filter(|&truths| self.ty(truths).bits() == 1);
        match (inst.op, c) {
            (Op::ICmp, 0) if matches!(inst.int_cond(), IntCond::Slt | IntCond::Ne) => truths,
            (Op::LShr, _)
                if let Some(truths) = truths
                    && c == u64::from(inst.ty.bits() - 1) =>
            {
                Some(self.cast(Op::ZExt, inst.ty, truths))
            }
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::PtrAdd, 0) | (Op::Mul, 1) => {
                Some(a)
            }
            (Op::And | Op::Mul, 0) => Some(b),
            (Op::UDiv, _) if c.is_power_of_two() => Some(self.op_word(Op::LShr, a, c.trailing_zeros().into())),
            (Op::URem, _) if c.is_power_of_two() => Some(self.op_word(Op::And, a, c - 1)),
            (Op::AShr, _) if is_unsigned(a) => Some(self.op(Op::LShr, a, b)),
            _ => None,
        }
    }
}
