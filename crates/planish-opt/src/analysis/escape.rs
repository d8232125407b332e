//! Finds which object each pointer points into, and when the address of each local object gets out.
//!
//! Instructions are numbered in an order where only a loop leads backwards. An object is private until its first
//! escape, or until the start of the outermost loop around that escape that the object outlives.

use planish_ir::{Block, Function, IdVec, Op, ParamFlags, Value};

use super::holders::{Holders, Holding};
use super::{Call, Flow};
use crate::context::Context;
use crate::edit::Edit;

pub(super) const NEVER: u32 = u32::MAX;
/// The time of an instruction that was created after the analysis.
const LATE: u32 = NEVER - 1;
/// How many offsets to step over on the way to an object.
const MAX_STEPS: usize = 16;
const MAX_ROUNDS: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    time: u32,
    /// When a pointer with another origin may first point into it.
    pub escapes_at: u32,
    /// When code outside the function may first reach it without being given a pointer. This is never sooner.
    pub published_at: u32,
    /// For a phi or a select, the origin of all its operands, or itself if they have several.
    origin: Value,
    is_object: bool,
    /// How many offsets in a row lead to it.
    steps: u8,
}

const BLANK: Entry =
    Entry { time: LATE, escapes_at: NEVER, published_at: NEVER, origin: Value::NONE, is_object: false, steps: 0 };

#[derive(Default)]
pub struct Escapes {
    pub(super) entries: IdVec<Value, Entry>,
    pub(super) holdings: Vec<Holding>,
    pub(super) holders: Holders,
    /// Each object that escapes, with an instruction that lets it.
    pub(super) causes: Vec<(Value, Value)>,
    /// An object that is taken not to escape, to learn what its escape costs.
    pub excused: Value,
    block_times: IdVec<Block, u32>,
    merges: Vec<Value>,
    /// The instructions that let some pointer out.
    leaks: Vec<Value>,
    has_objects: bool,
    /// Whether to follow every pointer parameter, and not only those that are objects.
    pub follows_parameters: bool,
    /// Whether the function calls something like `setjmp`.
    pub(super) may_resume: bool,
    clock: u32,
}

impl Escapes {
    /// Starts an analysis. Then give it every block, in the order of the loops, and call [`Escapes::finish`].
    pub fn begin(&mut self, cx: Context, f: &Function) {
        self.entries.reset(f.value_count(), BLANK);
        self.block_times.reset(f.block_count(), 0);
        self.merges.clear();
        self.leaks.clear();
        self.holdings.clear();
        self.holders.clear();
        self.causes.clear();
        self.may_resume = false;
        (self.clock, self.has_objects) = (1, self.follows_parameters || f.may_have_slots());
        for (&param, declared) in f.params.iter().zip(&cx.signature(f).params) {
            let is_object = declared.flags.intersects(ParamFlags::NO_ALIAS | ParamFlags::BY_VALUE);
            self.entries[param] = Entry { time: 0, is_object, ..BLANK };
            self.has_objects |= is_object;
        }
    }

    #[inline]
    pub fn enter(&mut self, block: Block) {
        self.block_times[block] = self.clock;
    }

    /// `is_object` tells that the instruction makes a new object.
    #[inline(always)]
    pub fn visit(&mut self, f: &Function, value: Value, is_object: bool) {
        let (inst, entry) = (&f[value], &mut self.entries[value]);
        (entry.time, entry.is_object) = (self.clock, is_object);
        self.clock += 1;
        self.has_objects |= is_object;
        match inst.op {
            Op::Phi | Op::Select if inst.ty.is_pointer() => self.merges.push(value),
            // The origin of this one will not be found, so its uses cannot be followed.
            Op::PtrAdd => {
                self.entries[value].steps = self.entries[inst.args[0]].steps.saturating_add(1);
                self.leaks.extend((usize::from(self.entries[value].steps) == MAX_STEPS).then_some(value));
            }
            Op::Store if f.ty(inst.args[1]).is_pointer() => self.leaks.push(value),
            Op::PtrToInt | Op::Bitcast | Op::Freeze | Op::Expect | Op::InsertLane | Op::Splat => self.leaks.push(value),
            Op::AtomicRmw | Op::CompareExchange | Op::VaStart | Op::VaArg | Op::Resume => self.leaks.push(value),
            Op::Call | Op::Invoke | Op::AsmGoto | Op::Return => self.leaks.push(value),
            _ => {}
        }
    }

    pub fn finish(&mut self, cx: Context, f: &Function, flow: &Flow) {
        self.find_origins(f);
        if !self.has_objects {
            return;
        }
        for index in 0..self.merges.len() {
            let merge = self.merges[index];
            if self.entries[merge].origin == merge {
                f.operands(merge).iter().for_each(|&operand| self.leak(f, flow, operand, merge));
            }
        }
        for index in 0..self.leaks.len() {
            let leak = self.leaks[index];
            let mut call = None;
            for (position, &operand) in f.operands(leak).iter().enumerate() {
                let is_exempt = !f.ty(operand).is_pointer()
                    || f[operand].op.is_constant()
                    || (position == 0 && matches!(f[leak].op, Op::Store | Op::AtomicRmw | Op::CompareExchange))
                    || self
                        .origin(f, operand)
                        .is_some_and(|origin| !self.is_object(f, origin) && f[origin].op != Op::Param);
                let is_lent = !is_exempt && position > 0 && f[leak].op.is_call() && {
                    let promised = call.get_or_insert_with(|| Call::of(cx, f, leak)).argument(position - 1);
                    promised.contains(ParamFlags::NO_RETAIN | ParamFlags::NO_RETURN)
                };
                if !is_exempt && !is_lent {
                    self.leak(f, flow, operand, leak);
                }
            }
        }
        // A second return comes from any later call, by no edge, and leaves only automatic variables indeterminate.
        if self.may_resume {
            for object in f.values().filter(|&value| !matches!(f[value].op, Op::Slot | Op::DynamicAlloca)) {
                let entry = &mut self.entries[object];
                if entry.is_object {
                    (entry.escapes_at, entry.published_at) = (0, 0);
                }
            }
        }
        self.follow_contents(cx, f, flow);
    }

