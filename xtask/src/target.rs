//! The Linux targets that programs can be built for and run on, under QEMU where they are not this machine's.

use std::path::Path;
use std::process::Command;

use crate::CLANG;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Target {
    #[default]
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
    Riscv64,
    /// RISC-V with Zba, Zbb and Zbs.
    Riscv64b,
}

impl Target {
    pub fn name(self) -> &'static str {
        ["x86_64", "aarch64", "riscv64", "riscv64b"][self as usize]
    }

    fn architecture(self) -> &'static str {
        if self == Target::Riscv64b { "riscv64" } else { self.name() }
    }

    /// What makes clang build for it.
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Target::X86_64 => &[],
            Target::Aarch64 => &["--target=aarch64-linux-gnu"],
            Target::Riscv64 => &["--target=riscv64-linux-gnu"],
            Target::Riscv64b => &["--target=riscv64-linux-gnu", "-march=rv64gc_zba_zbb_zbs"],
        }
    }

    /// Rust's name for it, unless it is this machine.
    pub fn foreign_rust_triple(self) -> Option<&'static str> {
        match self {
            Target::X86_64 => None,
            Target::Aarch64 => Some("aarch64-unknown-linux-gnu"),
            Target::Riscv64 | Target::Riscv64b => Some("riscv64gc-unknown-linux-gnu"),
        }
    }

    pub fn clang(self) -> Command {
        let mut command = Command::new(CLANG);
        command.args(self.flags());
        command
    }

    /// The command that runs a program. `emulator_flags` are for QEMU, if that is needed.
    pub fn run(self, program: &Path, emulator_flags: &[&str]) -> Command {
        if self == Target::X86_64 {
            return Command::new(program);
        }
        let mut command = Command::new(format!("qemu-{}", self.architecture()));
        command.arg("-L").arg(format!("/usr/{}-linux-gnu", self.architecture())).args(emulator_flags).arg(program);
        command
    }
}
