//! What every pass may ask about the program as a whole.

use std::sync::atomic::{AtomicU64, Ordering};

use planish_ir::{Align, Attributes, FnFlags, Function, IdVec, Module, Param, Signature, SymbolId, Type, Value};

use crate::program::library::Routine;
use crate::{Level, Machine, Options};

/// How many more optional rewrites may be made. A limited tank is used by one thread only.
pub struct Fuel(Option<AtomicU64>);

impl Fuel {
    pub fn new(limit: Option<u64>) -> Fuel {
        Fuel(limit.map(AtomicU64::new))
    }

    #[inline]
    pub fn is_left(&self) -> bool {
        self.0.as_ref().is_none_or(|left| left.load(Ordering::Relaxed) != 0)
    }

    /// Pays for one rewrite, or returns false.
    #[inline]
    pub fn spend(&self) -> bool {
        self.is_left() && self.0.as_ref().is_none_or(|left| left.fetch_sub(1, Ordering::Relaxed) != 0)
    }
}

/// The state of one compilation that does not change with the module.
pub struct Session<'a> {
    pub options: &'a Options<'a>,
    pub fuel: Fuel,
    pub elisions: crate::explain::Elisions,
    /// The library routine or intrinsic that each symbol names.
    pub routines: IdVec<SymbolId, Option<Routine>>,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub module: &'a Module,
    pub session: &'a Session<'a>,
}

impl<'a> Context<'a> {
    #[inline]
    pub fn spend(&self) -> bool {
        self.session.fuel.spend()
    }

    pub fn level(&self) -> Level {
        self.session.options.level
    }

    #[inline]
    pub fn signature(&self, function: &Function) -> &'a Signature {
        self.module.signature_of(function.symbol)
    }

    /// What the function's signature says of one of its `Param` values.
    #[inline]
    pub fn param(&self, function: &Function, param: Value) -> &'a Param {
        &self.signature(function).params[function[param].payload() as usize]
    }

    /// Whether optional passes may touch the function.
    pub fn optimizes(&self, function: &Function) -> bool {
        let untouchable = FnFlags::OPTIMIZE_NONE | FnFlags::NAKED | FnFlags::PRESPLIT_COROUTINE;
        self.level() != Level::O0 && !self.signature(function).flags.intersects(untouchable)
    }

    /// Whether each loop of the function ends, or else does something that can be seen.
    pub fn must_progress(&self, function: &Function) -> bool {
        self.signature(function).flags.intersects(FnFlags::MUST_PROGRESS | FnFlags::WILL_RETURN) && !function.may_spin
    }

    /// Whether passes should avoid making the function larger.
    pub fn prefers_size(&self, function: &Function) -> bool {
        let small = FnFlags::OPTIMIZE_SIZE | FnFlags::MINIMIZE_SIZE | FnFlags::COLD;
        self.level() == Level::Os || self.signature(function).flags.intersects(small)
    }

    /// Whether the function's memory may hold collected references, which must never be copied as integers.
    pub fn is_managed(&self, function: &Function) -> bool {
        self.module.function(function.symbol).gc.is_some()
    }

    /// Whether a function is one of a collector's, which callers must treat as one opaque operation.
    pub fn is_runtime(&self, symbol: SymbolId) -> bool {
        matches!(self.session.routines.get(symbol), Some(Some(Routine::Collected | Routine::Runtime)))
    }

    pub fn machine(&self) -> &'a Machine {
        &self.session.options.machine
    }

    pub fn attributes(&self, function: &Function) -> &'a Attributes {
        &self.module.attributes[self.module.function(function.symbol).attributes]
    }

    /// The size of the vector registers that the function may use freely.
    pub fn vector_bytes(&self, function: &Function) -> Option<u32> {
        (self.machine().has_vectors && self.level() != Level::O1).then_some(())?;
        let mut is_wide = matches!(self.attributes(function).get("target-cpu"), Some("x86-64-v3" | "x86-64-v4"));
        for feature in self.attributes(function).features() {
            match feature {
                "+avx2" => is_wide = true,
                "-sse" | "-sse2" | "-neon" | "+soft-float" => return None,
                _ => {}
            }
        }
        Some(if is_wide { 32 } else { 16 })
    }

    /// Whether one instruction can load or store `ty` at an address with this alignment.
    pub fn may_access(&self, ty: Type, align: Align) -> bool {
        align.bytes() >= ty.bytes().into() || self.machine().has_unaligned_access
    }

    /// The widest integer that the target computes with directly.
    pub fn word_bits(&self) -> u32 {
        self.module.pointer_bits
    }
}
