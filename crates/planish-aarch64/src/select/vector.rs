//! Operations on vectors, which are all of 128 bits.

use planish_codegen::risc::Form;
use planish_codegen::{Vreg, is_known_lane, uniform_constant};
use planish_ir::{
    FloatCond, Function, Inst, IntCond, Kind, MaskId, Module, Op, Ordering, POISON_LANE, Result, Type, Value,
};

use super::{emit, shuffle, step, update};
use crate::Selector;
use crate::forms::{self, FULL};

pub const BYTES: Type = Type::I8.vector(16);

/// The bits that make an instruction work on a whole register with the lanes of `ty`.
pub fn lanes_of(ty: Type) -> u32 {
    let size = ty.lane().bytes().ilog2();
    FULL | if ty.lane().is_float() { size - 2 } else { size } << 22
}

/// The bits of each lane of a constant, if they are all the same.
pub fn uniform(s: &Selector, value: Value) -> Option<u64> {
    uniform_constant(s.module, s.function, value)
}

/// The form that does all of an operation, on the same lanes of each operand.
fn direct(op: Op, ty: Type) -> Option<&'static Form> {
    let short = |form: &'static Form| (ty.bits() < 64).then_some(form);
    Some(match op {
        Op::Add => &forms::V_ADD,
        Op::Sub => &forms::V_SUB,
        Op::Mul => short(&forms::V_MUL)?,
        Op::UMin => short(&forms::V_UMIN)?,
        Op::UMax => short(&forms::V_UMAX)?,
        Op::SMin => short(&forms::V_SMIN)?,
        Op::SMax => short(&forms::V_SMAX)?,
        Op::LeadingZeros => short(&forms::V_CLZ)?,
        Op::UAddSat => &forms::V_UQADD,
        Op::SAddSat => &forms::V_SQADD,
        Op::USubSat => &forms::V_UQSUB,
        Op::SSubSat => &forms::V_SQSUB,
        Op::Abs => &forms::V_ABS,
        Op::ReverseBits if ty.bits() == 8 => &forms::V_RBIT,
        Op::FAdd => &forms::V_FADD,
        Op::FSub => &forms::V_FSUB,
        Op::FMul => &forms::V_FMUL,
        Op::FDiv => &forms::V_FDIV,
        Op::FMinNum => &forms::V_FMINNM,
        Op::FMaxNum => &forms::V_FMAXNM,
        Op::FMinimum => &forms::V_FMIN,
        Op::FMaximum => &forms::V_FMAX,
        Op::FNeg => &forms::V_FNEG,
        Op::FAbs => &forms::V_FABS,
        Op::Sqrt => &forms::V_FSQRT,
        Op::Floor => &forms::V_FRINTM,
        Op::Ceil => &forms::V_FRINTP,
        Op::RoundToZero => &forms::V_FRINTZ,
        Op::RoundEven => &forms::V_FRINTN,
        Op::RoundAway => &forms::V_FRINTA,
        _ => return None,
    })
}

fn reduction(op: Op, ty: Type) -> Option<&'static Form> {
    Some(match (op, ty.bits()) {
        _ if ty.kind() != Kind::Int => return None,
        (Op::Add, 64) => &forms::V_ADDP_LANES,
        (_, 64) => return None,
        (Op::Add, _) => &forms::V_ADDV,
        (Op::UMin, _) => &forms::V_UMINV,
        (Op::UMax, _) => &forms::V_UMAXV,
        (Op::SMin, _) => &forms::V_SMINV,
        (Op::SMax, _) => &forms::V_SMAXV,
        _ => return None,
    })
}

