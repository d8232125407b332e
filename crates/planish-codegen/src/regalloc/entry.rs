//! Decides what the registers hold when a block starts.
//!
//! A block takes over the state of its most frequent predecessor, so the common path needs no moves. A loop's
//! header then trades what the loop does not use for what it does.

use planish_ir::Loop;

use super::Location;
use super::state::Walk;
use crate::{MBlock, Neighbour, Reg, RegSet, Span, Vreg};

/// A value keeps its register at a merge if reloading it on the other paths is at most this share of the traffic.
const RELOAD_SHARE: f32 = 0.35;

/// How many instructions of a loop are surveyed for the values that it uses.
const SURVEY_BUDGET: usize = 100_000;

impl Walk<'_> {
    pub fn enter(&mut self, block: MBlock) {
        let data = self.code.blocks[block];
        while let Some((_, web, home)) = self.buffers.loop_homes.pop_if(|&mut (end, ..)| end <= block.0) {
            self.homes.webs[web].home = home;
        }
        (self.block, self.inst, self.frequency) = (block, data.insts.start, data.frequency);
        let is_body = self.out.frame.is_framed(block) && !self.out.frame.has_prologue(self.code, block);
        self.deferred = if is_body { RegSet::EMPTY } else { self.file.preserved };
        let earlier = self.code.predecessors(block).iter().enumerate().filter(|(_, edge)| edge.block < block);
        let hottest =
            earlier.max_by(|a, b| a.1.frequency.total_cmp(&b.1.frequency)).map(|(at, &edge)| (at as u32, edge));
        if let Some((position, edge)) = hottest {
            self.inherit(edge, position);
        }
        self.buffers.blocks[block].entry = self.snapshot();
        for position in data.phis.range() {
            let phi = self.code.phis[position].vreg;
            self.out.phi_locations.push(self.location(phi));
            match self.reg_of(phi) {
                Some(reg) if self.liveness.lives[phi].is_dead() => self.release(reg),
                Some(reg) => self.note_definition(phi, reg),
                None => {}
            }
        }
        if self.out.frame.is_framed(block) {
            self.deferred = RegSet::EMPTY;
        }
        // Neither a new frame nor the result of an invoke has had its chance to send values home.
        let follows_invoke = hottest.is_some_and(|(_, edge)| {
            let insts = self.code.blocks[edge.block].insts;
            insts.count() > 1 && self.code.insts[insts.end as usize - 2].traits.contains(crate::Traits::LEAVES)
        });
        if (self.out.frame.has_prologue(self.code, block) || follows_invoke) && !data.is_landing_pad {
            self.go_home(self.occupied);
        }
    }

    /// Whether a value from before the current block is wanted in it or after it.
    fn is_live_in(&self, vreg: Vreg) -> bool {
        if self.code.has_recipe(vreg) {
            return self.home(vreg) != Reg::NONE;
        }
        self.liveness.lives[vreg].block != self.block && self.liveness.is_live_at(vreg, 2 * self.inst)
    }

    fn inherit(&mut self, hottest: Neighbour, position: u32) {
        if hottest.block.0 + 1 != self.block.0 {
            self.restore(self.buffers.blocks[hottest.block].exit);
        }
        let data = self.code.blocks[self.block];
        let mut phis = std::mem::take(&mut self.buffers.candidates);
        phis.clear();
        for (index, phi) in (0..).zip(self.code.phis(self.block)) {
            self.buffers.values[phi.vreg].position = index;
            let arrives_in =
                self.code.argument(phi, position).map_or(Reg::NONE, |argument| self.buffers.values[argument].reg);
            self.buffers.values[phi.vreg].arrives_in = arrives_in;
            let next = self.liveness.next_use(phi.vreg, self.inst).unwrap_or(u32::MAX);
            phis.push(((next - self.inst) as f32, phi.vreg));
        }
        for reg in self.occupied.iter() {
            if !self.is_live_in(self.holder[reg.index()]) {
                self.release(reg);
            }
        }
        let mut allowed = self.file.allocatable;
        if data.is_landing_pad {
            allowed -= self.file.exception;
            (self.occupied - allowed).iter().for_each(|reg| self.release(reg));
        }
        if data.predecessors.count() > 1 {
            self.merge_predecessors();
        }
        phis.sort_by(|a, b| a.0.total_cmp(&b.0));
        match self.code.loop_headed_by(self.block).filter(|_| !data.is_landing_pad) {
            Some(id) => self.enter_loop(id, &mut phis),
            None => self.place_phis(&phis, allowed),
        }
        self.buffers.candidates = phis;
    }

    /// Drops the values that too many of the other paths would have to reload.
    fn merge_predecessors(&mut self) {
        for reg in self.occupied.iter() {
            let value = &mut self.buffers.values[self.holder[reg.index()]];
            (value.tally, value.is_stored_everywhere) = (0.0, true);
        }
        let mut total = 0.0;
        for edge in self.code.predecessors(self.block).iter().filter(|edge| edge.block < self.block) {
            total += edge.frequency;
            for holding in &self.buffers.holdings[self.buffers.blocks[edge.block].exit.range()] {
                let value = &mut self.buffers.values[holding.vreg];
                if value.reg != Reg::NONE {
                    value.tally += edge.frequency;
                    value.is_stored_everywhere &= holding.is_stored;
                }
            }
        }
        for reg in self.occupied.iter() {
            let vreg = self.holder[reg.index()];
            let value = self.buffers.values[vreg];
            if !value.is_stored_everywhere {
                self.stored -= reg;
            }
            if value.tally < total && !self.is_worth_reloading(vreg, 1.0 - value.tally / total) {
                self.release(reg);
            }
        }
    }

    /// Whether to reload a value on `share` of the paths into this block, so as to keep it in a register on the rest.
    fn is_worth_reloading(&self, vreg: Vreg, share: f32) -> bool {
        let next = self.liveness.next_use(vreg, self.inst);
        if let Some(end) = next.filter(|&next| next < self.block_end()) {
            let is_clobbered = self.lost_at_calls(vreg).contains(self.buffers.values[vreg].reg);
            if is_clobbered && self.liveness.calls_in(Span { start: self.inst, end }) > 0.0 {
                return false;
            }
            return share <= 0.5;
        }
        let in_loop = self.code.blocks[self.block].innermost != Loop::NONE;
        share <= RELOAD_SHARE && (self.home(vreg) != Reg::NONE || in_loop && share < 0.1)
    }

    /// `phis` has the distance to each one's first use, in increasing order.
    fn place_phis(&mut self, phis: &[(f32, Vreg)], allowed: RegSet) {
        for &(_, phi) in phis {
            let home = self.home(phi);
            if (allowed - self.occupied).contains(home) {
                self.hold(home, phi, false);
            }
        }
        for &(distance, phi) in phis {
            if self.reg_of(phi).is_some() {
                continue;
            }
            let arrives_in = self.buffers.values[phi].arrives_in;
            let first_use = self.inst.saturating_add(distance as u32).min(self.block_end());
            let meets_call = self.liveness.calls_in(Span { start: self.inst, end: first_use }) > 0.0;
            // What only goes on to another phi counts as used by the jump.
            let ends_in_jump = self.code.insts[self.block_end() as usize - 1].traits.contains(crate::Traits::JUMP);
            let is_used_soon = !meets_call && first_use + u32::from(ends_in_jump) < self.block_end();
            if self.home(phi) == Reg::NONE && self.is_better_in_memory(phi, is_used_soon) {
                continue;
            }
            let reg = (allowed - self.occupied).contains(arrives_in).then_some(arrives_in);
            if let Some(reg) = reg.or_else(|| self.free_register(phi, allowed)) {
                self.hold(reg, phi, false);
            }
        }
    }

    /// Whether so many paths bring a phi's value in its slot that loading it on each would be a waste.
    fn is_better_in_memory(&self, phi: Vreg, is_used_soon: bool) -> bool {
        if !is_used_soon && self.buffers.values[phi].arrives_in == Reg::NONE {
            return true;
        }
        let data = &self.code.phis(self.block)[self.buffers.values[phi].position as usize];
        let (mut total, mut in_slot) = (0.0, 0.0);
        for (position, edge) in
            (0..).zip(self.code.predecessors(self.block)).filter(|(_, edge)| edge.block < self.block)
        {
            total += edge.frequency;
            let Some(argument) = self.code.argument(data, position) else { continue };
            let holdings = &self.buffers.holdings[self.buffers.blocks[edge.block].exit.range()];
            let is_stored = holdings
                .iter()
                .find(|holding| holding.vreg == argument)
                .is_none_or(|held| held.is_stored && !is_used_soon);
            if is_stored && self.webs.of(argument) == self.webs.of(phi) {
                in_slot += edge.frequency;
            }
        }
        in_slot > total * if is_used_soon { 0.75 } else { 0.3 }
    }

    /// Lists, with their weights in the loop, the values that it uses and that exist when it starts. Gives the
    /// classes in which a value that is often defined in it has no home.
    fn survey(&mut self, id: Loop, candidates: &mut Vec<(f32, Vreg)>) -> RegSet {
        let (header, blocks) = (self.block, self.code.loops[id].blocks);
        let insts = self.code.loop_insts(id);
        for &(_, phi) in candidates.iter() {
            (self.buffers.values[phi].tally, self.buffers.values[phi].tallied_for) = (0.0, header);
        }
        let mut crowded = RegSet::EMPTY;
        for data in blocks.range().map(|block| &self.code.blocks[MBlock(block as u32)]) {
            if data.insts.start as usize > insts.start as usize + SURVEY_BUDGET {
                break;
            }
            for operand in data.insts.range().flat_map(|inst| self.code.operands(inst)) {
                let (vreg, life) = (operand.vreg, &self.liveness.lives[operand.vreg]);
                if !operand.role.is_use() {
                    let web = &self.homes.webs[self.webs.of(vreg)];
                    if web.home == Reg::NONE && web.calls == 0.0 && data.frequency > self.frequency / 4.0 {
                        crowded |= self.code.vregs[vreg].class.registers();
                    }
                    continue;
                }
                let value = &mut self.buffers.values[vreg];
                if value.tallied_for != header {
                    // A recipe is followed straight into a fixed register at no more cost than a move.
                    if blocks.contains(life.block.0) || life.block == MBlock::NONE && operand.fixed != Reg::NONE {
                        continue;
                    }
                    (value.tally, value.tallied_for) = (0.0, header);
                    candidates.push((0.0, vreg));
                }
                value.tally += data.frequency;
            }
        }
        for (weight, vreg) in candidates.iter_mut() {
            *weight = self.buffers.values[*vreg].tally;
            match self.code.vregs[*vreg].recipe {
                Some(recipe) => *weight /= if recipe.is_long { 1.0 } else { 2.0 },
                // In memory, a phi also costs a store whenever it changes.
                None if self.liveness.lives[*vreg].block == header => *weight += weight.min(self.frequency),
                None => {}
            }
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        crowded
    }

    /// `candidates` starts as the header's phis.
    fn enter_loop(&mut self, id: Loop, candidates: &mut Vec<(f32, Vreg)>) {
        let crowded = self.survey(id, candidates);
        let insts = self.code.loop_insts(id);
        let calls = self.liveness.calls_in(insts);
        let edges = self.code.predecessors(self.block).iter().filter(|edge| edge.block < self.block);
        let entries: f32 = edges.map(|edge| edge.frequency).sum();
        let clobbered = if calls > 0.0 { self.homes.call_clobbers } else { RegSet::EMPTY };
        let usable = |walk: &Self, vreg: Vreg, weight: f32| {
            RegSet(u64::MAX) - if weight > calls || calls == 0.0 { RegSet::EMPTY } else { walk.lost_at_calls(vreg) }
        };

        // Values that only pass through stay where they are, as long as that is in nobody's way.
        let points = [Span { start: 2 * insts.start, end: 2 * insts.end }];
        let claimed = |class| self.homes.reservations.claims(class, &points).taken;
        let claimed = claimed(crate::Class::Int) | claimed(crate::Class::Vector);
        let (before, was_stored) = (self.holder, self.stored);
        let was_occupied = self.occupied;
        let (mut passing, mut vacated) = (RegSet::EMPTY, RegSet::EMPTY);
        for reg in self.occupied.iter() {
            let vreg = self.holder[reg.index()];
            let is_unused = self.buffers.values[vreg].tallied_for != self.block;
            let is_at_home = self.home(vreg) == reg;
            if is_unused
                && (is_at_home || !claimed.contains(reg))
                && (usable(self, vreg, entries * 2.0) - crowded).contains(reg)
            {
                passing |= reg;
            } else {
                self.release(reg);
                if is_unused && is_at_home {
                    vacated |= reg;
                    self.set_loop_home(id, vreg, Reg::NONE);
                }
            }
        }
        let previous = |vreg: Vreg| was_occupied.iter().find(|reg| before[reg.index()] == vreg).unwrap_or(Reg::NONE);
        let place = |walk: &mut Self, reg: Reg, vreg: Vreg| {
            let is_phi = walk.liveness.lives[vreg].block == walk.block;
            walk.hold(reg, vreg, !is_phi && (previous(vreg) == Reg::NONE || was_stored.contains(previous(vreg))));
        };
        for &(weight, vreg) in candidates.iter() {
            let home = self.home(vreg);
            if (usable(self, vreg, weight) - self.occupied).contains(home) {
                place(self, home, vreg);
            }
        }
        for &(weight, vreg) in candidates.iter() {
            if self.reg_of(vreg).is_some() || weight < entries && previous(vreg) == Reg::NONE {
                continue;
            }
            let mut fitting = self.registers_for(vreg) & usable(self, vreg, weight);
            if weight < self.homes.save_cost * 2.0 || !self.deferred.is_empty() {
                fitting = (fitting & self.homes.open) - self.deferred;
            }
            let free = (fitting - (claimed - vacated)) - self.occupied;
            // The homeless values inside the loop need somewhere to be.
            let is_cheap = self.code.vregs[vreg].recipe.is_some_and(|recipe| !recipe.is_long);
            if free.count() <= u32::from(!(crowded & fitting).is_empty()) * 2 && is_cheap {
                continue;
            }
            let preferred = (free - clobbered).or_if_empty(free);
            let reg = (preferred.contains(previous(vreg)).then(|| previous(vreg)))
                .or((preferred & self.homes.open).or_if_empty(preferred).first())
                .or((passing & fitting).first().filter(|_| weight > 2.0 * entries))
                .or_else(|| self.weakest_invariant(fitting, weight / 2.0));
            let Some(reg) = reg else { continue };
            if self.occupied.contains(reg) {
                passing -= reg;
                self.set_loop_home(id, self.holder[reg.index()], Reg::NONE);
                self.release(reg);
            }
            self.homes.open |= reg;
            self.set_loop_home(id, vreg, reg);
            place(self, reg, vreg);
        }
    }

    /// The register among `fitting` with the invariant that the loop uses least, if that is less than `limit`.
    fn weakest_invariant(&self, fitting: RegSet, limit: f32) -> Option<Reg> {
        let weighed = (fitting & self.occupied).iter().filter_map(|reg| {
            let vreg = self.holder[reg.index()];
            let value = &self.buffers.values[vreg];
            let is_invariant = self.liveness.lives[vreg].block != self.block && value.tallied_for == self.block;
            (is_invariant && value.tally < limit).then_some((value.tally, reg))
        });
        weighed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, reg)| reg)
    }

    fn set_loop_home(&mut self, id: Loop, vreg: Vreg, home: Reg) {
        let web = self.webs.of(vreg);
        let before = std::mem::replace(&mut self.homes.webs[web].home, home);
        self.buffers.loop_homes.push((self.code.loops[id].blocks.end, web, before));
    }

    /// Where the phi at `position` in the function's list is when its block starts.
    pub fn phi_location(&self, position: usize) -> Location {
        self.out.phi_locations[position]
    }
}
