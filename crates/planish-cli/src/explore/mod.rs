//! `planish explore`: one page with the source, the IR after each pass, and the assembly of every function.
//!
//! The page is a fixed program and its data. Each function's data is compressed by itself and unpacked when it is
//! chosen, so that a large module opens at once. The program makes only text nodes of it, never markup.

mod clang;
mod passes;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use base64::Engine;
use clap::builder::PossibleValuesParser;
use clap::{ArgAction, Args};
use planish::ir::architecture;
use planish::listing::{self, Line, Listing, display_name};
use planish::{Note, Options, Remark, RemarkKind, Result};
use serde_json::{Value, json};

use crate::arguments::Settings;
use crate::excerpts::{Sources, relative, same_file};
use crate::explain::Remarks;
use crate::files;
use crate::monitor::Monitor;
use crate::source::{FrontEnd, Source};
use passes::{History, Recorder};

/// Each target's triple, and its name on the page.
const TARGETS: [(&str, &str); 4] = [
    ("x86_64-linux-gnu", "x86-64"),
    ("aarch64-linux-gnu", "AArch64"),
    ("riscv64-linux-gnu", "RISC-V"),
    ("mrisc32", "MRISC32"),
];
/// Source lines this close to each other are shown with all that is between them.
const GAP: u32 = 24;
const CONTEXT: u32 = 2;

#[derive(Args)]
pub struct Explore {
    /// Bitcode, textual IR, a C, C++ or Rust source file, or `-` for standard input
    input: PathBuf,
    /// Where to write the page [default: INPUT's name with `.html`]
    #[arg(short, long, value_name = "PAGE")]
    output: Option<PathBuf>,
    /// The target whose IR and remarks are shown [default: the module's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// The other targets to show the assembly of [default: all]
    #[arg(long, value_name = "LIST", num_args = 0..=1, require_equals = true, value_delimiter = ',', value_parser = PossibleValuesParser::new(TARGETS.map(|target| architecture(target.0))))]
    also: Option<Vec<String>>,
    /// Leave out clang's assembly, which takes most of the time
    #[arg(long = "no-clang", action = ArgAction::SetFalse)]
    compares: bool,
    /// Flags for clang or rustc, such as `-I` and `-D`
    #[arg(last = true)]
    front_end_flags: Vec<String>,
    #[command(flatten)]
    settings: Settings,
}

/// The listings that come from each function of the input, or why there are none.
type Assembly = std::result::Result<HashMap<String, Vec<Listing>>, String>;

struct Target {
    name: &'static str,
    ours: Assembly,
    clangs: Assembly,
}

fn by_origin(listings: Vec<Listing>) -> HashMap<String, Vec<Listing>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    listings.into_iter().for_each(|listing| groups.entry(listing.origin.clone()).or_default().push(listing));
    groups
}

