//! Readies a function with safepoints for selection.

use planish_gc::{Bases, is_safepoint, recompute_field_addresses};
use planish_ir::{Function, Module};

use crate::Flow;

/// Finds the bases of a function's references, if the collector may run during any of its calls.
pub fn find_bases(module: &Module, function: &mut Function, flow: &Flow) -> Option<Bases> {
    let order = flow.loops.order();
    let mut insts = order.iter().flat_map(|&block| function.insts(block));
    if module.function(function.symbol).gc.is_none() || !insts.any(|value| is_safepoint(module, function, value)) {
        return None;
    }
    drop(insts);
    recompute_field_addresses(module, function, order);
    let mut bases = Bases::default();
    bases.compute(function, order);
    Some(bases)
}
