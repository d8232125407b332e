//! The types that each operation takes and gives.

use super::{ensure, is_data};
use crate::{Error, Function, Inst, MaskId, Module, Op, Ordering, POISON_LANE, Result, Rmw, Type, Value};

#[inline(always)]
pub fn check(module: &Module, function: &Function, value: Value) -> Result<()> {
    let inst = &function[value];
    let is_valid = match inst.op.fixed_operands() {
        Some(count) => {
            let ty = |index: usize| if index < count { function.ty(inst.args[index]) } else { Type::VOID };
            has_valid_types(module, function, inst, [ty(0), ty(1), ty(2)])
        }
        None => has_valid_list(module, function, inst, function.operands(value))?,
    };
    if is_valid { Ok(()) } else { Err(invalid(function, value)) }
}

#[cold]
fn invalid(function: &Function, value: Value) -> Error {
    let types: Vec<_> =
        function.operands(value).iter().take(8).map(|&operand| function.ty(operand).to_string()).collect();
    let inst = &function[value];
    let atomic = if inst.op >= Op::Load && inst.flags.ordering() != Ordering::NotAtomic { "an atomic " } else { "" };
    Error::new(format_args!("{atomic}{:?} cannot take ({}) and give `{}`", inst.op, types.join(", "), inst.ty))
}

fn is_atomic_type(ty: Type) -> bool {
    ty.total_bits() >= 8 && ty.total_bits().is_power_of_two()
}

/// `a`, `b` and `c` are the types of the operands, or void.
#[inline(always)]
fn has_valid_types(module: &Module, function: &Function, inst: &Inst, [a, b, c]: [Type; 3]) -> bool {
    use Op::*;
    let (ty, size) = (inst.ty, module.size_type());
    let (is_int, is_float) = (|ty: Type| ty.lane().is_int(), |ty: Type| ty.lane().is_float());
    let is_pointer = |ty: Type| ty.lane().is_pointer();
    let all_alike =
        || a == ty && (b == ty || b == Type::VOID) && (c == ty || c == Type::VOID) && has_no_void(inst, b, c);
    let is_predicate = || a == b && ty == a.with_lane(Type::I1);
    let keeps_shape = || ty.with_lane(a) == a;
    let ordering = inst.flags.ordering();
    match inst.op {
        Load => {
            let may_load = || is_atomic_type(ty) && !matches!(ordering, Ordering::Release | Ordering::AcquireRelease);
            a.is_pointer() && is_data(ty) && (ordering == Ordering::NotAtomic || may_load())
        }
        Store => {
            let may_store = || is_atomic_type(b) && !matches!(ordering, Ordering::Acquire | Ordering::AcquireRelease);
            a.is_pointer() && is_data(b) && ty == Type::VOID && (ordering == Ordering::NotAtomic || may_store())
        }
        UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow => {
            is_int(a) && is_predicate()
        }
        SwapBytes => is_int(ty) && a == ty && ty.bits().is_multiple_of(16),
        op if (Add..=FunnelRight).contains(&op) => is_int(ty) && all_alike(),
        op if (FAdd..=FMulAdd).contains(&op) => is_float(ty) && all_alike(),
        ICmp => (is_int(a) || is_pointer(a)) && is_predicate() && inst.aux < 10,
        FCmp => is_float(a) && is_predicate() && inst.aux < 16,
        PtrAdd => is_pointer(ty) && a == ty && b == ty.as_int(),
        Select => is_data(ty) && b == ty && c == ty && (a == Type::I1 || a == ty.with_lane(Type::I1)),
        Freeze => is_data(ty) && a == ty,
        Trunc => is_int(a) && is_int(ty) && keeps_shape() && ty.bits() < a.bits(),
        ZExt | SExt => is_int(a) && is_int(ty) && keeps_shape() && ty.bits() > a.bits(),
        FpTrunc => is_float(a) && is_float(ty) && keeps_shape() && ty.bits() < a.bits(),
        FpExt => is_float(a) && is_float(ty) && keeps_shape() && ty.bits() > a.bits(),
        FpToUInt | FpToSInt | FpToUIntSat | FpToSIntSat => is_float(a) && is_int(ty) && keeps_shape(),
        UIntToFp | SIntToFp => is_int(a) && is_float(ty) && keeps_shape(),
        PtrToInt => is_pointer(a) && ty == a.as_int(),
        IntToPtr => is_pointer(ty) && a == ty.as_int(),
        Bitcast => is_data(ty) && a.total_bits() == ty.total_bits() && is_pointer(a) == is_pointer(ty),
        ExtractLane => a.is_vector() && ty == a.lane() && b.is_int(),
        InsertLane => ty.is_vector() && a == ty && b == ty.lane() && c.is_int(),
        Shuffle => {
            let mask = &module.masks[MaskId(inst.payload())];
            let picks_lanes = mask.iter().all(|&lane| lane < 2 * a.lanes() || lane == POISON_LANE);
            a.is_vector()
                && a == b
                && ty.is_vector()
                && ty.lane() == a.lane()
                && mask.len() == ty.lanes() as usize
                && picks_lanes
        }
        Splat => ty.is_vector() && a == ty.lane(),
        Reduce => {
            let op = inst.reduction();
            a.is_vector()
                && ty == a.lane()
                && op.is_commutative()
                && if op < FAdd { ty.is_int() } else { ty.is_float() }
        }
        AtomicRmw => {
            let suits = match inst.rmw() {
                Rmw::Exchange => true,
                Rmw::FAdd | Rmw::FSub | Rmw::FMax | Rmw::FMin => is_float(ty),
                _ => ty.is_int(),
            };
            a.is_pointer() && b == ty && is_atomic_type(ty) && suits && ordering >= Ordering::Relaxed
        }
        CompareExchange => {
            let suits = (ty.is_int() || ty.is_pointer()) && is_atomic_type(ty);
            a.is_pointer() && b == ty && c == ty && suits && ordering >= Ordering::Relaxed
        }
        DynamicAlloca => a == size && ty == module.ptr_type(),
        StackSave => ty == module.ptr_type(),
        VaArg => a.is_pointer() && is_data(ty),
        ThreadAddress => function[inst.args[0]].op == Symbol && ty == a,
        Expect => ty.is_int() && a == ty && b == ty,
        Extract => {
            let tuple = &function[inst.args[0]];
            let position = inst.payload() as usize;
            let member = || match tuple.op {
                LandingPad => [module.ptr_type(), Type::I32].get(position).copied(),
                op if op.is_call() => {
                    module.signatures[tuple.signature()].results.get(position).map(|result| result.ty)
                }
                _ => None,
            };
            a == Type::TUPLE && member() == Some(ty)
        }
        _ if ty != Type::VOID => false,
        Fence => ordering >= Ordering::Acquire,
        MemCopy | MemMove => a.is_pointer() && b.is_pointer() && c == size,
        MemSet => a.is_pointer() && b == Type::I8 && c == size,
        LifetimeStart | LifetimeEnd => function[inst.args[0]].op == Slot,
        StackRestore | VaStart | IndirectJump => a.is_pointer(),
        Assume | Branch => a == Type::I1,
        Resume => a == module.ptr_type() && b == Type::I32,
        Jump | Unreachable => true,
        _ => false,
    }
}

