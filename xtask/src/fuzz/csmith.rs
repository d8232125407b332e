//! Csmith's programs. Each one, its bitcode and clang's result are cached, so a rerun pays only for Planish.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::configuration::{Configuration, Machine};
use super::trial::Trial;
use crate::process::{limited, measure};
use crate::{CLANG, FRONT_END_ONLY, Result};

const CLANG_FLAGS: [&str; 2] = ["-I/usr/include/csmith", "-Wno-everything"];

/// Gives nothing for a program that runs for too long. What one prints does not depend on the machine.
pub fn trial(seed: u64, configuration: &Configuration) -> Result<Option<Trial>> {
    let folder = crate::cached(crate::cache("csmith")?.join(seed.to_string()), |folder| prepare(seed, folder))?;
    let Ok(expected) = fs::read_to_string(folder.join("expected")) else { return Ok(None) };
    let (source, machine) = (folder.join("program.c"), configuration.machine);
    let level = if configuration.flags.contains("-O0") { "-O0" } else { "-O2" };
    let mut trial = Trial::new(if machine == Machine::Mrisc32 { "program.c" } else { "program.bc" })?;
    (trial.expected, trial.seconds) = (Some(expected), 10);
    match machine {
        Machine::X86_64 => _ = fs::copy(folder.join(format!("program{level}.bc")), &trial.input)?,
        Machine::Mrisc32 => {
            // A `long` has 32 bits there. So constants become `long long`, which they are as good as in the reference.
            let widened = measure(Command::new("sed").args(["-E", r"s/\b([0-9][0-9A-Fx]*U?)L\b/\1LL/g"]).arg(source))?;
            // Csmith points at members of packed structures, which this machine cannot read whole.
            let alignment = widened.stdout.contains("#pragma pack").then_some("-fmax-type-align=1");
            trial.front_end_flags.extend(CLANG_FLAGS.into_iter().chain(alignment));
            fs::write(&trial.input, widened.stdout)?;
        }
        _ => emit(machine.clang(), level, &source, &trial.input)?,
    }
    Ok(Some(trial))
}

fn emit(mut clang: Command, level: &str, source: &Path, bitcode: &Path) -> Result<()> {
    measure(clang.args(CLANG_FLAGS).args(FRONT_END_ONLY).arg(level).arg(source).arg("-o").arg(bitcode)).map(drop)
}

/// Leaves out the expected output of a program that runs for over a second.
fn prepare(seed: u64, folder: &Path) -> Result<()> {
    let [source, plain, reference] = ["program.c", "program-O0.bc", "reference"].map(|name| folder.join(name));
    measure(Command::new("csmith").current_dir(folder).args(["--seed", &seed.to_string(), "--output", "program.c"]))?;
    emit(Command::new(CLANG), "-O0", &source, &plain)?;
    measure(Command::new(CLANG).arg(plain).arg("-o").arg(&reference))?;
    let outcome = measure(limited(&mut Command::new(&reference), 1));
    fs::remove_file(reference)?;
    if let Ok(outcome) = outcome {
        emit(Command::new(CLANG), "-O2", &source, &folder.join("program-O2.bc"))?;
        fs::write(folder.join("expected"), outcome.stdout)?;
    }
    Ok(())
}
