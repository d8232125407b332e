//! Splits text into tokens, which borrow from it.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a type such as `i32`, or a number.
    Word,
    /// A word or string, without the colon that follows it.
    Label,
    /// `%`, `@`, `$`, `!` or `#`, then a word or string. The text is without that sign.
    Named(u8),
    /// The text is with its quotes, and without the `c` of an array.
    String,
    Bytes,
    Punctuation,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: u32,
}

/// What a value, block, type or global is called.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Name::Number(number) => number.fmt(f),
            Name::Text(text) => String::from_utf8_lossy(text).fmt(f),
        }
    }
}

impl<'a> Token<'a> {
    pub fn name(&self) -> Name<'a> {
        match self.text.as_bytes() {
            [b'0'..=b'9', ..] if let Ok(number) = self.text.parse() => Name::Number(number),
            _ => Name::Text(self.bytes()),
        }
    }

    /// The text without quotes or escapes.
    pub fn bytes(&self) -> Cow<'a, [u8]> {
        let text = self.text.trim_matches('"').as_bytes();
        if !text.contains(&b'\\') {
            return text.into();
        }
        let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text);
        let digit = |byte: &u8| char::from(*byte).to_digit(16);
        while let Some(&byte) = rest.split_off_first() {
            match (byte, rest) {
                (b'\\', [b'\\', after @ ..]) => {
                    bytes.push(byte);
                    rest = after;
                }
                (b'\\', [high, low, after @ ..]) if let Some((high, low)) = digit(high).zip(digit(low)) => {
                    bytes.push((high * 16 + low) as u8);
                    rest = after;
                }
                _ => bytes.push(byte),
            }
        }
        bytes.into()
    }
}

const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-' | b'+' | b'\\');
        byte += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Lexer { text, position: 0 }
    }

    /// From its `/*` on.
    fn skip_comment(&mut self) {
        let inside = &self.text[self.position + 2..];
        self.position += 2 + inside.find("*/").map_or(inside.len(), |at| at + 2);
    }

    pub fn skip_line(&mut self) {
        let rest = &self.text[self.position..];
        self.position += rest.find('\n').unwrap_or(rest.len());
    }

    /// Steps over a word or a string. A string that is never closed is neither.
    #[inline]
    fn word_or_string(&mut self) -> &'a str {
        let rest = &self.text[self.position..];
        let len = match rest.strip_prefix('"') {
            Some(inside) => inside.find('"').map_or(0, |at| at + 2),
            None => rest.bytes().position(|byte| !IN_WORD[usize::from(byte)]).unwrap_or(rest.len()),
        };
        self.position += len;
        &rest[..len]
    }

    pub fn next(&mut self) -> Token<'a> {
        let bytes = self.text.as_bytes();
        let first = loop {
            match bytes.get(self.position) {
                Some(b' ' | b'\t' | b'\n' | b'\r' | b'\x0c') => self.position += 1,
                Some(b';') => self.skip_line(),
                Some(b'/') if bytes.get(self.position + 1) == Some(&b'*') => self.skip_comment(),
                // Joining files leaves byte order marks inside.
                Some(0xef) if bytes[self.position..].starts_with(b"\xef\xbb\xbf") => self.position += 3,
                Some(&first) => break first,
                None => return Token { kind: Kind::End, text: "", start: self.position as u32 },
            }
        };
        let start = self.position;
        let kind = match first {
            b'%' | b'@' | b'$' | b'!' | b'#' => Kind::Named(first),
            b'c' if bytes.get(start + 1) == Some(&b'"') => Kind::Bytes,
            b'"' => Kind::String,
            _ => Kind::Word,
        };
        self.position += usize::from(matches!(kind, Kind::Named(_) | Kind::Bytes));
        let text = self.word_or_string();
        let (kind, text) = match kind {
            _ if text.is_empty() => {
                self.position = self.text.ceil_char_boundary(start + 1);
                (Kind::Punctuation, &self.text[start..self.position])
            }
            Kind::Word | Kind::String | Kind::Named(b'$') if bytes.get(self.position) == Some(&b':') => {
                self.position += 1;
                (Kind::Label, &self.text[start..self.position - 1])
            }
            _ => (kind, text),
        };
        Token { kind, text, start: start as u32 }
    }
}
