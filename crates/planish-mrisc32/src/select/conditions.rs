//! Comparisons, and the branches and selects that use them.

use planish_codegen::Vreg;
use planish_codegen::risc::{Draft, Kind};
use planish_ir::{self as ir, FloatCond, IntCond, Type, Value};

use super::{Rules, Source, Step};
use crate::instruction::Op;

/// The variant of `sel` whose result starts as the value for false.
const KEEP_IF_FALSE: u8 = 3;

/// An instruction that gives a condition's mask, or the opposite one.
struct Test {
    op: Op,
    left: Vreg,
    right: Source,
    is_negated: bool,
}

impl Rules<'_, '_> {
    /// Whether to extend the operands of a comparison with their signs, which keeps the unsigned order too.
    fn compares_signed(&self, cond: IntCond, operands: [Value; 2]) -> bool {
        let is_ready = |&operand: &Value| self.function.as_word(operand).is_some() || self.is_extended(operand, true);
        cond.is_signed() || operands.iter().all(is_ready)
    }

    /// `may_negate` if the opposite mask is as good.
    fn test_integers(&mut self, inst: &ir::Inst, may_negate: bool) -> Test {
        let (mut cond, [mut left, mut right, _]) = (inst.int_cond(), inst.args);
        let is_signed = self.compares_signed(cond, [left, right]);
        let is_greater = matches!(cond.unsigned(), IntCond::Ugt | IntCond::Uge);
        let is_negated = is_greater && may_negate && self.constant(right, is_signed).is_some();
        if is_negated {
            cond = cond.negated();
        } else if is_greater {
            (cond, left, right) = (cond.swapped(), right, left);
        }
        let op = match cond {
            IntCond::Eq => Op::Seq,
            IntCond::Ne => Op::Sne,
            IntCond::Ult => Op::Sltu,
            IntCond::Ule => Op::Sleu,
            IntCond::Slt => Op::Slt,
            _ => Op::Sle,
        };
        Test { op, left: self.extended(left, is_signed), right: self.source(op, right, Some(is_signed)), is_negated }
    }

    fn test_floats(&mut self, inst: &ir::Inst) -> Test {
        let (cond, [left, right]) = (inst.float_cond(), [0, 1].map(|side| self.operand(inst.args[side])));
        let is_negated = cond.0 > FloatCond::UNO.0 && cond != FloatCond::UNE;
        let (op, left, right) = match if is_negated { cond.negated() } else { cond } {
            FloatCond::OEQ => (Op::Fseq, left, right),
            FloatCond::UNE => (Op::Fsne, left, right),
            FloatCond::OLT => (Op::Fslt, left, right),
            FloatCond::OLE => (Op::Fsle, left, right),
            FloatCond::OGT => (Op::Fslt, right, left),
            FloatCond::OGE => (Op::Fsle, right, left),
            FloatCond::ORD => (Op::Fsord, left, right),
            FloatCond::UNO => (Op::Fsunord, left, right),
            FloatCond::ONE => (Op::Or, self.compute(Op::Fslt, left, right), self.compute(Op::Fslt, right, left)),
            _ => (Op::Or, Vreg::NONE, Vreg::NONE),
        };
        Test { op, left, right: right.into(), is_negated }
    }

    fn test(&mut self, comparison: Value, may_negate: bool) -> Test {
        let inst = &self.function[comparison];
        if inst.op == ir::Op::ICmp { self.test_integers(inst, may_negate) } else { self.test_floats(inst) }
    }

    pub(super) fn select_comparison(&mut self, value: Value) {
        let Test { op, left, right, is_negated } = self.test(value, false);
        if !is_negated {
            return self.define(value, op, left, right);
        }
        let opposite = self.compute(op, left, right);
        self.define(value, Op::Xor, opposite, -1);
    }

    fn is_own_comparison(&self, condition: Value) -> bool {
        matches!(self.function[condition].op, ir::Op::ICmp | ir::Op::FCmp) && self.is_private(condition)
    }

    /// A register with the mask of a condition or of its opposite, and whether it is the opposite.
    fn mask(&mut self, condition: Value) -> (Vreg, bool) {
        if !self.is_own_comparison(condition) {
            return (self.extended_register(condition, true), false);
        }
        let Test { op, left, right, is_negated } = self.test(condition, true);
        (self.compute(op, left, right), is_negated)
    }

    pub(super) fn select_choice(&mut self, value: Value) {
        let [condition, mut yes, mut no] = self.function[value].args;
        let (condition, is_inverted) = self.strip_negations(condition);
        let (mask, is_negated) = self.mask(condition);
        if is_negated != is_inverted {
            (yes, no) = (no, yes);
        }
        if self.is_zero(no) {
            let yes = self.exact_source(Op::And, yes);
            self.define(value, Op::And, mask, yes);
        } else if self.selection.uses(condition) == 1 {
            let (yes, no) = (self.operand(yes), self.exact_source(Op::Sel, no));
            self.define_from(value, Op::Sel, mask, yes, no);
        } else {
            let (yes, no) = (self.operand(yes), self.reg(no));
            self.define_from(value, Op::Sel, no, mask, Source::Register(yes, KEEP_IF_FALSE));
        }
    }

    /// The branch that makes a comparison by itself, and its register.
    fn direct_branch(&mut self, condition: Value) -> Option<(Op, Vreg)> {
        use IntCond::*;
        let inst = Some(&self.function[condition]).filter(|inst| inst.op == ir::Op::ICmp)?;
        let (cond, [left, right, _]) = (inst.int_cond(), inst.args);
        let op = match (cond, self.constant(right, true).filter(|_| self.may_compare_again(condition))?) {
            (Eq, 0) => Op::Bz,
            (Ne, 0) => Op::Bnz,
            (Eq, -1) => Op::Bs,
            (Ne, -1) => Op::Bns,
            (Slt, 0) | (Sle, -1) => Op::Blt,
            (Sge, 0) | (Sgt, -1) => Op::Bge,
            (Sle, 0) | (Slt, 1) => Op::Ble,
            (Sgt, 0) | (Sge, 1) => Op::Bgt,
            _ => return None,
        };
        let is_signed = !matches!(op, Op::Bz | Op::Bnz) || self.is_extended(left, true);
        Some((op, self.extended(left, is_signed)))
    }

    pub(super) fn select_branch(&mut self, condition: Value) {
        let (condition, is_inverted) = self.strip_negations(condition);
        debug_assert_eq!(self.function.ty(condition), Type::I1);
        let (op, tested) = self.direct_branch(condition).unwrap_or_else(|| {
            if !self.is_own_comparison(condition) && self.is_extended(condition, false) {
                return (Op::Bnz, self.reg(condition));
            }
            let (mask, is_negated) = self.mask(condition);
            (if is_negated { Op::Bns } else { Op::Bs }, mask)
        });
        let op = if is_inverted { op.opposite() } else { op };
        self.emit(Draft::of(Kind::Branch(Step { op, variant: None })).read(tested));
    }
}
