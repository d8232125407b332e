//! Finds which value each variable has at each time.
//!
//! A front end keeps a variable in a slot. Should the slot survive, that is where the variable is. In case it does
//! not, each piece of it that is loaded or stored is put into SSA form here, without changing the function. A version
//! that a store makes is the stored value, and one that a merge makes is whatever a load of that version gives: the
//! optimizer replaces that load with the very phi that it builds.

use std::sync::Arc;

use planish_ir::debug::{Binding, Part, Point, Tracked};
use planish_ir::{Block, Cfg, Dominators, Function, IdVec, Op, Value};
use rustc_hash::FxHashMap;

/// Beyond this many steps for each instruction, the remaining pieces go without a history.
const STEPS_PER_INSTRUCTION: usize = 200;

/// What one debug record says.
#[derive(Default)]
pub struct Claim {
    pub variable: usize,
    pub block: Block,
    /// It holds from just after this instruction, or else from the start of the block.
    pub after: Option<Value>,
    pub is_declaration: bool,
    pub value: Option<Tracked>,
    pub bits: Option<(u32, u32)>,
    pub operations: Option<Arc<[u8]>>,
    pub is_address: bool,
}

/// A read or a write of some bits of a slot or a variable.
#[derive(Clone)]
struct Event<'a> {
    time: u32,
    block: Block,
    bits: (u32, u32),
    writes: bool,
    /// What those bits are then.
    value: Option<Tracked>,
    claim: Option<&'a Claim>,
}

type Changes = Vec<(u32, Option<Binding>)>;

const ALL_BITS: (u32, u32) = (0, u32::MAX);

#[derive(Default)]
struct SlotUses<'a> {
    events: Vec<Event<'a>>,
    /// Calls and other stores may write it too.
    escapes: bool,
}

/// From `start` up to `end` a piece has the version that starts there, unless one inside takes over.
struct Version<'a> {
    start: u32,
    end: u32,
    value: Option<(Tracked, Option<&'a Claim>)>,
}

pub struct History<'a> {
    function: &'a Function,
    /// The reachable blocks, each before those that it dominates.
    order: Vec<Block>,
    times: IdVec<Value, u32>,
    /// When each block starts, and when the last one that it dominates ends.
    spans: IdVec<Block, (u32, u32)>,
    frontiers: IdVec<Block, Vec<Block>>,
    /// The last piece that each block is a merge for.
    merged: IdVec<Block, usize>,
    pieces: usize,
    /// The times from which a slot that escapes may have other contents.
    barriers: Vec<u32>,
    values: Vec<Tracked>,
    steps_left: usize,
}

impl<'a> History<'a> {
    /// Also gives each point its time. An instruction's time is even, and what it writes holds from the next one.
    pub fn new(function: &'a Function, points: &mut [Point]) -> Self {
        let (mut cfg, mut dominators) = (Cfg::default(), Dominators::default());
        cfg.compute(function);
        dominators.compute(function, &cfg);
        let mut order = cfg.order().to_vec();
        order.sort_unstable_by_key(|&block| dominators.number(block));
        let (mut times, mut spans) =
            (IdVec::filled(function.value_count(), 0), IdVec::filled(function.block_count(), (0, 0)));
        let (mut time, mut barriers) = (0, Vec::new());
        for &block in &order {
            let start = time;
            barriers.push(start);
            for value in function.insts(block) {
                time += 2;
                times[value] = time;
                if let Some(point) = points.get_mut(function[value].loc.0 as usize) {
                    point.time = point.time.min(time);
                }
            }
            time += 2;
            spans[block] = (start, time);
        }
        let mut frontiers = IdVec::filled(function.block_count(), Vec::new());
        let mut steps_left = STEPS_PER_INSTRUCTION * function.value_count();
        for &block in order.iter().rev() {
            if let Some(parent) = dominators.parent(block) {
                spans[parent].1 = spans[block].1.max(spans[parent].1);
            }
            for mut runner in cfg.predecessors(block).iter().map(|&from| Some(from)) {
                while let Some(from) = runner.filter(|&from| Some(from) != dominators.parent(block) && steps_left > 0) {
                    if frontiers[from].last() == Some(&block) {
                        break;
                    }
                    frontiers[from].push(block);
                    (runner, steps_left) = (dominators.parent(from), steps_left - 1);
                }
            }
        }
        let merged = IdVec::filled(function.block_count(), 0);
        History {
            function,
            order,
            times,
            spans,
            frontiers,
            merged,
            pieces: 0,
            barriers,
            values: Vec::new(),
            steps_left,
        }
    }

    pub fn into_values(self) -> Vec<Tracked> {
        self.values
    }

    fn bind(&mut self, value: Tracked, operations: Option<Arc<[u8]>>, is_address: bool) -> Binding {
        self.values.push(value);
        Binding { value: self.values.len() as u32 - 1, operations, is_address }
    }

