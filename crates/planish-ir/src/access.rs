//! What the front end promised about a load or store.

use crate::{Align, define_id};

define_id!(pub AccessId, "access");
define_id!(pub TbaaId, "tbaa");

/// The integers from `start` up to but without `end`, wrapping at the type's width of at most 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntRange {
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub tbaa: Option<TbaaTag>,
    /// The loaded value is poison outside this range.
    pub range: Option<IntRange>,
    /// The alignment of the loaded pointer.
    pub pointer_align: Align,
    /// How many bytes the loaded pointer has behind it.
    pub dereferenceable: u64,
    pub nonnull: bool,
    pub noundef: bool,
    /// The place has the same contents wherever it can be read.
    pub invariant: bool,
    pub nontemporal: bool,
}

/// An access of type `scalar` at `offset` within an object of type `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TbaaTag {
    pub base: TbaaId,
    pub scalar: TbaaId,
    pub offset: u64,
}

/// A node of the type-based alias graph. A scalar has its parent as its one field, and a root has none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TbaaType {
    pub name: Box<str>,
    /// Each field's type and offset, in increasing order of offset.
    pub fields: Vec<(TbaaId, u64)>,
}
