//! The reachable blocks of a function in reverse postorder, and their predecessors.

use crate::{Block, Edge, Function, Id, IdVec};

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Node {
    position: u32,
    /// The position in the search's preorder.
    number: u32,
    first_predecessor: u32,
    predecessor_count: u32,
}

/// A snapshot: it knows nothing of blocks and edges that are added after [`Cfg::compute`].
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    order: Vec<Block>,
    nodes: IdVec<Block, Node>,
    predecessors: Vec<Block>,
    /// The depth-first tree in preorder: each block, and the number of its parent.
    pub(crate) preorder: Vec<(Block, u32)>,
    stack: Vec<(Block, u32)>,
    has_cycle: bool,
}

impl Cfg {
    pub fn compute(&mut self, function: &Function) {
        let blank = Node { position: 0, number: UNREACHED, first_predecessor: 0, predecessor_count: 0 };
        self.nodes.reset(function.block_count(), blank);
        self.search(function);
        // Each block has room for all the edges into it, though parallel ones count once.
        let mut total = 0;
        for (position, &block) in (0..).zip(&self.order) {
            let node = &mut self.nodes[block];
            (node.position, node.first_predecessor) = (position, total);
            total += std::mem::take(&mut node.predecessor_count);
        }
        self.predecessors.resize(total as usize, Block::NONE);
        let (nodes, predecessors, mut has_cycle) = (&mut *self.nodes, &mut self.predecessors[..], false);
        for (position, &block) in (0..).zip(&self.order) {
            for successor in function.successors(block) {
                let node = &mut nodes[successor.index()];
                let end = (node.first_predecessor + node.predecessor_count) as usize;
                has_cycle |= node.position <= position;
                if node.predecessor_count == 0 || predecessors[end - 1] != block {
                    predecessors[end] = block;
                    node.predecessor_count += 1;
                }
            }
        }
        self.has_cycle = has_cycle;
    }

    /// Takes the last edge of each block first, so that reverse postorder lists the first one's target first.
    fn search(&mut self, function: &Function) {
        self.order.clear();
        self.preorder.clear();
        self.preorder.push((Function::ENTRY, 0));
        let nodes = &mut *self.nodes;
        nodes[0].number = 0;
        let (mut block, mut edges) = (Function::ENTRY, function.edges(Function::ENTRY));
        loop {
            let Some(&Edge { target, .. }) = edges.split_off_last() else {
                self.order.push(block);
                let Some((parent, left)) = self.stack.pop() else { break };
                (block, edges) = (parent, &function.edges(parent)[..left as usize]);
                continue;
            };
            let node = &mut nodes[target.index()];
            node.predecessor_count += 1;
            if node.number == UNREACHED {
                node.number = self.preorder.len() as u32;
                self.preorder.push((target, nodes[block.index()].number));
                self.stack.push((block, edges.len() as u32));
                (block, edges) = (target, function.edges(target));
            }
        }
        self.order.reverse();
    }

    #[inline]
    pub fn has_cycle(&self) -> bool {
        self.has_cycle
    }

    /// The reachable blocks in reverse postorder.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Where a reachable block is in [`Cfg::order`].
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.nodes[block].position as usize
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes.get(block).is_some_and(|node| node.number != UNREACHED)
    }

    /// The distinct, reachable predecessors, in reverse postorder.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        let node = &self.nodes[block];
        &self.predecessors[node.first_predecessor as usize..][..node.predecessor_count as usize]
    }

    /// Whether the edge closes a cycle. Every cycle has such an edge, even one that is no natural loop.
    #[inline]
    pub fn is_retreating(&self, from: Block, to: Block) -> bool {
        self.nodes[to].position <= self.nodes[from].position
    }

    #[inline]
    pub(crate) fn number(&self, block: Block) -> u32 {
        self.nodes[block].number
    }
}
