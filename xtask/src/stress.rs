//! Compiles the modules of `llvm-stress`, which are full of odd vectors and casts, for each target.
//!
//! They cannot be run, so the judges are the verifier after each pass and the checker of register allocations.

use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::process::{limited, measure};

const TARGETS: [&str; 3] = ["x86_64", "aarch64", "riscv64"];
const LEVELS: [&str; 2] = ["-O0", "-O2"];

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, default_value_t = 1000)]
    pub count: u64,
    #[arg(long, default_value_t = 1)]
    pub first_seed: u64,
    /// The program to test, instead of a fresh debug build.
    #[arg(long)]
    pub planish: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (planish, scratch) = (crate::planish(arguments.planish.as_deref(), "dev")?, tempfile::tempdir()?);
    let (module, mut failures) = (scratch.path().join("module.ll"), 0);
    for seed in (arguments.first_seed..).take(arguments.count as usize) {
        let flags = [format!("--seed={seed}"), format!("--size={}", 50 + seed % 8 * 50)];
        measure(Command::new("llvm-stress-22").args(&flags).arg("-o").arg(&module))?;
        let compiled = TARGETS.into_iter().flat_map(|target| LEVELS.map(|level| (target, level))).try_for_each(
            |(target, level)| {
                let mut command = Command::new(&planish);
                command.args(["compile", "--verify-each", "-j1", level, "--target", target]).arg(&module);
                measure(limited(command.arg("-o").arg(module.with_extension("o")), 60)).map(drop)
            },
        );
        if let Err(error) = compiled {
            println!("llvm-stress-22 {}: {error}", flags.join(" "));
            failures += 1;
        }
    }
    if failures != 0 {
        return Err(format!("{failures} of {} modules of llvm-stress failed", arguments.count).into());
    }
    println!("{} modules of llvm-stress compile for {} at -O0 and -O2", arguments.count, TARGETS.join(", "));
    Ok(())
}
