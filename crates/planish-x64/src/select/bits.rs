//! The idioms of shifts and masks that x86-64 has shorter instructions for.

use planish_codegen::Role;
use planish_codegen::idioms::{self, LowestBit};
use planish_ir::{Flags, Op, Type, Value};

use super::{Selector, op_size};
use crate::Features;
use crate::form::Cond;
use crate::forms;
use crate::inst::{Draft, Field, Source};

impl Selector<'_> {
    /// Selects logic or a shift on words, if it is one of them.
    pub fn select_bit_idiom(&mut self, value: Value) -> Option<()> {
        let (function, inst) = (self.function, &self.function[value]);
        let computed = |&operand: &Value| !function[operand].op.is_floating() && self.is_private(operand);
        (inst.ty.bytes() >= 4 && inst.args[..2].iter().any(computed)).then_some(())?;
        match inst.op {
            Op::Shl => self.select_placement(value),
            Op::AShr => self.select_signed_field(value),
            Op::And if function.as_word(inst.args[1]) == Some(1) => self.select_any_bit(value),
            _ if function[inst.args[1]].op == Op::Const => self.select_highest_bit(value),
            _ => self.select_lowest_bit(value).or_else(|| self.select_single_bit(value)),
        }
    }

    fn select_single_bit(&mut self, value: Value) -> Option<()> {
        let bit = idioms::single_bit(self.function, value)?;
        let mask = self.function[value].args[usize::from(self.function[value].args[0] == bit.base)];
        // A mask that is needed anyway is quicker to use, and so is one that can be applied to memory.
        let is_shared =
            [mask, idioms::complement(self.function, mask).unwrap_or(mask)].iter().any(|&it| !self.is_private(it));
        (!is_shared && !self.is_foldable_load(bit.base)).then_some(())?;
        let form = [&forms::BTR, &forms::BTS, &forms::BTC][bit.op as usize - Op::And as usize];
        let size = op_size(self.function.ty(value));
        let draft = Draft::new(form, size)
            .tied(Field::Rm, self.reg(value), self.reg(bit.base))
            .reg(self.count(bit.index, size));
        self.emit(draft);
        Some(())
    }

    /// Without BMI2, a shift by a variable needs a particular register, and `bt` does not.
    fn select_any_bit(&mut self, value: Value) -> Option<()> {
        let [word, index, _] = self.as_private(Op::LShr, self.function[value].args[0])?;
        (self.function[index].op != Op::Const && !self.has(Features::BMI2)).then_some(())?;
        let (size, bit, result) = (op_size(self.function.ty(value)), self.temp(Type::I1), self.reg(value));
        let test = Draft::new(&forms::BT, size).reg(self.count(index, size)).rm(Source::Register(self.reg(word)));
        self.emit(test);
        self.set(bit, Cond::BELOW);
        self.emit(Draft::new(&forms::MOVZX8, 4).def(result).rm(Source::Register(bit)));
        Some(())
    }

    fn select_lowest_bit(&mut self, value: Value) -> Option<()> {
        let (kind, operand) = idioms::lowest_bit(self.function, value).filter(|_| self.has(Features::BMI1))?;
        let form = match kind {
            LowestBit::Clear => &forms::BLSR,
            LowestBit::Isolate => &forms::BLSI,
            LowestBit::MaskUpTo => &forms::BLSMSK,
        };
        let draft = Draft::new(form, op_size(self.function.ty(value))).operand(Role::Def, Field::Vvvv, self.reg(value));
        let draft = draft.rm(self.reg(operand));
        self.emit(draft);
        Some(())
    }

    /// The position of the highest one. With `lzcnt`, two instructions are faster than `bsr` on AMD's processors.
    fn select_highest_bit(&mut self, value: Value) -> Option<()> {
        let inst = &self.function[value];
        let [operand, ..] = self.as_private(Op::LeadingZeros, inst.args[0])?;
        let is_position = inst.op == Op::Xor && self.function.as_word(inst.args[1])? == (inst.ty.bits() - 1).into();
        (is_position && self.function[inst.args[0]].flags.contains(Flags::NONZERO) && !self.has(Features::LZCNT))
            .then_some(())?;
        let draft = Draft::new(&forms::BSR, op_size(inst.ty)).def(self.reg(value)).rm(self.reg(operand));
        self.emit(draft);
        Some(())
    }

    /// A shift that drops all that an extension adds, or whose mask can be an extension afterwards.
    fn select_placement(&mut self, value: Value) -> Option<()> {
        let (ty, [operand, count, _]) = (self.function.ty(value), self.function[value].args);
        let (count, inner) =
            (self.function.as_word(count).filter(|&count| count < 64)? as u32, &self.function[operand]);
        let shift = |this: &mut Self, result| {
            let draft = Draft::new(&forms::SHL.constant, op_size(ty)).tied(Field::Rm, result, this.reg(inner.args[0]));
            this.emit(draft.immediate(count));
        };
        let result = self.reg(value);
        match inner.op {
            Op::ZExt | Op::SExt if self.function.ty(inner.args[0]) == Type::I32 && count >= 32 => shift(self, result),
            Op::And => {
                let (0, width) = idioms::run_of_ones(self.function.as_word(inner.args[1])?)? else { return None };
                let form = [(8, &forms::MOVZX8), (16, &forms::MOVZX16)].into_iter().find(|it| it.0 == width + count)?.1;
                let shifted = self.temp(ty);
                shift(self, shifted);
                self.emit(Draft::new(form, 4).def(result).rm(Source::Register(shifted)));
            }
            _ => return None,
        }
        Some(())
    }

    fn select_signed_field(&mut self, value: Value) -> Option<()> {
        let ty = self.function.ty(value);
        self.as_private(Op::Shl, self.function[value].args[0])?;
        let field =
            idioms::extract(self.function, value).filter(|it| it.offset != 0 && self.function.ty(it.source) == ty)?;
        let extension = [(8, &forms::MOVSX8), (16, &forms::MOVSX16)].into_iter().find(|it| it.0 == field.width);
        let (result, moved, size) = (self.reg(value), self.temp(ty), op_size(ty));
        let spare = ty.bits() - field.width;
        let (first, count, second) = match extension {
            Some((_, form)) => {
                (&forms::SHR, field.offset, Draft::new(form, size).def(result).rm(Source::Register(moved)))
            }
            None => {
                let down = Draft::new(&forms::SAR.constant, size).tied(Field::Rm, result, moved).immediate(spare);
                (&forms::SHL, Some(spare - field.offset).filter(|&count| count != 0)?, down)
            }
        };
        let draft = Draft::new(&first.constant, size).tied(Field::Rm, moved, self.reg(field.source)).immediate(count);
        self.emit(draft);
        self.emit(second);
        Some(())
    }
}
