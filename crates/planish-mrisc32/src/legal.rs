//! What the selector takes; the legalizer rewrites everything else.

use planish_codegen::legalize::{Legality, Lowering, Rounding, known_alignment};
use planish_codegen::source_type;
use planish_ir::{Convention, Function, Inst, Module, Op, Param, Type, Value, machine_intrinsic};

#[derive(Clone, Copy, Default)]
pub struct Legal;

impl Legality for Legal {
    fn vector_bits(&self) -> (u32, u32) {
        (0, 0)
    }

    fn widest_float(&self) -> u32 {
        32
    }

    fn selects(&self, module: &Module, function: &Function, inst: &Inst, operands: &[Value]) -> bool {
        use Op::*;
        let (ty, Some(from)) = (inst.ty, source_type(function, inst, operands)) else { return true };
        match inst.op {
            Call | Invoke | AsmGoto => {
                module[function[operands[0]].symbol()].intrinsic().and_then(machine_intrinsic).is_some()
            }
            Load => known_alignment(module, function, inst).bytes() >= ty.bytes().into(),
            Store => known_alignment(module, function, inst).bytes() >= from.bytes().into(),
            Add | Sub | Mul | Shl | LShr | AShr | UMin | UMax | SMin | SMax | Abs | Switch => from != Type::I1,
            UDiv | SDiv | URem | SRem => from != Type::I1 && function.as_word(operands[1]).is_none_or(|it| it == 0),
            UAddSat | SAddSat | USubSat | SSubSat | UMulHi | SMulHi => ty == Type::I32,
            CountOnes | LeadingZeros | TrailingZeros | ReverseBits => ty == Type::I32,
            SwapBytes => true,
            FunnelLeft | FunnelRight => ty == Type::I32 && function.as_word(operands[2]).is_some_and(|it| it % 32 != 0),
            FAdd | FSub | FMul | FDiv | FCmp => from == Type::F32,
            SIntToFp | UIntToFp => (from, ty) == (Type::I32, Type::F32),
            FpToSInt | FpToUInt => (from, ty) == (Type::F32, Type::I32),
            And | Or | Xor | ICmp | PtrAdd | Select | Freeze | Trunc | ZExt | SExt | PtrToInt | IntToPtr => true,
            Bitcast | ThreadAddress => true,
            AtomicRmw | CompareExchange | MemCopy | MemMove | MemSet | Assume => false,
            op => !op.is_pure(),
        }
    }

    fn returns_in_registers(&self, convention: Convention, results: &[Param]) -> bool {
        results.len() <= crate::abi::result_words(convention)
    }

    fn expand_intrinsic(&self, ir: &mut Lowering, name: &str, ty: Type, _: &[Value]) -> Option<Value> {
        (name == "get.rounding").then(|| ir.int(ty, Rounding::ToEven as i64))
    }
}
