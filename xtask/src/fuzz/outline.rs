//! LLVM IR as functions, blocks and lines of text: just enough structure to cut a module down, or to split it.
//!
//! Each value and block must have a name. An edit may give an invalid module, which the caller then finds out.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display, Formatter};

#[derive(Clone, Default)]
pub struct Module {
    pub globals: Vec<String>,
    pub functions: Vec<Function>,
}

#[derive(Clone)]
pub struct Function {
    pub header: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Block {
    /// With its `%`.
    pub name: String,
    pub lines: Vec<String>,
}

/// The words of a line that start with `sigil`, with their offsets.
fn words(line: &str, sigil: char) -> impl Iterator<Item = (usize, &str)> {
    line.match_indices(sigil).map(|(at, _)| {
        let is_end = |letter: char| !letter.is_ascii_alphanumeric() && !"._$-".contains(letter);
        (at, &line[at..line[at + 1..].find(is_end).map_or(line.len(), |length| at + 1 + length)])
    })
}

/// The symbol that a header or a line outside functions defines or declares.
pub fn symbol(line: &str) -> Option<&str> {
    words(line, '@').next().map(|word| word.1)
}

/// The name that a line defines, and the rest of it.
pub fn definition(line: &str) -> (Option<&str>, &str) {
    line.split_once(" = ").map_or((None, line), |(name, rest)| (Some(name), rest))
}

pub fn operands(line: &str) -> impl Iterator<Item = &str> {
    words(definition(line).1, '%').map(|word| word.1)
}

pub fn targets(line: &str) -> impl Iterator<Item = &str> {
    words(line, '%').filter(|(at, _)| line[..*at].ends_with("label ")).map(|word| word.1)
}

/// The type that a line spells in front of a value.
pub fn type_before<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let is_callee = |at: usize| line[at + name.len()..].starts_with('(');
    let start = line[..words(line, '%').find(|&(at, word)| word == name && !is_callee(at))?.0].trim_end();
    let ty = &start[if start.ends_with('>') { start.rfind('<')? } else { start.rfind([' ', '('])? + 1 }..];
    let is_int = ty.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
    (is_int || ty.ends_with('>') || ["float", "double"].contains(&ty)).then_some(ty)
}

impl Module {
    pub fn parse(text: &str) -> Module {
        let (mut module, mut is_inside) = (Module::default(), false);
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with(';')) {
            let Some(function) = module.functions.last_mut().filter(|_| is_inside) else {
                is_inside = line.starts_with("define ");
                match is_inside {
                    true => module.functions.push(Function { header: line.to_owned(), blocks: Vec::new() }),
                    false => module.globals.push(line.to_owned()),
                }
                continue;
            };
            is_inside = line != "}";
            match function.blocks.last_mut() {
                // LLVM prints a switch, an invoke and a landing pad on several lines.
                Some(Block { lines, .. }) if line.starts_with("   ") || line.starts_with("  ]") => {
                    lines.last_mut().into_iter().for_each(|last| last.extend([" ", line.trim()]));
                }
                Some(block) if line.starts_with(' ') => block.lines.push(line.trim().to_owned()),
                _ => {
                    let label = line.split_once(':');
                    function
                        .blocks
                        .extend(label.map(|(name, _)| Block { name: format!("%{name}"), lines: Vec::new() }));
                }
            }
        }
        module
    }

    /// Removes what nothing reaches or uses. A module without `main` keeps its functions.
    pub fn tidy(&mut self) {
        self.functions.iter_mut().for_each(Function::tidy);
        let names = self.functions.iter().filter_map(|function| symbol(&function.header));
        let mut roots: Vec<_> = names.map(str::to_owned).collect();
        if roots.iter().any(|name| name == "@main") {
            roots.retain(|name| name == "@main");
        }
        self.keep_reachable(roots.iter().map(String::as_str));
    }

    /// Removes the symbols that neither these lead to, nor those that the compiler itself calls for a collector.
    pub fn keep_reachable<'a>(&mut self, roots: impl Iterator<Item = &'a str>) {
        let mut uses = HashMap::new();
        for line in &self.globals {
            uses.insert(symbol(line), words(line, '@').map(|word| word.1).collect::<Vec<_>>());
        }
        for function in &self.functions {
            let lines = function.lines().chain([&function.header]);
            uses.insert(symbol(&function.header), lines.flat_map(|line| words(line, '@')).map(|word| word.1).collect());
        }
        let mut pending: Vec<_> = uses.keys().flatten().copied().filter(|name| name.starts_with("@gc.")).collect();
        roots.for_each(|root| pending.push(root));
        let mut live = HashSet::new();
        while let Some(name) = pending.pop() {
            pending.extend(uses.remove(&Some(name)).into_iter().flatten());
            live.insert(name.to_owned());
        }
        let is_live = |line: &str| symbol(line).is_none_or(|name| live.contains(name));
        self.globals.retain(|line| is_live(line));
        self.functions.retain(|function| is_live(&function.header));
    }
}

