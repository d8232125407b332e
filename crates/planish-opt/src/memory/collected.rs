//! Turns the objects of `gc.alloc` into values. One that escapes only on some paths is allocated on those paths.
//!
//! Its fields go to slots, one each, that promotion removes at once. A collector never sees a pointer to the stack.

use planish_ir::{Align, Block, Builder, Function, IdSet, Op, Type, Value};
use rustc_hash::FxHashMap;

use crate::analysis::{Flow, split_offset};
use crate::context::Context;
use crate::edit::Edit;
use crate::explain;
use crate::program::library::Routine;

const MAX_FIELDS: usize = 16;
/// How many blocks to search for a way back from an escape to the object's other uses.
const MAX_SEARCH: usize = 256;

/// An operand that is a constant offset into an object.
#[derive(Clone, Copy)]
struct Use {
    user: Value,
    position: usize,
    offset: i64,
    /// What it loads or stores there. Any other use is an escape.
    field: Option<Type>,
}

/// Returns whether there are slots to promote.
pub fn run(cx: Context, f: &mut Function, flow: &mut Flow) -> bool {
    let is_allocation = |&call: &Value| {
        let routine = (f[call].op == Op::Call).then(|| *cx.session.routines.get(f.callee(call)?)?).flatten();
        routine == Some(Routine::Collected) && f.operands(call).len() == 3 && f.ty(call).is_pointer()
    };
    let objects: Vec<Value> = f.values().filter(is_allocation).collect();
    if objects.is_empty() {
        return false;
    }
    let flow = flow.update_loops(f);
    let mut uses: FxHashMap<Value, Vec<Use>> = objects.iter().map(|&object| (object, Vec::new())).collect();
    for user in flow.cfg.order().iter().flat_map(|&block| f.insts(block)) {
        for (position, &operand) in f.operands(user).iter().enumerate() {
            let ((object, offset), inst) = (split_offset(f, operand), &f[user]);
            let field = match (inst.op, position) {
                (Op::PtrAdd, 0) if split_offset(f, user).0 == object => continue,
                (Op::Load, 0) if inst.flags.is_plain_access() => Some(inst.ty),
                (Op::Store, 0) if inst.flags.is_plain_access() => Some(f.ty(inst.args[1])),
                _ => None,
            };
            uses.entry(object).and_modify(|all| all.push(Use { user, position, offset, field }));
        }
    }
    // The uses of an object that is stored in a changed one are stale, so it waits for the next round.
    let (mut stale, mut changed) = (IdSet::default(), false);
    for &object in objects.iter().rev() {
        if !stale.contains(object) && replace(cx, f, flow, object, &uses[&object]).is_some() {
            let stored = uses[&object].iter().filter(|it| f[it.user].op == Op::Store);
            stored.for_each(|it| _ = stale.insert(split_offset(f, f[it.user].args[1]).0));
            changed = true;
        }
    }
    changed
}

/// Whether a block that `start` does not dominate, but uses the object, can follow `start` before `home` does.
fn leads_back(f: &Function, flow: &Flow, start: Block, home: Block, early: &[Use]) -> bool {
    let (mut seen, mut pending) = (vec![home], Vec::from_iter(f.successors(start)));
    while let Some(block) = pending.pop() {
        if !seen.contains(&block) {
            if block == start || seen.len() > MAX_SEARCH || early.iter().any(|it| f.block_of(it.user) == Some(block)) {
                return true;
            }
            seen.push(block);
            pending.extend(f.successors(block));
        }
    }
    !flow.loops.is_reducible()
}

fn replace(cx: Context, f: &mut Function, flow: &Flow, object: Value, uses: &[Use]) -> Option<()> {
    let (home, header) = (f.block_of(object)?, f.resolve(f.operands(object)[2]));
    let (size, dominators) = (i64::try_from(f.as_word(f.operands(object)[1])?).ok()?, &flow.dominators);
    let block_of = |it: &Use| {
        if f[it.user].op == Op::Phi { f.phi_blocks(it.user)[it.position] } else { f.block_of(it.user).unwrap_or(home) }
    };
    let escape = uses.iter().filter(|it| it.field.is_none()).map(block_of).reduce(|a, b| dominators.common(a, b));
    let (late, early): (Vec<Use>, Vec<Use>) =
        uses.iter().partition(|it| escape.is_some_and(|escape| dominators.dominates(escape, block_of(it))));
    if escape.is_some_and(|escape| escape == home || leads_back(f, flow, escape, home, &early)) {
        return None;
    }
    let mut fields: Vec<(i64, Type)> = early.iter().filter_map(|it| Some((it.offset, it.field?))).collect();
    fields.sort_unstable_by_key(|field| field.0);
    fields.dedup();
    let end = |field: &(i64, Type)| field.0.saturating_add(field.1.bytes().into());
    let is_inside = |field: &(i64, Type)| {
        (field.0 >= f.ty(header).bytes().into() || *field == (0, f.ty(header))) && end(field) <= size
    };
    let are_apart = fields.windows(2).all(|pair| end(&pair[0]) <= pair[1].0);
    (fields.len() <= MAX_FIELDS && are_apart && fields.iter().all(is_inside) && cx.spend()).then_some(())?;
    let outcome = if escape.is_some() {
        "is allocated only on the path where it escapes"
    } else {
        "does not escape, and is values instead"
    };
    explain::moved(cx, f, object, format_args!("a collected object of {size} bytes {outcome}"));

    let mut slots = Vec::new();
    for &(offset, ty) in &fields {
        let mut builder = Builder::before(cx.module, f, object);
        let (slot, initial) =
            (builder.function.add_slot(cx.module.ptr_type(), ty.bytes().into(), Align::ONE), builder.int(ty, 0));
        builder.store(slot, if offset == 0 { header } else { initial }, Align::ONE);
        slots.push(slot);
    }
    let mut written = Vec::new();
    for it in early {
        let index = fields.partition_point(|field| field.0 < it.offset);
        written.extend((f[it.user].op == Op::Store).then_some((index, f[it.user].align())));
        (f[it.user].args[0], f[it.user].aux) = (slots[index], 0);
    }
    let Some(escape) = escape else {
        f.discard(object);
        return Some(());
    };
    let start = f.body_start(escape);
    f.move_before(object, start);
    written.sort_unstable();
    written.dedup_by_key(|field| field.0);
    for (index, align) in written {
        let mut builder = Builder::before(cx.module, f, start);
        let (value, address) =
            (builder.load(fields[index].1, slots[index], Align::ONE), builder.offset(object, fields[index].0));
        builder.store(address, value, align);
    }
    for it in late {
        let at = if f[it.user].op == Op::Phi { f.terminator(f.phi_blocks(it.user)[it.position]) } else { it.user };
        f.operands_mut(it.user)[it.position] = Builder::before(cx.module, f, at).offset(object, it.offset);
    }
    Some(())
}
