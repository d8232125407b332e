//! Compares the evaluator with the host's own arithmetic.

use std::hint::black_box;

use planish_ir::eval::{Datum, Fault, evaluate, words};
use planish_ir::{Flags, Inst, Module, Op, Type, Value};

fn inst(op: Op, ty: Type, flags: Flags) -> Inst {
    Inst { op, aux: 0, flags, ty, args: [Value::NONE; 3], loc: Default::default() }
}

fn samples() -> impl Iterator<Item = u64> + Clone {
    let random = std::iter::successors(Some(1u64), |state| Some(state.wrapping_mul(6364136223846793005) ^ state >> 29));
    [0, 1, 2, 63, 64, u64::MAX, 1 << 63, u64::MAX >> 1].into_iter().chain(random.take(40))
}

#[test]
fn integers_match_the_host() {
    for (a, b) in samples().flat_map(|a| samples().map(move |b| (a, b))) {
        let run = |op, flags| words(&inst(op, Type::I64, flags), Type::I64, [a, b, b]).ok();
        let (sa, sb) = (a as i64, b as i64);
        assert_eq!(run(Op::Mul, Flags::empty()), Some(a.wrapping_mul(b)));
        assert_eq!(run(Op::Mul, Flags::NUW), a.checked_mul(b));
        assert_eq!(run(Op::Mul, Flags::NSW), sa.checked_mul(sb).map(|product| product as u64));
        assert_eq!(run(Op::Sub, Flags::NUW), a.checked_sub(b));
        assert_eq!(run(Op::SDiv, Flags::empty()), sa.checked_div(sb).map(|quotient| quotient as u64));
        assert_eq!(run(Op::UMulHi, Flags::empty()), Some(((u128::from(a) * u128::from(b)) >> 64) as u64));
        assert_eq!(run(Op::SAddSat, Flags::empty()), Some(sa.saturating_add(sb) as u64));
        assert_eq!(run(Op::AShr, Flags::empty()), (b < 64).then(|| (sa >> b) as u64));
        assert_eq!(run(Op::SwapBytes, Flags::empty()), Some(a.swap_bytes()));
        assert_eq!(run(Op::LeadingZeros, Flags::empty()), Some(a.leading_zeros().into()));
        let rotate = words(&inst(Op::FunnelRight, Type::I64, Flags::empty()), Type::I64, [a, a, b]);
        assert_eq!(rotate, Ok(a.rotate_right(b as u32)));

        let wide = |bits: u128| Datum::from_bytes(Type::I128, &bits.to_le_bytes());
        let (x, y) = (u128::from(a) << 64 | u128::from(b), u128::from(b) << 7);
        let product = evaluate(&Module::default(), &inst(Op::Mul, Type::I128, Flags::empty()), &[&wide(x), &wide(y)]);
        assert_eq!(product, Ok(wide(x.wrapping_mul(y))));
    }
}

/// What constant folding gives.
fn fold(op: Op, to: Type, from: Type, operands: [u64; 3]) -> Result<u64, Fault> {
    words(&inst(op, to, Flags::empty()), from, operands)
}

