//! The machines that a test is built for. Those that are not this one run under QEMU.

use std::path::Path;
use std::process::Command;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target(pub &'static str);

impl Target {
    pub const HOST: Target = Target("x86_64");
    pub const ALL: [Target; 3] = [Target::HOST, Target("aarch64"), Target("riscv64")];

    /// The flag that clang and Planish take for it. The host needs none, so that a module's own triple counts.
    pub fn flag(self) -> Option<String> {
        (self != Target::HOST).then(|| format!("--target={}-linux-gnu", self.0))
    }

    /// A tool of LLVM that knows all the instructions that Planish uses.
    pub fn tool(self, name: &str) -> Command {
        let mut command = Command::new(format!("llvm-{name}-22"));
        command.arg(format!("--triple={}-linux-gnu", self.0));
        if self.0 == "riscv64" {
            command.arg("--mattr=+m,+a,+f,+d,+c,+zba,+zbb,+zbs").args((name == "mc").then_some("--target-abi=lp64d"));
        }
        command
    }

    pub fn run(self, program: &Path) -> Command {
        if self == Target::HOST {
            return Command::new(program);
        }
        let mut command = Command::new(format!("qemu-{}", self.0));
        command.arg("-L").arg(format!("/usr/{}-linux-gnu", self.0)).arg(program);
        command
    }
}
