//! Writes instructions, and the sequences that stand for one step of the machine IR.

use object::elf;
use planish_codegen::risc::{Access, Assemble, Callee, Form, Memory, Registers, spell_symbol, text_before_target};
use planish_codegen::{Anchor, Class, CodeBuffer, HoleEncoding, PAGE_BYTES, Reg, RegSet};
use planish_ir::{Align, Module, Place, SymbolId, TlsModel};
use planish_object::{Piece, RelocationKind, Target};

use crate::abi::{DESCRIPTOR_ROUTINE, MACHINE, SCRATCH, SECOND_SCRATCH, SP, ZERO};
use crate::forms::{self, AFTER_LOADS, FULL, WIDE};
use crate::merge::{Recent, Rewrite, Transfer, Window, pair_bits, single_bits};
use crate::select::Cond;
use crate::{Aarch64, Code, Features, immediates, listing};

/// The [`Access::mode`] of an index that is a whole register, and the bit that scales it.
pub const PLAIN_INDEX: u8 = 6;
pub const SCALED_INDEX: u8 = 1;
/// The extension that takes a whole register.
const UXTX: u32 = 3 << 13;

// The hints of branch protection, which do nothing on a processor without it.
const XPACLRI: u32 = 7;
const PACIASP: u32 = 25;
const PACIBSP: u32 = 27;
const AUTIASP: u32 = 29;
const AUTIBSP: u32 = 31;
const BTI_C: u32 = 34;
const BTI_J: u32 = 36;

#[derive(Default)]
pub struct Assembler {
    buffer: CodeBuffer,
    window: Window,
    protects_branches: bool,
    signs_with_b_key: bool,
    /// The comparison that the flags come from, while its registers are unchanged.
    compared: Option<(u32, RegSet)>,
}

/// Whether an instruction changes the flags.
fn sets_flags(word: u32) -> bool {
    let is_arithmetic = word & 0x3f00_0000 == 0x3100_0000 || word & 0x3f00_0000 == 0x2b00_0000;
    let is_test = word & 0x7f00_0000 == 0x6a00_0000 || word & 0x7f80_0000 == 0x7200_0000;
    let is_float = word & 0xff20_3c00 == 0x1e20_2000 || word & 0xff20_0c00 == 0x1e20_0400;
    is_arithmetic || is_test || is_float || word & 0x3fe0_0000 == 0x3a40_0000
}

impl Assembler {
    #[inline]
    fn write(&mut self, form: &Form, word: u32, symbol: &[Piece]) {
        if self.buffer.wants_listing {
            self.buffer.list(listing::instruction(form, word, symbol));
        }
        self.buffer.out.code.extend(word.to_le_bytes());
    }

    #[inline]
    fn remember(&mut self, named: RegSet, written: RegSet, transfer: Option<Transfer>) {
        let (offset, line) = (self.buffer.offset(), self.buffer.out.listing.len() as u32);
        self.window.push(Recent { offset, line, named, written, transfer });
        self.forget_comparison(written);
    }

    #[inline]
    fn forget_comparison(&mut self, written: RegSet) {
        self.compared = self.compared.filter(|&(_, read)| (read & written).is_empty());
    }

    /// An instruction that writes no register but its first, and touches no memory.
    #[inline]
    fn emit(&mut self, form: &Form, registers: &[Reg], extra: u32) {
        let word = form.encode(registers, extra);
        let named = RegSet::of(&registers[..form.registers.into()]);
        // Only a comparison has no register in its lowest field.
        let is_comparison = !form.has_field_at(0);
        if sets_flags(word) {
            let is_conditional = word & 0x3fe0_0000 == 0x3a40_0000 || word & 0xff20_0c00 == 0x1e20_0400;
            let new = (is_comparison && !is_conditional).then_some((word, named));
            if std::mem::replace(&mut self.compared, new) == new && new.is_some() {
                return;
            }
        }
        self.remember(named, if is_comparison { RegSet::EMPTY } else { registers[0].into() }, None);
        self.write(form, word, &[]);
    }

    /// An instruction that nothing is moved past.
    fn emit_alone(&mut self, form: &Form, registers: &[Reg], extra: u32) {
        self.barrier();
        self.write(form, form.encode(registers, extra), &[]);
    }

    fn hint(&mut self, number: u32) {
        self.emit_alone(&forms::HINT, &[], number << 5);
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
        let symbol = if self.buffer.wants_listing { spell_symbol(modifier, target, addend, "") } else { Vec::new() };
        self.write(form, word, &symbol);
    }

