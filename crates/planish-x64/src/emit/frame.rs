//! The layout of a frame, the code that sets it up and takes it down, and its description for unwinders.
//!
//! Above the usual areas, a frame has saved vector registers, pushed registers and the return address.

use planish_codegen::{Areas, FrameMap, FrameOptions, PAGE_BYTES, Reg, RegSet, Stages};
use planish_ir::{Align, Result};
use planish_object::Unwind;

use super::assembler::{Assembler, Memory};
use crate::form::Cond;
use crate::forms;
use crate::inst::Inst;
use crate::registers::*;

/// What a function that calls nothing may use below the stack pointer.
const RED_ZONE_BYTES: u64 = 128;
/// How much of a vector register is saved.
const SAVED_VECTOR_BYTES: u8 = 16;

pub struct Frame {
    pub options: FrameOptions,
    pushed: RegSet,
    saved_vectors: RegSet,
    /// What is subtracted from the stack pointer after the pushes.
    size: i32,
    moves_stack_pointer: bool,
    /// The register that the areas are addressed from, and its distance below the frame's start.
    base: (Reg, i32),
    pub areas: Areas,
    vectors: i32,
    /// What the unwind table says at the end of the code so far: that there is a frame, and that registers are saved.
    described: (bool, bool),
}

impl Frame {
    pub fn new(stages: &Stages<Inst>, preserved: RegSet, options: FrameOptions) -> Result<Frame> {
        let (needs, allocation) = (stages.findings.needs, &stages.allocation);
        let saved = allocation.used & preserved;
        let pushed = (saved & INTEGER) - if options.has_frame_pointer { RBP } else { Reg::NONE };
        let areas = Areas::new(needs, &stages.locals, allocation, Align(3), Align(4))?;
        let vector_bytes = u64::from(SAVED_VECTOR_BYTES) * u64::from((saved & VECTOR).count());
        let vectors = (areas.end as u64).next_multiple_of(if vector_bytes == 0 { 1 } else { 16 });
        let (end, realignment) = (vectors + vector_bytes, options.realignment);
        let above = 8 * (1 + u64::from(pushed.count()) + u64::from(options.has_frame_pointer));
        let needs_alignment = needs.makes_calls || needs.moves_stack_pointer || end != 0;
        let size = if needs_alignment { (end + above).next_multiple_of(16) - above } else { 0 } as i32;
        let is_still = !needs.makes_calls && !needs.moves_stack_pointer && realignment.is_none();
        let (size, base) = if is_still && options.may_use_red_zone && size as u64 <= RED_ZONE_BYTES {
            (0, (RSP, -size))
        } else if needs.moves_stack_pointer {
            (size, (RBP, -size - 8 * pushed.count() as i32))
        } else {
            (size, (RSP, 0))
        };
        Ok(Frame {
            options,
            pushed,
            saved_vectors: saved & VECTOR,
            size,
            moves_stack_pointer: needs.moves_stack_pointer,
            base,
            areas,
            vectors: vectors as i32,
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
    fn distance_from_arguments(&self, base: Reg) -> Option<i32> {
        let pushed = 8 * (self.pushed.count() as i32 + i32::from(self.options.has_frame_pointer));
        if base == RBP { Some(16) } else { self.options.realignment.is_none().then_some(8 + pushed + self.size) }
    }

    pub fn map(&self) -> FrameMap {
        let stack_depth = self.distance_from_arguments(RSP).filter(|_| !self.moves_stack_pointer);
        FrameMap {
            areas: self.areas,
            base: self.base,
            base_depth: self.distance_from_arguments(self.base.0),
            frame_pointer: self.options.has_frame_pointer.then_some((RBP, 16)),
            stack_pointer: RSP,
            bytes: stack_depth.map(|depth| depth as u32 - 8),
            word_bytes: 8,
            kept_vector_bytes: SAVED_VECTOR_BYTES,
            registers: ALL,
            dwarf_number,
        }
    }

    /// The integer registers in the order of their pushes, each with its place relative to the arguments.
    fn pushes(&self) -> impl DoubleEndedIterator<Item = (Reg, i32)> + use<> {
        let frame_pointer = self.options.has_frame_pointer.then_some(RBP);
        let order: smallvec::SmallVec<Reg, 16> = frame_pointer.into_iter().chain(self.pushed.iter()).collect();
        order.into_iter().enumerate().map(|(position, reg)| (reg, -16 - 8 * position as i32))
    }

    fn vector_saves(&self) -> impl Iterator<Item = (Reg, Memory)> {
        let offsets = (self.vectors..).step_by(SAVED_VECTOR_BYTES.into());
        self.saved_vectors.iter().zip(offsets).map(|(reg, offset)| (reg, self.at(offset)))
    }

    /// Makes the unwind table right for code that starts with a whole frame, or with none.
    pub fn describe(&mut self, asm: &mut Assembler, is_framed: bool) {
        if self.described.0 != is_framed && self.arguments(true) != self.arguments(false) {
            let (register, offset) = self.arguments(is_framed);
            asm.buffer.note(Unwind::Cfa { register: dwarf_number(register), offset });
        }
        if self.described.1 != is_framed {
            for (reg, offset) in self.pushes() {
                let register = dwarf_number(reg);
                asm.buffer.note(if is_framed {
                    Unwind::Saved { register, offset }
                } else {
                    Unwind::Restored(register)
                });
            }
        }
        self.described = (is_framed, is_framed);
    }

    pub fn prologue(&mut self, asm: &mut Assembler) {
        let mut follows_stack_pointer = true;
        for (reg, offset) in self.pushes() {
            asm.unary(&forms::PUSH, 8, reg);
            if follows_stack_pointer {
                asm.buffer.note(Unwind::CfaOffset(-offset));
            }
            if reg == RBP && self.options.has_frame_pointer {
                asm.buffer.note(Unwind::Saved { register: dwarf_number(RBP), offset });
                asm.binary(&forms::MOV, 8, RBP, RSP);
                asm.buffer.note(Unwind::CfaRegister(dwarf_number(RBP)));
                follows_stack_pointer = false;
            }
        }
        if self.size != 0 {
            self.grow(asm);
            if follows_stack_pointer {
                asm.buffer.note(Unwind::CfaOffset(self.arguments(true).1));
            }
        }
        for (reg, offset) in self.pushes().skip(self.options.has_frame_pointer.into()) {
            asm.buffer.note(Unwind::Saved { register: dwarf_number(reg), offset });
        }
        if let Some(align) = self.options.realignment {
            asm.with_constant(&forms::AND.constant, 8, RSP, -(align.bytes() as i64));
        }
        for (reg, memory) in self.vector_saves() {
            asm.binary(&forms::MOVUPS_STORE, SAVED_VECTOR_BYTES, reg, memory);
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
                asm.with_constant(&forms::SUB.constant, 8, RSP, PAGE_BYTES.into());
                if !self.options.has_frame_pointer {
                    asm.buffer.note(Unwind::CfaOffset(self.arguments(true).1 - self.size + page * PAGE_BYTES));
                }
                touch(asm);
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
            asm.buffer.note(Unwind::Cfa { register: dwarf_number(R11), offset });
        }
        asm.repeat_while(Cond::NOT_EQUAL, |asm| {
            touch_next_page(asm);
            asm.binary(&forms::CMP.load, 8, RSP, R11);
        });
        if !self.options.has_frame_pointer {
            asm.buffer.note(Unwind::CfaRegister(dwarf_number(RSP)));
        }
        asm.binary(&forms::MOV, 8, R11, Memory::at(RSP, probed - 8));
        asm.with_constant(&forms::SUB.constant, 8, RSP, (self.size - probed).into());
    }

    pub fn epilogue(&mut self, asm: &mut Assembler) {
        for (reg, memory) in self.vector_saves() {
            asm.binary(&forms::MOVUPS, SAVED_VECTOR_BYTES, reg, memory);
        }
        let has_frame_pointer = self.options.has_frame_pointer;
        if self.moves_stack_pointer || self.options.realignment.is_some() {
            asm.binary(&forms::LEA, 8, RSP, Memory::at(RBP, -8 * self.pushed.count() as i32));
        } else if self.size != 0 {
            asm.with_constant(&forms::ADD.constant, 8, RSP, self.size.into());
            if !has_frame_pointer {
                asm.buffer.note(Unwind::CfaOffset(self.arguments(true).1 - self.size));
            }
        }
        for (reg, offset) in self.pushes().rev() {
            asm.unary(&forms::POP, 8, reg);
            if !has_frame_pointer {
                asm.buffer.note(Unwind::CfaOffset(-offset - 8));
            }
        }
        if has_frame_pointer {
            asm.buffer.note(Unwind::Cfa { register: dwarf_number(RSP), offset: 8 });
        }
        self.described.0 = false;
    }
}

pub fn touch_next_page(asm: &mut Assembler) {
    asm.with_constant(&forms::SUB.constant, 8, RSP, PAGE_BYTES.into());
    touch(asm);
}

fn touch(asm: &mut Assembler) {
    asm.with_constant(&forms::MOV_CONSTANT, 8, Memory::at(RSP, 0), 0);
}
