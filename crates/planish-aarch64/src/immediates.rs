//! The constants that instructions can hold, as the bits of their fields.

use planish_codegen::risc::Form;
use smallvec::SmallVec;

use crate::Code;
use crate::forms::{self, WIDE};

/// For an addition or a comparison: 12 bits, perhaps shifted by as many.
pub fn addend(value: i64) -> Option<u32> {
    match value {
        0..0x1000 => Some((value as u32) << 10),
        0x1000..0x100_0000 if value & 0xfff == 0 => Some(1 << 22 | (value as u32) >> 2),
        _ => None,
    }
}

/// For an addition of either sign. Also says whether it is to be subtracted.
pub fn signed_addend(value: i64) -> Option<(u32, bool)> {
    Some((addend(value.wrapping_abs())?, value < 0))
}

/// For a logical operation: a rotated run of ones, repeated.
pub fn mask(value: u64, is_wide: bool) -> Option<u32> {
    let value = if is_wide { value } else { (value & 0xffff_ffff) * 0x1_0000_0001 };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // This turns a run to the bottom, with a zero at the very top.
    let rotation = (value & value.wrapping_add(1)).trailing_zeros() % 64;
    let turned = value.rotate_right(rotation);
    let (ones, size) = (turned.trailing_ones(), turned.trailing_ones() + turned.leading_zeros());
    (value.rotate_right(size) == value).then(|| {
        let pattern = ((size * 2).wrapping_neg() | (ones - 1)) & 63;
        (size >> 6) << 22 | (rotation.wrapping_neg() & (size - 1)) << 16 | pattern << 10
    })
}

/// The inverse of [`mask`], for its 13 bits.
pub fn mask_of(bits: u32) -> u64 {
    let size = 1 << ((bits >> 12) << 6 | !bits & 63).max(1).ilog2();
    let run = u64::MAX >> (63 - (bits & (size - 1)));
    (0..64).step_by(size as usize).fold(0, |all: u64, start| all | run << start).rotate_right(bits >> 6 & 63)
}

/// The fields of a bit-field move.
pub fn bit_field(is_wide: bool, rotation: u32, top: u32) -> u32 {
    (if is_wide { WIDE | 1 << 22 } else { 0 }) | rotation << 16 | top << 10
}

pub fn scaled_offset(bytes: u8, offset: i64) -> Option<u32> {
    let units = offset >> bytes.ilog2();
    (units << bytes.ilog2() == offset && (0..0x1000).contains(&units)).then_some((units as u32) << 10)
}

/// The instructions that fill a register with `value`. Any that has a source reads zero.
pub fn integer(value: u64) -> SmallVec<(&'static Form, u32), 4> {
    let is_wide = value >> 32 != 0;
    let (size, count) = if is_wide { (WIDE, 4) } else { (0, 2) };
    let half = |position: u32| (value >> (16 * position)) as u16;
    let fields = |position: u32, half: u16| size | position << 21 | u32::from(half) << 5;
    let matching = |fill: u16| (0..count).filter(|&position| half(position) == fill).count() as u32;
    let fill = if matching(u16::MAX) > matching(0) { u16::MAX } else { 0 };
    if count - matching(fill) > 1 {
        if let Some(bits) = mask(value, is_wide) {
            return [(&forms::ORR_CONSTANT, size | bits)].into();
        }
        for position in (0..count).filter(|_| count - matching(fill) > 2) {
            let replaced = |new: u16| value & !(0xffff << (16 * position)) | u64::from(new) << (16 * position);
            if let Some(bits) = [half(position ^ 2), 0, u16::MAX].into_iter().find_map(|new| mask(replaced(new), true))
            {
                return [(&forms::ORR_CONSTANT, size | bits), (&forms::MOVK, fields(position, half(position)))].into();
            }
        }
    }
    let mut needed = (0..count).filter(|&position| half(position) != fill);
    let first = needed.next().unwrap_or(0);
    let start = (if fill == 0 { &forms::MOVZ } else { &forms::MOVN }, fields(first, half(first) ^ fill));
    std::iter::once(start).chain(needed.map(|position| (&forms::MOVK, fields(position, half(position))))).collect()
}

