//! What the selector takes; the legalizer rewrites everything else.

use planish_codegen::legalize::{Legality, Lowering, Rounding, known_alignment};
use planish_codegen::{is_single_access, source_type};
use planish_ir::{Convention, Flags, Function, Inst, Module, Op, Param, Rmw, Type, Value, machine_intrinsic};

use crate::{Features, abi, select};

/// In the order of their numbers in the control register.
const ROUNDING_MODES: [Rounding; 5] =
    [Rounding::ToEven, Rounding::ToZero, Rounding::Down, Rounding::Up, Rounding::Away];

impl Legality for Features {
    fn vector_bits(&self) -> (u32, u32) {
        (0, 0)
    }

    fn widest_float(&self) -> u32 {
        64
    }

    fn selects(&self, module: &Module, function: &Function, inst: &Inst, operands: &[Value]) -> bool {
        use Op::*;
        let (ty, Some(from)) = (inst.ty, source_type(function, inst, operands)) else { return true };
        if inst.op.is_call() {
            let name = module[function[operands[0]].symbol()].intrinsic().unwrap_or_default();
            let words = std::iter::repeat_n(Type::I64, if name == "riscv.frrm" { 1 } else { 2 });
            let has_words = || operands[1..].iter().map(|&operand| function.ty(operand)).chain([ty]).eq(words);
            return machine_intrinsic(name).is_some()
                || select::intrinsic_form(name).is_some() && (!name.starts_with("riscv.") || has_words());
        }
        let is_hardware = |ty: Type| matches!(ty, Type::F32 | Type::F64);
        let (is_whole, has_zbb) = (from.bits() >= 32, self.contains(Features::ZBB));
        match inst.op {
            Load | Store if !inst.flags.intersects(Flags::ORDERING) => {
                let bytes = if inst.op == Load { ty } else { from }.bytes();
                self.contains(Features::UNALIGNED) || known_alignment(module, function, inst).bytes() >= bytes.into()
            }

            Store => is_single_access(from, inst),
            Load | CompareExchange => is_single_access(ty, inst),
            AtomicRmw => is_single_access(ty, inst) && ty.bits() >= 32 && inst.rmw() != Rmw::Nand,
            Switch => from != Type::I1,
            UDiv | SDiv | URem | SRem => is_whole && function.as_word(operands[1]).is_none_or(|divisor| divisor == 0),
            UMin | UMax | SMin | SMax | Abs | LeadingZeros | TrailingZeros | CountOnes => is_whole && has_zbb,
            SwapBytes => has_zbb,
            UMulHi | SMulHi => ty == Type::I64,
            FunnelLeft | FunnelRight => is_whole && operands[0] == operands[1],
            UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow => false,
            UAddSat | USubSat | SAddSat | SSubSat | ReverseBits => false,
            FAdd | FSub | FMul | FDiv | Sqrt | FNeg | FAbs | FCmp | Fma | CopySign | FMinNum | FMaxNum => {
                is_hardware(from)
            }
            FpExt | FpTrunc => is_hardware(from) && is_hardware(ty),
            SIntToFp | UIntToFp => is_whole && is_hardware(ty),
            FpToSInt | FpToUInt | FpToSIntSat | FpToUIntSat => ty.bits() >= 32 && is_hardware(from),
            Floor | Ceil | RoundToZero | RoundEven | RoundAway => is_hardware(from),
            FMinimum | FMaximum | FRem | FMulAdd | MemCopy | MemMove | MemSet | Assume | Expect => false,
            _ => true,
        }
    }

    fn returns_in_registers(&self, convention: Convention, results: &[Param]) -> bool {
        results.len() <= abi::result_count(convention)
    }

    fn passes_by_reference(&self, convention: Convention, ty: Type) -> bool {
        convention == Convention::C && abi::is_passed_by_reference(ty)
    }

    fn expand_intrinsic(&self, ir: &mut Lowering, name: &str, _: Type, arguments: &[Value]) -> Option<Value> {
        match (name, arguments) {
            ("clear_cache", &[start, end]) => {
                let for_all_threads = ir.int(Type::I64, 0);
                Some(ir.call("__riscv_flush_icache", Type::VOID, &[start, end, for_all_threads]))
            }
            ("set.rounding", &[mode]) => Some(ir.set_rounding_mode(mode, 0, &ROUNDING_MODES)),
            ("get.rounding", _) => {
                let control = ir.call("llvm.riscv.frrm", Type::I64, &[]);
                Some(ir.rounding_mode(control, 0, &ROUNDING_MODES))
            }
            _ => None,
        }
    }
}
