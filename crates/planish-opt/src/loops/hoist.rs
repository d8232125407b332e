//! Moves what does not change in a loop to just before it, and keeps what the loop stores to one place in a value.

use planish_ir::{Block, Builder, Function, IdSet, Inst, Kind, Op, ParamFlags, Type, Value};
use smallvec::SmallVec;

use super::Shape;
use crate::analysis::{
    Aliases, Call, Flow, Location, MemoryGraph, always_continues, dereferenceable, split_offset, strip_promises,
};
use crate::context::Context;
use crate::edit::{Cursor, Edit};
use crate::ssa::SsaBuilder;

/// In a loop with more blocks, most of those that may be skipped run rarely, and are not worth a register.
const MAX_DENSE_BLOCKS: usize = 32;
/// How many questions about aliasing one loop may ask.
const BUDGET: usize = 10_000;
/// How many levels of a nest are looked at, since each looks at all of the blocks inside it.
const MAX_HEIGHT: u32 = 8;

struct Hoister<'a> {
    cx: Context<'a>,
    f: &'a mut Function,
    aliases: &'a Aliases,
    shape: Shape<'a>,
    /// What touches memory, other than a plain load, and then the plain loads.
    effects: Vec<Value>,
    loads: Vec<Value>,
    /// The accesses that run whenever the loop is entered.
    certain: IdSet<Value>,
    always_continues: bool,
    budget: usize,
    changed: bool,
}

/// The loads and stores of one place in a loop, the first of which is a store.
struct Accesses {
    members: SmallVec<Value, 4>,
    location: Location,
    is_read_otherwise: bool,
}

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph, ssa: &mut SsaBuilder) -> bool {
    let flow = flow.update_loops(f);
    memory.compute(cx, f, flow);
    let deepest = flow.loops.ids().map(|id| flow.loops.depth(flow.loops.header(id))).max().unwrap_or(0);
    let (mut changed, mut is_prepared) = (false, false);
    for shape in Shape::all(f, flow).into_iter().filter(|shape| flow.loops.depth(shape.header) + MAX_HEIGHT > deepest) {
        let (effects, loads, certain) = Default::default();
        let mut hoister = Hoister {
            cx,
            f,
            aliases: &memory.aliases,
            shape,
            effects,
            loads,
            certain,
            always_continues: true,
            budget: BUDGET,
            changed,
        };
        hoister.survey();
        hoister.hoist();
        for index in 0..hoister.effects.len() {
            if let Some(accesses) = hoister.accesses_like(hoister.effects[index]) {
                if !std::mem::replace(&mut is_prepared, true) {
                    ssa.prepare(hoister.f, flow);
                }
                hoister.promote(&accesses, ssa);
            }
        }
        changed = hoister.changed;
    }
    changed
}

