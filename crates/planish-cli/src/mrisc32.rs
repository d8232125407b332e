//! Programs for MRISC32: their front end's flags, and `planish run`, which links one and emulates it.

use std::process::Command;

use planish::mrisc32::{self, Console, FileKind, runtime};
use planish::{Emit, Error, Input, Options, Result};

use crate::arguments::Run;
use crate::failure::Scratch;
use crate::monitor::Monitor;
use crate::source::{self, FrontEnd, Source};

const TRIPLE: &str = "mrisc32";

pub fn is_named_by(triple: &str) -> bool {
    triple.split('-').next() == Some(TRIPLE)
}

fn cannot_write(error: std::io::Error) -> Error {
    Error::new(format_args!("cannot write a temporary file: {error}"))
}

/// Makes clang describe a program for MRISC32. It needs the folder, which has the library's headers, while it runs.
pub fn aim(clang: &mut Command) -> Result<Scratch> {
    let folder = Scratch::new()?;
    for name in runtime::HEADER_NAMES {
        std::fs::write(folder.path().join(name), runtime::HEADER).map_err(cannot_write)?;
    }
    clang.args(runtime::CLANG_FLAGS.split(' ')).arg("-idirafter").arg(folder.path());
    clang.arg(format!("-ffile-prefix-map={}=include", folder.path().display()));
    Ok(folder)
}

pub fn run(arguments: &Run) -> Result<()> {
    let sources = arguments.sources()?;
    let inputs = source::inputs(&sources);
    let executable = match inputs[..] {
        [only] if mrisc32::file_kind(only.bytes) == Some(FileKind::Executable) => only.bytes.to_vec(),
        _ => build(inputs, arguments)?,
    };
    if let Some(path) = &arguments.save {
        crate::files::protect_inputs(path, &arguments.inputs)?;
        crate::files::save(path, &executable)?;
    }
    let words = arguments.words();
    let console =
        Console { input: &mut std::io::stdin(), output: &mut std::io::stdout(), errors: &mut std::io::stderr() };
    std::process::exit(mrisc32::emulate(&executable, &words, console)?.status)
}

fn build(inputs: Vec<Input>, arguments: &Run) -> Result<Vec<u8>> {
    let (compiled, modules): (Vec<_>, Vec<_>) =
        inputs.into_iter().partition(|it| mrisc32::file_kind(it.bytes).is_some());
    let mut objects: Vec<_> = compiled.iter().map(|object| object.bytes.to_vec()).collect();
    if !modules.is_empty() {
        let monitor = Monitor::new(&arguments.settings);
        let options = Options { target: Some(TRIPLE), ..arguments.settings.options(&monitor) };
        objects.push(planish::compile(modules, Emit::Object, &options)?);
        monitor.finish();
    }
    if !mrisc32::symbols(&objects)?.get("_start").is_some_and(|&is_defined| is_defined) {
        let start = Input { name: "start.ll", bytes: runtime::START.as_bytes() };
        objects.push(planish::compile(start, Emit::Object, &Options::default())?);
    }
    let symbols = mrisc32::symbols(&objects)?;
    let mut wanted: Vec<&str> = symbols.iter().filter(|symbol| !symbol.1).map(|symbol| &**symbol.0).collect();
    if wanted.iter().any(|&name| name != "main") {
        wanted.extend(["atexit", "__cxa_atexit"].iter().any(|name| wanted.contains(name)).then_some("exit"));
        objects.push(library(&wanted)?);
    }
    mrisc32::link(&objects)
}

/// The part of the library that defines `names`.
fn library(names: &[&str]) -> Result<Vec<u8>> {
    let folder = Scratch::new()?;
    let (path, flags) = (folder.path().join("library.c"), ["-ffreestanding".to_owned()]);
    std::fs::write(&path, runtime::LIBRARY).map_err(cannot_write)?;
    let source = Source::read(&path, FrontEnd { target: Some(TRIPLE), flags: &flags, ..FrontEnd::default() })?;
    let options = Options { target: Some(TRIPLE), exports: Some(names), ..Options::default() };
    planish::compile(source.input(), Emit::Object, &options)
}
