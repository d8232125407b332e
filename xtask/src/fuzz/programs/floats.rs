//! Floating-point operations whose results are the same everywhere, but for the bits of a NaN.

use super::body::Body;
use super::expressions::Recipe;
use super::values::{Kind, Type, Value};
use crate::fuzz::configuration::Machine;

const CONDITIONS: &str = "oeq one olt olt ole ogt ogt oge ord ueq une ult ule ugt uge uno";

impl<'a> Body<'a> {
    pub fn float_recipe(&self) -> Recipe<'a> {
        self.program.recipe::<Recipe<'a>>(&[
            (10, Self::float_arithmetic),
            (5, Self::float_unary),
            (3, Self::extreme),
            (3, Self::compare_and_select),
            (1, Self::sign_copy),
            (2, Self::multiply_add),
            (5, Self::conversion),
            (1, Self::finite_arithmetic),
        ])
    }

    fn float_constant(&self, ty: Type, number: f64) -> Value {
        let bits = if ty.bits == 32 { 32 } else { 64 };
        self.float_cast(Type::float(bits).with_lanes(ty.lanes).splat(number.to_bits()), ty)
    }

    pub fn float_cast(&self, value: Value, ty: Type) -> Value {
        self.cast(if ty.bits < value.ty.bits { "fptrunc" } else { "fpext" }, value, ty)
    }

    fn replace_nans(&self, value: Value, number: f64) -> Value {
        self.select(self.compare("fcmp uno", value, value), self.float_constant(value.ty, number), value)
    }

    /// Makes the bits of any value safe to look at.
    pub fn without_nans(&self, value: Value) -> Value {
        if value.ty.kind == Kind::Float { self.replace_nans(value, 42.0) } else { value }
    }

    /// MRISC32 flushes subnormal `float`s to zero, so there every tiny one is replaced.
    pub fn without_subnormals(&self, value: Value) -> Value {
        if self.program.machine != Machine::Mrisc32 || value.ty.lane() != Type::float(32) {
            return value;
        }
        let least = self.float_constant(value.ty, 2f64.powi(-60));
        self.select(self.compare("fcmp olt", self.intrinsic("fabs", &[value]), least), value.ty.splat(0), value)
    }

    pub fn float_comparison(&self, ty: Type, depth: u32) -> Value {
        let x = self.value(ty, depth);
        if self.random.chance(12) {
            // Quiet and signalling NaNs are the two lowest classes, and go together.
            let classes = self.random.below(256) << 2 | self.random.pick(&[0, 3]);
            return self.overloaded("is.fpclass", &[ty], ty.ints(1), &[x, Type::I32.splat(classes)]);
        }
        self.compare(&format!("fcmp {}", self.random.word_of(CONDITIONS)), x, self.operand(ty, depth))
    }

    fn float_arithmetic(&self, ty: Type, depth: u32) -> Option<Value> {
        let is_remainder = self.program.is_hosted() && self.random.chance(3);
        let op = if is_remainder { "frem" } else { self.random.word_of("fadd fadd fsub fmul fmul fdiv") };
        let (x, y) = (self.value(ty, depth), self.operand(ty, depth));
        Some(if self.random.chance(25) { self.binary(op, y, x) } else { self.binary(op, x, y) })
    }

    fn float_unary(&self, ty: Type, depth: u32) -> Option<Value> {
        Some(
            match self.random.word_of("fneg fneg fneg fabs fabs sqrt floor ceil trunc round roundeven rint nearbyint") {
                "fneg" => self.define(ty, format_args!("fneg {}", self.value(ty, depth))),
                "round" | "roundeven" | "rint" | "nearbyint" if !self.program.is_hosted() => return None,
                name => self.intrinsic(name, &[self.value(ty, depth)]),
            },
        )
    }

    fn extreme(&self, ty: Type, depth: u32) -> Option<Value> {
        let operands = [self.value(ty, depth), self.operand(ty, depth)];
        Some(match self.random.word_of("minnum maxnum minimum maximum minimumnum maximumnum") {
            // These may treat a signalling NaN either way, and may give either zero.
            name @ ("minnum" | "maxnum") => {
                self.with("fadd", self.intrinsic(name, &operands.map(|x| self.replace_nans(x, f64::NAN))), 0)
            }
            name => self.intrinsic(name, &operands),
        })
    }

    fn compare_and_select(&self, ty: Type, depth: u32) -> Option<Value> {
        let (x, y) = (self.value(ty, depth), self.operand(ty, depth));
        let condition = self.compare(&format!("fcmp {}", self.random.word_of(CONDITIONS)), x, y);
        Some(match self.random.below(5) {
            0 => self.select(condition, self.define(ty, format_args!("fneg {x}")), x),
            1 | 2 => self.select(condition, y, x),
            _ => self.select(condition, x, y),
        })
    }

    fn sign_copy(&self, ty: Type, depth: u32) -> Option<Value> {
        Some(self.intrinsic("copysign", &[self.operand(ty, depth), self.without_nans(self.value(ty, depth))]))
    }

    /// A number so small and whole that the order of operations on a few of them does not matter.
    pub fn small_whole_number(&self, ty: Type, depth: u32) -> Value {
        self.cast("sitofp", self.with("ashr", self.value(ty.ints(8), depth), 3), ty)
    }

    fn multiply_add(&self, ty: Type, depth: u32) -> Option<Value> {
        if self.random.chance(40) {
            return Some(self.intrinsic("fmuladd", &[(); 3].map(|()| self.small_whole_number(ty, depth))));
        }
        self.program
            .is_hosted()
            .then(|| self.intrinsic("fma", &[self.value(ty, depth), self.operand(ty, depth), self.operand(ty, depth)]))
    }

    fn conversion(&self, ty: Type, depth: u32) -> Option<Value> {
        let source = self.value(self.type_with(ty.lanes), depth);
        Some(match source.ty.kind {
            Kind::Float => self.float_cast(source, ty),
            _ => self.cast(self.random.word_of("sitofp uitofp"), source, ty),
        })
    }

    /// An operation that promises finite numbers, whose result counts only if they are.
    fn finite_arithmetic(&self, ty: Type, depth: u32) -> Option<Value> {
        let (op, x, y) = (self.random.word_of("fadd fsub fmul"), self.value(ty, depth), self.operand(ty, depth));
        let size = self.intrinsic("fabs", &[self.binary(op, x, y)]);
        let is_finite = self.compare("fcmp olt", size, self.float_constant(ty, f64::INFINITY));
        Some(self.select(is_finite, self.binary(&format!("{op} nnan ninf"), x, y), x))
    }

    pub fn converted_float(&self, ty: Type, depth: u32) -> Option<Value> {
        let source = Some(self.type_with(ty.lanes)).filter(|source| source.kind == Kind::Float)?;
        let (x, op) = (self.value(source, depth), self.random.word_of("fptosi fptoui"));
        if self.random.chance(50) {
            return Some(self.overloaded(&format!("{op}.sat"), &[ty, source], ty, &[x]));
        }
        let limit = 2f64.powi((ty.bits - u32::from(op == "fptosi")).min(127) as i32);
        let above =
            self.compare("fcmp ogt", x, self.float_constant(source, if op == "fptosi" { -limit } else { -1.0 }));
        let fits = self.binary("and", above, self.compare("fcmp olt", x, self.float_constant(source, limit)));
        Some(self.select(fits, self.cast(op, x, ty), ty.splat(7)))
    }
}
