//! Finds the counters of a loop, and the tests on them that end it.

use planish_ir::IntCond::{self, *};
use planish_ir::{Block, Builder, Flags, Function, Inst, Op, Type, Value, eval};
use smallvec::SmallVec;

use super::Shape;
use super::linear::Linear;
use crate::edit::Edit;

/// A phi of the header that gains a constant in each iteration.
#[derive(Clone, Copy)]
pub struct Counter {
    pub phi: Value,
    pub start: Value,
    pub next: Value,
    pub step: i64,
}

/// A branch that every iteration reaches, which stays in the loop while `counter cond bound` holds.
#[derive(Clone, Copy)]
pub struct Test {
    pub counter: Counter,
    /// Whether it is the counter's next value that is tested.
    pub is_ahead: bool,
    pub cond: IntCond,
    pub bound: Value,
}

impl Shape<'_> {
    pub fn counter(&self, f: &Function, phi: Value) -> Option<Counter> {
        (f[phi].op == Op::Phi && f.block_of(phi) == Some(self.header) && f.ty(phi).fits_word()).then_some(())?;
        let [start, next] =
            [f.incoming_from(phi, self.preheader)?, f.incoming_from(phi, self.latch?)?].map(|value| f.resolve(value));
        let (base, step) = f.with_constant(next, if f.ty(phi).is_pointer() { Op::PtrAdd } else { Op::Add })?;
        (base == phi && step != 0).then(|| Counter { phi, start, next, step: f.ty(phi).sign_extend(step) })
    }

    pub fn counters(&self, f: &Function) -> SmallVec<Counter, 4> {
        f.phis(self.header).filter_map(|phi| self.counter(f, phi)).collect()
    }

    /// An address that moves evenly: what it is in the first iteration, and how far it moves in each.
    pub fn stream(&self, f: &Function, address: Value) -> Option<(Linear, i64)> {
        let sum = Linear::of(f, address, &|value| {
            self.is_invariant(f, value) && f.with_constant(value, Op::PtrAdd).is_none()
        });
        let (mut first, mut stride) = (Linear { constant: sum.constant, ..Linear::default() }, 0i64);
        for &(value, factor) in &sum.terms {
            if self.is_invariant(f, value) {
                first.add_term(value, factor);
                continue;
            }
            let counter = self.counter(f, value)?;
            stride = stride.wrapping_add(counter.step.wrapping_mul(factor));
            first.add_term(counter.start, factor);
        }
        first.terms.sort_unstable();
        Some((first, stride))
    }

    /// The test at the end of `block`, if that is one.
    pub fn test(&self, f: &Function, block: Block) -> Option<Test> {
        (f.end_op(block) == Op::Branch && self.always_runs(block)).then_some(())?;
        let ([stays, also], compare) =
            ([0, 1].map(|side| self.contains(f.edges(block)[side].target)), f.arg(f.terminator(block), 0));
        (stays != also && f[compare].op == Op::ICmp).then_some(())?;
        let cond = if stays { f[compare].int_cond() } else { f[compare].int_cond().negated() };
        [(0, cond), (1, cond.swapped())].into_iter().find_map(|(side, cond)| {
            let (subject, bound) = (f.arg(compare, side), f.arg(compare, 1 - side));
            let is_ahead = matches!(f[subject].op, Op::Add | Op::PtrAdd);
            let counter = self.counter(f, if is_ahead { f.arg(subject, 0) } else { subject })?;
            (self.is_invariant(f, bound) && (!is_ahead || counter.next == subject)).then_some(Test {
                counter,
                is_ahead,
                cond,
                bound,
            })
        })
    }
}

