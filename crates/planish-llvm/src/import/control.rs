//! Terminators, phis and landing pads.

use planish_ir::{Block, Edge, Error, Inst, Op, Result, Type, Value};
use smallvec::SmallVec;

use super::body::{Importer, malformed};
use super::values::Flat;
use crate::syntax::metadata::kind;
use crate::syntax::{ABSENT, Instruction, NodeId, Opcode, Operand};

impl Importer<'_> {
    pub fn terminator(&mut self, instruction: &Instruction, operands: &[Operand]) -> Result<()> {
        let successors = self.body.blocks_of(instruction);
        let inst = match (instruction.opcode, operands) {
            (Opcode::Branch, []) => Inst::new(Op::Jump, Type::VOID, []),
            (Opcode::Branch, &[condition]) => Inst::new(Op::Branch, Type::VOID, [self.scalar(condition)?]),
            (Opcode::Unreachable, []) => Inst::new(Op::Unreachable, Type::VOID, []),
            (Opcode::IndirectBranch, &[address]) => {
                self.ir.function.labels.extend(successors.iter().map(|&block| (block, Block(block))));
                Inst::new(Op::IndirectJump, Type::VOID, [self.scalar(address)?])
            }
            (opcode, _) => {
                let mut values = std::mem::take(&mut self.buffers.scratch);
                values.clear();
                operands.iter().try_for_each(|&operand| self.push_leaves(operand, &mut values).map(drop))?;
                let inst = match (opcode, &values[..]) {
                    (Opcode::Return, _) => self.ir.function.list_inst(Op::Return, Type::VOID, &values),
                    (Opcode::Switch, _) => self.ir.function.list_inst(Op::Switch, Type::VOID, &values),
                    (Opcode::Resume, &[exception, selector]) => {
                        Inst::new(Op::Resume, Type::VOID, [exception, selector])
                    }
                    _ => return Err(malformed(instruction)),
                };
                self.buffers.scratch = values;
                inst
            }
        };
        let terminator = self.ir.add(inst);
        if inst.op == Op::Return {
            self.bind_tail_call(terminator);
        }
        successors.iter().for_each(|&successor| _ = self.reach(successor));
        self.ir.function.set_edges(self.ir.block, successors.iter().map(|&successor| Block(successor)));
        if instruction.attachments != ABSENT && successors.len() > 1 {
            self.ir.function[terminator].flags = self.predictability(instruction);
            self.weigh_edges(instruction, self.ir.block);
        }
        Ok(())
    }

    fn weigh_edges(&mut self, instruction: &Instruction, block: Block) {
        let Some(profile) = self.body.attachments_of(instruction).find(|found| found.kind == kind::PROFILE) else {
            return;
        };
        let Some((&name, fields)) = self.nodes.tuple(profile.node).split_first() else { return };
        let weights: Vec<_> = fields.iter().filter_map(|&field| self.number(field)).collect();
        let edges = self.ir.function.edges_mut(block);
        if self.nodes.string(NodeId::from_field(name)) == Some(b"branch_weights") && weights.len() == edges.len() {
            edges.iter_mut().zip(weights).for_each(|(edge, weight)| edge.weight = weight.min(u32::MAX.into()) as u32);
        }
    }

    /// Ends the block with a call that was just added, and gives its result. An edge that carries results leads to
    /// a block with no other predecessor and no phi.
    pub fn finish_call_terminator(&mut self, instruction: &Instruction, call: Value) -> Result<Flat> {
        let (from, result_type) = (self.ir.block, self.types.function(instruction.ty)?.0);
        let is_invoke = instruction.opcode == Opcode::Invoke;
        let slots = match self.ir.ty(call) {
            Type::TUPLE if !is_invoke => self.build(result_type, |importer, ty, _| {
                let (ptr, align) = (importer.ir.module.ptr_type(), importer.types.layout.align(ty));
                importer.ir.function.add_slot(ptr, ty.bytes().into(), align)
            })?,
            _ => Flat::Missing,
        };
        let (mut result, mut edges) = (Flat::Missing, SmallVec::<Edge, 2>::new());
        let first_edge = self.buffers.call_edges.len() as u32;
        for (position, &successor) in self.body.blocks_of(instruction).iter().enumerate() {
            let target = self.reach(successor);
            let unwinds = is_invoke && position == 1;
            let starts_with_phi =
                self.body.instructions[self.body.instructions_of(successor).start].opcode == Opcode::Phi;
            let is_own = self.buffers.blocks[successor as usize].edges_in == 1 && !starts_with_phi;
            let landing = if unwinds || is_own { target } else { self.ir.function.add_block() };
            edges.push(landing.into());
            self.buffers.call_edges.push((successor, if landing == target { from } else { landing }));
            if unwinds {
                continue;
            }
            self.ir.move_to_end(landing);
            result = self.results(call, result_type)?;
            for index in 0..self.leaves(&slots).len() {
                self.ir.store(self.leaves(&slots)[index], self.leaves(&result)[index], planish_ir::Align::ONE);
            }
            if landing != target {
                self.ir.jump(target);
            }
        }
        self.ir.function.set_edges(from, edges);
        self.weigh_edges(instruction, from);
        self.buffers.blocks[from.0 as usize].call_edges = Some(first_edge..self.buffers.call_edges.len() as u32);
        Ok(if let Flat::Aggregate(slots) = slots { Flat::InSlots(slots) } else { result })
    }

    /// Ends the block of an `invoke` that has become operations, none of which unwinds.
    pub fn finish_expanded_invoke(&mut self, instruction: &Instruction) {
        let (from, successor) = (self.ir.block, self.body.blocks_of(instruction)[0]);
        let target = self.reach(successor);
        self.ir.jump(target);
        let edge = self.buffers.call_edges.len() as u32;
        self.buffers.call_edges.push((successor, from));
        self.buffers.blocks[from.0 as usize].call_edges = Some(edge..edge + 1);
    }

    pub fn phi(&mut self, instruction: &Instruction) -> Result<Flat> {
        let first = Value(self.ir.function.value_count() as u32);
        self.buffers.phis.push((self.buffers.current, self.ir.block.0, first));
        self.build(instruction.ty, |importer, ty, _| importer.ir.phi(ty, []))
    }

    /// Gives each phi one operand for each distinct predecessor that is reached.
    pub fn fill_phis(&mut self) -> Result<()> {
        let (body, mut values) = (self.body, std::mem::take(&mut self.buffers.scratch));
        let mut sources = SmallVec::<Block, 16>::new();
        for position in 0..self.buffers.phis.len() {
            let (index, block, first) = self.buffers.phis[position];
            let instruction = &body.instructions[index as usize];
            self.buffers.current = index;
            values.clear();
            sources.clear();
            for (&predecessor, &operand) in body.blocks_of(instruction).iter().zip(body.operands_of(instruction)) {
                let state = &mut self.buffers.blocks[predecessor as usize];
                match state.named_by.replace((index, operand)) {
                    _ if !state.is_reached => continue,
                    Some((phi, earlier)) if phi == index && self.constants.may_be_same(earlier, operand) => continue,
                    Some((phi, _)) if phi == index => {
                        return Err(Error::new("a phi has different values for one predecessor"));
                    }
                    _ => {}
                }
                let start = sources.len();
                match state.call_edges.clone() {
                    None => sources.push(Block(predecessor)),
                    Some(edges) => {
                        let edges = &self.buffers.call_edges[edges.start as usize..edges.end as usize];
                        sources.extend(edges.iter().filter(|edge| edge.0 == block).map(|edge| edge.1));
                    }
                }
                for &source in &sources[start..] {
                    (self.ir.block, self.ir.next) = (source, Some(self.ir.function.terminator(source)));
                    self.ir.loc = self.ir.function[self.ir.function.terminator(source)].loc;
                    let flat = self.push_leaves(operand, &mut values)?;
                    self.expect_type(flat, instruction.ty)?;
                }
            }
            let leaves = self.types[instruction.ty].leaves as usize;
            for leaf in 0..leaves {
                let incoming = sources.iter().copied().zip(values.iter().copied().skip(leaf).step_by(leaves));
                self.ir.function.set_incoming(Value(first.0 + leaf as u32), incoming);
            }
        }
        self.buffers.scratch = values;
        Ok(())
    }

    pub fn landing_pad(&mut self, instruction: &Instruction, clauses: &[Operand]) -> Result<Flat> {
        let is_token = self.types.as_scalar(instruction.ty) == Some(Type::TOKEN);
        if !is_token
            && !self.types.leaves(instruction.ty)?.iter().map(|leaf| leaf.0).eq([self.ir.module.ptr_type(), Type::I32])
        {
            return Err(Error::unsupported("a landing pad whose type is not `{ ptr, i32 }`"));
        }
        let mut operands = Vec::new();
        for &clause in clauses {
            let flat = self.flat(clause)?;
            if let Flat::Aggregate(filter) = flat {
                operands.push(self.ir.int(Type::I32, filter.len.into()));
            }
            operands.extend_from_slice(self.leaves(&flat));
        }
        let pad = self.ir.function.list_inst(Op::LandingPad, Type::TUPLE, &operands);
        let pad = self.ir.add(pad.with_aux(instruction.variant));
        if is_token { Ok(self.landing_token(instruction)) } else { self.results(pad, instruction.ty) }
    }
}
