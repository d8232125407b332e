//! What a call may do, from the promises of both its site and its callee.

use planish_ir::{
    AsmId, Flags, FnFlags, Function, Memory, Op, Param, ParamFlags, Signature, SymbolId, SymbolKind, Tail, Value,
};

use crate::context::Context;
use crate::edit::Edit;
use crate::options::source_type_name;
use crate::program::library::Routine;

pub struct Call<'a> {
    pub site: &'a Signature,
    /// The function that is called directly.
    pub callee: Option<SymbolId>,
    /// The callee's signature, if it has as many parameters as the site names.
    declared: Option<&'a Signature>,
    pub flags: FnFlags,
    memory: Memory,
    /// The routine that is called, if the site lets it be treated as one.
    pub routine: Option<Routine>,
    is_pinned: bool,
    unkept: Option<&'a str>,
    pointer_bytes: u64,
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn of(cx: Context<'a>, f: &Function, call: Value) -> Call<'a> {
        let site = &cx.module.signatures[f[call].signature()];
        let (flags, memory, is_pinned) = (site.flags, site.memory, f[call].tail() == Tail::Must);
        let mut result = Call {
            site,
            callee: None,
            declared: None,
            flags,
            memory,
            routine: None,
            is_pinned,
            unkept: cx.session.options.unkept_return_slots,
            pointer_bytes: cx.module.ptr_type().bytes().into(),
        };
        let target = &f[f.resolve(f.operands(call)[0])];
        if target.op == Op::Asm {
            let asm = &cx.module.asms[AsmId(target.payload())];
            result.is_pinned |= asm.has_side_effects;
            result.flags.set(FnFlags::NO_UNWIND, !asm.can_unwind);
        } else if target.op == Op::Symbol
            && target.word() == 0
            && let SymbolKind::Function(function) = &cx.module[target.symbol()].kind
        {
            let declared = &cx.module.signatures[function.signature];
            let named = site.variadic_after.map_or(site.params.len(), |named| named as usize);
            result.callee = Some(target.symbol());
            result.flags |= declared.flags;
            if declared.params.len() == named && declared.results.len() == site.results.len() {
                result.declared = Some(declared);
                result.memory &= declared.memory;
                if !result.flags.contains(FnFlags::NO_BUILTIN) || flags.contains(FnFlags::BUILTIN) {
                    let routine = cx.session.routines.get(target.symbol()).copied().flatten();
                    result.routine = routine.filter(|_| site.types().eq(declared.types()));
                }
            }
        }
        if let Some(memory) = result.routine.and_then(Routine::memory_as_builtin) {
            result.memory &= memory;
        }
        // Deoptimizing reads whatever the rest of the function would.
        if site.site.is_some_and(|site| site.has_deopt) {
            result.memory |= Memory::READ;
        }
        result
    }

    /// Passing an argument by value reads it, whatever the callee does.
    #[inline]
    pub fn memory(&self) -> Memory {
        let copies = || self.site.params.iter().any(|param| param.flags.contains(ParamFlags::BY_VALUE));
        let reads = self.memory.contains(Memory::READ_ARGUMENTS) || copies();
        if reads { self.memory | Memory::READ_ARGUMENTS } else { self.memory }
    }

    #[inline]
    pub fn writes(&self) -> bool {
        self.memory.intersects(Memory::WRITE)
    }

    /// What is promised about the argument at `position`.
    pub fn argument(&self, position: usize) -> ParamFlags {
        let of = |signature: &Signature| signature.params.get(position).map_or(ParamFlags::empty(), |p| p.flags);
        let flags = of(self.site) | self.declared.map_or(ParamFlags::empty(), of);
        match flags.contains(ParamFlags::BY_VALUE) {
            true => (flags - ParamFlags::NO_READ) | ParamFlags::NO_WRITE | ParamFlags::NO_CAPTURE,
            false
                if self.unkept.is_some()
                    && flags.contains(ParamFlags::RETURN_SLOT)
                    && self.is_assumed_unkept(position) =>
            {
                flags | ParamFlags::NO_RETAIN | ParamFlags::NO_RETURN
            }
            false => flags,
        }
    }

    fn is_assumed_unkept(&self, position: usize) -> bool {
        let pointee = [Some(self.site), self.declared]
            .into_iter()
            .flatten()
            .find_map(|signature| signature.params.get(position)?.pointee.as_ref());
        let (name, words) = pointee.map_or((None, 0), |pointee| {
            (pointee.name.as_deref().map(source_type_name), pointee.size / self.pointer_bytes)
        });
        let standard = name.and_then(|name| name.strip_prefix("std::")).map(|name| name.trim_start_matches("__1::"));
        // A wider one has a deleter or an allocator with state of its own, which may point to itself.
        let is_standard = matches!(
            (standard, words),
            (Some("unique_ptr"), 1) | (Some("shared_ptr" | "weak_ptr"), 2) | (Some("vector"), 3)
        );
        self.unkept
            .is_some_and(|list| is_standard || list.split(',').any(|assumed| assumed == "all" || name == Some(assumed)))
    }

    /// The site's and the callee's descriptions of the result at `position`.
    pub fn results(&self, position: usize) -> impl Iterator<Item = &'a Param> + use<'a> {
        let site = self.site.results.get(position);
        let declared = self.declared.and_then(|declared| declared.results.get(position));
        site.into_iter().chain(declared.filter(|declared| site.is_some_and(|site| site.ty == declared.ty)))
    }

    pub fn result_has(&self, flag: ParamFlags) -> bool {
        self.results(0).any(|result| result.flags.contains(flag))
    }

    /// Whether it always comes back, by returning.
    pub fn always_returns(&self) -> bool {
        let is_finite = self.flags.contains(FnFlags::WILL_RETURN)
            || (self.flags.contains(FnFlags::MUST_PROGRESS) && !self.memory.intersects(Memory::WRITE));
        is_finite && self.flags.contains(FnFlags::NO_UNWIND) && !self.flags.contains(FnFlags::NO_RETURN)
    }

    /// Whether it only computes a result, perhaps from memory.
    pub fn is_pure(&self) -> bool {
        !self.memory.intersects(Memory::WRITE) && !self.is_pinned
    }

    /// Whether it gives a new object, and may be left out if that is never read.
    pub fn allocates(&self) -> bool {
        let kind = self.flags & (FnFlags::ALLOCATES | FnFlags::REALLOCATES);
        (kind == FnFlags::ALLOCATES || self.routine == Some(Routine::New)) && !self.is_pinned
    }

    /// Whether all that it does is to free its first argument.
    pub fn frees(&self) -> bool {
        let frees = self.flags.contains(FnFlags::FREES) && self.argument(0).contains(ParamFlags::ALLOCATED_POINTER);
        (frees || self.routine == Some(Routine::Delete)) && !self.is_pinned
    }

    /// Whether it may be left out if its result is unused.
    pub fn is_removable(&self) -> bool {
        (self.is_pure() && self.always_returns()) || self.allocates()
    }
}

/// Whether the next instruction, or a successor, is sure to run after this one.
#[inline]
pub fn always_continues(cx: Context, f: &Function, value: Value) -> bool {
    match f[value].op {
        Op::Call | Op::Invoke | Op::AsmGoto => Call::of(cx, f, value).always_returns(),
        Op::Load | Op::Store | Op::MemCopy | Op::MemMove | Op::MemSet => !f[value].flags.contains(Flags::VOLATILE),
        _ => true,
    }
}

/// Whether the function calls something like `setjmp`.
pub fn may_resume(cx: Context, f: &Function) -> bool {
    f.values().any(|value| f[value].op.is_call() && Call::of(cx, f, value).flags.contains(FnFlags::RETURNS_TWICE))
}
