//! Runs the managed programs in `xtask/managed` under real collectors, and measures their maps.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, Target, cargo, process, root};

/// Each program, with a size that is quick even when the collector runs all the time.
const PROGRAMS: [(&str, &str); 6] =
    [("trees", "5"), ("avl", "600"), ("interp", "4"), ("msort", "100"), ("arrays", "12"), ("hashmap", "1500")];
const MODES: [&str; 5] = [
    "-O0",
    "-O2",
    "-O2 --gc-roots registers",
    "-O2 --gc-roots registers --gc-polls",
    "-O2 --gc-polls --gc-frame-base fp",
];
const SEEDS_PER_REPORT: u64 = 500;

#[derive(clap::Args, Default)]
pub struct Arguments {
    #[arg(long, value_enum, default_value_t)]
    pub target: Target,
    /// Try only two of the modes
    #[arg(long)]
    pub brief: bool,
    /// Also run the programs under MMTk, which takes a few minutes to build
    #[arg(long)]
    pub mmtk: bool,
    /// Also check this many random managed programs against the interpreter
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    pub random: u64,
    /// Use this `planish` instead of building one
    #[arg(long, value_name = "PATH")]
    pub planish: Option<PathBuf>,
}

struct Kit {
    target: Target,
    modes: &'static [&'static str],
    planish: PathBuf,
    folder: tempfile::TempDir,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    crate::packages::install_for(arguments.target)?;
    let kit = Kit {
        target: arguments.target,
        modes: if arguments.brief { &MODES[1..3] } else { &MODES },
        planish: crate::planish(arguments.planish.as_deref(), "dev")?,
        folder: tempfile::tempdir()?,
    };
    let expected = kit.own_collector()?;
    if arguments.mmtk {
        kit.mmtk(&expected)?;
    }
    for first in (0..arguments.random).step_by(SEEDS_PER_REPORT as usize) {
        let seeds = format!("{first}..{}", arguments.random.min(first + SEEDS_PER_REPORT));
        process::measure(
            cargo().args(["test", "-p", "planish", "--test", "managed", "agree"]).env("PLANISH_SEEDS", &seeds),
        )?;
        println!("random managed programs {seeds}: all agree");
    }
    Ok(())
}

fn source(name: &str) -> PathBuf {
    root().join("xtask/managed").join(name)
}

/// The size of a section in some objects, all together.
fn section_bytes(objects: &[PathBuf], name: &str) -> Result<u64> {
    let listing = process::measure(Command::new("llvm-size-22").arg("-A").args(objects))?.stdout;
    Ok(listing.lines().filter_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok()).sum())
}

impl Kit {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes naive IR of each program and of their shared entry: clang's, with every function marked as collected.
    fn front_end(&self, flags: &[&str]) -> Result<()> {
        for name in PROGRAMS.map(|(name, _)| name).into_iter().chain(["entry"]) {
            let mut clang = self.target.clang();
            clang.args([
                "-O2",
                "-fno-builtin",
                "-fwrapv-pointer",
                "-Xclang",
                "-disable-llvm-passes",
                "-S",
                "-emit-llvm",
                "-o",
                "-",
            ]);
            let text = process::measure(clang.args(flags).arg(source(&format!("{name}.c"))))?.stdout;
            let mark = |line: &str| match line.strip_suffix(" {").filter(|_| line.starts_with("define")) {
                Some(head) => format!("{head} gc \"statepoint-example\" {{\n"),
                None if line.starts_with("declare") && line.contains("@mmtk_remember") => {
                    format!("{line} \"gc-leaf-function\"\n")
                }
                None => format!("{line}\n"),
            };
            std::fs::write(self.path(&format!("{name}.ll")), text.lines().map(mark).collect::<String>())?;
        }
        Ok(())
    }

