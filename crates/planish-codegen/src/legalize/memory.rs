//! Loads, stores and bit casts of illegal types, and operations on blocks of memory.

use planish_ir::{Align, Flags, Function, Inst, IntCond, Module, Op, Type, Value};
use smallvec::SmallVec;

use super::build::{Access, Scratch};
use super::parts::Shape;
use super::{Lowering, Values};

/// The most loads that a copy becomes, and half the most stores that a fill becomes.
const MAX_PIECES: u64 = 8;
/// How many constant offsets are stepped over on the way to an address's object.
const MAX_OFFSETS: usize = 3;

/// Covers `length` bytes with powers of two up to `widest`, as offsets and sizes. With `may_overlap`, one last piece
/// takes the place of several small ones.
fn pieces(length: u64, widest: u64, may_overlap: bool) -> SmallVec<(u64, u32), 16> {
    let (mut pieces, mut offset) = (SmallVec::new(), 0);
    while offset < length {
        let rest = length - offset;
        let mut size = widest.min(1 << rest.ilog2());
        if may_overlap && rest < widest && rest.next_power_of_two() <= length {
            size = rest.next_power_of_two();
        }
        pieces.push((offset.min(length - size), size as u32));
        offset += size;
    }
    pieces
}

/// How to move `size` bytes of `part`. Floats are in vector registers already.
fn piece_type(part: Type, size: u32) -> Type {
    match (part.is_vector(), size) {
        (true, 4) => Type::F32,
        (true, 8) => Type::F64,
        _ => Type::int(size * 8),
    }
}

