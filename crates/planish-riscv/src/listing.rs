//! Spells the operands of an instruction from its word.

use planish_codegen::Class;
use planish_codegen::risc::{Form, Spelled};
use planish_object::Piece;

use crate::abi;

pub fn instruction(form: &Form, word: u32, symbol: &[Piece]) -> Vec<Piece> {
    let field = |start: u32, width: u32| (word >> start & ((1 << width) - 1)) as usize;
    let accesses =
        |bits: usize| "iorw".chars().zip([8, 4, 2, 1]).filter(|(_, bit)| bits & bit != 0).map(|it| it.0).collect();
    form.spell(word, symbol, |operand| match operand {
        Spelled::Register(letter, number) => abi::name(if letter == 'f' { Class::Vector } else { Class::Int }, number),
        Spelled::Named("small") => (word as i32 >> 20).to_string(),
        Spelled::Named("split") => (word as i32 >> 25 << 5 | field(7, 5) as i32).to_string(),
        Spelled::Named("count") => field(20, 6).to_string(),
        Spelled::Named("short") => field(20, 5).to_string(),
        Spelled::Named("upper") => field(12, 20).to_string(),
        Spelled::Named("before") => accesses(field(24, 4)),
        Spelled::Named("after") => accesses(field(20, 4)),
        Spelled::Named(name) => String::from(match name {
            "width" => ["b", "h", "w", "d", "bu", "hu", "wu", "du"][field(12, 3)],
            "wide" => ["w", "d"][field(12, 1)],
            "order" => ["", ".rl", ".aq", ".aqrl"][field(25, 2)],
            "format" => ["s", "d"][field(25, 1)],
            "moved" => ["w", "d"][field(25, 1)],
            "integer" => ["w", "wu", "l", "lu"][field(20, 2)],
            "rounding" => ["rne", "rtz", "rdn", "rup", "rmm", "", "", "dyn"][field(12, 3)],
            _ => unreachable!("no form has the operand `{name}`"),
        }),
    })
}
