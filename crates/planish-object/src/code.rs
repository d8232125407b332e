//! What a target makes of one function. Every offset is in bytes from the function's first instruction.

use planish_ir::{Align, Loc, Place, SymbolId};

#[derive(Clone, Debug, Default)]
pub struct CompiledFunction {
    pub symbol: SymbolId,
    pub align: Align,
    pub code: Vec<u8>,
    /// In increasing order of offset.
    pub relocations: Vec<Relocation>,
    /// Read-only data that the code loads. Equal constants are shared between functions.
    pub constants: Vec<Constant>,
    /// For each table, the offsets of its targets. An entry is 32 bits: the target's address less the table's,
    /// or on MRISC32 that address itself.
    pub jump_tables: Vec<Vec<u32>>,
    /// The offset of each of the function's [labels](planish_ir::Function::labels) that is reachable.
    pub labels: Vec<(u32, u32)>,
    /// How the frame changes; each step takes effect at its offset.
    pub unwind: Vec<(u32, Unwind)>,
    /// On AArch64, the signature of its return address is made with the B key.
    pub signs_with_b_key: bool,
    /// Empty unless the function has landing pads. Then it has every call that may unwind, in order.
    pub call_sites: Vec<CallSite>,
    pub landing_pads: Vec<LandingPad>,
    /// The types that landing pads name; `None` catches everything. The selector for a type is its position plus 1.
    pub type_infos: Vec<Option<SymbolId>>,
    /// The source location of the code from each offset on.
    pub lines: Vec<(u32, Loc)>,
    /// Where the function's [tracked values](planish_ir::debug::FunctionDebug::tracked_values) are. The ranges of
    /// one value do not overlap.
    pub value_ranges: Vec<ValueRange>,
    /// What gives `lines` and `value_ranges` their meaning.
    pub debug: planish_ir::debug::FunctionDebug,
    pub stack_map: Option<Box<crate::StackMap>>,
    /// The code as assembly, when that is asked for.
    pub listing: Vec<Line>,
    /// The function has inline assembly that only the system's assembler can encode, so `code` lacks it, and the
    /// offsets serve only to order things within the listing.
    pub needs_assembler: bool,
    /// A bit for each of the back end's registers that a call is known to leave as it was.
    pub untouched_registers: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub target: Target,
    /// As in ELF's RELA.
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Place(Place),
    /// An index into [`CompiledFunction::constants`].
    Constant(u32),
    /// An index into [`CompiledFunction::jump_tables`].
    JumpTable(u32),
    /// The function's own code at this offset.
    Code(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    Relative32,
    /// A call or jump, through the PLT if need be.
    Call32,
    /// The relative address of the target's GOT entry, in an instruction that the linker must not rewrite.
    Got32,
    /// The same in a `call` or `jmp`, which it may rewrite.
    GotCall32,
    /// The same in a 64-bit `mov`, which it may rewrite.
    GotLoad32,
    TlsGeneralDynamic,
    /// The offset in the module's thread-local block.
    TlsModuleOffset32,
    TlsInitialExec,
    TlsLocalExec32,
    /// A field of an instruction, by the number that ELF gives it on the target.
    Elf(u32),
}

/// Where a value is just before each instruction from `start` up to `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueRange {
    pub value: planish_ir::Value,
    pub start: u32,
    pub end: u32,
    pub storage: Storage,
}

/// Registers have their DWARF numbers. A `base` of `None` is the canonical frame address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Register(u16),
    /// The value is in memory at this address.
    Spilled {
        base: Option<u16>,
        offset: i32,
    },
    /// The value is this address, as that of a slot is.
    Address {
        base: Option<u16>,
        offset: i32,
    },
}

/// Its length is a power of two, and also its alignment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant(pub Vec<u8>);

/// A DWARF call-frame instruction. Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwind {
    Cfa {
        register: u16,
        offset: i32,
    },
    CfaRegister(u16),
    CfaOffset(i32),
    /// The register is saved at this offset from the canonical frame address.
    Saved {
        register: u16,
        offset: i32,
    },
    Restored(u16),
    /// On AArch64, the return address gains or loses its signature.
    ToggleSignature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallSite {
    pub start: u32,
    pub end: u32,
    /// An index into [`CompiledFunction::landing_pads`].
    pub landing_pad: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LandingPad {
    pub offset: u32,
    pub is_cleanup: bool,
    pub clauses: Vec<Clause>,
}

/// Types are given by their selectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    Catch(u32),
    Filter(Vec<u32>),
}

/// One instruction or directive of a listing. Several may have one offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub offset: u32,
    pub pieces: Vec<Piece>,
}

/// The module's writer spells all names, so that they are quoted and numbered in one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Name(Target),
    /// A label, which the writer defines, for the code at this offset.
    Code(u32),
}
