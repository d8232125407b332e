//! Decides whether a call is worth inlining, from what would be left of the callee given the arguments.
//!
//! Sizes are in machine instructions, roughly.

use planish_ir::{Block, Convention, FnFlags, Function, IdSet, IdVec, Op, Tail, Value, eval};
use smallvec::SmallVec;

use crate::Level;
use crate::analysis::{Call, size_of_inst, split_offset};
use crate::context::Context;
use crate::program::library::Routine;

const THRESHOLD: u32 = 45;
const HINTED_THRESHOLD: u32 = 65;
const COLD_THRESHOLD: u32 = 9;
/// For the only call of a function that is then dropped.
const LAST_CALL_THRESHOLD: u32 = 3000;
/// What a call costs beyond its own instructions: the registers that it clobbers, and the callee's frame.
const CALL_PENALTY: u32 = 3;
/// What is gained by learning the target of an indirect call.
const KNOWN_TARGET_BONUS: u32 = 20;
/// Constant arguments seldom remove more than this share of a callee, so a larger one is not looked at.
const MAX_SHRINKAGE: u32 = 12;
const MAX_RECURSIVE_GROWTH: usize = 120;
const LARGE_FRAME: u64 = 1024;

/// What callers need to know about a body without looking at it.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub is_inlinable: bool,
    pub is_recursive: bool,
    pub has_large_frame: bool,
    /// Whether it has taken in its own callees. One in a cycle of calls may not have yet.
    pub is_combined: bool,
    /// Whether it makes a call whose convention depends on the widest registers that it has.
    pub passes_wide_vectors: bool,
    /// Whether it has a call that must be a jump. In a copy, that is an ordinary call.
    pub must_jump: bool,
    has_dynamic_frame: bool,
    size: u32,
}

impl Summary {
    /// For a compact function.
    pub fn of(cx: Context, f: &Function) -> Summary {
        let is_special =
            cx.signature(f).flags.intersects(FnFlags::NAKED | FnFlags::PRESPLIT_COROUTINE | FnFlags::RETURNS_TWICE);
        let (mut summary, mut frame) =
            (Summary { is_inlinable: f.labels.is_empty() && !is_special, ..Summary::default() }, 0u64);
        for value in f.values() {
            match f[value].op {
                Op::Slot => frame = frame.saturating_add(f[value].word()),
                op if op.is_floating() => {}
                Op::VaStart | Op::IndirectJump => summary.is_inlinable = false,
                op => {
                    summary.size += cost(f, value);
                    summary.has_dynamic_frame |= op == Op::DynamicAlloca;
                    if op.is_call() {
                        let call = Call::of(cx, f, value);
                        summary.is_recursive |= call.callee == Some(f.symbol);
                        summary.passes_wide_vectors |=
                            call.site.types().any(|ty| ty.is_vector() && ty.total_bits() > 128)
                                && f.intrinsic(cx.module, value).is_none();
                        summary.is_inlinable &= !call.flags.intersects(FnFlags::RETURNS_TWICE | FnFlags::NO_DUPLICATE)
                            && call.routine != Some(Routine::OwnFrame)
                            && (f[value].tail() != Tail::Must || call.site.convention == Convention::Tail);
                        summary.must_jump |= f[value].tail() == Tail::Must;
                    }
                }
            }
        }
        Summary { has_large_frame: frame > LARGE_FRAME, ..summary }
    }

    /// Whether the function may take in this many copies of itself.
    pub fn may_repeat(&self, copies: usize) -> bool {
        self.is_inlinable
            && self.is_small()
            && !self.has_large_frame
            && !self.has_dynamic_frame
            && self.size as usize * copies <= MAX_RECURSIVE_GROWTH
    }

    pub fn is_small(&self) -> bool {
        self.size <= HINTED_THRESHOLD
    }

    /// Whether it is worth inlining even where it is seldom called.
    pub fn is_tiny(&self) -> bool {
        self.size <= COLD_THRESHOLD
    }
}

fn cost(f: &Function, value: Value) -> u32 {
    size_of_inst(f, value) + if f[value].op.is_call() { CALL_PENALTY } else { 0 }
}

