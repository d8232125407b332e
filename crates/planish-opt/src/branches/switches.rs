//! Gathers chains of equality tests into switches, and turns switches that only choose constants into data.

use std::hash::{Hash, Hasher};

use planish_ir::{
    AddressUse, Align, Block, Builder, DataAddress, Edge, Initializer, IntCond, Linkage, Op, Place, Symbol, SymbolKind,
    Type, Value, Variable,
};
use smallvec::SmallVec;

use super::{Graph, Stage};
use crate::edit::Edit;

const MAX_GATHERED_CASES: usize = 256;
/// A table may have this many entries for each case.
const MAX_SPARSENESS: u64 = 4;

/// A terminator that compares one value with constants.
struct Dispatch {
    subject: Value,
    default: Edge,
    cases: SmallVec<(Value, Edge), 4>,
}

impl Graph<'_> {
    fn dispatch(&self, block: Block) -> Option<Dispatch> {
        let (end, edges) = (self.f.terminator(block), self.f.edges(block));
        if self.f[end].op == Op::Switch {
            let operands = self.f.operands(end);
            let cases = operands.iter().copied().zip(edges.iter().copied()).skip(1).collect();
            return Some(Dispatch { subject: self.f.resolve(operands[0]), default: edges[0], cases });
        }
        let test = (self.f[end].op == Op::Branch).then(|| self.f.arg(end, 0))?;
        let (subject, _) = self.f.with_constant(test, Op::ICmp).filter(|test| self.f.ty(test.0).is_int())?;
        let equal = [IntCond::Eq, IntCond::Ne].iter().position(|&cond| cond == self.f[test].int_cond())?;
        Some(Dispatch {
            subject,
            default: edges[1 - equal],
            cases: [(self.f.arg(test, 1), edges[equal])].into_iter().collect(),
        })
    }

    /// Takes in the test that the default leads to. Two tests become a switch only if they lead to the same place,
    /// since their order may be the programmer's knowledge of what is likely.
    pub(super) fn extend_switch(&mut self, block: Block) -> bool {
        let Some(mut first) = self.dispatch(block).filter(|first| first.cases.len() < MAX_GATHERED_CASES) else {
            return false;
        };
        let next = first.default.target;
        let Some(second) = self.lone_test(block, next, first.subject).and_then(|_| self.dispatch(next)) else {
            return false;
        };
        let ((case, edge), default) = (second.cases[0], second.default);
        let leads_to = |target: Block| first.cases.iter().any(|case| case.1.target == target);
        let is_weighted = self.f.edges(block).iter().chain(self.f.edges(next)).any(|edge| edge.weight != 0);
        let is_long = first.cases.len() > 1 || self.lone_test(next, default.target, first.subject).is_some();
        let conflicts = |target: Block| target == next || (leads_to(target) && !self.agrees(target, block, next));
        if is_weighted
            || leads_to(next)
            || !(leads_to(edge.target) || is_long)
            || conflicts(edge.target)
            || conflicts(default.target)
        {
            return false;
        }
        if first.cases.iter().any(|other| other.0 == case) || edge.target == default.target {
            return false;
        }
        self.move_body(next, block);
        for target in [edge.target, default.target] {
            if !leads_to(target) {
                self.f.copy_incoming(target, next, block);
                self.predecessors[target].push(block);
            }
            self.unlink(next, target);
        }
        self.predecessors[next].clear();
        first.cases.push((case, edge));
        let operands: SmallVec<Value, 8> =
            [first.subject].into_iter().chain(first.cases.iter().map(|case| case.0)).collect();
        let switch = self.f.list_inst(Op::Switch, Type::VOID, &operands);
        self.f.overwrite(self.f.terminator(block), switch);
        self.f.set_edges(block, [default].into_iter().chain(first.cases.iter().map(|case| case.1)));
        self.has_news = true;
        true
    }

    /// Where an edge of `block` leads once an empty block is passed, and which block it then comes from.
    fn landing(&self, block: Block, target: Block) -> (Block, Block) {
        self.passes_to(target)
            .filter(|_| self.is_only_entry(block, target))
            .map_or((target, block), |join| (join, target))
    }

    pub(super) fn switch_to_data(&mut self, block: Block) -> bool {
        let Some(Dispatch { subject, default, cases }) = self.dispatch(block).filter(|all| all.cases.len() >= 2) else {
            return false;
        };
        let (ty, join) = (self.f.ty(subject), self.landing(block, cases[0].1.target).0);
        let from = |edge: Edge| {
            Some(self.landing(block, edge.target)).filter(|landing| landing.0 == join).map(|landing| landing.1)
        };
        let sources =
            cases.iter().map(|&(case, edge)| Some((self.f.as_signed(case)?, from(edge)?))).collect::<Option<Vec<_>>>();
        let Some(mut sources) = sources.filter(|_| self.f.has_phis(join) && join != block) else { return false };
        sources.sort_unstable();
        let (least, is_total) = (sources[0].0, self.is_dead_end(default.target));
        let count = sources[sources.len() - 1].0.abs_diff(least).saturating_add(1);
        let filler = if is_total || count == sources.len() as u64 { Some(sources[0].1) } else { from(default) };
        let Some(filler) = filler.filter(|_| count <= MAX_SPARSENESS * sources.len() as u64 && count <= ty.mask())
        else {
            return false;
        };
        let mut rows = vec![filler; count as usize];
        sources.iter().for_each(|&(case, source)| rows[case.abs_diff(least) as usize] = source);
        let mut columns = Vec::new();
        for phi in self.f.phis(join) {
            let mut incoming: Vec<_> = self.f.incoming(phi).collect();
            incoming.sort_unstable();
            let at = |row: &Block| self.f.resolve(incoming[incoming.partition_point(|entry| entry.0 < *row)].1);
            let Some(column) = self.plan(rows.iter().map(at).collect()) else { return false };
            columns.push((phi, column));
        }
        // The lookup needs a block of its own unless nothing else can happen.
        let spare = sources.iter().map(|source| source.1).find(|&source| source != block && source != default.target);
        let Some(lookup) = (if is_total { Some(block) } else { spare }) else { return false };
        let end = self.f.terminator(block);
        let mut builder = Builder::before(self.cx.module, self.f, end);
        let index = builder.op_int(Op::Add, subject, least.wrapping_neg());
        let is_inside = builder.icmp_int(IntCond::Ult, index, count as i64);
        for (phi, column) in columns {
            let value = self.look_up(lookup, index, self.f.ty(phi), column);
            self.f.set_incoming_from(phi, lookup, value);
        }
        if !self.predecessors[join].contains(&lookup) {
            self.predecessors[join].push(lookup);
        }
        for source in
            sources.iter().map(|source| source.1).filter(|&source| source != lookup && source != default.target)
        {
            if source != block {
                self.predecessors[source].clear();
            }
            if source != block || default.target != join {
                self.unlink(source, join);
            }
        }
        if is_total {
            self.unlink(block, default.target);
            self.f.set_jump(block, join);
        } else {
            self.f.set_branch(block, is_inside, [lookup.into(), default.target.into()]);
        }
        self.has_news = true;
        true
    }

    fn plan(&self, values: Vec<Value>) -> Option<Column> {
        let ty = self.f.ty(values[0]);
        if values.iter().all(|&value| value == values[0]) {
            return Some(Column::Same(values[0]));
        }
        let words: Option<Vec<u64>> =
            values.iter().map(|&value| self.f.as_word(value).filter(|_| ty.is_int())).collect();
        if let Some(words) = &words {
            let step = words[1].wrapping_sub(words[0]);
            if words.windows(2).all(|pair| pair[0].wrapping_add(step) & ty.mask() == pair[1]) {
                return Some(Column::Line { first: words[0], step });
            }
        }
        if self.stage < Stage::Tables || values.len() < 3 || !ty.fits_word() {
            return None;
        }
        if let Some(words) = words.filter(|words| words.len() as u32 * ty.bits() <= self.cx.word_bits()) {
            return Some(Column::Packed(words.iter().rev().fold(0, |all, word| all << ty.bits() | word)));
        }
        let (mut table, size) = (Initializer::default(), ty.bytes() as usize);
        for inst in values.iter().map(|&value| self.f[value]) {
            let offset = table.bytes.len() as u64;
            match inst.op {
                _ if !size.is_power_of_two() || !ty.bits().is_multiple_of(8) => return None,
                Op::Const | Op::Undef | Op::Poison => {}
                Op::Symbol if self.cx.module[inst.symbol()].binds_locally() => {
                    let (target, addend) = (Place::Symbol(inst.symbol()), inst.word() as i64);
                    table.addresses.push(DataAddress { offset, size: size as u8, target, addend, base: None });
                }
                _ => return None,
            }
            table.bytes.extend(&if inst.op == Op::Const { inst.word() } else { 0 }.to_le_bytes()[..size]);
        }
        self.declare_table(table, Align::of(size as u64)).map(Column::Table)
    }

    /// A constant that is named after its contents, so that the name does not depend on the order of threads.
    fn declare_table(&self, table: Initializer, align: Align) -> Option<planish_ir::SymbolId> {
        let (module, mut hasher) = (self.cx.module, std::hash::DefaultHasher::new());
        (&table.bytes, align).hash(&mut hasher);
        for address in &table.addresses {
            (address.offset, &module[address.target.symbol()].name, address.addend).hash(&mut hasher);
        }
        let name = format!("switch.table.{:016x}", hasher.finish());
        let symbol = module.declare(&name, || {
            let (size, initializer) = (table.bytes.len() as u64, Some(table.clone()));
            let variable =
                Variable { size, is_constant: true, externally_initialized: false, string_unit: None, initializer };
            let symbol = Symbol::new(name.as_str(), SymbolKind::Variable(variable));
            Symbol { linkage: Linkage::Private, dso_local: true, address: AddressUse::Insignificant, align, ..symbol }
        });
        let variable = module[symbol].as_variable()?;
        (variable.is_constant && variable.initializer.as_ref() == Some(&table)).then_some(symbol)
    }

    fn look_up(&mut self, block: Block, index: Value, ty: Type, column: Column) -> Value {
        let (module, end) = (self.cx.module, self.f.terminator(block));
        let mut b = Builder::before(module, self.f, end);
        let mut scaled = |ty: Type, scale: u64| {
            let index = b.resize(index, ty, false);
            b.op_int(Op::Mul, index, scale as i64)
        };
        match column {
            Column::Same(value) => value,
            Column::Line { first, step } => {
                let scaled = scaled(ty, step);
                b.op_int(Op::Add, scaled, first as i64)
            }
            Column::Packed(word) => {
                let (shift, all) =
                    (scaled(module.size_type(), ty.bits().into()), b.int(module.size_type(), word as i64));
                let shifted = b.op(Op::LShr, [all, shift]);
                b.resize(shifted, ty, false)
            }
            Column::Table(table) => {
                let (offset, table) = (
                    scaled(module.size_type(), ty.bytes().into()),
                    b.function.symbol_address(module.ptr_type(), table, 0),
                );
                let address = b.op(Op::PtrAdd, [table, offset]);
                b.load(ty, address, Align::of(ty.bytes().into()))
            }
        }
    }
}

/// How one phi's value follows from the case's position.
enum Column {
    Same(Value),
    Line {
        first: u64,
        step: u64,
    },
    /// All the values, side by side in one word.
    Packed(u64),
    Table(planish_ir::SymbolId),
}
