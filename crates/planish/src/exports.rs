//! Makes local what nothing outside the object needs.

use planish_ir::{Error, Keep, Linkage, Module, Visibility};

use crate::Options;

/// Whether the optimizer or a back end may call a routine of this name where the input does not.
fn is_runtime_routine(name: &str) -> bool {
    const ROUTINES: &str = "memcpy memmove memset memcmp bcmp memchr strlen strchr strcpy puts putchar fputs fputc fwrite \
        malloc calloc _Unwind_Resume __stack_chk_fail __stack_chk_guard __tls_get_addr __clear_cache \
        __riscv_flush_icache fesetround __llvm_deoptimize";
    const MATH: &str = "acos asin atan atan2 ceil cos cosh exp exp10 exp2 floor fma fmod frexp ldexp llrint llround log \
        log10 log2 lrint lround nearbyint pow rint round roundeven sin sinh sqrt tan tanh trunc";
    const FAMILIES: [&str; 4] = ["__atomic_", "__fix", "__float", "__powi"];
    let is_math = |stem: &str| name.strip_prefix(stem).is_some_and(|suffix| matches!(suffix, "" | "f" | "l" | "f128"));
    let is_arithmetic = name.starts_with("__") && ["f2", "f3", "i2", "i3"].iter().any(|end| name.ends_with(end));
    is_arithmetic
        || ROUTINES.split(' ').any(|routine| routine == name)
        || MATH.split(' ').any(is_math)
        || FAMILIES.iter().any(|family| name.starts_with(family))
}

pub(crate) fn keep_only(module: &mut Module, options: &Options) {
    let Some(exports) = options.exports else { return };
    if let Some(warn) = options.warnings {
        let is_unknown = |name: &&&str| module.find(name).is_none() && !module.assembly.contains(**name);
        for name in exports.iter().filter(is_unknown) {
            warn(Error::new(format_args!("there is no `{name}` to export")));
        }
    }
    let mut exported = module.named_in_assembly();
    exported.extend(exports.iter().filter_map(|name| module.find(name)));
    for id in module.symbol_ids() {
        let symbol = &mut module[id];
        if !symbol.is_defined() || symbol.linkage == Linkage::AvailableExternally {
            continue;
        }
        if exported.contains(id) || symbol.keep == Keep::InProgram {
            symbol.linkage = match symbol.linkage {
                Linkage::LinkOnce => Linkage::Weak,
                Linkage::LinkOnceOdr => Linkage::WeakOdr,
                linkage => linkage,
            };
            continue;
        }
        // A program may find a variable by walking its section.
        let is_listed = symbol.section.is_some() && symbol.as_variable().is_some() && symbol.is_root();
        if is_listed || (!symbol.linkage.is_local() && is_runtime_routine(&symbol.name)) {
            symbol.keep = Keep::InObject;
        }
        if !symbol.linkage.is_local() {
            (symbol.linkage, symbol.visibility, symbol.dso_local) = (Linkage::Internal, Visibility::Default, true);
        }
        // The linker must not drop it in favour of a copy that nothing here can refer to.
        symbol.comdat = None;
    }
}
