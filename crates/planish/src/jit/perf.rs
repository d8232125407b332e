//! The file in which `perf` looks up the names of code that belongs to no program or library.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use planish_object::Image;

use crate::{Error, Result};

pub(super) struct Map(File);

fn path() -> String {
    format!("/tmp/perf-{}.map", std::process::id())
}

fn failed(reason: impl std::fmt::Display) -> Error {
    Error::new(format_args!("cannot write `{}`: {reason}", path()))
}

impl Map {
    pub fn open() -> Result<Map> {
        // Anyone can guess the name, and could have put something of their own there.
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = File::options().append(true).create(true).mode(0o600).custom_flags(flags).open(path());
        let (metadata, file) = file.and_then(|file| Ok((file.metadata()?, file))).map_err(failed)?;
        // SAFETY: `geteuid` has no preconditions.
        match metadata.is_file() && metadata.nlink() == 1 && metadata.uid() == unsafe { libc::geteuid() } {
            true => Ok(Map(file)),
            false => Err(failed("it is not this user's own file")),
        }
    }

    pub fn add(&mut self, image: &Image) -> Result<()> {
        let lines = image.functions().into_iter().map(|(symbol, code)| {
            let name = planish_opt::demangle(symbol).replace(char::is_control, " ");
            format!("{:x} {:x} {name}\n", code.start, code.end - code.start)
        });
        self.0.write_all(lines.collect::<String>().as_bytes()).map_err(failed)
    }
}
