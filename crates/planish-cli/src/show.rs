//! `planish show`: assembly between the source lines that it came from.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use clap::{Args, ColorChoice};
use planish::listing::{self, Line, Listing, display_name};
use planish::{Error, Options, Result};

use crate::arguments::Settings;
use crate::excerpts::{Sources, printable, relative, same_file};
use crate::files;
use crate::monitor::Monitor;
use crate::source::{FrontEnd, Source};

const HEADING: Style = Style::new().bold().underline();
const FAINT: Style = Style::new().dimmed();
const SOURCE: Style = AnsiColor::Green.on_default();
const MNEMONIC: Style = AnsiColor::Blue.on_default().bold();
const NAME: Style = AnsiColor::Yellow.on_default();
const SAFEPOINT: Style = AnsiColor::Magenta.on_default();

#[derive(Args)]
pub struct Show {
    /// Bitcode, textual IR, a C, C++ or Rust source file, or `-` for standard input
    input: PathBuf,
    /// A function's name, with or without its namespace, or its symbol [default: all of the file's own]
    function: Option<String>,
    /// The target triple [default: the module's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// When to use colour; `auto` does on a terminal, unless NO_COLOR is set
    #[arg(long, alias = "colour", value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
    /// Flags for clang or rustc, such as `-I` and `-D`
    #[arg(last = true)]
    front_end_flags: Vec<String>,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(arguments: &Show) -> Result<()> {
    let target = arguments.target.as_deref();
    let front_end = FrontEnd::for_reading(arguments.settings.level(), target, &arguments.front_end_flags);
    let source = Source::read(&arguments.input, front_end)?;
    let monitor = Monitor::new(&arguments.settings);
    let listings = listing::assembly(source.input(), &Options { target, ..arguments.settings.options(&monitor) })?;
    monitor.finish();
    let chosen = match &arguments.function {
        Some(name) => named(&listings, name).map_err(|error| error.in_file(source.input().name))?,
        None => own(&listings, &arguments.input),
    };
    let mut sources = Sources::default();
    let text = chosen.into_iter().map(|listing| render(listing, &mut sources)).collect::<Vec<_>>().join("\n");
    let is_coloured = match arguments.color {
        ColorChoice::Auto => anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never,
        choice => choice == ColorChoice::Always,
    };
    let text = if is_coloured { text } else { anstream::adapter::strip_str(&text).to_string() };
    files::print(text.as_bytes())
}

/// The functions that the input file itself defines, as opposed to its headers; all, if there is no telling.
fn own<'a>(listings: &'a [Listing], input: &Path) -> Vec<&'a Listing> {
    let is_input = same_file(input);
    let is_own = |listing: &&Listing| listing.source.as_ref().is_some_and(|(file, _)| is_input(file));
    let origins: std::collections::HashSet<_> = listings.iter().filter(is_own).map(|it| &it.origin).collect();
    listings.iter().filter(|listing| origins.is_empty() || origins.contains(&listing.origin)).collect()
}

/// A name without the arguments of its templates.
fn without_arguments(name: &str) -> String {
    let mut depth = 0;
    let is_outside = |&c: &char| {
        let was_outside = depth == 0;
        depth = (depth + i32::from(c == '<') - i32::from(c == '>')).max(0);
        was_outside && depth == 0
    };
    name.chars().filter(is_outside).collect()
}

/// Every overload, instance and copy of the function that the user means.
fn named<'a>(listings: &'a [Listing], wanted: &str) -> Result<Vec<&'a Listing>> {
    let names: Vec<String> = listings.iter().map(|listing| display_name(&listing.origin)).collect();
    let ends_with = |name: &str| name.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"));
    type Test<'t> = &'t dyn Fn(&Listing, &str) -> bool;
    let tests: [Test; 2] =
        [&|listing, name| [&*listing.symbol, &listing.origin, name].contains(&wanted), &|_, name| {
            ends_with(name) || ends_with(&without_arguments(name))
        }];
    for test in tests {
        let found: Vec<_> = listings.iter().zip(&names).filter(|it| test(it.0, it.1)).map(|it| it.0).collect();
        if !found.is_empty() {
            return Ok(found);
        }
    }
    let lowered = wanted.to_lowercase();
    let likeness = |name: &str| {
        let name = without_arguments(name).to_lowercase();
        let own = strsim::normalized_damerau_levenshtein(name.rsplit("::").next().unwrap_or(&name), &lowered);
        own.max(strsim::normalized_damerau_levenshtein(&name, &lowered)) + f64::from(u8::from(name.contains(&lowered)))
    };
    let mut close: Vec<_> = names.iter().map(|name| (likeness(name), name)).filter(|it| it.0 >= 0.5).collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    close.dedup();
    let close: Vec<_> = close.iter().take(4).map(|(_, name)| format!("`{}`", printable(name))).collect();
    Err(Error::new(match close.is_empty() {
        true => format!("there is no function `{wanted}`; one that is unused, or inlined everywhere, has no code"),
        false => format!("there is no function `{wanted}`; did you mean {}?", close.join(" or ")),
    }))
}

fn render(listing: &Listing, sources: &mut Sources) -> String {
    let place = listing.source.as_ref().map(|(file, line)| format!("{}:{line}, ", relative(file).display()));
    let (name, place) = (printable(&display_name(&listing.symbol)), printable(&place.unwrap_or_default()));
    let mut text = format!("{HEADING}{name}{HEADING:#}  {FAINT}{place}{} bytes{FAINT:#}\n", listing.bytes);
    let source = listing.source.as_ref().map_or(&[][..], |(file, _)| sources.lines(file));
    let mut shown = 0;
    for line in &listing.lines {
        if line.source_line != 0 && std::mem::replace(&mut shown, line.source_line) != line.source_line {
            let code = source
                .get(shown as usize - 1)
                .map(|code| printable(&code.trim().replace('\t', "    ")))
                .unwrap_or_default();
            let _ = writeln!(text, "{FAINT}{shown:>6} |{FAINT:#} {SOURCE}{code}{SOURCE:#}");
        }
        let _ = match line.is_label {
            true => writeln!(text, "{NAME}{}{NAME:#}", line.text),
            false => writeln!(text, "             {}", instruction(line)),
        };
    }
    text
}

fn instruction(line: &Line) -> String {
    let end = line.text.find(char::is_whitespace).unwrap_or(line.text.len());
    let mut position = end.min(line.names.first().map_or(end, |name| name.start));
    let (mut text, width) = (String::new(), if position < line.text.len() { 7 } else { 0 });
    let _ = write!(text, "{MNEMONIC}{:width$}{MNEMONIC:#}", printable(&line.text[..position]));

    for name in &line.names {
        let _ = write!(
            text,
            "{}{NAME}{}{NAME:#}",
            printable(&line.text[position..name.start]),
            printable(&line.text[name.clone()])
        );
        position = name.end;
    }
    text += &printable(&line.text[position..]);
    if let Some(comment) = &line.comment {
        let _ = write!(text, "  {FAINT}; {}{FAINT:#}", printable(comment));
    }
    if let Some(references) = &line.references {
        let live = if references.is_empty() { "no references".to_owned() } else { references.join(", ") };
        let _ = write!(text, "  {SAFEPOINT}; safepoint: {live}{SAFEPOINT:#}");
    }
    text
}
