//! Checks that input with explicit statepoints uses no reference that a statepoint may have left stale.

use planish_ir::{BodyDecoder, Error, Function, IdSet, Kind, Module, Op, RELOCATED, Result, Value};

use crate::edit::placed;
use crate::lives::{Map, Use};

/// `decoder` has just decoded `function`.
pub fn verify_relocations(module: &Module, function: &Function, decoder: &dyn BodyDecoder) -> Result<()> {
    let is_statepoint = |value: Value| function.site(module, value).is_some_and(|site| site.is_explicit);
    if !function.placed().any(is_statepoint) {
        return Ok(());
    }
    let is_marker = |value: Value| function.intrinsic(module, value).is_some_and(|name| name.starts_with(RELOCATED));
    let (map, dereferenced) = (Map::new(function, is_statepoint), needing_an_object(function, is_marker));
    let moving = not_constant(function, is_marker);
    let mut uses: Vec<_> = map.uses(function, |value| moving.contains(value)).into_iter().collect();
    uses.sort_unstable_by_key(|&(value, _)| value);
    let stale_at = |value: Value, uses: &mut dyn Iterator<Item = Use>| {
        let defined = map.point(function, value);
        map.crossings(defined, &map.life(defined, uses)).last().copied()
    };
    for (value, uses) in uses {
        let matters = |at: &Use| match function[at.user].op {
            _ if is_marker(at.user) => false,
            // Two references compare rightly if both are stale, or both fresh.
            Op::ICmp => {
                let other = function[at.user].args[1 - at.operand];
                moving.contains(other) && stale_at(other, &mut [*at].into_iter()).is_none()
            }
            _ => !is_copy(function, at.user) || dereferenced.contains(at.user),
        };
        if let Some((statepoint, reason)) = stale_at(value, &mut uses.iter().copied().filter(matters)) {
            let [definition, statepoint, user] =
                [value, statepoint, reason.user].map(|value| describe(module, function, decoder, value));
            return Err(Error::new(format_args!(
                "a reference is used after a statepoint without being relocated\n  defined:    {definition}\n  \
                 statepoint: {statepoint}\n  used:       {user}"
            )));
        }
    }
    Ok(())
}

/// Whether an instruction only passes references on, so that a stale one does no harm yet.
fn is_copy(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    inst.ty.kind() == Kind::Ref && (inst.op == Op::Phi || inst.op.is_pure() && !inst.op.is_cast())
}

/// The references that reach, through copies, something other than a comparison with a constant.
fn needing_an_object(function: &Function, is_marker: impl Fn(Value) -> bool) -> IdSet<Value> {
    let compares_constant = |value: Value| {
        function[value].op == Op::ICmp
            && function.operands(value).iter().any(|&operand| function[operand].op.is_constant())
    };
    let mut pending: Vec<Value> = placed(function);
    pending.retain(|&value| !is_copy(function, value) && !is_marker(value) && !compares_constant(value));
    let mut needed = IdSet::default();
    while let Some(user) = pending.pop() {
        pending.extend(
            function
                .operands(user)
                .iter()
                .copied()
                .filter(|&operand| needed.insert(operand) && is_copy(function, operand)),
        );
    }
    needed
}

/// The references that are not made from constants alone, and so may move.
fn not_constant(function: &Function, is_marker: impl Fn(Value) -> bool) -> IdSet<Value> {
    let references: Vec<Value> = function
        .values()
        .filter(|&value| function.ty(value).kind() == Kind::Ref && !function[value].op.is_constant())
        .collect();
    let mut moving = IdSet::default();
    loop {
        let mut has_grown = false;
        for &value in &references {
            let is_made = is_copy(function, value) || is_marker(value);
            if !is_made || function.operands(value).iter().any(|&operand| moving.contains(operand)) {
                has_grown |= moving.insert(value);
            }
        }
        if !has_grown {
            return moving;
        }
    }
}

fn describe(module: &Module, function: &Function, decoder: &dyn BodyDecoder, value: Value) -> String {
    let inst = &function[value];
    if inst.op == Op::Param {
        return format!("parameter {}", inst.payload() + 1);
    }
    let line = decoder.source_line(value).map(|(number, text)| format!("line {number}: {text}"));
    line.unwrap_or_else(|| {
        let block = function.block_of(value).map_or(0, |block| block.0);
        match inst.op.is_call().then(|| function.callee(value)).flatten().map(|callee| &module[callee]) {
            Some(callee) if callee.intrinsic().is_some_and(|name| name.starts_with(RELOCATED)) => {
                format!("a `gc.relocate` in block {block}")
            }
            Some(callee) => format!("the call to `{}` in block {block}", callee.name),
            None => format!("an instruction `{:?}` in block {block}", inst.op),
        }
    })
}
