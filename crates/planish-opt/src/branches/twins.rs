//! Keeps one of several blocks that do the same and go to the same places.
//!
//! Inlining makes many: each copy of a check has its own call of the same failure routine. Successors are merged
//! before their predecessors, so whole chains of cleanups fold together.

use std::hash::{Hash, Hasher};

use planish_ir::{Block, Cfg, FnFlags, Function, Loc, Op, Value};
use rustc_hash::{FxHashMap, FxHasher};

use crate::analysis::Call;
use crate::context::Context;
use crate::edit::Edit;

const MAX_INSTRUCTIONS: usize = 32;
/// Comparing two blocks searches the phis of their successors.
const MAX_PHI_OPERANDS: usize = 64;

pub fn run(cx: Context, f: &mut Function, cfg: &Cfg) -> bool {
    let (mut kept, mut changed) = (FxHashMap::<u64, Block>::default(), false);
    for &block in cfg.order()[1..].iter().rev() {
        let Some(hash) = fingerprint(cx, f, cfg, block) else { continue };
        let twin = *kept.entry(hash).or_insert(block);
        if twin == block || !are_twins(f, block, twin) || !cx.spend() {
            continue;
        }
        // A place that stands for several is none of them.
        let pairs = f.insts(block).zip(f.insts(twin));
        let ambiguous: Vec<Value> = pairs.filter(|&(a, b)| f[a].loc != f[b].loc).map(|(_, kept)| kept).collect();
        ambiguous.into_iter().for_each(|value| f[value].loc = Loc::NONE);
        cfg.predecessors(block).iter().for_each(|&from| f.retarget(from, block, twin));
        changed = true;
    }
    changed
}

/// A hash that twins share, if the block may have one. Nothing that it defines is then used outside it, but by phis.
fn fingerprint(cx: Context, f: &Function, cfg: &Cfg, block: Block) -> Option<u64> {
    let is_shared = |target: Block| {
        let ways_in = cfg.predecessors(target).len();
        !cfg.is_retreating(block, target) && (ways_in <= MAX_PHI_OPERANDS || !f.has_phis(target))
    };
    let is_movable =
        |&from: &Block| f.has_plain_edges(from) || (f.end_op(from) == Op::Invoke && f.edges(from)[1].target == block);
    let is_candidate = matches!(f.end_op(block), Op::Jump | Op::Unreachable | Op::Resume)
        && !f.has_phis(block)
        && f.successors(block).all(is_shared)
        && cfg.predecessors(block).iter().all(is_movable)
        && !f.is_labelled(block);
    is_candidate.then_some(())?;
    let mut hasher = FxHasher::default();
    f.successors(block).for_each(|target| target.hash(&mut hasher));
    for (count, value) in f.insts(block).enumerate() {
        let unique = FnFlags::NO_MERGE | FnFlags::CONVERGENT | FnFlags::RETURNS_TWICE;
        let is_unique = f[value].op == Op::Call
            && (f[f.operands(value)[0]].op == Op::Asm || Call::of(cx, f, value).flags.intersects(unique));
        (count < MAX_INSTRUCTIONS && !is_unique).then_some(())?;
        f[value].op.hash(&mut hasher);
        let outer = f.operands(value).iter().filter(|&&operand| f.block_of(operand) != Some(block));
        outer.for_each(|operand| operand.hash(&mut hasher));
    }
    for phi in f.successors(block).flat_map(|target| f.phis(target)) {
        f.incoming_from(phi, block).filter(|&value| f.block_of(value) != Some(block)).hash(&mut hasher);
    }
    Some(hasher.finish())
}

fn are_twins(f: &Function, a: Block, b: Block) -> bool {
    let pairs: Vec<(Value, Value)> = f.insts(a).zip(f.insts(b)).collect();
    let correspond = |x: Value, y: Value| x == y || pairs.contains(&(x, y));
    let is_alike = |&(x, y): &(Value, Value)| {
        let (left, right) = (&f[x], &f[y]);
        let has_payload = left.op.fixed_operands() != Some(3);
        (left.op, left.aux, left.flags, left.ty) == (right.op, right.aux, right.flags, right.ty)
            && (!has_payload || left.payload() == right.payload())
            && f.operands(x).len() == f.operands(y).len()
            && f.operands(x).iter().zip(f.operands(y)).all(|(&x, &y)| correspond(x, y))
    };
    let passes_alike =
        |phi: Value| f.incoming_from(phi, a).zip(f.incoming_from(phi, b)).is_some_and(|(x, y)| correspond(x, y));
    pairs.iter().all(is_alike)
        && f.successors(a).eq(f.successors(b))
        && f.successors(a).flat_map(|target| f.phis(target)).all(passes_alike)
}
