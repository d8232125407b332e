//! Scalar floating point.

use planish_codegen::risc::Form;
use planish_ir::{Op, Result, Type, Value};

use super::{size, update};
use crate::forms::{self, FULL};
use crate::{Code, Selector};

/// The bits that give an instruction the type `ty`.
pub fn kind(ty: Type) -> u32 {
    [3, 0, 1][ty.bits().ilog2() as usize - 4] << 22
}

pub fn select(s: &mut Selector, value: Value) -> Result<()> {
    let inst = &s.function[value];
    let ([first, second, _], ty, result) = (inst.args, inst.ty, s.reg(value));
    let from = s.function.ty(first);
    let plain = |form: &'static Form| (form, inst.args, kind(ty));
    let (form, operands, extra) = match inst.op {
        Op::FAdd => plain(&forms::FADD),
        Op::FSub => plain(&forms::FSUB),
        Op::FMul => plain(&forms::FMUL),
        Op::FDiv => plain(&forms::FDIV),
        Op::FMinNum => plain(&forms::FMINNM),
        Op::FMaxNum => plain(&forms::FMAXNM),
        Op::FMinimum => plain(&forms::FMIN),
        Op::FMaximum => plain(&forms::FMAX),
        Op::FNeg if let Some(factors) = s.as_private(Op::FMul, first) => (&forms::FNMUL, factors, kind(ty)),
        Op::FAbs if let Some(terms) = s.as_private(Op::FSub, first) => (&forms::FABD, terms, kind(ty)),
        Op::FNeg => plain(&forms::FNEG),
        Op::FAbs => plain(&forms::FABS),
        Op::Sqrt => plain(&forms::FSQRT),
        Op::Floor => plain(&forms::FRINTM),
        Op::Ceil => plain(&forms::FRINTP),
        Op::RoundToZero => plain(&forms::FRINTZ),
        Op::RoundEven if inst.rounds_by_mode() => plain(&forms::FRINTI),
        Op::RoundEven => plain(&forms::FRINTN),
        Op::RoundAway => plain(&forms::FRINTA),
        Op::Fma => {
            let (operands, negates_product, negates_addend) = s.fused_operands(inst);
            let forms = [[&forms::FMADD, &forms::FNMSUB], [&forms::FMSUB, &forms::FNMADD]];
            (forms[usize::from(negates_product)][usize::from(negates_addend)], operands, kind(ty))
        }
        Op::FpExt | Op::FpTrunc => (&forms::FCVT, inst.args, kind(from) | kind(ty) >> 7),
        Op::SIntToFp => (&forms::SCVTF, inst.args, kind(ty) | size(from)),
        Op::UIntToFp => (&forms::UCVTF, inst.args, kind(ty) | size(from)),
        Op::FpToUInt | Op::FpToUIntSat => (&forms::FCVTZU, inst.args, kind(from) | size(ty)),
        Op::FpToSInt | Op::FpToSIntSat => {
            let rounding = [(Op::Floor, &forms::FCVTMS), (Op::Ceil, &forms::FCVTPS), (Op::RoundAway, &forms::FCVTAS)];
            let fused = rounding.into_iter().find_map(|(op, form)| Some((form, s.as_private(op, first)?)));
            let (form, operands) = fused.unwrap_or((&forms::FCVTZS, inst.args));
            (form, operands, kind(from) | size(ty))
        }
        Op::CopySign => {
            let mask = s.vector_constant(ty, &(1u64 << (ty.bits() - 1)).to_le_bytes());
            let [magnitude, sign] = [s.reg(first), s.reg(second)];
            update(s, &forms::V_BIT, [result, magnitude], [sign, mask], FULL);
            return Ok(());
        }
        _ => return Err(s.refuse(value)),
    };
    s.emit_form(Code::Form(form), form, result, &operands, extra);
    Ok(())
}
