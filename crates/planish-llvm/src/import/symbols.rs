//! Turns globals into symbols: first each by itself, and then what refers from one to another.

use planish_ir::{
    Align, ComdatId, Error, FunctionSymbol, IdSet, Keep, Linkage, Module, ModuleFlags, Place, Result, Structor, Symbol,
    SymbolId, SymbolKind, Variable, Visibility,
};

use super::constants::Constants;
use super::intrinsics::Intrinsic;
use super::{Binding, Imported, requests, signature};
use crate::syntax::{ConstantKind, Global, GlobalKind, ListId, Operand, Unit};

const LISTS: [&str; 4] = ["llvm.used", "llvm.compiler.used", "llvm.global_ctors", "llvm.global_dtors"];

#[derive(Default)]
pub struct Declarer {
    comdats: Vec<Option<ComdatId>>,
    unnamed: u32,
    headers: signature::Headers,
    /// The attributes of the definitions so far.
    checked: IdSet<ListId>,
    /// Whether any of those asks to protect its branches, and its return address.
    protections: [bool; 2],
}

impl Declarer {
    pub fn new(unit: &Unit) -> Declarer {
        Declarer { comdats: vec![None; unit.comdats.len()], ..Declarer::default() }
    }

    fn check_definition(&mut self, unit: &Unit, attributes: ListId) -> Result<()> {
        if attributes != ListId::NONE && self.checked.insert(attributes) {
            requests::check_definition(unit, attributes)?;
            let [branches, returns] = requests::protections(unit, attributes);
            self.protections = [self.protections[0] | branches, self.protections[1] | returns];
        }
        Ok(())
    }

    /// Gives every function the protection that any asks for.
    pub fn protect(&self, flags: &mut ModuleFlags) {
        flags.protect_branches |= self.protections[0];
        flags.protect_returns |= self.protections[1];
    }
    /// Creates a global's symbol, without anything that refers to other symbols.
    pub(super) fn declare(&mut self, module: &mut Module, unit: &Unit, global: &Global) -> Result<Binding> {
        let intrinsic = global.name.strip_prefix("llvm.");
        let Some(linkage) = global.linkage else {
            let is_known = LISTS.contains(&&*global.name) || global.section.as_deref() == Some("llvm.metadata");
            return if is_known { Ok(Binding::List) } else { Err(Error::unsupported("`appending` linkage")) };
        };
        if let Some(error) = &global.refusal {
            return Err(error.clone());
        } else if global.address_space != 0 {
            return Err(Error::unsupported(format_args!("a global in address space {}", global.address_space)));
        }
        if global.is_definition() {
            self.check_definition(unit, global.attributes)?;
        }
        let mut align = global.align.unwrap_or(Align::ONE);
        let kind = match &global.kind {
            GlobalKind::Function(header) => {
                if intrinsic.is_some() && header.body.is_some() {
                    return Err(Error::new("an intrinsic cannot be defined"));
                } else if let Some(intrinsic) = intrinsic.and_then(Intrinsic::named) {
                    return Ok(Binding::Intrinsic(intrinsic));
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
            ..Symbol::new(self.name(global)?, kind)
        };
        // A name with and without the marker that turns off mangling is one symbol.
        let twin = module.find(&symbol.name);
        match twin {
            Some(twin) if !global.is_definition() => Ok(Binding::Symbol(twin)),
            Some(twin) if module[twin].is_defined() => Err(Error::new("the symbol is defined twice")),
            Some(twin) => {
                module[twin] = Symbol { keep: module[twin].keep, ..symbol };
                Ok(Binding::Symbol(twin))
            }
            None => Ok(Binding::Symbol(module.add_symbol(symbol).unwrap_or_else(|twin| twin))),
        }
    }

    fn name(&mut self, global: &Global) -> Result<Box<str>> {
        match global.object_name() {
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
pub(super) fn define(module: &mut Module, imported: &Imported, global: &Global, binding: &Binding) -> Result<()> {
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
                // The unit whose variable is kept also initializes it.
                if key.is_some_and(|key| constants.imported.displaced.contains_key(&key)) {
                    continue;
                }
                let list = if name == "llvm.global_ctors" { &mut module.constructors } else { &mut module.destructors };
                list.push(Structor { priority, function, key });
            }
            _ => {}
        }
    }
    Ok(())
}
