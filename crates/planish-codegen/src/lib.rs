//! The parts of Planish's back end that all targets share.
//!
//! A target takes each function through these stages: legalization and [`prepare`] on the IR, [`select_function`]
//! into the machine IR, the [`Allocator`], the [`Layout`], and its own encoder into a [`CodeBuffer`].

mod backend;
mod buffer;
mod clobbers;
mod flow;
pub mod idioms;
mod layout;
pub mod legalize;

mod mir;
pub mod prepare;
mod regalloc;
mod registers;
mod select;
mod shrink_wrap;
mod slots;

pub use backend::*;
pub use buffer::*;
pub use clobbers::*;
pub use flow::*;
pub use layout::*;
pub use mir::*;
pub use regalloc::*;
pub use registers::*;
pub use select::*;
pub use shrink_wrap::*;
pub use slots::Locals;
