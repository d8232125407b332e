//! Finds the symbols that something other than a function's body can reach.

use planish_ir::{IdSet, Keep, Module, SymbolId};
use rustc_hash::FxHashSet;

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// Those of `live` that the linker or the module's assembly may name, and those that their definitions do.
pub fn held_symbols(module: &Module, live: impl Iterator<Item = SymbolId>) -> IdSet<SymbolId> {
    // Assembly puts `.L` before a private symbol's name.
    let mentioned: FxHashSet<&str> =
        words(&module.assembly).flat_map(|word| [word, word.strip_prefix('L').unwrap_or(word)]).collect();
    let mut held: IdSet<_> = module.constructors.iter().chain(&module.destructors).map(|it| it.function).collect();
    for id in live {
        let symbol = &module[id];
        let is_mentioned = || !mentioned.is_empty() && words(&symbol.name).all(|word| mentioned.contains(word));
        if !symbol.linkage.is_local() || symbol.keep != Keep::IfUsed || module.is_opaque(id) || is_mentioned() {
            held.insert(id);
        }
        held.extend(symbol.references());
    }
    held
}
