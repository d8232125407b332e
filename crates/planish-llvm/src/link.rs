//! Reads several modules as one, by the rules of a static linker.
//!
//! Names are settled before anything is imported: clashing local symbols are renamed, and each definition that loses
//! to another becomes a declaration. Then every unit is imported into the same module, where equal names meet.

use std::sync::Arc;

use planish_ir::debug::{Attribute, Child, Description, Entry, EntryId, File};
use planish_ir::{
    BodyDecoder, BodySource, Error, Function, IdVec, Linkage, Module, RelocationModel, Result, SymbolId, Visibility,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::import::is_definition;
use crate::syntax::{Global, GlobalKind, Unit};
use crate::{Source, decode, import_unit};

/// Reads modules, each given with the name that errors call it.
pub fn read_together<'a>(triple: &str, inputs: &[(&'a str, &'a [u8])]) -> Result<(Module, Box<dyn BodySource + 'a>)> {
    let decoded = inputs.iter().map(|&(name, bytes)| decode(triple, bytes).map_err(|error| error.in_file(name)));
    let (mut units, forms): (Vec<_>, Vec<_>) = decoded.collect::<Result<_>>()?;
    check_targets(inputs, &units)?;
    rename_locals(&mut units);
    let winners = choose_definitions(inputs, &mut units)?;

    let (mut module, mut sources, mut owners, mut descriptions) =
        (Module::default(), Vec::new(), IdVec::default(), Vec::new());
    for (index, (unit, form)) in units.into_iter().zip(forms).enumerate() {
        let (flags, assembly) = (std::mem::take(&mut module.flags), std::mem::take(&mut module.assembly));
        let known = [module.constructors.len(), module.destructors.len()];
        let (triple, source_file) = (module.triple.clone(), module.source_file.clone());
        let source;
        (module, source) = import_unit(module, unit, form).map_err(|error| error.in_file(inputs[index].0))?;
        owners.grow(module.symbol_count(), 0);
        source.imported.defined_symbols().for_each(|symbol| owners[symbol] = index as u32);
        // The unit whose variable is kept also initializes it.
        for (list, known) in [&mut module.constructors, &mut module.destructors].into_iter().zip(known) {
            let own = list.split_off(known);
            list.extend(
                own.into_iter()
                    .filter(|entry| entry.key.is_none_or(|key| source.imported.definition_of(key).is_some())),
            );
        }
        descriptions.push(module.debug.description.take());
        sources.push((inputs[index].0, source));
        if index == 0 {
            continue;
        }
        module.source_file = source_file;
        module.triple = if triple.is_empty() { module.triple } else { triple };
        module.assembly = [assembly, module.assembly]
            .into_iter()
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n.text\n");
        let merged = &mut module.flags;
        if flags.relocation_model == RelocationModel::Pic {
            merged.relocation_model = RelocationModel::Pic;
        }
        merged.code_model = merged.code_model.take().filter(|model| &**model != "small").or(flags.code_model);
        merged.semantic_interposition |= flags.semantic_interposition;
        merged.runtime_uses_got &= flags.runtime_uses_got;
        merged.protect_branches &= flags.protect_branches;
        merged.protect_returns &= flags.protect_returns;
    }
    for (name, claim) in winners {
        let Some(id) = module.find(&name) else { continue };
        let symbol = &mut module[id];
        (symbol.visibility, symbol.address) = (claim.visibility, claim.address);
        symbol.dso_local |= symbol.is_defined() && claim.visibility != Visibility::Default;
        symbol.align = symbol.align.max(claim.common_align);
        symbol.linkage = match symbol.linkage {
            Linkage::ExternWeak if claim.is_required => Linkage::External,
            Linkage::LinkOnce if claim.is_kept => Linkage::Weak,
            Linkage::LinkOnceOdr if claim.is_kept => Linkage::WeakOdr,
            linkage => linkage,
        };
    }
    module.debug.description = Descriptions::new(descriptions).map(|all| Arc::new(all) as _);
    Ok((module, Box::new(Sources { sources, owners })))
}