impl Hoister<'_> {
    fn survey(&mut self) {
        let (f, shape) = (&*self.f, self.shape);
        let must_progress = self.cx.must_progress(f);
        let mut may_have_left = false;
        for &block in shape.blocks() {
            let mut is_certain = !may_have_left && shape.always_runs(block);
            for value in f.insts(block) {
                let op = f[value].op;
                if op.is_pure() || op == Op::Phi || (op.is_terminator() && !op.is_call()) || op == Op::Assume {
                    continue;
                }
                if is_certain {
                    self.certain.insert(value);
                }
                if f[value].has_effect() {
                    self.effects.push(value)
                } else if op == Op::Load {
                    self.loads.push(value)
                }
                if !always_continues(self.cx, f, value) {
                    (is_certain, may_have_left, self.always_continues) = (false, true, false);
                }
            }
            let may_spin = |target: Block| {
                shape.flow.cfg.is_retreating(block, target) && (target == shape.header || !must_progress)
            };
            may_have_left |= f.successors(block).any(|target| !shape.contains(target) || may_spin(target));
        }
    }

    fn hoist(&mut self) {
        let (shape, end) = (self.shape, self.f.terminator(self.shape.preheader));
        for &block in shape.blocks() {
            if shape.blocks().len() > MAX_DENSE_BLOCKS && !shape.always_runs(block) {
                continue;
            }
            let mut cursor = Cursor::new(self.f, block);
            while let Some(value) = cursor.next(self.f) {
                let op = self.f[value].op;
                if !op.is_pure() && !matches!(op, Op::Load | Op::Call) {
                    continue;
                }
                self.f.resolve_operands(value);
                let is_invariant = self.f.operands(value).iter().all(|&operand| shape.is_invariant(self.f, operand));
                if is_invariant && self.may_hoist(value) && self.cx.spend() {
                    if op == Op::Load && !self.certain.contains(value) {
                        self.f[value] = strip_promises(self.cx.module, self.f[value]);
                    }
                    self.f.move_before(value, end);
                    self.changed = true;
                }
            }
        }
        self.loads.retain(|&load| !shape.is_invariant(self.f, load));
    }

    fn may_hoist(&mut self, value: Value) -> bool {
        let (cx, f, inst) = (self.cx, &*self.f, self.f[value]);
        match inst.op {
            Op::Call => {
                let call = Call::of(cx, f, value);
                self.certain.contains(value)
                    && call.is_removable()
                    && call.memory().is_empty()
                    && inst.ty != Type::TUPLE
            }
            Op::Load => {
                let location = self.aliases.target_of(f, value);
                let mut is_spared = |&effect: &Value| {
                    self.budget = self.budget.saturating_sub(1);
                    self.budget != 0 && !self.aliases.may_write(cx, f, effect, &location)
                };
                inst.flags.is_plain_access()
                    && (self.certain.contains(value)
                        || dereferenceable(cx, f, inst.args[0], location.size, inst.align()))
                    && (self.aliases.is_constant(cx, f, &location) || self.effects.iter().all(&mut is_spared))
            }
            _ => f.is_speculatable(value),
        }
    }

    /// Every access to the fixed place that `store` writes, if nothing else in the loop may write it.
    fn accesses_like(&mut self, store: Value) -> Option<Accesses> {
        let (cx, f) = (self.cx, &*self.f);
        (f[store].op == Op::Store && self.shape.is_invariant(f, split_offset(f, f[store].args[0]).0)).then_some(())?;
        let (ty, location) = (f.ty(f[store].args[1]), self.aliases.target_of(f, store));
        let tag = |inst: &Inst| inst.access().some().and_then(|access| cx.module.accesses[access].tbaa);
        let mut found = Accesses { members: SmallVec::new(), location, is_read_otherwise: false };
        for &other in self.effects.iter().chain(&self.loads).filter(|&&other| f[other].op != Op::Nop) {
            self.budget = self.budget.checked_sub(1)?;
            let inst = &f[other];
            let moved = match inst.op {
                Op::Load => Some(inst.ty),
                Op::Store => Some(f.ty(inst.args[1])),
                _ => None,
            };
            if moved == Some(ty)
                && inst.flags.is_plain_access()
                && self.aliases.target_of(f, other).covers(&location) == Some(0)
            {
                // The store's type is what rules the other accesses out, so it must speak for all members.
                (tag(&f[store]).is_none() || tag(inst) == tag(&f[store])).then_some(())?;
                found.members.push(other);
            } else if self.aliases.may_write(cx, f, other, &location) {
                return None;
            } else {
                found.is_read_otherwise |= self.aliases.may_read(cx, f, other, &location);
            }
        }
        let is_safe = found.members.iter().any(|&member| self.certain.contains(member))
            || dereferenceable(cx, f, f[store].args[0], location.size, f[store].align());
        let is_first = found.members.first() == Some(&store) && ty.kind() != Kind::Ref;
        (is_safe && is_first && cx.spend()).then_some(found)
    }

    /// The exits where a store may stand for all those in the loop.
    fn exits_for_store(&self, accesses: &Accesses) -> Option<SmallVec<Block, 4>> {
        let (f, shape) = (&*self.f, self.shape);
        let object = self.aliases.local_object(f, &accesses.location);
        let is_own = object.is_some_and(|object| f[object].op == Op::Slot);
        let is_writable = object.is_some_and(|object| {
            let promised = |flag| self.cx.param(f, object).flags.intersects(flag);
            self.aliases.never_escapes(object)
                && (is_own || (f[object].op == Op::Param && promised(ParamFlags::WRITABLE | ParamFlags::BY_VALUE)))
        });
        (!accesses.is_read_otherwise && (self.always_continues || is_own)).then_some(())?;
        let mut exits = SmallVec::new();
        for (from, to) in shape.exits(f) {
            // Storing where the program did not could fault, or race with another thread.
            let precedes = |&member: &Value| {
                f[member].op == Op::Store
                    && f.block_of(member).is_some_and(|home| shape.flow.dominators.dominates(home, from))
            };
            let is_dedicated = shape.flow.cfg.predecessors(to).iter().all(|&other| shape.contains(other));
            (is_dedicated && (is_writable || accesses.members.iter().any(precedes))).then_some(())?;
            if !exits.contains(&to) {
                exits.push(to);
            }
        }
        Some(exits).filter(|exits| exits.len() <= 8)
    }

    fn promote(&mut self, accesses: &Accesses, ssa: &mut SsaBuilder) {
        let (shape, members) = (self.shape, &accesses.members);
        let exits = self.exits_for_store(accesses);
        if exits.is_none() && members.iter().all(|&member| self.f[member].op == Op::Store) {
            return;
        }
        let (f, module) = (&mut *self.f, self.cx.module);
        let (store, (base, offset)) = (f[members[0]], split_offset(f, f[members[0]].args[0]));
        let (ty, aux) = (f.ty(store.args[1]), members.iter().map(|&member| f[member].aux).min().unwrap_or(0));
        let mut builder = Builder::before(module, f, f.terminator(shape.preheader));
        let address = builder.offset(base, offset);
        let initial = builder.add(Inst::new(Op::Load, ty, [address]).with_aux(aux).with_payload(store.payload()));
        ssa.begin(ty);
        ssa.assign(shape.preheader, initial);
        let mut blocks: SmallVec<Block, 8> = members.iter().filter_map(|&member| f.block_of(member)).collect();
        blocks.sort_unstable();
        blocks.dedup();
        let mut exposed = SmallVec::<(Block, Value), 4>::new();
        for block in blocks {
            let (mut current, mut cursor) = (None, Cursor::new(f, block));
            while let Some(value) = cursor.next(f) {
                match (f[value].op, current) {
                    _ if !members.contains(&value) => {}
                    (Op::Store, _) => {
                        current = Some(f[value].args[1]);
                        ssa.assign(block, f[value].args[1]);
                        if exits.is_some() {
                            f.remove(value);
                        }
                    }
                    (_, Some(current)) => f.replace(value, current),
                    (_, None) => exposed.push((block, value)),
                }
            }
        }
        for (block, load) in exposed {
            let value = ssa.at_start(f, shape.flow, block);
            f.replace(load, value);
        }
        for exit in exits.into_iter().flatten() {
            let value = ssa.at_start(f, shape.flow, exit);
            f.insert_before(f.body_start(exit), Inst { args: [address, value, store.args[2]], aux, ..store });
        }
        self.changed = true;
    }
}
