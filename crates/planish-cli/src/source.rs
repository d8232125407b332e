//! Gets the IR of an input: from a file, from standard input, or from the front end of its language.

use std::ffi::{CString, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use planish::{Error, Input, Level, Result};

/// Those of C and C++ source files.
pub const C_EXTENSIONS: [&str; 13] = ["c", "i", "C", "cc", "CC", "cp", "cpp", "CPP", "cxx", "CXX", "c++", "C++", "ii"];

pub struct Source {
    name: String,
    bytes: Vec<u8>,
    is_ir: bool,
}

/// What to ask of clang or rustc, if the input needs one.
#[derive(Clone, Copy, Default)]
pub struct FrontEnd<'a> {
    /// A front end describes more of the program when it knows that this optimizes.
    pub level: Level,
    pub target: Option<&'a str>,
    /// The user's own.
    pub flags: &'a [String],
    pub wants_debug_information: bool,
    /// Even a Rust function that is small, or that nothing calls, is to have code.
    pub wants_every_function: bool,
    /// Its messages are not shown, but its first error is part of ours.
    pub is_quiet: bool,
}

impl<'a> FrontEnd<'a> {
    /// For a person who wants to see what became of the source.
    pub fn for_reading(level: Level, target: Option<&'a str>, flags: &'a [String]) -> Self {
        FrontEnd { level, target, flags, wants_debug_information: true, wants_every_function: true, is_quiet: false }
    }

    /// To a front end, a processor alone would be one without an operating system.
    fn triple(&self) -> Option<String> {
        self.target.map(|triple| if triple.contains('-') { triple.to_owned() } else { format!("{triple}-linux-gnu") })
    }

    fn level(&self) -> String {
        format!("{:?}", self.level).split_off(1)
    }
}

impl Source {
    pub fn read(path: &Path, front_end: FrontEnd) -> Result<Source> {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let (bytes, is_ir) = match path.extension().and_then(|extension| extension.to_str()) {
            Some(extension) if C_EXTENSIONS.contains(&extension) => (clang(path, front_end), false),
            Some("rs") => (rustc(path, front_end), false),
            _ => (read_file(path).map_err(|error| Error::new(format_args!("cannot read: {error}"))), true),
        };
        let source = Source { bytes: bytes.map_err(|error| error.in_file(&name))?, name, is_ir };
        crate::failure::save_inputs(&[source.input()]).map(|()| source)
    }

    /// Whether it went through no front end.
    pub fn is_ir(&self) -> bool {
        self.is_ir
    }

    pub fn input(&self) -> Input<'_> {
        Input { name: &self.name, bytes: &self.bytes }
    }
}

pub fn read_all(paths: &[PathBuf], front_end: FrontEnd) -> Result<Vec<Source>> {
    paths.iter().map(|path| Source::read(path, front_end)).collect()
}

pub fn inputs(sources: &[Source]) -> Vec<Input<'_>> {
    sources.iter().map(Source::input).collect()
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if path != "-" {
        return std::fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn clang(path: &Path, front_end: FrontEnd) -> Result<Vec<u8>> {
    let mut clang = Command::new(crate::driver::find_clang()?);
    clang.arg(format!("-O{}", front_end.level())).args(front_end.wants_debug_information.then_some("-g"));
    let _headers = match front_end.target {
        Some(triple) if crate::mrisc32::is_named_by(triple) => Some(crate::mrisc32::aim(&mut clang)?),
        _ => {
            clang.args(front_end.triple().map(|triple| format!("--target={triple}")));
            None
        }
    };
    clang.args(front_end.flags);
    clang.args(["-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o", "-", "--"]);
    output_of(clang.arg(path), front_end.is_quiet)
}

fn has_main(rust: &str) -> bool {
    let header = regex_lite::Regex::new(r"\bfn\s+main\s*\(\s*\)").expect("the pattern is valid");
    rust.lines().any(|line| header.find(line).is_some_and(|found| !line[..found.start()].contains("//")))
}

/// A file that has a `main` is a program, which expects the standard library as a shared one.
fn rustc(path: &Path, front_end: FrontEnd) -> Result<Vec<u8>> {
    let is_program = std::fs::read_to_string(path).is_ok_and(|text| has_main(&text));
    let name = path.file_stem().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "_");
    let mut rustc = Command::new("rustc");
    let defaults =
        [("--crate-type", if is_program { "bin" } else { "lib" }), ("--crate-name", &name), ("--edition", "2024")];
    for (option, value) in defaults {
        if !front_end.flags.iter().any(|flag| flag.starts_with(option)) {
            rustc.args([option, value]);
        }
    }
    rustc.arg(format!("-Copt-level={}", front_end.level()));
    rustc.args(front_end.wants_debug_information.then_some("-g"));
    rustc.args(front_end.wants_every_function.then_some("-Clink-dead-code"));
    rustc.args(front_end.triple().map(|triple| match triple.split_once("-linux") {
        Some((processor @ ("x86_64" | "aarch64"), system)) => format!("--target={processor}-unknown-linux{system}"),
        Some(("riscv64", system)) => format!("--target=riscv64gc-unknown-linux{system}"),
        _ => format!("--target={triple}"),
    }));
    rustc.args(["-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Cprefer-dynamic"]).args(front_end.flags);

    // rustc leaves its temporary files beside its output.
    let folder = crate::failure::Scratch::new()?;
    output_of(rustc.args(["--emit=llvm-bc=-", "--out-dir"]).arg(folder.path()).arg("--").arg(path), front_end.is_quiet)
}

/// Loads Rust's standard library into this process, if `path` is a Rust source file.
pub fn load_runtime(path: &Path) -> Result<()> {
    if path.extension().is_none_or(|extension| extension != "rs") {
        return Ok(());
    }
    let folder = OsString::from_vec(
        output_of(Command::new("rustc").arg("--print=target-libdir"), false)?.trim_ascii_end().into(),
    );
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

/// The output of a front end. Its messages go straight to the user, unless it `is_quiet`.
fn output_of(command: &mut Command, is_quiet: bool) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    match command.stderr(if is_quiet { Stdio::piped() } else { Stdio::inherit() }).output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => {
            let messages = String::from_utf8_lossy(&output.stderr);
            let first = messages.lines().find(|line| line.contains("error")).map(|line| format!(": {line}"));
            Err(Error::new(format_args!("`{program}` could not compile it{}", first.unwrap_or_default())))
        }
        Err(error) => Err(Error::new(format_args!("cannot run `{program}`, the front end of this language: {error}"))),
    }
}
