//! Attributes, their numbered groups, and calling conventions.

use planish_ir::{Align, Error, Result};
use rustc_hash::FxHashMap;

use super::lexer::Kind;
use super::{Names, Parser};
use crate::syntax::attribute::*;

/// Promises and hints that we have no use for.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "allocalign", "allocsize", "argmemonly", "byref", "coro_elide_safe", "coro_only_destroy_when_complete",
    "denormal_fpenv", "dereferenceable_or_null", "disable_sanitizer_instrumentation", "flatten", "hybrid_patchable",
    "inaccessiblemem_or_argmemonly", "inaccessiblememonly", "initializes", "jumptable", "nocreateundeforpoison",
    "nodivergencesource", "noext", "nofpclass", "nooutline", "noprofile",
    "nosanitize_bounds", "nosanitize_coverage", "optdebug", "optforfuzzing", "skipprofile", "vscale_range",
];

/// The attributes with an argument that we read.
const WITH_ARGUMENT: &[(&str, u32)] = &[
    ("align", ALIGN),
    ("alignstack", ALIGN_STACK),
    ("allockind", ALLOC_KIND),
    ("byval", BY_VALUE),
    ("captures", CAPTURES),
    ("dereferenceable", DEREFERENCEABLE),
    ("elementtype", ELEMENT_TYPE),
    ("memory", MEMORY),
    ("range", RANGE),
    ("sret", RETURN_SLOT),
];

pub struct Tables<'a> {
    /// 0 for one that is ignored.
    codes: FxHashMap<&'static str, u32>,
    pub numbered: Names<'a, GroupId>,
    groups: FxHashMap<Vec<Attribute>, GroupId>,
    lists: FxHashMap<Vec<(u32, GroupId)>, ListId>,
}

impl Default for Tables<'_> {
    fn default() -> Self {
        let codes = (FUNCTION_FLAGS.iter().map(|entry| (entry.1, entry.0)))
            .chain(PARAM_FLAGS.iter().map(|entry| (entry.1, entry.0)))
            .chain(REFUSED.iter().map(|entry| (entry.1, entry.0)))
            .chain(WITH_ARGUMENT.iter().copied())
            .chain(IGNORED.iter().map(|&name| (name, 0)));
        Tables {
            codes: codes.collect(),
            numbered: Names::default(),
            groups: FxHashMap::default(),
            lists: FxHashMap::default(),
        }
    }
}

pub type List = Vec<(u32, GroupId)>;

