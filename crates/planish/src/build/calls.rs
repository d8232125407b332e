//! Calls, with what a runtime may attach to them.

use planish_ir::{self as ir, FnFlags, Op, Param, ParamFlags, SigId, Site, Tail};

use super::types::passed;
use super::{Body, Signature, Symbol, Type, Value};

/// Calls. A call's value is its result, if it has exactly one.
impl Body<'_> {
    /// Calls a function.
    #[track_caller]
    pub fn call(&mut self, function: Symbol, arguments: &[Value]) -> Value {
        match self.callee(function) {
            Ok((address, signature)) => self.call_address(address, signature, arguments),
            Err(failed) => failed,
        }
    }

    /// Calls the function at `address`.
    #[track_caller]
    pub fn call_indirect(&mut self, signature: &Signature, address: Value, arguments: &[Value]) -> Value {
        let lowered = signature.lower(&self.module.state.borrow().ir);
        match lowered {
            Ok(signature) => self.call_address(address, self.intern(&signature), arguments),
            Err(error) => self.keep(error),
        }
    }

    /// One of a call's results, from 0.
    #[track_caller]
    pub fn result(&mut self, call: Value, position: usize) -> Value {
        let is_call = self.owns(call) && self.function[call.id].op == Op::Call;
        let count = || self.module.state.borrow().ir.signatures[self.function[call.id].signature()].results.len();
        match is_call.then(count) {
            Some(1) if position == 0 => call,
            Some(count) if position < count => self.floating(|_| ir::Value(call.id.0 + 1 + position as u32)),
            _ => self.fail(format_args!("the value is no call with a result {position}")),
        }
    }

    /// Ends the block by leaving this function for the one at `address`, which has the same parameters and results.
    /// The stack never grows, at any optimization level, so this function's slots are gone by then.
    #[track_caller]
    pub fn tail_call(&mut self, address: Value, arguments: &[Value]) {
        let Some(own) = self.function.symbol.some() else { return };
        let ir::Signature { params, results, variadic_after, .. } =
            self.module.state.borrow().ir.signature_of(own).clone();
        if variadic_after.is_some() {
            self.fail("a variadic function cannot make a tail call");
        }
        let count = results.len();
        let signature = self.intern(&ir::Signature { params, results, ..ir::Signature::default() });
        let call = self.call_address(address, signature, arguments);
        if self.function[call.id].op == Op::Call {
            self.function[call.id].aux = Tail::Must as u8;
            let results: Vec<_> = (0..count).map(|position| self.result(call, position)).collect();
            self.ret(&results);
        }
    }

    /// Calls a function at a safepoint whose record has `id`, and tells where each of `state` is. A runtime that
    /// walks the stack can so find out what a frame was doing, as for deoptimization or a backtrace.
    #[track_caller]
    pub fn safepoint(&mut self, id: u64, function: Symbol, arguments: &[Value], state: &[Value]) -> Value {
        let (address, signature) = match self.callee(function) {
            Ok(callee) => callee,
            Err(failed) => return failed,
        };
        let (mut operands, state) = (self.operands(arguments), self.operands(state));
        let signature = self.site_signature(signature, &operands);
        let mut signature = self.module.state.borrow().ir.signatures[signature].clone();
        let recorded = |&value| Param { flags: ParamFlags::DEOPT, ..Param::from(self.function.ty(value)) };
        signature.params.extend(state.iter().map(recorded));
        signature.site = Some(Site { id, has_deopt: true, ..Site::default() });
        signature.flags |= FnFlags::NO_INLINE;
        operands.extend(state);
        self.module.state.borrow_mut().is_collected = true;
        self.add_call(address.id, self.intern(&signature), &operands)
    }

    /// Leaves `bytes` bytes of code for [`Code::patch_call`](crate::Code::patch_call) to rewrite. Until then they call
    /// `function`, or do nothing. The value is the [`Type::I64`] that the call gives. It is no safepoint, so whatever
    /// it calls must not collect.
    #[track_caller]
    pub fn patchpoint(&mut self, id: u64, bytes: u16, function: Option<Symbol>, arguments: &[Value]) -> Value {
        let target = match function {
            Some(function) => self.address(function),
            None => self.zero(Type::Ptr),
        };
        let count = self.int(Type::I32, arguments.len() as i64);
        let head = [self.int(Type::I64, id as i64), self.int(Type::I32, bytes.into()), target, count];
        let params = head.iter().map(|value| Param::from(self.function.ty(value.id))).collect();
        let results = vec![ir::Type::I64.into()];
        let signature = ir::Signature { params, results, variadic_after: Some(4), ..ir::Signature::default() };
        self.call_intrinsic("llvm.experimental.patchpoint.i64", &signature, &[&head, arguments].concat())
    }

    /// Ends the block, and the program, with an invalid instruction.
    #[track_caller]
    pub fn trap(&mut self) {
        let flags = FnFlags::NO_UNWIND | FnFlags::NO_RETURN | FnFlags::COLD;
        self.call_intrinsic("llvm.trap", &ir::Signature { flags, ..ir::Signature::default() }, &[]);
        self.unreachable();
    }

    #[track_caller]
    fn call_intrinsic(&mut self, name: &str, signature: &ir::Signature, arguments: &[Value]) -> Value {
        let signature = self.intern(signature);
        let address = self.floating(|ir| {
            ir.function.symbol_address(ir.module.ptr_type(), ir.module.declare_function(name, signature), 0)
        });
        self.call_address(address, signature, arguments)
    }

    fn intern(&self, signature: &ir::Signature) -> SigId {
        self.module.state.borrow().ir.signatures.intern(signature)
    }

    #[track_caller]
    fn callee(&mut self, function: Symbol) -> Result<(Value, SigId), Value> {
        let id = self.symbol(function);
        let signature = id.and_then(|id| Some(self.module.state.borrow().ir[id].as_function()?.signature));
        match signature {
            Some(signature) => Ok((self.address(function), signature)),
            None => Err(self.fail("the symbol is no function")),
        }
    }

    /// The callee's signature, with a parameter for each variadic argument.
    #[track_caller]
    fn site_signature(&mut self, callee: SigId, arguments: &[ir::Value]) -> SigId {
        let module = &self.module.state.borrow().ir;
        let declared = &module.signatures[callee];
        let (named, given) = (declared.params.len(), arguments.len());
        if given < named || (given > named && declared.variadic_after.is_none()) {
            self.fail(format_args!("the callee takes {named} arguments, not {given}"));
        }
        let Some(further @ [_, ..]) = arguments.get(named..) else { return callee };
        let mut signature = declared.clone();
        signature.params.extend(further.iter().map(|&argument| passed(self.function.ty(argument), module)));
        if signature.params[named..].iter().any(|param| param.ty == ir::Type::F32 || param.ty.bits() < 32) {
            self.fail("a variadic argument must be at least as wide as I32 or F64");
        }
        module.signatures.intern(&signature)
    }

    #[track_caller]
    fn call_address(&mut self, address: Value, signature: SigId, arguments: &[Value]) -> Value {
        let (address, arguments) = (self.operand(address), self.operands(arguments));
        let signature = self.site_signature(signature, &arguments);
        self.add_call(address, signature, &arguments)
    }

    /// Several results are the values that follow the call's own.
    #[track_caller]
    fn add_call(&mut self, address: ir::Value, signature: SigId, operands: &[ir::Value]) -> Value {
        self.emit(|ir| {
            let call = ir.call(address, signature, operands);
            if let results @ [_, _, ..] = &ir.module.signatures[signature].results[..] {
                (0..).zip(results).for_each(|(position, result)| _ = ir.extract(call, position, result.ty));
            }
            call
        })
    }
}
