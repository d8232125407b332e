//! Instruction selection for x86-64.
//!
//! An integer narrower than its register has undefined upper bits, unless [`Selector::is_zero_extended`] says
//! otherwise. A boolean is a byte that is 0 or 1. The flags never live from one selected value to the next.

mod address;
mod asm;
mod calls;
mod carry;
mod conditions;
mod entry;
mod float;
mod int;
mod intrinsics;
mod memory;
mod records;
mod values;
mod x87;

use planish_codegen::{Class, Flow, MBlock, Role, Select, Selection, Traits, Vreg, VregInfo};
use planish_ir::{Align, Error, Function, Id, Module, Op, Result, Signature, SymbolId, Type, Value};
use rustc_hash::FxHashMap;

pub use self::asm::{AsmOperand, AsmStatement};
pub use self::calls::x87_result_register;
pub use self::entry::{GUARD_OFFSET, OwnFrame};
pub use self::records::{RecordKind, RecordPlan, Recorded};
use self::values::RecipeKey;
use crate::Features;
use crate::abi::{Placement, is_in_vector_register};
use crate::forms;
use crate::inst::{Anchor, Draft, Field, Inst, Kind, Source};

/// What selection learns about a function, besides its instructions.
#[derive(Default)]
pub struct Findings {
    /// Each defines its `reg` operand.
    pub recipes: Vec<Inst>,
    pub constants: Vec<planish_object::Constant>,
    pub jump_tables: Vec<Vec<MBlock>>,
    pub type_infos: Vec<Option<SymbolId>>,
    pub asm_statements: Vec<AsmStatement>,
    pub records: Vec<RecordPlan>,
    /// The `Slot` values that the code uses.
    pub slots: Vec<Value>,
    pub scratch_bytes: u32,
    pub outgoing_bytes: u32,
    pub stack_align: Align,
    /// It needs an aligned stack with nothing of ours below it.
    pub makes_calls: bool,
    pub moves_stack_pointer: bool,
    pub reads_frame_pointer: bool,
    pub has_canary: bool,
    /// What its tail calls clobber.
    pub tail_clobbers: planish_codegen::RegSet,
    recipe_registers: FxHashMap<RecipeKey, Vreg>,
    constant_numbers: FxHashMap<Vec<u8>, u32>,
    /// The register of each result of a tuple.
    parts: FxHashMap<(Value, u32), Vreg>,
    is_slot_used: planish_ir::IdSet<Value>,
}

impl Findings {
    pub fn reset(&mut self) {
        self.recipes.clear();
        self.constants.clear();
        self.jump_tables.clear();
        self.type_infos.clear();
        self.asm_statements.clear();
        self.records.clear();
        self.slots.clear();
        (self.scratch_bytes, self.outgoing_bytes, self.stack_align) = (0, 0, Align::ONE);
        (self.makes_calls, self.moves_stack_pointer, self.reads_frame_pointer, self.has_canary) =
            (false, false, false, false);
        self.tail_clobbers = Default::default();
        self.recipe_registers.clear();
        self.constant_numbers.clear();
        self.parts.clear();
        self.is_slot_used.clear();
    }

    pub fn uses_slot(&self, slot: Value) -> bool {
        self.is_slot_used.contains(slot)
    }

    /// The number that the personality routine gives for an exception of this type.
    pub fn selector_for(&mut self, type_info: Option<SymbolId>) -> u32 {
        let known = self.type_infos.iter().position(|&known| known == type_info);
        1 + known.unwrap_or_else(|| {
            self.type_infos.push(type_info);
            self.type_infos.len() - 1
        }) as u32
    }
}

pub struct Selector<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub flow: &'a Flow,
    pub features: Features,
    pub optimize: bool,
    pub untouched: &'a planish_codegen::Untouched,
    /// The function's own, with legal types.
    pub signature: &'a Signature,
    pub placement: &'a Placement,
    pub selection: &'a mut Selection<Inst>,
    pub findings: &'a mut Findings,
    pub own: OwnFrame,
    /// Only if the function has safepoints.
    pub bases: Option<&'a planish_gc::Bases>,
}

