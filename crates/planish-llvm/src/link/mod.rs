//! Reads several modules as one, by the rules of a static linker.
//!
//! Names are settled before anything is imported: clashing local symbols are renamed, and each definition that loses
//! to another becomes a declaration. Then every unit is imported into the same module, where equal names meet.

mod debug;
mod names;

use std::sync::Arc;

use planish_ir::{
    BodyDecoder, BodySource, Error, Function, IdVec, Module, ModuleFlags, RelocationModel, Result, SymbolId,
};

use crate::syntax::Unit;
use crate::{Form, Source, decode, import_unit};
use debug::{Descriptions, Numbering};

/// Reads modules, each given with the name that errors call it.
pub fn read_together<'a>(triple: &str, inputs: &[(&'a str, &'a [u8])]) -> Result<(Module, Box<dyn BodySource + 'a>)> {
    let decoded = inputs.iter().map(|&(name, bytes)| decode(triple, bytes).map_err(|error| error.in_file(name)));
    let (mut units, forms): (Vec<_>, Vec<_>) = decoded.collect::<Result<_>>()?;
    let files: Vec<_> = inputs.iter().map(|input| input.0).collect();
    check_targets(&files, &units)?;
    let claims = names::settle(&files, &mut units)?;

    let (mut joined, mut sources, mut owners, mut descriptions) = (None, Vec::new(), IdVec::default(), Vec::new());
    for ((unit, form), file) in units.into_iter().zip(forms).zip(files) {
        let imported = match joined {
            None => import_unit(Module::default(), unit, form),
            Some(module) => append(module, unit, form),
        };
        let (mut module, source) = imported.map_err(|error| error.in_file(file))?;
        owners.grow(module.symbol_count(), 0);
        source.imported.defined_symbols().for_each(|symbol| owners[symbol] = sources.len() as u32);
        descriptions.push(module.debug.description.take());
        sources.push((file, source));
        joined = Some(module);
    }
    let mut module = joined.unwrap_or_default();
    for (name, claim) in claims {
        module.find(&name).into_iter().for_each(|id| claim.apply(&mut module[id]));
    }
    module.debug.description = Descriptions::new(descriptions).map(|all| Arc::new(all) as _);
    Ok((module, Box::new(Sources { sources, owners })))
}

fn check_targets(files: &[&str], units: &[Unit]) -> Result<()> {
    let stated = units.iter().zip(files).filter(|(unit, _)| !unit.triple.is_empty());
    let mut named =
        stated.map(|(unit, file)| (planish_ir::architecture(&unit.triple), unit.types.layout.pointer_bits, file));
    let Some((first, first_bits, first_file)) = named.next() else { return Ok(()) };
    named.try_for_each(|(other, bits, file)| {
        let difference = match () {
            () if other != first => format!("it is for {other}, but `{first_file}` is for {first}"),
            () if bits != first_bits => format!("its pointers have {bits} bits, unlike those of `{first_file}`"),
            () => return Ok(()),
        };
        Err(Error::new(difference).in_file(file))
    })
}

/// Imports a unit after the first, and merges what each says of the module as a whole.
fn append(mut module: Module, unit: Unit, form: Form<'_>) -> Result<(Module, Source<'_>)> {
    use std::mem::take;
    let (flags, mut assembly) = (take(&mut module.flags), take(&mut module.assembly));
    let (triple, source_file) = (take(&mut module.triple), take(&mut module.source_file));
    let (mut module, source) = import_unit(module, unit, form)?;
    module.source_file = source_file;
    if !triple.is_empty() {
        module.triple = triple;
    }
    if !assembly.is_empty() && !module.assembly.is_empty() {
        assembly.push_str("\n.text\n");
    }
    module.assembly = assembly + &module.assembly;
    module.flags = merge_flags(flags, take(&mut module.flags), module.architecture());
    Ok((module, source))
}

fn merge_flags(earlier: ModuleFlags, later: ModuleFlags, architecture: &str) -> ModuleFlags {
    let is_shared = earlier.relocation_model == RelocationModel::Pic;
    ModuleFlags {
        relocation_model: if is_shared { RelocationModel::Pic } else { later.relocation_model },
        code_model: later.code_model.filter(|model| &**model != "small").or(earlier.code_model),
        semantic_interposition: earlier.semantic_interposition || later.semantic_interposition,
        runtime_uses_got: earlier.runtime_uses_got && later.runtime_uses_got,
        // These mark the whole program, which is safe only if all its code expects that. But a signed return address
        // protects its function whatever the others do.
        protect_branches: earlier.protect_branches && later.protect_branches,
        protect_returns: match architecture {
            "aarch64" => earlier.protect_returns || later.protect_returns,
            _ => earlier.protect_returns && later.protect_returns,
        },
    }
}

struct Sources<'a> {
    sources: Vec<(&'a str, Source<'a>)>,
    /// The unit that defines each symbol.
    owners: IdVec<SymbolId, u32>,
}

impl BodySource for Sources<'_> {
    fn decoder<'a>(&'a self, module: &'a Module) -> Box<dyn BodyDecoder + 'a> {
        let decoders = self.sources.iter().map(|(name, source)| (*name, source.decoder(module))).collect();
        Box::new(Decoders { decoders, owners: &self.owners })
    }
}

struct Decoders<'a> {
    decoders: Vec<(&'a str, Box<dyn BodyDecoder + 'a>)>,
    owners: &'a IdVec<SymbolId, u32>,
}

impl BodyDecoder for Decoders<'_> {
    fn decode(&mut self, symbol: SymbolId, body: &mut Function) -> Result<()> {
        let unit = Numbering { unit: self.owners[symbol], count: self.decoders.len() as u32 };
        let (name, decoder) = &mut self.decoders[unit.unit as usize];
        decoder.decode(symbol, body).map_err(|error| error.in_file(name))?;
        unit.lift_function(body);
        Ok(())
    }
}
