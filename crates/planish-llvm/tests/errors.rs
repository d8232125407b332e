//! Bad input gets one message that says where it is bad, and never a panic.

mod common;

use common::{reprint, shell};

#[track_caller]
fn assert_fails(input: impl AsRef<[u8]>, expected: &str) {
    let message = reprint(input.as_ref()).expect_err("the input is accepted").to_string();
    assert!(message.contains(expected), "expected `{expected}`, got `{message}`");
}

#[test]
fn mistakes_in_a_function_have_their_line() {
    for (body, expected) in [
        ("%y = add i32 %x, %z\nret i32 %y", "line 2, column 18: in function `f`: `%z` is not defined"),
        ("%y = frobnicate i32 %x", "line 2, column 6: in function `f`: expected an instruction, found `frobnicate`"),
        ("%x = add i32 1, 1\nret i32 %x", "line 2, column 1: in function `f`: `%x` is defined twice"),
        ("%y = add i32 %x, 1\nret i64 %y", "line 2, column 1: in function `f`: a value of type `i32` is used as `i64`"),
        ("%y = fadd i32 %x, 1", "line 2, column 6: in function `f`: `fadd` does not apply to `i32`"),
        (
            "%y = zext i32 %x to i8\nret i32 0",
            "line 2, column 1: in function `f`: ZExt cannot take (i32) and give `i8`",
        ),
        ("%y = add i32 %x, 1.5", "line 2, column 18: in function `f`: expected a value of type `i32`, found `1.5`"),
        ("ret i8 0", "line 2, column 1: in function `f`: the returned value does not have the function's result type"),
        (
            "%y = add i32 %x, 1",
            "line 3, column 1: in function `f`: the block before this does not end with a terminator",
        ),
        ("br label %nowhere", "line 2, column 10: in function `f`: `%nowhere` is not defined"),
        ("a:\nbr label %a", "the entry block cannot be branched to"),
        ("%y = call i32 @g()\nret i32 %y", "line 2, column 15: `@g` is not defined"),
        (
            "br i1 true, label %a, label %b\na:\n%y = add i32 %x, 1\nbr label %b\nb:\nret i32 %y",
            "line 7, column 1: in function `f`: a value is used where its definition does not dominate",
        ),
        (
            "br i1 true, label %a, label %b\na:\nbr label %b\nb:\n%y = phi i32 [1, %a]\nret i32 %y",
            "line 6, column 1: in function `f`: a phi lacks a value for a predecessor",
        ),
        ("switch i32 %x, label %a [i32 1, label %a i32 1, label %a]\na:\nret i32 0", "the same case twice"),
        ("%y = load atomic i32, ptr null release, align 4\nret i32 0", "an atomic Load cannot"),
    ] {
        assert_fails(format!("define i32 @f(i32 %x) {{\n{body}\n}}"), expected);
    }
}

