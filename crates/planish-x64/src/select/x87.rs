//! `x86_fp80`.
//!
//! Between operations such a value is only bits in a vector register, so the allocator needs to know nothing of the
//! x87 stack, which is empty between selected values. An expression is evaluated on it as a whole.

use planish_codegen::Vreg;
use planish_ir::{BytesId, Op, Result, Type, Value};

use super::Selector;
use crate::form::Form;
use crate::forms;
use crate::inst::{Address, Anchor, Draft, Field};

/// How deep an expression is kept on the stack, which has eight places.
const MAX_DEPTH: u32 = 4;

fn arithmetic_form(op: Op) -> Option<&'static Form> {
    Some(match op {
        Op::FAdd => &forms::FADDP,
        Op::FSub => &forms::FSUBP,
        Op::FMul => &forms::FMULP,
        Op::FDiv => &forms::FDIVP,
        Op::FNeg => &forms::FCHS,
        Op::FAbs => &forms::FABS,
        Op::Sqrt => &forms::FSQRT,
        _ => return None,
    })
}

impl Selector<'_> {
    fn x87_memory(&mut self, form: &'static Form, address: Address) {
        self.emit(Draft::new(form, 0).rm(address));
    }

    /// Pushes a value of any float type, or an `i32` or `i64`.
    pub fn push_x87(&mut self, value: Value, depth: u32) {
        let inst = &self.function[value];
        let is_inline = depth < MAX_DEPTH && inst.ty == Type::F80 && self.is_private(value);
        if is_inline && self.compute_x87(value, depth) {
            return;
        }
        let address = if self.is_foldable_load(value) {
            self.address(inst.args[0])
        } else if inst.op == Op::WideConst {
            let mut bytes = self.module.bytes[BytesId(inst.payload())].to_vec();
            bytes.resize(16, 0);
            Address::of(self.pooled(&bytes), 0)
        } else {
            let (transit, vreg) = (self.transit(), self.reg(value));
            self.store_register(if inst.ty == Type::F80 { Type::F128 } else { inst.ty }, transit, vreg);
            transit
        };
        let form = match inst.ty {
            Type::I32 => &forms::FILD32,
            Type::I64 => &forms::FILD64,
            Type::F32 => &forms::FLD32,
            Type::F64 => &forms::FLD64,
            _ => &forms::FLD80,
        };
        self.x87_memory(form, address);
    }

    /// Pushes the result of an operation, if it is one that gives an `x86_fp80`.
    fn compute_x87(&mut self, value: Value, depth: u32) -> bool {
        let op = self.function[value].op;
        let form = arithmetic_form(op);
        if form.is_none() && !matches!(op, Op::FpExt | Op::SIntToFp) {
            return false;
        }
        for &operand in self.function.operands(value) {
            self.push_x87(operand, depth + 1);
        }
        form.into_iter().for_each(|form| self.emit(Draft::new(form, 0)));
        true
    }

    /// Pops into a register of any float type.
    pub fn pop_x87(&mut self, ty: Type, result: Vreg) {
        let transit = self.transit();
        let (form, loaded) = match ty {
            Type::F32 => (&forms::FSTP32, ty),
            Type::F64 => (&forms::FSTP64, ty),
            _ => (&forms::FSTP80, Type::F128),
        };
        self.x87_memory(form, transit);
        self.load_register(loaded, result, transit);
    }

    pub fn load_x87(&mut self, result: Vreg, address: Address) {
        self.x87_memory(&forms::FLD80, address);
        self.pop_x87(Type::F80, result);
    }

    pub fn store_x87(&mut self, address: Address, value: Value) {
        self.push_x87(value, 0);
        self.x87_memory(&forms::FSTP80, address);
    }

    pub fn compare_x87(&mut self, left: Value, right: Value) {
        self.push_x87(right, 1);
        self.push_x87(left, 1);
        self.emit(Draft::new(&forms::FUCOMIP, 0));
        self.emit(Draft::new(&forms::FPOP, 0));
    }

    pub fn select_x87(&mut self, value: Value) -> Result<()> {
        let inst = &self.function[value];
        let result = self.reg(value);
        match inst.op {
            Op::FpTrunc if inst.ty != Type::F80 => self.push_x87(inst.args[0], 0),
            Op::FpToSInt => {
                self.truncate_x87(inst.args[0], inst.ty, result);
                return Ok(());
            }
            _ if self.compute_x87(value, 0) => {}
            _ => return Err(self.refuse(value)),
        }
        self.pop_x87(inst.ty, result);
        Ok(())
    }

    /// Converts to an integer, with the rounding mode changed meanwhile to round towards zero.
    fn truncate_x87(&mut self, operand: Value, ty: Type, result: Vreg) {
        self.push_x87(operand, 0);
        let transit = self.transit();
        let (saved, changed) = (transit.plus(8), transit.plus(12));
        let (control, truncating) = (self.temp(Type::I16), self.temp(Type::I16));
        self.x87_memory(&forms::FNSTCW, saved);
        self.load_register(Type::I16, control, saved);
        self.emit(Draft::new(&forms::OR.constant, 4).tied(Field::Rm, truncating, control).immediate(0xc00));
        self.store_register(Type::I16, changed, truncating);
        self.x87_memory(&forms::FLDCW, changed);
        self.x87_memory(&forms::FISTP64, transit);
        self.x87_memory(&forms::FLDCW, saved);
        self.load_register(ty, result, transit);
    }

    /// Sixteen aligned bytes that values pass through, and that hold nothing between selected values. They are the
    /// first of the scratch area.
    pub fn transit(&mut self) -> Address {
        self.findings.needs.scratch_bytes = self.findings.needs.scratch_bytes.max(16);
        Address::of(Anchor::Scratch, 0)
    }
}
