//! Gives functions the interface that suits their direct callers.
//!
//! A function whose callers are all known changes in place. Any other is split: its symbol keeps the platform's
//! convention, and direct calls go to a private body. Nothing is split unless a [`Plan`] shows a gain, so there is
//! never anything to fold back.
//!
//! Callees are planned before their callers, because a pointer that a caller only passed on may then be only read.

mod merge;
mod pieces;
mod plan;
mod report;
mod rewrite;
mod specialize;
mod survey;

use planish_ir::{Function, IdVec, Program, Result, SymbolId, bottom_up_waves, parallel};

pub use self::merge::merge_identical;
use self::plan::{Plan, Planner};
pub use self::specialize::specialize;
use crate::context::{Context, Session};
use crate::pipeline::Worker;

/// The plan of each function that has one, and the wave in which it was made.
type Plans = IdVec<SymbolId, Option<(usize, Box<Plan>)>>;

/// Makes the calls of `f` follow the plans that `is_due` picks by their wave. Returns whether that may let a slot of
/// `f` be promoted, if there were any.
fn follow_plans(cx: Context, f: &mut Function, plans: &Plans, is_due: impl Fn(usize) -> bool) -> Option<bool> {
    let plan_of = |(call, callee)| Some((call, &*plans.get(callee)?.as_ref().filter(|(wave, _)| is_due(*wave))?.1));
    let calls: Vec<_> = f.direct_calls().filter_map(plan_of).collect();
    let is_optimized = cx.optimizes(f);
    let follow = |(call, plan): (_, &Plan)| {
        let follows = is_optimized && survey::is_ordinary_call(cx, f, call, &plan.old);
        follows.then(|| rewrite::call(cx.module, f, call, plan))
    };
    calls.into_iter().filter_map(follow).reduce(|any, frees_slot| any | frees_slot)
}

pub fn run(program: &mut Program, session: &Session, workers: &mut [Worker]) -> Result<()> {
    let usages = survey::usages(program, session);
    let cx = Context { module: &program.module, session };
    let candidate = |id| {
        let body = program.body(id).filter(|body| plan::may_gain(cx, body, &usages[id]))?;
        Some((id, body.direct_calls().map(|(_, callee)| callee).collect()))
    };
    let candidates: Vec<_> = program.module.symbol_ids().into_iter().filter_map(candidate).collect();

    let mut states: Vec<_> = workers.iter_mut().map(|worker| (worker, Planner::default())).collect();
    let mut plans: Plans = IdVec::filled(usages.len(), None);
    // For each body, the first wave whose plans its calls do not follow yet, and whether its parameters have changed.
    let mut progress = IdVec::filled(usages.len(), (0, false));
    for (wave, members) in bottom_up_waves(&candidates).into_iter().enumerate() {
        let jobs = members.into_iter().filter_map(|id| program.bodies[id].take()).collect();
        let cx = Context { module: &program.module, session };
        let outcomes = parallel::map(&mut states, jobs, |(worker, planner), mut body: Box<Function>| {
            if let Some(frees_slot) = follow_plans(cx, &mut body, &plans, |_| true) {
                worker.revise(cx, &mut body, frees_slot)?;
            }
            let plan = planner.plan(cx, &body, &usages[body.symbol]).filter(|_| cx.spend());
            Result::Ok((plan.inspect(|plan| report::plan(cx, &body, plan)), body))
        });
        for outcome in outcomes {
            let (plan, mut body) = outcome?;
            let id = body.symbol;
            progress[id].0 = wave;
            if let Some(mut plan) = plan {
                let entry = rewrite::function(&mut program.module, &mut body, &mut plan);
                program.bodies.grow(program.module.symbol_count(), None);
                progress.grow(program.module.symbol_count(), (0, false));
                program.bodies[id] = entry.map(Box::new);
                progress[plan.body] = (wave, true);
                plans[id] = Some((wave, Box::new(plan)));
            }
            let id = body.symbol;
            program.bodies[id] = Some(body);
        }
    }
    if plans.iter().all(Option::is_none) {
        return Ok(());
    }

    let cx = Context { module: &program.module, session };
    let outcomes = parallel::map(&mut states, program.bodies.iter_mut().flatten().collect(), |(worker, _), body| {
        let (first, is_changed) = progress[body.symbol];
        let frees_slot = follow_plans(cx, body, &plans, |wave| wave >= first) == Some(true);
        if frees_slot || is_changed { worker.revise(cx, body, true) } else { Ok(()) }
    });
    outcomes.into_iter().collect()
}
