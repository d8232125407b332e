//! The machines and flags that a campaign is spread over, and how a program is built and run with them.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use planish_random::Random;

use super::collection::{Collection, Collectors};
use super::form::Form;
use crate::process::{Usage, hurried, limited, measure};
use crate::{Result, Target};

/// Their count shares no factor with that of the machines, so each meets each.
const FLAGS: [&str; 8] =
    ["-O2", "-O0", "-O3 --export main", "-O1", "-Os", "-O2 --export main", "-O3", "-O2 --relocation-model=pic"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Machine {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
    /// With AVX2, BMI and FMA, which this machine must have.
    #[value(name = "x86_64-v3")]
    X86_64V3,
    Riscv64,
    Mrisc32,
    /// With SSE4.2.
    #[value(name = "x86_64-v2")]
    X86_64V2,
    /// With Zba, Zbb and Zbs.
    Riscv64b,
}

impl Machine {
    /// Planish links and emulates the programs of any other itself.
    pub fn linux(self) -> Option<Target> {
        match self {
            Machine::X86_64 | Machine::X86_64V2 | Machine::X86_64V3 => Some(Target::X86_64),
            Machine::Aarch64 => Some(Target::Aarch64),
            Machine::Riscv64 => Some(Target::Riscv64),
            Machine::Riscv64b => Some(Target::Riscv64b),
            Machine::Mrisc32 => None,
        }
    }

    fn planish_flags(self) -> &'static [&'static str] {
        match self {
            Machine::X86_64 => &["--target=x86_64-linux-gnu"],
            Machine::X86_64V2 => &["--target=x86_64-linux-gnu", "--cpu=x86-64-v2"],
            Machine::X86_64V3 => &["--target=x86_64-linux-gnu", "--cpu=x86-64-v3"],
            Machine::Aarch64 => &["--target=aarch64-linux-gnu"],
            Machine::Riscv64 => &["--target=riscv64-linux-gnu"],
            Machine::Riscv64b => &["--target=riscv64-linux-gnu", "--features=+zba,+zbb,+zbs"],
            Machine::Mrisc32 => &["--target=mrisc32"],
        }
    }

    /// Clang for it, or for x86-64 in place of MRISC32.
    pub fn clang(self) -> Command {
        let mut clang = self.linux().unwrap_or_default().clang();
        clang.args((self == Machine::X86_64V2).then_some("-march=x86-64-v2"));
        clang.args((self == Machine::X86_64V3).then_some("-march=x86-64-v3"));
        clang
    }

    /// Has clang link objects, or compile and link a module. Gives the command that runs the program.
    fn link(self, inputs: &[PathBuf], seconds: u64) -> Result<Command> {
        let (mut clang, program) = (self.clang(), inputs[0].with_extension("exe"));
        clang.args(["-w", "-fno-crash-diagnostics", "-fuse-ld=lld"]).args(inputs);
        measure(clang.args(["-Wl,--as-needed", "-lstdc++", "-lm", "-latomic", "-o"]).arg(&program))?;
        let mut command = self.linux().unwrap_or_default().run(&program, &[]);
        limited(&mut command, seconds * self.slowdown());
        Ok(command)
    }

    /// What a module prints when LLVM compiles it.
    pub fn run_with_clang(self, module: &Path, seconds: u64) -> Result<String> {
        Ok(measure(&mut self.link(&[module.to_owned()], seconds)?)?.stdout)
    }

    /// How many times slower its programs may run than native ones.
    fn slowdown(self) -> u64 {
        match self.linux() {
            Some(Target::X86_64) => 1,
            Some(_) => 3,
            None => 30,
        }
    }
}

#[derive(Clone)]
pub struct Configuration<'a> {
    pub planish: &'a Path,
    pub machine: Machine,
    pub flags: String,
    pub form: Form,
    /// For a managed program.
    pub collection: Option<Collection<'a>>,
}

impl<'a> Configuration<'a> {
    /// Successive numbers go through all the machines and flags that are not named.
    pub fn numbered(
        number: u64,
        planish: &'a Path,
        machine: Option<Machine>,
        flags: Option<&str>,
    ) -> Configuration<'a> {
        let machines = <Machine as clap::ValueEnum>::value_variants();
        let machine = machine.unwrap_or(machines[number as usize % machines.len()]);
        let flags = flags.unwrap_or(FLAGS[number as usize % FLAGS.len()]).to_owned();
        Configuration { planish, machine, flags, form: Form::default(), collection: None }
    }

    /// Makes it one for a managed program. Flags that name a mode already are left alone.
    pub fn add_collector(&mut self, random: &Random, collectors: &'a Collectors) {
        let mode = collectors.mode(random, self.machine.linux().unwrap_or_default());
        if !self.flags.contains("--gc-") && !self.flags.contains("--stack-maps") {
            self.flags += &mode;
        }
        self.collection = Some(collectors.collection(&self.flags, random.chance(25)));
    }

    pub fn with_flags(&self, flags: String) -> Configuration<'a> {
        Configuration { flags, ..*self }
    }

    /// Writes IR, assembly or an object, as the extension of `output` says.
    pub fn compile(&self, inputs: &[PathBuf], front_end_flags: &[&str], output: &Path) -> Result<()> {
        let kind = match output.extension().and_then(|extension| extension.to_str()) {
            Some("ll") => "llvm-ir",
            Some("s") => "asm",
            _ => "obj",
        };
        if self.flags.contains("--gc-explicit") && kind != "llvm-ir" {
            // The explicit form has its polls, and is then compiled as an existing runtime's would be.
            let explicit = output.with_extension("explicit.ll");
            self.compile(inputs, front_end_flags, &explicit)?;
            let flags = self.flags.replace("--gc-explicit", "").replace("--gc-polls", "");
            return self.with_flags(flags).compile(&[explicit], &[], output);
        }
        let mut command = Command::new(self.planish);
        command.env("RUST_BACKTRACE", "0").args(["compile", "--verify-each", "-j1", "--emit", kind]);
        command.args(self.machine.planish_flags()).args(self.flags.split_whitespace());
        measure(limited(command.args(inputs).arg("-o").arg(output).arg("--").args(front_end_flags), 60)).map(drop)
    }

    /// Links objects or assembly, and gives what the program prints.
    pub fn run(&self, objects: &[PathBuf], seconds: u64) -> Result<String> {
        let Some(target) = self.machine.linux() else {
            let mut command = Command::new(self.planish);
            command.args(["run", "-j1", "--target=mrisc32"]).args(objects);
            return Ok(measure(limited(&mut command, seconds * self.machine.slowdown()))?.stdout);
        };
        let libraries = self.collection.map_or(Ok(&[][..]), |it| it.libraries(target, &self.flags))?;
        let mut program = self.machine.link(&[objects, libraries].concat(), seconds)?;
        self.collection.inspect(|collection| collection.set_up(&mut program, &self.flags));
        Ok(measure(&mut program)?.stdout)
    }

    /// Runs modules in the reference interpreter.
    pub fn interpret(&self, modules: &[impl AsRef<std::ffi::OsStr>], seconds: f64) -> Result<Usage> {
        let mut command = Command::new(self.planish);
        command
            .args(["run", "--interpret", "-O0", "-j1"])
            .args(modules)
            .args(self.collection.map(Collection::stand_in));
        measure(hurried(&mut command, Duration::from_secs_f64(seconds)))
    }
}

impl Display for Configuration<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}{}", self.machine.planish_flags().join(" "), self.flags, self.form)
    }
}
