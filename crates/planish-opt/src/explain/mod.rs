//! Remarks: what the optimizer decided or could not prove, in the source program's terms.
//!
//! Nothing here runs unless [`Options::remarks`](crate::Options::remarks) is set.

mod escapes;
mod names;

use std::fmt;
use std::path::PathBuf;

use planish_ir::{Function, SymbolId, Value};

pub use self::escapes::{Elisions, report_escapes};
pub use self::names::demangle;
use crate::context::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemarkKind {
    /// An object escapes, and that costs something.
    Escape,
    /// The same, where it would not escape if an elided copy had been made.
    CopyElision,
    /// An allocation was removed, or moved to where it is needed.
    Allocation,
    Inlined,
    NotInlined,
    Vectorized,
    NotVectorized,
    /// A function got a private convention, in place or behind an entry, or a copy for some of its callers.
    Convention,
    /// A function might have gained from a private convention, but keeps the platform's.
    NotSplit,
}

/// Each kind's name, the pass that it belongs to by LLVM's name where LLVM has one, and whether it tells of a failure.
const KINDS: [(&str, &str, bool); RemarkKind::ALL.len()] = [
    ("escape", "escape", true),
    ("copy-elision", "escape", true),
    ("allocation", "escape", false),
    ("inlined", "inline", false),
    ("not-inlined", "inline", true),
    ("vectorized", "loop-vectorize", false),
    ("not-vectorized", "loop-vectorize", true),
    ("convention", "trampolines", false),
    ("not-split", "trampolines", true),
];

impl RemarkKind {
    pub const ALL: [RemarkKind; 9] = {
        use RemarkKind::*;
        [Escape, CopyElision, Allocation, Inlined, NotInlined, Vectorized, NotVectorized, Convention, NotSplit]
    };

    pub fn name(self) -> &'static str {
        KINDS[self as usize].0
    }

    /// The pass that it belongs to, by LLVM's name where LLVM has one.
    pub fn pass(self) -> &'static str {
        KINDS[self as usize].1
    }

    /// Whether it tells of something that could not be done.
    pub fn is_missed(self) -> bool {
        KINDS[self as usize].2
    }

    /// Whether [`Options::skips_escape_remarks`](crate::Options::skips_escape_remarks) leaves it out.
    pub fn is_about_escape(self) -> bool {
        matches!(self, Self::Escape | Self::CopyElision)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourcePlace {
    pub file: PathBuf,
    pub line: u32,
    /// From 1, or 0 if it is unknown.
    pub column: u32,
}

/// One sentence, and where it applies if the input has debug information.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    pub place: Option<SourcePlace>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    /// The demangled name of the function whose code it is about.
    pub function: String,
    pub symbol: String,
    pub summary: Note,
    pub kind: RemarkKind,
    /// The chain of causes, then what it costs.
    pub notes: Vec<Note>,
    /// The changes that would help.
    pub fixes: Vec<String>,
    /// An estimate of the instructions that are lost, where those in a loop count for more.
    pub cost: u64,
}

fn remark(cx: Context, f: &Function, kind: RemarkKind, summary: Note) -> Remark {
    let symbol = &cx.module[f.symbol].name;
    Remark {
        function: names::brief(symbol),
        symbol: symbol.to_string(),
        summary,
        kind,
        notes: Vec::new(),
        fixes: Vec::new(),
        cost: 0,
    }
}

fn tell(cx: Context, f: &Function, kind: RemarkKind, at: Value, text: impl FnOnce() -> String) {
    if let Some(sink) = cx.session.options.remarks {
        sink(remark(cx, f, kind, Note { place: names::place(cx.module, f, f[at].loc), text: text() }));
    }
}

pub fn moved(cx: Context, f: &Function, allocation: Value, text: fmt::Arguments) {
    tell(cx, f, RemarkKind::Allocation, allocation, || text.to_string());
}

pub fn not_inlined(cx: Context, f: &Function, call: Value, callee: SymbolId, reason: &str) {
    tell(cx, f, RemarkKind::NotInlined, call, || {
        format!("`{}` is not inlined: {reason}", names::brief(&cx.module[callee].name))
    });
}

pub fn not_vectorized(cx: Context, f: &Function, at: Value, reason: &str) {
    tell(cx, f, RemarkKind::NotVectorized, at, || format!("a loop is not vectorized: {reason}"));
}

pub fn inlined(cx: Context, f: &Function, call: Value, callee: SymbolId) {
    tell(cx, f, RemarkKind::Inlined, call, || format!("`{}` is inlined", names::brief(&cx.module[callee].name)));
}

pub fn vectorized(cx: Context, f: &Function, at: Value, lanes: u32) {
    tell(cx, f, RemarkKind::Vectorized, at, || format!("a loop is vectorized, {lanes} iterations at a time"));
}

/// A remark about the function as a whole. `text` gives what follows its name, and then any notes.
pub fn about_function(cx: Context, f: &Function, kind: RemarkKind, text: impl FnOnce() -> (String, Vec<String>)) {
    if let Some(sink) = cx.session.options.remarks {
        let (name, (predicate, notes)) = (names::brief(&cx.module[f.symbol].name), text());
        let summary = Note { place: names::definition(cx.module, f), text: format!("`{name}` {predicate}") };
        let notes = notes.into_iter().map(|text| Note { place: None, text }).collect();
        sink(Remark { notes, ..remark(cx, f, kind, summary) });
    }
}
