//! Remarks, from `planish explain` and from the drivers, and the fixes that they name.

mod common;

use common::{Project, assert_has};

const FRONT_END: &str = "clang-22 -O2 -Xclang -disable-llvm-passes -emit-llvm -c";
const ELISION: &str = "`job` escapes only because copy elision in `create` gave it the same address as `fresh`, which is \
    the return slot of `allocate`";

fn project() -> Project {
    Project::new(&[
        ("slot.cpp", include_str!("cases/escape/return_slot.cpp")),
        ("callees.cpp", include_str!("cases/escape/peers/callees.cpp")),
        ("locals.c", include_str!("cases/escape/locals.c")),
        ("callback.c", include_str!("cases/calling/callback.c")),
        ("interposable.c", include_str!("cases/calling/interposable.c")),
    ])
}

/// The instructions of `submit` in some assembly.
fn submit(assembly: &str) -> Vec<&str> {
    let lines = assembly.split_once("submit:").unwrap().1.lines().take_while(|line| !line.contains(".size"));
    lines.filter(|line| line.starts_with('\t') && !line.starts_with("\t.")).collect()
}

#[test]
fn copy_elision_is_blamed_only_where_it_is_the_cause() {
    let project = project();
    let text = project.run("planish explain slot.cpp");
    assert_has(&text, &[ELISION, "job = create();", "this costs", "std::move", "together", "--assume-unkept"]);
    assert!(!project.run(&format!("{FRONT_END} -g -DBY_MOVE slot.cpp; planish explain slot.bc")).contains("elision"));
    assert!(!project.run("planish explain slot.cpp -- -DBY_MOVE").contains("elision"));
    assert!(!project.run("planish explain slot.cpp callees.cpp").contains("elision"));
    assert_has(&project.run("planish explain --separately slot.cpp callees.cpp"), &[ELISION]);
    let undescribed = project.run(&format!("{FRONT_END} slot.cpp; planish explain slot.bc"));
    assert_has(&undescribed, &["`submit`", "a local `std::unique_ptr`", "`create`", "`allocate`"]);
}

#[test]
fn each_fix_removes_the_destructor_path() {
    let project = project();
    let destroys = |assembly: &str| submit(assembly).iter().any(|line| line.contains("JobD"));
    assert!(destroys(&project.run("planish compile slot.cpp --emit asm")));
    assert!(!destroys(&project.run("planish compile slot.cpp callees.cpp --emit asm")));
    for script in [
        "planish compile slot.cpp --assume-unkept-return-slots --emit asm",
        "planish-cxx -O2 -fassume-unkept-return-slots -S -o - slot.cpp",
        "planish-cxx -O2 -DBY_MOVE -S -o - slot.cpp",
    ] {
        let assembly = project.run(script);
        assert!(!destroys(&assembly) && submit(&assembly).len() <= 7, "{script}:\n{assembly}");
    }
}

#[test]
fn remarks_are_ordered_by_cost_and_can_be_filtered() {
    let project = project();
    let remarks = |flags: &str| -> Vec<serde_json::Value> {
        serde_json::from_str(&project.run(&format!("planish explain --format json locals.c slot.cpp {flags}"))).unwrap()
    };
    let functions = |flags: &str| remarks(flags).iter().map(|remark| remark["function"].clone()).collect::<Vec<_>>();
    assert!(remarks("--kind all").is_sorted_by_key(|remark| std::cmp::Reverse(remark["cost"].as_u64())));
    assert_eq!(functions("--kind escape,copy-elision"), ["submit", "escaped_earlier", "held_by_a_local"]);
    assert_eq!(functions("--top 1"), ["submit"]);
    assert_eq!(functions("--function earlier"), ["escaped_earlier"]);
    assert_eq!(functions("--file slot.cpp"), ["submit"]);
    assert_eq!(functions("--kind allocation"), ["heap_temporary"]);
    assert_has(&project.run("planish explain locals.c"), &["`n` escapes", "`observe`", "observe(&n);", "1 load"]);
}

#[test]
fn conventions_are_explained() {
    let project = project();
    let split =
        ["`blend` is split", "result comes back in registers, as 3", "argument 1 holds is passed", "2 is unused"];
    let text = project.run("planish explain callback.c");
    assert_has(&text, &split);
    assert_has(&project.run("planish explain --no-trampolines callback.c"), &["`blend` keeps", "turned off"]);
    let shared = project.run(&format!("{FRONT_END} -fPIC interposable.c; planish explain interposable.bc"));
    assert_has(&shared, &["`replaceable` keeps", "another definition"]);
}

#[test]
fn drivers_print_and_save_remarks() {
    let project = project();
    let missed = project.run("planish-cc -O2 -c locals.c '-Rpass-missed=inl.*' 2>&1");
    assert_has(&missed, &["locals.c:", ": remark: `width` is not inlined", "[-Rpass-missed=inline]"]);
    assert!(!missed.contains("escape"));
    assert_has(&project.run("planish-cc -O2 -c locals.c -Rpass=escape 2>&1"), &["16 bytes", "[-Rpass=escape]"]);
    let record = project.run("planish-cxx -O2 -g -c slot.cpp -o out.o -fsave-optimization-record; cat out.opt.yaml");
    assert_has(&record, &["--- !Missed\nPass: escape", "Function: \"submit\"", "--- !Passed\nPass: inline"]);
    project.run("planish-cc -O2 -c locals.c -Rpass=. -o told.o; planish-cc -O2 -c locals.c; cmp told.o locals.o");
}