impl Lowering<'_> {
    pub(super) fn lower_load(&mut self, inst: Inst) -> Option<Value> {
        let (ty, access) = (inst.ty, Access::of(&inst));
        let parts: Values = match self.limits.shape(ty) {
            Shape::Scalar if ty.bytes() > 1 => return Some(self.load_pieces(ty, access)),
            _ if self.limits.is_legal(ty) => return None,
            Shape::Words { part, count } | Shape::Registers { part, count } => {
                let offsets = (0..count).map(|position| position * part.bytes());
                offsets.map(|offset| self.load_part(part, access, offset.into(), ty.bytes() - offset)).collect()
            }
            Shape::Lanes if ty.bits().is_multiple_of(8) => {
                (0..ty.lanes()).map(|lane| self.load_at(ty.lane(), access, (lane * ty.lane().bytes()).into())).collect()
            }
            _ => {
                let bits = self.load_at(packed(ty)?, access, 0);
                return Some(self.bitcast(ty, bits));
            }
        };
        let value = self.join(ty, &parts);
        Some(if ty.bits().is_multiple_of(8) { value } else { self.normalize(value) })
    }

    /// Loads a legal scalar whose address is not aligned enough for the target.
    fn load_pieces(&mut self, ty: Type, access: Access) -> Value {
        let (size, whole) = (access.align.bytes().min((ty.bytes() / 2).into()), ty.as_int());
        let mut bits = Value::NONE;
        for offset in (0..ty.bytes().into()).step_by(size as usize) {
            let piece = self.load_at(Type::int(8 * size as u32), access, offset);
            let piece = self.resize(piece, whole, false);
            bits = if offset == 0 {
                piece
            } else {
                let raised = self.op_int(Op::Shl, piece, 8 * offset as i64);
                self.op(Op::Or, [bits, raised])
            };
        }
        self.int_as(ty, bits)
    }

    fn store_pieces(&mut self, value: Value, access: Access) {
        let (bytes, bits) = (u64::from(self.ty(value).bytes()), self.as_int(value));
        let (size, bits) =
            (access.align.bytes().min(bytes / 2), self.resize(bits, Type::int(8 * bytes.max(4) as u32), false));
        for offset in (0..bytes).step_by(size as usize) {
            let shifted = self.op_int(Op::LShr, bits, 8 * offset as i64);
            let piece = self.resize(shifted, Type::int(8 * size as u32), false);
            self.store_at(access, offset, piece);
        }
    }

    /// Reads at most `available` bytes into the low end of a legal value.
    fn load_part(&mut self, part: Type, access: Access, start: u64, available: u32) -> Value {
        if available >= part.bytes() {
            return self.load_at(part, access, start);
        }
        if part.is_vector() && part.total_bits() > self.limits.narrowest_vector {
            let half = part.vector(part.lanes() / 2);
            let low = self.load_part(half, access, start, available);
            let high = match available.saturating_sub(half.bytes()) {
                0 => self.undef(half),
                rest => self.load_part(half, access, start + u64::from(half.bytes()), rest),
            };
            return self.concatenate(low, high);
        }
        let mut value = self.int(part, 0);
        let may_overlap = !part.is_vector() && access.flags.is_plain_access();
        for (offset, size) in pieces(available.into(), self.limits.word.bytes().into(), may_overlap) {
            let piece = self.load_at(piece_type(part, size), access, start + offset);
            value = if part.is_vector() {
                let lanes = self.bitcast(self.ty(piece).vector(part.bytes() / size), value);
                let lanes = self.insert(lanes, piece, offset as u32 / size);
                self.bitcast(part, lanes)
            } else {
                let piece = self.resize(piece, part, false);
                let piece = self.op_int(Op::Shl, piece, offset as i64 * 8);
                self.op(Op::Or, [value, piece])
            };
        }
        value
    }

    pub(super) fn lower_store(&mut self, inst: Inst) -> Option<Value> {
        let (value, access) = (inst.args[1], Access::of(&inst));
        let ty = self.ty(value);
        match self.limits.shape(ty) {
            Shape::Scalar if ty.bytes() > 1 => self.store_pieces(value, access),
            _ if self.limits.is_legal(ty) => return None,
            Shape::Words { part, .. } | Shape::Registers { part, .. } => {
                for (part, offset) in self.parts(value).into_iter().zip((0..).step_by(part.bytes() as usize)) {
                    self.store_part(part, access, offset.into(), ty.bytes() - offset);
                }
            }
            Shape::Lanes if ty.bits().is_multiple_of(8) => {
                for (lane, offset) in self.parts(value).into_iter().zip((0..).step_by(ty.lane().bytes() as usize)) {
                    self.store_at(access, offset, lane);
                }
            }
            _ => {
                let bits = self.bitcast(packed(ty)?, value);
                self.store_at(access, 0, bits);
            }
        }
        Some(Value::NONE)
    }

    /// Writes at most `available` bytes from the low end of a legal value.
    fn store_part(&mut self, value: Value, access: Access, start: u64, available: u32) {
        let part = self.ty(value);
        if available >= part.bytes() {
            return self.store_at(access, start, value);
        }
        if part.is_vector() && part.total_bits() > self.limits.narrowest_vector {
            for (position, offset) in (0..available).step_by(part.bytes() as usize / 2).enumerate() {
                let half = self.half(value, position as u32);
                self.store_part(half, access, start + u64::from(offset), available - offset);
            }
            return;
        }
        for (offset, size) in pieces(available.into(), self.limits.word.bytes().into(), false) {
            let ty = piece_type(part, size);
            let piece = if part.is_vector() {
                let lanes = self.bitcast(ty.vector(part.bytes() / size), value);
                self.extract(lanes, offset as u32 / size)
            } else {
                let shifted = self.op_int(Op::LShr, value, offset as i64 * 8);
                self.resize(shifted, ty, false)
            };
            self.store_at(access, start + offset, piece);
        }
    }

    pub(super) fn lower_bitcast(&mut self, to: Type, value: Value) -> Option<Value> {
        let from = self.ty(value);
        let is_legal = self.limits.is_legal(from) && self.limits.is_legal(to);
        Some(match (self.limits.shape(from), self.limits.shape(to)) {
            (Shape::Registers { .. }, Shape::Registers { part, .. }) if !is_legal => {
                let parts: Values =
                    self.parts(value).into_iter().map(|register| self.bitcast(part, register)).collect();
                self.join(to, &parts)
            }
            (Shape::Words { .. }, Shape::Words { .. }) => {
                let parts = self.parts(value);
                self.join(to, &parts)
            }
            // A `double` is in a vector register already.
            (Shape::Registers { part, .. }, _) if to == Type::F64 && !is_legal => {
                let register = self.parts(value)[0];
                let lanes = self.bitcast(to.vector(part.bytes() / 8), register);
                self.extract(lanes, 0)
            }
            (_, Shape::Registers { part, .. }) if from == Type::F64 && !is_legal => {
                let blank = self.undef(from.vector(part.bytes() / 8));
                let lanes = self.insert(blank, value, 0);
                let register = self.bitcast(part, lanes);
                self.join(to, &[register])
            }
            _ if from.is_int() && to.is_vector() => self.integer_to_vector(to, value),
            _ if from.is_vector() && to.is_int() => self.vector_to_integer(to, value),
            (Shape::Lanes, Shape::Lanes) if from.lanes() == to.lanes() => {
                self.scalarize(Inst::new(Op::Bitcast, to, [value]))
            }
            (Shape::Mask | Shape::Lanes, _) | (_, Shape::Mask | Shape::Lanes) if packed(to).is_some() => {
                let bits = self.bitcast(packed(to)?, value);
                self.bitcast(to, bits)
            }
            _ if !from.is_int() && !to.is_int() && to.total_bits() <= self.limits.word.bits() => {
                let bits = self.bitcast(packed(to)?, value);
                self.bitcast(to, bits)
            }
            _ => {
                let scratch = self.scratch(Scratch::Bitcast, to.bytes());
                self.store_at(scratch, 0, value);
                self.load_at(to, scratch, 0)
            }
        })
    }

    pub(super) fn lower_va_arg(&mut self, inst: Inst) -> Option<Value> {
        let [leaf] = self.limits.leaf_types(inst.ty)[..] else { return None };
        let leaf = self.native(Inst { ty: leaf, ..inst })?;
        let value = self.join_leaves(inst.ty, &mut [leaf].into_iter());
        Some(self.normalize(value))
    }

    /// `MemCopy`, `MemMove` or `MemSet`.
    pub(super) fn lower_block_operation(&mut self, inst: Inst) -> Value {
        let [destination, source, length] = inst.args;
        let target = Access { flags: inst.flags & Flags::VOLATILE, ..Access::of(&inst) };
        let is_varying_fill = inst.op == Op::MemSet && !self.is_constant(source);
        let vector_bytes = if is_varying_fill { 0 } else { self.limits.narrowest_vector / 8 };
        let mut widest = u64::from(vector_bytes.max(self.limits.word.bytes()));
        let unaligned = Inst::new(Op::Load, self.limits.word, [self.undef(self.ty(destination))]);
        let is_strict = !self.target.selects(self.ir.module, self.ir.function, &unaligned, &unaligned.args[..1]);
        if is_strict {
            let known =
                |address| known_alignment(self.ir.module, self.ir.function, &Inst { args: [address; 3], ..inst });
            let align = if inst.op == Op::MemSet { known(destination) } else { known(destination).min(known(source)) };
            widest = widest.min(align.bytes());
        }
        let limit = widest * if inst.op == Op::MemSet { 2 * MAX_PIECES } else { MAX_PIECES };
        match self.function().as_word(length) {
            Some(length) if length <= limit => {
                self.transfer(
                    inst.op,
                    target,
                    source,
                    &pieces(length, widest, !is_strict && target.flags.is_plain_access()),
                );
            }
            _ if inst.flags.contains(Flags::INLINE) => self.transfer_in_loop(inst.op, target, source, length),
            _ => {
                let (name, source) = match inst.op {
                    Op::MemCopy => ("memcpy", source),
                    Op::MemMove => ("memmove", source),
                    _ => ("memset", self.resize(source, Type::I32, false)),
                };
                self.call(name, self.ty(destination), &[destination, source, length]);
            }
        }
        Value::NONE
    }

    fn transfer(&mut self, op: Op, target: Access, source: Value, pieces: &[(u64, u32)]) {
        // Only a move must read everything before it writes.
        for batch in pieces.chunks(if op == Op::MemMove { pieces.len().max(1) } else { 1 }) {
            let read = |&(offset, size): &(u64, u32)| {
                let ty = if size > self.limits.word.bytes() { Type::I8.vector(size) } else { Type::int(size * 8) };
                match op {
                    Op::MemSet if ty.is_vector() => self.cast(Op::Splat, ty, source),
                    Op::MemSet => {
                        let byte = self.resize(source, self.limits.word, false);
                        let word = self.op_int(Op::Mul, byte, 0x0101_0101_0101_0101);
                        if size == 1 { source } else { self.resize(word, ty, false) }
                    }
                    _ => self.load_at(ty, Access { address: source, ..target }, offset),
                }
            };
            let values: Values = batch.iter().map(read).collect();
            batch.iter().zip(values).for_each(|(&(offset, _), value)| self.store_at(target, offset, value));
        }
    }

    /// Copies or fills words and then bytes, without a call.
    fn transfer_in_loop(&mut self, op: Op, target: Access, source: Value, length: Value) {
        let word = self.limits.word;
        let (zero, whole) = (self.int(word, 0), self.op_int(Op::And, length, -i64::from(word.bytes())));
        for (start, end, size) in [(zero, whole, word.bytes()), (whole, length, 1)] {
            let has_any = self.icmp(IntCond::Ne, start, end);
            self.when(has_any, Value::NONE, |ir| {
                ir.repeat([start], |ir, [offset]| {
                    let address = ir.op(Op::PtrAdd, [target.address, offset]);
                    let source = if op == Op::MemSet { source } else { ir.op(Op::PtrAdd, [source, offset]) };
                    ir.transfer(
                        op,
                        Access { address, align: target.align.at_offset(size.into()), ..target },
                        source,
                        &[(0, size)],
                    );
                    let next = ir.op_int(Op::Add, offset, size.into());
                    ([next], ir.icmp(IntCond::Ne, next, end))
                });
                Value::NONE
            });
        }
    }
}

/// The integer with as many bits as all the lanes of `ty`.
pub(super) fn packed(ty: Type) -> Option<Type> {
    (ty.total_bits() <= Type::MAX_BITS).then(|| Type::int(ty.total_bits()))
}

/// The alignment that a memory operation states, or a greater one that its address plainly has.
pub fn known_alignment(module: &Module, function: &Function, inst: &Inst) -> Align {
    let (mut base, mut offset) = (&function[inst.args[0]], 0u64);
    for _ in 0..MAX_OFFSETS {
        let step = (base.op == Op::PtrAdd).then(|| function.as_word(base.args[1])).flatten();
        let Some(step) = step else { break };
        (base, offset) = (&function[base.args[0]], offset.wrapping_add(step));
    }
    inst.align().max(match base.op {
        Op::Slot => base.align().at_offset(offset),
        Op::Symbol => module[base.symbol()].align.at_offset(offset.wrapping_add(base.word())),
        _ => Align::ONE,
    })
}
