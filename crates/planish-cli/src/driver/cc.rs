//! `planish cc` and `planish c++`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use planish::{Emit, Error};

use super::cc_arguments::{CommandLine, Input, Kind, Stage};
use super::{
    Jobs, Result, become_program, cannot, expand_response_files, find_clang, output_of, run, run_with_words, write,
};

/// Starts each command line for clang, to which it means nothing, so that we notice being called in clang's place.
const FROM_DRIVER: &str = "--end-no-unused-arguments";

struct Driver {
    clang: PathBuf,
    is_cxx: bool,
    line: CommandLine,
    jobs: Jobs,
}

pub fn main(words: Vec<OsString>, is_cxx: bool) -> Result {
    let jobs = Jobs::of_build();
    if words.first().is_some_and(|first| first == FROM_DRIVER) {
        return Err(Error::new("the clang that was found is Planish itself; set PLANISH_CLANG to a real one").into());
    }
    let line = CommandLine::parse(expand_response_files(words.clone())?)?;
    let driver = Driver { clang: find_clang()?, is_cxx, line, jobs };
    let line = &driver.line;
    let has_code = line.inputs.iter().any(|input| input.kind != Kind::Header);
    if let Some(output) = &line.output {
        let sources = line.inputs.iter().filter(|input| input.kind != Kind::ForLinker);
        crate::files::protect_inputs(output, sources.map(|input| &input.path))?;
    }
    if line.flags.iter().any(|flag| flag == "--version") {
        // Build systems take the first version for that of the language, which is clang's.
        run(driver.clang().arg("--version"))?;
        return write(Path::new("-"), format!("Code generator: Planish {}\n", env!("CARGO_PKG_VERSION")).as_bytes());
    } else if line.stage == Stage::FrontEnd || !has_code {
        let mut clang = driver.clang();
        clang.args(&line.flags).args(line.output.iter().flat_map(|output| [Path::new("-o"), output]));
        clang.args((line.stage == Stage::Object).then_some("-c"));
        line.inputs.iter().for_each(|input| add_input(&mut clang, input));
        return become_program(&mut clang);
    }
    line.check_flags()?;
    if line.stage == Stage::Link { driver.link() } else { driver.compile_each() }
}

fn add_input(clang: &mut Command, input: &Input) {
    // Naming no language where none is in force would draw a warning.
    if input.language.is_some() || clang.get_args().any(|word| word == "-x") {
        clang.arg("-x").arg(input.language.as_deref().unwrap_or("none".as_ref()));
    }
    let looks_like_flag = input.path != Path::new("-") && input.path.as_os_str().as_encoded_bytes().starts_with(b"-");
    clang.arg(Path::new(if looks_like_flag { "." } else { "" }).join(&input.path));
}

impl Driver {
    fn clang(&self) -> Command {
        let mut command = Command::new(&self.clang);
        command.arg(FROM_DRIVER).args(self.is_cxx.then_some("--driver-mode=g++"));
        command
    }

    fn compile_each(&self) -> Result {
        let (for_linker, inputs): (Vec<_>, Vec<_>) =
            self.line.inputs.iter().partition(|input| input.kind == Kind::ForLinker);
        if self.line.output.is_some() && inputs.len() > 1 {
            return Err(Error::new("`-o` cannot name the outputs of several inputs").into());
        }
        for input in for_linker {
            std::fs::metadata(&input.path).map_err(cannot("read", &input.path))?;
            tell!("warning: `{}` is unused, since nothing is linked\n", input.path.display());
        }
        let extension = match (self.line.stage, self.line.emits_ir) {
            (Stage::Assembly, false) => "s",
            (Stage::Assembly, true) => "ll",
            (_, false) => "o",
            (_, true) => "bc",
        };
        inputs.into_iter().try_for_each(|input| {
            let output = self.line.output.clone().unwrap_or_else(|| beside_us(input, extension));
            if input.kind == Kind::Ir {
                crate::files::protect_inputs(&output, [&input.path])?;
            }
            self.compile(input, &output, &output)
        })
    }

    fn link(&self) -> Result {
        if self.line.emits_ir {
            return Err(Error::new("`-emit-llvm` needs `-c` or `-S`").into());
        }
        let folder = crate::failure::Scratch::new()?;
        let (mut words, mut position) = (vec![OsString::from("-Qunused-arguments")], 0);
        for (index, input) in self.line.inputs.iter().enumerate() {
            words.extend_from_slice(&self.line.flags[std::mem::replace(&mut position, input.position)..input.position]);
            if input.kind == Kind::ForLinker {
                words.push(input.path.clone().into());
                continue;
            }
            let object = folder.path().join(format!("{index}.o"));
            self.compile(input, &object, &self.line.output.clone().unwrap_or_else(|| beside_us(input, "o")))?;
            words.extend((input.kind != Kind::Header).then(|| object.into()));
        }
        words.extend_from_slice(&self.line.flags[position..]);
        words.extend(self.line.output.iter().flat_map(|output| ["-o".into(), output.into()]));
        if self.line.options.keeps_input {
            let record = self.line.output.as_deref().unwrap_or("a.out".as_ref()).with_added_extension("opt.ld.yaml");
            let link = |options: planish::Options| {
                super::lto::link(&|| self.clang(), &words, folder.path(), &self.jobs, options)
            };
            return self.line.remarks.serve(self.line.options, &record, link);
        }
        run_with_words(&mut self.clang(), &words, folder.path())
    }

    /// `target` is what the user knows the output as.
    fn compile(&self, input: &Input, output: &Path, target: &Path) -> Result {
        let line = &self.line;
        let mut clang = self.clang();
        clang.args(&line.flags).args((line.stage == Stage::Link).then_some("-Qunused-arguments"));
        if line.writes_dependencies && !line.names_dependency_file {
            clang.arg("-MF").arg(target.with_extension("d"));
        }
        if line.writes_dependencies && !line.names_dependency_target {
            clang.arg("-MQ").arg(target);
        }
        clang.args((line.remarks.any() && input.kind == Kind::Source).then_some(super::remarks::TRACK_LOCATIONS));
        add_input(&mut clang, input);
        let bitcode = match input.kind {
            Kind::Header => return run(&mut clang),
            Kind::Assembly if line.stage == Stage::Assembly => return run(clang.args(["-S", "-o"]).arg(output)),
            Kind::Assembly => return run(clang.args(["-fno-integrated-as", "-c", "-o"]).arg(output)),
            Kind::Ir => crate::source::read_file(&input.path).map_err(cannot("read", &input.path))?,
            _ => output_of(clang.args(["-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o", "-"]))?,
        };
        let emit = match (line.stage, line.emits_ir) {
            (Stage::Assembly, false) => Emit::Assembly,
            (Stage::Assembly, true) => Emit::LlvmIr,
            (_, false) => Emit::Object,
            (_, true) => return write(output, &bitcode),
        };
        let name = input.path.to_string_lossy();
        let is_named_after_output = line.stage != Stage::Link && output != Path::new("-");
        let record =
            if is_named_after_output { output.with_extension("opt.yaml") } else { beside_us(input, "opt.yaml") };
        let compile = |options: planish::Options| {
            self.jobs.compile(planish::Input { name: &name, bytes: &bitcode }, emit, options)
        };
        write(output, &line.remarks.serve(line.options_for(input.kind), &record, compile)?)
    }
}

/// The name of an input's output when the user gives none.
fn beside_us(input: &Input, extension: &str) -> PathBuf {
    Path::new(input.path.file_name().unwrap_or_default()).with_extension(extension)
}
