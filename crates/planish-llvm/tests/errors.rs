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
        ("%y = musttail call i32 (...) @f(i32 %x)\nret i32 %y", "must have its caller's parameters"),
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
fn a_call_must_have_the_types_of_its_intrinsic() {
    for call in [
        "i1 @llvm.is.constant()",
        "i32 @llvm.objectsize()",
        "half @llvm.prefetch()",
        "i64 @llvm.debugtrap()",
        "{ptr, ptr} @llvm.asin(ptr null)",
        "float @llvm.ushl.sat(<8 x i32> poison, float 1.0)",
        "void @llvm.vector.deinterleave2(double 1.0)",
        "void @llvm.masked.compressstore(<4 x i32> poison, ptr null, i128 0)",
        "ptr @llvm.aarch64.hint(i32 0)",
        "void @llvm.x86.avx2.psrlv.q.256(<4 x i64> poison, <3 x i8> poison)",
    ] {
        assert_fails(format!("define void @f() {{ call {call} ret void }}"), "is called with the wrong types");
    }
    assert_fails("declare void @llvm.trap()\n@g = global ptr @llvm.trap", "`llvm.trap` has no address");
    assert_fails("define void @f(token) { ret void }", "only an intrinsic can take or give a token");
    assert_fails("define void @f() { call void null(token none) ret void }", "only an intrinsic can take");
    assert_fails("define void @f(fp128 nest) { ret void }", "`nest` needs a pointer");
    assert_fails("define void @f(ptr nest, ptr nest) { ret void }", "only one parameter can be `nest`");
    assert_fails("define void @f(ptr sret(i8), ptr sret(i8)) { ret void }", "only one parameter can be `sret`");
}

