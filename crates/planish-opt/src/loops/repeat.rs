//! Unrolls tiny counted loops whose number of iterations is known only when they start.
//!
//! A loop that does several iterations between tests goes in front, and the original does the rest.

use planish_ir::{Builder, Function, IntCond, Op, Value};

use super::Shape;
use super::induction::Test;
use crate::analysis::{Flow, size_of_inst};
use crate::context::Context;
use crate::duplicate::Duplicator;
use crate::edit::{Cursor, Edit};
use crate::ssa::SsaBuilder;

/// In a larger loop, counting and branching are too small a share to be worth the code.
const MAX_SIZE: u32 = 9;
const COPIES: i64 = 4;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, duplicator: &mut Duplicator, ssa: &mut SsaBuilder) -> bool {
    let shapes = Shape::innermost(f, flow.update_loops(f));
    let chosen: Vec<_> =
        shapes.into_iter().filter_map(|shape| Some((shape, choose(cx, f, &shape)?))).filter(|_| cx.spend()).collect();
    chosen.iter().for_each(|(shape, test)| unroll(cx, f, shape, test, duplicator));
    let changed = !chosen.is_empty();
    duplicator.repair(f, flow, ssa);
    changed
}

fn choose(cx: Context, f: &Function, shape: &Shape) -> Option<Test> {
    let &[body] = shape.blocks() else { return None };
    let size = shape.size_within(f, 2 * MAX_SIZE).filter(|_| !cx.prefers_size(f))?;
    // An index usually becomes part of an access.
    let indexing: u32 = f.insts(body).filter(|&value| f[value].op == Op::PtrAdd).map(|it| size_of_inst(f, it)).sum();
    (size - indexing <= MAX_SIZE).then_some(())?;
    let is_slow = |value: Value| {
        let is_division = (Op::UDiv..=Op::SRem).contains(&f[value].op) || f[value].op == Op::FDiv;
        is_division
            || f[value].op.is_call()
            || f.ty(value).is_vector()
            || (Op::AtomicRmw..=Op::MemSet).contains(&f[value].op)
    };
    // A value that goes round the loop sets its pace, unless it is a counter.
    let is_paced = f.phis(body).any(|phi| shape.counter(f, phi).is_none());
    let test = shape.test(f, body).filter(|test| test.is_countable(f) && f.ty(test.bound).bits() >= 32)?;
    (!is_paced && !f.insts(body).any(is_slow) && shape.is_copyable(cx, f)).then_some(test)
}

fn unroll(cx: Context, f: &mut Function, shape: &Shape, test: &Test, duplicator: &mut Duplicator) {
    let Shape { header, preheader, .. } = *shape;
    let exit = f.successors(header).find(|&target| target != header).unwrap_or(header);
    let again: Vec<Value> = f.phis(header).filter_map(|phi| f.incoming_from(phi, header)).collect();
    let mut b = Builder::before(cx.module, f, f.terminator(preheader));
    let passes = test.build_passes(&mut b);
    let iterations = b.op_int(Op::Add, passes, 1);
    let count = b.op_int(Op::And, iterations, -COPIES);
    let (end, has_group) = (test.counter.build_after(&mut b, count), b.icmp_int(IntCond::Ne, count, 0));

    let copies = [(); COPIES as usize].map(|()| duplicator.copy_block(f, header));
    let (first, last, middle) = (copies[0], copies[copies.len() - 1], f.add_block());
    for (position, &copy) in copies.iter().enumerate() {
        let mut cursor = Cursor::new(f, copy);
        for &again in &again {
            let phi = cursor.next(f).unwrap_or_default();
            let start = f.incoming_from(phi, preheader).filter(|_| copy == first).map(|start| (preheader, start));
            f.set_incoming(
                phi,
                start.into_iter().chain([(copies[(position + copies.len() - 1) % copies.len()], again)]),
            );
        }
        f.set_jump(copy, copies.get(position + 1).copied().unwrap_or(middle));
    }
    let mut b = Builder::before(cx.module, f, f.terminator(last));
    let is_left = b.icmp(IntCond::Ne, duplicator.latest(test.counter.next), end);
    f.set_branch(last, is_left, [first.into(), middle.into()]);
    let mut b = Builder::at_end(cx.module, f, middle);
    let is_done = b.icmp(IntCond::Eq, count, iterations);
    b.branch(is_done, exit, header);
    f.copy_incoming(exit, header, middle);
    f.copy_incoming(header, header, middle);
    f.set_branch(preheader, has_group, [first.into(), header.into()]);
}
