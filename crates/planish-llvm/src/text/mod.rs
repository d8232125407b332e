//! Decodes LLVM's text. The whole module is parsed at once, so a mistake is found even in a function nobody calls.

mod attributes;
mod constants;
mod debug;
mod encoding;
mod function;
mod globals;
mod instructions;
mod lexer;
mod metadata;
mod types;

use std::borrow::Cow;
use std::fmt::Display;

use indexmap::IndexMap;
use indexmap::map::Entry;
use planish_ir::{Align, Error, Result};
use rustc_hash::FxBuildHasher;

use crate::syntax::{Body, MAX_NESTING, Unit};
use lexer::{Kind, Lexer, Name, Token};

pub struct Text<'a> {
    source: Cow<'a, str>,
    pub bodies: Vec<Body>,
}

impl Text<'_> {
    /// The number and the text of the line that has `position`.
    pub fn line(&self, position: u32) -> (u32, String) {
        let (before, rest) = self.source.split_at(position as usize);
        (before.matches('\n').count() as u32 + 1, rest.lines().next().unwrap_or("").trim().to_owned())
    }

    pub fn locate(&self, error: Error, position: Option<u32>) -> Error {
        position.map_or(error.clone(), |position| locate(&self.source, error, position))
    }
}

fn locate(source: &str, error: Error, position: u32) -> Error {
    let before = &source[..position as usize];
    let line = before.rsplit('\n').next().unwrap_or_default();
    error.at(before.matches('\n').count() as u32 + 1, line.chars().count() as u32 + 1)
}

pub fn read(bytes: &[u8], unit: Unit) -> Result<(Unit, Text<'_>)> {
    let source = encoding::decode(bytes)?;
    let mut lexer = Lexer::new(&source);
    let mut parser = Parser {
        source: &source,
        token: lexer.next(),
        lexer,
        depth: 0,
        unit,
        bodies: Vec::new(),
        types: types::Tables::new(Lexer::new(&source)),
        attributes: Default::default(),
        constants: Default::default(),
        globals: Default::default(),
        nodes: Default::default(),
        function: Default::default(),
    };
    parser.module().map_err(|error| parser.here(error))?;
    let Parser { unit, bodies, .. } = parser;
    Ok((unit, Text { source, bodies }))
}

struct Parser<'a> {
    source: &'a str,
    token: Token<'a>,
    /// Just past `token`.
    lexer: Lexer<'a>,
    depth: u32,
    unit: Unit,
    bodies: Vec<Body>,
    types: types::Tables<'a>,
    attributes: attributes::Tables<'a>,
    constants: constants::Tables,
    globals: globals::Tables<'a>,
    nodes: metadata::Tables<'a>,
    function: function::State<'a>,
}

/// Names that may be used before they are defined.
struct Names<'a, T> {
    /// Each with the position of its first use, until it is defined. Kept in order, the recent ones stay in the cache.
    entries: IndexMap<Name<'a>, (T, Option<u32>), FxBuildHasher>,
}

impl<T> Default for Names<'_, T> {
    fn default() -> Self {
        Names { entries: IndexMap::default() }
    }
}

impl<'a, T: Copy> Names<'a, T> {
    #[inline]
    fn refer(&mut self, token: Token<'a>, create: impl FnOnce() -> T) -> T {
        self.entries.entry(token.name()).or_insert_with(|| (create(), Some(token.start))).0
    }

    #[inline]
    fn define(&mut self, sign: char, name: Name<'a>, create: impl FnOnce() -> T) -> Result<T> {
        match self.entries.entry(name) {
            Entry::Occupied(mut entry) => match entry.get_mut().1.take() {
                Some(_) => Ok(entry.get().0),
                None => Err(Error::new(format_args!("`{sign}{}` is defined twice", entry.key()))),
            },
            Entry::Vacant(entry) => Ok(entry.insert((create(), None)).0),
        }
    }

    /// Fails at the first use of a name that has no definition.
    fn check(&self, sign: char, source: &str) -> Result<()> {
        match self.entries.iter().filter_map(|(name, entry)| Some((entry.1?, name))).min_by_key(|found| found.0) {
            Some((position, name)) => {
                Err(locate(source, Error::new(format_args!("`{sign}{name}` is not defined")), position))
            }
            None => Ok(()),
        }
    }
}

impl<'a> Parser<'a> {
    #[inline]
    fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, self.lexer.next())
    }

    fn peek(&self) -> Token<'a> {
        { self.lexer }.next()
    }

    fn here(&self, error: Error) -> Error {
        locate(self.source, error, self.token.start)
    }

    fn error_at(&self, token: Token, message: impl Display) -> Error {
        locate(self.source, Error::new(message), token.start)
    }

    #[cold]
    fn expected(&self, what: impl Display) -> Error {
        let text: String = self.token.text.chars().take(40).collect();
        self.here(Error::new(match self.token.kind {
            Kind::End => format!("expected {what}, found the end of the file"),
            Kind::Punctuation if text == "\"" => "this string is never closed".to_owned(),
            Kind::Named(sign) => format!("expected {what}, found `{}{}`", char::from(sign), text.escape_debug()),
            Kind::Label => format!("expected {what}, found the label `{}`", text.escape_debug()),
            _ => format!("expected {what}, found `{}`", text.escape_debug()),
        }))
    }

    /// The keyword, number or punctuation at hand, or else nothing.
    #[inline]
    fn word(&self) -> &'a str {
        if matches!(self.token.kind, Kind::Word | Kind::Punctuation) { self.token.text } else { "" }
    }

    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let is_next = self.word() == word;
        if is_next {
            self.advance();
        }
        is_next
    }

    #[inline]
    fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(format_args!("`{word}`"))) }
    }

    fn take(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        if self.token.kind == kind { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    /// The position in `words` of the word at hand, which is then stepped over.
    fn one_of(&mut self, words: &[&str]) -> Option<usize> {
        let position = words.iter().position(|&word| word == self.word())?;
        self.advance();
        Some(position)
    }

    fn string(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.take(Kind::String, "a string")?.bytes()).into_owned())
    }

    fn assembly(&mut self) -> Result<String> {
        Ok(crate::syntax::assembly_text(&self.take(Kind::String, "a string")?.bytes()))
    }

    fn number(&mut self) -> Result<u64> {
        let number = self.word().parse().map_err(|_| self.expected("a number"))?;
        self.advance();
        Ok(number)
    }

    fn alignment(&mut self) -> Result<Align> {
        let token = self.token;
        match self.number()? {
            bytes if bytes.is_power_of_two() && bytes <= 1 << 32 => Ok(Align::of(bytes)),
            _ => Err(self.error_at(token, "an alignment must be a power of two, and at most 2^32")),
        }
    }

    fn parenthesized<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let result = inside(self)?;
        self.expect(")").map(|()| result)
    }

    /// Items between commas, up to and with `close`.
    fn list(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(",") {
                return self.expect(close);
            }
        }
    }

    /// Steps over anything in parentheses, if that is next.
    fn skip_arguments(&mut self) -> Result<()> {
        let mut depth = 0usize;
        while depth > 0 || self.word() == "(" {
            match self.word() {
                "(" => depth += 1,
                ")" => depth -= 1,
                _ if self.token.kind == Kind::End => return Err(self.expected("`)`")),
                _ => {}
            }
            self.advance();
            if depth == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Parses something that may contain more of its kind.
    #[inline]
    fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(Error::unsupported(format_args!("nesting more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let result = inside(self);
        self.depth -= 1;
        result
    }
}
