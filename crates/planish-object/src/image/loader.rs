//! Places, links and protects the sections of an object.
//!
//! The image is one mapping, so all of it is within 32 bits of itself. What lies outside is reached through a table
//! of addresses, and a stub for each function. The tables that we make share the code's pages, so that a small
//! function takes one page and one change of protection.

mod relocations;

use std::ffi::{CString, c_int};

use memmap2::{MmapMut, MmapOptions};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};
use planish_ir::{Error, Result};
use rustc_hash::FxHashMap;

use super::thread_local::Template;
use super::{Export, Header, Image, StackMaps, debugger, host, machine, protect};
use crate::StackMapFormat;

type Section = elf::SectionHeader64<LE>;

/// Each symbol has this much room in the table: its address, then the two words that `__tls_get_addr` takes.
const TABLE_ENTRY: u64 = 24;
const STUB: u64 = if cfg!(target_arch = "x86_64") { 8 } else { 16 };
/// A mapping up to this size gets its pages at once, which is quicker than a fault for each.
const SMALL: u64 = 64 << 10;

const FRAMES: &[u8] = b".eh_frame";
const COMPACT_MAPS: &[u8] = b".note.planish.stackmaps";

/// # Safety
/// This runs the resolvers of the object's indirect functions.
pub unsafe fn load(object: Vec<u8>, provided: &mut dyn FnMut(&str) -> Option<Export>) -> Result<Image> {
    let header = Header::parse(&*object).map_err(Error::new)?;
    if header.e_machine(LE) != machine::ELF_MACHINE {
        return Err(Error::unsupported("running code for another processor than this one"));
    }
    let sections = header.sections(LE, &*object).map_err(Error::new)?;
    let symbols = sections.symbols(LE, &*object, elf::SHT_SYMTAB).map_err(Error::new)?;
    let mut loader = Loader::place(&object, sections, symbols)?;
    loader.resolve_symbols(provided)?;
    loader.relocate()?;
    // SAFETY: the caller vouches for the resolvers.
    let (mut image, addresses) = unsafe { loader.finish()? };
    image.entry = Some(debugger::Entry::new(object, &addresses));
    Ok(image)
}

/// The parts of the mapping, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Segment {
    Code,
    /// Made read-only once it is relocated.
    Constant,
    /// The first contents of each thread's variables.
    ThreadLocal,
    Data,
}

/// Hands out aligned ranges of the mapping.
#[derive(Default)]
struct Cursor {
    end: u64,
    align: u64,
}

impl Cursor {
    fn take(&mut self, size: u64, align: u64) -> u64 {
        self.align = self.align.max(align);
        let start = self.end.checked_next_multiple_of(align.max(1)).unwrap_or(u64::MAX);
        self.end = start.saturating_add(size);
        start
    }
}

/// Addresses in it are absolute.
struct Loader<'a> {
    object: &'a [u8],
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
    memory: MmapMut,
    /// Where each segment starts.
    starts: [u64; 4],
    stubs: u64,
    table: u64,
    template: Option<Box<Template>>,
    /// The names of the thread-local variables that shared libraries define.
    foreign_names: Vec<CString>,
    /// Whether the code may have left itself behind as a handler that can be taken back, or as one that cannot.
    uses_handle: bool,
    is_permanent: bool,
    /// 0 for a section that is not loaded.
    section_addresses: Vec<u64>,
    symbol_addresses: Vec<u64>,
}

fn segment_of(section: &Section, name: &[u8]) -> Option<Segment> {
    let has = |flag| section.sh_flags(LE).contains(flag);
    has(elf::SHF_ALLOC).then(|| match () {
        () if has(elf::SHF_EXECINSTR) || name == FRAMES || name == COMPACT_MAPS => Segment::Code,
        () if has(elf::SHF_TLS) => Segment::ThreadLocal,
        () if has(elf::SHF_WRITE) && !name.starts_with(b".data.rel.ro") => Segment::Data,
        () => Segment::Constant,
    })
}

