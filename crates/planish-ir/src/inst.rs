//! One instruction, and the small enumerations that are packed into it.

use crate::{AccessId, Align, Loc, Op, SigId, SymbolId, Type, define_id};

define_id!(
    /// An instruction, and the value that it defines.
    pub Value, "v"
);

/// An instruction. What `aux`, the word and the payload hold is told at each [`Op`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub aux: u8,
    pub flags: Flags,
    pub ty: Type,
    /// The operands, or their range in the function's pool, or a 64-bit word; then a payload, where there is room.
    pub args: [Value; 3],
    pub loc: Loc,
}

const _: () = assert!(size_of::<Inst>() == 24);

impl Inst {
    /// An instruction with a fixed number of operands.
    #[inline]
    pub fn new<const N: usize>(op: Op, ty: Type, operands: [Value; N]) -> Inst {
        debug_assert!(op.fixed_operands().is_none_or(|count| count == N), "{op:?} with {N} operands");
        let mut args = [Value::NONE; 3];
        args[..N].copy_from_slice(&operands);
        Inst { op, aux: 0, flags: Flags::empty(), ty, args, loc: Loc::NONE }
    }

    #[inline]
    pub fn with_flags(self, flags: Flags) -> Inst {
        Inst { flags, ..self }
    }

    #[inline]
    pub fn with_aux(self, aux: u8) -> Inst {
        Inst { aux, ..self }
    }

    #[inline]
    pub fn with_word(self, word: u64) -> Inst {
        Inst { args: [Value(word as u32), Value((word >> 32) as u32), self.args[2]], ..self }
    }

    #[inline]
    pub fn with_payload(self, payload: u32) -> Inst {
        Inst { args: [self.args[0], self.args[1], Value(payload)], ..self }
    }

    #[inline]
    pub fn at(self, loc: Loc) -> Inst {
        Inst { loc, ..self }
    }

    #[inline]
    pub fn word(&self) -> u64 {
        u64::from(self.args[0].0) | u64::from(self.args[1].0) << 32
    }

    #[inline]
    pub fn payload(&self) -> u32 {
        self.args[2].0
    }

    #[inline]
    pub fn align(&self) -> Align {
        Align(self.aux)
    }

    #[inline]
    pub fn symbol(&self) -> SymbolId {
        SymbolId(self.payload())
    }

    #[inline]
    pub fn signature(&self) -> SigId {
        SigId(self.payload())
    }

    /// `AccessId::NONE` when nothing is known.
    #[inline]
    pub fn access(&self) -> AccessId {
        AccessId(self.payload())
    }

    #[inline]
    pub fn int_cond(&self) -> IntCond {
        IntCond::ALL[self.aux as usize]
    }

    #[inline]
    pub fn float_cond(&self) -> FloatCond {
        FloatCond(self.aux)
    }

    pub fn rmw(&self) -> Rmw {
        Rmw::ALL[self.payload() as usize]
    }

    pub fn reduction(&self) -> Op {
        Op::ALL[self.aux as usize]
    }

    /// Whether a `RoundEven` heeds the processor's rounding mode. It may be folded as if that were the default.
    pub fn rounds_by_mode(&self) -> bool {
        self.aux != 0
    }

    pub fn tail(&self) -> Tail {
        [Tail::No, Tail::May, Tail::Must, Tail::Never][self.aux as usize]
    }

    /// Whether it must run even when unused. Every call counts; its signature may say otherwise.
    #[inline]
    pub fn has_effect(&self) -> bool {
        self.op.has_effect() || (self.op == Op::Load && !self.flags.is_plain_access())
    }
}

bitflags::bitflags! {
    /// Facts about one instruction. The same bit means different things to different operations.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// On `PtrAdd` too.
        const NUW = 1;
        /// On `PtrAdd`, LLVM's `nusw`.
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        /// On `ZExt` and `UIntToFp`.
        const NONNEGATIVE = 1 << 4;
        const SAME_SIGN = 1 << 5;
        const INBOUNDS = 1 << 6;
        const NONZERO = 1 << 7;

        const NO_NANS = 1 << 8;
        const NO_INFINITIES = 1 << 9;
        const NO_SIGNED_ZEROS = 1 << 10;
        const RECIPROCAL = 1 << 11;
        const CONTRACT = 1 << 12;
        const APPROXIMATE = 1 << 13;
        const REASSOCIATE = 1 << 14;
        const FAST_MATH = 0x7f << 8;

        /// On `Select`, `Branch` and `Switch`.
        const UNPREDICTABLE = 1 << 15;

        /// On memory operations: see [`Flags::ordering`].
        const ORDERING = 7;
        const VOLATILE = 1 << 3;
        /// Atomic only with respect to this thread's signal handlers.
        const SINGLE_THREAD = 1 << 4;
        /// On `MemCopy` and `MemSet`: never becomes a call.
        const INLINE = 1 << 5;
    }
}

