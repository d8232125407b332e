//! Where a variable is at each address: the source says which value it has, and the back end where that value is.

use std::ops::Range;

use gimli::constants::*;
use planish_ir::debug::{self, Binding, SourceVariable, Tracked};
use smallvec::SmallVec;

use super::Writer;
use super::scopes::Span;
use super::sections::Part;
use super::tree::{NodeId, Value};
use crate::frames::{push_signed, push_unsigned};
use crate::layout::ItemId;
use crate::{CompiledFunction, Storage, ValueRange};

/// Beyond this many steps for each byte of a function, its remaining variables go without locations.
const STEPS_PER_BYTE: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Constant(u64),
    Stored(Storage),
}

/// Where a part is from one offset up to another.
#[derive(Clone, Copy)]
struct Stretch<'a> {
    start: u32,
    end: u32,
    origin: Origin,
    binding: &'a Binding,
}

/// Where a variable is. Its locator reuses it for the next.
#[derive(Default)]
pub struct Whereabouts {
    /// Ranges of code, each with the range of `descriptions` that holds there.
    places: Vec<([u32; 2], Range<usize>)>,
    descriptions: Vec<u8>,
    /// It has one description throughout its scope.
    is_fixed: bool,
}

#[derive(Default)]
pub struct Locator<'a> {
    values: &'a [(u32, Tracked)],
    /// By value, then by offset.
    ranges: Vec<ValueRange>,
    steps_left: usize,
    /// Those of each part of the current variable, in turn.
    stretches: Vec<Stretch<'a>>,
    bounds: Vec<u32>,
    found: Whereabouts,
}

impl Stretch<'_> {
    /// Appends the location description.
    fn describe(&self, bytes: &mut Vec<u8>) {
        let operations = self.binding.operations.as_deref().unwrap_or_default();
        let is_plain = operations.is_empty() && !self.binding.is_address;
        let mut register = |short: DwOp, long: DwOp, number: u16| {
            if number < 32 {
                return bytes.push(short.0 + number as u8);
            }
            bytes.push(long.0);
            push_unsigned(bytes, number.into());
        };
        match self.origin {
            Origin::Stored(Storage::Register(number)) if is_plain => return register(DW_OP_reg0, DW_OP_regx, number),
            Origin::Stored(Storage::Register(number)) => {
                register(DW_OP_breg0, DW_OP_bregx, number);
                bytes.push(0);
            }
            Origin::Stored(storage @ (Storage::Spilled { base, offset } | Storage::Address { base, offset })) => {
                match base {
                    Some(number) => register(DW_OP_breg0, DW_OP_bregx, number),
                    None => bytes.push(DW_OP_fbreg.0),
                }
                push_signed(bytes, offset.into());
                match storage {
                    Storage::Spilled { .. } if is_plain => return,
                    Storage::Spilled { .. } => bytes.push(DW_OP_deref.0),
                    _ => {}
                }
            }
            Origin::Constant(number) => {
                bytes.push(DW_OP_constu.0);
                push_unsigned(bytes, number);
            }
        }
        bytes.extend(operations);
        if !self.binding.is_address {
            bytes.push(DW_OP_stack_value.0);
        }
    }
}

fn push_piece(bytes: &mut Vec<u8>, bits: u32) {
    let whole_bytes = bits.is_multiple_of(8);
    bytes.push(if whole_bytes { DW_OP_piece } else { DW_OP_bit_piece }.0);
    push_unsigned(bytes, if whole_bytes { bits / 8 } else { bits }.into());
    bytes.extend((!whole_bytes).then_some(0));
}

