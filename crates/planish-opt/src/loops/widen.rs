//! Makes a narrow counter as wide as a pointer, where it never wraps and is extended to index memory.
//!
//! The narrow counter becomes a truncation that loses nothing, which the simplifier then sees through.

use planish_ir::{Builder, Flags, Function, Inst, Op, Value};

use super::Shape;
use super::induction::Counter;
use crate::analysis::Flow;
use crate::context::Context;
use crate::edit::Edit;

/// How far above an extension to look for the counter.
const MAX_DEPTH: u32 = 3;
/// Each counter takes a walk past the phis of its header.
const MAX_PHIS: usize = 256;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow) -> bool {
    let (flow, wide) = (flow.update_loops(f), cx.module.size_type());
    // Each narrow phi that is extended, with the promises that would let the extension pass through its step.
    let mut wanted = Vec::new();
    let mut comparisons = Vec::new();
    for &block in flow.cfg.order().iter().filter(|&&block| flow.loops.depth(block) > 0) {
        for value in f.insts(block) {
            let ways = match f[value].op {
                Op::ICmp => {
                    comparisons.push(value);
                    continue;
                }
                _ if f.ty(value) != wide => continue,
                Op::SExt => Flags::NSW,
                Op::ZExt if f[value].flags.contains(Flags::NONNEGATIVE) => Flags::NSW | Flags::NUW,
                Op::ZExt => Flags::NUW,
                _ => continue,
            };
            find_phis(f, f[value].args[0], ways, MAX_DEPTH, &mut wanted);
        }
    }
    // The wide value that each truncation is of, and its loop.
    let mut widened = rustc_hash::FxHashMap::default();
    for (phi, ways) in wanted {
        let shape = f.block_of(phi).and_then(|block| Shape::of(f, flow, flow.loops.headed_by(block)?));
        let shape = shape.filter(|shape| f.phis(shape.header).nth(MAX_PHIS).is_none());
        let Some((shape, counter)) = shape.and_then(|shape| Some((shape, shape.counter(f, phi)?))) else { continue };
        let ways = ways & f[counter.next].flags;
        let flag = if ways.contains(Flags::NSW) { Flags::NSW } else { ways };
        if (flag == Flags::NSW || (flag == Flags::NUW && counter.step > 0)) && cx.spend() {
            widened.extend(widen(cx, f, &shape, &counter, flag).map(|(narrow, wide)| (narrow, (wide, shape))));
        }
    }
    for compare in comparisons.into_iter().filter(|_| !widened.is_empty()) {
        for side in 0..2 {
            let (narrow, bound, cond) = (f.arg(compare, side), f.arg(compare, 1 - side), f[compare].int_cond());
            let Some(&(value, _)) = widened
                .get(&narrow)
                .filter(|found| will_be_invariant(f, &found.1, bound, MAX_DEPTH) && !found.1.is_invariant(f, compare))
            else {
                continue;
            };
            // Sign extension keeps both orders, and zero extension only its own.
            let flags = f[narrow].flags;
            let is_signed = flags.contains(Flags::NSW) && (cond.is_signed() || !flags.contains(Flags::NUW));
            if is_signed || !cond.is_signed() {
                let bound = Builder::before(cx.module, f, compare).resize(bound, wide, is_signed);
                (f[compare].args[side], f[compare].args[1 - side]) = (value, bound);
            }
        }
    }
    !widened.is_empty()
}

/// Whether a value is likely to be hoisted, so that extending it will cost nothing in the loop.
fn will_be_invariant(f: &Function, shape: &Shape, value: Value, depth: u32) -> bool {
    let follows = |&operand: &Value| will_be_invariant(f, shape, f.resolve(operand), depth - 1);
    shape.is_invariant(f, value)
        || (depth > 0 && (f[value].op.is_pure() || f[value].op == Op::Load) && f.operands(value).iter().all(follows))
}

fn find_phis(f: &Function, value: Value, ways: Flags, depth: u32, found: &mut Vec<(Value, Flags)>) {
    match f[value].op {
        Op::Phi => found.push((value, ways)),
        Op::Add | Op::Sub | Op::Mul | Op::Shl if depth > 0 && f[value].flags.intersects(ways) => {
            f.operands(value)
                .iter()
                .for_each(|&operand| find_phis(f, operand, ways & f[value].flags, depth - 1, found));
        }
        _ => {}
    }
}

/// Gives the truncations that replace the counter and its next value, each with its operand.
fn widen(cx: Context, f: &mut Function, shape: &Shape, counter: &Counter, flag: Flags) -> [(Value, Value); 2] {
    let (narrow, wide) = (f.ty(counter.phi), cx.module.size_type());
    let is_natural = f.as_signed(counter.start).is_some_and(|start| start >= 0) && counter.step > 0;
    let flags = if is_natural { flag | Flags::NUW } else { flag };
    let start =
        Builder::before(cx.module, f, f.terminator(shape.preheader)).resize(counter.start, wide, flag == Flags::NSW);
    let phi = Builder::before(cx.module, f, counter.phi).phi(wide, [(shape.preheader, start)]);
    let mut builder = Builder::before(cx.module, f, counter.next);
    let step = builder.int(wide, counter.step);
    let next = builder.add(Inst::new(Op::Add, wide, [phi, step]).with_flags(flags | Flags::NSW));
    f.add_incoming(phi, shape.latch.unwrap_or_default(), next);
    [(counter.phi, phi, f.body_start(shape.header)), (counter.next, next, counter.next)].map(|(old, new, at)| {
        let truncated = f.insert_before(at, Inst::new(Op::Trunc, narrow, [new]).with_flags(flags).at(f[old].loc));
        f.replace(old, truncated);
        (truncated, new)
    })
}
