//! Logical operations, shifts and bit fields.

use planish_codegen::Vreg;
use planish_codegen::idioms::{self, Field};
use planish_codegen::risc::Form;
use planish_ir::{Op, Type, Value};

use super::{constant, emit, sized, step};
use crate::immediates::{self, small};
use crate::{Features, Selector, forms};

/// The most blocks that a loop may have for a mask to be worth a register all through it.
const TIGHT_LOOP_BLOCKS: usize = 12;

fn is_in_tight_loop(s: &Selector) -> bool {
    s.flow.loops.innermost(s.selection.block).is_some_and(|id| s.flow.loops.blocks(id).len() <= TIGHT_LOOP_BLOCKS)
}

/// The one instruction that extracts a field, if there is one, and the bits of its other operand.
fn single_extraction(s: &Selector, field: Field) -> Option<(&'static Form, u32)> {
    let (Field { offset, width, is_signed, .. }, has) = (field, |features| s.features.contains(features));
    let (end, bits) = (offset + width, s.function.ty(field.source).bits());
    Some(match (offset, width, is_signed) {
        _ if end == 64 || end == bits && s.is_extended(field.source, is_signed) => {
            (if is_signed { &forms::SRAI } else { &forms::SRLI }, offset << 20)
        }
        (0, ..=11, false) => (&forms::ANDI, ((1 << width) - 1) << 20),
        (0, 32, true) => (&forms::ADDIW, 0),
        (1.., ..) if end == 32 => (if is_signed { &forms::SRAIW } else { &forms::SRLIW }, offset << 20),
        (0, 32, false) if has(Features::ZBA) => (&forms::ADD_UW, 0),
        (0, 16, false) if has(Features::ZBB) => (&forms::ZEXT_H, 0),
        (0, 8, true) if has(Features::ZBB) => (&forms::SEXT_B, 0),
        (0, 16, true) if has(Features::ZBB) => (&forms::SEXT_H, 0),
        (_, 1, false) if has(Features::ZBS) => (&forms::BEXTI, offset << 20),
        _ => return None,
    })
}

pub fn extract(s: &mut Selector, result: Vreg, field: Field) {
    let source = s.reg(field.source);
    if let Some((form, extra)) = single_extraction(s, field) {
        return emit(s, form, result, [source], extra);
    }
    if field.offset == 0 && !field.is_signed && is_in_tight_loop(s) {
        let mask = s.integer(!(-1 << field.width));
        return emit(s, &forms::AND, result, [source, mask], 0);
    }
    let raised = step(s, &forms::SLLI, [source], (64 - field.offset - field.width) << 20);
    emit(s, if field.is_signed { &forms::SRAI } else { &forms::SRLI }, result, [raised], (64 - field.width) << 20);
}

pub fn extend(s: &mut Selector, result: Vreg, value: Value, is_signed: bool) {
    let (inst, width) = (&s.function[value], s.function.ty(value).bits());
    if width == 1 && is_signed && s.is_extended(value, false) {
        let source = s.reg(value);
        return emit(s, &forms::SUB, result, [Vreg::NONE, source], 0);
    }
    let is_open = s.selection.assigned(value).is_none() && (inst.op == Op::Trunc || s.is_private(value));
    let inner = is_open.then(|| s.extended_field(value, is_signed)).flatten();
    let field = inner.unwrap_or(Field { source: value, offset: 0, width, is_signed });
    // A shift that has other users is there to be read.
    let is_shared = inst.op == Op::Trunc && field.source != inst.args[0] && !s.is_private(inst.args[0]);
    extract(s, result, if is_shared { Field { source: inst.args[0], offset: 0, width, is_signed } } else { field });
}

/// Whether an instruction of its own would be needed for a value, only for the root's sake.
fn is_absorbable(s: &Selector, value: Value) -> bool {
    let inst = &s.function[value];
    let is_costly = match inst.op {
        Op::ZExt if inst.flags.contains(planish_ir::Flags::NONNEGATIVE) => s.extension(inst.args[0]).is_empty(),
        Op::ZExt | Op::SExt => !s.is_extended(inst.args[0], inst.op == Op::SExt),
        Op::Trunc => return s.is_private(value) && is_absorbable(s, inst.args[0]),
        op => matches!(op, Op::Shl | Op::LShr | Op::AShr | Op::And),
    };
    is_costly && s.is_private(value)
}

