//! Planish's x86-64 target.

mod features;
pub mod legal;

pub use features::Features;
