//! Operations that change the width of lanes, or move them between vectors and scalars.

use planish_codegen::Role;
use planish_ir::{Inst, MaskId, Op, POISON_LANE, Type, Value};
use smallvec::SmallVec;

use super::emit::{Input, Vectors};
use super::forms::*;
use super::lane_index;
use super::shuffle::{Mask, byte_mask};
use crate::Features;
use crate::form::{Form, Quirks};
use crate::forms as scalar;
use crate::inst::{Draft, Field, Source};

impl<'a> Vectors<'_, 'a> {
    pub fn rearrange(&mut self, inst: &Inst) -> Option<Input> {
        let (function, [first, second, _]) = (self.selector.function, inst.args);
        let (to, from) = (inst.ty, function.ty(first));
        Some(match inst.op {
            Op::ZExt | Op::SExt => self.extend(to, first, inst.op == Op::SExt),
            Op::SIntToFp if to.bits() == 32 => self.unary(&CVTDQ2P[0], first),
            Op::SIntToFp => self.widen(&CVTDQ2P[1], first, 2),
            Op::FpExt if !from.is_vector() => self.unary(&VCVTPH2PS, first),
            Op::FpExt if from.bits() == 16 => self.widen(&VCVTPH2PS, first, 2),
            // The immediate asks for the current rounding mode.
            Op::FpTrunc if to.bits() == 16 => self.read_out(&VCVTPS2PH, to, first.into(), 4),
            Op::FpExt => self.widen(&CVTPS2PD, first, 2),
            Op::FpToSInt => self.unary(&CVTTP2DQ[usize::from(from.bits() == 64)], first),
            Op::FpTrunc => self.unary(&CVTPD2PS, first),
            Op::Splat => self.splat(to, first),
            Op::ExtractLane => self.extract(from, first, function.as_word(second)? as u8),
            Op::InsertLane => self.build(self.selector.selection.root),
            Op::Reduce => {
                // Only the signs matter, and a comparison with zero keeps them.
                let tested = &function[first];
                let is_sign_test = tested.op == Op::ICmp && tested.int_cond() == planish_ir::IntCond::Slt;
                let vector = if is_sign_test && self.is_zero(tested.args[1].into()) { tested.args[0] } else { first };
                self.read_out(&MOVMSK[lane_index(from).max(1) - 1], Type::I32, vector.into(), 0)
            }
            Op::Shuffle if to.lanes() < from.lanes() => match self.mask_of(inst)[0] {
                0 => first.into(),
                _ => self.step_of(to, |vectors, result| {
                    Draft::new(&VEXTRACTF128, 32)
                        .operand(Role::Def, Field::Rm, result)
                        .reg(vectors.reg(first))
                        .immediate(1)
                }),
            },
            Op::Shuffle if to.lanes() > from.lanes() => match function[second].op {
                Op::Undef | Op::Poison => first.into(),
                Op::InsertLane
                    if first == second
                        && self.has(Features::AVX2)
                        && let Some(lane) = self.repeated_lane(first) =>
                {
                    self.splat(to, lane)
                }
                _ => {
                    let high = self.narrowly(|vectors| vectors.rm(&VINSERTF128, second.into()));
                    self.step(|vectors, result| vectors.start(&VINSERTF128, result, first.into()).rm(high).immediate(1))
                }
            },
            Op::Shuffle => {
                let size = to.lane().bytes();
                let mut shuffle = self.describe([first.into(), second.into()], byte_mask(self.mask_of(inst), size));
                shuffle.packing = (inst.flags, size as u8);
                self.shuffle(&shuffle)
            }
            _ => return None,
        })
    }

    fn mask_of(&self, shuffle: &Inst) -> &'a [u32] {
        &self.selector.module.masks[MaskId(shuffle.payload())]
    }

    /// An instruction that reads one vector register and gives a value of type `ty`.
    pub fn read_out(&mut self, form: &'static Form, ty: Type, vector: Input, immediate: u8) -> Input {
        let size = if form.has(Quirks::SIZED) { ty.bytes() as u8 } else { self.size() };
        let (draft, vector) = (Draft::new(form, size).immediate(immediate), self.reg(vector));
        self.step_of(ty, |_, result| match form.has(Quirks::STORES) {
            true => draft.operand(Role::Def, Field::Rm, result).reg(vector),
            false => draft.def(result).rm(Source::Register(vector)),
        })
    }

    /// An instruction that reads only the low part of its operand, one in `ratio`, which it may load by itself.
    fn widen(&mut self, form: &'static Form, operand: Value, ratio: u32) -> Input {
        let (function, bytes) = (self.selector.function, u32::from(self.size()) / ratio);
        let whole = self.uncast_private(operand);
        let inserted =
            self.selector.as_private(Op::InsertLane, whole).filter(|&[_, _, index]| function.as_word(index) == Some(0));
        let load = inserted.map_or(whole, |[_, lane, _]| lane);
        let source = match self.selector.is_foldable_load(load) && function.ty(load).bytes() >= bytes {
            true => self.selector.source(load),
            false => Source::Value(self.reg(operand)),
        };
        self.unary_from(form, source, 0)
    }

    pub fn extend(&mut self, to: Type, operand: Value, signed: bool) -> Input {
        let (function, from) = (self.selector.function, self.selector.function.ty(operand));
        let inst = &function[operand];
        let is_mask = matches!(inst.op, Op::ICmp | Op::FCmp);
        // If the operand is a run of lanes moved down, the first step can take them from where they are.
        let moved = (inst.op == Op::Shuffle && !self.is_wide && function.ty(inst.args[0]) == from).then(|| {
            let (mask, start) = (self.mask_of(inst), self.mask_of(inst)[0]);
            let is_run = mask
                .iter()
                .zip(0..to.lanes())
                .all(|(&lane, position)| lane == POISON_LANE || lane.wrapping_sub(start) == position);
            (is_run && start < from.lanes() && start.is_multiple_of(to.lanes())).then_some((inst.args[0], start))
        });
        let moved = moved.flatten().filter(|_| !self.has(Features::SSE41) || (!signed && to.bits() == 2 * from.bits()));
        if self.has(Features::SSE41) && moved.is_none() {
            let position = [0, 2, 3][lane_index(from)] + lane_index(to) - 1;
            return self.widen(&if signed { &PMOVSX } else { &PMOVZX }[position], operand, to.bits() / from.bits());
        }
        let (operand, mut start) = moved.unwrap_or((operand, 0));
        let is_mask = is_mask || matches!(function[operand].op, Op::ICmp | Op::FCmp);
        let (mut value, mut bits) = (Input::Register(self.reg(operand)), from.bits());
        while bits < to.bits() {
            // A signed lane is repeated up to 32 bits, and shifted down once there.
            let upper = match (signed, bits) {
                (false, _) => self.repeat(0, 1),
                (true, 32) if !is_mask => self.signs(Type::I32, value),
                (true, _) => value,
            };
            let half = 64 / bits;
            value = self.interleave(bits / 8, start >= half, value, upper);
            (start, bits) = (start % half, bits * 2);
            if signed && !is_mask && bits == to.bits().min(32) {
                value = self.shift_by(&PSRA[bits as usize / 32].constant, value, (bits - from.bits()) as u8);
            }
        }
        value
    }

    /// A vector whose first lane is a scalar. If that is an integer or a load, and fills 32 bits, the rest is zero.
    fn first_lane(&mut self, value: Value) -> Input {
        let ty = self.selector.function.ty(value);
        let double = usize::from(ty.bits() == 64);
        if ty.bits() >= 32 && self.selector.is_foldable_load(value) {
            let source = self.selector.source(value);
            return self.narrowly(|vectors| vectors.unary_from(&scalar::MOVS[double], source, 0));
        }
        if ty.is_float() {
            return Input::Register(self.reg(value));
        }
        let source = Source::Register(self.reg(value));
        self.narrowly(|vectors| vectors.unary_from([&scalar::MOVD, &scalar::MOVQ][double], source, 0))
    }

    /// A vector that is all zero but for an integer of at most 32 bits at its start.
    pub fn zero_extended(&mut self, value: Value) -> Input {
        let extended = self.selector.extended(value, 4, false);
        self.unary_from(&scalar::MOVD, Source::Register(extended), 0)
    }

    pub fn broadcast(&mut self, size: u32, vector: Input) -> Input {
        let source = Source::Register(self.reg(vector));
        self.unary_from(&VPBROADCAST[size.ilog2() as usize], source, 0)
    }

    fn splat(&mut self, ty: Type, value: Value) -> Input {
        let (size, has_avx2) = (ty.lane().bytes(), self.has(Features::AVX2));
        if self.selector.is_foldable_load(value) && (has_avx2 || (size == 4 && self.has(Features::AVX))) {
            let source = self.selector.source(value);
            return self.unary_from(if size == 4 { &VBROADCASTSS } else { &VPBROADCAST[lane_index(ty)] }, source, 0);
        }
        let lane = self.first_lane(value);
        match size {
            _ if has_avx2 => self.broadcast(size, lane),
            _ => self.shuffle_bytes([lane; 2], (0..16).map(|byte| byte % size as u8).collect()),
        }
    }

    fn extract(&mut self, ty: Type, vector: Value, lane: u8) -> Input {
        let (size, vector) = (ty.lane().bytes() as u8, Input::Register(self.reg(vector)));
        let is_float = ty.lane().is_float();
        if lane != 0 && !is_float && (size == 2 || self.has(Features::SSE41)) {
            return self.read_out(&PEXTR[lane_index(ty)], ty.lane(), vector, lane);
        }
        if lane != 0 && size == 1 {
            let word = self.read_out(&PEXTR[1], Type::I32, vector, lane / 2);
            return if lane.is_multiple_of(2) {
                word
            } else {
                self.step_of(Type::I32, |vectors, result| {
                    Draft::new(&scalar::SHR.constant, 4).tied(Field::Rm, result, vectors.reg(word)).immediate(8)
                })
            };
        }
        let moved = if lane == 0 {
            vector
        } else {
            self.shuffle_bytes([vector; 2], (0..16).map(|byte| lane * size + byte % size).collect())
        };
        if is_float {
            moved
        } else {
            self.read_out(if size == 8 { &scalar::MOVQ_OUT } else { &scalar::MOVD_OUT }, ty.lane(), moved, 0)
        }
    }

    /// The one scalar that a chain of `InsertLane`s puts in every lane, in order.
    fn repeated_lane(&self, last: Value) -> Option<Value> {
        let function = self.selector.function;
        let (lane, mut positions) = (function[last].args[1], (0..function.ty(last).lanes()).rev());
        let step = |vector: Value, position: u32| {
            let [inner, inserted, index] = function[vector].args;
            (function[vector].op == Op::InsertLane && inserted == lane && function.as_word(index)? == position.into())
                .then_some(inner)
        };
        positions.try_fold(last, step).and(Some(lane))
    }

    /// Selects a whole chain of `InsertLane`s at once.
    fn build(&mut self, last: Value) -> Input {
        let (function, ty) = (self.selector.function, self.selector.function.ty(last));
        let (mut lanes, mut base): (SmallVec<Option<Value>, 16>, _) =
            (SmallVec::from_elem(None, ty.lanes() as usize), last);
        while function[base].op == Op::InsertLane && (base == last || self.selector.is_private(base)) {
            let [vector, lane, index] = function[base].args;
            lanes[function.as_word(index).unwrap_or(0) as usize].get_or_insert(lane);
            base = vector;
        }
        if matches!(function[base].op, Op::Undef | Op::Poison) {
            base = Value::NONE;
        }
        let is_blank = base == Value::NONE || !lanes.contains(&None);
        if let Some(lane) = lanes[0].filter(|_| lanes.iter().all(|&lane| lane == lanes[0])) {
            return self.splat(ty, lane);
        }
        // Constant lanes join the vector that the others are inserted in, if that is constant too.
        let size = ty.lane().bytes() as usize;
        let mut bytes =
            if is_blank { Some(SmallVec::from_elem(0, 16)) } else { self.constant_bytes(base).map(Mask::from) };
        let mut variables = lanes.clone();
        for (lane, room) in variables.iter_mut().zip(bytes.iter_mut().flat_map(|bytes| bytes.chunks_mut(size))) {
            if let Some(word) = lane.and_then(|lane| function.as_word(lane)) {
                room.copy_from_slice(&word.to_le_bytes()[..size]);
                *lane = None;
            }
        }
        let inserts_well = ty.bits() == 16 || (self.has(Features::SSE41) && ty.lane() != Type::F64);
        let is_sparse = variables != lanes && variables.iter().flatten().count() == 1;
        if is_blank && !inserts_well && !is_sparse {
            return self.interleave_all(ty, &lanes);
        }
        let is_zero = bytes.as_ref().is_some_and(|bytes| bytes[size..].iter().all(|&byte| byte == 0));
        let start = match variables[0] {
            Some(first) if is_blank && variables == lanes => self.first_lane(first),
            Some(first) if is_zero && ty.bits() < 32 => self.zero_extended(first),
            Some(first) if is_zero && (ty.lane().is_int() || self.selector.is_foldable_load(first)) => {
                self.first_lane(first)
            }
            _ => {
                let start = bytes.map_or(base.into(), |bytes| self.pattern(&bytes));
                variables[0].map_or(start, |first| self.insert(ty, start, first, 0))
            }
        };
        let later = variables.iter().zip(0..).skip(1);
        later
            .fold(start, |vector, (lane, position)| lane.map_or(vector, |lane| self.insert(ty, vector, lane, position)))
    }

    /// Joins scalars in pairs, then pairs of pairs, and so on.
    fn interleave_all(&mut self, ty: Type, lanes: &[Option<Value>]) -> Input {
        let word = |lane: &Option<Value>| lane.map_or(Some(0), |lane| self.selector.function.as_word(lane));
        let size = ty.lane().bytes();
        if let Some(words) = lanes.iter().map(word).collect::<Option<Vec<_>>>() {
            return self.pattern(
                &words.iter().flat_map(|word| word.to_le_bytes().into_iter().take(size as usize)).collect::<Mask>(),
            );
        }
        if let [Some(lane)] = *lanes {
            return self.first_lane(lane);
        }
        let (low, high) = lanes.split_at(lanes.len() / 2);
        let first = self.interleave_all(ty, low);
        if high.iter().all(Option::is_none) {
            return first;
        }
        let second = if high == low { first } else { self.interleave_all(ty, high) };
        self.interleave(size * low.len() as u32, false, first, second)
    }

    /// An operation on the first lane alone, which leaves the others as they are.
    fn update_first_lane(&mut self, vector: Input, value: Value) -> Option<Input> {
        let (function, inst) = (self.selector.function, &self.selector.function[value]);
        let forms = match inst.op {
            Op::FAdd => &scalar::ADDS,
            Op::FSub => &scalar::SUBS,
            Op::FMul => &scalar::MULS,
            Op::FDiv => &scalar::DIVS,
            _ => return None,
        };
        let is_first_lane = |operand: Value| {
            let [from, index, _] = function[operand].args;
            function[operand].op == Op::ExtractLane && vector == from.into() && function.as_word(index) == Some(0)
        };
        let position =
            inst.args[..1 + usize::from(inst.op.is_commutative())].iter().position(|&operand| is_first_lane(operand));
        let other = inst.args[1 - position.filter(|_| self.selector.is_private(value))?];
        let (form, source) = (&forms[usize::from(inst.ty == Type::F64)], self.selector.source(other));
        Some(self.step(|vectors, result| vectors.start(form, result, vector).rm(source)))
    }

    fn insert(&mut self, ty: Type, vector: Input, value: Value, lane: u8) -> Input {
        let (size, has_sse41) = (ty.lane().bytes() as u8, self.has(Features::SSE41));
        if lane == 0
            && let Some(updated) = self.update_first_lane(vector, value)
        {
            return updated;
        }
        if ty.lane().is_int() && (size == 2 || has_sse41) {
            let (form, source) = (&PINSR[lane_index(ty)], self.selector.source(value));
            return self.step(|vectors, result| vectors.start(form, result, vector).rm(source).immediate(lane));
        }
        if size == 4 && has_sse41 {
            let source = self.selector.source(value);
            return self
                .step(|vectors, result| vectors.start(&INSERTPS, result, vector).rm(source).immediate(lane << 4));
        }
        let mut scalar = self.first_lane(value);
        let mut first_byte = 0;
        if size == 1 && lane != 0 {
            (scalar, first_byte) = (self.shift_by(&PSLLDQ, scalar, lane), lane);
        }
        let bytes: Mask =
            (0..16).map(|byte| if byte / size == lane { 16 + first_byte + byte % size } else { byte }).collect();
        self.shuffle_bytes([vector, scalar], bytes)
    }
}
