//! Makes the state at the end of each block into the one that its successors expect, and assembles the result.

use planish_ir::{Align, Id, IdVec};

use super::state::{Draft, Holding, Transfer, Walk};
use super::{Location, Node, NodeData, Step};
use crate::slots::{Packer, add_segments};
use crate::{Class, MBlock, Neighbour, Reg, RegSet, Span, Traits, Vreg, VregInfo};

impl Walk<'_> {
    pub fn connect_blocks(&mut self) {
        self.buffers.edge_drafts.clear();
        for block in self.code.blocks.ids() {
            for position in self.code.blocks[block].successors.range() {
                let (edge, start) = (self.code.successors[position], self.buffers.drafts.len());
                let target = &self.code.blocks[edge.block];
                if target.predecessors.count() > 1 || target.phis.count() > 0 || target.is_landing_pad {
                    self.connect(block, edge);
                }
                self.buffers.edge_drafts.push(Span::new(start, self.buffers.drafts.len()));
            }
        }
    }

    fn connect(&mut self, block: MBlock, edge: Neighbour) {
        self.restore(self.buffers.blocks[block].exit);
        (self.block, self.frequency) = (block, edge.frequency);
        let target = self.code.blocks[edge.block];
        let mut kept_unstored = RegSet::EMPTY;
        for position in self.buffers.blocks[edge.block].entry.range() {
            let Holding { reg, vreg, is_stored } = self.buffers.holdings[position];
            if self.liveness.lives[vreg].block != edge.block {
                if !is_stored {
                    kept_unstored |= self.buffers.values[vreg].reg;
                }
                self.transfer(reg, vreg, vreg);
            }
        }
        for reg in (self.occupied - self.stored - kept_unstored).iter() {
            let vreg = self.holder[reg.index()];
            if self.liveness.lives[vreg].block != edge.block && self.liveness.is_live_at(vreg, 2 * target.insts.start) {
                self.store(reg);
            }
        }
        let mut slot_moves = smallvec::SmallVec::<(Vreg, Location), 8>::new();
        for position in target.phis.range() {
            let phi = self.code.phis[position];
            let Some(argument) = self.code.argument(&phi, edge.position) else { continue };
            match self.phi_location(position) {
                Location::Reg(reg) => self.transfer(reg, phi.vreg, argument),
                slot if slot != Location::Slot(self.webs.of(argument)) => {
                    slot_moves.push((phi.vreg, self.location(argument)))
                }
                _ => self.reg_of(argument).into_iter().for_each(|reg| self.store(reg)),
            }
        }
        if !slot_moves.is_empty() {
            let reserved = if target.is_landing_pad { self.file.exception } else { RegSet::EMPTY };
            self.fill_slots(&mut slot_moves, reserved);
        }
        self.flush_transfers();
    }

    /// Arranges for `source` to be in `to`, as the value of `vreg`.
    fn transfer(&mut self, to: Reg, vreg: Vreg, source: Vreg) {
        let bytes = self.code.vregs[vreg].bytes.min(self.code.vregs[source].bytes);
        self.buffers.transfers.push(Transfer { to, from: self.location(source), bytes });
    }

    /// Writes the phis that live in slots, before any register changes.
    fn fill_slots(&mut self, moves: &mut [(Vreg, Location)], reserved: RegSet) {
        let point = 2 * self.block_end() - 1;
        let mut read: Vec<Location> = self.buffers.transfers.iter().map(|transfer| transfer.from).collect();
        read.extend(moves.iter().map(|&(_, from)| from));
        read.sort_unstable();
        // A slot that is both read and written is first copied aside.
        let mut aside = Vec::new();
        for &(phi, _) in moves.iter() {
            let web = self.webs.of(phi);
            self.buffers.slot_extensions.push((web, point));
            if read.binary_search(&Location::Slot(web)).is_ok() {
                let info = VregInfo { bytes: self.homes.webs[web].bytes, ..self.code.vregs[phi] };
                let copy = self.temporary_slot(info, point);
                self.write_slot(copy, Location::Slot(web), info, reserved);
                aside.push((Location::Slot(web), copy));
            }
        }
        aside.sort_unstable();
        let sources = self.buffers.transfers.iter_mut().map(|transfer| &mut transfer.from);
        for from in sources.chain(moves.iter_mut().map(|(_, from)| from)) {
            if let Ok(found) = aside.binary_search_by_key(from, |&(original, _)| original) {
                *from = aside[found].1;
            }
        }
        for &(phi, from) in moves.iter() {
            self.write_slot(Location::Slot(self.webs.of(phi)), from, self.code.vregs[phi], reserved);
        }
    }

    fn temporary_slot(&mut self, info: VregInfo, point: u32) -> Location {
        let vreg = self.code.vregs.push(info);
        self.buffers.slot_extensions.push((vreg, point));
        Location::Slot(vreg)
    }

    fn write_slot(&mut self, to: Location, from: Location, info: VregInfo, reserved: RegSet) {
        if matches!(from, Location::Reg(_)) {
            return self.emit_move(to, from, info.bytes);
        }
        let usable = (info.class.registers() & self.homes.open) - reserved;
        let free = (usable - self.occupied).first();
        let scratch = free.or(usable.first()).unwrap_or(Reg(0));
        self.out.used |= scratch;
        let saved = free.is_none().then(|| {
            let info = VregInfo { recipe: None, ..self.code.vregs[self.holder[scratch.index()]] };
            (self.temporary_slot(info, 2 * self.block_end() - 1), info.bytes)
        });
        saved.into_iter().for_each(|(slot, bytes)| self.emit_move(slot, Location::Reg(scratch), bytes));
        self.emit_move(Location::Reg(scratch), from, info.bytes);
        self.emit_move(to, Location::Reg(scratch), info.bytes);
        saved.into_iter().for_each(|(slot, bytes)| self.emit_move(Location::Reg(scratch), slot, bytes));
    }

    /// Turns the drafts into steps, places the frame and lays out the slots.
    pub fn finish(&mut self, packer: &mut Packer) {
        self.out.steps.clear();
        self.out.successors.clear();
        self.out.nodes.reset(self.code.blocks.len(), NodeData::default());
        self.out.spill_offsets.reset(self.code.vregs.len(), NO_SLOT);
        let mut needs_frame = IdVec::filled(self.code.blocks.len(), false);
        for block in self.code.blocks.ids() {
            let data = self.code.blocks[block];
            let start = self.out.steps.len();
            self.settle(self.buffers.blocks[block].drafts);
            let ends_in_jump = self.code.insts[data.insts.end as usize - 1].traits.contains(Traits::JUMP);
            let takes_edge = ends_in_jump && data.successors.count() == 1;
            if takes_edge {
                self.settle(self.buffers.edge_drafts[data.successors.start as usize]);
            }
            let steps = Span::new(start, self.out.steps.len());
            self.out.nodes[Node(block.0)] =
                NodeData { steps, successors: data.successors, frequency: data.frequency, block };
            for position in data.successors.range() {
                let edge = self.code.successors[position];
                let (mut target, start) = (Node(edge.block.0), self.out.steps.len());
                if !takes_edge {
                    self.settle(self.buffers.edge_drafts[position]);
                }
                if self.out.steps.len() > start {
                    let steps = Span::new(start, self.out.steps.len());
                    // The successor is filled in below, after those of the machine blocks.
                    let successors = Span { start: edge.block.0, end: 0 };
                    target = self.out.nodes.push(NodeData { steps, successors, frequency: edge.frequency, block });
                }
                self.out.successors.push((target, edge.frequency));
            }
            needs_frame[block] = self.note_frame_uses(Span::new(start, self.out.steps.len()));
        }
        for node in self.out.nodes.iter_mut().skip(self.code.blocks.len()) {
            self.out.successors.push((Node(node.successors.start), node.frequency));
            node.successors = Span::new(self.out.successors.len() - 1, self.out.successors.len());
        }
        self.out.frame.compute(self.code, &needs_frame);
        self.pack_slots(packer);
    }

    /// One store is also less code than several, so it wins a near tie.
    #[inline]
    pub fn is_stored_at_definition(&self, vreg: Vreg) -> bool {
        let value = &self.buffers.values[vreg];
        value.has_def_draft && value.spills >= 0.7 * self.code.blocks[self.liveness.lives[vreg].block].frequency
    }

    /// Appends the steps of some drafts, storing each value in the cheaper of its two ways.
    fn settle(&mut self, drafts: Span) {
        for &draft in &self.buffers.drafts[drafts.range()] {
            let (vreg, reg) = match draft {
                Draft::Step(step) => {
                    self.out.steps.push(step);
                    continue;
                }
                Draft::Spill(vreg, reg) | Draft::Defined(vreg, reg) => (vreg, reg),
            };
            if self.is_stored_at_definition(vreg) == matches!(draft, Draft::Defined(..)) {
                let (to, bytes) = (Location::Slot(self.webs.of(vreg)), self.code.vregs[vreg].bytes);
                self.out.steps.push(Step::Move { to, from: Location::Reg(reg), bytes });
            }
        }
    }

    /// Marks the slots that some steps use, and tells whether the steps need a frame.
    fn note_frame_uses(&mut self, steps: Span) -> bool {
        let (mut written, mut uses_frame) = (RegSet::EMPTY, false);
        for position in steps.range() {
            let mut note = |location: Location| match location {
                Location::Reg(_) => {}
                Location::Slot(web) => (self.out.spill_offsets[web], uses_frame) = (0, true),
                Location::Recipe(vreg) => {
                    uses_frame |= self.code.vregs[vreg].recipe.is_some_and(|recipe| recipe.uses_frame)
                }
            };
            match self.out.steps[position] {
                Step::Inst(index) => {
                    let inst = &self.code.insts[index as usize];
                    for operand in self.code.operands(index as usize) {
                        match operand.reg.some() {
                            Some(reg) => written |= reg,
                            None if self.code.has_recipe(operand.vreg) => note(Location::Recipe(operand.vreg)),
                            None => note(Location::Slot(self.webs.of(operand.vreg))),
                        }
                    }
                    written |= inst.clobbers;
                    self.out.used |= inst.clobbers & self.file.preserved;
                    uses_frame |= inst.traits.intersects(Traits::CALL | Traits::USES_FRAME);
                }
                Step::Move { to, from, .. } => {
                    note(to);
                    note(from);
                    if let Location::Reg(reg) = to {
                        written |= reg;
                    }
                }
                Step::Swap(a, b) => written = written | a | b,
            }
        }
        uses_frame || !(written & self.file.preserved).is_empty()
    }

    fn pack_slots(&mut self, packer: &mut Packer) {
        packer.reset(!self.code.returns_twice);
        self.buffers.slot_extensions.sort_unstable();
        let mut segments = Vec::new();
        let spilled: Vec<Vreg> = self.code.vregs.ids().filter(|&web| self.out.spill_offsets[web] != NO_SLOT).collect();
        for &web in &spilled {
            segments.clear();
            segments.extend_from_slice(self.webs.segments(web, self.liveness));
            let extensions = &self.buffers.slot_extensions;
            for &(_, point) in extensions[extensions.partition_point(|entry| entry.0 < web)..]
                .iter()
                .take_while(|entry| entry.0 == web)
            {
                add_segments(&mut segments, &[Span { start: point, end: point + 1 }]);
            }
            let info = self.code.vregs[web];
            let bytes = self.homes.webs.get(web).map_or(info.bytes, |web| web.bytes);
            let size = if info.class == Class::Int { self.file.word_bytes } else { bytes.max(4) };
            packer.add(size.into(), Align::of(size.min(16).into()), &segments);
        }
        self.out.spill_bytes = packer.finish() as u32;
        for (position, &web) in spilled.iter().enumerate() {
            self.out.spill_offsets[web] = packer.offset(position) as u32;
        }
        if !spilled.is_empty() {
            for vreg in (0..self.code.vregs.len()).map(Vreg::new) {
                self.out.spill_offsets[vreg] = self.out.spill_offsets[self.webs.of(vreg)];
            }
        }
    }
}

const NO_SLOT: u32 = u32::MAX;
