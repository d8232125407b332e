//! Metadata nodes, and their attachment to instructions and globals.

use planish_ir::Result;
use rustc_hash::FxHashMap;

use super::lexer::Kind;
use super::{Names, Parser};
use crate::syntax::metadata::{code, kind, refusal};
use crate::syntax::{Global, NodeId};

#[derive(Default)]
pub struct Tables<'a> {
    pub numbered: Names<'a, NodeId>,
    strings: FxHashMap<&'a str, NodeId>,
}

impl Parser<'_> {
    fn at_numbered_node(&self) -> bool {
        self.token.kind == Kind::Named(b'!') && self.token.text.starts_with(|first: char| first.is_ascii_digit())
    }

    /// `!0 = ...` or `!name = !{...}`
    pub(super) fn node_definition(&mut self) -> Result<()> {
        let (is_numbered, name) = (self.at_numbered_node(), self.advance());
        self.expect("=")?;
        if !is_numbered {
            let nodes = self.tuple()?.into_iter().map(NodeId::from_field).collect();
            self.unit.named_metadata.push((name.text.to_owned(), nodes));
            return Ok(());
        }
        let id = self.nodes.numbered.define('!', name.name(), || self.unit.metadata.push(0, &[]))?;
        let (code, fields) = self.node_record()?;
        self.unit.metadata.set(id, code, &fields);
        Ok(())
    }

    /// A reference to a node, or a node that is written in place.
    pub(super) fn node(&mut self) -> Result<NodeId> {
        match self.token.kind {
            _ if self.at_numbered_node() => {
                let token = self.advance();
                Ok(self.nodes.numbered.refer(token, || self.unit.metadata.push(0, &[])))
            }
            Kind::Named(b'!') | Kind::String if self.token.text.starts_with('"') => {
                let token = self.advance();
                Ok(*self
                    .nodes
                    .strings
                    .entry(token.text)
                    .or_insert_with(|| self.unit.metadata.push_string(&token.bytes())))
            }
            _ if self.word() == "null" => self.expect("null").map(|()| NodeId::NONE),
            _ => {
                let (code, fields) = self.nested(Self::node_record)?;
                Ok(self.unit.metadata.push(code, &fields))
            }
        }
    }

    /// A node as the field of another.
    pub(super) fn node_field(&mut self) -> Result<u64> {
        Ok(self.node()?.0.wrapping_add(1).into())
    }

    fn node_record(&mut self) -> Result<(u32, Vec<u64>)> {
        self.eat("distinct");
        match self.token.kind {
            Kind::Named(b'!') => self.debug_node(),
            _ if self.word() == "!" => Ok((code::TUPLE, self.tuple()?)),
            _ => Ok((code::VALUE, vec![self.typed_operand()?.1.0.into()])),
        }
    }

    fn tuple(&mut self) -> Result<Vec<u64>> {
        let mut fields = Vec::new();
        self.expect("!")?;
        self.expect("{")?;
        self.list("}", |parser| parser.node_field().map(|field| fields.push(field)))?;
        Ok(fields)
    }

    /// An attachment of a global. One that is refused matters only if the global does.
    pub(super) fn global_attachment(&mut self, global: &mut Global) -> Result<()> {
        if let Some(error) = refusal(self.token.text) {
            global.refusal = Some(error);
            self.advance();
            return self.node().map(drop);
        }
        global.debug.extend(self.attachment()?.filter(|found| found.0 == kind::DEBUG).map(|found| found.1));
        Ok(())
    }

    /// `!kind !node`. Gives nothing for a kind that we do not read.
    pub(super) fn attachment(&mut self) -> Result<Option<(u32, NodeId)>> {
        let (name, node) = (self.take(Kind::Named(b'!'), "an attachment")?.text, self.node()?);
        let kind = match name {
            "dbg" => kind::DEBUG,
            "tbaa" => kind::TBAA,
            "prof" => kind::PROFILE,
            "range" => kind::RANGE,
            "invariant.load" => kind::INVARIANT_LOAD,
            "nontemporal" => kind::NONTEMPORAL,
            "nonnull" => kind::NONNULL,
            "dereferenceable" => kind::DEREFERENCEABLE,
            "unpredictable" => kind::UNPREDICTABLE,
            "align" => kind::ALIGN,
            "noundef" => kind::NOUNDEF,
            _ => return refusal(name).map_or(Ok(None), Err),
        };
        Ok(Some((kind, node)))
    }
}
