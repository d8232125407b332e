//! How inline assembly names registers and asks for them.

use planish_codegen::asm::{Constraint, Dialect, Holder};
use planish_codegen::risc::AsmSyntax;
use planish_codegen::{Class, Reg, RegSet};

use crate::listing;

pub const SYNTAX: AsmSyntax = AsmSyntax {
    dialect: Dialect { comment: "//", modifiers: "wxbhsdqacnl", named, code },
    register,
    constant: |value, modifier| match modifier {
        Some(size @ ('w' | 'x')) if value == 0 => format!("{size}zr"),
        _ => value.to_string(),
    },
    memory: ["[", "]"],
    known_lines: &[
        ("nop", &0xd503_201f_u32.to_le_bytes()),
        ("yield", &0xd503_203f_u32.to_le_bytes()),
        ("isb", &0xd503_3fdf_u32.to_le_bytes()),
        ("dmb ish", &0xd503_3bbf_u32.to_le_bytes()),
        ("svc 0", &0xd400_0001_u32.to_le_bytes()),
        ("svc #0", &0xd400_0001_u32.to_le_bytes()),
    ],
};

fn named(name: &str) -> Option<Holder> {
    let name = name.to_ascii_lowercase();
    if let Some(condition) = name.strip_prefix("@cc") {
        let condition =
            [("cs", "hs"), ("cc", "lo")].iter().find(|alias| alias.0 == condition).map_or(condition, |alias| alias.1);
        return listing::CONDITIONS.iter().position(|&known| known == condition).map(|code| Holder::Flags(code as u8));
    }
    let reg = match (name.as_str(), name.get(1..).and_then(|number| number.parse::<u8>().ok())) {
        ("fp", _) => Reg(29),
        ("lr", _) => Reg(30),
        (_, Some(number @ ..31)) if name.starts_with(['x', 'w', 'r']) => Reg(number),
        (_, Some(number @ ..32)) if name.starts_with(['v', 'q', 'd', 's', 'h', 'b']) => Reg(32 + number),
        _ => return None,
    };
    Some(Holder::Registers(reg.into()))
}

fn code(constraint: &mut Constraint, text: &str) -> Option<usize> {
    match text.chars().next()? {
        'w' => constraint.allow(Holder::Registers(Class::Vector.registers())),
        'x' => constraint.allow(Holder::Registers(RegSet(0xffff << 32))),
        'y' => constraint.allow(Holder::Registers(RegSet(0xff << 32))),
        'Q' => constraint.allows_memory = true,
        'S' | 'Y' | 'Z' | 'z' => constraint.allows_immediate = true,
        _ => return None,
    }
    Some(1)
}

fn register(reg: Reg, modifier: Option<char>) -> String {
    match reg.class() {
        Class::Int => listing::integer(reg.number().into(), modifier != Some('w')),
        Class::Vector => format!("{}{}", modifier.filter(|&size| "bhsdq".contains(size)).unwrap_or('v'), reg.number()),
    }
}
