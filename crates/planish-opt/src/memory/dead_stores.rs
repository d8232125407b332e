//! Removes writes that nothing can read: to objects that are never read, and to places that are overwritten, or
//! whose object ends, on every path before they are.

use planish_ir::{AccessId, Block, Function, IdSet, IdVec, Op, Value};
use smallvec::SmallVec;

use crate::analysis::{Aliases, Call, Flow, Location, MemoryGraph, Root, always_continues};
use crate::context::Context;
use crate::sweep::Uses;

/// How many overwritten places are remembered at once.
const MAX_PLACES: usize = 12;

/// What is sure to be overwritten, or to end, before it is read.
#[derive(Clone, Default)]
struct Dead {
    /// One bit for each of the first slots.
    slots: u64,
    places: Vec<Location>,
}

struct Remover<'a> {
    cx: Context<'a>,
    f: &'a mut Function,
    aliases: &'a Aliases,
    /// The slots that have a bit, in increasing order.
    slots: SmallVec<Value, 16>,
    escaping_slots: u64,
    changed: bool,
}

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph, uses: &Uses) -> bool {
    let flow = flow.update_loops(f);
    memory.compute(cx, f, flow);
    let aliases = &memory.aliases;
    let slots: SmallVec<_, _> =
        uses.ids().filter(|&value| f[value].op == Op::Slot && uses[value] > 0).take(64).collect();
    let escaping_slots = slots.iter().rev().fold(0, |bits, &slot| bits << 1 | u64::from(!aliases.never_escapes(slot)));
    let mut remover = Remover { cx, f, aliases, slots, escaping_slots, changed: false };
    remover.remove_unread_objects(flow.cfg.order());
    let mut at_start: IdVec<Block, Dead> = IdVec::filled(remover.f.block_count(), Dead::default());
    for &block in flow.cfg.order().iter().rev() {
        let mut successors = remover.f.successors(block).map(|target| &at_start[target]);
        let mut dead = successors.next().cloned().unwrap_or(Dead { slots: u64::MAX, ..Dead::default() });
        for other in successors {
            dead.slots &= other.slots;
            dead.places.retain(|place| other.places.iter().any(|wider| wider.covers(place).is_some()));
        }
        let mut cursor = remover.f.last(block);
        while let Some(value) = cursor {
            cursor = remover.f.previous(value);
            if !remover.f[value].op.is_pure() {
                remover.step_back(value, &mut dead);
            }
        }
        at_start[block] = dead;
    }
    remover.changed
}

fn is_write(f: &Function, value: Value) -> bool {
    matches!(f[value].op, Op::Store | Op::MemCopy | Op::MemMove | Op::MemSet) && f[value].flags.is_plain_access()
}

impl Remover<'_> {
    fn remove(&mut self, value: Value) {
        if self.cx.spend() {
            self.f.remove(value);
            self.changed = true;
        }
    }

    fn remove_unread_objects(&mut self, order: &[Block]) {
        let (f, mut observed, mut writes) = (&*self.f, IdSet::default(), Vec::new());
        let object = |pointer: Value| self.aliases.local_object(f, &self.aliases.object_of(f, pointer));
        for value in order.iter().flat_map(|&block| f.insts(block)) {
            for (position, &operand) in
                f.operands(value).iter().enumerate().filter(|(_, operand)| f.ty(**operand).is_pointer())
            {
                let is_passed_on =
                    matches!(f[value].op, Op::PtrAdd | Op::Phi | Op::Select | Op::LifetimeStart | Op::LifetimeEnd);
                let Some(object) = (!is_passed_on).then(|| object(operand)).flatten() else { continue };
                match (f[value].op, position) {
                    (_, 0) if is_write(f, value) => writes.push((value, object)),
                    (Op::Call, 1) if Call::of(self.cx, f, value).frees() => writes.push((value, object)),
                    _ => _ = observed.insert(object),
                }
            }
        }
        let is_own = |object: Value| {
            f[object].op == Op::Slot || (f[object].op == Op::Call && Call::of(self.cx, f, object).allocates())
        };
        writes
            .retain(|&(_, object)| !observed.contains(object) && self.aliases.never_escapes(object) && is_own(object));
        writes.into_iter().for_each(|(write, _)| self.remove(write));
    }

    fn slot_bit(&self, location: &Location) -> Option<u64> {
        Some(1 << self.slots.binary_search(&location.origin.value()?).ok()?)
    }

    /// Notes that a slot may be read through `pointer`.
    fn read_through(&self, pointer: Value, dead: &mut Dead) {
        let location = self.aliases.object_of(self.f, pointer);
        dead.slots &= !match location.origin {
            Root::Unknown => u64::MAX,
            Root::Value(origin) if self.f[origin].op != Op::Param => {
                self.slot_bit(&location).unwrap_or(self.escaping_slots)
            }
            _ => 0,
        };
    }

    fn step_back(&mut self, value: Value, dead: &mut Dead) {
        let (cx, inst) = (self.cx, self.f[value]);
        if is_write(self.f, value) || matches!(inst.op, Op::LifetimeEnd | Op::LifetimeStart) {
            let target = self.aliases.target_of(self.f, value);
            let bit = self.slot_bit(&target).unwrap_or(0);
            if !is_write(self.f, value) {
                dead.slots |= bit;
                return;
            }
            if dead.slots & bit != 0 || dead.places.iter().any(|place| place.covers(&target).is_some()) {
                return self.remove(value);
            }
            if target.size != Location::OPEN {
                dead.places.truncate(MAX_PLACES - 1);
                // The earlier write may be of another type, and is read as that.
                dead.places.insert(0, Location { access: AccessId::NONE, ..target });
            }
        }
        let f = &*self.f;
        match inst.op {
            Op::Store | Op::MemSet if inst.flags.is_plain_access() => return,
            Op::Load if inst.flags.is_plain_access() => self.read_through(inst.args[0], dead),
            Op::MemCopy | Op::MemMove => self.read_through(inst.args[1], dead),
            Op::Phi | Op::Jump | Op::Branch | Op::Switch | Op::Return | Op::Extract | Op::Assume | Op::Unreachable => {
                return;
            }
            _ => {
                dead.slots &= !self.escaping_slots;
                f.operands(value)
                    .iter()
                    .filter(|&&operand| f.ty(operand).is_pointer())
                    .for_each(|&pointer| self.read_through(pointer, dead));
            }
        }
        let may_leave = !dead.places.is_empty() && !always_continues(cx, f, value);
        let is_slot = |place: &Location| place.origin.value().is_some_and(|origin| f[origin].op == Op::Slot);
        dead.places.retain(|place| (!may_leave || is_slot(place)) && !self.aliases.may_read(cx, f, value, place));
    }
}
