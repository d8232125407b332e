//! Rules for sums, products, quotients and addresses, on scalars of at most 64 bits.

use planish_ir::{Flags, Inst, IntCond, Op, Type, Value};

use super::Reducer;
use crate::analysis::Facts;

use crate::edit::Edit;

const NO_WRAP: Flags = Flags::NUW.union(Flags::NSW);

impl Reducer<'_> {
    /// `value` as something times a constant.
    fn as_multiple(&self, value: Value) -> (Value, u64) {
        let shifted = || self.with_word(value, Op::Shl).map(|(x, amount)| (x, 1u64.wrapping_shl(amount as u32)));
        self.with_word(value, Op::Mul).or_else(shifted).unwrap_or((value, 1))
    }

    /// The flags that `x op (c op d)` keeps from `(x op c) op d`.
    fn regrouped_flags(&self, outer: &Inst, c: u64, d: u64) -> Flags {
        let ty = outer.ty;
        outer.flags
            & self.f[outer.args[0]].flags
            & Facts::no_wrap(outer.op, ty, &Facts::exactly(ty, c), &Facts::exactly(ty, d))
    }

    pub(super) fn add_rules(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        if ty == Type::I1 {
            return Some(self.op(Op::Xor, a, b));
        }
        if let Some(c) = self.as_word(b) {
            return Some(match self.f[a].op {
                _ if c == 0 => a,
                Op::Add if let Some((x, d)) = self.with_word(a, Op::Add) => {
                    self.flagged_word(Op::Add, x, c.wrapping_add(d), self.regrouped_flags(inst, d, c))
                }
                Op::Sub if let Some(d) = self.as_word(self.f[a].args[0]) => {
                    let sum = self.word(ty, c.wrapping_add(d));
                    self.op(Op::Sub, sum, self.f[a].args[1])
                }
                Op::Xor if let Some(x) = self.as_not(a) => {
                    let less = self.word(ty, c.wrapping_sub(1));
                    self.op(Op::Sub, less, x)
                }
                // Flipping the top bit of a field and taking it away extends the field's sign.
                Op::Xor
                    if let Some((x, top)) = self.with_word(a, Op::Xor)
                        && top.is_power_of_two()
                        && top == c.wrapping_neg() & ty.mask()
                        && self.facts(x).bits >> 1 < top =>
                {
                    let spare = u64::from(ty.bits() - 1 - top.ilog2());
                    let raised = self.op_word(Op::Shl, x, spare);
                    self.op_word(Op::AShr, raised, spare)
                }
                _ => return self.push_into_select(inst),
            });
        }
        for (x, y) in [(a, b), (b, a)] {
            if let Some(negated) = self.as_negation(y) {
                return Some(self.op(Op::Sub, x, negated));
            }
            if let Some((minuend, _)) = self.binary(x, Op::Sub).filter(|&(_, subtrahend)| subtrahend == y) {
                return Some(minuend);
            }
            // Constants move outwards, where they meet. A narrow sum is more use with its promise not to wrap.
            if let Some((z, c)) = self.with_word(x, Op::Add).filter(|_| self.is_sole(x))
                && self.with_word(y, Op::Add).is_some()
            {
                let flags = inst.flags & self.f[x].flags & Flags::NUW;
                let (w, d) = self.with_word(y, Op::Add)?;
                let flags = flags & self.f[y].flags;
                let sum = self.flagged(Op::Add, z, w, flags);
                return Some(self.flagged_word(Op::Add, sum, c.wrapping_add(d), flags));
            }
        }
        let ((x, c), (y, d)) = (self.as_multiple(a), self.as_multiple(b));
        if x == y {
            return Some(self.op_word(Op::Mul, x, c.wrapping_add(d)));
        }
        let is_field = |side: Value| matches!(self.f[side].op, Op::Shl | Op::And);
        let is_insertion = is_field(a) && is_field(b) && [a, b].iter().any(|&side| self.f[side].op == Op::And);
        if is_insertion && self.facts(a).bits & self.facts(b).bits == 0 {
            return Some(self.op(Op::Or, a, b));
        }
        [a, b].iter().any(|&side| self.f[side].op == Op::Shl).then(|| self.permutation(inst, ty))?
    }

    pub(super) fn sub_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        if let Some(c) = self.as_word(b) {
            let flags = if c == 1 << (ty.bits() - 1) { Flags::empty() } else { inst.flags & Flags::NSW };
            return Some(self.flagged_word(Op::Add, a, c.wrapping_neg(), flags));
        }
        let ((x, c), (y, d)) = (self.as_multiple(a), self.as_multiple(b));
        if x == y {
            return Some(self.op_word(Op::Mul, x, c.wrapping_sub(d)));
        }
        if let Some(rest) = self.partner(a, Op::Add, b) {
            return Some(rest);
        }
        if let Some(rest) = self.partner(b, Op::Add, a).or(self.binary(a, Op::Sub).filter(|s| s.0 == b).map(|s| s.1)) {
            return Some(self.negate(rest));
        }
        if let Some((p, q)) = self.binary(b, Op::Sub) {
            if p == a {
                return Some(q);
            }
            if self.as_word(p) == Some(0) || (self.as_word(p).is_some() && self.as_word(a).is_some()) {
                let head = self.op(Op::Sub, a, p);
                return Some(self.op(Op::Add, q, head));
            }
            if self.as_word(a) == Some(0) && self.is_sole(b) {
                return Some(self.op(Op::Sub, q, p));
            }
        }
        if let Some((p, q)) = self.binary(a, Op::Add) {
            for (shared, rest) in [(p, q), (q, p)] {
                if let Some(other) = self.partner(b, Op::Add, shared) {
                    return Some(self.op(Op::Sub, rest, other));
                }
            }
        }
        if let (Some(c), Some((x, d))) = (self.as_word(a), self.with_word(b, Op::Add)) {
            let head = self.word(ty, c.wrapping_sub(d));
            return Some(self.op(Op::Sub, head, x));
        }
        if let Some(simpler) = self.difference_idiom(a, b) {
            return Some(simpler);
        }
        if let (Some(p), Some(q)) = (self.unary(a, Op::PtrToInt), self.unary(b, Op::PtrToInt))
            && self.f.is_stable(&self.f[a])
            && let Some(distance) = self.pointer_distance(p, q)
        {
            return Some(distance);
        }
        if !inst.flags.contains(Flags::NUW) && self.decide(IntCond::Uge, a, b) == Some(true) {
            inst.flags |= Flags::NUW;
        }
        None
    }

    fn difference_idiom(&mut self, a: Value, b: Value) -> Option<Value> {
        let (ty, constant, right) = (self.ty(a), self.as_word(a), self.f[b]);
        let [p, q, _] = right.args;
        Some(match right.op {
            _ if constant == Some(ty.mask()) => self.not(b),
            Op::ZExt if constant == Some(0) && self.ty(p) == Type::I1 => self.cast(Op::SExt, ty, p),
            Op::LShr | Op::AShr if constant == Some(0) && self.as_word(q)? == (ty.bits() - 1).into() => {
                self.op(if right.op == Op::LShr { Op::AShr } else { Op::LShr }, p, q)
            }
            Op::AShr if self.as_sign_fill(b).is_some() && self.partner(a, Op::Xor, b)? == p => {
                self.cast(Op::Abs, ty, p)
            }
            Op::LeadingZeros
                if constant? == (ty.bits() - 1).into()
                    && ty.bits().is_power_of_two()
                    && self.has(b, Flags::NONZERO) =>
            {
                self.op(Op::Xor, b, a)
            }
            Op::And if [p, q].contains(&a) && self.is_sole(b) => self.op(Op::Xor, a, b),
            Op::UMin
                if self.is_sole(b)
                    && let Some(other) = self.partner(b, Op::UMin, a) =>
            {
                self.op(Op::USubSat, a, other)
            }
            _ if self.is_sole(a) => self.op(Op::USubSat, self.partner(a, Op::UMax, b)?, b),
            _ => return None,
        })
    }

    /// `p - q`, if both are a few offsets from one pointer.
    fn pointer_distance(&mut self, p: Value, q: Value) -> Option<Value> {
        let chain = |start: Value| -> smallvec::SmallVec<Value, 4> {
            std::iter::successors(Some(start), |&x| self.unary(x, Op::PtrAdd)).take(4).collect()
        };
        let (left, right) = (chain(p), chain(q));
        let (up, down) = left.iter().enumerate().find_map(|(up, x)| Some((up, right.iter().position(|y| x == y)?)))?;
        let mut distance = self.word(self.ty(p).as_int(), 0);
        for (op, steps) in [(Op::Add, &left[..up]), (Op::Sub, &right[..down])] {
            for &step in steps.iter().rev() {
                distance = self.op(op, distance, self.f[step].args[1]);
            }
        }
        Some(distance)
    }

    pub(super) fn mul_rules(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        let c = self.as_word(b)?;
        let (x, d) = self.as_multiple(a);
        let undivided = |op| self.with_word(a, op).filter(|&(_, by)| by == c && self.has(a, Flags::EXACT));
        Some(match c {
            0 => b,
            1 => a,
            _ if c == ty.mask() => self.negate(a),
            _ if let Some((whole, _)) = undivided(Op::SDiv).or(undivided(Op::UDiv)) => whole,
            _ if d != 1 && (self.f[a].op == Op::Mul || !c.is_power_of_two()) => {
                let flags = if ty.sign_extend(d) > 0 { self.regrouped_flags(inst, d, c) } else { Flags::empty() };
                self.flagged_word(Op::Mul, x, c.wrapping_mul(d), flags)
            }
            _ if c.is_power_of_two() => {
                let flags = inst.flags & if ty.sign_extend(c) < 0 { Flags::NUW } else { NO_WRAP };
                self.flagged_word(Op::Shl, a, c.trailing_zeros().into(), flags)
            }
            _ => return self.push_into_select(inst),
        })
    }

    pub(super) fn division_rules(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        let (is_signed, is_quotient) = (matches!(inst.op, Op::SDiv | Op::SRem), matches!(inst.op, Op::UDiv | Op::SDiv));
        let (left, right) = (self.facts(a), self.facts(b));
        if is_signed && left.is_nonnegative() && right.is_nonnegative() {
            return Some(self.flagged(if is_quotient { Op::UDiv } else { Op::URem }, a, b, inst.flags));
        }
        if !is_signed && self.decide(IntCond::Ult, a, b) == Some(true) {
            return Some(if is_quotient { self.word(ty, 0) } else { a });
        }
        if let Some((_, amount)) =
            self.binary(b, Op::Shl).filter(|shift| !is_signed && self.as_word(shift.0) == Some(1))
        {
            return Some(if is_quotient { self.op(Op::LShr, a, amount) } else { self.low_bits(a, amount) });
        }
        // A narrow division is faster.
        if !is_signed && ty.bits() > 32 && (left.umax | right.umax) <= u32::MAX.into() && !right.umax.is_power_of_two()
        {
            let [a, b] = [a, b].map(|operand| self.cast(Op::Trunc, Type::I32, operand));
            let narrow = self.op(inst.op, a, b);
            return Some(self.cast(Op::ZExt, ty, narrow));
        }
        let c = self.as_word(b).filter(|&c| c != 0 && (!is_signed || ty.sign_extend(c) > 0))?;
        let (x, d) = self.as_multiple(a);
        let keeps = if is_signed { Flags::NSW } else { Flags::NUW };
        let is_multiple = d % c == 0 && (d == 1 || self.has(a, keeps)) && (!is_signed || ty.sign_extend(d) > 0);
        Some(match inst.op {
            _ if is_multiple && is_quotient => self.flagged_word(Op::Mul, x, d / c, keeps),
            _ if is_multiple || c == 1 => {
                if is_quotient {
                    a
                } else {
                    self.word(ty, 0)
                }
            }
            _ if !c.is_power_of_two() => return None,
            Op::UDiv => self.flagged_word(Op::LShr, a, c.trailing_zeros().into(), inst.flags),
            Op::URem => self.op_word(Op::And, a, c - 1),
            Op::SDiv if inst.flags.contains(Flags::EXACT) || left.bits & (c - 1) == 0 => {
                self.flagged_word(Op::AShr, a, c.trailing_zeros().into(), Flags::EXACT)
            }
            _ => return None,
        })
    }

    /// Keeps the constant part of an address outermost, where it is free and tells fields apart.
    pub(super) fn address_rules(&mut self, inst: &Inst) -> Option<Value> {
        let [base, offset, _] = inst.args;
        let inner = self.with_word(base, Op::PtrAdd);
        let shared = inst.flags & self.f[base].flags;
        if let Some(c) = self.f.as_signed(offset) {
            let symbol = self.f[base];
            return Some(match inner {
                _ if c == 0 => base,
                Some((p, d)) => {
                    let flags = if shared.contains(Flags::INBOUNDS) { shared } else { shared & Flags::NUW };
                    self.flagged_word(Op::PtrAdd, p, d.wrapping_add(c as u64), flags)
                }
                None if symbol.op == Op::Symbol => {
                    let total = i32::try_from((symbol.word() as i64).checked_add(c)?).ok()?;
                    self.f.symbol_address(inst.ty, symbol.symbol(), total.into())
                }
                None => return None,
            });
        }
        if let Some((p, c)) = inner {
            let is_forward = self.facts(offset).is_nonnegative() && inst.ty.sign_extend(c) >= 0;
            let flags = match shared.contains(Flags::INBOUNDS) && is_forward {
                true => shared | Flags::NUW,
                false if shared.contains(Flags::NUW) => shared,
                false => Flags::empty(),
            };
            let indexed = self.flagged(Op::PtrAdd, p, offset, flags);
            return Some(self.flagged_word(Op::PtrAdd, indexed, c, flags));
        }
        let (index, scale) = self.as_multiple(offset);
        let (extension, sum) = match self.f[index].op {
            op @ (Op::SExt | Op::ZExt) => (op, self.f[index].args[0]),
            _ => (Op::Nop, index),
        };
        let (x, c) = self.with_word(sum, Op::Add)?;
        let is_signed = extension == Op::SExt || (self.has(index, Flags::NONNEGATIVE) && !self.has(sum, Flags::NUW));
        let is_exact = extension == Op::Nop || self.has(sum, if is_signed { Flags::NSW } else { Flags::NUW });
        let c = if is_signed { self.ty(sum).sign_extend(c) as u64 } else { c }.wrapping_mul(scale);
        // If the sum is needed anyway, this would only keep its operand alive for longer, unless neighbours can then
        // share a product.
        let is_gain = self.is_sole(sum) || !scale.is_power_of_two();
        if !is_exact || !is_gain || i32::try_from(inst.ty.sign_extend(c)).is_err() {
            return None;
        }
        let index = match extension {
            // What is less than a sum without a sign has none either.
            Op::ZExt if !is_signed => self.emit(Inst { args: [x, Value::NONE, Value::NONE], ..self.f[index] }),
            _ => self.resize(x, self.ty(offset), Op::SExt),
        };
        let scaled = self.op_word(Op::Mul, index, scale);
        let indexed = self.op(Op::PtrAdd, base, scaled);
        Some(self.op_word(Op::PtrAdd, indexed, c))
    }

    /// Rules for the operations that LLVM has as intrinsics.
    pub(super) fn intrinsic_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (ty, [a, b, c]) = (self.ty(inst.args[0]), inst.args);
        let overflow = |this: &mut Self, op: Op, flag: Flags| {
            Facts::no_wrap(op, ty, &this.facts(a), &this.facts(b)).contains(flag).then(|| this.truth(false))
        };
        let pick = |this: &Self, cond: IntCond| {
            let first = this.decide(cond, a, b).filter(|&holds| holds).map(|_| a);
            first.or_else(|| this.decide(cond, b, a).filter(|&holds| holds).map(|_| b))
        };
        match inst.op {
            Op::UMin => pick(self, IntCond::Ule),
            Op::UMax => pick(self, IntCond::Uge),
            Op::SMin => pick(self, IntCond::Sle),
            Op::SMax
                if let Some(x) =
                    [(a, b), (b, a)].into_iter().find_map(|(x, y)| self.as_negation(y).filter(|&it| it == x)) =>
            {
                Some(self.cast(Op::Abs, ty, x))
            }
            Op::SMax => pick(self, IntCond::Sge),
            Op::UAddOverflow => overflow(self, Op::Add, Flags::NUW),
            Op::SAddOverflow => overflow(self, Op::Add, Flags::NSW),
            Op::SSubOverflow => overflow(self, Op::Sub, Flags::NSW),
            Op::SMulOverflow => overflow(self, Op::Mul, Flags::NSW),
            Op::UMulOverflow => match self.as_word(b).filter(|&factor| factor != 0) {
                Some(factor) => Some(self.icmp_word(IntCond::Ugt, a, ty.mask() / factor)),
                None => overflow(self, Op::Mul, Flags::NUW),
            },
            Op::USubOverflow => Some(self.icmp(IntCond::Ult, a, b)),
            Op::UAddSat => overflow(self, Op::Add, Flags::NUW).map(|_| self.flagged(Op::Add, a, b, Flags::NUW)),
            Op::USubSat => self.decide(IntCond::Uge, a, b).map(|fits| match fits {
                true => self.flagged(Op::Sub, a, b, Flags::NUW),
                false => self.word(ty, 0),
            }),
            Op::Abs => self.facts(a).is_nonnegative().then_some(a),
            Op::SwapBytes | Op::ReverseBits => self.unary(a, inst.op).or_else(|| self.reversal(inst)),
            // The bits below the lowest one.
            Op::CountOnes => {
                let (p, q) = self.binary(a, Op::And)?;
                let below = |(p, q)| self.as_not(p).filter(|&x| self.with_word(q, Op::Add) == Some((x, ty.mask())));
                Some(self.cast(Op::TrailingZeros, ty, [(p, q), (q, p)].into_iter().find_map(below)?))
            }
            Op::LeadingZeros | Op::TrailingZeros if self.facts(a).umin > 0 => {
                inst.flags |= Flags::NONZERO;
                None
            }
            Op::FunnelLeft if a == b && self.as_word(a) == Some(ty.mask() - 1) && ty.bits().is_power_of_two() => {
                let (one, count) = (self.word(ty, 1), self.op_word(Op::And, c, (ty.bits() - 1).into()));
                let bit = self.op(Op::Shl, one, count);
                Some(self.not(bit))
            }
            Op::FunnelLeft | Op::FunnelRight
                if ty.bits().is_power_of_two()
                    && let Some(count) = self.under_mask(c, (ty.bits() - 1).into(), 2) =>
            {
                Some(self.emit(Inst { args: [a, b, count], ..*inst }))
            }
            Op::FunnelLeft | Op::FunnelRight => {
                let is_idle = self.as_word(c)? % u64::from(ty.bits()) == 0;
                if is_idle { Some(if inst.op == Op::FunnelLeft { a } else { b }) } else { self.reversal(inst) }
            }
            Op::Expect => Some(a),
            _ => None,
        }
    }
}
