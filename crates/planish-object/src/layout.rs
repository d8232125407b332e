//! The contents of an object, in no particular format.
//!
//! Sections hold items, which are functions or pieces of data. Items refer to names and to each other through
//! fixups. Every table is filled in the order of [`Module::symbol_ids`], so the output is the same on every run.

use std::borrow::Cow;

use planish_ir::{
    Align, ComdatId, Convention, Error, IdSet, IdVec, Module, Place, RelocationModel, Result, SymbolId, Visibility,
    define_id,
};
use rustc_hash::FxHashMap;

use crate::{Architecture, CompiledFunction, RelocationKind, Target};

define_id!(pub(crate) SectionId, "section");
define_id!(pub(crate) ItemId, "item");
define_id!(pub(crate) NameId, "name");
define_id!(pub(crate) GroupId, "group");

/// How much an object may hold, apart from variables that start as zeroes.
const MAX_CONTENTS: u64 = 1 << 32;
/// The size of the address space.
const MAX_SECTION: u64 = 1 << 47;

#[derive(Clone, Copy, Debug, Default)]
pub struct LayoutOptions {
    /// Gives each function a section of its own, so that the linker can drop it.
    pub function_sections: bool,
    /// The same for variables.
    pub data_sections: bool,
    pub stack_maps: crate::StackMapFormat,
}

pub struct Layout<'a> {
    pub(crate) module: &'a Module,
    pub(crate) architecture: Architecture,
    pub(crate) options: LayoutOptions,
    /// An assembler will decide the code's offsets, so tables may refer to code only through fixups.
    pub(crate) for_assembler: bool,
    pub(crate) sections: IdVec<SectionId, Section<'a>>,
    pub(crate) items: IdVec<ItemId, Item<'a>>,
    pub(crate) names: IdVec<NameId, Name<'a>>,
    pub(crate) groups: IdVec<GroupId, Group<'a>>,
    /// The function of each code item. Those items come first, so their ids index this.
    pub(crate) functions: IdVec<ItemId, Code<'a>>,
    pub(crate) name_of: IdVec<SymbolId, NameId>,
    pub(crate) group_of: IdVec<ComdatId, GroupId>,
    /// The offset of each label that has one.
    pub(crate) labels: FxHashMap<Place, Address>,
    section_ids: FxHashMap<SectionKey<'a>, SectionId>,
}

/// What a section holds, which also gives its permissions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Contents {
    Code,
    ReadOnly,
    /// Constants of this size, which the linker merges.
    Constants(u8),
    /// Strings with characters of this size, which the linker merges.
    Strings(u8),
    Data,
    Zeroes,
    ThreadData,
    ThreadZeroes,
    PreinitArray,
    InitArray,
    FiniArray,
    Note,
    Frames,
    /// Not loaded.
    Metadata,
    /// Left out by the linker.
    Attachment,
    /// Not loaded, and made of strings that the linker merges.
    MetadataStrings,
}

impl Contents {
    pub fn is_zeroes(self) -> bool {
        matches!(self, Contents::Zeroes | Contents::ThreadZeroes)
    }

    pub fn is_loaded(self) -> bool {
        !matches!(self, Contents::Metadata | Contents::MetadataStrings | Contents::Attachment)
    }

    pub fn is_thread_local(self) -> bool {
        matches!(self, Contents::ThreadData | Contents::ThreadZeroes)
    }

    pub fn is_writable(self) -> bool {
        use Contents::*;
        matches!(self, Data | Zeroes | PreinitArray | InitArray | FiniArray) || self.is_thread_local()
    }

    /// The size of the units that the linker merges, if it does.
    pub fn merged_unit(self) -> Option<u8> {
        match self {
            Contents::Constants(size) | Contents::Strings(size) => Some(size),
            Contents::MetadataStrings => Some(1),
            _ => None,
        }
    }
}

