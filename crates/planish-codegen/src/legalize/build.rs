//! Builds instructions of any type, folding the trivial ones and legalizing the rest.

use planish_ir::eval::{self, Datum};
use planish_ir::{
    AccessId, Align, Block, BytesId, Flags, FloatCond, Function, Inst, IntCond, Loc, Module, Op, Type, Value,
};
use smallvec::SmallVec;

use super::{Lowering, Values};

/// The lowest `bits` bits.
pub(super) fn low_bits(bits: u32) -> u128 {
    u128::MAX.checked_shr(128 - bits.min(128)).unwrap_or(0)
}

impl<'a> Lowering<'a> {
    /// The value of an instruction with a fixed number of operands.
    pub fn build(&mut self, mut inst: Inst) -> Value {
        let count = inst.op.fixed_operands().unwrap_or(0);
        if inst.op.is_commutative() && self.is_constant(inst.args[0]) {
            inst.args.swap(0, 1);
        }
        if inst.op.is_pure()
            && let Some(simpler) = self.fold(inst, count).or_else(|| self.identity(inst))
        {
            return simpler;
        }
        let is_legal = |ty| self.limits.is_legal(ty);
        let has_legal_types = is_legal(inst.ty) && inst.args[..count].iter().all(|&operand| is_legal(self.ty(operand)));
        has_legal_types.then(|| self.native(inst)).flatten().unwrap_or_else(|| self.lower(inst))
    }

    /// Places an instruction with legal types, if the target selects it.
    pub(super) fn native(&mut self, inst: Inst) -> Option<Value> {
        let operands = &inst.args[..inst.op.fixed_operands().unwrap_or(0)];
        if !self.target.selects(self.ir.module, self.ir.function, &inst, operands) {
            return None;
        }
        // An operation on floats may stand for a constrained one, so it is neither shared nor folded.
        if !inst.op.is_pure() || inst.op.is_on_floats() {
            return Some(self.ir.add(inst));
        }
        Some(*self.tables.built.entry((self.ir.block, inst.at(Loc::NONE))).or_insert_with(|| self.ir.add(inst)))
    }

    pub(super) fn fold(&mut self, inst: Inst, count: usize) -> Option<Value> {
        let operands = &inst.args[..count];
        if inst.op.is_on_floats() || !operands.iter().all(|&operand| self.is_constant(operand)) {
            return None;
        }
        let (inst, module) = (inst.with_flags(Flags::empty()), self.ir.module);
        if inst.ty.fits_word() && operands.iter().all(|&operand| self.ty(operand).fits_word()) {
            let word =
                |position| operands.get(position).and_then(|&operand| self.ir.function.as_word(operand)).unwrap_or(0);
            let word = eval::words(&inst, self.ty(operands[0]), [word(0), word(1), word(2)]).unwrap_or(0);
            return Some(self.ir.function.word_constant(inst.ty, word));
        }
        let constant = |&operand| Datum::of_constant(module, &self.ir.function[operand]);
        let data: SmallVec<Datum, 3> = operands.iter().map(constant).collect::<Option<_>>()?;
        let result = eval::evaluate(module, &inst, &data.iter().collect::<SmallVec<_, 3>>());
        Some(result.unwrap_or_else(|_| Datum::poison(inst.ty)).to_constant(module, self.ir.function))
    }

    fn identity(&mut self, inst: Inst) -> Option<Value> {
        let [left, right, third] = inst.args;
        let constant = match inst.op {
            Op::Select if right == third => return Some(right),
            Op::Select => {
                return self.uniform(left).map(|condition| if condition != 0 { right } else { third });
            }
            Op::Bitcast if self.ty(left) == inst.ty => return Some(left),
            Op::Trunc | Op::Bitcast => {
                let inner = self.ir.function[left];
                let undoes = if inst.op == Op::Trunc {
                    matches!(inner.op, Op::ZExt | Op::SExt)
                } else {
                    inner.op == Op::Bitcast
                };
                let is_whole = undoes && (inst.op == Op::Bitcast || !inst.ty.is_vector());
                return (is_whole && self.ty(inner.args[0]) == inst.ty).then_some(inner.args[0]);
            }
            Op::And | Op::Or if left == right => return Some(left),
            Op::Shl | Op::LShr | Op::AShr if self.uniform(left) == Some(0) => return Some(left),
            op if (Op::Add..=Op::SSubOverflow).contains(&op) => self.uniform(right)?,
            _ => return None,
        };
        let is_ones = inst.ty.bits() <= 128 && constant == low_bits(inst.ty.bits());
        match (inst.op, constant) {
            (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr, 0) | (Op::Mul | Op::UDiv, 1) => {
                Some(left)
            }
            (Op::And | Op::Mul | Op::UMulHi | Op::SMulHi, 0) => Some(right),
            (Op::UAddOverflow | Op::USubOverflow, 0) | (Op::UMulHi, 1) => Some(self.int(inst.ty, 0)),
            (Op::And, _) if inst.ty.fits_word() && self.possible_bits(left) & constant as u64 == 0 => {
                Some(self.int(inst.ty, 0))
            }
            (Op::And, _) if is_ones || (inst.ty.fits_word() && self.possible_bits(left) & !constant as u64 == 0) => {
                Some(left)
            }
            (Op::Or, _) if is_ones => Some(right),
            _ => None,
        }
    }

