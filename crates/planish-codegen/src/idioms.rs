//! Recognizes the shifts and masks that some target does in one instruction.
//!
//! The optimizer leaves these plain, because its analyses know plain operations. A selector asks about the value that
//! it is selecting, and takes the answer if it has the instruction. Every answer is about scalars of at most 64 bits,
//! and depends on no bit beyond a value's type.

use planish_ir::{Function, Op, Type, Value};

/// How many operations are looked through.
const DEPTH: u32 = 5;

/// The `width` bits of `source` from `offset` up, extended. The source may be wider or narrower than the result, but
/// has all those bits, and is no boolean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub source: Value,
    pub offset: u32,
    pub width: u32,
    pub is_signed: bool,
}

/// `base` with a field in place of as many of its bits from `offset` up. A base that is narrower than the result lacks
/// only bits that the field replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Insertion {
    pub base: Value,
    pub field: Field,
    pub offset: u32,
}

/// `left op !right`, where `op` is `And`, `Or` or `Xor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WithComplement {
    pub op: Op,
    pub left: Value,
    pub right: Value,
}

/// `base` with the bit `index` set by `Or`, cleared by `And` or flipped by `Xor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SingleBit {
    pub op: Op,
    pub base: Value,
    pub index: Value,
}

/// What is done about the lowest bit of `x` that is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LowestBit {
    /// `x & (x - 1)`.
    Clear,
    /// `x & -x`.
    Isolate,
    /// `x ^ (x - 1)`.
    MaskUpTo,
}

fn is_word(ty: Type) -> bool {
    ty.is_int() && (2..=64).contains(&ty.bits())
}

fn ones(width: u32) -> u64 {
    u64::MAX.checked_shr(64 - width).unwrap_or(0)
}

/// The offset and width of a mask that is one run of ones.
pub fn run_of_ones(mask: u64) -> Option<(u32, u32)> {
    let (offset, width) = (mask.trailing_zeros(), mask.count_ones());
    (mask != 0 && mask >> offset == ones(width)).then_some((offset, width))
}

fn as_shift(f: &Function, value: Value, op: Op) -> Option<(Value, u32)> {
    let (operand, count) = f.with_word(value, op).filter(|shift| shift.1 < f.ty(value).bits().into())?;
    Some((operand, count as u32))
}

/// The operands of `value`, in both orders, if it is `op`.
fn either_way(f: &Function, value: Value, op: Op) -> impl Iterator<Item = (Value, Value)> + use<> {
    let [a, b, _] = f[value].args;
    [(a, b), (b, a)].into_iter().take(if f[value].op == op { 2 } else { 0 })
}

/// The bits that may be set in a value.
fn possible_bits(f: &Function, value: Value, depth: u32) -> u64 {
    let (inst, all) = (&f[value], f.ty(value).mask());
    let of = |position: usize| possible_bits(f, inst.args[position], depth - 1);
    match inst.op {
        Op::Const => inst.word(),
        _ if depth == 0 || !is_word(inst.ty) => all,
        Op::And => of(0) & of(1),
        Op::Or | Op::Xor => of(0) | of(1),
        Op::ZExt | Op::Trunc => of(0) & all,
        Op::Shl if let Some((_, count)) = as_shift(f, value, Op::Shl) => of(0) << count & all,
        Op::LShr if let Some((_, count)) = as_shift(f, value, Op::LShr) => of(0) >> count,
        _ => all,
    }
}

/// Follows some bits of a value back through the operations that only move them.
fn trace(f: &Function, mut source: Value, mut offset: u32, width: u32, is_signed: bool) -> Option<Field> {
    for _ in 0..DEPTH {
        let (inst, wanted) = (&f[source], ones(width) << offset);
        let count = || as_shift(f, source, inst.op).map(|shift| shift.1);
        let earlier = match inst.op {
            Op::LShr | Op::AShr => count().map(|count| offset + count),
            Op::Shl => count().and_then(|count| offset.checked_sub(count)),
            Op::And => f.as_word(inst.args[1]).filter(|mask| mask & wanted == wanted).map(|_| offset),
            Op::Trunc | Op::ZExt | Op::SExt => Some(offset),
            _ => None,
        };
        let fits = |at: &u32| is_word(f.ty(inst.args[0])) && at + width <= f.ty(inst.args[0]).bits();
        let Some(earlier) = earlier.filter(fits) else { break };
        (source, offset) = (inst.args[0], earlier);
    }
    is_word(f.ty(source)).then_some(Field { source, offset, width, is_signed })
}