/// Whether each void type stands for an operand that the operation does not have.
#[inline(always)]
fn has_no_void(inst: &Inst, b: Type, c: Type) -> bool {
    inst.op.fixed_operands() == Some(1 + usize::from(b != Type::VOID) + usize::from(c != Type::VOID))
}

fn has_valid_list(module: &Module, function: &Function, inst: &Inst, mut operands: &[Value]) -> Result<bool> {
    let have_types = |values: &[Value], params: &[crate::Param]| {
        values.iter().map(|&value| function.ty(value)).eq(params.iter().map(|param| param.ty))
    };
    Ok(match (inst.op, operands) {
        (Op::Return, _) => {
            let signature = module.signature_of(function.symbol);
            ensure!(
                have_types(operands, &signature.results),
                "the returned value does not have the function's result type"
            );
            true
        }
        (Op::Switch, [condition, cases @ ..]) => {
            let ty = function.ty(*condition);
            let is_case = |case: &Inst| matches!(case.op, Op::Const | Op::WideConst) && case.ty == ty;
            ensure!(
                cases.iter().all(|&case| is_case(&function[case])),
                "the cases of a switch must be constants of type `{ty}`"
            );
            ty.is_int()
        }
        (Op::LandingPad, _) => {
            let is_type_info = |&value: &Value| function.ty(value).is_pointer() && function[value].op.is_constant();
            while let Some(&clause) = operands.split_off_first() {
                let is_valid = match function.as_word(clause).filter(|_| function.ty(clause) == Type::I32) {
                    Some(count) => {
                        operands.split_off(..count as usize).is_some_and(|types| types.iter().all(is_type_info))
                    }
                    None => is_type_info(&clause),
                };
                ensure!(is_valid, "a landing pad's clauses must be constant pointers");
            }
            inst.ty == Type::TUPLE
        }
        (op, [callee, arguments @ ..]) if op.is_call() => {
            let signature = &module.signatures[inst.signature()];
            ensure!(
                have_types(arguments, &signature.params),
                "the arguments do not have the types of the call's signature"
            );
            function.ty(*callee).is_pointer() && inst.ty == signature.result_type() && inst.aux < 4
        }
        _ => false,
    })
}
