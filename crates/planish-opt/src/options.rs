//! What a caller may ask of the optimizer.

use std::time::Duration;

use planish_ir::{Attributes, Function, Module, Result};

use crate::Remark;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// Only what the IR requires, such as `alwaysinline`.
    O0,
    O1,
    #[default]
    O2,
    O3,
    Os,
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub level: Level,
    /// The result is the same for every count.
    pub threads: usize,
    /// How many optional rewrites to make, for bisecting a wrong result. A limit implies one thread.
    pub fuel: Option<u64>,
    pub observer: Option<&'a dyn Observer>,
    /// Assumes that no callee keeps the address of its return slot, if that is of one of the standard library's smart
    /// pointers or vectors, or of a type in this comma-separated list. `all` is every type.
    pub unkept_return_slots: Option<&'a str>,
    /// Gets the remarks, from any thread. Finding what escapes cost takes several times as long as optimizing.
    pub remarks: Option<&'a (dyn Fn(Remark) + Sync)>,
    /// Leaves out the remarks about escapes, which take that time.
    pub skips_escape_remarks: bool,
    /// Whether a function that keeps the platform's convention may get a private body for its direct callers.
    pub trampolines: bool,
    /// Whether functions with the same code become one, which then has only one of their names.
    pub merges_functions: bool,
    pub machine: Machine,
}

/// What the target does cheaply.
#[derive(Clone, Copy)]
pub struct Machine {
    pub has_vectors: bool,
    pub has_unaligned_access: bool,
    pub has_carry_flag: bool,
    /// Whether an address can scale its index by 2, 4 or 8, and one instruction multiplies by 3, 5 or 9.
    pub has_scaled_index: bool,
    /// Whether a caller with the first attributes has all the processor features of a callee with the second.
    pub can_inline: fn(&Attributes, &Attributes) -> bool,
}

impl Machine {
    /// One with words and nothing more.
    pub const PLAIN: Machine = Machine {
        has_vectors: false,
        has_unaligned_access: false,
        has_carry_flag: false,
        has_scaled_index: false,
        can_inline: |_, _| true,
    };
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options {
            level: Level::default(),
            threads: 1,
            fuel: None,
            observer: None,
            unkept_return_slots: None,
            remarks: None,
            skips_escape_remarks: false,
            trampolines: true,
            merges_functions: false,
            machine: Machine::PLAIN,
        }
    }
}

/// Sees each function after each pass. An error ends the compilation.
pub trait Observer: Sync {
    fn after_pass(&self, pass: &'static str, elapsed: Duration, module: &Module, function: &Function) -> Result<()>;
}

/// The name of a struct type, without the prefix and the numeric suffix that the front end gave it.
pub(crate) fn source_type_name(name: &str) -> &str {
    let name = ["class.", "struct.", "union."].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    name.rsplit_once('.')
        .filter(|(_, suffix)| suffix.bytes().all(|byte| byte.is_ascii_digit()))
        .map_or(name, |(stem, _)| stem)
}
