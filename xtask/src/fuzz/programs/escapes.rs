//! Addresses that get out by roundabout ways, and objects on the heap.

use super::body::Body;
use super::memory::Pointer;
use super::values::{Type, Value};

impl Body<'_> {
    /// The same pointer, from where the optimizer cannot look.
    pub fn conceal(&self, pointer: Value) -> Value {
        self.define(pointer.ty, format_args!("call ptr @conceal({pointer})"))
    }

    /// A new place that holds a pointer.
    pub fn holder_of(&self, pointer: Value) -> Value {
        let holder = self.offset(self.alloca("[16 x i8]", 8), self.random.pick(&[0, 8]));
        self.line(format_args!("store {pointer}, {holder}"));
        holder
    }

    /// Reads a pointer with this much room from its holder.
    pub fn held(&self, holder: Value, room: u32) -> Value {
        let promises = format!(", !nonnull !{{}}, !noundef !{{}}, !align !{{i64 8}}, !dereferenceable !{{i64 {room}}}");
        match self.random.chance(25) {
            true => self.define(holder.ty, format_args!("call ptr @held({holder})")),
            false => self.define(holder.ty, format_args!("load ptr, {holder}{}", self.random.maybe(30, &promises))),
        }
    }

    /// Lets an address reach a global, through which a call with no pointer among its arguments then writes.
    pub fn leak(&self) {
        let place = if self.random.chance(60) { self.new_local(8) } else { self.address(8, 8) };
        let mut holder = self.holder_of(place.value);
        for _ in 0..self.random.below(3) {
            holder = self.pass_on(holder);
        }
        match self.random.word_of("stash_loaded stash_copied stash_as_number stash store") {
            "store" => self.line(format_args!("store {}, ptr @stashed", self.held(holder, 8))),
            "stash" => self.line(format_args!("call void @stash({})", self.held(holder, 8))),
            name => self.line(format_args!("call void @{name}({holder})")),
        }
        if self.random.chance(50) {
            self.line(format_args!("store {}, {}", self.operand(Type::I64, 0), place.place()));
        }
        self.line(format_args!("call void @poke({})", self.operand(Type::I64, 0)));
        self.observe(self.define(Type::I64, format_args!("load i64, {}", place.place())));
    }

    /// Another pointer to a place with the same pointer in it.
    fn pass_on(&self, holder: Value) -> Value {
        let other = || self.holder_of(self.address(8, 8).value);
        match self.random.below(4) {
            0 => self.held(self.holder_of(holder), 8),
            1 => self.holder_of(self.held(holder, 8)),
            2 => self.select(self.condition(), holder, self.holder_of(self.held(holder, 8))),
            _ => {
                let other = other();
                self.line(format_args!("call void @hand_over({other}, {holder})"));
                other
            }
        }
    }

    /// Calls `using` with an object on the heap, and then frees that. On some paths it may escape instead.
    pub fn with_heap_object(&self, room: u32, using: impl FnOnce(Pointer)) {
        let allocate = |call: String| Pointer {
            value: self.define(Type::POINTER, format_args!("call ptr {call}")),
            room,
            align: 8,
        };
        let kind = self.random.below(5);
        let object = match kind {
            0 => self.initialize(allocate(format!("@_Znwm(i64 {room}) builtin"))),
            1 => allocate(format!("@calloc(i64 {}, i64 8)", room / 8)),
            2 => {
                let old = self.initialize(allocate(format!("@malloc(i64 {room})")));
                allocate(format!("@realloc({}, i64 {})", old.value, 2 * room))
            }
            _ => self.initialize(allocate(format!("@malloc(i64 {room})"))),
        };
        using(object);
        let free = || {
            let word = self.define(Type::I64, format_args!("load i64, {}", object.place()));
            let (name, attributes) = if kind == 0 { ("_ZdlPv", " builtin") } else { ("free", "") };
            self.line(format_args!("call void @{name}({}){attributes}", object.value));
            word
        };
        let consume = || self.define(Type::I64, format_args!("call i64 @consume({})", object.value));
        let may_escape = kind != 0 && self.random.chance(50);
        self.observe(if may_escape { self.either(self.condition(), consume, free) } else { free() });
    }
}
