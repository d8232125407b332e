//! Accesses with metadata for type-based and scoped alias analysis. It holds, since each byte of a typed object has
//! one scalar type for good.

use super::body::Body;
use super::memory::Pointer;
use super::values::{Type, Value};

/// Each has the number of its node in `shared.ll`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Int = 2,
    /// As wide as an `Int`, but of another type.
    Enum,
    Long,
    Inner,
    Outer,
}

use Shape::*;

pub const SHAPES: [Shape; 5] = [Int, Enum, Long, Inner, Outer];
const ROW_LENGTH: u32 = 72;
/// The arrays that make up a program's typed variable, with their lengths.
const ROWS: [(Shape, u32); 4] = [(Outer, 2), (Inner, 4), (Int, ROW_LENGTH), (Enum, ROW_LENGTH)];
pub const TYPED_BYTES: u32 = 2 * 48 + 4 * 16 + 2 * 4 * ROW_LENGTH;
/// What is added to a scalar's number for that of its scope.
const SCOPES: u32 = 10;

impl Shape {
    /// With their offsets.
    fn fields(self) -> &'static [(Shape, u32)] {
        match self {
            Inner => &[(Int, 0), (Enum, 4), (Long, 8)],
            Outer => &[(Long, 0), (Inner, 8), (Inner, 24), (Int, 40), (Int, 44)],
            _ => &[],
        }
    }

    fn bytes(self) -> u32 {
        match self.fields().last() {
            Some((last, offset)) => offset + last.bytes(),
            None if self == Long => 8,
            None => 4,
        }
    }

    fn pointer(self, value: Value) -> Pointer {
        Pointer { value, room: self.bytes(), align: self.bytes().min(8) }
    }

    /// The scalars in it, with their offsets.
    fn leaves(self) -> Vec<(Shape, u32)> {
        let within = |&(field, start): &(Shape, u32)| field.leaves().into_iter().map(move |it| (it.0, start + it.1));
        if self.fields().is_empty() { vec![(self, 0)] } else { self.fields().iter().flat_map(within).collect() }
    }
}

