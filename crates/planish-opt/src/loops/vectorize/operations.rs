//! Builds the vector forms of pure operations, in the narrowest lanes that give the bits that are asked for.
//!
//! C widens bytes to 32 bits before it computes. Lanes are narrowed again where the low bits of a result depend only
//! on those of its operands, and where the operands' ranges show that nothing is lost.

use planish_ir::{Flags, Inst, Op, Type, Value};

use super::Result;
use super::lanes::{UNSUPPORTED, Widener};
use crate::analysis::Facts;

/// How far above a value to look for what bounds it.
const MAX_DEPTH: u32 = 8;

impl Widener<'_, '_> {
    /// The vector of a value of the loop, truncated to `lane` if that is narrower.
    pub fn compute(&mut self, value: Value, lane: Type) -> Result<Value> {
        let inst = self.b.function[value];
        let ([a, b, c], ty) = (inst.args, lane.vector(self.plan.lanes));
        let amount = matches!(inst.op, Op::Shl | Op::LShr | Op::AShr)
            .then(|| self.b.function.as_word(b))
            .flatten()
            .map(|amount| amount.min(64) as u32);
        let is_narrow = lane != inst.ty;
        match inst.op {
            _ if is_narrow && lane == Type::I1 => {}
            Op::Load if let Some(field) = self.field(value, Op::ZExt) => return Ok(self.resize(field, lane, Op::ZExt)),
            Op::Phi if self.b.function.block_of(value) != Some(self.plan.shape.header) => {
                return self.blend(value, lane);
            }
            Op::Select => {
                let (mask, yes, no) = (self.whole(a)?, self.vector(b, lane)?, self.vector(c, lane)?);
                return Ok(self.choose(mask, yes, no));
            }
            Op::Trunc => return self.vector(a, lane),
            Op::ZExt | Op::SExt if self.b.ty(a).bits() >= lane.bits() => return self.vector(a, lane),
            Op::ZExt | Op::SExt => {
                let source = self.field(a, inst.op).map_or_else(|| self.whole(a), Ok)?;
                return Ok(self.resize(source, lane, inst.op));
            }
            // A product is cheapest in 16 bits, and what it is made of usually was that narrow.
            Op::Mul
                if lane.bits() > 16
                    && let Some(extension) = self.extension_from(Type::I16, &[value]) =>
            {
                return self.vector(value, Type::I16).map(|short| self.resize(short, lane, extension));
            }
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl
                if inst.op != Op::Shl || amount.is_some_and(|amount| amount < lane.bits()) =>
            {
                let weight = if inst.op == Op::Mul { self.product_weight(&inst, lane) } else { 1 };
                let operands = [self.vector(a, lane)?, self.vector(b, lane)?];
                return Ok(self.add(Inst::new(inst.op, ty, operands), weight));
            }
            _ if let Some((narrow, within, extension)) = self.narrower_form(&inst, amount) => {
                let result = self.apply(narrow, within)?;
                return Ok(if inst.op == Op::ICmp { result } else { self.resize(result, lane, extension) });
            }
            // The bits that are asked for come from a little higher up.
            Op::LShr | Op::AShr if is_narrow && let Some(amount) = amount => {
                let enough = Type::int((lane.bits() + amount).next_power_of_two());
                if enough.bits() < inst.ty.bits() {
                    let shifted = self.apply(Inst { op: Op::LShr, ..inst }, enough)?;
                    return Ok(self.resize(shifted, lane, Op::ZExt));
                }
            }
            _ => {}
        }
        if is_narrow {
            return self.whole(value).map(|whole| self.resize(whole, lane, Op::ZExt));
        }
        let from = inst.op.is_pure().then(|| self.b.ty(a)).ok_or(UNSUPPORTED)?;
        self.apply(inst, from)
    }

