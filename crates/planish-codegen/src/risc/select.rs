//! The selection that is the same on every load/store machine, and the tools for a target's own rules.

use std::ops::{Deref, DerefMut};

use planish_ir::{BytesId, Error, Flags, Op, Place, Result, SymbolId, TlsModel, Type, Value, machine_intrinsic};
use smallvec::SmallVec;

use super::extension::Extensions;
use super::{Access, Address, Draft, Form, Inst, Isa, Kind};
use crate::idioms::{self, Field};
use crate::{Anchor, Class, MAX_FRAME_DEPTH, MAX_OFFSET, RecipeKey, Reg, Select, Selecting, Traits, Vreg, VregInfo};

pub struct Selector<'a, I: Isa> {
    common: Selecting<'a, Inst<I::Op>>,
    pub features: I::Features,
    pub(super) extensions: &'a mut Extensions,
    /// The `Slot` that stands for the stack protector's canary, if any.
    pub(super) canary: Value,
    /// The size of the area where the variadic registers are saved, if they are.
    pub(super) variadic_bytes: i32,
    /// The registers that may have variadic arguments, to be saved or passed on by a `musttail` call.
    pub(super) forwarded: SmallVec<(Vreg, Reg, i32), 1>,
}

impl<'a, I: Isa> Deref for Selector<'a, I> {
    type Target = Selecting<'a, Inst<I::Op>>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.common
    }
}

impl<I: Isa> DerefMut for Selector<'_, I> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.common
    }
}

impl<'a, I: Isa> Select<'a, Inst<I::Op>> for Selector<'a, I> {
    #[inline]
    fn register_for(ty: Type) -> VregInfo {
        let class = I::class_of(ty);
        let bytes = if class == Class::Int { I::MACHINE.word_bytes } else { ty.bytes().max(4) as u8 };
        VregInfo { class, bytes, recipe: None }
    }

    #[inline]
    fn is_free_cast(&self, cast: Value) -> bool {
        let inst = &self.function[cast];
        match inst.op {
            Op::Trunc => I::is_free_truncation(self, cast),
            Op::ZExt if inst.flags.contains(Flags::NONNEGATIVE) => !self.extension(inst.args[0]).is_empty(),
            op => self.is_extended(inst.args[0], op == Op::SExt),
        }
    }

    fn without_instruction(&mut self, value: Value) -> Option<Vreg> {
        let inst = &self.function[value];
        Some(match inst.op {
            Op::Const | Op::Undef | Op::Poison => {
                let word = self.function.as_word(value).unwrap_or(0);
                if I::class_of(inst.ty) == Class::Vector {
                    return Some(self.vector_constant(inst.ty, &word.to_le_bytes()));
                }
                let is_signed = !Self::is_narrow(inst.ty) || I::has_signed_constants(inst.ty);
                self.integer(if is_signed { inst.ty.sign_extend(word) } else { word as i64 })
            }
            Op::WideConst => self.vector_constant(inst.ty, &self.module.bytes[BytesId(inst.payload())]),
            Op::Symbol => self.symbol_register(inst.symbol(), inst.word() as i32),
            Op::BlockAddress => self.address_recipe(Anchor::Place(Place::Label(inst.symbol(), inst.word() as u32)), 0),
            Op::Slot => {
                let anchor = self.slot_anchor(value);
                self.address_recipe(anchor, 0)
            }
            Op::Param => return self.parameter_recipe(value),
            Op::PtrAdd if self.function[inst.args[0]].op == Op::Slot => {
                let offset =
                    self.function.as_signed(inst.args[1]).filter(|offset| offset.unsigned_abs() < MAX_OFFSET as u64)?;
                let anchor = self.slot_anchor(inst.args[0]);
                self.address_recipe(anchor, offset as i32)
            }
            Op::Extract => self.part(inst.args[0], inst.payload(), inst.ty),
            _ => return None,
        })
    }

    fn select(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        match inst.op {
            Op::Call | Op::Invoke | Op::AsmGoto => self.select_call(value)?,
            Op::Return => self.select_return(value)?,
            Op::LifetimeStart | Op::LifetimeEnd | Op::Assume => {}
            Op::DynamicAlloca | Op::StackSave | Op::StackRestore | Op::VaStart | Op::LandingPad => {
                self.select_special(value)
            }
            op if op.is_terminator() && op != Op::Branch => self.select_terminator(value),
            _ => I::select(self, value)?,
        }
        Ok(())
    }

    fn select_entry(&mut self) -> Result<()> {
        self.receive_arguments();
        Ok(())
    }

    fn copy(&mut self, to: Vreg, from: Vreg) {
        let [to_bytes, from_bytes] = [to, from].map(|vreg| self.selection.code.vregs[vreg].bytes);
        self.copy_bytes(to, from, to_bytes.min(from_bytes).into());
    }

    fn takes_garbage(&self, ty: Type) -> bool {
        !Self::is_narrow(ty)
    }
}

