//! Vectorizes innermost, counted loops whose branches, if they have any, can become selects.
//!
//! A vector loop goes in front of the original, and runs as many whole groups of iterations as none of the exits is
//! taken in. The original does the rest, and everything if the arrays turn out to overlap. Each lane computes what
//! its iteration would, so only reductions change order, and floats are reduced only where their flags allow it.

mod accesses;
mod dependences;
mod lanes;
mod masks;
mod operations;
mod reductions;

use planish_ir::{Block, Builder, Function, Inst, IntCond, Op, Type, Value};

use self::dependences::Stream;
use self::lanes::Widener;
use self::reductions::Reduction;
pub use self::reductions::is_sum;
use super::Shape;
use super::induction::{Counter, Test};
use crate::analysis::{Flow, MemoryGraph};
use crate::context::Context;
use crate::duplicate::Duplicator;
use crate::edit::Edit;
use crate::explain;
use crate::ssa::SsaBuilder;
use crate::sweep::Uses;

const MAX_SIZE: u32 = 100;
const MAX_LANES: u32 = 64;
const CARRIED: &str = "a value is carried from one iteration to the next";

/// Why a loop is left alone.
type Result<T> = std::result::Result<T, &'static str>;

struct Plan<'a> {
    shape: Shape<'a>,
    latch: Block,
    tests: Vec<Test>,
    counters: Vec<Counter>,
    reductions: Vec<Reduction>,
    /// The other phis, each with its next value, which must not depend on it.
    recurrences: Vec<(Value, Value)>,
    /// Whether the lanes hold their iterations in reverse, because every array is gone through backwards.
    is_mirrored: bool,
    /// The loads and stores, in order.
    streams: Vec<Stream>,
    lanes: u32,
    /// Whether the vector loop may be the last: the latch is the only way out, and all that is used after the loop
    /// can be had from it.
    may_finish: bool,
}

pub fn run(
    cx: Context,
    f: &mut Function,
    flow: &mut Flow,
    memory: &mut MemoryGraph,
    (duplicator, ssa): (&mut Duplicator, &mut SsaBuilder),
    uses: &Uses,
) -> bool {
    let Some(register) = cx.vector_bytes(f).filter(|_| !cx.prefers_size(f)) else { return false };
    let (mut changed, mut has_aliases) = (false, false);
    flow.update_loops(f);
    let mut plans = Vec::new();
    for shape in Shape::innermost(f, flow) {
        let plan = Plan::of(f, shape, uses, register).and_then(|plan| {
            if !std::mem::replace(&mut has_aliases, true) {
                memory.compute(cx, f, flow);
            }
            Ok((dependences::checks(cx, f, &memory.aliases, &plan.streams, plan.lanes)?, plan))
        });
        plans.push((f.terminator(shape.header), plan));
    }
    for (at, plan) in plans {
        let outcome = plan.and_then(|(checks, plan)| {
            changed = true;
            let lanes = plan.lanes;
            plan.apply(cx, f, &checks, register, duplicator).map(|()| explain::vectorized(cx, f, at, lanes))
        });
        outcome.err().into_iter().for_each(|reason| explain::not_vectorized(cx, f, at, reason));
    }
    duplicator.repair(f, flow, ssa);
    changed
}

