//! Calls the system's assembler, for a module with assembly that Planish does not encode itself.

use std::io::{self, Read, Seek, Write};
use std::process::Command;

use planish_ir::{Error, Result};
use planish_object::Architecture;

/// How the assembler's messages name its input.
const SOURCE: &str = "{standard input}";

pub(crate) fn assemble(text: &str, architecture: Architecture) -> Result<Vec<u8>> {
    let (name, flags): (_, &[&str]) = match architecture {
        Architecture::X86_64 => ("x86_64", &["--64"]),
        Architecture::Aarch64 => ("aarch64", &[]),
        Architecture::Riscv64 => ("riscv64", &["-march=rv64gc", "-mabi=lp64d"]),
        Architecture::Mrisc32 => return Err(Error::unsupported("an object for MRISC32 with assembly in it")),
    };
    let program = if name == std::env::consts::ARCH { "as".into() } else { format!("{name}-linux-gnu-as") };
    let run = || -> io::Result<Result<Vec<u8>>> {
        // Files without names cannot be left behind, and `.incbin` finds the user's from the current folder.
        let (mut source, mut object) = (tempfile::tempfile()?, tempfile::tempfile()?);
        source.write_all(text.as_bytes())?;
        source.rewind()?;
        let mut assembler = Command::new(&program);
        assembler.args(flags).args(["-o", "/dev/fd/1"]).env("LC_ALL", "C");
        let output = assembler.stdin(source).stdout(object.try_clone()?).output()?;
        let mut bytes = Vec::new();
        object.rewind()?;
        object.read_to_end(&mut bytes)?;
        Ok(match output.status.success() {
            true => Ok(bytes),
            false => Err(complaint(text, &String::from_utf8_lossy(&output.stderr))),
        })
    };
    run().map_err(|error| {
        Error::new(format_args!("cannot run `{program}`, which the module's assembly needs: {error}"))
    })?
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
