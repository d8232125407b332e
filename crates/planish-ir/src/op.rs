//! The operations, with their operands and properties.
//!
//! An operation means what the LLVM instruction or intrinsic of the same name means, and applies lane by lane to
//! vectors. Operands are listed in order. Intrinsics that have no operation here stay calls to `llvm.*` symbols.

/// The operand count of operations whose operands live in the function's pool.
const LIST: u8 = u8::MAX;

const NONE: u8 = 0;
/// Belongs to no block, and is available everywhere in the function.
const FLOATING: u8 = 1;
/// The result depends on the operands alone, and computing it has no effect.
const PURE: u8 = 2;
const COMMUTES: u8 = 4 | PURE;
/// Undefined behaviour on some operands, so it cannot be speculated.
const PARTIAL: u8 = 8 | PURE;
/// Must run even when its result is unused.
const EFFECT: u8 = 16;
const TERMINATOR: u8 = 32 | EFFECT;

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($operands:expr, $properties:expr),)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Op { $($(#[$doc])* $name,)* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$name,)*];
        }

        const OPERANDS: [u8; Op::ALL.len()] = [$($operands,)*];
        const PROPERTIES: [u8; Op::ALL.len()] = [$($properties,)*];
    };
}

operations! {
    /// A scalar of at most 64 bits, zero-extended in [`Inst::word`](crate::Inst::word). Null is a pointer-typed 0.
    Const(0, FLOATING),
    /// Any other constant. The payload is a [`BytesId`](crate::BytesId) of the bytes that storing it would write.
    WideConst(0, FLOATING),
    Undef(0, FLOATING),
    Poison(0, FLOATING),
    /// The address of the payload's symbol, plus the signed offset in the word.
    Symbol(0, FLOATING),
    /// The address of a labelled block: the payload is its function's symbol, and the word its label.
    BlockAddress(0, FLOATING),
    /// The callee of an inline assembly call. The payload is an [`AsmId`](crate::AsmId).
    Asm(0, FLOATING),
    /// The payload is the parameter's position.
    Param(0, FLOATING),
    /// The address of a fixed-size piece of the frame: the word is its size, and `aux` its alignment. See also
    /// [`Inst::reference_offsets`](crate::Inst::reference_offsets).
    Slot(0, FLOATING),
    /// What a removed instruction becomes.
    Nop(0, NONE),
    /// One operand for each distinct predecessor. Phis come first in their block.
    Phi(LIST, NONE),

    Add(2, COMMUTES),
    Sub(2, PURE),
    Mul(2, COMMUTES),
    UDiv(2, PARTIAL),
    SDiv(2, PARTIAL),
    URem(2, PARTIAL),
    SRem(2, PARTIAL),
    And(2, COMMUTES),
    Or(2, COMMUTES),
    Xor(2, COMMUTES),
    Shl(2, PURE),
    LShr(2, PURE),
    AShr(2, PURE),
    UMin(2, COMMUTES),
    UMax(2, COMMUTES),
    SMin(2, COMMUTES),
    SMax(2, COMMUTES),
    UAddSat(2, COMMUTES),
    SAddSat(2, COMMUTES),
    USubSat(2, PURE),
    SSubSat(2, PURE),
    /// The high half of the double-width product.
    UMulHi(2, COMMUTES),
    SMulHi(2, COMMUTES),
    /// Only the `i1` of `llvm.uadd.with.overflow`; the sum is a separate `Add`.
    UAddOverflow(2, COMMUTES),
    SAddOverflow(2, COMMUTES),
    USubOverflow(2, PURE),
    SSubOverflow(2, PURE),
    UMulOverflow(2, COMMUTES),
    SMulOverflow(2, COMMUTES),
    /// Poison on the least integer under [`Flags::NSW`](crate::Flags::NSW).
    Abs(1, PURE),
    CountOnes(1, PURE),
    /// Poison on zero under [`Flags::NONZERO`](crate::Flags::NONZERO).
    LeadingZeros(1, PURE),
    TrailingZeros(1, PURE),
    SwapBytes(1, PURE),
    ReverseBits(1, PURE),
    /// High, low, amount.
    FunnelLeft(3, PURE),
    FunnelRight(3, PURE),
    /// Compares integers or pointers by the [`IntCond`](crate::IntCond) in `aux`.
    ICmp(2, PURE),
    /// Pointer, then a byte offset of the pointer's width and shape.
    PtrAdd(2, PURE),
    /// Condition, value if true, value if false.
    Select(3, PURE),
    Freeze(1, PURE),

    FAdd(2, COMMUTES),
    FSub(2, PURE),
    FMul(2, COMMUTES),
    FDiv(2, PURE),
    FRem(2, PURE),
    FMinNum(2, COMMUTES),
    FMaxNum(2, COMMUTES),
    FMinimum(2, COMMUTES),
    FMaximum(2, COMMUTES),
    CopySign(2, PURE),
    FNeg(1, PURE),
    FAbs(1, PURE),
    Sqrt(1, PURE),
    Floor(1, PURE),
    Ceil(1, PURE),
    /// `llvm.trunc`.
    RoundToZero(1, PURE),
    /// `llvm.roundeven`, or `llvm.rint` if `aux` is 1.
    RoundEven(1, PURE),
    /// `llvm.round`.
    RoundAway(1, PURE),
    Fma(3, PURE),
    /// Fused or not, as the target prefers.
    FMulAdd(3, PURE),
    /// Compares by the [`FloatCond`](crate::FloatCond) in `aux`.
    FCmp(2, PURE),

    Trunc(1, PURE),
    ZExt(1, PURE),
    SExt(1, PURE),
    FpTrunc(1, PURE),
    FpExt(1, PURE),
    FpToUInt(1, PURE),
    FpToSInt(1, PURE),
    FpToUIntSat(1, PURE),
    FpToSIntSat(1, PURE),
    UIntToFp(1, PURE),
    SIntToFp(1, PURE),
    /// To an integer of the pointer's own width.
    PtrToInt(1, PURE),
    /// From an integer of the pointer's own width.
    IntToPtr(1, PURE),
    /// Between types of one size, or between a pointer and a collected reference.
    Bitcast(1, PURE),

    /// Vector, index.
    ExtractLane(2, PURE),
    /// Vector, lane, index.
    InsertLane(3, PURE),
    /// The payload is a [`MaskId`](crate::MaskId), with one index into the two joined operands for each lane.
    Shuffle(2, PURE),
    Splat(1, PURE),
    /// Combines the lanes, in any order, with the commutative operation [`Inst::reduction`](crate::Inst::reduction).
    Reduce(1, PURE),

    /// Address. `aux` is the alignment and the payload an [`AccessId`](crate::AccessId). A load has an effect only
    /// if it is volatile or atomic.
    Load(1, NONE),
    /// Address, value; otherwise like `Load`.
    Store(2, EFFECT),
    /// Address, operand. Gives the old value. `aux` is the alignment and the payload an [`Rmw`](crate::Rmw).
    AtomicRmw(2, EFFECT),
    /// Address, expected, new. Gives the old value, and never fails spuriously. `aux` is the alignment.
    CompareExchange(3, EFFECT),
    Fence(0, EFFECT),
    /// Destination, source, pointer-wide length. `aux` is the lesser of the two alignments.
    MemCopy(3, EFFECT),
    MemMove(3, EFFECT),
    /// Destination, `i8` value, pointer-wide length. `aux` is the alignment.
    MemSet(3, EFFECT),
    /// The operand is a `Slot`, whose whole contents become undefined.
    LifetimeStart(1, EFFECT),
    LifetimeEnd(1, EFFECT),
    /// Pointer-wide size in bytes. `aux` is the alignment.
    DynamicAlloca(1, NONE),
    StackSave(0, NONE),
    StackRestore(1, EFFECT),
    /// The address of a `va_list`.
    VaStart(1, EFFECT),
    VaArg(1, EFFECT),
    /// This thread's address of the thread-local `Symbol` operand, which no other instruction may use.
    ThreadAddress(1, PURE),
    Assume(1, EFFECT),
    /// Value, expected constant. Gives the value. The payload is the probability, in units of 2^-31.
    Expect(2, PURE),

    /// Callee, then arguments. The payload is the call site's [`SigId`](crate::SigId) and `aux` its
    /// [`Tail`](crate::Tail). The type is void, the only result's, or a tuple.
    Call(LIST, EFFECT),
    /// The result of a tuple whose position is the payload. It follows the tuple at once, with only other `Extract`s
    /// between; for a terminator it follows the phis of a successor that has no other predecessor.
    Extract(1, NONE),
    /// First after the phis of an unwind successor; a tuple of the exception and its `i32` selector. Each clause
    /// is a pointer (catch), or an `i32` count and that many pointers (filter). `aux` is 1 for a cleanup.
    LandingPad(LIST, EFFECT),

    Jump(0, TERMINATOR),
    /// Condition. The successors are for true, then false.
    Branch(1, TERMINATOR),
    /// Condition, then distinct case constants. The successors are the default, then one for each case.
    Switch(LIST, TERMINATOR),
    /// Address. The successors are the labelled blocks that it may be.
    IndirectJump(1, TERMINATOR),
    /// Like `Call`. The successors are for a return, which has no other predecessor, and for unwinding.
    Invoke(LIST, TERMINATOR),
    /// `callbr`, like `Call`. The successors are the fall-through, then the labels; none has another predecessor.
    AsmGoto(LIST, TERMINATOR),
    /// One operand for each result.
    Return(LIST, TERMINATOR),
    /// Exception, selector.
    Resume(2, TERMINATOR),
    Unreachable(0, TERMINATOR),
}

