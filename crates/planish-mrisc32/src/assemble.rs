//! Encodes and lists the steps that the shared back end asks for. Linking is static, so addresses are absolute.

use planish_codegen::risc::{Access, Assemble, Callee, Memory, Registers};
use planish_codegen::{Anchor, CodeBuffer, HoleEncoding, Reg};
use planish_ir::{Align, Module, Place, SymbolId};
use planish_object::{Piece, RelocationKind, Target};

use crate::abi::{Mrisc32, SCRATCH};
use crate::instruction::{Form, Instruction, LR, Last, Name, Op, PC, SP, Z, relocation};
use crate::legal::Legal;
use crate::select::Step;

/// The bits of a constant or an address that `ldi` leaves to a second instruction.
const LOW_PART: i32 = 0x1fff;
/// The bit of `ldi` that puts its immediate at the high end, which linkers do not set.
const HIGH_END: u32 = 1 << 20;

#[derive(Default)]
pub struct Assembler {
    buffer: CodeBuffer,
}

impl Assembler {
    fn emit(&mut self, op: Op, a: Reg, b: Reg, c: impl Into<Last>) {
        let instruction = Instruction::new(op, a, b, c);
        if self.buffer.wants_listing {
            self.buffer.list(vec![Piece::Text(instruction.to_string())]);
        }
        self.buffer.out.code.extend(instruction.encode().to_le_bytes());
    }

    /// Emits a word that the linker completes. `spell` gives the assembly around the address.
    fn relocated(&mut self, word: u32, kind: u32, (target, addend): (Target, i64), spell: impl Fn() -> [String; 2]) {
        if self.buffer.wants_listing {
            let [before, after] = spell();
            let after = if addend == 0 { after } else { format!("{addend:+}{after}") };
            self.buffer.list(vec![Piece::Text(before), Piece::Name(target), Piece::Text(after)]);
        }
        self.buffer.relocate(RelocationKind::Elf(kind), target, addend);
        self.buffer.out.code.extend(word.to_le_bytes());
    }

    /// Emits `op a, base, low`, after putting the rest of an address in `base`.
    fn with_address(&mut self, op: Op, a: Reg, base: Reg, address: (Target, i64)) {
        let (high, low) = (Instruction::new(Op::Ldi, base, Z, 0), Instruction::new(op, a, base, 0));
        let (name, a, base) = (op.name(), Name(a), Name(base));
        self.relocated(high.encode() | HIGH_END, relocation::IHI19, address, || {
            [format!("ldi\t{base}, #"), "@hi".into()]
        });
        let (open, close) = if op.form() == Form::Memory { ("[", "]") } else { ("", "") };
        self.relocated(low.encode(), relocation::ILO13, address, || {
            [format!("{name}\t{a}, {open}{base}, #"), format!("@lo{close}")]
        });
    }

    /// An operand with a constant, which goes through the scratch register if `op` does not take it.
    fn operand(&mut self, op: Op, value: i32) -> Last {
        if op.takes(value) {
            return value.into();
        }
        self.constant(SCRATCH, value.into());
        SCRATCH.into()
    }
}

fn transfer(access: Access) -> Op {
    match (access.bytes, access.is_store, access.is_signed) {
        (1, true, _) => Op::Stb,
        (2, true, _) => Op::Sth,
        (_, true, _) => Op::Stw,
        (1, _, true) => Op::Ldb,
        (1, ..) => Op::Ldub,
        (2, _, true) => Op::Ldh,
        (2, ..) => Op::Lduh,
        _ => Op::Ldw,
    }
}

/// A condition is the word of its branch, with no distance.
fn branch_of(condition: u32) -> Instruction {
    Instruction::decode(condition).expect("a condition is a branch")
}

impl HoleEncoding for Assembler {
    /// `j pc, #0`.
    const ALWAYS: u32 = 0xc3e0_0000;

    fn branch_bytes(condition: u32, distance: i64) -> u32 {
        if condition == Self::ALWAYS || (-1 << 19..1 << 19).contains(&distance) { 4 } else { 8 }
    }

    fn write_branch(code: &mut Vec<u8>, condition: u32, distance: i64, bytes: u32) {
        let mut write = |condition: u32, distance: i64| {
            code.extend(Instruction { c: (distance as i32).into(), ..branch_of(condition) }.encode().to_le_bytes());
        };
        if bytes == 4 {
            return write(condition, distance);
        }
        write(Self::negated(condition), 8);
        write(Self::ALWAYS, distance - 4);
    }

