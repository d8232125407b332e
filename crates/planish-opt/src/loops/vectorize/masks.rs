//! Turns the branches within a loop into masks, and the phis where they join into selects.

use planish_ir::{Block, Inst, Op, Type, Value};

use super::Result;
use super::lanes::{UNSUPPORTED, Widener};

impl Widener<'_, '_> {
    /// The lanes that go from one block to another. `None` is all of them.
    fn edge_mask(&mut self, from: Block, to: Block) -> Result<Option<Value>> {
        let (f, shape) = (&*self.b.function, self.plan.shape);
        let (condition, is_taken) = (f[f.terminator(from)].args[0], f.edges(from)[0].target == to);
        let is_choice = f.successors(from).any(|target| target != to && shape.contains(target));
        let reaching = self.block_mask(from)?;
        if !is_choice {
            return Ok(reaching);
        }
        // In a lane that does not reach the branch, its condition may be poison.
        let condition = self.whole(condition)?;
        let mut own = if reaching.is_some() { self.b.op(Op::Freeze, [condition]) } else { condition };
        if !is_taken {
            own = self.b.op_int(Op::Xor, own, -1);
        }
        self.cost += u32::from(reaching.is_some()) * 2;
        Ok(Some(reaching.map_or(own, |reaching| self.b.op(Op::And, [reaching, own]))))
    }

    fn block_mask(&mut self, block: Block) -> Result<Option<Value>> {
        if self.plan.shape.always_runs(block) || self.masks.contains_key(&block) {
            return Ok(self.masks.get(&block).copied());
        }
        let mut any = None;
        for &from in self.plan.shape.flow.cfg.predecessors(block) {
            let own = self.edge_mask(from, block)?.ok_or(UNSUPPORTED)?;
            any = Some(any.map_or(own, |any| self.b.op(Op::Or, [any, own])));
        }
        self.masks.extend(any.map(|mask| (block, mask)));
        Ok(any)
    }

    /// A phi where branches join chooses, in each lane, by the way that the lane came.
    pub fn blend(&mut self, phi: Value, lane: Type) -> Result<Value> {
        let (f, mut chosen) = (&*self.b.function, None);
        let (block, incoming): (_, Vec<_>) = (f.block_of(phi).ok_or(UNSUPPORTED)?, f.incoming(phi).collect());
        for (from, value) in incoming {
            let own = self.vector(value, lane)?;
            let Some(other) = chosen.replace(own) else { continue };
            let mask = self.edge_mask(from, block)?.ok_or(UNSUPPORTED)?;
            chosen = Some(self.choose(mask, own, other));
        }
        chosen.ok_or(UNSUPPORTED)
    }

    /// A select of vectors. A choice between `x` and `x + y` only has to mask `y`.
    pub fn choose(&mut self, mask: Value, yes: Value, no: Value) -> Value {
        let ty = self.b.ty(yes);
        for (changed, kept) in [(yes, no), (no, yes)] {
            let inst = self.b.function[changed];
            let step = match (inst.op, inst.args) {
                (Op::Add | Op::Sub | Op::Or | Op::Xor, [x, y, _]) if x == kept => y,
                (Op::Add | Op::Or | Op::Xor, [y, x, _]) if x == kept => y,
                _ => continue,
            };
            let zero = self.b.int(ty, 0);
            let arms = if changed == yes { [mask, step, zero] } else { [mask, zero, step] };
            let masked = self.add(Inst::new(Op::Select, ty, arms), 1);
            return self.b.op(inst.op, [kept, masked]);
        }
        self.add(Inst::new(Op::Select, ty, [mask, yes, no]), 3)
    }
}
