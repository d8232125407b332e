//! Turns a branch on several conditions into several branches.

use planish_ir::{Block, Edge, Flags, Function, Inst, Op, Type, Value};

use super::replace_predecessor;

/// Phis with more operands than this make splitting a branch cost more than it gains.
const PHI_LIMIT: usize = 256;
/// The tests of a longer condition would keep too many operands alive.
const MAX_TESTS: u32 = 64;

/// `left && right`, or with `true`, `left || right`.
fn as_logical(function: &Function, value: Value) -> Option<(bool, Value, Value)> {
    let inst = &function[value];
    let [a, b, c] = inst.args;
    match inst.op {
        Op::And | Op::Or => Some((inst.op == Op::Or, a, b)),
        Op::Select if function.as_word(c) == Some(0) => Some((false, a, b)),
        Op::Select if function.as_word(b) == Some(1) => Some((true, a, c)),
        _ => None,
    }
}

/// Whether a condition is made of at most `budget` tests. It takes those from the budget.
fn is_short(function: &Function, condition: Value, budget: &mut u32) -> bool {
    let Some((_, left, right)) = as_logical(function, condition) else { return true };
    *budget = budget.saturating_sub(1);
    *budget != 0 && is_short(function, left, budget) && is_short(function, right, budget)
}

pub fn simplify(function: &mut Function, block: Block, optimize: bool) {
    let branch = function.terminator(block);
    loop {
        let (condition, [if_true, if_false]) = (function[branch].args[0], [0, 1].map(|at| function.edges(block)[at]));
        if if_true.target == if_false.target {
            function[branch] = Inst::new(Op::Jump, Type::VOID, []).at(function[branch].loc);
            return function.set_edges(block, [if_true.target]);
        }
        let inst = function[condition];
        if inst.op == Op::Xor && function.as_word(inst.args[1]) == Some(1) {
            function[branch].args[0] = inst.args[0];
            function.edges_mut(block).swap(0, 1);
            continue;
        }
        let is_splittable = optimize && !function[branch].flags.contains(Flags::UNPREDICTABLE);
        let Some((is_or, left, right)) = as_logical(function, condition).filter(|_| is_splittable) else { return };
        let (shared, other) = if is_or { (if_true, if_false) } else { (if_false, if_true) };
        let is_test = |value: Value| {
            let is_near = function.block_of(value) == function.block_of(condition);
            is_near
                && (matches!(function[value].op, Op::ICmp | Op::FCmp | Op::Xor)
                    || as_logical(function, value).is_some())
        };
        let is_crowded =
            |target: Block| function.phis(target).take(1).any(|phi| function.operands(phi).len() > PHI_LIMIT);
        // The budget stops a condition whose parts are shared from growing exponentially.
        let is_exhausted = function.block_count() > function.value_count() / 2;
        let is_long = || !is_short(function, condition, &mut { MAX_TESTS });
        if !(is_test(left) || is_test(right)) || is_crowded(shared.target) || is_exhausted || is_long() {
            return;
        }
        // Each of the two tests is taken to decide half of the outcomes that either may decide.
        let second = function.add_block();
        let half = Edge { weight: shared.weight.div_ceil(2), ..shared };
        let onward = Edge { target: second, weight: other.weight.saturating_add(half.weight) };
        let ordered = |rest: Edge| if is_or { [half, rest] } else { [rest, half] };
        function.push(second, Inst { args: [right, Value::NONE, Value::NONE], ..function[branch] });
        function.set_edges(second, ordered(other));
        function[branch].args[0] = left;
        function.edges_mut(block).copy_from_slice(&ordered(onward));
        replace_predecessor(function, shared.target, block, &[block, second]);
        function.rename_predecessor(other.target, block, second);
    }
}
