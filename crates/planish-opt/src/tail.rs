//! Finds the calls that may reuse their caller's frame, and turns those of the function itself into a loop.
//!
//! The result of a recursive call may also pass through sums, products or bitwise operations on its way out. As their
//! order does not matter, the loop gathers them in an accumulator.

use planish_ir::{Block, Builder, Convention, Flags, FnFlags, Function, Op, ParamFlags, Tail, Type, Value};

use crate::analysis::{Call, Flow, MemoryGraph};
use crate::context::Context;
use crate::edit::{Cursor, Edit};

/// The most operations between a call and the return of its result.
const MAX_LINKS: usize = 4;

/// A call after which the function only returns.
#[derive(Clone, Copy)]
struct LastCall {
    call: Value,
    /// What is returned: the call, or the end of a chain of operations of one kind that starts at it.
    outcome: Value,
}

/// The value that an operation leaves as it is, if its operands may be regrouped and reordered.
fn identity(op: Op) -> Option<i64> {
    match op {
        Op::Add | Op::Or | Op::Xor => Some(0),
        Op::Mul => Some(1),
        Op::And => Some(-1),
        _ => None,
    }
}

/// Whether an instruction may stand between a last call and the return.
fn is_idle(f: &Function, value: Value) -> bool {
    matches!(f[value].op, Op::LifetimeEnd | Op::Phi | Op::Extract)
}

/// The call that a block ends with, followed by at most `max_links` operations that each take the last result once.
fn ending_chain(f: &Function, block: Block, max_links: usize) -> Option<LastCall> {
    let mut earlier = f.insts_reversed(block).skip(1).filter(|&value| !is_idle(f, value));
    let outcome = earlier.next()?;
    let (mut call, mut links) = (outcome, smallvec::SmallVec::<Value, MAX_LINKS>::new());
    while f[call].op != Op::Call {
        (links.len() < max_links && f[call].op == f[outcome].op && identity(f[call].op).is_some()).then_some(())?;
        links.push(std::mem::replace(&mut call, earlier.next()?));
    }
    let is_in_chain = |operand: &&Value| **operand == call || links.contains(operand);
    let takes_only = |(&link, next): (&Value, &Value)| f.operands(link).iter().filter(is_in_chain).eq([next]);
    links.iter().zip(links.iter().skip(1).chain([&call])).all(takes_only).then_some(LastCall { call, outcome })
}

/// The call that a block ends with, if the function then only returns its results, or else `accumulates` them.
fn last_call(f: &Function, block: Block, accumulates: bool) -> Option<LastCall> {
    let last = if f.end_op(block) == Op::Jump { f.edges(block)[0].target } else { block };
    (f.end_op(last) == Op::Return).then_some(())?;
    let found @ LastCall { call, outcome } = ending_chain(f, block, if accumulates { MAX_LINKS } else { 0 })?;
    let only_returns =
        last == block || f.insts_reversed(last).skip(1).all(|value| is_idle(f, value) && f[value].op != Op::Extract);
    let passes = |(position, &result): (usize, &Value)| {
        let result = result_from(f, block, last, result);
        let part = &f[result];
        result == outcome || (part.op == Op::Extract && part.args[0] == call && part.payload() as usize == position)
    };
    let is_free = f[call].tail() != Tail::Never;
    (is_free && only_returns && f.operands(f.terminator(last)).iter().enumerate().all(passes)).then_some(found)
}

/// What a `result` of the return in `last`, which has no other instructions with results, is on the way from `block`.
fn result_from(f: &Function, block: Block, last: Block, result: Value) -> Value {
    let is_merged = last != block && f.block_of(result) == Some(last);
    is_merged.then(|| f.incoming_from(result, block)).flatten().unwrap_or(result)
}

