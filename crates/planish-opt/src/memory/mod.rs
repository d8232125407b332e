//! Passes that remove accesses to memory, beyond what the simplifier sees along dominators.

pub mod dead_stores;
pub mod loads;
pub mod results;
