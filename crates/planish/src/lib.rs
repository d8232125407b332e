//! A fast optimizing compiler for LLVM IR.
//!
//! ```
//! let source = "define i32 @triple(i32 %x) {\n %y = mul i32 %x, 3\n ret i32 %y\n}";
//! let input = planish::Input { name: "triple.ll", bytes: source.as_bytes() };
//! // SAFETY: the module has no resolvers, and `triple` has this type.
//! let triple: extern "C" fn(i32) -> i32 = unsafe {
//!     let image = planish::load(input, &planish::Options::default(), &|_| None)?;
//!     std::mem::transmute(image.symbol("triple").unwrap())
//! };
//! assert_eq!(triple(14), 42);
//! # Ok::<(), planish::Error>(())
//! ```

mod assembler;
mod collect;
mod exports;
mod generate;
mod interpret;
mod options;
mod target;

use std::time::Instant;

pub use interpret::interpret;
pub use options::{Emit, FramePointer, Input, Monitor, Options};
pub use planish_gc as gc;
pub use planish_ir as ir;
pub use planish_ir::{Error, RelocationModel, Result};
use planish_ir::{Module, Program};
pub use planish_llvm::{is_bitcode, print_function};
use planish_object::Layout;
pub use planish_object::{Image, StackMapFormat, attached_input};
pub use planish_opt::{Level, Note, Remark, RemarkKind, SourcePlace};
use target::Target;

/// Compiles a module, or several as one program, to an object file, assembly or optimized IR.
pub fn compile<'a>(inputs: impl AsRef<[Input<'a>]>, emit: Emit, options: &Options) -> Result<Vec<u8>> {
    run_pipeline(inputs.as_ref(), emit, options, |_| {}).map_err(blame(inputs.as_ref()))
}

/// Compiles a module, or several, into this process. A symbol that the module lacks is asked of `provided`, and then looked up
/// in the process and in the runtime libraries of C and C++.
///
/// # Safety
/// This runs the resolvers of the module's indirect functions.
pub unsafe fn load<'a>(
    inputs: impl AsRef<[Input<'a>]>,
    options: &Options,
    provided: &dyn Fn(&str) -> Option<*const ()>,
) -> Result<Image> {
    let object = run_pipeline(inputs.as_ref(), Emit::Object, options, target::prepare_for_loading);
    // SAFETY: the caller vouches for the resolvers.
    let image = object.and_then(|object| timed(options, "load", || unsafe { Image::load(&object, provided) }));
    image.map_err(blame(inputs.as_ref()))
}

/// LLVM's names for the features of this processor that Planish generates code for.
pub fn native_features() -> impl Iterator<Item = &'static str> {
    planish_x64::Features::native().names()
}

/// Checks that a module is well formed, including the functions that nothing uses.
pub fn verify(input: Input) -> Result<()> {
    let check = || {
        let (module, source) = planish_llvm::read(input.bytes)?;
        gc::Source::wrap(&module, &*source)?;
        let (mut decoder, mut body) = (source.decoder(&module), ir::Function::default());
        for id in module.symbol_ids() {
            if module[id].as_function().is_some_and(|function| function.has_body) {
                let decoded = decoder.decode(id, &mut body);
                decoded
                    .and_then(|()| gc::verify_relocations(&module, &body, &*decoder))
                    .map_err(|error| error.in_function(&module[id].name))?;
            }
        }
        Ok(())
    };
    check().map_err(|error: Error| error.in_file(input.name))
}

/// Names the file in an error, if there is only one that it can be about.
fn blame(inputs: &[Input]) -> impl Fn(Error) -> Error {
    move |error| if let [only] = inputs { error.in_file(only.name) } else { error }
}

fn read<'a>(inputs: &[Input<'a>], options: &Options) -> Result<(Module, Box<dyn ir::BodySource + 'a>)> {
    let (mut module, source) = match inputs {
        [] => return Err(Error::new("there is no input")),
        [only] => planish_llvm::read(only.bytes)?,
        _ => planish_llvm::read_together(&inputs.iter().map(|input| (input.name, input.bytes)).collect::<Vec<_>>())?,
    };
    options.exports.into_iter().for_each(|exports| exports::keep_only(&mut module, exports));
    Ok((module, source))
}

fn run_pipeline(inputs: &[Input], emit: Emit, options: &Options, adjust: impl FnOnce(&mut Module)) -> Result<Vec<u8>> {
    let (mut module, source) = timed(options, "read", || read(inputs, options))?;
    let target = Target::configure(&mut module, options)?;
    adjust(&mut module);

    let mut program = collect::optimize(module, &*source, options)?;
    drop(source);
    if emit == Emit::LlvmIr {
        if options.explicit_statepoints {
            gc::make_explicit(&mut program)?;
        }
        return Ok(timed(options, "print", || planish_llvm::print(&program)));
    }

    let (Program { module, bodies }, live) = generate::drop_unneeded(program);
    let (functions, needs_assembler) = generate::functions(target, &module, bodies, emit, options)?;
    timed(options, "write", || {
        let mut layout = Layout::new(target.architecture(), &module, &live, &functions, options.for_layout())?;
        if let ([only], true) = (inputs, options.keeps_input && !needs_assembler && emit == Emit::Object) {
            layout.attach_input(only.bytes);
        }
        match emit {
            Emit::Object if needs_assembler => assembler::assemble(&layout.assembly()?),
            Emit::Object => layout.elf(),
            _ => layout.assembly().map(String::into_bytes),
        }
    })
}

fn timed<T>(options: &Options, phase: &'static str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    options.monitor.into_iter().for_each(|monitor| monitor.spent(phase, start.elapsed()));
    result
}
