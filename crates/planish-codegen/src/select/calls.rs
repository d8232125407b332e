//! What every target must know of a call, and of the function that makes it.

use planish_ir::{Convention, Error, FnFlags, Function, Module, Op, Param, Result, Signature, SymbolId, Tail, Value};

use super::Selecting;
use crate::{Placement, Position, RegSet, copied_bytes, has_return_slot};

/// The least object that plain `-fstack-protector` guards.
const PROTECTED_BYTES: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwinding {
    Never,
    ToCaller,
    /// To the block's second successor.
    ToLandingPad,
}

#[derive(Clone, Copy, Default)]
pub struct OwnFrame {
    allows_tail_calls: bool,
    /// A tail call may write over the arguments on the stack.
    reuses_arguments: bool,
}

impl OwnFrame {
    pub fn survey(module: &Module, function: &Function, signature: &Signature, stack_bytes: u32) -> OwnFrame {
        let must_tail = |value: Value| function[value].op == Op::Call && function[value].tail() == Tail::Must;
        let attributes = &module.attributes[module.function(function.symbol).attributes];
        OwnFrame {
            allows_tail_calls: attributes.get("disable-tail-calls") != Some("true"),
            reuses_arguments: stack_bytes != 0
                && (signature.convention == Convention::Tail || function.placed().any(must_tail)),
        }
    }
}

/// Whether the stack protector guards a function with these flags.
pub fn needs_canary(function: &Function, flags: FnFlags) -> bool {
    let has_object = |least: u64| {
        let is_object = |value: Value| function[value].op == Op::Slot && function[value].word() >= least;
        function.placed().any(|value| {
            function[value].op == Op::DynamicAlloca || function.operands(value).iter().copied().any(is_object)
        })
    };
    !flags.contains(FnFlags::NAKED)
        && (flags.contains(FnFlags::PROTECT_STACK_ALWAYS)
            || flags.contains(FnFlags::PROTECT_STACK_STRONG) && has_object(0)
            || flags.contains(FnFlags::PROTECT_STACK) && has_object(PROTECTED_BYTES))
}

