//! The intrinsics that become operations, or nothing. All others stay calls.

use planish_ir::{
    Align, Error, Flags, FnFlags, Inst, IntCond, Memory, Op, Ordering, Result, Signature, Type, Value, stem,
};
use smallvec::SmallVec;

use super::Binding;
use super::body::Importer;
use super::call::SiteKey;
use super::operations::fast_math;
use super::statepoints::StatepointPart;
use super::values::Flat;
use crate::syntax::{Instruction, Opcode, Operand};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intrinsic {
    /// The operation, on the same operands.
    Plain(Op),
    /// The operation, with a flag if the second operand is true.
    Flagged(Op, Flags),
    RoundByMode,
    WithOverflow(Op, Op),
    /// `scmp` or `ucmp`, by its condition for "less".
    ThreeWay(IntCond),
    Reduce(Op),
    /// `minimumnum` or `maximumnum`, by the operations that ignore the sign of zero and that do not.
    NumberExtreme(Op, Op),
    Memory(Op, Flags),
    Lifetime(Op),
    Expect,
    ThreadAddress,
    VaCopy,
    PointerMask,
    FloatClass,
    LoadRelative,
    ReadRegister,
    Constrained,
    Statepoint(StatepointPart),
    Debug {
        is_declaration: bool,
    },
    SideEffect,
    /// It is true where it is only assumed. Any other use is a check of control flow.
    TypeTest,
    /// Gives its first operand.
    Identity,
    /// Gives a constant with all bits set.
    True,
    /// A hint whose result, if any, is only for other hints.
    Ignored,
}

