//! Decodes bitcode. The module's own records are read at once, and a function's block only when it is asked for.

mod constants;
mod function;
mod metadata;
mod stream;
mod tables;

use std::cell::Cell;

use planish_ir::{AddressUse, Align, Comdat, Error, Linkage, Result, TlsModel, Visibility};

use crate::syntax::{
    Constant, ConstantKind, DataLayout, FunctionHeader, Global, GlobalKind, ListId, Operand, TypeId, Unit,
};
pub use stream::signed;
use stream::{Block, BlockInfo, Entry, Fields, damaged, text};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

/// Many symbols may share the bytes of a name, and each gets a copy. All copies may be this many times the file's size.
const MAX_NAME_GROWTH: usize = 256;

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
    let room = Cell::new(bytes.len().saturating_mul(MAX_NAME_GROWTH));
    let mut symbols = SymbolReader { strings, sections: Vec::new(), collectors: Vec::new(), bodies: 0, room };

    // Types need the data layout, which comes after them, so the blocks and the symbols wait for the end.
    let (mut blocks, mut records, mut layout) = (Vec::new(), Vec::new(), String::new());
    let (no_info, mut fields) = (BlockInfo::default(), Vec::new());
    let mut cursor = module.enter(&no_info);
    loop {
        match cursor.next(&mut fields)? {
            Entry::End => break,
            Entry::Block(found) if found.id == block::INFO => bitcode.info = found.read_block_info()?,
            Entry::Block(found) if found.id == block::FUNCTION => bitcode.bodies.push(found),
            Entry::Block(found) => blocks.push(found),
            Entry::Record(code::VERSION) if fields.first() < Some(&2) => {
                return Err(Error::new(crate::syntax::TYPED_POINTERS));
            }
            Entry::Record(code::TRIPLE) => unit.triple = text(&fields),
            Entry::Record(code::DATA_LAYOUT) => layout = text(&fields),
            Entry::Record(code::ASSEMBLY) => unit.assembly += &text(&fields),
            Entry::Record(code::SOURCE_FILE) => unit.source_file = text(&fields),
            Entry::Record(code::SECTION_NAME) => symbols.sections.push(text(&fields).into()),
            Entry::Record(code::GC_NAME) => symbols.collectors.push(text(&fields).into()),
            Entry::Record(code::COMDAT) => {
                const NO_DUPLICATES: u64 = 4;
                let mut fields = Fields(&fields);
                let name = symbols.name(&mut fields)?.into();
                unit.comdats.push(Comdat { name, deduplicate: fields.next()? != NO_DUPLICATES });
            }
            Entry::Record(code @ (code::VARIABLE | code::FUNCTION | code::ALIAS | code::IFUNC)) => {
                records.push((code, fields.clone()));
            }
            Entry::Record(_) => {}
        }
    }
    unit.types.layout = DataLayout::new(&layout, &unit.triple)?;

    let info = &bitcode.info;
    let each = |id| blocks.iter().filter(move |found| found.id == id).map(|found| found.enter(info));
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
    for cursor in each(block::METADATA) {
        metadata::read_module(cursor, numbering, &mut unit)?;
    }
    Ok((unit, bitcode))
}

struct SymbolReader<'a> {
    strings: &'a [u8],
    sections: Vec<Box<str>>,
    collectors: Vec<Box<str>>,
    bodies: u32,
    /// How many more bytes of names may be copied.
    room: Cell<usize>,
}

fn optional_constant(field: u64) -> Option<Operand> {
    field.checked_sub(1).map(|index| Operand::constant(index as u32))
}

fn linkage(field: u64) -> Result<Option<Linkage>> {
    Ok(Some(match field {
        0 => Linkage::External,
        2 => return Ok(None),
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        16 => Linkage::Weak,
        17 => Linkage::WeakOdr,
        18 => Linkage::LinkOnce,
        19 => Linkage::LinkOnceOdr,
        _ => return Err(damaged("a linkage is unknown")),
    }))
}

fn visibility(field: u64) -> Visibility {
    *[Visibility::Default, Visibility::Hidden, Visibility::Protected]
        .get(field as usize)
        .unwrap_or(&Visibility::Default)
}

