//! Follows some values through the allocated code, for a debugger.
//!
//! A value is followed past its last use until its place is overwritten, but not into a merge or around a loop.

use planish_ir::{Id, IdSet, IdVec};

use super::{Allocation, Allocator, Location, Node, Step};
use crate::{MBlock, MachineFunction, Reg, RegSet, Span, Vreg};

/// A value is at `location` before each of `steps`, which are all in `node`.
#[derive(Clone, Copy, Debug)]
pub struct Stay {
    pub vreg: Vreg,
    pub location: Location,
    pub node: Node,
    /// It may end one past the node's last step, which stands for whatever ends the node.
    pub steps: Span,
}

/// Where each followed value is. Its first fact is the one that is reported.
type Facts = Vec<(Vreg, Location)>;

struct Follower<'a> {
    code: &'a MachineFunction,
    allocation: &'a Allocation,
    followed: &'a IdSet<Vreg>,
    facts: Facts,
}

impl Allocator {
    /// The stays of `followed` in the function that was allocated last. `arguments` are in place on entry, and may
    /// include values that the code does not know.
    pub fn follow(
        &self,
        code: &MachineFunction,
        allocation: &Allocation,
        followed: &IdSet<Vreg>,
        arguments: &[(Vreg, Reg)],
    ) -> Vec<Stay> {
        let is_spilled = |&vreg: &Vreg| allocation.spill_offsets.get(vreg).is_some_and(|&offset| offset != u32::MAX);
        let spilled: Vec<Vreg> = followed.iter().filter(is_spilled).collect();
        let mut follower = Follower { code, allocation, followed, facts: Facts::new() };
        let mut inherited: IdVec<Node, Option<Facts>> = IdVec::filled(allocation.nodes.len(), None);
        inherited[Node(0)] = Some(arguments.iter().map(|&(vreg, reg)| (vreg, Location::Reg(reg))).collect());
        let mut stays = Vec::new();
        for node in allocation.nodes.ids() {
            let block = MBlock(node.0);
            follower.facts = match inherited[node].take() {
                Some(facts) => facts,
                None if node.index() < code.blocks.len() => self.facts_on_entry(code, block, followed, &spilled),
                None => Facts::new(),
            };
            follower.follow_node(node, &mut stays);
            let is_plain = |block: MBlock| {
                code.predecessors(block).len() == 1 && code.phis(block).is_empty() && !code.blocks[block].is_landing_pad
            };
            // The layout has redirected edges, so those between blocks are taken from the machine IR.
            let blocks = code.blocks.get(block).map_or(&[][..], |_| code.successors(block));
            let blocks =
                blocks.iter().map(|edge| edge.block).filter(|&block| is_plain(block)).map(|block| Node(block.0));
            let is_own_edge =
                |target: &Node| target.index() >= code.blocks.len() && allocation.is_only_way_to(node, *target);
            for target in blocks.chain(allocation.successors(node).iter().map(|edge| edge.0).filter(is_own_edge)) {
                inherited[target] = Some(follower.facts.clone());
            }
        }
        stays
    }

    fn facts_on_entry(&self, code: &MachineFunction, block: MBlock, followed: &IdSet<Vreg>, spilled: &[Vreg]) -> Facts {
        let holdings = &self.buffers.holdings[self.buffers.blocks[block].entry.range()];
        let held = holdings.iter().filter(|holding| followed.contains(holding.vreg));
        let mut facts: Facts = held.map(|holding| (holding.vreg, Location::Reg(holding.reg))).collect();
        for &vreg in spilled.iter().filter(|&&vreg| self.liveness.is_live_at(vreg, 2 * code.blocks[block].insts.start))
        {
            if holdings.iter().all(|holding| holding.vreg != vreg || holding.is_stored) {
                facts.push((vreg, Location::Slot(self.webs.of(vreg))));
            }
        }
        facts
    }
}

impl Allocation {
    /// Whether `target`, which is no machine block, was made for `node` alone. A shared return adds up frequencies.
    fn is_only_way_to(&self, node: Node, target: Node) -> bool {
        let (from, to) = (&self.nodes[node], &self.nodes[target]);
        from.block == to.block && to.frequency <= from.frequency
    }
}

impl Follower<'_> {
    fn follow_node(&mut self, node: Node, stays: &mut Vec<Stay>) {
        let steps = self.allocation.nodes[node].steps;
        let mut open: Vec<Stay> = Vec::new();
        for position in steps.start..=steps.end {
            stays.extend(open.extract_if(.., |stay| !self.facts.contains(&(stay.vreg, stay.location))));
            for &(vreg, location) in &self.facts {
                if open.iter().all(|stay| stay.vreg != vreg) {
                    open.push(Stay { vreg, location, node, steps: Span { start: position, end: position } });
                }
            }
            open.iter_mut().for_each(|stay| stay.steps.end = position + 1);
            if position < steps.end {
                self.apply(self.allocation.steps[position as usize]);
            }
        }
        stays.append(&mut open);
    }

    fn is_same(&self, a: Location, b: Location) -> bool {
        match (a, b) {
            (Location::Slot(a), Location::Slot(b)) => {
                self.allocation.spill_offsets[a] == self.allocation.spill_offsets[b]
            }
            _ => a == b,
        }
    }

    fn apply(&mut self, step: Step) {
        let mut facts = std::mem::take(&mut self.facts);
        match step {
            Step::Move { to, from, .. } => {
                facts.retain(|&(_, location)| !self.is_same(location, to));
                for position in 0..facts.len() {
                    if self.is_same(facts[position].1, from) {
                        facts.push((facts[position].0, to));
                    }
                }
            }
            Step::Swap(a, b) => {
                for (_, location) in &mut facts {
                    let other = [(a, b), (b, a)].into_iter().find(|&(reg, _)| *location == Location::Reg(reg));
                    *location = other.map_or(*location, |(_, reg)| Location::Reg(reg));
                }
            }
            Step::Inst(index) => {
                let defs = || self.code.operands(index as usize).iter().filter(|operand| !operand.role.is_use());
                let written: RegSet =
                    defs().fold(self.code.insts[index as usize].clobbers, |written, def| written | def.reg);
                facts.retain(|&(_, location)| !matches!(location, Location::Reg(reg) if written.contains(reg)));
                facts.extend(
                    defs().filter(|def| self.followed.contains(def.vreg)).map(|def| (def.vreg, Location::Reg(def.reg))),
                );
            }
        }
        self.facts = facts;
    }
}
