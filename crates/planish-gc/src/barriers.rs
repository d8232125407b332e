//! Turns accesses to references in objects into calls to the runtime's barriers, and answers queries about bases.

use planish_ir::{
    Builder, Cfg, Error, Flags, Function, Inst, Kind, Module, Op, Ordering, Result, Rmw, SymbolId, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::Bases;
use crate::edit::{is_reference, replace_all};
use crate::runtime::{self, Hook, Runtime};

/// How far back a store looks for the allocation of its object.
const FRESHNESS_REACH: usize = 256;

struct Placer<'a> {
    module: &'a Module,
    runtime: &'a Runtime,
    cfg: &'a Cfg,
    bases: Bases,
    replacements: FxHashMap<Value, Value>,
}

/// The barrier that an instruction would need.
fn hook_for(function: &Function, value: Value) -> Option<Hook> {
    let inst = &function[value];
    let holds_references = |value: Value| function.ty(value).kind() == Kind::Ref;
    let hook = match inst.op {
        Op::Load if holds_references(value) => Hook::Load,
        Op::Store if holds_references(inst.args[1]) => Hook::Store,
        Op::AtomicRmw if holds_references(value) && inst.rmw() == Rmw::Exchange => Hook::Exchange,
        Op::CompareExchange if holds_references(value) => Hook::CompareExchange,
        Op::MemCopy | Op::MemMove if holds_references(inst.args[1]) => Hook::Copy,
        _ => return None,
    };
    is_reference(function, inst.args[0]).then_some(hook)
}

pub fn place(module: &Module, function: &mut Function, runtime: &Runtime) -> Result<()> {
    let has_barriers =
        !runtime.has(function.symbol) && (runtime.get(Hook::Load).is_some() || runtime.get(Hook::Store).is_some());
    let is_wanted =
        |hook: Hook| has_barriers && (runtime.get(hook).is_some() || !matches!(hook, Hook::Load | Hook::Store));
    let query = |function: &Function, value: Value| {
        function.intrinsic(module, value)?.strip_prefix("experimental.gc.get.pointer.")
    };
    let mut cfg = Cfg::default();
    cfg.compute(function);
    let reachable = || cfg.order().iter().flat_map(|&block| function.insts(block));
    let work: Vec<Value> = reachable()
        .filter(|&value| hook_for(function, value).is_some_and(is_wanted) || query(function, value).is_some())
        .collect();
    if work.is_empty() {
        return Ok(());
    }
    if reachable().any(|value| {
        function[value].op == Op::PtrAdd && function.ty(value).kind() == Kind::Ref && function.ty(value).is_vector()
    }) {
        return Err(Error::unsupported("a vector of derived pointers in a function with barriers or base queries"));
    }
    let mut placer = Placer { module, runtime, cfg: &cfg, bases: Bases::default(), replacements: FxHashMap::default() };
    placer.bases.compute(function, cfg.order());
    // Freshness is judged on the stores as they were, before any became a call.
    let work: Vec<Value> = work.into_iter().filter(|&value| !placer.may_skip(function, value)).collect();
    for value in work {
        match (hook_for(function, value), query(function, value)) {
            (Some(hook), _) => placer.call_barrier(function, value, hook)?,
            (None, query) => placer.answer(function, value, query.is_some_and(|name| name.starts_with("offset")))?,
        }
    }
    replace_all(function, &placer.replacements);
    Ok(())
}

