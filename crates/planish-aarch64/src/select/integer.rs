//! Integer arithmetic.

use planish_codegen::risc::Form;
use planish_codegen::{Vreg, idioms};
use planish_ir::{Flags, IntCond, Op, Result, Type, Value};

use super::bits::{self, with_shift};
use super::conditions::{self, Cond};
use super::{emit, is_foldable, perform, size, step};
use crate::forms::{self, WIDE};
use crate::{Selector, immediates};

/// The extension of 32 bits with zeroes, and the bit that makes any extension signed.
pub const UXTW: u32 = 2;
pub const SIGNED: u32 = 4;

/// An operand that an instruction can extend by itself, with the number of that extension. It is not one that is
/// extended already.
pub fn as_extended(s: &Selector, value: Value) -> Option<(Value, u32)> {
    let inst = &s.function[value];
    let source = inst.args[0];
    let (bits, is_signed) = match inst.op {
        Op::ZExt if inst.flags.contains(Flags::NONNEGATIVE) && !s.extension(source).is_empty() => return None,
        Op::ZExt | Op::SExt if !s.is_extended(source, inst.op == Op::SExt) => {
            (s.function.ty(source).bits(), inst.op == Op::SExt)
        }
        Op::And => {
            (s.function.as_word(inst.args[1]).filter(|mask| mask & mask.wrapping_add(1) == 0)?.count_ones(), false)
        }
        _ => return None,
    };
    let is_fit = matches!(bits, 8 | 16 | 32) && bits < inst.ty.bits() && is_foldable(s, value);
    is_fit.then(|| (source, (bits / 8).ilog2() | if is_signed { SIGNED } else { 0 }))
}

/// The same, with a small shift after it, as the bits of an arithmetic instruction.
pub fn as_extended_operand(s: &Selector, value: Value) -> Option<(Value, u32)> {
    let shift = bits::as_shifted(s, value, false).filter(|&(_, shift)| shift <= 4 << 10);
    let (extended, shift) = shift.unwrap_or((value, 0));
    as_extended(s, extended).map(|(source, extension)| (source, extension << 13 | shift))
}

/// Emits `addend ± left * right`.
fn multiply_add(s: &mut Selector, result: Vreg, product: Value, addend: Vreg, subtracts: bool) {
    let inst = &s.function[product];
    let is_costly = |factor: Value| {
        matches!(s.function[factor].op, Op::ZExt | Op::SExt | Op::And | Op::AShr) && is_foldable(s, factor)
    };
    let is_worth_it = inst.ty == Type::I64 && inst.args[..2].iter().copied().any(is_costly);
    let (forms, factors, extra) = match is_worth_it.then(|| idioms::widening_product(s.function, product, 32)).flatten()
    {
        Some((factors, true)) => ([&forms::SMADDL, &forms::SMSUBL], factors, 0),
        Some((factors, false)) => ([&forms::UMADDL, &forms::UMSUBL], factors, 0),
        None if addend == Vreg::NONE && !subtracts => ([&forms::MUL; 2], [inst.args[0], inst.args[1]], size(inst.ty)),
        None => ([&forms::MADD, &forms::MSUB], [inst.args[0], inst.args[1]], size(inst.ty)),
    };
    let [left, right] = factors.map(|factor| s.reg(factor));
    emit(s, forms[usize::from(subtracts)], result, [left, right, addend], extra);
}

/// A product by a constant as `x ± (x << count)`.
fn as_shifted_sum(s: &Selector, product: Value) -> Option<(&'static Form, u32)> {
    let factor = s.function.as_signed(s.function[product].args[1])?;
    let rest = factor.wrapping_sub(1);
    let count = rest.unsigned_abs().checked_ilog2().filter(|&count| count < s.function.ty(product).bits())?;
    rest.unsigned_abs().is_power_of_two().then_some((if rest < 0 { &forms::SUB } else { &forms::ADD }, count))
}

fn add_constant(s: &mut Selector, result: Vreg, source: Value, constant: i64, size: u32) -> bool {
    let form = if constant < 0 { &forms::SUB_CONSTANT } else { &forms::ADD_CONSTANT };
    let magnitude = constant.wrapping_abs();
    if let Some(bits) = immediates::addend(magnitude) {
        let source = s.reg(source);
        emit(s, form, result, [source], size | bits);
        return true;
    }
    let is_long = immediates::integer(constant as u64 & if size == WIDE { u64::MAX } else { 0xffff_ffff }).len() > 1;
    let high = immediates::addend(magnitude & !0xfff)
        .filter(|_| is_long && s.flow.loops.innermost(s.selection.block).is_none());
    let Some(high) = high else { return false };
    let source = s.reg(source);
    let partial = step(s, form, Type::I64, [source], size | high);
    emit(s, form, result, [partial], size | (magnitude as u32 & 0xfff) << 10);
    true
}

