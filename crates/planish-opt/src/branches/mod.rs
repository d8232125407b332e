//! Simplifies the control-flow graph: joins blocks, bypasses empty ones, and replaces small branches with data flow.

mod common;
mod selects;
mod switches;
pub mod thread;
pub mod twins;

use planish_ir::{Block, Builder, Cfg, Function, IdVec, Inst, Op, Type, Value};
use smallvec::SmallVec;

use crate::analysis::always_continues;
use crate::context::Context;
use crate::edit::{Cursor, Edit};

/// Finding a phi's operand takes a search, so blocks with more predecessors than this gain no more.
const MAX_PREDECESSORS: usize = 512;

type Blocks = SmallVec<Block, 4>;

/// How far to go. What is late would hide control flow from jump threading, or from the inliner's constants.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Joining,
    Selects,
    Tables,
    /// No loop pass follows.
    Last,
}

#[derive(Default)]
pub struct Brancher {
    predecessors: IdVec<Block, Blocks>,
}

/// A function with exact predecessors and phis, which every change keeps so.
struct Graph<'a> {
    cx: Context<'a>,
    f: &'a mut Function,
    cfg: &'a Cfg,
    predecessors: &'a mut IdVec<Block, Blocks>,
    stage: Stage,
    /// Whether there is something new for the simplifier.
    has_news: bool,
}

impl Brancher {
    /// Returns whether anything changed, and whether it made instructions that are worth simplifying.
    pub fn run(&mut self, cx: Context, f: &mut Function, cfg: &Cfg, stage: Stage) -> (bool, bool) {
        self.predecessors.raw().clear();
        self.predecessors.raw().extend(f.blocks().map(|block| Blocks::from(cfg.predecessors(block))));
        let mut graph = Graph { cx, f, cfg, predecessors: &mut self.predecessors, stage, has_news: false };
        let mut changed = false;
        for &start in cfg.order() {
            let mut block = start;
            // A block that has become simpler may complete a pattern in its predecessor.
            while graph.is_alive(block) && cx.session.fuel.is_left() {
                let before = Some(&graph.predecessors[block]).filter(|all| all.len() == 1).map(|all| all[0]);
                if !graph.improve(block) {
                    break;
                }
                changed = true;
                while cx.spend() && graph.is_alive(block) && graph.improve(block) {}
                let Some(before) = before.filter(|&before| cfg.position(before) < cfg.position(block)) else { break };
                block = before;
            }
        }
        (changed, graph.has_news)
    }
}