impl Placer<'_> {
    fn permits(&self, barrier: SymbolId, attribute: &str) -> bool {
        self.module.attributes[self.module.function(barrier).attributes].get(attribute).is_some()
    }

    /// Whether the runtime has declared the barrier of a store needless.
    fn may_skip(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        let Some(barrier) = self.runtime.get(Hook::Store).filter(|_| inst.op == Op::Store) else { return false };
        self.permits(barrier, "gc-skip-null") && function.as_word(inst.args[1]) == Some(0)
            || self.permits(barrier, "gc-skip-fresh") && self.is_fresh(function, self.bases.of(inst.args[0]), value)
    }

    /// Whether `object` comes from `gc.alloc`, and nothing that may collect runs between that and `user`.
    fn is_fresh(&self, function: &Function, object: Value, user: Value) -> bool {
        let is_allocation = function[object].op.is_call()
            && function.callee(object).is_some_and(|callee| Some(callee) == self.runtime.get(Hook::Alloc));
        let is_leaf = |hook: Hook| {
            self.runtime
                .get(hook)
                .is_none_or(|id| self.module.signature_of(id).flags.contains(planish_ir::FnFlags::GC_LEAF))
        };
        let is_own_store =
            |value: Value| function[value].op == Op::Store && self.bases.of(function[value].args[0]) == object;
        let may_collect = |value: Value| match hook_for(function, value) {
            Some(hook) => !is_leaf(hook) && !is_own_store(value),
            None => function[value].op.is_call() && function.intrinsic(self.module, value).is_none(),
        };
        let (mut pending, mut seen) = (vec![(function.previous(user), function.block_of(user))], Vec::new());
        let mut budget = FRESHNESS_REACH;
        while let Some((last, block)) = pending.pop().filter(|_| is_allocation) {
            let mut earlier = std::iter::successors(last, |&value| function.previous(value));
            match earlier.find(|&value| {
                budget = budget.saturating_sub(1);
                value == object || budget == 0 || may_collect(value)
            }) {
                Some(found) if found != object => return false,
                Some(_) => {}
                None => {
                    for &from in block.map_or(&[][..], |block| self.cfg.predecessors(block)) {
                        if !seen.contains(&from) {
                            seen.push(from);
                            pending.push((function.last(from), Some(from)));
                        }
                    }
                }
            }
        }
        is_allocation
    }

    fn call_barrier(&mut self, function: &mut Function, value: Value, hook: Hook) -> Result<()> {
        let inst = function[value];
        let missing =
            || Error::new(format_args!("the module has barriers, so this function needs `{}` too", hook.name()));
        let barrier = self.runtime.get(hook).ok_or_else(missing)?;
        let (field, object) = (inst.args[0], self.bases.of(inst.args[0]));
        let mut b = Builder::before(self.module, function, value);
        // The exchanges order memory themselves. A load or store gets fences around a barrier that need not.
        let fence = |b: &mut Builder, ordering: Ordering| {
            if inst.flags.ordering() > Ordering::Relaxed {
                b.add(Inst::new(Op::Fence, Type::VOID, []).with_flags(Flags::from(ordering)));
            }
        };
        let result = match hook {
            Hook::Load => {
                let loaded =
                    each_lane(&mut b, inst.ty, field, |b, field, _| runtime::call(b, barrier, &[object, field]));
                fence(&mut b, Ordering::Acquire);
                loaded
            }
            Hook::Store => {
                fence(&mut b, Ordering::Release);
                let ty = b.ty(inst.args[1]);
                each_lane(&mut b, ty, field, |b, field, lane| {
                    let stored = lane.map_or(inst.args[1], |lane| {
                        b.add(Inst::new(Op::ExtractLane, ty.lane(), [inst.args[1], lane]))
                    });
                    runtime::call(b, barrier, &[object, field, stored]);
                    stored
                });
                if inst.flags.ordering() == Ordering::Sequential {
                    fence(&mut b, Ordering::Sequential);
                }
                Value::NONE
            }
            Hook::Exchange => runtime::call(&mut b, barrier, &[object, field, inst.args[1]]),
            Hook::CompareExchange => runtime::call(&mut b, barrier, &[object, field, inst.args[1], inst.args[2]]),
            _ => {
                let bytes = b.resize(inst.args[2], Type::I64, false);
                runtime::call(&mut b, barrier, &[object, field, self.bases.of(inst.args[1]), inst.args[1], bytes])
            }
        };
        match inst.ty {
            Type::VOID => function.remove(value),
            _ => _ = self.replacements.insert(value, result),
        }
        Ok(())
    }

    /// Replaces `gc.get.pointer.base` or `.offset`.
    fn answer(&mut self, function: &mut Function, call: Value, wants_offset: bool) -> Result<()> {
        let (&[_, derived], Op::Call) = (function.operands(call), function[call].op) else { return Err(misused()) };
        let (base, ty) = (self.bases.of(derived), function.ty(derived));
        if !is_reference(function, derived) || function.ty(call) != if wants_offset { ty.as_int() } else { ty } {
            return Err(misused());
        }
        let mut b = Builder::before(self.module, function, call);
        if !wants_offset {
            self.replacements.insert(call, base);
            return Ok(());
        }
        // Adding up the steps, as far as they show, keeps no derived pointer alive.
        let (mut rest, mut offset) = (derived, b.int(ty.as_int(), 0));
        while b.function[rest].op == Op::PtrAdd {
            (rest, offset) = (b.function[rest].args[0], b.op(Op::Add, [b.function[rest].args[1], offset]));
        }
        if rest != base {
            let [rest_bits, base_bits] = [rest, base].map(|value| b.cast(Op::PtrToInt, ty.as_int(), value));
            let distance = b.op(Op::Sub, [rest_bits, base_bits]);
            offset = b.op(Op::Add, [offset, distance]);
        }
        self.replacements.insert(call, offset);
        Ok(())
    }
}

fn misused() -> Error {
    Error::new("`gc.get.pointer.base` and `.offset` take one reference")
}

/// Calls `access` with the address of each reference in a value of type `ty`, and for a vector with its lane's
/// number. Gives what the calls give, as a value of that type.
fn each_lane(
    b: &mut Builder,
    ty: Type,
    field: Value,
    mut access: impl FnMut(&mut Builder, Value, Option<Value>) -> Value,
) -> Value {
    if !ty.is_vector() {
        return access(b, field, None);
    }
    (0..ty.lanes()).fold(b.function.poison(ty), |vector, lane| {
        let (field, lane) = (b.offset(field, (lane * ty.lane().bytes()).into()), b.int(Type::I32, lane.into()));
        let value = access(b, field, Some(lane));
        b.add(Inst::new(Op::InsertLane, ty, [vector, value, lane]))
    })
}
