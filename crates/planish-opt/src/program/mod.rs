//! Work on the program as a whole: what its functions promise, and the order in which they are optimized.

pub mod attributes;
pub mod held;
pub mod internal;
pub mod library;
pub mod schedule;
mod waves;
