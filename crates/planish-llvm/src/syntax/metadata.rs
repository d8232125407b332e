//! Metadata, as bitcode's records: a code and numbers. A field that refers to a node is its id plus 1, or 0.

use planish_ir::{Error, define_id};

use super::Operand;

define_id!(pub NodeId, "!");

impl NodeId {
    #[inline]
    pub fn from_field(field: u64) -> NodeId {
        NodeId((field as u32).wrapping_sub(1))
    }
}

/// The kinds of attachment that we read, whose numbers LLVM keeps fixed.
pub mod kind {
    pub const DEBUG: u32 = 0;
    pub const TBAA: u32 = 1;
    pub const PROFILE: u32 = 2;
    pub const RANGE: u32 = 4;
    pub const INVARIANT_LOAD: u32 = 6;
    pub const NONTEMPORAL: u32 = 9;
    pub const NONNULL: u32 = 11;
    pub const DEREFERENCEABLE: u32 = 12;
    pub const UNPREDICTABLE: u32 = 15;
    pub const ALIGN: u32 = 17;
    pub const NOUNDEF: u32 = 29;
}

/// The error for a kind of attachment that changes the object file, or that a check at run time relies on. The other
/// kinds that LLVM knows are promises and hints, and it too ignores those that it does not know.
pub fn refusal(kind: &str) -> Option<Error> {
    const REFUSED: [&str; 7] = [
        "absolute_symbol",
        "associated",
        "elf_section_properties",
        "exclude",
        "func_sanitize",
        "kcfi_type",
        "pcsections",
    ];
    REFUSED.contains(&kind).then(|| Error::unsupported(format_args!("the metadata `!{kind}`")))
}

/// The codes of nodes.
pub mod code {
    /// The fields are the range of its bytes.
    pub const STRING: u32 = 1;
    /// The field is an operand. For debug information, a literal's sign-extended bits and its width may follow.
    pub const VALUE: u32 = 2;
    pub const TUPLE: u32 = 3;
}

#[derive(Clone, Copy, Default)]
struct Node {
    code: u32,
    start: u32,
    end: u32,
}

/// The nodes from one id on.
#[derive(Default)]
pub struct Metadata {
    first: u32,
    nodes: Vec<Node>,
    fields: Vec<u64>,
    text: Vec<u8>,
}

impl Metadata {
    /// Empties the table, so that it continues `outer`.
    pub fn reset(&mut self, outer: &Metadata) {
        self.first = outer.end();
        self.nodes.clear();
        self.fields.clear();
        self.text.clear();
    }

    /// One more than the greatest id.
    #[inline]
    pub fn end(&self) -> u32 {
        self.first + self.nodes.len() as u32
    }

    #[inline]
    pub fn push(&mut self, code: u32, fields: &[u64]) -> NodeId {
        let start = self.fields.len() as u32;
        self.fields.extend_from_slice(fields);
        self.nodes.push(Node { code, start, end: self.fields.len() as u32 });
        NodeId(self.end() - 1)
    }

    /// Fills in a node that was pushed before its contents were known.
    pub fn set(&mut self, id: NodeId, code: u32, fields: &[u64]) {
        self.push(code, fields);
        self.nodes.swap_remove((id.0 - self.first) as usize);
    }

    /// Writes the literals that nodes hold into them, so that they can be read without the constants.
    pub fn spell_out(&mut self, literal: impl Fn(Operand) -> Option<(planish_ir::Type, u64)>) {
        for index in 0..self.nodes.len() {
            let node = self.nodes[index];
            let operand = self.fields.get(node.start as usize).copied().filter(|_| node.code == code::VALUE);
            if let Some((operand, (ty, word))) = operand.and_then(|it| Some((it, literal(Operand(it as u32))?))) {
                let fields = [operand, ty.sign_extend(word) as u64, ty.bits().into()];
                self.set(NodeId(self.first + index as u32), code::VALUE, &fields);
            }
        }
    }

    /// A copy without the nodes with `code` that end the table.
    pub fn without_last(&self, code: u32) -> Metadata {
        let nodes =
            self.nodes[..self.nodes.iter().rposition(|node| node.code != code).map_or(0, |last| last + 1)].to_vec();
        let fields = self.fields[..nodes.last().map_or(0, |last| last.end as usize)].to_vec();
        Metadata { first: self.first, nodes, fields, text: self.text.clone() }
    }

    pub fn push_string(&mut self, text: &[u8]) -> NodeId {
        let start = self.text.len() as u64;
        self.text.extend_from_slice(text);
        self.push(code::STRING, &[start, self.text.len() as u64])
    }
}

/// The nodes that a function can refer to: the module's, then its own.
#[derive(Clone, Copy)]
pub struct Nodes<'a> {
    pub outer: &'a Metadata,
    pub inner: &'a Metadata,
}

impl<'a> Nodes<'a> {
    #[inline]
    fn table(self, id: NodeId) -> &'a Metadata {
        if id.0 < self.outer.end() { self.outer } else { self.inner }
    }

    /// The code and fields of a node. One that does not exist has code 0.
    #[inline]
    pub fn get(self, id: NodeId) -> (u32, &'a [u64]) {
        let table = self.table(id);
        let node = table.nodes.get(id.0.wrapping_sub(table.first) as usize).copied().unwrap_or_default();
        (node.code, &table.fields[node.start as usize..node.end as usize])
    }

    /// The fields of a tuple. Any other node has none.
    pub fn tuple(self, id: NodeId) -> &'a [u64] {
        match self.get(id) {
            (code::TUPLE, fields) => fields,
            _ => &[],
        }
    }

    pub fn string(self, id: NodeId) -> Option<&'a [u8]> {
        match self.get(id) {
            (code::STRING, &[start, end]) => self.table(id).text.get(start as usize..end as usize),
            _ => None,
        }
    }

    pub fn value(self, id: NodeId) -> Option<Operand> {
        match self.get(id) {
            (code::VALUE, &[operand, ..]) => Some(Operand(operand as u32)),
            _ => None,
        }
    }
}
