//! Gives a decoded module its meaning: its symbols and settings at once, and each function's body on demand.

mod access;
mod body;
mod call;
mod constants;
mod control;
mod debug;
mod expansions;
mod flags;
mod history;
mod intrinsics;
mod memory;
mod operations;
mod overloads;
mod requests;
mod signature;
mod statepoints;
mod symbols;
mod values;

use std::sync::Arc;

use planish_ir::{Error, IdVec, Module, Result, SymbolId};
use rustc_hash::FxHashMap;

use crate::debug::Tables;
use crate::syntax::{Constant, ConstantKind, Global, GlobalKind, Metadata, TypeId, Unit};
pub use body::{Buffers, body};
use constants::Constants;
use intrinsics::Intrinsic;
pub use intrinsics::REDUCTIONS;
pub use requests::check_attribute;

/// No object holds more, and a few bytes of input can ask for any amount.
const MAX_INITIALIZED_BYTES: u64 = 1 << 32;

/// What a global has become.
enum Binding {
    Symbol(SymbolId),
    /// An intrinsic that becomes operations.
    Intrinsic(Intrinsic),
    /// An intrinsic that stays a call. Its address cannot be taken, so every call is seen here.
    Called(SymbolId),
    /// A declaration that we cannot express. Only a use of it is an error.
    Refused(Error),
    /// One of the lists, such as `llvm.used`, that say something of other globals.
    List,
}

/// A module whose symbols have been imported.
pub struct Imported {
    /// Without its metadata.
    pub unit: Unit,
    pub metadata: Arc<Metadata>,
    debug: Option<Arc<Tables>>,
    /// For each global.
    bindings: Vec<Binding>,
    /// The global that defines each symbol.
    globals: IdVec<SymbolId, u32>,
    /// Each global and block that the module's constants take the address of, sorted.
    labels: Vec<(u32, u32)>,
    /// The globals whose definitions have lost to those of other units, by their symbols.
    displaced: FxHashMap<SymbolId, u32>,
}

pub struct Definition<'a> {
    pub symbol: SymbolId,
    pub global: u32,
    pub body: u32,
    pub params: &'a [TypeId],
}

impl Imported {
    /// The global that defines a symbol, with its number, if this unit has it.
    pub fn definition_of(&self, symbol: SymbolId) -> Option<(u32, &Global)> {
        let global = *self.globals.get(symbol)?;
        Some((global, self.unit.globals.get(global as usize)?))
    }

    pub fn defined_symbols(&self) -> impl Iterator<Item = SymbolId> {
        self.globals.ids().filter(|&symbol| self.definition_of(symbol).is_some())
    }

    pub fn definition(&self, symbol: SymbolId) -> Result<Definition<'_>> {
        match self.definition_of(symbol) {
            Some((global, Global { kind: GlobalKind::Function(header), ty, .. })) if let Some(body) = header.body => {
                Ok(Definition { symbol, global, body, params: self.unit.types.function(*ty)?.1 })
            }
            _ => Err(Error::new("the function has no body")),
        }
    }

    /// The symbol that has this unit's own definition of `symbol`.
    fn own_definition(&self, symbol: SymbolId) -> Result<SymbolId> {
        let copy = self.displaced.get(&symbol).and_then(|global| self.unit.copies.get(global));
        copy.map_or(Ok(symbol), |&copy| self.symbol(copy))
    }

    fn constants(&self) -> Constants<'_> {
        Constants { imported: self, local: &[], first_local: 0 }
    }

    fn symbol(&self, global: u32) -> Result<SymbolId> {
        match &self.bindings[global as usize] {
            Binding::Symbol(symbol) => Ok(*symbol),
            Binding::Refused(error) => Err(error.clone()),
            _ => Err(Error::new(format_args!("`{}` has no address", self.unit.globals[global as usize].name))),
        }
    }
}

/// An error in a global, with the place in the text where that starts.
pub struct GlobalError {
    pub error: Error,
    pub position: Option<u32>,
}

fn in_global(global: &Global, error: &Error) -> Error {
    Error::new(format_args!("in `@{}`: {}", global.name, error.message()))
}

fn blame(global: &Global, error: Error) -> GlobalError {
    let error = match global.kind {
        GlobalKind::Function(_) => error.in_function(&global.name),
        _ => in_global(global, &error),
    };
    GlobalError { error, position: global.position }
}