/// Appends the description of a variable from the parts that are available, the first of which win where they overlap.
/// It has at least `size` bits.
fn compose<'a>(available: impl Iterator<Item = (Option<(u32, u32)>, &'a Stretch<'a>)>, size: u32, bytes: &mut Vec<u8>) {
    let mut chosen = SmallVec::<(u32, u32, &Stretch), 4>::new();
    for (bits, stretch) in available {
        match bits.map(|(offset, size)| (offset, offset.saturating_add(size))) {
            None if chosen.is_empty() => return stretch.describe(bytes),
            Some((start, end)) if chosen.iter().all(|it| it.1 <= start || end <= it.0) => {
                chosen.push((start, end, stretch))
            }
            _ => {}
        }
    }
    chosen.sort_unstable_by_key(|piece| piece.0);
    let mut position = 0;
    for (start, end, stretch) in chosen {
        if start > position {
            push_piece(bytes, start - position);
        }
        stretch.describe(bytes);
        push_piece(bytes, end - start);
        position = end;
    }
    if position != 0 && position < size {
        push_piece(bytes, size - position);
    }
}

impl<'a> Locator<'a> {
    pub fn start(&mut self, function: &'a CompiledFunction) {
        let ranges = &mut self.ranges;
        ranges.clone_from(&function.value_ranges);
        ranges.sort_unstable_by_key(|range| (range.value, range.start));
        ranges.dedup_by(|next, range| {
            let continues = (range.value, range.storage) == (next.value, next.storage) && next.start <= range.end;
            range.end = if continues { range.end.max(next.end) } else { range.end };
            continues
        });
        (self.values, self.steps_left) = (&function.debug.values, STEPS_PER_BYTE * function.code.len());
    }

