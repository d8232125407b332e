//! Moves lanes within and between vectors, and between vectors and scalars.

use planish_ir::{Flags, Inst, IntCond, MaskId, Op, POISON_LANE, Type, Value};
use smallvec::SmallVec;

use super::build::{Access, Scratch};
use super::parts::Shape;
use super::{Lowering, Values};

/// A lane of a legal vector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Source {
    pub register: Value,
    pub lane: u32,
}

impl Source {
    /// For a lane that may hold anything.
    const ANY: Source = Source { register: Value::NONE, lane: 0 };
}

type Sources = SmallVec<Source, 32>;

/// How many instructions to look through for the origin of a lane.
const MAX_SEARCH: usize = 32;

impl Lowering<'_> {
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let index = self.int(Type::I32, lane.into());
        self.lower_extract(vector, index)
    }

    pub fn insert(&mut self, vector: Value, value: Value, lane: u32) -> Value {
        let index = self.int(Type::I32, lane.into());
        self.build(Inst::new(Op::InsertLane, self.ty(vector), [vector, value, index]))
    }

    /// Picks lanes of two joined vectors. A position past their end gives any value.
    pub fn shuffle(&mut self, first: Value, second: Value, mask: impl IntoIterator<Item = u32>) -> Value {
        let mask: SmallVec<u32, 32> = mask.into_iter().collect();
        self.lower_shuffle(Inst::new(Op::Shuffle, self.ty(first).vector(mask.len() as u32), [first, second]), &mask)
    }

    pub fn lanes(&mut self, vector: Value) -> Values {
        (0..self.ty(vector).lanes()).map(|lane| self.extract(vector, lane)).collect()
    }

    /// The scalar or vector that starts with these lanes.
    pub fn join_lanes(&mut self, ty: Type, lanes: &[Value]) -> Value {
        match self.limits.shape(ty) {
            _ if !ty.is_vector() => lanes[0],
            Shape::Registers { part, .. } => {
                let register = |lanes: &[Value]| {
                    let start = self.undef(part);
                    lanes.iter().zip(0..).fold(start, |register, (&lane, position)| {
                        let lane = self.register_lane(lane);
                        self.insert(register, lane, position)
                    })
                };
                let parts: Values = lanes.chunks(part.lanes() as usize).map(register).collect();
                self.join(ty, &parts)
            }
            Shape::Mask => {
                let part = self.limits.usual_mask(ty);
                let lanes: Values = lanes.iter().map(|&lane| self.resize(lane, part, true)).collect();
                let part = self.join_lanes(part, &lanes);
                self.join(ty, &[part])
            }
            _ => self.join(ty, lanes),
        }
    }

    /// Registers hold pointers and 16-bit floats as integers.
    fn register_lane(&mut self, value: Value) -> Value {
        if matches!(self.ty(value), Type::F32 | Type::F64) { value } else { self.as_int(value) }
    }

    /// The scalar that a lane of a legal vector was made from, if that is near.
    fn origin(&mut self, Source { mut register, lane }: Source) -> Option<Value> {
        for _ in 0..MAX_SEARCH {
            let inst = self.function()[register];
            match inst.op {
                Op::Splat => return Some(inst.args[0]),
                Op::InsertLane if self.function().as_word(inst.args[2])? == lane.into() => return Some(inst.args[1]),
                Op::InsertLane => register = inst.args[0],
                Op::Undef | Op::Poison => return Some(self.int(inst.ty.lane(), 0)),
                Op::WideConst => {
                    let index = self.int(Type::I32, lane.into());
                    return self.fold(Inst::new(Op::ExtractLane, inst.ty.lane(), [register, index]), 2);
                }
                _ => break,
            }
        }
        None
    }

    /// The position that a constant index names. One past the end gives poison, so any position will do.
    fn known_position(&self, ty: Type, index: Value) -> Option<u32> {
        self.uniform(index).map(|position| position.min((ty.lanes() - 1).into()) as u32)
    }

    /// Stores a vector in the frame. Returns that place, and the place of one lane.
    fn spill_for_index(&mut self, vector: Value, index: Value) -> (Access, Access) {
        let ty = self.ty(vector);
        let purpose = if self.is_constant(index) { Scratch::ConstantLane } else { Scratch::VariableLane };
        let whole = self.scratch(purpose, ty.bytes());
        self.store_at(whole, 0, vector);
        let index = self.resize(index, self.limits.word, false);
        let index = self.op_int(Op::And, index, (ty.lanes().next_power_of_two() - 1).into());
        let offset = self.op_int(Op::Shl, index, ty.lane().bytes().ilog2().into());
        let address = self.op(Op::PtrAdd, [whole.address, offset]);
        (whole, Access { address, align: whole.align.at_offset(ty.lane().bytes().into()), ..whole })
    }

    /// Whether `index`, of any width, is `position`.
    fn is_at(&mut self, index: Value, position: usize) -> Value {
        let index = self.resize(index, Type::I32, false);
        self.icmp_int(IntCond::Eq, index, position as i64)
    }

    pub(super) fn lower_extract(&mut self, vector: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        let parts = self.parts(vector);
        match (self.limits.shape(ty), self.known_position(ty, index)) {
            (Shape::Mask, _) => {
                let lane = self.lower_extract(parts[0], index);
                self.resize(lane, Type::I1, false)
            }
            (Shape::Registers { part, .. }, Some(position)) => {
                let source =
                    Source { register: parts[(position / part.lanes()) as usize], lane: position % part.lanes() };
                let lane = self.read_lane(source);
                self.int_as(ty.lane(), lane)
            }
            (Shape::Registers { .. }, None) => {
                let (_, lane) = self.spill_for_index(vector, index);
                self.load_at(ty.lane(), lane, 0)
            }
            (_, Some(position)) => parts[position as usize],
            (_, None) => parts.iter().enumerate().fold(parts[0], |chosen, (position, &lane)| {
                let is_chosen = self.is_at(index, position);
                self.select(is_chosen, lane, chosen)
            }),
        }
    }

    fn read_lane(&mut self, source: Source) -> Value {
        let (ty, index) = (self.ty(source.register), self.int(Type::I32, source.lane.into()));
        let direct = Inst::new(Op::ExtractLane, ty.lane(), [source.register, index]);
        if let Some(lane) = self.origin(source).or_else(|| self.native(direct)) {
            return lane;
        }
        if self.is_divisible(ty) {
            let source = self.in_half(source);
            return self.read_lane(source);
        }
        let (_, lane) = self.spill_for_index(source.register, index);
        self.load_at(ty.lane(), lane, 0)
    }

    pub(super) fn lower_insert(&mut self, vector: Value, value: Value, index: Value) -> Value {
        let ty = self.ty(vector);
        let mut parts = self.parts(vector);
        match (self.limits.shape(ty), self.known_position(ty, index)) {
            (Shape::Mask, _) => {
                let lane = self.resize(value, self.ty(parts[0]), true);
                parts[0] = self.build(Inst::new(Op::InsertLane, self.ty(parts[0]), [parts[0], lane, index]));
            }
            (Shape::Registers { part, .. }, Some(position))
                if part != ty || self.uniform(index) != Some(position.into()) =>
            {
                let (register, lane) = (&mut parts[(position / part.lanes()) as usize], self.register_lane(value));
                *register = self.insert(*register, lane, position % part.lanes());
            }
            (Shape::Registers { .. }, Some(position)) if self.is_divisible(ty) => {
                let (mut halves, lanes) = ([0, 1].map(|which| self.half(vector, which)), ty.lanes() / 2);
                let half = &mut halves[(position / lanes) as usize];
                *half = self.insert(*half, value, position % lanes);
                return self.concatenate(halves[0], halves[1]);
            }
            (Shape::Registers { .. }, _) => {
                let (whole, lane) = self.spill_for_index(vector, index);
                self.store_at(lane, 0, value);
                return self.load_at(ty, whole, 0);
            }
            (_, Some(position)) => parts[position as usize] = value,
            (_, None) => parts.iter_mut().enumerate().for_each(|(position, lane)| {
                let is_chosen = self.is_at(index, position);
                *lane = self.select(is_chosen, value, *lane);
            }),
        }
        self.join(ty, &parts)
    }

    pub(super) fn lower_splat(&mut self, ty: Type, value: Value) -> Value {
        match self.limits.shape(ty) {
            Shape::Mask => {
                let part = self.limits.usual_mask(ty);
                let lane = self.resize(value, part, true);
                let part = self.cast(Op::Splat, part, lane);
                self.join(ty, &[part])
            }
            Shape::Registers { part, count } if part != ty => {
                let lane = self.register_lane(value);
                let registers: Values = SmallVec::from_elem(self.cast(Op::Splat, part, lane), count as usize);
                self.join(ty, &registers)
            }
            Shape::Registers { .. } if self.is_divisible(ty) => {
                let half = self.cast(Op::Splat, ty.vector(ty.lanes() / 2), value);
                self.concatenate(half, half)
            }
            _ => self.join_lanes(ty, &vec![value; ty.lanes() as usize]),
        }
    }

    pub(super) fn lower_shuffle(&mut self, inst: Inst, mask: &[u32]) -> Value {
        let (to, operands) = (inst.ty, [inst.args[0], inst.args[1]]);
        let from = self.ty(operands[0]);
        match (self.limits.shape(from), self.limits.shape(to)) {
            (Shape::Mask, Shape::Mask) => {
                let part = self.common_mask_type(&operands);
                let [first, second] = operands.map(|operand| self.mask_as(operand, part));
                // Even a lane that may be anything must be a valid one.
                let part = self.shuffle(
                    first,
                    second,
                    mask.iter().map(|&lane| if lane < 2 * from.lanes() { lane } else { 0 }),
                );
                self.join(to, &[part])
            }
            (Shape::Registers { .. }, Shape::Registers { .. }) => {
                let all: Sources = operands.into_iter().flat_map(|operand| self.sources(operand)).collect();
                let picked: Sources =
                    mask.iter().map(|&lane| all.get(lane as usize).copied().unwrap_or(Source::ANY)).collect();
                self.assemble(to, &picked, Flags::empty())
            }
            _ => {
                let pick = |&lane: &u32| self.extract(operands[usize::from(lane >= from.lanes())], lane % from.lanes());
                let lanes: Values = mask.iter().map(pick).collect();
                self.join_lanes(to, &lanes)
            }
        }
    }

    /// Where each lane of a vector in registers is.
    pub(super) fn sources(&mut self, vector: Value) -> Sources {
        let parts = self.parts(vector);
        let width = self.ty(parts[0]).lanes();
        (0..self.ty(vector).lanes())
            .map(|lane| Source { register: parts[(lane / width) as usize], lane: lane % width })
            .collect()
    }

    /// The vector in registers that has these lanes. `flags` are those of each `Shuffle` of two registers.
    pub(super) fn assemble(&mut self, ty: Type, sources: &[Source], flags: Flags) -> Value {
        let part = self.limits.leaf_types(ty)[0];
        let parts: Values = sources.chunks(part.lanes() as usize).map(|run| self.gather(part, run, flags)).collect();
        self.join(ty, &parts)
    }

    /// The legal vector that starts with these lanes.
    pub(super) fn gather(&mut self, ty: Type, sources: &[Source], flags: Flags) -> Value {
        let (mut sources, mut registers) = (Sources::from(sources), Values::new());
        sources.resize(ty.lanes() as usize, Source::ANY);
        for source in sources.iter_mut().filter(|source| **source != Source::ANY) {
            while self.ty(source.register).lanes() > ty.lanes() {
                *source = self.in_half(*source);
            }
            if matches!(self.function()[source.register].op, Op::Undef | Op::Poison) {
                *source = Source::ANY;
            } else if !registers.contains(&source.register) {
                registers.push(source.register);
            }
        }
        let mut wanted = sources.iter().zip(0..).filter(|(source, _)| **source != Source::ANY);
        let Some((&first, _)) = wanted.clone().next() else { return self.undef(ty) };
        let is_same_type = registers.iter().all(|&register| self.ty(register) == ty);
        let is_splat = self.function()[first.register].op == Op::Splat;
        if registers.len() == 1
            && is_same_type
            && (is_splat || wanted.clone().all(|(source, lane)| source.lane == lane))
        {
            return first.register;
        }
        if wanted.all(|(&source, _)| source == first || (is_splat && source.register == first.register))
            && let Some(scalar) = self.origin(first)
        {
            return self.cast(Op::Splat, ty, scalar);
        }
        if is_same_type && let Some(shuffled) = self.shuffle_registers(ty, &sources, &registers, flags) {
            return shuffled;
        }
        if self.is_divisible(ty) {
            let (low, high) = sources.split_at(sources.len() / 2);
            let [low, high] = [low, high].map(|half| self.gather(ty.vector(ty.lanes() / 2), half, flags));
            return self.concatenate(low, high);
        }
        let read = |&source: &Source| self.read_lane(if source == Source::ANY { first } else { source });
        let lanes: Values = sources.iter().map(read).collect();
        self.join_lanes(ty, &lanes)
    }

    /// Shuffles registers of the result's type, two at a time.
    fn shuffle_registers(&mut self, ty: Type, sources: &[Source], registers: &[Value], flags: Flags) -> Option<Value> {
        if registers.len() > 2 {
            let (early, _) = registers.split_at(registers.len().next_power_of_two() / 2);
            let [first, second] = [true, false].map(|is_early| {
                let own =
                    |&source: &Source| if early.contains(&source.register) == is_early { source } else { Source::ANY };
                self.gather(ty, &sources.iter().map(own).collect::<Sources>(), Flags::empty())
            });
            let in_place = |(source, lane): (&Source, u32)| match *source {
                Source::ANY => Source::ANY,
                _ => Source { register: if early.contains(&source.register) { first } else { second }, lane },
            };
            return Some(self.gather(ty, &sources.iter().zip(0..).map(in_place).collect::<Sources>(), Flags::empty()));
        }
        let position = |source: &Source| match *source {
            Source::ANY => POISON_LANE,
            Source { register, lane } => lane + if register == registers[0] { 0 } else { ty.lanes() },
        };
        let mask: SmallVec<u32, 32> = sources.iter().map(position).collect();
        self.native_shuffle(ty, [registers[0], registers[registers.len() - 1]], &mask, flags)
    }

    fn native_shuffle(&mut self, ty: Type, operands: [Value; 2], mask: &[u32], flags: Flags) -> Option<Value> {
        let inst = Inst::new(Op::Shuffle, ty, operands).with_payload(self.ir.module.masks.intern(mask).0);
        self.fold(inst, 2).or_else(|| self.native(inst.with_flags(flags)))
    }

    /// Whether the halves of a legal vector are legal too.
    fn is_divisible(&self, ty: Type) -> bool {
        ty.total_bits() > self.limits.narrowest_vector
    }

    fn in_half(&mut self, Source { register, lane }: Source) -> Source {
        let lanes = self.ty(register).lanes() / 2;
        Source { register: self.half(register, lane / lanes), lane: lane % lanes }
    }

    /// The low or high half of a legal vector.
    pub(super) fn half(&mut self, vector: Value, which: u32) -> Value {
        let inst = self.function()[vector];
        let ty = inst.ty.vector(inst.ty.lanes() / 2);
        let is_joined = || self.ir.module.masks[MaskId(inst.payload())].iter().copied().eq(0..inst.ty.lanes());
        match inst.op {
            Op::Undef | Op::Poison => self.undef(ty),
            Op::Splat => self.cast(Op::Splat, ty, inst.args[0]),
            Op::Shuffle if self.ty(inst.args[0]) == ty && is_joined() => inst.args[which as usize],
            _ => {
                let mask: SmallVec<u32, 32> = (which * ty.lanes()..).take(ty.lanes() as usize).collect();
                let half = self.native_shuffle(ty, [vector; 2], &mask, Flags::empty());
                half.expect("a target with vectors of two widths can halve the wider")
            }
        }
    }

    /// Joins two legal vectors into one of twice the width.
    pub(super) fn concatenate(&mut self, low: Value, high: Value) -> Value {
        let ty = self.ty(low).vector(self.ty(low).lanes() * 2);
        let joined =
            self.native_shuffle(ty, [low, high], &(0..ty.lanes()).collect::<SmallVec<u32, 32>>(), Flags::empty());
        joined.expect("a target with vectors of two widths can join the narrower")
    }
}
