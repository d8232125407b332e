//! What a caller may ask of the optimizer.

use std::time::Duration;

use planish_ir::{Attributes, Function, Module, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// Only what the IR requires, such as `alwaysinline`.
    O0,
    O1,
    #[default]
    O2,
    O3,
    Os,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub level: Level,
    /// The result is the same for every count.
    pub threads: usize,
    /// How many optional rewrites to make, for bisecting a wrong result. A limit implies one thread.
    pub fuel: Option<u64>,
    pub observer: Option<&'a dyn Observer>,
    /// Whether a function that keeps the platform's convention may get a private body for its direct callers.
    pub trampolines: bool,
    /// Whether a caller with the first attributes has all the processor features of a callee with the second.
    pub can_inline: Option<fn(&Attributes, &Attributes) -> bool>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options { level: Level::default(), threads: 1, fuel: None, observer: None, trampolines: true, can_inline: None }
    }
}

/// Sees each function after each pass. An error ends the compilation.
pub trait Observer: Sync {
    fn after_pass(&self, pass: &'static str, elapsed: Duration, module: &Module, function: &Function) -> Result<()>;
}
