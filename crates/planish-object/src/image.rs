//! Loads a relocatable x86-64 ELF object into this process.
//!
//! The image is one mapping, so all of it is within 32 bits of itself. What lies outside is reached through a table
//! of addresses, and a stub for each function. No page is ever writable and executable at once. An image is never
//! unloaded, since threads and exit handlers may outlive any owner.

mod host;
mod thread_local;

use std::ffi::{c_char, c_int};

use memmap2::MmapMut;
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};
use planish_ir::{Error, Result};
use rustc_hash::FxHashMap;

use thread_local::Template;

type Header = elf::FileHeader64<LE>;
type Section = elf::SectionHeader64<LE>;

const PAGE: u64 = 4096;
/// Each symbol has this much room in the table: its address, then the two words that `__tls_get_addr` takes.
const TABLE_ENTRY: u64 = 24;
const STUB: u64 = 8;

/// Compiled code and its data in memory.
pub struct Image {
    symbols: FxHashMap<Box<[u8]>, u64>,
    constructors: Vec<u64>,
    destructors: Vec<u64>,
    stack_maps: Vec<&'static [u8]>,
}

impl Image {
    /// Loads `object`. A symbol that it lacks is asked of `provided`, and then looked up in this process and in the
    /// runtime libraries of C and C++.
    ///
    /// # Safety
    /// This runs the resolvers of the object's indirect functions.
    pub unsafe fn load(object: &[u8], provided: &dyn Fn(&str) -> Option<*const ()>) -> Result<Image> {
        if !cfg!(all(target_arch = "x86_64", target_os = "linux")) {
            return Err(Error::unsupported("running code on a host other than x86-64 Linux"));
        }
        let sections = Header::parse(object).and_then(|header| header.sections(LE, object)).map_err(Error::new)?;
        let symbols = sections.symbols(LE, object, elf::SHT_SYMTAB).map_err(Error::new)?;
        let mut loader = Loader::place(object, sections, symbols)?;
        loader.resolve_symbols(provided)?;
        loader.relocate()?;
        // SAFETY: the caller vouches for the resolvers.
        unsafe { loader.finish() }
    }

    /// The address of a function or variable that the object exports.
    pub fn symbol(&self, name: &str) -> Option<*const ()> {
        self.symbols.get(name.as_bytes()).map(|&address| address as *const ())
    }

    /// The sections with stack maps, in whichever format was asked for. They stay mapped for good.
    pub fn stack_maps(&self) -> &[&'static [u8]] {
        &self.stack_maps
    }

    /// Runs the constructors that have not run yet, and has the destructors run when the process exits.
    ///
    /// # Safety
    /// They must be safe to run. `arguments` is a null-terminated array of `count` C strings.
    pub unsafe fn initialize(&mut self, count: c_int, arguments: *const *const c_char) {
        type Constructor = extern "C" fn(c_int, *const *const c_char, *const *const c_char);
        // SAFETY: each address is that of a loaded function, which may ignore the arguments.
        unsafe {
            for destructor in self.destructors.drain(..) {
                libc::atexit(std::mem::transmute::<u64, extern "C" fn()>(destructor));
            }
            for constructor in self.constructors.drain(..) {
                std::mem::transmute::<u64, Constructor>(constructor)(count, arguments, host::environ);
            }
        }
    }

    /// Runs the image as a program: its constructors, `main`, and then `exit`. Returns only if there is no `main`.
    ///
    /// # Safety
    /// The program may do anything that this process may.
    pub unsafe fn run(mut self, arguments: Vec<std::ffi::CString>) -> Error {
        type Main = extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;
        let Some(main) = self.symbol("main") else { return Error::new("there is no function `main` to run") };
        let count = arguments.len() as c_int;
        let pointers = arguments.into_iter().map(|argument| argument.into_raw().cast_const());
        let pointers = pointers.chain([std::ptr::null()]).collect::<Vec<_>>().leak().as_ptr();
        // SAFETY: the caller vouches for the program. It starts with the signal handling that any program has.
        unsafe {
            for signal in [libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS] {
                libc::signal(signal, libc::SIG_DFL);
            }
            self.initialize(count, pointers);
            libc::exit(std::mem::transmute::<*const (), Main>(main)(count, pointers, host::environ))
        }
    }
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
    template: &'static Template,
    /// 0 for a section that is not loaded.
    section_addresses: Vec<u64>,
    symbol_addresses: Vec<u64>,
}

