//! Moves computations down to their uses, when fewer paths then pay for them.

use planish_ir::{Block, Function, IdVec, Op, Value};

use crate::Flow;

/// How far an increment is moved within its block.
const INCREMENT_REACH: usize = 64;
/// How many blocks with one predecessor a load is moved through.
const LOAD_REACH: usize = 4;

#[derive(Default)]
pub struct Sinker {
    /// The nearest block that dominates the uses seen so far.
    needed_in: IdVec<Value, Block>,
    has_effects: IdVec<Block, bool>,
    increments: Vec<Value>,
}

impl Sinker {
    pub fn run(&mut self, function: &mut Function, flow: &Flow) {
        if flow.loops.order().len() == 1 {
            return;
        }
        self.needed_in.reset(function.value_count(), Block::NONE);
        self.has_effects.reset(function.block_count(), false);
        for &block in flow.loops.order() {
            for phi in function.phis(block) {
                for (from, value) in function.incoming(phi).filter(|&(from, _)| flow.cfg.is_reachable(from)) {
                    self.note_use(function, flow, value, from);
                    let inst = &function[value];
                    if matches!(inst.op, Op::Add | Op::PtrAdd | Op::Sub) && function[inst.args[0]].op == Op::Phi {
                        self.increments.push(value);
                    }
                }
            }
        }
        for &block in flow.loops.order().iter().rev() {
            self.sink_from(function, flow, block);
        }
        while let Some(increment) = self.increments.pop() {
            delay(function, increment);
        }
    }

    #[inline]
    fn note_use(&mut self, function: &Function, flow: &Flow, value: Value, block: Block) {
        let known = self.needed_in[value];
        if known != block
            && let Some(defined_in) = function.block_of(value).filter(|&defined_in| known != defined_in)
        {
            self.needed_in[value] = match known.some() {
                Some(known) if block != defined_in => flow.dominators.common(known, block),
                _ => block,
            };
        }
    }

    fn sink_from(&mut self, function: &mut Function, flow: &Flow, block: Block) {
        let mut cursor = function.last(block);
        while let Some(value) = cursor.filter(|&value| function[value].op != Op::Phi) {
            cursor = function.previous(value);
            let mut place = block;
            if function[value].has_effect() {
                self.has_effects[block] |= !matches!(function[value].op, Op::Jump | Op::Branch | Op::Switch);
            } else if self.needed_in[value] == Block::NONE {
                continue;
            } else if self.needed_in[value] != block
                && let Some(target) = self.target(function, flow, value, block)
            {
                function.unplace(value);
                function.place(value, target, Some(function.body_start(target)));
                place = target;
            }
            for position in 0..function.operands(value).len() {
                self.note_use(function, flow, function.operands(value)[position], place);
            }
        }
    }

    fn target(&self, function: &Function, flow: &Flow, value: Value, block: Block) -> Option<Block> {
        let inst = &function[value];
        if !inst.op.is_pure() && (inst.op != Op::Load || self.has_effects[block]) {
            return None;
        }
        if planish_gc::converts_reference(function, inst) {
            return None;
        }
        // One instruction gives both a result and its overflow, if they stay together.
        let is_overflow_of_it = |other: Value| {
            (Op::UAddOverflow..=Op::SMulOverflow).contains(&function[other].op) && function[other].args == inst.args
        };
        if function.next(value).into_iter().chain(function.previous(value)).any(is_overflow_of_it) {
            return None;
        }
        let mut target = self.needed_in[value];
        while let Some(id) = flow.loops.innermost(target).filter(|&id| !flow.loops.contains(id, block)) {
            target = flow.dominators.parent(flow.loops.header(id))?;
        }
        if inst.op == Op::Load {
            let sole_predecessor =
                |&at: &Block| Some(flow.cfg.predecessors(at)).filter(|all| all.len() == 1).map(|all| all[0]);
            let mut path = std::iter::successors(sole_predecessor(&target), sole_predecessor).take(LOAD_REACH);
            path.find(|&at| at == block || self.has_effects[at]).filter(|&at| at == block)?;
        }
        // The later a counter's next value is made, the likelier it can share the counter's register.
        let is_step = matches!(inst.op, Op::Add | Op::PtrAdd)
            && function[inst.args[0]].op == Op::Phi
            && function[inst.args[1]].op == Op::Const
            && function.operands(inst.args[0]).iter().take(4).any(|&operand| operand == value);
        (flow.frequency[target] < 0.9 * flow.frequency[block] || is_step && target != block).then_some(target)
    }
}

/// Moves the next value of a phi down to its first use, so that the old and new values can share a register.
fn delay(function: &mut Function, increment: Value) {
    let (Some(block), step) = (function.block_of(increment), function[increment].args[1]) else { return };
    if !function[step].op.is_constant() {
        return;
    }
    let later = std::iter::successors(function.next(increment), |&value| function.next(value)).take(INCREMENT_REACH);
    let stops = |&value: &Value| {
        let inst = &function[value];
        inst.op.is_terminator()
            || function.operands(value).contains(&increment)
            || inst.args == function[increment].args
    };
    if let Some(next) = later.into_iter().find(stops) {
        function.unplace(increment);
        function.place(increment, block, Some(next));
    }
}
