//! What is known about a scalar of at most 64 bits: which bits are zero, and its bounds, both unsigned and signed.
//!
//! Facts describe a value that is not poison.

use planish_ir::{Flags, Inst, IntCond, IntRange, Op, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The bits that may be one.
    pub bits: u64,
    pub umin: u64,
    pub umax: u64,
    pub smin: i64,
    pub smax: i64,
}

/// All ones up to the highest one in `word`.
#[inline]
fn fill_down(word: u64) -> u64 {
    u64::MAX.checked_shr(word.leading_zeros()).unwrap_or(0)
}

#[inline]
fn above(low_zeros: u32) -> u64 {
    u64::MAX.checked_shl(low_zeros).unwrap_or(0)
}

impl Facts {
    #[inline]
    pub fn any(ty: Type) -> Facts {
        let smax = (ty.mask() >> 1) as i64;
        Facts { bits: ty.mask(), umin: 0, umax: ty.mask(), smin: !smax, smax }
    }

    #[inline]
    pub fn exactly(ty: Type, word: u64) -> Facts {
        let signed = ty.sign_extend(word);
        Facts { bits: word, umin: word, umax: word, smin: signed, smax: signed }
    }

    pub fn unsigned(ty: Type, umin: u64, umax: u64) -> Facts {
        Facts { umin, umax, ..Facts::any(ty) }.tightened(ty)
    }

    pub fn of_range(ty: Type, range: IntRange) -> Facts {
        let (first, last) = (range.start & ty.mask(), range.end.wrapping_sub(1) & ty.mask());
        let mut facts = Facts::any(ty);
        if first <= last {
            (facts.umin, facts.umax) = (first, last);
        }
        if ty.sign_extend(first) <= ty.sign_extend(last) {
            (facts.smin, facts.smax) = (ty.sign_extend(first), ty.sign_extend(last));
        }
        facts.tightened(ty)
    }

    #[inline]
    pub fn constant(&self) -> Option<u64> {
        (self.umin == self.umax).then_some(self.umin)
    }

    #[inline]
    pub fn is_nonnegative(&self) -> bool {
        self.smin >= 0
    }

    #[inline]
    pub fn admits(&self, ty: Type, word: u64) -> bool {
        word & !self.bits == 0
            && (self.umin..=self.umax).contains(&word)
            && (self.smin..=self.smax).contains(&ty.sign_extend(word))
    }

    /// Lets each kind of knowledge improve the others. Contradictions arise only where nothing runs, or in poison.
    #[inline]
    fn tightened(mut self, ty: Type) -> Facts {
        self.umax = self.umax.min(self.bits);
        if (self.smin < 0) == (self.smax < 0) {
            self.umin = self.umin.max(self.smin as u64 & ty.mask());
            self.umax = self.umax.min(self.smax as u64 & ty.mask());
        }
        let (low, high) = (ty.sign_extend(self.umin), ty.sign_extend(self.umax));
        if (low < 0) == (high < 0) {
            (self.smin, self.smax) = (self.smin.max(low), self.smax.min(high));
        }
        self.bits &= fill_down(self.umax);
        if self.umin > self.umax || self.smin > self.smax { Facts::any(ty) } else { self }
    }

    /// What is known if both hold.
    #[inline]
    pub fn and(self, other: Facts, ty: Type) -> Facts {
        let (umin, umax) = (self.umin.max(other.umin), self.umax.min(other.umax));
        let (smin, smax) = (self.smin.max(other.smin), self.smax.min(other.smax));
        Facts { bits: self.bits & other.bits, umin, umax, smin, smax }.tightened(ty)
    }

    /// What is known if either holds.
    #[inline]
    pub fn or(self, other: Facts) -> Facts {
        let (umin, umax) = (self.umin.min(other.umin), self.umax.max(other.umax));
        let (smin, smax) = (self.smin.min(other.smin), self.smax.max(other.smax));
        Facts { bits: self.bits | other.bits, umin, umax, smin, smax }
    }

    #[inline]
    pub fn with_bits(self, bits: u64, ty: Type) -> Facts {
        Facts { bits: self.bits & bits, ..self }.tightened(ty)
    }

