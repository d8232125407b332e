//! Runs a module without generating code for it.

use std::io::Write;

use crate::target::Target;
use crate::{Input, Options, Result};

/// Optimizes a module as `options` say, and runs its `main` in the reference interpreter, which stops with an error
/// at the first undefined behaviour. `streams` are standard output and standard error. Gives the exit status.
pub fn interpret<'a>(
    inputs: impl AsRef<[Input<'a>]>,
    options: &Options,
    arguments: &[&[u8]],
    streams: [&mut dyn Write; 2],
) -> Result<i32> {
    let unit = crate::Unit::Inputs(inputs.as_ref());
    let blame = unit.blame();
    let run = || {
        let (mut module, source) = unit.read(options)?;
        let optimizer = options.for_optimizer(Target::configure(&mut module, options)?);
        let program = planish_opt::optimize(module, &*source, &optimizer, &mut Default::default())?;
        planish_ir::interpret::run(&program, arguments, streams)
    };
    run().map_err(blame)
}
