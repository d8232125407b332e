//! The line table of each function, and its tree of lexical blocks and inlined calls.

use gimli::constants::*;
use gimli::write::{AttributeValue, Expression, UnitEntryId};
use planish_ir::Loc;
use planish_ir::debug::{EntryId, FunctionDebug, NO_POINT, Point};
use rustc_hash::FxHashMap;

use super::locations::Locator;
use super::{MAX_NESTING, Writer};
use crate::CompiledFunction;
use crate::layout::{Address, ItemId};

/// One scope of one frame: an instance, the point of it where the front end inlined the frame, and the scope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    instance: usize,
    inlined_at: u32,
    scope: EntryId,
}

/// Code that is at one time of its instance.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    pub time: u32,
}

struct Scope {
    key: Key,
    /// The function's own scope, which is the first, has itself.
    parent: usize,
    /// Where an inlined frame was called.
    call: Option<Point>,
    spans: Vec<Span>,
    /// Indices into its instance's variables.
    variables: Vec<usize>,
}

/// The scopes that have code, each after its parent.
struct Tree {
    scopes: Vec<Scope>,
    indices: FxHashMap<Key, usize>,
}

fn point_at(debug: &FunctionDebug, loc: Loc) -> Option<(usize, Point)> {
    let (instance, index) = debug.split(loc.some()?.0)?;
    Some((instance, *debug.instances[instance].source.points.get(index as usize)?))
}

/// Each stretch of code that has a point, or has none.
fn stretches(function: &CompiledFunction) -> impl Iterator<Item = (u32, u32, Option<(usize, Point)>)> {
    let starts = [(0, Loc::NONE)].into_iter().chain(function.lines.iter().copied());
    let ends = function.lines.iter().map(|line| line.0).chain([function.code.len() as u32]);
    starts
        .zip(ends)
        .filter(|((start, _), end)| start < end)
        .map(|((start, loc), end)| (start, end, point_at(&function.debug, loc)))
}