    /// An instruction that gives its first register a part of an address.
    fn with_symbol(
        &mut self,
        form: &Form,
        registers: &[Reg],
        kind: (elf::RelocationType, &str),
        target: Target,
        addend: i64,
    ) {
        self.remember(RegSet::of(registers), registers[0].into(), None);
        let extra =
            if std::ptr::eq(form, &forms::ACCESS_SYMBOL) { single_bits(Access::load(8), registers[0]) } else { 0 };
        self.relocated(form, form.encode(registers, extra), kind, target, addend);
    }

    /// A branch to the instruction `count` after it.
    fn skip(&mut self, form: &Form, reg: Reg, extra: u32, count: i32) {
        self.barrier();
        let distance =
            if std::ptr::eq(form, &forms::B) { count as u32 & 0x3ff_ffff } else { (count as u32 & 0x7_ffff) << 5 };
        self.write(form, form.encode(&[reg], extra | distance), &[Piece::Text(format!(".{:+}", 4 * count))]);
    }

    fn rewrite(&mut self, Rewrite { old, form, registers, extra }: Rewrite) {
        let word = form.encode(&registers, extra);
        self.buffer.out.code[old.offset as usize..][..4].copy_from_slice(&word.to_le_bytes());
        if self.buffer.wants_listing {
            self.buffer.out.listing[old.line as usize].pieces = listing::instruction(form, word, &[]);
        }
        self.forget_comparison(old.written);
    }

    fn remember_transfer(&mut self, access: Access, reg: Reg, memory: Memory) {
        let written = if access.is_store { RegSet::EMPTY } else { reg.into() };
        let transfer = Transfer { access, registers: [reg, Reg::NONE], memory };
        self.remember(RegSet::from(reg) | memory.base | memory.index, written, Some(transfer));
    }

    fn thread_address(&mut self, to: Reg, model: TlsModel, symbol: SymbolId) {
        let target = Target::Place(Place::Symbol(symbol));
        let mut part = |form, registers: &[Reg], kind| self.with_symbol(form, registers, kind, target, 0);
        match model {
            TlsModel::LocalExec => {
                self.emit(&forms::READ_THREAD, &[to], 0);
                self.with_symbol(
                    &forms::ADD_SYMBOL_HIGH,
                    &[to, to],
                    (elf::R_AARCH64_TLSLE_ADD_TPREL_HI12, ":tprel_hi12:"),
                    target,
                    0,
                );
                return self.with_symbol(
                    &forms::ADD_SYMBOL,
                    &[to, to],
                    (elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC, ":tprel_lo12_nc:"),
                    target,
                    0,
                );
            }
            TlsModel::InitialExec => {
                part(&forms::ADRP, &[to], (elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21, ":gottprel:"));
                part(&forms::ACCESS_SYMBOL, &[to, to], (elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC, ":gottprel_lo12:"));
            }
            // Linkers know this sequence, registers and all. The descriptor's routine changes none but `x0`.
            TlsModel::GeneralDynamic | TlsModel::LocalDynamic => {
                part(&forms::ADRP, &[to], (elf::R_AARCH64_TLSDESC_ADR_PAGE21, ":tlsdesc:"));
                part(
                    &forms::ACCESS_SYMBOL,
                    &[DESCRIPTOR_ROUTINE, to],
                    (elf::R_AARCH64_TLSDESC_LD64_LO12, ":tlsdesc_lo12:"),
                );
                part(&forms::ADD_SYMBOL, &[to, to], (elf::R_AARCH64_TLSDESC_ADD_LO12, ":tlsdesc_lo12:"));
                if self.buffer.wants_listing {
                    self.buffer.list(spell_symbol(".tlsdesccall\t", target, 0, ""));
                }
                self.buffer.relocate(RelocationKind::Elf(elf::R_AARCH64_TLSDESC_CALL.0), target, 0);
                self.emit_alone(&forms::BLR, &[DESCRIPTOR_ROUTINE], 0);
            }
        }
        self.emit(&forms::READ_THREAD, &[SCRATCH], 0);
        self.emit(&forms::ADD, &[to, SCRATCH, to], WIDE);
    }

