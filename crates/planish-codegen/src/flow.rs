//! The control flow of a function, with an estimate of how often each block and edge runs.

use planish_ir::{Block, Cfg, Dominators, Frequencies, Function, Loops, Module};

#[derive(Default)]
pub struct Flow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    pub frequency: Frequencies,
}

impl Flow {
    pub fn compute(&mut self, module: &Module, function: &Function) {
        self.cfg.compute(function);
        self.dominators.compute(function, &self.cfg);
        self.loops.compute(function, &self.cfg, &self.dominators);
        self.frequency.compute(module, function, &self.loops);
    }

    /// The probability of each of the block's edges.
    #[inline]
    pub fn probabilities(&self, function: &Function, block: Block) -> &[f32] {
        self.frequency.probabilities(function, block)
    }
}