impl Select for Selector<'_> {
    type Payload = Inst;

    #[inline]
    fn selection(&mut self) -> &mut Selection<Inst> {
        self.selection
    }

    fn register(&mut self, value: Value) -> Vreg {
        self.reg(value)
    }

    fn select(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        match inst.op {
            Op::Load | Op::Store | Op::AtomicRmw | Op::CompareExchange | Op::Fence => self.select_memory(value),
            Op::Call | Op::Invoke | Op::AsmGoto => self.select_call(value),
            Op::Return => self.select_return(value),
            Op::Extract => self.select_extract(value),
            Op::LifetimeStart | Op::LifetimeEnd | Op::Assume => Ok(()),
            Op::DynamicAlloca | Op::StackSave | Op::StackRestore | Op::VaStart | Op::ThreadAddress | Op::LandingPad => {
                self.select_special(value)
            }
            op if op.is_terminator() => self.select_terminator(value),
            Op::Or | Op::Select
                if inst.ty == Type::I1
                    && let Some(step) = self.as_carry_step(value) =>
            {
                let (result, cond) = (self.reg(value), self.emit_carry_step(step));
                self.set(result, cond);
                Ok(())
            }
            Op::CopySign => self.select_vector(value),
            Op::Select if !self.function.ty(inst.args[0]).is_vector() => self.select_choice(value),
            _ if inst.ty.is_vector() || self.function.ty(inst.args[0]).is_vector() => self.select_vector(value),
            Op::FpExt | Op::FpTrunc if [inst.ty, self.function.ty(inst.args[0])].contains(&Type::F16) => {
                self.select_vector(value)
            }
            Op::ICmp | Op::FCmp => self.select_boolean(value),
            _ if inst.ty == Type::F80 || self.function.ty(inst.args[0]) == Type::F80 => self.select_x87(value),
            _ if inst.ty.is_float() || self.function.ty(inst.args[0]).is_float() => self.select_float(value),
            _ => self.select_int(value),
        }
    }

    fn select_entry(&mut self) -> Result<()> {
        self.receive_arguments()
    }
}

/// The end of a block that goes to its first successor, if it has any.
fn jump() -> Draft {
    Draft::of(Kind::Marker, 0).with(Traits::JUMP)
}

/// The size of the instructions that compute an integer: narrow ones are computed in 32 bits.
#[inline]
fn op_size(ty: Type) -> u8 {
    ty.bytes().max(4) as u8
}

/// The description of a register for a value of type `ty`.
#[inline]
pub fn register_for(ty: Type) -> VregInfo {
    let class = if is_in_vector_register(ty) { Class::Vector } else { Class::Int };
    VregInfo { class, bytes: ty.bytes().next_power_of_two().max(4) as u8, recipe: None }
}

impl Selector<'_> {
    /// Makes sure that each base can be given a register, even one that only the collector wants.
    pub fn keep_bases(&mut self) {
        let Some(bases) = self.bases else { return };
        for derived in self.function.values().filter(|&value| bases.of(value) != value) {
            self.selection.add_use(bases.of(derived));
        }
    }

    #[inline]
    pub fn emit(&mut self, mut draft: Draft) {
        draft.inst.loc = self.function[self.selection.root].loc;
        self.selection.emit(draft.traits, draft.clobbers, &draft.operands, draft.inst);
    }

    /// A new register, for a step on the way to a result.
    #[inline]
    pub fn temp(&mut self, ty: Type) -> Vreg {
        self.selection.code.vregs.push(register_for(ty))
    }

    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// The error for an operation that neither the legalizer nor a pattern took.
    #[cold]
    pub fn refuse(&self, value: Value) -> Error {
        let inst = &self.function[value];
        let operand = self.function.operands(value).first().map_or(Type::VOID, |&operand| self.function.ty(operand));
        Error::unsupported(format_args!("the operation {:?} from {operand} to {}", inst.op, inst.ty))
    }

    fn select_terminator(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        let draft = match inst.op {
            Op::Jump => jump(),
            Op::Branch => Draft::of(Kind::Branch, 0).cond(self.flags(inst.args[0])),
            Op::Switch => {
                let number = self.findings.jump_tables.len() as u32;
                let targets = self.function.successors(self.selection.block);
                self.findings
                    .jump_tables
                    .push(targets.map(|target| MBlock::new(self.flow.loops.position(target))).collect());
                let table = self.address_recipe(Anchor::JumpTable(number), 0);
                let (index, scratch) = (self.reg(self.function.operands(value)[0]), self.temp(Type::I64));
                Draft::of(Kind::TableJump, 8)
                    .operand(Role::EarlyDef, Field::Reg, scratch)
                    .vvvv(table)
                    .rm(Source::Register(index))
                    .immediate(number)
            }
            Op::IndirectJump => Draft::of(Kind::IndirectJump, 8).rm(self.source(inst.args[0])).with(Traits::DISPATCH),
            Op::Resume => {
                self.call_runtime("_Unwind_Resume", inst.args[0]);
                jump()
            }
            // Control must not run on into other code, unless a call that does not return stops it first.
            _ if self.function.previous(value).is_some_and(|last| self.is_real_call(last)) => jump(),
            _ => Draft::new(&forms::UD2, 0),
        };
        self.emit(draft);
        Ok(())
    }
}
