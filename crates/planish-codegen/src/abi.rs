//! Where a call's arguments and results are.

use planish_ir::{Align, Builder, Op, Param, ParamFlags, Signature, Value};
use smallvec::SmallVec;

use crate::{Reg, RegSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Reg(Reg),
    /// An offset among the stack arguments.
    Memory(u32),
    /// On a stack of floating-point registers.
    FloatStack,
}

#[derive(Default)]
pub struct Placement {
    pub params: SmallVec<Position, 8>,
    pub results: SmallVec<Position, 2>,
    pub stack_bytes: u32,
    pub stack_align: Align,
    pub integers_used: u8,
    pub vectors_used: u8,
}

impl Placement {
    /// The registers that hold results.
    pub fn result_registers(&self) -> RegSet {
        let register = |position: &Position| if let Position::Reg(reg) = *position { reg } else { Reg::NONE };
        self.results.iter().fold(RegSet::EMPTY, |set, position| set | register(position))
    }

    /// Places the next parameter on the stack, in a whole number of units of `unit` bytes.
    pub fn push_on_stack(&mut self, size: u32, align: Align, unit: u32) {
        let offset = self.stack_bytes.next_multiple_of(align.bytes().clamp(unit.into(), 1 << 30) as u32);
        self.params.push(Position::Memory(offset));
        self.stack_bytes = offset.saturating_add(size.next_multiple_of(unit)).min(1 << 30);
        self.stack_align = self.stack_align.max(align);
    }

    /// Places the next parameter in the next of `registers`, if one is left.
    pub fn push_in_integer(&mut self, registers: &[Reg]) -> bool {
        let reg = registers.get(usize::from(self.integers_used));
        self.params.extend(reg.copied().map(Position::Reg));
        self.integers_used += u8::from(reg.is_some());
        reg.is_some()
    }

    /// The same for the vector registers.
    pub fn push_in_vector(&mut self, registers: &[Reg]) -> bool {
        let reg = registers.get(usize::from(self.vectors_used));
        self.params.extend(reg.copied().map(Position::Reg));
        self.vectors_used += u8::from(reg.is_some());
        reg.is_some()
    }
}

/// The arguments, with the parts of each value together.
pub fn argument_groups(signature: &Signature) -> impl Iterator<Item = &[Param]> {
    signature.arguments().split_inclusive(|param| !param.flags.contains(ParamFlags::GROUPED))
}

/// The size and alignment of what a `byval` parameter copies.
pub fn copied_bytes(param: &Param) -> Option<(u32, Align)> {
    let pointee = param.pointee.as_ref().filter(|_| param.flags.contains(ParamFlags::BY_VALUE))?;
    Some((
        pointee.size.min(i32::MAX as u64) as u32,
        if param.align == Align::ONE { pointee.align } else { param.align },
    ))
}

pub fn has_return_slot(signature: &Signature) -> bool {
    signature.params.iter().any(|param| param.flags.contains(ParamFlags::RETURN_SLOT))
}

/// Makes the `VaArg` value a load from where the pointer at `field` points, and moves that past it. An argument there
/// has its natural alignment, up to `most`. If the condition of `elsewhere` holds, its address serves instead.
pub fn read_listed_argument(
    ir: &mut Builder,
    value: Value,
    field: Value,
    elsewhere: Option<(Value, Value)>,
    most: Align,
) {
    let (ty, word) = (ir.ty(value), ir.module.size_type());
    let word_align = Align::of(word.bytes().into());
    let size = ty.bytes().next_multiple_of(word.bytes());
    let align = Align::of(size.next_power_of_two().into()).min(most);
    let start = ir.load(ir.module.ptr_type(), field, word_align);
    let mut address = start;
    if align > word_align {
        let bits = ir.cast(Op::PtrToInt, word, start);
        let complement = ir.op_int(Op::Mul, bits, -1);
        let padding = ir.op_int(Op::And, complement, align.bytes() as i64 - 1);
        address = ir.op(Op::PtrAdd, [start, padding]);
    }
    let mut next = ir.offset(address, size.into());
    if let Some((condition, other)) = elsewhere {
        (address, next) = (ir.select(condition, other, address), ir.select(condition, start, next));
    }
    ir.store(field, next, word_align);
    let load = ir.load(ty, address, word_align);
    ir.function[value] = ir.function[load];
    ir.function.remove(load);
}
