//! Builds C programs against the libraries, and runs them.

use std::process::{Command, Output};

const SHARED: &str = "-lplanish_c -Wl,-rpath,\"$LIBRARIES\"";
const STATIC: &str = "-l:libplanish_c.a -Wl,--gc-sections -lm";

/// Builds `source` as `host`, and runs `script`.
fn run(source: &str, library: &str, script: &str) -> Output {
    let (folder, this_test) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    std::fs::write(folder.path().join("host.c"), source).unwrap();
    let headers = "-I\"$CRATE/include\" -I\"$CRATE/../planish-runtime/include\"";
    let script = format!("cc -Wall -Wextra -Werror {headers} host.c -L\"$LIBRARIES\" {library} -o host; {script}");
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).current_dir(&folder);
    shell.env("CRATE", env!("CARGO_MANIFEST_DIR")).env("LIBRARIES", this_test.parent().unwrap()).output().unwrap()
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
