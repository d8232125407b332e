//! LLVM's types, each with its layout and the number of leaves that it flattens to.

use std::ops::Index;

use planish_ir::{Align, Error, IdVec, Result, Type, define_id};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::DataLayout;

define_id!(pub TypeId, "type");

/// The most scalars that an aggregate may have when it is used as a value.
pub const MAX_LEAVES: u32 = 4096;

pub const TYPED_POINTERS: &str = "this IR has typed pointers, as LLVM 14 and older wrote; upgrade it with \
    `opt -passes=verify OLD -o NEW.bc` from LLVM 17 or newer";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// What is one value in our IR, or void.
    Scalar(Type),
    Array(TypeId, u64),
    Struct {
        fields: Box<[TypeId]>,
        packed: bool,
    },
    Function {
        result: TypeId,
        params: Box<[TypeId]>,
        variadic: bool,
    },
    Label,
    Metadata,
    Opaque,
    /// Refused under this name, but only where it is used.
    Unsupported(Box<str>),
}

pub struct TypeInfo {
    pub shape: Shape,
    pub name: Option<Box<str>>,
    /// The distance between elements of an array of it.
    pub size: u64,
    pub align: Align,
    /// The part of it that has no size, if there is one.
    unsized_part: TypeId,
    /// Saturates.
    pub leaves: u32,
    /// For each field, its offset and how many leaves come before it.
    pub fields: Box<[(u64, u32)]>,
}

/// The scalars of a value, each with its offset in memory.
pub type Leaves = SmallVec<(Type, u64), 4>;

#[derive(Default)]
pub struct Types {
    pub layout: DataLayout,
    infos: IdVec<TypeId, TypeInfo>,
    unnamed: FxHashMap<Shape, TypeId>,
}

impl Index<TypeId> for Types {
    type Output = TypeInfo;

    #[inline]
    fn index(&self, id: TypeId) -> &TypeInfo {
        &self.infos[id]
    }
}

/// Creating types.
impl Types {
    pub fn intern(&mut self, shape: Shape) -> Result<TypeId> {
        if let Some(&id) = self.unnamed.get(&shape) {
            return Ok(id);
        }
        let id = self.add(shape.clone(), None)?;
        self.unnamed.insert(shape, id);
        Ok(id)
    }

    /// Adds a type that is distinct from all others.
    pub fn add(&mut self, shape: Shape, name: Option<Box<str>>) -> Result<TypeId> {
        let (mut size, mut align, mut leaves, mut unsized_part) = (0u128, Align::ONE, 0u32, TypeId::NONE);
        let mut places = Vec::new();
        match &shape {
            Shape::Scalar(ty) => {
                align = self.layout.align(*ty);
                (size, leaves) = (ty.bytes().into(), u32::from(*ty != Type::VOID));
            }
            Shape::Array(element, count) => {
                let element = &self[*element];
                (align, unsized_part) = (element.align, element.unsized_part);
                size = u128::from(element.size) * u128::from(*count);
                leaves = element.leaves.saturating_mul(u32::try_from(*count).unwrap_or(u32::MAX));
            }
            Shape::Struct { fields, packed } => {
                for field in fields.iter().map(|&field| &self[field]) {
                    if !packed {
                        align = align.max(field.align);
                        size = size.next_multiple_of(field.align.bytes().into());
                    }
                    places.push((size as u64, leaves));
                    size += u128::from(field.size);
                    leaves = leaves.saturating_add(field.leaves);
                    unsized_part = unsized_part.min(field.unsized_part);
                }
            }
            _ => unsized_part = TypeId(self.infos.len() as u32),
        }
        let size = i64::try_from(size.next_multiple_of(align.bytes().into()))
            .map_err(|_| Error::unsupported("a type of 2^63 bytes or more"))? as u64;
        Ok(self.infos.push(TypeInfo { shape, name, size, align, unsized_part, leaves, fields: places.into() }))
    }

    pub fn int(bits: u64) -> Shape {
        match bits {
            1.. if bits <= Type::MAX_BITS.into() => Shape::Scalar(Type::int(bits as u32)),
            _ => Shape::Unsupported(format!("an integer of {bits} bits").into()),
        }
    }

    pub fn pointer(&self, address_space: u64) -> Shape {
        match address_space {
            0 => Shape::Scalar(Type::ptr(self.layout.pointer_bits)),
            1 => Shape::Scalar(Type::reference(self.layout.pointer_bits)),
            _ => Shape::Unsupported(format!("a pointer into address space {address_space}").into()),
        }
    }

