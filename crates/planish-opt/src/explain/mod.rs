//! Remarks: what the optimizer decided or could not prove, in the source program's terms.
//!
//! Nothing here runs unless [`Options::remarks`](crate::Options::remarks) is set.

mod escapes;
mod names;

use std::fmt;
use std::path::PathBuf;

use planish_ir::{Function, SymbolId, Value};

pub use self::escapes::{Elisions, report_escapes};
use crate::context::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemarkKind {
    /// An object escapes, and that costs something.
    Escape,
    /// The same, where it would not escape if an elided copy had been made.
    CopyElision,
    /// An allocation was removed, or moved to where it is needed.
    Allocation,
    NotInlined,
    NotVectorized,
}

impl RemarkKind {
    pub const ALL: [RemarkKind; 5] =
        [Self::Escape, Self::CopyElision, Self::Allocation, Self::NotInlined, Self::NotVectorized];

    pub fn name(self) -> &'static str {
        ["escape", "copy-elision", "allocation", "not-inlined", "not-vectorized"][self as usize]
    }

    /// The pass that it belongs to, by LLVM's name where LLVM has one.
    pub fn pass(self) -> &'static str {
        ["escape", "escape", "escape", "inline", "loop-vectorize"][self as usize]
    }

    /// Whether it tells of something that could not be done.
    pub fn is_missed(self) -> bool {
        self != Self::Allocation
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
        function: names::demangle(symbol),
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
        format!("`{}` is not inlined: {reason}", names::demangle(&cx.module[callee].name))
    });
}

pub fn not_vectorized(cx: Context, f: &Function, at: Value, reason: &str) {
    tell(cx, f, RemarkKind::NotVectorized, at, || format!("a loop is not vectorized: {reason}"));
}
