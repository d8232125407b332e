//! Chooses the section and the symbol table entry of each function, variable and alias.

use std::borrow::Cow;

use planish_ir::{
    AddressUse, Align, Error, IdSet, Initializer, Keep, Linkage, Place, Result, Structor, Symbol, SymbolId, SymbolKind,
    Variable,
};
use rustc_hash::FxHashMap;

use crate::layout::{
    Address, Binding, Code, Contents, Definition, Fixup, FixupKind, Group, GroupId, ItemId, Layout, Name, NameId,
    NameKind, SectionKey,
};
use crate::{CompiledFunction, Target};

/// The priority of constructors and destructors that state none.
const DEFAULT_PRIORITY: u32 = 65535;

/// What each section that symbols name holds. One writable member makes the whole section writable.
type NamedSections<'a> = FxHashMap<&'a str, Contents>;

impl<'a> Layout<'a> {
    pub(crate) fn place_symbols(&mut self, live: &IdSet<SymbolId>, functions: &'a [CompiledFunction]) -> Result<()> {
        let module = self.module;
        let mut defined = module.symbol_ids();
        defined.retain(|&id| {
            live.contains(id) && module[id].is_defined() && module[id].linkage != Linkage::AvailableExternally
        });
        let named = named_sections(defined.iter().map(|&id| &module[id]))?;
        for function in functions {
            self.place_function(function, &named);
        }
        let mut variables = Vec::new();
        for &id in &defined {
            if let Some(variable @ Variable { initializer: Some(initializer), .. }) = module[id].as_variable() {
                variables
                    .extend(self.place_variable(id, variable, initializer, &named).map(|item| (item, initializer)));
            }
        }
        for &id in &defined {
            if matches!(module[id].kind, SymbolKind::Alias { .. } | SymbolKind::IFunc { .. }) {
                self.place_alias(id)?;
            }
        }
        for (comdat, &group) in self.group_of.entries().filter(|&(_, &group)| group != GroupId::NONE) {
            let name = module.find(&module.comdats[comdat].name).and_then(|id| self.name_of[id].some());
            self.groups[group].name = name.filter(|&name| self.names[name].binding != Binding::Private);
        }

        // Every definition has its name now, so any other symbol that is mentioned is defined elsewhere.
        for (item, initializer) in variables {
            let fixups = initializer.addresses.iter().map(|address| Fixup {
                offset: address.offset,
                kind: FixupKind::Absolute(address.size),
                target: self.mention(address.target),
                addend: address.addend,
                base: address.base.map(|base| self.mention(base)),
            });
            self.items[item].fixups = fixups.collect();
        }
        let mut constants = FxHashMap::default();
        for item in self.functions.ids() {
            self.place_function_data(item, &mut constants);
        }
        self.place_structors(&module.constructors, ".init_array", Contents::InitArray);
        self.place_structors(&module.destructors, ".fini_array", Contents::FiniArray);
        Ok(())
    }

    fn place_function(&mut self, function: &'a CompiledFunction, named: &NamedSections) {
        let symbol = &self.module[function.symbol];
        let key = self.section_for(symbol, ".text", Contents::Code, self.options.function_sections, named);
        let (section, size) = (self.section(key), function.code.len() as u64);
        // Even a function without instructions has an address of its own.
        let item = self.add_item(section, function.align.max(symbol.align), Cow::Borrowed(&function.code), size.max(1));
        self.functions.push(Code { function, item, constants: Vec::new(), jump_tables: Vec::new(), handler: None });
        self.add_name(function.symbol, NameKind::Function, Definition::At(item, 0), size.max(1));
        let label = |&(label, offset)| (Place::Label(function.symbol, label), Address::Item(item, offset));
        self.labels.extend(function.labels.iter().map(label));
    }

