//! Gives each web the register that it would best keep for all its life, the most used webs first.
//!
//! Two webs that are live together never have one home. A call does not rule a register out: a web that is used
//! often and crosses only rare calls may live in a register that they clobber, and be saved around them.

use planish_ir::IdVec;

use super::liveness::{Liveness, insts_crossed};
use super::reservations::Reservations;
use super::webs::Webs;
use crate::shrink_wrap::FrameRegions;
use crate::{MBlock, MachineFunction, Reg, RegSet, RegisterFile, Span, Traits, Vreg};

/// What saving and restoring one more register costs for each run of the prologue, counted in spills and reloads.
/// It is under two because a push is shorter than a spill, and off the critical path.
const SAVE_COST: f32 = 0.7;

/// How many constrained instructions are looked at in one segment of a life.
const CONSTRAINT_BUDGET: usize = 24;

#[derive(Clone, Copy, Debug)]
pub struct Web {
    pub home: Reg,
    /// The fixed register that its members are most often in, and by how much it leads the others.
    pub hint: Reg,
    hint_weight: f32,
    weight: f32,
    /// The summed frequency of its members' definitions.
    definitions: f32,
    /// The summed frequency of the calls that it lives across.
    pub calls: f32,
    /// What those calls clobber, or if there are none, what any call does.
    pub clobbered: RegSet,
    pub bytes: u8,
}

#[derive(Default)]
pub struct Homes {
    pub webs: IdVec<Vreg, Web>,
    pub reservations: Reservations,
    /// What any call of the function clobbers.
    pub call_clobbers: RegSet,
    /// The registers that cost nothing more to use.
    pub open: RegSet,
    pub save_cost: f32,
    allocatable: RegSet,
    /// The constrained instructions other than calls.
    constrained: Vec<u32>,
    /// The calls, unless they all clobber the same.
    calls: Vec<u32>,
    queue: Vec<u64>,
    needs_frame: IdVec<MBlock, bool>,
}

impl Homes {
    /// Also forecasts, in `frame`, which blocks will need a frame.
    pub fn assign(
        &mut self,
        code: &MachineFunction,
        liveness: &Liveness,
        webs: &Webs,
        file: RegisterFile,
        frame: &mut FrameRegions,
    ) {
        let blank = Web {
            home: Reg::NONE,
            hint: Reg::NONE,
            hint_weight: 0.0,
            weight: 0.0,
            definitions: 0.0,
            calls: 0.0,
            clobbered: RegSet::EMPTY,
            bytes: 0,
        };
        self.webs.reset(code.vregs.len(), blank);
        self.reservations.reset(2 * code.insts.len());
        self.open = file.allocatable - file.preserved;
        self.allocatable = file.allocatable;
        self.survey_constraints(code, webs);
        frame.compute(code, &self.needs_frame);
        self.save_cost = SAVE_COST * frame.prologue_frequency(code).unwrap_or(1.0);
        self.weigh_webs(code, liveness, webs);
        let mut has_new_needs = false;
        for position in 0..self.queue.len() {
            let web = Vreg(!(self.queue[position] as u32));
            let segments = webs.segments(web, liveness);
            let Some(home) =
                self.choose(code, webs, web, segments, file.lost_at_safepoints(code, web) | file.too_narrow(code, web))
            else {
                continue;
            };
            self.webs[web].home = home;
            self.open |= home;
            self.reservations.take(home, segments);
            let block = liveness.lives[web].block;
            if file.preserved.contains(home) && self.webs[web].calls == 0.0 && !frame.is_framed(block) {
                self.needs_frame[block] = true;
                has_new_needs = true;
            }
        }
        if has_new_needs {
            frame.compute(code, &self.needs_frame);
        }
    }

    fn survey_constraints(&mut self, code: &MachineFunction, webs: &Webs) {
        self.call_clobbers = RegSet::EMPTY;
        self.constrained.clear();
        self.calls.clear();
        self.needs_frame.reset(code.blocks.len(), false);
        for (block, data) in code.blocks.entries() {
            for index in data.insts.range() {
                let inst = &code.insts[index];
                self.needs_frame[block] |= inst.traits.intersects(Traits::CALL | Traits::USES_FRAME);
                if !inst.traits.contains(Traits::CONSTRAINED) {
                    continue;
                }
                if inst.traits.contains(Traits::CALL) {
                    self.call_clobbers |= inst.clobbers;
                    self.calls.push(index as u32);
                } else {
                    self.constrained.push(index as u32);
                }
                for operand in code.operands(index).iter().filter(|operand| operand.fixed != Reg::NONE) {
                    let web = &mut self.webs[webs.of(operand.vreg)];
                    // A weighted majority vote.
                    web.hint_weight += if web.hint == operand.fixed { data.frequency } else { -data.frequency };
                    if web.hint_weight < 0.0 {
                        (web.hint, web.hint_weight) = (operand.fixed, -web.hint_weight);
                    }
                }
            }
        }
    }

