//! Turns each access to a slot that is cut into reads and writes of its pieces.

use planish_ir::{Align, Block, Builder, Function, Inst, Op, Type, Value};
use smallvec::SmallVec;

use super::partition::Piece;
use super::{SlotId, Splitter};
use crate::analysis::Flow;
use crate::context::Context;
use crate::edit::Edit;
use crate::ssa::SsaBuilder;

const END: u32 = u32::MAX;

/// What one block does with one piece.
#[derive(Clone, Copy)]
struct Visit {
    block: Block,
    /// What stands for the piece's value at the start of the block, if that is read.
    incoming: Value,
    assigned: Value,
    previous: u32,
}

/// For each piece, the blocks that have used it, as a list from the most recent.
#[derive(Default)]
pub struct Variables {
    latest: Vec<u32>,
    visits: Vec<Visit>,
}

impl Variables {
    #[inline]
    fn visit(&mut self, piece: usize, block: Block) -> &mut Visit {
        let previous = self.latest[piece];
        if self.visits.get(previous as usize).is_none_or(|visit| visit.block != block) {
            self.latest[piece] = self.visits.len() as u32;
            self.visits.push(Visit { block, incoming: Value::NONE, assigned: Value::NONE, previous });
        }
        &mut self.visits[self.latest[piece] as usize]
    }

    fn visits(&self, piece: usize) -> impl Iterator<Item = &Visit> {
        std::iter::successors(self.visits.get(self.latest[piece] as usize), |visit| {
            self.visits.get(visit.previous as usize)
        })
    }
}

/// The pieces that a range of a slot overlaps, and where the range starts.
#[derive(Clone)]
struct Span {
    pieces: std::ops::Range<usize>,
    start: u64,
}

struct Rewriter<'a> {
    b: Builder<'a>,
    pieces: &'a [Piece],
    variables: &'a mut Variables,
}

impl Splitter {
    /// Returns whether another round may find more: whether the address of a slot was among the values.
    pub(super) fn rewrite(&mut self, cx: Context, f: &mut Function, flow: &mut Flow, ssa: &mut SsaBuilder) -> bool {
        self.variables.latest.clear();
        self.variables.latest.resize(self.pieces.len(), END);
        self.variables.visits.clear();
        let mut holds_addresses = false;
        for &(_, access) in &self.accesses {
            let inst = f[access];
            let size = match inst.op {
                Op::Load => inst.ty.bytes().into(),
                Op::Store => f.ty(inst.args[1]).bytes().into(),
                Op::LifetimeStart | Op::LifetimeEnd => u64::MAX,
                _ => f.as_word(inst.args[2]).unwrap_or(0),
            };
            let span = |address: Value| {
                let place = self.places[address];
                let all = self.slots.get(place.slot).map(|slot| slot.pieces.clone()).filter(|all| !all.is_empty())?;
                let (pieces, start) = (&self.pieces[all.clone()], place.offset as u64);
                let first = pieces.partition_point(|piece| piece.end <= start);
                let count = pieces[first..].iter().take_while(|piece| piece.start < start.saturating_add(size)).count();
                Some(Span { pieces: all.start + first..all.start + first + count, start })
            };
            let target = span(inst.args[0]);
            let source = matches!(inst.op, Op::MemCopy | Op::MemMove).then(|| span(inst.args[1])).flatten();
            let b = Builder::before(cx.module, f, access);
            let mut rewriter = Rewriter { b, pieces: &self.pieces, variables: &mut self.variables };
            match (inst.op, target) {
                (_, None) if source.is_none() => continue,
                (Op::Load, Some(span)) => {
                    let value = rewriter.read(&span, inst.ty);
                    f.replace(access, value);
                    continue;
                }
                (Op::Store, Some(span)) => {
                    holds_addresses |= self.places[inst.args[1]].slot != SlotId::NONE;
                    rewriter.write(&span, inst.args[1]);
                }
                (Op::MemSet, Some(span)) => rewriter.fill(&inst, &span, size),
                (Op::LifetimeStart | Op::LifetimeEnd, Some(span)) => rewriter.mark(inst.op, &span),
                (_, target) => rewriter.copy(&inst, [target, source], size),
            }
            f.remove(access);
        }
        self.connect(f, flow, ssa);
        holds_addresses
    }

    /// Finds the value of each piece at the start of the blocks that read it.
    fn connect(&mut self, f: &mut Function, flow: &mut Flow, ssa: &mut SsaBuilder) {
        let mut is_prepared = false;
        for (index, piece) in self.pieces.iter().enumerate() {
            let mut reads = self.variables.visits(index).filter(|visit| visit.incoming != Value::NONE).peekable();
            if reads.peek().is_none() {
                continue;
            }
            if !std::mem::replace(&mut is_prepared, true) {
                ssa.prepare(f, flow.update_dominators(f));
            }
            ssa.begin(piece.ty);
            for visit in self.variables.visits(index).filter(|visit| visit.assigned != Value::NONE) {
                ssa.assign(visit.block, visit.assigned);
            }
            for visit in reads {
                let value = ssa.at_start(f, flow, visit.block);
                let value = f.resolve(value);
                (f[visit.incoming].op, f[visit.incoming].args[0]) = (Op::Nop, value);
            }
        }
    }
}

