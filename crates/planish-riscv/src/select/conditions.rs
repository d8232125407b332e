//! Comparisons, and the branches and choices that they decide.

use planish_codegen::Vreg;
use planish_codegen::idioms;
use planish_codegen::risc::{Extension, Form, Kind};
use planish_ir::{FloatCond, IntCond, Op, Type, Value};

use super::{constant, emit, float, step};
use crate::immediates::small;
use crate::{Code, Draft, Selector, forms};

/// A condition as a branch has it.
#[derive(Clone, Copy)]
struct Test {
    cond: IntCond,
    operands: [Vreg; 2],
}

impl Test {
    fn against_zero(cond: IntCond, operand: Vreg) -> Test {
        Test { cond, operands: [operand, Vreg::NONE] }
    }

    fn negated_if(self, negates: bool) -> Test {
        Test { cond: if negates { self.cond.negated() } else { self.cond }, ..self }
    }

    fn branch(self) -> (&'static Form, [Vreg; 2]) {
        use IntCond::*;
        let [left, right] = self.operands;
        match self.cond {
            Eq => (&forms::BEQ, self.operands),
            Ne => (&forms::BNE, self.operands),
            Ult => (&forms::BLTU, self.operands),
            Uge => (&forms::BGEU, self.operands),
            Slt => (&forms::BLT, self.operands),
            Sge => (&forms::BGE, self.operands),
            cond => Test { cond: cond.swapped(), operands: [right, left] }.branch(),
        }
    }
}

/// Whether the operands of a comparison are to have their signs extended. That keeps the unsigned order too.
fn compares_signed(s: &Selector, cond: IntCond, left: Value, right: Value) -> bool {
    let cost = |is_signed: bool| {
        let each = |value: Value| match s.function.ty(value).bits() {
            _ if s.is_extended(value, is_signed) || s.function[value].op == Op::Const => 0,
            32 => 2 - u32::from(is_signed),
            ..=8 => 1 + u32::from(is_signed),
            _ => 2,
        };
        each(left) + each(right)
    };
    cond.is_signed() || cost(true) < cost(false) || cost(true) == cost(false) && s.function.ty(left).bits() >= 32
}

/// What is not zero if a value is not, or with `true`, what is negative then.
fn nonzero(s: &mut Selector, value: Value, may_use_sign: bool) -> (Vreg, bool) {
    let bits = s.function.ty(value).bits();
    if let Some([source, mask, _]) = s.as_private(Op::And, value)
        && let Some((offset, width)) =
            s.function.as_word(mask).and_then(idioms::run_of_ones).filter(|run| run.0 + run.1 > 11)
    {
        let (source, end) = (s.low(source), offset + width);
        match (offset, end) {
            (63, _) if may_use_sign => return (source, true),
            (0, _) => return (step(s, &forms::SLLI, [source], (64 - end) << 20), false),
            (_, 64) => return (step(s, &forms::SRLI, [source], offset << 20), false),
            (_, 32) => return (step(s, &forms::SRLIW, [source], offset << 20), false),
            _ if width == 1 && may_use_sign => return (step(s, &forms::SLLI, [source], (64 - end) << 20), true),
            _ => {}
        }
    }
    if !s.extension(value).is_empty() {
        return (s.operand(value), false);
    }
    let source = s.low(value);
    let (form, extra) = if bits <= 8 { (&forms::ANDI, (1 << bits) - 1) } else { (&forms::SLLI, 64 - bits) };
    (step(s, form, [source], extra << 20), false)
}

/// A comparison with its constant on the right, and that zero if it can be.
fn normal_form(s: &Selector, comparison: Value) -> (IntCond, Value, Option<Value>) {
    use IntCond::*;
    let inst = &s.function[comparison];
    let ([left, right, _], cond) = (inst.args, inst.int_cond());
    let (cond, left, right) =
        if s.function[left].op == Op::Const { (cond.swapped(), right, left) } else { (cond, left, right) };
    match (cond, s.function.as_signed(right)) {
        (_, Some(0)) => (cond, left, None),
        (Sgt | Sle, Some(-1)) => (if cond == Sgt { Sge } else { Slt }, left, None),
        (Slt | Sge, Some(1)) => (if cond == Slt { Sle } else { Sgt }, left, None),
        _ => (cond, left, Some(right)),
    }
}

