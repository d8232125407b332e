//! Finds the blocks in which values are live, for 64 values at a time.
//!
//! Each block has a word with a bit for each value, so a long life costs little more than a short one.

use planish_ir::{Id, IdSet, IdVec, set_bits};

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
    /// The blocks that may have marks. Those between a definition and its use are often not among them.
    marked: IdSet<MBlock>,
    /// The life of each value of the last batch.
    pub segments: Vec<Vec<Span>>,
}

impl Tracer {
    /// `block_of` has the block of each instruction.
    pub fn trace(&mut self, code: &MachineFunction, block_of: &[MBlock], batch: &[Traced]) {
        self.marks.grow(code.blocks.len(), Marks::default());

        for (bit, value) in batch.iter().enumerate() {
            self.marks[value.home].defined |= 1 << bit;
            self.marked.insert(value.home);
            for block in value.ends.into_iter().flatten().map(|&end| block_of[(end as usize - 1) / 2]) {
                self.marks[block].live_in |= u64::from(block != value.home) << bit;
                self.marked.insert(block);
            }
        }
        self.spread_backwards(code);
        self.collect(code, batch);
        self.marked.iter().for_each(|block| self.marks[block] = Marks::default());
        self.marked.clear();
    }

    /// Marks the blocks between uses and definitions, leaving out what only a back edge adds.
    fn spread_backwards(&mut self, code: &MachineFunction) {
        let mut end = MBlock::new(code.blocks.len());
        while let Some(block) = self.marked.last_before(end) {
            end = block;
            let marks = &mut self.marks[block];
            marks.live_in |= marks.live_out & !marks.defined;
            let live = marks.live_in;
            if live == 0 {
                continue;
            }
            let headed = code.loop_headed_by(block).map(|id| code.loops[id].blocks);
            for from in code.predecessors(block).iter().map(|edge| edge.block) {
                if !headed.is_some_and(|blocks| blocks.contains(from.0)) && live & !self.marks[from].live_out != 0 {
                    self.marks[from].live_out |= live;
                    self.marked.insert(from);
                    // Only in a cycle with several entries does this lead to a block that has been passed.
                    end = end.max(MBlock(from.0 + 1));
                }
            }
        }
    }

    /// Turns the marks into segments.
    fn collect(&mut self, code: &MachineFunction, batch: &[Traced]) {
        self.segments.resize_with(BATCH, Vec::new);
        self.segments[..batch.len()].iter_mut().for_each(Vec::clear);
        // The values whose last segment has no end yet.
        let (mut open, mut point) = (0u64, 0);
        let mut next = MBlock(0);
        while let Some(block) = if open == 0 { self.marked.first_from(next) } else { Some(next) }
            && block.index() < code.blocks.len()
        {
            next = MBlock(block.0 + 1);
            self.marked.insert(block);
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
    }
}

fn end_at(segments: &mut [Span], point: u32) {
    segments.last_mut().into_iter().for_each(|last| last.end = point);
}
