//! One of two collectors. Each has zeroed memory between the two words at `room`, from which compiled code takes
//! objects until it must call `allocate`.

#[cfg_attr(feature = "mmtk", path = "mmtk.rs")]
#[cfg_attr(not(feature = "mmtk"), path = "copying.rs")]
mod collector;

pub use collector::*;