/// A value that is a field of another, moved down and extended. A lone right shift, low mask or cast counts.
pub fn extract(f: &Function, value: Value) -> Option<Field> {
    let (inst, operand) = (Some(&f[value]).filter(|inst| is_word(inst.ty))?, f[value].args[0]);
    let significant = || 64 - possible_bits(f, value, DEPTH).leading_zeros();
    let (offset, width, is_signed) = match inst.op {
        Op::And => {
            let width = significant();
            (0, (f.as_word(inst.args[1])?.trailing_ones() >= width).then_some(width)?, false)
        }
        Op::LShr => (as_shift(f, value, Op::LShr)?.1, significant(), false),
        Op::AShr => as_shift(f, value, Op::AShr).map(|(_, count)| (count, inst.ty.bits() - count, true))?,
        Op::ZExt | Op::Trunc | Op::SExt if !is_word(f.ty(operand)) => return None,
        Op::ZExt | Op::Trunc => (0, significant(), false),
        Op::SExt => match as_shift(f, operand, Op::AShr) {
            Some(_) => return extract(f, operand),
            None => (0, f.ty(operand).bits(), true),
        },
        _ => return None,
    };
    trace(f, operand, offset, Some(width).filter(|&width| width != 0)?, is_signed)
}

/// A value that is the low bits of another, extended and then moved up by some count. The field's offset is 0, and all
/// of it stays within the value. A lone left shift counts.
pub fn place(f: &Function, value: Value) -> Option<(Field, u32)> {
    let (inst, operand) = (Some(&f[value]).filter(|inst| is_word(inst.ty))?, f[value].args[0]);
    let (offset, width) = matches!(inst.op, Op::Shl | Op::And | Op::ZExt)
        .then(|| run_of_ones(possible_bits(f, value, DEPTH)))?
        .filter(|run| run.0 != 0)?;
    if let Some((_, count)) = as_shift(f, value, Op::Shl)
        && let Some(field) = extract(f, operand).filter(|it| it.is_signed && it.offset == 0 && it.width <= width)
    {
        return Some((field, count));
    }
    let field = trace(f, value, offset, width, false)?;
    (field.offset == 0).then_some((field, offset))
}

/// A value that is another with one field replaced.
pub fn insert(f: &Function, value: Value) -> Option<Insertion> {
    let (op, ty) = (f[value].op, f.ty(value));
    if !matches!(op, Op::Or | Op::Xor | Op::Add) || !is_word(ty) {
        return None;
    }
    let merged = |(rest, new): (Value, Value)| {
        let (base, kept) = match f[rest].op {
            Op::ZExt => {
                Some(f[rest].args[0]).filter(|&base| is_word(f.ty(base))).map(|base| (base, f.ty(base).mask()))?
            }
            _ => f.with_word(rest, Op::And)?,
        };
        let hole = !kept & ty.mask();
        let (offset, width) = run_of_ones(hole).filter(|_| possible_bits(f, new, DEPTH) & !hole == 0)?;
        Some(Insertion { base, field: trace(f, new, offset, width, false)?, offset })
    };
    // `base ^ ((base ^ new) & hole)`.
    let blended = |(base, change): (Value, Value)| {
        let (difference, hole) = f.with_word(change, Op::And).filter(|_| op == Op::Xor)?;
        let (_, new) = either_way(f, difference, Op::Xor).find(|sides| sides.0 == base)?;
        let (offset, width) = run_of_ones(hole)?;
        Some(Insertion { base, field: trace(f, new, offset, width, false)?, offset })
    };
    let found = either_way(f, value, op).filter_map(|sides| merged(sides).or_else(|| blended(sides)));
    // A field that starts at its source's lowest bit needs no shift first.
    found.filter(|it| f[it.field.source].op != Op::Const).min_by_key(|it| (it.field.offset != 0, it.offset != 0))
}

