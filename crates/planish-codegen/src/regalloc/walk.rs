//! Goes through each block's instructions in order, and gives every operand its register.

use super::state::{Draft, Transfer, Walk};
use super::{Location, Step};
use crate::{MInst, Reg, RegSet, Role, Span, Traits, Vreg};

const ANY: RegSet = RegSet(u64::MAX);

impl Walk<'_> {
    pub fn walk_blocks(&mut self) {
        for block in self.code.blocks.ids() {
            let start = self.buffers.drafts.len();
            self.enter(block);
            for index in self.code.blocks[block].insts.range() {
                self.inst = index as u32;
                let inst = self.code.insts[index];
                if inst.traits.contains(Traits::JUMP) {
                    continue;
                }
                if inst.traits.contains(Traits::COMMUTES) {
                    self.commute(inst.operands.start as usize);
                }
                let reserved = match inst.traits.contains(Traits::CONSTRAINED) {
                    true => self.meet_constraints(&inst),
                    false => RegSet::EMPTY,
                };
                let read = self.assign_uses(&inst, reserved);
                self.assign_defs(&inst, read, reserved);
            }
            let exit = self.snapshot();
            let record = &mut self.buffers.blocks[block];
            (record.exit, record.drafts) = (exit, Span::new(start, self.buffers.drafts.len()));
        }
    }

    /// Puts first the source that the result can best overwrite, and second the one that can be read from memory.
    fn commute(&mut self, first: usize) {
        let [def, left, right] = [0, 1, 2].map(|position| self.code.operands[first + position].vreg);
        let home = self.home(def);
        let rank = |vreg: Vreg| match self.reg_of(vreg) {
            Some(reg) if self.dies_here(vreg) => 2 + 2 * u8::from(reg == home),
            Some(_) => 0,
            // It can be made right where the result must be.
            None if self.code.has_recipe(vreg) && (ANY - self.occupied).contains(home) && !self.is_brief(def) => 3,
            None => 1,
        };
        if rank(right) > rank(left) {
            self.code.operands[first + 1].vreg = right;
            self.code.operands[first + 2].vreg = left;
        }
    }

    /// Fills the fixed registers, and clears those that the instruction destroys. Gives the registers that its
    /// other uses must keep out of.
    fn meet_constraints(&mut self, inst: &MInst) -> RegSet {
        let (mut fixed_uses, mut destroyed) = (RegSet::EMPTY, inst.clobbers);
        for position in inst.operands.range() {
            let operand = self.code.operands[position];
            let Some(to) = operand.fixed.some() else { continue };
            self.code.operands[position].reg = to;
            if !operand.role.is_use() {
                destroyed |= to;
            } else if !fixed_uses.contains(to) {
                fixed_uses |= to;
                let (from, bytes) = (self.location(operand.vreg), self.code.vregs[operand.vreg].bytes);
                self.buffers.transfers.push(Transfer { to, from, bytes });
            }
        }
        let is_call = inst.traits.contains(Traits::CALL);
        let reserved = if is_call { fixed_uses } else { fixed_uses | destroyed };
        let mut leaving = RegSet::EMPTY;
        for reg in (self.occupied & (fixed_uses | destroyed)).iter() {
            let vreg = self.holder[reg.index()];
            let operands = self.code.operands[inst.operands.range()].iter();
            let mut reads = operands.filter(|operand| operand.vreg == vreg && operand.role.is_use());
            let is_in_place = reads.clone().any(|operand| operand.fixed == reg);
            let is_still_read = reads.any(|operand| operand.fixed == Reg::NONE && operand.role != Role::Kept);
            let survives = !self.dies_here(vreg);
            if !survives && !is_still_read {
                self.release(reg);
            } else if is_in_place && (!destroyed.contains(reg) || is_call && !survives)
                || !survives && !reserved.contains(reg)
            {
                // It can stay.
            } else if self.code.has_recipe(vreg) {
                self.release(reg);
            } else {
                leaving |= reg;
            }
        }
        // Those with a home to go to choose first.
        let safe = ANY - fixed_uses - destroyed;
        let homing = |walk: &Self, reg: Reg| (safe - walk.occupied).contains(walk.home(walk.holder[reg.index()]));
        for pass in [true, false] {
            for reg in leaving.iter() {
                if homing(self, reg) == pass {
                    leaving -= reg;
                    self.leave(reg, safe, is_call);
                }
            }
        }
        leaving.iter().for_each(|reg| self.leave(reg, safe, is_call));
        self.flush_transfers();
        reserved
    }

    /// Takes a value out of `reg` to one of `safe`, as part of the pending transfers, or else to its slot.
    fn leave(&mut self, reg: Reg, safe: RegSet, is_call: bool) {
        let vreg = self.holder[reg.index()];
        let next = self.liveness.next_use(vreg, self.inst + 1).unwrap_or(u32::MAX);
        let is_safepoint = self.code.insts[self.inst as usize].traits.contains(Traits::SAFEPOINT);
        let safe = if is_safepoint { safe - self.file.lost_at_safepoints(self.code, vreg) } else { safe };
        let safe = if is_call { safe - self.file.too_narrow(self.code, vreg) } else { safe };
        let refuge = self.free_register(vreg, safe).filter(|&refuge| {
            if !is_call || refuge == self.home(vreg) {
                return true;
            }
            // Across a call, a move beats a reload only by saving a store, and only if nobody wants the register.
            let stretch = Span { start: 2 * self.inst, end: 2 * next.min(self.block_end() - 1) + 1 };
            let is_wanted = self.homes.reservations.claims(refuge.class(), &[stretch]).taken.contains(refuge);
            !self.stored.contains(reg) && self.buffers.values[vreg].spills == 0.0 && !is_wanted
        });
        match refuge {
            Some(to) => {
                let bytes = self.code.vregs[vreg].bytes;
                self.buffers.transfers.push(Transfer { to, from: Location::Reg(reg), bytes });
                self.rehouse(reg, to);
            }
            None => self.evict(reg),
        }
    }

    /// Whether a value that is not in a register is better read straight from memory than loaded.
    fn prefers_memory(&self, vreg: Vreg, allowed: RegSet) -> bool {
        if self.code.vregs[vreg].recipe.is_some_and(|recipe| !recipe.is_load) {
            return false;
        }
        let next = self.liveness.next_use(vreg, self.inst + 1).filter(|&next| next + 1 < self.block_end());
        let is_used_soon = next.is_some_and(|end| self.liveness.calls_in(Span { start: self.inst, end }) == 0.0);
        !is_used_soon || self.free_register(vreg, allowed).is_none()
    }

    /// Gives registers to the uses that are not fixed, apart from tied ones that have none yet. Gives those read.
    #[inline]
    fn assign_uses(&mut self, inst: &MInst, reserved: RegSet) -> RegSet {
        let (mut read, mut is_complete) = (RegSet::EMPTY, true);
        for operand in &mut self.code.operands[inst.operands.range()] {
            if operand.role.is_use() {
                if operand.fixed == Reg::NONE {
                    operand.reg = self.buffers.values[operand.vreg].reg;
                    is_complete &= operand.reg != Reg::NONE;
                }
                read |= operand.reg;
            }
        }
        if is_complete {
            return read;
        }
        let mut is_tied = false;
        for position in inst.operands.range() {
            let operand = self.code.operands[position];
            let follows_tie = std::mem::replace(&mut is_tied, operand.role == Role::TiedDef);
            if !matches!(operand.role, Role::Use | Role::UseOrMemory) || operand.reg != Reg::NONE {
                continue;
            }
            let allowed = ANY - read - reserved;
            if self.reg_of(operand.vreg).is_none() {
                if follows_tie || operand.role == Role::UseOrMemory && self.prefers_memory(operand.vreg, allowed) {
                    continue;
                }
                let reg = self.make_room(operand.vreg, allowed);
                self.copy_into(reg, operand.vreg);
                self.hold(reg, operand.vreg, true);
            }
            self.code.operands[position].reg = self.buffers.values[operand.vreg].reg;
            read |= self.code.operands[position].reg;
        }
        read
    }

    /// Gets the source of the tied definition at `position` into a register that the instruction may overwrite.
    fn assign_tied(&mut self, inst: &MInst, position: usize, unavailable: RegSet, written: RegSet) -> Reg {
        let (def, source) = (self.code.operands[position].vreg, self.code.operands[position + 1].vreg);
        let allowed = ANY - unavailable;
        let home = self.home(def);
        // With one definition, an instruction reads all its sources before it writes.
        let is_private = |walk: &Self| {
            let operands = &walk.code.operands[inst.operands.range()];
            let count =
                |test: &dyn Fn(&crate::Operand) -> bool| operands.iter().filter(|operand| test(operand)).count();
            count(&|operand| !operand.role.is_use()) == 1 || count(&|operand| operand.vreg == source) == 1
        };
        if let Some(reg) = self.reg_of(source).filter(|&reg| !written.contains(reg) && is_private(self)) {
            let is_bound_for_home = (allowed - self.occupied).contains(home) && !self.is_brief(def);
            if self.dies_here(source) && !is_bound_for_home {
                self.release(reg);
                return reg;
            }
            let is_full = ((allowed & self.registers_for(def)) - self.occupied).is_empty();
            if is_full && self.victim((allowed | reg) & self.registers_for(def)) == Some(reg) {
                self.evict(reg);
                return reg;
            }
        }
        let reg = self.make_room(def, allowed - self.buffers.values[source].reg);
        self.copy_into(reg, source);
        reg
    }

    /// Whether nothing later depends on which register the value is in.
    fn is_brief(&self, vreg: Vreg) -> bool {
        let web = &self.homes.webs[self.webs.of(vreg)];
        let life = &self.liveness.lives[vreg];
        let feeds_phi = life.extent.end == 2 * self.block_end();
        !life.is_global && !feeds_phi && web.calls == 0.0 && (web.hint != web.home || web.hint == Reg::NONE)
    }

    /// Chooses the registers of the definitions, emits the instruction, and moves on to the state after it.
    #[inline]
    fn assign_defs(&mut self, inst: &MInst, read: RegSet, reserved: RegSet) {
        let mut written = RegSet::EMPTY;
        for position in inst.operands.range() {
            let operand = self.code.operands[position];
            let reg = match operand.role {
                role if role.is_use() => continue,
                _ if operand.fixed != Reg::NONE => operand.fixed,
                Role::TiedDef => {
                    let reg = self.assign_tied(inst, position, read | reserved | written, written | reserved);
                    self.code.operands[position + 1].reg = reg;
                    reg
                }
                Role::EarlyDef => self.make_room(operand.vreg, ANY - read - reserved - written),
                _ => continue,
            };
            self.code.operands[position].reg = reg;
            written |= reg;
        }
        for position in inst.operands.range() {
            let operand = self.code.operands[position];
            if let Some(reg) =
                self.reg_of(operand.vreg).filter(|_| operand.role.is_use() && self.dies_here(operand.vreg))
            {
                self.release(reg);
            }
        }
        // What is here is an operand, or was moved here to make room for one.
        (self.occupied & inst.clobbers).iter().for_each(|reg| self.evict(reg));
        for position in inst.operands.range() {
            let operand = self.code.operands[position];
            if operand.role.is_use() || operand.reg != Reg::NONE {
                continue;
            }
            let reg = self.choose_late(position, ANY - written - inst.clobbers, read | reserved);
            self.code.operands[position].reg = reg;
            written |= reg;
        }
        if inst.traits.contains(Traits::CALL) {
            self.pass_call(inst);
        }
        self.buffers.drafts.push(Draft::Step(Step::Inst(self.inst)));
        if written.is_empty() {
            return;
        }
        self.out.used |= written;
        let can_follow = !inst.traits.contains(Traits::LEAVES);
        for position in inst.operands.range() {
            let operand = self.code.operands[position];
            if !operand.role.is_use() && !self.liveness.lives[operand.vreg].is_dead() {
                if self.occupied.contains(operand.reg) {
                    // Only an instruction that asks for too much gets here.
                    self.is_overcommitted = true;
                    self.release(operand.reg);
                }
                self.hold(operand.reg, operand.vreg, false);
                if can_follow {
                    self.note_definition(operand.vreg, operand.reg);
                }
            }
        }
        if can_follow && inst.traits.contains(Traits::CONSTRAINED) {
            let lasting = (written & self.occupied).iter().filter(|reg| !self.is_brief(self.holder[reg.index()]));
            self.go_home(lasting.fold(RegSet::EMPTY, |set, reg| set | reg));
        }
    }

    /// The register for a definition that is written after the uses, which are in `read`, have been read.
    #[inline]
    fn choose_late(&mut self, position: usize, allowed: RegSet, read: RegSet) -> Reg {
        let operand = self.code.operands[position];
        let home = self.home(operand.vreg);
        if (allowed - self.occupied).contains(home) {
            return home;
        }
        let dying = (allowed & read & self.registers_for(operand.vreg)) - self.occupied;
        if operand.role == Role::LooseDef && dying.contains(self.code.operands[position + 1].reg) {
            return self.code.operands[position + 1].reg;
        }
        // Making room may move a value before the instruction, and so must not touch what the instruction reads.
        if !dying.is_empty() && (self.is_brief(operand.vreg) || home == Reg::NONE || read.contains(home)) {
            return self.free_register(operand.vreg, allowed).or(dying.first()).unwrap_or(home);
        }
        let others = (allowed - read) & self.registers_for(operand.vreg);
        if (others - self.occupied).is_empty() {
            if let Some(reg) = dying.first() {
                return reg;
            }
            if let Some(victim) = self.victim(allowed & self.registers_for(operand.vreg)) {
                self.evict(victim);
                return victim;
            }
        }
        self.make_room(operand.vreg, others)
    }

    #[inline]
    pub fn note_definition(&mut self, vreg: Vreg, reg: Reg) {
        // A value that lives within one block is evicted at most once, and as often as it is defined.
        if self.liveness.lives[vreg].is_global {
            self.buffers.drafts.push(Draft::Defined(vreg, reg));
            self.buffers.values[vreg].has_def_draft = true;
        }
    }
}
