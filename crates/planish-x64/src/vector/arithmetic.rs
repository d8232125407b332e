//! Operations that work on each lane by itself.

use planish_codegen::Role;
use planish_ir::{FloatCond, Inst, IntCond, Op, Type, Value};

use super::emit::{Input, Vectors};
use super::forms::*;
use super::lane_index;
use super::shuffle::Mask;
use crate::Features;
use crate::inst::{Draft, Field};

impl Vectors<'_, '_> {
    pub fn arithmetic(&mut self, inst: &Inst) -> Option<Input> {
        let ([left, right, third], lane) = (inst.args, lane_index(inst.ty));
        let double = usize::from(inst.ty.bits() == 64);
        Some(match inst.op {
            Op::Add => self.commuting(&PADD[lane], left, right),
            Op::Sub => self.average(inst.ty, left, right).unwrap_or_else(|| self.binary(&PSUB[lane], left, right)),
            Op::SAddSat => self.commuting(&PADDS[lane], left, right),
            Op::UAddSat => self.commuting(&PADDUS[lane], left, right),
            Op::SSubSat => self.binary(&PSUBS[lane], left, right),
            Op::USubSat => self.binary(&PSUBUS[lane], left, right),
            Op::UMin | Op::UMax if !self.has_unsigned_minimum(inst.ty) => {
                let excess = self.binary(&PSUBUS[lane], left, right);
                if inst.op == Op::UMin {
                    self.binary(&PSUB[lane], left, excess)
                } else {
                    self.commuting(&PADD[lane], excess, right)
                }
            }
            Op::SMin => self.commuting(&PMINS[lane], left, right),
            Op::UMin => self.commuting(&PMINU[lane], left, right),
            Op::SMax => self.commuting(&PMAXS[lane], left, right),
            Op::UMax => self.commuting(&PMAXU[lane], left, right),
            Op::Abs => self.unary(&PABS[lane], left),
            Op::And | Op::Or | Op::Xor => self.logic(inst.op, left, right),
            Op::Mul => self.multiply(inst.ty, left, right),
            Op::SMulHi | Op::UMulHi => self.multiply_high(inst.ty, inst.op == Op::SMulHi, left.into(), right.into()),
            Op::Shl | Op::LShr | Op::AShr => self.shift(inst.op, inst.ty, left.into(), right),
            Op::CountOnes => self.count_ones(inst.ty, left.into()),
            Op::ICmp | Op::FCmp => match self.compare(inst) {
                (mask, true) => self.not(mask),
                (mask, false) => mask,
            },
            Op::Select => self.choose(inst.ty, left, right, third),
            Op::FAdd => self.commuting(&ADDP[double], left, right),
            Op::FMul => self.commuting(&MULP[double], left, right),
            Op::FSub => self.binary(&SUBP[double], left, right),
            Op::FDiv => self.binary(&DIVP[double], left, right),
            Op::Sqrt => self.unary(&SQRTP[double], left),
            // Bit 3 keeps the inexact exception quiet, and bit 2 takes the current mode.
            Op::RoundEven if inst.rounds_by_mode() => self.unary_with(&ROUNDP[double], left, 12),
            Op::RoundEven => self.unary_with(&ROUNDP[double], left, 8),
            Op::Floor => self.unary_with(&ROUNDP[double], left, 9),
            Op::Ceil => self.unary_with(&ROUNDP[double], left, 10),
            Op::RoundToZero => self.unary_with(&ROUNDP[double], left, 11),
            Op::Fma => {
                let negated = |value| self.selector.as_private(Op::FNeg, value).map(|args| args[0]);
                let [(left, first), (right, second), (third, last)] =
                    [left, right, third].map(|value| negated(value).map_or((value, 0), |value| (value, 1)));
                let signs = 2 * (first ^ second) + last;
                // The result replaces an operand, so best one that is not needed again.
                let is_spent = |value: Value| self.selector.is_private(value) && !self.selector.is_foldable_load(value);
                match [third, left, right].into_iter().position(is_spent) {
                    Some(1) => self.fused(&FUSED213[signs][double], [left, right, third]),
                    Some(2) => self.fused(&FUSED213[signs][double], [right, left, third]),
                    _ => self.fused(&FUSED231[signs][double], [third, left, right]),
                }
            }
            Op::FNeg | Op::FAbs | Op::CopySign => self.change_sign(inst),
            Op::FunnelLeft | Op::FunnelRight => {
                let size = inst.ty.lane().bytes() as u8;
                let bytes = (self.uniform(third)? / 8 % u64::from(size)) as u8;
                let distance = if inst.op == Op::FunnelLeft { size - bytes } else { bytes };
                self.shuffle_bytes(
                    [left.into(); 2],
                    (0..16).map(|byte| byte / size * size + (byte % size + distance) % size).collect(),
                )
            }
            _ => return None,
        })
    }

