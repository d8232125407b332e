//! Atomic operations that the target lacks: on an integer of the same size, by a loop, or by libatomic.

use planish_ir::{Flags, Inst, IntCond, Op, Ordering, Rmw, Type, Value};

use super::Lowering;
use super::build::{Access, Scratch};
use super::memory::packed;

/// The intrinsics, without their `llvm.`, that [`PairAtomics`] promises. Both take an address, give the two words that
/// were there, and are sequentially consistent. The exchange also takes the expected words and the new ones.
pub const PAIR_EXCHANGE: &str = "planish.pair.exchange";
pub const PAIR_LOAD: &str = "planish.pair.load";

/// What a target can do to two aligned words at once. Other compilers then take no lock, so libatomic must not either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PairAtomics {
    None,
    Exchange,
    /// Also a load that does not write, and so works in read-only memory.
    ExchangeAndLoad,
}

impl Lowering<'_> {
    pub(super) fn lower_atomic(&mut self, inst: Inst) -> Option<Value> {
        let ty = if inst.op == Op::Store { self.ty(inst.args[1]) } else { inst.ty };
        let integer = packed(ty)?;
        if ty == integer && self.is_lock_free_pair(inst, ty) {
            return Some(self.access_pair(inst, ty));
        }
        if inst.op == Op::AtomicRmw && (inst.rmw() != Rmw::Exchange || ty == integer && self.can_compare_exchange(inst))
        {
            return Some(self.update_in_loop(inst, integer));
        }
        if ty == integer {
            return Some(self.call_libatomic(inst, ty));
        }
        let mut as_integer = Inst { ty: if inst.op == Op::Store { inst.ty } else { integer }, ..inst };
        for operand in &mut as_integer.args[1..inst.op.fixed_operands()?] {
            *operand = self.pack(*operand, integer);
        }
        let result = self.build(as_integer);
        Some(if inst.op == Op::Store { result } else { self.unpack(result, ty) })
    }

    fn is_lock_free_pair(&self, inst: Inst, ty: Type) -> bool {
        ty.bits() == 2 * self.limits.word.bits()
            && inst.align().bytes() >= ty.bytes().into()
            && self.target.pair_atomics() != PairAtomics::None
    }

    fn access_pair(&mut self, inst: Inst, ty: Type) -> Value {
        let (name, arguments): (_, &[Value]) = match inst.op {
            Op::CompareExchange => (PAIR_EXCHANGE, &inst.args),
            Op::Load if self.target.pair_atomics() == PairAtomics::ExchangeAndLoad => (PAIR_LOAD, &inst.args[..1]),
            // Putting zero in the place of zero changes nothing.
            Op::Load => (PAIR_EXCHANGE, &[inst.args[0], self.int(ty, 0), self.int(ty, 0)]),
            Op::Store => {
                self.update_in_loop(Inst { ty, ..inst }, ty);
                return Value::NONE;
            }
            _ => return self.update_in_loop(inst, ty),
        };
        self.call(&format!("llvm.{name}"), ty, arguments)
    }

    fn can_compare_exchange(&self, update: Inst) -> bool {
        let probe = Inst { op: Op::CompareExchange, args: [update.args[0], update.args[1], update.args[1]], ..update };
        self.limits.is_legal(update.ty) && self.target.selects(self.ir.module, self.ir.function, &probe, &probe.args)
    }

    fn pack(&mut self, value: Value, integer: Type) -> Value {
        let value = if self.ty(value).lane().is_pointer() { self.as_int(value) } else { value };
        self.bitcast(integer, value)
    }

    fn unpack(&mut self, bits: Value, ty: Type) -> Value {
        let lanes = self.bitcast(ty.as_int(), bits);
        self.int_as(ty, lanes)
    }

    /// Gives the old value. A `Store` is taken as an exchange.
    fn update_in_loop(&mut self, inst: Inst, integer: Type) -> Value {
        let [address, operand, _] = inst.args;
        let rmw = if inst.op == Op::Store { Rmw::Exchange } else { inst.rmw() };
        // This is only a guess, which the exchange checks.
        let guess = self.load_at(integer, Access { flags: Flags::VOLATILE, ..Access::of(&inst) }, 0);
        let [old] = self.repeat([guess], |ir, [expected]| {
            let old = ir.unpack(expected, inst.ty);
            let new = match rmw.operation() {
                Some(op) => ir.op(op, [old, operand]),
                None => operand,
            };
            let new = if rmw == Rmw::Nand { ir.not(new) } else { new };
            let operands = [address, expected, ir.pack(new, integer)];
            let found =
                ir.build(Inst::new(Op::CompareExchange, integer, operands).with_aux(inst.aux).with_flags(inst.flags));
            ([found], ir.icmp(IntCond::Ne, found, expected))
        });
        self.unpack(old, inst.ty)
    }

    /// Uses the routines for any size and alignment, which take each value by its address.
    fn call_libatomic(&mut self, inst: Inst, ty: Type) -> Value {
        let (order, failure_order) = match inst.flags.ordering() {
            Ordering::NotAtomic | Ordering::Unordered | Ordering::Relaxed => (0, 0),
            Ordering::Acquire => (2, 2),
            Ordering::Release => (3, 0),
            Ordering::AcquireRelease => (4, 2),
            Ordering::Sequential => (5, 5),
        };
        let (name, buffers, orders, result): (_, _, &[i64], _) = match inst.op {
            Op::Load => ("__atomic_load", 1, &[order], Some(0)),
            Op::Store => ("__atomic_store", 1, &[order], None),
            Op::AtomicRmw => ("__atomic_exchange", 2, &[order], Some(1)),
            _ => ("__atomic_compare_exchange", 2, &[order, failure_order], Some(0)),
        };
        let buffers: Vec<_> = (0..buffers).map(|position| self.scratch(Scratch::Call(position), ty.bytes())).collect();
        for (&buffer, &operand) in buffers.iter().zip(&inst.args[1..inst.op.fixed_operands().unwrap_or(1)]) {
            self.store_at(buffer, 0, operand);
        }
        let mut arguments = vec![self.int(self.limits.word, ty.bytes().into()), inst.args[0]];
        arguments.extend(buffers.iter().map(|buffer| buffer.address));
        arguments.extend(orders.iter().map(|&order| self.int(Type::I32, order)));
        self.call(name, Type::VOID, &arguments);
        result.map_or(Value::NONE, |position: usize| self.load_at(ty, buffers[position], 0))
    }
}