fn address_use(field: u64) -> AddressUse {
    use AddressUse::*;
    *[Significant, Insignificant, InsignificantHere].get(field as usize).unwrap_or(&Significant)
}

fn tls_model(field: u64) -> Option<TlsModel> {
    use TlsModel::*;
    let index = field.checked_sub(1)? as usize;
    Some(*[GeneralDynamic, LocalDynamic, InitialExec, LocalExec].get(index).unwrap_or(&GeneralDynamic))
}

impl SymbolReader<'_> {
    fn name(&self, fields: &mut Fields) -> Result<String> {
        let (start, len) = (fields.next()? as usize, fields.next()? as usize);
        let bytes = self.strings.get(start..).and_then(|rest| rest.get(..len));
        let bytes = bytes.ok_or_else(|| match self.strings {
            [] => damaged("the file ends before its names"),
            _ => damaged("a name is outside the string table"),
        })?;
        self.copy(str::from_utf8(bytes).map_err(|_| Error::unsupported("a symbol name that is not UTF-8"))?)
    }

    /// The entry of `names` that a field gives, counting from 1.
    fn numbered(&self, names: &[Box<str>], field: u64) -> Result<Option<Box<str>>> {
        let Some(index) = field.checked_sub(1) else { return Ok(None) };
        Ok(Some(self.copy(names.get(index as usize).ok_or_else(|| damaged("a name does not exist"))?)?.into()))
    }

    fn copy(&self, name: &str) -> Result<String> {
        self.room.set(
            self.room.get().checked_sub(name.len()).ok_or_else(|| damaged("its names are far larger than it is"))?,
        );
        Ok(name.to_owned())
    }

    fn global(&mut self, code: u32, mut fields: Fields, numbering: Numbering) -> Result<Global> {
        let (name, ty) = (self.name(&mut fields)?, numbering.ty(fields.next()?)?);
        let field = |index: usize| fields.0.get(index).copied().unwrap_or(0);
        let comdat = |index| field(index).checked_sub(1).map(|comdat| comdat as u32);
        let attributes = |index| ListId((field(index) as u32).wrapping_sub(1));
        Ok(match code {
            code::VARIABLE => {
                let (is_constant, externally_initialized) = (field(0) & 1 != 0, field(8) != 0);
                let initializer = optional_constant(field(1));
                Global {
                    address_space: field(0) >> 2,
                    linkage: linkage(field(2))?,
                    align: alignment(field(3))?,
                    section: self.numbered(&self.sections, field(4))?,
                    visibility: visibility(field(5)),
                    thread_local: tls_model(field(6)),
                    address: address_use(field(7)),
                    comdat: comdat(10),
                    attributes: attributes(11),
                    dso_local: field(12) != 0,
                    ..Global::new(name, ty, GlobalKind::Variable { is_constant, externally_initialized, initializer })
                }
            }
            code::FUNCTION => {
                let header = FunctionHeader {
                    convention: field(0) as u16,
                    body: (field(1) == 0).then_some(self.bodies),
                    gc: self.numbered(&self.collectors, field(7))?,
                    has_prefix_or_prologue: field(9) | field(12) != 0,
                    personality: optional_constant(field(13)),
                };
                self.bodies += u32::from(header.body.is_some());
                Global {
                    linkage: linkage(field(2))?,
                    align: alignment(field(4))?,
                    section: self.numbered(&self.sections, field(5))?,
                    visibility: visibility(field(6)),
                    address: address_use(field(8)),
                    comdat: comdat(11),
                    attributes: attributes(3),
                    dso_local: field(14) != 0,
                    address_space: field(15),
                    ..Global::new(name, ty, GlobalKind::Function(header))
                }
            }
            _ => {
                let target = Operand::constant(field(1) as u32);
                let global = Global {
                    address_space: field(0),
                    linkage: linkage(field(2))?,
                    visibility: visibility(field(3)),
                    ..Global::new(name, ty, GlobalKind::IFunc(target))
                };
                match code {
                    code::IFUNC => Global { dso_local: field(4) != 0, ..global },
                    _ => Global {
                        kind: GlobalKind::Alias(target),
                        thread_local: tls_model(field(5)),
                        address: address_use(field(6)),
                        dso_local: field(7) != 0,
                        ..global
                    },
                }
            }
        })
    }
}