    /// An operation that gives the same in narrower lanes, those lanes, and how to extend its result.
    fn narrower_form(&mut self, inst: &Inst, amount: Option<u32>) -> Option<(Inst, Type, Op)> {
        let is_signed = match inst.op {
            Op::ICmp => inst.int_cond().is_signed(),
            Op::SMin | Op::SMax | Op::SDiv | Op::SRem | Op::Abs => true,
            Op::UMin | Op::UMax | Op::UDiv | Op::URem => false,
            Op::AShr | Op::LShr => amount.map(|_| inst.op == Op::AShr)?,
            _ => return None,
        };
        let (operands, from) = (&inst.args[..inst.op.fixed_operands()?], self.b.ty(inst.args[0]));
        let only_orders = matches!(inst.op, Op::ICmp | Op::SMin | Op::SMax | Op::UMin | Op::UMax);
        let widths = [Type::I8, Type::I16, Type::I32].into_iter().skip(usize::from(!only_orders));
        widths.filter(|lane| from.is_int() && (amount.unwrap_or(0) + 1..from.bits()).contains(&lane.bits())).find_map(
            |lane| {
                let extension = self.extension_from(lane, operands)?;
                let narrow = match (extension, inst.op) {
                    // Only the division of the least integer by -1 leaves the range.
                    (Op::SExt, Op::SDiv | Op::SRem) if self.b.function.as_signed(inst.args[1])? < 0 => return None,
                    (Op::SExt, _) if is_signed || only_orders => *inst,
                    (Op::SExt, _) | (_, Op::Abs) => return None,
                    (_, Op::ICmp) => inst.with_aux(inst.int_cond().unsigned() as u8),
                    (_, op) => Inst { op: unsigned(op), ..*inst },
                };
                Some((narrow, lane, if inst.op == Op::Abs { Op::ZExt } else { extension }))
            },
        )
    }

    /// The extension that gives all of `values` back from their truncations to `lane`.
    fn extension_from(&mut self, lane: Type, values: &[Value]) -> Option<Op> {
        // Facts describe at most 64 bits.
        values.iter().all(|&value| self.b.ty(value).fits_word()).then_some(())?;
        let all = values.iter().map(|&value| self.bounds(value, MAX_DEPTH)).reduce(Facts::or)?;
        let narrow = Facts::any(lane);
        let is_signed = all.smin >= narrow.smin && all.smax <= narrow.smax;
        // Targets have more operations on unsigned bytes than on signed ones, and the opposite for wider lanes.
        let is_unsigned = all.umax <= narrow.umax && (lane == Type::I8 || all.umax > narrow.smax as u64);
        if is_unsigned { Some(Op::ZExt) } else { is_signed.then_some(Op::SExt) }
    }

    fn bounds(&mut self, value: Value, depth: u32) -> Facts {
        // A flag may hold only on the path that the instruction is on, so none is trusted.
        let inst = self.b.function[value].with_flags(Flags::empty());
        let ([a, b, c], ty) = (inst.args, inst.ty);
        let facts = match inst.op {
            Op::Const => Facts::exactly(ty, inst.word()),
            _ if let Some(&known) = self.facts.get(&value) => known,
            op if depth == 0
                || !op.is_pure()
                || op == Op::Freeze
                || !self.b.ty(a).is_int()
                || !self.b.ty(a).fits_word() =>
            {
                return Facts::any(ty);
            }
            Op::Select => self.bounds(b, depth - 1).or(self.bounds(c, depth - 1)),
            op => {
                let left = self.bounds(a, depth - 1);
                let right = if op.fixed_operands() == Some(2) { self.bounds(b, depth - 1) } else { left };
                Facts::of_operation(&inst, self.b.ty(a), &left, &right)
            }
        };
        self.facts.insert(value, facts);
        facts
    }