    fn place_variable(
        &mut self,
        id: SymbolId,
        variable: &Variable,
        initializer: &'a Initializer,
        named: &NamedSections,
    ) -> Option<ItemId> {
        let symbol = &self.module[id];
        // Even an empty variable has an address of its own, except in a section that is laid out by hand.
        let size = variable.size.max(symbol.section.is_none().into());
        if symbol.linkage == Linkage::Common && symbol.thread_local.is_none() && symbol.section.is_none() {
            self.add_name(id, NameKind::Variable, Definition::Common(symbol.align), size);
            return None;
        }
        let key = merged_section(symbol, variable, initializer).unwrap_or_else(|| {
            let (prefix, contents) = variable_section(symbol, variable, initializer);
            self.section_for(symbol, prefix, contents, self.options.data_sections, named)
        });
        let align = match key.contents {
            Contents::Constants(size) => Align::of(size.into()),
            _ => symbol.align,
        };
        let section = self.section(key);
        let item = self.add_item(section, align, Cow::Borrowed(&initializer.bytes), size);
        self.add_name(id, name_kind(symbol), Definition::At(item, 0), variable.size);
        Some(item)
    }

    fn place_alias(&mut self, id: SymbolId) -> Result<()> {
        let (mut base, mut distance, mut kind) = (id, 0i64, None);
        // A longer chain is a cycle.
        for _ in 0..self.module.symbol_count() {
            match self.module[base].kind {
                SymbolKind::Alias { target, offset, .. } => (base, distance) = (target, distance.wrapping_add(offset)),
                SymbolKind::IFunc { resolver } => (base, kind) = (resolver, Some(NameKind::IndirectFunction)),
                SymbolKind::Function(_) | SymbolKind::Variable(_) => break,
            }
        }
        let Some(&Name { definition: Definition::At(item, _), kind: base_kind, size: base_size, .. }) =
            self.names.get(self.name_of[base])
        else {
            return Err(Error::new(format_args!("`{}` does not lead to a definition", self.module[id].name)));
        };
        let size = match self.module[id].kind {
            SymbolKind::Alias { size, .. } if base_kind != NameKind::Function => size,
            _ if distance == 0 => base_size,
            _ => 0,
        };
        self.add_name(id, kind.unwrap_or(base_kind), Definition::At(item, distance), size);
        Ok(())
    }

    /// Adds a function's constants and jump tables, and names all that it refers to.
    fn place_function_data(&mut self, item: ItemId, constants: &mut FxHashMap<&'a [u8], ItemId>) {
        let function = self.functions[item].function;
        for constant in &function.constants {
            let (bytes, size) = (&constant.0[..], constant.0.len() as u64);
            let shared = *constants.entry(bytes).or_insert_with(|| {
                let key = constant_section(size).unwrap_or(SectionKey::new(".rodata", Contents::ReadOnly));
                let section = self.section(key);
                self.add_item(section, Align::of(size), bytes.into(), size)
            });
            self.functions[item].constants.push(shared);
        }
        for targets in &function.jump_tables {
            let key = self.section_beside(item, ".rodata");
            let table = self.add_data(key, Align::of(4), vec![0; targets.len() * 4], Vec::new());
            let base = self.architecture.has_relative_data().then_some(Address::Item(table, 0));
            let entry = |(index, &target)| Fixup {
                base,
                ..Fixup::new(index * 4, FixupKind::Absolute(4), Address::Item(item, target))
            };
            self.items[table].fixups = targets.iter().enumerate().map(entry).collect();
            self.functions[item].jump_tables.push(table);
        }
        let listed = function.listing.iter().flat_map(|line| &line.pieces).filter_map(|piece| match piece {
            crate::Piece::Name(target) => Some(*target),
            _ => None,
        });
        for target in function.relocations.iter().map(|relocation| relocation.target).chain(listed) {
            if let Target::Place(place) = target {
                self.declare(place.symbol());
            }
        }
    }

    fn place_structors(&mut self, structors: &[Structor], prefix: &'static str, contents: Contents) {
        for structor in structors {
            let mut key = match structor.priority {
                DEFAULT_PRIORITY => SectionKey::new(prefix, contents),
                priority => SectionKey::new(format!("{prefix}.{priority}"), contents),
            };
            if let Some(owner) = structor.key {
                // The object that defines the variable also initializes it.
                if self.names.get(self.name_of[owner]).is_none_or(|name| name.definition == Definition::Elsewhere) {
                    continue;
                }
                key.group = self.group_for(&self.module[owner]);
            }
            let function = self.mention(Place::Symbol(structor.function));
            self.add_pointer(key, function);
        }
    }

