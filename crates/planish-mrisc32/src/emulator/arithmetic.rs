//! What the instructions compute. Where the manual is silent, this follows the upstream simulator on x86-64.

use crate::instruction::Op::{self, *};

pub fn is_taken(branch: Op, a: i32) -> bool {
    match branch {
        Bz => a == 0,
        Bnz => a != 0,
        Bs => a == -1,
        Bns => a != -1,
        Blt => a < 0,
        Bge => a >= 0,
        Ble => a <= 0,
        _ => a > 0,
    }
}

fn mask(holds: bool) -> u32 {
    u32::from(holds).wrapping_neg()
}

/// `None` for a packed operation other than a sum or a difference.
#[inline]
pub fn compute(op: Op, variant: u8, a: u32, b: u32, c: u32) -> Option<u32> {
    let (signed_b, signed_c) = (b as i32, c as i32);
    let complemented = || (b ^ mask(variant & 2 != 0), c ^ mask(variant & 1 != 0));
    let (offset, spare) = (c & 31, (c >> 8).wrapping_neg() & 31);
    let ones = u32::MAX >> spare;
    Some(match op {
        And => complemented().0 & complemented().1,
        Or => complemented().0 | complemented().1,
        Xor => complemented().0 ^ complemented().1,
        Sel => {
            let [selector, yes, no] = [[a, b, c], [a, c, b], [b, a, c], [b, c, a]][usize::from(variant)];
            yes & selector | no & !selector
        }
        Add | Sub if matches!(variant, 1 | 2) => {
            let bits = 8 * u32::from(variant);
            let lane = |at: u32| Some((compute(op, 0, a, b >> at, c >> at)? & !(u32::MAX << bits)) << at);
            (0..32).step_by(bits as usize).map(lane).sum::<Option<_>>()?
        }
        _ if variant != 0 => return None,
        Ebf => (signed_b >> offset << spare >> spare) as u32,
        Ebfu => b >> offset & ones,
        Mkbf => (b & ones) << offset,
        Ibf => a & !(ones << offset) | (b & ones) << offset,
        Add => b.wrapping_add(c),
        Sub => c.wrapping_sub(b),
        Min => signed_b.min(signed_c) as u32,
        Max => signed_b.max(signed_c) as u32,
        Minu => b.min(c),
        Maxu => b.max(c),
        Seq => mask(b == c),
        Sne => mask(b != c),
        Slt => mask(signed_b < signed_c),
        Sltu => mask(b < c),
        Sle => mask(signed_b <= signed_c),
        Sleu => mask(b <= c),
        Shuf => u32::from_le_bytes([0, 3, 6, 9].map(|at| {
            let byte = b.to_le_bytes()[(c >> at & 3) as usize];
            if c >> at & 4 == 0 { byte } else { mask(c & 1 << 12 != 0 && byte >= 0x80) as u8 }
        })),
        Mul => b.wrapping_mul(c),
        Madd => a.wrapping_add(b.wrapping_mul(c)),
        Mulhi => ((i64::from(signed_b) * i64::from(signed_c)) >> 32) as u32,
        Mulhiu => ((u64::from(b) * u64::from(c)) >> 32) as u32,
        Div | Divu if c == 0 => u32::MAX,
        Rem | Remu if c == 0 => b,
        Div => signed_b.wrapping_div(signed_c) as u32,
        Divu => b / c,
        Rem => signed_b.wrapping_rem(signed_c) as u32,
        Remu => b % c,
        Adds => signed_b.saturating_add(signed_c) as u32,
        Addsu => b.saturating_add(c),
        Subs => signed_b.saturating_sub(signed_c) as u32,
        Subsu => b.saturating_sub(c),
        Rev => b.reverse_bits(),
        Clz => b.leading_zeros(),
        Popcnt => b.count_ones(),
        _ => return compute_float(op, b, c),
    })
}

fn flushed(number: f32) -> f32 {
    if number.is_subnormal() { 0f32.copysign(number) } else { number }
}

fn compute_float(op: Op, b: u32, c: u32) -> Option<u32> {
    let [x, y] = [b, c].map(|bits| flushed(f32::from_bits(bits)));
    let (bits, scale) = (|number: f32| flushed(number).to_bits(), || 2f64.powi(c as i32));
    let to_signed =
        |number: f64| i32::try_from(number as i64).ok().filter(|_| !number.is_nan()).unwrap_or(i32::MIN) as u32;
    Some(match op {
        Fmin => bits(if y < x { y } else { x }),
        Fmax => bits(if x < y { y } else { x }),
        Fseq => mask(x == y),
        Fsne => mask(x != y),
        Fslt => mask(x < y),
        Fsle => mask(x <= y),
        Fsunord => mask(x.is_nan() || y.is_nan()),
        Fsord => mask(!x.is_nan() && !y.is_nan()),
        Itof => bits((f64::from(b as i32) / scale()) as f32),
        Utof => bits((f64::from(b) / scale()) as f32),
        Ftoi => to_signed(f64::from(x) * scale()),
        Ftoir => to_signed((f64::from(x) * scale()).round()),
        Ftou => (f64::from(x) * scale()) as i64 as u32,
        Ftour => (f64::from(x) * scale()).round() as i64 as u32,
        Fadd => bits(x + y),
        Fsub => bits(x - y),
        Fmul => bits(x * y),
        Fdiv => bits(x / y),
        _ => return None,
    })
}
