//! Campaigns of random programs. A seed fixes a program and its configuration, so any failure can be run again alone.

mod configuration;
mod csmith;
mod diagnose;
mod outline;
mod programs;
mod random;
mod reduce;
mod trial;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use crate::process::measure;
use crate::{Result, packages};
use configuration::{Configuration, Machine};
use trial::{Check, Failure, Trial};

/// How many of our own programs share one module, since linking and starting QEMU cost more than one of them does.
pub const BATCH: u64 = 20;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Generator {
    /// Programs in LLVM IR, which must print what they print in the reference interpreter.
    #[default]
    Ir,
    /// Programs in C, which must print what clang's build does. Those that run for over a second are left out.
    Csmith,
    /// Modules full of odd vectors and casts, which must compile. They cannot be run.
    LlvmStress,
}

#[derive(Default, clap::Args)]
pub struct Arguments {
    /// What makes the programs.
    #[arg(value_enum, default_value_t)]
    pub generator: Generator,
    /// How many programs to check.
    #[arg(long, default_value_t = 1000)]
    pub count: u64,
    #[arg(long, default_value_t = 0)]
    pub first_seed: u64,
    /// The only machine to build for. By default the seeds are spread over all.
    #[arg(long)]
    pub target: Option<Machine>,
    /// The only flags to build with, such as `--flags="-O2 --export main"`. By default the seeds are spread over
    /// every level and whole-program mode.
    #[arg(long, allow_hyphen_values = true)]
    pub flags: Option<String>,
    /// The program to test, instead of a fresh debug build.
    #[arg(long)]
    pub planish: Option<PathBuf>,
    /// Only reports failures, without reducing and bisecting them.
    #[arg(long)]
    pub no_reduce: bool,
    /// How many modules to work on at once. The default is one for each core.
    #[arg(short, long)]
    pub jobs: Option<usize>,
}

struct Campaign<'a> {
    arguments: &'a Arguments,
    planish: &'a Path,
    progress: Mutex<Progress>,
}

struct Progress {
    next_seed: u64,
    /// Programs that are done or under way.
    started: u64,
    failed: Vec<u64>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    packages::install(&[packages::FOR_FUZZING, packages::FOR_EMULATION].concat())?;
    let planish = &crate::planish(arguments.planish.as_deref(), "dev")?;
    let progress = Mutex::new(Progress { next_seed: arguments.first_seed, started: 0, failed: Vec::new() });
    let campaign = Campaign { arguments, planish, progress };
    let work = || std::iter::from_fn(|| campaign.take_seeds()).try_for_each(|seeds| campaign.examine(seeds).map(drop));
    let jobs = arguments.jobs.unwrap_or(std::thread::available_parallelism()?.get()).max(1);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
    })?;
    let (Progress { started, failed, .. }, name) = (&*campaign.progress(), campaign.name());
    if !failed.is_empty() {
        return Err(format!("{} of {started} {name} programs failed, with the seeds {failed:?}", failed.len()).into());
    }
    println!("{started} {name} programs passed");
    Ok(())
}

impl Campaign<'_> {
    fn progress(&self) -> std::sync::MutexGuard<'_, Progress> {
        self.progress.lock().expect("no worker panics")
    }

    fn name(&self) -> &'static str {
        ["ir", "csmith", "llvm-stress"][self.arguments.generator as usize]
    }

    /// How many successive seeds share a module and a configuration.
    fn batch(&self) -> u64 {
        if self.arguments.generator == Generator::Ir { BATCH } else { 1 }
    }

    fn take_seeds(&self) -> Option<Range<u64>> {
        let mut progress = self.progress();
        let first = progress.next_seed;
        let count = (self.batch() - first % self.batch()).min(self.arguments.count - progress.started);
        (progress.started, progress.next_seed) = (progress.started + count, first + count);
        (count != 0).then_some(first..first + count)
    }

    /// Checks one module, reports what is wrong with it, and says whether anything is.
    fn examine(&self, seeds: Range<u64>) -> Result<bool> {
        let Arguments { generator, target, flags, no_reduce, .. } = self.arguments;
        let configuration =
            &Configuration::numbered(seeds.start / self.batch(), self.planish, *target, flags.as_deref());
        let Some(mut trial) = self.generate(seeds.clone(), configuration)? else {
            self.progress().started -= 1;
            return Ok(false);
        };
        let outcome = match generator {
            Generator::Ir => check_own(&mut trial, configuration),
            Generator::Csmith => trial.check(Check::MachineCode, configuration),
            Generator::LlvmStress => trial.check(Check::Compiles, configuration),
        };
        let Err(failure) = outcome else { return Ok(false) };
        let middle = seeds.start.midpoint(seeds.end);
        if middle != seeds.start && (self.examine(seeds.start..middle)? | self.examine(middle..seeds.end)?) {
            return Ok(true);
        }

        self.progress().failed.push(seeds.start);
        let folder = crate::root().join("target/fuzz");
        std::fs::create_dir_all(&folder)?;
        let (name, count) = (format!("{}-{}", self.name(), seeds.start), seeds.end - seeds.start);
        let saved = folder.join(&name).with_extension(trial.input.extension().unwrap_or_default());
        std::fs::copy(&trial.input, &saved)?;
        println!(
            "--first-seed {} --count {count}, in {}, with {configuration}: {failure}",
            seeds.start,
            saved.display()
        );
        if !no_reduce && (*generator != Generator::Ir || trial.expected.is_some()) {
            println!("{}", diagnose::diagnose(&trial, configuration, failure, &folder.join(name + "-reduced.ll"))?);
        }
        Ok(true)
    }

    fn generate(&self, seeds: Range<u64>, configuration: &Configuration) -> Result<Option<Trial>> {
        let text = match self.arguments.generator {
            Generator::Ir => programs::module(seeds, configuration.machine),
            Generator::Csmith => return csmith::trial(seeds.start, configuration),
            Generator::LlvmStress => {
                let flags = [format!("--seed={}", seeds.start), format!("--size={}", 50 + seeds.start % 9 * 50)];
                measure(Command::new("llvm-stress-22").args(flags))?.stdout
            }
        };
        Trial::of_text(&text).map(Some)
    }
}

/// Our own programs take their right result from the interpreter, and are short enough to run there twice.
fn check_own(trial: &mut Trial, configuration: &Configuration) -> Result<(), Failure> {
    let rejected = |error| Failure { check: Check::Compiles, message: format!("the interpreter rejects it: {error}") };
    trial.expected = Some(configuration.interpret(&trial.input, 60.0).map_err(rejected)?.stdout);
    trial.check(Check::MachineCode, configuration)?;
    if configuration.flags == "-O0" { Ok(()) } else { trial.check(Check::OptimizedIr, configuration) }
}
