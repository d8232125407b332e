//! Campaigns of random programs. A seed fixes a program and its configuration, so any failure can be run again alone.

mod collection;
mod configuration;
mod csmith;
mod debug_info;
mod diagnose;
mod form;
mod outline;
mod programs;

mod reduce;
mod trial;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use clap::ValueEnum;
use planish_random::{Random, managed};

use crate::process::measure;
use crate::{Result, packages};
use collection::Collectors;
use configuration::{Configuration, Machine};
use form::Form;
use trial::{Check, Failure, Trial};

/// How many of our own programs share one module, since linking and starting QEMU cost more than one of them does.
pub const BATCH: u64 = 20;
/// One in this many modules is managed. It shares no factor with the counts of machines and flags.
const MANAGED_PERIOD: u64 = 5;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Generator {
    /// Both `ir` and `managed` programs.
    #[default]
    Mixed,
    /// Programs in LLVM IR, which must print what they print in the reference interpreter.
    Ir,
    /// The same for programs with collected references, with a collection at every safepoint. Not for MRISC32.
    Managed,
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
    /// How many programs to check. For `csmith` and `llvm-stress`, the default is 1000.
    #[arg(long, default_value_t = 20_000)]
    #[arg(default_value_ifs([("generator", "csmith", "1000"), ("generator", "llvm-stress", "1000")]))]
    pub count: u64,
    #[arg(long, default_value_t = 0)]
    pub first_seed: u64,
    /// The only machine to build for. By default the seeds are spread over all.
    #[arg(long)]
    pub target: Option<Machine>,
    /// The only flags to build with, such as `--flags="-O2 --export main"`. By default the seeds are spread over
    /// every level, whole-program mode and the collector modes.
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
    collectors: Collectors,
    progress: Mutex<Progress>,
}

struct Progress {
    next_seed: u64,
    /// Programs that are done or under way.
    started: u64,
    failed: Vec<u64>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if (arguments.generator, arguments.target) == (Generator::Managed, Some(Machine::Mrisc32)) {
        return Err("there is no collector for MRISC32".into());
    }
    packages::install(&[packages::FOR_FUZZING, packages::FOR_EMULATION].concat())?;
    let planish = &crate::planish(arguments.planish.as_deref(), "dev")?;
    let progress = Mutex::new(Progress { next_seed: arguments.first_seed, started: 0, failed: Vec::new() });
    let is_managed = matches!(arguments.generator, Generator::Mixed | Generator::Managed);
    let machines = arguments.target.as_ref().map_or(Machine::value_variants(), std::slice::from_ref);
    let collectors = Collectors::build(machines.iter().filter_map(|machine| machine.linux()).filter(|_| is_managed))?;
    let campaign = Campaign { arguments, planish, collectors, progress };
    let work = || std::iter::from_fn(|| campaign.take_seeds()).try_for_each(|seeds| campaign.examine(seeds).map(drop));
    let jobs = arguments.jobs.unwrap_or(std::thread::available_parallelism()?.get()).max(1);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
    })?;
    let (Progress { started, failed, .. }, name) = (&*campaign.progress(), arguments.generator.name());
    if !failed.is_empty() {
        return Err(format!("{} of {started} {name} programs failed, with the seeds {failed:?}", failed.len()).into());
    }
    println!("{started} {name} programs passed");
    Ok(())
}

impl Generator {
    fn name(self) -> &'static str {
        ["mixed", "ir", "managed", "csmith", "llvm-stress"][self as usize]
    }

    /// Whether its programs take their right result from the interpreter.
    fn is_own(self) -> bool {
        !matches!(self, Generator::Csmith | Generator::LlvmStress)
    }

    /// How many successive seeds share a module and a configuration.
    fn batch(self) -> u64 {
        if self.is_own() { BATCH } else { 1 }
    }
}

