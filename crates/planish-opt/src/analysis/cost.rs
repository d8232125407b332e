//! Estimates of the code that instructions become.

use planish_ir::{Function, Op, Value};

/// Roughly how many machine instructions `value` costs.
#[inline]
pub fn size_of_inst(f: &Function, value: Value) -> u32 {
    let inst = &f[value];
    match inst.op {
        Op::Phi | Op::Jump | Op::Return | Op::Unreachable | Op::Extract | Op::LifetimeStart | Op::LifetimeEnd => 0,
        Op::Assume | Op::Expect | Op::Freeze | Op::Trunc | Op::PtrToInt | Op::IntToPtr | Op::Bitcast => 0,
        Op::PtrAdd if f[inst.args[1]].op == Op::Const => 0,
        Op::ZExt | Op::SExt if f[inst.args[0]].op == Op::Load => 0,
        Op::Call | Op::Invoke | Op::AsmGoto => 2 + f.operands(value).len() as u32,
        Op::MemCopy | Op::MemMove | Op::MemSet => 3,
        Op::Switch => 2 + f.operands(value).len() as u32,
        _ => 1,
    }
}
