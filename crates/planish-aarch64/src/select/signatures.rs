//! The types that each `llvm.aarch64.*` intrinsic may have. Its expansion and its selection rely on them.

use planish_ir::{Function, Type, Value, stem};
use smallvec::SmallVec;

use super::intrinsics::{Shape, neon_name, vector_form};
use super::vector::BYTES;

const WORDS: Type = Type::I32.vector(4);

/// Whether a scalar or a vector has lanes that instructions know, and fills a register or its low half.
fn is_register(ty: Type) -> bool {
    let is_number = ty.lane().is_int() || ty.lane().is_float();
    is_number && matches!(ty.bits(), 8 | 16 | 32 | 64) && (!ty.is_vector() || matches!(ty.total_bits(), 64 | 128))
}

fn is_vector(ty: Type) -> bool {
    ty.is_vector() && is_register(ty)
}

fn has_integers(ty: Type) -> bool {
    is_register(ty) && ty.lane().is_int()
}

fn has_floats(ty: Type) -> bool {
    is_register(ty) && matches!(ty.lane(), Type::F32 | Type::F64)
}

/// Whether `wide` fills a register with the lanes of `narrow`, twice as wide.
fn is_widened(wide: Type, narrow: Type) -> bool {
    has_integers(narrow) && wide.total_bits() == 128 && wide == narrow.with_lane(Type::int(2 * narrow.bits()))
}

/// Whether a call of `name`, which is without its `llvm.`, may give `ty` and take `arguments`. Of several results, the
/// legalizer compares the types with those of the expansion.
pub fn suits(name: &str, function: &Function, ty: Type, arguments: &[Value]) -> bool {
    let params: SmallVec<Type, 8> = arguments.iter().map(|&argument| function.ty(argument)).collect();
    if let Some(name) = neon_name(name) {
        return suits_access(name, ty, &params)
            .unwrap_or_else(|| is_register(ty) && suits_arithmetic(name, ty, &params));
    }
    match stem(name).strip_prefix("aarch64.") {
        Some("hint" | "dmb" | "dsb" | "isb") => {
            (ty, &params[..]) == (Type::VOID, &[Type::I32]) && function.as_word(arguments[0]).is_some()
        }
        Some("crc32x" | "crc32cx") => (ty, &params[..]) == (Type::I32, &[Type::I32, Type::I64]),
        Some("get.fpcr") => ty == Type::I64 && params.is_empty(),
        Some(other) => other.starts_with("crc32") && (ty, &params[..]) == (Type::I32, &[Type::I32; 2]),
        // The importer has checked a portable intrinsic.
        None => true,
    }
}

/// `None` unless it is a load or a store.
fn suits_access(name: &str, ty: Type, params: &[Type]) -> Option<bool> {
    let (is_load, rest) =
        name.strip_prefix("ld").map(|rest| (true, rest)).or(name.strip_prefix("st").map(|rest| (false, rest)))?;
    let parts = match (params, rest.strip_suffix("lane")) {
        ([parts @ .., Type::I64, _], Some(count)) if count.parse() == Ok(parts.len()) => parts,
        ([parts @ .., _], None) if parts.is_empty() == is_load => parts,
        _ => return Some(false),
    };
    let has_address = params.last().is_some_and(|address| address.is_pointer());
    let has_result = ty == if is_load { Type::TUPLE } else { Type::VOID };
    Some(has_address && has_result && parts.iter().all(|&part| is_vector(part) && part == parts[0]))
}

