//! Writes instructions, and the sequences that stand for one step of the machine IR.

use object::elf;
use planish_codegen::risc::{Access, Assemble, Callee, Form, Memory, Registers, spell_symbol, text_before_target};
use planish_codegen::{Anchor, Class, CodeBuffer, HoleEncoding, PAGE_BYTES, Reg};
use planish_ir::{Align, Module, Place, SymbolId, TlsModel};
use planish_object::{Piece, RelocationKind, Target};

use crate::abi::{RA, SCRATCH, SECOND_SCRATCH, SP, TP, ZERO, encoded};
use crate::compress::{compress, compress_branch};
use crate::forms::{self, DOUBLE};
use crate::immediates::{self, low_part, small};
use crate::{Code, Features, Riscv, listing};

#[derive(Default)]
pub struct Assembler {
    buffer: CodeBuffer,
    features: Features,
}

#[inline]
fn encode(form: &Form, registers: &[Reg], extra: u32) -> u32 {
    let numbers: [Reg; 4] = std::array::from_fn(|position| registers.get(position).map_or(Reg(0), |&reg| encoded(reg)));
    form.encode(&numbers, extra)
}

/// A branch that reaches, in as few bytes as it can have.
fn write_near_branch(code: &mut Vec<u8>, word: u32, distance: i64, bytes: u32) {
    let bits = if word == forms::JAL.bits { immediates::jump(distance) } else { immediates::branch(distance) };
    match compress_branch(word, distance).filter(|_| bytes == 2) {
        Some(half) => code.extend(half.to_le_bytes()),
        None => code.extend((word | bits).to_le_bytes()),
    }
}

fn shortest_bytes(branch: u32) -> u32 {
    if compress_branch(branch, 0).is_some() { 2 } else { 4 }
}

fn branch_form(word: u32) -> &'static Form {
    [&forms::BEQ, &forms::BNE, &forms::BEQ, &forms::BNE, &forms::BLT, &forms::BGE, &forms::BLTU, &forms::BGEU]
        [word as usize >> 12 & 7]
}

/// A branch within one step, whose distance is still to be filled in.
struct Skip {
    word: u32,
    offset: u32,
    line: usize,
}

impl Assembler {
    #[inline]
    fn emit(&mut self, form: &Form, registers: &[Reg], extra: u32) {
        let word = encode(form, registers, extra);
        if self.buffer.wants_listing {
            self.buffer.list(listing::instruction(form, word, &[]));
        }
        match compress(word) {
            Some(half) => self.buffer.out.code.extend(half.to_le_bytes()),
            None => self.buffer.out.code.extend(word.to_le_bytes()),
        }
    }

    fn relocated(
        &mut self,
        form: &Form,
        word: u32,
        (kind, modifier): (elf::RelocationType, &str),
        target: Target,
        addend: i64,
    ) {
        self.buffer.relocate(RelocationKind::Elf(kind.0), target, addend);
        if self.buffer.wants_listing {
            self.buffer.list(listing::instruction(form, word, &spell_symbol(modifier, target, addend, ")")));
        }
        self.buffer.out.code.extend(word.to_le_bytes());
    }

    /// An `auipc` into `base`, and then `word`, which has the low part of the distance.
    fn relative(
        &mut self,
        base: Reg,
        high: (elf::RelocationType, &str),
        (target, addend): (Target, i64),
        form: &Form,
        word: u32,
    ) {
        let start = Target::Code(self.buffer.offset());
        self.relocated(&forms::AUIPC, encode(&forms::AUIPC, &[base], 0), high, target, addend);
        let kind = if form.has_field_at(20) { elf::R_RISCV_PCREL_LO12_S } else { elf::R_RISCV_PCREL_LO12_I };
        self.relocated(form, word, (kind, "%pcrel_lo("), start, 0);
    }

    fn relative_address(&mut self, to: Reg, high: (elf::RelocationType, &str), target: (Target, i64)) {
        self.relative(to, high, target, &forms::ADDI_SYMBOL, encode(&forms::ADDI_SYMBOL, &[to, to], 0));
    }

