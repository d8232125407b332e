//! Emits vector instructions as nested expressions, in two-address or three-address form as the function allows.

use planish_codegen::{Role, Vreg, uniform_lane};
use planish_ir::{BytesId, Op, Type, Value};

use super::forms::*;
use super::shuffle::Mask;
use crate::Features;
use crate::form::{Form, Quirks, Width};
use crate::forms as scalar;
use crate::inst::{Draft, Field, Kind, Source};
use crate::select::Selector;

/// An operand. A value gets its register only if an instruction needs it there, so that a load can be folded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Value(Value),
    Register(Vreg),
}

impl From<Value> for Input {
    fn from(value: Value) -> Input {
        Input::Value(value)
    }
}

/// Selects one value.
pub struct Vectors<'s, 'a> {
    pub selector: &'s mut Selector<'a>,
    /// The instructions work on 256 bits.
    pub is_wide: bool,
    /// Of two instructions that do the same, the one meant for floats is better.
    pub is_float: bool,
    /// The registers from this one on are steps towards the value.
    first_step: usize,
    first_operand: usize,
}

impl<'s, 'a> Vectors<'s, 'a> {
    /// `ty` is the widest vector that is involved.
    pub fn new(selector: &'s mut Selector<'a>, ty: Type) -> Self {
        let (is_wide, code) = (ty.total_bits() > 128, &selector.selection.code);
        let (first_step, first_operand) = (code.vregs.len(), code.operands.len());
        let is_float = ty.lane().is_float() || (is_wide && !selector.has(Features::AVX2));
        Vectors { selector, is_wide, is_float, first_step, first_operand }
    }

    /// Makes `result` the value being selected.
    pub fn finish(mut self, result: Input) {
        let (own, result) = (self.selector.reg(self.selector.selection.root), self.reg(result));
        let emitted = &mut self.selector.selection.code.operands[self.first_operand..];
        if result.0 as usize >= self.first_step
            && emitted.iter().any(|operand| operand.vreg == result && !operand.role.is_use())
        {
            emitted.iter_mut().filter(|operand| operand.vreg == result).for_each(|operand| operand.vreg = own);
        } else {
            self.selector.emit(Draft::of(Kind::Marker, 0).tied(Field::Reg, own, result));
        }
    }

    pub fn has(&self, features: Features) -> bool {
        self.selector.has(features)
    }

    pub fn has_integer_operations(&self) -> bool {
        !self.is_wide || self.has(Features::AVX2)
    }

    pub fn size(&self) -> u8 {
        if self.is_wide { 32 } else { 16 }
    }