fn compare(s: &mut Selector, comparison: Value) -> Test {
    match normal_form(s, comparison) {
        (cond, left, None) if cond.is_equality() => {
            let (operand, is_sign) = nonzero(s, left, true);
            Test::against_zero(if is_sign { IntCond::Slt } else { IntCond::Ne }, operand)
                .negated_if(cond == IntCond::Eq)
        }
        (cond, left, None) if s.is_extended(left, true) || s.function.ty(left) == Type::I32 => {
            Test::against_zero(cond, s.extended(left, true))
        }
        (cond, left, None) => {
            let (source, spare) = (s.low(left), 64 - s.function.ty(left).bits());
            Test::against_zero(cond, step(s, &forms::SLLI, [source], spare << 20))
        }
        (cond, left, Some(right)) => {
            let is_signed = compares_signed(s, cond, left, right);
            Test { cond, operands: [s.extended(left, is_signed), s.extended(right, is_signed)] }
        }
    }
}

/// Makes 0 or 1 from a comparison of floats, which gives no unordered outcome.
fn compare_floats(s: &mut Selector, cond: FloatCond, [left, right]: [Value; 2], result: Vreg) {
    let (kind, [a, b]) = (float::kind(s.function.ty(left)), [s.reg(left), s.reg(right)]);
    match cond {
        FloatCond::OEQ => emit(s, &forms::FEQ, result, [a, b], kind),
        FloatCond::OLT => emit(s, &forms::FLT, result, [a, b], kind),
        FloatCond::OLE => emit(s, &forms::FLE, result, [a, b], kind),
        FloatCond::OGT | FloatCond::OGE => compare_floats(s, cond.swapped(), [right, left], result),
        FloatCond::ONE => {
            let sides = [[a, b], [b, a]].map(|operands| step(s, &forms::FLT, operands, kind));
            emit(s, &forms::OR, result, sides, 0);
        }
        FloatCond::ORD if left == right || s.is_zero(right) => emit(s, &forms::FEQ, result, [a, a], kind),
        FloatCond::ORD => {
            let sides = [a, b].map(|operand| step(s, &forms::FEQ, [operand, operand], kind));
            emit(s, &forms::AND, result, sides, 0);
        }
        _ => emit(s, &forms::ADDI, result, [Vreg::NONE], 0),
    }
}

/// The ordered comparison that one of floats is, or is the opposite of.
fn ordered(cond: FloatCond) -> (FloatCond, bool) {
    if cond.0 & FloatCond::UNO.0 == 0 { (cond, false) } else { (cond.negated(), true) }
}

fn test(s: &mut Selector, condition: Value) -> Test {
    let (condition, is_negated) = s.strip_negations(condition);
    let inst = &s.function[condition];
    let test = match inst.op {
        Op::ICmp if s.may_compare_again(condition) => compare(s, condition),
        Op::FCmp if s.is_private(condition) => {
            let ((cond, is_opposite), holds) = (ordered(inst.float_cond()), s.temp(Type::I64));
            compare_floats(s, cond, [inst.args[0], inst.args[1]], holds);
            Test::against_zero(IntCond::Ne, holds).negated_if(is_opposite)
        }
        _ => Test::against_zero(IntCond::Ne, nonzero(s, condition, false).0),
    };
    test.negated_if(is_negated)
}

pub fn branch(s: &mut Selector, condition: Value) {
    let (form, [left, right]) = test(s, condition).branch();
    s.emit(Draft::of(Kind::Branch(Code::Form(form))).read(left).read(right));
}

/// Emits `make`, and then flips its result if `negates`.
fn flipped(s: &mut Selector, result: Vreg, negates: bool, make: impl FnOnce(&mut Selector, Vreg)) {
    let opposite = if negates { s.temp(Type::I64) } else { result };
    make(s, opposite);
    if negates {
        emit(s, &forms::XORI, result, [opposite], 1 << 20);
    }
}

