//! `planish explain`: the optimizer's remarks, as text, JSON or LLVM's YAML.

use std::cmp::Reverse;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use planish::{Emit, Note, Options, Remark, RemarkKind, Result, SourcePlace};
use serde_json::{Value, json};

use crate::arguments::Settings;
use crate::excerpts::{Sources, printable, relative};
use crate::files;
use crate::monitor::Monitor;
use crate::source::{self, FrontEnd};

#[derive(Args)]
pub struct Explain {
    /// Bitcode, textual IR, or C, C++ or Rust source; several are one program
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    /// Take each input by itself, as a build without link-time optimization does.
    #[arg(long, conflicts_with = "export")]
    separately: bool,
    /// Assume that only these symbols are visible outside the program.
    #[arg(long, value_name = "SYMBOL", value_delimiter = ',')]
    export: Option<Vec<String>>,
    /// How to print them
    #[arg(long, default_value = "text")]
    format: Format,
    /// Only the functions whose name contains this.
    #[arg(long, value_name = "TEXT")]
    function: Option<String>,
    /// Only the source files whose path contains this.
    #[arg(long, value_name = "TEXT")]
    file: Option<String>,
    /// Which kinds of remark to show.
    #[arg(long, value_delimiter = ',', default_value = "escape,copy-elision,convention,not-split", value_parser = PossibleValuesParser::new(RemarkKind::ALL.map(RemarkKind::name).into_iter().chain(["all"])))]
    kind: Vec<String>,
    /// Only the costliest N.
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Flags for clang or rustc, such as `-I` and `-D`
    #[arg(last = true)]
    front_end_flags: Vec<String>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// LLVM's optimization records, which `opt-viewer` reads.
    Yaml,
}

/// Gathers remarks from any thread.
#[derive(Default)]
pub struct Remarks(Mutex<Vec<Remark>>);

impl Remarks {
    pub fn add(&self, remark: Remark) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(remark);
    }

    /// The costliest first, without repeats, in an order that does not depend on threads.
    pub fn sorted(self) -> Vec<Remark> {
        let mut remarks = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        remarks.sort_by(|a, b| (Reverse(a.cost), a).cmp(&(Reverse(b.cost), b)));
        remarks.dedup();
        remarks
    }
}

pub fn run(arguments: &Explain) -> Result<()> {
    let (remarks, monitor) = (Remarks::default(), Monitor::new(&arguments.settings));
    let sink = |remark| remarks.add(remark);
    let shows = |kind: RemarkKind| arguments.kind.iter().any(|name| name == kind.name() || name == "all");
    let exports: Option<Vec<_>> = arguments.export.as_ref().map(|names| names.iter().map(String::as_str).collect());
    let options = Options {
        remarks: Some(&sink),
        skips_escape_remarks: !RemarkKind::ALL.into_iter().any(|kind| kind.is_about_escape() && shows(kind)),
        exports: exports.as_deref(),
        ..arguments.settings.options(&monitor)
    };
    for paths in arguments.inputs.chunks(if arguments.separately { 1 } else { arguments.inputs.len() }) {
        let front_end = FrontEnd {
            level: options.level,
            target: options.target,
            flags: &arguments.front_end_flags,
            wants_debug_information: true,
            ..FrontEnd::default()
        };
        let sources = source::read_all(paths, front_end)?;
        planish::compile(source::inputs(&sources), Emit::LlvmIr, &options)?;
    }
    monitor.finish();
    let is_wanted = |remark: &Remark| {
        let is_in = |text: &String| {
            [&remark.summary]
                .into_iter()
                .chain(&remark.notes)
                .filter_map(|note| note.place.as_ref())
                .any(|place| place.file.to_string_lossy().contains(text))
        };
        shows(remark.kind)
            && arguments
                .function
                .as_ref()
                .is_none_or(|text| remark.function.contains(text) || remark.symbol.contains(text))
            && arguments.file.as_ref().is_none_or(is_in)
    };
    let remarks: Vec<_> =
        remarks.sorted().into_iter().filter(is_wanted).take(arguments.top.unwrap_or(usize::MAX)).collect();
    files::print(render(&remarks, arguments.format).as_bytes())
}

