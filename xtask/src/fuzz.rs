//! Csmith campaigns. Each program, its bitcode and clang's result are cached, so a rerun pays only for Planish.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use crate::process::{limited, measure};
use crate::{CLANG, FRONT_END_ONLY, Result, Target};

const LEVELS: [&str; 2] = ["-O0", "-O2"];
const CLANG_FLAGS: [&str; 2] = ["-I/usr/include/csmith", "-Wno-everything"];

#[derive(clap::Args)]
pub struct Arguments {
    /// How many programs to check. Those that do not end within a second under clang are not counted.
    #[arg(long, default_value_t = 1000)]
    pub count: u64,
    #[arg(long, value_enum, default_value_t)]
    pub target: Target,
    #[arg(long, default_value_t = 1)]
    pub first_seed: u64,
    /// The program to test, instead of a fresh debug build.
    #[arg(long)]
    pub planish: Option<PathBuf>,
    /// Only fills the cache.
    #[arg(long)]
    pub only_prepare: bool,
    /// How many programs to work on at once. The default is one for each core.
    #[arg(short, long)]
    pub jobs: Option<usize>,
}

struct Progress {
    next_seed: u64,
    /// Programs that are done or under way.
    started: u64,
    failed: Vec<u64>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let planish = (!arguments.only_prepare).then(|| crate::planish(arguments.planish.as_deref(), "dev")).transpose()?;
    crate::packages::install_for(arguments.target)?;
    let cache = crate::cache("csmith")?;
    let progress = Mutex::new(Progress { next_seed: arguments.first_seed, started: 0, failed: Vec::new() });
    let lock = || progress.lock().expect("no worker panics");
    let take_seed = || {
        let mut progress = Some(lock()).filter(|progress| progress.started < arguments.count)?;
        (progress.started, progress.next_seed) = (progress.started + 1, progress.next_seed + 1);
        Some(progress.next_seed - 1)
    };
    let work = || -> Result<()> {
        while let Some(seed) = take_seed() {
            let folder = crate::cached(cache.join(seed.to_string()), |folder| prepare(seed, folder))?;
            let Ok(expected) = fs::read_to_string(folder.join("expected")) else {
                lock().started -= 1;
                continue;
            };
            if let Some(Err(error)) =
                planish.as_ref().map(|planish| check(planish, arguments.target, &folder, &expected))
            {
                println!("seed {seed}, in {}: {error}", folder.display());
                lock().failed.push(seed);
            }
        }
        Ok(())
    };
    let jobs = arguments.jobs.unwrap_or(std::thread::available_parallelism()?.get()).max(1);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
    })?;
    let Progress { started, failed, .. } = &*lock();
    if !failed.is_empty() {
        return Err(format!("{} of {started} Csmith programs failed, with the seeds {failed:?}", failed.len()).into());
    }
    println!(
        "{started} Csmith programs {}",
        if planish.is_some() { "agree with clang at -O0 and -O2" } else { "are ready" }
    );
    Ok(())
}

/// Leaves out the expected output of a program that runs for too long.
fn prepare(seed: u64, folder: &Path) -> Result<()> {
    let command = |program| {
        let mut command = Command::new(program);
        command.current_dir(folder);
        command
    };
    measure(command("csmith").args(["--seed", &seed.to_string(), "--output", "program.c"]))?;
    let emit = |level: &str| {
        let output = format!("program{level}.bc");
        measure(command(CLANG).args(CLANG_FLAGS).args(FRONT_END_ONLY).args([level, "program.c", "-o", &output]))
    };
    emit(LEVELS[0])?;
    measure(command(CLANG).args(["program-O0.bc", "-o", "reference"]))?;
    let outcome = measure(limited(&mut Command::new(folder.join("reference")), 1));
    fs::remove_file(folder.join("reference"))?;
    if let Ok(outcome) = outcome {
        emit(LEVELS[1])?;
        fs::write(folder.join("expected"), outcome.stdout)?;
    }
    Ok(())
}

/// What a program prints does not depend on the target, so one reference serves for all.
fn check(planish: &Path, target: Target, folder: &Path, expected: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (object, program) = (scratch.path().join("program.o"), scratch.path().join("program"));
    let foreign = scratch.path().join("program.bc");
    if target != Target::X86_64 {
        let mut clang = target.clang();
        measure(
            clang
                .args(CLANG_FLAGS)
                .args(FRONT_END_ONLY)
                .arg("-O2")
                .arg(folder.join("program.c"))
                .arg("-o")
                .arg(&foreign),
        )?;
    }
    for level in LEVELS {
        let input = if foreign.exists() { foreign.clone() } else { folder.join(format!("program{level}.bc")) };
        let mut compile = Command::new(planish);
        compile.args(["compile", "--verify-each", "-j1", level]).arg(input);
        measure(limited(compile.arg("-o").arg(&object), 60))?;
        measure(target.clang().arg("-fuse-ld=lld").arg(&object).arg("-o").arg(&program))?;
        let printed =
            measure(limited(&mut target.run(&program, &[]), 30)).map_err(|error| format!("at {level}: {error}"))?;
        if printed.stdout != expected {
            return Err(format!("at {level} it printed {:?}, not {expected:?}", printed.stdout).into());
        }
    }
    Ok(())
}
