//! Delays a heap allocation until the path on which it escapes, if the others free it. A slot stands in until then.

use planish_ir::{Align, Block, Builder, Edge, FnFlags, Function, Inst, IntCond, Op, Type, Value};

use super::heap::{MAX_FRAME_SIZE, allocation, is_small};
use super::paths::{Division, Use, divide, uses_of};
use crate::analysis::{Call, Flow, may_resume};
use crate::context::Context;
use crate::edit::Edit;
use crate::explain;

/// How many blocks may lie between the two places of an allocation that can throw.
const MAX_DISTANCE: usize = 8;

/// Delays one allocation at most, since that changes the control flow.
pub fn run(cx: Context, f: &mut Function, flow: &mut Flow) -> bool {
    let is_candidate = |object: Value| allocation(cx, f, object).is_some_and(|layout| is_small(&layout));
    let argument =
        |call: Value| f.operands(call).get(1).copied().filter(|&it| f[it].op == Op::Call && is_candidate(it));
    let calls = f.values().filter(|&value| f[value].op == Op::Call);
    let mut objects: Vec<_> =
        calls.filter_map(|call| argument(call).filter(|_| Call::of(cx, f, call).frees())).collect();
    if objects.is_empty() || may_resume(cx, f) {
        return false;
    }
    objects.sort_unstable();
    objects.dedup();
    let frame =
        f.values().filter(|&value| f[value].op == Op::Slot).map(|slot| f[slot].word()).fold(0, u64::saturating_add);
    let flow = flow.update_loops(f);
    let uses = uses_of(f, flow, &objects);
    objects.into_iter().any(|object| delay(cx, f, flow, object, &uses[&object], frame).is_some())
}

fn is_null_test(f: &Function, it: &Use) -> bool {
    let inst = &f[it.user];
    inst.op == Op::ICmp && inst.int_cond().is_equality() && it.offset == 0 && f.as_word(inst.args[1]) == Some(0)
}

/// Where the program goes if `test` finds null, if that only ends it and may be reached from anywhere.
fn failure(f: &Function, test: Value) -> Option<Block> {
    let block =
        f.block_of(test).filter(|&block| f.end_op(block) == Op::Branch && f.arg(f.terminator(block), 0) == test)?;
    let failure = f.edges(block)[usize::from(f[test].int_cond() == IntCond::Ne)].target;
    let stands_alone =
        |value: Value| f[value].op != Op::Phi && f.operands(value).iter().all(|&it| f[it].op.is_constant());
    (f.end_op(failure) == Op::Unreachable && f.insts(failure).all(stands_alone)).then_some(failure)
}

/// Whether only the object changes between its allocation and `escape`, so that a handler cannot tell the two apart.
fn is_quiet(f: &Function, flow: &Flow, object: Value, escape: Block, early: &[Use]) -> bool {
    let mut block = escape;
    for _ in 0..MAX_DISTANCE {
        let &[from] = flow.cfg.predecessors(block) else { return false };
        let is_own = |value: Value| early.iter().any(|it| it.user == value && it.position == 0);
        let is_seen =
            |value: Value| f[value].has_effect() && !matches!(f[value].op, Op::Jump | Op::Branch | Op::Switch);
        if f.insts_reversed(from).take_while(|&value| value != object).any(|value| is_seen(value) && !is_own(value)) {
            return false;
        } else if f.block_of(object) == Some(from) {
            return true;
        }
        block = from;
    }
    false
}

fn delay(cx: Context, f: &mut Function, flow: &Flow, object: Value, uses: &[Use], frame: u64) -> Option<()> {
    let (size, align) = allocation(cx, f, object).filter(|layout| frame.saturating_add(layout.0) <= MAX_FRAME_SIZE)?;
    let frees = |f: &Function, it: &Use| {
        f[it.user].op == Op::Call && (it.position, it.offset) == (1, 0) && Call::of(cx, f, it.user).frees()
    };
    let is_access = |it: &Use| it.field.is_some() || matches!(f[it.user].op, Op::MemCopy | Op::MemMove | Op::MemSet);
    let Division { escape, late, early } =
        divide(f, flow, object, uses, |it| !is_access(it) && !frees(f, it) && !is_null_test(f, it))?;
    let (escape, flags) = (escape?, Call::of(cx, f, object).flags);
    let on_null = match early.iter().find(|it| is_null_test(f, it)) {
        Some(test) => Some(failure(f, test.user)?),
        None => None,
    };
    let may_move = flags.contains(FnFlags::NO_UNWIND) || is_quiet(f, flow, object, escape, &early);
    (may_move && early.iter().any(|it| frees(f, it)) && cx.spend()).then_some(())?;
    explain::moved(cx, f, object, format_args!("{size} bytes are allocated only on the path where they escape"));

    let (slot, start) = (f.add_slot(f.ty(object), size, align), f.body_start(escape));
    super::heap::begin_life(cx, f, object, slot);
    for it in early {
        match frees(f, &it) {
            true => f.overwrite(it.user, Inst::new(Op::LifetimeEnd, Type::VOID, [slot])),
            false => it.redirect(cx.module, f, slot),
        }
    }
    f.move_before(object, start);
    let mut ir = Builder::before(cx.module, f, start);
    let length = ir.int(cx.module.size_type(), size as i64);
    let copy = ir.add(Inst::new(Op::MemCopy, Type::VOID, [object, slot, length]).with_aux(Align::ONE.0));
    ir.add(Inst::new(Op::LifetimeEnd, Type::VOID, [slot]));
    late.into_iter().for_each(|it| it.redirect(cx.module, f, object));
    if let Some(failure) = on_null {
        let rest = f.split_block(copy);
        let mut ir = Builder::at_end(cx.module, f, escape);
        let is_null = ir.icmp_int(IntCond::Eq, object, 0);
        ir.branch(is_null, Edge::from(failure), rest);
    }
    Some(())
}
