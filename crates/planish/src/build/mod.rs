//! Builds a module in memory, with no text or bitcode in between.
//!
//! ```
//! use planish::build::{IntCond, Linkage, Module, Signature, Type::I64};
//!
//! let module = Module::new("example");
//! let factorial = module.function("factorial", Linkage::Export, &Signature::new(&[I64], &[I64]));
//!
//! let mut f = module.define(factorial);
//! let (test, step, done) = (f.block(), f.block(), f.block());
//! let one = f.int(I64, 1);
//! let argument = f.param(0);
//! let (n, product) = (f.variable(argument), f.variable(one));
//! f.jump(test);
//!
//! f.switch_to(test);
//! let (left, so_far) = (f.get(n), f.get(product));
//! let goes_on = f.compare(IntCond::Sgt, left, one);
//! f.branch(goes_on, step, done);
//!
//! f.switch_to(step);
//! let (larger, fewer) = (f.mul(so_far, left), f.sub(left, one));
//! f.set(product, larger);
//! f.set(n, fewer);
//! f.jump(test);
//!
//! f.switch_to(done);
//! f.ret(&[so_far]);
//! f.finish()?;
//!
//! let code = planish::Jit::new().add(module, &planish::Options::default())?;
//! // SAFETY: the function has this type, and `code` outlives the call.
//! let factorial: extern "C" fn(i64) -> i64 = unsafe { code.function("factorial")? };
//! assert_eq!(factorial(5), 120);
//! # Ok::<(), planish::Error>(())
//! ```
//!
//! # Mistakes
//!
//! No method panics, and none needs a `?`. The first mistake is kept, with the line of your code that made it, and is
//! the error of [`Body::finish`] and of any attempt to compile the module.
//!
//! # Garbage collection
//!
//! A module that uses [`Type::Ref`] is collected: each call that may reach the collector is a safepoint, and the
//! references that live across it are in its stack map. The module may define or import `gc.alloc`,
//! `gc.store_barrier`, `gc.safepoint_poll` and the other functions that a runtime supplies.

mod body;
mod calls;
mod operations;
mod types;

use std::cell::RefCell;
use std::fmt::Display;
use std::panic::Location;
use std::sync::{Mutex, PoisonError};

pub use body::{Block, Body, Value, Variable};
use planish_ir::{self as ir, Align, BodyDecoder, BodySource, IdVec, SymbolId, SymbolKind};
pub use planish_ir::{FloatCond, IntCond, Ordering, Rmw};
pub use types::{Signature, Type};

use crate::target::HOST_TRIPLE;
use crate::{Emit, Error, Options, Result, Unit};

/// The most bytes of one variable or slot, and the most that one may be aligned to.
const MAX_BYTES: u64 = 1 << 30;
const MAX_ALIGN: u32 = 1 << 16;

/// Who may use a symbol, and who defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// This module defines it, and others may use it.
    Export,
    /// Only this module has it. If nothing uses it, it is dropped.
    Local,
    /// Another module, a library or the host defines it.
    Import,
}

/// A function or a global variable of one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    id: SymbolId,
    owner: Owner,
}

/// Tells the handles of one module or body from those of any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Owner(u64);

impl Owner {
    fn unique() -> Owner {
        static COUNT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Owner(COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
    }
}

/// Functions and global variables that are compiled together.
///
/// Its methods take `&self`, so that a body can be built, and symbols declared, in the middle of another body.
pub struct Module {
    owner: Owner,
    state: RefCell<State>,
}

struct State {
    ir: ir::Module,
    bodies: IdVec<SymbolId, Option<ir::Function>>,
    is_collected: bool,
    mistake: Option<Error>,
}

/// An error about the line of the user's code that called us.
#[track_caller]
#[cold]
fn mistake(message: impl Display) -> Error {
    located(Error::new(message), Location::caller())
}

fn located(error: Error, place: &Location) -> Error {
    error.in_file(place.file()).at(place.line(), place.column())
}

#[track_caller]
fn check_extent(bytes: u64, align: u32) -> Result<Align> {
    match align.is_power_of_two() && align <= MAX_ALIGN {
        false => Err(mistake(format_args!("the alignment {align} is not a power of two up to {MAX_ALIGN}"))),
        true if bytes > MAX_BYTES => Err(mistake(format_args!("{bytes} bytes are more than the limit of 1 GiB"))),
        true => Ok(Align::of(align.into())),
    }
}

impl Module {
    /// An empty module for this machine. `name` is what errors and debuggers call it.
    pub fn new(name: &str) -> Module {
        Module::for_target(name, if HOST_TRIPLE.is_empty() { "x86_64-unknown-linux-gnu" } else { HOST_TRIPLE })
    }

