//! Arithmetic and comparisons on several words, which pass a carry from one word to the next in the flags.

use planish_ir::{IntCond, Op, Value};

use super::Selector;
use crate::form::Cond;
use crate::forms;
use crate::inst::{Draft, Field, Source};

/// How many words one run of instructions covers.
const MAX_WORDS: u32 = 8;

/// A boolean that one `adc` or `sbb` leaves in the flags.
#[derive(Clone, Copy)]
pub struct CarryStep {
    op: Op,
    words: [Value; 2],
    carry: Value,
    /// The operands of the instruction of the IR that gives the same result.
    result: Option<[Value; 2]>,
    cond: Cond,
}

impl Selector<'_> {
    pub fn as_carry_step(&self, value: Value) -> Option<CarryStep> {
        let (function, inst) = (self.function, &self.function[value]);
        let [first, second, third] = inst.args;
        match inst.op {
            // Either `left op right` overflows, or that `op` the carry does.
            Op::Or if matches!(function[first].op, Op::UAddOverflow | Op::USubOverflow) => {
                let test = function[first].op;
                let op = if test == Op::UAddOverflow { Op::Add } else { Op::Sub };
                let ([left, right, _], [partial, carried, _]) =
                    (self.as_private(test, first)?, self.as_private(test, second)?);
                let is_step = function[partial].op == op
                    && function[partial].args[..2] == [left, right]
                    && function[carried].op == Op::ZExt;
                let carry =
                    is_step.then_some(function[carried].args[0]).filter(|&carry| function.ty(carry).bits() == 1)?;
                Some(CarryStep { op, words: [left, right], carry, result: Some([partial, carried]), cond: Cond::BELOW })
            }
            // The lower words decide if the upper ones are equal.
            Op::Select if function[third].op == Op::ICmp && function[first].op == Op::ICmp => {
                let (tie, order) = (&function[first], &function[third]);
                let cond = match order.int_cond() {
                    IntCond::Ult => Cond::BELOW,
                    IntCond::Slt => Cond::LESS,
                    _ => return None,
                };
                let is_step =
                    tie.int_cond() == IntCond::Eq && tie.args == order.args && function.ty(tie.args[0]).bits() >= 32;
                is_step.then_some(CarryStep {
                    op: Op::Sub,
                    words: [tie.args[0], tie.args[1]],
                    carry: second,
                    result: None,
                    cond,
                })
            }
            _ => None,
        }
    }

    pub fn emit_carry_step(&mut self, step: CarryStep) -> Cond {
        self.emit_words(step, MAX_WORDS);
        step.cond
    }

    fn emit_words(&mut self, step: CarryStep, words: u32) {
        let (function, [left, right]) = (self.function, step.words);
        let result = step.result.and_then(|[partial, carried]| self.sibling(step.op, partial, carried));
        let result = result.unwrap_or_else(|| self.temp(function.ty(left)));
        let carry = &function[step.carry];
        let is_direct = matches!(carry.op, Op::UAddOverflow | Op::USubOverflow)
            || (carry.op == Op::ICmp && carry.int_cond() == IntCond::Ult);
        let is_private = self.is_private(step.carry) && function.block_of(step.carry) == Some(self.selection.block);
        match self.as_carry_step(step.carry).filter(|lower| words > 1 && lower.cond == Cond::BELOW) {
            Some(lower) if is_private => self.emit_words(lower, words - 1),
            _ if is_direct && is_private => self.carry_flag(step.carry),
            _ => {
                let (boolean, unused) = (self.reg(step.carry), self.temp(carry.ty));
                self.emit(Draft::new(&forms::NEG, 1).tied(Field::Rm, unused, boolean));
            }
        }
        let (alu, size) = (if step.op == Op::Add { &forms::ADC } else { &forms::SBB }, function.ty(left).bytes() as u8);
        let first = self.reg(left);
        let draft = match self.immediate(right) {
            Some(constant) => Draft::new(&alu.constant, size).tied(Field::Rm, result, first).immediate(constant),
            None => Draft::new(&alu.load, size).tied(Field::Reg, result, first).rm(Source::Value(self.reg(right))),
        };
        self.emit(draft);
    }
}
