//! What one instruction does.

use smallvec::SmallVec;

use super::memory::Origin;
use super::{Frame, Machine, Step, defined, undefined};
use crate::eval::{Datum, Lane, evaluate};
use crate::{Align, Block, Flags, Id, Inst, IntRange, Op, Place, Rmw, Type, Value};

/// What a load, a parameter or a result promises of its value.
pub struct Promise {
    pub range: Option<IntRange>,
    pub align: Align,
    pub nonnull: bool,
    pub noundef: bool,
}

impl Promise {
    /// A value that breaks it is poison.
    pub fn apply(&self, datum: Datum) -> Step<Datum> {
        let ty = datum.ty;
        let is_kept = |word: u64| {
            let is_in = |range: IntRange| {
                word.wrapping_sub(range.start) & ty.mask() < range.end.wrapping_sub(range.start) & ty.mask()
            };
            self.range.is_none_or(is_in) && word.is_multiple_of(self.align.bytes()) && (word != 0 || !self.nonnull)
        };
        let datum = if ty.fits_word() && !datum.word().is_some_and(is_kept) { Datum::poison(ty) } else { datum };
        if self.noundef && datum.has_poison() { Err(undefined("a `noundef` value is poison")) } else { Ok(datum) }
    }
}

fn aligned(pointer: &Datum, align: Align) -> Step<u64> {
    match defined(pointer, "an address")? {
        address if address.is_multiple_of(align.bytes()) => Ok(address),
        _ => Err(undefined(format_args!("an address is not aligned to {}", align.bytes()))),
    }
}

impl<'a> Machine<'a> {
    pub(super) fn frame(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("a function is running")
    }

    pub(super) fn get(&mut self, value: Value) -> Step<Datum> {
        let frame = self.frame();
        if let Some(datum) = &frame.values[value.index()] {
            return Ok(datum.clone());
        }
        let inst = &frame.function[value];
        let datum = match inst.op {
            Op::Symbol => Datum::from_word(inst.ty, self.addresses[inst.symbol()].wrapping_add(inst.word())),
            Op::BlockAddress => {
                Datum::from_word(inst.ty, self.address_of(Place::Label(inst.symbol(), inst.word() as u32)))
            }
            Op::Slot => {
                let address = self.memory.allocate(inst.word(), inst.align(), Origin::Stack)?;
                self.frame().fixed.push(address);
                Datum::from_word(inst.ty, address)
            }
            _ => Datum::of_constant(self.module, inst)
                .ok_or_else(|| undefined("a value is used before it is defined"))?,
        };
        self.frame().set(value, datum.clone());
        Ok(datum)
    }

    /// Takes an edge from the current block.
    pub(super) fn enter(&mut self, target: Block) -> Step {
        let Frame { function, block, .. } = *self.frame();
        let mut arrivals = SmallVec::<_, 4>::new();
        for phi in function.phis(target) {
            arrivals.push((phi, self.get(function.incoming_from(phi, block).unwrap_or(phi))?));
        }
        let frame = self.frame();
        (frame.block, frame.position) = (target, function.insts(target).nth(arrivals.len()).unwrap_or_default());
        arrivals.into_iter().for_each(|(phi, datum)| frame.set(phi, datum));
        Ok(())
    }

    /// Runs one instruction. Gives the results of a callback that returns.
    pub(super) fn step(&mut self) -> Step<Option<Vec<Datum>>> {
        let Frame { function, block, position, .. } = *self.frame();
        let (inst, edges) = (&function[position], function.edges(block));
        if inst.op == Op::Extract {
            let frame = self.frame();
            frame.set(position, frame.tuple[inst.payload() as usize].clone());
            frame.position = function.next(position).unwrap_or_default();
            return Ok(None);
        }
        if inst.op.is_call() && function[function.operands(position)[0]].op == Op::Asm {
            return self.empty_assembly(function, position).map(|()| None);
        }
        let operands = function.operands(position).iter().map(|&operand| self.get(operand));
        let operands: SmallVec<Datum, 3> = operands.collect::<Step<_>>()?;
        match inst.op {
            Op::Call | Op::Invoke | Op::AsmGoto => self.call(inst, operands.into_vec())?,
            Op::Return => return self.leave(operands.into_vec()),
            Op::Resume => self.unwind(defined(&operands[0], "an exception")?)?,
            Op::Unreachable => return Err(undefined("`unreachable` is reached")),
            Op::Jump => self.enter(edges[0].target)?,
            Op::Branch => self.enter(edges[usize::from(defined(&operands[0], "a branch's condition")? == 0)].target)?,
            Op::Switch if operands[0].has_poison() => return Err(undefined("a switch's condition is poison")),
            Op::Switch => {
                self.enter(
                    edges[operands[1..].iter().position(|case| *case == operands[0]).map_or(0, |at| at + 1)].target,
                )?;
            }
            Op::IndirectJump => {
                let address = defined(&operands[0], "an address")?;
                let is_meant =
                    |label: &&(u32, Block)| self.address_of(Place::Label(function.symbol, label.0)) == address;
                let label = function
                    .labels
                    .iter()
                    .find(is_meant)
                    .filter(|label| edges.iter().any(|edge| edge.target == label.1));
                self.enter(label.ok_or_else(|| undefined("an indirect branch goes to none of its labels"))?.1)?;
            }
            _ => {
                let result =
                    if inst.op.is_pure() { Some(self.compute(inst, &operands)?) } else { self.act(inst, &operands)? };
                let frame = self.frame();
                frame.values[position.index()] = result;
                frame.position = function.next(position).unwrap_or_default();
            }
        }
        Ok(None)
    }

