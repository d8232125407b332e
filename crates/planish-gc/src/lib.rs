//! Support for precise, moving garbage collection. `docs/gc.md` is the manual.
//!
//! A reference is a typed value from import to emission, and the optimizer sees no statepoints: [`Source`] takes
//! explicit ones apart on the way in. After optimization, [`call_runtime`] adds polls and barriers, and
//! [`mark_safepoints`] flags the calls that may collect. The back end asks [`Bases`] which object each derived
//! pointer is in, and writes the maps from its register allocation.

#![forbid(unsafe_code)]

mod barriers;
mod bases;
mod edit;
mod explicit;
mod import;
mod lives;
mod polls;
mod roots;
mod runtime;
mod safepoints;
mod verify;

pub use bases::{Bases, converts_reference, recompute_field_addresses};
pub use explicit::make_explicit;
pub use import::Source;
use planish_ir::{Module, Program, Result, SymbolId};
pub use runtime::Runtime;
pub use safepoints::{is_safepoint, mark_safepoints};
pub use verify::verify_relocations;

/// Where references are while a call may collect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Roots {
    #[default]
    Stack,
    /// In callee-saved registers too, where the collector updates them.
    Registers,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Collector {
    #[default]
    Moving,
    NonMoving,
}

/// The register that roots on the stack are described from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FrameBase {
    /// Except in a frame whose size varies, which has only the other.
    #[default]
    StackPointer,
    FramePointer,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub roots: Roots,
    pub collector: Collector,
    pub frame_base: FrameBase,
    /// Bound the time between safepoints with calls to `gc.safepoint_poll`.
    pub polls: bool,
}

fn is_collected(module: &Module, function: SymbolId) -> bool {
    module[function].as_function().is_some_and(|function| function.gc.is_some())
}

/// Adds the polls and barriers to an optimized program. Gives the runtime's functions that should now be inlined.
pub fn call_runtime(program: &mut Program, runtime: &Runtime, options: &Options) -> Result<Vec<SymbolId>> {
    if options.polls {
        polls::place(program, runtime)?;
    }
    let module = &program.module;
    for body in program.bodies.iter_mut().flatten().filter(|body| is_collected(module, body.symbol)) {
        barriers::place(module, body, runtime).map_err(|error| error.in_function(&module[body.symbol].name))?;
    }
    Ok(runtime.definitions(&program.module))
}