    fn clobbered_across(&self, code: &MachineFunction, segments: &[Span]) -> RegSet {
        let calls = segments.iter().map(|&segment| insts_crossed(segment)).flat_map(|crossed| {
            let first = self.calls.partition_point(|&call| call < crossed.start);
            self.calls[first..].iter().take_while(move |&&call| call < crossed.end)
        });
        let mut clobbered = RegSet::EMPTY;
        for (count, &call) in calls.enumerate() {
            clobbered |= code.insts[call as usize].clobbers;
            if count == CONSTRAINT_BUDGET || clobbered == self.call_clobbers {
                return self.call_clobbers;
            }
        }
        clobbered.or_if_empty(self.call_clobbers)
    }

    fn weigh_webs(&mut self, code: &MachineFunction, liveness: &Liveness, webs: &Webs) {
        if self.calls.iter().all(|&call| code.insts[call as usize].clobbers == self.call_clobbers) {
            self.calls.clear();
        }
        for (vreg, life) in liveness.lives.entries() {
            let web = &mut self.webs[webs.of(vreg)];
            web.clobbered = self.call_clobbers;
            web.bytes = web.bytes.max(code.vregs[vreg].bytes);
            if let Some(block) = life.block.some() {
                web.weight += life.weight;
                web.definitions += code.blocks[block].frequency;
            }
        }
        self.queue.clear();
        for vreg in code.vregs.ids().filter(|&vreg| webs.of(vreg) == vreg) {
            let segments = webs.segments(vreg, liveness);
            if segments.is_empty() {
                continue;
            }
            if !self.calls.is_empty() {
                self.webs[vreg].clobbered = self.clobbered_across(code, segments);
            }
            let web = &mut self.webs[vreg];
            web.calls = segments.iter().map(|&segment| liveness.calls_in(insts_crossed(segment))).sum();
            let is_hopeful = web.hint != Reg::NONE && web.calls < web.hint_weight / 2.0;
            if is_hopeful {
                self.reservations.hope_for(web.hint, segments);
            }
            // Of two webs that are used equally, the shorter stands in the way of fewer others.
            let length: u32 = segments.iter().map(|segment| segment.end - segment.start).sum();
            let priority = web.weight / (4.0 + length.max(1).ilog2() as f32);
            self.queue.push(u64::from(!priority.to_bits()) << 32 | u64::from(!vreg.0));
        }
        self.queue.sort_unstable();
    }

    /// The registers that instructions other than calls would push the web out of.
    fn disturbed(&self, code: &MachineFunction, webs: &Webs, web: Vreg, segments: &[Span]) -> RegSet {
        let mut disturbed = RegSet::EMPTY;
        for crossed in segments.iter().map(|&segment| insts_crossed(segment)).filter(|crossed| crossed.count() != 0) {
            let first = self.constrained.partition_point(|&inst| inst < crossed.start);
            for &inst in
                self.constrained[first..].iter().take_while(|&&inst| inst < crossed.end).take(CONSTRAINT_BUDGET)
            {
                disturbed |= code.insts[inst as usize].clobbers;
                for operand in code.operands(inst as usize).iter().filter(|operand| webs.of(operand.vreg) != web) {
                    disturbed |= operand.fixed;
                }
            }
        }
        disturbed
    }

    fn choose(&self, code: &MachineFunction, webs: &Webs, id: Vreg, segments: &[Span], lost: RegSet) -> Option<Reg> {
        let (web, class) = (&self.webs[id], code.vregs[id].class);
        let claims = self.reservations.claims(class, segments);
        let available = class.registers() - claims.taken;
        let calm = available - self.disturbed(code, webs, id, segments);
        let best_of = |candidates: RegSet| {
            let candidates = (candidates & calm).or_if_empty(candidates & available);
            if candidates.contains(web.hint) {
                return Some(web.hint);
            }
            (candidates - claims.hoped_for).or_if_empty(candidates).first()
        };
        let closed = self.allocatable - self.open;
        if web.calls == 0.0 {
            let clobbered = self.open & self.call_clobbers;
            let cheapest = if (clobbered & calm).is_empty() { self.open } else { clobbered };
            return best_of(cheapest).or_else(|| best_of(closed).filter(|_| web.weight > self.save_cost));
        }
        let around_calls = web.calls + web.calls.min(web.definitions);
        if (calm & self.open).contains(web.hint) && around_calls < web.hint_weight / 2.0 {
            return Some(web.hint);
        }
        best_of(self.open - web.clobbered - lost)
            .or_else(|| {
                best_of(closed - web.clobbered - lost).filter(|_| around_calls.min(web.weight) > self.save_cost)
            })
            .or_else(|| best_of(self.open & web.clobbered).or(best_of(self.open)).filter(|_| around_calls < web.weight))
    }
}
