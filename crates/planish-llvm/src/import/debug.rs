//! Gives each instruction its point, and gathers what the function's debug records say of its variables.
//!
//! Nothing here may create a value, not even a constant: that could change the code.

use std::sync::Arc;

use gimli::constants::*;
use planish_ir::debug::{EntryId, Instance, NO_POINT, Point, Source, SourceVariable, Tracked};
use planish_ir::{Block, Loc, Value};
use rustc_hash::FxHashMap;

use super::body::Importer;
use super::history::{Claim, History};
use super::values::Flat;
use crate::debug::{Ids, Node};
use crate::syntax::debug::{EXPRESSION, FRAGMENT, LOCAL_VARIABLE, LOCATION, Record, SUBPROGRAM};
use crate::syntax::{Instruction, NodeId, Opcode, Operand};

pub struct State {
    ids: Ids,
    source: Source,
    /// The point of each location that something was inlined at.
    calls: FxHashMap<NodeId, u32>,
    /// The fields of the location of the last point, while further instructions may share that.
    current: Option<[u64; 4]>,
    /// Each record, with its block and the instruction that it follows, if any.
    records: Vec<(Record, Block, Option<Value>)>,
}

impl Importer<'_> {
    /// `subprogram` is what the function's header names; bitcode names it in the body.
    pub fn begin_debug(&mut self, subprogram: Option<NodeId>) {
        let subprogram = subprogram.unwrap_or(self.body.subprogram);
        let Some(tables) = self.imported.debug.as_ref().filter(|_| self.nodes.get(subprogram).0 == SUBPROGRAM) else {
            return;
        };
        let mut own = self.body.metadata.without_last(LOCATION);
        own.spell_out(|operand| self.constants.literal(operand));
        let ids = tables.add_function(own);
        let node = Node::new(self.nodes, ids, subprogram);
        let line = node.number("scopeLine").max(node.number("line")) as u32;
        let source = Source { subprogram: node.entry_id(), line, ..Source::default() };
        self.debug =
            Some(Box::new(State { ids, source, calls: FxHashMap::default(), current: None, records: Vec::new() }));
    }

    fn location(&self, node: NodeId) -> Option<[u64; 4]> {
        match *self.nodes.get(node).1 {
            [_, line, column, scope, inlined_at, ..] if self.nodes.get(node).0 == LOCATION => {
                Some([line, column, scope, inlined_at])
            }
            _ => None,
        }
    }

    /// The point of the call that a field of a location refers to.
    fn call_point(&self, state: &mut State, field: u64) -> u32 {
        let (mut node, mut chain) = (NodeId::from_field(field), Vec::new());
        while let Some(location) = self.location(node).filter(|_| !state.calls.contains_key(&node)) {
            // A cycle finds this.
            state.calls.insert(node, NO_POINT);
            chain.push((node, location));
            node = NodeId::from_field(location[3]);
        }
        let outermost = state.calls.get(&node).copied().unwrap_or(NO_POINT);
        chain.into_iter().rev().fold(outermost, |inlined_at, (node, location)| {
            let point = state.add_point(location, inlined_at);
            state.calls.insert(node, point);
            point
        })
    }

    /// Notes the records before an instruction, and sets the location of what it becomes.
    pub fn locate(&mut self, index: u32, instruction: &Instruction) {
        let Some(mut state) = self.debug.take() else { return };
        let last = self.ir.function.last(self.ir.block);
        let records = &self.body.records[self.body.records.partition_point(|record| record.instruction < index)..];
        let count = state.records.len();
        let records = records.iter().take_while(|record| record.instruction == index);
        state.records.extend(records.map(|&record| (record, self.ir.block, last)));
        let location = self.location(instruction.location);
        if state.records.len() > count || location != state.current {
            self.ir.loc = location.map_or(Loc::NONE, |location| {
                let inlined_at = self.call_point(&mut state, location[3]);
                Loc(state.add_point(location, inlined_at))
            });
        }
        // A variable may differ after any of these, so the next instruction needs a point of its own.
        let may_write = instruction.opcode == Opcode::Store || instruction.opcode as u8 >= Opcode::Call as u8;
        state.current = if may_write { Some([u64::MAX; 4]) } else { location };
        self.debug = Some(state);
    }

    /// A call of `llvm.dbg.value` or its kin, which is how LLVM 18 and older state a record.
    pub fn debug_call(&mut self, is_declaration: bool, call: &Instruction, arguments: &[Operand]) {
        if let (Some(state), &[value, variable, expression, ..]) = (&mut self.debug, arguments) {
            let [variable, expression] = [variable, expression].map(|node| node.as_node().unwrap_or_default());
            let record =
                Record { instruction: 0, is_declaration, value, variable, expression, location: call.location };
            state.records.push((record, self.ir.block, self.ir.function.last(self.ir.block)));
        }
    }

    fn tracked(&self, operand: Operand) -> Option<Tracked> {
        let operand = operand.as_node().map_or(Some(operand), |node| self.nodes.value(node))?;
        match self.buffers.locals.get(operand.local_index()) {
            _ if self.constants.find(operand).is_some() => self.constants.word(operand).map(Tracked::Constant),
            Some(&Flat::Scalar(value)) => Some(Tracked::Value(value)),
            _ => None,
        }
    }

    /// Works out what each variable is at each point. The function must be well formed.
    pub fn finish_debug(&mut self) {
        let Some(mut state) = self.debug.take() else { return };
        let (mut indices, mut variables, mut claims) = (FxHashMap::default(), Vec::new(), Vec::new());
        for (record, block, after) in std::mem::take(&mut state.records) {
            let node = Node::new(self.nodes, state.ids, record.variable);
            let Some(location) = self.location(record.location).filter(|_| node.code == LOCAL_VARIABLE) else {
                continue;
            };
            let inlined_at = self.call_point(&mut state, location[3]);
            let variable = *indices.entry((record.variable, inlined_at)).or_insert_with(|| {
                let (entry, scope, order) =
                    (node.entry_id(), node.node("scope").real_scope().entry_id(), node.number("arg"));
                let variable = SourceVariable { entry, scope, inlined_at, is_parameter: order != 0, parts: Vec::new() };
                variables.push((order.wrapping_sub(1), variable));
                variables.len() - 1
            });
            let (value, is_declaration) = (self.tracked(record.value), record.is_declaration);
            let mut claim =
                Claim { variable, block, after, is_declaration, value, is_address: is_declaration, ..Claim::default() };
            match self.nodes.get(record.expression) {
                (EXPRESSION, [_, operations @ ..]) => apply_expression(&mut claim, operations),
                _ => claim.value = None,
            }
            claims.push(claim);
        }
        let mut history = History::new(self.ir.function, &mut state.source.points);
        for (variable, part) in history.parts(&claims) {
            variables[variable].1.parts.push(part);
        }
        let values = history.into_values();
        variables.sort_by_key(|variable| variable.0);
        let variables = variables.into_iter().map(|variable| variable.1).collect();
        let source = Arc::new(Source { variables, value_count: values.len() as u32, ..state.source });
        self.ir.function.debug.instances.push(Instance { source, first: 0, call: Loc::NONE });
        self.ir.function.debug.values.extend((0..).zip(values));
    }
}

