//! What the functions of one compilation share: symbols, interned tables and module-wide settings.

use std::ops::{Index, IndexMut};
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::debug::ModuleDebug;
use crate::{
    Access, AccessId, Comdat, ComdatId, FunctionSymbol, Id, IdSet, IdVec, Interner, SigId, Signature, Symbol, SymbolId,
    SymbolKind, TbaaId, TbaaType, Type, define_id,
};

define_id!(pub BytesId, "bytes");
define_id!(pub MaskId, "mask");
define_id!(pub AsmId, "asm");
define_id!(pub AttributesId, "attributes");

/// In a shuffle's mask, a lane that is poison.
pub const POISON_LANE: u32 = u32::MAX;

#[derive(Default)]
pub struct Module {
    pub source_file: String,
    pub triple: String,
    pub data_layout: String,
    pub pointer_bits: u32,
    pub flags: ModuleFlags,
    /// Module-level assembly.
    pub assembly: String,
    pub constructors: Vec<Structor>,
    pub destructors: Vec<Structor>,
    pub comdats: IdVec<ComdatId, Comdat>,
    /// Each function that was split: its entry, which keeps the platform's convention, and its private body.
    pub trampolines: Vec<(SymbolId, SymbolId)>,
    pub debug: ModuleDebug,
    pub signatures: Interner<SigId, Signature>,
    pub bytes: Interner<BytesId, [u8]>,
    pub masks: Interner<MaskId, [u32]>,
    pub accesses: Interner<AccessId, Access>,
    pub tbaa_types: Interner<TbaaId, TbaaType>,
    pub asms: Interner<AsmId, InlineAsm>,
    pub attributes: Interner<AttributesId, Attributes>,
    symbols: boxcar::Vec<Symbol>,
    by_name: Mutex<FxHashMap<Box<str>, SymbolId>>,
    /// How many symbols have ids that do not depend on the timing of threads.
    ordered_symbols: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModuleFlags {
    pub relocation_model: RelocationModel,
    /// LLVM's name for the code model, if the module names one.
    pub code_model: Option<Box<str>>,
    /// Exported functions may be replaced at load time by ones that behave differently.
    pub semantic_interposition: bool,
    /// Calls to runtime routines go through the GOT, not the PLT.
    pub runtime_uses_got: bool,
    /// `-fcf-protection=branch` and `=return`.
    pub protect_branches: bool,
    pub protect_returns: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RelocationModel {
    /// Links only into an executable at a fixed address.
    Static,
    /// Links into any executable.
    #[default]
    Pie,
    /// Links into shared libraries too.
    Pic,
}

/// An entry of `llvm.global_ctors` or `llvm.global_dtors`.
#[derive(Clone, Copy, Debug)]
pub struct Structor {
    pub priority: u32,
    pub function: SymbolId,
    /// The entry is dropped if the linker drops this symbol.
    pub key: Option<SymbolId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    pub template: Box<str>,
    pub constraints: Box<str>,
    pub has_side_effects: bool,
    pub aligns_stack: bool,
    pub intel_dialect: bool,
    pub can_unwind: bool,
}

/// A function's string attributes, sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes(pub Vec<(Box<str>, Box<str>)>);

impl Attributes {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| **name == *key).map(|(_, value)| &**value)
    }

    /// The processor features, each with its `+` or `-`. Later ones override earlier ones.
    pub fn features(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.get("target-features").unwrap_or_default().split(',')
    }
}

/// The processor that a triple starts with, under one name for all its spellings. An empty triple means x86-64.
pub fn architecture(triple: &str) -> &str {
    match triple.split('-').next().unwrap_or(triple) {
        "" | "amd64" => "x86_64",
        "arm64" => "aarch64",
        "riscv64gc" => "riscv64",
        other => other,
    }
}

impl Module {
    pub fn architecture(&self) -> &str {
        architecture(&self.triple)
    }

    #[inline]
    pub fn ptr_type(&self) -> Type {
        Type::ptr(self.pointer_bits)
    }

    /// The integer type as wide as a pointer.
    #[inline]
    pub fn size_type(&self) -> Type {
        Type::int(self.pointer_bits)
    }