impl Intrinsic {
    /// `name` is without its `llvm.`.
    pub fn named(name: &str) -> Option<Intrinsic> {
        use Intrinsic::*;
        Some(match stem(name) {
            "umin" => Plain(Op::UMin),
            "umax" => Plain(Op::UMax),
            "smin" => Plain(Op::SMin),
            "smax" => Plain(Op::SMax),
            "uadd.sat" => Plain(Op::UAddSat),
            "sadd.sat" => Plain(Op::SAddSat),
            "usub.sat" => Plain(Op::USubSat),
            "ssub.sat" => Plain(Op::SSubSat),
            "ctpop" => Plain(Op::CountOnes),
            "bswap" => Plain(Op::SwapBytes),
            "bitreverse" => Plain(Op::ReverseBits),
            "fshl" => Plain(Op::FunnelLeft),
            "fshr" => Plain(Op::FunnelRight),
            "minnum" => Plain(Op::FMinNum),
            "maxnum" => Plain(Op::FMaxNum),
            "minimum" => Plain(Op::FMinimum),
            "maximum" => Plain(Op::FMaximum),
            "copysign" => Plain(Op::CopySign),
            "fabs" => Plain(Op::FAbs),
            "sqrt" => Plain(Op::Sqrt),
            "floor" => Plain(Op::Floor),
            "ceil" => Plain(Op::Ceil),
            "trunc" => Plain(Op::RoundToZero),
            "roundeven" => Plain(Op::RoundEven),
            "rint" | "nearbyint" => RoundByMode,
            "round" => Plain(Op::RoundAway),
            "fma" => Plain(Op::Fma),
            "fmuladd" => Plain(Op::FMulAdd),
            "fptoui.sat" => Plain(Op::FpToUIntSat),
            "fptosi.sat" => Plain(Op::FpToSIntSat),
            "stacksave" => Plain(Op::StackSave),
            "stackrestore" => Plain(Op::StackRestore),
            "va_start" => Plain(Op::VaStart),
            "assume" => Plain(Op::Assume),
            "abs" => Flagged(Op::Abs, Flags::NSW),
            "ctlz" => Flagged(Op::LeadingZeros, Flags::NONZERO),
            "cttz" => Flagged(Op::TrailingZeros, Flags::NONZERO),
            "uadd.with.overflow" => WithOverflow(Op::Add, Op::UAddOverflow),
            "sadd.with.overflow" => WithOverflow(Op::Add, Op::SAddOverflow),
            "usub.with.overflow" => WithOverflow(Op::Sub, Op::USubOverflow),
            "ssub.with.overflow" => WithOverflow(Op::Sub, Op::SSubOverflow),
            "umul.with.overflow" => WithOverflow(Op::Mul, Op::UMulOverflow),
            "smul.with.overflow" => WithOverflow(Op::Mul, Op::SMulOverflow),
            "scmp" => ThreeWay(IntCond::Slt),
            "ucmp" => ThreeWay(IntCond::Ult),
            "minimumnum" => NumberExtreme(Op::FMinNum, Op::FMinimum),
            "maximumnum" => NumberExtreme(Op::FMaxNum, Op::FMaximum),
            "memcpy" => Memory(Op::MemCopy, Flags::empty()),
            "memcpy.inline" => Memory(Op::MemCopy, Flags::INLINE),
            "memmove" => Memory(Op::MemMove, Flags::empty()),
            "memset" => Memory(Op::MemSet, Flags::empty()),
            "memset.inline" => Memory(Op::MemSet, Flags::INLINE),
            "lifetime.start" => Lifetime(Op::LifetimeStart),
            "lifetime.end" => Lifetime(Op::LifetimeEnd),
            "expect" | "expect.with.probability" => Expect,
            "threadlocal.address" => ThreadAddress,
            "va_copy" => VaCopy,
            "ptrmask" => PointerMask,
            "is.fpclass" => FloatClass,
            "load.relative" => LoadRelative,
            "read_register" | "read_volatile_register" => ReadRegister,
            "launder.invariant.group" | "strip.invariant.group" | "ssa.copy" | "annotation" | "ptr.annotation" => {
                Identity
            }
            "allow.runtime.check" | "allow.ubsan.check" | "experimental.widenable.condition" => True,
            "type.test" | "public.type.test" => TypeTest,
            "sideeffect" => SideEffect,
            "va_end" | "donothing" | "var.annotation" | "invariant.start" | "invariant.end" => Ignored,
            "experimental.noalias.scope.decl" | "fake.use" | "pseudoprobe" | "codeview.annotation" => Ignored,
            "dbg.declare" | "dbg.addr" => Debug { is_declaration: true },
            "dbg.value" | "dbg.assign" => Debug { is_declaration: false },
            "dbg.label" | "coro.dead" => Ignored,
            "experimental.gc.statepoint" => Statepoint(StatepointPart::Call),
            "experimental.gc.relocate" => Statepoint(StatepointPart::Relocate),
            name if name.starts_with("experimental.gc.result") => Statepoint(StatepointPart::Result),
            name if name.starts_with("experimental.constrained.") => Constrained,
            name => Reduce(reduction(name.strip_prefix("vector.reduce.")?)?),
        })
    }
}

/// The operations that `llvm.vector.reduce` applies, by name.
pub const REDUCTIONS: [(&str, Op); 15] = [
    ("add", Op::Add),
    ("mul", Op::Mul),
    ("and", Op::And),
    ("or", Op::Or),
    ("xor", Op::Xor),
    ("smax", Op::SMax),
    ("smin", Op::SMin),
    ("umax", Op::UMax),
    ("umin", Op::UMin),
    ("fadd", Op::FAdd),
    ("fmul", Op::FMul),
    ("fmax", Op::FMaxNum),
    ("fmin", Op::FMinNum),
    ("fmaximum", Op::FMaximum),
    ("fminimum", Op::FMinimum),
];

