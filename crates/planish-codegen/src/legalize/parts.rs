//! How values of illegal types are held.

use planish_ir::eval::Datum;
use planish_ir::{BytesId, Inst, Kind, Op, Type, Value};
use smallvec::SmallVec;

use super::{Limits, Lowering};

pub type Values = SmallVec<Value, 8>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// A legal scalar.
    Scalar,
    /// An integer or a float in `count` legal integers, the least significant first. The bits past its width are zero.
    Words { part: Type, count: u32 },
    /// A vector in `count` registers. The lanes past its end may hold anything. Legal vectors have this shape too.
    Registers { part: Type, count: u32 },
    /// A vector with one part, of any type, for each lane.
    Lanes,
    /// A vector of `i1`. Its one part is a vector of wider integers, each all ones or all zeroes. Their width is
    /// whichever came cheapest.
    Mask,
}

impl Limits {
    #[inline]
    pub fn is_legal(self, ty: Type) -> bool {
        if ty.is_vector() {
            return self.shape(ty) == Shape::Registers { part: ty, count: 1 };
        }
        if !ty.is_int() {
            return ty.bits() <= self.widest_float || ty.is_pointer();
        }
        ty.bits() == 1 || (ty.bits() >= 8 && ty.bits() <= self.word.bits() && ty.bits().is_power_of_two())
    }

    /// The narrowest legal integer of at least 8 bits, or else whole number of words, that holds `ty`.
    pub fn container(self, ty: Type) -> Type {
        let bits = ty.bits().next_power_of_two().max(8);
        Type::int(if bits <= self.word.bits() {
            bits
        } else {
            ty.bits().next_multiple_of(self.word.bits()).min(Type::MAX_BITS)
        })
    }

    pub fn shape(self, ty: Type) -> Shape {
        if !ty.is_vector() {
            let part = if ty.bits() > self.word.bits() { self.word } else { self.container(ty) };
            return if self.is_legal(ty) {
                Shape::Scalar
            } else {
                Shape::Words { part, count: ty.bits().div_ceil(part.bits()) }
            };
        }
        let lane = match ty.kind() {
            _ if ty.lanes() == 1 || self.widest_vector == 0 => return Shape::Lanes,
            Kind::Int if ty.bits() == 1 => return Shape::Mask,
            Kind::Int | Kind::F32 | Kind::F64 if self.is_legal(ty.lane()) => ty.lane(),
            Kind::Ptr | Kind::F16 | Kind::BF16 => ty.lane().as_int(),
            _ => return Shape::Lanes,
        };
        let part = self.register(lane, ty.lanes());
        Shape::Registers { part, count: ty.lanes().div_ceil(part.lanes()) }
    }

    /// The narrowest register that holds `count` of `lane`, or else the widest.
    pub fn register(self, lane: Type, count: u32) -> Type {
        let bits = (lane.bits() * count).next_power_of_two().clamp(self.narrowest_vector, self.widest_vector);
        lane.vector(bits / lane.bits())
    }

    /// The part of a mask wherever several must agree: in phis, arguments and results.
    pub fn usual_mask(self, ty: Type) -> Type {
        ty.with_lane(Type::int((self.narrowest_vector / ty.lanes().next_power_of_two()).clamp(8, self.word.bits())))
    }

    /// The legal types that a value comes down to.
    pub fn leaf_types(self, ty: Type) -> SmallVec<Type, 8> {
        match self.shape(ty) {
            Shape::Scalar => [ty].into(),
            Shape::Words { part, count } | Shape::Registers { part, count } => {
                SmallVec::from_elem(part, count as usize)
            }
            Shape::Lanes => self.leaf_types(ty.lane()).repeat(ty.lanes() as usize).into(),
            Shape::Mask => self.leaf_types(self.usual_mask(ty)),
        }
    }
}

