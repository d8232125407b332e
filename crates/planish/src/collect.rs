//! Optimizes a module, with the steps before and after that collected code needs.

use planish_gc::{Runtime, Source};
use planish_ir::{BodySource, Module, Program, Result};
use planish_opt::Workers;

use crate::target::Target;
use crate::{Options, timed};

pub(crate) fn optimize(
    target: Target,
    mut module: Module,
    source: &dyn BodySource,
    options: &Options,
    workers: &mut Workers,
) -> Result<Program> {
    let optimizer = options.for_optimizer(target);
    let Some(source) = Source::wrap(&module, source)? else {
        return planish_opt::optimize(module, source, &optimizer, workers);
    };
    let runtime = Runtime::hold(&mut module)?;
    let mut program = planish_opt::optimize(module, &source, &optimizer, workers)?;
    let hooks = timed(options, "polls and barriers", || planish_gc::call_runtime(&mut program, &runtime, &options.gc))?;
    planish_opt::inline_late(&mut program, &hooks, &optimizer, workers)?;
    timed(options, "safepoints", || planish_gc::mark_safepoints(&mut program, &runtime))?;
    if options.verify_each {
        program.bodies.iter().flatten().try_for_each(|body| planish_ir::verify(&program.module, body))?;
    }
    Ok(program)
}
