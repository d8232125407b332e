//! A function's blocks, variables and branches.
//!
//! Each method checks only that its handles are this body's own. Types and dominance are left to the IR's verifier,
//! whose complaint is traced back to the call that made the instruction.

use std::fmt::Display;
use std::panic::Location;

use planish_ir::{self as ir, Align, Edge, Id, Inst, Kind, Op, SymbolId, Verifier};

use super::{Module, Owner, Symbol, Type, located, mistake};
use crate::{Error, Result};

/// The weights of a likely edge and of an unlikely one.
const LIKELY: [u32; 2] = [2000, 1];

/// A constant, a parameter or the result of an instruction. It may be used wherever its definition has surely run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub(super) id: ir::Value,
    owner: Owner,
}

/// A run of instructions that ends with a jump, a branch or a return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    id: ir::Block,
    owner: Owner,
}

/// A local variable, which may be set any number of times. Optimization turns it into values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    slot: Value,
    ty: ir::Type,
}

/// The body of a function while it is being built. New instructions go at the end of the current block.
///
/// Each operation means what LLVM's of the same name does, without flags. So integer arithmetic wraps, while division
/// by zero, a shift by the type's width or more, and a conversion that does not fit are undefined.
pub struct Body<'a> {
    pub(super) module: &'a Module,
    pub(super) function: ir::Function,
    owner: Owner,
    current: ir::Block,
    /// The call that made each value.
    origins: Vec<&'static Location<'static>>,
    /// The call that made each block.
    block_origins: Vec<&'static Location<'static>>,
    mistake: Option<Error>,
}

impl<'a> Body<'a> {
    #[track_caller]
    pub(super) fn new(module: &'a Module, function: Symbol) -> Body<'a> {
        let mut body = Body {
            module,
            function: ir::Function::default(),
            owner: Owner::unique(),
            current: ir::Function::ENTRY,
            origins: Vec::with_capacity(128),
            block_origins: Vec::new(),
            mistake: None,
        };
        body.function.reserve(128, 16);
        body.block();
        let id = body.symbol(function);
        let state = module.state.borrow();
        match id.filter(|&id| state.ir[id].as_function().is_some_and(|function| function.has_body)) {
            Some(id) => {
                body.function.symbol = id;
                state.ir.signature_of(id).params.iter().for_each(|param| _ = body.function.add_param(param.ty));
            }
            None => _ = body.fail("only a function that is not imported can have a body"),
        }
        body
    }

    /// Checks the body, and adds it to the module.
    #[track_caller]
    pub fn finish(mut self) -> Result<()> {
        let (state, id) = (&mut *self.module.state.borrow_mut(), self.function.symbol);
        if state.bodies.get(id).is_some_and(Option::is_some) {
            self.fail("it has a body already");
        }
        let earliest = state.mistake.clone().or(self.mistake.take().map(|error| self.blame(error, &state.ir)));
        if let Some(error) = earliest.or_else(|| self.verify(&state.ir).err()) {
            return Err(state.mistake.insert(error).clone());
        }
        state.is_collected |= self.function.values().any(|value| self.function.ty(value).kind() == Kind::Ref);
        state.bodies.grow(id.index() + 1, None);
        state.bodies[id] = Some(self.function);
        Ok(())
    }

    fn blame(&self, error: Error, module: &ir::Module) -> Error {
        match self.function.symbol.some() {
            Some(id) => error.in_function(&module[id].name),
            None => error,
        }
    }

    fn verify(&self, module: &ir::Module) -> Result<()> {
        let mut cfg = ir::Cfg::default();
        cfg.compute(&self.function);
        if let Some(block) = cfg.order().iter().find(|&&block| !self.has_terminator(block)) {
            let error = Error::new("the block that is made here ends without a jump, a branch or a return");
            return Err(self.blame(located(error, self.block_origins[block.index()]), module));
        }
        let mut verifier = Verifier::default();
        verifier.run(module, &self.function).map_err(|error| {
            let origin = verifier.culprit().and_then(|value| self.origins.get(value.index()));
            self.blame(located(error, origin.unwrap_or(&self.block_origins[0])), module)
        })
    }

    fn has_terminator(&self, block: ir::Block) -> bool {
        self.function.last(block).is_some_and(|last| self.function[last].op.is_terminator())
    }

    /// Keeps the first mistake, and gives a value to go on with.
    #[track_caller]
    #[cold]
    pub(super) fn fail(&mut self, message: impl Display) -> Value {
        self.keep(mistake(message))
    }

    pub(super) fn keep(&mut self, error: Error) -> Value {
        self.mistake.get_or_insert(error);
        let id = self.function.poison(ir::Type::I64);
        Value { id, owner: self.owner }
    }

    #[track_caller]
    pub(super) fn symbol(&mut self, symbol: Symbol) -> Option<SymbolId> {
        self.module.id_of(symbol).map_err(|error| self.keep(error)).ok()
    }

    pub(super) fn owns(&self, value: Value) -> bool {
        value.owner == self.owner
    }

    #[track_caller]
    pub(super) fn operand(&mut self, value: Value) -> ir::Value {
        match value {
            _ if !self.owns(value) => self.fail("the value belongs to another function").id,
            _ if self.function.ty(value.id).bits() == 0 => self.fail("the call does not have exactly one result").id,
            _ => value.id,
        }
    }

    #[track_caller]
    pub(super) fn operands(&mut self, values: &[Value]) -> Vec<ir::Value> {
        let mut operands = Vec::with_capacity(values.len() + 1);
        for &value in values {
            operands.push(self.operand(value));
        }
        operands
    }

    pub(super) fn lower(&self, ty: Type) -> ir::Type {
        ty.lower(&self.module.state.borrow().ir)
    }

    /// Makes values that are in no block.
    pub(super) fn floating(&mut self, make: impl FnOnce(&mut ir::Builder) -> ir::Value) -> Value {
        let state = self.module.state.borrow();
        let id = make(&mut ir::Builder::at_end(&state.ir, &mut self.function, self.current));
        Value { id, owner: self.owner }
    }

    /// Appends instructions to the current block.
    #[track_caller]
    pub(super) fn emit(&mut self, make: impl FnOnce(&mut ir::Builder) -> ir::Value) -> Value {
        if self.is_terminated() {
            return self.fail("the current block has ended; switch to another");
        }
        let value = self.floating(make);
        self.origins.resize(self.function.value_count(), Location::caller());
        value
    }

    /// The function's parameter at `position`, from 0.
    #[track_caller]
    pub fn param(&mut self, position: usize) -> Value {
        match self.function.params.get(position) {
            Some(&id) => Value { id, owner: self.owner },
            None => self.fail(format_args!("there is no parameter {position}")),
        }
    }

    /// `None` for a call without exactly one result, and for a value of another function.
    pub fn type_of(&self, value: Value) -> Option<Type> {
        self.owns(value).then(|| Type::of(self.function.ty(value.id), &self.module.state.borrow().ir))?
    }
}

/// Variables.
impl Body<'_> {
    /// A variable that is set to `value` here. On a path that skips this, it is zero.
    #[track_caller]
    pub fn variable(&mut self, value: Value) -> Variable {
        let id = self.operand(value);
        let ty = self.function.ty(id);
        let (bytes, is_entry) = (ty.bytes().into(), self.current == ir::Function::ENTRY);
        let slot = self.floating(|ir| {
            let slot = ir.function.add_slot(ir.module.ptr_type(), bytes, Align::of(bytes));
            if !is_entry {
                (ir.block, ir.next) = (ir::Function::ENTRY, ir.function.first(ir::Function::ENTRY));
                let zero = ir.int(ty, 0);
                ir.store(slot, zero, Align::of(bytes));
            }
            slot
        });
        self.set(Variable { slot, ty }, value);
        Variable { slot, ty }
    }

