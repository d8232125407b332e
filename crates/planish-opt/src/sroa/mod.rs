//! Splits slots into pieces, and turns the pieces into SSA values.
//!
//! A slot qualifies if its address is used only at constant offsets, by loads, stores, copies and fills.

mod partition;
mod rewrite;

use planish_ir::{Block, Flags, Function, IdVec, Op, Type, Value, define_id};
use smallvec::SmallVec;

use self::partition::{Piece, Shape};
use crate::analysis::Flow;
use crate::context::Context;
use crate::edit::Edit;
use crate::ssa::SsaBuilder;

define_id!(SlotId, "slot");

/// How many times to go round for slots whose addresses were kept in others.
const MAX_ROUNDS: usize = 6;

/// A constant offset in a slot.
#[derive(Clone, Copy, Default)]
struct Place {
    slot: SlotId,
    offset: i64,
}

struct Slot {
    value: Value,
    is_splittable: bool,
    is_copied: bool,
    shapes: SmallVec<Shape, 2>,
    /// Its range in the list of pieces, which is empty if the slot stays as it is.
    pieces: std::ops::Range<usize>,
}

#[derive(Default)]
pub struct Splitter {
    places: IdVec<Value, Place>,
    slots: IdVec<SlotId, Slot>,
    pieces: Vec<Piece>,
    /// The instructions that access slots, block by block.
    accesses: Vec<(Block, Value)>,
    /// The copies from one slot to another: target, source and length.
    copies: Vec<(Place, Place, u64)>,
    phis: Vec<Value>,
    variables: rewrite::Variables,
}

impl Splitter {
    /// Returns whether anything changed.
    pub fn run(&mut self, cx: Context, f: &mut Function, flow: &mut Flow, ssa: &mut SsaBuilder) -> bool {
        for round in 0..MAX_ROUNDS {
            self.scan(f, flow.update_cfg(f));
            self.share_shapes();
            self.pieces.clear();
            // A collector must find a slot's references, so those are promoted even where nothing else is.
            let optimizes = cx.optimizes(f);
            let is_wanted =
                |slot: &Slot| optimizes || slot.shapes.iter().any(|shape| shape.ty.kind() == planish_ir::Kind::Ref);
            for slot in self.slots.iter_mut().filter(|slot| slot.is_splittable && is_wanted(slot)) {
                let start = self.pieces.len();
                if !(partition::cut(cx, f, slot, &mut self.pieces) && (cx.is_managed(f) || cx.spend())) {
                    self.pieces.truncate(start);
                }
                slot.pieces = start..self.pieces.len();
            }
            if self.pieces.is_empty() {
                return round != 0;
            }
            if !self.rewrite(cx, f, flow, ssa) {
                break;
            }
        }
        true
    }

    #[inline]
    fn place_of(&mut self, f: &Function, value: Value) -> Option<Place> {
        if f[value].op == Op::Slot && self.places[value].slot == SlotId::NONE {
            let slot = Slot { value, is_splittable: true, is_copied: false, shapes: SmallVec::new(), pieces: 0..0 };
            self.places[value].slot = self.slots.push(slot);
        }
        Some(self.places[value]).filter(|place| place.slot != SlotId::NONE)
    }

    fn scan(&mut self, f: &mut Function, flow: &Flow) {
        self.places.reset(f.value_count(), Place::default());
        self.slots.raw().clear();
        self.accesses.clear();
        self.copies.clear();
        for &block in flow.cfg.order() {
            let mut cursor = f.first(block);
            while let Some(value) = cursor {
                cursor = f.next(value);
                if f[value].op == Op::Phi {
                    self.phis.push(value);
                    continue;
                }
                f.resolve_operands(value);
                for (position, &operand) in f.operands(value).iter().enumerate() {
                    if let Some(place) = self.place_of(f, operand)
                        && self.note_use(f, block, value, position, place).is_none()
                    {
                        self.slots[place.slot].is_splittable = false;
                    }
                }
            }
        }
        while let Some(phi) = self.phis.pop() {
            for &operand in f.operands(phi) {
                if let Some(place) = self.place_of(f, f.resolve(operand)) {
                    self.slots[place.slot].is_splittable = false;
                }
            }
        }
    }

    /// Fails if the use keeps the slot in one piece.
    #[inline]
    fn note_use(&mut self, f: &Function, block: Block, user: Value, position: usize, place: Place) -> Option<()> {
        let inst = &f[user];
        let (size, ty) = match (inst.op, position) {
            (Op::PtrAdd, 0) => {
                self.places[user] = Place { offset: place.offset.checked_add(f.as_signed(inst.args[1])?)?, ..place };
                return Some(());
            }
            (Op::LifetimeStart | Op::LifetimeEnd, _) => {
                self.accesses.push((block, user));
                return Some(());
            }
            _ if inst.flags.contains(Flags::VOLATILE) => return None,
            (Op::Load, _) => (inst.ty.bytes().into(), inst.ty),
            (Op::Store, 0) => (f.ty(inst.args[1]).bytes().into(), f.ty(inst.args[1])),
            (Op::MemSet | Op::MemCopy | Op::MemMove, _) => (f.as_word(inst.args[2])?, Type::VOID),
            _ => return None,
        };
        let slot = &mut self.slots[place.slot];
        let start = u64::try_from(place.offset).ok()?;
        let shape = Shape { start, end: start.checked_add(size).filter(|&end| end <= f[slot.value].word())?, ty };
        slot.is_copied |= ty == Type::VOID;
        if !slot.shapes.iter().rev().take(4).any(|&other| other == shape) {
            slot.shapes.push(shape);
        }
        let target = self.places[inst.args[0]];
        if position == 1 && target.slot != SlotId::NONE {
            self.copies.push((target, place, size));
            (target.slot != place.slot).then_some(())?;
        }
        if self.accesses.last() != Some(&(block, user)) {
            self.accesses.push((block, user));
        }
        Some(())
    }

    /// Lets the slots at the two ends of a copy know each other's fields, so that they are cut alike.
    fn share_shapes(&mut self) {
        for slot in self.slots.iter_mut().filter(|slot| slot.shapes.len() > 1) {
            partition::sort(&mut slot.shapes);
        }
        for &(target, source, size) in self.copies.iter().chain(self.copies.iter().rev()) {
            for (to, from) in [(target, source), (source, target)] {
                let is_small = |slot: &Slot| slot.shapes.len() <= partition::MAX_COPIED_PIECES;
                if size > partition::MAX_SHARED
                    || !self.slots[to.slot].is_splittable
                    || !is_small(&self.slots[to.slot])
                    || !is_small(&self.slots[from.slot])
                {
                    continue;
                }
                let (start, shift) = (from.offset as u64, to.offset.wrapping_sub(from.offset) as u64);
                let inside = self.slots[from.slot]
                    .shapes
                    .iter()
                    .filter(|shape| shape.start >= start && shape.end - start <= size);
                let moved: SmallVec<Shape, 8> = inside
                    .map(|shape| Shape {
                        start: shape.start.wrapping_add(shift),
                        end: shape.end.wrapping_add(shift),
                        ..*shape
                    })
                    .collect();
                self.slots[to.slot].shapes.extend(moved);
                partition::sort(&mut self.slots[to.slot].shapes);
            }
        }
    }
}
