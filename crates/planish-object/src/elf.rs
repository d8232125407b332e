//! Writes a layout as a relocatable ELF file.
//!
//! Section headers come in this order: the groups, the layout's sections, their relocations, the symbols, and one
//! string table that holds the names of both sections and symbols.

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{LittleEndian, elf};
use planish_ir::{Error, Id, IdVec, Result, Visibility};

use crate::layout::{
    Address, Binding, Contents, Definition, Fixup, FixupKind, GroupId, ItemId, Layout, Name, NameId, NameKind,
    SectionId, SectionKey,
};
use crate::{Architecture, RelocationKind};

/// What a relocation refers to, before the symbols are numbered.
#[derive(Clone, Copy)]
enum Referent {
    Name(NameId),
    Section(SectionId),
    /// A constant that has no name, in a section whose parts the linker moves.
    Item(ItemId),
    /// An instruction that another's relocation names. Its symbol is the one with this number among such.
    Label(u32),
}

struct Relocation {
    offset: u64,
    kind: elf::RelocationType,
    referent: Referent,
    addend: i64,
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    encoder: Encoder<LittleEndian>,
    file: Vec<u8>,
    strings: Vec<u8>,
    symbols: Vec<Sym>,
    name_symbols: IdVec<NameId, u32>,
    section_symbols: IdVec<SectionId, u32>,
    item_symbols: IdVec<ItemId, u32>,
    /// The section and offset of each [`Referent::Label`], and its symbol.
    labels: Vec<(SectionId, u64, u32)>,
}

impl Layout<'_> {
    /// The relocatable ELF file.
    pub fn elf(&self) -> Result<Vec<u8>> {
        let names =
            self.names.iter().map(|name| &name.text).chain(self.sections.iter().map(|section| &section.key.name));
        if let Some(name) = names.into_iter().find(|name| name.contains('\0')) {
            return Err(Error::unsupported(format_args!("the zero byte in the name {name:?}")));
        }
        let is_64 = self.architecture.pointer_bytes() == 8;
        let writer = Writer {
            layout: self,
            encoder: Encoder::new(LittleEndian, is_64, self.architecture.facts().elf_machine),
            file: Vec::new(),
            strings: vec![0],
            symbols: Vec::new(),
            name_symbols: IdVec::filled(self.names.len(), 0),
            section_symbols: IdVec::filled(self.sections.len(), 0),
            item_symbols: IdVec::filled(self.items.len(), 0),
            labels: Vec::new(),
        };
        writer.write()
    }
}

