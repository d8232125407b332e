//! Computes directly what a counted loop leaves in its counters, turns loops that only fill or copy into those
//! operations, and removes the loops that then do nothing.

use planish_ir::{Block, Builder, Function, Inst, Op, Type, Value};

use super::Shape;
use super::induction::{Counter, Test};
use super::linear::Linear;
use crate::analysis::{Aliases, Flow, MemoryGraph};
use crate::context::Context;
use crate::edit::Edit;
use crate::sweep::Uses;

const MAX_SIZE: u32 = 40;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph, uses: &Uses) -> bool {
    let flow = flow.update_loops(f);
    let (mut plans, mut has_aliases) = (Vec::new(), false);
    for shape in Shape::innermost(f, flow) {
        let [(from, exit)] = shape.exits(f)[..] else { continue };
        if shape.size_within(f, MAX_SIZE).is_none()
            || flow.cfg.predecessors(exit).len() != 1
            || !f.has_plain_edges(from)
            || shape.has_inner_cycle(f)
        {
            continue;
        }
        let test = shape.test(f, from).filter(|test| test.is_countable(f));
        let is_finite = test.is_some() || cx.must_progress(f);
        let is_effect = |&value: &Value| {
            f[value].has_effect() && !matches!(f[value].op, Op::Jump | Op::Branch | Op::Switch | Op::Assume)
        };
        let effects: Vec<Value> = shape.insts(f).filter(is_effect).take(2).collect();
        let Some(results) =
            results(f, &shape, uses).filter(|results| is_finite && (test.is_some() || results.is_empty()))
        else {
            continue;
        };
        let bulk = match (&effects[..], test) {
            ([], _) => None,
            (&[store], Some(_)) if f[store].op == Op::Store => {
                if !std::mem::replace(&mut has_aliases, true) {
                    memory.compute(cx, f, flow);
                }
                let Some(bulk) = Bulk::of(cx, f, &shape, &memory.aliases, store, from) else { continue };
                Some(bulk)
            }
            _ => continue,
        };
        plans.extend(cx.spend().then_some((shape.preheader, exit, test, results, bulk)));
    }
    let changed = !plans.is_empty();
    for (preheader, exit, test, results, bulk) in plans {
        if let Some(test) = test {
            summarize(&mut Builder::before(cx.module, f, f.terminator(preheader)), &test, &results, bulk);
        }
        f.set_jump(preheader, exit);
    }
    changed
}

/// The values that are used after the loop, each with its counter, if all of them are counters.
fn results(f: &Function, shape: &Shape, uses: &Uses) -> Option<Vec<(Value, Counter)>> {
    let counters = shape.counters(f);
    let counter_of =
        |value: Value| Some((value, *counters.iter().find(|counter| [counter.phi, counter.next].contains(&value))?));
    shape.used_after(f, uses).into_iter().map(counter_of).collect()
}

fn summarize(b: &mut Builder, test: &Test, results: &[(Value, Counter)], bulk: Option<Bulk>) {
    let passes = test.build_passes(b);
    if let Some(Bulk { store, target, source, runs_last }) = bulk {
        let size_type = b.module.size_type();
        let passes = b.resize(passes, size_type, false);
        let count = b.op_int(Op::Add, passes, runs_last.into());
        let length = b.op_int(Op::Mul, count, b.ty(b.function[store].args[1]).bytes().into());
        let target = target.build(b, size_type);
        let (op, source) = match source {
            Source::Byte(byte) => {
                (Op::MemSet, b.function.as_word(byte).map_or(byte, |word| b.int(Type::I8, word as i64)))
            }
            Source::Memory(source) => (Op::MemCopy, source.build(b, size_type)),
        };
        b.add(Inst::new(op, Type::VOID, [target, source, length]));
    }
    for &(value, counter) in results {
        let mut last = counter.build_after(b, passes);
        if value == counter.next {
            last = if b.ty(last).is_pointer() {
                b.offset(last, counter.step)
            } else {
                b.op_int(Op::Add, last, counter.step)
            };
        }
        b.function.replace(value, last);
    }
}

enum Source {
    /// A value whose bytes are all the same.
    Byte(Value),
    Memory(Linear),
}

/// A store that goes through an array, element by element.
struct Bulk {
    store: Value,
    target: Linear,
    source: Source,
    /// Whether it runs in the iteration that leaves, too.
    runs_last: bool,
}

impl Bulk {
    fn of(cx: Context, f: &Function, shape: &Shape, aliases: &Aliases, store: Value, exiting: Block) -> Option<Bulk> {
        let attributes = cx.attributes(f);
        let is_library = matches!(&*cx.module[f.symbol].name, "memset" | "memcpy" | "memmove")
            || attributes.0.iter().any(|(key, _)| key.starts_with("no-builtin"));
        let (value, block) = (f.arg(store, 1), f.block_of(store)?);
        let (ty, size) = (f.ty(value), i64::from(f.ty(value).bytes()));
        let is_plain = |access: Value| f[access].flags.is_plain_access();
        (!is_library
            && !cx.is_managed(f)
            && shape.always_runs(block)
            && is_plain(store)
            && ty.total_bits().is_multiple_of(8))
        .then_some(())?;
        let first =
            |access: Value| shape.stream(f, f[access].args[0]).filter(|stream| stream.1 == size).map(|stream| stream.0);
        let target = first(store)?;
        let source = if f[value].op == Op::Load && !shape.is_invariant(f, value) {
            let [from, to] = [value, store].map(|access| aliases.object_of(f, f[access].args[0]));
            (is_plain(value) && !aliases.may_alias(cx, f, &from, &to)).then_some(())?;
            Source::Memory(first(value)?)
        } else {
            let repeats = |word: u64| word == (word & 0xff).wrapping_mul(0x0101_0101_0101_0101) & ty.mask();
            let is_uniform = ty == Type::I8 || f.as_word(value).is_some_and(repeats);
            (is_uniform && shape.is_invariant(f, value)).then_some(Source::Byte(value))?
        };
        Some(Bulk { store, target, source, runs_last: shape.flow.dominators.dominates(block, exiting) })
    }
}
