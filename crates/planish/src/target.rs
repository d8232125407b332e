//! Chooses the target, and writes the caller's settings into the module, where every later stage finds them.

use std::collections::HashMap;

use planish_codegen::Backend;
use planish_ir::{Attributes, Error, Module, RelocationModel, Result, SymbolKind, TlsModel, Visibility};
use planish_object::Architecture;
use planish_opt::Machine;

use crate::{FramePointer, Options};

#[cfg(not(any(feature = "x64", feature = "aarch64", feature = "riscv", feature = "mrisc32")))]
compile_error!("enable the feature of at least one target");

/// What a module without a triple is for. An empty one means x86-64.
pub(crate) const HOST_TRIPLE: &str = cfg_select! {
    target_arch = "aarch64" => "aarch64-unknown-linux-gnu",
    target_arch = "riscv64" => "riscv64-unknown-linux-gnu",
    _ => "",
};

/// The triple of a module that names none.
pub(crate) fn default_triple<'a>(options: &Options<'a>) -> &'a str {
    options.target.unwrap_or(HOST_TRIPLE)
}

/// Each is there only if its Cargo feature is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    #[cfg(feature = "x64")]
    X64,
    #[cfg(feature = "aarch64")]
    Aarch64,
    #[cfg(feature = "riscv")]
    Riscv64,
    #[cfg(feature = "mrisc32")]
    Mrisc32,
}

impl Target {
    pub fn configure(module: &mut Module, options: &Options) -> Result<Target> {
        if let Some(triple) = options.target.or(module.triple.is_empty().then_some(HOST_TRIPLE)) {
            module.triple = triple.to_owned();
        }
        let target = Target::of(&module.triple)
            .filter(|target| module.pointer_bits == 8 * u32::from(target.architecture().pointer_bytes()));
        let target = target.ok_or_else(|| Error::unsupported(format_args!("the target `{}`", module.triple)))?;
        // Code for RISC-V finds everything relative to itself, which is that target's medium model.
        let is_met =
            |model: &str| model == "small" || model == "medium" && target.architecture() == Architecture::Riscv64;
        if let Some(model) = options.code_model.or(module.flags.code_model.as_deref()).filter(|model| !is_met(model)) {
            return Err(Error::unsupported(format_args!("the code model `{model}`")));
        }
        if let Some(cpu) = options.cpu.filter(|cpu| !target.knows_cpu(cpu)) {
            return Err(Error::unsupported(format_args!("the processor `{cpu}`")));
        }
        let mut features = options.features.into_iter().flat_map(|list| list.split(','));
        if let Some(feature) = features.find(|feature| !feature.is_empty() && !feature.starts_with(['+', '-'])) {
            return Err(Error::new(format_args!("the feature `{feature}` needs a `+` or a `-` before it")));
        }
        module.flags.relocation_model = options.relocation_model.unwrap_or(module.flags.relocation_model);
        if options.cpu.is_some() || options.features.is_some() || options.frame_pointer.is_some() {
            override_attributes(module, options);
        }
        Ok(target)
    }

    fn of(triple: &str) -> Option<Target> {
        let is_foreign = |part: &str| {
            let systems = ["apple", "darwin", "macos", "windows", "win32", "mingw", "cygwin", "uefi"];
            part.ends_with("x32") || systems.iter().any(|system| part.starts_with(system))
        };
        let target = match planish_ir::architecture(triple) {
            #[cfg(feature = "x64")]
            "x86_64" => Target::X64,
            #[cfg(feature = "aarch64")]
            "aarch64" => Target::Aarch64,
            #[cfg(feature = "riscv")]
            "riscv64" => Target::Riscv64,
            #[cfg(feature = "mrisc32")]
            "mrisc32" => Target::Mrisc32,
            _ => return None,
        };
        (!triple.split('-').any(is_foreign)).then_some(target)
    }

    fn knows_cpu(self, name: &str) -> bool {
        match self {
            #[cfg(feature = "x64")]
            Target::X64 => planish_x64::Features::of_cpu(name).is_some(),
            #[cfg(feature = "mrisc32")]
            Target::Mrisc32 => false,
            #[cfg(feature = "aarch64")]
            Target::Aarch64 => planish_aarch64::Features::of_cpu(name).is_some(),
            #[cfg(feature = "riscv")]
            Target::Riscv64 => planish_riscv::Features::of_cpu(name).is_some(),
        }
    }

