//! Rules for masks and shifts.

use planish_ir::eval::Datum;
use planish_ir::{Align, Flags, Inst, Op, Type, Value};

use super::Reducer;
use crate::edit::Edit;

impl Reducer<'_> {
    pub(super) fn logic_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (op, ty, [a, b, _]) = (inst.op, inst.ty, inst.args);
        if let Some(c) = self.as_word(b) {
            return self.mask_rules(inst, c);
        }
        if a == b {
            return Some(if op == Op::Xor { self.word(ty, 0) } else { a });
        }
        for (x, y) in [(a, b), (b, a)] {
            let absorber = if op == Op::And { Op::Or } else { Op::And };
            match op {
                _ if self.as_not(x) == Some(y) => return Some(self.word(ty, if op == Op::And { 0 } else { u64::MAX })),
                Op::Xor if let Some(rest) = self.partner(x, op, y) => return Some(rest),
                Op::And | Op::Or if self.partner(x, op, y).is_some() => return Some(x),
                Op::And | Op::Or if self.partner(x, absorber, y).is_some() => return Some(y),
                _ => {}
            }
        }
        if ty == Type::I1 && op != Op::Xor {
            return self.join_comparisons(op, a, b);
        }
        if let (Some((x, c)), Some((y, d))) = (self.with_word(a, Op::And), self.with_word(b, Op::And))
            && x == y
            && op == Op::Or
        {
            return Some(self.op_word(Op::And, x, c | d));
        }
        if let (Some(x), Some(y)) = (self.unary(a, Op::ZExt), self.unary(b, Op::ZExt))
            && self.ty(x) == self.ty(y)
            && self.is_sole(a)
            && self.is_sole(b)
        {
            let narrow = self.op(op, x, y);
            return Some(self.cast(Op::ZExt, ty, narrow));
        }
        if op == Op::And {
            return None;
        }
        self.rotation(op, a, b).or_else(|| self.rotation(op, b, a)).or_else(|| self.gather_bytes(inst))
    }

    fn mask_rules(&mut self, inst: &Inst, c: u64) -> Option<Value> {
        let (op, ty, [a, b, _]) = (inst.op, inst.ty, inst.args);
        let bits = self.facts(a).bits;
        let inner = self.f[a];
        Some(match op {
            Op::And if bits & !c == 0 => a,
            Op::Or if bits & !c == 0 => b,
            Op::Or | Op::Xor if c == 0 => a,
            _ if let Some((x, d)) = self.with_word(a, op) => {
                self.op_word(op, x, [c & d, c | d, c ^ d][op as usize - Op::And as usize])
            }
            Op::And if let Some(simpler) = self.under_mask(a, c, 3) => self.op(op, simpler, b),
            Op::And if self.with_word(a, Op::Or).is_some_and(|(_, set)| c & !set == 0) => b,
            Op::Xor if ty == Type::I1 && inner.op == Op::ICmp => {
                self.emit(inner.with_aux(inner.int_cond().negated() as u8))
            }
            Op::Xor if ty == Type::I1 && inner.op == Op::FCmp => {
                self.emit(inner.with_aux(inner.float_cond().negated().0))
            }
            Op::Xor if c == 1 && inner.op == Op::ZExt && self.ty(inner.args[0]) == Type::I1 => {
                let flipped = self.not(inner.args[0]);
                self.cast(Op::ZExt, ty, flipped)
            }
            _ => return self.push_into_select(inst),
        })
    }

    /// Something simpler that equals `value` in the bits of `mask`.
    pub(super) fn under_mask(&mut self, value: Value, mask: u64, depth: u32) -> Option<Value> {
        let (inst, depth) = (self.f[value], depth.checked_sub(1)?);
        let [a, b, _] = inst.args;
        let low_bits = u64::MAX.checked_shr(mask.leading_zeros())?;
        let rest = match inst.op {
            Op::Or | Op::Xor | Op::Add => {
                let mask = if inst.op == Op::Add { low_bits } else { mask };
                [(a, b), (b, a)].into_iter().find(|&(_, other)| self.facts(other).bits & mask == 0)?.0
            }
            Op::And if self.as_word(b)? & mask == mask => a,
            Op::SExt if mask <= self.ty(a).mask() => return Some(self.cast(Op::ZExt, inst.ty, a)),
            Op::AShr if self.is_sole(value) && mask <= inst.ty.mask().checked_shr(self.as_word(b)? as u32)? => {
                return Some(self.op(Op::LShr, a, b));
            }
            _ => return None,
        };
        Some(self.under_mask(rest, mask, depth).unwrap_or(rest))
    }

    /// `x << n | x >> (bits - n)` is a rotation.
    fn rotation(&mut self, op: Op, high: Value, low: Value) -> Option<Value> {
        let ((x, left), (y, right)) = (self.binary(high, Op::Shl)?, self.binary(low, Op::LShr)?);
        let (ty, bits) = (self.ty(x), u64::from(self.ty(x).bits()));
        let bare = |amount: Value| self.unary(amount, Op::ZExt).unwrap_or(amount);
        let masked = |amount: Value| self.with_word(bare(amount), Op::And).filter(|m| m.1 == bits - 1).map(|m| m.0);
        let complements = |amount: Value, other: Value| match (self.as_word(amount), self.as_word(other)) {
            (Some(n), Some(m)) => n.wrapping_add(m) == bits,
            _ if let Some((total, n)) = self.binary(bare(other), Op::Sub) => {
                self.as_word(total) == Some(bits) && n == bare(amount)
            }
            _ => masked(other).and_then(|negated| self.binary(negated, Op::Sub)).is_some_and(|(total, n)| {
                let is_whole = self.as_word(total).is_some_and(|total| total % bits == 0);
                op == Op::Or && is_whole && (masked(amount) == Some(n) || bare(amount) == n)
            }),
        };
        if x != y || !bits.is_power_of_two() || bits < 8 {
            return None;
        }
        let (op, amount) = [(Op::FunnelLeft, left, right), (Op::FunnelRight, right, left)]
            .into_iter()
            .find_map(|(op, amount, other)| complements(amount, other).then_some((op, amount)))?;
        Some(self.emit(Inst::new(op, ty, [x, x, amount])))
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
            Op::Or => match [a, b].map(|side| self.facts(side).bits >> (8 * index) & 0xff == 0) {
                [true, _] => self.byte_source(b, index, depth),
                [_, true] => self.byte_source(a, index, depth),
                _ => None,
            },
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
    fn gather_bytes(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, [a, b, _]) = (inst.ty, inst.args);
        let (left, right) = (self.facts(a).bits, self.facts(b).bits);
        let count = [2u32, 4, 8].into_iter().find(|&count| left | right == u64::MAX >> (64 - 8 * count))?;
        if left & right != 0 {
            return None;
        }
        let source = |index: u32| self.byte_source(if left >> (8 * index) & 0xff == 0 { b } else { a }, index, 12);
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
            let address = self.op_word(Op::PtrAdd, base, start as u64);
            self.new_load(piece, address, Align::ONE)
        };
        if is_reversed {
            value = self.cast(Op::SwapBytes, piece, value);
        }
        Some(self.resize(value, ty, Op::ZExt))
    }

    pub(super) fn shift_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (op, ty, [a, b, _]) = (inst.op, inst.ty, inst.args);
        let facts = self.facts(a);
        if op == Op::AShr && facts.is_nonnegative() {
            return Some(self.flagged(Op::LShr, a, b, inst.flags));
        }
        let (n, bits) = (self.as_word(b)?, u64::from(ty.bits()));
        if n == 0 || n >= bits {
            return Some(if n == 0 { a } else { self.f.poison(ty) });
        }
        if op != Op::Shl && u64::from(facts.bits.trailing_zeros()) >= n {
            inst.flags |= Flags::EXACT;
        }
        let inner = self.f[a];
        if op == Op::LShr
            && let Some(simpler) = self.under_mask(a, ty.mask() >> n << n, 3)
        {
            return Some(self.op(op, simpler, b));
        }
        if !matches!(inner.op, Op::Shl | Op::LShr | Op::AShr | Op::Mul) {
            return self.push_into_select(inst);
        }
        let (x, m) = (inner.args[0], self.as_word(inner.args[1])?);
        let keeps = |flag: Flags| inner.flags.contains(flag);
        Some(match (inner.op, op) {
            (Op::Mul, Op::Shl) => self.op_word(Op::Mul, x, m << n),
            _ if m >= bits || inner.op == Op::Mul => return None,
            (Op::AShr, Op::AShr) => self.op_word(op, x, (m + n).min(bits - 1)),
            _ if inner.op == op && m + n >= bits => self.word(ty, 0),
            _ if inner.op == op => self.flagged_word(op, x, m + n, inst.flags & inner.flags),
            (Op::Shl, _) if keeps(if op == Op::LShr { Flags::NUW } else { Flags::NSW }) => match m >= n {
                true => self.flagged_word(Op::Shl, x, m - n, if op == Op::LShr { Flags::NUW } else { Flags::NSW }),
                false => self.op_word(op, x, n - m),
            },
            (Op::LShr | Op::AShr, Op::Shl) if keeps(Flags::EXACT) => match m >= n {
                true => self.flagged_word(inner.op, x, m - n, Flags::EXACT),
                false => self.op_word(op, x, n - m),
            },
            (Op::Shl, Op::LShr) if m == n => self.op_word(Op::And, x, ty.mask() >> n),
            (Op::LShr | Op::AShr, Op::Shl) if m == n => self.op_word(Op::And, x, u64::MAX << n),
            (Op::Shl, Op::AShr) if m == n && matches!(bits - n, 8 | 16 | 32) => {
                let low = self.cast(Op::Trunc, Type::int((bits - n) as u32), x);
                self.cast(Op::SExt, ty, low)
            }
            _ => return None,
        })
    }

    /// The word in each lane of a constant of any type.
    pub(super) fn as_splat(&self, value: Value) -> Option<u64> {
        let datum = Datum::of_constant(self.cx.module, &self.f[value]).filter(|_| self.f[value].op <= Op::WideConst)?;
        datum.word().filter(|_| datum.lanes.iter().all(|lane| *lane == datum.lanes[0]))
    }

    /// The few rules for vectors, and for integers wider than a word.
    pub(super) fn wide_rules(&mut self, inst: &Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        if inst.op == Op::Expect {
            return Some(a);
        }
        let c = (inst.op.fixed_operands() == Some(2)).then(|| self.as_splat(b))??;
        let is_unsigned = |value: Value| self.f[value].op == Op::ZExt;
        match (inst.op, c) {
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::PtrAdd, 0) | (Op::Mul, 1) => {
                Some(a)
            }
            (Op::And | Op::Mul, 0) => Some(b),
            (Op::UDiv, _) if c.is_power_of_two() => Some(self.op_word(Op::LShr, a, c.trailing_zeros().into())),
            (Op::URem, _) if c.is_power_of_two() => Some(self.op_word(Op::And, a, c - 1)),
            (Op::AShr, _) if is_unsigned(a) => Some(self.op(Op::LShr, a, b)),
            _ => None,
        }
    }
}
