//! The dominator tree, by Georgiadis and Tarjan's Semi-NCA algorithm.

use crate::{Block, Cfg, Function, IdVec};

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: Block,
    first_child: Block,
    next_sibling: Block,
    depth: u32,
    /// The block's subtree takes the `size` preorder numbers from `number` on. An unreachable block has none.
    number: u32,
    size: u32,
}

/// The algorithm's state for one block. All four are numbers in the depth-first preorder.
#[derive(Clone, Copy, Debug)]
struct Search {
    ancestor: u32,
    /// The least semidominator on the path up to `ancestor`.
    least: u32,
    semi: u32,
    dominator: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Dominators {
    nodes: IdVec<Block, Node>,
    search: Vec<Search>,
    path: Vec<u32>,
}

impl Dominators {
    pub fn compute(&mut self, function: &Function, cfg: &Cfg) {
        self.find_parents(cfg);
        self.nodes.reset(function.block_count(), Node { number: u32::MAX, ..Node::default() });
        for &block in cfg.order()[1..].iter().rev() {
            let parent = cfg.preorder[self.search[cfg.number(block) as usize].dominator as usize].0;
            let next_sibling = std::mem::replace(&mut self.nodes[parent].first_child, block);
            let node = &mut self.nodes[block];
            (node.parent, node.next_sibling, node.size) = (parent, next_sibling, node.size + 1);
            // Until the next loop, the number counts from the end of the parent's subtree.
            self.nodes[parent].size += node.size;
            self.nodes[block].number = self.nodes[parent].size;
        }
        let entry = &mut self.nodes[Function::ENTRY];
        (entry.number, entry.size) = (0, entry.size + 1);
        for &block in &cfg.order()[1..] {
            let parent = self.nodes[self.nodes[block].parent];
            let node = &mut self.nodes[block];
            (node.number, node.depth) = (parent.number + parent.size - node.number, parent.depth + 1);
        }
    }

    fn find_parents(&mut self, cfg: &Cfg) {
        self.search.clear();
        self.search.extend(cfg.preorder.iter().zip(0..).map(|(&(_, parent), number)| Search {
            ancestor: parent,
            least: number,
            semi: parent,
            dominator: parent,
        }));
        for (number, &(block, parent)) in cfg.preorder.iter().enumerate().skip(1).rev() {
            let mut semi = parent;
            // An only predecessor is the parent.
            let predecessors @ [_, _, ..] = cfg.predecessors(block) else {
                self.search[number].least = semi;
                continue;
            };
            for &predecessor in predecessors {
                semi = semi.min(self.least_above(cfg.number(predecessor), number as u32));
            }
            (self.search[number].semi, self.search[number].least) = (semi, semi);
        }
        for number in 1..self.search.len() {
            let Search { semi, mut dominator, .. } = self.search[number];
            while dominator > semi {
                dominator = self.search[dominator as usize].dominator;
            }
            self.search[number].dominator = dominator;
        }
    }

    /// The least semidominator among `number` and its ancestors that come after `limit`, with path compression.
    #[inline]
    fn least_above(&mut self, number: u32, limit: u32) -> u32 {
        if number <= limit {
            return number;
        }
        let mut top = number;
        while self.search[top as usize].ancestor > limit {
            self.path.push(top);
            top = self.search[top as usize].ancestor;
        }
        let Search { ancestor, mut least, .. } = self.search[top as usize];
        while let Some(below) = self.path.pop() {
            let below = &mut self.search[below as usize];
            least = least.min(below.least);
            (below.ancestor, below.least) = (ancestor, least);
        }
        least
    }

    /// The immediate dominator. The entry and unreachable blocks have none.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent.some()
    }

    /// Whether every path to `b` passes `a`, which may be `b`. False if either is unreachable.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let a = &self.nodes[a];
        self.nodes[b].number.wrapping_sub(a.number) < a.size
    }

    /// The blocks that `block` immediately dominates, in reverse postorder.
    #[inline]
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.nodes[block].first_child.some(), |&child| self.nodes[child].next_sibling.some())
    }

    /// 0 for the entry.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block].depth
    }

    /// The position of a reachable block in the tree's preorder, which takes children in reverse postorder.
    #[inline]
    pub fn number(&self, block: Block) -> usize {
        self.nodes[block].number as usize
    }

    /// The nearest block that dominates two reachable ones.
    #[inline]
    pub fn common(&self, a: Block, b: Block) -> Block {
        let (mut upper, lower) = if self.depth(a) <= self.depth(b) { (a, b) } else { (b, a) };
        while !self.dominates(upper, lower) {
            upper = self.nodes[upper].parent;
        }
        upper
    }
}