impl Function {
    pub fn lines(&self) -> impl Iterator<Item = &String> {
        self.blocks.iter().flat_map(|block| &block.lines)
    }

    pub fn lines_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.blocks.iter_mut().flat_map(|block| &mut block.lines)
    }

    /// Replaces each mention of some local names.
    pub fn rename(&mut self, names: &HashMap<String, String>) {
        for line in self.lines_mut() {
            let found: Vec<_> =
                words(line, '%').filter_map(|(at, word)| Some((at..at + word.len(), names.get(word)?))).collect();
            found.into_iter().rev().for_each(|(range, name)| line.replace_range(range, name));
        }
    }

    fn tidy(&mut self) {
        let mut predecessors = HashMap::from([(self.blocks[0].name.clone(), Vec::new())]);
        let blocks: HashMap<_, _> = self.blocks.iter().map(|block| (&*block.name, block)).collect();
        let mut pending = vec![&self.blocks[0]];
        while let Some(block) = pending.pop() {
            for target in block.lines.last().into_iter().flat_map(|line| targets(line)) {
                pending.extend(blocks.get(target).filter(|_| !predecessors.contains_key(target)));
                predecessors.entry(target.to_owned()).or_default().push(block.name.clone());
            }
        }
        self.blocks.retain(|block| predecessors.contains_key(&block.name));
        for block in &mut self.blocks {
            for line in block.lines.iter_mut().filter(|line| line.contains(" = phi ")) {
                let (start, arrivals) = line.split_once("[ ").unwrap_or_default();
                let arrival = |from: &String| {
                    arrivals.trim_end_matches(" ]").split(" ], [ ").find(|it| it.rsplit(' ').next() == Some(from))
                };
                let kept: Vec<_> = predecessors[&block.name].iter().filter_map(arrival).collect();
                *line = format!("{start}[ {} ]", kept.join(" ], [ "));
            }
        }
        self.sweep();
    }

    fn sweep(&mut self) {
        let has_effect = |rest: &str| {
            let is_call = rest.contains("call ") && !rest.contains("@llvm.");
            is_call || ["invoke", "landingpad", "atomicrmw", "cmpxchg"].iter().any(|op| rest.starts_with(op))
        };
        let (mut definitions, mut pending) = (HashMap::new(), Vec::new());
        for line in self.lines() {
            match definition(line) {
                (Some(name), rest) if !has_effect(rest) => _ = definitions.insert(name, line),
                _ => pending.push(line),
            }
        }
        while let Some(line) = pending.pop() {
            pending.extend(operands(line).filter_map(|name| definitions.remove(name)));
        }
        let dead: HashSet<_> = definitions.into_values().cloned().collect();
        self.blocks.iter_mut().for_each(|block| block.lines.retain(|line| !dead.contains(line)));
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.globals.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        for function in &self.functions {
            writeln!(f, "\n{}", function.header)?;
            for block in &function.blocks {
                writeln!(f, "{}:", &block.name[1..])?;
                block.lines.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
            }
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}
