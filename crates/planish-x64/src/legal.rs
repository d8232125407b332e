//! What the x86-64 selector takes; the legalizer rewrites everything else.

use planish_codegen::legalize::{Legality, Lowering, Values};
use planish_codegen::risc::is_lock_free;
use planish_ir::{Convention, Flags, Function, Inst, Kind, Module, Op, Param, Rmw, Type, Value, stem};

use crate::{Features, abi, vector};

/// The target-independent intrinsics that the selector handles, by how their names start.
const SELECTED_INTRINSICS: &[&str] = &[
    "trap",
    "debugtrap",
    "ubsantrap",
    "prefetch",
    "frameaddress",
    "returnaddress",
    "addressofreturnaddress",
    "readcyclecounter",
    "eh.",
    "stackguard",
    "stackprotector",
    "thread.pointer",
    "experimental.stackmap",
    "experimental.patchpoint",
];

#[derive(Clone, Copy)]
pub struct Legal {
    features: Features,
}

impl Legal {
    pub fn new(features: Features) -> Legal {
        Legal { features }
    }

    fn has(self, features: Features) -> bool {
        self.features.contains(features)
    }
}

fn is_hardware_float(ty: Type) -> bool {
    matches!(ty, Type::F32 | Type::F64 | Type::F80)
}

impl Legality for Legal {
    fn vector_bits(&self) -> (u32, u32) {
        (128, if self.has(Features::AVX) { 256 } else { 128 })
    }

    fn has_x87(&self) -> bool {
        true
    }

    fn selects(&self, module: &Module, function: &Function, inst: &Inst, operands: &[Value]) -> bool {
        use Op::*;
        let ty = inst.ty;
        let Some(&first) = operands.first() else { return true };
        let from = function.ty(if inst.op == Store { operands[1] } else { first });
        if inst.op.is_call() {
            let name = module[function[first].symbol()].intrinsic().unwrap_or_default();
            return SELECTED_INTRINSICS.iter().any(|start| name.starts_with(start))
                || matches!(name, "x86.rdtsc")
                || vector::Intrinsic::find(name, function, ty, &operands[1..]).is_some();
        }
        if (ty.is_vector() || from.is_vector()) && inst.op != VaArg {
            return vector::is_selected(self.features, module, function, inst, from);
        }
        let is_sse = || matches!(ty, Type::F32 | Type::F64);
        match inst.op {
            Load => !inst.flags.intersects(Flags::ORDERING) || is_lock_free(ty, inst),
            Store => !inst.flags.intersects(Flags::ORDERING) || is_lock_free(from, inst),
            CompareExchange => is_lock_free(ty, inst),
            AtomicRmw => is_lock_free(ty, inst) && matches!(inst.rmw(), Rmw::Exchange | Rmw::Add | Rmw::Sub),
            ICmp => from != Type::I1 || inst.int_cond().is_equality(),
            Add | Sub | Mul | Shl | LShr | AShr | UMin | UMax | SMin | SMax | Abs | Switch => from != Type::I1,
            UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow => from != Type::I1,
            UDiv | SDiv | URem | SRem => {
                from != Type::I1 && function.as_word(operands[1]).is_none_or(|divisor| divisor == 0)
            }
            UMulHi | SMulHi | SwapBytes | LeadingZeros | TrailingZeros => ty.bits() >= 32,
            FunnelLeft | FunnelRight => ty.bits() >= 32 || (ty != Type::I1 && operands[0] == operands[1]),
            CountOnes => ty.bits() >= 32 && self.has(Features::POPCNT),
            FAdd | FSub | FMul | FDiv | Sqrt | FNeg | FAbs | FCmp => is_hardware_float(from),
            FpExt | FpTrunc if matches!((from, ty), (Type::F16, Type::F32) | (Type::F32, Type::F16)) => {
                self.has(Features::F16C)
            }
            FpExt | FpTrunc => is_hardware_float(from) && is_hardware_float(ty),
            SIntToFp => from.bits() >= 32 && is_hardware_float(ty),
            FpToSInt => ty.bits() >= 32 && is_hardware_float(from),
            Floor | Ceil | RoundToZero | RoundEven => is_sse() && self.has(Features::SSE41),
            CopySign => is_sse(),
            Fma => is_sse() && self.has(Features::FMA),
            Bitcast => from.is_float() != ty.is_float() || !ty.is_float(),
            UAddSat | SAddSat | USubSat | SSubSat | ReverseBits => false,
            FRem | FMinNum | FMaxNum | FMinimum | FMaximum | RoundAway | FMulAdd => false,
            FpToUInt | FpToUIntSat | FpToSIntSat | UIntToFp => false,
            MemCopy | MemMove | MemSet | Assume | Expect => false,
            _ => true,
        }
    }

    fn selects_if_unused(&self, inst: &Inst) -> bool {
        inst.ty.bits() <= 64 && is_lock_free(inst.ty, inst) && matches!(inst.rmw(), Rmw::And | Rmw::Or | Rmw::Xor)
    }

    fn returns_in_registers(&self, convention: Convention, results: &[Param]) -> bool {
        let most = abi::result_registers(convention);
        let count = |is_wanted: fn(Type) -> bool| results.iter().filter(|result| is_wanted(result.ty)).count();
        let (integers, long_doubles) = (count(|ty| ty.is_int() || ty.is_pointer()), count(|ty| ty.kind() == Kind::F80));
        integers <= most.0 && long_doubles <= 2 && results.len() - integers - long_doubles <= most.1
    }

    fn expand_intrinsic(&self, ir: &mut Lowering, name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
        match name.strip_prefix("x86.") {
            Some(name) => vector::expand(ir, name, ty, arguments),
            None if let operation @ ("pext" | "pdep") = stem(name) => {
                let is_selected = self.has(Features::BMI2) && ty.is_int() && ty.bits() <= 64;
                is_selected.then(|| {
                    let word = if ty.bits() <= 32 { Type::I32 } else { Type::I64 };
                    let arguments: Values = arguments.iter().map(|&it| ir.resize(it, word, false)).collect();
                    let moved = ir.call(&format!("llvm.x86.bmi.{operation}.{}", word.bits()), word, &arguments);
                    ir.resize(moved, ty, false)
                })
            }
            None => self.has(Features::AVX).then(|| vector::masked_move(ir, name, arguments))?,
        }
    }
}
