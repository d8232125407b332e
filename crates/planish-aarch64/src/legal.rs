//! What the selector takes; the legalizer rewrites everything else.

use planish_codegen::legalize::{Legality, Lowering, PairAtomics, Rounding};
use planish_codegen::risc::Isa;
use planish_codegen::{Class, is_single_access, source_type};
use planish_ir::{Convention, Function, Inst, Module, Op, Param, Rmw, Type, Value, machine_intrinsic};

use crate::{Aarch64, Features, abi, select};

/// In the order of their numbers in the control register.
const ROUNDING_MODES: [Rounding; 4] = [Rounding::ToEven, Rounding::Up, Rounding::Down, Rounding::ToZero];

impl Legality for Features {
    fn vector_bits(&self) -> (u32, u32) {
        if self.contains(Features::NO_NEON) { (0, 0) } else { (128, 128) }
    }

    fn selects(&self, module: &Module, function: &Function, inst: &Inst, operands: &[Value]) -> bool {
        use Op::*;
        let (ty, Some(from)) = (inst.ty, source_type(function, inst, operands)) else { return true };
        if inst.op.is_call() {
            let name = module[function[operands[0]].symbol()].intrinsic().unwrap_or_default();
            return machine_intrinsic(name).is_some() || select::is_intrinsic(name, function, ty, &operands[1..]);
        }
        if ty.is_vector() || from.is_vector() {
            return select::takes_vector(module, function, inst, from);
        }
        let is_hardware = |ty: Type| matches!(ty, Type::F32 | Type::F64);
        let is_whole = from.bits() >= 32;
        match inst.op {
            Load => is_single_access(ty, inst),
            Store => is_single_access(from, inst),
            CompareExchange => is_single_access(ty, inst),
            AtomicRmw => {
                is_single_access(ty, inst)
                    && matches!(inst.rmw(), Rmw::Exchange | Rmw::Add | Rmw::Sub | Rmw::And | Rmw::Or | Rmw::Xor)
            }
            Switch => from != Type::I1,
            UDiv | SDiv | URem | SRem => is_whole && function.as_word(operands[1]).is_none_or(|divisor| divisor == 0),
            UMin | UMax | SMin | SMax | Abs | LeadingZeros | TrailingZeros | ReverseBits => is_whole,
            UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow => is_whole,
            UAddSat | USubSat | SAddSat | SSubSat => is_whole,
            SwapBytes => true,
            CountOnes => is_whole && !self.contains(Features::NO_NEON),
            UMulHi | SMulHi => ty == Type::I64,
            FunnelLeft | FunnelRight => is_whole && (operands[0] == operands[1] || function[operands[2]].op == Const),
            FAdd | FSub | FMul | FDiv | Sqrt | FNeg | FAbs | FCmp | Fma => is_hardware(from),
            Floor | Ceil | RoundToZero | RoundEven | RoundAway => is_hardware(from),
            FMinNum | FMaxNum | FMinimum | FMaximum => is_hardware(from),
            CopySign => is_hardware(from) && !self.contains(Features::NO_NEON),
            FpExt | FpTrunc => [from, ty].into_iter().all(|ty| is_hardware(ty) || ty == Type::F16),
            SIntToFp | UIntToFp => is_whole && is_hardware(ty),
            FpToSInt | FpToUInt | FpToSIntSat | FpToUIntSat => ty.bits() >= 32 && is_hardware(from),
            FRem | FMulAdd | MemCopy | MemMove | MemSet | Assume | Expect => false,
            _ => true,
        }
    }

    fn pair_atomics(&self) -> PairAtomics {
        if self.contains(Features::LSE2) { PairAtomics::ExchangeAndLoad } else { PairAtomics::Exchange }
    }

    fn returns_in_registers(&self, _: Convention, results: &[Param]) -> bool {
        let integers = results.iter().filter(|result| Aarch64::class_of(result.ty) == Class::Int).count();
        integers <= abi::RESULTS && results.len() - integers <= abi::RESULTS
    }

    /// The standard has vectors of 8 bytes too, which go where a `double` would.
    fn passed_as(&self, ty: Type) -> Type {
        let is_short = ty.is_vector() && ty.total_bits() == 64 && ty.bits() >= 8 && !ty.lane().is_pointer();
        if is_short { Type::F64 } else { ty }
    }

    fn expand_intrinsic(&self, ir: &mut Lowering, name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
        match name {
            "clear_cache" => Some(ir.call("__clear_cache", Type::VOID, arguments)),
            "set.rounding" => Some(ir.set_rounding_mode(arguments[0], 22, &ROUNDING_MODES)),
            "get.rounding" => {
                let control = ir.call("llvm.aarch64.get.fpcr", Type::I64, &[]);
                Some(ir.rounding_mode(control, 22, &ROUNDING_MODES))
            }
            _ => select::expand_intrinsic(ir, name, ty, arguments),
        }
    }
}