    /// For vectors, and for a scalar `CopySign`.
    fn change_sign(&mut self, inst: &Inst) -> Input {
        let ([left, right, _], size, bit) = (inst.args, inst.ty.lane().bytes(), 1 << (inst.ty.bits() - 1));
        if inst.op == Op::FNeg {
            let sign = self.repeat(bit, size);
            return self.xor(left, sign);
        }
        let magnitude = match self.selector.function.as_word(left) {
            Some(constant) => self.repeat(constant & (bit - 1), size),
            None => {
                let others = self.repeat(bit - 1, size);
                self.and(left, others)
            }
        };
        if inst.op == Op::FAbs {
            return magnitude;
        }
        let sign = self.repeat(bit, size);
        let sign = self.and(right, sign);
        self.or(magnitude, sign)
    }

    /// `(a | b) - ((a ^ b) >> 1)` is the mean, rounded up.
    fn average(&mut self, ty: Type, left: Value, right: Value) -> Option<Input> {
        let (either, [different, count, _]) =
            (self.selector.as_private(Op::Or, left)?, self.selector.as_private(Op::LShr, right)?);
        let is_mean = self.selector.as_private(Op::Xor, different)? == either && self.uniform(count)? == 1;
        let form = PAVG.get(lane_index(ty)).filter(|_| is_mean)?;
        Some(self.commuting(form, either[0], either[1]))
    }

    /// Whether each lane of 32 bits is the sign extension of 16, and if so whether it is also not negative.
    fn as_short(&self, value: Value) -> Option<bool> {
        let (function, inst) = (self.selector.function, &self.selector.function[value]);
        match inst.op {
            Op::SExt => Some(false),
            Op::ZExt => (function.ty(inst.args[0]).bits() == 8).then_some(true),
            Op::AShr => (self.uniform(inst.args[1])? >= 16).then_some(false),
            Op::LShr => (self.uniform(inst.args[1])? > 16).then_some(true),
            Op::And => (self.uniform(inst.args[1])? < 1 << 15).then_some(true),
            _ => self.constant_bytes(value)?.as_chunks().0.iter().try_fold(true, |is_positive, &lane| {
                i16::try_from(i32::from_le_bytes(lane)).ok().map(|lane| is_positive && lane >= 0)
            }),
        }
    }

    /// The lanes of 16 bits that `value` is the sign extension of, if nothing else needs that.
    fn extended_words(&self, value: Value) -> Option<Value> {
        let [words, ..] = self.selector.as_private(Op::SExt, value)?;
        (self.selector.function.ty(words).bits() == 16).then_some(words)
    }

    /// An instruction with three sources, whose result replaces the first.
    pub fn fused(&mut self, form: &'static crate::form::Form, [first, second, third]: [Value; 3]) -> Input {
        let (first, second, third) = (self.reg(first), self.reg(second), self.rm(form, third.into()));
        self.step(|vectors, result| {
            Draft::new(form, vectors.size())
                .tied(Field::Reg, result, first)
                .operand(Role::Use, Field::Vvvv, second)
                .rm(third)
        })
    }

    /// The complement of `value`, if that is cheaper than the value.
    fn complement(&mut self, value: Value) -> Option<Input> {
        let value = self.uncast_private(value);
        let inst = &self.selector.function[value];
        match inst.op {
            Op::Xor if self.fill_of(inst.args[1].into()) == Some(0xff) => Some(inst.args[0].into()),
            Op::ICmp if self.selector.is_private(value) && self.is_inverted(inst) => Some(self.compare(inst).0),
            _ => None,
        }
    }

