//! Infers what a function promises its callers, from its optimized body.

use planish_ir::{Flags, FnFlags, Function, Memory, Op, Ordering, ParamFlags, Signature, Value};

use crate::analysis::{Call, Flow, MemoryGraph, Root};
use crate::context::Context;

const ARGUMENTS: Memory = Memory::READ_ARGUMENTS.union(Memory::WRITE_ARGUMENTS);
const OTHER: Memory = Memory::READ_OTHER.union(Memory::WRITE_OTHER);
const ERRNO: Memory = Memory::READ_ERRNO.union(Memory::WRITE_ERRNO);

struct Inference<'a> {
    cx: Context<'a>,
    f: &'a Function,
    graph: &'a MemoryGraph,
    memory: Memory,
    /// The promises that nothing has broken yet.
    flags: FnFlags,
    params: Vec<ParamFlags>,
    returns_new: bool,
    /// Whether it, or something that it calls, may run for ever and do nothing.
    may_spin: bool,
}

/// The function's signature with what its body proves, if that is more and holds for whichever body runs.
pub fn infer(cx: Context, f: &Function, flow: &mut Flow, graph: &mut MemoryGraph) -> Option<Signature> {
    let declared = cx.module.is_final(f.symbol).then(|| cx.signature(f))?;
    let mut flags = FnFlags::NO_UNWIND | FnFlags::NO_RETURN | FnFlags::NO_FREE;
    flags.set(FnFlags::WILL_RETURN, !flow.has_cycle(f));
    graph.compute_with_parameters(cx, f, flow.update_loops(f));
    let lent = ParamFlags::NO_RETAIN | ParamFlags::NO_RETURN | ParamFlags::NO_WRITE | ParamFlags::NO_READ;
    let is_lent = |param: Value| f.ty(param).is_pointer() && graph.aliases.never_escapes(param);
    let params = f
        .params
        .iter()
        .map(|&param| {
            if is_lent(param) && graph.aliases.hides_contents(param) {
                lent | ParamFlags::HIDES_CONTENTS
            } else if is_lent(param) {
                lent
            } else {
                ParamFlags::empty()
            }
        })
        .collect();
    let mut inference =
        Inference { cx, f, graph, memory: Memory::empty(), flags, params, returns_new: true, may_spin: f.may_spin };
    for &block in flow.cfg.order() {
        f.insts(block).for_each(|value| inference.visit(value));
    }
    let mut signature = declared.clone();
    signature.memory &= inference.memory;
    signature.flags |= inference.flags;
    // Callers take a function that must progress and writes nothing to return.
    if inference.may_spin && !signature.memory.intersects(Memory::WRITE) {
        signature.flags -= FnFlags::MUST_PROGRESS;
    }
    for (param, flags) in signature.params.iter_mut().zip(inference.params) {
        if !param.flags.intersects(ParamFlags::WRITABLE | ParamFlags::NO_READ | ParamFlags::NO_WRITE) {
            param.flags |= flags;
        }
        param.flags |= flags & (ParamFlags::NO_CAPTURE | ParamFlags::HIDES_CONTENTS);
    }
    if let [result] = &mut signature.results[..]
        && result.ty.is_pointer()
        && inference.returns_new
    {
        result.flags |= ParamFlags::NO_ALIAS;
    }
    (signature != *declared).then_some(signature)
}

