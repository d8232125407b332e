//! Lays out frame memory, so that things that are never in use together share it.

use planish_ir::{Align, Block, Function, Id, IdVec, Loops, Op, Value};

use crate::Span;

/// Whether two sorted lists of disjoint segments share a point. The second should be the shorter.
pub fn segments_overlap(long: &[Span], short: &[Span]) -> bool {
    let mut rest = long;
    short.iter().any(|segment| {
        rest = &rest[rest.partition_point(|other| other.end <= segment.start)..];
        rest.first().is_some_and(|other| other.start < segment.end)
    })
}

/// Adds segments to a sorted list of disjoint ones, joining those that touch.
pub fn add_segments(list: &mut Vec<Span>, added: &[Span]) {
    if added.len() > 8 {
        list.extend_from_slice(added);
        list.sort_by_key(|segment| segment.start);
        list.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        return;
    }
    for &segment in added {
        let first = list.partition_point(|other| other.end < segment.start);
        let touched = list[first..].iter().take_while(|other| other.start <= segment.end).count();
        if touched == 0 {
            list.insert(first, segment);
        } else {
            let end = segment.end.max(list[first + touched - 1].end);
            list[first] = Span { start: segment.start.min(list[first].start), end };
            list.drain(first + 1..first + touched);
        }
    }
}

/// How many bins one item is tried in.
const BIN_BUDGET: usize = 48;

struct Bin {
    size: u64,
    align: Align,
    in_use: Vec<Span>,
    offset: u64,
}

/// Packs items into bins, each of which has one item in use at a time.
#[derive(Default)]
pub struct Packer {
    may_share: bool,
    bins: Vec<Bin>,
    bin_of_item: Vec<u32>,
}

impl Packer {
    pub fn reset(&mut self, may_share: bool) {
        self.may_share = may_share;
        self.bins.clear();
        self.bin_of_item.clear();
    }

    /// Items are numbered in the order of their addition.
    pub fn add(&mut self, size: u64, align: Align, in_use: &[Span]) {
        let budget = if self.may_share { BIN_BUDGET } else { 0 };
        // The oldest bins are the largest, and the newest the emptiest.
        let tried = (0..self.bins.len().min(budget / 2)).chain((budget / 2..self.bins.len()).rev().take(budget / 2));
        let fits = |bin: &Bin| bin.size >= size && !segments_overlap(&bin.in_use, in_use);
        let position = tried.into_iter().find(|&position| fits(&self.bins[position])).unwrap_or_else(|| {
            self.bins.push(Bin { size, align, in_use: Vec::new(), offset: 0 });
            self.bins.len() - 1
        });
        let bin = &mut self.bins[position];
        bin.align = bin.align.max(align);
        add_segments(&mut bin.in_use, in_use);
        self.bin_of_item.push(position as u32);
    }

    /// Places the bins, the small ones first since near offsets are shorter to encode. Gives the total size.
    pub fn finish(&mut self) -> u64 {
        let mut order: Vec<usize> = (0..self.bins.len()).collect();
        order.sort_by_key(|&position| (self.bins[position].size.max(16), std::cmp::Reverse(self.bins[position].align)));
        order.into_iter().fold(0, |end: u64, position| {
            let bin = &mut self.bins[position];
            bin.offset = end.checked_next_multiple_of(bin.align.bytes()).unwrap_or(u64::MAX);
            bin.offset.saturating_add(bin.size)
        })
    }

    pub fn offset(&self, item: usize) -> u64 {
        self.bins[self.bin_of_item[item] as usize].offset
    }
}

/// What each block and each slot adds to the allowance. The largest slots draw on it first.
const ALLOWANCE: usize = 32;
const ALWAYS: Span = Span { start: 0, end: u32::MAX };

#[derive(Clone, Copy)]
struct Marker {
    slot: Value,
    point: u32,
    block: Block,
    starts: bool,
}

/// The offsets of a function's `Slot` values within one area.
#[derive(Default)]
pub struct Locals {
    pub bytes: u64,
    pub align: Align,
    offsets: IdVec<Value, u64>,
    packer: Packer,
    markers: Vec<Marker>,
    /// The first point of each block, and that of the next.
    points: IdVec<Block, Span>,
    visited_for: IdVec<Block, Value>,
    /// How many more blocks the lives of slots may be followed through.
    allowance: usize,
}

impl Locals {
    /// Lays out `slots`, the ones that the code uses. Their lifetime markers say which may share.
    pub fn compute(&mut self, function: &Function, loops: &Loops, slots: &mut [Value], may_share: bool) {
        (self.bytes, self.align) = (0, Align::ONE);
        if slots.is_empty() {
            return;
        }
        self.find_markers(function, loops);
        self.visited_for.reset(function.block_count(), Value::NONE);
        slots.sort_by_key(|&slot| (std::cmp::Reverse(function[slot].word()), slot));
        self.packer.reset(may_share);
        self.allowance = ALLOWANCE * function.block_count();
        let mut in_use = Vec::new();
        for &slot in slots.iter() {
            self.allowance += ALLOWANCE;
            self.trace(function, slot, &mut in_use);
            self.align = self.align.max(function[slot].align());
            self.packer.add(function[slot].word().max(1), function[slot].align(), &in_use);
        }
        self.bytes = self.packer.finish();
        self.offsets.grow(function.value_count(), 0);
        for (item, &slot) in slots.iter().enumerate() {
            self.offsets[slot] = self.packer.offset(item);
        }
    }

    fn find_markers(&mut self, function: &Function, loops: &Loops) {
        self.markers.clear();
        self.points.reset(function.block_count(), Span::default());
        let mut point = 0;
        for &block in loops.order() {
            let start = point;
            for inst in function.insts(block).map(|value| &function[value]) {
                if matches!(inst.op, Op::LifetimeStart | Op::LifetimeEnd) {
                    point += 1;
                    self.markers.push(Marker {
                        slot: inst.args[0],
                        point,
                        block,
                        starts: inst.op == Op::LifetimeStart,
                    });
                }
            }
            point += 1;
            self.points[block] = Span { start, end: point };
        }
        self.markers.sort_by_key(|marker| marker.slot);
    }

    /// Finds the points that some path reaches from a start of the slot's life without passing an end.
    fn trace(&mut self, function: &Function, slot: Value, in_use: &mut Vec<Span>) {
        in_use.clear();
        let markers = &self.markers[self.markers.partition_point(|marker| marker.slot < slot)..];
        let markers = &markers[..markers.partition_point(|marker| marker.slot == slot)];
        let mut pending: Vec<(Block, u32)> =
            markers.iter().filter(|marker| marker.starts).map(|marker| (marker.block, marker.point)).collect();
        if pending.is_empty() {
            return in_use.push(ALWAYS);
        }
        let mut found = Vec::new();
        while let Some((block, start)) = pending.pop() {
            let Some(left) = self.allowance.checked_sub(1) else { return in_use.push(ALWAYS) };
            self.allowance = left;
            let next = markers[markers.partition_point(|marker| marker.point <= start)..].first();
            let next = next.filter(|marker| marker.block == block);
            found.push(Span { start, end: next.map_or(self.points[block].end, |marker| marker.point) });
            for successor in function.successors(block).filter(|_| next.is_none()) {
                if std::mem::replace(&mut self.visited_for[successor], slot) != slot {
                    pending.push((successor, self.points[successor].start));
                }
            }
        }
        add_segments(in_use, &found);
    }

    pub fn offset(&self, slot: u32) -> u64 {
        self.offsets[Value::new(slot as usize)]
    }
}