fn segment_of(section: &Section, name: &[u8]) -> Option<Segment> {
    let has = |flag| section.sh_flags(LE).contains(flag);
    has(elf::SHF_ALLOC).then(|| match () {
        () if has(elf::SHF_EXECINSTR) => Segment::Code,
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
        for segment in [Segment::Code, Segment::Constant, Segment::ThreadLocal, Segment::Data] {
            let members = order.iter().filter(|member| member.0 == segment);
            let align = members.clone().fold(1, |align, member| member.3.sh_addralign(LE).max(align));
            starts[segment as usize] = cursor.take(0, align.max(PAGE));
            for &(_, name, index, section) in members {
                // The unwinder reads frame entries up to a zero.
                let terminator = if name == b".eh_frame" { 4 } else { 0 };
                offsets[index] = cursor.take(section.sh_size(LE).saturating_add(terminator), section.sh_addralign(LE));
            }
            match segment {
                Segment::Code => stubs = cursor.take(count * STUB, STUB),
                Segment::Constant => table = cursor.take(count * TABLE_ENTRY, 8),
                Segment::ThreadLocal => {
                    (template_size, template_align) = (cursor.end - starts[segment as usize], align)
                }
                Segment::Data => {}
            }
        }
        let common = |symbol: &elf::Sym64<LE>| {
            symbol.is_common(LE).then(|| cursor.take(symbol.st_size(LE), symbol.st_value(LE)))
        };
        let common: Vec<_> = symbols.iter().map(common).collect();
        if cursor.end > i32::MAX as u64 {
            return Err(Error::unsupported("running a program with more than 2 GiB of code and variables"));
        }

        let memory = MmapMut::map_anon((cursor.end + cursor.align) as usize).map_err(Error::new)?;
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
            template: Template::new(starts[Segment::ThreadLocal as usize], template_size, template_align)?,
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

    /// Writes a jump through the symbol's table entry, and gives its address.
    fn stub(&mut self, symbol: usize) -> u64 {
        let stub = self.stubs + symbol as u64 * STUB;
        self.write(stub, &[0xff, 0x25]);
        self.write(stub + 2, &((self.table_entry(symbol) - (stub + 6)) as u32).to_le_bytes());
        stub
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

    fn resolve_symbols(&mut self, provided: &dyn Fn(&str) -> Option<*const ()>) -> Result<()> {
        let (symbols, mut missing) = (self.symbols, Vec::new());
        for (index, symbol) in symbols.enumerate().skip(1) {
            let name = self.name(index.0);
            let address = match symbols.symbol_section(LE, symbol, index).map_err(Error::new)? {
                Some(SectionIndex(section)) => self.section_addresses[section].wrapping_add(symbol.st_value(LE)),
                None if symbol.is_common(LE) => self.symbol_addresses[index.0],
                None if symbol.is_undefined(LE) => {
                    let text = String::from_utf8_lossy(name);
                    let found = self.linker_symbol(name).or_else(|| Some(provided(&text)? as u64));
                    let found = found.or_else(|| host::find(name));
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

    fn relocate(&mut self) -> Result<()> {
        for section in self.sections.iter() {
            let Some((relocations, _)) = section.rela(LE, self.object).map_err(Error::new)? else { continue };
            let start = self.section_addresses[section.sh_info(LE) as usize];
            if start != 0 {
                relocations.iter().try_for_each(|relocation| self.apply(start, relocation))?;
            }
        }
        Ok(())
    }

    fn apply(&mut self, section: u64, relocation: &elf::Rela64<LE>) -> Result<()> {
        let (symbol, kind) = (relocation.r_sym(LE, false) as usize, relocation.r_type(LE, false));
        let (field, address) = (section + relocation.r_offset.get(LE), self.symbol_addresses[symbol]);
        let is_imported = self.symbols.symbol(SymbolIndex(symbol)).is_ok_and(|symbol| symbol.is_undefined(LE));
        let thread_offset = address.wrapping_sub(self.starts[Segment::ThreadLocal as usize]);
        let (target, origin, size) = match kind {
            elf::R_X86_64_NONE => return Ok(()),
            elf::R_X86_64_64 => (address, 0, 8),
            elf::R_X86_64_PC64 => (address, field, 8),
            elf::R_X86_64_PLT32 if is_imported => (self.stub(symbol), field, 4),
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => (address, field, 4),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                (self.table_entry(symbol), field, 4)
            }
            elf::R_X86_64_DTPOFF32 => (thread_offset, 0, 4),
            elf::R_X86_64_TLSGD | elf::R_X86_64_TLSLD => {
                // No symbol has the first entry, so that stands for the start of the block.
                let (entry, index) = match kind {
                    elf::R_X86_64_TLSLD => (0, self.template.index(0)),
                    _ if is_imported => (symbol, thread_local::imported_index(self.name(symbol))),
                    _ => (symbol, self.template.index(thread_offset)),
                };
                self.write(self.table_entry(entry) + 8, index.map(u64::to_le_bytes).as_flattened());
                (self.table_entry(entry) + 8, field, 4)
            }
            _ => {
                let name = String::from_utf8_lossy(self.name(symbol));
                return Err(Error::unsupported(format_args!(
                    "running code with relocation type {} to `{name}`",
                    kind.0
                )));
            }
        };
        let value = target.wrapping_add_signed(relocation.r_addend.get(LE)).wrapping_sub(origin) as i64;
        if size == 4 && i32::try_from(value).is_err() {
            let name = String::from_utf8_lossy(self.name(symbol));
            return Err(Error::new(format_args!("`{name}` is too far away for a 32-bit reference")));
        }
        self.write(field, &value.to_le_bytes()[..size]);
        Ok(())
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
        let (start, end) = (self.starts[first as usize], self.starts[end as usize]);
        // SAFETY: the range is within the mapping, and nothing writes to it from now on.
        match unsafe { libc::mprotect(start as *mut _, (end - start) as usize, protection) } {
            0 => Ok(()),
            _ => Err(Error::new(format_args!("cannot protect the code: {}", std::io::Error::last_os_error()))),
        }
    }

    /// # Safety
    /// This runs the resolvers of indirect functions.
    unsafe fn finish(mut self) -> Result<Image> {
        self.protect(Segment::Code, Segment::Constant, libc::PROT_READ | libc::PROT_EXEC)?;
        let mut symbols = FxHashMap::default();
        for (SymbolIndex(index), symbol) in self.symbols.enumerate() {
            if symbol.st_type() == elf::STT_GNU_IFUNC {
                let entry = self.table_entry(index);
                // SAFETY: the entry holds the resolver's address until now.
                let function = unsafe { (*(entry as *const extern "C" fn() -> u64))() };
                self.write(entry, &function.to_le_bytes());
            }
            if !symbol.is_local() && !symbol.is_undefined(LE) && symbol.st_type() != elf::STT_TLS {
                symbols.insert(self.name(index).into(), self.symbol_addresses[index]);
            }
        }
        self.protect(Segment::Constant, Segment::Data, libc::PROT_READ)?;
        for (address, ..) in self.loaded_sections().filter(|&(_, _, name)| name == b".eh_frame") {
            // SAFETY: the entries are relocated, end with a zero, and stay mapped.
            unsafe { host::__register_frame(address as *const u8) };
        }
        let constructors = self.function_array(elf::SHT_PREINIT_ARRAY).chain(self.function_array(elf::SHT_INIT_ARRAY));
        let maps = self
            .loaded_sections()
            .filter(|&(_, _, name)| name == b".llvm_stackmaps" || name == b".note.planish.stackmaps");
        // SAFETY: the sections are relocated, and nothing changes or unmaps them.
        let stack_maps = maps.map(|(address, section, _)| unsafe {
            std::slice::from_raw_parts(address as *const u8, section.sh_size(LE) as usize)
        });
        let image = Image {
            stack_maps: stack_maps.collect(),
            symbols,
            constructors: constructors.collect(),
            destructors: self.function_array(elf::SHT_FINI_ARRAY).collect(),
        };
        std::mem::forget(self.memory);
        Ok(image)
    }
}
