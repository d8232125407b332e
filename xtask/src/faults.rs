//! Shows that the tests can fail: plants plausible faults in a copy of the compiler, and looks for a test that each one
//! breaks. The copy is built once with all of them, and an environment variable turns on one at a time.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::process::{limited, measure, show};
use crate::{Result, cargo, root};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the faults whose descriptions contain this.
    #[arg(default_value = "")]
    text: String,
}

/// What goes wrong, a file under `crates/planish-`, an expression that is there once, and what takes its place.
type Fault = [&'static str; 4];

/// An integration test, and a part of the names of its cases to run.
type Suite = [&'static str; 2];

const OPTIMIZER: &[Fault] = &[
    [
        "merged sums keep a flag that one lacks",
        "opt/src/simplify/numbering.rs",
        "!inst.flags.contains(self.f[found].flags)",
        "false",
    ],
    [
        "a bound is off by one",
        "opt/src/simplify/compare.rs",
        "self.icmp_word(Slt, a, after)",
        "self.icmp_word(Slt, a, c)",
    ],
    [
        "a partial overlap is missed",
        "opt/src/analysis/alias.rs",
        "i128::from(b.offset) < a.end()",
        "b.offset <= a.offset",
    ],
    ["a stored address does not escape", "opt/src/analysis/escape.rs", "f.ty(inst.args[1]).is_pointer()", "false"],
    ["a store is dead across a throw", "opt/src/memory/dead_stores.rs", "!always_continues(cx, f, value)", "false"],
    [
        "a guarded load is hoisted",
        "opt/src/loops/hoist.rs",
        "dereferenceable(cx, f, inst.args[0], location.size, inst.align())",
        "true",
    ],
    [
        "a loop's exit stores what no path did",
        "opt/src/loops/hoist.rs",
        "accesses.members.iter().any(precedes)",
        "true",
    ],
    [
        "a guarded division is hoisted",
        "opt/src/edit.rs",
        "self.as_word(self.arg(value, 1)).is_some_and(|divisor| divisor != 0)",
        "true",
    ],
    ["a counter that wraps is widened", "opt/src/loops/widen.rs", "ways & f[counter.next].flags", "ways"],
    [
        "an overlap check is a lane short",
        "opt/src/loops/vectorize/dependences.rs",
        "earlier.size * i64::from(lanes) - 1",
        "earlier.size * i64::from(lanes - 1) - 1",
    ],
    [
        "an inlined callee shares a by-value argument",
        "opt/src/inline/splice.rs",
        "param.flags.contains(ParamFlags::BY_VALUE)",
        "false",
    ],
    [
        "a carried value misses another store",
        "opt/src/loops/carry.rs",
        "!aliases.may_alias(cx, f, &whole(load), &whole(other))",
        "true",
    ],
];

const ALLOCATOR: &[Fault] = &[
    [
        "a value dies before a loop's back edge",
        "codegen/src/regalloc/tracing.rs",
        "marks.live_out | through",
        "marks.live_out",
    ],
    [
        "slots whose lives overlap are shared",
        "codegen/src/slots.rs",
        "other.start < segment.end",
        "other.start <= segment.start",
    ],
    ["a call spares a register that it destroys", "codegen/src/regalloc/walk.rs", "!destroyed.contains(reg)", "true"],
    [
        "a vector stays in a half-preserved register",
        "codegen/src/registers.rs",
        "code.vregs[vreg].bytes > 8",
        "code.vregs[vreg].bytes > 16",
    ],
];

const STACK_MAPS: &[Fault] = &[
    [
        "a stale copy in a slot is not listed",
        "codegen/src/regalloc/roots.rs",
        "self.is_stored_at_definition(vreg)",
        "false",
    ],
    [
        "a derived pointer is its own base",
        "codegen/src/emit/records.rs",
        "self.spot(root.base)",
        "self.spot(root.location)",
    ],
    [
        "offsets from the frame pointer are wrong",
        "codegen/src/emit/records.rs",
        "offset + depth - base_depth",
        "offset + depth",
    ],
    ["references in allocas are left out", "codegen/src/emit/records.rs", "!listed.contains(slot)", "false"],
    ["compact maps lose a safepoint's number", "object/src/stack_maps.rs", "record.id != DEFAULT_ID", "false"],
];

/// The quick suites that are tried for each group, in order. `cargo xtask test` runs them all.
const GROUPS: [(&[Fault], &[Suite]); 3] = [
    (OPTIMIZER, &[["files", "x86_64/optimizer/"], ["rules", ""], ["loops", ""]]),
    (ALLOCATOR, &[["files", "/regalloc/"], ["managed", ""]]),
    (STACK_MAPS, &[["managed", ""], ["builder", "safepoint"]]),
];

const SWITCH: &str = "PLANISH_FAULT";
/// A miscompiled program may never end.
const MAX_SECONDS: u64 = 60;

pub fn run(arguments: &Arguments) -> Result<()> {
    let tree = crate::cache("faults")?;
    plant(&tree)?;
    let mut survivors = 0;
    for (faults, suites) in GROUPS {
        let mut chosen = faults.iter().map(|fault| fault[0]).filter(|name| name.contains(&arguments.text)).peekable();
        if chosen.peek().is_some()
            && let Some(test) = first_failure(&tree, suites, "")?
        {
            return Err(format!("{test} fails without any fault").into());
        }
        for name in chosen {
            let caught = first_failure(&tree, suites, name)?;
            survivors += usize::from(caught.is_none());
            println!("{name:48}{}", caught.as_deref().unwrap_or("SURVIVES"));
        }
    }
    if survivors == 0 { Ok(()) } else { Err(format!("{survivors} faults break no test").into()) }
}

/// The source of a file, with a switch for each of its faults.
fn with_faults(path: &str, mut source: String) -> Result<String> {
    let faults = GROUPS.iter().flat_map(|group| group.0);
    for [name, _, right, wrong] in faults.filter(|fault| path.strip_prefix("crates/planish-") == Some(fault[1])) {
        if source.matches(right).count() != 1 {
            return Err(format!("`{right}` is not in {path} exactly once").into());
        }
        let is_on = format!("std::env::var_os({SWITCH:?}).is_some_and(|fault| fault == {name:?})");
        source = source.replace(right, &format!("std::convert::identity(if {is_on} {{ {wrong} }} else {{ {right} }})"));
    }
    Ok(source)
}

/// Brings the copy up to date, and builds its tests.
fn plant(tree: &Path) -> Result<()> {
    let listing =
        measure(Command::new("git").current_dir(root()).args(["ls-files", "-z", "-co", "--exclude-standard"]))?;
    for path in listing.stdout.split_terminator('\0') {
        let (copy, mut bytes) = (tree.join(path), fs::read(root().join(path))?);
        if path.ends_with(".rs") {
            bytes = with_faults(path, String::from_utf8(bytes)?)?.into_bytes();
        }
        // An untouched file is not compiled again.
        if fs::read(&copy).ok().as_ref() != Some(&bytes) {
            fs::create_dir_all(copy.parent().unwrap_or(tree))?;
            fs::write(copy, bytes)?;
        }
    }
    for copy in crate::matching(tree, "crates/**/*.*")? {
        if !root().join(copy.strip_prefix(tree)?).exists() {
            fs::remove_file(copy)?;
        }
    }
    let mut build = cargo();
    build.current_dir(tree).args(["test", "--workspace", "--no-run", "--quiet"]);
    show(build.args(GROUPS.iter().flat_map(|group| group.1).flat_map(|suite| ["--test", suite[0]])))
}

/// The first test that fails with the named fault turned on.
fn first_failure(tree: &Path, suites: &[Suite], fault: &str) -> Result<Option<String>> {
    for [suite, filter] in suites {
        let mut tests = cargo();
        tests.current_dir(tree).args(["test", "--workspace", "--test", suite, filter]).env(SWITCH, fault);
        tests.stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
        let mut child = limited(&mut tests, MAX_SECONDS).spawn()?;
        let mut lines = child.stdout.take().into_iter().flat_map(|it| BufReader::new(it).lines()).map_while(Result::ok);
        let failed =
            lines.find_map(|line| Some(line.strip_prefix("test ")?.strip_suffix("... FAILED")?.trim().to_owned()));
        if failed.is_some() {
            // SAFETY: the group is that of our own child, which has not been waited for.
            unsafe { libc::kill(-(child.id() as i32), libc::SIGKILL) };
        }
        if !child.wait()?.success() {
            return Ok(Some(format!("{suite}: {}", failed.as_deref().unwrap_or("the whole suite"))));
        }
    }
    Ok(None)
}

#[test]
fn every_fault_still_has_its_place() {
    for [_, path, ..] in GROUPS.iter().flat_map(|group| group.0) {
        let path = format!("crates/planish-{path}");
        let source = fs::read_to_string(root().join(&path)).unwrap();
        assert_ne!(with_faults(&path, source.clone()).unwrap(), source);
    }
}