    /// Adds a symbol after those that exist, or gives the one that already has its name as the error.
    pub fn add_symbol(&mut self, symbol: Symbol) -> Result<SymbolId, SymbolId> {
        let count = self.symbols.count();
        let id = self.declare(&symbol.name.clone(), || symbol);
        if id.index() < count {
            return Err(id);
        }
        if self.ordered_symbols == count {
            self.ordered_symbols += 1;
        }
        Ok(id)
    }

    /// The symbol called `name`, which `make` creates if there is none. Any thread may call this, so the name of a
    /// new definition must follow from its contents.
    pub fn declare(&self, name: &str, make: impl FnOnce() -> Symbol) -> SymbolId {
        let mut by_name = self.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&id) = by_name.get(name) {
            return id;
        }
        let id = SymbolId::new(self.symbols.push(make()));
        by_name.insert(name.into(), id);
        id
    }

    /// The symbol called `name`, declared as an external function if there is none.
    pub fn declare_function(&self, name: &str, signature: SigId) -> SymbolId {
        self.declare(name, || {
            let attributes = self.attributes.intern(&Attributes::default());
            let function = FunctionSymbol { signature, attributes, has_body: false, personality: None, gc: None };
            Symbol::new(name, SymbolKind::Function(function))
        })
    }

    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.by_name.lock().unwrap_or_else(PoisonError::into_inner).get(name).copied()
    }

    /// Whether the linker or the loader may put a definition that behaves differently in the place of this one.
    #[inline]
    pub fn is_interposable(&self, id: SymbolId) -> bool {
        let symbol = &self[id];
        symbol.linkage.is_interposable() || (self.flags.semantic_interposition && !symbol.binds_locally())
    }

    /// Whether this very definition is the one that runs, so that what is inferred from it holds for its callers.
    #[inline]
    pub fn is_final(&self, id: SymbolId) -> bool {
        self[id].linkage.is_exact() && !self.is_interposable(id) && !self.is_opaque(id)
    }

    /// Whether it is a function that its callers must treat as if it were in another module.
    #[inline]
    pub fn is_opaque(&self, id: SymbolId) -> bool {
        self[id].as_function().is_some_and(|it| self.signatures[it.signature].flags.contains(crate::FnFlags::OPAQUE))
    }

    /// The symbols that the module's assembly may name.
    pub fn named_in_assembly(&self) -> IdSet<SymbolId> {
        fn words(text: &str) -> impl Iterator<Item = &str> {
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
        }
        if self.assembly.is_empty() {
            return IdSet::default();
        }
        // Assembly puts `.L` before a private symbol's name.
        let mentioned: FxHashSet<&str> =
            words(&self.assembly).flat_map(|word| [word, word.strip_prefix('L').unwrap_or(word)]).collect();
        self.symbol_ids().into_iter().filter(|&id| words(&self[id].name).all(|word| mentioned.contains(word))).collect()
    }

    /// Gives a symbol a name that no other has.
    pub fn rename(&mut self, id: SymbolId, name: &str) {
        let old = std::mem::replace(&mut self[id].name, name.into());
        let by_name = self.by_name.get_mut().unwrap_or_else(PoisonError::into_inner);
        by_name.remove(&old);
        by_name.insert(name.into(), id);
    }

    /// One more than the greatest symbol id so far.
    pub fn symbol_count(&self) -> usize {
        self.symbols.count()
    }

    /// Every symbol, in an order that does not depend on the timing of threads.
    pub fn symbol_ids(&self) -> Vec<SymbolId> {
        let mut ids: Vec<_> = (0..self.symbols.count()).map(SymbolId::new).collect();
        ids[self.ordered_symbols..].sort_unstable_by_key(|&id| &self[id].name);
        ids
    }

    /// # Panics
    /// If `id` is not a function.
    #[inline]
    pub fn function(&self, id: SymbolId) -> &FunctionSymbol {
        self[id].as_function().expect("the symbol is a function")
    }

    /// # Panics
    /// If `id` is not a function.
    #[inline]
    pub fn signature_of(&self, id: SymbolId) -> &Signature {
        &self.signatures[self.function(id).signature]
    }
}

impl Index<SymbolId> for Module {
    type Output = Symbol;

    #[inline]
    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.index()]
    }
}

/// Change a name only with [`Module::rename`].
impl IndexMut<SymbolId> for Module {
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        self.symbols.get_mut(id.index()).expect("the id is from this module")
    }
}
