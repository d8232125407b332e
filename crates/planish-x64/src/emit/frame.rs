//! The layout of a frame, the code that sets it up and takes it down, and its description for unwinders.
//!
//! From the stack pointer up, a frame has: outgoing arguments, spills, scratch memory, locals, the canary, saved
//! vector registers, pushed registers and the return address.

use planish_codegen::{Allocation, Locals, Reg, RegSet};
use planish_ir::{Align, Error, Result};
use planish_object::Unwind;

use super::assembler::{Assembler, Memory};
use crate::form::Cond;
use crate::forms;
use crate::registers::*;
use crate::select::Findings;

/// What a function that calls nothing may use below the stack pointer.
const RED_ZONE_BYTES: u64 = 128;
pub const PAGE_BYTES: i32 = 4096;
const MAX_FRAME_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Default)]
pub struct FrameOptions {
    pub has_frame_pointer: bool,
    pub may_use_red_zone: bool,
    /// Touch each page as the stack grows, so that the guard page is never skipped.
    pub probes: bool,
    /// The caller may not have aligned the stack.
    pub must_realign: bool,
}

pub struct Frame {
    pub options: FrameOptions,
    pushed: RegSet,
    saved_vectors: RegSet,
    /// What is subtracted from the stack pointer after the pushes.
    size: i32,
    realignment: Option<Align>,
    moves_stack_pointer: bool,
    /// The register that the areas are addressed from, and its distance below the frame's start.
    base: (Reg, i32),
    pub outgoing_bytes: i32,
    pub spills: i32,
    pub scratch: i32,
    pub locals: i32,
    pub canary: i32,
    vectors: i32,
    /// What the unwind table says at the end of the code so far: that there is a frame, and that registers are saved.
    described: (bool, bool),
}

impl Frame {
    pub fn new(
        findings: &Findings,
        locals: &Locals,
        allocation: &Allocation,
        preserved: RegSet,
        options: FrameOptions,
    ) -> Result<Frame> {
        let saved = allocation.used & preserved;
        let pushed = (saved & INTEGER) - if options.has_frame_pointer { RBP } else { Reg::NONE };
        let mut end = 0u64;
        let mut area = |bytes: u64, align: Align| {
            let start = if bytes == 0 { end } else { end.next_multiple_of(align.bytes()) };
            end = start.saturating_add(bytes).min(2 * MAX_FRAME_BYTES);
            start as i32
        };
        let outgoing_bytes =
            findings.outgoing_bytes.next_multiple_of(if findings.moves_stack_pointer { 16 } else { 8 });
        area(outgoing_bytes.into(), Align::ONE);
        let spills = area(allocation.spill_bytes.into(), Align(4));
        let scratch = area(findings.scratch_bytes.into(), Align(4));
        let locals_start = area(locals.bytes, locals.align);
        let canary = area(8 * u64::from(findings.has_canary), Align(3));
        let vectors = area(16 * u64::from((saved & VECTOR).count()), Align(4));
        if end > MAX_FRAME_BYTES {
            return Err(Error::unsupported("a stack frame larger than 1 GiB"));
        }
        let align = locals.align.max(findings.stack_align);
        let realignment = (align > Align(4) || options.must_realign).then(|| align.max(Align(4)));
        let above = 8 * (1 + u64::from(pushed.count()) + u64::from(options.has_frame_pointer));
        let needs_alignment = findings.makes_calls || findings.moves_stack_pointer || end != 0;
        let size = if needs_alignment { (end + above).next_multiple_of(16) - above } else { 0 } as i32;
        let is_still = !findings.makes_calls && !findings.moves_stack_pointer && realignment.is_none();
        let (size, base) = if is_still && options.may_use_red_zone && size as u64 <= RED_ZONE_BYTES {
            (0, (RSP, -size))
        } else if findings.moves_stack_pointer {
            (size, (RBP, -size - 8 * pushed.count() as i32))
        } else {
            (size, (RSP, 0))
        };
        Ok(Frame {
            options,
            pushed,
            saved_vectors: saved & VECTOR,
            size,
            realignment,
            moves_stack_pointer: findings.moves_stack_pointer,
            base,
            outgoing_bytes: outgoing_bytes as i32,
            spills,
            scratch,
            locals: locals_start,
            canary,
            vectors,
            described: (false, false),
        })
    }

    /// The address `offset` bytes into the frame.
    #[inline]
    pub fn at(&self, offset: i32) -> Memory {
        Memory::at(self.base.0, self.base.1 + offset)
    }

    /// The register and offset that give the address of the first argument on the stack, which is also the
    /// unwinder's canonical frame address.
    pub fn arguments(&self, is_framed: bool) -> (Reg, i32) {
        match (is_framed, self.options.has_frame_pointer) {
            (false, _) => (RSP, 8),
            (true, true) => (RBP, 16),
            (true, false) => (RSP, 8 + 8 * self.pushed.count() as i32 + self.size),
        }
    }

    /// How far below the first argument on the stack `base` points within the frame, if that is fixed.
    pub fn distance_from_arguments(&self, base: Reg) -> Option<i32> {
        let pushed = 8 * (self.pushed.count() as i32 + i32::from(self.options.has_frame_pointer));
        if base == RBP { Some(16) } else { self.realignment.is_none().then_some(8 + pushed + self.size) }
    }

    /// The integer registers in the order of their pushes, each with its place relative to the arguments.
    fn pushes(&self) -> impl DoubleEndedIterator<Item = (Reg, i32)> + use<> {
        let frame_pointer = self.options.has_frame_pointer.then_some(RBP);
        let order: smallvec::SmallVec<[Reg; 16]> = frame_pointer.into_iter().chain(self.pushed.iter()).collect();
        order.into_iter().enumerate().map(|(position, reg)| (reg, -16 - 8 * position as i32))
    }

