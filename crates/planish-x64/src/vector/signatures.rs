//! The types that the `llvm.x86.*` intrinsics which are [expanded](super::expand) may have. The expansions rely on them.

use planish_ir::Type;

/// Whether a vector has lanes that instructions know, and fills an `xmm`, `ymm` or `zmm` register.
pub fn is_register(ty: Type) -> bool {
    let is_number = ty.lane().is_int() || ty.lane().is_float();
    ty.is_vector() && is_number && matches!(ty.bits(), 8 | 16 | 32 | 64) && matches!(ty.total_bits(), 128 | 256 | 512)
}

fn has_integers(ty: Type) -> bool {
    is_register(ty) && ty.lane().is_int()
}

/// Whether `ty` is a register whose lanes a part of a name, such as `w` or `pd`, spells.
fn has_lanes(ty: Type, spelled: &str) -> bool {
    let lanes = [
        ("w", Type::I16),
        ("d", Type::I32),
        ("q", Type::I64),
        ("ps", Type::F32),
        ("pd", Type::F64),
        ("ss", Type::F32),
        ("sd", Type::F64),
    ];
    is_register(ty) && lanes.contains(&(spelled, ty.lane()))
}

/// Whether a gather or a scatter may move `vector` by these indices and under this mask.
fn suits_indexed(family: &str, vector: Type, indices: Type, mask: Type) -> bool {
    let is_mask =
        || if family == "avx2" { mask == vector } else { mask == Type::I1.vector(vector.lanes().min(indices.lanes())) };
    is_register(vector) && has_integers(indices) && vector.bits().min(indices.bits()) >= 32 && is_mask()
}

/// Whether an intrinsic may give `ty` and take `params`, by the first three parts of its name. Of several results, the
/// legalizer compares the types with those of the expansion.
pub fn suits(family: &str, operation: &str, variant: &str, ty: Type, params: &[Type]) -> bool {
    const BYTES: Type = Type::I8.vector(16);
    let are_like_result = |count: usize| params.len() == count && params.iter().all(|&param| param == ty);
    let is_mask_of = |mask: Type, vector: Type| mask == vector.with_lane(Type::I1);
    let has_width = match family {
        "sse" | "sse2" | "sse3" => ty.total_bits() == 128,
        "avx" | "avx2" => ty.total_bits() <= 256,
        _ => family == "avx512",
    };
    match (operation, params) {
        (_, &[Type::I8, left, right]) if matches!(family, "addcarry" | "addcarryx" | "subborrow") => {
            left == right && left == if operation.ends_with("64") { Type::I64 } else { Type::I32 }
        }
        ("vzeroupper" | "vzeroall", []) => true,
        (_, &[left, right]) if operation.contains("comi") => {
            ty == Type::I32 && left == right && left.total_bits() == 128 && has_lanes(left, variant)
        }
        ("maskmov", &[BYTES, BYTES, address]) => address.is_pointer(),
        (_, &[base, mask, indices, vector, Type::I32]) if operation.starts_with("scatter") => {
            base.is_pointer() && suits_indexed(family, vector, indices, mask)
        }
        ("cmp", &[left, right, Type::I32, mask, ref rounding @ ..]) => {
            let has_rounding = rounding == if left.total_bits() == 512 { &[Type::I32][..] } else { &[] };
            left == right && has_lanes(left, variant) && is_mask_of(ty, left) && mask == ty && has_rounding
        }
        _ if !is_register(ty) || !has_width => false,
        ("pslli" | "psrli" | "psrai", &[value, Type::I32]) => value == ty && has_integers(ty) && has_lanes(ty, variant),
        ("psll" | "psrl" | "psra", &[value, count]) => {
            value == ty && has_integers(ty) && has_lanes(ty, variant) && count == ty.vector(128 / ty.bits())
        }
        ("psllv" | "psrlv" | "psrav" | "pmulh" | "pmulhu", _) => {
            has_integers(ty) && has_lanes(ty, variant) && are_like_result(2)
        }
        ("pmultishift", _) => ty.lane() == Type::I8 && are_like_result(2),
        ("ldu", [address]) => address.is_pointer() && (family == "avx") == (ty.total_bits() == 256),
        (_, &[inactive, base, indices, mask, Type::I8 | Type::I32]) if operation.starts_with("gather") => {
            inactive == ty && base.is_pointer() && suits_indexed(family, ty, indices, mask)
        }
        ("pternlog", &[first, second, third, Type::I32]) => has_integers(ty) && [first, second, third] == [ty; 3],
        // The factors have had lanes of 32 bits, and later their own.
        ("vpdpbusd" | "vpdpwssd", &[sums, left, right]) => {
            ty.lane() == Type::I32
                && sums == ty
                && left == right
                && has_integers(left)
                && left.total_bits() == ty.total_bits()
        }
        ("permvar", &[table, indices]) => table == ty && indices == ty.as_int(),
        ("vpermi2var", &[low, indices, high]) => [low, high] == [ty; 2] && indices == ty.as_int(),
        ("compress" | "expand", &[values, inactive, mask]) => [values, inactive] == [ty; 2] && is_mask_of(mask, ty),
        ("add" | "sub" | "mul" | "div" | "min" | "max", &[left, right, Type::I32]) => {
            [left, right] == [ty; 2] && has_lanes(ty, variant)
        }
        _ => false,
    }
}
