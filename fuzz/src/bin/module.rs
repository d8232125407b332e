//! Any bytes are refused by the text or bitcode reader, or else compile, or are refused by name.

#![no_main]

use planish::{Emit, Input, Level, Options};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let input = Input { name: "input", bytes };
    if planish::verify(input).is_err() {
        return;
    }
    for level in [Level::O0, Level::O2] {
        // Assembly, so that no assembler is ever run on what the fuzzer makes up.
        if let Err(error) =
            planish::compile(input, Emit::Assembly, &Options { level, verify_each: true, ..Options::default() })
        {
            assert!(!error.message().starts_with("after the pass"), "{error}");
        }
    }
});
