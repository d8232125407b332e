//! Links objects into an executable that the upstream simulator loads too.
//!
//! That reads only section headers, and starts at the first section. So the code comes first, and begins by setting
//! the stack pointer and jumping to `_start`.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use object::read::elf::{ElfFile32, ElfSection32, ElfSymbol32};
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionIndex, SymbolSection,
    elf,
};
use planish_ir::{Error, Result};
use rustc_hash::FxHashMap;

use crate::instruction::{Instruction, Op, PC, SP, Z, relocation};

pub(crate) type File<'a> = ElfFile32<'a, LittleEndian>;

const MACHINE: u16 = 0xc001;
pub(crate) const START: u32 = 0x200;
/// The stack grows down from where the video memory starts, towards the heap.
const STACK_TOP: u32 = 0x4000_0000;
const ENTRY_BYTES: u32 = 8;
const SECTION_ALIGN: u64 = 32;

/// The sections of an executable, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Output {
    Code,
    Constants,
    Constructors,
    Destructors,
    Data,
    Zeroes,
}

/// Each output's name, and the symbols at its start and its end.
const OUTPUTS: [(Output, &str, [&str; 2]); 6] = [
    (Output::Code, ".text", ["__text_start", "_etext"]),
    (Output::Constants, ".rodata", ["__rodata_start", "__rodata_end"]),
    (Output::Constructors, ".init_array", ["__init_array_start", "__init_array_end"]),
    (Output::Destructors, ".fini_array", ["__fini_array_start", "__fini_array_end"]),
    (Output::Data, ".data", ["__data_start", "_edata"]),
    (Output::Zeroes, ".bss", ["__bss_start", "_end"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Object,
    Executable,
}

/// `None` unless it is an ELF file for MRISC32.
pub fn file_kind(bytes: &[u8]) -> Option<FileKind> {
    let header = *File::parse(bytes).ok()?.elf_header();
    let is_object = header.e_type.get(LittleEndian) == elf::ET_REL;
    (header.e_machine.get(LittleEndian).0 == MACHINE).then_some(if is_object {
        FileKind::Object
    } else {
        FileKind::Executable
    })
}

fn parse<'a>(objects: &'a [Vec<u8>]) -> Result<Vec<File<'a>>> {
    let parse = |bytes: &'a Vec<u8>| File::parse(&**bytes).ok().filter(|_| file_kind(bytes) == Some(FileKind::Object));
    objects.iter().map(parse).collect::<Option<_>>().ok_or_else(|| Error::new("an input is no object for MRISC32"))
}

/// The global names that the objects define or need, each with whether it is defined.
pub fn symbols(objects: &[Vec<u8>]) -> Result<BTreeMap<String, bool>> {
    let mut names: BTreeMap<_, _> = OUTPUTS.iter().flat_map(|it| it.2).map(|name| (name.to_owned(), true)).collect();
    for symbol in parse(objects)?.iter().flat_map(|file| file.symbols()).filter(|symbol| !symbol.is_local()) {
        if !(symbol.is_undefined() && symbol.is_weak()) {
            *names.entry(symbol.name().map_err(Error::new)?.to_owned()).or_default() |= !symbol.is_undefined();
        }
    }
    Ok(names)
}

pub(crate) fn is_loaded(section: &ElfSection32<LittleEndian>) -> bool {
    section.elf_section_header().sh_flags.get_u64(LittleEndian).contains(elf::SHF_ALLOC)
}

/// Where a section goes, and its priority there.
fn destination(section: &ElfSection32<LittleEndian>) -> (Output, u32) {
    let (header, name) = (section.elf_section_header(), section.name().unwrap_or_default());
    let flags = header.sh_flags.get_u64(LittleEndian);
    let priority = name.rsplit_once('.').and_then(|(_, suffix)| suffix.parse().ok()).unwrap_or(u32::MAX);
    match header.sh_type.get(LittleEndian) {
        elf::SHT_INIT_ARRAY => (Output::Constructors, priority),
        elf::SHT_FINI_ARRAY => (Output::Destructors, priority),
        elf::SHT_NOBITS => (Output::Zeroes, 0),
        _ if flags.contains(elf::SHF_EXECINSTR) => (Output::Code, 0),
        _ if flags.contains(elf::SHF_WRITE) => (Output::Data, 0),
        _ => (Output::Constants, 0),
    }
}

struct Linker<'a> {
    files: &'a [File<'a>],
    /// The address of each section that is loaded, by its file and its index there.
    addresses: FxHashMap<(usize, SectionIndex), u32>,
    /// Each global name's address, and whether another definition may replace it.
    globals: FxHashMap<&'a str, (u32, bool)>,
    /// Where each output starts and ends.
    bounds: [[u32; 2]; OUTPUTS.len()],
    /// Memory from `START` on, without the zeroes.
    image: Vec<u8>,
    end: u64,
}

