//! What a garbage collector needs from code that Planish compiled with `--stack-maps compact`.
//!
//! Call [`register_loaded`] at start-up and after loading or unloading a shared library, and [`register`] for code
//! that is compiled into memory. A thread that is inside a safepoint then finds its own roots with [`update_roots`],
//! or looks at its managed frames with [`walk`]. Neither allocates. Native frames in between need unwind tables,
//! which they have by default. `include/planish.h` declares the same for C.

mod c;
mod format;
mod machine;
mod registry;
mod stack;

pub use format::{Place, Safepoint, Spot};
pub use registry::{UnknownVersion, find, register, register_loaded, unregister};
pub use stack::{Frame, update_roots, walk};
