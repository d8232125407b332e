//! A function's body: instructions, the blocks that order them, and the edges between blocks.
//!
//! Nothing is ever renumbered or freed. A removed instruction becomes a `Nop`, and a block that the entry does not
//! reach is ignored by everything, though a phi may still have an operand for it. Copying a function drops both.

mod pads;
mod phis;

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut, Range};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

pub use self::pads::PadClause;
use crate::debug::FunctionDebug;
use crate::{Align, IdVec, Inst, Op, SymbolId, Type, Value, define_id};

define_id!(pub Block, "b");

/// A way out of a block. Several edges of one block may have the same target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: Block,
    /// How often it is taken, relative to the block's other edges. All are 0 when that is unknown.
    pub weight: u32,
}

impl From<Block> for Edge {
    #[inline]
    fn from(target: Block) -> Edge {
        Edge { target, weight: 0 }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Link {
    previous: Value,
    next: Value,
    block: Block,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockData {
    first: Value,
    last: Value,
    first_edge: u32,
    edge_count: u32,
}

/// The body of the function `symbol`, whose signature and attributes are in the module.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub symbol: SymbolId,
    pub params: Vec<Value>,
    /// The blocks whose address is taken, each with the number by which `BlockAddress` and relocations name it.
    /// They are in increasing order of block. A label that is missing here, or whose block is unreachable, has some
    /// address other than null.
    pub labels: Vec<(u32, Block)>,
    pub debug: FunctionDebug,
    /// It has taken in a loop that need not end, whatever its own signature promises.
    pub may_spin: bool,
    insts: IdVec<Value, Inst>,
    links: IdVec<Value, Link>,
    blocks: IdVec<Block, BlockData>,
    edges: Vec<Edge>,
    operand_pool: Vec<Value>,
    phi_block_pool: Vec<Block>,
    last_found: phis::Finger,
    constants: HashTable<Value>,
    edge_version: u64,
    may_have_slots: bool,
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    #[track_caller]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

/// Constants are shared, and must not be changed.
impl IndexMut<Value> for Function {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}

#[inline]
fn span(start: u32, len: u32) -> Range<usize> {
    start as usize..start as usize + len as usize
}

/// Values.
impl Function {
    /// Empties the function for reuse as the body of `symbol`, keeping its allocations.
    pub fn reset(&mut self, symbol: SymbolId) {
        self.symbol = symbol;
        self.params.clear();
        self.labels.clear();
        self.debug.clear();
        self.insts.raw().clear();
        self.links.raw().clear();
        self.blocks.raw().clear();
        self.edges.clear();
        self.operand_pool.clear();
        self.phi_block_pool.clear();
        self.constants.clear();
        (self.may_spin, self.may_have_slots, self.last_found) = Default::default();
    }

    /// Makes room for that many more values and blocks.
    pub fn reserve(&mut self, values: usize, blocks: usize) {
        self.insts.raw().reserve(values);
        self.links.raw().reserve(values);
        self.blocks.raw().reserve(blocks);
        self.edges.reserve(blocks * 3 / 2);
    }

    /// An empty function with room for about as much as `self` uses, given how many values and blocks that is.
    pub fn with_room_like(&self, values: usize, blocks: usize) -> Function {
        let mut other = Function { symbol: self.symbol, may_spin: self.may_spin, ..Function::default() };
        other.reserve(values, blocks);
        other.operand_pool.reserve(self.operand_pool.len().min(values));
        other.phi_block_pool.reserve(self.phi_block_pool.len().min(values / 2));
        other.constants = HashTable::with_capacity(self.constants.len().min(values / 4));
        other
    }

    /// One more than the greatest value id: the size of a side table.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// Every value ever created, placed or not.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.insts.ids()
    }

    /// The instructions that are in some block, reachable or not, in the order of their creation.
    #[inline]
    pub fn placed(&self) -> impl Iterator<Item = Value> {
        self.values().filter(|&value| self.block_of(value).is_some())
    }

    /// Creates a value that is in no block yet.
    #[inline]
    pub fn create(&mut self, inst: Inst) -> Value {
        self.may_have_slots |= inst.op == Op::Slot;
        self.links.push(Link::default());
        self.insts.push(inst)
    }

    /// Whether a slot was ever created. It may have no uses left.
    #[inline]
    pub fn may_have_slots(&self) -> bool {
        self.may_have_slots
    }

    /// An instruction whose operands are a list, ready for [`Function::create`]. Lists are never shared.
    pub fn list_inst(&mut self, op: Op, ty: Type, operands: &[Value]) -> Inst {
        let start = self.operand_pool.len() as u32;
        self.operand_pool.extend_from_slice(operands);
        Inst::new(op, ty, [Value(start), Value(operands.len() as u32)])
    }

    pub fn add_param(&mut self, ty: Type) -> Value {
        let param = self.create(Inst::new(Op::Param, ty, []).with_payload(self.params.len() as u32));
        self.params.push(param);
        param
    }

    /// `ptr` is the module's pointer type.
    pub fn add_slot(&mut self, ptr: Type, size: u64, align: Align) -> Value {
        self.create(Inst::new(Op::Slot, ptr, []).with_word(size).with_aux(align.0))
    }

    /// This function's one value for a constant instruction, which may come from another function.
    #[inline]
    pub fn constant(&mut self, inst: Inst) -> Value {
        debug_assert!(inst.op.is_constant());
        let key = |inst: &Inst| (inst.op, inst.ty, inst.word(), inst.payload());
        let hash = |inst: &Inst| FxBuildHasher.hash_one(key(inst));
        self.constants.find(hash(&inst), |&known| key(&self.insts[known]) == key(&inst)).copied().unwrap_or_else(|| {
            self.links.push(Link::default());
            let new = self.insts.push(inst);
            *self.constants.insert_unique(hash(&inst), new, |&known| hash(&self.insts[known])).get()
        })
    }

    /// The constant with the low bits of `word`, of a scalar type of at most 64 bits.
    #[inline]
    pub fn word_constant(&mut self, ty: Type, word: u64) -> Value {
        debug_assert!(ty.fits_word());
        self.constant(Inst::new(Op::Const, ty, []).with_word(word & ty.mask()))
    }

    pub fn symbol_address(&mut self, ptr: Type, symbol: SymbolId, offset: i64) -> Value {
        self.constant(Inst::new(Op::Symbol, ptr, []).with_word(offset as u64).with_payload(symbol.0))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.constant(Inst::new(Op::Undef, ty, []))
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.constant(Inst::new(Op::Poison, ty, []))
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.insts[value].ty
    }

    /// The zero-extended bits of a `Const`.
    #[inline]
    pub fn as_word(&self, value: Value) -> Option<u64> {
        let inst = &self.insts[value];
        (inst.op == Op::Const).then(|| inst.word())
    }

    /// The sign-extended bits of a `Const`.
    #[inline]
    pub fn as_signed(&self, value: Value) -> Option<i64> {
        let inst = &self.insts[value];
        (inst.op == Op::Const).then(|| inst.ty.sign_extend(inst.word()))
    }

    /// The first operand of `value` and the word of its second, if it is `op` with a `Const` there.
    #[inline]
    pub fn with_word(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let inst = Some(&self.insts[value]).filter(|inst| inst.op == op)?;
        Some((inst.args[0], self.as_word(inst.args[1])?))
    }

    /// The symbol that a call names directly.
    #[inline]
    pub fn callee(&self, call: Value) -> Option<SymbolId> {
        let target = &self.insts[self.operands(call)[0]];
        (target.op == Op::Symbol && target.word() == 0).then(|| target.symbol())
    }

    /// Whether all that `ret` returns are the results of `call`, in their order.
    pub fn passes_on(&self, ret: Value, call: Value) -> bool {
        self.operands(ret).iter().enumerate().all(|(position, &result)| match &self[result] {
            inst if inst.op == Op::Extract => inst.args[0] == call && inst.payload() as usize == position,
            _ => result == call,
        })
    }

    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        let inst = &self.insts[value];
        match inst.op.fixed_operands() {
            Some(count) => &inst.args[..count],
            None => &self.operand_pool[span(inst.args[0].0, inst.args[1].0)],
        }
    }

    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &mut self.insts[value];
        match inst.op.fixed_operands() {
            Some(count) => &mut inst.args[..count],
            None => &mut self.operand_pool[span(inst.args[0].0, inst.args[1].0)],
        }
    }
}

