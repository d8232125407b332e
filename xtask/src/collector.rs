//! Builds what a managed program is linked with: the small collector in `xtask/managed`, and its front end.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::process::{measure, show};
use crate::{FRONT_END_ONLY, Result, Target, cargo, root};

/// The collector for one target, as the files to link for each format of stack maps.
pub struct Collector {
    pub for_llvm_maps: Vec<PathBuf>,
    /// With `planish-runtime`, which needs Rust's standard library for the target.
    pub for_compact_maps: Option<Vec<PathBuf>>,
    _folder: tempfile::TempDir,
}

pub fn source(name: &str) -> PathBuf {
    root().join("xtask/managed").join(name)
}

impl Collector {
    /// `flags` are for clang.
    pub fn build(target: Target, flags: &[&str]) -> Result<Collector> {
        let folder = tempfile::tempdir()?;
        let compile = |name: &str, define: &str| {
            let (mut clang, object) = (target.clang(), folder.path().join(name));
            clang.args(["-O2", "-c", define]).args(flags).arg("-I").arg(root().join("crates/planish-runtime/include"));
            measure(clang.arg(source("collector.c")).arg("-o").arg(&object)).map(|_| object)
        };
        let for_llvm_maps = vec![compile("llvm.o", "-UCOMPACT_MAPS")?];
        let for_compact_maps = match runtime(target)? {
            Some(library) => Some(vec![compile("compact.o", "-DCOMPACT_MAPS")?, library]),
            None => None,
        };
        Ok(Collector { for_llvm_maps, for_compact_maps, _folder: folder })
    }
}

fn runtime(target: Target) -> Result<Option<PathBuf>> {
    let (mut build, mut folder) = (cargo(), std::env::current_exe()?.with_file_name(""));
    if let Some(triple) = target.foreign_rust_triple() {
        let query = measure(Command::new("rustc").args(["--print", "target-libdir", "--target", triple]))?;
        if !Path::new(query.stdout.trim()).exists() {
            println!("compact maps are left out on {}: they need `rustup target add {triple}`", target.name());
            return Ok(None);
        }
        build.env("CARGO_BUILD_TARGET", triple);
        folder = folder.join("..").join(triple).join("debug");
    }
    show(build.args(["build", "--quiet", "--package", "planish-runtime"]))?;
    Ok(Some(folder.join("libplanish_runtime.a")))
}

/// Makes naive IR of a C file: clang's, with every function marked as collected.
pub fn front_end(mut clang: Command, source: &Path) -> Result<String> {
    clang.args(FRONT_END_ONLY).args(["-O2", "-fno-builtin", "-fwrapv-pointer", "-S", "-o", "-"]);
    let mark = |line: &str| match (line.strip_suffix(" {"), line.strip_suffix('"')) {
        (Some(head), _) if line.starts_with("define") => format!("{head} gc \"statepoint-example\" {{\n"),
        (_, Some(head)) if line.starts_with("target datalayout") => format!("{head}-ni:1\"\n"),
        _ if line.starts_with("declare") && line.contains("@mmtk_remember") => format!("{line} \"gc-leaf-function\"\n"),
        _ => format!("{line}\n"),
    };
    Ok(measure(clang.arg(source))?.stdout.lines().map(mark).collect())
}
