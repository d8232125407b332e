//! Integers that take several words, and changes of width to and from illegal types.

use planish_ir::{Flags, Inst, IntCond, Op, Type, Value};

use super::parts::Shape;
use super::{Lowering, Values};

impl Lowering<'_> {
    pub(super) fn lower_resize(&mut self, inst: Inst) -> Option<Value> {
        let (from, signed) = (self.ty(inst.args[0]), inst.op == Op::SExt);
        let (part, count) = match self.limits.shape(inst.ty) {
            Shape::Words { part, count } => (part, count as usize),
            _ if self.limits.is_legal(from) => return None,
            _ => (inst.ty, 1),
        };
        let mut parts = self.parts(inst.args[0]);
        let top = parts.len() - 1;
        let spare = i64::from(self.ty(parts[top]).bits() * parts.len() as u32 - from.bits());
        if signed {
            let raised = self.op_int(Op::Shl, parts[top], spare);
            parts[top] = self.op_int(Op::AShr, raised, spare);
        }
        parts.truncate(count);
        parts.iter_mut().for_each(|word| *word = self.resize(*word, part, signed));
        if parts.len() < count {
            parts.resize(count, if signed { self.sign_fill(parts[top]) } else { self.int(part, 0) });
        }
        let result = self.join(inst.ty, &parts);
        let is_clean = inst.op == Op::ZExt || (inst.op == Op::Trunc && inst.flags.contains(Flags::NUW));
        Some(if is_clean { result } else { self.normalize(result) })
    }

    /// An operation on a whole number of words, more than one.
    pub(super) fn lower_wide(&mut self, inst: Inst) -> Option<Value> {
        use Op::*;
        if !self.ty(inst.args[0]).bits().is_multiple_of(self.limits.word.bits()) {
            return None;
        }
        let left = self.parts(inst.args[0]);
        let right = if inst.op.fixed_operands() == Some(1) { Values::new() } else { self.parts(inst.args[1]) };
        let mut words = match inst.op {
            Add | Sub => self.add_words(inst.op, &left, &right).0,
            UAddOverflow => return Some(self.add_words(Add, &left, &right).1),
            USubOverflow => return Some(self.add_words(Sub, &left, &right).1),
            UMulOverflow if left.len() == 2 => return Some(self.product_overflows(&left, &right)),
            SMulOverflow => return Some(self.signed_product_overflows(inst.args[0], inst.args[1])),
            FunnelLeft | FunnelRight => {
                // The result is a window on the two joined operands, which starts this many bits in.
                let (bits, word_bits) = (u128::from(inst.ty.bits()), u128::from(self.limits.word.bits()));
                let amount = self.uniform(inst.args[2])? % bits;
                let start = if inst.op == FunnelLeft { bits - amount } else { amount };
                let joined: Values = right.iter().chain(&left).skip((start / word_bits) as usize).copied().collect();
                let within = self.bits(self.limits.word, start % word_bits);
                let word = |position: usize| match start % word_bits {
                    0 => joined[position],
                    _ => self.op(FunnelRight, [joined[position + 1], joined[position], within]),
                };
                (0..left.len()).map(word).collect()
            }
            Mul => self.multiply_words(&left, &right),
            Shl | LShr | AShr => self.shift_words(inst.op, left.clone(), right[0]),
            ICmp => return Some(self.compare_words(inst.int_cond(), &left, &right)),
            UDiv | SDiv | URem | SRem => return Some(self.divide_wide(inst)),
            SwapBytes | ReverseBits => left.iter().rev().map(|&word| self.op(inst.op, [word])).collect(),
            CountOnes => {
                let counts: Values = left.iter().map(|&word| self.op(CountOnes, [word])).collect();
                [self.combine(Add, &counts)].into()
            }
            LeadingZeros => [self.count_zeros(inst.op, left.iter().copied())].into(),
            TrailingZeros => [self.count_zeros(inst.op, left.iter().rev().copied())].into(),
            _ => return None,
        };
        words.resize(left.len(), self.int(self.limits.word, 0));
        Some(self.join(inst.ty, &words))
    }

    /// Folds a list that is not empty with a binary operation.
    pub(super) fn combine(&mut self, op: Op, values: &[Value]) -> Value {
        values[1..].iter().fold(values[0], |total, &value| self.op(op, [total, value]))
    }

    /// The words of a sum or difference, and its carry.
    fn add_words(&mut self, op: Op, left: &[Value], right: &[Value]) -> (Values, Value) {
        let mut carry = self.int(Type::I1, 0);
        let word = |(&left, &right): (&Value, &Value)| {
            let result;
            (result, carry) = self.with_carry(op, left, right, carry);
            result
        };
        (left.iter().zip(right).map(word).collect(), carry)
    }

    /// `left ± right ± carry`, and its carry.
    pub fn with_carry(&mut self, op: Op, left: Value, right: Value, carry: Value) -> (Value, Value) {
        let test = if op == Op::Add { Op::UAddOverflow } else { Op::USubOverflow };
        let (partial, carried) = (self.op(op, [left, right]), self.resize(carry, self.ty(left), false));
        let result = self.op(op, [partial, carried]);
        let carries = [self.test(test, left, right), self.test(test, partial, carried)];
        (result, self.op(Op::Or, carries))
    }

    /// For unsigned factors of two words. If one upper word is zero, only one cross product counts.
    fn product_overflows(&mut self, left: &[Value], right: &[Value]) -> Value {
        let are_long = [left[1], right[1]].map(|word| self.icmp_int(IntCond::Ne, word, 0));
        let (long, short) = (self.op(Op::Or, [left[1], right[1]]), self.select(are_long[0], right[0], left[0]));
        let (cross, cross_overflows) = (self.op(Op::Mul, [long, short]), self.test(Op::UMulOverflow, long, short));
        let high = self.op(Op::UMulHi, [left[0], right[0]]);
        let reasons = [self.test(Op::UAddOverflow, cross, high), cross_overflows, self.op(Op::And, are_long)];
        self.combine(Op::Or, &reasons)
    }

    fn signed_product_overflows(&mut self, left: Value, right: Value) -> Value {
        let [first, second] = [left, right].map(|factor| self.op(Op::Abs, [factor]));
        let (overflows, magnitude) = (self.test(Op::UMulOverflow, first, second), self.op(Op::Mul, [first, second]));
        // Taken as unsigned, the least integer is its own magnitude.
        let sign = self.op(Op::Xor, [left, right]);
        let limit = self.signed_limit(sign);
        let is_beyond = self.icmp(IntCond::Ugt, magnitude, limit);
        self.op(Op::Or, [overflows, is_beyond])
    }

    fn multiply_words(&mut self, left: &[Value], right: &[Value]) -> Values {
        if self.is_signed_word(left) && self.is_signed_word(right) {
            let (low, high) = (self.op(Op::Mul, [left[0], right[0]]), self.op(Op::SMulHi, [left[0], right[0]]));
            let mut words: Values = [low, high].into();
            words.resize(left.len(), self.sign_fill(high));
            return words;
        }
        let zero = self.int(self.limits.word, 0);
        let mut words: Values = Values::from_elem(zero, left.len());
        for (row, &factor) in left.iter().enumerate().filter(|&(_, &factor)| factor != zero) {
            let mut carry = zero;
            for (column, &other) in (row..left.len()).zip(right) {
                let is_last = column + 1 == left.len();
                let mut sum = self.op(Op::Mul, [factor, other]);
                let mut high = if is_last { zero } else { self.op(Op::UMulHi, [factor, other]) };
                for addend in [words[column], carry] {
                    if is_last {
                        sum = self.op(Op::Add, [sum, addend]);
                    } else {
                        let both = self.add_words(Op::Add, &[sum, high], &[addend, zero]).0;
                        (sum, high) = (both[0], both[1]);
                    }
                }
                (words[column], carry) = (sum, high);
            }
        }
        words
    }

    /// Whether all words past the first only repeat its sign.
    fn is_signed_word(&self, words: &[Value]) -> bool {
        let (function, last_bit) = (self.function(), u64::from(self.limits.word.bits() - 1));
        let fill = &function[words[1]];
        let is_fill = match function.as_signed(words[0]) {
            Some(low) => function.as_signed(words[1]) == Some(low >> 63),
            None => fill.op == Op::AShr && fill.args[0] == words[0] && function.as_word(fill.args[1]) == Some(last_bit),
        };
        is_fill && words[2..].iter().all(|&word| word == words[1])
    }

    /// Moves the bits between neighbouring words first, and then whole words.
    fn shift_words(&mut self, op: Op, mut words: Values, amount: Value) -> Values {
        let (count, bits) = (words.len(), self.limits.word.bits());
        let fill = if op == Op::AShr { self.sign_fill(words[count - 1]) } else { self.int(self.limits.word, 0) };
        // From here on, bits move towards the first word.
        if op == Op::Shl {
            words.reverse();
        }
        let within = self.op_int(Op::And, amount, (bits - 1).into());
        for position in 0..count {
            words[position] = match words.get(position + 1) {
                Some(&next) if self.uniform(next) != Some(0) && self.uniform(within) != Some(0) => match op {
                    Op::Shl => self.op(Op::FunnelLeft, [words[position], next, within]),
                    _ => self.op(Op::FunnelRight, [next, words[position], within]),
                },
                Some(_) if op == Op::AShr => self.op(Op::LShr, [words[position], within]),
                _ => self.op(op, [words[position], within]),
            };
        }
        for distance in (1..count).filter(|distance| distance.is_power_of_two()) {
            let bit = self.op_int(Op::And, amount, distance as i64 * i64::from(bits));
            let moves = self.icmp_int(IntCond::Ne, bit, 0);
            for position in 0..count {
                let moved = words.get(position + distance).copied().unwrap_or(fill);
                words[position] = self.select(moves, moved, words[position]);
            }
        }
        if op == Op::Shl {
            words.reverse();
        }
        words
    }

    fn compare_words(&mut self, cond: IntCond, left: &[Value], right: &[Value]) -> Value {
        if cond.is_equality() {
            let differences: Values =
                left.iter().zip(right).map(|(&left, &right)| self.op(Op::Xor, [left, right])).collect();
            let any = self.combine(Op::Or, &differences);
            return self.icmp_int(cond, any, 0);
        }
        let top = left.len() - 1;
        // No low word is less than zero, or greater than all ones.
        let bound = if matches!(cond.unsigned(), IntCond::Ult | IntCond::Uge) { 0 } else { -1 };
        let first = right[..top].iter().take_while(|&&word| self.function().as_signed(word) == Some(bound)).count();
        if first == top {
            return self.icmp(cond, left[top], right[top]);
        }
        // Only "less" is the borrow of a subtraction.
        match cond.unsigned() {
            IntCond::Ugt | IntCond::Ule => return self.compare_words(cond.swapped(), right, left),
            IntCond::Uge => {
                let is_less = self.compare_words(cond.negated(), left, right);
                return self.not(is_less);
            }
            _ => {}
        }
        let lowest = self.icmp(IntCond::Ult, left[first], right[first]);
        (first + 1..=top).fold(lowest, |below, position| {
            let is_tied = self.icmp(IntCond::Eq, left[position], right[position]);
            let decided = self.icmp(if position == top { cond } else { IntCond::Ult }, left[position], right[position]);
            self.select(is_tied, below, decided)
        })
    }

    /// `words` ends with the word where counting starts.
    fn count_zeros(&mut self, op: Op, mut words: impl Iterator<Item = Value>) -> Value {
        let farthest = words.next().expect("there are several words");
        let farthest = self.op(op, [farthest]);
        words.fold(farthest, |beyond, word| {
            let beyond = self.op_int(Op::Add, beyond, self.limits.word.bits().into());
            let own = self.build(Inst::new(op, self.limits.word, [word]).with_flags(Flags::NONZERO));
            let is_zero = self.icmp_int(IntCond::Eq, word, 0);
            self.select(is_zero, beyond, own)
        })
    }
}
