//! Planish's optimizer.

mod options;

pub use options::{Level, Observer, Options};
use planish_ir::{BodySource, Module, Program, Result};

/// Decodes the functions that the module needs.
pub fn optimize(module: Module, source: &dyn BodySource, options: &Options) -> Result<Program> {
    Program::load(module, source, &mut vec![(); options.threads.max(1)], |(), _, body| Ok(body.clone()))
}