impl Campaign<'_> {
    fn progress(&self) -> std::sync::MutexGuard<'_, Progress> {
        self.progress.lock().expect("no worker panics")
    }

    fn take_seeds(&self) -> Option<Range<u64>> {
        let mut progress = self.progress();
        let (first, batch) = (progress.next_seed, self.arguments.generator.batch());
        let count = (batch - first % batch).min(self.arguments.count - progress.started);
        (progress.started, progress.next_seed) = (progress.started + count, first + count);
        (count != 0).then_some(first..first + count)
    }

    /// What makes the program of a seed, and what it is built with.
    fn plan(&self, seed: u64) -> (Generator, Configuration<'_>) {
        let Arguments { generator, target, ref flags, .. } = *self.arguments;
        let number = seed / generator.batch();
        let mut configuration = Configuration::numbered(number, self.planish, target, flags.as_deref());
        let (random, is_linux) = (Random::new(!number), configuration.machine.linux().is_some());
        let generator = match generator {
            Generator::Mixed if is_linux && number.is_multiple_of(MANAGED_PERIOD) => Generator::Managed,
            Generator::Mixed => Generator::Ir,
            named => named,
        };
        if generator.is_own() {
            configuration.form = Form::choose(&random, configuration.flags.contains("--export"), is_linux);
        }
        if generator == Generator::Managed && is_linux {
            configuration.add_collector(&random, &self.collectors);
        }
        (generator, configuration)
    }

    /// Checks one module, reports what is wrong with it, and says whether anything is.
    fn examine(&self, seeds: Range<u64>) -> Result<bool> {
        let ((generator, configuration), count) = (self.plan(seeds.start), seeds.end - seeds.start);
        let Some(mut trial) = generate(generator, seeds.clone(), &configuration)? else {
            self.progress().started -= count;
            return Ok(false);
        };
        let outcome = match generator {
            Generator::Csmith => trial.check(Check::MachineCode, &configuration),
            Generator::LlvmStress => trial.check(Check::Compiles, &configuration),
            _ => check_own(&mut trial, &configuration),
        };
        let Err(failure) = outcome else { return Ok(false) };
        let middle = seeds.start.midpoint(seeds.end);
        if middle != seeds.start && (self.examine(seeds.start..middle)? | self.examine(middle..seeds.end)?) {
            return Ok(true);
        }

        self.progress().failed.push(seeds.start);
        let (folder, name, first) = (crate::root().join("target/fuzz"), generator.name(), seeds.start);
        std::fs::create_dir_all(&folder)?;
        let saved = folder.join(format!("{name}-{first}")).with_extension(trial.input.extension().unwrap_or_default());
        std::fs::copy(&trial.input, &saved)?;
        println!(
            "{name} --first-seed {first} --count {count}, in {}, with {configuration}: {failure}",
            saved.display()
        );
        // A part that LLVM does not assemble has just been reported.
        _ = configuration.form.write(&saved);
        if !self.arguments.no_reduce && (!generator.is_own() || trial.expected.is_some()) {
            let reduced = folder.join(format!("{name}-{first}-reduced.ll"));
            println!("{}", diagnose::diagnose(&trial, &configuration, failure, &reduced)?);
        }
        Ok(true)
    }
}

/// Gives nothing for seeds that are left out.
fn generate(generator: Generator, seeds: Range<u64>, configuration: &Configuration) -> Result<Option<Trial>> {
    let text = match (generator, configuration.collection) {
        (_, Some(collection)) => managed::module(seeds, collection.limits),
        (Generator::Managed, None) => return Ok(None),
        (Generator::Mixed | Generator::Ir, _) => programs::module(seeds, configuration.machine),
        (Generator::Csmith, _) => return csmith::trial(seeds.start, configuration),
        (Generator::LlvmStress, _) => {
            let flags = [format!("--seed={}", seeds.start), format!("--size={}", 50 + seeds.start % 9 * 50)];
            measure(Command::new("llvm-stress-22").args(flags))?.stdout
        }
    };
    Trial::of_text(&text).map(Some)
}

/// Our own programs take their right result from the interpreter, and are short enough to run there twice.
fn check_own(trial: &mut Trial, configuration: &Configuration) -> Result<(), Failure> {
    let rejected = |error| Failure { check: Check::Compiles, message: format!("the interpreter rejects it: {error}") };
    trial.expected = Some(configuration.interpret(&[&trial.input], 60.0).map_err(rejected)?.stdout);
    trial.check(Check::MachineCode, configuration)?;
    if configuration.flags.starts_with("-O0") { Ok(()) } else { trial.check(Check::OptimizedIr, configuration) }
}
