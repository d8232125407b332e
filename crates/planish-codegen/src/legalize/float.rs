//! Floating-point operations that the target lacks: in terms of others, in a wider format, or by the libraries.

use planish_ir::{Flags, FloatCond, Inst, IntCond, Kind, Op, Type, Value};

use super::build::low_bits;
use super::{Lowering, Values};

/// The layout of a binary floating-point format.
#[derive(Clone, Copy)]
pub(super) struct Format {
    /// The bits after the binary point.
    pub fraction_bits: u32,
    /// 1 if the bit before the point is stored, and else 0.
    stored_units: u32,
    pub max_exponent: i32,
}

impl Format {
    pub fn of(ty: Type) -> Format {
        let (fraction_bits, max_exponent) = match ty.kind() {
            Kind::F16 => (10, 15),
            Kind::BF16 => (7, 127),
            Kind::F32 => (23, 127),
            Kind::F64 => (52, 1023),
            Kind::F80 => (63, 16383),
            _ => (112, 16383),
        };
        Format { fraction_bits, stored_units: (ty.kind() == Kind::F80).into(), max_exponent }
    }

    /// The bits of a normal power of two, or of infinity if it is too large.
    pub fn power_of_two(self, exponent: i32) -> u128 {
        let biased = (exponent.min(self.max_exponent + 1) + self.max_exponent) as u128;
        (biased << self.stored_units | u128::from(self.stored_units)) << self.fraction_bits
    }
}

/// Whether arithmetic on this type is done in `float`.
pub(super) fn is_half(ty: Type) -> bool {
    matches!(ty.kind(), Kind::F16 | Kind::BF16)
}

