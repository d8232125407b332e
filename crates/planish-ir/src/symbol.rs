//! The functions, variables and aliases of a module.

use crate::{Align, AttributesId, SigId, define_id};

define_id!(pub SymbolId, "@");
define_id!(pub ComdatId, "comdat");

#[derive(Clone, Debug)]
pub struct Symbol {
    /// The name in the object file: not empty, and unique in the module.
    pub name: Box<str>,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// The definition is in the same executable or shared library.
    pub dso_local: bool,
    pub address: AddressUse,
    pub thread_local: Option<TlsModel>,
    pub align: Align,
    pub section: Option<Box<str>>,
    pub comdat: Option<ComdatId>,
    pub keep: Keep,
}

impl Symbol {
    /// An external symbol with nothing special about it.
    pub fn new(name: impl Into<Box<str>>, kind: SymbolKind) -> Symbol {
        Symbol {
            name: name.into(),
            kind,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            address: AddressUse::Significant,
            thread_local: None,
            align: Align::ONE,
            section: None,
            comdat: None,
            keep: Keep::IfUsed,
        }
    }

    #[inline]
    pub fn as_function(&self) -> Option<&FunctionSymbol> {
        match &self.kind {
            SymbolKind::Function(function) => Some(function),
            _ => None,
        }
    }

    #[inline]
    pub fn as_variable(&self) -> Option<&Variable> {
        match &self.kind {
            SymbolKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    /// The name of an intrinsic, without its `llvm.` but with its type suffixes.
    #[inline]
    pub fn intrinsic(&self) -> Option<&str> {
        self.name.strip_prefix("llvm.")
    }

    /// Whether the module has a definition, even one that is only available for optimization.
    pub fn is_defined(&self) -> bool {
        match &self.kind {
            SymbolKind::Function(function) => function.has_body,
            SymbolKind::Variable(variable) => variable.initializer.is_some(),
            SymbolKind::Alias { .. } | SymbolKind::IFunc { .. } => true,
        }
    }

    /// The symbols that its definition names, with repeats, other than in a function's body.
    pub fn references(&self) -> impl Iterator<Item = SymbolId> {
        let (single, initializer) = match &self.kind {
            SymbolKind::Function(function) => (function.personality, None),
            SymbolKind::Variable(variable) => (None, variable.initializer.as_ref()),
            SymbolKind::Alias { target, .. } | SymbolKind::IFunc { resolver: target } => (Some(*target), None),
        };
        let addresses = initializer.into_iter().flat_map(|initializer| &initializer.addresses);
        let places = addresses.flat_map(|address| [address.target].into_iter().chain(address.base));
        single.into_iter().chain(places.map(Place::symbol))
    }

    /// Whether a call from this object is sure to run this very definition.
    pub fn is_bound_here(&self) -> bool {
        self.linkage.is_exact() && self.binds_locally()
    }

    /// Whether references may assume that it is in the same executable or shared library.
    #[inline]
    pub fn binds_locally(&self) -> bool {
        self.dso_local || self.linkage.is_local() || self.visibility != Visibility::Default
    }

    /// Whether the definition is needed even if nothing in the module refers to it.
    pub fn is_root(&self) -> bool {
        self.is_defined() && (self.keep != Keep::IfUsed || !self.linkage.is_discardable())
    }
}

/// Which of the intrinsics that every target selects by itself `name` is, if any. They are known by how their names start.
pub fn machine_intrinsic(name: &str) -> Option<&'static str> {
    const STARTS: [&str; 11] = [
        "trap",
        "debugtrap",
        "ubsantrap",
        "prefetch",
        "frameaddress",
        "returnaddress",
        "eh.typeid.for",
        "eh.dwarf.cfa",
        "eh.unwind.init",
        "experimental.stackmap",
        "experimental.patchpoint",
    ];
    STARTS.into_iter().find(|start| name.starts_with(start))
}

/// The name without the suffixes that spell the types of an overloaded intrinsic.
pub fn stem(mut name: &str) -> &str {
    let is_type = |suffix: &str| {
        let mut digits =
            ["nxv", "v", "i", "p", "f", "bf", "ppcf", "a"].iter().filter_map(|kind| suffix.strip_prefix(kind));
        suffix.starts_with("sl_") || digits.any(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
    };
    while let Some((rest, _)) = name.rsplit_once('.').filter(|(_, suffix)| is_type(suffix)) {
        name = rest;
    }
    name
}

#[derive(Clone, Debug)]
pub enum SymbolKind {
    Function(FunctionSymbol),
    Variable(Variable),
    /// `size` is that of the alias's own type.
    Alias {
        target: SymbolId,
        offset: i64,
        size: u64,
    },
    IFunc {
        resolver: SymbolId,
    },
}

#[derive(Clone, Debug)]
pub struct FunctionSymbol {
    pub signature: SigId,
    /// LLVM's string attributes, such as `target-features` and `frame-pointer`. `alignstack` is among them.
    pub attributes: AttributesId,
    pub has_body: bool,
    pub personality: Option<SymbolId>,
    /// The garbage collection strategy.
    pub gc: Option<Box<str>>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub size: u64,
    pub is_constant: bool,
    /// Something outside the module may set it before the program starts.
    pub externally_initialized: bool,
    /// The width of each element, if it is an array of integers that ends with its only zero. Linkers merge those.
    pub string_unit: Option<u8>,
    pub initializer: Option<Initializer>,
}

/// The first contents of a variable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Initializer {
    /// The rest of the variable, past these bytes, is zero. So are the bytes under each address.
    pub bytes: Vec<u8>,
    /// In increasing order of offset.
    pub addresses: Vec<DataAddress>,
}

/// `target + addend - base`, stored in `size` bytes at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataAddress {
    pub offset: u64,
    pub size: u8,
    pub target: Place,
    pub addend: i64,
    pub base: Option<Place>,
}

