//! Integer operations, defined once on exact integers: compute without limit, then wrap or find that it did not fit.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Neg, Rem, Shl, Shr, Sub};

use num_bigint::BigInt;

use super::Fault;
use crate::{Flags, Inst, IntCond, Op, Type};

/// A signed integer with room for twice the width of the operands.
pub(super) trait Exact:
    Clone
    + Ord
    + From<u32>
    + TryInto<u32>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    fn times(self, other: Self) -> Self;
    fn has_bit(&self, bit: u32) -> bool;
}

impl Exact for i128 {
    /// The greatest unsigned products come out negative: their bits are right, and they still do not fit.
    fn times(self, other: i128) -> i128 {
        self.wrapping_mul(other)
    }

    fn has_bit(&self, bit: u32) -> bool {
        self >> bit & 1 != 0
    }
}

impl Exact for BigInt {
    fn times(self, other: BigInt) -> BigInt {
        self * other
    }

    fn has_bit(&self, bit: u32) -> bool {
        self.bit(bit.into())
    }
}

pub(super) fn wrap<N: Exact>(number: N, bits: u32) -> N {
    number & ((N::from(1) << bits) - N::from(1))
}

pub(super) fn signed<N: Exact>(number: N, bits: u32) -> N {
    if number.has_bit(bits - 1) { number - (N::from(1) << bits) } else { number }
}

/// The least and greatest numbers of a width.
pub(super) fn limits<N: Exact>(bits: u32, is_signed: bool) -> (N, N) {
    let end = N::from(1) << (bits - u32::from(is_signed));
    (if is_signed { -end.clone() } else { N::from(0) }, end - N::from(1))
}

fn poison_if(condition: bool) -> Result<(), Fault> {
    if condition { Err(Fault::Poison) } else { Ok(()) }
}

