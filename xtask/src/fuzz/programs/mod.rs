//! Random programs in LLVM IR, for what C programs seldom hold: odd types, vectors, flags, exceptions, overlapping
//! accesses and irreducible loops.
//!
//! A program prints one checksum, which its semantics fix. Every value that one recipe hands to another is free of
//! poison, each pointer carries the room that it has, each loop has a bound, and the bits of a NaN are never seen.
//! Each program draws a few types and its own weights for the recipes, so that rare things meet often in some.

mod accesses;
mod body;
mod calls;
mod control;
mod escapes;
mod exceptions;
mod expressions;
mod floats;
mod functions;
mod idioms;
mod integers;
mod library;
mod loops;
mod memory;
mod typed;
mod values;
mod vectors;

use std::cell::RefCell;
use std::fmt::Write;
use std::ops::Range;

use planish_random::Random;

use super::configuration::Machine;
use crate::Target;
use body::Body;
use calls::Signature;
use typed::TYPED_BYTES;
use values::{Kind, Name, Role, Type, Value};

/// The size of each of a program's arrays.
const ARRAY_BYTES: u32 = 384;
/// A program's variables are numbered: this many arrays, one that is constant and ends with a zero, the checksum,
/// one with types, and some scalars.
const ARRAYS: u32 = 2;
const TABLE: u32 = ARRAYS;
const CHECKSUM: u32 = TABLE + 1;
const TYPED: u32 = CHECKSUM + 1;

const SHARED: &str = include_str!("shared.ll");
const HOSTED: &str = include_str!("hosted.ll");

/// One module, whose `main` runs the program of each seed in turn.
pub fn module(seeds: Range<u64>, machine: Machine) -> String {
    let mut text = String::from(SHARED);
    if machine != Machine::Mrisc32 {
        text += HOSTED;
    }
    text.extend(seeds.clone().map(|seed| Program::new(seed, machine).write()));
    let calls: String = seeds.map(|seed| format!("  call void @p{seed}()\n")).collect();
    text + &format!("define i32 @main() {{\nb0:\n{calls}  ret i32 0\n}}\n")
}

struct Program {
    seed: u64,
    machine: Machine,
    random: Random,
    /// Scalar types. Vectors are made of these too.
    scalars: Vec<Type>,
    /// The lengths of vectors, if it has any.
    lengths: Vec<u32>,
    has_exceptions: bool,
    /// The functions so far, which later ones may call.
    functions: RefCell<Vec<Signature>>,
}

impl Program {
    fn new(seed: u64, machine: Machine) -> Program {
        let random = Random::new(seed);
        let (is_odd, has_floats, has_vectors) = (random.chance(35), random.chance(40), random.chance(45));
        let rare_floats: &[u32] = match machine.linux() {
            Some(Target::X86_64) => &[16, 80, 128],
            Some(Target::Aarch64) => &[16, 128],
            Some(_) => &[128],
            None => &[64],
        };
        let scalar = |index| match random.below(10) {
            0..6 if has_floats && index % 2 == 1 => Type::float(random.pick(&[32, 64])),
            6 if has_floats && index % 2 == 1 => Type::float(random.pick(rare_floats)),
            0..3 if is_odd => Type::int(1 + random.below(64)),
            3 | 4 if is_odd => Type::int(random.pick(&[1, 2, 4, 24, 31, 33, 48, 63, 65, 96, 127, 128, 129, 200, 256])),
            9 if !has_vectors => Type::int(128),
            _ => Type::int(random.pick(&[8, 16, 32, 32, 64, 64])),
        };
        let scalars = (0..2 + random.below(3)).map(scalar).collect();
        let length =
            |_| random.pick(if random.chance(70) { &[2, 4, 4, 8, 8, 16, 32] } else { &[1, 3, 5, 6, 7, 9, 12] });
        let lengths = (0..if has_vectors { 1 + random.below(2) } else { 0 }).map(length).collect();
        let has_exceptions = machine != Machine::Mrisc32 && random.chance(25);
        Program { seed, machine, random, scalars, lengths, has_exceptions, functions: RefCell::default() }
    }

