//! Finds the calls that may reuse their caller's frame, and turns those of the function itself into a loop.

use planish_ir::{Block, FnFlags, Function, Op, ParamFlags, Tail, Type, Value};

use crate::analysis::{Call, Flow, MemoryGraph};
use crate::context::Context;
use crate::edit::{Cursor, Edit};

/// The most ways into a shared return that are searched, once for each.
const MAX_RETURNING: usize = 2048;

/// The call that a block ends with, if the function then only returns its results.
fn last_call(f: &Function, block: Block) -> Option<Value> {
    let is_idle = |&value: &Value| matches!(f[value].op, Op::LifetimeEnd | Op::Phi | Op::Extract);
    let end = f.terminator(block);
    let last = if f[end].op == Op::Jump { f.edges(block)[0].target } else { block };
    (f.end_op(last) == Op::Return).then_some(())?;
    let call = f.insts_reversed(block).skip(1).find(|value| !is_idle(value)).filter(|&call| f[call].op == Op::Call)?;
    (last == block || f.insts_reversed(last).skip(1).all(|value| is_idle(&value) && f[value].op != Op::Extract))
        .then_some(())?;
    let passes = |(position, &result): (usize, &Value)| {
        let result = if last != block && f.block_of(result) == Some(last) {
            (f.operands(result).len() <= MAX_RETURNING)
                .then(|| f.incoming_from(result, block))
                .flatten()
                .unwrap_or(result)
        } else {
            result
        };
        result == call
            || (f[result].op == Op::Extract && f[result].args[0] == call && f[result].payload() as usize == position)
    };
    (matches!(f[call].tail(), Tail::No | Tail::May) && f.operands(f.terminator(last)).iter().enumerate().all(passes))
        .then_some(call)
}

/// The last calls that `is_wanted` and that cannot touch the function's frame.
fn frameless_calls(
    cx: Context,
    f: &Function,
    flow: &mut Flow,
    memory: &mut MemoryGraph,
    is_wanted: impl Fn(Value) -> bool,
) -> Vec<Value> {
    let mut calls: Vec<Value> = flow
        .update_cfg(f)
        .cfg
        .order()
        .iter()
        .filter_map(|&block| last_call(f, block))
        .filter(|&call| is_wanted(call))
        .collect();
    if calls.is_empty()
        || cx.module.attributes[cx.module.function(f.symbol).attributes].get("disable-tail-calls") == Some("true")
    {
        return Vec::new();
    }
    let copied =
        f.params.iter().zip(&cx.signature(f).params).filter(|(_, param)| param.flags.contains(ParamFlags::BY_VALUE));
    let mut frame: Vec<Value> = copied.map(|(&param, _)| param).collect();
    for value in f.values() {
        match f[value].op {
            Op::Slot => frame.push(value),
            Op::DynamicAlloca | Op::VaStart => return Vec::new(),
            op if op.is_call() && Call::of(cx, f, value).flags.contains(FnFlags::RETURNS_TWICE) => return Vec::new(),
            _ => {}
        }
    }
    if !frame.is_empty() {
        memory.compute(cx, f, flow.update_loops(f));
        let aliases = &memory.aliases;
        let is_outside =
            |&argument: &Value| !f.ty(argument).is_pointer() || !aliases.may_point_into(f, argument, &frame);
        calls.retain(|&call| {
            frame.iter().all(|&object| aliases.is_private_at(f, &aliases.object_of(f, object), call))
                && f.operands(call).iter().all(is_outside)
        });
    }
    calls
}

/// Removes what follows a last call in its block, but for its results and the terminator.
fn clear_after(f: &mut Function, call: Value) {
    while let Some(end) =
        std::iter::successors(f.next(call), |&value| f.next(value)).find(|&value| f[value].op == Op::LifetimeEnd)
    {
        f.remove(end);
    }
}

/// Marks the calls that may be jumps, and gives each a return of its own.
pub fn mark_calls(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph) -> bool {
    let calls = frameless_calls(cx, f, flow, memory, |call| f[f.operands(call)[0]].op != Op::Asm);
    for &call in calls.iter().filter(|_| cx.spend()) {
        f[call].aux = Tail::May as u8;
        clear_after(f, call);
        let block = f.block_of(call).unwrap_or_default();
        if let Some(last) = f.edges(block).first().map(|edge| edge.target) {
            let own = |&result: &Value| {
                if f.block_of(result) == Some(last) { f.incoming_from(result, block).unwrap_or(result) } else { result }
            };
            let results: Vec<Value> = f.operands(f.terminator(last)).iter().map(own).collect();
            let inst = f.list_inst(Op::Return, Type::VOID, &results);
            f.overwrite(f.terminator(block), inst);
            f.set_edges(block, [] as [Block; 0]);
        }
    }
    !calls.is_empty()
}

/// Turns the function's last calls of itself into jumps to its start.
pub fn remove_recursion(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph) -> bool {
    let declared = cx.signature(f);
    let is_plain = declared.variadic_after.is_none()
        && declared.params.iter().all(|param| !param.flags.contains(ParamFlags::BY_VALUE));
    let is_own = |call: Value| {
        f.callee(call) == Some(f.symbol)
            && f.operands(call)[1..]
                .iter()
                .map(|&argument| f.ty(argument))
                .eq(declared.params.iter().map(|param| param.ty))
    };
    if !is_plain || cx.module[f.symbol].linkage.is_interposable() {
        return false;
    }
    let calls = frameless_calls(cx, f, flow, memory, is_own);
    if calls.is_empty() || !cx.spend() {
        return false;
    }
    let header = f.split_block(f.first(Function::ENTRY).unwrap_or_default());
    f.push_jump(Function::ENTRY, header);
    // Each parameter's value becomes the phi, so that its users need not change.
    for position in 0..f.params.len() {
        let old = f.params[position];
        f.params[position] = f.create(f[old]);
        let again: Vec<_> =
            calls.iter().map(|&call| (f.block_of(call).unwrap_or_default(), f.operands(call)[position + 1])).collect();
        f[old] = f.phi_inst(f.ty(old), [(Function::ENTRY, f.params[position])].into_iter().chain(again));
        f.place(old, header, f.first(header));
    }
    for call in calls {
        let block = f.block_of(call).unwrap_or_default();
        f.set_jump(block, header);
        let mut cursor = Cursor::new(f, block);
        while let Some(value) = cursor.next(f) {
            if value == call || (f[value].op == Op::Extract && f[value].args[0] == call) {
                f.discard(value);
            }
        }
    }
    true
}
