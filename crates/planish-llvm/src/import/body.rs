//! Walks a function's blocks, and turns each instruction into ours.
//!
//! A block is imported only after one of its predecessors, so after all its dominators: every operand but a phi's
//! has been defined by the time it is used, and unreachable code is never looked at. Phis are filled in last.

use planish_ir::{Block, Builder, Error, Function, Inst, Module, Op, Result, Type, Value, Verifier};

use super::constants::Constants;
use super::values::{Cached, Flat};
use super::{Definition, Imported, access, call};
use crate::syntax::metadata::Nodes;
use crate::syntax::{ABSENT, Body, Instruction, Opcode, Operand, Types};

/// What the importer keeps from one function to the next.
#[derive(Default)]
pub struct Buffers {
    pub(super) locals: Vec<Flat>,
    pub(super) module_constants: Vec<Cached>,
    /// Counts functions. A cached constant belongs to one.
    pub(super) generation: u32,
    /// The scalars of aggregates.
    pub(super) leaves: Vec<Value>,
    pub(super) blocks: Vec<BlockState>,
    /// Blocks that were first reached after the walk had passed them.
    passed: Vec<u32>,
    /// Each phi's instruction and block, and its first leaf.
    pub(super) phis: Vec<(u32, u32, Value)>,
    /// For each edge of a call, its target and the block that leads there.
    pub(super) call_edges: Vec<(u32, Block)>,
    pub(super) scratch: Vec<Value>,
    pub(super) signatures: call::SignatureCache,
    pub(super) tokens: super::statepoints::Tokens,
    pub(super) accesses: access::Cache,
    /// The first value of each instruction, with that instruction, if the body has positions.
    origins: Vec<(Value, u32)>,
    verifier: Verifier,
    /// The instruction at hand.
    pub(super) current: u32,
}

impl Buffers {
    /// The instruction that the last body failed at.
    pub fn current_instruction(&self) -> u32 {
        self.current
    }

    /// The instruction that `value` came from, in a body that has positions.
    pub fn origin(&self, value: Value) -> u32 {
        self.origins[..self.origins.partition_point(|origin| origin.0 <= value)].last().map_or(0, |origin| origin.1)
    }
}

#[derive(Clone, Default)]
pub struct BlockState {
    pub is_reached: bool,
    pub edges_in: u32,
    /// In [`Buffers::call_edges`], if it ends with a call.
    pub call_edges: Option<std::ops::Range<u32>>,
    /// The last phi that named it, and that phi's operand.
    pub named_by: Option<(u32, Operand)>,
}

pub struct Importer<'a> {
    pub imported: &'a Imported,
    pub types: &'a Types,
    pub constants: Constants<'a>,
    pub nodes: Nodes<'a>,
    pub body: &'a Body,
    pub ir: Builder<'a>,
    pub buffers: &'a mut Buffers,
    /// The last block that the walk has taken in order.
    frontier: u32,
    /// How deep in a constant the walk is, and how many parts of it have been seen.
    pub depth: u32,
    pub parts: u32,
    /// Some lifetime marker could not be kept, so the others tell only a part of the story.
    pub has_loose_markers: bool,
    pub debug: Option<Box<super::debug::State>>,
}

/// Fills `function` with a body, and verifies it.
pub fn body(
    imported: &Imported,
    module: &Module,
    definition: &Definition,
    body: &Body,
    buffers: &mut Buffers,
    function: &mut Function,
) -> Result<()> {
    function.reset(definition.symbol);
    buffers.locals.clear();
    buffers.locals.resize(body.local_count as usize, Flat::Missing);
    buffers.module_constants.resize(imported.unit.constants.len(), Cached::default());
    buffers.generation += 1;
    buffers.leaves.clear();
    buffers.blocks.clear();
    buffers.blocks.resize(body.block_ends.len(), BlockState::default());
    buffers.passed.clear();
    buffers.phis.clear();
    buffers.call_edges.clear();
    buffers.origins.clear();
    buffers.tokens.clear();
    buffers.accesses.forget_function();
    buffers.current = 0;
    for &end in &body.block_ends {
        function.add_block();
        for &successor in body.blocks_of(&body.instructions[end as usize - 1]) {
            buffers.blocks[successor as usize].edges_in += 1;
        }
    }
    let mut importer = Importer {
        imported,
        types: &imported.unit.types,
        constants: Constants { imported, local: &body.constants, first_local: body.first_constant },
        nodes: Nodes { outer: &imported.metadata, inner: &body.metadata },
        body,
        ir: Builder::at_end(module, function, Function::ENTRY),
        buffers,
        frontier: 0,
        depth: 0,
        parts: 0,
        has_loose_markers: false,
        debug: None,
    };
    importer.begin_debug(imported.unit.globals[definition.global as usize].debug.first().copied());
    importer.run(definition)?;
    let Importer { buffers, ir, .. } = &mut importer;
    if let Err(error) = buffers.verifier.run(module, ir.function) {
        buffers.current = buffers.verifier.culprit().map_or(0, |value| buffers.origin(value));
        return Err(error);
    }
    importer.finish_debug();
    Ok(())
}