fn check_targets(inputs: &[(&str, &[u8])], units: &[Unit]) -> Result<()> {
    let stated = units.iter().zip(inputs).filter(|(unit, _)| !unit.triple.is_empty());
    let mut named = stated.map(|(unit, input)| (planish_ir::architecture(&unit.triple), input));
    let Some((first, (first_name, _))) = named.next() else { return Ok(()) };
    match named.find(|(other, _)| *other != first) {
        Some((other, (name, _))) => {
            Err(Error::new(format_args!("it is for {other}, but `{first_name}` is for {first}")).in_file(name))
        }
        None => Ok(()),
    }
}

fn is_local(global: &Global) -> bool {
    global.linkage.is_some_and(Linkage::is_local) || global.name.is_empty()
}

/// The name in the object file of a global that other units can see.
fn shared_name(global: &Global) -> Option<&str> {
    let name = global.name.strip_prefix('\x01').unwrap_or(&global.name);
    (!is_local(global) && !name.starts_with("llvm.")).then_some(name)
}

fn rename_locals(units: &mut [Unit]) {
    let mut taken: FxHashSet<String> =
        units.iter().flat_map(|unit| &unit.globals).filter_map(shared_name).map(str::to_owned).collect();
    let mut count = 0;
    for global in units.iter_mut().flat_map(|unit| &mut unit.globals).filter(|global| is_local(global)) {
        let stem = global.name.strip_prefix('\x01').unwrap_or(&global.name);
        let stem = if stem.is_empty() { "__unnamed" } else { stem };
        let mut name = stem.to_owned();
        while !taken.insert(name.clone()) {
            count += 1;
            name = format!("{stem}.{count}");
        }
        global.name = name;
    }
}

/// What all the units say of one name.
struct Claim {
    /// The unit with the best definition so far, and how good that is.
    winner: Option<(usize, (u8, u64))>,
    visibility: Visibility,
    address: planish_ir::AddressUse,
    common_align: planish_ir::Align,
    /// Some unit refers to it other than weakly.
    is_required: bool,
    /// Some unit's definition may not be dropped.
    is_kept: bool,
}

const STRONG: u8 = 4;

fn choose_definitions(inputs: &[(&str, &[u8])], units: &mut [Unit]) -> Result<FxHashMap<String, Claim>> {
    let (mut claims, mut comdat_owners) = (FxHashMap::<String, Claim>::default(), FxHashMap::default());
    for (index, unit) in units.iter().enumerate() {
        for global in &unit.globals {
            let (Some(name), Some(linkage)) = (shared_name(global), global.linkage) else { continue };
            let claim = claims.entry(name.to_owned()).or_insert(Claim {
                winner: None,
                visibility: global.visibility,
                address: global.address,
                common_align: planish_ir::Align::ONE,
                is_required: false,
                is_kept: false,
            });
            if claim.visibility != Visibility::Hidden && global.visibility != Visibility::Default {
                claim.visibility = global.visibility;
            }
            if (global.address as u8) < claim.address as u8 {
                claim.address = global.address;
            }
            claim.is_required |= linkage != Linkage::ExternWeak;
            if !is_definition(global) {
                continue;
            }
            let comdat =
                global.comdat.and_then(|comdat| unit.comdats.get(comdat as usize)).filter(|comdat| comdat.deduplicate);
            let is_dropped = comdat.is_some_and(|comdat| *comdat_owners.entry(&comdat.name).or_insert(index) != index);
            let rank = match linkage {
                _ if is_dropped => (0, 0),
                Linkage::AvailableExternally => (1, 0),
                Linkage::Common => (3, unit.types[global.ty].size),
                Linkage::External => (STRONG, 0),
                _ => (2, 0),
            };
            claim.is_kept |= !linkage.is_discardable();
            if linkage == Linkage::Common {
                claim.common_align = claim.common_align.max(global.align.unwrap_or_default());
            }
            match claim.winner {
                Some((other, (STRONG, _))) if rank.0 == STRONG => {
                    let error = Error::new(format_args!("`{name}` is already defined in `{}`", inputs[other].0));
                    return Err(error.in_file(inputs[index].0));
                }
                Some((_, best)) if best >= rank => {}
                _ => claim.winner = Some((index, rank)),
            }
        }
    }
    for (index, unit) in units.iter_mut().enumerate() {
        for global in &mut unit.globals {
            let winner = shared_name(global).and_then(|name| claims.get(name)?.winner);
            if is_definition(global) && winner.is_some_and(|(winner, _)| winner != index) {
                (global.linkage, global.comdat, global.debug) = (Some(Linkage::External), None, Vec::new());
                match &mut global.kind {
                    GlobalKind::Function(header) => (header.body, header.personality) = (None, None),
                    kind => {
                        *kind = GlobalKind::Variable {
                            is_constant: false,
                            externally_initialized: false,
                            initializer: None,
                        }
                    }
                }
            }
        }
    }
    Ok(claims)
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
        for instance in &mut body.debug.instances {
            let source = Arc::get_mut(&mut instance.source).expect("nothing shares a source that was just read");
            unit.lift(&mut source.subprogram);
            source.points.iter_mut().for_each(|point| unit.lift(&mut point.scope));
            source
                .variables
                .iter_mut()
                .flat_map(|variable| [&mut variable.entry, &mut variable.scope])
                .for_each(|id| unit.lift(id));
        }
        Ok(())
    }
}

