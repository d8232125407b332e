//! Decides where a slot is cut, and what type each piece has.

use planish_ir::{Function, Kind, Type, Value};
use smallvec::SmallVec;

use super::Slot;
use crate::context::Context;

/// The most pieces that one copy or fill may be taken apart into.
pub const MAX_COPIED_PIECES: usize = 64;
/// Bytes that are only ever copied become words if there are at most this many.
const MAX_UNTYPED: u64 = 32;
/// A larger slot is moved about more cheaply in memory, so only the fields that it uses itself become values.
pub const MAX_SHARED: u64 = 64;
/// The widest integer that may stand for a piece with several types.
const MAX_MIXED: u64 = 64;

/// The bytes that an access covers, and its type, which is void for a copy or a fill.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub start: u64,
    pub end: u64,
    pub ty: Type,
}

/// A variable of type `ty`, or if that is void, bytes that stay in memory, in a new slot.
#[derive(Clone, Copy)]
pub struct Piece {
    pub start: u64,
    pub end: u64,
    pub ty: Type,
    pub slot: Value,
}

pub fn sort(shapes: &mut SmallVec<Shape, 2>) {
    shapes.sort_unstable_by_key(|shape| {
        (shape.start, shape.end, shape.ty.kind() as u8, shape.ty.bits(), shape.ty.is_vector())
    });
    shapes.dedup();
}

/// Whether a value of the type is worth keeping whole. A pair of floats in a word is only how an ABI passes them.
fn is_rigid(ty: Type) -> bool {
    ty != Type::VOID && !ty.is_int() && !(ty.is_vector() && ty.bytes() == 8 && ty.lanes() == 2)
}

/// Adds the slot's pieces, or returns false if it is best left as it is.
pub fn cut(cx: Context, f: &mut Function, slot: &Slot, pieces: &mut Vec<Piece>) -> bool {
    if let [Shape { start, end, ty }] = slot.shapes[..]
        && ty != Type::VOID
    {
        pieces.push(Piece { start, end, ty, slot: Value::NONE });
        return true;
    }
    let (first, whole) = (pieces.len(), f[slot.value]);
    let mut cuts: SmallVec<u64, 16> = slot.shapes.iter().flat_map(|shape| [shape.start, shape.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let (mut rigid, mut rigid_end) = (slot.shapes.iter().filter(|shape| is_rigid(shape.ty)).peekable(), 0);
    cuts.retain(|cut| {
        while let Some(shape) = rigid.next_if(|shape| shape.start < *cut) {
            rigid_end = rigid_end.max(shape.end);
        }
        rigid_end <= *cut
    });
    // How far the shapes that have started reach: any, those with a type, and those that are references.
    let (mut next, mut used_end, mut typed_end, mut reference_end) = (0, 0, 0, 0);
    for bounds in cuts.windows(2) {
        let (start, end, size) = (bounds[0], bounds[1], bounds[1] - bounds[0]);
        let is_spanned = typed_end > start;
        let count = slot.shapes[next..].iter().take_while(|shape| shape.start < end).count();
        let here = &slot.shapes[next..][..count];
        next += count;
        for shape in here {
            used_end = used_end.max(shape.end);
            typed_end = typed_end.max(if shape.ty == Type::VOID { 0 } else { shape.end });
            reference_end = reference_end.max(if shape.ty.kind() == Kind::Ref { shape.end } else { 0 });
        }
        let mut typed = here.iter().filter(|shape| shape.ty != Type::VOID);
        let is_exact = |shape: &Shape| (shape.start, shape.end) == (start, end);
        let best = typed
            .clone()
            .filter(|shape| is_exact(shape))
            .map(|shape| shape.ty)
            .max_by_key(|ty| (!ty.is_int(), ty.bits()));
        let is_uniform = !is_spanned
            && typed.clone().all(|shape| is_exact(shape) && Some(shape.ty) == best)
            && slot
                .shapes
                .iter()
                .take(if slot.is_copied { 2 * MAX_COPIED_PIECES } else { 0 })
                .all(|shape| [shape.start, shape.end].iter().all(|&bound| bound <= start || bound >= end));
        let is_opaque = |ty: Type| ty.is_vector() && ty.lane().is_pointer();
        let mut add = |start, end, ty, slot| pieces.push(Piece { start, end, ty, slot });
        match best {
            _ if used_end <= start => {}
            _ if !is_uniform
                && (reference_end > start || size > MAX_MIXED || typed.any(|shape| is_opaque(shape.ty))) =>
            {
                return false;
            }
            Some(ty) if ty.total_bits() % 8 == 0 || (is_uniform && !slot.is_copied) => add(start, end, ty, Value::NONE),
            _ if typed_end > start && size > MAX_MIXED => return false,
            _ if typed_end > start => add(start, end, Type::int(8 * size as u32), Value::NONE),
            _ if size > if whole.word() > MAX_SHARED { 8 } else { MAX_UNTYPED } || cx.is_managed(f) => {
                if cuts.len() == 2 {
                    return false;
                }
                let piece = f.add_slot(whole.ty, size, whole.align().at_offset(start));
                let references =
                    whole.reference_offsets(cx.module).iter().filter(|&&offset| (start..end).contains(&offset.into()));
                let references: Vec<u32> = references.map(|offset| offset - start as u32).collect();
                if !references.is_empty() {
                    f[piece] = f[piece].with_payload(cx.module.masks.intern(&references).0);
                }
                add(start, end, Type::VOID, piece);
            }
            _ => {
                let mut at = start;
                while at < end {
                    let width = 1 << (end - at).min((cx.word_bits() / 8).into()).ilog2().min(at.trailing_zeros());
                    add(at, at + width, Type::int(8 * width as u32), Value::NONE);
                    at += width;
                }
            }
        }
    }
    !slot.is_copied || (pieces.len() - first <= MAX_COPIED_PIECES && slot.shapes.len() <= 2 * MAX_COPIED_PIECES)
}
