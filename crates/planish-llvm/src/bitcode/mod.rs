//! Decodes bitcode. The module's own records are read at once, and a function's block only when it is asked for.

mod constants;
mod function;
mod metadata;
mod stream;
mod symbols;
mod tables;

use planish_ir::{Align, Error, Result};

use crate::syntax::{Constant, ConstantKind, DataLayout, Operand, TypeId, Unit, assembly_text};
pub use stream::signed;
use stream::{Block, BlockInfo, Entry, Fields, damaged, text};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

mod block {
    pub const INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const BUNDLE_NAMES: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRING_TABLE: u64 = 23;
}

mod code {
    pub const VERSION: u32 = 1;
    pub const TRIPLE: u32 = 2;
    pub const DATA_LAYOUT: u32 = 3;
    pub const ASSEMBLY: u32 = 4;
    pub const SECTION_NAME: u32 = 5;
    pub const VARIABLE: u32 = 7;
    pub const FUNCTION: u32 = 8;
    pub const GC_NAME: u32 = 11;
    pub const COMDAT: u32 = 12;
    pub const ALIAS: u32 = 14;
    pub const SOURCE_FILE: u32 = 16;
    pub const IFUNC: u32 = 18;
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

/// What it takes to decode the bodies of a module's functions.
#[derive(Default)]
pub struct Bitcode<'a> {
    info: BlockInfo,
    type_ids: Vec<TypeId>,
    bodies: Vec<Block<'a>>,
    kinds: metadata::Kinds,
}

/// Turns the file's numbers for types and values into ours.
#[derive(Clone, Copy)]
struct Numbering<'a> {
    type_ids: &'a [TypeId],
    /// The values from this one on are a function's.
    module_values: u32,
}

impl Numbering<'_> {
    #[inline]
    fn ty(self, field: u64) -> Result<TypeId> {
        self.type_ids.get(field as usize).copied().ok_or_else(|| damaged("a type does not exist"))
    }

    #[inline]
    fn operand(self, field: u64) -> Operand {
        (field as u32).checked_sub(self.module_values).map_or(Operand::constant(field as u32), Operand::local)
    }
}

/// From its logarithm plus 1.
#[inline]
fn alignment(field: u64) -> Result<Option<Align>> {
    match field {
        0 => Ok(None),
        1..=33 => Ok(Some(Align(field as u8 - 1))),
        _ => Err(damaged("an alignment is too great")),
    }
}

fn unwrap(bytes: &[u8]) -> Option<&[u8]> {
    if bytes.starts_with(MAGIC) {
        return Some(bytes);
    }
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    bytes.get(word(8)?..)?.get(..word(12)?).filter(|inner| inner.starts_with(MAGIC))
}

/// The module's block, and the string table that follows it.
fn top_level(bytes: &[u8]) -> Result<(Block<'_>, &[u8])> {
    let bytes = unwrap(bytes).ok_or_else(|| damaged("its wrapper holds no bitcode"))?;
    let (info, mut fields) = (BlockInfo::default(), Vec::new());
    let (mut cursor, mut module, mut strings) = (Block::top_level(bytes).enter(&info), None, None);
    let several = || Error::unsupported("a bitcode file with several modules");
    // A block takes at least eight bytes, and some writers pad the file.
    while cursor.rest().len() >= 8 {
        if cursor.rest().starts_with(MAGIC) {
            return Err(several());
        }
        let Entry::Block(found) = cursor.next(&mut fields)? else { break };
        match found.id {
            block::MODULE if module.replace(found).is_some() => return Err(several()),
            block::STRING_TABLE => {
                let mut table = found.enter(&info);
                table.next_record(&mut fields)?;
                strings = Some(table.blob);
            }
            _ => {}
        }
    }
    Ok((module.ok_or_else(|| damaged("the file ends before its module"))?, strings.unwrap_or_default()))
}

