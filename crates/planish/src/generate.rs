//! Runs the back end on each function, in parallel.

use std::collections::HashMap;

use planish_ir::{Function, IdSet, IdVec, Linkage, Module, Op, Program, Result, SymbolId, parallel};
use planish_object::CompiledFunction;

use crate::target::Target;
use crate::{Emit, Level, Options};

type Bodies = IdVec<SymbolId, Option<Box<Function>>>;

/// Drops the bodies that the object does not hold, and gives the symbols that remain live.
pub(crate) fn drop_unneeded(mut program: Program) -> (Program, IdSet<SymbolId>) {
    for id in program.bodies.ids().filter(|&id| program.module[id].linkage == Linkage::AvailableExternally) {
        program.bodies[id] = None;
    }
    let live = program.live_symbols();
    for id in program.bodies.ids().filter(|&id| !live.contains(id)) {
        program.bodies[id] = None;
    }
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
) -> Result<(Vec<CompiledFunction>, bool)> {
    // A private body follows its entry.
    let private: HashMap<_, _> = module.trampolines.iter().copied().collect();
    let order = module.symbol_ids().into_iter().flat_map(|id| [id].into_iter().chain(private.get(&id).copied()));
    let jobs: Vec<_> = order.filter_map(|id| bodies.get_mut(id.0 as usize)?.take()).collect();
    let mut backends: Vec<_> = (0..options.threads.clamp(1, jobs.len().max(1))).map(|_| target.backend()).collect();
    let mut compile = |jobs: Vec<Box<Function>>, listing: bool| -> Result<Vec<CompiledFunction>> {
        let settings = planish_codegen::Options {
            optimize: options.level != Level::O0,
            listing,
            gc: options.gc,
            check_allocation: options.verify_each,
            time_passes: options.monitor.is_some(),
        };
        let compiled = parallel::map(&mut backends, jobs, |backend, mut body| {
            backend.compile(module, &mut body, &settings).map_err(|error| error.in_function(&module[body.symbol].name))
        });
        compiled.into_iter().collect()
    };

    // Listings are slow to make. Whether the rest need them shows once the functions with inline assembly are done.
    let has_assembly =
        |body: &Function| module.asms.count() != 0 && body.values().any(|value| body[value].op == Op::Asm);
    let is_early: Vec<bool> = jobs.iter().map(|body| has_assembly(body)).collect();
    let mut order = is_early.iter();
    let (early, late) = jobs.into_iter().partition(|_| order.next() == Some(&true));
    let mut early = compile(early, true)?;
    let needs_assembler = !module.assembly.trim().is_empty() || early.iter().any(|function| function.needs_assembler);
    let listing = needs_assembler || emit == Emit::Assembly;
    if !listing {
        early.iter_mut().for_each(|function| function.listing = Vec::new());
    }
    let (mut early, mut late) = (early.into_iter(), compile(late, listing)?.into_iter());
    let functions = is_early.iter().filter_map(|&is_early| if is_early { early.next() } else { late.next() }).collect();

    if let Some(monitor) = options.monitor {
        backends.iter().flat_map(|backend| backend.times()).for_each(|&(phase, elapsed)| monitor.spent(phase, elapsed));
    }
    Ok((functions, needs_assembler))
}
