//! Rules for shifts and masks that together only move bits: rotations, reversals, and bytes that are put together.

use planish_ir::{Inst, Op, Type, Value};

use super::Reducer;
use crate::edit::Edit;

impl Reducer<'_> {
    /// An `Or`, `Xor` or `Add`, of which only the bits of `ty` are wanted, as one such move.
    pub(super) fn permutation(&mut self, inst: &Inst, ty: Type) -> Option<Value> {
        let [a, b, _] = inst.args;
        let is_moved = |side: Value| matches!(self.f[side].op, Op::Shl | Op::LShr | Op::And | Op::Or | Op::ZExt);
        (is_moved(a) || is_moved(b)).then_some(())?;
        let gathered = self.gather_bytes(inst, ty);
        gathered
            .or_else(|| self.rotation(inst.op, ty, a, b))
            .or_else(|| self.rotation(inst.op, ty, b, a))
            .or_else(|| (inst.ty == ty).then(|| self.reversal(inst))?)
    }

    /// The source of a value that has, at each position, the source's bit at that position `^ distance`; and the
    /// distance.
    fn as_exchange(&self, inst: &Inst) -> Option<(Value, u32)> {
        let ([a, b, c], bits) = (inst.args, inst.ty.bits());
        // A shift with a mask on either side: its operand and count, and the bits of the result that it keeps.
        let masked = |side: Value, op: Op| {
            let (shift, outer) = self.with_word(side, Op::And).unwrap_or((side, u64::MAX));
            let (operand, count) =
                self.with_word(shift, op).filter(|it| it.1.is_power_of_two() && it.1 < bits.into())?;
            let (source, inner) = self.with_word(operand, Op::And).unwrap_or((operand, inst.ty.mask()));
            Some((source, count, outer & inst.ty.mask() & if op == Op::Shl { inner << count } else { inner >> count }))
        };
        match inst.op {
            _ if !bits.is_power_of_two() => None,
            Op::SwapBytes => Some((a, bits - 8)),
            Op::FunnelLeft | Op::FunnelRight => {
                (a == b && self.as_word(c)? == (bits / 2).into()).then_some((a, bits / 2))
            }
            Op::Or => [(a, b), (b, a)].into_iter().find_map(|(up, down)| {
                let (source, count, high) = masked(up, Op::Shl)?;
                let low = inst.ty.mask() / ((1 << count) + 1);
                (masked(down, Op::LShr)? == (source, count, low) && high == low << count)
                    .then_some((source, count as u32))
            }),
            _ => None,
        }
    }

    /// Exchanges that together reverse the bytes or the bits.
    pub(super) fn reversal(&mut self, inst: &Inst) -> Option<Value> {
        let steps = std::iter::successors(self.as_exchange(inst), |&(value, total)| {
            self.as_exchange(&self.f[value]).map(|(source, distance)| (source, total ^ distance))
        });
        let (source, op) = steps.take(6).skip(1).find_map(|(source, total)| match inst.ty.bits() - total {
            1 => Some((source, Op::ReverseBits)),
            8 if total != 0 => Some((source, Op::SwapBytes)),
            _ => None,
        })?;
        (inst.ty.bits() >= 8).then(|| self.cast(op, inst.ty, source))
    }

    /// The usual count of ones, which adds ever wider fields: the operand, if `value` has the count in its top byte.
    pub(super) fn as_parallel_count(&self, value: Value) -> Option<Value> {
        let ones = self.ty(value).mask();
        let masked =
            |value, divisor: u64| self.with_word(value, Op::And).filter(|it| it.1 == ones / divisor).map(|it| it.0);
        let shifted = |value, count| self.with_word(value, Op::LShr).filter(|it| it.1 == count).map(|it| it.0);
        let either = |value| self.binary(value, Op::Add).into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        let (bytes, _) = self.with_word(value, Op::Mul).filter(|product| product.1 == ones / 255)?;
        let (nibbles, _) = either(masked(bytes, 17)?).find(|&(a, b)| shifted(b, 4) == Some(a))?;
        let pairs = either(nibbles)
            .find_map(|(a, b)| masked(a, 5).filter(|&x| masked(b, 5).and_then(|it| shifted(it, 2)) == Some(x)))?;
        let (x, odd) = self.binary(pairs, Op::Sub)?;
        (shifted(masked(odd, 3)?, 1)? == x && matches!(self.ty(x).bits(), 32 | 64)).then_some(x)
    }

    /// `x << n | y >> (bits - n)` is a funnel shift. The operands may have been extended from `ty`, which has those bits.
    fn rotation(&mut self, op: Op, ty: Type, high: Value, low: Value) -> Option<Value> {
        let ((x, left), (y, right)) = (self.binary(high, Op::Shl)?, self.binary(low, Op::LShr)?);
        let (is_narrowed, bits) = (ty != self.ty(x), u64::from(ty.bits()));
        let bare = |amount: Value| self.unary(amount, Op::ZExt).unwrap_or(amount);
        let masked = |amount: Value| self.with_word(bare(amount), Op::And).filter(|m| m.1 == bits - 1).map(|m| m.0);
        let complements = |amount: Value, other: Value| match (self.as_word(amount), self.as_word(other)) {
            (Some(n), Some(m)) => n.checked_add(m) == Some(bits) && n.min(m) != 0,
            _ if let Some((total, n)) = self.binary(bare(other), Op::Sub) => {
                self.as_word(total) == Some(bits) && n == bare(amount) && !is_narrowed
            }
            _ => masked(other).and_then(|negated| self.binary(negated, Op::Sub)).is_some_and(|(total, n)| {
                let is_whole = self.as_word(total).is_some_and(|total| total % bits == 0);
                op == Op::Or && x == y && is_whole && (masked(amount) == Some(n) || bare(amount) == n && !is_narrowed)
            }),
        };
        let is_wanted = x == y || (bits >= 32 && self.is_sole(high) && self.is_sole(low));
        if !is_wanted || !bits.is_power_of_two() || bits < 8 || self.facts(y).bits > ty.mask() {
            return None;
        }
        let (op, amount) = [(Op::FunnelLeft, left, right), (Op::FunnelRight, right, left)]
            .into_iter()
            .find_map(|(op, amount, other)| complements(amount, other).then_some((op, amount)))?;
        let operands = [x, y, masked(amount).filter(|&count| self.ty(count).bits() >= 8).unwrap_or(amount)]
            .map(|operand| self.resize(operand, ty, Op::ZExt));
        Some(self.emit(Inst::new(op, ty, operands)))
    }

    /// Where byte `index` of `value` comes from: a byte of some value, or `Value::NONE` for zero.
    fn byte_source(&self, value: Value, index: u32, depth: u32) -> Option<(Value, u32)> {
        const ZERO: Option<(Value, u32)> = Some((Value::NONE, 0));
        let (inst, depth) = (&self.f[value], depth.checked_sub(1)?);
        let [a, b, _] = inst.args;
        let bytes = || self.as_word(b).filter(|amount| amount % 8 == 0 && *amount < 64).map(|amount| amount as u32 / 8);
        match inst.op {
            _ if !inst.ty.fits_word() || inst.ty.bits() % 8 != 0 => None,
            _ if index >= inst.ty.bytes() || self.facts(value).bits >> (8 * index) & 0xff == 0 => ZERO,
            Op::Or | Op::Xor | Op::Add if inst.op == Op::Or || self.facts(a).bits & self.facts(b).bits == 0 => {
                match [a, b].map(|side| self.facts(side).bits >> (8 * index) & 0xff == 0) {
                    [true, _] => self.byte_source(b, index, depth),
                    [_, true] => self.byte_source(a, index, depth),
                    _ => None,
                }
            }
            Op::Shl if let Some(shift) = bytes() => {
                index.checked_sub(shift).map_or(ZERO, |at| self.byte_source(a, at, depth))
            }
            Op::LShr if let Some(shift) = bytes() => self.byte_source(a, index + shift, depth),
            Op::And if self.as_word(b).is_some_and(|mask| mask >> (8 * index) & 0xff == 0xff) => {
                self.byte_source(a, index, depth)
            }
            Op::ZExt | Op::Trunc if self.ty(a).fits_word() => self.byte_source(a, index, depth),
            Op::SwapBytes => self.byte_source(a, inst.ty.bytes() - 1 - index, depth),
            _ => Some((value, index)),
        }
    }

    /// Bytes that are put together from one value, or from neighbouring loads, in order or in reverse.
    fn gather_bytes(&mut self, inst: &Inst, ty: Type) -> Option<Value> {
        let [a, b, _] = inst.args;
        let [left, right] = [a, b].map(|side| self.facts(side).bits & ty.mask());
        let count = [2u32, 4, 8].into_iter().find(|&count| left | right == u64::MAX >> (64 - 8 * count))?;
        if left & right != 0 {
            return None;
        }
        let source = |index: u32| self.byte_source(if left >> (8 * index) & 0xff == 0 { b } else { a }, index, 20);
        let is_whole = |index: u32| [left, right].iter().any(|bits| bits >> (8 * index) & 0xff == 0);
        let sources: smallvec::SmallVec<_, 8> = (0..count)
            .map(|index| source(index).filter(|s| s.0 != Value::NONE && is_whole(index)))
            .collect::<Option<_>>()?;
        let is_single = sources.iter().all(|source| source.0 == sources[0].0);
        let mut places = smallvec::SmallVec::<(Value, i64), 8>::new();
        for &(value, index) in &sources {
            let is_fresh = self.f[value].op == Op::Load
                && self.f[value].flags.is_plain_access()
                && self.is_sole(value)
                && self.accesses.state_of(value) == self.state;
            let (base, offset) = match is_single {
                true => (value, 0),
                false => is_fresh.then(|| crate::analysis::split_offset(self.f, self.f.arg(value, 0)))?,
            };
            places.push((base, offset.wrapping_add(index.into())));
        }
        let runs = |step: i64| places.windows(2).all(|pair| pair[1] == (pair[0].0, pair[0].1.wrapping_add(step)));
        let is_reversed = [false, true].into_iter().find(|&is_reversed| runs(if is_reversed { -1 } else { 1 }))?;
        let ((base, start), piece) = (places[if is_reversed { count as usize - 1 } else { 0 }], Type::int(8 * count));
        let mut value = if is_single {
            let shifted = self.op_word(Op::LShr, base, 8 * start as u64);
            self.resize(shifted, piece, Op::ZExt)
        } else {
            let (lowest, index) = sources[if is_reversed { count as usize - 1 } else { 0 }];
            let align = self.f[lowest].align().at_offset(index.into());
            self.cx.may_access(piece, align).then_some(())?;
            let address = self.op_word(Op::PtrAdd, base, start as u64);
            self.new_load(piece, address, align)
        };
        if is_reversed {
            value = self.cast(Op::SwapBytes, piece, value);
        }
        Some(self.resize(value, ty, Op::ZExt))
    }
}
