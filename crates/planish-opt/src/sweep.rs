//! Tidies a function after a pass: resolves replaced operands, empties unreachable blocks, drops the phi operands of
//! edges that are gone, removes what nothing needs, and counts the uses of what is left.

use planish_ir::{Block, Cfg, Function, IdSet, IdVec, Op, Value};

use crate::analysis::Call;
use crate::context::Context;
use crate::edit::{Cursor, Edit};

/// How many operands name each value. Passes do not keep it exact, so only the start of one may rely on it.
pub type Uses = IdVec<Value, u32>;

#[derive(Default)]
pub struct Sweeper {
    pub uses: Uses,
    /// Instructions that had no use when the walk passed them. A phi may yet revive one.
    unused: Vec<Value>,
    passed: IdSet<Value>,
    revived: Vec<Value>,
    /// For each block, the last block that it was found to precede.
    precedes: IdVec<Block, Block>,
}

impl Sweeper {
    pub fn run(&mut self, cx: Context, f: &mut Function, cfg: &Cfg) {
        if cfg.order().len() != f.block_count() {
            empty_unreachable_blocks(f, cfg);
        }
        self.precedes.reset(f.block_count(), Block::NONE);
        for &block in cfg.order() {
            self.prune_phis(f, block, cfg.predecessors(block));
        }
        self.uses.reset(f.value_count(), 0);
        self.passed.clear();
        for &block in cfg.order().iter().rev() {
            let mut cursor = f.last(block);
            while let Some(value) = cursor {
                cursor = f.previous(value);
                if self.uses[value] != 0 || is_needed(cx, f, value) {
                    self.count_operands(f, value);
                } else {
                    self.passed.insert(value);
                    self.unused.push(value);
                }
            }
        }
        while let Some(value) = self.revived.pop() {
            self.count_operands(f, value);
        }
        for value in self.unused.drain(..) {
            let is_marker = matches!(f[value].op, Op::LifetimeStart | Op::LifetimeEnd);
            let subject = if is_marker { f.arg(value, 0) } else { value };
            if self.uses[subject] == 0 || (is_marker && f[subject].op != Op::Slot) {
                f.remove(value);
            } else if is_marker {
                f[value].args[0] = subject;
            }
        }
    }

    #[inline]
    fn count_operands(&mut self, f: &mut Function, value: Value) {
        f.resolve_operands(value);
        for &operand in f.operands(value) {
            self.uses[operand] += 1;
            if self.uses[operand] == 1 && self.passed.contains(operand) {
                self.revived.push(operand);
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
