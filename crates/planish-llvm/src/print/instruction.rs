//! The instructions within a block. One that LLVM lacks becomes several, with temporaries named after it.

use planish_ir::{Flags, Function, Inst, Kind, MaskId, Op, Ordering, POISON_LANE, PadClause, Type, Value};

use super::constants::scalar;
use super::{Printer, put};
use crate::import::REDUCTIONS;
use crate::syntax::{FLOAT_PREDICATES, INT_PREDICATES, ORDERINGS, RMW_OPERATIONS};

fn keywords(flags: Flags, names: &[(Flags, &str)]) -> String {
    names.iter().filter(|name| flags.contains(name.0)).flat_map(|name| [" ", name.1]).collect()
}

pub fn fast_math(flags: Flags) -> String {
    let names = [
        (Flags::REASSOCIATE, "reassoc"),
        (Flags::NO_NANS, "nnan"),
        (Flags::NO_INFINITIES, "ninf"),
        (Flags::NO_SIGNED_ZEROS, "nsz"),
        (Flags::RECIPROCAL, "arcp"),
        (Flags::CONTRACT, "contract"),
        (Flags::APPROXIMATE, "afn"),
    ];
    if flags.contains(Flags::FAST_MATH) { " fast".to_owned() } else { keywords(flags, &names) }
}

/// The flags that LLVM accepts on the instruction.
fn flags(inst: &Inst) -> String {
    use Op::*;
    let names: &[(Flags, &str)] = match inst.op {
        Add | Sub | Mul | Shl | Trunc => &[(Flags::NUW, "nuw"), (Flags::NSW, "nsw")],
        UDiv | SDiv | LShr | AShr => &[(Flags::EXACT, "exact")],
        Or => &[(Flags::DISJOINT, "disjoint")],
        ZExt | UIntToFp => &[(Flags::NONNEGATIVE, "nneg")],
        ICmp => &[(Flags::SAME_SIGN, "samesign")],
        PtrAdd if inst.flags.contains(Flags::INBOUNDS) => &[(Flags::INBOUNDS, "inbounds"), (Flags::NUW, "nuw")],
        PtrAdd => &[(Flags::NSW, "nusw"), (Flags::NUW, "nuw")],
        Load | Store | AtomicRmw | CompareExchange => &[(Flags::VOLATILE, "volatile")],
        FpTrunc | FpExt => return fast_math(inst.flags),
        Select | Reduce if inst.ty.lane().is_float() => return fast_math(inst.flags),
        op if (FAdd..=FCmp).contains(&op) => return fast_math(inst.flags),
        _ => &[],
    };
    keywords(inst.flags, names)
}

/// The name of the instruction that is the operation.
fn keyword(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        Add => "add",
        Sub => "sub",
        Mul => "mul",
        UDiv => "udiv",
        SDiv => "sdiv",
        URem => "urem",
        SRem => "srem",
        And => "and",
        Or => "or",
        Xor => "xor",
        Shl => "shl",
        LShr => "lshr",
        AShr => "ashr",
        FAdd => "fadd",
        FSub => "fsub",
        FMul => "fmul",
        FDiv => "fdiv",
        FRem => "frem",
        FNeg => "fneg",
        Select => "select",
        Freeze => "freeze",
        Trunc => "trunc",
        ZExt => "zext",
        SExt => "sext",
        FpTrunc => "fptrunc",
        FpExt => "fpext",
        FpToUInt => "fptoui",
        FpToSInt => "fptosi",
        UIntToFp => "uitofp",
        SIntToFp => "sitofp",
        PtrToInt => "ptrtoint",
        IntToPtr => "inttoptr",
        Bitcast => "bitcast",
        ExtractLane => "extractelement",
        InsertLane => "insertelement",
        _ => return None,
    })
}