pub fn read(bytes: &[u8], mut unit: Unit) -> Result<(Unit, Bitcode<'_>)> {
    let (module, strings) = top_level(bytes)?;
    let mut bitcode = Bitcode::default();
    let mut symbols = symbols::SymbolReader::new(strings, bytes.len());

    // Types need the data layout, which comes after them, so the blocks and the symbols wait for the end.
    let (mut blocks, mut records, mut layout) = (Vec::new(), Vec::new(), String::new());
    let (no_info, mut fields) = (BlockInfo::default(), Vec::new());
    let (mut cursor, mut before_info) = (module.enter(&no_info), None);
    loop {
        match cursor.next(&mut fields)? {
            Entry::End => break,
            Entry::Block(found) if found.id == block::INFO => {
                if !bitcode.bodies.is_empty() || before_info.replace(blocks.len()).is_some() {
                    return Err(Error::unsupported("bitcode that defines shared abbreviations twice, or after a body"));
                }
                bitcode.info = found.read_block_info()?;
            }
            Entry::Block(found) if found.id == block::FUNCTION => bitcode.bodies.push(found),
            Entry::Block(found) => blocks.push(found),
            Entry::Record(code::VERSION) if fields.first() < Some(&2) => {
                return Err(Error::new(crate::syntax::TYPED_POINTERS));
            }
            Entry::Record(code::TRIPLE) => unit.triple = text(&fields),
            Entry::Record(code::DATA_LAYOUT) => layout = text(&fields),
            Entry::Record(code::ASSEMBLY) => unit.assembly += &assembly_text(&stream::bytes(&fields)),
            Entry::Record(code::SOURCE_FILE) => unit.source_file = text(&fields),
            Entry::Record(code::SECTION_NAME) => symbols.sections.push(text(&fields).into()),
            Entry::Record(code::GC_NAME) => symbols.collectors.push(text(&fields).into()),
            Entry::Record(code::COMDAT) => unit.comdats.push(symbols.comdat(Fields(&fields))?),
            Entry::Record(code @ (code::VARIABLE | code::FUNCTION | code::ALIAS | code::IFUNC)) => {
                records.push((code, fields.clone()));
            }
            Entry::Record(_) => {}
        }
    }
    unit.types.layout = DataLayout::new(&layout, &unit.triple)?;

    // Shared abbreviations hold only for the blocks after them. LLVM writes them first, but Zig just before the bodies.
    let info = |position| if Some(position) < before_info { &no_info } else { &bitcode.info };
    let each = |id| {
        blocks.iter().enumerate().filter(move |(_, found)| found.id == id).map(|(at, found)| found.enter(info(at)))
    };
    for cursor in each(block::TYPES) {
        tables::read_types(cursor, &mut unit.types, &mut bitcode.type_ids)?;
    }
    let numbering = Numbering { type_ids: &bitcode.type_ids, module_values: u32::MAX };
    let (groups, lists) = (each(block::ATTRIBUTE_GROUPS), each(block::ATTRIBUTE_LISTS));
    unit.attributes = tables::read_attributes(groups, lists, numbering)?;
    for (code, fields) in &records {
        let global = symbols.global(*code, Fields(fields), numbering)?;
        let ty = unit.types.intern(unit.types.pointer(global.address_space))?;
        unit.constants.push(Constant { ty, kind: ConstantKind::Global(unit.globals.len() as u32) });
        unit.globals.push(global);
    }
    if symbols.bodies as usize != bitcode.bodies.len() {
        return Err(damaged("the functions and their bodies differ in number"));
    }
    for cursor in each(block::CONSTANTS) {
        constants::read(cursor, &mut fields, numbering, &unit.types, &mut unit.constants)?;
    }
    for cursor in each(block::METADATA_KINDS) {
        bitcode.kinds.read(cursor)?;
    }
    for cursor in each(block::METADATA) {
        metadata::read_module(cursor, numbering, &bitcode.kinds, &mut unit)?;
    }
    for mut cursor in each(block::BUNDLE_NAMES) {
        while cursor.next_record(&mut fields)?.is_some() {
            unit.bundle_names.push(text(&fields));
        }
    }
    Ok((unit, bitcode))
}
