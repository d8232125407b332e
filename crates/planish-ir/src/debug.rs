//! Debug information.
//!
//! It lives in side tables and never in instructions, so it cannot change the code. All that a pass must keep is each
//! instruction's [`Loc`]. That names a *point* of the function as it was read, and a [`Source`] says once and for all
//! which of the function's first values each variable has at each point. So a variable needs no care from SROA or
//! any other pass: it is enough to follow those values as they are replaced, and to learn where they end up.

use std::sync::Arc;

use crate::{Function, Inst, Op, SymbolId, Value, define_id};

define_id!(
    /// A point of one of the instances in a function.
    pub Loc, "loc"
);
define_id!(
    /// A scope, type, variable or file in the module's [`Description`]. Its number depends on the timing of threads.
    pub EntryId, "entry"
);

/// The source program's scopes, types and variables, in DWARF's terms. Only those that are asked for are decoded.
pub trait Description: Send + Sync {
    /// False if it only serves to give remarks their places.
    fn asks_for_output(&self) -> bool;
    /// The unit, with the children that it has even if nothing refers to them.
    fn unit(&self) -> Entry<'_>;
    fn entry(&self, id: EntryId) -> Entry<'_>;
    /// The file that a scope's code is in.
    fn file(&self, scope: EntryId) -> File<'_>;
    /// The scope that a lexical block is in. A subprogram has none.
    fn enclosing(&self, scope: EntryId) -> Option<EntryId>;
    /// Each global variable, with the symbol that holds it if there is one.
    fn globals(&self) -> &[(EntryId, Option<SymbolId>)];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct File<'a> {
    pub directory: &'a [u8],
    pub name: &'a [u8],
}

#[derive(Default)]
pub struct Entry<'a> {
    /// 0 for what has no entry in DWARF.
    pub tag: u16,
    /// `EntryId::NONE` for the unit.
    pub parent: EntryId,
    pub attributes: Vec<(u16, Attribute<'a>)>,
    pub children: Vec<Child<'a>>,
}

pub enum Child<'a> {
    Shared(EntryId),
    /// One that nothing refers to.
    Own(Entry<'a>),
}

pub enum Attribute<'a> {
    Flag,
    Unsigned(u64),
    Signed(i64),
    String(&'a [u8]),
    Entry(EntryId),
    File(File<'a>),
    Expression(Vec<u8>),
}

#[derive(Default)]
pub struct ModuleDebug {
    pub description: Option<Arc<dyn Description>>,
}

/// What is known of one function as it was read. Every copy of its code shares this.
#[derive(Debug, Default)]
pub struct Source {
    pub subprogram: EntryId,
    /// The line where its code starts.
    pub line: u32,
    pub points: Vec<Point>,
    /// Parameters come first, in their order.
    pub variables: Vec<SourceVariable>,
    /// How many values its variables refer to.
    pub value_count: u32,
}

/// In place of the index of a point.
pub const NO_POINT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub line: u32,
    pub column: u32,
    pub scope: EntryId,
    /// The point of the call, if the front end has inlined this.
    pub inlined_at: u32,
    /// Counts instructions in an order where each block follows its dominators.
    pub time: u32,
}

#[derive(Debug)]
pub struct SourceVariable {
    pub entry: EntryId,
    pub scope: EntryId,
    pub inlined_at: u32,
    pub is_parameter: bool,
    /// Where they overlap, the first one that is available counts.
    pub parts: Vec<Part>,
}

#[derive(Debug)]
pub struct Part {
    /// The offset and the size in bits, unless it is the whole variable.
    pub bits: Option<(u32, u32)>,
    /// What it is from each time on.
    pub changes: Vec<(u32, Option<Binding>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// Which of the source's values.
    pub value: u32,
    /// DWARF operations to apply to it.
    pub operations: Option<Arc<[u8]>>,
    /// The result is where the part is, and not what it is.
    pub is_address: bool,
}

/// What one of a source's values has become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracked {
    Value(Value),
    Constant(u64),
}

/// One copy of a source: the function's own, or one that was inlined. It has the ids from `first` on, both for its
/// points and for its values.
#[derive(Clone, Debug)]
pub struct Instance {
    pub source: Arc<Source>,
    pub first: u32,
    /// `Loc::NONE` for the function's own.
    pub call: Loc,
}

