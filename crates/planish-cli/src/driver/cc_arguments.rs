//! A C compiler's command line. Only what decides our own work is understood; clang gets all the rest as it is.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use planish::{Error, Level, Options, RelocationModel, Result};

/// The flags whose value may be the next word.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "-A", "-B", "-D", "-F", "-I", "-L", "-MF", "-MJ", "-MQ", "-MT", "-T", "-U", "-Xassembler", "-Xclang", "-Xlinker",
    "-Xpreprocessor", "--config", "--define-macro", "--include", "--include-directory", "--library-directory", "--param",
    "--serialize-diagnostics", "--sysroot", "-cxx-isystem", "-dumpdir", "-e", "-fdebug-compilation-dir", "-idirafter",
    "-imacros", "-imultilib", "-include", "-include-pch", "-iprefix", "-iquote", "-isysroot", "-isystem",
    "-isystem-after", "-ivfsoverlay", "-iwithprefix", "-iwithprefixbefore", "-iwithsysroot", "-l",
    "-mllvm", "-resource-dir", "-rpath", "-serialize-diagnostics", "-target", "-u", "-working-directory", "-z",
];

/// The starts of the flags that would change the program, or add an output, in a way that we do not implement.
#[rustfmt::skip]
const REFUSED: &[&str] = &[
    "--coverage", "-coverage", "-fauto-profile", "-fbasic-block-sections", "-fcoverage-mapping", "-fcs-profile-generate",
    "-fembed-bitcode", "-femulated-tls", "-ffixed-r", "-finstrument-function", "-fjmc", "-fmemory-profile",
    "-fno-use-init-array", "-fpass-plugin", "-fpatchable-function-entry", "-fprofile-arcs", "-fprofile-generate",
    "-fprofile-instr-", "-fprofile-sample-use", "-fprofile-use", "-fsanitize=", "-fsanitize-coverage",
    "-fsave-optimization-record", "-fsplit-stack", "-fstack-size-section", "-fstack-usage", "-ftest-coverage",
    "-ftrap-function", "-fxray-instrument", "-fzero-call-used-regs", "-gsplit-dwarf", "-mfentry", "-mfunction-return",
    "-mgeneral-regs-only", "-mharden-sls", "-mindirect-branch", "-mllvm", "-mlvi-", "-mretpoline", "-msoft-float",
    "-mspeculative-load-hardening", "-mstack-alignment", "-mstack-protector-guard", "-pg", "-save-temps", "--save-temps",
    "-MJ", "-fno-zero-initialized-in-bss", "-ftime-trace",
];

/// The flags with which no code is generated.
const QUESTIONS: &[&str] = &["-E", "-M", "-MM", "-fsyntax-only", "-###", "--help", "--precompile", "--analyze"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// clang's front end does all that is asked.
    FrontEnd,
    Assembly,
    Object,
    Link,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Source,
    Ir,
    Assembly,
    /// To be precompiled.
    Header,
    ForLinker,
}

pub struct Input {
    pub path: PathBuf,
    pub kind: Kind,
    /// What `-x` says that it is.
    pub language: Option<OsString>,
    /// How many flags come before it.
    pub position: usize,
}

pub struct CommandLine {
    pub stage: Stage,
    pub output: Option<PathBuf>,
    pub inputs: Vec<Input>,
    /// Without the inputs, the output, the stage and `-x`.
    pub flags: Vec<OsString>,
    pub options: Options<'static>,
    pub remarks: super::remarks::Requests,
    pub emits_ir: bool,
    /// Whether a dependency file is wanted, whether it is named, and whether its rule's target is.
    pub writes_dependencies: bool,
    pub names_dependency_file: bool,
    pub names_dependency_target: bool,
}

fn kind_of(path: &Path, language: Option<&OsStr>) -> Kind {
    match (language.map(OsStr::to_string_lossy).as_deref(), path.extension().and_then(OsStr::to_str)) {
        (Some("ir"), _) | (None, Some("ll" | "bc")) => Kind::Ir,
        (Some("assembler" | "assembler-with-cpp"), _) | (None, Some("s" | "S" | "sx" | "asm")) => Kind::Assembly,
        (Some(language), _) if language.ends_with("-header") => Kind::Header,
        (None, Some("h" | "hh" | "hpp" | "hxx" | "H")) => Kind::Header,
        (Some(_), _) => Kind::Source,
        (None, Some(extension)) if crate::source::C_EXTENSIONS.contains(&extension) => Kind::Source,
        (None, Some("cppm" | "ccm" | "cxxm" | "c++m" | "pcm" | "m" | "mi" | "mm" | "mii" | "M" | "cl" | "cu")) => {
            Kind::Source
        }
        (None, _) => Kind::ForLinker,
    }
}

