//! The parts of Planish's back end that all targets share.
//!
//! A target takes each function through the [`Stages`]: legalization and [`prepare`] on the IR, [`select_function`]
//! into the machine IR, the [`Allocator`], the [`Layout`], and [`emit_function`] into a [`CodeBuffer`].

#![forbid(unsafe_code)]

mod abi;
pub mod asm;
mod backend;
mod clobbers;
mod emit;
mod flow;
mod frame;
pub mod idioms;
mod layout;
pub mod legalize;
mod mir;
pub mod prepare;
mod queries;
mod regalloc;
mod registers;
pub mod risc;
mod select;
mod shrink_wrap;
mod slots;
mod stages;

pub use abi::*;
pub use backend::*;
pub use clobbers::*;
pub use emit::*;
pub use flow::*;
pub use frame::*;
pub use layout::*;
pub use mir::*;
pub use queries::*;
pub use regalloc::*;
pub use registers::*;
pub use select::*;
pub use shrink_wrap::*;
pub use slots::Locals;
pub use stages::*;
