//! Gives each way into a bare return a return of its own.
//!
//! That puts calls in tail position, and keeps paths that need a frame apart from those that do not. The layout
//! merges the returns again where their code turns out equal.

use planish_ir::{Block, Function, IdSet, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub fn duplicate(function: &mut Function) {
    let mut bare = IdSet::default();
    let mut arguments: FxHashMap<(Value, Block), Value> = FxHashMap::default();
    let mut has_any = false;
    for block in function.blocks().skip(1) {
        let is_bare = function.last(block).is_some_and(|last| function[last].op == Op::Return)
            && function.insts(block).all(|value| matches!(function[value].op, Op::Phi | Op::LifetimeEnd | Op::Return))
            && !function.is_labelled(block);
        if is_bare {
            has_any |= bare.insert(block);
            for phi in function.phis(block) {
                arguments.extend(function.incoming(phi).map(|(from, value)| ((phi, from), value)));
            }
        }
    }
    if !has_any {
        return;
    }
    let mut copies = FxHashMap::default();
    for block in function.blocks() {
        for position in 0..function.edges(block).len() {
            let target = function.edges(block)[position].target;
            if !bare.contains(target) {
                continue;
            }
            if let Some(&copy) = copies.get(&(block, target)) {
                function.edges_mut(block)[position].target = copy;
                continue;
            }
            let original = function.terminator(target);
            let here = |&value: &Value| arguments.get(&(value, block)).copied().unwrap_or(value);
            let results: SmallVec<Value, 2> = function.operands(original).iter().map(here).collect();
            let copy = function.list_inst(Op::Return, Type::VOID, &results).at(function[original].loc);
            let terminator = function.terminator(block);
            if function[terminator].op == Op::Jump {
                function[terminator] = copy;
                function.set_edges(block, [Block::NONE; 0]);
            } else {
                let own = function.add_block();
                function.push(own, copy);
                function.edges_mut(block)[position].target = own;
                copies.insert((block, target), own);
            }
        }
    }
}
