//! Planish's optimizer. `docs/optimizer.md` describes its passes.

#![forbid(unsafe_code)]

mod analysis;
mod branches;
mod calling;
mod compact;
mod context;
mod coroutines;
mod duplicate;
mod edit;
mod explain;
mod inline;
mod loops;
mod lower;
mod memory;
mod options;
mod pack;
mod phis;
mod pipeline;
mod program;
mod simplify;

mod sroa;
mod ssa;
mod sweep;
mod tail;

pub use explain::{Note, Remark, RemarkKind, SourcePlace, demangle};
pub use options::{Level, Machine, Observer, Options};
use planish_ir::{BodySource, IdSet, Module, Program, Result, SymbolId, parallel};

use crate::context::{Context, Fuel, Session};
use crate::pipeline::Worker;
use crate::program::{internal, library, schedule};

/// The buffers of each thread. Keeping them from one small module to the next saves most of its allocations.
#[derive(Default)]
pub struct Workers(Vec<Worker>);

impl Workers {
    fn for_module(&mut self, options: &Options) -> &mut [Worker] {
        self.0.iter_mut().for_each(Worker::forget_module);
        self.0.resize_with(if options.fuel.is_some() { 1 } else { options.threads.max(1) }, Worker::default);
        &mut self.0
    }
}

/// Decodes the functions that the module needs, and optimizes them.
pub fn optimize(
    mut module: Module,
    source: &dyn BodySource,
    options: &Options,
    workers: &mut Workers,
) -> Result<Program> {
    let coroutines = coroutines::Coroutines::declare(&mut module);
    let routines = library::recognize(&mut module, options.level != Level::O0);
    let session = &Session { options, fuel: Fuel::new(options.fuel), elisions: Default::default(), routines };
    let workers = workers.for_module(options);
    let split = coroutines.map(|coroutines| coroutines::Source { coroutines, inner: source, session });
    let source = split.as_ref().map_or(source, |split| split);

    let prepare =
        |worker: &mut Worker, module: &Module, body: &mut _| worker.prepare(Context { module, session }, body);
    let mut program = Program::load(module, source, workers, prepare)?;
    schedule::share_personality(&mut program);
    let optimizes = options.level != Level::O0;
    if optimizes {
        calling::specialize(&mut program, session);
    }
    let informed = if optimizes { internal::propagate(&mut program, session) } else { IdSet::default() };
    schedule::bottom_up(&mut program, session, workers, &informed)?;

    program.drop_dead_bodies();
    if optimizes {
        internal::drop_unused_arguments(&mut program, session);
        calling::run(&mut program, session, workers)?;
    }
    let cx = Context { module: &program.module, session };
    let finished = parallel::map_weighted(
        workers,
        program.bodies.iter_mut().flatten().collect(),
        |body| body.value_count(),
        |worker, body| worker.finish(cx, body).map_err(|error| error.in_function(&cx.module[body.symbol].name)),
    );
    finished.into_iter().collect::<Result<()>>()?;
    schedule::trim_personality(&mut program);
    if optimizes && options.merges_functions {
        calling::merge_identical(&mut program, session);
    }
    Ok(program)
}

/// Inlines every direct call of the defined functions `callees` in an optimized program, and tidies their callers.
pub fn inline_late(
    program: &mut Program,
    callees: &[SymbolId],
    options: &Options,
    workers: &mut Workers,
) -> Result<()> {
    let session =
        &Session { options, fuel: Fuel::new(options.fuel), elisions: Default::default(), routines: Default::default() };
    let (cx, workers) = (Context { module: &program.module, session }, workers.for_module(options));
    let bodies: Vec<_> = callees.iter().filter_map(|&id| Some(workers[0].snapshot(cx, program.body(id)?))).collect();
    let bodies: Vec<_> = bodies.iter().collect();
    let callers = program.bodies.iter_mut().flatten().filter(|body| !callees.contains(&body.symbol)).collect();
    let results = parallel::map(workers, callers, |worker, body| {
        worker.inline_late(cx, body, &bodies).map_err(|error| error.in_function(&cx.module[body.symbol].name))
    });
    results.into_iter().collect()
}
