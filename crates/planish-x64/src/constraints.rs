//! Reads the constraint string of an inline assembly statement.

use planish_codegen::{Reg, RegSet};
use planish_ir::{Error, Result};

use crate::form::Cond;
use crate::registers::{self, *};

/// Where an operand may be, other than in memory or in the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// Any one of these registers.
    Registers(RegSet),
    /// This far down the x87 stack.
    X87(u8),
    Flags(Cond),
    /// Wherever the output with this number is.
    SameAs(usize),
    /// It is one of the labels of an `asm goto`.
    Label,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Constraint {
    pub is_output: bool,
    /// It is written before all inputs are read.
    pub is_early: bool,
    /// The argument is the operand's address.
    pub is_indirect: bool,
    pub holder: Option<Holder>,
    pub allows_memory: bool,
    pub allows_immediate: bool,
}

#[derive(Default)]
pub struct Constraints {
    /// In the order by which the template numbers them.
    pub operands: Vec<Constraint>,
    pub clobbers: RegSet,
    /// One bit for each place on the x87 stack.
    pub x87_clobbers: u8,
}

/// The register with this name, at any of its widths.
pub fn register_named(name: &str) -> Option<Reg> {
    let name = name.trim_start_matches('%').to_ascii_lowercase();
    let high_byte = ["ah", "ch", "dh", "bh"].iter().position(|&high| high == name).map(|number| Reg(number as u8));
    let name = name.replace("zmm", "ymm");
    let has_name = |&reg: &Reg| [1, 2, 4, 8, 32].into_iter().any(|bytes| registers::name(reg, bytes) == name);
    high_byte.or_else(|| (ALL | RSP).iter().find(has_name))
}

fn x87_place(name: &str) -> Option<u8> {
    let number = name.strip_prefix("st")?.trim_matches(['(', ')']);
    if number.is_empty() { Some(0) } else { number.parse().ok().filter(|&place| place < 8) }
}

fn condition_named(name: &str) -> Option<Cond> {
    let plain = |name: &str| {
        let name = match name {
            "c" => "b",
            "z" => "e",
            other => other,
        };
        Cond::NAMES.iter().position(|&known| known == name).map(|code| Cond(code as u8))
    };
    plain(name).or_else(|| plain(name.strip_prefix('n')?).map(Cond::negated))
}

impl Constraints {
    pub fn parse(text: &str) -> Result<Constraints> {
        let mut constraints = Constraints::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let Some(clobber) = item.strip_prefix('~') else {
                let refusal = || Error::unsupported(format_args!("the inline assembly constraint `{item}`"));
                constraints.operands.push(Constraint::parse(item).ok_or_else(refusal)?);
                continue;
            };
            // The others name what holds nothing of ours across a statement: flags, memory, MMX and mask registers.
            let name = clobber.trim_matches(['{', '}']);
            constraints.clobbers |= register_named(name).unwrap_or(Reg::NONE);
            constraints.x87_clobbers |= x87_place(name).map_or(0, |place| 1 << place);
        }
        constraints.clobbers -= RSP;
        Ok(constraints)
    }

    /// The registers that are clobbered, or are some operand's only choice.
    pub fn pinned(&self) -> RegSet {
        self.operands.iter().fold(self.clobbers, |pinned, operand| match operand.holder {
            Some(Holder::Registers(choices)) if choices.count() == 1 => pinned | choices,
            _ => pinned,
        })
    }
}

impl Constraint {
    /// Of alternatives that are separated by `|`, the first is taken.
    fn parse(item: &str) -> Option<Constraint> {
        let mut constraint = Constraint::default();
        let mut rest = item.split('|').next()?;
        while let Some(code) = rest.chars().next() {
            let mut length = code.len_utf8();
            let holder = match code {
                '{' => {
                    length = rest.find('}')? + 1;
                    let name = &rest[1..length - 1];
                    Some(match (name.strip_prefix("@cc"), x87_place(name)) {
                        (Some(condition), _) => Holder::Flags(condition_named(condition)?),
                        (_, Some(place)) => Holder::X87(place),
                        _ => Holder::Registers(register_named(name).filter(|&reg| reg != RSP)?.into()),
                    })
                }
                '0'..='9' => {
                    length = rest.find(|digit: char| !digit.is_ascii_digit()).unwrap_or(rest.len());
                    Some(Holder::SameAs(rest[..length].parse().ok()?))
                }
                '^' => {
                    length = 3;
                    Some(Holder::Registers(if rest.get(1..3)? == "Yz" { xmm(0).into() } else { VECTOR }))
                }
                '!' => Some(Holder::Label),
                't' | 'u' | 'f' => Some(Holder::X87(u8::from(code == 'u'))),
                _ => constraint.apply_letter(code)?.map(Holder::Registers),
            };
            constraint.holder = constraint.holder.or(holder);
            rest = rest.get(length..)?;
        }
        Some(constraint)
    }

    /// Gives the registers that the letter allows, if any; and nothing at all for a letter that is not known.
    fn apply_letter(&mut self, letter: char) -> Option<Option<RegSet>> {
        match letter {
            '=' => self.is_output = true,
            '&' => self.is_early = true,
            '*' => self.is_indirect = true,
            '%' | '?' => {}
            'm' | 'o' | 'V' | '<' | '>' => self.allows_memory = true,
            'i' | 'n' | 's' | 'e' | 'Z' | 'I'..='O' => self.allows_immediate = true,
            'g' | 'X' => {
                (self.allows_memory, self.allows_immediate) = (true, true);
                return Some(Some(if letter == 'X' { ALL } else { INTEGER }));
            }
            _ => {
                return Some(Some(match letter {
                    'r' | 'q' | 'l' | 'p' => INTEGER,
                    'Q' => RegSet::of(&[RAX, RCX, RDX, RBX]),
                    'R' => RegSet::of(&[RAX, RCX, RDX, RBX, RSI, RDI]),
                    'x' | 'v' => VECTOR,
                    _ => [RAX, RAX, RBX, RCX, RDX, RSI, RDI]["AabcdSD".find(letter)?].into(),
                }));
            }
        }
        Some(None)
    }
}
