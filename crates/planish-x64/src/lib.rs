//! Planish's x86-64 target.

mod features;
pub mod legal;
mod vector;

pub use features::Features;
