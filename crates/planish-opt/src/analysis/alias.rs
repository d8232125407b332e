//! Answers whether two pieces of memory may overlap, and whether an instruction may read or write one.
//!
//! Equal values are taken to be equal addresses, so the two must belong to one iteration of any loop that defines
//! their common base.

use planish_ir::{
    Access, AccessId, Flags, Function, Inst, Memory, Module, Op, Ordering, ParamFlags, SymbolId, SymbolKind, TbaaTag,
    Value,
};

use super::Call;
use super::escape::Escapes;
use super::tbaa::TypeAliases;
use crate::context::Context;
use crate::edit::Edit;

/// What an address is measured from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Value(Value),
    Symbol(SymbolId),
    Unknown,
}

impl Root {
    #[inline]
    fn of(f: &Function, value: Value) -> Root {
        match f[value].op {
            Op::Symbol => Root::Symbol(f[value].symbol()),
            Op::ThreadAddress => Root::Symbol(f[f[value].args[0]].symbol()),
            _ => Root::Value(value),
        }
    }

    #[inline]
    pub fn value(self) -> Option<Value> {
        if let Root::Value(value) = self { Some(value) } else { None }
    }
}

/// `size` bytes at `offset` from `base`, in the object that `origin` points into.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub base: Root,
    pub offset: i64,
    pub size: u64,
    pub origin: Root,
    pub access: AccessId,
}

impl Location {
    /// The size of a location that may reach to the end of its object.
    pub const OPEN: u64 = u64::MAX;

    #[inline]
    pub fn end(&self) -> i128 {
        i128::from(self.offset) + i128::from(self.size)
    }

    /// If `inner` is sure to lie within this location, how far in it starts.
    #[inline]
    pub fn covers(&self, inner: &Location) -> Option<u64> {
        let is_measured = self.base == inner.base && self.base != Root::Unknown && self.size != Location::OPEN;
        (is_measured && self.offset <= inner.offset && inner.end() <= self.end())
            .then(|| inner.offset.abs_diff(self.offset))
    }
}

/// Takes the constant offsets off an address. A symbol keeps its own.
#[inline]
pub fn split_offset(f: &Function, address: Value) -> (Value, i64) {
    let (mut base, mut offset) = (f.resolve(address), 0i64);
    for _ in 0..4 {
        let Some(step) = (f[base].op == Op::PtrAdd).then(|| f.as_signed(f.arg(base, 1))).flatten() else { break };
        (base, offset) = (f.arg(base, 0), offset.wrapping_add(step));
    }
    (base, offset)
}

/// Whether a load of `size` bytes with that alignment cannot fault, wherever the address is available.
pub fn dereferenceable(cx: Context, f: &Function, address: Value, size: u64, align: planish_ir::Align) -> bool {
    let (base, mut offset) = split_offset(f, address);
    let inst = &f[base];
    let (extent, known_align) = match inst.op {
        Op::Slot => (inst.word(), inst.align()),
        Op::Param => {
            let param = cx.param(f, base);
            let copied = param.pointee.as_ref().map_or(0, |pointee| pointee.size);
            (param.dereferenceable.max(copied), param.align)
        }
        Op::Symbol => {
            let symbol = &cx.module[inst.symbol()];
            let variable = symbol.as_variable().filter(|_| symbol.linkage != planish_ir::Linkage::ExternWeak);
            offset = offset.wrapping_add(inst.word() as i64);
            (variable.map_or(0, |variable| variable.size), symbol.align)
        }
        _ => return false,
    };
    offset >= 0 && (offset as u64).saturating_add(size) <= extent && known_align.at_offset(offset as u64) >= align
}

/// A load without its promises about the loaded value, which may not hold if it runs somewhere else.
pub fn strip_promises(module: &Module, load: Inst) -> Inst {
    let Some(id) = load.access().some() else { return load };
    let access = &module.accesses[id];
    let plain = Access { tbaa: access.tbaa, invariant: access.invariant, ..Access::default() };
    if plain == *access { load } else { load.with_payload(module.accesses.intern(&plain).0) }
}

