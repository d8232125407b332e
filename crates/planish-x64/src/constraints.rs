//! The constraints of inline assembly that are x86's own.

use planish_codegen::asm::{Constraint, Dialect, Holder};
use planish_codegen::{Class, Reg, RegSet};

use crate::form::Cond;
use crate::registers::{self, *};

pub const DIALECT: Dialect = Dialect { comment: "#", modifiers: "bhwkqxtgVcnPpalH", named, code };

/// The register with this name, at any of its widths.
pub fn register_named(name: &str) -> Option<Reg> {
    let name = name.trim_start_matches('%').to_ascii_lowercase();
    let high_byte = ["ah", "ch", "dh", "bh"].iter().position(|&high| high == name).map(|number| Reg(number as u8));
    let name = name.replace("zmm", "ymm");
    let has_name = |&reg: &Reg| [1, 2, 4, 8, 32].into_iter().any(|bytes| registers::name(reg, bytes) == name);
    high_byte.or_else(|| (ALL | RSP).iter().find(has_name))
}

fn x87_place(name: &str) -> Option<u8> {
    let number = name.strip_prefix("st")?.trim_matches(['(', ')']);
    if number.is_empty() { Some(0) } else { number.parse().ok().filter(|&place| place < 8) }
}

fn condition_named(name: &str) -> Option<Cond> {
    let plain = |name: &str| {
        let name = match name {
            "c" => "b",
            "z" => "e",
            other => other,
        };
        Cond::NAMES.iter().position(|&known| known == name).map(|code| Cond(code as u8))
    };
    plain(name).or_else(|| plain(name.strip_prefix('n')?).map(Cond::negated))
}

fn named(name: &str) -> Option<Holder> {
    Some(match (name.strip_prefix("@cc"), x87_place(name)) {
        (Some(condition), _) => Holder::Flags(condition_named(condition)?.0),
        (_, Some(place)) => Holder::FloatStack(place),
        _ => Holder::Registers(register_named(name).filter(|&reg| reg != RSP)?.into()),
    })
}

fn code(constraint: &mut Constraint, text: &str) -> Option<usize> {
    let letter = text.chars().next()?;
    let registers = match letter {
        'e' | 'Z' => {
            constraint.allows_immediate = true;
            return Some(1);
        }
        't' | 'u' | 'f' => {
            constraint.allow(Holder::FloatStack(u8::from(letter == 'u')));
            return Some(1);
        }
        '^' if text.get(1..3)? == "Yz" => xmm(0).into(),
        '^' | 'x' | 'v' => Class::Vector.registers(),
        'q' | 'l' => Class::Int.registers(),
        'Q' => RegSet::of(&[RAX, RCX, RDX, RBX]),
        'R' => RegSet::of(&[RAX, RCX, RDX, RBX, RSI, RDI]),
        _ => [RAX, RAX, RBX, RCX, RDX, RSI, RDI]["AabcdSD".find(letter)?].into(),
    };
    constraint.allow(Holder::Registers(registers));
    Some(if letter == '^' { 3 } else { 1 })
}