/// Selects a value as a field of another, in two instructions at most.
fn fused_field(s: &mut Selector, value: Value, result: Vreg) -> bool {
    let inst = &s.function[value];
    if !is_absorbable(s, inst.args[0]) {
        return false;
    }
    // What is left must be extended as the root's own instruction would leave it.
    let is_fit = |field: Field, offset: u32| {
        inst.ty == Type::I64
            || field.is_signed == (inst.op == Op::AShr) && (field.is_signed || offset + field.width < inst.ty.bits())
    };
    if let Some(field) = idioms::extract(s.function, value).filter(|&field| is_fit(field, 0)) {
        extract(s, result, field);
        return true;
    }
    let Some((field, offset)) = idioms::place(s.function, value).filter(|&(field, offset)| is_fit(field, offset))
    else {
        return false;
    };
    // An operand that only happens to have its upper bits clear needs no second shift.
    if inst.op == Op::Shl && field.source == inst.args[0] {
        return false;
    }
    let source = s.reg(field.source);
    if field.width + offset == 64 {
        emit(s, &forms::SLLI, result, [source], offset << 20);
    } else if (field.width, field.is_signed) == (32, false) && s.features.contains(Features::ZBA) {
        emit(s, &forms::SLLI_UW, result, [source], offset << 20);
    } else {
        let raised = step(s, &forms::SLLI, [source], (64 - field.width) << 20);
        emit(
            s,
            if field.is_signed { &forms::SRAI } else { &forms::SRLI },
            result,
            [raised],
            (64 - field.width - offset) << 20,
        );
    }
    true
}

/// The operand of a shift by `count`, whose instruction reads only as much of that as `bits` needs.
fn count(s: &mut Selector, value: Value, bits: u32) -> Vreg {
    match s.shift_count(value, bits) {
        (count, false) => s.reg(count),
        (count, true) => {
            let count = s.reg(count);
            step(s, &forms::SUB, [Vreg::NONE, count], 0)
        }
    }
}

pub fn shift(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let ([source, amount, _], bits, is_signed) = (inst.args, inst.ty.bits(), inst.op == Op::AShr);
    let Some(constant) = s.function.as_word(amount).map(|count| count.min(u64::from(bits - 1)) as u32) else {
        let amount = if bits == 1 { Vreg::NONE } else { count(s, amount, if bits == 32 { 32 } else { 64 }) };
        if inst.op == Op::Shl
            && bits == 64
            && s.function.as_word(source) == Some(1)
            && s.features.contains(Features::ZBS)
        {
            return emit(s, &forms::BSET, result, [Vreg::NONE, amount], 0);
        }
        let source = if inst.op == Op::Shl || bits >= 32 { s.low(source) } else { s.extended(source, is_signed) };
        let forms = [[&forms::SLLW, &forms::SLL], [&forms::SRLW, &forms::SRL], [&forms::SRAW, &forms::SRA]];
        return emit(s, sized(inst.ty, forms[inst.op as usize - Op::Shl as usize]), result, [source, amount], 0);
    };
    if constant != 0 && fused_field(s, value, result) {
        return;
    }
    if inst.op != Op::Shl && bits < 32 {
        return extract(s, result, Field { source, offset: constant, width: bits - constant, is_signed });
    }
    let forms = [[&forms::SLLIW, &forms::SLLI], [&forms::SRLIW, &forms::SRLI], [&forms::SRAIW, &forms::SRAI]];
    let source = s.low(source);
    emit(s, sized(inst.ty, forms[inst.op as usize - Op::Shl as usize]), result, [source], constant << 20);
}

pub fn rotate(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let (ty, bits, is_left, source) = (inst.ty, inst.ty.bits(), inst.op == Op::FunnelLeft, s.low(inst.args[0]));
    let has_zbb = s.features.contains(Features::ZBB);
    let halves = if let Some(count) = s.function.as_word(inst.args[2]) {
        let right = if is_left { count.wrapping_neg() } else { count } as u32 % bits;
        if has_zbb {
            return emit(s, sized(ty, [&forms::RORIW, &forms::RORI]), result, [source], right << 20);
        }
        [([&forms::SRLIW, &forms::SRLI], right), ([&forms::SLLIW, &forms::SLLI], (bits - right) % bits)]
            .map(|(forms, count)| step(s, sized(ty, forms), [source], count << 20))
    } else {
        let amount = count(s, inst.args[2], bits);
        if has_zbb {
            let forms = if is_left { [&forms::ROLW, &forms::ROL] } else { [&forms::RORW, &forms::ROR] };
            return emit(s, sized(ty, forms), result, [source, amount], 0);
        }
        let rest = step(s, &forms::SUB, [Vreg::NONE, amount], 0);
        let [left, right] = if is_left { [amount, rest] } else { [rest, amount] };
        [([&forms::SLLW, &forms::SLL], left), ([&forms::SRLW, &forms::SRL], right)]
            .map(|(forms, count)| step(s, sized(ty, forms), [source, count], 0))
    };
    emit(s, &forms::OR, result, halves, 0);
}

