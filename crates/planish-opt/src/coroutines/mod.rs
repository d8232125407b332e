//! Splits C++20 coroutines, as their bodies are decoded.
//!
//! A coroutine becomes three functions: the *ramp* that keeps its name and runs up to the first suspension, one that
//! resumes it and one that destroys it. Each is made from a fresh decoding of the one body, so they share no state,
//! and agree on the frame because they compute it alike. The frame has the layout that clang and GCC give it.

mod frame;
mod split;

use planish_ir::{
    AddressUse, Align, BodyDecoder, BodySource, Builder, DataAddress, Error, FnFlags, Function, FunctionSymbol,
    Initializer, IntCond, Linkage, Module, Op, Place, Result, SigId, Signature, Symbol, SymbolId, SymbolKind, Value,
    Variable,
};
use rustc_hash::FxHashMap;

use crate::analysis::Flow;
use crate::context::{Context, Session};
use crate::edit::Edit;
use crate::sroa::Splitter;
use crate::ssa::SsaBuilder;
use crate::sweep::Sweeper;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Ramp,
    Resume,
    Destroy,
}

#[derive(Clone, Copy)]
struct Coroutine {
    /// The symbols of its parts, in their order.
    parts: [SymbolId; 3],
    /// That of the functions whose addresses start a frame.
    continuation: SigId,
}

/// A module's coroutines.
pub struct Coroutines {
    parts: FxHashMap<SymbolId, (Coroutine, Part)>,
    continuation: SigId,
    /// The frame of `std::noop_coroutine`, and the function that it holds.
    noop_frame: SymbolId,
    noop: SymbolId,
}

fn add_internal(module: &mut Module, name: &str, kind: SymbolKind) -> SymbolId {
    let mut symbol = Symbol { linkage: Linkage::Internal, dso_local: true, ..Symbol::new(name, kind) };
    if symbol.as_function().is_some() {
        symbol.address = AddressUse::Insignificant;
    }
    while module.find(&symbol.name).is_some() {
        symbol.name = format!("{}_", symbol.name).into();
    }
    module.add_symbol(symbol).unwrap_or_else(|existing| existing)
}

impl Coroutines {
    /// Declares the functions that splitting adds. `None` if the module has nothing to do with coroutines.
    pub fn declare(module: &mut Module) -> Option<Coroutines> {
        let ids = module.symbol_ids();
        let intrinsic =
            *ids.iter().find(|&&id| module[id].name.starts_with("llvm.coro.") && module[id].as_function().is_some())?;
        let plain = Signature { params: vec![module.ptr_type().into()], ..Signature::default() };
        let continuation = module.signatures.intern(&plain);
        let header = FunctionSymbol { signature: continuation, has_body: true, ..module.function(intrinsic).clone() };
        let noop = add_internal(module, "coroutine.noop", SymbolKind::Function(header));
        let size = module.ptr_type().bytes() as u8;
        let entry = |offset: u8| DataAddress {
            offset: offset.into(),
            size,
            target: Place::Symbol(noop),
            addend: 0,
            base: None,
        };
        let initializer = Some(Initializer { bytes: Vec::new(), addresses: vec![entry(0), entry(size)] });
        let frame = Variable {
            size: 2 * u64::from(size),
            is_constant: true,
            externally_initialized: false,
            string_unit: None,
            initializer,
        };
        let noop_frame = add_internal(module, "coroutine.noop.frame", SymbolKind::Variable(frame));
        module[noop_frame].align = Align::of(size.into());

        let mut parts = FxHashMap::default();
        for ramp in ids {
            let Some(header) = module[ramp].as_function().filter(|header| header.has_body).cloned() else { continue };
            let mut signature = module.signatures[header.signature].clone();
            if !signature.flags.contains(FnFlags::PRESPLIT_COROUTINE) {
                continue;
            }
            signature.flags -= FnFlags::PRESPLIT_COROUTINE;
            let flags = signature.flags
                - FnFlags::NO_RETURN
                - FnFlags::NO_UNWIND
                - FnFlags::ALWAYS_INLINE
                - FnFlags::NO_RECURSE;
            let of_part = FunctionSymbol {
                signature: module.signatures.intern(&Signature { flags, ..plain.clone() }),
                ..header.clone()
            };
            module[ramp].kind =
                SymbolKind::Function(FunctionSymbol { signature: module.signatures.intern(&signature), ..header });
            let [resume, destroy] = ["resume", "destroy"].map(|suffix| {
                let name = format!("{}.{suffix}", module[ramp].name);
                add_internal(module, &name, SymbolKind::Function(of_part.clone()))
            });
            let coroutine = Coroutine { parts: [ramp, resume, destroy], continuation };
            parts.extend(
                [Part::Ramp, Part::Resume, Part::Destroy]
                    .map(|part| (coroutine.parts[part as usize], (coroutine, part))),
            );
        }
        Some(Coroutines { parts, continuation, noop_frame, noop })
    }

