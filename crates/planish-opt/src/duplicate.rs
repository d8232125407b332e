//! Duplicates blocks, and afterwards restores SSA form.
//!
//! Between the two steps an instruction and its copies act as assignments to one variable, which the original names.
//! So a pass may copy many blocks and move edges freely, and pay for one repair. Copies must not be copied again.

use planish_ir::debug::Tracked;
use planish_ir::{Block, Edge, FnFlags, Function, IdSet, IdVec, Kind, Op, Tail, Value};

use crate::analysis::{Call, Flow};
use crate::context::Context;
use crate::edit::{Cursor, Edit};
use crate::ssa::SsaBuilder;

#[derive(Default)]
pub struct Duplicator {
    /// Each original, with one of its copies.
    copies: Vec<(Value, Value)>,
    copied: IdSet<Value>,
    /// The most recent copy of each instruction and of each block.
    latest: IdVec<Value, Value>,
    latest_blocks: IdVec<Block, Block>,
}

/// Whether a program still means the same with two copies of an instruction.
pub fn may_duplicate(cx: Context, f: &Function, value: Value) -> bool {
    let inst = &f[value];
    let unique = FnFlags::NO_DUPLICATE | FnFlags::CONVERGENT | FnFlags::RETURNS_TWICE;
    match inst.op {
        _ if inst.ty.kind() == Kind::Token => false,
        Op::IndirectJump | Op::AsmGoto => false,
        Op::Call | Op::Invoke => inst.tail() != Tail::Must && !Call::of(cx, f, value).flags.intersects(unique),
        _ => true,
    }
}

impl Duplicator {
    /// Copies a block's instructions. The copy's edges and phi operands are still those of the original, and its
    /// successors' phis do not know it yet.
    pub fn copy_block(&mut self, f: &mut Function, block: Block) -> Block {
        self.latest.grow(f.value_count(), Value::NONE);
        let copy = f.add_block();
        let mut cursor = Cursor::new(f, block);
        while let Some(value) = cursor.next(f) {
            f.resolve_operands(value);
            let inst = f.copy_of(value);
            let new = f.push(copy, inst);
            for position in (0..f.operands(new).len()).filter(|_| inst.op != Op::Phi) {
                let operand = f.operands(new)[position];
                // A tuple cannot pass through a phi, so it is copied together with its uses, or not at all.
                let is_copied_tuple = inst.op == Op::Extract && self.copied.contains(operand);
                if is_copied_tuple || f.block_of(operand) == Some(block) {
                    f.operands_mut(new)[position] = self.latest[operand];
                }
            }
            self.latest[value] = new;
            if inst.ty.kind() != Kind::Void {
                self.copied.insert(value);
                self.copies.push((value, new));
            }
        }
        let edges: smallvec::SmallVec<Edge, 2> = f.edges(block).into();
        f.set_edges(copy, edges);
        self.latest_blocks.grow(f.block_count(), Block::NONE);
        self.latest_blocks[block] = copy;
        copy
    }

    /// Copies blocks, given with definitions before their uses, along with the edges among them. The edges that
    /// leave them are complete too. The phis of the first still name its original predecessors from outside.
    pub fn copy_region(&mut self, f: &mut Function, blocks: &[Block]) {
        let first = f.block_count() as u32;
        blocks.iter().for_each(|&block| _ = self.copy_block(f, block));
        let inside = |block: Block| self.latest_blocks.get(block)?.some().filter(|copy| copy.0 >= first);
        for &block in blocks {
            let copy = self.latest_blocks[block];
            let mut cursor = Cursor::new(f, copy);
            while let Some(phi) = cursor.next_phi(f) {
                f.phi_blocks_mut(phi).iter_mut().for_each(|from| *from = inside(*from).unwrap_or(*from));
            }
            let mut exits: smallvec::SmallVec<Block, 2> = smallvec::SmallVec::new();
            for edge in f.edges_mut(copy) {
                match inside(edge.target) {
                    Some(target) => edge.target = target,
                    None => exits.push(edge.target),
                }
            }
            exits.sort_unstable();
            exits.dedup();
            exits.into_iter().for_each(|exit| f.copy_incoming(exit, block, copy));
        }
    }

    /// Lets `copy`, which is placed, stand for `original` on the paths through its block.
    pub fn note_copy(&mut self, original: Value, copy: Value) {
        self.copied.insert(original);
        self.copies.push((original, copy));
    }

