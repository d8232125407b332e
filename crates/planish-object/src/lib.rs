//! Turns compiled functions and data into object files, assembly and loaded images.

mod code;

pub use code::*;