    /// A number for a constant or for memory. A few recur, so that comparisons go both ways and meet their bounds.
    fn number(&self, ty: Type) -> i128 {
        if self.random.chance(60) {
            return values::number(&self.random, ty, Role::Any);
        }
        let favourite = values::number(&Random::new(self.seed << 2 | u64::from(self.random.below(3))), ty, Role::Any);
        if ty.kind == Kind::Int { favourite.wrapping_add(self.random.pick(&[-1, 0, 0, 1])) } else { favourite }
    }

    /// The variables that are only accessed as their own type.
    fn scalar_globals(&self) -> impl Iterator<Item = (Value, Type)> {
        let types = self.scalars.iter().filter(|ty| ty.kind == Kind::Int);
        (TYPED + 1..).zip(types).map(|(number, &ty)| (self.global(number), ty))
    }

    /// Whether it has the whole of the C and C++ libraries.
    fn is_hosted(&self) -> bool {
        self.machine != Machine::Mrisc32
    }

    fn typed_variable(&self) -> Value {
        self.global(TYPED)
    }

    fn global(&self, number: u32) -> Value {
        Value { ty: Type::POINTER, name: Name::Global(self.seed, number) }
    }

    /// One of a table of recipes. This program favours some, and never uses others.
    fn recipe<T: Copy>(&self, table: &[(u32, T)]) -> T {
        let tastes = Random::new(self.seed ^ (table.len() as u64) << 48);
        let weights: Vec<_> = table.iter().map(|entry| entry.0 * tastes.pick(&[0, 1, 2, 2, 2, 8])).collect();
        let mut ticket = self.random.below(weights.iter().sum::<u32>() + 1);
        for (weight, entry) in weights.into_iter().zip(table) {
            let Some(rest) = ticket.checked_sub(weight) else { return entry.1 };
            ticket = rest;
        }
        table[0].1
    }

    fn write(&self) -> String {
        let mut text = format!("{} = internal global i64 0, align 8\n", self.global(CHECKSUM).name);
        for (global, ty) in self.scalar_globals() {
            let is_per_thread = self.is_hosted() && self.random.chance(10);
            let (kind, value) = (if is_per_thread { "thread_local" } else { "internal" }, ty.splat(self.number(ty)));
            let _ = writeln!(text, "{} = {kind} global {value}, align 16", global.name);
        }
        for number in (0..=TABLE).chain([TYPED]) {
            let size = if number == TYPED { TYPED_BYTES } else { ARRAY_BYTES };
            let (kind, contents) = match number {
                TABLE => ("constant", self.contents(size - 1) + "\\00"),
                _ => ("global", self.contents(size)),
            };
            let (name, linkage) = (self.global(number).name, self.random.pick(&["internal ", "dso_local ", ""]));
            let _ = writeln!(text, "{name} = {linkage}{kind} [{size} x i8] c\"{contents}\", align 32");
        }
        for _ in 0..1 + self.random.below(4) {
            let (definition, signature) = Body::function(self);
            text += &definition;
            self.functions.borrow_mut().push(signature);
        }
        text + &Body::entry(self)
    }

    /// Bytes that are interesting numbers at several widths.
    fn contents(&self, length: u32) -> String {
        let mut bytes = Vec::new();
        while bytes.len() < length as usize {
            let ty = self.random.pick(&self.scalars);
            let number = self.number(ty);
            let (number, size) = match ty {
                _ if self.random.chance(15) => (self.random.word().into(), 8),
                _ if ty == Type::float(32) => ((f64::from_bits(number as u64) as f32).to_bits().into(), 4),
                _ => (number, ty.bytes().next_power_of_two().min(16) as usize),
            };
            bytes.resize_with(bytes.len().next_multiple_of(size), || self.random.word() as u8);
            bytes.extend(&number.to_le_bytes()[..size]);
        }
        bytes[..length as usize].iter().map(|byte| format!("\\{byte:02X}")).collect()
    }
}
