//! Runs a function that touches no memory, and gives everything that it may return.

use planish_ir::eval::{Datum, Fault, Lane, evaluate};
use planish_ir::{Flags, Function, Module, Op, Type, Value};

use crate::Odometer;

/// The only error is undefined behaviour.
pub type Outcome = Result<Datum, Fault>;

/// One outcome for each way to choose what `undef` and frozen poison are.
pub fn outcomes(module: &Module, f: &Function, arguments: &[&Datum]) -> Vec<Outcome> {
    let mut values: Vec<_> = f.values().map(|value| Datum::of_constant(module, &f[value])).collect();
    f.params.iter().zip(arguments).for_each(|(param, &datum)| values[param.0 as usize] = Some(datum.clone()));
    let mut run = Run { module, f, values, choices: Odometer::default() };
    let mut outcomes = vec![run.run()];
    while run.choices.advance() {
        outcomes.push(run.run());
    }
    outcomes
}

/// Whether a function that may give `old` may give `new` instead.
pub fn refines(new: &Outcome, old: &Outcome) -> bool {
    let Ok(old) = old else { return true };
    new.as_ref().is_ok_and(|new| old.lanes.iter().zip(&new.lanes).all(|(old, new)| *old == Lane::Poison || old == new))
}

/// Pointers are into one object, which is as large as any can be and has addresses of both signs.
fn is_in_bounds(address: &Datum) -> bool {
    address.word().is_some_and(|word| word.wrapping_sub(2) <= address.ty.mask() / 2)
}

struct Run<'a> {
    module: &'a Module,
    f: &'a Function,
    values: Vec<Option<Datum>>,
    choices: Odometer,
}

impl Run<'_> {
    fn run(&mut self) -> Outcome {
        let (f, mut from, mut block) = (self.f, Function::ENTRY, Function::ENTRY);
        loop {
            for value in f.insts(block) {
                let result = match f[value].op {
                    Op::Return => return Ok(self.operand(f.operands(value)[0])),
                    Op::Unreachable => return Err(Fault::Undefined),
                    Op::Phi => self.operand(f.incoming_from(value, from).unwrap()),
                    Op::Jump | Op::Branch | Op::Switch => {
                        (from, block) = (block, f.edges(block)[self.edge(value)?].target);
                        break;
                    }
                    _ => self.compute(value)?,
                };
                self.values[value.0 as usize] = Some(result);
            }
        }
    }

    /// Any value of a narrow lane, or a few of a wide one.
    fn any_lane(&mut self, ty: Type) -> Lane {
        let count = if ty.bits() <= 4 { 1 << ty.bits() } else { 3 };
        Datum::from_word(ty.lane(), (self.choices.choose(count) as u64).wrapping_sub(1)).lanes[0].clone()
    }

    fn operand(&mut self, value: Value) -> Datum {
        let ty = self.f.ty(value);
        match self.f[value].op {
            Op::Undef => Datum { ty, lanes: (0..ty.lanes()).map(|_| self.any_lane(ty)).collect() },
            _ => self.values[value.0 as usize].clone().unwrap(),
        }
    }

    /// The number of the edge that a terminator takes.
    fn edge(&mut self, terminator: Value) -> Result<usize, Fault> {
        let Some((&tested, cases)) = self.f.operands(terminator).split_first() else { return Ok(0) };
        let tested = Some(self.operand(tested)).filter(|datum| !datum.has_poison()).ok_or(Fault::Undefined)?;
        Ok(match self.f[terminator].op {
            Op::Branch => usize::from(tested.word() == Some(0)),
            _ => cases.iter().position(|&case| self.operand(case) == tested).map_or(0, |at| at + 1),
        })
    }

    fn compute(&mut self, value: Value) -> Outcome {
        let (inst, used) = (&self.f[value], self.f.operands(value));
        let operands = [0, 1, 2].map(|at| used.get(at).map(|&operand| self.operand(operand)));
        let first = operands[0].as_ref().unwrap();
        let operands = operands.each_ref().map(|operand| operand.as_ref().unwrap_or(first));
        let result = evaluate(self.module, inst, &operands[..used.len()])?;
        let is_minus_one = |lane: &Lane| lane.bits().is_some_and(|bits| bits.count_ones() == u64::from(inst.ty.bits()));
        let may_overflow = |(left, right): (&Lane, &Lane)| *left == Lane::Poison && is_minus_one(right);
        Ok(match inst.op {
            Op::SDiv | Op::SRem if first.lanes.iter().zip(&operands[1].lanes).any(may_overflow) => {
                return Err(Fault::Undefined);
            }
            Op::Freeze => {
                let frozen = |lane: &Lane| if *lane == Lane::Poison { self.any_lane(inst.ty) } else { lane.clone() };
                Datum { ty: inst.ty, lanes: first.lanes.iter().map(frozen).collect() }
            }
            Op::PtrAdd if inst.flags.contains(Flags::INBOUNDS) && result != *first => {
                if is_in_bounds(first) && is_in_bounds(&result) { result } else { Datum::poison(inst.ty) }
            }
            _ => result,
        })
    }
}
