//! The sizes and alignments that a module's `datalayout` string gives.

use planish_ir::{Align, Error, Result, Type};

#[derive(Clone)]
pub struct DataLayout {
    pub text: String,
    pub pointer_bits: u32,
    pointer: Align,
    /// The kind's letter, the width, and the alignment. Later entries override earlier ones.
    entries: Vec<(u8, u32, Align)>,
}

impl Default for DataLayout {
    fn default() -> Self {
        let entries = [(8, 0), (16, 1), (32, 2), (64, 2)].map(|(bits, align)| (b'i', bits, Align(align))).to_vec();
        DataLayout { text: String::new(), pointer_bits: 64, pointer: Align(3), entries }
    }
}

impl DataLayout {
    /// A module that states no layout gets that of its target.
    pub fn new(text: &str, triple: &str) -> Result<DataLayout> {
        let text = match (text, planish_ir::architecture(triple)) {
            ("", "aarch64" | "riscv64") => "e-m:e-i64:64-i128:128-n32:64-S128",
            ("", "mrisc32") => "e-m:e-S32-p:32:32-i64:32-f64:32-v64:32-v128:32-n32",
            ("", "riscv32") => "e-m:e-p:32:32-i64:64-n32",
            ("", _) => "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
            _ => text,
        };
        let mut layout = DataLayout { text: text.to_owned(), ..DataLayout::default() };
        for part in text.split('-') {
            let malformed = || Error::new(format_args!("malformed `{part}` in the data layout"));
            let unsupported = || Error::unsupported(format_args!("`{part}` in the data layout"));
            let mut numbers = part.get(1..).unwrap_or_default().split(':').map(|number| number.parse::<u32>().ok());
            let mut number = || numbers.next().flatten().ok_or_else(malformed);
            match part.bytes().next() {
                Some(b'E') => return Err(Error::unsupported("a big-endian data layout")),
                Some(b'a') if part.split(':').nth(1).is_some_and(|bits| !matches!(bits, "0" | "8")) => {
                    return Err(unsupported());
                }
                Some(b'p') if let space @ (0 | 1) = number().unwrap_or(0) => {
                    let (bits, align) = (number()?, Align::of(u64::from(number()? / 8).max(1)));
                    let (_preferred, index_bits) = (number(), number().unwrap_or(bits));
                    // A collected reference is laid out as any other pointer.
                    if index_bits != bits || space == 1 && (bits, align) != (layout.pointer_bits, layout.pointer) {
                        return Err(unsupported());
                    }
                    (layout.pointer_bits, layout.pointer) = (bits, align);
                }
                Some(kind @ (b'i' | b'f' | b'v')) => {
                    layout.entries.push((kind, number()?, Align::of(u64::from(number()? / 8).max(1))));
                }
                _ => {}
            }
        }
        if !matches!(layout.pointer_bits, 32 | 64) {
            return Err(Error::unsupported(format_args!("a pointer of {} bits", layout.pointer_bits)));
        }
        Ok(layout)
    }

    pub fn align(&self, ty: Type) -> Align {
        let of_kind = |kind| self.entries.iter().rev().filter(move |entry| entry.0 == kind);
        let entry = if ty.is_pointer() {
            return self.pointer;
        } else if ty.is_int() {
            let wide_enough = of_kind(b'i').filter(|entry| entry.1 >= ty.bits()).min_by_key(|entry| entry.1);
            wide_enough.or_else(|| of_kind(b'i').min_by_key(|entry| std::cmp::Reverse(entry.1)))
        } else {
            of_kind(if ty.is_vector() { b'v' } else { b'f' }).find(|entry| entry.1 == ty.total_bits())
        };
        entry.map_or(Align::of(u64::from(ty.bytes()).next_power_of_two()), |entry| entry.2)
    }
}
