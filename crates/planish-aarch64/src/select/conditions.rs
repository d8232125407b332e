//! Puts conditions in the flags, right before the branch or choice that reads them.

use planish_codegen::risc::{Extension, Form, Isa, Kind};
use planish_codegen::{Class, Vreg};
use planish_ir::{FloatCond, IntCond, Op, Type, Value};

use super::{as_complement, bits, emit, float, integer, perform, size, step};
use crate::forms::{self, WIDE};
use crate::{Aarch64, Code, Draft, Selector, immediates};

/// How many comparisons one chain may have.
const MAX_CHAIN: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub u32);

impl Cond {
    pub const EQ: Cond = Cond(0);
    pub const NE: Cond = Cond(1);
    pub const HS: Cond = Cond(2);
    pub const LO: Cond = Cond(3);
    pub const MI: Cond = Cond(4);
    pub const PL: Cond = Cond(5);
    pub const VS: Cond = Cond(6);
    const HI: Cond = Cond(8);
    const LS: Cond = Cond(9);
    const GE: Cond = Cond(10);
    const LT: Cond = Cond(11);
    const GT: Cond = Cond(12);
    const LE: Cond = Cond(13);

    fn of(cond: IntCond) -> Cond {
        [Cond::EQ, Cond::NE, Cond::HI, Cond::HS, Cond::LO, Cond::LS, Cond::GT, Cond::GE, Cond::LT, Cond::LE]
            [cond as usize]
    }

    /// `None` if it takes two tests, or none.
    fn of_floats(cond: FloatCond) -> Option<Cond> {
        Some(match cond {
            FloatCond::OEQ => Cond::EQ,
            FloatCond::OGT => Cond::GT,
            FloatCond::OGE => Cond::GE,
            FloatCond::OLT => Cond::MI,
            FloatCond::OLE => Cond::LS,
            FloatCond::ORD => Cond::VS.negated(),
            FloatCond::FALSE | FloatCond::ONE => return None,
            _ => Cond::of_floats(cond.negated())?.negated(),
        })
    }

    pub fn negated(self) -> Cond {
        Cond(self.0 ^ 1)
    }

    fn negated_if(self, negates: bool) -> Cond {
        Cond(self.0 ^ u32::from(negates))
    }

    /// As a choice or a conditional comparison has it.
    pub fn field(self) -> u32 {
        self.0 << 12
    }

    /// Flags under which it holds.
    fn witness(self) -> u32 {
        [4, 0, 2, 0, 8, 0, 1, 0, 2, 0, 0, 8, 0, 4][self.0 as usize]
    }
}

/// `left && right`, or with `true`, `left || right`.
fn as_logical(s: &Selector, value: Value) -> Option<(bool, [Value; 2])> {
    let inst = &s.function[value];
    let [a, b, c] = inst.args;
    match inst.op {
        Op::And | Op::Or => Some((inst.op == Op::Or, [a, b])),
        Op::Select if s.function.as_word(c) == Some(0) => Some((false, [a, b])),
        Op::Select if s.function.as_word(b) == Some(1) => Some((true, [a, c])),
        _ => None,
    }
}

/// Whether a condition is a comparison that can depend on the flags of another.
fn is_link(s: &Selector, value: Value) -> bool {
    let inst = &s.function[value];
    let is_fit = match inst.op {
        Op::ICmp => true,
        Op::FCmp => Cond::of_floats(inst.float_cond()).is_some(),
        _ => false,
    };
    is_fit && s.may_compare_again(value)
}

/// A logical operation as a condition, and a comparison that is made only if that does not decide.
fn as_chain(s: &Selector, value: Value, depth: u32) -> Option<(bool, Value, Value)> {
    let (is_or, [a, b]) = as_logical(s, value).filter(|_| depth < MAX_CHAIN && s.is_nearby(value))?;
    let is_head = |head: Value| is_link(s, head) || s.is_private(head) && as_chain(s, head, depth + 1).is_some();
    [(a, b), (b, a)]
        .into_iter()
        .find(|&(head, last)| is_link(s, last) && is_head(head))
        .map(|(head, last)| (is_or, head, last))
}

