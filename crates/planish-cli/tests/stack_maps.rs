//! The maps as runtimes read them, through the tools of LLVM.

mod common;

use common::{Project, assert_has};

fn records(module: &str, flags: &str) -> String {
    Project::new(&[("a.ll", module)]).run(&format!("planish compile {flags} a.ll && llvm-readobj-22 --stackmap a.o"))
}

#[test]
fn records_have_llvms_layout() {
    let listing = records(include_str!("cases/gc/record_layout.ll"), "");
    let plain = ["Record ID: 2882400000", "5 locations", "#3: Constant 0", "#4: Indirect [R#7", "#5: Indirect [R#7"];
    let fast_with_id = ["Record ID: 7,", "#1: Constant 8"];
    let deopt = ["10 locations", "#3: Constant 5", "size: 4", "#6: ConstantIndex #0 (4294967296)"];
    let transition = ["Record ID: 2882400000", "#2: Constant 1"];
    let patching = ["Record ID: 1,", "#2: Direct R#7", "Record ID: 2,", "1 locations"];
    assert_has(&listing, &[&["Num Records: 6"][..], &plain, &fast_with_id, &deopt, &transition, &patching].concat());
    assert_has(&records(include_str!("cases/gc/stackmap_wide_struct.ll"), ""), &["3 locations"]);
}

#[test]
fn a_patchpoint_lists_the_vector_registers_that_it_must_keep() {
    let module = |convention: &str| {
        format!(
            "define double @f(double %x) {{
               call {convention} void (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(i64 1, i32 16, ptr null, i32 0)
               ret double %x
             }}"
        )
    };
    assert_has(&records(&module("ccc"), "--target aarch64"), &["R#72 (8-bytes)", "R#79 (8-bytes)"]);
    assert_has(&records(&module("ccc"), "--target riscv64"), &["R#40 (8-bytes)", "R#59 (8-bytes)"]);
    assert_has(&records(&module("preserve_allcc"), "--target x86_64"), &["R#3 (8-bytes)", "R#17 (16-bytes)"]);
    assert!(!records(&module("ccc"), "--target x86_64").contains("R#17"));
}

#[test]
fn roots_are_where_the_runtime_asks() {
    let module = include_str!("cases/gc/one_safepoint.ll");
    assert_has(&records(module, "--gc-frame-base sp"), &["#4: Indirect [R#7 + "]);
    assert_has(&records(module, "--gc-frame-base fp"), &["#4: Indirect [R#6 + -"]);
    assert_has(&records(module, "--gc-roots registers"), &["#4: Register R#"]);
}

#[test]
fn llvm_accepts_the_explicit_form() {
    let project = Project::new(&[("a.ll", include_str!("cases/gc/aggregate_live.ll"))]);
    let explicit = project.run(
        "planish compile a.ll --emit llvm-ir --gc-explicit -o b.ll
         opt-22 -passes='verify,verify<safepoint-ir>' -disable-output b.ll
         planish verify b.ll
         cat b.ll",
    );
    assert_has(&explicit, &["gc.statepoint", "gc.relocate"]);
}
