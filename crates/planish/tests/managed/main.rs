//! Random managed programs must compute what the interpreter does, with a collection at every safepoint.
//!
//! This sample runs in memory. `cargo xtask fuzz managed` checks many more, as linked programs on every target.

mod heap;

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use heap::{HEAP, Heap};
use planish::gc::{self, Collector, FrameBase, Roots};
use planish::{Emit, Input, Level, Options};
use planish_random::Random;
use planish_random::managed::{self, Limits};

static CURRENT_SEED: AtomicU64 = AtomicU64::new(0);

fn input(text: &str) -> Input<'_> {
    Input { name: "managed.ll", bytes: text.as_bytes() }
}

/// What the program prints in the interpreter.
fn expected_output(text: &str) -> String {
    let (options, mut output) = (Options { level: Level::O0, fuel: Some(0), ..Options::default() }, Vec::new());
    let inputs = [input(text), input(managed::WITHOUT_COLLECTOR)];
    planish::interpret(inputs, &options, &[], [&mut output, &mut Vec::new()]).unwrap();
    String::from_utf8(output).unwrap()
}

/// Gives the result of the function `entry`, or what the collector found wrong.
fn run(text: &str, entry: &str, options: &Options, has_barriers: bool) -> Result<u64, String> {
    let jit = planish::Jit::new();
    jit.provide("gc_poll_slow", heap::collect as *const ());
    jit.provide("gc_alloc_slow", heap::allocate as *const ());
    // SAFETY: the module has no constructors, destructors or resolvers.
    let image = unsafe { jit.add_ir(input(text), options) }.map_err(|error| error.to_string())?;
    HEAP.set(Heap::new(options.gc.collector == Collector::Moving, has_barriers.into()));
    // SAFETY: every entry has this type, and `image` outlives the call.
    let sum = unsafe { std::mem::transmute::<*const (), extern "C" fn() -> u64>(image.symbol(entry).unwrap())() };
    let heap = HEAP.take();
    heap.fault.map_or(Ok(sum), Err)
}

fn explicit_form(text: &str, options: &Options) -> String {
    let options = Options { explicit_statepoints: true, ..*options };
    String::from_utf8(planish::compile(input(text), Emit::LlvmIr, &options).unwrap()).unwrap()
}

fn check(seed: u64) -> Result<(), String> {
    let random = Random::new(!seed);
    let one_in = |chances| random.below(chances) == 0;
    let (is_exportable, has_barriers) = (one_in(4), one_in(4));
    let gc = gc::Options {
        roots: if one_in(2) { Roots::Stack } else { Roots::Registers },
        collector: if one_in(5) { Collector::NonMoving } else { Collector::Moving },
        frame_base: if one_in(4) { FrameBase::FramePointer } else { FrameBase::StackPointer },
        polls: one_in(3),
    };
    let level = if one_in(4) { Level::O0 } else { Level::O2 };
    let mut options = Options { level, gc, verify_each: true, ..Options::default() };
    let mut text = managed::module(seed..seed + 1, Limits { is_exportable, has_barriers });
    let expected = expected_output(&text);
    let describe = |problem: String| format!("seed {seed}, {level:?}, {gc:?}, explicit {is_exportable}: {problem}");
    if is_exportable {
        text = explicit_form(&text, &options);
        planish::verify(input(&text)).map_err(|error| describe(error.to_string()))?;
        options.gc.polls = false;
    }
    let found = format!("{seed} {:016x}\n", run(&text, &format!("p{seed}"), &options, has_barriers).map_err(describe)?);
    if found == expected { Ok(()) } else { Err(describe(format!("{found:?} is not {expected:?}"))) }
}

#[test]
fn programs_agree_with_the_interpreter() {
    extern "C" fn report_crash(_: i32) {
        let message = format!("seed {} crashed\n", CURRENT_SEED.load(Ordering::Relaxed));
        // SAFETY: the pointer and the length are those of the message.
        unsafe { libc::write(2, message.as_ptr().cast(), message.len()) };
        std::process::abort();
    }
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL] {
        // SAFETY: the handler has the right type, and never returns to the code that crashed.
        unsafe { libc::signal(signal, report_crash as *const () as usize) };
    }
    let failed = |seed: u64| {
        CURRENT_SEED.store(seed, Ordering::Relaxed);
        check(seed).err()
    };
    let failures: Vec<String> = (0..150).filter_map(failed).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn exportable_program(seed: u64) -> String {
    managed::module(seed..seed + 1, Limits { is_exportable: true, has_barriers: false })
}

#[test]
fn llvm_accepts_the_explicit_form() {
    let file = tempfile::NamedTempFile::with_suffix(".ll").unwrap();
    for seed in 0..20 {
        std::fs::write(file.path(), explicit_form(&exportable_program(seed), &Options::default())).unwrap();
        let verifier = Command::new("opt-22")
            .args(["-passes=verify<safepoint-ir>", "-disable-output"])
            .arg(file.path())
            .output()
            .unwrap();
        assert!(verifier.status.success(), "seed {seed}: {}", String::from_utf8_lossy(&verifier.stderr));
    }
}

/// Each relocation that is used is deleted in turn, and its uses get the reference from before the statepoint.
#[test]
fn verify_catches_each_deleted_relocation() {
    let text = explicit_form(&exportable_program(3), &Options::default());
    let mut deleted = 0;
    for (number, line) in
        text.lines().enumerate().filter(|(_, line)| line.contains("call coldcc") && line.contains("gc.relocate"))
    {
        let name = line.trim().split(' ').next().unwrap();
        let (token, index) =
            (line.split("token ").nth(1).unwrap().split(',').next().unwrap(), line.rsplit(' ').next().unwrap());
        let earlier = text.lines().take(number).collect::<Vec<_>>();
        let Some(statepoint) = earlier.iter().rev().find(|line| line.starts_with(&format!("  {token} = call"))) else {
            continue;
        };
        let live = statepoint.split("\"gc-live\"(").nth(1).unwrap().split(") ]").next().unwrap();
        let original = live.split(", ").nth(index.trim_end_matches(')').parse().unwrap()).unwrap();
        let stale = format!("  {name} = getelementptr i8, {original}, i64 0");
        let changed: Vec<&str> =
            text.lines().enumerate().map(|(at, line)| if at == number { &stale } else { line }).collect();
        let error = planish::verify(input(&changed.join("\n"))).expect_err(line).to_string();
        assert!(error.contains("without being relocated") && error.contains("statepoint: line"), "{error}");
        deleted += 1;
    }
    assert!(deleted > 20, "only {deleted} relocations were tried");
}

#[test]
fn the_collector_notices_a_missing_root() {
    let reads_only = r#"define i64 @run() gc "statepoint-example" {
  %object = call ptr addrspace(1) @gc_alloc_slow(i64 64)
  call void @gc_poll_slow()
  %word = load i64, ptr addrspace(1) %object
  ret i64 %word
}
declare void @gc_poll_slow() "gc-leaf-function"
declare ptr addrspace(1) @gc_alloc_slow(i64)"#;
    let options = Options::default();
    assert_eq!(run(reads_only, "run", &options, false), Ok(0xdbdb_dbdb_dbdb_dbdb));
    assert_eq!(run(&reads_only.replace(" \"gc-leaf-function\"", ""), "run", &options, false), Ok(0));
}
