//! Integers and addresses as sums of multiples of other values, modulo the width of their type.

use planish_ir::{Builder, Function, Op, Type, Value};
use smallvec::SmallVec;

use crate::edit::Edit;

const MAX_DEPTH: u32 = 6;

/// In an address, one term is a pointer, with the factor 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    /// Sorted, and without a factor of zero.
    pub terms: SmallVec<(Value, i64), 4>,
    pub constant: i64,
}

impl Linear {
    /// Takes a scalar of at most 64 bits apart, down to the values for which `is_leaf` holds.
    pub fn of(f: &Function, value: Value, is_leaf: &impl Fn(Value) -> bool) -> Linear {
        let (mut sum, ty) = (Linear::default(), f.ty(value));
        sum.add(f, f.resolve(value), 1, MAX_DEPTH, is_leaf);
        sum.constant = ty.sign_extend(sum.constant as u64);
        sum.terms.iter_mut().for_each(|term| term.1 = ty.sign_extend(term.1 as u64));
        sum.terms.retain(|term| term.1 != 0);
        sum.terms.sort_unstable();
        sum
    }

    fn add(&mut self, f: &Function, value: Value, factor: i64, depth: u32, is_leaf: &impl Fn(Value) -> bool) {
        let op = f[value].op;
        let mut operand =
            |at: usize, by: i64| self.add(f, f.arg(value, at), factor.wrapping_mul(by), depth - 1, is_leaf);
        match op {
            Op::Const => self.constant = self.constant.wrapping_add(factor.wrapping_mul(f[value].word() as i64)),
            _ if depth == 0 || is_leaf(value) => self.add_term(value, factor),
            Op::Add | Op::PtrAdd | Op::Sub => {
                operand(0, 1);
                operand(1, if op == Op::Sub { -1 } else { 1 });
            }
            Op::Mul if let Some((_, by)) = f.with_constant(value, op) => operand(0, by as i64),
            Op::Shl if let Some((_, by)) = f.with_constant(value, op) => operand(0, 1i64.wrapping_shl(by as u32)),
            _ => self.add_term(value, factor),
        }
    }

    pub fn add_term(&mut self, value: Value, factor: i64) {
        match self.terms.iter_mut().find(|term| term.0 == value) {
            Some(term) => term.1 = term.1.wrapping_add(factor),
            None => self.terms.push((value, factor)),
        }
    }

    /// `self - other`, if that is a constant. Addresses in one symbol count too.
    pub fn distance_from(&self, other: &Linear, f: &Function) -> Option<i64> {
        let gap = self.constant.wrapping_sub(other.constant);
        match (&self.terms[..], &other.terms[..]) {
            (a, b) if a == b => Some(gap),
            (&[(a, 1)], &[(b, 1)])
                if f[a].op == Op::Symbol && f[b].op == Op::Symbol && f[a].symbol() == f[b].symbol() =>
            {
                Some(gap.wrapping_add(f[a].word().wrapping_sub(f[b].word()) as i64))
            }
            _ => None,
        }
    }

    /// Computes the sum, as a pointer if a term is one, and otherwise as the integer `ty`.
    pub fn build(&self, b: &mut Builder, ty: Type) -> Value {
        let (mut pointer, mut sum) = (None, None);
        for &(value, factor) in &self.terms {
            if b.ty(value).is_pointer() {
                pointer = Some(value);
                continue;
            }
            let term = if factor == 1 { value } else { b.op_int(Op::Mul, value, factor) };
            sum = Some(sum.map_or(term, |sum| b.op(Op::Add, [sum, term])));
        }
        match (pointer, sum) {
            (Some(pointer), sum) => {
                let indexed = sum.map_or(pointer, |sum| b.op(Op::PtrAdd, [pointer, sum]));
                b.offset(indexed, self.constant)
            }
            (None, Some(sum)) => b.op_int(Op::Add, sum, self.constant),
            (None, None) => b.int(ty, self.constant),
        }
    }
}
