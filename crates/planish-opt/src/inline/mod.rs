//! Replaces calls with the bodies of their callees, which are usually optimized already.

mod cost;
mod splice;

use planish_ir::{Block, Convention, FnFlags, Frequencies, Function, IdVec, Op, ParamFlags, SymbolId, Tail, Value};

pub use self::cost::Summary;
use self::cost::{Estimator, Site};
use crate::analysis::{Call, Flow};
use crate::compact::Copier;
use crate::context::Context;

/// A function with more values than this takes in only callees that are no larger than their calls.
const MAX_CALLER_SIZE: usize = 60_000;
/// A call is cold if it is made less often than this for each call of its function.
const COLD_FREQUENCY: f32 = 0.02;
const LOOP_COLD_SCALE: f32 = 0.25;

/// What the inliner may see of the other functions.
#[derive(Clone, Copy)]
pub struct Callees<'a> {
    /// A body that some thread is working on is missing.
    pub bodies: &'a IdVec<SymbolId, Option<Box<Function>>>,
    pub summaries: &'a IdVec<SymbolId, Summary>,
    /// How many instructions and initializers name each symbol.
    pub references: &'a IdVec<SymbolId, u32>,
}

#[derive(Default)]
pub struct Inliner {
    estimator: Estimator,
    sites: Vec<(Value, SymbolId)>,
    frequencies: Frequencies,
    has_frequencies: bool,
    /// The calls that the last run left, each with its callee and the reason.
    refusals: Vec<(Value, SymbolId, &'static str)>,
}

impl Inliner {
    /// Inlines the calls that are worth it, but none that this brings in. Returns whether there were any.
    pub fn run(
        &mut self,
        cx: Context,
        f: &mut Function,
        flow: &mut Flow,
        callees: Callees,
        copier: &mut Copier,
        round: usize,
    ) -> bool {
        self.has_frequencies = false;
        self.refusals.clear();
        let (mut size, optimizes) = (f.value_count(), cx.optimizes(f));
        for position in 0..flow.update_cfg(f).cfg.order().len() {
            let block = flow.cfg.order()[position];
            for call in f.insts(block).filter(|&value| matches!(f[value].op, Op::Call | Op::Invoke)) {
                let Some((symbol, callee)) =
                    f.callee(call).and_then(|symbol| Some((symbol, callees.bodies.get(symbol)?.as_deref()?)))
                else {
                    continue;
                };
                let (site, summary) = (Call::of(cx, f, call), &callees.summaries[symbol]);
                let is_forced =
                    site.flags.contains(FnFlags::ALWAYS_INLINE) && !site.site.flags.contains(FnFlags::NO_INLINE);
                let is_optional = optimizes && !site.flags.intersects(FnFlags::NO_INLINE | FnFlags::OPTIMIZE_NONE);
                let obstacle = match () {
                    () if !(is_forced || is_optional) || cx.is_runtime(symbol) => Some("its attributes forbid that"),
                    () if summary.is_recursive => Some("it calls itself"),
                    () if !is_forced && callee.may_have_slots() && protection(cx, callee) > protection(cx, f) => {
                        Some("its stack is protected, and the caller's is less so")
                    }
                    () if !summary.is_inlinable => Some("it depends on having a frame or labels of its own"),
                    () if summary.must_jump && f[call].tail() == Tail::Must => Some("its tail calls must stay jumps"),
                    () if summary.passes_wide_vectors && !is_forced && !has_features_of(cx, symbol, f.symbol) => {
                        Some("its own calls would pass their vectors in wider registers")
                    }
                    () => (!is_compatible(cx, f, call, &site, symbol)).then_some(
                        "it may be replaced at link time, or its types, features or runtime differ from the caller's",
                    ),
                };
                if let Some(reason) = obstacle {
                    self.refusals.push((call, symbol, reason));
                    continue;
                }
                // A small function with many callers is better off without its slow path, so that they can take it in.
                let is_slow_path = block != Function::ENTRY
                    && callees.summaries[f.symbol].is_small()
                    && callees.references[f.symbol] > 0;
                let is_last = round == 0
                    && callees.references[symbol] == 1
                    && cx.module[symbol].linkage.is_local()
                    && !is_slow_path;
                let site = Site {
                    call,
                    flags: site.flags,
                    is_cold: !is_forced && !summary.is_tiny() && self.is_cold(cx, f, flow, block),
                    is_last,
                    is_full: size > MAX_CALLER_SIZE,
                };
                let is_recursive = callees.summaries[f.symbol].is_recursive;
                if is_forced
                    || (!(is_recursive && summary.has_large_frame)
                        && self.estimator.is_worthwhile(cx, f, &site, callee, summary)
                        && cx.spend())
                {
                    size += callee.value_count();
                    self.sites.push((call, symbol));
                    crate::explain::inlined(cx, f, call, symbol);
                } else {
                    self.refusals.push((
                        call,
                        symbol,
                        if site.is_cold { "it is too large for a call that is seldom made" } else { "it is too large" },
                    ));
                }
            }
        }
        let changed = !self.sites.is_empty();
        // Going backwards, each split moves only the instructions up to the next call.
        while let Some((call, symbol)) = self.sites.pop() {
            if let Some(callee) = &callees.bodies[symbol] {
                splice::inline(cx, f, call, callee, copier);
            }
        }
        changed
    }

