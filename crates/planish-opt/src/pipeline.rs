//! The passes that each function goes through, in three phases.

use std::time::Instant;

use planish_ir::{Function, Op, Result, Signature, Value};

use crate::analysis::{Flow, MemoryGraph};
use crate::branches::{Brancher, Stage, thread, twins};
use crate::compact::Copier;
use crate::context::{Context, Fuel, Session};
use crate::duplicate::Duplicator;
use crate::inline::{self, Callees, Inliner, Summary};
use crate::loops::{self, carry, hoist, remove, repeat, rotate, strength, unroll, unswitch, vectorize, widen};
use crate::memory::{collected, dead_stores, heap, loads, rare, results};
use crate::program::attributes;
use crate::simplify::Simplifier;
use crate::sroa::Splitter;
use crate::ssa::SsaBuilder;
use crate::sweep::Sweeper;
use crate::{explain, lower, pack, phis, tail};

/// How many times a function may take in callees. Later rounds find the calls that earlier ones made direct.
const INLINING_ROUNDS: usize = 4;
/// `alwaysinline` is no matter of choice, so it goes on for longer.
const FORCED_INLINING_ROUNDS: usize = 16;

const ALLOCATION_ROUNDS: usize = 3;
const UNSWITCHING_ROUNDS: usize = 2;
/// How many levels of a nest of loops may be unrolled or removed.
const UNROLLING_ROUNDS: usize = 3;

/// One thread's buffers.
#[derive(Default)]
pub struct Worker {
    flow: Flow,
    memory: MemoryGraph,
    ssa: SsaBuilder,
    duplicator: Duplicator,
    copier: Copier,
    sweeper: Sweeper,
    simplifier: Simplifier,
    splitter: Splitter,
    brancher: Brancher,
    inliner: Inliner,
}

/// A function that has taken in its callees, and what its callers need to know.
pub struct Combined {
    pub body: Box<Function>,
    pub summary: Summary,
    pub signature: Option<Signature>,
}

impl Worker {
    /// Drops the little that it keeps from one function of a module to the next.
    pub fn forget_module(&mut self) {
        self.memory.aliases.forget_module();
    }

    /// Runs on each function as it is decoded, and needs no other.
    pub fn prepare(&mut self, cx: Context, f: &mut Function) -> Result<Function> {
        self.flow.forget();
        self.pass(cx, f, "input", |_, _| false)?;
        self.pass(cx, f, "promote", |this, f| {
            if cx.optimizes(f) || cx.is_managed(f) {
                this.splitter.run(cx, f, &mut this.flow, &mut this.ssa);
            }
            lower::expectations(f);
            true
        })?;
        if cx.optimizes(f) {
            self.simplify(cx, f)?;
            self.branches(cx, f, Stage::Joining)?;
        }
        Ok(self.compact(f))
    }

    /// Runs bottom-up over the call graph. `is_informed` tells that there is something new to simplify.
    pub fn combine(
        &mut self,
        cx: Context,
        mut body: Box<Function>,
        callees: Callees,
        is_called: bool,
        is_informed: bool,
    ) -> Result<Combined> {
        let (optimizes, f) = (cx.optimizes(&body), &mut *body);
        self.flow.forget();
        for round in 0..if optimizes { INLINING_ROUNDS } else { FORCED_INLINING_ROUNDS } {
            let inlined = self.pass(cx, f, "inline", |this, f| {
                this.inliner.run(cx, f, &mut this.flow, callees, &mut this.copier, round)
            })?;
            if optimizes && (inlined || round == 0) {
                if !inlined {
                    self.sweep(cx, f);
                }
                self.settle(cx, f, inlined || is_informed)?;
            }
            if !inlined {
                break;
            }
        }
        if optimizes {
            if callees.summaries[f.symbol].is_recursive {
                self.pass(cx, f, "tail", |this, f| tail::remove_recursion(cx, f, &mut this.flow, &mut this.memory))?;
            }
            self.inliner.report_refusals(cx, f);
            self.shrink_loops(cx, f)?;
            self.remove_allocations(cx, f)?;
            self.pass(cx, f, "results", |this, f| {
                this.sweeper.census.has_any([Op::MemCopy])
                    && results::run(cx, f, &mut this.flow, &mut this.memory, &this.sweeper.uses)
            })?;
            self.remove_dead_stores(cx, f)?;
        }
        let signature = (optimizes && is_called && !cx.is_runtime(f.symbol))
            .then(|| attributes::infer(cx, f, &mut self.flow, &mut self.memory))
            .flatten();
        *f = self.compact(f);
        Ok(Combined { summary: Summary::of(cx, f), body, signature })
    }

