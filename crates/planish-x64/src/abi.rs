//! Where arguments and results go, and which registers a call preserves.
//!
//! The front end has already split or indirected aggregates as the C ABI says. What is left is to place each leaf
//! where LLVM would, so that code from the two compilers can call each other.

use planish_codegen::{Reg, RegSet};
use planish_ir::{Align, Convention, Kind, Param, ParamFlags, Signature, Type};
use smallvec::SmallVec;

use crate::registers::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Reg(Reg),
    /// An offset among the stack arguments.
    Memory(u32),
    /// On the x87 stack.
    X87,
}

#[derive(Default)]
pub struct Placement {
    pub params: SmallVec<[Position; 8]>,
    pub results: SmallVec<[Position; 2]>,
    pub stack_bytes: u32,
    pub stack_align: Align,
    pub integers_used: u8,
    pub vectors_used: u8,
}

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

impl Placement {
    pub fn of(signature: &Signature) -> Placement {
        let mut placement = Placement::default();
        let integers: &[Reg] = match signature.convention {
            Convention::PreserveNone => &[R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX],
            Convention::Private => &[RDI, RSI, RDX, RCX, R8, R9, RAX, R10],
            Convention::Win64 => &[RCX, RDX, R8, R9],
            _ => &SYSTEM_V_INTEGERS,
        };
        placement.place_results(&signature.results);
        if signature.convention == Convention::Win64 {
            placement.place_windows_params(signature.arguments(), integers);
            return placement;
        }
        let mut rest = signature.arguments();
        while !rest.is_empty() {
            let count = rest.iter().take_while(|param| param.flags.contains(ParamFlags::GROUPED)).count() + 1;
            let (group, later) = rest.split_at(count.min(rest.len()));
            placement.place_group(group, integers, if signature.convention == Convention::Private { 12 } else { 8 });
            rest = later;
        }
        placement
    }

    /// The registers that hold results.
    pub fn result_registers(&self) -> RegSet {
        let register = |position: &Position| if let Position::Reg(reg) = *position { reg } else { Reg::NONE };
        self.results.iter().fold(RegSet::EMPTY, |set, position| set | register(position))
    }

    /// The legalizer has seen to it that they fit in registers.
    fn place_results(&mut self, results: &[Param]) {
        let (mut integers, mut vectors) = (RESULT_INTEGERS.into_iter(), (0..).map(xmm));
        self.results.extend(results.iter().filter_map(|result| match result.ty {
            Type::F80 => Some(Position::X87),
            ty if is_in_vector_register(ty) => vectors.next().map(Position::Reg),
            _ => integers.next().map(Position::Reg),
        }));
    }

    fn place_group(&mut self, group: &[Param], integers: &[Reg], vectors: u8) {
        let is_integer_pair = group.len() == 2 && group.iter().all(|param| param.ty == Type::I64);
        if is_integer_pair && usize::from(self.integers_used) + 2 > integers.len() {
            self.push_on_stack(8, Align(4));
            return self.push_on_stack(8, Align(3));
        }
        for param in group {
            let ty = param.ty;
            if let Some(pointee) = param.pointee.as_ref().filter(|_| param.flags.contains(ParamFlags::BY_VALUE)) {
                let align = if param.align == Align::ONE { pointee.align } else { param.align };
                self.push_on_stack(pointee.size.min(i32::MAX as u64) as u32, align);
            } else if param.flags.contains(ParamFlags::NEST) {
                self.params.push(Position::Reg(R10));
            } else if is_in_vector_register(ty) && ty.kind() != Kind::F80 && self.vectors_used < vectors {
                self.params.push(Position::Reg(xmm(self.vectors_used)));
                self.vectors_used += 1;
            } else if let Some(&reg) =
                integers.get(usize::from(self.integers_used)).filter(|_| !is_in_vector_register(ty))
            {
                self.params.push(Position::Reg(reg));
                self.integers_used += 1;
            } else {
                let size = ty.bytes().next_power_of_two();
                self.push_on_stack(size, Align::of(size.into()));
            }
        }
    }

    fn push_on_stack(&mut self, size: u32, align: Align) {
        let offset = self.stack_bytes.next_multiple_of(align.bytes().clamp(8, 1 << 30) as u32);
        self.params.push(Position::Memory(offset));
        self.stack_bytes = offset.saturating_add(size.next_multiple_of(8)).min(1 << 30);
        self.stack_align = self.stack_align.max(align);
    }

    /// Each argument has a word of stack, even the first four, which are in the register of their position.
    fn place_windows_params(&mut self, params: &[Param], integers: &[Reg]) {
        for (position, param) in params.iter().enumerate() {
            self.params.push(match integers.get(position) {
                Some(_) if is_in_vector_register(param.ty) => Position::Reg(xmm(position as u8)),
                Some(&reg) => Position::Reg(reg),
                None => Position::Memory(8 * position as u32),
            });
        }
        self.stack_bytes = 8 * params.len().max(4) as u32;
    }
}
