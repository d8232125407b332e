//! Integer operations, on scalars and vectors alike.

use super::body::Body;
use super::expressions::{Recipe, WIDEST};
use super::values::{Role, Type, Value};
use crate::fuzz::configuration::Machine;

pub const CONDITIONS: &str = "eq ne ult ule ugt uge slt sle sgt sge";

impl<'a> Body<'a> {
    pub fn integer_recipe(&self) -> Recipe<'a> {
        self.program.recipe::<Recipe<'a>>(&[
            (14, Self::arithmetic),
            (6, Self::shift),
            (2, Self::division),
            (8, Self::resized),
            (3, Self::bit_count),
            (4, Self::bounded),
            (2, Self::funnel_shift),
            (2, Self::overflow),
            (1, Self::three_way),
            (4, Self::flags_that_hold),
            (4, Self::guarded_poison),
            (10, Self::idiom),
            (3, Self::converted_float),
            (2, Self::promised),
        ])
    }

    pub fn integer_comparison(&self, ty: Type, depth: u32) -> Value {
        let condition = format!("icmp {}", self.random.word_of(CONDITIONS));
        let (x, y) = (self.value(ty, depth), self.operand(ty, depth));
        self.scope.borrow_mut().compared.push((x, y));
        self.scope.borrow_mut().values.push(x);
        self.compare(&condition, x, y)
    }

    /// A comparison that an earlier one may settle, or nearly.
    pub fn related_comparison(&self, result: Type) -> Option<Value> {
        let earlier = self.scope.borrow().compared.clone();
        let (x, y) =
            self.random.among(earlier.into_iter().rev().filter(|pair| pair.0.ty.lanes == result.lanes).take(2))?;
        let near = |value: Value| match self.random.below(10) {
            0 | 1 => self.with("add", value, self.random.pick(&[-2, -1, -1, 1, 1, 2])),
            2 => self.binary(self.random.word_of("add sub and or"), value, self.operand(value.ty, 0)),
            3 => self.operand(value.ty, 0),
            _ => value,
        };
        let (x, y) = self.random.pick(&[(x, y), (x, y), (y, x)]);
        let (extension, bits) = (self.random.word_of("zext sext"), self.int_type_with(result.lanes).bits);
        let bits = if self.random.chance(15) { bits } else { x.ty.bits };
        let [x, y] = [x, y].map(|value| self.resize(extension, near(value), bits));
        Some(self.compare(&format!("icmp {}", self.random.word_of(CONDITIONS)), x, y))
    }

    /// A value in a range that the optimizer knows of only because it is told.
    fn promised(&self, ty: Type, depth: u32) -> Option<Value> {
        if ty.lanes != 0 || ty.bits < 6 || self.scope.borrow().is_kernel {
            return None;
        }
        let (most, slot) = (self.random.pick(&[1, 3, 7]), self.alloca(ty, 16));
        let least = self.random.pick(&[0, -1, self.program.number(ty)]);
        let value = self.with("add", self.at_most(self.value(ty, depth), most), least);
        self.line(format_args!("store volatile {value}, {slot}, align 16"));
        // A wider bound could wrap around in an `i128`.
        let is_range = ty.bits <= 128 && self.random.chance(40);
        let range = format!(", !range !{{{}, {}}}", ty.splat(least), ty.splat(least.wrapping_add((most + 1).into())));
        let value = self.define(ty, format_args!("load {ty}, {slot}, align 16{}", if is_range { &range } else { "" }));
        let holds = || self.compare("icmp ule", self.with("sub", value, least), ty.splat(most));
        if !is_range && self.random.chance(50) {
            self.line(format_args!("call void @llvm.assume({})", holds()));
        } else if !is_range {
            let (onward, never) = (self.new_block(), self.new_block());
            self.branch(holds(), onward, never);
            self.enter(never);
            self.line("unreachable");
            self.enter(onward);
        }
        self.scope
            .borrow_mut()
            .compared
            .push((value, ty.splat(least.wrapping_add(self.random.pick(&[0, most]).into()))));
        Some(value)
    }

    fn arithmetic(&self, ty: Type, depth: u32) -> Option<Value> {
        let (x, y) = (self.value(ty, depth), self.operand(ty, depth));
        let (x, y) = if self.random.chance(20) { (y, x) } else { (x, y) };
        Some(self.binary(self.random.word_of("add add sub mul and and or xor"), x, y))
    }

    /// A value from zero to `most`, which its type must be able to hold.
    pub fn at_most(&self, value: Value, most: u32) -> Value {
        match self.random.below(6) {
            0 => self.intrinsic("umin", &[value, value.ty.splat(most)]),
            1 if (most + 1).ilog2() < value.ty.bits => self.with("urem", value, most + 1),
            _ => self.with("and", value, most),
        }
    }

    pub fn shift_amount(&self, ty: Type, depth: u32) -> Value {
        if ty.lanes != 0 && self.random.chance(40) {
            return self.broadcast(self.shift_amount(ty.lane(), depth), ty.lanes);
        }
        self.at_most(self.value(ty, depth), ty.bits - 1)
    }

    fn shift(&self, ty: Type, depth: u32) -> Option<Value> {
        let op = self.random.word_of("shl lshr ashr");
        Some(if self.random.chance(65) {
            self.binary(op, self.value(ty, depth), self.constant(ty, Role::ShiftAmount))
        } else {
            self.binary(op, self.operand(ty, depth), self.shift_amount(ty, depth))
        })
    }

    fn division(&self, ty: Type, depth: u32) -> Option<Value> {
        // Wide division is a long loop in each lane.
        if ty.bits == 1 || (ty.bits > 64 && ty.lanes > 2) {
            return None;
        }
        let divisor = if self.random.chance(65) {
            self.constant(ty, Role::Divisor)
        } else {
            let any = self.value(ty, depth);
            self.select(self.compare("icmp ugt", self.with("add", any, 1), ty.splat(1)), any, ty.splat(1))
        };
        Some(self.binary(self.random.word_of("udiv sdiv urem srem"), self.value(ty, depth), divisor))
    }

    fn resized(&self, ty: Type, depth: u32) -> Option<Value> {
        let bits = self.random.pick(&[1, ty.bits * 2, ty.bits.div_ceil(2)]);
        let source = if self.random.chance(60) { self.int_type_with(ty.lanes) } else { ty.ints(bits) };
        (source != ty && source.total_bits() <= WIDEST).then(|| {
            self.resize(
                self.random.word_of("zext sext"),
                self.value(source, depth.max((source.bits == 1).into())),
                ty.bits,
            )
        })
    }

    fn bit_count(&self, ty: Type, depth: u32) -> Option<Value> {
        Some(match self.random.word_of("ctpop bswap bitreverse ctlz cttz abs") {
            "bswap" if !ty.bits.is_multiple_of(16) => return None,
            name @ ("ctlz" | "cttz" | "abs") => self.without_poison(name, self.value(ty, depth)),
            name => self.intrinsic(name, &[self.value(ty, depth)]),
        })
    }

    /// `ctlz`, `cttz` or `abs`, with a result for every operand.
    pub fn without_poison(&self, name: &str, x: Value) -> Value {
        // QEMU 7.2's `ctzw` of zero counts on into the upper half of the register.
        let avoids_zero = name == "cttz" && x.ty.bits == 32 && self.program.machine == Machine::Riscv64b;
        let x = if avoids_zero { self.with("or", x, x.ty.least()) } else { x };
        self.intrinsic(name, &[x, Type::I1.splat(0)])
    }

    fn bounded(&self, ty: Type, depth: u32) -> Option<Value> {
        let name = self.random.word_of("umin umax smin smax uadd.sat usub.sat sadd.sat ssub.sat");
        Some(self.intrinsic(name, &[self.value(ty, depth), self.operand(ty, depth)]))
    }

    fn funnel_shift(&self, ty: Type, depth: u32) -> Option<Value> {
        let high = self.value(ty, depth);
        let low = if self.random.chance(50) { high } else { self.operand(ty, depth) };
        Some(self.intrinsic(self.random.word_of("fshl fshr"), &[high, low, self.operand(ty, depth)]))
    }

    /// The result of an operation such as `uadd`, and whether it overflowed.
    fn checked(&self, op: &str, x: Value, y: Value) -> (Value, Value) {
        let fields = self.fields(&[x.ty, x.ty.ints(1)], |name, structure| {
            self.line(format_args!("{name} = call {structure} @llvm.{op}.with.overflow.{}({x}, {y})", x.ty.suffix()));
        });
        (fields[0], fields[1])
    }

    fn overflow(&self, ty: Type, depth: u32) -> Option<Value> {
        let op = self.random.word_of("uadd sadd usub ssub umul smul");
        let (result, overflows) = self.checked(op, self.value(ty, depth), self.operand(ty, depth));
        self.scope.borrow_mut().values.extend([result, overflows]);
        Some(match self.random.below(3) {
            0 => self.select(overflows, self.operand(ty, 0), result),
            1 => self.binary(self.random.word_of("add sub"), result, self.resize("zext", overflows, ty.bits)),
            _ => {
                let carry = self.resize("zext", overflows, ty.bits);
                let (partial, first) = self.checked(op, self.value(ty, 0), self.operand(ty, 0));
                let (high, second) = self.checked(op, partial, carry);
                self.binary("xor", high, self.resize("sext", self.binary("or", first, second), ty.bits))
            }
        })
    }

    fn three_way(&self, ty: Type, depth: u32) -> Option<Value> {
        let compared = self.int_type_with(ty.lanes);
        (ty.bits > 1).then(|| {
            let operands = [self.value(compared, depth), self.operand(compared, depth)];
            self.overloaded(self.random.word_of("scmp ucmp"), &[ty, compared], ty, &operands)
        })
    }

    /// An operation whose operands are too small to break its flags.
    fn flags_that_hold(&self, ty: Type, depth: u32) -> Option<Value> {
        if ty.bits < 4 {
            return None;
        }
        let (half, is_signed) = (ty.bits / 2, self.random.chance(50));
        let (extension, right, flag) = if is_signed { ("sext", "ashr", "nsw") } else { ("zext", "lshr", "nuw") };
        let fitting = |bits: u32| match self.random.below(3) {
            0 => self.with(right, self.value(ty, depth), ty.bits - bits),
            1 => ty.splat(self.random.below(1 << (bits - 1).min(13))),
            _ => self.resize(extension, self.value(ty.ints(bits), depth), ty.bits),
        };
        let amount = 1 + self.random.below(half);
        Some(match self.random.below(7) {
            0 => self.binary(&format!("add {flag}"), fitting(self.random.pick(&[half, ty.bits - 1])), fitting(half)),
            1 => self.binary("sub nsw", fitting(half), fitting(half)),
            2 => self.binary(&format!("mul {flag}"), fitting(half), fitting(half)),
            3 => self.with(&format!("shl {flag}"), fitting(ty.bits - amount), amount),
            4 => self.with(&format!("{right} exact"), self.with("shl", self.value(ty, depth), half), amount),
            5 => {
                let factor = 1 + self.random.below(1 << (half - 1).min(6));
                let product = self.with("mul", fitting(half), factor);
                self.with(if is_signed { "sdiv exact" } else { "udiv exact" }, product, factor)
            }
            _ => {
                let low = self.with("lshr", self.value(ty, depth), ty.bits - amount);
                self.binary("or disjoint", self.with("shl", self.value(ty, depth), amount), low)
            }
        })
    }

    /// An operation that may give poison, and the condition under which it does not.
    fn risky(&self, x: Value, y: Value) -> (Value, Value) {
        let (ty, zero) = (x.ty, x.ty.splat(0));
        let is_equal = |one, other| self.compare("icmp eq", one, other);
        let (sign, flag, right, extension) =
            self.random.pick(&[("s", "nsw", "ashr", "sext"), ("u", "nuw", "lshr", "zext")]);
        match self.random.below(12) {
            0 => (self.binary("or disjoint", x, y), is_equal(self.binary("and", x, y), zero)),
            1 => {
                let fits = self.compare("icmp ule", y, ty.splat(ty.bits - 1));
                (self.binary(self.random.word_of("shl lshr ashr"), x, y), fits)
            }
            2 | 3 => {
                let amount = self.constant(ty, Role::ShiftAmount);
                let (op, flag, back) = self.random.pick(&[("shl", flag, right), (right, "exact", "shl")]);
                let restored = self.binary(back, self.binary(op, x, amount), amount);
                (self.binary(&format!("{op} {flag}"), x, amount), is_equal(restored, x))
            }
            4 if ty.bits > 1 => {
                let narrow = ty.ints(self.random.pick(&[1, ty.bits / 2, ty.bits - 1]));
                let restored = self.cast(extension, self.cast("trunc", x, narrow), ty);
                let truncated = self.cast(&format!("trunc {flag}"), x, narrow);
                (self.cast(self.random.word_of("zext sext"), truncated, ty), is_equal(restored, x))
            }
            5 if ty.bits > 1 => {
                let narrow = self.resize("zext", x, ty.bits / 2);
                (self.cast("zext nneg", narrow, ty), self.compare("icmp sge", narrow, narrow.ty.splat(0)))
            }
            6 => {
                let holds = self.compare(&format!("icmp samesign {}", self.random.word_of(CONDITIONS)), x, y);
                (self.resize(extension, holds, ty.bits), self.compare("icmp sge", self.binary("xor", x, y), zero))
            }
            7 if ty.bits <= 128 => {
                let (name, excluded) = self.random.pick(&[("ctlz", 0), ("cttz", 0), ("abs", ty.least())]);
                (self.intrinsic(name, &[x, Type::I1.splat(1)]), self.compare("icmp ne", x, ty.splat(excluded)))
            }
            _ => {
                let op = self.random.word_of("add add sub mul");
                let overflows = self.checked(&format!("{sign}{op}"), x, y).1;
                (self.binary(&format!("{op} {flag}"), x, y), self.with("xor", overflows, 1))
            }
        }
    }

    /// Poison that flows on for a while, and is then kept out of the result.
    fn guarded_poison(&self, ty: Type, depth: u32) -> Option<Value> {
        let (x, y) = (self.value(ty, depth), self.operand(ty, depth));
        let (mut result, is_defined) = self.risky(x, y);
        for _ in 0..self.random.below(3) {
            let other = self.random.pick(&[x, y, self.constant(ty, Role::Any)]);
            result = match self.random.below(4) {
                0 => self.resize(
                    "sext",
                    self.compare(&format!("icmp {}", self.random.word_of(CONDITIONS)), result, other),
                    ty.bits,
                ),
                _ => self.binary(self.random.word_of("add sub mul and or xor"), result, other),
            };
        }
        let fallback = self.random.pick(&[x, ty.splat(0), ty.splat(-1)]);
        Some(match self.random.below(5) {
            0 => self.binary(
                "and",
                self.define(ty, format_args!("freeze {result}")),
                self.resize("sext", is_defined, ty.bits),
            ),
            1 => {
                let holds = self.compare(&format!("icmp {}", self.random.word_of(CONDITIONS)), result, y);
                self.resize("zext", self.select(is_defined, holds, holds.ty.splat(0)), ty.bits)
            }
            2 if ty.lanes == 0 => self.either(is_defined, || result, || fallback),
            _ => self.select(is_defined, result, fallback),
        })
    }
}
