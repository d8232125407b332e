//! Every way of spelling each idiom in `table.cpp` is right. It is no longer than clang's code for it, unless
//! `longer.txt` says by how much.

#[path = "../common/mod.rs"]
#[expect(dead_code)]
mod common;

use std::collections::BTreeMap;

use common::Project;

const FLAGS: &str = "-w -std=c++20 -fno-strict-aliasing -fno-exceptions -fno-asynchronous-unwind-tables";

fn project() -> Project {
    Project::new(&[
        ("support.h", include_str!("support.h")),
        ("table.cpp", include_str!("table.cpp")),
        ("runner.cpp", include_str!("runner.cpp")),
    ])
}

/// The instructions of each function in a listing of `llvm-objdump`, without the padding.
fn functions(listing: &str) -> BTreeMap<&str, Vec<&str>> {
    let (mut all, mut name) = (BTreeMap::<_, Vec<_>>::new(), "");
    for line in listing.lines() {
        if let Some(label) = line.strip_prefix('<').and_then(|rest| rest.strip_suffix(">:")) {
            name = if label.starts_with(".L") { name } else { label };
        } else if line.starts_with(' ') && !["nop", "int3", "unimp", "udf", "..."].iter().any(|it| line.contains(it)) {
            all.entry(name).or_default().push(line.trim());
        }
    }
    all
}

fn check(test: &str, triple: &str, processor: &str, emulator: &str) {
    let (project, clang) = (project(), format!("clang++-22 --target={triple} {processor} {FLAGS}"));
    let report = project.run(&format!(
        "{clang} -O2 -Xclang -disable-llvm-passes -emit-llvm -c table.cpp
         planish compile --verify-each table.bc -o planish.o; {clang} -O2 -c table.bc -o clang.o
         {clang} -static -nostdlib++ runner.cpp planish.o -o runner; {emulator} ./runner"
    ));
    let list = |object| project.run(&format!("llvm-objdump-22 -d --no-show-raw-insn --no-leading-addr {object}"));
    let listings = ["planish.o", "clang.o"].map(list);
    let [ours, clangs] = [0, 1].map(|side| functions(&listings[side]));
    assert_eq!(report, format!("{} are right\n", clangs.len()));
    let describe = |(name, theirs): (&&str, &Vec<&str>)| {
        let [ours, theirs] = [&ours[name], theirs].map(|code| (code.len(), code.join("; ").replace('\t', " ")));
        let known = include_str!("longer.txt").lines().find_map(|line| line.strip_prefix(&format!("{test} {name} ")));
        let is_as_listed = ours.0.saturating_sub(theirs.0) == known.map_or(0, |excess| excess.parse().unwrap());
        (!is_as_listed).then(|| format!("{name}: {} against {}\n   {}\n   {}\n", ours.0, theirs.0, ours.1, theirs.1))
    };
    let longer: Vec<_> = clangs.iter().filter_map(describe).collect();
    let total = |functions: &BTreeMap<&str, Vec<&str>>| functions.values().map(Vec::len).sum::<usize>();
    println!(
        "{triple} {processor}: {} ways, {} instructions, and clang has {}",
        clangs.len(),
        total(&ours),
        total(&clangs)
    );
    assert!(longer.is_empty(), "{} differ from clang's by other than is listed:\n{}", longer.len(), longer.concat());
}

#[test]
fn x86_64() {
    check("x86_64", "x86_64-linux-gnu", "", "");
}

#[test]
fn x86_64_with_bmi() {
    check("x86_64_with_bmi", "x86_64-linux-gnu", "-mbmi -mbmi2 -mlzcnt -mpopcnt", "qemu-x86_64 -cpu max");
}

#[test]
fn aarch64() {
    check("aarch64", "aarch64-linux-gnu", "", "qemu-aarch64");
}

#[test]
fn riscv64() {
    check("riscv64", "riscv64-linux-gnu", "-march=rv64gc", "qemu-riscv64");
}

#[test]
fn riscv64_with_bit_manipulation() {
    check("riscv64_with_bit_manipulation", "riscv64-linux-gnu", "-march=rv64gc_zba_zbb_zbs", "qemu-riscv64");
}

/// Clang has no such target, so the reference is Planish's own unoptimized code.
#[test]
fn mrisc32() {
    let report = project().run(&format!(
        "planish compile --verify-each --target mrisc32 table.cpp -- {FLAGS}
         planish compile -O0 --target mrisc32 runner.cpp -- {FLAGS}; planish run --target mrisc32 runner.o table.o"
    ));
    assert!(report.ends_with(" are right\n"), "{report}");
}
