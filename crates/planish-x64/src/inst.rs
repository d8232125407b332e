//! What an instruction of the machine IR does on x86-64, and the way that selection describes one.

pub use planish_codegen::Anchor;
use planish_codegen::{Operand, Operands, Reg, RegSet, Role, Traits, Unwinding, Vreg};
use planish_ir::{Loc, SymbolId};

use crate::form::{Cond, Form};

/// Where in an instruction a register operand goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Reg,
    Rm,
    Vvvv,
    Base,
    Index,
    /// See [`Immediate::Register`](crate::form::Immediate::Register).
    Fourth,
    Implicit,
}

/// A memory operand without its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Displacement {
    pub anchor: Anchor,
    pub offset: i32,
    /// The logarithm of the index's factor.
    pub scale: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Vreg,
    pub index: Vreg,
    pub displacement: Displacement,
}

impl Address {
    #[inline]
    pub fn of(anchor: Anchor, offset: i32) -> Address {
        Address { base: Vreg::NONE, index: Vreg::NONE, displacement: Displacement { anchor, offset, scale: 0 } }
    }

    #[inline]
    pub fn at(base: Vreg, offset: i32) -> Address {
        Address { base, ..Address::of(Anchor::Nothing, offset) }
    }

    /// The caller must know that the sum fits.
    pub fn plus(mut self, bytes: i32) -> Address {
        self.displacement.offset += bytes;
        self
    }
}

/// An `rm` operand.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// If it is spilled, it may be read from its slot.
    Value(Vreg),
    /// It must be in a register.
    Register(Vreg),
    Memory(Address),
}

impl From<Address> for Source {
    fn from(address: Address) -> Source {
        Source::Memory(address)
    }
}