    /// Emits on 128 bits for a while.
    pub fn narrowly<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let was_wide = std::mem::replace(&mut self.is_wide, false);
        let result = emit(self);
        self.is_wide = was_wide;
        result
    }

    pub fn reg(&mut self, input: impl Into<Input>) -> Vreg {
        match input.into() {
            Input::Value(value) => self.selector.reg(value),
            Input::Register(vreg) => vreg,
        }
    }

    /// A value without the bit casts between vectors that it comes through.
    pub fn uncast(&self, mut value: Value) -> Value {
        let function = self.selector.function;
        while function[value].op == Op::Bitcast && function.ty(function[value].args[0]).is_vector() {
            value = function[value].args[0];
        }
        value
    }

    /// The same, if each cast has no other user.
    pub fn uncast_private(&self, mut value: Value) -> Value {
        while let Some([operand, ..]) =
            self.selector.as_private(Op::Bitcast, value).filter(|_| self.uncast(value) != value)
        {
            value = operand;
        }
        value
    }

    /// The load that an instruction may make itself, in place of reading `input` from a register.
    fn foldable_load(&self, input: Input) -> Option<Value> {
        let Input::Value(value) = input else { return None };
        let (load, function) = (self.uncast_private(value), self.selector.function);
        let is_aligned = || self.has(Features::AVX) || function[load].align().bytes() >= 16;
        (self.selector.is_foldable_load(load) && function.ty(load).bytes() >= self.size().into() && is_aligned())
            .then_some(load)
    }

    /// `input` as the `rm` operand of `form`.
    pub fn rm(&mut self, form: &Form, input: Input) -> Source {
        // From memory, a merge would clear the other lanes, and assembly for a narrowing would need a suffix.
        let needs_register = MERGE.contains(form) || (form.reg != Width::Vector && form.rm == Width::Vector);
        if let Some(load) = self.foldable_load(input).filter(|_| !needs_register) {
            return self.selector.source(load);
        }
        let vreg = self.reg(input);
        let is_whole =
            self.selector.selection.code.vregs[vreg].bytes >= if form.rm == Width::Xmm { 16 } else { self.size() };
        if is_whole && !needs_register { Source::Value(vreg) } else { Source::Register(vreg) }
    }

    /// Emits the instruction that `draft` describes, given a new register for its result.
    pub fn step(&mut self, draft: impl FnOnce(&mut Self, Vreg) -> Draft) -> Input {
        self.step_of(Type::I8.vector(self.size().into()), draft)
    }

    pub fn step_of(&mut self, ty: Type, draft: impl FnOnce(&mut Self, Vreg) -> Draft) -> Input {
        let result = self.selector.temp(ty);
        let draft = draft(self, result);
        self.selector.emit(draft);
        Input::Register(result)
    }

    pub fn unary(&mut self, form: &'static Form, input: impl Into<Input>) -> Input {
        self.unary_with(form, input, 0)
    }

    pub fn unary_with(&mut self, form: &'static Form, input: impl Into<Input>, immediate: u8) -> Input {
        let source = self.rm(form, input.into());
        self.unary_from(form, source, immediate)
    }

    pub fn unary_from(&mut self, form: &'static Form, source: Source, immediate: u8) -> Input {
        self.step(|vectors, result| Draft::new(form, vectors.size()).def(result).rm(source).immediate(immediate))
    }

    /// The start of an instruction whose result replaces `first`, unless it has a VEX encoding.
    pub fn start(&mut self, form: &'static Form, result: Vreg, first: Input) -> Draft {
        let (draft, first) = (Draft::new(form, self.size()), self.reg(first));
        let is_vex = form.has(Quirks::VEX) || (form.has(Quirks::SSE) && self.has(Features::AVX));
        if is_vex { draft.def(result).vvvv(first) } else { draft.tied(Field::Reg, result, first) }
    }

    pub fn binary(&mut self, form: &'static Form, first: impl Into<Input>, second: impl Into<Input>) -> Input {
        self.binary_with(form, first, second, 0)
    }

    pub fn binary_with(
        &mut self,
        form: &'static Form,
        first: impl Into<Input>,
        second: impl Into<Input>,
        immediate: u8,
    ) -> Input {
        let (first, second) = (first.into(), second.into());
        // A load that gives both operands is in a register anyway.
        let second = if first == second { Input::Register(self.reg(second)) } else { second };
        let source = self.rm(form, second);
        self.step(|vectors, result| vectors.start(form, result, first).rm(source).immediate(immediate))
    }

    pub fn commuting(&mut self, form: &'static Form, first: impl Into<Input>, second: impl Into<Input>) -> Input {
        let (first, second) = (first.into(), second.into());
        let (first, second) = if self.foldable_load(first).is_some() { (second, first) } else { (first, second) };
        let source = self.rm(form, second);
        self.step(|vectors, result| {
            let draft = vectors.start(form, result, first);
            // After an exchange, the first operand may be the one that is read from memory.
            let first = Input::Register(vectors.reg(first));
            if matches!([source, vectors.rm(form, first)], [Source::Value(_), Source::Value(_)]) {
                draft.rm_commuting(source)
            } else {
                draft.rm(source)
            }
        })
    }

    /// A shift by a constant, which has its operand in `rm` and, with AVX, its result in `vvvv`.
    pub fn shift_by(&mut self, form: &'static Form, input: impl Into<Input>, count: u8) -> Input {
        let (input, size) = (self.reg(input), self.size());
        self.step(|vectors, result| {
            let draft = Draft::new(form, size).immediate(count);
            match vectors.has(Features::AVX) {
                true => draft.operand(Role::Def, Field::Vvvv, result).rm(Source::Register(input)),
                false => draft.tied(Field::Rm, result, input),
            }
        })
    }

    pub fn and(&mut self, first: impl Into<Input>, second: impl Into<Input>) -> Input {
        self.commuting(if self.is_float { &scalar::ANDPS } else { &PAND }, first, second)
    }

    /// `!first & second`
    pub fn and_not(&mut self, first: impl Into<Input>, second: impl Into<Input>) -> Input {
        self.binary(if self.is_float { &scalar::ANDNPS } else { &PANDN }, first, second)
    }

    pub fn or(&mut self, first: impl Into<Input>, second: impl Into<Input>) -> Input {
        self.commuting(if self.is_float { &scalar::ORPS } else { &POR }, first, second)
    }

    pub fn xor(&mut self, first: impl Into<Input>, second: impl Into<Input>) -> Input {
        self.commuting(if self.is_float { &scalar::XORPS } else { &PXOR }, first, second)
    }

    pub fn not(&mut self, input: Input) -> Input {
        let ones = self.repeat(0xff, 1);
        self.xor(input, ones)
    }

    /// The bits of `if_set` where `mask` has ones, and else those of `if_clear`. Each byte of the mask is uniform.
    pub fn blend(&mut self, mask: Input, if_set: Input, if_clear: Input) -> Input {
        match (self.fill_of(if_set), self.fill_of(if_clear)) {
            (_, Some(0)) => self.and(mask, if_set),
            (Some(0), _) => self.and_not(mask, if_clear),
            (Some(0xff), _) => self.or(mask, if_clear),
            _ if self.has(Features::AVX) && self.has_integer_operations() => {
                self.blend_by_signs(0, mask, if_set, if_clear)
            }
            _ => {
                let mask = Input::Register(self.reg(mask));
                let (kept, other) = (self.and(if_set, mask), self.and_not(mask, if_clear));
                self.or(kept, other)
            }
        }
    }

    /// `kind` is a position in [`BLENDV`].
    pub fn blend_by_signs(&mut self, kind: usize, mask: Input, if_set: Input, if_clear: Input) -> Input {
        let form = if self.has(Features::AVX) { &VBLENDV[kind] } else { &BLENDV[kind] };
        let (mask, source) = (self.reg(mask), self.rm(form, if_set));
        self.step(|vectors, result| {
            let draft = vectors.start(form, result, if_clear).rm(source);
            if form.has(Quirks::VEX) {
                draft.operand(Role::Use, Field::Fourth, mask)
            } else {
                draft.fixed_use(mask, crate::registers::xmm(0))
            }
        })
    }

    /// The constant that repeats `bytes`.
    pub fn pattern(&mut self, bytes: &[u8]) -> Input {
        let bytes: Mask = bytes.iter().copied().cycle().take(self.size().into()).collect();
        Input::Register(self.selector.vector_constant(&bytes))
    }

    /// The constant with `lane` in each lane of `size` bytes.
    pub fn repeat(&mut self, lane: u64, size: u32) -> Input {
        self.pattern(&lane.to_le_bytes()[..size as usize])
    }

    pub fn constant_bytes(&self, value: Value) -> Option<&'a [u8]> {
        let inst = &self.selector.function[self.uncast(value)];
        (inst.op == Op::WideConst).then(|| &self.selector.module.bytes[BytesId(inst.payload())])
    }

    /// The bits of each lane of a constant, if they are all the same.
    pub fn uniform(&self, value: Value) -> Option<u64> {
        uniform_lane(self.constant_bytes(value)?, self.selector.function.ty(value))
    }

    /// The byte that a constant repeats.
    pub fn fill_of(&self, input: Input) -> Option<u8> {
        let Input::Value(value) = input else { return None };
        uniform_lane(self.constant_bytes(value)?, Type::I8).map(|byte| byte as u8)
    }

    pub fn is_zero(&self, input: Input) -> bool {
        self.fill_of(input) == Some(0)
    }
}