    fn logic(&mut self, op: Op, left: Value, right: Value) -> Input {
        let is_float = |value| self.selector.function.ty(self.uncast(value)).lane().is_float();
        self.is_float |= is_float(left) || is_float(right);
        match op {
            Op::Or => self.or(left, right),
            Op::Xor if self.fill_of(right.into()) == Some(0xff) => {
                self.complement(left).unwrap_or_else(|| self.xor(left, right))
            }
            Op::Xor => self.xor(left, right),
            _ => [(left, right), (right, left)]
                .into_iter()
                .find_map(|(negated, other)| self.complement(negated).map(|complement| self.and_not(complement, other)))
                .unwrap_or_else(|| self.and(left, right)),
        }
    }

    /// For lanes of 64 bits that are extensions of their low halves, a vector with those halves.
    fn low_halves(&self, value: Value, signed: bool) -> Option<Value> {
        let (function, inst) = (self.selector.function, &self.selector.function[value]);
        let constant = || self.uniform(inst.args[1]);
        match (inst.op, signed) {
            (Op::And, false) if constant() == Some(u32::MAX.into()) => Some(inst.args[0]),
            (Op::And, false) => constant().filter(|&mask| mask <= u32::MAX.into()).and(Some(value)),
            (Op::LShr, false) => constant().filter(|&count| count >= 32).and(Some(value)),
            (Op::AShr, true) if constant()? >= 32 => {
                let inner = &function[inst.args[0]];
                let undoes = constant() == Some(32) && inner.op == Op::Shl && self.uniform(inner.args[1]) == Some(32);
                Some(if undoes { inner.args[0] } else { value })
            }
            (Op::ZExt, false) | (Op::SExt, true) => Some(value),
            _ => {
                let fits = |&lane: &[u8; 8]| match signed {
                    true => i32::try_from(i64::from_le_bytes(lane)).is_ok(),
                    false => u32::try_from(i64::from_le_bytes(lane)).is_ok(),
                };
                self.constant_bytes(value)?.as_chunks().0.iter().all(fits).then_some(value)
            }
        }
    }

    fn multiply(&mut self, ty: Type, left: Value, right: Value) -> Input {
        match ty.bits() {
            8 => {
                let (low_bytes, even) = (self.repeat(0xff, 2), self.commuting(&PMULLW, left, right));
                let (odd_left, odd_right) = (self.shift_by(&PSRL[0].constant, left, 8), self.and_not(low_bytes, right));
                let (even, odd) = (self.and(even, low_bytes), self.commuting(&PMULLW, odd_left, odd_right));
                self.or(even, odd)
            }
            16 => self.commuting(&PMULLW, left, right),
            32 if let [Some(first), Some(second)] = [left, right].map(|factor| self.extended_words(factor)) => {
                let [first, second] = [first, second].map(|words| self.extend(ty, words, false));
                self.commuting(&PMADDWD, first, second)
            }
            // The upper words add nothing to the sum of products, if those of one factor are zero.
            32 if let (Some(first), Some(second)) = (self.as_short(left), self.as_short(right)) => {
                if first || second {
                    return self.commuting(&PMADDWD, left, right);
                }
                let low_words = self.repeat(0xffff, 4);
                let right = self.and(right, low_words);
                self.commuting(&PMADDWD, left, right)
            }
            32 if self.has(Features::SSE41) => self.commuting(&PMULLD, left, right),
            32 => {
                let products = self.double_products(false, left.into(), right.into());
                self.shuffle_elements(products, 4, &[0, 4, 2, 6])
            }
            _ => self.multiply_quadwords(left, right),
        }
    }

    /// The whole products of the even doublewords, and of the odd ones.
    fn double_products(&mut self, signed: bool, left: Input, right: Input) -> [Input; 2] {
        let [odd_left, odd_right] = [left, right].map(|input| match input {
            Input::Value(value) if self.uniform(value).is_some() || self.selector.function[value].op == Op::Splat => {
                input
            }
            _ => {
                let whole = Input::Register(self.reg(input));
                self.unary_with(&PSHUFD, whole, 0b11_11_01_01)
            }
        });
        let form = if signed { &PMULDQ } else { &PMULUDQ };
        let odd = self.commuting(form, odd_left, odd_right);
        [self.commuting(form, left, right), odd]
    }

