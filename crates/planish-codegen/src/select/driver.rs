//! Drives instruction selection: one pass, backwards, that selects a value only if something wants it in a register.
//!
//! A target's pattern takes an operand apart simply by not asking for its register. If no other user asks either,
//! the operand is never selected by itself.

use planish_ir::{Block, Function, Id, IdVec, Loop, Op, Result, Value};

use crate::{
    Flow, MBlock, MBlockData, MInst, MLoop, MachineFunction, Neighbour, Operand, Phi, Reg, RegSet, Select, Span,
    Traits, Vreg, VregInfo,
};

#[derive(Clone, Copy, Default)]
struct ValueInfo {
    vreg: Vreg,
    uses: u32,
    /// Values of one epoch are in one block, with no effect between them.
    epoch: u32,
    is_wanted: bool,
    /// It was selected along with a later value.
    is_done: bool,
}

/// The machine function being built, and beside each instruction the target's description of it.
pub struct Selection<Payload> {
    pub code: MachineFunction,
    pub payloads: Vec<Payload>,
    /// The value being selected, and its block.
    pub root: Value,
    pub block: Block,
    values: IdVec<Value, ValueInfo>,
    /// Scratch for each machine block.
    positions: Vec<u32>,
}

impl<Payload> Default for Selection<Payload> {
    fn default() -> Self {
        Selection {
            code: MachineFunction::default(),
            payloads: Vec::new(),
            root: Value::NONE,
            block: Block::NONE,
            values: IdVec::default(),
            positions: Vec::new(),
        }
    }
}

impl<Payload> Selection<Payload> {
    #[inline]
    pub fn emit(&mut self, mut traits: Traits, clobbers: RegSet, operands: &[Operand], payload: Payload) {
        if !clobbers.is_empty() || operands.iter().any(|operand| operand.fixed != Reg::NONE) {
            traits |= Traits::CONSTRAINED;
        }
        let start = self.code.operands.len();
        self.code.operands.extend_from_slice(operands);
        self.code.insts.push(MInst { operands: Span::new(start, self.code.operands.len()), clobbers, traits });
        self.payloads.push(payload);
    }

    /// The register that a value already has.
    #[inline]
    pub fn assigned(&self, value: Value) -> Option<Vreg> {
        self.values[value].vreg.some()
    }

    /// Gives a value a new register, which its own selection must then define.
    #[inline]
    pub fn want(&mut self, value: Value, info: VregInfo) -> Vreg {
        let vreg = self.code.vregs.push(info);
        self.values[value] = ValueInfo { vreg, is_wanted: true, ..self.values[value] };
        vreg
    }

    /// Says that a value is whatever `vreg` has, so that it needs no instruction.
    #[inline]
    pub fn alias(&mut self, value: Value, vreg: Vreg) {
        self.values[value].vreg = vreg;
    }

    /// Counts a use that no instruction makes.
    pub fn add_use(&mut self, value: Value) {
        self.values[value].uses += 1;
    }

    /// Says that the root's instructions also do the work of an earlier value.
    pub fn finish_early(&mut self, value: Value) {
        self.values[value].is_done = true;
    }

    #[inline]
    pub fn is_wanted(&self, value: Value) -> bool {
        self.values[value].is_wanted && !self.values[value].is_done
    }

    #[inline]
    pub fn uses(&self, value: Value) -> u32 {
        self.values[value].uses
    }

    /// Whether `value` is in the root's block, with no effect between the two.
    #[inline]
    pub fn is_in_root_epoch(&self, value: Value) -> bool {
        self.values[value].epoch == self.values[self.root].epoch
    }

    /// Counts uses and epochs, and lays out the machine blocks without their contents.
    pub fn begin(&mut self, function: &Function, flow: &Flow) {
        self.code.clear();
        self.payloads.clear();
        self.values.reset(function.value_count(), ValueInfo::default());
        let mut epoch = 0;
        for &block in flow.loops.order() {
            epoch += 1;
            for value in function.insts(block) {
                self.values[value].epoch = epoch;
                epoch += u32::from(function[value].has_effect());
                for &operand in function.operands(value) {
                    self.values[operand].uses += 1;
                }
            }
        }
        self.connect_blocks(function, flow);
    }

