//! Register allocation on SSA form, in time close to linear.
//!
//! It has a global half and a local half, and never backtracks.
//!
//! 1. [`homes`] joins values that phis and two-address instructions connect into webs, and gives the webs a *home*
//!    register each, the most used first. A home is only a preference, so this half is free to be approximate.
//! 2. [`walk`] goes through the blocks once, knowing what each register holds. A value goes to its home when it can.
//!    Otherwise the walk evicts what is needed least soon, so live ranges split exactly where pressure or a call
//!    forces it. [`entry`] decides afresh what deserves a register at each loop and each merge.
//! 3. [`edges`] reconciles the two ends of each edge.
//!
//! A live value is always in a register, or in its web's stack slot, or has a recipe. It never changes, so one
//! store is enough: after its definition or at its evictions, whichever runs less often.

mod check;
mod edges;
mod entry;
mod homes;
mod liveness;
mod reservations;
mod roots;
mod state;
mod tracing;
mod walk;
mod webs;
mod whereabouts;

use planish_ir::{Error, IdVec, Result, define_id};

pub use self::check::check_allocation;
pub use self::roots::Root;
pub use self::whereabouts::Stay;
use self::{homes::Homes, liveness::Liveness, state::Buffers, state::Walk, webs::Webs};
use crate::shrink_wrap::FrameRegions;
use crate::slots::Packer;
use crate::{MBlock, MachineFunction, Reg, RegSet, RegisterFile, Span, Vreg};

define_id!(
    /// A block of the allocated code: a machine block, with the same number, or the moves on an edge.
    pub Node, "n"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Reg(Reg),
    /// The slot of the web that this value names.
    Slot(Vreg),
    /// Nowhere: this value's recipe makes it.
    Recipe(Vreg),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Inst(u32),
    /// One end is a register. It leaves the condition flags alone.
    Move {
        to: Location,
        from: Location,
        bytes: u8,
    },
    Swap(Reg, Reg),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodeData {
    pub steps: Span,
    /// In the order of its machine block's successors. Unless a terminator says otherwise, it goes to the first.
    pub successors: Span,
    pub frequency: f32,
    /// The machine block that it is, or that it follows.
    pub block: MBlock,
}

/// A function with its registers allocated. The operands of its instructions are filled in where they are.
#[derive(Debug, Default)]
pub struct Allocation {
    pub nodes: IdVec<Node, NodeData>,
    pub steps: Vec<Step>,
    /// Each edge's target and frequency.
    pub successors: Vec<(Node, f32)>,
    /// Every register that the code writes, apart from clobbers.
    pub used: RegSet,
    pub frame: FrameRegions,
    /// The size of the spill area, whose start is aligned to 16.
    pub spill_bytes: u32,
    /// Where in the spill area each value that is ever there lies.
    pub spill_offsets: IdVec<Vreg, u32>,
    /// Where each phi is when its block starts.
    pub phi_locations: Vec<Location>,
    pub roots: Vec<Root>,
    /// Each safepoint's instruction, in order, and its roots. Neighbours may share a list.
    pub root_lists: Vec<(u32, Span)>,
}

impl Allocation {
    pub fn root_list(&self, safepoint: u32) -> Span {
        self.root_lists[self.root_lists.partition_point(|&(inst, _)| inst < safepoint)].1
    }

    #[inline]
    pub fn steps(&self, node: Node) -> &[Step] {
        &self.steps[self.nodes[node].steps.range()]
    }

    #[inline]
    pub fn successors(&self, node: Node) -> &[(Node, f32)] {
        &self.successors[self.nodes[node].successors.range()]
    }
}

/// The allocator's buffers.
#[derive(Default)]
pub struct Allocator {
    liveness: Liveness,
    webs: Webs,
    homes: Homes,
    buffers: Buffers,
    packer: Packer,
}

impl Allocator {
    pub fn run(&mut self, code: &mut MachineFunction, file: RegisterFile, out: &mut Allocation) -> Result<()> {
        self.liveness.compute(code);
        self.webs.compute(code, &self.liveness);
        self.homes.assign(code, &self.liveness, &self.webs, file, &mut out.frame);
        let mut walk = Walk::new(code, &self.liveness, &self.webs, &mut self.homes, file, &mut self.buffers, out);
        walk.walk_blocks();
        if walk.is_overcommitted {
            return Err(Error::new("an instruction needs more registers than there are"));
        }
        walk.connect_blocks();
        walk.finish(&mut self.packer);
        walk.list_roots();
        Ok(())
    }
}
