//! Lowers a switch to a search tree whose leaves are comparisons, bit tests and jump tables.

use planish_ir::{Block, Builder, Edge, Function, GUESSED_WEIGHTS, Inst, IntCond, Module, Op, Type, Value};
use smallvec::SmallVec;

use super::replace_predecessor;

const MIN_TABLE_RUNS: usize = 4;
/// A table has at most this many entries for each run of cases in it.
const MAX_TABLE_SPARSITY: u64 = 10;
/// How many runs in a row may fail to make a table dense enough before it is given up.
const TABLE_LOOKAHEAD: usize = 64;
/// How many clusters are tested one after another rather than searched.
const MAX_CHAIN: usize = 3;

/// Consecutive cases with one target.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    target: Block,
    weight: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    Range,
    Bits,
    Table,
}

#[derive(Clone, Copy)]
struct Cluster<'a> {
    runs: &'a [Run],
    test: Test,
    low: i64,
    high: i64,
    weight: u64,
}

impl<'a> Cluster<'a> {
    fn new(runs: &'a [Run], test: Test) -> Self {
        let weight = runs.iter().map(|run| run.weight).sum();
        Cluster { runs, test, low: runs[0].low, high: runs[runs.len() - 1].high, weight }
    }
}

pub fn is_table(function: &Function, block: Block) -> bool {
    function.operands(function.terminator(block)).len() < function.edges(block).len()
}

fn span(runs: &[Run]) -> u64 {
    runs[runs.len() - 1].high.abs_diff(runs[0].low)
}

/// The longest prefix that a few bit tests decide more cheaply than comparisons would.
fn bit_test_prefix(runs: &[Run], word_bits: u32) -> usize {
    let mut targets = SmallVec::<Block, 4>::new();
    let (mut best, mut comparisons) = (0, 0);
    for (position, run) in runs.iter().enumerate() {
        if !targets.contains(&run.target) {
            targets.push(run.target);
        }
        if targets.len() > 3 || span(&runs[..=position]) >= word_bits.into() {
            break;
        }
        comparisons += 1 + usize::from(run.low != run.high);
        if position > 0 && comparisons >= [3, 5, 6][targets.len() - 1] {
            best = position + 1;
        }
    }
    best
}

fn table_prefix(runs: &[Run]) -> usize {
    let (mut best, mut budget) = (0, 0);
    for (position, run) in runs.iter().enumerate() {
        budget += MAX_TABLE_SPARSITY + run.high.abs_diff(run.low);
        if span(&runs[..=position]) < budget {
            best = position + 1;
        } else if position > best + TABLE_LOOKAHEAD {
            break;
        }
    }
    if best >= MIN_TABLE_RUNS { best } else { 0 }
}

fn clusters(mut runs: &[Run], word_bits: u32, allows_tables: bool) -> Vec<Cluster<'_>> {
    let mut clusters = Vec::new();
    while !runs.is_empty() {
        let (bits, table) = (bit_test_prefix(runs, word_bits), if allows_tables { table_prefix(runs) } else { 0 });
        let test = if table > bits {
            Test::Table
        } else if bits > 0 {
            Test::Bits
        } else {
            Test::Range
        };
        let (taken, rest) = runs.split_at(bits.max(table).max(1));
        clusters.push(Cluster::new(taken, test));
        runs = rest;
    }
    clusters
}

struct Lowering<'a> {
    builder: Builder<'a>,
    value: Value,
    default: Block,
    /// The value is always one of the cases.
    is_exhaustive: bool,
    aux: u8,
    /// Each new edge's target and source.
    edges: Vec<(Block, Block)>,
}

