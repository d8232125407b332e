//! Where arguments and results go, and which registers a call preserves.
//!
//! The front end has already split or indirected aggregates as the C ABI says. What is left is to place each leaf
//! where LLVM would, so that code from the two compilers can call each other.

use planish_codegen::{Placement, Position, Reg, RegSet, argument_groups, copied_bytes};
use planish_ir::{Align, Convention, Error, Kind, Param, ParamFlags, Result, Signature, Type};

use crate::registers::*;

pub const SYSTEM_V_INTEGERS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];

const RESULT_INTEGERS: [Reg; 6] = [RAX, RDX, RCX, RSI, RDI, R8];

/// How many integer and vector registers can hold results.
pub fn result_registers(convention: Convention) -> (usize, usize) {
    if convention == Convention::Private { (RESULT_INTEGERS.len(), 8) } else { (3, 4) }
}

pub fn is_in_vector_register(ty: Type) -> bool {
    ty.is_vector() || ty.is_float()
}

/// The registers that a function keeps for its caller, its results aside.
pub fn preserved(convention: Convention) -> RegSet {
    let usual = RegSet::of(&[RBX, RBP, R12, R13, R14, R15]);
    match convention {
        Convention::C | Convention::Fast | Convention::Cold | Convention::Tail | Convention::Private => usual,
        Convention::PreserveMost => INTEGER - R11,
        Convention::PreserveAll => ALL - R11,
        Convention::PreserveNone => RBP.into(),
        Convention::Win64 => usual | RSI | RDI | RegSet(0xffc0 << 32),
    }
}

/// The registers that a function gives its results in, or the address of their slot.
pub fn results(signature: &Signature, placement: &Placement) -> RegSet {
    placement.result_registers() | if planish_codegen::has_return_slot(signature) { RAX.into() } else { RegSet::EMPTY }
}

/// A `zmm` register is whole only on the way into and out of a function. Within one, its high half is in this register.
pub fn high_half(low: Reg) -> Reg {
    xmm(8 + low.number())
}

/// A bit for the number of each `zmm` register that these arguments or results are passed in.
pub fn joined_registers(params: &[Param], positions: &[Position]) -> u8 {
    params.iter().zip(positions).fold(0, |bits, (param, position)| match position {
        Position::Reg(low) if param.flags.contains(ParamFlags::LOW_HALF) => bits | 1 << low.number(),
        _ => bits,
    })
}

pub fn check_convention(signature: &Signature) -> Result<()> {
    let is_wide = |param: &Param| param.ty.bytes() > 8 || param.flags.contains(ParamFlags::BY_VALUE);
    if signature.convention == Convention::Win64 && signature.params.iter().any(is_wide) {
        return Err(Error::unsupported("an argument wider than 64 bits in Microsoft's calling convention"));
    }
    Ok(())
}

/// Whether a call counts on registers that the dynamic linker changes when it binds a function lazily.
pub fn needs_eager_binding(convention: Convention) -> bool {
    matches!(convention, Convention::PreserveMost | Convention::PreserveAll | Convention::PreserveNone)
}

pub fn place(signature: &Signature) -> Placement {
    let mut placement = Placement::default();
    let integers: &[Reg] = match signature.convention {
        Convention::PreserveNone => &[R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX],
        Convention::Private => &[RDI, RSI, RDX, RCX, R8, R9, RAX, R10],
        Convention::Win64 => &[RCX, RDX, R8, R9],
        _ => &SYSTEM_V_INTEGERS,
    };
    place_results(&mut placement, &signature.results);
    if signature.convention == Convention::Win64 {
        place_windows_params(&mut placement, signature.arguments(), integers);
        return placement;
    }
    for group in argument_groups(signature) {
        let is_unnamed = signature.variadic_after.is_some_and(|named| placement.params.len() >= named as usize);
        let vectors = match signature.convention {
            // `va_start` saves only 16 bytes of each register.
            _ if is_unnamed && group[0].ty.bytes() > 16 => 0,
            Convention::Private => 12,
            _ => 8,
        };
        place_group(&mut placement, group, integers, vectors);
    }
    placement
}

/// The legalizer has seen to it that they fit in registers.
fn place_results(placement: &mut Placement, results: &[Param]) {
    let (mut integers, mut vectors, mut results) = (RESULT_INTEGERS.into_iter(), (0..).map(xmm), results.iter());
    while let Some(result) = results.next() {
        let position = match result.ty {
            Type::F80 => Some(Position::FloatStack),
            ty if is_in_vector_register(ty) => vectors.next().map(Position::Reg),
            _ => integers.next().map(Position::Reg),
        };
        placement.results.extend(position);
        if let (true, Some(Position::Reg(low))) = (result.flags.contains(ParamFlags::LOW_HALF), position) {
            results.next();
            placement.results.push(Position::Reg(high_half(low)));
        }
    }
}

fn place_group(placement: &mut Placement, group: &[Param], integers: &[Reg], vectors: u8) {
    let is_integer_pair = group.len() == 2 && group.iter().all(|param| param.ty == Type::I64);
    if is_integer_pair && usize::from(placement.integers_used) + 2 > integers.len() {
        placement.push_on_stack(8, Align(4), 8);
        return placement.push_on_stack(8, Align(3), 8);
    }
    let mut params = group.iter();
    while let Some(param) = params.next() {
        let ty = param.ty;
        if let Some((size, align)) = copied_bytes(param) {
            placement.push_on_stack(size, align, 8);
        } else if param.flags.contains(ParamFlags::LOW_HALF) {
            params.next();
            place_halves(placement, vectors);
        } else if param.flags.contains(ParamFlags::NEST) {
            placement.params.push(Position::Reg(R10));
        } else if is_in_vector_register(ty) && ty.kind() != Kind::F80 && placement.vectors_used < vectors {
            placement.params.push(Position::Reg(xmm(placement.vectors_used)));
            placement.vectors_used += 1;
        } else if is_in_vector_register(ty) || !placement.push_in_integer(integers) {
            let size = ty.bytes().next_power_of_two();
            placement.push_on_stack(size, Align::of(size.into()), 8);
        }
    }
}

/// Places both halves of a vector of 512 bits, which may use one of the first `vectors` registers.
fn place_halves(placement: &mut Placement, vectors: u8) {
    if placement.vectors_used >= vectors {
        placement.push_on_stack(32, Align(6), 8);
        return placement.push_on_stack(32, Align(5), 8);
    }
    let low = xmm(placement.vectors_used);
    placement.params.extend([low, high_half(low)].map(Position::Reg));
    placement.vectors_used += 1;
}

/// Each argument has a word of stack, even the first four, which are in the register of their position.
fn place_windows_params(placement: &mut Placement, params: &[Param], integers: &[Reg]) {
    for (position, param) in params.iter().enumerate() {
        placement.params.push(match integers.get(position) {
            Some(_) if is_in_vector_register(param.ty) => Position::Reg(xmm(position as u8)),
            Some(&reg) => Position::Reg(reg),
            None => Position::Memory(8 * position as u32),
        });
    }
    placement.stack_bytes = 8 * params.len().max(4) as u32;
}
