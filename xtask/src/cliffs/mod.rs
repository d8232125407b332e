//! Compiles the shapes that hurt compilers at two sizes, to show that cost grows no faster than the input.

mod shapes;

use std::path::PathBuf;
use std::process::Command;

use self::shapes::{DECLARATIONS, SHAPES};
use crate::Result;
use crate::process::{limited, measure};

/// How much more ten times the input may cost.
const MAX_GROWTH: f64 = 15.0;
/// Shorter times are mostly the cost of starting, and noise.
const SHORTEST_SECONDS: f64 = 0.005;
const ROUNDS: usize = 7;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shapes to measure. The default is all.
    names: Vec<String>,
    /// More flags for the compiler, such as `--flag=-O0` or `--flag=--target=aarch64`.
    #[arg(long = "flag", allow_hyphen_values = true)]
    flags: Vec<String>,
    /// Keep the modules in this folder.
    #[arg(long)]
    keep: Option<PathBuf>,
    /// The program to measure, instead of a fresh release build.
    #[arg(long)]
    planish: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (planish, scratch) = (crate::planish(arguments.planish.as_deref(), "release")?, tempfile::tempdir()?);
    if let Some(name) = arguments.names.iter().find(|name| SHAPES.iter().all(|shape| shape.0 != *name)) {
        return Err(format!("there is no shape called {name}").into());
    }
    let chosen =
        SHAPES.iter().filter(|shape| arguments.names.is_empty() || arguments.names.iter().any(|name| name == shape.0));
    let mut steep = Vec::new();
    println!("{:12}     size  seconds    MiB | ten times the size: time memory", "");
    for &(name, size, write) in chosen {
        let compile = |size: usize| -> Result<Command> {
            let input = arguments.keep.as_deref().unwrap_or(scratch.path()).join(format!("{name}-{size}.ll"));
            std::fs::write(&input, write(size) + DECLARATIONS)?;
            let mut command = Command::new(&planish);
            command.args(["compile", "-j1"]).args(&arguments.flags).arg(input);
            limited(command.arg("-o").arg(scratch.path().join("out")), 20);
            Ok(command)
        };
        match median_round(compile(size / 10)?, compile(size)?) {
            Ok(Growth { seconds, mib, time, memory }) => {
                println!("{name:12}{size:9}{seconds:9.2}{mib:7.0} | {time:23.1}x{memory:6.1}x");
                steep.extend((time.max(memory) > MAX_GROWTH).then_some(name));
            }
            Err(error) => {
                println!("{name:12}FAILED: {error}");
                steep.push(name);
            }
        }
    }
    if steep.is_empty() { Ok(()) } else { Err(format!("these grow too fast: {}", steep.join(", ")).into()) }
}

/// What the larger input costs, and how many times that is of the smaller's cost.
struct Growth {
    seconds: f64,
    mib: f64,
    time: f64,
    memory: f64,
}

/// The smaller input is compiled five times before the larger and five times after it, so that both meet the same
/// noise for as long.
fn one_round(small: &mut Command, large: &mut Command) -> Result<Growth> {
    let mut five_small = || (0..5).map(|_| measure(small)).collect::<Result<Vec<_>>>();
    let (before, large, after) = (five_small()?, measure(large)?, five_small()?);
    let small_seconds = before.iter().chain(&after).map(|usage| usage.seconds).sum::<f64>() / 10.0;
    Ok(Growth {
        seconds: large.seconds,
        mib: large.peak_kib as f64 / 1024.0,
        time: large.seconds / small_seconds.max(SHORTEST_SECONDS),
        memory: large.peak_kib as f64 / before[0].peak_kib as f64,
    })
}

fn median_round(mut small: Command, mut large: Command) -> Result<Growth> {
    let mut rounds = (0..ROUNDS).map(|_| one_round(&mut small, &mut large)).collect::<Result<Vec<_>>>()?;
    rounds.sort_by(|a, b| a.time.total_cmp(&b.time));
    Ok(rounds.swap_remove(ROUNDS / 2))
}
