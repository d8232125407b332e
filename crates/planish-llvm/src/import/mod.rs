//! Gives a decoded module its meaning: its symbols and settings at once, and each function's body on demand.

mod access;
mod body;
mod call;
mod constants;
mod control;
mod debug;
mod expansions;
mod history;
mod intrinsics;
mod memory;
mod operations;
mod overloads;
mod requests;
mod signature;
mod statepoints;
mod values;

use std::sync::Arc;

use planish_ir::{
    Align, ComdatId, Error, FunctionSymbol, IdSet, IdVec, Keep, Linkage, Module, ModuleFlags, Place, RelocationModel,
    Result, Structor, Symbol, SymbolId, SymbolKind, Variable, Visibility,
};

use crate::debug::Tables;
use crate::syntax::metadata::{Metadata, Nodes};
use crate::syntax::{CODE_MODELS, Constant, ConstantKind, Global, GlobalKind, ListId, NodeId, Operand, TypeId, Unit};
pub use body::{Buffers, body};
use constants::Constants;
use intrinsics::Intrinsic;
pub use intrinsics::REDUCTIONS;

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

fn blame(global: &Global, error: Error) -> GlobalError {
    let error = match global.kind {
        GlobalKind::Function(_) => error.in_function(&global.name),
        _ => Error::new(format_args!("in `@{}`: {}", global.name, error.message())),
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
    };
    let mut declarer = Declarer { comdats: vec![None; imported.unit.comdats.len()], ..Declarer::default() };
    for &index in &order {
        let global = &imported.unit.globals[index];
        imported.bindings[index] = match declarer.declare(&mut module, &imported.unit, global) {
            Ok(Binding::Symbol(symbol)) if !is_definition(global) && module[symbol].intrinsic().is_some() => {
                Binding::Called(symbol)
            }
            Ok(binding) => binding,
            Err(error) if !is_definition(global) => {
                Binding::Refused(Error::new(format_args!("in `@{}`: {}", global.name, error.message())))
            }
            Err(error) => return Err(blame(global, error)),
        };
        if let Binding::Symbol(symbol) = imported.bindings[index] {
            imported.globals.grow(module.symbol_count(), u32::MAX);
            if is_definition(global) {
                imported.globals[symbol] = index as u32;
            }
        }
    }
    for &index in &order {
        let global = &imported.unit.globals[index];
        define(&mut module, &imported, global, &imported.bindings[index]).map_err(|error| blame(global, error))?;
    }
    read_metadata(&mut module, &mut imported, &order);
    read_flags(&mut module, &imported).map_err(|error| GlobalError { error, position: None })?;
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

pub fn is_definition(global: &Global) -> bool {
    match &global.kind {
        GlobalKind::Variable { initializer, .. } => initializer.is_some(),
        GlobalKind::Function(header) => header.body.is_some(),
        GlobalKind::Alias(_) | GlobalKind::IFunc(_) => true,
    }
}

#[derive(Default)]
struct Declarer {
    comdats: Vec<Option<ComdatId>>,
    unnamed: u32,
    headers: signature::Headers,
    /// The attributes of the definitions so far.
    checked: IdSet<ListId>,
    /// Whether any of those asks to protect its branches, and its return address.
    protections: [bool; 2],
}

impl Declarer {
    fn check_definition(&mut self, unit: &Unit, attributes: ListId) -> Result<()> {
        if attributes != ListId::NONE && self.checked.insert(attributes) {
            requests::check_definition(unit, attributes)?;
            let [branches, returns] = requests::protections(unit, attributes);
            self.protections = [self.protections[0] | branches, self.protections[1] | returns];
        }
        Ok(())
    }

    /// Gives every function the protection that any asks for.
    fn protect(&self, flags: &mut ModuleFlags) {
        flags.protect_branches |= self.protections[0];
        flags.protect_returns |= self.protections[1];
    }
    /// Creates a global's symbol, without anything that refers to other symbols.
    fn declare(&mut self, module: &mut Module, unit: &Unit, global: &Global) -> Result<Binding> {
        let intrinsic = global.name.strip_prefix("llvm.");
        let Some(linkage) = global.linkage else {
            return intrinsic.map(|_| Binding::List).ok_or_else(|| Error::unsupported("`appending` linkage"));
        };
        if global.address_space != 0 {
            return Err(Error::unsupported(format_args!("a global in address space {}", global.address_space)));
        }
        if is_definition(global) {
            self.check_definition(unit, global.attributes)?;
        }
        let mut align = global.align.unwrap_or(Align::ONE);
        let kind = match &global.kind {
            GlobalKind::Function(header) => {
                if intrinsic.is_some() && header.body.is_some() {
                    return Err(Error::new("an intrinsic cannot be defined"));
                } else if let Some(intrinsic) = intrinsic.and_then(Intrinsic::named) {
                    return Ok(Binding::Intrinsic(intrinsic));
                } else if header.has_prefix_or_prologue {
                    return Err(Error::unsupported("prefix or prologue data"));
                }
                let (signature, attributes) = self.headers.import(module, unit, global, header)?;
                if intrinsic.is_none() {
                    signature::check_passing(&module.signatures[signature])?;
                }
                let (has_body, gc) = (header.body.is_some(), header.gc.clone());
                SymbolKind::Function(FunctionSymbol { signature, attributes, has_body, personality: None, gc })
            }
            // Annotations, and what is embedded for other tools, are not part of the program.
            GlobalKind::Variable { .. } if global.section.as_deref() == Some("llvm.metadata") => {
                return Ok(Binding::List);
            }
            &GlobalKind::Variable { is_constant, externally_initialized, initializer } => {
                let info = if initializer.is_some() { unit.types.sized(global.ty)? } else { &unit.types[global.ty] };
                if global.align.is_none() {
                    let is_large = initializer.is_some() && info.size > 16;
                    align = if is_large { info.align.max(Align::of(16)) } else { info.align };
                }
                let (size, string_unit, initializer) = (info.size, None, None);
                SymbolKind::Variable(Variable { size, is_constant, externally_initialized, string_unit, initializer })
            }
            GlobalKind::Alias(_) => {
                SymbolKind::Alias { target: SymbolId::NONE, offset: 0, size: unit.types[global.ty].size }
            }
            GlobalKind::IFunc(_) => SymbolKind::IFunc { resolver: SymbolId::NONE },
        };
        let is_hidden = global.visibility != Visibility::Default && linkage != Linkage::ExternWeak;
        let symbol = Symbol {
            linkage,
            visibility: global.visibility,
            dso_local: global.dso_local || linkage.is_local() || is_hidden,
            address: global.address,
            thread_local: global.thread_local,
            align,
            section: global.section.clone(),
            comdat: global.comdat.map(|index| self.comdat(module, unit, index as usize)).transpose()?,
            ..Symbol::new(self.name(&global.name)?, kind)
        };
        // A name with and without the marker that turns off mangling is one symbol.
        let twin = module.find(&symbol.name);
        match twin {
            Some(twin) if !is_definition(global) => Ok(Binding::Symbol(twin)),
            Some(twin) if module[twin].is_defined() => Err(Error::new("the symbol is defined twice")),
            Some(twin) => {
                module[twin] = symbol;
                Ok(Binding::Symbol(twin))
            }
            None => Ok(Binding::Symbol(module.add_symbol(symbol).unwrap_or_else(|twin| twin))),
        }
    }

    fn name(&mut self, name: &str) -> Result<Box<str>> {
        match name.strip_prefix('\x01').unwrap_or(name) {
            "" => {
                self.unnamed += 1;
                Ok(format!("__unnamed_{}", self.unnamed).into())
            }
            name if name.contains('\0') => Err(Error::new("a symbol's name cannot contain a zero byte")),
            name => Ok(name.into()),
        }
    }

    fn comdat(&mut self, module: &mut Module, unit: &Unit, index: usize) -> Result<ComdatId> {
        let id = self.comdats.get_mut(index).ok_or_else(|| Error::new("its comdat does not exist"))?;
        Ok(*id.get_or_insert_with(|| module.comdats.push(unit.comdats[index].clone())))
    }
}

/// Fills in what refers to other symbols.
fn define(module: &mut Module, imported: &Imported, global: &Global, binding: &Binding) -> Result<()> {
    let constants = imported.constants();
    let symbol = match (binding, &global.kind) {
        (Binding::Symbol(symbol), _) => *symbol,
        (Binding::List, GlobalKind::Variable { initializer: Some(list), .. }) => {
            return read_list(module, constants, &global.name, *list);
        }
        _ => return Ok(()),
    };
    let is_thread_local = |symbol: SymbolId| module[symbol].thread_local.is_some();
    match &global.kind {
        &GlobalKind::Variable { initializer: Some(contents), .. } => {
            let initializer = constants.initializer(contents, global.ty)?;
            let mut places =
                initializer.addresses.iter().flat_map(|address| address.base.into_iter().chain([address.target]));
            if places.any(|place| is_thread_local(place.symbol())) {
                return Err(Error::new("an initializer cannot hold the address of a thread-local variable"));
            }
            if let SymbolKind::Variable(variable) = &mut module[symbol].kind {
                variable.string_unit = constants.string_unit(global.ty, &initializer);
                variable.initializer = Some(initializer);
            }
        }
        GlobalKind::Function(header) => {
            if let (Some(routine), SymbolKind::Function(function)) = (header.personality, &mut module[symbol].kind) {
                function.personality = constants.symbol(routine)?;
            }
        }
        &GlobalKind::Alias(aliasee) | &GlobalKind::IFunc(aliasee) => {
            let aliasee = constants.aliasee(aliasee)?;
            if is_thread_local(aliasee.0) != is_thread_local(symbol) {
                return Err(Error::new("it must be thread-local if, and only if, its target is"));
            }
            match &mut module[symbol].kind {
                SymbolKind::Alias { target, offset, .. } => (*target, *offset) = aliasee,
                SymbolKind::IFunc { resolver } => *resolver = aliasee.0,
                _ => {}
            }
        }
        _ => {}
    }
    Ok(())
}

fn read_list(module: &mut Module, constants: Constants, name: &str, list: Operand) -> Result<()> {
    let members = |operand| {
        constants.get(operand).map(|constant| match &constant.kind {
            ConstantKind::Aggregate(members) => &members[..],
            _ => &[],
        })
    };
    for &entry in members(list)? {
        match name {
            "llvm.used" | "llvm.compiler.used" => {
                let keep = if name == "llvm.used" { Keep::InProgram } else { Keep::InObject };
                if let Some(Place::Symbol(symbol)) = constants.evaluate(entry).and_then(|address| address.target) {
                    module[symbol].keep = keep.max(module[symbol].keep);
                }
            }
            "llvm.global_ctors" | "llvm.global_dtors" => {
                let [priority, function, rest @ ..] = members(entry)? else { continue };
                let Some(function) = constants.symbol(*function)? else { continue };
                let priority =
                    constants.word(*priority).ok_or_else(|| Error::new("a priority is not a number"))? as u32;
                let key = rest.first().map_or(Ok(None), |&key| constants.symbol(key))?;
                let list = if name == "llvm.global_ctors" { &mut module.constructors } else { &mut module.destructors };
                list.push(Structor { priority, function, key });
            }
            _ => {}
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

fn read_flags(module: &mut Module, imported: &Imported) -> Result<()> {
    let nodes = Nodes { outer: &imported.metadata, inner: &imported.metadata };
    let lists = imported.unit.named_metadata.iter().filter(|(name, _)| name == "llvm.module.flags");
    let find = |key: &str| {
        lists.clone().flat_map(|(_, flags)| flags).find_map(|&flag| match *nodes.tuple(flag) {
            [_, name, value] if nodes.string(NodeId::from_field(name)) == Some(key.as_bytes()) => {
                Some(NodeId::from_field(value))
            }
            _ => None,
        })
    };
    // Only RISC-V's modules name a variant of the C convention, and the others pass floats elsewhere.
    if let Some(abi) =
        find("target-abi").and_then(|abi| nodes.string(abi)).filter(|abi| abi.starts_with(b"lp64") && abi != b"lp64d")
    {
        return Err(Error::unsupported(format_args!("the ABI `{}`", String::from_utf8_lossy(abi))));
    }
    let number = |key: &str| imported.constants().word(nodes.value(find(key)?)?);
    let is_set = |key: &str| number(key).is_some_and(|value| value != 0);
    let is_stated = |key: &&&str| find(key).and_then(|text| nodes.string(text)).is_some_and(|text| !text.is_empty());
    if let Some(key) = requests::SWITCHES.iter().find(|key| is_set(key)).or(requests::SETTINGS.iter().find(is_stated)) {
        return Err(Error::unsupported(format_args!("the module flag `{key}`")));
    }
    let flags = &mut module.flags;
    if is_set("PIC Level") && !is_set("PIE Level") {
        flags.relocation_model = RelocationModel::Pic;
    }
    flags.code_model = number("Code Model").and_then(|model| CODE_MODELS.get(model as usize)).map(|&name| name.into());
    flags.semantic_interposition = is_set("SemanticInterposition");
    flags.runtime_uses_got = is_set("RtLibUseGOT");
    flags.protect_branches = is_set("cf-protection-branch") || is_set("branch-target-enforcement");
    flags.protect_returns = is_set("cf-protection-return") || is_set("sign-return-address");
    Ok(())
}
