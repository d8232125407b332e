//! The intrinsics that only this target can do.

use planish_codegen::legalize::Lowering;
use planish_ir::{Function, Result, Type, Value};

use crate::Selector;

pub fn is_intrinsic(_name: &str, _function: &Function, _ty: Type, _arguments: &[Value]) -> bool {
    false
}

pub fn expand_intrinsic(_ir: &mut Lowering, _name: &str, _ty: Type, _arguments: &[Value]) -> Option<Value> {
    None
}

pub fn select(s: &mut Selector, value: Value) -> Result<()> {
    s.select_usual(value)
}
