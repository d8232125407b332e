//! Finds what the source program calls things, and where it has them.

use std::path::PathBuf;

use planish_ir::debug::{Attribute, EntryId, File, Tracked};
use planish_ir::{Function, Loc, Module, Value};

use super::SourcePlace;

const MAX_NAME: usize = 60;
const DW_AT_NAME: u16 = 0x03;
const DW_AT_DECL_LINE: u16 = 0x3b;

/// A function's name without its parameters or its hash.
pub fn demangle(symbol: &str) -> String {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    parsed.and_then(|name| name.demangle_with_options(&options).ok()).unwrap_or_else(|| symbol.to_owned())
}

/// The same, without template arguments if those would make it hard to read.
pub fn brief(symbol: &str) -> String {
    shorten(demangle(symbol))
}

fn shorten(name: String) -> String {
    let (mut short, mut depth) = (String::new(), 0);
    for letter in name.chars() {
        let follows_name =
            short.ends_with(|last: char| last.is_alphanumeric() || last == '_') && !short.ends_with("operator");
        match letter {
            '<' if depth == 0 && follows_name => (depth, _) = (1, short.push_str("<...>")),
            _ if depth == 0 => short.push(letter),
            '<' => depth += 1,
            '>' => depth -= 1,
            _ => {}
        }
    }
    if name.len() > MAX_NAME && depth == 0 { short } else { name }
}

fn path(file: File) -> PathBuf {
    PathBuf::from(&*String::from_utf8_lossy(file.directory)).join(&*String::from_utf8_lossy(file.name))
}

pub fn place(module: &Module, f: &Function, loc: Loc) -> Option<SourcePlace> {
    let (instance, index) = f.debug.split(loc.some()?.0)?;
    let point = f.debug.instances[instance].source.points.get(index as usize).filter(|point| point.line != 0)?;
    Some(SourcePlace {
        file: path(module.debug.description.as_ref()?.file(point.scope)),
        line: point.line,
        column: point.column,
    })
}

fn name_of(module: &Module, entry: EntryId) -> Option<String> {
    module.debug.description.as_ref()?.entry(entry).attributes.iter().find_map(|attribute| match attribute {
        (DW_AT_NAME, Attribute::String(name)) => Some(String::from_utf8_lossy(name).into_owned()),
        _ => None,
    })
}

fn line_of(module: &Module, entry: EntryId) -> Option<u32> {
    module.debug.description.as_ref()?.entry(entry).attributes.iter().find_map(|attribute| match attribute {
        (DW_AT_DECL_LINE, Attribute::Unsigned(line)) => Some(*line as u32),
        _ => None,
    })
}

/// Where a function is defined.
pub fn definition(module: &Module, f: &Function) -> Option<SourcePlace> {
    let subprogram = f.debug.instances.first()?.source.subprogram.some()?;
    let file = path(module.debug.description.as_ref()?.file(subprogram));
    Some(SourcePlace { file, line: line_of(module, subprogram)?, column: 0 })
}

/// The calls that were inlined on the way to an instruction, innermost first: each callee's name and the call's place.
pub fn inlined_calls(module: &Module, f: &Function, mut loc: Loc) -> Vec<(String, Option<SourcePlace>)> {
    let mut calls = Vec::new();
    while let Some((index @ 1.., _)) = loc.some().and_then(|loc| f.debug.split(loc.0)) {
        let instance = &f.debug.instances[index];
        loc = instance.call;
        calls.extend(name_of(module, instance.source.subprogram).map(|name| (shorten(name), place(module, f, loc))));
    }
    calls
}

pub struct Variable {
    pub name: String,
    pub place: Option<SourcePlace>,
}

/// The local variables that live at `object`, or else that point to it. The outermost function's come first.
pub fn variables(module: &Module, f: &Function, object: Value, is_address: bool) -> Vec<Variable> {
    let ids = f
        .debug
        .values
        .iter()
        .filter(|entry| entry.1 == Tracked::Value(object))
        .filter_map(|entry| f.debug.split(entry.0));
    let found = ids.flat_map(|(instance, value)| {
        f.debug.instances[instance].source.variables.iter().filter(move |variable| {
            let mut bindings =
                variable.parts.iter().flat_map(|part| &part.changes).filter_map(|change| change.1.as_ref());
            bindings.any(|binding| binding.value == value && binding.is_address == is_address)
        })
    });
    let describe = |variable: &planish_ir::debug::SourceVariable| {
        let description = module.debug.description.as_ref()?;
        let file = path(description.file(variable.scope));
        let place = line_of(module, variable.entry).map(|line| SourcePlace { file, line, column: 0 });
        Some(Variable { name: name_of(module, variable.entry)?, place })
    };
    found.filter_map(describe).collect()
}
