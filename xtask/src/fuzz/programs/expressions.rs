//! Expressions of a wanted type, made from the top down, and the checksum that keeps them alive.

use super::body::Body;
use super::values::{Kind, Name, Role, Type, Value, number};

/// The most bits in a vector.
pub const WIDEST: u32 = 1024;

/// Makes a value of the type from operands of at most this depth, unless it does not suit the type.
pub type Recipe<'a> = fn(&Body<'a>, Type, u32) -> Option<Value>;

impl<'a> Body<'a> {
    /// One of the program's types, in this many lanes.
    pub fn type_with(&self, lanes: u32) -> Type {
        let fitting =
            self.program.scalars.iter().filter(|ty| ty.bits * lanes <= WIDEST && (ty.bits != 80 || lanes == 0));
        self.random.among(fitting).unwrap_or(&Type::I8).with_lanes(lanes)
    }

    pub fn int_type_with(&self, lanes: u32) -> Type {
        let ty = self.type_with(lanes);
        ty.ints(ty.bits)
    }

    pub fn vector_length(&self) -> Option<u32> {
        self.random.among(self.program.lengths.iter().copied()).filter(|_| !self.scope.borrow().is_kernel)
    }

    pub fn any_type(&self) -> Type {
        self.type_with(self.vector_length().filter(|_| self.random.chance(70)).unwrap_or(0))
    }

    pub fn depth(&self) -> u32 {
        self.random.pick(&[1, 1, 2, 2, 2, 3, 3, 4])
    }

    pub fn constant(&self, ty: Type, role: Role) -> Value {
        if ty.kind == Kind::Float && !matches!(ty.bits, 32 | 64) {
            return self.float_cast(self.constant(Type::float(64).with_lanes(ty.lanes), role), ty);
        }
        if ty.lanes != 0 && self.random.chance(35) {
            return Value { ty, name: Name::Lanes(ty, role, self.random.word()) };
        }
        ty.splat(if role == Role::Any { self.program.number(ty.lane()) } else { number(self.random, ty, role) })
    }

