//! Loads and stores of mixed sizes, which often overlap.

use super::body::Body;
use super::memory::{Pointer, common_align};
use super::values::{Kind, Name, Role, Type, Value};
use super::{ARRAY_BYTES, TABLE};

impl Body<'_> {
    fn place_for(&self, ty: Type, writes: bool) -> String {
        let natural = common_align(ty.lane().bytes(), 8);
        let fits = |&(record, is_writable): &(Pointer, bool)| record.room >= ty.bytes() && (is_writable || !writes);
        let record = self.random.among(self.scope.borrow().records.iter().copied().filter(fits));
        if let Some((record, _)) = record.filter(|_| self.random.chance(70)) {
            let step = if self.random.chance(90) { natural } else { 1 };
            let offset = step * self.random.below((record.room - ty.bytes()).min(24) / step + 1);
            return Pointer { value: self.offset(record.value, offset), room: ty.bytes(), align: step }.place();
        }
        self.address(ty.bytes(), if self.random.chance(85) { natural } else { 1 }).place()
    }

    fn volatility(&self) -> &'static str {
        self.random.maybe(if self.scope.borrow().is_kernel { 0 } else { 4 }, "volatile ")
    }

    /// A value from memory.
    pub fn read(&self, ty: Type) -> Value {
        let slot = self.random.among(self.scope.borrow().slots.iter().copied().filter(|slot| slot.1 == ty));
        match slot {
            Some((slot, _)) if self.random.chance(25) => self.define(ty, format_args!("load {ty}, {slot}, align 16")),
            _ if ty.bytes() > 256 => self.constant(ty, Role::Any),
            _ if ty.is_plain_bytes() && ty.bytes() <= 64 && self.random.chance(5) => {
                let promise = self.random.maybe(30, ", !invariant.load !{}");
                self.define(ty, format_args!("load {ty}, {}, align 1{promise}", self.table_entry(ty)))
            }
            _ if ty.is_plain_bytes() => {
                self.define(ty, format_args!("load {}{ty}, {}", self.volatility(), self.place_for(ty, false)))
            }
            _ if ty.kind == Kind::Float => self.float_cast(self.read(Type::float(64)), ty),
            _ => self.cast("trunc", self.read(ty.ints(ty.bits.next_multiple_of(8))), ty),
        }
    }

    /// The value in a form whose bytes are all defined.
    fn storable(&self, value: Value) -> Value {
        match value.ty {
            ty if ty.is_plain_bytes() => self.without_nans(value),
            ty if ty.kind == Kind::Float => self.without_nans(self.float_cast(value, Type::float(64))),
            ty => self.resize("zext", value, ty.bits.next_multiple_of(8)),
        }
    }

    pub fn store(&self) {
        let slot = self.random.among(self.scope.borrow().slots.iter().copied());
        if let Some((slot, ty)) = slot.filter(|_| self.random.chance(30)) {
            return self.line(format_args!("store {}, {slot}, align 16", self.value(ty, self.depth())));
        }
        let value = self.storable(self.operand(self.any_type(), self.depth()));
        self.line(format_args!("store {}{value}, {}", self.volatility(), self.place_for(value.ty, true)));
    }

    /// Changes a place where it is.
    pub fn update(&self) {
        let ty = self.int_type_with(self.any_type().lanes);
        let ty = ty.ints(ty.bits.next_multiple_of(8));
        let place = self.place_for(ty, true);
        let old = self.define(ty, format_args!("load {ty}, {place}"));
        if self.random.chance(20) {
            self.store();
        }
        let new = self.binary(self.random.word_of("add sub and or xor"), old, self.operand(ty, 1));
        self.line(format_args!("store {new}, {place}"));
        self.scope.borrow_mut().values.push(self.random.pick(&[old, new]));
    }

    /// The same work on neighbouring places, which may become one wide access.
    pub fn neighbours(&self) {
        let ty = Some(self.type_with(0)).filter(|ty| ty.is_plain_bytes() && ty.bits <= 64).unwrap_or(Type::I8);
        let (count, size) = (self.random.pick(&[2, 2, 3, 4, 4, 8]), ty.bytes());
        let [to, from] = [(); 2].map(|()| self.address(count * size, common_align(size, 8)));
        let at = |pointer: Pointer, index: u32| {
            Pointer {
                value: self.offset(pointer.value, index * size),
                room: size,
                align: common_align(pointer.align, index * size),
            }
            .place()
        };
        let load = |index| self.without_subnormals(self.define(ty, format_args!("load {ty}, {}", at(from, index))));
        let (whole, is_reversed) = (Type::int(count * ty.bits), self.random.chance(30));
        let position = |index: u32| ty.bits * if is_reversed { count - 1 - index } else { index };
        match self.random.below(4) {
            0 if ty.kind == Kind::Int => {
                let part = |index| self.with("shl", self.cast("zext", load(index), whole), position(index));
                self.observe((1..count).fold(part(0), |sum, index| self.binary("or", sum, part(index))));
            }
            1 if ty.kind == Kind::Int => {
                let value = self.value(whole, 0);
                for index in 0..count {
                    let part = self.cast("trunc", self.with("lshr", value, position(index)), ty);
                    self.line(format_args!("store {part}, {}", at(to, index)));
                }
            }
            _ => {
                let op = self.random.word_of(if ty.kind == Kind::Int { "add sub mul and xor" } else { "fadd fmul" });
                let (shared, is_early) = (self.random.chance(50).then(|| self.operand(ty, 0)), self.random.chance(60));
                let compute = |index| {
                    let other = shared.unwrap_or_else(|| self.constant(ty, Role::Any));
                    self.without_nans(self.without_subnormals(self.binary(op, load(position(index) / ty.bits), other)))
                };
                let early: Vec<_> = (0..count).map(|index| is_early.then(|| compute(index))).collect();
                for (index, value) in (0..).zip(early) {
                    self.line(format_args!("store {}, {}", value.unwrap_or_else(|| compute(index)), at(to, index)));
                }
            }
        }
    }

    pub fn atomic(&self) {
        let ty = Type::int(self.random.pick(&[8, 8, 16, 16, 32, 32, 64, 64, 128]));
        let pointer = self.address(ty.bytes(), ty.bytes()).value;
        let (align, value) = (ty.bytes(), self.operand(ty, 1));
        let order = self.random.word_of("monotonic acquire release acq_rel seq_cst");
        let load = |order| self.define(ty, format_args!("load atomic {ty}, {pointer} {order}, align {align}"));
        match self.random.below(8) {
            0 => self.observe(load(self.random.word_of("unordered monotonic acquire seq_cst"))),
            1 => {
                let order = self.random.word_of("unordered monotonic release seq_cst");
                self.line(format_args!("store atomic {value}, {pointer} {order}, align {align}"));
            }
            2 if self.random.chance(50) => self.line("fence seq_cst"),
            2 => {
                let (ty, op) = (Type::float(self.random.pick(&[32, 64])), self.random.word_of("fadd fsub xchg"));
                let (slot, [start, operand]) = (self.alloca(ty, 8), [(); 2].map(|()| self.operand(ty, 0)));
                self.line(format_args!("store {start}, {slot}, align 8"));
                let shared = self.conceal(slot);
                self.observe(self.define(ty, format_args!("atomicrmw {op} {shared}, {operand} {order}, align 8")));
                self.observe(self.define(ty, format_args!("load {ty}, {slot}, align 8")));
            }
            3 | 4 => {
                let expected = if self.random.chance(60) { load("monotonic") } else { self.operand(ty, 1) };
                let fields = self.fields(&[ty, Type::I1], |name, _| {
                    self.line(format_args!(
                        "{name} = cmpxchg {pointer}, {expected}, {value} {order} monotonic, align {align}"
                    ));
                });
                self.observe(self.random.pick(&fields));
                self.scope.borrow_mut().values.extend(fields);
            }
            _ => {
                let op = self.random.word_of("xchg add sub and nand or xor max min umax umin");
                let old = self.define(ty, format_args!("atomicrmw {op} {pointer}, {value} {order}, align {align}"));
                if self.random.chance(70) {
                    self.observe(old);
                }
            }
        }
    }

    /// A masked access: the name of its load, then of its store, and the operand that says where it is.
    fn masked_place(&self, ty: Type) -> Option<([&'static str; 2], Value)> {
        if ty.lanes == 0 || !ty.is_plain_bytes() || !ty.bits.is_power_of_two() || ty.bits > 64 {
            return None;
        }
        let size = ty.lane().bytes();
        Some(match self.random.below(4) {
            0 => (["expandload", "compressstore"], self.address(ty.bytes(), size).value),
            1 => {
                let indices = self.with("and", self.value(ty.ints(self.random.pick(&[8, 32])), 0), 7);
                (["gather", "scatter"], self.element(self.address(8 * size, size).value, size, indices))
            }
            _ => (["load", "store"], self.address(ty.bytes(), size).value),
        })
    }

    pub fn masked_load(&self, ty: Type, depth: u32) -> Option<Value> {
        let ([name, _], place) = self.masked_place(ty)?;
        let types = if name == "expandload" { &[ty][..] } else { &[ty, place.ty] };
        let operands = [place, self.value(ty.ints(1), 1), self.operand(ty, depth)];
        Some(self.overloaded(&format!("masked.{name}"), types, ty, &operands))
    }

    pub fn masked_store(&self) {
        let ty = self.any_type();
        let Some(([_, name], place)) = self.masked_place(ty) else { return };
        let (value, mask) = (self.storable(self.operand(ty, 1)), self.value(ty.ints(1), 1));
        let suffix = if name == "compressstore" { String::new() } else { format!(".{}", place.ty.suffix()) };
        self.line(format_args!("call void @llvm.masked.{name}.{}{suffix}({value}, {place}, {mask})", ty.suffix()));
    }

    /// Moves a structure as one value, with a field replaced.
    pub fn move_structure(&self) {
        let field = self.storable(self.value(self.int_type_with(0), 1));
        let bits = field.ty.bits.next_power_of_two();
        let (structure, size) = (format!("<{{ i8, [2 x i16], i{bits}, {{ i32, i32 }} }}>"), 13 + bits / 8);
        let derive = |text: String| -> Name { self.define(Type::POINTER, text).name };
        let [one, other] = [(); 2].map(|()| derive(format!("load {structure}, {}", self.address(size, 1).place())));
        let changed = derive(format!("insertvalue {structure} {one}, {}, 2", self.resize("zext", field, bits)));
        let chosen = derive(format!("select {}, {structure} {changed}, {structure} {other}", self.condition()));
        self.line(format_args!("store {structure} {chosen}, {}", self.address(size, 1).place()));
        self.observe(self.define(Type::int(16), format_args!("extractvalue {structure} {other}, 1, 1")));
    }

    /// Where a value of the constant table is.
    fn table_entry(&self, ty: Type) -> Value {
        let start = self.offset(self.program.global(TABLE), self.random.below(ARRAY_BYTES - 4 * ty.bytes()));
        if self.random.chance(50) {
            start
        } else {
            self.element(start, ty.bytes(), self.with("and", self.value(Type::I32, 0), 3))
        }
    }
}
