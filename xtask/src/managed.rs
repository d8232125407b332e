//! Runs the managed programs in `xtask/managed` under real collectors, and measures their maps.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::collector::{self, Collector, source};
use crate::process::{limited, measure, show};
use crate::{Result, Target, cargo, root, section_bytes};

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
/// Each format of stack maps, with its section.
const FORMATS: [(&str, &str); 2] = [("llvm", ".llvm_stackmaps"), ("compact", ".note.planish.stackmaps")];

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
    Ok(())
}

impl Kit {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes IR of each program and of their shared entry.
    fn front_end(&self, flags: &[&str]) -> Result<()> {
        for name in PROGRAMS.map(|(name, _)| name).into_iter().chain(["entry"]) {
            let mut clang = self.target.clang();
            clang.args(flags);
            std::fs::write(
                self.path(&format!("{name}.ll")),
                collector::front_end(clang, &source(&format!("{name}.c")))?,
            )?;
        }
        Ok(())
    }

    /// Compiles a program and the entry, and links them with `runtime`. Gives the objects and the executable.
    fn build(&self, name: &str, flags: &str, runtime: &[PathBuf]) -> Result<([PathBuf; 2], PathBuf)> {
        let objects = [name, "entry"].map(|name| self.path(&format!("{name}.o")));
        for object in &objects {
            let mut planish = Command::new(&self.planish);
            planish.args(["compile", "--verify-each"]).args(flags.split(' '));
            measure(planish.arg(object.with_extension("ll")).arg("-o").arg(object))?;
        }
        let mut link = self.target.clang();
        link.args(["-fuse-ld=lld", "-Wl,--gc-sections,-z,text"]).args(&objects).args(runtime);
        measure(link.args(["-lm", "-o"]).arg(self.path(name)))?;
        Ok((objects, self.path(name)))
    }

    /// Runs the programs under the small copying collector, with maps of both formats. Gives what they print.
    fn own_collector(&self) -> Result<Vec<String>> {
        let collector = Collector::build(self.target, &[])?;
        let runtimes = [Some(&collector.for_llvm_maps), collector.for_compact_maps.as_ref()];
        self.front_end(&[])?;
        let (mut expected, mut map_bytes, mut safepoints) = (Vec::new(), [0; 2], 0);
        for (name, size) in PROGRAMS {
            let checksum = self.checksum_by_clang(name, size, &collector)?;
            for (((format, section), runtime), bytes) in FORMATS.into_iter().zip(runtimes).zip(&mut map_bytes) {
                let Some(runtime) = runtime else { continue };
                for &mode in self.modes {
                    let flags = format!("{mode} --stack-maps {format}");
                    let (objects, program) = self.build(name, &flags, runtime)?;
                    self.stress(&program, size, &checksum).map_err(|error| format!("{name} with {flags}: {error}"))?;
                    if mode == "-O2" {
                        *bytes += section_bytes(&objects, section)?;
                        let listing = measure(Command::new("llvm-readobj-22").arg("--stackmap").args(&objects))?;
                        safepoints += listing.stdout.matches("Record ID").count();
                    }
                }
            }
            if let Some(runtime) = &collector.for_compact_maps {
                self.check_shared(name, size, runtime, &checksum)?;
            }
            let formats = if collector.for_compact_maps.is_some() { "both map formats" } else { "LLVM's maps" };
            let (target, modes) = (self.target.name(), self.modes.len());
            println!("{name}: right under stress on {target} in {modes} modes, with {formats}");
            expected.push(checksum);
        }
        if collector.for_compact_maps.is_some() {
            let [llvm, compact] = map_bytes.map(|bytes| bytes as f64 / safepoints as f64);
            println!(
                "{safepoints} safepoints, each {llvm:.1} bytes in LLVM's format and {compact:.1} in the compact one"
            );
        }
        Ok(expected)
    }

    /// Clang's own build has no maps, so its heap must be large enough never to be collected.
    fn checksum_by_clang(&self, name: &str, size: &str, collector: &Collector) -> Result<String> {
        let (sources, program) = ([name, "entry"].map(|name| source(&format!("{name}.c"))), self.path("oracle"));
        let mut clang = self.target.clang();
        measure(clang.args(["-fwrapv-pointer", "-o"]).arg(&program).args(sources).args(&collector.for_llvm_maps))?;
        Ok(measure(self.target.run(&program, &[]).arg(size))?.stdout)
    }

    /// Collects at every safepoint, and then at every seventh, with some inline allocation in between.
    fn stress(&self, program: &Path, size: &str, checksum: &str) -> Result<()> {
        for (stress, chunk) in [("1", "0"), ("7", "200")] {
            let mut command = self.target.run(program, &[]);
            if measure(command.arg(size).env("GC_STRESS", stress).env("GC_CHUNK", chunk))?.stdout != checksum {
                return Err("the checksum is wrong".into());
            }
        }
        Ok(())
    }

    /// The program in a shared library, and its entry in the executable.
    fn check_shared(&self, name: &str, size: &str, runtime: &[PathBuf], checksum: &str) -> Result<()> {
        let flags = "--gc-roots registers --stack-maps compact --relocation-model pic";
        let ([object, entry], program) = self.build(name, flags, runtime)?;
        let shared = self.path("libprogram.so");
        measure(self.target.clang().args(["-shared", "-Wl,-z,text", "-o"]).args([&shared, &object]))?;
        measure(self.target.clang().arg("-o").args([&program, &entry, &shared]).args(runtime))?;
        Ok(self.stress(&program, size, checksum).map_err(|error| format!("{name} as a shared library: {error}"))?)
    }

    fn mmtk(&self, expected: &[String]) -> Result<()> {
        let (example, target) = (root().join("examples/mmtk"), root().join("target/mmtk"));
        show(cargo().current_dir(&example).args(["build", "--release", "--target-dir"]).arg(&target))?;
        show(cargo().args(["test", "--package", "planish-lisp", "--features", "mmtk"]))?;
        let library = target.join("release/libplanish_mmtk.a");
        let hooks = format!("-DHOOKS=\"{}\"", example.join("hooks.h").display());
        let run = |name: &str, size: &str, plan: &str, threads: &str| {
            let collector = if plan == "MarkSweep" { "non-moving" } else { "moving" };
            let flags = format!("--gc-roots registers --gc-polls --stack-maps compact --gc-collector {collector}");
            let (mut command, statistics) =
                (Command::new(self.build(name, &flags, std::slice::from_ref(&library))?.1), self.path("statistics"));
            command.arg(size).env("MMTK_PLAN", plan).env("GC_THREADS", threads).env("GC_STRESS", "23");
            let output = limited(&mut command, 20).stderr(std::fs::File::create(&statistics)?).output()?;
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
