//! Moves lanes within and between vectors, and between vectors and scalars.

use planish_codegen::Vreg;
use planish_codegen::risc::Form;
use planish_ir::{Inst, MaskId, Op, POISON_LANE, Type, Value};

use super::vector::{BYTES, lanes_of};
use super::{emit, step, update};
use crate::Selector;
use crate::forms::{self, FULL};

/// The field that names one lane of a vector of `ty`.
pub fn lane(ty: Type, index: u32) -> u32 {
    ((2 * index + 1) * ty.lane().bytes()) << 16
}

fn constant_lane(s: &Selector, index: Value) -> u32 {
    s.function.as_word(index).unwrap_or(0) as u32
}

/// A scalar as a lane of a vector register, if it is in one.
fn in_lane(s: &mut Selector, value: Value) -> Option<(Vreg, u32)> {
    match s.as_private(Op::ExtractLane, value) {
        Some([vector, index, _]) => Some((s.reg(vector), constant_lane(s, index))),
        None => s.function.ty(value).is_float().then(|| (s.reg(value), 0)),
    }
}

pub fn splat(s: &mut Selector, inst: &Inst, result: Vreg) {
    let (form, source, index) = match in_lane(s, inst.args[0]) {
        Some((source, index)) => (&forms::V_DUP_LANE, source, index),
        None => (&forms::V_DUP, s.low(inst.args[0]), 0),
    };
    emit(s, form, result, [source], lane(inst.ty, index));
}

pub fn extract(s: &mut Selector, inst: &Inst, result: Vreg) {
    let (ty, vector, index) = (inst.ty, s.reg(inst.args[0]), constant_lane(s, inst.args[1]));
    match (ty.is_float(), ty.bits()) {
        (true, 64) | (false, 32 | 64) if index == 0 => s.copy_bytes(result, vector, ty.bytes()),
        (true, _) => emit(s, &forms::V_READ_LANE, result, [vector], lane(ty, index)),
        (false, bits) => emit(s, &forms::V_UMOV, result, [vector], lane(ty, index) | if bits == 64 { FULL } else { 0 }),
    }
}

pub fn insert(s: &mut Selector, inst: &Inst, result: Vreg) {
    let ([vector, scalar, index], bytes) = (inst.args, inst.ty.lane().bytes());
    let index = constant_lane(s, index);
    let is_blank = matches!(s.function[vector].op, Op::Undef | Op::Poison);
    // A scalar load clears the rest of its register.
    if index == 0 && (is_blank || super::vector::uniform(s, vector) == Some(0)) && s.is_foldable_load(scalar) {
        let access = planish_codegen::risc::Access::load(bytes);
        let address = s.address(s.function[scalar].args[0], access);
        return s.access(access, result, address);
    }
    if index == 0 && is_blank {
        let source = s.reg(scalar);
        return s.copy_bytes(result, source, bytes);
    }
    let (form, source, from) = match in_lane(s, scalar) {
        Some((source, from)) => (&forms::V_INS_LANE, source, (from * bytes) << 11),
        None => (&forms::V_INS, s.low(scalar), 0),
    };
    let vector = s.reg(vector);
    update(s, form, [result, vector], [source], lane(inst.ty, index) | from);
}

/// A shuffle, in bytes.
struct Mask {
    bytes: [Option<u32>; 16],
    is_unary: bool,
}

impl Mask {
    /// Whether it moves lanes of `size` bytes as `source` says, with the operands exchanged or not.
    fn is(&self, size: u32, is_swapped: bool, source: impl Fn(u32) -> u32) -> bool {
        (0..).zip(self.bytes).all(|(position, byte)| {
            let wanted = (source(position / size) * size + position % size) ^ if is_swapped { 16 } else { 0 };
            byte.is_none_or(|byte| byte == wanted || self.is_unary && byte == wanted % 16)
        })
    }
}

/// Where each lane of an interleaving comes from, given how many there are.
type Interleaving = fn(u32, u32) -> u32;

