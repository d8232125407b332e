//! Estimates how often each block and edge of a function runs.

use std::ops::Index;

use crate::{Block, FloatCond, FnFlags, Function, IdVec, IntCond, Loop, Loops, Module, Op, Value};

/// The `aux` of a terminator whose weights only count the cases of a switch, and say nothing of loop exits.
pub const GUESSED_WEIGHTS: u8 = 1;

const COLD_WEIGHT: f32 = 1.0 / 2048.0;
const EXIT_WEIGHT: f32 = 1.0 / 15.0;
/// The weight of the less likely side of a comparison such as one with null, against 1 for the other.
const UNLIKELY_WEIGHT: f32 = 0.6;
const MAX_TRIPS: f32 = 1024.0;
const FREQUENCY_LIMITS: (f32, f32) = (1e-9, 1e12);

/// Indexing gives how often a block runs for each call of the function.
#[derive(Default)]
pub struct Frequencies {
    frequency: IdVec<Block, f32>,
    first_edge: IdVec<Block, u32>,
    probabilities: Vec<f32>,
    /// Every path from the block meets a cold call or a dead end.
    is_cold: IdVec<Block, bool>,
    /// The loops that the current block is in, with what enters each and what comes around to its header.
    open_loops: Vec<(Loop, f32, f32)>,
}

impl Index<Block> for Frequencies {
    type Output = f32;

    #[inline]
    fn index(&self, block: Block) -> &f32 {
        &self.frequency[block]
    }
}

impl Frequencies {
    pub fn compute(&mut self, module: &Module, function: &Function, loops: &Loops) {
        self.find_cold_blocks(module, function, loops);
        self.first_edge.reset(function.block_count(), 0);
        self.probabilities.clear();
        for &block in loops.order() {
            self.estimate_edges(function, loops, block);
        }
        self.propagate(function, loops);
    }

    /// The probability of each of the block's edges.
    #[inline]
    pub fn probabilities(&self, function: &Function, block: Block) -> &[f32] {
        &self.probabilities[self.first_edge[block] as usize..][..function.edges(block).len()]
    }

    fn find_cold_blocks(&mut self, module: &Module, function: &Function, loops: &Loops) {
        self.is_cold.reset(function.block_count(), false);
        if loops.order().len() == 1 {
            return;
        }
        let is_cold_call = |value: Value| {
            let is_cold = |signature| module.signatures[signature].flags.contains(FnFlags::COLD);
            let callee = function.callee(value).and_then(|callee| module[callee].as_function());
            is_cold(function[value].signature()) || callee.is_some_and(|callee| is_cold(callee.signature))
        };
        for &block in loops.order().iter().rev() {
            let mut successors = function.successors(block);
            self.is_cold[block] =
                match function[function.terminator(block)].op {
                    Op::Unreachable | Op::Resume => true,
                    Op::Return => false,
                    Op::Invoke => successors.next().is_some_and(|normal| self.is_cold[normal]),
                    _ => successors.all(|successor| self.is_cold[successor]),
                } || function.insts(block).any(|value| function[value].op.is_call() && is_cold_call(value));
        }
    }

    fn estimate_edges(&mut self, function: &Function, loops: &Loops, block: Block) {
        let (start, edges) = (self.probabilities.len(), function.edges(block));
        self.first_edge[block] = start as u32;
        if edges.len() < 2 {
            return self.probabilities.extend(edges.iter().map(|_| 1.0));
        }
        let terminator = &function[function.terminator(block)];
        let is_known = edges.iter().any(|edge| edge.weight != 0);
        let within = loops.innermost(block);
        for (position, edge) in edges.iter().enumerate() {
            let mut weight = if is_known { edge.weight.max(1) as f32 } else { 1.0 };
            if self.is_cold[edge.target] || terminator.op == Op::Invoke && position == 1 {
                weight *= COLD_WEIGHT;
            } else if (!is_known || terminator.aux == GUESSED_WEIGHTS)
                && within.is_some_and(|id| !loops.contains(id, edge.target))
            {
                weight *= EXIT_WEIGHT;
            }
            self.probabilities.push(weight);
        }
        let weights = &mut self.probabilities[start..];
        if terminator.op == Op::Branch
            && !is_known
            && weights[0] == weights[1]
            && let Some(likely) = likely_outcome(function, terminator.args[0])
        {
            weights[usize::from(likely)] *= UNLIKELY_WEIGHT;
        }
        let total: f32 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
    }

    /// Spreads frequency along the edges. A loop is first passed once; then, knowing how much comes around again,
    /// its blocks are scaled and its exits are followed.
    fn propagate(&mut self, function: &Function, loops: &Loops) {
        self.frequency.reset(function.block_count(), 0.0);
        self.frequency[Function::ENTRY] = 1.0;
        for &block in loops.order() {
            self.frequency[block] = self.frequency[block].clamp(FREQUENCY_LIMITS.0, FREQUENCY_LIMITS.1);
            if let Some(id) = loops.headed_by(block) {
                self.open_loops.push((id, self.frequency[block], 0.0));
            }
            self.follow_edges(function, loops, block, None);
            while let Some((id, entering, returning)) =
                self.open_loops.pop_if(|(id, ..)| loops.blocks(*id).last() == Some(&block))
            {
                let trips = 1.0 / (1.0 - returning / entering).max(1.0 / MAX_TRIPS);
                for &member in loops.blocks(id) {
                    self.frequency[member] = (self.frequency[member] * trips).min(FREQUENCY_LIMITS.1);
                    self.follow_edges(function, loops, member, Some(id));
                }
            }
        }
    }

    /// Follows the edges of `block` that stay in the innermost open loop, apart from those within `closed`.
    #[inline]
    fn follow_edges(&mut self, function: &Function, loops: &Loops, block: Block, closed: Option<Loop>) {
        for (position, target) in function.successors(block).enumerate() {
            if closed.is_some_and(|id| loops.contains(id, target)) {
                continue;
            }
            let flow = self.frequency[block] * self.probabilities[self.first_edge[block] as usize + position];
            match self.open_loops.last_mut() {
                Some((id, _, returning)) if loops.header(*id) == target => *returning += flow,
                Some((id, ..)) if !loops.contains(*id, target) => {}
                _ if loops.position(target) > loops.position(block) => self.frequency[target] += flow,
                _ => {}
            }
        }
    }
}

/// Which way a condition usually goes, by the form of its comparison.
fn likely_outcome(function: &Function, condition: Value) -> Option<bool> {
    let inst = &function[condition];
    match inst.op {
        Op::ICmp => {
            let (cond, constant) = (inst.int_cond(), function.as_signed(inst.args[1]));
            let tests_bits = function[inst.args[0]].op == Op::And;
            match (cond, constant) {
                (IntCond::Eq | IntCond::Ne, _) if function.ty(inst.args[0]).is_pointer() => Some(cond == IntCond::Ne),
                (IntCond::Eq | IntCond::Ne, Some(_)) if !tests_bits => Some(cond == IntCond::Ne),
                (IntCond::Slt | IntCond::Sle, Some(0 | 1)) => Some(false),
                (IntCond::Sgt | IntCond::Sge, Some(-1 | 0)) => Some(true),
                _ => None,
            }
        }
        Op::FCmp => match inst.float_cond() {
            FloatCond::OEQ | FloatCond::UEQ | FloatCond::UNO => Some(false),
            FloatCond::ONE | FloatCond::UNE | FloatCond::ORD => Some(true),
            _ => None,
        },
        op if (Op::UAddOverflow..=Op::SMulOverflow).contains(&op) => Some(false),
        _ => None,
    }
}
