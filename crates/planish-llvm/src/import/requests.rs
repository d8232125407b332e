//! Refuses what a module asks of its code generator in words, where ours would silently not do it.
//!
//! LLVM ignores a string attribute or a module flag that it does not know, so one that is not listed here is safe to
//! ignore: it is a hint, it is for another tool or platform, or it is honoured elsewhere.

use planish_ir::{Error, Result};

use crate::syntax::attribute::{Attribute, FUNCTION_PLACE};
use crate::syntax::{ListId, Unit};

/// How the keys start of the attributes that change a definition, each with the value that asks for nothing.
const OF_DEFINITIONS: &[(&str, Option<&str>)] = &[
    ("branch-protection-pauth-lr", Some("false")),
    ("bss-section", None),
    ("data-section", None),
    ("fentry-call", Some("false")),
    ("function-instrument", Some("xray-never")),
    ("implicit-section-name", None),
    ("instrument-function-", None),
    ("interrupt", None),
    ("no_caller_saved_registers", None),
    ("patchable-function", Some("0")),
    ("ptrauth-", None),
    ("relro-section", None),
    ("rodata-section", None),
    ("split-stack", None),
    ("stack-probe-size", Some("4096")),
    ("xray-instruction-threshold", None),
    ("zero-call-used-regs", Some("skip")),
];

/// The same for those that change a call too.
const OF_CALLS: &[(&str, Option<&str>)] =
    &[("aarch64_", None), ("no_callee_saved_registers", None), ("trap-func-name", None)];

/// How the entries of `target-features` start that ask for hardening or tagging, and not for instructions.
const FEATURES: &[&str] = &["+execute-only", "+harden-sls", "+lvi-", "+retpoline", "+seses", "+tagged-globals"];

/// The module flags that ask for something unless they are 0.
pub const SWITCHES: &[&str] = &[
    "Cross-DSO CFI",
    "branch-protection-pauth-lr",
    "function_return_thunk_extern",
    "kcfi",
    "override-stack-alignment",
    "ptrauth-elf-got",
    "ptrauth-sign-personality",
    "stack-protector-guard-offset",
];

/// The module flags that ask for something with any text.
pub const SETTINGS: &[&str] = &["stack-protector-guard", "stack-protector-guard-reg", "stack-protector-guard-symbol"];

fn strings(unit: &Unit, list: ListId) -> impl Iterator<Item = (&str, &str)> {
    unit.attributes.at(list, FUNCTION_PLACE).filter_map(|attribute| match attribute {
        Attribute::String(key, value) => Some((&**key, &**value)),
        _ => None,
    })
}

fn check(key: &str, value: &str, refused: &[(&str, Option<&str>)]) -> Result<()> {
    match refused.iter().any(|&(start, idle)| key.starts_with(start) && idle != Some(value)) {
        true => Err(Error::unsupported(format_args!("the attribute `{key}`"))),
        false => Ok(()),
    }
}

/// Fails if a string attribute of a definition asks for something that would not be done.
pub fn check_attribute(key: &str, value: &str) -> Result<()> {
    let mut features = value.split(',').take_while(|_| key == "target-features");
    match features.find(|feature| FEATURES.iter().any(|start| feature.starts_with(start))) {
        Some(feature) => Err(Error::unsupported(format_args!("the target feature `{feature}`"))),
        None => check(key, value, OF_DEFINITIONS).and_then(|()| check(key, value, OF_CALLS)),
    }
}

/// For the attributes of a call, or of any function.
pub fn check_call(unit: &Unit, list: ListId) -> Result<()> {
    strings(unit, list).try_for_each(|(key, value)| check(key, value, OF_CALLS))
}

/// For the attributes of a function or a variable that the module defines.
pub fn check_definition(unit: &Unit, list: ListId) -> Result<()> {
    strings(unit, list).try_for_each(|(key, value)| check_attribute(key, value))
}

/// Whether a function asks for the protection of its branches, and for that of its return address.
pub fn protections(unit: &Unit, list: ListId) -> [bool; 2] {
    [("branch-target-enforcement", "false"), ("sign-return-address", "none")]
        .map(|(name, idle)| strings(unit, list).any(|(key, value)| key == name && value != idle))
}

/// Whether a function asks `ssp` to guard smaller buffers than it usually does. `sspstrong` guards those too.
pub fn protects_small_buffers(unit: &Unit, list: ListId) -> bool {
    const USUAL_BYTES: u32 = 8;
    let is_small = |value: &str| value.parse().is_ok_and(|bytes: u32| bytes < USUAL_BYTES);
    strings(unit, list).any(|(key, value)| key == "stack-protector-buffer-size" && is_small(value))
}
