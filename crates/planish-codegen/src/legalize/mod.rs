//! Rewrites a function, in place, into the types and operations that a target selects.
//!
//! Each rewrite states one operation in terms of simpler ones, of any type, and those are legalized as they are
//! built. A value whose type is not legal is never placed: it is a handle for its `parts`. The depth of that
//! recursion depends on the rewrites alone, not on the input.
//!
//! Legal vectors may appear in these forms, which the IR does not otherwise have:
//! - A comparison gives, and a `Select` takes, a vector of integers whose lanes are all ones or all zeroes.
//! - A conversion whose operand and result differ in lane count converts the low lanes that both have.
//! - A `Shuffle` that picks the even lanes has `NSW` or `NUW` if each pair is the extension of its even lane.
//! - A `Reduce` by [`SIGN_BITS`] gives an `i32` with the sign bit of each lane.

mod atomic;
mod bit_moves;
mod build;
mod calls;
mod convert;
mod divide;
mod float;
mod integer;
mod intrinsics;
mod masked;
mod memory;
mod parts;
mod shuffle;
mod vector;
mod wide;

use planish_ir::{
    Block, Builder, Cfg, Convention, Error, Function, Id, IdSet, IdVec, Inst, IntCond, Module, Op, Param, Result,
    SigId, Type, Value,
};
use rustc_hash::FxHashMap;

pub use atomic::{PAIR_EXCHANGE, PAIR_LOAD, PairAtomics};
pub use intrinsics::Rounding;
pub use masked::Addressing;
pub use memory::known_alignment;
pub use parts::Values;

/// The reduction that gathers a vector's sign bits.
pub const SIGN_BITS: Op = Op::ICmp;

/// What a target can do by itself.
///
/// Its legal types are `i1`, the integers of 8, 16, 32 and 64 bits that fit in a pointer, pointers, floats, and
/// the vectors that fill a register with such integers, `float` or `double`.
pub trait Legality {
    /// The widths of the narrowest and the widest vector register, or zeroes.
    fn vector_bits(&self) -> (u32, u32);

    /// The width of the widest float that a register holds. A wider one is split into words, as an integer is.
    fn widest_float(&self) -> u32 {
        128
    }

    /// Whether it has `x86_fp80`. No other target's libraries or conventions know that type.
    fn has_x87(&self) -> bool {
        false
    }

    /// Whether the selector takes an instruction whose types are all legal. Of calls, it is asked only about those
    /// to intrinsics.
    fn selects(&self, module: &Module, function: &Function, inst: &Inst, operands: &[Value]) -> bool;

    /// Whether it takes an `AtomicRmw` as long as nothing uses the result.
    fn selects_if_unused(&self, _: &Inst) -> bool {
        false
    }

    /// Which atomic operations on two words it has instructions for.
    fn pair_atomics(&self) -> PairAtomics {
        PairAtomics::None
    }

    /// Whether results of these legal types fit in registers. Otherwise they go through a hidden pointer.
    fn returns_in_registers(&self, convention: Convention, results: &[Param]) -> bool;

    /// The type, of the same size, as which an argument or a result of an illegal type is passed.
    fn passed_as(&self, ty: Type) -> Type {
        ty
    }

    /// Whether an argument of an illegal type is passed as the address of a copy.
    fn passes_by_reference(&self, _: Convention, _: Type) -> bool {
        false
    }

    /// Whether two of the widest legal vectors in a row, of one value, are passed as the halves of one register.
    fn joins_halves(&self, _: Convention) -> bool {
        false
    }

    /// Rewrites a call to one of the target's own intrinsics, whose name is given without `llvm.`.
    fn expand_intrinsic(&self, ir: &mut Lowering, name: &str, ty: Type, arguments: &[Value]) -> Option<Value>;
}

/// Buffers that are reused from one function to the next.
#[derive(Default)]
pub struct Legalizer {
    cfg: Cfg,
    tables: Tables,
}

