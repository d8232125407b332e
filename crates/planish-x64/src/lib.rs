//! Planish's x86-64 target.

mod features;

pub use features::Features;