/// The name of the intrinsic that does the operation.
fn intrinsic(inst: &Inst) -> &'static str {
    use Op::*;
    match inst.op {
        UMin => "umin",
        UMax => "umax",
        SMin => "smin",
        SMax => "smax",
        UAddSat => "uadd.sat",
        SAddSat => "sadd.sat",
        USubSat => "usub.sat",
        SSubSat => "ssub.sat",
        UAddOverflow => "uadd.with.overflow",
        SAddOverflow => "sadd.with.overflow",
        USubOverflow => "usub.with.overflow",
        SSubOverflow => "ssub.with.overflow",
        UMulOverflow => "umul.with.overflow",
        SMulOverflow => "smul.with.overflow",
        Abs => "abs",
        CountOnes => "ctpop",
        LeadingZeros => "ctlz",
        TrailingZeros => "cttz",
        SwapBytes => "bswap",
        ReverseBits => "bitreverse",
        FunnelLeft => "fshl",
        FunnelRight => "fshr",
        FMinNum => "minnum",
        FMaxNum => "maxnum",
        FMinimum => "minimum",
        FMaximum => "maximum",
        CopySign => "copysign",
        FAbs => "fabs",
        Sqrt => "sqrt",
        Floor => "floor",
        Ceil => "ceil",
        RoundToZero => "trunc",
        RoundEven if inst.rounds_by_mode() => "rint",
        RoundEven => "roundeven",
        RoundAway => "round",
        Fma => "fma",
        FMulAdd => "fmuladd",
        FpToUIntSat => "fptoui.sat",
        FpToSIntSat => "fptosi.sat",
        MemCopy => "memcpy",
        MemMove => "memmove",
        MemSet => "memset",
        LifetimeStart => "lifetime.start",
        LifetimeEnd => "lifetime.end",
        StackSave => "stacksave",
        StackRestore => "stackrestore",
        VaStart => "va_start",
        ThreadAddress => "threadlocal.address",
        Assume => "assume",
        Expect => "expect.with.probability",
        _ => "donothing",
    }
}

/// How a type is spelled in the name of an overloaded intrinsic.
fn suffix(ty: Type) -> String {
    let lane = match ty.kind() {
        Kind::Ptr => "p0".to_owned(),
        Kind::Ref => "p1".to_owned(),
        Kind::Int => format!("i{}", ty.bits()),
        Kind::BF16 => "bf16".to_owned(),
        _ => format!("f{}", ty.bits()),
    };
    if ty.is_vector() { format!(".v{}{lane}", ty.lanes()) } else { format!(".{lane}") }
}

fn ordering(flags: Flags) -> String {
    let scope = if flags.contains(Flags::SINGLE_THREAD) { " syncscope(\"singlethread\")" } else { "" };
    (flags.ordering() as usize).checked_sub(1).map_or(String::new(), |index| format!("{scope} {}", ORDERINGS[index]))
}

