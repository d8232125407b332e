//! Orders the allocated code so that the frequent edges fall through, and cold code is out of the way.

use planish_ir::{Id, IdVec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Allocation, MBlock, MachineFunction, Node, NodeData, Span, Step, Traits};

/// Code that runs less often than this, for each call of the function or turn of its loop, goes last.
const COLD: f32 = 1.0 / 200.0;
/// A loop is aligned if it runs this often for each call of the function.
const ALIGNED_FREQUENCY: f32 = 4.0;
/// The longest computed-goto block that is copied into its predecessors.
const MAX_DISPATCH_STEPS: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
struct Link {
    /// The node that does this one's work: itself, unless it is empty or has a twin.
    stand_in: Node,
    next: Node,
    previous: Node,
    /// At either end of a chain, the node at the other.
    other_end: Node,
    is_reached: bool,
    position: u32,
}

#[derive(Default)]
pub struct Layout {
    pub order: Vec<Node>,
    links: IdVec<Node, Link>,
    edges: Vec<(f32, Node, Node)>,
    /// For the start of a loop that is worth aligning, the position in the order of the last branch back to it.
    loop_ends: IdVec<Node, Option<u32>>,
}

/// The traits of the instruction that a node ends with.
fn last_traits(code: &MachineFunction, allocation: &Allocation, node: Node) -> Traits {
    match allocation.steps(node).last() {
        Some(&Step::Inst(inst)) => code.insts[inst as usize].traits,
        _ => Traits::empty(),
    }
}

/// Whether the node's code starts with the function's prologue.
pub fn has_prologue(code: &MachineFunction, allocation: &Allocation, node: Node) -> bool {
    node.index() < code.blocks.len() && allocation.frame.has_prologue(code, MBlock(node.0))
}

impl Layout {
    /// Afterwards, every edge of `allocation` leads to a node of the order.
    pub fn compute(&mut self, code: &MachineFunction, allocation: &mut Allocation) {
        self.order.clear();
        self.links.raw().clear();
        self.links.raw().extend(allocation.nodes.ids().map(|stand_in| Link { stand_in, ..Link::default() }));
        if allocation.nodes.len() > 1 {
            self.share_returns(code, allocation);
            self.skip_empty_nodes(code, allocation);
            self.copy_dispatch(code, allocation);
        }
        self.form_chains(code, allocation);
        self.order_chains(code, allocation);
        self.choose_alignments(allocation);
    }

    /// The node that has the code of `node`, if any of it is left.
    pub fn resolve(&self, node: Node) -> Option<Node> {
        Some(self.links[node].stand_in).filter(|&node| self.links[node].is_reached)
    }

    /// If `node` starts a loop that is worth aligning, the node after that loop, or `Node::NONE` if it is the last.
    pub fn after_loop(&self, node: Node) -> Option<Node> {
        Some(self.order.get(self.loop_ends[node]? as usize + 1).copied().unwrap_or(Node::NONE))
    }

    /// Makes returns share their epilogue, and also the moves before it where those are equal.
    fn share_returns(&mut self, code: &MachineFunction, allocation: &mut Allocation) {
        let mut shared: FxHashMap<(bool, SmallVec<Step, 2>), Node> = FxHashMap::default();
        for node in allocation.nodes.ids() {
            if !last_traits(code, allocation, node).contains(Traits::RETURN) {
                continue;
            }
            let data = allocation.nodes[node];
            let is_framed = allocation.frame.is_framed(data.block);
            let before_return = &allocation.steps(node)[..data.steps.count() - 1];
            let moves = before_return.iter().rev().take_while(|step| !matches!(step, Step::Inst(_))).count();
            // Without a frame a return is shorter than a jump to one, so only whole nodes are worth sharing.
            if !is_framed && (moves < before_return.len() || data.frequency > 0.1) {
                continue;
            }
            let mut rest = data.steps;
            let mut onward = Node::NONE;
            for length in
                [0, moves].into_iter().take(1 + usize::from(moves > 0)).filter(|&length| is_framed || length == moves)
            {
                let steps = Span { start: data.steps.end - 1 - length as u32, end: rest.end };
                let key = (is_framed, allocation.steps[steps.start as usize..data.steps.end as usize - 1].into());
                let piece = *shared.entry(key).or_insert_with(|| {
                    let successors = edge_to(allocation, onward, 0.0);
                    let piece =
                        allocation.nodes.push(NodeData { steps, successors, frequency: 0.0, block: data.block });
                    self.links.push(Link { stand_in: piece, ..Link::default() })
                });
                allocation.nodes[piece].frequency += data.frequency;
                for edge in &mut allocation.successors[allocation.nodes[piece].successors.range()] {
                    edge.1 += data.frequency;
                }
                (rest.end, onward) = (steps.start, piece);
            }
            allocation.nodes[node] =
                NodeData { steps: rest, successors: edge_to(allocation, onward, data.frequency), ..data };
        }
    }

    fn skip_empty_nodes(&mut self, code: &MachineFunction, allocation: &mut Allocation) {
        for node in allocation.nodes.ids().skip(1).rev() {
            if let ([], &[(target, _)]) = (allocation.steps(node), allocation.successors(node))
                && !has_prologue(code, allocation, node)
                && self.find(target) != node
            {
                self.links[node].stand_in = target;
            }
        }
        for node in allocation.nodes.ids() {
            self.links[node].stand_in = self.find(node);
        }
        for (target, _) in &mut allocation.successors {
            *target = self.links[*target].stand_in;
        }
    }

    fn find(&mut self, mut node: Node) -> Node {
        while self.links[node].stand_in != node {
            self.links[node].stand_in = self.links[self.links[node].stand_in].stand_in;
            node = self.links[node].stand_in;
        }
        node
    }