/// Blocks.
impl Function {
    /// The first block created. No edge leads to it.
    pub const ENTRY: Block = Block(0);

    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.edge_version += 1;
        self.blocks.push(BlockData::default())
    }

    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Every block ever created, reachable or not.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + Clone + use<> {
        self.blocks.ids()
    }

    /// `None` for a floating or unplaced value.
    #[inline]
    pub fn block_of(&self, value: Value) -> Option<Block> {
        self.links[value].block.some()
    }

    #[inline]
    pub fn first(&self, block: Block) -> Option<Value> {
        self.blocks[block].first.some()
    }

    #[inline]
    pub fn last(&self, block: Block) -> Option<Value> {
        self.blocks[block].last.some()
    }

    /// The last instruction of a finished block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        self.blocks[block].last
    }

    #[inline]
    pub fn next(&self, value: Value) -> Option<Value> {
        self.links[value].next.some()
    }

    #[inline]
    pub fn previous(&self, value: Value) -> Option<Value> {
        self.links[value].previous.some()
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Value> {
        std::iter::successors(self.first(block), |&value| self.next(value))
    }

    #[inline]
    pub fn insts_reversed(&self, block: Block) -> impl Iterator<Item = Value> {
        std::iter::successors(self.last(block), |&value| self.previous(value))
    }

    /// The first instruction of a finished block before which others may be put.
    pub fn body_start(&self, block: Block) -> Value {
        let is_body = |&value: &Value| !matches!(self[value].op, Op::Phi | Op::LandingPad | Op::Extract);
        self.insts(block).find(is_body).unwrap_or(self.terminator(block))
    }

    #[inline]
    pub fn is_labelled(&self, block: Block) -> bool {
        self.labels.binary_search_by_key(&block, |label| label.1).is_ok()
    }

    /// Creates an instruction at the end of `block`.
    #[inline]
    pub fn push(&mut self, block: Block, inst: Inst) -> Value {
        let value = self.insts.push(inst);
        let data = &mut self.blocks[block];
        self.links.push(Link { previous: data.last, next: Value::NONE, block });
        match data.last.some() {
            Some(last) => self.links[last].next = value,
            None => data.first = value,
        }
        data.last = value;
        value
    }

    /// Places an unplaced value in `block`, before `next` or else at the end.
    #[inline]
    pub fn place(&mut self, value: Value, block: Block, next: Option<Value>) {
        debug_assert!(self.block_of(value).is_none() && next.is_none_or(|next| self.links[next].block == block));
        let previous = match next {
            Some(next) => std::mem::replace(&mut self.links[next].previous, value),
            None => std::mem::replace(&mut self.blocks[block].last, value),
        };
        match previous.some() {
            Some(previous) => self.links[previous].next = value,
            None => self.blocks[block].first = value,
        }
        self.links[value] = Link { previous, next: next.unwrap_or(Value::NONE), block };
    }

    /// Creates an instruction just before `next`.
    #[inline]
    pub fn insert_before(&mut self, next: Value, inst: Inst) -> Value {
        let value = self.create(inst);
        self.place(value, self.links[next].block, Some(next));
        value
    }

    /// Takes a value out of its block, so that it can be placed again.
    #[inline]
    pub fn unplace(&mut self, value: Value) {
        let Link { previous, next, block } = std::mem::take(&mut self.links[value]);
        match previous.some() {
            Some(previous) => self.links[previous].next = next,
            None => self.blocks[block].first = next,
        }
        match next.some() {
            Some(next) => self.links[next].previous = previous,
            None => self.blocks[block].last = previous,
        }
    }

    /// Removes an instruction for good.
    #[inline]
    pub fn remove(&mut self, value: Value) {
        self.unplace(value);
        (self.insts[value].op, self.insts[value].aux) = (Op::Nop, Inst::GONE);
    }

    /// Removes an instruction, and leaves a `Nop` that stands for `heir`. Its users still name the `Nop`.
    #[inline]
    pub fn remove_for(&mut self, value: Value, heir: Value) {
        self.remove(value);
        (self.insts[value].args[0], self.insts[value].aux) = (heir, 0);
    }

    /// Changes whenever a block or an edge may have, so that analyses of the graph can be kept until then.
    #[inline]
    pub fn edge_version(&self) -> u64 {
        self.edge_version
    }

    /// The edges out of `block`, in the order that its terminator gives them meaning.
    #[inline]
    pub fn edges(&self, block: Block) -> &[Edge] {
        let data = &self.blocks[block];
        &self.edges[span(data.first_edge, data.edge_count)]
    }

    #[inline]
    pub fn edges_mut(&mut self, block: Block) -> &mut [Edge] {
        self.edge_version += 1;
        let data = &self.blocks[block];
        &mut self.edges[span(data.first_edge, data.edge_count)]
    }

    /// The target of each edge, so with repeats.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator {
        self.edges(block).iter().map(|edge| edge.target)
    }

    /// Which of its edges the branch or switch that ends `block` takes, if its condition is `word`.
    pub fn edge_taken(&self, block: Block, word: u64) -> usize {
        let end = self.terminator(block);
        match self[end].op {
            Op::Branch => usize::from(word == 0),
            _ => {
                self.operands(end)[1..].iter().position(|&case| self.as_word(case) == Some(word)).map_or(0, |at| at + 1)
            }
        }
    }

    /// Replaces the edges out of `block`. Phis are the caller's to update.
    #[inline]
    pub fn set_edges(&mut self, block: Block, edges: impl IntoIterator<Item = impl Into<Edge>>) {
        self.edge_version += 1;
        let start = self.edges.len();
        self.edges.extend(edges.into_iter().map(Into::into));
        let data = &mut self.blocks[block];
        (data.first_edge, data.edge_count) = (start as u32, (self.edges.len() - start) as u32);
    }

    /// Moves `first`, all that follows it and its block's edges to a new block. The old one is left unfinished.
    pub fn split_block(&mut self, first: Value) -> Block {
        self.edge_version += 1;
        let Link { previous, block: head, .. } = self.links[first];
        let old = self.blocks[head];
        let tail = self.blocks.push(BlockData { first, ..old });
        let head_first = previous.some().map_or(Value::NONE, |_| old.first);
        self.blocks[head] = BlockData { first: head_first, last: previous, ..BlockData::default() };
        if let Some(previous) = previous.some() {
            self.links[previous].next = Value::NONE;
        }
        self.links[first].previous = Value::NONE;
        let mut cursor = Some(first);
        while let Some(value) = cursor {
            self.links[value].block = tail;
            cursor = self.next(value);
        }
        for edge in span(old.first_edge, old.edge_count) {
            self.rename_predecessor(self.edges[edge].target, head, tail);
        }
        tail
    }

    /// Sends every edge from `from` to `to` through a new, empty block.
    pub fn split_edge(&mut self, from: Block, to: Block) -> Block {
        let middle = self.add_block();
        self.push(middle, Inst::new(Op::Jump, Type::VOID, []));
        self.set_edges(middle, [to]);
        for edge in self.edges_mut(from).iter_mut().filter(|edge| edge.target == to) {
            edge.target = middle;
        }
        self.rename_predecessor(to, from, middle);
        middle
    }
}
