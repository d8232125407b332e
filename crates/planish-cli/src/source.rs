//! Gets the IR of an input: from a file, from standard input, or from the front end of its language.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use planish::{Error, Input, Level, Result};

pub struct Source {
    name: String,
    bytes: Vec<u8>,
}

impl Source {
    /// A front end describes more of the program when it knows that `level` optimizes.
    pub fn read(path: &Path, level: Level) -> Result<Source> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let level = match level {
            Level::O0 => "0",
            Level::O1 => "1",
            Level::O2 => "2",
            Level::O3 => "3",
            Level::Os => "s",
        };
        let bytes = match path.extension().and_then(|extension| extension.to_str()) {
            Some("c" | "i" | "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "ii") => clang(path, level),
            Some("rs") => rustc(path, level),
            _ => read_file(path).map_err(|error| Error::new(format_args!("cannot read: {error}"))),
        };
        Ok(Source { bytes: bytes.map_err(|error| error.in_file(&name))?, name })
    }

    pub fn input(&self) -> Input<'_> {
        Input { name: &self.name, bytes: &self.bytes }
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if path != "-" {
        return std::fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn clang(path: &Path, level: &str) -> Result<Vec<u8>> {
    let level = format!("-O{level}");
    let flags = [&level, "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o", "-"];
    front_end(&["clang-22", "clang"], &flags, path)
}

fn rustc(path: &Path, level: &str) -> Result<Vec<u8>> {
    let level = format!("-Copt-level={level}");
    let flags = [
        &level,
        "-Cno-prepopulate-passes",
        "-Ccodegen-units=1",
        "--edition=2024",
        "--crate-type=lib",
        "--emit=llvm-bc=-",
    ];
    front_end(&["rustc"], &flags, path)
}

/// The output of the first of `programs` that is installed. Its messages go straight to the user.
fn front_end(programs: &[&str], flags: &[&str], path: &Path) -> Result<Vec<u8>> {
    for program in programs {
        match Command::new(program).args(flags).arg("--").arg(path).stderr(Stdio::inherit()).output() {
            Ok(output) if output.status.success() => return Ok(output.stdout),
            Ok(_) => return Err(Error::new(format_args!("`{program}` could not compile it"))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(Error::new(format_args!("cannot run `{program}`: {error}"))),
        }
    }
    Err(Error::new(format_args!("reading this language needs `{}` on the PATH", programs.join("` or `"))))
}