    pub fn architecture(self) -> Architecture {
        match self {
            #[cfg(feature = "x64")]
            Target::X64 => Architecture::X86_64,
            #[cfg(feature = "mrisc32")]
            Target::Mrisc32 => Architecture::Mrisc32,
            #[cfg(feature = "aarch64")]
            Target::Aarch64 => Architecture::Aarch64,
            #[cfg(feature = "riscv")]
            Target::Riscv64 => Architecture::Riscv64,
        }
    }

    pub fn machine(self) -> Machine {
        match self {
            #[cfg(feature = "x64")]
            Target::X64 => Machine {
                has_vectors: true,
                has_unaligned_access: true,
                has_carry_flag: true,
                has_scaled_index: true,
                can_inline: planish_x64::Features::covers,
            },
            #[cfg(feature = "mrisc32")]
            Target::Mrisc32 => Machine::PLAIN,
            #[cfg(feature = "aarch64")]
            Target::Aarch64 => Machine {
                has_vectors: true,
                has_unaligned_access: true,
                has_carry_flag: true,
                has_scaled_index: false,
                can_inline: planish_aarch64::Features::covers,
            },
            #[cfg(feature = "riscv")]
            Target::Riscv64 => Machine { can_inline: planish_riscv::Features::covers, ..Machine::PLAIN },
        }
    }

    pub fn backend(self) -> Box<dyn Backend> {
        match self {
            #[cfg(feature = "x64")]
            Target::X64 => Box::<planish_x64::X64>::default(),
            #[cfg(feature = "mrisc32")]
            Target::Mrisc32 => Box::<planish_mrisc32::Backend>::default(),
            #[cfg(feature = "aarch64")]
            Target::Aarch64 => Box::<planish_aarch64::Backend>::default(),
            #[cfg(feature = "riscv")]
            Target::Riscv64 => Box::<planish_riscv::Backend>::default(),
        }
    }
}

/// LLVM's names for the features of this processor that Planish generates code for.
pub fn native_features() -> impl Iterator<Item = &'static str> {
    cfg_select! {
        feature = "x64" => planish_x64::Features::native().names(),
        _ => std::iter::empty(),
    }
}

fn override_attributes(module: &mut Module, options: &Options) {
    let mut replacements = HashMap::new();
    for id in module.symbol_ids() {
        let Some(old) = module[id].as_function().filter(|function| function.has_body).map(|f| f.attributes) else {
            continue;
        };
        let replace = || module.attributes.intern(&overridden(&module.attributes[old], options));
        let new = *replacements.entry(old).or_insert_with(replace);
        if let SymbolKind::Function(function) = &mut module[id].kind {
            function.attributes = new;
        }
    }
}

fn overridden(old: &Attributes, options: &Options) -> Attributes {
    let mut new = old.clone();
    let mut set = |key: &str, value: &str| match new.0.binary_search_by(|(name, _)| (**name).cmp(key)) {
        Ok(position) => new.0[position].1 = value.into(),
        Err(position) => new.0.insert(position, (key.into(), value.into())),
    };
    let mut features = String::new();
    match options.cpu.filter(|_| old.get("target-cpu").is_none()) {
        Some("native") => features.extend(native_features().flat_map(|name| [",+", name])),
        Some(cpu) => set("target-cpu", cpu),
        None => {}
    }
    features.extend(old.get("target-features").into_iter().chain(options.features).flat_map(|list| [",", list]));
    if let Some(list) = features.strip_prefix(',') {
        set("target-features", list);
    }
    match options.frame_pointer {
        Some(FramePointer::All) => set("frame-pointer", "all"),
        Some(FramePointer::NonLeaf) => set("frame-pointer", "non-leaf"),
        Some(FramePointer::None) => set("frame-pointer", "none"),
        None => {}
    }
    new
}

/// A loaded image is like a shared library: what it does not define may be far away, and its thread-local variables
/// are in no fixed place.
pub(crate) fn prepare_for_loading(module: &mut Module) {
    module.flags.relocation_model = RelocationModel::Pic;
    for id in module.symbol_ids() {
        let symbol = &mut module[id];
        symbol.thread_local = symbol.thread_local.and(Some(TlsModel::GeneralDynamic));
        if !symbol.is_defined() || symbol.linkage == planish_ir::Linkage::AvailableExternally {
            (symbol.dso_local, symbol.visibility) = (false, Visibility::Default);
        }
    }
}
