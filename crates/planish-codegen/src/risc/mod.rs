//! The back end of a load/store machine, less its instructions.
//!
//! A target describes its registers with a [`Machine`], its conventions and selection rules with [`Isa`], and how to
//! spell a few basic steps with [`Assemble`]. Calls, frames, constants, plain accesses, tables and records are done
//! here.
//!
//! An integer narrower than its register, a boolean too, has undefined upper bits unless [`Selector::extension`] says
//! otherwise. Integer registers are always copied and spilled whole.

mod address;
mod asm;
mod calls;
mod emit;
mod entry;
mod extension;
mod form;
mod frame;
mod inst;
mod prepare;
mod select;

use std::time::Duration;

use planish_ir::{
    self as ir, Align, Attributes, Convention, Function, Module, Param, Result, Signature, SymbolId, Type, Value,
};
use planish_object::{CompiledFunction, Target};
use smallvec::SmallVec;

pub use self::address::acquires_and_releases;
pub use self::asm::AsmSyntax;
pub use self::extension::{Demand, Extension};
pub use self::form::{Form, Spelled, spell_symbol, text_before_target};
pub use self::inst::{Access, Address, Callee, Draft, Inst, Kind, Memory, Registers};
pub use self::select::Selector;
use self::{emit::Emitter, extension::Extensions, frame::Frame};
use crate::legalize::Legality;
use crate::{
    Backend, Class, CodeBuffer, Conventions, FeatureCache, HoleEncoding, Options, Placement, Reg, RegSet, RegisterFile,
    Stages, Vreg, emit_function, has_return_slot, select_function,
};

/// A target's registers, and the shape of its frames.
pub struct Machine {
    pub word_bytes: u8,
    pub stack_align: Align,
    /// With the frame pointer, and without the other registers that are named here.
    pub allocatable: RegSet,
    /// It reads as 0.
    pub zero: Reg,
    pub stack_pointer: Reg,
    pub frame_pointer: Reg,
    pub return_address: Reg,
    /// Any step of [`Assemble`] may change it, and so may a linker's veneer.
    pub scratch: Reg,
    /// An allocatable register that is neither preserved nor an argument, for the target of a tail call.
    pub tail_target: Reg,
    /// Where a landing pad gets the exception and its selector.
    pub exception: [Reg; 2],
    /// Where a function gives back the address of its return slot, or `Reg::NONE`.
    pub returned_slot: Reg,
    /// The vector registers of which a call preserves only the low 8 bytes.
    pub half_preserved: RegSet,
    /// The caller's frame pointer and the return address are two words in a row. This is their offset from the frame
    /// pointer.
    pub frame_record: i32,
    /// The largest frame that is made in one step. A larger one has its registers saved first.
    pub single_step_bytes: i32,
    /// A `byval` argument is among those on the stack. Otherwise the address of a copy is passed.
    pub copies_to_stack: bool,
    /// The size of a call to [`Callee::Address`], or without one, to a symbol.
    pub far_call_bytes: fn(Option<u64>) -> u32,
    /// The least alignment of a function, and that of fast functions and their loops.
    pub alignments: (Align, Align),
    pub dwarf_number: fn(Reg) -> u16,
}

