//! Csmith campaigns. Each program, its bitcode and clang's result are cached, so a rerun pays only for Planish.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use crate::process::{limited, measure};
use crate::{CLANG, FRONT_END_ONLY, Result, Target};

const LEVELS: [&str; 2] = ["-O0", "-O2"];
const MOST_REWRITES: u64 = 1 << 24;
const CLANG_FLAGS: [&str; 2] = ["-I/usr/include/csmith", "-Wno-everything"];

#[derive(clap::Args)]
pub struct Arguments {
    /// How many programs to check. Those that do not end within a second under clang are not counted.
    #[arg(long, default_value_t = 1000)]
    pub count: u64,
    /// One of x86_64, aarch64, riscv64, riscv64b and mrisc32.
    #[arg(long, default_value = "x86_64", value_parser = Machine::parse)]
    pub target: Machine,
    #[arg(long, default_value_t = 1)]
    pub first_seed: u64,
    /// The flags of the optimized build, such as `--flags=-Os` or `--flags="-O2 --export main"`.
    #[arg(long, default_value = "-O2", allow_hyphen_values = true)]
    pub flags: String,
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

#[derive(Clone, Copy)]
pub enum Machine {
    Linux(Target),
    /// Planish links and emulates these programs itself.
    Mrisc32,
}

impl Machine {
    fn parse(name: &str) -> Result<Machine, String> {
        if name == "mrisc32" {
            Ok(Machine::Mrisc32)
        } else {
            clap::ValueEnum::from_str(name, false).map(Machine::Linux)
        }
    }
}

struct Progress {
    next_seed: u64,
    /// Programs that are done or under way.
    started: u64,
    failed: Vec<u64>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let planish = (!arguments.only_prepare).then(|| crate::planish(arguments.planish.as_deref(), "dev")).transpose()?;
    if let Machine::Linux(target) = arguments.target {
        crate::packages::install_for(target)?;
    }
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
            let verdict = planish.as_ref().map(|planish| judge(planish, arguments, &folder, &expected));
            if let Some(Err(error)) = verdict {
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
    match planish {
        Some(_) => println!("{started} Csmith programs agree with clang at -O0 and {}", arguments.flags),
        None => println!("{started} Csmith programs are ready"),
    }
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

/// Checks a program unoptimized and optimized, and traces a fault of the second build to one rewrite.
fn judge(planish: &Path, arguments: &Arguments, folder: &Path, expected: &str) -> Result<()> {
    let check = |builds: &[&str]| match arguments.target {
        Machine::Linux(target) => check(planish, target, folder, builds, expected),
        Machine::Mrisc32 => check_mrisc32(planish, folder, builds, expected),
    };
    let Err(error) = check(&[LEVELS[0], &arguments.flags]) else { return Ok(()) };
    let is_right = |fuel: u64| check(&[&format!("{} --fuel {fuel}", arguments.flags)]).is_ok();
    let (mut right, mut wrong) = (0, MOST_REWRITES);
    if !is_right(right) || is_right(wrong) {
        return Err(error);
    }
    while right + 1 < wrong {
        let middle = right.midpoint(wrong);
        *if is_right(middle) { &mut right } else { &mut wrong } = middle;
    }
    Err(format!("{error}\nIt is right with --fuel {right}, and wrong with --fuel {wrong}").into())
}

/// What a program prints does not depend on the target, so one reference serves for all.
fn check(planish: &Path, target: Target, folder: &Path, builds: &[&str], expected: &str) -> Result<()> {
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
    for &level in builds {
        let input = if foreign.exists() {
            foreign.clone()
        } else {
            folder.join(format!("program{}.bc", LEVELS[usize::from(level != LEVELS[0])]))
        };
        let mut compile = Command::new(planish);
        compile.args(["compile", "--verify-each", "-j1"]).args(level.split_whitespace()).arg(input);
        measure(limited(compile.arg("-o").arg(&object), 60))?;
        measure(target.clang().arg("-fuse-ld=lld").arg(&object).arg("-o").arg(&program))?;
        expect(limited(&mut target.run(&program, &[]), 30), level, expected)?;
    }
    Ok(())
}

/// A `long` has 32 bits there. So constants become `long long`, which they are as good as in the reference.
fn check_mrisc32(planish: &Path, folder: &Path, builds: &[&str], expected: &str) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (source, object) = (scratch.path().join("program.c"), scratch.path().join("program.o"));
    let widened =
        measure(Command::new("sed").args(["-E", r"s/\b([0-9][0-9A-Fx]*U?)L\b/\1LL/g"]).arg(folder.join("program.c")))?;
    // Csmith points at members of packed structures, which this machine cannot read whole.
    let alignment = widened.stdout.contains("#pragma pack").then_some("-fmax-type-align=1");
    fs::write(&source, widened.stdout)?;
    for &level in builds {
        let mut compile = Command::new(planish);
        compile
            .args(["compile", "--target=mrisc32", "--verify-each", "-j1"])
            .args(level.split_whitespace())
            .arg(&source)
            .arg("-o")
            .arg(&object);
        measure(limited(compile.arg("--").args(CLANG_FLAGS).args(alignment), 60))?;
        expect(limited(Command::new(planish).args(["run", "--target=mrisc32"]).arg(&object), 300), level, expected)?;
    }
    Ok(())
}

fn expect(program: &mut Command, level: &str, expected: &str) -> Result<()> {
    let printed = measure(program).map_err(|error| format!("at {level}: {error}"))?.stdout;
    if printed == expected {
        Ok(())
    } else {
        Err(format!("at {level} it printed {printed:?}, not {expected:?}").into())
    }
}
