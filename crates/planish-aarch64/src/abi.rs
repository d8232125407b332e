//! The registers, and the procedure call standard as LLVM applies it to the leaves that a front end has made.

use planish_codegen::risc::{Access, Isa, Machine};
use planish_codegen::{
    Anchor, Class, Placement, Position, Reg, RegSet, argument_groups, copied_bytes, read_listed_argument,
};
use planish_ir::{
    Align, Builder, Convention, Function, IntCond, Module, Op, Param, ParamFlags, Signature, Type, Value,
};
use smallvec::SmallVec;

use crate::{Aarch64, Selector};

/// Also the stack pointer, where an instruction says so.
pub const ZERO: Reg = Reg(31);
pub const SP: Reg = Reg(31);
/// Linkers' veneers change both of these.
pub const SCRATCH: Reg = Reg(16);
pub const SECOND_SCRATCH: Reg = Reg(17);

const fn row<const N: usize>(first: u8) -> [Reg; N] {
    let (mut registers, mut position) = ([Reg(0); N], 0);
    while position < N {
        registers[position] = Reg(first + position as u8);
        position += 1;
    }
    registers
}

const INTEGERS: [Reg; 8] = row(0);
const VECTORS: [Reg; 8] = row(32);
const PRIVATE_INTEGERS: [u8; 13] = [0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14];
/// The last is that of a `nest` parameter.
const UNPRESERVING_INTEGERS: [u8; 24] =
    [20, 21, 22, 23, 24, 25, 26, 27, 28, 0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 9, 15];
const RETURN_SLOT: Reg = Reg(8);
const NEST: Reg = Reg(15);
/// Where the descriptor of a thread-local variable, and the routine that it names, must be.
pub const DESCRIPTOR: Reg = Reg(0);
pub const DESCRIPTOR_ROUTINE: Reg = Reg(1);
/// How many registers of each class can hold results.
pub const RESULTS: usize = 8;

pub const MACHINE: Machine = Machine {
    word_bytes: 8,
    stack_align: Align(4),
    // `x18` is left to the platform.
    allocatable: RegSet(0xffff_ffff_3ff8_ffff),
    zero: ZERO,
    stack_pointer: SP,
    frame_pointer: Reg(29),
    return_address: Reg(30),
    scratch: SCRATCH,
    tail_target: Reg(9),
    exception: [Reg(0), Reg(1)],
    returned_slot: Reg::NONE,
    half_preserved: RegSet(0xff00 << 32),
    frame_record: 0,
    // The first store lowers the stack pointer at no cost.
    single_step_bytes: 0,
    copies_to_stack: true,
    far_call_bytes: |_| 16,
    alignments: (Align(2), Align(2)),
    dwarf_number: |reg| if reg.class() == Class::Int { reg.0.into() } else { 64 + u16::from(reg.number()) },
};

pub fn preserved(convention: Convention) -> RegSet {
    let usual = RegSet(0x3ff8_0000) | MACHINE.half_preserved;
    match convention {
        Convention::PreserveMost => usual | RegSet(0xfe00),
        Convention::PreserveNone => MACHINE.frame_pointer.into(),
        _ => usual,
    }
}

pub fn place(signature: &Signature) -> Placement {
    let mut placement = Placement::default();
    let (mut integers, mut vectors) = (INTEGERS.into_iter(), VECTORS.into_iter());
    placement.results.extend(signature.results.iter().filter_map(|result| {
        if Aarch64::class_of(result.ty) == Class::Int { integers.next() } else { vectors.next() }.map(Position::Reg)
    }));
    let integers: &[Reg] = match signature.convention {
        Convention::Private => &PRIVATE_INTEGERS.map(Reg),
        Convention::PreserveNone if signature.variadic_after.is_none() => {
            let has_nest = signature.params.iter().any(|param| param.flags.contains(ParamFlags::NEST));
            &UNPRESERVING_INTEGERS.map(Reg)[..UNPRESERVING_INTEGERS.len() - usize::from(has_nest)]
        }
        _ => &INTEGERS,
    };
    argument_groups(signature).for_each(|group| place_group(&mut placement, group, integers));
    placement
}

