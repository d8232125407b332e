//! Replaces a load with a phi where each way into a join already has the value. If just one way lacks it, the load
//! moves there. This is also what carries a field round a loop that only sometimes changes it.

use planish_ir::{Block, Builder, Function, Inst, Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Flow, Location, MemoryGraph, Root, State, always_continues, merge_promises, split_offset};
use crate::context::Context;
use crate::edit::Edit;

const BUDGET: u32 = 120;
const MAX_PREDECESSORS: usize = 6;
const MAX_DEPTH: u32 = 3;
/// How many other accesses to the same address are considered.
const MAX_CANDIDATES: usize = 24;
/// How many instructions may stand between a join and a load that is to move above it.
const MAX_LEAD: usize = 40;

type Accesses = SmallVec<(Block, Value), 2>;

/// Where the value is at the end of a block.
enum Source {
    Value(Value),
    Join(Block, Vec<(Block, Source)>),
    /// The address is a select, with this condition, of two whose values are at hand.
    Choice(Value, Box<[Source; 2]>),
    /// Nowhere yet: it must be loaded from this base.
    Missing(Value),
}

struct Finder<'a> {
    cx: Context<'a>,
    f: &'a mut Function,
    flow: &'a Flow,
    memory: &'a mut MemoryGraph,
    /// The loads and stores of each address, in reverse postorder, with their blocks.
    accesses: FxHashMap<(Root, i64), Accesses>,
    budget: u32,
    /// The new loads that need a block of their own on an edge, each with that edge.
    on_edges: Vec<(Value, Block, Block)>,
}

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph) -> bool {
    if flow.update_cfg(f).cfg.order().len() < 3 {
        return false;
    }
    let flow = flow.update_loops(f);
    memory.compute(cx, f, flow);
    let (mut accesses, mut loads) = (FxHashMap::<_, Accesses>::default(), Vec::new());
    for &block in flow.cfg.order() {
        for value in f
            .insts(block)
            .filter(|&value| matches!(f[value].op, Op::Load | Op::Store) && f[value].flags.is_plain_access())
        {
            let location = memory.aliases.target_of(f, value);
            accesses.entry((location.base, location.offset)).or_default().push((block, value));
            if f[value].op == Op::Load {
                loads.push(value);
            }
        }
    }
    let mut finder = Finder { cx, f, flow, memory, accesses, budget: 0, on_edges: Vec::new() };
    let changed = loads.into_iter().filter_map(|load| finder.improve(load)).count() != 0;
    let mut middles = FxHashMap::default();
    for (load, from, to) in finder.on_edges {
        let middle = *middles.entry((from, to)).or_insert_with(|| f.split_edge(from, to));
        f.move_before(load, f.terminator(middle));
    }
    changed
}