/// A target's conventions and selection rules.
pub trait Isa: Sized + 'static {
    /// An instruction, or a short sequence of them, that [`Assemble::instruction`] knows.
    type Op: Copy + Send;
    /// What a function's attributes allow.
    type Features: Legality + Copy + Default + Send;
    type Assembler: Assemble<Self> + Default + Send;

    const MACHINE: Machine;
    const ASM: AsmSyntax;
    /// Whether [`Isa::place`] gives a `nest` parameter the register that other compilers do.
    const HAS_STATIC_CHAIN: bool = true;

    fn features(attributes: &Attributes) -> Self::Features;
    /// Whether an entry of `target-features` forbids what all code of this target does.
    fn refuses_feature(_: &str) -> bool {
        false
    }

    #[inline]
    fn class_of(ty: Type) -> Class {
        if ty.is_vector() || ty.is_float() { Class::Vector } else { Class::Int }
    }

    fn supports(convention: Convention) -> bool {
        matches!(
            convention,
            Convention::C | Convention::Fast | Convention::Cold | Convention::Tail | Convention::Private
        )
    }

    /// A float argument may be in an integer register.
    fn place(signature: &Signature) -> Placement;
    /// The registers that a function keeps for its caller, its results aside.
    fn preserved(convention: Convention) -> RegSet;

    /// How a narrow integer argument or result must be extended, in one way at most.
    fn sent_extension(param: &Param) -> Extension {
        Extension::of_flags(param)
    }

    /// How one is known to be extended when it arrives from any compiler's code.
    fn promised_extension(param: &Param) -> Extension {
        Extension::of_flags(param)
    }

    /// The argument registers that the named parameters leave. `va_start` wants each saved at the given offset, which
    /// is negative, from the arguments on the stack.
    fn variadic_registers(placement: &Placement) -> SmallVec<(Reg, i32), 16>;

    /// Selects `va_start`. By default a list is one pointer, and the saved registers lead up to the stack arguments.
    fn start_va_list(selector: &mut Selector<Self>, list: Value) {
        selector.start_simple_va_list(list);
    }

    fn expand_va_arg(module: &Module, function: &mut Function, value: Value) {
        let list = function[value].args[0];
        let mut ir = ir::Builder::before(module, function, value);
        crate::read_listed_argument(&mut ir, value, list, None, Self::MACHINE.stack_align);
    }

    /// Whether a load of a narrow integer extends its sign, given what its users ask for.
    fn loads_signed(_: Type, demand: Demand) -> bool {
        demand.intersects(Demand::SIGN | Demand::SIGNED) && !demand.contains(Demand::ZERO)
    }

    /// Whether the constants of a narrow type have their sign extended.
    fn has_signed_constants(_: Type) -> bool {
        false
    }

    /// Whether a constant is better loaded than built.
    fn pools_constant(_: i64) -> bool {
        false
    }

    /// How [`Isa::select`] leaves the narrow integer `value`. It may ask about the operands, and must
    /// promise no less when they promise more. `usual` is what [`Selector::select_usual`] would leave.
    fn extension(selector: &Selector<Self>, value: Value, usual: Extension) -> Extension;

    /// Whether a truncation needs no instruction. If it does, [`Isa::select`] gets it.
    fn is_free_truncation(_: &Selector<Self>, _: Value) -> bool {
        true
    }

    /// Emits the extension of a narrow integer to a whole register.
    fn extend(selector: &mut Selector<Self>, result: Vreg, value: Value, is_signed: bool);

    /// Selects a value or a `Branch`, or leaves it to [`Selector::select_usual`]. Calls that leave the function,
    /// returns and the other terminators never get here.
    fn select(selector: &mut Selector<Self>, value: Value) -> Result<()>;

    /// Makes 0 or 1 from a condition that inline assembly has left in the flags.
    fn read_flags(_: &mut Selector<Self>, _condition: u8, _result: Vreg) {
        unreachable!("no constraint names the flags")
    }

    /// A return address without any signature.
    fn plain_return_address(_: &mut Selector<Self>, stored: Vreg) -> Vreg {
        stored
    }

    /// An instruction, and its immediate, that puts these 4, 8 or 16 bytes in a vector register faster than a load.
    fn vector_constant(_: Self::Features, _: &[u8]) -> Option<(Self::Op, i64)> {
        None
    }

    /// Whether an access reaches `offset` from a register in one instruction.
    fn offset_fits(access: Access, offset: i64) -> bool;

    /// The register and the [`Access::mode`] with which an access adds `index` to its base, if it can.
    fn index(_: &mut Selector<Self>, _index: Value, _: Access) -> Option<(Vreg, u8)> {
        None
    }
}

/// Encodes and lists a target's instructions. Any constant or offset must work. No step changes condition flags,
/// apart from [`Assemble::instruction`] and [`Assemble::lower_stack`].
pub trait Assemble<I: Isa>: HoleEncoding {
    const SIGNS_RETURN_ADDRESSES: bool = false;

    fn buffer(&mut self) -> &mut CodeBuffer;
    /// Gets ready for a function.
    fn start(&mut self, module: &Module, features: I::Features);
    /// Says that the next instruction must not be merged with the last.
    fn barrier(&mut self) {}

    /// The same, where control only falls in from a branch.
    fn enter_from_branch(&mut self) {
        self.barrier();
    }

    /// Marks a place that an indirect call, or else an indirect jump, may reach under branch protection.
    fn land(&mut self, _is_called: bool) {}

    /// Signs the return address, or checks and removes its signature.
    fn sign_return_address(&mut self, _is_signing: bool) {
        unreachable!("the target has no signatures")
    }

    /// The operands are in the order of their addition to the [`Draft`].
    fn instruction(&mut self, op: I::Op, registers: Registers, immediate: i64, anchor: crate::Anchor);
    /// The condition of a [`Kind::Branch`], as [`HoleEncoding`] takes it. This may emit what must come before it.
    fn condition(&mut self, op: I::Op, registers: Registers, immediate: i64) -> u32;
    fn negated(condition: u32) -> u32;

    /// The registers may be of different classes. Neither is the stack pointer.
    fn copy(&mut self, to: Reg, from: Reg, bytes: u8);

    fn swap(&mut self, first: Reg, second: Reg) {
        let Machine { scratch, word_bytes, .. } = I::MACHINE;
        [(scratch, first), (first, second), (second, scratch)]
            .into_iter()
            .for_each(|(to, from)| self.copy(to, from, word_bytes));
    }

