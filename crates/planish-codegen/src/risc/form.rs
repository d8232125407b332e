//! One row of a target's table of instructions, from which they are both encoded and listed.

use planish_object::Piece;

use crate::Reg;

/// An instruction word, less its operands.
///
/// Its syntax has each operand in braces. A letter and a number, such as `{x5}`, is a register whose field starts at
/// that bit; the letter is for the target to spell. Any other operand is a name that the target decodes from the word.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub syntax: &'static str,
    pub bits: u32,
    /// Where the field of each register starts, in the order of the syntax.
    fields: [u8; 4],
    pub registers: u8,
}

/// An operand of a [`Form`].
#[derive(Clone, Copy)]
pub enum Spelled<'a> {
    /// Its letter and number.
    Register(char, u32),
    Named(&'a str),
}

impl Form {
    pub const fn new(syntax: &'static str, bits: u32) -> Form {
        let (text, mut fields, mut count, mut at) = (syntax.as_bytes(), [0; 4], 0, 0);
        while at + 3 < text.len() {
            if text[at] == b'{' && text[at + 2].is_ascii_digit() {
                let first = text[at + 2] - b'0';
                fields[count] = if text[at + 3].is_ascii_digit() { 10 * first + text[at + 3] - b'0' } else { first };
                count += 1;
            }
            at += 1;
        }
        Form { syntax, bits, fields, registers: count as u8 }
    }

    #[inline]
    pub fn has_field_at(&self, start: u8) -> bool {
        self.fields[..self.registers.into()].contains(&start)
    }

    /// `extra` has the bits of all operands but the registers.
    #[inline]
    pub fn encode(&self, registers: &[Reg], extra: u32) -> u32 {
        let fields = self.fields[..self.registers.into()].iter().zip(registers);
        fields.fold(self.bits | extra, |word, (&start, reg)| word | u32::from(reg.number()) << start)
    }

    /// The assembly for `word`. Where `spell` gives a `@`, the text of `symbol` goes. The syntax has `<` and `>` for
    /// braces of its own.
    pub fn spell(&self, word: u32, symbol: &[Piece], spell: impl Fn(Spelled) -> String) -> Vec<Piece> {
        let literal = |text: &str| text.replace('<', "{").replace('>', "}");
        let mut parts = self.syntax.split('{');
        let mut text = literal(parts.next().unwrap_or_default());
        for (operand, after) in parts.filter_map(|part| part.split_once('}')) {
            text += &spell(match operand[1..].parse::<u32>() {
                Ok(start) => Spelled::Register(operand.as_bytes()[0].into(), word >> start & 31),
                Err(_) => Spelled::Named(operand),
            });
            text += &literal(after);
        }
        let text = text.replacen(' ', "\t", 1);
        match text.split_once('@') {
            Some((before, after)) => [&[Piece::Text(before.into())], symbol, &[Piece::Text(after.into())]].concat(),
            None => vec![Piece::Text(text)],
        }
    }
}

/// The pieces that name `target + addend` between `before` and `after`.
pub fn spell_symbol(before: &str, target: planish_object::Target, addend: i64, after: &str) -> Vec<Piece> {
    let name = match target {
        planish_object::Target::Code(offset) => Piece::Code(offset),
        _ => Piece::Name(target),
    };
    let after = if addend == 0 { after.to_owned() } else { format!("{addend:+}{after}") };
    vec![Piece::Text(before.into()), name, Piece::Text(after)]
}

/// The text of a branch that is spelled without its target.
pub fn text_before_target(branch: Vec<Piece>) -> String {
    match branch.into_iter().next() {
        Some(Piece::Text(text)) => text,
        _ => String::new(),
    }
}

/// Defines a static [`Form`] for each row, and the list `ALL` of them.
#[macro_export]
macro_rules! forms {
    ($($name:ident = $bits:literal $syntax:literal;)*) => {
        $(pub static $name: $crate::risc::Form = $crate::risc::Form::new($syntax, $bits);)*

        pub static ALL: &[&$crate::risc::Form] = &[$(&$name),*];
    };
}
