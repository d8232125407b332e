//! Writes a layout as assembly that both the GNU assembler and LLVM's accept.
//!
//! Labels of our own are `.L$ITEM`, within code `.L$ITEM_OFFSET`, and for a name that needs quotes `.L$nNUMBER`.
//! No private symbol is spelled like them.

use std::fmt::{self, Display, Write};

use planish_ir::{Error, IdVec, Result, Visibility};

use crate::frames::{INDIRECT_RELATIVE, RELATIVE};
use crate::layout::{
    Address, Binding, Code, Contents, Definition, Fixup, FixupKind, Item, ItemId, Layout, NameId, NameKind, SectionId,
};
use crate::{Architecture, Piece, Unwind};

/// A name, in quotes unless it is a plain identifier.
struct Quoted<'a>(&'a str, &'a str);

impl Quoted<'_> {
    fn is_plain(&self) -> bool {
        let Quoted(prefix, name) = *self;
        let starts_well =
            !prefix.is_empty() || name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '.');
        starts_well && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
    }
}

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Quoted(prefix, name) = *self;
        if self.is_plain() {
            return write!(f, "{prefix}{name}");
        }
        write!(f, "\"{prefix}{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
    }
}

/// The bytes of a string literal, without the quotes.
struct Escaped<'a>(&'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b'"' | b'\\' => write!(f, "\\{}", byte as char),
            b'\n' => f.write_str("\\n"),
            b' '..=b'~' => f.write_char(byte as char),
            _ => write!(f, "\\{byte:03o}"),
        })
    }
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    /// The names of each item.
    names: IdVec<ItemId, Vec<NameId>>,
    /// The offsets in each item that something refers to.
    marks: IdVec<ItemId, Vec<u32>>,
    reader: Reader,
}

/// Who assembly is written for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Anyone,
    /// It misreads some quoted names in operands, so plain ones stand in. LLVM's would bind those locally.
    GnuAssembler,
}

impl Layout<'_> {
    /// The whole module as assembly. The functions must have their listings.
    pub fn assembly(&self, reader: Reader) -> Result<String> {
        let sections = self.sections.iter().map(|section| &section.key.name);
        let groups = self.groups.iter().map(|group| &group.signature);
        let mut texts = self.names.iter().map(|name| &name.text).chain(sections).chain(groups);
        if let Some(text) = texts.find(|text| **text == "." || text.contains(['\0', '\n', '\r'])) {
            return Err(Error::unsupported(format_args!("the name {text:?} in assembly")));
        }
        let mut writer = Writer {
            layout: self,
            names: IdVec::filled(self.items.len(), Vec::new()),
            marks: IdVec::filled(self.items.len(), Vec::new()),
            reader,
        };
        for (id, name) in self.names.entries() {
            if let Definition::At(item, _) = name.definition {
                writer.names[item].push(id);
            }
        }
        let mut mark = |address| {
            if let Address::Item(item, offset) = address {
                writer.marks[item].push(offset);
            }
        };
        for fixup in self.items.iter().flat_map(|item| &item.fixups) {
            if !matches!(fixup.kind.size(), 1 | 2 | 4 | 8) {
                return Err(Error::unsupported(format_args!("an address in a field of {} bytes", fixup.kind.size())));
            }
            [fixup.target].into_iter().chain(fixup.base).for_each(&mut mark);
        }
        for (item, code) in self.functions.entries() {
            code.handler.into_iter().for_each(|(_, table)| mark(Address::Item(table, 0)));
            for piece in code.function.listing.iter().flat_map(|line| &line.pieces) {
                match *piece {
                    Piece::Text(_) => {}
                    Piece::Name(target) => mark(self.address_in_code(code, target)),
                    Piece::Code(offset) => mark(Address::Item(item, offset)),
                }
            }
        }
        for marks in writer.marks.iter_mut() {
            marks.sort_unstable();
            marks.dedup();
        }
        Ok(writer.to_string())
    }
}

