//! Where one reference at a time is live, relative to the safepoints of its function.

use planish_ir::{Block, Cfg, Function, IdVec, Op, Value};
use rustc_hash::FxHashMap;

/// A place between instructions: just before the one with this position in `block`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub block: Block,
    pub position: u32,
}

pub const END: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub user: Value,
    pub operand: usize,
    pub at: Point,
}

/// The positions of a function's instructions, and its safepoints.
pub struct Map {
    pub cfg: Cfg,
    positions: IdVec<Value, u32>,
    safepoints: IdVec<Block, Vec<Value>>,
}

/// How far into each block a value is wanted, and one use that is the reason.
pub type Life = FxHashMap<Block, (u32, Use)>;

impl Map {
    pub fn new(function: &Function, is_safepoint: impl Fn(Value) -> bool) -> Map {
        let (positions, safepoints) =
            (IdVec::filled(function.value_count(), 0), IdVec::filled(function.block_count(), Vec::new()));
        let mut map = Map { cfg: Cfg::default(), positions, safepoints };
        map.cfg.compute(function);
        for &block in map.cfg.order() {
            for (position, value) in (1..).zip(function.insts(block)) {
                map.positions[value] = position;
                map.safepoints[block].extend(is_safepoint(value).then_some(value));
            }
        }
        map
    }

    /// Where an instruction is. A parameter comes before all of them.
    pub fn point(&self, function: &Function, value: Value) -> Point {
        Point { block: function.block_of(value).unwrap_or(Function::ENTRY), position: self.positions[value] }
    }

    /// The uses of each value that `is_followed`, which is never a constant.
    pub fn uses(&self, function: &Function, is_followed: impl Fn(Value) -> bool) -> FxHashMap<Value, Vec<Use>> {
        let mut uses: FxHashMap<Value, Vec<Use>> = FxHashMap::default();
        for user in self.cfg.order().iter().flat_map(|&block| function.insts(block)) {
            for (operand, &value) in function.operands(user).iter().enumerate() {
                let at = match function[user].op {
                    Op::Phi => Point { block: function.phi_blocks(user)[operand], position: END },
                    _ => self.point(function, user),
                };
                if !function[value].op.is_constant() && is_followed(value) && self.cfg.is_reachable(at.block) {
                    uses.entry(value).or_default().push(Use { user, operand, at });
                }
            }
        }
        uses
    }

    /// The blocks between a value's definition and `uses`.
    pub fn life(&self, defined: Point, uses: impl IntoIterator<Item = Use>) -> Life {
        let mut life = Life::default();
        let mut pending: Vec<(Point, Use)> = uses.into_iter().map(|reason| (reason.at, reason)).collect();
        while let Some((Point { block, position }, reason)) = pending.pop() {
            let known = life.get(&block).map(|&(reach, _)| reach);
            if known.is_none_or(|reach| reach < position) {
                life.insert(block, (position, reason));
            }
            if known.is_none() && block != defined.block {
                pending
                    .extend(self.cfg.predecessors(block).iter().map(|&block| (Point { block, position: END }, reason)));
            }
        }
        life
    }

    /// The safepoints that a value is live both before and after, each with a use that it reaches.
    pub fn crossings(&self, defined: Point, life: &Life) -> Vec<(Value, Use)> {
        let mut crossings = Vec::new();
        for (&block, &(reach, reason)) in life {
            let start = if block == defined.block { defined.position } else { 0 };
            let all = &self.safepoints[block];
            let later = all[all.partition_point(|&call| self.positions[call] <= start)..].iter();
            crossings.extend(later.take_while(|&&call| self.positions[call] < reach).map(|&call| (call, reason)));
        }
        crossings.sort_unstable_by_key(|&(call, _)| call);
        crossings
    }
}
