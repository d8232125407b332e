//! Cuts a module down, one edit at a time, for as long as it goes on failing.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use planish_random::Random;

use super::outline::{Function, Module, definition, operands, targets, type_before};

/// Each one compiles and runs a program.
const MOST_ATTEMPTS: usize = 3000;
/// An array that stands in for computations, with values that the optimizer cannot know.
const UNKNOWN: &str = "@unknown";

/// Changes a function at one of its lines. The last argument chooses among several ways.
type Edit = fn(&mut Function, usize, usize) -> Option<()>;

struct Reducer<'a> {
    best: Module,
    tried: HashSet<String>,
    fails: &'a dyn Fn(&str) -> bool,
}

pub fn reduce(text: &str, fails: &dyn Fn(&str) -> bool) -> String {
    let mut reducer = Reducer { best: Module::parse(text), tried: HashSet::new(), fails };
    loop {
        let before = reducer.line_count();
        reducer.remove_lines(before / 2, 8);
        reducer.edit_lines(take_one_edge);
        reducer.remove_lines(4, 1);
        [forward_operand, make_unknown, join_blocks].into_iter().for_each(|edit: Edit| reducer.edit_lines(edit));
        if reducer.line_count() >= before {
            return reducer.best.to_string();
        }
    }
}

impl Reducer<'_> {
    fn line_count(&self) -> usize {
        self.best.functions.iter().map(|function| function.lines().count()).sum()
    }

    /// Keeps the change if the module still fails. Gives nothing if there is no such change.
    fn attempt(&mut self, function: usize, change: impl FnOnce(&mut Function) -> Option<()>) -> Option<bool> {
        let mut candidate = (self.tried.len() < MOST_ATTEMPTS).then(|| self.best.clone())?;
        change(candidate.functions.get_mut(function)?)?;
        if !candidate.globals.iter().any(|line| line.starts_with(UNKNOWN)) {
            let random = Random::new(0);
            let bytes: String = (0..128).map(|_| format!("\\{:02X}", random.word() as u8)).collect();
            candidate.globals.push(format!("{UNKNOWN} = global [128 x i8] c\"{bytes}\""));
        }
        candidate.tidy();
        let text = candidate.to_string();
        let is_kept = self.tried.insert(text.clone()) && (self.fails)(&text);
        if is_kept {
            self.best = candidate;
        }
        Some(is_kept)
    }

    fn length(&self, function: usize) -> usize {
        self.best.functions.get(function).map_or(0, |function| function.lines().count())
    }

    /// Removes runs of lines, of halving lengths. Callers and users come last, so it starts there.
    fn remove_lines(&mut self, longest: usize, shortest: usize) {
        for run in std::iter::successors(Some(longest), |run| Some(run / 2)).take_while(|&run| run >= shortest) {
            for function in (0..self.best.functions.len()).rev() {
                let mut end = self.length(function);
                while end > 0 && self.length(function) >= run / 2 {
                    let start = end.saturating_sub(run);
                    self.attempt(function, |function| remove(function, start..end));
                    end = start.min(self.length(function));
                }
            }
        }
    }

    fn edit_lines(&mut self, edit: Edit) {
        for function in (0..self.best.functions.len()).rev() {
            for line in (0..self.length(function)).rev() {
                (0..4).find(|&way| self.attempt(function, |function| edit(function, line, way)) != Some(false));
            }
        }
    }
}

/// Removes lines, and puts `replacement` wherever their results were used.
fn replace(function: &mut Function, range: Range<usize>, replacement: &str) -> Option<()> {
    let (mut at, mut names, before) = (0, HashMap::new(), function.lines().count());
    for block in &mut function.blocks {
        let end = at + block.lines.len();
        block.lines.retain(|line| {
            at += 1;
            let (name, rest) = definition(line);
            let stays =
                !range.contains(&(at - 1)) || at == end || rest.starts_with("landingpad") || rest.starts_with("alloca");
            names.extend(name.filter(|_| !stays).map(|name| (name.to_owned(), replacement.to_owned())));
            stays
        });
    }
    function.rename(&names);
    (function.lines().count() < before).then_some(())
}

fn remove(function: &mut Function, range: Range<usize>) -> Option<()> {
    replace(function, range, "zeroinitializer")
}

fn forward_operand(function: &mut Function, at: usize, way: usize) -> Option<()> {
    let line = function.lines().nth(at).filter(|line| definition(line).0.is_some())?;
    let is_value = |name: &&str| function.blocks.iter().all(|block| block.name != *name);
    let operand = operands(line).filter(is_value).nth(way)?.to_owned();
    replace(function, at..at + 1, &operand)
}

fn make_unknown(function: &mut Function, at: usize, way: usize) -> Option<()> {
    let line = function.lines().nth(at).filter(|line| way == 0 && operands(line).next().is_some())?;
    let name = definition(line).0?;
    let ty = function.lines().find_map(|user| type_before(user, name))?;
    *function.lines_mut().nth(at)? = format!("{name} = load volatile {ty}, ptr {UNKNOWN}, align 1");
    Some(())
}

fn take_one_edge(function: &mut Function, at: usize, way: usize) -> Option<()> {
    let line = function.lines_mut().nth(at).filter(|line| targets(line).count() > 1)?;
    let target = targets(line).nth(way)?.to_owned();
    *line = format!("br label {target}");
    Some(())
}

/// Appends a block to the only one that jumps to it.
fn join_blocks(function: &mut Function, at: usize, way: usize) -> Option<()> {
    let jump = function.lines().nth(at).filter(|_| way == 0)?.clone();
    let target = jump.strip_prefix("br label ")?;
    if function.lines().flat_map(|line| targets(line)).filter(|&other| other == target).count() != 1 {
        return None;
    }
    let joined = function.blocks.remove(function.blocks.iter().position(|block| block.name == target)?);
    let block = function.blocks.iter_mut().find(|block| block.lines.last() == Some(&jump))?;
    block.lines.pop();
    block.lines.extend(joined.lines);
    let names = HashMap::from([(joined.name, block.name.clone())]);
    function.rename(&names);
    Some(())
}
