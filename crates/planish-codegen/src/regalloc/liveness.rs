//! Where each value is live, and where it is used.
//!
//! Instruction `i` reads at point `2i` and writes at point `2i + 1`. A phi is defined at its block's first point,
//! and its arguments are used at the last points of the predecessors. Values with recipes have uses but no life.

use planish_ir::{Id, IdVec, set_bits};

use crate::{MBlock, MachineFunction, Role, Span, Traits, Vreg};

#[derive(Clone, Copy, Debug, Default)]
pub struct Life {
    /// The point of its definition.
    pub defined: u32,
    pub block: MBlock,
    segments: Span,
    uses: Span,
    /// From its first live point to its last, holes included.
    pub extent: Span,
    /// The summed frequency of its definition and uses.
    pub weight: f32,
    /// It is live in some other block, or around a loop.
    pub is_global: bool,
}

impl Life {
    /// Whether nothing wants it after its definition.
    #[inline]
    pub fn is_dead(&self) -> bool {
        self.uses.count() == 0 && !self.is_global
    }
}

#[derive(Default)]
pub struct Liveness {
    pub lives: IdVec<Vreg, Life>,
    /// The block of each instruction.
    pub block_of: Vec<MBlock>,
    /// The instructions that are safepoints.
    pub safepoints: Vec<u32>,
    /// The summed frequency of the calls before each instruction, and of all at the end.
    calls_before: Vec<f64>,
    segments: Vec<Span>,
    /// The point just after each use.
    uses: Vec<u32>,
    live_in: Vec<u64>,
    live_out: Vec<u64>,
    /// For each block in `live_in`, the point after the value's last use there.
    last_use: Vec<u32>,
    pending: Vec<MBlock>,
}

#[inline]
fn test_and_set(bits: &mut [u64], position: usize) -> bool {
    let was_set = bits[position / 64] >> (position % 64) & 1 != 0;
    bits[position / 64] |= 1 << (position % 64);
    was_set
}

fn set_range(bits: &mut [u64], range: Span) {
    let (first, last) = (range.start as usize, range.end as usize - 1);
    for (word, bits) in bits.iter_mut().enumerate().take(last / 64 + 1).skip(first / 64) {
        let low = if word == first / 64 { u64::MAX << (first % 64) } else { u64::MAX };
        *bits |= if word == last / 64 { low & u64::MAX >> (63 - last % 64) } else { low };
    }
}

impl Liveness {
    pub fn compute(&mut self, code: &MachineFunction) {
        self.lives.reset(code.vregs.len(), Life::default());
        self.segments.clear();
        self.record_uses(code);
        let words = code.blocks.len().div_ceil(64);
        self.live_in.resize(words, 0);
        self.live_out.resize(words, 0);
        self.last_use.resize(code.blocks.len(), 0);
        let is_base = |vreg: Vreg| code.base_of(vreg) == Some(vreg);
        code.vregs.ids().filter(|&vreg| !is_base(vreg)).for_each(|vreg| self.find_segments(code, vreg, &[]));
        if !code.bases.is_empty() {
            let needs = self.needs_for_bases(code);
            for base in code.bases.ids().filter(|&vreg| is_base(vreg)) {
                let own = needs[needs.partition_point(|need| need.0 < base)..].iter().take_while(|need| need.0 == base);
                self.find_segments(code, base, &own.map(|need| need.1).collect::<Vec<_>>());
            }
        }
    }

    /// A base lives through each safepoint that a pointer derived from it does. Gives each base with such an end.
    fn needs_for_bases(&self, code: &MachineFunction) -> Vec<(Vreg, u32)> {
        let mut needs = Vec::new();
        for (derived, &base) in code.bases.entries().filter(|&(derived, &base)| base != derived && base != Vreg::NONE) {
            for crossed in self.segments(derived).iter().map(|&segment| insts_crossed(segment)) {
                let later = &self.safepoints[self.safepoints.partition_point(|&inst| inst < crossed.start)..];
                needs.extend(later.iter().take_while(|&&inst| inst < crossed.end).map(|&inst| (base, 2 * inst + 2)));
            }
        }
        needs.sort_unstable();
        needs
    }