impl<'a, I: Isa> Selector<'a, I> {
    pub const WORD: Type = Type::int(8 * I::MACHINE.word_bytes as u32);

    pub(super) fn new(
        common: Selecting<'a, Inst<I::Op>>,
        features: I::Features,
        extensions: &'a mut Extensions,
        canary: Value,
    ) -> Self {
        let mut selector =
            Selector { common, features, extensions, canary, variadic_bytes: 0, forwarded: SmallVec::new() };
        selector.find_extensions();
        selector
    }

    #[inline]
    pub fn emit(&mut self, mut draft: Draft<I::Op>) {
        draft.inst.loc = self.function[self.selection.root].loc;
        self.selection.emit(draft.traits, draft.clobbers, &draft.operands, draft.inst);
    }

    /// Emits an instruction with one result, which is its first operand.
    #[inline]
    pub fn op<const N: usize>(&mut self, op: I::Op, result: Vreg, sources: [Vreg; N], immediate: i64) {
        self.emit(sources.into_iter().fold(Draft::new(op).def(result), Draft::read).immediate(immediate));
    }

    /// The same, into a new integer register.
    #[inline]
    pub fn step<const N: usize>(&mut self, op: I::Op, sources: [Vreg; N], immediate: i64) -> Vreg {
        let result = self.temp(Self::WORD);
        self.op(op, result, sources, immediate);
        result
    }

    /// The same for `op`, which is `form` on as many of `operands` as that reads.
    pub fn emit_form(&mut self, op: I::Op, form: &Form, result: Vreg, operands: &[Value], extra: u32) {
        let mut draft = Draft::new(op).def(result).immediate(extra);
        for &operand in &operands[..usize::from(form.registers) - 1] {
            draft = draft.read(self.reg(operand));
        }
        self.emit(draft);
    }

    /// A new register, for a step on the way to a result.
    #[inline]
    pub fn temp(&mut self, ty: Type) -> Vreg {
        self.selection.code.vregs.push(Self::register_for(ty))
    }

    /// The register that has `value`. This emits nothing.
    #[inline]
    pub fn reg(&mut self, value: Value) -> Vreg {
        self.register(value)
    }

