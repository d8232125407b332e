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

/// The most places that are known at once. Past that, the oldest is forgotten.
const MAX_FACTS: usize = 256;
/// The most times that a spilled value may be looked for at the start of a block.
const MAX_LOOKUPS: usize = 1 << 21;

#[derive(Clone, Copy)]
struct Fact {
    vreg: Vreg,
    location: Location,
    /// The step since which this is the place that is reported. One fact about each value has that.
    since: Option<u32>,
}

impl Fact {
    fn new(vreg: Vreg, location: Location, is_reported: bool) -> Fact {
        Fact { vreg, location, since: is_reported.then_some(0) }
    }
}

type Facts = Vec<Fact>;

struct Follower<'a> {
    code: &'a MachineFunction,
    allocation: &'a Allocation,
    followed: &'a IdSet<Vreg>,
    facts: Facts,
    stays: Vec<Stay>,
    node: Node,
    /// The step after the one that is being applied.
    next: u32,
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
        let spilled: Vec<Vreg> = followed.iter().filter(is_spilled).take(MAX_LOOKUPS / code.blocks.len()).collect();
        let mut follower =
            Follower { code, allocation, followed, facts: Facts::new(), stays: Vec::new(), node: Node(0), next: 0 };
        let mut inherited: IdVec<Node, Option<Facts>> = IdVec::filled(allocation.nodes.len(), None);
        inherited[Node(0)] =
            Some(arguments.iter().map(|&(vreg, reg)| Fact::new(vreg, Location::Reg(reg), true)).collect());
        for node in allocation.nodes.ids() {
            let block = MBlock(node.0);
            follower.facts = match inherited[node].take() {
                Some(facts) => facts,
                None if node.index() < code.blocks.len() => self.facts_on_entry(code, block, followed, &spilled),
                None => Facts::new(),
            };
            follower.follow_node(node);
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
        follower.stays
    }

    fn facts_on_entry(&self, code: &MachineFunction, block: MBlock, followed: &IdSet<Vreg>, spilled: &[Vreg]) -> Facts {
        let holdings = &self.buffers.holdings[self.buffers.blocks[block].entry.range()];
        let held = holdings.iter().filter(|holding| followed.contains(holding.vreg));
        let mut facts: Facts = held.map(|holding| Fact::new(holding.vreg, Location::Reg(holding.reg), true)).collect();
        let live = spilled.iter().filter(|&&vreg| self.liveness.is_live_at(vreg, 2 * code.blocks[block].insts.start));
        for &vreg in live.take(MAX_FACTS - facts.len()) {
            let holding = holdings.iter().find(|holding| holding.vreg == vreg);
            if holding.is_none_or(|holding| holding.is_stored) {
                facts.push(Fact::new(vreg, Location::Slot(self.webs.of(vreg)), holding.is_none()));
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
    fn follow_node(&mut self, node: Node) {
        let steps = self.allocation.nodes[node].steps;
        self.node = node;
        self.facts.iter_mut().for_each(|fact| fact.since = fact.since.and(Some(steps.start)));
        for position in steps.start..steps.end {
            self.next = position + 1;
            self.apply(self.allocation.steps[position as usize]);
        }
        self.next = steps.end + 1;
        (0..self.facts.len()).for_each(|position| self.report(self.facts[position]));
    }

    /// Ends the stay that a fact stands for, if it stands for one.
    fn report(&mut self, Fact { vreg, location, since }: Fact) {
        let steps = since.map(|start| Span { start, end: self.next }).filter(|steps| steps.count() != 0);
        self.stays.extend(steps.map(|steps| Stay { vreg, location, node: self.node, steps }));
    }

    fn forget(&mut self, position: usize) {
        let fact = self.facts.remove(position);
        self.report(fact);
        if let Some(other) = self.facts.iter_mut().find(|other| fact.since.is_some() && other.vreg == fact.vreg) {
            other.since = Some(self.next);
        }
    }

    fn overwrite(&mut self, is_written: impl Fn(Location) -> bool) {
        for position in (0..self.facts.len()).rev() {
            if is_written(self.facts[position].location) {
                self.forget(position);
            }
        }
    }

    fn learn(&mut self, vreg: Vreg, location: Location) {
        let is_first = self.facts.iter().all(|fact| fact.vreg != vreg);
        self.facts.push(Fact { vreg, location, since: is_first.then_some(self.next) });
    }

    fn apply(&mut self, step: Step) {
        let (code, offsets) = (self.code, &self.allocation.spill_offsets);
        let is_same = |a: Location, b: Location| match (a, b) {
            (Location::Slot(a), Location::Slot(b)) => offsets[a] == offsets[b],
            _ => a == b,
        };
        match step {
            Step::Move { to, from, .. } => {
                self.overwrite(|location| is_same(location, to));
                for position in 0..self.facts.len() {
                    if is_same(self.facts[position].location, from) {
                        self.learn(self.facts[position].vreg, to);
                    }
                }
            }
            Step::Swap(a, b) => {
                for position in 0..self.facts.len() {
                    let fact = self.facts[position];
                    if let Some((_, to)) = [(a, b), (b, a)].into_iter().find(|it| fact.location == Location::Reg(it.0))
                    {
                        self.report(fact);
                        let since = fact.since.and(Some(self.next));
                        self.facts[position] = Fact { location: Location::Reg(to), since, ..fact };
                    }
                }
            }
            Step::Inst(index) => {
                let defs = code.operands(index as usize).iter().filter(|operand| !operand.role.is_use());
                let written: RegSet = defs.clone().fold(code.insts[index as usize].clobbers, |all, def| all | def.reg);
                self.overwrite(|location| matches!(location, Location::Reg(reg) if written.contains(reg)));
                let followed = self.followed;
                defs.filter(|def| followed.contains(def.vreg))
                    .for_each(|def| self.learn(def.vreg, Location::Reg(def.reg)));
            }
        }
        while self.facts.len() > MAX_FACTS {
            self.forget(0);
        }
    }
}
