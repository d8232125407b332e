//! Calls, tail calls and their results.

use planish_codegen::{CallPlan, Placement, Position, Reg, RegSet, Select, Traits, Unwinding, Vreg, add_record};
use planish_ir::{Convention, FnFlags, Op, Param, ParamFlags, Result, Signature, SymbolId, Tail, Type, Value};

use super::{Selector, jump};
use crate::abi;
use crate::forms;
use crate::inst::{Address, Anchor, Call, Draft, Field, Kind};
use crate::registers::*;

/// The largest argument that is copied by a row of moves rather than a string instruction.
const MAX_UNROLLED_COPY: u64 = 256;
/// `movabs` into `r11`, and a call through it.
const FAR_CALL_BYTES: u32 = 13;

/// The register that a call leaves its `position`th `x86_fp80` result in.
pub fn x87_result_register(position: u8) -> Reg {
    xmm(15 - position)
}

impl Selector<'_> {
    pub fn select_call(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        if self.function[self.function.operands(value)[0]].op == Op::Asm {
            planish_codegen::asm::select_statement(self, value)?;
        } else if let Some(name) = self.function.callee(value).and_then(|callee| self.module[callee].intrinsic()) {
            match self.plan_intrinsic_record(value, name, |_| FAR_CALL_BYTES)? {
                Some(plan) => self.emit_call(value, plan, false)?,
                None => self.select_intrinsic(value, name)?,
            }
        } else {
            self.check_ordinary_call(value, abi::place)?;
            self.call(value, false)?;
        }
        if inst.op != Op::Call {
            self.emit(jump());
        }
        Ok(())
    }

    pub fn call(&mut self, value: Value, is_tail: bool) -> Result<()> {
        let plan = self.plan_call(value, is_tail);
        self.emit_call(value, plan, is_tail)
    }

    fn emit_call(&mut self, value: Value, plan: CallPlan, is_tail: bool) -> Result<()> {
        let mut draft = match plan.call {
            Some((signature, target, arguments)) => self.call_draft(value, &signature, target, arguments, is_tail)?,
            None => Draft::of(Kind::StackMap, 0),
        };
        if let Some(record) = plan.record {
            let (number, traits) = add_record(self, &mut draft.operands, Field::Implicit as u8, record)?;
            draft = draft.immediate(number).with(traits);
        }
        self.emit(draft);
        Ok(())
    }

    /// Emits what passes the arguments on the stack, and gives the call itself. Without a target, its record says what
    /// stands in its place.
    fn call_draft(
        &mut self,
        value: Value,
        signature: &Signature,
        target: Option<Value>,
        arguments: &[Value],
        is_tail: bool,
    ) -> Result<Draft> {
        let (inst, flags) = (&self.function[value], self.call_flags(value));
        let placement = abi::place(signature);
        let target = target.unwrap_or(Value::NONE);
        abi::check_convention(signature)?;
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
                Position::FloatStack => {}
            }
        }
        if signature.variadic_after.is_some() {
            draft = self.pass_variadic_extras(draft, signature, &placement, arguments, inst.tail() == Tail::Must);
        }
        let mut call = Call {
            is_tail,
            keeps_upper_halves: signature.params.iter().any(|param| param.ty.bytes() > 16),
            joined_arguments: abi::joined_registers(&signature.params, &placement.params),
            ..Call::new(self.named_target(target), self.unwinding(value, flags))
        };
        let is_eager = flags.contains(FnFlags::NO_LAZY_BIND) || abi::needs_eager_binding(signature.convention);
        if call.callee != SymbolId::NONE && is_eager && !self.is_near(call.callee) {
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
        let kept = (self.kept_by(value, signature.convention, abi::preserved) | untouched) & trusted;
        let clobbers = (ALL - kept) | abi::results(signature, &placement);
        if is_tail {
            self.findings.tail_clobbers |= clobbers;
        } else {
            draft = self.receive_results(draft, value, signature, &placement, &mut call);
            draft = draft.clobbers(clobbers).with(Traits::CALL);
            self.note_call(&placement, flags);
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
                Position::FloatStack => {
                    self.transit();
                    call.x87_results += 1;
                    x87_result_register(call.x87_results - 1)
                }
            };
            draft = draft.fixed_def(self.result_register(value, position, result.ty), reg);
        }
        call.joined_results = abi::joined_registers(&signature.results, &placement.results);
        call.masks_result =
            matches!(&signature.results[..], [only] if needs_mask(only)) && self.selection.uses(value) != 0;
        draft
    }

    /// The signature that gives a tuple's results their places, if it comes from a call.
    fn signature_of_tuple(&self, tuple: Value) -> Option<&'_ Signature> {
        (self.function[tuple].op.is_call() && self.leaves_function(tuple))
            .then(|| &self.module.signatures[self.function[tuple].signature()])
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
        let call = Call::new(self.runtime_routine(name), Unwinding::ToCaller);
        let draft = Draft::of(Kind::Call(call), 8).fixed_use(self.reg(argument), RDI);
        self.emit(draft.clobbers(ALL - abi::preserved(Convention::C)).with(Traits::CALL));
        self.findings.needs.makes_calls = true;
    }
}

/// Whether a parameter or result is a boolean of which only the lowest bit is defined.
pub fn needs_mask(param: &Param) -> bool {
    param.ty == Type::I1 && !param.flags.contains(ParamFlags::ZERO_EXTEND)
}
