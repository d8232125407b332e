//! Joins values that would like to share a register, and whose lives do not overlap, into webs.
//!
//! A web has one home and one stack slot, so the copies between its members usually vanish.

use planish_ir::{Id, IdVec};

use super::liveness::Liveness;
use crate::slots::{add_segments, segments_overlap};
use crate::{MachineFunction, Operand, Reg, Role, Span, Traits, Vreg};

#[derive(Default)]
pub struct Webs {
    /// The member that names each value's web.
    root: IdVec<Vreg, Vreg>,
    /// For the root of a web of several values, the position of its life in `merged`.
    merged_at: IdVec<Vreg, u32>,
    merged: Vec<Vec<Span>>,
    merged_count: usize,
    affinities: Vec<(f32, Vreg, Vreg)>,
    /// The fixed register that each value starts in unless it is moved, and the one that it should end in.
    ends: IdVec<Vreg, [Reg; 2]>,
}

const SINGLE: u32 = u32::MAX;

impl Webs {
    pub fn compute(&mut self, code: &MachineFunction, liveness: &Liveness) {
        self.root.raw().clear();
        self.root.raw().extend(code.vregs.ids());
        self.merged_at.reset(code.vregs.len(), SINGLE);
        self.merged_count = 0;
        // A second return finds slots as they were at the jump, so no other value may have used them.
        if code.returns_twice {
            return;
        }
        self.affinities.clear();
        for block in code.blocks.ids() {
            for phi in code.phis(block) {
                for (position, edge) in code.predecessors(block).iter().enumerate() {
                    if let Some(argument) = code.argument(phi, position as u32).filter(|&vreg| !code.has_recipe(vreg)) {
                        self.affinities.push((edge.frequency, phi.vreg, argument));
                    }
                }
            }
        }
        self.affinities.sort_by(|a, b| b.0.total_cmp(&a.0));
        for position in 0..self.affinities.len() {
            let (_, phi, argument) = self.affinities[position];
            self.join(phi, argument, liveness);
        }
        self.find_ends(code);
        // Backwards, so that a chain of operations follows the place where its result is wanted.
        for inst in code.insts.iter().rev() {
            let operands = &code.operands[inst.operands.range()];
            for (position, def) in operands.iter().enumerate() {
                if matches!(def.role, Role::TiedDef | Role::LooseDef) {
                    let sources = &operands[position + 1..][..1 + usize::from(inst.traits.contains(Traits::COMMUTES))];
                    self.join_source(code, liveness, def, sources);
                }
            }
        }
        for vreg in code.vregs.ids() {
            self.root[vreg] = self.find(vreg);
        }
    }

    /// Joins a result with the best of the sources that it could overwrite.
    fn join_source(&mut self, code: &MachineFunction, liveness: &Liveness, def: &Operand, sources: &[Operand]) {
        if sources.iter().any(|source| self.find(source.vreg) == self.find(def.vreg)) {
            return;
        }
        let (is_tied, goal) = (def.role == Role::TiedDef, self.ends[def.vreg][1]);
        let is_forced = is_tied && !sources.iter().any(|source| code.has_recipe(source.vreg));
        let is_astray = |vreg: Vreg| goal != Reg::NONE && ![goal, Reg::NONE].contains(&self.ends[vreg][0]);
        // A three-address form costs no copy, so it is no reason to tie two long lives together.
        let is_wanted = |&vreg: &Vreg| !code.has_recipe(vreg) && (is_tied || !liveness.lives[vreg].is_global);
        // One that starts in the wrong register comes last, and only if the result must overwrite it.
        let mut choices: smallvec::SmallVec<Vreg, 2> = sources.iter().map(|it| it.vreg).filter(is_wanted).collect();
        choices.retain(|vreg| is_forced || !is_astray(*vreg));
        choices.sort_by_key(|&vreg| is_astray(vreg));
        if let Some(source) = choices.into_iter().find(|&source| self.join(def.vreg, source, liveness)) {
            self.ends[source][1] = goal.some().unwrap_or(self.ends[source][1]);
        }
    }

    fn find_ends(&mut self, code: &MachineFunction) {
        self.ends.reset(code.vregs.len(), [Reg::NONE; 2]);
        for position in code.insts.iter().flat_map(|inst| inst.operands.range()) {
            let operand = &code.operands[position];
            if operand.fixed != Reg::NONE {
                self.ends[operand.vreg][usize::from(operand.role.is_use())] = operand.fixed;
            } else if operand.role == Role::TiedDef {
                self.ends[operand.vreg][0] = self.ends[code.operands[position + 1].vreg][0];
            }
        }
    }

    fn find(&mut self, mut vreg: Vreg) -> Vreg {
        while self.root[vreg] != vreg {
            self.root[vreg] = self.root[self.root[vreg]];
            vreg = self.root[vreg];
        }
        vreg
    }

    fn join(&mut self, a: Vreg, b: Vreg, liveness: &Liveness) -> bool {
        let (mut large, mut small) = (self.find(a), self.find(b));
        if large == small {
            return true;
        }
        let size = |web: Vreg| (self.segments(web, liveness).len(), self.merged_at[web] != SINGLE);
        if size(large) < size(small) {
            (large, small) = (small, large);
        }
        if segments_overlap(self.segments(large, liveness), self.segments(small, liveness)) {
            return false;
        }
        if self.merged_at[large] == SINGLE {
            if self.merged_count == self.merged.len() {
                self.merged.push(Vec::new());
            }
            self.merged[self.merged_count].clear();
            self.merged[self.merged_count].extend_from_slice(liveness.segments(large));
            self.merged_at[large] = self.merged_count as u32;
            self.merged_count += 1;
        }
        let at = self.merged_at[large] as usize;
        let mut segments = std::mem::take(&mut self.merged[at]);
        add_segments(&mut segments, self.segments(small, liveness));
        self.merged[at] = segments;
        self.root[small] = large;
        true
    }

    /// The web of a value. One that was made after the webs is its own.
    #[inline]
    pub fn of(&self, vreg: Vreg) -> Vreg {
        self.root.get(vreg).copied().unwrap_or(vreg)
    }

    #[inline]
    pub fn segments<'a>(&'a self, web: Vreg, liveness: &'a Liveness) -> &'a [Span] {
        match self.merged_at.get(web) {
            Some(&SINGLE) => liveness.segments(web),
            Some(&at) => &self.merged[at as usize],
            None => &[],
        }
    }

    pub fn has_one_member(&self, web: Vreg) -> bool {
        web.index() >= self.merged_at.len() || self.merged_at[web] == SINGLE
    }
}