    /// Replaces each jump to a short computed-goto block with a copy of it.
    fn copy_dispatch(&mut self, code: &MachineFunction, allocation: &mut Allocation) {
        let is_dispatch = |&node: &Node| last_traits(code, allocation, node).contains(Traits::DISPATCH);
        let Some(hub) = allocation.nodes.ids().find(is_dispatch) else { return };
        let tail = allocation.nodes[hub].steps;
        if tail.count() > MAX_DISPATCH_STEPS || has_prologue(code, allocation, hub) {
            return;
        }
        // The hub itself is kept, since its edges are what keeps the labelled nodes.
        self.order.push(hub);
        for node in allocation.nodes.ids().filter(|&node| node != hub) {
            if matches!(allocation.successors(node), &[(target, _)] if target == hub) {
                let start = allocation.steps.len();
                allocation.steps.extend_from_within(allocation.nodes[node].steps.range());
                allocation.steps.extend_from_within(tail.range());
                allocation.nodes[node].steps = Span::new(start, allocation.steps.len());
                allocation.nodes[node].successors = Span::default();
            }
        }
    }

    /// Joins nodes into chains of fall-throughs, along the most frequent edges first.
    fn form_chains(&mut self, code: &MachineFunction, allocation: &Allocation) {
        self.edges.clear();
        let mut pending = std::mem::take(&mut self.order);
        pending.push(Node(0));
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut self.links[node].is_reached, true) {
                continue;
            }
            self.links[node].other_end = node;
            let successors = allocation.successors(node);
            pending.extend(successors.iter().map(|&(target, _)| target));
            if successors.len() > 2 || last_traits(code, allocation, node).contains(Traits::DISPATCH) {
                continue;
            }
            for &(target, frequency) in successors {
                let (from, to) = (allocation.nodes[node].block, allocation.nodes[target].block);
                let is_back = target.index() < code.blocks.len() && to <= from;
                // A conditional back edge is the loop's one taken branch as it is. An edge that does not fall
                // through costs a block with one successor a whole jump, and one with two only a taken branch.
                match successors.len() {
                    2 if is_back => {}
                    2 => self.edges.push((frequency, node, target)),
                    _ => self.edges.push((frequency * if is_back { 1.05 } else { 1.2 }, node, target)),
                }
            }
        }
        self.order = pending;
        self.edges.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then((a.1, a.2).cmp(&(b.1, b.2))));
        for &(frequency, from, to) in &self.edges {
            let (head, tail) = (self.links[from].other_end, self.links[to].other_end);
            let hotter = allocation.nodes[from].frequency.max(allocation.nodes[to].frequency);
            let is_free = self.links[from].next == Node::NONE && self.links[to].previous == Node::NONE;
            let leaves_loop = code.blocks[allocation.nodes[from].block].innermost
                != code.blocks[allocation.nodes[to].block].innermost;
            if is_free && head != to && (frequency >= COLD * hotter || leaves_loop && frequency >= COLD) {
                (self.links[from].next, self.links[to].previous) = (to, from);
                (self.links[head].other_end, self.links[tail].other_end) = (tail, head);
            }
        }
    }

    fn order_chains(&mut self, code: &MachineFunction, allocation: &Allocation) {
        let links = &self.links;
        let members = |head: Node| std::iter::successors(Some(head), move |&node| links[node].next.some());
        let heads = allocation.nodes.ids().filter(|&node| links[node].is_reached && links[node].previous == Node::NONE);
        let rank = |head: Node| {
            let is_warm = |node: Node| {
                let data = &allocation.nodes[node];
                let header = code.blocks[data.block].innermost.some().map(|id| MBlock(code.loops[id].blocks.start));
                data.frequency >= COLD * header.map_or(1.0, |header| (code.blocks[header].frequency / 16.0).max(1.0))
            };
            let first = members(head).map(|node| (allocation.nodes[node].block, node)).min();
            (head != Node(0) && !members(head).any(is_warm), first, head)
        };
        let mut chains: Vec<_> = heads.map(rank).collect();
        chains.sort_unstable_by_key(|&(is_cold, first, head)| (head != Node(0), is_cold, first));
        self.order.extend(chains.into_iter().flat_map(|(.., head)| members(head)));
        for (position, &node) in self.order.iter().enumerate() {
            self.links[node].position = position as u32;
        }
    }

    /// Aligns the targets of frequent backward branches, unless the padding would itself run often.
    fn choose_alignments(&mut self, allocation: &Allocation) {
        self.loop_ends.reset(allocation.nodes.len(), None);
        for (position, &node) in self.order.iter().enumerate() {
            for &(target, frequency) in allocation.successors(node) {
                let at = self.links[target].position as usize;
                if at <= position && at > 0 && frequency >= ALIGNED_FREQUENCY && allocation.successors(node).len() <= 2
                {
                    let falling_in = allocation.successors(self.order[at - 1]).iter().find(|edge| edge.0 == target);
                    let is_main_way_in = 2.0 * frequency >= allocation.nodes[target].frequency;
                    if is_main_way_in && falling_in.is_none_or(|edge| 4.0 * edge.1 <= frequency) {
                        self.loop_ends[target] = Some(position as u32);
                    }
                }
            }
        }
    }
}

/// A new list of successors, with `target` if there is one.
fn edge_to(allocation: &mut Allocation, target: Node, frequency: f32) -> Span {
    let start = allocation.successors.len();
    allocation.successors.extend(target.some().map(|target| (target, frequency)));
    Span::new(start, allocation.successors.len())
}