#[derive(Default)]
struct Tables {
    /// What stands for each rewritten value, with the same type.
    replacements: IdVec<Value, Value>,
    /// The range of `part_pool` that each handle stands for.
    parts: IdVec<Value, (u32, u32)>,
    part_pool: Vec<Value>,
    /// The pure instructions built so far, so that rewrites share their common steps.
    built: FxHashMap<(Block, Inst), Value>,
    /// The instruction that each rewritten vector is the value of.
    origins: FxHashMap<Value, Inst>,
    /// Every phi of the original function.
    phis: Vec<Value>,
    /// The values that something uses, once that is asked.
    used: Option<IdSet<Value>>,
    scratch_slots: Vec<(build::Scratch, Value)>,
}

/// Builds legal instructions at a position in a function.
pub struct Lowering<'a> {
    ir: Builder<'a>,
    target: &'a dyn Legality,
    tables: &'a mut Tables,
    limits: Limits,
    /// The hidden parameter through which this function returns its results, if it does.
    return_slot: Option<Value>,
    /// For each parameter, the address of the copy that it is passed in, if it is.
    own_copies: Values,
    /// The first construct that was refused.
    error: Option<Error>,
}

#[derive(Clone, Copy)]
struct Limits {
    word: Type,
    narrowest_vector: u32,
    widest_vector: u32,
    widest_float: u32,
}

impl Legalizer {
    /// Gives the function's signature with legal types.
    pub fn run(&mut self, module: &Module, function: &mut Function, target: &dyn Legality) -> Result<SigId> {
        let (narrowest_vector, widest_vector) = target.vector_bits();
        let limits =
            Limits { word: module.size_type(), narrowest_vector, widest_vector, widest_float: target.widest_float() };
        let signature = module.function(function.symbol).signature;
        let ir = Builder::at_end(module, function, Function::ENTRY);
        let mut lowering = Lowering {
            ir,
            target,
            tables: &mut self.tables,
            limits,
            return_slot: None,
            own_copies: Values::new(),
            error: None,
        };
        let needs_work = |value| {
            let inst = &lowering.ir.function[value];
            inst.op != Op::Nop && !(limits.is_legal(inst.ty) && (inst.op.is_floating() || lowering.is_selected(value)))
        };
        if lowering.is_legal_signature(signature) && !lowering.ir.function.values().any(needs_work) {
            return Ok(signature);
        }
        let function = &*lowering.ir.function;
        if !target.has_x87() && function.values().any(|value| function.ty(value).lane() == Type::F80) {
            return Err(Error::unsupported("`x86_fp80` on a target other than x86-64"));
        }
        cut_long_blocks(&mut lowering.ir);
        self.cfg.compute(lowering.ir.function);
        let signature = lowering.rewrite(&self.cfg, signature);
        lowering.error.map_or(Ok(signature), Err)
    }
}

/// A rewrite that branches moves the rest of its block, which would take a time of the square of the block's length.
fn cut_long_blocks(ir: &mut Builder) {
    const LENGTH: usize = 4096;
    if ir.function.value_count() <= LENGTH {
        return;
    }
    for block in ir.function.blocks() {
        let function = &*ir.function;
        // What follows a tuple or a tail call stays with it.
        let is_free = |&value: &Value| {
            !matches!(function[value].op, Op::Phi | Op::LandingPad | Op::Extract | Op::LifetimeEnd | Op::Return)
        };
        let cuts: Vec<Value> = function.insts(block).filter(is_free).step_by(LENGTH).skip(1).collect();
        for first in cuts.into_iter().rev() {
            let rest = ir.function.split_block(first);
            ir.move_to_end(block);
            ir.jump(rest);
        }
    }
}

