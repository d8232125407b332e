//! Turns a branch on several conditions into several branches, and several computed gotos into one.

use planish_ir::{Block, Builder, Edge, Flags, Function, Inst, Module, Op, Type, Value};

use super::replace_predecessor;

/// Phis with more operands than this make splitting a branch cost more than it gains.
const PHI_LIMIT: usize = 256;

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
        if !(is_test(left) || is_test(right)) || is_crowded(shared.target) || is_exhausted {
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

/// Sends the computed gotos at the ends of `sources` through one, so that each label has one edge to hold its moves.
pub fn funnel(module: &Module, function: &mut Function, sources: &[Block]) {
    let mut targets: Vec<Block> = sources.iter().flat_map(|&source| function.successors(source)).collect();
    targets.sort_unstable();
    targets.dedup();
    let hub = function.add_block();
    let mut builder = Builder::at_end(module, function, hub);
    for &target in &targets {
        for phi in builder.function.phis(target).collect::<Vec<_>>() {
            let ty = builder.ty(phi);
            let mut through_hub: Vec<_> = sources.iter().map(|&source| (source, builder.function.undef(ty))).collect();
            let mut direct = Vec::new();
            for (from, value) in builder.function.incoming(phi) {
                match sources.binary_search(&from) {
                    Ok(position) => through_hub[position].1 = value,
                    Err(_) => direct.push((from, value)),
                }
            }
            direct.push((hub, builder.phi(ty, through_hub)));
            builder.function.set_incoming(phi, direct);
        }
    }
    let mut addresses = Vec::new();
    for &source in sources {
        let jump = builder.function.terminator(source);
        addresses.push((source, builder.function[jump].args[0]));
        builder.function[jump] = Inst::new(Op::Jump, Type::VOID, []).at(builder.function[jump].loc);
        builder.function.set_edges(source, [hub]);
    }
    let address = builder.phi(module.ptr_type(), addresses);
    builder.add(Inst::new(Op::IndirectJump, Type::VOID, [address]));
    function.set_edges(hub, targets);
}
