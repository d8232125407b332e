//! `cargo planish`. The one program plays three parts: cargo's subcommand, the wrapper of each rustc that cargo then
//! runs, and the linker that such a rustc calls.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use planish::Error;

use super::{Result, become_program, cannot, output_of, rustc};

const USAGE: &str = "\
Runs a cargo command with Planish in place of LLVM, in the folder `planish` of the target directory

Usage: cargo planish build|run|test|bench|install|... [ARGUMENTS]
";

pub fn main(mut words: Vec<OsString>) -> Result {
    match words.first().map(|first| first.as_bytes()) {
        Some(b"planish") => subcommand(words.split_off(1)),
        Some([b'-' | b'@', ..]) if rustc::is_linking() => rustc::link(words),
        Some([first, ..]) if *first != b'-' => rustc::wrap(words),
        Some(b"-V" | b"--version") => subcommand(words),
        _ => subcommand(Vec::new()),
    }
}

/// The program that cargo and rustc are to call.
pub fn launcher() -> Result<PathBuf> {
    Ok(std::env::current_exe().map_err(cannot("find", "planish"))?.with_file_name("cargo-planish"))
}

/// The position and the value of an option among cargo's own words.
fn find_option(words: &[OsString], name: &str) -> Option<(std::ops::Range<usize>, PathBuf)> {
    words.iter().take_while(|word| *word != "--").enumerate().find_map(|(index, word)| {
        match word.as_bytes().strip_prefix(name.as_bytes())? {
            [] => Some((index..index + 2, words.get(index + 1)?.into())),
            [b'=', value @ ..] => Some((index..index + 1, OsString::from_vec(value.to_vec()).into())),
            _ => None,
        }
    })
}

fn subcommand(mut words: Vec<OsString>) -> Result {
    match words.first().and_then(|word| word.to_str()) {
        None | Some("-h" | "--help") => return super::write(Path::new("-"), USAGE.as_bytes()),
        Some("-V" | "--version") => {
            return super::write(Path::new("-"), concat!("cargo-planish ", env!("CARGO_PKG_VERSION"), "\n").as_bytes());
        }
        Some(_) => {}
    }
    let cargo = || Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    let chosen = find_option(&words, "--target-dir").map(|(range, folder)| {
        words.drain(range);
        folder
    });
    // Our own folder keeps both builds' caches valid. `cargo install` needs no workspace, and makes a folder itself.
    let folder = match chosen.or_else(|| std::env::var_os("CARGO_TARGET_DIR").map(PathBuf::from)) {
        Some(folder) => Some(folder),
        None if words[0] == "install" && find_option(&words, "--path").is_none() => None,
        None => {
            let of_path = find_option(&words, "--path").map(|found| found.1.join("Cargo.toml"));
            let manifest = find_option(&words, "--manifest-path").map(|found| found.1).or(of_path);
            let mut locate = cargo();
            locate.args(["metadata", "--no-deps", "--format-version=1", "--quiet"]);
            let text = output_of(locate.args(manifest.iter().flat_map(|path| [Path::new("--manifest-path"), path])))?;
            let metadata: serde_json::Value = serde_json::from_slice(&text).map_err(Error::new)?;
            metadata["target_directory"].as_str().map(PathBuf::from)
        }
    };
    let folder = folder.map(|folder| std::path::absolute(folder.join("planish"))).transpose().map_err(Error::new)?;
    let mut command = cargo();
    for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        command.envs(folder.iter().map(|folder| (name, folder)));
    }
    become_program(command.args(words).env("RUSTC_WRAPPER", launcher()?))
}