impl Writer<'_> {
    fn write(mut self) -> Result<Vec<u8>> {
        let (layout, encoder) = (self.layout, self.encoder);
        self.file.resize(encoder.file_header_size() as usize, 0);
        let mut headers = vec![encoder.comdat_section_header(); layout.groups.len()];
        let mut relocations = Vec::new();
        for id in layout.sections.ids() {
            let mut own = Vec::new();
            headers.push(self.write_section(id, &mut own)?);
            if !own.is_empty() {
                relocations.push((id, own));
            }
        }

        let all_relocations = relocations.iter().flat_map(|(_, relocations)| relocations);
        let (local_count, signatures) = self.number_symbols(all_relocations.map(|relocation| relocation.referent));
        let symbol_table = (1 + headers.len() + relocations.len()) as u32;
        let mut members: IdVec<GroupId, Vec<u32>> =
            layout.groups.iter().map(|group| vec![group.deduplicate.into()]).collect();
        for (id, section) in layout.sections.entries() {
            section.key.group.into_iter().for_each(|group| members[group].push(self.section_index(id)));
        }
        for (id, relocations) in relocations {
            let index = self.section_index(id);
            let mut header =
                SectionHeader { sh_link: symbol_table, sh_info: index, ..encoder.relocation_section_header(true) };
            header.sh_name = headers[index as usize - 1].sh_name - RELOCATION_PREFIX.len() as u32;
            if let Some(group) = layout.sections[id].key.group {
                header.sh_flags |= elf::SHF_GROUP;
                members[group].push(headers.len() as u32 + 1);
            }
            headers.push(
                self.append(header, |writer| relocations.iter().for_each(|entry| writer.write_relocation(entry))),
            );
        }
        let sh_name = self.string(&[".group"]);
        for (group, members) in members.entries() {
            let header = SectionHeader {
                sh_name,
                sh_link: symbol_table,
                sh_info: signatures[group],
                ..headers[group.index()].clone()
            };
            headers[group.index()] = self.append(header, |writer| writer.write_words(members));
        }

        let mut extended_indices = vec![0];
        let header = SectionHeader {
            sh_name: self.string(&[".symtab"]),
            ..encoder.symtab_section_header(symbol_table + 1, local_count)
        };
        headers.push(self.append(header, |writer| {
            encoder.null_symbol(&mut writer.file);
            extended_indices
                .extend(writer.symbols.iter().map(|symbol| encoder.symbol(&mut writer.file, symbol).unwrap_or(0)));
        }));
        let extension = extended_indices.iter().any(|&index| index != 0).then(|| self.string(&[".symtab_shndx"]));
        let header = SectionHeader { sh_name: self.string(&[".strtab"]), ..encoder.strtab_section_header() };
        headers.push(self.append(header, |writer| writer.file.append(&mut writer.strings)));
        if let Some(sh_name) = extension {
            let header = SectionHeader { sh_name, ..encoder.symtab_shndx_section_header(symbol_table) };
            headers.push(self.append(header, |writer| writer.write_words(&extended_indices)));
        }
        self.finish(&headers, symbol_table + 1)
    }

    fn finish(mut self, headers: &[SectionHeader], string_table: u32) -> Result<Vec<u8>> {
        let (layout, encoder) = (self.layout, self.encoder);
        self.file.resize(self.file.len().next_multiple_of(8), 0);
        let places = FileHeaderLayout {
            e_shoff: self.file.len() as u64,
            section_num: headers.len() as u32 + 1,
            shstrtab_index: string_table,
            ..FileHeaderLayout::default()
        };
        encoder.null_section_header(&mut self.file, &places);
        headers.iter().for_each(|header| encoder.section_header(&mut self.file, header));
        let uses_extensions = layout.sections.iter().any(|section| section.key.retained)
            || layout.names.iter().any(|name| name.kind == NameKind::IndirectFunction);
        let header = FileHeader {
            os_abi: if uses_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
            e_type: elf::ET_REL,
            e_flags: elf::FileFlags(layout.architecture.facts().elf_flags),
            e_machine: layout.architecture.facts().elf_machine,
            ..FileHeader::default()
        };
        encoder.file_header(&mut &mut self.file[..], &header, &places).map_err(Error::new)?;
        Ok(self.file)
    }

    /// Adds what `write` appends to the file as the contents of a section.
    fn append(&mut self, header: SectionHeader, write: impl FnOnce(&mut Self)) -> SectionHeader {
        // Only tables are read in place, so no section needs more alignment in the file than they do.
        let start = self.file.len().next_multiple_of(header.sh_addralign.clamp(1, 8) as usize);
        self.file.resize(start, 0);
        write(self);
        SectionHeader { sh_offset: start as u64, sh_size: (self.file.len() - start) as u64, ..header }
    }

    fn write_words(&mut self, words: &[u32]) {
        self.file.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    fn string(&mut self, parts: &[&str]) -> u32 {
        let start = self.strings.len() as u32;
        parts.iter().for_each(|part| self.strings.extend(part.as_bytes()));
        self.strings.push(0);
        start
    }

    fn section_index(&self, section: SectionId) -> u32 {
        1 + self.layout.groups.len() as u32 + section.0
    }

    fn write_section(&mut self, id: SectionId, relocations: &mut Vec<Relocation>) -> Result<SectionHeader> {
        let layout = self.layout;
        let (section, key) = (&layout.sections[id], &layout.sections[id].key);
        let header = SectionHeader {
            sh_name: self.string(&[RELOCATION_PREFIX, &key.name]) + RELOCATION_PREFIX.len() as u32,
            sh_type: section_type(key.contents, layout.architecture),
            sh_flags: section_flags(key),
            sh_addralign: section.align.bytes(),
            sh_entsize: key.contents.merged_unit().unwrap_or(0).into(),
            ..SectionHeader::default()
        };
        if key.contents.is_zeroes() {
            return Ok(SectionHeader { sh_offset: self.file.len() as u64, sh_size: section.size, ..header });
        }
        let filler = if key.contents == Contents::Code { layout.architecture.facts().code_filler } else { 0 };
        let header = self.append(header, |writer| {
            let start = writer.file.len();
            writer.file.reserve(section.size as usize);
            for item in section.items.iter().map(|&item| &layout.items[item]) {
                writer.file.resize(start + item.offset as usize, filler);
                writer.file.extend_from_slice(&item.bytes);
                writer.file.resize(start + (item.offset + item.size) as usize, 0);
            }
        });
        for &item in &section.items {
            for fixup in layout.fixups(item) {
                let fixup = Fixup { offset: layout.items[item].offset + fixup.offset, ..fixup };
                if let Some(value) = self.known_value(id, &fixup) {
                    let (at, size) =
                        ((header.sh_offset + fixup.offset) as usize, usize::from(fixup.kind.size()).min(8));
                    self.file[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
                } else {
                    relocations.push(self.relocation(id, fixup)?);
                }
            }
        }
        Ok(header)
    }

    /// The value of a fixup, if it is a distance within one section that linking cannot change.
    fn known_value(&self, section: SectionId, fixup: &Fixup) -> Option<i64> {
        let layout = self.layout;
        let from = match (fixup.base, fixup.kind) {
            (Some(base), _) => layout.locate(base)?,
            (_, FixupKind::Relative(_) | FixupKind::Code(RelocationKind::Relative32 | RelocationKind::Call32)) => {
                (section, fixup.offset as i64)
            }
            _ => return None,
        };
        if let Address::Name(name) = fixup.target {
            let name = &layout.names[name];
            let is_final = name.is_local() || (fixup.base.is_some() && name.binding == Binding::Global);
            if !is_final || name.kind == NameKind::IndirectFunction {
                return None;
            }
        }
        let to = layout.locate(fixup.target).filter(|to| to.0 == from.0)?;
        let is_rigid = layout.sections[to.0].key.contents.merged_unit().is_none();
        is_rigid.then(|| to.1.wrapping_add(fixup.addend).wrapping_sub(from.1))
    }

    fn relocation(&mut self, section: SectionId, fixup: Fixup) -> Result<Relocation> {
        let layout = self.layout;
        let Fixup { offset, mut kind, target, mut addend, base } = fixup;
        if let Some(base) = base {
            let Some((_, base)) = layout.locate(base).filter(|&(home, _)| home == section) else {
                return Err(Error::unsupported("a constant that is the distance between two other sections"));
            };
            addend = addend.wrapping_add(offset as i64).wrapping_sub(base);
            kind = layout.relative_kind(target, kind.size());
        }
        let is_plain = matches!(
            kind,
            FixupKind::Absolute(_)
                | FixupKind::Relative(_)
                | FixupKind::Code(RelocationKind::Relative32 | RelocationKind::Call32)
        );
        let home = layout.locate(target);
        // Linkers find a merged string by its offset from the section, which an addend of code would spoil.
        let is_rigid = |contents: Contents| contents.merged_unit().is_none() || !contents.is_loaded();
        let rigid_home = home.filter(|&(home, _)| is_plain && is_rigid(layout.sections[home].key.contents));
        let (referent, distance) = match (target, rigid_home) {
            (Address::Name(name), Some((home, distance)))
                if layout.names[name].binding == Binding::Private
                    && layout.names[name].kind != NameKind::IndirectFunction =>
            {
                (Referent::Section(home), distance)
            }
            (Address::Name(name), _) => (Referent::Name(name), 0),
            (Address::Item(..), Some((home, distance))) => (Referent::Section(home), distance),
            (Address::Item(item, distance @ 1..), None) if layout.functions.get(item).is_some() => {
                self.labels.push((layout.items[item].section, layout.items[item].offset + u64::from(distance), 0));
                (Referent::Label(self.labels.len() as u32 - 1), 0)
            }
            (Address::Item(item, distance), None) => (Referent::Item(item), distance.into()),
        };
        let Some(kind) = layout.architecture.elf_relocation(kind) else {
            return Err(Error::unsupported(format_args!("an address in a field of {} bytes", kind.size())));
        };
        Ok(Relocation { offset, kind, referent, addend: addend.wrapping_add(distance) })
    }

    fn symbol_index(&mut self, referent: Referent) -> &mut u32 {
        match referent {
            Referent::Name(name) => &mut self.name_symbols[name],
            Referent::Section(section) => &mut self.section_symbols[section],
            Referent::Item(item) => &mut self.item_symbols[item],
            Referent::Label(number) => &mut self.labels[number as usize].2,
        }
    }

    fn write_relocation(&mut self, relocation: &Relocation) {
        let r_sym = *self.symbol_index(relocation.referent);
        let entry = Rel { r_offset: relocation.offset, r_sym, r_type: relocation.kind, r_addend: relocation.addend };
        self.encoder.relocation(&mut self.file, true, &entry);
    }

    /// Fills the symbol table. Returns how many symbols are local, and the signature of each group.
    fn number_symbols(&mut self, used: impl Iterator<Item = Referent>) -> (u32, IdVec<GroupId, u32>) {
        let layout = self.layout;
        let file = self.string(&[&layout.module.source_file.replace('\0', "")]);
        self.push_symbol(Sym { st_shndx: elf::SHN_ABS, ..local_symbol(file, elf::STT_FILE, None, 0) });
        if layout.architecture == Architecture::Aarch64 {
            self.add_mapping_symbols();
        }
        let label_name = if self.labels.is_empty() { 0 } else { self.string(&[".L0 "]) };
        let named = |binding| layout.names.entries().filter(move |(_, name)| name.binding == binding);
        for referent in named(Binding::Local).map(|(id, _)| Referent::Name(id)).chain(used) {
            if *self.symbol_index(referent) != 0 {
                continue;
            }
            let symbol = match referent {
                Referent::Name(name) if layout.names[name].is_local() => self.named_symbol(&layout.names[name]),
                Referent::Name(_) => continue,
                Referent::Section(section) => local_symbol(0, elf::STT_SECTION, Some(self.section_index(section)), 0),
                Referent::Label(number) => {
                    let (section, offset, _) = self.labels[number as usize];
                    local_symbol(label_name, elf::STT_NOTYPE, Some(self.section_index(section)), offset)
                }
                Referent::Item(item) => {
                    let (name, item) = (self.string(&[&format!(".L${}", item.0)]), &layout.items[item]);
                    local_symbol(name, elf::STT_NOTYPE, Some(self.section_index(item.section)), item.offset)
                }
            };
            *self.symbol_index(referent) = self.push_symbol(symbol);
        }
        let mut signatures = IdVec::filled(layout.groups.len(), 0);
        for (id, group) in layout.groups.entries().filter(|(_, group)| group.name.is_none()) {
            let name = self.string(&[&group.signature]);
            signatures[id] = self.push_symbol(local_symbol(name, elf::STT_NOTYPE, Some(id.0 + 1), 0));
        }
        let local_count = self.symbols.len() as u32 + 1;
        for (id, name) in layout.names.entries().filter(|(_, name)| !name.is_local()) {
            let symbol = self.named_symbol(name);
            self.name_symbols[id] = self.push_symbol(symbol);
        }
        for (id, group) in layout.groups.entries() {
            group.name.into_iter().for_each(|name| signatures[id] = self.name_symbols[name]);
        }
        (local_count, signatures)
    }

    /// Marks where instructions and data start among code. Linkers work around processors' errata only in the former.
    fn add_mapping_symbols(&mut self) {
        let (layout, names) = (self.layout, ["$d", "$x"].map(|name| self.string(&[name])));
        let is_code = |item: ItemId| layout.functions.get(item).is_some();
        for (id, section) in layout.sections.entries().filter(|(_, section)| section.key.contents == Contents::Code) {
            for run in section.items.chunk_by(|&left, &right| is_code(left) == is_code(right)) {
                let (name, offset) = (names[usize::from(is_code(run[0]))], layout.items[run[0]].offset);
                self.push_symbol(local_symbol(name, elf::STT_NOTYPE, Some(self.section_index(id)), offset));
            }
        }
    }

    fn push_symbol(&mut self, symbol: Sym) -> u32 {
        self.symbols.push(symbol);
        self.symbols.len() as u32
    }

    fn named_symbol(&mut self, name: &Name) -> Sym {
        let binding = match name.binding {
            Binding::Private | Binding::Local => elf::STB_LOCAL,
            Binding::Global => elf::STB_GLOBAL,
            Binding::Weak => elf::STB_WEAK,
        };
        let kind = match name.kind {
            NameKind::ThreadLocal => elf::STT_TLS,
            _ if name.definition == Definition::Elsewhere => elf::STT_NOTYPE,
            NameKind::Function => elf::STT_FUNC,
            NameKind::IndirectFunction => elf::STT_GNU_IFUNC,
            NameKind::Variable => elf::STT_OBJECT,
        };
        let visibility = match name.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let other = if self.layout.has_variant_convention(name) {
            elf::STO_AARCH64_VARIANT_PCS
        } else {
            elf::SymbolOther::default()
        };
        let (section, st_shndx, st_value) = match name.definition {
            Definition::Elsewhere => (None, elf::SHN_UNDEF, 0),
            Definition::Common(align) => (None, elf::SHN_COMMON, align.bytes()),
            Definition::At(item, offset) => {
                let item = &self.layout.items[item];
                (Some(self.section_index(item.section)), elf::SHN_UNDEF, item.offset.wrapping_add_signed(offset))
            }
        };
        Sym {
            section,
            st_name: self.string(&[if name.binding == Binding::Private { ".L" } else { "" }, &name.text]),
            st_info: elf::SymbolInfo::new(binding, kind),
            st_other: other.with_visibility(visibility),
            st_shndx,
            st_value,
            st_size: name.size,
        }
    }
}

/// Each section's name follows this in the string table, so that its relocations share the string.
const RELOCATION_PREFIX: &str = ".rela";

fn local_symbol(st_name: u32, kind: elf::SymbolType, section: Option<u32>, st_value: u64) -> Sym {
    let (st_info, st_other) = (elf::SymbolInfo::new(elf::STB_LOCAL, kind), elf::SymbolOther::default());
    Sym { section, st_name, st_info, st_other, st_shndx: elf::SHN_UNDEF, st_value, st_size: 0 }
}

fn section_type(contents: Contents, architecture: Architecture) -> elf::SectionType {
    match contents {
        Contents::Frames if architecture == Architecture::X86_64 => elf::SHT_X86_64_UNWIND,
        Contents::Zeroes | Contents::ThreadZeroes => elf::SHT_NOBITS,
        Contents::PreinitArray => elf::SHT_PREINIT_ARRAY,
        Contents::InitArray => elf::SHT_INIT_ARRAY,
        Contents::FiniArray => elf::SHT_FINI_ARRAY,
        Contents::Note => elf::SHT_NOTE,
        _ => elf::SHT_PROGBITS,
    }
}

fn section_flags(key: &SectionKey) -> elf::SectionFlags {
    let flags = [
        (key.contents.is_loaded(), elf::SHF_ALLOC),
        (key.contents.is_writable(), elf::SHF_WRITE),
        (key.contents == Contents::Code, elf::SHF_EXECINSTR),
        (key.contents.merged_unit().is_some(), elf::SHF_MERGE),
        (matches!(key.contents, Contents::Strings(_) | Contents::MetadataStrings), elf::SHF_STRINGS),
        (key.contents.is_thread_local(), elf::SHF_TLS),
        (key.group.is_some(), elf::SHF_GROUP),
        (key.retained, elf::SHF_GNU_RETAIN),
        (key.contents == Contents::Attachment, elf::SHF_EXCLUDE),
    ];
    flags.into_iter().filter(|&(is_set, _)| is_set).fold(elf::SectionFlags::default(), |all, (_, flag)| all | flag)
}
