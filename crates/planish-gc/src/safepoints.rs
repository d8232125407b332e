//! Decides which calls are safepoints: those of collected functions that may reach the collector.

use planish_ir::{FnFlags, Function, IdSet, IdVec, Module, Op, Program, Result, SymbolId, Value};

use crate::{Runtime, is_collected, roots};

/// Whether a call is flagged as a safepoint, or has state that only a record can carry.
#[inline]
pub fn is_safepoint(module: &Module, function: &Function, value: Value) -> bool {
    function[value].op.is_call() && {
        let signature = &module.signatures[function[value].signature()];
        signature.flags.contains(FnFlags::SAFEPOINT) || signature.site.is_some_and(|site| site.has_deopt)
    }
}

/// What a call may reach the collector through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    Leaf,
    /// A function of this module, whose body tells.
    Known(SymbolId),
    Unknown,
}

pub fn classify(program: &Program, function: &Function, value: Value) -> Callee {
    let module = &program.module;
    if !function[value].op.is_call() || function[function.operands(value)[0]].op == Op::Asm {
        return Callee::Leaf;
    }
    let site = &module.signatures[function[value].signature()];
    let callee = function.callee(value).filter(|&callee| module[callee].as_function().is_some());
    let flags = site.flags | callee.map_or(FnFlags::empty(), |callee| module.signature_of(callee).flags);
    match callee {
        _ if flags.contains(FnFlags::GC_LEAF) => Callee::Leaf,
        Some(callee) if module[callee].intrinsic().is_some() => Callee::Leaf,
        // The runtime may look for the record, or patch in another callee.
        _ if site.site.is_some() => Callee::Unknown,
        Some(callee) if program.body(callee).is_some() && module.is_final(callee) => Callee::Known(callee),
        _ => Callee::Unknown,
    }
}

fn functions_that_collect(program: &Program) -> IdSet<SymbolId> {
    let mut callers: IdVec<SymbolId, Vec<SymbolId>> = IdVec::filled(program.bodies.len(), Vec::new());
    let mut pending = Vec::new();
    for body in program.bodies.iter().flatten() {
        for value in body.placed() {
            match classify(program, body, value) {
                Callee::Leaf => {}
                Callee::Known(callee) => callers[callee].push(body.symbol),
                Callee::Unknown => pending.push(body.symbol),
            }
        }
    }
    let mut collecting = IdSet::default();
    while let Some(function) = pending.pop() {
        if collecting.insert(function) {
            pending.append(&mut callers[function]);
        }
    }
    collecting
}

/// Flags the safepoints of a program that is otherwise finished, and makes roots of the slots that hold references.
pub fn mark_safepoints(program: &mut Program, runtime: &Runtime) -> Result<()> {
    runtime.release(&mut program.module);
    let collecting = functions_that_collect(program);
    for id in program.bodies.ids().filter(|&id| is_collected(&program.module, id)) {
        let Some(body) = program.body(id) else { continue };
        let may_collect = |&value: &Value| match classify(program, body, value) {
            Callee::Leaf => false,
            Callee::Known(callee) => collecting.contains(callee),
            Callee::Unknown => true,
        };
        let safepoints: Vec<Value> = body.placed().filter(may_collect).collect();
        let (module, Some(body)) = (&program.module, &mut program.bodies[id]) else { continue };
        let mut last = None;
        for &call in &safepoints {
            let old = body[call].signature();
            let (_, new) = *last.insert(last.filter(|&(known, _)| known == old).unwrap_or_else(|| {
                let mut signature = module.signatures[old].clone();
                signature.flags |= FnFlags::SAFEPOINT;
                (old, module.signatures.intern(&signature))
            }));
            body[call] = body[call].with_payload(new.0);
        }
        roots::prepare(module, body, !safepoints.is_empty()).map_err(|error| error.in_function(&module[id].name))?;
    }
    Ok(())
}