    /// Tidies a function whose parameters or calls have changed. `has_free_slots` if it may now promote more.
    pub fn revise(&mut self, cx: Context, f: &mut Function, has_free_slots: bool) -> Result<()> {
        self.flow.forget();
        self.pass(cx, f, "calling", |_, _| true)?;
        if has_free_slots {
            self.promote(cx, f)?;
            self.simplify(cx, f)?;
        }
        *f = self.compact(f);
        Ok(())
    }

    /// Runs on the functions that are still needed after inlining.
    pub fn finish(&mut self, cx: Context, f: &mut Function) -> Result<()> {
        self.flow.forget();
        let answered = self.pass(cx, f, "queries", |_, f| {
            let answered = lower::queries(cx, f);
            if answered {
                lower::settled_branches(f);
            }
            answered
        })?;
        if cx.optimizes(f) {
            if answered {
                self.settle(cx, f, true)?;
            } else {
                self.sweep(cx, f);
            }
            if cx.session.options.remarks.is_some() && !cx.session.options.skips_escape_remarks {
                Worker::default().explain(cx, f)?;
            }
            if self.pass(cx, f, "unfold", |this, f| this.inliner.unfold(cx, f, &mut this.flow, &mut this.copier))? {
                self.settle(cx, f, true)?;
            }
            let is_stale = self.branches(cx, f, Stage::Tables)?;
            self.speed_up(cx, f, is_stale)?;
            self.pass(cx, f, "tail", |this, f| tail::mark_calls(cx, f, &mut this.flow, &mut this.memory))?;
            self.pass(cx, f, "lower", |this, f| {
                lower::for_code_generation(cx, f, this.flow.update_cfg(f).cfg.order())
            })?;
            self.pass(cx, f, "twins", |this, f| twins::run(cx, f, &this.flow.update_cfg(f).cfg))?;
            self.branches(cx, f, Stage::Last)?;
        } else if !answered {
            return Ok(());
        }
        *f = self.compact(f);
        Ok(())
    }

    /// A compact copy of a function as it is.
    pub fn snapshot(&mut self, cx: Context, f: &Function) -> Function {
        let mut copy = f.clone();
        self.flow.forget();
        self.sweep(cx, &mut copy);
        self.compact(&mut copy)
    }

    /// Inlines every call of one of `callees`, which are compact, into a function that is otherwise finished.
    pub fn inline_late(&mut self, cx: Context, f: &mut Function, callees: &[&Function]) -> Result<()> {
        self.flow.forget();
        if self.pass(cx, f, "inline", |this, f| inline::inline_all(cx, f, callees, &mut this.copier))? {
            if cx.optimizes(f) {
                self.simplify(cx, f)?;
                self.branches(cx, f, Stage::Last)?;
            }
            *f = self.compact(f);
        }
        Ok(())
    }

    /// The loop passes that make a function smaller or simpler, which its callers should see.
    fn shrink_loops(&mut self, cx: Context, f: &mut Function) -> Result<()> {
        for _ in 0..UNROLLING_ROUNDS {
            if !self.flow.has_cycle(f) {
                break;
            }
            self.canonicalize(cx, f)?;
            let mut changed = self.pass(cx, f, "unroll", |this, f| {
                unroll::run(cx, f, &mut this.flow, &mut this.duplicator, &mut this.ssa)
            })?;
            changed |= self.pass(cx, f, "remove", |this, f| {
                remove::run(cx, f, &mut this.flow, &mut this.memory, &this.sweeper.uses)
            })?;
            if !changed {
                self.branches(cx, f, Stage::Joining)?;
                break;
            }
            self.settle(cx, f, true)?;
        }
        Ok(())
    }