    fn multiply_high(&mut self, ty: Type, signed: bool, left: Input, right: Input) -> Input {
        if ty.bits() == 16 {
            return self.commuting(if signed { &PMULHW } else { &PMULHUW }, left, right);
        }
        let is_direct = !signed || self.has(Features::SSE41);
        let products = self.double_products(signed && is_direct, left, right);
        let high = self.shuffle_elements(products, 4, &[1, 5, 3, 7]);
        // Taken as unsigned, a negative factor adds the other one to the high half.
        [(left, right), (right, left)].into_iter().filter(|_| !is_direct).fold(high, |high, (factor, other)| {
            let sign = self.shift_by(&PSRA[1].constant, factor, 31);
            let excess = self.and(sign, other);
            self.binary(&PSUB[2], high, excess)
        })
    }

    fn multiply_quadwords(&mut self, left: Value, right: Value) -> Input {
        if let (true, Some(left), Some(right)) =
            (self.has(Features::SSE41), self.low_halves(left, true), self.low_halves(right, true))
        {
            return self.commuting(&PMULDQ, left, right);
        }
        let halves = [left, right].map(|factor| self.low_halves(factor, false));
        let low = [halves[0].unwrap_or(left), halves[1].unwrap_or(right)];
        let mut cross = None;
        for position in (0..2).filter(|&position| halves[position].is_none()) {
            let high = match self.constant_bytes(low[position]) {
                Some(bytes) => self.pattern(&(0..bytes.len()).map(|byte| bytes[byte | 4]).collect::<Mask>()),
                None => self.shift_by(&PSRL[2].constant, low[position], 32),
            };
            let product = self.commuting(&PMULUDQ, high, low[1 - position]);
            cross = Some(cross.map_or(product, |other| self.commuting(&PADD[3], other, product)));
        }
        let product = self.commuting(&PMULUDQ, low[0], low[1]);
        let Some(cross) = cross else { return product };
        let raised = self.shift_by(&PSLL[2].constant, cross, 32);
        self.commuting(&PADD[3], product, raised)
    }

    fn shift(&mut self, op: Op, ty: Type, value: Input, amount: Value) -> Input {
        let (lane, bits) = (lane_index(ty), ty.bits());
        let count = self.uniform(amount).map(|count| count.min((bits - 1).into()) as u8);
        if op == Op::AShr && matches!(bits, 8 | 64) {
            if count == Some(bits as u8 - 1) {
                return self.signs(ty, value);
            }
            // The sign is where a logical shift puts it, and subtracting spreads it.
            let top = self.repeat(1 << (bits - 1), bits / 8);
            let sign = match count {
                Some(count) => self.repeat(1 << (bits - 1) >> count, bits / 8),
                None => self.shift(Op::LShr, ty, top, amount),
            };
            let shifted = self.shift(Op::LShr, ty, value, amount);
            let flipped = self.xor(shifted, sign);
            return self.binary(&PSUB[lane], flipped, sign);
        }
        let forms = match op {
            Op::Shl => &PSLL[lane.max(1) - 1],
            Op::LShr => &PSRL[lane.max(1) - 1],
            _ => &PSRA[lane - 1],
        };
        let splat = Some(&self.selector.function[amount]).filter(|inst| inst.op == Op::Splat);
        match (count, splat) {
            (Some(1), _) if op == Op::Shl => self.binary(&PADD[lane], value, value),
            (Some(count), _) if bits == 8 => {
                let shifted = self.shift_by(&forms.constant, value, count);
                let kept = self.repeat(if op == Op::Shl { 0xff << count } else { 0xff >> count }, 1);
                self.and(shifted, kept)
            }
            (Some(count), _) => self.shift_by(&forms.constant, value, count),
            (None, Some(splat)) if bits == 16 || !self.has(Features::AVX2) => {
                // The count is the first lane of the amount, alone in its 64 bits.
                let count = self.narrowly(|vectors| match bits {
                    64 => amount.into(),
                    _ if vectors.selector.is_private(amount) => vectors.zero_extended(splat.args[0]),
                    _ => vectors.shift_by(&PSRL[2].constant, amount, 64 - bits as u8),
                });
                self.binary(&forms.uniform, value, count)
            }
            _ => match op {
                Op::Shl => self.binary(&VPSLLV[lane - 2], value, amount),
                Op::LShr => self.binary(&VPSRLV[lane - 2], value, amount),
                _ => self.binary(&VPSRAVD, value, amount),
            },
        }
    }

