//! Turns indirect calls into direct ones before inlining: by copying a function for the callback that it is given,
//! and where a variable can hold only one function. A loop is also copied for a constant that it divides by or
//! switches on.

use planish_ir::{Function, IdVec, Inst, Op, Program, SymbolId, SymbolKind, Value, set_bits};
use rustc_hash::FxHashMap;

use super::plan::can_move_body;
use super::rewrite::add_local_copy;
use super::survey::is_ordinary_call;
use crate::analysis::Flow;
use crate::context::{Context, Session};
use crate::program::held::held_symbols;

/// Sizes are in values. A larger callback would not be inlined.
const MAX_SIZE: usize = 1500;
const MAX_CALLBACK_SIZE: usize = 80;
/// Copies may add this much, and this share of the program.
const ALLOWANCE: usize = 2000;
const SHARE: usize = 100;
/// Through how many functions a callback is followed.
const MAX_DEPTH: usize = 3;

pub fn specialize(program: &mut Program, session: &Session) {
    let is_indirect = |f: &Function, value: Value| {
        matches!(f[value].op, Op::Call | Op::Invoke) && !f[f.operands(value)[0]].op.is_constant()
    };
    let has_indirect_call = program.per_body(|f| f.values().any(|value| is_indirect(f, value)));
    let callers: Vec<_> = program.bodies.ids().filter(|&id| has_indirect_call[id]).collect();
    call_only_targets(program, session, &callers);
    copy_for_constants(program, session);
}

/// The variable that a call loads its callee from.
fn variable_called(f: &Function, call: Value) -> Option<SymbolId> {
    let load = &f[*f.operands(call).first().filter(|_| matches!(f[call].op, Op::Call | Op::Invoke))?];
    let address = &f[Some(load).filter(|load| load.op == Op::Load && load.flags.is_plain_access())?.args[0]];
    (address.op == Op::Symbol && address.word() == 0).then(|| address.symbol())
}

/// A call through null is undefined, so a variable that is only ever null or one function calls that function.
fn call_only_targets(program: &mut Program, session: &Session, callers: &[SymbolId]) {
    let module = &program.module;
    let mut targets: FxHashMap<SymbolId, SymbolId> = FxHashMap::default();
    for f in callers.iter().filter_map(|&id| program.body(id)) {
        for id in f
            .values()
            .filter_map(|call| variable_called(f, call))
            .filter(|&id| module[id].linkage.is_local() && module[id].section.is_none())
        {
            let Some(variable) = module[id].as_variable().filter(|variable| {
                variable.size == module.ptr_type().bytes().into() && !variable.externally_initialized
            }) else {
                continue;
            };
            let Some(initializer) =
                variable.initializer.as_ref().filter(|data| data.bytes.iter().all(|&byte| byte == 0))
            else {
                continue;
            };
            match initializer.addresses[..] {
                [] => targets.insert(id, SymbolId::NONE),
                [
                    planish_ir::DataAddress {
                        target: planish_ir::Place::Symbol(target), addend: 0, base: None, ..
                    },
                ] => targets.insert(id, target),
                _ => None,
            };
        }
    }
    if targets.is_empty() {
        return;
    }
    let held = held_symbols(module, program.live_symbols().iter());
    targets.retain(|&id, _| !held.contains(id));
    let is_involved = program.per_body(|f| f.referenced_symbols().any(|id| targets.contains_key(&id)));
    for f in program.bodies.iter().flatten().filter(|f| is_involved[f.symbol]) {
        for user in f.values() {
            for (position, &operand) in
                f.operands(user).iter().enumerate().filter(|(_, operand)| f[**operand].op == Op::Symbol)
            {
                let Some(target) = targets.get_mut(&f[operand].symbol()) else { continue };
                let stored =
                    (f[user].op == Op::Store && position == 0 && f[operand].word() == 0).then(|| &f[f[user].args[1]]);
                match stored {
                    _ if f[user].op == Op::Load => {}
                    Some(null) if null.op == Op::Const && null.word() == 0 && null.ty.is_pointer() => {}
                    Some(new)
                        if new.op == Op::Symbol
                            && new.word() == 0
                            && target.some().is_none_or(|old| old == new.symbol()) =>
                    {
                        *target = new.symbol()
                    }
                    _ => _ = targets.remove(&f[operand].symbol()),
                }
            }
        }
    }
    targets
        .retain(|_, target| target.some().is_some_and(|target| matches!(module[target].kind, SymbolKind::Function(_))));
    let cx = Context { module, session };
    for &id in callers {
        let Some(f) = program.bodies[id].as_deref_mut().filter(|f| cx.optimizes(f)) else { continue };
        for call in f.values() {
            if let Some(&target) =
                variable_called(f, call).and_then(|variable| targets.get(&variable)).filter(|_| cx.spend())
            {
                f.operands_mut(call)[0] = f.symbol_address(module.ptr_type(), target, 0);
            }
        }
    }
}

