//! The extensions that a function may use.

use planish_ir::Attributes;

bitflags::bitflags! {
    /// What there is besides RV64GC.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Features: u8 {
        const ZBA = 1;
        const ZBB = 2;
        const ZBS = 4;
        /// Loads and stores are fast at any alignment.
        const UNALIGNED = 8;
    }
}

impl Features {
    const B: Features = Features::ZBA.union(Features::ZBB).union(Features::ZBS);

    /// What a function's `target-cpu` and `target-features` allow. Unknown names add nothing.
    pub fn of(attributes: &Attributes) -> Features {
        let mut features = attributes.get("target-cpu").and_then(Features::of_cpu).unwrap_or_default();
        for entry in attributes.features() {
            let feature = match entry.trim_start_matches(['+', '-']) {
                "zba" => Features::ZBA,
                "zbb" => Features::ZBB,
                "zbs" => Features::ZBS,
                "b" | "rva22u64" | "rva23u64" if entry.starts_with('+') => Features::B,
                "unaligned-scalar-mem" => Features::UNALIGNED,
                _ => continue,
            };
            features.set(feature, entry.starts_with('+'));
        }
        features
    }

    /// Whether a function with the attributes `caller` may run the code of one with `callee`.
    pub fn covers(caller: &Attributes, callee: &Attributes) -> bool {
        Features::of(caller).contains(Features::of(callee))
    }

    /// `None` for a name that is not of a 64-bit RISC-V processor.
    pub fn of_cpu(name: &str) -> Option<Features> {
        match name {
            "native" | "generic" | "generic-rv64" | "rocket-rv64" | "sifive-u54" | "sifive-u74" => {
                Some(Features::empty())
            }
            "sifive-p550" | "sifive-x280" => Some(Features::ZBA | Features::ZBB),
            "sifive-p450" | "sifive-p470" | "sifive-p670" | "spacemit-x60" | "veyron-v1" => Some(Features::B),
            _ => None,
        }
    }
}
