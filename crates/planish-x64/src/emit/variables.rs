//! Tells a debugger where the values of source variables are.

use planish_codegen::{Allocator, Location, Reg, Selection, Vreg};
use planish_ir::{Id, IdSet, Op, Value};
use planish_object::{Storage, ValueRange};
use rustc_hash::FxHashMap;

use super::Emitter;
use super::assembler::Memory;
use crate::abi::{Placement, Position};
use crate::forms;
use crate::inst::{Anchor, Displacement, Inst, Kind};
use crate::registers::dwarf_number;

/// What the earlier stages know about the values.
#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    pub selection: &'a Selection<Inst>,
    pub allocator: &'a Allocator,
    pub placement: &'a Placement,
}

impl Emitter<'_> {
    /// A place in the frame, relative to the canonical frame address where its distance from that is fixed.
    fn frame_place(&self, memory: Memory) -> (Option<u16>, i32) {
        match self.frame.distance_from_arguments(memory.base) {
            Some(distance) => (None, memory.displacement - distance),
            None => (Some(dwarf_number(memory.base)), memory.displacement),
        }
    }

    /// The storage of a value that is, or is at, one address for the whole function.
    fn fixed_storage(&self, displacement: Displacement, is_address: bool) -> Option<Storage> {
        let (base, offset) = match displacement.anchor {
            Anchor::Incoming => (None, displacement.offset),
            Anchor::Local(_) => self.frame_place(self.memory(displacement, Reg::NONE, Reg::NONE)),
            _ => return None,
        };
        Some(if is_address { Storage::Address { base, offset } } else { Storage::Spilled { base, offset } })
    }

    pub(super) fn locate_values(&mut self) {
        let Provenance { selection, allocator, placement } = self.provenance;
        let mut tracked: Vec<Value> = self.function.debug.tracked_values().collect();
        tracked.sort_unstable();
        tracked.dedup();
        let (mut ranges, end) = (Vec::new(), self.asm.buffer.offset());
        let (mut followed, mut arguments) = (IdSet::default(), Vec::new());
        let mut values_of: FxHashMap<Vreg, Vec<Value>> = FxHashMap::default();
        for value in tracked {
            let Some(origin) = self.function.survivor(value) else { continue };
            let inst = &self.function[origin];
            let is_param = inst.op == Op::Param && self.function.params.get(inst.payload() as usize) == Some(&origin);
            let arrives_in = is_param.then(|| placement.params[inst.payload() as usize]);
            // A parameter that the code ignores still arrives somewhere, so it is given a register's number.
            let vreg = selection.assigned(origin).unwrap_or(Vreg::new(self.code.vregs.len() + origin.index()));
            let recipe = self.code.vregs.get(vreg).and_then(|_| self.recipe(vreg));
            let fixed = match recipe {
                _ if inst.op == Op::Slot && self.findings.uses_slot(origin) => {
                    self.fixed_storage(Displacement { anchor: Anchor::Local(origin.0), offset: 0, scale: 0 }, true)
                }
                Some(Inst { kind: Kind::Plain(form), memory: Some(memory), .. }) => {
                    self.fixed_storage(memory, std::ptr::eq(form, &forms::LEA))
                }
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
            let Some(&(node_start, node_end)) = self.state.node_offsets.get(&stay.node) else { continue };
            let steps = self.allocation.nodes[stay.node].steps;
            let offset_before = |step: u32| match step {
                _ if step == steps.start => node_start,
                _ if step > steps.end => node_end,
                _ => self.state.step_ends[step as usize - 1],
            };
            let storage = match stay.location {
                Location::Reg(reg) => Storage::Register(dwarf_number(reg)),
                Location::Slot(web) | Location::Recipe(web) => {
                    let (base, offset) = self.frame_place(self.spill_slot(web));
                    Storage::Spilled { base, offset }
                }
            };
            let (start, end) = (offset_before(stay.steps.start), offset_before(stay.steps.end));
            let values = values_of[&stay.vreg].iter().filter(|_| start < end);
            ranges.extend(values.map(|&value| ValueRange { value, start, end, storage }));
        }
        self.asm.buffer.out.value_ranges = ranges;
    }
}
