//! The instructions that only compute, and so may be constant expressions too.

use planish_ir::{Error, Flags, Inst, IntCond, Op, POISON_LANE, Result, Type, Value};
use smallvec::SmallVec;

use super::body::{Importer, malformed};
use super::values::{Aggregate, Flat};
use crate::syntax::metadata::kind;
use crate::syntax::{ConstantKind, Instruction, Opcode, Operand, Shape, TypeId};

pub mod binary {
    pub const ADD: u8 = 0;
    pub const SUB: u8 = 1;
    pub const MUL: u8 = 2;
    pub const XOR: u8 = 12;
}

pub mod cast {
    pub const TRUNC: u8 = 0;
    pub const ZEXT: u8 = 1;
    pub const PTR_TO_INT: u8 = 9;
    pub const INT_TO_PTR: u8 = 10;
    pub const BITCAST: u8 = 11;
    pub const ADDRESS_SPACE: u8 = 12;
    pub const PTR_TO_ADDRESS: u8 = 13;
}

#[inline]
pub fn fast_math(bits: u8) -> Flags {
    // The lowest bit is an old spelling of `fast`.
    if bits & 1 != 0 { Flags::FAST_MATH } else { Flags::from_bits_retain(u16::from(bits) << 7) }
}

#[inline]
fn flag_if(bits: u8, flag: Flags) -> Flags {
    if bits & 1 != 0 { flag } else { Flags::empty() }
}

/// `nuw` and `nsw` have the same bits in bitcode as here.
#[inline]
fn wrap_flags(bits: u8) -> Flags {
    Flags::from_bits_retain(u16::from(bits & 3))
}

