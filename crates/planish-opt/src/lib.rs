//! Planish's optimizer. `docs/optimizer.md` describes its passes.

mod analysis;
mod branches;
mod compact;
mod context;
mod duplicate;
mod edit;
mod inline;
mod lower;
mod options;
mod pipeline;
mod program;
mod simplify;
mod sroa;
mod ssa;
mod sweep;

pub use options::{Level, Observer, Options};
use planish_ir::{BodySource, Module, Program, Result, parallel};

use crate::context::{Context, Fuel, Session};
use crate::pipeline::Worker;
use crate::program::{library, schedule};

/// Decodes the functions that the module needs, and optimizes them.
pub fn optimize(mut module: Module, source: &dyn BodySource, options: &Options) -> Result<Program> {
    let routines = library::recognize(&mut module, options.level != Level::O0);
    let session = &Session { options, fuel: Fuel::new(options.fuel), routines };
    let threads = if options.fuel.is_some() { 1 } else { options.threads.max(1) };
    let mut workers: Vec<Worker> = std::iter::repeat_with(Worker::default).take(threads).collect();

    let prepare =
        |worker: &mut Worker, module: &Module, body: &mut _| worker.prepare(Context { module, session }, body);
    let mut program = Program::load(module, source, &mut workers, prepare)?;
    schedule::share_personality(&mut program);
    schedule::bottom_up(&mut program, session, &mut workers)?;

    let live = program.live_symbols();
    program.bodies.ids().filter(|&id| !live.contains(id)).for_each(|id| program.bodies[id] = None);
    let cx = Context { module: &program.module, session };
    let finished = parallel::map(&mut workers, program.bodies.iter_mut().flatten().collect(), |worker, body| {
        worker.finish(cx, body).map_err(|error| error.in_function(&cx.module[body.symbol].name))
    });
    finished.into_iter().collect::<Result<()>>()?;
    schedule::trim_personality(&mut program);
    Ok(program)
}
