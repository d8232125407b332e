//! How inline assembly names registers and asks for them.

use planish_codegen::asm::{Constraint, Dialect, Holder};
use planish_codegen::risc::AsmSyntax;
use planish_codegen::{Class, Reg, RegSet};

use crate::abi::{self, encoded};

pub const SYNTAX: AsmSyntax = AsmSyntax {
    dialect: Dialect { comment: "#", modifiers: "ziNacnl", named, code },
    register: |reg, modifier| match modifier {
        Some('i') => String::new(),
        Some('N') => encoded(reg).number().to_string(),
        _ => abi::name(reg.class(), encoded(reg).number().into()),
    },
    constant: |value, modifier| match modifier {
        Some('i') => "i".into(),
        Some('z') if value == 0 => "zero".into(),
        _ => value.to_string(),
    },
    memory: ["0(", ")"],
    known_lines: &[
        ("nop", &[1, 0]),
        ("ebreak", &[2, 0x90]),
        ("ecall", &0x73_u32.to_le_bytes()),
        ("fence", &0x0ff0_000f_u32.to_le_bytes()),
        ("fence.i", &0x100f_u32.to_le_bytes()),
    ],
};

fn named(name: &str) -> Option<Holder> {
    let name = if name == "fp" { "s0".into() } else { name.to_ascii_lowercase() };
    let has_name = |&reg: &Reg| {
        let (number, letter) = (encoded(reg).number(), if reg.class() == Class::Int { 'x' } else { 'f' });
        name == format!("{letter}{number}") || name == abi::name(reg.class(), number.into())
    };
    (0..64).map(Reg).find(has_name).map(|reg| Holder::Registers(reg.into()))
}

fn code(constraint: &mut Constraint, text: &str) -> Option<usize> {
    // These are the argument registers that compressed instructions can name.
    let compressible = |class: Class| Holder::Registers(RegSet(0xfc * 0x1_0000_0001) & class.registers());
    match (text.chars().next()?, text.get(1..3)) {
        ('f', _) => constraint.allow(Holder::Registers(Class::Vector.registers())),
        ('^', Some("cr")) => constraint.allow(compressible(Class::Int)),
        ('^', Some("cf")) => constraint.allow(compressible(Class::Vector)),
        ('A', _) => constraint.allows_memory = true,
        ('S', _) => constraint.allows_immediate = true,
        _ => return None,
    }
    Some(if text.starts_with('^') { 3 } else { 1 })
}