/// Emits `base ± condition`, by way of the carry where that is what the condition is.
fn add_condition(s: &mut Selector, result: Vreg, base: Value, condition: Value, subtracts: bool, size: u32) -> bool {
    let (carry, op, form) =
        if subtracts { (Op::USubOverflow, Op::Sub, &forms::SBC) } else { (Op::UAddOverflow, Op::Add, &forms::ADC) };
    if s.function[condition].op == carry && s.function.block_of(condition) == Some(s.selection.block) {
        let terms = s.as_private(op, base).map_or([base, Value::NONE], |[left, right, _]| [left, right]);
        let sources = terms.map(|term| if term == Value::NONE { Vreg::NONE } else { s.operand(term) });
        conditions::flags(s, condition);
        emit(s, form, result, sources, size);
        return true;
    }
    if subtracts || !conditions::is_test(s, condition) {
        return false;
    }
    let (base, cond) = (s.operand(base), conditions::flags(s, condition));
    emit(s, &forms::CSINC, result, [base, base], size | cond.negated().field());
    true
}

/// Negates an integer unless comparing it with zero gives `kept`.
fn magnitude(s: &mut Selector, result: Vreg, operand: Value, kept: Cond) {
    let (source, size) = (s.reg(operand), size(s.function.ty(operand)));
    perform(s, &forms::CMP_CONSTANT, [source], size);
    emit(s, &forms::CSNEG, result, [source, source], size | kept.field());
}

fn add(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let ([left, right, _], size, subtracts) = (inst.args, size(inst.ty), inst.op == Op::Sub);
    let constant =
        s.function.as_signed(right).map(|constant| if subtracts { constant.wrapping_neg() } else { constant });
    if constant.is_some_and(|constant| add_constant(s, result, left, constant, size)) {
        return;
    }
    let orders = &[(left, right), (right, left)][..if subtracts { 1 } else { 2 }];
    for &(base, term) in orders {
        match s.function[term].op {
            Op::Abs if subtracts && s.is_zero(base) && s.is_private(term) => {
                return magnitude(s, result, s.function[term].args[0], Cond::PL.negated());
            }
            Op::Mul if s.is_private(term) && as_shifted_sum(s, term).is_none() => {
                let base = s.operand(base);
                return multiply_add(s, result, term, base, subtracts);
            }
            Op::ZExt if s.is_private(term) && s.function.ty(s.function[term].args[0]) == Type::I1 => {
                if add_condition(s, result, base, s.function[term].args[0], subtracts, size) {
                    return;
                }
            }
            _ if let Some((source, extension)) = as_extended_operand(s, term).filter(|_| !s.is_zero(base)) => {
                let sources = [s.reg(base), s.reg(source)];
                return emit(
                    s,
                    if subtracts { &forms::SUB_EXTENDED } else { &forms::ADD_EXTENDED },
                    result,
                    sources,
                    size | extension,
                );
            }
            _ => {}
        }
    }
    with_shift(s, if subtracts { &forms::SUB } else { &forms::ADD }, result, [left, right], !subtracts, false);
}

fn multiply(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    match as_shifted_sum(s, value) {
        Some((form, count)) => {
            let source = s.reg(inst.args[0]);
            emit(s, form, result, [source, source], size(inst.ty) | count << 10);
        }
        None => multiply_add(s, result, value, Vreg::NONE, false),
    }
}

/// Emits an addition or subtraction that sets the flags.
pub fn with_flags(s: &mut Selector, result: Vreg, [left, right]: [Value; 2], subtracts: bool) {
    let size = size(s.function.ty(left));
    match s.function.as_signed(right).and_then(immediates::signed_addend) {
        Some((bits, is_negative)) => {
            let source = s.reg(left);
            emit(
                s,
                if subtracts != is_negative { &forms::SUBS_CONSTANT } else { &forms::ADDS_CONSTANT },
                result,
                [source],
                size | bits,
            );
        }
        None => with_shift(s, if subtracts { &forms::SUBS } else { &forms::ADDS }, result, [left, right], false, false),
    }
}

