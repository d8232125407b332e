//! What clang makes of the same IR, for comparison only.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use planish::Level;
use planish::listing::{Line, Listing, display_name};

use super::passes::History;

/// The listing of each function that `histories` has, or why there are none.
pub fn assembly(
    ir: &[u8],
    triple: &str,
    level: Level,
    histories: &BTreeMap<String, History>,
) -> Result<Vec<Listing>, String> {
    if triple == "mrisc32" {
        return Err("clang has no MRISC32 target.".to_owned());
    }
    let mut clang = Command::new(crate::driver::find_clang().map_err(|error| error.to_string())?);
    clang.args([&format!("--target={triple}"), &format!("-{level:?}"), "-w", "-S", "-o", "-", "-x", "ir", "-"]);
    let mut run = || {
        let mut input = tempfile::tempfile()?;
        input.write_all(ir).and_then(|()| input.rewind())?;
        clang.stdin(input).output()
    };
    match run().map_err(|error| format!("cannot run clang: {error}"))? {
        output if output.status.success() => Ok(parse(&String::from_utf8_lossy(&output.stdout), triple, histories)),
        output => {
            Err(format!("clang failed: {}", String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("")))
        }
    }
}

fn parse(text: &str, triple: &str, histories: &BTreeMap<String, History>) -> Vec<Listing> {
    let marker = if planish::ir::architecture(triple) == "aarch64" { "// " } else { "# " };
    let (mut listings, mut current, mut source_line) = (Vec::new(), None::<Listing>, 0);
    for (code, comment) in text.lines().map(|line| line.split_once(marker).unwrap_or((line, ""))) {
        let (label, code) = (code.trim_end().strip_suffix(':'), code.trim());
        match (&mut current, label) {
            (None, Some(label)) if let Some((symbol, history)) = histories.get_key_value(label.trim_matches('"')) => {
                let (origin, source) = (symbol.clone(), history.source.clone());
                current = Some(Listing { symbol: symbol.clone(), origin, source, bytes: 0, lines: Vec::new() });
                source_line = 0;
            }
            (None, _) => {}
            (Some(_), Some(label)) if label.starts_with(".Lfunc_end") => listings.extend(current.take()),
            (Some(listing), Some(label)) if label.starts_with(".LBB") => {
                listing.lines.push(Line { text: code.to_owned(), is_label: true, ..Line::default() });
            }
            (Some(listing), None) if code.starts_with(".loc") => source_line = own_line(listing, comment).unwrap_or(0),
            (Some(listing), None) if !code.is_empty() && !code.starts_with(['.', '#', '/']) => {
                listing.lines.push(Line { text: demangled(code), source_line, ..Line::default() });
            }
            _ => {}
        }
    }
    listings
}

/// A `.loc`'s comment is `FILE:LINE:COLUMN`, and then the same after `@[` for each call that it was inlined at.
fn own_line(listing: &Listing, comment: &str) -> Option<u32> {
    let own = listing.source.as_ref()?.0.file_name();
    comment.split("@[").find_map(|place| {
        let mut parts = place.trim_matches([' ', ']']).rsplit(':');
        let (last, middle) = (parts.next()?, parts.next()?);
        let (file, line) = parts.next().map_or((middle, last), |file| (file, middle));
        line.parse().ok().filter(|_| Path::new(file).file_name() == own)
    })
}

fn demangled(code: &str) -> String {
    let is_boundary = |c: char| !(c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$'));
    let word = |word: &str| match word.starts_with("_Z") || word.starts_with("_R") {
        true => display_name(word.trim_end_matches(is_boundary)) + &word[word.trim_end_matches(is_boundary).len()..],
        false => word.to_owned(),
    };
    code.split_inclusive(is_boundary).map(word).collect()
}