    /// What a value has become: several things, if its code has been copied.
    fn tracked(&self, id: u32) -> &'a [(u32, Tracked)] {
        let rest = &self.values[self.values.partition_point(|value| value.0 < id)..];
        &rest[..rest.iter().take_while(|value| value.0 == id).count()]
    }

    /// Gives `add` the places of a value within a span, in order. Where two copies are live, neither can be trusted.
    fn places(&mut self, id: u32, span: Range<u32>, mut add: impl FnMut(u32, u32, Origin)) {
        let (all, mut found) = (self.tracked(id), SmallVec::<(u32, u32, Tracked, Origin), 4>::new());
        let is_single = all.iter().all(|it| it.1 == all[0].1);
        for &(_, tracked) in all.iter().take(if is_single { 1 } else { self.steps_left }) {
            match tracked {
                Tracked::Constant(number) if is_single => add(span.start, span.end, Origin::Constant(number)),
                Tracked::Constant(_) => {}
                Tracked::Value(value) => {
                    let from = self.ranges.partition_point(|range| (range.value, range.end) <= (value, span.start));
                    let ranges = self.ranges[from..].iter().take_while(|it| it.value == value && it.start < span.end);
                    found.extend(ranges.map(|it| {
                        (it.start.max(span.start), it.end.min(span.end), tracked, Origin::Stored(it.storage))
                    }));
                }
            }
        }
        self.steps_left = self.steps_left.saturating_sub(2 * all.len());
        found.sort_unstable_by_key(|place| (place.0, place.1));
        found.dedup();
        let mut reached = 0;
        for (position, &(start, end, _, origin)) in found.iter().enumerate() {
            let (from, to) = (start.max(reached), found.get(position + 1).map_or(end, |next| next.0.min(end)));
            if from < to {
                add(from, to, origin);
            }
            reached = reached.max(end);
        }
    }

    /// Appends the stretches of a part. `first` is the first id of its instance.
    fn follow(&mut self, first: u32, part: &'a debug::Part, spans: &[Span], stretches: &mut Vec<Stretch<'a>>) {
        let is_gone =
            |binding: &Option<Binding>| binding.as_ref().is_none_or(|it| self.tracked(first + it.value).is_empty());
        if self.steps_left < spans.len() || part.changes.iter().all(|change| is_gone(&change.1)) {
            return;
        }
        self.steps_left -= spans.len();
        let own = stretches.len();
        let changes_by = |span: &Span| part.changes.partition_point(|change| change.0 <= span.time);
        for run in spans.chunk_by(|a, b| a.end == b.start && changes_by(a) == changes_by(b)) {
            let Some((_, Some(binding))) = part.changes[..changes_by(&run[0])].last() else { continue };
            let add = |start: u32, end: u32, origin: Origin| match stretches[own..].last_mut() {
                _ if start >= end => {}
                Some(last)
                    if (last.end, last.origin, last.binding.is_address) == (start, origin, binding.is_address)
                        && last.binding.operations == binding.operations =>
                {
                    last.end = end;
                }
                _ => stretches.push(Stretch { start, end, origin, binding }),
            };
            self.places(first + binding.value, run[0].start..run[run.len() - 1].end, add);
        }
    }

    /// `spans` are those of the variable's scope, and have `length` bytes in all.
    pub fn locate(&mut self, first: u32, variable: &'a SourceVariable, spans: &[Span], length: u32) -> &Whereabouts {
        let (mut stretches, mut parts) = (std::mem::take(&mut self.stretches), SmallVec::<_, 4>::new());
        stretches.clear();
        for part in &variable.parts {
            let start = stretches.len();
            self.follow(first, part, spans, &mut stretches);
            parts.extend((start < stretches.len()).then_some((part.bits, start..stretches.len())));
            if part.bits.is_none() && stretches[start..].iter().map(|it| it.end - it.start).sum::<u32>() == length {
                break;
            }
        }
        self.stretches = stretches;
        let (bounds, Whereabouts { places, descriptions, is_fixed }) = (&mut self.bounds, &mut self.found);
        bounds.clear();
        bounds.extend(self.stretches.iter().flat_map(|it| [it.start, it.end]));
        bounds.sort_unstable();
        bounds.dedup();
        match self.steps_left.checked_sub(bounds.len() * parts.len()) {
            Some(steps_left) => self.steps_left = steps_left,
            None => bounds.clear(),
        }

        let ends = variable.parts.iter().filter_map(|part| part.bits).map(|(offset, size)| offset.saturating_add(size));
        let size = ends.max().unwrap_or(0);
        places.clear();
        descriptions.clear();
        for &[start, end] in bounds.array_windows() {
            let available = parts.iter().filter_map(|(bits, range)| {
                let stretches = &self.stretches[range.clone()];
                let stretch = stretches.get(stretches.partition_point(|stretch| stretch.end <= start))?;
                (stretch.start <= start).then_some((*bits, stretch))
            });
            let from = descriptions.len();
            compose(available, size, descriptions);
            match places.last_mut() {
                _ if from == descriptions.len() => {}
                Some(([_, last], text)) if *last == start && descriptions[text.clone()] == descriptions[from..] => {
                    *last = end
                }
                _ => places.push(([start, end], from..descriptions.len())),
            }
        }
        *is_fixed = places.iter().map(|([start, end], _)| end - start).sum::<u32>() == length
            && places.iter().all(|place| descriptions[place.1.clone()] == descriptions[places[0].1.clone()]);
        &self.found
    }
}

impl Writer<'_> {
    pub(super) fn set_location(&mut self, entry: NodeId, code: ItemId, whereabouts: &Whereabouts) {
        let (Whereabouts { places, descriptions, is_fixed }, sections) = (whereabouts, &mut self.sections);
        let Some((_, first)) = places.first() else { return };
        if *is_fixed {
            return self.tree.set_expression(entry, DW_AT_location, &descriptions[first.clone()]);
        }
        self.tree.set(entry, DW_AT_location, Value::Offset(Part::Locations, sections.begin_list(Part::Locations)));
        if !self.layout.for_assembler {
            sections.push_addresses(Part::Locations, DW_LLE_base_address.0, code, &[0]);
        }
        for (range, description) in places {
            match self.layout.for_assembler {
                true => sections.push_addresses(Part::Locations, DW_LLE_start_end.0, code, range),
                false => sections.push_offsets(Part::Locations, DW_LLE_offset_pair.0, *range),
            }
            sections[Part::Locations].push_counted(&descriptions[description.clone()]);
        }
        sections[Part::Locations].bytes.push(DW_LLE_end_of_list.0);
    }
}
