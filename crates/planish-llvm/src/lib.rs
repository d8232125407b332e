//! Reads LLVM bitcode and text into Planish's IR, and prints that IR as LLVM text.
//!
//! The two readers only decode, into the one form in `syntax`. The importer behind them gives that form its meaning,
//! and creates symbols, blocks and values in an order that does not depend on which reader ran.

mod bitcode;
mod import;
mod print;
mod syntax;

use planish_ir::{BodyDecoder, BodySource, Error, Function, Module, Result, SymbolId};

pub use bitcode::is_bitcode;
pub use print::{print, print_function};

/// Reads a module from bitcode or text. Its function bodies are imported when the source is asked for them.
pub fn read(bytes: &[u8]) -> Result<(Module, Box<dyn BodySource + '_>)> {
    if !is_bitcode(bytes) {
        return Err(Error::unsupported("textual IR"));
    }
    let (unit, bitcode) = bitcode::read(bytes)?;
    let (module, imported) = import::module(unit)?;
    Ok((module, Box::new(Source { imported, bitcode })))
}

struct Source<'a> {
    imported: import::Imported,
    bitcode: bitcode::Bitcode<'a>,
}

impl BodySource for Source<'_> {
    fn decoder<'a>(&'a self, module: &'a Module) -> Box<dyn BodyDecoder + 'a> {
        let (record, decoded, buffers) = Default::default();
        Box::new(Decoder { source: self, module, record, decoded, buffers })
    }
}

struct Decoder<'a> {
    source: &'a Source<'a>,
    module: &'a Module,
    record: Vec<u64>,
    decoded: syntax::Body,
    buffers: import::Buffers,
}

impl BodyDecoder for Decoder<'_> {
    fn decode(&mut self, symbol: SymbolId, function: &mut Function) -> Result<()> {
        let imported = &self.source.imported;
        let definition = imported.definition(symbol)?;
        let params = definition.params.len() as u32;
        self.source.bitcode.decode(&imported.unit, definition.body, params, &mut self.record, &mut self.decoded)?;
        import::body(imported, self.module, &definition, &self.decoded, &mut self.buffers, function)
    }
}