impl Lowering<'_> {
    /// States an operation on scalars or vectors in terms of simpler ones of the same type.
    pub(super) fn expand_float(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [left, right, third]) = (inst.ty, inst.args);
        Some(match inst.op {
            Op::FNeg | Op::FAbs | Op::CopySign => {
                let (bits, sign) = (self.as_int(left), self.single_bit(ty.as_int(), ty.bits() - 1));
                let others = self.not(sign);
                let mut bits =
                    if inst.op == Op::FNeg { self.op(Op::Xor, [bits, sign]) } else { self.op(Op::And, [bits, others]) };
                if inst.op == Op::CopySign {
                    let signed = self.as_int(right);
                    let sign = self.op(Op::And, [signed, sign]);
                    bits = self.op(Op::Or, [bits, sign]);
                }
                self.bitcast(ty, bits)
            }
            Op::FMulAdd => {
                let probe = Inst::new(Op::Fma, ty.lane(), [self.undef(ty.lane()); 3]);
                if self.target.selects(self.ir.module, self.ir.function, &probe, &probe.args) {
                    return Some(self.build(Inst { op: Op::Fma, ..inst }));
                }
                let [(left, first), (right, second), (addend, last)] = [left, right, third].map(|operand| {
                    self.made_by(Op::FNeg, operand).map_or((operand, false), |[negated, ..]| (negated, true))
                });
                let product = self.op(Op::FMul, [left, right]);
                match (first != second, last) {
                    (true, _) => self.op(Op::FSub, [third, product]),
                    (false, true) => self.op(Op::FSub, [product, addend]),
                    (false, false) => self.op(Op::FAdd, [product, third]),
                }
            }
            Op::FMinNum | Op::FMaxNum | Op::FMinimum | Op::FMaximum => self.extreme(inst),
            _ => return None,
        })
    }

    fn extreme(&mut self, inst: Inst) -> Value {
        let [left, right, _] = inst.args;
        let is_minimum = matches!(inst.op, Op::FMinNum | Op::FMinimum);
        let is_left = self.fcmp(if is_minimum { FloatCond::OLT } else { FloatCond::OGT }, left, right);
        // This is `right` if either is a NaN.
        let mut result = self.select(is_left, left, right);
        let keeps_nan = matches!(inst.op, Op::FMinimum | Op::FMaximum);
        if keeps_nan && !inst.flags.contains(Flags::NO_SIGNED_ZEROS) {
            let bits = [left, right].map(|operand| self.as_int(operand));
            let merged = self.op(if is_minimum { Op::Or } else { Op::And }, bits);
            let (is_tied, merged) = (self.fcmp(FloatCond::OEQ, left, right), self.bitcast(inst.ty, merged));
            result = self.select(is_tied, merged, result);
        }
        let suspect = if keeps_nan { left } else { right };
        let infinity = Format::of(inst.ty).power_of_two(i32::MAX);
        let is_number = self.uniform(suspect).is_some_and(|bits| bits & low_bits(inst.ty.bits() - 1) <= infinity);
        if is_number || inst.flags.contains(Flags::NO_NANS) {
            return result;
        }
        let is_nan = self.fcmp(FloatCond::UNO, suspect, suspect);
        self.select(is_nan, left, result)
    }

    /// An operation on 16-bit floats in a wider format, or one on other scalars by a call.
    pub(super) fn lower_float(&mut self, inst: Inst) -> Option<Value> {
        let operands = &inst.args[..inst.op.fixed_operands()?];
        let ty = self.ty(operands[0]);
        if is_half(ty) {
            // Rounding twice is harmless in a format with more than twice the precision of the exact product.
            let wide = ty.with_lane(if inst.op == Op::Fma { Type::F64 } else { Type::F32 });
            let mut widened = Inst { ty: if inst.op == Op::FCmp { inst.ty } else { wide }, ..inst };
            widened.args[..operands.len()]
                .iter_mut()
                .for_each(|operand| *operand = self.cast(Op::FpExt, wide, *operand));
            let result = self.build(widened);
            return Some(if inst.op == Op::FCmp { result } else { self.cast(Op::FpTrunc, ty, result) });
        }
        let mode = super::convert::mode(ty);
        let name = match inst.op {
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => {
                let operation = ["add", "sub", "mul", "div"][inst.op as usize - Op::FAdd as usize];
                return Some(self.call(&format!("__{operation}{mode}3"), ty, operands));
            }
            Op::FCmp => return Some(self.compare_by_call(inst.float_cond(), operands)),
            Op::FRem => "fmod",
            Op::Sqrt => "sqrt",
            Op::Floor => "floor",
            Op::Ceil => "ceil",
            Op::RoundToZero => "trunc",
            Op::RoundEven if inst.rounds_by_mode() => "rint",
            Op::RoundEven => "roundeven",
            Op::RoundAway => "round",
            Op::Fma => "fma",
            _ => return None,
        };
        Some(self.call_math(name, ty, operands))
    }

    /// Calls the variant of a function of the C library that suits the type of its first argument.
    pub(super) fn call_math(&mut self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let ty = self.ty(arguments[0]);
        if is_half(ty) {
            let widen = |&argument: &Value| {
                if self.ty(argument) == ty { self.cast(Op::FpExt, Type::F32, argument) } else { argument }
            };
            let arguments: Values = arguments.iter().map(widen).collect();
            let value = self.call_math(name, if result == ty { Type::F32 } else { result }, &arguments);
            return if result == ty { self.cast(Op::FpTrunc, ty, value) } else { value };
        }
        let suffix = match ty.kind() {
            Kind::F32 => "f",
            Kind::F64 => "",
            Kind::F128 if self.ir.module.architecture() == "x86_64" => "f128",
            _ => "l",
        };
        self.call(&format!("{name}{suffix}"), result, arguments)
    }

    fn compare_by_call(&mut self, cond: FloatCond, operands: &[Value]) -> Value {
        let (name, test) = match cond {
            FloatCond::FALSE => return self.int(Type::I1, 0),
            FloatCond::OEQ => ("eq", IntCond::Eq),
            FloatCond::OGT => ("gt", IntCond::Sgt),
            FloatCond::OGE => ("ge", IntCond::Sge),
            FloatCond::OLT => ("lt", IntCond::Slt),
            FloatCond::OLE => ("le", IntCond::Sle),
            FloatCond::UNO => ("unord", IntCond::Ne),
            FloatCond::UEQ => {
                let cases = [FloatCond::UNO, FloatCond::OEQ].map(|cond| self.compare_by_call(cond, operands));
                return self.op(Op::Or, cases);
            }
            _ => {
                let opposite = self.compare_by_call(cond.negated(), operands);
                return self.not(opposite);
            }
        };
        let order = self.call(&format!("__{name}{}2", super::convert::mode(self.ty(operands[0]))), Type::I32, operands);
        self.icmp_int(test, order, 0)
    }
}