    fn section_for(
        &mut self,
        symbol: &'a Symbol,
        prefix: &'static str,
        contents: Contents,
        separate: bool,
        named: &NamedSections,
    ) -> SectionKey<'a> {
        let (group, retained) = (self.group_for(symbol), symbol.keep == Keep::InProgram);
        let (name, contents) = match symbol.section.as_deref() {
            Some(name) => (name.into(), named.get(name).copied().unwrap_or(contents)),
            None if separate || retained || group.is_some() => (format!("{prefix}.{}", symbol.name).into(), contents),
            None => (prefix.into(), contents),
        };
        SectionKey { name, contents, group, retained }
    }

    /// A read-only section that the linker keeps or drops with a function.
    pub(crate) fn section_beside(&self, function: ItemId, prefix: &'static str) -> SectionKey<'a> {
        let group = self.sections[self.items[function].section].key.group;
        let name = match group.is_some() || self.options.function_sections {
            true => format!("{prefix}.{}", self.module[self.functions[function].function.symbol].name).into(),
            false => Cow::Borrowed(prefix),
        };
        SectionKey { group, ..SectionKey::new(name, Contents::ReadOnly) }
    }

    fn group_for(&mut self, symbol: &Symbol) -> Option<GroupId> {
        let id = symbol.comdat?;
        if self.group_of[id] == GroupId::NONE {
            let comdat = &self.module.comdats[id];
            let group = Group { signature: Cow::Borrowed(&comdat.name), name: None, deduplicate: comdat.deduplicate };
            self.group_of[id] = self.groups.push(group);
        }
        Some(self.group_of[id])
    }

    fn add_name(&mut self, id: SymbolId, kind: NameKind, definition: Definition, size: u64) {
        use Linkage::*;
        let symbol = &self.module[id];
        let binding = match (symbol.linkage, definition) {
            (ExternWeak, _) => Binding::Weak,
            (_, Definition::Elsewhere | Definition::Common(_)) | (External | AvailableExternally, _) => Binding::Global,
            (LinkOnce | LinkOnceOdr | Weak | WeakOdr | Common, _) => Binding::Weak,
            (Internal, _) => Binding::Local,
            (Private, _) => Binding::Private,
        };
        let name = Name {
            text: Cow::Borrowed(&symbol.name),
            symbol: id,
            binding,
            kind,
            visibility: symbol.visibility,
            definition,
            size,
        };
        self.name_of[id] = self.names.push(name);
    }

    #[inline]
    fn declare(&mut self, id: SymbolId) {
        if self.name_of[id] == NameId::NONE {
            self.add_name(id, name_kind(&self.module[id]), Definition::Elsewhere, 0);
        }
    }

    /// How to refer to a place, whose symbol is declared if this object does not define it.
    pub(crate) fn mention(&mut self, place: Place) -> Address {
        self.declare(place.symbol());
        self.address_of(place)
    }
}

fn name_kind(symbol: &Symbol) -> NameKind {
    match symbol.kind {
        SymbolKind::Function(_) => NameKind::Function,
        _ if symbol.thread_local.is_some() => NameKind::ThreadLocal,
        _ => NameKind::Variable,
    }
}

fn is_zero(initializer: &Initializer) -> bool {
    initializer.addresses.is_empty() && initializer.bytes.iter().all(|&byte| byte == 0)
}

fn variable_section(symbol: &Symbol, variable: &Variable, initializer: &Initializer) -> (&'static str, Contents) {
    let is_constant = variable.is_constant && !variable.externally_initialized;
    match (symbol.thread_local.is_some(), is_constant) {
        (true, _) if is_zero(initializer) => (".tbss", Contents::ThreadZeroes),
        (true, _) => (".tdata", Contents::ThreadData),
        (_, true) if initializer.addresses.iter().all(|address| address.base.is_some()) => {
            (".rodata", Contents::ReadOnly)
        }
        (_, true) => (".data.rel.ro", Contents::Data),
        _ if is_zero(initializer) => (".bss", Contents::Zeroes),
        _ => (".data", Contents::Data),
    }
}

