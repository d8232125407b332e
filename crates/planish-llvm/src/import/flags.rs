//! The flags of a module.

use planish_ir::{Error, Module, RelocationModel, Result};

use super::{Imported, requests};
use crate::syntax::metadata::Nodes;
use crate::syntax::{CODE_MODELS, NodeId};

pub fn read(module: &mut Module, imported: &Imported) -> Result<()> {
    let nodes = Nodes { outer: &imported.metadata, inner: &imported.metadata };
    let lists = imported.unit.named_metadata.iter().filter(|(name, _)| name == "llvm.module.flags");
    let find = |key: &str| {
        lists.clone().flat_map(|(_, flags)| flags).find_map(|&flag| match *nodes.tuple(flag) {
            [_, name, value] if nodes.string(NodeId::from_field(name)) == Some(key.as_bytes()) => {
                Some(NodeId::from_field(value))
            }
            _ => None,
        })
    };
    // Only RISC-V's modules name a variant of the C convention, and the others pass floats elsewhere.
    if let Some(abi) =
        find("target-abi").and_then(|abi| nodes.string(abi)).filter(|abi| abi.starts_with(b"lp64") && abi != b"lp64d")
    {
        return Err(Error::unsupported(format_args!("the ABI `{}`", String::from_utf8_lossy(abi))));
    }
    let number = |key: &str| imported.constants().word(nodes.value(find(key)?)?);
    let is_set = |key: &str| number(key).is_some_and(|value| value != 0);
    let is_stated = |key: &&&str| find(key).and_then(|text| nodes.string(text)).is_some_and(|text| !text.is_empty());
    if let Some(key) = requests::SWITCHES.iter().find(|key| is_set(key)).or(requests::SETTINGS.iter().find(is_stated)) {
        return Err(Error::unsupported(format_args!("the module flag `{key}`")));
    }
    let flags = &mut module.flags;
    if is_set("PIC Level") && !is_set("PIE Level") {
        flags.relocation_model = RelocationModel::Pic;
    }
    flags.code_model = number("Code Model").and_then(|model| CODE_MODELS.get(model as usize)).map(|&name| name.into());
    flags.semantic_interposition = is_set("SemanticInterposition");
    flags.runtime_uses_got = is_set("RtLibUseGOT");
    flags.protect_branches = is_set("cf-protection-branch") || is_set("branch-target-enforcement");
    flags.protect_returns = is_set("cf-protection-return") || is_set("sign-return-address");
    Ok(())
}
