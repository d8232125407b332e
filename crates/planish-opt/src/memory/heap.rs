//! Moves small allocations that do not escape into slots, where promotion may then turn them into values.
//!
//! No phi merges such an object with another, so only the latest instance can be in use, and one slot serves a loop.

use planish_ir::{Align, Builder, FnFlags, Function, Inst, Op, ParamFlags, Tail, Type, Value};

use crate::analysis::{Call, Flow, MemoryGraph};
use crate::context::Context;
use crate::edit::Edit;
use crate::explain;
use crate::program::library::Routine;

const MAX_OBJECT_SIZE: u64 = 256;
/// No object is moved into a frame that would then be larger, so recursion stays about as deep as it could go.
pub const MAX_FRAME_SIZE: u64 = 1024;
/// What `malloc` and `new` guarantee.
const DEFAULT_ALIGN: Align = Align(4);

/// The size and alignment of what a call allocates, if they are constants.
pub fn allocation(cx: Context, f: &Function, call: Value) -> Option<(u64, Align)> {
    let routine =
        matches!(f[call].op, Op::Call | Op::Invoke).then(|| *cx.session.routines.get(f.callee(call)?)?)??;
    let argument = |position: usize| f.as_word(*f.operands(call).get(position + 1)?);
    let layout = match routine {
        Routine::New | Routine::Allocate => (argument(0)?, DEFAULT_ALIGN),
        Routine::AllocateArray => (argument(0)?.checked_mul(argument(1)?)?, DEFAULT_ALIGN),
        Routine::AllocateAligned => (argument(0)?, Align::of(argument(1)?)),
        _ => return None,
    };
    let site = Call::of(cx, f, call);
    (site.routine.is_some() && site.allocates() && f.ty(call) == cx.module.ptr_type()).then_some(layout)
}

pub fn is_small(&(size, align): &(u64, Align)) -> bool {
    (1..=MAX_OBJECT_SIZE).contains(&size) && align <= DEFAULT_ALIGN
}

/// Makes `slot` as new as the allocation `object`, just before that.
pub fn begin_life(cx: Context, f: &mut Function, object: Value, slot: Value) {
    let (inst, is_zeroed) = (f[slot], Call::of(cx, f, object).flags.contains(FnFlags::ALLOCATES_ZEROED));
    let mut builder = Builder::before(cx.module, f, object);
    builder.add(Inst::new(Op::LifetimeStart, Type::VOID, [slot]));
    if is_zeroed {
        let (zero, length) = (builder.int(Type::I8, 0), builder.int(cx.module.size_type(), inst.word() as i64));
        builder.add(Inst::new(Op::MemSet, Type::VOID, [slot, zero, length]).with_aux(inst.aux));
    }
}

pub fn run(cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph) -> bool {
    let mut objects: Vec<_> =
        f.values().filter_map(|call| Some((call, allocation(cx, f, call).filter(is_small)?))).collect();
    if objects.is_empty() {
        return false;
    }
    memory.compute(cx, f, flow.update_loops(f));
    let aliases = &memory.aliases;
    objects.retain(|&(object, _)| {
        aliases.local_object(f, &aliases.object_of(f, object)).is_some() && aliases.never_escapes(object)
    });
    let (mut frees, mut tail_calls, mut frame, mut kept) = (Vec::new(), Vec::new(), 0u64, Vec::new());
    for value in f.values().filter(|_| !objects.is_empty()) {
        frame = frame.saturating_add(if f[value].op == Op::Slot { f[value].word() } else { 0 });
        let arguments = if f[value].op.is_call() { &f.operands(value)[1..] } else { &[] };
        for (position, &argument) in arguments.iter().enumerate().filter(|(_, argument)| f.ty(**argument).is_pointer())
        {
            let Some(object) = aliases.local_object(f, &aliases.object_of(f, argument)) else { continue };
            let call = Call::of(cx, f, value);
            if call.frees() && position == 0 && f[value].op == Op::Call {
                frees.push((object, value));
            } else if f[value].tail() == Tail::Must
                || !call.flags.contains(FnFlags::NO_FREE)
                    && !call.argument(position).intersects(ParamFlags::NO_FREE | ParamFlags::NO_WRITE)
            {
                kept.push(object);
            } else if f[value].op == Op::Call && f[value].tail() == Tail::May {
                tail_calls.push((object, value));
            }
        }
    }
    kept.sort_unstable();
    let mut changed = false;
    for (object, (size, align)) in objects {
        if kept.binary_search(&object).is_ok() || frame.saturating_add(size) > MAX_FRAME_SIZE || !cx.spend() {
            continue;
        }
        explain::moved(
            cx,
            f,
            object,
            format_args!("{size} bytes from the heap do not escape, and are on the stack instead"),
        );
        let slot = f.add_slot(f.ty(object), size, align);
        begin_life(cx, f, object, slot);
        if f[object].op == Op::Invoke {
            f.invoke_to_call(f.block_of(object).unwrap_or_default());
        }
        f.replace(object, slot);
        for &(_, free) in frees.iter().filter(|free| free.0 == object) {
            f.overwrite(free, Inst::new(Op::LifetimeEnd, Type::VOID, [slot]));
        }
        for &(_, call) in tail_calls.iter().filter(|call| call.0 == object) {
            f[call].aux = Tail::No as u8;
        }
        (frame, changed) = (frame + size, true);
    }
    changed
}
