//! Keeps references where the collector can find them at each safepoint, and lists those places.
//!
//! The collector updates a slot where it is, so a reference is still stored only once. What must not survive a
//! safepoint is a copy that is not listed: the walk drops it, or else lists both.

use planish_gc::{Collector, Roots};

use super::Location;
use super::liveness::insts_crossed;
use super::state::{Holding, Walk};
use crate::{MInst, Reg, RegSet, Role, Span, Traits, Vreg};

/// A place that holds a reference during a safepoint, and one that holds the start of its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root {
    pub vreg: Vreg,
    pub location: Location,
    pub base: Location,
}

impl Walk<'_> {
    /// Whether the collector is to be told of a value. One that moves nothing needs no derived pointers.
    fn is_root(&self, vreg: Vreg) -> bool {
        self.code.base_of(vreg).is_some_and(|base| base == vreg || self.file.gc.collector == Collector::Moving)
    }

    /// The registers that a call takes from a value, given those that it takes from all.
    #[inline]
    pub fn lost_at_calls(&self, vreg: Vreg) -> RegSet {
        self.homes.webs[self.webs.of(vreg)].clobbered
            | self.file.too_narrow(self.code, vreg)
            | self.file.lost_at_safepoints(self.code, vreg)
    }

    /// Puts in slots, just before a call, what the collector or the runtime must find there.
    #[inline]
    pub fn pass_call(&mut self, inst: &MInst) {
        for position in inst.operands.range().rev() {
            let operand = &mut self.code.operands[position];
            if operand.role != Role::Kept {
                break;
            }
            operand.reg = Reg::NONE;
            if let Some(reg) = self.buffers.values[operand.vreg].reg.some() {
                self.store(reg);
                self.release_if_spent(reg);
            }
        }
        for reg in (self.occupied & self.file.half_preserved).iter() {
            if self.file.too_narrow(self.code, self.holder[reg.index()]).contains(reg) {
                self.evict(reg);
            }
        }
        if inst.traits.contains(Traits::SAFEPOINT) {
            self.pass_safepoint();
        }
    }

    /// A base, or a value for the runtime, may be live for the current call's sake alone.
    fn release_if_spent(&mut self, reg: Reg) {
        if !self.liveness.is_live_at(self.holder[reg.index()], 2 * self.inst + 2) {
            self.release(reg);
        }
    }

    fn pass_safepoint(&mut self) {
        let start = self.buffers.holdings.len();
        for reg in self.occupied.iter() {
            let vreg = self.holder[reg.index()];
            if !self.is_root(vreg) {
                continue;
            }
            let is_listed = self.file.gc.roots == Roots::Registers && self.file.root_registers.contains(reg);
            if is_listed {
                self.buffers.holdings.push(Holding { reg, vreg, is_stored: self.stored.contains(reg) });
            } else {
                self.store(reg);
            }
            match is_listed || self.file.gc.collector == Collector::NonMoving {
                true => self.release_if_spent(reg),
                false => self.release(reg),
            }
        }
        self.buffers.held_at_safepoints.push(Span::new(start, self.buffers.holdings.len()));
    }

    /// Fills in the roots of each safepoint, once it is settled where values are stored.
    pub fn list_roots(&mut self) {
        self.out.roots.clear();
        self.out.root_lists.clear();
        let safepoints = &self.liveness.safepoints;
        if safepoints.is_empty() {
            return;
        }
        // Each reference joins and leaves the live set at the ends of its segments, so equal neighbours cost nothing.
        let mut changes: Vec<(u32, bool, Vreg)> = Vec::new();
        for vreg in self.code.vregs.ids().filter(|&vreg| self.is_root(vreg)) {
            for crossed in self.liveness.segments(vreg).iter().map(|&segment| insts_crossed(segment)) {
                let [first, end] =
                    [crossed.start, crossed.end].map(|inst| safepoints.partition_point(|&at| at < inst) as u32);
                changes.extend([(first, true, vreg), (end, false, vreg)].into_iter().filter(|_| first < end));
            }
        }
        changes.sort_unstable();
        let (mut changes, mut live) = (changes.into_iter().peekable(), std::collections::BTreeSet::new());
        let mut roots = std::mem::take(&mut self.out.roots);
        let mut previous: Option<(&[Holding], Span)> = None;
        for (number, &inst) in (0..).zip(safepoints) {
            while let Some((_, joins, vreg)) = changes.next_if(|&(at, ..)| at == number) {
                _ = if joins { live.insert(vreg) } else { live.remove(&vreg) };
                previous = None;
            }
            let held = &self.buffers.holdings[self.buffers.held_at_safepoints[number as usize].range()];
            let list = previous.filter(|&(before, _)| before == held).map(|(_, list)| list).unwrap_or_else(|| {
                let start = roots.len();
                for &vreg in &live {
                    let base = self.code.base_of(vreg).and_then(|base| self.places(base, held).next());
                    let places: smallvec::SmallVec<_, 2> = self.places(vreg, held).collect();
                    let is_base = self.code.base_of(vreg) == Some(vreg);
                    let root = |location| Root { vreg, location, base: base.filter(|_| !is_base).unwrap_or(location) };
                    roots.extend(places.into_iter().map(root));
                }
                Span::new(start, roots.len())
            });
            self.out.root_lists.push((inst, list));
            previous = Some((held, list));
        }
        self.out.roots = roots;
    }

    /// The copies of a live reference that may be read after a safepoint at which registers hold `held`.
    fn places(&self, vreg: Vreg, held: &[Holding]) -> impl Iterator<Item = Location> + use<> {
        let holding = held.iter().find(|holding| holding.vreg == vreg);
        let has_stale_slot = |holding: &Holding| {
            self.file.gc.collector == Collector::Moving && (holding.is_stored || self.is_stored_at_definition(vreg))
        };
        let slot = holding.is_none_or(has_stale_slot).then(|| Location::Slot(self.webs.of(vreg)));
        holding.map(|holding| Location::Reg(holding.reg)).into_iter().chain(slot)
    }
}