impl Importer<'_> {
    pub fn compute(&mut self, instruction: &Instruction, operands: &[Operand]) -> Result<Flat> {
        let bits = instruction.flags;
        let inst = match (instruction.opcode, operands) {
            (Opcode::ElementPointer, [base, indices @ ..]) => {
                return self.element_pointer(instruction, *base, indices).map(Flat::Scalar);
            }
            (Opcode::Cast, &[value]) => return self.cast(instruction, value).map(Flat::Scalar),
            (Opcode::Binary, &[left, right]) => {
                use Op::*;
                let (left, right) = (self.scalar(left)?, self.scalar(right)?);
                let (ty, variant) = (self.ir.ty(left), instruction.variant as usize);
                let ops: &[Op] = match ty.lane().is_float() {
                    true => &[FAdd, FSub, FMul, Nop, FDiv, Nop, FRem],
                    false => &[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor],
                };
                let op = *ops.get(variant).filter(|&&op| op != Nop).ok_or_else(|| malformed(instruction))?;
                Inst::new(op, ty, [left, right]).with_flags(match op {
                    Add | Sub | Mul | Shl => wrap_flags(bits),
                    UDiv | SDiv | LShr | AShr => flag_if(bits, Flags::EXACT),
                    Or => flag_if(bits, Flags::DISJOINT),
                    URem | SRem | And | Xor => Flags::empty(),
                    _ => fast_math(bits),
                })
            }
            (Opcode::Compare, &[left, right]) => {
                const FIRST_INT_PREDICATE: u8 = 32;
                let (left, right) = (self.scalar(left)?, self.scalar(right)?);
                let (op, cond, flags) = match instruction.variant.checked_sub(FIRST_INT_PREDICATE) {
                    Some(cond) if usize::from(cond) < IntCond::ALL.len() => {
                        (Op::ICmp, cond, flag_if(bits, Flags::SAME_SIGN))
                    }
                    None if instruction.variant < 16 => (Op::FCmp, instruction.variant, fast_math(bits)),
                    _ => return Err(malformed(instruction)),
                };
                Inst::new(op, self.ir.ty(left).with_lane(Type::I1), [left, right]).with_aux(cond).with_flags(flags)
            }
            (Opcode::Negate, &[value]) => {
                let value = self.scalar(value)?;
                Inst::new(Op::FNeg, self.ir.ty(value), [value]).with_flags(fast_math(bits))
            }
            (Opcode::Select, &[condition, if_true, if_false]) => {
                let (condition, hint) = (self.scalar(condition)?, self.predictability(instruction));
                return self.leafwise([if_true, if_false], |ty, [if_true, if_false]| {
                    let flags = if ty.lane().is_float() { fast_math(bits) | hint } else { hint };
                    Inst::new(Op::Select, ty, [condition, if_true, if_false]).with_flags(flags)
                });
            }
            (Opcode::Freeze, &[value]) => return self.leafwise([value], |ty, value| Inst::new(Op::Freeze, ty, value)),
            (Opcode::ExtractValue, [aggregate, indices @ ..]) => {
                let (_, member) = self.member(*aggregate, indices)?;
                let is_scalar = member.ty.some().is_none_or(|ty| self.types.as_scalar(ty).is_some());
                return Ok(match self.buffers.leaves[member.range()] {
                    [value] if is_scalar => Flat::Scalar(value),
                    _ => Flat::Aggregate(member),
                });
            }
            (Opcode::InsertValue, [aggregate, value, indices @ ..]) => {
                let ((whole, member), value) = (self.member(*aggregate, indices)?, self.flat(*value)?);
                member.ty.some().map_or(Ok(()), |ty| self.expect_type(value, ty))?;
                let mut leaves = SmallVec::<Value, 8>::from(&self.buffers.leaves[whole.range()]);
                let replaced = &mut leaves[(member.start - whole.start) as usize..][..member.len as usize];
                replaced.iter_mut().zip(self.leaves(&value)).for_each(|(leaf, &new)| *leaf = new);
                return Ok(self.aggregate(whole.ty, &leaves));
            }
            (Opcode::ExtractElement, &[vector, index]) => {
                let (vector, index) = (self.scalar(vector)?, self.scalar(index)?);
                Inst::new(Op::ExtractLane, self.ir.ty(vector).lane(), [vector, index])
            }
            (Opcode::InsertElement, &[vector, lane, index]) => {
                let operands = [self.scalar(vector)?, self.scalar(lane)?, self.scalar(index)?];
                Inst::new(Op::InsertLane, self.ir.ty(operands[0]), operands)
            }
            (Opcode::Shuffle, &[left, right, mask]) => {
                let (left, right) = (self.scalar(left)?, self.scalar(right)?);
                let mask = self.shuffle_mask(mask).ok_or_else(|| malformed(instruction))?;
                let ty = self.ir.ty(left).vector(mask.len() as u32);
                Inst::new(Op::Shuffle, ty, [left, right]).with_payload(self.ir.module.masks.intern(&mask).0)
            }
            _ => return Err(malformed(instruction)),
        };
        Ok(Flat::Scalar(self.ir.add(inst)))
    }

    pub fn predictability(&self, instruction: &Instruction) -> Flags {
        let is_marked = self.body.attachments_of(instruction).any(|attachment| attachment.kind == kind::UNPREDICTABLE);
        flag_if(is_marked.into(), Flags::UNPREDICTABLE)
    }

    /// Applies an operation to each leaf of operands of one type.
    fn leafwise<const N: usize>(
        &mut self,
        operands: [Operand; N],
        op: impl Fn(Type, [Value; N]) -> Inst,
    ) -> Result<Flat> {
        let mut flats = [Flat::Missing; N];
        for (flat, operand) in flats.iter_mut().zip(operands) {
            *flat = self.flat(operand)?;
        }
        let len = self.leaves(&flats[0]).len();
        if flats.iter().any(|flat| self.leaves(flat).len() != len) {
            return Err(Error::new("the operands have different types"));
        }
        let mut results = SmallVec::<Value, 4>::new();
        for index in 0..len {
            let values = flats.map(|flat| self.leaves(&flat)[index]);
            results.push(self.ir.add(op(self.ir.ty(values[0]), values)));
        }
        Ok(match flats[0] {
            Flat::Aggregate(aggregate) => self.aggregate(aggregate.ty, &results),
            _ => Flat::Scalar(results[0]),
        })
    }

    /// An aggregate, and the part of it that `indices` lead to.
    fn member(&mut self, aggregate: Operand, indices: &[Operand]) -> Result<(Aggregate, Aggregate)> {
        let Flat::Aggregate(whole) = self.flat(aggregate)? else { return Err(Error::new("expected an aggregate")) };
        let mut part = whole;
        for &Operand(index) in indices {
            part = match part.ty.some() {
                Some(ty) => {
                    let (ty, _, before) = self.types.member(ty, index.into())?;
                    Aggregate { ty, start: part.start + before, len: self.types[ty].leaves }
                }
                None if index < part.len => Aggregate { ty: TypeId::NONE, start: part.start + index, len: 1 },
                None => return Err(Error::new(format_args!("the aggregate has no member {index}"))),
            };
        }
        Ok((whole, part))
    }

    fn shuffle_mask(&self, mask: Operand) -> Option<Vec<u32>> {
        let constant = self.constants.find(mask)?;
        let ty = self.types.as_scalar(constant.ty).filter(|ty| ty.is_vector() && ty.lane() == Type::I32)?;
        let bytes = self.constants.bytes(constant, ty)?;
        let is_poison = |index: usize| match &constant.kind {
            ConstantKind::Aggregate(lanes) => self.constants.is_undefined(lanes[index]),
            _ => self.constants.is_undefined(mask),
        };
        let lanes = bytes.as_chunks().0.iter().enumerate();
        Some(
            lanes.map(|(index, &lane)| if is_poison(index) { POISON_LANE } else { u32::from_le_bytes(lane) }).collect(),
        )
    }

    fn cast(&mut self, instruction: &Instruction, value: Operand) -> Result<Value> {
        use Op::*;
        let (value, to) = (self.scalar(value)?, self.types.scalar(instruction.ty)?);
        let from = self.ir.ty(value);
        let op = match instruction.variant {
            cast::PTR_TO_INT | cast::PTR_TO_ADDRESS if to.lane().is_int() => {
                let address = self.ir.cast(PtrToInt, to.with_lane(from.as_int()), value);
                return Ok(self.ir.resize(address, to, false));
            }
            cast::INT_TO_PTR if from.lane().is_int() => {
                let address = self.ir.resize(value, to.as_int(), false);
                return Ok(self.ir.cast(IntToPtr, to, address));
            }
            cast::BITCAST | cast::ADDRESS_SPACE if from == to => return Ok(value),
            // LLVM 23's byte types, which are integers to us, may hold pointers.
            cast::BITCAST if from.lane().is_pointer() && to == from.as_int() => PtrToInt,
            cast::BITCAST if to.lane().is_pointer() && from == to.as_int() => IntToPtr,
            cast::BITCAST | cast::ADDRESS_SPACE => Bitcast,
            variant => *[Trunc, ZExt, SExt, FpToUInt, FpToSInt, UIntToFp, SIntToFp, FpTrunc, FpExt]
                .get(variant as usize)
                .ok_or_else(|| Error::new(format_args!("cannot cast `{from}` to `{to}` in this way")))?,
        };
        let flags = match op {
            Trunc => wrap_flags(instruction.flags),
            ZExt | UIntToFp => flag_if(instruction.flags, Flags::NONNEGATIVE),
            FpTrunc | FpExt => fast_math(instruction.flags),
            _ => Flags::empty(),
        };
        Ok(self.ir.add(Inst::new(op, to, [value]).with_flags(flags)))
    }

    /// Adds the offsets in their order, since the flags speak of each partial sum. Neighbouring constants merge.
    fn element_pointer(&mut self, instruction: &Instruction, base: Operand, indices: &[Operand]) -> Result<Value> {
        let bits = instruction.flags;
        let no_wrap = flag_if(bits | bits >> 1, Flags::NSW) | flag_if(bits >> 2, Flags::NUW);
        let flags = no_wrap | flag_if(bits, Flags::INBOUNDS);
        let (mut pointer, mut offset, mut current) = (self.scalar(base)?, 0i64, instruction.ty);
        let mut stride = self.types.sized(current)?.size;
        for (position, &index) in indices.iter().enumerate() {
            match self.types[current].shape {
                _ if position == 0 => {}
                Shape::Array(element, _) => (current, stride) = (element, self.types[element].size),
                Shape::Scalar(vector) if vector.is_vector() => stride = vector.lane().bytes().into(),
                _ => {
                    let number = self.field_number(index, &mut pointer)?;
                    let (field, start, _) = self.types.member(current, number)?;
                    (current, offset) = (field, offset.wrapping_add(start as i64));
                    continue;
                }
            }
            if let Some((ty, word)) = self.constants.literal(index) {
                offset = offset.wrapping_add(ty.sign_extend(word).wrapping_mul(stride as i64));
                continue;
            }
            pointer = self.add_constant_offset(pointer, std::mem::take(&mut offset), flags);
            let mut index = self.scalar(index)?;
            if !self.ir.ty(index).lane().is_int() {
                return Err(Error::new("an index must be an integer"));
            }
            pointer = self.broadcast(pointer, self.ir.ty(index));
            index = self.broadcast(index, self.ir.ty(pointer));
            if stride == 0 {
                continue;
            }
            let ty = self.ir.ty(pointer).with_lane(self.ir.module.size_type());
            let mut bytes = self.ir.resize(index, ty, true);
            if stride > 1 {
                let (op, by) =
                    if stride.is_power_of_two() { (Op::Shl, stride.ilog2().into()) } else { (Op::Mul, stride) };
                let by = self.ir.int(ty, by as i64);
                bytes = self.ir.add(Inst::new(op, ty, [bytes, by]).with_flags(no_wrap));
            }
            pointer = self.ir.add(Inst::new(Op::PtrAdd, self.ir.ty(pointer), [pointer, bytes]).with_flags(flags));
        }
        Ok(self.add_constant_offset(pointer, offset, flags))
    }

    /// Gives a scalar as many lanes as `shape`, if that is a vector.
    #[inline]
    fn broadcast(&mut self, value: Value, shape: Type) -> Value {
        match shape.is_vector() && !self.ir.ty(value).is_vector() {
            true => self.ir.cast(Op::Splat, shape.with_lane(self.ir.ty(value)), value),
            false => value,
        }
    }

    /// An index that is a vector has the number in every lane, and makes `pointer` a vector too.
    #[inline]
    fn field_number(&mut self, index: Operand, pointer: &mut Value) -> Result<u64> {
        if let Some(number) = self.constants.word(index) {
            return Ok(number);
        }
        let lanes = self.shuffle_mask(index).ok_or_else(|| Error::new("a field's index must be a constant"))?;
        *pointer = self.broadcast(*pointer, Type::I32.vector(lanes.len() as u32));
        Ok(lanes[0].into())
    }

    #[inline]
    pub fn add_constant_offset(&mut self, pointer: Value, offset: i64, flags: Flags) -> Value {
        let base = self.ir.function[pointer];
        if offset == 0 {
            return pointer;
        } else if base.op == Op::Symbol {
            return self.ir.function.symbol_address(base.ty, base.symbol(), offset.wrapping_add(base.word() as i64));
        }
        let offset = self.ir.int(base.ty.with_lane(self.ir.module.size_type()), offset);
        self.ir.add(Inst::new(Op::PtrAdd, base.ty, [pointer, offset]).with_flags(flags))
    }
}
