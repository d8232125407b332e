//! The graph analyses of the function in hand, recomputed only after its edges have changed.

use crate::{Cfg, Dominators, Function, Loops};

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Computed {
    #[default]
    Nothing,
    Cfg,
    Dominators,
    Loops,
}

/// Each field is as the last `update` that covers it left it.
#[derive(Default)]
pub struct Flow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    computed: Computed,
    version: u64,
}

impl Flow {
    /// Call this on turning to another function.
    pub fn forget(&mut self) {
        self.computed = Computed::Nothing;
    }

    pub fn update_cfg(&mut self, f: &Function) -> &Flow {
        if self.computed == Computed::Nothing || self.version != f.edge_version() {
            self.cfg.compute(f);
            (self.computed, self.version) = (Computed::Cfg, f.edge_version());
        }
        self
    }

    pub fn update_dominators(&mut self, f: &Function) -> &Flow {
        if self.update_cfg(f).computed < Computed::Dominators {
            self.dominators.compute(f, &self.cfg);
            self.computed = Computed::Dominators;
        }
        self
    }

    pub fn update_loops(&mut self, f: &Function) -> &Flow {
        if self.update_dominators(f).computed < Computed::Loops {
            self.loops.compute(f, &self.cfg, &self.dominators);
            self.computed = Computed::Loops;
        }
        self
    }

    /// Whether the graph has a cycle. This is cheaper than finding its loops.
    pub fn has_cycle(&mut self, f: &Function) -> bool {
        self.update_cfg(f).cfg.has_cycle()
    }
}
