//! Lines and names of source files, for showing to people.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Keeps a name or a line of source from steering the terminal. Each character keeps its column.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The lines of each source file that has been asked for.
#[derive(Default)]
pub struct Sources(HashMap<PathBuf, Vec<String>>);

impl Sources {
    /// Empty if the file cannot be read.
    pub fn lines(&mut self, file: &Path) -> &[String] {
        self.0.entry(file.to_owned()).or_insert_with(|| {
            let bytes = file.is_file().then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
            String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(str::to_owned).collect()
        })
    }
}

pub fn relative(file: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|here| file.strip_prefix(here).ok()).unwrap_or(file)
}

pub fn same_file(input: &Path) -> impl Fn(&Path) -> bool + use<> {
    let input = input.canonicalize().ok();
    move |file| input.as_ref().is_some_and(|it| it.file_name() == file.file_name() && file.canonicalize().ok() == input)
}
