//! The tree of entries, and its encoding.
//!
//! A C++ unit has hundreds of thousands of entries, so they and their attributes are linked lists in two arrays.

use gimli::constants::*;
use planish_ir::{IdVec, define_id};
use rustc_hash::FxHashMap;

use super::sections::{Part, Sections, Target};
use crate::frames::{push_signed, push_unsigned};
use crate::layout::{Address, NameId};

define_id!(pub NodeId, "node");
define_id!(pub FieldId, "field");

/// The value of an attribute.
#[derive(Clone, Copy)]
pub enum Value {
    Flag,
    Unsigned(u64),
    Signed(i64),
    Node(NodeId),
    Address(Address),
    NullAddress,
    Offset(Part, u32),
    /// A range of the tree's expressions.
    Expression(u32, u32),
    /// The expression for the place of a variable.
    Global(NameId),
    ThreadLocal(NameId),
}

impl Value {
    fn form(self) -> DwForm {
        match self {
            Value::Flag => DW_FORM_flag_present,
            Value::Unsigned(_) => DW_FORM_udata,
            Value::Signed(_) => DW_FORM_sdata,
            Value::Node(_) => DW_FORM_ref4,
            Value::Address(_) | Value::NullAddress => DW_FORM_addr,
            Value::Offset(Part::Strings, _) => DW_FORM_strp,
            Value::Offset(..) => DW_FORM_sec_offset,
            Value::Expression(..) | Value::Global(_) | Value::ThreadLocal(_) => DW_FORM_exprloc,
        }
    }
}

struct Node {
    tag: DwTag,
    first_field: FieldId,
    first_child: NodeId,
    last_child: NodeId,
    next: NodeId,
}

struct Field {
    name: DwAt,
    next: FieldId,
    value: Value,
}

#[derive(Default)]
pub struct Tree {
    nodes: IdVec<NodeId, Node>,
    fields: IdVec<FieldId, Field>,
    expressions: Vec<u8>,
}

impl Tree {
    /// The first node that is added.
    pub const ROOT: NodeId = NodeId(0);

    /// Only the root has no parent.
    pub fn add(&mut self, parent: NodeId, tag: DwTag) -> NodeId {
        let none = NodeId::NONE;
        let node =
            self.nodes.push(Node { tag, first_field: FieldId::NONE, first_child: none, last_child: none, next: none });
        if let Some(parent) = parent.some() {
            match std::mem::replace(&mut self.nodes[parent].last_child, node).some() {
                Some(sibling) => self.nodes[sibling].next = node,
                None => self.nodes[parent].first_child = node,
            }
        }
        node
    }

    /// Adds an attribute, or replaces it.
    pub fn set(&mut self, node: NodeId, name: DwAt, value: Value) {
        let (mut last, mut next) = (FieldId::NONE, self.nodes[node].first_field);
        while let Some(id) = next.some() {
            if self.fields[id].name == name {
                return self.fields[id].value = value;
            }
            (last, next) = (id, self.fields[id].next);
        }
        let field = self.fields.push(Field { name, next, value });
        match last.some() {
            Some(last) => self.fields[last].next = field,
            None => self.nodes[node].first_field = field,
        }
    }

    pub fn set_expression(&mut self, node: NodeId, name: DwAt, bytes: &[u8]) {
        let start = self.expressions.len() as u32;
        self.expressions.extend(bytes);
        self.set(node, name, Value::Expression(start, self.expressions.len() as u32));
    }

    fn fields_of(&self, node: &Node) -> impl Iterator<Item = &Field> {
        let field = |id: FieldId| id.some().map(|id| &self.fields[id]);
        std::iter::successors(field(node.first_field), move |last| field(last.next))
    }

    /// Writes the unit and its abbreviations.
    pub fn write(&self, sections: &mut Sections) {
        let address_size = sections.address_size;
        let (mut abbreviations, mut shape) = (Abbreviations::default(), Vec::new());
        let (mut offsets, mut references) = (IdVec::filled(self.nodes.len(), 0u32), Vec::new());
        let info = &mut sections[Part::Entries];
        info.begin_unit(&[DW_UT_compile.0, address_size]);
        info.push_field(4, Target::Offset(Part::Abbreviations, 0));

        // What follows each open node once its children are done.
        let (mut open, mut next) = (Vec::new(), Tree::ROOT);
        loop {
            let Some(id) = next.some() else {
                let Some(sibling) = open.pop() else { break };
                info.bytes.push(0);
                next = sibling;
                continue;
            };
            let (node, bytes) = (&self.nodes[id], &mut info.bytes);
            offsets[id] = bytes.len() as u32;
            let has_children = node.first_child != NodeId::NONE;
            shape.clear();
            shape.push([node.tag.0, has_children.into()]);
            shape.extend(self.fields_of(node).map(|field| [field.name.0, field.value.form().0]));
            push_unsigned(bytes, abbreviations.code(&shape));
            for field in self.fields_of(node) {
                match field.value {
                    Value::Flag => {}
                    Value::Unsigned(number) => push_unsigned(&mut info.bytes, number),
                    Value::Signed(number) => push_signed(&mut info.bytes, number),
                    Value::Node(target) => {
                        references.push((info.bytes.len() as u32, target));
                        info.bytes.extend([0; 4]);
                    }
                    Value::Address(address) => info.push_field(address_size, Target::Address(address)),
                    Value::NullAddress => info.bytes.extend(std::iter::repeat_n(0, address_size.into())),
                    Value::Offset(part, offset) => info.push_field(4, Target::Offset(part, offset)),
                    Value::Expression(start, end) => info.push_counted(&self.expressions[start as usize..end as usize]),
                    Value::Global(name) => {
                        info.bytes.extend([1 + address_size, DW_OP_addr.0]);
                        info.push_field(address_size, Target::Address(Address::Name(name)));
                    }
                    Value::ThreadLocal(name) => {
                        info.bytes.extend([10, DW_OP_const8u.0]);
                        info.push_field(8, Target::InThreadBlock(name));
                        info.bytes.push(DW_OP_form_tls_address.0);
                    }
                }
            }
            next = if has_children { node.first_child } else { node.next };
            open.extend(has_children.then_some(node.next));
        }
        for (at, target) in references {
            info.bytes[at as usize..][..4].copy_from_slice(&offsets[target].to_le_bytes());
        }
        info.end_unit();
        abbreviations.bytes.push(0);
        sections[Part::Abbreviations].bytes = abbreviations.bytes;
    }
}

#[derive(Default)]
struct Abbreviations {
    codes: FxHashMap<Vec<[u16; 2]>, u64>,
    bytes: Vec<u8>,
}

impl Abbreviations {
    /// A shape is a tag and whether there are children, and then the name and form of each attribute.
    fn code(&mut self, shape: &[[u16; 2]]) -> u64 {
        if let Some(&code) = self.codes.get(shape) {
            return code;
        }
        let code = self.codes.len() as u64 + 1;
        self.codes.insert(shape.to_vec(), code);
        push_unsigned(&mut self.bytes, code);
        shape.as_flattened().iter().chain(&[0, 0]).for_each(|&number| push_unsigned(&mut self.bytes, number.into()));
        code
    }
}
