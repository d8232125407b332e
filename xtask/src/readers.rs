//! Fuzzes the readers with `cargo fuzz`, from the project's own test cases.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Result, cargo, process, root};

#[derive(clap::Args)]
pub struct Arguments {
    reader: Reader,
    /// How long to go on
    #[arg(long, default_value_t = 1800)]
    seconds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Reader {
    Text,
    Bitcode,
    /// Of compact stack maps
    Maps,
}

/// Larger seeds are slow, and are mostly mutated where it tells nothing.
const MAX_BYTES: u64 = 8000;

pub fn run(&Arguments { reader, seconds }: &Arguments) -> Result<()> {
    let tools = crate::cached(crate::cache("readers")?.join("tools"), |folder| {
        process::show(cargo().args(["install", "--locked", "--debug", "cargo-fuzz", "--root"]).arg(folder))
    })?;
    let corpus = crate::cached(crate::cache("readers")?.join(format!("{reader:?}")), |folder| seed(reader, folder))?;
    let mut fuzz = Command::new(tools.join("bin/cargo-fuzz"));
    fuzz.current_dir(root()).args(["run", "--sanitizer=none", "--codegen-units=16"]);
    fuzz.arg(if reader == Reader::Maps { "maps" } else { "module" }).arg(corpus).args(["--", "-timeout=20"]);
    process::show(fuzz.args([format!("-max_total_time={seconds}"), format!("-max_len={MAX_BYTES}")]))
}

fn seed(reader: Reader, folder: &Path) -> Result<()> {
    let planish = (reader == Reader::Maps).then(|| crate::planish(None, "quick")).transpose()?;
    let cases = glob::glob(&format!("{}/crates/planish-cli/tests/cases/**/*.ll", root().display()))?;
    for (number, case) in cases.flatten().enumerate() {
        let (seed, object) = (folder.join(number.to_string()), folder.join("object"));
        // A case that is meant to be refused gives no bitcode, and one without safepoints no map.
        match &planish {
            _ if case.metadata()?.len() > MAX_BYTES => {}
            None if reader == Reader::Text => _ = fs::copy(case, seed)?,
            None => _ = process::measure(Command::new("llvm-as-22").arg(case).arg("-o").arg(seed)),
            Some(planish) => {
                let mut compile = Command::new(planish);
                if process::measure(compile.args(["compile", "--stack-maps=compact", "-o"]).arg(&object).arg(case))
                    .is_ok()
                {
                    let section = format!("--dump-section=.note.planish.stackmaps={}", seed.display());
                    _ = process::measure(Command::new("llvm-objcopy-22").arg(section).arg(&object));
                    fs::remove_file(object)?;
                }
            }
        }
    }
    Ok(())
}
