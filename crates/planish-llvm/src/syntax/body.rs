//! The instructions of one function, in flat vectors that are reused for the next.

use std::ops::Range;

use planish_ir::{Align, Flags};

use super::{Constant, ListId, Metadata, NodeId, TypeId};

/// A constant of the module, a value of the function, or a metadata node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand(pub u32);

impl Operand {
    const LOCAL: u32 = 1 << 31;
    const NODE: u32 = 1 << 30;
    const INDEX: u32 = Self::NODE - 1;

    #[inline]
    pub fn constant(index: u32) -> Operand {
        Operand(index.min(Self::INDEX))
    }

    #[inline]
    pub fn local(index: u32) -> Operand {
        Operand(index.min(Self::INDEX) | Self::LOCAL)
    }

    pub fn node(node: NodeId) -> Operand {
        Operand(node.0.min(Self::INDEX) | Self::NODE)
    }

    /// An index into the function's values, or else one far past their end.
    #[inline]
    pub fn local_index(self) -> usize {
        (self.0 ^ Self::LOCAL) as usize
    }

    pub fn as_node(self) -> Option<NodeId> {
        (self.0 & Self::NODE != 0).then_some(NodeId(self.0 & Self::INDEX))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Binary,
    Negate,
    Cast,
    Compare,
    /// Condition, value if true, value if false.
    Select,
    Freeze,
    /// `ty` is the source element type.
    ElementPointer,
    ExtractElement,
    InsertElement,
    Shuffle,
    /// The operands past the values are plain indices.
    ExtractValue,
    InsertValue,
    Phi,
    /// `ty` is the allocated type, and the operand the count.
    Alloca,
    Load,
    /// Address, value.
    Store,
    AtomicRmw,
    CompareExchange,
    Fence,
    VaArg,
    /// `variant` is 1 for a cleanup. A clause of array type is a filter.
    LandingPad,
    /// Callee, arguments. `ty` is the function type, and `variant` a [`Tail`](planish_ir::Tail).
    Call,
    // The terminators.
    Invoke,
    CallBranch,
    Return,
    Branch,
    Switch,
    IndirectBranch,
    Resume,
    Unreachable,
}

impl Opcode {
    #[inline]
    pub fn is_terminator(self) -> bool {
        self as u8 >= Opcode::Invoke as u8
    }
}

/// Stands for no index.
pub const ABSENT: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    /// Which binary operation, cast, predicate or atomic operation.
    pub variant: u8,
    /// Bitcode's optional flags, whose meaning depends on the operation and its type.
    pub flags: u8,
    pub align: Option<Align>,
    pub has_bundles: bool,
    /// The ordering, volatility and scope of a memory operation.
    pub access: Flags,
    pub convention: u16,
    pub ty: TypeId,
    pub attributes: ListId,
    /// The local that it defines, or `ABSENT`.
    pub result: u32,
    pub operands: Range<u32>,
    /// Its successors, or a phi's predecessors.
    pub blocks: Range<u32>,
    /// Its first entry in [`Body::attachments`], or `ABSENT`.
    pub attachments: u32,
    pub location: NodeId,
}

