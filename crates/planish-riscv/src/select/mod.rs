//! Instruction selection for RISC-V.
//!
//! Arithmetic on 32 bits extends the sign of its result, and a comparison wants both its operands extended alike.

mod bits;
mod conditions;
mod float;
mod integer;
mod memory;

use planish_codegen::Vreg;
use planish_codegen::risc::{Demand, Extension, Form};
use planish_ir::{Flags, Op, Result, Type, Value};

pub use self::bits::extend;
use crate::{Code, Selector, forms};

/// Emits a form whose first register is its result.
#[inline]
fn emit<const N: usize>(s: &mut Selector, form: &'static Form, result: Vreg, sources: [Vreg; N], extra: u32) {
    s.op(Code::Form(form), result, sources, extra.into());
}

/// The same, into a new integer register.
#[inline]
fn step<const N: usize>(s: &mut Selector, form: &'static Form, sources: [Vreg; N], extra: u32) -> Vreg {
    s.step(Code::Form(form), sources, extra.into())
}

/// The form for a 32-bit integer, or else the other.
#[inline]
fn sized(ty: Type, [short, long]: [&'static Form; 2]) -> &'static Form {
    if ty == Type::I32 { short } else { long }
}

/// What the register of a constant holds.
#[inline]
fn constant(s: &Selector, value: Value) -> Option<i64> {
    if s.function.ty(value).bits() >= 32 {
        s.function.as_signed(value)
    } else {
        s.function.as_word(value).map(|word| word as i64)
    }
}

/// The one instruction for an intrinsic, whose name is without `llvm.`, and the bits of its other operands.
pub fn intrinsic_form(name: &str) -> Option<(&'static Form, u32)> {
    const THREAD_POINTER: u32 = 4 << 15;
    match name {
        "readcyclecounter" => Some((&forms::RDCYCLE, 0)),
        "riscv.frrm" => Some((&forms::FRRM, 0)),
        "riscv.orc.b.i64" => Some((&forms::ORC_B, 0)),
        _ => name.starts_with("thread.pointer").then_some((&forms::ADDI, THREAD_POINTER)),
    }
}

pub fn select(s: &mut Selector, value: Value) -> Result<()> {
    let inst = &s.function[value];
    match inst.op {
        Op::Load | Op::Store if !inst.flags.intersects(Flags::ORDERING) => return s.select_usual(value),
        Op::Load | Op::Store | Op::AtomicRmw | Op::CompareExchange | Op::Fence => {
            return memory::select_atomic(s, value);
        }
        Op::Branch => conditions::branch(s, inst.args[0]),
        Op::Call => {
            let Some((form, extra)) = s.function.intrinsic(s.module, value).and_then(intrinsic_form) else {
                return s.select_usual(value);
            };
            let source = s.function.operands(value).get(1).map_or(Vreg::NONE, |&source| s.reg(source));
            let result = s.reg(value);
            emit(s, form, result, [source], extra);
        }
        Op::ThreadAddress => memory::thread_address(s, value),
        Op::Bitcast | Op::PtrToInt | Op::IntToPtr => return s.select_usual(value),
        Op::Select => conditions::choose(s, value),
        Op::ICmp | Op::FCmp => conditions::boolean(s, value),
        _ if inst.ty.is_float() || s.function.ty(inst.args[0]).is_float() => return float::select(s, value),
        _ => return integer::select(s, value),
    }
    Ok(())
}

/// Clearing the upper half of a word takes two instructions, and extending its sign only one.
pub fn loads_signed(ty: Type, demand: Demand) -> bool {
    match ty {
        Type::I32 => !demand.contains(Demand::ZERO) || demand.contains(Demand::MERGED),
        _ => demand.intersects(Demand::SIGN | Demand::SIGNED) && !demand.intersects(Demand::ZERO | Demand::UNSIGNED),
    }
}

/// A 32-bit truncation extends its sign once for all, where a user would have to.
#[inline]
pub fn is_free_truncation(s: &Selector, value: Value) -> bool {
    let inst = &s.function[value];
    let wanted = Demand::SIGN | Demand::SIGNED | Demand::UNSIGNED | Demand::MERGED;
    inst.ty != Type::I32 || inst.flags.intersects(Flags::NSW | Flags::NUW) || !s.demand(value).intersects(wanted)
}

#[inline]
pub fn extension(s: &Selector, value: Value, usual: Extension) -> Extension {
    let inst = &s.function[value];
    let (of, is_word) = (|position: usize| s.extension(inst.args[position]), inst.ty == Type::I32);
    match inst.op {
        Op::Trunc if !is_free_truncation(s, value) => Extension::SIGN,
        Op::Load if usual.is_empty() => Extension::of(is_word),
        Op::ICmp | Op::FCmp => Extension::ZERO,
        Op::LShr if s.function.as_word(inst.args[1]).is_some_and(|count| count != 0) => Extension::all(),
        Op::LShr if !is_word => Extension::ZERO,
        Op::AShr => Extension::SIGN,
        Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes => Extension::all(),
        Op::And if of(0) == Extension::all() || of(1) == Extension::all() => Extension::all(),
        Op::And => (of(0) | of(1)) & Extension::ZERO | of(0) & of(1),
        // The complement of a narrower integer has all its upper bits flipped.
        Op::Xor if !is_word && inst.ty != Type::I1 && s.function.as_word(inst.args[1]) == Some(inst.ty.mask()) => {
            of(0) & Extension::SIGN
        }
        Op::Or | Op::Xor => of(0) & of(1),
        Op::Select => of(1) & of(2),
        Op::AtomicRmw | Op::CompareExchange if is_word => Extension::SIGN,
        Op::FpToSInt | Op::FpToUInt | Op::FpToSIntSat | Op::FpToUIntSat => Extension::SIGN,
        Op::Bitcast if is_word => Extension::SIGN,
        op if is_word && (Op::Add..=Op::FunnelRight).contains(&op) => Extension::SIGN,
        _ => usual,
    }
}
