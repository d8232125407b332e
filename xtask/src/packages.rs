//! Installs the Debian packages that a task needs.

use std::process::Command;

use crate::{Result, Target, process};

pub const FOR_TESTS: &[&str] = &[
    "clang-22", "llvm-22", "lld-22", "binutils", "g++", "gdb", "make", "cmake", "meson", "ccache", "sccache", "distcc",
    "clang-16", "clang-19", "chromium", "bsdutils",
];
pub const FOR_FUZZING: &[&str] = &["clang-22", "llvm-22", "g++", "csmith", "libcsmith-dev"];
pub const FOR_EMULATION: &[&str] = &["qemu-user", "g++-aarch64-linux-gnu", "g++-riscv64-linux-gnu", "lld-22"];
pub const FOR_BENCHMARKS: &[&str] = &["clang-22", "llvm-22", "lld-22", "g++", "dpkg-dev", "perl"];

pub fn install(packages: &[&str]) -> Result<()> {
    if Command::new("dpkg-query").arg("--version").output().is_err() {
        println!("This needs your system's equivalents of these Debian packages: {}", packages.join(" "));
        return Ok(());
    }
    let is_installed = |package: &str| {
        let status = Command::new("dpkg-query").args(["--show", "--showformat=${db:Status-Status}", package]).output();
        status.is_ok_and(|status| status.stdout.starts_with(b"installed"))
    };
    let mut missing: Vec<_> = packages.iter().copied().filter(|package| !is_installed(package)).collect();
    missing.sort_unstable();
    missing.dedup();
    if missing.is_empty() {
        return Ok(());
    }
    println!("Installing these Debian packages with apt-get: {}", missing.join(" "));
    let apt_get = || {
        // SAFETY: `geteuid` has no preconditions.
        let mut command = Command::new(if unsafe { libc::geteuid() } == 0 { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
        command
    };
    process::show(apt_get().arg("update"))?;
    process::show(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(&missing)).map_err(|error| {
        format!("{error}\nInstall these, or their equivalents, and run this again: {}", missing.join(" ")).into()
    })
}

/// Installs what a target needs beyond this machine's own tools.
pub fn install_for(target: Target) -> Result<()> {
    if target == Target::X86_64 { Ok(()) } else { install(FOR_EMULATION) }
}
