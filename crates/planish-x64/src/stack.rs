//! Reads variadic arguments.

use planish_ir::{Align, Builder, Function, IntCond, Module, Op, Type, Value};

use crate::abi::is_in_vector_register;

/// Takes the next argument from the registers' save area while that lasts, and then from the stack.
pub fn expand_va_arg(module: &Module, function: &mut Function, value: Value) {
    let (list, ty, ptr) = (function[value].args[0], function.ty(value), module.ptr_type());
    let size = i64::from(ty.bytes().next_power_of_two().max(8));
    let mut b = Builder::before(module, function, value);
    let (field, limit, step) = if is_in_vector_register(ty) { (4, 176, 16) } else { (0, 48, size) };
    let (offset_field, stack_field, area_field) = (b.offset(list, field), b.offset(list, 8), b.offset(list, 16));
    let (offset, area) = (b.load(Type::I32, offset_field, Align(2)), b.load(ptr, area_field, Align(3)));
    let may_be_in_registers = ty != Type::F80 && size <= 16;
    let in_registers = b.icmp_int(IntCond::Ult, offset, if may_be_in_registers { limit - step + 1 } else { 0 });
    let offset_after = b.op_int(Op::Add, offset, step);
    let new_offset = b.select(in_registers, offset_after, offset);
    b.store(offset_field, new_offset, Align(2));
    let wide_offset = b.cast(Op::ZExt, Type::I64, offset);
    let saved = b.op(Op::PtrAdd, [area, wide_offset]);
    planish_codegen::read_listed_argument(&mut b, value, stack_field, Some((in_registers, saved)), Align(5));
}