/// Whether an instruction that takes or gives a legal vector is selected. `from` is the type that it works on.
pub fn takes_vector(module: &Module, function: &Function, inst: &Inst, from: Type) -> bool {
    use Op::*;
    let ty = inst.ty;

    match inst.op {
        Load | Store => inst.flags.ordering() == Ordering::NotAtomic,
        Bitcast | Freeze | Select | And | Or | Xor | Shl | LShr | AShr | Splat | Shuffle | CountOnes => true,
        ICmp | ZExt | SExt | Fma | CopySign | Return => true,
        FCmp => ty.bits() == from.bits(),
        Mul if ty.bits() == 64 => {
            let [left, right] = [0, 1].map(|position| &function[inst.args[position]]);
            matches!(left.op, ZExt | SExt)
                && left.op == right.op
                && [left, right].iter().all(|it| function.ty(it.args[0]).bits() == 32)
        }
        UMulHi | SMulHi => ty.bits() < 64,
        FunnelLeft | FunnelRight => {
            uniform_constant(module, function, inst.args[2]).is_some_and(|count| count % u64::from(ty.bits()) != 0)
        }
        SIntToFp | UIntToFp => from.bits() == ty.bits() || (from.bits(), ty.bits()) == (32, 64),
        FpToSInt | FpToUInt | FpToSIntSat | FpToUIntSat => {
            from.bits() == ty.bits() || (from.bits(), ty.bits()) == (64, 32)
        }
        FpExt | FpTrunc => true,
        ExtractLane => is_known_lane(function, inst.args[1], from),
        InsertLane => is_known_lane(function, inst.args[2], ty),
        Reduce => {
            reduction(inst.reduction(), from).is_some() || inst.reduction() == planish_codegen::legalize::SIGN_BITS
        }
        op => direct(op, ty).is_some(),
    }
}

/// Half of a register whose lanes an instruction can widen by itself.
#[derive(Clone, Copy)]
struct Half {
    source: Value,
    is_upper: bool,
    is_signed: bool,
}

impl Half {
    fn of(s: &Selector, extension: &Inst) -> Half {
        let (operand, is_signed) = (&s.function[extension.args[0]], extension.op == Op::SExt);
        let half = operand.ty.lanes() / 2;
        let is_upper = operand.op == Op::Shuffle && {
            let lanes = &s.module.masks[MaskId(operand.payload())][..half as usize];
            (half..).zip(lanes).all(|(wanted, &lane)| lane == wanted || lane == POISON_LANE)
        };
        Half { source: if is_upper { operand.args[0] } else { extension.args[0] }, is_upper, is_signed }
    }

    /// The half that `value` is the lanes of, twice as wide.
    fn widened_by(s: &Selector, value: Value) -> Option<Half> {
        let inst = &s.function[value];
        let is_doubling =
            matches!(inst.op, Op::ZExt | Op::SExt) && 2 * s.function.ty(inst.args[0]).bits() == inst.ty.bits();
        is_doubling.then(|| Half::of(s, inst))
    }

    /// The same for both operands, if they are alike.
    fn both(s: &Selector, [left, right, _]: [Value; 3]) -> Option<(Half, [Value; 2])> {
        let (first, second) = (Half::widened_by(s, left)?, Half::widened_by(s, right)?);
        let plain = || (Half { is_upper: false, ..first }, [left, right].map(|side| s.function[side].args[0]));
        (first.is_signed == second.is_signed)
            .then(|| if first.is_upper == second.is_upper { (first, [first.source, second.source]) } else { plain() })
    }