    /// What is known of this value once `self cond other` is true.
    pub fn given(mut self, cond: IntCond, other: Facts, ty: Type) -> Facts {
        match cond {
            IntCond::Eq => return self.and(other, ty),
            IntCond::Ne if other.constant().is_none() => {}
            IntCond::Ne => {
                let Facts { umin, umax, smin, smax, .. } = self;
                self.umin = umin.saturating_add((umin == other.umin).into());
                self.umax = umax.saturating_sub((umax == other.umin).into());
                self.smin = smin.saturating_add((smin == other.smin).into());
                self.smax = smax.saturating_sub((smax == other.smin).into());
            }
            IntCond::Ult => self.umax = self.umax.min(other.umax.saturating_sub(1)),
            IntCond::Ule => self.umax = self.umax.min(other.umax),
            IntCond::Ugt => self.umin = self.umin.max(other.umin.saturating_add(1)),
            IntCond::Uge => self.umin = self.umin.max(other.umin),
            IntCond::Slt => self.smax = self.smax.min(other.smax.saturating_sub(1)),
            IntCond::Sle => self.smax = self.smax.min(other.smax),
            IntCond::Sgt => self.smin = self.smin.max(other.smin.saturating_add(1)),
            IntCond::Sge => self.smin = self.smin.max(other.smin),
        }
        self.tightened(ty)
    }

    /// The outcome of `self cond other`, if the facts settle it.
    pub fn compare(&self, cond: IntCond, other: &Facts) -> Option<bool> {
        let decide = |always: bool, never: bool| (always || never).then_some(always);
        match cond {
            IntCond::Eq => {
                let excludes = |a: &Facts, b: &Facts| {
                    a.umax < b.umin || a.smax < b.smin || a.constant().is_some_and(|word| word & !b.bits != 0)
                };
                let is_same = self.constant().is_some() && self.constant() == other.constant();
                decide(is_same, excludes(self, other) || excludes(other, self))
            }
            IntCond::Ult => decide(self.umax < other.umin, self.umin >= other.umax),
            IntCond::Slt => decide(self.smax < other.smin, self.smin >= other.smax),
            IntCond::Ugt | IntCond::Sgt => other.compare(cond.swapped(), self),
            _ => self.compare(cond.negated(), other).map(|outcome| !outcome),
        }
    }

    /// The exact bounds of an `Add`, `Sub`, `Mul` or `Shl` without wrapping: unsigned, then signed.
    #[inline]
    fn exact_bounds(op: Op, a: &Facts, b: &Facts) -> [(i128, i128); 2] {
        let bounds = |(a_min, a_max): (i128, i128), (b_min, b_max): (i128, i128)| match op {
            Op::Add => (a_min + b_min, a_max + b_max),
            Op::Sub => (a_min - b_max, a_max - b_min),
            _ => {
                let corners = [(a_min, b_min), (a_min, b_max), (a_max, b_min), (a_max, b_max)];
                let [p, q, r, s] = corners.map(|(a, b)| a.saturating_mul(b));
                (p.min(q).min(r).min(s), p.max(q).max(r).max(s))
            }
        };
        let (a_unsigned, a_signed) = ((a.umin.into(), a.umax.into()), (a.smin.into(), a.smax.into()));
        if op == Op::Shl {
            let factor = (1 << b.umin.min(63), 1 << b.umax.min(63));
            return [bounds(a_unsigned, factor), bounds(a_signed, factor)];
        }
        [bounds(a_unsigned, (b.umin.into(), b.umax.into())), bounds(a_signed, (b.smin.into(), b.smax.into()))]
    }

    /// Which of `NUW` and `NSW` an `Add`, `Sub`, `Mul` or `Shl` of such operands is sure to keep.
    #[inline]
    pub fn no_wrap(op: Op, ty: Type, a: &Facts, b: &Facts) -> Flags {
        Facts::wrap_flags(ty, Facts::exact_bounds(op, a, b))
    }

    #[inline]
    fn wrap_flags(ty: Type, [unsigned, signed]: [(i128, i128); 2]) -> Flags {
        let any = Facts::any(ty);
        let mut flags = Flags::empty();
        flags.set(Flags::NUW, unsigned.0 >= 0 && unsigned.1 <= any.umax.into());
        flags.set(Flags::NSW, signed.0 >= any.smin.into() && signed.1 <= any.smax.into());
        flags
    }

