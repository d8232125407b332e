//! The functions that a runtime may supply, by their names.

use planish_ir::{Builder, Error, Keep, Module, Result, SymbolId, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    Poll,
    Alloc,
    Load,
    Store,
    Exchange,
    CompareExchange,
    Copy,
}

/// Each hook's name, and its result and parameters: `r` is a reference, `i` an `i64` and `-` nothing.
const HOOKS: [(Hook, &str, char, &str); 7] = [
    (Hook::Poll, "gc.safepoint_poll", '-', ""),
    (Hook::Alloc, "gc.alloc", 'r', "ii"),
    (Hook::Load, "gc.load_barrier", 'r', "rr"),
    (Hook::Store, "gc.store_barrier", '-', "rrr"),
    (Hook::Exchange, "gc.exchange_barrier", 'r', "rrr"),
    (Hook::CompareExchange, "gc.compare_exchange_barrier", 'r', "rrrr"),
    (Hook::Copy, "gc.copy_barrier", '-', "rrrri"),
];

impl Hook {
    pub fn name(self) -> &'static str {
        HOOKS[self as usize].1
    }
}

/// The hooks that a module has, each with what its symbol said about keeping it.
pub struct Runtime([Option<(SymbolId, Keep)>; HOOKS.len()]);

impl Runtime {
    /// Finds the hooks, and keeps their bodies alive until [`Runtime::release`], since their calls come late.
    pub fn hold(module: &mut Module) -> Result<Runtime> {
        let mut found = [None; HOOKS.len()];
        for (hook, name, result, params) in HOOKS {
            let Some(id) = module.find(name) else { continue };
            let ty = |letter| match letter {
                'r' => Type::reference(module.pointer_bits),
                'i' => Type::I64,
                _ => Type::VOID,
            };
            let is_right = module[id].as_function().is_some_and(|_| {
                let signature = module.signature_of(id);
                signature.result_type() == ty(result)
                    && signature.params.iter().map(|param| param.ty).eq(params.chars().map(ty))
            });
            if !is_right {
                let params: Vec<_> = params.chars().map(|letter| ty(letter).to_string()).collect();
                return Err(Error::new(format_args!(
                    "`{name}` must be a function `{} ({})`",
                    ty(result),
                    params.join(", ")
                )));
            }
            let keep = module[id].keep;
            module[id].keep = keep.max(Keep::InObject);
            found[hook as usize] = Some((id, keep));
        }
        Ok(Runtime(found))
    }

    pub fn release(&self, module: &mut Module) {
        self.0.iter().flatten().for_each(|&(id, keep)| module[id].keep = keep);
    }

    pub(crate) fn get(&self, hook: Hook) -> Option<SymbolId> {
        self.0[hook as usize].map(|(id, _)| id)
    }

    /// Whether `function` is a hook, inside which there are no polls and no barriers.
    pub(crate) fn has(&self, function: SymbolId) -> bool {
        self.0.iter().flatten().any(|&(id, _)| id == function)
    }

    pub(crate) fn definitions(&self, module: &Module) -> Vec<SymbolId> {
        self.0.iter().flatten().map(|&(id, _)| id).filter(|&id| module[id].is_defined()).collect()
    }
}

/// Calls a hook that the runtime has.
pub(crate) fn call(builder: &mut Builder, hook: SymbolId, arguments: &[Value]) -> Value {
    let callee = builder.function.symbol_address(builder.module.ptr_type(), hook, 0);
    builder.call(callee, builder.module.function(hook).signature, arguments)
}