pub fn boolean(s: &mut Selector, value: Value) {
    use IntCond::*;
    let (inst, result) = (&s.function[value], s.reg(value));
    if inst.op == Op::FCmp {
        let (cond, negates) = ordered(inst.float_cond());
        return flipped(s, result, negates, |s, holds| compare_floats(s, cond, [inst.args[0], inst.args[1]], holds));
    }
    let (cond, left, right) = normal_form(s, value);
    let is_signed = right.is_none_or(|right| compares_signed(s, cond, left, right));
    let known = |right: Value| {
        if is_signed { s.function.as_signed(right) } else { s.function.as_word(right).map(|word| word as i64) }
    };
    let known = right.map_or(Some(0), known);
    if cond.is_equality() {
        let difference = match (right, known.and_then(|known| small(known.wrapping_neg()))) {
            (None, _) => nonzero(s, left, false).0,
            (_, Some(bits)) if s.function.ty(left) == Type::I32 => {
                let source = s.low(left);
                step(s, &forms::ADDIW, [source], bits)
            }
            (_, Some(bits)) => {
                let source = s.extended(left, is_signed);
                step(s, &forms::ADDI, [source], bits)
            }
            (Some(right), None) if s.function.ty(left) == Type::I32 => {
                let sources = [s.low(left), s.low(right)];
                step(s, &forms::SUBW, sources, 0)
            }
            (Some(right), None) => {
                let sources = [s.extended(left, is_signed), s.extended(right, is_signed)];
                step(s, &forms::XOR, sources, 0)
            }
        };
        return match cond {
            Eq => emit(s, &forms::SLTIU, result, [difference], 1 << 20),
            _ => emit(s, &forms::SLTU, result, [Vreg::NONE, difference], 0),
        };
    }
    let (first, is_strict) = (s.extended(left, is_signed), matches!(cond, Ult | Slt | Uge | Sge));
    let bound = known
        .filter(|&known| is_strict || known != -1)
        .and_then(|known| small(known.checked_add((!is_strict).into())?));
    match bound.filter(|_| known != Some(0) || !matches!(cond, Ugt | Sgt)) {
        Some(bits) => flipped(s, result, matches!(cond, Ugt | Uge | Sgt | Sge), |s, less| {
            emit(s, if cond.is_signed() { &forms::SLTI } else { &forms::SLTIU }, less, [first], bits);
        }),
        None => {
            let second = right.map_or(Vreg::NONE, |right| s.extended(right, is_signed));
            let operands = if is_strict { [first, second] } else { [second, first] };
            flipped(s, result, matches!(cond, Uge | Sge | Ule | Sle), |s, less| {
                emit(s, if cond.is_signed() { &forms::SLT } else { &forms::SLTU }, less, operands, 0);
            });
        }
    }
}

/// A value as a register and a constant to add to it, if the one instruction for that gives what it must be.
fn as_sum(s: &mut Selector, value: Value) -> Option<(Vreg, i64)> {
    let (inst, is_small) = (&s.function[value], |constant: &i64| small(*constant).is_some());
    match inst.op {
        Op::Const | Op::Undef | Op::Poison if !inst.ty.is_float() => {
            Some((Vreg::NONE, Some(constant(s, value).unwrap_or(0)).filter(is_small)?))
        }
        Op::Add | Op::PtrAdd if inst.ty.bits() == 64 && s.is_private(value) => {
            let constant = constant(s, inst.args[1]).filter(is_small)?;
            Some((s.reg(inst.args[0]), constant))
        }
        _ => None,
    }
}

/// The result starts as one choice, and a branch skips the instruction that makes it the other.
pub fn choose(s: &mut Selector, value: Value) {
    let ([condition, if_true, if_false], result) = (s.function[value].args, s.reg(value));
    let is_and = s.function.as_word(if_false) == Some(0);
    if s.function.ty(value) == Type::I1 && (is_and || s.function.as_word(if_true) == Some(1)) {
        let other = if is_and { if_true } else { if_false };
        let is_signed = s.extension(value) == Extension::SIGN;
        let sources = [s.extended(condition, is_signed), s.operand(other)];
        return emit(s, if is_and { &forms::AND } else { &forms::OR }, result, sources, 0);
    }
    let test = test(s, condition);
    // The choice that has no other use is the one to overwrite.
    let keeps_true = s.function[if_true].op == Op::Phi || s.is_private(if_true) && !s.is_private(if_false);
    let (kept, (source, addend), keeps_true) = match as_sum(s, if_true) {
        Some(sum) => (if_false, sum, false),
        None => match as_sum(s, if_false) {
            Some(sum) => (if_true, sum, true),
            None if keeps_true => (if_true, (s.reg(if_false), 0), true),
            None => (if_false, (s.reg(if_true), 0), false),
        },
    };
    let ((form, [left, right]), kept) = (test.negated_if(!keeps_true).branch(), s.reg(kept));
    s.emit(Draft::new(Code::MoveUnless(form)).tied(result, kept).read(source).read(left).read(right).immediate(addend));
}