    fn constant(&mut self, to: Reg, value: i64);
    /// Either register may be the stack pointer.
    fn add_constant(&mut self, to: Reg, from: Reg, value: i64);
    /// Either register may be the stack pointer.
    fn align_down(&mut self, to: Reg, from: Reg, align: Align);
    /// Subtracts a register, which it may change, from the stack pointer. With `probes`, it touches each new page.
    fn lower_stack(&mut self, bytes: Reg, probes: bool);

    fn access(&mut self, access: Access, reg: Reg, memory: Memory);
    /// The address is near the code, and aligned for the access.
    fn access_near(&mut self, access: Access, reg: Reg, target: Target, addend: i64);
    fn near_address(&mut self, to: Reg, target: Target, addend: i64);
    /// The address of a symbol that may be anywhere, or null.
    fn far_address(&mut self, to: Reg, symbol: SymbolId);

    /// How many of `registers`, from the first, one instruction can store while it lowers the stack pointer by `bytes`.
    fn pushable(_registers: &[Reg], _bytes: i32) -> usize {
        0
    }

    /// Emits that instruction, or the load that undoes it.
    fn push(&mut self, _is_store: bool, _registers: &[Reg], _bytes: i32) {
        unreachable!("no register is pushable")
    }

    /// With `is_tail`, a jump.
    fn call(&mut self, callee: Callee, is_tail: bool);
    fn ret(&mut self);
    fn trap(&mut self);
    /// Jumps by the entry at `index` of the table at `table`, and changes neither.
    fn table_jump(&mut self, table: Reg, index: Reg);
}

/// The code generator for `I`.
pub struct Risc<I: Isa> {
    /// With whether one is refused.
    features: FeatureCache<(I::Features, bool)>,
    stages: Stages<Inst<I::Op>>,
    extensions: Extensions,
    assembler: I::Assembler,
}

impl<I: Isa> Default for Risc<I> {
    fn default() -> Self {
        Risc {
            features: FeatureCache::default(),
            stages: Stages::default(),
            extensions: Extensions::default(),
            assembler: I::Assembler::default(),
        }
    }
}

fn refused_feature<I: Isa>(attributes: &Attributes) -> Option<&str> {
    attributes.features().find(|entry| I::refuses_feature(entry))
}

impl<I: Isa> Backend for Risc<I> {
    fn compile(&mut self, module: &Module, function: &mut Function, options: &Options) -> Result<CompiledFunction> {
        let (machine, stages) = (&I::MACHINE, &mut self.stages);
        let (features, is_refused) =
            self.features.get(module, function, |it| (I::features(it), refused_feature::<I>(it).is_some()));
        if is_refused {
            let entry = refused_feature::<I>(&module.attributes[module.function(function.symbol).attributes]);
            return Err(ir::Error::unsupported(format_args!("the target feature `{}`", entry.unwrap_or_default())));
        }
        let conventions =
            Conventions { stack_align: machine.stack_align, place: I::place, expand_va_arg: I::expand_va_arg };
        calls::check_convention::<I>(module.signature_of(function.symbol))?;
        if !machine.copies_to_stack {
            prepare::copy_arguments(module, function);
        }
        let canary = prepare::guard_stack(module, function);
        let selecting = stages.prepare(module, function, &features, &conventions, options)?;
        let mut selector = Selector::<I>::new(selecting, features, &mut self.extensions, canary);
        select_function(&mut selector)?;
        let variadic_bytes = selector.variadic_bytes;

        let mut frame_options = stages.plan_frame(module, function);
        frame_options.has_frame_pointer |= frame_options.probes && stages.locals.bytes > frame::MAX_UNROLLED_PROBING;
        let signature = &module.signatures[stages.signature];
        let returned_slot = if has_return_slot(signature) { machine.returned_slot } else { Reg::NONE };
        let file = RegisterFile {
            allocatable: machine.allocatable
                - if frame_options.has_frame_pointer { machine.frame_pointer } else { Reg::NONE },
            preserved: I::preserved(signature.convention) - stages.placement.result_registers() - returned_slot,
            half_preserved: machine.half_preserved,
            exception: RegSet::of(&machine.exception),
            word_bytes: machine.word_bytes,
            gc: options.gc,
            root_registers: I::preserved(Convention::C) & Class::Int.registers(),
        };
        let untouched = stages.allocate(module, function, file, machine.allocatable, options)?;

        let frame =
            Frame::<I>::new(stages, file.preserved, frame_options, variadic_bytes, module.flags.protect_returns)?;
        self.assembler.buffer().wants_listing = options.listing;
        self.assembler.start(module, features);
        let emitting = stages.start_emitting(module, function, frame.map(), options);
        let compiled = emit_function(&mut Emitter::new(emitting, frame, &mut self.assembler));
        Ok(stages.finish(function, compiled, untouched))
    }

    fn times(&self) -> &[(&'static str, Duration)] {
        &self.stages.stopwatch.times
    }
}
