//! Turns several computed gotos into one.

use planish_ir::{Block, Builder, Dominators, Flow, Function, Inst, Module, Op, Type, Value};
use rustc_hash::FxHashMap;

/// Sends the computed gotos at the ends of `sources` through one, so that each label has one edge to hold its moves.
pub fn funnel(module: &Module, function: &mut Function, sources: &[Block]) {
    let mut before = Flow::default();
    before.update_dominators(function);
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
    carry_values(function, hub, &before.dominators);
}

/// The hub adds paths that never run, on which a use may come without its definition. Such a value gets phis from
/// there to the use, which are undefined on the new paths.
fn carry_values(function: &mut Function, hub: Block, before: &Dominators) {
    let mut flow = Flow::default();
    let Flow { cfg, dominators: after, .. } = flow.update_dominators(function);
    let mut phis = FxHashMap::default();
    let mut users: Vec<Value> = cfg.order().iter().flat_map(|&block| function.insts(block)).collect();
    while let Some(user) = users.pop() {
        for position in 0..function.operands(user).len() {
            let value = function.operands(user)[position];
            let is_phi = function[user].op == Op::Phi;
            let place = if is_phi { Some(function.phi_blocks(user)[position]) } else { function.block_of(user) };
            let (Some(home), Some(place)) = (function.block_of(value), place) else { continue };
            if after.dominates(home, place) {
                continue;
            }
            let ty = function.ty(value);
            function.operands_mut(user)[position] = if place == hub || before.dominates(home, place) {
                *phis.entry((value, place)).or_insert_with(|| {
                    let phi = function.phi_inst(ty, cfg.predecessors(place).iter().map(|&from| (from, value)));
                    let first = function.first(place).expect("a block has a terminator");
                    *users.push_mut(function.insert_before(first, phi))
                })
            } else {
                function.undef(ty)
            };
        }
    }
}