static INTERLEAVINGS: [(&Form, Interleaving); 6] = [
    (&forms::V_UZP1, |lane, _| 2 * lane),
    (&forms::V_UZP2, |lane, _| 2 * lane + 1),
    (&forms::V_ZIP1, |lane, lanes| lane / 2 + lane % 2 * lanes),
    (&forms::V_ZIP2, |lane, lanes| (lanes + lane) / 2 + lane % 2 * lanes),
    (&forms::V_TRN1, |lane, lanes| (lane & !1) + lane % 2 * lanes),
    (&forms::V_TRN2, |lane, lanes| (lane | 1) + lane % 2 * lanes),
];

pub fn shuffle(s: &mut Selector, inst: &Inst, result: Vreg) {
    let (lanes, width) = (&s.module.masks[MaskId(inst.payload())], inst.ty.lane().bytes());
    let is_unary =
        inst.args[0] == inst.args[1] || lanes.iter().all(|&lane| lane == POISON_LANE || lane < inst.ty.lanes());
    let byte = |position: u32| {
        let lane = Some(lanes[(position / width) as usize]).filter(|&lane| lane != POISON_LANE)?;
        Some((lane * width + position % width) % if is_unary { 16 } else { 32 })
    };
    let mask = Mask { bytes: std::array::from_fn(|position| byte(position as u32)), is_unary };
    let first = s.reg(inst.args[0]);
    let operands = [first, if is_unary { first } else { s.reg(inst.args[1]) }];
    for (size, is_swapped) in [8, 4, 2, 1].into_iter().flat_map(|size| [(size, false), (size, true)]) {
        let (ty, count) = (Type::int(8 * size), 16 / size);
        let [first, second] = if is_swapped { [operands[1], operands[0]] } else { operands };
        let is = |source: &dyn Fn(u32) -> u32| mask.is(size, is_swapped, source);
        if let Some(index) = (0..count).find(|&index| is(&|_| index)) {
            return emit(s, &forms::V_DUP_LANE, result, [first], lane(ty, index));
        }
        if let Some((form, _)) = INTERLEAVINGS.iter().find(|(_, source)| is(&|lane| source(lane, count))) {
            return emit(s, form, result, [first, second], lanes_of(ty));
        }
        if let Some(start) = (0..count).find(|&start| is(&|lane| lane + start)) {
            return emit(s, &forms::V_EXT, result, [first, second], FULL | (start * size) << 11);
        }
        let reversals = [(8, &forms::V_REV64), (4, &forms::V_REV32), (2, &forms::V_REV16)];
        if let Some((_, form)) =
            reversals.into_iter().find(|&(group, _)| group > size && is(&|lane| lane ^ (group / size - 1)))
        {
            return emit(s, form, result, [first], lanes_of(ty));
        }
        for to in 0..count {
            let Some(from) =
                mask.bytes[(to * size) as usize].map(|byte| (byte ^ if is_swapped { 16 } else { 0 }) / size)
            else {
                continue;
            };
            if is(&|lane| if lane == to { from } else { lane }) {
                let source = if from < count { first } else { second };
                return update(
                    s,
                    &forms::V_INS_LANE,
                    [result, first],
                    [source],
                    lane(ty, to) | (from % count * size) << 11,
                );
            }
        }
    }
    // An index past the end gives zero, or keeps the byte that is there.
    let mut indices =
        |start: u32| s.vector_constant(BYTES, &mask.bytes.map(|byte| byte.unwrap_or(0).wrapping_sub(start) as u8));
    if is_unary {
        let indices = indices(0);
        return emit(s, &forms::V_TBL, result, [first, indices], FULL);
    }
    let indices = [indices(0), indices(16)];
    let partial = step(s, &forms::V_TBL, BYTES, [first, indices[0]], FULL);
    update(s, &forms::V_TBX, [result, partial], [operands[1], indices[1]], FULL);
}