pub fn link(objects: &[Vec<u8>]) -> Result<Vec<u8>> {
    let missing: Vec<_> = symbols(objects)?.into_iter().filter(|symbol| !symbol.1).map(|symbol| symbol.0).collect();
    if !missing.is_empty() {
        return Err(Error::new(format_args!("nothing defines `{}`", missing.join("`, `"))));
    }
    let files = parse(objects)?;
    let mut linker = Linker {
        files: &files,
        addresses: FxHashMap::default(),
        globals: FxHashMap::default(),
        bounds: Default::default(),
        image: Vec::new(),
        end: START.into(),
    };
    linker.place_sections()?;
    linker.define_symbols()?;
    linker.relocate()?;
    linker.write()
}

impl<'a> Linker<'a> {
    fn reserve(&mut self, size: u64, align: u64) -> Result<u32> {
        let start = self.end.next_multiple_of(align.max(1));
        self.end = start + size;
        (self.end <= STACK_TOP.into())
            .then_some(start as u32)
            .ok_or_else(|| Error::unsupported("a program of over 1 GiB"))
    }

    fn place_sections(&mut self) -> Result<()> {
        let numbered =
            self.files.iter().enumerate().flat_map(|(file, it)| it.sections().map(move |section| (file, section)));
        let mut sections: Vec<_> = numbered.filter(|(_, section)| is_loaded(section)).collect();
        sections.sort_by_key(|(_, section)| destination(section));
        for (output, ..) in OUTPUTS {
            let start = self.reserve(if output == Output::Code { ENTRY_BYTES.into() } else { 0 }, SECTION_ALIGN)?;
            for (file, section) in sections.iter().filter(|(_, section)| destination(section).0 == output) {
                let address = self.reserve(section.size(), section.align())?;
                self.addresses.insert((*file, section.index()), address);
                if output != Output::Zeroes {
                    self.image.resize((address - START) as usize, 0);
                    self.image.extend_from_slice(section.data().map_err(Error::new)?);
                }
            }
            if output != Output::Zeroes {
                self.image.resize((self.end - u64::from(START)) as usize, 0);
            }
            self.bounds[output as usize] = [start, self.end as u32];
        }
        Ok(())
    }

    /// The address of a symbol's own definition.
    fn defined_at(&self, file: usize, symbol: &ElfSymbol32<LittleEndian>) -> Option<u32> {
        let start = match symbol.section() {
            SymbolSection::Absolute => 0,
            section => *self.addresses.get(&(file, section.index()?))?,
        };
        Some(start.wrapping_add(symbol.address() as u32))
    }

    fn define_symbols(&mut self) -> Result<()> {
        let mut commons = Vec::new();
        for (file, object) in self.files.iter().enumerate() {
            for symbol in object.symbols().filter(|symbol| !symbol.is_local()) {
                let name = symbol.name().map_err(Error::new)?;
                if symbol.is_common() {
                    commons.push((symbol.size(), symbol.elf_symbol().st_value.get(LittleEndian), name));
                }
                let Some(address) = self.defined_at(file, &symbol) else { continue };
                match self.globals.entry(name) {
                    Entry::Occupied(_) if symbol.is_weak() => {}
                    Entry::Occupied(old) if !old.get().1 => {
                        return Err(Error::new(format_args!("`{name}` is defined more than once")));
                    }
                    entry => _ = entry.insert_entry((address, symbol.is_weak())),
                }
            }
        }
        // The largest of each name comes first.
        commons.sort_unstable();
        for (size, align, name) in commons.into_iter().rev() {
            if !self.globals.contains_key(name) {
                let address = self.reserve(size, align.into())?;
                self.globals.insert(name, (address, false));
            }
        }
        self.bounds[Output::Zeroes as usize][1] = self.end as u32;
        for (name, address) in OUTPUTS.iter().flat_map(|it| it.2).zip(self.bounds.into_iter().flatten()) {
            self.globals.entry(name).or_insert((address, false));
        }
        Ok(())
    }

    fn relocate(&mut self) -> Result<()> {
        for (file, object) in self.files.iter().enumerate() {
            for section in object.sections().filter(is_loaded) {
                for (offset, entry) in section.relocations() {
                    let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                        (entry.target(), entry.flags())
                    else {
                        continue;
                    };
                    let symbol = object.symbol_by_index(index).map_err(Error::new)?;
                    let name = symbol.name().map_err(Error::new)?;
                    let target = match symbol.is_local() {
                        true => self.defined_at(file, &symbol),
                        false => self.globals.get(name).map(|global| global.0),
                    };
                    let place = self.addresses[&(file, section.index())].wrapping_add(offset as u32);
                    // An undefined weak symbol is null.
                    self.patch(place, r_type.0, target.unwrap_or(0).wrapping_add(entry.addend() as u32), name)?;
                }
            }
        }
        let start = self.globals.get("_start").ok_or_else(|| Error::new("nothing defines `_start`"))?.0;
        let entry = [Instruction::new(Op::Ldi, SP, Z, STACK_TOP as i32), Instruction::new(Op::J, PC, Z, 0)];
        self.image[..ENTRY_BYTES as usize].copy_from_slice(entry.map(|it| it.encode().to_le_bytes()).as_flattened());
        self.patch(START + 4, relocation::PCREL_21X4, start, "_start")
    }

