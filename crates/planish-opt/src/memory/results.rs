//! Builds a value where it is wanted, rather than in a temporary that is then copied there.

use planish_ir::{AccessId, Align, Block, Builder, Function, IdSet, Op, ParamFlags, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{Aliases, Flow, MemoryGraph, Root, always_continues, dereferenceable, split_offset};
use crate::context::Context;
use crate::edit::Edit;
use crate::sweep::Uses;

/// How far back from a copy its temporary may first be used.
const MAX_DISTANCE: usize = 64;

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph, uses: &Uses) -> bool {
    let is_whole_slot = |copy: Value| {
        f[f[copy].args[1]].op == Op::Slot && f.as_word(f[copy].args[2]) == Some(f[f[copy].args[1]].word())
    };
    let mut copies: Vec<Value> = f
        .values()
        .filter(|&value| f[value].op == Op::MemCopy && f[value].flags.is_plain_access() && is_whole_slot(value))
        .collect();
    if copies.is_empty() {
        return false;
    }
    let flow = flow.update_loops(f);
    memory.compute(cx, f, flow);
    let start_of =
        |value: Value| (f[value].op == Op::LifetimeStart).then(|| Some((f[value].args[0], f.block_of(value)?)))?;
    let starts: FxHashMap<Value, Block> = f.values().filter_map(start_of).collect();
    copies.retain(|&copy| has_fresh_source(f, flow, &starts, copy));
    // The counts of uses are no longer right for an object once it has taken part.
    let (mut touched, mut changed) = (IdSet::default(), false);
    for copy in copies {
        let ends = [split_offset(f, f[copy].args[0]).0, split_offset(f, f[copy].args[1]).0];
        if !ends.iter().any(|&end| touched.contains(end)) && redirect(cx, f, &memory.aliases, uses, copy).is_some() {
            touched.extend(ends);
            changed = true;
        }
    }
    changed
}

/// Whether the source cannot still hold what it held when the copy last ran. `starts` has where each slot's life does.
fn has_fresh_source(f: &Function, flow: &Flow, starts: &FxHashMap<Value, Block>, copy: Value) -> bool {
    let (block, loops) = (f.block_of(copy).unwrap_or_default(), &flow.loops);
    let renews = |&start: &Block| {
        start == block
            || loops.is_reducible()
                && loops.innermost(start) == loops.innermost(block)
                && flow.dominators.dominates(start, block)
    };
    (loops.is_reducible() && loops.innermost(block).is_none()) || starts.get(&f[copy].args[1]).is_some_and(renews)
}

/// The instructions from the first use of the copy's source up to the copy, if they have all its other uses.
fn stretch_of_uses(f: &Function, uses: &Uses, copy: Value) -> Option<Vec<Value>> {
    let temporary = f[copy].args[1];
    let before = std::iter::successors(f.previous(copy), |&value| f.previous(value)).take(MAX_DISTANCE);
    let mut stretch: Vec<Value> =
        before.take_while(|&value| !matches!(f[value].op, Op::Phi | Op::LandingPad)).collect();
    stretch.truncate(
        stretch
            .iter()
            .rposition(|&value| f[value].op != Op::LifetimeStart && f.operands(value).contains(&temporary))?
            + 1,
    );
    stretch.reverse();
    let (mut derived, mut outstanding) = (vec![temporary], uses[temporary] - 1);
    for &value in &stretch {
        let count = f.operands(value).iter().filter(|operand| derived.contains(operand)).count() as u32;
        match f[value].op {
            _ if count == 0 => continue,
            Op::LifetimeStart | Op::LifetimeEnd | Op::Select | Op::ICmp => return None,
            Op::PtrAdd => {
                derived.push(value);
                outstanding += uses.get(value)?;
            }
            _ => {}
        }
        outstanding = outstanding.checked_sub(count)?;
    }
    (outstanding == 0).then_some(stretch)
}

/// Uses the copy's target for its source, if all uses of the source come just before it and none touch the target.
fn redirect(cx: Context, f: &mut Function, aliases: &Aliases, uses: &Uses, copy: Value) -> Option<()> {
    let [address, temporary, _] = f[copy].args;
    let ((object, offset), target) = (split_offset(f, address), aliases.target_of(f, copy));
    let is_slot = f[object].op == Op::Slot;
    let promised = |flags| f[object].op == Op::Param && cx.param(f, object).flags.contains(flags);
    let is_writable = is_slot
        || promised(ParamFlags::NO_ALIAS | ParamFlags::WRITABLE)
        || promised(ParamFlags::NO_ALIAS | ParamFlags::RETURN_SLOT);
    let fits = dereferenceable(cx, f, address, target.size, if is_slot { Align::ONE } else { f[temporary].align() });
    (is_writable
        && fits
        && object != temporary
        && aliases.never_escapes(temporary)
        && Align::of(offset as u64) >= f[temporary].align())
    .then_some(())?;
    let (stretch, mut start) = (stretch_of_uses(f, uses, copy)?, None);
    for &value in &stretch {
        if f[value].op == Op::LifetimeStart && f[value].args[0] == object && start.is_none() {
            start = Some(value);
            continue;
        }
        // Unwinding would show the caller a target that is half written.
        let may_show = !is_slot && !always_continues(cx, f, value) && !promised(ParamFlags::DEAD_ON_UNWIND);
        let is_passed =
            f[value].op.is_call() && f.operands(value).iter().any(|&argument| split_offset(f, argument).0 == object);
        if may_show || is_passed || aliases.may_read(cx, f, value, &target) || aliases.may_write(cx, f, value, &target)
        {
            return None;
        }
    }
    // Moving the start of the target's life would cut short what the rest of it holds.
    let is_whole = is_slot && f[object].word() == target.size;
    ((start.is_none() || is_whole) && cx.spend()).then_some(())?;
    start.into_iter().for_each(|start| f.move_before(start, stretch[0]));
    if is_slot {
        f[object].aux = f[object].aux.max(f[temporary].aux);
    }
    let address = Builder::before(cx.module, f, stretch[0]).offset(object, offset);
    for &value in &stretch {
        // Only the copy let the target be read as another type than its source was written as.
        if matches!(f[value].op, Op::Load | Op::Store) && aliases.target_of(f, value).origin == Root::Value(temporary) {
            f[value] = f[value].with_payload(AccessId::NONE.0);
        }
    }
    for value in stretch {
        f.operands_mut(value)
            .iter_mut()
            .filter(|operand| **operand == temporary)
            .for_each(|operand| *operand = address);
    }
    f.remove(copy);
    Some(())
}