pub fn lower(module: &Module, function: &mut Function, block: Block) {
    let switch = function.terminator(block);
    let (edges, operands) = (function.edges(block), function.operands(switch));
    let is_guessed = edges.iter().all(|edge| edge.weight == 0);
    let weight = |edge: &Edge| if is_guessed { 16 } else { u64::from(edge.weight) + 1 };
    let (value, default, default_weight) = (operands[0], edges[0].target, weight(&edges[0]));
    // Opcodes and characters are dense as unsigned numbers.
    let is_byte = function.ty(value) == Type::I8 && operands.len() > MIN_TABLE_RUNS;
    let case = |(&constant, edge): (&Value, &Edge)| {
        let low = if is_byte { function[constant].word() as i64 } else { function.as_signed(constant).unwrap_or(0) };
        Run { low, high: low, target: edge.target, weight: weight(edge) }
    };
    let mut runs: Vec<Run> =
        operands[1..].iter().zip(&edges[1..]).map(case).filter(|run| run.target != default).collect();
    runs.sort_unstable_by_key(|run| run.low);
    runs.dedup_by(|next, run| {
        let continues = next.target == run.target && next.low.checked_sub(1) == Some(run.high);
        if continues {
            (run.high, run.weight) = (next.high, run.weight + next.weight);
        }
        continues
    });
    let mut targets: Vec<Block> = function.successors(block).collect();
    targets.sort_unstable();
    targets.dedup();

    let is_exhaustive = function.first(default).is_some_and(|first| function[first].op == Op::Unreachable);
    let attributes = &module.attributes[module.function(function.symbol).attributes];
    let allows_tables = runs.len() >= MIN_TABLE_RUNS && attributes.get("no-jump-tables") != Some("true");
    let loc = function[switch].loc;
    function.remove(switch);
    let mut builder = Builder { loc, ..Builder::at_end(module, function, block) };
    let limit = (builder.ty(value).mask() >> 1) as i64;
    let (value, bounds) = match is_byte {
        true => (builder.cast(Op::ZExt, module.size_type(), value), (0, u8::MAX.into())),
        false => (value, (-limit - 1, limit)),
    };
    let aux = if is_guessed { GUESSED_WEIGHTS } else { 0 };
    let mut lowering = Lowering { builder, value, default, is_exhaustive, aux, edges: Vec::new() };
    lowering.search(&mut clusters(&runs, module.pointer_bits, allows_tables), bounds, default_weight);

    let mut edges = lowering.edges;
    edges.sort_unstable();
    edges.dedup();
    for target in targets {
        let arriving =
            edges[edges.partition_point(|edge| edge.0 < target)..].iter().take_while(|edge| edge.0 == target);
        replace_predecessor(function, target, block, &arriving.map(|edge| edge.1).collect::<SmallVec<_, 4>>());
    }
}

