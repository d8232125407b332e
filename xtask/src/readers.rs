//! Fuzzes the readers with libFuzzer, from the project's own test cases.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{CLANG, Result, cargo, process, root};

#[derive(clap::Args)]
pub struct Arguments {
    reader: Reader,
    /// How long to go on
    #[arg(long, default_value_t = 1800)]
    seconds: u32,
    /// The compiler that writes the first stack maps [default: build it]
    #[arg(long)]
    planish: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Reader {
    Text,
    Bitcode,
    /// Of compact stack maps
    Maps,
}

/// Larger seeds are slow, and are mostly mutated where it tells nothing.
const MAX_BYTES: u64 = 6000;

/// What libFuzzer needs to see which edges an input takes. Stable Rust has no sanitizer, and the readers need none.
const COVERAGE: &str = "--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table";

pub fn run(Arguments { reader, seconds, planish }: &Arguments) -> Result<()> {
    let name = format!("{reader:?}").to_lowercase();
    let corpus = crate::cached(crate::cache("readers")?.join(&name), |folder| match reader {
        Reader::Maps => seed_maps(&crate::planish(planish.as_deref(), "quick")?, folder),
        _ => seed_modules(*reader, folder),
    })?;
    let findings = root().join("fuzz/artifacts").join(name);
    _ = fs::remove_dir_all(&findings);
    fs::create_dir_all(&findings)?;

    let mut fuzz = cargo();
    fuzz.args(["run", "--release", "--manifest-path=fuzz/Cargo.toml", "--target=host-tuple", "--bin"]);
    fuzz.args([if *reader == Reader::Maps { "maps" } else { "module" }, "--"]).arg(corpus);
    fuzz.args(["-fork=1", "-ignore_crashes=1", "-ignore_timeouts=1", "-ignore_ooms=1", "-timeout=30"]);
    fuzz.args([format!("-max_total_time={seconds}"), format!("-max_len={MAX_BYTES}")]);
    fuzz.arg(format!("-artifact_prefix={}/", findings.display()));
    let outcome = process::show(fuzz.env("RUSTFLAGS", COVERAGE).env("PLANISH_FINDINGS", &findings));
    match findings.read_dir()?.next() {
        Some(_) => Err(format!("inputs that fail are in {}", findings.display()).into()),
        None => outcome,
    }
}

fn cases(pattern: &str) -> Result<impl Iterator<Item = PathBuf>> {
    Ok(crate::matching(root(), &format!("crates/*/tests/**/{pattern}"))?.into_iter())
}

/// Whether it worked. Some cases are meant to be refused, and some are for other targets.
fn attempt(command: &mut Command) -> bool {
    process::measure(command).is_ok()
}

/// Each case whole if it is small, or else each of its functions. C and C++ come in several styles.
fn seed_modules(reader: Reader, folder: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let module = scratch.path().join("module.bc");
    let form = if reader == Reader::Text { &["-S"][..] } else { &[] };
    let mut count = 0;
    let mut add = |tool: &str, flags: &[&str]| -> Result<bool> {
        count += 1;
        let seed = folder.join(count.to_string());
        let made = attempt(Command::new(tool).args(flags).args(form).arg(&module).arg("-o").arg(&seed));
        let is_large = made && seed.metadata()?.len() > MAX_BYTES;
        if is_large {
            fs::remove_file(seed)?;
        }
        Ok(!is_large)
    };
    let styles = [
        &["-O1"][..],
        &["-O2", "-g", "-Xclang", "-disable-llvm-passes"],
        &["-O2", "--target=aarch64-linux-gnu"],
        &["-Os", "--target=riscv64-linux-gnu"],
    ];
    let sources = cases("*.c")?.chain(cases("*.cpp")?).flat_map(|case| {
        styles.map(|style| {
            let mut clang = Command::new(CLANG);
            clang.args(style).args(["-emit-llvm", "-c", "-w"]).arg(&case);
            clang
        })
    });
    let modules = cases("*.ll")?.map(|case| {
        let mut assembler = Command::new("llvm-as-22");
        assembler.arg(case);
        assembler
    });
    for mut command in modules.chain(sources) {
        if attempt(command.arg("-o").arg(&module)) && !add("opt-22", &[])? {
            let symbols = process::measure(Command::new("llvm-nm-22").arg("--defined-only").arg(&module))?.stdout;
            for name in symbols.lines().filter_map(|line| line.rsplit(' ').next()).take(8) {
                add("llvm-extract-22", &["--func", name])?;
            }
        }
    }
    Ok(())
}

fn seed_maps(planish: &Path, folder: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let object = scratch.path().join("case.o");
    for (number, case) in cases("*.ll")?.enumerate() {
        if attempt(Command::new(planish).args(["compile", "--stack-maps=compact", "-o"]).arg(&object).arg(case)) {
            let section = format!("--dump-section=.note.planish.stackmaps={}/{number}", folder.display());
            attempt(Command::new("llvm-objcopy-22").arg(section).arg(&object));
        }
    }
    Ok(())
}
