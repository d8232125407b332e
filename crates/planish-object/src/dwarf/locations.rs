//! Where a variable is at each address: the source says which value it has, and the back end where that value is.

use gimli::constants::*;
use gimli::write::{AttributeValue, Expression, Location, LocationList, UnitEntryId};
use planish_ir::debug::{Binding, Part, SourceVariable, Tracked};
use smallvec::SmallVec;

use super::Writer;
use super::scopes::Span;
use crate::frames::{push_signed, push_unsigned};
use crate::layout::{Address, ItemId};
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

pub enum Whereabouts {
    Always(Vec<u8>),
    Ranges(Vec<(u32, u32, Vec<u8>)>),
}

pub struct Locator<'a> {
    function: &'a CompiledFunction,
    /// By value, then by offset.
    ranges: Vec<ValueRange>,
    steps_left: usize,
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

/// The description of a variable from the parts that are available, the first of which win where they overlap.
/// It has at least `size` bits.
fn compose<'a>(available: impl Iterator<Item = (Option<(u32, u32)>, &'a Stretch<'a>)>, size: u32) -> Vec<u8> {
    let (mut bytes, mut chosen) = (Vec::new(), Vec::<(u32, u32, &Stretch)>::new());
    for (bits, stretch) in available {
        match bits.map(|(offset, size)| (offset, offset.saturating_add(size))) {
            None if chosen.is_empty() => {
                stretch.describe(&mut bytes);
                return bytes;
            }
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
            push_piece(&mut bytes, start - position);
        }
        stretch.describe(&mut bytes);
        push_piece(&mut bytes, end - start);
        position = end;
    }
    if position != 0 && position < size {
        push_piece(&mut bytes, size - position);
    }
    bytes
}

impl<'a> Locator<'a> {
    pub fn new(function: &'a CompiledFunction) -> Self {
        let mut ranges = function.value_ranges.clone();
        ranges.sort_unstable_by_key(|range| (range.value, range.start));
        ranges.dedup_by(|next, range| {
            let continues = (range.value, range.storage) == (next.value, next.storage) && next.start <= range.end;
            range.end = if continues { range.end.max(next.end) } else { range.end };
            continues
        });
        Locator { function, ranges, steps_left: STEPS_PER_BYTE * function.code.len() }
    }

    /// What a value has become: several things, if its code has been copied.
    fn tracked(&self, id: u32) -> &'a [(u32, Tracked)] {
        let values = &self.function.debug.values;
        &values[values.partition_point(|value| value.0 < id)..values.partition_point(|value| value.0 <= id)]
    }

    /// Gives `add` the places of a value within a span, in order. Where two copies are live, neither can be trusted.
    fn places(&mut self, id: u32, span: &Span, mut add: impl FnMut(u32, u32, Origin)) {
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

    /// `first` is the first id of the part's instance.
    fn stretches<'p>(&mut self, first: u32, part: &'p Part, spans: &[Span]) -> Vec<Stretch<'p>> {
        let mut stretches: Vec<Stretch> = Vec::new();
        let is_gone =
            |binding: &Option<Binding>| binding.as_ref().is_none_or(|it| self.tracked(first + it.value).is_empty());
        if self.steps_left < spans.len() || part.changes.iter().all(|change| is_gone(&change.1)) {
            return stretches;
        }
        self.steps_left -= spans.len();
        for span in spans {
            let changes = &part.changes[..part.changes.partition_point(|change| change.0 <= span.time)];
            let Some((_, Some(binding))) = changes.last() else { continue };
            let add = |start: u32, end: u32, origin: Origin| match stretches.last_mut() {
                Some(last)
                    if (last.end, last.origin, last.binding.is_address) == (start, origin, binding.is_address)
                        && last.binding.operations == binding.operations =>
                {
                    last.end = end;
                }
                _ => stretches.push(Stretch { start, end, origin, binding }),
            };
            self.places(first + binding.value, span, add);
        }
        stretches.retain(|stretch| stretch.start < stretch.end);
        stretches
    }

    /// `spans` are those of the variable's scope.
    pub fn locate(&mut self, first: u32, variable: &SourceVariable, spans: &[Span]) -> Whereabouts {
        let length: u32 = spans.iter().map(|span| span.end - span.start).sum();
        let mut parts = Vec::new();
        for part in &variable.parts {
            let stretches = self.stretches(first, part, spans);
            let is_complete =
                part.bits.is_none() && stretches.iter().map(|it| it.end - it.start).sum::<u32>() == length;
            parts.extend((!stretches.is_empty()).then_some((part.bits, stretches)));
            if is_complete {
                break;
            }
        }
        let mut bounds: Vec<_> = parts.iter().flat_map(|part| &part.1).flat_map(|it| [it.start, it.end]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let Some(steps_left) = self.steps_left.checked_sub(bounds.len() * parts.len()) else {
            return Whereabouts::Ranges(Vec::new());
        };
        self.steps_left = steps_left;
        let ends = variable.parts.iter().filter_map(|part| part.bits).map(|(offset, size)| offset.saturating_add(size));
        let size = ends.max().unwrap_or(0);
        let mut ranges: Vec<(u32, u32, Vec<u8>)> = Vec::new();
        for (&start, &end) in bounds.iter().zip(bounds.iter().skip(1)) {
            let description = compose(
                parts.iter().filter_map(|(bits, stretches)| {
                    let stretch = stretches.get(stretches.partition_point(|stretch| stretch.end <= start))?;
                    (stretch.start <= start).then_some((*bits, stretch))
                }),
                size,
            );
            match ranges.last_mut() {
                _ if description.is_empty() => {}
                Some(last) if last.1 == start && last.2 == description => last.1 = end,
                _ => ranges.push((start, end, description)),
            }
        }
        let is_everywhere = ranges.iter().map(|range| range.1 - range.0).sum::<u32>() == length;
        match &ranges[..] {
            [first, rest @ ..] if is_everywhere && rest.iter().all(|range| range.2 == first.2) => {
                Whereabouts::Always(first.2.clone())
            }
            _ => Whereabouts::Ranges(ranges),
        }
    }
}

impl Writer<'_> {
    pub(super) fn set_location(&mut self, entry: UnitEntryId, code: ItemId, whereabouts: Whereabouts) {
        let ranges = match whereabouts {
            Whereabouts::Always(bytes) => {
                return self.set(entry, DW_AT_location, AttributeValue::Exprloc(Expression::raw(bytes)));
            }
            Whereabouts::Ranges(ranges) if ranges.is_empty() => return,
            Whereabouts::Ranges(ranges) => ranges,
        };
        let mut list = vec![Location::BaseAddress { address: self.address(Address::Item(code, 0)) }];
        for (start, end, bytes) in ranges {
            let data = Expression::raw(bytes);
            list.push(match self.layout.for_assembler {
                true => {
                    let [begin, end] = [start, end].map(|offset| self.address(Address::Item(code, offset)));
                    Location::StartEnd { begin, end, data }
                }
                false => Location::OffsetPair { begin: start.into(), end: end.into(), data },
            });
        }
        let list = self.dwarf.unit.locations.add(LocationList(list));
        self.set(entry, DW_AT_location, AttributeValue::LocationListRef(list));
    }
}