impl Printer<'_> {
    pub(super) fn instruction(&mut self, body: &Function, value: Value) {
        let inst = &body[value];
        let line = self.right_side(body, value);
        match inst.ty {
            Type::VOID => put!(self, "  {line}"),
            _ => put!(self, "  %{value:?} = {line}"),
        }
        match inst.op {
            Op::Load | Op::Store if let Some(access) = inst.access().some() => {
                self.access_metadata(&self.module.accesses[access], inst.ty);
            }
            Op::Select if inst.flags.contains(Flags::UNPREDICTABLE) => self.attach("unpredictable", String::new()),
            _ => {}
        }
    }

    /// Prints an instruction that leads up to `value`, and gives its name.
    fn temporary(&mut self, value: Value, name: &str, line: String) -> String {
        put!(self, "  %{value:?}.{name} = {line}\n");
        format!("%{value:?}.{name}")
    }

    fn right_side(&mut self, body: &Function, value: Value) -> String {
        let (inst, operands) = (&body[value], body.operands(value));
        let (ty, flags, list) = (inst.ty, flags(inst), self.typed_list(body, operands));
        let pair = || format!("{}, {}", self.typed(body, operands[0]), self.operand(body, operands[1]));
        let align = || inst.align().bytes();
        let atomic = if inst.flags.ordering() == Ordering::NotAtomic { "" } else { " atomic" };
        match inst.op {
            Op::Bitcast if ty.lane().is_pointer() && ty != body.ty(operands[0]) => {
                format!("addrspacecast {list} to {ty}")
            }
            op if let Some(name) = keyword(op) => match operands.len() {
                _ if op.is_cast() => format!("{name}{flags} {list} to {ty}"),
                2 if op != Op::ExtractLane => format!("{name}{flags} {}", pair()),
                _ => format!("{name}{flags} {list}"),
            },
            Op::ICmp => format!("icmp{flags} {} {}", INT_PREDICATES[inst.aux as usize], pair()),
            Op::FCmp => format!("fcmp{flags} {} {}", FLOAT_PREDICATES[inst.aux as usize], pair()),
            Op::PtrAdd => format!("getelementptr{flags} i8, {list}"),
            Op::UMulHi | Op::SMulHi => {
                let double = format!("i{}", ty.bits() * 2);
                let (double, amount) = match ty.is_vector() {
                    true => (format!("<{} x {double}>", ty.lanes()), format!("splat ({double} {})", ty.bits())),
                    false => (double, ty.bits().to_string()),
                };
                let extend = if inst.op == Op::UMulHi { "zext" } else { "sext" };
                let [left, right] = [("left", 0), ("right", 1)].map(|(name, index)| {
                    self.temporary(value, name, format!("{extend} {} to {double}", self.typed(body, operands[index])))
                });
                let product = self.temporary(value, "product", format!("mul {double} {left}, {right}"));
                let high = self.temporary(value, "high", format!("lshr {double} {product}, {amount}"));
                format!("trunc {double} {high} to {ty}")
            }
            Op::Shuffle => {
                let lanes = self.module.masks[MaskId(inst.payload())].iter();
                let lanes = lanes
                    .map(|&lane| if lane == POISON_LANE { "i32 poison".to_owned() } else { format!("i32 {lane}") });
                format!("shufflevector {list}, {} <{}>", ty.with_lane(Type::I32), lanes.collect::<Vec<_>>().join(", "))
            }
            Op::Splat => {
                let first = self.temporary(value, "first", format!("insertelement {ty} poison, {list}, i32 0"));
                format!("shufflevector {ty} {first}, {ty} poison, {} zeroinitializer", ty.with_lane(Type::I32))
            }
            Op::Load => format!("load{atomic}{flags} {ty}, {list}{}, align {}", ordering(inst.flags), align()),
            Op::Store => {
                let list = self.typed_list(body, &[operands[1], operands[0]]);
                format!("store{atomic}{flags} {list}{}, align {}", ordering(inst.flags), align())
            }
            Op::AtomicRmw => {
                let operation = RMW_OPERATIONS[inst.payload() as usize];
                format!("atomicrmw{flags} {operation} {list}{}, align {}", ordering(inst.flags), align())
            }
            Op::CompareExchange => {
                let failure = match inst.flags.ordering() {
                    Ordering::Sequential => "seq_cst",
                    Ordering::Acquire | Ordering::AcquireRelease => "acquire",
                    _ => "monotonic",
                };
                let exchange = format!("cmpxchg{flags} {list}{} {failure}, align {}", ordering(inst.flags), align());
                format!("extractvalue {{ {ty}, i1 }} {}, 0", self.temporary(value, "pair", exchange))
            }
            Op::Fence => format!("fence{}", ordering(inst.flags)),
            Op::DynamicAlloca => format!("alloca i8, {list}, align {}", align()),
            Op::VaArg => format!("va_arg {list}, {ty}"),
            Op::Extract => format!("extractvalue {list}, {}", inst.payload()),
            Op::LandingPad if self.last_statepoint == Some(value) => {
                self.landing_pad(body, value).replacen("{ ptr, i32 }", "token", 1)
            }
            Op::LandingPad => self.landing_pad(body, value),
            _ => self.intrinsic_call(body, value, &flags, list),
        }
    }

    fn landing_pad(&self, body: &Function, pad: Value) -> String {
        let mut line = format!("landingpad {{ ptr, i32 }}{}", if body[pad].aux == 1 { " cleanup" } else { "" });
        for clause in body.clauses(pad) {
            line += &match clause {
                PadClause::Catch(ty) => format!(" catch {}", self.typed(body, ty)),
                PadClause::Filter([]) => " filter [0 x ptr] zeroinitializer".to_owned(),
                PadClause::Filter(types) => {
                    format!(" filter [{} x ptr] [{}]", types.len(), self.typed_list(body, types))
                }
            };
        }
        line
    }

    fn intrinsic_call(&mut self, body: &Function, value: Value, flags: &str, list: String) -> String {
        let (inst, operands) = (&body[value], body.operands(value));
        let (ty, name) = (inst.ty, intrinsic(inst));
        let first = operands.first().map_or(ty, |&operand| body.ty(operand));
        let call = |name: &str, types: &[Type], arguments: String| {
            format!(
                "call{flags} {ty} @llvm.{name}{}({arguments})",
                types.iter().copied().map(suffix).collect::<String>()
            )
        };
        match inst.op {
            op if (Op::UAddOverflow..=Op::SMulOverflow).contains(&op) => {
                let pair = self.temporary(
                    value,
                    "pair",
                    format!("call {{ {first}, {ty} }} @llvm.{name}{}({list})", suffix(first)),
                );
                format!("extractvalue {{ {first}, {ty} }} {pair}, 1")
            }
            Op::Abs => call(name, &[ty], format!("{list}, i1 {}", inst.flags.contains(Flags::NSW))),
            Op::LeadingZeros | Op::TrailingZeros => {
                call(name, &[ty], format!("{list}, i1 {}", inst.flags.contains(Flags::NONZERO)))
            }
            Op::FpToUIntSat | Op::FpToSIntSat => call(name, &[ty, first], list),
            Op::Assume => call(name, &[], list),
            Op::Expect => {
                let probability = (f64::from(inst.payload()) / f64::from(1u32 << 31)).min(1.0);
                call(name, &[ty], format!("{list}, double {}", scalar(Type::F64, probability.to_bits().into())))
            }
            Op::MemCopy | Op::MemMove | Op::MemSet => {
                let argument = |&operand: &Value| match body.ty(operand) {
                    ty if ty.is_pointer() => {
                        format!("{ty} align {} {}, ", inst.align().bytes(), self.operand(body, operand))
                    }
                    _ => format!("{}, ", self.typed(body, operand)),
                };
                let arguments: String = operands.iter().map(argument).collect();
                let types: Vec<_> =
                    operands.iter().map(|&operand| body.ty(operand)).filter(|&ty| ty != Type::I8).collect();
                let inline = if inst.flags.contains(Flags::INLINE) { ".inline" } else { "" };
                call(
                    &format!("{name}{inline}"),
                    &types,
                    format!("{arguments}i1 {}", inst.flags.contains(Flags::VOLATILE)),
                )
            }
            Op::Reduce => {
                let name = REDUCTIONS.iter().find(|entry| entry.1 == inst.reduction()).map_or("", |entry| entry.0);
                if !matches!(inst.reduction(), Op::FAdd | Op::FMul) {
                    return call(&format!("vector.reduce.{name}"), &[first], list);
                }
                // The identity is 1, or -0 for a sum.
                let start = self.temporary(value, "start", format!("sitofp i8 {} to {ty}", u8::from(name == "fmul")));
                let start = match inst.reduction() {
                    Op::FAdd => self.temporary(value, "zero", format!("fneg {ty} {start}")),
                    _ => start,
                };
                let flags = fast_math(inst.flags | Flags::REASSOCIATE);
                format!("call{flags} {ty} @llvm.vector.reduce.{name}{}({ty} {start}, {list})", suffix(first))
            }
            _ => call(name, &[first], list),
        }
    }
}
