//! Builds `host.c` against each library, and runs it.

use std::process::Command;

#[test]
fn a_c_program_compiles_explains_and_runs_modules() {
    let (folder, this_test) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    for library in ["-lplanish_c -Wl,-rpath,\"$LIBRARIES\"", "-l:libplanish_c.a -Wl,--gc-sections -lm"] {
        let script = format!(
            "cc -Wall -Wextra -Werror -I\"$CRATE/include\" -I\"$CRATE/../planish-runtime/include\" \"$CRATE/tests/host.c\" \
             -L\"$LIBRARIES\" {library} -o host; ./host main.o; cc main.o; ./a.out"
        );
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).current_dir(&folder);
        shell.env("CRATE", env!("CARGO_MANIFEST_DIR")).env("LIBRARIES", this_test.parent().unwrap());
        assert_eq!(shell.status().unwrap().code(), Some(42), "with {library}");
    }
}
