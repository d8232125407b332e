//! The constants that instructions can hold, as the bits of their fields.

use planish_codegen::risc::Form;
use smallvec::SmallVec;

use crate::forms;

/// Twelve signed bits.
#[inline]
pub fn small(value: i64) -> Option<u32> {
    (-2048..2048).contains(&value).then_some((value as u32) << 20)
}

/// The low twelve bits of a value, as a signed number.
#[inline]
pub fn low_part(value: i64) -> i64 {
    value << 52 >> 52
}

/// Moves each range of bits of `value`, given by its highest and lowest bit, to start at a third.
#[inline]
pub fn scatter<const N: usize>(value: u32, ranges: [(u32, u32, u32); N]) -> u32 {
    ranges.into_iter().fold(0, |bits, (high, low, to)| bits | (value >> low & ((2 << (high - low)) - 1)) << to)
}

/// The offset of a store.
pub fn split(offset: i64) -> u32 {
    scatter(offset as u32, [(11, 5, 25), (4, 0, 7)])
}

pub fn branch(distance: i64) -> u32 {
    scatter(distance as u32, [(12, 12, 31), (10, 5, 25), (4, 1, 8), (11, 11, 7)])
}

pub fn jump(distance: i64) -> u32 {
    scatter(distance as u32, [(20, 20, 31), (10, 1, 21), (11, 11, 20), (19, 12, 12)])
}

/// Each step changes what the last has made, and the first starts from zero.
pub type Steps = SmallVec<(&'static Form, u32), 8>;

fn from_the_top(value: i64) -> Steps {
    let (low, rest) = (low_part(value), value.wrapping_sub(low_part(value)));
    let (mut steps, last): (Steps, _) = match i32::try_from(value) {
        Ok(_) if rest == 0 => return [(&forms::ADDI, (low as u32) << 20)].into(),
        Ok(_) => ([(&forms::LUI, rest as u32)].into(), &forms::ADDIW),
        Err(_) => {
            let zeros = rest.trailing_zeros();
            // `lui` brings twelve zeroes for nothing.
            let keeps_zeros =
                zeros > 12 && small(rest >> zeros).is_none() && i32::try_from(rest >> (zeros - 12)).is_ok();
            let count = if keeps_zeros { zeros - 12 } else { zeros };
            let mut steps = from_the_top(rest >> count);
            steps.push((&forms::SLLI, count << 20));
            (steps, &forms::ADDI)
        }
    };
    steps.extend((low != 0).then_some((last, (low as u32) << 20)));
    steps
}

/// The instructions that fill a register with `value`.
pub fn integer(value: i64) -> Steps {
    let plain = from_the_top(value);
    if plain.len() <= 2 {
        return plain;
    }
    let shifted = |start: i64, form: &'static Form, count: u32| {
        let mut steps = from_the_top(start);
        steps.push((form, count << 20));
        steps
    };
    let (leading, trailing) = (value.leading_zeros(), value.trailing_zeros());
    let others = [
        shifted(value >> trailing, &forms::SLLI, trailing),
        shifted(value << leading, &forms::SRLI, leading),
        shifted(!(!value << leading), &forms::SRLI, leading),
    ];
    others.into_iter().fold(plain, |best, other| if other.len() < best.len() { other } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_make_their_constant() {
        let seeds = [0, 1, 0x7ff, 0x800, 0x7fff_f800, 0xffff_ffff, 0x1234_5678_9abc_def1_i64];
        for value in
            (0..64).flat_map(|count| seeds.map(|seed| seed << count)).flat_map(|it| [it, !it, it.wrapping_neg()])
        {
            let made = integer(value).into_iter().fold(0, |made: i64, (form, bits)| {
                let operand = i64::from(bits as i32 >> 20);
                match form.syntax.split(' ').next() {
                    Some("lui") => i64::from(bits as i32),
                    Some("addi") => made.wrapping_add(operand),
                    Some("addiw") => i64::from((made + operand) as i32),
                    Some("slli") => made << operand,
                    _ => (made as u64 >> operand) as i64,
                }
            });
            assert_eq!(made, value);
        }
    }
}
