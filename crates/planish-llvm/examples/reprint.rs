//! Reads a module of bitcode or text, and prints it as Planish's IR has it.
//!
//!     cargo run -p planish-llvm --example reprint -- INPUT

use std::io::Write;

use planish_ir::Program;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("usage: reprint INPUT")?;
    let bytes = std::fs::read(&path)?;
    let program = planish_llvm::read(&bytes)
        .and_then(|(module, bodies)| Program::load(module, &*bodies, &mut [()], |_, _, body| Ok(body.clone())))
        .map_err(|error| error.in_file(&path).to_string())?;
    Ok(std::io::stdout().write_all(&planish_llvm::print(&program))?)
}
