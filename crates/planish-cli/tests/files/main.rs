//! Runs each `.ll`, `.c` and `.cpp` file under `tests/cases` as its comments ask; see [`expectations`].
//!
//! Every file is compiled at `-O0` and `-O2` with all checkers on. Its assembly must reassemble to the instructions
//! of its object, and LLVM must accept its optimized IR. A program is run linked, and on this machine in memory too.

mod expectations;
mod target;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use expectations::Expectations;
use libtest_mimic::{Arguments, Trial};
use target::Target;

type Result<T = ()> = std::result::Result<T, String>;

fn main() -> ExitCode {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let entries = |folder: &Path| {
        let mut paths: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths
    };
    let is_case = |path: &PathBuf| matches!(path.extension().and_then(OsStr::to_str), Some("ll" | "c" | "cpp"));
    let trials = entries(&cases).into_iter().flat_map(|folder| entries(&folder)).filter(is_case).flat_map(|path| {
        let name = path.strip_prefix(&cases).unwrap().display().to_string();
        let targets = read_expectations(&path).map_or(vec![Target::HOST], |expected| expected.targets);
        targets.into_iter().map(move |target| {
            let path = path.clone();
            Trial::test(format!("{}/{name}", target.0), move || Ok(run_case(&path, target)?))
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// What a process printed, and its exit status; a signal counts as 128 plus its number.
#[derive(PartialEq)]
struct Outcome {
    output: String,
    status: i32,
}

fn execute(command: &mut Command) -> Result<(Outcome, String)> {
    use std::os::unix::process::ExitStatusExt;
    let done = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let status = done.status.code().or(done.status.signal().map(|signal| 128 + signal)).unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ok((Outcome { output: text(&done.stdout), status }, text(&done.stderr)))
}

fn succeed(command: &mut Command) -> Result<String> {
    match execute(command)? {
        (Outcome { output, status: 0 }, _) => Ok(output),
        (Outcome { status, .. }, errors) => Err(format!("{command:?} exited with {status}:\n{errors}")),
    }
}

fn read_expectations(path: &Path) -> Result<Expectations> {
    Expectations::parse(&std::fs::read_to_string(path).map_err(|error| error.to_string())?)
}

fn run_case(path: &Path, target: Target) -> Result {
    let expected = read_expectations(path)?;
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let mut case = Case { path, target, expected: &expected, folder: folder.path(), peers: Vec::new() };
    for peer in &expected.peers {
        let object = case.folder.join(format!("{peer}.o"));
        succeed(case.clang(&path.with_file_name("peers").join(peer)).args(["-O1", "-fPIC", "-c", "-o"]).arg(&object))?;
        case.peers.push(object);
    }
    let outcome = match expected.has_oracle {
        true => {
            let object = case.folder.join("oracle.o");
            succeed(case.clang(path).args(["-O0", "-c", "-o"]).arg(&object))?;
            execute(&mut case.link(&object, "lld")?)?.0
        }
        false if expected.is_interpreted && expected.output.is_none() && expected.status.is_none() => {
            let case = Case { target: Target::HOST, peers: Vec::new(), ..case };
            let build = Build { case: &case, input: &case.front_end("-O0")?, level: "-O0", flags: &[] };
            let output = succeed(build.planish("run").arg("--interpret"))?;
            Outcome { output: Some(output).filter(|it| !it.is_empty()).ok_or("it must print something")?, status: 0 }
        }
        false => Outcome { output: expected.output.clone().unwrap_or_default(), status: expected.status.unwrap_or(0) },
    };
    if expected.has_oracle && (outcome.status != 0 || outcome.output.is_empty()) {
        return Err(format!("clang's build must print something and succeed, but exits with {}", outcome.status));
    }
    for level in ["-O0", "-O2"] {
        let input = case.front_end(level)?;
        for flags in &expected.flag_sets {
            let build = Build { case: &case, input: &input, level, flags };
            build.check(&outcome).map_err(|error| format!("with {level} {}: {error}", flags.join(" ")))?;
        }
    }
    Ok(())
}

struct Case<'a> {
    path: &'a Path,
    target: Target,
    expected: &'a Expectations,
    folder: &'a Path,
    peers: Vec<PathBuf>,
}

impl Case<'_> {
    fn clang(&self, source: &Path) -> Command {
        let mut command = Command::new("clang-22");
        command.args(self.target.flag()).arg("-w").args(&self.expected.clang_flags).arg(source);
        command
    }

    fn front_end(&self, level: &str) -> Result<PathBuf> {
        if self.path.extension() == Some("ll".as_ref()) {
            return Ok(self.path.to_owned());
        }
        let bitcode = self.folder.join("input.bc");
        succeed(
            self.clang(self.path)
                .args([level, "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o"])
                .arg(&bitcode),
        )?;
        Ok(bitcode)
    }

    /// Gives the command that runs the program.
    fn link(&self, object: &Path, linker: &str) -> Result<Command> {
        let program = self.folder.join("program");
        let mut command = Command::new("clang-22");
        command
            .args(self.target.flag())
            .arg(format!("-fuse-ld={linker}"))
            .arg(object)
            .args(&self.peers)
            .args(&self.expected.link_flags);
        let libraries = ["-Wl,--fatal-warnings,--as-needed", "-lstdc++", "-lm", "-latomic"];
        succeed(command.args(libraries).arg("-o").arg(&program))?;
        Ok(self.target.run(&program))
    }
}

struct Build<'a> {
    case: &'a Case<'a>,
    input: &'a Path,
    level: &'a str,
    flags: &'a [String],
}

impl Build<'_> {
    fn planish(&self, subcommand: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_planish"));
        command
            .args([subcommand, self.level, "--verify-each"])
            .args(self.case.target.flag())
            .args(self.flags)
            .arg(self.input);
        command
    }

    fn emit(&self, kind: &str) -> Result<PathBuf> {
        let output = self.case.folder.join(format!("output.{kind}"));
        succeed(self.planish("compile").args(["--emit", kind, "-o"]).arg(&output))?;
        Ok(output)
    }

    fn check(&self, outcome: &Outcome) -> Result {
        let expected = self.case.expected;
        if let Some(pattern) = &expected.error {
            let (Outcome { status, .. }, errors) = execute(self.planish("compile").args(["-o", "/dev/null"]))?;
            let is_right = status == 1 && errors.lines().count() == 1 && expectations::matches(pattern, &errors);
            return if is_right {
                Ok(())
            } else {
                Err(format!("expected the error `{pattern}`, got status {status}:\n{errors}"))
            };
        }
        let read = |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        let ir = self.emit("llvm-ir")?;
        succeed(Command::new("opt-22").args(["-passes=verify", "-disable-output"]).arg(&ir))?;
        let (is_optimized, target) = (self.level == "-O2", self.case.target);
        let has_patterns = is_optimized && target == expected.targets[0];
        if has_patterns {
            expected.ir.check(&read(&ir))?;
        }

        let (object, assembly) = (self.emit("obj")?, self.emit("asm")?);
        let reassembled = self.case.folder.join("reassembled.o");
        succeed(target.tool("mc").args(["-filetype=obj", "-o"]).args([&reassembled, &assembly]))?;
        first_difference(&instructions(&object, target)?, &instructions(&reassembled, target)?)
            .map_err(|difference| format!("the object and the assembly differ: {difference}"))?;
        if has_patterns {
            expected.assembly.check(&read(&assembly))?;
        }
        if has_patterns && !expected.elf.is_empty() {
            expected.elf.check(&succeed(Command::new("llvm-readelf-22").args(["-SWgrsn"]).arg(&object))?)?;
        }
        if !expected.runs() {
            return Ok(());
        }

        let compare = |how: &str, command: &mut Command| {
            let (actual, errors) = execute(command)?;
            if actual.status != outcome.status {
                return Err(format!(
                    "{how}, it exits with {}, not {}:\n{}{errors}",
                    actual.status, outcome.status, actual.output
                ));
            }
            first_difference(&outcome.output, &actual.output).map_err(|difference| format!("{how}, {difference}"))
        };
        if expected.is_interpreted && target == Target::HOST {
            compare("interpreted", self.planish("run").arg("--interpret"))?;
        }
        let (first, second) = if is_optimized { ("bfd", "lld") } else { ("lld", "bfd") };
        compare("linked", &mut self.case.link(&object, first)?)?;
        if is_optimized || target == Target::HOST {
            compare("reassembled", &mut self.case.link(&reassembled, second)?)?;
        }
        if expected.link_flags.is_empty() && expected.peers.is_empty() && target == Target::HOST {
            compare("run in memory", &mut self.planish("run"))?;
        }
        Ok(())
    }
}

fn first_difference(expected: &str, actual: &str) -> Result {
    let lines = |text| str::lines(text).chain(["the end"]);
    match lines(expected).zip(lines(actual)).enumerate().find(|(_, (expected, actual))| expected != actual) {
        Some((index, (expected, actual))) => {
            Err(format!("line {} should be `{expected}`, but is `{actual}`", index + 1))
        }
        None => Ok(()),
    }
}

/// An object's instructions, without the padding and the addresses that an assembler may choose differently.
fn instructions(object: &Path, target: Target) -> Result<String> {
    let mut objdump = target.tool("objdump");
    objdump
        .args(["-d", "--no-show-raw-insn", "--no-leading-addr"])
        .args((target.0 == "riscv64").then_some("-Mno-aliases"));
    let (listing, mut text, mut follows_auipc) = (succeed(objdump.arg(object))?, String::new(), false);
    let mut sections: Vec<_> = listing.split("Disassembly of section").collect();
    sections.sort();
    for line in sections
        .into_iter()
        .flat_map(|section| section.lines().skip(1))
        .filter(|line| line.starts_with(char::is_whitespace))
    {
        let mut words: Vec<_> =
            line.split("# ").next().unwrap().split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
        // An assembler may exchange operands that commute.
        if words.first().is_some_and(|name| name.starts_with('v') || name.starts_with("xchg")) {
            words.sort();
        }
        if words.iter().any(|word| word.starts_with("nop") || *word == "int3") {
            continue;
        }
        // An assembler fills in a distance within one section, which we leave to the linker.
        let is_auipc = words.first() == Some(&"auipc");
        if std::mem::replace(&mut follows_auipc, is_auipc) || is_auipc {
            words.retain(|word| !word.starts_with('<'));
            words.last_mut().into_iter().for_each(|last| *last = &last[last.find('(').unwrap_or(last.len())..]);
            text.extend([&*words.join(" "), "\n"]);
            continue;
        }
        let length = if line.ends_with('>') && !line.contains("# ") { 1 } else { words.len() };
        for word in &words[..length] {
            text.extend([word.find("(%rip)").map_or(*word, |start| &word[start..]), " "]);
        }
        text.push('\n');
    }
    Ok(text)
}
