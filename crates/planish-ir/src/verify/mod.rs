//! Checks that a function keeps the IR's contract: its shape here, and its types in `types`.
//!
//! Every body that is read goes through this, so no later stage need check its input. Unreachable blocks are ignored.

mod types;

use crate::{Block, Cfg, Dominators, Error, Function, IdSet, IdVec, Module, Op, Result, Type, Value};

pub fn verify(module: &Module, function: &Function) -> Result<()> {
    let mut verifier = Verifier::default();
    verifier.run(module, function).map_err(|error| {
        let place = verifier.culprit().map_or(String::new(), |value| format!(" (at %{value:?})"));
        Error::new(format_args!("{}{place}", error.message())).in_function(&module[function.symbol].name)
    })
}

/// A verifier that keeps its buffers from one function to the next.
#[derive(Default)]
pub struct Verifier {
    cfg: Cfg,
    dominators: Dominators,
    seen: IdSet<Value>,
    /// For each block, the last phi that named it.
    named_by: IdVec<Block, Value>,
    /// For each block, the last block whose predecessor it was found to be.
    leads_to: IdVec<Block, Block>,
    cases: Vec<Value>,
    current: Value,
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(Error::new(format_args!($($message)*)));
        }
    };
}
use ensure;

impl Verifier {
    /// The instruction that the last run failed at.
    pub fn culprit(&self) -> Option<Value> {
        self.current.some()
    }

    pub fn run(&mut self, module: &Module, function: &Function) -> Result<()> {
        self.current = Value::NONE;
        let declared = module.signature_of(function.symbol).params.iter().map(|param| param.ty);
        let params = function.params.iter().map(|&param| function.ty(param));
        ensure!(declared.eq(params), "the parameters do not have the types of the signature");
        ensure!(function.block_count() > 0, "the function has no blocks");
        self.cfg.compute(function);
        self.dominators.compute(function, &self.cfg);
        ensure!(self.cfg.predecessors(Function::ENTRY).is_empty(), "the entry block cannot be branched to");
        self.seen.clear();
        self.named_by.reset(function.block_count(), Value::NONE);
        self.leads_to.reset(function.block_count(), Block::NONE);
        for position in 0..self.cfg.order().len() {
            self.block(module, function, self.cfg.order()[position])?;
        }
        Ok(())
    }

    fn block(&mut self, module: &Module, function: &Function, block: Block) -> Result<()> {
        let mut previous = Op::Phi;
        for &predecessor in self.cfg.predecessors(block) {
            self.leads_to[predecessor] = block;
        }
        for value in function.insts(block) {
            self.current = value;
            let op = function[value].op;
            ensure!(!previous.is_terminator(), "an instruction follows the terminator of its block");
            match op {
                Op::Phi => {
                    ensure!(previous == Op::Phi, "a phi must come before the other instructions of its block");
                    self.phi(module, function, block, value)?;
                }
                _ => {
                    for (position, &operand) in function.operands(value).iter().enumerate() {
                        self.operand(module, function, block, (op, position), operand)?;
                    }
                    if op >= Op::Extract {
                        self.placement(module, function, block, value, previous)?;
                    }
                    types::check(module, function, value)?;
                }
            }
            self.seen.insert(value);
            previous = op;
        }
        ensure!(previous.is_terminator(), "the block {block:?} has no terminator");
        Ok(())
    }

    /// `user` is the operation, and which of its operands this is.
    #[inline(always)]
    fn operand(
        &self,
        module: &Module,
        function: &Function,
        block: Block,
        user: (Op, usize),
        operand: Value,
    ) -> Result<()> {
        ensure!((operand.0 as usize) < function.value_count(), "an operand does not exist");
        let inst = &function[operand];
        match (inst.op, function.block_of(operand)) {
            (Op::Invoke, Some(home)) => {
                let returned = function.edges(home)[0].target;
                ensure!(
                    self.is_available(operand, returned, block),
                    "the result of an `invoke` is used where it may have unwound"
                );
            }
            (_, Some(home)) => {
                ensure!(
                    self.is_available(operand, home, block),
                    "a value is used where its definition does not dominate"
                );
            }
            (Op::Symbol, _) => {
                let is_thread_local = module[inst.symbol()].thread_local.is_some();
                ensure!(
                    is_thread_local == (user.0 == Op::ThreadAddress),
                    "only a thread-local symbol has a thread's address"
                );
            }
            (Op::Asm, _) => ensure!(user.0.is_call() && user.1 == 0, "inline assembly can only be called"),
            (Op::Param, _) => {
                ensure!(
                    function.params.get(inst.payload() as usize) == Some(&operand),
                    "a parameter is not the function's"
                );
            }
            (op, _) => ensure!(op.is_floating(), "an operand, %{operand:?}, is in no block"),
        }
        Ok(())
    }