impl<'a> Loader<'a> {
    fn place(object: &'a [u8], sections: SectionTable<'a, Header>, symbols: SymbolTable<'a, Header>) -> Result<Self> {
        let mut order = Vec::new();
        for (index, section) in sections.enumerate() {
            let name = sections.section_name(LE, section).map_err(Error::new)?;
            order.extend(segment_of(section, name).map(|segment| (segment, name, index.0, section)));
        }
        // Sections of one name stay together, since a program may walk from `__start_NAME` to `__stop_NAME`.
        order.sort_unstable_by_key(|&(segment, name, index, _)| (segment, name, index));

        let (mut cursor, mut starts, mut offsets) = (Cursor::default(), [0; 4], vec![0; sections.len()]);
        let count = symbols.len() as u64;
        let (mut stubs, mut table, mut template_size, mut template_align) = (0, 0, 0, 0);
        // A resolver runs after the code is sealed, and its result goes in the table.
        let has_resolvers = symbols.iter().any(|symbol| symbol.st_type() == elf::STT_GNU_IFUNC);
        let table_segment = if has_resolvers { Segment::Constant } else { Segment::Code };
        for segment in [Segment::Code, Segment::Constant, Segment::ThreadLocal, Segment::Data] {
            let members = order.iter().filter(|member| member.0 == segment);
            let align = members.clone().fold(1, |align, member| member.3.sh_addralign(LE).max(align));
            starts[segment as usize] = cursor.take(0, align.max(machine::page_bytes()));
            for &(_, name, index, section) in members {
                // The unwinder reads frame entries up to a zero.
                let terminator = if name == FRAMES { 4 } else { 0 };
                offsets[index] = cursor.take(section.sh_size(LE).saturating_add(terminator), section.sh_addralign(LE));
            }
            match segment {
                Segment::Code => stubs = cursor.take(count * STUB, STUB),
                Segment::ThreadLocal => {
                    (template_size, template_align) = (cursor.end - starts[segment as usize], align)
                }
                Segment::Constant | Segment::Data => {}
            }
            if segment == table_segment {
                table = cursor.take(count * TABLE_ENTRY, 8);
            }
        }
        let common = |symbol: &elf::Sym64<LE>| {
            symbol.is_common(LE).then(|| cursor.take(symbol.st_size(LE), symbol.st_value(LE)))
        };
        let common: Vec<_> = symbols.iter().map(common).collect();
        if cursor.end > i32::MAX as u64 {
            return Err(Error::unsupported("running a program with more than 2 GiB of code and variables"));
        }

        let mut options = MmapOptions::new();
        if cursor.end <= SMALL {
            options.populate();
        }
        let memory = options.len((cursor.end + cursor.align - machine::page_bytes()) as usize).map_anon();
        let memory = memory.map_err(|error| Error::new(format_args!("cannot map memory for the code: {error}")))?;
        let has_thread_locals = order.iter().any(|member| member.0 == Segment::ThreadLocal);
        let base = (memory.as_ptr() as u64).next_multiple_of(cursor.align);
        let starts = starts.map(|start| base + start);
        let mut loader = Loader {
            object,
            section_addresses: vec![0; sections.len()],
            symbol_addresses: common.into_iter().map(|offset| offset.map_or(0, |offset| base + offset)).collect(),
            sections,
            symbols,
            memory,
            starts,
            stubs: base + stubs,
            table: base + table,
            template: has_thread_locals
                .then(|| Template::new(starts[Segment::ThreadLocal as usize], template_size, template_align))
                .transpose()?,
            foreign_names: Vec::new(),
            uses_handle: false,
            is_permanent: false,
        };
        for (_, _, index, section) in order {
            loader.section_addresses[index] = base + offsets[index];
            loader.write(base + offsets[index], section.data(LE, object).map_err(Error::new)?);
        }
        Ok(loader)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        let start = (address - self.memory.as_ptr() as u64) as usize;
        self.memory[start..start + bytes.len()].copy_from_slice(bytes);
    }

