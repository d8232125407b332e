//! What passes can learn about a function.

mod alias;
mod calls;
mod constants;
mod cost;
mod escape;
mod facts;
mod holders;
mod memory;
mod tbaa;

pub use alias::{Aliases, Location, Root, dereferenceable, merge_promises, split_offset, strip_promises};
pub use calls::{Call, always_continues, may_resume};
pub use constants::{constant_bytes, constant_string, load_constant};
pub use cost::size_of_inst;
pub use facts::Facts;
pub use memory::{MemoryGraph, State};
pub use planish_ir::Flow;
