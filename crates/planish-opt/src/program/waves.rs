//! Divides the functions into waves, each of which comes after what its members refer to.
//!
//! Call graphs are deep and narrow at the top, so a function that could be in several waves goes where threads would
//! otherwise wait. The division does not depend on how many threads there really are.

use planish_ir::{IdVec, Program, SymbolId};

/// What each symbol's definition names, with repeats.
pub type Edges = IdVec<SymbolId, Vec<SymbolId>>;

/// How many threads the waves are balanced for.
const THREADS: usize = 2;
/// How many waves are considered for a function.
const CHOICES: usize = 64;
/// A callee of up to this many values is expected to be inlined.
const SMALL: usize = 64;

/// A function with a guess at the work that it takes, callees included.
pub type Member = (SymbolId, usize);

#[derive(Clone, Copy, Default)]
struct Load {
    heaviest: usize,
    total: usize,
}

impl Load {
    fn with(self, weight: usize) -> Load {
        Load { heaviest: self.heaviest.max(weight), total: self.total.saturating_add(weight) }
    }

    fn duration(self) -> usize {
        self.total.max(self.heaviest.saturating_mul(THREADS))
    }
}

/// Only what a function calls, or reaches through a constant, can become part of it.
fn followed<'a>(program: &Program, edges: &'a Edges, id: SymbolId) -> &'a [SymbolId] {
    if program.module[id].as_variable().is_none_or(|variable| variable.is_constant) { &edges[id] } else { &[] }
}

/// Each symbol after those that it refers to, except where that closes a cycle.
fn postorder(program: &Program, edges: &Edges) -> Vec<SymbolId> {
    let (mut order, mut is_seen) = (Vec::with_capacity(edges.len()), IdVec::filled(edges.len(), false));
    let mut stack: Vec<(SymbolId, usize)> = program.module.symbol_ids().into_iter().rev().map(|id| (id, 0)).collect();
    while let Some((id, next)) = stack.pop() {
        if next == 0 && std::mem::replace(&mut is_seen[id], true) {
            continue;
        }
        let targets = followed(program, edges, id);
        match (next..targets.len()).find(|&at| !is_seen[targets[at]]) {
            Some(at) => stack.extend([(id, at + 1), (targets[at], 0)]),
            None => order.push(id),
        }
    }
    order
}

/// `references` counts the uses of each symbol.
pub fn divide(program: &Program, edges: &Edges, references: &IdVec<SymbolId, u32>) -> Vec<Vec<Member>> {
    let order = postorder(program, edges);
    let span = |id| usize::from(program.body(id).is_some());
    // How many waves must come before one that refers to the symbol. What closes a cycle still has 0 when it is read.
    let (mut heights, mut weights) = (IdVec::filled(edges.len(), 0), IdVec::filled(edges.len(), 0usize));
    for &id in &order {
        let targets = followed(program, edges, id);
        heights[id] = span(id) + targets.iter().map(|&target| heights[target]).max().unwrap_or(0);
        if let Some(body) = program.body(id) {
            let inlined = targets.iter().filter(|&&target| weights[target] <= SMALL || references[target] == 1);
            weights[id] = inlined.fold(body.value_count(), |sum, &target| sum.saturating_add(weights[target]));
        }
    }

    let count = heights.iter().copied().max().unwrap_or(0);
    let (mut waves, mut loads) = (vec![Vec::new(); count], vec![Load::default(); count]);
    // Callers choose first: they are heavier, and have fewer choices. The first pass only finds those with none.
    let mut is_counted = IdVec::filled(edges.len(), false);
    for is_final in [false, true] {
        // The first wave that is too late for each symbol.
        let mut ends = IdVec::filled(edges.len(), count);
        for &id in order.iter().rev() {
            let mut wave = ends[id] - span(id);
            if span(id) != 0 {
                let choices = (heights[id] - 1..=wave).rev().take(CHOICES);
                let delay = |&wave: &usize| loads[wave].with(weights[id]).duration() - loads[wave].duration();
                if is_final {
                    wave = choices.min_by_key(delay).unwrap_or(wave);
                    waves[wave].push((id, weights[id]));
                }
                if (is_final || heights[id] == ends[id]) && !std::mem::replace(&mut is_counted[id], true) {
                    loads[wave] = loads[wave].with(weights[id]);
                }
            }
            followed(program, edges, id).iter().for_each(|&target| ends[target] = ends[target].min(wave));
        }
    }
    waves.iter_mut().for_each(|wave| wave.reverse());
    waves
}