impl From<Vreg> for Source {
    fn from(vreg: Vreg) -> Source {
        Source::Value(vreg)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// `SymbolId::NONE` if the target is the `rm` operand.
    pub callee: SymbolId,
    pub is_tail: bool,
    pub unwinding: Unwinding,
    /// How many results to move from the x87 stack into vector registers, counting down from `xmm15`.
    pub x87_results: u8,
    /// The only result is a boolean whose other bits are not known to be zero.
    pub masks_result: bool,
    /// It passes a 256-bit vector in a register.
    pub keeps_upper_halves: bool,
    /// The [`joined_registers`](crate::abi::joined_registers) of its arguments, and of its results.
    pub joined_arguments: u8,
    pub joined_results: u8,
}

impl Call {
    /// One that returns here, with nothing special about its arguments and results.
    pub fn new(callee: SymbolId, unwinding: Unwinding) -> Call {
        Call {
            callee,
            is_tail: false,
            unwinding,
            x87_results: 0,
            masks_result: false,
            keeps_upper_halves: false,
            joined_arguments: 0,
            joined_results: 0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Plain(&'static Form),
    Locked(&'static Form),
    /// No code: it only defines or uses registers.
    Marker,
    /// `reg = immediate`
    Constant,
    /// All zeroes or, if the immediate is not 0, all ones in a vector register.
    VectorFill,
    /// `reg` is loaded from the GOT, and then the immediate is added.
    GotPlus,
    /// `reg = vvvv + rm`, or `vvvv + immediate` without an `rm`; by `add` or `lea`, as the registers allow.
    Sum,
    /// Sets the zero and sign flags from `rm`, unless they describe it already.
    TestZero,
    /// The low byte of `rm` becomes the condition. `reg` is scratch, for the conditions that test two flags.
    SetCond,
    /// `reg = rm` if the condition holds. The immediate is the tied register, so that an exchange can be noticed.
    MoveIf,
    /// `rax` divided by `rm`, into `rax` and `rdx`.
    Divide {
        is_signed: bool,
    },
    /// To the first successor if the condition holds, and else to the second.
    Branch,
    /// Through the table with the immediate's number, whose address is `base`, at `index`. `reg` is scratch.
    TableJump,
    IndirectJump,
    /// The immediate is 0, or 1 more than the number of its stack map record.
    Call(Call),
    /// Only a record, numbered in the same way, and the no-ops that it asks for.
    StackMap,
    /// The immediate has the [`joined_registers`](crate::abi::joined_registers) of the results.
    Return {
        keeps_upper_halves: bool,
    },
    /// Defines the parameters. The immediate has a bit for each `zmm` register whose high half is wanted.
    Entry,
    /// `reg` bytes of new stack, aligned to the immediate. `reg` is tied to the size, a multiple of 16.
    DynamicAlloca,
    /// Makes `rsp` or `rbp` the `reg` operand of a form.
    WithFixedReg(&'static Form, Reg),
    /// The address of a thread-local variable, from the dynamic linker.
    ThreadCall(SymbolId),
    /// `__builtin_setjmp` on the buffer in `rdi`, whose result is in `rax`.
    SetJump,
    /// Goes to `rcx`, with `rax` as the frame pointer and `rdx` as the stack pointer.
    LongJump,
    /// Fails if the canary has changed. `reg` is scratch.
    CheckCanary,
    /// The immediate is its number among the function's inline assembly statements.
    InlineAsm,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub size: u8,
    pub cond: Cond,
    pub immediate: i64,
    pub memory: Option<Displacement>,
    pub loc: Loc,
}

/// An instruction being put together. Its operands are in the order of the calls that add them.
pub struct Draft {
    pub inst: Inst,
    pub operands: Operands,
    pub traits: Traits,
    pub clobbers: RegSet,
}

impl Draft {
    #[inline]
    pub fn new(form: &'static Form, size: u8) -> Draft {
        Draft::of(Kind::Plain(form), size)
    }

    #[inline]
    pub fn of(kind: Kind, size: u8) -> Draft {
        let inst = Inst { kind, size, cond: Cond::ALWAYS, immediate: 0, memory: None, loc: Loc::NONE };
        Draft { inst, operands: Operands::new(), traits: Traits::empty(), clobbers: RegSet::EMPTY }
    }

    #[inline]
    pub fn operand(mut self, role: Role, field: Field, vreg: Vreg) -> Draft {
        self.operands.push(Operand::new(vreg, role, field as u8));
        self
    }

    /// Defines the `reg` operand.
    #[inline]
    pub fn def(self, vreg: Vreg) -> Draft {
        self.operand(Role::Def, Field::Reg, vreg)
    }

    /// The operand in `field` starts as `source` and ends as `result`.
    #[inline]
    pub fn tied(self, field: Field, result: Vreg, source: Vreg) -> Draft {
        self.operand(Role::TiedDef, field, result).operand(Role::Use, Field::Implicit, source)
    }

    /// Reads the `reg` operand.
    #[inline]
    pub fn reg(self, vreg: Vreg) -> Draft {
        self.operand(Role::Use, Field::Reg, vreg)
    }

    #[inline]
    pub fn vvvv(self, vreg: Vreg) -> Draft {
        self.operand(Role::Use, Field::Vvvv, vreg)
    }

    #[inline]
    pub fn rm(mut self, source: impl Into<Source>) -> Draft {
        match source.into() {
            Source::Value(vreg) => self.operand(Role::UseOrMemory, Field::Rm, vreg),
            Source::Register(vreg) => self.operand(Role::Use, Field::Rm, vreg),
            Source::Memory(Address { base, index, displacement }) => {
                self.inst.memory = Some(displacement);
                self.traits.set(Traits::USES_FRAME, displacement.anchor.is_in_frame());
                let parts =
                    [(Field::Base, base), (Field::Index, index)].into_iter().filter(|part| part.1 != Vreg::NONE);
                parts.fold(self, |draft, (field, vreg)| draft.operand(Role::Use, field, vreg))
            }
        }
    }

    /// Adds the last source, and lets it change places with the one before if both are registers.
    #[inline]
    pub fn rm_commuting(self, source: impl Into<Source>) -> Draft {
        let source = source.into();
        let traits = if matches!(source, Source::Memory(_)) { Traits::empty() } else { Traits::COMMUTES };
        self.rm(source).with(traits)
    }

    #[inline]
    pub fn fixed_use(mut self, vreg: Vreg, reg: Reg) -> Draft {
        self.operands.push(Operand::new(vreg, Role::Use, Field::Implicit as u8).fixed_to(reg));
        self
    }

    #[inline]
    pub fn fixed_def(mut self, vreg: Vreg, reg: Reg) -> Draft {
        self.operands.push(Operand::new(vreg, Role::Def, Field::Implicit as u8).fixed_to(reg));
        self
    }

    #[inline]
    pub fn immediate(mut self, immediate: impl Into<i64>) -> Draft {
        self.inst.immediate = immediate.into();
        self
    }

    #[inline]
    pub fn cond(mut self, cond: Cond) -> Draft {
        self.inst.cond = cond;
        self
    }

    #[inline]
    pub fn with(mut self, traits: Traits) -> Draft {
        self.traits |= traits;
        self
    }

    #[inline]
    pub fn clobbers(mut self, registers: impl Into<RegSet>) -> Draft {
        self.clobbers |= registers;
        self
    }
}
