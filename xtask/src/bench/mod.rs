//! Planish beside LLVM on the programs in `bench/programs`.
//!
//! Both get the same unoptimized bitcode and one thread. Times are CPU times, and LLVM is not charged for starting up.

mod emulated;
mod program;
mod sources;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::measure;
use crate::{CLANG, Result, Target};
use program::Program;

#[derive(clap::Args)]
pub struct Arguments {
    /// The programs to measure. The default is all.
    names: Vec<String>,
    /// Alternating runs of each binary; the fastest counts.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Alternating builds by each compiler; the fastest counts.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    builds: u32,
    /// With another target than this machine, executed instructions are counted in place of run time.
    #[arg(long, value_enum, default_value_t)]
    target: Target,
    /// Has the front ends emit debug information.
    #[arg(long)]
    debug_info: bool,
    /// The program to measure, instead of a fresh release build.
    #[arg(long)]
    planish: Option<PathBuf>,
}

struct Compiler {
    program: PathBuf,
    flags: Vec<&'static str>,
    /// What each run of it is not charged for.
    start_up_seconds: f64,
}

/// One compiler's results on one program.
#[derive(Clone, Copy)]
struct Figures {
    compile_seconds: f64,
    run_seconds: f64,
    code_bytes: f64,
    peak_kib: f64,
}

impl Figures {
    const UNMEASURED: Figures =
        Figures { compile_seconds: f64::MAX, run_seconds: f64::MAX, code_bytes: 0.0, peak_kib: 0.0 };
}

impl Compiler {
    fn command(&self, input: &Path, output: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.flags).arg(input).arg("-o").arg(output);
        command
    }

    fn llvm(scratch: &Path, target: Target) -> Result<Compiler> {
        let mut llvm = Compiler {
            program: CLANG.into(),
            flags: [&["-O2", "-fPIE", "-w", "-c"], target.flags()].concat(),
            start_up_seconds: f64::MAX,
        };
        let empty = scratch.join("empty.ll");
        std::fs::write(&empty, "")?;
        for _ in 0..5 {
            let seconds = measure(&mut llvm.command(&empty, &empty.with_extension("o")))?.seconds;
            llvm.start_up_seconds = llvm.start_up_seconds.min(seconds);
        }
        Ok(llvm)
    }

    fn build(&self, program: &Program, binary: &Path, figures: &mut Figures) -> Result<()> {
        let (mut objects, mut seconds) = (Vec::new(), 0.0);
        for (index, module) in program.modules()?.iter().enumerate() {
            objects.push(binary.with_extension(format!("{index}.o")));
            let usage = measure(&mut self.command(module, &objects[index]))?;
            seconds += (usage.seconds - self.start_up_seconds).max(1e-4);
            figures.peak_kib = figures.peak_kib.max(usage.peak_kib as f64);
        }
        figures.compile_seconds = figures.compile_seconds.min(seconds);
        // Merging leaves one copy of each comdat, as in the linked program.
        let merged = binary.with_extension("merged");
        measure(Command::new("ld.lld-22").arg("-r").args(&objects).arg("-o").arg(&merged))?;
        figures.code_bytes = crate::section_bytes(&[merged], ".text")? as f64;
        program.link(&objects, binary)
    }
}

/// The binaries and the figures of LLVM, then of Planish.
fn build_both(
    program: &Program,
    compilers: &[Compiler; 2],
    builds: u32,
    folder: &Path,
) -> Result<([PathBuf; 2], [Figures; 2])> {
    let (binaries, mut figures) = (["llvm", "planish"].map(|name| folder.join(name)), [Figures::UNMEASURED; 2]);
    for side in (0..builds).flat_map(|_| 0..2) {
        compilers[side].build(program, &binaries[side], &mut figures[side])?;
    }
    Ok((binaries, figures))
}

/// The figures of LLVM, then of Planish.
fn compare(program: &Program, compilers: &[Compiler; 2], arguments: &Arguments) -> Result<[Figures; 2]> {
    let scratch = tempfile::tempdir()?;
    let (binaries, mut figures) = build_both(program, compilers, arguments.builds, scratch.path())?;
    for _ in 0..arguments.runs {
        let runs = [program.run(&binaries[0], &[])?, program.run(&binaries[1], &[])?];
        if runs[0].stdout.is_empty() || runs[0].stdout != runs[1].stdout {
            return Err(format!("the outputs differ; both programs are in {}", scratch.keep().display()).into());
        }
        for (figures, run) in figures.iter_mut().zip(runs) {
            figures.run_seconds = figures.run_seconds.min(run.seconds);
        }
    }
    Ok(figures)
}

fn columns([speedup, run_time, code_size, memory]: [f64; 4]) -> String {
    format!("{speedup:9.1}x {run_time:8.3} {code_size:9.2} {memory:7.2}")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let names = if arguments.names.is_empty() { Program::names()? } else { arguments.names.clone() };
    let planish = crate::planish(arguments.planish.as_deref(), "release")?;
    let planish = Compiler { program: planish, flags: vec!["compile", "-O2", "-j1"], start_up_seconds: 0.0 };
    let compilers = [Compiler::llvm(tempfile::tempdir()?.path(), arguments.target)?, planish];
    if arguments.target != Target::X86_64 {
        return emulated::run(&names, &compilers, arguments);
    }
    println!("{:14} LLVM compile  LLVM run |   compiles run time code size  memory", "");
    let mut rows = Vec::new();
    for name in &names {
        match Program::prepare(name, arguments.debug_info, arguments.target)
            .and_then(|program| compare(&program, &compilers, arguments))
        {
            Ok([llvm, ours]) => {
                let ratios = [
                    llvm.compile_seconds / ours.compile_seconds,
                    ours.run_seconds / llvm.run_seconds,
                    ours.code_bytes / llvm.code_bytes,
                    ours.peak_kib / llvm.peak_kib,
                ];
                println!("{name:14}{:12.2}s{:9.2}s | {}", llvm.compile_seconds, llvm.run_seconds, columns(ratios));
                rows.push(ratios);
            }
            Err(error) => println!("{name:14}FAILED: {error}"),
        }
    }
    let mean = |column: usize| (rows.iter().map(|row| row[column].ln()).sum::<f64>() / rows.len() as f64).exp();
    let title = format!("geometric mean, {} of {} correct", rows.len(), names.len());
    println!("{title:37} | {}", columns(std::array::from_fn(mean)));
    if rows.len() == names.len() { Ok(()) } else { Err("a program failed".into()) }
}
