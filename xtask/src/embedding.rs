//! Tries the packages as a new user would, and measures what the library costs its host.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::{Result, cargo, process, root};

#[derive(clap::Args)]
pub struct Arguments {
    /// What to do
    subject: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// Time small functions beside Cranelift and LLVM, and watch memory over 100,000 modules
    Jit,
    /// Build a crate that depends on one target from cold, and weigh it
    Cost,
    /// Install from git and from the packaged crates, and use each without LLVM
    Packages,
}

const HOST: &str = r#"fn main() {
    let bytes = std::fs::read(std::env::args().nth(1).unwrap()).unwrap();
    let (input, options) = (planish::Input { name: "input", bytes: &bytes }, planish::Options::default());
    println!("{}", planish::compile(input, planish::Emit::Object, &options).unwrap().len());
    println!("{:?}", unsafe { planish::Jit::new().add_ir(input, &options) }.unwrap());
}"#;

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::copy(root().join("examples/mandelbrot.ll"), folder.path().join("program.ll"))?;
    match arguments.subject {
        Subject::Jit => {
            crate::packages::install(&["libllvm22"])?;
            process::show(cargo().args(["run", "--release", "--manifest-path", "bench/jit/Cargo.toml"]))
        }
        Subject::Cost => cost(folder.path()),
        Subject::Packages => packages(folder.path()),
    }
}

fn cost(folder: &Path) -> Result<()> {
    let dependency = format!(
        "planish = {{ path = {:?}, default-features = false, features = ['x64'] }}",
        root().join("crates/planish")
    );
    fs::create_dir(folder.join("src"))?;
    let build = |dependency: &str, source: &str| {
        let manifest = format!(
            "package = {{ name = 'host', edition = '2024' }}\nprofile.release.strip = true\n[dependencies]\n{dependency}"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join("src/main.rs"), source)?;
        process::measure(cargo().current_dir(folder).arg("fetch"))?;
        let start = Instant::now();
        let usage =
            process::measure(cargo().current_dir(folder).args(["build", "--release", "-j2", "--target-dir=target"]))?;
        Result::<_>::Ok((
            start.elapsed().as_secs_f64(),
            usage.seconds,
            folder.join("target/release/host").metadata()?.len(),
        ))
    };
    let ((.., empty), (wall, cpu, full)) = (build("", "fn main() {}")?, build(&dependency, HOST)?);
    process::measure(Command::new(folder.join("target/release/host")).arg(folder.join("program.ll")))?;
    println!("a cold release build with two jobs takes {wall:.0} s, and {cpu:.0} s of CPU time");
    println!("the library adds {:.1} MB to a stripped program", (full - empty) as f64 / 1e6);
    Ok(())
}

fn packages(folder: &Path) -> Result<()> {
    let install = |name: &str| {
        let mut command = cargo();
        command.current_dir(folder).args(["install", "--debug", "--target-dir=target", "--root", name]);
        command
    };
    process::show(install("git").args(["--locked", "--git", &format!("file://{}", root().display()), "planish-cli"]))?;
    try_out(folder, "git")?;

    let all = [
        "package",
        "--no-verify",
        "--allow-dirty",
        "--workspace",
        "--exclude=xtask",
        "--exclude=planish-lisp",
        "--exclude=planish-random",
    ];
    process::show(cargo().args(all).arg("--target-dir").arg(folder.join("target")))?;
    let mut from_crates = install("crates");
    for archive in crate::matching(folder, "target/package/*.crate")? {
        process::show(Command::new("tar").arg("-xf").arg(&archive).current_dir(folder))?;
        let stem = archive.file_stem().unwrap_or_default().to_string_lossy();
        match stem.rsplit_once('-').map_or("", |(name, _)| name) {
            "planish-cli" => from_crates.args(["--path", &stem]),
            "planish-c" => continue,
            // This stands in for a registry that has the other crates.
            name => from_crates.arg(format!("--config=patch.crates-io.{name}.path={:?}", folder.join(&*stem))),
        };
    }
    process::show(&mut from_crates)?;
    try_out(folder, "crates")
}

/// With no other program on the path, it can get no help from LLVM.
fn try_out(folder: &Path, name: &str) -> Result<()> {
    let programs = folder.join(name).join("bin");
    let planish = |words: [&str; 2]| {
        process::measure(
            Command::new(programs.join("planish")).args(words).env_clear().env("PATH", &programs).current_dir(folder),
        )
    };
    planish(["compile", "program.ll"])?;
    process::measure(Command::new("cc").arg("program.o").current_dir(folder))?;
    let (in_memory, linked) =
        (planish(["run", "program.ll"])?, process::measure(&mut Command::new(folder.join("a.out")))?);
    if in_memory.stdout.is_empty() || in_memory.stdout != linked.stdout {
        return Err(format!("the install from {name} gets the program wrong").into());
    }
    println!("the install from {name} compiles and runs a module");
    Ok(())
}
