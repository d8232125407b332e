//! What the metadata on a load or store promises. Metadata that is malformed promises nothing.

use planish_ir::{Access, AccessId, Align, IntRange, TbaaId, TbaaTag, TbaaType, Type};
use rustc_hash::FxHashMap;

use super::body::Importer;
use crate::syntax::metadata::kind;
use crate::syntax::{Instruction, MAX_NESTING, NodeId};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Key {
    tbaa: NodeId,
    range: NodeId,
    align: NodeId,
    dereferenceable: NodeId,
    /// One bit for each kind that is present.
    kinds: u32,
    ty: Type,
}

/// The results for the module's nodes, then those for the function's own, whose ids the next function reuses.
#[derive(Default)]
pub struct Cache {
    accesses: [FxHashMap<Key, AccessId>; 2],
    tbaa_types: [FxHashMap<NodeId, Option<TbaaId>>; 2],
}

impl Cache {
    pub fn forget_function(&mut self) {
        self.accesses[1].clear();
        self.tbaa_types[1].clear();
    }
}

impl Importer<'_> {
    fn is_own(&self, node: NodeId) -> bool {
        node != NodeId::NONE && node.0 >= self.nodes.outer.end()
    }

    /// The number that a field of a tuple refers to.
    pub fn number(&self, field: u64) -> Option<u64> {
        self.constants.word(self.nodes.value(NodeId::from_field(field))?)
    }

    /// `ty` is the type that is loaded, or void for a store.
    pub fn access(&mut self, instruction: &Instruction, ty: Type) -> AccessId {
        let (mut key, mut is_own) = (Key::default(), false);
        for attachment in self.body.attachments_of(instruction) {
            let mut unused = NodeId::NONE;
            *match attachment.kind {
                kind::TBAA => &mut key.tbaa,
                kind::RANGE if ty.is_int() && ty.fits_word() => {
                    key.ty = ty;
                    &mut key.range
                }
                kind::ALIGN if ty.is_pointer() => &mut key.align,
                kind::DEREFERENCEABLE if ty.is_pointer() => &mut key.dereferenceable,
                kind::NONNULL if ty.is_pointer() => &mut unused,
                kind::NOUNDEF | kind::INVARIANT_LOAD if ty != Type::VOID => &mut unused,
                kind::NONTEMPORAL => &mut unused,
                _ => continue,
            } = attachment.node;
            key.kinds |= 1 << attachment.kind;
            is_own |= unused == NodeId::NONE && self.is_own(attachment.node);
        }
        if let Some(&id) = self.buffers.accesses.accesses[usize::from(is_own)].get(&key) {
            return id;
        }
        let access = self.new_access(&key);
        let id = if access == Access::default() { AccessId::NONE } else { self.ir.module.accesses.intern(&access) };
        self.buffers.accesses.accesses[usize::from(is_own)].insert(key, id);
        id
    }

    fn new_access(&mut self, key: &Key) -> Access {
        let has = |kind: u32| key.kinds >> kind & 1 != 0;
        let tbaa = self.tbaa_tag(key.tbaa);
        let only_number = |node| self.nodes.tuple(node).first().and_then(|&field| self.number(field));
        // The ranges are disjoint and in order, so one from the first to the last holds them all.
        let range = match *self.nodes.tuple(key.range) {
            [start, .., end] => self.number(start).zip(self.number(end)),
            _ => None,
        };
        let range = range.map(|(start, end)| IntRange { start: start & key.ty.mask(), end: end & key.ty.mask() });
        Access {
            tbaa,
            range: range.filter(|range| range.start != range.end),
            pointer_align: only_number(key.align).map_or(Align::ONE, |bytes| Align::of(bytes.max(1))),
            dereferenceable: only_number(key.dereferenceable).unwrap_or(0),
            nonnull: has(kind::NONNULL),
            noundef: has(kind::NOUNDEF),
            invariant: has(kind::INVARIANT_LOAD),
            nontemporal: has(kind::NONTEMPORAL),
        }
    }

    fn tbaa_tag(&mut self, node: NodeId) -> Option<TbaaTag> {
        let (base, scalar, offset) = match *self.nodes.tuple(node) {
            [name, ..] if self.nodes.string(NodeId::from_field(name)).is_some() => (node, node, 0),
            [base, scalar, offset, ..] => (NodeId::from_field(base), NodeId::from_field(scalar), self.number(offset)?),
            _ => return None,
        };
        Some(TbaaTag { base: self.tbaa_type(base, 0)?, scalar: self.tbaa_type(scalar, 0)?, offset })
    }

    fn tbaa_type(&mut self, node: NodeId, depth: u32) -> Option<TbaaId> {
        let table = usize::from(self.is_own(node));
        if let Some(&known) = self.buffers.accesses.tbaa_types[table].get(&node) {
            return known;
        }
        // A cycle finds this, and so does a later use if the node turns out to be malformed.
        self.buffers.accesses.tbaa_types[table].insert(node, None);
        let (&name, members) = self.nodes.tuple(node).split_first().filter(|_| depth < MAX_NESTING)?;
        let name = String::from_utf8_lossy(self.nodes.string(NodeId::from_field(name))?).into();
        let mut fields = Vec::new();
        for member in members.chunks(2) {
            let offset = member.get(1).map_or(Some(0), |&offset| self.number(offset))?;
            fields.push((self.tbaa_type(NodeId::from_field(member[0]), depth + 1)?, offset));
        }
        let id = fields
            .is_sorted_by_key(|field| field.1)
            .then(|| self.ir.module.tbaa_types.intern(&TbaaType { name, fields }));
        self.buffers.accesses.tbaa_types[table].insert(node, id);
        id
    }
}
