//! Forwards what is known to be in memory to later loads, and simplifies stores, copies and fills.

use planish_ir::eval::Datum;
use planish_ir::{AccessId, Align, Block, Flags, FnFlags, IdSet, IdVec, Inst, Kind, Op, Type, Value};
use smallvec::SmallVec;

use super::Reducer;
use super::conditions::{has_facts, pointer_facts};
use super::numbering::{Numbering, mix};
use crate::analysis::{
    Call, Facts, Location, Root, State, always_continues, dereferenceable, load_constant, merge_promises, split_offset,
    strip_promises,
};
use crate::edit::Edit;

/// How many states of memory one question may look at.
const BUDGET: u32 = 96;

/// The loads and stores so far, by address.
#[derive(Default)]
pub struct Accesses {
    latest: Numbering,
    /// For each, the state in which its value was in memory, and the access before it at the same address.
    entries: IdVec<Value, (State, Value)>,
    /// The objects that were written whole or in part, so that a load may be known without an access just like it.
    written: IdSet<Value>,
}

impl Accesses {
    pub fn reset(&mut self, values: usize) {
        self.latest.reset(values / 2);
        self.entries.reset(values, Default::default());
        self.written.clear();
    }

    pub fn note_bulk(&mut self, base: Value) {
        self.written.insert(base);
    }

    pub fn state_of(&self, access: Value) -> State {
        self.entries.get(access).map_or(State::NONE, |entry| entry.0)
    }

    pub fn set_state(&mut self, value: Value, state: State, previous: Value) {
        self.entries.grow(value.0 as usize + 1, Default::default());
        self.entries[value] = (state, previous);
    }
}

fn hash(location: &Location) -> u32 {
    let (kind, id) = match location.base {
        Root::Value(value) => (0, value.0),
        Root::Symbol(symbol) => (1, symbol.0),
        Root::Unknown => (2, 0),
    };
    mix([id, kind, location.offset as u32, 0])
}

