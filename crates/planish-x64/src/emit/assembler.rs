//! Encodes instructions whose operands are final.

use planish_codegen::{CodeBuffer, HoleEncoding, Node, Reg};
use planish_ir::set_bits;
use planish_object::{Piece, RelocationKind, Target};

use super::listing;
use crate::abi::high_half;
use crate::form::{Cond, Form, Immediate, Map, Quirks, Width};
use crate::forms;
use crate::registers::{RAX, RBP, RSP, xmm};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub base: Reg,
    pub index: Reg,
    /// The logarithm of the index's factor.
    pub scale: u8,
    pub displacement: i32,
    /// Without a base, this makes the address relative to the instruction.
    pub target: Option<(RelocationKind, Target)>,
    /// Relative to the thread's own segment.
    pub in_thread: bool,
}

impl Memory {
    #[inline]
    pub fn at(base: Reg, displacement: i32) -> Memory {
        Memory { base, index: Reg::NONE, scale: 0, displacement, target: None, in_thread: false }
    }

    pub fn of(kind: RelocationKind, target: Target) -> Memory {
        Memory { target: Some((kind, target)), ..Memory::at(Reg::NONE, 0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    None,
    Reg(Reg),
    Memory(Memory),
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Rm {
        Rm::Reg(reg)
    }
}

impl From<Memory> for Rm {
    fn from(memory: Memory) -> Rm {
        Rm::Memory(memory)
    }
}

/// The operands of an instruction. An absent register is `Reg::NONE`.
#[derive(Clone, Copy, Debug)]
pub struct Fields {
    pub reg: Reg,
    pub rm: Rm,
    pub vvvv: Reg,
    pub immediate: i64,
    pub cond: Cond,
}

impl Fields {
    #[inline]
    pub fn new(reg: Reg, rm: impl Into<Rm>) -> Fields {
        Fields { reg, rm: rm.into(), vvvv: Reg::NONE, immediate: 0, cond: Cond::ALWAYS }
    }
}

#[derive(Default)]
pub struct Assembler {
    pub buffer: CodeBuffer,
    pub has_avx: bool,
    /// The register and size of the result that the zero and sign flags describe.
    pub flags_describe: Option<(Reg, u8)>,
}

/// The bit that extends a register's number past 7.
#[inline]
fn high_bit(reg: Reg) -> u8 {
    u8::from(reg != Reg::NONE) & reg.0 >> 3
}

impl Assembler {
    pub fn bare(&mut self, form: &Form) {
        self.emit(form, 0, Fields::new(Reg::NONE, Rm::None));
    }

    #[inline]
    pub fn binary(&mut self, form: &Form, size: u8, reg: Reg, rm: impl Into<Rm>) {
        self.emit(form, size, Fields::new(reg, rm));
    }

    pub fn unary(&mut self, form: &Form, size: u8, rm: impl Into<Rm>) {
        self.emit(form, size, Fields::new(Reg::NONE, rm));
    }

    pub fn with_constant(&mut self, form: &Form, size: u8, rm: impl Into<Rm>, immediate: i64) {
        self.emit(form, size, Fields { immediate, ..Fields::new(Reg::NONE, rm) });
    }

    /// `reg op= source` on vector registers, with or without VEX.
    pub fn in_place(&mut self, form: &Form, size: u8, reg: Reg, source: Reg) {
        self.emit(form, size, Fields { vvvv: if self.has_avx { reg } else { Reg::NONE }, ..Fields::new(reg, source) });
    }

    /// Bytes that no form describes.
    pub fn raw(&mut self, bytes: &[u8], text: impl FnOnce() -> Vec<Piece>) {
        if self.buffer.wants_listing {
            self.buffer.list(text());
        }
        self.buffer.out.code.extend_from_slice(bytes);
    }

    pub fn prefix(&mut self, byte: u8, name: &str) {
        self.raw(&[byte], || vec![Piece::Text(name.to_owned())]);
    }

    pub fn emit(&mut self, form: &Form, size: u8, mut fields: Fields) {
        let is_vex = form.has(Quirks::VEX) || self.has_avx && form.has(Quirks::SSE);
        if is_vex && form.has(Quirks::MERGES) && fields.vvvv == Reg::NONE {
            fields.vvvv = fields.reg;
        }
        if self.buffer.wants_listing {
            self.buffer.list(listing::instruction(form, size, &fields, is_vex));
        }
        self.track_flags(form, size, &fields);
        let mut opcode = form.opcode;
        if let (true, Rm::Reg(source)) = (form.has(Quirks::REVERSIBLE), fields.rm) {
            (fields.reg, fields.rm, opcode) = (source, Rm::Reg(fields.reg), opcode - 2);
        }
        let fits_byte = i8::try_from(fields.immediate).is_ok();
        let immediate_bytes = match form.immediate {
            Immediate::None | Immediate::CountInCl => 0,
            Immediate::Count if fields.immediate == 1 => {
                opcode += 0x10;
                0
            }
            Immediate::Byte | Immediate::Count | Immediate::Register => 1,
            Immediate::Shrinking if fits_byte && size > 1 => {
                opcode += 2;
                1
            }
            Immediate::Sized | Immediate::Shrinking => size.min(4),
        };
        let uses_accumulator = form.accumulator != 0 && opcode == form.opcode && fields.rm == Rm::Reg(RAX);
        if uses_accumulator {
            opcode = form.accumulator;
        }
        if size == 1 && form.has(Quirks::BYTE_FORM) {
            opcode &= !1;
        }
        if form.has(Quirks::CONDITIONAL) {
            opcode += fields.cond.0;
        }
        self.prefixes(form, size, &fields, is_vex);
        let code = &mut self.buffer.out.code;
        let reg_field = fields.reg.some().map_or(form.extension, |reg| reg.0 & 7) << 3;
        match fields.rm {
            Rm::Reg(reg) if form.has(Quirks::IN_OPCODE) => code.push(opcode + (reg.0 & 7)),
            Rm::Reg(reg) if !uses_accumulator => code.extend_from_slice(&[opcode, 0xc0 | reg_field | reg.0 & 7]),
            Rm::Memory(memory) => {
                code.push(opcode);
                self.memory(form, reg_field, &memory, immediate_bytes);
            }
            _ if form.has(Quirks::TRAILER) => code.extend_from_slice(&[opcode, form.extension]),
            _ => code.push(opcode),
        }
        if immediate_bytes != 0 {
            self.buffer.out.code.extend_from_slice(&fields.immediate.to_le_bytes()[..immediate_bytes.into()]);
        }
    }

    #[inline]
    fn track_flags(&mut self, form: &Form, size: u8, fields: &Fields) {
        let writes_rm = form.has(Quirks::STORES) || fields.reg == Reg::NONE;
        let destination = match fields.rm {
            Rm::Reg(reg) if writes_rm => reg,
            _ if writes_rm => Reg::NONE,
            _ => fields.reg,
        };
        if form.has(Quirks::RESULT_FLAGS) {
            self.flags_describe = Some((destination, size));
        } else if let Some((described, _)) = self.flags_describe {
            let is_move = std::ptr::eq(form, &forms::MOV)
                || std::ptr::eq(form, &forms::MOV_STORE)
                || std::ptr::eq(form, &forms::LEA);
            if !is_move || destination == described {
                self.flags_describe = None;
            }
        }
    }

    #[inline]
    fn prefixes(&mut self, form: &Form, size: u8, fields: &Fields, is_vex: bool) {
        let code = &mut self.buffer.out.code;
        let (base, index) = match fields.rm {
            Rm::None => (Reg::NONE, Reg::NONE),
            Rm::Reg(reg) => (reg, Reg::NONE),
            Rm::Memory(memory) => {
                if memory.in_thread {
                    code.push(0x64);
                }
                (memory.base, memory.index)
            }
        };
        let wide = u8::from(form.has(Quirks::WIDE) || size == 8 && form.has(Quirks::SIZED));
        let extensions = high_bit(fields.reg) << 2 | high_bit(index) << 1 | high_bit(base);
        if is_vex {
            let prefix = [0, 0x66, 0xf3, 0xf2].iter().position(|&prefix| prefix == form.prefix).unwrap_or(0) as u8;
            let last = (!fields.vvvv.some().map_or(0, Reg::number) & 15) << 3 | u8::from(size == 32) << 2 | prefix;
            if wide == 0 && extensions & 3 == 0 && form.map == Map::X0F {
                code.extend_from_slice(&[0xc5, !extensions << 5 & 0x80 | last]);
            } else {
                code.extend_from_slice(&[0xc4, !extensions << 5 | form.map as u8, wide << 7 | last]);
            }
            return;
        }
        if size == 2 && form.has(Quirks::SIZED) {
            code.push(0x66);
        }
        if form.prefix != 0 {
            code.push(form.prefix);
        }
        // Without a REX prefix, byte registers 4 to 7 are `ah` to `bh`.
        let is_new_byte = |reg: Reg, width: Width| {
            (4..8).contains(&reg.0) && (width == Width::Byte || width == Width::Sized && size == 1)
        };
        let names_new_byte =
            is_new_byte(fields.reg, form.reg) || matches!(fields.rm, Rm::Reg(reg) if is_new_byte(reg, form.rm));
        if wide | extensions != 0 || names_new_byte {
            code.push(0x40 | wide << 3 | extensions);
        }
        match form.map {
            Map::Legacy => {}
            Map::X0F => code.push(0x0f),
            Map::X0F38 => code.extend_from_slice(&[0x0f, 0x38]),
            Map::X0F3A => code.extend_from_slice(&[0x0f, 0x3a]),
        }
    }

    fn memory(&mut self, form: &Form, reg_field: u8, memory: &Memory, immediate_bytes: u8) {
        let Memory { base, index, scale, displacement, target, .. } = *memory;
        let code = &mut self.buffer.out.code;
        let scaled_index = index.some().map_or(4 << 3, |index| scale << 6 | (index.0 & 7) << 3);
        let is_relative = base == Reg::NONE && target.is_some();
        if is_relative {
            code.push(reg_field | 5);
        } else if base == Reg::NONE {
            code.extend_from_slice(&[reg_field | 4, scaled_index | 5]);
        } else {
            let mode = match i8::try_from(displacement) {
                _ if target.is_some() => 0x80,
                Ok(0) if base.0 & 7 != RBP.0 => 0,
                Ok(_) => 0x40,
                Err(_) => 0x80,
            };
            if index == Reg::NONE && base.0 & 7 != RSP.0 {
                code.push(mode | reg_field | base.0 & 7);
            } else {
                code.extend_from_slice(&[mode | reg_field | 4, scaled_index | base.0 & 7]);
            }
            if mode != 0x80 {
                return code.extend((mode == 0x40).then_some(displacement as u8));
            }
        }
        let Some((kind, target)) = target else { return code.extend_from_slice(&displacement.to_le_bytes()) };
        let kind = match kind {
            RelocationKind::Got32 if std::ptr::eq(form, &forms::MOV) => RelocationKind::GotLoad32,
            RelocationKind::Got32 if form.has(Quirks::INDIRECT) => RelocationKind::GotCall32,
            kind => kind,
        };
        let to_end = if is_relative { 4 + i64::from(immediate_bytes) } else { 0 };
        self.relocate(kind, target, i64::from(displacement) - to_end);
    }

    /// Leaves 32 bits for the linker to fill.
    fn relocate(&mut self, kind: RelocationKind, target: Target, addend: i64) {
        self.buffer.relocate(kind, target, addend);
        self.buffer.out.code.extend_from_slice(&[0; 4]);
    }

    /// Loads a constant in the shortest way that leaves the flags alone.
    pub fn load_constant(&mut self, reg: Reg, value: i64) {
        if u32::try_from(value).is_ok() {
            self.with_constant(&forms::MOV_CONSTANT32, 4, reg, value);
        } else if i32::try_from(value).is_ok() {
            self.with_constant(&forms::MOV_CONSTANT, 8, reg, value);
        } else {
            self.load_word(reg, value);
        }
    }

    /// Loads a constant with all 64 of its bits in the instruction.
    pub fn load_word(&mut self, reg: Reg, value: i64) {
        let text = || vec![Piece::Text(format!("movabsq\t${value}, %{}", crate::registers::name(reg, 8)))];
        self.raw(&[0x48 | high_bit(reg), 0xb8 + (reg.0 & 7)], text);
        self.buffer.out.code.extend_from_slice(&value.to_le_bytes());
        self.flags_describe = None;
    }

    /// Fills the high half of each `zmm` register that has a bit in `registers`, from its [`high_half`].
    #[inline]
    pub fn join_halves(&mut self, registers: u8) {
        for number in set_bits(registers.into()) {
            let (whole, high) = (number as u8, high_half(xmm(number as u8)).number());
            self.move_half(0x1a, whole, whole, || format!("vinsertf64x4\t$1, %ymm{high}, %zmm{whole}, %zmm{whole}"));
        }
    }

    /// The inverse of [`Assembler::join_halves`].
    #[inline]
    pub fn split_halves(&mut self, registers: u8) {
        for number in set_bits(registers.into()) {
            let (whole, high) = (number as u8, high_half(xmm(number as u8)).number());
            self.move_half(0x1b, whole, 0, || format!("vextractf64x4\t$1, %zmm{whole}, %ymm{high}"));
        }
    }

    /// The only instructions with an EVEX prefix. `whole` is in `reg`, and the register 8 above it in `rm`.
    fn move_half(&mut self, opcode: u8, whole: u8, vvvv: u8, text: impl FnOnce() -> String) {
        let bytes = [0x62, 0xd3, 0x85 | (!vvvv & 15) << 3, 0x48, opcode, 0xc0 | whole << 3 | whole, 1];
        self.raw(&bytes, || vec![Piece::Text(text())]);
    }

    /// A direct call, or with `is_tail` a jump, to a symbol.
    pub fn transfer(&mut self, is_tail: bool, target: Target) {
        let name = if is_tail { "jmp\t" } else { "callq\t" };
        let text = || vec![Piece::Text(name.into()), Piece::Name(target), Piece::Text("@PLT".into())];
        self.raw(&[0xe8 + u8::from(is_tail)], text);
        self.relocate(RelocationKind::Call32, target, -4);
        self.flags_describe = None;
    }

    pub fn branch(&mut self, cond: Cond, target: Node) {
        self.buffer.branch::<Assembler>(cond.0.into(), target);
    }

    /// Emits a few instructions, which are skipped if any of `conds` holds.
    pub fn unless(&mut self, conds: &[Cond], body: impl FnOnce(&mut Self)) {
        let (start, first_line) = (self.buffer.out.code.len(), self.buffer.out.listing.len());
        for &cond in conds {
            self.raw(&[0x70 + cond.0, 0], || vec![Piece::Text(listing::branch_name(cond))]);
        }
        body(self);
        let out = &mut self.buffer.out;
        let end = out.code.len();
        for position in 0..conds.len() {
            out.code[start + 2 * position + 1] = (end - start - 2 * position - 2) as u8;
            if self.buffer.wants_listing {
                out.listing[first_line + position].pieces.push(Piece::Code(end as u32));
            }
        }
        self.flags_describe = None;
    }

    /// Emits a few instructions, which are repeated while `cond` holds after them.
    pub fn repeat_while(&mut self, cond: Cond, body: impl FnOnce(&mut Self)) {
        let start = self.buffer.offset();
        body(self);
        let distance = start.wrapping_sub(self.buffer.offset() + 2) as u8;
        self.raw(&[0x70 + cond.0, distance], || vec![Piece::Text(listing::branch_name(cond)), Piece::Code(start)]);
    }
}

impl HoleEncoding for Assembler {
    const ALWAYS: u32 = Cond::ALWAYS.0 as u32;

    #[inline]
    fn branch_bytes(condition: u32, distance: i64) -> u32 {
        if i8::try_from(distance - 2).is_ok() { 2 } else { 5 + u32::from(condition != Self::ALWAYS) }
    }

    fn spell_branch(condition: u32, _: u32) -> [String; 2] {
        [listing::branch_name(Cond(condition as u8)), String::new()]
    }

    fn write_branch(code: &mut Vec<u8>, condition: u32, distance: i64, bytes: u32) {
        let condition = condition as u8;
        let from_end = (distance - i64::from(bytes)) as i32;
        match (bytes, condition == Cond::ALWAYS.0) {
            (2, is_always) => return code.extend([if is_always { 0xeb } else { 0x70 + condition }, from_end as u8]),
            (_, true) => code.push(0xe9),
            (_, false) => code.extend([0x0f, 0x80 + condition]),
        }
        code.extend(from_end.to_le_bytes());
    }

    fn write_padding(code: &mut Vec<u8>, mut bytes: u32) {
        const NOPS: [&[u8]; 10] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
            &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while bytes > 0 {
            let nop = NOPS[bytes.min(10) as usize - 1];
            code.extend_from_slice(nop);
            bytes -= nop.len() as u32;
        }
    }
}
