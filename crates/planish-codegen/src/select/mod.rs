//! What instruction selection is on every target.
//!
//! A target's selector wraps a [`Selecting`], and implements [`Select`].

mod calls;
mod driver;
mod findings;
mod records;

use std::ops::DerefMut;

use planish_gc::converts_reference;
use planish_ir::{
    Error, Function, Id, Kind, Linkage, Module, Op, RelocationModel, Result, Signature, SymbolId, SymbolKind, TlsModel,
    Type, Value,
};

pub use self::calls::{OwnFrame, Unwinding, needs_canary};
pub use self::driver::{Selection, select_function};
pub use self::findings::{Anchor, Findings, FrameNeeds, RecipeKey};
pub use self::records::{CallPlan, PlannedRecord, RecordKind, RecordPlan, Recorded, add_record};
use crate::{Flow, MBlock, Placement, Recipe, Untouched, Vreg, VregInfo};

/// How far before an overflow test its result is looked for.
const SIBLING_REACH: usize = 12;

/// One function's selection in progress.
pub struct Selecting<'a, Payload> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub flow: &'a Flow,
    pub optimize: bool,
    pub untouched: &'a Untouched,
    /// The function's own, with legal types.
    pub signature: &'a Signature,
    pub placement: &'a Placement,
    pub selection: &'a mut Selection<Payload>,
    pub findings: &'a mut Findings<Payload>,
    pub own: OwnFrame,
    /// Only if the function has safepoints.
    pub bases: Option<&'a planish_gc::Bases>,
}

/// A target's half of selection.
pub trait Select<'a, Payload: 'a>: DerefMut<Target = Selecting<'a, Payload>> {
    fn register_for(ty: Type) -> VregInfo;
    /// Whether the register of a cast's operand serves for its result as it is.
    fn is_free_cast(&self, cast: Value) -> bool;
    /// The register of a value that needs no instruction of its own, as one with a recipe does not.
    fn without_instruction(&mut self, value: Value) -> Option<Vreg>;
    /// Emits, in their order, the instructions for a value that is wanted or has an effect.
    fn select(&mut self, value: Value) -> Result<()>;
    /// Emits what comes before the first block's instructions.
    fn select_entry(&mut self) -> Result<()>;
    /// Emits a copy between two registers of any classes.
    fn copy(&mut self, to: Vreg, from: Vreg);
    /// Whether any bits at all will do for an undefined integer.
    fn takes_garbage(&self, ty: Type) -> bool;

    /// The register that has `value`. This emits nothing.
    #[inline]
    fn register(&mut self, value: Value) -> Vreg {
        self.selection.assigned(value).unwrap_or_else(|| assign(self, value))
    }

    /// The register that result `position` of a call or of inline assembly is to define.
    fn result_register(&mut self, call: Value, position: usize, ty: Type) -> Vreg {
        match self.function.ty(call) {
            Type::TUPLE => self.part_register(call, position as u32, Self::register_for(ty)),
            _ => self.register(call),
        }
    }
}

fn assign<'a, Payload: 'a, Target: Select<'a, Payload> + ?Sized>(target: &mut Target, value: Value) -> Vreg {
    let mut origin = value;
    while target.selection.assigned(origin).is_none() && has_bits_of_operand(target, origin) {
        origin = target.function[origin].args[0];
    }
    let ty = target.function.ty(origin);
    let vreg = match target.selection.assigned(origin).or_else(|| target.without_instruction(origin)) {
        Some(vreg) => vreg,
        None => target.selection.want(origin, Target::register_for(ty)),
    };
    target.selection.alias(origin, vreg);
    target.selection.alias(value, vreg);
    if let Some(bases) = target.bases.filter(|_| ty.kind() == Kind::Ref) {
        // What is derived from a constant or from a slot is in no object that the collector knows.
        let base = if bases.of(origin) == origin { vreg } else { target.register(bases.of(origin)) };
        let code = &mut target.selection.code;
        code.bases.grow(code.vregs.len(), Vreg::NONE);
        code.bases[vreg] = if code.has_recipe(base) { Vreg::NONE } else { base };
    }
    vreg
}

