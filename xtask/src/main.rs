//! Runs the project's tests, benchmarks and campaigns.

mod bench;
mod chart;
mod cliffs;
mod collector;
mod embedding;
mod faults;
mod features;
mod fuzz;
mod managed;
mod packages;
mod process;
mod readers;
mod target;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use fuzz::Generator;
use target::Target;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

const CLANG: &str = "clang-22";
/// Makes clang describe the program as it would for its own optimizer, and stop there.
const FRONT_END_ONLY: [&str; 5] = ["-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-w"];

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Installs the packages that the tests need, and runs every test.
    Test,
    /// Checks Planish on random programs, and reduces those that fail.
    Fuzz(fuzz::Arguments),
    /// Measures how the cost of compiling grows, on the shapes that hurt compilers.
    Cliffs(cliffs::Arguments),
    /// Plants faults in a copy of the compiler, and checks that each breaks a test.
    Faults(faults::Arguments),
    /// Draws the chart of docs/performance.md from its table.
    Chart,
    /// Runs managed programs under collectors that stress them.
    Gc(managed::Arguments),
    /// Measures Planish beside LLVM on real programs.
    Bench(bench::Arguments),
    /// Measures escape analysis or trampolines beside LLVM.
    Feature(features::Arguments),
    /// Measures the library, or tries the packages.
    Embed(embedding::Arguments),
    /// Fuzzes a reader with libFuzzer.
    Readers(readers::Arguments),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Test => test(),
        Task::Chart => chart::run(),
        Task::Faults(arguments) => packages::install(&[packages::FOR_TESTS, packages::FOR_EMULATION].concat())
            .and_then(|()| faults::run(&arguments)),
        Task::Cliffs(arguments) => cliffs::run(&arguments),
        Task::Readers(arguments) => packages::install(packages::FOR_TESTS).and_then(|()| readers::run(&arguments)),
        Task::Embed(arguments) => embedding::run(&arguments),
        Task::Feature(arguments) => packages::install(packages::FOR_TESTS).and_then(|()| features::run(&arguments)),
        Task::Fuzz(arguments) => fuzz::run(&arguments),
        Task::Gc(arguments) => packages::install(packages::FOR_TESTS).and_then(|()| managed::run(&arguments)),
        Task::Bench(arguments) => packages::install(packages::FOR_BENCHMARKS).and_then(|()| bench::run(&arguments)),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn test() -> Result<()> {
    // Installing mostly waits for the network and the disk.
    let installing = std::thread::spawn(|| {
        packages::install(&[packages::FOR_TESTS, packages::FOR_FUZZING, packages::FOR_EMULATION].concat())
    });
    let built = process::show(cargo().args(["test", "--workspace", "--no-run"]));
    installing.join().expect("installing does not panic").and(built)?;
    process::show(cargo().args(["test", "--workspace", "--no-fail-fast"]))?;
    // That has built the program. Asking for it alone would build it again, with other features in its dependencies.
    let planish = || built_program("debug").ok();
    for target in [Target::X86_64, Target::Aarch64, Target::Riscv64] {
        managed::run(&managed::Arguments {
            target,
            planish: planish(),
            brief: target != Target::X86_64,
            ..Default::default()
        })?;
    }
    let slices = [
        (Generator::Ir, 7 * fuzz::BATCH),
        (Generator::Managed, 6 * fuzz::BATCH),
        (Generator::Csmith, 42),
        (Generator::LlvmStress, 28),
    ];
    slices.into_iter().try_for_each(|(generator, count)| {
        fuzz::run(&fuzz::Arguments { generator, count, planish: planish(), no_reduce: true, ..Default::default() })
    })
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// A folder for what is slow to make and does not depend on Planish's own code.
fn cache(name: &str) -> Result<PathBuf> {
    let home = std::env::home_dir().map_or_else(|| root().join("target"), |home| home.join(".cache"));
    let folder = std::env::var_os("XDG_CACHE_HOME").map_or(home, PathBuf::from).join("planish").join(name);
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Makes sure that `folder` exists, by having `fill` write it elsewhere first: one that exists is complete.
fn cached(folder: PathBuf, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if !folder.exists() {
        let scratch = tempfile::tempdir_in(folder.parent().ok_or("a cache needs a parent folder")?)?;
        fill(scratch.path())?;
        // Another run may have finished it meanwhile.
        std::fs::rename(scratch.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}

/// The paths under a folder that match a pattern.
fn matching(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    Ok(glob::glob(&pattern)?.collect::<Result<_, _>>()?)
}

/// The size of the sections whose names start with `name`, in all of some objects.
fn section_bytes(objects: &[PathBuf], name: &str) -> Result<u64> {
    let listing = process::measure(Command::new("llvm-size-22").arg("-A").args(objects))?.stdout;
    let rows = listing.lines().filter(|row| row.starts_with(name));
    Ok(rows.filter_map(|row| row.split_whitespace().nth(1)?.parse::<u64>().ok()).sum())
}

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(root());
    command
}

/// The `planish` program that the user names, or else the one that cargo builds with `profile`.
fn planish(chosen: Option<&Path>, profile: &str) -> Result<PathBuf> {
    if let Some(chosen) = chosen {
        return Ok(chosen.canonicalize()?);
    }
    process::show(cargo().args(["build", "--package", "planish-cli", "--profile", profile]))?;
    built_program(if profile == "dev" { "debug" } else { profile })
}

/// The `planish` program in one of cargo's output folders.
fn built_program(folder: &str) -> Result<PathBuf> {
    let this_program = std::env::current_exe()?;
    let target = this_program.ancestors().nth(2).ok_or("xtask is not in a target folder")?;
    Ok(target.join(folder).join("planish"))
}