impl Importer<'_> {
    fn run(&mut self, definition: &Definition) -> Result<()> {
        for (local, &ty) in (0..).zip(definition.params) {
            let param = self.build(ty, |importer, ty, _| importer.ir.function.add_param(ty))?;
            self.define(local, param)?;
        }
        self.buffers.blocks[0].is_reached = true;
        let count = self.body.block_ends.len() as u32;
        for block in 0..count {
            self.frontier = block;
            let mut next = self.buffers.blocks[block as usize].is_reached.then_some(block);
            while let Some(block) = next {
                self.block(block)?;
                next = self.buffers.passed.pop();
            }
        }
        self.fill_phis()?;
        for block in (0..count).filter(|&block| !self.buffers.blocks[block as usize].is_reached) {
            self.ir.function.push(Block(block), Inst::new(Op::Unreachable, Type::VOID, []));
        }
        self.list_labels(definition.global);
        if self.has_loose_markers {
            let function = &mut *self.ir.function;
            for value in function.values() {
                if matches!(function[value].op, Op::LifetimeStart | Op::LifetimeEnd) {
                    function.remove(value);
                }
            }
        }
        Ok(())
    }

    /// A block's label is its position.
    fn list_labels(&mut self, global: u32) {
        let of_module = &self.imported.labels[self.imported.labels.partition_point(|label| label.0 < global)..];
        let of_module = of_module.iter().copied().take_while(|label| label.0 == global);
        let own = self.body.constants.iter().filter_map(|constant| self.constants.label(constant));
        let count = self.body.block_ends.len() as u32;
        let blocks =
            of_module.chain(own).filter(|&(function, block)| function == global && (1..count).contains(&block));
        let labels = &mut self.ir.function.labels;
        labels.extend(blocks.map(|(_, block)| (block, Block(block))));
        labels.sort_unstable();
        labels.dedup();
    }

    /// Notes an edge to `block`.
    #[inline]
    pub fn reach(&mut self, block: u32) -> Block {
        let was_reached = std::mem::replace(&mut self.buffers.blocks[block as usize].is_reached, true);
        if !was_reached && block < self.frontier {
            self.buffers.passed.push(block);
        }
        Block(block)
    }

    fn block(&mut self, block: u32) -> Result<()> {
        self.ir.move_to_end(Block(block));
        let body = self.body;
        for index in body.instructions_of(block) {
            self.buffers.current = index as u32;
            if !body.positions.is_empty() {
                self.buffers.origins.push((Value(self.ir.function.value_count() as u32), index as u32));
            }
            let instruction = &body.instructions[index];
            if self.debug.is_some() {
                self.locate(index as u32, instruction);
            }
            let result = self.instruction(instruction, body.operands_of(instruction))?;
            if instruction.result != ABSENT {
                self.define(instruction.result, result)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn instruction(&mut self, instruction: &Instruction, operands: &[Operand]) -> Result<Flat> {
        match (instruction.opcode, operands) {
            (Opcode::Load, &[address]) => self.load(instruction, address),
            (Opcode::Store, &[address, value]) => self.store(instruction, address, value),
            (Opcode::Alloca, &[count]) => self.alloca(instruction, count).map(Flat::Scalar),
            (Opcode::Call | Opcode::Invoke | Opcode::CallBranch, [callee, arguments @ ..]) => {
                self.call(instruction, *callee, arguments)
            }
            (Opcode::Phi, _) => self.phi(instruction),
            (Opcode::LandingPad, _) => self.landing_pad(instruction, operands),
            (Opcode::AtomicRmw | Opcode::CompareExchange | Opcode::Fence | Opcode::VaArg, _) => {
                self.rare_memory_operation(instruction, operands)
            }
            (opcode, _) if opcode.is_terminator() => self.terminator(instruction, operands).map(|()| Flat::Missing),
            _ => self.compute(instruction, operands),
        }
    }
}

#[cold]
pub fn malformed(instruction: &Instruction) -> Error {
    Error::new(format_args!("a malformed {:?} instruction", instruction.opcode))
}
