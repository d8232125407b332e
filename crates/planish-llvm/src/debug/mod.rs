//! Tells what LLVM's debug metadata says in DWARF's terms, one node at a time and only when asked.

mod entries;

use std::sync::{Arc, Mutex, PoisonError};

use planish_ir::SymbolId;
use planish_ir::debug::{Description, Entry, EntryId, File};

use crate::syntax::debug::*;
use crate::syntax::metadata::{Nodes, code};
use crate::syntax::{MAX_NESTING, Metadata, NodeId};

/// The metadata of a module, and of each function that has been decoded. The module's nodes keep their ids.
pub struct Tables {
    module: Arc<Metadata>,
    /// Each function's nodes, with the id that its first one has here. In increasing order of that.
    functions: boxcar::Vec<(u32, Metadata)>,
    next_id: Mutex<u32>,
    units: Vec<NodeId>,
    globals: Vec<(EntryId, Option<SymbolId>)>,
    /// The value of each global variable that is only a constant, sorted.
    constants: Vec<(EntryId, u64)>,
}

/// Gives the ids that the nodes which one function sees have in the module's description.
#[derive(Clone, Copy)]
pub struct Ids {
    module_end: u32,
    base: u32,
}

impl Ids {
    pub fn of(self, node: NodeId) -> EntryId {
        match node.some().and_then(|node| node.0.checked_sub(self.module_end)) {
            Some(own) => EntryId(self.base.saturating_add(own)),
            None => EntryId(node.0),
        }
    }
}

/// A node whose fields can be read by name.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    nodes: Nodes<'a>,
    ids: Ids,
    id: NodeId,
    pub code: u32,
    pub fields: &'a [u64],
    names: &'static [&'static str],
}

impl<'a> Node<'a> {
    pub fn new(nodes: Nodes<'a>, ids: Ids, id: NodeId) -> Node<'a> {
        let (code, fields) = nodes.get(id);
        let names = SCHEMAS.iter().find(|schema| schema.0 == code).map_or(&[][..], |schema| schema.2);
        Node { nodes, ids, id, code, fields, names }
    }

    pub fn entry_id(self) -> EntryId {
        if self.code == 0 { EntryId::NONE } else { self.ids.of(self.id) }
    }

    /// 0 if it has no such field.
    pub fn number(self, name: &str) -> u64 {
        let position = self.names.iter().position(|&known| known == name);
        position.and_then(|position| self.fields.get(position).copied()).unwrap_or(0)
    }

    fn at(self, field: u64) -> Node<'a> {
        Node::new(self.nodes, self.ids, NodeId::from_field(field))
    }

    pub fn node(self, name: &str) -> Node<'a> {
        self.at(self.number(name))
    }

    fn string(self, name: &str) -> &'a [u8] {
        let text = self.nodes.string(NodeId::from_field(self.number(name))).unwrap_or_default();
        text.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    fn list(self, name: &str) -> impl Iterator<Item = Node<'a>> {
        self.nodes.tuple(NodeId::from_field(self.number(name))).iter().map(move |&field| self.at(field))
    }

    /// The sign-extended bits of a constant, and how many those are.
    fn constant(self) -> Option<(i64, u64)> {
        match (self.code, self.fields) {
            (code::VALUE, &[_, number, bits]) => Some((number as i64, bits)),
            _ => None,
        }
    }

    /// A size or an offset in bits. Since LLVM 21 a mark says that those are nodes.
    fn bits(self, name: &str) -> u64 {
        let mark = if self.code == COMPOSITE_TYPE { 4 } else { 2 };
        match self.fields.first().is_some_and(|marks| marks & mark != 0) {
            true => self.node(name).constant().map_or(0, |(number, _)| number as u64),
            false => self.number(name),
        }
    }

    fn file(self) -> File<'a> {
        let file = self.node("file");
        File { directory: file.string("directory"), name: file.string("filename") }
    }

    /// Itself, or the scope that it is in if it only changes the file.
    pub fn real_scope(self) -> Node<'a> {
        let mut chain = std::iter::successors(Some(self), |scope| Some(scope.node("scope"))).take(MAX_NESTING as usize);
        chain.find(|scope| scope.code != LEXICAL_BLOCK_FILE).unwrap_or(self.at(0))
    }
}

