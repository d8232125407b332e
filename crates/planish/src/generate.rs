//! Runs the back end on each function, in parallel.

use std::collections::HashMap;

use planish_codegen::{Backend, RegSet, Untouched};
use planish_ir::activity::during;
use planish_ir::{Function, IdSet, IdVec, Linkage, Module, Op, Program, Result, SymbolId, bottom_up_waves, parallel};
use planish_object::CompiledFunction;

use crate::target::Target;
use crate::{Emit, Level, Options};

/// How many levels of callees are compiled before their callers. Higher up, few registers are left untouched.
const CALLEE_WAVES: usize = 3;

type Bodies = IdVec<SymbolId, Option<Box<Function>>>;

/// A back end for each thread, with its buffers.
#[derive(Default)]
pub(crate) struct Backends {
    target: Option<Target>,
    each: Vec<Box<dyn Backend>>,
}

impl Backends {
    fn get(&mut self, target: Target, count: usize) -> &mut [Box<dyn Backend>] {
        if self.target.replace(target) != Some(target) {
            self.each.clear();
        }
        self.each.resize_with(count, || target.backend());
        &mut self.each
    }
}

/// Drops the bodies that the object does not hold, and gives the symbols that remain live.
pub(crate) fn drop_unneeded(mut program: Program) -> (Program, IdSet<SymbolId>) {
    for id in program.bodies.ids().filter(|&id| program.module[id].linkage == Linkage::AvailableExternally) {
        program.bodies[id] = None;
    }
    let live = program.drop_dead_bodies();
    (program, live)
}

/// Compiles the bodies, in the module's order, and frees each when it is done. Also says whether only the system's
/// assembler can make the object; every function then has its listing.
pub(crate) fn functions(
    target: Target,
    module: &Module,
    mut bodies: Bodies,
    emit: Emit,
    options: &Options,
    backends: &mut Backends,
) -> Result<(Vec<CompiledFunction>, bool)> {
    // A private body follows its entry.
    let private: HashMap<_, _> = module.trampolines.iter().copied().collect();
    let order = module.symbol_ids().into_iter().flat_map(|id| [id].into_iter().chain(private.get(&id).copied()));
    let jobs: Vec<_> = order.filter_map(|id| bodies.get_mut(id.0 as usize)?.take()).collect();
    let backends = backends.get(target, options.threads.clamp(1, jobs.len().max(1)));
    let mut settings = planish_codegen::Options {
        optimize: options.level != Level::O0,
        listing: true,
        gc: options.gc,
        check_allocation: options.verify_each,
        time_passes: options.monitor.is_some(),
        untouched: Untouched::default(),
    };
    let mut functions = vec![CompiledFunction::default(); jobs.len()];
    let mut needs_assembler = !module.assembly.trim().is_empty();
    for wave in waves(module, jobs, settings.optimize, backends.len()) {
        let compiled = parallel::map_weighted(
            backends,
            wave,
            |job| job.1.value_count(),
            |backend, (position, mut body)| {
                let name = &module[body.symbol].name;
                let compiled = during("code generation", &**name, || backend.compile(module, &mut body, &settings));
                options.monitor.into_iter().for_each(|monitor| monitor.generated(functions.len()));
                compiled.map(|it| (position, it)).map_err(|error| error.in_function(name))
            },
        );
        for outcome in compiled {
            let (position, function) = outcome?;
            needs_assembler |= function.needs_assembler;
            settings.untouched.record(module, function.symbol, RegSet(function.untouched_registers));
            functions[position] = function;
        }
        settings.listing = needs_assembler || emit == Emit::Assembly;
    }
    if !settings.listing {
        functions.iter_mut().for_each(|function| function.listing = Vec::new());
    }

    if let Some(monitor) = options.monitor {
        backends.iter().flat_map(|backend| backend.times()).for_each(|&(phase, elapsed)| monitor.spent(phase, elapsed));
    }
    Ok((functions, needs_assembler))
}

/// Orders the bodies, each with its position, so that most callers learn which registers their callees touch.
///
/// Listings are slow to make. The first wave has the functions with inline assembly, which show whether the rest need
/// them.
#[expect(clippy::vec_box, reason = "a body is large, and moves from list to list")]
fn waves(
    module: &Module,
    bodies: Vec<Box<Function>>,
    optimizes: bool,
    threads: usize,
) -> Vec<Vec<(usize, Box<Function>)>> {
    let mut wave_of = IdVec::filled(module.symbol_count(), CALLEE_WAVES + 1);
    if optimizes {
        let described = bodies.iter().filter(|body| module[body.symbol].is_bound_here());
        let members = parallel::map(&mut vec![(); threads], described.collect(), |(), body| {
            (body.symbol, body.direct_calls().map(|(_, callee)| callee).collect())
        });
        for (wave, members) in (1..=CALLEE_WAVES).zip(bottom_up_waves(&members)) {
            members.into_iter().for_each(|id| wave_of[id] = wave);
        }
    }
    let mut waves = vec![Vec::new(); CALLEE_WAVES + 2];
    for (position, body) in bodies.into_iter().enumerate() {
        let has_assembly = module.asms.count() != 0 && body.values().any(|value| body[value].op == Op::Asm);
        waves[if has_assembly { 0 } else { wave_of[body.symbol] }].push((position, body));
    }
    waves
}
