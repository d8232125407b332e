//! Reads LLVM bitcode and text into Planish's IR, and prints that IR as LLVM text.
//!
//! The two readers only decode, into the one form in `syntax`. The importer behind them gives that form its meaning,
//! and creates symbols, blocks and values in an order that does not depend on which reader ran.

#![forbid(unsafe_code)]

mod bitcode;
mod debug;
mod import;
mod link;
mod print;
mod syntax;
mod text;

use planish_ir::{BodyDecoder, BodySource, Function, Module, Result, SymbolId};

pub use bitcode::is_bitcode;
pub use import::check_attribute;
pub use link::read_together;
pub use print::{print, print_function, print_lines};

/// Reads a module from bitcode or text. Each function's body is imported and verified when the source is asked for it.
pub fn read(bytes: &[u8]) -> Result<(Module, Box<dyn BodySource + '_>)> {
    read_for("", bytes)
}

/// The same, where a module that names no triple has this one, and its data layout.
pub fn read_for<'a>(triple: &str, bytes: &'a [u8]) -> Result<(Module, Box<dyn BodySource + 'a>)> {
    let (unit, form) = decode(triple, bytes)?;
    let (module, source) = import_unit(Module::default(), unit, form)?;
    Ok((module, Box::new(source)))
}

fn decode<'a>(triple: &str, bytes: &'a [u8]) -> Result<(syntax::Unit, Form<'a>)> {
    let unit = syntax::Unit { triple: triple.to_owned(), ..Default::default() };
    match is_bitcode(bytes) {
        true => bitcode::read(bytes, unit).map(|(unit, bitcode)| (unit, Form::Bitcode(Box::new(bitcode)))),
        false => text::read(bytes, unit).map(|(unit, text)| (unit, Form::Text(text))),
    }
}

fn import_unit(module: Module, unit: syntax::Unit, form: Form<'_>) -> Result<(Module, Source<'_>)> {
    let (module, imported) = import::module(module, unit).map_err(|failure| match &form {
        Form::Bitcode(_) => failure.error,
        Form::Text(text) => text.locate(failure.error, failure.position),
    })?;
    Ok((module, Source { imported, form }))
}

enum Form<'a> {
    Bitcode(Box<bitcode::Bitcode<'a>>),
    Text(text::Text<'a>),
}

struct Source<'a> {
    imported: import::Imported,
    form: Form<'a>,
}

impl BodySource for Source<'_> {
    fn decoder<'a>(&'a self, module: &'a Module) -> Box<dyn BodyDecoder + 'a> {
        let (record, decoded, buffers) = Default::default();
        Box::new(Decoder { source: self, module, record, decoded, buffers, last_body: 0 })
    }
}

struct Decoder<'a> {
    source: &'a Source<'a>,
    module: &'a Module,
    record: Vec<u64>,
    decoded: syntax::Body,
    buffers: import::Buffers,
    last_body: usize,
}

impl BodyDecoder for Decoder<'_> {
    fn source_line(&self, instruction: planish_ir::Value) -> Option<(u32, String)> {
        let Form::Text(text) = &self.source.form else { return None };
        Some(text.line(*text.bodies[self.last_body].positions.get(self.buffers.origin(instruction) as usize)?))
    }

    fn decode(&mut self, symbol: SymbolId, function: &mut Function) -> Result<()> {
        let Source { imported, form } = self.source;
        let definition = imported.definition(symbol)?;
        self.last_body = definition.body as usize;
        let body = match form {
            Form::Bitcode(bitcode) => {
                let params = definition.params.len() as u32;
                bitcode.decode(
                    &imported.unit,
                    &imported.metadata,
                    definition.body,
                    params,
                    &mut self.record,
                    &mut self.decoded,
                )?;
                &self.decoded
            }
            Form::Text(text) => &text.bodies[definition.body as usize],
        };
        import::body(imported, self.module, &definition, body, &mut self.buffers, function).map_err(
            |error| match form {
                Form::Bitcode(_) => error,
                Form::Text(text) => {
                    text.locate(error, body.positions.get(self.buffers.current_instruction() as usize).copied())
                }
            },
        )
    }
}
