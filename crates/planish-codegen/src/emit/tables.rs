//! Fills in what refers to places in the code: jump tables, labels and exception tables.

use planish_ir::{Id, IdSet, IdVec, Op, PadClause, Value};
use planish_object::{CallSite, Clause, LandingPad};
use rustc_hash::FxHashMap;

use super::{CodeBuffer, Emitting};
use crate::{MBlock, Node};

pub struct UnwindingCall {
    pub start: u32,
    pub end: u32,
    /// The node that it unwinds to, and the landing pad that this leads to.
    pub pad: Option<(Node, MBlock)>,
}

impl<Payload> Emitting<'_, Payload> {
    /// For each successor of the machine block `from`, the node that its edge leads to.
    fn edges_from(&self, from: MBlock) -> impl Iterator<Item = (MBlock, Node)> {
        let targets = &self.allocation.successors[self.code.blocks[from].successors.range()];
        self.code.successors(from).iter().zip(targets).map(|(edge, &(node, _))| (edge.block, node))
    }

    /// Each label that can be reached, with the node that a jump to its address must land on.
    fn labels(&self) -> Vec<(u32, Node)> {
        if self.function.labels.is_empty() {
            return Vec::new();
        }
        let mut landing: IdVec<MBlock, Node> = self.code.blocks.ids().map(|block| Node(block.0)).collect();
        let is_hub = |&(_, &block): &(usize, &planish_ir::Block)| {
            self.function[self.function.terminator(block)].op == Op::IndirectJump
        };
        for (hub, _) in self.flow.loops.order().iter().enumerate().filter(is_hub) {
            self.edges_from(MBlock::new(hub)).for_each(|(block, node)| landing[block] = node);
        }
        let reachable = self.function.labels.iter().filter(|&&(_, block)| self.flow.cfg.is_reachable(block));
        let node_of = |block| self.layout.resolve(landing[MBlock::new(self.flow.loops.position(block))]);
        reachable.filter_map(|&(label, block)| Some((label, node_of(block)?))).collect()
    }

    /// The nodes that control may reach through a pointer.
    pub(super) fn indirect_targets(&self, with_tables: bool) -> IdSet<Node> {
        let mut targets = IdSet::default();
        if !self.module.signature_of(self.function.symbol).flags.contains(planish_ir::FnFlags::NO_CF_CHECK) {
            targets.insert(Node(0));
        }
        let edges = self.code.blocks.ids().flat_map(|block| self.edges_from(block));
        let listed: IdSet<_> = self.findings.jump_tables.iter().flatten().filter(|_| with_tables).copied().collect();
        let is_pad = |block: MBlock| self.code.blocks[block].is_landing_pad || listed.contains(block);
        let pads = edges.filter(|&(block, _)| is_pad(block)).map(|(_, node)| node);
        targets.extend(pads.chain(self.labels().into_iter().map(|(_, node)| node)));
        targets
    }

    pub(super) fn fill_tables(&mut self, buffer: &mut CodeBuffer) {
        let mut tables = vec![Vec::new(); self.findings.jump_tables.len()];
        for &(number, node) in &self.at.table_nodes {
            let nodes: FxHashMap<MBlock, Node> = self.edges_from(self.allocation.nodes[node].block).collect();
            let targets = self.findings.jump_tables[number as usize].iter();
            tables[number as usize] = targets.map(|target| buffer.offset_of(nodes[target])).collect();
        }
        let labels = self.labels().into_iter().map(|(label, node)| (label, buffer.offset_of(node))).collect();
        if self.at.unwinding_calls.iter().any(|call| call.pad.is_some()) {
            self.fill_exception_tables(buffer);
        }
        let out = &mut buffer.out;
        (out.jump_tables, out.labels) = (tables, labels);
        out.constants = std::mem::take(&mut self.findings.constants);
        out.type_infos = std::mem::take(&mut self.findings.type_infos);
    }

    fn fill_exception_tables(&mut self, buffer: &mut CodeBuffer) {
        let mut numbers = FxHashMap::default();
        for UnwindingCall { start, end, pad } in std::mem::take(&mut self.at.unwinding_calls) {
            let landing_pad = pad.map(|(node, block)| {
                *numbers.entry((node, block)).or_insert_with(|| {
                    let pad = self.landing_pad(buffer.offset_of(node), block);
                    buffer.out.landing_pads.push(pad);
                    buffer.out.landing_pads.len() as u32 - 1
                })
            });
            // Nothing between two calls unwinds, so neighbours that are handled alike make one range.
            match buffer.out.call_sites.last_mut() {
                Some(last) if last.landing_pad == landing_pad => last.end = end,
                _ => buffer.out.call_sites.push(CallSite { start, end, landing_pad }),
            }
        }
    }

    fn landing_pad(&mut self, offset: u32, block: MBlock) -> LandingPad {
        let function = self.function;
        let pad = function.landing_pad(self.flow.loops.order()[block.index()]);
        let mut selector = |&value: &Value| {
            self.findings.selector_for((function[value].op == Op::Symbol).then(|| function[value].symbol()))
        };
        let numbered = |clause| match clause {
            PadClause::Catch(ty) => Clause::Catch(selector(&ty)),
            PadClause::Filter(allowed) => Clause::Filter(allowed.iter().map(&mut selector).collect()),
        };
        let clauses = function.clauses(pad).map(numbered).collect();
        LandingPad { offset, is_cleanup: function[pad].aux != 0, clauses }
    }
}
