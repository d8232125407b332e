//! What the IR says about calls at which a collector may run, and about frame memory that holds references.
//!
//! The operands of a call's bundles follow its arguments, as further parameters of the call site's signature.

use crate::{Function, Inst, MaskId, Module, Op, Param, ParamFlags, Signature, Value};

/// The name of the intrinsic that stands for `gc.relocate` in input with explicit statepoints, without `llvm.` or a
/// type suffix. Its arguments are the reference and its base, as they were before the nearest statepoint.
pub const RELOCATED: &str = "planish.relocated";

/// What a call site has beyond an ordinary call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// Names its record in the stack map.
    pub id: u64,
    /// If not 0, this many bytes of no-ops stand in place of the call, for the runtime to patch.
    pub patch_bytes: u32,
    pub has_deopt: bool,
    pub has_transition: bool,
    /// It is a `gc.statepoint`: references are usable after it only through their relocations.
    pub is_explicit: bool,
}

impl Default for Site {
    fn default() -> Site {
        Site { id: 0xabcd_ef00, patch_bytes: 0, has_deopt: false, has_transition: false, is_explicit: false }
    }
}

impl Signature {
    /// The parameters that are not operands of bundles.
    #[inline]
    pub fn arguments(&self) -> &[Param] {
        let bundled = self.params.iter().rev().take_while(|param| param.flags.intersects(ParamFlags::BUNDLED));
        &self.params[..self.params.len() - bundled.count()]
    }

    /// The signature of this call once it is inlined at one with the signature `outer`, whose deoptimization
    /// state then goes right after the arguments.
    pub fn with_outer_deopt(&self, outer: &Signature) -> Signature {
        let (mut merged, at) = (self.clone(), self.arguments().len());
        merged
            .params
            .splice(at..at, outer.params.iter().filter(|param| param.flags.contains(ParamFlags::DEOPT)).cloned());
        merged
    }
}

impl Inst {
    /// For a `Slot` or `DynamicAlloca`, the offsets at which its type has references.
    pub fn reference_offsets<'a>(&self, module: &'a Module) -> &'a [u32] {
        MaskId(self.payload()).some().map_or(&[], |offsets| &module.masks[offsets])
    }
}

impl Function {
    /// The name of the intrinsic that `value` calls, if it does, without `llvm.`.
    pub fn intrinsic<'a>(&self, module: &'a Module, value: Value) -> Option<&'a str> {
        matches!(self[value].op, Op::Call | Op::Invoke).then(|| module[self.callee(value)?].intrinsic()).flatten()
    }

    /// What `value` has beyond an ordinary call, if it is a call.
    pub fn site(&self, module: &Module, value: Value) -> Option<Site> {
        self[value].op.is_call().then(|| module.signatures[self[value].signature()].site).flatten()
    }
}