impl Reducer<'_> {
    /// The nearest load or store that dominates this point and covers the location from its start.
    fn earlier_access(&self, location: &Location) -> Option<Value> {
        let chain = std::iter::successors(self.accesses.latest.get(hash(location)), |&access| {
            self.accesses.entries[access].1.some()
        });
        let covers = |access: Value| self.memory.aliases.target_of(self.f, access).covers(location) == Some(0);
        chain.take(8).find(|&access| self.is_available(access) && covers(access))
    }

    fn note_access(&mut self, access: Value, location: &Location, state: State) {
        let hash = hash(location);
        let mut previous = self.accesses.latest.get(hash);
        while let Some(gone) = previous.filter(|&earlier| !self.is_available(earlier)) {
            previous = self.accesses.entries[gone].1.some();
        }
        self.accesses.set_state(access, state, previous.unwrap_or_default());
        self.accesses.latest.set(hash, access);
        let address = self.f[access].args[0];
        let base = self.unary(address, Op::PtrAdd).filter(|_| self.has(address, Flags::INBOUNDS)).unwrap_or(address);
        if self.known.facts(base).is_none()
            && !self.null_is_valid
            && self.f[base].op >= Op::Param
            && self.f[base].op != Op::Slot
        {
            self.learn(base, pointer_facts(self.ty(base), true, Align::ONE), 0);
        }
    }

    fn last_change(&mut self, location: &Location, floor: State) -> State {
        self.memory.last_change((self.cx, self.f, self.flow), location, self.state, floor, &mut { BUDGET })
    }

    fn is_unchanged_since(&mut self, location: &Location, state: State) -> bool {
        state == self.state
            || self.last_change(location, state) == state
            || self.memory.aliases.is_constant(self.cx, self.f, location)
    }

    fn accessed_value(&self, access: Value) -> Value {
        if self.f[access].op == Op::Store { self.f.arg(access, 1) } else { access }
    }

    pub(super) fn visit_load(&mut self, load: Value) {
        let inst = self.f[load];
        if !inst.flags.is_plain_access() {
            return;
        }
        let location = self.memory.aliases.target_of(self.f, load);
        if let Some(value) = self.known_contents(&inst, &location).or_else(|| self.load_each_choice(&inst)) {
            return self.replace(load, value);
        }
        self.note_access(load, &location, self.state);
        if let Some(access) = inst.access().some().filter(|_| has_facts(inst.ty)) {
            let access = &self.cx.module.accesses[access];
            if let Some(range) = access.range {
                self.define(load, Facts::of_range(inst.ty, range));
            } else if access.nonnull || (access.dereferenceable > 0 && !self.null_is_valid) {
                self.define(load, pointer_facts(inst.ty, true, Align::ONE));
            }
        }
    }

    /// The value that a plain load here gives.
    pub(super) fn new_load(&mut self, ty: Type, address: Value, align: Align) -> Value {
        self.emit_load(Inst::new(Op::Load, ty, [address]).with_aux(align.0).with_payload(AccessId::NONE.0))
    }

    fn emit_load(&mut self, inst: Inst) -> Value {
        let load = self.place(inst);
        self.depth += 1;
        self.visit_load(load);
        self.depth -= 1;
        self.f.resolve(load)
    }

    /// Loads another type instead of converting what was just loaded.
    pub(super) fn retype_load(&mut self, load: Value, ty: Type) -> Option<Value> {
        let inst = self.f[load];
        let is_exact = ty.total_bits() == ty.bytes() * 8 && ty.bits() >= 8;
        (is_exact && self.is_sole(load) && inst.flags.is_plain_access() && self.accesses.state_of(load) == self.state)
            .then(|| self.place(Inst { ty, ..strip_promises(self.cx.module, inst) }))
    }

    fn known_contents(&mut self, load: &Inst, location: &Location) -> Option<Value> {
        let ty = load.ty;
        if let Root::Symbol(symbol) = location.base
            && let Some(value) = load_constant(self.cx.module, self.f, symbol, location.offset, ty)
        {
            return Some(value);
        }
        let earlier = self.earlier_access(location);
        let is_written = location.base.value().is_some_and(|base| self.accesses.written.contains(base));
        let floor = earlier.map_or(State::NONE, |access| self.accesses.state_of(access));
        (earlier.is_some() || is_written).then_some(())?;
        let state = self.last_change(location, floor);
        if let Some(access) =
            earlier.filter(|_| state == floor || self.memory.aliases.is_constant(self.cx, self.f, location))
        {
            self.weaken_promises(access, load);
            return self.part_of(self.accessed_value(access), 0, ty);
        }
        let writer = self.memory.writer(state).filter(|&writer| self.f[writer].op != Op::Nop)?;
        let inst = self.f[writer];
        if inst.op.is_call() {
            let call = Call::of(self.cx, self.f, writer);
            let is_zeroed = call.flags.contains(FnFlags::ALLOCATES_ZEROED) && call.allocates();
            return (is_zeroed && location.origin == Root::Value(writer)).then(|| self.word(ty, 0));
        }
        let is_plain =
            matches!(inst.op, Op::Store | Op::MemSet | Op::MemCopy | Op::LifetimeStart) && inst.flags.is_plain_access();
        let offset = is_plain.then(|| self.memory.aliases.target_of(self.f, writer).covers(location))??;
        match inst.op {
            Op::Store => self.part_of(self.f.arg(writer, 1), offset as u32, ty),
            Op::MemSet => {
                let bytes = vec![self.as_word(self.f.arg(writer, 1))? as u8; ty.bytes() as usize];
                Some(Datum::from_bytes(ty, &bytes).to_constant(self.cx.module, self.f))
            }
            Op::MemCopy if self.depth < super::MAX_DEPTH => {
                let mut source = self.memory.aliases.source_of(self.f, writer);
                (source.offset, source.size) = (source.offset.wrapping_add(offset as i64), location.size);
                self.is_unchanged_since(&source, state).then_some(())?;
                let address = self.op_word(Op::PtrAdd, self.f.arg(writer, 1), offset);
                Some(self.new_load(ty, address, inst.align().at_offset(offset)))
            }
            Op::LifetimeStart => Some(self.f.undef(ty)),
            _ => None,
        }
    }

    /// A load that stands for a later one may be poison only where that would be.
    fn weaken_promises(&mut self, earlier: Value, later: &Inst) {
        let inst = self.f[earlier];
        if inst.op == Op::Load {
            self.f[earlier] = merge_promises(self.cx.module, inst, later);
            if self.f[earlier] != inst && !self.cx.module.accesses[self.f[earlier].access()].noundef {
                self.known.revise(earlier, None);
                self.known.doubt();
            }
        }
    }

    /// What a load of `ty` gives at `offset` in the memory that holds `whole`.
    fn part_of(&mut self, whole: Value, offset: u32, ty: Type) -> Option<Value> {
        let from = self.ty(whole);
        if from.kind() == Kind::Ref || ty.kind() == Kind::Ref {
            return (from == ty && self.f.is_forwardable(whole)).then_some(whole);
        }
        if from == ty {
            return Some(whole);
        }
        let is_whole_bytes = |ty: Type| ty.bits().is_multiple_of(8) && !(ty.is_vector() && ty.lane().is_pointer());
        if !is_whole_bytes(from) || !is_whole_bytes(ty) {
            return None;
        }
        if from.lane() == ty && offset.is_multiple_of(ty.bytes()) {
            let lane = self.word(Type::I32, (offset / ty.bytes()).into());
            return Some(self.emit(Inst::new(Op::ExtractLane, ty, [whole, lane])));
        }
        if from.bytes() == ty.bytes() && !from.is_pointer() && !ty.is_pointer() {
            return Some(self.cast(Op::Bitcast, ty, whole));
        }
        (from.bytes() <= 8 || self.f[whole].op == Op::WideConst && from.bytes() <= 64).then_some(())?;
        let bits =
            self.cast(if from.is_pointer() { Op::PtrToInt } else { Op::Bitcast }, Type::int(from.total_bits()), whole);
        let shifted = self.op_word(Op::LShr, bits, (8 * offset).into());
        let part = self.resize(shifted, Type::int(ty.total_bits()), Op::ZExt);
        Some(self.cast(if ty.is_pointer() { Op::IntToPtr } else { Op::Bitcast }, ty, part))
    }

    /// Turns a load from a choice of addresses into a choice of loads, which lets slots be promoted.
    fn load_each_choice(&mut self, load: &Inst) -> Option<Value> {
        let (choice, offset) = split_offset(self.f, load.args[0]);
        let (chooser, size) = (self.f[choice], u64::from(load.ty.bytes()));
        if !matches!(chooser.op, Op::Select | Op::Phi) || self.depth >= 2 {
            return None;
        }
        let is_slot = |this: &Self, address: Value| this.f[split_offset(this.f, address).0].op == Op::Slot;
        let plain = strip_promises(self.cx.module, *load);
        if chooser.op == Op::Select {
            return self.load_each_arm(plain, choice, offset, 2);
        }
        let incoming: SmallVec<(Block, Value), 4> = self.f.incoming(choice).take(5).collect();
        let is_first = self.f.block_of(choice) == Some(self.block)
            && self.state == self.memory.at_start(self.block)
            && self
                .f
                .insts(self.block)
                .take_while(|&value| value != self.at)
                .take(32)
                .enumerate()
                .all(|(count, value)| count < 31 && always_continues(self.cx, self.f, value));
        let is_safe = |&(from, address): &(Block, Value)| {
            let is_inside = offset >= 0 && dereferenceable(self.cx, self.f, address, size + offset as u64, Align::ONE);
            self.reach[from] == super::Reach::Live
                && (self.f.end_op(from) == Op::Jump || (is_inside && self.f.has_plain_edges(from)))
        };
        (is_first
            && incoming.len() <= 4
            && incoming.iter().any(|edge| is_slot(self, edge.1))
            && incoming.iter().all(is_safe))
        .then_some(())?;
        let loaded: SmallVec<(Block, Value), 4> = incoming
            .into_iter()
            .map(|(from, address)| {
                let mut builder = planish_ir::Builder::before(self.cx.module, self.f, self.f.terminator(from));
                let address = builder.offset(address, offset);
                (from, builder.add(Inst { args: [address, Value::NONE, plain.args[2]], aux: 0, ..plain }))
            })
            .collect();
        let phi = self.f.phi_inst(load.ty, loaded);
        Some(self.f.insert_before(choice, phi))
    }

    /// `load` from `offset` past each arm of the select `choice`, and of the selects up to `depth` levels inside it.
    fn load_each_arm(&mut self, load: Inst, choice: Value, offset: i64, depth: u32) -> Option<Value> {
        let ([condition, yes, no], size) = (self.f[choice].args, u64::from(load.ty.bytes()));
        let arms = [yes, no].map(|arm| self.op_word(Op::PtrAdd, arm, offset as u64));
        let mut known = [None; 2];
        for (arm, known) in arms.into_iter().zip(&mut known) {
            let (location, (inner, offset)) =
                (self.memory.aliases.location(self.f, arm, size, load.access()), split_offset(self.f, arm));
            let is_nested = self.f[inner].op == Op::Select && depth > 0;
            *known = self
                .known_contents(&load, &location)
                .or_else(|| is_nested.then(|| self.load_each_arm(load, inner, offset, depth - 1))?);
            (known.is_some() || dereferenceable(self.cx, self.f, arm, size, load.align())).then_some(())?;
        }
        let [yes, no] = [0, 1].map(|side| {
            known[side]
                .unwrap_or_else(|| self.emit_load(Inst { args: [arms[side], Value::NONE, load.args[2]], ..load }))
        });
        Some(self.select(condition, yes, no))
    }

    pub(super) fn visit_store(&mut self, store: Value) {
        let inst = self.f[store];
        if !inst.flags.is_plain_access() {
            return;
        }
        let value = inst.args[1];
        let location = self.memory.aliases.target_of(self.f, store);
        let earlier = self.earlier_access(&location).filter(|&access| self.accessed_value(access) == value);
        if matches!(self.f[value].op, Op::Poison | Op::Undef)
            || earlier.is_some_and(|access| self.is_unchanged_since(&location, self.accesses.state_of(access)))
        {
            return self.remove(store);
        }
        if let Some(source) = self
            .unary(value, Op::Bitcast)
            .filter(|&source| self.ty(source).bits() >= 8 && !self.ty(source).is_pointer())
        {
            self.f[store].args[1] = source;
        }
        if location.size > 4
            && !self.ty(value).is_pointer()
            && let Some(object) = self.memory.aliases.local_object(self.f, &location)
        {
            self.accesses.note_bulk(object);
        }
        self.note_access(store, &location, self.memory.after(store));
    }

    pub(super) fn visit_bulk(&mut self, bulk: Value) {
        let inst = self.f[bulk];
        let [target, source, length] = inst.args;
        let length = self.as_word(length);
        if !inst.flags.is_plain_access() {
            return;
        }
        if length == Some(0) || target == source {
            return self.remove(bulk);
        }
        // A copy of a word stays a copy while it has a slot at either end, whose fields may be of any type.
        let is_slot = |address: Value| self.f[split_offset(self.f, address).0].op == Op::Slot;
        let is_word = matches!(length, Some(1 | 2 | 4 | 8))
            && (inst.op == Op::MemSet || !(self.cx.is_managed(self.f) || is_slot(target) && is_slot(source)));
        if let Some(ty) = length.filter(|_| is_word).map(|length| Type::int(8 * length as u32)) {
            let value = if inst.op == Op::MemSet {
                let byte = self.resize(source, ty, Op::ZExt);
                self.op_word(Op::Mul, byte, 0x0101_0101_0101_0101)
            } else {
                self.new_load(ty, source, inst.align())
            };
            self.cx.spend();
            self.f.overwrite(
                bulk,
                Inst::new(Op::Store, Type::VOID, [target, value]).with_aux(inst.aux).with_payload(AccessId::NONE.0),
            );
            return self.visit_store(bulk);
        }
        if inst.op != Op::MemSet {
            self.shorten_copy(bulk);
        }
        self.accesses.note_bulk(split_offset(self.f, target).0);
    }

    /// Copies from where the source was itself copied from, or fills as the source was filled.
    fn shorten_copy(&mut self, copy: Value) -> Option<()> {
        let aliases = &self.memory.aliases;
        let (target, source) = (aliases.target_of(self.f, copy), aliases.source_of(self.f, copy));
        if self.f[copy].op == Op::MemMove
            && (!aliases.may_alias(self.cx, self.f, &target, &source) || aliases.is_constant(self.cx, self.f, &source))
        {
            self.f[copy].op = Op::MemCopy;
        }
        source.base.value().filter(|&base| self.accesses.written.contains(base))?;
        let state = self.last_change(&source, State::NONE);
        let writer = self.memory.writer(state)?;
        let inst = Some(self.f[writer]).filter(|inst| {
            matches!(inst.op, Op::MemSet | Op::MemCopy | Op::LifetimeStart) && inst.flags.is_plain_access()
        })?;
        let offset = self.memory.aliases.target_of(self.f, writer).covers(&source)?;
        match inst.op {
            Op::LifetimeStart => self.remove(copy),
            Op::MemSet if self.cx.spend() => {
                (self.f[copy].op, self.f[copy].args[1]) = (Op::MemSet, self.f.arg(writer, 1))
            }
            Op::MemCopy => {
                let mut original = self.memory.aliases.source_of(self.f, writer);
                (original.offset, original.size) = (original.offset.wrapping_add(offset as i64), source.size);
                let overlaps = self.memory.aliases.may_alias(self.cx, self.f, &target, &original);
                (!overlaps && self.is_unchanged_since(&original, state) && self.cx.spend()).then_some(())?;
                self.f[copy].args[1] = self.op_word(Op::PtrAdd, self.f.arg(writer, 1), offset);
                self.f[copy].aux = self.f[copy].aux.min(inst.align().at_offset(offset).0);
            }
            _ => {}
        }
        Some(())
    }
}