/// Something whose address is known once the program is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Symbol(SymbolId),
    /// A function, and one of its [labels](crate::Function::labels).
    Label(SymbolId, u32),
}

impl Place {
    pub fn symbol(self) -> SymbolId {
        let (Place::Symbol(symbol) | Place::Label(symbol, _)) = self;
        symbol
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linkage {
    External,
    ExternWeak,
    AvailableExternally,
    LinkOnce,
    LinkOnceOdr,
    Weak,
    WeakOdr,
    Common,
    Internal,
    Private,
}

impl Linkage {
    #[inline]
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Internal | Linkage::Private)
    }

    /// Whether an unused definition may be left out.
    pub fn is_discardable(self) -> bool {
        self.is_local() || matches!(self, Linkage::AvailableExternally | Linkage::LinkOnce | Linkage::LinkOnceOdr)
    }

    /// Whether the linker may choose another definition, which then behaves the same.
    pub fn is_odr(self) -> bool {
        matches!(self, Linkage::LinkOnceOdr | Linkage::WeakOdr)
    }

    /// Whether the linker may choose a definition that behaves differently.
    pub fn is_interposable(self) -> bool {
        matches!(self, Linkage::ExternWeak | Linkage::LinkOnce | Linkage::Weak | Linkage::Common)
    }

    /// Whether this very definition is the one that runs, so that facts inferred from it hold for its callers.
    pub fn is_exact(self) -> bool {
        self.is_local() || self == Linkage::External
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Visibility {
    Default,
    Hidden,
    Protected,
}

/// Whether the program may depend on a symbol having an address of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressUse {
    Significant,
    /// `local_unnamed_addr`.
    InsignificantHere,
    /// `unnamed_addr`.
    Insignificant,
}

/// From the most general to the most specific.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TlsModel {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Keep {
    IfUsed,
    /// `llvm.compiler.used`.
    InObject,
    /// `llvm.used`.
    InProgram,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Comdat {
    pub name: Box<str>,
    /// False for `nodeduplicate`.
    pub deduplicate: bool,
}
