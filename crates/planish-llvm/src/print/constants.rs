//! Names, strings and constants.

use std::fmt::{self, Write};

use planish_ir::{DataAddress, Kind, Place, Type};

use super::Printer;

pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}

/// A name without its sigil, in quotes if it needs them.
pub struct Name<'a>(pub &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = self.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"$._-".contains(&byte));
        match self.0.bytes().next() {
            Some(first) if is_plain && !first.is_ascii_digit() => f.write_str(self.0),
            _ => Quoted(self.0.as_bytes()).fmt(f),
        }
    }
}

/// A scalar of at most 128 bits.
pub fn scalar(ty: Type, bits: u128) -> String {
    match ty.kind() {
        Kind::Int if ty == Type::I1 => (bits != 0).to_string(),
        Kind::Int => ((bits << (128 - ty.bits())) as i128 >> (128 - ty.bits())).to_string(),
        Kind::F16 => format!("0xH{bits:04X}"),
        Kind::BF16 => format!("0xR{bits:04X}"),
        Kind::F32 | Kind::F64 => {
            // A `float` is spelled as the `double` of the same value. Converting a NaN would quieten it.
            let bits = bits as u64;
            let double = match f32::from_bits(bits as u32) {
                _ if ty == Type::F64 => f64::from_bits(bits),
                nan if nan.is_nan() => f64::from_bits(bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29),
                number => number.into(),
            };
            let is_short = (double * 1024.0).fract() == 0.0 && double.abs() < 1e9;
            if is_short { format!("{double:?}") } else { format!("0x{:016X}", double.to_bits()) }
        }
        Kind::F80 => format!("0xK{bits:020X}"),
        Kind::F128 => format!("0xL{:032X}", bits.rotate_left(64)),
        Kind::Ptr | Kind::Ref if bits == 0 => "null".to_owned(),
        Kind::Ptr | Kind::Ref => format!("inttoptr ({} {} to {ty})", ty.as_int(), scalar(ty.as_int(), bits)),
        Kind::Void | Kind::Token | Kind::Tuple => "none".to_owned(),
    }
}

/// A constant of any type, from the bytes that storing it would write.
pub fn wide(ty: Type, bytes: &[u8]) -> String {
    if ty.is_vector() && bytes.iter().all(|&byte| byte == 0) {
        return "zeroinitializer".to_owned();
    }
    let lane = |index: u32| {
        let bit = |at: u32| bytes[(index * ty.bits() + at) as usize / 8] >> ((index * ty.bits() + at) % 8) & 1;
        let part =
            |start: u32| (start..ty.bits().min(start + 128)).rev().fold(0, |bits, at| bits << 1 | u128::from(bit(at)));
        match ty.bits() {
            ..=128 => scalar(ty.lane(), part(0)),
            bits => (0..bits.div_ceil(128))
                .rev()
                .fold("u0x".to_owned(), |text, at| format!("{text}{:032X}", part(at * 128))),
        }
    };
    let lanes: Vec<_> = (0..ty.lanes()).map(lane).collect();
    if !ty.is_vector() {
        lanes.concat()
    } else if lanes.iter().all(|lane| *lane == lanes[0]) {
        format!("splat ({} {})", ty.lane(), lanes[0])
    } else {
        format!("<{}>", lanes.iter().map(|lane| format!("{} {lane}", ty.lane())).collect::<Vec<_>>().join(", "))
    }
}

impl Printer<'_> {
    pub(super) fn address(&self, place: Place, offset: i64) -> String {
        let name = Name(&self.module[place.symbol()].name);
        let base = match place {
            Place::Symbol(_) => format!("@{name}"),
            Place::Label(function, label) => match self.labels.get(&(function, label)) {
                Some(block) => format!("blockaddress(@{name}, %{block:?})"),
                None => scalar(self.module.ptr_type(), 1),
            },
        };
        if offset == 0 { base } else { format!("getelementptr (i8, ptr {base}, {} {offset})", self.module.size_type()) }
    }

    /// Its type and its value.
    pub(super) fn data_address(&self, address: &DataAddress) -> (String, String) {
        let (word, ty) = (self.module.size_type(), Type::int(u32::from(address.size) * 8));
        let target = self.address(address.target, address.addend);
        let mut value = match address.base {
            None if ty == word => return ("ptr".to_owned(), target),
            None => format!("ptrtoint (ptr {target} to {word})"),
            Some(base) => {
                let base = self.address(base, 0);
                format!("sub ({word} ptrtoint (ptr {target} to {word}), {word} ptrtoint (ptr {base} to {word}))")
            }
        };
        if ty != word {
            value = format!("trunc ({word} {value} to {ty})");
        }
        (ty.to_string(), value)
    }
}
