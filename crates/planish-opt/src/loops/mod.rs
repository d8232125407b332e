//! Passes on loops, and the form that they all expect: one way in, through a block that only leads there.

pub mod carry;
pub mod hoist;
mod induction;
mod linear;
pub mod remove;
pub mod repeat;
pub mod rotate;
pub mod strength;
pub mod unroll;
pub mod unswitch;
pub mod vectorize;
pub mod widen;

use planish_ir::{Block, Function, Loop, Op, Value};
use smallvec::SmallVec;

use crate::analysis::{Flow, size_of_inst};
use crate::context::Context;
use crate::duplicate::may_duplicate;
use crate::edit::Edit;
use crate::sweep::Uses;

/// A loop with more back edges than this is a dispatcher, which is better off without one block for them all.
const MAX_JOINED_LATCHES: usize = 8;

/// A loop that has a preheader.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub flow: &'a Flow,
    pub id: Loop,
    pub header: Block,
    pub preheader: Block,
    /// The source of the only back edge.
    pub latch: Option<Block>,
}

impl<'a> Shape<'a> {
    pub fn of(f: &Function, flow: &'a Flow, id: Loop) -> Option<Shape<'a>> {
        let header = flow.loops.header(id);
        let (&preheader, latches) = flow.cfg.predecessors(header).split_first()?;
        let is_entered_once =
            f.end_op(preheader) == Op::Jump && latches.iter().all(|&from| flow.loops.contains(id, from));
        let latch = Some(latches[0]).filter(|&latch| latches.len() == 1 && f.has_plain_edges(latch));
        is_entered_once.then_some(Shape { flow, id, header, preheader, latch })
    }

    /// The loops that have a preheader, each after those inside it.
    pub fn all(f: &Function, flow: &'a Flow) -> Vec<Shape<'a>> {
        flow.loops.ids().rev().filter_map(|id| Shape::of(f, flow, id)).collect()
    }

    pub fn innermost(f: &Function, flow: &'a Flow) -> Vec<Shape<'a>> {
        flow.loops.ids().filter(|&id| !flow.loops.has_children(id)).filter_map(|id| Shape::of(f, flow, id)).collect()
    }

    pub fn blocks(&self) -> &'a [Block] {
        self.flow.loops.blocks(self.id)
    }

    #[inline]
    pub fn contains(&self, block: Block) -> bool {
        self.flow.loops.contains(self.id, block)
    }

    #[inline]
    pub fn is_invariant(&self, f: &Function, value: Value) -> bool {
        f.block_of(value).is_none_or(|home| !self.contains(home))
    }

    /// Whether every iteration that goes round again runs the block.
    pub fn always_runs(&self, block: Block) -> bool {
        block == self.header || self.latch.is_some_and(|latch| self.flow.dominators.dominates(block, latch))
    }

    /// Each edge that leaves the loop.
    pub fn exits(&self, f: &Function) -> SmallVec<(Block, Block), 4> {
        let edges = self.blocks().iter().flat_map(|&from| f.successors(from).map(move |to| (from, to)));
        edges.filter(|&(_, to)| !self.contains(to)).collect()
    }

    pub fn insts(&self, f: &Function) -> impl Iterator<Item = Value> {
        self.blocks().iter().flat_map(|&block| f.insts(block))
    }

    /// Whether it has a cycle that does not pass its header.
    pub fn has_inner_cycle(&self, f: &Function) -> bool {
        let closes =
            |from: Block, to: Block| to != self.header && self.contains(to) && self.flow.cfg.is_retreating(from, to);
        self.blocks().iter().any(|&from| f.successors(from).any(|to| closes(from, to)))
    }

    /// The instructions of a small loop that have a use outside it.
    pub fn used_after(&self, f: &Function, uses: &Uses) -> Vec<Value> {
        let inside: Vec<Value> = self.insts(f).flat_map(|value| f.operands(value)).copied().collect();
        let uses_inside = |value: Value| inside.iter().filter(|&&operand| operand == value).count();
        self.insts(f).filter(|&value| uses[value] as usize > uses_inside(value)).collect()
    }

    pub fn is_copyable(&self, cx: Context, f: &Function) -> bool {
        // The block that an invoke returns to has its results, and so must be copied with it.
        let returns_outside = |block| f.end_op(block) == Op::Invoke && !self.contains(f.edges(block)[0].target);
        self.insts(f).all(|value| may_duplicate(cx, f, value))
            && !self.blocks().iter().any(|&block| f.is_labelled(block) || returns_outside(block))
    }

    /// The size of the loop's code, unless that is over `limit`.
    pub fn size_within(&self, f: &Function, limit: u32) -> Option<u32> {
        self.insts(f).try_fold(0, |size, value| Some(size + size_of_inst(f, value)).filter(|&size| size <= limit))
    }
}

/// Gives loops a preheader and one latch, and exits that only they lead to. Returns whether it added blocks.
pub fn canonicalize(f: &mut Function, flow: &mut Flow) -> bool {
    let (flow, block_count) = (flow.update_loops(f), f.block_count());
    let loops = &flow.loops;
    let split = |f: &mut Function, block: Block, group: &[Block]| {
        if group.iter().all(|&from| f.has_plain_edges(from)) {
            f.split_predecessors(block, group);
        }
    };
    for &block in flow.cfg.order() {
        let predecessors = flow.cfg.predecessors(block);
        if let Some(id) = loops.headed_by(block) {
            let (latches, entries): (Vec<Block>, Vec<Block>) =
                predecessors.iter().partition(|&&from| loops.contains(id, from));
            if entries.len() > 1 || f.end_op(entries[0]) != Op::Jump {
                split(f, block, &entries);
            }
            if (2..=MAX_JOINED_LATCHES).contains(&latches.len())
                || (latches.len() == 1 && loops.innermost(latches[0]) != Some(id))
            {
                split(f, block, &latches);
            }
        } else if (2..=MAX_JOINED_LATCHES).contains(&predecessors.len()) {
            let left = |from: Block| loops.innermost(from).filter(|&id| !loops.contains(id, block));
            let mut leaving: SmallVec<Block, 4> =
                predecessors.iter().copied().filter(|&from| left(from).is_some()).collect();
            leaving.sort_unstable_by_key(|&from| (left(from), from));
            leaving
                .chunk_by(|&a, &b| left(a) == left(b))
                .filter(|group| group.len() < predecessors.len())
                .for_each(|group| split(f, block, group));
        }
    }
    f.block_count() != block_count
}
