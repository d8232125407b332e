//! Integer arithmetic, logic and casts.

use planish_codegen::{Role, Vreg, idioms};
use planish_ir::{Flags, IntCond, Op, Result, Type, Value};

use super::conditions::cond_for;
use super::{Selector, op_size};
use crate::Features;
use crate::form::{Cond, Form};
use crate::forms::{self, Alu, Shift};
use crate::inst::{Address, Draft, Field, Kind, Source};
use crate::registers::{RAX, RCX, RDX};

pub fn alu_for(op: Op) -> Option<&'static Alu> {
    Some(match op {
        Op::Add | Op::PtrAdd => &forms::ADD,
        Op::Sub => &forms::SUB,
        Op::And => &forms::AND,
        Op::Or => &forms::OR,
        Op::Xor => &forms::XOR,
        _ => return None,
    })
}

impl Selector<'_> {
    pub fn select_int(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        let [left, right, _] = inst.args;
        let (result, size) = (self.reg(value), op_size(inst.ty));
        match inst.op {
            Op::And | Op::Or | Op::Xor | Op::Shl | Op::AShr if self.select_bit_idiom(value).is_some() => {}
            Op::Add | Op::PtrAdd => self.select_sum(value),
            Op::Sub => self.select_difference(value),
            Op::And => self.select_and(value),
            Op::Or if inst.flags.contains(Flags::DISJOINT) && size == inst.ty.bytes() as u8 => self.select_sum(value),
            Op::Xor if inst.ty.bytes() >= 4 && self.immediate(right) == Some(-1) => {
                self.modify(&forms::NOT, size, result, left)
            }
            Op::Or => self.logic(&forms::OR, value),
            Op::Xor => self.logic(&forms::XOR, value),
            Op::Mul => self.select_product(value),
            Op::UMulHi | Op::SMulHi => {
                let low = self.sibling(Op::Mul, left, right);
                self.multiply_wide(inst.op == Op::SMulHi, left, right, low, Some(result));
            }
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => self.select_division(value),
            Op::Shl | Op::LShr | Op::AShr => self.select_shift(value),
            Op::FunnelLeft | Op::FunnelRight => self.select_funnel(value),
            Op::UMin | Op::UMax | Op::SMin | Op::SMax => {
                let takes_right = match inst.op {
                    Op::UMin => IntCond::Uge,
                    Op::UMax => IntCond::Ult,
                    Op::SMin => IntCond::Sge,
                    _ => IntCond::Slt,
                };
                let (left, right) = (self.reg(left), self.reg(right));
                self.emit(Draft::new(&forms::CMP.load, inst.ty.bytes() as u8).reg(left).rm(right));
                self.move_if(cond_for(takes_right), size, result, right.into(), left);
            }
            Op::Abs => self.select_magnitude(result, left, false),
            Op::SwapBytes => self.modify(&forms::BSWAP, size, result, left),
            Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros => self.select_count(value),
            Op::Trunc => {
                let wide = self.reg(left);
                self.emit(Draft::new(&forms::AND.constant, 4).tied(Field::Rm, result, wide).immediate(1));
            }
            Op::PtrToInt | Op::IntToPtr | Op::Bitcast => {
                let draft = Draft::new(&forms::MOV, size).def(result).rm(self.reg(left));
                self.emit(draft);
            }
            Op::ZExt | Op::SExt => self.extend_into(result, size, left, inst.op == Op::SExt),
            op if (Op::UAddOverflow..=Op::SMulOverflow).contains(&op) => return self.select_boolean(value),
            _ => return Err(self.refuse(value)),
        }
        Ok(())
    }

    fn select_magnitude(&mut self, result: Vreg, operand: Value, is_negated: bool) {
        let ty = self.function.ty(operand);
        let (original, negated) = (self.reg(operand), self.temp(ty));
        self.modify(&forms::NEG, ty.bytes() as u8, negated, operand);
        self.move_if(Cond::SIGN.negated_if(is_negated), op_size(ty), result, original.into(), negated);
    }

    /// An instruction that changes its one operand.
    fn modify(&mut self, form: &'static Form, size: u8, result: Vreg, operand: Value) {
        let operand = self.reg(operand);
        self.emit(Draft::new(form, size).tied(Field::Rm, result, operand));
    }

    /// Puts a constant or a load second, where an instruction can have it.
    pub fn commuted(&self, left: Value, right: Value) -> (Value, Value) {
        let rank =
            |value: Value| if self.immediate(value).is_some() { 2 } else { u8::from(self.is_foldable_load(value)) };
        if rank(left) > rank(right) { (right, left) } else { (left, right) }
    }

    /// `left op right` into `result`, at `size`, which is the operands' own or [`op_size`]. It sets the flags.
    pub fn arithmetic(&mut self, alu: &'static Alu, size: u8, result: Vreg, left: Value, right: Value) {
        let commutes = !std::ptr::eq(alu, &forms::SUB) && !std::ptr::eq(alu, &forms::SBB);
        let (left, right) = if commutes { self.commuted(left, right) } else { (left, right) };
        let first = self.reg(left);
        let draft = match self.immediate(right) {
            Some(constant) => Draft::new(&alu.constant, size).tied(Field::Rm, result, first).immediate(constant),
            None => {
                let is_exact = self.function.ty(right).bytes() == size.into();
                let second = if is_exact { self.source(right) } else { self.reg(right).into() };
                let draft = Draft::new(&alu.load, size).tied(Field::Reg, result, first);
                if commutes { draft.rm_commuting(second) } else { draft.rm(second) }
            }
        };
        self.emit(draft);
    }

    /// A narrow constant is zero-extended, so that the result is if the other operand is.
    fn logic(&mut self, alu: &'static Alu, value: Value) {
        let inst = &self.function[value];
        let (left, right) = self.commuted(inst.args[0], inst.args[1]);
        let result = self.reg(value);
        match self.function.as_word(right).filter(|_| inst.ty.bytes() < 4) {
            Some(word) => {
                let left = self.reg(left);
                self.emit(Draft::new(&alu.constant, 4).tied(Field::Rm, result, left).immediate(word as i64));
            }
            None => self.arithmetic(alu, op_size(inst.ty), result, left, right),
        }
    }

    fn as_complement(&self, value: Value) -> Option<Value> {
        idioms::complement(self.function, value).filter(|_| self.is_private(value))
    }

    fn select_and(&mut self, value: Value) {
        let inst = &self.function[value];
        let [left, right, _] = inst.args;
        let (result, size) = (self.reg(value), op_size(inst.ty));
        if let Some(mask) = self.function.as_word(right).and_then(|word| u32::try_from(word).ok()) {
            // The bits that a shift has cleared may as well be kept.
            let cleared = (self.function[left].op == Op::Shl)
                .then(|| self.function.as_word(self.function[left].args[1]))
                .flatten();
            let draft = match mask | cleared.filter(|&count| count < 32).map_or(0, |count| (1 << count) - 1) {
                0xff => Draft::new(&forms::MOVZX8, 4).def(result).rm(self.source(left)),
                0xffff => Draft::new(&forms::MOVZX16, 4).def(result).rm(self.source(left)),
                u32::MAX => Draft::new(&forms::MOV, 4).def(result).rm(self.source(left)),
                _ => Draft::new(&forms::AND.constant, 4).tied(Field::Rm, result, self.reg(left)).immediate(mask as i32),
            };
            return self.emit(draft);
        }
        if self.has(Features::BMI1) && inst.ty.bytes() >= 4 && self.immediate(right).is_none() {
            let is_private_mask =
                |&(plain, _): &(Value, Value)| self.is_private(if plain == left { right } else { left });
            if let Some((plain, count)) = idioms::low_bits(self.function, value).filter(is_private_mask)
                && self.has(Features::BMI2)
            {
                let draft = Draft::new(&forms::BZHI, size).def(result).vvvv(self.reg(count)).rm(self.source(plain));
                return self.emit(draft);
            }
            for (plain, other) in [(left, right), (right, left)] {
                if let Some(cleared) = self.as_complement(other) {
                    let draft = Draft::new(&forms::ANDN, size).def(result).vvvv(self.reg(cleared));
                    let draft = draft.rm(self.source(plain));
                    return self.emit(draft);
                }
            }
        }
        self.logic(&forms::AND, value);
    }

    /// Selects a sum as one `lea`, if that does the work of more than one instruction.
    fn select_lea(&mut self, value: Value) -> bool {
        let inst = &self.function[value];
        let is_anchored = matches!(self.function[inst.args[0]].op, Op::Slot);
        let Some(terms) = self.terms_of_root(value).filter(|terms| terms.operations > 1 || is_anchored) else {
            return false;
        };
        let (result, address) = (self.reg(value), self.address_of(terms));
        self.emit(Draft::new(&forms::LEA, op_size(inst.ty)).def(result).rm(address));
        true
    }

    /// The condition of `value`, if that is a boolean extended with zeroes that is best had from the carry flag.
    fn as_carry(&self, value: Value) -> Option<Value> {
        let [condition, ..] = self.as_private(Op::ZExt, value)?;
        let inst = &self.function[condition];
        let is_below = inst.op == Op::ICmp && inst.int_cond() == IntCond::Ult
            || inst.op == Op::Or && self.as_carry_step(condition).is_some();
        ((is_below || matches!(inst.op, Op::UAddOverflow | Op::USubOverflow)) && self.is_private(condition))
            .then_some(condition)
    }

    /// The `[a, b]` of `a >= b` without signs, extended with zeroes.
    fn as_no_borrow(&self, value: Value) -> Option<[Value; 2]> {
        let [condition, ..] = self.as_private(Op::ZExt, value)?;
        let [a, b, _] = self.as_private(Op::ICmp, condition).filter(|args| self.function.ty(args[0]).is_int())?;
        match self.function[condition].int_cond() {
            IntCond::Uge => Some([a, b]),
            IntCond::Ule => Some([b, a]),
            _ => None,
        }
    }

    /// `rest ± carry`, where `rest` may itself be `inner`, the same operation without a carry.
    fn with_carry(&mut self, alu: &'static Alu, inner: Op, value: Value, rest: Value, condition: Value) {
        let (result, size) = (self.reg(value), op_size(self.function.ty(value)));
        // A sum whose own carry is added is made once, by the instruction that sets the flag.
        let is_tested = self.function[condition].args[..2].iter().all(|it| self.function[rest].args[..2].contains(it));
        let parts = self.as_private(inner, rest).filter(|_| !is_tested);
        let first = self.reg(parts.map_or(rest, |parts| parts[0]));
        let draft = match parts.map_or(Some(0), |parts| self.immediate(parts[1])) {
            Some(constant) => Draft::new(&alu.constant, size).tied(Field::Rm, result, first).immediate(constant),
            None => {
                Draft::new(&alu.load, size).tied(Field::Reg, result, first).rm(self.reg(self.function[rest].args[1]))
            }
        };
        self.carry_flag(condition);
        self.emit(draft);
    }

    fn select_sum(&mut self, value: Value) {
        let inst = &self.function[value];
        for (rest, last) in [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])] {
            if let Some(condition) = self.as_carry(last) {
                return self.with_carry(&forms::ADC, Op::Add, value, rest, condition);
            }
            // One is added, and taken away again by a borrow.
            if let Some([high, low]) = self.as_no_borrow(last) {
                let (result, rest) = (self.reg(value), self.reg(rest));
                self.compare_in_order(high, low);
                let draft = Draft::new(&forms::SBB.constant, op_size(inst.ty)).tied(Field::Rm, result, rest);
                return self.emit(draft.immediate(-1));
            }
        }
        let (left, right) = self.commuted(inst.args[0], inst.args[1]);
        let (result, size) = (self.reg(value), op_size(inst.ty));
        if inst.ty.bytes() >= 4 && self.is_foldable_load(right) {
            return self.arithmetic(&forms::ADD, size, result, left, right);
        }
        if self.select_lea(value) {
            return;
        }
        let draft = Draft::of(Kind::Sum, size).operand(Role::LooseDef, Field::Reg, result).vvvv(self.reg(left));
        let draft = match self.immediate(right) {
            Some(constant) => draft.immediate(constant),
            None => draft.rm_commuting(self.reg(right)),
        };
        self.emit(draft);
    }

    fn select_difference(&mut self, value: Value) {
        let inst = &self.function[value];
        let [left, right, _] = inst.args;
        let (result, size) = (self.reg(value), op_size(inst.ty));
        if let Some(condition) = self.as_carry(right) {
            self.with_carry(&forms::SBB, Op::Sub, value, left, condition);
        } else if self.immediate(left) == Some(0) {
            match self.as_private(Op::Abs, right) {
                Some([operand, ..]) => self.select_magnitude(result, operand, true),
                None => self.modify(&forms::NEG, size, result, right),
            }
        } else {
            self.arithmetic(&forms::SUB, size, result, left, right);
        }
    }

    /// The register of an earlier `left op right` that the root's instruction is to define too.
    pub fn sibling(&mut self, op: Op, left: Value, right: Value) -> Option<Vreg> {
        self.take_sibling(op, left, right).map(|found| self.reg(found))
    }

    /// The one-operand multiplication, which sets the overflow flag if the product needs its high half.
    pub fn multiply_wide(&mut self, is_signed: bool, left: Value, right: Value, low: Option<Vreg>, high: Option<Vreg>) {
        let ty = self.function.ty(left);
        let (left, right) = if self.function[right].op == Op::Const { (right, left) } else { (left, right) };
        let (low, high) = (low.unwrap_or_else(|| self.temp(ty)), high.unwrap_or_else(|| self.temp(ty)));
        let draft = Draft::new(if is_signed { &forms::IMUL_WIDE } else { &forms::MUL_WIDE }, ty.bytes() as u8);
        let draft =
            draft.fixed_def(low, RAX).fixed_def(high, RDX).fixed_use(self.reg(left), RAX).rm(self.source(right));
        self.emit(draft);
    }

    /// `left * right` into `result`, by an instruction that sets the overflow flag for `size`.
    pub fn multiply(&mut self, size: u8, result: Vreg, left: Value, right: Value) {
        let (left, right) = self.commuted(left, right);
        let draft = match self.immediate(right) {
            Some(constant) => {
                Draft::new(&forms::IMUL_CONSTANT, size).def(result).rm(self.wide_source(left)).immediate(constant)
            }
            None => Draft::new(&forms::IMUL, size)
                .tied(Field::Reg, result, self.reg(left))
                .rm_commuting(self.wide_source(right)),
        };
        self.emit(draft);
    }

    fn select_product(&mut self, value: Value) {
        let inst = &self.function[value];
        let [left, right, _] = inst.args;
        let (result, size) = (self.reg(value), op_size(inst.ty));
        for (high, is_signed) in [(Op::UMulHi, false), (Op::SMulHi, true)] {
            if let Some(high) = self.sibling(high, left, right) {
                return self.multiply_wide(is_signed, left, right, Some(result), Some(high));
            }
        }
        let factor = self.function.as_word(right).filter(|&factor| factor > 1).unwrap_or(u64::MAX);
        let (shift, odd) = (factor.trailing_zeros(), factor >> factor.trailing_zeros());
        if !matches!(odd, 1 | 3 | 5 | 9) {
            return self.multiply(size, result, left, right);
        }
        let mut scaled = self.reg(left);
        if odd != 1 {
            let mut address = Address { index: scaled, ..Address::at(scaled, 0) };
            address.displacement.scale = odd.ilog2() as u8;
            scaled = if shift == 0 { result } else { self.temp(inst.ty) };
            self.emit(Draft::new(&forms::LEA, size).def(scaled).rm(address));
        }
        if shift != 0 {
            self.emit(Draft::new(&forms::SHL.constant, size).tied(Field::Rm, result, scaled).immediate(shift));
        }
    }

    fn select_division(&mut self, value: Value) {
        let inst = &self.function[value];
        let [left, right, _] = inst.args;
        let (is_signed, is_quotient) = (matches!(inst.op, Op::SDiv | Op::SRem), matches!(inst.op, Op::UDiv | Op::SDiv));
        let partner = [[Op::UDiv, Op::URem], [Op::SDiv, Op::SRem]][usize::from(is_signed)][usize::from(is_quotient)];
        let (result, other) =
            (self.reg(value), self.sibling(partner, left, right).unwrap_or_else(|| self.temp(inst.ty)));
        let (quotient, remainder) = if is_quotient { (result, other) } else { (other, result) };
        let dividend = self.extended(left, 4, is_signed);
        let divisor = if inst.ty.bytes() >= 4 { self.source(right) } else { self.extended(right, 4, is_signed).into() };
        let draft = Draft::of(Kind::Divide { is_signed }, op_size(inst.ty));
        self.emit(draft.fixed_def(quotient, RAX).fixed_def(remainder, RDX).fixed_use(dividend, RAX).rm(divisor));
    }

    /// A register whose low bits are a shift count. The processor masks it to the operand's size.
    pub fn count(&mut self, mut count: Value, size: u8) -> Vreg {
        let mask = 8 * u64::from(size) - 1;
        loop {
            let inst = &self.function[count];
            let keeps_low_bits = match inst.op {
                Op::ZExt | Op::SExt | Op::Trunc => self.function.ty(inst.args[0]) != Type::I1 && inst.ty != Type::I1,
                Op::And => self.function.as_word(inst.args[1]).is_some_and(|word| word & mask == mask),
                _ => false,
            };
            if !keeps_low_bits || self.selection.assigned(count).is_some() {
                return self.reg(count);
            }
            count = inst.args[0];
        }
    }

    /// Completes a shift of `operand` by `count`, given the draft for each of its two forms.
    fn shift(&mut self, shift: &'static Shift, size: u8, count: Value, operands: impl FnOnce(Draft) -> Draft) {
        let draft = match self.function.as_word(count) {
            Some(count) => operands(Draft::new(&shift.constant, size)).immediate(count as u8 & (8 * size - 1)),
            None => operands(Draft::new(&shift.by_cl, size)).fixed_use(self.count(count, size.max(4)), RCX),
        };
        self.emit(draft);
    }

    fn select_shift(&mut self, value: Value) {
        let inst = &self.function[value];
        let [operand, count, _] = inst.args;
        let (result, size) = (self.reg(value), op_size(inst.ty));
        let (shift, three_address, operand) = match inst.op {
            Op::Shl => (&forms::SHL, &forms::SHLX, self.reg(operand)),
            Op::LShr => (&forms::SHR, &forms::SHRX, self.extended(operand, 4, false)),
            _ => (&forms::SAR, &forms::SARX, self.extended(operand, 4, true)),
        };
        let draft = match self.function.as_word(count) {
            Some(1) if inst.op == Op::Shl => Draft::of(Kind::Sum, size)
                .operand(Role::LooseDef, Field::Reg, result)
                .vvvv(operand)
                .rm(Source::Register(operand)),
            None if self.has(Features::BMI2) => {
                Draft::new(three_address, size).def(result).vvvv(self.count(count, size)).rm(operand)
            }
            _ => return self.shift(shift, size, count, |draft| draft.tied(Field::Rm, result, operand)),
        };
        self.emit(draft);
    }

    fn select_funnel(&mut self, value: Value) {
        let inst = &self.function[value];
        let [high, low, count] = inst.args;
        let (result, size, is_left) = (self.reg(value), inst.ty.bytes() as u8, inst.op == Op::FunnelLeft);
        let (high_reg, low_reg) = (self.reg(high), self.reg(low));
        if high != low {
            let (shift, kept, feeding) =
                if is_left { (&forms::SHLD, high_reg, low_reg) } else { (&forms::SHRD, low_reg, high_reg) };
            return self.shift(shift, size, count, |draft| draft.tied(Field::Rm, result, kept).reg(feeding));
        }
        match self.function.as_word(count).filter(|_| size >= 4 && self.has(Features::BMI2)) {
            Some(count) => {
                let to_right = if is_left { count.wrapping_neg() } else { count } as u8 & (8 * size - 1);
                self.emit(Draft::new(&forms::RORX, size).def(result).rm(high_reg).immediate(to_right));
            }
            None => self.shift(if is_left { &forms::ROL } else { &forms::ROR }, size, count, |draft| {
                draft.tied(Field::Rm, result, high_reg)
            }),
        }
    }

    fn select_count(&mut self, value: Value) {
        let inst = &self.function[value];
        let (result, size, bits) = (self.reg(value), op_size(inst.ty), i64::from(inst.ty.bits()));
        let (source, is_nonzero) = (self.source(inst.args[0]), inst.flags.contains(Flags::NONZERO));
        // Processors without `tzcnt` run it as `bsf`, which differs only on zero.
        let direct = match inst.op {
            Op::CountOnes => Some(&forms::POPCNT),
            Op::LeadingZeros => self.has(Features::LZCNT).then_some(&forms::LZCNT),
            _ => (is_nonzero || self.has(Features::BMI1)).then_some(&forms::TZCNT),
        };
        if let Some(form) = direct {
            return self.emit(Draft::new(form, size).def(result).rm(source));
        }
        let is_leading = inst.op == Op::LeadingZeros;
        let position = if is_leading { self.temp(inst.ty) } else { result };
        let draft = Draft::new(if is_leading { &forms::BSR } else { &forms::TZCNT }, size);
        // On zero, `bsr` and `bsf` leave their result register as it was.
        let draft = match is_nonzero {
            true => draft.def(position),
            false => draft.tied(Field::Reg, position, self.integer(if is_leading { 2 * bits - 1 } else { bits })),
        };
        self.emit(draft.rm(source));
        if is_leading {
            self.emit(Draft::new(&forms::XOR.constant, 4).tied(Field::Rm, result, position).immediate(bits - 1));
        }
    }
}