impl Lowering<'_> {
    fn rewrite(&mut self, cfg: &Cfg, signature: SigId) -> SigId {
        let (value_count, block_count) = (self.ir.function.value_count(), self.ir.function.block_count());
        let tables = &mut *self.tables;
        tables.replacements.reset(value_count, Value::NONE);
        tables.parts.raw().clear();
        tables.part_pool.clear();
        tables.built.clear();
        tables.origins.clear();
        tables.scratch_slots.clear();
        tables.used = None;

        self.move_before(self.ir.function.first(Function::ENTRY).expect("a block has a terminator"));
        let signature = self.legalize_params(signature);
        for &block in cfg.order() {
            let mut cursor = self.ir.function.first(block);
            while let Some(value) = cursor {
                if value.index() < value_count {
                    cursor = self.visit(value);
                } else {
                    cursor = self.ir.function.next(value);
                }
            }
        }
        let is_reachable = |block: Block| block.index() >= block_count || cfg.is_reachable(block);
        while let Some(phi) = self.tables.phis.pop() {
            self.finish_phi(phi, is_reachable);
        }
        if !self.tables.part_pool.is_empty() || !self.tables.origins.is_empty() {
            self.remove_unused();
        }
        signature
    }

    /// Splitting values leaves parts that nothing uses, which would keep the selector from folding their operands.
    fn remove_unused(&mut self) {
        let function = &mut *self.ir.function;
        let (mut used, mut pending) = (IdSet::default(), Vec::new());
        pending.extend(function.values().filter(|&value| function[value].has_effect() && used.insert(value)));
        while let Some(user) = pending.pop() {
            pending.extend(function.operands(user).iter().filter(|&&operand| used.insert(operand)));
        }
        for value in function.values() {
            if !used.contains(value) && function.block_of(value).is_some() {
                function.remove(value);
            }
        }
    }

    /// Legalizes an instruction of the original function, and gives the next one.
    #[inline]
    fn visit(&mut self, value: Value) -> Option<Value> {
        let inst = self.ir.function[value];
        let mut is_legal = self.limits.is_legal(inst.ty);
        if inst.op == Op::Phi {
            self.tables.phis.push(value);
            if !is_legal {
                self.move_before(value);
                self.tables.replacements[value] = self.empty_phi(inst.ty);
            }
            return self.ir.function.next(value);
        }
        for operand in self.ir.function.operands_mut(value) {
            *operand = self.tables.replacements.get(*operand).and_then(|new| new.some()).unwrap_or(*operand);
        }
        let function = &*self.ir.function;
        is_legal &= function.operands(value).iter().all(|&operand| self.limits.is_legal(function.ty(operand)));
        if is_legal && self.is_selected(value) {
            return self.ir.function.next(value);
        }
        self.replace(value)
    }

    /// Whether an instruction with legal types may stay as it is.
    #[inline]
    fn is_selected(&self, value: Value) -> bool {
        let function = &*self.ir.function;
        match function[value].op {
            Op::Phi => true,
            Op::Call | Op::Invoke | Op::AsmGoto => self.is_selected_call(value),
            Op::Return => self.return_slot.is_none(),
            Op::Extract => function[function[value].args[0]].op != Op::Nop,
            _ => self.target.selects(self.ir.module, function, &function[value], function.operands(value)),
        }
    }

    fn replace(&mut self, value: Value) -> Option<Value> {
        self.move_before(value);
        let inst = self.ir.function[value];
        let replacement = match inst.op {
            Op::Call | Op::Invoke | Op::AsmGoto => self.lower_call(value),
            Op::Extract => self.parts(inst.args[0])[inst.payload() as usize],
            Op::Return => self.lower_return(value),
            Op::Switch => self.lower_switch(value),
            Op::AtomicRmw if self.target.selects_if_unused(&inst) && !self.is_used(value) => value,
            Op::URem | Op::SRem => {
                self.test_divisibility(value);
                self.build(inst)
            }
            _ => self.build(inst),
        };
        let next = self.ir.function.next(value);
        if replacement != value {
            self.tables.replacements[value] = replacement;
            // Debug information follows a value to its heir.
            match replacement.some().filter(|&new| self.limits.is_legal(inst.ty) && self.ty(new) == inst.ty) {
                Some(heir) => self.ir.function.remove_for(value, heir),
                None => self.ir.function.remove(value),
            }
        }
        next
    }

    /// Rewrites an instruction with a fixed number of operands that the target does not select.
    fn lower(&mut self, inst: Inst) -> Value {
        let operands = &inst.args[..inst.op.fixed_operands().unwrap_or(0)];
        let lowered = match inst.op {
            Op::Assume => Some(Value::NONE),
            Op::Expect => Some(operands[0]),
            Op::Load | Op::Store | Op::AtomicRmw | Op::CompareExchange
                if inst.flags.intersects(planish_ir::Flags::ORDERING) =>
            {
                self.lower_atomic(inst)
            }
            Op::Load => self.lower_load(inst),
            Op::Store => self.lower_store(inst),
            Op::MemCopy | Op::MemMove | Op::MemSet => Some(self.lower_block_operation(inst)),
            Op::Bitcast => self.lower_bitcast(inst.ty, operands[0]),
            Op::VaArg => self.lower_va_arg(inst),
            _ if !inst.op.is_pure() => None,
            _ if inst.ty.is_vector() || self.ty(operands[0]).is_vector() => {
                let known = self.ir.function.value_count();
                self.lower_vector(inst).inspect(|&new| {
                    if new.index() >= known {
                        self.tables.origins.insert(new, inst);
                    }
                })
            }
            _ => self.lower_scalar(inst),
        };
        lowered.unwrap_or_else(|| {
            let ty =
                if inst.ty == Type::VOID { operands.last().map_or(inst.ty, |&last| self.ty(last)) } else { inst.ty };
            self.refuse(format_args!("the operation {:?} on `{ty}`", inst.op), inst.ty)
        })
    }

    fn lower_scalar(&mut self, inst: Inst) -> Option<Value> {
        match inst.op {
            Op::FpTrunc | Op::FpExt | Op::FpToUInt | Op::FpToSInt | Op::UIntToFp | Op::SIntToFp => {
                self.lower_conversion(inst)
            }
            Op::FpToUIntSat | Op::FpToSIntSat => Some(self.saturating_conversion(inst)),
            op if (Op::FAdd..=Op::FCmp).contains(&op) => self.expand_float(inst).or_else(|| self.lower_float(inst)),
            _ => self.lower_integer(inst),
        }
    }

    /// Fails the compilation, and gives a value to go on with meanwhile.
    pub fn refuse(&mut self, construct: impl std::fmt::Display, ty: Type) -> Value {
        self.error.get_or_insert_with(|| Error::unsupported(construct));
        self.ir.function.poison(ty)
    }

    fn move_before(&mut self, value: Value) {
        self.ir.block = self.ir.function.block_of(value).expect("the value is placed");
        (self.ir.next, self.ir.loc) = (Some(value), self.ir.function[value].loc);
    }

    fn is_used(&mut self, value: Value) -> bool {
        let function = &*self.ir.function;
        let find_uses = || function.placed().flat_map(|user| function.operands(user)).copied().collect();
        self.tables.used.get_or_insert_with(find_uses).contains(value)
    }

    fn current(&self, value: Value) -> Value {
        self.tables.replacements.get(value).and_then(|new| new.some()).unwrap_or(value)
    }

    /// Gives a phi of the original function its operands, now that every value has its replacement.
    fn finish_phi(&mut self, phi: Value, is_reachable: impl Fn(Block) -> bool) {
        for position in (0..self.ir.function.operands(phi).len()).rev() {
            if is_reachable(self.ir.function.phi_blocks(phi)[position]) {
                self.ir.function.operands_mut(phi)[position] = self.current(self.ir.function.operands(phi)[position]);
            } else {
                self.ir.function.remove_incoming(phi, position);
            }
        }
        if let Some(replacement) = self.tables.replacements[phi].some() {
            let incoming: Vec<_> = self.ir.function.incoming(phi).collect();
            self.fill_phi(replacement, &incoming);
            self.ir.function.remove(phi);
        }
    }

    fn lower_switch(&mut self, switch: Value) -> Value {
        let mut operands = Values::from(self.ir.function.operands(switch));
        let (condition, word) = (operands[0], self.limits.word);
        if self.ty(condition).bits() <= word.bits() {
            let ty = self.limits.container(self.ty(condition));
            operands.iter_mut().for_each(|operand| *operand = self.resize(*operand, ty, false));
        } else {
            // The switch is on the number of the case that matches.
            operands[0] = self.int(word, 0);
            for position in 1..operands.len() {
                let matches = self.icmp(IntCond::Eq, condition, operands[position]);
                operands[position] = self.int(word, position as i64);
                operands[0] = self.select(matches, operands[position], operands[0]);
            }
        }
        self.ir.function.operands_mut(switch).copy_from_slice(&operands);
        switch
    }
}
