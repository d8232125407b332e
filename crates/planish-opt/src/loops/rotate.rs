//! Moves a loop's test from its top to its bottom, leaving a copy in front as a guard.

use planish_ir::{Function, Op};

use super::Shape;
use crate::analysis::{Flow, size_of_inst};
use crate::context::Context;
use crate::duplicate::{Duplicator, may_duplicate};
use crate::edit::{Cursor, Edit};
use crate::ssa::SsaBuilder;

const MAX_HEADER_SIZE: u32 = 18;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, duplicator: &mut Duplicator, ssa: &mut SsaBuilder) -> bool {
    let limit = if cx.prefers_size(f) { 4 } else { MAX_HEADER_SIZE };
    let mut shapes = Shape::all(f, flow.update_loops(f));
    shapes.retain(|shape| is_worthwhile(cx, f, shape, limit) && cx.spend());
    let changed = !shapes.is_empty();
    for Shape { header, preheader, .. } in shapes {
        let guard = duplicator.copy_block(f, header);
        let mut cursor = Cursor::new(f, guard);
        while let Some(phi) = cursor.next_phi(f) {
            f.set_incoming(phi, f.incoming_from(phi, preheader).map(|start| (preheader, start)));
        }
        for side in 0..2 {
            f.copy_incoming(f.edges(header)[side].target, header, guard);
        }
        f.retarget(preheader, header, guard);
        f.drop_incoming(header, preheader);
    }
    duplicator.repair(f, flow, ssa);
    changed
}

fn is_worthwhile(cx: Context, f: &Function, shape: &Shape, limit: u32) -> bool {
    let leaves =
        |block| f.successors(block).any(|target| !shape.contains(target) && f.end_op(target) != Op::Unreachable);
    let header = shape.header;
    f.end_op(header) == Op::Branch
        && f.successors(header).any(|target| !shape.contains(target))
        && shape.latch.is_some_and(|latch| latch != header && !leaves(latch))
        && !f.is_labelled(header)
        && f.insts(header).all(|value| may_duplicate(cx, f, value))
        && f.insts(header).map(|value| size_of_inst(f, value)).sum::<u32>() <= limit
}
