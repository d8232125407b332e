//! Stack maps: LLVM's version 3, and the compact format that `docs/stack-maps.md` defines.

use planish_ir::{Align, Error, Result, SymbolId, Visibility};
use rustc_hash::FxHashMap;

use crate::frames::{push_signed, push_unsigned};
use crate::layout::{
    Address, Binding, Contents, Definition, Fixup, FixupKind, ItemId, Layout, Name, NameKind, SectionKey,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StackMapFormat {
    #[default]
    Llvm,
    Compact,
}

/// The records of one function.
#[derive(Clone, Debug, Default)]
pub struct StackMap {
    /// The bytes between the stack pointer and the return address, unless that varies.
    pub frame_bytes: Option<u32>,
    /// The DWARF number of the stack pointer, and the size of a word.
    pub stack_pointer: u16,
    pub word_bytes: u8,
    /// In increasing order of offset.
    pub records: Vec<Record>,
    /// Each distinct list of roots: the place of a base, and that of the reference itself.
    pub root_lists: Vec<Vec<(Spot, Spot)>>,
}

#[derive(Clone, Debug)]
pub struct Record {
    /// For a safepoint, of the return address.
    pub offset: u32,
    pub id: u64,
    /// `None` for `llvm.experimental.stackmap` and `patchpoint`.
    pub safepoint: Option<Safepoint>,
    /// Each recorded value, with its size.
    pub values: Vec<(Spot, u16)>,
    /// The registers that code patched in must keep, each with its size.
    pub live_out: Vec<(u16, u8)>,
}

#[derive(Clone, Debug)]
pub struct Safepoint {
    /// LLVM's number for the call's convention.
    pub convention: u16,
    pub is_transition: bool,
    pub root_list: u32,
    /// The slots that the input lists as roots of their own kind.
    pub listed_slots: Vec<Spot>,
}

/// Where a value is. Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Spot {
    Register(u16),
    /// The value is the sum.
    Address(u16, i32),
    Memory(u16, i32),
    Constant(i64),
}

const COMPACT_VERSION: u32 = 1;
const DEFAULT_ID: u64 = 0xabcd_ef00;

/// The bits of a compact record's first number that say which parts it has.
mod has {
    pub const FRAME_POINTER_BASE: u64 = 1;
    pub const DERIVED: u64 = 2;
    pub const DETAILS: u64 = 4;
    pub const BITS: u32 = 3;
}

fn pad(bytes: &mut Vec<u8>, align: usize) {
    bytes.resize(bytes.len().next_multiple_of(align), 0);
}