impl Display for Writer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = self.layout;
        writeln!(f, "\t.file\t\"{}\"", Escaped(layout.module.source_file.replace('\0', "").as_bytes()))?;
        if !layout.module.assembly.is_empty() {
            writeln!(f, "\t.text\n{}", crate::for_gnu_assembler(&layout.module.assembly))?;
        }
        if !layout.module.assembly.is_empty() || layout.architecture != Architecture::X86_64 {
            writeln!(f, "{}", layout.architecture.facts().preamble)?;
        }
        for (id, _) in layout.names.entries().filter(|&(id, _)| self.has_stand_in(id)) {
            writeln!(f, "\t.weakref\t{},{}", self.operand(id), self.name(id))?;
        }
        for (id, section) in layout.sections.entries() {
            self.section_header(f, id)?;
            section.items.iter().try_for_each(|&item| self.item(f, item))?;
        }
        for (id, name) in layout.names.entries() {
            match name.definition {
                Definition::At(..) => {}
                Definition::Elsewhere => self.attributes(f, id)?,
                Definition::Common(align) => {
                    self.attributes(f, id)?;
                    writeln!(f, "\t.comm\t{},{},{}", self.name(id), name.size, align.bytes())?;
                }
            }
        }
        Ok(())
    }
}

impl Writer<'_> {
    fn name(&self, id: NameId) -> Quoted<'_> {
        let name = &self.layout.names[id];
        match name.binding {
            Binding::Private => Quoted(if name.text.starts_with('$') { ".L$" } else { ".L" }, &name.text),
            _ => Quoted("", &name.text),
        }
    }

    /// A stand-in is made with `.weakref`, since `.set` would bind it to a definition that the linker may replace.
    fn has_stand_in(&self, id: NameId) -> bool {
        self.reader == Reader::GnuAssembler && !self.name(id).is_plain()
    }

    fn operand(&self, id: NameId) -> impl Display {
        fmt::from_fn(move |f| if self.has_stand_in(id) { write!(f, ".L$n{}", id.0) } else { self.name(id).fmt(f) })
    }

    /// Assemblers keep a label and an offset apart, and linkers cannot find a merged string by those.
    fn has_inner_labels(&self, item: ItemId) -> bool {
        let contents = self.layout.sections[self.layout.items[item].section].key.contents;
        self.layout.functions.get(item).is_some() || contents == Contents::MetadataStrings
    }

    fn address(&self, address: Address) -> impl Display {
        fmt::from_fn(move |f| match address {
            Address::Name(name) => self.operand(name).fmt(f),
            Address::Item(item, 0) => write!(f, ".L${}", item.0),
            Address::Item(item, offset) if self.has_inner_labels(item) => {
                write!(f, ".L${}_{offset}", item.0)
            }
            Address::Item(item, offset) => write!(f, "(.L${}+{offset})", item.0),
        })
    }

    fn section_header(&self, f: &mut fmt::Formatter<'_>, id: SectionId) -> fmt::Result {
        let key = &self.layout.sections[id].key;
        let contents = key.contents;
        let flags = [
            (contents.is_loaded(), 'a'),
            (contents.is_writable(), 'w'),
            (contents == Contents::Code, 'x'),
            (contents.merged_unit().is_some(), 'M'),
            (matches!(contents, Contents::Strings(_) | Contents::MetadataStrings), 'S'),
            (key.group.is_some(), 'G'),
            (contents.is_thread_local(), 'T'),
            (key.retained, 'R'),
        ];
        let flags: String = flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
        let kind = match contents {
            Contents::Zeroes | Contents::ThreadZeroes => "nobits",
            Contents::PreinitArray => "preinit_array",
            Contents::InitArray => "init_array",
            Contents::FiniArray => "fini_array",
            Contents::Note => "note",
            _ => "progbits",
        };
        write!(f, "\n\t.section\t{},\"{flags}\",@{kind}", Quoted("", &key.name))?;
        if let Some(unit) = contents.merged_unit() {
            write!(f, ",{unit}")?;
        }
        if let Some(group) = key.group.map(|group| &self.layout.groups[group]) {
            write!(f, ",{}{}", Quoted("", &group.signature), if group.deduplicate { ",comdat" } else { "" })?;
        }
        if key.retained && key.group.is_none() {
            write!(f, ",unique,{}", id.0)?;
        }
        writeln!(f)
    }

    fn attributes(&self, f: &mut fmt::Formatter<'_>, id: NameId) -> fmt::Result {
        let (name, text) = (&self.layout.names[id], self.name(id));
        match (name.binding, name.definition) {
            (Binding::Global, Definition::At(..)) => writeln!(f, "\t.globl\t{text}")?,
            // It would be weak, since only its stand-in is used.
            (Binding::Global, Definition::Elsewhere) if self.has_stand_in(id) => writeln!(f, "\t.globl\t{text}")?,
            (Binding::Weak, _) => writeln!(f, "\t.weak\t{text}")?,
            _ => {}
        }
        match name.visibility {
            Visibility::Default => {}
            Visibility::Hidden => writeln!(f, "\t.hidden\t{text}")?,
            Visibility::Protected => writeln!(f, "\t.protected\t{text}")?,
        }
        if self.layout.has_variant_convention(name) {
            writeln!(f, "\t.variant_pcs\t{text}")?;
        }
        let kind = match name.kind {
            _ if name.definition == Definition::Elsewhere => return Ok(()),
            NameKind::Function => "function",
            NameKind::IndirectFunction => "gnu_indirect_function",
            NameKind::Variable | NameKind::ThreadLocal => "object",
        };
        writeln!(f, "\t.type\t{text},@{kind}")
    }

    fn item(&self, f: &mut fmt::Formatter<'_>, id: ItemId) -> fmt::Result {
        let layout = self.layout;
        let (item, code) = (&layout.items[id], layout.functions.get(id));
        let contents = layout.sections[item.section].key.contents;
        match (item.align.0, contents) {
            (0, _) => {}
            (power, Contents::Code) => {
                writeln!(f, "\t.p2align\t{power},{:#x}", layout.architecture.facts().code_filler)?
            }
            (power, _) => writeln!(f, "\t.p2align\t{power}")?,
        }
        for &name in &self.names[id] {
            self.attributes(f, name)?;
            match layout.names[name].definition {
                Definition::At(_, offset) if offset != 0 => writeln!(f, "\t.set\t{},.{offset:+}", self.name(name))?,
                _ => writeln!(f, "{}:", self.name(name))?,
            }
        }
        if !self.marks[id].is_empty() {
            writeln!(f, "{}:", self.address(Address::Item(id, 0)))?;
        }
        for &mark in self.marks[id].iter().filter(|&&mark| mark != 0 && contents == Contents::MetadataStrings) {
            writeln!(f, "\t.set\t{},.+{mark}", self.address(Address::Item(id, mark)))?;
        }
        match code {
            Some(code) => self.code(f, id, code)?,
            None if contents.is_zeroes() => zeroes(f, item.size)?,
            None => self.data(f, item)?,
        }
        for &name in &self.names[id] {
            let (text, size) = (self.name(name), layout.names[name].size);
            match code {
                Some(_) if size != 0 => writeln!(f, "\t.size\t{text},.-{text}")?,
                _ => writeln!(f, "\t.size\t{text},{size}")?,
            }
        }
        Ok(())
    }

    fn code(&self, f: &mut fmt::Formatter<'_>, id: ItemId, code: &Code) -> fmt::Result {
        let has_frame_entry = self.layout.needs_frame_entry(code);
        if has_frame_entry {
            writeln!(
                f,
                "\t.cfi_startproc{}",
                if code.function.signs_with_b_key { "\n\t.cfi_b_key_frame" } else { "" }
            )?;
        }
        if let Some((personality, table)) = code.handler {
            writeln!(f, "\t.cfi_personality {INDIRECT_RELATIVE},{}", self.operand(personality))?;
            writeln!(f, "\t.cfi_lsda {RELATIVE},{}", self.address(Address::Item(table, 0)))?;
        }
        let mut marks = self.marks[id].iter().filter(|&&offset| offset != 0).peekable();
        let mut steps = code.function.unwind.iter().filter(|_| has_frame_entry).peekable();
        let mut reach = |f: &mut fmt::Formatter<'_>, offset: u32| {
            while let Some(&(_, step)) = steps.next_if(|&&(at, _)| at <= offset) {
                unwind_step(f, step)?;
            }
            while let Some(&mark) = marks.next_if(|&&mark| mark <= offset) {
                writeln!(f, "{}:", self.address(Address::Item(id, mark)))?;
            }
            Ok(())
        };
        for line in &code.function.listing {
            reach(f, line.offset)?;
            f.write_char('\t')?;
            for piece in &line.pieces {
                match *piece {
                    Piece::Text(ref text) => f.write_str(text)?,
                    Piece::Name(target) => self.address(self.layout.address_in_code(code, target)).fmt(f)?,
                    Piece::Code(offset) => self.address(Address::Item(id, offset)).fmt(f)?,
                }
            }
            writeln!(f)?;
        }
        reach(f, u32::MAX)?;
        if code.function.code.is_empty() {
            zeroes(f, 1)?;
        }
        if has_frame_entry {
            writeln!(f, "\t.cfi_endproc")?;
        }
        Ok(())
    }

    fn data(&self, f: &mut fmt::Formatter<'_>, item: &Item) -> fmt::Result {
        let mut reached = 0;
        for fixup in &item.fixups {
            plain_data(f, &item.bytes, reached, fixup.offset)?;
            self.field(f, item, fixup)?;
            reached = fixup.offset + u64::from(fixup.kind.size());
        }
        plain_data(f, &item.bytes, reached, item.size)
    }

    fn field(&self, f: &mut fmt::Formatter<'_>, item: &Item, fixup: &Fixup) -> fmt::Result {
        let size = fixup.kind.size();
        let uses_plt = matches!(self.layout.relative_kind(fixup.target, size), FixupKind::Code(_));
        let is_imported = self.layout.locate(fixup.target).is_none();
        let relocation = match self.layout.architecture {
            Architecture::Aarch64 if uses_plt => Some("R_AARCH64_PLT32"),
            Architecture::Riscv64 if uses_plt => Some("R_RISCV_PLT32"),
            // Its assemblers relocate each end of a difference alone, and a shared library's function then counts as 0.
            Architecture::Riscv64 if size == 4 && is_imported => Some("R_RISCV_32_PCREL"),
            _ => None,
        };
        if let Some(relocation) = relocation
            && let Some((section, base)) = fixup.base.and_then(|base| self.layout.locate(base))
            && section == item.section
        {
            let addend = fixup.addend + (item.offset + fixup.offset) as i64 - base;
            return writeln!(f, "\t.reloc\t.,{relocation},{}{addend:+}\n\t.long\t0", self.address(fixup.target));
        }
        let directive = ["byte", "short", "long", "quad"][size.ilog2() as usize];
        write!(f, "\t.{directive}\t{}", self.address(fixup.target))?;

        match (fixup.base, fixup.kind) {
            (Some(base), _) => {
                write!(f, "{}-{}", if is_imported && uses_plt { "@PLT" } else { "" }, self.address(base))?
            }
            (None, FixupKind::Relative(_)) => f.write_str("-.")?,
            (None, FixupKind::Code(crate::RelocationKind::TlsModuleOffset32)) => f.write_str("@dtpoff")?,
            (None, _) => {}
        }
        if fixup.addend != 0 {
            write!(f, "{:+}", fixup.addend)?;
        }
        writeln!(f)
    }
}