    /// The operands of `value`, if it is known to be the result of `op` on them.
    pub(super) fn made_by(&self, op: Op, value: Value) -> Option<[Value; 3]> {
        let inst = self.tables.origins.get(&value).unwrap_or(&self.ir.function[value]);
        (inst.op == op).then_some(inst.args)
    }

    /// The bits that may be set in an integer of at most a word, by a short look at how it is made.
    fn possible_bits(&self, value: Value) -> u64 {
        let (function, ty) = (&*self.ir.function, self.ty(value));
        let inner = if function[value].op == Op::ZExt { function[value].args[0] } else { value };
        let mask = (function[inner].op == Op::And).then(|| function.as_word(function[inner].args[1])).flatten();
        mask.unwrap_or(u64::MAX) & self.ty(inner).mask() & ty.mask()
    }

    pub fn module(&self) -> &'a Module {
        self.ir.module
    }

    pub fn function(&self) -> &Function {
        self.ir.function
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.ir.function.ty(value)
    }

    pub(super) fn is_constant(&self, value: Value) -> bool {
        matches!(self.ir.function[value].op, Op::Const | Op::WideConst)
    }

    /// The bits of a constant whose lanes are all equal, if they fit.
    pub fn uniform(&self, value: Value) -> Option<u128> {
        let inst = &self.ir.function[value];
        if inst.op != Op::WideConst {
            return self.ir.function.as_word(value).map(u128::from);
        }
        if inst.ty.is_vector() && !inst.ty.bits().is_multiple_of(8) {
            let lanes = Datum::of_constant(self.ir.module, inst)?.lanes;
            return lanes[0].word().filter(|_| lanes.iter().all(|lane| *lane == lanes[0])).map(u128::from);
        }
        let mut lanes = self.ir.module.bytes[BytesId(inst.payload())].chunks(inst.ty.lane().bytes() as usize);
        let first = lanes.next()?;
        let fits = lanes.all(|lane| lane == first) && first.iter().skip(16).all(|&byte| byte == 0);
        fits.then(|| first.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
    }

    /// The constant that has `value`, sign-extended or truncated, in each lane.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        if ty.bits() <= 128 { self.bits(ty, value as u128) } else { self.ir.int(ty, value) }
    }

    /// The constant that has `bits`, zero-extended or truncated, in each lane.
    pub fn bits(&mut self, ty: Type, bits: u128) -> Value {
        if ty.fits_word() {
            return self.ir.function.word_constant(ty, bits as u64);
        }
        self.constant_lanes(ty, |_| bits)
    }

    /// The constant whose lanes are given by their positions.
    pub fn constant_lanes(&mut self, ty: Type, lane: impl Fn(u32) -> u128) -> Value {
        let mut bytes: SmallVec<u8, 64> = SmallVec::from_elem(0, ty.bytes() as usize);
        for position in 0..ty.lanes() {
            let (bits, start) = (lane(position) & low_bits(ty.bits()), (position * ty.bits()) as usize);
            if start.is_multiple_of(8) {
                bytes[start / 8..].iter_mut().zip(bits.to_le_bytes()).for_each(|(to, from)| *to |= from);
            } else {
                let ones = (0..ty.bits().min(128) as usize).filter(|bit| bits >> bit & 1 != 0);
                ones.for_each(|bit| bytes[(start + bit) / 8] |= 1 << ((start + bit) % 8));
            }
        }
        self.ir.constant_from_bytes(ty, &bytes)
    }

    /// The integer with only one bit set in each lane.
    pub(super) fn single_bit(&mut self, ty: Type, bit: u32) -> Value {
        let one = self.int(ty, 1);
        self.op_int(Op::Shl, one, bit.into())
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.ir.function.undef(ty)
    }

    /// An operation whose result has the type of its first operand.
    pub fn op<const N: usize>(&mut self, op: Op, operands: [Value; N]) -> Value {
        self.build(Inst::new(op, self.ty(operands[0]), operands))
    }

    pub fn op_int(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.int(self.ty(left), right);
        self.op(op, [left, right])
    }

    /// An operation that gives a condition for each lane.
    pub fn test(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.build(Inst::new(op, self.ty(left).with_lane(Type::I1), [left, right]))
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.op_int(Op::Xor, value, -1)
    }

    pub fn negate(&mut self, value: Value) -> Value {
        let zero = self.int(self.ty(value), 0);
        self.op(Op::Sub, [zero, value])
    }

    /// All ones in each negative lane, and zero in the others.
    pub fn sign_fill(&mut self, value: Value) -> Value {
        self.op_int(Op::AShr, value, i64::from(self.ty(value).bits()) - 1)
    }

    pub fn cast(&mut self, op: Op, ty: Type, value: Value) -> Value {
        self.build(Inst::new(op, ty, [value]))
    }

    pub fn bitcast(&mut self, ty: Type, value: Value) -> Value {
        self.cast(Op::Bitcast, ty, value)
    }

    /// The bits of each lane, as an integer.
    pub fn as_int(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        self.cast(if ty.lane().is_pointer() { Op::PtrToInt } else { Op::Bitcast }, ty.as_int(), value)
    }

    /// The inverse of [`Lowering::as_int`].
    pub fn int_as(&mut self, ty: Type, value: Value) -> Value {
        self.cast(if ty.lane().is_pointer() { Op::IntToPtr } else { Op::Bitcast }, ty, value)
    }

    /// Truncates or extends each lane of an integer to that of `lane`.
    pub fn resize(&mut self, value: Value, lane: Type, signed: bool) -> Value {
        let ty = self.ty(value).with_lane(lane);
        match self.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.cast(Op::Trunc, ty, value),
            std::cmp::Ordering::Less => self.cast(if signed { Op::SExt } else { Op::ZExt }, ty, value),
        }
    }

    pub fn icmp(&mut self, cond: IntCond, left: Value, right: Value) -> Value {
        self.build(Inst::new(Op::ICmp, self.ty(left).with_lane(Type::I1), [left, right]).with_aux(cond as u8))
    }

    pub fn icmp_int(&mut self, cond: IntCond, left: Value, right: i64) -> Value {
        let right = self.int(self.ty(left), right);
        self.icmp(cond, left, right)
    }

    pub fn fcmp(&mut self, cond: FloatCond, left: Value, right: Value) -> Value {
        self.build(Inst::new(Op::FCmp, self.ty(left).with_lane(Type::I1), [left, right]).with_aux(cond.0))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.build(Inst::new(Op::Select, self.ty(if_true), [condition, if_true, if_false]))
    }

    pub fn offset(&mut self, pointer: Value, bytes: u64) -> Value {
        let base = self.ir.function[pointer];
        if base.op == Op::Symbol {
            return self.ir.function.constant(base.with_word(base.word().wrapping_add(bytes)));
        }
        self.ir.offset(pointer, bytes as i64)
    }

    pub fn load(&mut self, ty: Type, address: Value, align: Align) -> Value {
        self.load_at(ty, Access { address, align, flags: Flags::empty() }, 0)
    }

    pub fn store(&mut self, address: Value, value: Value, align: Align) {
        self.store_at(Access { address, align, flags: Flags::empty() }, 0, value);
    }

    pub(super) fn load_at(&mut self, ty: Type, access: Access, offset: u64) -> Value {
        let address = self.offset(access.address, offset);
        self.build(access.finish(Inst::new(Op::Load, ty, [address]), offset))
    }

    pub(super) fn store_at(&mut self, access: Access, offset: u64, value: Value) {
        let address = self.offset(access.address, offset);
        self.build(access.finish(Inst::new(Op::Store, Type::VOID, [address, value]), offset));
    }

    /// A piece of the frame for use within one rewrite. Those with the same `purpose` and size are shared.
    pub(super) fn scratch(&mut self, purpose: Scratch, bytes: u32) -> Access {
        let size = u64::from(bytes.next_power_of_two());
        let (align, function) = (Align::of(size.min(16)), &mut *self.ir.function);
        let known =
            self.tables.scratch_slots.iter().find(|&&(known, slot)| known == purpose && function[slot].word() == size);
        let address = known.map(|&(_, slot)| slot).unwrap_or_else(|| {
            let slot = function.add_slot(self.ir.module.ptr_type(), size, align);
            self.tables.scratch_slots.push((purpose, slot));
            slot
        });
        Access { address, align, flags: Flags::empty() }
    }

    /// Inserts a block at this position, lets `fill` build in it, and goes on after it. `fill` gets the block before.
    /// Returns the block that now ends the inserted code, and the block after.
    fn insert_block(&mut self, fill: impl FnOnce(&mut Self, Block)) -> (Block, Block) {
        let (before, next) = (self.ir.block, self.ir.next.expect("a rewrite builds before an instruction"));
        let (after, inside) = (self.ir.function.split_block(next), self.ir.function.add_block());
        self.ir.move_to_end(before);
        self.ir.jump(inside);
        self.ir.move_to_end(inside);
        self.ir.next = Some(self.ir.jump(after));
        fill(self, before);
        let last = self.ir.block;
        (self.ir.block, self.ir.next) = (after, Some(next));
        (last, after)
    }

    fn end_with_branch(&mut self, block: Block, condition: Value, targets: [Block; 2]) {
        let terminator = self.ir.function.terminator(block);
        self.ir.function[terminator] = Inst::new(Op::Branch, Type::VOID, [condition]).at(self.ir.loc);
        self.ir.function.set_edges(block, targets);
    }

    /// A loop that runs at least once. `step` maps the variables to their next values and whether to go on.
    /// Returns their last values.
    pub(super) fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        step: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let (mut result, mut again, mut header) = (initial, Value::NONE, Block::NONE);
        let (last, after) = self.insert_block(|ir, before| {
            header = ir.ir.block;
            let phis = initial.map(|value| ir.empty_phi(ir.ty(value)));
            (result, again) = step(ir, phis);
            for position in 0..N {
                ir.fill_phi(phis[position], &[(before, initial[position]), (ir.ir.block, result[position])]);
            }
        });
        self.end_with_branch(last, again, [header, after]);
        result
    }

    /// Runs `then` only if `condition` holds. Gives its result or else `otherwise`; both are `NONE` for no result.
    pub(super) fn when(&mut self, condition: Value, otherwise: Value, then: impl FnOnce(&mut Self) -> Value) -> Value {
        if let Some(known) = self.ir.function.as_word(condition) {
            return if known != 0 { then(self) } else { otherwise };
        }
        let (mut result, mut first, mut skipping) = (Value::NONE, Block::NONE, Block::NONE);
        let (last, after) = self.insert_block(|ir, before| {
            (first, skipping) = (ir.ir.block, before);
            result = then(ir);
        });
        self.end_with_branch(skipping, condition, [first, after]);
        let Some(otherwise) = otherwise.some() else { return Value::NONE };
        let phi = self.empty_phi(self.ty(otherwise));
        self.fill_phi(phi, &[(skipping, otherwise), (last, result)]);
        phi
    }

    /// A phi of any type at this position, which gets its operands from [`Lowering::fill_phi`].
    pub(super) fn empty_phi(&mut self, ty: Type) -> Value {
        let leaves: Values = self.limits.leaf_types(ty).into_iter().map(|leaf| self.ir.phi(leaf, [])).collect();
        self.join_leaves(ty, &mut leaves.into_iter())
    }

    pub(super) fn fill_phi(&mut self, phi: Value, incoming: &[(Block, Value)]) {
        let position = (self.ir.block, self.ir.next, self.ir.loc);
        let mut operands = Vec::with_capacity(incoming.len());
        for &(block, value) in incoming {
            self.move_before(self.ir.function.terminator(block));
            operands.push((block, self.leaves(value)));
        }
        (self.ir.block, self.ir.next, self.ir.loc) = position;
        for (position, leaf) in self.leaves(phi).into_iter().enumerate() {
            self.ir.function.set_incoming(leaf, operands.iter().map(|(block, leaves)| (*block, leaves[position])));
        }
    }
}

/// What a piece of the frame is for. A rewrite that holds one may call those that use a later kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scratch {
    /// The argument or result of a call at this position.
    Call(u32),
    Bitcast,
    VariableLane,
    ConstantLane,
}

/// Where a load or store goes, and how.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub address: Value,
    pub align: Align,
    pub flags: Flags,
}

impl Access {
    /// That of a memory operation's first operand.
    pub fn of(inst: &Inst) -> Access {
        Access { address: inst.args[0], align: inst.align(), flags: inst.flags }
    }

    fn finish(self, inst: Inst, offset: u64) -> Inst {
        inst.with_aux(self.align.at_offset(offset).0).with_flags(self.flags).with_payload(AccessId::NONE.0)
    }
}