    /// A loop of exclusive accesses. `middle` gives the register to store.
    fn exclusively(
        &mut self,
        [old, address]: [Reg; 2],
        size: u32,
        ordering: [bool; 2],
        middle: impl FnOnce(&mut Self) -> Reg,
    ) {
        let start = self.buffer.offset();
        self.emit_alone(if ordering[0] { &forms::LDAXR } else { &forms::LDXR }, &[old, address], size << 30);
        let new = middle(self);
        self.emit_alone(
            if ordering[1] { &forms::STLXR } else { &forms::STXR },
            &[SECOND_SCRATCH, new, address],
            size << 30,
        );
        self.retry_from(start);
    }

    /// Goes back to `start` if an exclusive store has failed.
    fn retry_from(&mut self, start: u32) {
        self.skip(&forms::CBNZ, SECOND_SCRATCH, 0, -((self.buffer.offset() - start) as i32) / 4);
    }

    /// Only a store that succeeds proves that both words were read at once, so words that differ are written back.
    fn exchange_pair(&mut self, [low, high, address, expected_low, expected_high, new_low, new_high]: Registers) {
        let start = self.buffer.offset();
        let store = |asm: &mut Self, low: Reg, high: Reg| {
            asm.emit_alone(&forms::STLXP, &[SECOND_SCRATCH, low, high, address], 0);
            asm.retry_from(start);
        };
        self.emit_alone(&forms::LDAXP, &[low, high, address], 0);
        self.emit_alone(&forms::CMP, &[low, expected_low], WIDE);
        self.emit_alone(&forms::CCMP, &[high, expected_high], WIDE | Cond::EQ.field());
        self.skip(&forms::B_COND, ZERO, Cond::NE.0, 4);
        store(self, new_low, new_high);
        self.skip(&forms::B, ZERO, 0, 3);
        store(self, low, high);
    }

    /// The first load keeps the pair's from passing an earlier store that releases.
    fn load_pair(&mut self, [low, high, address, ..]: Registers) {
        let words = pair_bits(Access::load(8), low, 0).expect("a pair reaches its own base");
        self.emit_alone(&forms::LDAR, &[SCRATCH, address], 3 << 30);
        self.emit_alone(&forms::PAIR, &[low, high, address], words);
        self.emit_alone(&forms::DMB, &[], AFTER_LOADS);
    }
}

impl Assemble<Aarch64> for Assembler {
    const SIGNS_RETURN_ADDRESSES: bool = true;

    #[inline]
    fn buffer(&mut self) -> &mut CodeBuffer {
        &mut self.buffer
    }

    fn start(&mut self, module: &Module, features: Features) {
        self.signs_with_b_key = features.contains(Features::B_KEY);
        self.protects_branches = module.flags.protect_branches;
    }

    fn land(&mut self, is_called: bool) {
        self.hint(if is_called { BTI_C } else { BTI_J });
    }

    fn sign_return_address(&mut self, is_signing: bool) {
        let [sign, check] = if self.signs_with_b_key { [PACIBSP, AUTIBSP] } else { [PACIASP, AUTIASP] };
        self.buffer.out.signs_with_b_key = self.signs_with_b_key;
        self.hint(if is_signing { sign } else { check });
    }

    #[inline]
    fn barrier(&mut self) {
        self.window.clear();
        self.compared = None;
    }

    fn enter_from_branch(&mut self) {
        self.window.clear();
    }

    #[inline]
    fn instruction(&mut self, code: Code, registers: Registers, immediate: i64, anchor: Anchor) {
        let ([first, second, third, fourth, ..], extra) = (registers, immediate as u32);
        let size = if extra == 3 { WIDE } else { 0 };
        match code {
            Code::Form(form) if form.registers == 0 || form.bits >> 25 & 5 == 4 => {
                self.emit_alone(form, &registers, extra)
            }
            Code::Form(form)
                if first == second && extra >> 22 == WIDE >> 22 && form.bits & !FULL == forms::ADD_CONSTANT.bits =>
            {
                let step = i64::from(extra >> 10 & 0xfff);
                self.add_constant(first, first, if form.bits & FULL == 0 { step } else { -step });
            }
            Code::Form(form) => self.emit(form, &registers, extra),
            Code::MoveIf => {
                self.skip(&forms::B_COND, ZERO, extra ^ 1, 2);
                self.emit_alone(&forms::V_ORR, &[first, second, second], FULL);
            }
            Code::FromBits { bytes } => {
                self.constant(SCRATCH, immediate);
                self.copy(first, SCRATCH, bytes);
            }
            Code::ThreadAddress(model) => {
                let Anchor::ThreadOffset(symbol) = anchor else { unreachable!("the anchor names the variable") };
                self.thread_address(first, model, symbol);
            }
            Code::StripSignature => {
                self.copy(MACHINE.return_address, second, 8);
                self.hint(XPACLRI);
                self.copy(first, MACHINE.return_address, 8);
            }
            Code::Update { form, acquires, releases } => {
                self.exclusively([first, second], extra, [acquires, releases], |asm| {
                    form.map_or(third, |form| {
                        asm.emit(form, &[SCRATCH, first, third], size);
                        SCRATCH
                    })
                })
            }
            Code::ExchangePair => self.exchange_pair(registers),
            Code::LoadPair => self.load_pair(registers),
            Code::CompareExchange { acquires, releases } => {
                self.exclusively([first, second], extra, [acquires, releases], |asm| {
                    asm.emit(&forms::CMP, &[first, third], size);
                    asm.skip(&forms::B_COND, ZERO, Cond::NE.0, 3);
                    fourth
                })
            }
        }
    }

