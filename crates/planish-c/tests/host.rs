//! Builds C programs against the libraries, and runs them.

use std::path::PathBuf;
use std::process::{Command, Output};

const SHARED: &str = "-lplanish_c -Wl,-rpath,\"$LIBRARIES\"";
const STATIC: &str = "-l:libplanish_c.a -Wl,--gc-sections -lm";

/// Cargo gives each unit of a package a folder of its own, beside this test's. The latest with the libraries is right.
fn libraries() -> PathBuf {
    let units = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().read_dir().unwrap();
    let built = |folder: &PathBuf| folder.join("libplanish_c.so").metadata().and_then(|file| file.modified()).ok();
    units.map(|unit| unit.unwrap().path().join("out")).max_by_key(built).unwrap()
}

/// Builds `source` as `host`, and runs `script`.
fn run(source: &str, library: &str, script: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("host.c"), source).unwrap();
    let headers = "-I\"$CRATE/include\" -I\"$CRATE/../planish-runtime/include\"";
    let script = format!("cc -Wall -Wextra -Werror {headers} host.c -L\"$LIBRARIES\" {library} -o host; {script}");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).current_dir(&folder);
    shell.env("CRATE", env!("CARGO_MANIFEST_DIR")).env("LIBRARIES", libraries()).output().unwrap()
}

#[test]
fn a_c_program_compiles_explains_and_runs_modules() {
    for library in [SHARED, STATIC] {
        let output = run(include_str!("host.c"), library, "./host main.o; cc main.o; ./a.out");
        assert_eq!(output.status.code(), Some(42), "with {library}: {output:?}");
    }
}

#[test]
fn the_example_of_the_manual_works() {
    let source = include_str!("../../../docs/embedding.md").split("```").find_map(|block| block.strip_prefix("c\n"));
    let output = run(source.unwrap(), SHARED, "./host");
    assert_eq!(output.stdout, b"42\n", "{output:?}");
}
