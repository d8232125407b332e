//! The machine IR, as far as every target shares it: SSA over virtual registers, with register constraints.
//!
//! What an instruction does is the target's own business, and lives in a table beside this one. Blocks are numbered
//! so that each loop is in one piece and only an edge that closes a cycle leads backwards. Instructions are numbered
//! in the same order. Every block ends with a terminator, whose operands are all uses.

use std::ops::Range;

use planish_ir::{Id, IdVec, Loop, define_id};

use crate::{Class, Reg, RegSet};

define_id!(pub Vreg, "r");
define_id!(pub MBlock, "m");

/// A range of positions in some pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn count(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn contains(self, position: u32) -> bool {
        self.start <= position && position < self.end
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VregInfo {
    pub class: Class,
    /// How much of the register a copy must carry.
    pub bytes: u8,
    pub recipe: Option<Recipe>,
}

/// How to make a value from nothing. Such a value has no definition, and is made wherever it is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// For the target to interpret.
    pub index: u32,
    /// It is a load, which an instruction may take as its memory operand.
    pub is_load: bool,
    pub uses_frame: bool,
    /// It takes several instructions, and so is worth a register as much as a value in a slot is.
    pub is_long: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Use,
    /// A use that may be read straight from memory. An instruction has at most one.
    UseOrMemory,
    /// A use for a stack map's record, which takes the value wherever it is.
    Anywhere,
    /// The same, but in its slot, and until the call returns. Such operands come last.
    Kept,
    /// Written after every use is read.
    Def,
    /// Written while uses are still to be read, so it shares a register with none.
    EarlyDef,
    /// In the register of the next operand, which is a use.
    TiedDef,
    /// A `Def` that is cheaper in the register of the next operand.
    LooseDef,
}

impl Role {
    #[inline]
    pub fn is_use(self) -> bool {
        matches!(self, Role::Use | Role::UseOrMemory | Role::Anywhere | Role::Kept)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: Vreg,
    pub role: Role,
    /// The target's note of where in the instruction this goes.
    pub field: u8,
    /// The register that it must be in, or `Reg::NONE`.
    pub fixed: Reg,
    /// The allocator's choice. `Reg::NONE` means memory.
    pub reg: Reg,
}

/// Those of an instruction that is being put together.
pub type Operands = smallvec::SmallVec<Operand, 6>;

impl Operand {
    #[inline]
    pub fn new(vreg: Vreg, role: Role, field: u8) -> Operand {
        Operand { vreg, role, field, fixed: Reg::NONE, reg: Reg::NONE }
    }

    #[inline]
    pub fn fixed_to(self, fixed: Reg) -> Operand {
        Operand { fixed, ..self }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// Operands 1 and 2 may be exchanged.
        const COMMUTES = 1;
        /// Its clobbers take effect after its operands are read. Those of other instructions do so before.
        const CALL = 1 << 1;
        const USES_FRAME = 1 << 2;
        /// A terminator that only goes to the block's first successor, and has no code of its own.
        const JUMP = 1 << 3;
        /// It may leave the block, so nothing can be put after it.
        const LEAVES = 1 << 4;
        /// It has clobbers or fixed operands.
        const CONSTRAINED = 1 << 5;
        /// A return. All those of one function that have a frame, or that have none, are the same code.
        const RETURN = 1 << 6;
        /// A computed goto, which predicts better if each block that goes to it has a copy.
        const DISPATCH = 1 << 7;
        /// A call during which the collector may run.
        const SAFEPOINT = 1 << 8;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct MInst {
    pub operands: Span,
    pub clobbers: RegSet,
    pub traits: Traits,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct MBlockData {
    pub insts: Span,
    pub phis: Span,
    pub predecessors: Span,
    pub successors: Span,
    /// How often it runs for each call of the function.
    pub frequency: f32,
    pub dominator: MBlock,
    pub innermost: Loop,
    pub is_landing_pad: bool,
}

/// One end of an edge. Parallel edges count as one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Neighbour {
    pub block: MBlock,
    pub frequency: f32,
    /// The edge's position in the neighbour's own list.
    pub position: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Phi {
    pub vreg: Vreg,
    /// Where its arguments start: one for each predecessor, and `Vreg::NONE` if any value will do.
    pub arguments: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct MLoop {
    /// The header comes first.
    pub blocks: Span,
    pub parent: Loop,
}

#[derive(Debug, Default)]
pub struct MachineFunction {
    pub vregs: IdVec<Vreg, VregInfo>,
    pub blocks: IdVec<MBlock, MBlockData>,
    pub loops: IdVec<Loop, MLoop>,
    pub insts: Vec<MInst>,
    pub operands: Vec<Operand>,
    pub phis: Vec<Phi>,
    pub phi_arguments: Vec<Vreg>,
    pub predecessors: Vec<Neighbour>,
    pub successors: Vec<Neighbour>,
    /// For each reference that the collector must know of, the one to the start of its object. It may be short.
    pub bases: IdVec<Vreg, Vreg>,
    /// A call may return twice, so frame memory is never reused.
    pub returns_twice: bool,
}

impl MachineFunction {
    pub fn clear(&mut self) {
        self.vregs.raw().clear();
        self.blocks.raw().clear();
        self.loops.raw().clear();
        self.insts.clear();
        self.operands.clear();
        self.phis.clear();
        self.phi_arguments.clear();
        self.predecessors.clear();
        self.successors.clear();
        self.bases.raw().clear();
        self.returns_twice = false;
    }

    #[inline]
    pub fn operands(&self, inst: usize) -> &[Operand] {
        &self.operands[self.insts[inst].operands.range()]
    }

    #[inline]
    pub fn predecessors(&self, block: MBlock) -> &[Neighbour] {
        &self.predecessors[self.blocks[block].predecessors.range()]
    }

    /// In the order in which the terminator first names them.
    #[inline]
    pub fn successors(&self, block: MBlock) -> &[Neighbour] {
        &self.successors[self.blocks[block].successors.range()]
    }

    #[inline]
    pub fn phis(&self, block: MBlock) -> &[Phi] {
        &self.phis[self.blocks[block].phis.range()]
    }

    /// The argument of `phi` on the edge at `position` among its block's predecessors.
    #[inline]
    pub fn argument(&self, phi: &Phi, position: u32) -> Option<Vreg> {
        self.phi_arguments[(phi.arguments + position) as usize].some()
    }

    #[inline]
    pub fn has_recipe(&self, vreg: Vreg) -> bool {
        self.vregs[vreg].recipe.is_some()
    }

    #[inline]
    pub fn base_of(&self, vreg: Vreg) -> Option<Vreg> {
        self.bases.get(vreg)?.some()
    }

    /// The loop whose header is `block`.
    #[inline]
    pub fn loop_headed_by(&self, block: MBlock) -> Option<Loop> {
        self.blocks[block].innermost.some().filter(|&id| self.loops[id].blocks.start == block.0)
    }

    /// The instructions of all of a loop's blocks.
    #[inline]
    pub fn loop_insts(&self, id: Loop) -> Span {
        let blocks = self.loops[id].blocks;
        let last = MBlock::new(blocks.end as usize - 1);
        Span { start: self.blocks[MBlock(blocks.start)].insts.start, end: self.blocks[last].insts.end }
    }
}