    /// Lowers the intrinsics that work on any coroutine's handle.
    fn lower_handles(&self, module: &Module, f: &mut Function) -> Result<()> {
        let (ptr, word) = (module.ptr_type(), i64::from(module.ptr_type().bytes()));
        for (call, name) in intrinsic_calls(module, f) {
            let arguments = f.operands(call)[1..].to_vec();
            let mut ir = Builder::before(module, f, call);
            let result = match (name, &arguments[..]) {
                ("resume" | "destroy", &[handle])
                    if ir.ty(handle) == ptr && ir.function[call].ty == planish_ir::Type::VOID =>
                {
                    let field = ir.offset(handle, if name == "resume" { 0 } else { word });
                    f.operands_mut(call)[0] = ir.load(ptr, field, Align::of(word as u64));
                    f[call] = f[call].with_payload(self.continuation.0);
                    continue;
                }
                ("done", &[handle]) => {
                    let resume = ir.load(ptr, handle, Align::of(word as u64));
                    ir.icmp_int(IntCond::Eq, resume, 0)
                }
                ("promise", &[pointer, align, is_backwards]) => {
                    let offset =
                        frame::promise_offset(module, Align::of(ir.function.as_word(align).unwrap_or(1).max(1))) as i64;
                    ir.offset(pointer, if ir.function.as_word(is_backwards) == Some(1) { -offset } else { offset })
                }
                ("dead", [_]) => ir.function.poison(ptr),
                ("noop", []) => ir.function.symbol_address(ptr, self.noop_frame, 0),
                _ => return Err(Error::unsupported(format_args!("this use of `llvm.coro.{name}`"))),
            };
            replace_call(f, call, Some(result))?;
        }
        Ok(())
    }
}

/// Each call of a coroutine intrinsic, with the rest of its name.
fn intrinsic_calls<'a>(module: &'a Module, f: &Function) -> Vec<(Value, &'a str)> {
    let calls = f.blocks().flat_map(|block| f.insts(block)).filter(|&value| f[value].op.is_call());
    let name = |call| {
        Some(
            module[f.callee(call)?]
                .intrinsic()?
                .strip_prefix("coro.")?
                .trim_end_matches(".i64")
                .trim_end_matches(".i32"),
        )
    };
    calls.filter_map(|call| Some((call, name(call)?))).collect()
}

/// Removes a call that cannot unwind. Without a `result`, its own is poison.
fn replace_call(f: &mut Function, call: Value, result: Option<Value>) -> Result<()> {
    let (block, is_invoke) = (f.block_of(call).unwrap_or_default(), f[call].op == Op::Invoke);
    match result.filter(|_| f.ty(call) != planish_ir::Type::VOID) {
        Some(result) if f.ty(result) != f.ty(call) => {
            return Err(Error::new("a coroutine intrinsic has the wrong type"));
        }
        Some(result) => f.replace(call, result),
        None => f.discard(call),
    }
    if is_invoke {
        f.push_jump(block, f.edges(block)[0].target);
    }
    Ok(())
}

/// The bodies of `inner`, with their coroutines split.
pub struct Source<'a> {
    pub coroutines: Coroutines,
    pub inner: &'a dyn BodySource,
    pub session: &'a Session<'a>,
}

struct Decoder<'a> {
    coroutines: &'a Coroutines,
    inner: Box<dyn BodyDecoder + 'a>,
    cx: Context<'a>,
    flow: Flow,
    splitter: Splitter,
    ssa: SsaBuilder,
    sweeper: Sweeper,
}

impl BodySource for Source<'_> {
    fn decoder<'a>(&'a self, module: &'a Module) -> Box<dyn BodyDecoder + 'a> {
        let (inner, cx) = (self.inner.decoder(module), Context { module, session: self.session });
        let (flow, splitter, ssa, sweeper) = Default::default();
        Box::new(Decoder { coroutines: &self.coroutines, inner, cx, flow, splitter, ssa, sweeper })
    }
}

impl Decoder<'_> {
    fn sweep(&mut self, f: &mut Function) {
        self.flow.forget();
        self.sweeper.run(self.cx, f, &self.flow.update_cfg(f).cfg);
    }
}

impl BodyDecoder for Decoder<'_> {
    fn decode(&mut self, symbol: SymbolId, f: &mut Function) -> Result<()> {
        let module = self.cx.module;
        if symbol == self.coroutines.noop {
            f.reset(symbol);
            f.add_param(module.ptr_type());
            let entry = f.add_block();
            Builder::at_end(module, f, entry).ret(&[]);
            return Ok(());
        }
        let split = self.coroutines.parts.get(&symbol).copied();
        self.inner.decode(split.map_or(symbol, |(coroutine, _)| coroutine.parts[0]), f)?;
        if intrinsic_calls(module, f).is_empty() && split.is_none() {
            return Ok(());
        }
        if let Some((coroutine, part)) = split {
            // What is a plain value takes room in the frame only if it is needed after a suspension.
            self.flow.forget();
            self.splitter.run(self.cx, f, &mut self.flow, &mut self.ssa);
            self.sweep(f);
            split::run(module, f, coroutine, part)?;
            self.sweep(f);
        }
        self.coroutines.lower_handles(module, f)?;
        self.sweep(f);
        planish_ir::verify(module, f)
    }
}