    /// Builds an operation whose operands have the lanes `from`, which may be narrower than their scalars.
    fn apply(&mut self, inst: Inst, from: Type) -> Result<Value> {
        let is_cast = inst.op.is_cast() || matches!(inst.op, Op::ICmp | Op::FCmp);
        let lane = if is_cast { inst.ty } else { from };
        let weight = self.weight(&inst, from, lane).ok_or(UNSUPPORTED)?;
        let mut args = inst.args;
        for operand in &mut args[..inst.op.fixed_operands().unwrap_or(0)] {
            *operand = self.vector(*operand, from)?;
        }
        let ty = lane.vector(self.plan.lanes);
        Ok(self.add(Inst { ty, args, flags: inst.flags & Flags::FAST_MATH, ..inst }, weight))
    }

    /// About how many instructions an operation takes for each register.
    fn weight(&self, inst: &Inst, from: Type, lane: Type) -> Option<u32> {
        use Op::*;
        let (f, [a, b, c]) = (&*self.b.function, inst.args);
        let is_long = [from, lane].iter().any(|ty| !ty.is_float() && ty.bits() == 64);
        // Targets with wide registers also have the later additions to their narrow ones.
        let is_rich = self.register > 16;
        let is_uniform = |amount: Value| self.plan.shape.is_invariant(f, amount);
        Some(match inst.op {
            AShr if is_uniform(b) && matches!(lane.bits(), 8 | 64) => 4,
            Shl | LShr | AShr if is_uniform(b) && (lane != Type::I8 || f.as_word(b).is_some()) => 1,
            Shl | LShr | AShr if is_rich && lane == Type::I32 => 1,
            FunnelLeft | FunnelRight if f.as_word(c).is_some() => 2 + u32::from(a == b),
            UDiv | SDiv | URem | SRem if f.as_signed(b)? > 0 && matches!(lane.bits(), 16 | 32) => lane.bits() / 8,
            ICmp | UMin | UMax | SMin | SMax | Abs if is_long => {
                if is_rich {
                    3
                } else {
                    8
                }
            }
            ICmp | FCmp | FpExt | FpTrunc => 2,
            UMin | UMax if lane == Type::I8 => 1,
            SMin | SMax if lane == Type::I16 => 1,
            UMin | UMax | SMin | SMax | Abs => {
                if is_rich {
                    1
                } else {
                    3
                }
            }
            UAddSat | SAddSat | USubSat | SSubSat => {
                if lane.bits() <= 16 {
                    1
                } else {
                    5
                }
            }
            SwapBytes => {
                if is_rich {
                    1
                } else {
                    2 + lane.bytes() / 2
                }
            }
            CountOnes => 10,
            SIntToFp | FpToSInt if !is_long => 1,
            UIntToFp if !is_long => {
                if from.bits() < 32 {
                    2
                } else {
                    6
                }
            }
            FpToUInt if lane.bits() < 32 => 2,
            Floor | Ceil | RoundToZero | RoundEven if is_rich => 1,
            FMinNum | FMaxNum | CopySign => 4,
            FAdd | FSub | FMul | FDiv | FMulAdd | FNeg | FAbs | Sqrt | Bitcast | Freeze => 1,
            _ => return None,
        })
    }

    /// Only 16-bit lanes, and products of what was that narrow, multiply in one instruction everywhere.
    fn product_weight(&self, product: &Inst, lane: Type) -> u32 {
        let f = &*self.b.function;
        let was_short =
            |&operand: &Value| matches!(f[operand].op, Op::ZExt | Op::SExt) && f.ty(f[operand].args[0]).bits() <= 16;
        match lane.bits() {
            16 => 1,
            32 if self.register > 16 || product.args[..2].iter().all(was_short) => 2,
            64 => 8,
            _ => 5,
        }
    }
}

/// The operation that is the same on operands that are not negative, and takes all their bits as magnitude.
fn unsigned(op: Op) -> Op {
    match op {
        Op::SMin => Op::UMin,
        Op::SMax => Op::UMax,
        Op::SDiv => Op::UDiv,
        Op::SRem => Op::URem,
        Op::AShr => Op::LShr,
        _ => op,
    }
}