/// Whether a boolean is best had from the flags.
pub fn is_test(s: &Selector, value: Value) -> bool {
    let (value, _) = s.strip_negations(value);
    match s.function[value].op {
        Op::ICmp | Op::FCmp => s.may_compare_again(value),
        op if (Op::UAddOverflow..=Op::SMulOverflow).contains(&op) => {
            s.function.block_of(value) == Some(s.selection.block)
        }
        _ => (s.selection.uses(value) == 1 || value == s.selection.root) && as_chain(s, value, 0).is_some(),
    }
}

/// Emits what makes the flags tell whether a boolean is true.
pub fn flags(s: &mut Selector, condition: Value) -> Cond {
    let (condition, is_negated) = s.strip_negations(condition);
    if is_test(s, condition) {
        return evaluate(s, condition).negated_if(is_negated);
    }
    let source = s.low(condition);
    perform(s, &forms::TST_CONSTANT, [source], 0);
    Cond::NE.negated_if(is_negated)
}

fn evaluate(s: &mut Selector, condition: Value) -> Cond {
    let inst = &s.function[condition];
    let [left, right, _] = inst.args;
    match inst.op {
        Op::ICmp => compare(s, inst.int_cond(), left, right),
        Op::FCmp => compare_floats(s, inst.float_cond(), left, right),
        Op::UAddOverflow | Op::SAddOverflow | Op::USubOverflow | Op::SSubOverflow => {
            let subtracts = matches!(inst.op, Op::USubOverflow | Op::SSubOverflow);
            let result = sibling(s, if subtracts { Op::Sub } else { Op::Add }, left, right);
            integer::with_flags(s, result, [left, right], subtracts);
            if matches!(inst.op, Op::SAddOverflow | Op::SSubOverflow) {
                Cond::VS
            } else {
                Cond::HS.negated_if(subtracts)
            }
        }
        Op::UMulOverflow | Op::SMulOverflow => product_overflows(s, left, right, inst.op == Op::SMulOverflow),
        _ => {
            let (is_or, head, last) = as_chain(s, condition, 0).expect("the condition is a test");
            chain(s, head, last, is_or)
        }
    }
}

/// The register for the result that goes with an overflow test.
fn sibling(s: &mut Selector, op: Op, left: Value, right: Value) -> Vreg {
    match s.take_sibling(op, left, right) {
        Some(value) => s.reg(value),
        None => s.temp(Type::I64),
    }
}

fn product_overflows(s: &mut Selector, left: Value, right: Value, is_signed: bool) -> Cond {
    let [a, b] = [s.reg(left), s.reg(right)];
    if s.function.ty(left) == Type::I32 {
        let product =
            step(s, if is_signed { &forms::SMADDL } else { &forms::UMADDL }, Type::I64, [a, b, Vreg::NONE], 0);
        let extension = integer::UXTW | if is_signed { integer::SIGNED } else { 0 };
        perform(s, &forms::CMP_EXTENDED, [product, product], WIDE | extension << 13);
    } else if is_signed {
        let (high, low) = (step(s, &forms::SMULH, Type::I64, [a, b], 0), sibling(s, Op::Mul, left, right));
        emit(s, &forms::MUL, low, [a, b], WIDE);
        perform(s, &forms::CMP, [high, low], WIDE | 2 << 22 | 63 << 10);
    } else {
        let high = step(s, &forms::UMULH, Type::I64, [a, b], 0);
        perform(s, &forms::CMP_CONSTANT, [high], WIDE);
    }
    Cond::NE
}

/// Whether the narrow operands of a comparison are to have their signs extended.
fn compares_signed(s: &Selector, cond: IntCond, left: Value, right: Value) -> bool {
    // Extending both signs keeps the unsigned order too.
    let is_free = |value: Value| s.function[value].op == Op::Const || s.extension(value) == Extension::SIGN;
    cond.is_signed() || s.extension(left) == Extension::SIGN && is_free(right)
}

/// An operand of a comparison, which is made in at least 32 bits.
fn compared(s: &mut Selector, value: Value, is_signed: bool) -> Vreg {
    if s.function.ty(value).bits() >= 32 { s.reg(value) } else { s.extended_register(value, is_signed) }
}

fn compared_constant(s: &Selector, value: Value, is_signed: bool) -> Option<i64> {
    let is_signed = is_signed || s.function.ty(value).bits() >= 32;
    if is_signed { s.function.as_signed(value) } else { s.function.as_word(value).map(|word| word as i64) }
}

