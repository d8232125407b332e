//! Compares the evaluator with the host's own arithmetic.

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

#[test]
fn floats_match_the_host() {
    for bits in samples().chain([0.5f64, 2.0, 9.0, -2.5, 1e19, f64::INFINITY].map(f64::to_bits)) {
        let run = |op, to, from| words(&inst(op, to, Flags::empty()), from, [bits, 0, 0]);
        let number = f64::from_bits(bits);
        if number >= 0.0 {
            assert_eq!(run(Op::Sqrt, Type::F64, Type::F64), Ok(number.sqrt().to_bits()));
            assert_eq!(run(Op::FpTrunc, Type::F32, Type::F64), Ok((number as f32).to_bits().into()));
        }
        assert_eq!(run(Op::FpToSIntSat, Type::I64, Type::F64), Ok(number as i64 as u64));
        assert_eq!(run(Op::SIntToFp, Type::F32, Type::I64), Ok((bits as i64 as f32).to_bits().into()));
        assert_eq!(run(Op::FpToUInt, Type::I8, Type::F64) == Err(Fault::Poison), !(number > -1.0 && number < 256.0));
    }
}