    /// Inlines a small function into itself, once, if it seldom calls anything else. That halves the calls of a
    /// walk over a tree, and the half that goes is the one that finds a leaf and returns at once.
    pub fn unfold(&mut self, cx: Context, f: &mut Function, flow: &mut Flow, copier: &mut Copier) -> bool {
        let sites: Vec<Value> = f.direct_calls().filter(|call| call.1 == f.symbol).map(|call| call.0).collect();
        let is_allowed = |&call: &Value| {
            let site = Call::of(cx, f, call);
            !site.flags.contains(FnFlags::NO_INLINE)
                && f[call].tail() != Tail::Must
                && is_compatible(cx, f, call, &site, f.symbol)
        };
        if sites.is_empty()
            || cx.prefers_size(f)
            || cx.is_runtime(f.symbol)
            || !Summary::of(cx, f).may_repeat(sites.len())
            || !sites.iter().all(is_allowed)
        {
            return false;
        }
        self.has_frequencies = false;
        let mut others = f.values().filter(|value| f[*value].op.is_call() && !sites.contains(value));
        if !others.all(|call| f.block_of(call).is_none_or(|block| self.is_cold(cx, f, flow, block))) || !cx.spend() {
            return false;
        }
        let original = copier.compact(&mut f.clone(), &flow.update_cfg(f).cfg);
        sites.iter().rev().for_each(|&call| splice::inline(cx, f, call, &original, copier));
        true
    }

    pub fn report_refusals(&self, cx: Context, f: &Function) {
        self.refusals
            .iter()
            .for_each(|&(call, callee, reason)| crate::explain::not_inlined(cx, f, call, callee, reason));
    }

    fn is_cold(&mut self, cx: Context, f: &Function, flow: &mut Flow, block: Block) -> bool {
        if block == Function::ENTRY {
            return false;
        }
        if !std::mem::replace(&mut self.has_frequencies, true) {
            self.frequencies.compute(cx.module, f, &flow.update_loops(f).loops);
        }
        // Each case of an interpreter's loop is rare, but together they are the whole of its work.
        let scale = if flow.update_loops(f).loops.depth(block) > 0 { LOOP_COLD_SCALE } else { 1.0 };
        self.frequencies[block] < COLD_FREQUENCY * scale
    }
}

/// Inlines every call of one of `callees`. Returns whether there were any.
pub fn inline_all(cx: Context, f: &mut Function, callees: &[&Function], copier: &mut Copier) -> bool {
    let body = |call: Value| callees.iter().find(|callee| f.callee(call) == Some(callee.symbol));
    let calls =
        f.blocks().flat_map(|block| f.insts(block)).filter(|&value| matches!(f[value].op, Op::Call | Op::Invoke));
    let sites: Vec<_> = calls.filter_map(|call| Some((call, *body(call)?))).collect();
    sites.iter().rev().for_each(|&(call, callee)| splice::inline(cx, f, call, callee, copier));
    !sites.is_empty()
}

/// Greater for a stronger kind of stack protector.
fn protection(cx: Context, f: &Function) -> u64 {
    (cx.signature(f).flags & (FnFlags::PROTECT_STACK | FnFlags::PROTECT_STACK_STRONG | FnFlags::PROTECT_STACK_ALWAYS))
        .bits()
}

/// Whether one function has all the processor features of another.
fn has_features_of(cx: Context, function: SymbolId, other: SymbolId) -> bool {
    let [own, theirs] = [function, other].map(|symbol| cx.module.function(symbol).attributes);
    own == theirs || (cx.machine().can_inline)(&cx.module.attributes[own], &cx.module.attributes[theirs])
}

/// Whether the callee's body means in the caller what the call does.
fn is_compatible(cx: Context, f: &Function, call: Value, site: &Call, symbol: SymbolId) -> bool {
    let module = cx.module;
    let (caller, callee, declared) = (module.function(f.symbol), module.function(symbol), module.signature_of(symbol));
    let passes = |(given, taken): (&planish_ir::Param, &planish_ir::Param)| {
        given.ty == taken.ty && !(given.flags ^ taken.flags).contains(ParamFlags::BY_VALUE)
    };
    let types_match = site.site.params.len() >= declared.params.len()
        && site.site.params.iter().zip(&declared.params).all(passes)
        && site.site.results.iter().map(|result| result.ty).eq(declared.results.iter().map(|result| result.ty));
    let has_features = site.flags.contains(FnFlags::ALWAYS_INLINE) || has_features_of(cx, f.symbol, symbol);
    let modes = FnFlags::STRICT_FP | FnFlags::NULL_IS_VALID;
    types_match
        && has_features
        && site.site.site.is_none_or(|own| own == planish_ir::Site { has_deopt: own.has_deopt, ..Default::default() })
        && !site.site.params.iter().any(|param| param.flags.contains(ParamFlags::GC_LIVE))
        && !module.is_interposable(symbol)
        && (f[call].tail() != Tail::Must || declared.convention == Convention::Tail)
        && cx.signature(f).flags.contains(declared.flags & modes)
        && (callee.gc.is_none() || callee.gc == caller.gc)
        && (callee.personality.is_none() || callee.personality == caller.personality)
}
