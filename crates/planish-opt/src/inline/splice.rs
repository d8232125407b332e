//! Puts a copy of a callee in the place of a call.

use planish_ir::{Block, Builder, FnFlags, Function, Id, Inst, Op, ParamFlags, Tail, Type, Value};
use smallvec::SmallVec;

use crate::analysis::Call;
use crate::compact::Copier;
use crate::context::Context;
use crate::edit::{Cursor, Edit};

type Values = SmallVec<Value, 8>;

pub fn inline(cx: Context, f: &mut Function, call: Value, callee: &Function, copier: &mut Copier) {
    let closes_cycle = |block: Block| callee.successors(block).any(|target| target <= block);
    f.may_spin |= cx.must_progress(f) && !cx.must_progress(callee) && callee.blocks().any(closes_cycle);
    let first_value = f.value_count();
    let arguments = pass_arguments(cx, f, call, callee);
    let (inst, head) = (f[call], f.block_of(call).unwrap_or_default());
    let after =
        if inst.op == Op::Invoke { f.edges(head)[0].target } else { f.split_block(f.next(call).unwrap_or(call)) };
    let pad = (inst.op == Op::Invoke).then(|| f.edges(head)[1].target);
    let translate = f.debug.inline(&callee.debug, inst.loc);
    copier.copy(callee, callee.blocks(), f, &arguments, translate);
    f.debug.adopt_values(&callee.debug.values, callee, |value| copier.values[value], translate);

    let (mut returns, mut resumes, mut calls, mut pads) = (Values::new(), Values::new(), Values::new(), Values::new());
    let (mut slots, mut marked, mut has_dynamic_frame) = (Values::new(), Values::new(), false);
    for value in (first_value..f.value_count()).map(Value::new) {
        match f[value].op {
            Op::Slot => slots.push(value),
            Op::LifetimeStart => marked.push(f[value].args[0]),
            Op::DynamicAlloca => has_dynamic_frame = true,
            Op::Return => returns.push(value),
            Op::Resume => resumes.push(value),
            Op::LandingPad => pads.push(value),
            Op::Call => {
                // What was not the callee's own frame may be the caller's.
                if matches!(f[value].tail(), Tail::May | Tail::Must) {
                    f[value].aux = Tail::No as u8;
                }
                if pad.is_some() && !Call::of(cx, f, value).flags.contains(FnFlags::NO_UNWIND) {
                    calls.push(value);
                }
            }
            _ => {}
        }
    }
    prepend_deopt_state(cx, f, call, first_value);
    marked.sort_unstable();
    slots.retain(|slot| marked.binary_search(slot).is_err());
    bound_frame(cx, f, call, &slots, &returns, has_dynamic_frame);
    if let Some(pad) = pad {
        for &inner in calls.iter().rev() {
            let block = f.block_of(inner).unwrap_or_default();
            let rest = f.split_block(f.next(inner).unwrap_or(inner));
            (f[inner].op, f[inner].aux) = (Op::Invoke, Tail::No as u8);
            f.set_edges(block, [rest, pad]);
            f.copy_incoming(pad, head, block);
        }
        add_clauses(f, pad, &pads);
        forward_resumes(f, head, pad, &resumes);
        f.drop_incoming(pad, head);
    }
    pass_results(f, call, after, &returns);
    f.push_jump(head, copier.blocks[Function::ENTRY]);
}

/// A frame that is rebuilt from the callee's state needs the caller's below it.
fn prepend_deopt_state(cx: Context, f: &mut Function, call: Value, first_copied: usize) {
    let outer = &cx.module.signatures[f[call].signature()];
    let state = Values::from(&f.operands(call)[1 + outer.arguments().len()..]);
    for inner in (first_copied..f.value_count()).map(Value::new).filter(|_| !state.is_empty()) {
        if f.site(cx.module, inner).is_some_and(|site| site.has_deopt) {
            let (signature, mut operands) = (&cx.module.signatures[f[inner].signature()], f.operands(inner).to_vec());
            operands.splice(1 + signature.arguments().len()..1 + signature.arguments().len(), state.iter().copied());
            let merged = cx.module.signatures.intern(&signature.with_outer_deopt(outer));
            f[inner].args = f.list_inst(f[inner].op, f[inner].ty, &operands).with_payload(merged.0).args;
        }
    }
}