    /// The form for its signedness, and the bits for its lanes.
    fn form(self, s: &Selector, [unsigned, signed]: [&'static Form; 2]) -> (&'static Form, u32) {
        let lanes = lanes_of(s.function.ty(self.source)) & !if self.is_upper { 0 } else { FULL };
        (if self.is_signed { signed } else { unsigned }, lanes)
    }
}

/// Doubles the width of lanes of `bits` until it is that of `ty`.
fn widen(s: &mut Selector, result: Vreg, half: Half, mut bits: u32, ty: Type) {
    let (mut source, mut upper) = (s.reg(half.source), if half.is_upper { FULL } else { 0 });
    while bits < ty.bits() {
        let wider = if 2 * bits == ty.bits() { result } else { s.temp(ty) };
        emit(s, if half.is_signed { &forms::V_SSHLL } else { &forms::V_USHLL }, wider, [source], upper | bits << 16);
        (source, upper, bits) = (wider, 0, 2 * bits);
    }
}

fn add(s: &mut Selector, inst: &Inst, result: Vreg) -> bool {
    let ([left, right, _], subtracts) = (inst.args, usize::from(inst.op == Op::Sub));
    if subtracts == 1 && uniform(s, left) == Some(0) {
        let source = s.reg(right);
        emit(s, &forms::V_NEG, result, [source], lanes_of(inst.ty));
        return true;
    }
    if let Some((half, sources)) = Half::both(s, inst.args) {
        let (form, lanes) =
            half.form(s, [[&forms::V_UADDL, &forms::V_SADDL], [&forms::V_USUBL, &forms::V_SSUBL]][subtracts]);
        let sources = sources.map(|source| s.reg(source));
        emit(s, form, result, sources, lanes);
        return true;
    }
    for &(base, term) in &[(left, right), (right, left)][..2 - subtracts] {
        let product = s.as_private(Op::Mul, term);
        let shift = [(Op::LShr, &forms::V_USRA), (Op::AShr, &forms::V_SSRA)].into_iter().find_map(|(op, form)| {
            let [source, count, _] = s.as_private(op, term).filter(|_| subtracts == 0)?;
            Some((form, source, right_shift(inst.ty, uniform(s, count)?)?))
        });
        if let Some(half) = Half::widened_by(s, term).filter(|_| s.is_nearby(term)) {
            let (form, lanes) =
                half.form(s, [[&forms::V_UADDW, &forms::V_SADDW], [&forms::V_USUBW, &forms::V_SSUBW]][subtracts]);
            let sources = [s.reg(base), s.reg(half.source)];
            emit(s, form, result, sources, lanes);
        } else if let Some((half, factors)) =
            product.filter(|_| subtracts == 0).and_then(|factors| Half::both(s, factors))
        {
            let (form, lanes) = half.form(s, [&forms::V_UMLAL, &forms::V_SMLAL]);
            let (base, factors) = (s.reg(base), factors.map(|factor| s.reg(factor)));
            update(s, form, [result, base], factors, lanes);
        } else if let Some([first, second, _]) = product.filter(|_| inst.ty.bits() < 64) {
            let [base, first, second] = [base, first, second].map(|operand| s.reg(operand));
            update(s, [&forms::V_MLA, &forms::V_MLS][subtracts], [result, base], [first, second], lanes_of(inst.ty));
        } else if let Some((form, source, extra)) = shift {
            let [base, source] = [s.reg(base), s.reg(source)];
            update(s, form, [result, base], [source], extra);
        } else {
            continue;
        }
        return true;
    }
    false
}

/// The bits of a shift to the right by a constant.
pub fn right_shift(ty: Type, count: u64) -> Option<u32> {
    (1..=ty.bits().into()).contains(&count).then(|| FULL | (2 * ty.bits() - count as u32) << 16)
}

pub fn left_shift(ty: Type, count: u64) -> Option<u32> {
    (count < ty.bits().into()).then(|| FULL | (ty.bits() + count as u32) << 16)
}

fn shift(s: &mut Selector, inst: &Inst, result: Vreg) {
    let (ty, source, count) = (inst.ty, s.reg(inst.args[0]), uniform(s, inst.args[1]));
    let constant = match inst.op {
        Op::Shl => count.and_then(|count| left_shift(ty, count)).map(|extra| (&forms::V_SHL, extra)),
        op => count
            .and_then(|count| right_shift(ty, count))
            .map(|extra| (if op == Op::LShr { &forms::V_USHR } else { &forms::V_SSHR }, extra)),
    };
    if let Some((form, extra)) = constant {
        return emit(s, form, result, [source], extra);
    }
    let counts = s.reg(inst.args[1]);
    let counts = if inst.op == Op::Shl { counts } else { step(s, &forms::V_NEG, ty, [counts], lanes_of(ty)) };
    emit(s, if inst.op == Op::AShr { &forms::V_SSHL } else { &forms::V_USHL }, result, [source, counts], lanes_of(ty));
}

fn logical(s: &mut Selector, inst: &Inst, result: Vreg) {
    let [left, right, _] = inst.args;
    let is_ones = |s: &Selector, value: Value| uniform(s, value) == Some(inst.ty.mask());
    if inst.op == Op::Xor && is_ones(s, right) {
        let source = s.reg(left);
        return emit(s, &forms::V_NOT, result, [source], FULL);
    }
    let negated =
        [(left, right), (right, left)].into_iter().filter(|_| inst.op != Op::Xor).find_map(|(other, side)| {
            s.as_private(Op::Xor, side).filter(|args| is_ones(s, args[1])).map(|args| [other, args[0]])
        });
    let forms = [[&forms::V_AND, &forms::V_BIC], [&forms::V_ORR, &forms::V_ORN], [&forms::V_EOR; 2]];
    let sources = negated.unwrap_or([left, right]).map(|source| s.reg(source));
    emit(s, forms[inst.op as usize - Op::And as usize][usize::from(negated.is_some())], result, sources, FULL);
}

fn compare(s: &mut Selector, inst: &Inst, result: Vreg) {
    use IntCond::*;
    let ([left, right, _], cond, lanes) = (inst.args, inst.int_cond(), lanes_of(inst.ty));
    let is_zero = uniform(s, right) == Some(0);
    if is_zero && cond == Ne {
        let sources = s.as_private(Op::And, left).map_or([left; 2], |[a, b, _]| [a, b]).map(|source| s.reg(source));
        return emit(s, &forms::V_CMTST, result, sources, lanes);
    }
    let with_zero = [
        (Eq, &forms::V_CMEQ_ZERO),
        (Sgt, &forms::V_CMGT_ZERO),
        (Sge, &forms::V_CMGE_ZERO),
        (Slt, &forms::V_CMLT_ZERO),
        (Sle, &forms::V_CMLE_ZERO),
    ];
    if let Some((_, form)) = with_zero.into_iter().find(|&(known, _)| is_zero && known == cond) {
        let source = s.reg(left);
        return emit(s, form, result, [source], lanes);
    }
    let is_reversed = matches!(cond, Ult | Ule | Slt | Sle);
    let sources = if is_reversed { [right, left] } else { [left, right] }.map(|source| s.reg(source));
    let form = match cond {
        Eq => &forms::V_CMEQ,
        Ne => {
            let equal = step(s, &forms::V_CMEQ, BYTES, sources, lanes);
            return emit(s, &forms::V_NOT, result, [equal], FULL);
        }
        Ugt | Ult => &forms::V_CMHI,
        Uge | Ule => &forms::V_CMHS,
        Sgt | Slt => &forms::V_CMGT,
        Sge | Sle => &forms::V_CMGE,
    };
    emit(s, form, result, sources, lanes);
}

fn compare_floats(s: &mut Selector, cond: FloatCond, [left, right]: [Vreg; 2], lanes: u32, result: Vreg) {
    let part = |s: &mut Selector, cond: FloatCond| {
        let mask = s.temp(BYTES);
        compare_floats(s, cond, [left, right], lanes, mask);
        mask
    };
    match cond {
        FloatCond::FALSE => emit(s, &forms::V_MOVI_MASK, result, [], 0),
        FloatCond::OEQ => emit(s, &forms::V_FCMEQ, result, [left, right], lanes),
        FloatCond::OGT => emit(s, &forms::V_FCMGT, result, [left, right], lanes),
        FloatCond::OGE => emit(s, &forms::V_FCMGE, result, [left, right], lanes),
        FloatCond::OLT | FloatCond::OLE => compare_floats(s, cond.swapped(), [right, left], lanes, result),
        FloatCond::ONE | FloatCond::ORD => {
            let parts = [part(s, FloatCond::OLT), part(s, FloatCond(cond.0 & 3))];
            emit(s, &forms::V_ORR, result, parts, FULL);
        }
        _ => {
            let opposite = part(s, cond.negated());
            emit(s, &forms::V_NOT, result, [opposite], FULL);
        }
    }
}

fn convert(s: &mut Selector, inst: &Inst, result: Vreg) {
    let (ty, from) = (inst.ty, s.function.ty(inst.args[0]));
    let is_signed = matches!(inst.op, Op::SIntToFp | Op::FpToSInt | Op::FpToSIntSat);
    let mut source = s.reg(inst.args[0]);
    match inst.op {
        Op::FpExt => {
            emit(s, if ty.bits() == 64 { &forms::V_FCVTL } else { &forms::V_FCVTL_HALVES }, result, [source], 0)
        }
        Op::FpTrunc => {
            emit(s, if from.bits() == 64 { &forms::V_FCVTN } else { &forms::V_FCVTN_HALVES }, result, [source], 0)
        }
        Op::SIntToFp | Op::UIntToFp => {
            if from.bits() < ty.bits() {
                source = s.temp(ty);
                widen(s, source, Half { source: inst.args[0], is_upper: false, is_signed }, from.bits(), ty);
            }
            emit(s, if is_signed { &forms::V_SCVTF } else { &forms::V_UCVTF }, result, [source], lanes_of(ty));
        }
        _ => {
            let whole = if from.bits() == ty.bits() { result } else { s.temp(from) };
            emit(s, if is_signed { &forms::V_FCVTZS } else { &forms::V_FCVTZU }, whole, [source], lanes_of(from));
            if whole != result {
                emit(
                    s,
                    if is_signed { &forms::V_SQXTN } else { &forms::V_UQXTN },
                    result,
                    [whole],
                    lanes_of(ty) & !FULL,
                );
            }
        }
    }
}

/// Gives each lane that is negative its own bit, and adds them up.
fn sign_bits(s: &mut Selector, ty: Type, source: Vreg, result: Vreg) {
    let width = ty.lane().bytes() as usize;
    let weights: [u8; 16] = std::array::from_fn(|at| if at % width == 0 { 1 << (at / width % 8) } else { 0 });
    let (signs, weights) =
        (step(s, &forms::V_CMLT_ZERO, BYTES, [source], lanes_of(ty.as_int())), s.vector_constant(BYTES, &weights));
    let mut bits = step(s, &forms::V_AND, BYTES, [signs, weights], FULL);
    if width == 1 {
        let upper = step(s, &forms::V_EXT, BYTES, [bits, bits], FULL | 8 << 11);
        bits = step(s, &forms::V_ZIP1, BYTES, [bits, upper], FULL);
    }
    let total = step(s, &forms::V_ADDV, BYTES, [bits], lanes_of(Type::I16));
    s.copy_bytes(result, total, 4);
}

pub fn select(s: &mut Selector, value: Value) -> Result<()> {
    let inst = &s.function[value];
    let ([first, second, third], ty, result) = (inst.args, inst.ty, s.reg(value));
    let from = s.function.ty(first);
    match inst.op {
        Op::Splat => shuffle::splat(s, inst, result),
        Op::ExtractLane => shuffle::extract(s, inst, result),
        Op::InsertLane => shuffle::insert(s, inst, result),
        Op::Shuffle => shuffle::shuffle(s, inst, result),
        Op::And | Op::Or | Op::Xor => logical(s, inst, result),
        Op::Shl | Op::LShr | Op::AShr => shift(s, inst, result),
        Op::ICmp => compare(s, inst, result),
        Op::FCmp => {
            let sources = [s.reg(first), s.reg(second)];
            compare_floats(s, inst.float_cond(), sources, lanes_of(from), result);
        }
        Op::ZExt | Op::SExt => widen(s, result, Half::of(s, inst), from.bits(), ty),
        op if op.is_cast() => convert(s, inst, result),
        Op::Add | Op::Sub if add(s, inst, result) => {}
        Op::Mul if let Some((half, factors)) = Half::both(s, inst.args) => {
            let (form, lanes) = half.form(s, [&forms::V_UMULL, &forms::V_SMULL]);
            let factors = factors.map(|factor| s.reg(factor));
            emit(s, form, result, factors, lanes);
        }
        Op::UMulHi | Op::SMulHi => {
            let (form, factors) =
                (if inst.op == Op::UMulHi { &forms::V_UMULL } else { &forms::V_SMULL }, [s.reg(first), s.reg(second)]);
            let products = [lanes_of(ty) & !FULL, lanes_of(ty)].map(|lanes| step(s, form, BYTES, factors, lanes));
            emit(s, &forms::V_UZP2, result, products, lanes_of(ty));
        }
        Op::FunnelLeft | Op::FunnelRight => {
            let (bits, [high, low]) = (u64::from(ty.bits()), [s.reg(first), s.reg(second)]);
            let count = uniform(s, third).unwrap_or(0) % bits;
            let count = if inst.op == Op::FunnelLeft { count } else { bits - count };
            let raised = step(s, &forms::V_SHL, ty, [high], left_shift(ty, count).unwrap_or(0));
            update(s, &forms::V_SRI, [result, raised], [low], right_shift(ty, bits - count).unwrap_or(0));
        }
        Op::CountOnes => {
            let (mut source, mut form) = (s.reg(first), &forms::V_CNT);
            for size in 0..=ty.lane().bytes().ilog2() {
                let counts = if 1 << size == ty.lane().bytes() { result } else { s.temp(ty) };
                emit(s, form, counts, [source], FULL | size.saturating_sub(1) << 22);
                (source, form) = (counts, &forms::V_UADDLP);
            }
        }
        Op::Select => {
            let [mask, if_true, if_false] = inst.args.map(|operand| s.reg(operand));
            match (s.selection.uses(first), s.is_private(second)) {
                (1, _) if s.is_nearby(first) => update(s, &forms::V_BSL, [result, mask], [if_true, if_false], FULL),
                (_, true) => update(s, &forms::V_BIF, [result, if_true], [if_false, mask], FULL),
                _ => update(s, &forms::V_BIT, [result, if_false], [if_true, mask], FULL),
            }
        }
        Op::CopySign => {
            let sign =
                (1u64 << (ty.bits() - 1)).to_le_bytes()[..ty.lane().bytes() as usize].repeat(ty.lanes() as usize);
            let [magnitude, signed, mask] = [s.reg(first), s.reg(second), s.vector_constant(ty, &sign)];
            update(s, &forms::V_BIT, [result, magnitude], [signed, mask], FULL);
        }
        Op::Fma => {
            let ([left, right, _], negates_product, _) = s.fused_operands(inst);
            let [left, right, addend] = [left, right, third].map(|operand| s.reg(operand));
            update(
                s,
                if negates_product { &forms::V_FMLS } else { &forms::V_FMLA },
                [result, addend],
                [left, right],
                lanes_of(ty),
            );
        }
        Op::Reduce => {
            let source = s.reg(first);
            let Some(form) = reduction(inst.reduction(), from) else {
                sign_bits(s, from, source, result);
                return Ok(());
            };
            let total = step(s, form, BYTES, [source], lanes_of(from));
            s.copy_bytes(result, total, ty.bytes());
        }
        op => {
            let by_mode = (op == Op::RoundEven && inst.rounds_by_mode()).then_some(&forms::V_FRINTI);
            let form = by_mode.or(direct(op, ty)).ok_or_else(|| s.refuse(value))?;
            let sources = [s.reg(first), if form.registers > 2 { s.reg(second) } else { Vreg::NONE }];
            emit(s, form, result, sources, lanes_of(ty));
        }
    }
    Ok(())
}