    #[inline]
    fn is_available(&self, value: Value, from: Block, in_block: Block) -> bool {
        self.seen.contains(value) && (from == in_block || self.dominators.dominates(from, in_block))
    }

    fn phi(&mut self, module: &Module, function: &Function, block: Block, phi: Value) -> Result<()> {
        let (ty, mut count) = (function.ty(phi), 0);
        ensure!(ty.bits() > 0, "a phi cannot have the type `{ty}`");
        for (from, operand) in function.incoming(phi) {
            if !self.cfg.is_reachable(from) {
                continue;
            }
            ensure!(self.leads_to[from] == block, "a phi has a value for a block that is not a predecessor");
            ensure!(std::mem::replace(&mut self.named_by[from], phi) != phi, "a phi names a predecessor twice");
            ensure!((operand.0 as usize) < function.value_count(), "an operand does not exist");
            ensure!(function.ty(operand) == ty, "a phi of type `{ty}` has a value of type `{}`", function.ty(operand));
            match function.block_of(operand) {
                Some(mut home) => {
                    ensure!(self.cfg.is_reachable(home), "a phi's value is defined in an unreachable block");
                    let mut used_in = from;
                    if function[operand].op == Op::Invoke {
                        used_in = if from == home { block } else { from };
                        home = function.edges(home)[0].target;
                    }
                    ensure!(
                        self.dominators.dominates(home, used_in),
                        "a phi's value does not dominate its predecessor"
                    );
                }
                None => self.operand(module, function, from, (Op::Phi, 0), operand)?,
            }
            count += 1;
        }
        ensure!(count == self.cfg.predecessors(block).len() && count > 0, "a phi lacks a value for a predecessor");
        Ok(())
    }

    /// The rules on where tuples, landing pads and edges may be.
    fn placement(
        &mut self,
        module: &Module,
        function: &Function,
        block: Block,
        value: Value,
        previous: Op,
    ) -> Result<()> {
        let (op, edges) = (function[value].op, function.edges(block));
        let is_only_way_in = |target| self.cfg.predecessors(target) == [block];
        let edge_count = match op {
            Op::Extract => {
                let tuple = function.operands(value)[0];
                let before = function.previous(value);
                let follows = match previous {
                    Op::Extract => before.is_some_and(|before| function.operands(before)[0] == tuple),
                    Op::Phi => matches!(*self.cfg.predecessors(block), [only] if function.terminator(only) == tuple),
                    _ => before == Some(tuple),
                };
                ensure!(follows, "an `Extract` must follow its tuple");
                return Ok(());
            }
            Op::LandingPad => {
                let unwinds_here = |&from: &Block| {
                    function[function.terminator(from)].op == Op::Invoke && function.edges(from)[0].target != block
                };
                let predecessors = self.cfg.predecessors(block);
                ensure!(previous == Op::Phi, "a landing pad must be first in its block, after any phis");
                ensure!(
                    !predecessors.is_empty() && predecessors.iter().all(unwinds_here),
                    "only unwinding may lead to a landing pad"
                );
                ensure!(
                    module.function(function.symbol).personality.is_some(),
                    "a landing pad needs a personality function"
                );
                return Ok(());
            }
            Op::Jump => 1,
            Op::Branch => 2,
            Op::Switch => {
                self.cases.clear();
                self.cases.extend(function.operands(value).iter().skip(1));
                self.cases.sort_unstable();
                ensure!(self.cases.windows(2).all(|pair| pair[0] != pair[1]), "a switch has the same case twice");
                self.cases.len() + 1
            }
            Op::Invoke => {
                let [returned, unwound] = edges else { return Err(Error::new("an `invoke` needs two successors")) };
                let first = function.insts(unwound.target).map(|value| function[value].op).find(|&op| op != Op::Phi);
                ensure!(first == Some(Op::LandingPad), "an `invoke` must unwind to a landing pad");
                ensure!(
                    is_only_way_in(returned.target),
                    "the block that an `invoke` returns to has another predecessor"
                );
                2
            }
            Op::AsmGoto => {
                ensure!(
                    function.successors(block).all(is_only_way_in),
                    "a target of `asm goto` has another predecessor"
                );
                ensure!(function[function.operands(value)[0]].op == Op::Asm, "`callbr` needs inline assembly");
                edges.len().max(1)
            }
            Op::IndirectJump => edges.len(),
            _ => 0,
        };
        ensure!(edges.len() == edge_count, "{op:?} has {} successors, not {edge_count}", edges.len());
        Ok(())
    }
}

/// Whether values of the type can be computed with, loaded and stored.
fn is_data(ty: Type) -> bool {
    ty.bits() > 0
}
