//! Optimizes functions bottom-up, in waves that may each run in parallel.
//!
//! A wave sees the rest of the program as it was when the wave began, so the result does not depend on threads.

use planish_ir::{Function, IdSet, IdVec, Op, Program, Result, SymbolId, SymbolKind, parallel};

use super::library::set_signature;
use crate::context::{Context, Session};
use crate::inline::{Callees, Summary};
use crate::pipeline::Worker;

/// Calls `visit` with each symbol that an operand of a compact body names.
pub fn for_each_reference(f: &Function, mut visit: impl FnMut(SymbolId)) {
    for value in f.values().filter(|&value| f[value].op != Op::Nop) {
        for &operand in f.operands(value) {
            if matches!(f[operand].op, Op::Symbol | Op::BlockAddress) {
                visit(f[operand].symbol());
            }
        }
    }
}

/// What a symbol's definition names, with repeats.
fn references_of(program: &Program, id: SymbolId) -> Vec<SymbolId> {
    match &program.module[id].kind {
        SymbolKind::Function(_) => {
            let mut found = Vec::new();
            program.body(id).into_iter().for_each(|body| for_each_reference(body, |symbol| found.push(symbol)));
            found
        }
        SymbolKind::Variable(variable) => {
            let addresses = variable.initializer.iter().flat_map(|initializer| &initializer.addresses);
            addresses
                .flat_map(|address| [Some(address.target), address.base])
                .flatten()
                .map(|place| place.symbol())
                .collect()
        }
        SymbolKind::Alias { target, .. } | SymbolKind::IFunc { resolver: target } => vec![*target],
    }
}

/// Puts each function in a later wave than what it refers to, except where that closes a cycle.
fn waves(program: &Program, edges: &IdVec<SymbolId, Vec<SymbolId>>) -> Vec<Vec<SymbolId>> {
    // How many waves must come before one that refers to the symbol. It is 0 while the search is inside it.
    let mut heights: IdVec<SymbolId, Option<usize>> = IdVec::filled(edges.len(), None);
    let mut waves: Vec<Vec<SymbolId>> = Vec::new();
    let mut stack: Vec<(SymbolId, usize)> = program.module.symbol_ids().into_iter().rev().map(|id| (id, 0)).collect();
    while let Some((id, next)) = stack.pop() {
        if next == 0 && heights[id].is_some() {
            continue;
        }
        heights[id] = Some(0);
        // Only what a function calls, or reaches through a constant, can become part of it.
        let is_followed = program.module[id].as_variable().is_none_or(|variable| variable.is_constant);
        let targets = if is_followed { &edges[id][..] } else { &[] };
        if let Some(at) = (next..targets.len()).find(|&at| heights[targets[at]].is_none()) {
            stack.extend([(id, at + 1), (targets[at], 0)]);
            continue;
        }
        let wave = targets.iter().filter_map(|&target| heights[target]).max().unwrap_or(0);
        heights[id] = Some(wave + usize::from(program.body(id).is_some()));
        if program.body(id).is_some() {
            waves.resize(waves.len().max(wave + 1), Vec::new());
            waves[wave].push(id);
        }
    }
    waves
}

/// `informed` are the functions that have changed since they were last simplified.
pub fn bottom_up(
    program: &mut Program,
    session: &Session,
    workers: &mut [Worker],
    informed: &IdSet<SymbolId>,
) -> Result<()> {
    let count = program.module.symbol_count();
    program.bodies.grow(count, None);
    let edges: IdVec<SymbolId, _> = program.bodies.ids().map(|id| references_of(program, id)).collect();
    let mut references = IdVec::filled(count, 0u32);
    edges.iter().flatten().for_each(|&target| references[target] += 1);
    let module = &program.module;
    let structors = module.constructors.iter().chain(&module.destructors).map(|structor| structor.function);
    let personalities = edges.ids().filter_map(|id| module[id].as_function()?.personality);
    let mut members = IdVec::filled(module.comdats.len(), 0u32);
    edges.ids().filter_map(|id| module[id].comdat).for_each(|comdat| members[comdat] += 1);
    let is_held = |&id: &SymbolId| module[id].is_root() || module[id].comdat.is_some_and(|comdat| members[comdat] > 1);
    structors.chain(personalities).chain(edges.ids().filter(is_held)).for_each(|id| references[id] += 1);
    let cx = Context { module, session };
    let mut summaries: IdVec<SymbolId, _> = program
        .bodies
        .iter()
        .map(|body| body.as_ref().map_or(Summary::default(), |body| Summary::of(cx, body)))
        .collect();

    // The functions whose inferred promises may help their callers.
    let mut improved = IdSet::default();
    for wave in waves(program, &edges) {
        let jobs: Vec<_> = wave.into_iter().filter_map(|id| program.bodies[id].take()).collect();
        let cx = Context { module: &program.module, session };
        let callees = Callees { bodies: &program.bodies, summaries: &summaries, references: &references };
        let outcomes = parallel::map(workers, jobs, |worker, body| {
            let (name, is_called) =
                (&cx.module[body.symbol].name, references[body.symbol] > u32::from(cx.module[body.symbol].is_root()));
            let is_informed =
                informed.contains(body.symbol) || edges[body.symbol].iter().any(|&callee| improved.contains(callee));
            worker.combine(cx, body, callees, is_called, is_informed).map_err(|error| error.in_function(name))
        });
        let mut released = Vec::new();
        for outcome in outcomes {
            let outcome = outcome?;
            let id = outcome.body.symbol;
            references.grow(program.module.symbol_count(), 0);
            for_each_reference(&outcome.body, |target| references[target] += 1);
            released.extend(&edges[id]);
            summaries[id] = outcome.summary;
            summaries[id].is_combined = true;
            if let Some(signature) = outcome.signature {
                set_signature(&mut program.module, id, &signature);
                improved.insert(id);
            }
            program.bodies[id] = Some(outcome.body);
        }
        // A body that nothing refers to any more is freed at once.
        while let Some(id) = released.pop() {
            references[id] -= 1;
            if references[id] == 0
                && let Some(body) = program.bodies.get(id).and_then(Option::as_ref)
            {
                for_each_reference(body, |target| released.push(target));
                program.bodies[id] = None;
            }
        }
    }
    Ok(())
}

/// Gives every defined function the module's one personality routine, so that any may take in landing pads.
pub fn share_personality(program: &mut Program) {
    let ids = program.bodies.ids().filter(|&id| program.body(id).is_some()).collect::<Vec<_>>();
    let shared = ids.iter().find_map(|&id| program.module.function(id).personality);
    for id in ids {
        if let SymbolKind::Function(function) = &mut program.module[id].kind {
            function.personality = function.personality.or(shared);
        }
    }
}

/// Takes the personality routine from the functions that have no use for it.
pub fn trim_personality(program: &mut Program) {
    for body in program.bodies.iter().flatten() {
        if let SymbolKind::Function(function) = &mut program.module[body.symbol].kind
            && function.personality.is_some()
            && !body.values().any(|value| matches!(body[value].op, Op::LandingPad | Op::Resume))
        {
            function.personality = None;
        }
    }
}