/// The tests of one format, whose bits are a `$bits`. `$other` is the format that it is converted to.
macro_rules! float_tests {
    ($name:ident, $float:ident, $bits:ident, $ty:expr, $other:ident, $other_ty:expr) => {
        mod $name {
            use super::*;

            /// Numbers where rounding, range or sign matters, their neighbours, and random bits; with both signs.
            fn numbers() -> Vec<$float> {
                let limits = [$float::MIN_POSITIVE, $float::MAX, $float::EPSILON, $float::INFINITY, $float::NAN];
                let powers = [7, 8, 22, 23, 24, 31, 32, 51, 52, 53, 63, 64].map(|power| (2.0 as $float).powi(power));
                let edges = [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 0.1, 1e-40, 1e-45].into_iter().chain(limits).chain(powers);
                // Above infinity is a signalling NaN, and above zero the least subnormal.
                let near = edges.flat_map(|edge| [-1, 0, 1].map(|step| edge.to_bits().wrapping_add_signed(step)));
                let bits = near.chain(samples().skip(24).map(|word| word as $bits));
                bits.map($float::from_bits).flat_map(|number| [number, -number]).map(black_box).collect()
            }

            /// A NaN may be any NaN.
            #[track_caller]
            fn expect(op: Op, operands: &[$float], expected: $float) {
                let bits = [0, 1, 2].map(|at| operands.get(at).map_or(0, |number| number.to_bits().into()));
                let folded = $float::from_bits(fold(op, $ty, $ty, bits).unwrap() as $bits);
                let is_exact = matches!(op, Op::FNeg | Op::FAbs | Op::CopySign) || !expected.is_nan();
                let agrees = if is_exact { folded.to_bits() == expected.to_bits() } else { folded.is_nan() };
                assert!(agrees, "{op:?} of {operands:?} gives {folded:?}, not {expected:?}");
            }

            #[test]
            fn unary_operations_match_the_host() {
                for a in numbers() {
                    expect(Op::FNeg, &[a], -a);
                    expect(Op::FAbs, &[a], a.abs());
                    expect(Op::Sqrt, &[a], a.sqrt());
                    expect(Op::Floor, &[a], a.floor());
                    expect(Op::Ceil, &[a], a.ceil());
                    expect(Op::RoundToZero, &[a], a.trunc());
                    expect(Op::RoundEven, &[a], a.round_ties_even());
                    expect(Op::RoundAway, &[a], a.round());
                }
            }

            #[test]
            fn arithmetic_matches_the_host() {
                let numbers = numbers();
                for (at, (&a, &b)) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))).enumerate() {
                    expect(Op::FAdd, &[a, b], a + b);
                    expect(Op::FSub, &[a, b], a - b);
                    expect(Op::FMul, &[a, b], a * b);
                    expect(Op::FDiv, &[a, b], a / b);
                    expect(Op::CopySign, &[a, b], a.copysign(b));
                    // A remainder in software takes a step for each power of two between its operands.
                    if at % 7 == 0 {
                        expect(Op::FRem, &[a, b], a % b);
                    }
                    // The second leaves only the product's rounding error.
                    for c in [numbers[at * 7 % 199], -(a * b), 0.0, -0.0] {
                        expect(Op::Fma, &[a, b, c], a.mul_add(b, c));
                    }
                }
            }

            #[test]
            fn order_matches_the_host() {
                let numbers = numbers();
                for (&a, &b) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))) {
                    let is_unordered = a.is_nan() || b.is_nan();
                    for cond in 0..16 {
                        let outcomes = [a == b, a > b, a < b, is_unordered];
                        let holds = (0..4).any(|bit| cond >> bit & 1 == 1 && outcomes[bit]);
                        let compare = inst(Op::FCmp, Type::I1, Flags::empty()).with_aux(cond);
                        assert_eq!(words(&compare, $ty, [a.to_bits().into(), b.to_bits().into(), 0]), Ok(holds.into()));
                    }
                    let (least, greatest) = if a.total_cmp(&b).is_lt() { (a, b) } else { (b, a) };
                    expect(Op::FMinimum, &[a, b], if is_unordered { $float::NAN } else { least });
                    expect(Op::FMaximum, &[a, b], if is_unordered { $float::NAN } else { greatest });
                    // These may give either zero, and may treat a signalling NaN either way.
                    let signals = |x: $float| x.is_nan() && x.to_bits() >> ($float::MANTISSA_DIGITS - 2) & 1 == 0;
                    if (a != 0.0 || b != 0.0) && !signals(a) && !signals(b) {
                        expect(Op::FMinNum, &[a, b], a.min(b));
                        expect(Op::FMaxNum, &[a, b], a.max(b));
                    }
                }
            }

            #[test]
            fn conversions_match_the_host() {
                for a in numbers() {
                    let convert = |op, to| fold(op, to, $ty, [a.to_bits().into(), 0, 0]);
                    let resized = convert(if $ty == Type::F32 { Op::FpExt } else { Op::FpTrunc }, $other_ty).unwrap();
                    let resized = $other::from_bits(resized as _);
                    assert!(if a.is_nan() { resized.is_nan() } else { resized.to_bits() == (a as $other).to_bits() });
                    let signed =
                        [(Type::I8, a as i8 as i128), (Type::I32, a as i32 as i128), (Type::I64, a as i64 as i128)];
                    let unsigned =
                        [(Type::I8, a as u8 as i128), (Type::I32, a as u32 as i128), (Type::I64, a as u64 as i128)];
                    let ways = [(Op::FpToSInt, Op::FpToSIntSat, signed), (Op::FpToUInt, Op::FpToUIntSat, unsigned)];
                    for (plain, saturating, results) in ways {
                        for (ty, nearest) in results {
                            let (bits, fits) = (nearest as u64 & ty.mask(), !a.is_nan() && nearest == a as i128);
                            assert_eq!(convert(saturating, ty), Ok(bits), "{a:?} to {ty}");
                            assert_eq!(convert(plain, ty), fits.then_some(bits).ok_or(Fault::Poison), "{a:?} to {ty}");
                        }
                    }
                }
                // Halfway between two floats, and just beside that, at each size.
                let tie = 1 << 63 | 1 << (63 - $float::MANTISSA_DIGITS);
                let hard =
                    (0..64).flat_map(|shift| [tie, 3 * (tie & u64::MAX >> 1) | tie].map(|tie: u64| tie >> shift));
                for word in hard.flat_map(|tie| [tie - 1, tie, tie + 1, tie.wrapping_neg()]).chain(samples()) {
                    let convert = |op, from: Type| fold(op, $ty, from, [word & from.mask(), 0, 0]);
                    let bits = |number: $float| Ok(number.to_bits().into());
                    assert_eq!(convert(Op::UIntToFp, Type::I64), bits(black_box(word) as $float), "{word}");
                    assert_eq!(convert(Op::SIntToFp, Type::I64), bits(black_box(word) as i64 as $float), "{word}");
                    assert_eq!(convert(Op::UIntToFp, Type::I32), bits(black_box(word) as u32 as $float), "{word}");
                    assert_eq!(convert(Op::SIntToFp, Type::I32), bits(black_box(word) as i32 as $float), "{word}");
                }
            }
        }
    };
}

float_tests!(single, f32, u32, Type::F32, f64, Type::F64);
float_tests!(double, f64, u64, Type::F64, f32, Type::F32);