pub struct Site {
    pub call: Value,
    pub flags: FnFlags,
    pub is_cold: bool,
    /// Whether nothing else refers to the callee.
    pub is_last: bool,
    /// Whether the caller should grow no more.
    pub is_full: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Known {
    Nothing,
    Word(u64),
    /// A constant offset in the caller's slot that this argument points to, which inlining may let be promoted.
    Slot(usize),
    Symbol,
}

#[derive(Default)]
pub struct Estimator {
    known: IdVec<Value, Known>,
    live: IdSet<Block>,
    /// The one successor of each block whose branch is settled.
    taken: IdVec<Block, Block>,
}

impl Estimator {
    pub fn is_worthwhile(
        &mut self,
        cx: Context,
        f: &Function,
        site: &Site,
        callee: &Function,
        summary: &Summary,
    ) -> bool {
        let usual = match cx.level() {
            _ if site.is_full => 0,
            _ if !summary.is_combined => COLD_THRESHOLD,
            _ if site.is_cold || site.flags.contains(FnFlags::COLD) || cx.prefers_size(f) => COLD_THRESHOLD,
            _ if site.flags.contains(FnFlags::INLINE_HINT) => HINTED_THRESHOLD,
            Level::O3 => THRESHOLD + 5,
            _ => THRESHOLD,
        };
        let straight = if callee.block_count() == 1 && !site.is_cold { usual / 2 } else { 0 };
        let last =
            if site.is_last && !site.is_full && !site.is_cold && summary.is_combined { LAST_CALL_THRESHOLD } else { 0 };
        let limit = usual + straight + last + cost(f, site.call);
        if summary.has_dynamic_frame || summary.size <= limit || summary.size > limit * MAX_SHRINKAGE {
            return !summary.has_dynamic_frame && summary.size <= limit;
        }
        let of_argument = |(position, &argument): (usize, &Value)| match f[split_offset(f, argument).0].op {
            Op::Const => f.as_word(argument).map_or(Known::Nothing, Known::Word),
            Op::Slot => Known::Slot(position),
            Op::Symbol => Known::Symbol,
            _ => Known::Nothing,
        };
        let arguments = f.operands(site.call)[1..].iter().enumerate().map(of_argument);
        if arguments.clone().all(|known| known == Known::Nothing) {
            return false;
        }
        self.known.reset(callee.value_count(), Known::Nothing);
        callee.params.iter().zip(arguments).for_each(|(&param, known)| self.known[param] = known);
        self.fits(callee, limit)
    }

    fn get(&self, callee: &Function, value: Value) -> Known {
        callee.as_word(value).map_or(self.known[value], Known::Word)
    }

    /// Walks the blocks that stay live, which a compact function numbers in reverse postorder.
    fn fits(&mut self, callee: &Function, mut limit: u32) -> bool {
        self.live.clear();
        self.live.insert(Function::ENTRY);
        self.taken.reset(callee.block_count(), Block::NONE);
        // For each argument, what promoting its slot would save, unless the callee prevents that.
        let mut saved: SmallVec<Option<u32>, 8> = callee.params.iter().map(|_| Some(0)).collect();
        let mut size = 0;
        for block in callee.blocks() {
            if !self.live.contains(block) {
                continue;
            }
            for value in callee.insts(block) {
                let (inst, operands) = (&callee[value], callee.operands(value));
                let [a, b] =
                    [0, 1].map(|at| operands.get(at).map_or(Known::Nothing, |&operand| self.get(callee, operand)));
                self.known[value] = self.result(callee, block, value, [a, b]);
                let is_known = self.known[value] != Known::Nothing;
                let accessed = match inst.op {
                    Op::Load | Op::Store | Op::MemSet => 1,
                    Op::MemCopy | Op::MemMove => 2,
                    _ => 0,
                };
                for &operand in operands.iter().skip(accessed).filter(|_| !is_known) {
                    if let Known::Slot(argument) = self.known[operand] {
                        size += saved[argument].take().unwrap_or(0);
                    }
                }
                match (inst.op, a) {
                    _ if is_known => {}
                    (Op::Load | Op::Store, Known::Slot(argument)) if let Some(saved) = &mut saved[argument] => {
                        *saved += 1
                    }
                    (Op::Branch | Op::Switch, Known::Word(word)) => {
                        self.taken[block] = callee.edges(block)[callee.edge_taken(block, word)].target
                    }
                    (Op::Call | Op::Invoke, Known::Symbol) => {
                        (size, limit) = (size + cost(callee, value), limit + KNOWN_TARGET_BONUS)
                    }
                    _ => size += cost(callee, value),
                }
            }
            if size > limit {
                return false;
            }
            match self.taken[block].some() {
                Some(target) => _ = self.live.insert(target),
                None => self.live.extend(callee.successors(block)),
            }
        }
        true
    }

    fn result(&self, callee: &Function, block: Block, value: Value, [a, b]: [Known; 2]) -> Known {
        let inst = &callee[value];
        match (inst.op, a, b) {
            (Op::Phi, ..) => {
                let is_live = |from: Block| {
                    from >= block || (self.live.contains(from) && self.taken[from].some().is_none_or(|to| to == block))
                };
                let mut inputs =
                    callee.incoming(value).filter(|edge| is_live(edge.0)).map(|edge| self.get(callee, edge.1));
                inputs
                    .next()
                    .filter(|&first| matches!(first, Known::Word(_)) && inputs.all(|other| other == first))
                    .unwrap_or(Known::Nothing)
            }
            (Op::PtrAdd, Known::Slot(_), Known::Word(_)) => a,
            (Op::ICmp, Known::Slot(_) | Known::Symbol, Known::Word(0)) if inst.int_cond().is_equality() => {
                Known::Word(inst.aux.into())
            }
            (Op::Select, Known::Word(outcome), _) => self.get(callee, inst.args[if outcome != 0 { 1 } else { 2 }]),
            (op, Known::Word(x), b) if op.is_pure() && inst.ty.fits_word() => {
                let y = match (op.fixed_operands(), b) {
                    (Some(1), _) => 0,
                    (Some(2), Known::Word(y)) => y,
                    _ => return Known::Nothing,
                };
                eval::words(inst, callee.ty(inst.args[0]), [x, y, 0]).map_or(Known::Nothing, Known::Word)
            }
            _ => Known::Nothing,
        }
    }
}
