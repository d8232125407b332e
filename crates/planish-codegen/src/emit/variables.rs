//! Tells a debugger where the values of source variables are.

use planish_ir::{Id, IdSet, Op, Value};
use planish_object::{Storage, ValueRange};
use rustc_hash::FxHashMap;

use super::Emitting;
use crate::{Anchor, Location, Position, RecipeKey, Vreg};

impl<Payload> Emitting<'_, Payload> {
    /// An offset from the frame's base register, made relative to the canonical frame address where it can be.
    fn frame_place(&self, offset: i32) -> (Option<u16>, i32) {
        match self.map.base_depth {
            Some(depth) => (None, offset - depth),
            None => (Some((self.map.dwarf_number)(self.map.base.0)), offset),
        }
    }

    /// The storage of a value that is, or is at, one address for the whole function.
    fn fixed_storage(&self, anchor: Anchor, offset: i32, is_address: bool) -> Option<Storage> {
        let (base, offset) = match anchor {
            Anchor::Incoming => (None, offset),
            Anchor::Local(slot) => self.frame_place(self.local_offset(slot) + offset),
            _ => return None,
        };
        Some(if is_address { Storage::Address { base, offset } } else { Storage::Spilled { base, offset } })
    }

    /// `end` is the size of the code.
    pub(super) fn locate_values(&self, end: u32) -> Vec<ValueRange> {
        let Emitting { selection, allocator, placement, .. } = *self;
        let mut tracked: Vec<Value> = self.function.debug.tracked_values().collect();
        tracked.sort_unstable();
        tracked.dedup();
        let mut ranges = Vec::new();
        let (mut followed, mut arguments) = (IdSet::default(), Vec::new());
        let mut values_of: FxHashMap<Vreg, Vec<Value>> = FxHashMap::default();
        for value in tracked {
            let Some(origin) = self.function.survivor(value) else { continue };
            let inst = &self.function[origin];
            let is_param = inst.op == Op::Param && self.function.params.get(inst.payload() as usize) == Some(&origin);
            let arrives_in = is_param.then(|| placement.params[inst.payload() as usize]);
            // A parameter that the code ignores still arrives somewhere, so it is given a register's number.
            let vreg = selection.assigned(origin).unwrap_or(Vreg::new(self.code.vregs.len() + origin.index()));
            let recipe = self.code.vregs.get(vreg).and_then(|info| info.recipe);
            let fixed = match recipe.map(|recipe| self.findings.recipes[recipe.index as usize].0) {
                _ if inst.op == Op::Slot && self.findings.uses_slot(origin) => {
                    self.fixed_storage(Anchor::Local(origin.0), 0, true)
                }
                Some(RecipeKey::AddressOf(anchor, offset)) => self.fixed_storage(anchor, offset, true),
                Some(RecipeKey::LoadOf(anchor, offset, _)) => self.fixed_storage(anchor, offset, false),
                _ => None,
            };
            ranges.extend(fixed.map(|storage| ValueRange { value, start: 0, end, storage }));
            if fixed.is_none() && recipe.is_none() {
                values_of.entry(vreg).or_default().push(value);
                if let (true, Some(Position::Reg(reg))) = (followed.insert(vreg), arrives_in) {
                    arguments.push((vreg, reg));
                }
            }
        }
        for stay in allocator.follow(self.code, self.allocation, &followed, &arguments) {
            let Some(&(node_start, node_end)) = self.at.node_offsets.get(&stay.node) else { continue };
            let steps = self.allocation.nodes[stay.node].steps;
            let offset_before = |step: u32| match step {
                _ if step == steps.start => node_start,
                _ if step > steps.end => node_end,
                _ => self.at.step_ends[step as usize - 1],
            };
            let storage = match stay.location {
                Location::Reg(reg) => Storage::Register((self.map.dwarf_number)(reg)),
                Location::Slot(web) | Location::Recipe(web) => {
                    let (base, offset) = self.frame_place(self.spill_offset(web));
                    Storage::Spilled { base, offset }
                }
            };
            let (start, end) = (offset_before(stay.steps.start), offset_before(stay.steps.end));
            let values = values_of[&stay.vreg].iter().filter(|_| start < end);
            ranges.extend(values.map(|&value| ValueRange { value, start, end, storage }));
        }
        ranges
    }
}
