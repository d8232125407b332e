//! Obtains third-party sources through the system's own package managers, into the cache.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::process::measure;

/// Unpacks a Debian source package, with lists of its own so that the system's apt settings stay as they are.
pub fn debian(package: &str) -> Result<PathBuf> {
    let apt_get = |state: &std::path::Path| {
        let mut command = Command::new("apt-get");
        command.args(["-oDir::Etc::SourceParts=/dev/null", "-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="]);
        command.arg(format!("-oDir::Etc::SourceList={}", state.join("sources.list").display()));
        command.arg(format!("-oDir::State::Lists={}", state.join("lists").display()));
        command
    };
    let folder = crate::cached(crate::cache("sources")?.join(package), |folder| {
        let state = crate::cached(crate::cache("sources")?.join("apt"), |state| {
            let query = ["indextargets", "--no-release-info", "--format", "deb-src $(REPO_URI) $(RELEASE) main"];
            let lines = measure(Command::new("apt-get").args(query).args(["Identifier: Packages", "Component: main"]))?;
            let lines: BTreeSet<_> =
                lines.stdout.split_inclusive('\n').filter(|line| line.contains("debian")).collect();
            fs::write(state.join("sources.list"), lines.into_iter().collect::<String>())?;
            fs::create_dir_all(state.join("lists/partial"))?;
            measure(apt_get(state).arg("update")).map(drop)
        })?;
        measure(apt_get(&state).args(["source", "--only-source", package]).current_dir(folder)).map(drop)
    })?;
    let mut entries = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    Ok(entries.find(|path| path.is_dir()).ok_or("the package unpacked no folder")?)
}

/// Copies out a crate, given as `name@version`.
pub fn cargo(name_and_version: &str) -> Result<PathBuf> {
    let (name, version) = name_and_version.split_once('@').ok_or("a crate needs a version")?;
    let folder = crate::cached(crate::cache("sources")?.join(name_and_version), |folder| {
        let manifest =
            format!("package.name = 'user'\nlib.path = 'lib.rs'\ndependencies.{name} = '={version}'\n[workspace]");
        fs::write(folder.join("Cargo.toml"), manifest)?;
        measure(crate::cargo().arg("vendor").current_dir(folder)).map(drop)
    })?;
    Ok(folder.join("vendor").join(name))
}