/// The `x` of `!x`.
pub fn complement(f: &Function, value: Value) -> Option<Value> {
    f.with_word(value, Op::Xor).filter(|xor| xor.1 == f.ty(value).mask()).map(|xor| xor.0)
}

/// And-not, or-not, or the complement of an exclusive or.
pub fn with_complement(f: &Function, value: Value) -> Option<WithComplement> {
    let op = Some(f[value].op).filter(|op| matches!(op, Op::And | Op::Or | Op::Xor) && is_word(f.ty(value)))?;
    let outside = complement(f, value).and_then(|inner| either_way(f, inner, Op::Xor).next());
    let inside = || either_way(f, value, op).find_map(|(left, other)| Some((left, complement(f, other)?)));
    outside.or_else(inside).map(|(left, right)| WithComplement { op, left, right })
}

/// The `count` of `start << count`.
fn count_from(f: &Function, value: Value, start: i64) -> Option<Value> {
    (f[value].op == Op::Shl && f.as_signed(f[value].args[0]) == Some(start)).then(|| f[value].args[1])
}

/// The `x` of `x - 1`.
fn decrement(f: &Function, value: Value) -> Option<Value> {
    f.with_word(value, Op::Add).filter(|sum| sum.1 == f.ty(value).mask()).map(|sum| sum.0)
}

/// A change of the one bit whose index is a variable.
pub fn single_bit(f: &Function, value: Value) -> Option<SingleBit> {
    let op = Some(f[value].op).filter(|op| matches!(op, Op::And | Op::Or | Op::Xor) && is_word(f.ty(value)))?;
    either_way(f, value, op).find_map(|(base, mask)| {
        let bit = if op == Op::And { complement(f, mask)? } else { mask };
        Some(SingleBit { op, base, index: count_from(f, bit, 1)? })
    })
}

/// The `x` and `count` of a value that is the low `count` bits of `x`, where `count` is a variable.
pub fn low_bits(f: &Function, value: Value) -> Option<(Value, Value)> {
    either_way(f, value, Op::And).find_map(|(x, mask)| {
        let below = decrement(f, mask).and_then(|bit| count_from(f, bit, 1));
        Some((x, below.or_else(|| count_from(f, complement(f, mask)?, -1))?))
    })
}

pub fn lowest_bit(f: &Function, value: Value) -> Option<(LowestBit, Value)> {
    either_way(f, value, f[value].op).find_map(|(x, other)| {
        let is_negation = || f[other].op == Op::Sub && f.as_word(f[other].args[0]) == Some(0) && f[other].args[1] == x;
        match f[value].op {
            Op::And if decrement(f, other) == Some(x) => Some((LowestBit::Clear, x)),
            Op::And if is_negation() => Some((LowestBit::Isolate, x)),
            Op::Xor if decrement(f, other) == Some(x) => Some((LowestBit::MaskUpTo, x)),
            _ => None,
        }
    })
}

/// A product of two values that are each extended from their low `bits`, and whether with their signs.
pub fn widening_product(f: &Function, value: Value, bits: u32) -> Option<([Value; 2], bool)> {
    let [left, right, _] = Some(&f[value]).filter(|inst| inst.op == Op::Mul)?.args;
    [false, true].into_iter().find_map(|is_signed| {
        let narrow = |factor: Value| match f.as_signed(factor) {
            Some(constant) if is_signed => matches!(constant >> (bits - 1), 0 | -1).then_some(factor),
            Some(constant) => (constant >> bits == 0).then_some(factor),
            None => extract(f, factor)
                .filter(|field| (field.offset, field.width, field.is_signed) == (0, bits, is_signed))
                .map(|field| field.source),
        };
        Some(([narrow(left)?, narrow(right)?], is_signed))
    })
}