impl Inference<'_> {
    /// Notes an access through `pointer`. `how` has `Memory::READ`, `Memory::WRITE`, or both.
    fn touch(&mut self, pointer: Value, how: Memory) {
        let (aliases, f) = (&self.graph.aliases, self.f);
        let location = aliases.object_of(f, pointer);
        self.memory |= how
            & match location.origin {
                Root::Value(param) if f[param].op == Op::Param => {
                    let promises = &mut self.params[f[param].payload() as usize];
                    promises.set(
                        ParamFlags::NO_READ,
                        promises.contains(ParamFlags::NO_READ) && !how.intersects(Memory::READ),
                    );
                    promises.set(
                        ParamFlags::NO_WRITE,
                        promises.contains(ParamFlags::NO_WRITE) && !how.intersects(Memory::WRITE),
                    );
                    ARGUMENTS
                }
                Root::Value(slot) if matches!(f[slot].op, Op::Slot | Op::DynamicAlloca) => Memory::empty(),
                Root::Symbol(_) if aliases.is_constant(self.cx, f, &location) => Memory::empty(),
                Root::Symbol(_) => OTHER,
                _ => ARGUMENTS | OTHER | ERRNO,
            };
    }

    fn visit(&mut self, value: Value) {
        let (f, inst) = (self.f, &self.f[value]);
        match inst.op {
            Op::Load => self.touch(inst.args[0], Memory::READ),
            Op::Store | Op::MemSet => self.touch(inst.args[0], Memory::WRITE),
            Op::MemCopy | Op::MemMove => {
                self.touch(inst.args[0], Memory::WRITE);
                self.touch(inst.args[1], Memory::READ);
            }
            Op::AtomicRmw | Op::CompareExchange => self.touch(inst.args[0], Memory::all()),
            Op::Fence | Op::VaStart | Op::VaArg => self.memory = Memory::all(),
            Op::Call | Op::Invoke | Op::AsmGoto => self.visit_call(value),
            Op::Resume => self.flags -= FnFlags::NO_UNWIND,
            // The search for a handler passes by a pad that does not catch everything, even a cleanup that never resumes.
            Op::LandingPad if !f.stops_every_exception(value) => self.flags -= FnFlags::NO_UNWIND,
            Op::Return => {
                self.flags -= FnFlags::NO_RETURN;
                self.returns_new &= f.operands(value).iter().all(|&result| self.is_new(result, value));
            }
            _ => {}
        }
        if (Op::Load..=Op::MemSet).contains(&inst.op)
            && (inst.flags.contains(Flags::VOLATILE) || inst.flags.ordering() > Ordering::Unordered)
        {
            self.memory = Memory::all();
            self.flags -= FnFlags::WILL_RETURN;
            self.params.iter_mut().for_each(|promises| *promises -= ParamFlags::NO_READ | ParamFlags::NO_WRITE);
        }
    }

    /// Whether a result is null, or an allocation that nothing else has learnt of by the time that `end` returns it.
    fn is_new(&self, result: Value, end: Value) -> bool {
        let (aliases, f) = (&self.graph.aliases, self.f);
        let Some(before) = f.previous(end).filter(|_| f.ty(result).is_pointer()) else {
            return f.as_word(result) == Some(0);
        };
        let location = aliases.object_of(f, result);
        let is_only_way_out = self.cx.signature(f).results.len() == 1;
        is_only_way_out
            && aliases.local_object(f, &location).is_some_and(|object| f[object].op.is_call())
            && aliases.is_private_at(f, &location, before)
    }

    fn visit_call(&mut self, value: Value) {
        let call = Call::of(self.cx, self.f, value);
        if !call.flags.contains(FnFlags::WILL_RETURN) {
            self.flags -= FnFlags::WILL_RETURN;
            self.may_spin |= !call.flags.contains(FnFlags::MUST_PROGRESS);
        }
        let is_own = call.callee == Some(self.f.symbol);
        if !call.flags.contains(FnFlags::NO_FREE) && !call.is_pure() && !is_own {
            self.flags -= FnFlags::NO_FREE;
        }
        if !call.flags.contains(FnFlags::NO_UNWIND) && self.f[value].op != Op::Invoke && !is_own {
            self.flags -= FnFlags::NO_UNWIND;
        }
        let memory = if call.callee.is_none() && !call.is_pure() { Memory::all() } else { call.memory() };
        if !is_own {
            self.memory |= memory - ARGUMENTS;
            // What the callee reaches by other ways may be an argument that has escaped.
            self.memory |= Memory::from_bits_retain((memory & OTHER).bits() >> 6);
        }
        for (position, &argument) in self.f.operands(value)[1..].iter().enumerate() {
            if self.f.ty(argument).lane().is_pointer() {
                let promised = call.argument(position);
                let mut how = Memory::empty();
                how.set(
                    Memory::READ,
                    memory.contains(Memory::READ_ARGUMENTS) && !promised.contains(ParamFlags::NO_READ),
                );
                how.set(
                    Memory::WRITE,
                    memory.contains(Memory::WRITE_ARGUMENTS) && !promised.contains(ParamFlags::NO_WRITE),
                );
                self.touch(argument, how);
            }
        }
    }
}