impl Test {
    /// Whether the counter is sure to meet its bound rather than wrap around past it.
    pub fn is_countable(&self, f: &Function) -> bool {
        let (step, flags) = (self.counter.step, f[self.counter.next].flags);
        let never_wraps = match self.cond {
            _ if f.ty(self.bound).is_pointer() => flags.contains(Flags::INBOUNDS) && !self.cond.is_signed(),
            Ne => flags.intersects(Flags::NUW | Flags::NSW),
            cond if cond.is_signed() => flags.contains(Flags::NSW),
            _ => flags.contains(Flags::NUW) && step > 0,
        };
        f.ty(self.bound).kind() != planish_ir::Kind::Ref
            && match self.cond {
                Eq => false,
                Ne => step.unsigned_abs() == 1 || never_wraps,
                Ult | Slt => step == 1 || (step > 0 && never_wraps),
                Ugt | Sgt => step == -1 || (step < 0 && never_wraps),
                Ule | Sle => step > 0 && never_wraps,
                Uge | Sge => step < 0 && never_wraps,
            }
    }

    /// How many times the test passes before it fails, if that is at most `limit`. This is only a forecast.
    pub fn constant_passes(&self, f: &Function, limit: u64) -> Option<u64> {
        let (Counter { start, step, .. }, ty) = (self.counter, f.ty(self.bound));
        let (first, bound) = f.as_word(start).zip(f.as_word(self.bound)).or_else(|| {
            let [start, bound] = [start, self.bound].map(|value| Linear::of(f, value, &|_| false));
            let middle = (ty.is_pointer() || self.cond == Ne).then_some(ty.mask() / 4)?;
            Some((middle, middle.wrapping_add(bound.distance_from(&start, f)? as u64) & ty.mask()))
        })?;
        let compare = Inst::new(Op::ICmp, Type::I1, [start, start]).with_aux(self.cond as u8);
        (0..=limit).find(|&passes| {
            let tested = first.wrapping_add((passes + u64::from(self.is_ahead)).wrapping_mul(step as u64)) & ty.mask();
            eval::words(&compare, ty, [tested, bound, 0]) == Ok(0)
        })
    }

    /// Computes how many times a countable test passes before it fails, as an integer as wide as the counter.
    pub fn build_passes(&self, b: &mut Builder) -> Value {
        let step = self.counter.step;
        let [start, bound] = [self.counter.start, self.bound].map(|value| match b.ty(value).is_pointer() {
            true => b.cast(Op::PtrToInt, b.ty(value).as_int(), value),
            false => value,
        });
        let first = if self.is_ahead { b.op_int(Op::Add, start, step) } else { start };
        let distance = if step > 0 { b.op(Op::Sub, [bound, first]) } else { b.op(Op::Sub, [first, bound]) };
        if self.cond == Ne {
            return b.op_int(Op::UDiv, distance, step.wrapping_abs());
        }
        let limit = match (self.cond, step) {
            (Slt, 1) => Some(Op::SMax),
            (Ult, 1) => Some(Op::UMax),
            (Sgt, -1) => Some(Op::SMin),
            (Ugt, -1) => Some(Op::UMin),
            _ => None,
        };
        // The loop's guard usually settles which is the greater.
        if let Some(limit) = limit {
            let last = b.op(limit, [bound, first]);
            return b.op(Op::Sub, if step > 0 { [last, first] } else { [first, last] });
        }
        let spare = b.op_int(Op::Add, distance, if matches!(self.cond, Ult | Slt | Ugt | Sgt) { -1 } else { 0 });
        let further = b.op_int(Op::UDiv, spare, step.wrapping_abs());
        let (passes, enters, none) =
            (b.op_int(Op::Add, further, 1), b.icmp(self.cond, first, bound), b.int(b.ty(first), 0));
        b.select(enters, passes, none)
    }
}

impl Counter {
    /// Computes the counter's value once `iterations` are complete.
    pub fn build_after(&self, b: &mut Builder, iterations: Value) -> Value {
        let ty = b.ty(self.phi);
        let iterations = b.resize(iterations, ty.as_int(), false);
        let gain = b.op_int(Op::Mul, iterations, self.step);
        b.op(if ty.is_pointer() { Op::PtrAdd } else { Op::Add }, [self.start, gain])
    }
}