impl<'a> Plan<'a> {
    fn of(f: &Function, shape: Shape<'a>, uses: &Uses, register: u32) -> Result<Plan<'a>> {
        shape.size_within(f, MAX_SIZE).ok_or("it is too large")?;
        let is_plain = |&block: &Block| matches!(f.end_op(block), Op::Jump | Op::Branch);
        let latch = (shape.latch.filter(|_| shape.blocks().iter().all(is_plain) && !shape.has_inner_cycle(f)))
            .ok_or("its branches cannot become selects")?;
        let mut tests = Vec::new();
        for &block in shape.blocks().iter().filter(|&&block| f.successors(block).any(|to| !shape.contains(to))) {
            tests.push(
                shape
                    .test(f, block)
                    .filter(|test| test.is_countable(f))
                    .ok_or("its number of iterations is not known when it starts")?,
            );
        }
        let (mut streams, mut lane_bits) = (Vec::new(), Vec::new());
        for value in shape.insts(f) {
            match f[value].op {
                Op::Load | Op::Store => streams.push(Stream::of(f, &shape, value)?),
                Op::Jump | Op::Branch | Op::Assume => {}
                op if op.is_call() => return Err("it makes a call"),
                _ if f[value].has_effect() => return Err("it has an effect that must stay in order"),
                _ => {}
            }
        }
        let is_certain = |stream: &Stream| f.block_of(stream.access).is_some_and(|block| shape.always_runs(block));
        for stream in streams.iter().filter(|stream| !is_certain(stream)) {
            let covers = |other: &Stream| {
                is_certain(other) && stream.distance_from(other, f) == Some(0) && other.size >= stream.size
            };
            match f[stream.access].op {
                Op::Store => return Err("it stores in only some iterations"),
                _ if !streams.iter().any(covers) => {
                    return Err("it loads, in only some iterations, what may not exist");
                }
                _ => {}
            }
        }
        dependences::form_groups(f, &mut streams)?;
        let (counters, mut reductions, mut recurrences) = (shape.counters(f).to_vec(), Vec::new(), Vec::new());
        for phi in f.phis(shape.header).filter(|&phi| counters.iter().all(|counter| counter.phi != phi)) {
            let next = f.incoming_from(phi, latch).unwrap_or(phi);
            match Reduction::of(f, &shape, phi, next) {
                Some(reduction) => reductions.push(reduction),
                None if is_lane(f.ty(phi)) && !depends_on(f, &shape, next, phi) => recurrences.push((phi, next)),
                None => return Err(CARRIED),
            }
            lane_bits.extend(Some(f.ty(phi).bits()).filter(|&bits| bits > 1));
        }
        let is_known =
            |value: Value| counters.iter().any(|it| it.next == value) || reductions.iter().any(|it| it.next == value);
        // A load of interleaved fields reads up to the next element, so there must be one.
        let overreads =
            |own: &Stream| !streams.iter().any(|other| other.leader == own.leader && other.field + 1 == own.fields());
        let has_overread = streams.iter().any(overreads);
        if has_overread && (tests.len() > 1 || f.end_op(latch) != Op::Branch) {
            return Err("it reads only some fields of each element, and has several exits");
        }
        let may_finish = tests.len() == 1
            && !has_overread
            && f.end_op(latch) == Op::Branch
            && shape.used_after(f, uses).into_iter().all(is_known);
        lane_bits.extend(streams.iter().filter(|stream| stream.stride != 0).map(|stream| 8 * stream.size as u32));
        let (narrowest, widest) =
            lane_bits.iter().min().zip(lane_bits.iter().max()).ok_or("it has nothing to do in vectors")?;
        // The widest values take at least two registers, which hides their latency and halves the loop's overhead.
        let fields = streams.iter().map(Stream::fields).max().unwrap_or(1);
        let lanes = (8 * register / narrowest).max(16 * register / widest / fields.next_power_of_two()).min(MAX_LANES);
        if tests.is_empty() || tests.iter().any(|test| test.constant_passes(f, u64::from(lanes) - 2).is_some()) {
            return Err("it has too few iterations");
        }
        let is_mirrored = recurrences.is_empty() && streams.iter().all(|stream| stream.stride <= 0);
        Ok(Plan { shape, latch, tests, counters, reductions, recurrences, is_mirrored, streams, lanes, may_finish })
    }

    fn apply(
        &self,
        cx: Context,
        f: &mut Function,
        checks: &[(usize, usize)],
        register: u32,
        duplicator: &mut Duplicator,
    ) -> Result<()> {
        let (Shape { header, preheader, .. }, size_type) = (self.shape, cx.module.size_type());
        let [guard, checking, setup, body, middle] = [(); 5].map(|()| f.add_block());
        let loc = f[f.terminator(self.latch)].loc;
        let mut b = Builder { loc, ..Builder::at_end(cx.module, f, guard) };
        let mut passes = None;
        for test in &self.tests {
            let own = test.build_passes(&mut b);
            let own = b.resize(own, size_type, false);
            passes = Some(passes.map_or(own, |passes| b.op(Op::UMin, [passes, own])));
        }
        let available = b.op_int(Op::Add, passes.unwrap_or_default(), self.may_finish.into());
        let count = b.op_int(Op::And, available, -i64::from(self.lanes));
        // A short run of the loop pays for no more than this test.
        let has_group = b.icmp_int(IntCond::Ne, count, 0);
        b.branch(has_group, checking, header);
        b.move_to_end(checking);
        let firsts: Vec<Value> = self.streams.iter().map(|stream| stream.first.build(&mut b, size_type)).collect();
        let mut is_safe = b.int(Type::I1, 1);
        for &(earlier, later) in checks {
            let ends = [earlier, later].map(|index| (&self.streams[index], firsts[index]));
            let are_apart = dependences::build_check(&mut b, ends, count, self.lanes);
            let are_apart = b.op(Op::Freeze, [are_apart]);
            is_safe = b.op(Op::And, [is_safe, are_apart]);
        }
        b.branch(is_safe, setup, header);
        b.move_to_end(setup);
        b.jump(body);

        let mut widener = Widener::new(b, self, &firsts, [setup, body], register);
        let totals = widener.widen_body()?;
        let (index, mut b) = widener.finish()?;
        cx.spend().then_some(()).ok_or("the fuel ran out")?;
        let next = b.op_int(Op::Add, index, self.lanes.into());
        b.function.add_incoming(index, body, next);
        let is_left = b.icmp(IntCond::Ne, next, count);
        b.branch(is_left, body, middle);

        b.move_to_end(middle);
        let mut resumed = Vec::new();
        for counter in &self.counters {
            resumed.push((counter.phi, counter.next, counter.build_after(&mut b, count)));
        }
        for (reduction, &total) in self.reductions.iter().zip(&totals) {
            let start = b.function.incoming_from(reduction.phi, preheader).unwrap_or_default();
            resumed.push((reduction.phi, reduction.next, reduction.build_total(&mut b, start, total)));
        }
        let copied = resumed.len();
        for (&(phi, next), &last) in self.recurrences.iter().zip(&totals[self.reductions.len()..]) {
            let lane = b.int(Type::I32, i64::from(self.lanes) - 1);
            resumed.push((phi, next, b.add(Inst::new(Op::ExtractLane, b.ty(phi), [last, lane]))));
        }
        let exit = b.function.successors(self.latch).find(|&target| target != header).filter(|_| self.may_finish);
        if let Some(exit) = exit {
            let is_done = b.icmp(IntCond::Eq, count, available);
            b.branch(is_done, exit, header);
            f.copy_incoming(exit, self.latch, middle);
            resumed[..copied].iter().for_each(|&(_, next, value)| duplicator.note_copy(next, value));
        } else {
            b.jump(header);
        }
        f.rename_predecessor(header, preheader, guard);
        f.copy_incoming(header, guard, checking);
        resumed.iter().for_each(|&(phi, _, value)| f.add_incoming(phi, middle, value));
        f.set_jump(preheader, guard);
        Ok(())
    }
}

/// Whether `value` is computed from `phi` within an iteration.
fn depends_on(f: &Function, shape: &Shape, value: Value, phi: Value) -> bool {
    let mut derived = vec![phi];
    for user in shape.insts(f).skip(f.phis(shape.header).count()) {
        if f.operands(user).iter().any(|operand| derived.contains(operand)) {
            derived.push(user);
        }
    }
    derived.contains(&value)
}

fn is_lane(ty: Type) -> bool {
    matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64) || ty == Type::ptr(64)
}
