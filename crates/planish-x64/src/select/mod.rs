//! Instruction selection for x86-64.
//!
//! An integer narrower than its register has undefined upper bits, unless [`Selector::is_zero_extended`] says
//! otherwise. A boolean is a byte that is 0 or 1. The flags never live from one selected value to the next.

mod address;
mod asm;
mod bits;
mod calls;
mod carry;
mod conditions;
mod entry;
mod float;
mod int;
mod intrinsics;
mod memory;
mod values;
mod x87;

use std::ops::{Deref, DerefMut};

use planish_codegen::{Class, Reg, Role, Select, Selecting, Traits, Vreg, VregInfo, needs_canary};
use planish_ir::{Op, Result, Type, Value};
use smallvec::SmallVec;

pub use self::calls::x87_result_register;
pub use self::entry::GUARD_OFFSET;
pub use self::intrinsics::scalar_intrinsic;
use crate::Features;
use crate::abi::is_in_vector_register;
use crate::forms;
use crate::inst::{Anchor, Draft, Field, Inst, Kind, Source};

pub struct Selector<'a> {
    common: Selecting<'a, Inst>,
    pub features: Features,
    has_canary: bool,
    /// The offset of the argument registers' copies in the scratch area.
    save_area: Option<i32>,
    /// The registers that may have variadic arguments, for a `musttail` call to pass on.
    forwarded: SmallVec<(Vreg, Reg), 1>,
}

impl<'a> Deref for Selector<'a> {
    type Target = Selecting<'a, Inst>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.common
    }
}

impl DerefMut for Selector<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.common
    }
}

impl<'a> Select<'a, Inst> for Selector<'a> {
    #[inline]
    fn register_for(ty: Type) -> VregInfo {
        register_for(ty)
    }

    #[inline]
    fn is_free_cast(&self, cast: Value) -> bool {
        let inst = &self.function[cast];
        match inst.op {
            Op::Trunc => inst.ty != Type::I1,
            op => op == Op::ZExt && self.is_zero_extended(inst.args[0]),
        }
    }

    #[inline]
    fn without_instruction(&mut self, value: Value) -> Option<Vreg> {
        self.ready_made(value)
    }

    fn copy(&mut self, to: Vreg, from: Vreg) {
        self.copy_between(to, from);
    }

    fn takes_garbage(&self, ty: Type) -> bool {
        ty != Type::I1
    }

    fn select(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        match inst.op {
            Op::Load | Op::Store | Op::AtomicRmw | Op::CompareExchange | Op::Fence => self.select_memory(value),
            Op::Call | Op::Invoke | Op::AsmGoto => self.select_call(value),
            Op::Return => self.select_return(value),
            Op::Extract => self.select_extract(value),
            Op::LifetimeStart | Op::LifetimeEnd | Op::Assume => Ok(()),
            Op::DynamicAlloca | Op::StackSave | Op::StackRestore | Op::VaStart | Op::ThreadAddress | Op::LandingPad => {
                self.select_special(value)
            }
            op if op.is_terminator() => self.select_terminator(value),
            Op::Or | Op::Select
                if inst.ty == Type::I1
                    && let Some(step) = self.as_carry_step(value) =>
            {
                let (result, cond) = (self.reg(value), self.emit_carry_step(step));
                self.set(result, cond);
                Ok(())
            }
            Op::CopySign => self.select_vector(value),
            Op::Select if !self.function.ty(inst.args[0]).is_vector() => self.select_choice(value),
            _ if inst.ty.is_vector() || self.function.ty(inst.args[0]).is_vector() => self.select_vector(value),
            Op::FpExt | Op::FpTrunc if [inst.ty, self.function.ty(inst.args[0])].contains(&Type::F16) => {
                self.select_vector(value)
            }
            Op::ICmp | Op::FCmp => self.select_boolean(value),
            _ if inst.ty == Type::F80 || self.function.ty(inst.args[0]) == Type::F80 => self.select_x87(value),
            _ if inst.ty.is_float() || self.function.ty(inst.args[0]).is_float() => self.select_float(value),
            _ => self.select_int(value),
        }
    }

    fn select_entry(&mut self) -> Result<()> {
        self.receive_arguments()
    }
}

/// The end of a block that goes to its first successor, if it has any.
fn jump() -> Draft {
    Draft::of(Kind::Marker, 0).with(Traits::JUMP)
}

/// The size of the instructions that compute an integer: narrow ones are computed in 32 bits.
#[inline]
fn op_size(ty: Type) -> u8 {
    ty.bytes().max(4) as u8
}

/// The description of a register for a value of type `ty`.
#[inline]
pub fn register_for(ty: Type) -> VregInfo {
    let class = if is_in_vector_register(ty) { Class::Vector } else { Class::Int };
    VregInfo { class, bytes: ty.bytes().next_power_of_two().max(4) as u8, recipe: None }
}

impl<'a> Selector<'a> {
    pub fn new(common: Selecting<'a, Inst>, features: Features) -> Self {
        let has_canary = needs_canary(common.function, common.signature.flags);
        Selector { common, features, has_canary, save_area: None, forwarded: SmallVec::new() }
    }

    #[inline]
    pub fn emit(&mut self, mut draft: Draft) {
        draft.inst.loc = self.function[self.selection.root].loc;
        self.selection.emit(draft.traits, draft.clobbers, &draft.operands, draft.inst);
    }

    /// A new register, for a step on the way to a result.
    #[inline]
    pub fn temp(&mut self, ty: Type) -> Vreg {
        self.selection.code.vregs.push(register_for(ty))
    }

    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    fn select_terminator(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        let draft = match inst.op {
            Op::Jump => jump(),
            Op::Branch => Draft::of(Kind::Branch, 0).cond(self.flags(inst.args[0])),
            Op::Switch => {
                let number = self.jump_table();
                let table = self.address_recipe(Anchor::JumpTable(number), 0);
                let (index, scratch) = (self.reg(self.function.operands(value)[0]), self.temp(Type::I64));
                Draft::of(Kind::TableJump, 8)
                    .operand(Role::EarlyDef, Field::Reg, scratch)
                    .vvvv(table)
                    .rm(Source::Register(index))
                    .immediate(number)
            }
            Op::IndirectJump => Draft::of(Kind::IndirectJump, 8).rm(self.source(inst.args[0])).with(Traits::DISPATCH),
            Op::Resume => {
                self.call_runtime("_Unwind_Resume", inst.args[0]);
                jump()
            }
            // Control must not run on into other code, unless a call that does not return stops it first.
            _ if self.function.previous(value).is_some_and(|last| self.is_real_call(last)) => jump(),
            _ => Draft::new(&forms::UD2, 0),
        };
        self.emit(draft);
        Ok(())
    }
}