    /// Compiles a program and the entry, and links them with `runtime`. Gives the objects and the executable.
    fn build(&self, name: &str, flags: &str, runtime: &[&Path]) -> Result<([PathBuf; 2], PathBuf)> {
        let objects = [name, "entry"].map(|name| self.path(&format!("{name}.o")));
        for object in &objects {
            let mut planish = Command::new(&self.planish);
            planish.args(["compile", "--verify-each"]).args(flags.split(' '));
            process::measure(planish.arg(object.with_extension("ll")).arg("-o").arg(object))?;
        }
        let mut link = self.target.clang();
        link.args(["-fuse-ld=lld", "-Wl,--gc-sections,-z,text"]).args(&objects).args(runtime);
        process::measure(link.args(["-lm", "-o"]).arg(self.path(name)))?;
        Ok((objects, self.path(name)))
    }

    /// Runs the programs under the small copying collector, with maps of both formats. Gives what they print.
    fn own_collector(&self) -> Result<Vec<String>> {
        let library = self.runtime()?;
        let include = format!("-I{}", root().join("crates/planish-runtime/include").display());
        let [llvm, compact] = ["llvm.o", "compact.o"].map(|name| self.path(name));
        for (object, define) in [(&llvm, "-UCOMPACT_MAPS"), (&compact, "-DCOMPACT_MAPS")] {
            process::measure(
                self.target.clang().args(["-O2", "-c", define, &include, "-o"]).arg(object).arg(source("collector.c")),
            )?;
        }
        self.front_end(&[])?;
        let (mut expected, mut map_bytes, mut safepoints) = (Vec::new(), [0; 2], 0);
        for (name, size) in PROGRAMS {
            // Clang's own build has no maps, so its heap must be large enough never to be collected.
            let sources = [name, "entry"].map(|name| source(&format!("{name}.c")));
            process::measure(
                self.target.clang().args(["-fwrapv-pointer", "-o"]).arg(self.path("oracle")).args(sources).arg(&llvm),
            )?;
            let checksum = process::measure(self.target.run(&self.path("oracle"), &[]).arg(size))?.stdout;
            let formats = [
                ("llvm", ".llvm_stackmaps", &[&*llvm][..]),
                ("compact", ".note.planish.stackmaps", &[&compact, library.as_deref().unwrap_or(&compact)]),
            ];
            for (mode, (position, (format, section, runtime))) in self.modes.iter().copied().flat_map(|mode| {
                (0..).zip(formats).take(1 + usize::from(library.is_some())).map(move |format| (mode, format))
            }) {
                let (objects, program) = self.build(name, &format!("{mode} --stack-maps {format}"), runtime)?;
                for (stress, chunk) in [("1", "0"), ("7", "200")] {
                    let mut command = self.target.run(&program, &[]);
                    if process::measure(command.arg(size).env("GC_STRESS", stress).env("GC_CHUNK", chunk))?.stdout
                        != checksum
                    {
                        return Err(format!("{name} with {mode} and {format} maps has the wrong checksum").into());
                    }
                }
                if mode == "-O2" {
                    map_bytes[position] += section_bytes(&objects, section)?;
                    let listing =
                        process::measure(Command::new("llvm-readobj-22").arg("--stackmap").args(&objects))?.stdout;
                    safepoints += listing.matches("Record ID").count();
                }
            }
            if let Some(library) = &library {
                self.check_shared(name, size, [&compact, library], &checksum)?;
            }
            let formats = if library.is_some() { "both map formats" } else { "LLVM's maps" };
            println!(
                "{name}: right under stress on {} in {} modes, with {formats}",
                self.target.name(),
                self.modes.len()
            );
            expected.push(checksum);
        }
        let [llvm, compact] = map_bytes.map(|bytes| bytes as f64 / safepoints as f64);
        if library.is_some() {
            println!(
                "{safepoints} safepoints, each {llvm:.1} bytes in LLVM's format and {compact:.1} in the compact one"
            );
        }
        Ok(expected)
    }

