//! The registers and the calling convention. Arguments are a row of words, of which the first eight are in registers.

use planish_codegen::asm::Dialect;
use planish_codegen::risc::{Access, AsmSyntax, Extension, Isa, Machine, Selector};
use planish_codegen::{Class, Placement, Position, Reg, RegSet, Vreg};
use planish_ir::{Align, Attributes, Convention, ParamFlags, Result, Signature, Type, Value};
use smallvec::SmallVec;

use crate::assemble::Assembler;
use crate::instruction::{FP, LR, Op, SP, Z};
use crate::legal::Legal;
use crate::select::{self, Rules, Step};

const ARGUMENTS: [Reg; 8] = [Reg(1), Reg(2), Reg(3), Reg(4), Reg(5), Reg(6), Reg(7), Reg(8)];
const STATIC_CHAIN: Reg = Reg(9);
pub const SCRATCH: Reg = Reg(15);
/// `r1` to `r14`.
const TEMPORARIES: RegSet = RegSet(0x0000_7ffe);
/// `r16` to `r26`, and the frame pointer.
const PRESERVED: RegSet = RegSet(0x17ff_0000);

/// How many words of results fit in registers.
pub fn result_words(convention: Convention) -> usize {
    if convention == Convention::Private { ARGUMENTS.len() } else { 2 }
}

pub struct Mrisc32;

impl Isa for Mrisc32 {
    type Op = Step;
    type Features = Legal;
    type Assembler = Assembler;

    const ASM: AsmSyntax = AsmSyntax {
        dialect: Dialect { comment: ";", modifiers: "acnl", named: |_| None, code: |_, _| None },
        register: |reg, _| format!("r{}", reg.0),
        constant: |value, _| format!("#{value}"),
        memory: ["[", "]"],
        known_lines: &[("nop", &[0x11, 0, 0, 0])],
    };

    const MACHINE: Machine = Machine {
        word_bytes: 4,
        stack_align: Align(2),
        allocatable: RegSet(TEMPORARIES.0 | PRESERVED.0),
        zero: Z,
        stack_pointer: SP,
        frame_pointer: FP,
        return_address: LR,
        scratch: SCRATCH,
        tail_target: Reg(10),
        exception: [Reg(13), Reg(14)],
        returned_slot: ARGUMENTS[0],
        half_preserved: RegSet::EMPTY,
        frame_record: -8,
        single_step_bytes: 8188,
        copies_to_stack: false,
        far_call_bytes: |_| 12,
        alignments: (Align(2), Align(2)),
        dwarf_number: |reg| reg.0.into(),
    };

    fn features(_: &Attributes) -> Legal {
        Legal
    }

    fn class_of(_: Type) -> Class {
        Class::Int
    }

    fn place(signature: &Signature) -> Placement {
        let mut placement = Placement::default();
        placement.results.extend(ARGUMENTS.into_iter().take(signature.results.len()).map(Position::Reg));
        for param in signature.arguments() {
            if param.flags.contains(ParamFlags::NEST) {
                placement.params.push(Position::Reg(STATIC_CHAIN));
            } else if !placement.push_in_integer(&ARGUMENTS) {
                placement.push_on_stack(4, Align(2), 4);
            }
        }
        placement
    }

    fn preserved(_: Convention) -> RegSet {
        PRESERVED
    }

    fn variadic_registers(placement: &Placement) -> SmallVec<(Reg, i32), 16> {
        ARGUMENTS.into_iter().zip((-32..).step_by(4)).skip(placement.integers_used.into()).collect()
    }

    /// A boolean is a mask where it can be, as comparisons make it.
    fn has_signed_constants(ty: Type) -> bool {
        ty == Type::I1
    }

    fn extension(selector: &Selector<Self>, value: Value, usual: Extension) -> Extension {
        select::extension(selector, value, usual)
    }

    fn extend(selector: &mut Selector<Self>, result: Vreg, value: Value, is_signed: bool) {
        Rules(selector).extend(result, value, is_signed);
    }

    fn select(selector: &mut Selector<Self>, value: Value) -> Result<()> {
        Rules(selector).select(value)
    }

    fn offset_fits(_: Access, offset: i64) -> bool {
        i32::try_from(offset).is_ok_and(|offset| Op::Ldw.takes(offset))
    }

    fn index(selector: &mut Selector<Self>, index: Value, _: Access) -> Option<(Vreg, u8)> {
        let (index, scale) = Rules(selector).as_scaled(index).unwrap_or((index, 0));
        Some((selector.reg(index), scale))
    }
}
