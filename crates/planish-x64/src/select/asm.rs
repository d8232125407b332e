//! What x86-64 does for the operands of inline assembly.

use planish_codegen::asm::{AsmAddress, Dialect, PlaceOperands};
use planish_codegen::{Class, Operands, RegSet, Role, Traits, Vreg};
use planish_ir::{Type, Value};

use super::Selector;
use crate::form::Cond;
use crate::inst::{Address, Anchor, Displacement, Draft, Field, Inst, Kind, Source};
use crate::{constraints, forms, registers};

impl From<Address> for AsmAddress {
    fn from(Address { base, index, displacement: Displacement { anchor, offset, scale } }: Address) -> AsmAddress {
        AsmAddress { anchor, offset, scale, registers: [base, index] }
    }
}

impl<'a> PlaceOperands<'a, Inst> for Selector<'a> {
    const DIALECT: Dialect = constraints::DIALECT;
    const USABLE: RegSet = registers::ALL;
    const FIELD: u8 = Field::Implicit as u8;

    fn prefers_immediate(&self, constant: Value) -> bool {
        self.immediate(constant).is_some()
    }

    fn operand_address(&mut self, pointer: Value) -> AsmAddress {
        self.address(pointer).into()
    }

    fn operand_in_memory(&mut self, value: Value) -> AsmAddress {
        let bytes = self.function.ty(value).bytes();
        let copy = Address::of(Anchor::Scratch, self.reserve_scratch(bytes));
        self.store(copy, value);
        copy.into()
    }

    fn store_output(&mut self, ty: Type, pointer: Value, output: Vreg) {
        let address = self.address(pointer);
        self.store_register(ty, address, output);
    }

    fn emit_statement(&mut self, number: u32, operands: Operands, traits: Traits, clobbers: RegSet) {
        self.emit(Draft { operands, traits, clobbers, ..Draft::of(Kind::InlineAsm, 0).immediate(number) });
    }

    fn read_flags(&mut self, condition: u8, result: Vreg) {
        let bit = self.temp(Type::I1);
        self.set(bit, Cond(condition));
        self.emit(Draft::new(&forms::MOVZX8, 4).def(result).rm(bit));
    }

    fn push_float(&mut self, input: Value) {
        self.push_x87(input, 2);
    }

    fn pop_float(&mut self, result: Option<(Type, Vreg)>) {
        match result {
            Some((ty, result)) => self.pop_x87(ty, result),
            None => self.emit(Draft::new(&forms::FPOP, 0)),
        }
    }
}

impl Selector<'_> {
    /// Copies a register, which may be of the other class.
    pub(super) fn copy_between(&mut self, to: Vreg, from: Vreg) {
        let [target, source] = [to, from].map(|vreg| self.selection.code.vregs[vreg]);
        self.emit(match (target.class, source.class) {
            (Class::Int, Class::Int) => Draft::new(&forms::MOV, 8).def(to).rm(from),
            (Class::Int, Class::Vector) => Draft::new(&forms::MOVQ_OUT, 16).operand(Role::Def, Field::Rm, to).reg(from),
            (Class::Vector, Class::Int) => Draft::new(&forms::MOVQ, 16).def(to).rm(Source::Register(from)),
            (Class::Vector, Class::Vector) => {
                Draft::new(&forms::MOVAPS, source.bytes.max(16)).def(to).rm(Source::Register(from))
            }
        });
    }
}
