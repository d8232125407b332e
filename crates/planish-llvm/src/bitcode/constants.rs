//! A block of constants, of the module or of a function.

use planish_ir::{InlineAsm, Result, Type};

use super::Numbering;
use super::stream::{Cursor, Fields, bytes, damaged, signed};
use crate::syntax::{Constant, ConstantKind, Instruction, Opcode, Operand, Shape, TypeId, Types, assembly_text};

const SET_TYPE: u32 = 1;
const NULL: u32 = 2;
const UNDEF: u32 = 3;
const INTEGER: u32 = 4;
const WIDE_INTEGER: u32 = 5;
const FLOAT: u32 = 6;
const AGGREGATE: u32 = 7;
const STRING: u32 = 8;
const C_STRING: u32 = 9;
const BINARY: u32 = 10;
const CAST: u32 = 11;
const PLAIN_GEP: u32 = 12;
const SELECT: u32 = 13;
const EXTRACT_ELEMENT: u32 = 14;
const INSERT_ELEMENT: u32 = 15;
const SHUFFLE: u32 = 16;
const COMPARE: u32 = 17;
const RESIZING_SHUFFLE: u32 = 19;
const INBOUNDS_GEP: u32 = 20;
const BLOCK_ADDRESS: u32 = 21;
const DATA: u32 = 22;
const GEP_WITH_INDEX_RANGE: u32 = 24;
const POISON: u32 = 26;
const DSO_LOCAL_EQUIVALENT: u32 = 27;
const NO_CFI: u32 = 29;
const INLINE_ASM: u32 = 30;
const GEP_WITH_RANGE: u32 = 31;
const GEP: u32 = 32;
const BYTE: u32 = 35;
const WIDE_BYTE: u32 = 36;

pub fn read(
    mut cursor: Cursor,
    record: &mut Vec<u64>,
    numbering: Numbering,
    types: &Types,
    constants: &mut Vec<Constant>,
) -> Result<()> {
    let mut current = None;
    while let Some(code) = cursor.next_record(record)? {
        let mut fields = Fields(record);
        if code == SET_TYPE {
            current = Some(numbering.ty(fields.next()?)?);
            continue;
        }
        // A block starts out with the type `i32`.
        let implicit = || numbering.type_ids.iter().copied().find(|&ty| types.as_scalar(ty) == Some(Type::I32));
        current = current.or_else(implicit);
        let ty = current.ok_or_else(|| damaged("a constant has no type"))?;
        constants.push(Constant { ty, kind: constant(code, fields, ty, numbering, types)? });
    }
    Ok(())
}

fn constant(code: u32, mut fields: Fields, ty: TypeId, numbering: Numbering, types: &Types) -> Result<ConstantKind> {
    let record = fields.0;
    Ok(match code {
        NULL => ConstantKind::Zero,
        UNDEF => ConstantKind::Undef,
        POISON => ConstantKind::Poison,
        INTEGER | BYTE => ConstantKind::Word(signed(fields.next()?)),
        WIDE_INTEGER | WIDE_BYTE => {
            ConstantKind::Wide(record.iter().flat_map(|&word| signed(word).to_le_bytes()).collect())
        }
        FLOAT => match (types.as_scalar(ty).map(Type::lane), record) {
            (Some(Type::F80), &[high, low]) => {
                ConstantKind::Wide((u128::from(high) << 16 | u128::from(low as u16)).to_le_bytes().into())
            }
            (_, &[low, high]) => ConstantKind::Wide((u128::from(high) << 64 | u128::from(low)).to_le_bytes().into()),
            _ => ConstantKind::Word(fields.next()?),
        },
        AGGREGATE => ConstantKind::Aggregate(record.iter().map(|&field| numbering.operand(field)).collect()),
        STRING => ConstantKind::Data(bytes(record).into()),
        C_STRING => ConstantKind::Data(record.iter().map(|&byte| byte as u8).chain([0]).collect()),
        DATA => {
            let width = match types[ty].shape {
                Shape::Array(element, _) => types[element].size as usize,
                _ => types.scalar(ty)?.lane().bytes() as usize,
            };
            ConstantKind::Data(record.iter().flat_map(|word| word.to_le_bytes().into_iter().take(width)).collect())
        }
        BLOCK_ADDRESS => {
            let (_ty, function, block) = (fields.next()?, fields.next()?, fields.next()?);
            ConstantKind::BlockAddress { function: numbering.operand(function), block: block as u32 }
        }
        DSO_LOCAL_EQUIVALENT | NO_CFI => ConstantKind::Same(numbering.operand(fields.take(2)?[1])),
        INLINE_ASM => {
            let (_ty, flags) = (fields.next()?, fields.next()?);
            let mut string =
                || fields.next().and_then(|len| fields.take(len)).map(|text| assembly_text(&bytes(text)).into());
            ConstantKind::Asm(Box::new(InlineAsm {
                template: string()?,
                constraints: string()?,
                has_side_effects: flags & 1 != 0,
                aligns_stack: flags & 2 != 0,
                intel_dialect: flags & 4 != 0,
                can_unwind: flags & 8 != 0,
            }))
        }
        _ => match expression(code, fields, ty, numbering)? {
            Some(expression) => ConstantKind::Expression(Box::new(expression)),
            None => ConstantKind::Unsupported("a signed pointer or other unknown kind of constant"),
        },
    })
}

fn expression(
    code: u32,
    mut fields: Fields,
    ty: TypeId,
    numbering: Numbering,
) -> Result<Option<(Instruction, Vec<Operand>)>> {
    let plain = |opcode, variant: u64, operands: &[u64]| {
        let operands = operands.iter().map(|&field| numbering.operand(field)).collect();
        Some((Instruction { variant: variant as u8, ty, ..Instruction::new(opcode) }, operands))
    };
    Ok(match (code, fields.0) {
        (BINARY, &[variant, left, right, ..]) => plain(Opcode::Binary, variant, &[left, right]),
        (CAST, &[variant, _, value]) => plain(Opcode::Cast, variant, &[value]),
        (COMPARE, &[_, left, right, predicate]) => plain(Opcode::Compare, predicate, &[left, right]),
        (SELECT, operands @ [_, _, _]) => plain(Opcode::Select, 0, operands),
        (EXTRACT_ELEMENT, &[_, vector, _, index]) => plain(Opcode::ExtractElement, 0, &[vector, index]),
        (INSERT_ELEMENT, &[vector, lane, _, index]) => plain(Opcode::InsertElement, 0, &[vector, lane, index]),
        (SHUFFLE, &[left, right, mask]) | (RESIZING_SHUFFLE, &[_, left, right, mask]) => {
            plain(Opcode::Shuffle, 0, &[left, right, mask])
        }
        (PLAIN_GEP | INBOUNDS_GEP | GEP_WITH_INDEX_RANGE | GEP_WITH_RANGE | GEP, _) => {
            let ty = numbering.ty(fields.next()?)?;
            let flags = match code {
                PLAIN_GEP => 0,
                INBOUNDS_GEP => 1,
                GEP_WITH_INDEX_RANGE => fields.next()? & 1,
                _ => fields.next()?,
            };
            if code == GEP_WITH_RANGE {
                let bits = fields.next()?;
                fields.range(bits)?;
            }
            let operands = fields.0.as_chunks::<2>().0.iter().map(|typed| numbering.operand(typed[1])).collect();
            Some((Instruction { ty, flags: flags as u8, ..Instruction::new(Opcode::ElementPointer) }, operands))
        }
        _ => None,
    })
}