fn chain(s: &mut Selector, head: Value, last: Value, is_or: bool) -> Cond {
    let inst = &s.function[last];
    let ([left, right, _], ty) = (inst.args, s.function.ty(inst.args[0]));
    // Operands are made first, since making them may change the flags.
    let (form, sources, extra, cond): (&Form, _, _, _) = if inst.op == Op::FCmp {
        let cond = Cond::of_floats(inst.float_cond()).unwrap_or(Cond::EQ);
        (&forms::FCCMP, [s.reg(left), s.reg(right)], float::kind(ty), cond)
    } else {
        let is_signed = compares_signed(s, inst.int_cond(), left, right);
        let (first, cond) = (compared(s, left, is_signed), Cond::of(inst.int_cond()));
        match compared_constant(s, right, is_signed) {
            Some(constant @ -31..=31) => {
                let form = if constant < 0 { &forms::CCMN_CONSTANT } else { &forms::CCMP_CONSTANT };
                (form, [first, Vreg::NONE], size(ty) | (constant.unsigned_abs() as u32) << 16, cond)
            }
            _ => (&forms::CCMP, [first, compared(s, right, is_signed)], size(ty), cond),
        }
    };
    let goes_on = evaluate(s, head).negated_if(is_or);
    perform(s, form, sources, extra | goes_on.field() | cond.negated_if(!is_or).witness());
    cond
}

/// Tests the bits that an `And` leaves.
fn test_bits(s: &mut Selector, value: Value) -> bool {
    let Some([left, right, _]) = s.as_private(Op::And, value) else { return false };
    let (ty, constant) = (s.function.ty(value), s.function.as_word(right));
    if let Some(mask) = constant.and_then(|constant| immediates::mask(constant, ty.bits() > 32)) {
        let source = s.operand(left);
        perform(s, &forms::TST_CONSTANT, [source], size(ty) | mask);
    } else if ty.bits() >= 32 || s.is_extended(left, false) || s.is_extended(right, false) {
        let (right, shift) = bits::as_shifted(s, right, true).filter(|_| ty.bits() >= 32).unwrap_or((right, 0));
        let sources = [s.reg(left), s.reg(right)];
        perform(s, &forms::TST, sources, size(ty) | shift);
    } else {
        return false;
    }
    true
}

/// The same comparison with a constant that is one more or less.
fn with_next_constant(cond: IntCond, constant: i64) -> Option<(IntCond, i64)> {
    use IntCond::*;
    let (cond, step) = match cond {
        Ult | Slt => (if cond == Ult { Ule } else { Sle }, -1),
        Uge | Sge => (if cond == Uge { Ugt } else { Sgt }, -1),
        Ule | Sle => (if cond == Ule { Ult } else { Slt }, 1),
        Ugt | Sgt => (if cond == Ugt { Uge } else { Sge }, 1),
        Eq | Ne => return None,
    };
    Some((cond, constant.checked_add(step)?))
}

pub fn compare(s: &mut Selector, cond: IntCond, left: Value, right: Value) -> Cond {
    let ty = s.function.ty(left);
    let (size, is_whole) = (size(ty), ty.bits() >= 32);
    let is_operand =
        |value| is_whole && (bits::as_shifted(s, value, false).is_some() || integer::as_extended(s, value).is_some());
    let function = s.function;
    let is_constant = |value: Value| function[value].op == Op::Const;
    let is_reversed = !is_constant(right) && (is_constant(left) || is_operand(left) && !is_operand(right));
    let (cond, left, right) = if is_reversed { (cond.swapped(), right, left) } else { (cond, left, right) };
    let is_signed = compares_signed(s, cond, left, right);
    if let Some(constant) = compared_constant(s, right, is_signed) {
        if constant == 0 && cond.is_equality() {
            if test_bits(s, left) {
                return Cond::of(cond);
            }
            if !is_whole && s.extension(left).is_empty() {
                let source = s.reg(left);
                perform(s, &forms::TST_CONSTANT, [source], (ty.bits() - 1) << 10);
                return Cond::of(cond);
            }
        }
        let mut choices = [(cond, constant)].into_iter().chain(with_next_constant(cond, constant));
        if let Some((cond, (bits, is_negative))) =
            choices.find_map(|(cond, constant)| Some((cond, immediates::signed_addend(constant)?)))
        {
            let source = compared(s, left, is_signed);
            perform(s, if is_negative { &forms::CMN_CONSTANT } else { &forms::CMP_CONSTANT }, [source], size | bits);
            return Cond::of(cond);
        }
    }
    let (form, second, extra) = if !is_whole {
        match ty != Type::I1 && !is_constant(right) && !s.is_extended(right, is_signed) {
            true => (
                &forms::CMP_EXTENDED,
                s.reg(right),
                (ty.bytes().ilog2() | if is_signed { integer::SIGNED } else { 0 }) << 13,
            ),
            false => (&forms::CMP, compared(s, right, is_signed), 0),
        }
    } else if let Some((source, extension)) = integer::as_extended_operand(s, right) {
        (&forms::CMP_EXTENDED, s.reg(source), extension)
    } else {
        let (source, shift) = bits::as_shifted(s, right, false).unwrap_or((right, 0));
        (&forms::CMP, s.reg(source), shift)
    };
    let first = compared(s, left, is_signed);
    perform(s, form, [first, second], size | extra);
    Cond::of(cond)
}

