//! Instruction selection. Floats are in the integer registers, and a comparison gives a mask of all ones or zeroes.

mod conditions;
mod fields;

use std::ops::{Deref, DerefMut};

use planish_codegen::risc::{Draft, Extension, Selector};
use planish_codegen::{Vreg, idioms};
use planish_ir::{self as ir, Error, Ordering, Result, Type, Value};

use crate::abi::Mrisc32;
use crate::instruction::Op;

/// The control words of `shuf` that swap the bytes of a word, and of a half-word.
const SWAP_WORD: i32 = 0x053;
const SWAP_HALF: i32 = 0x901;
/// The variant of a logical operation that complements its last operand.
const COMPLEMENT_LAST: u8 = 1;

/// An instruction before its registers are known.
#[derive(Clone, Copy)]
pub struct Step {
    pub op: Op,
    /// The T field, if its last operand is a register.
    pub variant: Option<u8>,
}

/// An instruction's last operand.
#[derive(Clone, Copy)]
enum Source {
    Register(Vreg, u8),
    Immediate(i32),
}

impl From<Vreg> for Source {
    fn from(vreg: Vreg) -> Source {
        Source::Register(vreg, 0)
    }
}

impl From<i32> for Source {
    fn from(immediate: i32) -> Source {
        Source::Immediate(immediate)
    }
}

pub struct Rules<'s, 'a>(pub &'s mut Selector<'a, Mrisc32>);

impl<'a> Deref for Rules<'_, 'a> {
    type Target = Selector<'a, Mrisc32>;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl DerefMut for Rules<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

/// How the rules leave a narrow integer in its register.
pub fn extension(selector: &Selector<Mrisc32>, value: Value, usual: Extension) -> Extension {
    use ir::Op::*;
    let inst = &selector.function[value];
    let of = |position: usize| selector.extension(inst.args[position]);
    match inst.op {
        ICmp | FCmp | AShr | SDiv | SRem | SMin | SMax => Extension::SIGN,
        LShr | UDiv | URem | UMin | UMax | SwapBytes => Extension::ZERO,
        And => of(0) & of(1) | (of(0) | of(1)) & Extension::ZERO,
        Or | Xor => of(0) & of(1),
        Select => of(1) & of(2),
        _ => usual,
    }
}

/// The instruction that does just what an operation does, and how it wants narrow operands extended.
fn equivalent(op: ir::Op) -> Option<(Op, Option<bool>)> {
    use ir::Op::*;
    let (signed, unsigned) = (Some(true), Some(false));
    Some(match op {
        Mul => (Op::Mul, None),
        UDiv => (Op::Divu, unsigned),
        SDiv => (Op::Div, signed),
        URem => (Op::Remu, unsigned),
        SRem => (Op::Rem, signed),
        UMin => (Op::Minu, unsigned),
        UMax => (Op::Maxu, unsigned),
        SMin => (Op::Min, signed),
        SMax => (Op::Max, signed),
        UAddSat => (Op::Addsu, None),
        SAddSat => (Op::Adds, None),
        USubSat => (Op::Subsu, None),
        SSubSat => (Op::Subs, None),
        UMulHi => (Op::Mulhiu, None),
        SMulHi => (Op::Mulhi, None),
        FAdd => (Op::Fadd, None),
        FSub => (Op::Fsub, None),
        FMul => (Op::Fmul, None),
        FDiv => (Op::Fdiv, None),
        CountOnes => (Op::Popcnt, None),
        LeadingZeros => (Op::Clz, None),
        ReverseBits => (Op::Rev, None),
        SIntToFp => (Op::Itof, None),
        UIntToFp => (Op::Utof, None),
        FpToSInt => (Op::Ftoi, None),
        FpToUInt => (Op::Ftou, None),
        _ => return None,
    })
}

impl Rules<'_, '_> {
    pub fn select(&mut self, value: Value) -> Result<()> {
        use ir::Op::*;
        let inst = &self.function[value];
        let [left, right, _] = inst.args;
        match inst.op {
            _ if self.select_field(value).is_some() => {}
            Add | PtrAdd => self.select_sum(value),
            Sub => self.select_difference(value),
            And | Or | Xor => self.select_logic(value),
            Shl | LShr | AShr => self.select_shift(value),
            FunnelLeft | FunnelRight => self.select_funnel(value),
            ICmp | FCmp => self.select_comparison(value),
            Select => self.select_choice(value),
            Branch => self.select_branch(left),
            Abs => {
                let operand = self.extended(left, true);
                let negated = self.compute(Op::Sub, operand, Vreg::NONE);
                self.define(value, Op::Max, operand, negated);
            }
            TrailingZeros => {
                let operand = self.operand(left);
                let reversed = self.compute(Op::Rev, operand, Vreg::NONE);
                self.define(value, Op::Clz, reversed, Vreg::NONE);
            }
            SwapBytes => {
                let operand = self.low(left);
                self.define(value, Op::Shuf, operand, if inst.ty == Type::I32 { SWAP_WORD } else { SWAP_HALF });
            }
            Fence => self.fence(true),
            Load | Store => {
                let ordering = inst.flags.ordering();
                self.fence(inst.op == Store && ordering >= Ordering::Release);
                self.select_usual(value)?;
                self.fence(matches!(ordering, Ordering::Acquire | Ordering::Sequential));
            }
            ThreadAddress => return Err(Error::unsupported("a thread-local variable on MRISC32")),
            op => {
                let Some((machine, is_signed)) = equivalent(op) else { return self.select_usual(value) };
                let first = self.read(left, is_signed);
                let last = if op.fixed_operands() == Some(1) {
                    Vreg::NONE.into()
                } else {
                    self.source(machine, right, is_signed)
                };
                self.define(value, machine, first, last);
            }
        }
        Ok(())
    }