/// The parts of one value are all in registers, or all on the stack.
fn place_group(placement: &mut Placement, group: &[Param], integers: &[Reg]) {
    let first = &group[0];
    if let Some((size, align)) = copied_bytes(first) {
        return placement.push_on_stack(size, align.min(MACHINE.stack_align), 8);
    }
    if first.flags.intersects(ParamFlags::RETURN_SLOT | ParamFlags::NEST)
        && !first.flags.contains(ParamFlags::IN_REGISTER)
    {
        let reg = Position::Reg(if first.flags.contains(ParamFlags::NEST) { NEST } else { RETURN_SLOT });
        if !placement.params.contains(&reg) {
            return placement.params.push(reg);
        }
    }
    // The `align` of a pointer is about what it points to.
    let stated = if first.ty.is_pointer() { Align::ONE } else { first.align };
    let is_integer = Aarch64::class_of(first.ty) == Class::Int;
    let (registers, used) =
        if is_integer { (integers, &mut placement.integers_used) } else { (&VECTORS[..], &mut placement.vectors_used) };
    *used += u8::from(is_integer && stated >= Align(4)) & *used;
    if let Some(taken) = registers.get(usize::from(*used)..usize::from(*used) + group.len()) {
        *used += group.len() as u8;
        return placement.params.extend(taken.iter().copied().map(Position::Reg));
    }
    *used = registers.len() as u8;
    for (position, param) in group.iter().enumerate() {
        let size = param.ty.bytes();
        let align = if stated == Align::ONE { Align::of(size.into()) } else { stated };
        placement.push_on_stack(
            size,
            if position == 0 { align.clamp(Align(3), MACHINE.stack_align) } else { Align::ONE },
            1,
        );
    }
    placement.stack_bytes = placement.stack_bytes.next_multiple_of(8);
}

/// The vector registers are saved just below the arguments on the stack, and the integer registers below those.
pub fn variadic_registers(placement: &Placement) -> SmallVec<(Reg, i32), 16> {
    let vector_bytes = 16 * (8 - i32::from(placement.vectors_used));
    let integers = INTEGERS.into_iter().skip(placement.integers_used.into());
    let vectors = VECTORS.into_iter().skip(placement.vectors_used.into());
    let below = |reg: Reg| 8 - i32::from(reg.number());
    integers
        .map(|reg| (reg, -vector_bytes - 8 * below(reg)))
        .chain(vectors.map(|reg| (reg, -16 * below(reg))))
        .collect()
}

pub fn start_va_list(s: &mut Selector, list: Value) {
    let list = s.plain_address(list);
    let [integer_bytes, vector_bytes] = [(8, s.placement.integers_used), (16, s.placement.vectors_used)]
        .map(|(size, used)| size * (8 - i32::from(used)));
    for (field, offset) in [(0, s.placement.stack_bytes as i32), (8, -vector_bytes), (16, 0)] {
        let address = s.address_recipe(Anchor::Incoming, offset);
        s.access(Access::store(8), address, list.plus(field));
    }
    let offsets = s.integer(i64::from(-vector_bytes) << 32 | i64::from(-integer_bytes as u32));
    s.access(Access::store(8), offsets, list.plus(24));
}

/// A list has the next argument on the stack, the ends of the two save areas, and a negative offset into each.
pub fn expand_va_arg(module: &Module, function: &mut Function, value: Value) {
    let (list, ty) = (function[value].args[0], function.ty(value));
    let (area_field, offset_field, step) = if Aarch64::class_of(ty) == Class::Int {
        (8, 24, i64::from(ty.bytes().next_multiple_of(8)))
    } else {
        (16, 28, 16)
    };
    let mut ir = Builder::before(module, function, value);
    let (area_field, offset_field) = (ir.offset(list, area_field), ir.offset(list, offset_field));
    let (area, offset) = (ir.load(module.ptr_type(), area_field, Align(3)), ir.load(Type::I32, offset_field, Align(2)));
    // A pair of words starts in an even register.
    let offset = if ty == Type::I128 {
        let padded = ir.op_int(Op::Add, offset, 15);
        ir.op_int(Op::And, padded, -16)
    } else {
        offset
    };
    let is_saved = ir.icmp_int(IntCond::Slt, offset, 0);
    let wide_offset = ir.cast(Op::SExt, Type::I64, offset);
    let saved = ir.op(Op::PtrAdd, [area, wide_offset]);
    let offset_after = ir.op_int(Op::Add, offset, step);
    let new_offset = ir.select(is_saved, offset_after, offset);
    ir.store(offset_field, new_offset, Align(2));
    read_listed_argument(&mut ir, value, list, Some((is_saved, saved)), Align(4));
}
