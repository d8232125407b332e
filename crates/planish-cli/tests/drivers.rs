//! `planish-cc`, `planish-cxx` and `cargo planish`, under the tools that really call them.

mod common;

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Stdio};

use common::{Project, assert_has};

const MAIN: &str = "#include <stdio.h>\n#include \"twice.h\"\nint main(void) { printf(\"%d\\n\", twice(BASE)); }\n";
const SOURCES: [(&str, &str); 3] = [
    ("main.c", MAIN),
    ("twice.h", "#define BASE 21\nint twice(int);\n"),
    ("twice.c", "int twice(int x) { return 2 * x; }\n"),
];

fn project(more: &[(&str, &str)]) -> Project {
    Project::new(&[&SOURCES[..], more].concat())
}

/// LLVM would have named clang in a `.comment` section.
const IS_OURS: &str = "if readelf -SW twice.o | grep -q .comment; then exit 1; fi";

#[test]
fn compiles_and_links_in_every_arrangement() {
    let assembly = ".globl twice\ntwice: lea ADDEND(%rdi), %eax\nret\n.section .note.GNU-stack,\"\",@progbits\n";
    let project = project(&[("add.S", assembly), ("flags", "-O2 'main.c'\r\n\"twice.c\" -o with\\ space")]);
    assert_eq!(project.run("planish-cc main.c twice.c; ./a.out"), "42\n");
    assert_eq!(
        project.run(&format!("planish cc -O2 -flto -c main.c twice.c; {IS_OURS}; planish-cc *.o -op; ./p")),
        "42\n"
    );
    assert_eq!(project.run("planish-cc -O2 -g -S twice.c; planish-cc main.c twice.s; ./a.out"), "42\n");
    assert_eq!(project.run("planish-cc -DADDEND=1 main.c add.S; ./a.out"), "22\n");
    assert_eq!(project.run("planish-cc @flags; './with space'"), "42\n");
    assert_eq!(project.run("planish-cc -Werror -x c - -x none twice.o -lm < main.c; ./a.out"), "42\n");
    assert_eq!(project.run("planish-cc -fno-pic -no-pie -march=native -O2 main.c twice.c; ./a.out"), "42\n");
    let shared =
        "planish-cc -shared -fPIC twice.c -o libtwice.so; planish-cc main.c -L. -ltwice -Wl,-rpath,$HERE; ./a.out";
    assert_eq!(project.run(shared), "42\n");
    assert_has(&project.run("planish-cc -c -ffunction-sections twice.c; readelf -SW twice.o"), &[".text.twice"]);
    assert_has(&project.run("planish-cc -E main.c"), &["twice(21)"]);
    assert_has(&project.run("planish-cc --version"), &["clang version", "Planish"]);
}

#[test]
fn links_the_cxx_runtime() {
    let source = "#include <iostream>\nint main() { try { throw std::string(\"caught\"); } catch (std::string &s) { std::cout << s; } }";
    assert_eq!(project(&[("throw.cpp", source)]).run("planish-cxx -O2 throw.cpp; ./a.out"), "caught");
}

#[test]
fn writes_the_dependency_files_that_clang_does() {
    let project = project(&[]);
    for flags in [
        "-MMD -c",
        "-MD -c -o 'out/a b.o'",
        "-MMD -MP -MF out/x.d -MT other -c",
        "-Wp,-MMD,out/y.d -c",
        "-MMD twice.c -o out/p",
    ] {
        let listing = |cc| {
            project.run(&format!(
                "rm -rf out *.d; mkdir out; {cc} {flags} main.c; find . -name '*.d' -print -exec cat {{}} +"
            ))
        };
        assert_has(&listing("planish-cc"), &["twice.h"]);
        assert_eq!(listing("planish-cc"), listing("clang-22"), "with {flags}");
    }
}

#[test]
fn refuses_what_would_change_the_program() {
    let project = project(&[("bad.c", "int x = ;")]);
    for flag in ["-fsanitize=address", "--coverage", "-pg", "-fprofile-instr-generate"] {
        let messages = project.run(&format!("planish-cc {flag} -c twice.c 2>&1 || echo status $?; test ! -e twice.o"));
        assert_has(&messages, &[flag, "is not supported", "status 1"]);
    }
    assert_has(&project.run("planish-cc -c bad.c 2>&1 || echo status $?; test ! -e bad.o"), &["bad.c:1:9", "status 1"]);
}

