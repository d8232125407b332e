//! Type-based alias analysis: two accesses may overlap only if one's path through its object contains the other's.

use std::cell::Cell;

use planish_ir::{AccessId, Module, TbaaId, TbaaTag};

/// How far to follow the type graph, which a malformed module could make deep.
const MAX_STEPS: usize = 64;
const CACHE_SIZE: usize = 1024;

/// Remembers recent answers. They hold for one module.
pub struct TypeAliases(Box<[Cell<(AccessId, AccessId, bool)>]>);

impl Default for TypeAliases {
    fn default() -> Self {
        TypeAliases(vec![Cell::default(); CACHE_SIZE].into())
    }
}

impl TypeAliases {
    pub fn clear(&mut self) {
        self.0.fill(Cell::default());
    }

    #[inline]
    pub fn may_alias(&self, module: &Module, a: AccessId, b: AccessId) -> bool {
        if a == b || a == AccessId::NONE || b == AccessId::NONE {
            return true;
        }
        let entry = &self.0[(a.0 as usize * 37 + b.0 as usize) % CACHE_SIZE];
        if (entry.get().0, entry.get().1) != (a, b) {
            let tags = module.accesses[a].tbaa.zip(module.accesses[b].tbaa);
            entry.set((a, b, tags.is_none_or(|(a, b)| tags_alias(module, a, b))));
        }
        entry.get().2
    }
}

fn ancestors(module: &Module, scalar: TbaaId) -> impl Iterator<Item = TbaaId> {
    std::iter::successors(Some(scalar), |&id| Some(module.tbaa_types[id].fields.first()?.0)).take(MAX_STEPS)
}

fn tags_alias(module: &Module, a: TbaaTag, b: TbaaTag) -> bool {
    // Types with different roots belong to different languages, which say nothing about each other.
    let Some(common) = ancestors(module, a.scalar).find(|&id| ancestors(module, b.scalar).any(|other| other == id))
    else {
        return true;
    };
    contains(module, a, b, common).or_else(|| contains(module, b, a, common)).unwrap_or(false)
}

/// If the path of `outer` passes through the object type of `inner`, whether both then reach the same field.
fn contains(module: &Module, outer: TbaaTag, inner: TbaaTag, common: TbaaId) -> Option<bool> {
    if outer.base == outer.scalar && outer.scalar == common {
        return Some(true);
    }
    let (mut ty, mut offset) = (outer.base, outer.offset);
    for _ in 0..MAX_STEPS {
        if ty == inner.base {
            return Some(offset == inner.offset || ty == outer.scalar || inner.base == inner.scalar);
        }
        let fields = &module.tbaa_types[ty].fields;
        let (field, start) = fields[fields.partition_point(|field| field.1 <= offset).checked_sub(1)?];
        (ty, offset) = (field, offset - start);
    }
    Some(true)
}