impl Finder<'_> {
    fn improve(&mut self, load: Value) -> Option<()> {
        let (inst, block) = (self.f[load], self.f.block_of(load)?);
        let ((base, offset), location) =
            (split_offset(self.f, inst.args[0]), self.memory.aliases.target_of(self.f, load));
        let is_repeated = self.accesses.get(&(location.base, location.offset)).is_some_and(|all| all.len() > 1);
        (is_repeated || self.f[base].op == Op::Phi).then_some(())?;
        self.budget = BUDGET;
        // With no write on any way in, the ways still differ in what they have loaded.
        let is_join = self.flow.cfg.predecessors(block).len() > 1;
        let floor = if is_join { self.memory.at_start(block) } else { State::NONE };
        let state = self.last_change(&location, self.memory.after(load), floor);
        let join = if state == floor {
            block
        } else {
            self.memory.writer(state).is_none().then(|| self.memory.block(state))?
        };
        let source = self.at_join(&inst, base, offset, join, MAX_DEPTH, join == block)?;
        let Source::Join(_, ways) = &source else { return None };
        let missing: SmallVec<Block, 2> =
            ways.iter().filter(|way| matches!(way.1, Source::Missing(_))).map(|way| way.0).collect();
        match missing[..] {
            [] => {}
            [from]
                if self.f.has_plain_edges(from)
                    && !self.flow.cfg.is_retreating(from, join)
                    && self.is_anticipated(load, join) => {}
            _ => return None,
        }
        self.cx.spend().then_some(())?;
        let value = self.build(load, offset, source, Block::NONE, join);
        self.f.replace(load, value);
        Some(())
    }

    fn last_change(&mut self, location: &Location, state: State, floor: State) -> State {
        self.memory.last_change((self.cx, self.f, self.flow), location, state, floor, &mut self.budget)
    }

    /// Whether the load is sure to run once the join is reached.
    fn is_anticipated(&self, load: Value, join: Block) -> bool {
        self.f
            .insts(join)
            .take(MAX_LEAD)
            .take_while(|&value| always_continues(self.cx, self.f, value))
            .any(|value| value == load)
    }

    fn at_join(
        &mut self,
        load: &Inst,
        base: Value,
        offset: i64,
        join: Block,
        depth: u32,
        may_miss: bool,
    ) -> Option<Source> {
        let (predecessors, home) = (self.flow.cfg.predecessors(join), self.f.block_of(base));
        let is_translated = home == Some(join) && self.f[base].op == Op::Phi;
        let is_above = home.is_none_or(|home| home != join && self.flow.dominators.dominates(home, join));
        ((2..=MAX_PREDECESSORS).contains(&predecessors.len()) && (is_translated || is_above)).then_some(())?;
        let mut ways = Vec::new();
        for &from in predecessors {
            let base = if is_translated { self.f.resolve(self.f.incoming_from(base, from)?) } else { base };
            // A load that is waiting for its edge is not yet where it will be.
            (!is_translated || self.memory.after(base) != State::NONE || self.f[base].op != Op::Load).then_some(())?;
            let source = self.at_end(load, base, offset, from, depth - 1);
            ways.push((from, source.or((may_miss && self.budget != 0).then_some(Source::Missing(base)))?));
        }
        Some(Source::Join(join, ways))
    }

    fn at_end(&mut self, load: &Inst, base: Value, offset: i64, block: Block, depth: u32) -> Option<Source> {
        if self.f[base].op == Op::Select && depth > 0 {
            let [condition, yes, no] = [0, 1, 2].map(|position| self.f.arg(base, position));
            if let [Some(yes), Some(no)] = [yes, no].map(|arm| self.at_end(load, arm, offset, block, 0)) {
                return Some(Source::Choice(condition, Box::new([yes, no])));
            }
        }
        let mut location = self.memory.aliases.location(self.f, base, load.ty.bytes().into(), load.access());
        location.offset = location.offset.wrapping_add(offset);
        let (candidates, cfg) = (self.accesses.get(&(location.base, location.offset))?, &self.flow.cfg);
        let last = candidates.partition_point(|access| cfg.position(access.0) <= cfg.position(block));
        let mut earlier = candidates[..last].iter().rev().take(MAX_CANDIDATES);
        let nearest = earlier.find(|access| self.flow.dominators.dominates(access.0, block)).map(|access| access.1);
        let floor = nearest.map_or(State::NONE, |access| self.memory.after(access));
        let state = self.last_change(&location, self.memory.at_end(block), floor);
        if let Some(access) = nearest.filter(|_| state == floor) {
            let value = if self.f[access].op == Op::Store { self.f.arg(access, 1) } else { self.f.resolve(access) };
            return (self.f.ty(value) == load.ty && self.f.is_forwardable(value)).then_some(Source::Value(value));
        }
        (depth > 0 && self.budget != 0 && self.memory.writer(state).is_none()).then_some(())?;
        let (inner, shift) = split_offset(self.f, base);
        self.at_join(load, inner, offset.wrapping_add(shift), self.memory.block(state), depth, false)
    }

    fn build(&mut self, load: Value, offset: i64, source: Source, from: Block, to: Block) -> Value {
        let inst = self.f[load];
        match source {
            Source::Value(value) => {
                if self.f[value].op == Op::Load {
                    self.f[value] = merge_promises(self.cx.module, self.f[value], &inst);
                }
                value
            }
            Source::Join(join, ways) => {
                let incoming: SmallVec<_, 4> =
                    ways.into_iter().map(|(from, way)| (from, self.build(load, offset, way, from, join))).collect();
                Builder::before(self.cx.module, self.f, self.f.first(join).unwrap_or_default()).phi(inst.ty, incoming)
            }
            Source::Choice(condition, arms) => {
                let [yes, no] = arms.map(|arm| self.build(load, offset, arm, from, to));
                Builder::before(self.cx.module, self.f, self.f.terminator(from)).select(condition, yes, no)
            }
            Source::Missing(base) => {
                let mut builder = Builder::before(self.cx.module, self.f, self.f.terminator(from));
                let address = builder.offset(base, offset);
                let new = builder.add(Inst { args: [address, Value::NONE, inst.args[2]], ..inst });
                if self.f.end_op(from) != Op::Jump {
                    self.on_edges.push((new, from, to));
                }
                new
            }
        }
    }
}
