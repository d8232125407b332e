//! Reads whole modules, and runs LLVM's tools.

use std::path::Path;
use std::process::Command;

use planish_ir::{Program, Result};

pub fn reprint(bytes: &[u8]) -> Result<String> {
    let (module, bodies) = planish_llvm::read(bytes)?;
    let program = Program::load(module, &*bodies, &mut [()], |_, _, body| Ok(body.clone()))?;
    Ok(String::from_utf8(planish_llvm::print(&program)).unwrap())
}

/// The standard output of a script that runs among the inputs, and must succeed.
#[track_caller]
pub fn shell(script: &str) -> Vec<u8> {
    let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs");
    let output = Command::new("sh").args(["-ec", script]).current_dir(inputs).output().unwrap();
    assert!(output.status.success(), "`{script}` failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