fn reduction(name: &str) -> Option<Op> {
    REDUCTIONS.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

/// Adds what LLVM knows of an intrinsic even when its declaration does not say so.
pub fn add_promises(name: &str, signature: &mut Signature) {
    match stem(name) {
        "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "atan2" | "sinh" | "cosh" | "tanh" | "pow" | "powi"
        | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "ldexp" | "frexp" | "modf" | "sincos" | "lround"
        | "llround" | "lrint" | "llrint" | "canonicalize" | "ushl.sat" | "sshl.sat" | "pext" | "pdep" | "clmul"
        | "objectsize" => {
            signature.flags |= FnFlags::NO_UNWIND | FnFlags::WILL_RETURN | FnFlags::SPECULATABLE;
            signature.memory = Memory::empty();
        }
        "trap" | "ubsantrap" => signature.flags |= FnFlags::NO_UNWIND | FnFlags::NO_RETURN | FnFlags::COLD,
        // Only those that call other code may unwind.
        name if name.starts_with("coro.") || name.starts_with("experimental.") => {}
        _ => signature.flags |= FnFlags::NO_UNWIND,
    }
}

impl Importer<'_> {
    pub fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        name: &str,
        call: &Instruction,
        arguments: &[Operand],
    ) -> Result<Flat> {
        let result = self.types.function(call.ty)?.0;
        let ty = self.types.as_scalar(result).unwrap_or(Type::TUPLE);
        let misused = || Error::new(format_args!("`{name}` is called with the wrong types"));
        // The bundles of an assumption are only more promises.
        if call.has_bundles && intrinsic != Intrinsic::Plain(Op::Assume) {
            self.drop_bundles()?;
        }
        match (intrinsic, arguments) {
            (Intrinsic::Debug { is_declaration }, _) if ty == Type::VOID => {
                self.debug_call(is_declaration, call, arguments);
                return Ok(Flat::Missing);
            }
            (Intrinsic::Ignored, _) if ty == Type::VOID => return Ok(Flat::Missing),
            (Intrinsic::Ignored, _) => return self.build(result, |importer, ty, _| importer.ir.function.poison(ty)),
            (Intrinsic::TypeTest, _) if !self.is_assumed_next(call) => {
                return Err(Error::unsupported(format_args!("checking control flow with `{name}`")));
            }
            (Intrinsic::True | Intrinsic::TypeTest, _) => {
                return self.build(result, |importer, ty, _| importer.ir.int(ty, -1));
            }
            (Intrinsic::Statepoint(part), _) => return self.statepoint_part(part, call, arguments),
            (Intrinsic::Identity, [first, ..]) => return self.flat(*first),
            (Intrinsic::Plain(Op::Assume), &[condition]) if self.constants.word(condition) == Some(1) => {
                return Ok(Flat::Missing);
            }
            (Intrinsic::Lifetime(op), [size @ .., pointer]) => {
                // Before LLVM 22, a marker could be on any pointer and cover only part of an object.
                let pointer = self.scalar(*pointer)?;
                let slot = self.ir.function[pointer];
                let covers = |&size| self.constants.word(size).is_some_and(|size| size >= slot.word());
                if slot.op == Op::Slot && size.iter().all(covers) {
                    self.ir.add(Inst::new(op, Type::VOID, [pointer]));
                } else {
                    self.has_loose_markers |= !matches!(slot.op, Op::DynamicAlloca | Op::Poison | Op::Undef);
                }
                return Ok(Flat::Missing);
            }
            (Intrinsic::SideEffect, []) if ty == Type::VOID => {
                // It costs no instruction, and keeps a loop that does nothing else.
                self.ir
                    .add(Inst::new(Op::Fence, ty, []).with_flags(Flags::SINGLE_THREAD | Ordering::Sequential.into()));
                return Ok(Flat::Missing);
            }
            (Intrinsic::ThreadAddress, &[variable]) => return self.flat(variable),
            (Intrinsic::ReadRegister, &[register]) => return self.read_register(register, ty).map(Flat::Scalar),
            (Intrinsic::Constrained, _) => {
                let operation = stem(name).trim_start_matches("llvm.experimental.constrained.");
                return self.constrained(operation, ty, arguments).map(Flat::Scalar);
            }
            _ => {}
        }
        let values = arguments.iter().map(|&argument| self.scalar(argument));
        let values: SmallVec<Value, 4> = values.collect::<Result<_>>()?;
        let flags = fast_math(call.flags);
        let value = match (intrinsic, &values[..]) {
            (Intrinsic::Plain(op), _) => self.plain(op, ty, &values, flags).ok_or_else(misused)?,
            (Intrinsic::RoundByMode, &[value]) => {
                self.ir.add(Inst::new(Op::RoundEven, ty, [value]).with_aux(1).with_flags(flags))
            }
            (Intrinsic::Flagged(op, flag), &[value, is_set]) => {
                let flags = if self.ir.function.as_word(is_set) == Some(1) { flag } else { Flags::empty() };
                self.ir.add(Inst::new(op, ty, [value]).with_flags(flags))
            }
            (Intrinsic::WithOverflow(op, check), &[left, right]) if self.types[result].leaves == 2 => {
                let value = self.ir.op(op, [left, right]);
                let overflows = self.ir.add(Inst::new(check, self.ir.ty(left).with_lane(Type::I1), [left, right]));
                return Ok(self.aggregate(result, &[value, overflows]));
            }
            (Intrinsic::Memory(op, inline), &[to, from, len, is_volatile]) => {
                let signature = &self.ir.module.signatures[self.site_signature(SiteKey::new(call))?];
                let pointers = signature.params.iter().filter(|param| param.ty.is_pointer());
                let align = pointers.map(|param| param.align).min().unwrap_or(Align::ONE);
                let len = match self.ir.function.as_word(len) {
                    Some(len) => self.ir.int(self.ir.module.size_type(), len as i64),
                    None => self.ir.resize(len, self.ir.module.size_type(), false),
                };
                let mut flags = inline;
                flags.set(Flags::VOLATILE, self.ir.function.as_word(is_volatile) != Some(0));
                self.ir.add(Inst::new(op, Type::VOID, [to, from, len]).with_aux(align.0).with_flags(flags))
            }
            (Intrinsic::Expect, &[value, expected, ref stated @ ..]) => {
                let stated = stated.first().and_then(|&probability| self.ir.function.as_word(probability));
                let probability = stated.map_or(2000.0 / 2001.0, f64::from_bits).clamp(0.0, 1.0);
                let expect = Inst::new(Op::Expect, ty, [value, expected]);
                match self.ir.function.as_word(expected) {
                    Some(_) => self.ir.add(expect.with_payload((probability * f64::from(1u32 << 31)) as u32)),
                    None => value,
                }
            }
            _ if ty.bits() == 0 && intrinsic != Intrinsic::VaCopy => return Err(misused()),
            _ => self.expand(intrinsic, ty, &values, flags).ok_or_else(misused)?,
        };
        Ok(Flat::Scalar(value))
    }

    fn is_assumed_next(&self, test: &Instruction) -> bool {
        let next =
            self.body.instructions.get(self.buffers.current as usize + 1).filter(|next| next.opcode == Opcode::Call);
        let Some(&[callee, condition]) = next.map(|call| self.body.operands_of(call)) else { return false };
        let binding = self.constants.global(callee).map(|callee| &self.imported.bindings[callee as usize]);
        condition == Operand::local(test.result)
            && matches!(binding, Some(Binding::Intrinsic(Intrinsic::Plain(Op::Assume))))
    }

    pub fn plain(&mut self, op: Op, ty: Type, operands: &[Value], flags: Flags) -> Option<Value> {
        let inst = match *operands {
            _ if op.fixed_operands() != Some(operands.len()) => return None,
            [] => Inst::new(op, ty, []),
            [a] => Inst::new(op, ty, [a]),
            [a, b] => Inst::new(op, ty, [a, b]),
            _ => Inst::new(op, ty, [operands[0], operands[1], operands[2]]),
        };
        Some(self.ir.add(inst.with_flags(flags)))
    }
}
