//! Puts conditions in the flags, right before the branch, move or `set` that reads them.

use planish_codegen::{Role, Vreg};
use planish_ir::{FloatCond, IntCond, Op, Result, Type, Value};
use smallvec::SmallVec;

use super::{Selector, op_size, register_for};
use crate::abi::is_in_vector_register;
use crate::form::Cond;
use crate::forms;
use crate::inst::{Draft, Field, Kind, Source};

pub fn cond_for(cond: IntCond) -> Cond {
    match cond {
        IntCond::Eq => Cond::EQUAL,
        IntCond::Ne => Cond::NOT_EQUAL,
        IntCond::Ugt => Cond::ABOVE,
        IntCond::Uge => Cond::ABOVE_OR_EQUAL,
        IntCond::Ult => Cond::BELOW,
        IntCond::Ule => Cond::BELOW_OR_EQUAL,
        IntCond::Sgt => Cond::GREATER,
        IntCond::Sge => Cond::GREATER_OR_EQUAL,
        IntCond::Slt => Cond::LESS,
        IntCond::Sle => Cond::LESS_OR_EQUAL,
    }
}

impl Selector<'_> {
    /// Emits what makes the flags tell whether a boolean is true.
    pub fn flags(&mut self, condition: Value) -> Cond {
        let (condition, is_negated) = self.strip_negations(condition);
        if let Some(step) = self.as_carry_step(condition).filter(|_| self.is_nearby(condition)) {
            return self.emit_carry_step(step).negated_if(is_negated);
        }
        let inst = &self.function[condition];
        let is_repeatable = match inst.op {
            Op::ICmp => self.may_compare_again(condition),
            Op::FCmp => {
                self.is_nearby(condition) && self.function.ty(inst.args[0]) != Type::F80 || self.is_private(condition)
            }
            op => {
                (Op::UAddOverflow..=Op::SMulOverflow).contains(&op)
                    && self.function.block_of(condition) == Some(self.selection.block)
            }
        };
        let cond = if is_repeatable {
            self.evaluate(condition)
        } else if inst.op == Op::Trunc {
            self.test_mask(inst.args[0], 1)
        } else {
            self.test_zero(condition);
            Cond::NOT_EQUAL
        };
        cond.negated_if(is_negated)
    }

    /// Puts in the carry flag a condition that is an unsigned overflow or less-than.
    pub fn carry_flag(&mut self, condition: Value) {
        let inst = &self.function[condition];
        if inst.op == Op::ICmp {
            self.compare_in_order(inst.args[0], inst.args[1]);
        } else if let Some(step) = self.as_carry_step(condition) {
            self.emit_carry_step(step);
        } else {
            self.evaluate(condition);
        }
    }

    /// Emits a comparison or an overflow test.
    fn evaluate(&mut self, condition: Value) -> Cond {
        let inst = &self.function[condition];
        let [left, right, _] = inst.args;
        let ty = self.function.ty(left);
        let size = ty.bytes() as u8;
        match inst.op {
            Op::ICmp => self.compare(inst.int_cond(), left, right),
            Op::FCmp => self.compare_floats(inst.float_cond(), left, right),
            Op::UAddOverflow | Op::SAddOverflow => {
                let sum = self.sibling(Op::Add, left, right).unwrap_or_else(|| self.temp(ty));
                self.arithmetic(&forms::ADD, size, sum, left, right);
                if inst.op == Op::UAddOverflow { Cond::BELOW } else { Cond::OVERFLOW }
            }
            Op::USubOverflow | Op::SSubOverflow => {
                match self.sibling(Op::Sub, left, right) {
                    Some(difference) => self.arithmetic(&forms::SUB, size, difference, left, right),
                    None => self.compare_in_order(left, right),
                }
                if inst.op == Op::USubOverflow { Cond::BELOW } else { Cond::OVERFLOW }
            }
            op => {
                let product = self.sibling(Op::Mul, left, right).unwrap_or_else(|| self.temp(ty));
                if op == Op::SMulOverflow && size > 1 {
                    self.multiply(size, product, left, right);
                } else {
                    self.multiply_wide(op == Op::SMulOverflow, left, right, Some(product), None);
                }
                Cond::OVERFLOW
            }
        }
    }

    /// Sets the flags as `left - right` does.
    pub fn compare_in_order(&mut self, left: Value, right: Value) {
        let size = self.function.ty(left).bytes() as u8;
        let draft = match self.immediate(right) {
            Some(constant) => Draft::new(&forms::CMP.constant, size).rm(self.source(left)).immediate(constant),
            None if self.is_foldable_load(left) && !self.is_foldable_load(right) => {
                Draft::new(&forms::CMP.store, size).reg(self.reg(right)).rm(self.source(left))
            }
            None => Draft::new(&forms::CMP.load, size).reg(self.reg(left)).rm(self.source(right)),
        };
        self.emit(draft);
    }

    fn compare(&mut self, cond: IntCond, left: Value, right: Value) -> Cond {
        let is_reversed = self.immediate(left).is_some() && self.immediate(right).is_none();
        let (cond, left, right) = if is_reversed { (cond.swapped(), right, left) } else { (cond, left, right) };
        let ty = self.function.ty(left);
        match (cond, self.immediate(right)) {
            (IntCond::Eq | IntCond::Ne, Some(0)) => return self.test_nonzero(left).negated_if(cond == IntCond::Eq),
            // Only the least integer overflows when 1 is taken from it. Rust marks absent values with it.
            (IntCond::Eq | IntCond::Ne, None) if self.function.as_signed(right) == Some(i64::MIN) => {
                let draft = Draft::new(&forms::CMP.constant, 8).rm(self.source(left)).immediate(1);
                self.emit(draft);
                return Cond::OVERFLOW.negated_if(cond == IntCond::Ne);
            }
            (IntCond::Slt | IntCond::Sge, Some(0)) | (IntCond::Sgt | IntCond::Sle, Some(-1)) => {
                self.test_zero(left);
                return Cond::SIGN.negated_if(matches!(cond, IntCond::Sge | IntCond::Sgt));
            }
            (_, Some(0)) if !self.is_foldable_load(left) => {
                let operand = self.reg(left);
                self.emit(Draft::new(&forms::TEST, ty.bytes() as u8).reg(operand).rm(Source::Register(operand)));
            }
            // An immediate of 16 bits stalls Intel's decoders.
            (_, Some(constant)) if ty == Type::I16 && i8::try_from(constant).is_err() && !cond.is_signed() => {
                let wide = self.extended(left, 4, false);
                self.emit(Draft::new(&forms::CMP.constant, 4).rm(wide).immediate(constant as u16));
            }
            _ => self.compare_in_order(left, right),
        }
        cond_for(cond)
    }

    /// Sets the zero and sign flags from a value.
    fn test_zero(&mut self, value: Value) {
        let draft = Draft::of(Kind::TestZero, self.function.ty(value).bytes() as u8).rm(self.source(value));
        self.emit(draft);
    }

    fn test_nonzero(&mut self, value: Value) -> Cond {
        let Some([left, right, _]) = self.as_private(Op::And, value) else {
            self.test_zero(value);
            return Cond::NOT_EQUAL;
        };
        let ty = self.function.ty(value);
        let is_wide = ty.bytes() >= 4;
        let mask = self.function.as_word(right);
        let bit_of = |selector: &Self, word: Value, single: Value| {
            let shift = selector.as_private(Op::Shl, single).filter(|args| selector.immediate(args[0]) == Some(1))?;
            Some((word, shift[1]))
        };
        let shifted = self.as_private(Op::LShr, left).filter(|_| mask == Some(1)).map(|args| (args[0], args[1]));
        let bit = shifted.or_else(|| bit_of(self, left, right)).or_else(|| bit_of(self, right, left));
        if let Some((word, position)) = bit.filter(|&(_, position)| is_wide && self.function[position].op != Op::Const)
        {
            let (word, position) = (self.reg(word), self.count(position, op_size(ty)));
            self.emit(Draft::new(&forms::BT, op_size(ty)).reg(position).rm(Source::Register(word)));
            return Cond::BELOW;
        }
        if let Some(mask) =
            mask.filter(|&mask| mask >> 32 == 0 || mask.is_power_of_two() || self.immediate(right).is_some())
        {
            return self.test_mask(left, mask);
        }
        let (left, right) = self.commuted(left, right);
        let draft = Draft::new(&forms::TEST, ty.bytes() as u8).reg(self.reg(left)).rm(self.source(right));
        self.emit(draft);
        Cond::NOT_EQUAL
    }

    /// Tests some bits of a value. The mask is one bit, or fits in 32, or is the sign extension of 32.
    fn test_mask(&mut self, value: Value, mask: u64) -> Cond {
        let bytes = self.function.ty(value).bytes();
        let byte = mask.trailing_zeros() / 8 % 8;
        let is_one_byte = mask >> (8 * byte) <= 0xff;
        let (source, size, constant) = if is_one_byte && self.is_foldable_load(value) {
            let address = self.address(self.function[value].args[0]).plus(byte as i32);
            (address.into(), 1, i64::from((mask >> (8 * byte)) as i8))
        } else if mask <= 0xff {
            (self.reg(value).into(), 1, i64::from(mask as i8))
        } else if mask >> 32 == 0 {
            (if bytes >= 4 { self.source(value) } else { self.reg(value).into() }, 4, i64::from(mask as i32))
        } else if mask.is_power_of_two() {
            let operand = self.reg(value);
            self.emit(Draft::new(&forms::BT_CONSTANT, 8).rm(operand).immediate(mask.ilog2()));
            return Cond::BELOW;
        } else {
            (self.source(value), 8, mask as i64)
        };
        self.emit(Draft::new(&forms::TEST_CONSTANT, size).rm(source).immediate(constant));
        Cond::NOT_EQUAL
    }

    fn compare_floats(&mut self, cond: FloatCond, left: Value, right: Value) -> Cond {
        // Unordered operands set the same flags as "less" and "equal" together.
        let is_reversed = matches!(cond, FloatCond::OLT | FloatCond::OLE | FloatCond::UGT | FloatCond::UGE);
        let (cond, left, right) = if is_reversed { (cond.swapped(), right, left) } else { (cond, left, right) };
        let ty = self.function.ty(left);
        if matches!(cond, FloatCond::TRUE | FloatCond::FALSE) {
            self.emit(Draft::new(&forms::STC, 0));
        } else if ty == Type::F80 {
            self.compare_x87(left, right);
        } else {
            let draft =
                Draft::new(&forms::UCOMIS[usize::from(ty == Type::F64)], 16).reg(self.reg(left)).rm(self.source(right));
            self.emit(draft);
        }
        match cond {
            FloatCond::OEQ => Cond::ORDERED_EQUAL,
            FloatCond::UNE => Cond::UNORDERED_OR_UNEQUAL,
            FloatCond::OGT => Cond::ABOVE,
            FloatCond::OGE | FloatCond::FALSE => Cond::ABOVE_OR_EQUAL,
            FloatCond::ULT | FloatCond::TRUE => Cond::BELOW,
            FloatCond::ULE => Cond::BELOW_OR_EQUAL,
            FloatCond::UEQ => Cond::EQUAL,
            FloatCond::ONE => Cond::NOT_EQUAL,
            _ => Cond::PARITY.negated_if(cond == FloatCond::ORD),
        }
    }

    /// Makes a boolean from the flags.
    pub fn set(&mut self, result: Vreg, cond: Cond) {
        let mut draft = Draft::of(Kind::SetCond, 1).cond(cond).operand(Role::Def, Field::Rm, result);
        if cond.0 >= Cond::ORDERED_EQUAL.0 {
            draft = draft.def(self.temp(Type::I1));
        }
        self.emit(draft);
    }

    pub fn select_boolean(&mut self, value: Value) -> Result<()> {
        let (result, cond) = (self.reg(value), self.evaluate(value));
        self.set(result, cond);
        Ok(())
    }

    /// `result = if cond { if_true } else { if_false }`, in integer or vector registers.
    pub fn move_if(&mut self, cond: Cond, size: u8, result: Vreg, if_true: Source, if_false: Vreg) {
        let draft = Draft::of(Kind::MoveIf, size).cond(cond).immediate(if_false.0).tied(Field::Reg, result, if_false);
        self.emit(draft.rm_commuting(if_true));
    }

    pub fn select_choice(&mut self, value: Value) -> Result<()> {
        let [condition, if_true, if_false] = self.function[value].args;
        if self.function.ty(value) == Type::I1
            && (self.immediate(if_false) == Some(0) || self.immediate(if_true) == Some(1))
        {
            let (alu, other) =
                if self.immediate(if_false) == Some(0) { (&forms::AND, if_true) } else { (&forms::OR, if_false) };
            let (result, first, second) = (self.reg(value), self.reg(condition), self.reg(other));
            // A boolean that is poison is still 0 or 1, so it cannot spoil the result.
            self.emit(Draft::new(&alu.load, 4).tied(Field::Reg, result, first).rm_commuting(second));
            return Ok(());
        }
        if self.select_float_choice(value) {
            return Ok(());
        }
        // Choices in a row on one condition share its comparison.
        let function = self.function;
        let is_alike = |&other: &Value| {
            function[other].op == Op::Select && function[other].args[0] == condition && function.ty(other).bytes() > 1
        };
        let row = std::iter::successors(Some(value), |&later| function.previous(later).filter(is_alike));
        let mut moves = SmallVec::<_, 4>::new();
        for choice in row {
            if choice == value || self.selection.is_wanted(choice) {
                self.selection.finish_early(choice);
                let [_, if_true, if_false] = function[choice].args;
                moves.push((function.ty(choice), self.reg(choice), self.reg(if_true), self.reg(if_false)));
            }
        }
        let cond = self.flags(condition);
        for &(ty, result, if_true, if_false) in moves.iter().rev() {
            let size = if is_in_vector_register(ty) { register_for(ty).bytes.max(16) } else { op_size(ty) };
            self.move_if(cond, size, result, Source::Register(if_true), if_false);
        }
        Ok(())
    }
}
