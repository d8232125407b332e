//! The program's handling of arguments, files and failures.

mod common;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use common::{Project, assert_has};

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

#[test]
fn a_file_as_people_save_it_gives_the_same_object() {
    let text = "; ü\n@\"grüße\" = global [3 x i8] c\"a\nb\"\ndefine ptr @\"名前\"() {\n  ret ptr @\"grüße\" ; end\n}\n";
    let project = Project::new(&[
        ("clean.ll", text),
        ("a földer/windows file.ll", &format!("\u{feff}{}", text.replace('\n', "\r\n"))),
        ("a földer/old mac.ll", &text.replace('\n', "\r")),
        ("a földer/-unended", text.trim_end()),
        ("a földer/joined.ll", &text.replace("define", "\u{feff}define")),
    ]);
    let script = r#"planish compile clean.ll; cp clean.ll "a földer/$(printf 'latin\351.ll')"
        for file in 'a földer'/*; do planish compile "$file" -o "$file ö.o"; cmp clean.o "$file ö.o"; echo; done"#;
    assert_eq!(project.run(script), "\n".repeat(5));
}

#[test]
fn a_file_of_the_wrong_kind_is_named() {
    let project = Project::new(&[("good.ll", ECHO)]);
    project.run("planish compile good.ll; llvm-as-22 good.ll");
    for (make, expected) in [
        ("cp good.o input", "an object file"),
        ("ar rc input good.o", "an archive"),
        ("ar rcT input good.o", "an archive"),
        ("gzip < good.ll > input", "a compressed file"),
        ("iconv -t UTF-16 good.ll > input", "UTF-16"),
        ("iconv -t UTF-16BE good.ll > input", "UTF-16"),
        ("iconv -t UTF-32 good.ll > input", "UTF-32"),
        ("touch input", "is empty"),
        ("head -c 2 good.bc > input", "the file ends"),
        ("head -c 4 good.bc > input", "the file ends"),
        ("head -c 900 good.bc > input", "the file ends"),
        ("cat good.bc good.bc > input", "several modules"),
        ("echo '<!DOCTYPE html>' > input", "HTML"),
        ("mkdir input", "Is a directory"),
    ] {
        let said = project.run(&format!("rm -rf input; {make}; planish compile input 2>&1 || echo $?; ls"));
        assert_has(&said, &["error: input:", expected, "\n1\ngood.bc\ngood.ll\ngood.o\ninput\n"]);
    }
}

#[test]
fn input_past_a_limit_is_refused_in_little_time_and_memory() {
    let adding = |ty: &str| format!("define {ty} @f({ty} %x) {{ %y = add {ty} %x, %x ret {ty} %y }}");
    let large = |n| format!("@g{n} = global {{ [2000000000 x i8], i8 }} {{ [2000000000 x i8] undef, i8 1 }}\n");
    let frame = "define void @f() { %a = alloca [2000000000 x i8] store volatile i8 0, ptr %a ret void }";
    for (text, expected) in [
        (adding("i16384"), "an integer of 16384 bits"),
        (adding("i16383"), "Add on `i16383`"),
        (adding("<4000000000 x i8>"), "a vector of 4000000000 lanes"),
        (adding("<16383 x i16320>"), "a vector of 16383 lanes of 16320 bits"),
        ("define void @f([4000000000 x i8]) { ret void }".into(), "more than 4096 scalars"),
        (format!("@g = external global {}", "[1 x ".repeat(100_000)), "nesting more than 256 deep"),
        (format!("@g = global i64 {}", "add (i64 1, i64 ".repeat(100_000)), "nesting more than 256 deep"),
        (format!("!0 = {}", "!{".repeat(100_000)), "nesting more than 256 deep"),
        (format!("@g = global double 1.{}", "9".repeat(1_000_000)), "more than 16384 digits"),
        ((0..3).map(large).collect(), "more than 4 GiB"),
        ("@g = constant [5000000000 x i8] zeroinitializer".into(), "more than 4 GiB"),
        ("@g = global [9000000000000000000 x i8] zeroinitializer".into(), "larger than the address space"),
        (frame.into(), "a stack frame of 1 GiB"),
    ] {
        let script = "ulimit -v 400000; ulimit -t 10; planish compile -j1 input.ll 2>&1 || echo $?; ls";
        assert_has(&Project::new(&[("input.ll", &text)]).run(script), &[expected, "\n1\ninput.ll\n"]);
    }
}

/// A limit on the size of files stands for a full disk.
#[test]
fn a_write_that_fails_leaves_the_old_output_and_nothing_else() {
    let project = Project::new(&[("echo.ll", ECHO), ("out.o", "old\n")]);
    project.run("ln -s out.o link.o");
    for (output, signal) in [("out.o", "-"), ("out.o", "''"), ("link.o", "''")] {
        let compile = format!("trap {signal} XFSZ; ulimit -c 0; ulimit -f 0; planish compile echo.ll -o {output}");
        let said = project.run(&format!("({compile}) || echo failed; cat out.o; ls -A"));
        assert_eq!(said, "failed\nold\necho.ll\nlink.o\nout.o\n");
    }
    assert_has(&project.run("planish compile echo.ll -o /dev/full 2>&1 || echo $?"), &["No space left", "\n1\n"]);
    assert_eq!(project.run("planish compile absent.ll 2> /dev/full || echo $?"), "1\n");
    assert_eq!(project.run("planish compile echo.ll -o /dev/stdout | tail -c +2 | head -c 3"), "ELF");
}

#[test]
fn a_failing_front_end_or_assembler_leaves_nothing() {
    let files = [("bad.c", "int x = ;"), ("bad.rs", "fn"), ("bad.ll", "module asm \"nonsense\""), ("tmp/kept", "")];
    let script = "for input in bad.*; do TMPDIR=$HERE/tmp planish compile $input || echo $?; done; ls -A . tmp";
    assert_eq!(Project::new(&files).run(script), "1\n1\n1\n.:\nbad.c\nbad.ll\nbad.rs\ntmp\n\ntmp:\nkept\n");
}

#[test]
fn a_misspelt_export_or_feature_is_named() {
    let said = |flags: &str| planish(".", &format!("compile - -o /dev/null {flags}"), ECHO).stderr;
    assert_eq!(text(&said("--export main,mian")), "warning: there is no `mian` to export\n");
    assert_eq!(
        text(&said("--features +fma,avx2")),
        "error: <stdin>: the feature `avx2` needs a `+` or a `-` before it\n"
    );
}
