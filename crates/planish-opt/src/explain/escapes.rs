//! Says which escapes cost something. The cost is measured: the function is optimized again as if the object had not
//! escaped, and the two results are compared.

use std::sync::{Mutex, PoisonError};

use planish_ir::{Flags, Function, Op, ParamFlags, Result, SymbolId, Value};

use super::{Note, RemarkKind, names, remark};
use crate::analysis::{Call, Flow, MemoryGraph, size_of_inst};
use crate::context::Context;
use crate::memory::heap;

/// How many instructions may be optimized again for one function.
const BUDGET: usize = 2_000_000;
/// How many times more an instruction counts for each loop around it.
const LOOP_WEIGHT: u64 = 8;

/// The inlined functions that built their result directly in a caller's slot. A slot's flags are a position here,
/// counted from 1.
#[derive(Default)]
pub struct Elisions(Mutex<Vec<SymbolId>>);

impl Elisions {
    pub fn note(&self, f: &mut Function, slot: Value, callee: SymbolId) {
        let mut callees = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let position = callees.iter().position(|&known| known == callee).unwrap_or(callees.len());
        if position == callees.len() {
            callees.push(callee);
        }
        f[slot].flags = Flags::from_bits_retain(u16::try_from(position + 1).unwrap_or(0));
    }

    fn of(&self, f: &Function, slot: Value) -> Option<SymbolId> {
        let position = usize::from(f[slot].flags.bits()).checked_sub(1).filter(|_| f[slot].op == Op::Slot)?;
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(position).copied()
    }
}

const COUNTED: [&str; 5] = ["load", "store", "branch", "call", "allocation"];

/// For each of `COUNTED`, how many there are and how many loops are around them; and the weighted size of everything.
fn measure(cx: Context, f: &Function) -> ([[u64; 2]; 5], u64) {
    let (mut flow, mut counts, mut total) = (Flow::default(), [[0; 2]; 5], 0);
    let flow = flow.update_loops(f);
    for &block in flow.cfg.order() {
        for value in f.insts(block) {
            total += u64::from(size_of_inst(f, value)) * LOOP_WEIGHT.pow(flow.loops.depth(block).min(4));
            let [count, depth] = &mut counts[match f[value].op {
                Op::Load => 0,
                Op::Store | Op::MemCopy | Op::MemSet => 1,
                Op::Branch | Op::Switch => 2,
                op if op.is_call() => 3 + usize::from(Call::of(cx, f, value).allocates()),
                _ => continue,
            }];
            (*count, *depth) = (*count + 1, *depth + u64::from(flow.loops.depth(block)));
        }
    }
    (counts, total)
}

/// Names the instructions of a kind that could have been removed, or else moved out of a loop.
fn loss(kind: &str, before: [u64; 2], after: [u64; 2]) -> Option<String> {
    let [removed, hoisted] = [0, 1].map(|index| before[index].saturating_sub(after[index]));
    let (count, place) = if removed > 0 { (removed, "") } else { (hoisted, " on each pass of a loop") };
    let plural = match (count, kind) {
        (1, _) => "",
        (_, "branch") => "es",
        _ => "s",
    };
    (count > 0).then(|| format!("{count} {kind}{plural}{place}"))
}

/// `optimize` improves a copy of the function on the assumption that an object, or none, does not escape.
pub fn report_escapes(
    cx: Context,
    f: &Function,
    mut optimize: impl FnMut(&mut Function, Value) -> Result<()>,
) -> Result<()> {
    let (mut flow, mut memory) = (Flow::default(), MemoryGraph::default());
    memory.compute(cx, f, flow.update_loops(f));
    let mut leaks = memory.aliases.leaks();
    leaks.retain(|leak| f[leak.0].op == Op::Slot || heap::allocation(cx, f, leak.0).is_some());
    // An object that is returned, or merged with another, is meant to outlive what can be seen here.
    let is_local =
        |group: &&[(Value, Value)]| group.iter().all(|leak| !matches!(f[leak.1].op, Op::Return | Op::Phi | Op::Select));
    let mut attempt = |object: Value| {
        let mut copy = f.clone();
        optimize(&mut copy, object).map(|()| measure(cx, &copy))
    };
    let mut baseline = None;
    for group in leaks.chunk_by(|a, b| a.0 == b.0).filter(is_local).take(BUDGET / f.value_count()) {
        let (object, is_stored) = (group[0].0, group.iter().any(|leak| f[leak.1].op == Op::Store));
        if f[object].op != Op::Slot && is_stored {
            continue;
        }
        let before = match baseline {
            Some(known) => known,
            None => *baseline.insert(attempt(Value::NONE)?),
        };
        let after = attempt(object)?;
        let lost: Vec<_> =
            (0..COUNTED.len()).filter_map(|kind| loss(COUNTED[kind], before.0[kind], after.0[kind])).collect();
        if let Some(sink) = cx.session.options.remarks.filter(|_| !lost.is_empty() && before.1 > after.1) {
            let mut remark = describe(cx, f, &memory, group);
            remark.notes.push(Note { place: None, text: format!("this costs {}", lost.join(", ")) });
            sink(super::Remark { cost: before.1 - after.1, ..remark });
        }
    }
    Ok(())
}

