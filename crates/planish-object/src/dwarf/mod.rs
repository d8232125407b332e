//! DWARF 5 for the functions and variables of an object, and for all that their descriptions refer to.

mod lines;
mod locations;
mod scopes;
mod sections;
mod tree;

use gimli::constants::*;
use planish_ir::Result;
use planish_ir::debug::{Attribute, Child, Description, Entry, EntryId, File};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::lines::Lines;
use self::sections::{Part, Sections};
use self::tree::{NodeId, Tree, Value};
use crate::layout::{Address, Definition, ItemId, Layout, NameKind};

/// How deeply scopes may nest. One that is deeper, or is in itself, is put at the top.
const MAX_NESTING: usize = 256;

struct Writer<'a> {
    layout: &'a Layout<'a>,
    description: &'a dyn Description,
    tree: Tree,
    lines: Lines<'a>,
    sections: Sections,
    entries: FxHashMap<EntryId, Option<NodeId>>,
    /// Entries that exist but are still empty.
    pending: Vec<(NodeId, Entry<'a>)>,
    strings: FxHashMap<&'a [u8], u32>,
    /// The scopes of global variables.
    has_statics: FxHashSet<EntryId>,
}

impl Layout<'_> {
    pub(crate) fn add_debug_information(&mut self) -> Result<()> {
        let Some(description) = self.module.debug.description.as_deref().filter(|it| it.asks_for_output()) else {
            return Ok(());
        };
        let mut writer = Writer::new(self, description);
        writer.functions();
        writer.globals();
        writer.fill_pending();
        writer.finish()?.add_to(self)
    }
}

impl<'a> Writer<'a> {
    fn new(layout: &'a Layout<'a>, description: &'a dyn Description) -> Self {
        let mut unit = description.unit();
        let mut main = File::default();
        for (_, value) in &mut unit.attributes {
            if let Attribute::File(file) = *value {
                (main, *value) = (file, Attribute::String(file.name));
            }
        }
        unit.attributes.push((DW_AT_comp_dir.0, Attribute::String(main.directory)));
        let (mut tree, address_size) = (Tree::default(), layout.architecture.pointer_bytes());
        let pending = vec![(tree.add(NodeId::NONE, DW_TAG_compile_unit), unit)];
        tree.set(Tree::ROOT, DW_AT_stmt_list, Value::Offset(Part::Lines, 0));
        let lines = Lines::new(description, main, address_size, layout.for_assembler);
        let (sections, (entries, strings)) = (Sections::new(address_size), Default::default());
        let has_statics = description.globals().iter().map(|global| description.entry(global.0).parent).collect();
        Writer { layout, description, tree, lines, sections, entries, pending, strings, has_statics }
    }

    fn finish(mut self) -> Result<Sections> {
        self.tree.write(&mut self.sections);
        self.sections[Part::Lines] = self.lines.write()?;
        Ok(self.sections)
    }

    fn string(&mut self, text: &'a [u8]) -> Value {
        let offset = self.strings.entry(text).or_insert_with(|| {
            let bytes = &mut self.sections[Part::Strings].bytes;
            let offset = bytes.len() as u32;
            bytes.extend_from_slice(text);
            bytes.push(0);
            offset
        });
        Value::Offset(Part::Strings, *offset)
    }

    /// The entry for `id`, created along with its scopes if need be. `parent` overrides its own.
    fn entry(&mut self, id: EntryId, parent: Option<NodeId>) -> Option<NodeId> {
        let (mut missing, mut next) = (SmallVec::<_, 2>::new(), id);
        let mut outer = loop {
            match self.entries.get(&next) {
                Some(&known) if next == id && missing.is_empty() => return known,
                Some(&known) => break known,
                None if next == EntryId::NONE || missing.len() == MAX_NESTING => break parent,
                None => {}
            }
            let entry = self.description.entry(next);
            self.entries.insert(next, None);
            let above = if parent.is_some() { EntryId::NONE } else { entry.parent };
            missing.push((std::mem::replace(&mut next, above), entry));
        };
        while let Some((id, entry)) = missing.pop() {
            if entry.tag != 0 {
                let created = self.tree.add(outer.unwrap_or(Tree::ROOT), DwTag(entry.tag));
                self.entries.insert(id, Some(created));
                self.pending.push((created, entry));
                outer = Some(created);
            }
        }
        self.entries.get(&id).copied().flatten()
    }

