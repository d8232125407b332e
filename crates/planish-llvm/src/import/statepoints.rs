//! Operand bundles, explicit statepoints, and the references that an `alloca` holds.
//!
//! A `gc.statepoint` becomes the call that it wraps, and each `gc.relocate` a marker that names its reference.

use planish_ir::{
    Error, FnFlags, Kind, MaskId, Op, Param, ParamFlags, RELOCATED, Result, SigId, Signature, Site, Type, Value,
};
use rustc_hash::FxHashMap;

use super::body::Importer;
use super::signature;
use super::values::Flat;
use crate::syntax::attribute::{Attribute, ELEMENT_TYPE, FUNCTION_PLACE};
use crate::syntax::{BundleTag, Instruction, ListId, MAX_NESTING, Opcode, Operand, Shape, TypeId, Unit};

/// The most references in one `alloca`. A stack map record has room for twice as many.
const MAX_ROOTS: usize = 1 << 14;
const TRANSITION_FLAG: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StatepointPart {
    Call,
    Result,
    Relocate,
}

/// The statepoints of the function at hand.
#[derive(Default)]
pub struct Tokens {
    /// For each token, its statepoint's instruction and result.
    by_local: FxHashMap<usize, (u32, Flat)>,
    /// For each block that a statepoint unwinds to, that statepoint's instruction.
    by_pad: FxHashMap<u32, u32>,
}

impl Tokens {
    pub fn clear(&mut self) {
        self.by_local.clear();
        self.by_pad.clear();
    }
}

/// Reads the attributes of a function or a call that concern statepoints.
pub fn apply_attributes(unit: &Unit, list: ListId, is_call: bool, signature: &mut Signature) {
    for attribute in unit.attributes.at(list, FUNCTION_PLACE) {
        let Attribute::String(key, value) = attribute else { continue };
        match (&**key, value.parse::<u64>()) {
            ("gc-leaf-function", _) => signature.flags |= FnFlags::GC_LEAF,
            ("statepoint-id", Ok(id)) if is_call => signature.site.get_or_insert_default().id = id,
            ("statepoint-num-patch-bytes", Ok(bytes)) if is_call => {
                signature.site.get_or_insert_default().patch_bytes = bytes.try_into().unwrap_or(u32::MAX);
            }
            _ => {}
        }
    }
}

