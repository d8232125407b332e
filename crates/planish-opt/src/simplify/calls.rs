//! Simplifies calls, by what their callees promise and by what library routines are known to do.

use planish_ir::{Align, FnFlags, Inst, Memory, Op, SymbolKind, Tail, Type, Value};

use super::Reducer;
use super::conditions::has_facts;
use super::numbering::hash_list;
use crate::analysis::{Call, Facts, State, constant_bytes, constant_string};
use crate::edit::Edit;
use crate::program::library::Routine;

impl Reducer<'_> {
    pub(super) fn visit_call(&mut self, value: Value) {
        self.call_through_alias(value);
        let call = Call::of(self.cx, self.f, value);
        if self.f[value].op == Op::Invoke && call.flags.contains(FnFlags::NO_UNWIND) && self.cx.spend() {
            self.f.invoke_to_call(self.block);
        }
        let inst = self.f[value];
        if inst.op == Op::Call && inst.tail() != Tail::Must {
            if call.flags.contains(FnFlags::NO_RETURN) {
                let next = self.f.next(value).filter(|&next| self.f[next].op != Op::Unreachable);
                return next.into_iter().for_each(|next| self.end_block(next));
            }
            if let Some(result) = call.routine.and_then(|routine| self.routine_rules(routine, value)) {
                return self.replace(value, result);
            }
            if self.f[value].op != Op::Call {
                return;
            }
            if call.is_pure()
                && inst.ty != Type::TUPLE
                && !call.flags.intersects(FnFlags::CONVERGENT | FnFlags::NO_MERGE)
            {
                let state = if call.memory() == Memory::empty() { State::NONE } else { self.state };
                let hash = hash_list(self.f, value, state.0);
                let is_same = |&other: &Value| {
                    (self.f[other].op, self.f[other].payload()) == (Op::Call, inst.payload())
                        && self.f.operands(other) == self.f.operands(value)
                        && self.accesses.state_of(other) == state
                        && self.is_available(other)
                };
                if let Some(other) = self.numbering.get(hash).filter(is_same) {
                    return self.replace(value, other);
                }
                self.numbering.set(hash, value);
                self.accesses.set_state(value, state, Value::NONE);
            }
        }
        if call.flags.contains(FnFlags::ALLOCATES_ZEROED) {
            self.accesses.note_bulk(value);
        }
        if inst.tail() != Tail::Must {
            self.learn_result(value, &call, 0);
        }
    }

    pub(super) fn visit_extract(&mut self, extract: Value) {
        let tuple = self.f[extract].args[0];
        if self.f[tuple].op.is_call() {
            self.learn_result(extract, &Call::of(self.cx, self.f, tuple), self.f[extract].payload() as usize);
        }
    }

    fn learn_result(&mut self, value: Value, call: &Call, position: usize) {
        let ty = self.ty(value);
        if has_facts(ty) {
            let facts =
                call.results(position).fold(Facts::any(ty), |facts, result| facts.and(self.promised(ty, result), ty));
            self.define(value, facts);
        }
    }

    fn call_through_alias(&mut self, call: Value) {
        let Some(alias) = self.f.callee(call).map(|callee| &self.cx.module[callee]) else { return };
        if let SymbolKind::Alias { target, offset: 0, .. } = alias.kind
            && [alias, &self.cx.module[target]]
                .iter()
                .all(|symbol| !symbol.linkage.is_interposable() && symbol.binds_locally())
            && self.cx.module[target].comdat.is_none()
        {
            self.f.operands_mut(call)[0] = self.f.symbol_address(self.cx.module.ptr_type(), target, 0);
        }
    }

    /// The result of a call that has been made unnecessary.
    fn routine_rules(&mut self, routine: Routine, call: Value) -> Option<Value> {
        let (module, ty) = (self.cx.module, self.ty(call));
        let argument = |position: usize| self.f.operands(call).get(position + 1).copied().unwrap_or_default();
        let [a, b, c] = [0, 1, 2].map(argument);
        let string = |this: &Self, address: Value| constant_string(module, &this.f[address]);
        let order = |this: &mut Self, left: &[u8], right: &[u8]| this.word(ty, left.cmp(right) as i64 as u64);
        Some(match routine {
            Routine::Free | Routine::Delete if self.as_word(a) == Some(0) => {
                self.remove(call);
                return None;
            }
            Routine::StringLength => self.word(ty, string(self, a)?.len() as u64),
            Routine::StringCompare => order(self, string(self, a)?, string(self, b)?),
            Routine::MemoryCompare => {
                let length = self.as_word(c)?;
                let bytes = |address: Value| {
                    let inst = Some(self.f[address]).filter(|inst| inst.op == Op::Symbol)?;
                    constant_bytes(module, inst.symbol(), inst.word() as i64, length)
                        .filter(|bytes| bytes.len() as u64 == length)
                };
                match (bytes(a), bytes(b)) {
                    (Some(left), Some(right)) => order(self, left, right),
                    _ if length == 0 || a == b => self.word(ty, 0),
                    _ => return self.compare_words(call, [a, b], length),
                }
            }
            Routine::StringCopy => {
                let length = self.word(module.size_type(), string(self, b)?.len() as u64 + 1);
                self.become_bulk(call, Inst::new(Op::MemCopy, Type::VOID, [a, b, length]))
            }
            Routine::Bulk(Op::MemSet) => {
                let byte = self.resize(b, Type::I8, Op::ZExt);
                self.become_bulk(call, Inst::new(Op::MemSet, Type::VOID, [a, byte, c]))
            }
            Routine::Bulk(op) => self.become_bulk(call, Inst::new(op, Type::VOID, [a, b, c])),
            Routine::Pure(op) => self.cast(op, ty, a),
            Routine::SquareRoot if Call::of(self.cx, self.f, call).is_pure() => self.cast(Op::Sqrt, ty, a),
            Routine::Power if self.as_word(b) == Some(2f64.to_bits()) && Call::of(self.cx, self.f, call).is_pure() => {
                self.op(Op::FMul, a, a)
            }
            Routine::IsConstant if self.f[a].op <= Op::WideConst => self.truth(true),
            Routine::ObjectSize => {
                let size = crate::lower::object_size(module, self.f, a)?;
                self.word(ty, size)
            }
            _ => return None,
        })
    }

    /// Makes a call's place in the memory graph that of a copy or a fill. Gives the call's result, its target.
    fn become_bulk(&mut self, call: Value, bulk: Inst) -> Value {
        let value = self.place(bulk);
        self.memory.hand_over(call, value);
        self.accesses.note_bulk(crate::analysis::split_offset(self.f, bulk.args[0]).0);
        bulk.args[0]
    }

    /// Compares a few bytes as integers, if only equality matters.
    fn compare_words(&mut self, call: Value, addresses: [Value; 2], length: u64) -> Option<Value> {
        let ty = self.ty(call);
        let tests_zero = |&test: &Value| {
            self.f[test].op == Op::ICmp
                && self.f[test].int_cond().is_equality()
                && self.f[test].args[0] == call
                && self.as_word(self.f.arg(test, 1)) == Some(0)
        };
        // Nothing after the call has been visited, so its count of uses is still exact.
        let is_equality = self.uses[call] == 1 && self.f.next(call).filter(tests_zero).is_some();
        let width = 1 << length.min(u64::from(self.cx.word_bits() / 8)).ilog2();
        if !is_equality || length > 4 * width {
            return None;
        }
        let piece = Type::int(8 * width as u32);
        let mut difference = self.word(piece, 0);
        for offset in (0..length).step_by(width as usize).map(|offset| offset.min(length - width)) {
            let [left, right] = addresses.map(|address| {
                let address = self.op_word(Op::PtrAdd, address, offset);
                self.new_load(piece, address, Align::ONE)
            });
            let differs = self.op(Op::Xor, left, right);
            difference = self.op(Op::Or, difference, differs);
        }
        let differs = self.icmp_word(planish_ir::IntCond::Ne, difference, 0);
        Some(self.cast(Op::ZExt, ty, differs))
    }
}
