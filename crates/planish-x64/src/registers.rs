//! The registers, numbered as instructions encode them.

use planish_codegen::{Class, Reg, RegSet};

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const R10: Reg = Reg(10);
pub const R11: Reg = Reg(11);
pub const R12: Reg = Reg(12);
pub const R13: Reg = Reg(13);
pub const R14: Reg = Reg(14);
pub const R15: Reg = Reg(15);

pub const fn xmm(number: u8) -> Reg {
    Reg(32 + number)
}

/// Without the stack pointer.
pub const INTEGER: RegSet = RegSet(0xffff & !(1 << RSP.0));
pub const VECTOR: RegSet = RegSet(0xffff << 32);
pub const ALL: RegSet = RegSet(INTEGER.0 | VECTOR.0);

/// The name of the low `bytes` of a register, without a `%`.
pub fn name(reg: Reg, bytes: u8) -> String {
    let number = reg.number();
    if reg.class() == Class::Vector {
        return format!("{}mm{number}", if bytes == 32 { 'y' } else { 'x' });
    }
    let Some(stem) = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(usize::from(number)) else {
        return format!("r{number}{}", ["b", "w", "d", ""][bytes.ilog2().min(3) as usize]);
    };
    match bytes {
        1 => format!("{}l", stem.trim_end_matches('x')),
        2 => (*stem).to_owned(),
        4 => format!("e{stem}"),
        _ => format!("r{stem}"),
    }
}

pub fn dwarf_number(reg: Reg) -> u16 {
    match reg.class() {
        Class::Int => [0, 2, 1, 3, 7, 6, 4, 5].get(usize::from(reg.0)).copied().unwrap_or(reg.0.into()),
        Class::Vector => 17 + u16::from(reg.number()),
    }
}