    fn connect_blocks(&mut self, function: &Function, flow: &Flow) {
        let code = &mut self.code;
        let number = |block: Block| MBlock::new(flow.loops.position(block));
        let mut predecessors = 0;
        self.positions.clear();
        self.positions.resize(flow.loops.order().len(), u32::MAX);
        for &block in flow.loops.order() {
            let (start, frequency) = (code.successors.len(), flow.frequency[block]);
            for (target, probability) in function.successors(block).map(number).zip(flow.probabilities(function, block))
            {
                let position = &mut self.positions[target.index()];
                if !(start..code.successors.len()).contains(&(*position as usize)) {
                    *position = code.successors.len() as u32;
                    code.successors.push(Neighbour { block: target, frequency: 0.0, position: 0 });
                }
                code.successors[*position as usize].frequency += frequency * probability;
            }
            let first = function.insts(block).find(|&value| function[value].op != Op::Phi);
            code.blocks.push(MBlockData {
                predecessors: Span::new(predecessors, predecessors),
                successors: Span::new(start, code.successors.len()),
                frequency,
                dominator: flow.dominators.parent(block).map_or(MBlock::NONE, number),
                innermost: flow.loops.innermost(block).unwrap_or(Loop::NONE),
                is_landing_pad: first.is_some_and(|first| function[first].op == Op::LandingPad),
                ..MBlockData::default()
            });
            predecessors += flow.cfg.predecessors(block).len();
        }
        code.predecessors.resize(predecessors, Neighbour::default());
        for block in code.blocks.ids() {
            for (position, edge) in code.successors[code.blocks[block].successors.range()].iter_mut().enumerate() {
                let list = &mut code.blocks[edge.block].predecessors;
                edge.position = list.count() as u32;
                code.predecessors[list.end as usize] =
                    Neighbour { block, frequency: edge.frequency, position: position as u32 };
                list.end += 1;
            }
        }
        for id in flow.loops.ids() {
            let start = flow.loops.position(flow.loops.header(id));
            let blocks = Span::new(start, start + flow.loops.blocks(id).len());
            code.loops.push(MLoop { blocks, parent: flow.loops.parent(id).unwrap_or(Loop::NONE) });
        }
    }

    /// Reverses the instructions from `start` on.
    #[inline]
    fn reverse_from(&mut self, start: usize) {
        self.code.insts[start..].reverse();
        self.payloads[start..].reverse();
    }
}

/// Selects a whole function, after [`Selection::begin`].
pub fn select_function<'a, Payload: 'a>(target: &mut impl Select<'a, Payload>) -> Result<()> {
    let (function, flow) = (target.function, target.flow);
    for &block in flow.loops.order() {
        select_phis(target, function, flow, block);
    }
    // Instructions are gathered last first, and each value's own are turned round to match.
    for (position, &block) in flow.loops.order().iter().enumerate().rev() {
        target.selection.block = block;
        let end = target.selection.payloads.len();
        for value in function.insts_reversed(block).take_while(|&value| function[value].op != Op::Phi) {
            let selection = &mut *target.selection;
            let info = selection.values[value];
            if !info.is_done && (info.is_wanted || function[value].has_effect()) {
                selection.root = value;
                let start = selection.payloads.len();
                target.select(value)?;
                target.selection.reverse_from(start);
            }
        }
        if position == 0 {
            let start = target.selection.payloads.len();
            target.select_entry()?;
            target.selection.reverse_from(start);
        }
        let selection = &mut *target.selection;
        selection.code.blocks[MBlock::new(position)].insts = Span::new(end, selection.payloads.len());
    }
    let selection = &mut *target.selection;
    selection.reverse_from(0);
    let total = selection.payloads.len() as u32;
    for block in selection.code.blocks.iter_mut() {
        block.insts = Span { start: total - block.insts.end, end: total - block.insts.start };
    }
    Ok(())
}

fn select_phis<'a, Payload: 'a>(target: &mut impl Select<'a, Payload>, function: &Function, flow: &Flow, block: Block) {
    let id = MBlock::new(flow.loops.position(block));
    let selection = &mut *target.selection;
    let (start, count) = (selection.code.phis.len(), selection.code.predecessors(id).len());
    if function.phis(block).next().is_some() {
        for (position, edge) in selection.code.predecessors(id).iter().enumerate() {
            selection.positions[edge.block.index()] = position as u32;
        }
    }
    for phi in function.phis(block) {
        if target.selection.uses(phi) == 0 {
            continue;
        }
        let vreg = target.register(phi);
        let code = &mut target.selection.code;
        let arguments = code.phi_arguments.len();
        code.phis.push(Phi { vreg, arguments: arguments as u32 });
        code.phi_arguments.resize(arguments + count, Vreg::NONE);
        // A collector must be able to follow a reference.
        let ty = function.ty(phi);
        let takes_garbage = (!ty.is_int() || target.takes_garbage(ty)) && ty.kind() != planish_ir::Kind::Ref;
        for (from, value) in function.incoming(phi).filter(|&(from, _)| flow.cfg.is_reachable(from)) {
            if !(takes_garbage && matches!(function[value].op, Op::Undef | Op::Poison)) {
                let argument = target.register(value);
                let selection = &mut *target.selection;
                let position = selection.positions[flow.loops.position(from)] as usize;
                selection.code.phi_arguments[arguments + position] = argument;
            }
        }
    }
    let code = &mut target.selection.code;
    code.blocks[id].phis = Span::new(start, code.phis.len());
}
