//! Jump threading: where the edge into a small block settles the branch out of it, gives that edge its own copy.
//!
//! All threads are found on the unchanged function, then made together.

use planish_ir::{Block, Function, IdSet, IntCond, Op, Value};
use smallvec::SmallVec;

use crate::analysis::{Call, Facts, Flow, size_of_inst};
use crate::context::Context;
use crate::duplicate::{Duplicator, may_duplicate};
use crate::edit::{Cursor, Edit};
use crate::simplify::{has_facts, implies, pointer_facts};
use crate::ssa::SsaBuilder;

/// The most instructions to copy for one thread.
const MAX_COST: u32 = 8;
const MAX_PATH: usize = 4;
const MAX_PREDECESSORS: usize = 512;
/// How many dominating branches to learn from.
const MAX_GUARDS: usize = 6;

/// With more threads than this, none may copy a value that is used further than `MAX_REACH` blocks away.
const MANY_THREADS: usize = 256;
const MAX_REACH: usize = 256;

/// The block that a thread leaves from, the blocks that it passes, and the block that it reaches.
type Path = SmallVec<Block, { MAX_PATH + 2 }>;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, duplicator: &mut Duplicator, ssa: &mut SsaBuilder) -> bool {
    let mut threads = find_threads(cx, f, flow.update_dominators(f));
    if threads.len() > MANY_THREADS {
        let reaches_far = far_reaching_blocks(f, flow);
        threads.retain(|path| !path[1..path.len() - 1].iter().any(|&block| reaches_far.contains(block)));
    }
    // Threads that differ only in their origin share their copies.
    threads.sort_by(|a, b| a[1..].cmp(&b[1..]));
    let mut entries = Vec::new();
    for group in threads.chunk_by(|a, b| a[1..] == b[1..]).filter(|_| cx.spend()) {
        let path = &group[0];
        let mut previous = Block::NONE;
        for step in 1..path.len() - 1 {
            let copy = duplicator.copy_block(f, path[step]);
            let mut cursor = Cursor::new(f, copy);
            while let Some(phi) = cursor.next_phi(f) {
                let sources = group.iter().take(if step == 1 { usize::MAX } else { 1 }).map(|path| path[step - 1]);
                let incoming: SmallVec<_, 4> = sources
                    .filter_map(|from| Some((previous.some().unwrap_or(from), f.incoming_from(phi, from)?)))
                    .collect();
                f.set_incoming(phi, incoming);
            }
            match previous.some() {
                Some(previous) => f.set_jump(previous, copy),
                None => entries.extend(group.iter().map(|path| (path[0], path[1], copy))),
            }
            previous = copy;
        }
        f.set_jump(previous, path[path.len() - 1]);
        f.copy_incoming(path[path.len() - 1], path[path.len() - 2], previous);
    }
    for &(from, old, new) in &entries {
        f.retarget(from, old, new);
        f.drop_incoming(old, from);
    }
    duplicator.repair(f, flow, ssa);
    !entries.is_empty()
}

/// A copy of one of these could need a phi after every other thread on the way to its values' uses.
fn far_reaching_blocks(f: &Function, flow: &Flow) -> IdSet<Block> {
    let mut blocks = IdSet::default();
    for (position, &block) in flow.cfg.order().iter().enumerate() {
        let homes = f.insts(block).flat_map(|user| f.operands(user)).filter_map(|&operand| f.block_of(operand));
        blocks.extend(homes.filter(|&home| flow.cfg.position(home).saturating_add(MAX_REACH) < position));
    }
    blocks
}

fn find_threads(cx: Context, f: &Function, flow: &Flow) -> Vec<Path> {
    let mut threads = Vec::new();
    let budget = if cx.prefers_size(f) { 3 } else { MAX_COST };
    for &block in flow.cfg.order() {
        let predecessors = flow.cfg.predecessors(block);
        if !(2..=MAX_PREDECESSORS).contains(&predecessors.len()) || (f.end_op(block) == Op::Jump && !f.has_phis(block))
        {
            continue;
        }
        let Some(first_cost) = copy_cost(cx, f, flow, block, budget) else { continue };
        for &from in predecessors.iter().filter(|&&from| f.has_plain_edges(from)) {
            let mut walk = Walk { cx, f, flow, path: [from, block].into_iter().collect() };
            let (mut cost, mut settled) = (first_cost, 0);
            while let Some(next) = walk.successor().filter(|next| !walk.path.contains(next) || *next == from) {
                let is_choice = f.end_op(walk.path[walk.path.len() - 1]) != Op::Jump;
                walk.path.push(next);
                if is_choice {
                    settled = walk.path.len();
                }
                match copy_cost(cx, f, flow, next, budget - cost)
                    .filter(|_| walk.path.len() <= MAX_PATH && next != from)
                {
                    Some(more) => cost += more,
                    None => break,
                }
            }
            if settled != 0 {
                walk.path.truncate(settled);
                threads.push(walk.path);
            }
        }
    }
    threads
}

/// What a copy of the block costs without its branch. A copy of a loop's header would give the loop a second entry.
fn copy_cost(cx: Context, f: &Function, flow: &Flow, block: Block, budget: u32) -> Option<u32> {
    let is_header = flow.cfg.predecessors(block).last().is_some_and(|&from| flow.cfg.is_retreating(from, block));
    (f.has_plain_edges(block) && !is_header).then_some(())?;
    let (end, mut cost) = (f.terminator(block), 0);
    for (count, value) in f.insts(block).take_while(|&value| value != end).enumerate() {
        let is_test = f[end].op == Op::Branch && f[end].args[0] == value;
        let is_bound = f[value].op == Op::LandingPad
            || (f[value].op == Op::Extract && f.block_of(f[value].args[0]) != Some(block));
        cost += if is_test { 0 } else { size_of_inst(f, value) };
        (cost <= budget && count < 96 && !is_bound && may_duplicate(cx, f, value)).then_some(())?;
    }
    (!f.is_labelled(block)).then_some(cost)
}

