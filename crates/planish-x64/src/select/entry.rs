//! The function's own side of a call: its arguments, its `va_list`, its returns and its stack protector.

use planish_codegen::{Position, Reg, RegSet, Role, Traits, Vreg};
use planish_ir::{Convention, Op, Param, ParamFlags, Result, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use super::calls::needs_mask;
use crate::abi::{self, SYSTEM_V_INTEGERS};
use crate::forms;
use crate::inst::{Address, Anchor, Draft, Field, Kind};
use crate::registers::*;

/// Where the C library keeps the stack protector's guard, in the thread's control block.
pub const GUARD_OFFSET: i32 = 0x28;
/// The six integer and eight vector argument registers.
const SAVE_AREA_BYTES: u32 = 6 * 8 + 8 * 16;

impl Selector<'_> {
    /// The register of a parameter that stays where the caller put it on the stack.
    pub fn parameter_recipe(&mut self, position: usize) -> Option<Vreg> {
        let param = &self.signature.params[position];
        let Position::Memory(offset) = self.placement.params[position] else { return None };
        if param.flags.contains(ParamFlags::BY_VALUE) {
            return Some(self.address_recipe(Anchor::Incoming, offset as i32));
        }
        (self.stays_on_stack(param) && !needs_mask(param))
            .then(|| self.load_recipe(param.ty, Anchor::Incoming, offset as i32))
    }

    /// The argument registers that the named parameters leave.
    fn variadic_registers(&self) -> impl Iterator<Item = Reg> + use<> {
        let integers = SYSTEM_V_INTEGERS.into_iter().skip(self.placement.integers_used.into());
        integers.chain((self.placement.vectors_used..8).map(xmm))
    }

    pub fn forwarded_registers(&mut self) -> SmallVec<(Vreg, Reg), 1> {
        if self.forwarded.is_empty() {
            for reg in self.variadic_registers().chain([RAX]) {
                let vreg = self.temp(if VECTOR.contains(reg) { Type::F128 } else { Type::I64 });
                self.forwarded.push((vreg, reg));
            }
        }
        self.forwarded.clone()
    }

    pub fn receive_arguments(&mut self) -> Result<()> {
        let mut entry = Draft::of(Kind::Entry, 0);
        let mut later = SmallVec::<(Value, Position, Vreg), 2>::new();
        for ((&value, param), &position) in
            self.function.params.iter().zip(&self.signature.params).zip(&self.placement.params)
        {
            if !self.selection.is_wanted(value) {
                continue;
            }
            let arriving = if needs_mask(param) { self.temp(param.ty) } else { self.reg(value) };
            if let Position::Reg(reg) = position {
                entry = entry.fixed_def(arriving, reg);
            }
            if needs_mask(param) || !matches!(position, Position::Reg(_)) {
                later.push((value, position, arriving));
            }
        }
        let wanted = entry.operands.iter().fold(RegSet::EMPTY, |wanted, operand| wanted | operand.fixed);
        let high_halves = (wanted.0 >> abi::high_half(xmm(0)).0) as u8;
        entry = entry.immediate(abi::joined_registers(&self.signature.params, &self.placement.params) & high_halves);
        let saves_registers = self.save_area.is_some();
        let variadic = if saves_registers { self.forwarded_registers() } else { self.forwarded.clone() };
        self.emit(variadic.iter().fold(entry, |entry, &(vreg, reg)| entry.fixed_def(vreg, reg)));
        for (value, position, arriving) in later {
            if let Position::Memory(offset) = position {
                self.load_register(self.function.ty(value), arriving, Address::of(Anchor::Incoming, offset as i32));
            }
            let vreg = self.reg(value);
            if vreg != arriving {
                self.emit(Draft::new(&forms::AND.constant, 4).tied(Field::Rm, vreg, arriving).immediate(1));
            }
        }
        for (area, &(vreg, reg)) in self.save_area.into_iter().flat_map(|area| std::iter::repeat(area).zip(&variadic)) {
            match SYSTEM_V_INTEGERS.iter().position(|&integer| integer == reg) {
                Some(position) => {
                    self.store_register(Type::I64, Address::of(Anchor::Scratch, area + 8 * position as i32), vreg)
                }
                None if reg == RAX => {}
                None => self.store_register(
                    Type::F128,
                    Address::of(Anchor::Scratch, area + 48 + 16 * i32::from(reg.number())),
                    vreg,
                ),
            }
        }
        if self.has_canary {
            let guard = self.temp(Type::I64);
            self.load_register(Type::I64, guard, Address::of(Anchor::Thread, GUARD_OFFSET));
            self.store_register(Type::I64, Address::of(Anchor::Canary, 0), guard);
            (self.findings.needs.has_canary, self.findings.needs.makes_calls) = (true, true);
        }
        Ok(())
    }

    pub fn start_va_list(&mut self, pointer: Value) -> Result<()> {
        if self.signature.convention == Convention::Win64 {
            return Err(planish_ir::Error::unsupported("`va_start` in Microsoft's calling convention"));
        }
        let area = self.save_area.unwrap_or_else(|| self.reserve_scratch(SAVE_AREA_BYTES));
        self.save_area = Some(area);
        let list = self.address(pointer);
        let offsets = [8 * self.placement.integers_used, 48 + 16 * self.placement.vectors_used];
        for (field, offset) in [0, 4].into_iter().zip(offsets) {
            self.emit(Draft::new(&forms::MOV_CONSTANT, 4).rm(list.plus(field)).immediate(offset));
        }
        for (field, anchor, offset) in
            [(8, Anchor::Incoming, self.placement.stack_bytes as i32), (16, Anchor::Scratch, area)]
        {
            let address = self.address_recipe(anchor, offset);
            self.store_register(Type::I64, list.plus(field), address);
        }
        Ok(())
    }

    pub fn select_return(&mut self, value: Value) -> Result<()> {
        if self.has_canary {
            let draft = Draft::of(Kind::CheckCanary, 8).def(self.temp(Type::I64)).rm(Address::of(Anchor::Canary, 0));
            self.emit(draft);
        }
        let suffices = |_: &_, their: &Param, own: &Param| own.ty != Type::I1 || own.flags == their.flags;
        // The epilogue of some conventions restores the registers that would hold the arguments.
        let may_jump = !abi::preserved(self.signature.convention).contains(RCX);
        if let Some(call) = self.tail_call_before(value, abi::place, suffices).filter(|_| may_jump) {
            self.selection.finish_early(call);
            self.selection.root = call;
            return self.call(call, true);
        }
        let results = self.function.operands(value);
        let keeps_upper_halves = results.iter().any(|&result| self.function.ty(result).bytes() > 16);
        let mut draft = Draft::of(Kind::Return { keeps_upper_halves }, 0)
            .with(Traits::RETURN)
            .immediate(abi::joined_registers(&self.signature.results, &self.placement.results));
        // Backwards, so that the first result ends on top of the x87 stack.
        for (&result, &position) in results.iter().zip(&self.placement.results).rev() {
            match position {
                Position::FloatStack => self.push_x87(result, 1),
                Position::Reg(_)
                    if matches!(self.function[result].op, Op::Undef | Op::Poison)
                        && self.function.ty(result) != Type::I1 => {}
                Position::Reg(reg) => draft = draft.fixed_use(self.reg(result), reg),
                Position::Memory(_) => {}
            }
        }
        let slot = self.signature.params.iter().position(|param| param.flags.contains(ParamFlags::RETURN_SLOT));
        if let Some(position) = slot.filter(|_| results.is_empty()) {
            draft = draft.fixed_use(self.reg(self.function.params[position]), RAX);
        }
        self.emit(draft);
        Ok(())
    }

    /// Defines a value as a copy of the stack or frame pointer.
    pub fn read_fixed(&mut self, result: Vreg, reg: Reg) {
        let draft = Draft::of(Kind::WithFixedReg(&forms::MOV_STORE, reg), 8).operand(Role::Def, Field::Rm, result);
        self.emit(draft.with(Traits::USES_FRAME));
    }
}
