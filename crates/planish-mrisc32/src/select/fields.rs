//! Bit fields. Shifts and extensions are special cases of them on this machine.

use planish_codegen::{Vreg, idioms};
use planish_ir::{self as ir, Type, Value};

use super::Rules;
use crate::instruction::{Op, field};

fn extraction(is_signed: bool) -> Op {
    if is_signed { Op::Ebf } else { Op::Ebfu }
}

/// The control word for a field, as that of a shift if the field reaches the top of the word.
fn control(offset: u32, width: u32) -> i32 {
    field(offset, if offset + width == 32 { 0 } else { width })
}

impl Rules<'_, '_> {
    pub fn extend(&mut self, result: Vreg, value: Value, is_signed: bool) {
        let (source, width) = (self.low(value), self.function.ty(value).bits());
        self.write(result, extraction(is_signed), source, field(0, width));
    }

    /// Selects a value that is one of the bit-field idioms.
    pub(super) fn select_field(&mut self, value: Value) -> Option<()> {
        let function = self.function;
        if let Some(found) = idioms::extract(function, value) {
            let source = self.operand(found.source);
            self.define(value, extraction(found.is_signed), source, control(found.offset, found.width));
        } else if let Some((found, offset)) = idioms::place(function, value).filter(|it| !it.0.is_signed) {
            let source = self.operand(found.source);
            self.define(value, Op::Mkbf, source, control(offset, found.width));
        } else {
            let found = idioms::insert(function, value).filter(|_| function.ty(value) == Type::I32)?;
            let (base, mut bits) = (self.reg(found.base), self.operand(found.field.source));
            if found.field.offset != 0 {
                bits = self.compute(Op::Ebfu, bits, field(found.field.offset, 0));
            }
            self.define_from(value, Op::Ibf, base, bits, field(found.offset, found.field.width));
        }
        Some(())
    }

    pub(super) fn select_shift(&mut self, value: Value) {
        let inst = &self.function[value];
        let is_signed = (inst.op != ir::Op::Shl).then_some(inst.op == ir::Op::AShr);
        let op = is_signed.map_or(Op::Mkbf, extraction);
        // Bits above a count's low byte would be taken for a width.
        let (operand, count) = (self.read(inst.args[0], is_signed), self.source(op, inst.args[1], Some(false)));
        self.define(value, op, operand, count);
    }

    /// Its count is a constant that is no multiple of 32.
    pub(super) fn select_funnel(&mut self, value: Value) {
        let inst = &self.function[value];
        let count = self.function.as_word(inst.args[2]).unwrap_or(1) as u32 % 32;
        let to_right = if inst.op == ir::Op::FunnelRight { count } else { 32 - count };
        let (high, low) = (self.operand(inst.args[0]), self.operand(inst.args[1]));
        let lowered = self.compute(Op::Ebfu, low, field(to_right, 0));
        self.define_from(value, Op::Ibf, lowered, high, field(32 - to_right, to_right));
    }
}