    fn fill_pending(&mut self) {
        while let Some((target, entry)) = self.pending.pop() {
            for child in entry.children {
                match child {
                    Child::Shared(id) if target == Tree::ROOT => _ = self.entry(id, None),
                    Child::Shared(id) => _ = self.entry(id, Some(target)),
                    Child::Own(child) if child.tag == 0 => {}
                    Child::Own(child) => self.pending.push((self.tree.add(target, DwTag(child.tag)), child)),
                }
            }

            for (name, value) in entry.attributes {
                let value = match value {
                    Attribute::Flag => Value::Flag,
                    Attribute::Unsigned(number) => Value::Unsigned(number),
                    Attribute::Signed(number) => Value::Signed(number),
                    Attribute::String(text) => self.string(text),
                    Attribute::File(file) => Value::Unsigned(self.lines.number(file)),
                    Attribute::Expression(bytes) => {
                        self.tree.set_expression(target, DwAt(name), &bytes);
                        continue;
                    }
                    Attribute::Entry(id) => match self.entry(id, None) {
                        Some(entry) => Value::Node(entry),
                        None => continue,
                    },
                };
                self.tree.set(target, DwAt(name), value);
            }
        }
    }

    fn globals(&mut self) {
        for &(id, symbol) in self.description.globals() {
            let Some(entry) = self.entry(id, None) else { continue };
            let name = symbol.and_then(|symbol| self.layout.name_of.get(symbol)?.some());
            let Some(name) = name.filter(|&name| self.layout.names[name].definition != Definition::Elsewhere) else {
                if let Some(location) = symbol.and_then(|symbol| folded_value(&self.layout.module[symbol])) {
                    self.tree.set_expression(entry, DW_AT_location, &location);
                }
                continue;
            };
            let location = match self.layout.names[name].kind {
                // Only x86-64's linkers agree on how to relocate an offset in the thread's block here.
                NameKind::ThreadLocal if self.layout.architecture != crate::Architecture::X86_64 => continue,
                NameKind::ThreadLocal => Value::ThreadLocal(name),
                _ => Value::Global(name),
            };
            self.tree.set(entry, DW_AT_location, location);
        }
    }

    /// Gives an entry a list of ranges, which `add` writes.
    fn set_ranges(&mut self, entry: NodeId, add: impl FnOnce(&mut Sections)) {
        self.tree.set(entry, DW_AT_ranges, Value::Offset(Part::Ranges, self.sections.begin_list(Part::Ranges)));
        add(&mut self.sections);
        self.sections[Part::Ranges].bytes.push(DW_RLE_end_of_list.0);
    }

    /// Says which of a function's code an entry covers. When an assembler decides the offsets, each must be an address.
    fn cover(&mut self, entry: NodeId, code: ItemId, ranges: &[[u32; 2]]) {
        match (ranges, self.layout.for_assembler) {
            (&[[start, end]], for_assembler) => {
                let address = |offset| Value::Address(Address::Item(code, offset));
                self.tree.set(entry, DW_AT_low_pc, address(start));
                let high = if for_assembler { address(end) } else { Value::Unsigned((end - start).into()) };
                self.tree.set(entry, DW_AT_high_pc, high);
            }
            (_, true) => self.set_ranges(entry, |sections| {
                ranges.iter().for_each(|range| sections.push_addresses(Part::Ranges, DW_RLE_start_end.0, code, range));
            }),
            (_, false) => self.set_ranges(entry, |sections| {
                sections.push_addresses(Part::Ranges, DW_RLE_base_address.0, code, &[0]);
                ranges.iter().for_each(|&range| sections.push_offsets(Part::Ranges, DW_RLE_offset_pair.0, range));
            }),
        }
    }
}

/// The expression for a small constant that the optimizer has left no symbol for.
fn folded_value(symbol: &planish_ir::Symbol) -> Option<Vec<u8>> {
    let variable = symbol.as_variable().filter(|variable| variable.is_constant && (1..=64).contains(&variable.size))?;
    let contents = variable.initializer.as_ref().filter(|contents| contents.addresses.is_empty())?;
    let mut expression = [&[DW_OP_implicit_value.0, variable.size as u8], &contents.bytes[..]].concat();
    expression.resize(2 + variable.size as usize, 0);
    Some(expression)
}
