//! One walk down the dominator tree that folds, rewrites, numbers values, forwards loads and drops dead edges.
//!
//! A rule sees an instruction whose operands are already simplified. It may change the instruction where it stands,
//! or give a value to use instead; the instructions that it builds for that are simplified in turn.

mod arithmetic;
mod bits;
mod calls;
mod casts;
mod compare;
mod conditions;
mod control;
mod float;
mod logic;
mod memory;
mod numbering;
mod permute;
mod select;

use planish_ir::eval::{self, Datum, Fault};
use planish_ir::{Block, Flags, FnFlags, Function, IdVec, Inst, IntCond, Op, Type, Value};
use smallvec::SmallVec;

use self::conditions::Knowledge;
pub use self::conditions::{has_facts, implies, pointer_facts};
use self::control::Reach;
use self::numbering::Numbering;
use crate::analysis::{Facts, Flow, MemoryGraph, State};
use crate::context::Context;
use crate::edit::Edit;
use crate::sweep::Uses;

/// How deeply the instructions that rules build may set off further rules.
const MAX_DEPTH: u32 = 8;

#[derive(Default)]
pub struct Simplifier {
    numbering: Numbering,
    known: Knowledge,
    accesses: memory::Accesses,
    reach: IdVec<Block, Reach>,
    order: Vec<Block>,
}

struct Reducer<'a> {
    cx: Context<'a>,
    f: &'a mut Function,
    flow: &'a Flow,
    memory: &'a mut MemoryGraph,
    uses: &'a mut Uses,
    numbering: &'a mut Numbering,
    known: &'a mut Knowledge,
    accesses: &'a mut memory::Accesses,
    reach: &'a mut IdVec<Block, Reach>,
    block: Block,
    /// The instruction in hand. New ones go before it.
    at: Value,
    /// Memory just before it.
    state: State,
    depth: u32,
    null_is_valid: bool,
}

impl Simplifier {
    pub fn run(&mut self, cx: Context, f: &mut Function, flow: &mut Flow, memory: &mut MemoryGraph, uses: &mut Uses) {
        let flow = flow.update_loops(f);
        memory.compute(cx, f, flow);
        self.numbering.reset(f.value_count());
        self.known.reset(f.value_count());
        self.accesses.reset(f.value_count());
        self.reach.reset(f.block_count(), Reach::Unvisited);
        self.order.resize(flow.cfg.order().len(), Block::NONE);
        flow.cfg.order().iter().for_each(|&block| self.order[flow.dominators.number(block)] = block);
        let Simplifier { numbering, known, accesses, reach, order } = self;
        let null_is_valid = cx.signature(f).flags.contains(FnFlags::NULL_IS_VALID);
        let (block, at, state) = Default::default();
        let mut reducer = Reducer {
            cx,
            f,
            flow,
            memory,
            uses,
            numbering,
            known,
            accesses,
            reach,
            block,
            at,
            state,
            depth: 0,
            null_is_valid,
        };
        reducer.learn_parameters();
        for &block in order.iter() {
            if reducer.enter(block) {
                reducer.visit_block();
            }
        }
    }
}