    fn vector_saves(&self) -> impl Iterator<Item = (Reg, Memory)> {
        self.saved_vectors.iter().zip(0..).map(|(reg, position)| (reg, self.at(self.vectors + 16 * position)))
    }

    /// Makes the unwind table right for code that starts with a whole frame, or with none.
    pub fn describe(&mut self, asm: &mut Assembler, is_framed: bool) {
        if self.described.0 != is_framed && self.arguments(true) != self.arguments(false) {
            let (register, offset) = self.arguments(is_framed);
            note(asm, Unwind::Cfa { register: dwarf_number(register), offset });
        }
        if self.described.1 != is_framed {
            for (reg, offset) in self.pushes() {
                let register = dwarf_number(reg);
                note(asm, if is_framed { Unwind::Saved { register, offset } } else { Unwind::Restored(register) });
            }
        }
        self.described = (is_framed, is_framed);
    }

    pub fn prologue(&mut self, asm: &mut Assembler) {
        let mut follows_stack_pointer = true;
        for (reg, offset) in self.pushes() {
            asm.unary(&forms::PUSH, 8, reg);
            if follows_stack_pointer {
                note(asm, Unwind::CfaOffset(-offset));
            }
            if reg == RBP && self.options.has_frame_pointer {
                note(asm, Unwind::Saved { register: dwarf_number(RBP), offset });
                asm.binary(&forms::MOV, 8, RBP, RSP);
                note(asm, Unwind::CfaRegister(dwarf_number(RBP)));
                follows_stack_pointer = false;
            }
        }
        if self.size != 0 {
            self.grow(asm);
            if follows_stack_pointer {
                note(asm, Unwind::CfaOffset(self.arguments(true).1));
            }
        }
        for (reg, offset) in self.pushes().skip(self.options.has_frame_pointer.into()) {
            note(asm, Unwind::Saved { register: dwarf_number(reg), offset });
        }
        if let Some(align) = self.realignment {
            asm.with_constant(&forms::AND.constant, 8, RSP, -(align.bytes() as i64));
        }
        for (reg, memory) in self.vector_saves() {
            asm.binary(&forms::MOVUPS_STORE, 16, reg, memory);
        }
        self.described = (true, true);
    }

    fn grow(&self, asm: &mut Assembler) {
        if self.size == 8 {
            return asm.unary(&forms::PUSH, 8, RAX);
        }
        if self.options.probes {
            let pages = self.size / PAGE_BYTES;
            if pages > 8 {
                return self.grow_in_loop(asm, pages);
            }
            for page in 1..=pages {
                touch_next_page(asm);
                if !self.options.has_frame_pointer {
                    note(asm, Unwind::CfaOffset(self.arguments(true).1 - self.size + page * PAGE_BYTES));
                }
            }
            return asm.with_constant(&forms::SUB.constant, 8, RSP, (self.size % PAGE_BYTES).into());
        }
        asm.with_constant(&forms::SUB.constant, 8, RSP, self.size.into());
    }

    /// `r11` holds the goal meanwhile, and its value waits in the first word of the new frame.
    fn grow_in_loop(&self, asm: &mut Assembler, pages: i32) {
        let probed = pages * PAGE_BYTES;
        asm.binary(&forms::MOV_STORE, 8, R11, Memory::at(RSP, -8));
        asm.binary(&forms::LEA, 8, R11, Memory::at(RSP, -probed));
        let offset = self.arguments(true).1 - self.size + probed;
        if !self.options.has_frame_pointer {
            note(asm, Unwind::Cfa { register: dwarf_number(R11), offset });
        }
        asm.repeat_while(Cond::NOT_EQUAL, |asm| {
            touch_next_page(asm);
            asm.binary(&forms::CMP.load, 8, RSP, R11);
        });
        if !self.options.has_frame_pointer {
            note(asm, Unwind::CfaRegister(dwarf_number(RSP)));
        }
        asm.binary(&forms::MOV, 8, R11, Memory::at(RSP, probed - 8));
        asm.with_constant(&forms::SUB.constant, 8, RSP, (self.size - probed).into());
    }

    pub fn epilogue(&mut self, asm: &mut Assembler) {
        for (reg, memory) in self.vector_saves() {
            asm.binary(&forms::MOVUPS, 16, reg, memory);
        }
        let has_frame_pointer = self.options.has_frame_pointer;
        if self.moves_stack_pointer || self.realignment.is_some() {
            asm.binary(&forms::LEA, 8, RSP, Memory::at(RBP, -8 * self.pushed.count() as i32));
        } else if self.size != 0 {
            asm.with_constant(&forms::ADD.constant, 8, RSP, self.size.into());
            if !has_frame_pointer {
                note(asm, Unwind::CfaOffset(self.arguments(true).1 - self.size));
            }
        }
        for (reg, offset) in self.pushes().rev() {
            asm.unary(&forms::POP, 8, reg);
            if !has_frame_pointer {
                note(asm, Unwind::CfaOffset(-offset - 8));
            }
        }
        if has_frame_pointer {
            note(asm, Unwind::Cfa { register: dwarf_number(RSP), offset: 8 });
        }
        self.described.0 = false;
    }
}

pub fn touch_next_page(asm: &mut Assembler) {
    asm.with_constant(&forms::SUB.constant, 8, RSP, PAGE_BYTES.into());
    asm.with_constant(&forms::MOV_CONSTANT, 8, Memory::at(RSP, 0), 0);
}

fn note(asm: &mut Assembler, step: Unwind) {
    let offset = asm.buffer.offset();
    asm.buffer.out.unwind.push((offset, step));
}
