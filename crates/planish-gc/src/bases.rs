//! Finds, for each reference, the start of the object that it points into or near.
//!
//! What is loaded, returned, passed in or cast is a base. Address arithmetic keeps the base of its operand. A phi or
//! select of bases is a base; one of derived pointers has their common base, or else gets a twin that picks the base.

use planish_ir::{Block, Function, IdVec, Inst, Kind, Module, Op, Value};

use crate::edit::is_reference;
use crate::is_safepoint;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    /// A merge all of whose inputs so far are bases.
    Base,
    /// Derived, from nothing yet.
    Nothing,
    From(Value),
    Several,
}

#[derive(Default)]
pub struct Bases {
    base: IdVec<Value, Value>,
}

/// The operand that has the same base as `value`, if one is sure to.
fn origin(function: &Function, value: Value) -> Option<Value> {
    matches!(function[value].op, Op::PtrAdd | Op::Freeze | Op::Expect).then(|| function[value].args[0])
}

fn inputs(function: &Function, merge: Value) -> &[Value] {
    &function.operands(merge)[usize::from(function[merge].op == Op::Select)..]
}

impl Bases {
    /// `order` has the reachable blocks, each after its dominators. This adds the twins.
    pub fn compute(&mut self, function: &mut Function, order: &[Block]) {
        // At first each reference gets its root: what is left when address arithmetic is stripped.
        self.base.reset(function.value_count(), Value::NONE);
        let mut known = IdVec::filled(function.value_count(), Known::Base);
        let (mut merges, mut steps) = (Vec::new(), Vec::new());
        for value in
            order.iter().flat_map(|&block| function.insts(block)).filter(|&value| is_reference(function, value))
        {
            if let Some(operand) = origin(function, value) {
                self.base[value] = self.of(operand);
                known[value] = if function[value].op == Op::PtrAdd { Known::Nothing } else { known[operand] };
                steps.push(value);
            } else if matches!(function[value].op, Op::Phi | Op::Select) {
                merges.push(value);
            }
        }
        self.solve(function, &merges, &mut known);
        let twins = self.add_twins(function, &merges, &known);
        for &merge in &merges {
            if let Known::From(base) = known[merge] {
                self.base[merge] = base;
            }
        }
        for step in steps {
            self.base[step] = self.of(self.base[step]);
        }
        for (merge, twin) in twins {
            for position in usize::from(function[merge].op == Op::Select)..function.operands(merge).len() {
                function.operands_mut(twin)[position] = self.of(function.operands(merge)[position]);
            }
        }
    }

    fn solve(&self, function: &Function, merges: &[Value], known: &mut IdVec<Value, Known>) {
        let settle = |known: &mut IdVec<Value, Known>, update: &dyn Fn(&IdVec<Value, Known>, Value) -> Known| loop {
            let mut has_changed = false;
            for &merge in merges {
                let new = update(known, merge);
                has_changed |= std::mem::replace(&mut known[merge], new) != new;
            }
            if !has_changed {
                break;
            }
        };
        settle(known, &|known, merge| {
            let is_derived = |&input: &Value| known[input] != Known::Base || known[self.of(input)] != Known::Base;
            if inputs(function, merge).iter().any(is_derived) { Known::Nothing } else { Known::Base }
        });
        settle(known, &|known, merge| {
            let of_root = |root: Value| if known[root] == Known::Base { Known::From(root) } else { known[root] };
            let meet = |a: Known, b: Known| match (a, b) {
                (Known::Base, _) => Known::Base,
                (Known::Nothing, other) | (other, Known::Nothing) => other,
                _ if a == b => a,
                _ => Known::Several,
            };
            inputs(function, merge).iter().map(|&input| of_root(self.of(input))).fold(known[merge], meet)
        });
    }

    /// Gives each merge of several bases a twin, whose operands are still to be set.
    fn add_twins(
        &mut self,
        function: &mut Function,
        merges: &[Value],
        known: &IdVec<Value, Known>,
    ) -> Vec<(Value, Value)> {
        let mut twins = Vec::new();
        for &merge in merges.iter().filter(|&&merge| known[merge] == Known::Several) {
            let inst = match function[merge].op {
                Op::Phi => function.phi_inst(function.ty(merge), function.incoming(merge).collect::<Vec<_>>()),
                _ => function[merge],
            };
            self.base[merge] = function.insert_before(merge, inst);
            twins.push((merge, self.base[merge]));
        }
        twins
    }

    /// The base of a reference, which may be itself or a constant.
    #[inline]
    pub fn of(&self, reference: Value) -> Value {
        self.base.get(reference).and_then(|base| base.some()).unwrap_or(reference)
    }
}

/// Whether an operation depends on where objects are, or makes a reference of an address. It must stay between the
/// same two safepoints.
#[inline]
pub fn converts_reference(function: &Function, inst: &Inst) -> bool {
    let is_reference = |value: Value| function.ty(value).kind() == Kind::Ref;
    match inst.op {
        Op::PtrToInt | Op::IntToPtr | Op::Bitcast => inst.ty.kind() == Kind::Ref || is_reference(inst.args[0]),
        Op::ICmp => is_reference(inst.args[0]) && function[inst.args[1]].op != Op::Const,
        _ => false,
    }
}

/// Computes `object + constant` again after a safepoint, which is cheaper than having the collector update it.
pub fn recompute_field_addresses(module: &Module, function: &mut Function, order: &[Block]) {
    // A stretch has no safepoint, and goes on into each block that has one way in.
    let mut stretch_of = IdVec::<Value, u32>::filled(function.value_count(), 0);
    let mut ways_in = IdVec::<Block, u32>::filled(function.block_count(), 0);
    order.iter().flat_map(|&block| function.successors(block)).for_each(|target| ways_in[target] += 1);
    let mut inherited = IdVec::<Block, u32>::filled(function.block_count(), 0);
    let mut stretches = 1..;
    let mut fresh = || stretches.next().unwrap_or(0);
    for &block in order {
        let mut stretch =
            Some(inherited[block]).filter(|&it| it != 0 && ways_in[block] == 1).unwrap_or_else(&mut fresh);
        let mut cursor = function.first(block);
        while let Some(value) = cursor {
            cursor = function.next(value);
            stretch_of[value] = stretch;
            for position in 0..if function[value].op == Op::Phi { 0 } else { function.operands(value).len() } {
                let operand = function.operands(value)[position];
                let field = function[operand];
                let is_field = field.op == Op::PtrAdd
                    && is_reference(function, operand)
                    && function[field.args[1]].op == Op::Const;
                // The step of a cursor is left alone, or the old cursor would outlive the new.
                if is_field && stretch_of[operand] != stretch && function[field.args[0]].op != Op::Phi {
                    function.operands_mut(value)[position] = function.insert_before(value, field);
                }
            }
            if is_safepoint(module, function, value) {
                stretch = fresh();
            }
        }
        function.successors(block).for_each(|target| inherited[target] = stretch);
    }
}
