//! Reads the template of an inline assembly statement.

use planish_ir::{Error, Result};

use super::Dialect;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Text(String),
    /// An operand's number, and the letter that says how to print it.
    Operand(usize, Option<char>),
    /// A number that no other copy of the statement has.
    Unique,
}

/// `operands` is how many the statement has.
pub fn parse(template: &str, dialect: &Dialect, is_intel: bool, operands: usize) -> Result<Vec<Segment>> {
    let invalid = |at: &str| {
        Error::new(format_args!("inline assembly has an invalid operand at `${}`", at.lines().next().unwrap_or("")))
    };
    let mut segments = Vec::new();
    // Within `$( att $| intel $)`, the number of the current alternative.
    let mut alternative = None;
    let mut rest = &*planish_object::for_gnu_assembler(template);
    loop {
        let (text, after) = rest.split_once('$').unwrap_or((rest, ""));
        let is_shown = alternative.is_none_or(|number| number == usize::from(is_intel));
        let mut add = |segment: Segment| segments.extend(is_shown.then_some(segment));
        add(Segment::Text(text.to_owned()));
        let mut length = 1;
        match after.chars().next() {
            None => return Ok(segments),
            Some('$') => add(Segment::Text(if is_intel { "" } else { "$" }.into())),
            Some('(') => alternative = Some(0),
            Some('|') if alternative.is_none() => add(Segment::Text("|".into())),
            Some('|') => alternative = alternative.map(|number| number + 1),
            Some(')') => alternative = None,
            Some(first) => {
                let digits = after.find(|digit: char| !digit.is_ascii_digit()).unwrap_or(after.len());
                length = if first == '{' { after.find('}').ok_or_else(|| invalid(after))? + 1 } else { digits };
                let reference = after[..length].trim_matches(['{', '}']);
                add(match reference.split_once(':').unwrap_or((reference, "")) {
                    ("", "uid") => Segment::Unique,
                    ("", "comment") => Segment::Text(dialect.comment.into()),
                    ("", "private") => Segment::Text(".L".into()),
                    (number, modifier) => {
                        let is_known = modifier.len() <= 1 && dialect.modifiers.contains(modifier);
                        let number = number.parse().ok().filter(|&number| number < operands && is_known);
                        Segment::Operand(number.ok_or_else(|| invalid(after))?, modifier.chars().next())
                    }
                });
            }
        }
        rest = &after[length..];
    }
}

/// The statements of some assembly, without comments and with single spaces.
pub fn statements(text: &str, comment: &str) -> Vec<String> {
    let mut code = String::new();
    let mut rest = text;
    while let Some((before, comment)) = rest.split_once("/*") {
        code += before;
        rest = comment.split_once("*/").map_or("", |(_, after)| after);
    }
    code += rest;
    let lines = code.lines().flat_map(|line| line.split(comment).next().unwrap_or("").split(';'));
    lines
        .map(|statement| statement.split_whitespace().collect::<Vec<_>>().join(" "))
        .filter(|statement| !statement.is_empty())
        .collect()
}

/// Whether a template has nothing but comments.
pub fn is_blank(segments: &[Segment], dialect: &Dialect) -> bool {
    let spelled = segments.iter().map(|segment| if let Segment::Text(text) = segment { text } else { "_" });
    statements(&spelled.collect::<String>(), dialect.comment).is_empty()
}
