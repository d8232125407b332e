//! Finds what must outlast a suspension, and lays it out in the frame.

use std::collections::BTreeMap;

use planish_ir::{Align, Block, Cfg, Function, IdSet, IdVec, Module, Op, Type, Value};

use super::split::Shape;

pub struct Frame {
    pub size: u64,
    pub align: Align,
    /// Where the number of the last suspension is.
    pub index: u64,
    /// The offset of each slot and each value that is in it.
    pub offsets: BTreeMap<Value, u64>,
    /// The values that are live where the coroutine continues.
    pub reloads: Vec<(Block, Value)>,
}

/// The promise follows the addresses of the functions that resume and destroy.
pub fn promise_offset(module: &Module, align: Align) -> u64 {
    (2 * u64::from(module.ptr_type().bytes())).next_multiple_of(align.bytes())
}

impl Shape {
    /// The successors of a block in the ramp, or in the other parts.
    fn successors<'a>(&self, f: &'a Function, block: Block, in_ramp: bool) -> impl Iterator<Item = Block> + use<'a> {
        let (terminator, all) = (f.terminator(block), 0..f.edges(block).len());
        let condition = (f[terminator].op == Op::Branch).then(|| f[terminator].args[0]);
        let range = match condition.and_then(|condition| self.tells_ramp.get(&condition)) {
            _ if self.suspending.contains(block) => 0..1,
            _ if self.ending.contains(block) && !in_ramp => 0..0,
            Some(&in_ramp_is) if in_ramp_is == in_ramp => 0..1,
            Some(_) => 1..2,
            None => all,
        };
        f.edges(block)[range].iter().map(|edge| edge.target)
    }

    fn reach(&self, f: &Function, starts: impl Iterator<Item = Block>, in_ramp: bool) -> IdSet<Block> {
        let (mut reached, mut pending) = (IdSet::default(), starts.collect::<Vec<_>>());
        while let Some(block) = pending.pop() {
            if reached.insert(block) {
                pending.extend(self.successors(f, block, in_ramp));
            }
        }
        reached
    }

    /// Whether the coroutine may be suspended while a slot that comes alive at `start` still is.
    fn spans_suspension(&self, f: &Function, start: Value, seen: &mut IdVec<Block, Value>) -> bool {
        let slot = f[start].args[0];
        let mut pending = vec![start];
        while let Some(first) = pending.pop() {
            let block = f.block_of(first).unwrap_or_default();
            let mut rest = std::iter::successors(Some(first), |&value| f.next(value));
            if rest.any(|value| f[value].op == Op::LifetimeEnd && f[value].args[0] == slot) {
                continue;
            } else if self.suspending.contains(block) {
                return true;
            }
            let unseen = f.successors(block).filter(|&next| std::mem::replace(&mut seen[next], start) != start);
            pending.extend(unseen.filter_map(|next| f.first(next)));
        }
        false
    }

    fn slots(&self, f: &Function, cfg: &Cfg, resumed: &IdSet<Block>) -> Vec<Value> {
        // The ramp goes on after the first suspension, when the frame may be gone, to make its result.
        let leaving = self.reach(f, self.suspending.iter().map(|block| f.edges(block)[0].target), true);
        let [mut used, mut marked, mut spanning, mut used_resumed, mut used_leaving] =
            [(); 5].map(|()| IdSet::default());
        let mut seen = IdVec::filled(f.block_count(), Value::NONE);
        for (block, value) in cfg.order().iter().flat_map(|&block| f.insts(block).map(move |value| (block, value))) {
            for &slot in f.operands(value).iter().filter(|&&operand| f[operand].op == Op::Slot) {
                match f[value].op {
                    Op::LifetimeEnd => {}
                    Op::LifetimeStart => {
                        marked.insert(slot);
                        if !spanning.contains(slot) && self.spans_suspension(f, value, &mut seen) {
                            spanning.insert(slot);
                        }
                    }
                    _ => {
                        used.insert(slot);
                        for (blocks, slots) in [(resumed, &mut used_resumed), (&leaving, &mut used_leaving)] {
                            if blocks.contains(block) {
                                slots.insert(slot);
                            }
                        }
                    }
                }
            }
        }
        let outlasts = |slot: Value| spanning.contains(slot) || !marked.contains(slot);
        let is_ramps_own = |slot: Value| used_leaving.contains(slot) && !used_resumed.contains(slot);
        used.iter().filter(|&slot| outlasts(slot) && !is_ramps_own(slot) && Some(slot) != self.promise).collect()
    }

    /// Walks back from each use towards its definition, and notes the continuations on the way.
    fn reloads(&self, f: &Function, cfg: &Cfg, resumed: &IdSet<Block>) -> Vec<(Block, Value)> {
        let mut uses = Vec::new();
        for (block, user) in resumed.iter().flat_map(|block| f.insts(block).map(move |user| (block, user))) {
            for (position, &value) in f.operands(user).iter().enumerate() {
                let block = if f[user].op == Op::Phi { f.phi_blocks(user)[position] } else { block };
                let is_computed = !f[value].op.is_floating() || f[value].op == Op::Param;
                if is_computed && f.ty(value).bits() > 0 && value != self.begin && !self.tells_ramp.contains_key(&value)
                {
                    uses.push((value, block));
                }
            }
        }
        uses.sort_unstable();
        let (mut reloads, mut live) = (Vec::new(), IdVec::filled(f.block_count(), Value::NONE));
        while let Some((value, block)) = uses.pop() {
            if !resumed.contains(block)
                || f.block_of(value) == Some(block)
                || std::mem::replace(&mut live[block], value) == value
            {
                continue;
            } else if self.continuing.contains(block) {
                reloads.push((block, value));
            } else {
                let leads_here = |&&from: &&Block| self.successors(f, from, false).any(|next| next == block);
                uses.extend(cfg.predecessors(block).iter().filter(leads_here).map(|&from| (value, from)));
            }
        }
        reloads
    }

    pub fn frame(&self, module: &Module, f: &Function, cfg: &Cfg) -> Frame {
        let resumed = self.reach(f, self.continuing.iter(), false);
        let reloads = self.reloads(f, cfg, &resumed);
        let mut members: Vec<_> =
            self.slots(f, cfg, &resumed).into_iter().chain(reloads.iter().map(|it| it.1)).collect();
        members.sort_unstable();
        members.dedup();
        let size_and_align = |member: Value| match (f[member].op, f[member].align()) {
            // Its address is rounded up at run time.
            (Op::Slot, align) if align > self.allocation_align => (f[member].word() + align.bytes(), Align::ONE),
            (Op::Slot, align) => (f[member].word(), align),
            _ => (f.ty(member).bytes().into(), self.spill_align(f.ty(member))),
        };
        members.sort_by_key(|&member| std::cmp::Reverse(size_and_align(member).1));
        let mut offsets = BTreeMap::new();
        let (mut size, mut align) = (promise_offset(module, Align::ONE), Align::of(module.ptr_type().bytes().into()));
        let mut place = |(bytes, wanted): (u64, Align)| {
            let offset = size.next_multiple_of(wanted.bytes());
            (size, align) = (offset + bytes, align.max(wanted));
            offset
        };
        offsets.extend(self.promise.map(|promise| (promise, place((f[promise].word(), f[promise].align())))));
        offsets.extend(members.into_iter().map(|member| (member, place(size_and_align(member)))));
        let index = place((4, Align::of(4)));
        Frame { size: size.next_multiple_of(align.bytes()), align, index, offsets, reloads }
    }

    pub fn spill_align(&self, ty: Type) -> Align {
        Align::of(ty.bytes().into()).min(self.allocation_align)
    }
}