    /// The most recent copy of an instruction that has one.
    pub fn latest(&self, value: Value) -> Value {
        self.latest[value]
    }

    /// The most recent copy of a block that has one.
    pub fn latest_block(&self, block: Block) -> Block {
        self.latest_blocks[block]
    }

    /// Makes each use of a copied instruction use the copy that reaches it, through new phis where several do.
    pub fn repair(&mut self, f: &mut Function, flow: &mut Flow, ssa: &mut SsaBuilder) {
        self.latest_blocks.raw().clear();
        if self.copies.is_empty() {
            return;
        }
        let mut uses = self.find_uses(f, flow.update_cfg(f));
        if !uses.is_empty() {
            ssa.prepare(f, flow.update_dominators(f));
            uses.sort_unstable();
            self.copies.sort_unstable();
        }
        let (is_described, mut heirs) = (!f.debug.values.is_empty(), Vec::new());
        for group in uses.chunk_by(|a, b| a.0 == b.0) {
            let (original, first_new) = (group[0].0, f.value_count() as u32);
            let copies = self.copies[self.copies.partition_point(|copy| copy.0 < original)..].iter();
            ssa.begin(f.ty(original));
            for value in copies.take_while(|copy| copy.0 == original).map(|copy| copy.1).chain([original]) {
                if let Some(block) = f.block_of(value).filter(|&block| flow.cfg.is_reachable(block)) {
                    ssa.assign(block, value);
                }
            }
            for &(_, user, position) in group {
                f.operands_mut(user)[position] = match f[user].op {
                    Op::Phi => ssa.at_end(f, flow, f.phi_blocks(user)[position]),
                    _ => ssa.at_start(f, flow, f.block_of(user).unwrap_or_default()),
                };
            }
            let created = (first_new..f.value_count() as u32).map(Value).filter(|_| is_described);
            heirs.extend(created.filter(|&value| f[value].op == Op::Phi).map(|phi| (original, phi)));
        }
        if is_described {
            heirs.extend(&self.copies);
            track_heirs(f, heirs);
        }
        self.copies.clear();
        self.copied.clear();
    }

    /// Each use of an original from outside its block: the original, the user and the operand's position.
    fn find_uses(&self, f: &mut Function, flow: &Flow) -> Vec<(Value, Value, usize)> {
        let mut uses = Vec::new();
        for &block in flow.cfg.order() {
            let mut cursor = Cursor::new(f, block);
            while let Some(user) = cursor.next(f) {
                for (position, &operand) in f.operands(user).iter().enumerate() {
                    if !self.copied.contains(operand) || f[user].op == Op::Extract {
                        continue;
                    }
                    let from = if f[user].op == Op::Phi { f.phi_blocks(user)[position] } else { block };
                    if f.block_of(operand) != Some(from) && flow.cfg.is_reachable(from) {
                        uses.push((operand, user, position));
                    }
                }
            }
        }
        uses
    }
}

/// Lets a source variable that had an original be found in whichever of its copies and their phis is live.
fn track_heirs(f: &mut Function, mut heirs: Vec<(Value, Value)>) {
    /// With more entries than this for each value of the function, a copied value is no longer followed.
    const MAX_ENTRIES: usize = 4;
    heirs.sort_unstable();
    let old = std::mem::take(&mut f.debug.values);
    let mut room = (MAX_ENTRIES * f.value_count()).saturating_sub(old.len());
    for (id, tracked) in old {
        let original = if let Tracked::Value(value) = tracked { f.survivor(value) } else { None };
        let from = heirs.partition_point(|heir| Some(heir.0) < original);
        let own = &heirs[from..heirs.partition_point(|heir| Some(heir.0) <= original)];
        if own.is_empty() {
            f.debug.values.push((id, tracked));
        } else if let Some(left) = room.checked_sub(own.len()) {
            // A phi with one way in is about to become its operand, which lives on where the variable has changed.
            let is_own = |&value: &Value| f[value].op != Op::Phi || f.operands(value).len() > 1;
            let kept: Vec<_> = original.into_iter().chain(own.iter().map(|heir| heir.1)).filter(is_own).collect();
            f.debug.values.extend(kept.into_iter().map(|value| (id, Tracked::Value(value))));
            room = left;
        }
    }
}
