//! Writes stack map records from the register allocation.

use planish_gc::FrameBase;
use planish_ir::{Convention, Op, Value};
use planish_object::{Record, Safepoint, Spot, StackMap};
use rustc_hash::FxHashMap;

use super::Emitting;
use crate::{Class, Location, RecordKind, Recorded, Reg, Span};

#[derive(Default)]
pub struct Records {
    map: StackMap,
    /// The slots that hold references.
    root_slots: Option<Vec<Value>>,
    /// The number of the list of roots for each of the allocator's lists, and for each list by its contents.
    by_span: FxHashMap<Option<u32>, u32>,
    by_contents: FxHashMap<Vec<(Spot, Spot)>, u32>,
}

fn llvm_number(convention: Convention) -> u16 {
    let known = [
        (Convention::C, 0),
        (Convention::Cold, 9),
        (Convention::PreserveMost, 14),
        (Convention::PreserveAll, 15),
        (Convention::Tail, 18),
        (Convention::PreserveNone, 21),
        (Convention::Win64, 79),
    ];
    // The rest are ours to choose, as `fastcc` is.
    known.iter().find(|entry| entry.0 == convention).map_or(8, |entry| entry.1)
}

impl<Payload> Emitting<'_, Payload> {
    /// An offset from the frame's base register, as the register that the runtime asks for and an offset from that.
    fn seen_by_runtime(&self, offset: i32) -> (u16, i32) {
        let map = &self.map;
        match (self.gc.frame_base, map.base_depth, map.frame_pointer) {
            (FrameBase::FramePointer, Some(base_depth), Some((reg, depth))) => {
                ((map.dwarf_number)(reg), offset + depth - base_depth)
            }
            _ => ((map.dwarf_number)(map.base.0), offset),
        }
    }

    fn in_slot(&self, slot: Value, offset: u32) -> (u16, i32) {
        self.seen_by_runtime(self.local_offset(slot.0) + offset as i32)
    }

    fn spot(&self, location: Location) -> Spot {
        match location {
            Location::Reg(reg) => Spot::Register((self.map.dwarf_number)(reg)),
            Location::Slot(vreg) | Location::Recipe(vreg) => {
                let (base, offset) = self.seen_by_runtime(self.spill_offset(vreg));
                Spot::Memory(base, offset)
            }
        }
    }

    /// Adds the record of the instruction being emitted.
    pub fn record(&mut self, number: usize, offset: u32) {
        let (plan, index) = (&self.findings.records[number], self.at.inst);
        let address = |slot: Value| {
            let (base, offset) = self.in_slot(slot, 0);
            Spot::Address(base, offset)
        };
        let value = |recorded: &Recorded| match *recorded {
            Recorded::Constant(value) => (Spot::Constant(value), 8),
            Recorded::Slot(slot) => (address(slot), 8),
            Recorded::Operand(position, size) => {
                let operand = &self.code.operands(index)[position];
                (self.spot(operand.reg.some().map_or(Location::Slot(operand.vreg), Location::Reg)), size)
            }
        };
        let (id, kind, values) = (plan.id, plan.kind, plan.values.iter().map(value).collect());
        let (listed, listed_slots) =
            (plan.listed_slots.clone(), plan.listed_slots.iter().copied().map(address).collect());
        let (safepoint, live_out) = match kind {
            RecordKind::Safepoint { convention, is_transition } => {
                let root_list = self.root_list(self.allocation.root_list(index as u32), &listed);
                (
                    Some(Safepoint { convention: llvm_number(convention), is_transition, root_list, listed_slots }),
                    Vec::new(),
                )
            }
            RecordKind::StackMap => (None, Vec::new()),
            RecordKind::Patchpoint(_) => (None, self.live_out()),
        };
        self.at.records.map.records.push(Record { offset, id, safepoint, values, live_out });
    }

    /// Every register that the patchpoint being emitted preserves may hold a value of this function or of a caller.
    fn live_out(&self) -> Vec<(u16, u8)> {
        let (map, index) = (&self.map, self.at.inst);
        let preserved = (map.registers - self.code.insts[index].clobbers) | map.stack_pointer;
        let defs = self.code.operands(index).iter().filter(|operand| !operand.role.is_use());
        let bytes = |reg: Reg| if reg.class() == Class::Int { map.word_bytes } else { map.kept_vector_bytes };
        let live = defs.fold(preserved, |live, def| live | def.reg);
        let mut list: Vec<_> = live.iter().map(|reg| ((map.dwarf_number)(reg), bytes(reg))).collect();
        list.sort_unstable();
        list
    }

    /// The number of the list with the allocator's `roots`, and the references in slots other than `listed`.
    fn root_list(&mut self, roots: Span, listed: &[Value]) -> u32 {
        let (is_shareable, key) = (listed.is_empty(), (roots.count() != 0).then_some(roots.start));
        if let Some(&known) = self.at.records.by_span.get(&key).filter(|_| is_shareable) {
            return known;
        }
        let slots = self.at.records.root_slots.take().unwrap_or_else(|| {
            let holds_references = |&slot: &Value| {
                self.function[slot].op == Op::Slot && !self.function[slot].reference_offsets(self.module).is_empty()
            };
            self.findings.slots.iter().copied().filter(holds_references).collect()
        });
        let mut list: Vec<_> = self.allocation.roots[roots.range()]
            .iter()
            .map(|root| (self.spot(root.base), self.spot(root.location)))
            .collect();
        for &slot in slots.iter().filter(|slot| !listed.contains(slot)) {
            let places =
                self.function[slot].reference_offsets(self.module).iter().map(|&offset| self.in_slot(slot, offset));
            list.extend(places.map(|(base, offset)| (Spot::Memory(base, offset), Spot::Memory(base, offset))));
        }
        list.sort_unstable();
        let records = &mut self.at.records;
        records.root_slots = Some(slots);
        let number = *records.by_contents.entry(list).or_insert_with_key(|list| {
            records.map.root_lists.push(list.clone());
            records.map.root_lists.len() as u32 - 1
        });
        records.by_span.extend(is_shareable.then_some((key, number)));
        number
    }

    pub(super) fn finish_stack_map(&mut self) -> Option<Box<StackMap>> {
        (!self.at.records.map.records.is_empty()).then(|| {
            Box::new(StackMap {
                frame_bytes: self.map.bytes,
                stack_pointer: (self.map.dwarf_number)(self.map.stack_pointer),
                word_bytes: self.map.word_bytes,
                ..std::mem::take(&mut self.at.records.map)
            })
        })
    }
}
