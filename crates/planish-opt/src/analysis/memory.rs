//! A cheap SSA form for memory: each write, and each join of different histories, starts a new state.
//!
//! Instructions may be removed or changed while the graph is in use, as long as none comes to write more.

use planish_ir::{Block, FnFlags, Function, IdVec, Op, Ordering, ParamFlags, Value, define_id};

use super::{Aliases, Call, Flow, Location};
use crate::context::Context;

define_id!(
    /// States are numbered in the order of the loops' blocks. The first is memory at the function's entry.
    pub State, "state"
);

#[derive(Clone, Copy)]
struct StateData {
    /// `Value::NONE` for a join, and for the entry.
    writer: Value,
    block: Block,
    /// The state before the writer, or at the end of the join's immediate dominator.
    above: State,
    /// The last search that came here.
    seen: u32,
}

#[derive(Default)]
pub struct MemoryGraph {
    pub aliases: Aliases,
    states: IdVec<State, StateData>,
    /// The states at the start and at the end of each block.
    blocks: IdVec<Block, (State, State)>,
    /// The state just after each instruction.
    after: IdVec<Value, State>,
    pending: Vec<State>,
    search: u32,
}

impl MemoryGraph {
    /// `flow` must have the function's loops.
    pub fn compute(&mut self, cx: Context, f: &Function, flow: &Flow) {
        self.states.raw().clear();
        self.blocks.reset(f.block_count(), (State::NONE, State::NONE));
        self.after.reset(f.value_count(), State::NONE);
        self.search = 0;
        self.aliases.escapes.begin(cx, f);
        for &block in flow.loops.order() {
            let mut arriving = flow.cfg.predecessors(block).iter().map(|&from| self.blocks[from].1);
            let agreed = arriving.next().and_then(State::some).filter(|&first| arriving.all(|other| other == first));
            let start = agreed.unwrap_or_else(|| {
                let above = flow.dominators.parent(block).map_or(State::NONE, |parent| self.blocks[parent].1);
                self.states.push(StateData { writer: Value::NONE, block, above, seen: 0 })
            });
            let mut state = start;
            self.aliases.escapes.enter(block);
            for value in f.insts(block) {
                let inst = &f[value];
                let (writes, is_new) = match inst.op {
                    Op::Call | Op::Invoke | Op::AsmGoto => {
                        let call = Call::of(cx, f, value);
                        self.aliases.escapes.may_resume |= call.flags.contains(FnFlags::RETURNS_TWICE);
                        (call.writes(), inst.ty.is_pointer() && call.result_has(ParamFlags::NO_ALIAS))
                    }
                    Op::Load => (inst.flags.ordering() > Ordering::Unordered, false),
                    Op::DynamicAlloca => (false, true),
                    op => {
                        let writes =
                            (Op::Store..=Op::LifetimeEnd).contains(&op) || (Op::StackRestore..=Op::VaArg).contains(&op);
                        (writes, false)
                    }
                };
                self.aliases.escapes.visit(f, value, is_new);
                if writes {
                    state = self.states.push(StateData { writer: value, block, above: state, seen: 0 });
                }
                self.after[value] = state;
            }
            self.blocks[block] = (start, state);
        }
        self.aliases.escapes.finish(cx, f, flow);
    }

    /// Like [`MemoryGraph::compute`], and finds whether each parameter escapes too.
    pub fn compute_with_parameters(&mut self, cx: Context, f: &Function, flow: &Flow) {
        self.aliases.escapes.follows_parameters = true;
        self.compute(cx, f, flow);
        self.aliases.escapes.follows_parameters = false;
    }

    #[inline]
    pub fn at_start(&self, block: Block) -> State {
        self.blocks[block].0
    }

    #[inline]
    pub fn at_end(&self, block: Block) -> State {
        self.blocks[block].1
    }

    /// The block whose start or whose instruction begins the state.
    #[inline]
    pub fn block(&self, state: State) -> Block {
        self.states[state].block
    }

    /// `State::NONE` for an instruction that is newer than the graph.
    #[inline]
    pub fn after(&self, value: Value) -> State {
        self.after.get(value).copied().unwrap_or_default()
    }

    /// Lets a new instruction take the place of one that is about to be removed.
    pub fn hand_over(&mut self, old: Value, new: Value) {
        let state = self.after[old];
        if self.states[state].writer == old {
            self.states[state].writer = new;
        }
    }

    #[inline]
    pub fn writer(&self, state: State) -> Option<Value> {
        self.states[state].writer.some()
    }

    /// Walks back from `state`, along dominators, to the first state that may have changed the location. It stops
    /// early at `floor`, or when it has looked at `budget` states. The location is the same there as at `state`.
    pub fn last_change(
        &mut self,
        (cx, f, flow): (Context, &Function, &Flow),
        location: &Location,
        mut state: State,
        floor: State,
        budget: &mut u32,
    ) -> State {
        while state != floor && *budget != 0 {
            *budget -= 1;
            let StateData { writer, block, above, .. } = self.states[state];
            let changes = match writer.some() {
                Some(writer) => self.aliases.may_write(cx, f, writer, location),
                None => {
                    // Before its base is defined, the address means nothing, or what it did an iteration ago.
                    let home = location.base.value().and_then(|base| f.block_of(base));
                    above == State::NONE
                        || home.is_some_and(|home| home == block || !flow.dominators.dominates(home, block))
                        || self.changes_before_join((cx, f, flow), location, state, budget)
                }
            };
            if changes {
                break;
            }
            state = above;
        }
        state
    }

    /// Whether some path from a join's dominator to the join may change the location.
    fn changes_before_join(
        &mut self,
        (cx, f, flow): (Context, &Function, &Flow),
        location: &Location,
        join: State,
        budget: &mut u32,
    ) -> bool {
        self.search += 1;
        let top = self.states[join].above;
        self.states[top].seen = self.search;
        self.pending.clear();
        self.pending.push(join);
        while let Some(state) = self.pending.pop() {
            let StateData { writer, block, above, seen } = self.states[state];
            if seen == self.search {
                continue;
            }
            self.states[state].seen = self.search;
            let predecessors = if writer == Value::NONE { flow.cfg.predecessors(block) } else { &[] };
            let Some(left) = budget.checked_sub(1 + predecessors.len() as u32 / 4) else { return true };
            *budget = left;
            if writer == Value::NONE {
                self.pending.extend(predecessors.iter().map(|&from| self.blocks[from].1));
            } else if self.aliases.may_write(cx, f, writer, location) {
                return true;
            } else {
                self.pending.push(above);
            }
        }
        false
    }
}