/// An `And` with a constant that no instruction holds.
fn mask(s: &mut Selector, result: Vreg, source: Value, mask: i64) -> bool {
    let Some((offset, width)) = idioms::run_of_ones(mask as u64) else { return false };
    let field = Field { source, offset, width, is_signed: false };
    let is_cheap = immediates::integer(mask).len() == 1 || is_in_tight_loop(s);
    if offset == 0 && width < 64 {
        extract(s, result, field);
    } else if !is_cheap && offset + width == 64 {
        let source = s.reg(source);
        let lowered = step(s, &forms::SRLI, [source], offset << 20);
        emit(s, &forms::SLLI, result, [lowered], offset << 20);
    } else {
        return false;
    }
    true
}

fn with_constant(s: &mut Selector, value: Value, result: Vreg, constant: i64) -> bool {
    let inst = &s.function[value];
    let (left, kind, bits) = (inst.args[0], inst.op as usize - Op::And as usize, inst.ty.bits());
    if inst.op == Op::And && constant >= 0 {
        if let Some([source, index, _]) =
            s.as_private(Op::LShr, left).filter(|_| constant == 1 && s.features.contains(Features::ZBS))
            && s.function[index].op != Op::Const
        {
            let sources = [s.low(source), count(s, index, 64)];
            emit(s, &forms::BEXT, result, sources, 0);
            return true;
        }
        if fused_field(s, value, result) {
            return true;
        }
    }
    // A complement, and a mask for bits that are clear already, may have any upper bits.
    let is_free_above = match inst.op {
        Op::And => s.is_extended(left, false),
        op => op == Op::Xor && bits > 1 && constant as u64 == inst.ty.mask(),
    };
    let signed = if is_free_above { inst.ty.sign_extend(constant as u64) } else { constant };
    let single = if inst.op == Op::And { !constant } else { constant };
    let (form, extra) = match small(signed).or(small(constant)) {
        Some(bits) => ([&forms::ANDI, &forms::ORI, &forms::XORI][kind], bits),
        None if single.count_ones() == 1 && s.features.contains(Features::ZBS) => {
            ([&forms::BCLRI, &forms::BSETI, &forms::BINVI][kind], single.trailing_zeros() << 20)
        }
        None => return inst.op == Op::And && mask(s, result, left, constant),
    };
    let source = if inst.op == Op::And && (0..1 << (bits - 1).min(62)).contains(&constant) {
        s.low(left)
    } else {
        s.operand(left)
    };
    emit(s, form, result, [source], extra);
    true
}

pub fn logical(s: &mut Selector, value: Value, result: Vreg) {
    let inst = &s.function[value];
    let ([left, right, _], kind, has_zbb) =
        (inst.args, inst.op as usize - Op::And as usize, s.features.contains(Features::ZBB));
    let is_absorbing = |s: &Selector, op: Op| [left, right].into_iter().any(|side| s.as_private(op, side).is_some());
    let has_single_bit = s.features.contains(Features::ZBS)
        && inst.ty == Type::I64
        && (is_absorbing(s, Op::Shl) || is_absorbing(s, Op::Xor));
    if let Some(bit) = has_single_bit.then(|| idioms::single_bit(s.function, value)).flatten() {
        let sources = [s.reg(bit.base), count(s, bit.index, 64)];
        return emit(s, [&forms::BCLR, &forms::BSET, &forms::BINV][kind], result, sources, 0);
    }
    if let Some(found) =
        (has_zbb && is_absorbing(s, Op::Xor)).then(|| idioms::with_complement(s.function, value)).flatten()
    {
        let sources = [s.reg(found.left), s.reg(found.right)];
        return emit(s, [&forms::ANDN, &forms::ORN, &forms::XNOR][kind], result, sources, 0);
    }
    if !constant(s, right).is_some_and(|constant| with_constant(s, value, result, constant)) {
        let sources = [s.operand(left), s.operand(right)];
        emit(s, [&forms::AND, &forms::OR, &forms::XOR][kind], result, sources, 0);
    }
}

/// A truncation to 32 bits that extends its sign.
pub fn truncate(s: &mut Selector, value: Value, result: Vreg) {
    let source = s.function[value].args[0];
    let whole = Field { source, offset: 0, width: 32, is_signed: true };
    if let Some([left, right, _]) = [Op::Add, Op::Sub, Op::Mul].into_iter().find_map(|op| s.as_private(op, source)) {
        let form = [&forms::ADDW, &forms::SUBW, &forms::MULW][s.function[source].op as usize - Op::Add as usize];
        let constant = s.function.as_signed(right).and_then(small).filter(|_| s.function[source].op == Op::Add);
        let sources = [s.operand(left), if constant.is_some() { Vreg::NONE } else { s.operand(right) }];
        return emit(s, if constant.is_some() { &forms::ADDIW } else { form }, result, sources, constant.unwrap_or(0));
    }
    let field = is_absorbable(s, source).then(|| idioms::extract(s.function, value)).flatten();
    extract(s, result, field.map_or(whole, |field| Field { is_signed: field.is_signed || field.width == 32, ..field }));
}
