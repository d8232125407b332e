//! MMTk's generational copying collector, through the binding in `examples/mmtk`.

pub use planish_mmtk::{bump_pointer as room, mmtk_allocate as allocate, mmtk_remember as remember};

pub const NEEDS_BARRIER: bool = true;

pub fn with<T: Send>(program: impl Fn() -> T + Sync) -> T {
    planish_mmtk::start(&[("plan", "GenCopy"), ("nursery", "Fixed:4194304")]);
    planish_mmtk::run(1, program).remove(0)
}
