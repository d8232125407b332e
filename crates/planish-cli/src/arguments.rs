//! The command line.

use std::ffi::{OsStr, OsString};
use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};
use planish::{FramePointer, Level, Options, RelocationModel};

use crate::monitor::Monitor;
use crate::source::{self, FrontEnd, Source};

/// A fast optimizing compiler for LLVM IR
#[derive(Parser)]
#[command(name = "planish", version, args_override_self = true, after_help = examples::ALL)]
pub enum Command {
    /// Compile a module to an object file, assembly or optimized IR
    #[command(after_help = examples::COMPILE)]
    Compile(Compile),
    /// Compile a module into memory and call its `main`
    #[command(after_help = examples::RUN)]
    Run(Run),
    /// Say which objects escape, why, and at what cost, and what else the optimizer could not do
    #[command(after_help = examples::EXPLAIN)]
    Explain(crate::explain::Explain),
    /// Print assembly between the source lines that it came from
    #[command(after_help = examples::SHOW)]
    Show(crate::show::Show),
    /// Write a page with the source, the IR after each pass and the assembly, side by side
    #[command(after_help = examples::EXPLORE)]
    Explore(crate::explore::Explore),
    /// Stand in for `cc`, with clang as the front end
    Cc { words: Vec<OsString> },
    /// Stand in for `c++`
    #[command(name = "c++")]
    Cxx { words: Vec<OsString> },
    #[command(hide = true)]
    Cargo { words: Vec<OsString> },
    /// Check that modules are well formed
    Verify {
        /// Bitcode, textual IR, a C, C++ or Rust source file, or `-` for standard input
        #[arg(required = true)]
        inputs: Vec<PathBuf>,
    },
    /// Print the script that completes these commands in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}

/// The tests run each of these.
mod examples {
    pub const ALL: &str = "\
Examples:
  planish compile module.ll -o module.o
  planish run main.c -- first second
  planish show main.c
  planish help compile";

    pub const COMPILE: &str = "\
Examples:
  planish compile module.ll -o module.o
  planish compile module.ll main.c --export main -o program.o    # as one program
  planish compile main.c --emit asm --cpu x86-64-v3 -- -DNDEBUG";

    pub const RUN: &str = "\
Examples:
  planish run main.c -- first second
  planish run --interpret -O0 main.c    # stops at undefined behaviour";

    pub const EXPLAIN: &str = "\
Examples:
  planish explain main.c
  planish explain main.c --kind not-inlined,not-vectorized --format json";

    pub const SHOW: &str = "\
Examples:
  planish show main.c
  planish show main.c main --cpu native -- -DNDEBUG";

    pub const EXPLORE: &str = "\
Examples:
  planish explore main.c -o page.html
  planish explore main.c --no-clang --also=aarch64    # quicker, for a large file";

    pub const COMPLETIONS: &str = "\
Examples:
  planish completions bash > planish.bash    # then source it from ~/.bashrc
  planish completions zsh > _planish         # in a folder of $fpath";
}

pub fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut <Command as clap::CommandFactory>::command(), "planish", &mut script);
    script
}

#[derive(Args)]
pub struct Compile {
    /// Bitcode, textual IR, a C, C++ or Rust source file, or `-` for standard input; several are one program
    #[arg(required = true)]
    pub inputs: Vec<PathBuf>,
    /// Keep only these symbols visible outside the object
    #[arg(long, value_name = "SYMBOL", value_delimiter = ',')]
    pub export: Option<Vec<String>>,
    /// Where to write; `-` is standard output [default: INPUT's name with `.o`, or standard output for text]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// What to write
    #[arg(long, alias = "filetype", value_name = "KIND", default_value = "obj")]
    pub emit: Output,
    /// The target triple [default: the module's]
    #[arg(long, alias = "mtriple", value_name = "TRIPLE")]
    pub target: Option<String>,
    /// What the object may be linked into [default: the module's, or else pie]
    #[arg(long, value_name = "MODEL")]
    relocation_model: Option<Relocation>,
    /// How far apart code and data may be; only `small` is supported
    #[arg(long, value_name = "MODEL")]
    code_model: Option<String>,
    /// Give each function a section of its own
    #[arg(long)]
    function_sections: bool,
    /// Give each variable a section of its own
    #[arg(long)]
    data_sections: bool,
    /// Flags for clang or rustc, such as `-I` and `-D`
    #[arg(last = true)]
    pub front_end_flags: Vec<String>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args)]
pub struct Run {
    /// Bitcode, textual IR, a C, C++ or Rust source file, or `-` for standard input; several are one program
    #[arg(required = true)]
    pub inputs: Vec<PathBuf>,
    /// Run the optimized IR in the reference interpreter, which stops at undefined behaviour
    #[arg(long)]
    pub interpret: bool,
    /// Link for this machine, and run in the built-in emulator; an input may then be an object or an executable
    #[arg(long, value_parser = ["mrisc32"], conflicts_with_all = ["interpret", "perf_map"])]
    pub target: Option<String>,
    /// Also write the executable for that machine here
    #[arg(long, value_name = "FILE", requires = "target")]
    pub save: Option<PathBuf>,
    /// List the functions in /tmp/perf-PID.map, so that `perf report` shows their names
    #[arg(long)]
    pub perf_map: bool,
    /// The program's arguments
    #[arg(last = true)]
    pub arguments: Vec<OsString>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args)]
