//! Pointers so narrow that their rules can be exhausted. The reader refuses them, so they are read with 32 bits, as are
//! the integers of their width, and each function is narrowed before the optimizer sees it.

use planish_ir::{BodyDecoder, BodySource, Function, Module, Op, Program, Result, SymbolId, SymbolKind, Type};
use planish_opt::Options;

pub const POINTER_BITS: u32 = 4;

/// Optimizes functions that use no symbols, and no intrinsics.
pub fn optimize(functions: &str, options: &Options) -> Program {
    let text = functions.replace(&format!("i{POINTER_BITS} "), "i32 ").replace(&format!("i{POINTER_BITS}\n"), "i32\n");
    let text = format!("target datalayout = \"p:32:32\"\n{text}");
    let [(wide, source), (mut module, _)] = [(); 2].map(|()| planish_llvm::read(text.as_bytes()).unwrap());
    module.pointer_bits = POINTER_BITS;
    for id in module.symbol_ids() {
        let mut signature = module.signature_of(id).clone();
        signature.params.iter_mut().chain(&mut signature.results).for_each(|param| param.ty = narrowed(param.ty));
        let signature = module.signatures.intern(&signature);
        if let SymbolKind::Function(function) = &mut module[id].kind {
            function.signature = signature;
        }
    }
    planish_opt::optimize(module, &Source { wide, source: &*source }, options, &mut Default::default()).unwrap()
}

struct Source<'a> {
    wide: Module,
    source: &'a dyn BodySource,
}

struct Decoder<'a>(Box<dyn BodyDecoder + 'a>);

impl BodySource for Source<'_> {
    fn decoder<'a>(&'a self, _: &'a Module) -> Box<dyn BodyDecoder + 'a> {
        Box::new(Decoder(self.source.decoder(&self.wide)))
    }
}

impl BodyDecoder for Decoder<'_> {
    fn decode(&mut self, symbol: SymbolId, f: &mut Function) -> Result<()> {
        self.0.decode(symbol, f)?;
        for value in f.values() {
            for at in 0..f.operands(value).len() {
                let inst = f[f.operands(value)[at]];
                if inst.op == Op::Const {
                    f.operands_mut(value)[at] = f.word_constant(narrowed(inst.ty), inst.word());
                }
            }
            if f[value].op != Op::Const {
                f[value].ty = narrowed(f[value].ty);
            }
        }
        Ok(())
    }
}

fn narrowed(ty: Type) -> Type {
    match ty {
        Type::I32 => Type::int(POINTER_BITS),
        _ if ty.is_pointer() => Type::ptr(POINTER_BITS),
        _ => ty,
    }
}