/// The 8 bits that stand for a float of `bytes` bytes.
fn small_float(bits: u64, bytes: usize) -> Option<u32> {
    let (fraction_bits, bias) = if bytes == 4 { (23, 127) } else { (52, 1023) };
    let exponent = (bits >> fraction_bits & (2 * bias + 1)) as i64 - bias as i64;
    let fits = bits.trailing_zeros() >= fraction_bits - 4 && (-3..=4).contains(&exponent);
    fits.then(|| {
        (bits >> (8 * bytes - 1) << 7 | bits >> (fraction_bits - 4) & 15) as u32 | ((exponent + 3) as u32 ^ 4) << 4
    })
}

/// An instruction that makes a vector register start with 4, 8 or 16 bytes.
pub fn vector(bytes: &[u8]) -> Option<(Code, i64)> {
    let period = [1, 2, 4, 8].into_iter().find(|&period| bytes.chunks(period).all(|lane| lane == &bytes[..period]))?;
    let lane = |size: usize| (0..size).fold(0, |bits: u64, at| bits | u64::from(bytes[at % period]) << (8 * at));
    let byte = |value: u32| (value >> 5) << 16 | (value & 31) << 5;
    let shifted = |size: usize, forms: [&'static Form; 2]| {
        let candidates = [0, u64::MAX >> (64 - 8 * size)].into_iter().zip(forms);
        candidates.filter(|_| period <= size).find_map(|(flip, form)| {
            let value = lane(size) ^ flip;
            let position = value.trailing_zeros() % 64 / 8;
            (value >> (8 * position) < 256).then(|| (form, position << 13 | byte((value >> (8 * position)) as u32)))
        })
    };
    let filled = || {
        let is_mask = bytes.iter().all(|byte| matches!(byte, 0 | 0xff));
        is_mask.then(|| (&forms::V_MOVI_MASK, byte((0..8).map(|at| u32::from(bytes[at % period] & 1) << at).sum())))
    };
    let float = |size: usize, form: &'static Form| {
        let bits = small_float(lane(size), size).filter(|_| period <= size)?;
        Some(if bytes.len() == size {
            (&forms::FMOV_CONSTANT, (size as u32 / 8) << 22 | bits << 13)
        } else {
            (form, byte(bits))
        })
    };
    let found = filled()
        .or_else(|| float(4, &forms::V_FMOV_SINGLES))
        .or_else(|| float(8, &forms::V_FMOV_DOUBLES))
        .or_else(|| (period == 1).then(|| (&forms::V_MOVI_BYTES, byte(bytes[0].into()))))
        .or_else(|| shifted(4, [&forms::V_MOVI_WORDS, &forms::V_MVNI_WORDS]))
        .or_else(|| shifted(2, [&forms::V_MOVI_HALVES, &forms::V_MVNI_HALVES]));
    let low = lane(bytes.len().min(8));
    match found {
        Some((form, bits)) => Some((Code::Form(form), bits.into())),
        None => (bytes.len() <= 8 && integer(low).len() == 1)
            .then_some((Code::FromBits { bytes: bytes.len() as u8 }, low as i64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mask_is_found_and_nothing_else() {
        let masks: std::collections::BTreeSet<u64> =
            (0..1 << 13).map(mask_of).filter(|&value| value != 0 && value != u64::MAX).collect();
        assert_eq!(masks.len(), 5334);
        for value in masks.iter().flat_map(|&value| [value, value ^ 4, value.wrapping_add(0x1_0000)]) {
            assert_eq!(mask(value, true).map(|bits| mask_of(bits >> 10)), masks.get(&value).copied(), "{value:#x}");
        }
    }
}