fn suits_arithmetic(name: &str, ty: Type, params: &[Type]) -> bool {
    let are = |count: usize, wanted: Type| params.len() == count && params.iter().all(|&param| param == wanted);
    let converts = |float: Type, integer: Type| has_floats(float) && integer == float.as_int();
    let scales =
        |float: Type, integer: Type| has_floats(float) && has_integers(integer) && float.with_lane(integer) == integer;
    let (is_integer_vector, has_bytes) = (ty.is_vector() && has_integers(ty), ty.is_vector() && ty.lane() == Type::I8);
    match (name, params) {
        ("aesmc" | "aesimc", _) => ty == BYTES && are(1, BYTES),
        ("aese" | "aesd", _) => ty == BYTES && are(2, BYTES),
        ("sha1h", _) => ty == Type::I32 && are(1, ty),
        ("sha1c" | "sha1p" | "sha1m", _) => ty == WORDS && params == [WORDS, Type::I32, WORDS],
        ("sha1su1" | "sha256su0", _) => ty == WORDS && are(2, WORDS),
        ("sha1su0" | "sha256su1" | "sha256h" | "sha256h2", _) => ty == WORDS && are(3, WORDS),
        ("pmull64", _) => ty == BYTES && are(2, Type::I64),
        ("vcvtfp2hf", _) => ty == Type::I16.vector(4) && are(1, Type::F32.vector(4)),
        ("vcvthf2fp", _) => ty == Type::F32.vector(4) && are(1, Type::I16.vector(4)),
        ("vcvtfp2fxs" | "vcvtfp2fxu", &[value, Type::I32]) => scales(value, ty),
        ("vcvtfxs2fp" | "vcvtfxu2fp", &[value, Type::I32]) => scales(ty, value),
        ("facge" | "facgt", &[left, right]) => converts(left, ty) && left == right,
        (_, &[value]) if name.starts_with("fcvt") => converts(value, ty),
        ("sdot" | "udot", &[sums, left, right]) => {
            ty.is_vector()
                && ty.lane() == Type::I32
                && sums == ty
                && [left, right] == [Type::I8.vector(4 * ty.lanes()); 2]
        }
        (_, [tables @ .., indices]) if let Some(count) = name.strip_prefix("tbl") => {
            has_bytes && *indices == ty && are_tables(count, tables)
        }
        (_, [old, tables @ .., indices]) if let Some(count) = name.strip_prefix("tbx") => {
            has_bytes && [*old, *indices] == [ty; 2] && are_tables(count, tables)
        }
        ("saddlp" | "uaddlp", &[pairs]) => {
            is_integer_vector && ty.bits() > 8 && pairs == Type::int(ty.bits() / 2).vector(2 * ty.lanes())
        }
        ("smull" | "umull" | "sqdmull" | "pmull", &[left, right]) => {
            left.is_vector() && is_widened(ty, left) && left == right && has_lanes(name, left)
        }
        ("sqxtn" | "uqxtn" | "sqxtun", &[wide]) => ty.is_vector() && is_widened(wide, ty),
        ("raddhn" | "rsubhn", &[left, right]) => ty.is_vector() && is_widened(left, ty) && left == right,
        (_, &[wide, Type::I32]) if name.ends_with("shrn") || name.ends_with("shrun") => {
            is_widened(wide, ty) && ty.is_vector() || (wide, ty) == (Type::I64, Type::I32)
        }
        ("sqshlu", _) => has_integers(ty) && are(2, ty),
        (_, &[value, factors, Type::I32]) if let Some((stem, "lane" | "laneq")) = name.split_once('.') => {
            is_integer_vector && value == ty && is_vector(factors) && factors.lane() == ty.lane() && has_lanes(stem, ty)
        }
        ("faddv" | "fmaxv" | "fminv" | "fmaxnmv" | "fminnmv", &[vector]) => {
            is_vector(vector) && ty.is_float() && ty == vector.lane()
        }
        (_, &[vector]) if name.ends_with('v') && !name.starts_with('f') => {
            vector.is_vector() && has_integers(vector) && ty.is_int() && ty.bits() >= vector.bits()
        }
        _ => match vector_form(name) {
            Some((form, Shape::Lanes)) => are(usize::from(form.registers) - 1, ty) && has_lanes(name, ty),
            Some((_, Shape::Inserting { .. })) => is_integer_vector && params == [ty, ty, Type::I32],
            _ => false,
        },
    }
}

fn are_tables(count: &str, tables: &[Type]) -> bool {
    count.parse() == Ok(tables.len()) && tables.iter().all(|&table| table == BYTES)
}

/// Whether the instruction `name` takes lanes like those of `ty`.
fn has_lanes(name: &str, ty: Type) -> bool {
    let is_pairwise = name.ends_with('p');
    let sizes = match name {
        _ if is_pairwise && ty.lanes() < 2 => return false,
        // These have other types than their results, and so rules of their own.
        "tbl1" | "saddlp" | "uaddlp" | "facge" | "facgt" => return false,
        _ if name.starts_with('f') => return has_floats(ty) && !name.starts_with("fcvt"),
        "pmul" | "pmull" => 8..=8,
        "sqdmulh" | "sqrdmulh" | "sqdmull" => 16..=32,
        "abs" | "addp" | "sqabs" | "sqneg" | "sqadd" | "uqadd" | "sqsub" | "uqsub" => 8..=64,
        _ if name.ends_with("shl") => 8..=64,
        _ => 8..=32,
    };
    has_integers(ty) && sizes.contains(&ty.bits())
}
