//! Proves an allocation right by running it on symbols.
//!
//! A fact says that a register or a piece of the spill area holds a value. The facts at each node are those that
//! hold on every path to it. Each operand must then find its value where the allocator says that it is. The checker
//! knows nothing of liveness, webs or homes. A safepoint spoils each reference that its map does not list.

use planish_ir::{Error, Id, IdSet, IdVec, Result};

use super::{Allocation, Location, Node, Step};
use crate::{Class, MBlock, MachineFunction, Reg, RegSet, RegisterFile, Role, Traits, Vreg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Reg(Reg),
    Spill(u32),
}

/// A place, a value, and how many of the value's low bytes are there. Sorted between nodes.
type Facts = Vec<(Place, Vreg, u8)>;

struct Checker<'a> {
    code: &'a MachineFunction,
    allocation: &'a Allocation,
    file: RegisterFile,
    facts: Facts,
}

pub fn check_allocation(code: &MachineFunction, allocation: &Allocation, file: RegisterFile) -> Result<()> {
    let mut checker = Checker { code, allocation, file, facts: Facts::new() };
    let mut entries: IdVec<Node, Option<Facts>> = IdVec::filled(allocation.nodes.len(), None);
    entries[Node(0)] = Some(Facts::new());
    let mut stale = IdSet::default();
    stale.insert(Node(0));
    // An edge's node comes right after the block that it leaves, so most nodes wait for all their predecessors.
    let mut order: Vec<Node> = allocation.nodes.ids().collect();
    order.sort_by_key(|&node| allocation.nodes[node].block);
    while stale.iter().next().is_some() {
        for &node in &order {
            if !stale.contains(node) {
                continue;
            }
            stale.remove(node);
            checker.facts = entries[node].clone().unwrap_or_default();
            for &step in allocation.steps(node) {
                checker.run(node, step).map_err(|problem| {
                    Error::new(format_args!("internal error: wrong allocation at {step:?} in {node:?}: {problem}"))
                })?;
            }
            for &(target, _) in allocation.successors(node) {
                let facts = checker.cross_edge(node, target);
                let met = match &entries[target] {
                    Some(known) => known.iter().copied().filter(|fact| facts.binary_search(fact).is_ok()).collect(),
                    None => facts,
                };
                if entries[target].as_ref() != Some(&met) {
                    entries[target] = Some(met);
                    stale.insert(target);
                }
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn place(&self, location: Location) -> Option<Place> {
        match location {
            Location::Reg(reg) => Some(Place::Reg(reg)),
            Location::Slot(web) => Some(Place::Spill(self.allocation.spill_offsets[web])),
            Location::Recipe(_) => None,
        }
    }

    fn holds(&self, place: Place, vreg: Vreg, bytes: u8) -> bool {
        self.facts.iter().any(|fact| fact.0 == place && fact.1 == vreg && fact.2 >= bytes)
    }

    fn clobber(&mut self, registers: RegSet) {
        self.facts.retain(|&(place, ..)| !matches!(place, Place::Reg(reg) if registers.contains(reg)));
    }

    fn run(&mut self, node: Node, step: Step) -> Result<(), String> {
        let written = match step {
            Step::Inst(inst) => self.run_inst(inst as usize)?,
            Step::Move { to, from, bytes } => {
                let (target, source) = (self.place(to).ok_or("a move to a recipe")?, self.place(from));
                let copied = self.facts.iter().filter(|fact| Some(fact.0) == source);
                let mut copied: Facts = copied.map(|&(_, vreg, had)| (target, vreg, had.min(bytes))).collect();
                if let Location::Recipe(vreg) = from {
                    copied.push((target, vreg, self.code.vregs[vreg].bytes));
                }
                let is_int = matches!(source, Some(Place::Reg(reg)) if reg.class() == Class::Int);
                let width = u32::from(if is_int { self.file.word_bytes } else { bytes });
                self.facts.retain(|&(place, _, had)| match (place, target) {
                    (Place::Spill(old), Place::Spill(new)) => {
                        old.saturating_add(had.into()) <= new || new.saturating_add(width) <= old
                    }
                    _ => place != target,
                });
                self.facts.extend(copied);
                if let Location::Reg(reg) = to { reg.into() } else { RegSet::EMPTY }
            }
            Step::Swap(a, b) => {
                for (place, ..) in &mut self.facts {
                    match *place {
                        Place::Reg(reg) if reg == a => *place = Place::Reg(b),
                        Place::Reg(reg) if reg == b => *place = Place::Reg(a),
                        _ => {}
                    }
                }
                RegSet::from(a) | b
            }
        };
        let is_framed = self.allocation.frame.is_framed(self.allocation.nodes[node].block);
        let saved = if is_framed { self.allocation.used } else { RegSet::EMPTY };
        match ((written & self.file.preserved) - saved).first() {
            Some(reg) => Err(format!("{reg:?} is written but not saved")),
            None => Ok(()),
        }
    }

    /// Gives the registers that the instruction writes.
    fn run_inst(&mut self, index: usize) -> Result<RegSet, String> {
        let (inst, operands) = (&self.code.insts[index], self.code.operands(index));
        let early_clobbers = if inst.traits.contains(Traits::CALL) { RegSet::EMPTY } else { inst.clobbers };
        let read =
            operands.iter().filter(|operand| operand.role.is_use()).fold(RegSet::EMPTY, |set, use_| set | use_.reg);
        let mut written = RegSet::EMPTY;
        for (position, operand) in operands.iter().enumerate() {
            let (vreg, info) = (operand.vreg, &self.code.vregs[operand.vreg]);
            let is_allowed = match (operand.fixed.some(), operand.reg.some()) {
                (Some(fixed), _) => operand.reg == fixed,
                (None, Some(reg)) => ((self.file.allocatable & info.class.registers()) - early_clobbers).contains(reg),
                (None, None) if matches!(operand.role, Role::Anywhere | Role::Kept) => info.recipe.is_none(),
                (None, None) => operand.role == Role::UseOrMemory && info.recipe.is_none_or(|recipe| recipe.is_load),
            };
            let is_right = match operand.role {
                Role::Use | Role::UseOrMemory | Role::Anywhere if operand.reg != Reg::NONE => {
                    self.holds(Place::Reg(operand.reg), vreg, info.bytes)
                }
                Role::Use | Role::UseOrMemory | Role::Anywhere | Role::Kept => {
                    info.recipe.is_some()
                        || self.holds(Place::Spill(self.allocation.spill_offsets[vreg]), vreg, info.bytes)
                }
                _ if written.contains(operand.reg) => false,
                Role::TiedDef => operand.reg == operands[position + 1].reg,
                Role::EarlyDef => operand.fixed != Reg::NONE || !read.contains(operand.reg),
                Role::Def | Role::LooseDef => true,
            };
            if !is_allowed || !is_right {
                return Err(format!("{operand:?} among {operands:?}"));
            }
            if !operand.role.is_use() {
                written |= operand.reg;
            }
        }
        self.clobber(written | inst.clobbers);
        if inst.traits.contains(Traits::CALL) {
            let halved = self.file.half_preserved;
            self.facts
                .retain(|&(place, _, bytes)| bytes <= 8 || !matches!(place, Place::Reg(reg) if halved.contains(reg)));
        }
        if inst.traits.contains(Traits::SAFEPOINT) {
            self.collect(index as u32)?;
        }
        for def in operands.iter().filter(|operand| !operand.role.is_use()) {
            self.facts.retain(|&(_, vreg, _)| vreg != def.vreg);
            self.facts.push((Place::Reg(def.reg), def.vreg, self.code.vregs[def.vreg].bytes));
        }
        Ok(written | inst.clobbers)
    }

    /// Checks a safepoint's roots. Then forgets each copy of a reference that a collection would leave wrong.
    fn collect(&mut self, safepoint: u32) -> Result<(), String> {
        let roots = &self.allocation.roots[self.allocation.root_list(safepoint).range()];
        let mut listed = Vec::new();
        for root in roots {
            let has = |location, vreg| {
                self.place(location).is_some_and(|place| self.holds(place, vreg, self.file.word_bytes))
            };
            if !has(root.location, root.vreg) || !self.code.base_of(root.vreg).is_some_and(|base| has(root.base, base))
            {
                return Err(format!("{root:?} is not there"));
            }
            listed.push((root.vreg, self.place(root.location)));
        }
        listed.sort_unstable();
        let (code, moves) = (self.code, self.file.gc.collector == planish_gc::Collector::Moving);
        self.facts.retain(|&(place, vreg, _)| match code.base_of(vreg) {
            None => true,
            Some(_) if moves => listed.binary_search(&(vreg, Some(place))).is_ok(),
            Some(base) => listed.binary_search_by_key(&base, |root| root.0).is_ok(),
        });
        Ok(())
    }

    /// The facts on arrival at `target`, where each phi is wherever its argument was.
    fn cross_edge(&self, from: Node, target: Node) -> Facts {
        let mut facts = self.facts.clone();
        if target.index() < self.code.blocks.len() {
            let (block, source) = (MBlock(target.0), self.allocation.nodes[from].block);
            let position =
                self.code.successors(source).iter().find(|edge| edge.block == block).map_or(0, |edge| edge.position);
            let phis = self.code.phis(block);
            facts.retain(|&(_, vreg, _)| phis.iter().all(|phi| phi.vreg != vreg));
            for (phi, &location) in
                phis.iter().zip(&self.allocation.phi_locations[self.code.blocks[block].phis.range()])
            {
                let Some(place) = self.place(location) else { continue };
                let bytes = self.code.vregs[phi.vreg].bytes;
                let is_there = |argument: Vreg| self.holds(place, argument, bytes.min(self.code.vregs[argument].bytes));
                if self.code.argument(phi, position).is_none_or(is_there) {
                    facts.push((place, phi.vreg, bytes));
                }
            }
        }
        facts.sort_unstable();
        facts.dedup();
        facts
    }
}
