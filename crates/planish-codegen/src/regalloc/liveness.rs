//! Where each value is live, and where it is used.
//!
//! Instruction `i` reads at point `2i` and writes at point `2i + 1`. A phi is defined at its block's first point,
//! and its arguments are used at the last points of the predecessors. Values with recipes have uses but no life.

use planish_ir::IdVec;
use smallvec::SmallVec;

use super::tracing::{BATCH, Traced, Tracer};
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

    #[inline]
    fn set_segments(&mut self, segments: &[Span], pool: &mut Vec<Span>) {
        self.extent = Span { start: segments[0].start, end: segments[segments.len() - 1].end };
        self.segments = Span::new(pool.len(), pool.len() + segments.len());
        pool.extend_from_slice(segments);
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
    tracer: Tracer,
    globals: Vec<Vreg>,
}

impl Liveness {
    pub fn compute(&mut self, code: &MachineFunction) {
        self.lives.reset(code.vregs.len(), Life::default());
        self.segments.clear();
        self.record_uses(code);
        let is_base = |&vreg: &Vreg| code.base_of(vreg) == Some(vreg);
        self.find_segments(code, code.vregs.ids().filter(|vreg| !is_base(vreg)), &[], &[]);
        if !code.bases.is_empty() {
            let (bases, ends): (Vec<_>, Vec<_>) = self.needs_for_bases(code).into_iter().unzip();
            bases.iter().for_each(|&base| self.lives[base].is_global = true);
            self.find_segments(code, code.bases.ids().filter(is_base), &bases, &ends);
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

    /// Besides its uses, each of the sorted `needed` must reach the point beside it in `ends`.
    fn find_segments(
        &mut self,
        code: &MachineFunction,
        vregs: impl Iterator<Item = Vreg>,
        needed: &[Vreg],
        ends: &[u32],
    ) {
        self.globals.clear();
        for vreg in vregs {
            let life = &mut self.lives[vreg];
            if life.block == MBlock::NONE {
                debug_assert!(code.has_recipe(vreg) || life.uses.count() == 0, "{vreg:?} is used but not defined");
            } else if life.is_global {
                self.globals.push(vreg);
            } else {
                let end = self.uses[life.uses.range()].last().map_or(life.defined + 1, |&end| end);
                life.set_segments(&[Span { start: life.defined, end }], &mut self.segments);
            }
        }
        let mut batch = SmallVec::<_, BATCH>::new();
        for vregs in self.globals.chunks(BATCH) {
            batch.clear();
            batch.extend(vregs.iter().map(|&vreg| {
                let life = &self.lives[vreg];
                let own = needed.partition_point(|&it| it < vreg)..needed.partition_point(|&it| it <= vreg);
                Traced { home: life.block, defined: life.defined, ends: [&self.uses[life.uses.range()], &ends[own]] }
            }));
            self.tracer.trace(code, &self.block_of, &batch);
            for (&vreg, segments) in vregs.iter().zip(&self.tracer.segments) {
                self.lives[vreg].set_segments(segments, &mut self.segments);
            }
        }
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
