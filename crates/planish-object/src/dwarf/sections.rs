//! The sections of DWARF while they are written, with the fields that refer to code and to each other.

use std::ops::{Index, IndexMut};

use planish_ir::{Align, Error, Result};

use crate::RelocationKind;
use crate::frames::push_unsigned;
use crate::layout::{Address, Contents, Fixup, FixupKind, ItemId, Layout, NameId, SectionKey};

pub const VERSION: u16 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Abbreviations,
    Strings,
    Lines,
    Ranges,
    Locations,
    Entries,
}

/// In the order of [`Part`], where none refers to a later one.
const NAMES: [&str; 6] =
    [".debug_abbrev", ".debug_str", ".debug_line", ".debug_rnglists", ".debug_loclists", ".debug_info"];

#[derive(Clone, Copy)]
pub enum Target {
    Address(Address),
    InThreadBlock(NameId),
    Offset(Part, u32),
}

#[derive(Default)]
pub struct Section {
    pub bytes: Vec<u8>,
    /// The offset and size of each field that the linker fills in, in order.
    pub fields: Vec<(u32, u8, Target)>,
}

impl Section {
    pub fn push_field(&mut self, size: u8, target: Target) {
        self.fields.push((self.bytes.len() as u32, size, target));
        self.bytes.extend(std::iter::repeat_n(0, size.into()));
    }

    pub fn push_counted(&mut self, bytes: &[u8]) {
        push_unsigned(&mut self.bytes, bytes.len() as u64);
        self.bytes.extend(bytes);
    }

    /// Starts the section's only unit. `header` is what follows the length and the version.
    pub fn begin_unit(&mut self, header: &[u8]) {
        self.bytes.extend([&[0; 4], &VERSION.to_le_bytes()[..], header].concat());
    }

    pub fn end_unit(&mut self) {
        if let Some((length, rest)) = self.bytes.split_first_chunk_mut() {
            *length = (rest.len() as u32).to_le_bytes();
        }
    }
}

pub struct Sections {
    pub address_size: u8,
    parts: [Section; NAMES.len()],
}

impl Index<Part> for Sections {
    type Output = Section;

    fn index(&self, part: Part) -> &Section {
        &self.parts[part as usize]
    }
}

impl IndexMut<Part> for Sections {
    fn index_mut(&mut self, part: Part) -> &mut Section {
        &mut self.parts[part as usize]
    }
}

impl Sections {
    pub fn new(address_size: u8) -> Self {
        Sections { address_size, parts: Default::default() }
    }

    /// Where the next list of ranges or of locations starts.
    pub fn begin_list(&mut self, part: Part) -> u32 {
        if self[part].bytes.is_empty() {
            // No segments, and no table of offsets.
            let header = [self.address_size, 0, 0, 0, 0, 0];
            self[part].begin_unit(&header);
        }
        self[part].bytes.len() as u32
    }

    /// Starts an element of a list, with its kind and then its addresses, which are offsets into `code`.
    pub fn push_addresses(&mut self, part: Part, kind: u8, code: ItemId, offsets: &[u32]) {
        let (size, section) = (self.address_size, &mut self[part]);
        section.bytes.push(kind);
        offsets.iter().for_each(|&offset| section.push_field(size, Target::Address(Address::Item(code, offset))));
    }

    /// The same, with offsets from the list's base address.
    pub fn push_offsets(&mut self, part: Part, kind: u8, offsets: [u32; 2]) {
        self[part].bytes.push(kind);
        offsets.into_iter().for_each(|offset| push_unsigned(&mut self[part].bytes, offset.into()));
    }

    pub fn add_to(mut self, layout: &mut Layout) -> Result<()> {
        self[Part::Ranges].end_unit();
        self[Part::Locations].end_unit();
        let mut items = [ItemId::NONE; NAMES.len()];
        for (index, Section { bytes, fields }) in self.parts.into_iter().enumerate() {
            let name = NAMES[index];
            if i32::try_from(bytes.len()).is_err() {
                return Err(Error::new(format_args!("{name} would be larger than 2 GiB")));
            }
            if bytes.is_empty() {
                continue;
            }
            let fixup = |(offset, size, target): (u32, u8, Target)| {
                let (kind, target) = match target {
                    Target::Address(address) => (FixupKind::Absolute(size), address),
                    Target::Offset(part, at) => (FixupKind::Absolute(size), Address::Item(items[part as usize], at)),
                    Target::InThreadBlock(name) => {
                        (FixupKind::Code(RelocationKind::TlsModuleOffset32), Address::Name(name))
                    }
                };
                Fixup::new(offset as usize, kind, target)
            };
            let contents = if index == Part::Strings as usize { Contents::MetadataStrings } else { Contents::Metadata };
            let fixups = fields.into_iter().map(fixup).collect();
            items[index] = layout.add_data(SectionKey::new(name, contents), Align::ONE, bytes, fixups);
        }
        Ok(())
    }
}
