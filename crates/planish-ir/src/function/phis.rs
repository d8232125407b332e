//! The operands of phis, and the predecessors that they come from.
//!
//! A phi may have many thousands, and a pass may visit each, so neither adding one nor finding the next takes a time
//! that grows with their number.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::span;
use crate::{Block, Function, Id, Inst, Op, Type, Value};

/// A list of at most this many is simply searched, and is copied to make room for one more.
const SHORT: usize = 16;
/// The index in a place of a pool that the list just before it may grow into.
const SPARE: usize = u32::MAX as usize - 1;

/// Where the last search of a long list ended. Passes go through predecessors in about their order.
#[derive(Debug, Default)]
pub(super) struct Finger(AtomicUsize);

impl Clone for Finger {
    fn clone(&self) -> Finger {
        Finger::default()
    }
}

impl Finger {
    /// Looks among the newest blocks, and then ever further from the last find.
    fn search(&self, blocks: &[Block], wanted: Block) -> Option<usize> {
        let within = |range: Range<usize>| Some(range.start + blocks[range].iter().position(|&it| it == wanted)?);
        let (older, centre) = (blocks.len() - SHORT, self.0.load(Ordering::Relaxed));
        within(older..blocks.len()).or_else(|| {
            let around = |reach: usize| centre.min(older).saturating_sub(reach)..(centre + reach).min(older);
            let mut reaches = std::iter::successors(Some(SHORT), |&reach| (reach < older).then_some(8 * reach));
            reaches.find_map(|reach| within(around(reach))).inspect(|&found| self.0.store(found, Ordering::Relaxed))
        })
    }
}

/// Gives the start of the longer list.
fn push_to_list<T: Id>(pool: &mut Vec<T>, list: Range<usize>, item: T) -> Value {
    match pool.get_mut(list.end) {
        None => pool.push(item),
        Some(place) if place.index() == SPARE => *place = item,
        Some(_) => {
            let start = pool.len();
            pool.extend_from_within(list.clone());
            pool.push(item);
            pool.extend(std::iter::repeat_n(T::new(SPARE), list.len().saturating_sub(SHORT)));
            return Value::new(start);
        }
    }
    Value::new(list.start)
}

impl Function {
    /// A phi, ready for [`Function::create`].
    pub fn phi_inst(&mut self, ty: Type, incoming: impl IntoIterator<Item = (Block, Value)>) -> Inst {
        let (values, blocks) = (self.operand_pool.len(), self.phi_block_pool.len());
        for (block, value) in incoming {
            self.operand_pool.push(value);
            self.phi_block_pool.push(block);
        }
        let len = self.operand_pool.len() - values;
        Inst::new(Op::Phi, ty, [Value::new(values), Value::new(len), Value::new(blocks)])
    }

    /// Replaces all the operands of a phi.
    pub fn set_incoming(&mut self, phi: Value, incoming: impl IntoIterator<Item = (Block, Value)>) {
        self.insts[phi].args = self.phi_inst(Type::VOID, incoming).args;
    }

    pub fn add_incoming(&mut self, phi: Value, block: Block, value: Value) {
        let [values, len, blocks] = self.insts[phi].args;
        let values = push_to_list(&mut self.operand_pool, span(values.0, len.0), value);
        let blocks = push_to_list(&mut self.phi_block_pool, span(blocks.0, len.0), block);
        self.insts[phi].args = [values, Value(len.0 + 1), blocks];
    }

    /// Removes the operand at `position`, and moves the last one there.
    pub fn remove_incoming(&mut self, phi: Value, position: usize) {
        let last = self.operands(phi).len() - 1;
        let (value, block) = (self.operands(phi)[last], self.phi_blocks(phi)[last]);
        (self.operands_mut(phi)[position], self.phi_blocks_mut(phi)[position]) = (value, block);
        (self.operands_mut(phi)[last], self.phi_blocks_mut(phi)[last]) = (Value::new(SPARE), Block::new(SPARE));
        self.insts[phi].args[1].0 -= 1;
    }

    /// The predecessor that each operand comes from.
    #[inline]
    pub fn phi_blocks(&self, phi: Value) -> &[Block] {
        let [_, len, start] = self.insts[phi].args;
        &self.phi_block_pool[span(start.0, len.0)]
    }

    #[inline]
    pub fn phi_blocks_mut(&mut self, phi: Value) -> &mut [Block] {
        let [_, len, start] = self.insts[phi].args;
        &mut self.phi_block_pool[span(start.0, len.0)]
    }

    #[inline]
    pub fn incoming(&self, phi: Value) -> impl Iterator<Item = (Block, Value)> {
        self.phi_blocks(phi).iter().copied().zip(self.operands(phi).iter().copied())
    }

    /// Which operand is that for `predecessor`.
    #[inline]
    pub fn incoming_position(&self, phi: Value, predecessor: Block) -> Option<usize> {
        match self.phi_blocks(phi) {
            long if long.len() > SHORT => self.last_found.search(long, predecessor),
            short => short.iter().position(|&block| block == predecessor),
        }
    }

    #[inline]
    pub fn incoming_from(&self, phi: Value, predecessor: Block) -> Option<Value> {
        Some(self.operands(phi)[self.incoming_position(phi, predecessor)?])
    }

    /// Makes `value` the operand for `predecessor`, whether or not there is one already.
    pub fn set_incoming_from(&mut self, phi: Value, predecessor: Block, value: Value) {
        match self.incoming_position(phi, predecessor) {
            Some(position) => self.operands_mut(phi)[position] = value,
            None => self.add_incoming(phi, predecessor, value),
        }
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.insts(block).take_while(|&value| self.insts[value].op == Op::Phi)
    }

    /// Tells the phis of `block` that what came from `old` now comes from `new`.
    pub fn rename_predecessor(&mut self, block: Block, old: Block, new: Block) {
        let mut cursor = self.first(block);
        while let Some(phi) = cursor.filter(|&value| self.insts[value].op == Op::Phi) {
            if let Some(position) = self.incoming_position(phi, old) {
                self.phi_blocks_mut(phi)[position] = new;
            }
            cursor = self.next(phi);
        }
    }
}
