//! Any bytes are refused by the text or bitcode reader, or else compile, or are refused by name.

#![no_main]

mod findings;
mod words;

use std::hash::{DefaultHasher, Hash, Hasher};

use planish::gc::Roots;
use planish::ir::SymbolKind;
use planish::{Emit, Input, Level, Options, StackMapFormat};

libfuzzer_sys::fuzz_target!(init: start(), |bytes: &[u8]| findings::note_any(bytes, || check(bytes)));

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, limit: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mutant = (!planish::is_bitcode(&buffer[..size]) && random.u8(..4) != 0)
        .then(|| words::mutate(&buffer[..size], &mut random))
        .flatten();
    match mutant.filter(|mutant| mutant.len() <= limit) {
        Some(mutant) => {
            buffer[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, size, limit),
    }
});

fn start() {
    // SAFETY: libFuzzer has not started any other thread yet.
    unsafe { std::env::set_var("PATH", "/nonexistent") }; // No assembler may run on what the fuzzer makes up.
    findings::start();
}

fn check(bytes: &[u8]) {
    let input = Input { name: "input", bytes };
    if planish::verify(input).is_err() || asks_for_a_large_object(bytes) {
        return;
    }
    // The input chooses its own settings, so that it always does the same.
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    let mut random = fastrand::Rng::with_seed(hasher.finish());
    let targets =
        [None, None, None, Some("aarch64-unknown-linux-gnu"), Some("riscv64-unknown-linux-gnu"), Some("mrisc32")];
    let target = random.choice(targets).flatten();
    let level = random.choice([Level::O0, Level::O0, Level::O2, Level::O2, Level::O3, Level::Os]).unwrap();
    let emit = random.choice([Emit::Object, Emit::Object, Emit::Assembly, Emit::LlvmIr]).unwrap();
    let roots = random.choice([Roots::Stack, Roots::Registers]).unwrap();
    let stack_maps = random.choice([StackMapFormat::Llvm, StackMapFormat::Compact]);
    findings::describe(format!("{target:?} {level:?} {emit:?} {roots:?} {stack_maps:?}"));

    let gc = planish::gc::Options { roots, ..Default::default() };
    let options = Options { target, level, gc, stack_maps, verify_each: true, ..Options::default() };
    if let Err(error) = planish::compile(input, emit, &options)
        && (error.message().starts_with("after the pass") || error.message().starts_with("internal error"))
    {
        findings::fail(error.message());
    }
}

/// It takes no more memory than it should, but more than the fuzzer allows.
fn asks_for_a_large_object(bytes: &[u8]) -> bool {
    const LARGE: u64 = 1 << 24;
    planish_llvm::read(bytes).is_ok_and(|(module, _)| {
        module.symbol_ids().into_iter().any(|id| {
            let size = if let SymbolKind::Variable(variable) = &module[id].kind { variable.size } else { 0 };
            (LARGE..=1 << 32).contains(&size.max(module[id].align.bytes()))
        })
    })
}