impl Instance {
    fn end(&self) -> u32 {
        self.first + self.source.value_count.max(self.source.points.len() as u32).max(1)
    }
}

impl Inst {
    /// The `aux` of a `Nop` that nothing replaces. Any other stands for its first operand.
    pub const GONE: u8 = u8::MAX;
}

impl Function {
    /// The value that stands for `value` now, if any does.
    pub fn survivor(&self, mut value: Value) -> Option<Value> {
        while self[value].op == Op::Nop {
            value = self[value].args[0].some().filter(|_| self[value].aux != Inst::GONE)?;
        }
        Some(value)
    }
}

/// The debug information of one body.
#[derive(Clone, Debug, Default)]
pub struct FunctionDebug {
    /// In increasing order of id, so the function's own is first. Empty without debug information.
    pub instances: Vec<Instance>,
    /// The values that still exist, in increasing order of id.
    pub values: Vec<(u32, Tracked)>,
}

impl FunctionDebug {
    pub fn clear(&mut self) {
        self.instances.clear();
        self.values.clear();
    }

    /// The index of the instance that has an id, and the id's index within it.
    pub fn split(&self, id: u32) -> Option<(usize, u32)> {
        let index = self.instances.partition_point(|instance| instance.first <= id).checked_sub(1)?;
        (id < self.instances[index].end()).then(|| (index, id - self.instances[index].first))
    }

    /// The values whose places a back end should report.
    pub fn tracked_values(&self) -> impl Iterator<Item = Value> {
        self.values.iter().filter_map(|&(_, tracked)| match tracked {
            Tracked::Value(value) => Some(value),
            Tracked::Constant(_) => None,
        })
    }

    /// Takes in the instances of a callee that is inlined at `call`. Returns what gives each of its ids here.
    pub fn inline(&mut self, callee: &FunctionDebug, call: Loc) -> impl Fn(Loc) -> Loc + Copy + use<> {
        let [base, len] = [&*self, callee].map(|debug| debug.instances.last().map_or(0, Instance::end));
        let is_kept = call != Loc::NONE && base.checked_add(len).is_some_and(|end| end < u32::MAX);
        let translate = move |loc: Loc| loc.some().filter(|_| is_kept).map_or(call, |loc| Loc(loc.0 + base));
        let inlined = |it: &Instance| Instance { first: it.first + base, call: translate(it.call), ..it.clone() };
        self.instances.extend(callee.instances.iter().filter(|_| is_kept).map(inlined));
        translate
    }

    /// Takes in `values`, which are those of `from`, after its code was copied here. `copy_of` gives the copy of a
    /// value, or `Value::NONE`, and `translate` that of an id.
    pub fn adopt_values(
        &mut self,
        values: &[(u32, Tracked)],
        from: &Function,
        copy_of: impl Fn(Value) -> Value,
        translate: impl Fn(Loc) -> Loc,
    ) {
        let follow = |tracked| {
            let Tracked::Value(value) = tracked else { return Some(tracked) };
            let value = from.survivor(value)?;
            from.as_word(value).map(Tracked::Constant).or_else(|| copy_of(value).some().map(Tracked::Value))
        };
        let is_kept = translate(Loc(0)) != translate(Loc::NONE);
        let kept = values.iter().filter(|_| is_kept);
        self.values.extend(kept.filter_map(|&(id, tracked)| Some((translate(Loc(id)).0, follow(tracked)?))));
    }

    /// Drops the instances that none of `locs` is in or under.
    pub fn prune(&mut self, locs: impl Iterator<Item = Loc>) {
        if self.instances.len() < 2 {
            return;
        }
        let (mut is_used, mut last) = (vec![false; self.instances.len()], Loc::NONE);
        is_used[0] = true;
        for mut loc in locs.filter(|&loc| std::mem::replace(&mut last, loc) != loc) {
            while let Some((index, _)) = self.split(loc.0).filter(|&(index, _)| !is_used[index]) {
                (is_used[index], loc) = (true, self.instances[index].call);
            }
        }
        let mut is_used = is_used.into_iter();
        self.instances.retain(|_| is_used.next() == Some(true));
        let mut values = std::mem::take(&mut self.values);
        values.retain(|&(id, _)| self.split(id).is_some());
        self.values = values;
    }
}
