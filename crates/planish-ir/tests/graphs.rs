//! Checks dominators, loops and phis against their definitions, on seeded random graphs.

use std::collections::BTreeMap;

use planish_ir::{Block, Cfg, Dominators, Function, Loops, Type, Value};

/// Gives a number below each bound.
fn random(mut state: u64) -> impl FnMut(u32) -> u32 {
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as u32 % bound
    }
}

fn random_graph(seed: u64) -> Function {
    let mut below = random(seed);
    let mut function = Function::default();
    let count = 2 + below(14);
    for _ in 0..count {
        let block = function.add_block();
        let targets: Vec<_> = (0..1 + below(3)).map(|_| Block(1 + below(count - 1))).collect();
        function.set_edges(block, targets);
    }
    function
}

fn reaches(function: &Function, from: Block, to: Block, avoiding: Block) -> bool {
    let (mut seen, mut pending) = (vec![avoiding], vec![from]);
    while let Some(block) = pending.pop() {
        if !seen.contains(&block) {
            seen.push(block);
            pending.extend(function.successors(block));
        }
    }
    seen[1..].contains(&to)
}

#[test]
fn analyses_match_their_definitions() {
    let (mut cfg, mut dominators, mut loops) = (Cfg::default(), Dominators::default(), Loops::default());
    for seed in 0..3000 {
        let function = random_graph(seed);
        cfg.compute(&function);
        dominators.compute(&function, &cfg);
        loops.compute(&function, &cfg, &dominators);
        for &a in cfg.order() {
            let latches: Vec<_> = cfg.predecessors(a).iter().filter(|&&from| dominators.dominates(a, from)).collect();
            assert_eq!(loops.headed_by(a).is_some(), !latches.is_empty(), "seed {seed}");
            for &b in cfg.order() {
                assert_eq!(dominators.dominates(a, b), !reaches(&function, Function::ENTRY, b, a), "seed {seed}");
                assert_eq!(cfg.predecessors(b).contains(&a), function.successors(a).any(|to| to == b));
                if let Some(id) = loops.headed_by(a) {
                    let inside = a == b || latches.iter().any(|&&latch| reaches(&function, b, latch, a));
                    assert_eq!(loops.contains(id, b), inside, "seed {seed}");
                    assert_eq!(loops.blocks(id).contains(&b), inside, "seed {seed}");
                }
            }
        }
    }
}

#[test]
fn phis_that_grow_and_shrink_side_by_side_keep_their_operands() {
    for (seed, blocks) in [(1, 3), (2, 30), (3, 600)] {
        let (mut below, mut function) = (random(seed), Function::default());
        let mut phis = [(); 4].map(|()| {
            let phi = function.phi_inst(Type::I32, []);
            (function.create(phi), BTreeMap::new())
        });
        for step in 0..20_000 {
            let (phi, expected) = &mut phis[below(4) as usize];
            let block = Block(below(blocks));
            assert_eq!(function.incoming_from(*phi, block), expected.get(&block).copied());
            if below(3) != 0 {
                function.set_incoming_from(*phi, block, Value(step));
                expected.insert(block, Value(step));
            } else if let Some(position) = function.incoming_position(*phi, block) {
                function.remove_incoming(*phi, position);
                expected.remove(&block);
            }
        }
        for (phi, expected) in phis {
            assert_eq!(function.incoming(phi).collect::<BTreeMap<_, _>>(), expected);
        }
    }
}
