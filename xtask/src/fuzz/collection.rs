//! The collector modes that managed programs are spread over, and the collector that they run under.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use planish_random::Random;
use planish_random::managed::{Limits, WITHOUT_COLLECTOR};

use crate::collector::Collector;
use crate::{Result, Target};

/// What the managed programs of a campaign share.
pub struct Collectors {
    built: HashMap<Target, Collector>,
    stand_in: tempfile::NamedTempFile,
}

/// What one module is run with.
#[derive(Clone, Copy)]
pub struct Collection<'a> {
    collectors: &'a Collectors,
    pub limits: Limits,
}

impl Collectors {
    pub fn build(targets: impl Iterator<Item = Target>) -> Result<Collectors> {
        let (mut built, stand_in) = (HashMap::new(), tempfile::NamedTempFile::with_suffix(".ll")?);
        std::fs::write(&stand_in, WITHOUT_COLLECTOR)?;
        for target in targets {
            if let std::collections::hash_map::Entry::Vacant(entry) = built.entry(target) {
                entry.insert(Collector::build(target, &["-DWITHOUT_MAIN"])?);
            }
        }
        Ok(Collectors { built, stand_in })
    }

    /// Flags that choose one of the modes.
    pub fn mode(&self, random: &Random, target: Target) -> String {
        let has_compact_maps = self.built[&target].for_compact_maps.is_some();
        let flags = [
            (50, " --gc-roots=registers"),
            (20, " --gc-collector=non-moving"),
            (25, " --gc-frame-base=fp"),
            (33, " --gc-polls"),
            (20, " --gc-explicit"),
            (if has_compact_maps { 50 } else { 0 }, " --stack-maps=compact"),
        ];
        flags.map(|(percent, flag)| random.maybe(percent, flag)).concat()
    }

    pub fn collection(&self, flags: &str, has_barriers: bool) -> Collection<'_> {
        Collection { collectors: self, limits: Limits { is_exportable: flags.contains("--gc-explicit"), has_barriers } }
    }
}

impl<'a> Collection<'a> {
    /// The module that the interpreter has in place of a collector.
    pub fn stand_in(self) -> &'a std::path::Path {
        self.collectors.stand_in.path()
    }

    /// What a program that was compiled with `flags` is linked with.
    pub fn libraries(self, target: Target, flags: &str) -> Result<&'a [PathBuf]> {
        let collector = &self.collectors.built[&target];
        match flags.contains("compact") {
            true => Ok(collector.for_compact_maps.as_ref().ok_or("`planish-runtime` is not built for this target")?),
            false => Ok(&collector.for_llvm_maps),
        }
    }

    /// Has the program collect at every safepoint.
    pub fn set_up(self, program: &mut Command, flags: &str) {
        let digit = |is_on: bool| if is_on { "1" } else { "0" };
        program.env("GC_STRESS", "1").env("GC_MOVES", digit(!flags.contains("non-moving")));
        program.env("GC_FIELD_TAG", digit(self.limits.has_barriers));
    }
}
