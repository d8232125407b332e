//! What each pure operation computes on constants: the one definition, for the optimizer and the interpreter.
//!
//! [`words`] is the fast path for scalars of at most 64 bits. [`evaluate`] takes any width or shape. Where an
//! operation may give one of several results, as `Freeze` and `FMulAdd` may, these give one of them.

mod float;
mod integer;

use num_bigint::{BigInt, BigUint};
use smallvec::SmallVec;

use crate::{BytesId, Function, Inst, MaskId, Module, Op, Type, Value};

/// Why an operation has no ordinary result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Poison,
    /// Undefined behaviour, such as division by zero.
    Undefined,
}

/// The bits of a scalar, zero-extended. A type's width decides between `Word` and `Wide`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lane {
    Poison,
    Word(u64),
    Wide(BigUint),
}

impl Lane {
    /// `bits` must fit the lane type `ty`.
    pub fn from_bits(ty: Type, bits: BigUint) -> Lane {
        if ty.bits() <= 64 { Lane::Word(bits.iter_u64_digits().next().unwrap_or(0)) } else { Lane::Wide(bits) }
    }

    /// `None` for poison.
    pub fn bits(&self) -> Option<BigUint> {
        match self {
            Lane::Poison => None,
            Lane::Word(word) => Some(BigUint::from(*word)),
            Lane::Wide(bits) => Some(bits.clone()),
        }
    }

    /// `None` for poison, and for what does not fit.
    pub fn word(&self) -> Option<u64> {
        match self {
            Lane::Poison => None,
            Lane::Word(word) => Some(*word),
            Lane::Wide(bits) => bits.try_into().ok(),
        }
    }
}

/// A value of any scalar or vector type. A scalar has one lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datum {
    pub ty: Type,
    pub lanes: SmallVec<Lane, 1>,
}

impl Datum {
    pub fn splat(ty: Type, lane: Lane) -> Datum {
        Datum { ty, lanes: SmallVec::from_elem(lane, ty.lanes() as usize) }
    }

    pub fn poison(ty: Type) -> Datum {
        Datum::splat(ty, Lane::Poison)
    }

    /// Has the low bits of `word` in each lane.
    pub fn from_word(ty: Type, word: u64) -> Datum {
        Datum::splat(ty, if ty.bits() <= 64 { Lane::Word(word & ty.mask()) } else { Lane::Wide(word.into()) })
    }

    /// What a little-endian load of `bytes` gives. Missing bytes are zero.
    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Datum {
        let lane = |index: u32| {
            let (start, end) = ((index * ty.bits()) as usize, ((index + 1) * ty.bits()) as usize);
            let span = &bytes[(start / 8).min(bytes.len())..end.div_ceil(8).min(bytes.len())];
            if ty.bits() <= 64 {
                let bits = span.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                return Lane::Word((bits >> (start % 8)) as u64 & ty.mask());
            }
            Lane::Wide((BigUint::from_bytes_le(span) >> (start % 8)) & ((BigUint::from(1u8) << ty.bits()) - 1u8))
        };
        Datum { ty, lanes: (0..ty.lanes()).map(lane).collect() }
    }

    /// What a store writes. Poison lanes and padding are zero.
    pub fn to_bytes(&self) -> SmallVec<u8, 32> {
        let mut bytes = SmallVec::from_elem(0, self.ty.bytes() as usize);
        for (index, lane) in self.lanes.iter().enumerate() {
            let start = index * self.ty.bits() as usize;
            let mut merge = |part: &[u8]| bytes[start / 8..].iter_mut().zip(part).for_each(|(to, from)| *to |= from);
            match lane {
                Lane::Poison => {}
                Lane::Word(word) => merge(&(u128::from(*word) << (start % 8)).to_le_bytes()),
                Lane::Wide(bits) => merge(&(bits << (start % 8)).to_bytes_le()),
            }
        }
        bytes
    }

    /// The first lane, unless it is poison or does not fit.
    pub fn word(&self) -> Option<u64> {
        self.lanes[0].word()
    }

    pub fn has_poison(&self) -> bool {
        self.lanes.contains(&Lane::Poison)
    }

    /// The value of a `Const`, `WideConst` or `Poison`. An `Undef` is taken to be zero.
    pub fn of_constant(module: &Module, inst: &Inst) -> Option<Datum> {
        match inst.op {
            Op::Const => Some(Datum::from_word(inst.ty, inst.word())),
            Op::WideConst => Some(Datum::from_bytes(inst.ty, &module.bytes[BytesId(inst.payload())])),
            Op::Undef => Some(Datum::from_word(inst.ty, 0)),
            Op::Poison => Some(Datum::poison(inst.ty)),
            _ => None,
        }
    }

    /// The constant with this value. Poison lanes beside others become zero.
    pub fn to_constant(&self, module: &Module, function: &mut Function) -> Value {
        match self.lanes[..] {
            [Lane::Word(word)] if self.ty.fits_word() => function.word_constant(self.ty, word),
            _ if self.lanes.iter().all(|lane| *lane == Lane::Poison) => function.poison(self.ty),
            _ => {
                let bytes = module.bytes.intern(&self.to_bytes());
                function.constant(Inst::new(Op::WideConst, self.ty, []).with_payload(bytes.0))
            }
        }
    }
}

