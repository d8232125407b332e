//! The MRISC32 target: the scalar instructions of version 0.3 of that architecture, with GCC's conventions.
//!
//! No system has tools for it, so this crate also has a static [linker](link), an [emulator](emulate), and the
//! [sources](runtime) of a small C library.

#![forbid(unsafe_code)]

mod abi;
mod assemble;
mod emulator;
pub mod instruction;
mod legal;
mod linker;
pub mod runtime;
mod select;

pub use abi::Mrisc32;
pub use emulator::{Console, Outcome, emulate};
pub use linker::{FileKind, file_kind, link, symbols};

/// The code generator.
pub type Backend = planish_codegen::risc::Risc<Mrisc32>;
