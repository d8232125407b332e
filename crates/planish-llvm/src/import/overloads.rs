//! The types that the intrinsics which stay calls may have. Later stages rely on these, as they do on the verifier.

use planish_ir::{Signature, Type, machine_intrinsic, stem};
use smallvec::SmallVec;

/// Besides the machine intrinsics, later stages know these by how their names start.
const STARTS: [&str; 6] =
    ["addressofreturnaddress", "thread.pointer", "is.constant", "objectsize", "masked.load", "masked.store"];

/// Whether the intrinsic `name`, which is without its `llvm.`, may be called with this signature. One that Planish does
/// not know may, since it is refused later by name.
pub fn suits(name: &str, signature: &Signature) -> bool {
    let [results, params] = [&signature.results[..], &signature.params[..]]
        .map(|list| list.iter().map(|param| param.ty).collect::<SmallVec<Type, 8>>());
    if name.starts_with("x86.") || name.starts_with("aarch64.") {
        return suits_processor(stem(name), &results, &params);
    }
    let start = machine_intrinsic(name).or_else(|| STARTS.into_iter().find(|start| name.starts_with(start)));
    let name = start.unwrap_or_else(|| stem(name));
    let types = (&results[..], &params[..]);
    let (ints, floats) = (|ty: &Type| ty.lane().is_int(), |ty: &Type| ty.lane().is_float());
    let is_word = |ty: &Type| ty.is_int() && ty.fits_word();
    let is_mask = |mask: &Type, of: &Type| of.is_vector() && *mask == of.with_lane(Type::I1);
    let same_lanes = |a: &Type, b: &Type| a.with_lane(*b) == *b;
    let are_addresses = |address: &Type, of: &Type| match name {
        "masked.gather" | "masked.scatter" => address.lane().is_pointer() && same_lanes(address, of),
        _ => address.is_pointer(),
    };
    macro_rules! has {
        ($results:pat, $params:pat $(if $condition:expr)?) => {
            matches!(types, ($results, $params) $(if $condition)?)
        };
    }
    match name.trim_start_matches("experimental.") {
        "trap" | "debugtrap" | "eh.unwind.init" => has!([], []),
        "ubsantrap" => has!([], [Type::I8]),
        "prefetch" | "eh.sjlj.longjmp" => has!([], [address, ..] if address.is_pointer()),
        "frameaddress" | "returnaddress" | "eh.dwarf.cfa" => has!([result], [Type::I32] if result.is_pointer()),
        "addressofreturnaddress" | "thread.pointer" => has!([result], [] if result.is_pointer()),
        "eh.typeid.for" | "eh.sjlj.setjmp" => has!([Type::I32], [address] if address.is_pointer()),
        "readcyclecounter" | "readsteadycounter" => has!([Type::I64], []),
        "get.rounding" => has!([Type::I32], []),
        "set.rounding" => has!([], [Type::I32]),
        "get.dynamic.area.offset" => has!([result], [] if is_word(result)),
        "is.constant" => has!([Type::I1], [_, ..]),
        "objectsize" => has!([size], [address, Type::I1, Type::I1, Type::I1] if is_word(size) && address.is_pointer()),
        "sshl.sat" | "ushl.sat" | "pext" | "pdep" | "clmul" => has!([ty], [a, b] if ints(ty) && a == ty && b == ty),

        "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" | "exp" | "exp2" | "exp10"
        | "log" | "log2" | "log10" | "canonicalize" => has!([ty], [a] if floats(ty) && a == ty),
        "pow" | "atan2" => has!([ty], [a, b] if floats(ty) && a == ty && b == ty),
        "powi" | "ldexp" => {
            has!([ty], [a, b] if floats(ty) && a == ty && ints(b) && (!b.is_vector() || same_lanes(b, ty)))
        }
        "lround" | "llround" | "lrint" | "llrint" => has!([ty], [a] if ints(ty) && floats(a) && same_lanes(a, ty)),
        "sincos" | "modf" => has!([first, second], [a] if floats(a) && first == a && second == a),
        "frexp" => has!([ty, power], [a] if floats(a) && ty == a && ints(power) && same_lanes(power, a)),
        "convert.to.fp16" => has!([Type::I16], [a] if a.is_float() && a.bits() > 16),
        "convert.from.fp16" => has!([ty], [Type::I16] if ty.is_float() && ty.bits() > 16),

        // Before LLVM 22, an alignment comes before the mask.
        "masked.load" | "masked.gather" | "masked.expandload" => {
            has!([ty], [address, .., mask, rest] if are_addresses(address, ty) && is_mask(mask, ty) && rest == ty)
        }
        "masked.store" | "masked.scatter" | "masked.compressstore" => {
            has!([], [ty, address, .., mask] if are_addresses(address, ty) && is_mask(mask, ty))
        }
        "masked.udiv" | "masked.sdiv" | "masked.urem" | "masked.srem" => {
            has!([ty], [a, b, mask] if ints(ty) && a == ty && b == ty && is_mask(mask, ty))
        }
        "cttz.elts" => has!([count], [vector, _] if count.is_int() && vector.is_vector()),
        "stepvector" => has!([ty], [] if ints(ty) && ty.is_vector()),
        "get.active.lane.mask" => has!([mask], [a, b] if is_mask(mask, mask) && a.is_int() && a == b),
        "vector.extract.last.active" => {
            has!([ty], [a, mask, rest] if *ty == a.lane() && is_mask(mask, a) && rest == ty)
        }
        "vector.compress" => has!([ty], [a, mask, rest] if a == ty && is_mask(mask, ty) && rest == ty),
        "vector.reverse" => has!([ty], [a] if ty.is_vector() && a == ty),
        "vector.splice" => has!([ty], [a, b, _] if ty.is_vector() && a == ty && b == ty),
        "vector.extract" => has!([part], [whole, Type::I64] if is_part(*part, *whole)),
        "vector.insert" => has!([ty], [whole, part, Type::I64] if whole == ty && is_part(*part, *whole)),
        "vector.interleave2" => has!([whole], [a, b] if a == b && is_half(*a, *whole)),
        "vector.deinterleave2" => has!([a, b], [whole] if a == b && is_half(*a, *whole)),
        _ => true,
    }
}

