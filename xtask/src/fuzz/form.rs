//! The forms in which one module can go through the compiler. None may change what it prints.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};
use std::process::Command;

use planish_random::Random;

use super::outline::{Function, Module, symbol};
use crate::Result;
use crate::process::measure;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Form {
    pub parts: Parts,
    has_debug_info: bool,
    /// Whether its last part is bitcode. The interpreter reads the text, so this compares the two readers.
    is_bitcode: bool,
    /// Whether the compiler writes assembly, for clang to assemble.
    pub is_assembly: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Parts {
    #[default]
    One,
    /// Two modules, which Planish compiles as one program.
    Together,
    /// Two modules, each of which gives an object.
    Apart,
}

impl Form {
    pub fn choose(random: &Random, is_whole_program: bool, has_assembler: bool) -> Form {
        let parts = match random.below(10) {
            0..6 => Parts::One,
            _ if is_whole_program => Parts::Together,
            6 => Parts::Together,
            _ => Parts::Apart,
        };
        let (has_debug_info, is_bitcode) = (random.chance(25), random.chance(15));
        Form { parts, has_debug_info, is_bitcode, is_assembly: has_assembler && random.chance(10) }
    }

    /// Writes the files of this form beside `input`, which is text unless the form is the default.
    pub fn write(self, input: &Path) -> Result<Vec<PathBuf>> {
        if self == Form::default() {
            return Ok(vec![input.to_owned()]);
        }
        let whole = Module::parse(&std::fs::read_to_string(input)?);
        let parts = if self.parts == Parts::One { vec![whole] } else { vec![half(&whole, 0), half(&whole, 1)] };
        let mut paths = Vec::new();
        for (number, mut part) in (1..).zip(parts) {
            if self.has_debug_info {
                super::debug_info::add(&mut part);
            }
            std::fs::write(paths.push_mut(input.with_extension(format!("{number}.ll"))), part.to_string())?;
        }
        if let Some(last) = paths.last_mut().filter(|_| self.is_bitcode) {
            let text = std::mem::replace(last, last.with_extension("bc"));
            measure(Command::new("llvm-as-22").arg(text).arg("-o").arg(last))?;
        }
        Ok(paths)
    }
}

impl Display for Form {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(["", ", as two modules of one program", ", as two objects"][self.parts as usize])?;
        f.write_str(if self.has_debug_info { ", with debug information" } else { "" })?;
        f.write_str(if self.is_bitcode { ", from bitcode" } else { "" })?;
        f.write_str(if self.is_assembly { ", through assembly" } else { "" })
    }
}

/// Which half defines a symbol, unless each has its own copy. That depends on no other line, so that it stays the
/// same while the module is reduced.
fn owner(line: &str) -> Option<u32> {
    let name = symbol(line)?;
    let has = |word: &str| line.split(' ').any(|other| other == word);
    let is_local = has("internal") || has("private");
    let is_copied = has("declare") || has("external") || has("linkonce_odr");
    let hash = name.bytes().fold(0, |hash: u64, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    (!is_copied && (!is_local || has("global") || has("noinline"))).then(|| Random::new(hash).below(2))
}

fn half(whole: &Module, side: u32) -> Module {
    let shared = |line: &str| line.replacen("internal ", "hidden ", usize::from(owner(line).is_some()));
    let is_here = |line: &str| owner(line).is_none_or(|owner| owner == side);
    let variable = |line: &String| if is_here(line) { shared(line) } else { variable_declaration(&shared(line)) };
    let mut half = Module { globals: whole.globals.iter().map(variable).collect(), functions: Vec::new() };
    for function in &whole.functions {
        let header = shared(&function.header);
        match is_here(&function.header) {
            true => half.functions.push(Function { header, blocks: function.blocks.clone() }),
            false => half.globals.push(function_declaration(&header)),
        }
    }
    let lines = whole.globals.iter().chain(whole.functions.iter().map(|function| &function.header));
    half.keep_reachable(lines.filter(|line| owner(line) == Some(side)).filter_map(|line| symbol(line)));
    half
}

/// It has no size, like C's `extern char name[]`.
fn variable_declaration(definition: &str) -> String {
    let end = ["global ", "constant "].iter().find_map(|kind| Some(definition.find(kind)? + kind.len())).unwrap_or(0);
    let alignment = definition.rfind(", align ").map_or("", |at| &definition[at..]);
    format!("{}[0 x i8]{alignment}", definition[..end].replacen("= ", "= external ", 1))
}

fn function_declaration(header: &str) -> String {
    let (start, mut depth) = (header.find('@').unwrap_or(0), 0);
    let length = header[start..].find(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        letter == ')' && depth == 0
    });
    header[..=start + length.unwrap_or(0)].replacen("define ", "declare ", 1).replacen("weak ", "", 1)
}