impl<'a> Layout<'a> {
    fn stack_map(&self, function: ItemId) -> Option<&'a StackMap> {
        self.functions[function].function.stack_map.as_deref()
    }

    pub(crate) fn add_stack_maps(&mut self) -> Result<()> {
        let is_compact = self.options.stack_maps == StackMapFormat::Compact;
        let mut mapped: Vec<ItemId> =
            self.functions.ids().filter(|&function| self.stack_map(function).is_some()).collect();
        // The linker may drop a group, so its functions have a map of their own inside it.
        let group_of = |layout: &Self, function: ItemId| layout.sections[layout.items[function].section].key.group;
        mapped.sort_by_key(|&function| (group_of(self, function), self.items[function].section));
        let in_llvm_map = |record: &Record| !is_compact || record.safepoint.is_none();
        let groups: Vec<&[ItemId]> = mapped.chunk_by(|&a, &b| group_of(self, a) == group_of(self, b)).collect();
        for (position, &functions) in groups.iter().enumerate() {
            self.add_llvm_map(functions, in_llvm_map, position == 0)?;
        }
        let sections: Vec<&[ItemId]> =
            mapped.chunk_by(|&a, &b| self.items[a].section == self.items[b].section).collect();
        sections.into_iter().filter(|_| is_compact).try_for_each(|functions| self.add_compact_map(functions))
    }

    fn map_section(&self, function: ItemId, name: &'static str, contents: Contents) -> SectionKey<'a> {
        let group = self.sections[self.items[function].section].key.group;
        SectionKey { group, retained: group.is_none(), ..SectionKey::new(name, contents) }
    }

    /// Appends 32 bits: how far the code at `offset` in `function` is from the start of `origin`.
    fn push_code_offset(
        &self,
        bytes: &mut Vec<u8>,
        fixups: &mut Vec<Fixup>,
        origin: ItemId,
        function: ItemId,
        offset: u32,
    ) {
        if self.for_assembler {
            fixups.push(Fixup::distance(bytes.len(), Address::Item(function, offset), Address::Item(origin, 0)));
        }
        let distance = (self.items[function].offset - self.items[origin].offset) as u32 + offset;
        bytes.extend(if self.for_assembler { 0 } else { distance }.to_le_bytes());
    }

    fn add_llvm_map(
        &mut self,
        functions: &[ItemId],
        is_wanted: impl Fn(&Record) -> bool,
        is_named: bool,
    ) -> Result<()> {
        let maps = functions.iter().filter_map(|&function| Some((function, self.stack_map(function)?)));
        let maps: Vec<_> = maps.filter(|(_, map)| map.records.iter().any(&is_wanted)).collect();
        let (mut header, mut header_fixups) = (vec![0; 16], Vec::new());
        let (mut writer, mut fixups, mut record_count) = (LlvmWriter::default(), Vec::new(), 0);
        for &(function, map) in &maps {
            let count = map.records.iter().filter(|record| is_wanted(record)).count();
            header_fixups.push(Fixup::new(header.len(), FixupKind::Absolute(8), Address::Item(function, 0)));
            header
                .extend([0, map.frame_bytes.map_or(u64::MAX, u64::from), count as u64].map(u64::to_le_bytes).concat());
            record_count += count;
            let encode_list = |list: &Vec<(Spot, Spot)>| {
                let spots = list.iter().flat_map(|&(base, derived)| [base, derived]);
                spots.flat_map(|spot| writer.location(spot, map.word_bytes.into())).collect()
            };
            let root_lists: Vec<Vec<u8>> = map.root_lists.iter().map(encode_list).collect();
            for record in map.records.iter().filter(|record| is_wanted(record)) {
                writer.records.extend(record.id.to_le_bytes());
                self.push_code_offset(&mut writer.records, &mut fixups, function, function, record.offset);
                let name = &self.module[self.functions[function].function.symbol].name;
                writer.finish_record(record, &root_lists, map.word_bytes).map_err(|error| error.in_function(name))?;
            }
        }
        if maps.is_empty() {
            return Ok(());
        }
        header[..16].copy_from_slice(
            &[3, maps.len(), writer.constants.len(), record_count].map(|word| (word as u32).to_le_bytes()).concat(),
        );
        header.extend(writer.constants.iter().flat_map(|constant| constant.to_le_bytes()));
        header_fixups
            .extend(fixups.into_iter().map(|fixup| Fixup { offset: fixup.offset + header.len() as u64, ..fixup }));
        writer.records.splice(..0, header);
        // It is writable because the loader fills in the functions' addresses.
        let key = self.map_section(functions[0], ".llvm_stackmaps", Contents::Data);
        let item = self.add_data(key, Align::of(8), writer.records, header_fixups);
        if is_named {
            let (binding, kind, visibility) = (Binding::Local, NameKind::Variable, Visibility::Default);
            let (definition, size) = (Definition::At(item, 0), self.items[item].size);
            self.names.push(Name {
                text: "__LLVM_StackMaps".into(),
                symbol: SymbolId::NONE,
                binding,
                kind,
                visibility,
                definition,
                size,
            });
        }
        Ok(())
    }

    /// One note, for functions whose distances from each other the linker does not change.
    fn add_compact_map(&mut self, functions: &[ItemId]) -> Result<()> {
        let (mut pool, mut known, mut entries) = (Vec::new(), FxHashMap::<Vec<u8>, u32>::default(), Vec::new());
        for (function, map) in functions.iter().filter_map(|&function| Some((function, self.stack_map(function)?))) {
            let mut plain = vec![None; map.root_lists.len()];
            for (record, safepoint) in
                map.records.iter().filter_map(|record| Some((record, record.safepoint.as_ref()?)))
            {
                let has_details = record.id != DEFAULT_ID
                    || !record.values.is_empty()
                    || !safepoint.listed_slots.is_empty()
                    || safepoint.is_transition;
                let at = match plain[safepoint.root_list as usize].filter(|_| !has_details) {
                    Some(at) => at,
                    None => {
                        let name = &self.module[self.functions[function].function.symbol].name;
                        let bytes = compact_record(map, record, safepoint, has_details)
                            .map_err(|error| error.in_function(name))?;
                        *known.entry(bytes).or_insert_with_key(|bytes| {
                            pool.extend_from_slice(bytes);
                            (pool.len() - bytes.len()) as u32
                        })
                    }
                };
                if !has_details {
                    plain[safepoint.root_list as usize] = Some(at);
                }
                entries.push((function, record.offset, at));
            }
        }
        let (origin, Some(&(last, last_offset, _))) = (functions[0], entries.last()) else { return Ok(()) };
        let width = |greatest: u64| (greatest.max(1).ilog2() / 8 + 1) as usize;
        let span = self.items[last].offset - self.items[origin].offset + u64::from(last_offset);
        let (code_width, record_width) = (if self.for_assembler { 4 } else { width(span) }, width(pool.len() as u64));

        let mut note = [[4, 0, COMPACT_VERSION].map(u32::to_le_bytes).as_flattened(), b"PGC\0", &[0; 4]].concat();
        let mut fixups = vec![Fixup::new(16, FixupKind::Relative(4), Address::Item(origin, 0))];
        push_unsigned(&mut note, (entries.len() << 4 | (record_width - 1) << 2 | (code_width - 1)) as u64);
        for (function, offset, at) in entries {
            self.push_code_offset(&mut note, &mut fixups, origin, function, offset);
            note.truncate(note.len() - (4 - code_width));
            note.extend(&at.to_le_bytes()[..record_width]);
        }
        note.extend(pool);
        let size = note.len() as u32 - 16;
        note[4..8].copy_from_slice(&size.to_le_bytes());
        pad(&mut note, 4);
        self.add_data(self.map_section(origin, ".note.planish.stackmaps", Contents::Note), Align::of(4), note, fixups);
        Ok(())
    }
}

