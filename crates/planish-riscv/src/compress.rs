//! Finds the 16-bit encoding of an instruction, where there is one. The choices are those that assemblers make.

use crate::immediates::scatter;

/// The 3 bits that name one of registers 8 to 15.
fn near(number: u32) -> Option<u32> {
    (number >> 3 == 1).then_some(number & 7)
}

/// Six signed bits, where most instructions have them.
fn tiny(value: i32) -> Option<u32> {
    (-32..32).contains(&value).then(|| scatter(value as u32, [(5, 5, 12), (4, 0, 2)]))
}

fn access(is_store: bool, is_float: bool, width: u32, [value, base]: [u32; 2], offset: i32) -> Option<u32> {
    let is_word = width == 2;
    if width != 3 && (!is_word || is_float) || offset < 0 || offset.trailing_zeros() < width {
        return None;
    }
    let (kind, offset) = ((u32::from(is_store) << 2 | if is_float { 1 } else { width }) << 13, offset as u32);
    if base != 2 {
        let bits = if is_word {
            scatter(offset, [(5, 3, 10), (2, 2, 6), (6, 6, 5)])
        } else {
            scatter(offset, [(5, 3, 10), (7, 6, 5)])
        };
        return (offset >> width < 32).then_some(kind | bits | near(base)? << 7 | near(value)? << 2);
    }
    let bits = match (is_store, is_word) {
        (false, true) => scatter(offset, [(5, 5, 12), (4, 2, 4), (7, 6, 2)]) | value << 7,
        (false, false) => scatter(offset, [(5, 5, 12), (4, 3, 5), (8, 6, 2)]) | value << 7,
        (true, true) => scatter(offset, [(5, 2, 9), (7, 6, 7)]) | value << 2,
        (true, false) => scatter(offset, [(5, 3, 10), (8, 6, 7)]) | value << 2,
    };
    (offset >> width < 64 && (is_store || is_float || value != 0)).then_some(kind | bits | 2)
}

fn add_constant(to: u32, from: u32, value: i32) -> Option<u32> {
    match (to, from) {
        (0, _) => (from == 0 && value == 0).then_some(1),
        (_, 0) => Some(0x4001 | to << 7 | tiny(value)?),
        _ if value == 0 => Some(0x8002 | to << 7 | from << 2),
        _ if to == from && tiny(value).is_some() => Some(1 | to << 7 | tiny(value)?),
        (2, 2) if value % 16 == 0 && (-512..512).contains(&value) => {
            Some(0x6101 | scatter(value as u32, [(9, 9, 12), (4, 4, 6), (6, 6, 5), (8, 7, 3), (5, 5, 2)]))
        }
        (_, 2) if value % 4 == 0 && (0..1024).contains(&value) => {
            Some(scatter(value as u32, [(5, 4, 11), (9, 6, 7), (2, 2, 6), (3, 3, 5)]) | near(to)? << 2)
        }
        _ => None,
    }
}

pub fn compress(word: u32) -> Option<u16> {
    let [to, left, right] = [7, 15, 20].map(|start| word >> start & 31);
    let (opcode, minor, major, small) = (word & 127, word >> 12 & 7, word >> 25, word as i32 >> 20);
    let count = || Some(scatter(small as u32, [(5, 5, 12), (4, 0, 2)])).filter(|&count| count != 0 && to == left);
    let other = |commutes: bool| if to == left { Some(right) } else { (commutes && to == right).then_some(left) };
    let pair = |bits: u32, commutes: bool| Some(bits | near(to)? << 7 | near(other(commutes)?)? << 2);
    let half = match (opcode, minor, major) {
        (0x03 | 0x07, ..) => access(false, opcode == 7, minor, [to, left], small)?,
        (0x23 | 0x27, ..) => access(true, opcode == 0x27, minor, [right, left], small & !31 | to as i32)?,
        (0x13, 0, _) => add_constant(to, left, small)?,
        (0x13, 1, 0 | 1) if to != 0 => 2 | to << 7 | count()?,
        (0x13, 5, 0 | 1) => 0x8001 | near(to)? << 7 | count()?,
        (0x13, 5, 32 | 33) => 0x8401 | near(to)? << 7 | count()?,
        (0x13, 7, _) if to == left => 0x8801 | near(to)? << 7 | tiny(small)?,
        (0x1b, 0, _) if to != 0 && left == 0 => 0x4001 | to << 7 | tiny(small)?,
        (0x1b, 0, _) if to != 0 && to == left => 0x2001 | to << 7 | tiny(small)?,
        (0x37, ..) if to != 0 && to != 2 && word >> 12 != 0 => 0x6001 | to << 7 | tiny(word as i32 >> 12)?,
        (0x33, 0, 0) if to != 0 && (left == 0) != (right == 0) => 0x8002 | to << 7 | (left | right) << 2,
        (0x33, 0, 0) if to != 0 && left != 0 => 0x9002 | to << 7 | other(true)? << 2,
        (0x33, 0, 32) => pair(0x8c01, false)?,
        (0x33, 4, 0) => pair(0x8c21, true)?,
        (0x33, 6, 0) => pair(0x8c41, true)?,
        (0x33, 7, 0) => pair(0x8c61, true)?,
        (0x3b, 0, 32) => pair(0x9c01, false)?,
        (0x3b, 0, 0) => pair(0x9c21, true)?,
        (0x67, ..) if small == 0 && left != 0 && to <= 1 => 0x8002 | to << 12 | left << 7,
        (0x73, ..) if word == 0x10_0073 => 0x9002,
        _ => return None,
    };
    Some(half as u16)
}

/// The same for a jump, or for a branch that is given without its distance.
pub fn compress_branch(word: u32, distance: i64) -> Option<u16> {
    let (left, right, bits) = (word >> 15 & 31, word >> 20 & 31, distance as u32);
    let half = match word & 0x607f {
        0x6f if (-2048..2048).contains(&distance) => {
            0xa001
                | scatter(
                    bits,
                    [(11, 11, 12), (4, 4, 11), (9, 8, 9), (10, 10, 8), (6, 6, 7), (7, 7, 6), (3, 1, 3), (5, 5, 2)],
                )
        }
        0x63 if (left == 0 || right == 0) && (-256..256).contains(&distance) => {
            let offset = scatter(bits, [(8, 8, 12), (4, 3, 10), (7, 6, 5), (2, 1, 3), (5, 5, 2)]);
            0xc001 | (word >> 12 & 1) << 13 | near(left | right)? << 7 | offset
        }
        _ => return None,
    };
    Some(half as u16)
}