impl Reducer<'_> {
    fn visit_block(&mut self) {
        self.state = self.memory.at_start(self.block);
        let mut cursor = self.f.first(self.block);
        while let Some(value) = cursor.filter(|&value| self.f[value].op != Op::Nop) {
            cursor = self.f.next(value);
            self.at = value;
            self.visit(value);
            self.state = self.memory.after(value).some().unwrap_or(self.state);
        }
        self.reach[self.block] = Reach::Live;
    }

    #[inline]
    fn visit(&mut self, value: Value) {
        let op = self.f[value].op;
        if op == Op::Phi {
            return self.visit_phi(value);
        }
        let is_stale = |&operand: &Value| self.f[operand].op == Op::Nop || self.known.is_settled(operand);
        if self.f.operands(value).iter().any(is_stale) {
            for position in 0..self.f.operands(value).len() {
                let operand = self.f.operands(value)[position];
                self.f.operands_mut(value)[position] = self.current(operand);
            }
        }
        if op.is_pure() {
            let mut inst = self.f[value];
            match self.reduce(&mut inst) {
                Ok(result) => self.replace(value, result),
                Err(facts) => {
                    self.f[value] = inst;
                    self.record(value, facts);
                }
            }
        } else if self.cx.session.fuel.is_left() {
            match op {
                Op::Load => self.visit_load(value),
                Op::Store => self.visit_store(value),
                Op::MemCopy | Op::MemMove | Op::MemSet => self.visit_bulk(value),
                Op::LifetimeStart => self.accesses.note_bulk(self.f[value].args[0]),
                Op::Call | Op::Invoke => self.visit_call(value),
                Op::Extract => self.visit_extract(value),
                Op::Assume => self.visit_assume(value),
                Op::Branch => self.visit_branch(value),
                Op::Switch => self.visit_switch(value),
                _ => {}
            }
        }
    }

    /// What an operand has become: its replacement, or the constant that it must be here.
    #[inline]
    fn current(&mut self, operand: Value) -> Value {
        let operand = self.f.resolve(operand);
        match self.known.facts(operand).and_then(Facts::constant) {
            Some(word) if word == 0 || self.ty(operand).is_int() => self.f.word_constant(self.ty(operand), word),
            _ => operand,
        }
    }

    fn replace(&mut self, old: Value, new: Value) {
        self.cx.spend();
        self.uses.grow(self.f.value_count(), 0);
        self.uses[new] += self.uses[old];
        for &operand in self.f.operands(old) {
            self.uses[operand] = self.uses[operand].saturating_sub(1);
        }
        self.f.replace(old, new);
    }

    fn remove(&mut self, value: Value) {
        self.cx.spend();
        self.f.discard(value);
    }

    /// An existing value that equals a pure instruction, or else what is known about its result.
    #[inline]
    fn reduce(&mut self, inst: &mut Inst) -> Result<Value, Option<Facts>> {
        if !self.cx.session.fuel.is_left() {
            return Err(None);
        }
        if let Some(value) = self.fold(inst) {
            return Ok(value);
        }
        self.order_operands(inst);
        if self.depth < MAX_DEPTH {
            self.depth += 1;
            let rewritten = self.rewrite(inst);
            self.depth -= 1;
            if let Some(value) = rewritten {
                return Ok(value);
            }
        }
        // The flags that its operands prove come first, so that an equal instruction keeps them.
        let mut facts = self.derive_facts(inst);
        let equal = self.find_equal(inst);
        if equal.is_some() && self.known.is_in_doubt() {
            facts = self.derive_facts(inst);
        }
        if let Some(word) = facts.and_then(|facts| facts.constant()).filter(|_| inst.ty.is_int()) {
            return Ok(self.word(inst.ty, word));
        }
        equal.ok_or(facts)
    }

    /// Puts constants on the right, and otherwise the newer operand on the left.
    #[inline]
    fn order_operands(&self, inst: &mut Inst) {
        if inst.op.is_commutative() || inst.op == Op::ICmp {
            let rank = |value: Value| (!self.f[value].op.is_constant(), self.f[value].op != Op::Const, value);
            if rank(inst.args[0]) < rank(inst.args[1]) {
                inst.args.swap(0, 1);
                if inst.op == Op::ICmp {
                    inst.aux = inst.int_cond().swapped() as u8;
                }
            }
        }
    }

    #[inline]
    fn rewrite(&mut self, inst: &mut Inst) -> Option<Value> {
        match inst.op {
            Op::Select => self.select_rules(inst),
            Op::Freeze => self.is_never_poison(inst.args[0], 3).then_some(inst.args[0]),
            Op::ExtractLane | Op::InsertLane | Op::Shuffle => self.lane_rules(inst),
            op if op.is_cast() => self.cast_rules(inst),
            op if (Op::FAdd..=Op::FCmp).contains(&op) => self.float_rules(inst),
            _ if !self.ty(inst.args[0]).fits_word() => self.wide_rules(inst),
            Op::Add => self.add_rules(inst),
            Op::Sub => self.sub_rules(inst),
            Op::Mul => self.mul_rules(inst),
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => self.division_rules(inst),
            Op::And | Op::Or | Op::Xor => self.logic_rules(inst),
            Op::Shl | Op::LShr | Op::AShr => self.shift_rules(inst),
            Op::ICmp => self.compare_rules(inst),
            Op::PtrAdd => self.address_rules(inst),
            _ => self.intrinsic_rules(inst),
        }
    }

    /// The result of an operation on constants, or on poison.
    #[inline]
    fn fold(&mut self, inst: &Inst) -> Option<Value> {
        let operands = &inst.args[..inst.op.fixed_operands()?];
        let (mut all_words, mut all_numbers, mut has_poison) = (inst.ty.fits_word(), true, false);
        for &operand in operands {
            let op = self.f[operand].op;
            all_words &= op == Op::Const;
            all_numbers &= op <= Op::Poison;
            has_poison |= op == Op::Poison;
        }
        if all_words {
            let words = [0, 1, 2].map(|at| operands.get(at).map_or(0, |&operand| self.f[operand].word()));
            return Some(match eval::words(inst, self.ty(operands[0]), words) {
                Ok(word) => self.word(inst.ty, word),
                Err(Fault::Poison | Fault::Undefined) => self.f.poison(inst.ty),
            });
        }
        if all_numbers {
            let module = self.cx.module;
            let data: Option<SmallVec<_, 3>> =
                operands.iter().map(|&v| Datum::of_constant(module, &self.f[v])).collect();
            let result = eval::evaluate(module, inst, &data.as_ref()?.iter().collect::<SmallVec<_, 3>>());
            return Some(result.unwrap_or(Datum::poison(inst.ty)).to_constant(module, self.f));
        }
        let spreads = !matches!(inst.op, Op::Select | Op::InsertLane | Op::Shuffle);
        (has_poison && spreads).then(|| self.f.poison(inst.ty))
    }
}