/// Items share a section if they agree on all of this.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SectionKey<'a> {
    pub name: Cow<'a, str>,
    pub contents: Contents,
    pub group: Option<GroupId>,
    /// The linker keeps it even if nothing refers to it.
    pub retained: bool,
}

impl<'a> SectionKey<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>, contents: Contents) -> Self {
        SectionKey { name: name.into(), contents, group: None, retained: false }
    }
}

pub(crate) struct Section<'a> {
    pub key: SectionKey<'a>,
    pub align: Align,
    pub size: u64,
    pub items: Vec<ItemId>,
}

/// Sections that the linker keeps or drops together.
pub(crate) struct Group<'a> {
    pub signature: Cow<'a, str>,
    /// The name that is spelled like the signature, if one is defined.
    pub name: Option<NameId>,
    pub deduplicate: bool,
}

pub(crate) struct Item<'a> {
    pub section: SectionId,
    pub offset: u64,
    pub align: Align,
    /// Zeroes follow `bytes` up to this size.
    pub size: u64,
    pub bytes: Cow<'a, [u8]>,
    /// In increasing order of offset. Those of code are in its [`CompiledFunction`].
    pub fixups: Vec<Fixup>,
}

pub(crate) struct Code<'a> {
    pub function: &'a CompiledFunction,
    pub item: ItemId,
    pub constants: Vec<ItemId>,
    pub jump_tables: Vec<ItemId>,
    /// A word that holds the personality routine's address, and the table that the routine reads.
    pub handler: Option<(NameId, ItemId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    /// Whichever definition the linker picks.
    Name(NameId),
    /// An offset into an item of this object.
    Item(ItemId, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FixupKind {
    /// An address in this many bytes.
    Absolute(u8),
    /// An address less the field's own.
    Relative(u8),
    Code(RelocationKind),
}

impl FixupKind {
    pub fn size(self) -> u8 {
        match self {
            FixupKind::Absolute(size) | FixupKind::Relative(size) => size,
            FixupKind::Code(_) => 4,
        }
    }
}

/// A field of an item that holds `target + addend - base`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixup {
    pub offset: u64,
    pub kind: FixupKind,
    pub target: Address,
    pub addend: i64,
    /// Only for an absolute fixup.
    pub base: Option<Address>,
}

impl Fixup {
    pub fn new(offset: usize, kind: FixupKind, target: Address) -> Fixup {
        Fixup { offset: offset as u64, kind, target, addend: 0, base: None }
    }

    /// The distance from `base` to `target`, in 32 bits.
    pub fn distance(offset: usize, target: Address, base: Address) -> Fixup {
        Fixup { base: Some(base), ..Fixup::new(offset, FixupKind::Absolute(4), target) }
    }
}

/// An entry of the symbol table.
pub(crate) struct Name<'a> {
    pub text: Cow<'a, str>,
    /// `SymbolId::NONE` for a name that the layout has made up.
    pub symbol: SymbolId,
    pub binding: Binding,
    pub kind: NameKind,
    pub visibility: Visibility,
    pub definition: Definition,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    /// Left out of the symbol table unless a relocation needs it.
    Private,
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NameKind {
    Function,
    /// The address of a function that returns the address to use.
    IndirectFunction,
    Variable,
    ThreadLocal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Definition {
    Elsewhere,
    Common(Align),
    At(ItemId, i64),
}

impl Name<'_> {
    pub fn is_local(&self) -> bool {
        matches!(self.binding, Binding::Private | Binding::Local)
    }
}

impl<'a> Layout<'a> {
    /// Lays out `functions`, and the variables and aliases among `live`. The functions keep their order.
    /// If they have listings, the layout is for [`Layout::assembly`], and otherwise for
    /// [`Layout::elf`].
    pub fn new(
        architecture: Architecture,
        module: &'a Module,
        live: &IdSet<SymbolId>,
        functions: &'a [CompiledFunction],
        options: LayoutOptions,
    ) -> Result<Layout<'a>> {
        let mut layout = Layout {
            module,
            architecture,
            options,
            for_assembler: functions.iter().any(|function| !function.listing.is_empty()),
            sections: IdVec::default(),
            items: IdVec::default(),
            names: IdVec::default(),
            groups: IdVec::default(),
            functions: IdVec::default(),
            name_of: IdVec::filled(module.symbol_count(), NameId::NONE),
            group_of: IdVec::filled(module.comdats.len(), GroupId::NONE),
            labels: FxHashMap::default(),
            section_ids: FxHashMap::default(),
        };
        layout.place_symbols(live, functions)?;
        layout.add_exception_tables()?;
        layout.add_stack_maps()?;
        if !layout.for_assembler {
            layout.add_frames();
        }
        layout.add_debug_information()?;
        layout.add_notes();
        layout.check_size()?;
        Ok(layout)
    }

    fn check_size(&self) -> Result<()> {
        if let Some(section) = self.sections.iter().find(|section| section.size > MAX_SECTION) {
            return Err(Error::new(format_args!("section `{}` is larger than the address space", section.key.name)));
        }
        let filled = self.sections.iter().filter(|section| !section.key.contents.is_zeroes());
        if filled.fold(0, |sum, section| section.size.saturating_add(sum)) > MAX_CONTENTS {
            return Err(Error::unsupported("an object with more than 4 GiB of code and initialized data"));
        }
        Ok(())
    }

    pub(crate) fn section(&mut self, key: SectionKey<'a>) -> SectionId {
        *self.section_ids.entry(key).or_insert_with_key(|key| {
            self.sections.push(Section { key: key.clone(), align: Align::ONE, size: 0, items: Vec::new() })
        })
    }

    /// Appends `bytes` to a section, and then zeroes up to `size`.
    pub(crate) fn add_item(&mut self, section: SectionId, align: Align, bytes: Cow<'a, [u8]>, size: u64) -> ItemId {
        let home = &mut self.sections[section];
        let offset = home.size.checked_next_multiple_of(align.bytes()).unwrap_or(u64::MAX);
        let item = self.items.push(Item { section, offset, align, size, bytes, fixups: Vec::new() });
        (home.size, home.align) = (offset.saturating_add(size), home.align.max(align));
        home.items.push(item);
        item
    }

    pub(crate) fn add_data(&mut self, key: SectionKey<'a>, align: Align, bytes: Vec<u8>, fixups: Vec<Fixup>) -> ItemId {
        let (section, size) = (self.section(key), bytes.len() as u64);
        let item = self.add_item(section, align, bytes.into(), size);
        self.items[item].fixups = fixups;
        item
    }

    /// Adds a word that holds the address `target`.
    pub(crate) fn add_pointer(&mut self, key: SectionKey<'a>, target: Address) -> ItemId {
        let size = self.architecture.pointer_bytes();
        let fixup = Fixup::new(0, FixupKind::Absolute(size), target);
        self.add_data(key, Align::of(size.into()), vec![0; size.into()], vec![fixup])
    }

    /// How to refer to a place whose symbol has a name already.
    pub(crate) fn address_of(&self, place: Place) -> Address {
        if let Place::Label(..) = place
            && let Some(&label) = self.labels.get(&place)
        {
            return label;
        }
        let (symbol, id) = (&self.module[place.symbol()], self.name_of[place.symbol()]);
        let name = &self.names[id];
        // The code takes such a symbol to be near, which holds in a shared library only of this very definition.
        if self.module.flags.relocation_model == RelocationModel::Pic
            && symbol.dso_local
            && symbol.comdat.is_none()
            && (name.binding, name.visibility) == (Binding::Global, Visibility::Default)
            && matches!(name.kind, NameKind::Function | NameKind::Variable)
            && let Definition::At(item, offset) = name.definition
            && let Ok(offset) = u32::try_from(offset)
        {
            return Address::Item(item, offset);
        }
        Address::Name(id)
    }

    pub(crate) fn address_in_code(&self, code: &Code, target: Target) -> Address {
        match target {
            Target::Place(place) => self.address_of(place),
            Target::Constant(index) => Address::Item(code.constants[index as usize], 0),
            Target::Code(offset) => Address::Item(code.item, offset),
            Target::JumpTable(index) => Address::Item(code.jump_tables[index as usize], 0),
        }
    }

    /// The fixups of any item.
    pub(crate) fn fixups(&self, item: ItemId) -> impl Iterator<Item = Fixup> {
        let in_code = self.functions.get(item).into_iter().flat_map(|code| {
            code.function.relocations.iter().map(|relocation| Fixup {
                offset: relocation.offset.into(),
                kind: FixupKind::Code(relocation.kind),
                target: self.address_in_code(code, relocation.target),
                addend: relocation.addend,
                base: None,
            })
        });
        in_code.chain(self.items[item].fixups.iter().copied())
    }

    /// The section and offset of an address, if this object defines it.
    pub(crate) fn locate(&self, address: Address) -> Option<(SectionId, i64)> {
        let (item, offset) = match address {
            Address::Item(item, offset) => (item, i64::from(offset)),
            Address::Name(name) => match self.names[name].definition {
                Definition::At(item, offset) => (item, offset),
                Definition::Elsewhere | Definition::Common(_) => return None,
            },
        };
        Some((self.items[item].section, offset.wrapping_add(self.items[item].offset as i64)))
    }

    /// How to store the distance to `target`. A function of another library is near only by its PLT entry.
    pub(crate) fn relative_kind(&self, target: Address, size: u8) -> FixupKind {
        let Address::Name(name) = target else { return FixupKind::Relative(size) };
        let name = &self.names[name];
        // GNU ld lacks the relocation on the other targets, so there it is used only where nothing else can work.
        let is_preemptible =
            || self.module.flags.relocation_model == RelocationModel::Pic && !self.module[name.symbol].binds_locally();
        FixupKind::Code(match self.architecture {
            _ if size != 4 || name.kind != NameKind::Function || name.is_local() => return FixupKind::Relative(size),
            Architecture::X86_64 => RelocationKind::Call32,
            Architecture::Aarch64 if is_preemptible() => RelocationKind::Elf(object::elf::R_AARCH64_PLT32.0),
            Architecture::Riscv64 if is_preemptible() => RelocationKind::Elf(object::elf::R_RISCV_PLT32.0),
            _ => return FixupKind::Relative(size),
        })
    }

    /// Whether a function must be marked so that the dynamic linker changes no register on the way to it.
    pub(crate) fn has_variant_convention(&self, name: &Name) -> bool {
        self.architecture == Architecture::Aarch64
            && name.kind == NameKind::Function
            && self.module[name.symbol].as_function().is_some_and(|function| {
                matches!(
                    self.module.signatures[function.signature].convention,
                    Convention::PreserveMost | Convention::PreserveNone
                )
            })
    }

    /// Says that the stack need not be executable, and which control-flow protections the code supports.
    fn add_notes(&mut self) {
        let flags = &self.module.flags;
        let protections = u32::from(flags.protect_branches) | u32::from(flags.protect_returns) << 1;
        let property = match self.architecture {
            Architecture::X86_64 => Some(0xc000_0002),
            Architecture::Aarch64 => Some(0xc000_0000),
            Architecture::Riscv64 | Architecture::Mrisc32 => None,
        };
        if let Some(property) = property.filter(|_| protections != 0) {
            const PROPERTY_NOTE: u32 = 5;
            let owner = u32::from_le_bytes(*b"GNU\0");
            let note = [4, 16, PROPERTY_NOTE, owner, property, 4, protections, 0].map(u32::to_le_bytes).concat();
            self.add_data(SectionKey::new(".note.gnu.property", Contents::Note), Align::of(8), note, Vec::new());
        }
        self.section(SectionKey::new(".note.GNU-stack", Contents::Metadata));
    }
}
