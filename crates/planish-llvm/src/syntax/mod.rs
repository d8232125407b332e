//! An LLVM module as either reader decodes it, before the importer gives it meaning.
//!
//! Where bitcode has a number for something, such as an opcode or an attribute, that number stands here too.

pub mod attribute;
mod body;
pub mod debug;
mod layout;
pub mod metadata;
mod types;

use planish_ir::{AddressUse, Align, Comdat, Error, InlineAsm, Linkage, TlsModel, Visibility};
use rustc_hash::FxHashMap;

pub use attribute::{Attribute, AttributeTables, ListId};
pub use body::*;
pub use layout::DataLayout;
pub use metadata::{Metadata, NodeId};
pub use types::*;

/// How deeply types, constants and metadata may nest.
pub const MAX_NESTING: u32 = 256;

#[derive(Default)]
pub struct Unit {
    pub source_file: String,
    pub triple: String,
    pub assembly: String,
    pub types: Types,
    pub attributes: AttributeTables,
    pub comdats: Vec<Comdat>,
    /// Those of one kind are in the order of their definitions.
    pub globals: Vec<Global>,
    pub constants: Vec<Constant>,
    pub metadata: Metadata,
    pub named_metadata: Vec<(String, Vec<NodeId>)>,
    /// What [`BundleTag::Other`] counts.
    pub bundle_names: Vec<String>,
    /// The globals whose definitions have lost to those of other units, in order.
    pub displaced: Vec<u32>,
    /// For some of those, a local global that has the definition instead, for aliases.
    pub copies: FxHashMap<u32, u32>,
}

#[derive(Clone)]
pub struct Global {
    /// Empty if it is only numbered.
    pub name: String,
    pub kind: GlobalKind,
    /// The type of what is at its address.
    pub ty: TypeId,
    pub address_space: u64,
    /// `None` for `appending`.
    pub linkage: Option<Linkage>,
    pub visibility: Visibility,
    pub dso_local: bool,
    pub address: AddressUse,
    pub thread_local: Option<TlsModel>,
    pub align: Option<Align>,
    pub section: Option<Box<str>>,
    pub comdat: Option<u32>,
    /// Of a function or a variable.
    pub attributes: ListId,
    /// Its `!dbg` attachments.
    pub debug: Vec<NodeId>,
    /// Where it starts, in a module that is text.
    pub position: Option<u32>,
    /// Something that it asks for, and that we do not do.
    pub refusal: Option<Error>,
}

impl Global {
    pub fn new(name: String, ty: TypeId, kind: GlobalKind) -> Global {
        Global {
            name,
            kind,
            ty,
            address_space: 0,
            linkage: Some(Linkage::External),
            visibility: Visibility::Default,
            dso_local: false,
            address: AddressUse::Significant,
            thread_local: None,
            align: None,
            section: None,
            comdat: None,
            attributes: ListId::NONE,
            debug: Vec::new(),
            position: None,
            refusal: None,
        }
    }

    /// Its name without the marker that turns off mangling.
    pub fn object_name(&self) -> &str {
        self.name.strip_prefix('\x01').unwrap_or(&self.name)
    }

    pub fn is_definition(&self) -> bool {
        match &self.kind {
            GlobalKind::Variable { initializer, .. } => initializer.is_some(),
            GlobalKind::Function(header) => header.body.is_some(),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => true,
        }
    }

    pub fn refuse(&mut self, request: &str) {
        self.refusal = Some(Error::unsupported(request));
    }
}

/// What a global may ask for in either form, and be refused.
pub mod request {
    pub const PREFIX_DATA: &str = "prefix or prologue data";
    pub const PARTITION: &str = "a `partition`";
    pub const TAGGING: &str = "`sanitize_memtag`";
    pub const LARGEST: &str = "a comdat that selects the `largest`";
}

/// Assembly as text. A byte that is not UTF-8 can only be in a string or a comment, where its escape means the same.
pub fn assembly_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:03o}")));
    }
    text
}

#[derive(Clone)]
pub enum GlobalKind {
    Variable { is_constant: bool, externally_initialized: bool, initializer: Option<Operand> },
    Function(FunctionHeader),
    Alias(Operand),
    IFunc(Operand),
}

#[derive(Clone, Default)]
pub struct FunctionHeader {
    pub convention: u16,
    /// Which of the module's bodies is this function's.
    pub body: Option<u32>,
    pub personality: Option<Operand>,
    pub gc: Option<Box<str>>,
}

pub struct Constant {
    pub ty: TypeId,
    pub kind: ConstantKind,
}

pub enum ConstantKind {
    Zero,
    Undef,
    Poison,
    /// The bits of a scalar, or of each lane of a vector.
    Word(u64),
    /// The little-endian bytes of a wide scalar, or of each lane of a vector. Missing ones are zero.
    Wide(Box<[u8]>),
    /// The bytes of a whole array or vector.
    Data(Box<[u8]>),
    Aggregate(Box<[Operand]>),
    /// An index into [`Unit::globals`].
    Global(u32),
    /// Another constant under a marker that changes nothing for us, such as `no_cfi`.
    Same(Operand),
    BlockAddress {
        function: Operand,
        block: u32,
    },
    Expression(Box<(Instruction, Vec<Operand>)>),
    Asm(Box<InlineAsm>),
    Unsupported(&'static str),
}

pub const LINKAGES: [(&str, Linkage); 10] = [
    ("external", Linkage::External),
    ("extern_weak", Linkage::ExternWeak),
    ("available_externally", Linkage::AvailableExternally),
    ("linkonce", Linkage::LinkOnce),
    ("linkonce_odr", Linkage::LinkOnceOdr),
    ("weak", Linkage::Weak),
    ("weak_odr", Linkage::WeakOdr),
    ("common", Linkage::Common),
    ("internal", Linkage::Internal),
    ("private", Linkage::Private),
];

/// In the order of their numbers in a module's flags.
pub const CODE_MODELS: [&str; 5] = ["tiny", "small", "kernel", "medium", "large"];