    /// What is known about the result of an `Add`, `Sub`, `Mul` or `Shl`, and which wrapping it cannot do.
    #[inline]
    pub fn of_arithmetic(op: Op, ty: Type, flags: Flags, a: &Facts, b: &Facts) -> (Facts, Flags) {
        let bounds @ [unsigned, signed] = Facts::exact_bounds(op, a, b);
        let mut flags = flags | Facts::wrap_flags(ty, bounds);
        if flags.contains(Flags::NSW) && op != Op::Sub && a.is_nonnegative() && b.is_nonnegative() {
            flags |= Flags::NUW;
        }
        let mut facts = Facts::any(ty);
        if flags.contains(Flags::NUW) {
            let clamp = |bound: i128| bound.clamp(0, facts.umax.into()) as u64;
            (facts.umin, facts.umax) = (clamp(unsigned.0), clamp(unsigned.1));
        } else if op == Op::Add && unsigned.0 > facts.umax.into() {
            // It always wraps, as when a negative constant is added to something larger.
            (facts.umin, facts.umax) = (unsigned.0 as u64 & ty.mask(), unsigned.1 as u64 & ty.mask());
        }
        if flags.contains(Flags::NSW) {
            let clamp = |bound: i128| bound.clamp(facts.smin.into(), facts.smax.into()) as i64;
            (facts.smin, facts.smax) = (clamp(signed.0), clamp(signed.1));
        }
        facts.bits &= match op {
            Op::Add | Op::Sub => above((a.bits | b.bits).trailing_zeros()),
            Op::Mul => above(a.bits.trailing_zeros() + b.bits.trailing_zeros()),
            _ if b.constant().is_some() => a.bits << b.umin.min(63),
            _ => above(a.bits.trailing_zeros() + b.umin.min(63) as u32),
        };
        (facts.tightened(ty), flags)
    }

    /// What is known about the result of an integer operation on one or two such operands of type `from`.
    pub fn of_operation(inst: &Inst, from: Type, a: &Facts, b: &Facts) -> Facts {
        let (ty, mut facts) = (inst.ty, Facts::any(inst.ty));
        let (least_shift, most_shift) = (b.umin.min(63), b.umax.min(63));
        match inst.op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl => return Facts::of_arithmetic(inst.op, ty, inst.flags, a, b).0,
            Op::And => (facts.bits, facts.umax) = (a.bits & b.bits, a.umax.min(b.umax)),
            Op::Or => (facts.bits, facts.umin) = (a.bits | b.bits, a.umin.max(b.umin)),
            Op::Xor => facts.bits = a.bits | b.bits,
            Op::LShr => {
                (facts.umin, facts.umax) = (a.umin >> most_shift, a.umax >> least_shift);
                if least_shift == most_shift {
                    facts.bits = a.bits >> least_shift;
                }
            }
            Op::AShr => {
                facts.smin = (a.smin >> least_shift).min(a.smin >> most_shift);
                facts.smax = (a.smax >> least_shift).max(a.smax >> most_shift);
            }
            Op::UDiv => (facts.umin, facts.umax) = (a.umin / b.umax.max(1), a.umax / b.umin.max(1)),
            Op::URem => facts.umax = a.umax.min(b.umax.saturating_sub(1)),
            Op::SDiv if b.smin > 0 => (facts.smin, facts.smax) = (a.smin.min(0) / b.smin, a.smax.max(0) / b.smin),
            Op::SRem if b.smin > 0 => {
                (facts.smin, facts.smax) = (a.smin.clamp(1 - b.smax, 0), a.smax.clamp(0, b.smax - 1))
            }
            Op::UMin => facts = Facts { umax: a.umax.min(b.umax), ..a.or(*b) },
            Op::UMax => facts = Facts { umin: a.umin.max(b.umin), ..a.or(*b) },
            Op::SMin => facts = Facts { smax: a.smax.min(b.smax), ..a.or(*b) },
            Op::SMax => facts = Facts { smin: a.smin.max(b.smin), ..a.or(*b) },
            Op::USubSat => facts.umax = a.umax.saturating_sub(b.umin),
            Op::UAddSat => facts.umin = a.umin.max(b.umin),
            Op::Abs if inst.flags.contains(Flags::NSW) || a.smin > facts.smin => {
                facts.umax = a.smin.unsigned_abs().max(a.smax.unsigned_abs()).min(facts.smax as u64);
            }
            Op::CountOnes => facts.umax = a.bits.count_ones().into(),
            Op::LeadingZeros | Op::TrailingZeros => {
                facts.umax = u64::from(ty.bits()) - u64::from(a.umin > 0 || inst.flags.contains(Flags::NONZERO));
            }
            Op::ZExt | Op::PtrToInt | Op::IntToPtr => {
                (facts.bits, facts.umin, facts.umax) = (a.bits, a.umin, a.umax);
                if inst.flags.contains(Flags::NONNEGATIVE) {
                    facts.bits &= from.mask() >> 1;
                }
            }
            Op::SExt => {
                (facts.smin, facts.smax) = (a.smin, a.smax);
                facts.bits &= from.sign_extend(a.bits) as u64;
            }
            Op::Trunc => {
                facts.bits &= a.bits;
                if a.umax <= facts.umax || inst.flags.contains(Flags::NUW) {
                    (facts.umin, facts.umax) = (a.umin, a.umax.min(facts.umax));
                }
                if a.smin >= facts.smin && a.smax <= facts.smax {
                    (facts.smin, facts.smax) = (a.smin, a.smax);
                }
            }
            _ => return facts,
        }
        facts.tightened(ty)
    }
}