    /// A condition is the branch's own word.
    #[inline]
    fn condition(&mut self, code: Code, registers: Registers, immediate: i64) -> u32 {
        let Code::Form(form) = code else { unreachable!("a branch is a form") };
        form.encode(&registers, immediate as u32)
    }

    fn negated(condition: u32) -> u32 {
        condition ^ if condition >> 24 == forms::B_COND.bits >> 24 { 1 } else { 1 << 24 }
    }

    #[inline]
    fn copy(&mut self, to: Reg, from: Reg, bytes: u8) {
        let size = if bytes == 8 { WIDE | 1 << 22 } else { 0 };
        match (to.class(), from.class()) {
            _ if to == from => {}
            (Class::Int, Class::Int) => self.emit(&forms::MOV, &[to, from], WIDE),
            (Class::Int, Class::Vector) => self.emit(&forms::FMOV_OUT, &[to, from], size),
            (Class::Vector, Class::Int) => self.emit(&forms::FMOV_IN, &[to, from], size),
            _ if bytes <= 8 => self.emit(&forms::FMOV, &[to, from], 1 << 22),
            _ => self.emit(&forms::V_ORR, &[to, from, from], FULL),
        }
    }

    fn swap(&mut self, first: Reg, second: Reg) {
        if first.class() == Class::Int {
            return [(SCRATCH, first), (first, second), (second, SCRATCH)]
                .into_iter()
                .for_each(|(to, from)| self.copy(to, from, 8));
        }
        [first, second, first].into_iter().for_each(|to| self.emit(&forms::V_EOR, &[to, first, second], FULL));
    }

    fn constant(&mut self, to: Reg, value: i64) {
        if let Ok(half) = u16::try_from(value) {
            return self.emit(&forms::MOVZ, &[to], u32::from(half) << 5);
        }
        immediates::integer(value as u64).into_iter().for_each(|(form, extra)| self.emit(form, &[to, ZERO], extra));
    }

    fn add_constant(&mut self, to: Reg, from: Reg, value: i64) {
        if to == from
            && to != SP
            && let Some(rewrite) = self.window.step(to, value)
        {
            return self.rewrite(rewrite);
        }
        let (form, size) = (if value < 0 { &forms::SUB_CONSTANT } else { &forms::ADD_CONSTANT }, value.wrapping_abs());
        match (immediates::addend(size), immediates::addend(size & !0xfff)) {
            (Some(bits), _) => self.emit(form, &[to, from], WIDE | bits),
            // The unwind table describes the stack pointer only before and after a whole step.
            (None, Some(high)) if to != SP => {
                self.emit(form, &[to, from], WIDE | high);
                self.emit(form, &[to, to], WIDE | (size as u32 & 0xfff) << 10);
            }
            _ => {
                self.constant(SECOND_SCRATCH, value);
                self.emit(&forms::ADD_EXTENDED, &[to, from, SECOND_SCRATCH], WIDE | UXTX);
            }
        }
    }

    fn align_down(&mut self, to: Reg, mut from: Reg, align: Align) {
        if from == SP {
            self.add_constant(SCRATCH, SP, 0);
            from = SCRATCH;
        }
        let mask = immediates::mask(align.bytes().wrapping_neg(), true).expect("a run of ones is a mask");
        self.emit(&forms::AND_CONSTANT, &[to, from], WIDE | mask);
    }