fn zeroes(f: &mut fmt::Formatter<'_>, count: u64) -> fmt::Result {
    if count == 0 { Ok(()) } else { writeln!(f, "\t.zero\t{count}") }
}

/// Writes the range from `start` to `end` of `bytes` and the zeroes that follow them.
fn plain_data(f: &mut fmt::Formatter<'_>, bytes: &[u8], start: u64, end: u64) -> fmt::Result {
    let given = bytes.get(start as usize..bytes.len().min(end as usize)).unwrap_or_default();
    let given = &given[..given.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    given.chunks(64).try_for_each(|chunk| writeln!(f, "\t.ascii\t\"{}\"", Escaped(chunk)))?;
    zeroes(f, end.saturating_sub(start) - given.len() as u64)
}

fn unwind_step(f: &mut fmt::Formatter<'_>, step: Unwind) -> fmt::Result {
    match step {
        Unwind::Cfa { register, offset } => writeln!(f, "\t.cfi_def_cfa {register},{offset}"),
        Unwind::CfaRegister(register) => writeln!(f, "\t.cfi_def_cfa_register {register}"),
        Unwind::CfaOffset(offset) => writeln!(f, "\t.cfi_def_cfa_offset {offset}"),
        Unwind::Saved { register, offset } => writeln!(f, "\t.cfi_offset {register},{offset}"),
        Unwind::Restored(register) => writeln!(f, "\t.cfi_restore {register}"),
        Unwind::ToggleSignature => writeln!(f, "\t.cfi_negate_ra_state"),
    }
}
