//! The reachable blocks of a function in reverse postorder, and their predecessors.

use crate::{Block, Function, IdVec};

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Node {
    position: u32,
    /// The position in the search's preorder.
    number: u32,
    first_predecessor: u32,
    predecessor_count: u32,
    /// The block last counted as a predecessor, so that parallel edges count once.
    counted: Block,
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
}

impl Cfg {
    pub fn compute(&mut self, function: &Function) {
        let blank =
            Node { position: 0, number: UNREACHED, first_predecessor: 0, predecessor_count: 0, counted: Block::NONE };
        self.nodes.reset(function.block_count(), blank);
        self.search(function);
        let mut total = 0;
        for (position, &block) in self.order.iter().enumerate() {
            self.nodes[block].position = position as u32;
            for successor in function.successors(block) {
                let node = &mut self.nodes[successor];
                node.predecessor_count += u32::from(std::mem::replace(&mut node.counted, block) != block);
            }
        }
        for node in self.nodes.iter_mut() {
            node.first_predecessor = total;
            total += std::mem::take(&mut node.predecessor_count);
            node.counted = Block::NONE;
        }
        self.predecessors.resize(total as usize, Block::NONE);
        for &block in &self.order {
            for successor in function.successors(block) {
                let node = &mut self.nodes[successor];
                if std::mem::replace(&mut node.counted, block) != block {
                    self.predecessors[(node.first_predecessor + node.predecessor_count) as usize] = block;
                    node.predecessor_count += 1;
                }
            }
        }
    }

    /// Takes the last edge of each block first, so that reverse postorder lists the first one's target first.
    fn search(&mut self, function: &Function) {
        self.order.clear();
        self.preorder.clear();
        self.preorder.push((Function::ENTRY, 0));
        self.nodes[Function::ENTRY].number = 0;
        self.stack.push((Function::ENTRY, function.edges(Function::ENTRY).len() as u32));
        while let Some((block, edges_left)) = self.stack.last_mut() {
            let block = *block;
            if *edges_left == 0 {
                self.order.push(block);
                self.stack.pop();
                continue;
            }
            *edges_left -= 1;
            let target = function.edges(block)[*edges_left as usize].target;
            if self.nodes[target].number == UNREACHED {
                self.nodes[target].number = self.preorder.len() as u32;
                self.preorder.push((target, self.nodes[block].number));
                self.stack.push((target, function.edges(target).len() as u32));
            }
        }
        self.order.reverse();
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
