//! What an instruction of the machine IR does on a load/store machine, and the way that selection describes one.

use planish_ir::{Loc, SymbolId};

use crate::{Anchor, Operand, Operands, Reg, RegSet, Role, Traits, Unwinding, Vreg};

/// An instruction's register operands. One that was given as `Vreg::NONE` is the register that reads as 0.
pub type Registers = [Reg; 7];

/// The field of an operand that the instruction does not name.
pub(super) const IMPLICIT: u8 = 7;

/// A load or store, without its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub bytes: u8,
    pub is_store: bool,
    /// A load into an integer register extends the sign, and not with zeroes.
    pub is_signed: bool,
    /// It must not be merged with another.
    pub is_volatile: bool,
    /// The target's note of how the index is scaled and extended.
    pub mode: u8,
}

impl Access {
    #[inline]
    pub fn load(bytes: u32) -> Access {
        Access { bytes: bytes as u8, is_store: false, is_signed: false, is_volatile: false, mode: 0 }
    }

    #[inline]
    pub fn store(bytes: u32) -> Access {
        Access { is_store: true, ..Access::load(bytes) }
    }
}

/// An address before allocation: an anchor or a base, and an offset; or else a base and an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub anchor: Anchor,
    pub base: Vreg,
    pub index: Vreg,
    pub mode: u8,
    pub offset: i32,
}

impl Address {
    #[inline]
    pub fn of(anchor: Anchor, offset: i32) -> Address {
        Address { anchor, base: Vreg::NONE, index: Vreg::NONE, mode: 0, offset }
    }

    #[inline]
    pub fn at(base: Vreg, offset: i32) -> Address {
        Address { base, ..Address::of(Anchor::Nothing, offset) }
    }

    /// It must have no index.
    pub fn plus(self, bytes: i32) -> Address {
        Address { offset: self.offset + bytes, ..self }
    }
}

/// An address after allocation. It has an offset only if its index is `Reg::NONE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub base: Reg,
    pub index: Reg,
    pub offset: i32,
}

impl Memory {
    #[inline]
    pub fn at(base: Reg, offset: i32) -> Memory {
        Memory { base, index: Reg::NONE, offset }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Symbol(SymbolId),
    Register(Reg),
    Address(u64),
}

/// The register operands are listed in their order.
#[derive(Clone, Copy, Debug)]
pub enum Kind<Op> {
    Op(Op),
    /// To the first successor if the condition holds, and else to the second.
    Branch(Op),
    /// No code: it only defines or uses registers.
    Marker,
    /// To, from. The immediate is the number of bytes.
    Copy,
    /// The result is the immediate.
    Constant,
    /// The result is the anchor plus the immediate. That of `Anchor::Got` is the symbol's own address.
    Address,
    /// Value, base, index. The immediate is the offset.
    Access(Access),
    /// Result, source. The immediate is added.
    AddConstant,
    /// The result is the stack or frame pointer.
    ReadFixed(Reg),
    SetStackPointer,
    /// Result, size. The immediate is the logarithm of the alignment.
    DynamicAlloca,
    /// Table, index. The immediate is the table's number.
    TableJump,
    IndirectJump,
    /// Without a callee, the target is the operand, if there is one. The immediate is 0, or 1 more than the number of
    /// its stack map record.
    Call {
        callee: SymbolId,
        is_tail: bool,
        unwinding: Unwinding,
    },
    /// Only a record, numbered in the same way, and the no-ops that it asks for.
    StackMap,
    /// The immediate is its number among the function's statements.
    InlineAsm,
    Return,
    Trap,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst<Op> {
    pub kind: Kind<Op>,
    pub immediate: i64,
    pub anchor: Anchor,
    pub loc: Loc,
}

/// An instruction being put together.
pub struct Draft<Op> {
    pub inst: Inst<Op>,
    pub operands: Operands,
    pub traits: Traits,
    pub clobbers: RegSet,
    fields: u8,
}

impl<Op> Draft<Op> {
    #[inline]
    pub fn new(op: Op) -> Self {
        Draft::of(Kind::Op(op))
    }

    #[inline]
    pub fn of(kind: Kind<Op>) -> Self {
        let inst = Inst { kind, immediate: 0, anchor: Anchor::Nothing, loc: Loc::NONE };
        Draft { inst, operands: Operands::new(), traits: Traits::empty(), clobbers: RegSet::EMPTY, fields: 0 }
    }

    /// Adds the next of the [`Registers`].
    #[inline]
    pub fn operand(mut self, role: Role, vreg: Vreg) -> Self {
        if vreg != Vreg::NONE {
            self.operands.push(Operand::new(vreg, role, self.fields));
        }
        self.fields += 1;
        self
    }

    #[inline]
    pub fn def(self, vreg: Vreg) -> Self {
        self.operand(Role::Def, vreg)
    }

    /// A result that is written while operands are still to be read.
    #[inline]
    pub fn early_def(self, vreg: Vreg) -> Self {
        self.operand(Role::EarlyDef, vreg)
    }

    #[inline]
    pub fn read(self, vreg: Vreg) -> Self {
        self.operand(Role::Use, vreg)
    }

    /// One register, which starts as `source` and ends as `result`.
    #[inline]
    pub fn tied(mut self, result: Vreg, source: Vreg) -> Self {
        self = self.operand(Role::TiedDef, result);
        self.operands.push(Operand::new(source, Role::Use, IMPLICIT));
        self
    }

    /// This is not among the [`Registers`].
    #[inline]
    pub fn fixed_use(mut self, vreg: Vreg, reg: Reg) -> Self {
        self.operands.push(Operand::new(vreg, Role::Use, IMPLICIT).fixed_to(reg));
        self
    }

    #[inline]
    pub fn fixed_def(mut self, vreg: Vreg, reg: Reg) -> Self {
        self.operands.push(Operand::new(vreg, Role::Def, IMPLICIT).fixed_to(reg));
        self
    }

    #[inline]
    pub fn immediate(mut self, immediate: impl Into<i64>) -> Self {
        self.inst.immediate = immediate.into();
        self
    }

    #[inline]
    pub fn anchor(mut self, anchor: Anchor) -> Self {
        self.inst.anchor = anchor;
        if anchor.is_in_frame() {
            self.traits |= Traits::USES_FRAME;
        }
        self
    }

    #[inline]
    pub fn with(mut self, traits: Traits) -> Self {
        self.traits |= traits;
        self
    }

    #[inline]
    pub fn clobbers(mut self, registers: impl Into<RegSet>) -> Self {
        self.clobbers |= registers;
        self
    }
}
