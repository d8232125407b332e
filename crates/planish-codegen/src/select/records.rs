//! Plans the stack map records of safepoints, `llvm.experimental.stackmap` and `patchpoint`.

use std::borrow::Cow;

use planish_ir::{Convention, Error, Op, ParamFlags, Result, Signature, Value};

use super::{Select, Selecting};
use crate::{Operand, Role, Traits};

/// The most no-ops that one site may ask for.
const MAX_PATCH_BYTES: u64 = 1 << 16;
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

/// A record whose values have no places yet.
pub struct PlannedRecord {
    plan: RecordPlan,
    values: Vec<Value>,
}

/// What a call in the IR comes to: a call, a record, or both.
pub struct CallPlan<'a> {
    /// The signature, the target and the arguments. Without a target, the record says what stands in its place.
    pub call: Option<(Cow<'a, Signature>, Option<Value>, &'a [Value])>,
    pub record: Option<PlannedRecord>,
}

impl<'a, Payload> Selecting<'a, Payload> {
    /// The plan of a call to a function, which has a record if it is a safepoint.
    pub fn plan_call(&mut self, value: Value, is_tail: bool) -> CallPlan<'a> {
        let signature = &self.module.signatures[self.function[value].signature()];
        let operands = self.function.operands(value);
        let is_safepoint = !is_tail && planish_gc::is_safepoint(self.module, self.function, value);
        let record = is_safepoint.then(|| self.plan_safepoint(value, signature));
        let is_patched = record.as_ref().is_some_and(|record| record.plan.patch_bytes != 0);
        let target = (!is_patched).then_some(operands[0]);
        CallPlan { call: Some((Cow::Borrowed(signature), target, &operands[1..])), record }
    }

    fn plan_safepoint(&mut self, call: Value, signature: &Signature) -> PlannedRecord {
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
        PlannedRecord { plan, values }
    }

    /// The plan of a call to the intrinsic `name`, if that makes a record. `far_call_bytes` gives the size of a call to
    /// an address, or to a symbol.
    pub fn plan_intrinsic_record(
        &self,
        value: Value,
        name: &str,
        far_call_bytes: fn(Option<u64>) -> u32,
    ) -> Result<Option<CallPlan<'a>>> {
        if name != "experimental.stackmap" && !name.starts_with("experimental.patchpoint") {
            return Ok(None);
        }
        let operands = &self.function.operands(value)[1..];
        let malformed = || Error::new(format_args!("`llvm.{name}` has the wrong operands"));
        let constant = |position: usize| {
            operands.get(position).and_then(|&operand| self.function.as_word(operand)).ok_or_else(malformed)
        };
        let (id, patch_bytes) = (constant(0)?, constant(1)? as u32);
        let plan = |kind| RecordPlan { kind, id, patch_bytes, values: Vec::new(), listed_slots: Vec::new() };
        if name == "experimental.stackmap" {
            let record = PlannedRecord { plan: plan(RecordKind::StackMap), values: operands[2..].to_vec() };
            return Ok(Some(CallPlan { call: None, record: Some(record) }));
        }
        let (count, target) = (constant(3)? as usize, &self.function[operands[2]]);
        let address = match target.op {
            Op::IntToPtr => self.function.as_word(target.args[0]),
            _ => self.function.as_word(operands[2]),
        };
        let (arguments, values) = operands[4..].split_at_checked(count).ok_or_else(malformed)?;
        let far_call_bytes = far_call_bytes(address);
        if address != Some(0) && patch_bytes < far_call_bytes {
            return Err(Error::new(format_args!("a patchpoint that calls needs at least {far_call_bytes} bytes")));
        }
        if address.is_none() && target.op != Op::Symbol {
            return Err(malformed());
        }
        let site = &self.module.signatures[self.function[value].signature()];
        let params = site.params[4..][..count].to_vec();
        let signature = Signature { params, variadic_after: None, site: None, ..site.clone() };
        let record =
            PlannedRecord { plan: plan(RecordKind::Patchpoint(address.unwrap_or(0))), values: values.to_vec() };
        let call = (Cow::Owned(signature), address.is_none().then_some(operands[2]), arguments);
        Ok(Some(CallPlan { call: Some(call), record: Some(record) }))
    }
}

/// Adds what a record reads to the operands of its instruction, with the note `field`. Gives the record's number
/// plus 1, and the traits that the instruction gains.
pub fn add_record<'a, Payload: 'a, Target: Select<'a, Payload>>(
    target: &mut Target,
    operands: &mut crate::Operands,
    field: u8,
    PlannedRecord { mut plan, values }: PlannedRecord,
) -> Result<(u32, Traits)> {
    if u64::from(plan.patch_bytes) > MAX_PATCH_BYTES {
        return Err(Error::unsupported(format_args!("a patch site of more than {MAX_PATCH_BYTES} bytes")));
    }
    let role = if plan.kind == RecordKind::StackMap { Role::Anywhere } else { Role::Kept };
    for value in values {
        let inst = target.function[value];
        plan.values.push(match inst.op {
            Op::Const if inst.ty.is_float() || inst.ty.bits() == 1 => Recorded::Constant(inst.word() as i64),
            Op::Const => Recorded::Constant(inst.ty.sign_extend(inst.word())),
            Op::Undef | Op::Poison => Recorded::Constant(UNDEFINED),
            Op::Slot => {
                target.local(value);
                Recorded::Slot(value)
            }
            _ => {
                // What a recipe makes is nowhere.
                let mut vreg = target.register(value);
                if target.selection.code.has_recipe(vreg) {
                    let copy = target.selection.code.vregs.push(Target::register_for(inst.ty));
                    target.copy(copy, std::mem::replace(&mut vreg, copy));
                }
                operands.push(Operand::new(vreg, role, field));
                Recorded::Operand(operands.len() - 1, inst.ty.bytes() as u16)
            }
        });
    }
    let stops = if matches!(plan.kind, RecordKind::Safepoint { .. }) { Traits::SAFEPOINT } else { Traits::empty() };
    target.findings.records.push(plan);
    target.findings.needs.makes_calls = true;
    Ok((target.findings.records.len() as u32, stops | Traits::USES_FRAME))
}
