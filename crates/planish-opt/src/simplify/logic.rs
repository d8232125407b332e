//! Rules for trees of `And`, `Or` and `Xor` on values that are not constant.

use planish_ir::{Inst, Op, Value};

use super::Reducer;
use crate::edit::Edit;

/// The truth tables of the two inputs. Bit `2y + x` of a table is the result for those bits of the inputs.
const INPUTS: [u8; 2] = [0b1010, 0b1100];
const ALL: u8 = 0b1111;

fn apply(op: Op, a: u8, b: u8) -> u8 {
    [a & b, a | b, a ^ b][op as usize - Op::And as usize]
}

/// A tree of logic on at most two inputs.
#[derive(Default)]
struct Tree {
    inputs: [Value; 2],
    /// How many of its instructions have no other user.
    size: u32,
}

impl Reducer<'_> {
    /// The truth table of `inst`, which is logic. Operands are opened up to `depth` levels down.
    fn truth_table(&self, inst: &Inst, tree: &mut Tree, depth: u32) -> Option<u8> {
        let mut table_of = |operand: Value| {
            let inner = &self.f[operand];
            let is_open = matches!(inner.op, Op::And | Op::Or | Op::Xor)
                && (self.f[inner.args[1]].op != Op::Const || self.as_not(operand).is_some());
            if depth > 0 && is_open && self.is_sole(operand) {
                return self.truth_table(inner, tree, depth - 1);
            }
            if inner.op == Op::Const {
                return (inner.word() == inner.ty.mask()).then_some(ALL);
            }
            let position = tree.inputs.iter().position(|&input| input == operand || input == Value::NONE)?;
            tree.inputs[position] = operand;
            Some(INPUTS[position])
        };
        let table = apply(inst.op, table_of(inst.args[0])?, table_of(inst.args[1])?);
        tree.size += 1;
        Some(table)
    }

    /// Whether the complement of a value is as cheap as the value, and takes its place.
    fn is_freely_inverted(&self, value: Value) -> bool {
        let [a, b, _] = self.f[value].args;
        self.is_sole(value)
            && match self.f[value].op {
                Op::Sub => self.as_word(a).is_some(),
                Op::Add => self.as_word(b) == Some(self.ty(b).mask()),
                _ => false,
            }
    }

    /// The shortest way to compute a tree of logic on two values, if that is shorter.
    pub(super) fn minimize_logic(&mut self, inst: &Inst) -> Option<Value> {
        inst.args[..2].iter().any(|&operand| matches!(self.f[operand].op, Op::And | Op::Or | Op::Xor)).then_some(())?;
        let (table, tree) = [3, 2, 1].into_iter().find_map(|depth| {
            let mut tree = Tree::default();
            Some((self.truth_table(inst, &mut tree, depth)?, tree))
        })?;
        let [x, y] = tree.inputs;
        if let Some(position) = [0, ALL].iter().position(|&constant| constant == table) {
            return Some(self.word(inst.ty, (position as u64).wrapping_neg()));
        }
        if let Some(position) = INPUTS.iter().position(|&input| table == input || table == input ^ ALL) {
            let input = tree.inputs[position];
            return if table == INPUTS[position] { Some(input) } else { (tree.size > 1).then(|| self.not(input)) };
        }
        // One operation, with complements of the first input, the second or the result.
        // Many targets have one instruction for and-not, so that is preferred to an exclusive or of the same length.
        let mut best = None;
        for op in [Op::And, Op::Or, Op::Xor] {
            for inverts in [[false; 3], [true, false, false], [false, true, false], [false, false, true]] {
                let [a, b, all] = inverts.map(|inverts| if inverts { ALL } else { 0 });
                let is_free = (0..2).any(|side| inverts[side] && self.is_freely_inverted(tree.inputs[side]));
                let size = 1 + u32::from(inverts != [false; 3] && !is_free);
                if apply(op, INPUTS[0] ^ a, INPUTS[1] ^ b) ^ all == table
                    && size
                        < best.map_or(
                            tree.size + u32::from(inst.op == Op::Xor && op == Op::And && !inverts[2]),
                            |it: (u32, _, _)| it.0,
                        )
                {
                    best = Some((size, op, inverts));
                }
            }
        }
        let (_, op, inverts) = best?;
        let [x, y] =
            [(x, inverts[0]), (y, inverts[1])].map(|(input, inverts)| if inverts { self.not(input) } else { input });
        let result = self.op(op, x, y);
        Some(if inverts[2] { self.not(result) } else { result })
    }

    /// Logic whose operand `x` has a known shape, and whose other operand is `y`.
    pub(super) fn logic_idiom(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        let (ty, inner) = (self.ty(x), self.f[x]);
        let [p, q, _] = inner.args;
        self.is_sole(x).then_some(())?;
        Some(match (op, inner.op) {
            (Op::And, Op::Xor) if self.as_not(x).and_then(|sign| self.as_sign_fill(sign)) == Some(y) => {
                self.op_word(Op::SMax, y, 0)
            }
            // Every target can clear with a mask as cheaply as it can keep with one.
            (Op::And, Op::Add) if self.as_word(q) == Some(ty.mask()) && self.is_sole(p) => {
                let (_, count) = self.binary(p, Op::Shl).filter(|shift| self.as_word(shift.0) == Some(1))?;
                self.low_bits(y, count)
            }
            (Op::Or, Op::SExt) if self.f.as_carry(p).is_some_and(|addends| self.f.is_sum_of(y, addends)) => {
                self.op(Op::UAddSat, self.f[y].args[0], self.f[y].args[1])
            }
            // Fields that are kept from one value are kept together.
            (Op::Or, Op::Or) if let Some((source, mask)) = self.with_word(y, Op::And) => {
                let same = |side: Value| self.with_word(side, Op::And).filter(|it| it.0 == source).map(|it| it.1);
                let (more, rest) = [(p, q), (q, p)].into_iter().find_map(|(side, rest)| Some((same(side)?, rest)))?;
                let kept = self.op_word(Op::And, source, mask | more);
                self.op(op, kept, rest)
            }
            (Op::Xor, Op::Add) if let Some(value) = self.as_sign_fill(y) => {
                (self.partner(x, Op::Add, y)? == value).then(|| self.cast(Op::Abs, ty, value))?
            }
            (Op::Xor, Op::And) if self.partner(x, Op::And, y).and_then(|it| self.as_negation(it)) == Some(y) => {
                let below = self.op_word(Op::Add, y, u64::MAX);
                self.op(Op::And, y, below)
            }
            (Op::Xor, Op::And) => {
                let blended = |(difference, mask)| Some((self.partner(difference, Op::Xor, y)?, difference, mask));
                let (new, difference, mask) = [(p, q), (q, p)].into_iter().find_map(blended)?;
                self.is_sole(difference).then_some(())?;
                if let Some(condition) = self.unary(mask, Op::SExt).filter(|&it| self.f[it].op == Op::ICmp) {
                    // Any other choice was written so as not to branch, which a select may do.
                    return self.compared_select(condition, new, y);
                }
                let mask = self.as_word(mask)?;
                let (kept, taken) = (self.op_word(Op::And, y, !mask), self.op_word(Op::And, new, mask));
                self.op(Op::Or, kept, taken)
            }
            _ => return None,
        })
    }

    pub(super) fn low_bits(&mut self, value: Value, count: Value) -> Value {
        let ones = self.word(self.ty(value), u64::MAX);
        let high = self.op(Op::Shl, ones, count);
        let low = self.not(high);
        self.op(Op::And, value, low)
    }

    /// The `x` of a value that has the sign of `x` in every bit.
    pub(super) fn as_sign_fill(&self, value: Value) -> Option<Value> {
        self.with_word(value, Op::AShr).filter(|shift| shift.1 + 1 == self.ty(value).bits().into()).map(|shift| shift.0)
    }
}
