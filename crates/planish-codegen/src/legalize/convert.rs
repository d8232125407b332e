//! Conversions between floating-point formats, and between them and integers.

use planish_ir::{Flags, FloatCond, Inst, IntCond, Kind, Op, Type, Value};

use super::Lowering;
use super::float::{Format, is_half};

/// How the names of the compiler's runtime routines spell a type.
pub(super) fn mode(ty: Type) -> &'static str {
    match (ty.kind(), ty.bits()) {
        (Kind::F16, _) => "hf",
        (Kind::BF16, _) => "bf",
        (Kind::F32, _) => "sf",
        (Kind::F64, _) => "df",
        (Kind::F80, _) => "xf",
        (Kind::F128, _) => "tf",
        (_, 32) => "si",
        (_, 64) => "di",
        _ => "ti",
    }
}

impl Lowering<'_> {
    pub(super) fn lower_conversion(&mut self, inst: Inst) -> Option<Value> {
        let (to, value) = (inst.ty, inst.args[0]);
        Some(match inst.op {
            Op::FpExt => self.extend_float(to, value),
            Op::FpTrunc if to == Type::BF16 => self.round_to_bfloat(value),
            Op::FpTrunc => self.call(&format!("__trunc{}{}2", mode(self.ty(value)), mode(to)), to, &[value]),
            Op::UIntToFp if inst.flags.contains(Flags::NONNEGATIVE) => self.cast(Op::SIntToFp, to, value),
            Op::SIntToFp | Op::UIntToFp => self.integer_to_float(to, value, inst.op == Op::SIntToFp),
            Op::FpToSInt | Op::FpToUInt => self.float_to_integer(to, value, inst.op == Op::FpToSInt),
            _ => return None,
        })
    }

    fn extend_float(&mut self, to: Type, value: Value) -> Value {
        match self.ty(value) {
            from if is_half(from) && to != Type::F32 => {
                let single = self.cast(Op::FpExt, Type::F32, value);
                self.cast(Op::FpExt, to, single)
            }
            Type::BF16 => {
                let bits = self.as_int(value);
                let bits = self.resize(bits, Type::I32, false);
                let bits = self.op_int(Op::Shl, bits, 16);
                self.bitcast(to, bits)
            }
            from => self.call(&format!("__extend{}{}2", mode(from), mode(to)), to, &[value]),
        }
    }

    /// Built in, since only recent runtime libraries have it.
    fn round_to_bfloat(&mut self, value: Value) -> Value {
        let from = self.ty(value);
        let single = if from == Type::F32 { value } else { self.cast(Op::FpTrunc, Type::F32, value) };
        let mut bits = self.as_int(single);
        if from != Type::F32 {
            // Rounding to an odd number first makes the second rounding right.
            let rounded = self.cast(Op::FpExt, from, single);
            let [rounded, exact] = [rounded, value].map(|value| self.op(Op::FAbs, [value]));
            let [is_above, is_inexact] = [FloatCond::OGT, FloatCond::ONE].map(|cond| {
                let holds = self.fcmp(cond, rounded, exact);
                self.resize(holds, Type::I32, false)
            });
            let truncated = self.op(Op::Sub, [bits, is_above]);
            bits = self.op(Op::Or, [truncated, is_inexact]);
        }
        let kept = self.op_int(Op::LShr, bits, 16);
        let (is_odd, raised) = (self.op_int(Op::And, kept, 1), self.op_int(Op::Add, bits, 0x7fff));
        let raised = self.op(Op::Add, [raised, is_odd]);
        let (rounded, quieted) = (self.op_int(Op::LShr, raised, 16), self.op_int(Op::Or, kept, 0x40));
        let is_nan = self.fcmp(FloatCond::UNO, single, single);
        let bits = self.select(is_nan, quieted, rounded);
        let bits = self.resize(bits, Type::I16, false);
        self.bitcast(Type::BF16, bits)
    }

    fn power_of_two(&mut self, ty: Type, exponent: u32) -> Value {
        self.bits(ty, Format::of(ty).power_of_two(exponent as i32))
    }

    /// The same for an `i32` that is not negative. Too large a one gives infinity.
    fn two_to_the(&mut self, ty: Type, exponent: Value) -> Value {
        let (format, integer) = (Format::of(ty), ty.as_int());
        let exponent = self.op_int(Op::UMin, exponent, i64::from(format.max_exponent) + 1);
        let exponent = self.resize(exponent, integer, false);
        let step = format.power_of_two(1) - format.power_of_two(0);
        let terms = [self.op_int(Op::Shl, exponent, step.ilog2().into()), self.bits(integer, format.power_of_two(0))];
        let bits = self.op(Op::Add, terms);
        self.bitcast(ty, bits)
    }

    /// The integer type that a conversion of `ty` goes through, if not itself, and whether that is signed.
    fn conversion_type(&self, ty: Type, signed: bool) -> Option<(Type, bool)> {
        let word = self.limits.word.bits();
        let needed = ty.bits() + u32::from(!signed && ty.bits() < word);
        let bits = needed.next_power_of_two().max(32);
        (bits != ty.bits() && bits <= 2 * word).then(|| (Type::int(bits), signed || bits > ty.bits()))
    }

    fn integer_to_float(&mut self, to: Type, value: Value, signed: bool) -> Value {
        let (from, word) = (self.ty(value), self.limits.word);
        let convert = |signed| if signed { Op::SIntToFp } else { Op::UIntToFp };
        if is_half(to) {
            // The first step is exact for all that `half` can hold, and for `bfloat` up to 113 bits.
            let exact = match (to, from.bits()) {
                (Type::F16, _) | (_, ..=24) => Type::F32,
                (_, ..=53) => Type::F64,
                _ => Type::F128,
            };
            let wide = self.cast(convert(signed), exact, value);
            return self.cast(Op::FpTrunc, to, wide);
        }
        if let Some((wide, is_signed)) = self.conversion_type(from, signed) {
            let wide = self.resize(value, wide, signed);
            return self.cast(convert(is_signed), to, wide);
        }
        if from.bits() > 2 * word.bits() {
            return self.huge_integer_to_float(to, value, signed);
        }
        if signed || from != word || to == Type::F128 || !self.limits.is_legal(to) {
            return self.call(
                &format!("__float{}{}{}", if signed { "" } else { "un" }, mode(from), mode(to)),
                to,
                &[value],
            );
        }
        if Format::of(to).fraction_bits >= from.bits() / 2 {
            return self.convert_by_halves(to, value);
        }
        // A large value is halved, keeping its last bit for the rounding, and doubled afterwards.
        let (is_large, small) = (self.icmp_int(IntCond::Slt, value, 0), self.cast(Op::SIntToFp, to, value));
        self.when(is_large, small, |ir| {
            let pieces = [ir.op_int(Op::LShr, value, 1), ir.op_int(Op::And, value, 1)];
            let half = ir.op(Op::Or, pieces);
            let half = ir.cast(Op::SIntToFp, to, half);
            ir.op(Op::FAdd, [half, half])
        })
    }

    /// Both halves of an unsigned integer convert exactly, so only their sum is rounded.
    fn convert_by_halves(&mut self, to: Type, value: Value) -> Value {
        let bits = self.ty(value).bits() / 2;
        let halves = [self.op_int(Op::LShr, value, bits.into()), self.op_int(Op::And, value, (1 << bits) - 1)];
        let [high, low] = halves.map(|half| self.cast(Op::SIntToFp, to, half));
        let scale = self.power_of_two(to, bits);
        let high = self.op(Op::FMul, [high, scale]);
        self.op(Op::FAdd, [high, low])
    }

    /// Converts the leading two words, with a last bit that stands for all the rest, and scales the result.
    fn huge_integer_to_float(&mut self, to: Type, value: Value, signed: bool) -> Value {
        let (from, kept) = (self.ty(value), Type::int(2 * self.limits.word.bits()));
        let magnitude = if signed { self.op(Op::Abs, [value]) } else { value };
        let (spare, zeros) =
            (self.int(from, (from.bits() - kept.bits()).into()), self.op(Op::LeadingZeros, [magnitude]));
        let excess = self.op(Op::USubSat, [spare, zeros]);
        let leading = self.op(Op::LShr, [magnitude, excess]);
        let restored = self.op(Op::Shl, [leading, excess]);
        let is_inexact = self.icmp(IntCond::Ne, restored, magnitude);
        let pieces = [leading, is_inexact].map(|piece| self.resize(piece, kept, false));
        let leading = self.op(Op::Or, pieces);
        let excess = self.resize(excess, Type::I32, false);
        let factors = [self.cast(Op::UIntToFp, to, leading), self.two_to_the(to, excess)];
        let result = self.op(Op::FMul, factors);
        if !signed {
            return result;
        }
        let (is_negative, negated) = (self.icmp_int(IntCond::Slt, value, 0), self.op(Op::FNeg, [result]));
        self.select(is_negative, negated, result)
    }

    fn float_to_integer(&mut self, to: Type, value: Value, signed: bool) -> Value {
        let (from, word) = (self.ty(value), self.limits.word);
        let convert = |signed| if signed { Op::FpToSInt } else { Op::FpToUInt };
        if is_half(from) {
            let single = self.cast(Op::FpExt, Type::F32, value);
            return self.cast(convert(signed), to, single);
        }
        if let Some((wide, is_signed)) = self.conversion_type(to, signed) {
            let wide = self.cast(convert(is_signed), wide, value);
            return self.resize(wide, to, signed);
        }
        if to.bits() > 2 * word.bits() {
            return self.float_to_huge_integer(to, value);
        }
        if signed || to != word || from == Type::F128 || !self.limits.is_legal(from) {
            return self.call(
                &format!("__fix{}{}{}", if signed { "" } else { "uns" }, mode(from), mode(to)),
                to,
                &[value],
            );
        }
        let limit = self.power_of_two(from, to.bits() - 1);
        let (is_large, small) = (self.fcmp(FloatCond::OGE, value, limit), self.cast(Op::FpToSInt, to, value));
        self.when(is_large, small, |ir| {
            let reduced = ir.op(Op::FSub, [value, limit]);
            let (low, top) = (ir.cast(Op::FpToSInt, to, reduced), ir.single_bit(to, to.bits() - 1));
            ir.op(Op::Xor, [low, top])
        })
    }

    /// Takes the number apart. An `x86_fp80` first becomes an `fp128`, which is laid out like the other formats.
    fn float_to_huge_integer(&mut self, to: Type, value: Value) -> Value {
        let value = if self.ty(value) == Type::F80 { self.cast(Op::FpExt, Type::F128, value) } else { value };
        let (format, bits) = (Format::of(self.ty(value)), self.as_int(value));
        let (integer, wide) = (self.ty(bits), Type::int(to.bits().max(self.ty(bits).bits())));
        let units = self.single_bit(integer, format.fraction_bits);
        let fraction_mask = self.op_int(Op::Add, units, -1);
        let fraction = self.op(Op::And, [bits, fraction_mask]);
        let significand = self.op(Op::Or, [fraction, units]);
        let exponent = self.op_int(Op::LShr, bits, format.fraction_bits.into());
        let exponent = self.resize(exponent, Type::I32, false);
        let exponent = self.op_int(Op::And, exponent, 2 * i64::from(format.max_exponent) + 1);
        let integral = self.int(Type::I32, i64::from(format.max_exponent) + i64::from(format.fraction_bits));
        let (up, down) = (self.op(Op::USubSat, [exponent, integral]), self.op(Op::USubSat, [integral, exponent]));
        let down = self.op_int(Op::UMin, down, i64::from(integer.bits()) - 1);
        let down = self.resize(down, integer, false);
        let whole = self.op(Op::LShr, [significand, down]);
        let operands = [whole, up].map(|operand| self.resize(operand, wide, false));
        let magnitude = self.op(Op::Shl, operands);
        let (is_negative, negated) = (self.icmp_int(IntCond::Slt, bits, 0), self.negate(magnitude));
        let result = self.select(is_negative, negated, magnitude);
        self.resize(result, to, true)
    }

    /// For scalars and vectors.
    pub(super) fn saturating_conversion(&mut self, inst: Inst) -> Value {
        let (to, signed, mut value) = (inst.ty, inst.op == Op::FpToSIntSat, inst.args[0]);
        if is_half(self.ty(value)) {
            value = self.cast(Op::FpExt, to.with_lane(Type::F32), value);
        }
        let (from, magnitude_bits) = (self.ty(value), to.bits() - u32::from(signed));
        let (limit, zero) = (Format::of(from).power_of_two(magnitude_bits as i32), self.int(to, 0));
        let least = if signed { self.single_bit(to, magnitude_bits) } else { zero };
        let greatest = self.not(least);
        let [floor, ceiling] =
            [if signed { limit | 1 << (from.bits() - 1) } else { 0 }, limit].map(|bits| self.bits(from, bits));
        let convert = if signed { Op::FpToSInt } else { Op::FpToUInt };
        if matches!(from.lane(), Type::F32 | Type::F64)
            && (1..=Format::of(from).fraction_bits).contains(&magnitude_bits)
        {
            // The greatest integer is exact too, so the value can be clamped first. A NaN goes to the floor.
            let greatest = self.bits(from, limit - (1 << (Format::of(from).fraction_bits + 1 - magnitude_bits)));
            let clamped = [(FloatCond::OGT, floor), (FloatCond::OLT, greatest)].into_iter().fold(
                value,
                |value, (cond, bound)| {
                    let is_inside = self.fcmp(cond, value, bound);
                    self.select(is_inside, value, bound)
                },
            );
            let result = self.cast(convert, to, clamped);
            if !signed {
                return result;
            }
            let is_nan = self.fcmp(FloatCond::UNO, value, value);
            return self.select(is_nan, zero, result);
        }
        let mut result = self.cast(convert, to, value);
        let cases =
            [(FloatCond::ULE, floor, least), (FloatCond::OGE, ceiling, greatest), (FloatCond::UNO, value, zero)];
        for &(cond, bound, outcome) in &cases[..if signed { 3 } else { 2 }] {
            let applies = self.fcmp(cond, value, bound);
            result = self.select(applies, outcome, result);
        }
        result
    }

    /// Brings a conversion between vectors closer to the one between `i32` and floats, which targets have.
    pub(super) fn expand_vector_conversion(&mut self, inst: Inst) -> Option<Value> {
        let (to, value) = (inst.ty, inst.args[0]);
        let from = self.ty(value);
        Some(match inst.op {
            Op::FpToUIntSat | Op::FpToSIntSat => self.saturating_conversion(inst),
            Op::SIntToFp | Op::UIntToFp if from.bits() < 32 => {
                let wide = self.resize(value, Type::I32, inst.op == Op::SIntToFp);
                self.cast(Op::SIntToFp, to, wide)
            }
            Op::UIntToFp if inst.flags.contains(Flags::NONNEGATIVE) => self.cast(Op::SIntToFp, to, value),
            Op::UIntToFp if from.bits() == 32 && !is_half(to) => self.convert_by_halves(to, value),
            Op::FpToSInt | Op::FpToUInt if to.bits() < 32 => {
                let wide = self.cast(Op::FpToSInt, to.with_lane(Type::I32), value);
                let fits = if inst.op == Op::FpToSInt { Flags::NSW } else { Flags::NUW };
                self.build(Inst::new(Op::Trunc, to, [wide]).with_flags(fits))
            }
            _ => return None,
        })
    }
}
