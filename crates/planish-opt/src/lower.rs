//! Removes what only the optimizer understands: hints, assumptions, and questions that it could not answer.

use planish_ir::{Block, Builder, Function, Inst, IntCond, Module, Op, Type, Value};

use crate::analysis::{Call, split_offset};
use crate::context::Context;
use crate::edit::{Cursor, Edit};
use crate::program::library::Routine;

/// The sum of the weights of a branch with an expected outcome.
const CERTAIN: u32 = 1 << 31;

/// Turns each expectation into weights on the branch that tests it.
pub fn expectations(f: &mut Function) {
    let hints: Vec<Value> = f.placed().filter(|&value| f[value].op == Op::Expect).collect();
    if hints.is_empty() {
        return;
    }
    for block in f.blocks() {
        weigh_edges(f, block);
    }
    hints.into_iter().for_each(|hint| f.replace(hint, f[hint].args[0]));
}

fn weigh_edges(f: &mut Function, block: Block) -> Option<()> {
    let end = f.last(block).filter(|&end| matches!(f[end].op, Op::Branch | Op::Switch))?;
    let (expected, probability) = expected_value(f, f.resolve(f.operands(end)[0]), 4)?;
    let likely = f.edge_taken(block, expected);
    let edges = f.edges_mut(block);
    let rest = (CERTAIN - probability.min(CERTAIN)) / (edges.len() as u32 - 1).max(1);
    edges
        .iter_mut()
        .enumerate()
        .for_each(|(at, edge)| edge.weight = if at == likely { probability } else { rest }.max(1));
    Some(())
}

/// What a value is if the expectation that it comes from is met, and how likely that is.
fn expected_value(f: &Function, value: Value, depth: u32) -> Option<(u64, u32)> {
    let inst = &f[value];
    let second = || if inst.op.is_cast() { Some(0) } else { f.as_word(f.arg(value, 1)) };
    match inst.op {
        Op::Expect => Some((second()?, inst.payload())),
        Op::ICmp | Op::Xor | Op::ZExt | Op::SExt | Op::Trunc if inst.ty.fits_word() => {
            let (operand, probability) = expected_value(f, f.arg(value, 0), depth.checked_sub(1)?)?;
            Some((planish_ir::eval::words(inst, f.ty(f.arg(value, 0)), [operand, second()?, 0]).ok()?, probability))
        }
        _ => None,
    }
}

/// How many bytes there are from `pointer` to the end of its object, if that is plain to see.
pub fn object_size(module: &Module, f: &Function, pointer: Value) -> Option<u64> {
    let (base, offset) = split_offset(f, pointer);
    let (size, offset) = match f[base].op {
        Op::Slot => (f[base].word(), offset as u64),
        Op::Symbol => {
            let symbol = Some(&module[f[base].symbol()])
                .filter(|symbol| symbol.is_defined() && !module.is_interposable(f[base].symbol()))?;
            (symbol.as_variable()?.size, f[base].word().wrapping_add(offset as u64))
        }
        _ => return None,
    };
    Some(size.saturating_sub(offset))
}

/// Gives `llvm.is.constant` and `llvm.objectsize` their final answers. Returns whether there were any.
pub fn queries(cx: Context, f: &mut Function) -> bool {
    let mut changed = false;
    for value in f.values() {
        if f[value].op != Op::Call || f.block_of(value).is_none() {
            continue;
        }
        let argument = |position: usize| f.resolve(f.operands(value)[position + 1]);
        let answer = match Call::of(cx, f, value).routine {
            Some(Routine::IsConstant) => (f[argument(0)].op <= Op::WideConst).into(),
            Some(Routine::ObjectSize) => {
                let wants_least = f.as_word(argument(1)) == Some(1);
                object_size(cx.module, f, argument(0)).unwrap_or(if wants_least { 0 } else { u64::MAX })
            }
            _ => continue,
        };
        let answer = f.word_constant(f.ty(value), answer);
        f.replace(value, answer);
        changed = true;
    }
    changed
}

/// Folds the branches that the answers settle. Even unoptimized code must, since the other side may not link.
pub fn settled_branches(f: &mut Function) {
    for block in f.blocks() {
        let Some(end) = f.last(block).filter(|&end| f[end].op == Op::Branch) else { continue };
        let mut condition = f.arg(end, 0);
        if let Some((subject, 0)) =
            f.with_constant(condition, Op::ICmp).filter(|_| f[condition].int_cond() == IntCond::Ne)
        {
            condition = if f[subject].op == Op::ZExt { f.arg(subject, 0) } else { subject };
        }
        if let Some(word) = f.as_word(condition) {
            f.set_jump(block, f.edges(block)[f.edge_taken(block, word)].target);
        }
    }
}