    /// Whether all of a value's bits are, or may as well be, zero.
    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        let inst = &self.function[value];
        matches!(inst.op, Op::Undef | Op::Poison) || inst.op == Op::Const && inst.word() == 0
    }

    /// The same as [`Selector::reg`] for an integer operand, with `Vreg::NONE` for the register that reads as 0.
    #[inline]
    pub fn operand(&mut self, value: Value) -> Vreg {
        if self.is_zero(value) { Vreg::NONE } else { self.reg(value) }
    }

    /// An operand of which only the integer's own bits are read, so that a truncation is not needed.
    #[inline]
    pub fn low(&mut self, mut value: Value) -> Vreg {
        while self.function[value].op == Op::Trunc && self.selection.assigned(value).is_none() {
            value = self.function[value].args[0];
        }
        self.operand(value)
    }

    /// An operand with an integer extended to the whole register.
    pub fn extended(&mut self, value: Value, is_signed: bool) -> Vreg {
        if self.is_zero(value) { Vreg::NONE } else { self.extended_register(value, is_signed) }
    }

    /// The same, but never `Vreg::NONE`.
    pub fn extended_register(&mut self, value: Value, is_signed: bool) -> Vreg {
        if self.is_extended(value, is_signed) {
            return self.reg(value);
        }
        if let Some(word) = self.function.as_word(value) {
            return self.integer(if is_signed { self.function.ty(value).sign_extend(word) } else { word as i64 });
        }
        let result = self.temp(Self::WORD);
        I::extend(self, result, value, is_signed);
        result
    }

    /// The register for one result of a tuple.
    pub fn part(&mut self, tuple: Value, position: u32, ty: Type) -> Vreg {
        self.part_register(tuple, position, Self::register_for(ty))
    }

    /// Copies the low bytes of a register to one of any class.
    pub fn copy_bytes(&mut self, to: Vreg, from: Vreg, bytes: u32) {
        self.emit(Draft::of(Kind::Copy).def(to).read(from).immediate(bytes));
    }

    /// A register that is filled with `value`.
    pub fn integer(&mut self, value: i64) -> Vreg {
        let value = Self::WORD.sign_extend(value as u64);
        if I::pools_constant(value) {
            let (bytes, anchor) = (Self::WORD.bytes(), self.pooled(&value.to_le_bytes()));
            return self.load_recipe(Self::WORD, Access::load(bytes), anchor, 0);
        }
        self.recipe(RecipeKey::Integer(value), Self::register_for(Self::WORD), || {
            Draft::of(Kind::Constant).immediate(value).inst
        })
    }

    pub fn address_recipe(&mut self, anchor: Anchor, offset: i32) -> Vreg {
        let vreg = self.recipe(RecipeKey::AddressOf(anchor, offset), Self::register_for(Self::WORD), || {
            Draft::of(Kind::Address).anchor(anchor).immediate(offset).inst
        });
        self.with_length(vreg)
    }

    /// An address outside the frame is made in two parts.
    fn with_length(&mut self, vreg: Vreg) -> Vreg {
        self.selection.code.vregs[vreg].recipe.iter_mut().for_each(|recipe| recipe.is_long = !recipe.uses_frame);
        vreg
    }

    /// A register with what is at an address whose contents never change.
    pub(super) fn load_recipe(&mut self, ty: Type, access: Access, anchor: Anchor, offset: i32) -> Vreg {
        let vreg = self.recipe(RecipeKey::LoadOf(anchor, offset, ty), Self::register_for(ty), || {
            Draft::of(Kind::Access(access)).anchor(anchor).immediate(offset).inst
        });
        self.with_length(vreg)
    }

    /// A vector register that starts with `given`, and goes on with zeroes.
    pub fn vector_constant(&mut self, ty: Type, given: &[u8]) -> Vreg {
        let (info, mut all) = (Self::register_for(ty), [0; 16]);
        let size = given.len().min(ty.bytes() as usize);
        all[..size].copy_from_slice(&given[..size]);
        // Machines that keep a narrow float in a wide one's register want it to be a NaN there.
        all[ty.bytes().min(4) as usize..4].fill(u8::MAX);
        let (bytes, bits) = (&all[..info.bytes.into()], u128::from_le_bytes(all));
        if let Some((op, immediate)) = I::vector_constant(self.features, bytes) {
            let key = RecipeKey::Bits(bits as u64, (bits >> 64) as u64, info.bytes);
            return self.recipe(key, info, || Draft::new(op).immediate(immediate).inst);
        }
        let anchor = self.pooled(bytes);
        self.load_recipe(ty, Access::load(info.bytes.into()), anchor, 0)
    }

    pub fn symbol_register(&mut self, symbol: SymbolId, offset: i32) -> Vreg {
        let anchor = if self.is_near(symbol) { Anchor::Place(Place::Symbol(symbol)) } else { Anchor::Got(symbol) };
        self.address_recipe(anchor, offset)
    }

    pub(super) fn slot_anchor(&mut self, slot: Value) -> Anchor {
        if slot != self.canary {
            return self.local(slot);
        }
        self.findings.needs.has_canary = true;
        Anchor::Canary
    }

    /// Selects what every target does in the same way: a load or store that is not atomic, an extension, a cast
    /// between register classes, or a [`machine_intrinsic`].
    pub fn select_usual(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        match inst.op {
            Op::Load | Op::Store => self.select_access(value),
            Op::ZExt | Op::SExt if inst.ty.is_int() => {
                let result = self.reg(value);
                I::extend(self, result, inst.args[0], inst.op == Op::SExt);
            }
            Op::Bitcast | Op::PtrToInt | Op::IntToPtr => {
                let (result, source) = (self.reg(value), self.reg(inst.args[0]));
                self.copy_bytes(result, source, inst.ty.bytes());
            }
            Op::Call => return self.select_intrinsic(value),
            _ => return Err(self.refuse(value)),
        }
        Ok(())
    }

    /// Selects a `ThreadAddress`. `find` emits what gives a register the address of a whole variable.
    pub fn select_thread_address(&mut self, value: Value, find: impl FnOnce(&mut Self, Vreg, SymbolId, TlsModel)) {
        let operand = &self.function[self.function[value].args[0]];
        let (symbol, offset, result) = (operand.symbol(), operand.word() as i64, self.reg(value));
        let (model, start) = (self.thread_model(symbol), if offset == 0 { result } else { self.temp(Self::WORD) });
        find(self, start, symbol, model);
        if offset != 0 {
            self.emit(Draft::of(Kind::AddConstant).def(result).read(start).immediate(offset));
        }
    }

    /// The field that an extension of `value` gives, if `value` is itself a field that can be taken in.
    pub fn extended_field(&self, value: Value, is_signed: bool) -> Option<Field> {
        let inst = &self.function[value];
        let is_open = inst.ty.bits() > 1 && matches!(inst.op, Op::Trunc | Op::AShr | Op::LShr | Op::And);
        match is_open.then(|| idioms::extract(self.function, value))?? {
            field if field.width == inst.ty.bits() => Some(Field { is_signed, ..field }),
            field => (is_signed || !field.is_signed).then_some(field),
        }
    }

    /// What gives the count of a shift that reads it modulo `bits`, and whether that is to be negated.
    pub fn shift_count(&self, mut count: Value, bits: u32) -> (Value, bool) {
        let (function, needed) = (self.function, u64::from(bits - 1));
        loop {
            let inst = &function[count];
            count = match inst.op {
                _ if self.selection.assigned(count).is_some() => break,
                Op::And if function.as_word(inst.args[1]).is_some_and(|mask| mask & needed == needed) => inst.args[0],
                Op::ZExt | Op::SExt | Op::Trunc if function.ty(inst.args[0]).bits() >= 8 => inst.args[0],
                _ => break,
            };
        }
        let is_multiple =
            |args: &[Value; 3]| function.as_word(args[0]).is_some_and(|whole| whole != 0 && whole & needed == 0);
        self.as_private(Op::Sub, count).filter(is_multiple).map_or((count, false), |args| (args[1], true))
    }

    /// The frame pointer of the caller `depth` levels up.
    fn frame_address(&mut self, depth: u64) -> Vreg {
        self.findings.needs.reads_frame_pointer = true;
        let own = self.temp(Self::WORD);
        self.emit(Draft::of(Kind::ReadFixed(I::MACHINE.frame_pointer)).def(own).with(Traits::USES_FRAME));
        (0..depth).fold(own, |frame, _| {
            let caller = self.temp(Self::WORD);
            self.access(Access::load(Self::WORD.bytes()), caller, Address::at(frame, I::MACHINE.frame_record));
            caller
        })
    }

    fn select_intrinsic(&mut self, value: Value) -> Result<()> {
        let name = self.function.intrinsic(self.module, value).unwrap_or_default();
        let first = self.function.operands(value).get(1).copied();
        let depth = first.and_then(|first| self.function.as_word(first)).filter(|&depth| depth <= MAX_FRAME_DEPTH);
        let draft = match (machine_intrinsic(name).unwrap_or_default(), first, depth) {
            ("trap" | "ubsantrap" | "debugtrap", ..) => Draft::of(Kind::Trap),
            ("prefetch", ..) => return Ok(()),
            ("frameaddress", _, Some(depth)) => {
                Draft::of(Kind::AddConstant).def(self.reg(value)).read(self.frame_address(depth))
            }
            ("returnaddress", _, Some(depth)) => {
                let (stored, frame, bytes) = (self.temp(Self::WORD), self.frame_address(depth), Self::WORD.bytes());
                self.access(Access::load(bytes), stored, Address::at(frame, I::MACHINE.frame_record + bytes as i32));
                let plain = I::plain_return_address(self, stored);
                Draft::of(Kind::Copy).def(self.reg(value)).read(plain).immediate(bytes)
            }
            ("eh.typeid.for", Some(type_info), _) => {
                Draft::of(Kind::Constant).def(self.reg(value)).immediate(self.exception_selector(type_info))
            }
            ("eh.dwarf.cfa", ..) => Draft::of(Kind::Address).def(self.reg(value)).anchor(Anchor::Incoming),
            ("eh.unwind.init", ..) => {
                Draft::of(Kind::Marker).clobbers(I::preserved(self.signature.convention) & I::MACHINE.allocatable)
            }
            _ => return Err(Error::unsupported(format_args!("the intrinsic `llvm.{name}`"))),
        };
        self.emit(draft);
        Ok(())
    }

    fn select_special(&mut self, value: Value) {
        let inst = &self.function[value];
        let draft = match inst.op {
            Op::VaStart => {
                self.save_variadic_registers();
                return I::start_va_list(self, inst.args[0]);
            }
            Op::LandingPad => {
                let (exception, selector) = (self.part(value, 0, Self::WORD), self.part(value, 1, Type::I32));
                let [first, second] = I::MACHINE.exception;
                return self.emit(Draft::of(Kind::Marker).fixed_def(exception, first).fixed_def(selector, second));
            }
            Op::StackSave => Draft::of(Kind::ReadFixed(I::MACHINE.stack_pointer)).def(self.reg(value)),
            Op::StackRestore => Draft::of(Kind::SetStackPointer).read(self.reg(inst.args[0])),
            _ => {
                let align = inst.align().max(I::MACHINE.stack_align).0.min(28);
                Draft::of(Kind::DynamicAlloca).def(self.reg(value)).read(self.reg(inst.args[0])).immediate(align)
            }
        };
        self.findings.needs.moves_stack_pointer |= inst.op != Op::StackSave;
        self.emit(draft.with(Traits::USES_FRAME));
    }

    /// Ends a block that goes to its first successor, if it has any.
    pub(super) fn fall_through(&mut self) {
        self.emit(Draft::of(Kind::Marker).with(Traits::JUMP));
    }

    fn select_terminator(&mut self, value: Value) {
        let inst = &self.function[value];
        let draft = match inst.op {
            Op::Jump => return self.fall_through(),
            Op::Switch => {
                let number = self.jump_table();
                let table = self.address_recipe(Anchor::JumpTable(number), 0);
                Draft::of(Kind::TableJump)
                    .read(table)
                    .read(self.reg(self.function.operands(value)[0]))
                    .immediate(number)
            }
            Op::IndirectJump => Draft::of(Kind::IndirectJump).read(self.reg(inst.args[0])).with(Traits::DISPATCH),
            Op::Resume => {
                let exception = self.reg(inst.args[0]);
                self.call_runtime("_Unwind_Resume", &[exception], None);
                return self.fall_through();
            }
            // Control must not run on into other code, unless a call that does not return stops it first.
            _ if self.function.previous(value).is_some_and(|last| self.is_real_call(last)) => {
                return self.fall_through();
            }
            _ => Draft::of(Kind::Trap),
        };
        self.emit(draft);
    }
}
