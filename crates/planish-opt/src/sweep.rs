//! Tidies a function after a pass: resolves replaced operands, empties unreachable blocks, drops the phi operands of
//! edges that are gone, removes what nothing needs, and counts the uses of what is left.

use planish_ir::{Block, Cfg, Function, Id, IdVec, Op, Value};

use crate::analysis::Call;
use crate::context::Context;
use crate::edit::{Cursor, Edit, shorten_chains};

/// How many operands name each value. Passes do not keep it exact, so only the start of one may rely on it.
pub type Uses = IdVec<Value, u32>;

/// The count of an instruction that had no use when the walk passed it. A phi may yet revive it.
const PASSED: u32 = u32::MAX;

#[derive(Default)]
pub struct Sweeper {
    pub uses: Uses,
    /// What kinds of instruction are left. Like the counts, this is for the start of a pass.
    pub census: Census,
    unused: Vec<Value>,
    revived: Vec<Value>,
    /// For each block, the last block that it was found to precede.
    precedes: IdVec<Block, Block>,
}

/// Which operations a function has, as instructions or as their operands. It lets passes skip most functions.
pub struct Census([bool; Op::ALL.len()]);

impl Default for Census {
    fn default() -> Census {
        Census([false; Op::ALL.len()])
    }
}

impl Census {
    pub fn has_any<const N: usize>(&self, ops: [Op; N]) -> bool {
        ops.iter().any(|&op| self.0[op as usize])
    }
}

impl Sweeper {
    pub fn run(&mut self, cx: Context, f: &mut Function, cfg: &Cfg) {
        if cfg.order().len() != f.block_count() {
            empty_unreachable_blocks(f, cfg);
        }
        self.precedes.reset(f.block_count(), Block::NONE);
        for &block in cfg.order() {
            if f.has_phis(block) {
                self.prune_phis(f, block, cfg.predecessors(block));
            }
        }
        self.uses.reset(f.value_count(), 0);
        self.census = Census::default();
        let mut counter = Counter { uses: &mut self.uses, census: &mut self.census, revived: &mut self.revived };
        for &block in cfg.order().iter().rev() {
            let mut cursor = f.last(block);
            while let Some(value) = cursor {
                cursor = f.previous(value);
                if counter.uses[value.index()] != 0 || is_needed(cx, f, value) {
                    counter.count_operands(f, value);
                } else {
                    counter.uses[value.index()] = PASSED;
                    self.unused.push(value);
                }
            }
        }
        while let Some(value) = counter.revived.pop() {
            counter.count_operands(f, value);
        }
        for value in self.unused.drain(..) {
            if self.uses[value] != PASSED {
                continue;
            }
            self.uses[value] = 0;
            let is_marker = matches!(f[value].op, Op::LifetimeStart | Op::LifetimeEnd);
            match is_marker.then(|| f.arg(value, 0)) {
                Some(slot) if f[slot].op == Op::Slot && self.uses[slot] != 0 => f[value].args[0] = slot,
                _ => f.remove(value),
            }
        }
    }

    fn prune_phis(&mut self, f: &mut Function, block: Block, predecessors: &[Block]) {
        let mut cursor = Cursor::new(f, block);
        while let Some(phi) = cursor.next_phi(f) {
            if f.operands(phi).len() != predecessors.len() {
                predecessors.iter().for_each(|&from| self.precedes[from] = block);
                for position in (0..f.operands(phi).len()).rev() {
                    if self.precedes[f.phi_blocks(phi)[position]] != block {
                        f.remove_incoming(phi, position);
                    }
                }
            }
            if let [only] = *f.operands(phi) {
                f.replace(phi, only);
            }
        }
    }
}

struct Counter<'a> {
    uses: &'a mut [u32],
    census: &'a mut Census,
    revived: &'a mut Vec<Value>,
}

impl Counter<'_> {
    #[inline(always)]
    fn count_operands(&mut self, f: &mut Function, value: Value) {
        let mut is_stale = false;
        self.census.0[f[value].op as usize] = true;
        for &operand in f.operands(value) {
            let resolved = f.resolve(operand);
            is_stale |= resolved != operand;
            self.census.0[f[resolved].op as usize] = true;
            let count = &mut self.uses[resolved.index()];
            *count = count.checked_add(1).unwrap_or_else(|| {
                self.revived.push(resolved);
                1
            });
        }
        if is_stale {
            shorten_chains(f, value);
        }
    }
}

fn empty_unreachable_blocks(f: &mut Function, cfg: &Cfg) {
    f.labels.retain(|&(_, block)| cfg.is_reachable(block));
    for block in f.blocks().filter(|&block| !cfg.is_reachable(block)) {
        while let Some(value) = f.first(block) {
            f.remove(value);
        }
    }
}

/// Whether an instruction must stay even if its result is unused. Lifetime markers stay if their slot does.
#[inline]
fn is_needed(cx: Context, f: &Function, value: Value) -> bool {
    match f[value].op {
        Op::LifetimeStart | Op::LifetimeEnd => false,
        Op::Call => !(Call::of(cx, f, value).is_removable() && cx.optimizes(f)),
        _ => f[value].has_effect(),
    }
}