impl Op {
    #[inline]
    fn has(self, properties: u8) -> bool {
        PROPERTIES[self as usize] & properties == properties
    }

    /// How many operands are held in the instruction, or `None` if they are a list in the function's pool.
    #[inline]
    pub fn fixed_operands(self) -> Option<usize> {
        let count = OPERANDS[self as usize];
        (count != LIST).then_some(count as usize)
    }

    /// Whether it belongs to no block: a constant, a parameter or a slot.
    #[inline]
    pub fn is_floating(self) -> bool {
        self.has(FLOATING)
    }

    /// Whether it means the same in every function, and is unique in each.
    #[inline]
    pub fn is_constant(self) -> bool {
        self <= Op::Asm
    }

    /// Whether the result depends on the operands alone. It may still be undefined for some.
    #[inline]
    pub fn is_pure(self) -> bool {
        self.has(PURE)
    }

    /// Whether it is pure and defined for all operands.
    #[inline]
    pub fn is_speculatable(self) -> bool {
        PROPERTIES[self as usize] & PARTIAL == PURE
    }

    #[inline]
    pub fn is_commutative(self) -> bool {
        self.has(COMMUTES)
    }

    /// Whether it must run even when unused. See also [`Inst::has_effect`](crate::Inst::has_effect).
    #[inline]
    pub fn has_effect(self) -> bool {
        self.has(EFFECT)
    }

    #[inline]
    pub fn is_terminator(self) -> bool {
        self.has(TERMINATOR)
    }

    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call | Op::Invoke | Op::AsmGoto)
    }

    /// Whether it computes with the numbers that floats stand for, rather than only moving their bits.
    #[inline]
    pub fn is_on_floats(self) -> bool {
        (Op::FAdd..=Op::FCmp).contains(&self) || (Op::FpTrunc..=Op::SIntToFp).contains(&self)
    }

    #[inline]
    pub fn is_cast(self) -> bool {
        (Op::Trunc..=Op::Bitcast).contains(&self)
    }
}
