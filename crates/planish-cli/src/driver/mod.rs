//! The stand-ins for a build's own tools. Each has an installed front end write bitcode, and compiles that.

pub mod cargo;
pub mod cc;
mod cc_arguments;
mod lto;
mod remarks;
mod rustc;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use planish::{Emit, Error, Input, Options};

/// A module smaller than this is not worth another thread.
const BYTES_PER_THREAD: usize = 128 << 10;

pub enum Failure {
    Error(Error),
    /// Another program has failed, and has said why.
    Status(ExitStatus),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Error(error)
    }
}

type Result<T = ()> = std::result::Result<T, Failure>;

/// Ends the process as a failed program did, or else gives our own error.
pub fn finish(result: Result) -> planish::Result<()> {
    match result {
        Ok(()) => Ok(()),
        Err(Failure::Error(error)) => Err(error),
        Err(Failure::Status(status)) => std::process::exit(status.code().unwrap_or(1)),
    }
}

fn cannot(action: &str, subject: impl AsRef<OsStr>) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::new(format_args!("cannot {action} `{}`: {error}", subject.as_ref().display()))
}

fn check(status: ExitStatus) -> Result {
    if status.success() { Ok(()) } else { Err(Failure::Status(status)) }
}

fn run(command: &mut Command) -> Result {
    check(command.status().map_err(cannot("run", command.get_program()))?)
}

/// The standard output of a command whose messages go straight to the user.
fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stdin(std::process::Stdio::inherit()).stderr(std::process::Stdio::inherit()).output();
    let output = output.map_err(cannot("run", command.get_program()))?;
    check(output.status).map(|()| output.stdout)
}

/// Replaces this process with another program.
fn become_program(command: &mut Command) -> Result {
    let error = command.exec();
    Err(cannot("run", command.get_program())(error).into())
}

fn write(path: &Path, bytes: &[u8]) -> Result {
    Ok(crate::files::write(path, bytes).map_err(cannot("write", path))?)
}

/// The clang that `PLANISH_CLANG` names, or else the newest on the path whose IR we read.
pub fn find_clang() -> planish::Result<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let names = [22, 23, 21, 20, 19, 18, 17, 16].map(|version| format!("clang-{version}"));
    let mut candidates =
        names.iter().map(String::as_str).chain(["clang"]).flat_map(|name| folders.iter().map(move |it| it.join(name)));
    std::env::var_os("PLANISH_CLANG")
        .filter(|name| !name.is_empty())
        .map(PathBuf::from)
        .or_else(|| candidates.find(|path| path.is_file()))
        .ok_or_else(|| {
            Error::new("C and C++ need clang 16 or newer as their front end; install it, or set PLANISH_CLANG")
        })
}

/// The words of a command line, with those of each `@FILE` in its place.
fn expand_response_files(words: Vec<OsString>) -> Result<Vec<OsString>> {
    const MAX_FILES: usize = 1000;
    let (mut pending, mut expanded, mut files) = (words, Vec::new(), 0);
    pending.reverse();
    while let Some(word) = pending.pop() {
        match word.as_bytes().strip_prefix(b"@").and_then(|path| std::fs::read(OsStr::from_bytes(path)).ok()) {
            Some(_) if files == MAX_FILES => return Err(Error::new("the response files include each other").into()),
            Some(text) => {
                files += 1;
                pending.extend(split_words(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text)).into_iter().rev());
            }
            None => expanded.push(word),
        }
    }
    Ok(expanded)
}

/// Splits text at white space, as GCC does a response file.
fn split_words(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote, mut bytes) = (Vec::new(), None::<Vec<u8>>, None, text.iter().copied());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => (quote, _) = (Some(byte), word.get_or_insert_default()),
            _ if byte.is_ascii_whitespace() && quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// Runs a tool that reads response files, through one in `folder` if the words might not fit on a command line.
fn run_with_words(command: &mut Command, words: &[OsString], folder: &Path) -> Result {
    run(add_words(command, words, folder)?)
}

fn add_words<'a>(command: &'a mut Command, words: &[OsString], folder: &Path) -> Result<&'a mut Command> {
    if words.iter().map(|word| word.len() + 9).sum::<usize>() < 100_000 {
        return Ok(command.args(words));
    }
    let escaped =
        |word: &OsString| word.as_bytes().iter().flat_map(|&byte| [b'\\', byte]).chain(*b"\n").collect::<Vec<_>>();
    let (path, mut word) = (folder.join("arguments"), OsString::from("@"));
    write(&path, &words.iter().flat_map(escaped).collect::<Vec<_>>())?;
    word.push(path);
    Ok(command.arg(word))
}

/// How many threads the build lets us use.
enum Jobs {
    /// As many as its jobserver has to spare.
    Shared(jobserver::Client),
    /// A `make` that runs one job at a time, or that keeps its jobserver from us.
    One,
    Any,
}

impl Jobs {
    /// This must come before any file is opened.
    fn of_build() -> Jobs {
        // SAFETY: no file has been opened, so descriptors that the environment names can only be the jobserver's.
        match unsafe { jobserver::Client::from_env_ext(true) }.client {
            Ok(client) => Jobs::Shared(client),
            Err(_) if std::env::var_os("MAKELEVEL").is_some() => Jobs::One,
            Err(_) => Jobs::Any,
        }
    }

    fn compile<'a>(&self, inputs: impl AsRef<[Input<'a>]>, emit: Emit, options: Options) -> Result<Vec<u8>> {
        crate::failure::save_inputs(inputs.as_ref())?;
        let wanted = match inputs.as_ref().iter().map(|input| input.bytes.len()).sum::<usize>() / BYTES_PER_THREAD {
            0 => 0,
            more => more.min(std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1)),
        };
        let mut tokens = Vec::new();
        let more = match self {
            Jobs::Shared(client) => {
                tokens.extend((0..wanted).map_while(|_| client.try_acquire().ok().flatten()));
                tokens.len()
            }
            Jobs::One => 0,
            Jobs::Any => wanted,
        };
        Ok(planish::compile(inputs, emit, &Options { threads: 1 + more, ..options })?)
    }
}