impl Lowering<'_> {
    /// The value of type `ty` that has these parts.
    pub(super) fn join(&mut self, ty: Type, parts: &[Value]) -> Value {
        if ty != Type::TUPLE && self.limits.is_legal(ty) {
            return parts[0];
        }
        let handle = self.ir.function.create(Inst::new(Op::Nop, ty, []));
        let tables = &mut *self.tables;
        tables.parts.grow(self.ir.function.value_count(), (0, 0));
        tables.parts[handle] = (tables.part_pool.len() as u32, parts.len() as u32);
        tables.part_pool.extend_from_slice(parts);
        handle
    }

    /// The parts of a value, as its [`Shape`] tells, or the results of a tuple. A legal value is its own part.
    pub(super) fn parts(&mut self, value: Value) -> Values {
        let inst = self.ir.function[value];
        if inst.op == Op::Nop {
            let (start, count) = self.tables.parts[value];
            return self.tables.part_pool[start as usize..][..count as usize].into();
        }
        if self.limits.is_legal(inst.ty) {
            return [value].into();
        }
        let (module, word) = (self.ir.module, inst.word().to_le_bytes());
        let bytes = match inst.op {
            Op::Const => &word[..],
            Op::WideConst => &module.bytes[BytesId(inst.payload())],
            _ => &[],
        };
        match self.limits.shape(inst.ty) {
            Shape::Scalar => [value].into(),
            Shape::Registers { part, count } if bytes.is_empty() => {
                SmallVec::from_elem(self.undef(part), count as usize)
            }
            Shape::Words { part, count } | Shape::Registers { part, count } => {
                let mut bytes = SmallVec::<u8, 64>::from(bytes);
                let given = bytes.len();
                bytes.resize((part.bytes() * count) as usize, 0);
                if inst.ty.is_vector() {
                    // Spare lanes repeat the others, so that a uniform constant stays uniform.
                    (given..bytes.len()).for_each(|position| bytes[position] = bytes[position - given]);
                }
                bytes.chunks(part.bytes() as usize).map(|chunk| self.ir.constant_from_bytes(part, chunk)).collect()
            }
            Shape::Lanes => {
                let lanes = Datum::from_bytes(inst.ty, bytes).lanes.into_iter();
                lanes.map(|lane| Datum::splat(inst.ty.lane(), lane).to_constant(module, self.ir.function)).collect()
            }
            Shape::Mask => [self.mask_as(value, self.limits.usual_mask(inst.ty))].into(),
        }
    }

    /// The legal values that a value comes down to, with the types that [`Limits::leaf_types`] gives.
    pub(super) fn leaves(&mut self, value: Value) -> Values {
        let ty = self.ty(value);
        match self.limits.shape(ty) {
            Shape::Lanes => self.parts(value).into_iter().flat_map(|lane| self.leaves(lane)).collect(),
            Shape::Mask => {
                let part = self.mask_as(value, self.limits.usual_mask(ty));
                self.leaves(part)
            }
            _ => self.parts(value),
        }
    }

    /// The inverse of [`Lowering::leaves`], which takes as many as it needs.
    pub(super) fn join_leaves(&mut self, ty: Type, leaves: &mut impl Iterator<Item = Value>) -> Value {
        let parts: Values = match self.limits.shape(ty) {
            Shape::Scalar => leaves.take(1).collect(),
            Shape::Words { count, .. } | Shape::Registers { count, .. } => leaves.take(count as usize).collect(),
            Shape::Lanes => (0..ty.lanes()).map(|_| self.join_leaves(ty.lane(), leaves)).collect(),
            Shape::Mask => [self.join_leaves(self.limits.usual_mask(ty), leaves)].into(),
        };
        self.join(ty, &parts)
    }

    /// Makes a value's spare bits what its shape requires, where they may be anything.
    pub(super) fn normalize(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let (shape, mut parts) = (self.limits.shape(ty), self.parts(value));
        match shape {
            Shape::Scalar | Shape::Registers { .. } => return value,
            Shape::Words { part, count } => {
                let (top, bits) = (count as usize - 1, ty.bits() - (count - 1) * part.bits());
                parts[top] = self.op_int(Op::And, parts[top], Type::int(bits).mask() as i64);
            }
            Shape::Lanes => parts.iter_mut().for_each(|lane| *lane = self.normalize(*lane)),
            Shape::Mask => {
                let low_bit = self.op_int(Op::And, parts[0], 1);
                parts[0] = self.negate(low_bit);
            }
        }
        self.join(ty, &parts)
    }

    /// Applies an operation to each part of its operands. A `Select` has one condition for all.
    pub(super) fn on_each_part(&mut self, inst: Inst) -> Value {
        let first = usize::from(inst.op == Op::Select);
        let operands = &inst.args[first..inst.op.fixed_operands().unwrap_or(0)];
        let operands: SmallVec<Values, 2> = operands.iter().map(|&operand| self.parts(operand)).collect();
        let part = |position: usize| {
            let mut part = Inst { ty: self.ty(operands[0][position]), ..inst };
            operands.iter().zip(&mut part.args[first..]).for_each(|(parts, operand)| *operand = parts[position]);
            self.build(part)
        };
        let parts: Values = (0..operands[0].len()).map(part).collect();
        self.join(inst.ty, &parts)
    }
}