    /// Each round may free the objects that those of the last one held.
    fn remove_allocations(&mut self, cx: Context, f: &mut Function) -> Result<()> {
        for _ in 0..ALLOCATION_ROUNDS {
            let changed = self.pass(cx, f, "escape", |this, f| {
                heap::run(cx, f, &mut this.flow, &mut this.memory)
                    || collected::run(cx, f, &mut this.flow)
                    || rare::run(cx, f, &mut this.flow)
            })?;
            if !changed {
                break;
            }
            self.settle(cx, f, true)?;
        }
        Ok(())
    }

    /// Finds what each escape costs, with the passes that escapes hinder.
    fn explain(&mut self, cx: Context, f: &Function) -> Result<()> {
        let options = &crate::Options { observer: None, remarks: None, fuel: None, ..*cx.session.options };
        let session = &Session {
            options,
            fuel: Fuel::new(None),
            elisions: Default::default(),
            routines: cx.session.routines.clone(),
        };
        let quiet = Context { session, ..cx };
        explain::report_escapes(cx, f, |f, object: Value| {
            self.flow.forget();
            self.memory.aliases.excuse(object);
            self.sweep(quiet, f);
            self.remove_allocations(quiet, f)?;
            self.settle(quiet, f, true)?;
            self.speed_up(quiet, f, false)?;
            self.remove_dead_stores(quiet, f).map(drop)
        })
    }

    /// The passes that trade size for speed.
    fn speed_up(&mut self, cx: Context, f: &mut Function, mut is_stale: bool) -> Result<()> {
        let has_loops = self.flow.has_cycle(f);
        if has_loops {
            self.canonicalize(cx, f)?;
            if self.pass(cx, f, "rotate", |this, f| {
                rotate::run(cx, f, &mut this.flow, &mut this.duplicator, &mut this.ssa)
            })? {
                self.canonicalize(cx, f)?;
                is_stale = true;
            }
            if self.pass(cx, f, "widen", |this, f| widen::run(cx, f, &mut this.flow))? | is_stale {
                self.simplify(cx, f)?;
                self.branches(cx, f, Stage::Joining)?;
                self.canonicalize(cx, f)?;
            }
            is_stale = self.hoist(cx, f)?;
            for _ in 0..UNSWITCHING_ROUNDS {
                if !self.pass(cx, f, "unswitch", |this, f| {
                    unswitch::run(cx, f, &mut this.flow, &mut this.duplicator, &mut this.ssa)
                })? {
                    break;
                }
                self.branches(cx, f, Stage::Joining)?;
                self.canonicalize(cx, f)?;
                self.hoist(cx, f)?;
                is_stale = true;
            }
            let mut has_guards = self.pass(cx, f, "vectorize", |this, f| {
                let repair = (&mut this.duplicator, &mut this.ssa);
                vectorize::run(cx, f, &mut this.flow, &mut this.memory, repair, &this.sweeper.uses)
            })?;
            is_stale |= self.pass(cx, f, "carry", |this, f| carry::run(cx, f, &mut this.flow, &mut this.memory))?;
            is_stale |= self.pass(cx, f, "strength", |this, f| strength::run(cx, f, &mut this.flow))?;
            has_guards |= self.pass(cx, f, "repeat", |this, f| {
                repeat::run(cx, f, &mut this.flow, &mut this.duplicator, &mut this.ssa)
            })?;
            // What decides how often a new loop runs may not change in the loop around it.
            if has_guards && self.flow.loops.ids().any(|id| self.flow.loops.has_children(id)) {
                self.simplify(cx, f)?;
                self.hoist(cx, f)?;
            }
            is_stale |= has_guards;
        }
        let has_new_phis = self.pass(cx, f, "loads", |this, f| loads::run(cx, f, &mut this.flow, &mut this.memory))?;
        // A tag that went through memory may now settle a branch, and then nothing may read it there.
        let is_threaded = has_new_phis && self.thread(cx, f)?;
        if is_stale || has_new_phis {
            self.simplify(cx, f)?;
        }
        if is_threaded {
            self.branches(cx, f, Stage::Joining)?;
        }
        if has_new_phis && self.sweeper.census.has_any([Op::Slot]) {
            self.remove_dead_stores(cx, f)?;
        }
        self.pass(cx, f, "pack", |this, f| {
            this.sweeper.census.has_any([Op::Store])
                && pack::run(cx, f, &mut this.flow, &mut this.memory, &this.sweeper.uses)
        })?;
        Ok(())
    }

