//! Objects and pointers into them. All memory is initialized, and the memory that is hashed holds no addresses.

use super::body::Body;
use super::values::{Type, Value};
use super::{ARRAY_BYTES, ARRAYS};

#[derive(Clone, Copy)]
pub struct Pointer {
    pub value: Value,
    /// How many bytes from there on may be accessed.
    pub room: u32,
    pub align: u32,
}

impl Pointer {
    /// The operands of a load or a store that say where it is.
    pub fn place(self) -> String {
        format!("{}, align {}", self.value, self.align)
    }

    pub fn argument(self) -> String {
        format!("ptr align {} {}", self.align, self.value.name)
    }
}

/// The alignment that is left after moving by a multiple of `step`.
pub fn common_align(align: u32, step: u32) -> u32 {
    1 << (align | step).trailing_zeros()
}

impl Body<'_> {
    pub fn offset(&self, start: Value, bytes: u32) -> Value {
        if bytes == 0 { start } else { self.element(start, 1, Type::I32.splat(bytes)) }
    }

    pub fn element(&self, start: Value, size: u32, index: Value) -> Value {
        let flags = self.random.pick(&["", "inbounds ", "inbounds ", "inbounds nuw ", "nusw "]);
        self.define(
            start.ty.with_lanes(index.ty.lanes),
            format_args!("getelementptr {flags}[{size} x i8], {start}, {index}"),
        )
    }

    fn array(&self) -> Pointer {
        Pointer { value: self.program.global(self.random.below(ARRAYS)), room: ARRAY_BYTES, align: 32 }
    }

    /// A pointer in scope with at least this room and alignment.
    fn base(&self, room: u32, align: u32) -> Pointer {
        let scope = self.scope.borrow();
        let fitting = scope.pointers.iter().rev().filter(|pointer| pointer.room >= room && pointer.align >= align);
        let known = self.random.among(fitting.take(self.random.pick(&[1, 3, 99])));
        known.filter(|_| self.random.chance(80)).copied().unwrap_or_else(|| self.array())
    }

    /// A pointer with at least this room and alignment. Most are near the start of their object, so that they meet.
    pub fn address(&self, room: u32, align: u32) -> Pointer {
        let size = room.next_multiple_of(align);
        let (counter, is_kernel) = {
            let scope = self.scope.borrow();
            (
                self.random.among(scope.counters.iter().rev().take(self.random.pick(&[1, 1, 3])).copied()),
                scope.is_kernel,
            )
        };
        let stride = self.random.pick(&[size, size, size, size, size, size, 2 * size, 3 * size, align]);
        let index = match counter.filter(|_| self.random.chance(if is_kernel { 95 } else { 60 })) {
            None if self.random.chance(15) => {
                let most = self.random.pick(&[1, 3, 7]);
                Some((self.at_most(self.value(Type::int(self.random.pick(&[8, 32, 64])), 0), most), most))
            }
            Some((counter, most)) if self.random.chance(10) => {
                Some((self.binary("sub", counter.ty.splat(most), counter), most))
            }
            Some((counter, most)) if counter.ty.bits >= 16 && self.random.chance(20) => {
                let (other, more) = self.random.pick(&self.scope.borrow().counters);
                let other =
                    self.random.pick(&[counter.ty.splat(more.min(2)), self.resize("sext", other, counter.ty.bits)]);
                Some((self.binary(self.random.pick(&["add", "add nsw", "add nuw"]), counter, other), most + more))
            }
            counter => counter,
        };
        let index = index.filter(|(_, most)| room + most * stride <= ARRAY_BYTES);
        let reach = room + index.map_or(0, |(_, most)| most * stride);
        let Pointer { mut value, room: available, align: mut known } = self.base(reach, align);
        if let Some((index, _)) = index {
            let index =
                if self.random.chance(50) { self.resize(self.random.word_of("sext zext"), index, 64) } else { index };
            (value, known) = (self.element(value, stride, index), common_align(known, stride));
        }
        let step = if self.random.chance(75) { common_align(size, 16).max(align) } else { align };
        let bytes = step * self.random.below(((available - reach) / step + 1).min(self.random.pick(&[1, 3, 6, 99])));
        Pointer {
            value: self.offset(value, bytes),
            room: available - reach - bytes + room,
            align: common_align(known, bytes),
        }
    }

    /// Brings a pointer into scope whose origin is hard to see.
    pub fn derive_pointer(&self) {
        let (room, align) = (self.random.pick(&[8, 16, 32, 64, 300]), self.random.pick(&[1, 4, 8]));
        let (one, other) = (self.address(room, align), self.address(room, align));
        let (first, second) = (one.value, other.value);
        let value = match self.random.below(8) {
            0 => self.select(self.condition(), first, second),
            1 => self.either(self.condition(), || first, || second),
            2 => self.define(first.ty, format_args!("call ptr @choose({}, {first}, {second})", self.condition())),
            3 => self.conceal(first),
            4 => self.cast("inttoptr", self.cast("ptrtoint", first, Type::I64), first.ty),
            5 => {
                let slot = self.alloca("ptr", 8);
                self.line(format_args!("store {first}, {slot}"));
                self.when(self.condition(), || self.line(format_args!("store {second}, {slot}")));
                self.define(first.ty, format_args!("load ptr, {slot}"))
            }
            6 => {
                self.observe(self.compare("icmp eq", first, second));
                first
            }
            _ => self.define(first.ty, format_args!("getelementptr inbounds i8, {}, i32 -8", self.offset(first, 8))),
        };
        let pointer = Pointer { value, room: one.room.min(other.room), align: one.align.min(other.align) };
        self.scope.borrow_mut().pointers.push(pointer);
    }

    /// Fills new memory, which nothing else refers to.
    pub fn initialize(&self, pointer: Pointer) -> Pointer {
        let size = Type::I32.splat(pointer.room);
        match self.random.below(3) {
            0 => self.set_bytes(pointer, size),
            1 if pointer.room <= 32 => (0..pointer.room / 4).for_each(|at| {
                self.line(format_args!(
                    "store {}, {}, align 4",
                    self.operand(Type::I32, 0),
                    self.offset(pointer.value, 4 * at)
                ));
            }),
            _ => self.copy_bytes("memcpy", pointer, self.address(pointer.room, 1), size),
        }
        pointer
    }

    pub fn new_local(&self, room: u32) -> Pointer {
        let align = self.random.pick(&[8, 8, 16, 64]);
        if self.random.chance(5) {
            // Offsets this large do not fit in an instruction.
            let gap = self.random.pick(&[2048, 4096, 9984, 33024]);
            let slot = self.alloca(format_args!("[{} x i8]", gap + room), align);
            self.conceal(slot);
            return self.initialize(Pointer { value: self.offset(slot, gap), room, align });
        }
        self.initialize(Pointer { value: self.alloca(format_args!("[{room} x i8]"), align), room, align })
    }

    pub fn local_size(&self) -> u32 {
        self.random.pick(&[8, 16, 16, 24, 32, 32, 64, 136, 320])
    }

    /// Statements with an object that lives only as long as they run.
    pub fn with_temporary(&self) {
        let room = self.local_size();
        let filled = |value| self.initialize(Pointer { value, room, align: 8 });
        let using = |pointer: Pointer| {
            self.scoped(|| {
                self.scope.borrow_mut().pointers.push(pointer);
                self.statements();
                if self.random.chance(50) {
                    self.copy_bytes("memcpy", self.array(), pointer, Type::I32.splat(room));
                }
            });
        };
        match self.random.below(5) {
            0 => {
                let saved = self.define(Type::POINTER, "call ptr @llvm.stacksave.p0()");
                let size = self.with("add", self.with("and", self.value(Type::I32, 0), 63), room);
                let align = self.random.pick(&[8, 16, 64]);
                using(filled(self.define(Type::POINTER, format_args!("alloca i8, {size}, align {align}"))));
                self.line(format_args!("call void @llvm.stackrestore.p0({saved})"));
            }
            1 | 2 if self.program.is_hosted() => self.with_heap_object(room, using),
            _ => {
                let slot = self.alloca(format_args!("[{room} x i8]"), 8);
                self.line(format_args!("call void @llvm.lifetime.start.p0({slot})"));
                using(filled(slot));
                self.line(format_args!("call void @llvm.lifetime.end.p0({slot})"));
            }
        }
    }

    /// Brings a variable into scope that lives in memory, as front ends make them.
    pub fn new_slot(&self) {
        let ty = self.any_type();
        let slot = self.alloca(ty, 16);
        self.line(format_args!("store {}, {slot}, align 16", self.operand(ty, 0)));
        if self.random.chance(25) {
            self.conceal(slot);
        }
        self.scope.borrow_mut().slots.push((slot, ty));
    }

    fn set_bytes(&self, to: Pointer, size: Value) {
        let (to, byte, suffix) = (to.argument(), self.operand(Type::I8, 0), size.ty.suffix());
        self.line(format_args!("call void @llvm.memset.p0.{suffix}({to}, {byte}, {size}, i1 false)"));
    }

    pub fn copy_bytes(&self, name: &str, to: Pointer, from: Pointer, size: Value) {
        let (to, from, suffix) = (to.argument(), from.argument(), size.ty.suffix());
        self.line(format_args!("call void @llvm.{name}.p0.p0.{suffix}({to}, {from}, {size}, i1 false)"));
    }

    pub fn bulk_operation(&self) {
        let most = self.random.pick(&[4, 8, 8, 16, 16, 24, 32, 1 + self.random.below(40), 1 + self.random.below(150)]);
        let size =
            if self.random.chance(75) { Type::I64.splat(most) } else { self.at_most(self.value(Type::I32, 0), most) };
        let place = || self.address(most, self.random.pick(&[1, 4, 8]));
        match self.random.below(3) {
            0 => self.set_bytes(place(), size),
            1 => self.copy_bytes("memmove", place(), place(), size),
            _ => {
                let temporary = Pointer { value: self.alloca(format_args!("[{most} x i8]"), 8), room: most, align: 8 };
                self.copy_bytes("memcpy", temporary, place(), size);
                if self.random.chance(50) {
                    self.store();
                }
                self.copy_bytes("memcpy", place(), temporary, size);
            }
        }
    }
}