fn is_part(part: Type, whole: Type) -> bool {
    part.is_vector() && whole.is_vector() && part.lane() == whole.lane() && part.lanes() <= whole.lanes()
}

fn is_half(half: Type, whole: Type) -> bool {
    is_part(half, whole) && 2 * half.lanes() == whole.lanes()
}

/// A processor has hundreds of intrinsics. This is what holds for all of them; a target checks those that it expands.
fn suits_processor(name: &str, results: &[Type], params: &[Type]) -> bool {
    let is_plain = |ty: Type| (ty.is_int() || ty.is_float()) && matches!(ty.bits(), 8 | 16 | 32 | 64);
    let fits_register = |ty: &Type| match ty.is_vector() {
        true if ty.lane() == Type::I1 => ty.lanes().is_power_of_two() && ty.lanes() <= 64,
        true => is_plain(ty.lane()) && matches!(ty.total_bits(), 64 | 128 | 256 | 512),
        false => is_plain(*ty) || ty.is_pointer() || *ty == Type::I1,
    };
    let computes = params.iter().any(|ty| ty.is_vector()) && !params.iter().any(|ty| ty.is_pointer());
    let has_its_types = match name.strip_prefix("aarch64.") {
        Some("hint" | "dmb" | "dsb" | "isb") => results.is_empty() && params == [Type::I32],
        Some("crypto.sha1h") => results == [Type::I32] && params == results,
        Some(rest) if rest.starts_with("crc32") => results == [Type::I32] && params.iter().all(|ty| ty.is_int()),
        _ if matches!(name, "aarch64.get.fpcr" | "x86.rdtsc") => results == [Type::I64] && params.is_empty(),
        Some(_) => results.iter().chain(params).all(|ty| !ty.is_vector() || ty.total_bits() <= 128 && ty.bits() > 1),
        None => true,
    };
    has_its_types && results.iter().chain(params).all(fits_register) && !(computes && results.is_empty())
}
