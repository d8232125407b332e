//! Builds the body of a vector loop, and weighs it against the scalar one.
//!
//! Values are built on demand, in the narrowest lanes that hold the bits that are asked for.

use planish_ir::eval::{Datum, Lane};
use planish_ir::{AccessId, Block, Builder, Flags, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

use super::dependences::Stream;
use super::{Plan, Result, is_lane};
use crate::analysis::{size_of_inst, strip_promises};
use crate::edit::Edit;
use crate::loops::induction::Counter;

const UNSUPPORTED: &str = "it computes something that vectors cannot";

pub struct Widener<'a, 'b> {
    b: Builder<'b>,
    plan: &'a Plan<'a>,
    /// The first address of each stream.
    firsts: &'a [Value],
    setup: Block,
    /// How many iterations are done.
    index: Value,
    /// Each scalar's vector, by the type of its lanes.
    vectors: FxHashMap<(Value, Type), Value>,
    /// The lanes that run each block that not all do.
    masks: FxHashMap<Block, Value>,
    register: u32,
    cost: u32,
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
        Widener {
            b,
            plan,
            firsts,
            setup,
            index,
            vectors: FxHashMap::default(),
            masks: FxHashMap::default(),
            register,
            cost: 2,
        }
    }

    /// Gives what each reduction has gathered.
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
        plan.reductions.iter().map(total).collect()
    }

    /// The access of a stream's whole group, at the lowest address of this turn, without its type and value.
    fn group_access(&mut self, stream: &Stream) -> Inst {
        let mut inst = strip_promises(self.b.module, self.b.function[self.plan.streams[stream.leader].access]);
        let offset = self.b.op_int(Op::Mul, self.index, stream.stride);
        let address = self.b.op(Op::PtrAdd, [self.firsts[stream.leader], offset]);
        inst.args[0] = self.b.offset(address, stream.stride.min(0) * i64::from(self.plan.lanes - 1));
        if stream.fields() > 1 { inst.with_payload(AccessId::NONE.0) } else { inst }
    }

    fn load(&mut self, stream: &Stream) {
        let (mut load, lanes, fields) = (self.group_access(stream), self.plan.lanes, stream.fields());
        let lane = load.ty;
        if stream.stride == 0 {
            load = Inst::new(Op::Splat, lane, [self.b.add(load)]);
        }
        // The fields' loads are equal, and become one later.
        let mut vector = self.add(Inst { ty: lane.vector(lanes * fields), ..load }, u32::from(stream.field == 0));
        if stream.stride < 0 {
            vector = self.shuffle([vector; 2], (0..lanes).rev(), 1);
        } else if fields > 1 {
            vector = self.shuffle([vector; 2], (0..lanes).map(|lane| lane * fields + stream.field), fields);
        }
        self.vectors.insert((stream.access, lane), vector);
    }

    fn store(&mut self, stream: &Stream) -> Result<()> {
        let (lanes, fields) = (self.plan.lanes, stream.fields());
        let mut members: Vec<&Stream> =
            self.plan.streams.iter().filter(|other| other.leader == stream.leader).collect();
        members.sort_by_key(|member| member.field);
        let values = members.iter().map(|member| self.whole(self.b.function[member.access].args[1]));
        let mut values = values.collect::<Result<Vec<_>>>()?;
        if fields > 2 {
            let pairs = [[values[0], values[1]], [values[2], values[fields as usize - 1]]];
            values = pairs.map(|pair| self.shuffle(pair, 0..2 * lanes, 0)).into();
        }
        let value = match values[..] {
            [left, right] => {
                self.shuffle([left, right], (0..lanes * fields).map(|at| at % fields * lanes + at / fields), fields)
            }
            _ if stream.stride < 0 => self.shuffle([values[0]; 2], (0..lanes).rev(), 1),
            _ => values[0],
        };
        let mut store = self.group_access(stream);
        store.args[1] = value;
        self.add(store, 1);
        Ok(())
    }

    /// Picks lanes of two vectors that interleave `fields` fields, or with 0 only joins them.
    fn shuffle(&mut self, sources: [Value; 2], mask: impl Iterator<Item = u32>, fields: u32) -> Value {
        let (mask, lane): (Vec<u32>, _) = (mask.collect(), self.b.ty(sources[0]).lane());
        let weight = match (fields, lane.bits()) {
            (0, _) => 0,
            (_, 32..) => 1,
            (2 | 4, _) => 2,
            (_, 16) => 4,
            _ => 9,
        };
        let shuffle = Inst::new(Op::Shuffle, lane.vector(mask.len() as u32), sources);
        self.add(shuffle.with_payload(self.b.module.masks.intern(&mask).0), weight)
    }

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
    fn blend(&mut self, phi: Value, lane: Type) -> Result<Value> {
        let (f, mut chosen) = (&*self.b.function, None);
        let (block, incoming): (_, Vec<_>) = (f.block_of(phi).ok_or(UNSUPPORTED)?, f.incoming(phi).collect());
        for (from, value) in incoming {
            let own = self.vector(value, lane)?;
            let Some(other) = chosen.replace(own) else { continue };
            let mask = self.edge_mask(from, block)?.ok_or(UNSUPPORTED)?;
            chosen = Some(self.add(Inst::new(Op::Select, self.b.ty(own), [mask, own, other]), 3));
        }
        chosen.ok_or(UNSUPPORTED)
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
    fn add(&mut self, inst: Inst, weight: u32) -> Value {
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

    fn splat(&mut self, scalar: Value) -> Value {
        let ty = self.b.ty(scalar).vector(self.plan.lanes);
        match self.b.function.as_word(scalar) {
            Some(word) => Datum::from_word(ty, word).to_constant(self.b.module, self.b.function),
            None => self.in_setup().cast(Op::Splat, ty, scalar),
        }
    }

    fn whole(&mut self, value: Value) -> Result<Value> {
        self.vector(value, self.b.ty(value))
    }

    /// The vector of `value`, truncated to `lane` if that is narrower.
    fn vector(&mut self, value: Value, lane: Type) -> Result<Value> {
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
            self.count(counter, lane)
        } else {
            self.compute(value, lane)?
        };
        self.vectors.insert((value, lane), vector);
        Ok(vector)
    }

    fn count(&mut self, counter: &Counter, lane: Type) -> Value {
        let (ty, body) = (lane.vector(self.plan.lanes), self.b.block);
        let steps =
            (0..ty.lanes()).map(|at| Lane::Word(counter.step.wrapping_mul(at.into()) as u64 & lane.mask())).collect();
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

    fn resize(&mut self, vector: Value, lane: Type, extension: Op) -> Value {
        let from = self.b.ty(vector);
        let op = if from.bits() > lane.bits() { Op::Trunc } else { extension };
        let steps = from.bits().max(8).ilog2().abs_diff(lane.bits().max(8).ilog2()).max(1);
        if from.lane() == lane {
            vector
        } else {
            self.add(Inst::new(op, from.with_lane(lane), [vector]), steps + u32::from(op != Op::ZExt))
        }
    }

    fn compute(&mut self, value: Value, lane: Type) -> Result<Value> {
        let inst = self.b.function[value];
        let ([a, b, _], ty) = (inst.args, lane.vector(self.plan.lanes));
        let amount = matches!(inst.op, Op::Shl | Op::LShr | Op::AShr)
            .then(|| self.b.function.as_word(b))
            .flatten()
            .map(|amount| amount.min(64) as u32);
        let is_narrow = lane != inst.ty;
        match inst.op {
            _ if is_narrow && lane == Type::I1 => {}
            Op::Phi if self.b.function.block_of(value) != Some(self.plan.shape.header) => {
                return self.blend(value, lane);
            }
            Op::Trunc => return self.vector(a, lane),
            Op::ZExt | Op::SExt if self.b.ty(a).bits() >= lane.bits() => return self.vector(a, lane),
            Op::ZExt | Op::SExt => return self.whole(a).map(|source| self.resize(source, lane, inst.op)),
            // The bits that are asked for come from a little higher up.
            Op::LShr | Op::AShr if is_narrow && let Some(amount) = amount => {
                let enough = Type::int((lane.bits() + amount).next_power_of_two());
                if enough.bits() < inst.ty.bits() {
                    let (source, by) = (self.vector(a, enough)?, self.vector(b, enough)?);
                    let shifted = self.add(Inst::new(Op::LShr, self.b.ty(source), [source, by]), 1);
                    return Ok(self.resize(shifted, lane, Op::ZExt));
                }
            }
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl
                if inst.op != Op::Shl || amount.is_some_and(|amount| amount < lane.bits()) =>
            {
                let weight = if inst.op == Op::Mul { self.product_weight(&inst, lane) } else { 1 };
                let operands = [self.vector(a, lane)?, self.vector(b, lane)?];
                return Ok(self.add(Inst::new(inst.op, ty, operands), weight));
            }
            _ => {}
        }
        if is_narrow {
            return self.whole(value).map(|whole| self.resize(whole, lane, Op::ZExt));
        }
        let from = inst.op.is_pure().then(|| self.b.ty(a)).ok_or(UNSUPPORTED)?;
        let has_wide_integers = from == Type::I64 || lane == Type::I64;
        let weight = match inst.op {
            Op::LShr if amount.is_some() => 1,
            Op::AShr if amount.is_some() => {
                if matches!(lane, Type::I16 | Type::I32) {
                    1
                } else {
                    4
                }
            }
            Op::ICmp | Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::Abs if has_wide_integers => 8,
            Op::ICmp | Op::FCmp | Op::FpExt | Op::FpTrunc => 2,
            Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::Abs | Op::Select => 3,
            Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat if lane.bits() <= 16 => 1,
            Op::SIntToFp | Op::FpToSInt if !has_wide_integers => 1,
            Op::FAdd
            | Op::FSub
            | Op::FMul
            | Op::FDiv
            | Op::FMulAdd
            | Op::FNeg
            | Op::FAbs
            | Op::Sqrt
            | Op::Bitcast
            | Op::Freeze => 1,
            _ => return Err(UNSUPPORTED),
        };
        let mut args = inst.args;
        for operand in &mut args[..inst.op.fixed_operands().unwrap_or(0)] {
            *operand = self.whole(*operand)?;
        }
        Ok(self.add(Inst { ty, args, flags: inst.flags & Flags::FAST_MATH, ..inst }, weight))
    }

    /// Only 16-bit lanes, and products of what was that narrow, multiply in one instruction everywhere.
    fn product_weight(&self, product: &Inst, lane: Type) -> u32 {
        let f = &*self.b.function;
        let was_short =
            |&operand: &Value| matches!(f[operand].op, Op::ZExt | Op::SExt) && f.ty(f[operand].args[0]).bits() <= 16;
        match lane.bits() {
            16 => 1,
            32 if product.args[..2].iter().all(was_short) => 2,
            64 => 8,
            _ => 5,
        }
    }
}
