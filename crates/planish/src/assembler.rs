//! Calls the system's assembler, for a module with assembly that Planish does not encode itself.

use std::process::Command;
use std::{fs, io};

use planish_ir::{Error, Result};

const SOURCE: &str = "module.s";
const OBJECT: &str = "module.o";

pub(crate) fn assemble(text: &str) -> Result<Vec<u8>> {
    let run = || -> io::Result<Result<Vec<u8>>> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join(SOURCE), text)?;
        let output =
            Command::new("as").args(["--64", "-o", OBJECT, SOURCE]).current_dir(&folder).env("LC_ALL", "C").output()?;
        Ok(match output.status.success() {
            true => Ok(fs::read(folder.path().join(OBJECT))?),
            false => Err(complaint(text, &String::from_utf8_lossy(&output.stderr))),
        })
    };
    run().map_err(|error| Error::new(format_args!("cannot run `as`, which the module's assembly needs: {error}")))?
}

/// The assembler's first error, with the line that it is about in place of a position that the user never sees.
fn complaint(text: &str, messages: &str) -> Error {
    let located = messages.lines().find_map(|message| {
        let (number, reason) = message.strip_prefix(SOURCE)?.strip_prefix(':')?.split_once(": Error: ")?;
        Some(format!("`{}`: {reason}", text.lines().nth(number.parse::<usize>().ok()?.checked_sub(1)?)?.trim()))
    });
    let reason = located.unwrap_or_else(|| messages.lines().last().unwrap_or_default().to_owned());
    Error::new(format_args!("the assembler rejects {reason}"))
}
