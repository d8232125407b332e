//! One line on a terminal that says how far a long compilation has come.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use planish::ir::{Function, Module, SymbolId};

/// A compilation that is over sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(700);
const REFRESH: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress(Mutex<State>);

struct State {
    due: Instant,
    is_shown: bool,
    read: usize,
    combined: HashSet<SymbolId>,
    finished: usize,
    generated: usize,
}

impl Progress {
    /// `None` if nobody is watching.
    pub fn new() -> Option<Progress> {
        let is_watched = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let (due, combined) = (Instant::now() + PATIENCE, HashSet::new());
        let state = State { due, is_shown: false, read: 0, combined, finished: 0, generated: 0 };
        is_watched.then(|| Progress(Mutex::new(state)))
    }

    /// `step` gives the stage, how many functions are through it, and of how many if that is known.
    fn advance(&self, step: impl FnOnce(&mut State) -> (&'static str, usize, Option<usize>)) {
        let state = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let ((stage, done, total), now) = (step(state), Instant::now());
        if now >= state.due {
            (state.due, state.is_shown) = (now + REFRESH, true);
            let total = total.map_or(String::new(), |total| format!(" of {}", total.max(done)));
            tell!("{ERASE_LINE}{stage}: {done}{total} functions");
        }
    }

    pub fn erase(&self) {
        if std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).is_shown) {
            tell!("{ERASE_LINE}");
        }
    }
}

fn count(counter: &mut usize) -> usize {
    *counter += 1;
    *counter
}

impl planish::Monitor for Progress {
    fn after_pass(&self, pass: &'static str, _: &Module, function: &Function) {
        match pass {
            "input" => self.advance(|state| ("1/4 reading", count(&mut state.read), None)),
            "inline" => self.advance(|state| {
                state.combined.insert(function.symbol);
                ("2/4 inlining", state.combined.len(), Some(state.read))
            }),
            "queries" => self.advance(|state| ("3/4 optimizing", count(&mut state.finished), None)),
            _ => {}
        }
    }

    fn generated(&self, total: usize) {
        self.advance(|state| ("4/4 generating code", count(&mut state.generated), Some(total)));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.erase();
    }
}
