//! Loads, stores and atomic operations.

use planish_codegen::{Role, Vreg};
use planish_ir::{Flags, Op, Ordering, Result, Rmw, Type, Value};

use super::int::alu_for;
use super::values::load_form;
use super::{Selector, register_for};
use crate::abi::is_in_vector_register;
use crate::forms::{self, Alu};
use crate::inst::{Address, Draft, Field, Kind, Source};
use crate::registers::{RAX, RBX, RCX, RDX};
use crate::vector::PEXTR;

impl Selector<'_> {
    pub fn select_memory(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        let is_sequential = inst.flags.ordering() == Ordering::Sequential && !inst.flags.contains(Flags::SINGLE_THREAD);
        match inst.op {
            Op::Load => {
                let (result, address) = (self.reg(value), self.address(inst.args[0]));
                self.load_register(inst.ty, result, address);
            }
            Op::Store if is_sequential => self.exchange(value, Rmw::Exchange),
            Op::Store if inst.flags.is_plain_access() && self.select_update(inst.args[0], inst.args[1]) => {}
            Op::Store => {
                let address = self.address(inst.args[0]);
                self.store(address, inst.args[1]);
            }
            Op::Fence if is_sequential => self.emit(Draft::new(&forms::MFENCE, 0)),
            Op::Fence => {}
            Op::AtomicRmw => return self.select_atomic_update(value),
            _ => {
                let draft =
                    Draft::of(Kind::Locked(&forms::CMPXCHG), inst.ty.bytes() as u8).fixed_def(self.reg(value), RAX);
                let draft = draft.fixed_use(self.reg(inst.args[1]), RAX).reg(self.reg(inst.args[2]));
                let draft = draft.rm(self.address(inst.args[0]));
                self.emit(draft);
            }
        }
        Ok(())
    }

    /// The instruction for a call to the legalizer's intrinsic that exchanges two words.
    pub fn exchange_pair(&mut self, call: Value) -> Draft {
        let (arguments, [low, high]) =
            (&self.function.operands(call)[1..], [0, 1].map(|position| self.part(call, position, Type::I64)));
        let mut draft = Draft::of(Kind::Locked(&forms::CMPXCHG16B), 0).fixed_def(low, RAX).fixed_def(high, RDX);
        for (&word, reg) in arguments[1..].iter().zip([RAX, RDX, RBX, RCX]) {
            draft = draft.fixed_use(self.reg(word), reg);
        }
        draft.rm(self.address(arguments[0]))
    }

    /// Emits the one that loads them, but for its last instruction. With AVX, an aligned move of 16 bytes is atomic.
    pub fn load_pair(&mut self, call: Value) -> Draft {
        let (both, address) = (self.temp(Type::F128), self.address(self.function.operands(call)[1]));
        let [low, high] = [0, 1].map(|position| self.part(call, position, Type::I64));
        self.emit(Draft::new(&forms::MOVAPS, 16).def(both).rm(address));
        self.emit(Draft::new(&forms::MOVQ_OUT, 16).operand(Role::Def, Field::Rm, low).reg(both));
        Draft::new(&PEXTR[3], 16).operand(Role::Def, Field::Rm, high).reg(both).immediate(1)
    }

    pub fn load_register(&mut self, ty: Type, result: Vreg, address: Address) {
        if ty == Type::F80 {
            return self.load_x87(result, address);
        }
        if is_in_vector_register(ty) && ty.bytes() <= 2 {
            let bits = self.temp(Type::I16);
            self.load_register(Type::int(8 * ty.bytes()), bits, address);
            return self.emit(Draft::new(&forms::MOVD, 16).def(result).rm(Source::Register(bits)));
        }
        let (form, size) = load_form(ty);
        self.emit(Draft::new(form, size).def(result).rm(address));
    }

    /// Stores a register of any type but `x86_fp80`.
    pub fn store_register(&mut self, ty: Type, address: Address, vreg: Vreg) {
        let (form, size) = match (is_in_vector_register(ty), ty.bytes()) {
            (false, bytes) => (&forms::MOV_STORE, bytes as u8),
            (true, bytes @ ..=2) => {
                let bits = self.temp(Type::I16);
                self.emit(Draft::new(&forms::MOVD_OUT, 16).operand(Role::Def, Field::Rm, bits).reg(vreg));
                return self.store_register(Type::int(8 * bytes), address, bits);
            }
            (true, 4) => (&forms::MOVS_STORE[0], 16),
            (true, 8) => (&forms::MOVS_STORE[1], 16),
            (true, _) => (&forms::MOVUPS_STORE, register_for(ty).bytes),
        };
        self.emit(Draft::new(form, size).reg(vreg).rm(address));
    }

    pub fn store(&mut self, address: Address, value: Value) {
        let inst = &self.function[value];
        if let Some(constant) = self.immediate(value) {
            self.emit(Draft::new(&forms::MOV_CONSTANT, inst.ty.bytes() as u8).rm(address).immediate(constant));
        } else if inst.ty == Type::F80 {
            self.store_x87(address, value);
        } else {
            // Bits need not change register class on their way to memory.
            let is_scalar = |ty: Type| !ty.is_vector() && ty != Type::F80;
            let origin = self.as_private(Op::Bitcast, value).map(|args| args[0]);
            let value = origin.filter(|&origin| is_scalar(self.function.ty(origin))).unwrap_or(value);
            let vreg = self.reg(value);
            self.store_register(self.function.ty(value), address, vreg);
        }
    }

    /// Selects `*pointer = *pointer op operand` as one instruction, if that is what storing `value` is.
    fn select_update(&mut self, pointer: Value, value: Value) -> bool {
        let inst = &self.function[value];
        let is_scalar = !is_in_vector_register(inst.ty) && inst.ty != Type::I1;
        let Some(alu) = alu_for(inst.op).filter(|_| is_scalar && self.selection.uses(value) == 1) else { return false };
        let is_old = |operand: Value| self.is_foldable_load(operand) && self.function[operand].args[0] == pointer;
        let operand = match inst.args {
            [left, right, _] if is_old(left) => right,
            [left, right, _] if is_old(right) && inst.op != Op::Sub => left,
            _ => return false,
        };
        let address = self.address(pointer);
        self.update(alu, false, address, operand);
        true
    }

    fn update(&mut self, alu: &'static Alu, is_locked: bool, address: Address, operand: Value) {
        let size = self.function.ty(operand).bytes() as u8;
        let draft = |form| Draft::of(if is_locked { Kind::Locked(form) } else { Kind::Plain(form) }, size);
        let draft = match self.immediate(operand) {
            Some(1) if std::ptr::eq(alu, &forms::ADD) => draft(&forms::INC),
            Some(-1) if std::ptr::eq(alu, &forms::ADD) => draft(&forms::DEC),
            Some(constant) => draft(&alu.constant).immediate(constant),
            None => draft(&alu.store).reg(self.reg(operand)),
        };
        self.emit(draft.rm(address));
    }

    fn select_atomic_update(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        let is_unused = self.selection.uses(value) == 0;
        let alu = match inst.rmw() {
            Rmw::Add if is_unused => &forms::ADD,
            Rmw::Sub if is_unused => &forms::SUB,
            Rmw::And if is_unused => &forms::AND,
            Rmw::Or if is_unused => &forms::OR,
            Rmw::Xor if is_unused => &forms::XOR,
            rmw @ (Rmw::Exchange | Rmw::Add | Rmw::Sub) if !is_in_vector_register(inst.ty) => {
                self.exchange(value, rmw);
                return Ok(());
            }
            _ => return Err(self.refuse(value)),
        };
        let address = self.address(inst.args[0]);
        self.update(alu, true, address, inst.args[1]);
        Ok(())
    }

    /// An atomic exchange, addition or subtraction that gives the old value.
    fn exchange(&mut self, value: Value, rmw: Rmw) {
        let inst = &self.function[value];
        let ty = self.function.ty(inst.args[1]);
        let mut operand = self.reg(inst.args[1]);
        if rmw == Rmw::Sub {
            let positive = std::mem::replace(&mut operand, self.temp(ty));
            self.emit(Draft::new(&forms::NEG, super::op_size(ty)).tied(Field::Rm, operand, positive));
        }
        let kind = if rmw == Rmw::Exchange { Kind::Plain(&forms::XCHG) } else { Kind::Locked(&forms::XADD) };
        let old = if inst.op == Op::Store { self.temp(ty) } else { self.reg(value) };
        let draft = Draft::of(kind, ty.bytes() as u8).tied(Field::Reg, old, operand).rm(self.address(inst.args[0]));
        self.emit(draft);
    }
}
