//! Prints instructions in AT&T syntax, from the same forms that encode them.

use planish_codegen::Reg;
use planish_object::{Piece, RelocationKind};

use super::assembler::{Fields, Memory, Rm};
use crate::form::{Cond, Form, Immediate, Quirks, Width};
use crate::registers::{self, xmm};

pub fn branch_name(cond: Cond) -> String {
    format!("j{}\t", Cond::NAMES.get(usize::from(cond.0)).unwrap_or(&"mp"))
}

fn register(reg: Reg, width: Width, size: u8) -> Piece {
    let bytes = match width {
        Width::Sized | Width::Vector => size,
        Width::Byte => 1,
        Width::Word => 2,
        Width::Dword => 4,
        Width::Qword | Width::Xmm => 8,
    };
    Piece::Text(format!("%{}", registers::name(reg, bytes)))
}

pub fn memory(memory: &Memory) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut text = String::from(if memory.in_thread { "%fs:" } else { "" });
    if let Some((kind, target)) = memory.target {
        pieces.extend([Piece::Text(std::mem::take(&mut text)), Piece::Name(target)]);
        text += match kind {
            RelocationKind::Got32 => "@GOTPCREL",
            RelocationKind::TlsGeneralDynamic => "@TLSGD",
            RelocationKind::TlsInitialExec => "@GOTTPOFF",
            RelocationKind::TlsLocalExec32 => "@TPOFF",
            _ => "",
        };
    }
    let name = |reg: Reg| reg.some().map_or(String::new(), |reg| format!("%{}", registers::name(reg, 8)));
    let registers = match (memory.base.some(), memory.index.some()) {
        (None, None) => String::from(if memory.target.is_some() { "(%rip)" } else { "" }),
        (_, None) => format!("({})", name(memory.base)),
        (_, Some(index)) => format!("({},{},{})", name(memory.base), name(index), 1 << memory.scale),
    };
    match memory.displacement {
        0 if !registers.is_empty() => {}
        displacement if memory.target.is_some() => text += &format!("{displacement:+}"),
        displacement => text += &displacement.to_string(),
    }
    pieces.push(Piece::Text(text + &registers));
    pieces
}

pub fn instruction(form: &Form, size: u8, fields: &Fields, is_vex: bool) -> Vec<Piece> {
    let mut name = format!("{}{}", if is_vex && form.has(Quirks::SSE) { "v" } else { "" }, form.name);
    if form.has(Quirks::CONDITIONAL) {
        name += Cond::NAMES[usize::from(fields.cond.0)];
    }
    if form.has(Quirks::SUFFIX) {
        name.push(['b', 'w', 'l', 'q'][size.ilog2() as usize]);
    }
    let first = match form.immediate {
        Immediate::None => Vec::new(),
        Immediate::CountInCl => vec![Piece::Text("%cl".into())],
        Immediate::Register => vec![register(xmm(fields.immediate as u8 >> 4), Width::Vector, size)],
        _ => vec![Piece::Text(format!("${}", fields.immediate))],
    };
    let named =
        |reg: Reg, width: Width| reg.some().map(|reg| register(reg, width, size)).into_iter().collect::<Vec<_>>();
    let rm = match &fields.rm {
        Rm::None => Vec::new(),
        Rm::Reg(reg) => named(*reg, form.rm),
        Rm::Memory(address) => memory(address),
    };
    let (reg, vvvv) = (named(fields.reg, form.reg), named(fields.vvvv, form.reg));
    let operands = match (form.has(Quirks::STORES), form.has(Quirks::VVVV_FIRST)) {
        (true, _) => [first, reg, vvvv, rm],
        (false, true) => [first, vvvv, rm, reg],
        (false, false) => [first, rm, vvvv, reg],
    };
    let mut pieces = vec![Piece::Text(name)];
    let mut separator = if form.has(Quirks::INDIRECT) { "\t*" } else { "\t" };
    for operand in operands.into_iter().filter(|operand| !operand.is_empty()) {
        pieces.push(Piece::Text(std::mem::replace(&mut separator, ", ").into()));
        pieces.extend(operand);
    }
    pieces
}
