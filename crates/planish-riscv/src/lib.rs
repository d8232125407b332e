//! Planish's RISC-V target: RV64GC with the LP64D ABI, for Linux.

#![forbid(unsafe_code)]

mod abi;
mod asm;
mod assembler;
mod compress;
mod features;
mod forms;
mod immediates;
mod legal;
mod listing;
mod select;

use planish_codegen::risc::{self, Access, Demand, Extension, Form, Isa, Machine};
use planish_codegen::{Placement, Reg, RegSet, Vreg};
use planish_ir::{Attributes, Convention, Function, Module, Param, Result, Signature, TlsModel, Type, Value};
use smallvec::SmallVec;

pub use self::features::Features;
pub use self::{
    compress::{compress, compress_branch},
    forms::ALL as FORMS,
    listing::instruction as spell,
};

/// The code generator.
pub type Backend = risc::Risc<Riscv>;

pub struct Riscv;

type Selector<'a> = risc::Selector<'a, Riscv>;
type Draft = risc::Draft<Code>;

/// What one instruction of the machine IR becomes.
#[derive(Clone, Copy, Debug)]
pub enum Code {
    /// The immediate has the bits of the operands that are not registers.
    Form(&'static Form),
    /// Result, source, left, right. Unless the branch would be taken, the result becomes the source plus the immediate.
    MoveUnless(&'static Form),
    /// Result. A float whose bits are the immediate, by way of an integer register.
    FromBits { bytes: u8 },
    /// Result. The address of the thread-local variable that the anchor names, or under a dynamic model, the argument
    /// that asks for it.
    ThreadAddress(TlsModel),
    /// Old value, address, expected, new, and with `is_masked`, the bits of a word that count. The immediate has the
    /// size.
    CompareExchange { is_masked: bool, load_order: u32, store_order: u32 },
}

impl Isa for Riscv {
    type Op = Code;
    type Features = Features;
    type Assembler = assembler::Assembler;

    const MACHINE: Machine = abi::MACHINE;
    const ASM: risc::AsmSyntax = asm::SYNTAX;
    const HAS_STATIC_CHAIN: bool = false;

    fn features(attributes: &Attributes) -> Features {
        Features::of(attributes)
    }

    fn refuses_feature(entry: &str) -> bool {
        matches!(entry, "-m" | "-a" | "-f" | "-d" | "-c" | "+e")
            || entry.starts_with('+') && entry.contains("zicfi")
            || entry.strip_prefix("+reserve-x").is_some_and(|number| !matches!(number, "3" | "4"))
    }

    fn place(signature: &Signature) -> Placement {
        abi::place(signature)
    }

    fn preserved(_: Convention) -> RegSet {
        abi::PRESERVED
    }

    /// The routines of the runtime take an `int`, though the calls to them do not say so.
    fn sent_extension(param: &Param) -> Extension {
        match Extension::of_flags(param) {
            none if none.is_empty() && param.ty == Type::I32 => Extension::SIGN,
            asked => asked,
        }
    }

    fn expand_va_arg(module: &Module, function: &mut Function, value: Value) {
        abi::expand_va_arg(module, function, value);
    }

    fn variadic_registers(placement: &Placement) -> SmallVec<(Reg, i32), 16> {
        abi::variadic_registers(placement)
    }

    fn loads_signed(ty: Type, demand: Demand) -> bool {
        select::loads_signed(ty, demand)
    }

    fn has_signed_constants(ty: Type) -> bool {
        ty == Type::I32
    }

    fn pools_constant(value: i64) -> bool {
        i32::try_from(value).is_err() && immediates::integer(value).len() > 3
    }

    #[inline]
    fn extension(selector: &Selector, value: Value, usual: Extension) -> Extension {
        select::extension(selector, value, usual)
    }

    #[inline]
    fn is_free_truncation(selector: &Selector, value: Value) -> bool {
        select::is_free_truncation(selector, value)
    }

    fn extend(selector: &mut Selector, result: Vreg, value: Value, is_signed: bool) {
        select::extend(selector, result, value, is_signed);
    }

    #[inline]
    fn select(selector: &mut Selector, value: Value) -> Result<()> {
        select::select(selector, value)
    }

    fn vector_constant(_: Features, bytes: &[u8]) -> Option<(Code, i64)> {
        let bits = bytes.iter().rev().fold(0, |bits: i64, &byte| bits << 8 | i64::from(byte));
        let bits = if bytes.len() == 4 { i64::from(bits as i32) } else { bits };
        (immediates::integer(bits).len() == 1).then_some((Code::FromBits { bytes: bytes.len() as u8 }, bits))
    }

    #[inline]
    fn offset_fits(_: Access, offset: i64) -> bool {
        immediates::small(offset).is_some()
    }
}
