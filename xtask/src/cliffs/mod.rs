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
        // The smaller input is compiled ten times, so that both sizes are exposed to noise for as long.
        let cost = |size: usize, runs: u32| -> Result<[f64; 2]> {
            let input = arguments.keep.as_deref().unwrap_or(scratch.path()).join(format!("{name}-{size}.ll"));
            std::fs::write(&input, write(size) + DECLARATIONS)?;
            let mut command = Command::new(&planish);
            command
                .args(["compile", "-j1"])
                .args(&arguments.flags)
                .arg(input)
                .arg("-o")
                .arg(scratch.path().join("out"));
            let peak_kib = measure(limited(&mut command, 20))?.peak_kib;
            let mut mean =
                || (0..runs).map(|_| Ok(measure(&mut command)?.seconds / f64::from(runs))).sum::<Result<f64>>();
            Ok([mean()?.min(mean()?).max(SHORTEST_SECONDS), peak_kib as f64 / 1024.0])
        };
        match cost(size / 10, 10).and_then(|small| Ok((small, cost(size, 1)?))) {
            Ok((small, [seconds, mib])) => {
                let (time, memory) = (seconds / small[0], mib / small[1]);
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