    fn relative_load(&mut self, to: Reg, high: (elf::RelocationType, &str), symbol: SymbolId) {
        let word = encode(&forms::LOAD_SYMBOL, &[to, to], 3 << 12);
        self.relative(to, high, (Target::Place(Place::Symbol(symbol)), 0), &forms::LOAD_SYMBOL, word);
    }

    fn branch_to(&mut self, word: u32, target: u32) {
        if self.buffer.wants_listing {
            self.buffer.list(listing::instruction(branch_form(word), word, &[Piece::Code(target)]));
        }
        let distance = i64::from(target) - i64::from(self.buffer.offset());
        write_near_branch(&mut self.buffer.out.code, word, distance, shortest_bytes(word));
    }

    fn start_skip(&mut self, form: &Form, registers: [Reg; 2]) -> Skip {
        let skip = Skip {
            word: encode(form, &registers, 0),
            offset: self.buffer.offset(),
            line: self.buffer.out.listing.len(),
        };
        self.branch_to(skip.word, skip.offset);
        skip
    }

    fn end_skip(&mut self, Skip { word, offset, line }: Skip) {
        let (end, code) = (self.buffer.offset(), &mut self.buffer.out.code);
        write_near_branch(code, word, (end - offset).into(), shortest_bytes(word));
        code.copy_within(end as usize.., offset as usize);
        code.truncate(end as usize);
        if self.buffer.wants_listing {
            self.buffer.out.listing[line].pieces = listing::instruction(branch_form(word), word, &[Piece::Code(end)]);
        }
    }

    fn thread_address(&mut self, to: Reg, model: TlsModel, symbol: SymbolId) {
        let target = Target::Place(Place::Symbol(symbol));
        match model {
            TlsModel::LocalExec => {
                let words = [encode(&forms::LUI_SYMBOL, &[to], 0), encode(&forms::ADDI_SYMBOL, &[to, to], 0)];
                self.relocated(&forms::LUI_SYMBOL, words[0], (elf::R_RISCV_TPREL_HI20, "%tprel_hi("), target, 0);
                self.relocated(&forms::ADDI_SYMBOL, words[1], (elf::R_RISCV_TPREL_LO12_I, "%tprel_lo("), target, 0);
            }
            TlsModel::InitialExec => self.relative_load(to, (elf::R_RISCV_TLS_GOT_HI20, "%tls_ie_pcrel_hi("), symbol),
            _ => return self.relative_address(to, (elf::R_RISCV_TLS_GD_HI20, "%tls_gd_pcrel_hi("), (target, 0)),
        }
        self.emit(&forms::ADD, &[to, to, TP], 0);
    }

    fn compare_exchange(&mut self, registers: Registers, is_masked: bool, [load_bits, store_bits]: [u32; 2]) {
        let ([old, address, expected, new, mask, ..], start) = (registers, self.buffer.offset());
        self.emit(&forms::LR, &[old, address], load_bits);
        if is_masked {
            self.emit(&forms::AND, &[SCRATCH, old, mask], 0);
        }
        let differs = self.start_skip(&forms::BNE, [if is_masked { SCRATCH } else { old }, expected]);
        if is_masked {
            self.emit(&forms::XOR, &[SCRATCH, SCRATCH, old], 0);
            self.emit(&forms::OR, &[SCRATCH, SCRATCH, new], 0);
        }
        self.emit(&forms::SC, &[SCRATCH, if is_masked { SCRATCH } else { new }, address], store_bits);
        self.branch_to(encode(&forms::BNE, &[SCRATCH, ZERO], 0), start);
        self.end_skip(differs);
    }

    /// Does an access with `emit`, by way of an integer register if it is of a 16-bit float.
    fn with_carrier(&mut self, access: Access, reg: Reg, emit: impl FnOnce(&mut Self, Reg)) {
        if reg.class() == Class::Int || access.bytes >= 4 {
            return emit(self, reg);
        }
        if access.is_store {
            self.copy(SECOND_SCRATCH, reg, access.bytes);
        }
        emit(self, SECOND_SCRATCH);
        if !access.is_store {
            self.copy(reg, SECOND_SCRATCH, access.bytes);
        }
    }
}

