//! The function's own side of a call: its arguments, its `va_list` and its returns.

use planish_ir::{Param, ParamFlags, Result, Signature, Type, Value};
use smallvec::SmallVec;

use super::{Access, Address, Draft, Isa, Kind, Selector};
use crate::{Anchor, Class, Position, Reg, Traits, Vreg, copied_bytes};

impl<I: Isa> Selector<'_, I> {
    fn parameter_access(&self, value: Value) -> Access {
        let ty = self.function.ty(value);
        // The caller has extended a narrow integer to a word, if it is known to be extended at all.
        let is_extended = Self::is_narrow(ty) && !self.extension(value).is_empty();
        Access::load(if is_extended { Self::WORD.bytes() } else { ty.bytes() })
    }

    /// The register of a parameter that stays where the caller put it on the stack.
    pub(super) fn parameter_recipe(&mut self, value: Value) -> Option<Vreg> {
        let position = self.function[value].payload() as usize;
        let param = &self.signature.params[position];
        let Position::Memory(offset) = self.placement.params[position] else { return None };
        if I::MACHINE.copies_to_stack && copied_bytes(param).is_some() {
            return Some(self.address_recipe(Anchor::Incoming, offset as i32));
        }
        let access = self.parameter_access(value);
        self.stays_on_stack(param).then(|| self.load_recipe(param.ty, access, Anchor::Incoming, offset as i32))
    }

    /// The registers that may have variadic arguments, with the places where they are saved.
    pub(super) fn forwarded_registers(&mut self) -> SmallVec<(Vreg, Reg, i32), 1> {
        if self.forwarded.is_empty() {
            for (reg, offset) in I::variadic_registers(self.placement) {
                let vreg = self.temp(if reg.class() == Class::Vector { Type::F128 } else { Self::WORD });
                self.forwarded.push((vreg, reg, offset));
            }
        }
        self.forwarded.clone()
    }

    pub(super) fn save_variadic_registers(&mut self) {
        let depth = self.forwarded_registers().iter().map(|&(.., offset)| offset.unsigned_abs()).max().unwrap_or(0);
        self.variadic_bytes = depth.next_multiple_of(I::MACHINE.stack_align.bytes() as u32) as i32;
    }

    pub(super) fn start_simple_va_list(&mut self, list: Value) {
        let first = self.forwarded.iter().map(|&(.., offset)| offset).min();
        let pointer = self.address_recipe(Anchor::Incoming, first.unwrap_or(self.placement.stack_bytes as i32));
        let address = self.plain_address(list);
        self.access(Access::store(Self::WORD.bytes()), pointer, address);
    }

    pub(super) fn receive_arguments(&mut self) {
        let mut entry = Draft::of(Kind::Marker);
        let mut later = SmallVec::<(Value, Position, Vreg), 2>::new();
        for (&value, &position) in self.function.params.iter().zip(&self.placement.params) {
            match position {
                _ if !self.selection.is_wanted(value) => {}
                Position::Reg(reg) if reg.class() == I::class_of(self.function.ty(value)) => {
                    entry = entry.fixed_def(self.reg(value), reg);
                }
                Position::Reg(reg) => {
                    let bits = self.temp(Self::WORD);
                    entry = entry.fixed_def(bits, reg);
                    later.push((value, position, bits));
                }
                _ => later.push((value, position, Vreg::NONE)),
            }
        }
        let forwarded = self.forwarded.clone();
        self.emit(forwarded.iter().fold(entry, |entry, &(vreg, reg, _)| entry.fixed_def(vreg, reg)));
        let saved = if self.variadic_bytes == 0 { &[][..] } else { &forwarded };
        for &(vreg, _, offset) in saved {
            let access = Access::store(self.selection.code.vregs[vreg].bytes.into());
            let draft = Draft::of(Kind::Access(access)).read(vreg).anchor(Anchor::Incoming).immediate(offset);
            self.emit(draft.with(Traits::USES_FRAME));
        }
        for (value, position, bits) in later {
            let vreg = self.reg(value);
            match position {
                Position::Memory(offset) => {
                    self.access(self.parameter_access(value), vreg, Address::of(Anchor::Incoming, offset as i32));
                }
                _ => self.copy_bytes(vreg, bits, self.function.ty(value).bytes()),
            }
        }
    }

    pub(super) fn select_return(&mut self, value: Value) -> Result<()> {
        let suffices = |callee: &Signature, their: &Param, own: &Param| {
            let given = Self::received_extension(callee.convention, their);
            let is_alike =
                I::sent_extension(their) == I::sent_extension(own) && callee.convention == self.signature.convention;
            !Self::is_narrow(own.ty) || is_alike || given.contains(I::sent_extension(own))
        };
        // The register that holds the target must be neither restored by the epilogue nor an argument.
        let keeps_target = |&call: &Value| {
            let (target, signature) =
                (I::MACHINE.tail_target, &self.module.signatures[self.function[call].signature()]);
            self.function.callee(call).is_some()
                || !I::preserved(self.signature.convention).contains(target)
                    && !I::place(signature).params.contains(&Position::Reg(target))
        };
        if let Some(call) = self.tail_call_before(value, I::place, suffices).filter(keeps_target) {
            self.selection.finish_early(call);
            self.selection.root = call;
            return self.call(call, true);
        }
        let results = self.function.operands(value);
        let mut draft = Draft::of(Kind::Return).with(Traits::RETURN);
        for ((&result, param), &position) in results.iter().zip(&self.signature.results).zip(&self.placement.results) {
            draft = self.pass_in_register(draft, result, param, position);
        }
        let slot = self.signature.params.iter().position(|param| param.flags.contains(ParamFlags::RETURN_SLOT));
        if let (Some(position), Some(reg), []) = (slot, I::MACHINE.returned_slot.some(), results) {
            draft = draft.fixed_use(self.reg(self.function.params[position]), reg);
        }
        self.emit(draft);
        Ok(())
    }
}
