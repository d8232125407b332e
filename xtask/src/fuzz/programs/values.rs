//! Types, values and constants, which print as LLVM IR.

use std::fmt::{self, Display, Formatter};

use planish_random::Random;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Int,
    Float,
    Pointer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    /// Zero for a scalar.
    pub lanes: u32,
}

impl Type {
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const POINTER: Type = Type { kind: Kind::Pointer, bits: 64, lanes: 0 };

    pub const fn int(bits: u32) -> Type {
        Type { kind: Kind::Int, bits, lanes: 0 }
    }

    pub const fn float(bits: u32) -> Type {
        Type { kind: Kind::Float, bits, lanes: 0 }
    }

    pub fn with_lanes(self, lanes: u32) -> Type {
        Type { lanes, ..self }
    }

    pub fn lane(self) -> Type {
        self.with_lanes(0)
    }

    /// Integers of this width, in as many lanes.
    pub fn ints(self, bits: u32) -> Type {
        Type::int(bits).with_lanes(self.lanes)
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.lanes.max(1)
    }

    pub fn bytes(self) -> u32 {
        self.total_bits().div_ceil(8)
    }

    /// Whether any bytes are a value of it, and a store of it defines all of its bytes.
    pub fn is_plain_bytes(self) -> bool {
        self.bits.is_multiple_of(8) && self.lane() != Type::float(80)
    }

    /// Its spelling in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let lanes = if self.lanes == 0 { String::new() } else { format!("v{}", self.lanes) };
        match self.kind {
            Kind::Int => format!("{lanes}i{}", self.bits),
            Kind::Float => format!("{lanes}f{}", self.bits),
            Kind::Pointer => format!("{lanes}p0"),
        }
    }

    pub fn splat(self, number: impl Into<i128>) -> Value {
        Value { ty: self, name: Name::Splat(self, number.into()) }
    }

    pub fn poison(self) -> Value {
        Value { ty: self, name: Name::Poison }
    }

    /// The least signed integer, or that of 128 bits for a wider type.
    pub fn least(self) -> i128 {
        -1 << (self.bits.min(128) - 1)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.lanes, self.kind, self.bits) {
            (1.., ..) => write!(f, "<{} x {}>", self.lanes, self.lane()),
            (_, Kind::Int, bits) => write!(f, "i{bits}"),
            (_, Kind::Pointer, _) => f.write_str("ptr"),
            (_, Kind::Float, 16) => f.write_str("half"),
            (_, Kind::Float, 32) => f.write_str("float"),
            (_, Kind::Float, 64) => f.write_str("double"),
            (_, Kind::Float, 80) => f.write_str("x86_fp80"),
            (_, Kind::Float, _) => f.write_str("fp128"),
        }
    }
}

/// What a constant is for, which limits the numbers that it may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Any,
    ShiftAmount,
    /// Neither 0 nor -1.
    Divisor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Name {
    Local(usize),
    /// A program's seed, and the number of one of its variables.
    Global(u64, u32),
    /// The same integer in each lane. For a `float` or a `double`, it is the bits of a `double`.
    Splat(Type, i128),
    /// A constant whose lanes are drawn from this seed.
    Lanes(Type, Role, u64),
    Poison,
    Undef,
}

/// It prints with its type, and its name prints without.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Value {
    pub ty: Type,
    pub name: Name,
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Name::Local(number) => write!(f, "%v{number}"),
            Name::Global(seed, number) => write!(f, "@p{seed}.g{number}"),
            Name::Poison => f.write_str("poison"),
            Name::Undef => f.write_str("undef"),
            Name::Splat(_, 0) => f.write_str("zeroinitializer"),
            Name::Splat(ty, number) if ty.lanes != 0 => write!(f, "splat ({})", ty.lane().splat(number)),
            Name::Splat(ty, bits) if ty.kind == Kind::Float => write!(f, "0x{:016X}", bits as u64),
            Name::Splat(ty, number) => write!(f, "{}", wrapped(number, ty.bits)),
            Name::Lanes(ty, role, seed) => {
                let random = Random::new(seed);
                write!(f, "<{}>", list((0..ty.lanes).map(|_| ty.lane().splat(number(&random, ty, role)))))
            }
        }
    }
}

pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn wrapped(number: i128, bits: u32) -> i128 {
    let unused = 128 - bits.min(128);
    number << unused >> unused
}

/// A lane of a constant, most often one near where rules and encodings change.
pub fn number(random: &Random, ty: Type, role: Role) -> i128 {
    if ty.kind == Kind::Float {
        return float(random, ty).to_bits().into();
    }
    if role == Role::ShiftAmount {
        let amount = random.pick(&[1, 2, 3, 8, 16, 32, ty.bits - 1, ty.bits / 2, random.below(ty.bits)]);
        return (if random.chance(40) { random.below(ty.bits) } else { amount % ty.bits }).into();
    }
    let power = || 1i128 << random.below(ty.bits.min(127));
    let near = i128::from(random.pick(&[-1, 0, 0, 0, 1]));
    let number = match random.below(12) {
        0 | 1 => random.pick(&[0, 1, 1, -1, -1, 2]),
        2 | 3 => i128::from(random.below(40)) - 12,
        4 => power() + near,
        5 => near - power(),
        6 => power() - power(),
        7 => ty.least().wrapping_add(random.pick(&[-1, -1, 0, 0, 1])),
        8 => random.pick(&[1, -1]) * (1 << random.pick(&[5, 7, 8, 11, 12, 15, 16, 24, 31, 32, 63, 64])) + near,
        9 => {
            i128::from(random.pick(&[0x01, 0x0f, 0x33, 0x55, 0x80, 0xff]))
                * ((u128::MAX / random.pick(&[0xff, 0xffff])) >> 8) as i128
        }
        10 => i128::from(random.word() as i64 >> random.below(64)),
        _ => i128::from(random.word()) << 64 | i128::from(random.word()),
    };
    if role == Role::Divisor && matches!(wrapped(number, ty.bits), 0 | -1) { 1 } else { number }
}

/// No `float` is subnormal, since MRISC32 lacks them. Those come from memory and from arithmetic.
fn float(random: &Random, ty: Type) -> f64 {
    let size = match random.below(6) {
        0 | 1 => random.pick(&[0.0, 0.0, 1.0, 1.0, 2.0, 0.5]),
        2 => random.pick(&[f64::INFINITY, f64::NAN, f64::MAX, f32::MAX.into(), 5e-324, 0.499_999_999_999_999_94]),
        3 => 2f64.powi(random.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64])) - random.pick(&[0.0, 0.5, 1.0]),
        4 => f64::from(random.below(40)) / 4.0,
        _ => f64::from(random.below(100_000)) / 977.0,
    };
    let number = if random.chance(35) { -size } else { size };
    if ty.bits == 32 { (number as f32).into() } else { number }
}
