//! Has rustc write unoptimized bitcode where it would write objects, and compiles that: in an archive once rustc has
//! finished it, and on the way to the linker otherwise.

use std::ffi::OsString;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::Command;

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use object::read::archive::ArchiveFile;
use planish::{Emit, Error, Input, Level, Options};

use super::{Jobs, Result, become_program, cannot, expand_response_files, run, run_with_words, write};

/// Tell the linker's stand-in which linker is meant, the optimization level, and whether to optimize across crates.
const LINKER: &str = "PLANISH_RUST_LINKER";
const LEVEL: &str = "PLANISH_RUST_LEVEL";
const LTO: &str = "PLANISH_RUST_LTO";

const FRONT_END_ONLY: [&str; 3] = ["-Clinker-plugin-lto", "-Cno-prepopulate-passes", "-Cpasses=name-anon-globals"];
const REFUSED: [&str; 4] = ["instrument-coverage", "profile-generate", "profile-use", "llvm-args"];

/// What we need to know of a rustc's command line.
#[derive(Default)]
struct Invocation {
    /// Without the options that we replace.
    words: Vec<OsString>,
    name: Option<String>,
    extra_filename: String,
    folder: Option<PathBuf>,
    crate_types: Vec<String>,
    /// What `--emit` asks for.
    outputs: Vec<String>,
    only_prints: bool,
    level: String,
    /// The program that it is part of is optimized as a whole.
    has_lto: bool,
    linker: Option<String>,
}

impl Invocation {
    fn parse(words: &[OsString]) -> Result<Invocation> {
        let (mut all, mut words) = (Invocation::default(), words.iter());
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            let mut own = vec![word.clone()];
            let (option, value) = match text.split_once('=') {
                _ if text.len() > 2 && text.starts_with("-C") => ("-C", text[2..].into()),
                Some((option, value)) => (option, value.into()),
                None if matches!(
                    &*text,
                    "-C" | "--codegen" | "--crate-name" | "--crate-type" | "--out-dir" | "--emit"
                ) =>
                {
                    own.extend(words.next().cloned());
                    (&*text, own.get(1).cloned().unwrap_or_default())
                }
                None => (&*text, OsString::new()),
            };
            let setting = value.to_string_lossy().into_owned();
            match (option, setting.split_once('=').unwrap_or((&setting, ""))) {
                ("--crate-name", _) => all.name = Some(setting),
                ("--crate-type", _) => all.crate_types.extend(setting.split(',').map(str::to_owned)),
                ("--out-dir", _) => all.folder = Some(value.into()),
                ("--emit", _) => {
                    all.outputs.extend(setting.split(',').filter_map(|it| it.split('=').next()).map(str::to_owned))
                }
                ("--print", _) => all.only_prints = true,
                ("-O", _) => all.level = "3".to_owned(),
                ("-C" | "--codegen", (key, value)) => match key {
                    "extra-filename" => value.clone_into(&mut all.extra_filename),
                    "opt-level" => value.clone_into(&mut all.level),
                    "linker" => (all.linker, own) = (Some(value.to_owned()), Vec::new()),
                    "lto" | "linker-plugin-lto" => {
                        (all.has_lto, own) = (!matches!(value, "off" | "no" | "n" | "false"), Vec::new());
                    }
                    "embed-bitcode" | "codegen-units" => own.clear(),
                    "target-cpu" if value == "native" => own = native_flags(),
                    _ if REFUSED.contains(&key) => return Err(Error::unsupported(format_args!("`-C {key}`")).into()),
                    _ => {}
                },
                _ => {}
            }
            all.words.extend(own);
        }
        Ok(all)
    }

    /// Whether it writes a library or a program.
    fn builds(&self) -> bool {
        !self.only_prints && (self.outputs.is_empty() || self.outputs.iter().any(|kind| kind == "link"))
    }
}

/// The features of this processor that we generate code for, as Rust names them.
fn native_flags() -> Vec<OsString> {
    let renamed = [("bmi", "bmi1"), ("pclmul", "pclmulqdq"), ("cx16", "cmpxchg16b")];
    let rename = |name| renamed.iter().find(|pair| pair.0 == name).map_or(name, |pair| pair.1);
    planish::native_features().map(|name| format!("-Ctarget-feature=+{}", rename(name)).into()).collect()
}

fn options(level: &str) -> Options<'static> {
    let level = match level {
        "1" => Level::O1,
        "2" => Level::O2,
        "3" => Level::O3,
        "s" | "z" => Level::Os,
        _ => Level::O0,
    };
    Options { level, function_sections: true, data_sections: true, ..Options::default() }
}