    pub fn value(&self, ty: Type, depth: u32) -> Value {
        let common: [(u32, Recipe<'a>); 8] = [
            (6, Self::selection),
            (2, Self::reinterpretation),
            (3, Self::regrouped),
            (3, Self::insertion),
            (6, Self::shuffle),
            (2, Self::reduction),
            (1, Self::masked_load),
            (1, Self::unused_undef),
        ];
        let recipe = || match ty.kind {
            _ if self.random.chance(30) => self.program.recipe(&common),
            Kind::Int if ty.bits == 1 && self.random.chance(80) => Self::comparison,
            Kind::Int => self.integer_recipe(),
            _ => self.float_recipe(),
        };
        let made = (0..if depth == 0 { 0 } else { 5 }).find_map(|_| recipe()(self, ty, depth - 1));
        let Some(value) = made else { return self.leaf(ty) };
        let value = self.without_subnormals(value);
        if self.random.chance(50) {
            self.scope.borrow_mut().values.push(value);
        }
        value
    }

    /// The second operand of an operation, which is often a constant or shallow.
    pub fn operand(&self, ty: Type, depth: u32) -> Value {
        if self.random.chance(35) { self.constant(ty, Role::Any) } else { self.value(ty, self.random.below(depth + 1)) }
    }

    pub fn condition(&self) -> Value {
        self.value(Type::I1, 1 + self.random.below(2))
    }

    fn leaf(&self, ty: Type) -> Value {
        let known = {
            let (scope, variables) = (self.scope.borrow(), self.variables.borrow());
            let recent =
                scope.values.iter().rev().filter(|value| value.ty == ty).take(self.random.pick(&[1, 2, 4, 99]));
            let variables = variables[1..].iter().filter(|value| value.ty == ty && !scope.is_kernel);
            self.random.among(recent.chain(self.random.among(variables)).copied())
        };
        if let Some(known) = known.filter(|_| self.random.chance(70)) {
            return known;
        }
        let value = self.without_subnormals(self.read(ty));
        self.scope.borrow_mut().values.push(value);
        value
    }

    fn selection(&self, ty: Type, depth: u32) -> Option<Value> {
        let lanes = if self.random.chance(80) { ty.lanes } else { 0 };
        let condition = self.value(Type::I1.with_lanes(lanes), depth.max(1));
        Some(self.select(condition, self.operand(ty, depth), self.operand(ty, depth)))
    }

    /// A variable that is set on one path only, and read only after that path.
    fn unused_undef(&self, ty: Type, depth: u32) -> Option<Value> {
        let (condition, unset) = (self.condition(), Value { ty, name: self.random.pick(&[Name::Undef, Name::Poison]) });
        let partial = self.either(condition, || self.value(ty, depth), || unset);
        Some(self.select(condition, partial, self.operand(ty, 0)))
    }

    fn reinterpretation(&self, ty: Type, depth: u32) -> Option<Value> {
        let lane = if self.random.chance(25) { Type::I1 } else { self.type_with(0) };
        let lanes = ty.total_bits() / lane.bits;
        let source = lane.with_lanes(if lanes == 1 { 0 } else { lanes });
        let is_allowed = lanes == 1 || (lanes <= 64 && self.vector_length().is_some());
        let has_any_bits = ![lane, ty.lane()].contains(&Type::float(80));
        (is_allowed && has_any_bits && source != ty && source.total_bits() == ty.total_bits())
            .then(|| self.cast("bitcast", self.without_nans(self.value(source, depth)), ty))
    }

    fn comparison(&self, ty: Type, depth: u32) -> Option<Value> {
        let compared = self.type_with(ty.lanes);
        Some(match (compared.kind, self.random.below(10)) {
            (_, 0) => self.binary(self.random.word_of("and or xor"), self.value(ty, depth.max(1)), self.value(ty, 1)),
            (_, 1) => {
                let (first, second) = (self.value(ty, depth.max(1)), self.value(ty, 1));
                let (yes, no) = self.random.pick(&[(second, ty.splat(0)), (ty.splat(1), second)]);
                self.select(first, yes, no)
            }
            (_, 2..5) if let Some(related) = self.related_comparison(ty) => related,
            (Kind::Float, _) => self.float_comparison(compared, depth),
            _ => self.integer_comparison(compared, depth),
        })
    }

    /// Makes the checksum depend on each bit of a value.
    pub fn observe(&self, value: Value) {
        let value = self.without_nans(value);
        let ty = value.ty;
        if ty.lanes != 0 && ty.total_bits() > 64 && self.random.chance(75) {
            let stored =
                if ty.is_plain_bytes() { value } else { self.resize("sext", value, ty.bits.next_multiple_of(8)) };
            let words = stored.ty.bytes().div_ceil(8);
            let slot = self.alloca(format_args!("[{words} x i64]"), 8);
            self.line(format_args!("store i64 0, {}, align 8", self.offset(slot, 8 * (words - 1))));
            self.line(format_args!("store {stored}, {slot}, align 8"));
            self.hash(slot, words);
        } else if (1..=4).contains(&ty.lanes) && self.random.chance(50) {
            (0..ty.lanes).for_each(|lane| self.observe(self.extract(value, Type::I32.splat(lane))));
        } else {
            let whole = self.cast("bitcast", value, Type::int(ty.total_bits()));
            for start in (0..whole.ty.bits).step_by(64) {
                let part = if start == 0 { whole } else { self.with("lshr", whole, start) };
                let word = self.resize(self.random.word_of("zext sext"), part, 64);
                self.assign(0, self.mix(self.variable(0), word));
            }
        }
    }

    pub fn mix(&self, sum: Value, word: Value) -> Value {
        self.binary("add", self.intrinsic("fshl", &[sum, sum, Type::I64.splat(5)]), word)
    }

    pub fn hash(&self, start: Value, words: u32) {
        self.spend(words);
        self.assign(
            0,
            self.define(Type::I64, format_args!("call i64 @hash({}, {start}, i32 {words})", self.variable(0))),
        );
    }
}