impl Importer<'_> {
    /// Appends the operands of the current call's bundles to `values`, and gives the signature that has them.
    pub fn add_bundles(&mut self, signature: SigId, values: &mut Vec<Value>) -> Result<SigId> {
        let mut signature = self.ir.module.signatures[signature].clone();
        let mut site = signature.site.unwrap_or_default();
        let body = self.body;
        let mut bundles: Vec<_> = body.bundles_of(self.buffers.current).collect();
        bundles.sort_by_key(|&(tag, _)| tag);
        for (tag, operands) in bundles {
            let flags = match tag {
                BundleTag::Deopt => ParamFlags::DEOPT,
                BundleTag::Transition => ParamFlags::TRANSITION,
                BundleTag::Live => ParamFlags::GC_LIVE,
                BundleTag::Other(number) => return Err(self.unknown_bundle(number)),
            };
            site.has_deopt |= tag == BundleTag::Deopt;
            site.has_transition |= tag == BundleTag::Transition;
            let start = values.len();
            operands.iter().try_for_each(|&operand| self.push_leaves(operand, values).map(drop))?;
            signature.params.extend(values[start..].iter().map(|&value| Param { flags, ..self.ir.ty(value).into() }));
        }
        signature.site = Some(site);
        Ok(self.ir.module.signatures.intern(&signature))
    }

    /// For a call that becomes operations, which are never safepoints.
    pub fn drop_bundles(&self) -> Result<()> {
        self.body.bundles_of(self.buffers.current).try_for_each(|(tag, _)| match tag {
            BundleTag::Other(number) => Err(self.unknown_bundle(number)),
            _ => Ok(()),
        })
    }

    fn unknown_bundle(&self, number: u32) -> Error {
        let name = self.imported.unit.bundle_names.get(number as usize).map_or("", String::as_str);
        Error::unsupported(format_args!("the operand bundle `{}`", name.escape_debug()))
    }

    pub fn statepoint_part(
        &mut self,
        part: StatepointPart,
        instruction: &Instruction,
        arguments: &[Operand],
    ) -> Result<Flat> {
        if part == StatepointPart::Call {
            return self.statepoint(instruction, arguments);
        }
        let token = arguments.first().and_then(|token| self.buffers.tokens.by_local.get(&token.local_index()).copied());
        let stray = || Error::new("`gc.result` or `gc.relocate` does not match a statepoint");
        let (statepoint, result) = token.ok_or_else(stray)?;
        let ty = self.types.function(instruction.ty)?.0;
        if part == StatepointPart::Result {
            self.expect_type(result, ty)?;
            return Ok(result);
        }
        let body = self.body;
        let live =
            body.bundles_of(statepoint).find(|bundle| bundle.0 == BundleTag::Live).map_or(&[][..], |bundle| bundle.1);
        let mut operand = |position: usize| {
            let index = arguments.get(position).and_then(|&index| self.constants.word(index));
            self.scalar(*index.and_then(|index| live.get(index as usize)).ok_or_else(stray)?)
        };
        let (base, derived) = (operand(1)?, operand(2)?);
        self.expect_type(Flat::Scalar(derived), ty)?;
        let ty = self.ir.ty(derived);
        if ty.kind() != Kind::Ref || self.ir.ty(base) != ty {
            return Err(Error::unsupported("a relocation of anything but `ptr addrspace(1)`"));
        }
        let name = format!("llvm.{RELOCATED}.{}", ty.lanes() * u32::from(ty.is_vector()));
        Ok(Flat::Scalar(self.ir.call_runtime(&name, &[ty], &[derived, base])))
    }

    fn statepoint(&mut self, instruction: &Instruction, arguments: &[Operand]) -> Result<Flat> {
        const FIRST_ARGUMENT: usize = 5;
        let (unit, malformed) = (&self.imported.unit, || Error::new("`gc.statepoint` has the wrong operands"));
        let constant = |position: usize| {
            arguments.get(position).and_then(|&operand| self.constants.word(operand)).ok_or_else(malformed)
        };
        let (id, patch_bytes, count, flags) = (constant(0)?, constant(1)? as u32, constant(3)? as usize, constant(4)?);
        let passed = arguments[FIRST_ARGUMENT..].get(..count).ok_or_else(malformed)?;
        let element_type =
            |attribute: &Attribute| if let Attribute::Type(ELEMENT_TYPE, ty) = *attribute { Some(ty) } else { None };
        let target = unit.attributes.at(instruction.attributes, 3).find_map(element_type).ok_or_else(malformed)?;
        let (result, named, is_variadic) = self.types.function(target)?;
        if count < named.len() || count > named.len() && !is_variadic || instruction.opcode == Opcode::CallBranch {
            return Err(malformed());
        }

        let mut signature = signature::signature(unit, target, ListId::NONE, instruction.convention)?;
        signature.params.clear();
        let mut values = vec![self.scalar(arguments[2])?];
        for (place, (position, &argument)) in (FIRST_ARGUMENT as u32 + 1..).zip(passed.iter().enumerate()) {
            match (self.push_leaves(argument, &mut values)?, named.get(position)) {
                (_, Some(&ty)) => {
                    signature::add_leaves(unit, ty, instruction.attributes, place, &mut signature.params)?
                }
                (Flat::Scalar(value), None) => signature.params.push(self.ir.ty(value).into()),
                _ => return Err(malformed()),
            }
        }
        let has_transition = flags & TRANSITION_FLAG != 0;
        signature.site = Some(Site { id, patch_bytes, has_transition, is_explicit: true, ..Site::default() });
        let signature = self.add_bundles(self.ir.module.signatures.intern(&signature), &mut values)?;
        let op = if instruction.opcode == Opcode::Call { Op::Call } else { Op::Invoke };
        let call = self.ir.function.list_inst(op, self.ir.module.signatures[signature].result_type(), &values);
        let call = self.ir.add(call.with_payload(signature.0));
        let result = match op {
            Op::Call => self.results(call, result)?,
            _ => self.finish_call_terminator(&Instruction { ty: target, ..instruction.clone() }, call)?,
        };
        let (tokens, index) = (&mut self.buffers.tokens, self.buffers.current);
        tokens.by_local.insert(instruction.result as usize, (index, result));
        tokens.by_pad.extend(self.body.blocks_of(instruction).get(1).map(|&pad| (pad, index)));
        Ok(Flat::Scalar(self.ir.function.poison(Type::TOKEN)))
    }

    /// The token that a landing pad gives for relocating on the way out of a statepoint.
    pub fn landing_token(&mut self, instruction: &Instruction) -> Flat {
        let tokens = &mut self.buffers.tokens;
        if let Some(&statepoint) = tokens.by_pad.get(&self.ir.block.0) {
            tokens.by_local.insert(instruction.result as usize, (statepoint, Flat::Missing));
        }
        Flat::Scalar(self.ir.function.poison(Type::TOKEN))
    }

    /// Where an `alloca` of `count` objects holds references, if the function is collected and it holds any.
    pub fn reference_offsets(&self, ty: TypeId, count: Option<u64>) -> Result<MaskId> {
        let module = self.ir.module;
        if module.function(self.ir.function.symbol).gc.is_none() {
            return Ok(MaskId::NONE);
        }
        let offsets = self.repeat_offsets(ty, count.unwrap_or(1), 0)?;
        if !offsets.is_empty() && count.is_none() {
            return Err(Error::unsupported("an `alloca` of a variable number of references"));
        }
        Ok(if offsets.is_empty() { MaskId::NONE } else { module.masks.intern(&offsets) })
    }

    fn repeat_offsets(&self, ty: TypeId, count: u64, depth: u32) -> Result<Vec<u32>> {
        let too_many = || {
            Error::unsupported(format_args!(
                "an `alloca` with more than {MAX_ROOTS} references, or with one past 1 GiB,"
            ))
        };
        let info = &self.types[ty];
        let own = match (self.types.as_scalar(ty), &info.shape) {
            _ if depth > MAX_NESTING => return Err(Error::unsupported("an `alloca` of so deeply nested a type")),
            (Some(ty), _) if ty.kind() == Kind::Ref => (0..ty.lanes()).map(|lane| lane * ty.lane().bytes()).collect(),
            (Some(_), _) => Vec::new(),
            (None, Shape::Array(..)) if self.types.member_count(ty) > 0 => {
                self.repeat_offsets(self.types.member(ty, 0)?.0, self.types.member_count(ty), depth + 1)?
            }
            _ => {
                let mut own = Vec::new();
                for index in 0..self.types.member_count(ty) {
                    let (member, start, _) = self.types.member(ty, index)?;
                    own.extend(
                        self.repeat_offsets(member, 1, depth + 1)?
                            .into_iter()
                            .map(|offset| offset.wrapping_add(start as u32)),
                    );
                    if own.len() > MAX_ROOTS {
                        return Err(too_many());
                    }
                }
                own
            }
        };
        if own.is_empty() {
            return Ok(own);
        }
        if count.saturating_mul(own.len() as u64) > MAX_ROOTS as u64 || count.saturating_mul(info.size) > 1 << 30 {
            return Err(too_many());
        }
        Ok((0..count).flat_map(|element| own.iter().map(move |offset| offset + (element * info.size) as u32)).collect())
    }
}
