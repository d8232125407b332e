//! Division by constants, after Granlund and Montgomery, and division of integers wider than a word.

use planish_ir::{Flags, Inst, IntCond, Op, Type, Value};

use super::Lowering;
use super::build::low_bits;

/// `2^power / divisor` rounded up, and by how much its product with the divisor exceeds `2^power`.
fn reciprocal(divisor: u128, power: u32) -> (u128, u128) {
    let multiplier = low_bits(power) / divisor + 1;
    (multiplier, multiplier.wrapping_mul(divisor) & low_bits(power))
}

/// An odd number has an inverse modulo any power of two, which Newton's method finds.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))))
}

impl Lowering<'_> {
    /// If the next instruction compares a remainder by a constant with zero, makes it do without the remainder.
    ///
    /// Multiplying by the inverse maps the multiples of an odd divisor, and nothing else, to their quotients.
    pub(super) fn test_divisibility(&mut self, remainder: Value) {
        let function = self.function();
        let Some(user) = function.next(remainder) else { return };
        let (inst, test) = (function[remainder], function[user]);
        let (ty, dividend, divisor) =
            (inst.ty, inst.args[0], function.as_signed(inst.args[1]).unwrap_or(0).max(0) as u64);
        let is_test = test.op == Op::ICmp && test.int_cond().is_equality() && test.args[0] == remainder;
        if !(is_test
            && function.as_word(test.args[1]) == Some(0)
            && divisor > 1
            && ty.bits() >= 32
            && self.limits.is_legal(ty))
        {
            return;
        }
        if divisor.is_power_of_two() {
            self.ir.function[user].args[0] = self.op_int(Op::And, dividend, divisor as i64 - 1);
            return;
        }
        let (zeros, signed) = (divisor.trailing_zeros(), inst.op == Op::SRem);
        let greatest = (ty.mask() >> u32::from(signed)) / divisor;
        let product = self.op_int(Op::Mul, dividend, inverse(divisor >> zeros) as i64);
        let raised = self.op_int(Op::Add, product, if signed { (greatest << zeros) as i64 } else { 0 });
        let amount = self.int(ty, zeros.into());
        let quotient = if zeros == 0 { raised } else { self.op(Op::FunnelRight, [raised, raised, amount]) };
        let bound = self.int(ty, (greatest << u32::from(signed)) as i64);
        let cond = if test.int_cond() == IntCond::Eq { IntCond::Ule } else { IntCond::Ugt };
        self.ir.function[user] = Inst::new(Op::ICmp, test.ty, [quotient, bound]).with_aux(cond as u8).at(test.loc);
    }

    /// A division or remainder, of scalars or vectors, whose divisor is the same constant in each lane.
    pub(super) fn divide_by_constant(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [dividend, divisor, _]) = (inst.ty, inst.args);
        if !(Op::UDiv..=Op::SRem).contains(&inst.op) {
            return None;
        }
        let (bits, signed) = (ty.bits(), matches!(inst.op, Op::SDiv | Op::SRem));
        let constant = self.uniform(divisor).filter(|&constant| constant != 0)?;
        let is_negative = signed && constant.checked_shr(bits - 1) == Some(1);
        let magnitude = if is_negative { constant.wrapping_neg() & low_bits(bits) } else { constant };
        let is_ordinary = bits >= 8 && self.limits.is_legal(ty.lane()) && (!ty.is_vector() || bits < 64);
        if !(magnitude.is_power_of_two() || is_ordinary) || bits == 1 {
            return None;
        }
        let quotient = match inst.op {
            Op::URem if magnitude.is_power_of_two() => {
                let mask = self.bits(ty, magnitude - 1);
                return Some(self.op(Op::And, [dividend, mask]));
            }
            Op::SRem if magnitude.is_power_of_two() && magnitude > 1 => {
                let (biased, low) =
                    (self.round_towards_zero(dividend, magnitude.ilog2()), self.bits(ty, magnitude - 1));
                let high = self.not(low);
                let multiple = self.op(Op::And, [biased, high]);
                return Some(self.op(Op::Sub, [dividend, multiple]));
            }
            Op::UDiv | Op::SDiv if inst.flags.contains(Flags::EXACT) => {
                self.exact_quotient(dividend, magnitude, signed)
            }
            Op::UDiv | Op::URem => self.unsigned_quotient(dividend, magnitude),
            _ => self.signed_quotient(dividend, magnitude),
        };
        Some(match inst.op {
            Op::SDiv if is_negative => self.negate(quotient),
            Op::UDiv | Op::SDiv => quotient,
            _ => {
                let multiple = self.multiply_by(quotient, magnitude);
                self.op(Op::Sub, [dividend, multiple])
            }
        })
    }

    fn multiply_by(&mut self, value: Value, factor: u128) -> Value {
        if factor.is_power_of_two() {
            return self.op_int(Op::Shl, value, factor.ilog2().into());
        }
        self.op_int(Op::Mul, value, factor as i64)
    }

    fn exact_quotient(&mut self, dividend: Value, divisor: u128, signed: bool) -> Value {
        let shifted = self.op_int(if signed { Op::AShr } else { Op::LShr }, dividend, divisor.trailing_zeros().into());
        self.op_int(Op::Mul, shifted, inverse((divisor >> divisor.trailing_zeros()) as u64) as i64)
    }

    /// Whether a word holds the whole product of two values of this type.
    fn has_room_for_product(&self, ty: Type) -> bool {
        !ty.is_vector() && ty.bits() * 2 <= self.limits.word.bits()
    }

    /// `value * multiplier >> (width + shift)`, where the multiplier is unsigned and no wider than the value.
    fn scale(&mut self, value: Value, multiplier: u128, shift: u32, signed: bool) -> Value {
        let (ty, shift_right) = (self.ty(value), if signed { Op::AShr } else { Op::LShr });
        if self.has_room_for_product(ty) {
            let wide = self.resize(value, Type::int((ty.bits() * 2).max(32)), signed);
            let product = self.op_int(Op::Mul, wide, multiplier as i64);
            let scaled = self.op_int(shift_right, product, (ty.bits() + shift).into());
            return self.resize(scaled, ty, signed);
        }
        let mut high = self.op_int(if signed { Op::SMulHi } else { Op::UMulHi }, value, multiplier as i64);
        if signed && multiplier >> (ty.bits() - 1) != 0 {
            high = self.op(Op::Add, [high, value]);
        }
        self.op_int(shift_right, high, shift.into())
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: u128) -> Value {
        let (ty, shift) = (self.ty(dividend), divisor.ilog2());
        if divisor.is_power_of_two() {
            return self.op_int(Op::LShr, dividend, shift.into());
        }
        if shift == ty.bits() - 1 {
            let fits_once = self.icmp_int(IntCond::Uge, dividend, divisor as i64);
            return self.resize(fits_once, ty, false);
        }
        let (multiplier, excess) = reciprocal(divisor, ty.bits() + shift);
        if excess <= 1 << shift {
            return self.scale(dividend, multiplier, shift, false);
        }
        // A narrower dividend needs less precision.
        if let zeros @ 1.. = divisor.trailing_zeros() {
            let shifted = self.op_int(Op::LShr, dividend, zeros.into());
            return self.scale(
                shifted,
                reciprocal(divisor >> zeros, ty.bits() + shift - zeros).0,
                shift - zeros,
                false,
            );
        }
        if self.has_room_for_product(ty) {
            let wide = self.resize(dividend, self.limits.word, false);
            let high = self.op_int(Op::UMulHi, wide, reciprocal(divisor, self.limits.word.bits()).0 as i64);
            return self.resize(high, ty, false);
        }
        // The multiplier has one bit too many, which adds the dividend to the product. The mean cannot overflow.
        let multiplier = reciprocal(divisor, ty.bits() + shift + 1).0 & low_bits(ty.bits());
        let high = self.scale(dividend, multiplier, 0, false);
        let difference = self.op(Op::Sub, [dividend, high]);
        let half = self.op_int(Op::LShr, difference, 1);
        let mean = self.op(Op::Add, [half, high]);
        self.op_int(Op::LShr, mean, shift.into())
    }

    /// Raises a negative value, so that dropping its low `shift` bits rounds towards zero.
    fn round_towards_zero(&mut self, value: Value, shift: u32) -> Value {
        let ty = self.ty(value);
        if (2..32).contains(&shift) && ty.is_int() && self.limits.is_legal(ty) {
            let raised = self.op_int(Op::Add, value, (1 << shift) - 1);
            let is_negative = self.icmp_int(IntCond::Slt, value, 0);
            return self
                .build(Inst::new(Op::Select, ty, [is_negative, raised, value]).with_flags(Flags::UNPREDICTABLE));
        }
        let sign = if shift == 1 { value } else { self.sign_fill(value) };
        let bias = self.op_int(Op::LShr, sign, (ty.bits() - shift).into());
        self.op(Op::Add, [value, bias])
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: u128) -> Value {
        let (bits, shift) = (self.ty(dividend).bits(), divisor.ilog2());
        if divisor == 1 {
            return dividend;
        }
        if divisor.is_power_of_two() {
            let biased = self.round_towards_zero(dividend, shift);
            return self.op_int(Op::AShr, biased, shift.into());
        }
        let is_precise = |&shift: &u32| reciprocal(divisor, bits + shift).1 <= 2 << shift;
        let shift = (0..shift).find(is_precise).unwrap_or(shift);
        let rounded_down = self.scale(dividend, reciprocal(divisor, bits + shift).0, shift, true);
        let sign = self.sign_fill(dividend);
        self.op(Op::Sub, [rounded_down, sign])
    }

    /// A division or remainder of several words.
    pub(super) fn divide_wide(&mut self, inst: Inst) -> Value {
        let (ty, [dividend, divisor, _]) = (inst.ty, inst.args);
        if ty.bits() == 2 * self.limits.word.bits() {
            let operation = ["udiv", "div", "umod", "mod"][inst.op as usize - Op::UDiv as usize];
            return self.call(&format!("__{operation}{}3", super::convert::mode(ty)), ty, &[dividend, divisor]);
        }
        if matches!(inst.op, Op::SDiv | Op::SRem) {
            let magnitudes = [dividend, divisor].map(|operand| self.op(Op::Abs, [operand]));
            let (result, signed) = match inst.op {
                Op::SDiv => (self.op(Op::UDiv, magnitudes), self.op(Op::Xor, [dividend, divisor])),
                _ => (self.op(Op::URem, magnitudes), dividend),
            };
            let sign = self.sign_fill(signed);
            let flipped = self.op(Op::Xor, [result, sign]);
            return self.op(Op::Sub, [flipped, sign]);
        }
        // Each round moves a bit from the top of the dividend to the remainder, and a bit of the quotient into its
        // bottom. The leading zeros need no rounds.
        let nonzero = self.op_int(Op::Or, dividend, 1);
        let skipped = self.op(Op::LeadingZeros, [nonzero]);
        let initial = [self.op(Op::Shl, [dividend, skipped]), self.int(ty, 0), self.resize(skipped, Type::I32, false)];
        let [quotient, remainder, _] = self.repeat(initial, |ir, [bits, remainder, round]| {
            let one = ir.int(ty, 1);
            let remainder = ir.op(Op::FunnelLeft, [remainder, bits, one]);
            let (fits, reduced) = (ir.icmp(IntCond::Uge, remainder, divisor), ir.op(Op::Sub, [remainder, divisor]));
            let shifted = [ir.op(Op::Shl, [bits, one]), ir.resize(fits, ty, false)];
            let round = ir.op_int(Op::Add, round, 1);
            let next = [ir.op(Op::Or, shifted), ir.select(fits, reduced, remainder), round];
            (next, ir.icmp_int(IntCond::Ne, round, ty.bits().into()))
        });
        if inst.op == Op::UDiv { quotient } else { remainder }
    }
}