#[derive(Default)]
struct LlvmWriter {
    records: Vec<u8>,
    constants: Vec<i64>,
    constant_numbers: FxHashMap<i64, i32>,
}

impl LlvmWriter {
    fn location(&mut self, spot: Spot, size: u16) -> [u8; 12] {
        let (kind, register, offset) = match spot {
            Spot::Register(register) => (1, register, 0),
            Spot::Address(register, offset) => (2, register, offset),
            Spot::Memory(register, offset) => (3, register, offset),
            Spot::Constant(value) => i32::try_from(value).map(|small| (4, 0, small)).unwrap_or_else(|_| {
                let number = *self.constant_numbers.entry(value).or_insert_with(|| {
                    self.constants.push(value);
                    self.constants.len() as i32 - 1
                });
                (5, 0, number)
            }),
        };
        let ([s0, s1], [r0, r1], [o0, o1, o2, o3]) = (size.to_le_bytes(), register.to_le_bytes(), offset.to_le_bytes());
        [kind, 0, s0, s1, r0, r1, 0, 0, o0, o1, o2, o3]
    }

    /// Writes what follows a record's id and offset.
    fn finish_record(&mut self, record: &Record, root_lists: &[Vec<u8>], word_bytes: u8) -> Result<()> {
        let safepoint = record.safepoint.as_ref();
        let constants = safepoint
            .map(|safepoint| [safepoint.convention.into(), safepoint.is_transition.into(), record.values.len() as i64]);
        let leading = constants
            .into_iter()
            .flatten()
            .map(|value| (Spot::Constant(value), 8))
            .chain(record.values.iter().copied());
        let slots =
            safepoint.iter().flat_map(|safepoint| &safepoint.listed_slots).map(|&slot| (slot, word_bytes.into()));
        let [leading, slots]: [Vec<u8>; 2] = [leading.collect::<Vec<_>>(), slots.collect()]
            .map(|spots| spots.into_iter().flat_map(|(spot, size)| self.location(spot, size)).collect());
        let parts =
            [&leading[..], safepoint.map_or(&[], |safepoint| &root_lists[safepoint.root_list as usize]), &slots];
        let count = u16::try_from(parts.iter().map(|part| part.len() / 12).sum::<usize>());
        let count = count
            .map_err(|_| Error::unsupported("in LLVM's stack map format, a record of more than 65,535 locations"))?;
        self.records.extend([0, count].map(u16::to_le_bytes).as_flattened());
        parts.iter().for_each(|part| self.records.extend_from_slice(part));
        pad(&mut self.records, 8);
        self.records.extend([0, record.live_out.len() as u16].map(u16::to_le_bytes).as_flattened());
        for &(register, size) in &record.live_out {
            self.records.extend([register.to_le_bytes(), [0, size]].as_flattened());
        }
        pad(&mut self.records, 8);
        Ok(())
    }
}