    /// `also_until` has points that the value must reach, besides those of its uses.
    #[inline]
    fn find_segments(&mut self, code: &MachineFunction, vreg: Vreg, also_until: &[u32]) {
        let mut life = self.lives[vreg];
        if life.block == MBlock::NONE {
            debug_assert!(code.has_recipe(vreg) || life.uses.count() == 0, "{vreg:?} is used but not defined");
            return;
        }
        let start = self.segments.len();
        life.is_global |= !also_until.is_empty();
        if life.is_global {
            self.trace(code, &life, also_until);
        } else {
            let end = self.uses(vreg).last().map_or(life.defined + 1, |&end| end);
            self.segments.push(Span { start: life.defined, end });
        }
        let extent = Span { start: self.segments[start].start, end: self.segments[self.segments.len() - 1].end };
        self.lives[vreg] = Life { segments: Span::new(start, self.segments.len()), extent, ..life };
    }

    fn record_uses(&mut self, code: &MachineFunction) {
        let arguments = code.phi_arguments.iter().filter_map(|argument| argument.some());
        for vreg in code.operands.iter().filter(|operand| operand.role.is_use()).map(|use_| use_.vreg).chain(arguments)
        {
            self.lives[vreg].uses.end += 1;
        }
        let mut total = 0;
        for life in self.lives.iter_mut() {
            let count = life.uses.end;
            life.uses = Span { start: total, end: total };
            total += count;
        }
        self.uses.resize(total as usize, 0);
        self.block_of.clear();
        self.calls_before.clear();
        self.safepoints.clear();
        let mut calls = 0.0;
        for (block, data) in code.blocks.entries() {
            for phi in code.phis(block) {
                let life = &mut self.lives[phi.vreg];
                (life.defined, life.block) = (2 * data.insts.start, block);
            }
            let mut record = |lives: &mut IdVec<Vreg, Life>, vreg: Vreg, end: u32, weight: f32| {
                let life = &mut lives[vreg];
                self.uses[life.uses.end as usize] = end;
                life.uses.end += 1;
                life.weight += weight;
                life.is_global |= life.block != block;
            };
            for inst in data.insts.range() {
                self.block_of.push(block);
                self.calls_before.push(calls);
                if code.insts[inst].traits.contains(Traits::CALL) {
                    calls += f64::from(data.frequency);
                    self.safepoints.extend(code.insts[inst].traits.contains(Traits::SAFEPOINT).then_some(inst as u32));
                }
                for operand in code.operands(inst) {
                    if operand.role.is_use() {
                        let end = 2 * inst as u32 + 1 + u32::from(operand.role == Role::Kept);
                        let weight = if operand.role == Role::Kept { 0.0 } else { data.frequency };
                        record(&mut self.lives, operand.vreg, end, weight);
                    } else {
                        let life = &mut self.lives[operand.vreg];
                        (life.defined, life.block) = (2 * inst as u32 + 1, block);
                        life.weight += data.frequency;
                    }
                }
            }
            for edge in code.successors(block) {
                for argument in code.phis(edge.block).iter().filter_map(|phi| code.argument(phi, edge.position)) {
                    record(&mut self.lives, argument, 2 * data.insts.end, 0.0);
                }
            }
        }
        self.calls_before.push(calls);
    }

