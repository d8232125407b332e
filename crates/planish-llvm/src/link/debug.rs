//! The debug information of several units, as that of one.

use std::sync::Arc;

use planish_ir::debug::{Attribute, Child, Description, Entry, EntryId, File};
use planish_ir::{Function, SymbolId};

/// The units' debug entries take turns in one range of ids.
#[derive(Clone, Copy)]
pub struct Numbering {
    pub unit: u32,
    pub count: u32,
}

impl Numbering {
    fn lift(self, id: &mut EntryId) {
        if *id != EntryId::NONE {
            id.0 = id.0 * self.count + self.unit;
        }
    }

    /// For a body that was just read.
    pub fn lift_function(self, body: &mut Function) {
        for instance in &mut body.debug.instances {
            let source = Arc::get_mut(&mut instance.source).expect("nothing shares a source that was just read");
            self.lift(&mut source.subprogram);
            source.points.iter_mut().for_each(|point| self.lift(&mut point.scope));
            source
                .variables
                .iter_mut()
                .flat_map(|variable| [&mut variable.entry, &mut variable.scope])
                .for_each(|id| self.lift(id));
        }
    }

    fn lift_entry<'a>(self, mut entry: Entry<'a>) -> Entry<'a> {
        let mut pending = vec![&mut entry];
        while let Some(entry) = pending.pop() {
            self.lift(&mut entry.parent);
            for (_, attribute) in &mut entry.attributes {
                if let Attribute::Entry(id) = attribute {
                    self.lift(id);
                }
            }
            for child in &mut entry.children {
                match child {
                    Child::Shared(id) => self.lift(id),
                    Child::Own(entry) => pending.push(entry),
                }
            }
        }
        entry
    }
}

/// The debug information of all units, as one unit.
pub struct Descriptions {
    units: Vec<Option<Arc<dyn Description>>>,
    globals: Vec<(EntryId, Option<SymbolId>)>,
}

impl Descriptions {
    pub fn new(units: Vec<Option<Arc<dyn Description>>>) -> Option<Descriptions> {
        let mut all = Descriptions { units, globals: Vec::new() };
        let mut globals = Vec::new();
        for (numbering, description) in all.described() {
            let known = globals.len();
            globals.extend_from_slice(description.globals());
            globals[known..].iter_mut().for_each(|(id, _)| numbering.lift(id));
        }
        all.globals = globals;
        all.units.iter().any(Option::is_some).then_some(all)
    }

    fn described(&self) -> impl Iterator<Item = (Numbering, &dyn Description)> {
        let count = self.units.len() as u32;
        self.units
            .iter()
            .zip(0..)
            .filter_map(move |(description, unit)| Some((Numbering { unit, count }, description.as_deref()?)))
    }

    /// The unit that has an entry, and the entry's id there.
    fn locate(&self, id: EntryId) -> (Numbering, &dyn Description, EntryId) {
        let count = self.units.len() as u32;
        let (numbering, description) =
            match self.units[(id.0 % count) as usize].as_deref().filter(|_| id != EntryId::NONE) {
                Some(description) => (Numbering { unit: id.0 % count, count }, description),
                None => self.described().next().expect("some unit has debug information"),
            };
        (numbering, description, id.some().map_or(id, |id| EntryId(id.0 / count)))
    }
}

impl Description for Descriptions {
    fn asks_for_output(&self) -> bool {
        self.described().any(|(_, description)| description.asks_for_output())
    }

    fn unit(&self) -> Entry<'_> {
        let mut units = self.described().map(|(numbering, description)| numbering.lift_entry(description.unit()));
        let mut first = units.next().unwrap_or_default();
        first.children.extend(units.flat_map(|unit| unit.children));
        first
    }

    fn entry(&self, id: EntryId) -> Entry<'_> {
        let (numbering, description, id) = self.locate(id);
        numbering.lift_entry(description.entry(id))
    }

    fn file(&self, scope: EntryId) -> File<'_> {
        let (_, description, scope) = self.locate(scope);
        description.file(scope)
    }

    fn enclosing(&self, scope: EntryId) -> Option<EntryId> {
        let (numbering, description, scope) = self.locate(scope);
        let mut outer = description.enclosing(scope)?;
        numbering.lift(&mut outer);
        Some(outer)
    }

    fn globals(&self) -> &[(EntryId, Option<SymbolId>)] {
        &self.globals
    }
}