/// The load `earlier` with only the promises that still hold once it stands for `later` too. It may have been moved
/// to where the program did not run it, so even its type may be true only on some paths.
pub fn merge_promises(module: &Module, earlier: Inst, later: &Inst) -> Inst {
    let Some(id) = earlier.access().some().filter(|&id| id != later.access()) else { return earlier };
    let (own, none) = (&module.accesses[id], Access::default());
    let other = later.access().some().map_or(&none, |id| &module.accesses[id]);
    let tbaa = own.tbaa.zip(other.tbaa).filter(|(own, other)| own.scalar == other.scalar);
    let merged = Access {
        tbaa: tbaa.map(|(own, other)| if own == other { own } else { TbaaTag { base: own.scalar, offset: 0, ..own } }),
        invariant: own.invariant && (own.noundef || other.invariant),
        // With `noundef`, a broken promise is undefined behaviour where it stands, and not poison for the later users.
        ..if own.noundef { own } else { &none }.clone()
    };
    if merged == *own { earlier } else { earlier.with_payload(module.accesses.intern(&merged).0) }
}

#[derive(Default)]
pub struct Aliases {
    pub(super) escapes: Escapes,
    types: TypeAliases,
}

impl Aliases {
    pub fn forget_module(&mut self) {
        self.types.clear();
    }

    #[inline]
    pub fn location(&self, f: &Function, address: Value, size: u64, access: AccessId) -> Location {
        let (base, offset) = split_offset(f, address);
        let offset = if f[base].op == Op::Symbol { offset.wrapping_add(f[base].word() as i64) } else { offset };
        let origin = self.escapes.origin(f, base).map_or(Root::Unknown, |origin| Root::of(f, origin));
        Location { base: Root::of(f, base), offset, size, origin, access }
    }

    /// Anywhere in the object that `pointer` points into.
    pub fn object_of(&self, f: &Function, pointer: Value) -> Location {
        Location { base: Root::Unknown, ..self.location(f, pointer, Location::OPEN, AccessId::NONE) }
    }

    /// Anywhere that a load or a store may go, in this iteration of a loop or in another.
    pub fn range_of(&self, f: &Function, access: Value) -> Location {
        Location { access: f[access].access(), ..self.object_of(f, f[access].args[0]) }
    }

    /// What a load reads, or what a store, an atomic, a copy, a fill or a lifetime marker writes.
    #[inline]
    pub fn target_of(&self, f: &Function, value: Value) -> Location {
        let inst = &f[value];
        let (size, access) = match inst.op {
            Op::Load => (inst.ty.bytes().into(), inst.access()),
            Op::Store => (f.ty(inst.args[1]).bytes().into(), inst.access()),
            Op::AtomicRmw | Op::CompareExchange => (inst.ty.bytes().into(), AccessId::NONE),
            Op::MemCopy | Op::MemMove | Op::MemSet => (length(f, value), AccessId::NONE),
            Op::LifetimeStart | Op::LifetimeEnd if f[f.arg(value, 0)].op == Op::Slot => {
                (f[f.arg(value, 0)].word(), AccessId::NONE)
            }
            _ => (Location::OPEN, AccessId::NONE),
        };
        self.location(f, inst.args[0], size, access)
    }

    /// What a copy reads.
    pub fn source_of(&self, f: &Function, copy: Value) -> Location {
        self.location(f, f[copy].args[1], length(f, copy), AccessId::NONE)
    }

    /// The slot, new allocation or `noalias` parameter that a location is in.
    #[inline]
    pub fn local_object(&self, f: &Function, location: &Location) -> Option<Value> {
        location.origin.value().filter(|&origin| self.escapes.is_object(f, origin))
    }

    /// Whether `pointer` may be derived from one of `objects`, none of which has escaped.
    pub fn may_point_into(&self, f: &Function, pointer: Value, objects: &[Value]) -> bool {
        self.escapes.origin(f, pointer).is_none_or(|origin| objects.contains(&origin))
    }