    /// The value that the variable has here.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        let slot = self.operand(variable.slot);
        self.emit(|ir| ir.load(variable.ty, slot, Align::of(variable.ty.bytes().into())))
    }

    /// Gives the variable another value of its type.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: Value) {
        let (slot, value) = (self.operand(variable.slot), self.operand(value));
        match self.function.ty(value) {
            ty if ty == variable.ty => self.emit(|ir| ir.store(slot, value, Align::of(ty.bytes().into()))),
            ty => self.fail(format_args!("a variable of type `{}` cannot be set to `{ty}`", variable.ty)),
        };
    }
}

/// Blocks, and the instructions that end them.
impl Body<'_> {
    /// A new, empty block. If nothing leads to it, it is ignored.
    #[track_caller]
    pub fn block(&mut self) -> Block {
        self.block_origins.push(Location::caller());
        Block { id: self.function.add_block(), owner: self.owner }
    }

    /// Makes `block` the current one.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        self.current = self.target(block);
    }

    /// Whether the current block has ended.
    pub fn is_terminated(&self) -> bool {
        self.has_terminator(self.current)
    }

    #[track_caller]
    fn target(&mut self, block: Block) -> ir::Block {
        if block.owner != self.owner {
            self.fail("the block belongs to another function");
            return self.current;
        }
        block.id
    }

    /// Goes on at `target`.
    #[track_caller]
    pub fn jump(&mut self, target: Block) {
        let target = self.target(target);
        self.emit(|ir| ir.jump(target));
    }

    /// Goes on at one of two blocks, by a [`Type::Bool`].
    #[track_caller]
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.weighted_branch(condition, [if_true, if_false], [0, 0]);
    }

    /// The same, where the condition nearly always holds.
    #[track_caller]
    pub fn branch_likely(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.weighted_branch(condition, [if_true, if_false], LIKELY);
    }

    /// The same, where the condition hardly ever holds.
    #[track_caller]
    pub fn branch_unlikely(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.weighted_branch(condition, [if_true, if_false], [LIKELY[1], LIKELY[0]]);
    }

    #[track_caller]
    fn weighted_branch(&mut self, condition: Value, targets: [Block; 2], weights: [u32; 2]) {
        let condition = self.operand(condition);
        let if_true = Edge { target: self.target(targets[0]), weight: weights[0] };
        let if_false = Edge { target: self.target(targets[1]), weight: weights[1] };
        self.emit(|ir| ir.branch(condition, if_true, if_false));
    }

    /// Goes on at the block of the case that equals the integer `value`, or else at `default`.
    #[track_caller]
    pub fn switch(&mut self, value: Value, cases: &[(i64, Block)], default: Block) {
        let (mut operands, mut targets) = (vec![self.operand(value)], vec![self.target(default)]);
        let ty = self.function.ty(operands[0]);
        for &(case, target) in cases {
            operands.push(self.int_of(ty, case).id);
            targets.push(self.target(target));
        }
        self.emit(|ir| {
            ir.function.set_edges(ir.block, targets);
            let switch = ir.function.list_inst(Op::Switch, ir::Type::VOID, &operands);
            ir.add(switch)
        });
    }

    /// Returns one value for each of the signature's results.
    #[track_caller]
    pub fn ret(&mut self, results: &[Value]) {
        let results = self.operands(results);
        self.emit(|ir| ir.ret(&results));
    }

    /// Promises that control never gets here, as after a call that does not return.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.emit(|ir| ir.add(Inst::new(Op::Unreachable, ir::Type::VOID, [])));
    }
}
