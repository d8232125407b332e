//! The `planish` program.

/// As `eprint!`, which would panic if standard error is a full disk or a pipe that `head` has closed.
macro_rules! tell {
    ($($message:tt)*) => {{
        _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!($($message)*));
    }};
}

mod arguments;
mod driver;
mod excerpts;
mod explain;
mod explore;
mod failure;
mod files;
mod gc_arguments;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod monitor;
mod mrisc32;
mod progress;
mod show;
mod source;

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arguments::{Command, Compile, Output, Run};
use monitor::Monitor;
use planish::{Emit, Level, Result};
use source::{FrontEnd, Source};

fn warn(warning: planish::Error) {
    tell!("warning: {warning}\n");
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::prepare();
    std::panic::set_hook(Box::new(failure::report_panic));
    let results = match arguments::parse() {
        Command::Compile(arguments) => vec![compile(&arguments)],
        Command::Run(arguments) if arguments.target.is_some() => vec![mrisc32::run(&arguments)],
        Command::Run(arguments) if arguments.interpret => vec![interpret(&arguments)],
        Command::Run(arguments) => vec![run(arguments)],
        Command::Cc { words } => vec![driver::finish(driver::cc::main(words, false))],
        Command::Cxx { words } => vec![driver::finish(driver::cc::main(words, true))],
        Command::Cargo { words } => vec![driver::finish(driver::cargo::main(words))],
        Command::Explain(arguments) => vec![explain::run(&arguments)],
        Command::Show(arguments) => vec![show::run(&arguments)],
        Command::Explore(arguments) => vec![explore::run(&arguments)],
        Command::Completions { shell } => vec![files::print(&arguments::completions(shell))],
        Command::Verify { inputs } => inputs.iter().map(|input| verify(input)).collect(),
    };
    let mut status = ExitCode::SUCCESS;
    for error in results.into_iter().filter_map(Result::err) {
        tell!("error: {error}\n");
        status = ExitCode::FAILURE;
    }
    status
}

fn compile(arguments: &Compile) -> Result<()> {
    let (level, target) = (arguments.settings.level(), arguments.target.as_deref());
    let front_end = FrontEnd { level, target, flags: &arguments.front_end_flags, ..FrontEnd::default() };
    let sources = source::read_all(&arguments.inputs, front_end)?;
    let monitor = Monitor::new(&arguments.settings);
    let emit = match arguments.emit {
        Output::Obj | Output::Null => Emit::Object,
        Output::Asm => Emit::Assembly,
        Output::LlvmIr => Emit::LlvmIr,
    };
    let exports: Option<Vec<_>> = arguments.export.as_ref().map(|names| names.iter().map(String::as_str).collect());
    let options = planish::Options { exports: exports.as_deref(), ..arguments.options(&monitor) };
    let output = planish::compile(source::inputs(&sources), emit, &options)?;
    monitor.finish();
    let path = match (&arguments.output, arguments.inputs[0].file_name()) {
        _ if arguments.emit == Output::Null => return Ok(()),
        (Some(path), _) => path.clone(),
        (None, Some(name)) if emit == Emit::Object && name != "-" => Path::new(name).with_extension("o"),
        (None, _) => PathBuf::from("-"),
    };
    files::protect_inputs(&path, &arguments.inputs)?;
    files::save(&path, &output)
}

fn run(arguments: Run) -> Result<()> {
    let sources = arguments.sources()?;
    let monitor = Monitor::new(&arguments.settings);
    arguments.inputs.iter().try_for_each(|input| source::load_runtime(input))?;
    let jit = planish::Jit::new();
    if arguments.perf_map {
        jit.write_perf_map()?;
    }
    let words = arguments.words().into_iter().filter_map(|word| CString::new(word).ok()).collect();
    // SAFETY: the user asked for this program to be run.
    Err(unsafe { jit.run(source::inputs(&sources), &arguments.settings.options(&monitor), words, || monitor.finish()) })
}

fn interpret(arguments: &Run) -> Result<()> {
    let sources = arguments.sources()?;
    let monitor = Monitor::new(&arguments.settings);
    let words = arguments.words();
    let options = arguments.settings.options(&monitor);
    let status = planish::interpret(
        source::inputs(&sources),
        &options,
        &words,
        [&mut std::io::stdout(), &mut std::io::stderr()],
    )?;
    monitor.finish();
    std::process::exit(status)
}

fn verify(input: &Path) -> Result<()> {
    planish::verify(Source::read(input, FrontEnd { level: Level::O0, ..FrontEnd::default() })?.input())
}