/// The callee's view of the arguments: its own copy of each that is passed by value.
fn pass_arguments(cx: Context, f: &mut Function, call: Value, callee: &Function) -> Values {
    let mut arguments = Values::from(&f.operands(call)[1..]);
    for (argument, param) in arguments.iter_mut().zip(&cx.signature(callee).params) {
        if param.flags.contains(ParamFlags::RETURN_SLOT)
            && cx.session.options.remarks.is_some()
            && f[f.resolve(*argument)].op == Op::Slot
        {
            cx.session.elisions.note(f, f.resolve(*argument), callee.symbol);
        }
        if let Some(pointee) = param.pointee.as_ref().filter(|_| param.flags.contains(ParamFlags::BY_VALUE)) {
            let copy = f.add_slot(param.ty, pointee.size, pointee.align.max(param.align));
            let mut builder = Builder::before(cx.module, f, call);
            let size = builder.int(cx.module.size_type(), pointee.size as i64);
            builder.add(Inst::new(Op::LifetimeStart, Type::VOID, [copy]));
            builder.add(Inst::new(Op::MemCopy, Type::VOID, [copy, *argument, size]));
            *argument = copy;
        }
    }
    arguments
}

/// Makes the callee's slots, and what it allocates on the stack, last only as long as the call did.
fn bound_frame(
    cx: Context,
    f: &mut Function,
    call: Value,
    slots: &[Value],
    returns: &[Value],
    has_dynamic_frame: bool,
) {
    let mut builder = Builder::before(cx.module, f, call);
    slots.iter().for_each(|&slot| _ = builder.add(Inst::new(Op::LifetimeStart, Type::VOID, [slot])));
    let saved = has_dynamic_frame.then(|| builder.add(Inst::new(Op::StackSave, cx.module.ptr_type(), [])));
    for &end in returns {
        let mut builder = Builder::before(cx.module, f, end);
        slots.iter().for_each(|&slot| _ = builder.add(Inst::new(Op::LifetimeEnd, Type::VOID, [slot])));
        saved.into_iter().for_each(|saved| _ = builder.add(Inst::new(Op::StackRestore, Type::VOID, [saved])));
    }
}

fn pass_results(f: &mut Function, call: Value, after: Block, returns: &[Value]) {
    let mut results: SmallVec<(Value, usize), 2> = SmallVec::new();
    match f.ty(call) {
        Type::VOID => {}
        Type::TUPLE => results.extend(
            f.insts(after)
                .take_while(|&value| f[value].op == Op::Extract)
                .map(|value| (value, f[value].payload() as usize)),
        ),
        _ => results.push((call, 0)),
    }
    for (result, position) in results {
        let incoming: SmallVec<_, 4> =
            returns.iter().map(|&end| (f.block_of(end).unwrap_or_default(), f.operands(end)[position])).collect();
        let value = match incoming[..] {
            [] => f.poison(f.ty(result)),
            [(_, only)] => only,
            _ => {
                let phi = f.phi_inst(f.ty(result), incoming);
                f.insert_before(f.first(after).unwrap_or_default(), phi)
            }
        };
        f.replace(result, value);
    }
    if f[call].op != Op::Nop {
        f.remove(call);
    }
    returns.iter().for_each(|&end| f.set_jump(f.block_of(end).unwrap_or_default(), after));
}

/// What the callee does not catch, its landing pads must now catch for the caller.
fn add_clauses(f: &mut Function, pad: Block, inner_pads: &[Value]) {
    let outer = f.landing_pad(pad);
    for &inner in inner_pads {
        let mut clauses = Values::from(f.operands(inner));
        let has_filter = f.operands(outer).iter().chain(&clauses).any(|&clause| !f.ty(clause).is_pointer());
        for &clause in f.operands(outer) {
            if has_filter || !clauses.contains(&clause) {
                clauses.push(clause);
            }
        }
        let inst = f.list_inst(Op::LandingPad, Type::TUPLE, &clauses).with_aux(f[inner].aux | f[outer].aux);
        f.overwrite(inner, inst);
    }
}

/// Makes the callee's resumes jump past the start of the caller's landing pad. What the start defines becomes phis.
fn forward_resumes(f: &mut Function, head: Block, pad: Block, resumes: &[Value]) {
    if resumes.is_empty() {
        return;
    }
    let body = f.split_block(f.body_start(pad));
    let mut cursor = Cursor::new(f, pad);
    while let Some(value) = cursor.next(f) {
        let inst = f[value];
        if inst.op == Op::LandingPad {
            continue;
        }
        let from_resume = |&resume: &Value| {
            let passed = if inst.op == Op::Phi {
                f.incoming_from(value, head).unwrap_or(value)
            } else {
                f[resume].args[inst.payload() as usize]
            };
            (f.block_of(resume).unwrap_or_default(), passed)
        };
        let mut incoming: SmallVec<_, 4> = resumes.iter().map(from_resume).collect();
        incoming.push((pad, f.insert_before(value, inst)));
        f[value] = f.phi_inst(inst.ty, incoming);
        f.move_before(value, f.first(body).unwrap_or_default());
    }
    f.push_jump(pad, body);
    resumes.iter().for_each(|&resume| f.set_jump(f.block_of(resume).unwrap_or_default(), body));
}
