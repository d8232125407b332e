//! The target-independent intrinsics that are not operations of the IR.

use planish_ir::{FloatCond, Inst, IntCond, Op, Type, Value, stem};

use super::build::Scratch;
use super::float::{Format, is_half};
use super::{Lowering, Values};

/// The intrinsics that are functions of the C library with the same name, applied to each lane.
const MATH: &[&str] = &[
    "acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp10", "exp2", "ldexp", "llrint", "llround", "log",
    "log10", "log2", "lrint", "lround", "pow", "sin", "sinh", "tan", "tanh",
];

/// The rounding modes, with the numbers of C's `FLT_ROUNDS`.
#[derive(Clone, Copy)]
pub enum Rounding {
    ToZero,
    ToEven,
    Up,
    Down,
    Away,
}

impl Lowering<'_> {
    pub(super) fn lower_intrinsic(&mut self, name: &str, call: Inst, arguments: &[Value]) -> Value {
        let lowered = self.target.expand_intrinsic(self, name, call.ty, arguments);
        let lowered = lowered.or_else(|| self.expand_intrinsic(stem(name), call, arguments));
        let results = &self.ir.module.signatures[call.signature()].results;
        // The types of a target's own intrinsics have been checked only roughly.
        let lowered = lowered.filter(|&value| match value.some().map(|value| self.ty(value)) {
            Some(Type::TUPLE) => {
                self.parts(value).into_iter().map(|part| self.ty(part)).eq(results.iter().map(|it| it.ty))
            }
            ty => ty.unwrap_or(Type::VOID) == call.ty,
        });
        lowered.unwrap_or_else(|| {
            let refused = self.refuse(format_args!("the intrinsic `llvm.{name}`"), call.ty);
            let results: Values = results.iter().map(|result| self.undef(result.ty)).collect();
            if call.ty == Type::TUPLE { self.tuple(&results) } else { refused }
        })
    }

    /// The value of `llvm.get.rounding`, from a control register with a field at `offset` that picks one of `modes`.
    pub fn rounding_mode(&mut self, register: Value, offset: i64, modes: &[Rounding]) -> Value {
        let register = self.resize(register, Type::I32, false);
        let lowered = self.op_int(Op::LShr, register, offset);
        let field = self.op_int(Op::And, lowered, modes.len().next_power_of_two() as i64 - 1);
        self.nibble(modes.iter().rev().fold(0, |table, &mode| table << 4 | mode as i64), field)
    }

    /// The inverse, for `llvm.set.rounding`. `fesetround` takes the field, and knows every register that has one.
    pub fn set_rounding_mode(&mut self, mode: Value, offset: i64, modes: &[Rounding]) -> Value {
        let fields = modes.iter().zip(0..).fold(0, |table, (&mode, field)| table | field << (4 * mode as i64));
        let field = self.nibble(fields, mode);
        let argument = self.op_int(Op::Shl, field, offset);
        self.call("fesetround", Type::VOID, &[argument])
    }

    /// The four bits of `table` that an `i32` picks.
    fn nibble(&mut self, table: i64, index: Value) -> Value {
        let operands = [self.int(Type::I32, table), self.op_int(Op::Shl, index, 2)];
        let entry = self.op(Op::LShr, operands);
        self.op_int(Op::And, entry, 0xf)
    }

    /// What the target's intrinsic `name` stores at the address that it is given.
    pub fn stored_by(&mut self, name: &str, ty: Type) -> Value {
        let slot = self.scratch(Scratch::Call(0), ty.bytes());
        self.call(name, Type::VOID, &[slot.address]);
        self.load_at(ty, slot, 0)
    }

    /// The value of a call with several results.
    pub fn tuple(&mut self, results: &[Value]) -> Value {
        self.join(Type::TUPLE, results)
    }

    fn expand_intrinsic(&mut self, name: &str, call: Inst, arguments: &[Value]) -> Option<Value> {
        let ty = call.ty;
        Some(match (name, arguments) {
            ("clear_cache" | "pcmarker", _) if ty == Type::VOID => Value::NONE,
            ("arithmetic.fence", &[value]) if ty == self.ty(value) => value,
            ("is.constant" | "get.dynamic.area.offset", _) => self.int(ty, 0),
            ("objectsize", &[_, wants_least, ..]) => self.int(ty, if self.uniform(wants_least)? != 0 { 0 } else { -1 }),
            ("sshl.sat" | "ushl.sat", &[value, amount]) => {
                let shifted = self.op(Op::Shl, [value, amount]);
                let (undo, limit) = if name == "sshl.sat" {
                    (Op::AShr, self.signed_limit(value))
                } else {
                    (Op::LShr, self.int(ty, -1))
                };
                let restored = self.op(undo, [shifted, amount]);
                let fits = self.icmp(IntCond::Eq, restored, value);
                self.select(fits, shifted, limit)
            }
            ("pext" | "pdep" | "clmul", &[left, right]) if [left, right].iter().all(|&it| self.ty(it) == ty) => {
                self.move_bits(name, left, right)?
            }
            _ => {
                return self
                    .float_intrinsic(name, call, arguments)
                    .or_else(|| self.vector_intrinsic(name, call, arguments));
            }
        })
    }

    fn float_intrinsic(&mut self, name: &str, call: Inst, arguments: &[Value]) -> Option<Value> {
        let ty = call.ty;
        Some(match (name, arguments) {
            ("canonicalize", &[value]) => {
                let one = self.bits(ty, Format::of(ty).power_of_two(0));
                self.op(Op::FMul, [value, one])
            }
            ("convert.to.fp16", &[value]) => {
                let half = self.cast(Op::FpTrunc, Type::F16, value);
                self.as_int(half)
            }
            ("convert.from.fp16", &[bits]) => {
                let half = self.bitcast(Type::F16, bits);
                self.cast(Op::FpExt, ty, half)
            }
            ("powi", &[base, exponent]) => {
                self.map_lanes(ty, &[base, exponent], |ir, lanes| ir.integer_power(lanes[0], lanes[1]))
            }
            ("sincos", &[angle]) => {
                let results = ["sin", "cos"].map(|name| self.math(name, self.ty(angle), arguments));
                self.tuple(&results)
            }
            ("modf", &[value]) => {
                let whole = self.op(Op::RoundToZero, [value]);
                let (difference, zero) = (self.op(Op::FSub, [value, whole]), self.int(self.ty(value), 0));
                // An infinity has no fraction either.
                let is_whole = self.fcmp(FloatCond::OEQ, value, whole);
                let fraction = self.select(is_whole, zero, difference);
                let fraction = self.op(Op::CopySign, [fraction, value]);
                self.tuple(&[fraction, whole])
            }
            ("frexp", &[value]) => {
                let (slot, mut exponents) = (self.scratch(Scratch::Call(1), 4), Values::new());
                let exponent_type = self.ir.module.signatures[call.signature()].results.get(1)?.ty;
                let fraction = self.map_lanes(self.ty(value), arguments, |ir, lanes| {
                    let fraction = ir.call_math("frexp", ir.ty(lanes[0]), &[lanes[0], slot.address]);
                    let exponent = ir.load_at(Type::I32, slot, 0);
                    exponents.push(ir.resize(exponent, exponent_type, true));
                    fraction
                });
                let exponent = self.join_lanes(exponent_type, &exponents);
                self.tuple(&[fraction, exponent])
            }
            (_, [_, ..]) if MATH.contains(&name) => self.math(name, ty, arguments),
            _ => return None,
        })
    }

    fn math(&mut self, name: &str, ty: Type, arguments: &[Value]) -> Value {
        self.map_lanes(ty, arguments, |ir, lanes| match (name, lanes) {
            ("ldexp", &[value, exponent]) => {
                let exponent = ir.clamp_to_i32(exponent);
                ir.call_math(name, ty.lane(), &[value, exponent])
            }
            _ if ty.lane().is_int() => {
                let long = ir.call_math(name, if name.starts_with("ll") { Type::I64 } else { ir.limits.word }, lanes);
                ir.resize(long, ty, true)
            }
            _ => ir.call_math(name, ty.lane(), lanes),
        })
    }

    fn clamp_to_i32(&mut self, mut value: Value) -> Value {
        if self.ty(value).bits() > 32 {
            value = self.op_int(Op::SMax, value, i32::MIN.into());
            value = self.op_int(Op::SMin, value, i32::MAX.into());
        }
        self.resize(value, Type::I32, true)
    }

    fn integer_power(&mut self, base: Value, exponent: Value) -> Value {
        let ty = self.ty(base);
        if let Some(exponent @ -64..=64) = self.function().as_signed(exponent) {
            let one = self.bits(ty, Format::of(ty).power_of_two(0));
            let (mut product, mut square, magnitude) = (None, base, exponent.unsigned_abs());
            for bit in 0..u64::BITS - magnitude.leading_zeros() {
                square = if bit == 0 { square } else { self.op(Op::FMul, [square, square]) };
                if magnitude >> bit & 1 != 0 {
                    product = Some(product.map_or(square, |product| self.op(Op::FMul, [product, square])));
                }
            }
            let product = product.unwrap_or(one);
            return if exponent < 0 { self.op(Op::FDiv, [one, product]) } else { product };
        }
        if is_half(ty) {
            let single = self.cast(Op::FpExt, Type::F32, base);
            let power = self.integer_power(single, exponent);
            return self.cast(Op::FpTrunc, ty, power);
        }
        let exponent = self.clamp_to_i32(exponent);
        self.call(&format!("__powi{}2", super::convert::mode(ty)), ty, &[base, exponent])
    }
}
