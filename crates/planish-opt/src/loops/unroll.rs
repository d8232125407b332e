//! Unrolls small loops that run a known, small number of times.
//!
//! The iterations are peeled off in front of the loop, which stays behind them until the simplifier finds it dead.
//! So a wrong forecast would cost only space.

use planish_ir::{Block, Function, Op, Value};

use super::Shape;
use super::vectorize::is_sum;
use crate::analysis::{Flow, size_of_inst};
use crate::context::Context;
use crate::duplicate::Duplicator;
use crate::edit::{Cursor, Edit};
use crate::ssa::SsaBuilder;

const MAX_ITERATIONS: u64 = 32;
/// As many as fill a vector with bytes.
const VECTOR_ITERATIONS: u32 = 16;
const MAX_UNROLLED_SIZE: u32 = 160;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, duplicator: &mut Duplicator, ssa: &mut SsaBuilder) -> bool {
    let shapes = Shape::innermost(f, flow.update_loops(f));
    let chosen: Vec<_> = shapes
        .into_iter()
        .filter_map(|shape| Some((shape, iterations(cx, f, &shape)?)))
        .filter(|_| cx.spend())
        .collect();
    let changed = !chosen.is_empty();
    for (shape, count) in chosen {
        let (header, latch) = (shape.header, shape.latch.unwrap_or_default());
        let again: Vec<Value> = f.phis(header).filter_map(|phi| f.incoming_from(phi, latch)).collect();
        let (mut from, mut old_target) = (shape.preheader, header);
        for iteration in 0..count {
            duplicator.copy_region(f, shape.blocks());
            let copy = duplicator.latest_block(header);
            let mut cursor = Cursor::new(f, copy);
            for &again in &again {
                let phi = cursor.next(f).unwrap_or_default();
                let value = if iteration == 0 { f.incoming_from(phi, from) } else { Some(again) };
                f.set_incoming(phi, value.map(|value| (from, value)));
            }
            f.retarget(from, old_target, copy);
            (from, old_target) = (duplicator.latest_block(latch), copy);
        }
        f.retarget(from, old_target, header);
        f.drop_incoming(header, shape.preheader);
        f.copy_incoming(header, latch, from);
    }
    duplicator.repair(f, flow, ssa);
    changed
}

/// How many times the header runs, if the loop is worth unrolling.
fn iterations(cx: Context, f: &Function, shape: &Shape) -> Option<u64> {
    let limit = if cx.prefers_size(f) { 8 } else { MAX_UNROLLED_SIZE };
    shape.size_within(f, 2 * limit)?;
    let passes = |&block: &Block| Some((shape.test(f, block)?.constant_passes(f, MAX_ITERATIONS)?, block));
    let (passes, exiting) = shape.blocks().iter().filter_map(passes).min()?;
    shape.is_copyable(cx, f).then_some(())?;
    // What depends only on constants and on counters that start at one will fold.
    let mut folding: Vec<Value> = shape
        .counters(f)
        .iter()
        .filter(|counter| f[counter.start].op.is_constant())
        .map(|counter| counter.phi)
        .collect();
    let (mut size, mut calls) = (0, 0);
    for value in shape.insts(f) {
        let folds = |operand: &Value| f[*operand].op.is_constant() || folding.contains(operand);
        match f[value].op {
            op if op.is_pure() && f.operands(value).iter().all(folds) => folding.push(value),
            Op::PtrAdd if folds(&f[value].args[1]) => {}
            Op::Branch if folds(&f[value].args[0]) => {}
            op => (size, calls) = (size + size_of_inst(f, value), calls + u32::from(op.is_call())),
        }
    }
    let bodies = passes as u32 + u32::from(Some(exiting) == shape.latch);
    let is_small = bodies <= 1 || (size + 8 * calls) * bodies <= limit;
    (is_small && !(bodies.is_multiple_of(VECTOR_ITERATIONS) && is_sum_of_arrays(cx, f, shape))).then_some(passes + 1)
}

/// Whether the loop only adds up what it reads from arrays. Unrolled, it would be lost to the vectorizer. Local and
/// constant arrays do not count, since unrolling may do away with those.
fn is_sum_of_arrays(cx: Context, f: &Function, shape: &Shape) -> bool {
    let is_array = |load: Value| {
        let mut bases =
            std::iter::successors(Some(f.arg(load, 0)), |&at| (f[at].op == Op::PtrAdd).then(|| f.arg(at, 0)));
        f.ty(load).bytes() <= 4 && !bases.any(|base| matches!(f[base].op, Op::Slot | Op::Symbol))
    };
    let is_plain = |value: Value| match f[value].op {
        Op::Load => f[value].flags.is_plain_access() && is_array(value),
        op => matches!(op, Op::Jump | Op::Branch) || !f[value].has_effect(),
    };
    let mut carried = f.phis(shape.header).filter(|&phi| shape.counter(f, phi).is_none()).peekable();
    carried.peek().is_some()
        && carried.all(|phi| is_sum(f, shape, phi))
        && shape.blocks().len() <= 2
        && shape.insts(f).all(is_plain)
        && shape.insts(f).any(|value| f[value].op == Op::Load)
        && cx.vector_bytes(f).is_some()
}
