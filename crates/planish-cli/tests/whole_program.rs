//! Several modules as one program, given together or found at link time.

mod common;

use common::{Project, assert_has};

#[test]
fn a_cast_in_another_file_costs_nothing_at_link_time() {
    let project = Project::new(&[
        ("cast.cpp", "unsigned bits_of(float from) { unsigned to; __builtin_memcpy(&to, &from, 4); return to; }"),
        (
            "field.cpp",
            "unsigned bits_of(float);
             extern \"C\" unsigned exponent_of(float value) { return bits_of(value) >> 23 & 0xff; }",
        ),
        ("main.c", "unsigned exponent_of(float); int main(void) { return exponent_of(8) != 130; }"),
    ]);
    let list = "llvm-objdump-22 --disassemble-symbols=exponent_of --no-leading-addr --no-show-raw-insn p | sed -n '/>:/,/ret/p'";
    let apart = project.run(&format!(
        "planish-cxx -O2 -flto -c cast.cpp field.cpp; ar rc libcast.a cast.o; cc -c main.c
         planish-cxx -O2 -flto main.o field.o -L. -lcast -o p; ./p; {list}"
    ));
    let together =
        project.run(&format!("cat cast.cpp field.cpp > one.cpp; planish-cxx -O2 one.cpp main.o -o p; {list}"));
    assert_has(&apart, &["mov", "shr", "ret"]);
    assert_eq!(apart, together);
}

