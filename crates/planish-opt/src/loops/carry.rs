//! Keeps in a register what one iteration stores and the next one loads, as in `a[i] = a[i - 1] + x`.

use planish_ir::{Builder, Function, Kind, Op, Value};
use smallvec::SmallVec;

use super::Shape;
use crate::analysis::{Aliases, Flow, MemoryGraph, always_continues};
use crate::context::Context;
use crate::edit::Edit;

const MAX_SIZE: u32 = 60;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph) -> bool {
    let flow = flow.update_loops(f);
    let mut pairs: Vec<_> = Shape::innermost(f, flow).into_iter().flat_map(|shape| pairs(cx, f, shape)).collect();
    if pairs.is_empty() {
        return false;
    }
    memory.compute(cx, f, flow);
    pairs.retain(|&(shape, load, store)| is_only_writer(cx, f, &memory.aliases, &shape, load, store) && cx.spend());
    for &(shape, load, store) in &pairs {
        let Some(((first, _), latch)) = shape.stream(f, f[load].args[0]).zip(shape.latch) else { continue };
        let (mut early, stored) = (f[load], f.arg(store, 1));
        let mut b = Builder::before(cx.module, f, f.terminator(shape.preheader));
        early.args[0] = first.build(&mut b, cx.module.size_type());
        let incoming = [(shape.preheader, b.add(early)), (latch, stored)];
        let phi = Builder::before(cx.module, f, f.first(shape.header).unwrap_or_default()).phi(early.ty, incoming);
        f.replace(load, phi);
    }
    !pairs.is_empty()
}

/// Each load that the first iteration is sure to make, with a store that is one iteration ahead of it.
fn pairs<'a>(cx: Context, f: &Function, shape: Shape<'a>) -> SmallVec<(Shape<'a>, Value, Value), 2> {
    let is_plain = |value: Value, op: Op| f[value].op == op && f[value].flags.is_plain_access();
    let is_simple = shape.size_within(f, MAX_SIZE).is_some()
        && shape
            .insts(f)
            .all(|it| !f[it].has_effect() || is_plain(it, Op::Store) || f[it].op == Op::Branch || f[it].op == Op::Jump);
    let always =
        |&store: &Value| is_plain(store, Op::Store) && f.block_of(store).is_some_and(|it| shape.always_runs(it));
    let stores: SmallVec<_, 4> = (shape.insts(f).take_while(|_| is_simple).filter(always))
        .filter_map(|store| Some((store, shape.stream(f, f[store].args[0])?)))
        .collect();
    let certain = f.insts(shape.header).take_while(|&value| !stores.is_empty() && always_continues(cx, f, value));
    let pair = |load: Value| {
        let (ty, (first, stride)) = (f.ty(load), shape.stream(f, f[load].args[0])?);
        let (store, _) = stores.iter().find(|(store, (start, step))| {
            f.ty(f[*store].args[1]) == ty && *step == stride && start.distance_from(&first, f) == Some(stride)
        })?;
        (stride.unsigned_abs() >= ty.bytes().into() && ty.kind() != Kind::Ref).then_some((shape, load, *store))
    };
    certain.filter(|&value| is_plain(value, Op::Load)).filter_map(pair).collect()
}

fn is_only_writer(cx: Context, f: &Function, aliases: &Aliases, shape: &Shape, load: Value, store: Value) -> bool {
    let whole = |it: Value| aliases.range_of(f, it);
    let mut others = shape.insts(f).filter(|&other| f[other].op == Op::Store && other != store);
    others.all(|other| !aliases.may_alias(cx, f, &whole(load), &whole(other)))
}
