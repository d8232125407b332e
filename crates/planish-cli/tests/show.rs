//! `planish show`, and how the programs behave on a terminal and in a pipe.

mod common;

use common::{Project, assert_has};

const SHAPES: &str = "#include <cstdio>\r
#include <vector>\r
namespace shapes {\r
int area(int side) { return side * side; }\r
double area(double radius) { return 3.25 * radius; }\r
}\r
template <class T> [[gnu::noinline]] T twice(T x) { return x + x; }\r
int first(const std::vector<int> &all) {\r
  std::puts(\"größe \x1b[2J\"); // größe\r
  return twice(all[0] + OFFSET);\r
}\r
";

fn show(words: &str) -> String {
    Project::new(&[("shapes.cpp", SHAPES)])
        .run(&words.replace("SHOW", "planish show shapes.cpp").replace("END", "-- -DOFFSET=3"))
}

#[test]
fn assembly_stands_between_its_source_lines() {
    let text = show("SHOW first END");
    assert_has(&text, &["first  shapes.cpp:8, ", "9 | std::puts(", "// größe\n", "; \"größe \\u{1b}[2J\"", "puts"]);
    assert_has(&text, &["10 | return twice(all[0] + OFFSET);\n", "twice<int>"]);
    assert!(!text.contains(['\x1b', '\r']) && !text.contains(".cfi") && !text.contains("_Z"), "{text}");
    assert!(!text.contains("area"), "{text}");
}

#[test]
fn a_function_is_found_by_any_of_its_names() {
    let headings = |name: &str| show(&format!("SHOW {name} END | grep ' bytes$' | cut -d, -f1"));
    assert_eq!(headings("area"), "shapes::area  shapes.cpp:4\nshapes::area  shapes.cpp:5\n");
    assert_eq!(headings("shapes::area"), headings("area"));
    assert_eq!(headings("_ZN6shapes4areaEd"), "shapes::area  shapes.cpp:5\n");
    assert_has(&headings("twice"), &["twice<int>"]);
    assert_has(&headings(""), &["shapes::area", "first", "twice<int>"]);
    assert_has(&show("SHOW aera END 2>&1 || echo $?"), &["no function `aera`; did you mean `shapes::area`?\n1\n"]);
    assert_has(&show("SHOW zzz END 2>&1 || true"), &["inlined everywhere"]);
}

#[test]
fn rust_functions_and_safepoints_are_shown() {
    let managed = "declare void @work()\ndefine ptr addrspace(1) @keep(ptr addrspace(1) %x) gc \"statepoint-example\" {
        call void @work()\n ret ptr addrspace(1) %x }";
    let project =
        Project::new(&[("a.rs", "pub fn next(x: u32) -> u32 {\n    x.wrapping_add(7)\n}"), ("a.ll", managed)]);
    assert_has(&project.run("planish show a.rs next"), &["a::next", "2 | x.wrapping_add(7)", "7"]);
    assert_has(&project.run("planish show a.ll"), &["work", "; safepoint: [rsp+0]"]);
    assert_has(&project.run("planish show a.ll --gc-roots registers"), &["work", "; safepoint: r"]);
}

#[test]
fn colour_is_for_a_terminal_that_wants_it() {
    let on_terminal = |settings: &str| {
        show(&format!("env -u NO_COLOR -u CLICOLOR TERM=xterm {settings} script -qec 'SHOW area END' /dev/null"))
    };
    assert!(on_terminal("").contains("\x1b[0m") && !on_terminal("NO_COLOR=1").contains("\x1b[0m"));
    assert!(show("SHOW --color always END").contains("\x1b["));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let functions: String = (0..3000).map(|n| format!("int f{n}(int x) {{ return x * {n}; }}\n")).collect();
    let project = Project::new(&[("a.c", &functions)]);
    for command in
        ["show a.c", "compile a.c --emit asm", "explore a.c --also --no-clang -o -", "completions zsh", "--help"]
    {
        let script = format!("exec 3>&1; (planish {command} 2>&3; echo $? >&3) | true");
        assert_eq!(project.run(&script), "0\n", "for {command}");
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let complete =
        "COMP_WORDS=(planish compile --gc-ro); COMP_CWORD=2; _planish planish --gc-ro compile; echo $COMPREPLY";
    assert_eq!(show(&format!("planish completions bash > script; bash -c '. ./script; {complete}'")), "--gc-roots\n");
}

#[test]
fn gdb_knows_the_functions_and_lines_of_code_in_memory() {
    let source = "__attribute__((noinline)) static void stop(int code) {\n if (code) __builtin_trap();\n}\n\
        int main(int count, char **words) {\n stop(count + 40);\n return 0;\n}";
    let script = "clang-22 -g -emit-llvm -c a.c; DEBUGINFOD_URLS= gdb -nx -q -batch -ex run -ex bt --args planish run -O0 a.bc 2>&1";
    assert_has(
        &Project::new(&[("a.c", source)]).run(script),
        &["#0 ", "stop (code=41) at a.c:2", "main (count=1", "a.c:5"],
    );
}