pub struct Settings {
    /// The optimization level
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = ["0", "1", "2", "3", "s"])]
    level: String,
    /// How many threads to use; the output is the same for every count [default: one for each core]
    #[arg(short = 'j', long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The processor for functions that name none, such as `x86-64-v3` or `native`
    #[arg(long, alias = "mcpu", value_name = "NAME")]
    cpu: Option<String>,
    /// Features for every function, such as `+avx2,-fma`
    #[arg(long, alias = "mattr", value_name = "LIST", allow_hyphen_values = true)]
    features: Option<String>,
    /// Which functions keep a frame pointer [default: as each one says]
    #[arg(long, value_name = "WHICH")]
    frame_pointer: Option<Frames>,
    /// Assume that no function keeps the address at which it returns a smart pointer, a vector, or one of TYPES.
    #[arg(long, value_name = "TYPES|all", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    assume_unkept_return_slots: Option<String>,
    /// Never give an exported or address-taken function a private body
    #[arg(long)]
    no_trampolines: bool,
    /// Print each function to standard error after these passes, or after `all`
    #[arg(long, value_name = "PASS", value_delimiter = ',', help_heading = "Finding faults")]
    pub print_after: Vec<String>,
    /// Verify the IR after each pass, and check the register allocation
    #[arg(long, help_heading = "Finding faults")]
    verify_each: bool,
    /// Print the time spent in each pass to standard error
    #[arg(long, help_heading = "Finding faults")]
    pub time_passes: bool,
    /// Stop optimizing after N rewrites, to bisect a wrong result
    #[arg(long, value_name = "N", help_heading = "Finding faults")]
    fuel: Option<u64>,
    #[command(flatten)]
    collection: crate::gc_arguments::Collection,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Output {
    Obj,
    Asm,
    LlvmIr,
    #[value(hide = true)]
    Null,
}

#[derive(Clone, Copy, ValueEnum)]
enum Relocation {
    #[value(alias = "dynamic-no-pic")]
    Static,
    Pie,
    Pic,
}

#[derive(Clone, Copy, ValueEnum)]
enum Frames {
    All,
    NonLeaf,
    None,
}

/// The long options that `llc` also takes after a single dash.
const LLC_OPTIONS: [&str; 10] = [
    "-mtriple",
    "-mcpu",
    "-mattr",
    "-filetype",
    "-relocation-model",
    "-code-model",
    "-function-sections",
    "-data-sections",
    "-frame-pointer",
    "-time-passes",
];

/// Exits with status 2 on bad usage.
pub fn parse() -> Command {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    // The rest of a driver's command line is in another tool's syntax.
    match words.get(1).and_then(|word| word.to_str()) {
        Some("cc") => return Command::Cc { words: words.split_off(2) },
        Some("c++") => return Command::Cxx { words: words.split_off(2) },
        Some("cargo") => return Command::Cargo { words: words.split_off(2) },
        _ => {}
    }
    for word in words.iter_mut().take_while(|word| *word != "--") {
        if let Some(text) = word.to_str().filter(|text| LLC_OPTIONS.contains(&text.split('=').next().unwrap_or(text))) {
            *word = format!("-{text}").into();
        }
    }
    Command::parse_from(words)
}

impl Settings {
    pub fn level(&self) -> Level {
        match &*self.level {
            "0" => Level::O0,
            "1" => Level::O1,
            "2" => Level::O2,
            "3" => Level::O3,
            _ => Level::Os,
        }
    }

    pub fn options<'a>(&'a self, monitor: &'a Monitor) -> Options<'a> {
        // Functions are printed in a steady order only by one thread.
        let jobs = if self.print_after.is_empty() { self.jobs } else { NonZero::new(1) };
        Options {
            level: self.level(),
            threads: jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get),
            cpu: self.cpu.as_deref(),
            features: self.features.as_deref(),
            frame_pointer: self.frame_pointer.map(|frames| match frames {
                Frames::All => FramePointer::All,
                Frames::NonLeaf => FramePointer::NonLeaf,
                Frames::None => FramePointer::None,
            }),
            no_trampolines: self.no_trampolines,
            gc: self.collection.options(),
            stack_maps: Some(self.collection.format()),
            explicit_statepoints: self.collection.gc_explicit,
            unkept_return_slots: self.assume_unkept_return_slots.as_deref(),
            verify_each: self.verify_each,
            fuel: self.fuel,
            warnings: Some(&crate::warn),
            monitor: monitor.is_needed().then_some(monitor),
            ..Options::default()
        }
    }
}

impl Run {
    pub fn sources(&self) -> planish::Result<Vec<Source>> {
        let (level, target) = (self.settings.level(), self.target.as_deref());
        source::read_all(&self.inputs, FrontEnd { level, target, ..FrontEnd::default() })
    }

    /// The program's name, and then its arguments.
    pub fn words(&self) -> Vec<&[u8]> {
        let words = [self.inputs[0].as_os_str()].into_iter().chain(self.arguments.iter().map(AsRef::as_ref));
        words.map(OsStr::as_encoded_bytes).collect()
    }
}

impl Compile {
    pub fn options<'a>(&'a self, monitor: &'a Monitor) -> Options<'a> {
        Options {
            target: self.target.as_deref(),
            relocation_model: self.relocation_model.map(|model| match model {
                Relocation::Static => RelocationModel::Static,
                Relocation::Pie => RelocationModel::Pie,
                Relocation::Pic => RelocationModel::Pic,
            }),
            code_model: self.code_model.as_deref(),
            function_sections: self.function_sections,
            data_sections: self.data_sections,
            ..self.settings.options(monitor)
        }
    }
}
