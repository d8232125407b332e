//! Selects operations on vectors, and the `llvm.x86.*` intrinsics.

mod expand;

pub use expand::expand;
