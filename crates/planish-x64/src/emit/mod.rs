//! Turns allocated machine IR into bytes, in the order of the layout.

mod assembler;
mod expand;
mod frame;
mod inline_asm;
mod listing;

use std::ops::{Deref, DerefMut};

use planish_codegen::{Class, CodeBuffer, Emit, Emitting, Location, Reg, Step, Vreg};
use planish_ir::{Align, Loc, Place};
use planish_object::{RelocationKind, Target};

pub use self::assembler::Assembler;
use self::assembler::{Fields, Memory, Rm};
pub use self::frame::Frame;
use crate::form::Quirks;
use crate::forms;
use crate::inst::{Anchor, Displacement, Field, Inst, Kind};
use crate::registers::RSP;

pub struct Emitter<'a> {
    common: Emitting<'a, Inst>,
    frame: Frame,
    asm: &'a mut Assembler,

    uses_upper_halves: bool,
}

impl<'a> Deref for Emitter<'a> {
    type Target = Emitting<'a, Inst>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.common
    }
}

impl DerefMut for Emitter<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.common
    }
}

impl<'a> Emit<'a, Inst> for Emitter<'a> {
    type Holes = Assembler;
    const ALIGNMENTS: (Align, Align) = (Align::ONE, Align(4));

    #[inline]
    fn buffer(&mut self) -> &mut CodeBuffer {
        &mut self.asm.buffer
    }

    fn enter_node(&mut self, is_framed: bool) {
        self.asm.flags_describe = None;
        self.frame.describe(self.asm, is_framed);
    }

    fn land(&mut self) {
        self.asm.bare(&forms::ENDBR);
    }

    fn prologue(&mut self) {
        self.frame.prologue(self.asm);
    }

    #[inline]
    fn loc(inst: &Inst) -> Loc {
        inst.loc
    }

    #[inline]
    fn inst(&mut self, index: usize) {
        self.emit_inst(index);
    }

    fn copy(&mut self, to: Location, from: Location, bytes: u8) {
        let scalar = usize::from(bytes == 8);
        match (to, from) {
            (Location::Reg(to), Location::Reg(from)) if to.class() == Class::Int => {
                self.asm.binary(&forms::MOV, bytes, to, from)
            }
            (Location::Reg(to), Location::Reg(from)) => self.asm.binary(&forms::MOVAPS, bytes.max(16), to, from),
            (Location::Reg(to), Location::Slot(web)) => {
                let form = if to.class() == Class::Int {
                    &forms::MOV
                } else {
                    forms::MOVS.get(scalar).filter(|_| bytes <= 8).unwrap_or(&forms::MOVUPS)
                };
                self.asm.binary(form, bytes, to, self.spill_slot(web));
            }
            (Location::Slot(web), Location::Reg(from)) if from.class() == Class::Int => {
                self.asm.binary(&forms::MOV_STORE, 8, from, self.spill_slot(web));
            }
            (Location::Slot(web), Location::Reg(from)) => {
                let form = if bytes <= 8 { &forms::MOVS_STORE[scalar] } else { &forms::MOVUPS_STORE };
                self.asm.binary(form, bytes, from, self.spill_slot(web));
            }
            (Location::Reg(to), Location::Recipe(vreg)) => {
                let Some(&inst) = self.recipe(vreg) else { return };
                let rm = inst.memory.map_or(Rm::None, |memory| self.memory(memory, Reg::NONE, Reg::NONE).into());
                self.expand(&inst, Fields { immediate: inst.immediate, ..Fields::new(to, rm) });
            }
            _ => unreachable!("one end of a move is a register"),
        }
    }

    fn swap(&mut self, first: Reg, second: Reg) {
        if first.class() == Class::Int {
            return self.asm.binary(&forms::XCHG, 8, first, second);
        }
        let size = if self.uses_upper_halves { 32 } else { 16 };
        for (to, from) in [(first, second), (second, first), (first, second)] {
            self.asm.in_place(&forms::XORPS, size, to, from);
        }
    }
}

