//! Planish's AArch64 target, for Linux.

#![forbid(unsafe_code)]

mod abi;
mod asm;
mod assembler;
mod features;
mod forms;
mod immediates;
mod legal;
mod listing;
mod merge;
mod select;

use planish_codegen::risc::{self, Access, Extension, Form, Isa, Machine};
use planish_codegen::{Placement, Reg, RegSet, Traits, Vreg};
use planish_ir::{Attributes, Convention, Function, Module, Param, Result, Signature, TlsModel, Type, Value};
use smallvec::SmallVec;

pub use self::features::Features;
pub use self::{forms::ALL as FORMS, listing::instruction as spell};

/// The code generator.
pub type Backend = risc::Risc<Aarch64>;

pub struct Aarch64;

type Selector<'a> = risc::Selector<'a, Aarch64>;
type Draft = risc::Draft<Code>;

/// What one instruction of the machine IR becomes.
#[derive(Clone, Copy, Debug)]
pub enum Code {
    /// The immediate has the bits of the operands that are not registers.
    Form(&'static Form),
    /// Result, source. A move of a whole vector register, if the condition in the immediate holds.
    MoveIf,
    /// Result. A float or vector whose low bits are the immediate, by way of an integer register.
    FromBits { bytes: u8 },
    /// Result. The address of the thread-local variable that the anchor names.
    ThreadAddress(TlsModel),
    /// Result, return address. It goes by way of `x30`, which the frame has saved.
    StripSignature,
    /// Old value, address, operand. A loop that stores the form's result, or else the operand. The immediate has the
    /// size.
    Update { form: Option<&'static Form>, acquires: bool, releases: bool },
    /// Old value, address, expected, new.
    CompareExchange { acquires: bool, releases: bool },
    /// The same on two words, for which each value has two registers.
    ExchangePair,
    /// Both words, address.
    LoadPair,
}

impl Isa for Aarch64 {
    type Op = Code;
    type Features = Features;
    type Assembler = assembler::Assembler;

    const MACHINE: Machine = abi::MACHINE;
    const ASM: risc::AsmSyntax = asm::SYNTAX;

    fn features(attributes: &Attributes) -> Features {
        Features::of(attributes)
    }

    fn refuses_feature(entry: &str) -> bool {
        matches!(entry, "-fp-armv8" | "+strict-align") || entry.starts_with("+reserve-x") && entry != "+reserve-x18"
    }

    fn supports(convention: Convention) -> bool {
        !matches!(convention, Convention::Win64 | Convention::PreserveAll)
    }

    fn place(signature: &Signature) -> Placement {
        abi::place(signature)
    }

    fn preserved(convention: Convention) -> RegSet {
        abi::preserved(convention)
    }

    fn sent_extension(param: &Param) -> Extension {
        match Extension::of_flags(param) {
            none if none.is_empty() && param.ty == Type::I1 => Extension::ZERO,
            asked => asked,
        }
    }

    /// Other compilers leave the upper half of the register undefined.
    fn promised_extension(_: &Param) -> Extension {
        Extension::empty()
    }

    fn variadic_registers(placement: &Placement) -> SmallVec<(Reg, i32), 16> {
        abi::variadic_registers(placement)
    }

    fn start_va_list(selector: &mut Selector, list: Value) {
        abi::start_va_list(selector, list);
    }

    fn expand_va_arg(module: &Module, function: &mut Function, value: Value) {
        abi::expand_va_arg(module, function, value);
    }

    fn loads_signed(ty: Type, demand: risc::Demand) -> bool {
        select::loads_signed(ty, demand)
    }

    #[inline]
    fn extension(selector: &Selector, value: Value, usual: Extension) -> Extension {
        select::extension(selector, value, usual)
    }

    fn extend(selector: &mut Selector, result: Vreg, value: Value, is_signed: bool) {
        select::extend(selector, result, value, is_signed);
    }

    #[inline]
    fn select(selector: &mut Selector, value: Value) -> Result<()> {
        select::select(selector, value)
    }

    fn read_flags(selector: &mut Selector, condition: u8, result: Vreg) {
        select::set(selector, result, select::Cond(condition.into()), false);
    }

    fn plain_return_address(selector: &mut Selector, stored: Vreg) -> Vreg {
        let plain = selector.temp(Type::I64);
        selector.emit(Draft::new(Code::StripSignature).def(plain).read(stored).with(Traits::USES_FRAME));
        plain
    }

    fn vector_constant(_: Features, bytes: &[u8]) -> Option<(Code, i64)> {
        immediates::vector(bytes)
    }

    #[inline]
    fn offset_fits(access: Access, offset: i64) -> bool {
        immediates::scaled_offset(access.bytes, offset).is_some() || (-256..256).contains(&offset)
    }

    fn index(selector: &mut Selector, index: Value, access: Access) -> Option<(Vreg, u8)> {
        select::index(selector, index, access)
    }
}