    pub(super) fn compute(&self, inst: &Inst, operands: &[Datum]) -> Step<Datum> {
        if inst.op == Op::ThreadAddress {
            return Ok(operands[0].clone());
        }
        let result = evaluate(self.module, inst, &operands.iter().collect::<SmallVec<_, 3>>());
        let mut result = result.map_err(|_| undefined("a division by zero, by poison, or that overflows"))?;
        if inst.op == Op::PtrAdd && inst.flags.contains(Flags::INBOUNDS) {
            for (to, from) in result.lanes.iter_mut().zip(&operands[0].lanes) {
                if from.word().zip(to.word()).is_some_and(|(from, to)| !self.memory.is_in_bounds(from, to)) {
                    *to = Lane::Poison;
                }
            }
        }
        Ok(result)
    }

    /// An instruction that has an effect or reads memory, and stays in its block.
    fn act(&mut self, inst: &Inst, operands: &[Datum]) -> Step<Option<Datum>> {
        let word = |index: usize| defined(&operands[index], "an operand");
        let address = || aligned(&operands[0], inst.align());
        match inst.op {
            Op::Load => {
                let datum = self.memory.load(inst.ty, address()?)?;
                let Some(access) = inst.access().some().map(|id| &self.module.accesses[id]) else {
                    return Ok(Some(datum));
                };
                let (range, align, nonnull, noundef) =
                    (access.range, access.pointer_align, access.nonnull, access.noundef);
                return Promise { range, align, nonnull, noundef }.apply(datum).map(Some);
            }
            Op::Store => self.memory.store(address()?, &operands[1])?,
            Op::AtomicRmw | Op::CompareExchange => {
                let old = self.memory.load(inst.ty, address()?)?;
                match inst.op {
                    Op::AtomicRmw => self.memory.store(address()?, &self.modified(inst.rmw(), &old, &operands[1])?)?,
                    _ if old == operands[1] => self.memory.store(address()?, &operands[2])?,
                    _ => {}
                }
                return Ok(Some(old));
            }
            Op::MemCopy | Op::MemMove | Op::MemSet if word(2)? == 0 => {}
            Op::MemSet => self.memory.fill(address()?, operands[1].word().unwrap_or(0) as u8, word(2)?)?,
            Op::MemCopy | Op::MemMove => {
                let (to, from, len) = (address()?, aligned(&operands[1], inst.align())?, word(2)?);
                if inst.op == Op::MemCopy && (1..len).contains(&to.abs_diff(from)) {
                    return Err(undefined("the two sides of a `memcpy` overlap"));
                }
                self.memory.copy(to, from, len)?;
            }
            Op::LifetimeStart | Op::LifetimeEnd => self.memory.set_lifetime(word(0)?, inst.op == Op::LifetimeStart),
            Op::DynamicAlloca => {
                let address = self.memory.allocate(word(0)?, inst.align(), Origin::Stack)?;
                self.frame().dynamic.push(address);
                return Ok(Some(Datum::from_word(inst.ty, address)));
            }
            Op::StackSave => return Ok(Some(Datum::from_word(inst.ty, self.frame().dynamic.len() as u64))),
            Op::StackRestore => {
                let kept = self.frame().dynamic.len().min(word(0)? as usize);
                self.frame().dynamic.split_off(kept).into_iter().for_each(|address| self.memory.release(address));
            }
            Op::VaStart => self.start_variadic(word(0)?)?,
            Op::VaArg => return self.next_variadic(word(0)?, inst.ty).map(Some),
            Op::Assume if word(0)? == 0 => return Err(undefined("an assumption is false")),
            _ => {}
        }
        Ok(None)
    }

    fn modified(&self, rmw: Rmw, old: &Datum, operand: &Datum) -> Step<Datum> {
        let apply = |op, operands: [Datum; 2]| self.compute(&Inst::new(op, old.ty, [Value::NONE; 2]), &operands);
        let Some(op) = rmw.operation() else { return Ok(operand.clone()) };
        let new = apply(op, [old.clone(), operand.clone()])?;
        let ones = || Datum::from_bytes(old.ty, &vec![0xff; old.ty.bytes() as usize]);
        if rmw == Rmw::Nand { apply(Op::Xor, [new, ones()]) } else { Ok(new) }
    }

    pub(super) fn convert(&self, op: Op, ty: Type, datum: Datum) -> Step<Datum> {
        if datum.ty == ty { Ok(datum) } else { self.compute(&Inst::new(op, ty, [Value::NONE]), &[datum]) }
    }
}