/// The section for a variable that may share its address with equal ones.
fn merged_section(symbol: &Symbol, variable: &Variable, initializer: &Initializer) -> Option<SectionKey<'static>> {
    let is_plain = symbol.section.is_none() && symbol.comdat.is_none() && symbol.keep == Keep::IfUsed;
    let is_anonymous = symbol.linkage.is_local() && symbol.address == AddressUse::Insignificant;
    let is_fixed = variable_section(symbol, variable, initializer).1 == Contents::ReadOnly;
    if !(is_plain && is_anonymous && is_fixed && initializer.addresses.is_empty()) {
        return None;
    }
    let align = symbol.align.bytes();
    match variable.string_unit {
        Some(unit @ (1 | 2 | 4)) if align >= unit.into() => {
            Some(SectionKey::new(format!(".rodata.str{unit}.{align}"), Contents::Strings(unit)))
        }
        _ => constant_section(variable.size).filter(|_| align <= variable.size),
    }
}

fn constant_section(size: u64) -> Option<SectionKey<'static>> {
    let name = match size {
        4 => ".rodata.cst4",
        8 => ".rodata.cst8",
        16 => ".rodata.cst16",
        32 => ".rodata.cst32",
        _ => return None,
    };
    Some(SectionKey::new(name, Contents::Constants(size as u8)))
}

/// The contents that linkers and assemblers expect of a section with this name.
fn contents_by_name(name: &str) -> Option<Contents> {
    const KNOWN: [(&str, Contents); 10] = [
        (".text", Contents::Code),
        (".data", Contents::Data),
        (".bss", Contents::Zeroes),
        (".tdata", Contents::ThreadData),
        (".tbss", Contents::ThreadZeroes),
        (".preinit_array", Contents::PreinitArray),
        (".init_array", Contents::InitArray),
        (".fini_array", Contents::FiniArray),
        (".note", Contents::Note),
        (".comment", Contents::Metadata),
    ];
    let matches = |prefix| name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    KNOWN.into_iter().find(|&(prefix, _)| matches(prefix)).map(|(_, contents)| contents)
}

fn named_sections<'a>(symbols: impl Iterator<Item = &'a Symbol>) -> Result<NamedSections<'a>> {
    let mut named = NamedSections::default();
    for symbol in symbols {
        let Some(name) = symbol.section.as_deref() else { continue };
        let needed = match &symbol.kind {
            SymbolKind::Variable(variable @ Variable { initializer: Some(initializer), .. }) => {
                match (variable_section(symbol, variable, initializer).1, contents_by_name(name)) {
                    (_, Some(known)) if known.is_zeroes() && is_zero(initializer) => known,
                    (Contents::Zeroes, _) => Contents::Data,
                    (Contents::ThreadZeroes, _) => Contents::ThreadData,
                    (contents, _) => contents,
                }
            }
            SymbolKind::Function(_) => Contents::Code,
            _ => continue,
        };
        let contents = named.entry(name).or_insert(contents_by_name(name).unwrap_or(needed));
        *contents = match (*contents, needed) {
            (has, needed) if has == needed && has.is_thread_local() == symbol.thread_local.is_some() => has,
            (Contents::ReadOnly, Contents::Code | Contents::Data) => needed,
            (has, Contents::ReadOnly) if !has.is_zeroes() && !has.is_thread_local() => has,
            (has @ (Contents::PreinitArray | Contents::InitArray | Contents::FiniArray), Contents::Data) => has,
            (has @ (Contents::Note | Contents::Metadata), Contents::Data) => has,
            _ => return Err(Error::new(format_args!("section `{name}` cannot hold `{}`", symbol.name))),
        };
    }
    Ok(named)
}
