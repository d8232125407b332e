//! The registers, and the LP64D convention as LLVM applies it to the leaves that a front end has made.

use planish_codegen::risc::Machine;
use planish_codegen::{Class, Placement, Position, Reg, RegSet, argument_groups, read_listed_argument};
use planish_ir::{Align, Builder, Convention, Function, Inst, Module, Op, Signature, Type, Value};
use smallvec::SmallVec;

/// The allocator prefers low numbers, and compressed instructions the registers from `x8` on. So ours start there.
const FIRST: u8 = 8;

const fn x(number: u8) -> Reg {
    Reg((number + 32 - FIRST) % 32)
}

/// The register with the number that instructions give this one.
#[inline]
pub fn encoded(reg: Reg) -> Reg {
    Reg(reg.0 & 32 | reg.0.wrapping_add(FIRST) & 31)
}

pub const ZERO: Reg = x(0);
pub const RA: Reg = x(1);
pub const SP: Reg = x(2);
pub const TP: Reg = x(4);
/// A PLT entry changes both of these.
pub const SCRATCH: Reg = x(6);
pub const SECOND_SCRATCH: Reg = x(7);

/// Only a private function takes arguments in the last three.
const INTEGERS: [Reg; 11] = [x(10), x(11), x(12), x(13), x(14), x(15), x(16), x(17), x(28), x(29), x(30)];
const FLOATS: [Reg; 8] = [Reg(34), Reg(35), Reg(36), Reg(37), Reg(38), Reg(39), Reg(40), Reg(41)];
const ARGUMENTS: usize = 8;

/// Registers 8, 9 and 18 to 27 of both classes.
pub const PRESERVED: RegSet = RegSet(0x000f_fc03 * 0x1_0000_0001);

pub const MACHINE: Machine = Machine {
    word_bytes: 8,
    stack_align: Align(4),
    allocatable: RegSet(!RegSet::of(&[ZERO, RA, SP, x(3), TP, SCRATCH, SECOND_SCRATCH]).0),
    zero: ZERO,
    stack_pointer: SP,
    frame_pointer: x(8),
    return_address: RA,
    scratch: SCRATCH,
    tail_target: x(31),
    exception: [x(10), x(11)],
    returned_slot: Reg::NONE,
    half_preserved: RegSet::EMPTY,
    frame_record: -16,
    single_step_bytes: 2032,
    copies_to_stack: false,
    far_call_bytes: |address| {
        4 + 4 * address.map_or(1, |address| crate::immediates::integer(address as i64).len() as u32)
    },
    alignments: (Align(1), Align(1)),
    dwarf_number: |reg| encoded(reg).0.into(),
};

/// How many values a function can return in registers.
pub fn result_count(convention: Convention) -> usize {
    if convention == Convention::Private { ARGUMENTS } else { 2 }
}

/// A front end does this for aggregates, but may leave it to us for integers.
pub fn is_passed_by_reference(ty: Type) -> bool {
    ty.is_int() && ty.bits() > 128
}

pub fn expand_va_arg(module: &Module, function: &mut Function, value: Value) {
    let (list, ty) = (function[value].args[0], function.ty(value));
    let mut ir = Builder::before(module, function, value);
    if !is_passed_by_reference(ty) {
        return read_listed_argument(&mut ir, value, list, None, MACHINE.stack_align);
    }
    let address = ir.add(Inst::new(Op::VaArg, module.ptr_type(), [list]));
    let load = ir.load(ty, address, Align(3));
    function[value] = function[load];
    function.remove(load);
    expand_va_arg(module, function, address);
}

pub fn place(signature: &Signature) -> Placement {
    let mut placement = Placement::default();
    let (mut integers, mut floats) = (INTEGERS.into_iter(), FLOATS.into_iter());
    placement.results.extend(
        signature
            .results
            .iter()
            .filter_map(|result| if result.ty.is_float() { floats.next() } else { integers.next() }.map(Position::Reg)),
    );
    let integers = if signature.convention == Convention::Private { &INTEGERS } else { &INTEGERS[..ARGUMENTS] };
    for group in argument_groups(signature) {
        let is_variadic = signature.variadic_after.is_some_and(|named| placement.params.len() >= named as usize);
        let is_aligned_pair = group.len() == 2 && group[0].align == Align(4);
        if is_variadic && is_aligned_pair {
            placement.integers_used = placement.integers_used.next_multiple_of(2);
        }
        for (position, param) in group.iter().enumerate() {
            let is_placed = param.ty.is_float() && !is_variadic && placement.push_in_vector(&FLOATS);
            if !is_placed && !placement.push_in_integer(integers) {
                placement.push_on_stack(8, if is_aligned_pair && position == 0 { Align(4) } else { Align(3) }, 8);
            }
        }
    }
    placement
}

pub fn variadic_registers(placement: &Placement) -> SmallVec<(Reg, i32), 16> {
    let saved = INTEGERS[..ARGUMENTS].iter().zip((-8 * ARGUMENTS as i32..).step_by(8));
    saved.skip(placement.integers_used.into()).map(|(&reg, offset)| (reg, offset)).collect()
}

/// The name of a register, given the number that instructions have for it.
pub fn name(class: Class, number: u32) -> String {
    let prefix = if class == Class::Vector { "f" } else { "" };
    match (class, number) {
        (Class::Int, 0..5) => ["zero", "ra", "sp", "gp", "tp"][number as usize].into(),
        (Class::Int, 5..8) => format!("t{}", number - 5),
        (Class::Int, 28..) => format!("t{}", number - 25),
        (_, 0..8) => format!("ft{number}"),
        (_, 8..10) => format!("{prefix}s{}", number - 8),
        (_, 10..18) => format!("{prefix}a{}", number - 10),
        (_, 18..28) => format!("{prefix}s{}", number - 16),
        _ => format!("ft{}", number - 20),
    }
}
