//! Measures escape analysis and trampolines beside LLVM, on the programs in `bench/features`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::measure;
use crate::{CLANG, FRONT_END_ONLY, Result, collector, root};

const KERNELS: [&str; 4] = ["advance", "clip", "scan", "absorb"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Feature {
    /// Short-lived boxes, tuples and iterators from `gc.alloc`
    Escape,
    /// Direct and indirect calls of exported functions that take and return structs
    Calls,
}

#[derive(clap::Args)]
pub struct Arguments {
    feature: Feature,
    /// How many alternating runs of each program; the fastest counts
    #[arg(long, default_value_t = 7)]
    runs: u32,
    /// Use this `planish` instead of building one
    #[arg(long, value_name = "PATH")]
    planish: Option<PathBuf>,
}

struct Bench {
    planish: PathBuf,
    folder: tempfile::TempDir,
    runs: u32,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let planish = crate::planish(arguments.planish.as_deref(), "quick")?;
    let bench = Bench { planish, folder: tempfile::tempdir()?, runs: arguments.runs };
    match arguments.feature {
        Feature::Escape => bench.escape(),
        Feature::Calls => bench.calls(),
    }
}

impl Bench {
    fn command(&self, program: impl AsRef<Path>, words: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(words.split(' ')).current_dir(&self.folder);
        command
    }

    fn tool(&self, program: impl AsRef<Path>, words: &str) -> Result<String> {
        Ok(measure(&mut self.command(program, words))?.stdout)
    }

    /// Runs the programs `llvm` and `planish`, and gives how many times faster the second is.
    fn race(&self, title: &str, words: &str) -> Result<f64> {
        let mut fastest = [f64::INFINITY; 2];
        for _ in 0..self.runs {
            let run = |name: &str| measure(&mut self.command(self.folder.path().join(name), words));
            let (llvm, planish) = (run("llvm")?, run("planish")?);
            if llvm.stdout.is_empty() || llvm.stdout != planish.stdout {
                return Err(format!("{title} prints {:?}, not {:?}", planish.stdout, llvm.stdout).into());
            }
            fastest = [fastest[0].min(llvm.seconds), fastest[1].min(planish.seconds)];
        }
        let [llvm, planish] = fastest;
        println!("{title:18} LLVM {llvm:.3} s, Planish {planish:.3} s: {:.2} times as fast", llvm / planish);
        Ok(llvm / planish)
    }

    fn escape(&self) -> Result<()> {
        for (name, source) in [("boxes", "bench/features/boxes.c"), ("entry", "xtask/managed/entry.c")] {
            let text = collector::front_end(self.command(CLANG, "-fno-pie"), &root().join(source))?;
            std::fs::write(self.folder.path().join(format!("{name}.ll")), text)?;
            self.tool("opt-22", &format!("-passes=default<O2>,rewrite-statepoints-for-gc {name}.ll -o {name}.bc"))?;
            self.tool("llc-22", &format!("-O2 -filetype=obj {name}.bc -o {name}.llvm.o"))?;
            self.tool(&self.planish, &format!("compile {name}.ll -o {name}.planish.o"))?;
        }
        measure(self.command(CLANG, "-O2 -c").arg(collector::source("collector.c")))?;
        for side in ["llvm", "planish"] {
            self.tool(CLANG, &format!("-no-pie collector.o entry.{side}.o boxes.{side}.o -o {side}"))?;
        }
        self.race("boxes", "400").map(drop)
    }

    fn calls(&self) -> Result<()> {
        measure(self.command(CLANG, "-O2").args(FRONT_END_ONLY).arg(root().join("bench/features/calls.c")))?;
        self.tool(CLANG, "-O2 calls.bc -lm -o llvm")?;
        self.tool(&self.planish, "compile calls.bc -o calls.o")?;
        self.tool(CLANG, "calls.o -lm -o planish")?;
        for (side, kernel) in ["llvm", "planish"].into_iter().flat_map(|side| KERNELS.map(|kernel| (side, kernel))) {
            let listing = self.tool("llvm-objdump-22", &format!("--disassemble-symbols={kernel}_direct {side}"))?;
            if !listing.lines().any(|line| line.contains("call") && line.contains(&format!("<{kernel}"))) {
                return Err(format!("{side} has inlined `{kernel}`, so there is no call to measure").into());
            }
        }
        for how in ["direct", "indirect"] {
            let race = |kernel| self.race(&format!("{kernel}, {how}"), &format!("{kernel} {how}"));
            let product: f64 = KERNELS.into_iter().map(race).product::<Result<_>>()?;
            println!(
                "{how} calls: {:.2} times as fast, by the geometric mean",
                product.powf(1.0 / KERNELS.len() as f64)
            );
        }
        Ok(())
    }
}
