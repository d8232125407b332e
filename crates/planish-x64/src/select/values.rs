//! Finds the register of a value: one of its own, that of a value with the same bits, or one made from a recipe.

use planish_codegen::{MAX_OFFSET, RecipeKey, Select, Vreg};
use planish_ir::{BytesId, Op, Place, SymbolId, Type, Value};
use smallvec::SmallVec;

use super::{Selector, op_size, register_for};
use crate::abi::is_in_vector_register;
use crate::form::Form;
use crate::forms;
use crate::inst::{Address, Anchor, Draft, Kind, Source};

/// How many values are looked at to prove the upper bits of one register zero.
const EXTENSION_BUDGET: u32 = 24;

/// The form and size that load a value of type `ty`, zeroing the rest of an integer register.
pub fn load_form(ty: Type) -> (&'static Form, u8) {
    match (is_in_vector_register(ty), ty.bytes()) {
        (false, 1) => (&forms::MOVZX8, 4),
        (false, 2) => (&forms::MOVZX16, 4),
        (false, _) => (&forms::MOV, op_size(ty)),
        (true, ..=4) => (&forms::MOVS[0], 16),
        (true, ..=8) => (&forms::MOVS[1], 16),
        (true, _) => (&forms::MOVUPS, register_for(ty).bytes),
    }
}