pub fn render(remarks: &[Remark], format: Format) -> String {
    match format {
        Format::Text => {
            let mut sources = Sources::default();
            remarks.iter().map(|remark| text(remark, &mut sources)).collect::<Vec<_>>().join("\n")
        }
        Format::Json => format!("{:#}\n", Value::from_iter(remarks.iter().map(to_json))),
        Format::Yaml => remarks.iter().map(yaml).collect(),
    }
}

fn position(SourcePlace { file, line, column }: &SourcePlace) -> String {
    let position = if *column == 0 { line.to_string() } else { format!("{line}:{column}") };

    format!("{}:{position}", printable(&relative(file).to_string_lossy()))
}

/// A remark as a C compiler prints it, for editors and build logs.
pub fn diagnostic(remark: &Remark) -> String {
    let place = |note: &Note| note.place.as_ref().or(remark.summary.place.as_ref()).map(position);
    let line = |label: &str, note: &Note, end: &str| {
        let place = place(note).unwrap_or_else(|| printable(&remark.function));
        format!("{place}: {label}: {}{end}\n", printable(&note.text))
    };
    let flag = format!(" [-Rpass{}={}]", if remark.kind.is_missed() { "-missed" } else { "" }, remark.kind.pass());
    let fixes = remark.fixes.iter().map(|fix| line("note", &Note { place: None, text: fix.clone() }, ""));
    let notes = remark.notes.iter().map(|note| line("note", note, ""));
    [line("remark", &remark.summary, &flag)].into_iter().chain(notes).chain(fixes).collect()
}

fn excerpt(place: &SourcePlace, sources: &mut Sources) -> String {
    let (SourcePlace { file, line, column }, mut excerpt) = (place, format!("      --> {}\n", position(place)));
    let source = sources.lines(file).get((*line as usize).wrapping_sub(1));
    if let Some(source) = source.filter(|source| !source.is_empty()) {
        let _ = writeln!(excerpt, "{line:>6} | {}", printable(source).trim_end());
        if let Some(before) = source.get(..(*column as usize).wrapping_sub(1)) {
            let _ = writeln!(excerpt, "       | {}^", " ".repeat(before.chars().count()));
        }
    }
    excerpt
}

fn text(remark: &Remark, sources: &mut Sources) -> String {
    let mut line = |label: &str, note: &Note| {
        let excerpt = note.place.as_ref().map(|place| excerpt(place, sources));
        format!("{label}: {}\n{}", printable(&note.text), excerpt.unwrap_or_default())
    };
    let heading = line(&format!("{} in `{}`", remark.kind.name(), printable(&remark.function)), &remark.summary);
    let notes = remark.notes.iter().map(|note| line("  note", note));
    [heading]
        .into_iter()
        .chain(notes)
        .chain(remark.fixes.iter().map(|fix| format!("  help: {}\n", printable(fix))))
        .collect()
}

fn to_json(remark: &Remark) -> Value {
    let place = |note: &Note| {
        note.place
            .as_ref()
            .map(|place| json!({ "file": place.file.to_string_lossy(), "line": place.line, "column": place.column }))
    };
    json!({
        "kind": remark.kind.name(),
        "function": remark.function,
        "symbol": remark.symbol,
        "message": remark.summary.text,
        "place": place(&remark.summary),
        "cost": remark.cost,
        "notes": Value::from_iter(remark.notes.iter().map(|note| json!({ "message": note.text, "place": place(note) }))),
        "fixes": remark.fixes,
    })
}

/// A JSON string is a YAML string too.
fn yaml(remark: &Remark) -> String {
    let place = |indent: &str, note: &Note| {
        let fields = |place: &SourcePlace| {
            format!(
                "{indent}DebugLoc: {{ File: {}, Line: {}, Column: {} }}\n",
                json!(place.file.to_string_lossy()),
                place.line,
                place.column
            )
        };
        note.place.as_ref().map(fields).unwrap_or_default()
    };
    let (tag, kind) = (if remark.kind.is_missed() { "Missed" } else { "Passed" }, remark.kind);
    let mut record =
        format!("--- !{tag}\nPass: {}\nName: {}\n{}", kind.pass(), kind.name(), place("", &remark.summary));
    let _ = writeln!(record, "Function: {}\nArgs:\n  - String: {}", json!(remark.symbol), json!(remark.summary.text));
    for note in &remark.notes {
        let _ = write!(record, "  - Note: {}\n{}", json!(format!("; {}", note.text)), place("    ", note));
    }
    record + "...\n"
}
