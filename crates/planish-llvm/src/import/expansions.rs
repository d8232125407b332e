//! The intrinsics that become several operations.

use planish_ir::{Align, Convention, Error, Flags, FloatCond, Inst, IntCond, Kind, Op, Result, Type, Value};

use super::body::Importer;
use super::constants::write_bits;
use super::intrinsics::Intrinsic;
use crate::syntax::{FLOAT_PREDICATES, NodeId, Operand};

impl Importer<'_> {
    /// `None` if the operands do not suit the intrinsic.
    pub fn expand(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value], flags: Flags) -> Option<Value> {
        let ir = &mut self.ir;
        let reduce = |op: Op, vector| Inst::new(Op::Reduce, ty, [vector]).with_aux(op as u8).with_flags(flags);
        Some(match (intrinsic, operands) {
            (Intrinsic::ThreeWay(less), &[left, right]) => {
                let (above, below) = (ir.icmp(less.swapped(), left, right), ir.icmp(less, left, right));
                let (above, below) = (ir.cast(Op::ZExt, ty, above), ir.cast(Op::ZExt, ty, below));
                ir.add(Inst::new(Op::Sub, ty, [above, below]).with_flags(Flags::NSW))
            }
            (Intrinsic::Reduce(op), &[vector]) => ir.add(reduce(op, vector)),
            (Intrinsic::Reduce(op @ (Op::FAdd | Op::FMul)), &[start, vector]) => {
                if flags.contains(Flags::REASSOCIATE) {
                    let rest = ir.add(reduce(op, vector));
                    return Some(ir.add(Inst::new(op, ty, [start, rest]).with_flags(flags)));
                }
                (0..ir.ty(vector).lanes()).fold(start, |total, index| {
                    let index = ir.int(Type::I32, index.into());
                    let lane = ir.add(Inst::new(Op::ExtractLane, ty, [vector, index]));
                    ir.add(Inst::new(op, ty, [total, lane]).with_flags(flags))
                })
            }
            (Intrinsic::NumberExtreme(loose, exact), &[left, right]) => {
                let op = if flags.contains(Flags::NO_SIGNED_ZEROS) { loose } else { exact };
                // A signalling NaN must be passed over too, which `minnum` does not do on AArch64.
                if flags.contains(Flags::NO_NANS) || op == loose && ir.module.architecture() != "aarch64" {
                    return Some(ir.add(Inst::new(op, ty, [left, right]).with_flags(flags)));
                }
                let numbers = [(left, right), (right, left)].map(|(value, other)| {
                    let is_nan = ir.fcmp(FloatCond::UNO, value, value);
                    ir.select(is_nan, other, value)
                });
                ir.add(Inst::new(op, ty, numbers).with_flags(flags))
            }
            (Intrinsic::VaCopy, &[to, from]) => {
                let pointer = ir.module.ptr_type().bytes();
                let size = match ir.module.architecture() {
                    "x86_64" if ir.module.signature_of(ir.function.symbol).convention != Convention::Win64 => 24,
                    "aarch64" => 32,
                    _ => pointer,
                };
                let size = ir.int(ir.module.size_type(), size.into());
                ir.add(Inst::new(Op::MemCopy, Type::VOID, [to, from, size]).with_aux(Align::of(pointer.into()).0))
            }
            (Intrinsic::PointerMask, &[pointer, mask]) => {
                // An offset, unlike a cast from an integer, keeps the pointer's provenance.
                let address = ir.cast(Op::PtrToInt, ty.as_int(), pointer);
                let masked = ir.op(Op::And, [address, mask]);
                let offset = ir.op(Op::Sub, [masked, address]);
                ir.op(Op::PtrAdd, [pointer, offset])
            }
            (Intrinsic::LoadRelative, &[table, position]) => {
                let position = ir.resize(position, ty.as_int(), true);
                let entry = ir.op(Op::PtrAdd, [table, position]);
                let offset = ir.load(Type::I32, entry, Align::of(4));
                let offset = ir.resize(offset, ty.as_int(), true);
                ir.op(Op::PtrAdd, [table, offset])
            }
            (Intrinsic::FloatClass, &[value, classes]) if ir.ty(value).lane().is_float() => {
                let classes = ir.function.as_word(classes)?;
                self.float_class(value, classes as u32)
            }
            _ => return None,
        })
    }

    /// Each class is a range of the float's bits, so a set of classes is a few range checks.
    fn float_class(&mut self, value: Value, classes: u32) -> Value {
        let ty = self.ir.ty(value);
        let fraction = match ty.kind() {
            Kind::F16 => 10,
            Kind::BF16 => 7,
            Kind::F32 => 23,
            Kind::F64 => 52,
            Kind::F80 => 63,
            _ => 112,
        };
        // The x87 format stores its leading one.
        let (sign, explicit) = (1u128 << (ty.bits() - 1), u32::from(ty.kind() == Kind::F80));
        let infinity = sign - (1 << fraction);
        let bounds = [0, 1, 1 << (fraction + explicit), infinity, infinity + 1, infinity | 1 << (fraction - 1), sign];
        // From zero to quiet NaN, as `bounds` has them.
        let positive = classes >> 6 & 15 | (classes & 3) << 4;
        let negative = (classes >> 2).reverse_bits() >> 28 | (classes & 3) << 4;
        let bits = self.ir.cast(Op::Bitcast, ty.as_int(), value);
        let largest = self.splat(ty.as_int(), sign - 1);
        let magnitude = self.ir.op(Op::And, [bits, largest]);
        let either = positive & negative;
        let mut result = None;
        for (mut set, subject, base) in
            [(either, magnitude, 0), (positive ^ either, bits, 0), (negative ^ either, bits, sign)]
        {
            while set != 0 {
                let first = set.trailing_zeros();
                let end = first + (set >> first).trailing_ones();
                set &= u32::MAX << end;
                let (low, high) = (bounds[first as usize], bounds[end as usize]);
                let (start, len) = (self.splat(ty.as_int(), base + low), self.splat(ty.as_int(), high - low));
                let distance = self.ir.op(Op::Sub, [subject, start]);
                let inside = self.ir.icmp(IntCond::Ult, distance, len);
                result = Some(result.map_or(inside, |so_far| self.ir.op(Op::Or, [so_far, inside])));
            }
        }
        result.unwrap_or_else(|| self.ir.int(ty.with_lane(Type::I1), 0))
    }

    fn splat(&mut self, ty: Type, lane: u128) -> Value {
        let mut bytes = vec![0; ty.bytes() as usize];
        (0..ty.lanes()).for_each(|index| write_bits(&mut bytes, index * ty.bits(), &lane.to_le_bytes(), ty.bits()));
        self.ir.constant_from_bytes(ty, &bytes)
    }

    fn string_operand(&self, operand: Operand) -> Option<&str> {
        let node = operand.as_node()?;
        let inner = self.nodes.tuple(node).first().map_or(node, |&field| NodeId::from_field(field));
        std::str::from_utf8(self.nodes.string(inner)?).ok()
    }

    pub fn read_register(&mut self, register: Operand, ty: Type) -> Result<Value> {
        let register = self.string_operand(register).unwrap_or_default();
        if !matches!(register, "rsp" | "esp" | "sp") || !ty.is_int() {
            return Err(Error::unsupported(format_args!("reading the register `{register}`")));
        }
        let pointer = self.ir.add(Inst::new(Op::StackSave, self.ir.module.ptr_type(), []));
        let address = self.ir.cast(Op::PtrToInt, self.ir.module.size_type(), pointer);
        Ok(self.ir.resize(address, ty, false))
    }

    /// An operation that heeds the rounding mode and raises exceptions is the plain one between volatile accesses,
    /// so that nothing folds it, removes it, or moves it across a call.
    pub fn constrained(&mut self, name: &str, ty: Type, arguments: &[Operand]) -> Result<Value> {
        let refused = || Error::unsupported(format_args!("`llvm.experimental.constrained.{name}` on `{ty}`"));
        let mut values = Vec::new();
        for &argument in arguments.iter().take_while(|argument| argument.as_node().is_none()) {
            let value = self.scalar(argument)?;
            values.push(self.hide(value));
        }
        let op = match name {
            "fadd" => Some(Op::FAdd),
            "fsub" => Some(Op::FSub),
            "fmul" => Some(Op::FMul),
            "fdiv" => Some(Op::FDiv),
            "frem" => Some(Op::FRem),
            "fptoui" => Some(Op::FpToUInt),
            "fptosi" => Some(Op::FpToSInt),
            "uitofp" => Some(Op::UIntToFp),
            "sitofp" => Some(Op::SIntToFp),
            "fptrunc" => Some(Op::FpTrunc),
            "fpext" => Some(Op::FpExt),
            _ => match Intrinsic::named(name) {
                Some(Intrinsic::Plain(op)) if op.is_pure() => Some(op),
                _ => None,
            },
        };
        let result = match (op, name, &values[..]) {
            _ if ty.bits() == 0 => return Err(refused()),
            (Some(op), ..) => self.plain(op, ty, &values, Flags::empty()).ok_or_else(refused)?,
            (_, "fcmp" | "fcmps", &[left, right]) => {
                let predicate = arguments.get(2).and_then(|&predicate| self.string_operand(predicate));
                let cond = FLOAT_PREDICATES.iter().position(|&known| Some(known) == predicate).ok_or_else(refused)?;
                self.ir.fcmp(FloatCond(cond as u8), left, right)
            }
            (.., [first, ..]) => {
                let (for_library, for_runtime) = match self.ir.ty(*first) {
                    Type::F32 => ("f", "sf"),
                    Type::F64 => ("", "df"),
                    Type::F80 => ("l", "xf"),
                    Type::F128 => ("f128", "tf"),
                    _ => return Err(refused()),
                };
                let routine =
                    if name == "powi" { format!("__powi{for_runtime}2") } else { format!("{name}{for_library}") };
                self.ir.call_runtime(&routine, &[ty], &values)
            }
            _ => return Err(refused()),
        };
        Ok(self.hide(result))
    }

    fn hide(&mut self, value: Value) -> Value {
        let ty = self.ir.ty(value);
        let align = self.types.layout.align(ty);
        let slot = self.ir.function.add_slot(self.ir.module.ptr_type(), ty.bytes().into(), align);
        let accesses = [self.ir.store(slot, value, align), self.ir.load(ty, slot, align)];
        accesses.iter().for_each(|&access| self.ir.function[access].flags = Flags::VOLATILE);
        accesses[1]
    }
}
