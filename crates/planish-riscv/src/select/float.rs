//! Floating point.

use planish_codegen::Vreg;
use planish_codegen::risc::Form;
use planish_ir::{Inst, Op, Result, Type, Value};

use super::{emit, step};
use crate::forms::{self, DOUBLE};
use crate::{Code, Draft, Selector};

const TOWARDS_ZERO: u32 = 1 << 12;
const CURRENT_MODE: u32 = 7 << 12;

/// The bits that give an instruction the type `ty`.
pub fn kind(ty: Type) -> u32 {
    if ty == Type::F64 { DOUBLE } else { 0 }
}

/// The bits that give a conversion its integer.
fn integer(ty: Type, is_signed: bool) -> u32 {
    (u32::from(ty == Type::I64) << 1 | u32::from(!is_signed)) << 20
}

/// The bits that make a conversion round as an operation does.
fn rounding(inst: &Inst) -> Option<u32> {
    if inst.op == Op::RoundEven && inst.rounds_by_mode() {
        return Some(CURRENT_MODE);
    }
    let modes = [Op::RoundEven, Op::RoundToZero, Op::Floor, Op::Ceil, Op::RoundAway];
    modes.iter().position(|&mode| mode == inst.op).map(|mode| (mode as u32) << 12)
}

/// Rounds by way of an integer, unless the number is too large to have a fraction.
fn round(s: &mut Selector, ty: Type, result: Vreg, source: Vreg, mode: u32) {
    let limit = if ty == Type::F64 { (2f64.powi(52)).to_bits() } else { 2f32.powi(23).to_bits().into() };
    let (limit, [magnitude, whole, signed]) =
        (s.vector_constant(ty, &limit.to_le_bytes()), [(); 3].map(|()| s.temp(ty)));
    let conversion = kind(ty) | integer(Type::I64, true);
    emit(s, &forms::FSGNJX, magnitude, [source, source], kind(ty));
    let (is_small, rounded) =
        (step(s, &forms::FLT, [magnitude, limit], kind(ty)), step(s, &forms::FCVT_OUT, [source], conversion | mode));
    emit(s, &forms::FCVT_IN, whole, [rounded], conversion);
    emit(s, &forms::FSGNJ, signed, [whole, source], kind(ty));
    s.emit(Draft::new(Code::MoveUnless(&forms::BNE)).tied(result, signed).read(source).read(is_small));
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
        Op::FMinNum => plain(&forms::FMIN),
        Op::FMaxNum => plain(&forms::FMAX),
        Op::Sqrt => plain(&forms::FSQRT),
        Op::CopySign if let Some([negated, ..]) = s.as_private(Op::FNeg, second) => {
            (&forms::FSGNJN, [first, negated, first], kind(ty))
        }
        Op::CopySign => plain(&forms::FSGNJ),
        Op::FNeg => (&forms::FSGNJN, [first; 3], kind(ty)),
        Op::FAbs => (&forms::FSGNJX, [first; 3], kind(ty)),
        Op::Fma => {
            let (operands, negates_product, negates_addend) = s.fused_operands(inst);
            let forms = [[&forms::FMADD, &forms::FMSUB], [&forms::FNMSUB, &forms::FNMADD]];
            (forms[usize::from(negates_product)][usize::from(negates_addend)], operands, kind(ty))
        }
        Op::FpExt => (&forms::FCVT_DOUBLE, inst.args, 0),
        Op::FpTrunc => (&forms::FCVT_SINGLE, inst.args, 0),
        Op::SIntToFp | Op::UIntToFp => {
            let form = if (from, ty) == (Type::I32, Type::F64) { &forms::FCVT_EXACT } else { &forms::FCVT_IN };
            (form, inst.args, kind(ty) | integer(from, inst.op == Op::SIntToFp))
        }
        Op::FpToSInt | Op::FpToUInt => {
            let mode = rounding(&s.function[first]).filter(|_| s.is_private(first));
            let operands = if mode.is_some() { s.function[first].args } else { inst.args };
            (
                &forms::FCVT_OUT,
                operands,
                kind(from) | integer(ty, inst.op == Op::FpToSInt) | mode.unwrap_or(TOWARDS_ZERO),
            )
        }
        // The instruction saturates, but gives the greatest integer for a NaN.
        Op::FpToSIntSat | Op::FpToUIntSat => {
            let (source, bits) = (s.reg(first), kind(from) | integer(ty, inst.op == Op::FpToSIntSat) | TOWARDS_ZERO);
            let (converted, is_number) =
                (step(s, &forms::FCVT_OUT, [source], bits), step(s, &forms::FEQ, [source, source], kind(from)));
            let mask = step(s, &forms::SUB, [Vreg::NONE, is_number], 0);
            emit(s, &forms::AND, result, [converted, mask], 0);
            return Ok(());
        }
        _ => {
            let (mode, source) = (rounding(inst).ok_or_else(|| s.refuse(value))?, s.reg(first));
            round(s, ty, result, source, mode);
            return Ok(());
        }
    };
    s.emit_form(Code::Form(form), form, result, &operands, extra);
    Ok(())
}