    /// The parts of the variables, each with its variable.
    pub fn parts(&mut self, claims: &'a [Claim]) -> Vec<(usize, Part)> {
        let (mut parts, mut assigned) = (Vec::new(), std::collections::BTreeMap::<usize, Vec<Event>>::new());
        let slots = self.slot_uses(claims);
        for claim in claims {
            match claim.value {
                _ if !claim.is_declaration => {
                    let time = claim.after.map_or(self.spans[claim.block].0, |after| self.times[after]) + 1;
                    let (block, bits, value) = (claim.block, claim.bits.unwrap_or(ALL_BITS), claim.value);
                    let event = Event { time, block, bits, writes: true, value, claim: Some(claim) };
                    assigned.entry(claim.variable).or_default().push(event);
                }
                Some(home) => {
                    let binding = self.bind(home, claim.operations.clone(), claim.is_address);
                    parts.push((claim.variable, Part { bits: claim.bits, changes: vec![(0, Some(binding))] }));
                }
                None => {}
            }
        }
        for claim in claims.iter().filter(|claim| claim.is_declaration && claim.is_address) {
            let Some(Tracked::Value(slot)) = claim.value else { continue };
            let Some(uses) = slots.get(&slot) else { continue };
            let slot_bits = self.function[slot].word().saturating_mul(8);
            for (bits, mut changes) in self.pieces_of(&uses.events, uses.escapes) {
                let bits = match claim.operations.as_deref() {
                    None if u64::from(bits.1) == slot_bits => claim.bits,
                    None => Some((bits.0.saturating_add(claim.bits.map_or(0, |whole| whole.0)), bits.1)),
                    // The slot holds a pointer to the variable.
                    Some([first, rest @ ..]) if *first == gimli::DW_OP_deref.0 && bits.0 == 0 => {
                        for binding in changes.iter_mut().filter_map(|change| change.1.as_mut()) {
                            (binding.operations, binding.is_address) = (Some(rest.into()), true);
                        }
                        claim.bits
                    }
                    Some(_) => continue,
                };
                parts.push((claim.variable, Part { bits, changes }));
            }
        }
        for (variable, mut events) in assigned {
            events.sort_by_key(|event| event.time);
            let pieces = self.pieces_of(&events, false).into_iter();
            parts
                .extend(pieces.map(|(bits, changes)| {
                    (variable, Part { bits: Some(bits).filter(|&it| it != ALL_BITS), changes })
                }));
        }
        parts
    }

