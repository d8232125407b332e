//! Small edits that several passes make.

use planish_ir::{Function, Kind, Module, Param, Signature, Value};
use rustc_hash::FxHashMap;

/// Whether `value` is one reference, and not a vector of them.
pub fn is_reference(function: &Function, value: Value) -> bool {
    function.ty(value).kind() == Kind::Ref && !function.ty(value).is_vector()
}

/// A list of the placed instructions, which lets the function change while it is gone through.
pub fn placed(function: &Function) -> Vec<Value> {
    function.placed().collect()
}

/// What `value` is replaced by in the end.
pub fn resolve(replacements: &FxHashMap<Value, Value>, value: Value) -> Value {
    std::iter::successors(Some(value), |value| replacements.get(value).copied()).last().unwrap_or(value)
}

/// Makes every use of a key a use of its value.
pub fn substitute(function: &mut Function, replacements: &FxHashMap<Value, Value>) {
    if replacements.is_empty() {
        return;
    }
    for value in placed(function) {
        function.operands_mut(value).iter_mut().for_each(|operand| *operand = resolve(replacements, *operand));
    }
}

/// Removes the keys, which their values replace. A debugger follows a removed value to its replacement.
pub fn replace_all(function: &mut Function, replacements: &FxHashMap<Value, Value>) {
    substitute(function, replacements);
    for &old in replacements.keys() {
        function.remove_for(old, resolve(replacements, old));
    }
}

/// Changes the signature of a call, and its operands after the callee along with their parameters.
pub fn edit_call(
    module: &Module,
    function: &mut Function,
    call: Value,
    edit: impl FnOnce(&mut Signature, &mut Vec<(Value, Param)>),
) {
    let mut signature = module.signatures[function[call].signature()].clone();
    let (callee, operands) = (function.operands(call)[0], &function.operands(call)[1..]);
    let mut operands: Vec<_> = operands.iter().copied().zip(std::mem::take(&mut signature.params)).collect();
    edit(&mut signature, &mut operands);
    let values: Vec<Value> = [callee].into_iter().chain(operands.iter().map(|&(value, _)| value)).collect();
    signature.params = operands.into_iter().map(|(_, param)| param).collect();
    let list = function.list_inst(function[call].op, function[call].ty, &values);
    function[call].args = list.with_payload(module.signatures.intern(&signature).0).args;
}
