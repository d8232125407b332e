//! How a function is called, and what it promises its callers.
//!
//! A function has a signature, and so has each call site. Both sets of promises hold for a direct call. The types
//! may disagree, as after a call without a prototype in C.

use crate::{Align, IntRange, Type, define_id};

define_id!(pub SigId, "sig");

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// One for each leaf of an aggregate. At a call site, this includes the variadic arguments.
    pub params: Vec<Param>,
    pub results: Vec<Param>,
    /// For a variadic function, how many parameters are named.
    pub variadic_after: Option<u32>,
    pub convention: Convention,
    pub flags: FnFlags,
    pub memory: Memory,
    /// Only at a call site with bundles or statepoint attributes.
    pub site: Option<crate::Site>,
}

impl Signature {
    /// The signature of a C routine that returns, and promises nothing else.
    pub fn runtime(params: impl IntoIterator<Item = Type>, results: &[Type]) -> Signature {
        Signature {
            params: params.into_iter().map(Param::from).collect(),
            results: results.iter().copied().map(Param::from).collect(),
            flags: FnFlags::NO_UNWIND | FnFlags::WILL_RETURN,
            ..Signature::default()
        }
    }

    /// The types of the arguments, and then of the results.
    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.arguments().iter().chain(&self.results).map(|param| param.ty)
    }

    /// The type of a call instruction with this signature.
    pub fn result_type(&self) -> Type {
        match &self.results[..] {
            [] => Type::VOID,
            [only] => only.ty,
            _ => Type::TUPLE,
        }
    }
}