    /// Assumes that a phi in a cycle has the origin that enters the cycle, and repeats until that holds.
    fn find_origins(&mut self, f: &Function) {
        for _ in 0..MAX_ROUNDS {
            let mut changed = false;
            for index in 0..self.merges.len() {
                let merge = self.merges[index];
                let old = self.entries[merge].origin;
                if old == merge {
                    continue;
                }
                let inputs = &f.operands(merge)[usize::from(f[merge].op == Op::Select)..];
                let mut origins = inputs.iter().filter_map(|&input| {
                    let root = strip_offsets(f, input).unwrap_or(merge);
                    let is_merge = matches!(f[root].op, Op::Phi | Op::Select);
                    let is_lost = root == merge && strip_offsets(f, input).is_none();
                    if is_merge && !is_lost {
                        self.entries[root].origin.some().filter(|_| root != merge)
                    } else {
                        Some(root)
                    }
                });
                let first = origins.next().unwrap_or(merge);
                let new = if origins.all(|origin| origin == first) { first } else { merge };
                self.entries[merge].origin = new;
                changed |= new != old;
            }
            if !changed {
                return;
            }
        }
        self.merges.iter().for_each(|&merge| self.entries[merge].origin = merge);
    }

    fn leak(&mut self, f: &Function, flow: &Flow, mut pointer: Value, at: Value) {
        while f[pointer].op == Op::PtrAdd {
            pointer = f[pointer].args[0];
        }
        let object = self.entries[pointer].origin.some().unwrap_or(pointer);
        if object == self.excused {
            return;
        }
        let time = self.time_outside_loops(f, flow, at, f.block_of(object));
        let is_local = |value: Value| self.is_object(f, value) && f[value].op != Op::Param;
        let holder =
            (f[at].op == Op::Store && f[at].flags.is_plain_access()).then(|| self.origin(f, f[at].args[0])).flatten();
        match holder.filter(|&holder| is_local(holder) && is_local(object)) {
            Some(holder) => self.holdings.push(Holding { holder, held: object, store: at }),
            None => self.entries[object].published_at = self.entries[object].published_at.min(time),
        }
        self.entries[object].escapes_at = self.entries[object].escapes_at.min(time);
        self.causes.push((object, at));
    }

    /// The time of `at`, or else of the start of the outermost loop around it that does not contain `home`.
    pub(super) fn time_outside_loops(&self, f: &Function, flow: &Flow, at: Value, home: Option<Block>) -> u32 {
        let mut time = if flow.loops.is_reducible() { self.entries[at].time } else { 0 };
        let mut around = f.block_of(at).and_then(|block| flow.loops.innermost(block));
        while let Some(id) = around.filter(|&id| home.is_none_or(|home| !flow.loops.contains(id, home))) {
            time = time.min(self.block_times[flow.loops.header(id)]);
            around = flow.loops.parent(id);
        }
        time
    }

    /// Whether the instruction `at` can reach the object only through the pointers that it is given.
    #[inline]
    pub fn is_unpublished_at(&self, object: Value, at: Value) -> bool {
        self.entries.get(object).is_some_and(|object| self.entry(at).time < object.published_at)
    }

    #[inline]
    fn entry(&self, value: Value) -> &Entry {
        self.entries.get(value).unwrap_or(&BLANK)
    }

    /// The value that `pointer` is derived from by offsets and merges, or `None` if it could be any.
    #[inline]
    pub fn origin(&self, f: &Function, pointer: Value) -> Option<Value> {
        let root = strip_offsets(f, pointer)?;
        match f[root].op {
            Op::Phi | Op::Select => {
                let origin = self.entry(root).origin.some()?;
                // The origin may have been replaced, by something derived from another.
                Some(origin).filter(|&origin| f[origin].op != Op::Nop)
            }
            _ => Some(root),
        }
    }

    /// Whether an origin is an object that no other origin points into, until it escapes.
    #[inline]
    pub fn is_object(&self, f: &Function, origin: Value) -> bool {
        f[origin].op == Op::Slot || self.entry(origin).is_object
    }

    /// Whether the object's address has stayed within the function up to and including the instruction `at`.
    #[inline]
    pub fn is_private_at(&self, object: Value, at: Value) -> bool {
        self.entries.get(object).is_some_and(|object| self.entry(at).time < object.escapes_at)
    }

    #[inline]
    pub fn never_escapes(&self, object: Value) -> bool {
        self.entries.get(object).is_some_and(|object| object.escapes_at == NEVER)
    }
}

#[inline]
fn strip_offsets(f: &Function, pointer: Value) -> Option<Value> {
    let mut pointer = f.resolve(pointer);
    for _ in 0..MAX_STEPS {
        if f[pointer].op != Op::PtrAdd {
            return Some(pointer);
        }
        pointer = f.arg(pointer, 0);
    }
    None
}