    fn spell_branch(condition: u32, bytes: u32) -> [String; 2] {
        let branch = branch_of(condition);
        let before = match bytes {
            _ if condition == Self::ALWAYS => "b\t".to_owned(),
            4 => format!("{}\t{}, ", branch.op.name(), Name(branch.a)),
            _ => format!("{}\t{}, .+8\n\tb\t", branch.op.opposite().name(), Name(branch.a)),
        };
        [before, String::new()]
    }

    fn write_padding(code: &mut Vec<u8>, bytes: u32) {
        code.extend(Instruction::new(Op::Or, Z, Z, Z).encode().to_le_bytes().repeat(bytes as usize / 4));
    }
}

impl Assemble<Mrisc32> for Assembler {
    fn buffer(&mut self) -> &mut CodeBuffer {
        &mut self.buffer
    }

    fn start(&mut self, _: &Module, _: Legal) {}

    fn instruction(&mut self, step: Step, [a, b, c, ..]: Registers, immediate: i64, _: Anchor) {
        let last = step.variant.map_or(Last::Immediate(immediate as i32), |variant| Last::Register(c, variant));
        self.emit(step.op, a, b, last);
    }

    fn condition(&mut self, step: Step, [tested, ..]: Registers, _: i64) -> u32 {
        Instruction::new(step.op, tested, Z, 0).encode()
    }

    fn negated(condition: u32) -> u32 {
        let branch = branch_of(condition);
        Instruction { op: branch.op.opposite(), ..branch }.encode()
    }

    fn copy(&mut self, to: Reg, from: Reg, _: u8) {
        if to != from {
            self.emit(Op::Or, to, Z, from);
        }
    }

    fn constant(&mut self, to: Reg, value: i64) {
        let value = value as i32;
        if Op::Ldi.takes(value) {
            return self.emit(Op::Ldi, to, Z, value);
        }
        self.emit(Op::Ldi, to, Z, value & !LOW_PART);
        self.emit(Op::Or, to, to, value & LOW_PART);
    }

    fn add_constant(&mut self, to: Reg, from: Reg, value: i64) {
        if value == 0 {
            return self.copy(to, from, 4);
        }
        let op = if !Op::Add.takes(value as i32) && Op::Ldea.takes(value as i32) { Op::Ldea } else { Op::Add };
        let addend = self.operand(op, value as i32);
        self.emit(op, to, from, addend);
    }

    fn align_down(&mut self, to: Reg, from: Reg, align: Align) {
        let mask = self.operand(Op::And, (align.bytes() as i32).wrapping_neg());
        self.emit(Op::And, to, from, mask);
    }

    /// There are no guard pages to probe.
    fn lower_stack(&mut self, bytes: Reg, _: bool) {
        self.emit(Op::Sub, SP, bytes, SP);
    }

    fn access(&mut self, access: Access, reg: Reg, memory: Memory) {
        let op = transfer(access);
        let last = match memory.index.some() {
            Some(index) => Last::Register(index, access.mode),
            None => self.operand(op, memory.offset),
        };
        self.emit(op, reg, memory.base, last);
    }

    fn access_near(&mut self, access: Access, reg: Reg, target: Target, addend: i64) {
        self.with_address(transfer(access), reg, SCRATCH, (target, addend));
    }

    fn near_address(&mut self, to: Reg, target: Target, addend: i64) {
        self.with_address(Op::Or, to, to, (target, addend));
    }

    fn far_address(&mut self, to: Reg, symbol: SymbolId) {
        self.near_address(to, Target::Place(Place::Symbol(symbol)), 0);
    }

    fn call(&mut self, callee: Callee, is_tail: bool) {
        let (op, name) = if is_tail { (Op::J, "b\t") } else { (Op::Jl, "bl\t") };
        match callee {
            Callee::Symbol(symbol) => {
                let (word, target) = (Instruction::new(op, PC, Z, 0).encode(), Target::Place(Place::Symbol(symbol)));
                self.relocated(word, relocation::PCREL_21X4, (target, 0), || [name.to_owned(), String::new()]);
            }
            Callee::Register(reg) => self.emit(op, reg, Z, 0),
            Callee::Address(address) => {
                self.constant(SCRATCH, address as i64);
                self.emit(op, SCRATCH, Z, 0);
            }
        }
    }

    fn ret(&mut self) {
        self.emit(Op::J, LR, Z, 0);
    }

    /// Nothing traps on this machine, so it stops where it is.
    fn trap(&mut self) {
        self.emit(Op::J, PC, Z, 0);
    }

    fn table_jump(&mut self, table: Reg, index: Reg) {
        self.emit(Op::Ldw, SCRATCH, table, Last::Register(index, 2));
        self.emit(Op::J, SCRATCH, Z, 0);
    }
}
