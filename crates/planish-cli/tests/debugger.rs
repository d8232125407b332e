//! Debug information, as gdb and `llvm-dwarfdump` see it.

mod common;

use common::{Project, assert_has};

const C: &str = r#"#include <stdio.h>
struct point { int x, y; double w; };
enum color { RED, GREEN = 5, BLUE = -1 };
_Thread_local int per_thread = 7;
static enum color shade = BLUE;
struct bits { unsigned a : 3, b : 5; char name[4]; } packed = {5, 17, "abc"};
__attribute__((noinline)) int report(int value) {
  static int calls;
  return printf("%d %d %d\n", value + per_thread, shade, ++calls);
}
static inline int scale(struct point p, int factor) {
  int product = p.x * factor;
  report(product);
  return product + report(p.y) + report(factor) + (int)p.w;
}
__attribute__((noinline)) int walk(int steps, const char *label) {
  struct point at = {steps, report(0), 0.5};
  int total = 0;
  for (int i = 0; i < steps; i++) {
    at.x += i;
    total += scale(at, report(i));
    at.w *= 3;
  }
  return puts(label) + total + at.x;
}
int main(int argc, char **argv) { return walk(argc + 2, "done") == 0; }
"#;

const CXX: &str = r#"#include <cstdio>
namespace shapes {
struct Base { int id = 4; virtual int area() const = 0; static constexpr int limit = -3; };
template <class T> struct Square : Base {
  T side;
  explicit Square(T side) : side(side) {}
  __attribute__((noinline)) int area() const override {
    std::printf("%d\n", id);
    return side * side;
  }
};
}
int main(int argc, char **) {
  shapes::Square<short> square(argc + 2);
  shapes::Base *volatile base = &square;
  return base->area() != 9;
}
"#;

const RUST: &str = r#"#[derive(Debug)]
enum Shape { Dot, Box { width: u8, height: i64 } }
#[inline(never)]
fn show(shape: &Shape, count: usize) {
    println!("{shape:?}");
    println!("{shape:?} {}", count + 1);
}
fn main() {
    show(&Shape::Box { width: 3, height: -4 }, std::env::args().count());
    show(&Shape::Dot, 9);
}
"#;

fn debug(project: &Project, commands: &[&str]) -> String {
    project.run("llvm-dwarfdump-22 --verify program");
    let commands: String = commands.iter().map(|command| format!(" -ex '{command}'")).collect();
    project.run(&format!("DEBUGINFOD_URLS= gdb -nx -q -batch {commands} ./program 2>&1"))
}

#[test]
fn shows_lines_frames_and_variables_of_c() {
    let project = Project::new(&[("a.c", C)]);
    for build in ["-O0 a.c", "-O2 a.c", "-O2 -S a.c; cc a.s", "-O2 -fPIC -ffunction-sections -fuse-ld=lld a.c"] {
        project.run(&format!("planish-cc -g {build} -o program"));
        let at_second_call =
            ["break a.c:13", "run", "continue", "break report", "continue", "backtrace", "print calls"];
        let values = [
            "up",
            "print p",
            "print product",
            "up",
            "print at",
            "print i",
            "print label",
            "print shade",
            "print packed",
            "print per_thread",
        ];
        let expected = [
            "#0  report (value=28) at a.c:9",
            "scale (p=..., factor=7) at a.c:13",
            "walk (steps=3, label=",
            "at a.c:21",
            "main (",
            "$1 = 6",
            "$2 = {x = 4, y = 7, w = 1.5}",
            "$3 = 28",
            "$4 = {x = 4, y = 7, w = 1.5}",
            "$5 = 1",
            "\"done\"",
            "$7 = BLUE",
            "$8 = {a = 5, b = 17, name = \"abc\"}",
            "$9 = 7",
        ];
        assert_has(&debug(&project, &[&at_second_call[..], &values].concat()), &expected);
    }
}

#[test]
fn shows_classes_of_cxx() {
    let project = Project::new(&[("a.cpp", CXX)]);
    project.run("planish-cxx -g -O2 a.cpp -o program");
    let session =
        debug(&project, &["break shapes::Square<short>::area", "run", "print *this", "up", "print square.side"]);
    assert_has(
        &session,
        &["shapes::Square<short>::area (this=", "<shapes::Base> = {", "id = 4", "side = 3}", "$2 = 3"],
    );
}

#[test]
fn shows_enums_of_rust() {
    let project = Project::new(&[("a.rs", RUST)]);
    project.run(
        "planish cargo rustc a.rs --crate-name program --out-dir . -g -O -Awarnings -Clink-arg=-Wl,--no-gc-sections",
    );
    let session = debug(&project, &["break a.rs:5", "run", "print *shape", "print count"]);
    assert_has(&session, &["Shape::Box{width: 3, height: -4}", "$2 = 1"]);
}

#[test]
fn changes_no_instruction_and_is_the_same_from_text() {
    let project = Project::new(&[("a.c", C), ("a.cpp", CXX)]);
    for source in ["a.c", "a.cpp"] {
        let build = |flags: &str| {
            project.run(&format!("clang-22 {flags} -O2 -Xclang -disable-llvm-passes -emit-llvm -c {source} -o a.bc"));
            project.run("planish compile a.bc -o a.o; objdump -d a.o")
        };
        assert_eq!(build(""), build("-g"));
        project.run("llvm-dis-22 a.bc; planish compile -j2 a.ll -o text.o; cmp a.o text.o");
    }
}