/// The bits of an access that say how much it moves.
fn width_bits(access: Access, reg: Reg) -> u32 {
    let is_unsigned = !access.is_store && !access.is_signed && access.bytes < 8 && reg.class() == Class::Int;
    (u32::from(is_unsigned) << 2 | access.bytes.ilog2()) << 12
}

impl Assemble<Riscv> for Assembler {
    #[inline]
    fn buffer(&mut self) -> &mut CodeBuffer {
        &mut self.buffer
    }

    fn start(&mut self, _: &Module, features: Features) {
        self.features = features;
    }

    #[inline]
    fn instruction(&mut self, code: Code, registers: Registers, immediate: i64, anchor: Anchor) {
        let [first, second, third, fourth, ..] = registers;
        match code {
            Code::Form(form) => self.emit(form, &registers, immediate as u32),
            Code::MoveUnless(form) => {
                let skip = self.start_skip(form, [third, fourth]);
                match first.class() {
                    Class::Int => self.emit(&forms::ADDI, &[first, second], (immediate as u32) << 20),
                    Class::Vector => self.emit(&forms::FSGNJ, &[first, second, second], DOUBLE),
                }
                self.end_skip(skip);
            }
            Code::FromBits { bytes } if immediate == 0 => self.copy(first, ZERO, bytes),
            Code::FromBits { bytes } => {
                self.constant(SCRATCH, immediate);
                self.copy(first, SCRATCH, bytes);
            }
            Code::ThreadAddress(model) => {
                let Anchor::ThreadOffset(symbol) = anchor else { unreachable!("the anchor names the variable") };
                self.thread_address(first, model, symbol);
            }
            Code::CompareExchange { is_masked, load_order, store_order } => {
                self.compare_exchange(
                    registers,
                    is_masked,
                    [load_order, store_order].map(|order| order | immediate as u32),
                );
            }
        }
    }

    /// A condition is the branch's own word.
    #[inline]
    fn condition(&mut self, code: Code, registers: Registers, _: i64) -> u32 {
        let Code::Form(form) = code else { unreachable!("a branch is a form") };
        encode(form, &registers, 0)
    }

    fn negated(condition: u32) -> u32 {
        condition ^ 1 << 12
    }

    #[inline]
    fn copy(&mut self, to: Reg, from: Reg, bytes: u8) {
        let size = if bytes >= 8 { DOUBLE } else { 0 };
        match (to.class(), from.class()) {
            _ if to == from => {}
            (Class::Int, Class::Int) => self.emit(&forms::ADDI, &[to, from], 0),
            (Class::Int, Class::Vector) => self.emit(&forms::FMV_OUT, &[to, from], size),
            // A 16-bit float has ones above it.
            (Class::Vector, Class::Int) if bytes == 2 => {
                self.constant(SCRATCH, -0x1_0000);
                self.emit(&forms::OR, &[SCRATCH, SCRATCH, from], 0);
                self.emit(&forms::FMV_IN, &[to, SCRATCH], 0);
            }
            (Class::Vector, Class::Int) => self.emit(&forms::FMV_IN, &[to, from], size),
            (Class::Vector, Class::Vector) => self.emit(&forms::FSGNJ, &[to, from, from], DOUBLE),
        }
    }

    fn constant(&mut self, to: Reg, value: i64) {
        match small(value) {
            Some(bits) => self.emit(&forms::ADDI, &[to, ZERO], bits),
            None if value.count_ones() == 1 && value & 0x7fff_f000 == 0 && self.features.contains(Features::ZBS) => {
                self.emit(&forms::BSETI, &[to, ZERO], value.trailing_zeros() << 20);
            }
            None => {
                for (position, (form, extra)) in immediates::integer(value).into_iter().enumerate() {
                    self.emit(form, &[to, if position == 0 { ZERO } else { to }], extra);
                }
            }
        }
    }

