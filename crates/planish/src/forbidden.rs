//! Reports the calls that are left after optimization of functions with GCC's `error` or `warning` attribute.

use planish_ir::{Cfg, Error, Function, Module, Result, SymbolId};

use crate::{Options, demangle};

const ERROR: &str = "dontcall-error";
const WARNING: &str = "dontcall-warn";

pub(crate) fn check_calls<'a>(
    module: &Module,
    bodies: impl Iterator<Item = &'a Function>,
    options: &Options,
) -> Result<()> {
    let mut sets = (0..module.attributes.count() as u32).map(|id| &module.attributes[planish_ir::AttributesId(id)]);
    if sets.all(|set| set.get(ERROR).or(set.get(WARNING)).is_none()) {
        return Ok(());
    }
    let note_of = |callee: SymbolId, key| module.attributes[module[callee].as_function()?.attributes].get(key);
    let (mut cfg, mut found) = (Cfg::default(), Vec::new());
    for body in bodies {
        let mut calls =
            body.direct_calls().filter(|call| note_of(call.1, ERROR).or(note_of(call.1, WARNING)).is_some()).peekable();
        if calls.peek().is_some() {
            cfg.compute(body);
            let reached = calls.filter(|call| body.block_of(call.0).is_some_and(|block| cfg.is_reachable(block)));
            found.extend(reached.map(|(_, callee)| (body.symbol, callee)));
        }
    }
    found.sort_unstable_by_key(|&(caller, callee)| (&module[caller].name, &module[callee].name));
    found.dedup();
    for (caller, callee) in found {
        let report = |kind: &str, note: &str| {
            let (callee, note) = (demangle(&module[callee].name), note.replace(char::is_control, " "));
            let colon = if note.is_empty() { "" } else { ": " };
            Error::new(format_args!("`{callee}` is called, though it is declared with {kind}{colon}{note}"))
                .in_function(&module[caller].name)
        };
        if let Some(note) = note_of(callee, ERROR) {
            return Err(report("an error", note));
        } else if let Some((note, warn)) = note_of(callee, WARNING).zip(options.warnings) {
            warn(report("a warning", note));
        }
    }
    Ok(())
}
