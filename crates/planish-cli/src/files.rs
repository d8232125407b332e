//! Writes output files.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Writes `bytes` to `path`, where `-` is standard output. A regular file is replaced whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path == "-" {
        let mut stdout = io::stdout().lock();
        // A reader that has seen enough, as `head` does, is no failure.
        return match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        };
    }
    match regular_file_at(path) {
        Some(path) => crate::failure::without_interrupts(|| replace(&path, bytes)),
        None => fs::write(path, bytes),
    }
}

/// Where `path` leads through any links, unless that is a device, a pipe or an open descriptor, none of which a rename
/// may replace.
fn regular_file_at(path: &Path) -> Option<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::symlink_metadata(&path) {
            Ok(file) if file.is_symlink() => {
                let folder = std::path::absolute(&path).ok()?.parent()?.canonicalize().ok();
                path = folder.filter(|folder| !folder.starts_with("/proc"))?.join(path.read_link().ok()?);
            }
            Ok(file) if !file.is_file() => return None,
            _ => return Some(path),
        }
    }
    None
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut builder = tempfile::Builder::new();
    let builder = builder.prefix(".planish").permissions(Permissions::from_mode(0o666));
    // The library's own message names the temporary file, which means nothing to the user.
    let mut file = builder.tempfile_in(folder).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
        kind => kind.into(),
    })?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

/// The same, with an error that names the file.
pub fn save(path: &Path, bytes: &[u8]) -> planish::Result<()> {
    let name = if path == "-" { Path::new("<stdout>") } else { path };
    write(path, bytes)
        .map_err(|error| planish::Error::new(format_args!("cannot write: {error}")).in_file(name.display()))
}

/// Fails if writing to `output` would destroy one of the inputs, under any of its names.
pub fn protect_inputs(output: &Path, inputs: impl IntoIterator<Item: AsRef<Path>>) -> planish::Result<()> {
    let identity = |path: &Path| {
        let file = fs::metadata(path).ok().filter(|file| file.is_file() && path != "-")?;
        Some((file.dev(), file.ino()))
    };
    let Some(written) = identity(output) else { return Ok(()) };
    match inputs.into_iter().any(|input| identity(input.as_ref()) == Some(written)) {
        true => Err(planish::Error::new("the output would replace an input").in_file(output.display())),
        false => Ok(()),
    }
}

pub fn print(bytes: &[u8]) -> planish::Result<()> {
    save(Path::new("-"), bytes)
}