    pub fn vector(&self, lane: TypeId, lanes: u64, scalable: bool) -> Result<Shape> {
        Ok(match &self[lane].shape {
            _ if scalable => Shape::Unsupported("a scalable vector".into()),
            _ if lanes == 0 || lanes > Type::MAX_LANES.into() => {
                Shape::Unsupported(format!("a vector of {lanes} lanes").into())
            }
            // Each such lane is many words, and an operation on it many instructions.
            Shape::Scalar(lane) if lane.bits() > 128 && lane.vector(lanes as u32).total_bits() > Type::MAX_BITS => {
                Shape::Unsupported(format!("a vector of {lanes} lanes of {} bits", lane.bits()).into())
            }
            Shape::Scalar(lane) if !lane.is_vector() && lane.bits() > 0 => Shape::Scalar(lane.vector(lanes as u32)),
            unsupported @ Shape::Unsupported(_) => unsupported.clone(),
            _ => return Err(Error::new("a vector's lanes must be integers, floats or pointers")),
        })
    }
}

/// Questions about types.
impl Types {
    #[inline]
    pub fn as_scalar(&self, id: TypeId) -> Option<Type> {
        match self[id].shape {
            Shape::Scalar(ty) => Some(ty),
            _ => None,
        }
    }

    #[inline]
    pub fn scalar(&self, id: TypeId) -> Result<Type> {
        self.as_scalar(id).ok_or_else(|| self.misused(id, "a scalar or vector type"))
    }

    #[inline]
    pub fn sized(&self, id: TypeId) -> Result<&TypeInfo> {
        match self[id].unsized_part.some() {
            None => Ok(&self[id]),
            Some(part) => Err(self.misused(part, "a type with a size")),
        }
    }

    /// The result, the parameters, and whether it is variadic.
    #[inline]
    pub fn function(&self, id: TypeId) -> Result<(TypeId, &[TypeId], bool)> {
        match &self[id].shape {
            Shape::Function { result, params, variadic } => Ok((*result, params, *variadic)),
            _ => Err(self.misused(id, "a function type")),
        }
    }

    #[cold]
    fn misused(&self, id: TypeId, expected: &str) -> Error {
        match &self[id].shape {
            Shape::Unsupported(name) => Error::unsupported(name),
            _ => Error::new(format_args!("expected {expected}, found `{}`", self.describe(id))),
        }
    }

    /// A short spelling for messages, which leaves out what is nested.
    pub fn describe(&self, id: TypeId) -> String {
        let part = |id: TypeId| self.as_scalar(id).map_or("...".to_owned(), |ty| ty.to_string());
        let list = |ids: &[TypeId]| ids.iter().map(|&id| part(id)).collect::<Vec<_>>().join(", ");
        match (&self[id].name, &self[id].shape) {
            (Some(name), _) => format!("%{name}"),
            (_, Shape::Scalar(ty)) => ty.to_string(),
            (_, Shape::Array(element, count)) => format!("[{count} x {}]", part(*element)),
            (_, Shape::Struct { fields, .. }) => format!("{{ {} }}", list(fields)),
            (_, Shape::Function { result, params, .. }) => format!("{} ({})", part(*result), list(params)),
            (_, Shape::Label) => "label".to_owned(),
            (_, Shape::Metadata) => "metadata".to_owned(),
            (_, Shape::Opaque) => "opaque".to_owned(),
            (_, Shape::Unsupported(name)) => name.to_string(),
        }
    }

    /// How many elements or fields an aggregate has.
    pub fn member_count(&self, id: TypeId) -> u64 {
        match &self[id].shape {
            Shape::Array(_, count) => *count,
            Shape::Struct { fields, .. } => fields.len() as u64,
            _ => 0,
        }
    }

    /// The type of an aggregate's member, its offset, and how many leaves come before it.
    pub fn member(&self, id: TypeId, index: u64) -> Result<(TypeId, u64, u32)> {
        match &self[id].shape {
            Shape::Array(element, count) if index < *count => {
                Ok((*element, self[*element].size * index, self[*element].leaves.wrapping_mul(index as u32)))
            }
            Shape::Struct { fields, .. } if index < fields.len() as u64 => {
                let (offset, leaves) = self[id].fields[index as usize];
                Ok((fields[index as usize], offset, leaves))
            }
            _ => Err(Error::new(format_args!("`{}` has no member {index}", self.describe(id)))),
        }
    }

    pub fn leaves(&self, id: TypeId) -> Result<Leaves> {
        if self.sized(id)?.leaves > MAX_LEAVES {
            return Err(Error::unsupported(format_args!("an aggregate value of more than {MAX_LEAVES} scalars")));
        }
        let mut leaves = Leaves::new();
        let mut pending: SmallVec<(TypeId, u64), 8> = [(id, 0)].into();
        while let Some((id, offset)) = pending.pop() {
            match self.as_scalar(id) {
                _ if self[id].leaves == 0 => {}
                Some(ty) => leaves.push((ty, offset)),
                None => {
                    for index in (0..self.member_count(id)).rev() {
                        let (member, start, _) = self.member(id, index)?;
                        pending.push((member, offset + start));
                    }
                }
            }
        }
        Ok(leaves)
    }
}