    fn add_constant(&mut self, to: Reg, from: Reg, value: i64) {
        // The unwind table describes the stack pointer only before and after a whole step.
        let first = if to == SP { 0 } else { value.clamp(-2048, 2047) };
        if let Some(bits) = small(value) {
            self.emit(&forms::ADDI, &[to, from], bits);
        } else if let Some(rest) = small(value - first) {
            self.emit(&forms::ADDI, &[to, from], (first as u32) << 20);
            self.emit(&forms::ADDI, &[to, to], rest);
        } else {
            self.constant(SECOND_SCRATCH, value);
            self.emit(&forms::ADD, &[to, from, SECOND_SCRATCH], 0);
        }
    }

    fn align_down(&mut self, to: Reg, from: Reg, align: Align) {
        if let Some(mask) = small(-(align.bytes() as i64)) {
            return self.emit(&forms::ANDI, &[to, from], mask);
        }
        self.emit(&forms::SRLI, &[SCRATCH, from], u32::from(align.0) << 20);
        self.emit(&forms::SLLI, &[to, SCRATCH], u32::from(align.0) << 20);
    }

    fn lower_stack(&mut self, bytes: Reg, probes: bool) {
        let touch = |asm: &mut Self| asm.emit(&forms::LOAD, &[ZERO, SP], 0);
        if probes {
            self.constant(SECOND_SCRATCH, PAGE_BYTES.into());
            let (is_small, start) = (self.start_skip(&forms::BLTU, [bytes, SECOND_SCRATCH]), self.buffer.offset());
            self.emit(&forms::SUB, &[SP, SP, SECOND_SCRATCH], 0);
            touch(self);
            self.emit(&forms::SUB, &[bytes, bytes, SECOND_SCRATCH], 0);
            self.branch_to(encode(&forms::BGEU, &[bytes, SECOND_SCRATCH], 0), start);
            self.end_skip(is_small);
        }
        self.emit(&forms::SUB, &[SP, SP, bytes], 0);
        if probes {
            touch(self);
        }
    }

    #[inline]
    fn access(&mut self, access: Access, reg: Reg, Memory { mut base, offset, .. }: Memory) {
        self.with_carrier(access, reg, |asm, reg| {
            let low = low_part(offset.into());
            if low != offset.into() {
                asm.constant(SCRATCH, i64::from(offset) - low);
                asm.emit(&forms::ADD, &[SCRATCH, SCRATCH, base], 0);
                base = SCRATCH;
            }
            let form = [[&forms::LOAD, &forms::STORE], [&forms::LOAD_FLOAT, &forms::STORE_FLOAT]][reg.class() as usize];
            let bits = if access.is_store { immediates::split(low) } else { (low as u32) << 20 };
            asm.emit(form[usize::from(access.is_store)], &[reg, base], width_bits(access, reg) | bits);
        });
    }

    fn access_near(&mut self, access: Access, reg: Reg, target: Target, addend: i64) {
        self.with_carrier(access, reg, |asm, reg| {
            let forms =
                [[&forms::LOAD_SYMBOL, &forms::STORE_SYMBOL], [&forms::LOAD_FLOAT_SYMBOL, &forms::STORE_FLOAT_SYMBOL]];
            let form = forms[reg.class() as usize][usize::from(access.is_store)];
            let word = encode(form, &[reg, SCRATCH], width_bits(access, reg));
            asm.relative(SCRATCH, (elf::R_RISCV_PCREL_HI20, "%pcrel_hi("), (target, addend), form, word);
        });
    }

    fn near_address(&mut self, to: Reg, target: Target, addend: i64) {
        self.relative_address(to, (elf::R_RISCV_PCREL_HI20, "%pcrel_hi("), (target, addend));
    }

    fn far_address(&mut self, to: Reg, symbol: SymbolId) {
        self.relative_load(to, (elf::R_RISCV_GOT_HI20, "%got_pcrel_hi("), symbol);
    }

    fn call(&mut self, callee: Callee, is_tail: bool) {
        let form = if is_tail { &forms::JR } else { &forms::JALR_RA };
        match callee {
            Callee::Symbol(symbol) => write_far_call(&mut self.buffer, symbol, is_tail),
            Callee::Register(reg) => self.emit(form, &[reg], 0),
            Callee::Address(address) => {
                self.constant(SCRATCH, address as i64);
                self.emit(form, &[SCRATCH], 0);
            }
        }
    }