#[test]
fn what_is_not_exported_is_folded_merged_and_dropped() {
    let project = Project::new(&[
        (
            "library.c",
            "int scale = 6; int (*hook)(int);
             __attribute__((weak)) int choice(void) { return 1; }
             __attribute__((noinline)) int first(int x) { return x * x + scale; }
             __attribute__((noinline)) int second(int x) { return x * x + scale; }
             int unused(int x) { return x - 1; }
             static int own(void) { return 10; }
             int theirs(void) { return own(); }",
        ),
        (
            "main.c",
            "extern int (*hook)(int); int first(int), second(int), theirs(void), printf(const char *, ...);
             int choice(void) { return 2; }
             static int own(void) { return 20; }
             static int twice(int x) { return 2 * x; }
             int main(int n, char **words) {
                 if (n > 0) hook = twice;
                 printf(\"%d %d %d %d\\n\", first(n), second(n + 1), hook(choice()), own() + theirs());
             }",
        ),
    ]);
    assert_eq!(project.run("planish compile library.c main.c --export main -o p.o; cc p.o -o p; ./p"), "7 10 4 30\n");
    let ir = project.run("planish compile library.c main.c --export main --emit llvm-ir");
    assert_eq!(ir.matches("mul ").count(), 1, "{ir}");
    assert!(!ir.contains("unused") && !ir.contains("@scale") && !ir.contains("call i32 %"), "{ir}");
    assert_eq!(project.run("nm -gj --defined-only p.o"), "main\n");
}

#[test]
fn native_code_keeps_what_it_refers_to() {
    let project = Project::new(&[
        ("main.c", "int plugin(void), native(void); int main(void) { return plugin() + native() != 42; }"),
        ("served.c", "int for_plugin(void) { return 40; } int for_native(void) { return 2; } void idle(void) {}"),
        ("plugin.c", "int for_plugin(void); int plugin(void) { return for_plugin(); }"),
        ("native.c", "int for_native(void); int native(void) { return for_native(); }"),
    ]);
    let symbols = project.run(
        "cc -shared -fPIC plugin.c -o libplugin.so; cc -c native.c
         planish-cc -O2 -flto main.c served.c native.o -L. -lplugin -Wl,-rpath,$HERE -o p; ./p; nm p",
    );
    assert!(symbols.contains("T for_plugin") && symbols.contains("T for_native") && !symbols.contains("idle"));
}

#[test]
fn a_split_function_keeps_its_name_in_a_debugger() {
    let project = Project::new(&[("callback.c", include_str!("cases/calling/callback.c"))]);
    let session = project.run(
        "planish-cc -O2 -g callback.c -o p; nm p | grep -q blend.direct
         gdb -batch -nx -ex 'break blend' -ex run -ex bt -ex continue -ex bt ./p 2>&1",
    );
    assert_has(&session, &["#0 ", "blend (", "main (", "#0 ", "blend (", "mix (", "main ("]);
}

#[test]
fn an_alias_keeps_its_own_definition_when_that_loses_its_name() {
    let template = "template <class T> struct Box { T value; Box(); };
        template <class T> Box<T>::Box() : value(7) {}";
    let project = Project::new(&[
        ("implicit.cpp", &format!("{template} struct Derived : Box<int> {{}}; int seven() {{ return Derived().value; }}")),
        ("explicit.cpp", &format!("{template} template struct Box<int>; int again() {{ return Box<int>().value; }}")),
        (
            "weak.c",
            "__attribute__((weak)) int choice(void) { return 1; } int fallback(void) __attribute__((alias(\"choice\")));
             __attribute__((weak)) int level = 3; extern int usual __attribute__((alias(\"level\")));
             int chosen(void) { return choice() + level; }",
        ),
        (
            "main.cpp",
            "extern \"C\" { int choice() { return 20; } int level = 40, fallback(), chosen(), printf(const char *, ...);
                            extern int usual; }
             int seven(), again();
             int main() { printf(\"%d %d %d %d %d\\n\", seven(), again(), fallback(), usual, chosen()); }",
        ),
    ]);
    for inputs in ["implicit.cpp explicit.cpp weak.c main.cpp", "main.cpp weak.c explicit.cpp implicit.cpp"] {
        let script = format!("planish compile {inputs} -o p.o; cc p.o -o p; ./p; planish run -O0 {inputs}");
        assert_eq!(project.run(&script), "7 7 1 3 60\n".repeat(2));
    }
}

#[test]
fn one_module_does_not_take_away_what_another_needs() {
    let project = Project::new(&[
        ("reader.ll", "@shared = external constant i32\ndefine ptr @address() { ret ptr @shared }"),
        ("writer.ll", "@shared = external global i32\ndefine void @set() { store i32 1, ptr @shared ret void }"),
        (
            "signed.ll",
            "define void @f(ptr %g) \"sign-return-address\"=\"all\" { call void %g() call void %g() ret void }",
        ),
    ]);
    assert_has(&project.run("planish compile reader.ll writer.ll --emit llvm-ir"), &["external global", "store i32 1"]);
    for inputs in ["signed.ll reader.ll", "reader.ll signed.ll"] {
        let object = format!("planish compile {inputs} --target aarch64-linux-gnu -o p.o; llvm-objdump-22 -d p.o");
        assert_has(&project.run(&object), &["paciasp", "autiasp"]);
    }
}

#[test]
fn the_linker_keeps_the_symbols_that_its_options_name() {
    let project = Project::new(&[
        ("start.c", "void wanted(void) {} void begin(void) { asm volatile(\"syscall\" :: \"a\"(60), \"D\"(42)); }"),
        ("scripted.c", "int level = 7; void _start(void) {}"),
        ("script", "SECTIONS { .text : { *(.text*) } .data : { *(.data*) } } other = level;"),
    ]);
    let link = "planish-cc -O2 -flto -nostdlib -static -o p";
    assert_has(
        &project.run(&format!("{link} start.c -Wl,-ebegin -uwanted; ./p || echo $?; nm p")),
        &["42", "T wanted"],
    );
    assert_has(&project.run(&format!("{link} scripted.c -Wl,-Tscript; nm p")), &["D level", "D other"]);
}

#[test]
fn nothing_is_learnt_across_a_noipa_function() {
    let module = "define internal i32 @hidden(i32 %x, i32 %unused) noinline noipa { %y = mul i32 %x, 3 ret i32 %y }
        define void @user() { call i32 @hidden(i32 5, i32 6) ret void }";
    let project = Project::new(&[("opaque.ll", module), ("open.ll", &module.replace("noipa", ""))]);
    let optimized = |name| project.run(&format!("planish compile {name} --export user --emit llvm-ir"));
    assert_has(&optimized("opaque.ll"), &["mul i32 %", "call i32 @hidden(i32 5, i32 6)"]);
    assert!(!optimized("open.ll").contains("@hidden"));
}