fn saturate(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let (wrapped, size) = (s.temp(inst.ty), size(inst.ty));
    with_flags(s, wrapped, [inst.args[0], inst.args[1]], matches!(inst.op, Op::USubSat | Op::SSubSat));
    match inst.op {
        Op::UAddSat => emit(s, &forms::CSINV, result, [wrapped, Vreg::NONE], size | Cond::LO.field()),
        Op::USubSat => emit(s, &forms::CSEL, result, [wrapped, Vreg::NONE], size | Cond::HS.field()),
        _ => {
            let top = inst.ty.bits() - 1;
            let sign = step(s, &forms::ASR_CONSTANT, inst.ty, [wrapped], immediates::bit_field(size == WIDE, top, top));
            let limit = step(
                s,
                &forms::EOR_CONSTANT,
                inst.ty,
                [sign],
                size | immediates::mask(1 << top, size == WIDE).unwrap_or(0),
            );
            emit(s, &forms::CSEL, result, [limit, wrapped], size | Cond::VS.field());
        }
    }
}

fn extreme(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let ([left, right, _], size) = (inst.args, size(inst.ty));
    if s.is_zero(right) && matches!(inst.op, Op::SMin | Op::SMax) {
        let (source, sign) = (s.reg(left), 2 << 22 | (inst.ty.bits() - 1) << 10);
        return emit(
            s,
            if inst.op == Op::SMin { &forms::AND } else { &forms::BIC },
            result,
            [source, source],
            size | sign,
        );
    }
    let cond = [IntCond::Ult, IntCond::Ugt, IntCond::Slt, IntCond::Sgt][inst.op as usize - Op::UMin as usize];
    let cond = conditions::compare(s, cond, left, right);
    conditions::choose_between(s, result, cond, [left, right]);
}

pub fn select(s: &mut Selector, value: Value) -> Result<()> {
    let inst = &s.function[value];
    let ([left, right, _], ty, size, result) = (inst.args, inst.ty, size(inst.ty), s.reg(value));
    let unary = |s: &mut Selector, form: &'static Form, extra: u32| {
        let source = s.reg(left);
        emit(s, form, result, [source], extra);
    };
    match inst.op {
        Op::Add | Op::Sub | Op::PtrAdd => add(s, value, result),
        Op::Mul => multiply(s, value, result),
        Op::And | Op::Or | Op::Xor => bits::logical(s, value, result),
        Op::Shl | Op::LShr | Op::AShr => bits::shift(s, value, result),
        Op::FunnelLeft | Op::FunnelRight => bits::funnel(s, value, result),
        Op::UDiv | Op::SDiv | Op::UMulHi | Op::SMulHi => {
            let form = match inst.op {
                Op::UDiv => &forms::UDIV,
                Op::SDiv => &forms::SDIV,
                Op::UMulHi => &forms::UMULH,
                _ => &forms::SMULH,
            };
            let sources = [s.reg(left), s.reg(right)];
            emit(s, form, result, sources, size);
        }
        Op::URem | Op::SRem => {
            let (op, form) = if inst.op == Op::URem { (Op::UDiv, &forms::UDIV) } else { (Op::SDiv, &forms::SDIV) };
            let [dividend, divisor] = [s.reg(left), s.reg(right)];
            let mut earlier = std::iter::successors(Some(value), |&later| s.function.previous(later)).take(8);
            let quotient =
                match earlier.find(|&other| s.function[other].op == op && s.function[other].args == inst.args) {
                    Some(quotient) => s.reg(quotient),
                    None => step(s, form, ty, [dividend, divisor], size),
                };
            emit(s, &forms::MSUB, result, [quotient, divisor, dividend], size);
        }
        Op::UMin | Op::UMax | Op::SMin | Op::SMax => extreme(s, value, result),
        Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat => saturate(s, value, result),
        Op::Abs => magnitude(s, result, left, Cond::PL),
        Op::LeadingZeros => unary(s, &forms::CLZ, size),
        Op::ReverseBits => unary(s, &forms::RBIT, size),
        Op::SwapBytes => unary(s, [&forms::REV16, &forms::REV32, &forms::REV64][ty.bits().ilog2() as usize - 4], 0),
        Op::TrailingZeros => {
            let source = s.reg(left);
            let reversed = step(s, &forms::RBIT, ty, [source], size);
            emit(s, &forms::CLZ, result, [reversed], size);
        }
        Op::CountOnes => {
            let (source, moved) = (s.reg(left), s.temp(Type::F64));
            s.copy_bytes(moved, source, ty.bytes());
            let counts = step(s, &forms::V_CNT, Type::F64, [moved], 0);
            let total = step(s, &forms::V_ADDV, Type::F64, [counts], 0);
            s.copy_bytes(result, total, 4);
        }
        _ => return s.select_usual(value),
    }
    Ok(())
}
