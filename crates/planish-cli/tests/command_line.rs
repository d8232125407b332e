//! The program's handling of arguments, files and failures.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

const ECHO: &str = "declare i32 @puts(ptr)
define i32 @main(i32 %count, ptr %words) {
  %place = getelementptr ptr, ptr %words, i64 1
  %word = load ptr, ptr %place
  call i32 @puts(ptr %word)
  ret i32 %count
}";

fn planish(folder: impl AsRef<Path>, arguments: &str, input: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_planish"));
    command.current_dir(folder).args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() }).spawn().unwrap();
    child.stdin.take().into_iter().for_each(|mut stdin| stdin.write_all(input.as_bytes()).unwrap());
    child.wait_with_output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[test]
fn a_program_gets_its_arguments_and_sets_the_status() {
    let output = planish(".", "run - -- -mcpu=x two", ECHO);
    assert_eq!((text(&output.stdout), output.status.code()), ("-mcpu=x\n", Some(3)));
}

#[test]
fn running_names_what_is_missing() {
    let output = planish(".", "run -", &ECHO.replace("puts", "nowhere"));
    assert_eq!((text(&output.stderr), output.status.code()), ("error: <stdin>: undefined symbol `nowhere`\n", Some(1)));
    assert!(text(&planish(".", "run -", &ECHO.replace("main", "other")).stderr).contains("no function `main`"));
}

#[test]
fn a_failed_compilation_leaves_the_old_output() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("out.o"), "old").unwrap();
    let output = planish(&folder, "compile - -o out.o", "define nonsense");
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).starts_with("error: <stdin>:1:"));
    assert_eq!(fs::read(folder.path().join("out.o")).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn output_goes_through_a_link_and_is_named_after_the_input() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("echo.ll"), ECHO).unwrap();
    std::os::unix::fs::symlink("behind", folder.path().join("echo.o")).unwrap();
    assert!(planish(&folder, "compile echo.ll", "").status.success());
    assert_eq!(fs::read(folder.path().join("behind")).unwrap(), planish(&folder, "compile echo.ll -o -", "").stdout);
}

#[test]
fn missing_files_and_bad_usage_have_their_own_status() {
    let output = planish(".", "compile absent.ll", "");
    assert!(output.status.code() == Some(1) && text(&output.stderr).starts_with("error: absent.ll: cannot read"));
    let output = planish(".", "compile - -o absent/out.o", ECHO);
    assert!(output.status.code() == Some(1) && text(&output.stderr).starts_with("error: absent/out.o: cannot write"));
    for arguments in ["compile", "compile x.ll -O7", "compile x.ll -j0", "frobnicate"] {
        assert_eq!(planish(".", arguments, "").status.code(), Some(2), "{arguments}");
    }
}

#[test]
fn the_flags_of_llc_work() {
    let flags = "-O=1 -mtriple=x86_64-linux-gnu -mcpu haswell -mattr=-fma -filetype=asm -relocation-model=pic";
    let output =
        planish(".", &format!("compile {flags} -code-model=small -function-sections -frame-pointer=all -"), ECHO);
    assert!(text(&output.stdout).contains(".text.main") && text(&output.stdout).contains("%rbp"), "{output:?}");
    assert!(text(&planish(".", "compile -code-model=large -", ECHO).stderr).contains("the code model `large`"));
}

#[test]
fn the_output_is_the_same_for_any_number_of_threads() {
    let function = |n: usize| {
        format!("define i128 @f{n}(i128 %x) {{\n%y = {}div i128 %x, {}\nret i128 %y\n}}\n", ["s", "u"][n % 2], n + 3)
    };
    let module: String = (0..200).map(function).collect();
    let outputs = [1, 2, 7].map(|threads| planish(".", &format!("compile - -o - -j{threads}"), &module).stdout);
    assert!(outputs[0].starts_with(b"\x7fELF") && outputs.iter().all(|output| *output == outputs[0]));
}
