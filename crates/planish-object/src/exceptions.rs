//! The tables by which a personality routine finds the landing pad for a call, in the layout that GCC defined.

use gimli::leb128::write::Leb128;
use planish_ir::{Align, Error, Place, Result, SymbolId, Visibility};
use rustc_hash::FxHashMap;

use crate::frames::{INDIRECT_RELATIVE, push_signed, push_unsigned};
use crate::layout::{
    Address, Binding, Contents, Definition, Fixup, FixupKind, Group, ItemId, Layout, Name, NameId, NameKind, SectionKey,
};
use crate::{CallSite, Clause, LandingPad};

impl Layout<'_> {
    pub(crate) fn add_exception_tables(&mut self) -> Result<()> {
        if !self.architecture.has_relative_data()
            && self.functions.iter().any(|it| !it.function.landing_pads.is_empty())
        {
            return Err(Error::unsupported("exception handling on this target"));
        }
        let (mut personalities, mut types) = (FxHashMap::default(), FxHashMap::default());
        for item in self.functions.ids() {
            let function = self.functions[item].function;
            if function.landing_pads.is_empty() {
                continue;
            }
            let Some(personality) = self.module.function(function.symbol).personality else {
                return Err(
                    Error::new("a landing pad needs a personality").in_function(&self.module[function.symbol].name)
                );
            };
            let personality = *personalities.entry(personality).or_insert_with(|| self.personality_word(personality));
            // The table is read-only, so it reaches each type through a word that the loader fills in.
            let mut type_word = |symbol| {
                *types.entry(symbol).or_insert_with(|| {
                    let target = self.mention(Place::Symbol(symbol));
                    self.add_pointer(SectionKey::new(".data.rel.ro", Contents::Data), target)
                })
            };
            let type_words: Vec<_> = function.type_infos.iter().map(|symbol| symbol.map(&mut type_word)).collect();
            let table = self.exception_table(item, &type_words);
            self.functions[item].handler = Some((personality, table));
        }
        Ok(())
    }

    /// A word with the address of a personality routine, of which the linker keeps one copy.
    fn personality_word(&mut self, routine: SymbolId) -> NameId {
        let symbol = &self.module[routine];
        let text = format!("DW.ref.{}", symbol.name);
        let is_shared = !symbol.linkage.is_local();
        let group = is_shared
            .then(|| self.groups.push(Group { signature: text.clone().into(), name: None, deduplicate: true }));
        let target = self.mention(Place::Symbol(routine));
        let word =
            self.add_pointer(SectionKey { group, ..SectionKey::new(format!(".data.{text}"), Contents::Data) }, target);
        let name = self.names.push(Name {
            text: text.into(),
            symbol: SymbolId::NONE,
            binding: if is_shared { Binding::Weak } else { Binding::Local },
            kind: NameKind::Variable,
            visibility: Visibility::Hidden,
            definition: Definition::At(word, 0),
            size: self.items[word].size,
        });
        if let Some(group) = group {
            self.groups[group].name = Some(name);
        }
        name
    }

    fn exception_table(&mut self, item: ItemId, type_words: &[Option<ItemId>]) -> ItemId {
        let function = self.functions[item].function;
        let mut actions = Actions::default();
        let pad_actions: Vec<_> = function.landing_pads.iter().map(|pad| actions.first_of(pad)).collect();

        let (mut sites, mut fixups) = (Vec::new(), Vec::new());
        let same_pad = |left: &CallSite, right: &CallSite| left.landing_pad == right.landing_pad;
        for run in function.call_sites.chunk_by(same_pad) {
            let (start, end, pad) = (run[0].start, run[run.len() - 1].end, run[0].landing_pad);
            let pad_offset = pad.map_or(0, |pad| function.landing_pads[pad as usize].offset);
            for (from, to) in [(0, start), (start, end), (0, pad_offset)] {
                if self.for_assembler {
                    fixups.push(Fixup::distance(sites.len(), Address::Item(item, to), Address::Item(item, from)));
                    sites.extend([0; 4]);
                } else {
                    push_unsigned(&mut sites, (to - from).into());
                }
            }
            push_unsigned(&mut sites, pad.map_or(0, |pad| pad_actions[pad as usize]));
        }

        let site_encoding = if self.for_assembler { gimli::DW_EH_PE_udata4 } else { gimli::DW_EH_PE_uleb128 };
        let sites_length = Leb128::unsigned(sites.len() as u64);
        let mut bytes = vec![gimli::DW_EH_PE_omit.0];
        if type_words.is_empty() && actions.filters.is_empty() {
            bytes.push(gimli::DW_EH_PE_omit.0);
        } else {
            bytes.push(INDIRECT_RELATIVE);
            let to_end_of_types = 1 + sites_length.len() + sites.len() + actions.records.len() + 4 * type_words.len();
            push_unsigned(&mut bytes, to_end_of_types as u64);
        }
        bytes.push(site_encoding.0);
        bytes.extend(sites_length.bytes());
        fixups.iter_mut().for_each(|fixup| fixup.offset += bytes.len() as u64);
        bytes.extend(sites);
        bytes.extend(actions.records);
        for word in type_words.iter().rev() {
            fixups.extend(word.map(|word| Fixup::new(bytes.len(), FixupKind::Relative(4), Address::Item(word, 0))));
            bytes.extend([0; 4]);
        }
        bytes.extend(actions.filters);
        self.add_data(self.section_beside(item, ".gcc_except_table"), Align::of(4), bytes, fixups)
    }
}

/// Linked lists of what each landing pad handles. Lists with equal tails share them.
#[derive(Default)]
struct Actions<'a> {
    records: Vec<u8>,
    /// A record by its selector and its successor. Records are named by their offset plus 1.
    known_records: FxHashMap<(i64, u64), u64>,
    filters: Vec<u8>,
    known_filters: FxHashMap<&'a [u32], i64>,
}

impl<'a> Actions<'a> {
    /// The first record of a pad's list, or 0 if the pad only cleans up.
    fn first_of(&mut self, pad: &'a LandingPad) -> u64 {
        let last = if pad.is_cleanup && !pad.clauses.is_empty() { self.record(0, 0) } else { 0 };
        pad.clauses.iter().rev().fold(last, |next, clause| {
            let selector = match clause {
                Clause::Catch(selector) => i64::from(*selector),
                Clause::Filter(allowed) => self.filter(allowed),
            };
            self.record(selector, next)
        })
    }

    fn record(&mut self, selector: i64, next: u64) -> u64 {
        *self.known_records.entry((selector, next)).or_insert_with(|| {
            let record = self.records.len() as u64 + 1;
            push_signed(&mut self.records, selector);
            let distance = if next == 0 { 0 } else { next as i64 - 1 - self.records.len() as i64 };
            push_signed(&mut self.records, distance);
            record
        })
    }

    fn filter(&mut self, allowed: &'a [u32]) -> i64 {
        *self.known_filters.entry(allowed).or_insert_with(|| {
            let selector = -1 - self.filters.len() as i64;
            allowed.iter().chain(&[0]).for_each(|&allowed| push_unsigned(&mut self.filters, allowed.into()));
            selector
        })
    }
}