/// Drops assumptions, and spells what the optimizer kept plain in the way that machines do best.
pub fn for_code_generation(cx: Context, f: &mut Function, order: &[Block]) -> bool {
    let mut changed = false;
    for &block in order {
        let mut cursor = Cursor::new(f, block);
        while let Some(value) = cursor.next(f) {
            let [condition, yes, no] = f[value].args;
            match f[value].op {
                Op::Assume => f.remove(value),
                Op::Select if f.ty(value) == Type::I1 => {
                    let (op, negates, other) = match (f.as_word(yes), f.as_word(no)) {
                        (Some(word), _) => (if word == 1 { Op::Or } else { Op::And }, word == 0, no),
                        (_, Some(word)) => (if word == 1 { Op::Or } else { Op::And }, word == 1, yes),
                        _ => continue,
                    };
                    let mut builder = Builder::before(cx.module, f, value);
                    let condition = if negates { builder.op_int(Op::Xor, condition, -1) } else { condition };
                    let other = builder.op(Op::Freeze, [other]);
                    let result = builder.op(op, [condition, other]);
                    f.replace(value, result);
                }
                Op::ICmp
                    if let Some([a, b]) =
                        f.as_carry(value).filter(|_| cx.machine().has_carry_flag && is_near_operands(f, value)) =>
                {
                    f.overwrite(value, Inst::new(Op::UAddOverflow, Type::I1, [a, b]))
                }
                Op::ZExt | Op::SExt
                    if let Some((x, 0)) = f.with_constant(f.arg(value, 0), Op::ICmp)
                        && f[f.arg(value, 0)].int_cond() == IntCond::Slt
                        && f.ty(x) == f.ty(value) =>
                {
                    let (ty, shift) = (f.ty(x), if f[value].op == Op::ZExt { Op::LShr } else { Op::AShr });
                    let last = f.word_constant(ty, (ty.bits() - 1).into());
                    f.overwrite(value, Inst::new(shift, ty, [x, last]));
                }
                // One instruction multiplies by the odd part, and each address scales that by the rest.
                Op::Mul
                    if let Some((index, factor @ (6 | 10 | 12 | 18 | 20 | 24 | 36 | 40 | 72))) =
                        f.with_constant(value, Op::Mul)
                        && f.ty(value) == Type::I64
                        && cx.machine().has_scaled_index =>
                {
                    let (shift, mut builder) = (factor.trailing_zeros(), Builder::before(cx.module, f, value));
                    let odd = builder.op_int(Op::Mul, index, (factor >> shift) as i64);
                    let product = builder.op_int(Op::Shl, odd, shift.into());
                    f.replace(value, product);
                }
                Op::Switch if let Some(operands) = f.as_three_way(f.operands(value)[0]) => {
                    branch_on_order(cx, f, block, operands)
                }
                _ => continue,
            }
            changed = true;
        }
    }
    changed
}

/// Whether a comparison of words is in the block of the operand that is computed for it.
fn is_near_operands(f: &Function, comparison: Value) -> bool {
    let mut computed = f.operands(comparison).iter().filter(|&&operand| matches!(f[operand].op, Op::Add | Op::Xor));
    f.ty(f[comparison].args[0]).bits() >= 32 && computed.any(|&operand| f.block_of(operand) == f.block_of(comparison))
}

/// Replaces the switch that ends `block`, on a three-way comparison, with two branches on its operands.
fn branch_on_order(cx: Context, f: &mut Function, block: Block, (less, a, b): (IntCond, Value, Value)) {
    let (switch, second) = (f.terminator(block), f.add_block());
    let [below, equal, above] = [-1, 0, 1].map(|result: i64| {
        f.edges(block)[f.edge_taken(block, result as u64 & f.ty(f.operands(switch)[0]).mask())].target
    });
    let mut builder = Builder::before(cx.module, f, switch);
    let is_equal = builder.icmp(IntCond::Eq, a, b);
    builder.move_to_end(second);
    let is_below = builder.icmp(less, a, b);
    builder.branch(is_below, below, above);
    f.copy_incoming(below, block, second);
    if above != below {
        f.copy_incoming(above, block, second);
    }
    f.set_branch(block, is_equal, [equal.into(), second.into()]);
}