    /// An empty module for a target triple, which decides how wide a pointer is.
    pub fn for_target(name: &str, triple: &str) -> Module {
        let mut ir = ir::Module::default();
        (ir.source_file, ir.triple) = (name.to_owned(), triple.to_owned());
        ir.pointer_bits = if triple.starts_with("mrisc32") { 32 } else { 64 };
        let state = State { ir, bodies: IdVec::default(), is_collected: false, mistake: None };
        Module { owner: Owner::unique(), state: RefCell::new(state) }
    }

    /// Declares a function. Unless it is imported, it needs a body from [`Module::define`]. Declaring it again in the
    /// same way gives the same symbol.
    #[track_caller]
    pub fn function(&self, name: &str, linkage: Linkage, signature: &Signature) -> Symbol {
        let state = &mut *self.state.borrow_mut();
        state.is_collected |= name.starts_with("gc.");
        let declared = match signature.lower(&state.ir) {
            Ok(signature) => {
                let function = ir::FunctionSymbol {
                    signature: state.ir.signatures.intern(&signature),
                    attributes: state.ir.attributes.intern(&ir::Attributes::default()),
                    has_body: linkage != Linkage::Import,
                    personality: None,
                    gc: None,
                };
                state.declare(name, linkage, SymbolKind::Function(function), Align::ONE)
            }
            Err(error) => Err(error),
        };
        self.symbol(state, declared)
    }

    /// Defines read-only data.
    #[track_caller]
    pub fn constant(&self, name: &str, linkage: Linkage, contents: &[u8], align: u32) -> Symbol {
        self.data(name, linkage, contents, contents.len() as u64, align, true)
    }

    /// Declares a global variable of `bytes` bytes, which starts as `contents` and then zeroes. An imported one has
    /// no contents. A reference that is stored in it is the runtime's to find and update.
    #[track_caller]
    pub fn global(&self, name: &str, linkage: Linkage, contents: &[u8], bytes: u64, align: u32) -> Symbol {
        self.data(name, linkage, contents, bytes, align, false)
    }

    #[track_caller]
    fn data(&self, name: &str, linkage: Linkage, contents: &[u8], size: u64, align: u32, is_constant: bool) -> Symbol {
        let state = &mut *self.state.borrow_mut();
        let is_defined = linkage != Linkage::Import;
        let declared = match check_extent(size, align) {
            Ok(_) if contents.len() as u64 > size => {
                Err(mistake(format_args!("`{name}` is smaller than its contents")))
            }
            Ok(_) if !is_defined && !contents.is_empty() => {
                Err(mistake(format_args!("`{name}` is imported, so it cannot have contents")))
            }
            Ok(align) => {
                let initializer = is_defined.then(|| ir::Initializer { bytes: contents.into(), addresses: Vec::new() });
                let variable =
                    ir::Variable { size, is_constant, externally_initialized: false, string_unit: None, initializer };
                state.declare(name, linkage, SymbolKind::Variable(variable), align)
            }
            Err(error) => Err(error),
        };
        self.symbol(state, declared)
    }

    /// Makes the pointer at `offset` in a constant or a global variable start as the address of `target`. Give the
    /// pointers of one variable in increasing order.
    #[track_caller]
    pub fn set_address(&self, data: Symbol, offset: u64, target: Symbol) {
        let state = &mut *self.state.borrow_mut();
        let result = match (self.id_of(data), self.id_of(target)) {
            (Ok(data), Ok(target)) => state.set_address(data, offset, target),
            (Err(error), _) | (_, Err(error)) => Err(error),
        };
        state.mistake = state.mistake.take().or(result.err());
    }

    /// Gives a function one of LLVM's string attributes, such as `target-features` or `gc-skip-fresh`.
    #[track_caller]
    pub fn set_attribute(&self, function: Symbol, key: &str, value: &str) {
        let state = &mut *self.state.borrow_mut();
        match self.id_of(function).map(|id| (id, state.ir[id].as_function().map(|function| function.attributes))) {
            Ok(_) if let Err(error) = planish_llvm::check_attribute(key, value) => {
                state.mistake.get_or_insert(located(error, Location::caller()));
            }
            Ok((id, Some(old))) => {
                let others = state.ir.attributes[old].0.iter().filter(|(name, _)| **name != *key).cloned();
                let mut all: Vec<_> = others.chain([(key.into(), value.into())]).collect();
                all.sort_unstable();
                let new = state.ir.attributes.intern(&ir::Attributes(all));
                if let SymbolKind::Function(function) = &mut state.ir[id].kind {
                    function.attributes = new;
                }
            }
            Ok((_, None)) => _ = state.mistake.get_or_insert(mistake("the symbol is no function")),
            Err(error) => _ = state.mistake.get_or_insert(error),
        }
    }