/// `words` start with the rustc to run.
pub fn wrap(words: Vec<OsString>) -> Result {
    let jobs = Jobs::of_build();
    let mut rustc = Command::new(&words[0]);
    if words[1..].iter().any(|word| word == "-vV") {
        // Cargo rebuilds everything when this text changes.
        run(rustc.args(&words[1..]))?;
        let built = std::env::current_exe().and_then(std::fs::metadata).map_err(cannot("find", "planish"))?;
        let stamp = std::os::unix::fs::MetadataExt::mtime(&built);
        return write(Path::new("-"), format!("planish: {} {stamp}\n", env!("CARGO_PKG_VERSION")).as_bytes());
    }
    let mut expanded = Vec::new();
    for word in &words[1..] {
        match word.to_str().and_then(|word| word.strip_prefix('@')) {
            Some(path) => expanded
                .extend(std::fs::read_to_string(path).map_err(cannot("read", path))?.lines().map(OsString::from)),
            None => expanded.push(word.clone()),
        }
    }
    let invocation = Invocation::parse(&expanded)?;
    let (Some(name), Some(folder), true) = (&invocation.name, &invocation.folder, invocation.builds()) else {
        return become_program(rustc.args(&words[1..]));
    };
    // Only LLVM could write these.
    if let Some(kind) = invocation.outputs.iter().find(|&kind| kind == "asm" || kind == "obj") {
        return Err(Error::unsupported(format_args!("`--emit {kind}`")).into());
    }
    let options = Options { keeps_input: invocation.has_lto, ..options(&invocation.level) };
    rustc.env(LTO, if invocation.has_lto { "1" } else { "" });
    let mut linker = OsString::from("-Clinker=");
    linker.push(super::cargo::launcher()?);
    rustc.args(&invocation.words).args(FRONT_END_ONLY).arg(linker);
    // Inlining stays within a module, and we compile one on many threads anyway.
    rustc.args((options.level != Level::O0).then_some("-Ccodegen-units=1"));
    run(rustc.env(LINKER, invocation.linker.as_deref().unwrap_or("cc")).env(LEVEL, &invocation.level))?;
    for kind in &invocation.crate_types {
        let extension = match &**kind {
            "lib" | "rlib" => "rlib",
            "staticlib" => "a",
            _ => continue,
        };
        let path = folder.join(format!("lib{name}{}.{extension}", invocation.extra_filename));
        // An archive that still holds bitcode must not pass for finished.
        compile_archive(&path, &jobs, options).inspect_err(|_| _ = std::fs::remove_file(&path))?;
    }
    Ok(())
}

fn compile_archive(path: &Path, jobs: &Jobs, options: Options) -> Result {
    let bytes = std::fs::read(path).map_err(cannot("read", path))?;
    let malformed = |error: object::Error| Error::new(error).in_file(path.display());
    let mut members = Vec::new();
    for member in ArchiveFile::parse(&*bytes).map_err(malformed)?.members() {
        let member = member.map_err(malformed)?;
        let (name, contents) =
            (String::from_utf8_lossy(member.name()).into_owned(), member.data(&*bytes).map_err(malformed)?);
        let contents = match planish::is_bitcode(contents) {
            true => jobs.compile(Input { name: &name, bytes: contents }, Emit::Object, options)?.into(),
            false => std::borrow::Cow::from(contents),
        };
        members.push(NewArchiveMember::new(contents, &DEFAULT_OBJECT_READER, name));
    }
    let mut archive = Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &members, ArchiveKind::Gnu, false, None).map_err(cannot("write", path))?;
    write(path, archive.get_ref())
}

pub fn is_linking() -> bool {
    std::env::var_os(LINKER).is_some()
}

pub fn link(words: Vec<OsString>) -> Result {
    let (jobs, options) = (Jobs::of_build(), options(&std::env::var(LEVEL).unwrap_or_default()));
    let folder = crate::failure::Scratch::new()?;
    let options = Options { keeps_input: std::env::var_os(LTO).is_some_and(|value| !value.is_empty()), ..options };
    let mut words = expand_response_files(words)?;
    words.retain(|word| !word.to_string_lossy().contains("-plugin-opt="));
    for (index, word) in words.iter_mut().enumerate() {
        let is_object = Path::new(word).extension().is_some_and(|extension| extension == "o");
        // The file may be a link into rustc's cache, so its object goes elsewhere.
        if let Some(bytes) = is_object.then(|| std::fs::read(&word).ok()).flatten().filter(|it| planish::is_bitcode(it))
        {
            let (name, object) = (word.to_string_lossy(), folder.path().join(format!("{index}.o")));
            write(&object, &jobs.compile(Input { name: &name, bytes: &bytes }, Emit::Object, options)?)?;
            *word = object.into();
        }
    }
    let linker = || {
        let mut command = Command::new(std::env::var_os(LINKER).unwrap_or_default());
        command.env_remove(LINKER);
        command
    };
    match options.keeps_input {
        true => super::lto::link(&linker, &words, folder.path(), &jobs, options),
        false => run_with_words(&mut linker(), &words, folder.path()),
    }
}