#[test]
fn never_writes_over_a_source() {
    let project = project(&[]);
    for command in
        ["planish-cc twice.c", "planish-cc -c ./twice.c", "planish compile twice.c", "planish explore twice.c"]
    {
        assert_has(&project.run(&format!("{command} -o twice.c 2>&1 || cat twice.c")), &["would replace", "2 * x"]);
    }
}

#[test]
fn does_not_call_itself_as_clang() {
    assert_has(&project(&[]).run("PLANISH_CLANG=planish-cc planish-cc main.c 2>&1 || true"), &["Planish itself"]);
}

#[test]
fn assembly_includes_files_from_the_current_folder() {
    let source = r#"asm(".data; text: .incbin \"twice.h\"; .byte 0"); extern char text[]; int puts(const char *); int main() { puts(text); }"#;
    assert_has(&project(&[("embed.c", source)]).run("planish-cc embed.c; ./a.out"), &["#define BASE 21"]);
}

#[test]
fn gives_back_the_tokens_of_make() {
    let functions: String = (0..2000).map(|n| format!("int f{n}(int x) {{ return x * {n} + x / 3; }}\n")).collect();
    let rules = "all: large.o twice.o\n%.o: %.c\n\t+planish-cc -O1 -c $<\n";
    let messages = project(&[("large.c", &functions), ("Makefile", rules)]).run("make -j3 2>&1; nm large.o");
    assert_has(&messages, &["T f1999"]);
    assert!(!messages.contains("jobserver"), "{messages}");
}

#[test]
fn passes_the_probes_of_cmake_and_meson() {
    let cmake = "cmake_minimum_required(VERSION 3.20)\nproject(p C CXX)\nadd_library(twice SHARED twice.c)\n\
        add_executable(p main.c)\ntarget_link_libraries(p twice)\ntarget_precompile_headers(p PRIVATE <stdio.h>)\n";
    let meson = "project('p', 'c', 'cpp')\nassert(meson.get_compiler('c').sizeof('long') == 8)\n\
        executable('p', 'main.c', link_with: static_library('twice', 'twice.c'))\n";
    let project = project(&[("CMakeLists.txt", cmake), ("meson.build", meson)]);
    for build in ["cmake -B b -DCMAKE_BUILD_TYPE=RelWithDebInfo; cmake --build b", "meson setup b; ninja -C b"] {
        assert_eq!(project.run(&format!("export CC=planish-cc CXX=planish-cxx; rm -rf b; ({build}) >&2; b/p")), "42\n");
    }
}

/// Builds twice through `launcher`, and checks that the second object is ours and works.
fn twice_through(launcher: &str) -> String {
    let compile = format!("{launcher} planish-cc -O2 -MD -c twice.c -o twice.o");
    format!("{compile}; rm twice.o; {compile}; {IS_OURS}; planish-cc main.c twice.o; ./a.out")
}

#[test]
fn works_under_ccache() {
    let script = format!("export CCACHE_DIR=$HERE/cache; sleep 1; {}; ccache --print-stats", twice_through("ccache"));
    assert_has(&project(&[]).run(&script), &["42\n", "\ncache_miss\t1\n", "\ndirect_cache_hit\t1\n"]);
}

/// A server of this test's own on the loopback interface, which ends with the test.
struct Server(Child);

