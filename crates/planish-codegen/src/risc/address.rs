//! Loads and stores, and the sums that their addresses take in.

use planish_gc::converts_reference;
use planish_ir::{Align, Flags, Op, Ordering, Place, Value};

use super::{Access, Address, Draft, Extension, Isa, Kind, Selector};
use crate::{Anchor, Class, MAX_OFFSET, Role, Vreg};

const MAX_DEPTH: usize = 5;

/// Whether an atomic operation keeps later accesses after it, and whether it keeps earlier ones before it.
pub fn acquires_and_releases(ordering: Ordering) -> [bool; 2] {
    let acquires = matches!(ordering, Ordering::Acquire | Ordering::AcquireRelease | Ordering::Sequential);
    [acquires, ordering >= Ordering::Release]
}

impl<I: Isa> Selector<'_, I> {
    /// Emits a load into `value`, or a store of it.
    #[inline]
    pub fn access(&mut self, access: Access, value: Vreg, address: Address) {
        let draft = Draft::of(Kind::Access(Access { mode: address.mode, ..access }))
            .operand(if access.is_store { Role::Use } else { Role::Def }, value);
        self.emit(draft.read(address.base).read(address.index).anchor(address.anchor).immediate(address.offset));
    }

    /// What a `Load` or `Store` does, and its register.
    pub fn access_of(&mut self, value: Value) -> (Access, Vreg) {
        let inst = &self.function[value];
        let is_volatile = !inst.flags.is_plain_access();
        if inst.op == Op::Load {
            let is_signed = self.extension(value) == Extension::SIGN;
            return (Access { is_volatile, is_signed, ..Access::load(inst.ty.bytes()) }, self.reg(value));
        }
        let bytes = self.function.ty(inst.args[1]).bytes();
        (Access { is_volatile, ..Access::store(bytes) }, self.stored_register(inst.args[1]))
    }

    /// The register, of either class, that is the cheapest to store a value from.
    pub fn stored_register(&mut self, value: Value) -> Vreg {
        let inst = &self.function[value];
        let fits_word = inst.ty.bytes() <= Self::WORD.bytes();
        match inst.op {
            _ if inst.ty.bits() == 1 => self.extended(value, false),
            Op::Const if fits_word && inst.word() != 0 && I::class_of(inst.ty) == Class::Vector => {
                self.integer(inst.word() as i64)
            }
            Op::Bitcast if self.selection.assigned(value).is_none() && !converts_reference(self.function, inst) => {
                self.reg(inst.args[0])
            }
            _ if fits_word => self.low(value),
            _ => self.reg(value),
        }
    }

    pub(super) fn select_access(&mut self, value: Value) {
        let (access, register) = self.access_of(value);
        let address = self.address(self.function[value].args[0], access);
        self.access(access, register, address);
    }

    /// A pointer as another and a constant. `fits` says which offsets from a register are wanted.
    pub fn peel_offset(&self, pointer: Value, fits: impl Fn(i64) -> bool) -> (Value, i64) {
        let (mut best, mut base, mut offset) = ((pointer, 0), pointer, 0i64);
        for _ in 0..MAX_DEPTH {
            let inst = &self.function[base];
            let step = match inst.op {
                Op::IntToPtr | Op::PtrToInt if !converts_reference(self.function, inst) => Some(0),
                Op::Or if !inst.flags.contains(Flags::DISJOINT) => None,
                // Reading a phi after its next value is made would keep both alive.
                Op::PtrAdd | Op::Add | Op::Or
                    if self.function[inst.args[0]].op != Op::Phi || self.selection.assigned(base).is_none() =>
                {
                    self.function.as_signed(inst.args[1])
                }
                _ => None,
            };
            let Some(sum) =
                step.and_then(|step| offset.checked_add(step)).filter(|sum| sum.unsigned_abs() < MAX_OFFSET as u64)
            else {
                break;
            };
            (base, offset) = (inst.args[0], sum);
            if fits(offset) || matches!(self.function[base].op, Op::Slot | Op::Symbol) {
                best = (base, offset);
            }
        }
        best
    }

    /// The address for an access through `pointer`.
    pub fn address(&mut self, pointer: Value, access: Access) -> Address {
        let (base, offset) = self.peel_offset(pointer, |offset| I::offset_fits(access, offset));
        let inst = &self.function[base];
        if matches!(inst.op, Op::PtrAdd | Op::Add) && offset == 0 && self.selection.assigned(base).is_none() {
            let is_local = self.function.block_of(base) == Some(self.selection.block) && self.selection.uses(base) <= 2;
            if (is_local || self.is_private(base))
                && let Some((index, mode)) = I::index(self, inst.args[1], access)
            {
                return Address { index, mode, ..Address::at(self.reg(inst.args[0]), 0) };
            }
        }
        self.address_from(base, offset, access)
    }

    /// An address without an index, to which small offsets may be added.
    pub fn plain_address(&mut self, pointer: Value) -> Address {
        match self.peel_offset(pointer, |offset| offset.abs() < 128) {
            (slot, offset) if self.function[slot].op == Op::Slot => Address::of(self.slot_anchor(slot), offset as i32),
            (base, offset) => Address::at(self.reg(base), offset as i32),
        }
    }

    fn address_from(&mut self, base: Value, offset: i64, access: Access) -> Address {
        let inst = &self.function[base];
        match inst.op {
            Op::Slot => Address::of(self.slot_anchor(base), offset as i32),
            Op::Symbol if (inst.word() as i64).unsigned_abs() < MAX_OFFSET as u64 => {
                let (symbol, offset) = (inst.symbol(), offset + inst.word() as i64);
                let is_aligned = self.module[symbol].align.at_offset(offset as u64) >= Align::of(access.bytes.into());
                // In a loop, the address may stay in a register.
                let is_once = self.flow.loops.innermost(self.selection.block).is_none();
                if is_once && is_aligned && self.is_near(symbol) {
                    Address::of(Anchor::Place(Place::Symbol(symbol)), offset as i32)
                } else if I::offset_fits(access, offset) {
                    Address::at(self.symbol_register(symbol, 0), offset as i32)
                } else {
                    Address::at(self.symbol_register(symbol, offset as i32), 0)
                }
            }
            _ => Address::at(self.reg(base), offset as i32),
        }
    }
}