fn compare_floats(s: &mut Selector, cond: FloatCond, left: Value, right: Value) -> Cond {
    if matches!(cond, FloatCond::TRUE | FloatCond::FALSE) {
        perform(s, &forms::CMP, [Vreg::NONE; 2], 0);
        return Cond::EQ.negated_if(cond == FloatCond::FALSE);
    }
    let (kind, first) = (float::kind(s.function.ty(left)), s.reg(left));
    if let Some(cond) = Cond::of_floats(cond).filter(|_| s.is_zero(right)) {
        perform(s, &forms::FCMP_ZERO, [first], kind);
        return cond;
    }
    let sources = [first, s.reg(right)];
    perform(s, &forms::FCMP, sources, kind);
    Cond::of_floats(cond).unwrap_or_else(|| {
        // Unordered operands are made to look equal.
        perform(s, &forms::FCCMP, sources, kind | Cond::VS.negated().field() | Cond::EQ.witness());
        Cond::EQ.negated_if(cond == FloatCond::ONE)
    })
}

/// Makes 0 or 1 from the flags, or with `is_signed`, 0 or all ones.
pub fn set(s: &mut Selector, result: Vreg, cond: Cond, is_signed: bool) {
    match is_signed {
        true => emit(s, &forms::CSINV, result, [Vreg::NONE; 2], WIDE | cond.negated().field()),
        false => emit(s, &forms::CSET, result, [], cond.negated().field()),
    }
}

pub fn boolean(s: &mut Selector, value: Value) {
    let result = s.reg(value);
    if let Some((source, position, true)) = as_bit_test(s, value) {
        let source = s.reg(source);
        return emit(s, &forms::UBFX, result, [source], immediates::bit_field(position >= 32, position, position));
    }
    let cond = evaluate(s, value);
    set(s, result, cond, false);
}

/// A comparison as a value, one of its bits, and whether it holds if that is set.
fn as_bit_test(s: &Selector, condition: Value) -> Option<(Value, u32, bool)> {
    let inst = Some(&s.function[condition]).filter(|inst| inst.op == Op::ICmp)?;
    let (left, top) = (inst.args[0], s.function.ty(inst.args[0]).bits() - 1);
    let (mut source, mut position, is_set) = match (inst.int_cond(), s.function.as_signed(inst.args[1])?) {
        (IntCond::Slt, 0) | (IntCond::Sle, -1) => (left, top, true),
        (IntCond::Sge, 0) | (IntCond::Sgt, -1) => (left, top, false),
        (cond @ (IntCond::Eq | IntCond::Ne), 0) if s.function[left].op == Op::And && super::is_foldable(s, left) => {
            let [source, mask, _] = s.function[left].args;
            (source, s.function.as_word(mask).filter(|mask| mask.is_power_of_two())?.ilog2(), cond == IntCond::Ne)
        }
        _ => return None,
    };
    if let Some([wider, count, _]) = s.as_private(Op::LShr, source)
        && let Some(count) = s.function.as_word(count).filter(|&count| count <= (top - position).into())
    {
        (source, position) = (wider, position + count as u32);
    }
    Some((source, position, is_set))
}

