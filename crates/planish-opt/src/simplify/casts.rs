//! Rules for conversions, and for the lanes of vectors.

use planish_ir::{Flags, Inst, IntCond, Kind, MaskId, Op, POISON_LANE, Type, Value};

use super::Reducer;

impl Reducer<'_> {
    pub(super) fn cast_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (ty, a) = (inst.ty, inst.args[0]);
        let (inner, from) = (self.f[a], self.ty(a));
        let x = inner.args[0];
        let is_word = from.fits_word() && ty.fits_word();
        let is_managed = |ty: Type| ty.kind() == Kind::Ref;
        Some(match (inst.op, inner.op) {
            _ if is_managed(ty) || is_managed(from) || (inner.op.is_cast() && is_managed(self.ty(x))) => return None,
            (Op::Bitcast, _) if ty == from => a,
            (Op::Bitcast, Op::Bitcast) => self.cast(Op::Bitcast, ty, x),
            (Op::PtrToInt, Op::IntToPtr) | (Op::IntToPtr, Op::PtrToInt) => x,
            (Op::FpTrunc, Op::FpExt) if self.ty(x) == ty => x,
            (Op::FpTrunc, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv) if (ty, from) == (Type::F32, Type::F64) => {
                // A double has over twice the digits, so rounding twice gives the same result.
                let [x, y] = [self.as_single(x)?, self.as_single(inner.args[1])?];
                self.flagged(inner.op, x, y, inner.flags - Flags::NO_INFINITIES)
            }
            (Op::ZExt | Op::SExt, Op::ZExt) => self.emit(Inst::new(Op::ZExt, ty, [x]).with_flags(inner.flags)),
            (Op::SExt, Op::SExt) => self.cast(Op::SExt, ty, x),
            (Op::Trunc, Op::ZExt | Op::SExt) => self.resize(x, ty, inner.op),
            (Op::Trunc, Op::Trunc) => self.emit(Inst::new(Op::Trunc, ty, [x]).with_flags(inst.flags & inner.flags)),
            (Op::ZExt, Op::Trunc) if inner.flags.contains(Flags::NUW) => self.resize(x, ty, Op::ZExt),
            (Op::SExt, Op::Trunc) if inner.flags.contains(Flags::NSW) => self.resize(x, ty, Op::SExt),
            (Op::ZExt, Op::Trunc) if inst.flags.contains(Flags::NONNEGATIVE) && inner.flags.contains(Flags::NSW) => {
                self.resize(x, ty, Op::SExt)
            }
            (Op::ZExt | Op::SExt, Op::Add | Op::Sub | Op::Mul | Op::Shl)
                if let Some(wide) = self.extend_operands(inst) =>
            {
                wide
            }
            (Op::ZExt, Op::Trunc) if is_word && self.ty(x) == ty => self.op_word(Op::And, x, from.mask()),
            (Op::Bitcast | Op::IntToPtr, Op::Load) if let Some(load) = self.retype_load(a, ty) => load,
            (Op::Trunc, _) if from.is_int() && !from.fits_word() && ty.fits_word() => self.field(a, 0, ty, 4)?,
            _ if !is_word => return None,
            (Op::Bitcast, Op::And | Op::Or | Op::Xor) if ty.is_float() => self.sign_change(a, ty)?,
            (Op::ZExt, Op::ICmp) if let Some(bit) = self.tested_bit(a) => self.resize(bit, ty, Op::ZExt),
            (Op::SExt, _) if self.facts(a).is_nonnegative() => {
                self.emit(Inst::new(Op::ZExt, ty, [a]).with_flags(Flags::NONNEGATIVE))
            }
            (Op::UIntToFp, _) if self.facts(a).is_nonnegative() => self.cast(Op::SIntToFp, ty, a),
            (Op::Trunc, _) => return self.truncation_rules(inst),
            _ => return self.push_into_select(inst),
        })
    }

    /// The bit that a comparison tests, moved down.
    fn tested_bit(&mut self, test: Value) -> Option<Value> {
        let (x, _) =
            self.with_word(test, Op::ICmp).filter(|&(x, c)| c == 0 && self.is_sole(x) && self.is_sole(test))?;
        let (a, b) = self.binary(x, Op::And).filter(|_| self.f[test].int_cond() == IntCond::Ne)?;
        let count = |mask: Value| {
            self.binary(mask, Op::Shl).filter(|shift| self.as_word(shift.0) == Some(1) && self.is_sole(mask))
        };
        let shifted = match self.as_word(b) {
            Some(mask) => mask.is_power_of_two().then(|| self.op_word(Op::LShr, a, mask.ilog2().into()))?,
            None => {
                let (word, count) =
                    [(a, b), (b, a)].into_iter().find_map(|(word, mask)| Some((word, count(mask)?.1)))?;
                self.op(Op::LShr, word, count)
            }
        };
        Some(self.op_word(Op::And, shifted, 1))
    }

    /// Extends the operands of arithmetic that does not wrap instead, if that undoes the truncation of one.
    fn extend_operands(&mut self, inst: &Inst) -> Option<Value> {
        let (ty, narrow) = (inst.ty, self.f[inst.args[0]]);
        let ways = [(Op::SExt, Flags::NSW), (Op::ZExt, Flags::NUW)];
        let (op, flag) = ways.into_iter().find(|&(op, flag)| {
            (op == inst.op || inst.flags.contains(Flags::NONNEGATIVE)) && self.was_wide(inst.args[0], ty, flag, 3)
        })?;
        let [a, b] = [0, 1].map(|side| self.cast(op, ty, narrow.args[side]));
        Some(self.flagged(narrow.op, a, b, flag))
    }

    fn was_wide(&self, value: Value, ty: Type, flag: Flags, depth: u32) -> bool {
        let inst = &self.f[value];
        inst.flags.contains(flag)
            && match inst.op {
                Op::Trunc => self.ty(inst.args[0]) == ty && matches!(self.f[inst.args[0]].op, Op::Phi | Op::Add),
                Op::Add | Op::Sub | Op::Mul | Op::Shl => {
                    depth > 0 && inst.args[..2].iter().any(|&operand| self.was_wide(operand, ty, flag, depth - 1))
                }
                _ => false,
            }
    }

    /// The `float` that a `double` is known to equal.
    pub(super) fn as_single(&mut self, value: Value) -> Option<Value> {
        if let Some(double) = self.as_word(value).map(f64::from_bits) {
            return (f64::from(double as f32) == double)
                .then(|| self.word(Type::F32, (double as f32).to_bits().into()));
        }
        self.unary(value, Op::FpExt).filter(|&single| self.ty(single) == Type::F32)
    }

    fn truncation_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (ty, a) = (inst.ty, inst.args[0]);
        if let Some(simpler) = self.under_mask(a, ty.mask(), 3) {
            return Some(self.cast(Op::Trunc, ty, simpler));
        }
        let (facts, inner) = (self.facts(a), self.f[a]);
        if facts.umax <= ty.mask() || (facts.is_nonnegative() && inst.flags.contains(Flags::NSW)) {
            inst.flags |= Flags::NUW;
        }
        if facts.umax <= ty.mask() >> 1 {
            inst.flags |= Flags::NSW;
        }
        if ty == Type::I1 && inst.flags.contains(Flags::NUW) && inner.op == Op::Select {
            return Some(self.icmp_word(IntCond::Ne, a, 0));
        }
        if inner.op != Op::Select && (ty.bits() >= 8 || ty == Type::I1) && self.narrows(a, ty, 3) {
            return Some(self.narrowed(a, ty));
        }
        if matches!(inner.op, Op::Or | Op::Xor | Op::Add) && self.is_sole(a) {
            return self.permutation(&inner, ty);
        }
        self.push_into_select(inst)
    }

    /// Whether the low bits of `value` can be computed in `ty`, from operands that were that narrow.
    fn narrows(&self, value: Value, ty: Type, depth: u32) -> bool {
        let inst = &self.f[value];
        let [a, b, _] = inst.args;
        match inst.op {
            Op::Const => true,
            Op::ZExt | Op::SExt => self.ty(a) == ty || (self.ty(a).bits() < ty.bits() && self.is_sole(value)),
            _ if depth == 0 || !self.is_sole(value) => false,
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => {
                [a, b].iter().all(|&x| self.narrows(x, ty, depth - 1))
            }
            Op::Shl => self.as_word(b).is_some_and(|n| n < ty.bits().into()) && self.narrows(a, ty, depth - 1),
            _ => false,
        }
    }

    fn narrowed(&mut self, value: Value, ty: Type) -> Value {
        let inst = self.f[value];
        match inst.op {
            Op::Const => self.word(ty, inst.word()),
            Op::ZExt | Op::SExt => self.resize(inst.args[0], ty, inst.op),
            op => {
                let [a, b] = [0, 1].map(|side| self.narrowed(inst.args[side], ty));
                self.op(op, a, b)
            }
        }
    }

    /// The bits from `start` on of an integer wider than a word, if they can be had without it.
    fn field(&mut self, value: Value, start: u32, ty: Type, depth: u32) -> Option<Value> {
        let (inst, depth) = (self.f[value], depth.checked_sub(1)?);
        let ([a, b, _], end) = (inst.args, start + ty.bits());
        let amount = |this: &Self| this.as_splat(b).filter(|&n| n < inst.ty.bits().into()).map(|n| n as u32);
        let slice = |this: &mut Self, of: Value| {
            let shifted = this.op_word(Op::LShr, of, start.into());
            this.resize(shifted, ty, Op::ZExt)
        };
        Some(match inst.op {
            Op::WideConst => slice(self, value),
            Op::ZExt if start >= self.ty(a).bits() => self.word(ty, 0),
            Op::ZExt if self.ty(a).fits_word() => slice(self, a),
            Op::SExt if end <= self.ty(a).bits() && self.ty(a).fits_word() => slice(self, a),
            Op::Shl if end <= amount(self)? => self.word(ty, 0),
            Op::Shl => self.field(a, start.checked_sub(amount(self)?)?, ty, depth)?,
            Op::LShr | Op::AShr if end + amount(self)? <= inst.ty.bits() => {
                self.field(a, start + amount(self)?, ty, depth + 1)?
            }
            Op::Mul if start == ty.bits() && inst.ty.bits() == 2 * start => {
                let extension = Some(self.f[a].op).filter(|op| matches!(op, Op::ZExt | Op::SExt))?;
                let is_half = |x: Value| match self.unary(x, extension) {
                    Some(half) => self.ty(half).bits() <= ty.bits(),
                    None => self.as_splat(x).is_some_and(|c| c <= ty.mask() >> u32::from(extension == Op::SExt)),
                };
                (is_half(a) && is_half(b)).then_some(())?;
                let [x, y] = [a, b].map(|x| self.cast(Op::Trunc, ty, x));
                self.op(if extension == Op::ZExt { Op::UMulHi } else { Op::SMulHi }, x, y)
            }
            Op::Add | Op::Sub | Op::Mul if start != 0 => return None,
            // The wide sum stays for its other users, and has these bits already.
            Op::Add | Op::Sub if !self.is_sole(value) => return None,
            Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub | Op::Mul => {
                let (x, y) = (self.field(a, start, ty, depth)?, self.field(b, start, ty, depth)?);
                self.op(inst.op, x, y)
            }
            _ => return None,
        })
    }

    pub(super) fn lane_rules(&mut self, inst: &Inst) -> Option<Value> {
        let [a, b, c] = inst.args;
        let inner = self.f[a];
        let lanes = self.ty(a).lanes();
        match (inst.op, inner.op) {
            (Op::ExtractLane, Op::Splat) => Some(inner.args[0]),
            (Op::ExtractLane, Op::InsertLane) if self.as_word(inner.args[2])? == self.as_word(b)? => {
                Some(inner.args[1])
            }
            (Op::ExtractLane, Op::InsertLane) => Some(self.emit(Inst::new(inst.op, inst.ty, [inner.args[0], b]))),
            (Op::ExtractLane, Op::Shuffle) => {
                let lane = *self.cx.module.masks[MaskId(inner.payload())].get(self.as_word(b)? as usize)?;
                let width = self.ty(inner.args[0]).lanes();
                let (side, index) =
                    (*inner.args[..2].get((lane / width) as usize)?, self.word(Type::I32, (lane % width).into()));
                Some(self.emit(Inst::new(inst.op, inst.ty, [side, index])))
            }
            (Op::InsertLane, _) => {
                // A vector that is rebuilt from all of another's lanes is that one.
                let source = self.unary(b, Op::ExtractLane).filter(|&source| self.ty(source) == inst.ty)?;
                let (mut step, mut covered) = ([a, b, c], 0u64);
                for _ in 0..lanes.min(64) {
                    let lane = self.as_word(step[2]).filter(|&lane| lane < lanes.min(64).into())?;
                    self.with_word(step[1], Op::ExtractLane).filter(|&found| found == (source, lane))?;
                    covered |= 1 << lane;
                    if step[0] == source || covered.count_ones() == lanes {
                        return Some(source);
                    }
                    step = Some(self.f[step[0]]).filter(|before| before.op == Op::InsertLane)?.args;
                }
                None
            }
            (Op::Shuffle, _) => {
                let mask = &self.cx.module.masks[MaskId(inst.payload())];
                let picks = |pick: &dyn Fn(u32) -> u32| {
                    mask.iter().zip(0..).all(|(&lane, at)| lane == POISON_LANE || lane == pick(at))
                };
                if inner.op == Op::InsertLane && self.as_word(inner.args[2]) == Some(0) && picks(&|_| 0) {
                    return Some(self.cast(Op::Splat, inst.ty, inner.args[1]));
                }
                (inst.ty == inner.ty && picks(&|at| at)).then_some(a)
            }
            _ => None,
        }
    }
}
