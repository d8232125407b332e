//! The instruction set extensions that a function may use.

use planish_ir::Attributes;

macro_rules! features {
    ($($flag:ident = $bit:literal, $name:tt $(, needs $($needed:ident)+)?;)*) => {
        bitflags::bitflags! {
            /// Extensions beyond SSE2, which is always there. A set has all that its members depend on.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct Features: u32 { $(const $flag = 1 << $bit;)* }
        }

        /// Each feature with LLVM's name for it and those that it directly needs, which come before it.
        const TABLE: &[(Features, &str, Features)] =
            &[$((Features::$flag, $name, Features::empty()$($(.union(Features::$needed))+)?),)*];

        impl Features {
            /// What this machine has, short of AVX-512.
            pub fn native() -> Features {
                #[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut, reason = "only an x86-64 host has any"))]
                let mut features = Features::empty();
                #[cfg(target_arch = "x86_64")]
                { $(features.set(Features::$flag, features!(@detect $name));)* }
                features - Features::AVX512
            }
        }
    };
    (@detect "bmi") => { std::is_x86_feature_detected!("bmi1") };
    (@detect "cx16") => { std::is_x86_feature_detected!("cmpxchg16b") };
    (@detect "pclmul") => { std::is_x86_feature_detected!("pclmulqdq") };
    (@detect $name:tt) => { std::is_x86_feature_detected!($name) };
}

features! {
    SSE3 = 0, "sse3";
    SSSE3 = 1, "ssse3", needs SSE3;
    SSE41 = 2, "sse4.1", needs SSSE3;
    SSE42 = 3, "sse4.2", needs SSE41;
    AVX = 4, "avx", needs SSE42;
    AVX2 = 5, "avx2", needs AVX;
    FMA = 6, "fma", needs AVX;
    F16C = 7, "f16c", needs AVX;
    AVX512 = 8, "avx512f", needs AVX2 FMA F16C;
    POPCNT = 9, "popcnt";
    LZCNT = 10, "lzcnt";
    BMI1 = 11, "bmi";
    BMI2 = 12, "bmi2";
    MOVBE = 13, "movbe";
    CX16 = 14, "cx16";
    AES = 15, "aes";
    PCLMUL = 16, "pclmul";
    SHA = 17, "sha";
    ADX = 18, "adx";
}

impl Features {
    pub const V2: Features = Features::SSE3
        .union(Features::SSSE3)
        .union(Features::SSE41)
        .union(Features::SSE42)
        .union(Features::POPCNT)
        .union(Features::CX16);
    pub const V3: Features = Features::V2
        .union(Features::AVX)
        .union(Features::AVX2)
        .union(Features::FMA)
        .union(Features::F16C)
        .union(Features::LZCNT)
        .union(Features::BMI1)
        .union(Features::BMI2)
        .union(Features::MOVBE);

    /// What a function's `target-cpu` and `target-features` allow. Unknown names add nothing.
    pub fn of(attributes: &Attributes) -> Features {
        let mut features = attributes.get("target-cpu").and_then(Features::of_cpu).unwrap_or_default();
        for entry in attributes.features() {
            let name = entry.trim_start_matches(['+', '-']);
            let name = if entry.starts_with("+avx512") || entry.starts_with("+avx10") { "avx512f" } else { name };
            let Some(&(feature, ..)) = TABLE.iter().find(|&&(_, known, _)| known == name) else { continue };
            features = if entry.starts_with('-') { features.without(feature) } else { features.with(feature) };
        }
        features
    }

    /// The same, or `None` if the function must do without the vector registers that all of our code uses.
    pub(crate) fn with_baseline(attributes: &Attributes) -> Option<Features> {
        let entries = attributes.features().rev();
        let last =
            |name: &str| entries.clone().find_map(|entry| entry.strip_suffix(name).filter(|sign| sign.len() == 1));
        let is_soft = last("soft-float") == Some("+") || attributes.get("use-soft-float") == Some("true");
        (!is_soft && last("sse") != Some("-") && last("sse2") != Some("-")).then(|| Features::of(attributes))
    }

