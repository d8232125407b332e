//! Instruction selection for AArch64.
//!
//! An integer of up to 32 bits is computed in 32, which clears the rest of its register. The flags never live from one
//! selected value to the next.

mod bits;
mod conditions;
mod float;
mod integer;
mod intrinsics;
mod memory;
mod neon;
mod shuffle;
mod signatures;
mod vector;

use planish_codegen::risc::{Demand, Extension, Form};
use planish_codegen::{Vreg, idioms};
use planish_ir::{Op, Result, Type, Value};

pub use self::bits::extend;
pub use self::conditions::{Cond, set};
pub use self::intrinsics::is_intrinsic;
pub use self::memory::index;
pub use self::neon::expand_intrinsic;
pub use self::vector::takes_vector;
use crate::forms::WIDE;
use crate::{Code, Draft, Selector};

/// The bit that gives an integer instruction the size of `ty`.
#[inline]
fn size(ty: Type) -> u32 {
    if ty.bits() > 32 { WIDE } else { 0 }
}

/// Emits a form whose first register is its result.
#[inline]
fn emit<const N: usize>(s: &mut Selector, form: &'static Form, result: Vreg, sources: [Vreg; N], extra: u32) {
    s.op(Code::Form(form), result, sources, extra.into());
}

/// The same, into a new register for a value of type `ty`.
fn step<const N: usize>(s: &mut Selector, form: &'static Form, ty: Type, sources: [Vreg; N], extra: u32) -> Vreg {
    let result = s.temp(ty);
    emit(s, form, result, sources, extra);
    result
}

/// Emits a form whose first register is `old` before it and `result` after it.
fn update<const N: usize>(
    s: &mut Selector,
    form: &'static Form,
    [result, old]: [Vreg; 2],
    sources: [Vreg; N],
    extra: u32,
) {
    s.emit(sources.into_iter().fold(Draft::new(Code::Form(form)).tied(result, old), Draft::read).immediate(extra));
}

/// Emits a form that has no result.
#[inline]
fn perform<const N: usize>(s: &mut Selector, form: &'static Form, sources: [Vreg; N], extra: u32) {
    s.emit(sources.into_iter().fold(Draft::new(Code::Form(form)), Draft::read).immediate(extra));
}

pub fn select(s: &mut Selector, value: Value) -> Result<()> {
    let inst = &s.function[value];
    match inst.op {
        Op::Load | Op::Store if inst.flags.ordering() <= planish_ir::Ordering::Relaxed => return s.select_usual(value),
        Op::Load | Op::Store | Op::AtomicRmw | Op::CompareExchange | Op::Fence => memory::select_atomic(s, value),
        Op::Branch => conditions::branch(s, inst.args[0]),
        Op::Call => return intrinsics::select(s, value),
        Op::ThreadAddress => memory::thread_address(s, value),
        Op::Bitcast | Op::PtrToInt | Op::IntToPtr => return s.select_usual(value),
        Op::Select if !s.function.ty(inst.args[0]).is_vector() => conditions::choose(s, value),
        _ if inst.ty.is_vector() || s.function.ty(inst.args[0]).is_vector() => return vector::select(s, value),
        Op::ICmp | Op::FCmp => conditions::boolean(s, value),
        op if (Op::UAddOverflow..=Op::SMulOverflow).contains(&op) => conditions::boolean(s, value),
        _ if inst.ty.is_float() || s.function.ty(inst.args[0]).is_float() => return float::select(s, value),
        _ => return integer::select(s, value),
    }
    Ok(())
}

pub fn loads_signed(ty: Type, demand: Demand) -> bool {
    let unsigned = if ty == Type::I32 { Demand::ZERO } else { Demand::ZERO | Demand::UNSIGNED };
    let signed = if ty == Type::I32 { Demand::SIGN } else { Demand::SIGN | Demand::SIGNED };
    demand.intersects(signed) && !demand.intersects(unsigned)
}

#[inline]
pub fn extension(s: &Selector, value: Value, usual: Extension) -> Extension {
    let inst = &s.function[value];
    let of = |position: usize| s.extension(inst.args[position]);
    // A register is read in 32 bits, so only a value that is not negative keeps its sign's extension.
    let kept =
        |extension: Extension| if extension == Extension::all() { extension } else { extension & Extension::ZERO };
    let own = match inst.op {
        Op::Load if usual.is_empty() => return Extension::ZERO,
        Op::Load | Op::ZExt | Op::SExt | Op::Trunc | Op::Freeze | Op::Call | Op::Invoke | Op::Extract => return usual,
        Op::Expect | Op::AsmGoto | Op::Bitcast | Op::PtrToInt => return usual,
        Op::ICmp | Op::FCmp | Op::AtomicRmw | Op::CompareExchange | Op::ExtractLane => Extension::ZERO,
        op if (Op::UAddOverflow..=Op::SMulOverflow).contains(&op) => Extension::ZERO,
        Op::LShr if s.function.as_word(inst.args[1]).is_some_and(|count| count != 0) => Extension::all(),
        Op::LShr => Extension::ZERO,
        Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes => Extension::all(),
        Op::And => kept(of(0)) | kept(of(1)),
        // An operation may take in a complement, and then has the upper bits of that.
        Op::Xor if inst.ty != Type::I1 && s.function.as_word(inst.args[1]) == Some(inst.ty.mask()) => {
            Extension::empty()
        }
        Op::Or | Op::Xor => kept(of(0) & of(1)),
        Op::Select => kept(of(1) & of(2)),
        _ => Extension::empty(),
    };
    if inst.ty == Type::I32 { own | Extension::ZERO } else { own }
}

/// Whether a pattern may do the work of `value` for nothing, even if that has other users.
#[inline]
fn is_foldable(s: &Selector, value: Value) -> bool {
    s.is_private(value)
        || s.selection.assigned(value).is_none() && s.function.block_of(value) == Some(s.selection.block)
}

/// The `x` of a foldable `!x`.
fn as_complement(s: &Selector, value: Value) -> Option<Value> {
    idioms::complement(s.function, value).filter(|_| s.function.ty(value) != Type::I1 && is_foldable(s, value))
}