impl<'a> Emitter<'a> {
    pub fn new(common: Emitting<'a, Inst>, frame: Frame, asm: &'a mut Assembler) -> Self {
        let uses_upper_halves = asm.has_avx && common.code.vregs.iter().any(|info| info.bytes > 16);
        Emitter { common, frame, asm, uses_upper_halves }
    }

    fn spill_slot(&self, vreg: Vreg) -> Memory {
        Memory::at(self.map.base.0, self.spill_offset(vreg))
    }

    fn memory(&self, displacement: Displacement, base: Reg, index: Reg) -> Memory {
        let Displacement { anchor, offset, scale } = displacement;
        let symbol = |kind, symbol| Memory::of(kind, Target::Place(Place::Symbol(symbol)));
        let start = match anchor {
            Anchor::Nothing => Memory::at(base, 0),
            Anchor::Local(slot) => Memory::at(self.map.base.0, self.local_offset(slot)),
            Anchor::Scratch => self.frame.at(self.frame.areas.scratch),
            Anchor::Canary => self.frame.at(self.frame.areas.canary),
            Anchor::Incoming => {
                let (base, offset) = self.frame.arguments(self.at.is_framed);
                Memory::at(base, offset)
            }
            Anchor::Outgoing => Memory::at(RSP, 0),
            Anchor::Place(place) => Memory::of(RelocationKind::Relative32, Target::Place(place)),
            Anchor::Got(id) => symbol(RelocationKind::Got32, id),
            Anchor::Constant(number) => Memory::of(RelocationKind::Relative32, Target::Constant(number)),
            Anchor::JumpTable(number) => Memory::of(RelocationKind::Relative32, Target::JumpTable(number)),
            Anchor::Thread => Memory { in_thread: true, ..Memory::at(base, 0) },
            Anchor::ThreadOffset(id) => Memory { base, ..symbol(RelocationKind::TlsLocalExec32, id) },
            Anchor::ThreadOffsetInGot(id) => symbol(RelocationKind::TlsInitialExec, id),
        };
        Memory { index, scale, displacement: start.displacement.wrapping_add(offset), ..start }
    }

    #[inline]
    fn emit_inst(&mut self, index: usize) {
        let inst = &self.insts[index];
        let operands = self.code.operands(index);
        if let Kind::InlineAsm = inst.kind {
            return self.inline_asm(inst.immediate as usize);
        }
        let (mut regs, mut rm) = ([Reg::NONE; 8], Rm::None);
        for operand in operands {
            regs[usize::from(operand.field & 7)] = operand.reg;
            if operand.field == Field::Rm as u8 {
                rm = match (operand.reg.some(), self.recipe(operand.vreg).and_then(|recipe| recipe.memory)) {
                    (Some(reg), _) => reg.into(),
                    (None, Some(memory)) => self.memory(memory, Reg::NONE, Reg::NONE).into(),
                    (None, None) => self.spill_slot(operand.vreg).into(),
                };
            }
        }
        if let Some(memory) = inst.memory {
            rm = self.memory(memory, regs[Field::Base as usize], regs[Field::Index as usize]).into();
        }
        let immediate = regs[Field::Fourth as usize].some().map_or(inst.immediate, |reg| i64::from(reg.number() << 4));
        let is_exchanged = matches!(inst.kind, Kind::MoveIf) && i64::from(operands[1].vreg.0) != inst.immediate;
        let (reg, vvvv, cond) =
            (regs[Field::Reg as usize], regs[Field::Vvvv as usize], inst.cond.negated_if(is_exchanged));
        self.expand(inst, Fields { reg, rm, vvvv, immediate, cond });
    }

    /// Whether a later step of this node reads the flags as they are now.
    fn are_flags_live(&self) -> bool {
        let steps = self.allocation.steps[self.at.later_steps.clone()].iter();
        let insts = steps
            .filter_map(|step| if let Step::Inst(index) = *step { Some(&self.insts[index as usize]) } else { None });
        for inst in insts {
            match inst.kind {
                Kind::Plain(form) if form.has(Quirks::READS_FLAGS) => return true,
                Kind::Plain(form) if !form.has(Quirks::WRITES_FLAGS) => {}
                Kind::SetCond | Kind::MoveIf | Kind::Branch => return true,
                _ => return false,
            }
        }
        false
    }
}
