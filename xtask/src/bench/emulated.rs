//! The same comparison on a target that QEMU emulates, where instructions are counted in place of run time.

use std::path::Path;
use std::process::Command;

use super::program::Program;
use super::{Arguments, Compiler, build_both};
use crate::process::measure;
use crate::{CLANG, Result};

/// What a program prints, and how many instructions it executes, those of its libraries included.
fn count(program: &Program, binary: &Path, counter: &Path) -> Result<(String, f64)> {
    let log = binary.with_extension("count");
    let usage =
        program.run(binary, &["-plugin", &counter.to_string_lossy(), "-d", "plugin", "-D", &log.to_string_lossy()])?;
    Ok((usage.stdout, std::fs::read_to_string(log)?.trim().parse()?))
}

pub fn run(names: &[String], compilers: &[Compiler; 2], arguments: &Arguments) -> Result<()> {
    crate::packages::install_for(arguments.target)?;
    let scratch = tempfile::tempdir()?;
    let (counter, source) = (scratch.path().join("count.so"), crate::root().join("bench/count.c"));
    measure(Command::new(CLANG).args(["-O2", "-shared", "-fPIC", "-o"]).args([&counter, &source]))?;
    println!("{:14} LLVM compile  LLVM instructions |   compiles instructions code size", "");
    for name in names {
        let program = Program::prepare(name, arguments.debug_info, arguments.target)?;
        let (binaries, [llvm, planish]) = build_both(&program, compilers, arguments.builds, scratch.path())?;
        let ((expected, theirs), (printed, ours)) =
            (count(&program, &binaries[0], &counter)?, count(&program, &binaries[1], &counter)?);
        if expected.is_empty() || printed != expected {
            return Err(
                format!("the outputs of {name} differ; both programs are in {}", scratch.keep().display()).into()
            );
        }
        println!(
            "{name:14}{:12.2}s{:17.0}M | {:9.1}x {:12.3} {:9.2}",
            llvm.compile_seconds,
            theirs / 1e6,
            llvm.compile_seconds / planish.compile_seconds,
            ours / theirs,
            planish.code_bytes / llvm.code_bytes
        );
    }
    Ok(())
}
