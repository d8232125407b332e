//! Passes that remove accesses to memory, beyond what the simplifier sees along dominators.

pub mod collected;
pub mod dead_stores;
pub mod heap;
pub mod loads;
mod paths;
pub mod rare;
pub mod results;