#[test]
fn mistakes_outside_functions_have_their_line() {
    assert_fails("\n@g = global [2 x i8] c\"abc\"", "line 2, column 22: the string has 3 bytes, not 2");
    assert_fails("@g = global [2 x i8] c\"ab", "line 1, column 22");
    assert_fails("%t = type { i8, %t }", "line 1, column 17: the type `%t` contains itself");
    assert_fails("@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "line 1, column 1: in `@a`: aliases form a cycle");
    let chain = |length: u32| {
        (0..length).fold("@0 = global i8 0".to_owned(), |text, n| format!("{text}\n@{} = alias i8, ptr @{n}", n + 1))
    };
    reprint(chain(256).as_bytes()).unwrap();
    assert_fails(chain(257), "a chain of more than 256");
    assert_fails(
        "@g = external global i8\n@a = alias i8, ptr @g",
        "line 2, column 1: in `@a`: its target is only declared",
    );
    assert_fails(
        "@g = thread_local global i8 0\n@a = alias i8, ptr @g",
        "line 2, column 1: in `@a`: it must be thread-local",
    );
    assert_fails(
        "@g = thread_local global i8 0\n@p = global ptr @g",
        "line 2, column 1: in `@p`: an initializer cannot hold",
    );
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
    assert_fails(b"\t.text\nmain: ret", "looks like assembly");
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

/// Bitcode whose module has these fields, each a value and its width. Entries in it start with three bits.
fn bitcode(fields: &[(u64, u32)]) -> Vec<u8> {
    let bits: Vec<_> = fields.iter().flat_map(|&(value, width)| (0..width).map(move |bit| value >> bit & 1)).collect();
    let mut module: Vec<_> = bits.chunks(8).map(|byte| byte.iter().rfold(0, |sum, &bit| sum * 2 + bit as u8)).collect();
    module.resize(4096, 0);
    [b"BC\xc0\xde\x21\x0c\0\0\0\x04\0\0", &module[..]].concat()
}

#[test]
fn shared_abbreviations_hold_only_for_later_blocks() {
    let block = |id, words| vec![(1, 3), (id, 8), (3, 4), (0, 17), (words, 32)];
    let abbreviate = |code| vec![(2, 3), (1, 5), (1, 1), (code, 8)];
    let (info, metadata, name, strings) = (0, 15, 4, 35);
    // An empty name is right, and an empty record of strings is not.
    let user = [block(metadata, 1), abbreviate(name), vec![(4, 3), (0, 12)]].concat();
    let choose_metadata = vec![(3, 3), (1, 6), (1, 6), (metadata, 6)];
    let shared = [block(info, 2), choose_metadata, abbreviate(strings), vec![(0, 26)]].concat();
    reprint(&bitcode(&[&user[..], &shared].concat())).unwrap();
    assert_fails(bitcode(&[&shared[..], &user].concat()), "damaged");
}

#[test]
fn a_few_bits_cannot_make_a_long_record() {
    let (define, literal, array) = ((2, 3), (1, 9), (3 << 1, 4));
    let use_with_31_elements = [(4, 3), (31, 6)];
    let empty_elements = [[define, (3, 5), literal, array, literal].as_slice(), &use_with_31_elements].concat();
    assert_fails(bitcode(&empty_elements), "take no bits");
    assert_fails(bitcode(&[[define, (16, 5), (5, 5)].as_slice(), &[literal; 80]].concat()), "too long");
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
    assert_fails("target datalayout = \"a:64\"", "`a:64` in the data layout is not supported");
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
    assert_fails(test("call void @llvm.assume(i1 true)"), "checking control flow");
    reprint(test("call void @llvm.assume(i1 %ok)").as_bytes()).unwrap();
}

#[test]
fn text_and_bitcode_name_what_they_are_refused_for() {
    let calling = |call: &str| format!("declare void @g()\ndefine void @f() {{ call {call} ret void }}");
    let used = |global: &str| format!("{global}\n@p = global ptr @g");
    for (text, expected) in [
        (calling(r#"void @g() ["kcfi"(i32 1)]"#), "the operand bundle `kcfi`"),
        (calling(r#"void @g() ["deopt"(), "mine"(metadata !"text")]"#), "the operand bundle `mine`"),
        (calling(r#"float @llvm.sqrt(float 2.0) ["rounding"(i32 1)]"#), "the operand bundle `rounding`"),
        (used("@g = external global i8, !absolute_symbol !{i64 0, i64 256}"), "the metadata `!absolute_symbol`"),
        (used("@g = global i8 0, !associated !{ptr @p}"), "the metadata `!associated`"),
        (used(r#"@g = global i8 0, section "s", !exclude !{}"#), "the metadata `!exclude`"),
        (used("define void @g() !func_sanitize !{i32 1, i32 2} { ret void }"), "the metadata `!func_sanitize`"),
        (used("declare !kcfi_type !{i32 1} void @g()"), "the metadata `!kcfi_type`"),
        (calling(r#"void @g(), !pcsections !{!"s"}"#), "the metadata `!pcsections`"),
        (used("@g = global i8 0, sanitize_memtag"), "`sanitize_memtag`"),
        (used(r#"@g = global i8 0, partition "other""#), "a `partition`"),
        (used(r#"@g = alias ptr, ptr @p, partition "other""#), "a `partition`"),
        (used(r#"define void @g() partition "other" { ret void }"#), "a `partition`"),
        (used("define void @g() prefix i8 1 { ret void }"), "prefix or prologue data"),
        (used("$g = comdat largest\n@g = global i8 0, comdat"), "a comdat that selects the `largest`"),
        (used(r#"define void @g() "branch-protection-pauth-lr" { ret void }"#), "`branch-protection-pauth-lr`"),
        ("@llvm.mine = appending global [1 x i8] [i8 1]".into(), "`appending` linkage"),
        (r#"target datalayout = "p1:32:32""#.into(), "`p1:32:32` in the data layout"),
        (r#"target datalayout = "p:64:64:64:32""#.into(), "`p:64:64:64:32` in the data layout"),
    ] {
        let expected = format!("{expected} is not supported");
        assert_fails(shell(&format!("echo '{text}' | llvm-as-22")), &expected);
        assert_fails(text, &expected);
    }
    let harmless = r#"@unused = external global i8, !absolute_symbol !{i64 0, i64 256}
        @g = global i8 0, !mine !{}, !type !{i64 0, !"T"}
        define void @f(ptr %p) { call void @llvm.assume(i1 true) ["nonnull"(ptr %p)] ret void }"#;
    reprint(harmless.as_bytes()).unwrap();
    reprint(&shell(&format!("echo '{harmless}' | llvm-as-22"))).unwrap();
}

#[test]
fn a_name_that_many_symbols_share_cannot_fill_memory() {
    let sharing = |count: u32| {
        shell(&format!(r#"seq {count} | sed "s/.*/@g& = global i8 0, section \"$(printf %040000d 0)\"/" | llvm-as-22"#))
    };
    reprint(&sharing(10)).unwrap();
    assert_fails(sharing(1000), "its names are far larger than it is");
}
