//! Chooses where the frame is set up, so that paths that need none do not pay for it.
//!
//! A prologue goes at a block from which control never leaves the blocks that it dominates, other than by leaving
//! the function. So each block is always reached with a frame, or always without.

use planish_ir::IdVec;

use crate::{MBlock, MachineFunction};

/// What the code of one more prologue is worth, in runs of a prologue for each call of the function.
const SIZE_COST: f32 = 0.2;

#[derive(Clone, Copy, Debug)]
struct Subtree {
    /// The earliest block that dominates the target of any edge from here.
    reach: MBlock,
    /// The frame must exist when its root starts.
    is_forced: bool,
    /// What the best prologues below its root cost.
    cost: f32,
    is_framed: bool,
}

#[derive(Debug, Default)]
pub struct FrameRegions {
    subtrees: IdVec<MBlock, Subtree>,
}

impl FrameRegions {
    pub fn compute(&mut self, code: &MachineFunction, needs_frame: &IdVec<MBlock, bool>) {
        self.subtrees
            .reset(code.blocks.len(), Subtree { reach: MBlock::NONE, is_forced: false, cost: 0.0, is_framed: false });
        for block in code.blocks.ids().rev() {
            let data = &code.blocks[block];
            let mut subtree = self.subtrees[block];
            for edge in code.successors(block) {
                subtree.reach = subtree.reach.min(code.blocks[edge.block].dominator);
            }
            subtree.is_forced |= needs_frame[block];
            let here = data.frequency + SIZE_COST;
            if subtree.reach >= block && !data.is_landing_pad && (subtree.is_forced || here <= subtree.cost) {
                subtree = Subtree { is_forced: false, cost: here, is_framed: true, ..subtree };
            }
            self.subtrees[block] = subtree;
            if let Some(parent) = data.dominator.some() {
                let parent = &mut self.subtrees[parent];
                parent.reach = parent.reach.min(subtree.reach);
                parent.is_forced |= subtree.is_forced;
                parent.cost += subtree.cost;
            }
        }
        for (block, data) in code.blocks.entries().skip(1) {
            self.subtrees[block].is_framed |= self.subtrees[data.dominator].is_framed;
        }
    }

    #[inline]
    pub fn is_framed(&self, block: MBlock) -> bool {
        self.subtrees[block].is_framed
    }

    #[inline]
    pub fn has_prologue(&self, code: &MachineFunction, block: MBlock) -> bool {
        self.is_framed(block) && code.blocks[block].dominator.some().is_none_or(|parent| !self.is_framed(parent))
    }

    /// How often a prologue runs, if there is any.
    pub fn prologue_frequency(&self, code: &MachineFunction) -> Option<f32> {
        let prologues = code.blocks.entries().filter(|&(block, _)| self.has_prologue(code, block));
        prologues.map(|(_, data)| data.frequency).reduce(|a, b| a + b)
    }
}
