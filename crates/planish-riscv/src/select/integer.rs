//! Integer arithmetic.

use planish_codegen::Vreg;
use planish_codegen::risc::Form;
use planish_ir::{Flags, Op, Result, Type, Value};

use super::{bits, emit, sized, step};
use crate::immediates::small;
use crate::{Features, Selector, forms};

/// For each shift from 0 to 3, the addition of a whole operand and that of the low half of one.
static SHIFTED_SUMS: [[&Form; 2]; 4] = [
    [&forms::ADD, &forms::ADD_UW],
    [&forms::SH1ADD, &forms::SH1ADD_UW],
    [&forms::SH2ADD, &forms::SH2ADD_UW],
    [&forms::SH3ADD, &forms::SH3ADD_UW],
];

/// A term that an addition of Zba takes apart, and that form.
fn as_scaled(s: &Selector, term: Value) -> Option<(Value, &'static Form)> {
    let inst = &s.function[term];
    let count = (inst.op == Op::Shl && s.is_nearby(term))
        .then(|| s.function.as_word(inst.args[1]))
        .flatten()
        .filter(|&count| count <= 3);
    let scaled = if count.is_some() { inst.args[0] } else { term };
    let inner = &s.function[scaled];
    let is_half = match inner.op {
        Op::ZExt => s.function.ty(inner.args[0]) == Type::I32 && !s.is_extended(inner.args[0], false),
        Op::And => s.function.as_word(inner.args[1]) == Some(0xffff_ffff),
        _ => false,
    };
    let form = SHIFTED_SUMS[count.unwrap_or(0) as usize][usize::from(is_half)];
    (is_half || count.is_some()).then_some((if is_half { inner.args[0] } else { scaled }, form))
}

fn add(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let ([left, right, _], ty, subtracts) = (inst.args, inst.ty, inst.op == Op::Sub);
    if let Some(constant) =
        s.function.as_signed(right).map(|constant| if subtracts { constant.wrapping_neg() } else { constant })
    {
        let first = constant.clamp(-2048, 2047);
        if let Some(rest) =
            small(constant - first).filter(|&rest| rest == 0 || s.flow.loops.innermost(s.selection.block).is_none())
        {
            let source = s.low(left);
            let source = if rest == 0 { source } else { step(s, &forms::ADDI, [source], rest) };
            return emit(s, sized(ty, [&forms::ADDIW, &forms::ADDI]), result, [source], (first as u32) << 20);
        }
    }
    if s.features.contains(Features::ZBA) && ty.bits() == 64 && !subtracts {
        let found =
            [(right, left), (left, right)].into_iter().find_map(|(term, base)| Some((as_scaled(s, term)?, base)));
        if let Some(((scaled, form), base)) = found {
            let sources = [s.low(scaled), s.reg(base)];
            return emit(s, form, result, sources, 0);
        }
    }
    let sources = [s.low(left), s.low(right)];
    emit(
        s,
        sized(ty, if subtracts { [&forms::SUBW, &forms::SUB] } else { [&forms::ADDW, &forms::ADD] }),
        result,
        sources,
        0,
    );
}

fn multiply(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let (ty, source, factor) = (inst.ty, s.low(inst.args[0]), s.function.as_word(inst.args[1]).unwrap_or(0));
    let is_cheap =
        |near: u64| factor > 2 && near.is_power_of_two() && s.flow.loops.innermost(s.selection.block).is_none();
    if matches!(factor, 3 | 5 | 9) && ty != Type::I32 && s.features.contains(Features::ZBA) {
        emit(s, SHIFTED_SUMS[factor.ilog2() as usize][0], result, [source, source], 0);
    } else if let Some(near) = [factor.wrapping_sub(1), factor.wrapping_add(1)].into_iter().find(|&near| is_cheap(near))
    {
        let forms = if near < factor { [&forms::ADDW, &forms::ADD] } else { [&forms::SUBW, &forms::SUB] };
        let raised = step(s, &forms::SLLI, [source], near.ilog2() << 20);
        emit(s, sized(ty, forms), result, [raised, source], 0);
    } else {
        let other = s.low(inst.args[1]);
        emit(s, sized(ty, [&forms::MULW, &forms::MUL]), result, [source, other], 0);
    }
}

pub fn select(s: &mut Selector, value: Value) -> Result<()> {
    let inst = &s.function[value];
    let ([left, right, _], ty, result) = (inst.args, inst.ty, s.reg(value));
    let plain = |s: &mut Selector, forms: [&'static Form; 2]| {
        let sources = [s.low(left), if forms[0].registers > 2 { s.low(right) } else { Vreg::NONE }];
        emit(s, sized(ty, forms), result, sources, 0);
    };
    match inst.op {
        Op::Add | Op::Sub | Op::PtrAdd => add(s, value, result),
        Op::Mul => multiply(s, value, result),
        Op::Or
            if inst.flags.contains(Flags::DISJOINT)
                && ty == Type::I64
                && s.features.contains(Features::ZBA)
                && [left, right].iter().any(|&term| as_scaled(s, term).is_some()) =>
        {
            add(s, value, result)
        }
        Op::And | Op::Or | Op::Xor => bits::logical(s, value, result),
        Op::Shl | Op::LShr | Op::AShr => bits::shift(s, value, result),
        Op::FunnelLeft | Op::FunnelRight => bits::rotate(s, value, result),
        Op::Trunc => bits::truncate(s, value, result),
        Op::ZExt if inst.flags.contains(Flags::NONNEGATIVE) => {
            bits::extend(s, result, left, s.function.ty(left) == Type::I32)
        }
        Op::UDiv => plain(s, [&forms::DIVUW, &forms::DIVU]),
        Op::SDiv => plain(s, [&forms::DIVW, &forms::DIV]),
        Op::URem => plain(s, [&forms::REMUW, &forms::REMU]),
        Op::SRem => plain(s, [&forms::REMW, &forms::REM]),
        Op::UMulHi => plain(s, [&forms::MULHU; 2]),
        Op::SMulHi => plain(s, [&forms::MULH; 2]),
        Op::LeadingZeros => plain(s, [&forms::CLZW, &forms::CLZ]),
        Op::TrailingZeros => plain(s, [&forms::CTZW, &forms::CTZ]),
        Op::CountOnes => plain(s, [&forms::CPOPW, &forms::CPOP]),
        Op::SwapBytes if ty == Type::I64 => plain(s, [&forms::REV8; 2]),
        Op::SwapBytes => {
            let source = s.low(left);
            let swapped = step(s, &forms::REV8, [source], 0);
            emit(s, &forms::SRAI, result, [swapped], (64 - ty.bits()) << 20);
        }
        Op::UMin | Op::UMax | Op::SMin | Op::SMax => {
            let sources = [s.extended(left, true), s.extended(right, true)];
            emit(
                s,
                [&forms::MINU, &forms::MAXU, &forms::MIN, &forms::MAX][inst.op as usize - Op::UMin as usize],
                result,
                sources,
                0,
            );
        }
        Op::Abs => {
            let source = s.extended(left, true);
            let negated = step(s, sized(ty, [&forms::SUBW, &forms::SUB]), [Vreg::NONE, source], 0);
            emit(s, &forms::MAX, result, [source, negated], 0);
        }
        _ => return s.select_usual(value),
    }
    Ok(())
}
