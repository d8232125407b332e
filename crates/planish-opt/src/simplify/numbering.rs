//! Finds an earlier instruction that computes the same value.
//!
//! Blocks are visited down the dominator tree, so an entry that does not dominate this block dominates no later one.

use planish_ir::{Function, Inst, Op, Value};

use super::Reducer;
use crate::analysis::Facts;
use crate::edit::Edit;

/// An open-addressed table of values, by a hash that its user computes.
#[derive(Default)]
pub struct Numbering {
    entries: Vec<(u32, Value)>,
    len: usize,
}

#[inline]
pub fn mix(words: [u32; 4]) -> u32 {
    let [a, b, c, d] = words.map(u64::from);
    let product = u128::from((a | b << 32) ^ 0x9e37_79b9_7f4a_7c15) * u128::from((c | d << 32) ^ 0xd1b5_4a32_d192_ed03);
    ((product >> 64) as u64 ^ product as u64) as u32 ^ (product >> 32) as u32
}

impl Numbering {
    pub fn reset(&mut self, expected: usize) {
        self.entries.clear();
        self.entries.resize(expected.max(16).next_power_of_two(), (0, Value::NONE));
        self.len = 0;
    }

    #[inline]
    fn position(&self, hash: u32) -> usize {
        let mask = self.entries.len() - 1;
        let mut position = hash as usize & mask;
        while self.entries[position].1 != Value::NONE && self.entries[position].0 != hash {
            position = (position + 1) & mask;
        }
        position
    }

    /// The value last entered with this hash.
    #[inline]
    pub fn get(&self, hash: u32) -> Option<Value> {
        self.entries[self.position(hash)].1.some()
    }

    #[inline]
    pub fn set(&mut self, hash: u32, value: Value) {
        let position = self.position(hash);
        self.len += usize::from(self.entries[position].1 == Value::NONE);
        self.entries[position] = (hash, value);
        if self.len * 4 > self.entries.len() * 3 {
            let old = std::mem::take(&mut self.entries);
            self.reset(old.len() * 2);
            old.into_iter().filter(|entry| entry.1 != Value::NONE).for_each(|(hash, value)| self.set(hash, value));
        }
    }
}

#[inline]
fn hash(inst: &Inst) -> u32 {
    let kind = inst.op as u32 | u32::from(inst.aux) << 8 | inst.ty.total_bits() << 16;
    mix([inst.args[0].0, inst.args[1].0, inst.args[2].0, kind])
}

/// Hashes a phi or a call, with `context` for what else its result depends on.
pub fn hash_list(f: &Function, value: Value, context: u32) -> u32 {
    f.operands(value).iter().fold(context, |hash, operand| mix([hash, operand.0, 0, f[value].op as u32]))
}

impl Reducer<'_> {
    #[inline]
    pub(super) fn is_available(&self, value: Value) -> bool {
        self.f.block_of(value).is_some_and(|home| self.flow.dominators.dominates(home, self.block))
    }

    /// An available instruction like this one, whatever its flags.
    #[inline]
    pub(super) fn find_alike(&self, inst: &Inst) -> Option<Value> {
        let found = self.numbering.get(hash(inst))?;
        let other = &self.f[found];
        let is_alike = (other.op, other.aux, other.ty, other.args) == (inst.op, inst.aux, inst.ty, inst.args);
        (is_alike && self.is_available(found) && self.f.is_stable(inst)).then_some(found)
    }

    /// An available instruction like this one, which keeps only the flags that both have.
    #[inline]
    pub(super) fn find_equal(&mut self, inst: &Inst) -> Option<Value> {
        let found = self.find_alike(inst)?;
        if !inst.flags.contains(self.f[found].flags) {
            self.f[found].flags &= inst.flags;
            self.known.doubt();
        }
        // What was known may have rested on a flag that is gone, here or in an operand.
        if self.known.is_in_doubt() {
            let mut weakened = self.f[found];
            let facts = self.derive_facts(&mut weakened);
            self.known.revise(found, facts);
        }
        Some(found)
    }

    /// Enters a placed, pure instruction.
    #[inline]
    pub(super) fn record(&mut self, value: Value, facts: Option<Facts>) {
        debug_assert!(self.f[value].op != Op::Nop);
        self.numbering.set(hash(&self.f[value]), value);
        if let Some(facts) = facts {
            self.known.define(value, facts);
        }
    }
}
