//! Selects operations on vectors, and the `llvm.x86.*` intrinsics.
//!
//! Vectors of 128 bits are always legal, and those of 256 with AVX. What [`is_selected`] refuses, the legalizer
//! does in halves, by other operations, or lane by lane.

mod arithmetic;
mod emit;
mod expand;
mod forms;
mod intrinsics;
mod lanes;
mod shuffle;
mod signatures;

use planish_codegen::legalize::SIGN_BITS;
use planish_codegen::{is_known_lane, uniform_constant};
use planish_ir::{Function, Inst, MaskId, Module, Op, Ordering, Result, Type, Value};

use self::emit::Vectors;
pub use self::expand::{expand, masked_move};
pub use self::forms::{PEXTR, VBLENDV};
pub use self::intrinsics::Intrinsic;
use crate::Features;
use crate::select::Selector;

/// 0 for lanes of 8 bits, up to 3 for those of 64.
fn lane_index(ty: Type) -> usize {
    ty.lane().bytes().ilog2() as usize
}

/// Whether an instruction that takes or gives a legal vector is selected. `from` is the type that it works on.
pub fn is_selected(features: Features, module: &Module, function: &Function, inst: &Inst, from: Type) -> bool {
    use Op::*;
    let (ty, has) = (inst.ty, |wanted| features.contains(wanted));
    let (bits, is_wide) = (ty.bits(), ty.total_bits().max(from.total_bits()) > 128);
    let has_integers = !is_wide || has(Features::AVX2);
    let uniform = |value: Value| uniform_constant(module, function, value);
    match inst.op {
        Load | Store => inst.flags.ordering() == Ordering::NotAtomic,
        Bitcast | Freeze | Select | And | Or | Xor | FAdd | FSub | FMul | FDiv | Sqrt | FNeg | FAbs | CopySign => true,
        FCmp => bits == from.bits(),
        Floor | Ceil | RoundToZero | RoundEven => has(Features::SSE41),
        Fma => has(Features::FMA),
        SIntToFp => from.bits() == 32,
        FpToSInt => bits == 32,
        FpExt | FpTrunc => bits.min(from.bits()) == 32 || has(Features::F16C),
        ExtractLane => !is_wide && is_known_lane(function, inst.args[1], from),
        InsertLane => !is_wide && is_known_lane(function, inst.args[2], ty),
        Reduce => inst.reduction() == SIGN_BITS && (from.bits() >= 32 || (from.bits() == 8 && has_integers)),
        Shuffle => {
            let mask = &module.masks[MaskId(inst.payload())];
            let is_run_from = |start: u32| mask.iter().copied().eq(start..start + ty.lanes());
            match ty.lanes().cmp(&from.lanes()) {
                std::cmp::Ordering::Less => is_run_from(0) || is_run_from(ty.lanes()),
                std::cmp::Ordering::Greater => is_run_from(0),
                std::cmp::Ordering::Equal => has_integers || shuffle::suits_avx(&shuffle::byte_mask(mask, bits / 8)),
            }
        }
        _ if !has_integers => false,
        Add | Sub | Mul | ICmp | ZExt | SExt | Splat => true,
        UAddSat | SAddSat | USubSat | SSubSat => bits <= 16,
        UMin | UMax => bits <= 16 || (bits < 64 && has(Features::SSE41)),
        SMin | SMax => bits == 16 || (bits < 64 && has(Features::SSE41)),
        FunnelLeft | FunnelRight => {
            let is_rotation = inst.args[0] == inst.args[1];
            let unit = if has(Features::SSSE3) { 8 } else { 16 };
            is_rotation && uniform(inst.args[2]).is_some_and(|count| count.is_multiple_of(unit))
        }
        Abs => bits < 64 && has(Features::SSSE3),
        CountOnes => has(Features::SSSE3),
        UMulHi | SMulHi => matches!(bits, 16 | 32),
        Shl | LShr | AShr => {
            let amount = inst.args[1];
            uniform(amount).is_some()
                || (function[amount].op == Splat && bits > 8)
                || (bits >= 32 && has(Features::AVX2))
        }
        _ => false,
    }
}

impl Selector<'_> {
    pub fn select_vector(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        let from = self.function.ty(inst.args[0]);
        let mut vectors = Vectors::new(self, if from.total_bits() > inst.ty.total_bits() { from } else { inst.ty });
        match vectors.rearrange(inst).or_else(|| vectors.arithmetic(inst)) {
            Some(result) => vectors.finish(result),
            None => return Err(self.refuse(value)),
        }
        Ok(())
    }
}
