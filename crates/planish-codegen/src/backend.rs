//! What a target offers to the rest of the compiler.

use std::time::{Duration, Instant};

use planish_ir::{Attributes, Function, Module, Result};
use planish_object::CompiledFunction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FramePointer {
    All,
    NonLeaf,
    None,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub optimize: bool,
    /// Also write the code as assembly.
    pub listing: bool,
    /// Prove each register allocation right.
    pub check_allocation: bool,
    pub gc: planish_gc::Options,
    /// Measure each stage, for [`Backend::times`].
    pub time_passes: bool,
    pub untouched: crate::Untouched,
}

impl FramePointer {
    pub fn of(attributes: &Attributes) -> FramePointer {
        match attributes.get("frame-pointer") {
            Some("all") => FramePointer::All,
            Some("non-leaf" | "non-leaf-no-reserve" | "reserved") => FramePointer::NonLeaf,
            _ => FramePointer::None,
        }
    }
}

/// One thread's code generator, with the buffers that it reuses from one function to the next.
pub trait Backend: Send {
    /// Compiles a body, and leaves it in no useful state.
    fn compile(&mut self, module: &Module, function: &mut Function, options: &Options) -> Result<CompiledFunction>;
    /// The time that each stage has taken so far.
    fn times(&self) -> &[(&'static str, Duration)];
}

/// Adds up the time of each stage of a back end.
#[derive(Default)]
pub struct Stopwatch {
    pub times: Vec<(&'static str, Duration)>,
    started: Option<Instant>,
}

impl Stopwatch {
    pub fn start(&mut self, options: &Options) {
        self.started = options.time_passes.then(Instant::now);
    }

    /// Charges `stage` with the time since the last lap.
    pub fn lap(&mut self, stage: &'static str) {
        let Some(started) = &mut self.started else { return };
        let elapsed = std::mem::replace(started, Instant::now()).elapsed();
        match self.times.iter_mut().find(|(name, _)| *name == stage) {
            Some((_, total)) => *total += elapsed,
            None => self.times.push((stage, elapsed)),
        }
    }
}
