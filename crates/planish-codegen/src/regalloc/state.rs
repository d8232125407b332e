//! What the registers hold at the point that the walk has reached, and the choices of which to use and to give up.

use planish_ir::{IdVec, Loop};

use super::homes::Homes;
use super::liveness::Liveness;
use super::webs::Webs;
use super::{Allocation, Location, Step};
use crate::{MBlock, MachineFunction, Reg, RegSet, RegisterFile, Span, Vreg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holding {
    pub reg: Reg,
    pub vreg: Vreg,
    /// Its slot has it too.
    pub is_stored: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Draft {
    Step(Step),
    /// A store at an eviction, which is made only if the value is not stored where it is defined.
    Spill(Vreg, Reg),
    /// The opposite.
    Defined(Vreg, Reg),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockRecord {
    /// Ranges of holdings.
    pub entry: Span,
    pub exit: Span,
    pub drafts: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct ValueState {
    pub reg: Reg,
    /// False if nothing can be put after its definition.
    pub has_def_draft: bool,
    /// The summed frequency of its `Spill` drafts.
    pub spills: f32,
    /// Scratch for entering a block: a weight, and the block that it is valid for.
    pub tally: f32,
    pub tallied_for: MBlock,
    pub is_stored_everywhere: bool,
    /// For a phi, the register of its argument on the most frequent edge.
    pub arrives_in: Reg,
    /// For a phi, its place among those of its block.
    pub position: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub to: Reg,
    pub from: Location,
    pub bytes: u8,
}

#[derive(Default)]
pub struct Buffers {
    pub values: IdVec<Vreg, ValueState>,
    pub blocks: IdVec<MBlock, BlockRecord>,
    pub holdings: Vec<Holding>,
    pub drafts: Vec<Draft>,
    /// The drafts on each edge, in the order of the function's successor lists.
    pub edge_drafts: Vec<Span>,
    /// Moves into registers that are to happen at once.
    pub transfers: Vec<Transfer>,
    pub candidates: Vec<(f32, Vreg)>,
    /// Homes that hold only within a loop: the block after it, the web and its home before.
    pub loop_homes: Vec<(u32, Vreg, Reg)>,
    /// Points where a web's slot is in use though none of its members is live.
    pub slot_extensions: Vec<(Vreg, u32)>,
    /// For each safepoint, the holdings of the references that stay in registers.
    pub held_at_safepoints: Vec<Span>,
}

pub struct Walk<'a> {
    pub code: &'a mut MachineFunction,
    pub liveness: &'a Liveness,
    pub webs: &'a Webs,
    pub homes: &'a mut Homes,
    pub file: RegisterFile,
    pub buffers: &'a mut Buffers,
    pub out: &'a mut Allocation,
    pub holder: [Vreg; 64],
    pub occupied: RegSet,
    /// The occupied registers whose values can be dropped without a store.
    pub stored: RegSet,
    pub block: MBlock,
    pub inst: u32,
    pub frequency: f32,
    /// Registers to keep out of while there is no frame to save them in.
    pub deferred: RegSet,
    pub is_overcommitted: bool,
}

impl<'a> Walk<'a> {
    pub fn new(
        code: &'a mut MachineFunction,
        liveness: &'a Liveness,
        webs: &'a Webs,
        homes: &'a mut Homes,
        file: RegisterFile,
        buffers: &'a mut Buffers,
        out: &'a mut Allocation,
    ) -> Self {
        let blank = ValueState {
            reg: Reg::NONE,
            has_def_draft: false,
            spills: 0.0,
            tally: 0.0,
            tallied_for: MBlock::NONE,
            is_stored_everywhere: false,
            arrives_in: Reg::NONE,
            position: 0,
        };
        buffers.values.reset(code.vregs.len(), blank);
        buffers.blocks.reset(code.blocks.len(), BlockRecord::default());
        buffers.holdings.clear();
        buffers.drafts.clear();
        buffers.loop_homes.clear();
        buffers.slot_extensions.clear();
        buffers.held_at_safepoints.clear();
        out.used = RegSet::EMPTY;
        out.phi_locations.clear();
        Walk {
            code,
            liveness,
            webs,
            homes,
            file,
            buffers,
            out,
            holder: [Vreg::NONE; 64],
            occupied: RegSet::EMPTY,
            stored: RegSet::EMPTY,
            block: MBlock(0),
            inst: 0,
            frequency: 1.0,
            deferred: RegSet::EMPTY,
            is_overcommitted: false,
        }
    }

    #[inline]
    pub fn reg_of(&self, vreg: Vreg) -> Option<Reg> {
        self.buffers.values[vreg].reg.some()
    }

    /// Where a live value is best read from.
    #[inline]
    pub fn location(&self, vreg: Vreg) -> Location {
        match self.reg_of(vreg) {
            Some(reg) => Location::Reg(reg),
            None if self.code.has_recipe(vreg) => Location::Recipe(vreg),
            None => Location::Slot(self.webs.of(vreg)),
        }
    }

    /// The home that applies here, or `Reg::NONE`.
    #[inline]
    pub fn home(&self, vreg: Vreg) -> Reg {
        let home = self.homes.webs[self.webs.of(vreg)].home;
        if self.deferred.contains(home) { Reg::NONE } else { home }
    }

    #[inline]
    pub fn registers_for(&self, vreg: Vreg) -> RegSet {
        self.file.allocatable & self.code.vregs[vreg].class.registers()
    }

    #[inline]
    pub fn block_end(&self) -> u32 {
        self.code.blocks[self.block].insts.end
    }

    #[inline]
    pub fn hold(&mut self, reg: Reg, vreg: Vreg, is_stored: bool) {
        debug_assert!(!self.occupied.contains(reg) && self.reg_of(vreg).is_none());
        self.holder[reg.index()] = vreg;
        self.buffers.values[vreg].reg = reg;
        self.occupied |= reg;
        self.out.used |= reg;
        if is_stored {
            self.stored |= reg;
        }
    }

    /// Forgets what an occupied register holds.
    #[inline]
    pub fn release(&mut self, reg: Reg) {
        self.buffers.values[self.holder[reg.index()]].reg = Reg::NONE;
        self.occupied -= reg;
        self.stored -= reg;
    }

    /// Makes sure that the value in `reg` can be had again once the register is lost.
    pub fn store(&mut self, reg: Reg) {
        if !self.stored.contains(reg) {
            let vreg = self.holder[reg.index()];
            self.buffers.drafts.push(Draft::Spill(vreg, reg));
            self.buffers.values[vreg].spills += self.frequency;
            self.stored |= reg;
        }
    }

    pub fn evict(&mut self, reg: Reg) {
        self.store(reg);
        self.release(reg);
    }

    #[inline]
    pub fn emit_move(&mut self, to: Location, from: Location, bytes: u8) {
        self.buffers.drafts.push(Draft::Step(Step::Move { to, from, bytes }));
    }

    /// Copies a value into `to`, without noting that it is there.
    pub fn copy_into(&mut self, to: Reg, vreg: Vreg) {
        self.out.used |= to;
        self.emit_move(Location::Reg(to), self.location(vreg), self.code.vregs[vreg].bytes);
    }

    /// Notes that the value in `from` is now in the free register `to` instead.
    pub fn rehouse(&mut self, from: Reg, to: Reg) {
        let (vreg, is_stored) = (self.holder[from.index()], self.stored.contains(from));
        self.release(from);
        self.hold(to, vreg, is_stored);
    }

    pub fn relocate(&mut self, from: Reg, to: Reg) {
        self.copy_into(to, self.holder[from.index()]);
        self.rehouse(from, to);
    }

    pub fn snapshot(&mut self) -> Span {
        let start = self.buffers.holdings.len();
        let holding = |reg: Reg| Holding { reg, vreg: self.holder[reg.index()], is_stored: self.stored.contains(reg) };
        self.buffers.holdings.extend(self.occupied.iter().map(holding));
        Span::new(start, self.buffers.holdings.len())
    }

    pub fn restore(&mut self, holdings: Span) {
        self.occupied.iter().for_each(|reg| self.release(reg));
        for position in holdings.range() {
            let Holding { reg, vreg, is_stored } = self.buffers.holdings[position];
            self.hold(reg, vreg, is_stored);
        }
    }

    /// Whether the current instruction is the last to want the value in a register or a slot.
    #[inline]
    pub fn dies_here(&self, vreg: Vreg) -> bool {
        if self.code.has_recipe(vreg) {
            let is_used_again = || self.liveness.next_use(vreg, self.inst + 1).is_some_and(|at| at < self.block_end());
            return self.home(vreg) == Reg::NONE && !is_used_again();
        }
        !self.liveness.is_live_at(vreg, 2 * self.inst + 1)
    }

    fn current_loop(&self) -> Option<Loop> {
        self.code.blocks[self.block].innermost.some()
    }

    /// What evicting the value in `reg` would cost, for each instruction that this would free the register for.
    fn worth(&self, reg: Reg) -> f32 {
        let vreg = self.holder[reg.index()];
        let life = &self.liveness.lives[vreg];
        let next = self.liveness.next_use(vreg, self.inst);
        let frequency_at = |inst: u32| self.code.blocks[self.liveness.block_of[inst as usize]].frequency;
        let mut urgency = next.map_or(0.0, |next| {
            let likelihood = (frequency_at(next) / self.frequency).min(1.0);
            likelihood / (next - self.inst + 1) as f32
        });
        if let Some(insts) = self.current_loop().map(|id| self.code.loop_insts(id)) {
            // An invariant that the loop uses is wanted again by the time of the back edge.
            let is_invariant = life.block == MBlock::NONE || !insts.contains(life.defined / 2);
            if is_invariant && self.liveness.next_use(vreg, insts.start).is_some_and(|at| at < insts.end) {
                urgency = urgency.max(1.0 / (insts.end - self.inst + 4) as f32);
            }
        }
        let cost = match life.block.some() {
            None => 0.5,
            Some(_) if self.stored.contains(reg) => 1.0,
            Some(block) => 1.0 + (self.code.blocks[block].frequency / self.frequency).min(1.0),
        };
        urgency * cost
    }

    /// The occupied register among `candidates` that is cheapest to give up.
    pub fn victim(&self, candidates: RegSet) -> Option<Reg> {
        let ranked = (candidates & self.occupied).iter().map(|reg| (self.worth(reg), reg));
        ranked.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, reg)| reg)
    }

    /// The stretch ahead for which a value that gets a register now should be able to keep it.
    fn stretch_ahead(&self, vreg: Vreg) -> Span {
        let start = 2 * self.inst + 1;
        let end = match self.liveness.segment_at(vreg, start) {
            Some(segment) if !self.liveness.lives[vreg].is_global => segment.end,
            _ => self.liveness.next_use(vreg, self.inst + 1).map_or(start, |next| 2 * next + 1),
        };
        Span { start, end: end.min(2 * self.block_end()) }
    }

    /// The best of the free registers among `allowed` that costs nothing more to use.
    pub fn free_register(&self, vreg: Vreg, allowed: RegSet) -> Option<Reg> {
        let free = (allowed & self.registers_for(vreg) & self.homes.open) - self.occupied - self.deferred;
        let home = self.home(vreg);
        if free.contains(home) {
            return Some(home);
        }
        if free.count() <= 1 {
            return free.first();
        }
        let claims = self.homes.reservations.claims(self.code.vregs[vreg].class, &[self.stretch_ahead(vreg)]);
        let unclaimed = (free - claims.taken).or_if_empty(free);
        let hint = self.homes.webs[self.webs.of(vreg)].hint;
        if unclaimed.contains(hint) {
            Some(hint)
        } else {
            (unclaimed - claims.hoped_for).or_if_empty(unclaimed).first()
        }
    }

    /// Frees a register among `allowed` for the value, by whatever means, and leaves it free.
    #[inline]
    pub fn make_room(&mut self, vreg: Vreg, allowed: RegSet) -> Reg {
        let home = self.home(vreg);
        if (allowed - self.occupied).contains(home) { home } else { self.make_room_away(vreg, allowed, home) }
    }

    fn make_room_away(&mut self, vreg: Vreg, allowed: RegSet, home: Reg) -> Reg {
        let allowed = allowed & self.registers_for(vreg);
        if allowed.contains(home) && self.reclaim_home(vreg, home, allowed) {
            return home;
        }
        if let Some(reg) = self.free_register(vreg, allowed) {
            return reg;
        }
        let victim = self.victim(allowed);
        let is_cheap_to_evict = self.frequency < self.homes.save_cost && self.deferred.is_empty();
        match ((allowed - self.occupied).first(), victim) {
            (Some(closed), victim) if victim.is_none() || !is_cheap_to_evict => {
                self.homes.open |= closed;
                closed
            }
            (_, Some(victim)) => {
                self.evict(victim);
                victim
            }
            _ => {
                self.is_overcommitted = true;
                let reg = self.registers_for(vreg).first().unwrap_or(Reg(0));
                if self.occupied.contains(reg) {
                    self.release(reg);
                }
                reg
            }
        }
    }

    /// Moves a squatter out of the home of a value that will be wanted there later, if that costs at most a move.
    fn reclaim_home(&mut self, vreg: Vreg, home: Reg, allowed: RegSet) -> bool {
        let (squatter, web) = (self.holder[home.index()], self.webs.of(vreg));
        let is_long_lived =
            self.liveness.lives[vreg].is_global || self.homes.webs[web].calls > 0.0 || !self.webs.has_one_member(web);
        if !is_long_lived || self.home(squatter) == home {
            return false;
        }
        match self.free_register(squatter, allowed) {
            Some(refuge) => self.relocate(home, refuge),
            None if self.code.has_recipe(squatter) => self.release(home),
            None => return false,
        }
        true
    }

    /// Moves each value in `candidates` whose home is free into it.
    pub fn go_home(&mut self, candidates: RegSet) {
        for reg in candidates.iter() {
            let home = self.home(self.holder[reg.index()]);
            if home != Reg::NONE && !self.occupied.contains(home) {
                self.relocate(reg, home);
            }
        }
    }

    /// Emits the pending transfers as if they happened at once.
    pub fn flush_transfers(&mut self) {
        let mut transfers = std::mem::take(&mut self.buffers.transfers);
        transfers.retain(|transfer| transfer.from != Location::Reg(transfer.to));
        let source = |transfer: &Transfer| if let Location::Reg(reg) = transfer.from { reg } else { Reg::NONE };
        while !transfers.is_empty() {
            let read = transfers.iter().fold(RegSet::EMPTY, |read, transfer| read | source(transfer));
            let before = transfers.len();
            transfers.retain(|transfer| {
                if !read.contains(transfer.to) {
                    self.out.used |= transfer.to;
                    self.emit_move(Location::Reg(transfer.to), transfer.from, transfer.bytes);
                }
                read.contains(transfer.to)
            });
            if transfers.len() == before {
                // Every destination left is also a source, so only cycles of registers remain.
                let broken = transfers.swap_remove(0);
                let (to, from) = (broken.to, source(&broken));
                self.buffers.drafts.push(Draft::Step(Step::Swap(to, from)));
                for transfer in transfers.iter_mut().filter(|transfer| source(transfer) == to) {
                    transfer.from = Location::Reg(from);
                }
                transfers.retain(|transfer| transfer.from != Location::Reg(transfer.to));
            }
        }
        self.buffers.transfers = transfers;
    }
}