    /// Whether no address that a parameter's object holds gets out. The parameters must have been followed.
    pub fn hides_contents(&self, param: Value) -> bool {
        self.escapes.holders.get(&param).is_some_and(|holder| holder.contents_at == super::escape::NEVER)
    }

    /// Each object that escapes with each instruction that lets it, grouped by object.
    pub fn leaks(&self) -> Vec<(Value, Value)> {
        let mut leaks = self.escapes.causes.clone();
        leaks.sort_by_key(|leak| leak.0);
        leaks
    }

    /// Takes an object not to escape from now on, whatever happens to it. `Value::NONE` undoes that.
    pub fn excuse(&mut self, object: Value) {
        self.escapes.excused = object;
    }

    pub fn never_escapes(&self, object: Value) -> bool {
        self.escapes.never_escapes(object)
    }

    /// Whether, when `at` runs, only this function's own pointers lead to the location.
    #[inline]
    pub fn is_private_at(&self, f: &Function, location: &Location, at: Value) -> bool {
        self.local_object(f, location).is_some_and(|object| self.escapes.is_private_at(object, at))
    }

    /// Whether nothing changes the location while the function runs.
    pub fn is_constant(&self, cx: Context, f: &Function, location: &Location) -> bool {
        location.access.some().is_some_and(|access| cx.module.accesses[access].invariant)
            || match location.origin {
                Root::Symbol(symbol) => cx.module[symbol].as_variable().is_some_and(|variable| variable.is_constant),
                Root::Value(param) if f[param].op == Op::Param => {
                    cx.param(f, param).flags.contains(ParamFlags::NO_ALIAS | ParamFlags::NO_WRITE)
                }
                _ => false,
            }
    }

    #[inline]
    pub fn may_alias(&self, cx: Context, f: &Function, a: &Location, b: &Location) -> bool {
        if a.base == b.base && a.base != Root::Unknown {
            return i128::from(a.offset) < b.end() && i128::from(b.offset) < a.end();
        }
        (a.origin == b.origin || !self.are_distinct(cx, f, a.origin, b.origin))
            && self.types.may_alias(cx.module, a.access, b.access)
            && !is_indexed_past(f, a, b)
            && !is_indexed_past(f, b, a)
    }

    /// Whether two different origins are sure to point into different objects.
    fn are_distinct(&self, cx: Context, f: &Function, a: Root, b: Root) -> bool {
        let is_object = |value| self.escapes.is_object(f, value);
        let excludes = |object: Value, other: Value| {
            is_object(object)
                && (is_object(other) || f[other].op.is_floating() || self.escapes.is_private_at(object, other))
        };
        let is_own = |symbol: SymbolId| !matches!(cx.module[symbol].kind, SymbolKind::Alias { .. });
        match (a, b) {
            (Root::Unknown, _) | (_, Root::Unknown) => false,
            (Root::Symbol(a), Root::Symbol(b)) => is_own(a) && is_own(b),
            (Root::Symbol(_), Root::Value(value)) | (Root::Value(value), Root::Symbol(_)) => is_object(value),
            (Root::Value(a), Root::Value(b)) => excludes(a, b) || excludes(b, a),
        }
    }

    /// Whether `value` may change the location, or let another thread's change be seen.
    #[inline]
    pub fn may_write(&self, cx: Context, f: &Function, value: Value, location: &Location) -> bool {
        let inst = &f[value];
        match inst.op {
            Op::Call | Op::Invoke | Op::AsmGoto => self.call_touches(cx, f, value, location, Memory::WRITE),
            Op::Fence | Op::VaStart | Op::VaArg => !self.is_private_at(f, location, value),
            Op::StackRestore => {
                self.local_object(f, location).is_none_or(|object| f[object].op == Op::DynamicAlloca)
                    && !matches!(location.origin, Root::Symbol(_))
            }
            Op::Load | Op::Store | Op::AtomicRmw | Op::CompareExchange if synchronizes(inst) => {
                !self.is_private_at(f, location, value) || self.may_alias(cx, f, &self.target_of(f, value), location)
            }
            Op::Load if inst.flags.ordering() <= Ordering::Unordered => false,
            Op::Load | Op::Store | Op::AtomicRmw | Op::CompareExchange | Op::MemCopy | Op::MemMove | Op::MemSet => {
                self.may_alias(cx, f, &self.target_of(f, value), location)
            }
            Op::LifetimeStart | Op::LifetimeEnd => self.may_alias(cx, f, &self.target_of(f, value), location),
            _ => false,
        }
    }

