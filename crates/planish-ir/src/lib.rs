//! Planish's intermediate representation.
//!
//! The IR is SSA over a control-flow graph. It has LLVM's semantics, poison included, in a flatter form: there are
//! no aggregate values, no typed address arithmetic and no use lists. A [`Module`] holds what functions share and
//! may be read and appended to from many threads. Each [`Function`] body is owned by one thread at a time.

#![forbid(unsafe_code)]

mod access;
pub mod activity;
mod builder;
mod cfg;
pub mod debug;
mod dominators;
mod error;
pub mod eval;
mod flow;
mod frequencies;
mod function;
mod id;
mod inst;
mod intern;
pub mod interpret;
mod loops;
mod module;
mod op;
pub mod parallel;
mod program;
mod safepoint;
mod signature;
mod symbol;
mod types;
mod verify;
mod waves;

pub use access::*;
pub use builder::*;
pub use cfg::*;
pub use debug::Loc;
pub use dominators::*;
pub use error::*;
pub use flow::*;
pub use frequencies::*;
pub use function::*;
pub use id::*;
pub use inst::*;
pub use intern::*;
pub use loops::*;
pub use module::*;
pub use op::*;
pub use program::*;
pub use safepoint::*;
pub use signature::*;
pub use symbol::*;
pub use types::*;
pub use verify::*;
pub use waves::bottom_up_waves;