    /// All ones in each negative lane.
    pub fn signs(&mut self, ty: Type, value: Input) -> Input {
        if ty.bits() == 64 && !self.has(Features::SSE42) {
            let signs = self.shift_by(&PSRA[1].constant, value, 31);
            return self.unary_with(&PSHUFD, signs, 0b11_11_01_01);
        }
        let zero = self.repeat(0, 1);
        self.binary(&PCMPGT[lane_index(ty)], zero, value)
    }

    /// Looks up each half of each byte, and then adds the bytes of a lane.
    fn count_ones(&mut self, ty: Type, value: Input) -> Input {
        let (table, low_bits) =
            (self.pattern(&std::array::from_fn::<_, 16, _>(|bits| bits.count_ones() as u8)), self.repeat(15, 1));
        let [low, high] = [self.shift_by(&PSRL[0].constant, value, 4), value].map(|nibbles| {
            let indices = self.and(nibbles, low_bits);
            self.binary(&PSHUFB, table, indices)
        });
        let bytes = self.commuting(&PADD[0], low, high);
        let steps = [(&PMADDUBSW, 1, 1), (&PMADDWD, 1, 2), (&PSADBW, 0, 1)];
        let steps = if ty.bits() == 64 { &steps[2..] } else { &steps[..lane_index(ty)] };
        steps.iter().fold(bytes, |sums, &(form, lane, size)| {
            let constant = self.repeat(lane, size);
            self.binary(form, sums, constant)
        })
    }

    fn has_unsigned_minimum(&self, ty: Type) -> bool {
        ty.bits() == 8 || (ty.bits() < 64 && self.has(Features::SSE41))
    }

    /// Whether [`Vectors::compare`] gives the complement of an `ICmp`.
    fn is_inverted(&self, inst: &Inst) -> bool {
        match inst.int_cond() {
            IntCond::Eq | IntCond::Sgt | IntCond::Slt => false,
            IntCond::Ne | IntCond::Sge | IntCond::Sle => true,
            IntCond::Ugt | IntCond::Ult => self.has_unsigned_minimum(inst.ty),
            IntCond::Uge | IntCond::Ule => !self.has_unsigned_minimum(inst.ty),
        }
    }

    /// The result of a comparison or its complement, and whether it is the complement.
    fn compare(&mut self, inst: &Inst) -> (Input, bool) {
        let (ty, [left, right, _]) = (inst.ty, inst.args);
        if inst.op == Op::FCmp {
            return (self.compare_floats(usize::from(ty.bits() == 64), inst.float_cond(), left, right), false);
        }
        let is_inverted = self.is_inverted(inst);
        let cond = if is_inverted { inst.int_cond().negated() } else { inst.int_cond() };
        let mask = match cond {
            IntCond::Eq => self.equal(ty, left.into(), right.into()),
            IntCond::Uge | IntCond::Ule => {
                let left = Input::Register(self.reg(left));
                let bound =
                    self.commuting(&if cond == IntCond::Ule { &PMINU } else { &PMAXU }[lane_index(ty)], left, right);
                self.equal(ty, bound, left)
            }
            IntCond::Slt if self.is_zero(right.into()) => self.signs(ty, left.into()),
            IntCond::Sgt | IntCond::Ugt => self.greater(ty, cond.is_signed(), left, right),
            _ => self.greater(ty, cond.is_signed(), right, left),
        };
        (mask, is_inverted)
    }

    fn equal(&mut self, ty: Type, left: Input, right: Input) -> Input {
        if ty.bits() < 64 || self.has(Features::SSE41) {
            return self.commuting(&PCMPEQ[lane_index(ty)], left, right);
        }
        let halves = self.commuting(&PCMPEQ[2], left, right);
        let exchanged = self.unary_with(&PSHUFD, halves, 0b10_11_00_01);
        self.and(halves, exchanged)
    }