    /// Walks back from the uses to the definition, and appends the segments of the life that this finds.
    fn trace(&mut self, code: &MachineFunction, life: &Life, also_until: &[u32]) {
        let home = life.block;
        let (mut lowest, mut highest) = (home.index(), home.index());
        test_and_set(&mut self.live_in, home.index());
        self.last_use[home.index()] = life.defined + 1;
        for &end in self.uses[life.uses.range()].iter().chain(also_until) {
            let block = self.block_of[(end as usize - 1) / 2];
            let last_use = &mut self.last_use[block.index()];
            if test_and_set(&mut self.live_in, block.index()) {
                *last_use = end.max(*last_use);
            } else {
                *last_use = end;
                self.pending.push(block);
            }
        }
        while let Some(block) = self.pending.pop() {
            // What is live anywhere in a loop that does not define it is live all through the loop.
            let around = std::iter::successors(code.blocks[block].innermost.some(), |&id| code.loops[id].parent.some());
            let outermost = around.map(|id| code.loops[id].blocks).take_while(|blocks| !blocks.contains(home.0)).last();
            let mut covered = Span { start: block.0, end: block.0 + 1 };
            if let Some(blocks) = outermost {
                if test_and_set(&mut self.live_out, blocks.start as usize) {
                    continue;
                }
                set_range(&mut self.live_in, blocks);
                set_range(&mut self.live_out, blocks);
                covered = blocks;
            }
            (lowest, highest) = (lowest.min(covered.start as usize), highest.max(covered.end as usize - 1));
            for edge in code.predecessors(MBlock(covered.start)) {
                // A loop's header is marked live-out only above, so that the mark says that the loop is done.
                let from = edge.block;
                if code.loop_headed_by(from).is_none_or(|id| code.loops[id].blocks.contains(home.0)) {
                    test_and_set(&mut self.live_out, from.index());
                }
                if !test_and_set(&mut self.live_in, from.index()) {
                    self.pending.push(from);
                }
            }
        }
        let first_segment = self.segments.len();
        for word in lowest / 64..=highest / 64 {
            let (live_in, live_out) =
                (std::mem::take(&mut self.live_in[word]), std::mem::take(&mut self.live_out[word]));
            let insts = |bit: usize| code.blocks[MBlock::new(word * 64 + bit)].insts;
            let mut add = |segment: Span| match self.segments[first_segment..].last_mut() {
                Some(last) if last.end == segment.start => last.end = segment.end,
                _ => self.segments.push(segment),
            };
            if live_out == u64::MAX && word != home.index() / 64 {
                add(Span { start: 2 * insts(0).start, end: 2 * insts(63).end });
                continue;
            }
            for bit in set_bits(live_in) {
                let block = word * 64 + bit;
                let start = if block == home.index() { life.defined } else { 2 * insts(bit).start };
                add(Span {
                    start,
                    end: if live_out >> bit & 1 != 0 { 2 * insts(bit).end } else { self.last_use[block] },
                });
            }
        }
    }

    #[inline]
    pub fn segments(&self, vreg: Vreg) -> &[Span] {
        &self.segments[self.lives[vreg].segments.range()]
    }

    /// The point just after each use, in increasing order.
    #[inline]
    pub fn uses(&self, vreg: Vreg) -> &[u32] {
        &self.uses[self.lives[vreg].uses.range()]
    }

    /// The piece of the value's life that has `point`.
    #[inline]
    pub fn segment_at(&self, vreg: Vreg, point: u32) -> Option<Span> {
        let life = &self.lives[vreg];
        if !life.extent.contains(point) {
            return None;
        }
        if life.segments.count() == 1 {
            return Some(life.extent);
        }
        let segments = self.segments(vreg);
        Some(segments[segments.partition_point(|segment| segment.end <= point)]).filter(|found| found.start <= point)
    }

    #[inline]
    pub fn is_live_at(&self, vreg: Vreg, point: u32) -> bool {
        self.segment_at(vreg, point).is_some()
    }

    /// The first instruction from `inst` on that uses the value, in the order of their numbers.
    #[inline]
    pub fn next_use(&self, vreg: Vreg, inst: u32) -> Option<u32> {
        let uses = self.uses(vreg);
        uses.get(uses.partition_point(|&end| end <= 2 * inst)).map(|&end| (end - 1) / 2)
    }

    /// The summed frequency of the calls among `insts`.
    #[inline]
    pub fn calls_in(&self, insts: Span) -> f32 {
        (self.calls_before[insts.end as usize] - self.calls_before[insts.start as usize]) as f32
    }
}

/// The instructions that a segment is live both before and after.
#[inline]
pub fn insts_crossed(segment: Span) -> Span {
    let start = segment.start.div_ceil(2);
    Span { start, end: (segment.end / 2).max(start) }
}
