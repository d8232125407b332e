//! Finds the blocks in which values are live, for 64 values at a time.
//!
//! Each block has a word with a bit for each value, so a long life costs little more than a short one.

use planish_ir::{Id, IdVec, set_bits};

use crate::{MBlock, MachineFunction, Span};

pub const BATCH: usize = 64;

#[derive(Clone, Copy, Default)]
struct Marks {
    defined: u64,
    live_in: u64,
    live_out: u64,
}

/// A value that is used outside its block.
pub struct Traced<'a> {
    pub home: MBlock,
    pub defined: u32,
    /// Two lists of the points that it must reach, each in increasing order.
    pub ends: [&'a [u32]; 2],
}

#[derive(Default)]
pub struct Tracer {
    /// All zero between batches.
    marks: IdVec<MBlock, Marks>,
    /// The life of each value of the last batch.
    pub segments: Vec<Vec<Span>>,
}

impl Tracer {
    /// `block_of` has the block of each instruction.
    pub fn trace(&mut self, code: &MachineFunction, block_of: &[MBlock], batch: &[Traced]) {
        self.marks.grow(code.blocks.len(), Marks::default());
        let (mut lowest, mut highest) = (usize::MAX, 0);
        for (bit, value) in batch.iter().enumerate() {
            self.marks[value.home].defined |= 1 << bit;
            (lowest, highest) = (lowest.min(value.home.index()), highest.max(value.home.index()));
            for block in value.ends.into_iter().flatten().map(|&end| block_of[(end as usize - 1) / 2]) {
                self.marks[block].live_in |= u64::from(block != value.home) << bit;
                highest = highest.max(block.index());
            }
        }
        let highest = self.spread_backwards(code, lowest, highest);
        self.collect(code, lowest..=highest, batch);
    }

    /// Marks the blocks between uses and definitions, leaving out what only a back edge adds. Gives the last block
    /// that a value may be live in.
    fn spread_backwards(&mut self, code: &MachineFunction, lowest: usize, mut highest: usize) -> usize {
        let mut next = highest + 1;
        while next > lowest {
            next -= 1;
            let block = MBlock::new(next);
            let marks = &mut self.marks[block];
            marks.live_in |= marks.live_out & !marks.defined;
            let live = marks.live_in;
            if live == 0 {
                continue;
            }
            let headed = code.loop_headed_by(block).map(|id| code.loops[id].blocks);
            for from in code.predecessors(block).iter().map(|edge| edge.block) {
                if let Some(blocks) = headed.filter(|blocks| blocks.contains(from.0)) {
                    highest = highest.max(blocks.end as usize - 1);
                } else if live & !self.marks[from].live_out != 0 {
                    // Only in a cycle with several entries does this lead to a block that has been passed.
                    self.marks[from].live_out |= live;
                    (next, highest) = (next.max(from.index() + 1), highest.max(from.index()));
                }
            }
        }
        highest
    }

    /// Turns the marks into segments, and clears them.
    fn collect(&mut self, code: &MachineFunction, blocks: std::ops::RangeInclusive<usize>, batch: &[Traced]) {
        self.segments.resize_with(BATCH, Vec::new);
        self.segments[..batch.len()].iter_mut().for_each(Vec::clear);
        // The values whose last segment has no end yet.
        let (mut open, mut point) = (0u64, 0);
        for block in blocks.clone().map(MBlock::new) {
            // What is live into a loop is live all through it.
            let header = |id| self.marks[MBlock(code.loops[id].blocks.start)].live_in;
            let through = match code.loop_headed_by(block) {
                Some(id) => header(id) | code.loops[id].parent.some().map_or(0, header),
                None => code.blocks[block].innermost.some().map_or(0, header),
            };
            let marks = &mut self.marks[block];
            marks.live_in |= through;
            let (live_out, present) = (marks.live_out | through, marks.live_in | marks.defined);
            let insts = code.blocks[block].insts;
            for bit in set_bits(open & !present) {
                end_at(&mut self.segments[bit], point);
            }
            for bit in set_bits(present & !open) {
                let start = if batch[bit].home == block { batch[bit].defined } else { 2 * insts.start };
                if self.segments[bit].last().is_none_or(|last| last.end != start) {
                    self.segments[bit].push(Span { start, end: start });
                }
            }
            (open, point) = (live_out, 2 * insts.end);
            for bit in set_bits(present & !live_out) {
                let last_in = |ends: &[u32]| ends[..ends.partition_point(|&end| end <= point)].last().copied();
                let ends = batch[bit].ends.into_iter().filter_map(last_in);
                end_at(&mut self.segments[bit], ends.fold(batch[bit].defined + 1, u32::max));
            }
        }
        set_bits(open).for_each(|bit| end_at(&mut self.segments[bit], point));
        self.marks.raw()[blocks].fill(Marks::default());
    }
}

fn end_at(segments: &mut [Span], point: u32) {
    segments.last_mut().into_iter().for_each(|last| last.end = point);
}