    /// Starts the body of a function, in its entry block.
    #[track_caller]
    pub fn define(&self, function: Symbol) -> Body<'_> {
        Body::new(self, function)
    }

    /// Compiles the module to an object file, assembly or optimized IR. To run it instead, give it to a
    /// [`Jit`](crate::Jit).
    pub fn compile(self, emit: Emit, options: &Options) -> Result<Vec<u8>> {
        crate::emit(Unit::Built(Box::new(self)), emit, options)
    }

    fn symbol(&self, state: &mut State, declared: Result<SymbolId>) -> Symbol {
        let id = declared.map_err(|error| _ = state.mistake.get_or_insert(error));
        Symbol { id: id.unwrap_or_default(), owner: self.owner }
    }

    #[track_caller]
    fn id_of(&self, symbol: Symbol) -> Result<SymbolId> {
        match symbol.id.some() {
            _ if symbol.owner != self.owner => Err(mistake("the symbol belongs to another module")),
            Some(id) => Ok(id),
            None => Err(mistake("the symbol's declaration was wrong")),
        }
    }

    pub(crate) fn name(&self) -> String {
        self.state.borrow().ir.source_file.clone()
    }

    pub(crate) fn into_parts(self) -> Result<(ir::Module, Box<dyn BodySource>)> {
        let State { ir: mut module, bodies, is_collected, mistake } = self.state.into_inner();
        mistake.map_or(Ok(()), Err)?;
        for id in module.symbol_ids() {
            let ir::Symbol { kind: SymbolKind::Function(function), name, .. } = &mut module[id] else { continue };
            if function.has_body && bodies.get(id).is_none_or(Option::is_none) {
                return Err(Error::new(format_args!("`{name}` is not imported, and has no finished body")));
            }
            function.gc = (is_collected && function.has_body).then(|| "statepoint-example".into());
        }
        Ok((module, Box::new(Bodies(Mutex::new(bodies)))))
    }
}

impl State {
    #[track_caller]
    fn declare(&mut self, name: &str, linkage: Linkage, kind: SymbolKind, align: Align) -> Result<SymbolId> {
        if name.is_empty() || name.contains('\0') || name.starts_with("llvm.") {
            return Err(mistake(format_args!("a symbol cannot be called {name:?}")));
        }
        let is_imported = linkage == Linkage::Import;
        let linkage = if linkage == Linkage::Local { ir::Linkage::Internal } else { ir::Linkage::External };
        let signature = |kind: &SymbolKind| if let SymbolKind::Function(it) = kind { Some(it.signature) } else { None };
        let wanted = (signature(&kind), linkage, is_imported);
        match self.ir.add_symbol(ir::Symbol { linkage, align, ..ir::Symbol::new(name, kind) }) {
            Ok(id) => Ok(id),
            Err(id) => {
                let twin = &self.ir[id];
                let is_same = (signature(&twin.kind), twin.linkage, !twin.is_defined()) == wanted;
                match is_same && (is_imported || wanted.0.is_some()) {
                    true => Ok(id),
                    false => Err(mistake(format_args!("the module has another symbol called `{name}`"))),
                }
            }
        }
    }

    #[track_caller]
    fn set_address(&mut self, data: SymbolId, offset: u64, target: SymbolId) -> Result<()> {
        let width = u64::from(self.ir.pointer_bits / 8);
        let SymbolKind::Variable(ir::Variable { size, initializer: Some(contents), .. }) = &mut self.ir[data].kind
        else {
            return Err(mistake("only data that the module defines can hold an address"));
        };
        let free = contents.addresses.last().map_or(0, |last| last.offset + width);
        if offset < free || offset.saturating_add(width) > *size {
            return Err(mistake(format_args!("an address at {offset} is outside the free range, {free} to {size}")));
        }
        contents.bytes.iter_mut().skip(offset as usize).take(width as usize).for_each(|byte| *byte = 0);
        let target = ir::Place::Symbol(target);
        contents.addresses.push(ir::DataAddress { offset, size: width as u8, target, addend: 0, base: None });
        Ok(())
    }
}

/// The finished bodies, each of which the optimizer takes once.
struct Bodies(Mutex<IdVec<SymbolId, Option<ir::Function>>>);

impl BodySource for Bodies {
    fn decoder<'a>(&'a self, _: &'a ir::Module) -> Box<dyn BodyDecoder + 'a> {
        Box::new(self)
    }
}

impl BodyDecoder for &Bodies {
    fn decode(&mut self, symbol: SymbolId, body: &mut ir::Function) -> Result<()> {
        let taken = self.0.lock().unwrap_or_else(PoisonError::into_inner)[symbol].take();
        *body = taken.ok_or_else(|| Error::new("the function has no body"))?;
        Ok(())
    }
}