    fn finish(&mut self, op: Op, start: impl FnOnce(Draft<Step>) -> Draft<Step>, b: Vreg, c: impl Into<Source>) {
        let draft = |variant| start(Draft::new(Step { op, variant })).read(b);
        self.emit(match c.into() {
            Source::Register(c, variant) => draft(Some(variant)).read(c),
            Source::Immediate(immediate) => draft(None).immediate(immediate),
        });
    }

    fn write(&mut self, result: Vreg, op: Op, b: Vreg, c: impl Into<Source>) {
        self.finish(op, |draft| draft.def(result), b, c);
    }

    fn define(&mut self, value: Value, op: Op, b: Vreg, c: impl Into<Source>) {
        let result = self.reg(value);
        self.write(result, op, b, c);
    }

    /// For an instruction whose result starts as `a`.
    fn define_from(&mut self, value: Value, op: Op, a: Vreg, b: Vreg, c: impl Into<Source>) {
        let result = self.reg(value);
        self.finish(op, |draft| draft.tied(result, a), b, c);
    }

    fn compute(&mut self, op: Op, b: Vreg, c: impl Into<Source>) -> Vreg {
        let result = self.temp(Type::I32);
        self.write(result, op, b, c);
        result
    }

    fn fence(&mut self, is_needed: bool) {
        if is_needed {
            self.emit(Draft::new(Step { op: Op::Sync, variant: Some(0) }));
        }
    }

    /// An operand that is extended with or without its sign, or whose upper bits do not matter.
    fn read(&mut self, value: Value, is_signed: Option<bool>) -> Vreg {
        match is_signed {
            Some(is_signed) => self.extended(value, is_signed),
            None => self.low(value),
        }
    }

    fn constant(&self, value: Value, is_signed: bool) -> Option<i32> {
        let word = self.function.as_word(value)?;
        Some(if is_signed { self.function.ty(value).sign_extend(word) as i32 } else { word as i32 })
    }

    /// The same as [`Rules::read`], as an immediate if `op` takes it.
    fn source(&mut self, op: Op, value: Value, is_signed: Option<bool>) -> Source {
        match self.constant(value, is_signed != Some(false)).filter(|&constant| op.takes(constant)) {
            Some(constant) => constant.into(),
            None => self.read(value, is_signed).into(),
        }
    }

    /// An operand that equals the value's register in all 32 bits.
    fn exact_source(&mut self, op: Op, value: Value) -> Source {
        match self.constant(value, self.function.ty(value) == Type::I1).filter(|&constant| op.takes(constant)) {
            Some(constant) => constant.into(),
            None => self.operand(value).into(),
        }
    }

    /// A value as another that an address or `ldea` can scale, and the logarithm of the scale.
    pub fn as_scaled(&self, value: Value) -> Option<(Value, u8)> {
        let inst = Some(&self.function[value]).filter(|inst| inst.op == ir::Op::Shl && self.is_nearby(value))?;
        self.function.as_word(inst.args[1]).filter(|&count| count <= 3).map(|count| (inst.args[0], count as u8))
    }

    /// The boolean that a value extends with zeroes, if that is a mask, and so the value's negation.
    fn as_negated_mask(&self, value: Value) -> Option<Value> {
        let inst = Some(&self.function[value]).filter(|inst| inst.op == ir::Op::ZExt)?;
        Some(inst.args[0]).filter(|&mask| self.function.ty(mask) == Type::I1 && self.is_extended(mask, true))
    }

    fn select_sum(&mut self, value: Value) {
        let [left, right, _] = self.function[value].args;
        for (base, term) in [(left, right), (right, left)] {
            if let Some((index, scale)) = self.as_scaled(term) {
                let (base, index) = (self.low(base), self.low(index));
                return self.define(value, Op::Ldea, base, Source::Register(index, scale));
            } else if let Some([first, second, _]) = self.as_private(ir::Op::Mul, term) {
                let (base, first, second) = (self.reg(base), self.low(first), self.source(Op::Madd, second, None));
                return self.define_from(value, Op::Madd, base, first, second);
            } else if let Some(mask) = self.as_negated_mask(term) {
                let (base, mask) = (self.low(base), self.reg(mask));
                return self.define(value, Op::Sub, mask, base);
            }
        }
        let needs_reach = self.constant(right, true).is_some_and(|it| !Op::Add.takes(it) && Op::Ldea.takes(it));
        let op = if needs_reach { Op::Ldea } else { Op::Add };
        let (left, right) = (self.low(left), self.source(op, right, None));
        self.define(value, op, left, right);
    }

    fn select_difference(&mut self, value: Value) {
        let [left, right, _] = self.function[value].args;
        let (op, right) = match self.as_negated_mask(right) {
            Some(mask) => (Op::Add, self.reg(mask)),
            None => (Op::Sub, self.low(right)),
        };
        let left = self.source(op, left, None);
        self.define(value, op, right, left);
    }

    fn select_logic(&mut self, value: Value) {
        let inst = &self.function[value];
        let op = [Op::And, Op::Or, Op::Xor][inst.op as usize - ir::Op::And as usize];
        // Complementing a whole register would spoil what is known of another type's upper bits.
        let fills_register = matches!(inst.ty, Type::I1 | Type::I32);
        let found = idioms::with_complement(self.function, value);
        let (left, right) = match found.filter(|it| fills_register && self.constant(it.left, true).is_none()) {
            Some(found) => (found.left, Source::Register(self.operand(found.right), COMPLEMENT_LAST)),
            None => (inst.args[0], self.exact_source(op, inst.args[1])),
        };
        let left = self.operand(left);
        self.define(value, op, left, right);
    }
}