impl Server {
    /// `script` gets a free port, and must become the server.
    fn start(project: &Project, script: impl Fn(u16) -> String) -> (Server, u16) {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let mut server = Server(project.shell(&script(port)).stdout(Stdio::null()).spawn().unwrap());
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            assert_eq!(server.0.try_wait().unwrap(), None, "the server has ended");
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        (server, port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // SAFETY: the process is our child, and has not been waited for unless it ended too soon.
        if self.0.try_wait().unwrap().is_none() && unsafe { libc::kill(self.0.id() as i32, libc::SIGTERM) } == 0 {
            self.0.wait().unwrap();
        }
    }
}

#[test]
fn works_under_sccache() {
    let project = project(&[("config", "")]);
    let settings = |port| {
        format!("exec env -i PATH=$PATH SCCACHE_CONF=$HERE/config SCCACHE_DIR=$HERE/cache SCCACHE_SERVER_PORT={port}")
    };
    let (_server, port) = Server::start(&project, |port| {
        format!("{} SCCACHE_START_SERVER=1 SCCACHE_NO_DAEMON=1 sccache", settings(port))
    });
    let sccache = format!("{} sccache", settings(port).trim_start_matches("exec "));
    let output = project.run(&format!("{}; {sccache} --show-stats | tr -s ' '", twice_through(&sccache)));
    assert_has(&output, &["42\n", "\nCache hits 1\n", "\nCache misses 1\n"]);
}

#[test]
fn works_under_distcc() {
    let project = project(&[]);
    // The server gives up its privileges, so it needs programs that any user can reach.
    project.run("cp $(which planish planish-cc) .; echo $HERE/planish-cc > allowed; chmod -R a+rX .");
    let (_server, port) = Server::start(&project, |port| {
        let only_us = format!("--listen 127.0.0.1 --allow 127.0.0.1 --port {port}");
        format!(
            "DISTCC_CMDLIST=$HERE/allowed exec distccd --daemon --no-detach --no-fork --log-file /dev/null {only_us}"
        )
    });
    let distcc = format!("DISTCC_DIR=$HERE DISTCC_FALLBACK=0 DISTCC_HOSTS=127.0.0.1:{port} distcc");
    assert_eq!(project.run(&twice_through(&distcc)), "42\n");
}

#[test]
fn cargo_builds_libraries_scripts_and_macros_beside_the_ordinary_build() {
    let package = |name: &str, rest: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}");
    let main = "fn main() {
        let caught = std::panic::catch_unwind(|| sums::nth(9)).is_err();
        println!(\"{} {} {} {caught}\", sums::nth(2), seven::seven!(), env!(\"FROM_SCRIPT\"));
    }
    #[test] fn sums() { assert_eq!(sums::nth(1), 3) }";
    let project = Project::new(&[
        (
            "Cargo.toml",
            &package(
                "app",
                "[dependencies]\nsums.path = 'sums'\nseven.path = 'seven'\n[profile.release]\nlto = true\n",
            ),
        ),
        ("build.rs", "fn main() { println!(\"cargo::rustc-env=FROM_SCRIPT={}\", 2 + 3) }"),
        ("src/main.rs", main),
        ("sums/Cargo.toml", &package("sums", "")),
        ("sums/src/lib.rs", "pub fn nth(n: usize) -> u32 { (1..4).map(|n| (1..=n).sum()).collect::<Vec<_>>()[n] }"),
        ("seven/Cargo.toml", &package("seven", "[lib]\nproc-macro = true\n")),
        (
            "seven/src/lib.rs",
            "use proc_macro::TokenStream as T;\n#[proc_macro] pub fn seven(_: T) -> T { \"7\".parse().unwrap() }",
        ),
    ]);
    // Cargo would prefer a copy that the user has installed.
    let cargo = |words: &str| project.run(&format!("CARGO_HOME=$HERE/home cargo {words} --offline"));
    cargo("build");
    assert_eq!(cargo("planish run"), "6 7 5 true\n");
    assert_eq!(cargo("planish run --release"), "6 7 5 true\n");
    assert_has(&cargo("planish test"), &["1 passed"]);
    assert!(!cargo("build 2>&1").contains("Compiling"));
    assert!(!cargo("planish build 2>&1").contains("Compiling"));
    let refusal = project.run("CARGO_HOME=$HERE/home cargo planish rustc --offline -- --emit asm 2>&1 || true");
    assert_has(&refusal, &["`--emit asm` is not supported"]);
    let comments = |folder| project.run(&format!("readelf -SW $(find {folder} -name 'libsums-*.rlib')"));
    assert!(comments("target/debug").contains(".comment") && !comments("target/planish/debug").contains(".comment"));
}