/// Operands and result are unsigned. `ty` is the type of the first operand.
pub(super) fn compute<N: Exact>(inst: &Inst, ty: Type, operands: [N; 3]) -> Result<N, Fault> {
    let bits = ty.bits();
    let has = |flag: Flags| inst.flags.contains(flag);
    let zero = || N::from(0);
    let [a, b, c] = [0, 1, 2].map(|at| &operands[at]).map(|operand| move || operand.clone());
    let (sa, sb) = (|| signed(a(), bits), || signed(b(), bits));
    let saturate = |number: N, is_signed: bool| {
        let (least, greatest) = limits(inst.ty.bits(), is_signed);
        number.clamp(least, greatest)
    };
    let exceeds = |number: N, bits: u32, is_signed: bool| {
        let (least, greatest) = limits(bits, is_signed);
        number < least || number > greatest
    };
    let overflow = |number: N, is_signed: bool| N::from(u32::from(exceeds(number, bits, is_signed)));
    // Takes the exact results on the operands read as unsigned, and as signed.
    let checked = |unsigned: N, signed: N| {
        poison_if(has(Flags::NUW) && exceeds(unsigned.clone(), inst.ty.bits(), false))?;
        poison_if(has(Flags::NSW) && exceeds(signed, inst.ty.bits(), true)).map(|()| unsigned)
    };
    let amount = || b().try_into().ok().filter(|&amount: &u32| amount < bits).ok_or(Fault::Poison);
    let bit = |at: u32| operands[0].has_bit(at);
    let result = match inst.op {
        Op::Add => checked(a() + b(), sa() + sb())?,
        Op::Sub => checked(a() - b(), sa() - sb())?,
        Op::Mul => checked(a().times(b()), sa().times(sb()))?,
        Op::PtrAdd => {
            poison_if(has(Flags::NSW) && exceeds(a() + sb(), bits, false))?;
            checked(a() + b(), zero())?
        }
        Op::UDiv | Op::URem | Op::SDiv | Op::SRem => {
            let is_signed = matches!(inst.op, Op::SDiv | Op::SRem);
            let (a, b) = if is_signed { (sa(), sb()) } else { (a(), b()) };
            if b == zero() || exceeds(a.clone() / b.clone(), bits, is_signed) {
                return Err(Fault::Undefined);
            }
            let remainder = a.clone() % b.clone();
            poison_if(has(Flags::EXACT) && remainder != zero())?;
            if matches!(inst.op, Op::UDiv | Op::SDiv) { a / b } else { remainder }
        }
        Op::And => a() & b(),
        Op::Or => poison_if(has(Flags::DISJOINT) && a() & b() != zero()).map(|()| a() | b())?,
        Op::Xor => a() ^ b(),
        Op::Shl => checked(a() << amount()?, sa() << amount()?)?,
        Op::LShr | Op::AShr => {
            let amount = amount()?;
            poison_if(has(Flags::EXACT) && wrap(a(), amount) != zero())?;
            (if inst.op == Op::AShr { sa() } else { a() }) >> amount
        }
        Op::UMin => a().min(b()),
        Op::UMax => a().max(b()),
        Op::SMin => sa().min(sb()),
        Op::SMax => sa().max(sb()),
        Op::UAddSat => saturate(a() + b(), false),
        Op::SAddSat => saturate(sa() + sb(), true),
        Op::USubSat => saturate(a() - b(), false),
        Op::SSubSat => saturate(sa() - sb(), true),
        Op::UMulHi => a().times(b()) >> bits,
        Op::SMulHi => sa().times(sb()) >> bits,
        Op::UAddOverflow => overflow(a() + b(), false),
        Op::SAddOverflow => overflow(sa() + sb(), true),
        Op::USubOverflow => overflow(a() - b(), false),
        Op::SSubOverflow => overflow(sa() - sb(), true),
        Op::UMulOverflow => overflow(a().times(b()), false),
        Op::SMulOverflow => overflow(sa().times(sb()), true),
        Op::Abs => checked(sa().max(-sa()), sa().max(-sa()))?,
        Op::CountOnes => N::from((0..bits).filter(|&at| bit(at)).count() as u32),
        Op::LeadingZeros | Op::TrailingZeros => {
            poison_if(has(Flags::NONZERO) && a() == zero())?;
            let from_end = |count: u32| if inst.op == Op::LeadingZeros { bits - 1 - count } else { count };
            N::from((0..bits).find(|&count| bit(from_end(count))).unwrap_or(bits))
        }
        Op::SwapBytes | Op::ReverseBits => {
            let unit = if inst.op == Op::SwapBytes { 8 } else { 1 };
            (0..bits / unit).fold(zero(), |result, at| result << unit | wrap(a() >> (at * unit), unit))
        }
        Op::FunnelLeft | Op::FunnelRight => {
            let amount: u32 = (c() % N::from(bits)).try_into().unwrap_or(0);
            let left = if inst.op == Op::FunnelLeft { amount } else { bits - amount };
            wrap(a(), bits - left) << left | b() >> (bits - left)
        }
        Op::ICmp => {
            poison_if(has(Flags::SAME_SIGN) && bit(bits - 1) != operands[1].has_bit(bits - 1))?;
            let order = if inst.int_cond().is_signed() { sa().cmp(&sb()) } else { a().cmp(&b()) };
            N::from(u32::from(match inst.int_cond() {
                IntCond::Eq => order.is_eq(),
                IntCond::Ne => order.is_ne(),
                IntCond::Ugt | IntCond::Sgt => order.is_gt(),
                IntCond::Uge | IntCond::Sge => order.is_ge(),
                IntCond::Ult | IntCond::Slt => order.is_lt(),
                IntCond::Ule | IntCond::Sle => order.is_le(),
            }))
        }
        Op::Select if bit(0) => b(),
        Op::Select => c(),
        Op::Trunc => checked(a(), sa())?,
        Op::ZExt => poison_if(has(Flags::NONNEGATIVE) && bit(bits - 1)).map(|()| a())?,
        Op::SExt => sa(),
        Op::Freeze | Op::Expect | Op::PtrToInt | Op::IntToPtr | Op::Bitcast => a(),
        _ => return Err(Fault::Undefined),
    };
    Ok(wrap(result, inst.ty.bits()))
}
