//! Copies a body without its holes, either into a new function or into a caller.

use planish_ir::{Block, Cfg, Edge, Function, IdVec, Loc, Op, Value};
use smallvec::SmallVec;

/// Copies blocks from one function to another.
#[derive(Default)]
pub struct Copier {
    pub values: IdVec<Value, Value>,
    pub blocks: IdVec<Block, Block>,
    phis: Vec<Value>,
}

impl Copier {
    /// A copy of a swept function, whose blocks are numbered in reverse postorder.
    pub fn compact(&mut self, from: &mut Function, cfg: &Cfg) -> Function {
        // About one value in five is a constant or a slot.
        let placed = from.placed().count();
        let mut to = from.with_room_like(from.params.len() + placed + placed / 4 + 4, cfg.order().len());
        to.debug = std::mem::take(&mut from.debug);
        let params: SmallVec<Value, 8> = from.params.iter().map(|&param| to.add_param(from.ty(param))).collect();
        self.copy(from, cfg.order().iter().copied(), &mut to, &params, |loc| loc);
        let values = std::mem::take(&mut to.debug.values);
        to.debug.adopt_values(&values, from, |value| self.values[value], |loc| loc);
        to.debug.prune(cfg.order().iter().flat_map(|&block| from.insts(block)).map(|value| from[value].loc));
        to.labels = from.labels.iter().map(|&(label, block)| (label, self.blocks[block])).collect();
        to.labels.sort_by_key(|label| label.1);
        to
    }

    /// Adds a copy of the blocks to `to`. They must be all the reachable ones, with definitions before their uses.
    pub fn copy(
        &mut self,
        from: &Function,
        order: impl Iterator<Item = Block> + Clone,
        to: &mut Function,
        arguments: &[Value],
        translate: impl Fn(Loc) -> Loc,
    ) {
        self.values.reset(from.value_count(), Value::NONE);
        self.blocks.reset(from.block_count(), Block::NONE);
        from.params.iter().zip(arguments).for_each(|(&param, &argument)| self.values[param] = argument);
        order.clone().for_each(|block| self.blocks[block] = to.add_block());
        for block in order {
            let copy = self.blocks[block];
            for value in from.insts(block) {
                let mut inst = from[value].at(translate(from[value].loc));
                match inst.op.fixed_operands() {
                    Some(count) => inst.args[..count].iter_mut().for_each(|arg| *arg = self.value(from, to, *arg)),
                    None if inst.op == Op::Phi => self.phis.push(value),
                    None => {
                        let operands: SmallVec<Value, 8> =
                            from.operands(value).iter().map(|&operand| self.value(from, to, operand)).collect();
                        inst.args[0] = to.list_inst(inst.op, inst.ty, &operands).args[0];
                    }
                }
                self.values[value] = to.push(copy, inst);
            }
            to.set_edges(copy, from.edges(block).iter().map(|edge| Edge { target: self.blocks[edge.target], ..*edge }));
        }
        while let Some(phi) = self.phis.pop() {
            let incoming: SmallVec<_, 8> =
                from.incoming(phi).map(|(block, value)| (self.blocks[block], self.value(from, to, value))).collect();
            to.set_incoming(self.values[phi], incoming);
        }
    }

    /// The copy of a value. Constants and slots are copied when first used.
    #[inline(always)]
    fn value(&mut self, from: &Function, to: &mut Function, value: Value) -> Value {
        self.values[value].some().unwrap_or_else(|| self.copy_floating(from, to, value))
    }

    #[inline(never)]
    fn copy_floating(&mut self, from: &Function, to: &mut Function, value: Value) -> Value {
        let inst = from[value];
        debug_assert!(inst.op.is_floating(), "{value:?} is used before it is defined: {inst:?}");
        self.values[value] = if inst.op == Op::Slot { to.create(inst) } else { to.constant(inst) };
        self.values[value]
    }
}