/// Building.
impl Reducer<'_> {
    /// The simplest value that equals a pure instruction, which is placed if need be.
    fn emit(&mut self, mut inst: Inst) -> Value {
        self.reduce(&mut inst).unwrap_or_else(|facts| {
            let value = self.place(inst);
            self.record(value, facts);
            value
        })
    }

    fn place(&mut self, inst: Inst) -> Value {
        let value = self.f.insert_before(self.at, inst.at(self.f[self.at].loc));
        self.uses.grow(self.f.value_count(), 0);
        self.f.operands(value).iter().for_each(|&operand| self.uses[operand] += 1);
        value
    }

    #[inline]
    fn word(&mut self, ty: Type, word: u64) -> Value {
        match ty.fits_word() {
            true => self.f.word_constant(ty, word),
            false => Datum::from_word(ty, word).to_constant(self.cx.module, self.f),
        }
    }

    fn truth(&mut self, outcome: bool) -> Value {
        self.word(Type::I1, outcome.into())
    }

    fn op(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.flagged(op, a, b, Flags::empty())
    }

    fn flagged(&mut self, op: Op, a: Value, b: Value, flags: Flags) -> Value {
        self.emit(Inst::new(op, self.ty(a), [a, b]).with_flags(flags))
    }

    fn op_word(&mut self, op: Op, a: Value, word: u64) -> Value {
        self.flagged_word(op, a, word, Flags::empty())
    }

    fn flagged_word(&mut self, op: Op, a: Value, word: u64, flags: Flags) -> Value {
        let b = self.word(self.ty(a).as_int(), word);
        self.flagged(op, a, b, flags)
    }

    fn not(&mut self, a: Value) -> Value {
        self.op_word(Op::Xor, a, u64::MAX)
    }

    fn negate(&mut self, a: Value) -> Value {
        let zero = self.word(self.ty(a), 0);
        self.op(Op::Sub, zero, a)
    }

    fn cast(&mut self, op: Op, ty: Type, a: Value) -> Value {
        self.emit(Inst::new(op, ty, [a]))
    }

    /// Truncates an integer, or extends it with `extension`, unless it has the type already.
    fn resize(&mut self, a: Value, ty: Type, extension: Op) -> Value {
        match self.ty(a).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => a,
            std::cmp::Ordering::Greater => self.cast(Op::Trunc, ty, a),
            std::cmp::Ordering::Less => self.cast(extension, ty, a),
        }
    }

    fn icmp(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.emit(Inst::new(Op::ICmp, Type::I1, [a, b]).with_aux(cond as u8))
    }

    fn icmp_word(&mut self, cond: IntCond, a: Value, word: u64) -> Value {
        let b = self.word(self.ty(a), word);
        self.icmp(cond, a, b)
    }

    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.emit(Inst::new(Op::Select, self.ty(yes), [condition, yes, no]))
    }
}

/// Matching.
impl Reducer<'_> {
    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.f.ty(value)
    }

    #[inline]
    fn as_word(&self, value: Value) -> Option<u64> {
        self.f.as_word(value)
    }

    #[inline]
    fn unary(&self, value: Value, op: Op) -> Option<Value> {
        (self.f[value].op == op).then(|| self.f[value].args[0])
    }

    #[inline]
    fn binary(&self, value: Value, op: Op) -> Option<(Value, Value)> {
        let inst = &self.f[value];
        (inst.op == op).then_some((inst.args[0], inst.args[1]))
    }

    #[inline]
    fn with_word(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        self.f.with_word(value, op)
    }

    /// The other operand, if `value` is `op` with `one` on either side.
    #[inline]
    fn partner(&self, value: Value, op: Op, one: Value) -> Option<Value> {
        let (a, b) = self.binary(value, op)?;
        if a == one { Some(b) } else { (b == one).then_some(a) }
    }

    #[inline]
    fn as_not(&self, value: Value) -> Option<Value> {
        self.with_word(value, Op::Xor).filter(|&(_, word)| word == self.ty(value).mask()).map(|(a, _)| a)
    }

    #[inline]
    fn as_negation(&self, value: Value) -> Option<Value> {
        self.binary(value, Op::Sub).filter(|&(a, _)| self.as_word(a) == Some(0)).map(|(_, b)| b)
    }

    #[inline]
    fn has(&self, value: Value, flags: Flags) -> bool {
        self.f[value].flags.contains(flags)
    }

    /// Whether the instruction in hand seems to be the only user. This may decide only what is worthwhile.
    #[inline]
    fn is_sole(&self, value: Value) -> bool {
        self.uses.get(value).is_none_or(|&count| count <= 1)
    }
}