impl Flags {
    #[inline]
    pub fn ordering(self) -> Ordering {
        use Ordering::*;
        [NotAtomic, Unordered, Relaxed, Acquire, Release, AcquireRelease, Sequential, Sequential]
            [(self.bits() & 7) as usize]
    }

    /// Whether a memory operation is neither volatile nor atomic.
    #[inline]
    pub fn is_plain_access(self) -> bool {
        !self.intersects(Flags::ORDERING.union(Flags::VOLATILE))
    }
}

/// A `CompareExchange` has one ordering, at least as strong as both of LLVM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ordering {
    NotAtomic,
    Unordered,
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

impl From<Ordering> for Flags {
    fn from(ordering: Ordering) -> Flags {
        Flags::from_bits_retain(ordering as u16)
    }
}

/// Whether a call may reuse its caller's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    No,
    /// The callee touches none of the caller's slots.
    May,
    Must,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntCond {
    Eq,
    Ne,
    Ugt,
    Uge,
    Ult,
    Ule,
    Sgt,
    Sge,
    Slt,
    Sle,
}

impl IntCond {
    pub const ALL: [IntCond; 10] = {
        use IntCond::*;
        [Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle]
    };

    #[inline]
    pub fn negated(self) -> IntCond {
        use IntCond::*;
        [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt][self as usize]
    }

    /// The condition that gives the same answer with the operands exchanged.
    #[inline]
    pub fn swapped(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge][self as usize]
    }

    #[inline]
    pub fn unsigned(self) -> IntCond {
        if self.is_signed() { Self::ALL[self as usize - 4] } else { self }
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        self as u8 >= IntCond::Sgt as u8
    }

    #[inline]
    pub fn is_equality(self) -> bool {
        matches!(self, IntCond::Eq | IntCond::Ne)
    }
}

/// The set of outcomes for which a comparison is true: 1 equal, 2 greater, 4 less, 8 unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatCond(pub u8);

impl FloatCond {
    pub const FALSE: FloatCond = FloatCond(0);
    pub const OEQ: FloatCond = FloatCond(1);
    pub const OGT: FloatCond = FloatCond(2);
    pub const OGE: FloatCond = FloatCond(3);
    pub const OLT: FloatCond = FloatCond(4);
    pub const OLE: FloatCond = FloatCond(5);
    pub const ONE: FloatCond = FloatCond(6);
    pub const ORD: FloatCond = FloatCond(7);
    pub const UNO: FloatCond = FloatCond(8);
    pub const UEQ: FloatCond = FloatCond(9);
    pub const UGT: FloatCond = FloatCond(10);
    pub const UGE: FloatCond = FloatCond(11);
    pub const ULT: FloatCond = FloatCond(12);
    pub const ULE: FloatCond = FloatCond(13);
    pub const UNE: FloatCond = FloatCond(14);
    pub const TRUE: FloatCond = FloatCond(15);

    pub fn negated(self) -> FloatCond {
        FloatCond(self.0 ^ 15)
    }

    pub fn swapped(self) -> FloatCond {
        FloatCond(self.0 & 9 | (self.0 & 2) << 1 | (self.0 & 4) >> 1)
    }
}

/// What an atomic read-modify-write does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rmw {
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    SMax,
    SMin,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
}

impl Rmw {
    pub const ALL: [Rmw; 15] = {
        use Rmw::*;
        [Exchange, Add, Sub, And, Nand, Or, Xor, SMax, SMin, UMax, UMin, FAdd, FSub, FMax, FMin]
    };

    /// What combines the old value with the operand, unless that just replaces it. `Nand` inverts the result.
    pub fn operation(self) -> Option<Op> {
        use Op::*;
        let operations = [Add, Sub, And, And, Or, Xor, SMax, SMin, UMax, UMin, FAdd, FSub, FMaxNum, FMinNum];
        (self as usize).checked_sub(1).map(|position| operations[position])
    }
}