/// For each function that may be copied, the parameters that it uses over and over in a way that a constant makes much
/// cheaper, or passes to one that does.
fn hot_parameters(program: &Program, cx: Context) -> IdVec<SymbolId, u64> {
    let bit_of = |f: &Function, value: Value| {
        if f[value].op == Op::Param { 1u64.checked_shl(f[value].payload()).unwrap_or(0) } else { 0 }
    };
    let may_copy = |f: &Function| {
        let symbol = &cx.module[f.symbol];
        (symbol.is_bound_here() || symbol.linkage.is_odr())
            && f.value_count() <= MAX_SIZE
            && f.labels.is_empty()
            && !cx.module.is_opaque(f.symbol)
            && cx.optimizes(f)
            && !cx.prefers_size(f)
            && can_move_body(cx, f)
    };
    let costly_bit = |f: &Function, value: Value| match f[value].op {
        Op::Call | Op::Invoke | Op::Switch => bit_of(f, f.operands(value)[0]),
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => bit_of(f, f[value].args[1]),
        _ => 0,
    };
    let mut hot = program.per_body(|f| {
        let mut flow = None;
        let is_recursive = || f.direct_calls().any(|(_, callee)| callee == f.symbol);
        let costly = f.values().take_while(|_| f.value_count() <= MAX_SIZE).filter(|&value| costly_bit(f, value) != 0);
        let repeated = costly.filter(|&value| {
            let loops = &flow.get_or_insert_with(Flow::default).update_loops(f).loops;
            loops.innermost(f.block_of(value).unwrap_or_default()).is_some()
                || (f[value].op.is_call() && is_recursive())
        });
        Some(repeated.fold(0, |bits, value| bits | costly_bit(f, value)))
            .filter(|&bits| bits != 0 && may_copy(f))
            .unwrap_or(0)
    });
    for _ in 0..if hot.iter().any(|&bits| bits != 0) { MAX_DEPTH } else { 0 } {
        let more = program.per_body(|f| {
            let passed = f.direct_calls().flat_map(|(call, callee)| {
                set_bits(hot.get(callee).copied().unwrap_or(0))
                    .filter_map(move |position| f.operands(call).get(position + 1))
            });
            let bits = passed.fold(hot[f.symbol], |bits, &argument| bits | bit_of(f, argument));
            if bits != hot[f.symbol] && may_copy(f) { bits } else { hot[f.symbol] }
        });
        if std::mem::replace(&mut hot, more) == hot {
            break;
        }
    }
    hot
}

fn copy_for_constants(program: &mut Program, session: &Session) {
    let hot = hot_parameters(program, Context { module: &program.module, session });
    if hot.iter().all(|&bits| bits == 0) {
        return;
    }
    let mut budget = ALLOWANCE + program.bodies.iter().flatten().map(|f| f.value_count()).sum::<usize>() / SHARE;
    let mut copies: FxHashMap<(SymbolId, Vec<(usize, Inst)>), SymbolId> = FxHashMap::default();
    let calls_hot =
        program.per_body(|f| f.direct_calls().any(|(_, callee)| hot.get(callee).is_some_and(|&bits| bits != 0)));
    let mut pending = program.module.symbol_ids();
    pending.retain(|&id| calls_hot.get(id) == Some(&true));
    while let Some(id) = pending.pop() {
        let (cx, mut requests) = (Context { module: &program.module, session }, Vec::new());
        let Some(f) = program.body(id).filter(|f| cx.optimizes(f) && !cx.prefers_size(f)) else { continue };
        for (call, callee) in f.direct_calls().filter(|&(_, callee)| hot.get(callee).is_some_and(|&bits| bits != 0)) {
            let constant = |position: usize| {
                let argument = f[*f.operands(call).get(position + 1)?];
                let is_small =
                    || program.body(argument.symbol()).is_some_and(|it| it.value_count() <= MAX_CALLBACK_SIZE);
                let is_callback = argument.op == Op::Symbol && argument.word() == 0 && is_small();
                (is_callback || (argument.op == Op::Const && argument.ty.is_int())).then_some((position, argument))
            };
            let constants: Vec<_> = set_bits(hot[callee]).filter_map(constant).collect();
            if !constants.is_empty() && is_ordinary_call(cx, f, call, cx.module.signature_of(callee)) {
                requests.push((call, (callee, constants)));
            }
        }
        for (call, request) in requests {
            let ptr = program.module.ptr_type();
            let Some(original) = program.body(request.0) else { continue };
            if !copies.contains_key(&request) && original.value_count() <= budget && session.fuel.spend() {
                let mut copy = original.clone();
                budget -= copy.value_count();
                let positions: Vec<_> = request.1.iter().map(|&(position, _)| position).collect();
                super::report::copy(Context { module: &program.module, session }, original, &positions);
                for &(position, constant) in &request.1 {
                    let (param, constant) = (copy.params[position], copy.constant(constant));
                    for value in copy.values() {
                        copy.operands_mut(value)
                            .iter_mut()
                            .filter(|operand| **operand == param)
                            .for_each(|operand| *operand = constant);
                    }
                }
                let symbol = add_local_copy(&mut program.module, request.0, "specialized");
                copy.symbol = symbol;
                program.bodies.grow(program.module.symbol_count(), None);
                program.bodies[symbol] = Some(Box::new(copy));
                copies.insert(request.clone(), symbol);
                pending.push(symbol);
            }
            if let (Some(&copy), Some(f)) = (copies.get(&request), program.bodies[id].as_deref_mut()) {
                f.operands_mut(call)[0] = f.symbol_address(ptr, copy, 0);
            }
        }
    }
    if copies.is_empty() {
        return;
    }
    // An original that only the copies have replaced would otherwise count among the callers of its callees.
    program.drop_dead_bodies();
}
