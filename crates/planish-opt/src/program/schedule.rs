//! Optimizes functions bottom-up, in waves that may each run in parallel.
//!
//! A wave sees the rest of the program as it was when the wave began, so the result does not depend on threads.

use planish_ir::{Function, IdSet, IdVec, Op, Program, Result, SymbolId, SymbolKind, parallel};

use super::library::set_signature;
use super::waves::{self, Edges};
use crate::context::{Context, Session};
use crate::inline::{Callees, Summary};
use crate::pipeline::Worker;

fn symbols_in(body: &Function) -> Vec<SymbolId> {
    body.referenced_symbols().collect()
}

/// What a symbol's definition names, with repeats.
fn references_of(program: &Program, id: SymbolId) -> Vec<SymbolId> {
    match &program.module[id] {
        function if function.as_function().is_some() => program.body(id).map_or(Vec::new(), symbols_in),
        other => other.references().collect(),
    }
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
    let cx = Context { module: &program.module, session };
    let survey =
        |id| (references_of(program, id), program.body(id).map_or(Summary::default(), |body| Summary::of(cx, body)));
    let (mut edges, mut summaries): (Edges, IdVec<SymbolId, _>) =
        parallel::map(workers, program.bodies.ids().collect(), |_, id| survey(id)).into_iter().unzip();
    let mut references = IdVec::filled(count, 0u32);
    edges.iter().flatten().for_each(|&target| references[target] += 1);
    let module = &program.module;
    let structors = module.constructors.iter().chain(&module.destructors).map(|structor| structor.function);
    let personalities = edges.ids().filter_map(|id| module[id].as_function()?.personality);
    let mut members = IdVec::filled(module.comdats.len(), 0u32);
    edges.ids().filter_map(|id| module[id].comdat).for_each(|comdat| members[comdat] += 1);
    let is_held = |&id: &SymbolId| module[id].is_root() || module[id].comdat.is_some_and(|comdat| members[comdat] > 1);
    structors.chain(personalities).chain(edges.ids().filter(is_held)).for_each(|id| references[id] += 1);

    // The functions whose inferred promises may help their callers.
    let mut improved = IdSet::default();
    for wave in waves::divide(program, &edges, &references) {
        let jobs: Vec<_> =
            wave.into_iter().filter_map(|(id, weight)| Some((program.bodies[id].take()?, weight))).collect();
        let cx = Context { module: &program.module, session };
        let callees = Callees { bodies: &program.bodies, summaries: &summaries, references: &references };
        let outcomes = parallel::map_weighted(
            workers,
            jobs,
            |job| job.1,
            |worker, (body, _)| {
                let (name, is_called) = (
                    &cx.module[body.symbol].name,
                    references[body.symbol] > u32::from(cx.module[body.symbol].is_root()),
                );
                let is_informed = informed.contains(body.symbol)
                    || edges[body.symbol].iter().any(|&callee| improved.contains(callee));
                let outcome = worker
                    .combine(cx, body, callees, is_called, is_informed)
                    .map_err(|error| error.in_function(name))?;
                let targets = symbols_in(&outcome.body);
                Result::Ok((outcome, targets))
            },
        );
        let mut released = Vec::new();
        for outcome in outcomes {
            let (outcome, targets) = outcome?;
            let id = outcome.body.symbol;
            references.grow(program.module.symbol_count(), 0);
            targets.iter().for_each(|&target| references[target] += 1);
            released.extend(std::mem::replace(&mut edges[id], targets));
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
            if references[id] == 0 && program.bodies.get_mut(id.0 as usize).and_then(Option::take).is_some() {
                released.append(&mut edges[id]);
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
