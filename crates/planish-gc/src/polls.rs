//! Places calls to `gc.safepoint_poll` so that no thread runs for long without one.
//!
//! Code runs for long only in a cycle. So there is a poll on each back edge, and at the entry of each function that
//! may be part of a cycle of calls. A call out of the module is taken to poll.

use planish_ir::{
    Block, Builder, Cfg, Dominators, Error, Flow, FnFlags, Function, IdSet, IdVec, Loop, Loops, Op, Program, Result,
    SymbolId, Value,
};

use crate::edit::is_reference;
use crate::is_collected;
use crate::runtime::{self, Hook, Runtime};
use crate::safepoints::{Callee, classify};

/// An innermost loop needs no poll if it is known to turn at most this often.
const SHORT_TRIPS: u64 = 1024;
/// How many dominators of a back edge are searched for a call.
const DOMINATOR_BUDGET: usize = 64;

pub fn place(program: &mut Program, runtime: &Runtime) -> Result<()> {
    let is_polled = |&id: &SymbolId| {
        let is_naked = || program.module.signature_of(id).flags.intersects(FnFlags::NAKED | FnFlags::GC_LEAF);
        program.body(id).is_some() && is_collected(&program.module, id) && !runtime.has(id) && !is_naked()
    };
    let polled: Vec<SymbolId> = program.bodies.ids().filter(is_polled).collect();
    let Some(poll) = runtime.get(Hook::Poll) else {
        let missing = Error::new("polls need the function `gc.safepoint_poll`, which is missing from the module");
        return if polled.is_empty() { Ok(()) } else { Err(missing) };
    };
    let needs_none = privately_bounded(program);
    let polls_on_entry: IdSet<_> = polled.iter().copied().filter(|&id| !needs_none.contains(id)).collect();
    let mut flow = Flow::default();
    for id in polled {
        let Some(body) = program.body(id) else { continue };
        let polls = |value: Value| match classify(program, body, value) {
            Callee::Leaf => false,
            Callee::Known(callee) => polls_on_entry.contains(callee),
            Callee::Unknown => body.callee(value).is_none_or(|callee| !runtime.has(callee) || callee == poll),
        };
        flow.forget();
        let Flow { cfg, dominators, loops, .. } = flow.update_loops(body);
        let edges = Cycles { cfg, dominators, loops }.unbounded_edges(body, polls);
        let (module, Some(body)) = (&program.module, &mut program.bodies[id]) else { continue };
        let mut places: IdSet<Value> =
            polls_on_entry.contains(id).then(|| body.body_start(Function::ENTRY)).into_iter().collect();
        for (from, header) in edges {
            // Before a branch, the poll would stand between a comparison and its use; on these it cannot stand at all.
            let place = match body[body.terminator(from)].op {
                Op::Jump => body.terminator(from),
                _ => body.body_start(header),
            };
            places.insert(place);
        }
        for place in places.iter() {
            runtime::call(&mut Builder::before(module, body, place), poll, &[]);
        }
    }
    Ok(())
}

/// The functions that only this module calls, directly, and that reach no cycle of calls within it.
fn privately_bounded(program: &Program) -> IdSet<SymbolId> {
    let module = &program.module;
    let mut callers: IdVec<SymbolId, Vec<SymbolId>> = IdVec::filled(module.symbol_count(), Vec::new());
    let mut unsettled_calls = IdVec::<SymbolId, u32>::filled(module.symbol_count(), 0);
    let mut is_exposed = IdSet::default();
    for body in program.bodies.iter().flatten() {
        for value in body.placed() {
            if let Callee::Known(callee) = classify(program, body, value) {
                callers[callee].push(body.symbol);
                unsettled_calls[body.symbol] += 1;
            }
            let operands = body.operands(value).iter().skip(usize::from(body[value].op.is_call()));
            is_exposed
                .extend(operands.map(|&operand| &body[operand]).filter(|it| it.op == Op::Symbol).map(|it| it.symbol()));
        }
    }
    is_exposed.extend(module.symbol_ids().into_iter().flat_map(|id| module[id].references()));
    let mut settled: Vec<SymbolId> = program.bodies.ids().filter(|&id| unsettled_calls[id] == 0).collect();
    let mut bounded = IdSet::default();
    while let Some(id) = settled.pop() {
        if module[id].linkage.is_local() && !module[id].is_root() && !is_exposed.contains(id) {
            bounded.insert(id);
        }
        for &caller in &callers[id] {
            unsettled_calls[caller] -= 1;
            settled.extend((unsettled_calls[caller] == 0).then_some(caller));
        }
    }
    bounded
}

struct Cycles<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
}