struct Walk<'a> {
    cx: Context<'a>,
    f: &'a Function,
    flow: &'a Flow,
    path: Path,
}

impl Walk<'_> {
    /// Where the last block of the path must lead.
    fn successor(&self) -> Option<Block> {
        let (f, last) = (self.f, self.path.len() - 1);
        let (end, edges) = (f.terminator(self.path[last]), f.edges(self.path[last]));
        let Some(&subject) = f.operands(end).first() else { return Some(edges[0].target) };
        let word = has_facts(f.ty(subject)).then(|| self.facts(subject, last, 4).constant())??;
        Some(edges[f.edge_taken(self.path[last], word)].target)
    }

    /// Looks through the path's phis. Gives the value, and the step that defines it, or 0 if none does.
    fn translate(&self, mut value: Value, mut step: usize) -> (Value, usize) {
        loop {
            step = (1..=step).rev().find(|&at| self.f.block_of(value) == Some(self.path[at])).unwrap_or(0);
            if step == 0 || self.f[value].op != Op::Phi {
                return (value, step);
            }
            step -= 1;
            value = self.f.incoming_from(value, self.path[step]).unwrap_or(value);
        }
    }

    /// The edges that every run of the path has just come along: each one's block and target.
    fn guards(&self) -> impl Iterator<Item = (Block, Block)> {
        let above =
            std::iter::successors(Some(self.path[0]), |&block| self.flow.dominators.parent(block)).take(MAX_GUARDS);
        let entered =
            above.filter_map(
                |block| if let [from] = *self.flow.cfg.predecessors(block) { Some((from, block)) } else { None },
            );
        [(self.path[0], self.path[1])].into_iter().chain(entered)
    }

    /// The conditions of those edges, each with its outcome.
    fn conditions(&self) -> impl Iterator<Item = (Value, bool)> {
        self.guards().filter_map(|(from, to)| {
            let (end, edges) = (&self.f[self.f.terminator(from)], self.f.edges(from));
            (end.op == Op::Branch && edges[0].target != edges[1].target).then(|| (end.args[0], edges[0].target == to))
        })
    }

    fn comparisons(&self, subject: Value) -> impl Iterator<Item = (IntCond, Value)> {
        self.conditions().filter_map(move |(test, holds)| {
            let test = Some(&self.f[test]).filter(|test| test.op == Op::ICmp && test.args[0] == subject)?;
            Some((if holds { test.int_cond() } else { test.int_cond().negated() }, test.args[1]))
        })
    }

    fn facts(&self, value: Value, step: usize, depth: u32) -> Facts {
        let (f, (value, step)) = (self.f, self.translate(value, step));
        let (inst, ty) = (&f[value], f.ty(value));
        let [a, b, c] = inst.args;
        let operand = |operand: Value| self.facts(operand, step, depth - 1);
        let nonnull = |is_nonnull: bool| pointer_facts(ty, is_nonnull, planish_ir::Align::ONE);
        let mut facts = match inst.op {
            Op::Const => return Facts::exactly(ty, inst.word()),
            // An undefined value may be taken to be any.
            Op::Undef | Op::Poison => return Facts::exactly(ty, 0),
            Op::Slot => nonnull(true),
            Op::Symbol => nonnull(self.cx.module[inst.symbol()].linkage != planish_ir::Linkage::ExternWeak),
            Op::Call | Op::Invoke => nonnull(Call::of(self.cx, f, value).result_has(planish_ir::ParamFlags::NONNULL)),
            Op::Load => nonnull(inst.access().some().is_some_and(|access| self.cx.module.accesses[access].nonnull)),
            op if depth == 0 || !op.is_pure() || op == Op::Freeze || !has_facts(f.ty(a)) => Facts::any(ty),
            Op::ICmp => {
                let related = || match (self.translate(a, step), self.translate(b, step)) {
                    ((a, 0), (b, 0)) => self
                        .comparisons(a)
                        .filter(|known| known.1 == b)
                        .find_map(|known| implies(known.0, inst.int_cond())),
                    _ => None,
                };
                let outcome = operand(a).compare(inst.int_cond(), &operand(b)).or_else(related);
                outcome.map_or(Facts::any(ty), |outcome| Facts::exactly(ty, outcome.into()))
            }
            Op::Select => operand(a)
                .constant()
                .map_or_else(|| operand(b).or(operand(c)), |outcome| operand(if outcome != 0 { b } else { c })),
            Op::PtrAdd => Facts::any(ty),
            op => {
                let left = operand(a);
                let right = if op.fixed_operands() == Some(2) { operand(b) } else { left };
                let words = left.constant().zip(right.constant()).filter(|_| op.fixed_operands() != Some(3));
                let folded = words.and_then(|(x, y)| planish_ir::eval::words(inst, f.ty(a), [x, y, 0]).ok());
                folded
                    .map_or_else(|| Facts::of_operation(inst, f.ty(a), &left, &right), |word| Facts::exactly(ty, word))
            }
        };
        if step == 0 {
            if let Some((_, holds)) = self.conditions().find(|condition| condition.0 == value) {
                return Facts::exactly(ty, holds.into());
            }
            for (cond, bound) in self.comparisons(value) {
                facts = facts.given(cond, f.as_word(bound).map_or(Facts::any(ty), |word| Facts::exactly(ty, word)), ty);
            }
        }
        facts
    }
}