impl Tables {
    /// `held` has the debug attachments of each variable that has a symbol. `None` if there is no unit.
    pub fn new(module: Arc<Metadata>, units: &[NodeId], held: &[(NodeId, SymbolId)]) -> Option<Tables> {
        let (functions, next_id) = (boxcar::Vec::new(), Mutex::new(module.end()));
        let mut tables =
            Tables { module, functions, next_id, units: Vec::new(), globals: Vec::new(), constants: Vec::new() };
        let units: Vec<_> = units.iter().map(|unit| tables.node(EntryId(unit.0))).collect();
        let units = units.iter().filter(|unit| unit.code == UNIT);
        let held: rustc_hash::FxHashMap<_, _> = held.iter().copied().collect();
        let (mut globals, mut constants) = (Vec::new(), Vec::new());
        for global in units.clone().flat_map(|unit| unit.list("globals")) {
            const CONSTANT: u64 = gimli::DW_OP_constu.0 as u64;
            let variable = global.node("var").entry_id();
            match global.node("expr").fields {
                [] | [_] => globals.push((variable, held.get(&global.id).copied())),
                &[_, CONSTANT, number, _] => {
                    globals.push((variable, None));
                    constants.push((variable, number));
                }
                _ => {}
            }
        }
        constants.sort_unstable();
        (tables.units, tables.globals, tables.constants) = (units.map(|unit| unit.id).collect(), globals, constants);
        (!tables.units.is_empty()).then_some(tables)
    }

    /// Keeps the nodes of a function.
    pub fn add_function(&self, own: Metadata) -> Ids {
        let mut next_id = self.next_id.lock().unwrap_or_else(PoisonError::into_inner);
        let ids = Ids { module_end: self.module.end(), base: *next_id };
        if let Some(count @ 1..) = own.end().checked_sub(ids.module_end) {
            *next_id = next_id.saturating_add(count);
            self.functions.push((ids.base, own));
        }
        ids
    }

    fn node(&self, id: EntryId) -> Node<'_> {
        let (outer, module_end) = (&*self.module, self.module.end());
        let (mut low, mut high) = (0, if id.0 < module_end { 0 } else { self.functions.count() });
        while low < high {
            let middle = low.midpoint(high);
            if self.functions[middle].0 <= id.0 { low = middle + 1 } else { high = middle }
        }
        match low.checked_sub(1).map(|index| &self.functions[index]).filter(|_| id != EntryId::NONE) {
            Some((base, inner)) => {
                let id = NodeId((id.0 - base).saturating_add(module_end));
                Node::new(Nodes { outer, inner }, Ids { module_end, base: *base }, id)
            }
            None => Node::new(Nodes { outer, inner: outer }, Ids { module_end, base: u32::MAX }, NodeId(id.0)),
        }
    }
}

impl Description for Tables {
    fn asks_for_output(&self) -> bool {
        self.units.iter().any(|unit| self.node(EntryId(unit.0)).number("emissionKind") != 0)
    }

    fn unit(&self) -> Entry<'_> {
        entries::unit(&self.units.iter().map(|unit| self.node(EntryId(unit.0))).collect::<Vec<_>>())
    }

    fn entry(&self, id: EntryId) -> Entry<'_> {
        let mut entry = entries::entry(self.node(id));
        if let Ok(index) = self.constants.binary_search_by_key(&id, |constant| constant.0) {
            let value = planish_ir::debug::Attribute::Signed(self.constants[index].1 as i64);
            entry.attributes.push((gimli::DW_AT_const_value.0, value));
        }
        entry
    }

    fn file(&self, scope: EntryId) -> File<'_> {
        self.node(scope).file()
    }

    fn enclosing(&self, scope: EntryId) -> Option<EntryId> {
        let scope = self.node(scope);
        matches!(scope.code, LEXICAL_BLOCK | LEXICAL_BLOCK_FILE).then(|| scope.node("scope").real_scope().entry_id())
    }

    fn globals(&self) -> &[(EntryId, Option<SymbolId>)] {
        &self.globals
    }
}
