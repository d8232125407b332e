//! Turns explicit statepoints back into plain calls as each body is decoded.

use planish_ir::{
    BodyDecoder, BodySource, Builder, Cfg, Error, FnFlags, Function, Inst, Module, Op, ParamFlags, RELOCATED, Result,
    Signature, SymbolId, Tail, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::edit::{edit_call, replace_all, resolve};

const STRATEGIES: [&str; 2] = ["statepoint-example", "coreclr"];
const MIGRATION: &str = "give references the type `ptr addrspace(1)`, delete the calls to `llvm.gcroot`, `llvm.gcread` \
                         and `llvm.gcwrite`, and use `gc \"statepoint-example\"`";

/// A source of bodies that have no explicit statepoints.
pub struct Source<'a>(&'a dyn BodySource);

impl<'a> Source<'a> {
    /// `None` if the module has nothing to do with collection.
    pub fn wrap(module: &Module, source: &'a dyn BodySource) -> Result<Option<Source<'a>>> {
        let mut is_needed = false;
        for symbol in (0..module.symbol_count()).map(|id| &module[SymbolId(id as u32)]) {
            if let Some(name @ ("gcroot" | "gcread" | "gcwrite")) = symbol.intrinsic() {
                return Err(Error::new(format_args!("`llvm.{name}` is not supported; {MIGRATION}")));
            }
            let strategy = symbol.as_function().and_then(|function| function.gc.as_deref());
            if let Some(strategy) = strategy.filter(|strategy| !STRATEGIES.contains(strategy)) {
                let message = format_args!("the collection strategy `{strategy}` is not supported; {MIGRATION}");
                return Err(Error::new(message).in_function(&symbol.name));
            }
            is_needed |= strategy.is_some()
                || symbol.intrinsic().is_some_and(|name| name.starts_with("experimental.deoptimize"));
        }
        Ok(is_needed.then_some(Source(source)))
    }
}

impl BodySource for Source<'_> {
    fn decoder<'a>(&'a self, module: &'a Module) -> Box<dyn BodyDecoder + 'a> {
        Box::new(Decoder { inner: self.0.decoder(module), module, cfg: Cfg::default() })
    }
}

struct Decoder<'a> {
    inner: Box<dyn BodyDecoder + 'a>,
    module: &'a Module,
    cfg: Cfg,
}

impl BodyDecoder for Decoder<'_> {
    fn decode(&mut self, symbol: SymbolId, body: &mut Function) -> Result<()> {
        self.inner.decode(symbol, body)?;
        let module = self.module;
        let calls: Vec<Value> = body.placed().filter(|&value| body[value].op.is_call()).collect();
        let named = |body: &Function, call: Value, start: &str| {
            body.intrinsic(module, call).is_some_and(|name| name.starts_with(start))
        };
        let relocations: Vec<Value> = calls.iter().copied().filter(|&call| named(body, call, RELOCATED)).collect();
        if !relocations.is_empty() {
            self.cfg.compute(body);
            self.drop_relocations(body, &relocations)?;
        }
        for call in calls {
            if body.site(module, call).is_some_and(|site| site.is_explicit) {
                make_implicit(module, body, call);
            } else if body[call].op == Op::Call && named(body, call, "experimental.deoptimize") {
                call_deoptimizer(module, body, call);
            }
        }
        Ok(())
    }
}

impl Decoder<'_> {
    fn drop_relocations(&self, body: &mut Function, relocations: &[Value]) -> Result<()> {
        // A relocation comes after those that it depends on, so each is resolved once and for all.
        let mut replacements = FxHashMap::default();
        for &relocation in relocations {
            let [derived, base] = [1, 2].map(|position| body.operands(relocation)[position]);
            replacements.insert(relocation, resolve(&replacements, derived));
            let step =
                |&value: &Value| (body[value].op == Op::PtrAdd).then(|| resolve(&replacements, body[value].args[0]));
            let goal = resolve(&replacements, base);
            if std::iter::successors(Some(resolve(&replacements, derived)), step).any(|value| value == goal) {
                continue;
            }
            // Only the input knows that this pointer is in that object, so it is rebuilt from its offset there.
            let statepoint =
                self.statepoint_of(body, relocation).filter(|&call| body.operands(call).contains(&derived));
            let statepoint = statepoint
                .ok_or_else(|| Error::unsupported("a `gc.relocate` of a derived pointer far from its statepoint"))?;
            let mut builder = Builder::before(self.module, body, statepoint);
            let [derived_bits, base_bits] =
                [derived, base].map(|value| builder.cast(Op::PtrToInt, builder.ty(value).as_int(), value));
            let offset = builder.op(Op::Sub, [derived_bits, base_bits]);
            replacements
                .insert(relocation, Builder::before(self.module, body, relocation).op(Op::PtrAdd, [base, offset]));
        }
        replace_all(body, &replacements);
        Ok(())
    }

    fn statepoint_of(&self, body: &Function, relocation: Value) -> Option<Value> {
        let earlier = |&value: &Value| {
            let only_predecessor = || Some(self.cfg.predecessors(body.block_of(value)?)).filter(|all| all.len() == 1);
            body.previous(value).or_else(|| Some(body.terminator(only_predecessor()?[0])))
        };
        std::iter::successors(Some(relocation), earlier)
            .find(|&value| body.site(self.module, value).is_some_and(|site| site.is_explicit))
    }
}

/// What is live is worked out again later. Only the slots that the input lists as roots are kept.
fn make_implicit(module: &Module, body: &mut Function, call: Value) {
    let slots: Vec<Value> =
        body.operands(call).iter().copied().filter(|&operand| body[operand].op == Op::Slot).collect();
    edit_call(module, body, call, |signature, operands| {
        operands.retain(|(value, param)| !param.flags.contains(ParamFlags::GC_LIVE) || slots.contains(value));
        let site = signature.site.map(|site| planish_ir::Site { is_explicit: false, ..site });
        let has_bundles = operands.iter().any(|(_, param)| param.flags.intersects(ParamFlags::BUNDLED));
        signature.site = site.filter(|&site| has_bundles || site != planish_ir::Site::default());
    });
    if body[call].op == Op::Call {
        body[call].aux = Tail::Never as u8;
    }
}

/// The runtime's routine finishes the function's work elsewhere, and returns straight to its caller.
fn call_deoptimizer(module: &Module, body: &mut Function, call: Value) {
    let declared = module.signatures.intern(&Signature::default());
    let routine = body.symbol_address(module.ptr_type(), module.declare_function("__llvm_deoptimize", declared), 0);
    body.operands_mut(call)[0] = routine;
    edit_call(module, body, call, |signature, _| {
        signature.variadic_after = None;
        signature.flags |= FnFlags::COLD;
    });
    let last = body.terminator(body.block_of(call).unwrap_or_default());
    if body[last].op == Op::Return {
        body[last] = Inst::new(Op::Unreachable, Type::VOID, []).at(body[last].loc);
    }
}
