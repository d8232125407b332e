//! Inline assembly. A memory operand is a register alone, which every instruction can take.

use planish_ir::{Type, Value};
use planish_object::{Piece, Target};

use super::emit::Emitter;
use super::inst::IMPLICIT;
use super::{Access, Address, Assemble, Draft, Inst, Isa, Kind, Selector, spell_symbol};
use crate::asm::{AsmAddress, AsmOperand, Dialect, PlaceOperands};
use crate::{Anchor, Class, Emit, Operands, Reg, RegSet, Traits, Vreg};

/// How a target writes inline assembly.
pub struct AsmSyntax {
    pub dialect: Dialect,
    /// A register, and a constant, as a modifier wants them.
    pub register: fn(Reg, Option<char>) -> String,
    pub constant: fn(i64, Option<char>) -> String,
    /// What goes before and after the register of a memory operand.
    pub memory: [&'static str; 2],
    /// The lines that need no assembler, with their code.
    pub known_lines: &'static [(&'static str, &'static [u8])],
}

fn in_register(base: Vreg) -> AsmAddress {
    AsmAddress { anchor: Anchor::Nothing, offset: 0, scale: 0, registers: [base, Vreg::NONE] }
}

impl<'a, I: Isa> PlaceOperands<'a, Inst<I::Op>> for Selector<'a, I> {
    const DIALECT: Dialect = I::ASM.dialect;
    const USABLE: RegSet = I::MACHINE.allocatable;
    const FIELD: u8 = IMPLICIT;

    fn prefers_immediate(&self, _: Value) -> bool {
        false
    }

    fn operand_address(&mut self, pointer: Value) -> AsmAddress {
        in_register(self.reg(pointer))
    }

    fn operand_in_memory(&mut self, value: Value) -> AsmAddress {
        let bytes = self.function.ty(value).bytes();
        let (offset, source) = (self.reserve_scratch(bytes), self.stored_register(value));
        self.access(Access::store(bytes), source, Address::of(Anchor::Scratch, offset));
        in_register(self.address_recipe(Anchor::Scratch, offset))
    }

    fn store_output(&mut self, ty: Type, pointer: Value, output: Vreg) {
        let address = self.plain_address(pointer);
        self.access(Access::store(ty.bytes()), output, address);
    }

    fn emit_statement(&mut self, number: u32, operands: Operands, mut traits: Traits, clobbers: RegSet) {
        if clobbers.contains(I::MACHINE.return_address) {
            (self.findings.needs.makes_calls, traits) = (true, traits | Traits::USES_FRAME);
        }
        let mut draft =
            Draft::of(Kind::InlineAsm).immediate(number).with(traits).clobbers(clobbers & I::MACHINE.allocatable);
        draft.operands = operands;
        self.emit(draft);
    }

    fn read_flags(&mut self, condition: u8, result: Vreg) {
        I::read_flags(self, condition, result);
    }
}

impl<I: Isa> Emitter<'_, I> {
    pub(super) fn inline_asm(&mut self, number: usize) {
        let (syntax, offset) = (&I::ASM, self.buffer().offset());
        let statement = self.spell_statement(number, offset, |operand, modifier| {
            let in_memory =
                |reg: Reg| format!("{}{}{}", syntax.memory[0], (syntax.register)(reg, None), syntax.memory[1]);
            vec![Piece::Text(match operand {
                AsmOperand::Register { reg, .. } if modifier == Some('a') && reg.class() == Class::Int => {
                    in_memory(reg)
                }
                AsmOperand::Register { reg, .. } => (syntax.register)(reg, modifier),
                AsmOperand::Memory { base, .. } => in_memory(base.unwrap_or(I::MACHINE.zero)),
                AsmOperand::Integer(value) if modifier == Some('n') => value.wrapping_neg().to_string(),
                AsmOperand::Integer(value) => (syntax.constant)(value, modifier),
                AsmOperand::Address(place, offset) => return spell_symbol("", Target::Place(place), offset, ""),
                AsmOperand::FloatStack(_) => String::new(),
            })]
        });
        self.asm.barrier();
        let lines = statement.lines(&syntax.dialect);
        let known: Option<Vec<_>> =
            lines.iter().map(|line| syntax.known_lines.iter().find(|known| known.0 == line)).collect();
        let buffer = self.buffer();
        let Some(known) = known else {
            // Branches over it must reach even if each line is a pseudo-instruction of two words.
            return statement.defer(buffer, 8 * lines.len());
        };
        for &(line, code) in known {
            if buffer.wants_listing {
                buffer.list(vec![Piece::Text(line.into())]);
            }
            buffer.out.code.extend(code);
        }
    }
}
