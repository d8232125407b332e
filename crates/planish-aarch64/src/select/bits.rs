//! Logical operations, shifts and bit fields.

use planish_codegen::Vreg;
use planish_codegen::idioms::{self, Field};
use planish_codegen::risc::Form;
use planish_ir::{Op, Type, Value};

use super::{as_complement, conditions, emit, is_foldable, size, step, update};
use crate::forms::{self, WIDE};
use crate::{Selector, immediates};

/// An operand that a logical or arithmetic instruction shifts by itself, with the bits that say how.
pub fn as_shifted(s: &Selector, value: Value, may_rotate: bool) -> Option<(Value, u32)> {
    let inst = &s.function[value];
    let is_whole = inst.ty.bits() >= 32;
    let (kind, count) = match inst.op {
        Op::Shl => (0, s.function.as_word(inst.args[1])?),
        Op::LShr if is_whole => (1, s.function.as_word(inst.args[1])?),
        Op::AShr if is_whole => (2, s.function.as_word(inst.args[1])?),
        Op::FunnelLeft | Op::FunnelRight if may_rotate && inst.args[0] == inst.args[1] => {
            let count = s.function.as_word(inst.args[2])?;
            (3, if inst.op == Op::FunnelLeft { count.wrapping_neg() } else { count } % u64::from(inst.ty.bits()))
        }
        _ => return None,
    };
    (count < inst.ty.bits().into() && is_foldable(s, value))
        .then_some((inst.args[0], kind << 22 | (count as u32) << 10))
}

/// Emits a form with a shifted operand, which may be either if `commutes`.
pub fn with_shift(
    s: &mut Selector,
    form: &'static Form,
    result: Vreg,
    [left, right]: [Value; 2],
    commutes: bool,
    may_rotate: bool,
) {
    let on_left = || as_shifted(s, left, may_rotate).filter(|_| commutes).map(|shifted| (right, shifted));
    let found = as_shifted(s, right, may_rotate).map(|shifted| (left, shifted)).or_else(on_left);
    let (left, (right, shift)) = found.unwrap_or((left, (right, 0)));
    let sources = [s.operand(left), s.operand(right)];
    emit(s, form, result, sources, size(s.function.ty(left)) | shift);
}

fn extract(s: &mut Selector, result: Vreg, field: Field, is_wide: bool) {
    let (top, source) = (field.offset + field.width - 1, s.reg(field.source));
    let is_wide = is_wide || top >= 32;
    let is_shift = top == if is_wide { 63 } else { 31 };
    let form = match (field.is_signed, is_shift) {
        (false, false) => &forms::UBFX,
        (false, true) => &forms::LSR_CONSTANT,
        (true, false) => &forms::SBFX,
        (true, true) => &forms::ASR_CONSTANT,
    };
    emit(s, form, result, [source], immediates::bit_field(is_wide, field.offset, top));
}

fn place(s: &mut Selector, result: Vreg, field: Field, offset: u32, is_wide: bool) {
    let (bits, source) = (if is_wide { 64 } else { 32 }, s.reg(field.source));
    let form = match field.is_signed {
        _ if offset + field.width == bits => &forms::LSL_CONSTANT,
        false => &forms::UBFIZ,
        true => &forms::SBFIZ,
    };
    emit(s, form, result, [source], immediates::bit_field(is_wide, (bits - offset) % bits, field.width - 1));
}

/// Selects a value as one bit-field move, if that takes in its operand.
fn fused_field(s: &mut Selector, value: Value, result: Vreg) -> bool {
    let inst = &s.function[value];
    let (operand, is_wide) = (inst.args[0], inst.ty.bits() > 32);
    let is_open =
        matches!(s.function[operand].op, Op::Shl | Op::LShr | Op::AShr | Op::And | Op::ZExt | Op::SExt | Op::Trunc);
    if !is_open || !is_foldable(s, operand) {
        return false;
    }
    // A 32-bit result must leave the upper half clear.
    let fits = |field: &Field| is_wide || !field.is_signed || field.offset + field.width <= 32;
    if let Some(field) = idioms::extract(s.function, value).filter(fits) {
        extract(s, result, field, is_wide);
    } else if let Some((field, offset)) = idioms::place(s.function, value) {
        place(s, result, field, offset, is_wide);
    } else {
        return false;
    }
    true
}

pub fn extend(s: &mut Selector, result: Vreg, value: Value, is_signed: bool) {
    let width = s.function.ty(value).bits();
    if width == 1 && conditions::is_test(s, value) && s.is_private(value) && s.selection.assigned(value).is_none() {
        let cond = conditions::flags(s, value);
        return conditions::set(s, result, cond, is_signed);
    }
    let inner = s.is_private(value).then(|| s.extended_field(value, is_signed)).flatten();
    let field = inner.unwrap_or(Field { source: value, offset: 0, width, is_signed });
    if (field.offset, field.width, field.is_signed) == (0, 32, false) {
        let source = s.reg(field.source);
        return emit(s, &forms::MOV, result, [source], 0);
    }
    extract(s, result, field, field.is_signed);
}

/// A shift's count, without a mask that the instruction applies by itself.
fn count(s: &mut Selector, value: Value, bits: u32) -> Vreg {
    let (count, is_negated) = s.shift_count(value, bits.max(32));
    let count = s.reg(count);
    if is_negated { step(s, &forms::SUB, Type::I32, [Vreg::NONE, count], 0) } else { count }
}

