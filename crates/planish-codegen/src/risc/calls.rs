//! Calls, tail calls and their results.

use planish_ir::{Convention, Error, Op, Param, ParamFlags, Result, Signature, Tail, Value};

use super::inst::IMPLICIT;
use super::{Access, Address, Draft, Extension, Isa, Kind, Selector};
use crate::{Anchor, CallPlan, Position, Reg, RegSet, Select, Traits, Unwinding, Vreg, add_record, copied_bytes};

/// The largest argument that is copied by a row of moves rather than a call.
const MAX_UNROLLED_COPY: u32 = 128;

pub(super) fn check_convention<I: Isa>(signature: &Signature) -> Result<()> {
    if !I::HAS_STATIC_CHAIN && signature.params.iter().any(|param| param.flags.contains(ParamFlags::NEST)) {
        return Err(Error::unsupported("the attribute `nest` on this target"));
    }
    match I::supports(signature.convention) {
        true => Ok(()),
        false => {
            Err(Error::unsupported(format_args!("the calling convention {:?} on this target", signature.convention)))
        }
    }
}

impl<I: Isa> Selector<'_, I> {
    pub(super) fn select_call(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        if self.function[self.function.operands(value)[0]].op == Op::Asm {
            crate::asm::select_statement(self, value)?;
        } else if let Some(name) = self.function.intrinsic(self.module, value) {
            match self.plan_intrinsic_record(value, name, I::MACHINE.far_call_bytes)? {
                Some(plan) => self.emit_call(value, plan, false)?,
                None => I::select(self, value)?,
            }
        } else {
            self.check_ordinary_call(value, I::place)?;
            self.call(value, false)?;
        }
        if inst.op != Op::Call {
            self.fall_through();
        }
        Ok(())
    }

    pub(super) fn call(&mut self, value: Value, is_tail: bool) -> Result<()> {
        let plan = self.plan_call(value, is_tail);
        self.emit_call(value, plan, is_tail)
    }

    fn emit_call(&mut self, value: Value, plan: CallPlan, is_tail: bool) -> Result<()> {
        let mut draft = match plan.call {
            Some((signature, target, arguments)) => self.call_draft(value, &signature, target, arguments, is_tail)?,
            None => Draft::of(Kind::StackMap),
        };
        if let Some(record) = plan.record {
            let (number, traits) = add_record(self, &mut draft.operands, IMPLICIT, record)?;
            draft = draft.immediate(number).with(traits);
        }
        self.emit(draft);
        Ok(())
    }

    /// Emits what passes the arguments on the stack, and gives the call itself. Without a target, its record says
    /// what stands in its place.
    fn call_draft(
        &mut self,
        value: Value,
        signature: &Signature,
        target: Option<Value>,
        arguments: &[Value],
        is_tail: bool,
    ) -> Result<Draft<I::Op>> {
        check_convention::<I>(signature)?;
        let (inst, flags, placement) = (&self.function[value], self.call_flags(value), I::place(signature));
        let callee = self.named_target(target.unwrap_or(Value::NONE));
        let mut draft = Draft::of(Kind::Call { callee, is_tail, unwinding: self.unwinding(value, flags) });
        if let Some(target) = target.filter(|_| callee == planish_ir::SymbolId::NONE) {
            draft = draft.read(self.reg(target));
            // The epilogue restores the preserved registers before the jump.
            draft.operands[0].fixed = if is_tail { I::MACHINE.tail_target } else { Reg::NONE };
        }
        let area = if is_tail { Anchor::Incoming } else { Anchor::Outgoing };
        let placed = || arguments.iter().zip(&signature.params).zip(&placement.params);
        for ((&argument, param), &position) in placed() {
            if let Position::Memory(offset) = position {
                self.pass_on_stack(Address::of(area, offset as i32), argument, param);
            }
        }
        for ((&argument, param), &position) in placed() {
            draft = self.pass_in_register(draft, argument, param, position);
        }
        if signature.variadic_after.is_some() && inst.tail() == Tail::Must {
            draft =
                self.forwarded_registers().into_iter().fold(draft, |draft, (vreg, reg, _)| draft.fixed_use(vreg, reg));
        }
        let untouched =
            if target.is_some() { self.untouched.by(self.module, self.function, value) } else { RegSet::EMPTY };
        let kept = self.kept_by(value, signature.convention, I::preserved) | untouched;
        let clobbers = (I::MACHINE.allocatable - kept) | placement.result_registers();
        if is_tail {
            self.findings.tail_clobbers |= clobbers;
            return Ok(draft);
        }
        for (position, (result, &place)) in signature.results.iter().zip(&placement.results).enumerate() {
            let Position::Reg(reg) = place else { continue };
            draft = draft.fixed_def(self.result_register(value, position, result.ty), reg);
        }
        self.note_call(&placement, flags);
        let leaves = if inst.op == Op::Invoke { Traits::LEAVES } else { Traits::empty() };
        Ok(draft.clobbers(clobbers).with(Traits::CALL | leaves))
    }

    fn sent_register(&mut self, value: Value, param: &Param) -> Vreg {
        match I::sent_extension(param) {
            extension if extension.is_empty() || !Self::is_narrow(param.ty) => self.reg(value),
            extension => self.extended_register(value, extension == Extension::SIGN),
        }
    }

    /// Makes an instruction read an argument or a result, if that goes in a register.
    pub(super) fn pass_in_register(
        &mut self,
        draft: Draft<I::Op>,
        value: Value,
        param: &Param,
        position: Position,
    ) -> Draft<I::Op> {
        let Position::Reg(reg) = position else { return draft };
        // A collector must be able to follow a reference.
        let takes_garbage = !Self::is_narrow(param.ty) && param.ty.kind() != planish_ir::Kind::Ref;
        if takes_garbage && matches!(self.function[value].op, Op::Undef | Op::Poison) {
            return draft;
        }
        if reg.class() == I::class_of(param.ty) {
            return draft.fixed_use(self.sent_register(value, param), reg);
        }
        let (bits, float) = (self.temp(Self::WORD), self.reg(value));
        self.copy_bytes(bits, float, param.ty.bytes());
        draft.fixed_use(bits, reg)
    }

    fn pass_on_stack(&mut self, address: Address, argument: Value, param: &Param) {
        if let Some((bytes, _)) = copied_bytes(param).filter(|_| I::MACHINE.copies_to_stack) {
            return self.copy_argument(address, argument, bytes);
        }
        let (bytes, register) = match Self::is_narrow(param.ty) {
            true => (Self::WORD.bytes(), self.sent_register(argument, param)),
            false => (param.ty.bytes(), self.stored_register(argument)),
        };
        self.access(Access::store(bytes), register, address);
    }

    fn copy_argument(&mut self, to: Address, pointer: Value, bytes: u32) {
        if bytes > MAX_UNROLLED_COPY {
            let arguments = [self.address_recipe(to.anchor, to.offset), self.reg(pointer), self.integer(bytes.into())];
            return self.call_runtime("memmove", &arguments, None);
        }
        let (from, mut done) = (self.plain_address(pointer), 0);
        while done < bytes {
            let (piece, temp) = (Self::WORD.bytes().min(1 << (bytes - done).ilog2()), self.temp(Self::WORD));
            self.access(Access::load(piece), temp, from.plus(done as i32));
            self.access(Access::store(piece), temp, to.plus(done as i32));
            done += piece;
        }
    }

    /// Calls a routine of the runtime with a few words.
    pub fn call_runtime(&mut self, name: &str, arguments: &[Vreg], result: Option<Vreg>) {
        let placement = I::place(&Signature::runtime(arguments.iter().map(|_| Self::WORD), &[Self::WORD]));
        let callee = self.runtime_routine(name);
        let mut draft = Draft::of(Kind::Call { callee, is_tail: false, unwinding: Unwinding::ToCaller });
        for (&argument, &position) in arguments.iter().zip(&placement.params) {
            if let Position::Reg(reg) = position {
                draft = draft.fixed_use(argument, reg);
            }
        }
        if let (Some(result), Position::Reg(reg)) = (result, placement.results[0]) {
            draft = draft.fixed_def(result, reg);
        }
        self.emit(draft.clobbers(I::MACHINE.allocatable - I::preserved(Convention::C)).with(Traits::CALL));
        self.findings.needs.makes_calls = true;
    }
}