impl Cycles<'_> {
    /// The edges that close a cycle which nothing bounds.
    fn unbounded_edges(&self, body: &Function, polls: impl Fn(Value) -> bool) -> Vec<(Block, Block)> {
        let polling: IdSet<_> =
            self.cfg.order().iter().copied().filter(|&block| body.insts(block).any(&polls)).collect();
        let allocating = self.inside_allocations(body);
        let mut edges = Vec::new();
        for &header in self.cfg.order().iter().filter(|&&header| !allocating.contains(header)) {
            for &from in self.cfg.predecessors(header).iter().filter(|&&from| self.cfg.is_retreating(from, header)) {
                let is_bounded =
                    self.loops.headed_by(header).filter(|&id| self.loops.contains(id, from)).is_some_and(|id| {
                        let always_run = std::iter::successors(Some(from), |&block| self.dominators.parent(block));
                        let mut always_run =
                            always_run.take(DOMINATOR_BUDGET).take_while(|&block| self.loops.contains(id, block));
                        always_run.any(|block| polling.contains(block) || self.counts_briefly(body, id, block))
                    });
                edges.extend((!is_bounded).then_some((from, header)));
            }
        }
        edges
    }

    /// Whether `block` leaves an innermost loop after a few turns, by a counter with a constant start, step and end.
    fn counts_briefly(&self, body: &Function, id: Loop, block: Block) -> bool {
        let turns = || {
            let branch = Some(&body[body.terminator(block)]).filter(|branch| branch.op == Op::Branch)?;
            let stays_if = body.successors(block).position(|target| !self.loops.contains(id, target))? == 1;
            let compare = Some(&body[branch.args[0]]).filter(|compare| compare.op == Op::ICmp)?;
            let (tested, end) = (compare.args[0], body.as_word(compare.args[1])?);
            let counter = if body[tested].op == Op::Add { body[tested].args[0] } else { tested };
            let is_counter = body[counter].op == Op::Phi && body.block_of(counter) == Some(self.loops.header(id));
            let &[a, b] = is_counter.then(|| body.operands(counter))? else { return None };
            let (start, next) = body.as_word(a).map(|start| (start, b)).or_else(|| Some((body.as_word(b)?, a)))?;
            let is_step =
                body[next].op == Op::Add && body[next].args[0] == counter && (tested == counter || tested == next);
            let (step, ty) = (body.as_word(is_step.then(|| body[next].args[1])?)?, body.ty(counter));
            let at_turn =
                |turn: u64| start.wrapping_add((turn + u64::from(tested == next)).wrapping_mul(step)) & ty.mask();
            (0..SHORT_TRIPS).find(|&turn| {
                planish_ir::eval::words(compare, ty, [at_turn(turn), end, 0])
                    .is_ok_and(|holds| (holds != 0) != stays_if)
            })
        };
        !self.loops.has_children(id) && turns().is_some()
    }

    /// The blocks that start while an object is taken from a bump pointer but has no header yet.
    fn inside_allocations(&self, body: &Function) -> IdSet<Block> {
        let bumped = |store: Value| {
            let [cell, next, _] = body[store].args;
            let object = Some(next)
                .filter(|&next| body[store].op == Op::Store && body[next].op == Op::PtrAdd)
                .map(|next| body[next].args[0])?;
            (is_reference(body, object)
                && !is_reference(body, cell)
                && body[object].op == Op::Load
                && body[object].args[0] == cell)
                .then_some(object)
        };
        let mut inside = IdSet::default();
        for (store, object) in body.placed().filter_map(|store| Some((store, bumped(store)?))) {
            let is_object =
                |value: Value| value == object || body[value].op == Op::Phi && body.operands(value).contains(&object);
            // It is whole once its first word is written, or once it is handed on.
            let completes = |value: Value| match body[value].op {
                Op::Store | Op::Return => body.operands(value).iter().copied().any(is_object),
                op => op.is_call(),
            };
            let mut pending = vec![body.next(store)];
            while let Some(first) = pending.pop() {
                if !std::iter::successors(first, |&value| body.next(value)).any(completes) {
                    let successors = first
                        .and_then(|first| body.block_of(first))
                        .into_iter()
                        .flat_map(|block| body.successors(block));
                    // A loop around the whole allocation still needs its poll.
                    let is_later =
                        |block: &Block| !self.dominators.dominates(*block, body.block_of(store).unwrap_or(*block));
                    pending.extend(
                        successors
                            .filter(is_later)
                            .filter(|&block| inside.insert(block))
                            .map(|block| body.first(block)),
                    );
                }
            }
        }
        inside
    }
}