    /// What happens to each slot that holds a variable.
    fn slot_uses(&mut self, claims: &[Claim]) -> FxHashMap<Value, SlotUses<'a>> {
        let (function, mut slots) = (self.function, FxHashMap::<Value, SlotUses>::default());
        let mut places: IdVec<Value, (Value, u32)> = IdVec::filled(function.value_count(), (Value::NONE, 0));
        for claim in claims.iter().filter(|claim| claim.is_declaration) {
            if let Some(Tracked::Value(slot)) =
                claim.value.filter(|&it| matches!(it, Tracked::Value(it) if function[it].op == Op::Slot))
            {
                places[slot] = (slot, 0);
                slots.insert(slot, SlotUses::default());
            }
        }
        for (block, value) in
            self.order.iter().flat_map(|&block| function.insts(block).map(move |value| (block, value)))
        {
            let (inst, time) = (&function[value], self.times[value]);
            let is_direct = || places[inst.args[0]].0 != Value::NONE;
            if inst.op.is_call()
                || (matches!(inst.op, Op::Store | Op::MemCopy | Op::MemMove | Op::MemSet) && !is_direct())
            {
                self.barriers.push(time + 1);
            }
            for (position, &operand) in function.operands(value).iter().enumerate() {
                let (slot, offset) = places[operand];
                let Some(uses) = slot.some().and_then(|slot| slots.get_mut(&slot)) else { continue };
                let bits_in = |bytes: Value| u32::try_from(function.as_word(bytes)?).ok()?.checked_mul(8);
                let (size, writes, known) = match (inst.op, position) {
                    (Op::PtrAdd, 0)
                        if let Some(offset) = bits_in(inst.args[1]).and_then(|more| more.checked_add(offset)) =>
                    {
                        places[value] = (slot, offset);
                        continue;
                    }
                    (Op::LifetimeStart | Op::LifetimeEnd | Op::ICmp, _) | (Op::MemCopy | Op::MemMove, 1) => continue,
                    (Op::Load, _) => (inst.ty.bytes() * 8, false, Some(value)),
                    (Op::Store, 0) => (function.ty(inst.args[1]).bytes() * 8, true, Some(inst.args[1])),
                    (Op::MemCopy | Op::MemMove | Op::MemSet, 0) => {
                        (bits_in(inst.args[2]).unwrap_or(u32::MAX), true, None)
                    }
                    _ => {
                        uses.escapes = true;
                        continue;
                    }
                };
                let value = known.map(|known| function.as_word(known).map_or(Tracked::Value(known), Tracked::Constant));
                uses.events.push(Event {
                    time: time + u32::from(writes),
                    block,
                    bits: (offset, size),
                    writes,
                    value,
                    claim: None,
                });
            }
        }
        self.barriers.sort_unstable();
        slots
    }

    /// Each piece that some event gives a value, with its changes.
    fn pieces_of(&mut self, events: &[Event<'a>], escapes: bool) -> Vec<((u32, u32), Changes)> {
        let mut pieces: Vec<_> = events.iter().filter(|event| event.value.is_some()).map(|event| event.bits).collect();
        pieces.sort_unstable_by_key(|&(offset, size)| (offset, std::cmp::Reverse(size)));
        pieces.dedup();
        let mut all = Vec::new();
        for piece in pieces {
            let Some(steps_left) = self.steps_left.checked_sub(events.len()).filter(|&left| left > 0) else { break };
            self.steps_left = steps_left;
            let overlaps =
                |bits: (u32, u32)| bits.0 < piece.0.saturating_add(piece.1) && piece.0 < bits.0.saturating_add(bits.1);
            let events: Vec<_> =
                events.iter().filter(|event| overlaps(event.bits) && (event.writes || event.bits == piece)).collect();
            let mut versions = if escapes { self.local_versions(&events) } else { self.versions(&events) };
            let changes = timeline(&versions);
            let version_at =
                |time| changes[..changes.partition_point(|change| change.0 <= time)].last().and_then(|it| it.1);
            for event in events {
                let Some(version) = version_at(event.time).map(|index| &mut versions[index]) else { continue };
                if event.writes || version.value.is_none() {
                    version.value = event.value.filter(|_| event.bits == piece).map(|value| (value, event.claim));
                }
            }
            let mut bind = |(value, claim): (Tracked, Option<&Claim>)| {
                self.bind(
                    value,
                    claim.and_then(|claim| claim.operations.clone()),
                    claim.is_some_and(|claim| claim.is_address),
                )
            };
            let bindings: Vec<_> = versions.iter().map(|version| version.value.map(&mut bind)).collect();
            let mut changes: Vec<_> =
                changes.iter().map(|&(time, at)| (time, at.and_then(|at| bindings[at].clone()))).collect();
            changes.dedup_by(|later, earlier| later.1 == earlier.1);
            all.push((piece, changes));
        }
        all
    }

    /// One version for each write and for each merge of writes, in the order of their starts.
    fn versions(&mut self, events: &[&Event]) -> Vec<Version<'a>> {
        let writes = events.iter().filter(|event| event.writes);
        let mut versions: Vec<_> = writes.clone().map(|write| (write.time, self.spans[write.block].1)).collect();
        let mut pending: Vec<_> = writes.map(|write| write.block).collect();
        pending.dedup();
        self.pieces += 1;
        while let Some(block) = pending.pop() {
            self.steps_left = self.steps_left.saturating_sub(self.frontiers[block].len());
            for &merge in &self.frontiers[block] {
                if std::mem::replace(&mut self.merged[merge], self.pieces) != self.pieces {
                    versions.push(self.spans[merge]);
                    pending.push(merge);
                }
            }
        }
        versions.sort_unstable();
        versions.dedup();
        versions.into_iter().map(|(start, end)| Version { start, end, value: None }).collect()
    }

    /// Versions that last only from one barrier to the next.
    fn local_versions(&self, events: &[&Event]) -> Vec<Version<'a>> {
        let mut versions: Vec<Version> = Vec::new();
        for event in events {
            let next = self.barriers.partition_point(|&barrier| barrier <= event.time);
            let start = if event.writes { event.time } else { self.barriers[next - 1] };
            if versions.last().is_none_or(|last| last.start < start) {
                versions.push(Version {
                    start,
                    end: self.barriers.get(next).copied().unwrap_or(u32::MAX),
                    value: None,
                });
            }
        }
        versions
    }
}

/// Which of the versions, which nest, is the innermost from each time on.
fn timeline(versions: &[Version]) -> Vec<(u32, Option<usize>)> {
    let (mut changes, mut open) = (Vec::new(), Vec::<usize>::new());
    for index in 0..=versions.len() {
        let start = versions.get(index).map_or(u32::MAX, |version| version.start);
        while let Some(ended) = open.pop_if(|last| versions[*last].end <= start) {
            changes.push((versions[ended].end, open.last().copied()));
        }
        open.push(index);
        changes.extend(versions.get(index).map(|_| (start, Some(index))));
    }
    changes
}
