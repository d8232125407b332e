//! The machines and flags that a campaign is spread over, and how a program is built and run with them.

use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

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

    /// Has clang link an object, or compile and link a module, and gives what the program prints.
    pub fn run_with_clang(self, input: &Path, seconds: u64) -> Result<String> {
        let program = input.with_extension("exe");
        let libraries = ["-Wl,--as-needed", "-lstdc++", "-lm", "-latomic"];
        measure(
            self.clang()
                .args(["-w", "-fno-crash-diagnostics", "-fuse-ld=lld"])
                .arg(input)
                .args(libraries)
                .arg("-o")
                .arg(&program),
        )?;
        Ok(measure(limited(&mut self.linux().unwrap_or_default().run(&program, &[]), seconds * self.slowdown()))?
            .stdout)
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
}

impl<'a> Configuration<'a> {
    /// Successive numbers go through all that is not named.
    pub fn numbered(
        number: u64,
        planish: &'a Path,
        machine: Option<Machine>,
        flags: Option<&str>,
    ) -> Configuration<'a> {
        let machines = <Machine as clap::ValueEnum>::value_variants();
        let machine = machine.unwrap_or(machines[number as usize % machines.len()]);
        Configuration { planish, machine, flags: flags.unwrap_or(FLAGS[number as usize % FLAGS.len()]).to_owned() }
    }

    pub fn with_fuel(&self, fuel: u64) -> Configuration<'a> {
        Configuration { flags: format!("{} --fuel {fuel}", self.flags), ..*self }
    }

    pub fn compiler(&self, input: &Path, output: &Path) -> Command {
        let mut command = Command::new(self.planish);
        command.env("RUST_BACKTRACE", "0").args(["compile", "--verify-each", "-j1"]).args(self.machine.planish_flags());
        limited(command.args(self.flags.split_whitespace()).arg(input).arg("-o").arg(output), 60);
        command
    }

    /// Links an object, and gives what the program prints.
    pub fn run(&self, object: &Path, seconds: u64) -> Result<String> {
        if self.machine != Machine::Mrisc32 {
            return self.machine.run_with_clang(object, seconds);
        }
        let mut command = Command::new(self.planish);
        Ok(measure(limited(
            command.args(["run", "-j1", "--target=mrisc32"]).arg(object),
            seconds * self.machine.slowdown(),
        ))?
        .stdout)
    }

    /// Runs a module in the reference interpreter.
    pub fn interpret(&self, module: &Path, seconds: f64) -> Result<Usage> {
        let mut command = Command::new(self.planish);
        measure(hurried(
            command.args(["run", "--interpret", "-O0", "-j1"]).arg(module),
            Duration::from_secs_f64(seconds),
        ))
    }
}

impl Display for Configuration<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} {}", self.machine.planish_flags().join(" "), self.flags)
    }
}
