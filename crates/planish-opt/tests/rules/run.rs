//! Runs a function that touches no memory, and gives everything that it may return.

use planish_ir::eval::{Datum, Fault, Lane, evaluate};
use planish_ir::{Flags, Function, Module, Op, Type, Value};

use crate::Odometer;

/// The only error is undefined behaviour.
pub type Outcome = Result<Datum, Fault>;

/// Whether a function that may give `old` may give `new` instead.
pub fn refines(new: &Outcome, old: &Outcome) -> bool {
    let Ok(old) = old else { return true };
    new.as_ref().is_ok_and(|new| old.lanes.iter().zip(&new.lanes).all(|(old, new)| *old == Lane::Poison || old == new))
}

/// Pointers are into one object, which is as large as any can be and has addresses of both signs.
fn is_in_bounds(address: &Datum) -> bool {
    address.word().is_some_and(|word| word.wrapping_sub(2) <= address.ty.mask() / 2)
}

pub struct Runner<'a> {
    module: &'a Module,
    f: &'a Function,
    values: Vec<Datum>,
    choices: Odometer,
    outcomes: Vec<Outcome>,
}

impl<'a> Runner<'a> {
    pub fn new(module: &'a Module, f: &'a Function) -> Runner<'a> {
        let values = f.values().map(|value| Datum::of_constant(module, &f[value]).unwrap_or(Datum::poison(Type::I1)));
        Runner { module, f, values: values.collect(), choices: Odometer::default(), outcomes: Vec::new() }
    }

    /// One outcome for each way to choose what `undef` and frozen poison are.
    pub fn outcomes(&mut self, arguments: &[&Datum]) -> &[Outcome] {
        self.f.params.iter().zip(arguments).for_each(|(param, &datum)| self.values[param.0 as usize] = datum.clone());
        self.outcomes.clear();
        while self.outcomes.is_empty() || self.choices.advance() {
            let outcome = self.run();
            self.outcomes.push(outcome);
        }
        &self.outcomes
    }

    fn run(&mut self) -> Outcome {
        let (f, mut from, mut block) = (self.f, Function::ENTRY, Function::ENTRY);
        loop {
            for value in f.insts(block) {
                for &operand in f.operands(value).iter().filter(|&&operand| f[operand].op == Op::Undef) {
                    self.values[operand.0 as usize] = self.frozen(Datum::poison(f.ty(operand)));
                }
                let result = match f[value].op {
                    Op::Return => return Ok(self.get(f.operands(value)[0]).clone()),
                    Op::Unreachable => return Err(Fault::Undefined),
                    Op::Phi => self.get(f.incoming_from(value, from).unwrap()).clone(),
                    Op::Freeze => self.frozen(self.get(f[value].args[0]).clone()),
                    Op::Jump | Op::Branch | Op::Switch => {
                        (from, block) = (block, f.edges(block)[self.edge(value)?].target);
                        break;
                    }
                    _ => self.compute(value)?,
                };
                self.values[value.0 as usize] = result;
            }
        }
    }

    fn get(&self, value: Value) -> &Datum {
        &self.values[value.0 as usize]
    }

    /// A poison lane gets any value if it is narrow, or else one of a few.
    fn frozen(&mut self, mut datum: Datum) -> Datum {
        let (ty, count) = (datum.ty.lane(), if datum.ty.bits() <= 4 { 1 << datum.ty.bits() } else { 3 });
        for lane in datum.lanes.iter_mut().filter(|lane| **lane == Lane::Poison) {
            *lane = Datum::from_word(ty, u64::from(self.choices.choose(count)).wrapping_sub(1)).lanes[0].clone();
        }
        datum
    }

    /// The number of the edge that a terminator takes.
    fn edge(&self, terminator: Value) -> Result<usize, Fault> {
        let Some((&tested, cases)) = self.f.operands(terminator).split_first() else { return Ok(0) };
        let tested = Some(self.get(tested)).filter(|datum| !datum.has_poison()).ok_or(Fault::Undefined)?;
        Ok(match self.f[terminator].op {
            Op::Branch => usize::from(tested.word() == Some(0)),
            _ => cases.iter().position(|&case| self.get(case) == tested).map_or(0, |at| at + 1),
        })
    }

    fn compute(&self, value: Value) -> Outcome {
        let (inst, used) = (&self.f[value], self.f.operands(value));
        let operand = |at: usize| self.get(used[at.min(used.len() - 1)]);
        let (first, second) = (operand(0), operand(1));
        let result = evaluate(self.module, inst, &[first, second, operand(2)][..used.len()])?;
        let is_minus_one = |lane: &Lane| lane.bits().is_some_and(|bits| bits.count_ones() == u64::from(inst.ty.bits()));
        let may_overflow = |(left, right): (&Lane, &Lane)| *left == Lane::Poison && is_minus_one(right);
        let stays_inside = || result == *first || is_in_bounds(first) && is_in_bounds(&result);
        match inst.op {
            Op::SDiv | Op::SRem if first.lanes.iter().zip(&second.lanes).any(may_overflow) => Err(Fault::Undefined),
            Op::PtrAdd if inst.flags.contains(Flags::INBOUNDS) && !stays_inside() => Ok(Datum::poison(inst.ty)),
            _ => Ok(result),
        }
    }
}
