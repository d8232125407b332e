//! Rules for floats. Each gives the same bits, unless the instruction's flags allow otherwise.

use planish_ir::{Flags, FloatCond, Inst, Op, Type, Value};

use super::Reducer;

impl Reducer<'_> {
    fn as_float(&self, value: Value) -> Option<f64> {
        match self.ty(value) {
            Type::F32 => Some(f32::from_bits(self.as_word(value)? as u32).into()),
            Type::F64 => Some(f64::from_bits(self.as_word(value)?)),
            _ => None,
        }
    }

    pub(super) fn float(&mut self, ty: Type, number: f64) -> Value {
        self.word(ty, if ty == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits() })
    }

    /// The float of type `ty` that has the bits `value`, if those are another's with only the sign changed.
    pub(super) fn sign_change(&mut self, value: Value, ty: Type) -> Option<Value> {
        let (inst, sign) = (self.f[value], 1 << (ty.bits() - 1));
        let float = |bits: Value| self.unary(bits, Op::Bitcast).filter(|&float| self.ty(float) == ty);
        let masked = |op: Op, bits: Value, mask: u64| float(self.with_word(bits, op).filter(|it| it.1 == mask)?.0);
        matches!(ty, Type::F32 | Type::F64).then_some(())?;
        Some(if let Some(x) = masked(Op::And, value, sign - 1) {
            self.cast(Op::FAbs, ty, x)
        } else if let Some(x) = masked(Op::Xor, value, sign) {
            self.cast(Op::FNeg, ty, x)
        } else if let Some(x) = masked(Op::Or, value, sign) {
            let magnitude = self.cast(Op::FAbs, ty, x);
            self.cast(Op::FNeg, ty, magnitude)
        } else {
            let parts = |(a, b)| Some((masked(Op::And, a, sign - 1)?, masked(Op::And, b, sign)?));
            let [a, b, _] = inst.args;
            let (x, y) = [(a, b), (b, a)].into_iter().filter(|_| inst.op == Op::Or).find_map(parts)?;
            self.op(Op::CopySign, x, y)
        })
    }

    pub(super) fn float_rules(&mut self, inst: &mut Inst) -> Option<Value> {
        let (ty, flags, [a, b, c]) = (inst.ty, inst.flags, inst.args);
        let constant = b.some().and_then(|b| self.as_float(b));
        let ignores_sign = flags.contains(Flags::NO_SIGNED_ZEROS);
        Some(match (inst.op, constant) {
            (Op::FNeg, _) => self.unary(a, Op::FNeg)?,
            (Op::FAbs, _) => self.unary(a, Op::FNeg).map(|x| self.cast(Op::FAbs, ty, x))?,
            (Op::FAdd, Some(zero @ 0.0)) if zero.is_sign_negative() || ignores_sign => a,
            (Op::FSub, Some(zero @ 0.0)) if zero.is_sign_positive() || ignores_sign => a,
            (Op::FSub, _) if self.as_float(a).is_some_and(|zero| zero == 0.0 && zero.is_sign_negative()) => {
                self.cast(Op::FNeg, ty, b)
            }
            (Op::FMul | Op::FDiv, Some(1.0)) => a,
            (Op::FMul, Some(-1.0)) => self.cast(Op::FNeg, ty, a),
            (Op::FDiv, Some(divisor)) if (1e-30..1e30).contains(&divisor.abs()) => {
                (divisor.to_bits() << 12 == 0 || flags.contains(Flags::RECIPROCAL)).then_some(())?;
                let reciprocal = self.float(ty, 1.0 / divisor);
                self.flagged(Op::FMul, a, reciprocal, flags)
            }
            (Op::FAdd, _) if let Some(y) = self.unary(b, Op::FNeg) => self.flagged(Op::FSub, a, y, flags),
            (Op::FAdd, _) if let Some(x) = self.unary(a, Op::FNeg) => self.flagged(Op::FSub, b, x, flags),
            (Op::FSub, _) if let Some(y) = self.unary(b, Op::FNeg) => self.flagged(Op::FAdd, a, y, flags),
            (Op::FMulAdd, Some(1.0)) => self.flagged(Op::FAdd, a, c, flags),
            (Op::FCmp, _) if ty == Type::I1 => match inst.float_cond() {
                FloatCond::FALSE => self.truth(false),
                FloatCond::TRUE => self.truth(true),
                _ if self.ty(a) == Type::F64 => {
                    let [x, y] = [self.as_single(a)?, self.as_single(b)?];
                    self.emit(Inst { args: [x, y, c], ..*inst })
                }
                _ => return None,
            },
            _ => return None,
        })
    }
}
