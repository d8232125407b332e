//! Signatures, from a function type and its attributes.

use planish_ir::{
    Align, Attributes, AttributesId, Error, FnFlags, IntRange, Memory, Module, Param, ParamFlags, Pointee, Result,
    SigId, Signature, Type,
};
use rustc_hash::FxHashMap;

use super::intrinsics;
use crate::syntax::attribute::*;
use crate::syntax::{FunctionHeader, Global, Shape, TypeId, Unit};

/// The attributes that decide how an argument is passed. A call has those of its callee too.
const PASSING: ParamFlags = ParamFlags::ZERO_EXTEND
    .union(ParamFlags::SIGN_EXTEND)
    .union(ParamFlags::BY_VALUE)
    .union(ParamFlags::RETURN_SLOT)
    .union(ParamFlags::IN_REGISTER)
    .union(ParamFlags::NEST);

/// The signatures and string attributes of the functions seen so far, most of which are alike.
#[derive(Default)]
pub struct Headers {
    signatures: FxHashMap<(TypeId, ListId, u16), SigId>,
    strings: FxHashMap<ListId, AttributesId>,
}

impl Headers {
    pub fn import(
        &mut self,
        module: &Module,
        unit: &Unit,
        global: &Global,
        header: &FunctionHeader,
    ) -> Result<(SigId, AttributesId)> {
        let (list, key) = (global.attributes, (global.ty, global.attributes, header.convention));
        let mut id = match self.signatures.get(&key) {
            Some(&id) => id,
            None => {
                let mut signature = signature(unit, global.ty, list, header.convention)?;
                super::statepoints::apply_attributes(unit, list, false, &mut signature);
                module.signatures.intern(&signature)
            }
        };
        self.signatures.insert(key, id);
        if let Some(intrinsic) = global.name.strip_prefix("llvm.") {
            let mut signature = module.signatures[id].clone();
            intrinsics::add_promises(intrinsic, &mut signature);
            id = module.signatures.intern(&signature);
        }
        let strings = self.strings.entry(list).or_insert_with(|| module.attributes.intern(&strings(unit, list)));
        Ok((id, *strings))
    }
}

fn strings(unit: &Unit, list: ListId) -> Attributes {
    let pairs = unit.attributes.at(list, FUNCTION_PLACE).filter_map(|attribute| match attribute {
        Attribute::String(key, value) => Some((key.clone(), value.clone())),
        Attribute::Int(ALIGN_STACK, bytes) => Some(("alignstack".into(), bytes.to_string().into())),
        _ => None,
    });
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort();
    pairs.dedup_by(|a, b| a.0 == b.0);
    Attributes(pairs)
}

fn refuse(code: u32) -> Result<()> {
    match REFUSED.iter().find(|entry| entry.0 == code) {
        Some((_, name)) => Err(Error::unsupported(format_args!("the attribute `{name}`"))),
        None if code > LAST_KNOWN => Err(Error::unsupported(format_args!("the attribute with bitcode number {code}"))),
        None => Ok(()),
    }
}

/// The signature without any variadic arguments.
pub fn signature(unit: &Unit, ty: TypeId, list: ListId, convention: u16) -> Result<Signature> {
    let (result, params, variadic) = unit.types.function(ty)?;
    let convention = match CONVENTIONS.iter().find(|entry| entry.0 == convention) {
        Some(&(_, _, Some(convention))) => convention,
        Some((_, name, None)) => return Err(Error::unsupported(format_args!("the calling convention `{name}`"))),
        None => return Err(Error::unsupported(format_args!("calling convention {convention}"))),
    };
    super::requests::check_call(unit, list)?;
    let mut signature = Signature { convention, ..Signature::default() };
    add_leaves(unit, result, list, 0, &mut signature.results)?;
    for (place, &param) in (1..).zip(params) {
        add_leaves(unit, param, list, place, &mut signature.params)?;
    }
    signature.variadic_after = variadic.then_some(signature.params.len() as u32);
    for attribute in unit.attributes.at(list, FUNCTION_PLACE) {
        match *attribute {
            Attribute::Flag(READ_NONE) => signature.memory = Memory::empty(),
            Attribute::Flag(READ_ONLY) => signature.memory &= Memory::READ,
            Attribute::Flag(WRITE_ONLY) => signature.memory &= Memory::WRITE,
            Attribute::Flag(code) => match FUNCTION_FLAGS.iter().find(|entry| entry.0 == code) {
                Some(entry) => signature.flags |= entry.2,
                None => refuse(code)?,
            },
            Attribute::Int(UNWIND_TABLE, 1..) => signature.flags |= FnFlags::UNWIND_TABLE,
            Attribute::Int(MEMORY, bits) => signature.memory = memory_effects(bits),
            Attribute::Int(ALLOC_KIND, bits) => {
                signature.flags.set(FnFlags::ALLOCATES, bits & 1 != 0);
                signature.flags.set(FnFlags::REALLOCATES, bits & 2 != 0);
                signature.flags.set(FnFlags::FREES, bits & 4 != 0);
                signature.flags.set(FnFlags::ALLOCATES_ZEROED, bits & 16 != 0);
            }
            Attribute::Int(code, _) | Attribute::Type(code, _) => refuse(code)?,
            _ => {}
        }
    }
    if signature.flags.contains(FnFlags::PROTECT_STACK) && super::requests::protects_small_buffers(unit, list) {
        signature.flags = (signature.flags - FnFlags::PROTECT_STACK) | FnFlags::PROTECT_STACK_STRONG;
    }
    Ok(signature)
}

