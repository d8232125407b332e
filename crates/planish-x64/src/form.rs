//! The description of one instruction form, from which it is both encoded and printed.
//!
//! An instruction also has a size in bytes. For an integer form that is its operand size, and for a vector form it
//! is 32 on `ymm` registers.

/// What a register operand is, for its name and for the prefix that a byte register needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// An integer register of the instruction's size.
    Sized,
    Byte,
    Word,
    Dword,
    Qword,
    /// Always `xmm`.
    Xmm,
    /// `xmm` or `ymm`, by the instruction's size.
    Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    None,
    Byte,
    /// Of the instruction's size, but at most 32 bits.
    Sized,
    /// `Sized`, or a sign-extended byte with 2 added to the opcode.
    Shrinking,
    /// A byte, or nothing for a count of 1, with 0x10 added to the opcode.
    Count,
    /// No immediate: the count is in `cl`.
    CountInCl,
    /// A fourth vector register, in the high half of a byte.
    Register,
}

/// The bytes before the opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Map {
    Legacy,
    X0F,
    X0F38,
    X0F3A,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Quirks: u32 {
        /// The size selects the operand-size prefix or the W bit.
        const SIZED = 1;
        /// At size 1, the opcode's low bit is clear.
        const BYTE_FORM = 1 << 1;
        /// The W bit is always set.
        const WIDE = 1 << 2;
        /// The name takes a letter for the size.
        const SUFFIX = 1 << 3;
        /// The `rm` operand is the destination.
        const STORES = 1 << 4;
        /// The condition is added to the opcode and the name.
        const CONDITIONAL = 1 << 5;
        /// It is encoded with VEX, and its name takes a `v`, in a function that has AVX.
        const SSE = 1 << 6;
        /// It has only a VEX encoding, and its name is complete.
        const VEX = 1 << 7;
        /// It keeps part of its destination, so with VEX that is also a source.
        const MERGES = 1 << 8;
        /// The `vvvv` operand is printed before `rm`.
        const VVVV_FIRST = 1 << 9;
        /// The `rm` register is added to the opcode.
        const IN_OPCODE = 1 << 10;
        /// Between registers, assemblers use the opcode 2 below, with the operands exchanged.
        const REVERSIBLE = 1 << 11;
        /// A jump or call, whose operand is printed with a star.
        const INDIRECT = 1 << 12;
        const READS_FLAGS = 1 << 13;
        const WRITES_FLAGS = 1 << 14;
        /// The zero and sign flags describe the result.
        const RESULT_FLAGS = 1 << 15 | 1 << 14;
        /// The opcode is followed by the fixed byte `extension`, and there are no operands.
        const TRAILER = 1 << 16;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// In AT&T syntax.
    pub name: &'static str,
    /// 0, 0x66, 0xf2 or 0xf3.
    pub prefix: u8,
    pub map: Map,
    pub opcode: u8,
    /// What fills the `reg` field when no register does.
    pub extension: u8,
    /// The opcode of a shorter form for `rax` with a full immediate, or 0.
    pub accumulator: u8,
    pub reg: Width,
    pub rm: Width,
    pub immediate: Immediate,
    pub quirks: Quirks,
}

impl Form {
    /// `opcode` includes its escape bytes, as in `0x0f38_00`.
    pub const fn new(name: &'static str, opcode: u32) -> Form {
        let map = match opcode >> 8 {
            0 => Map::Legacy,
            0x0f => Map::X0F,
            0x0f38 => Map::X0F38,
            0x0f3a => Map::X0F3A,
            _ => panic!("no such opcode map"),
        };
        let (reg, rm, immediate, quirks) = (Width::Sized, Width::Sized, Immediate::None, Quirks::empty());
        Form { name, prefix: 0, map, opcode: opcode as u8, extension: 0, accumulator: 0, reg, rm, immediate, quirks }
    }

    /// An integer instruction for sizes 2 to 8.
    pub const fn sized(name: &'static str, opcode: u32) -> Form {
        Form::new(name, opcode).with(Quirks::SIZED.union(Quirks::SUFFIX))
    }

    /// An integer instruction for sizes 1 to 8.
    pub const fn integer(name: &'static str, opcode: u32) -> Form {
        Form::sized(name, opcode).with(Quirks::BYTE_FORM)
    }

    pub const fn sse(name: &'static str, prefix: u8, opcode: u32) -> Form {
        Form::new(name, opcode).prefix(prefix).widths(Width::Vector, Width::Vector).with(Quirks::SSE)
    }

    pub const fn vex(name: &'static str, prefix: u8, opcode: u32) -> Form {
        Form::new(name, opcode).prefix(prefix).widths(Width::Vector, Width::Vector).with(Quirks::VEX)
    }

    pub const fn with(self, quirks: Quirks) -> Form {
        Form { quirks: self.quirks.union(quirks), ..self }
    }

    pub const fn prefix(self, prefix: u8) -> Form {
        Form { prefix, ..self }
    }

    pub const fn extension(self, extension: u8) -> Form {
        Form { extension, ..self }
    }

    pub const fn accumulator(self, accumulator: u8) -> Form {
        Form { accumulator, ..self }
    }

    pub const fn widths(self, reg: Width, rm: Width) -> Form {
        Form { reg, rm, ..self }
    }

    pub const fn immediate(self, immediate: Immediate) -> Form {
        Form { immediate, ..self }
    }

    #[inline]
    pub fn has(&self, quirks: Quirks) -> bool {
        self.quirks.contains(quirks)
    }
}

/// A condition on the flags. The first sixteen are the processor's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub u8);

impl Cond {
    pub const OVERFLOW: Cond = Cond(0);
    pub const BELOW: Cond = Cond(2);
    pub const ABOVE_OR_EQUAL: Cond = Cond(3);
    pub const EQUAL: Cond = Cond(4);
    pub const NOT_EQUAL: Cond = Cond(5);
    pub const BELOW_OR_EQUAL: Cond = Cond(6);
    pub const ABOVE: Cond = Cond(7);
    pub const SIGN: Cond = Cond(8);
    pub const PARITY: Cond = Cond(10);
    pub const LESS: Cond = Cond(12);
    pub const GREATER_OR_EQUAL: Cond = Cond(13);
    pub const LESS_OR_EQUAL: Cond = Cond(14);
    pub const GREATER: Cond = Cond(15);
    /// Floats are equal: `EQUAL` and not `PARITY`.
    pub const ORDERED_EQUAL: Cond = Cond(16);
    pub const UNORDERED_OR_UNEQUAL: Cond = Cond(17);
    pub const ALWAYS: Cond = Cond(18);

    pub const NAMES: [&str; 16] =
        ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

    #[inline]
    pub fn negated(self) -> Cond {
        Cond(self.0 ^ 1)
    }

    #[inline]
    pub fn negated_if(self, negate: bool) -> Cond {
        Cond(self.0 ^ u8::from(negate))
    }
}
