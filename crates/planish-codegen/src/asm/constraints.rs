//! Reads the constraint string of an inline assembly statement.

use planish_ir::{Error, Result};

use super::Dialect;
use crate::{Class, RegSet};

/// The choices of an operand that may be anything at all.
pub const ANY: RegSet = RegSet(u64::MAX);

/// Where an operand may be, other than in memory or in the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// Any one of these registers.
    Registers(RegSet),
    /// This far down the stack of floating-point registers.
    FloatStack(u8),
    /// The condition with the target's own number.
    Flags(u8),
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
    /// One bit for each place on the stack of floating-point registers.
    pub stack_clobbers: u8,
}

impl Constraints {
    pub fn parse(text: &str, dialect: &Dialect) -> Result<Constraints> {
        let mut constraints = Constraints::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let Some(clobber) = item.strip_prefix('~') else {
                let refusal = || Error::unsupported(format_args!("the inline assembly constraint `{item}`"));
                constraints.operands.push(Constraint::parse(item, dialect).ok_or_else(refusal)?);
                continue;
            };
            // The others name what holds nothing of ours across a statement: flags, memory and special registers.
            match (dialect.named)(clobber.trim_matches(['{', '}'])) {
                Some(Holder::Registers(registers)) => constraints.clobbers |= registers,
                Some(Holder::FloatStack(depth)) => constraints.stack_clobbers |= 1 << depth,
                _ => {}
            }
        }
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
    /// Lets the operand be in `holder`, unless it has a choice already.
    pub fn allow(&mut self, holder: Holder) {
        self.holder = self.holder.or(Some(holder));
    }

    /// Of alternatives that are separated by `|`, the first is taken.
    fn parse(item: &str, dialect: &Dialect) -> Option<Constraint> {
        let mut constraint = Constraint::default();
        let mut rest = item.split('|').next()?;
        while let Some(code) = rest.chars().next() {
            let mut length = 1;
            match code {
                '{' => {
                    length = rest.find('}')? + 1;
                    constraint.allow((dialect.named)(&rest[1..length - 1])?);
                }
                '0'..='9' => {
                    length = rest.find(|digit: char| !digit.is_ascii_digit()).unwrap_or(rest.len());
                    constraint.allow(Holder::SameAs(rest[..length].parse().ok()?));
                }
                '!' => constraint.allow(Holder::Label),
                '=' => constraint.is_output = true,
                '&' => constraint.is_early = true,
                '*' => constraint.is_indirect = true,
                '%' | '?' => {}
                'm' | 'o' | 'V' | '<' | '>' => constraint.allows_memory = true,
                'i' | 'n' | 's' | 'I'..='O' => constraint.allows_immediate = true,
                'g' | 'X' => {
                    (constraint.allows_memory, constraint.allows_immediate) = (true, true);
                    constraint.allow(Holder::Registers(if code == 'X' { ANY } else { Class::Int.registers() }));
                }
                'r' | 'p' => constraint.allow(Holder::Registers(Class::Int.registers())),
                _ => length = (dialect.code)(&mut constraint, rest)?,
            }
            rest = rest.get(length..)?;
        }
        Some(constraint)
    }
}
