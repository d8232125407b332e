//! Finds shortest paths, components and a spanning tree in generated graphs.

use petgraph::algo::{dijkstra, dominators, kosaraju_scc, min_spanning_tree};
use petgraph::graph::{DiGraph, NodeIndex};

const NODES: u32 = 20_000;

#[unsafe(no_mangle)]
pub extern "C" fn main() -> i32 {
    let mut state = 3u64;
    let mut random = |bound: u32| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as u32 % bound
    };
    for round in 0..12 {
        let edges = (0..NODES * (2 + round % 3)).map(|index| (index % NODES, random(NODES), random(1000)));
        let (graph, start) = (DiGraph::<(), u32>::from_edges(edges), NodeIndex::new(0));
        let distances: u64 = dijkstra(&graph, start, None, |edge| u64::from(*edge.weight())).values().sum();
        let dominated = dominators::simple_fast(&graph, start).immediately_dominated_by(start).count();
        println!("{distances} {dominated} {} {}", kosaraju_scc(&graph).len(), min_spanning_tree(&graph).count());
    }
    0
}
