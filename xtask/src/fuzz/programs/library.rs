//! Calls of the C library, which the optimizer knows by name.

use super::body::{Body, Scope};
use super::values::{Type, Value};
use super::{ARRAY_BYTES, TABLE};

impl Body<'_> {
    /// This many bytes, which may be constant.
    fn bytes_to_read(&self, length: u32) -> Value {
        match self.random.chance(30) {
            true => self.offset(self.program.global(TABLE), self.random.pick(&[0, 1, 8, ARRAY_BYTES - length])),
            false => self.address(length, 1).value,
        }
    }

    /// A string of at most this size, with its terminator.
    fn string(&self, size: u32) -> Value {
        if self.random.chance(40) {
            return self.offset(self.program.global(TABLE), ARRAY_BYTES - size);
        }
        let start = self.address(size, 1).value;
        self.line(format_args!("store i8 0, {}", self.offset(start, size - 1)));
        start
    }

    pub fn library_call(&self) {
        if !self.program.is_hosted() {
            return;
        }
        let most = self.random.pick(&[1, 2, 3, 4, 7, 8, 12, 16, 31, 33]);
        let length = Type::I64.splat(most);
        let length = if self.random.chance(80) { length } else { self.at_most(self.value(length.ty, 0), most) };
        let byte = || self.operand(Type::I32, 0);
        // Only the sign of a comparison's result is specified.
        let observe_order = |call: String, conditions: &str| {
            let (order, condition) = (self.define(Type::I32, call), self.random.word_of(conditions));
            self.observe(self.compare(&format!("icmp {condition}"), order, order.ty.splat(0)));
        };
        let pointer = |call: String| self.define(Type::POINTER, format_args!("call ptr {call}"));
        let written = match self.random.word_of("memcmp memcmp bcmp strcmp strlen memchr strcpy memmove memset") {
            name @ ("memcmp" | "bcmp") => {
                let (mut left, right) = (self.bytes_to_read(most), self.bytes_to_read(most));
                if self.random.chance(50) {
                    left = pointer(format!("@memmove({}, {right}, i64 {most})", self.address(most, 1).value));
                    self.store();
                }
                let conditions = if name == "bcmp" { "eq ne" } else { "eq ne slt sgt" };
                return observe_order(format!("call i32 @{name}({left}, {right}, {length})"), conditions);
            }
            "strcmp" => {
                let call = format!("call i32 @strcmp({}, {})", self.string(most), self.string(most));
                return observe_order(call, "eq ne slt sgt");
            }
            "strlen" => {
                return self.observe(self.define(Type::I64, format_args!("call i64 @strlen({})", self.string(most))));
            }
            "memchr" => {
                let found = pointer(format!("@memchr({}, {}, {length})", self.bytes_to_read(most), byte()));
                return self.observe(self.compare("icmp eq", found, found.ty.splat(0)));
            }
            "strcpy" => pointer(format!("@strcpy({}, {})", self.new_local(40).value, self.string(most))),
            "memmove" => {
                pointer(format!("@memmove({}, {}, {length})", self.address(most, 1).value, self.bytes_to_read(most)))
            }
            _ => pointer(format!("@memset({}, {}, {length})", self.address(most, 1).value, byte())),
        };
        self.observe(self.define(Type::I8, format_args!("load i8, {}", self.offset(written, most / 2))));
    }

    /// Statements that may end with a `longjmp` to before them. As C requires, they change no variable and no local
    /// object, so all of those must come back as they were.
    pub fn with_jump_back(&self) {
        if !self.program.is_hosted() {
            return;
        }
        let buffer = self.alloca("[512 x i8]", 16);
        let result = self.define(Type::I32, format_args!("call i32 @_setjmp({buffer}) returns_twice"));
        self.when(self.compare("icmp eq", result, result.ty.splat(0)), || {
            let (variables, Scope { values, depth, repeats, .. }) =
                (self.variables.borrow().clone(), self.scope.borrow().clone());
            self.scope.replace(Scope { values, depth, repeats, ..Scope::default() });
            self.statements();
            self.publish_checksum();
            self.line(format_args!("call void @jump_if({}, {buffer})", self.condition()));
            self.variables.replace(variables);
        });
    }
}