    fn lower_stack(&mut self, bytes: Reg, probes: bool) {
        let page = WIDE | immediates::addend(PAGE_BYTES.into()).expect("a page is an addend");
        let touch = |asm: &mut Self| asm.emit_alone(&forms::ACCESS, &[ZERO, SP], single_bits(Access::load(8), ZERO));
        if probes {
            self.emit_alone(&forms::CMP_CONSTANT, &[bytes], page);
            self.skip(&forms::B_COND, ZERO, Cond::LO.0, 5);
            self.emit_alone(&forms::SUB_CONSTANT, &[SP, SP], page);
            touch(self);
            self.emit_alone(&forms::SUB_CONSTANT, &[bytes, bytes], page);
            self.skip(&forms::B, ZERO, 0, -5);
        }
        self.emit_alone(&forms::SUB_EXTENDED, &[SP, SP, bytes], WIDE | UXTX);
        if probes {
            touch(self);
        }
    }

    fn access(&mut self, mut access: Access, reg: Reg, mut memory: Memory) {
        let offset = i64::from(memory.offset);
        let scaled = immediates::scaled_offset(access.bytes, offset);
        if memory.index == Reg::NONE && scaled.is_none() && !(-256..256).contains(&offset) {
            self.constant(SCRATCH, offset);
            (memory, access.mode) = (Memory { index: SCRATCH, offset: 0, ..memory }, PLAIN_INDEX);
        }
        let (form, extra) = match (memory.index.some(), scaled) {
            (Some(_), _) => (&forms::ACCESS_INDEXED, u32::from(access.mode) << 12),
            (None, _)
                if let Some(rewrite) = self.window.pair(Transfer { access, registers: [reg, Reg::NONE], memory }) =>
            {
                return self.rewrite(rewrite);
            }
            (None, Some(bits)) => (&forms::ACCESS, bits),
            (None, None) => (&forms::ACCESS_UNSCALED, (offset as u32 & 511) << 12),
        };
        self.remember_transfer(access, reg, memory);
        self.write(form, form.encode(&[reg, memory.base, memory.index], single_bits(access, reg) | extra), &[]);
    }

    fn access_near(&mut self, access: Access, reg: Reg, target: Target, addend: i64) {
        const KINDS: [elf::RelocationType; 5] = [
            elf::R_AARCH64_LDST8_ABS_LO12_NC,
            elf::R_AARCH64_LDST16_ABS_LO12_NC,
            elf::R_AARCH64_LDST32_ABS_LO12_NC,
            elf::R_AARCH64_LDST64_ABS_LO12_NC,
            elf::R_AARCH64_LDST128_ABS_LO12_NC,
        ];
        self.with_symbol(&forms::ADRP, &[SCRATCH], (elf::R_AARCH64_ADR_PREL_PG_HI21, ""), target, addend);
        self.remember_transfer(access, reg, Memory { index: SCRATCH, ..Memory::at(SCRATCH, 0) });
        let word = forms::ACCESS_SYMBOL.encode(&[reg, SCRATCH], single_bits(access, reg));
        self.relocated(&forms::ACCESS_SYMBOL, word, (KINDS[access.bytes.ilog2() as usize], ":lo12:"), target, addend);
    }

    fn near_address(&mut self, to: Reg, target: Target, addend: i64) {
        self.with_symbol(&forms::ADRP, &[to], (elf::R_AARCH64_ADR_PREL_PG_HI21, ""), target, addend);
        self.with_symbol(&forms::ADD_SYMBOL, &[to, to], (elf::R_AARCH64_ADD_ABS_LO12_NC, ":lo12:"), target, addend);
    }

    fn far_address(&mut self, to: Reg, symbol: SymbolId) {
        let target = Target::Place(Place::Symbol(symbol));
        self.with_symbol(&forms::ADRP, &[to], (elf::R_AARCH64_ADR_GOT_PAGE, ":got:"), target, 0);
        self.with_symbol(&forms::ACCESS_SYMBOL, &[to, to], (elf::R_AARCH64_LD64_GOT_LO12_NC, ":got_lo12:"), target, 0);
    }

    fn pushable(registers: &[Reg], bytes: i32) -> usize {
        match registers {
            [first, second, ..] if first.class() == second.class() && bytes < 512 => 2,
            _ => usize::from(!registers.is_empty() && bytes < 256),
        }
    }