    /// Whether `value` may depend on the location's contents, or show them to another thread.
    #[inline]
    pub fn may_read(&self, cx: Context, f: &Function, value: Value, location: &Location) -> bool {
        let inst = &f[value];
        match inst.op {
            Op::Call | Op::Invoke | Op::AsmGoto => self.call_touches(cx, f, value, location, Memory::READ),
            Op::Fence | Op::VaStart | Op::VaArg => !self.is_private_at(f, location, value),
            Op::Load | Op::Store | Op::AtomicRmw | Op::CompareExchange if synchronizes(inst) => {
                self.may_write(cx, f, value, location)
            }
            Op::Load | Op::AtomicRmw | Op::CompareExchange => {
                self.may_alias(cx, f, &self.target_of(f, value), location)
            }
            Op::MemCopy | Op::MemMove => self.may_alias(cx, f, &self.source_of(f, value), location),
            _ => false,
        }
    }

    /// `how` is `Memory::READ` or `Memory::WRITE`.
    fn call_touches(&self, cx: Context, f: &Function, value: Value, location: &Location, how: Memory) -> bool {
        let call = Call::of(cx, f, value);
        let memory = call.memory() & how;
        if location.origin == Root::Value(value) {
            return true;
        }
        if !self.is_private_at(f, location, value) {
            // An object that is only held may be reached from any argument, through what that points to.
            let is_pointer = |&argument: &Value| f.ty(argument).lane().is_pointer() && !f[argument].op.is_constant();
            let is_held =
                self.local_object(f, location).is_some_and(|object| self.escapes.is_unpublished_at(object, value));
            if is_held && !f.operands(value)[1..].iter().any(is_pointer) {
                return false;
            }
            let may_be_errno =
                (location.size == 4 || location.access == AccessId::NONE) && self.local_object(f, location).is_none();
            if memory.intersects(Memory::READ_OTHER | Memory::WRITE_OTHER)
                || (memory.intersects(Memory::READ_ERRNO | Memory::WRITE_ERRNO) && may_be_errno)
            {
                return true;
            }
        }
        let exemption = if how == Memory::WRITE { ParamFlags::NO_WRITE } else { ParamFlags::NO_READ };
        memory.intersects(Memory::READ_ARGUMENTS | Memory::WRITE_ARGUMENTS)
            && f.operands(value)[1..].iter().enumerate().any(|(position, &argument)| {
                let ty = f.ty(argument);
                ty.lane().is_pointer()
                    && !call.argument(position).contains(exemption)
                    && (ty.is_vector() || self.may_alias(cx, f, &self.object_of(f, argument), location))
            })
    }
}

#[inline]
fn synchronizes(inst: &Inst) -> bool {
    inst.flags.ordering() > Ordering::Relaxed
}

#[inline]
fn length(f: &Function, value: Value) -> u64 {
    f.as_word(f.arg(value, 2)).unwrap_or(Location::OPEN)
}

/// Whether `a` is an element of an array that starts after `b` ends, in the same structure.
#[inline]
fn is_indexed_past(f: &Function, a: &Location, b: &Location) -> bool {
    a.base.value().is_some_and(|base| {
        f[base].op == Op::PtrAdd
            && f[base].flags.contains(Flags::NUW | Flags::INBOUNDS)
            && b.base == Root::Value(f.arg(base, 0))
            && b.end() <= a.offset.into()
    })
}
