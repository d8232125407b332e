//! Scalar `float` and `double` operations, in SSE or AVX.

use planish_codegen::{Role, Vreg};
use planish_ir::{FloatCond, Op, Result, Type, Value};

use super::{Selector, op_size};
use crate::Features;
use crate::form::Form;
use crate::forms;
use crate::inst::{Draft, Field, Source};
use crate::vector::VBLENDV;

impl Selector<'_> {
    /// The start of `result = first op ...` on vector registers: three-address with AVX, and else two-address.
    pub fn sse(&self, form: &'static Form, size: u8, result: Vreg, first: Vreg) -> Draft {
        match self.has(Features::AVX) {
            true => Draft::new(form, size).def(result).vvvv(first),
            false => Draft::new(form, size).tied(Field::Reg, result, first),
        }
    }

    pub fn select_float(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        let [left, right, third] = inst.args;
        let (result, from) = (self.reg(value), self.function.ty(left));
        let double = usize::from(if inst.ty.is_float() { inst.ty } else { from } == Type::F64);
        let draft = match inst.op {
            Op::FAdd | Op::FMul => {
                let (left, right) = if self.is_foldable_load(left) { (right, left) } else { (left, right) };
                let (form, first) = (if inst.op == Op::FAdd { &forms::ADDS } else { &forms::MULS }, self.reg(left));
                self.sse(&form[double], 16, result, first).rm_commuting(self.source(right))
            }
            Op::FSub | Op::FDiv => {
                let (form, first) = (if inst.op == Op::FSub { &forms::SUBS } else { &forms::DIVS }, self.reg(left));
                self.sse(&form[double], 16, result, first).rm(self.source(right))
            }
            Op::FNeg | Op::FAbs => {
                let sign = 1u128 << (inst.ty.bits() - 1);
                let (form, mask, left) = match (inst.op, self.as_private(Op::FAbs, left)) {
                    (Op::FNeg, Some([inner, ..])) => (&forms::ORPS, sign, inner),
                    (Op::FNeg, None) => (&forms::XORPS, sign, left),
                    _ => (&forms::ANDPS, sign - 1, left),
                };
                let (operand, mask) = (self.reg(left), self.vector_constant(&mask.to_le_bytes()));
                self.sse(form, 16, result, operand).rm(mask)
            }
            Op::Sqrt => Draft::new(&forms::SQRTS[double], 16).def(result).rm(self.source(left)),
            Op::RoundEven | Op::Floor | Op::Ceil | Op::RoundToZero => {
                let mode = [Op::RoundEven, Op::Floor, Op::Ceil, Op::RoundToZero].iter().position(|&op| op == inst.op);
                // Bit 3 keeps the inexact exception quiet, and bit 2 takes the current mode.
                Draft::new(&forms::ROUNDS[double], 16)
                    .def(result)
                    .rm(self.source(left))
                    .immediate(8 | u8::from(inst.rounds_by_mode()) << 2 | mode.unwrap_or(0) as u8)
            }
            Op::Fma => {
                let (left, right) = if self.is_foldable_load(left) { (right, left) } else { (left, right) };
                let draft = Draft::new(&forms::FMADD231S[double], 16).tied(Field::Reg, result, self.reg(third));
                draft.vvvv(self.reg(left)).rm(self.source(right))
            }
            Op::FpExt => Draft::new(&forms::CVTSS2SD, 16).def(result).rm(self.source(left)),
            Op::FpTrunc => Draft::new(&forms::CVTSD2SS, 16).def(result).rm(self.source(left)),
            Op::SIntToFp => Draft::new(&forms::CVTSI2S[double], op_size(from)).def(result).rm(self.source(left)),
            Op::FpToSInt => Draft::new(&forms::CVTTS2SI[double], op_size(inst.ty)).def(result).rm(self.source(left)),
            Op::Bitcast if inst.ty.is_float() => {
                let operand = Source::Register(self.reg(left));
                Draft::new([&forms::MOVD, &forms::MOVQ][double], 16).def(result).rm(operand)
            }
            Op::Bitcast => {
                let draft = Draft::new([&forms::MOVD_OUT, &forms::MOVQ_OUT][double], 16);
                draft.operand(Role::Def, Field::Rm, result).reg(self.reg(left))
            }
            _ => return Err(self.refuse(value)),
        };
        self.emit(draft);
        Ok(())
    }

    /// Selects, without a branch, a choice between floats that a comparison of the same type decides.
    pub fn select_float_choice(&mut self, value: Value) -> bool {
        let ([condition, mut if_true, mut if_false], ty) = (self.function[value].args, self.function.ty(value));
        let compare = &self.function[condition];
        if !matches!(ty, Type::F32 | Type::F64) || compare.op != Op::FCmp || self.function.ty(compare.args[0]) != ty {
            return false;
        }
        let (mut cond, [mut left, mut right, _]) = (compare.float_cond(), compare.args);
        if cond.0 >= FloatCond::UNO.0 {
            (cond, if_true, if_false) = (cond.negated(), if_false, if_true);
        }
        if matches!(cond, FloatCond::OGT | FloatCond::OGE) {
            (cond, left, right) = (cond.swapped(), right, left);
        }
        let (result, double) = (self.reg(value), usize::from(ty == Type::F64));
        // Both give their second operand unless the first is strictly on their side of it.
        if cond == FloatCond::OLT && ([if_true, if_false] == [left, right] || [if_true, if_false] == [right, left]) {
            let (form, first) = (if if_true == left { &forms::MINS } else { &forms::MAXS }, self.reg(if_true));
            let draft = self.sse(&form[double], 16, result, first).rm(self.reg(if_false));
            self.emit(draft);
            return true;
        }
        let predicate = match cond {
            FloatCond::OEQ => 0,
            FloatCond::OLT => 1,
            FloatCond::OLE => 2,
            FloatCond::ORD => 7,
            _ => return false,
        };
        let [mask, kept, other] = [(); 3].map(|()| self.temp(ty));
        let [left, right, if_true, if_false] = [left, right, if_true, if_false].map(|operand| self.reg(operand));
        self.emit(self.sse(&forms::CMPS[double], 16, mask, left).rm(right).immediate(predicate));
        if self.has(Features::AVX) {
            let blend = Draft::new(&VBLENDV[1 + double], 16).def(result).vvvv(if_false);
            self.emit(blend.rm(Source::Register(if_true)).operand(Role::Use, Field::Fourth, mask));
            return true;
        }
        self.emit(self.sse(&forms::ANDPS, 16, kept, if_true).rm_commuting(Source::Register(mask)));
        self.emit(self.sse(&forms::ANDNPS, 16, other, mask).rm(Source::Register(if_false)));
        self.emit(self.sse(&forms::ORPS, 16, result, kept).rm_commuting(Source::Register(other)));
        true
    }
}