impl CommandLine {
    pub fn parse(words: Vec<OsString>) -> Result<CommandLine> {
        let mut line = CommandLine {
            stage: Stage::Link,
            output: None,
            inputs: Vec::new(),
            flags: Vec::new(),
            options: Options { level: Level::O0, warnings: Some(&crate::warn), ..Options::default() },
            remarks: Default::default(),
            emits_ir: false,
            writes_dependencies: false,
            names_dependency_file: false,
            names_dependency_target: false,
        };
        let (mut words, mut language, mut flags_ended) = (words.into_iter(), None, false);
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            let mut next = || words.next().ok_or_else(|| Error::new(format_args!("`{text}` needs a value")));
            let joined = |prefix: &str| {
                use std::os::unix::ffi::OsStrExt;
                OsStr::from_bytes(&word.as_bytes()[prefix.len()..]).to_owned()
            };
            match &*text {
                _ if flags_ended || text == "-" || !text.starts_with('-') => {
                    let kind = if text == "-" && language.is_none() {
                        Kind::Source
                    } else {
                        kind_of(word.as_ref(), language.as_deref())
                    };
                    line.inputs.push(Input {
                        path: word.into(),
                        kind,
                        language: language.clone(),
                        position: line.flags.len(),
                    });
                }
                "--" => flags_ended = true,
                "-c" | "--compile" => line.stage = line.stage.min(Stage::Object),
                "-S" | "--assemble" => line.stage = line.stage.min(Stage::Assembly),
                "-o" | "--output" => line.output = Some(next()?.into()),
                _ if text.starts_with("--output=") => line.output = Some(joined("--output=").into()),
                _ if text.starts_with("-o") && !text.starts_with("-obj") => line.output = Some(joined("-o").into()),
                _ if text.starts_with("-x") => {
                    language = Some(if text == "-x" { next()? } else { joined("-x") }).filter(|name| name != "none");
                }
                _ if WITH_VALUE.contains(&&*text) => {
                    line.note(&text);
                    line.flags.extend([word, next()?]);
                }
                _ if line.remarks.note(&text)? => {}
                "-fassume-unkept-return-slots" => line.options.unkept_return_slots = Some(""),
                _ if let Some(types) = text.strip_prefix("-fassume-unkept-return-slots=") => {
                    line.options.unkept_return_slots = Some(types.to_owned().leak())
                }
                "-fno-assume-unkept-return-slots" => line.options.unkept_return_slots = None,
                // `-fno-trampolines` is about GCC's nested functions.
                "--no-trampolines" => line.options.no_trampolines = true,
                "-fno-lto" => line.options.keeps_input = false,
                _ if text == "-flto" || text.starts_with("-flto=") => line.options.keeps_input = true,
                _ if text.starts_with("-flto") || matches!(&*text, "-ffat-lto-objects" | "-fwhole-program-vtables") => {
                }
                "-march=native" => {
                    line.flags.extend(cfg!(target_arch = "x86_64").then(|| "-march=x86-64".into()));
                    line.flags.extend(planish::native_features().map(|name| format!("-m{name}").into()));
                }
                _ => {
                    line.note(&text);
                    line.flags.push(word);
                }
            }
        }
        Ok(line)
    }

    fn note(&mut self, flag: &str) {
        let options = &mut self.options;
        match flag {
            "-O0" => options.level = Level::O0,
            "-O" | "-O1" | "-Og" => options.level = Level::O1,
            "-O2" => options.level = Level::O2,
            "-Os" | "-Oz" => options.level = Level::Os,
            _ if flag.starts_with("-O") => options.level = Level::O3,
            "-ffunction-sections" | "-fno-function-sections" => options.function_sections = !flag.starts_with("-fno"),
            "-fdata-sections" | "-fno-data-sections" => options.data_sections = !flag.starts_with("-fno"),
            "-fno-pic" | "-fno-PIC" | "-fno-pie" | "-fno-PIE" => {
                options.relocation_model = Some(RelocationModel::Static)
            }
            "-fpic" | "-fPIC" | "-fpie" | "-fPIE" => options.relocation_model = None,
            "-w" | "-Wno-attribute-warning" | "-Wno-everything" => options.warnings = None,
            "-emit-llvm" => self.emits_ir = true,
            "-MD" | "-MMD" => self.writes_dependencies = true,
            _ if flag.starts_with("-Wp,-MD,") || flag.starts_with("-Wp,-MMD,") => {
                (self.writes_dependencies, self.names_dependency_file) = (true, true);
            }
            _ if flag.starts_with("-MF") => self.names_dependency_file = true,
            _ if flag.starts_with("-MT") || flag.starts_with("-MQ") => self.names_dependency_target = true,
            _ if QUESTIONS.contains(&flag) || flag.trim_start_matches('-').starts_with("print-") => {
                self.stage = Stage::FrontEnd
            }
            _ => {}
        }
    }

    /// What clang writes into the IR that it makes from source must be told to us for an input that is IR already.
    pub fn options_for(&self, kind: Kind) -> Options<'_> {
        let mut options: Options = self.options;
        let mut flags = self.flags.iter().filter(|_| kind == Kind::Ir).filter_map(|flag| flag.to_str());
        while let Some(flag) = flags.next() {
            match flag {
                "-target" => options.target = flags.next(),
                _ if let Some(triple) = flag.strip_prefix("--target=") => options.target = Some(triple),
                "-fpic" | "-fPIC" => {
                    options.relocation_model = self.options.relocation_model.or(Some(RelocationModel::Pic))
                }
                _ => {}
            }
        }
        options
    }

    /// Fails if a flag asks for something of the code that we would not give it.
    pub fn check_flags(&self) -> Result<()> {
        let flags = self.flags.iter().filter_map(|flag| flag.to_str());
        let mut refused = flags.filter(|flag| REFUSED.iter().any(|start| flag.starts_with(start)));
        match refused.find(|flag| !["=0", "=keep", "=none", "=skip"].iter().any(|off| flag.ends_with(off))) {
            Some(flag) => Err(Error::unsupported(format_args!("the flag `{flag}`"))),
            None => Ok(()),
        }
    }
}
