//! Planish's x86-64 target.

#![forbid(unsafe_code)]

mod abi;
mod backend;
mod constraints;
mod emit;
mod features;
mod form;
mod forms;
mod inst;
mod legal;
mod registers;
mod select;
mod stack;
mod vector;

pub use backend::X64;
pub use features::Features;