impl Graph<'_> {
    fn is_alive(&self, block: Block) -> bool {
        block == Function::ENTRY || !self.predecessors[block].is_empty()
    }

    fn makes_selects(&self) -> bool {
        matches!(self.stage, Stage::Selects | Stage::Tables)
    }

    fn improve(&mut self, block: Block) -> bool {
        match self.f.end_op(block) {
            Op::Jump => self.absorb_successor(block) || self.bypass(block) || self.sink_common(block),
            Op::Branch => {
                self.drop_impossible_edge(block)
                    || self.join_tests(block)
                    || (self.makes_selects() && (self.hoist_common(block) || self.make_selects(block)))
            }
            Op::Switch => self.extend_switch(block) || (self.makes_selects() && self.switch_to_data(block)),
            Op::Invoke => self.drop_empty_cleanup(block),
            Op::Unreachable => self.shorten_dead_end(block),
            _ => false,
        }
    }

    fn unlink(&mut self, from: Block, to: Block) {
        self.f.drop_incoming(to, from);
        self.predecessors[to].retain(|other| *other != from);
    }

    /// Whether `from` is the only way into `block`.
    fn is_only_entry(&self, from: Block, block: Block) -> bool {
        self.predecessors[block][..] == [from] && block != from && !self.f.is_labelled(block)
    }

    /// Whether some edge into the block closed a cycle at the start.
    fn is_header(&self, block: Block) -> bool {
        self.predecessors[block].iter().any(|&from| self.cfg.is_retreating(from, block))
    }

    /// The target of a block that only jumps.
    fn passes_to(&self, block: Block) -> Option<Block> {
        self.f.first(block).filter(|&first| self.f[first].op == Op::Jump).map(|_| self.f.edges(block)[0].target)
    }

    /// Whether the phis of `block` cannot tell two of its predecessors apart.
    fn agrees(&self, block: Block, a: Block, b: Block) -> bool {
        let from = |phi, side| self.f.incoming_from(phi, side).map(|value| self.f.resolve(value));
        self.f.phis(block).all(|phi| from(phi, a) == from(phi, b))
    }

    /// Moves what a block does, but for its terminator, to the end of `to`. It has one predecessor.
    fn move_body(&mut self, block: Block, to: Block) {
        let (mut cursor, end) = (Cursor::new(self.f, block), self.f.terminator(to));
        while let Some(value) = cursor.next(self.f) {
            match self.f[value].op {
                Op::Phi => self.f.replace(value, self.f.operands(value)[0]),
                op if op.is_terminator() => {}
                _ => self.f.move_before(value, end),
            }
        }
    }

    fn absorb_successor(&mut self, block: Block) -> bool {
        let next = self.f.edges(block)[0].target;
        if !self.is_only_entry(block, next) {
            return false;
        }
        self.move_body(next, block);
        let (old, new) = (self.f.terminator(block), self.f.terminator(next));
        self.f.move_before(new, old);
        self.f.remove(old);
        let edges: SmallVec<_, 2> = self.f.edges(next).into();
        for edge in &edges {
            if let Some(from) = self.predecessors[edge.target].iter_mut().find(|from| **from == next) {
                *from = block;
                self.f.rename_predecessor(edge.target, next, block);
            }
        }
        self.f.set_edges(block, edges);
        self.predecessors[next].clear();
        true
    }

    /// Sends the predecessors of a block that has only phis and a jump straight to its target.
    fn bypass(&mut self, block: Block) -> bool {
        let (target, has_phis) = (self.f.edges(block)[0].target, self.f.has_phis(block));
        let is_empty = self.f.previous(self.f.terminator(block)).is_none_or(|last| self.f[last].op == Op::Phi);
        if !is_empty
            || target == block
            || self.f.is_labelled(block)
            || self.predecessors[target].len() > MAX_PREDECESSORS
        {
            return false;
        }
        // A loop keeps its one entry and its one latch. Any other target does not have this block as a dominator,
        // so only the target's phis can use this block's.
        let is_merge = has_phis || self.predecessors[block].len() > 1;
        let keeps_loop =
            self.is_header(target) && !(self.stage == Stage::Last && self.cfg.is_retreating(block, target));
        if is_merge && (keeps_loop || self.is_header(block) || self.predecessors[target].len() == 1) {
            return false;
        }
        let mut changed = false;
        for from in self.predecessors[block].clone() {
            let translated: SmallVec<(Value, Value), 4> = self
                .f
                .phis(target)
                .filter_map(|phi| {
                    let value = self.f.resolve(self.f.incoming_from(phi, block)?);
                    Some((
                        phi,
                        if self.f.block_of(value) == Some(block) {
                            self.f.resolve(self.f.incoming_from(value, from)?)
                        } else {
                            value
                        },
                    ))
                })
                .collect();
            let is_linked = self.predecessors[target].contains(&from);
            let differs = |&(phi, value): &(Value, Value)| {
                self.f.incoming_from(phi, from).map(|old| self.f.resolve(old)) != Some(value)
            };
            if !self.f.has_plain_edges(from) || (is_linked && translated.iter().any(differs)) {
                continue;
            }
            if !is_linked {
                translated.into_iter().for_each(|(phi, value)| self.f.add_incoming(phi, from, value));
                self.predecessors[target].push(from);
            }
            self.f.retarget(from, block, target);
            self.unlink(from, block);
            if self.f.successors(from).all(|successor| successor == target) {
                self.f.set_jump(from, target);
            }
            changed = true;
        }
        if changed && !self.is_alive(block) {
            self.unlink(block, target);
        }
        changed
    }

    fn is_dead_end(&self, block: Block) -> bool {
        self.f.first(block).is_some_and(|first| self.f[first].op == Op::Unreachable)
    }

    /// What must lead to `Unreachable` never runs.
    fn shorten_dead_end(&mut self, block: Block) -> bool {
        let end = self.f.terminator(block);
        let is_moot =
            |&last: &Value| !matches!(self.f[last].op, Op::LandingPad) && always_continues(self.cx, self.f, last);
        let Some(last) = self.f.previous(end).filter(is_moot) else { return false };
        self.f.discard(last);
        true
    }

    fn drop_impossible_edge(&mut self, block: Block) -> bool {
        let [yes, no] = [0, 1].map(|side| self.f.edges(block)[side].target);
        let Some((dead, live)) =
            [(yes, no), (no, yes)].into_iter().find(|&(dead, live)| dead != live && self.is_dead_end(dead))
        else {
            return false;
        };
        let end = self.f.terminator(block);
        let (condition, mut builder) = (self.f[end].args[0], Builder::before(self.cx.module, self.f, end));
        let holds = if live == yes { condition } else { builder.op_int(Op::Xor, condition, -1) };
        builder.add(Inst::new(Op::Assume, Type::VOID, [holds]));
        self.f.set_jump(block, live);
        self.unlink(block, dead);
        self.has_news = true;
        true
    }

    /// An invoke whose landing pad only resumes, or is never reached, is a call.
    fn drop_empty_cleanup(&mut self, block: Block) -> bool {
        let pad = self.f.edges(block)[1].target;
        let is_idle = |block: Block| {
            self.f.insts(block).all(|value| match self.f[value].op {
                Op::LandingPad => self.f.operands(value).is_empty(),
                op => matches!(op, Op::Phi | Op::Extract | Op::LifetimeEnd | Op::Resume | Op::Jump | Op::Unreachable),
            })
        };
        let last = if self.f.end_op(pad) == Op::Jump { self.f.edges(pad)[0].target } else { pad };
        let end = self.f.terminator(last);
        let is_same_exception = || {
            let exception = self.f.arg(end, 0);
            let exception = Some(exception)
                .filter(|&phi| self.f[phi].op == Op::Phi)
                .and_then(|phi| self.f.incoming_from(phi, pad))
                .unwrap_or(exception);
            let exception = self.f.resolve(exception);
            self.f[exception].op == Op::Extract && self.f.block_of(exception) == Some(pad)
        };
        if !is_idle(pad)
            || !is_idle(last)
            || !(self.f[end].op == Op::Unreachable || (self.f[end].op == Op::Resume && is_same_exception()))
        {
            return false;
        }
        self.f.invoke_to_call(block);
        self.unlink(block, pad);
        if last != pad && !self.is_alive(pad) {
            self.unlink(pad, last);
        }
        true
    }
}
