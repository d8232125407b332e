//! Spells the operands of an instruction from its word.

use planish_codegen::risc::{Form, Spelled};
use planish_object::Piece;

pub const CONDITIONS: [&str; 16] =
    ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "nv"];
const EXTENSIONS: [&str; 8] = ["uxtb", "uxth", "uxtw", "uxtx", "sxtb", "sxth", "sxtw", "sxtx"];
/// For each logarithm of a size in bytes.
const SIZES: [char; 5] = ['b', 'h', 's', 'd', 'q'];

pub fn instruction(form: &Form, word: u32, symbol: &[Piece]) -> Vec<Piece> {
    form.spell(word, symbol, |operand| match operand {
        Spelled::Register(letter, number) => Word(word).register(letter, number),
        Spelled::Named(name) => Word(word).named(name),
    })
}

pub fn integer(number: u32, is_wide: bool) -> String {
    let size = if is_wide { 'x' } else { 'w' };
    if number == 31 { format!("{size}zr") } else { format!("{size}{number}") }
}

fn float(bits: u32) -> String {
    let magnitude = f64::from(16 + (bits & 15)) / 16.0 * 2f64.powi((bits >> 4 & 7 ^ 4) as i32 - 3);
    format!("#{:?}", if bits >> 7 != 0 { -magnitude } else { magnitude })
}

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    fn field(self, start: u32, width: u32) -> u32 {
        self.0 >> start & ((1 << width) - 1)
    }

    fn signed(self, start: u32, width: u32) -> i32 {
        (self.0 << (32 - start - width)) as i32 >> (32 - width)
    }

    fn has(self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    /// The logarithm of the size of a single access.
    fn access_size(self) -> u32 {
        if self.has(26) && self.has(23) { 4 } else { self.field(30, 2) }
    }

    fn pair_size(self) -> u32 {
        2 + if self.has(26) { self.field(30, 2) } else { self.field(31, 1) }
    }

    /// The logarithm of the size of the lanes that a shift by a constant works on.
    fn shifted_size(self) -> u32 {
        self.field(19, 4).max(1).ilog2()
    }

    fn register(self, letter: char, number: u32) -> String {
        let vector = |size: u32, is_full: bool| {
            format!("v{number}.{}{}", (8 << u32::from(is_full)) >> size, SIZES[size as usize])
        };
        let scalar = |size: u32| format!("{}{number}", SIZES[size as usize]);
        let float = |kind: u32| scalar([2, 3, 4, 1][kind as usize]);
        let (size, is_full, lane_size) = (self.field(22, 2), self.has(30), (self.field(16, 4) | 8).trailing_zeros());
        let lane = |index: u32| format!("v{number}.{}[{index}]", SIZES[lane_size as usize]);
        match letter {
            'p' | 'o' if number == 31 => if letter == 'p' || self.has(31) { "sp" } else { "wsp" }.into(),
            'w' | 'x' | 'p' => integer(number, letter != 'w'),
            'r' | 'o' => integer(number, self.has(31)),
            't' => integer(number, self.field(30, 2) == 3),
            'e' => integer(number, self.has(31) && self.field(13, 2) == 3),
            'i' => integer(number, self.has(13)),
            'k' => integer(number, lane_size == 3),
            'm' if self.has(26) => scalar(self.access_size()),
            'm' => integer(number, self.field(30, 2) == 3 || size == 2),
            'n' if self.has(26) => scalar(self.pair_size()),
            'n' => integer(number, self.field(30, 2) != 0),
            'f' => float(size),
            'g' => float(self.field(15, 2)),
            'u' => float(size & 1),
            'l' => scalar(lane_size),
            'y' => scalar(size),
            'V' => vector(size, is_full),
            'W' => vector(size + 1, true),
            'P' => vector(size + 1, is_full),
            'F' => vector(2 + (size & 1), is_full),
            'B' => vector(0, is_full),
            'H' => vector(self.shifted_size(), is_full),
            'I' => vector(self.shifted_size() + 1, true),
            'D' => vector(lane_size, true),
            'E' => lane(self.field(16, 5) >> (lane_size + 1)),
            'J' => lane(self.field(11, 4) >> lane_size),
            _ => format!("{letter}{number}"),
        }
    }

    fn named(self, name: &str) -> String {
        let constant = |value: u32| format!("#{value}");
        let (bits, rotation, top) = (32 << self.field(31, 1), self.field(16, 6), self.field(10, 6));
        let byte = self.field(16, 3) << 5 | self.field(5, 5);
        match name {
            "shift" if top == 0 && self.field(22, 2) == 0 => String::new(),
            "shift" => format!(", {} #{top}", ["lsl", "lsr", "asr", "ror"][self.field(22, 2) as usize]),
            "extend" => format!("{} #{}", EXTENSIONS[self.field(13, 3) as usize], self.field(10, 3)),
            "addend" => format!("#{}{}", self.field(10, 12), if self.has(22) { ", lsl #12" } else { "" }),
            "mask" => format!("#{:#x}", crate::immediates::mask_of(self.field(10, 13)) & u64::MAX >> (64 - bits)),
            "half" if self.field(21, 2) == 0 => constant(self.field(5, 16)),
            "half" => format!("#{}, lsl #{}", self.field(5, 16), 16 * self.field(21, 2)),
            "extracted" => format!("#{rotation}, #{}", top + 1 - rotation),
            "placed" => format!("#{}, #{}", (bits - rotation) % bits, top + 1),
            "raised" => constant(bits - 1 - top),
            "lowered" => constant(rotation),
            "window" => constant(top),
            "cond" => CONDITIONS[self.field(12, 4) as usize].into(),
            "opposite" => CONDITIONS[self.field(12, 4) as usize ^ 1].into(),
            "taken" => CONDITIONS[self.field(0, 4) as usize].into(),
            "flags" => constant(self.field(0, 4)),
            "small" => constant(self.field(16, 5)),
            "bit" => constant(self.field(31, 1) << 5 | self.field(19, 5)),
            "hint" => constant(self.field(0, 5)),
            "number" => constant(self.field(5, 7)),
            "barrier" => constant(self.field(8, 4)),
            "float" => float(self.field(13, 8)),
            "floats" => float(byte),
            "byte" => constant(byte),
            "bytes" => {
                format!("#{:#x}", (0..8).map(|bit| u64::from(byte >> bit & 1) * (0xff << (8 * bit))).sum::<u64>())
            }
            "halves" => format!("lsl #{}", 8 * self.field(13, 1)),
            "words" => format!("lsl #{}", 8 * self.field(13, 2)),
            "start" => constant(self.field(11, 4)),
            "upper" => if self.has(30) { "2" } else { "" }.into(),
            "left" => constant(self.field(16, 7) - (8 << self.shifted_size())),
            "right" => constant((16 << self.shifted_size()) - self.field(16, 7)),
            _ => self.named_in_access(name),
        }
    }

    fn named_in_access(self, name: &str) -> String {
        let order =
            |acquires: bool, releases: bool| ["", "l", "a", "al"][2 * usize::from(acquires) + usize::from(releases)];
        let suffix = ["b", "h", "", ""][self.field(30, 2) as usize];
        match name {
            "access" | "unscaled" => {
                let is_signed = !self.has(26) && self.has(23);
                let stem = if self.has(22) || is_signed { "ld" } else { "st" };
                let size = if is_signed { ["sb", "sh", "sw", ""][self.field(30, 2) as usize] } else { suffix };
                format!("{stem}{}r{}", if name == "access" { "" } else { "u" }, if self.has(26) { "" } else { size })
            }
            "pair" if !self.has(26) && self.has(30) => "ldpsw".into(),
            "pair" => if self.has(22) { "ldp" } else { "stp" }.into(),
            "scaled" if self.field(10, 12) == 0 => String::new(),
            "scaled" => format!(", #{}", self.field(10, 12) << self.access_size()),
            "step" => format!("#{}", self.signed(12, 9)),
            "stride" => format!("#{}", self.signed(15, 7) << self.pair_size()),
            "index" => match (self.field(13, 3), self.has(12)) {
                (3, false) => String::new(),
                (3, true) => format!(", lsl #{}", self.access_size()),
                (extension, false) => format!(", {}", EXTENSIONS[extension as usize]),
                (extension, true) => format!(", {} #{}", EXTENSIONS[extension as usize], self.access_size()),
            },
            "size" => suffix.into(),
            "order" => order(self.has(23), self.has(22)).into(),
            "compared" => order(self.has(22), self.has(15)).into(),
            _ => unreachable!("no form has the operand `{name}`"),
        }
    }
}