/// The last calls that `find` gives and that cannot touch the function's frame.
fn frameless_calls(
    cx: Context,
    f: &Function,
    flow: &mut Flow,
    memory: &mut MemoryGraph,
    find: impl Fn(Block) -> Option<LastCall>,
) -> Vec<LastCall> {
    let mut calls: Vec<LastCall> = flow.update_cfg(f).cfg.order().iter().filter_map(|&block| find(block)).collect();
    if calls.is_empty() || cx.attributes(f).get("disable-tail-calls") == Some("true") {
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
        calls.retain(|&LastCall { call, .. }| {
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
    // In this convention a mark is a demand, which the back end may have to refuse.
    if cx.signature(f).convention == Convention::Tail {
        return false;
    }
    let is_open = |call: Value| f[call].tail() != Tail::Must && f[f.operands(call)[0]].op != Op::Asm;
    let find = |block| last_call(f, block, false).filter(|last| is_open(last.call));
    let calls = frameless_calls(cx, f, flow, memory, find);
    for &LastCall { call, .. } in calls.iter().filter(|_| cx.spend()) {
        f[call].aux = Tail::May as u8;
        clear_after(f, call);
        let block = f.block_of(call).unwrap_or_default();
        if let Some(last) = f.edges(block).first().map(|edge| edge.target) {
            let own = |&result: &Value| result_from(f, block, last, result);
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
    if !is_plain || cx.module.is_interposable(f.symbol) {
        return false;
    }
    // Nothing may come between a `musttail` call and its return.
    let accumulates = declared.results.len() == 1
        && !f.values().any(|value| f[value].op == Op::Call && f[value].tail() == Tail::Must);
    let find = |block| last_call(f, block, accumulates).filter(|last| is_own(last.call));
    let mut calls = frameless_calls(cx, f, flow, memory, find);
    let gathering = calls.iter().map(|last| f[last.outcome].op).find(|&op| op != Op::Call);
    calls.retain(|last| last.outcome == last.call || Some(f[last.outcome].op) == gathering);
    if calls.is_empty() || !cx.spend() {
        return false;
    }
    let header = f.split_block(f.first(Function::ENTRY).unwrap_or_default());
    f.push_jump(Function::ENTRY, header);
    // Each parameter's value becomes the phi, so that its users need not change.
    for position in 0..f.params.len() {
        let old = f.params[position];
        f.params[position] = f.create(f[old]);
        let passed = |last: &LastCall| (f.block_of(last.call).unwrap_or_default(), f.operands(last.call)[position + 1]);
        let again: Vec<_> = calls.iter().map(passed).collect();
        f[old] = f.phi_inst(f.ty(old), [(Function::ENTRY, f.params[position])].into_iter().chain(again));
        f.place(old, header, f.first(header));
    }
    calls.iter().for_each(|last| f.set_jump(f.block_of(last.call).unwrap_or_default(), header));
    if let Some(op) = gathering {
        accumulate(cx, f, header, op, &calls);
        return true;
    }
    for LastCall { call, .. } in calls {
        let mut cursor = Cursor::new(f, f.block_of(call).unwrap_or_default());
        while let Some(value) = cursor.next(f) {
            if value == call || (f[value].op == Op::Extract && f[value].args[0] == call) {
                f.discard(value);
            }
        }
    }
    true
}

/// Puts an accumulator in the place of each call's result, and applies it to whatever is finally returned.
fn accumulate(cx: Context, f: &mut Function, header: Block, op: Op, calls: &[LastCall]) {
    let ty = f.ty(calls[0].call);
    let mut b = Builder::before(cx.module, f, f.first(header).unwrap_or_default());
    let start = b.int(ty, identity(op).unwrap_or_default());
    let total = b.phi(ty, [(Function::ENTRY, start)]);
    for &LastCall { call, outcome } in calls {
        f.add_incoming(total, f.block_of(call).unwrap_or_default(), outcome);
        // The partial results are new, and may overflow where the old ones did not.
        let mut link = call;
        while link != outcome {
            link = f.next(link).unwrap_or(outcome);
            f[link].flags = Flags::empty();
        }
        f.replace(call, total);
    }
    for block in f.blocks() {
        if let Some(end) = f.last(block).filter(|&end| f[end].op == Op::Return) {
            let own = f.operands(end)[0];
            f.operands_mut(end)[0] = Builder::before(cx.module, f, end).op(op, [own, total]);
        }
    }
}