pub fn run(arguments: &Explore) -> Result<()> {
    let target = arguments.target.as_deref();
    let front_end = FrontEnd::for_reading(arguments.settings.level(), target, &arguments.front_end_flags);
    let source = Source::read(&arguments.input, front_end)?;
    let monitor = Monitor::new(&arguments.settings);
    let (recorder, remarks) = (Recorder::new(&monitor), Remarks::default());
    let sink = |remark| remarks.add(remark);
    let options = Options { target, ..arguments.settings.options(&monitor) };
    let listings =
        listing::assembly(source.input(), &Options { monitor: Some(&recorder), remarks: Some(&sink), ..options })?;
    let (triple, histories) = recorder.finish();
    monitor.finish();

    let is_main = |other: &str| architecture(other) == architecture(target.unwrap_or(&triple));
    let is_wanted = |it: &str| arguments.also.as_ref().is_none_or(|also| also.iter().any(|a| a == architecture(it)));
    let mut main = Some(by_origin(listings));
    let compare = |source: &Source, triple| match arguments.compares {
        true => clang::assembly(source.input().bytes, triple, options.level, &histories).map(by_origin),
        false => Err("The page was made with --no-clang.".to_owned()),
    };
    let other = |name, triple| {
        let front_end = FrontEnd { target: Some(triple), is_quiet: true, ..front_end };
        let own = match source.is_ir() {
            true => None,
            false => Some(Source::read(&arguments.input, front_end).map_err(|error| error.to_string())?),
        };
        let source = own.as_ref().unwrap_or(&source);
        let options = Options { target: Some(triple), cpu: None, features: None, monitor: None, ..options };
        let ours = listing::assembly(source.input(), &options).map(by_origin).map_err(|error| error.to_string());
        Ok(Target { name, ours, clangs: compare(source, triple) })
    };
    let targets: Vec<Target> = std::thread::scope(|scope| {
        let wanted = TARGETS.into_iter().filter(|&(triple, _)| is_main(triple) || is_wanted(triple));
        let start = |(triple, name)| {
            let (ours, source, compare, other) = (main.take_if(|_| is_main(triple)), &source, &compare, &other);
            scope.spawn(move || match ours {
                Some(ours) => Target { name, ours: Ok(ours), clangs: compare(source, triple) },
                None => other(name, triple).unwrap_or_else(|why: String| Target {
                    name,
                    ours: Err(why.clone()),
                    clangs: Err(why),
                }),
            })
        };
        wanted.map(start).collect::<Vec<_>>().into_iter().filter_map(|thread| thread.join().ok()).collect()
    });
    let main = TARGETS.iter().find(|target| is_main(target.0)).map(|target| target.1);
    let main = targets.iter().position(|target| Some(target.name) == main).unwrap_or(0);

    let page = page(&describe(arguments, &histories, remarks.sorted(), &targets, main));
    let path = arguments.output.clone().unwrap_or_else(|| match arguments.input.file_name() {
        Some(name) if name != "-" => PathBuf::from(name).with_extension("html"),
        _ => PathBuf::from("-"),
    });
    files::protect_inputs(&path, [&arguments.input])?;
    files::save(&path, page.as_bytes())
}

fn page(data: &Value) -> String {
    // Without a `<`, nothing in the data can end its element or start a comment.
    let data = data.to_string().replace('<', "\\u003c");
    let (markup, style, script) = (include_str!("page.html"), include_str!("page.css"), include_str!("page.js"));
    format!(
        "{markup}<style>\n{style}</style>\n<script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script type=\"module\">\n{script}</script>\n</html>\n"
    )
}

fn describe(
    arguments: &Explore,
    histories: &BTreeMap<String, History>,
    remarks: Vec<Remark>,
    targets: &[Target],
    main: usize,
) -> Value {
    let origins: HashMap<&str, &str> =
        histories.iter().flat_map(|(origin, it)| it.symbols.keys().map(move |symbol| (&**symbol, &**origin))).collect();
    let mut remarks_of = HashMap::<&str, Vec<Remark>>::new();
    for remark in remarks {
        origins
            .get(&*remark.symbol)
            .into_iter()
            .for_each(|origin| remarks_of.entry(origin).or_default().push(remark.clone()));
    }
    let (mut sources, is_input) = (Sources::default(), same_file(&arguments.input));
    let mut order: Vec<_> = histories.iter().collect();
    order.sort_by_cached_key(|(_, it)| (!it.source.as_ref().is_some_and(|source| is_input(&source.0)), &it.source));
    let functions = order.into_iter().map(|(origin, history)| {
        let remarks = remarks_of.get(&**origin).map_or(&[][..], Vec::as_slice);
        let listings = targets[main].ours.iter().filter_map(|all| all.get(origin)).flatten();
        let details = details(origin, history, remarks, targets, &mut sources).to_string();
        let packed = miniz_oxide::deflate::compress_to_vec_zlib(details.as_bytes(), 6);
        json!({
            "name": display_name(origin),
            "symbol": origin,
            "bytes": listings.map(|listing| listing.bytes).sum::<usize>(),
            "remarks": remarks.iter().filter(|remark| remark.kind.is_missed()).count(),
            "packed": base64::engine::general_purpose::STANDARD.encode(packed),
        })
    });
    let describe =
        |it: &Target| json!({ "name": it.name, "ours": it.ours.as_ref().err(), "clangs": it.clangs.as_ref().err() });
    json!({
        "title": arguments.input.file_name().unwrap_or_default().to_string_lossy(),
        "level": format!("-{:?}", arguments.settings.level()),
        "targets": Value::from_iter(targets.iter().map(describe)),
        "main": main,
        "functions": Value::from_iter(functions),
    })
}

