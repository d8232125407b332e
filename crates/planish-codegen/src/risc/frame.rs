//! The layout of a frame, the code that sets it up and takes it down, and its description for unwinders.
//!
//! Above the usual areas, a frame has the saved registers, then the caller's frame pointer and the return address if
//! there is a frame pointer, and then the variadic registers.

use std::marker::PhantomData;

use planish_ir::{Align, Result};
use planish_object::Unwind;
use smallvec::SmallVec;

use super::{Access, Assemble, Inst, Isa, Machine, Memory};
use crate::{Areas, Class, FrameMap, FrameOptions, PAGE_BYTES, Reg, RegSet, Stages};

/// How much of a vector register is saved.
const SAVED_VECTOR_BYTES: i32 = 8;
/// More locals than this are probed in a loop, which the unwind table can describe only by a frame pointer.
pub(super) const MAX_UNROLLED_PROBING: u64 = 4 * PAGE_BYTES as u64;

pub(super) struct Frame<I> {
    pub options: FrameOptions,
    pub areas: Areas,
    /// From the lowest address up.
    saved: SmallVec<Reg, 24>,
    /// The offset of each from the arguments on the stack.
    saved_at: SmallVec<i32, 24>,
    /// How far below those arguments the stack pointer is when registers are saved, and in the end.
    first_step: i32,
    size: i32,
    /// The same for the frame pointer.
    frame_pointer_depth: i32,
    moves_stack_pointer: bool,
    /// The return address is signed while it is in memory.
    is_signed: bool,
    /// Whether the unwind table says that there is a frame, at the end of the code so far.
    is_described: bool,
    isa: PhantomData<I>,
}

impl<I: Isa> Frame<I> {
    pub fn new(
        stages: &Stages<Inst<I::Op>>,
        preserved: RegSet,
        options: FrameOptions,
        variadic_bytes: i32,
        protects_returns: bool,
    ) -> Result<Self> {
        let (machine, needs) = (&I::MACHINE, stages.findings.needs);
        let word = i32::from(machine.word_bytes);
        let areas = Areas::new(needs, &stages.locals, &stages.allocation, Align::of(word as u64), machine.stack_align)?;
        let aligned = |bytes: i32| (bytes as u32).next_multiple_of(machine.stack_align.bytes() as u32) as i32;

        let record = [machine.frame_pointer, machine.return_address];
        let mut others = stages.allocation.used & preserved;
        others |= if needs.makes_calls { machine.return_address } else { Reg::NONE };
        others -= if options.has_frame_pointer { RegSet::of(&record) } else { RegSet::EMPTY };
        let (mut saved, mut saved_at, mut end) = (SmallVec::new(), SmallVec::<i32, 24>::new(), 0);
        for reg in others.iter() {
            saved.push(reg);
            saved_at.push(end);
            end += Self::saved_bytes(reg);
        }
        let record_bytes = if options.has_frame_pointer { 2 * word } else { 0 };
        let top_bytes = aligned(end + record_bytes) + variadic_bytes;
        saved_at.iter_mut().for_each(|offset| *offset -= top_bytes);
        let record_at = -variadic_bytes - 2 * word;
        if options.has_frame_pointer {
            saved.extend(record);
            saved_at.extend([record_at, record_at + word]);
        }
        let size = top_bytes + aligned(areas.end);
        let is_one_step = size <= machine.single_step_bytes;
        Ok(Frame {
            options,
            areas,
            is_signed: protects_returns
                && I::Assembler::SIGNS_RETURN_ADDRESSES
                && saved.contains(&machine.return_address),
            saved,
            saved_at,
            first_step: if is_one_step { size } else { top_bytes },
            size,
            frame_pointer_depth: machine.frame_record - record_at,
            moves_stack_pointer: needs.moves_stack_pointer,
            is_described: false,
            isa: PhantomData,
        })
    }

    fn saved_bytes(reg: Reg) -> i32 {
        if reg.class() == Class::Int { I::MACHINE.word_bytes.into() } else { SAVED_VECTOR_BYTES }
    }

    pub fn map(&self) -> FrameMap {
        let Machine { stack_pointer, frame_pointer, word_bytes, allocatable, dwarf_number, .. } = I::MACHINE;
        let stack_depth = (self.options.realignment.is_none() && !self.moves_stack_pointer).then_some(self.size);
        let (base, base_depth) = match self.moves_stack_pointer {
            true => ((frame_pointer, self.frame_pointer_depth - self.size), Some(self.frame_pointer_depth)),
            false => ((stack_pointer, 0), stack_depth),
        };
        FrameMap {
            areas: self.areas,
            base,
            base_depth,
            frame_pointer: self.options.has_frame_pointer.then_some((frame_pointer, self.frame_pointer_depth)),
            stack_pointer,
            bytes: stack_depth.map(|depth| depth as u32),
            word_bytes,
            kept_vector_bytes: SAVED_VECTOR_BYTES as u8,
            registers: allocatable,
            dwarf_number,
        }
    }

    /// The register and offset that give the address of the first argument on the stack, which is also the
    /// unwinder's canonical frame address.
    pub fn arguments(&self, is_framed: bool) -> (Reg, i32) {
        match (is_framed, self.options.has_frame_pointer) {
            (false, _) => (I::MACHINE.stack_pointer, 0),
            (true, true) => (I::MACHINE.frame_pointer, self.frame_pointer_depth),
            (true, false) => (I::MACHINE.stack_pointer, self.size),
        }
    }

