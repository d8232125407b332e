//! Floating-point operations, in software, so that they do not depend on the host. Rounding is to nearest, ties
//! to even. The bits of a NaN result are one of those that the IR allows.

use num_bigint::{BigInt, BigUint, Sign};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::Fault;
use super::integer::{limits, signed, wrap};
use crate::{Flags, Inst, Kind, Op, Type};

/// Evaluates `$body` with `$format` as the format of the float type `$ty`.
macro_rules! in_format {
    ($ty:expr, $format:ident => $body:expr) => {
        in_format!($ty, $format, $body, F16 Half, BF16 BFloat, F32 Single, F64 Double, F80 X87DoubleExtended, F128 Quad)
    };
    ($ty:expr, $format:ident, $body:expr, $($kind:ident $name:ty),*) => {
        match $ty.kind() {
            $(Kind::$kind => {
                type $format = $name;
                $body
            })*
            _ => Err(Fault::Undefined),
        }
    };
}

/// For operands and results of at most 128 bits. `ty` is the type of the first operand.
pub(super) fn compute(inst: &Inst, ty: Type, operands: [u128; 3]) -> Result<u128, Fault> {
    match inst.op {
        Op::FpTrunc | Op::FpExt => {
            // Every format fits this one exactly, so there is only one rounding.
            let exact: Quad = in_format!(ty, F => Ok(F::from_bits(operands[0]).convert(&mut false).value))?;
            in_format!(inst.ty, F => Ok(FloatConvert::<F>::convert(exact, &mut false).value.to_bits()))
        }
        op if op.is_cast() => compute_wide(inst, ty, operands.map(BigUint::from)).map(low_bits),
        _ => in_format!(ty, F => arithmetic(inst, operands.map(F::from_bits))),
    }
}

pub(super) fn compute_wide(inst: &Inst, ty: Type, operands: [BigUint; 3]) -> Result<BigUint, Fault> {
    let first = || operands[0].clone();
    match inst.op {
        Op::FpToUInt | Op::FpToSInt | Op::FpToUIntSat | Op::FpToSIntSat => {
            in_format!(ty, F => to_integer(inst, F::from_bits(low_bits(first()))))
        }
        Op::UIntToFp | Op::SIntToFp => {
            let as_signed = signed(BigInt::from(first()), ty.bits());
            if inst.flags.contains(Flags::NONNEGATIVE) && as_signed.sign() == Sign::Minus {
                return Err(Fault::Poison);
            }
            let (sign, size) = if inst.op == Op::SIntToFp { as_signed.into_parts() } else { (Sign::Plus, first()) };
            in_format!(inst.ty, F => {
                let size = round::<F>(size, false);
                Ok(if sign == Sign::Minus { -size } else { size }.to_bits().into())
            })
        }
        _ => compute(inst, ty, operands.map(low_bits)).map(BigUint::from),
    }
}

fn low_bits(bits: BigUint) -> u128 {
    bits.try_into().unwrap_or(0)
}

fn arithmetic<F: Float>(inst: &Inst, operands: [F; 3]) -> Result<u128, Fault> {
    let is_excluded = |number: &F| {
        (inst.flags.contains(Flags::NO_NANS) && number.is_nan())
            || (inst.flags.contains(Flags::NO_INFINITIES) && number.is_infinite())
    };
    if operands[..inst.op.fixed_operands().unwrap_or(0)].iter().any(is_excluded) {
        return Err(Fault::Poison);
    }
    let [a, b, c] = operands;
    let result = match inst.op {
        Op::FAdd => (a + b).value,
        Op::FSub => (a - b).value,
        Op::FMul => (a * b).value,
        Op::FDiv => (a / b).value,
        Op::FRem => a.c_fmod(b).value,
        Op::FMinNum => a.min(b),
        Op::FMaxNum => a.max(b),
        Op::FMinimum => a.minimum(b),
        Op::FMaximum => a.maximum(b),
        Op::CopySign => a.copy_sign(b),
        Op::FNeg => -a,
        Op::FAbs => a.abs(),
        Op::Sqrt => square_root(a),
        Op::Floor => a.round_to_integral(Round::TowardNegative).value,
        Op::Ceil => a.round_to_integral(Round::TowardPositive).value,
        Op::RoundToZero => a.round_to_integral(Round::TowardZero).value,
        Op::RoundEven => a.round_to_integral(Round::NearestTiesToEven).value,
        Op::RoundAway => a.round_to_integral(Round::NearestTiesToAway).value,
        Op::Fma => a.mul_add(b, c).value,
        Op::FMulAdd => ((a * b).value + c).value,
        Op::FCmp => {
            let outcome = a.partial_cmp(&b).map_or(8, |order| [4, 1, 2][(order as i32 + 1) as usize]);
            return Ok(u128::from(inst.float_cond().0 & outcome != 0));
        }
        _ => return Err(Fault::Undefined),
    };
    if is_excluded(&result) { Err(Fault::Poison) } else { Ok(result.to_bits()) }
}

/// The integer and the power of two whose product is the size of a finite number.
fn take_apart<F: Float>(number: F) -> (BigUint, i32) {
    let mut exponent = 0;
    let significand = number.abs().frexp(&mut exponent).scalbn(F::PRECISION as i32);
    (significand.to_u128(128).value.into(), exponent - F::PRECISION as i32)
}

/// Rounds `size`, plus a fraction if it is inexact. An inexact one must have more bits than any format.
fn round<F: Float>(size: BigUint, is_inexact: bool) -> F {
    let dropped = size.bits().saturating_sub(120);
    let sticky = is_inexact || size.trailing_zeros().is_some_and(|zeros| zeros < dropped);
    F::from_u128(low_bits(size >> dropped) | u128::from(sticky)).value.scalbn(dropped as i32)
}

fn square_root<F: Float>(number: F) -> F {
    if number.is_negative() && !number.is_zero() {
        return F::NAN;
    }
    if !number.is_finite_non_zero() {
        return number;
    }
    let (significand, exponent) = take_apart(number);
    // The root has two more bits than the format, and is small enough for the narrowest to hold.
    let shift = F::PRECISION as i32 + 4;
    let shift = shift + ((exponent - shift) & 1);
    let square = significand << shift;
    let root = square.sqrt();
    let is_inexact = &root * &root != square;
    round::<F>(root << 1, is_inexact).scalbn((exponent - shift) / 2 - 1)
}

fn to_integer<F: Float>(inst: &Inst, number: F) -> Result<BigUint, Fault> {
    let bits = inst.ty.bits();
    let saturates = matches!(inst.op, Op::FpToUIntSat | Op::FpToSIntSat);
    if number.is_nan() {
        return if saturates { Ok(BigUint::ZERO) } else { Err(Fault::Poison) };
    }
    let (significand, exponent) = if number.is_finite() { take_apart(number) } else { (1u8.into(), bits as i32) };
    let size = if exponent < 0 { significand >> -exponent } else { significand << exponent };
    let exact = BigInt::from_biguint(if number.is_negative() { Sign::Minus } else { Sign::Plus }, size);
    let (least, greatest) = limits(bits, matches!(inst.op, Op::FpToSInt | Op::FpToSIntSat));
    let clamped = exact.clone().clamp(least, greatest);
    if saturates || clamped == exact { Ok(wrap(clamped, bits).into_parts().1) } else { Err(Fault::Poison) }
}