pub fn branch(s: &mut Selector, condition: Value) {
    let (condition, is_negated) = s.strip_negations(condition);
    let inst = &s.function[condition];
    let on_bit = |source: Vreg, position: u32, is_set: bool| {
        (
            if is_set != is_negated { &forms::TBNZ } else { &forms::TBZ },
            source,
            (position >> 5) << 31 | (position & 31) << 19,
        )
    };
    let is_against_zero = |s: &Selector| {
        let (left, is_whole) = (inst.args[0], s.function.ty(inst.args[0]).bits() >= 32);
        inst.int_cond().is_equality() && s.is_zero(inst.args[1]) && (is_whole || !s.extension(left).is_empty())
    };
    let (form, source, extra) = if !is_test(s, condition) {
        on_bit(s.low(condition), 0, true)
    } else if let Some((source, position, is_set)) = as_bit_test(s, condition) {
        on_bit(s.low(source), position, is_set)
    } else if inst.op == Op::ICmp && is_against_zero(s) && s.as_private(Op::And, inst.args[0]).is_none() {
        let form = if (inst.int_cond() == IntCond::Ne) != is_negated { &forms::CBNZ } else { &forms::CBZ };
        (form, s.reg(inst.args[0]), size(s.function.ty(inst.args[0])))
    } else {
        (&forms::B_COND, Vreg::NONE, evaluate(s, condition).negated_if(is_negated).0)
    };
    s.emit(Draft::of(Kind::Branch(Code::Form(form))).read(source).immediate(extra));
}

/// A form that makes `value` as its second choice, and its operand. `first` is the other choice.
fn as_modified(s: &Selector, value: Value, first: Value) -> Option<(&'static Form, Value)> {
    let inst = &s.function[value];
    let is_whole = inst.ty.bits() >= 32;
    let is_next = || s.function.as_word(first).is_some_and(|first| first.wrapping_add(1) == inst.word());
    match inst.op {
        Op::Const if inst.word() == 1 => Some((&forms::CSINC, Value::NONE)),
        Op::Const if is_whole && inst.word() == inst.ty.mask() => Some((&forms::CSINV, Value::NONE)),
        Op::Const if inst.word() != 0 && is_next() => Some((&forms::CSINC, first)),
        _ if !is_whole || !s.is_private(value) => None,
        Op::Add | Op::PtrAdd if s.function.as_word(inst.args[1]) == Some(1) => Some((&forms::CSINC, inst.args[0])),
        Op::Sub if s.is_zero(inst.args[0]) => Some((&forms::CSNEG, inst.args[1])),
        _ => Some((&forms::CSINV, as_complement(s, value)?)),
    }
}

/// Emits the choice between two integers.
pub fn choose_between(s: &mut Selector, result: Vreg, cond: Cond, [if_true, if_false]: [Value; 2]) {
    let size = size(s.function.ty(if_true));
    let (first, (form, second), cond) = match (as_modified(s, if_false, if_true), as_modified(s, if_true, if_false)) {
        (Some(modified), _) => (if_true, modified, cond),
        (_, Some(modified)) => (if_false, modified, cond.negated()),
        _ => (if_true, (&forms::CSEL, if_false), cond),
    };
    let sources = [s.operand(first), if second == Value::NONE { Vreg::NONE } else { s.operand(second) }];
    emit(s, form, result, sources, size | cond.field());
}

pub fn choose(s: &mut Selector, value: Value) {
    let ([condition, if_true, if_false], ty, result) = (s.function[value].args, s.function.ty(value), s.reg(value));
    if ty == Type::I1
        && let Some((is_or, operands)) = as_logical(s, value)
    {
        if is_test(s, value) {
            let cond = flags(s, value);
            return set(s, result, cond, false);
        }
        // The result's upper bits are promised by the choices alone, so those of the condition are cleared.
        let sources = [s.extended(operands[0], false), s.operand(operands[1])];
        return emit(s, if is_or { &forms::ORR } else { &forms::AND }, result, sources, 0);
    }
    let cond = flags(s, condition);
    if Aarch64::class_of(ty) == Class::Int {
        return choose_between(s, result, cond, [if_true, if_false]);
    }
    let sources = [s.reg(if_true), s.reg(if_false)];
    match ty.bytes() <= 8 {
        true => emit(s, &forms::FCSEL, result, sources, float::kind(Type::F64) | cond.field()),
        false => s.emit(Draft::new(Code::MoveIf).tied(result, sources[1]).read(sources[0]).immediate(cond.0)),
    }
}
