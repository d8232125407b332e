//! Writes output files.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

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
    // Renaming would replace a device, a pipe or a link, where the user means what is behind it.
    if fs::symlink_metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    crate::failure::without_interrupts(|| replace(path, bytes))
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