#[inline]
fn has_bits_of_operand<'a, Payload: 'a, Target: Select<'a, Payload> + ?Sized>(target: &Target, value: Value) -> bool {
    let inst = &target.function[value];
    match inst.op {
        _ if inst.op.is_cast() && converts_reference(target.function, inst) => {
            let source = &target.function[inst.args[0]];
            inst.ty.kind() == Kind::Ref && (source.op.is_constant() || source.op == Op::Slot)
        }
        Op::Freeze | Op::PtrToInt | Op::IntToPtr | Op::Expect => true,
        Op::Bitcast => {
            Target::register_for(inst.ty).class == Target::register_for(target.function.ty(inst.args[0])).class
        }
        Op::Trunc | Op::ZExt | Op::SExt => inst.ty.is_int() && target.is_free_cast(value),
        _ => false,
    }
}

impl<Payload> Selecting<'_, Payload> {
    /// The error for an operation that neither the legalizer nor a pattern took.
    #[cold]
    pub fn refuse(&self, value: Value) -> Error {
        let inst = &self.function[value];
        let operand = self.function.operands(value).first().map_or(Type::VOID, |&operand| self.function.ty(operand));
        Error::unsupported(format_args!("the operation {:?} from {operand} to {}", inst.op, inst.ty))
    }

    /// The register for one result of a tuple.
    pub fn part_register(&mut self, tuple: Value, position: u32, info: VregInfo) -> Vreg {
        *self.findings.parts.entry((tuple, position)).or_insert_with(|| self.selection.code.vregs.push(info))
    }

    pub fn local(&mut self, slot: Value) -> Anchor {
        if self.findings.is_slot_used.insert(slot) {
            self.findings.slots.push(slot);
        }
        Anchor::Local(slot.0)
    }

    /// The register of a value that `make`'s instruction gives wherever it is wanted.
    #[inline]
    pub fn recipe(&mut self, key: RecipeKey, info: VregInfo, make: impl FnOnce() -> Payload) -> Vreg {
        *self.findings.recipe_registers.entry(key).or_insert_with(|| {
            let uses_frame =
                matches!(key, RecipeKey::AddressOf(anchor, _) | RecipeKey::LoadOf(anchor, ..) if anchor.is_in_frame());
            let is_load = matches!(key, RecipeKey::LoadOf(..));
            let recipe = Recipe { index: self.findings.recipes.len() as u32, is_load, uses_frame, is_long: false };
            self.findings.recipes.push((key, make()));
            self.selection.code.vregs.push(VregInfo { recipe: Some(recipe), ..info })
        })
    }

    /// Aligned frame memory that nothing else uses. The first 16 bytes of the area are the target's own.
    pub fn reserve_scratch(&mut self, bytes: u32) -> i32 {
        let start = self.findings.needs.scratch_bytes.max(16);
        self.findings.needs.scratch_bytes = start + bytes.next_multiple_of(16);
        start as i32
    }

    /// Puts a power of two of bytes in read-only memory, aligned to their size.
    pub fn pooled(&mut self, bytes: &[u8]) -> Anchor {
        let constants = &mut self.findings.constants;
        Anchor::Constant(*self.findings.constant_numbers.entry(bytes.to_vec()).or_insert_with(|| {
            constants.push(planish_object::Constant(bytes.to_vec()));
            constants.len() as u32 - 1
        }))
    }

    /// Makes a table of the current block's successors, and gives its number.
    pub fn jump_table(&mut self) -> u32 {
        let targets = self.function.successors(self.selection.block);
        self.findings.jump_tables.push(targets.map(|target| MBlock::new(self.flow.loops.position(target))).collect());
        self.findings.jump_tables.len() as u32 - 1
    }

    /// The value of `llvm.eh.typeid.for`.
    pub fn exception_selector(&mut self, type_info: Value) -> u32 {
        let type_info = &self.function[type_info];
        self.findings.selector_for((type_info.op == Op::Symbol).then(|| type_info.symbol()))
    }

    /// Whether the symbol's address is a fixed distance from the code.
    pub fn is_near(&self, symbol: SymbolId) -> bool {
        let symbol = &self.module[symbol];
        symbol.binds_locally()
            && symbol.linkage != Linkage::ExternWeak
            && !matches!(symbol.kind, SymbolKind::IFunc { .. })
    }

    /// The cheapest way to reach a thread-local variable that is sure to work.
    pub fn thread_model(&self, symbol: SymbolId) -> TlsModel {
        let symbol = &self.module[symbol];
        let least = match self.module.flags.relocation_model {
            RelocationModel::Pic => TlsModel::GeneralDynamic,
            _ if symbol.binds_locally() => TlsModel::LocalExec,
            _ => TlsModel::InitialExec,
        };
        symbol.thread_local.map_or(least, |model| model.max(least))
    }

    /// Whether a pattern may take `value` apart at no cost: it has no other user, and the root runs no more often.
    #[inline]
    pub fn is_private(&self, value: Value) -> bool {
        self.selection.uses(value) == 1 && self.is_nearby(value)
    }

    /// Whether an instruction is not outside the root's loop, where the optimizer put it to run less often.
    #[inline]
    pub fn is_nearby(&self, value: Value) -> bool {
        let root = self.selection.block;
        self.function
            .block_of(value)
            .is_some_and(|block| block == root || self.flow.loops.innermost(block) == self.flow.loops.innermost(root))
    }

    /// The operands of `value`, if it is a private `op`.
    #[inline]
    pub fn as_private(&self, op: Op, value: Value) -> Option<[Value; 3]> {
        let is_movable = || op != Op::Bitcast || !converts_reference(self.function, &self.function[value]);
        (self.function[value].op == op && self.is_private(value) && is_movable()).then(|| self.function[value].args)
    }

    /// Whether `value` is a load that the root's instruction may make itself.
    #[inline]
    pub fn is_foldable_load(&self, value: Value) -> bool {
        let inst = &self.function[value];
        inst.op == Op::Load
            && inst.flags.is_plain_access()
            && self.selection.uses(value) == 1
            && self.selection.is_in_root_epoch(value)
    }

    /// Whether the root may make a comparison again, in place of reading its result. That costs no more than testing
    /// the boolean, but may keep two values alive in place of one.
    pub fn may_compare_again(&self, comparison: Value) -> bool {
        let inst = &self.function[comparison];
        if self.bases.is_some() && converts_reference(self.function, inst) {
            let later = std::iter::successors(Some(comparison), |&value| self.function.next(value)).take(16);
            return later.take_while(|&later| !self.function[later].op.is_call()).any(|at| at == self.selection.root);
        }
        self.is_nearby(comparison)
            || inst.op == Op::ICmp
                && self.function.as_signed(inst.args[1]).is_some_and(|constant| i32::try_from(constant).is_ok())
                && self.selection.assigned(comparison).is_none()
    }

    /// An earlier `left op right`, which the root's instructions must then define too.
    pub fn take_sibling(&mut self, op: Op, left: Value, right: Value) -> Option<Value> {
        let function = self.function;
        let earlier = std::iter::successors(function.previous(self.selection.root), |&value| function.previous(value));
        let is_match = |&value: &Value| {
            let operands = &function[value].args[..2];
            function[value].op == op && (operands == [left, right] || op.is_commutative() && operands == [right, left])
        };
        let found =
            earlier.clone().take(SIBLING_REACH).find(is_match).filter(|&found| self.selection.is_wanted(found))?;
        if earlier.take_while(|&value| value != found).any(|between| function.operands(between).contains(&found)) {
            return None;
        }
        self.selection.finish_early(found);
        Some(found)
    }

    /// The operands of an `Fma` without their negations, and whether the product and the addend are negated.
    pub fn fused_operands(&self, fma: &planish_ir::Inst) -> ([Value; 3], bool, bool) {
        let is_negated = fma.args.map(|operand| self.function[operand].op == Op::FNeg);
        let plain = |at: usize| if is_negated[at] { self.function[fma.args[at]].args[0] } else { fma.args[at] };
        ([0, 1, 2].map(plain), is_negated[0] != is_negated[1], is_negated[2])
    }

    /// What a condition tests, less any negations, and whether there is an odd number of those.
    #[inline]
    pub fn strip_negations(&self, mut condition: Value) -> (Value, bool) {
        let mut is_negated = false;
        loop {
            let inst = &self.function[condition];
            match inst.op {
                Op::Xor if self.function.as_word(inst.args[1]) == Some(1) => is_negated = !is_negated,
                Op::Freeze | Op::Expect => {}
                _ => return (condition, is_negated),
            }
            condition = inst.args[0];
        }
    }
}