/// Adds a unit to `module`. A symbol that is there already meets the unit's global of the same name.
pub fn module(mut module: Module, mut unit: Unit) -> Result<(Module, Imported), GlobalError> {
    module.source_file = std::mem::take(&mut unit.source_file);
    module.assembly = std::mem::take(&mut unit.assembly);
    module.triple.clone_from(&unit.triple);
    module.data_layout.clone_from(&unit.types.layout.text);
    module.pointer_bits = unit.types.layout.pointer_bits;

    check_initialized_bytes(&unit)?;

    let mut order: Vec<usize> = (0..unit.globals.len()).collect();
    order.sort_by_key(|&index| match unit.globals[index].kind {
        GlobalKind::Variable { .. } => 0,
        GlobalKind::Function(_) => 1,
        GlobalKind::Alias(_) => 2,
        GlobalKind::IFunc(_) => 3,
    });
    let bindings = order.iter().map(|_| Binding::List).collect();
    let mut imported = Imported {
        unit,
        metadata: Arc::default(),
        debug: None,
        bindings,
        globals: IdVec::default(),
        labels: Vec::new(),
        displaced: FxHashMap::default(),
    };
    let mut declarer = symbols::Declarer::new(&imported.unit);
    for &index in &order {
        let global = &imported.unit.globals[index];
        imported.bindings[index] = match declarer.declare(&mut module, &imported.unit, global) {
            Ok(Binding::Symbol(symbol)) if !global.is_definition() && module[symbol].intrinsic().is_some() => {
                Binding::Called(symbol)
            }
            Ok(binding) => binding,
            Err(error) if !global.is_definition() => Binding::Refused(in_global(global, &error)),
            Err(error) => return Err(blame(global, error)),
        };
        if let Binding::Symbol(symbol) = imported.bindings[index] {
            imported.globals.grow(module.symbol_count(), u32::MAX);
            if global.is_definition() {
                imported.globals[symbol] = index as u32;
            }
        }
    }
    let displaced = imported.unit.displaced.iter().filter_map(|&global| Some((imported.symbol(global).ok()?, global)));
    imported.displaced = displaced.collect();
    for &index in &order {
        let global = &imported.unit.globals[index];
        symbols::define(&mut module, &imported, global, &imported.bindings[index])
            .map_err(|error| blame(global, error))?;
    }
    read_metadata(&mut module, &mut imported, &order);
    flags::read(&mut module, &imported).map_err(|error| GlobalError { error, position: None })?;
    declarer.protect(&mut module.flags);
    let constants = imported.constants();
    let mut labels: Vec<_> = imported.unit.constants.iter().filter_map(|constant| constants.label(constant)).collect();
    labels.sort_unstable();
    imported.labels = labels;
    Ok((module, imported))
}

fn check_initialized_bytes(unit: &Unit) -> Result<(), GlobalError> {
    let mut total = 0;
    for global in &unit.globals {
        if let GlobalKind::Variable { initializer: Some(contents), .. } = global.kind
            && let Some(Constant { kind: ConstantKind::Aggregate(_), .. }) = unit.constants.get(contents.0 as usize)
        {
            total += unit.types[global.ty].size;
            if total > MAX_INITIALIZED_BYTES {
                return Err(blame(global, Error::unsupported("more than 4 GiB of initialized data")));
            }
        }
    }
    Ok(())
}

fn read_metadata(module: &mut Module, imported: &mut Imported, order: &[usize]) {
    let mut metadata = std::mem::take(&mut imported.unit.metadata);
    let units = imported.unit.named_metadata.iter().find(|(name, _)| name == "llvm.dbg.cu");
    if units.is_some() {
        metadata.spell_out(|operand| imported.constants().literal(operand));
    }
    imported.metadata = Arc::new(metadata);
    let Some((_, units)) = units else { return };
    let symbols = order.iter().filter_map(|&index| Some((index, imported.symbol(index as u32).ok()?)));
    let held =
        symbols.flat_map(|(index, symbol)| imported.unit.globals[index].debug.iter().map(move |&node| (node, symbol)));
    imported.debug = Tables::new(Arc::clone(&imported.metadata), units, &held.collect::<Vec<_>>()).map(Arc::new);
    module.debug.description = imported.debug.clone().map(|tables| tables as _);
}