impl Instruction {
    #[inline]
    pub fn new(opcode: Opcode) -> Instruction {
        Instruction {
            opcode,
            variant: 0,
            flags: 0,
            align: None,
            has_bundles: false,
            access: Flags::empty(),
            convention: 0,
            ty: TypeId::NONE,
            attributes: ListId::NONE,
            result: ABSENT,
            operands: 0..0,
            blocks: 0..0,
            attachments: ABSENT,
            location: NodeId::NONE,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Attachment {
    pub instruction: u32,
    pub kind: u32,
    pub node: NodeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BundleTag {
    Deopt,
    Transition,
    Live,
    /// By its position among the unit's names of bundles.
    Other(u32),
}

#[derive(Default)]
pub struct Body {
    pub instructions: Vec<Instruction>,
    /// Where each block's instructions end. The last of them, and no other, is a terminator.
    pub block_ends: Vec<u32>,
    pub operands: Vec<Operand>,
    pub blocks: Vec<u32>,
    /// Those of one instruction are together.
    pub attachments: Vec<Attachment>,
    /// Each bundle's instruction, in order, its tag and its operands.
    pub bundles: Vec<(u32, BundleTag, Vec<Operand>)>,
    /// The parameters are the first locals.
    pub local_count: u32,
    /// Bitcode numbers a function's own constants among its locals, from `first_constant` on.
    pub constants: Vec<Constant>,
    pub first_constant: u32,
    /// Nodes that only this function uses.
    pub metadata: Metadata,
    /// In the order of their instructions.
    pub records: Vec<super::debug::Record>,
    /// In bitcode, the function's own `!dbg`.
    pub subprogram: NodeId,
    /// In text, where each instruction starts.
    pub positions: Vec<u32>,
    /// In text, the type that each local's uses state, or `TypeId::NONE`.
    pub stated_types: Vec<TypeId>,
}

impl Body {
    pub fn clear(&mut self) {
        self.instructions.clear();
        self.block_ends.clear();
        self.operands.clear();
        self.blocks.clear();
        self.attachments.clear();
        self.bundles.clear();
        self.constants.clear();
        self.records.clear();
        self.subprogram = NodeId::NONE;
    }

    /// Adds an instruction, which gets the operands and blocks that were pushed since the last one.
    #[inline]
    pub fn push(&mut self, mut instruction: Instruction) {
        let (operands, blocks) = self.instructions.last().map_or((0, 0), |last| (last.operands.end, last.blocks.end));
        instruction.operands = operands..self.operands.len() as u32;
        instruction.blocks = blocks..self.blocks.len() as u32;
        if instruction.opcode.is_terminator() {
            self.block_ends.push(self.instructions.len() as u32 + 1);
        }
        self.instructions.push(instruction);
    }

    /// Gives a bundle to the instruction that is pushed next.
    pub fn add_bundle(&mut self, tag: BundleTag, operands: Vec<Operand>) {
        self.bundles.push((self.instructions.len() as u32, tag, operands));
    }

    pub fn bundles_of(&self, instruction: u32) -> impl Iterator<Item = (BundleTag, &[Operand])> {
        let rest = &self.bundles[self.bundles.partition_point(|bundle| bundle.0 < instruction)..];
        rest.iter().take_while(move |bundle| bundle.0 == instruction).map(|(_, tag, operands)| (*tag, &operands[..]))
    }

    /// `instruction` must exist.
    #[inline]
    pub fn attach(&mut self, instruction: u32, kind: u32, node: NodeId) {
        if kind == super::metadata::kind::DEBUG {
            self.instructions[instruction as usize].location = node;
            return;
        }
        let first = &mut self.instructions[instruction as usize].attachments;
        *first = (*first).min(self.attachments.len() as u32);
        self.attachments.push(Attachment { instruction, kind, node });
    }

    #[inline]
    pub fn operands_of(&self, instruction: &Instruction) -> &[Operand] {
        &self.operands[instruction.operands.start as usize..instruction.operands.end as usize]
    }

    #[inline]
    pub fn blocks_of(&self, instruction: &Instruction) -> &[u32] {
        &self.blocks[instruction.blocks.start as usize..instruction.blocks.end as usize]
    }

    #[inline]
    pub fn attachments_of(&self, instruction: &Instruction) -> impl Iterator<Item = &Attachment> {
        let rest = self.attachments.get(instruction.attachments as usize..).unwrap_or_default();
        rest.iter().take_while(move |attachment| attachment.instruction == rest[0].instruction)
    }

    #[inline]
    pub fn instructions_of(&self, block: u32) -> Range<usize> {
        let start = block.checked_sub(1).map_or(0, |previous| self.block_ends[previous as usize]);
        start as usize..self.block_ends[block as usize] as usize
    }
}

/// The spellings of comparisons, in the order of their numbers.
pub const FLOAT_PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];
pub const INT_PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];

/// From the weakest on, starting at the number 1.
pub const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

pub const RMW_OPERATIONS: [&str; 21] = [
    "xchg",
    "add",
    "sub",
    "and",
    "nand",
    "or",
    "xor",
    "max",
    "min",
    "umax",
    "umin",
    "fadd",
    "fsub",
    "fmax",
    "fmin",
    "uinc_wrap",
    "udec_wrap",
    "usub_cond",
    "usub_sat",
    "fmaximum",
    "fminimum",
];
