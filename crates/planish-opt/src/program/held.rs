//! Finds the symbols that something other than a function's body can reach.

use planish_ir::{IdSet, Keep, Module, SymbolId};

/// Those of `live` that the linker or the module's assembly may name, and those that their definitions do.
pub fn held_symbols(module: &Module, live: impl Iterator<Item = SymbolId>) -> IdSet<SymbolId> {
    let in_assembly = module.named_in_assembly();
    let mut held: IdSet<_> = module.constructors.iter().chain(&module.destructors).map(|it| it.function).collect();
    for id in live {
        let symbol = &module[id];
        if !symbol.linkage.is_local() || symbol.keep != Keep::IfUsed || module.is_opaque(id) || in_assembly.contains(id)
        {
            held.insert(id);
        }
        held.extend(symbol.references());
    }
    held
}