#[test]
fn mistakes_outside_functions_have_their_line() {
    assert_fails("\n@g = global [2 x i8] c\"abc\"", "line 2, column 22: the string has 3 bytes, not 2");
    assert_fails("@g = global [2 x i8] c\"ab", "line 1, column 22");
    assert_fails("%t = type { i8, %t }", "line 1, column 17: the type `%t` contains itself");
    assert_fails("@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "line 1, column 1: in `@a`: aliases form a cycle");
    assert_fails("@g = global i8 0\n@g = global i8 1", "line 2, column 1: `@g` is defined twice");
    assert_fails("int main() {}", "line 1, column 1: this looks like C or C++, not LLVM IR");
    assert_fails("main:", "line 1, column 1: expected a definition or declaration");
}

#[test]
fn what_is_unsupported_is_named() {
    assert_fails("define i8* @f() { ret i8* null }", "upgrade it with `opt");
    assert_fails("target datalayout = \"E\"", "a big-endian data layout is not supported");
    assert_fails("define swiftcc void @f() { ret void }", "the calling convention `swiftcc` is not supported");
    assert_fails("define void @f() sanitize_address { ret void }", "`sanitize_address` is not supported");
    assert_fails("define void @f(<vscale x 2 x i8>) { ret void }", "a scalable vector is not supported");
    assert_fails("define void @f(ptr addrspace(7)) { ret void }", "address space 7 is not supported");
    assert_fails("define void @f([5000 x i8]) { ret void }", "more than 4096 scalars is not supported");
    assert_fails(format!("@g = external global {}", "[1 x ".repeat(100_000)), "nesting more than 256 deep");
    assert_fails(b"\xff\xfe;\0", "UTF-16");
    assert_fails("!<arch>\n/  ", "an archive");
    assert_fails(b"\x1f\x8b\x08", "a compressed file");
    assert_fails(b"\t.text\nmain: ret", "looks like assembly");
    assert_fails(b"int main() {}", "looks like C or C++");
    assert_fails(b"\x7fELF\x02", "an object file");
    reprint(b"declare swiftcc void @unused(ppc_fp128)").unwrap();
}

#[test]
fn text_is_read_as_people_save_it() {
    let clean = String::from_utf8(shell("cat values.ll")).unwrap();
    let saved = [
        b"\xef\xbb\xbf; caf\xe9\r\n/* a\r\n note */",
        clean.replace('\n', "\r\n").replace("  ", "\t").trim_end().as_bytes(),
    ]
    .concat();
    assert_eq!(reprint(&saved), reprint(clean.as_bytes()));
}

/// Any outcome but a panic will do, though not every damaged module may be accepted.
fn damage(original: &[u8], change: impl Fn(&mut Vec<u8>, usize, usize)) {
    let (mut state, mut refused) = (1u64, 0);
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % original.len()
    };
    for _ in 0..1500 {
        let mut bytes = original.to_vec();
        change(&mut bytes, random(), random());
        refused += usize::from(reprint(&bytes).is_err());
    }
    assert!(refused > 100, "only {refused} were refused");
}

#[test]
fn damaged_input_never_panics() {
    for script in ["llvm-as-22 values.ll -o -", "clang-22 -w -O1 -g -emit-llvm -c features.c -o -"] {
        let bitcode = shell(script);
        damage(&bitcode, |bytes, at, bit| bytes[at] ^= 1 << (bit % 8));
        damage(&bitcode, |bytes, at, _| bytes.truncate(at));
    }
    for script in ["cat values.ll", "clang-22 -w -O1 -g -emit-llvm -S features.c -o -"] {
        damage(&shell(script), |bytes, at, from| bytes[at] = bytes[from]);
    }
}

#[test]
fn what_would_silently_not_be_done_is_named() {
    for (key, value) in [
        ("zero-call-used-regs", "used"),
        ("patchable-function-entry", "2"),
        ("instrument-function-entry-inlined", "mcount"),
        ("split-stack", ""),
        ("target-features", "+sse2,+retpoline-indirect-calls"),
    ] {
        let name = value.strip_prefix("+sse2,").unwrap_or(key);
        assert_fails(format!("define void @f() \"{key}\"=\"{value}\" {{ ret void }}"), &format!("`{name}` is not"));
    }
    reprint(br#"define void @f() "zero-call-used-regs"="skip" "of-another-tool" { ret void }"#).unwrap();
    assert_fails("define void @f(ptr %g) { call void %g() \"aarch64_inout_za\" ret void }", "`aarch64_inout_za`");
    let placed = r#"@g = global i32 0 "bss-section"="mine""#;
    assert_fails(placed, "`bss-section` is not supported");
    assert_fails(shell(&format!("echo '{placed}' | llvm-as-22")), "`bss-section` is not supported");
    for flag in [r#"!"kcfi", i32 1"#, r#"!"stack-protector-guard", !"global""#] {
        assert_fails(format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, {flag}}}"), "the module flag `");
    }
    let test = |user: &str| {
        format!("define i1 @f(ptr %p) {{ %ok = call i1 @llvm.type.test(ptr %p, metadata !\"T\") {user} ret i1 %ok }}")
    };
    assert_fails(test(""), "checking control flow with `llvm.type.test` is not supported");
    reprint(test("call void @llvm.assume(i1 %ok)").as_bytes()).unwrap();
}
