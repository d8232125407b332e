//! The reference interpreter: runs a program by the IR's definition, and stops at the first undefined behaviour.
//!
//! It is the oracle for the optimizer and the back ends, so it is plain rather than fast. A program reaches nothing
//! outside it but the two output streams: the C library that it may call is the small one in `library`.

mod calls;
mod exceptions;
mod format;
mod library;
mod masked;
mod memory;
mod step;

use std::io::Write;

use crate::eval::Datum;
use crate::{Align, Block, Error, Function, Id, IdVec, Module, Place, Program, Result, SymbolId, SymbolKind, Value};
use memory::{Memory, Origin};

/// The status of a process that `abort` ends.
const ABORTED: i32 = 134;

/// Runs the constructors, `main` and the destructors, and gives the exit status. `streams` are standard output and
/// standard error.
pub fn run(program: &Program, arguments: &[&[u8]], streams: [&mut dyn Write; 2]) -> Result<i32> {
    if program.module.pointer_bits != 64 {
        return Err(Error::unsupported("interpreting a program with 32-bit pointers"));
    }
    let [output, errors] = streams;
    let mut machine = Machine {
        program,
        module: &program.module,
        memory: Memory::default(),
        addresses: IdVec::default(),
        frames: Vec::new(),
        calls: 0,
        nesting: 0,
        streams: [output, errors],
        at_exit: Vec::new(),
        exceptions: Default::default(),
        jump_buffers: Vec::new(),
    };
    match machine.start(arguments) {
        Ok(status) | Err(Stop::Exit(status)) => Ok(status),
        Err(Stop::Fault(error)) => Err(match machine.frames.last() {
            Some(frame) => error.in_function(&program.module[frame.function.symbol].name),
            None => error,
        }),
    }
}

/// Why the program does not go on.
enum Stop {
    Exit(i32),
    Fault(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Fault(error)
    }
}

type Step<T = ()> = Result<T, Stop>;

#[cold]
fn undefined(what: impl std::fmt::Display) -> Stop {
    Error::new(format_args!("undefined behaviour: {what}")).into()
}

#[cold]
fn unsupported(what: impl std::fmt::Display) -> Stop {
    Error::unsupported(format_args!("interpreting {what}")).into()
}

/// The bits of a scalar that must not be poison.
fn defined(datum: &Datum, role: &str) -> Step<u64> {
    datum.word().ok_or_else(|| undefined(format_args!("{role} is poison")))
}

struct Machine<'a> {
    program: &'a Program,
    module: &'a Module,
    memory: Memory,
    addresses: IdVec<SymbolId, u64>,
    frames: Vec<Frame<'a>>,
    /// How many calls have begun.
    calls: u64,
    /// How many library routines are waiting for a function of the program.
    nesting: u32,
    streams: [&'a mut dyn Write; 2],
    /// Functions and their arguments.
    at_exit: Vec<(u64, Vec<Datum>)>,
    exceptions: exceptions::State,
    jump_buffers: Vec<calls::JumpBuffer>,
}

struct Frame<'a> {
    function: &'a Function,
    /// Which call this is.
    number: u64,
    block: Block,
    /// The instruction that runs next, or the call that is under way.
    position: Value,
    values: Vec<Option<Datum>>,
    /// The results of the last call or landing pad.
    tuple: Vec<Datum>,
    /// The memory that dies on return.
    fixed: Vec<u64>,
    dynamic: Vec<u64>,
    /// The address of the variadic arguments.
    variadic: u64,
    /// A library routine made this call, and takes its results.
    is_callback: bool,
}

impl Machine<'_> {
    fn start(&mut self, arguments: &[&[u8]]) -> Step<i32> {
        self.load()?;
        let main = self.module.find("main").filter(|&main| self.program.body(main).is_some());
        let main = main.ok_or_else(|| Error::new("there is no `main` to run"))?;
        let mut destructors = self.module.destructors.clone();
        destructors.sort_by_key(|entry| entry.priority);
        self.at_exit.extend(destructors.iter().map(|entry| (self.addresses[entry.function], Vec::new())));
        let mut constructors = self.module.constructors.clone();
        constructors.sort_by_key(|entry| entry.priority);
        for constructor in constructors {
            self.call_back(self.addresses[constructor.function], Vec::new())?;
        }

        let mut pointers = Vec::new();
        for argument in arguments {
            pointers.extend(self.memory.allocate_with(&[argument, &[0][..]].concat(), Origin::Static)?.to_le_bytes());
        }
        let count = pointers.len() as u64;
        pointers.extend([0; 16]);
        let vector = self.memory.allocate_with(&pointers, Origin::Static)?;
        let params = self.module.signature_of(main).params.iter();
        let words =
            params.zip([count / 8, vector, vector + count + 8]).map(|(param, word)| Datum::from_word(param.ty, word));
        let results = self.call_back(self.addresses[main], words.collect())?;
        let status = results.first().map_or(Ok(0), |status| defined(status, "the result of `main`"))?;
        self.run_exit_handlers()?;
        Ok(status as i32)
    }

    fn run_exit_handlers(&mut self) -> Step {
        while let Some((function, arguments)) = self.at_exit.pop() {
            self.call_back(function, arguments)?;
        }
        Ok(())
    }

    /// Gives each live symbol its address, and each variable its first contents.
    fn load(&mut self) -> Step {
        let (module, live) = (self.module, self.program.live_symbols());
        self.addresses.reset(module.symbol_count(), 0);
        for id in live.iter() {
            let symbol = &module[id];
            self.addresses[id] = match &symbol.kind {
                _ if symbol.linkage == crate::Linkage::ExternWeak => 0,
                SymbolKind::Variable(variable) if symbol.is_defined() => {
                    let address = self.memory.allocate_symbol(variable.size, symbol.align, Origin::Static)?;
                    self.memory.fill(address, 0, variable.size).map(|()| address)?
                }
                SymbolKind::Variable(_) => self.library_variable(id)?,
                _ => self.memory.allocate_symbol(0, symbol.align.max(Align::of(16)), Origin::Symbol(id))?,
            };
        }
        for id in live.iter() {
            if let SymbolKind::Alias { target, offset, .. } = module[id].kind {
                self.addresses[id] = self.addresses[target].wrapping_add_signed(offset);
            }
        }
        for id in live.iter() {
            let Some(variable) = module[id].as_variable() else { continue };
            let Some(initializer) = &variable.initializer else { continue };
            self.memory.write(self.addresses[id], &initializer.bytes)?;
            for address in &initializer.addresses {
                let base = address.base.map_or(0, |base| self.address_of(base));
                let word = self.address_of(address.target).wrapping_add_signed(address.addend).wrapping_sub(base);
                self.memory.write(self.addresses[id] + address.offset, &word.to_le_bytes()[..address.size.into()])?;
            }
            if variable.is_constant {
                self.memory.protect(self.addresses[id]);
            }
        }
        Ok(())
    }

    /// A label is a distance from its function.
    fn address_of(&self, place: Place) -> u64 {
        match place {
            Place::Symbol(symbol) => self.addresses[symbol],
            Place::Label(function, label) => self.addresses[function] + 1 + u64::from(label),
        }
    }
}

impl Frame<'_> {
    fn set(&mut self, value: Value, datum: Datum) {
        self.values[value.index()] = Some(datum);
    }
}
