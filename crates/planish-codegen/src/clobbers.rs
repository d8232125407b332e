//! Tells callers which registers a callee really leaves alone.
//!
//! That holds only for a direct call that returns: an unwinder restores just the convention's registers, and a PLT
//! entry or another definition may change any other. A linker's veneer must be the target's own concern.

use planish_ir::{Function, IdVec, Module, Op, SymbolId, Value};

use crate::{Allocation, Flow, Location, MachineFunction, RegSet, Step};

/// For the functions that are compiled already, the registers that a call leaves as they were.
#[derive(Clone, Debug, Default)]
pub struct Untouched(IdVec<SymbolId, RegSet>);

impl Untouched {
    pub fn record(&mut self, module: &Module, callee: SymbolId, registers: RegSet) {
        if module[callee].is_bound_here() && !module.is_opaque(callee) {
            self.0.grow(module.symbol_count(), RegSet::EMPTY);
            self.0[callee] = registers;
        }
    }

    /// What a call leaves alone, whatever its convention says. A collector looks only where that tells it to.
    pub fn by(&self, module: &Module, function: &Function, call: Value) -> RegSet {
        let is_plain = function[call].op == Op::Call && module.function(function.symbol).gc.is_none();
        is_plain.then(|| self.0.get(function.callee(call)?).copied()).flatten().unwrap_or_default()
    }
}

/// The registers that allocated code names or clobbers on its ways to a return. Tail calls are not counted.
pub fn touched_registers(function: &Function, flow: &Flow, code: &MachineFunction, allocation: &Allocation) -> RegSet {
    let mut touched = RegSet::EMPTY;
    for (node, data) in allocation.nodes.entries() {
        let block = flow.loops.order()[data.block.0 as usize];
        if function[function.terminator(block)].op == Op::Unreachable {
            continue;
        }
        for step in allocation.steps(node) {
            touched |= match *step {
                Step::Inst(index) => {
                    let registers = code.operands(index as usize).iter().map(|operand| operand.reg);
                    registers.fold(code.insts[index as usize].clobbers, |all, reg| all | reg)
                }
                Step::Move { to: Location::Reg(reg), .. } => reg.into(),
                Step::Move { .. } => RegSet::EMPTY,
                Step::Swap(a, b) => RegSet::of(&[a, b]),
            };
        }
    }
    touched
}
