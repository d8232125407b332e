//! The records of a module's globals and comdats.

use std::cell::Cell;

use planish_ir::{AddressUse, Comdat, Error, Linkage, Result, TlsModel, Visibility};

use super::stream::{Fields, damaged};
use super::{Numbering, alignment, code};
use crate::syntax::{FunctionHeader, Global, GlobalKind, ListId, Operand, request};

/// Many symbols may share the bytes of a name, and each gets a copy. All copies may be this many times the file's size.
const MAX_NAME_GROWTH: usize = 256;

pub struct SymbolReader<'a> {
    strings: &'a [u8],
    pub sections: Vec<Box<str>>,
    pub collectors: Vec<Box<str>>,
    pub bodies: u32,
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
        // LLVM writes the higher of each pair, and Zig's own writer the lower.
        1 | 16 => Linkage::Weak,
        10 | 17 => Linkage::WeakOdr,
        4 | 18 => Linkage::LinkOnce,
        11 | 19 => Linkage::LinkOnceOdr,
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

impl<'a> SymbolReader<'a> {
    pub fn new(strings: &'a [u8], file_size: usize) -> Self {
        let room = Cell::new(file_size.saturating_mul(MAX_NAME_GROWTH));
        SymbolReader { strings, sections: Vec::new(), collectors: Vec::new(), bodies: 0, room }
    }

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

    pub fn comdat(&self, mut fields: Fields) -> Result<Comdat> {
        const LARGEST: u64 = 3;
        const NO_DUPLICATES: u64 = 4;
        match (self.name(&mut fields)?, fields.next()?) {
            (_, LARGEST) => Err(Error::unsupported(request::LARGEST)),
            (name, selection) => Ok(Comdat { name: name.into(), deduplicate: selection != NO_DUPLICATES }),
        }
    }

    pub fn global(&mut self, code: u32, mut fields: Fields, numbering: Numbering) -> Result<Global> {
        let (name, ty) = (self.name(&mut fields)?, numbering.ty(fields.next()?)?);
        let field = |index: usize| fields.0.get(index).copied().unwrap_or(0);
        let comdat = |index| field(index).checked_sub(1).map(|comdat| comdat as u32);
        let attributes = |index| ListId((field(index) as u32).wrapping_sub(1));
        // Each of these fields is 0 unless the global asks for something. That of a partition is its name's length.
        let refusal =
            |requests: &[(u64, &str)]| requests.iter().find(|it| it.0 != 0).map(|it| Error::unsupported(it.1));
        Ok(match code {
            code::VARIABLE => {
                const TAGGED: u64 = 4;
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
                    refusal: refusal(&[(field(14), request::PARTITION), (field(15) & TAGGED, request::TAGGING)]),
                    ..Global::new(name, ty, GlobalKind::Variable { is_constant, externally_initialized, initializer })
                }
            }
            code::FUNCTION => {
                let header = FunctionHeader {
                    convention: field(0) as u16,
                    body: (field(1) == 0).then_some(self.bodies),
                    gc: self.numbered(&self.collectors, field(7))?,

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
                    refusal: refusal(&[(field(9) | field(12), request::PREFIX_DATA), (field(17), request::PARTITION)]),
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
                    code::IFUNC => Global {
                        dso_local: field(4) != 0,
                        refusal: refusal(&[(field(6), request::PARTITION)]),
                        ..global
                    },
                    _ => Global {
                        kind: GlobalKind::Alias(target),
                        thread_local: tls_model(field(5)),
                        address: address_use(field(6)),
                        dso_local: field(7) != 0,
                        refusal: refusal(&[(field(9), request::PARTITION)]),
                        ..global
                    },
                }
            }
        })
    }
}