fn memory_effects(bits: u64) -> Memory {
    let bits = if bits >= MEMORY_WITH_ERRNO { bits } else { bits & 0x3f | (bits & 0x30) << 2 };
    // The target's own state has two places after ours. It is hidden memory, unless all other memory covers it.
    let of_target = (bits >> 8 | bits >> 10) & !(bits >> 6) & 3;
    Memory::from_bits_retain((bits | of_target << 2) as u8)
}

/// Checks that each parameter and result has a place to be passed in. Intrinsics need none.
pub fn check_passing(signature: &Signature) -> Result<()> {
    if signature.params.iter().chain(&signature.results).any(|param| param.ty == Type::TOKEN) {
        return Err(Error::new("only an intrinsic can take or give a token"));
    }
    for (flag, name) in [(ParamFlags::NEST, "nest"), (ParamFlags::RETURN_SLOT, "sret")] {
        if signature.params.iter().filter(|param| param.flags.contains(flag)).count() > 1 {
            return Err(Error::new(format_args!("only one parameter can be `{name}`")));
        }
    }
    Ok(())
}

/// Makes a call pass its arguments as the function that it names expects them.
pub fn inherit_passing(call: &mut Signature, callee: &Signature) {
    let params = call.params.iter_mut().zip(&callee.params);
    for (param, declared) in params.chain(call.results.iter_mut().zip(&callee.results)) {
        if !param.flags.intersects(PASSING) && declared.flags.intersects(PASSING) && param.ty == declared.ty {
            param.flags |= declared.flags & PASSING;
            param.pointee.clone_from(&declared.pointee);
            param.align = param.align.max(declared.align);
        }
    }
}

pub fn add_leaves(unit: &Unit, ty: TypeId, list: ListId, place: u32, params: &mut Vec<Param>) -> Result<()> {
    let types = &unit.types;
    if matches!(types[ty].shape, Shape::Metadata) {
        return Err(Error::unsupported("an intrinsic with a metadata operand"));
    }
    let leaves = types.leaves(ty)?;
    if let ([(ty, _)], Some(_)) = (&leaves[..], types.as_scalar(ty)) {
        params.push(with_attributes(unit, Param::from(*ty), list, place)?);
        return Ok(());
    }
    let is_array = matches!(types[ty].shape, Shape::Array(..)) && leaves.iter().all(|leaf| leaf.0 == leaves[0].0);
    for (index, &(ty, _)) in leaves.iter().enumerate() {
        let mut param = Param::from(ty);
        if index == 0 && !ty.is_pointer() {
            param.align = with_attributes(unit, ty.into(), list, place)?.align;
        }
        param.flags.set(ParamFlags::GROUPED, is_array && place != 0 && index + 1 < leaves.len());
        params.push(param);
    }
    Ok(())
}

pub fn with_attributes(unit: &Unit, mut param: Param, list: ListId, place: u32) -> Result<Param> {
    let is_pointer = param.ty.is_pointer();
    for attribute in unit.attributes.at(list, place) {
        match *attribute {
            Attribute::Flag(code) => match PARAM_FLAGS.iter().find(|entry| entry.0 == code) {
                Some(entry) if entry.2 == ParamFlags::NEST && !is_pointer => {
                    return Err(Error::new("`nest` needs a pointer"));
                }
                Some(entry) => param.flags |= entry.2,
                None => refuse(code)?,
            },
            Attribute::Int(ALIGN, bytes) if is_pointer => param.align = Align::of(bytes.max(1)),
            Attribute::Int(ALIGN_STACK, bytes) if !is_pointer => param.align = Align::of(bytes.max(1)),
            Attribute::Int(DEREFERENCEABLE, bytes) if is_pointer => param.dereferenceable = bytes,
            // Since LLVM 23 it says how many bytes are dead.
            Attribute::Int(DEAD_ON_RETURN, u64::MAX) => param.flags |= ParamFlags::DEAD_ON_RETURN,
            Attribute::Int(CAPTURES, bits) => {
                // The low half tells what the result captures, and the high half what anything else does.
                param.flags.set(ParamFlags::NO_RETAIN, bits & 0xc0 == 0);
                param.flags.set(ParamFlags::NO_RETURN, bits & 0x0c == 0);
                param.flags.set(ParamFlags::NO_ADDRESS, bits & 0x33 == 0);
            }
            Attribute::Range(start, end) if param.ty.is_int() && param.ty.fits_word() => {
                let range = IntRange { start: start & param.ty.mask(), end: end & param.ty.mask() };
                param.range = (range.start != range.end).then_some(range);
            }
            Attribute::Type(code @ (BY_VALUE | RETURN_SLOT | ELEMENT_TYPE), ty) => {
                if !is_pointer {
                    return Err(Error::new("`byval`, `sret` and `elementtype` need a pointer"));
                }
                let info = if code == ELEMENT_TYPE { &unit.types[ty] } else { unit.types.sized(ty)? };
                param.pointee = Some(Box::new(Pointee { size: info.size, align: info.align, name: info.name.clone() }));
                param.flags |= match code {
                    BY_VALUE => ParamFlags::BY_VALUE,
                    RETURN_SLOT => ParamFlags::RETURN_SLOT,
                    _ => ParamFlags::empty(),
                };
            }
            Attribute::Int(code, _) | Attribute::Type(code, _) => refuse(code)?,
            _ => {}
        }
    }
    Ok(param)
}
