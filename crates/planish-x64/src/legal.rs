//! What the x86-64 selector takes; the legalizer rewrites everything else.

use planish_codegen::legalize::{Legality, Lowering, PairAtomics, Rounding, Values};
use planish_codegen::{is_single_access, source_type};
use planish_ir::{Convention, Function, Inst, Kind, Module, Op, Param, ParamFlags, Rmw, Type, Value, stem};

use crate::{Features, abi, select, vector};

/// In the order of their numbers in the control register.
const ROUNDING_MODES: [Rounding; 4] = [Rounding::ToEven, Rounding::Down, Rounding::Up, Rounding::ToZero];

fn is_hardware_float(ty: Type) -> bool {
    matches!(ty, Type::F32 | Type::F64 | Type::F80)
}

impl Legality for Features {
    fn vector_bits(&self) -> (u32, u32) {
        (128, if self.contains(Features::AVX) { 256 } else { 128 })
    }

    fn has_x87(&self) -> bool {
        true
    }

    fn selects(&self, module: &Module, function: &Function, inst: &Inst, operands: &[Value]) -> bool {
        use Op::*;
        let (ty, Some(from)) = (inst.ty, source_type(function, inst, operands)) else { return true };
        if inst.op.is_call() {
            let name = module[function[operands[0]].symbol()].intrinsic().unwrap_or_default();
            let results = &module.signatures[inst.signature()].results;
            return select::scalar_intrinsic(name).is_some()
                || vector::Intrinsic::find(name, function, results, &operands[1..]).is_some();
        }
        if (ty.is_vector() || from.is_vector()) && inst.op != VaArg {
            return vector::is_selected(*self, module, function, inst, from);
        }
        let is_sse = || matches!(ty, Type::F32 | Type::F64);
        match inst.op {
            Load => is_single_access(ty, inst),
            Store => is_single_access(from, inst),
            CompareExchange => is_single_access(ty, inst),
            AtomicRmw => is_single_access(ty, inst) && matches!(inst.rmw(), Rmw::Exchange | Rmw::Add | Rmw::Sub),
            ICmp => from != Type::I1 || inst.int_cond().is_equality(),
            Add | Sub | Mul | Shl | LShr | AShr | UMin | UMax | SMin | SMax | Abs | Switch => from != Type::I1,
            UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow => from != Type::I1,
            UDiv | SDiv | URem | SRem => {
                from != Type::I1 && function.as_word(operands[1]).is_none_or(|divisor| divisor == 0)
            }
            UMulHi | SMulHi | SwapBytes | LeadingZeros | TrailingZeros => ty.bits() >= 32,
            FunnelLeft | FunnelRight => ty.bits() >= 32 || (ty != Type::I1 && operands[0] == operands[1]),
            CountOnes => ty.bits() >= 32 && self.contains(Features::POPCNT),
            FAdd | FSub | FMul | FDiv | Sqrt | FNeg | FAbs | FCmp => is_hardware_float(from),
            FpExt | FpTrunc if matches!((from, ty), (Type::F16, Type::F32) | (Type::F32, Type::F16)) => {
                self.contains(Features::F16C)
            }
            FpExt | FpTrunc => is_hardware_float(from) && is_hardware_float(ty),
            SIntToFp => from.bits() >= 32 && is_hardware_float(ty),
            FpToSInt => ty.bits() >= 32 && is_hardware_float(from),
            Floor | Ceil | RoundToZero | RoundEven => is_sse() && self.contains(Features::SSE41),
            CopySign => is_sse(),
            Fma => is_sse() && self.contains(Features::FMA),
            Bitcast => from.is_float() != ty.is_float() || !ty.is_float(),
            UAddSat | SAddSat | USubSat | SSubSat | ReverseBits => false,
            FRem | FMinNum | FMaxNum | FMinimum | FMaximum | RoundAway | FMulAdd => false,
            FpToUInt | FpToUIntSat | FpToSIntSat | UIntToFp => false,
            MemCopy | MemMove | MemSet | Assume | Expect => false,
            _ => true,
        }
    }

    fn selects_if_unused(&self, inst: &Inst) -> bool {
        inst.ty.bits() <= 64 && is_single_access(inst.ty, inst) && matches!(inst.rmw(), Rmw::And | Rmw::Or | Rmw::Xor)
    }

    fn pair_atomics(&self) -> PairAtomics {
        match (self.contains(Features::CX16), self.contains(Features::AVX)) {
            (false, _) => PairAtomics::None,
            (true, false) => PairAtomics::Exchange,
            (true, true) => PairAtomics::ExchangeAndLoad,
        }
    }

    fn joins_halves(&self, convention: Convention) -> bool {
        self.contains(Features::AVX512) && !matches!(convention, Convention::Private | Convention::Win64)
    }

    fn returns_in_registers(&self, convention: Convention, results: &[Param]) -> bool {
        let most = abi::result_registers(convention);
        let count = |is_wanted: fn(Type) -> bool| results.iter().filter(|result| is_wanted(result.ty)).count();
        let (integers, long_doubles) = (count(|ty| ty.is_int() || ty.is_pointer()), count(|ty| ty.kind() == Kind::F80));
        let halves = results.iter().filter(|result| result.flags.contains(ParamFlags::LOW_HALF)).count();
        integers <= most.0 && long_doubles <= 2 && results.len() - integers - long_doubles - halves <= most.1
    }

    fn expand_intrinsic(&self, ir: &mut Lowering, name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
        match name.strip_prefix("x86.") {
            Some(name) => vector::expand(ir, name, ty, arguments),
            None if name == "set.rounding" => Some(ir.set_rounding_mode(arguments[0], 10, &ROUNDING_MODES)),
            None if name == "get.rounding" => {
                let control = ir.stored_by("llvm.x86.sse.stmxcsr", Type::I32);
                Some(ir.rounding_mode(control, 13, &ROUNDING_MODES))
            }
            None if let operation @ ("pext" | "pdep") = stem(name) => {
                let is_selected = self.contains(Features::BMI2) && ty.is_int() && ty.bits() <= 64;
                is_selected.then(|| {
                    let word = if ty.bits() <= 32 { Type::I32 } else { Type::I64 };
                    let arguments: Values = arguments.iter().map(|&it| ir.resize(it, word, false)).collect();
                    let moved = ir.call(&format!("llvm.x86.bmi.{operation}.{}", word.bits()), word, &arguments);
                    ir.resize(moved, ty, false)
                })
            }
            None => self.contains(Features::AVX).then(|| vector::masked_move(ir, name, arguments))?,
        }
    }
}
