//! Bitcode and text give the same IR, and what is printed of it behaves as the original does when LLVM compiles it.

mod common;

use common::{reprint, shell};

/// `front_end` writes a module, given `-c` or `-S` and where to.
fn check(front_end: &str) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().display();
    let [bitcode, text] = ["-c", "-S"].map(|form| shell(&format!("{front_end} -w -emit-llvm {form} -o -")));
    let printed = reprint(&bitcode).unwrap();
    assert_eq!(printed, reprint(&text).unwrap(), "with {front_end}");
    reprint(printed.as_bytes()).unwrap();
    std::fs::write(format!("{folder}/original.bc"), bitcode).unwrap();
    std::fs::write(format!("{folder}/printed.ll"), printed).unwrap();
    shell(&format!("opt-22 -passes=verify -disable-output {folder}/printed.ll"));
    let run =
        |name| String::from_utf8(shell(&format!("cd {folder}; clang++-22 -w {name} -o program; ./program"))).unwrap();
    assert_eq!(run("printed.ll"), run("original.bc"), "with {front_end}");
}

fn check_versions(source: &str) {
    for version in [16, 19, 22] {
        for flags in ["-O0 -g", "-O2 -g", "-O2 -Xclang -disable-llvm-passes"] {
            check(&format!("clang-{version} {flags} {source}"));
        }
    }
}

#[test]
fn c() {
    check_versions("features.c");
}

#[test]
fn cxx() {
    check_versions("-std=c++14 exceptions.cpp");
}

#[test]
fn ir_written_by_hand() {
    check("clang-22 -Xclang -disable-llvm-passes values.ll");
    let body = |printed: String| printed[printed.find("\n@").unwrap()..].to_owned();
    let [as_written, assembled] =
        ["cat values.ll", "llvm-as-22 values.ll -o -"].map(|form| reprint(&shell(form)).unwrap());
    assert_eq!(body(as_written), body(assembled));
}

#[test]
fn the_spellings_of_llvm_23_mean_what_the_older_ones_do() {
    let new = br#"module asm(target_cpu: "x86-64") "a:" "b:"
        @g = global { double, double, double, half, float, x86_fp80, b8 }
          { double -inf, double +qnan, double -snan(0x1), half +nan(0x11), float 1.0e-01, x86_fp80 f0x4000C000000000000001, b8 3 }
        define ptr @f(b64 %x) { %p = bitcast b64 %x to ptr  ret ptr %p }"#;
    let old = br#"module asm "a:" module asm "b:"
        @g = global { double, double, double, half, float, x86_fp80, i8 } { double 0xFFF0000000000000, double 0x7FF8000000000000,
          double 0xFFF0000000000001, half 0xH7E11, float 0x3FB99999A0000000, x86_fp80 0xK4000C000000000000001, i8 3 }
        define ptr @f(i64 %x) { %p = inttoptr i64 %x to ptr  ret ptr %p }"#;
    assert_eq!(reprint(new).unwrap(), reprint(old).unwrap());
}

#[test]
fn promises_are_kept() {
    let printed = reprint(
        br#"
        define range(i8 0, 2) i8 @f(ptr sret({ i64, i64 }) captures(address) %out, ptr %p, i32 %i) memory(argmem: read) {
          %q = load ptr, ptr %p, !nonnull !{}, !align !{i64 4}, !tbaa !0
          %at = getelementptr inbounds nuw { i8, [9 x i32] }, ptr %q, i64 0, i32 1, i32 %i
          %x = load i8, ptr %at, !range !{i8 0, i8 2, i8 5, i8 7}
          %y = fadd nnan contract float 1.0, 2.0
          ret i8 %x
        }
        !0 = !{!1, !1, i64 0}
        !1 = !{!"any pointer", !{!"root"}, i64 0}"#,
    );
    let printed = printed.unwrap();
    for part in [
        "range(i8 0, 2) i8 @f(ptr captures(address) sret([16 x i8])",
        "memory(none, argmem: read)",
        "!tbaa !2, !align !3, !nonnull",
        "getelementptr inbounds nuw i8, ptr %v3, i64 4",
        "shl nuw nsw i64",
        "!{i8 0, i8 7}",
        "fadd nnan contract float 1.0, 2.0",
        "!{!\"any pointer\", !0, i64 0}",
    ] {
        assert!(printed.contains(part), "`{part}` is missing from:\n{printed}");
    }
}

#[test]
fn text_means_what_it_does_to_llvm() {
    for text in [
        "@g = global { i16, i16, i64, i200 } { i16 s0x0001, i16 s0x5A, i64 s0x0, i200 s0x123456789ABCDEF012 }",
        "/*/ still a comment */ define void @g() #0 { ret void } attributes #0 = { align=256 }",
        "define <2 x ptr> @g(ptr %p) {
           %q = getelementptr { i8, i32 }, ptr %p, i64 1, <2 x i32> <i32 1, i32 1>  ret <2 x ptr> %q }",
    ] {
        let assembled = shell(&format!("echo '{text}' | llvm-as-22"));
        let text = format!("source_filename = \"<stdin>\"\n{text}");
        assert_eq!(reprint(text.as_bytes()).unwrap(), reprint(&assembled).unwrap());
    }
}

#[test]
fn rust_bitcode_keeps_the_promises_of_its_text() {
    let source = "#[no_mangle] pub fn pick(all: [u64; 9]) -> u64 { all[3] }";
    let [bitcode, text] = ["bc", "ir"].map(|form| {
        let rustc =
            format!("rustc - -O --crate-type=lib -Cno-prepopulate-passes --out-dir $folder --emit=llvm-{form}=-");
        reprint(&shell(&format!("folder=$(mktemp -d); echo '{source}' | {rustc}; rm -r $folder"))).unwrap()
    });
    assert!(bitcode == text && text.contains("dead_on_return"), "{bitcode}{text}");
}

#[test]
fn the_numbers_that_zig_gives_linkages_are_read() {
    let assemble = |linkage: &str| shell(&format!("echo '@g = {linkage} global i8 0' | llvm-as-22"));
    let bit = |bytes: &[u8], at: usize| bytes[at / 8] >> (at % 8) & 1;
    // LLVM's numbers for these two differ in the lowest of the field's five bits.
    let (weak, other) = (assemble("weak"), assemble("weak_odr"));
    let field = (0..).find(|&at| bit(&weak, at) != bit(&other, at)).unwrap();
    for (linkage, number) in [("weak", 1), ("linkonce", 4), ("weak_odr", 10), ("linkonce_odr", 11)] {
        let mut bytes = weak.clone();
        for at in field..field + 5 {
            bytes[at / 8] ^= (bit(&weak, at) ^ number >> (at - field) & 1) << (at % 8);
        }
        let [actual, expected] = [bytes, assemble(linkage)].map(|bytes| {
            let module = planish_llvm::read(&bytes).unwrap().0;
            module[module.find("g").unwrap()].linkage
        });
        assert_eq!(actual, expected);
    }
}