impl State {
    fn add_point(&mut self, [line, column, scope, _]: [u64; 4], inlined_at: u32) -> u32 {
        let scope: EntryId = self.ids.of(NodeId(scope as u32));
        self.source.points.push(Point { line: line as u32, column: column as u32, scope, inlined_at, time: u32::MAX });
        self.source.points.len() as u32 - 1
    }
}

/// Takes in a record's expression. One with an operation that we do not know leaves the value unknown.
fn apply_expression(claim: &mut Claim, mut operations: &[u64]) {
    if let [rest @ .., FRAGMENT, offset, size] = operations {
        (claim.bits, operations) = (Some((*offset as u32, *size as u32)), rest);
    }
    let (mut bytes, mut last) = (Vec::new(), DW_OP_nop);
    while let Some(&operation) = operations.split_off_first() {
        last = DwOp(operation.try_into().unwrap_or(0));
        bytes.push(last.0);
        let mut operand = || operations.split_off_first().copied().unwrap_or(0);
        match last {
            gimli::DW_OP_constu | gimli::DW_OP_plus_uconst => _ = gimli::leb128::write::unsigned(&mut bytes, operand()),
            gimli::DW_OP_consts => _ = gimli::leb128::write::signed(&mut bytes, operand() as i64),
            gimli::DW_OP_deref_size => bytes.push(operand() as u8),
            gimli::DW_OP_stack_value => claim.is_address = bytes.pop().is_none(),
            gimli::DW_OP_deref => {}
            _ if (DW_OP_abs.0..=DW_OP_xor.0).contains(&last.0) || (DW_OP_lit0.0..=DW_OP_lit31.0).contains(&last.0) => {}
            _ => claim.value = None,
        }
    }
    if last == DW_OP_deref && !claim.is_declaration {
        claim.is_address = bytes.pop().is_some();
    }
    claim.operations = (!bytes.is_empty()).then(|| bytes.into());
}