    fn push(&mut self, is_store: bool, registers: &[Reg], bytes: i32) {
        let (access, step) = (Access { is_store, ..Access::load(8) }, if is_store { -bytes } else { bytes });
        match (registers, pair_bits(access, registers[0], step)) {
            (&[first, second], Some(extra)) => {
                self.emit_alone(
                    if is_store { &forms::PAIR_BEFORE } else { &forms::PAIR_AFTER },
                    &[first, second, SP],
                    extra,
                );
            }
            _ => {
                let form = if is_store { &forms::ACCESS_BEFORE } else { &forms::ACCESS_AFTER };
                self.emit_alone(
                    form,
                    &[registers[0], SP],
                    single_bits(access, registers[0]) | (step as u32 & 511) << 12,
                );
            }
        }
    }

    fn call(&mut self, callee: Callee, is_tail: bool) {
        let reg = match callee {
            Callee::Symbol(symbol) => {
                let (form, kind) =
                    if is_tail { (&forms::B, elf::R_AARCH64_JUMP26) } else { (&forms::BL, elf::R_AARCH64_CALL26) };
                self.barrier();
                return self.relocated(form, form.bits, (kind, ""), Target::Place(Place::Symbol(symbol)), 0);
            }
            // Only a jump through a scratch register may land at the start of a function.
            Callee::Register(reg) if is_tail && self.protects_branches => {
                self.copy(SCRATCH, reg, 8);
                SCRATCH
            }
            Callee::Register(reg) => reg,
            // Runtimes that patch the address know this sequence.
            Callee::Address(address) => {
                for (form, position) in [(&forms::MOVZ, 2), (&forms::MOVK, 1), (&forms::MOVK, 0)] {
                    self.emit(
                        form,
                        &[SCRATCH],
                        WIDE | position << 21 | u32::from((address >> (16 * position)) as u16) << 5,
                    );
                }
                SCRATCH
            }
        };
        self.emit_alone(if is_tail { &forms::BR } else { &forms::BLR }, &[reg], 0);
    }

    fn ret(&mut self) {
        self.emit_alone(&forms::RET, &[], 0);
    }

    fn trap(&mut self) {
        self.emit_alone(&forms::BRK, &[], 0);
    }

    fn table_jump(&mut self, table: Reg, index: Reg) {
        let entry = Access { is_signed: true, mode: PLAIN_INDEX | SCALED_INDEX, ..Access::load(4) };
        self.access(entry, SCRATCH, Memory { index, ..Memory::at(table, 0) });
        self.emit(&forms::ADD, &[SCRATCH, table, SCRATCH], WIDE);
        self.emit_alone(&forms::BR, &[SCRATCH], 0);
    }
}

/// The form of a conditional branch, and the width of its distance.
fn branch_form(condition: u32) -> (&'static Form, u32) {
    match condition >> 24 & 0x7f {
        0x34 => (&forms::CBZ, 19),
        0x35 => (&forms::CBNZ, 19),
        0x36 => (&forms::TBZ, 14),
        0x37 => (&forms::TBNZ, 14),
        _ => (&forms::B_COND, 19),
    }
}

/// A conditional branch that does not reach is the opposite one over a jump.
impl HoleEncoding for Assembler {
    const ALWAYS: u32 = 0;
    const NOP_BYTES: Option<u32> = Some(4);

    #[inline]
    fn branch_bytes(condition: u32, distance: i64) -> u32 {
        if condition == Self::ALWAYS || matches!(distance >> (branch_form(condition).1 + 1), 0 | -1) { 4 } else { 8 }
    }

    fn write_branch(code: &mut Vec<u8>, condition: u32, distance: i64, bytes: u32) {
        let words = (distance >> 2) as u32;
        let jump = |words: u32| (forms::B.bits | words & 0x3ff_ffff).to_le_bytes();
        match bytes {
            _ if condition == Self::ALWAYS => code.extend(jump(words)),
            4 => code.extend((condition | (words & ((1 << branch_form(condition).1) - 1)) << 5).to_le_bytes()),
            _ => code.extend([(Self::negated(condition) | 2 << 5).to_le_bytes(), jump(words.wrapping_sub(1))].concat()),
        }
    }

    fn spell_branch(condition: u32, bytes: u32) -> [String; 2] {
        let start = |condition: u32| text_before_target(listing::instruction(branch_form(condition).0, condition, &[]));
        let before = match bytes {
            _ if condition == Self::ALWAYS => "b\t".into(),
            4 => start(condition),
            _ => start(Self::negated(condition)) + ".+8\n\tb\t",
        };
        [before, String::new()]
    }

    fn write_padding(code: &mut Vec<u8>, bytes: u32) {
        code.extend(forms::HINT.bits.to_le_bytes().into_iter().cycle().take(bytes as usize));
    }
}
