//! The types and attributes of functions and calls.

use planish_ir::{Align, Attributes, Convention, FnFlags, Memory, Param, ParamFlags, Signature, Type};

use super::constants::{Name, Quoted, scalar};
use super::{Printer, put};
use crate::syntax::attribute::{CONVENTIONS, FUNCTION_FLAGS, PARAM_FLAGS};

/// What LLVM accepts on a parameter that is not a pointer.
const FOR_ANY_TYPE: ParamFlags = ParamFlags::ZERO_EXTEND
    .union(ParamFlags::SIGN_EXTEND)
    .union(ParamFlags::IN_REGISTER)
    .union(ParamFlags::NOUNDEF)
    .union(ParamFlags::RETURNED)
    .union(ParamFlags::IMMEDIATE);

/// What it accepts on a result.
const FOR_RESULTS: ParamFlags = ParamFlags::ZERO_EXTEND
    .union(ParamFlags::SIGN_EXTEND)
    .union(ParamFlags::IN_REGISTER)
    .union(ParamFlags::NOUNDEF)
    .union(ParamFlags::NO_ALIAS)
    .union(ParamFlags::NONNULL);

/// The parameters as LLVM has them, where a group is one array.
pub fn groups(params: &[Param]) -> impl Iterator<Item = &[Param]> {
    params.chunk_by(|param, next| param.flags.contains(ParamFlags::GROUPED) && param.ty == next.ty)
}

pub fn group_type(group: &[Param]) -> String {
    match group {
        [only] => only.ty.to_string(),
        _ => format!("[{} x {}]", group.len(), group[0].ty),
    }
}

pub fn result_type(signature: &Signature) -> String {
    match &signature.results[..] {
        [_, _, ..] => {
            format!(
                "{{ {} }}",
                signature.results.iter().map(|result| result.ty.to_string()).collect::<Vec<_>>().join(", ")
            )
        }
        _ => signature.result_type().to_string(),
    }
}

fn memory_effects(memory: Memory) -> String {
    let access = |place: u8| ["none", "read", "write", "readwrite"][usize::from(memory.bits() >> (2 * place) & 3)];
    let mut parts = vec![access(3).to_owned()];
    for (place, name) in (0..).zip(["argmem", "inaccessiblemem", "errnomem"]) {
        if access(place) != access(3) {
            parts.push(format!("{name}: {}", access(place)));
        }
    }
    parts.join(", ")
}

fn captures(flags: ParamFlags) -> String {
    let components = |provenance: bool| match (!flags.contains(ParamFlags::NO_ADDRESS), provenance) {
        (true, true) => "address, provenance",
        (true, false) => "address",
        (false, true) => "provenance",
        (false, false) => "none",
    };
    let (other, result) =
        (components(!flags.contains(ParamFlags::NO_RETAIN)), components(!flags.contains(ParamFlags::NO_RETURN)));
    if other == result { other.to_owned() } else { format!("{other}, ret: {result}") }
}

impl<'a> Printer<'a> {
    /// The convention, the result's attributes and its type.
    pub(super) fn result(&mut self, signature: &'a Signature) {
        if signature.convention != Convention::C {
            let entry = CONVENTIONS.iter().find(|entry| entry.2 == Some(signature.convention));
            put!(self, " {}", entry.map_or("fastcc", |entry| entry.1));
        }
        if let [result] = &signature.results[..] {
            self.param_attributes(result, result.flags & FOR_RESULTS);
        }
        put!(self, " {}", result_type(signature));
    }

    /// A group's type and attributes.
    pub(super) fn param(&mut self, group: &'a [Param], signature: &Signature) {
        self.text.push_str(&group_type(group));
        if let [param] = group {
            let mut flags = param.flags;
            if flags.contains(ParamFlags::NO_WRITE) || !signature.memory.contains(Memory::WRITE_ARGUMENTS) {
                flags -= ParamFlags::WRITABLE;
            }
            self.param_attributes(param, flags);
        }
        if !group[0].ty.is_pointer() && group[0].align != Align::ONE {
            put!(self, " alignstack({})", group[0].align.bytes());
        }
    }

