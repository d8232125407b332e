//! Physical registers. A target numbers its integer registers from 0 and its vector registers from 32.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Int,
    /// Floats too.
    Vector,
}

impl Class {
    #[inline]
    pub fn registers(self) -> RegSet {
        RegSet(u64::from(u32::MAX) << (32 * self as u32))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u8);

impl Reg {
    pub const NONE: Reg = Reg(u8::MAX);

    #[inline]
    pub fn some(self) -> Option<Reg> {
        (self != Reg::NONE).then_some(self)
    }

    #[inline]
    pub fn class(self) -> Class {
        if self.0 < 32 { Class::Int } else { Class::Vector }
    }

    /// Its number within its class.
    #[inline]
    pub fn number(self) -> u8 {
        self.0 & 31
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0 & 63)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);

    pub const fn of(registers: &[Reg]) -> RegSet {
        let (mut bits, mut position) = (0, 0);
        while position < registers.len() {
            bits |= 1 << registers[position].0;
            position += 1;
        }
        RegSet(bits)
    }

    /// False for `Reg::NONE`.
    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        reg.0 < 64 && self.0 >> reg.0 & 1 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// The lowest-numbered member.
    #[inline]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    /// This set, or `other` if this one is empty.
    #[inline]
    pub fn or_if_empty(self, other: RegSet) -> RegSet {
        if self.is_empty() { other } else { self }
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> {
        planish_ir::set_bits(self.0).map(|bit| Reg(bit as u8))
    }
}

/// `Reg::NONE` is the empty set.
impl From<Reg> for RegSet {
    #[inline]
    fn from(reg: Reg) -> RegSet {
        RegSet(1u64.checked_shl(reg.0.into()).unwrap_or(0))
    }
}

impl<Other: Into<RegSet>> BitOr<Other> for RegSet {
    type Output = RegSet;

    #[inline]
    fn bitor(self, other: Other) -> RegSet {
        RegSet(self.0 | other.into().0)
    }
}

impl<Other: Into<RegSet>> Sub<Other> for RegSet {
    type Output = RegSet;

    #[inline]
    fn sub(self, other: Other) -> RegSet {
        RegSet(self.0 & !other.into().0)
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    #[inline]
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl<Other: Into<RegSet>> BitOrAssign<Other> for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: Other) {
        *self = *self | other;
    }
}

impl<Other: Into<RegSet>> SubAssign<Other> for RegSet {
    #[inline]
    fn sub_assign(&mut self, other: Other) {
        *self = *self - other;
    }
}

/// The registers that one function may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegisterFile {
    pub allocatable: RegSet,
    /// The function must save these before it changes them.
    pub preserved: RegSet,
    /// Of these, a call preserves only the low 8 bytes.
    pub half_preserved: RegSet,
    /// What the unwinder hands to a landing pad.
    pub exception: RegSet,
    /// The width of an integer register, all of which is spilled whatever its value.
    pub word_bytes: u8,
    pub gc: planish_gc::Options,
    /// The registers in which a runtime can find and update a reference.
    pub root_registers: RegSet,
}

impl RegisterFile {
    /// The registers that a value is too wide to stay in across a call.
    #[inline]
    pub fn too_narrow(&self, code: &crate::MachineFunction, vreg: crate::Vreg) -> RegSet {
        if code.vregs[vreg].bytes > 8 { self.half_preserved } else { RegSet::EMPTY }
    }

    /// The registers that a value cannot stay in across a safepoint, though the call preserves them.
    #[inline]
    pub fn lost_at_safepoints(&self, code: &crate::MachineFunction, vreg: crate::Vreg) -> RegSet {
        match self.gc.roots {
            _ if code.base_of(vreg).is_none() || self.gc.collector == planish_gc::Collector::NonMoving => RegSet::EMPTY,
            planish_gc::Roots::Stack => self.allocatable,
            planish_gc::Roots::Registers => self.allocatable - self.root_registers,
        }
    }
}
