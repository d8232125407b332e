//! Joins stores to neighbouring places into wider ones: of vectors, or else of words.

mod vectors;
mod words;

use planish_ir::{AccessId, Function, Inst, Op, Type, Value};

use crate::analysis::{Aliases, Flow, MemoryGraph, always_continues, split_offset};
use crate::context::Context;
use crate::sweep::Uses;

/// How far an access may move down its block.
const MAX_DISTANCE: usize = 200;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph, uses: &Uses) -> bool {
    if cx.is_managed(f) {
        return false;
    }
    let (mut changed, mut has_aliases, mut stores, mut register) = (false, false, Vec::new(), None);
    for position in 0..flow.update_cfg(f).cfg.order().len() {
        let block = flow.cfg.order()[position];
        stores.clear();
        for store in f.insts(block).filter(|&value| f[value].op == Op::Store && f[value].flags.is_plain_access()) {
            if let Some(lane) = lane_type(f.ty(f[store].args[1])) {
                stores.push((place_of(f, store), lane, store));
            }
        }
        stores.sort_unstable_by_key(|&(place, _, store)| (place, store));
        let adjacent = |a: &((Base, i64), Type, Value), b: &((Base, i64), Type, Value)| {
            (a.0.0, a.0.1.wrapping_add(a.1.bytes().into())) == b.0
        };
        for run in stores.chunk_by(adjacent).filter(|run| run.len() > 1) {
            let register = *register.get_or_insert_with(|| cx.vector_bytes(f).unwrap_or(0));
            let run: Vec<_> = run.iter().map(|store| store.2).collect();
            let mut may_move = |f: &Function, stores: &[Value], loads: &[&[Value]]| {
                if !std::mem::replace(&mut has_aliases, true) {
                    memory.compute(cx, f, flow.update_loops(f));
                }
                may_move(cx, f, &memory.aliases, stores, loads) && cx.spend()
            };
            let mut rest = &run[..];
            while rest.len() > 1 {
                let packed = vectors::pack(cx, f, uses, rest, register, &mut may_move)
                    .or_else(|| words::pack(cx, f, uses, rest, &mut may_move));
                changed |= packed.is_some();
                rest = &rest[packed.unwrap_or(1)..];
            }
        }
    }
    changed
}

/// Says whether some stores may move down to the last of them, and each group of loads to its own last.
trait MayMove: FnMut(&Function, &[Value], &[&[Value]]) -> bool {}

impl<T: FnMut(&Function, &[Value], &[&[Value]]) -> bool> MayMove for T {}

/// An access at the same place, of another type. It keeps none of the promises.
fn widened(access: Inst, ty: Type) -> Inst {
    Inst { ty, ..access.with_payload(AccessId::NONE.0) }
}

fn last_of(f: &Function, members: &[Value]) -> Value {
    stretch(f, members).and_then(|mut all| all.pop()).unwrap_or_default()
}

/// Stores `value` in place of `stores`. The one at the lowest address comes no later than the last, so its address is
/// available there.
fn replace_stores(f: &mut Function, stores: &[Value], end: Value, value: Value) {
    let mut store = widened(f[stores[0]], Type::VOID);
    store.args[1] = value;
    f.insert_before(end, store);
    stores.iter().for_each(|&store| f.remove(store));
}

/// What an address is measured from: a value, or else a symbol.
type Base = (bool, u32);

fn place_of(f: &Function, access: Value) -> (Base, i64) {
    let (base, offset) = split_offset(f, f[access].args[0]);
    match f[base].op {
        Op::Symbol => ((true, f[base].payload()), offset.wrapping_add(f[base].word() as i64)),
        _ => ((false, base.0), offset),
    }
}

/// Pointers count as integers, which matters only where they are null: no other bundle of them is packed.
fn lane_type(ty: Type) -> Option<Type> {
    let ty = if ty.kind() == planish_ir::Kind::Ptr && !ty.is_vector() { ty.as_int() } else { ty };
    matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64).then_some(ty)
}

/// The instructions from the first of some that are in one block to the last, unless they are far apart.
fn stretch(f: &Function, members: &[Value]) -> Option<Vec<Value>> {
    let onward = |from: Value| std::iter::successors(Some(from), |&value| f.next(value)).take(MAX_DISTANCE);
    let back = std::iter::successors(Some(members[0]), |&value| f.previous(value)).take(MAX_DISTANCE);
    let mut all: Vec<Value> = onward(back.filter(|value| members.contains(value)).last()?).collect();
    all.truncate(all.iter().rposition(|value| members.contains(value))? + 1);
    members.iter().all(|member| all.contains(member)).then_some(all)
}

/// Whether each store, and each load, may move down to the last of its bundle.
fn may_move(cx: Context, f: &Function, aliases: &Aliases, stores: &[Value], loads: &[&[Value]]) -> bool {
    loads.iter().copied().chain([stores]).all(|members| {
        let Some(stretch) = stretch(f, members) else { return false };
        let (mut moving, is_store) = (Vec::new(), f[members[0]].op == Op::Store);
        stretch.into_iter().all(|value| {
            if members.contains(&value) {
                moving.push(aliases.target_of(f, value));
            }
            let is_obstacle = |place| {
                aliases.may_write(cx, f, value, place)
                    || (is_store && (aliases.may_read(cx, f, value, place) || !always_continues(cx, f, value)))
            };
            // The stores end up after all the loads, which their own check proves harmless.
            stores.contains(&value) || f[value].op.is_pure() || !moving.iter().any(is_obstacle)
        })
    })
}
