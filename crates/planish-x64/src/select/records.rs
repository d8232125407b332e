//! Plans the stack map records of safepoints, `llvm.experimental.stackmap` and `patchpoint`.

use planish_codegen::{Role, Traits, Vreg};
use planish_ir::{Convention, Error, Op, Param, ParamFlags, Result, Signature, Type, Value};

use super::Selector;
use super::calls::Target;
use crate::forms;
use crate::inst::{Draft, Field, Kind, Source};

/// The most no-ops that one site may ask for.
const MAX_PATCH_BYTES: u64 = 1 << 16;
/// `movabs` into `r11`, and a call through it.
const FAR_CALL_BYTES: u64 = 13;
/// What LLVM records for a value that is undefined.
const UNDEFINED: i64 = 0xfefe_fefe;

#[derive(Clone, Copy, Debug)]
pub enum Recorded {
    Constant(i64),
    /// The address of a `Slot`.
    Slot(Value),
    /// The instruction's operand at this position, and its size.
    Operand(usize, u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    Safepoint {
        convention: Convention,
        is_transition: bool,
    },
    StackMap,
    /// With the address to call, or 0.
    Patchpoint(u64),
}

pub struct RecordPlan {
    pub kind: RecordKind,
    pub id: u64,
    pub patch_bytes: u32,
    pub values: Vec<Recorded>,
    pub listed_slots: Vec<Value>,
}

impl Selector<'_> {
    /// Gives a call a record. Its immediate becomes the plan's number plus 1.
    pub fn record_safepoint(&mut self, draft: Draft, call: Value, signature: &Signature) -> Result<Draft> {
        let site = signature.site.unwrap_or_default();
        let bundle = |flag| {
            let operands = self.function.operands(call)[1..].iter().zip(&signature.params);
            operands.filter(|(_, param)| param.flags.contains(flag)).map(|(&value, _)| value).collect::<Vec<_>>()
        };
        let (values, mut listed_slots) = (bundle(ParamFlags::DEOPT), bundle(ParamFlags::GC_LIVE));
        listed_slots.retain(|&slot| self.function[slot].op == Op::Slot);
        listed_slots.iter().for_each(|&slot| _ = self.local(slot));
        let kind = RecordKind::Safepoint { convention: signature.convention, is_transition: site.has_transition };
        let plan = RecordPlan { kind, id: site.id, patch_bytes: site.patch_bytes, values: Vec::new(), listed_slots };
        self.add_record(draft.with(Traits::SAFEPOINT), plan, &values, Role::Kept)
    }

    fn add_record(&mut self, mut draft: Draft, mut plan: RecordPlan, values: &[Value], role: Role) -> Result<Draft> {
        if u64::from(plan.patch_bytes) > MAX_PATCH_BYTES {
            return Err(Error::unsupported(format_args!("a patch site of more than {MAX_PATCH_BYTES} bytes")));
        }
        for &value in values {
            let inst = &self.function[value];
            plan.values.push(match inst.op {
                Op::Const if inst.ty.is_float() || inst.ty == Type::I1 => Recorded::Constant(inst.word() as i64),
                Op::Const => Recorded::Constant(inst.ty.sign_extend(inst.word())),
                Op::Undef | Op::Poison => Recorded::Constant(UNDEFINED),
                Op::Slot => {
                    self.local(value);
                    Recorded::Slot(value)
                }
                _ => {
                    draft = draft.operand(role, Field::Implicit, self.with_a_place(value));
                    Recorded::Operand(draft.operands.len() - 1, inst.ty.bytes() as u16)
                }
            });
        }
        self.findings.records.push(plan);
        self.findings.makes_calls = true;
        Ok(draft.immediate(self.findings.records.len() as u32).with(Traits::USES_FRAME))
    }

    /// A register for `value` that is not one made from a recipe.
    fn with_a_place(&mut self, value: Value) -> Vreg {
        let (vreg, ty) = (self.reg(value), self.function.ty(value));
        let info = self.selection.code.vregs[vreg];
        if info.recipe.is_none() {
            return vreg;
        }
        let copy = self.temp(ty);
        let (form, size) =
            if crate::abi::is_in_vector_register(ty) { (&forms::MOVAPS, info.bytes.max(16)) } else { (&forms::MOV, 8) };
        self.emit(Draft::new(form, size).def(copy).rm(Source::Register(vreg)));
        copy
    }

    /// `name` is without its `llvm.`.
    pub fn select_record(&mut self, value: Value, name: &str) -> Result<()> {
        let operands = &self.function.operands(value)[1..];
        let malformed = || Error::new(format_args!("`llvm.{name}` has the wrong operands"));
        let constant = |position: usize| {
            operands.get(position).and_then(|&operand| self.function.as_word(operand)).ok_or_else(malformed)
        };
        let (id, patch_bytes) = (constant(0)?, constant(1)? as u32);
        let plan = |kind| RecordPlan { kind, id, patch_bytes, values: Vec::new(), listed_slots: Vec::new() };
        if name == "experimental.stackmap" {
            let draft = self.add_record(
                Draft::of(Kind::StackMap, 0),
                plan(RecordKind::StackMap),
                &operands[2..],
                Role::Anywhere,
            )?;
            self.emit(draft);
            return Ok(());
        }
        let (count, target) = (constant(3)? as usize, &self.function[operands[2]]);
        let address = match target.op {
            Op::IntToPtr => self.function.as_word(target.args[0]),
            _ => self.function.as_word(operands[2]),
        };
        let (arguments, values) = operands[4..].split_at_checked(count).ok_or_else(malformed)?;
        if address != Some(0) && u64::from(patch_bytes) < FAR_CALL_BYTES {
            return Err(Error::new(format_args!("a patchpoint that calls needs at least {FAR_CALL_BYTES} bytes")));
        }
        let site = &self.module.signatures[self.function[value].signature()];
        let params: Vec<Param> = site.params[4..][..count].to_vec();
        let signature = Signature { params, variadic_after: None, site: None, ..site.clone() };
        let callee = if address.is_some() { Target::Patched } else { Target::Value(operands[2]) };
        if address.is_none() && target.op != Op::Symbol {
            return Err(malformed());
        }
        let draft = self.call_draft(value, &signature, callee, arguments, false)?;
        let draft = self.add_record(draft, plan(RecordKind::Patchpoint(address.unwrap_or(0))), values, Role::Kept)?;
        self.emit(draft);
        Ok(())
    }
}
