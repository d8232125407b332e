//! Operations on vectors of any shape: in registers where the target can, and otherwise lane by lane.

use planish_ir::{BytesId, Flags, Inst, IntCond, Kind, MaskId, Op, Type, Value};
use smallvec::SmallVec;

use super::float::is_half;
use super::parts::Shape;
use super::shuffle::Source;
use super::{Lowering, SIGN_BITS, Values};

impl Lowering<'_> {
    pub(super) fn lower_vector(&mut self, inst: Inst) -> Option<Value> {
        let [first, second, third] = inst.args;
        Some(match inst.op {
            Op::ExtractLane => self.lower_extract(first, second),
            Op::InsertLane => self.lower_insert(first, second, third),
            Op::Splat => self.lower_splat(inst.ty, first),
            Op::Shuffle => self.lower_shuffle(inst, &self.ir.module.masks[MaskId(inst.payload())]),
            Op::Reduce => self.lower_reduce(inst),
            _ => self.lower_lanewise(inst).unwrap_or_else(|| self.scalarize(inst)),
        })
    }

    fn lower_lanewise(&mut self, inst: Inst) -> Option<Value> {
        let operands = &inst.args[..inst.op.fixed_operands()?];
        let (to, from) = (inst.ty, self.ty(operands[usize::from(inst.op == Op::Select)]));
        match (self.limits.shape(from), self.limits.shape(to), inst.op) {
            (Shape::Lanes, ..) | (_, Shape::Lanes, _) => None,
            (Shape::Mask, ..) | (_, Shape::Mask, Op::Trunc) => self.lower_mask_operation(inst),
            // Nothing takes advantage of poison any more.
            (.., Op::Freeze) => {
                Some(if self.function()[operands[0]].op.is_constant() && !self.is_constant(operands[0]) {
                    self.int(to, 0)
                } else {
                    operands[0]
                })
            }
            (.., Op::PtrToInt | Op::IntToPtr) => {
                let parts = self.parts(operands[0]);
                Some(self.join(to, &parts))
            }
            (.., Op::PtrAdd) => {
                let address = self.as_int(operands[0]);
                let sum = self.op(Op::Add, [address, operands[1]]);
                Some(self.int_as(to, sum))
            }
            (.., Op::Select) if !self.ty(operands[0]).is_vector() => Some(self.on_each_part(inst)),
            (.., Op::Select) => {
                let mask = self.mask_as(operands[0], to.as_int());
                self.in_registers(Inst { args: [mask, operands[1], operands[2]], ..inst })
            }
            (.., Op::FpExt | Op::FpTrunc)
                if matches!((from.lane(), to.lane()), (Type::F16, Type::F32) | (Type::F32, Type::F16)) =>
            {
                self.in_registers(inst)
            }
            (.., op) if op.is_cast() && (is_half(from) || is_half(to)) => None,
            _ if is_half(from) => self.expand_float(inst).or_else(|| self.lower_float(inst)),
            (.., Op::ICmp | Op::FCmp) => {
                let mask = self.in_registers(Inst { ty: from.as_int(), ..inst })?;
                Some(self.join(to, &[mask]))
            }
            (.., Op::Trunc) => Some(
                self.narrow_idiom(to, operands[0]).unwrap_or_else(|| self.truncate_lanes(operands[0], to, inst.flags)),
            ),
            (_, Shape::Mask, _) => self.expand_integer(inst).or_else(|| self.expand_vector_conversion(inst)),
            _ => self.in_registers(inst).or_else(|| self.expand_lanewise(inst)),
        }
    }

    fn expand_lanewise(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [left, right, _]) = (inst.ty, inst.args);
        match inst.op {
            Op::Shl if self.is_constant(right) && self.uniform(right).is_none() => {
                let one = self.int(ty, 1);
                let factor = self.op(Op::Shl, [one, right]);
                Some(self.op(Op::Mul, [left, factor]))
            }
            // Each bit of the amount decides on a shift by a constant.
            Op::Shl | Op::LShr | Op::AShr
                if self.uniform(right).is_none() && (ty.bits() <= 16 || self.is_constant(right)) =>
            {
                Some((0..ty.bits().ilog2()).fold(left, |value, bit| {
                    let own_bit = self.op_int(Op::Shl, right, (ty.bits() - 1 - bit).into());
                    let (is_set, shifted) =
                        (self.icmp_int(IntCond::Slt, own_bit, 0), self.op_int(inst.op, value, 1 << bit));
                    self.select(is_set, shifted, value)
                }))
            }
            Op::SwapBytes if ty.bytes() <= Type::MAX_LANES => {
                let bytes = self.bitcast(Type::I8.vector(ty.bytes()), left);
                let swapped = self.shuffle(bytes, bytes, (0..ty.bytes()).map(|byte| byte ^ (ty.lane().bytes() - 1)));
                Some(self.bitcast(ty, swapped))
            }
            Op::UMulHi | Op::SMulHi if ty.bits() == self.limits.word.bits() => None,
            op if op.is_cast() => self.expand_vector_conversion(inst),
            _ if ty.kind() == Kind::Int => self.divide_by_constant(inst).or_else(|| self.expand_integer(inst)),
            _ => self.expand_float(inst),
        }
    }

    /// Does an operation, whose operands and result are all in registers, in the widest pieces that the target takes.
    fn in_registers(&mut self, inst: Inst) -> Option<Value> {
        let operands = &inst.args[..inst.op.fixed_operands()?];
        let Shape::Registers { part, .. } = self.limits.shape(inst.ty) else { return None };
        let widest_lane =
            Type::int(operands.iter().fold(inst.ty.bits(), |bits, &operand| bits.max(self.ty(operand).bits())));
        let (total, least) = (inst.ty.lanes(), self.limits.narrowest_vector / widest_lane.bits());
        let sources: SmallVec<_, 3> = operands.iter().map(|&operand| self.sources(operand)).collect();
        let widths =
            std::iter::successors(Some(self.limits.register(widest_lane, total).lanes()), |lanes| Some(lanes / 2));
        widths.take_while(|&lanes| lanes >= least).find_map(|lanes| {
            let mut results: SmallVec<Source, 32> = SmallVec::new();
            for start in (0..total).step_by(lanes as usize) {
                let range = start as usize..total.min(start + lanes) as usize;
                let mut piece = Inst { ty: self.limits.register(part.lane(), lanes), ..inst };
                for (operand, sources) in piece.args.iter_mut().zip(&sources) {
                    let register = self.limits.register(self.ty(sources[0].register).lane(), lanes);
                    *operand = self.gather(register, &sources[range.clone()], Flags::empty());
                }
                let register = self.native(piece)?;
                results.extend((0..range.len() as u32).map(|lane| Source { register, lane }));
            }
            Some(self.assemble(inst.ty, &results, Flags::empty()))
        })
    }

    /// Computes in the narrow type `to` a truncated value that is the high half of a product, or a mean.
    fn narrow_idiom(&mut self, to: Type, value: Value) -> Option<Value> {
        let [whole, count, _] = self.made_by(Op::LShr, value).or(self.made_by(Op::AShr, value))?;
        let count = self.uniform(count)?;
        let narrow =
            |ir: &Self, op, operand| ir.made_by(op, operand).map(|args| args[0]).filter(|&narrow| ir.ty(narrow) == to);
        if let Some([left, right, _]) =
            self.made_by(Op::Mul, whole).filter(|_| count == to.bits().into() && matches!(count, 16 | 32))
        {
            return [(Op::ZExt, Op::UMulHi), (Op::SExt, Op::SMulHi)].into_iter().find_map(|(extension, op)| {
                let factors = [narrow(self, extension, left)?, narrow(self, extension, right)?];
                Some(self.op(op, factors))
            });
        }
        let [left, right, _] = self.made_by(Op::Add, whole).filter(|_| count == 1)?;
        let inner = |sum, other| self.made_by(Op::Add, sum).map(|[first, second, _]| [first, second, other]);
        let mut terms = inner(left, right).or(inner(right, left))?;
        terms.sort_by_key(|&term| self.is_constant(term));
        let operands = [narrow(self, Op::ZExt, terms[0])?, narrow(self, Op::ZExt, terms[1])?];
        (self.uniform(terms[2])? == 1).then(|| {
            let (either, different) = (self.op(Op::Or, operands), self.op(Op::Xor, operands));
            let half = self.op_int(Op::LShr, different, 1);
            self.op(Op::Sub, [either, half])
        })
    }

    /// Halves the lanes, step by step, by keeping the even ones of a vector with twice as many.
    fn truncate_lanes(&mut self, mut value: Value, to: Type, mut flags: Flags) -> Value {
        if to.bits() == 8 && self.ty(value).bits() > 16 && !flags.intersects(Flags::NSW | Flags::NUW) {
            (value, flags) = (self.op_int(Op::And, value, 0xff), Flags::NUW);
        }
        while self.ty(value).bits() > to.bits() {
            let narrower = to.with_lane(Type::int(self.ty(value).bits() / 2));
            let mut sources = self.sources(value);
            for source in &mut sources {
                let ty = narrower.vector(self.ty(source.register).lanes() * 2);
                *source = Source { register: self.bitcast(ty, source.register), lane: source.lane * 2 };
            }
            // What fits unsigned in a quarter of a lane also fits signed in half of it.
            let fits_signed = flags.contains(Flags::NUW) && narrower != to;
            value = self.assemble(narrower, &sources, if fits_signed { flags | Flags::NSW } else { flags });
        }
        value
    }

    /// A mask as a vector of integers of type `ty`, each all ones or all zeroes.
    pub(super) fn mask_as(&mut self, mask: Value, ty: Type) -> Value {
        let inst = self.function()[mask];
        if inst.op != Op::Nop {
            let bytes = if inst.op == Op::WideConst { &self.ir.module.bytes[BytesId(inst.payload())] } else { &[][..] };
            let is_set = |lane: u32| bytes.get(lane as usize / 8).is_some_and(|byte| byte >> (lane % 8) & 1 != 0);
            return self.constant_lanes(ty, |lane| if is_set(lane) { u128::MAX } else { 0 });
        }
        let part = self.parts(mask)[0];
        if self.ty(part).bits() >= ty.bits() {
            return self.truncate_lanes(part, ty, Flags::NSW);
        }
        self.cast(Op::SExt, ty, part)
    }

    /// The type in which masks are best combined: that of the first one that is not constant.
    pub(super) fn common_mask_type(&mut self, masks: &[Value]) -> Type {
        let computed = masks.iter().find(|&&mask| self.function()[mask].op == Op::Nop);
        let part = self.parts(*computed.unwrap_or(&masks[0]))[0];
        self.ty(part)
    }

    /// An operation that takes a mask, or a truncation to one.
    fn lower_mask_operation(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [first, second, third]) = (inst.ty, inst.args);
        let op = match inst.op {
            Op::And | Op::Mul | Op::UMin | Op::SMax => Op::And,
            Op::Or | Op::UMax | Op::SMin => Op::Or,
            Op::Xor | Op::Add | Op::Sub => Op::Xor,
            Op::Freeze => {
                let parts = self.parts(first);
                return Some(self.join(ty, &parts));
            }
            Op::SExt => return Some(self.mask_as(first, ty)),
            Op::ZExt => {
                let mask = self.mask_as(first, ty);
                return Some(self.op_int(Op::And, mask, 1));
            }
            Op::Trunc => {
                let low_bit = self.op_int(Op::And, first, 1);
                return Some(self.icmp_int(IntCond::Eq, low_bit, 1));
            }
            Op::Select => {
                let condition = if self.ty(first).is_vector() { first } else { self.cast(Op::Splat, ty, first) };
                let part = self.common_mask_type(&[second, third, condition]);
                let [if_true, if_false] = [second, third].map(|mask| self.mask_as(mask, part));
                let chosen = self.select(condition, if_true, if_false);
                return Some(self.join(ty, &[chosen]));
            }
            Op::ICmp if inst.int_cond().is_equality() => {
                let differs = self.op(Op::Xor, [first, second]);
                return Some(if inst.int_cond() == IntCond::Eq { self.not(differs) } else { differs });
            }
            _ => return self.expand_vector_conversion(inst),
        };
        let part = self.common_mask_type(&[first, second]);
        let operands = [first, second].map(|mask| self.mask_as(mask, part));
        let result = self.op(op, operands);
        Some(self.join(ty, &[result]))
    }

    fn lower_reduce(&mut self, inst: Inst) -> Value {
        let (op, mut vector) = (inst.reduction(), inst.args[0]);
        if self.limits.shape(self.ty(vector)) == Shape::Mask {
            let bits = self.bitcast(Type::int(self.ty(vector).lanes()), vector);
            return match op {
                Op::And | Op::Mul | Op::UMin | Op::SMax => self.icmp_int(IntCond::Eq, bits, -1),
                Op::Or | Op::UMax | Op::SMin => self.icmp_int(IntCond::Ne, bits, 0),
                _ => {
                    let count = self.op(Op::CountOnes, [bits]);
                    self.resize(count, Type::I1, false)
                }
            };
        }
        let step = |ir: &mut Self, left, right| {
            ir.build(Inst::new(op, ir.ty(left), [left, right]).with_flags(inst.flags & Flags::FAST_MATH))
        };
        while let lanes @ 2.. = self.ty(vector).lanes()
            && lanes.is_multiple_of(2)
            && (lanes > 2 || matches!(op, Op::Add | Op::And | Op::Or | Op::Xor))
        {
            // The last step keeps two lanes, so that it too stays in a register.
            let [low, high] = [0, lanes / 2].map(|start| {
                self.shuffle(vector, vector, (start..start + lanes / 2).chain((lanes == 2).then_some(start)))
            });
            vector = step(self, low, high);
            if lanes == 2 {
                return self.extract(vector, 0);
            }
        }
        let lanes = self.lanes(vector);
        lanes[1..].iter().fold(lanes[0], |total, &lane| step(self, total, lane))
    }

    /// Does an operation on each lane by itself.
    pub(super) fn scalarize(&mut self, inst: Inst) -> Value {
        let operands = &inst.args[..inst.op.fixed_operands().unwrap_or(0)];
        self.map_lanes(inst.ty, operands, |ir, lanes| {
            let mut step = Inst { ty: inst.ty.lane(), ..inst };
            step.args[..lanes.len()].copy_from_slice(lanes);
            ir.build(step)
        })
    }

    /// Computes each lane of a value of type `ty` from the same lane of each operand. A scalar serves for all lanes.
    pub fn map_lanes(
        &mut self,
        ty: Type,
        operands: &[Value],
        mut compute: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Value {
        let lane = |position| {
            let lane_of =
                |&operand: &Value| if self.ty(operand).is_vector() { self.extract(operand, position) } else { operand };
            let lanes: Values = operands.iter().map(lane_of).collect();
            compute(self, &lanes)
        };
        let lanes: Values = (0..ty.lanes()).map(lane).collect();
        self.join_lanes(ty, &lanes)
    }

    pub(super) fn vector_to_integer(&mut self, to: Type, vector: Value) -> Value {
        let from = self.ty(vector);
        let pieces = match self.limits.shape(from) {
            Shape::Mask => self.sign_bits(vector),
            Shape::Registers { .. } => {
                let word = if self.limits.is_legal(to) { to } else { self.limits.leaf_types(to)[0] };
                let mut words = Values::new();
                for register in self.parts(vector) {
                    let register = self.bitcast(word.vector(self.ty(register).total_bits() / word.bits()), register);
                    let wanted = to.bits().div_ceil(word.bits()) - words.len() as u32;
                    words.extend((0..self.ty(register).lanes().min(wanted)).map(|lane| self.extract(register, lane)));
                }
                let value = self.join(to, &words);
                return self.normalize(value);
            }
            _ => self.lanes(vector).into_iter().map(|lane| self.as_int(lane)).collect(),
        };
        let (mut value, mut offset) = (self.int(to, 0), 0);
        for piece in pieces {
            let resized = self.resize(piece, to, false);
            let placed = self.op_int(Op::Shl, resized, offset);
            (value, offset) = (self.op(Op::Or, [value, placed]), offset + i64::from(self.ty(piece).bits()));
        }
        value
    }

    /// The lanes of a mask, as the bits of integers that each hold a run of them.
    fn sign_bits(&mut self, mask: Value) -> Values {
        let mut part = self.parts(mask)[0];
        // Narrowing costs less than joining the bits of several registers.
        while self.ty(part).bits() == 16 || (self.ty(part).bits() > 8 && self.parts(part).len() > 1) {
            let narrower = self.ty(part).with_lane(Type::int(self.ty(part).bits() / 2));
            part = self.truncate_lanes(part, narrower, Flags::NSW);
        }
        let sources = self.sources(part);
        let Shape::Registers { part: widest, .. } = self.limits.shape(self.ty(part)) else { return self.lanes(mask) };
        let widths = [widest, self.limits.register(widest.lane(), 1)];
        let attempt = |ty: Type| {
            let run = |run: &[Source]| {
                let register = self.gather(ty, run, Flags::empty());
                let bits = self.native(Inst::new(Op::Reduce, Type::I32, [register]).with_aux(SIGN_BITS as u8))?;
                let flags = if run.len() == ty.lanes() as usize { Flags::NUW } else { Flags::empty() };
                let piece = Inst::new(Op::Trunc, Type::int(run.len() as u32), [bits]).with_flags(flags);
                Some(if run.len() == 32 { bits } else { self.build(piece) })
            };
            sources.chunks(ty.lanes() as usize).map(run).collect()
        };
        widths.into_iter().find_map(attempt).unwrap_or_else(|| self.lanes(mask))
    }

    pub(super) fn integer_to_vector(&mut self, to: Type, value: Value) -> Value {
        match self.limits.shape(to) {
            Shape::Registers { part, .. } => {
                let words = self.parts(value);
                let ty = self.ty(words[0]).vector(part.total_bits() / self.ty(words[0]).bits());
                let register = |words: &[Value]| {
                    let register = self.join_lanes(ty, words);
                    self.bitcast(part, register)
                };
                let parts: Values = words.chunks(ty.lanes() as usize).map(register).collect();
                self.join(to, &parts)
            }
            Shape::Mask => {
                // Each lane gets a copy of the piece of the integer that holds its bit.
                let ty = self.limits.usual_mask(to);
                let count = to.lanes().div_ceil(ty.bits()).max(2);
                let pieces = self.resize(value, Type::int(count * ty.bits()), false);
                let pieces = self.bitcast(ty.vector(count), pieces);
                let copies = self.shuffle(pieces, pieces, (0..to.lanes()).map(|lane| lane / ty.bits()));
                let bits = self.constant_lanes(ty, |lane| 1 << (lane % ty.bits()));
                let own = self.op(Op::And, [copies, bits]);
                self.icmp(IntCond::Eq, own, bits)
            }
            _ => {
                let lane = |position: u32| {
                    let shifted = self.op_int(Op::LShr, value, (position * to.bits()).into());
                    let bits = self.resize(shifted, to.as_int(), false);
                    self.int_as(to.lane(), bits)
                };
                let lanes: Values = (0..to.lanes()).map(lane).collect();
                self.join_lanes(to, &lanes)
            }
        }
    }
}