/// `leaks` are all those of one object, the first of which is explained.
fn describe(cx: Context, f: &Function, memory: &MemoryGraph, leaks: &[(Value, Value)]) -> super::Remark {
    let (module, (object, leak)) = (cx.module, leaks[0]);
    let is_object = |pointer: Value| {
        f.ty(pointer).is_pointer() && memory.aliases.object_of(f, pointer).origin.value() == Some(object)
    };
    let argument = |call: Value| {
        f[call].op.is_call().then(|| f.operands(call)[1..].iter().position(|&argument| is_object(argument))).flatten()
    };
    let return_slot = |call: Value| {
        Some(&Call::of(cx, f, argument(call).map(|_| call)?).site.params[argument(call)?])
            .filter(|param| param.flags.contains(ParamFlags::RETURN_SLOT))
    };
    let type_name = return_slot(leak)
        .and_then(|param| param.pointee.as_ref()?.name.as_deref())
        .map(crate::options::source_type_name);
    let variables = names::variables(module, f, object, f[object].op == Op::Slot);
    let subject = match (variables.first(), type_name, heap::allocation(cx, f, object)) {
        (Some(variable), _, Some(_)) => format!("the allocation `{}`", variable.name),
        (Some(variable), ..) => format!("`{}`", variable.name),
        (_, _, Some((size, _))) => format!("an allocation of {size} bytes"),
        (_, Some(name), _) => format!("a local `{name}`"),
        _ => format!("a local of {} bytes", f[object].word()),
    };
    let callee = f[leak].op.is_call().then(|| f.callee(leak)).flatten();
    let target =
        callee.map_or("an indirect call".to_owned(), |callee| format!("`{}`", names::brief(&module[callee].name)));
    let is_visible = callee.is_some_and(|callee| module[callee].is_defined() && module[callee].linkage.is_exact());
    let is_shared = callee.is_some_and(|callee| module[callee].is_defined()) && !is_visible;
    let doubt = match (is_visible, is_shared) {
        (true, _) => "which keeps it or passes it on",
        (_, true) => "which is not inlined, and whose copy here the linker may replace",
        _ => "which may keep it",
    };
    let cause = match (f[leak].op, argument(leak)) {
        _ if return_slot(leak).is_some() => format!("its address is the return slot of {target}, {doubt}"),
        (_, Some(position)) => format!("its address is argument {} of {target}, {doubt}", position + 1),
        (Op::PtrToInt, _) => "its address is converted to an integer".to_owned(),
        _ => match memory.aliases.object_of(f, f[leak].args[0]).origin {
            crate::analysis::Root::Symbol(global) => {
                format!("its address is stored in `{}`", names::brief(&module[global].name))
            }
            crate::analysis::Root::Value(holder) if holder == object => {
                "it holds its own address, as a container with inline storage does".to_owned()
            }
            crate::analysis::Root::Value(holder) if f[holder].op == Op::Slot => {
                let name = names::variables(module, f, holder, true)
                    .first()
                    .map_or("another local".to_owned(), |variable| format!("`{}`", variable.name));
                format!("its address is stored in {name}, and may be read from there")
            }
            _ => "its address is stored in memory that other code may read".to_owned(),
        },
    };
    // An address in a local object is published by what lets that object out.
    let holder =
        (f[leak].op == Op::Store).then(|| memory.aliases.object_of(f, f[leak].args[0]).origin.value()).flatten();
    let onward = holder.filter(|&holder| f[holder].op == Op::Slot).and_then(|holder| {
        let mut calls = memory.aliases.leaks().into_iter().filter(|it| it.0 == holder && f[it.1].op.is_call());
        let call = calls.next()?.1;
        let name =
            f.callee(call).map_or("an indirect call".to_owned(), |it| format!("`{}`", names::brief(&module[it].name)));
        Some(Note { place: names::place(module, f, f[call].loc), text: format!("that object is given to {name}") })
    });
    let elider = cx.session.elisions.of(f, object).filter(|_| leaks.iter().all(|leak| return_slot(leak.1).is_some()));
    let place =
        variables.first().and_then(|variable| variable.place.clone()).or_else(|| names::place(module, f, f[leak].loc));
    let mut remark = remark(cx, f, RemarkKind::Escape, Note { place, text: format!("{subject} escapes") });
    remark.notes.push(Note { place: names::place(module, f, f[leak].loc), text: cause });
    let inlined = names::inlined_calls(module, f, f[leak].loc).into_iter();
    remark.notes.extend(
        inlined.map(|(name, place)| Note { place, text: format!("that is in `{name}`, which is inlined here") }),
    );
    remark.notes.extend(onward);
    if let Some(elider) = elider.map(|elider| names::brief(&module[elider].name)) {
        let twin = variables.get(1).map_or("its result".to_owned(), |variable| format!("`{}`", variable.name));
        remark.kind = RemarkKind::CopyElision;
        remark.summary.text = format!(
            "{subject} escapes only because copy elision in `{elider}` gave it the same address as {twin}, which is the return slot of {target}"
        );
        remark.fixes.push(format!(
            "in `{elider}`, return a named local with `std::move`, so that the two have their own addresses"
        ));
    }
    if is_shared {
        remark.fixes.push(format!("give {target} internal linkage, or link with -flto"));
    } else if callee.is_some() && !is_visible {
        remark
            .fixes
            .push(format!("let the compiler see the one definition of {target}, by compiling the two together"));
    }
    match type_name {
        Some(name) if is_visible || points_into_itself(name) => {}
        Some(name) => remark.fixes.push(format!(
            "if no function keeps the address of a `{name}` that it returns, pass --assume-unkept-return-slots={name}"
        )),
        None if argument(leak).is_some() => remark.fixes.push(
            "pass a copy, or if the callee does not keep the pointer, mark its parameter `__attribute__((noescape))`"
                .to_owned(),
        ),
        None => {}
    }
    remark
}

/// Whether values of a standard type are known to hold their own address.
fn points_into_itself(name: &str) -> bool {
    const KNOWN: [&str; 6] = ["string", "list", "map", "set", "stream", "buf"];
    name.starts_with("std::") && KNOWN.iter().any(|end| name.ends_with(end))
}