    fn greater(&mut self, ty: Type, signed: bool, left: Value, right: Value) -> Input {
        let by_halves = ty.bits() == 64 && !self.has(Features::SSE42);
        // Flipping a sign bit turns an unsigned comparison into a signed one.
        let flips = u64::from(!signed) << (ty.bits() - 1) | u64::from(by_halves) << 31;
        let size = ty.lane().bytes();
        let [left, right] = [left, right].map(|operand| match self.uniform(operand) {
            _ if flips == 0 => operand.into(),
            Some(constant) => self.repeat(constant ^ flips, size),
            None => {
                let flips = self.repeat(flips, size);
                self.xor(operand, flips)
            }
        });
        if !by_halves {
            return self.binary(&PCMPGT[lane_index(ty)], left, right);
        }
        let (greater, equal) = (self.binary(&PCMPGT[2], left, right), self.commuting(&PCMPEQ[2], left, right));
        let low_greater = self.shift_by(&PSLL[2].constant, greater, 32);
        let decided_low = self.and(equal, low_greater);
        let high = self.or(greater, decided_low);
        self.unary_with(&PSHUFD, high, 0b11_11_01_01)
    }

    fn compare_floats(&mut self, double: usize, cond: FloatCond, left: Value, right: Value) -> Input {
        /// The immediate for each condition. Without AVX there are only those below 8.
        const PREDICATES: [u8; 16] = [11, 0, 14, 13, 1, 2, 12, 7, 3, 8, 6, 5, 9, 10, 4, 15];
        let predicate = |cond: FloatCond| PREDICATES[usize::from(cond.0)];
        match cond {
            _ if predicate(cond) < 8 || self.has(Features::AVX) => {
                self.binary_with(&CMPP[double], left, right, predicate(cond))
            }
            FloatCond::FALSE => self.repeat(0, 1),
            FloatCond::TRUE => self.repeat(0xff, 1),
            FloatCond::ONE | FloatCond::UEQ => {
                let is_one = cond == FloatCond::ONE;
                let conds = if is_one { [FloatCond::ORD, FloatCond::UNE] } else { [FloatCond::UNO, FloatCond::OEQ] };
                let [first, second] = conds.map(|cond| self.compare_floats(double, cond, left, right));
                if is_one { self.and(first, second) } else { self.or(first, second) }
            }
            _ => self.compare_floats(double, cond.swapped(), right, left),
        }
    }

    fn choose(&mut self, ty: Type, mask: Value, if_set: Value, if_clear: Value) -> Input {
        let compare = &self.selector.function[mask];
        if compare.op == Op::FCmp {
            let (mut cond, [left, right, _], mut arms) = (compare.float_cond(), compare.args, [if_set, if_clear]);
            if cond.0 >= FloatCond::UNO.0 {
                (cond, arms) = (cond.negated(), [if_clear, if_set]);
            }
            // Both instructions give their second operand unless the first is strictly on their side of it.
            if matches!(cond, FloatCond::OLT | FloatCond::OGT) && (arms == [left, right] || arms == [right, left]) {
                let forms = if (cond == FloatCond::OLT) == (arms[0] == left) { &MINP } else { &MAXP };
                return self.binary(&forms[usize::from(ty.bits() == 64)], arms[0], arms[1]);
            }
        }
        if let Some(bytes) = self.constant_bytes(mask).filter(|_| self.has_integer_operations() || ty.bits() >= 32) {
            let pick = |(&byte, position): (&u8, u8)| if byte != 0 { position } else { position + bytes.len() as u8 };
            return self.shuffle_bytes([if_set.into(), if_clear.into()], bytes.iter().zip(0..).map(pick).collect());
        }
        let is_plain = [if_set, if_clear].iter().all(|&arm| self.fill_of(arm.into()).is_none());
        let (mask, if_set, if_clear) = match self.complement(mask) {
            Some(complement) => (complement, if_clear, if_set),
            None => (mask.into(), if_set, if_clear),
        };
        if is_plain && self.has(Features::AVX) && ty.bits() >= 32 {
            return self.blend_by_signs(lane_index(ty) - 1, mask, if_set.into(), if_clear.into());
        }
        self.blend(mask, if_set.into(), if_clear.into())
    }
}
