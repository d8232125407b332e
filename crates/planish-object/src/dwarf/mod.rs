//! DWARF 5 for the functions and variables of an object, and for all that their descriptions refer to.

mod locations;
mod scopes;

use gimli::constants::*;
use gimli::write::{
    self, AttributeValue, DwarfUnit, EndianVec, Expression, FileId, LineProgram, LineString, Range, RangeList,
    RelocateWriter, Relocation, RelocationTarget, Sections, UnitEntryId,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};
use planish_ir::debug::{Attribute, Child, Description, Entry, EntryId, File};
use planish_ir::{Align, Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::RelocationKind;
use crate::layout::{Address, Contents, Definition, Fixup, FixupKind, ItemId, Layout, NameKind, SectionKey};

/// How deeply scopes may nest. One that is deeper, or is in itself, is put at the top.
const MAX_NESTING: usize = 256;

struct Writer<'a> {
    layout: &'a Layout<'a>,
    description: &'a dyn Description,
    dwarf: DwarfUnit,
    entries: FxHashMap<EntryId, Option<UnitEntryId>>,
    /// Entries that exist but are still empty.
    pending: Vec<(UnitEntryId, Entry<'a>)>,
    files: FxHashMap<File<'a>, FileId>,
    scope_files: FxHashMap<EntryId, FileId>,
    /// The scopes of global variables.
    has_statics: FxHashSet<EntryId>,
    /// What gimli knows as symbols.
    addresses: Vec<Address>,
}

#[derive(Clone)]
struct Section(EndianVec<LittleEndian>, Vec<Relocation>);

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.1.push(relocation);
    }
}

/// A name in the line table, which cannot be empty.
fn line_string(text: &[u8], otherwise: &[u8]) -> LineString {
    LineString::String(if text.is_empty() { otherwise } else { text }.to_vec())
}

impl Layout<'_> {
    pub(crate) fn add_debug_information(&mut self) -> Result<()> {
        let Some(description) = self.module.debug.description.as_deref().filter(|it| it.asks_for_output()) else {
            return Ok(());
        };
        let mut writer = Writer::new(self, description);
        writer.functions();
        writer.globals();
        writer.fill_pending();
        let mut sections = Sections::new(Section(EndianVec::new(LittleEndian), Vec::new()));
        let Writer { mut dwarf, addresses, .. } = writer;
        dwarf
            .write(&mut sections)
            .map_err(|error| Error::new(format_args!("cannot write the debug information: {error}")))?;
        drop(dwarf);

        let mut written = Vec::new();
        sections.for_each_mut(|id, Section(bytes, relocations)| -> Result<()> {
            if !bytes.slice().is_empty() {
                let is_merged = id == gimli::SectionId::DebugStr;
                let contents = if is_merged { Contents::MetadataStrings } else { Contents::Metadata };
                let item = self.add_data(SectionKey::new(id.name(), contents), Align::ONE, bytes.take(), Vec::new());
                written.push((id, item, std::mem::take(relocations)));
            }
            Ok(())
        })?;
        for (_, item, relocations) in &written {
            let mut fixups = Vec::with_capacity(relocations.len());
            for &Relocation { offset, size, target, addend, .. } in relocations {
                let (target, addend) = match target {
                    RelocationTarget::Symbol(index) => (addresses[index], addend),
                    RelocationTarget::Section(id) => match written.iter().find(|section| section.0 == id) {
                        Some(section) => (Address::Item(section.1, addend as u32), 0),
                        None => continue,
                    },
                };
                let mut kind = FixupKind::Absolute(size);
                if matches!(target, Address::Name(name) if self.names[name].kind == NameKind::ThreadLocal) {
                    // gimli can relocate only an address, but this is an offset in the thread's block.
                    self.items[*item].bytes.to_mut()[offset - 1] =
                        if size == 8 { DW_OP_const8u } else { DW_OP_const4u }.0;
                    kind = FixupKind::Code(RelocationKind::TlsModuleOffset32);
                }
                fixups.push(Fixup { addend, ..Fixup::new(offset, kind, target) });
            }
            fixups.sort_by_key(|fixup| fixup.offset);
            self.items[*item].fixups = fixups;
        }
        Ok(())
    }
}