    /// The program in a shared library, and its entry in the executable.
    fn check_shared(&self, name: &str, size: &str, runtime: [&Path; 2], checksum: &str) -> Result<()> {
        let flags = "--gc-roots registers --stack-maps compact --relocation-model pic";
        let ([object, entry], program) = self.build(name, flags, &runtime)?;
        let shared = self.path("libprogram.so");
        process::measure(self.target.clang().args(["-shared", "-Wl,-z,text", "-o"]).args([&shared, &object]))?;
        process::measure(self.target.clang().arg("-o").args([&program, &entry, &shared]).args(runtime))?;
        match process::measure(self.target.run(&program, &[]).arg(size).env("GC_STRESS", "1"))?.stdout == checksum {
            true => Ok(()),
            false => Err(format!("{name} has the wrong checksum as a shared library").into()),
        }
    }

    /// Builds `planish-runtime`, if Rust's standard library for the target is installed.
    fn runtime(&self) -> Result<Option<PathBuf>> {
        let (mut build, mut folder) = (cargo(), std::env::current_exe()?.with_file_name(""));
        if let Some(triple) = self.target.foreign_rust_triple() {
            let query = process::measure(Command::new("rustc").args(["--print", "target-libdir", "--target", triple]))?;
            if !Path::new(query.stdout.trim()).exists() {
                println!("planish-runtime is left out: it needs `rustup target add {triple}`");
                return Ok(None);
            }
            build.env("CARGO_BUILD_TARGET", triple);
            folder = folder.join("..").join(triple).join("debug");
        }
        process::show(build.args(["build", "--package", "planish-runtime"]))?;
        Ok(Some(folder.join("libplanish_runtime.a")))
    }

    fn mmtk(&self, expected: &[String]) -> Result<()> {
        let (example, target) = (root().join("examples/mmtk"), root().join("target/mmtk"));
        process::show(cargo().current_dir(&example).args(["build", "--release", "--target-dir"]).arg(&target))?;
        process::show(cargo().args(["test", "--package", "planish-lisp", "--features", "mmtk"]))?;
        let library = target.join("release/libplanish_mmtk.a");
        let hooks = format!("-DHOOKS=\"{}\"", example.join("hooks.h").display());
        let run = |name: &str, size: &str, plan: &str, threads: &str| {
            let collector = if plan == "MarkSweep" { "non-moving" } else { "moving" };
            let flags = format!("--gc-roots registers --gc-polls --stack-maps compact --gc-collector {collector}");
            let (mut command, statistics) =
                (Command::new(self.build(name, &flags, &[&library])?.1), self.path("statistics"));
            command.arg(size).env("MMTK_PLAN", plan).env("GC_THREADS", threads).env("GC_STRESS", "23");
            let output = process::limited(&mut command, 20).stderr(std::fs::File::create(&statistics)?).output()?;
            let checksum = output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned());
            Result::<_>::Ok((checksum, std::fs::read_to_string(statistics)?))
        };
        self.front_end(&[&hooks])?;
        for ((name, size), expected) in PROGRAMS.into_iter().zip(expected) {
            for (plan, threads) in
                ["SemiSpace", "GenCopy", "MarkSweep"].into_iter().flat_map(|plan| [(plan, "1"), (plan, "2")])
            {
                let (checksum, statistics) = run(name, size, plan, threads)?;
                if checksum.as_ref() != Some(expected) || statistics.contains("collections=0 ") {
                    return Err(format!("{name} is wrong under {plan} on {threads} threads:\n{statistics}").into());
                }
                println!(
                    "{name}: right under {plan} on {threads} threads: {}",
                    statistics.lines().last().unwrap_or("")
                );
            }
        }
        self.front_end(&[&hooks, "-DWITHOUT_BARRIER"])?;
        let mut broken = Vec::new();
        for ((name, size), expected) in PROGRAMS.into_iter().zip(expected) {
            broken.extend((run(name, size, "GenCopy", "1")?.0.as_ref() != Some(expected)).then_some(name));
        }
        println!("without the store barrier, these go wrong under GenCopy: {}", broken.join(", "));
        if broken.is_empty() {
            Err("the generational run does not need its barrier, so it tests nothing".into())
        } else {
            Ok(())
        }
    }
}
