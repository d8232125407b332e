//! One program of the benchmark: a folder with a `program.toml`, turned once into unoptimized bitcode.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::sources;
use crate::process::{Usage, limited, measure};
use crate::{CLANG, FRONT_END_ONLY, Result, Target, matching};

const CLANG_CXX: &str = "clang++-22";
/// LLVM cannot read the bitcode of a later release, so the rustc of the benchmark has the same one as its clang.
const RUST_WITH_SAME_LLVM: &str = "1.95.0";
const RUST_FRONT_END_ONLY: &str =
    "-Clinker-plugin-lto -Cno-prepopulate-passes -Cpasses=name-anon-globals -Ccodegen-units=1";
/// What a Rust program links besides its own crates: the standard library, which stays native code.
const NATIVE_ARCHIVE: &str = "native.a";

pub struct Program {
    folder: PathBuf,
    description: toml::Table,
    /// Holds its modules.
    built: PathBuf,
    target: Target,
}

impl Program {
    pub fn names() -> Result<Vec<String>> {
        let folders = matching(crate::root(), "bench/programs/*")?;
        Ok(folders.iter().filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned())).collect())
    }

    pub fn prepare(name: &str, debug_info: bool, target: Target) -> Result<Program> {
        let folder = crate::root().join("bench/programs").join(name);
        let description = fs::read_to_string(folder.join("program.toml")).map_err(|_| "there is no such program")?;
        let mut hasher = DefaultHasher::new();
        (debug_info, target, RUST_WITH_SAME_LLVM).hash(&mut hasher);
        for path in [matching(&folder, "**/*")?, matching(crate::root(), "bench/include/*")?].concat() {
            fs::read(path).ok().hash(&mut hasher);
        }
        let built = crate::cache("bench")?.join(format!("{name}-{:016x}", hasher.finish()));
        let program = Program { folder, description: description.parse()?, built, target };
        let debug_flag = if debug_info { "-g" } else { "" };
        crate::cached(program.built.clone(), |output| match program.folder.join("Cargo.toml").exists() {
            true if target != Target::X86_64 => Err("Rust programs are measured only on x86-64".into()),
            true => program.emit_rust(output, debug_flag),
            false => program.emit_c_family(output, debug_flag),
        })?;
        Ok(program)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.description.get(key)?.as_str()
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.description.get(key).and_then(toml::Value::as_array).into_iter().flatten().filter_map(toml::Value::as_str)
    }

    fn emit_c_family(&self, output: &Path, debug_flag: &str) -> Result<()> {
        let tree = match (self.text("debian"), self.text("crate")) {
            (Some(package), _) => sources::debian(package)?,
            (_, Some(name_and_version)) => sources::cargo(name_and_version)?,
            _ => self.folder.clone(),
        };
        if let Some(script) = self.text("prepare") {
            measure(Command::new("sh").args(["-ec", script]).current_dir(&tree))?;
        }
        let mut files = Vec::new();
        for pattern in self.list("sources") {
            files.extend(matching(&tree, pattern)?);
        }
        files.retain(|file| !self.list("exclude").any(|name| file.ends_with(name)));
        files.extend([matching(&self.folder, "*.c")?, matching(&self.folder, "*.cpp")?].concat());
        for (index, file) in files.iter().enumerate() {
            let mut clang = Command::new(if file.extension().is_some_and(|it| it == "c") { CLANG } else { CLANG_CXX });
            clang
                .args(self.target.flags())
                .current_dir(&tree)
                .arg("-O2")
                .args(FRONT_END_ONLY)
                .args(debug_flag.split_whitespace());
            clang.arg("-I").arg(crate::root().join("bench/include")).args(self.list("flags"));
            let stem = file.file_stem().unwrap_or_default().display();
            measure(clang.arg(file).arg("-o").arg(output.join(format!("{index:03}-{stem}.bc"))))?;
        }
        Ok(())
    }

    /// Builds a static library whose own crates stay bitcode, and takes those out of it.
    fn emit_rust(&self, output: &Path, debug_flag: &str) -> Result<()> {
        const TARGET: &str = "x86_64-unknown-linux-gnu";
        let scratch = tempfile::tempdir()?;
        measure(Command::new("cp").arg("-R").arg(self.folder.join(".")).arg(scratch.path()))?;
        let mut build = Command::new("rustup");
        build.args(["run", "--install", RUST_WITH_SAME_LLVM, "cargo"]).env_remove("RUSTC");
        build.current_dir(scratch.path()).args(["build", "--release", "--target-dir=target", "--target", TARGET]);
        measure(build.env("RUSTFLAGS", format!("{RUST_FRONT_END_ONLY} {debug_flag}")))?;
        let library = matching(scratch.path(), &format!("target/{TARGET}/release/*.a"))?.pop();
        let archive = output.join(NATIVE_ARCHIVE);
        fs::copy(library.ok_or("cargo built no static library")?, &archive)?;
        measure(Command::new("llvm-ar-22").arg("x").arg(&archive).current_dir(output))?;
        for member in matching(output, "*.o")? {
            if fs::read(&member)?.starts_with(b"BC\xc0\xde") {
                measure(Command::new("llvm-ar-22").arg("d").arg(&archive).args(member.file_name()))?;
                fs::rename(&member, member.with_extension("bc"))?;
            } else {
                fs::remove_file(member)?;
            }
        }
        Ok(())
    }

    pub fn modules(&self) -> Result<Vec<PathBuf>> {
        matching(&self.built, "*.bc")
    }

    pub fn link(&self, objects: &[PathBuf], binary: &Path) -> Result<()> {
        let mut link = Command::new(CLANG_CXX);
        link.args(self.target.flags()).arg("-fuse-ld=lld").args(objects).args(matching(&self.built, NATIVE_ARCHIVE)?);
        measure(link.args(["-lm", "-o"]).arg(binary)).map(drop)
    }

    pub fn run(&self, binary: &Path, emulator_flags: &[&str]) -> Result<Usage> {
        measure(limited(self.target.run(binary, emulator_flags).args(self.list("args")).current_dir(&self.folder), 600))
    }
}
