//! Turns compiled functions and data into object files, assembly and loaded images.
//!
//! A [`Layout`] decides once what goes in which section and what refers to what. Each output format only spells
//! that out, and an [`Image`] loads the very object that a linker would get.

mod architecture;
mod assembly;
mod attachment;
mod code;
mod dialect;
mod dwarf;
mod elf;
mod exceptions;
mod frames;
mod image;
mod layout;
mod placement;
mod stack_maps;

pub use architecture::Architecture;
pub use assembly::Reader;
pub use attachment::attached_input;
pub use code::*;
pub use dialect::for_gnu_assembler;
pub use image::{Export, Image};
pub use layout::{Layout, LayoutOptions};
pub use stack_maps::{Record, Safepoint, Spot, StackMap, StackMapFormat};
