//! The types of values, and of functions.

use planish_ir::{self as ir, FnFlags, Param, ParamFlags};

use super::{check_extent, mistake};
use crate::Result;

/// The type of a value. An integer is neither signed nor unsigned: each operation says how it reads the bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The result of a comparison. In memory it takes a byte.
    Bool,
    /// An 8-bit integer.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A 128-bit integer.
    I128,
    /// IEEE 754 single precision.
    F32,
    /// IEEE 754 double precision.
    F64,
    /// An address that no collector looks at.
    Ptr,
    /// Null, or a reference to or into a collected object, which may move at any safepoint.
    Ref,
}

impl Type {
    pub(super) fn lower(self, module: &ir::Module) -> ir::Type {
        match self {
            Type::Bool => ir::Type::I1,
            Type::I8 => ir::Type::I8,
            Type::I16 => ir::Type::I16,
            Type::I32 => ir::Type::I32,
            Type::I64 => ir::Type::I64,
            Type::I128 => ir::Type::I128,
            Type::F32 => ir::Type::F32,
            Type::F64 => ir::Type::F64,
            Type::Ptr => module.ptr_type(),
            Type::Ref => ir::Type::reference(module.pointer_bits),
        }
    }

    pub(super) fn of(ty: ir::Type, module: &ir::Module) -> Option<Type> {
        use Type::*;
        [Bool, I8, I16, I32, I64, I128, F32, F64, Ptr, Ref].into_iter().find(|own| own.lower(module) == ty)
    }
}

/// What a function takes and gives, in the target's C convention, and what is known of it.
///
/// [`Type::I8`] and [`Type::I16`] cannot be passed, because C's convention for them depends on a signedness that they
/// do not have. Extend them to [`Type::I32`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    params: Vec<Type>,
    results: Vec<Type>,
    is_variadic: bool,
    result_align: u32,
    flags: FnFlags,
}

impl Signature {
    /// A function that may do anything. One with several results is for calls between Planish's own code.
    pub fn new(params: &[Type], results: &[Type]) -> Signature {
        // With unwind tables, panics, profilers and collectors can walk through any frame.
        let flags = FnFlags::UNWIND_TABLE;
        Signature { params: params.into(), results: results.into(), is_variadic: false, result_align: 1, flags }
    }

    /// It takes further arguments, as `printf` does.
    pub fn variadic(self) -> Signature {
        Signature { is_variadic: true, ..self }
    }

    /// Each pointer or reference that it gives is a multiple of `bytes`. Said of `gc.alloc`, this settles the tests of a
    /// new object's tag bits, which would otherwise count as its escape.
    pub fn aligned_result(self, bytes: u32) -> Signature {
        Signature { result_align: bytes, ..self }
    }

    /// It is rarely called, so paths that call it are laid out as rare too.
    pub fn cold(self) -> Signature {
        self.with(FnFlags::COLD)
    }

    /// It never returns, though it may unwind.
    pub fn no_return(self) -> Signature {
        self.with(FnFlags::NO_RETURN)
    }

    /// The collector never runs during a call of it, so such a call is no safepoint.
    pub fn gc_leaf(self) -> Signature {
        self.with(FnFlags::GC_LEAF)
    }

    /// It is inlined wherever it can be, at every optimization level.
    pub fn always_inline(self) -> Signature {
        Signature { flags: self.flags - FnFlags::NO_INLINE, ..self }.with(FnFlags::ALWAYS_INLINE)
    }

    /// It is never inlined.
    pub fn never_inline(self) -> Signature {
        Signature { flags: self.flags - FnFlags::ALWAYS_INLINE, ..self }.with(FnFlags::NO_INLINE)
    }

    fn with(self, flag: FnFlags) -> Signature {
        Signature { flags: self.flags | flag, ..self }
    }

    #[track_caller]
    pub(super) fn lower(&self, module: &ir::Module) -> Result<ir::Signature> {
        if let Some(ty) = self.params.iter().chain(&self.results).find(|ty| matches!(ty, Type::I8 | Type::I16)) {
            return Err(mistake(format_args!("a function cannot take or give {ty:?}; extend it to I32")));
        }
        let lower = |types: &[Type]| types.iter().map(|ty| passed(ty.lower(module), module)).collect();
        let (align, mut results): (_, Vec<Param>) = (check_extent(0, self.result_align)?, lower(&self.results));
        results.iter_mut().filter(|result| result.ty.is_pointer()).for_each(|result| result.align = align);
        Ok(ir::Signature {
            params: lower(&self.params),
            results,
            variadic_after: self.is_variadic.then_some(self.params.len() as u32),
            flags: self.flags,
            ..ir::Signature::default()
        })
    }
}

/// A parameter as C passes it.
pub(super) fn passed(ty: ir::Type, module: &ir::Module) -> Param {
    let flags = match ty {
        ir::Type::I1 => ParamFlags::ZERO_EXTEND,
        ir::Type::I32 if module.triple.starts_with("riscv64") => ParamFlags::SIGN_EXTEND,
        _ => ParamFlags::empty(),
    };
    Param { flags, ..Param::from(ty) }
}