    fn table_entry(&self, symbol: usize) -> u64 {
        self.table + symbol as u64 * TABLE_ENTRY
    }

    /// Writes what `__tls_get_addr` takes for a symbol, and gives its address.
    fn write_index(&mut self, symbol: usize, words: [u64; 2]) -> u64 {
        let address = self.table_entry(symbol) + 8;
        self.write(address, words.map(u64::to_le_bytes).as_flattened());
        address
    }

    /// What `__tls_get_addr` takes for the image's own variable whose first contents are at `address`.
    fn own_index(&self, address: u64) -> [u64; 2] {
        let offset = address.wrapping_sub(self.starts[Segment::ThreadLocal as usize]);
        self.template.as_ref().map_or([0; 2], |template| template.index(offset))
    }

    fn name(&self, symbol: usize) -> &'a [u8] {
        let name = self.symbols.symbol(SymbolIndex(symbol)).and_then(|symbol| self.symbols.symbol_name(LE, symbol));
        name.unwrap_or_default()
    }

    /// The address, header and name of each loaded section.
    fn loaded_sections(&self) -> impl Iterator<Item = (u64, &'a Section, &'a [u8])> {
        let sections = self.sections.iter().zip(&self.section_addresses).filter(|&(_, &address)| address != 0);
        sections
            .map(|(section, &address)| (address, section, self.sections.section_name(LE, section).unwrap_or_default()))
    }

    /// The symbols that a linker would define.
    fn linker_symbol(&self, name: &[u8]) -> Option<u64> {
        let named = |wanted| self.loaded_sections().filter(move |&(_, _, name)| name == wanted);
        match (name, name.strip_prefix(b"__start_"), name.strip_prefix(b"__stop_")) {
            (b"__dso_handle" | b"_GLOBAL_OFFSET_TABLE_", ..) => Some(self.table),
            (_, Some(section), _) => named(section).map(|(address, ..)| address).min(),
            (_, _, Some(section)) => named(section).map(|(address, section, _)| address + section.sh_size(LE)).max(),
            _ => None,
        }
    }

    fn resolve_symbols(&mut self, provided: &mut dyn FnMut(&str) -> Option<Export>) -> Result<()> {
        let (symbols, mut missing) = (self.symbols, Vec::new());
        for (index, symbol) in symbols.enumerate().skip(1) {
            let name = self.name(index.0);
            let address = match symbols.symbol_section(LE, symbol, index).map_err(Error::new)? {
                Some(SectionIndex(section)) => self.section_addresses[section].wrapping_add(symbol.st_value(LE)),
                None if symbol.is_common(LE) => self.symbol_addresses[index.0],
                None if symbol.is_undefined(LE) => {
                    let text = String::from_utf8_lossy(name);
                    self.uses_handle |= name == b"__dso_handle";
                    self.is_permanent |= host::keeps_handler(name);
                    let found = match self.linker_symbol(name).map(Export::Address).or_else(|| provided(&text)) {
                        Some(Export::Address(address)) => Some(address),
                        Some(Export::ThreadLocal(words)) => Some(self.write_index(index.0, words)),
                        None => host::find(name),
                    };
                    if found.is_none() && !symbol.is_weak() {
                        missing.push(format!("`{text}`"));
                    }
                    found.unwrap_or(0)
                }
                None => symbol.st_value(LE),
            };
            self.symbol_addresses[index.0] = address;
            self.write(self.table_entry(index.0), &address.to_le_bytes());
            if symbol.st_type() == elf::STT_GNU_IFUNC {
                self.symbol_addresses[index.0] = self.stub(index.0);
            }
        }
        match &missing[..] {
            [] => Ok(()),
            [only] => Err(Error::new(format_args!("undefined symbol {only}"))),
            several => Err(Error::new(format_args!("undefined symbols {}", several.join(", ")))),
        }
    }

    /// The functions in the arrays of one type, in order of priority.
    fn function_array(&self, kind: elf::SectionType) -> impl Iterator<Item = u64> {
        let priority = |name: &[u8]| str::from_utf8(name).ok()?.rsplit('.').next()?.parse::<u32>().ok();
        let mut arrays: Vec<_> = self.loaded_sections().filter(|(_, section, _)| section.sh_type(LE) == kind).collect();
        arrays.sort_by_key(|&(_, _, name)| priority(name).unwrap_or(u32::MAX));
        arrays.into_iter().flat_map(|(address, section, _)| {
            let array =
                &self.memory[(address - self.memory.as_ptr() as u64) as usize..][..section.sh_size(LE) as usize];
            array.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
        })
    }

    fn protect(&self, first: Segment, end: Segment, protection: c_int) -> Result<()> {
        // SAFETY: the range is within the mapping, and nothing writes to it from now on.
        unsafe { protect(self.starts[first as usize]..self.starts[end as usize], protection) }
    }

    /// Gives the image, and the address of each section.
    ///
    /// # Safety
    /// This runs the resolvers of indirect functions.
    unsafe fn finish(mut self) -> Result<(Image, Vec<u64>)> {
        self.protect(Segment::Code, Segment::Constant, libc::PROT_READ | libc::PROT_EXEC)?;
        machine::publish_code(self.starts[Segment::Code as usize]..self.starts[Segment::Constant as usize]);
        let mut exports = FxHashMap::default();
        for (SymbolIndex(index), symbol) in self.symbols.enumerate() {
            if symbol.st_type() == elf::STT_GNU_IFUNC {
                let entry = self.table_entry(index);
                // SAFETY: the entry holds the resolver's address until now.
                let function = unsafe { (*(entry as *const extern "C" fn() -> u64))() };
                self.write(entry, &function.to_le_bytes());
            }
            if !symbol.is_local() && !symbol.is_undefined(LE) {
                let export = match self.symbol_addresses[index] {
                    address if symbol.st_type() == elf::STT_TLS => Export::ThreadLocal(self.own_index(address)),
                    address => Export::Address(address),
                };
                exports.insert(String::from_utf8_lossy(self.name(index)).into(), export);
            }
        }
        self.protect(Segment::Constant, Segment::Data, libc::PROT_READ)?;
        let frames = self.loaded_sections().filter(|&(_, _, name)| name == FRAMES).map(|(address, ..)| address);
        let frames: Vec<u64> = frames.collect();
        // SAFETY: the entries are relocated, end with a zero, and stay mapped until the image takes them back.
        frames.iter().for_each(|&address| unsafe { host::__register_frame(address as *const u8) });
        let stack_maps = self.loaded_sections().filter_map(|(address, section, name)| {
            let format = match name {
                b".llvm_stackmaps" => StackMapFormat::Llvm,
                COMPACT_MAPS => StackMapFormat::Compact,
                _ => return None,
            };
            Some(StackMaps { format, address, size: section.sh_size(LE) })
        });
        let constructors = self.function_array(elf::SHT_PREINIT_ARRAY).chain(self.function_array(elf::SHT_INIT_ARRAY));
        let image = Image {
            stack_maps: stack_maps.collect(),
            constructors: constructors.collect(),
            destructors: self.function_array(elf::SHT_FINI_ARRAY).collect(),
            exports,
            frames,
            code: self.starts[Segment::Code as usize]..self.stubs,
            handle: self.uses_handle.then_some(self.table),
            is_permanent: self.is_permanent,
            entry: None,
            patching: Default::default(),
            _template: self.template,
            _foreign_names: self.foreign_names,
            _memory: self.memory,
        };
        Ok((image, self.section_addresses))
    }
}
