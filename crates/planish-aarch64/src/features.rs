//! The extensions that a function may use.

use planish_ir::Attributes;

bitflags::bitflags! {
    /// What there is besides Armv8.0 with NEON.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Features: u8 {
        /// The atomic instructions of Armv8.1.
        const LSE = 1;
        /// Vector registers are for floats alone.
        const NO_NEON = 2;
        /// Armv8.4 loads an aligned pair of words atomically.
        const LSE2 = 4;
        /// No extension: return addresses are to be signed with the second key.
        const B_KEY = 8;
    }
}

impl Features {
    /// What a function's `target-cpu` and `target-features` allow. Unknown names add nothing.
    pub fn of(attributes: &Attributes) -> Features {
        let mut features = attributes.get("target-cpu").and_then(Features::of_cpu).unwrap_or_default();
        for entry in attributes.features() {
            match entry {
                "+lse" | "-lse" => features.set(Features::LSE, entry == "+lse"),
                "+lse2" | "-lse2" => features.set(Features::LSE2, entry == "+lse2"),
                "+v8.1a" | "+v8.2a" | "+v8.3a" => features |= Features::LSE,
                "+neon" | "-neon" => features.set(Features::NO_NEON, entry == "-neon"),
                _ if entry.starts_with("+v8.") || entry.starts_with("+v9") => {
                    features |= Features::LSE | Features::LSE2
                }
                _ => {}
            }
        }
        features.set(Features::B_KEY, attributes.get("sign-return-address-key") == Some("b_key"));
        features
    }

    /// Whether a function with the attributes `caller` may run the code of one with `callee`.
    pub fn covers(caller: &Attributes, callee: &Attributes) -> bool {
        let [caller, callee] = [caller, callee].map(|it| (Features::of(it) ^ Features::NO_NEON) - Features::B_KEY);
        caller.contains(callee)
    }

    /// `None` for a name that is not of an AArch64 processor.
    pub fn of_cpu(name: &str) -> Option<Features> {
        let is_first_generation = matches!(name, "generic" | "native")
            || matches!(name.strip_prefix("cortex-a"), Some("34" | "35" | "53" | "57" | "72" | "73"));
        let is_later =
            ["cortex-a", "cortex-x", "neoverse-", "apple-m", "ampere1"].iter().any(|start| name.starts_with(start));
        if is_first_generation { Some(Features::empty()) } else { is_later.then_some(Features::LSE) }
    }
}