fn compact_record(map: &StackMap, record: &Record, safepoint: &Safepoint, has_details: bool) -> Result<Vec<u8>> {
    let (roots, word) = (&map.root_lists[safepoint.root_list as usize], i32::from(map.word_bytes));
    let (bases, derived): (Vec<_>, Vec<_>) = roots.iter().partition(|(base, own)| base == own);
    let frame_base =
        |&(_, spot): &(Spot, Spot)| if let Spot::Memory(register, _) = spot { Some(register) } else { None };
    let uses_frame_pointer = roots.iter().find_map(frame_base).is_some_and(|register| register != map.stack_pointer);
    let place = |spot: Spot| match spot {
        Spot::Register(register) => Ok(u64::from(register) << 1 | 1),
        Spot::Memory(_, offset) if offset % word == 0 => Ok(u64::from((offset / word).unsigned_abs()) << 1),
        _ => Err(Error::unsupported("in a compact stack map, a root that is not aligned")),
    };
    let parts = [
        (uses_frame_pointer, has::FRAME_POINTER_BASE),
        (!derived.is_empty(), has::DERIVED),
        (has_details, has::DETAILS),
    ];
    let mut numbers =
        vec![parts.iter().filter(|part| part.0).fold((bases.len() as u64) << has::BITS, |head, part| head | part.1)];
    numbers.push(map.frame_bytes.map_or(0, |bytes| u64::from(bytes) / word as u64 + 1));
    for &(_, spot) in bases {
        numbers.push(place(spot)?);
    }
    numbers.extend((!derived.is_empty()).then_some(derived.len() as u64));
    for &(base, own) in derived {
        numbers.extend([place(own)?, place(base)?]);
    }
    let mut bytes = Vec::new();
    numbers.into_iter().for_each(|number| push_unsigned(&mut bytes, number));
    if has_details {
        let slots = safepoint.listed_slots.iter().map(|&slot| (slot, word as u16));
        let counts = [record.id, safepoint.is_transition.into(), record.values.len() as u64, slots.len() as u64];
        counts.into_iter().for_each(|number| push_unsigned(&mut bytes, number));
        for (spot, size) in record.values.iter().copied().chain(slots) {
            let (kind, register, number) = match spot {
                Spot::Register(register) => (0, register, 0),
                Spot::Address(register, offset) => (1, register, offset.into()),
                Spot::Memory(register, offset) => (2, register, offset.into()),
                Spot::Constant(value) => (3, 0, value),
            };
            [u64::from(size) << 2 | kind, register.into()]
                .into_iter()
                .for_each(|number| push_unsigned(&mut bytes, number));
            push_signed(&mut bytes, number);
        }
    }
    Ok(bytes)
}
