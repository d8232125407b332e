//! Gets the IR of an input: from a file, from standard input, or from the front end of its language.

use std::ffi::{CString, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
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
        Source::read_with(path, level, &[])
    }

    /// Like [`Source::read`], with debug information from a front end.
    pub fn read_described(path: &Path, level: Level) -> Result<Source> {
        Source::read_with(path, level, &["-g"])
    }

    fn read_with(path: &Path, level: Level, flags: &[&str]) -> Result<Source> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let level = match level {
            Level::O0 => "0",
            Level::O1 => "1",
            Level::O2 => "2",
            Level::O3 => "3",
            Level::Os => "s",
        };
        let bytes = match path.extension().and_then(|extension| extension.to_str()) {
            Some("c" | "i" | "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "ii") => clang(path, level, flags),
            Some("rs") => rustc(path, level, flags),
            _ => read_file(path).map_err(|error| Error::new(format_args!("cannot read: {error}"))),
        };
        Ok(Source { bytes: bytes.map_err(|error| error.in_file(&name))?, name })
    }

    pub fn input(&self) -> Input<'_> {
        Input { name: &self.name, bytes: &self.bytes }
    }
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if path != "-" {
        return std::fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn clang(path: &Path, level: &str, flags: &[&str]) -> Result<Vec<u8>> {
    let mut clang = Command::new(crate::driver::find_clang()?);
    clang.arg(format!("-O{level}")).args(flags).args([
        "-Xclang",
        "-disable-llvm-passes",
        "-emit-llvm",
        "-c",
        "-o",
        "-",
        "--",
    ]);
    output_of(clang.arg(path))
}

/// A file that has a `main` is a program, which expects the standard library as a shared one.
fn rustc(path: &Path, level: &str, flags: &[&str]) -> Result<Vec<u8>> {
    let is_program = std::fs::read_to_string(path).is_ok_and(|text| text.contains("fn main("));
    let mut rustc = Command::new("rustc");
    rustc
        .arg(format!("-Copt-level={level}"))
        .args(flags)
        .args(["--crate-type", if is_program { "bin" } else { "lib" }]);
    rustc.args(["-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Cprefer-dynamic", "--edition=2024"]);
    // rustc leaves its temporary files beside its output.
    let folder = tempfile::tempdir().map_err(Error::new)?;
    output_of(rustc.args(["--emit=llvm-bc=-", "--out-dir"]).arg(folder.path()).arg("--").arg(path))
}

/// Loads Rust's standard library into this process, if `path` is a Rust source file.
pub fn load_runtime(path: &Path) -> Result<()> {
    if path.extension().is_none_or(|extension| extension != "rs") {
        return Ok(());
    }
    let folder =
        OsString::from_vec(output_of(Command::new("rustc").arg("--print=target-libdir"))?.trim_ascii_end().into());
    let mut files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let library =
        files.find(|file| file.to_string_lossy().contains("/libstd-") && file.extension() == Some("so".as_ref()));
    let library = library.and_then(|library| CString::new(library.into_os_string().into_vec()).ok());
    // SAFETY: it is the library that the program was compiled for.
    match library.map(|library| unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) }) {
        Some(handle) if !handle.is_null() => Ok(()),
        _ => Err(Error::new("cannot load the shared standard library of the installed rustc")),
    }
}

/// The output of a front end. Its messages go straight to the user.
fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(_) => Err(Error::new(format_args!("`{program}` could not compile it"))),
        Err(error) => Err(Error::new(format_args!("cannot run `{program}`, the front end of this language: {error}"))),
    }
}