#[test]
fn runs_a_rust_source_file() {
    let source =
        "fn main() { let words: Vec<_> = std::env::args().skip(1).collect(); println!(\"{}\", words.join(\"+\")); }";
    assert_eq!(Project::new(&[("join.rs", source)]).run("planish run join.rs -- a b"), "a+b\n");
}

#[test]
fn an_interrupted_or_failed_link_leaves_no_temporary_files() {
    // The stand-in for clang interrupts the driver, its parent, once that asks it to link.
    let clang =
        "#!/bin/sh\ncase \"$*\" in *-emit-llvm*) exec clang-22 \"$@\";; esac\nls $TMPDIR/.tmp*; kill $PPID; sleep 1";
    let project = project(&[("clang", clang), ("tmp/kept", "")]);
    let script =
        "chmod +x clang; export TMPDIR=$HERE/tmp; PLANISH_CLANG=$HERE/clang planish-cc main.c twice.c || echo $?
        planish-cc main.c || echo $?; ls -A tmp";
    assert_eq!(project.run(script), "0.o\n1.o\n143\n1\nkept\n");
}

#[test]
fn a_whole_program_that_cannot_be_finished_leaves_no_output() {
    // Saving the modules fails, and that comes after the first link.
    let script = "planish-cc -O2 -flto -c main.c twice.c
        PLANISH_SAVE_INPUTS=absent planish-cc -flto main.o twice.o -o program 2>&1 || test ! -e program";
    assert_has(&project(&[]).run(script), &["absent/", "cannot write"]);
}

#[test]
fn saves_the_modules_that_it_compiles() {
    let script = "mkdir saved; PLANISH_SAVE_INPUTS=saved planish-cc -O2 -c main.c twice.c; planish run saved/*.bc";
    assert_eq!(project(&[]).run(script), "42\n");
}

#[test]
fn a_call_that_is_left_of_a_forbidden_function_is_reported() {
    let source = r#"__attribute__((error("too large"))) void overflow(void);
        __attribute__((warning("not checked"))) void risky(void);
        static inline __attribute__((always_inline)) void check(int n) { if (__builtin_constant_p(n) && n > 8) overflow(); }
        void known(void) { check(SIZE); }
        void unknown(int n) { check(n); risky(); }"#;
    let project = Project::new(&[("checked.c", source)]);
    let said = |flags: &str| project.run(&format!("rm -f *.o; planish-cc {flags} -c checked.c 2>&1 || ls"));
    let warning =
        "warning: in function `unknown`: `risky` is called, though it is declared with a warning: not checked\n";
    assert_eq!([said("-O0 -DSIZE=8"), said("-O2 -DSIZE=8"), said("-O2 -DSIZE=8 -w")], [warning, warning, ""]);
    let error = "in function `known`: `overflow` is called, though it is declared with an error: too large";
    assert_eq!(said("-O2 -DSIZE=9"), format!("error: checked.c: {error}\nchecked.c\n"));
}

#[test]
fn a_source_file_needs_no_particular_name_or_style() {
    let project = Project::new(&[
        ("my-tool.v2.rs", "fn main () { print!(\"ran\") }"),
        ("library.rs", "// There is no fn main() here.\n#[unsafe(no_mangle)] pub fn only() {}"),
        ("OLD.CPP", "int old() { return 1; }"),
    ]);
    assert_eq!(project.run("planish run my-tool.v2.rs"), "ran");
    assert_has(&project.run("planish compile library.rs; nm library.o"), &["T only"]);
    assert_has(&project.run("planish compile OLD.CPP --target riscv64; readelf -h OLD.o"), &["RISC-V", "double-float"]);
}

#[test]
fn flags_apply_to_an_input_that_is_ir() {
    let project =
        Project::new(&[("count.ll", "@n = global i32 0\ndefine i32 @count() { %n = load i32, ptr @n ret i32 %n }")]);
    for flag in ["--target=", "-target "] {
        assert_has(
            &project.run(&format!("planish-cc {flag}aarch64-linux-gnu -c count.ll; readelf -h count.o")),
            &["AArch64"],
        );
    }
    assert_has(
        &project.run("planish-cc -fPIC -shared count.ll -o count.so; readelf -r count.so"),
        &["GLOB_DAT", " n + 0"],
    );
}