/// The result of a pure operation whose operands and result are scalars of at most 64 bits, none of them poison.
/// `ty` is the type of the first operand. Operands past the last are ignored.
#[inline]
pub fn words(inst: &Inst, ty: Type, operands: [u64; 3]) -> Result<u64, Fault> {
    if inst.op.is_on_floats() {
        return float::compute(inst, ty, operands.map(u128::from)).map(|bits| bits as u64);
    }
    integer::compute(inst, ty, operands.map(i128::from)).map(|bits| bits as u64)
}

/// The result of any pure operation but `ThreadAddress`. Poison is a value here, so the only error is
/// [`Fault::Undefined`].
pub fn evaluate(module: &Module, inst: &Inst, operands: &[&Datum]) -> Result<Datum, Fault> {
    let (ty, first) = (inst.ty, operands[0]);
    let position = |index: &Datum| index.word().filter(|&index| index < u64::from(first.ty.lanes()));
    let lanes = match inst.op {
        Op::Splat => return Ok(Datum::splat(ty, first.lanes[0].clone())),
        Op::Bitcast => return Ok(reinterpret(first, ty)),
        Op::ExtractLane => [position(operands[1]).map_or(Lane::Poison, |at| first.lanes[at as usize].clone())].into(),
        Op::InsertLane => {
            let Some(at) = position(operands[2]) else { return Ok(Datum::poison(ty)) };
            let mut lanes = first.lanes.clone();
            lanes[at as usize] = operands[1].lanes[0].clone();
            lanes
        }
        Op::Shuffle => {
            let pick = |at: usize| first.lanes.get(at).or_else(|| operands[1].lanes.get(at - first.lanes.len()));
            let mask = &module.masks[MaskId(inst.payload())];
            mask.iter().map(|&at| pick(at as usize).cloned().unwrap_or(Lane::Poison)).collect()
        }
        Op::Reduce => {
            let step = Inst { op: inst.reduction(), aux: 0, ..*inst };
            let combine = |total: Lane, next: &Lane| lane(&step, ty, &[&total, next]);
            [first.lanes[1..].iter().try_fold(first.lanes[0].clone(), combine)?].into()
        }
        _ => {
            let step = Inst { ty: ty.lane(), ..*inst };
            let at = |index: usize| {
                // A select may have one condition for all lanes.
                let lanes: SmallVec<_, 3> = operands.iter().map(|of| &of.lanes[index % of.lanes.len()]).collect();
                lane(&step, first.ty.lane(), &lanes)
            };
            (0..ty.lanes() as usize).map(at).collect::<Result<_, _>>()?
        }
    };
    Ok(Datum { ty, lanes })
}

/// A lane of the result is poison if any of its bits comes from one that is.
fn reinterpret(from: &Datum, ty: Type) -> Datum {
    let mut result = Datum::from_bytes(ty, &from.to_bytes());
    for (_, index) in from.lanes.iter().zip(0..).filter(|(lane, _)| **lane == Lane::Poison) {
        let (start, end) = (index * from.ty.bits(), (index + 1) * from.ty.bits());
        result.lanes[(start / ty.bits()) as usize..end.div_ceil(ty.bits()) as usize].fill(Lane::Poison);
    }
    result
}

/// One lane of a lane-wise operation.
fn lane(inst: &Inst, ty: Type, operands: &[&Lane]) -> Result<Lane, Fault> {
    let result = match (inst.op, operands) {
        (Op::Freeze, [Lane::Poison]) => Ok(Lane::from_bits(ty, BigUint::ZERO)),
        (Op::Select, &[&Lane::Word(condition), yes, no]) => Ok(if condition != 0 { yes } else { no }.clone()),
        (Op::UDiv | Op::URem | Op::SDiv | Op::SRem, [_, Lane::Poison]) => Err(Fault::Undefined),
        (Op::UDiv | Op::URem | Op::SDiv | Op::SRem, [Lane::Poison, by]) if by.word() == Some(0) => {
            Err(Fault::Undefined)
        }
        _ if operands.contains(&&Lane::Poison) => Err(Fault::Poison),
        _ if ty.fits_word() && inst.ty.fits_word() => {
            let word = |at: usize| operands.get(at).and_then(|lane| lane.word()).unwrap_or(0);
            words(inst, ty, [0, 1, 2].map(word)).map(Lane::Word)
        }
        _ => {
            let bits = [0, 1, 2].map(|at: usize| operands.get(at).and_then(|lane| lane.bits()).unwrap_or_default());
            let result = match inst.op.is_on_floats() {
                true => float::compute_wide(inst, ty, bits),
                false => integer::compute(inst, ty, bits.map(BigInt::from)).map(|bits| bits.into_parts().1),
            };
            result.map(|bits| Lane::from_bits(inst.ty, bits))
        }
    };
    if result == Err(Fault::Poison) { Ok(Lane::Poison) } else { result }
}