    /// `None` for a name that is not of an x86-64 processor.
    pub fn of_cpu(name: &str) -> Option<Features> {
        let crypto = Features::AES | Features::PCLMUL;
        let modern = Features::V3 | crypto | Features::ADX;
        Some(match name {
            "native" => Features::native(),
            "generic" | "x86-64" | "k8" | "opteron" | "athlon64" => Features::empty(),
            "nocona" | "amdfam10" | "barcelona" => Features::SSE3 | Features::CX16,
            "core2" | "atom" | "bonnell" | "btver1" => Features::CX16.with(Features::SSSE3),
            "penryn" => Features::CX16.with(Features::SSE41),
            "x86-64-v2" | "nehalem" | "corei7" => Features::V2,
            "westmere" | "silvermont" | "slm" => Features::V2 | Features::PCLMUL,
            "goldmont" | "goldmont-plus" | "tremont" => Features::V2 | crypto | Features::SHA | Features::MOVBE,
            "sandybridge" | "corei7-avx" | "bdver1" => Features::V2 | Features::AVX | Features::PCLMUL,
            "ivybridge" | "core-avx-i" | "btver2" | "bdver2" | "bdver3" => {
                Features::V2 | Features::AVX | Features::PCLMUL | Features::F16C
            }
            "x86-64-v3" => Features::V3,
            "x86-64-v4" => Features::V3 | Features::AVX512,
            "haswell" | "core-avx2" | "bdver4" => Features::V3 | Features::PCLMUL,
            "broadwell" => modern - Features::AES,
            "skylake" => modern,
            "skylake-avx512" | "skx" | "cascadelake" | "cooperlake" => modern | Features::AVX512,
            "alderlake" | "raptorlake" | "meteorlake" | "arrowlake" | "lunarlake" | "pantherlake" | "gracemont"
            | "sierraforest" | "znver1" | "znver2" | "znver3" => modern | Features::SHA,
            "cannonlake" | "icelake-client" | "icelake-server" | "tigerlake" | "rocketlake" | "sapphirerapids"
            | "emeraldrapids" | "graniterapids" | "znver4" | "znver5" => modern | Features::SHA | Features::AVX512,
            _ => return None,
        })
    }

    /// Whether a function with the attributes `caller` may run the code of one with `callee`.
    pub fn covers(caller: &Attributes, callee: &Attributes) -> bool {
        Features::of(caller).contains(Features::of(callee))
    }

    /// LLVM's names for the members.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        TABLE.iter().filter(move |&&(feature, ..)| self.contains(feature)).map(|&(_, name, _)| name)
    }

    fn with(self, feature: Features) -> Features {
        let add_needs = |all: Features, &(member, _, needs): &_| if all.contains(member) { all | needs } else { all };
        TABLE.iter().rev().fold(self | feature, add_needs)
    }

    fn without(self, feature: Features) -> Features {
        let drop_needy = |all: Features, &(member, _, needs): &_| if all.contains(needs) { all } else { all - member };
        TABLE.iter().fold(self - feature, drop_needy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(cpu: &str, features: &str) -> Features {
        Features::of(&Attributes(vec![("target-cpu".into(), cpu.into()), ("target-features".into(), features.into())]))
    }

    #[test]
    fn a_feature_brings_what_it_needs() {
        assert_eq!(parse("x86-64", "+sse4.1,+fxsr"), Features::SSE3 | Features::SSSE3 | Features::SSE41);
        assert!(parse("", "+avx512vl").contains(Features::AVX2 | Features::FMA | Features::SSE3));
    }

    #[test]
    fn removing_a_feature_removes_what_needs_it() {
        let features = parse("x86-64-v3", "-avx");
        assert!(features.contains(Features::V2 | Features::BMI2));
        assert!(!features.intersects(Features::AVX2 | Features::FMA | Features::F16C));
    }
}
