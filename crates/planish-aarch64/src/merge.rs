//! Folds an access, or a step of its base, into an access that was emitted shortly before.
//!
//! The new instruction moves up to the old one, so nothing between them may touch what it does.

use planish_codegen::risc::{Access, Form, Memory};
use planish_codegen::{Class, Reg, RegSet};
use smallvec::SmallVec;

use crate::forms;

/// How many instructions are looked back over.
const REACH: usize = 8;

#[derive(Clone, Copy)]
pub struct Transfer {
    pub access: Access,
    /// The second is `Reg::NONE` unless it is a pair.
    pub registers: [Reg; 2],
    pub memory: Memory,
}

#[derive(Clone, Copy)]
pub struct Recent {
    /// Where it is in the code and in the listing.
    pub offset: u32,
    pub line: u32,
    pub named: RegSet,
    pub written: RegSet,
    pub transfer: Option<Transfer>,
}

/// An instruction to put in the place of a recent one.
pub struct Rewrite {
    pub old: Recent,
    pub form: &'static Form,
    pub registers: SmallVec<Reg, 3>,
    pub extra: u32,
}

/// The instructions since the last label, call or other barrier.
#[derive(Default)]
pub struct Window(Vec<Recent>);

/// The bits of a single access that say what it moves.
pub fn single_bits(access: Access, reg: Reg) -> u32 {
    let size = u32::from(access.bytes).ilog2();
    let is_signed = access.is_signed && reg.class() == Class::Int && size < 3;
    let kind = if is_signed { 2 } else { u32::from(!access.is_store) | (size >> 2) << 1 };
    size << 30 | (reg.class() as u32) << 26 | kind << 22
}

/// The same for a pair, with its offset, if that fits.
pub fn pair_bits(access: Access, reg: Reg, offset: i32) -> Option<u32> {
    let size = u32::from(access.bytes).ilog2().checked_sub(2)?;
    let units =
        Some(offset >> (size + 2)).filter(|units| units << (size + 2) == offset && (-64..64).contains(units))?;
    let kind = if reg.class() == Class::Vector { size } else { size << 1 | u32::from(access.is_signed && size == 0) };
    Some(kind << 30 | (reg.class() as u32) << 26 | u32::from(!access.is_store) << 22 | (units as u32 & 127) << 15)
}

impl Transfer {
    fn bytes(&self) -> i32 {
        i32::from(self.access.bytes) << u32::from(self.registers[1] != Reg::NONE)
    }

    fn may_pass(&self, other: &Transfer) -> bool {
        let (own, their) = (self.memory, other.memory);
        let is_apart = own.base == their.base
            && their.index == Reg::NONE
            && (own.offset + self.bytes() <= their.offset || their.offset + other.bytes() <= own.offset);
        !other.access.is_volatile && (is_apart || !self.access.is_store && !other.access.is_store)
    }
}

impl Window {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn push(&mut self, recent: Recent) {
        self.0.push(recent);
    }

    /// Makes `new` the other half of a recent access.
    pub fn pair(&mut self, new: Transfer) -> Option<Rewrite> {
        let (reg, base) = (new.registers[0], new.memory.base);
        if new.access.bytes < 4 || new.access.is_volatile {
            return None;
        }
        for recent in self.0.iter_mut().rev().take(REACH) {
            // The zero register has the number of the stack pointer, and never changes.
            let conflicting = if new.access.is_store { recent.written - crate::abi::ZERO } else { recent.named };
            if recent.written.contains(base) {
                return None;
            }
            if let Some(old @ Transfer { registers: [other, Reg::NONE], memory, .. }) = recent.transfer
                && (old.access, other.class(), memory.base, memory.index) == (new.access, reg.class(), base, Reg::NONE)
                && memory.offset.abs_diff(new.memory.offset) == new.access.bytes.into()
                && (new.access.is_store || other != reg)
            {
                let (low, high) = if memory.offset < new.memory.offset { (old, new) } else { (new, old) };
                let extra = pair_bits(new.access, reg, low.memory.offset)?;
                let registers = [low.registers[0], high.registers[0]];
                recent.transfer = Some(Transfer { registers, ..low });
                recent.named |= reg;
                recent.written |= if new.access.is_store { Reg::NONE } else { reg };
                let registers = [registers[0], registers[1], base].into();
                return Some(Rewrite { old: *recent, form: &forms::PAIR, registers, extra });
            }
            if conflicting.contains(reg) || recent.transfer.is_some_and(|old| !new.may_pass(&old)) {
                return None;
            }
        }
        None
    }

    /// Makes the last access through `base` also add `step` to it.
    pub fn step(&mut self, base: Reg, step: i64) -> Option<Rewrite> {
        let recent = self.0.iter_mut().rev().take(REACH).find(|recent| recent.named.contains(base))?;
        let old @ Transfer { access, registers: [first, second], memory } = recent.transfer?;
        let is_after = memory.offset == 0;
        if (memory.base, memory.index) != (base, Reg::NONE)
            || old.registers.contains(&base)
            || !(is_after || i64::from(memory.offset) == step)
            || !(-256..256).contains(&step)
            || recent.written.contains(base)
        {
            return None;
        }
        let (forms, registers, extra): (_, &[Reg], _) = match second.some() {
            Some(_) => (
                [&forms::PAIR_BEFORE, &forms::PAIR_AFTER],
                &[first, second, base],
                pair_bits(access, first, step as i32)?,
            ),
            None => {
                let extra = single_bits(access, first) | (step as u32 & 511) << 12;
                ([&forms::ACCESS_BEFORE, &forms::ACCESS_AFTER], &[first, base], extra)
            }
        };
        recent.written |= base;
        // Its offset no longer tells where it is.
        recent.transfer = Some(Transfer { memory: Memory { index: base, ..memory }, ..old });
        Some(Rewrite { old: *recent, form: forms[usize::from(is_after)], registers: registers.into(), extra })
    }
}
