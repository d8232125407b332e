//! Rewrites legal IR into the shape that instruction selection wants.
//!
//! Afterwards a `Branch` has two different targets, there is at most one `IndirectJump`, and a `Switch` is a jump
//! through a table: its one operand is a pointer-wide index into its edges.

mod branches;
mod gotos;
mod references;
mod returns;
mod sink;
mod switch;

use planish_ir::{Block, Function, Module, Op};

pub use self::references::find_bases;
pub use self::sink::Sinker;

/// Changes the control flow, so it comes before the analysis of it.
pub fn shape_control_flow(module: &Module, function: &mut Function, optimize: bool) {
    let mut indirect_jumps = Vec::new();
    let mut block = Block(0);
    while (block.0 as usize) < function.block_count() {
        match function.last(block).map(|terminator| &function[terminator]) {
            Some(inst) if inst.op == Op::Branch => branches::simplify(function, block, optimize),
            Some(inst) if inst.op == Op::Switch && !switch::is_table(function, block) => {
                switch::lower(module, function, block)
            }
            Some(inst) if inst.op == Op::IndirectJump => indirect_jumps.push(block),
            _ => {}
        }
        block.0 += 1;
    }
    if indirect_jumps.len() > 1 {
        gotos::funnel(module, function, &indirect_jumps);
    }
    returns::duplicate(function);
}

/// Gives the phis of `target` an operand for each of `new`, equal to that for `old`, in place of that one.
fn replace_predecessor(function: &mut Function, target: Block, old: Block, new: &[Block]) {
    let mut cursor = function.first(target);
    while let Some(phi) = cursor.filter(|&value| function[value].op == Op::Phi) {
        if let Some(position) = function.incoming_position(phi, old) {
            let value = function.operands(phi)[position];
            match new.split_first() {
                Some((&first, rest)) => {
                    function.phi_blocks_mut(phi)[position] = first;
                    rest.iter().for_each(|&block| function.add_incoming(phi, block, value));
                }
                None => function.remove_incoming(phi, position),
            }
        }
        cursor = function.next(phi);
    }
}
