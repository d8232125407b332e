//! Value types: scalars and fixed-length vectors of them, packed into one word.

use std::fmt;

/// What a scalar, or each lane of a vector, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Kind {
    Void,
    Int,
    F16,
    BF16,
    F32,
    F64,
    F80,
    F128,
    Ptr,
    /// A garbage-collected reference: LLVM's `ptr addrspace(1)`.
    Ref,
    Token,
    /// Several results of one call or landing pad, taken apart by [`Op::Extract`](crate::Op::Extract).
    Tuple,
}

/// The kind in bits 0..4, the lane width in bits 4..18, and the lane count (0 for a scalar) in bits 18..32.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Type(u32);

impl Type {
    pub const MAX_BITS: u32 = (1 << 14) - 1;
    pub const MAX_LANES: u32 = (1 << 14) - 1;

    pub const VOID: Type = Type::scalar(Kind::Void, 0);
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I16: Type = Type::int(16);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const I128: Type = Type::int(128);
    pub const F16: Type = Type::scalar(Kind::F16, 16);
    pub const BF16: Type = Type::scalar(Kind::BF16, 16);
    pub const F32: Type = Type::scalar(Kind::F32, 32);
    pub const F64: Type = Type::scalar(Kind::F64, 64);
    pub const F80: Type = Type::scalar(Kind::F80, 80);
    pub const F128: Type = Type::scalar(Kind::F128, 128);
    pub const TOKEN: Type = Type::scalar(Kind::Token, 0);
    pub const TUPLE: Type = Type::scalar(Kind::Tuple, 0);

    const fn scalar(kind: Kind, bits: u32) -> Type {
        debug_assert!(bits <= Self::MAX_BITS);
        Type(kind as u32 | bits << 4)
    }

    #[inline]
    pub const fn int(bits: u32) -> Type {
        Type::scalar(Kind::Int, bits)
    }

    #[inline]
    pub const fn ptr(bits: u32) -> Type {
        Type::scalar(Kind::Ptr, bits)
    }

    #[inline]
    pub const fn reference(bits: u32) -> Type {
        Type::scalar(Kind::Ref, bits)
    }

    /// A vector of `lanes` of this type's lane.
    #[inline]
    pub const fn vector(self, lanes: u32) -> Type {
        debug_assert!(lanes >= 1 && lanes <= Self::MAX_LANES);
        Type(self.lane().0 | lanes << 18)
    }

    /// The type of one lane; a scalar is its own lane.
    #[inline]
    pub const fn lane(self) -> Type {
        Type(self.0 & ((1 << 18) - 1))
    }

    /// This type's shape, scalar or vector, filled with `lane`.
    #[inline]
    pub const fn with_lane(self, lane: Type) -> Type {
        Type(self.0 >> 18 << 18 | lane.lane().0)
    }

    /// The integer type of the same shape and lane width.
    #[inline]
    pub const fn as_int(self) -> Type {
        Type(self.0 & !15 | Kind::Int as u32)
    }

    #[inline]
    pub const fn kind(self) -> Kind {
        use Kind::*;
        [Void, Int, F16, BF16, F32, F64, F80, F128, Ptr, Ref, Token, Tuple, Tuple, Tuple, Tuple, Tuple]
            [(self.0 & 15) as usize]
    }

    /// The width of one lane.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.0 >> 4 & Self::MAX_BITS
    }

    /// 1 for a scalar.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> 18 } else { 1 }
    }

    #[inline]
    pub const fn total_bits(self) -> u32 {
        self.bits() * self.lanes()
    }

    /// How many bytes a store of this type writes. Lanes are packed, so `<8 x i1>` takes one.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.total_bits().div_ceil(8)
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 >> 18 != 0
    }

    /// Whether this is a scalar integer. Ask [`Type::lane`] to include vectors.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.0 & !(Self::MAX_BITS << 4) == Kind::Int as u32
    }

    /// Whether this is a scalar float of any format.
    #[inline]
    pub const fn is_float(self) -> bool {
        !self.is_vector() && self.0 & 15 >= Kind::F16 as u32 && self.0 & 15 <= Kind::F128 as u32
    }

    /// Whether this is a scalar pointer or collected reference.
    #[inline]
    pub const fn is_pointer(self) -> bool {
        !self.is_vector() && matches!(self.kind(), Kind::Ptr | Kind::Ref)
    }

    /// Whether constants of this type are [`Op::Const`](crate::Op::Const): scalars of at most 64 bits.
    #[inline]
    pub const fn fits_word(self) -> bool {
        self.0 >> 4 <= 64
    }

    /// All ones in the lane's width, or in the low 64 bits of a wider lane.
    #[inline]
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// Reads the low bits of `word` as a signed number of the lane's width, which is 1 to 64.
    #[inline]
    pub const fn sign_extend(self, word: u64) -> i64 {
        let spare = 64 - self.bits();
        (word << spare) as i64 >> spare
    }
}

/// LLVM's spelling.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            return write!(f, "<{} x {}>", self.lanes(), self.lane());
        }
        f.write_str(match self.kind() {
            Kind::Int => return write!(f, "i{}", self.bits()),
            Kind::Void => "void",
            Kind::F16 => "half",
            Kind::BF16 => "bfloat",
            Kind::F32 => "float",
            Kind::F64 => "double",
            Kind::F80 => "x86_fp80",
            Kind::F128 => "fp128",
            Kind::Ptr => "ptr",
            Kind::Ref => "ptr addrspace(1)",
            Kind::Token => "token",
            Kind::Tuple => "tuple",
        })
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A power-of-two alignment, stored as its logarithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(pub u8);

impl Align {
    pub const ONE: Align = Align(0);

    /// The greatest alignment that divides `bytes`.
    #[inline]
    pub const fn of(bytes: u64) -> Align {
        Align((bytes | 1 << 32).trailing_zeros() as u8)
    }

    #[inline]
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The alignment of an address `offset` bytes past one with this alignment.
    #[inline]
    pub fn at_offset(self, offset: u64) -> Align {
        self.min(Align::of(offset))
    }
}