pub fn shift(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let ([source, amount, _], bits, is_signed) = (inst.args, inst.ty.bits(), inst.op == Op::AShr);
    let Some(constant) = s.function.as_word(amount).map(|count| count.min(u64::from(bits - 1)) as u32) else {
        let source = if inst.op == Op::Shl || bits >= 32 { s.operand(source) } else { s.extended(source, is_signed) };
        let form = [&forms::LSL, &forms::LSR, &forms::ASR][inst.op as usize - Op::Shl as usize];
        let amount = if bits == 1 { Vreg::NONE } else { count(s, amount, bits) };
        return emit(s, form, result, [source, amount], size(inst.ty));
    };
    if fused_field(s, value, result) {
        return;
    }
    match inst.op {
        Op::Shl if constant != 0 => {
            place(
                s,
                result,
                Field { source, offset: 0, width: bits.max(32) - constant, is_signed },
                constant,
                bits > 32,
            );
        }
        _ => extract(s, result, Field { source, offset: constant, width: bits - constant, is_signed }, bits > 32),
    }
}

pub fn funnel(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let ([high, low, amount], bits, is_left) = (inst.args, inst.ty.bits(), inst.op == Op::FunnelLeft);
    let [high, low] = [s.reg(high), s.reg(low)];
    match s.function.as_word(amount).map(|count| (count % u64::from(bits)) as u32) {
        Some(0) => emit(s, &forms::MOV, result, [if is_left { high } else { low }], size(inst.ty)),
        Some(count) => {
            let extra = immediates::bit_field(bits > 32, 0, if is_left { bits - count } else { count });
            emit(s, &forms::EXTR, result, [high, low], extra);
        }
        None => {
            let amount = count(s, amount, bits);
            let amount = if is_left { step(s, &forms::SUB, Type::I32, [Vreg::NONE, amount], 0) } else { amount };
            emit(s, &forms::ROR, result, [high, amount], size(inst.ty));
        }
    }
}

fn insert(s: &mut Selector, value: Value, result: Vreg) -> bool {
    let inst = &s.function[value];
    let is_masking = |side: Value| matches!(s.function[side].op, Op::And | Op::ZExt | Op::Xor) && s.is_private(side);
    let found = (inst.ty.bits() >= 32 && inst.args[..2].iter().copied().any(is_masking))
        .then(|| idioms::insert(s.function, value));
    let Some(idioms::Insertion { base, field, offset }) = found.flatten() else { return false };
    let (is_wide, bits) = (inst.ty.bits() > 32, inst.ty.bits());
    // An extension that costs nothing leaves a plain `orr` with a shift.
    if s.function.ty(base).bits() <= offset && s.is_extended(base, false) && offset + field.width == bits {
        return false;
    }
    let (base, mut source, top) = (s.reg(base), s.reg(field.source), field.offset + field.width - 1);
    if offset == 0 && top < bits {
        update(s, &forms::BFXIL, [result, base], [source], immediates::bit_field(is_wide, field.offset, top));
        return true;
    }
    if field.offset != 0 {
        source = s.temp(Type::I64);
        extract(s, source, field, false);
    }
    let form = if offset == 0 { &forms::BFXIL } else { &forms::BFI };
    update(s, form, [result, base], [source], immediates::bit_field(is_wide, (bits - offset) % bits, field.width - 1));
    true
}

pub fn logical(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let ([left, right, _], size, kind) = (inst.args, size(inst.ty), inst.op as usize - Op::And as usize);
    let (plain, negating) = [(&forms::AND, &forms::BIC), (&forms::ORR, &forms::ORN), (&forms::EOR, &forms::EON)][kind];
    if inst.ty == Type::I1 && conditions::is_test(s, value) {
        let cond = conditions::flags(s, value);
        return conditions::set(s, result, cond, false);
    }
    if let Some(constant) = s.function.as_word(right) {
        if inst.op == Op::And && fused_field(s, value, result) {
            return;
        }
        if inst.op == Op::Xor && constant == inst.ty.mask() && inst.ty != Type::I1 {
            return match s.as_private(Op::Xor, left) {
                Some([first, second, _]) => with_shift(s, negating, result, [first, second], true, true),
                None => {
                    let (source, shift) = as_shifted(s, left, true).unwrap_or((left, 0));
                    let source = s.reg(source);
                    emit(s, &forms::ORN, result, [Vreg::NONE, source], size | shift);
                }
            };
        }
        // Where the operand's upper bits are clear, those of a mask may be anything.
        let is_clear = inst.op == Op::And
            && inst.ty.bits() < 32
            && s.is_extended(left, false)
            && constant >> (inst.ty.bits() - 1) != 0;
        let filled = is_clear.then(|| immediates::mask(constant | !inst.ty.mask(), false)).flatten();
        if let Some(mask) = immediates::mask(constant, size == WIDE).or(filled) {
            let source = s.operand(left);
            return emit(
                s,
                [&forms::AND_CONSTANT, &forms::ORR_CONSTANT, &forms::EOR_CONSTANT][kind],
                result,
                [source],
                size | mask,
            );
        }
    } else if inst.op != Op::And && insert(s, value, result) {
        return;
    }
    match (as_complement(s, right), as_complement(s, left)) {
        (Some(right), _) => with_shift(s, negating, result, [left, right], false, true),
        (_, Some(left)) => with_shift(s, negating, result, [right, left], false, true),
        _ => with_shift(s, plain, result, [left, right], true, true),
    }
}
