//! What selection learns about a function, besides its instructions.

use planish_ir::{Align, IdSet, Place, SymbolId, Type, Value};
use rustc_hash::FxHashMap;

use super::RecordPlan;
use crate::{MBlock, RegSet, Vreg};

/// What an address is relative to, besides its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Anchor {
    Nothing,
    /// The `Slot` value with this number.
    Local(u32),
    /// Frame memory that selection asked for.
    Scratch,
    /// The stack protector's copy of the guard.
    Canary,
    /// The first argument on the stack: this function's own, and that of a function that it calls.
    Incoming,
    Outgoing,
    Place(Place),
    Got(SymbolId),
    Constant(u32),
    JumpTable(u32),
    /// The thread's control block.
    Thread,
    /// A thread-local variable's offset from that block, and the GOT entry that has it.
    ThreadOffset(SymbolId),
    ThreadOffsetInGot(SymbolId),
}

impl Anchor {
    #[inline]
    pub fn is_in_frame(self) -> bool {
        matches!(self, Anchor::Local(_) | Anchor::Scratch | Anchor::Canary | Anchor::Outgoing)
    }
}

/// What makes two recipes the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RecipeKey {
    Integer(i64),
    AddressOf(Anchor, i32),
    LoadOf(Anchor, i32, Type),
    /// The low and high words of a vector register, and how many bytes of it count.
    Bits(u64, u64, u8),
}

pub struct Findings<Payload> {
    /// The instruction that makes each recipe's value.
    pub recipes: Vec<(RecipeKey, Payload)>,
    pub constants: Vec<planish_object::Constant>,
    pub jump_tables: Vec<Vec<MBlock>>,
    pub type_infos: Vec<Option<SymbolId>>,
    pub asm_statements: Vec<crate::asm::AsmStatement>,
    pub records: Vec<RecordPlan>,
    /// The `Slot` values that the code uses.
    pub slots: Vec<Value>,
    pub needs: FrameNeeds,
    /// What its tail calls clobber.
    pub tail_clobbers: RegSet,
    pub(super) recipe_registers: FxHashMap<RecipeKey, Vreg>,
    pub(super) constant_numbers: FxHashMap<Vec<u8>, u32>,
    /// The register of each result of a tuple.
    pub(super) parts: FxHashMap<(Value, u32), Vreg>,
    pub(super) is_slot_used: IdSet<Value>,
}

/// What the selected code asks of its frame.
#[derive(Clone, Copy, Default)]
pub struct FrameNeeds {
    pub scratch_bytes: u32,
    pub outgoing_bytes: u32,
    pub stack_align: Align,
    /// It needs an aligned stack with nothing of ours below it.
    pub makes_calls: bool,
    pub moves_stack_pointer: bool,
    pub reads_frame_pointer: bool,
    pub has_canary: bool,
}

impl<Payload> Default for Findings<Payload> {
    fn default() -> Self {
        Findings {
            recipes: Vec::new(),
            constants: Vec::new(),
            jump_tables: Vec::new(),
            type_infos: Vec::new(),
            asm_statements: Vec::new(),
            records: Vec::new(),
            slots: Vec::new(),
            needs: FrameNeeds::default(),
            tail_clobbers: RegSet::EMPTY,
            recipe_registers: FxHashMap::default(),
            constant_numbers: FxHashMap::default(),
            parts: FxHashMap::default(),
            is_slot_used: IdSet::default(),
        }
    }
}

impl<Payload> Findings<Payload> {
    pub fn reset(&mut self) {
        self.recipes.clear();
        self.constants.clear();
        self.jump_tables.clear();
        self.type_infos.clear();
        self.asm_statements.clear();
        self.records.clear();
        self.slots.clear();
        (self.needs, self.tail_clobbers) = Default::default();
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
