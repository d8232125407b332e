//! Makes the addresses in innermost loops cheap: what does not change is summed before the loop, and a product of
//! a counter becomes a counter of its own.

use planish_ir::{Builder, Function, Op, Value};
use smallvec::SmallVec;

use super::Shape;
use super::induction::Counter;
use super::linear::Linear;
use crate::analysis::Flow;
use crate::context::Context;
use crate::edit::Edit;

/// The most values that one loop may gain, since each takes a register throughout.
const MAX_NEW_VALUES: usize = 5;
const MAX_SIZE: u32 = 120;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow) -> bool {
    let mut changed = false;
    for shape in Shape::innermost(f, flow.update_loops(f)) {
        if shape.size_within(f, MAX_SIZE).is_none() || shape.insts(f).any(|value| f[value].op.is_call()) {
            continue;
        }
        let mut made = Vec::new();
        let accesses: SmallVec<Value, 16> =
            shape.insts(f).filter(|&value| matches!(f[value].op, Op::Load | Op::Store)).collect();
        let products: SmallVec<Value, 4> = shape.insts(f).filter(|&value| f[value].op == Op::Mul).collect();
        for access in accesses {
            changed |= regroup(cx, f, &shape, access, &mut made).is_some();
        }
        for product in products.into_iter().take(MAX_NEW_VALUES.saturating_sub(made.len())) {
            changed |= reduce_product(cx, f, &shape, product).is_some();
        }
    }
    changed
}

/// `made` has the sums that were computed before the loop already.
fn regroup(cx: Context, f: &mut Function, shape: &Shape, access: Value, made: &mut Vec<(Linear, Value)>) -> Option<()> {
    let sum = Linear::of(f, f[access].args[0], &|value| shape.is_invariant(f, value));
    let (fixed, moving) =
        sum.terms.iter().copied().partition::<SmallVec<_, _>, _>(|term| shape.is_invariant(f, term.0));
    let (mut fixed, mut moving) =
        (Linear { terms: fixed, constant: 0 }, Linear { terms: moving, constant: sum.constant });
    let has_base = fixed.terms.iter().any(|term| f.ty(term.0).is_pointer());
    (has_base && (2..6).contains(&fixed.terms.len()) && moving.terms.len() == 1 && i32::try_from(sum.constant).is_ok())
        .then_some(())?;
    let known = made.iter().find(|made| made.0 == fixed).map(|made| made.1);
    ((known.is_some() || made.len() < MAX_NEW_VALUES) && cx.spend()).then_some(())?;
    let ty = cx.module.size_type();
    let base = known.unwrap_or_else(|| {
        let base = fixed.build(&mut Builder::before(cx.module, f, f.terminator(shape.preheader)), ty);
        made.push((std::mem::take(&mut fixed), base));
        base
    });
    moving.add_term(base, 1);
    f[access].args[0] = moving.build(&mut Builder::before(cx.module, f, access), ty);
    Some(())
}

fn reduce_product(cx: Context, f: &mut Function, shape: &Shape, product: Value) -> Option<()> {
    let (Counter { start, step, .. }, factor) = [(0, 1), (1, 0)].into_iter().find_map(|(side, other)| {
        Some((shape.counter(f, f.arg(product, side))?, f.arg(product, other)))
            .filter(|found| shape.is_invariant(f, found.1))
    })?;
    (!f.as_word(factor).is_some_and(|factor| factor <= 9 || factor.is_power_of_two())
        && shape.always_runs(f.block_of(product)?)
        && cx.spend())
    .then_some(())?;
    let mut b = Builder::before(cx.module, f, f.terminator(shape.preheader));
    let (first, stride) = (b.op(Op::Mul, [start, factor]), b.op_int(Op::Mul, factor, step));
    let (latch, ty) = (shape.latch?, f.ty(product));
    let phi = Builder::before(cx.module, f, f.first(shape.header)?).phi(ty, [(shape.preheader, first)]);
    let next = Builder::before(cx.module, f, f.terminator(latch)).op(Op::Add, [phi, stride]);
    f.add_incoming(phi, latch, next);
    f.replace(product, phi);
    Some(())
}
