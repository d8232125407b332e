//! Builds the body of a vector loop, and weighs it against the scalar one.
//!
//! Accesses are built in their order, and other values on demand.

use planish_ir::eval::{Datum, Lane};
use planish_ir::{Block, Builder, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::{Plan, Result, is_lane};
use crate::analysis::{Facts, size_of_inst};
use crate::edit::Edit;
use crate::loops::induction::Counter;

pub const UNSUPPORTED: &str = "it computes something that vectors cannot";

pub struct Widener<'a, 'b> {
    pub b: Builder<'b>,
    pub plan: &'a Plan<'a>,
    /// The first address of each stream.
    pub firsts: &'a [Value],
    setup: Block,
    /// How many iterations are done.
    pub index: Value,
    /// Each scalar's vector, by the type of its lanes.
    pub vectors: FxHashMap<(Value, Type), Value>,
    /// The lanes that run each block that not all do.
    pub masks: FxHashMap<Block, Value>,
    /// For a load of one field, the vector of the whole records, as integers, and the field's first bit.
    pub records: FxHashMap<Value, (Value, u32)>,
    pub facts: FxHashMap<Value, Facts>,
    /// The recurrences whose vectors are being built.
    recurring: Vec<Value>,
    pub register: u32,
    pub cost: u32,
}

impl<'a, 'b> Widener<'a, 'b> {
    pub fn new(
        mut b: Builder<'b>,
        plan: &'a Plan<'a>,
        firsts: &'a [Value],
        [setup, body]: [Block; 2],
        register: u32,
    ) -> Self {
        b.move_to_end(body);
        let zero = b.int(b.module.size_type(), 0);
        let index = b.phi(b.ty(zero), [(setup, zero)]);
        let (vectors, masks, records, facts, recurring) = Default::default();
        Widener { b, plan, firsts, setup, index, vectors, masks, records, facts, recurring, register, cost: 2 }
    }

    /// Gives the last vector of each reduction, and then of each recurrence.
    pub fn widen_body(&mut self) -> Result<Vec<Value>> {
        let plan = self.plan;
        for reduction in &plan.reductions {
            let (ty, op) = (self.b.ty(reduction.phi), reduction.op);
            let start = match op {
                Op::Add | Op::Xor | Op::FAdd => self.b.int(ty, 0),
                _ => self.b.function.incoming_from(reduction.phi, plan.shape.preheader).ok_or(UNSUPPORTED)?,
            };
            let start = self.splat(start);
            let phi = self.b.phi(self.b.ty(start), [(self.setup, start)]);
            self.vectors.insert((reduction.phi, ty), phi);
        }
        for (position, stream) in plan.streams.iter().enumerate() {
            let is_last_field = plan.streams[position + 1..].iter().all(|later| later.leader != stream.leader);
            match self.b.function[stream.access].op {
                Op::Load => self.load(stream),
                _ if is_last_field => self.store(stream)?,
                _ => {}
            }
        }
        let total = |reduction: &super::Reduction| {
            let next = self.whole(reduction.next)?;
            let phi = self.whole(reduction.phi)?;
            self.b.function.add_incoming(phi, self.b.block, next);
            Ok(next)
        };
        let mut last = plan.reductions.iter().map(total).collect::<Result<Vec<_>>>()?;
        for &(_, next) in &plan.recurrences {
            last.push(self.whole(next)?);
        }
        Ok(last)
    }

    /// Gives the index and the builder, if the vector loop is clearly the faster.
    pub fn finish(self) -> Result<(Value, Builder<'b>)> {
        let f = &*self.b.function;
        let is_work = |&value: &Value| {
            !matches!(f[value].op, Op::PtrAdd | Op::Branch)
                && (f[value].op != Op::Shl || f.ty(value) != f.ty(self.index))
        };
        // In halves: what is behind a branch runs half of the time, and the branch may be mispredicted.
        let shape = self.plan.shape;
        let of_block = |&block: &Block| {
            let work: u32 = f.insts(block).filter(is_work).map(|value| size_of_inst(f, value)).sum();
            if shape.always_runs(block) { 2 * work } else { work + 3 }
        };
        let is_faster = 3 * self.cost <= shape.blocks().iter().map(of_block).sum::<u32>() * self.plan.lanes;
        is_faster.then_some((self.index, self.b)).ok_or("vectors would not be faster")
    }

    /// Adds an instruction that takes `weight` machine instructions for each register of its widest vector.
    pub fn add(&mut self, inst: Inst, weight: u32) -> Value {
        let value = self.b.add(inst);
        let widest = self
            .b
            .function
            .operands(value)
            .iter()
            .fold(inst.ty.bytes(), |widest, &operand| widest.max(self.b.ty(operand).bytes()));
        self.cost += weight * widest.div_ceil(self.register);
        value
    }

    fn in_setup(&mut self) -> Builder<'_> {
        let end = self.b.function.terminator(self.setup);
        Builder::before(self.b.module, self.b.function, end)
    }

    pub fn splat(&mut self, scalar: Value) -> Value {
        let ty = self.b.ty(scalar).vector(self.plan.lanes);
        match self.b.function.as_word(scalar) {
            Some(word) => Datum::from_word(ty, word).to_constant(self.b.module, self.b.function),
            None => self.in_setup().cast(Op::Splat, ty, scalar),
        }
    }

    pub fn whole(&mut self, value: Value) -> Result<Value> {
        self.vector(value, self.b.ty(value))
    }

    /// The vector of `value`, truncated to `lane` if that is narrower.
    pub fn vector(&mut self, value: Value, lane: Type) -> Result<Value> {
        let value = self.b.function.resolve(value);
        if let Some(&known) = self.vectors.get(&(value, lane)) {
            return Ok(known);
        }
        (is_lane(lane) || lane == Type::I1).then_some(()).ok_or(UNSUPPORTED)?;
        let vector = if let Some(word) = self.b.function.as_word(value) {
            Datum::from_word(lane.vector(self.plan.lanes), word).to_constant(self.b.module, self.b.function)
        } else if self.plan.shape.is_invariant(self.b.function, value) {
            let narrow = self.in_setup().resize(value, lane, false);
            self.splat(narrow)
        } else if let Some(counter) = self.plan.counters.iter().find(|counter| counter.phi == value) {
            lane.is_int().then(|| self.count(counter, lane)).ok_or(UNSUPPORTED)?
        } else if let Some(&(_, next)) = self.plan.recurrences.iter().find(|recurrence| recurrence.0 == value) {
            self.recur(value, next, lane)?
        } else {
            self.compute(value, lane)?
        };
        self.vectors.insert((value, lane), vector);
        Ok(vector)
    }

    fn count(&mut self, counter: &Counter, lane: Type) -> Value {
        let (ty, body) = (lane.vector(self.plan.lanes), self.b.block);
        let iteration = |at: u32| if self.plan.is_mirrored { ty.lanes() - 1 - at } else { at };
        let step = |at: u32| Lane::Word(counter.step.wrapping_mul(iteration(at).into()) as u64 & lane.mask());
        let steps = (0..ty.lanes()).map(step).collect();
        let steps = Datum { ty, lanes: steps }.to_constant(self.b.module, self.b.function);
        let start = self.in_setup().resize(counter.start, lane, false);
        let start = self.splat(start);
        let start = self.in_setup().op(Op::Add, [start, steps]);
        let phi = Builder::before(self.b.module, self.b.function, self.index).phi(ty, [(self.setup, start)]);
        let stride = self.b.int(ty, counter.step.wrapping_mul(ty.lanes().into()));
        let next = self.add(Inst::new(Op::Add, ty, [phi, stride]), 1);
        self.b.function.add_incoming(phi, body, next);
        phi
    }

    /// A phi that holds what `next` was an iteration ago: the vector of that, moved up a lane.
    fn recur(&mut self, phi: Value, next: Value, lane: Type) -> Result<Value> {
        (!self.recurring.contains(&phi)).then_some(()).ok_or(super::CARRIED)?;
        self.recurring.push(phi);
        let (current, lanes) = (self.vector(next, lane)?, self.plan.lanes);
        self.recurring.pop();
        let start = self.b.function.incoming_from(phi, self.plan.shape.preheader).ok_or(UNSUPPORTED)?;
        let start = self.in_setup().resize(start, lane, false);
        let incoming = [(self.setup, self.splat(start)), (self.b.block, current)];
        let previous = Builder::before(self.b.module, self.b.function, self.index).phi(lane.vector(lanes), incoming);
        Ok(self.shuffle([previous, current], lanes - 1..2 * lanes - 1, 2))
    }

    pub fn resize(&mut self, vector: Value, lane: Type, extension: Op) -> Value {
        let from = self.b.ty(vector);
        let op = if from.bits() > lane.bits() { Op::Trunc } else { extension };
        let steps = from.bits().max(8).ilog2().abs_diff(lane.bits().max(8).ilog2()).max(1);
        if from.lane() == lane {
            vector
        } else {
            self.add(Inst::new(op, from.with_lane(lane), [vector]), steps + u32::from(op != Op::ZExt))
        }
    }
}
