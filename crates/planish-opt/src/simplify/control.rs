//! Follows which edges can be taken, learns from the conditions on them, and simplifies phis and branches.

use planish_ir::{Block, Edge, Flags, Inst, IntCond, Kind, Op, Type, Value};
use smallvec::SmallVec;

use super::Reducer;
use super::conditions::has_facts;
use super::numbering::hash_list;
use crate::analysis::Facts;
use crate::edit::Edit;

/// How far into a condition's definition its outcome is followed.
const LEARNING_DEPTH: u32 = 5;
/// The most cases of one switch to look through for each of its targets.
const MAX_CASES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Unvisited,
    Dead,
    Live,
}

impl Reducer<'_> {
    /// Whether control may come to this block from one that preceded it when the walk began.
    #[inline]
    pub(super) fn may_come_from(&self, from: Block) -> bool {
        let edges = self.f.edges(from);
        self.reach[from] != Reach::Dead && (edges.len() > 2 || edges.iter().any(|edge| edge.target == self.block))
    }

    /// Turns to a block, unless it is dead.
    pub(super) fn enter(&mut self, block: Block) -> bool {
        self.block = block;
        let dominators = &self.flow.dominators;
        self.known.enter(dominators.depth(block) as usize);
        let Some(parent) = dominators.parent(block) else { return true };
        let predecessors = self.flow.cfg.predecessors(block).iter().copied();
        let mut entries = predecessors.filter(|&from| self.may_come_from(from) && !dominators.dominates(block, from));
        let (first, second) = (entries.next(), entries.next());
        let Some(first) = first.filter(|_| self.reach[parent] != Reach::Dead) else {
            self.reach[block] = Reach::Dead;
            while let Some(value) = self.f.first(block) {
                self.f.discard(value);
            }
            self.f.set_edges(block, [] as [Block; 0]);
            return false;
        };
        if second.is_none() && self.reach[first] == Reach::Live {
            self.learn_edge(first);
        }
        true
    }

    fn learn_edge(&mut self, from: Block) {
        let (end, edges) = (self.f.terminator(from), self.f.edges(from));
        match self.f[end].op {
            Op::Branch if edges[0].target != edges[1].target => {
                let outcome = Facts::exactly(Type::I1, (edges[0].target == self.block).into());
                self.learn(self.f[end].args[0], outcome, LEARNING_DEPTH);
            }
            Op::Switch if edges[0].target != self.block && edges.len() <= MAX_CASES => {
                let operands = self.f.operands(end);
                let cases = operands.iter().zip(edges).filter(|(_, edge)| edge.target == self.block);
                if has_facts(self.ty(operands[0]))
                    && let Some(facts) = cases.map(|(&case, _)| self.facts(case)).reduce(Facts::or)
                {
                    self.learn(operands[0], facts, LEARNING_DEPTH);
                }
            }
            _ => {}
        }
    }

    pub(super) fn visit_phi(&mut self, phi: Value) {
        for position in (0..self.f.operands(phi).len()).rev() {
            if !self.may_come_from(self.f.phi_blocks(phi)[position]) {
                self.f.remove_incoming(phi, position);
            }
        }
        self.f.resolve_operands(phi);
        let is_unset = |value: Value| matches!(self.f[value].op, Op::Undef | Op::Poison);
        let mut inputs = self.f.operands(phi).iter().copied().filter(|&value| value != phi);
        let has_unset = inputs.clone().any(is_unset);
        let first =
            inputs.clone().find(|&value| !is_unset(value)).or(inputs.clone().min_by_key(|&value| self.f[value].op));
        if !self.cx.session.fuel.is_left() {
            return;
        }
        if let Some(only) = first.filter(|&first| inputs.all(|value| value == first || is_unset(value))) {
            let is_ready = self.f.block_of(only).is_none_or(|home| match has_unset {
                true => home != self.block && self.is_available(only),
                false => self.reach[home] == Reach::Live,
            });
            if is_ready && !self.adds_poison(phi, only) {
                return self.replace(phi, only);
            }
        }
        let hash = hash_list(self.f, phi, self.block.0);
        let is_twin = |&other: &Value| {
            self.f.block_of(other) == Some(self.block)
                && self.f[other].op == Op::Phi
                && self.f.incoming(other).eq(self.f.incoming(phi))
        };
        if let Some(twin) = self.numbering.get(hash).filter(is_twin) {
            return self.replace(phi, twin);
        }
        self.numbering.set(hash, phi);
        if has_facts(self.ty(phi))
            && let Some(facts) = self.phi_facts(phi)
        {
            self.define(phi, facts);
        }
    }

    /// An undefined input of a phi may be taken to be any value, but not poison. Such a phi is left for threading, since
    /// a `Freeze` in its place would outlast the edge.
    fn adds_poison(&self, phi: Value, only: Value) -> bool {
        let is_undefined = |&value: &Value| self.f[value].op == Op::Undef;
        self.f.operands(phi).iter().any(is_undefined)
            && !(is_undefined(&only) || self.ty(only).kind() == Kind::Ref || self.is_never_poison(only, 2))
    }

    /// Joins what is known on each edge. A value that comes round a loop must be a constant or a step of the phi.
    fn phi_facts(&mut self, phi: Value) -> Option<Facts> {
        let (ty, any) = (self.ty(phi), Facts::any(self.ty(phi)));
        let (mut joined, mut start, mut starts) = (None::<Facts>, Value::NONE, 0);
        // The ways in which every step keeps its direction.
        let (mut rises, mut falls, mut rises_unsigned, mut step_bits) = (true, true, true, 0);
        for (from, value) in self.f.incoming(phi).filter(|&(_, value)| value != phi) {
            if self.reach[from] == Reach::Live || self.f[value].op.is_constant() {
                let facts = self.facts_on_edge(from, value);
                joined = Some(joined.map_or(facts, |joined| joined.or(facts))).filter(|&joined| joined != any);
                (start, starts) = (value, starts + 1);
                if joined.is_none() && starts > 1 {
                    return None;
                }
                joined.get_or_insert(any);
                continue;
            }
            let step = Some(self.f[value])
                .filter(|step| matches!(step.op, Op::Add | Op::PtrAdd) && self.f.arg(value, 0) == phi)?;
            let amount = self.f.as_signed(self.f.arg(value, 1));
            if step.op == Op::PtrAdd {
                (step.flags.contains(Flags::INBOUNDS) && !self.null_is_valid).then_some(())?;
            } else {
                rises &= step.flags.contains(Flags::NSW) && amount.is_some_and(|amount| amount >= 0);
                falls &= step.flags.contains(Flags::NSW) && amount.is_some_and(|amount| amount <= 0);
                rises_unsigned &= step.flags.contains(Flags::NUW);
            }
            step_bits |= amount.map_or(1, |amount| amount as u64) | 1 << 63;
        }
        let joined = joined?;
        if step_bits == 0 {
            return Some(joined);
        }
        if ty.is_pointer() {
            return Some(Facts { umin: joined.umin.min(1), ..any });
        }
        for (holds, cond) in [(rises, IntCond::Sge), (falls, IntCond::Sle), (rises_unsigned, IntCond::Uge)] {
            if holds && starts == 1 {
                self.learn_direction(phi, cond, start);
            }
        }
        let smin = if rises { joined.smin } else { any.smin };
        let smax = if falls { joined.smax } else { any.smax };
        let facts = Facts { smin, smax, umin: if rises_unsigned { joined.umin } else { 0 }, ..any };
        Some(facts.with_bits(u64::MAX << (joined.bits | step_bits).trailing_zeros(), ty))
    }

    fn facts_on_edge(&self, from: Block, value: Value) -> Facts {
        let (facts, end, edges) = (self.facts(value), self.f.terminator(from), self.f.edges(from));
        let test = self
            .unary(end, Op::Branch)
            .filter(|_| edges[0].target != edges[1].target && self.reach[from] == Reach::Live);
        match test.and_then(|test| self.with_word(test, Op::ICmp).map(|sides| (self.f[test].int_cond(), sides))) {
            Some((cond, (subject, bound))) if subject == value => {
                let cond = if edges[0].target == self.block { cond } else { cond.negated() };
                facts.given(cond, Facts::exactly(self.ty(value), bound), self.ty(value))
            }
            _ => facts,
        }
    }

    pub(super) fn visit_assume(&mut self, assume: Value) {
        let condition = self.f[assume].args[0];
        match self.as_word(condition) {
            Some(0) => self.end_block(assume),
            Some(_) => self.remove(assume),
            None => self.learn(condition, Facts::exactly(Type::I1, 1), LEARNING_DEPTH),
        }
    }

    /// Makes `first` and all after it unreachable.
    pub(super) fn end_block(&mut self, first: Value) {
        self.cx.spend();
        self.f.end_block_at(first);
    }

    pub(super) fn jump(&mut self, target: Block) {
        self.cx.spend();
        self.f.set_jump(self.block, target);
    }

    pub(super) fn visit_branch(&mut self, branch: Value) {
        let condition = self.f[branch].args[0];
        let [yes, no] = [0, 1].map(|side| self.f.edges(self.block)[side]);
        match self.f[condition].op {
            Op::Const => self.jump(if self.f[condition].word() != 0 { yes.target } else { no.target }),
            Op::Undef | Op::Poison => self.jump(no.target),
            _ if yes.target == no.target => self.jump(yes.target),
            _ if let Some(opposite) = self.as_not(condition) => {
                self.f[branch].args[0] = opposite;
                self.f.edges_mut(self.block).swap(0, 1);
            }
            _ => {}
        }
    }

    pub(super) fn visit_switch(&mut self, switch: Value) {
        let subject = self.f.operands(switch)[0];
        let (ty, inner) = (self.ty(subject), self.f[subject]);
        if !ty.fits_word() {
            return;
        }
        let (default, facts) = (self.f.edges(self.block)[0], self.facts(subject));
        let all = self.f.operands(switch).iter().zip(self.f.edges(self.block)).skip(1);
        let mut cases: SmallVec<(u64, Edge), 16> = all.map(|(&case, &edge)| (self.f[case].word(), edge)).collect();
        let count = cases.len();
        cases.retain(|&(case, edge)| facts.admits(ty, case) && edge.target != default.target);
        let target = |word: u64| cases.iter().find(|case| case.0 == word).map_or(default, |case| case.1);
        if let Some(word) = facts.constant() {
            return self.jump(target(word).target);
        }
        if inner.op == Op::Select
            && let [_, Some(yes), Some(no)] = inner.args.map(|arm| self.as_word(arm))
        {
            return self.branch_instead(inner.args[0], [target(yes), target(no)]);
        }
        let is_exhaustive = cases.len() as u64 > facts.umax - facts.umin;
        match cases[..] {
            [] => return self.jump(default.target),
            [(case, edge)] => {
                let test = self.icmp_word(IntCond::Eq, subject, case);
                return self.branch_instead(test, [edge, default]);
            }
            [(case, edge), (_, other)]
                if is_exhaustive
                    || self.f.first(default.target).is_some_and(|first| self.f[first].op == Op::Unreachable) =>
            {
                let test = self.icmp_word(IntCond::Eq, subject, case);
                return self.branch_instead(test, [edge, other]);
            }
            _ => {}
        }
        let (least, greatest) = cases.iter().fold((u64::MAX, 0), |(min, max), case| (min.min(case.0), max.max(case.0)));
        if greatest - least == cases.len() as u64 - 1 && cases.iter().all(|case| case.1.target == cases[0].1.target) {
            let offset = self.op_word(Op::Add, subject, least.wrapping_neg());
            let test = self.icmp_word(IntCond::Ule, offset, greatest - least);
            return self.branch_instead(test, [cases[0].1.target.into(), default.target.into()]);
        }
        // The facts have ruled out what an extension cannot give, unless they contradict each other.
        let is_in_range = |case: u64| match self.ty(inner.args[0]) {
            narrow if inner.op == Op::ZExt => case <= narrow.mask(),
            narrow => narrow.sign_extend(case) == ty.sign_extend(case),
        };
        // Switching on what was extended or offset tells the cases about that value itself.
        let (subject, shift) = match inner.op {
            Op::ZExt | Op::SExt if cases.iter().all(|case| is_in_range(case.0)) => (inner.args[0], 0),
            Op::Add => self.with_word(subject, Op::Add).filter(|_| self.is_sole(subject)).unwrap_or((subject, 0)),
            _ => (subject, 0),
        };
        if (cases.len() != count || subject != self.f.operands(switch)[0]) && self.cx.spend() {
            let ty = self.ty(subject);
            let constants = cases.iter().map(|case| self.f.word_constant(ty, case.0.wrapping_sub(shift)));
            let operands: Vec<Value> = [subject].into_iter().chain(constants).collect();
            let inst = self.f.list_inst(Op::Switch, Type::VOID, &operands);
            self.f.overwrite(switch, inst);
            self.f.set_edges(self.block, [default].into_iter().chain(cases.iter().map(|case| case.1)));
        }
    }

    fn branch_instead(&mut self, condition: Value, edges: [Edge; 2]) {
        self.cx.spend();
        self.f.overwrite(self.at, Inst::new(Op::Branch, Type::VOID, [condition]));
        self.f.set_edges(self.block, edges);
        self.visit_branch(self.at);
    }
}