impl Body<'_> {
    /// An element of the typed variable, if it has an array of them.
    fn typed_element(&self, shape: Shape) -> Option<Value> {
        let row = ROWS.iter().position(|row| row.0 == shape)?;
        let (start, last) = (ROWS[..row].iter().map(|(shape, length)| shape.bytes() * length).sum(), ROWS[row].1 - 1);
        let start = self.offset(self.program.typed_variable(), start);
        let counter = self.scope.borrow().counters.last().copied().filter(|counter| counter.1 <= last);
        let index = match counter {
            Some((counter, _)) if self.random.chance(90) => counter,
            _ if self.random.chance(50) => self.at_most(self.value(Type::I32, 0), 1),
            _ => Type::I32.splat(self.random.below(2)),
        };
        Some(self.element(start, shape.bytes(), index))
    }

    /// A pointer to an object of this shape. Mostly only its type tells it from the others.
    pub fn typed_pointer(&self, shape: Shape) -> Value {
        let is_kernel = self.scope.borrow().is_kernel;
        let known = self.random.among(self.scope.borrow().typed.iter().copied().filter(|known| known.1 == shape));
        if let Some((known, _)) = known.filter(|_| self.random.chance(if is_kernel { 10 } else { 60 })) {
            return known;
        }
        let fields = SHAPES.iter().flat_map(|&parent| parent.fields().iter().map(move |&field| (parent, field)));
        let in_parent = || {
            let (parent, (_, offset)) = self.random.among(fields.clone().filter(|(_, field)| field.0 == shape))?;
            Some(self.offset(self.typed_pointer(parent), offset))
        };
        let inside = self.random.chance(if is_kernel { 5 } else { 50 }).then(in_parent).flatten();
        let plain = inside.or_else(|| self.typed_element(shape)).or_else(in_parent).expect("each shape is somewhere");
        let pointer = match self.random.below(8) {
            _ if is_kernel => return plain,
            0..4 => self.conceal(plain),
            4 => self.select(self.condition(), plain, self.typed_pointer(shape)),
            5 => {
                let copy = shape.pointer(self.alloca(format_args!("[{} x i8]", shape.bytes()), 8));
                self.copy_bytes("memcpy", copy, shape.pointer(plain), Type::I32.splat(shape.bytes()));
                copy.value
            }
            _ => plain,
        };
        let mut scope = self.scope.borrow_mut();
        scope.typed.push((pointer, shape));
        // An access without metadata may be of any type.
        scope.pointers.extend(self.random.chance(20).then_some(shape.pointer(pointer)));
        pointer
    }

    /// The type of a scalar within an object, and the operands and the metadata of an access to it.
    fn typed_place(&self, object: Value, shape: Shape, (leaf, offset): (Shape, u32)) -> (Type, String) {
        let (place, scalar) = (leaf.pointer(self.offset(object, offset)).place(), leaf as u32);
        let others = [Int, Enum, Long].into_iter().filter(|&other| other != leaf);
        let others = super::values::list(others.map(|other| format!("!{}", SCOPES + other as u32)));
        let metadata = match self.random.below(16) {
            0 => String::new(),
            1 => ", !tbaa !{!1, !1, i64 0}".to_owned(),
            2 | 3 => format!(", !alias.scope !{{!{}}}, !noalias !{{{others}}}", SCOPES + scalar),
            4 | 5 => format!(", !tbaa !{{!{scalar}, !{scalar}, i64 0}}"),
            _ => format!(", !tbaa !{{!{}, !{scalar}, i64 {offset}}}", shape as u32),
        };
        (Type::int(8 * leaf.bytes()), place + &metadata)
    }

    fn any_typed_place(&self) -> (Type, String) {
        let shape = self.random.pick(if self.scope.borrow().is_kernel { &SHAPES[..2] } else { &SHAPES });
        self.typed_place(self.typed_pointer(shape), shape, self.random.pick(&shape.leaves()))
    }

    fn typed_load(&self, (ty, place): (Type, String)) -> Value {
        let value = self.define(ty, format_args!("load {ty}, {place}"));
        *self.scope.borrow_mut().values.push_mut(value)
    }

    pub fn typed_store(&self) {
        let (ty, place) = self.any_typed_place();
        let value = match self.random.below(3) {
            0 => self.operand(ty, 1),
            1 => self.with("add", self.typed_load((ty, place.clone())), 1),
            _ => self.resize("zext", self.typed_load(self.any_typed_place()), ty.bits),
        };
        self.line(format_args!("store {value}, {place}"));
    }

    pub fn typed_accesses(&self) {
        match self.random.below(6) {
            0 => self.copy_fields(),
            1 => self.load_of_either_type(),
            _ => {
                let place = self.any_typed_place();
                self.observe(self.typed_load(place.clone()));
                (0..1 + self.random.below(3)).for_each(|_| self.typed_store());
                self.observe(self.typed_load(place));
            }
        }
    }

    /// Neighbours of different types, which may become one access.
    fn copy_fields(&self) {
        let shape = self.random.pick(&[Inner, Outer]);
        let ([to, from], is_constant) = ([(); 2].map(|()| self.typed_pointer(shape)), self.random.chance(40));
        let fetch = |leaf: (Shape, u32)| match is_constant {
            true => Type::int(8 * leaf.0.bytes()).splat(self.random.below(3)),
            false => self.typed_load(self.typed_place(from, shape, leaf)),
        };
        let values: Vec<_> = shape.leaves().into_iter().map(fetch).collect();
        for (value, leaf) in values.into_iter().zip(shape.leaves()) {
            self.line(format_args!("store {value}, {}", self.typed_place(to, shape, leaf).1));
        }
    }

    /// The loads of both arms may become one, which then has neither type.
    fn load_of_either_type(&self) {
        let (condition, [int, other]) = (self.condition(), [Int, Enum].map(|shape| self.typed_pointer(shape)));
        let chosen = self.conceal(self.select(condition, int, other));
        let load = |shape| self.typed_load(self.typed_place(chosen, shape, (shape, 0)));
        for _ in 0..2 {
            self.observe(self.either(condition, || load(Int), || load(Enum)));
            let (pointer, shape) = self.random.pick(&[(int, Int), (other, Enum)]);
            self.line(format_args!(
                "store {}, {}",
                self.operand(Type::I32, 0),
                self.typed_place(pointer, shape, (shape, 0)).1
            ));
        }
    }
}