/// A parameter or a result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Param {
    pub ty: Type,
    pub flags: ParamFlags,
    /// Of what a pointer points to. Of anything else, the least that its place on the stack must have.
    pub align: Align,
    pub dereferenceable: u64,
    pub range: Option<IntRange>,
    /// What a `BY_VALUE` or `RETURN_SLOT` pointer, or an indirect operand of inline assembly, points to.
    pub pointee: Option<Box<Pointee>>,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Param {
        Param { ty, ..Param::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointee {
    pub size: u64,
    /// The type's own alignment; the parameter may state another.
    pub align: Align,
    /// The name of the struct type, if it is one.
    pub name: Option<Box<str>>,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ParamFlags: u32 {
        const ZERO_EXTEND = 1;
        const SIGN_EXTEND = 1 << 1;
        /// `byval`.
        const BY_VALUE = 1 << 2;
        /// `sret`.
        const RETURN_SLOT = 1 << 3;
        const IN_REGISTER = 1 << 4;
        const NEST = 1 << 5;
        /// This and the next parameter are parts of one value, which goes wholly in registers or wholly on the stack.
        const GROUPED = 1 << 6;
        const NO_ALIAS = 1 << 7;
        const NONNULL = 1 << 8;
        const NOUNDEF = 1 << 9;
        const NO_READ = 1 << 10;
        const NO_WRITE = 1 << 11;
        /// No copy of the pointer that could access memory outlives the call, except perhaps as its result.
        const NO_RETAIN = 1 << 12;
        /// The result is not derived from the pointer.
        const NO_RETURN = 1 << 13;
        /// The callee learns nothing of the address.
        const NO_ADDRESS = 1 << 14;
        /// `captures(none)`.
        const NO_CAPTURE = 7 << 12;
        /// The function returns this argument.
        const RETURNED = 1 << 15;
        const NO_FREE = 1 << 16;
        const WRITABLE = 1 << 17;
        const DEAD_ON_UNWIND = 1 << 18;
        const DEAD_ON_RETURN = 1 << 19;
        /// The argument must stay a constant.
        const IMMEDIATE = 1 << 20;
        /// `allocptr`: the pointer that an allocation function frees or resizes.
        const ALLOCATED_POINTER = 1 << 21;
        /// No address that is stored in the memory behind the pointer outlives the call, or is moved within it. LLVM
        /// has no such attribute; the optimizer infers it.
        const HIDES_CONTENTS = 1 << 22;
        /// This and the next vector are the halves of one register. Set only by legalization.
        const LOW_HALF = 1 << 28;
        /// Not an argument, but an operand of the `deopt`, `gc-transition` or `gc-live` bundle.
        const DEOPT = 1 << 29;
        const TRANSITION = 1 << 30;
        const GC_LIVE = 1 << 31;
        const BUNDLED = 7 << 29;
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FnFlags: u64 {
        const NO_UNWIND = 1;
        const NO_RETURN = 1 << 1;
        const WILL_RETURN = 1 << 2;
        const MUST_PROGRESS = 1 << 3;
        const NO_RECURSE = 1 << 4;
        const NO_SYNC = 1 << 5;
        const NO_FREE = 1 << 6;
        const NO_CALLBACK = 1 << 7;
        const SPECULATABLE = 1 << 8;
        const RETURNS_TWICE = 1 << 9;
        const NO_DUPLICATE = 1 << 10;
        const CONVERGENT = 1 << 11;
        const NO_MERGE = 1 << 12;
        const ALWAYS_INLINE = 1 << 13;
        const NO_INLINE = 1 << 14;
        const INLINE_HINT = 1 << 15;
        const COLD = 1 << 16;
        const HOT = 1 << 17;
        const OPTIMIZE_NONE = 1 << 18;
        const OPTIMIZE_SIZE = 1 << 19;
        const MINIMIZE_SIZE = 1 << 20;
        const NAKED = 1 << 21;
        const NO_RED_ZONE = 1 << 22;
        const NO_BUILTIN = 1 << 23;
        const BUILTIN = 1 << 24;
        const STRICT_FP = 1 << 25;
        const NULL_IS_VALID = 1 << 26;
        const UNWIND_TABLE = 1 << 27;
        /// `ssp`, `sspstrong` and `sspreq`.
        const PROTECT_STACK = 1 << 28;
        const PROTECT_STACK_STRONG = 1 << 29;
        const PROTECT_STACK_ALWAYS = 1 << 30;
        const NO_LAZY_BIND = 1 << 31;
        const NO_CF_CHECK = 1 << 32;
        const PRESPLIT_COROUTINE = 1 << 33;
        /// `allockind`.
        const ALLOCATES = 1 << 34;
        const ALLOCATES_ZEROED = 1 << 35;
        const REALLOCATES = 1 << 36;
        const FREES = 1 << 37;
        /// `noipa`: callers learn nothing from the body, nor the body from its callers.
        const OPAQUE = 1 << 38;
        /// `gc-leaf-function`: the collector never runs during the call.
        const GC_LEAF = 1 << 62;
        /// The call gets a record in the stack map. Set only after optimization.
        const SAFEPOINT = 1 << 63;
    }
}

bitflags::bitflags! {
    /// What a call may do to memory.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Memory: u8 {
        /// Memory reached directly through pointer arguments.
        const READ_ARGUMENTS = 1;
        const WRITE_ARGUMENTS = 1 << 1;
        /// Memory that the module cannot reach, such as the allocator's state.
        const READ_HIDDEN = 1 << 2;
        const WRITE_HIDDEN = 1 << 3;
        const READ_ERRNO = 1 << 4;
        const WRITE_ERRNO = 1 << 5;
        const READ_OTHER = 1 << 6;
        const WRITE_OTHER = 1 << 7;
        const READ = 0x55;
        const WRITE = 0xaa;
    }
}

impl Default for Memory {
    fn default() -> Memory {
        Memory::all()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Convention {
    #[default]
    C,
    Fast,
    Cold,
    /// `tailcc`: every call in tail position is a tail call.
    Tail,
    PreserveMost,
    PreserveAll,
    PreserveNone,
    /// Like `C`, with more registers for arguments and results. Only for functions whose callers are all known.
    Private,
    /// Microsoft's x86-64 convention.
    Win64,
}
