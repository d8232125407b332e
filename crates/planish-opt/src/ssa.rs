//! Builds SSA form for variables that are assigned in several places.
//!
//! Phis belong on the iterated dominance frontier of the assignments, but one is created only when a read reaches
//! it, so the result is both minimal and pruned.

use planish_ir::{Block, Function, IdVec, Type, Value};

use crate::analysis::Flow;

/// What one block means to the variable whose number is `variable`. Entries with an older number are blank.
#[derive(Clone, Copy, Default)]
struct Entry {
    variable: u32,
    is_join: bool,
    at_start: Value,
    assigned: Value,
}

#[derive(Default)]
pub struct SsaBuilder {
    /// Each block's dominance frontier, as a linked list in `frontier_items`.
    frontiers: IdVec<Block, u32>,
    frontier_items: Vec<(Block, u32)>,
    entries: IdVec<Block, Entry>,
    variable: u32,
    ty: Type,
    /// The blocks that assign the variable or join its values, and how many have had their frontiers marked.
    defining: Vec<Block>,
    marked: usize,
    unfilled: Vec<(Block, Value)>,
    path: Vec<Block>,
    incoming: Vec<(Block, Value)>,
}

const END: u32 = u32::MAX;
const LONG_WALK: usize = 32;

impl SsaBuilder {
    /// Readies the builder for any number of variables in the graph that `flow` has the dominators of.
    pub fn prepare(&mut self, f: &Function, flow: &Flow) {
        self.frontiers.reset(f.block_count(), END);
        self.frontier_items.clear();
        self.entries.reset(f.block_count(), Entry::default());
        self.variable = 0;
        for &join in flow.cfg.order() {
            let predecessors @ [_, _, ..] = flow.cfg.predecessors(join) else { continue };
            let dominator = flow.dominators.parent(join);
            for &predecessor in predecessors {
                let mut runner = Some(predecessor);
                while let Some(block) = runner.filter(|_| runner != dominator) {
                    let head = self.frontiers[block];
                    if head != END && self.frontier_items[head as usize].0 == join {
                        break;
                    }
                    self.frontiers[block] = self.frontier_items.len() as u32;
                    self.frontier_items.push((join, head));
                    runner = flow.dominators.parent(block);
                }
            }
        }
    }

    /// Starts on a variable. All its assignments must be given before it is first read.
    pub fn begin(&mut self, ty: Type) {
        self.variable += 1;
        self.ty = ty;
        self.defining.clear();
        self.marked = 0;
    }

    #[inline]
    fn entry(&mut self, block: Block) -> &mut Entry {
        let entry = &mut self.entries[block];
        if entry.variable != self.variable {
            *entry = Entry { variable: self.variable, ..Entry::default() };
        }
        entry
    }

    /// Notes the value that `block` leaves in the variable.
    pub fn assign(&mut self, block: Block, value: Value) {
        if std::mem::replace(&mut self.entry(block).assigned, value) == Value::NONE {
            self.defining.push(block);
        }
    }

    pub fn at_start(&mut self, f: &mut Function, flow: &Flow, block: Block) -> Value {
        self.mark_joins();
        let value = self.find(f, flow, block);
        while let Some((join, phi)) = self.unfilled.pop() {
            for &from in flow.cfg.predecessors(join) {
                let value = self.entry(from).assigned.some().unwrap_or_else(|| self.find(f, flow, from));
                self.incoming.push((from, value));
            }
            f.set_incoming(phi, self.incoming.drain(..));
        }
        value
    }

    pub fn at_end(&mut self, f: &mut Function, flow: &Flow, block: Block) -> Value {
        self.entry(block).assigned.some().unwrap_or_else(|| self.at_start(f, flow, block))
    }

    fn mark_joins(&mut self) {
        while let Some(&block) = self.defining.get(self.marked) {
            self.marked += 1;
            let mut item = self.frontiers[block];
            while let Some(&(join, next)) = self.frontier_items.get(item as usize) {
                let entry = self.entry(join);
                if !std::mem::replace(&mut entry.is_join, true) && entry.assigned == Value::NONE {
                    self.defining.push(join);
                }
                item = next;
            }
        }
    }

    /// The value at the start of `block`: that of the nearest dominating assignment or join.
    fn find(&mut self, f: &mut Function, flow: &Flow, mut block: Block) -> Value {
        let value = loop {
            let entry = *self.entry(block);
            if let Some(value) = entry.at_start.some() {
                break value;
            }
            self.path.push(block);
            if entry.is_join {
                let phi = f.phi_inst(self.ty, []);
                let phi = f.create(phi);
                f.place(phi, block, f.first(block));
                self.unfilled.push((block, phi));
                break phi;
            }
            // In a deep tree, it is quicker to search the few blocks that matter.
            let parent = if self.path.len() <= LONG_WALK + self.defining.len() {
                flow.dominators.parent(block)
            } else {
                let above = self
                    .defining
                    .iter()
                    .copied()
                    .filter(|&other| other != block && flow.dominators.dominates(other, block));
                above.max_by_key(|&other| flow.dominators.depth(other))
            };
            let Some(parent) = parent else { break f.undef(self.ty) };
            if let Some(value) = self.entry(parent).assigned.some() {
                break value;
            }
            block = parent;
        };
        for block in self.path.drain(..) {
            self.entries[block].at_start = value;
        }
        value
    }
}
