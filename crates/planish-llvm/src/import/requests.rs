//! Refuses what a module asks of its code generator in words, where ours would silently not do it.
//!
//! LLVM ignores a string attribute or a module flag that it does not know, so one that is not listed here is safe to
//! ignore: it is a hint, it is for another tool or platform, or it is honoured elsewhere.

use planish_ir::{Error, Result};

use crate::syntax::attribute::{Attribute, FUNCTION_PLACE};
use crate::syntax::{ListId, Unit};

/// How the keys start of the attributes that change a definition, each with the value that asks for nothing.
const OF_DEFINITIONS: &[(&str, Option<&str>)] = &[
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
pub const SWITCHES: &[&str] =
    &["function_return_thunk_extern", "kcfi", "override-stack-alignment", "stack-protector-guard-offset"];

/// The module flags that ask for something with any text.
pub const SETTINGS: &[&str] = &["stack-protector-guard", "stack-protector-guard-reg", "stack-protector-guard-symbol"];

fn strings(unit: &Unit, list: ListId) -> impl Iterator<Item = (&str, &str)> {
    unit.attributes.at(list, FUNCTION_PLACE).filter_map(|attribute| match attribute {
        Attribute::String(key, value) => Some((&**key, &**value)),
        _ => None,
    })
}

fn check(unit: &Unit, list: ListId, refused: &[(&str, Option<&str>)]) -> Result<()> {
    let asks = |&(key, value): &(&str, &str)| {
        refused.iter().any(|&(start, idle)| key.starts_with(start) && idle != Some(value))
    };
    match strings(unit, list).find(asks) {
        Some((key, _)) => Err(Error::unsupported(format_args!("the attribute `{key}`"))),
        None => Ok(()),
    }
}

/// For the attributes of a call, or of any function.
pub fn check_call(unit: &Unit, list: ListId) -> Result<()> {
    check(unit, list, OF_CALLS)
}

/// For the attributes of a function or a variable that the module defines.
pub fn check_definition(unit: &Unit, list: ListId) -> Result<()> {
    let lists = strings(unit, list).filter(|&(key, _)| key == "target-features");
    let mut features = lists.flat_map(|(_, features)| features.split(','));
    match features.find(|feature| FEATURES.iter().any(|start| feature.starts_with(start))) {
        Some(feature) => Err(Error::unsupported(format_args!("the target feature `{feature}`"))),
        None => check(unit, list, OF_DEFINITIONS),
    }
}

/// Whether a function asks for the protection of its branches, and for that of its return address.
pub fn protections(unit: &Unit, list: ListId) -> [bool; 2] {
    [("branch-target-enforcement", "false"), ("sign-return-address", "none")]
        .map(|(name, idle)| strings(unit, list).any(|(key, value)| key == name && value != idle))
}