impl<Payload> Selecting<'_, Payload> {
    /// Whether `value` is a call that really leaves the function.
    pub fn is_real_call(&self, value: Value) -> bool {
        self.function[value].op == Op::Call && self.leaves_function(value)
    }

    /// Whether a call or invoke is neither inline assembly nor an intrinsic.
    pub fn leaves_function(&self, call: Value) -> bool {
        self.function[self.function.operands(call)[0]].op != Op::Asm
            && self.function.callee(call).is_none_or(|callee| self.module[callee].intrinsic().is_none())
    }

    /// The flags of a call site together with those of its callee.
    pub fn call_flags(&self, call: Value) -> FnFlags {
        let callee = self.function.callee(call).and_then(|callee| self.module[callee].as_function());
        let own = self.module.signatures[self.function[call].signature()].flags;
        callee.map_or(own, |callee| own | self.module.signatures[callee.signature].flags)
    }

    pub fn unwinding(&self, call: Value, flags: FnFlags) -> Unwinding {
        match self.function[call].op {
            Op::Invoke => Unwinding::ToLandingPad,
            _ if flags.contains(FnFlags::NO_UNWIND) => Unwinding::Never,
            _ => Unwinding::ToCaller,
        }
    }

    /// The registers that survive a call, given those that each convention preserves. An unwinder restores only C's.
    pub fn kept_by(&self, call: Value, convention: Convention, preserved: fn(Convention) -> RegSet) -> RegSet {
        let is_invoke = self.function[call].op == Op::Invoke;
        preserved(convention) & preserved(if is_invoke { Convention::C } else { convention })
    }

    /// The symbol that a call's target is, or else `SymbolId::NONE`.
    pub fn named_target(&self, target: Value) -> SymbolId {
        let is_named = |&target: &Value| self.function[target].op == Op::Symbol && self.function[target].word() == 0;
        Some(target)
            .filter(|&target| target != Value::NONE)
            .filter(is_named)
            .map_or(SymbolId::NONE, |named| self.function[named].symbol())
    }

    /// Notes what a call that returns here needs of the frame.
    pub fn note_call(&mut self, placement: &Placement, flags: FnFlags) {
        let needs = &mut self.findings.needs;
        needs.makes_calls = true;
        needs.outgoing_bytes = needs.outgoing_bytes.max(placement.stack_bytes);
        needs.stack_align = needs.stack_align.max(placement.stack_align);
        self.selection.code.returns_twice |= flags.contains(FnFlags::RETURNS_TWICE);
    }

    /// A routine of the runtime libraries.
    pub fn runtime_routine(&self, name: &str) -> SymbolId {
        let signature = self.module.signatures.intern(&Signature::runtime([self.module.ptr_type()], &[]));
        self.module.declare_function(name, signature)
    }

    /// Whether a parameter on the stack can be read from there at any time.
    pub fn stays_on_stack(&self, param: &Param) -> bool {
        // The caller's map does not list its outgoing arguments, so a reference cannot wait there.
        let may_move = self.bases.is_some() && param.ty.kind() == planish_ir::Kind::Ref;
        !self.own.reuses_arguments && !may_move
    }

    /// Fails if a call that is about to be selected as an ordinary one had to be a jump.
    pub fn check_ordinary_call(&self, call: Value, place: impl FnOnce(&Signature) -> Placement) -> Result<()> {
        let (inst, callee) = (&self.function[call], &self.module.signatures[self.function[call].signature()]);
        let is_promised = || {
            [callee, self.signature].iter().all(|signature| signature.convention == Convention::Tail)
                && self.function.block_of(call).and_then(|block| self.last_before(self.function.terminator(block)))
                    == Some(call)
                && place(callee).stack_bytes > self.placement.stack_bytes
        };
        let kind = match inst.tail() {
            Tail::Must if callee.convention == Convention::Tail => "tailcc",
            Tail::Must => "musttail",
            Tail::May if is_promised() => "tailcc",
            _ => return Ok(()),
        };
        let obstacle = match self.signature.convention {
            Convention::PreserveMost | Convention::PreserveAll => "from a function that preserves its arguments",
            _ => "with more stack arguments than its caller has",
        };
        Err(Error::unsupported(format_args!("a `{kind}` call {obstacle}")))
    }

    /// The last instruction that does any work before a terminator, if that is a return.
    fn last_before(&self, end: Value) -> Option<Value> {
        let function = Some(self.function).filter(|function| function[end].op == Op::Return)?;
        let mut earlier = std::iter::successors(function.previous(end), |&value| function.previous(value));
        earlier.find(|&value| !matches!(function[value].op, Op::LifetimeEnd | Op::Extract))
    }

    /// The call just before a return, if a jump can do the work of both. `suffices` tells whether a result of the
    /// callee is extended as this function's own must be.
    pub fn tail_call_before(
        &self,
        ret: Value,
        place: impl FnOnce(&Signature) -> Placement,
        suffices: impl Fn(&Signature, &Param, &Param) -> bool,
    ) -> Option<Value> {
        let (function, call) = (self.function, self.last_before(ret)?);
        let must = self.is_real_call(call).then(|| function[call].tail()).and_then(|tail| match tail {
            Tail::Must => Some(true),
            Tail::May if self.signature.convention == Convention::Tail => Some(false),
            Tail::May => (self.optimize && self.own.allows_tail_calls).then_some(false),
            _ => None,
        })?;
        let callee = &self.module.signatures[function[call].signature()];
        let placement = place(callee);
        let is_compatible = callee.convention == self.signature.convention
            || [callee, self.signature].iter().all(|signature| {
                matches!(signature.convention, Convention::C | Convention::Fast | Convention::Private)
            });
        let has_copies = || callee.params.iter().any(|param| copied_bytes(param).is_some());
        let may = is_compatible
            && callee.site.is_none()
            && function.passes_on(ret, call)
            && (placement.results == self.placement.results
                || function.operands(ret).is_empty() && !placement.results.contains(&Position::FloatStack))
            && callee.results.iter().zip(&self.signature.results).all(|(their, own)| suffices(callee, their, own))
            && !has_return_slot(self.signature)
            && !self.call_flags(call).contains(FnFlags::RETURNS_TWICE)
            && (placement.stack_bytes == 0 || callee.convention == Convention::Tail && !has_copies());
        ((must || may) && placement.stack_bytes <= self.placement.stack_bytes).then_some(call)
    }
}
