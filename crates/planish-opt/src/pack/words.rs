//! Joins narrow stores of constants, of the bytes of one value, or of neighbouring loads, into one store of a word.

use planish_ir::{Builder, Function, Op, Type, Value};
use smallvec::SmallVec;

use super::{MayMove, last_of, place_of, replace_stores, widened};
use crate::context::Context;
use crate::sweep::Uses;

enum Contents {
    Constant(u64),
    /// The bits of `source` from `offset` up.
    Field {
        source: Value,
        offset: u64,
        is_reversed: bool,
    },
    Loaded,
}

/// Joins the first few of `run`, which are stores to rising addresses without gaps. Gives how many.
pub fn pack(cx: Context, f: &mut Function, uses: &Uses, run: &[Value], may_move: &mut impl MayMove) -> Option<usize> {
    let values: SmallVec<Value, 8> = run.iter().take(8).map(|&store| f[store].args[1]).collect();
    (2..=values.len()).rev().find(|&count| {
        let (stores, values) = (&run[..count], &values[..count]);
        let bits: u32 = values.iter().map(|&value| f.ty(value).bits()).sum();
        let ty = Type::int(bits);
        if !bits.is_power_of_two() || bits > cx.word_bits() || !cx.may_access(ty, f[stores[0]].align()) {
            return false;
        }
        let is_copy = || are_neighbouring_loads(f, uses, stores[0], values) && cx.may_access(ty, f[values[0]].align());
        let Some(contents) = constant(f, values).or_else(|| field(f, values)).or(is_copy().then_some(Contents::Loaded))
        else {
            return false;
        };
        let loads = if matches!(contents, Contents::Loaded) { &[values][..] } else { &[] };
        if !may_move(f, stores, loads) {
            return false;
        }
        let end = last_of(f, stores);
        let at = loads.first().map_or(end, |loads| last_of(f, loads));
        let mut b = Builder::before(cx.module, f, at);
        let word = match contents {
            Contents::Constant(word) => b.int(ty, word as i64),
            Contents::Field { source, offset, is_reversed } => {
                let low = if offset == 0 { source } else { b.op_int(Op::LShr, source, offset as i64) };
                let word = if b.function.ty(low) == ty { low } else { b.cast(Op::Trunc, ty, low) };
                if is_reversed { b.op(Op::SwapBytes, [word]) } else { word }
            }
            Contents::Loaded => b.add(widened(b.function[values[0]], ty)),
        };
        replace_stores(f, stores, end, word);
        true
    })
}

fn constant(f: &Function, values: &[Value]) -> Option<Contents> {
    let join = |word: u64, &value: &Value| Some(word << f.ty(value).bits() | f.as_word(value)?);
    values.iter().rev().try_fold(0, join).map(Contents::Constant)
}

/// The widest value that has the bits of `value` side by side, and where they start in it.
fn origin(f: &Function, value: Value) -> (Value, u64) {
    let (mut source, mut offset, bits) = (value, 0, u64::from(f.ty(value).bits()));
    for _ in 0..16 {
        let [inner, count, _] = f[source].args;
        let shift = match f[source].op {
            Op::Trunc | Op::ZExt | Op::SExt => Some(0),
            Op::LShr | Op::AShr => f.as_word(count).filter(|&count| count < 64),
            _ => None,
        };
        match shift.filter(|shift| f.ty(inner).fits_word() && offset + shift + bits <= f.ty(inner).bits().into()) {
            Some(shift) => (source, offset) = (inner, offset + shift),
            None => break,
        }
    }
    (source, offset)
}

fn field(f: &Function, values: &[Value]) -> Option<Contents> {
    let (ty, origins) = (f.ty(values[0]), values.iter().map(|&value| origin(f, value)).collect::<SmallVec<_, 8>>());
    (ty.is_int() && values.iter().all(|&value| f.ty(value) == ty)).then_some(())?;
    let follows = |low: (Value, u64), high| (low.0, low.1 + u64::from(ty.bits())) == high;
    let is_reversed = ty == Type::I8 && origins.array_windows().all(|&[a, b]| follows(b, a));
    let (source, offset) = origins[if is_reversed { origins.len() - 1 } else { 0 }];
    let is_field = is_reversed || origins.array_windows().all(|&[a, b]| follows(a, b));
    is_field.then_some(Contents::Field { source, offset, is_reversed })
}

/// Whether the values are loads in the block of `store` from rising addresses without gaps, and have no other use.
fn are_neighbouring_loads(f: &Function, uses: &Uses, store: Value, values: &[Value]) -> bool {
    let is_own = |&load: &Value| {
        f[load].op == Op::Load
            && f[load].flags.is_plain_access()
            && uses.get(load) == Some(&1)
            && f.block_of(load) == f.block_of(store)
    };
    let follows = |&[low, high]: &[Value; 2]| {
        let (base, offset) = place_of(f, low);
        (base, offset.wrapping_add(f.ty(low).bytes().into())) == place_of(f, high)
    };
    values.iter().all(is_own) && values.array_windows().all(follows)
}