fn details(origin: &str, history: &History, remarks: &[Remark], targets: &[Target], sources: &mut Sources) -> Value {
    let file = history.source.as_ref().map(|source| &*source.0);
    let own_line = |note: &Note| note.place.as_ref().filter(|it| Some(&*it.file) == file).map_or(0, |it| it.line);
    let mut used: BTreeSet<u32> = history.lines.iter().map(|line| line.source_line).collect();
    used.extend(history.source.as_ref().map(|source| source.1));
    used.extend(remarks.iter().flat_map(|remark| [&remark.summary].into_iter().chain(&remark.notes)).map(own_line));
    let mut step = |note: &Note| {
        let place = note.place.as_ref();
        let code = place.and_then(|it| sources.lines(&it.file).get((it.line as usize).checked_sub(1)?).cloned());
        let name = place.map(|it| format!("{}:{}", it.file.file_name().unwrap_or_default().display(), it.line));
        json!({ "text": note.text, "line": own_line(note), "place": name, "code": code })
    };
    // One line of C++ may inline a dozen calls, which would bury the source.
    let (inlined, others): (Vec<_>, Vec<_>) = remarks.iter().partition(|remark| remark.kind == RemarkKind::Inlined);
    let mut remarks = Vec::from_iter(others.into_iter().map(|remark| {
        let steps = Value::from_iter([&remark.summary].into_iter().chain(&remark.notes).map(&mut step));
        let (kind, title, fixes) = (remark.kind, &remark.summary.text, &remark.fixes);
        json!({ "kind": kind.name(), "missed": kind.is_missed(), "isChain": true, "title": title, "steps": steps, "fixes": fixes })
    }));
    let mut calls = BTreeMap::<u32, Vec<Value>>::new();
    inlined.into_iter().for_each(|it| calls.entry(own_line(&it.summary)).or_default().push(step(&it.summary)));
    remarks.extend(calls.into_values().map(|steps| {
        let title = if let [only] = &steps[..] {
            only["text"].clone()
        } else {
            format!("{} calls are inlined", steps.len()).into()
        };
        json!({ "kind": "inlined", "missed": false, "isChain": false, "title": title, "steps": steps, "fixes": [] })
    }));
    let assembly = |all: &Assembly| {
        let listings = all.iter().filter_map(|all| all.get(origin)).flatten();
        let lines = listings.flat_map(|listing| {
            let heading = Line { text: display_name(&listing.symbol) + ":", is_label: true, ..Line::default() };
            [row(&heading)].into_iter().chain(listing.lines.iter().map(row))
        });
        Value::from_iter(lines)
    };
    json!({
        "file": file.map(|file| relative(file).to_string_lossy()),
        "line": history.source.as_ref().map(|source| source.1),
        "source": excerpt(file.map_or(&[], |file| sources.lines(file)), &used),
        "rows": Value::from_iter(history.lines.iter().map(row)),
        "passes": history.passes(),
        "remarks": remarks,
        "ours": Value::from_iter(targets.iter().map(|target| assembly(&target.ours))),
        "clangs": Value::from_iter(targets.iter().map(|target| assembly(&target.clangs))),
    })
}

/// The text, the source line (-1 for a label), and the comment and the live references if there are any.
fn row(line: &Line) -> Value {
    let number = if line.is_label { -1 } else { i64::from(line.source_line) };
    match (&line.comment, &line.references) {
        (None, None) => json!([line.text, number]),
        (comment, references) => json!([line.text, number, comment, references]),
    }
}

/// The lines around those that are used, each with its number.
fn excerpt(lines: &[String], used: &BTreeSet<u32>) -> Value {
    let (mut numbers, mut last) = (BTreeSet::new(), 0);
    for &line in used.iter().filter(|&&line| line != 0 && line as usize <= lines.len()) {
        let start = if last != 0 && line - last <= GAP { last } else { line.saturating_sub(CONTEXT).max(1) };
        numbers.extend(start..=line + CONTEXT);
        last = line;
    }
    numbers.into_iter().filter_map(|number| Some(json!([lines.get(number as usize - 1)?, number]))).collect()
}