/// The units' debug entries take turns in one range of ids.
#[derive(Clone, Copy)]
struct Numbering {
    unit: u32,
    count: u32,
}

impl Numbering {
    fn lift(self, id: &mut EntryId) {
        if *id != EntryId::NONE {
            id.0 = id.0 * self.count + self.unit;
        }
    }

    fn lift_entry<'a>(self, mut entry: Entry<'a>) -> Entry<'a> {
        let mut pending = vec![&mut entry];
        while let Some(entry) = pending.pop() {
            self.lift(&mut entry.parent);
            for (_, attribute) in &mut entry.attributes {
                if let Attribute::Entry(id) = attribute {
                    self.lift(id);
                }
            }
            for child in &mut entry.children {
                match child {
                    Child::Shared(id) => self.lift(id),
                    Child::Own(entry) => pending.push(entry),
                }
            }
        }
        entry
    }
}

/// The debug information of all units, as one unit.
struct Descriptions {
    units: Vec<Option<Arc<dyn Description>>>,
    globals: Vec<(EntryId, Option<SymbolId>)>,
}

impl Descriptions {
    fn new(units: Vec<Option<Arc<dyn Description>>>) -> Option<Descriptions> {
        let mut all = Descriptions { units, globals: Vec::new() };
        let mut globals = Vec::new();
        for (numbering, description) in all.described() {
            let known = globals.len();
            globals.extend_from_slice(description.globals());
            globals[known..].iter_mut().for_each(|(id, _)| numbering.lift(id));
        }
        all.globals = globals;
        all.units.iter().any(Option::is_some).then_some(all)
    }

    fn described(&self) -> impl Iterator<Item = (Numbering, &dyn Description)> {
        let count = self.units.len() as u32;
        self.units
            .iter()
            .zip(0..)
            .filter_map(move |(description, unit)| Some((Numbering { unit, count }, description.as_deref()?)))
    }

    /// The unit that has an entry, and the entry's id there.
    fn locate(&self, id: EntryId) -> (Numbering, &dyn Description, EntryId) {
        let count = self.units.len() as u32;
        let (numbering, description) =
            match self.units[(id.0 % count) as usize].as_deref().filter(|_| id != EntryId::NONE) {
                Some(description) => (Numbering { unit: id.0 % count, count }, description),
                None => self.described().next().expect("some unit has debug information"),
            };
        (numbering, description, id.some().map_or(id, |id| EntryId(id.0 / count)))
    }
}

impl Description for Descriptions {
    fn asks_for_output(&self) -> bool {
        self.described().any(|(_, description)| description.asks_for_output())
    }

    fn unit(&self) -> Entry<'_> {
        let mut units = self.described().map(|(numbering, description)| numbering.lift_entry(description.unit()));
        let mut first = units.next().unwrap_or_default();
        first.children.extend(units.flat_map(|unit| unit.children));
        first
    }

    fn entry(&self, id: EntryId) -> Entry<'_> {
        let (numbering, description, id) = self.locate(id);
        numbering.lift_entry(description.entry(id))
    }

    fn file(&self, scope: EntryId) -> File<'_> {
        let (_, description, scope) = self.locate(scope);
        description.file(scope)
    }

    fn enclosing(&self, scope: EntryId) -> Option<EntryId> {
        let (numbering, description, scope) = self.locate(scope);
        let mut outer = description.enclosing(scope)?;
        numbering.lift(&mut outer);
        Some(outer)
    }

    fn globals(&self) -> &[(EntryId, Option<SymbolId>)] {
        &self.globals
    }
}
