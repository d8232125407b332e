//! Calls, tail calls and their results.

use planish_codegen::{Reg, RegSet, Traits, Vreg};
use planish_ir::{Convention, Error, FnFlags, Op, Param, ParamFlags, Result, Signature, SymbolId, Tail, Type, Value};

use super::{Selector, jump};
use crate::abi::{self, Placement, Position};
use crate::forms;
use crate::inst::{Address, Anchor, Call, Draft, Field, Kind, Unwinding};
use crate::registers::*;

/// The largest argument that is copied by a row of moves rather than a string instruction.
const MAX_UNROLLED_COPY: u64 = 256;

#[derive(Clone, Copy)]
pub enum Target {
    Value(Value),
    /// The call's record says what stands in its place.
    Patched,
}

/// The register that a call leaves its `position`th `x86_fp80` result in.
pub fn x87_result_register(position: u8) -> Reg {
    xmm(15 - position)
}

impl Selector<'_> {
    /// Whether `value` is a call that really leaves the function.
    pub fn is_real_call(&self, value: Value) -> bool {
        self.function[value].op == Op::Call
            && self.function[self.function.operands(value)[0]].op != Op::Asm
            && self.function.callee(value).is_none_or(|callee| self.module[callee].intrinsic().is_none())
    }

    /// The flags of a call site together with those of its callee.
    fn call_flags(&self, call: Value) -> FnFlags {
        let callee = self.function.callee(call).and_then(|callee| self.module[callee].as_function());
        let own = self.module.signatures[self.function[call].signature()].flags;
        callee.map_or(own, |callee| own | self.module.signatures[callee.signature].flags)
    }

    pub fn select_call(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        if self.function[self.function.operands(value)[0]].op == Op::Asm {
            self.select_asm(value)?;
        } else if let Some(name) = self.function.callee(value).and_then(|callee| self.module[callee].intrinsic()) {
            match name == "experimental.stackmap" || name.starts_with("experimental.patchpoint") {
                true => self.select_record(value, name)?,
                false => self.select_intrinsic(value, name)?,
            }
        } else if inst.tail() == Tail::Must {
            return Err(Error::unsupported("a `musttail` call with more stack arguments than its caller has"));
        } else {
            self.call(value, false)?;
        }
        if inst.op != Op::Call {
            self.emit(jump());
        }
        Ok(())
    }

    /// The call just before a return, if a jump can do the work of both.
    pub fn tail_call_before(&self, ret: Value) -> Option<Value> {
        let function = self.function;
        let mut earlier = std::iter::successors(function.previous(ret), |&value| function.previous(value));
        let call = earlier.find(|&value| !matches!(function[value].op, Op::LifetimeEnd | Op::Extract))?;
        let must = self.is_real_call(call).then(|| function[call].tail()).and_then(|tail| match tail {
            Tail::Must => Some(true),
            Tail::May if self.signature.convention == Convention::Tail => Some(false),
            Tail::May => (self.optimize && self.own.allows_tail_calls).then_some(false),
            _ => None,
        })?;
        let is_passed_on = |(position, &result): (usize, &Value)| match &function[result] {
            inst if inst.op == Op::Extract => inst.args[0] == call && inst.payload() as usize == position,
            _ => result == call,
        };
        let callee = &self.module.signatures[function[call].signature()];
        let placement = Placement::of(callee);
        let has_slot =
            |signature: &Signature| signature.params.iter().any(|param| param.flags.contains(ParamFlags::RETURN_SLOT));
        let is_compatible = callee.convention == self.signature.convention
            || [callee, self.signature].iter().all(|signature| {
                matches!(signature.convention, Convention::C | Convention::Fast | Convention::Private)
            });
        let may = is_compatible
            && callee.site.is_none()
            && function.operands(ret).iter().enumerate().all(is_passed_on)
            && (placement.results == self.placement.results
                || function.operands(ret).is_empty() && !placement.results.contains(&Position::X87))
            && self
                .signature
                .results
                .iter()
                .zip(&callee.results)
                .all(|(own, their)| own.ty != Type::I1 || own.flags == their.flags)
            && !has_slot(self.signature)
            && !self.call_flags(call).contains(FnFlags::RETURNS_TWICE)
            && (placement.stack_bytes == 0 || callee.convention == Convention::Tail);
        ((must || may) && placement.stack_bytes <= self.placement.stack_bytes).then_some(call)
    }

    pub fn call(&mut self, value: Value, is_tail: bool) -> Result<()> {
        let signature = &self.module.signatures[self.function[value].signature()];
        let (&target, arguments) = self.function.operands(value).split_first().unwrap_or((&Value::NONE, &[]));
        let is_safepoint = !is_tail && planish_gc::is_safepoint(self.module, self.function, value);
        let is_patched = is_safepoint && signature.site.is_some_and(|site| site.patch_bytes != 0);
        let target = if is_patched { Target::Patched } else { Target::Value(target) };
        let mut draft = self.call_draft(value, signature, target, arguments, is_tail)?;
        if is_safepoint {
            draft = self.record_safepoint(draft, value, signature)?;
        }
        self.emit(draft);
        Ok(())
    }

    /// Emits what passes the arguments on the stack, and gives the call itself.
    pub fn call_draft(
        &mut self,
        value: Value,
        signature: &Signature,
        target: Target,
        arguments: &[Value],
        is_tail: bool,
    ) -> Result<Draft> {
        let (inst, flags) = (&self.function[value], self.call_flags(value));
        let placement = Placement::of(signature);
        let target = if let Target::Value(target) = target { target } else { Value::NONE };
        let is_named = |target: &&planish_ir::Inst| target.op == Op::Symbol && target.word() == 0;
        if signature.convention == Convention::Win64
            && signature.params.iter().any(|param| param.ty.bytes() > 8 || param.flags.contains(ParamFlags::BY_VALUE))
        {
            return Err(Error::unsupported("an argument wider than 64 bits in Microsoft's calling convention"));
        }
        let mut draft = Draft::of(Kind::Marker, 8);
        let area = if is_tail { Anchor::Incoming } else { Anchor::Outgoing };
        for ((&argument, param), &position) in arguments.iter().zip(&signature.params).zip(&placement.params) {
            match position {
                // A boolean is always 0 or 1, and a collector must be able to follow a reference.
                Position::Reg(_)
                    if matches!(self.function[argument].op, Op::Undef | Op::Poison)
                        && param.ty.bits() >= 32
                        && param.ty.kind() != planish_ir::Kind::Ref => {}
                Position::Reg(reg) => draft = draft.fixed_use(self.argument_register(argument, param), reg),
                Position::Memory(offset) => self.pass_on_stack(Address::of(area, offset as i32), argument, param),
                Position::X87 => {}
            }
        }
        if signature.variadic_after.is_some() {
            draft = self.pass_variadic_extras(draft, signature, &placement, arguments, inst.tail() == Tail::Must);
        }
        let mut call = Call {
            callee: target
                .some()
                .map(|target| &self.function[target])
                .filter(is_named)
                .map_or(SymbolId::NONE, |named| named.symbol()),
            is_tail,
            unwinding: match inst.op {
                Op::Invoke => Unwinding::ToLandingPad,
                _ if flags.contains(FnFlags::NO_UNWIND) => Unwinding::Never,
                _ => Unwinding::ToCaller,
            },
            x87_results: 0,
            masks_result: false,
            keeps_upper_halves: signature.params.iter().any(|param| param.ty.bytes() > 16),
        };
        if call.callee != SymbolId::NONE && flags.contains(FnFlags::NO_LAZY_BIND) && !self.is_near(call.callee) {
            draft = draft.rm(Address::of(Anchor::Got(std::mem::take(&mut call.callee)), 0));
        } else if call.callee == SymbolId::NONE && is_tail {
            // The epilogue restores the preserved registers before the jump.
            let taken = draft.operands.iter().fold(RegSet::EMPTY, |taken, operand| taken | operand.fixed);
            let reg = [R11, RAX, R10].into_iter().find(|&reg| !taken.contains(reg)).unwrap_or(R11);
            draft = draft.fixed_use(self.reg(target), reg);
            draft.operands.last_mut().into_iter().for_each(|operand| operand.field = Field::Rm as u8);
        } else if call.callee == SymbolId::NONE && target != Value::NONE {
            let passes_on_stack = placement.stack_bytes != 0;
            let source = if passes_on_stack { self.reg(target).into() } else { self.source(target) };
            draft = draft.rm(source);
        }
        // The upper halves of all vector registers may be cleared on the way.
        let trusted = if self.has(crate::Features::AVX) { INTEGER } else { ALL };
        let untouched =
            if target == Value::NONE { RegSet::EMPTY } else { self.untouched.by(self.module, self.function, value) };
        let clobbers =
            (ALL - abi::preserved(signature.convention) - (untouched & trusted)) | placement.result_registers();
        if is_tail {
            self.findings.tail_clobbers |= clobbers;
        } else {
            draft = self.receive_results(draft, value, signature, &placement, &mut call);
            draft = draft.clobbers(clobbers).with(Traits::CALL);
            self.findings.makes_calls = true;
            self.findings.outgoing_bytes = self.findings.outgoing_bytes.max(placement.stack_bytes);
            self.findings.stack_align = self.findings.stack_align.max(placement.stack_align);
            self.selection.code.returns_twice |= flags.contains(FnFlags::RETURNS_TWICE);
        }
        draft.inst.kind = Kind::Call(call);
        Ok(draft.with(if inst.op == Op::Invoke { Traits::LEAVES } else { Traits::empty() }))
    }

    fn pass_variadic_extras(
        &mut self,
        mut draft: Draft,
        signature: &Signature,
        placement: &Placement,
        arguments: &[Value],
        forwards: bool,
    ) -> Draft {
        if forwards {
            return self.forwarded_registers().into_iter().fold(draft, |draft, (vreg, reg)| draft.fixed_use(vreg, reg));
        }
        if signature.convention != Convention::Win64 {
            return draft.fixed_use(self.integer(placement.vectors_used.into()), RAX);
        }
        // The callee looks for every variadic argument in an integer register.
        for (&argument, &position) in arguments.iter().zip(&placement.params) {
            if let Position::Reg(reg) = position
                && VECTOR.contains(reg)
            {
                let (bits, float) = (self.temp(Type::I64), self.reg(argument));
                self.emit(
                    Draft::new(&forms::MOVQ_OUT, 16).operand(planish_codegen::Role::Def, Field::Rm, bits).reg(float),
                );
                draft = draft.fixed_use(bits, [RCX, RDX, R8, R9][usize::from(reg.number())]);
            }
        }
        draft
    }

    fn argument_register(&mut self, argument: Value, param: &Param) -> Vreg {
        match param.flags.intersects(ParamFlags::ZERO_EXTEND | ParamFlags::SIGN_EXTEND) && param.ty.is_int() {
            true => self.extended(argument, 4, param.flags.contains(ParamFlags::SIGN_EXTEND)),
            false => self.reg(argument),
        }
    }

    fn pass_on_stack(&mut self, address: Address, argument: Value, param: &Param) {
        if let Some(pointee) = param.pointee.as_ref().filter(|_| param.flags.contains(ParamFlags::BY_VALUE)) {
            self.copy_argument(address, argument, pointee.size);
        } else if param.ty.is_int() && param.ty.bytes() < 4 {
            let extended = self.argument_register(argument, param);
            self.store_register(Type::I32, address, extended);
        } else {
            self.store(address, argument);
        }
    }

    fn copy_argument(&mut self, to: Address, pointer: Value, bytes: u64) {
        if bytes > MAX_UNROLLED_COPY {
            let destination = self.address_recipe(to.displacement.anchor, to.displacement.offset);
            let draft = Draft::new(&forms::REP_MOVSB, 0).fixed_use(destination, RDI).fixed_use(self.reg(pointer), RSI);
            let draft = draft.fixed_use(self.integer(bytes as i64), RCX).clobbers(RegSet::of(&[RDI, RSI, RCX]));
            return self.emit(draft.with(Traits::USES_FRAME));
        }
        let (from, mut done) = (self.address(pointer), 0);
        while done < bytes as i32 {
            let piece = 1 << (bytes as i32 - done).ilog2().min(4);
            let ty = if piece == 16 { Type::F128 } else { Type::int(8 * piece as u32) };
            let temp = self.temp(ty);
            self.load_register(ty, temp, from.plus(done));
            self.store_register(ty, to.plus(done), temp);
            done += piece;
        }
    }

    /// The register that result `position` of a call or of inline assembly is to define.
    pub fn result_register(&mut self, call: Value, position: usize, ty: Type) -> Vreg {
        if self.function.ty(call) == Type::TUPLE { self.part(call, position as u32, ty) } else { self.reg(call) }
    }

    fn receive_results(
        &mut self,
        mut draft: Draft,
        value: Value,
        signature: &Signature,
        placement: &Placement,
        call: &mut Call,
    ) -> Draft {
        for (position, (result, &place)) in signature.results.iter().zip(&placement.results).enumerate() {
            let reg = match place {
                Position::Reg(reg) => reg,
                Position::Memory(_) => continue,
                Position::X87 => {
                    self.transit();
                    call.x87_results += 1;
                    x87_result_register(call.x87_results - 1)
                }
            };
            draft = draft.fixed_def(self.result_register(value, position, result.ty), reg);
        }
        call.masks_result =
            matches!(&signature.results[..], [only] if needs_mask(only)) && self.selection.uses(value) != 0;
        draft
    }

    /// The signature that gives a tuple's results their places, if it comes from a call.
    fn signature_of_tuple(&self, tuple: Value) -> Option<&'_ Signature> {
        let is_call =
            self.function[tuple].op.is_call() && self.function[self.function.operands(tuple)[0]].op != Op::Asm;
        let is_intrinsic =
            || self.function.callee(tuple).is_some_and(|callee| self.module[callee].intrinsic().is_some());
        (is_call && !is_intrinsic()).then(|| &self.module.signatures[self.function[tuple].signature()])
    }

    /// Whether an `Extract` is just a register that its tuple defines.
    pub fn is_plain_part(&self, extract: Value) -> bool {
        let inst = &self.function[extract];
        self.signature_of_tuple(inst.args[0])
            .is_none_or(|signature| !needs_mask(&signature.results[inst.payload() as usize]))
    }

    pub fn select_extract(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        let (result, raw) = (self.reg(value), self.part(inst.args[0], inst.payload(), inst.ty));
        self.emit(Draft::new(&forms::AND.constant, 4).tied(Field::Rm, result, raw).immediate(1));
        Ok(())
    }

    /// Calls a routine of the runtime with one pointer. It may unwind, and does not return.
    pub fn call_runtime(&mut self, name: &str, argument: Value) {
        let signature = self.module.signatures.intern(&Signature::runtime([self.module.ptr_type()], &[]));
        let callee = self.module.declare_function(name, signature);
        let unwinding = Unwinding::ToCaller;
        let call =
            Call { callee, is_tail: false, unwinding, x87_results: 0, masks_result: false, keeps_upper_halves: false };
        let draft = Draft::of(Kind::Call(call), 8).fixed_use(self.reg(argument), RDI);
        self.emit(draft.clobbers(ALL - abi::preserved(Convention::C)).with(Traits::CALL));
        self.findings.makes_calls = true;
    }
}

/// Whether a parameter or result is a boolean of which only the lowest bit is defined.
pub fn needs_mask(param: &Param) -> bool {
    param.ty == Type::I1 && !param.flags.contains(ParamFlags::ZERO_EXTEND)
}
