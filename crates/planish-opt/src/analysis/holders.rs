//! Follows the addresses that are stored in local objects.
//!
//! Storing an address lets loaded pointers alias its object, but code elsewhere can reach the object only once the
//! holder escapes, or something that was read from the holder does. Only then is the object *published*.

use planish_ir::{Function, Op, ParamFlags, Value};
use rustc_hash::FxHashMap;

use super::escape::{Escapes, NEVER};
use super::{Call, Flow, split_offset};
use crate::context::Context;

/// How many holders deep a publication is passed on. If that does not settle, all that is held is published.
const MAX_ROUNDS: usize = 6;
const MAX_STEPS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Holder {
    /// When an address that it holds first gets out, other than with the holder itself.
    pub contents_at: u32,
    /// One bit for each 8 bytes that may have an address. The last bit stands for all the rest.
    words: u64,
    /// Whether memory is read through an address that it holds, which may give out what that memory holds.
    is_read_through: bool,
}

/// A store of the address of one local object in another.
#[derive(Clone, Copy)]
pub(super) struct Holding {
    pub holder: Value,
    pub held: Value,
    pub store: Value,
}

pub(super) type Holders = FxHashMap<Value, Holder>;

/// The words of its object that an access may touch.
fn words(f: &Function, access: Value, object: Value, size: u32) -> u64 {
    match split_offset(f, f[access].args[0]) {
        (base, offset @ 0..) if base == object && size > 0 => {
            let [first, last] = [offset as u64, offset as u64 + u64::from(size) - 1].map(|at| (at / 8).min(63));
            (u64::MAX << first) & (u64::MAX >> (63 - last))
        }
        _ => u64::MAX,
    }
}

impl Escapes {
    pub(super) fn follow_contents(&mut self, cx: Context, f: &Function, flow: &Flow) {
        let blank = Holder { contents_at: NEVER, words: 0, is_read_through: false };
        for &Holding { holder, store, .. } in &self.holdings {
            self.holders.entry(holder).or_insert(blank).words |=
                words(f, store, holder, f.ty(f[store].args[1]).bytes());
        }
        if self.follows_parameters {
            let pointers = f.params.iter().filter(|&&param| f.ty(param).is_pointer());
            self.holders.extend(pointers.map(|&param| (param, Holder { words: u64::MAX, ..blank })));
        }
        if self.holders.is_empty() {
            return;
        }
        for user in flow.cfg.order().iter().flat_map(|&block| f.insts(block)) {
            for (position, &operand) in f.operands(user).iter().enumerate() {
                if f.ty(operand).is_pointer() && !matches!(f[user].op, Op::ICmp | Op::LifetimeStart | Op::LifetimeEnd) {
                    self.follow_use(cx, f, flow, user, position);
                }
            }
        }
        for round in 0..=MAX_ROUNDS {
            let mut changed = false;
            for Holding { holder, held, .. } in self.holdings.clone() {
                let Holder { contents_at, is_read_through, .. } = self.holders[&holder];
                let time = if round == MAX_ROUNDS { 0 } else { contents_at.min(self.entries[holder].published_at) };
                let entry = &mut self.entries[held];
                let (shared_at, time) = (entry.escapes_at, time.max(entry.escapes_at));
                changed |= time < entry.published_at;
                entry.published_at = entry.published_at.min(time);
                if let Some(inner) =
                    self.holders.get_mut(&held).filter(|inner| is_read_through && shared_at < inner.contents_at)
                {
                    (inner.contents_at, changed) = (shared_at, true);
                }
            }
            if !changed {
                break;
            }
        }
    }

    fn follow_use(&mut self, cx: Context, f: &Function, flow: &Flow, user: Value, position: usize) {
        let (inst, pointer) = (&f[user], f.operands(user)[position]);
        if inst.op == Op::PtrAdd
            && (0..MAX_STEPS).try_fold(user, |at, _| (f[at].op == Op::PtrAdd).then(|| f[at].args[0])).is_none()
        {
            return;
        }
        let Some(origin) = self.origin(f, pointer) else { return };
        let source = (f[origin].op == Op::Load).then(|| self.origin(f, f[origin].args[0])).flatten();
        let Some(holder) = Some(source.unwrap_or(origin)).filter(|holder| self.holders.contains_key(holder)) else {
            return;
        };
        let promised = (inst.op.is_call() && position > 0).then(|| Call::of(cx, f, user).argument(position - 1));
        let has = |flags: ParamFlags| promised.is_some_and(|promised| promised.contains(flags));
        let is_kept_apart = matches!(inst.op, Op::Phi | Op::Select) && self.origin(f, user) == Some(origin);
        let only_writes = is_kept_apart
            || has(ParamFlags::NO_READ)
            || (position == 0 && matches!(inst.op, Op::Store | Op::MemSet | Op::MemCopy | Op::MemMove));
        let (gets_out, reads_through) = if source.is_some() {
            let is_access = inst.op == Op::Load
                || matches!(inst.op, Op::MemCopy | Op::MemMove)
                || (only_writes && promised.is_none());
            (
                !is_access && !has(ParamFlags::NO_RETAIN | ParamFlags::NO_RETURN),
                !only_writes && !has(ParamFlags::HIDES_CONTENTS),
            )
        } else {
            match inst.op {
                _ if only_writes => (false, false),
                // A store of the holder's own address is an escape, or a holding.
                Op::Store => (false, false),
                Op::Load => (
                    !inst.ty.is_pointer() && self.holders[&holder].words & words(f, user, holder, inst.ty.bytes()) != 0,
                    false,
                ),
                _ => (!has(ParamFlags::HIDES_CONTENTS), true),
            }
        };
        // What it holds may be older than the holder, so a loop around the use counts wherever the holder is made.
        let time = if gets_out { self.time_outside_loops(f, flow, user, None) } else { NEVER };
        self.holders.entry(holder).and_modify(|holder| {
            holder.contents_at = holder.contents_at.min(time);
            holder.is_read_through |= reads_through;
        });
    }
}
