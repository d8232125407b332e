//! The line table, and the files that it and the entries name.

use gimli::write::{
    self, DebugLine, EndianVec, FileId, LineProgram, LineString, RelocateWriter, Relocation, RelocationTarget,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};
use planish_ir::debug::{Description, EntryId, File};
use planish_ir::{Error, Result};
use rustc_hash::FxHashMap;

use super::scopes::stretches;
use super::sections::{Section, Target, VERSION};
use crate::CompiledFunction;
use crate::layout::{Address, ItemId};

pub struct Lines<'a> {
    description: &'a dyn Description,
    /// An assembler decides the offsets, so each row needs an address.
    for_assembler: bool,
    program: LineProgram,
    /// Each file, with its number in the table.
    files: FxHashMap<File<'a>, (FileId, u64)>,
    numbers: FxHashMap<FileId, u64>,
    scope_files: FxHashMap<EntryId, (FileId, u64)>,
    /// What gimli knows as symbols.
    addresses: Vec<Address>,
}

struct Relocated(EndianVec<LittleEndian>, Vec<Relocation>);

impl RelocateWriter for Relocated {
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

impl<'a> Lines<'a> {
    pub fn new(description: &'a dyn Description, main: File, address_size: u8, for_assembler: bool) -> Self {
        let encoding = Encoding { format: Format::Dwarf32, version: VERSION, address_size };
        let (directory, name) = (line_string(main.directory, b"."), line_string(main.name, b"<unknown>"));
        let program = LineProgram::new(encoding, LineEncoding::default(), directory, None, name, None);
        let numbers = program.files().map(|file| file.0).zip(0..).collect();
        let (files, scope_files, addresses) = Default::default();
        Lines { description, for_assembler, program, files, numbers, scope_files, addresses }
    }

    fn file(&mut self, file: File<'a>) -> (FileId, u64) {
        *self.files.entry(file).or_insert_with(|| {
            let directory = match file.directory {
                [] => self.program.default_directory(),
                directory => self.program.add_directory(line_string(directory, b"")),
            };
            let id = self.program.add_file(line_string(file.name, b"<unknown>"), directory, None);
            let count = self.numbers.len() as u64;
            (id, *self.numbers.entry(id).or_insert(count))
        })
    }

    fn file_of(&mut self, scope: EntryId) -> (FileId, u64) {
        if let Some(&file) = self.scope_files.get(&scope) {
            return file;
        }
        let file = self.file(self.description.file(scope));
        *self.scope_files.entry(scope).or_insert(file)
    }

    pub fn number(&mut self, file: File<'a>) -> u64 {
        self.file(file).1
    }

    /// The number of the file that a scope's code is in.
    pub fn number_of(&mut self, scope: EntryId) -> u64 {
        self.file_of(scope).1
    }

    fn address(&mut self, item: ItemId, offset: u32) -> write::Address {
        self.addresses.push(Address::Item(item, offset));
        write::Address::Symbol { symbol: self.addresses.len() - 1, addend: 0 }
    }

    pub fn add(&mut self, item: ItemId, function: &CompiledFunction) {
        let source = &function.debug.instances[0].source;
        let start = self.address(item, 0);
        self.program.begin_sequence(Some(start));
        let (mut last, mut is_in_prologue) = (None, true);
        for (offset, _, point) in stretches(function) {
            let (line, column, scope) = match point {
                Some((_, point)) => (point.line, point.column, point.scope),
                None if offset == 0 => (source.line, 0, source.subprogram),
                None => continue,
            };
            let (file, ends_prologue) = (self.file_of(scope).0, is_in_prologue && point.is_some() && line != 0);
            let previous = last.replace((file, line, column));
            if previous == last && !ends_prologue {
                continue;
            }
            is_in_prologue &= !ends_prologue;
            let offset = self.row_offset(item, offset);
            let row = self.program.row();
            (row.address_offset, row.file, row.line, row.column) = (offset, file, line.into(), column.into());
            row.is_statement = line != 0 && (ends_prologue || previous.is_none_or(|it| (it.0, it.1) != (file, line)));
            row.prologue_end = ends_prologue;
            self.program.generate_row();
        }
        let end = self.row_offset(item, function.code.len() as u32);
        self.program.end_sequence(end);
    }

    /// The offset to give the table for the code at `offset`.
    fn row_offset(&mut self, item: ItemId, offset: u32) -> u64 {
        if !self.for_assembler {
            return offset.into();
        }
        let address = self.address(item, offset);
        self.program.set_address(address);
        0
    }

    pub fn write(self) -> Result<Section> {
        let mut section = DebugLine(Relocated(EndianVec::new(LittleEndian), Vec::new()));
        self.program
            .write(&mut section, self.program.encoding(), &mut Default::default(), &mut Default::default())
            .map_err(|error| Error::new(format_args!("cannot write the line table: {error}")))?;
        let Relocated(bytes, relocations) = section.0;
        let fields = relocations.into_iter().filter_map(|Relocation { offset, size, target, .. }| match target {
            RelocationTarget::Symbol(index) => Some((offset as u32, size, Target::Address(self.addresses[index]))),
            RelocationTarget::Section(_) => None,
        });
        Ok(Section { bytes: bytes.into_vec(), fields: fields.collect() })
    }
}