impl Parser<'_> {
    pub(super) fn convention(&mut self) -> Result<u16> {
        let word = self.word();
        let number = match CONVENTIONS.iter().find(|entry| entry.1 == word) {
            Some(entry) => entry.0,
            None if self.eat("cc") => return self.number().map(|number| number.min(u16::MAX.into()) as u16),
            None if let Some(Ok(number)) = word.strip_prefix("cc").map(str::parse) => number,
            None if word.ends_with("cc") => {
                return Err(Error::unsupported(format_args!("the calling convention `{word}`")));
            }
            None => return Ok(0),
        };
        self.advance();
        Ok(number)
    }

    /// `attributes #0 = { ... }`
    pub(super) fn group_definition(&mut self) -> Result<()> {
        self.advance();
        let name = self.take(Kind::Named(b'#'), "a group's number")?.name();
        let group = self.attributes.numbered.define('#', name, || self.unit.attributes.groups.push(Vec::new()))?;
        self.expect("=")?;
        self.expect("{")?;
        self.unit.attributes.groups[group] = self.attribute_run(0)?;
        if self.eat("}") { Ok(()) } else { Err(self.expected("an attribute")) }
    }

    /// A numbered group may hold a function's alignment, which belongs to its header.
    pub(super) fn apply_grouped_alignments(&mut self) {
        let tables = &self.unit.attributes;
        let alignment = |list| {
            tables.at(list, FUNCTION_PLACE).find_map(|attribute| match *attribute {
                Attribute::Int(ALIGN, bytes) => Some(Align::of(bytes)),
                _ => None,
            })
        };
        let mut known = FxHashMap::default();
        for global in self.unit.globals.iter_mut().filter(|global| global.align.is_none()) {
            global.align = *known.entry(global.attributes).or_insert_with(|| alignment(global.attributes));
        }
    }

    /// Adds the attributes at hand, if there are any, to `list`.
    pub(super) fn attributes_at(&mut self, place: u32, list: &mut List) -> Result<()> {
        loop {
            let run = self.attribute_run(place)?;
            let groups = &mut self.unit.attributes.groups;
            if !run.is_empty() {
                list.push((
                    place,
                    *self.attributes.groups.entry(run).or_insert_with_key(|run| groups.push(run.clone())),
                ));
            }
            if place != FUNCTION_PLACE || self.token.kind != Kind::Named(b'#') || self.token.text.starts_with("dbg_") {
                return Ok(());
            }
            list.push((place, self.attributes.numbered.refer(self.token, || groups.push(Vec::new()))));
            self.advance();
        }
    }

    pub(super) fn finish_list(&mut self, list: List) -> ListId {
        let lists = &mut self.unit.attributes.lists;
        *self.attributes.lists.entry(list).or_insert_with_key(|list| lists.push(list.clone()))
    }

    fn attribute_run(&mut self, place: u32) -> Result<Vec<Attribute>> {
        let mut run = Vec::new();
        loop {
            match self.token.kind {
                Kind::String => {
                    let key = self.string()?;
                    let value = if self.eat("=") { self.string()? } else { String::new() };
                    run.push(Attribute::String(key.into(), value.into()));
                }
                Kind::Word => match self.attributes.codes.get(self.token.text) {
                    // That of a function is part of its header.
                    Some(&ALIGN) if place == FUNCTION_PLACE => return Ok(run),
                    Some(&code) => {
                        self.advance();
                        run.extend(self.attribute(code)?);
                    }
                    None => return Ok(run),
                },
                _ => return Ok(run),
            }
        }
    }

    fn attribute(&mut self, code: u32) -> Result<Option<Attribute>> {
        let number = match code {
            DEREFERENCEABLE => self.parenthesized(Self::number)?,
            ALIGN | ALIGN_STACK if self.word() == "(" => self.parenthesized(Self::alignment)?.bytes(),
            ALIGN | ALIGN_STACK => {
                self.eat("=");
                self.alignment()?.bytes()
            }
            BY_VALUE | RETURN_SLOT | ELEMENT_TYPE => {
                return Ok(Some(Attribute::Type(code, self.parenthesized(Self::ty)?)));
            }
            MEMORY => self.memory_effects()?,
            CAPTURES => self.captures()?,
            ALLOC_KIND => {
                let (kinds, names) = (self.parenthesized(Self::string)?, ["alloc", "realloc", "free", "", "zeroed"]);
                kinds
                    .split(',')
                    .filter_map(|kind| names.iter().position(|&name| name == kind))
                    .fold(0, |bits, at| bits | 1 << at)
            }
            RANGE => {
                return self.parenthesized(|parser| {
                    let (ty, start, (), end) = (parser.ty()?, parser.advance(), parser.expect(",")?, parser.advance());
                    let bounds = start.text.parse::<i128>().ok().zip(end.text.parse::<i128>().ok());
                    let fits = parser.unit.types.scalar(ty)?.fits_word();
                    Ok(bounds.filter(|_| fits).map(|(start, end)| Attribute::Range(start as u64, end as u64)))
                });
            }
            _ => {
                // With an argument, `dead_on_return` speaks of only a part of the object.
                let is_partial = code == DEAD_ON_RETURN && self.word() == "(";
                self.skip_arguments()?;
                return Ok((code != 0 && !is_partial).then_some(Attribute::Flag(code)));
            }
        };
        Ok(Some(Attribute::Int(code, number)))
    }

    fn memory_effects(&mut self) -> Result<u64> {
        let mut bits = 0;
        self.expect("(")?;
        self.list(")", |parser| {
            let places = match (parser.token.kind == Kind::Label).then(|| parser.advance().text) {
                None => 0xfff,
                Some("argmem") => 0x03,
                Some("inaccessiblemem") => 0x0c,
                Some("errnomem") => 0x30,
                Some("target_mem0") => 0x300,
                Some("target_mem1") => 0xc00,
                Some("target_mem") => 0xf00,
                Some(place) => return Err(Error::unsupported(format_args!("the kind of memory `{place}`"))),
            };
            let access = parser.one_of(&["none", "read", "write", "readwrite"]);
            bits =
                bits & !places | (access.ok_or_else(|| parser.expected("a kind of access"))? as u64 * 0x555) & places;
            Ok(())
        })?;
        Ok(bits | MEMORY_WITH_ERRNO)
    }

    fn captures(&mut self) -> Result<u64> {
        let (mut other, mut result) = (0, None);
        self.expect("(")?;
        self.list(")", |parser| {
            if parser.token.kind == Kind::Label {
                parser.advance();
                result = Some(0);
            }
            let component = parser.one_of(&["none", "address_is_null", "address", "read_provenance", "provenance"]);
            *result.as_mut().unwrap_or(&mut other) |=
                [0, 1, 3, 4, 12][component.ok_or_else(|| parser.expected("what is captured"))?];
            Ok(())
        })?;
        Ok(other << 4 | result.unwrap_or(other))
    }
}