impl Selector<'_> {
    /// The register that has `value`. This emits nothing.
    #[inline]
    pub fn reg(&mut self, value: Value) -> Vreg {
        self.register(value)
    }

    pub(super) fn ready_made(&mut self, value: Value) -> Option<Vreg> {
        let inst = &self.function[value];
        Some(match inst.op {
            Op::Const | Op::Undef | Op::Poison => {
                let word = self.function.as_word(value).unwrap_or(0);
                if !is_in_vector_register(inst.ty) {
                    return Some(self.integer(word as i64));
                }
                let mut bytes = [0; 32];
                bytes[..8].copy_from_slice(&word.to_le_bytes());
                self.vector_constant(&bytes[..register_for(inst.ty).bytes.into()])
            }
            Op::WideConst => {
                let mut bytes = self.module.bytes[BytesId(inst.payload())].to_vec();
                bytes.resize(register_for(inst.ty).bytes.into(), 0);
                self.vector_constant(&bytes)
            }
            Op::Symbol => self.symbol_register(inst.symbol(), inst.word() as i32),
            Op::BlockAddress => self.address_recipe(Anchor::Place(Place::Label(inst.symbol(), inst.word() as u32)), 0),
            Op::Slot => {
                let anchor = self.local(value);
                self.address_recipe(anchor, 0)
            }
            Op::Param => return self.parameter_recipe(inst.payload() as usize),
            Op::PtrAdd if self.function[inst.args[0]].op == Op::Slot => {
                let offset = self.immediate(inst.args[1]).filter(|offset| offset.unsigned_abs() < MAX_OFFSET as u32)?;
                let anchor = self.local(inst.args[0]);
                self.address_recipe(anchor, offset)
            }
            Op::Extract if self.is_plain_part(value) => self.part(inst.args[0], inst.payload(), inst.ty),
            _ => return None,
        })
    }

    /// The register for one result of a tuple.
    pub fn part(&mut self, tuple: Value, position: u32, ty: Type) -> Vreg {
        self.part_register(tuple, position, register_for(ty))
    }

    /// A register with all 64 bits of `value`.
    pub fn integer(&mut self, value: i64) -> Vreg {
        let info = register_for(if u32::try_from(value).is_ok() { Type::I32 } else { Type::I64 });
        self.recipe(RecipeKey::Integer(value), info, || Draft::of(Kind::Constant, 8).immediate(value).inst)
    }

    pub fn address_recipe(&mut self, anchor: Anchor, offset: i32) -> Vreg {
        let address = Address::of(anchor, offset);
        self.recipe(RecipeKey::AddressOf(anchor, offset), register_for(Type::I64), || {
            Draft::new(&forms::LEA, 8).rm(address).inst
        })
    }

    /// A register with what is at an address whose contents never change.
    pub fn load_recipe(&mut self, ty: Type, anchor: Anchor, offset: i32) -> Vreg {
        let (address, (form, size)) = (Address::of(anchor, offset), load_form(ty));
        self.recipe(RecipeKey::LoadOf(anchor, offset, ty), register_for(ty), || Draft::new(form, size).rm(address).inst)
    }

    /// A vector register that starts with 4, 8, 16 or 32 given bytes.
    pub fn vector_constant(&mut self, bytes: &[u8]) -> Vreg {
        let (ty, size) = (Type::I8.vector(bytes.len() as u32), bytes.len() as u8);
        let is_ones = size <= 16 && bytes.iter().all(|&byte| byte == u8::MAX);
        if is_ones || bytes.iter().all(|&byte| byte == 0) {
            return self.recipe(RecipeKey::Bits(is_ones.into(), 0, size), register_for(ty), || {
                Draft::of(Kind::VectorFill, 16).immediate(is_ones).inst
            });
        }
        let anchor = self.pooled(bytes);
        self.load_recipe(ty, anchor, 0)
    }

    pub fn symbol_register(&mut self, symbol: SymbolId, offset: i32) -> Vreg {
        if self.is_near(symbol) {
            return self.address_recipe(Anchor::Place(Place::Symbol(symbol)), offset);
        }
        if offset == 0 {
            return self.load_recipe(Type::I64, Anchor::Got(symbol), 0);
        }
        let draft = || Draft::of(Kind::GotPlus, 8).rm(Address::of(Anchor::Got(symbol), 0)).immediate(offset).inst;
        self.recipe(RecipeKey::AddressOf(Anchor::Got(symbol), offset), register_for(Type::I64), draft)
    }

    /// A constant integer that fits an instruction, sign-extended unless it is a boolean.
    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        let inst = &self.function[value];
        match inst.op {
            Op::Const if inst.ty == Type::I1 => Some(inst.word() as i32),
            Op::Const => inst.ty.sign_extend(inst.word()).try_into().ok(),
            _ => None,
        }
    }

    /// `value` as an operand that an instruction reads at exactly its own size, without alignment.
    #[inline]
    pub fn source(&mut self, value: Value) -> Source {
        match self.is_foldable_load(value) {
            true => self.address(self.function[value].args[0]).into(),
            false => self.reg(value).into(),
        }
    }

    /// `value` as an integer operand that is read at [`op_size`].
    #[inline]
    pub fn wide_source(&mut self, value: Value) -> Source {
        if self.function.ty(value).bytes() >= 4 { self.source(value) } else { self.reg(value).into() }
    }

    /// Whether the bits of an integer's register above its width will be zero.
    pub fn is_zero_extended(&self, value: Value) -> bool {
        self.proves_zero_extended(value, &mut SmallVec::new(), &mut { EXTENSION_BUDGET })
    }

    /// This must agree with how each operation is selected. A phi in `assumed` is true if all else is.
    fn proves_zero_extended(&self, value: Value, assumed: &mut SmallVec<Value, 4>, budget: &mut u32) -> bool {
        let inst = &self.function[value];
        let Some(left) = budget.checked_sub(1) else { return false };
        *budget = left;
        if inst.op == Op::Phi {
            if assumed.contains(&value) {
                return true;
            }
            assumed.push(value);
            let is_defined = |operand: Value| !matches!(self.function[operand].op, Op::Undef | Op::Poison);
            let operands = self.function.operands(value);
            let holds = operands
                .iter()
                .all(|&operand| is_defined(operand) && self.proves_zero_extended(operand, assumed, budget));
            assumed.pop();
            return holds;
        }
        let mut proves = |position: usize| self.proves_zero_extended(inst.args[position], assumed, budget);
        match inst.op {
            Op::Const | Op::Load | Op::ZExt | Op::LShr | Op::UDiv | Op::URem => true,
            Op::Trunc => inst.ty == Type::I1,
            Op::Freeze => proves(0),
            Op::Select if inst.ty != Type::I32 => inst.ty != Type::I1 && proves(1) && proves(2),
            Op::And if inst.ty != Type::I32 => proves(1) || proves(0),
            Op::Or | Op::Xor | Op::UMin | Op::UMax if inst.ty != Type::I32 => proves(1) && proves(0),
            Op::Select | Op::SExt | Op::FpToSInt => inst.ty == Type::I32,
            op => inst.ty == Type::I32 && (Op::Add..=Op::FunnelRight).contains(&op),
        }
    }

    /// Emits the extension of an integer into `result`, whose size is 4 or 8.
    pub fn extend_into(&mut self, result: Vreg, size: u8, value: Value, is_signed: bool) {
        let ty = self.function.ty(value);
        if ty == Type::I1 && is_signed {
            let bit = self.extended(value, 4, false);
            return self.emit(Draft::new(&forms::NEG, size).tied(crate::inst::Field::Rm, result, bit));
        }
        let (form, size) = match (is_signed, ty.bytes()) {
            (false, _) => load_form(ty),
            (true, 1) => (&forms::MOVSX8, size),
            (true, 2) => (&forms::MOVSX16, size),
            (true, _) => (&forms::MOVSX32, size),
        };
        let source = match self.as_private(Op::Trunc, value).filter(|_| ty != Type::I1) {
            Some([wide, ..]) => self.source(wide),
            None => self.source(value),
        };
        self.emit(Draft::new(form, size).def(result).rm(source));
    }

    /// A register with an integer extended to at least `size` bytes, which is 4 or 8.
    pub fn extended(&mut self, value: Value, size: u8, is_signed: bool) -> Vreg {
        let ty = self.function.ty(value);
        if ty.bytes() >= size.into() || !is_signed && self.is_zero_extended(value) {
            return self.reg(value);
        }
        if let Some(constant) = self.function.as_signed(value) {
            return self.integer(if size == 4 { i64::from(constant as u32) } else { constant });
        }
        let result = self.temp(Type::int(8 * u32::from(size)));
        self.extend_into(result, size, value, is_signed);
        result
    }
}
