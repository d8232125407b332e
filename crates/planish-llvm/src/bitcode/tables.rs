//! The blocks of types and of attributes.

use planish_ir::{Error, Result, Type};
use rustc_hash::FxHashMap;

use super::Numbering;
use super::stream::{Cursor, Fields, damaged, text};
use crate::syntax::{Attribute, AttributeTables, Shape, TYPED_POINTERS, TypeId, Types};

pub fn read_types(mut cursor: Cursor, types: &mut Types, type_ids: &mut Vec<TypeId>) -> Result<()> {
    const COUNT: u32 = 1;
    const OPAQUE: u32 = 6;
    const TYPED_POINTER: u32 = 8;
    const STRUCT: u32 = 18;
    const NAME: u32 = 19;
    const NAMED_STRUCT: u32 = 20;
    let (mut record, mut name) = (Vec::new(), None);
    while let Some(code) = cursor.next_record(&mut record)? {
        let numbering = Numbering { type_ids, module_values: 0 };
        let list = |fields: Fields| fields.0.iter().map(|&field| numbering.ty(field)).collect::<Result<_>>();
        let mut fields = Fields(&record);
        let shape = match code {
            COUNT => continue,
            NAME => {
                name = Some(text(&record).into());
                continue;
            }
            TYPED_POINTER => return Err(Error::new(TYPED_POINTERS)),
            2 => Shape::Scalar(Type::VOID),
            3 => Shape::Scalar(Type::F32),
            4 => Shape::Scalar(Type::F64),
            5 => Shape::Label,
            OPAQUE => Shape::Opaque,
            7 => Types::int(fields.next()?),
            10 => Shape::Scalar(Type::F16),
            11 => {
                let count = fields.next()?;
                Shape::Array(numbering.ty(fields.next()?)?, count)
            }
            12 => {
                let lanes = fields.next()?;
                types.vector(numbering.ty(fields.next()?)?, lanes, fields.or_zero() != 0)?
            }
            13 => Shape::Scalar(Type::F80),
            14 => Shape::Scalar(Type::F128),
            15 => Shape::Unsupported("`ppc_fp128`".into()),
            16 => Shape::Metadata,
            // `x86_mmx`, which LLVM 20 replaced by this.
            17 => Shape::Scalar(Type::I64.vector(1)),
            STRUCT | NAMED_STRUCT => Shape::Struct { packed: fields.next()? != 0, fields: list(fields)? },
            21 => {
                let (variadic, result) = (fields.next()? != 0, numbering.ty(fields.next()?)?);
                Shape::Function { variadic, result, params: list(fields)? }
            }
            22 => Shape::Scalar(Type::TOKEN),
            23 => Shape::Scalar(Type::BF16),
            24 => Shape::Unsupported("`x86_amx`".into()),
            25 => types.pointer(fields.next()?),
            26 => Shape::Unsupported("a target extension type".into()),
            // LLVM 23's byte type, which holds any bits.
            27 => Types::int(fields.next()?),
            _ => Shape::Unsupported(format!("the type with bitcode number {code}").into()),
        };
        let name = name.take();
        type_ids.push(if matches!(code, OPAQUE | NAMED_STRUCT) {
            types.add(shape, name)?
        } else {
            types.intern(shape)?
        });
    }
    Ok(())
}

pub fn read_attributes<'a: 'i, 'i>(
    group_blocks: impl Iterator<Item = Cursor<'a, 'i>>,
    list_blocks: impl Iterator<Item = Cursor<'a, 'i>>,
    numbering: Numbering,
) -> Result<AttributeTables> {
    let (mut tables, mut groups, mut record) = (AttributeTables::default(), FxHashMap::default(), Vec::new());
    for mut cursor in group_blocks {
        while cursor.next_record(&mut record)?.is_some() {
            let mut fields = Fields(&record);
            let (number, place, mut group) = (fields.next()?, fields.next()? as u32, Vec::new());
            while !fields.is_empty() {
                group.extend(attribute(&mut fields, numbering)?);
            }
            groups.insert(number, (place, tables.groups.push(group)));
        }
    }
    for mut cursor in list_blocks {
        while cursor.next_record(&mut record)?.is_some() {
            let list: Option<Vec<_>> = record.iter().map(|number| groups.get(number).copied()).collect();
            let mut list = list.ok_or_else(|| damaged("a group of attributes does not exist"))?;
            list.sort_unstable();
            tables.lists.push(list);
        }
    }
    Ok(tables)
}

fn attribute(fields: &mut Fields, numbering: Numbering) -> Result<Option<Attribute>> {
    fn terminated(fields: &mut Fields) -> Result<Box<str>> {
        let len = fields.0.iter().take_while(|&&byte| byte != 0).count();
        Ok(text(&fields.take(len as u64 + 1)?[..len]).into())
    }
    Ok(match fields.next()? {
        0 | 5 => Some(Attribute::Flag(fields.next()? as u32)),
        1 => Some(Attribute::Int(fields.next()? as u32, fields.next()?)),
        3 => Some(Attribute::String(terminated(fields)?, "".into())),
        4 => Some(Attribute::String(terminated(fields)?, terminated(fields)?)),
        6 => Some(Attribute::Type(fields.next()? as u32, numbering.ty(fields.next()?)?)),
        7 => {
            let (_key, bits) = (fields.next()?, fields.next()?);
            fields.range(bits)?.map(|(start, end)| Attribute::Range(start, end))
        }
        8 => {
            let (_key, count, bits) = (fields.next()?, fields.next()?, fields.next()?);
            (0..count).try_for_each(|_| fields.range(bits).map(drop))?;
            None
        }
        _ => return Err(damaged("an attribute has an unknown form")),
    })
}
