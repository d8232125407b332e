//! A small Lisp with closures and a moving collector. `docs/tutorial.md` walks through it.

mod compiler;
mod heap;
mod reader;
mod runtime;

use std::error::Error;
use std::process::ExitCode;

use planish::{Emit, Jit, Options, gc};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [path] => heap::with(|| run(path, None)),
        ["--ir", path] => run(path, Some(Emit::LlvmIr)),
        ["--asm", path] => run(path, Some(Emit::Assembly)),
        _ => Err("usage: planish-lisp [--ir | --asm] FILE".into()),
    };
    result.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Compiles each form of a file as a module of its own, and runs it, or else prints it.
fn run(path: &str, shown: Option<Emit>) -> Result<()> {
    let jit = Jit::new();
    if shown.is_none() {
        runtime::provide(&jit);
    }
    let options =
        Options { gc: gc::Options { roots: gc::Roots::Registers, ..Default::default() }, ..Options::default() };
    let (mut functions, mut definitions) = (compiler::Functions::new(), Vec::new());
    for form in reader::read(&std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?)? {
        let module = compiler::compile(&form, &mut functions)?;
        if let Some(emit) = shown {
            println!("{}", String::from_utf8_lossy(&module.compile(emit, &options)?));
            continue;
        }
        let code = jit.add(module, &options)?;
        // SAFETY: this is the type of every top-level expression, and `code` outlives the call.
        match unsafe { code.function::<extern "C" fn(usize) -> usize>(compiler::EXPRESSION) } {
            // No closure outlives the expression that made it, so its code can be freed now.
            Ok(expression) => _ = expression(0),
            Err(_) => definitions.push(code),
        }
    }
    Ok(())
}