impl Rewriter<'_> {
    fn get(&mut self, piece: usize) -> Value {
        let visit = self.variables.visit(piece, self.b.block);
        if visit.assigned == Value::NONE && visit.incoming == Value::NONE {
            visit.incoming = self.b.function.create(Inst::new(Op::Freeze, self.pieces[piece].ty, [Value::NONE]));
        }
        visit.assigned.some().unwrap_or(visit.incoming)
    }

    fn set(&mut self, piece: usize, value: Value) {
        self.variables.visit(piece, self.b.block).assigned = value;
    }

    /// The integer that has all the bytes of a value.
    fn bytes_of(&mut self, value: Value) -> Value {
        let ty = self.b.ty(value);
        let bits = match ty.is_int() {
            true => value,
            false => {
                self.b.cast(if ty.is_pointer() { Op::PtrToInt } else { Op::Bitcast }, Type::int(ty.total_bits()), value)
            }
        };
        self.b.resize(bits, Type::int(8 * ty.bytes()), false)
    }

    /// The value of type `ty` that is in memory `offset` bytes into `whole`.
    fn part_of(&mut self, whole: Value, offset: u64, ty: Type) -> Value {
        let from = self.b.ty(whole);
        if from == ty {
            return whole;
        }
        if let Some(lane) = self.lane_at(from, offset, ty) {
            return self.b.add(Inst::new(Op::ExtractLane, ty, [whole, lane]));
        }
        let mut bits = self.bytes_of(whole);
        if offset != 0 {
            bits = self.b.op_int(Op::LShr, bits, 8 * offset as i64);
        }
        bits = self.b.resize(bits, Type::int(ty.total_bits()), false);
        if ty.is_int() { bits } else { self.b.cast(if ty.is_pointer() { Op::IntToPtr } else { Op::Bitcast }, ty, bits) }
    }

    fn lane_at(&mut self, vector: Type, offset: u64, ty: Type) -> Option<Value> {
        let size = u64::from(ty.bytes());
        (vector.is_vector() && vector.lane() == ty && ty.bits().is_multiple_of(8) && offset.is_multiple_of(size))
            .then(|| self.b.int(Type::I32, (offset / size) as i64))
    }

    /// `whole` with `part` written `offset` bytes in. A missing `whole` has the type `ty` and no bytes yet.
    fn insert(&mut self, whole: Option<Value>, ty: Type, offset: u64, part: Value, is_blank: bool) -> Value {
        if let Some(lane) = self.lane_at(ty, offset, self.b.ty(part)) {
            let whole = whole.unwrap_or_else(|| self.b.function.undef(ty));
            return self.b.add(Inst::new(Op::InsertLane, ty, [whole, part, lane]));
        }
        let (wide, part) = (Type::int(8 * ty.bytes()), self.bytes_of(part));
        let position = |b: &mut Builder, bits: Value| {
            let extended = b.resize(bits, wide, false);
            if offset == 0 { extended } else { b.op_int(Op::Shl, extended, 8 * offset as i64) }
        };
        let mut bits = position(&mut self.b, part);
        if let Some(whole) = whole {
            let mut rest = self.bytes_of(whole);
            if !is_blank {
                let ones = self.b.int(self.b.ty(part), -1);
                let mask = position(&mut self.b, ones);
                let mask = self.b.op_int(Op::Xor, mask, -1);
                rest = self.b.op(Op::And, [rest, mask]);
            }
            bits = self.b.op(Op::Or, [rest, bits]);
        }
        self.part_of(bits, 0, ty)
    }

    /// The part of `piece` that `size` bytes from `start` overlap: its bounds, and a type for it.
    fn overlap(&self, piece: usize, start: u64, size: u64) -> (u64, u64, Type) {
        let piece = &self.pieces[piece];
        let (from, to) = (piece.start.max(start), piece.end.min(start + size));
        let is_whole = (from, to) == (piece.start, piece.end) || piece.ty == Type::VOID;
        (from, to, if is_whole { piece.ty } else { Type::int(8 * (to - from) as u32) })
    }

    #[inline]
    fn read(&mut self, span: &Span, ty: Type) -> Value {
        if span.pieces.len() == 1 {
            let whole = self.get(span.pieces.start);
            return self.part_of(whole, span.start - self.pieces[span.pieces.start].start, ty);
        }
        let is_lanes = ty.is_vector() && self.pieces[span.pieces.clone()].iter().all(|piece| piece.ty == ty.lane());
        let (carrier, mut result) = (if is_lanes { ty } else { Type::int(8 * ty.bytes()) }, None);
        for piece in span.pieces.clone() {
            let (from, _, part_ty) = self.overlap(piece, span.start, ty.bytes().into());
            let whole = self.get(piece);
            let part = self.part_of(whole, from - self.pieces[piece].start, part_ty);
            result = Some(self.insert(result, carrier, from - span.start, part, true));
        }
        let result = result.unwrap_or_else(|| self.b.function.undef(carrier));
        self.part_of(result, 0, ty)
    }

    #[inline]
    fn write(&mut self, span: &Span, value: Value) {
        let ty = self.b.ty(value);
        for piece in span.pieces.clone() {
            let (from, to, part_ty) = self.overlap(piece, span.start, ty.bytes().into());
            let Piece { start, end, ty: piece_ty, .. } = self.pieces[piece];
            let is_whole = (from, to) == (start, end);
            let mut new = if span.pieces.len() == 1 && !is_whole {
                value
            } else {
                self.part_of(value, from - span.start, part_ty)
            };
            if !is_whole {
                let old = self.get(piece);
                new = self.insert(Some(old), piece_ty, from - start, new, false);
            }
            self.set(piece, new);
        }
    }

    fn mark(&mut self, marker: Op, span: &Span) {
        for index in span.pieces.clone() {
            let piece = self.pieces[index];
            if piece.ty == Type::VOID {
                self.b.add(Inst::new(marker, Type::VOID, [piece.slot]));
            } else if marker == Op::LifetimeStart {
                let undefined = self.b.function.undef(piece.ty);
                self.set(index, undefined);
            }
        }
    }

    /// The address of the byte at `position` in the old slot, within a piece that stays in memory.
    fn address_in(&mut self, piece: usize, position: u64) -> (Value, Align) {
        let Piece { start, slot, .. } = self.pieces[piece];
        (self.b.offset(slot, (position - start) as i64), self.b.function[slot].align().at_offset(position - start))
    }

    fn fill(&mut self, fill: &Inst, span: &Span, size: u64) {
        let byte = self.b.function.resolve(fill.args[1]);
        for piece in span.pieces.clone() {
            let (from, to, ty) = self.overlap(piece, span.start, size);
            if ty == Type::VOID {
                let ((address, align), length) =
                    (self.address_in(piece, from), self.b.int(self.b.ty(fill.args[2]), (to - from) as i64));
                self.b.add(Inst { args: [address, byte, length], aux: align.0, ..*fill });
                continue;
            }
            let value = match self.b.function.as_word(byte) {
                Some(byte) => self.b.constant_from_bytes(ty, &vec![byte as u8; ty.bytes() as usize]),
                None => {
                    let wide = Type::int(8 * ty.bytes());
                    let (byte, ones) = (
                        self.b.resize(byte, wide, false),
                        self.b.constant_from_bytes(wide, &vec![1; ty.bytes() as usize]),
                    );
                    self.b.op(Op::Mul, [byte, ones])
                }
            };
            self.write(&Span { pieces: piece..piece + 1, start: from }, value);
        }
    }

    /// Copies in stretches that lie within one piece at each end. `ends` are the target and the source.
    fn copy(&mut self, copy: &Inst, mut ends: [Option<Span>; 2], size: u64) {
        let mut done = 0;
        while done < size {
            let here: SmallVec<(usize, u64), 2> =
                ends.iter().flatten().map(|span| (span.pieces.start, span.start)).collect();
            let length = here.iter().fold(size - done, |length, &(piece, at)| length.min(self.pieces[piece].end - at));
            let types =
                here.iter().map(|&(piece, at)| self.overlap(piece, at, length).2).filter(|&ty| ty != Type::VOID);
            let ty = types.max_by_key(|ty| !ty.is_int());
            let [target, source] = [0, 1].map(|side| match &ends[side] {
                Some(span) if self.pieces[span.pieces.start].ty != Type::VOID => {
                    Ok(Span { pieces: span.pieces.start..span.pieces.start + 1, start: span.start })
                }
                Some(span) => Err(self.address_in(span.pieces.start, span.start)),
                None => Err((self.b.offset(copy.args[side], done as i64), copy.align().at_offset(done))),
            });
            match (ty, target, source) {
                (Some(ty), target, source) => {
                    let value = source
                        .map(|span| self.read(&span, ty))
                        .unwrap_or_else(|(address, align)| self.b.load(ty, address, align));
                    match target {
                        Ok(span) => self.write(&span, value),
                        Err((address, align)) => _ = self.b.store(address, value, align),
                    }
                }
                (None, Err((to, to_align)), Err((from, from_align))) => {
                    let length = self.b.int(self.b.ty(copy.args[2]), length as i64);
                    self.b.add(Inst {
                        op: Op::MemCopy,
                        args: [to, from, length],
                        aux: to_align.min(from_align).0,
                        ..*copy
                    });
                }
                _ => unreachable!("a piece that is a variable has a type"),
            }
            done += length;
            for span in ends.iter_mut().flatten() {
                span.start += length;
                span.pieces.start += usize::from(self.pieces[span.pieces.start].end == span.start);
            }
        }
    }
}
