//! A fast optimizing compiler for LLVM IR, with no LLVM inside.
//!
//! A module comes from LLVM bitcode or text, as an [`Input`], or from the [builder](build). [`compile`] turns it into
//! an object file, assembly or optimized IR, and a [`Jit`] into code that this process can call.
//!
//! ```
//! use planish::{Emit, Input, Jit, Options};
//!
//! let text = "define i32 @triple(i32 %x) {\n %y = mul i32 %x, 3\n ret i32 %y\n}";
//! let input = Input { name: "triple.ll", bytes: text.as_bytes() };
//!
//! let object = planish::compile(input, Emit::Object, &Options::default())?;
//! assert!(object.starts_with(b"\x7fELF"));
//!
//! // SAFETY: the module has no constructors, `triple` has this type, and `code` outlives the call.
//! let code = unsafe { Jit::new().add_ir(input, &Options::default())? };
//! let triple: extern "C" fn(i32) -> i32 = unsafe { code.function("triple")? };
//! assert_eq!(triple(14), 42);
//! # Ok::<(), planish::Error>(())
//! ```
//!
//! Compilations share nothing, so any number of threads may compile at once. Each target is a Cargo feature: `x64`,
//! `aarch64`, `riscv` and `mrisc32`. All are on by default.

#![warn(missing_docs)]

mod assembler;
pub mod build;
mod collect;
mod exports;
mod forbidden;
mod generate;
mod interpret;
mod jit;
pub mod listing;
mod options;
mod target;

use std::time::Instant;

use generate::Backends;
pub use interpret::interpret;
pub use jit::{Code, Jit};
pub use options::{Emit, FramePointer, Input, Monitor, Options};
pub use planish_gc as gc;
pub use planish_ir as ir;
pub use planish_ir::activity::current as activity;
pub use planish_ir::{Error, RelocationModel, Result};
use planish_ir::{Module, Program};
pub use planish_llvm::{is_bitcode, print_function};
#[cfg(feature = "mrisc32")]
pub use planish_mrisc32 as mrisc32;
use planish_object::{Layout, Reader};
pub use planish_object::{StackMapFormat, attached_input};
use planish_opt::Workers;
pub use planish_opt::{Level, Note, Remark, RemarkKind, SourcePlace, demangle};
use target::Target;
pub use target::native_features;

/// Compiles a module, or several as one program, to an object file, assembly or optimized IR.
pub fn compile<'a>(inputs: impl AsRef<[Input<'a>]>, emit: Emit, options: &Options) -> Result<Vec<u8>> {
    self::emit(Unit::Inputs(inputs.as_ref()), emit, options)
}

/// Checks that a module is well formed, including the functions that nothing uses.
pub fn verify(input: Input) -> Result<()> {
    let check = || {
        let (module, source) = planish_llvm::read(input.bytes)?;
        gc::Source::wrap(&module, &*source)?;
        let (mut decoder, mut body) = (source.decoder(&module), ir::Function::default());
        for id in module.symbol_ids() {
            if module[id].as_function().is_some_and(|function| function.has_body) {
                let decoded = ir::activity::during("read", &*module[id].name, || decoder.decode(id, &mut body));
                decoded
                    .and_then(|()| gc::verify_relocations(&module, &body, &*decoder))
                    .map_err(|error| error.in_function(&module[id].name))?;
            }
        }
        Ok(())
    };
    check().map_err(|error: Error| error.in_file(input.name))
}

/// What is compiled as one.
enum Unit<'a> {
    Inputs(&'a [Input<'a>]),
    Built(Box<build::Module>),
}

impl<'a> Unit<'a> {
    /// Names the file in an error, if there is only one that it can be about.
    fn blame(&self) -> impl FnOnce(Error) -> Error + use<> {
        let name = match self {
            Unit::Inputs([only]) => Some(only.name.to_owned()),
            Unit::Inputs(_) => None,
            Unit::Built(module) => Some(module.name()),
        };
        move |error| name.into_iter().fold(error, Error::in_file)
    }

    fn read(self, options: &Options) -> Result<(Module, Box<dyn ir::BodySource + 'a>)> {
        let (mut module, source) = match self {
            Unit::Inputs([]) => return Err(Error::new("there is no input")),
            Unit::Inputs([only]) => planish_llvm::read_for(target::default_triple(options), only.bytes)?,
            Unit::Inputs(inputs) => planish_llvm::read_together(
                target::default_triple(options),
                &inputs.iter().map(|input| (input.name, input.bytes)).collect::<Vec<_>>(),
            )?,
            Unit::Built(module) => module.into_parts()?,
        };
        exports::keep_only(&mut module, options);
        Ok((module, source))
    }
}

/// The whole compiler.
fn emit(unit: Unit, emit: Emit, options: &Options) -> Result<Vec<u8>> {
    let blame = unit.blame();
    let attached = if let Unit::Inputs([only]) = unit { options.keeps_input.then_some(only.bytes) } else { None };
    let optimized = optimize(unit, options, &mut Workers::default(), |_| {});
    let backends = &mut Backends::default();
    optimized.and_then(|(target, program)| write(target, program, emit, options, backends, attached)).map_err(blame)
}

/// `adjust` may change the module once it has its target.
fn optimize(
    unit: Unit,
    options: &Options,
    workers: &mut Workers,
    adjust: impl FnOnce(&mut Module),
) -> Result<(Target, Program)> {
    let (mut module, source) = timed(options, "read", || unit.read(options))?;
    let target = Target::configure(&mut module, options)?;
    adjust(&mut module);
    Ok((
        target,
        ir::activity::during("optimize", None, || collect::optimize(target, module, &*source, options, workers))?,
    ))
}

/// `attached` is an input to keep in the object.
fn write(
    target: Target,
    mut program: Program,
    emit: Emit,
    options: &Options,
    backends: &mut Backends,
    attached: Option<&[u8]>,
) -> Result<Vec<u8>> {
    if emit == Emit::LlvmIr {
        if options.explicit_statepoints {
            gc::make_explicit(&mut program)?;
        }
        return Ok(timed(options, "print", || planish_llvm::print(&program)));
    }

    let (Program { module, bodies, .. }, live) = generate::drop_unneeded(program);
    forbidden::check_calls(&module, bodies.iter().flatten().map(AsRef::as_ref), options)?;
    let (functions, needs_assembler) = generate::functions(target, &module, bodies, emit, options, backends)?;
    timed(options, "write", || {
        let mut layout = Layout::new(target.architecture(), &module, &live, &functions, options.for_layout())?;
        if let Some(input) = attached.filter(|_| !needs_assembler && emit == Emit::Object) {
            layout.attach_input(input);
        }
        match emit {
            Emit::Object if needs_assembler => {
                assembler::assemble(&layout.assembly(Reader::GnuAssembler)?, target.architecture())
            }
            Emit::Object => layout.elf(),
            _ => layout.assembly(Reader::Anyone).map(String::into_bytes),
        }
    })
}

fn timed<T>(options: &Options, phase: &'static str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = ir::activity::during(phase, None, work);
    options.monitor.into_iter().for_each(|monitor| monitor.spent(phase, start.elapsed()));
    result
}

#[cfg(doctest)]
#[doc = include_str!("../embedding.md")]
struct Manual;
