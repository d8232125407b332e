//! Records each function after each pass that changes it.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use planish::Monitor;
use planish::ir::{Cfg, Function, Module, SymbolId};
use planish::listing::{self, Line, display_name};
use serde_json::{Value, json};

/// What became of one function of the input, and of the copies that the optimizer made of it.
#[derive(Default)]
pub struct History {
    pub source: Option<(PathBuf, u32)>,
    /// Each distinct line of any snapshot.
    pub lines: Vec<Line>,
    /// For the function and each copy, every pass that changed it and the numbers of its lines afterwards.
    pub symbols: BTreeMap<String, Vec<(&'static str, Vec<u32>)>>,
    numbers: HashMap<Line, u32>,
}

impl History {
    /// Each snapshot's name, the position of the one that it is a change of, and its lines, each number as the
    /// difference from the last so that they compress well.
    pub fn passes(&self) -> Value {
        let (mut passes, mut original) = (Vec::new(), None);
        for (symbol, snapshots) in &self.symbols {
            // A copy parts from the original at some point before that is reduced to an entry.
            let mut before = original.and_then(|last: usize| last.checked_sub(1));
            for (pass, lines) in snapshots {
                let name =
                    if original.is_some() { format!("{pass} ({})", display_name(symbol)) } else { pass.to_string() };
                let steps =
                    lines.iter().scan(0, |last, &line| Some(i64::from(line) - std::mem::replace(last, line.into())));
                passes.push(json!({ "name": name, "before": before, "steps": Value::from_iter(steps) }));
                before = Some(passes.len() - 1);
            }
            original = original.or(before);
        }
        passes.into()
    }
}

pub struct Recorder<'a> {
    inner: &'a dyn Monitor,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    triple: String,
    fingerprints: HashMap<SymbolId, u64>,
    histories: BTreeMap<String, History>,
}

/// Follows what the function computes, but not how its values are numbered, which changes between passes.
fn fingerprint(module: &Module, function: &Function) -> u64 {
    let (mut cfg, mut hasher, mut positions) = (Cfg::default(), DefaultHasher::new(), vec![0; function.value_count()]);
    cfg.compute(function);
    let values = || cfg.order().iter().flat_map(|&block| function.insts(block));
    (1..).zip(values()).for_each(|(position, value)| positions[value.0 as usize] = position);
    for value in values() {
        let inst = &function[value];
        let operands = function.operands(value).iter().map(|&operand| match function[operand].op.is_floating() {
            true => function[operand].word().wrapping_add(function[operand].payload().into()),
            false => positions[operand.0 as usize],
        });
        // The order of a phi's operands means nothing.
        (inst.op, inst.ty, inst.flags, inst.aux, operands.fold(0u64, u64::wrapping_add)).hash(&mut hasher);
    }
    for &block in cfg.order() {
        function.successors(block).for_each(|successor| cfg.position(successor).hash(&mut hasher));
    }
    module.signature_of(function.symbol).params.len().hash(&mut hasher);
    hasher.finish()
}

impl<'a> Recorder<'a> {
    pub fn new(inner: &'a dyn Monitor) -> Self {
        Recorder { inner, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The module's triple, and the history of each function by its symbol.
    pub fn finish(self) -> (String, BTreeMap<String, History>) {
        let State { triple, histories, .. } = std::mem::take(&mut *self.state());
        (triple, histories)
    }
}

impl Monitor for Recorder<'_> {
    fn after_pass(&self, pass: &'static str, module: &Module, function: &Function) {
        self.inner.after_pass(pass, module, function);
        let fingerprint = fingerprint(module, function);
        if self.state().fingerprints.insert(function.symbol, fingerprint) == Some(fingerprint) {
            return;
        }
        let (listing, mut state) = (listing::ir(module, function), self.state());
        state.triple.clone_from(&module.triple);
        let History { source, lines, symbols, numbers } = state.histories.entry(listing.origin).or_default();
        *source = source.take().or(listing.source);
        let number = |line: Line| {
            *numbers.entry(line).or_insert_with_key(|line| {
                lines.push(line.clone());
                lines.len() as u32 - 1
            })
        };
        symbols.entry(listing.symbol).or_default().push((pass, listing.lines.into_iter().map(number).collect()));
    }

    fn spent(&self, phase: &'static str, elapsed: Duration) {
        self.inner.spent(phase, elapsed);
    }

    fn generated(&self, total: usize) {
        self.inner.generated(total);
    }
}
