//! Turns the objects of `gc.alloc` into values. One that escapes only on some paths is allocated on those paths.
//!
//! Its fields go to slots, one each, that promotion removes at once. A collector never sees a pointer to the stack.

use planish_ir::{Align, Builder, Function, IdSet, Op, Type, Value};

use super::paths::{Division, Use, divide, uses_of};
use crate::analysis::{Flow, split_offset};
use crate::context::Context;
use crate::edit::Edit;
use crate::explain;
use crate::program::library::Routine;

const MAX_FIELDS: usize = 16;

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
    let uses = uses_of(f, flow, &objects);
    // The uses of an object that is stored in a changed one are stale, so it waits for the next round.
    let (mut stale, mut changed) = (IdSet::default(), false);
    for &object in objects.iter().rev() {
        if !stale.contains(object) && replace(cx, f, flow, object, &uses[&object]).is_some() {
            let stored = uses[&object].iter().filter(|it| f[it.user].op == Op::Store);
            stale.extend(stored.map(|it| split_offset(f, f[it.user].args[1]).0));
            changed = true;
        }
    }
    changed
}

fn replace(cx: Context, f: &mut Function, flow: &Flow, object: Value, uses: &[Use]) -> Option<()> {
    let (size, header) = (i64::try_from(f.as_word(f.operands(object)[1])?).ok()?, f.resolve(f.operands(object)[2]));
    let Division { escape, late, early } = divide(f, flow, object, uses, |it| it.field.is_none())?;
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
    late.into_iter().for_each(|it| it.redirect(cx.module, f, object));
    Some(())
}
