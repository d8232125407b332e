//! Writes out inline assembly. The short statements that headers are full of are encoded here; anything else needs
//! the system's assembler, which costs a listing of the whole module and a process.

use planish_codegen::Reg;
use planish_codegen::asm::AsmOperand;
use planish_ir::Align;
use planish_object::{Piece, Target};

use super::assembler::Memory;
use super::{Emitter, listing};
use crate::constraints::{DIALECT, register_named};
use crate::form::Form;
use crate::inst::Displacement;
use crate::{forms, registers};

const BARE_INSTRUCTIONS: [(&str, &[u8]); 12] = [
    ("nop", &[0x90]),
    ("pause", &[0xf3, 0x90]),
    ("int3", &[0xcc]),
    ("ud2", &[0x0f, 0x0b]),
    ("syscall", &[0x0f, 0x05]),
    ("cpuid", &[0x0f, 0xa2]),
    ("rdtsc", &[0x0f, 0x31]),
    ("rdtscp", &[0x0f, 0x01, 0xf9]),
    ("xgetbv", &[0x0f, 0x01, 0xd0]),
    ("lfence", &[0x0f, 0xae, 0xe8]),
    ("mfence", &[0x0f, 0xae, 0xf0]),
    ("sfence", &[0x0f, 0xae, 0xf8]),
];

static ONE_REGISTER_FORMS: [&Form; 5] = [&forms::DIV, &forms::IDIV, &forms::MUL_WIDE, &forms::IMUL_WIDE, &forms::BSWAP];

enum Simple {
    Bytes(&'static str, &'static [u8]),
    Align(Align),
    OneRegister(&'static Form, u8, Reg),
}

fn as_simple(statement: &str) -> Option<Simple> {
    let Some((name, operand)) = statement.split_once(' ') else {
        return BARE_INSTRUCTIONS
            .iter()
            .find(|&&(name, _)| name == statement)
            .map(|&(name, bytes)| Simple::Bytes(name, bytes));
    };
    if name == ".p2align" {
        return operand.parse().ok().filter(|&power| power <= 12).map(|power| Simple::Align(Align(power)));
    }
    let reg = register_named(operand).filter(|&reg| registers::INTEGER.contains(reg))?;
    let (size, suffix) = [(4, "l"), (8, "q")]
        .into_iter()
        .find(|&(size, _)| registers::name(reg, size) == operand.trim_start_matches('%'))?;
    let form = ONE_REGISTER_FORMS
        .iter()
        .find(|form| name.strip_prefix(form.name).is_some_and(|rest| rest.is_empty() || rest == suffix))?;
    Some(Simple::OneRegister(form, size, reg))
}

fn intel_memory(memory: &Memory) -> Vec<Piece> {
    let text = |text: String| Piece::Text(text);
    let mut pieces = vec![text(format!("[{}", memory.displacement))];
    pieces.extend(memory.base.some().map(|base| text(format!("+{}", registers::name(base, 8)))));
    pieces
        .extend(memory.index.some().map(|index| text(format!("+{}*{}", registers::name(index, 8), 1 << memory.scale))));
    pieces.extend(memory.target.into_iter().flat_map(|(_, target)| [text("+rip+".into()), Piece::Name(target)]));
    pieces.push(text("]".into()));
    pieces
}

impl Emitter<'_> {
    pub(super) fn inline_asm(&mut self, number: usize) {
        let is_intel = self.findings.asm_statements[number].is_intel;
        let spell = |operand, modifier| self.spell(operand, modifier, is_intel);
        let mut statement = self.spell_statement(number, self.asm.buffer.offset(), spell);
        self.asm.flags_describe = None;
        let simple: Option<Vec<_>> = statement.lines(&DIALECT).iter().map(|line| as_simple(line)).collect();
        let Some(simple) = simple else {
            if is_intel {
                self.asm.buffer.list(vec![Piece::Text(".intel_syntax noprefix".into())]);
                statement.pieces.push(Piece::Text("\n\t.att_syntax".into()));
            }
            return statement.defer(&mut self.asm.buffer, 1);
        };
        for statement in simple {
            match statement {
                Simple::Bytes(name, bytes) => self.asm.raw(bytes, || vec![Piece::Text(name.into())]),
                Simple::Align(align) => self.asm.buffer.align(align),
                Simple::OneRegister(form, size, reg) => self.asm.unary(form, size, reg),
            }
        }
    }

    fn spell(&self, operand: AsmOperand<Reg>, modifier: Option<char>, is_intel: bool) -> Vec<Piece> {
        let percent = if is_intel || modifier == Some('V') { "" } else { "%" };
        let dollar = if is_intel || matches!(modifier, Some('c' | 'n' | 'P' | 'p' | 'a' | 'l')) { "" } else { "$" };
        let spell_memory = if is_intel { intel_memory } else { listing::memory };
        let text = match operand {
            AsmOperand::Register { reg, .. } if modifier == Some('a') => {
                return spell_memory(&Memory::at(reg, 0));
            }
            AsmOperand::Register { reg, .. } if modifier == Some('h') => {
                format!("{percent}{}", registers::name(reg, 1).replace('l', "h"))
            }
            AsmOperand::Register { reg, bytes } => {
                let asked = modifier.and_then(|letter| "bwkqxt".find(letter)).map(|power| 1 << power);
                format!("{percent}{}", registers::name(reg, asked.unwrap_or(bytes)))
            }
            AsmOperand::Memory { anchor, offset, scale, base, index } => {
                let displacement =
                    Displacement { anchor, offset: offset + if modifier == Some('H') { 8 } else { 0 }, scale };
                return spell_memory(&self.memory(displacement, base.unwrap_or(Reg::NONE), index.unwrap_or(Reg::NONE)));
            }
            AsmOperand::Integer(value) => {
                format!("{dollar}{}", if modifier == Some('n') { value.wrapping_neg() } else { value })
            }
            AsmOperand::Address(place, offset) => {
                let offset = if offset == 0 { String::new() } else { format!("{offset:+}") };
                let after = offset + if modifier == Some('a') && !is_intel { "(%rip)" } else { "" };
                return vec![Piece::Text(dollar.into()), Piece::Name(Target::Place(place)), Piece::Text(after)];
            }
            AsmOperand::FloatStack(place) => format!("{percent}st({place})"),
        };
        vec![Piece::Text(text)]
    }
}