    fn patch(&mut self, place: u32, kind: u32, target: u32, name: &str) -> Result<()> {
        use relocation::*;
        let (absolute, relative) = (target as i32, target.wrapping_sub(place) as i32);
        let (value, mask, is_checked): (i32, u32, bool) = match kind {
            WORD => (absolute, u32::MAX, false),
            PCREL_18X4 => (relative >> 2, 0x3ffff, true),
            PCREL_21X4 => (relative >> 2, 0x1f_ffff, true),
            PCREL_HI21 => (relative >> 11, 0x1f_ffff, false),
            PCREL_LO11 => (relative, 0x7ff, false),
            PCREL_LO9X4 => (relative >> 2, 0x1ff, false),
            I14 => (absolute, 0x3fff, true),
            I15 => (absolute, 0x7fff, true),
            IHI19 => (absolute >> 12, 0xf_fffe, false),
            ILO13 => (absolute, 0x1fff, false),
            ILO11X4 => (absolute >> 2, 0x7ff, false),
            I21X4 => (absolute >> 2, 0x1f_ffff, true),
            _ => return Err(Error::unsupported(format_args!("the MRISC32 relocation {kind}"))),
        };
        if is_checked && !matches!(value >> mask.ilog2(), 0 | -1) {
            return Err(Error::new(format_args!("`{name}` is out of the reach of an instruction that names it")));
        }
        let word = self.image.get_mut(place.wrapping_sub(START) as usize..).and_then(|rest| rest.first_chunk_mut());
        let word = word.ok_or_else(|| Error::new("a relocation is outside its section"))?;
        *word = (u32::from_le_bytes(*word) & !mask | value as u32 & mask).to_le_bytes();
        Ok(())
    }

    /// The image is at the same offset in the file as in memory.
    fn write(self) -> Result<Vec<u8>> {
        let encoder = Encoder::new(LittleEndian, false, elf::Machine(MACHINE));
        let mut file = vec![0; START as usize];
        file.extend(&self.image);
        let (names_at, mut headers) = (file.len(), Vec::new());
        file.push(0);
        let mut name = |text: &str| {
            file.extend(text.bytes().chain([0]));
            (file.len() - names_at - text.len() - 1) as u32
        };
        for ((output, text, _), [start, end]) in OUTPUTS.into_iter().zip(self.bounds).filter(|it| it.1[0] != it.1[1]) {
            let (sh_type, flags) = match output {
                Output::Code => (elf::SHT_PROGBITS, elf::SHF_EXECINSTR),
                Output::Constants => (elf::SHT_PROGBITS, elf::SHF_ALLOC),
                Output::Constructors => (elf::SHT_INIT_ARRAY, elf::SHF_WRITE),
                Output::Destructors => (elf::SHT_FINI_ARRAY, elf::SHF_WRITE),
                Output::Data => (elf::SHT_PROGBITS, elf::SHF_WRITE),
                Output::Zeroes => (elf::SHT_NOBITS, elf::SHF_WRITE),
            };
            headers.push(SectionHeader {
                sh_name: name(text),
                sh_type,
                sh_flags: flags | elf::SHF_ALLOC,
                sh_addr: start.into(),
                sh_offset: u64::from(start).min(names_at as u64),
                sh_size: (end - start).into(),
                sh_addralign: SECTION_ALIGN,
                ..SectionHeader::default()
            });
        }
        let sh_name = name(".shstrtab");
        let (sh_offset, sh_size) = (names_at as u64, (file.len() - names_at) as u64);
        headers.push(SectionHeader { sh_name, sh_offset, sh_size, ..encoder.strtab_section_header() });
        file.resize(file.len().next_multiple_of(4), 0);
        let places = FileHeaderLayout {
            e_phoff: encoder.file_header_size(),
            segment_num: 1,
            e_shoff: file.len() as u64,
            section_num: headers.len() as u32 + 1,
            shstrtab_index: headers.len() as u32,
        };
        encoder.null_section_header(&mut file, &places);
        headers.iter().for_each(|header| encoder.section_header(&mut file, header));

        let (mut front, start) = (Vec::new(), START.into());
        let header = FileHeader {
            e_type: elf::ET_EXEC,
            e_machine: elf::Machine(MACHINE),
            e_entry: start,
            ..FileHeader::default()
        };
        encoder.file_header(&mut front, &header, &places).map_err(Error::new)?;
        let segment = ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: elf::PF_R | elf::PF_W | elf::PF_X,
            p_offset: start,
            p_vaddr: start,
            p_paddr: start,
            p_filesz: self.image.len() as u64,
            p_memsz: self.end - start,
            p_align: SECTION_ALIGN,
        };
        encoder.program_header(&mut front, &segment);
        file[..front.len()].copy_from_slice(&front);
        Ok(file)
    }
}
