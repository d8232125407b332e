//! Matches sums as `base + index * scale + displacement`, for memory operands and `lea`.

use planish_codegen::{MAX_OFFSET, Vreg};
use planish_ir::{Flags, Op, Place, Value};

use super::Selector;
use crate::inst::{Address, Anchor};

const MAX_DEPTH: u32 = 5;

/// A sum whose terms have no registers yet, so that trying a match costs nothing.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    base: Value,
    index: Value,
    scale: u8,
    offset: i64,
    /// How many instructions it does the work of.
    pub operations: u32,
}

impl Terms {
    fn with_offset(self, offset: i64) -> Option<Terms> {
        let offset = self.offset.checked_add(offset).filter(|offset| (-MAX_OFFSET..MAX_OFFSET).contains(offset))?;
        Some(Terms { offset, ..self })
    }

    fn with_leaf(self, value: Value) -> Option<Terms> {
        match (self.base.some(), self.index.some()) {
            (None, _) => Some(Terms { base: value, ..self }),
            (_, None) => Some(Terms { index: value, ..self }),
            _ => None,
        }
    }

    fn counted(self) -> Terms {
        Terms { operations: self.operations + 1, ..self }
    }
}

impl Selector<'_> {
    /// The memory operand for a pointer.
    pub fn address(&mut self, pointer: Value) -> Address {
        let terms = self.add_term(Terms::default(), pointer, 0, true);
        self.address_of(terms.unwrap_or(Terms { base: pointer, ..Terms::default() }))
    }

    /// The terms of the root, which is a sum or a product.
    pub fn terms_of_root(&self, value: Value) -> Option<Terms> {
        self.take_apart(Terms::default(), value, 0, false)
    }

    fn add_term(&self, terms: Terms, value: Value, depth: u32, is_access: bool) -> Option<Terms> {
        if let Some(sum) = self.function.as_signed(value).and_then(|constant| terms.with_offset(constant)) {
            return Some(sum);
        }
        let is_open = depth < MAX_DEPTH && self.is_worth_folding(value, is_access);
        is_open.then(|| self.take_apart(terms, value, depth, is_access)).flatten().or_else(|| terms.with_leaf(value))
    }

    fn is_worth_folding(&self, value: Value, is_access: bool) -> bool {
        let inst = &self.function[value];
        if !matches!(inst.op, Op::PtrAdd | Op::Add | Op::Or | Op::Shl | Op::Mul | Op::IntToPtr | Op::PtrToInt) {
            return false;
        }
        let is_in_register = self.selection.assigned(value).is_some();
        let operand = self.function[inst.args[0]].op;
        if inst.op.is_cast() {
            return !planish_gc::converts_reference(self.function, inst);
        }
        if operand == Op::Slot && self.function[inst.args[1]].op == Op::Const {
            return true;
        }
        if self.function[inst.args[1]].op != Op::Const {
            let is_local = is_access && self.function.block_of(value) == Some(self.selection.block);
            return !is_in_register
                && (is_local || self.is_private(value) || operand == Op::Slot && self.is_nearby(value));
        }
        match inst.op {
            // Reading a phi after its next value is made would keep both alive.
            Op::PtrAdd | Op::Add | Op::Or => !(is_in_register && (operand == Op::Phi || !is_access)),
            _ => !is_in_register || is_access && self.is_nearby(value),
        }
    }

    fn take_apart(&self, terms: Terms, value: Value, depth: u32, is_access: bool) -> Option<Terms> {
        let inst = &self.function[value];
        let [left, right, _] = inst.args;
        let add = |terms: Terms, value: Value| self.add_term(terms, value, depth + 1, is_access);
        match inst.op {
            Op::IntToPtr | Op::PtrToInt => add(terms, left),
            Op::Or if !inst.flags.contains(Flags::DISJOINT) || inst.ty.bytes() < 4 => None,
            Op::PtrAdd | Op::Add | Op::Or => (add(terms, right).and_then(|terms| add(terms, left)))
                .or_else(|| terms.with_leaf(left)?.with_leaf(right))
                .map(Terms::counted),
            Op::Shl | Op::Mul if terms.index == Value::NONE => {
                let constant = self.function.as_word(right)?;
                let factor = if inst.op == Op::Shl { 1u64.checked_shl(constant.min(64) as u32)? } else { constant };
                let scale = factor.checked_ilog2().filter(|&scale| scale <= 3)? as u8;
                let (index, terms) = self.peel_constant(terms, left, factor as i64);
                match factor {
                    1 | 2 | 4 | 8 => Some(Terms { index, scale, ..terms }.counted()),
                    3 | 5 | 9 if terms.base == Value::NONE => {
                        Some(Terms { base: index, index, scale, ..terms }.counted())
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Moves the constant of `(x + constant) * factor` into the displacement.
    fn peel_constant(&self, terms: Terms, value: Value, factor: i64) -> (Value, Terms) {
        let inst = &self.function[value];
        let is_sum = inst.op == Op::Add || inst.op == Op::Or && inst.flags.contains(Flags::DISJOINT);
        let peeled = (is_sum && self.selection.assigned(value).is_none()).then(|| {
            let terms = terms.with_offset(self.function.as_signed(inst.args[1])?.checked_mul(factor)?)?;
            Some((inst.args[0], terms.counted()))
        });
        peeled.flatten().unwrap_or((value, terms))
    }

    pub fn address_of(&mut self, mut terms: Terms) -> Address {
        let is_anchor = |value: Value| value != Value::NONE && matches!(self.function[value].op, Op::Slot | Op::Symbol);
        if terms.scale == 0 && (terms.base == Value::NONE || is_anchor(terms.index) && !is_anchor(terms.base)) {
            (terms.base, terms.index) = (terms.index, terms.base);
        } else if terms.scale == 1 && terms.base == Value::NONE {
            (terms.base, terms.scale) = (terms.index, 0);
        }
        let offset = terms.offset as i32;
        let mut address = match terms.base.some().map(|base| (base, &self.function[base])) {
            None => Address::at(Vreg::NONE, offset),
            Some((slot, inst)) if inst.op == Op::Slot => Address::of(self.local(slot), offset),
            Some((_, inst)) if inst.op == Op::Symbol && terms.with_offset(inst.word() as i64).is_some() => {
                let (symbol, offset) = (inst.symbol(), offset + inst.word() as i32);
                match terms.index == Value::NONE && self.is_near(symbol) {
                    true => Address::of(Anchor::Place(Place::Symbol(symbol)), offset),
                    false => Address::at(self.symbol_register(symbol, 0), offset),
                }
            }
            Some((base, _)) => Address::at(self.reg(base), offset),
        };
        if let Some(index) = terms.index.some() {
            (address.index, address.displacement.scale) = (self.reg(index), terms.scale);
        }
        address
    }
}