    fn ret(&mut self) {
        self.emit(&forms::JR, &[RA], 0);
    }

    fn trap(&mut self) {
        self.emit(&forms::EBREAK, &[], 0);
    }

    fn table_jump(&mut self, table: Reg, index: Reg) {
        if self.features.contains(Features::ZBA) {
            self.emit(&forms::SH2ADD, &[SCRATCH, index, table], 0);
        } else {
            self.emit(&forms::SLLI, &[SCRATCH, index], 2 << 20);
            self.emit(&forms::ADD, &[SCRATCH, SCRATCH, table], 0);
        }
        self.access(Access { is_signed: true, ..Access::load(4) }, SCRATCH, Memory::at(SCRATCH, 0));
        self.emit(&forms::ADD, &[SCRATCH, SCRATCH, table], 0);
        self.emit(&forms::JR, &[SCRATCH], 0);
    }
}

/// The two words that go `distance` away, and with `link` as the return address.
fn far_jump(link: Reg, distance: i64) -> [u8; 8] {
    let (base, low) = (if link == ZERO { SCRATCH } else { link }, low_part(distance));
    let words = [
        encode(&forms::AUIPC, &[base], (distance - low) as u32),
        encode(&forms::JALR, &[link, base], (low as u32) << 20),
    ];
    (u64::from(words[0]) | u64::from(words[1]) << 32).to_le_bytes()
}

fn write_far_call(buffer: &mut CodeBuffer, symbol: SymbolId, is_tail: bool) {
    let target = Target::Place(Place::Symbol(symbol));
    buffer.relocate(RelocationKind::Elf(elf::R_RISCV_CALL_PLT.0), target, 0);
    if buffer.wants_listing {
        buffer.list(spell_symbol(if is_tail { "tail\t" } else { "call\t" }, target, 0, "@plt"));
    }
    buffer.out.code.extend(far_jump(if is_tail { ZERO } else { RA }, 0));
}

/// A conditional branch that does not reach is the opposite one over a jump, and a jump that does not has two words.
impl HoleEncoding for Assembler {
    const ALWAYS: u32 = 0x6f;
    const NOP_BYTES: Option<u32> = Some(2);

    #[inline]
    fn branch_bytes(condition: u32, distance: i64) -> u32 {
        let reaches = |bits: u32, distance: i64| matches!(distance >> bits, 0 | -1);
        match condition {
            _ if compress_branch(condition, distance).is_some() => 2,
            Self::ALWAYS => {
                if reaches(20, distance) {
                    4
                } else {
                    8
                }
            }
            _ if reaches(12, distance) => 4,
            _ => {
                shortest_bytes(condition)
                    + if reaches(20, distance - i64::from(shortest_bytes(condition))) { 4 } else { 8 }
            }
        }
    }

    fn write_branch(code: &mut Vec<u8>, condition: u32, distance: i64, bytes: u32) {
        match condition {
            _ if bytes <= 4 => write_near_branch(code, condition, distance, bytes),
            Self::ALWAYS => code.extend(far_jump(ZERO, distance)),
            _ => {
                let first = shortest_bytes(condition);
                write_near_branch(code, Self::negated(condition), bytes.into(), first);
                Self::write_branch(code, Self::ALWAYS, distance - i64::from(first), bytes - first);
            }
        }
    }

    /// Assemblers lengthen a branch by themselves, but not past the reach of one jump.
    fn spell_branch(condition: u32, bytes: u32) -> [String; 2] {
        let start = |condition: u32| text_before_target(listing::instruction(branch_form(condition), condition, &[]));
        match condition {
            Self::ALWAYS if bytes == 8 => ["jump\t".into(), ", t1".into()],
            Self::ALWAYS => ["j\t".into(), String::new()],
            _ if bytes <= 8 => [start(condition), String::new()],
            _ => [start(Self::negated(condition)) + "1f\n\tjump\t", ", t1\n1:".into()],
        }
    }

    fn write_padding(code: &mut Vec<u8>, bytes: u32) {
        code.extend([1, 0].into_iter().cycle().take(bytes as usize));
    }
}