    fn note(asm: &mut I::Assembler, step: Unwind) {
        asm.buffer().note(step);
        asm.barrier();
    }

    fn note_cfa(asm: &mut I::Assembler, (reg, offset): (Reg, i32)) {
        Self::note(asm, Unwind::Cfa { register: (I::MACHINE.dwarf_number)(reg), offset });
    }

    fn note_saved(&self, asm: &mut I::Assembler, is_saved: bool) {
        for (&reg, &offset) in self.saved.iter().zip(&self.saved_at) {
            let register = (I::MACHINE.dwarf_number)(reg);
            Self::note(asm, if is_saved { Unwind::Saved { register, offset } } else { Unwind::Restored(register) });
        }
    }

    /// Makes the unwind table right for code that starts with a whole frame, or with none.
    pub fn describe(&mut self, asm: &mut I::Assembler, is_framed: bool) {
        if std::mem::replace(&mut self.is_described, is_framed) != is_framed && self.size != 0 {
            Self::note_cfa(asm, self.arguments(is_framed));
            self.note_saved(asm, is_framed);
            if self.is_signed {
                Self::note(asm, Unwind::ToggleSignature);
            }
        }
    }

    fn sign(&self, asm: &mut I::Assembler, is_signing: bool) {
        if self.is_signed {
            asm.sign_return_address(is_signing);
            Self::note(asm, Unwind::ToggleSignature);
        }
    }

    /// The registers that lie in a row from where the stack pointer is after the first step.
    fn lowest_saved(&self) -> &[Reg] {
        let mut next = -self.first_step;
        let is_next =
            |&(&reg, &offset): &(&Reg, &i32)| offset == std::mem::replace(&mut next, offset + Self::saved_bytes(reg));
        &self.saved[..self.saved.iter().zip(&self.saved_at).take_while(is_next).count()]
    }

    fn transfer_saved(&self, asm: &mut I::Assembler, is_store: bool, skipped: usize) {
        for (&reg, &offset) in self.saved.iter().zip(&self.saved_at).skip(skipped) {
            let access = Access { is_store, ..Access::load(Self::saved_bytes(reg) as u32) };
            asm.access(access, reg, Memory::at(I::MACHINE.stack_pointer, self.first_step + offset));
        }
    }

    pub fn prologue(&mut self, asm: &mut I::Assembler) {
        let Machine { stack_pointer, frame_pointer, .. } = I::MACHINE;
        self.is_described = true;
        self.sign(asm, true);
        if self.first_step != 0 {
            let pushed = I::Assembler::pushable(self.lowest_saved(), self.first_step);
            match pushed {
                0 => asm.add_constant(stack_pointer, stack_pointer, (-self.first_step).into()),
                _ => asm.push(true, &self.saved[..pushed], self.first_step),
            }
            Self::note(asm, Unwind::CfaOffset(self.first_step));
            self.transfer_saved(asm, true, pushed);
            self.note_saved(asm, true);
        }
        if self.options.has_frame_pointer {
            asm.add_constant(frame_pointer, stack_pointer, (self.first_step - self.frame_pointer_depth).into());
            Self::note_cfa(asm, self.arguments(true));
        }
        if self.size != self.first_step {
            self.grow(asm);
        }
        if let Some(align) = self.options.realignment {
            asm.align_down(stack_pointer, stack_pointer, align);
        }
    }

    /// Lowers the stack pointer the rest of the way.
    fn grow(&self, asm: &mut I::Assembler) {
        let (Machine { stack_pointer, scratch, word_bytes, zero, .. }, bytes) =
            (I::MACHINE, self.size - self.first_step);
        // A callee may assume that the page of the stack pointer, or one close above it, has been touched.
        let probes = self.options.probes && bytes > PAGE_BYTES / 4;
        if probes && self.options.has_frame_pointer {
            asm.constant(scratch, bytes.into());
            return asm.lower_stack(scratch, true);
        }
        let mut depth = self.first_step;
        while depth < self.size {
            let step = (self.size - depth).min(if probes { PAGE_BYTES } else { bytes });
            depth += step;
            asm.add_constant(stack_pointer, stack_pointer, (-step).into());
            if !self.options.has_frame_pointer {
                Self::note(asm, Unwind::CfaOffset(depth));
            }
            if probes {
                asm.access(Access::load(word_bytes.into()), zero, Memory::at(stack_pointer, 0));
            }
        }
    }

    pub fn epilogue(&mut self, asm: &mut I::Assembler) {
        let Machine { stack_pointer, frame_pointer, .. } = I::MACHINE;
        self.is_described = false;
        if self.moves_stack_pointer || self.options.realignment.is_some() {
            asm.add_constant(stack_pointer, frame_pointer, (self.frame_pointer_depth - self.first_step).into());
        } else if self.size != self.first_step {
            asm.add_constant(stack_pointer, stack_pointer, (self.size - self.first_step).into());
        }
        if self.arguments(true) != (stack_pointer, self.first_step) {
            Self::note_cfa(asm, (stack_pointer, self.first_step));
        }
        if self.first_step != 0 {
            let pushed = I::Assembler::pushable(self.lowest_saved(), self.first_step);
            asm.barrier();
            self.transfer_saved(asm, false, pushed);
            match pushed {
                0 => asm.add_constant(stack_pointer, stack_pointer, self.first_step.into()),
                _ => asm.push(false, &self.saved[..pushed], self.first_step),
            }
            Self::note(asm, Unwind::CfaOffset(0));
            self.note_saved(asm, false);
        }
        self.sign(asm, false);
    }
}