    fn hoist(&mut self, cx: Context, f: &mut Function) -> Result<bool> {
        self.pass(cx, f, "hoist", |this, f| hoist::run(cx, f, &mut this.flow, &mut this.memory, &mut this.ssa))
    }

    fn remove_dead_stores(&mut self, cx: Context, f: &mut Function) -> Result<bool> {
        self.pass(cx, f, "stores", |this, f| {
            this.sweeper.census.has_any([Op::Store, Op::MemCopy, Op::MemMove, Op::MemSet])
                && dead_stores::run(cx, f, &mut this.flow, &mut this.memory, &this.sweeper.uses)
        })
    }

    fn canonicalize(&mut self, cx: Context, f: &mut Function) -> Result<bool> {
        self.pass(cx, f, "loops", |this, f| loops::canonicalize(f, &mut this.flow))
    }

    /// The scalar passes, repeated a few times for as long as they feed each other.
    fn settle(&mut self, cx: Context, f: &mut Function, is_fresh: bool) -> Result<()> {
        let mut is_stale = self.promote(cx, f)? | is_fresh;
        for round in 0..3 {
            let mut is_reshaped = false;
            if is_stale {
                let version = f.edge_version();
                self.simplify(cx, f)?;
                is_reshaped = f.edge_version() != version;
                is_reshaped |= self.branches(cx, f, Stage::Joining)?;
                is_reshaped |= self.promote(cx, f)?;
            }
            is_reshaped |= round < 2 && self.move_into_phis(cx, f)?;
            is_stale = is_reshaped | (round < 2 && self.thread(cx, f)?);
            if !is_stale {
                break;
            }
        }
        if self.branches(cx, f, Stage::Selects)? | self.move_into_phis(cx, f)? {
            self.simplify(cx, f)?;
            self.branches(cx, f, Stage::Joining)?;
        }
        Ok(())
    }

    fn move_into_phis(&mut self, cx: Context, f: &mut Function) -> Result<bool> {
        self.pass(cx, f, "phis", |this, f| phis::run(cx, f, &mut this.flow, &this.sweeper.uses))
    }

    fn promote(&mut self, cx: Context, f: &mut Function) -> Result<bool> {
        self.pass(cx, f, "promote", |this, f| {
            this.sweeper.census.has_any([Op::Slot]) && this.splitter.run(cx, f, &mut this.flow, &mut this.ssa)
        })
    }

    fn simplify(&mut self, cx: Context, f: &mut Function) -> Result<bool> {
        self.pass(cx, f, "simplify", |this, f| {
            this.simplifier.run(cx, f, &mut this.flow, &mut this.memory, &mut this.sweeper.uses);
            true
        })
    }

    /// Returns whether it made something for the simplifier.
    fn branches(&mut self, cx: Context, f: &mut Function, stage: Stage) -> Result<bool> {
        let mut has_news = false;
        self.pass(cx, f, "branches", |this, f| {
            let cfg = &this.flow.update_cfg(f).cfg;
            let changed;
            (changed, has_news) = this.brancher.run(cx, f, cfg, stage);
            changed
        })?;
        Ok(has_news)
    }

    fn thread(&mut self, cx: Context, f: &mut Function) -> Result<bool> {
        self.pass(cx, f, "thread", |this, f| thread::run(cx, f, &mut this.flow, &mut this.duplicator, &mut this.ssa))
    }

    /// Runs a pass, which returns whether it changed the function, and tidies up after it.
    fn pass(
        &mut self,
        cx: Context,
        f: &mut Function,
        name: &'static str,
        run: impl FnOnce(&mut Self, &mut Function) -> bool,
    ) -> Result<bool> {
        let observed = cx.session.options.observer.map(|observer| (observer, Instant::now()));
        let changed = planish_ir::activity::during(name, &*cx.module[f.symbol].name, || {
            let changed = run(self, f);
            if changed {
                self.sweep(cx, f);
            }
            changed
        });
        if let Some((observer, start)) = observed {
            observer.after_pass(name, start.elapsed(), cx.module, f)?;
        }
        Ok(changed)
    }

    fn sweep(&mut self, cx: Context, f: &mut Function) {
        self.sweeper.run(cx, f, &self.flow.update_cfg(f).cfg);
    }

    fn compact(&mut self, f: &mut Function) -> Function {
        self.copier.compact(f, &self.flow.update_cfg(f).cfg)
    }
}