impl Lowering<'_> {
    fn edge(&mut self, target: Block, weight: u64) -> Edge {
        self.edges.push((target, self.builder.block));
        Edge { target, weight: weight.clamp(1, u32::MAX.into()) as u32 }
    }

    fn jump(&mut self, target: Block) {
        self.edge(target, 0);
        self.builder.jump(target);
    }

    fn branch(&mut self, condition: Value, if_true: (Block, u64), if_false: (Block, u64)) {
        let (if_true, if_false) = (self.edge(if_true.0, if_true.1), self.edge(if_false.0, if_false.1));
        let branch = self.builder.branch(condition, if_true, if_false);
        self.builder.function[branch].aux = self.aux;
    }

    fn search(&mut self, clusters: &mut [Cluster], bounds: (i64, i64), default_weight: u64) {
        // A table that covers most of a small range covers it all, and needs no test.
        if let [only] = clusters
            && only.test == Test::Table
            && !self.is_exhaustive
            && only.high.abs_diff(only.low) > bounds.1.abs_diff(bounds.0) / 2
        {
            (only.low, only.high) = bounds;
        }
        let mut pending = vec![(clusters, bounds, default_weight, self.builder.block)];
        while let Some((clusters, bounds, default_weight, block)) = pending.pop() {
            self.builder.move_to_end(block);
            if clusters.len() <= MAX_CHAIN {
                self.chain(clusters, bounds, default_weight);
                continue;
            }
            let total: u64 = clusters.iter().map(|cluster| cluster.weight).sum();
            let (mut split, mut below) = (1, clusters[0].weight);
            while split + 1 < clusters.len()
                && (2 * below + clusters[split].weight <= total || split < clusters.len() / 8)
            {
                below += clusters[split].weight;
                split += 1;
            }
            let (pivot, half) = (clusters[split].low, default_weight / 2);
            let [left, right] = [(); 2].map(|()| self.builder.function.add_block());
            let is_below = self.builder.icmp_int(IntCond::Slt, self.value, pivot);
            self.branch(is_below, (left, below + half), (right, total - below + half));
            let (lower, upper) = clusters.split_at_mut(split);
            pending.extend([(upper, (pivot, bounds.1), half, right), (lower, (bounds.0, pivot - 1), half, left)]);
        }
    }

    /// Tests each cluster in turn. The value is known to be within `bounds`.
    fn chain(&mut self, clusters: &mut [Cluster], bounds: (i64, i64), default_weight: u64) {
        if clusters.is_empty() {
            return self.jump(self.default);
        }
        clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.weight));
        let mut rest = default_weight + clusters.iter().map(|cluster| cluster.weight).sum::<u64>();
        for (position, &cluster) in clusters.iter().enumerate() {
            rest -= cluster.weight;
            let is_last = position + 1 == clusters.len();
            let is_certain = is_last && self.is_exhaustive || (cluster.low, cluster.high) == bounds;
            let next = if is_last { self.default } else { self.builder.function.add_block() };
            self.test(cluster, bounds, (!is_certain).then_some((next, rest)));
            self.builder.move_to_end(next);
        }
    }

    fn offset_from(&mut self, low: i64) -> Value {
        if low == 0 { self.value } else { self.builder.op_int(Op::Add, self.value, low.wrapping_neg()) }
    }

    /// Goes to `otherwise`, if there is one, when the value is outside the cluster.
    fn test(&mut self, cluster: Cluster, bounds: (i64, i64), otherwise: Option<(Block, u64)>) {
        let Cluster { low, high, weight, .. } = cluster;
        if cluster.test == Test::Range {
            let Some(otherwise) = otherwise else { return self.jump(cluster.runs[0].target) };
            let is_inside = if low == high {
                self.builder.icmp_int(IntCond::Eq, self.value, low)
            } else if low == bounds.0 {
                self.builder.icmp_int(IntCond::Sle, self.value, high)
            } else if high == bounds.1 {
                self.builder.icmp_int(IntCond::Sge, self.value, low)
            } else {
                let offset = self.offset_from(low);
                self.builder.icmp_int(IntCond::Ule, offset, high.wrapping_sub(low))
            };
            return self.branch(is_inside, (cluster.runs[0].target, weight), otherwise);
        }
        // A few unused entries cost less than a subtraction, if no other cluster has those values.
        let word = self.builder.module.size_type();
        let is_cheap = if cluster.test == Test::Bits { high < word.bits().into() } else { low <= 4 };
        let is_alone = otherwise.is_none_or(|(next, _)| next == self.default);
        let base = if low > 0 && is_cheap && is_alone { 0 } else { low };
        let offset = self.offset_from(base);
        if let Some(otherwise) = otherwise {
            let inside = self.builder.function.add_block();
            let is_inside = self.builder.icmp_int(IntCond::Ule, offset, high.wrapping_sub(base));
            self.branch(is_inside, (inside, weight), otherwise);
            self.builder.move_to_end(inside);
        }
        let index = self.builder.resize(offset, word, false);
        match cluster.test {
            Test::Bits => self.test_bits(cluster, base, index),
            _ => self.jump_through_table(cluster, base, index),
        }
    }

    fn test_bits(&mut self, cluster: Cluster, base: i64, index: Value) {
        let mut groups = SmallVec::<(Block, u64, u64), 3>::new();
        for run in cluster.runs {
            let mask = (run.low..=run.high).fold(0, |mask, case| mask | 1u64 << case.abs_diff(base));
            match groups.iter_mut().find(|group| group.0 == run.target) {
                Some(group) => *group = (run.target, group.1 | mask, group.2 + run.weight),
                None => groups.push((run.target, mask, run.weight)),
            }
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.2));
        let mut rest = cluster.weight + cluster.weight / cluster.runs.len() as u64;
        for (position, &(target, mask, weight)) in groups.iter().enumerate() {
            let is_last = position + 1 == groups.len();
            if is_last && self.is_exhaustive {
                return self.jump(target);
            }
            let next = if is_last { self.default } else { self.builder.function.add_block() };
            let mask = self.builder.int(self.builder.ty(index), mask as i64);
            let shifted = self.builder.op(Op::LShr, [mask, index]);
            let bit = self.builder.op_int(Op::And, shifted, 1);
            let is_set = self.builder.icmp_int(IntCond::Ne, bit, 0);
            rest -= weight;
            self.branch(is_set, (target, weight), (next, rest));
            self.builder.move_to_end(next);
        }
    }

    fn jump_through_table(&mut self, cluster: Cluster, base: i64, index: Value) {
        let filler = if self.is_exhaustive { cluster.runs[0].target } else { self.default };
        let mut entries = Vec::new();
        for run in cluster.runs {
            while (entries.len() as u64) < run.low.abs_diff(base) {
                entries.push(self.edge(filler, 1));
            }
            let cases = run.high.abs_diff(run.low) + 1;
            let edge = self.edge(run.target, run.weight / cases);
            entries.extend((0..cases).map(|_| edge));
        }
        while entries.len() as u64 <= cluster.high.abs_diff(base) {
            entries.push(self.edge(filler, 1));
        }
        let table: Inst = self.builder.function.list_inst(Op::Switch, Type::VOID, &[index]);
        self.builder.add(table.with_aux(self.aux));
        self.builder.function.set_edges(self.builder.block, entries);
    }
}
