//! Loads, stores, allocas and atomic operations.

use planish_ir::{AccessId, Align, Error, Flags, Function, Inst, IntCond, Op, Ordering, Result, Rmw, Type, Value};

use super::body::{Importer, malformed};
use super::values::Flat;
use crate::syntax::{ABSENT, ConstantKind, Instruction, Opcode, Operand, TypeId};

/// A store of a zero aggregate with more scalars than this fills memory instead.
const MOST_ZERO_STORES: u32 = 16;

impl Importer<'_> {
    #[inline]
    fn align_of(&self, instruction: &Instruction, ty: Type) -> Align {
        instruction.align.unwrap_or_else(|| self.types.layout.align(ty))
    }

    #[inline]
    pub fn load(&mut self, instruction: &Instruction, address: Operand) -> Result<Flat> {
        let address = self.scalar(address)?;
        let align = instruction.align.unwrap_or_else(|| self.types[instruction.ty].align);
        let access = match self.types.as_scalar(instruction.ty) {
            Some(ty) if instruction.attachments != ABSENT => self.access(instruction, ty),
            _ => AccessId::NONE,
        };
        self.build(instruction.ty, |importer, ty, offset| {
            let address = importer.add_constant_offset(address, offset as i64, Flags::INBOUNDS | Flags::NSW);
            let load = Inst::new(Op::Load, ty, [address]).with_aux(align.at_offset(offset).0);
            importer.ir.add(load.with_flags(instruction.access).with_payload(access.0))
        })
    }

    #[inline]
    pub fn store(&mut self, instruction: &Instruction, address: Operand, value: Operand) -> Result<Flat> {
        let address = self.scalar(address)?;
        let store = |address, value, align: Align, access: AccessId| {
            let store = Inst::new(Op::Store, Type::VOID, [address, value]).with_aux(align.0);
            store.with_flags(instruction.access).with_payload(access.0)
        };
        if let Some(constant) = self.constants.find(value)
            && let info = &self.types[constant.ty]
            && info.leaves > MOST_ZERO_STORES
            && matches!(constant.kind, ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison)
        {
            let (zero, size) = (self.ir.int(Type::I8, 0), self.ir.int(self.ir.module.size_type(), info.size as i64));
            let fill = Inst::new(Op::MemSet, Type::VOID, [address, zero, size]);
            self.ir.add(fill.with_aux(instruction.align.unwrap_or(info.align).0).with_flags(instruction.access));
            return Ok(Flat::Missing);
        }
        match self.flat(value)? {
            Flat::Scalar(value) => {
                let access = match instruction.attachments {
                    ABSENT => AccessId::NONE,
                    _ => self.access(instruction, Type::VOID),
                };
                self.ir.add(store(address, value, self.align_of(instruction, self.ir.ty(value)), access));
            }
            flat => {
                let values = self.leaves(&flat).to_vec();
                let (offsets, natural) = match flat {
                    Flat::Aggregate(aggregate) if aggregate.ty != TypeId::NONE => {
                        let leaves = self.types.leaves(aggregate.ty)?;
                        (leaves.iter().map(|leaf| leaf.1).collect(), self.types[aggregate.ty].align)
                    }
                    _ => self.struct_layout(&values),
                };
                let align = instruction.align.unwrap_or(natural);
                for (value, offset) in values.into_iter().zip(offsets) {
                    let address = self.add_constant_offset(address, offset as i64, Flags::INBOUNDS | Flags::NSW);
                    self.ir.add(store(address, value, align.at_offset(offset), AccessId::NONE));
                }
            }
        }
        Ok(Flat::Missing)
    }

    /// The offsets and the alignment of a struct with these fields.
    fn struct_layout(&self, fields: &[Value]) -> (Vec<u64>, Align) {
        let (mut end, mut greatest) = (0u64, Align::ONE);
        let place = |&field| {
            let align = self.types.layout.align(self.ir.ty(field));
            let offset = end.next_multiple_of(align.bytes());
            end = offset + u64::from(self.ir.ty(field).bytes()).next_multiple_of(align.bytes());
            greatest = greatest.max(align);
            offset
        };
        (fields.iter().map(place).collect(), greatest)
    }

    pub fn alloca(&mut self, instruction: &Instruction, count: Operand) -> Result<Value> {
        let (info, module) = (self.types.sized(instruction.ty)?, self.ir.module);
        let is_struct = !info.fields.is_empty();
        let align = instruction.align.unwrap_or(if is_struct { info.align.max(Align::of(8)) } else { info.align });
        let references = self.reference_offsets(instruction.ty, self.constants.word(count))?.0;
        let bytes = match self.constants.word(count) {
            Some(count) => {
                let size = info.size.checked_mul(count).filter(|size| size >> 47 == 0);
                let size = size.ok_or_else(|| Error::unsupported("an `alloca` of 128 TiB or more"))?;
                if self.ir.block == Function::ENTRY {
                    // Even an empty one has an address of its own.
                    let slot = self.ir.function.add_slot(module.ptr_type(), size.max(1), align);
                    self.ir.function[slot] = self.ir.function[slot].with_payload(references);
                    return Ok(slot);
                }
                self.ir.int(module.size_type(), size as i64)
            }
            None => {
                let count = self.scalar(count)?;
                let count = self.ir.resize(count, module.size_type(), false);
                if info.size == 1 { count } else { self.ir.op_int(Op::Mul, count, info.size as i64) }
            }
        };
        Ok(self
            .ir
            .add(Inst::new(Op::DynamicAlloca, module.ptr_type(), [bytes]).with_aux(align.0).with_payload(references)))
    }

    pub fn rare_memory_operation(&mut self, instruction: &Instruction, operands: &[Operand]) -> Result<Flat> {
        let align = |ty: Type| instruction.align.unwrap_or(Align::of(ty.bytes().into())).0;
        let inst = match (instruction.opcode, operands) {
            (Opcode::Fence, []) => Inst::new(Op::Fence, Type::VOID, []),
            (Opcode::VaArg, &[list]) => Inst::new(Op::VaArg, self.types.scalar(instruction.ty)?, [self.scalar(list)?]),
            (Opcode::AtomicRmw, &[address, value]) => {
                if usize::from(instruction.variant) >= Rmw::ALL.len() {
                    return Err(Error::unsupported("a wrapping, saturating, `fmaximum` or `fminimum` `atomicrmw`"));
                }
                let operands = [self.scalar(address)?, self.scalar(value)?];
                let ty = self.ir.ty(operands[1]);
                Inst::new(Op::AtomicRmw, ty, operands).with_aux(align(ty)).with_payload(instruction.variant.into())
            }
            (Opcode::CompareExchange, &[address, expected, new]) => {
                let operands = [self.scalar(address)?, self.scalar(expected)?, self.scalar(new)?];
                let failure = Flags::from_bits_retain(instruction.variant.into()).ordering();
                let ordering = match (instruction.access.ordering(), failure) {
                    (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
                    (success, failure) => success.max(failure),
                };
                let (ty, flags) = (self.ir.ty(operands[1]), (instruction.access - Flags::ORDERING) | ordering.into());
                let old =
                    self.ir.add(Inst::new(Op::CompareExchange, ty, operands).with_aux(align(ty)).with_flags(flags));
                let succeeded = self.ir.icmp(IntCond::Eq, old, operands[1]);
                return Ok(self.aggregate(TypeId::NONE, &[old, succeeded]));
            }
            _ => return Err(malformed(instruction)),
        };
        Ok(Flat::Scalar(self.ir.add(inst.with_flags(instruction.access))))
    }
}