    fn param_attributes(&mut self, param: &'a Param, mut flags: ParamFlags) {
        if !param.ty.is_pointer() {
            flags &= FOR_ANY_TYPE;
        }
        if flags.intersects(ParamFlags::NO_CAPTURE) {
            put!(self, " captures({})", captures(flags));
            flags -= ParamFlags::NO_CAPTURE;
        }
        for &(_, name, flag) in PARAM_FLAGS {
            if flags.contains(flag) {
                put!(self, " {name}");
                flags -= flag;
            }
        }
        let mut align = param.align;
        if let Some(pointee) = &param.pointee {
            let ty = match (pointee.name.as_deref(), pointee.size) {
                (Some(name), size) if *self.type_sizes.entry(name).or_insert(size) == size => {
                    format!("%{}", Name(name))
                }
                (_, size @ (1 | 2 | 4 | 8)) => Type::int(size as u32 * 8).to_string(),
                (_, size) => format!("[{size} x i8]"),
            };
            if flags.contains(ParamFlags::BY_VALUE) {
                align = if align == Align::ONE { pointee.align } else { align };
                put!(self, " byval({ty})");
            } else {
                put!(self, " {}({ty})", if flags.contains(ParamFlags::RETURN_SLOT) { "sret" } else { "elementtype" });
            }
        }
        if param.ty.is_pointer() && align != Align::ONE {
            put!(self, " align {}", align.bytes());
        }
        if param.ty.is_pointer() && param.dereferenceable > 0 {
            put!(self, " dereferenceable({})", param.dereferenceable);
        }
        if let Some(range) = param.range {
            let number =
                |word: u64| if param.ty == Type::I1 { word.to_string() } else { scalar(param.ty, word.into()) };
            put!(self, " range({} {}, {})", param.ty, number(range.start), number(range.end));
        }
    }

    /// Refers to a group with the attributes of a function, or of a call if there are no `strings`.
    pub(super) fn function_attributes(&mut self, signature: &Signature, flags: FnFlags, strings: Option<&Attributes>) {
        let flags = flags - if strings.is_some() { FnFlags::BUILTIN } else { FnFlags::SPECULATABLE };
        let present = FUNCTION_FLAGS.iter().filter(|entry| flags.contains(entry.2));
        let mut group: String = present.flat_map(|entry| [" ", entry.1]).collect();
        if flags.contains(FnFlags::GC_LEAF) && strings.is_none() {
            group += " \"gc-leaf-function\"";
        }
        group.extend(signature.site.map(super::statepoints::site_attributes));
        if signature.memory != Memory::all() {
            group += &format!(" memory({})", memory_effects(signature.memory));
        }
        let kinds = [
            (FnFlags::ALLOCATES, "alloc"),
            (FnFlags::REALLOCATES, "realloc"),
            (FnFlags::FREES, "free"),
            (FnFlags::ALLOCATES_ZEROED, "zeroed"),
        ];
        let kinds: Vec<_> = kinds.iter().filter(|kind| flags.contains(kind.0)).map(|kind| kind.1).collect();
        if !kinds.is_empty() {
            group += &format!(" allockind(\"{}\")", kinds.join(","));
        }
        for (key, value) in strings.iter().flat_map(|strings| &strings.0) {
            group += &match (&**key, &**value) {
                ("alignstack", bytes) => format!(" alignstack={bytes}"),
                // It names a function that may not be printed.
                ("alloc-variant-zeroed", _) => continue,
                (_, "") => format!(" {}", Quoted(key.as_bytes())),
                _ => format!(" {}={}", Quoted(key.as_bytes()), Quoted(value.as_bytes())),
            };
        }
        if !group.is_empty() {
            let number = self.attribute_groups.number(group);
            put!(self, " #{number}");
        }
    }
}
