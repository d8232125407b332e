//! The natural loops of a function, as a forest.
//!
//! A loop is a header with the blocks that reach one of its back edges without passing it. A cycle that can be
//! entered at several blocks is no loop; [`Loops::is_reducible`] tells whether there is one.

use crate::{Block, Cfg, Dominators, Function, Id, IdVec, define_id};

define_id!(
    /// Loops are numbered in the reverse postorder of their headers, so each comes before those inside it.
    pub Loop, "loop"
);

#[derive(Clone, Copy, Debug, Default)]
struct LoopData {
    header: Block,
    parent: Loop,
    /// While loops are being found, a shortcut towards the outermost one around this.
    outer: Loop,
    depth: u32,
    /// Its blocks' range in the order.
    start: u32,
    len: u32,
    filled: u32,
    has_children: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: IdVec<Loop, LoopData>,
    /// Each block's innermost loop and position in the order.
    places: IdVec<Block, (Loop, u32)>,
    order: Vec<Block>,
    is_irreducible: bool,
    pending: Vec<Block>,
}

impl Loops {
    pub fn compute(&mut self, function: &Function, cfg: &Cfg, dominators: &Dominators) {
        self.loops.raw().clear();
        self.places.reset(function.block_count(), (Loop::NONE, u32::MAX));
        self.is_irreducible = false;
        if !cfg.has_cycle() {
            self.order.clear();
            self.order.extend_from_slice(cfg.order());
            return (0..).zip(cfg.order()).for_each(|(position, &block)| self.places[block].1 = position);
        }
        for &header in cfg.order() {
            let mut is_header = false;
            for &from in cfg.predecessors(header).iter().rev().take_while(|&&from| cfg.is_retreating(from, header)) {
                let is_back_edge = dominators.dominates(header, from);
                is_header |= is_back_edge;
                self.is_irreducible |= !is_back_edge;
            }
            if is_header {
                self.places[header].0 = self.loops.push(LoopData { header, len: 1, ..LoopData::default() });
            }
        }
        for id in self.loops.ids().rev() {
            self.find_blocks(id, cfg, dominators);
        }
        self.lay_out(cfg);
    }

    /// Walks back from the back edges, stepping over the inner loops, which are complete.
    fn find_blocks(&mut self, id: Loop, cfg: &Cfg, dominators: &Dominators) {
        let header = self.loops[id].header;
        self.pending.extend(cfg.predecessors(header).iter().filter(|&&from| dominators.dominates(header, from)));
        while let Some(block) = self.pending.pop() {
            let Some(inner) = self.places[block].0.some() else {
                self.places[block].0 = id;
                self.loops[id].len += 1;
                self.pending.extend(cfg.predecessors(block));
                continue;
            };
            let inner = self.outermost(inner);
            if inner != id {
                (self.loops[inner].parent, self.loops[inner].outer) = (id, id);
                self.loops[id].len += self.loops[inner].len;
                self.loops[id].has_children = true;
                self.pending.extend(cfg.predecessors(self.loops[inner].header));
            }
        }
    }

    fn outermost(&mut self, mut id: Loop) -> Loop {
        while let Some(outer) = self.loops[id].outer.some() {
            let skipped = self.loops[outer].outer.some().unwrap_or(outer);
            self.loops[id].outer = skipped;
            id = skipped;
        }
        id
    }

    /// Orders the blocks as the graph does, except that each loop follows its header in one piece.
    fn lay_out(&mut self, cfg: &Cfg) {
        self.order.resize(cfg.order().len(), Block::NONE);
        let mut top_level = 0;
        let mut reserve = |loops: &mut IdVec<Loop, LoopData>, within: Loop, len: u32| {
            let filled = if within == Loop::NONE { &mut top_level } else { &mut loops[within].filled };
            std::mem::replace(filled, *filled + len)
        };
        for &block in cfg.order() {
            let id = self.places[block].0;
            if let Some(&LoopData { parent, len, .. }) = self.loops.get(id).filter(|data| data.header == block) {
                let start = reserve(&mut self.loops, parent, len);
                let depth = self.loops.get(parent).map_or(1, |parent| parent.depth + 1);
                self.loops[id] = LoopData { start, filled: start, depth, ..self.loops[id] };
            }
            let position = reserve(&mut self.loops, id, 1);
            self.places[block].1 = position;
            self.order[position as usize] = block;
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.loops.len()
    }

    /// Every loop, each before those inside it.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + use<> {
        (0..self.loops.len()).map(Loop::new)
    }

    /// Whether every cycle passes the header of a loop that contains it.
    pub fn is_reducible(&self) -> bool {
        !self.is_irreducible
    }

    /// The reachable blocks, with each loop in one piece. Only an edge that closes a cycle leads backwards.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// Where a reachable block is in [`Loops::order`].
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.places[block].1 as usize
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.places.get(block)?.0.some()
    }

    /// The loop whose header is `block`.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.loops[id].header == block)
    }

    #[inline]
    pub fn header(&self, id: Loop) -> Block {
        self.loops[id].header
    }

    #[inline]
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id].parent.some()
    }

    #[inline]
    pub fn has_children(&self, id: Loop) -> bool {
        self.loops[id].has_children
    }

    /// How many loops contain `block`.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self.loops[id].depth)
    }

    /// False for a block that was added since [`Loops::compute`].
    #[inline]
    pub fn contains(&self, id: Loop, block: Block) -> bool {
        let data = &self.loops[id];
        self.places.get(block).is_some_and(|&(_, position)| position.wrapping_sub(data.start) < data.len)
    }

    /// The loop's piece of [`Loops::order`]: the header first, and inner loops included.
    #[inline]
    pub fn blocks(&self, id: Loop) -> &[Block] {
        let data = &self.loops[id];
        &self.order[data.start as usize..][..data.len as usize]
    }
}
