//! Integer operations that the target lacks: done in a wider type, or in terms of simpler ones.

use planish_ir::{Flags, Inst, IntCond, Op, Type, Value};

use super::Lowering;
use super::parts::Shape;

impl Lowering<'_> {
    pub(super) fn lower_integer(&mut self, inst: Inst) -> Option<Value> {
        let ty = self.ty(inst.args[usize::from(inst.op == Op::Select)]);
        let is_split = matches!(self.limits.shape(ty), Shape::Words { .. });
        match inst.op {
            Op::Trunc | Op::ZExt | Op::SExt => return self.lower_resize(inst),
            Op::And | Op::Or | Op::Xor | Op::Select if is_split => {
                return Some(self.on_each_part(inst.with_flags(inst.flags & Flags::UNPREDICTABLE)));
            }
            Op::Freeze if is_split => {
                let frozen = self.on_each_part(inst);
                return Some(self.normalize(frozen));
            }
            _ if !ty.is_int() => return None,
            _ => {}
        }
        if let Some(quotient) = self.divide_by_constant(inst) {
            return Some(quotient);
        }
        let container = self.limits.container(ty);
        let widened = match ty.bits() {
            16 if inst.op == Op::SwapBytes => {
                let eight = self.int(ty, 8);
                Some(self.op(Op::FunnelLeft, [inst.args[0], inst.args[0], eight]))
            }
            ..32 => self.widen(inst, Type::I32),
            _ if container != ty => self.widen(inst, container),
            _ if is_split => self.lower_wide(inst),
            _ => None,
        };
        widened.or_else(|| self.expand_integer(inst))
    }

    /// Does an operation in the wider type `wide`, where that is as simple as extending its operands.
    fn widen(&mut self, inst: Inst, wide: Type) -> Option<Value> {
        use Op::*;
        let ty = self.ty(inst.args[0]);
        let spare = i64::from(wide.bits() - ty.bits());
        let signed = match inst.op {
            SDiv | SRem | AShr | SMin | SMax | Abs => true,
            ICmp => inst.int_cond().is_signed(),
            Add | Sub | Mul | UDiv | URem | Shl | LShr | UMin | UMax => false,
            CountOnes | LeadingZeros | TrailingZeros | SwapBytes | ReverseBits => false,
            _ => return None,
        };
        let mut widened = Inst { ty: wide, flags: inst.flags & (Flags::EXACT | Flags::NONZERO), ..inst };
        for (position, operand) in widened.args[..inst.op.fixed_operands()?].iter_mut().enumerate() {
            *operand = self.resize(*operand, wide, signed && (inst.op, position) != (AShr, 1));
        }
        match inst.op {
            ICmp => return Some(self.build(Inst { ty: inst.ty, ..widened })),
            TrailingZeros if !inst.flags.contains(Flags::NONZERO) => {
                let stop = self.single_bit(wide, ty.bits());
                (widened.args[0], widened.flags) = (self.op(Or, [widened.args[0], stop]), Flags::NONZERO);
            }
            _ => {}
        }
        let result = self.build(widened);
        let result = match inst.op {
            LeadingZeros => self.op_int(Add, result, -spare),
            SwapBytes | ReverseBits => self.op_int(LShr, result, spare),
            _ => result,
        };
        let may_spill = signed || (matches!(inst.op, Add | Sub | Mul | Shl) && !inst.flags.contains(Flags::NUW));
        Some(self.build(Inst::new(Trunc, ty, [result]).with_flags(if may_spill { Flags::empty() } else { Flags::NUW })))
    }

    /// States an operation on scalars or vectors in terms of simpler ones of the same type.
    pub(super) fn expand_integer(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        let [left, right, _] = inst.args;
        let ty = self.ty(left);
        Some(match inst.op {
            UMin | UMax | SMin | SMax => {
                let cond = [IntCond::Ult, IntCond::Ugt, IntCond::Slt, IntCond::Sgt][inst.op as usize - UMin as usize];
                let is_left = self.icmp(cond, left, right);
                self.select(is_left, left, right)
            }
            Abs => {
                let sign = self.sign_fill(left);
                let flipped = self.op(Xor, [left, sign]);
                self.op(Sub, [flipped, sign])
            }
            UAddSat | USubSat | SAddSat | SSubSat => self.saturate(inst.op, left, right),
            UMulHi | SMulHi => {
                let product = self.double_product(left, right, inst.op == SMulHi)?;
                let high = self.op_int(LShr, product, ty.bits().into());
                self.build(Inst::new(Trunc, ty, [high]).with_flags(Flags::NUW))
            }
            UMulOverflow if self.has_operation(UMulHi, left, right) => {
                let high = self.op(UMulHi, [left, right]);
                self.icmp_int(IntCond::Ne, high, 0)
            }
            UMulOverflow | SMulOverflow => {
                let signed = inst.op == SMulOverflow;
                let product = self.double_product(left, right, signed)?;
                let low = self.resize(product, ty, signed);
                let kept = self.resize(low, self.ty(product), signed);
                self.icmp(IntCond::Ne, product, kept)
            }
            UAddOverflow => {
                let sum = self.op(Add, [left, right]);
                self.icmp(IntCond::Ult, sum, left)
            }
            USubOverflow => self.icmp(IntCond::Ult, left, right),
            SAddOverflow | SSubOverflow => {
                let result = self.op(if inst.op == SAddOverflow { Add } else { Sub }, [left, right]);
                let changed = self.op(Xor, [left, result]);
                let possible = self.op(Xor, [if inst.op == SAddOverflow { result } else { left }, right]);
                let both = self.op(And, [changed, possible]);
                self.icmp_int(IntCond::Slt, both, 0)
            }
            FunnelLeft | FunnelRight => self.funnel(inst),
            _ if !matches!(ty.bits(), 8 | 16 | 32 | 64) => return None,
            CountOnes => self.count_ones(left),
            LeadingZeros => {
                let smear = |value, step: u32| {
                    let shifted = self.op_int(LShr, value, 1 << step);
                    self.op(Or, [value, shifted])
                };
                let smeared = (0..ty.bits().ilog2()).fold(left, smear);
                let zeros = self.not(smeared);
                self.op(CountOnes, [zeros])
            }
            TrailingZeros => {
                let (below, inverted) = (self.op_int(Add, left, -1), self.not(left));
                let zeros = self.op(And, [below, inverted]);
                self.op(CountOnes, [zeros])
            }
            SwapBytes => self.swap_fields(left, 8..ty.bits()),
            ReverseBits => {
                let bytes = if ty.bits() > 8 { self.op(SwapBytes, [left]) } else { left };
                self.swap_fields(bytes, 1..8)
            }
            _ => return None,
        })
    }

    /// Whether the target has an operation on these two scalars.
    fn has_operation(&self, op: Op, left: Value, right: Value) -> bool {
        let (ty, inst) = (self.ty(left), Inst::new(op, self.ty(left), [left, right]));
        ty.is_int()
            && self.limits.is_legal(ty)
            && self.target.selects(self.ir.module, self.ir.function, &inst, &[left, right])
    }

    fn double_product(&mut self, left: Value, right: Value, signed: bool) -> Option<Value> {
        let bits = Some(self.ty(left).bits() * 2).filter(|&bits| bits <= Type::MAX_BITS)?;
        let operands = [left, right].map(|operand| self.resize(operand, Type::int(bits), signed));
        Some(self.op(Op::Mul, operands))
    }

    fn saturate(&mut self, op: Op, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        if op == Op::USubSat
            && self.has_operation(Op::UMax, left, right)
            && !self.has_operation(Op::USubOverflow, left, right)
        {
            let greater = self.op(Op::UMax, [left, right]);
            return self.op(Op::Sub, [greater, right]);
        }
        let (arithmetic, test) = match op {
            Op::UAddSat => (Op::Add, Op::UAddOverflow),
            Op::USubSat => (Op::Sub, Op::USubOverflow),
            Op::SAddSat => (Op::Add, Op::SAddOverflow),
            _ => (Op::Sub, Op::SSubOverflow),
        };
        let limit = match op {
            Op::UAddSat => self.int(ty, -1),
            Op::USubSat => self.int(ty, 0),
            _ => self.signed_limit(left),
        };
        let (result, overflows) = (self.op(arithmetic, [left, right]), self.test(test, left, right));
        self.select(overflows, limit, result)
    }

    /// The least integer where `value` is negative, and elsewhere the greatest.
    pub(super) fn signed_limit(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let least = self.single_bit(ty, ty.bits() - 1);
        let (greatest, sign) = (self.not(least), self.sign_fill(value));
        self.op(Op::Xor, [sign, greatest])
    }

    fn funnel(&mut self, inst: Inst) -> Value {
        let [high, low, amount] = inst.args;
        let bits = i64::from(inst.ty.bits());
        if bits == 1 {
            return if inst.op == Op::FunnelLeft { high } else { low };
        }
        let amount = self.op_int(Op::URem, amount, bits);
        let ((near, towards), (far, away)) = match inst.op {
            Op::FunnelLeft => ((high, Op::Shl), (low, Op::LShr)),
            _ => ((low, Op::LShr), (high, Op::Shl)),
        };
        let entering = match self.uniform(amount) {
            Some(0) => return near,
            Some(amount) => self.op_int(away, far, bits - amount as i64),
            None if high == low && inst.ty.bits().is_power_of_two() => {
                let zero = self.int(inst.ty, 0);
                let negated = self.op(Op::Sub, [zero, inst.args[2]]);
                let rest = self.op_int(Op::And, negated, bits - 1);
                self.op(away, [far, rest])
            }
            None => {
                // Two steps, since one by the whole width would be poison.
                let far = self.op_int(away, far, 1);
                let rest = if inst.ty.bits().is_power_of_two() {
                    let inverted = self.not(inst.args[2]);
                    self.op_int(Op::And, inverted, bits - 1)
                } else {
                    let last = self.int(inst.ty, bits - 1);
                    self.op(Op::Sub, [last, amount])
                };
                self.op(away, [far, rest])
            }
        };
        let staying = self.op(towards, [near, amount]);
        self.op(Op::Or, [staying, entering])
    }

    /// `value` with each field of `width` bits kept, and the next one cleared.
    fn even_fields(&mut self, value: Value, width: u32) -> Value {
        self.op_int(Op::And, value, (u64::MAX / ((1 << width) + 1)) as i64)
    }

    fn odd_fields(&mut self, value: Value, width: u32) -> Value {
        let shifted = self.op_int(Op::LShr, value, width.into());
        self.even_fields(shifted, width)
    }

    /// Exchanges neighbouring fields, for each power of two among `widths`.
    fn swap_fields(&mut self, value: Value, widths: std::ops::Range<u32>) -> Value {
        widths.filter(|width| width.is_power_of_two()).fold(value, |value, width| {
            if 2 * width == self.ty(value).bits() {
                let count = self.int(self.ty(value), width.into());
                return self.op(Op::FunnelLeft, [value, value, count]);
            }
            let (even, odd) = (self.even_fields(value, width), self.odd_fields(value, width));
            let raised = self.op_int(Op::Shl, even, width.into());
            self.build(Inst::new(Op::Or, self.ty(value), [raised, odd]).with_flags(Flags::DISJOINT))
        })
    }

    fn count_ones(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let odd_bits = self.odd_fields(value, 1);
        let pairs = self.op(Op::Sub, [value, odd_bits]);
        let halves = [self.even_fields(pairs, 2), self.odd_fields(pairs, 2)];
        let nibbles = self.op(Op::Add, halves);
        let shifted = self.op_int(Op::LShr, nibbles, 4);
        let sums = self.op(Op::Add, [nibbles, shifted]);
        let bytes = self.even_fields(sums, 4);
        let total = match ty.is_vector() {
            true => (3..ty.bits().ilog2()).fold(bytes, |sums, step| {
                let shifted = self.op_int(Op::Shl, sums, 1 << step);
                self.op(Op::Add, [sums, shifted])
            }),
            false => self.op_int(Op::Mul, bytes, 0x0101_0101_0101_0101),
        };
        self.op_int(Op::LShr, total, i64::from(ty.bits()) - 8)
    }
}