impl<'a> Writer<'a> {
    fn new(layout: &'a Layout<'a>, description: &'a dyn Description) -> Self {
        let encoding =
            Encoding { format: Format::Dwarf32, version: 5, address_size: layout.architecture.pointer_bytes() };
        let mut unit = description.unit();
        let mut main = File::default();
        for (_, value) in &mut unit.attributes {
            if let Attribute::File(file) = *value {
                (main, *value) = (file, Attribute::String(file.name));
            }
        }
        unit.attributes.push((DW_AT_comp_dir.0, Attribute::String(main.directory)));
        let mut dwarf = DwarfUnit::new(encoding);
        let (directory, name) = (line_string(main.directory, b"."), line_string(main.name, b"<unknown>"));
        dwarf.unit.line_program = LineProgram::new(encoding, LineEncoding::default(), directory, None, name, None);
        let pending = vec![(dwarf.unit.root(), unit)];
        let (entries, files, scope_files, addresses) = Default::default();
        let has_statics = description.globals().iter().map(|global| description.entry(global.0).parent).collect();
        Writer { layout, description, dwarf, has_statics, entries, pending, files, scope_files, addresses }
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn address(&mut self, address: Address) -> write::Address {
        if self.addresses.last() != Some(&address) {
            self.addresses.push(address);
        }
        write::Address::Symbol { symbol: self.addresses.len() - 1, addend: 0 }
    }

    fn file(&mut self, file: File<'a>) -> FileId {
        let program = &mut self.dwarf.unit.line_program;
        *self.files.entry(file).or_insert_with(|| {
            let directory = match file.directory {
                [] => program.default_directory(),
                directory => program.add_directory(line_string(directory, b"")),
            };
            program.add_file(line_string(file.name, b"<unknown>"), directory, None)
        })
    }

    fn file_of(&mut self, scope: EntryId) -> FileId {
        if let Some(&file) = self.scope_files.get(&scope) {
            return file;
        }
        let file = self.file(self.description.file(scope));
        *self.scope_files.entry(scope).or_insert(file)
    }

    /// The entry for `id`, created along with its scopes if need be. `parent` overrides its own.
    fn entry(&mut self, id: EntryId, parent: Option<UnitEntryId>) -> Option<UnitEntryId> {
        let (mut missing, mut next) = (Vec::new(), id);
        let mut outer = loop {
            match self.entries.get(&next) {
                Some(&known) if next == id && missing.is_empty() => return known,
                Some(&known) => break known,
                None if next == EntryId::NONE || missing.len() == MAX_NESTING => break parent,
                None => {}
            }
            let entry = self.description.entry(next);
            self.entries.insert(next, None);
            let above = if parent.is_some() { EntryId::NONE } else { entry.parent };
            missing.push((std::mem::replace(&mut next, above), entry));
        };
        while let Some((id, entry)) = missing.pop() {
            if entry.tag != 0 {
                let created = self.dwarf.unit.add(outer.unwrap_or(self.dwarf.unit.root()), DwTag(entry.tag));
                self.entries.insert(id, Some(created));
                self.pending.push((created, entry));
                outer = Some(created);
            }
        }
        self.entries.get(&id).copied().flatten()
    }

    fn fill_pending(&mut self) {
        while let Some((target, entry)) = self.pending.pop() {
            for child in entry.children {
                match child {
                    Child::Shared(id) if target == self.dwarf.unit.root() => _ = self.entry(id, None),
                    Child::Shared(id) => _ = self.entry(id, Some(target)),
                    Child::Own(child) if child.tag == 0 => {}
                    Child::Own(child) => self.pending.push((self.dwarf.unit.add(target, DwTag(child.tag)), child)),
                }
            }
            self.dwarf.unit.get_mut(target).reserve(entry.attributes.len());
            for (name, value) in entry.attributes {
                let value = match value {
                    Attribute::Flag => AttributeValue::FlagPresent,
                    Attribute::Unsigned(number) => AttributeValue::Udata(number),
                    Attribute::Signed(number) => AttributeValue::Sdata(number),
                    Attribute::String(text) => AttributeValue::StringRef(self.dwarf.strings.add(text)),
                    Attribute::File(file) => AttributeValue::FileIndex(Some(self.file(file))),
                    Attribute::Expression(bytes) => AttributeValue::Exprloc(Expression::raw(bytes)),
                    Attribute::Entry(id) => match self.entry(id, None) {
                        Some(entry) => AttributeValue::UnitRef(entry),
                        None => continue,
                    },
                };
                self.set(target, DwAt(name), value);
            }
        }
    }

    fn globals(&mut self) {
        for &(id, symbol) in self.description.globals() {
            let Some(entry) = self.entry(id, None) else { continue };
            let name = symbol.and_then(|symbol| self.layout.name_of.get(symbol)?.some());
            let Some(name) = name.filter(|&name| self.layout.names[name].definition != Definition::Elsewhere) else {
                if let Some(location) = symbol.and_then(|symbol| folded_value(&self.layout.module[symbol])) {
                    self.set(entry, DW_AT_location, AttributeValue::Exprloc(location));
                }
                continue;
            };
            // Only x86-64's linkers agree on how to relocate an offset in the thread's block here.
            if self.layout.names[name].kind == NameKind::ThreadLocal
                && self.layout.architecture != crate::Architecture::X86_64
            {
                continue;
            }
            let mut location = Expression::new();
            location.op_addr(self.address(Address::Name(name)));
            if self.layout.names[name].kind == NameKind::ThreadLocal {
                location.op(DW_OP_form_tls_address);
            }
            self.set(entry, DW_AT_location, AttributeValue::Exprloc(location));
        }
    }

    fn code_size(&self, code: ItemId) -> u32 {
        self.layout.functions[code].function.code.len() as u32
    }

    /// Ranges of one function's code. When an assembler decides the offsets, each end must be an address.
    fn ranges(&mut self, code: ItemId, ranges: &[(u32, u32)]) -> Vec<Range> {
        if ranges.len() == 1 || self.layout.for_assembler {
            let mut at = |offset| self.address(Address::Item(code, offset));
            return ranges.iter().map(|&(start, end)| Range::StartEnd { begin: at(start), end: at(end) }).collect();
        }
        let pairs = ranges.iter().map(|&(start, end)| Range::OffsetPair { begin: start.into(), end: end.into() });
        [Range::BaseAddress { address: self.address(Address::Item(code, 0)) }].into_iter().chain(pairs).collect()
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: Vec<Range>) {
        let list = self.dwarf.unit.ranges.add(RangeList(ranges));
        self.set(entry, DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    /// Says which of a function's code an entry covers.
    fn cover(&mut self, entry: UnitEntryId, code: ItemId, ranges: &[(u32, u32)]) {
        let &[(start, end)] = ranges else {
            let ranges = self.ranges(code, ranges);
            return self.set_ranges(entry, ranges);
        };
        let low = AttributeValue::Address(self.address(Address::Item(code, start)));
        let high = match self.layout.for_assembler {
            true => AttributeValue::Address(self.address(Address::Item(code, end))),
            false => AttributeValue::Udata((end - start).into()),
        };
        self.set(entry, DW_AT_low_pc, low);
        self.set(entry, DW_AT_high_pc, high);
    }
}

/// The contents of a small constant that the optimizer has left no symbol for.
fn folded_value(symbol: &planish_ir::Symbol) -> Option<Expression> {
    let variable = symbol.as_variable().filter(|variable| variable.is_constant && (1..=64).contains(&variable.size))?;
    let mut bytes = variable.initializer.as_ref().filter(|contents| contents.addresses.is_empty())?.bytes.clone();
    bytes.resize(variable.size as usize, 0);
    let mut value = Expression::new();
    value.op_implicit_value(bytes.into());
    Some(value)
}