impl Writer<'_> {
    pub(super) fn functions(&mut self) {
        let layout = self.layout;
        let described = layout.functions.entries().filter(|(_, code)| !code.function.debug.instances.is_empty());
        let described = described.filter(|(_, code)| !code.function.code.is_empty());
        let trees: Vec<_> = described.map(|(item, code)| (item, code.function, self.tree(code.function))).collect();
        // The entries of a subprogram with only one frame can have its addresses too. The others' frames refer to it.
        let mut frames = FxHashMap::<EntryId, u32>::default();
        for (index, scope) in trees.iter().flat_map(|tree| tree.2.scopes.iter().enumerate()) {
            *frames.entry(scope.key.scope).or_default() +=
                if index == 0 { 1 } else { 2 * u32::from(scope.call.is_some()) };
        }
        let mut ranges = Vec::new();
        for (item, function, tree) in trees {
            self.lines(item, function);
            self.entries_for(item, function, &tree, frames[&tree.scopes[0].key.scope] == 1);
            ranges.extend(self.ranges(item, &[(0, self.code_size(item))]));
        }
        if !ranges.is_empty() {
            let root = self.dwarf.unit.root();
            self.set(root, DW_AT_low_pc, AttributeValue::Address(gimli::write::Address::Constant(0)));
            self.set_ranges(root, ranges);
        }
    }

    fn lines(&mut self, item: ItemId, function: &CompiledFunction) {
        let source = &function.debug.instances[0].source;
        let start = self.address(Address::Item(item, 0));
        self.dwarf.unit.line_program.begin_sequence(Some(start));
        let (mut last, mut is_in_prologue) = (None, true);
        for (offset, _, point) in stretches(function) {
            let (line, column, scope) = match point {
                Some((_, point)) => (point.line, point.column, point.scope),
                None if offset == 0 => (source.line, 0, source.subprogram),
                None => continue,
            };
            let (file, ends_prologue) = (self.file_of(scope), is_in_prologue && point.is_some() && line != 0);
            let previous = last.replace((file, line, column));
            if previous == last && !ends_prologue {
                continue;
            }
            is_in_prologue &= !ends_prologue;
            let offset = self.line_offset(item, offset);
            let row = self.dwarf.unit.line_program.row();
            (row.address_offset, row.file, row.line, row.column) = (offset, file, line.into(), column.into());
            row.is_statement = line != 0 && (ends_prologue || previous.is_none_or(|it| (it.0, it.1) != (file, line)));
            row.prologue_end = ends_prologue;
            self.dwarf.unit.line_program.generate_row();
        }
        let end = self.line_offset(item, self.code_size(item));
        self.dwarf.unit.line_program.end_sequence(end);
    }

    /// The offset to give the line table for the code at `offset`.
    fn line_offset(&mut self, item: ItemId, offset: u32) -> u64 {
        if !self.layout.for_assembler {
            return offset.into();
        }
        let address = self.address(Address::Item(item, offset));
        self.dwarf.unit.line_program.set_address(address);
        0
    }

    fn tree(&self, function: &CompiledFunction) -> Tree {
        let debug = &function.debug;
        let key = Key { instance: 0, inlined_at: NO_POINT, scope: debug.instances[0].source.subprogram };
        let root = Scope { key, parent: 0, call: None, spans: Vec::new(), variables: Vec::new() };
        let mut tree = Tree { scopes: vec![root], indices: [(key, 0)].into_iter().collect() };
        // Code without a point of its own is where the code before it is; the prologue is at the first point.
        let mut current = (0, debug.instances[0].source.points.iter().map(|point| point.time).min().unwrap_or(0));
        for (start, end, point) in stretches(function) {
            if let Some((instance, point)) = point {
                current = (self.scope_of(&mut tree, debug, instance, point), point.time);
            }
            let (mut index, mut time) = current;
            loop {
                let scope = &mut tree.scopes[index];
                match scope.spans.last_mut() {
                    Some(last) if last.end == start && last.time == time => last.end = end,
                    _ => scope.spans.push(Span { start, end, time }),
                }
                if index == 0 {
                    break;
                }
                let (instance, call) = (scope.key.instance, scope.call);
                index = scope.parent;
                time = call.filter(|_| tree.scopes[index].key.instance != instance).map_or(time, |call| call.time);
            }
        }
        for (instance, source) in debug.instances.iter().map(|instance| &instance.source).enumerate() {
            for (index, variable) in source.variables.iter().enumerate() {
                if let Some(&scope) =
                    tree.indices.get(&Key { instance, inlined_at: variable.inlined_at, scope: variable.scope })
                {
                    tree.scopes[scope].variables.push(index);
                }
            }
        }
        tree
    }

    /// The index of a point's scope, which is added along with those around it if need be.
    fn scope_of(&self, tree: &mut Tree, debug: &FunctionDebug, instance: usize, point: Point) -> usize {
        let key_of = |instance, point: Point| Key { instance, inlined_at: point.inlined_at, scope: point.scope };
        let (mut key, mut missing) = (key_of(instance, point), Vec::new());
        let mut parent = loop {
            match tree.indices.get(&key) {
                Some(&index) => break index,
                None if missing.len() == 4 * MAX_NESTING => break 0,
                None => {}
            }
            if let Some(scope) = self.description.enclosing(key.scope) {
                missing.push((key, None));
                key.scope = scope;
                continue;
            }
            let own = &debug.instances[key.instance];
            let call = own.source.points.get(key.inlined_at as usize).map(|&call| (key.instance, call));
            let Some((instance, call)) = call.or_else(|| point_at(debug, own.call)) else { break 0 };
            missing.push((std::mem::replace(&mut key, key_of(instance, call)), Some(call)));
        };
        while let Some((key, call)) = missing.pop() {
            tree.scopes.push(Scope { key, parent, call, spans: Vec::new(), variables: Vec::new() });
            parent = tree.scopes.len() - 1;
            tree.indices.insert(key, parent);
        }
        parent
    }

    /// An entry for this frame's copy of `id`: its own if there is no other copy.
    fn concrete(&mut self, id: EntryId, parent: UnitEntryId, tag: DwTag, is_only_copy: bool) -> Option<UnitEntryId> {
        let is_top = parent == self.dwarf.unit.root();
        let origin = self.entry(id, (is_only_copy && !is_top).then_some(parent))?;
        if is_only_copy {
            return Some(origin);
        }
        let entry = self.dwarf.unit.add(parent, tag);
        self.set(entry, DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        if tag == DW_TAG_inlined_subroutine {
            self.set(origin, DW_AT_inline, AttributeValue::Inline(DW_INL_inlined));
        }
        Some(entry)
    }

    fn entries_for(&mut self, item: ItemId, function: &CompiledFunction, tree: &Tree, is_only_frame: bool) {
        let mut locator = Locator::new(function);
        // Each scope's entry, or that of the scope around it, and whether that is in the subprogram's own entry.
        let mut entries: Vec<(UnitEntryId, bool)> = Vec::with_capacity(tree.scopes.len());
        let mut ranges: Vec<(u32, u32)> = Vec::new();
        for scope in &tree.scopes {
            let (parent, is_own) =
                entries.get(scope.parent).copied().unwrap_or((self.dwarf.unit.root(), is_only_frame));
            let (id, is_own) = (scope.key.scope, is_own && scope.call.is_none());
            let entry = match scope.call {
                _ if entries.is_empty() => self.concrete(id, parent, DW_TAG_subprogram, is_own),
                Some(_) => self.concrete(id, parent, DW_TAG_inlined_subroutine, false),
                None if scope.variables.is_empty() && !self.has_statics.contains(&id) => None,
                None => self.concrete(id, parent, DW_TAG_lexical_block, is_own),
            };
            entries.push((entry.unwrap_or(parent), is_own));
            let Some(entry) = entry else { continue };
            ranges.clear();
            for span in &scope.spans {
                match ranges.last_mut() {
                    Some(last) if last.1 == span.start => last.1 = span.end,
                    _ => ranges.push((span.start, span.end)),
                }
            }
            self.cover(entry, item, &ranges);
            if entries.len() == 1 {
                self.set(
                    entry,
                    DW_AT_frame_base,
                    AttributeValue::Exprloc(Expression::raw(vec![DW_OP_call_frame_cfa.0])),
                );
            }
            if let Some(call) = scope.call {
                let file = self.file_of(call.scope);
                self.set(entry, DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
                self.set(entry, DW_AT_call_line, AttributeValue::Udata(call.line.into()));
                self.set(entry, DW_AT_call_column, AttributeValue::Udata(call.column.into()));
            }
            let instance = &function.debug.instances[scope.key.instance];
            for variable in scope.variables.iter().map(|&index| &instance.source.variables[index]) {
                let tag = if variable.is_parameter { DW_TAG_formal_parameter } else { DW_TAG_variable };
                if let Some(target) = self.concrete(variable.entry, entry, tag, is_own) {
                    self.set_location(target, item, locator.locate(instance.first, variable, &scope.spans));
                }
            }
        }
    }
}
