//! Tests once, before a small loop, a condition that the loop does not change, and keeps a loop for each outcome.

use planish_ir::{Block, Builder, Function, Op};

use super::Shape;
use crate::analysis::Flow;
use crate::context::Context;
use crate::duplicate::Duplicator;
use crate::edit::Edit;
use crate::ssa::SsaBuilder;

/// A loop with a call gains little from losing a branch.
const MAX_SIZE: u32 = 40;
/// Where one outcome leaves the loop at once, only one loop remains.
const MAX_SIZE_FOR_EXIT: u32 = 120;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, duplicator: &mut Duplicator, ssa: &mut SsaBuilder) -> bool {
    let shapes = Shape::innermost(f, flow.update_loops(f));
    let chosen: Vec<_> =
        shapes.into_iter().filter_map(|shape| Some((shape, choose(cx, f, &shape)?))).filter(|_| cx.spend()).collect();
    let changed = !chosen.is_empty();
    for (shape, block) in chosen {
        let (condition, edges) = (f[f.terminator(block)].args[0], [0, 1].map(|side| f.edges(block)[side]));
        duplicator.copy_region(f, shape.blocks());
        let (twin, twin_header) = (duplicator.latest_block(block), duplicator.latest_block(shape.header));
        f.set_jump(twin, f.edges(twin)[1].target);
        f.set_jump(block, edges[0].target);
        // The loop might never have reached the branch.
        let condition = Builder::before(cx.module, f, f.terminator(shape.preheader)).op(Op::Freeze, [condition]);
        let [yes, no] =
            [(0, shape.header), (1, twin_header)].map(|(side, target)| planish_ir::Edge { target, ..edges[side] });
        f.set_branch(shape.preheader, condition, [yes, no]);
    }
    duplicator.repair(f, flow, ssa);
    changed
}

fn choose(cx: Context, f: &Function, shape: &Shape) -> Option<Block> {
    let size = shape.size_within(f, MAX_SIZE_FOR_EXIT).filter(|_| !cx.prefers_size(f))?;
    let may_double = size <= MAX_SIZE && shape.insts(f).all(|value| !f[value].op.is_call());
    let is_worthwhile = |&&block: &&Block| {
        let end = &f[f.terminator(block)];
        let leaves = f.successors(block).any(|target| !shape.contains(target));
        end.op == Op::Branch
            && shape.is_invariant(f, end.args[0])
            && shape.always_runs(block)
            && (may_double || (leaves && block == shape.header))
    };
    shape.blocks().iter().find(is_worthwhile).copied().filter(|_| shape.is_copyable(cx, f))
}
