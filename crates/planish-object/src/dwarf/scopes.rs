//! Each function's tree of lexical blocks and inlined calls.

use gimli::constants::*;
use planish_ir::Loc;
use planish_ir::debug::{EntryId, FunctionDebug, NO_POINT, Point};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::locations::Locator;
use super::sections::Part;
use super::tree::{NodeId, Tree, Value};
use super::{MAX_NESTING, Writer};
use crate::CompiledFunction;
use crate::layout::ItemId;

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
    spans: SmallVec<Span, 2>,
    /// Indices into its instance's variables.
    variables: SmallVec<u32, 4>,
}

/// The scopes that have code, each after its parent.
struct Scopes {
    scopes: Vec<Scope>,
    indices: FxHashMap<Key, usize>,
}

fn point_at(debug: &FunctionDebug, loc: Loc) -> Option<(usize, Point)> {
    let (instance, index) = debug.split(loc.some()?.0)?;
    Some((instance, *debug.instances[instance].source.points.get(index as usize)?))
}

/// Each stretch of code that has a point, or has none.
pub fn stretches(function: &CompiledFunction) -> impl Iterator<Item = (u32, u32, Option<(usize, Point)>)> {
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
        let trees: Vec<_> = described.map(|(item, code)| (item, code.function, self.scopes(code.function))).collect();
        // The entries of a subprogram with only one frame can have its addresses too. The others' frames refer to it.
        let mut frames = FxHashMap::<EntryId, u32>::default();
        for (index, scope) in trees.iter().flat_map(|tree| tree.2.scopes.iter().enumerate()) {
            *frames.entry(scope.key.scope).or_default() +=
                if index == 0 { 1 } else { 2 * u32::from(scope.call.is_some()) };
        }
        let mut locator = Locator::default();
        for (item, function, tree) in &trees {
            self.lines.add(*item, function);
            locator.start(function);
            self.entries_for(*item, function, tree, frames[&tree.scopes[0].key.scope] == 1, &mut locator);
        }
        if !trees.is_empty() {
            self.tree.set(Tree::ROOT, DW_AT_low_pc, Value::NullAddress);
            self.set_ranges(Tree::ROOT, |sections| {
                for (item, function, _) in trees {
                    sections.push_addresses(Part::Ranges, DW_RLE_start_end.0, item, &[0, function.code.len() as u32]);
                }
            });
        }
    }

    fn scopes(&self, function: &CompiledFunction) -> Scopes {
        let debug = &function.debug;
        let key = Key { instance: 0, inlined_at: NO_POINT, scope: debug.instances[0].source.subprogram };
        let root = Scope { key, parent: 0, call: None, spans: SmallVec::new(), variables: SmallVec::new() };
        let mut tree = Scopes { scopes: vec![root], indices: [(key, 0)].into_iter().collect() };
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
                    tree.scopes[scope].variables.push(index as u32);
                }
            }
        }
        tree
    }

    /// The index of a point's scope, which is added along with those around it if need be.
    fn scope_of(&self, tree: &mut Scopes, debug: &FunctionDebug, instance: usize, point: Point) -> usize {
        let key_of = |instance, point: Point| Key { instance, inlined_at: point.inlined_at, scope: point.scope };
        let (mut key, mut missing) = (key_of(instance, point), SmallVec::<_, 8>::new());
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
            tree.scopes.push(Scope { key, parent, call, spans: SmallVec::new(), variables: SmallVec::new() });
            parent = tree.scopes.len() - 1;
            tree.indices.insert(key, parent);
        }
        parent
    }

    /// An entry for this frame's copy of `id`: its own if there is no other copy.
    fn concrete(&mut self, id: EntryId, parent: NodeId, tag: DwTag, is_only_copy: bool) -> Option<NodeId> {
        let is_top = parent == Tree::ROOT;
        let origin = self.entry(id, (is_only_copy && !is_top).then_some(parent))?;
        if is_only_copy {
            return Some(origin);
        }
        let entry = self.tree.add(parent, tag);
        self.tree.set(entry, DW_AT_abstract_origin, Value::Node(origin));
        if tag == DW_TAG_inlined_subroutine {
            self.tree.set(origin, DW_AT_inline, Value::Unsigned(DW_INL_inlined.0.into()));
        }
        Some(entry)
    }

    fn entries_for<'f>(
        &mut self,
        item: ItemId,
        function: &'f CompiledFunction,
        tree: &Scopes,
        is_only_frame: bool,
        locator: &mut Locator<'f>,
    ) {
        // Each scope's entry, or that of the scope around it, and whether that is in the subprogram's own entry.
        let mut entries: Vec<(NodeId, bool)> = Vec::with_capacity(tree.scopes.len());
        let mut ranges: Vec<[u32; 2]> = Vec::new();
        for scope in &tree.scopes {
            let (parent, is_own) = entries.get(scope.parent).copied().unwrap_or((Tree::ROOT, is_only_frame));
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
                    Some([_, end]) if *end == span.start => *end = span.end,
                    _ => ranges.push([span.start, span.end]),
                }
            }
            self.cover(entry, item, &ranges);
            if entries.len() == 1 {
                self.tree.set_expression(entry, DW_AT_frame_base, &[DW_OP_call_frame_cfa.0]);
            }
            if let Some(call) = scope.call {
                self.tree.set(entry, DW_AT_call_file, Value::Unsigned(self.lines.number_of(call.scope)));
                self.tree.set(entry, DW_AT_call_line, Value::Unsigned(call.line.into()));
                self.tree.set(entry, DW_AT_call_column, Value::Unsigned(call.column.into()));
            }
            let instance = &function.debug.instances[scope.key.instance];
            let length = ranges.iter().map(|[start, end]| end - start).sum();
            for variable in scope.variables.iter().map(|&index| &instance.source.variables[index as usize]) {
                let tag = if variable.is_parameter { DW_TAG_formal_parameter } else { DW_TAG_variable };
                if let Some(target) = self.concrete(variable.entry, entry, tag, is_own) {
                    self.set_location(target, item, locator.locate(instance.first, variable, &scope.spans, length));
                }
            }
        }
    }
}
