//! The target-independent intrinsics on vectors. Masked memory operations go lane by lane.

use planish_ir::{Align, Inst, IntCond, Op, Type, Value};

use super::Lowering;
use super::build::Scratch;

/// Where each lane of a masked operation is.
#[derive(Clone, Copy, PartialEq)]
pub enum Addressing {
    Consecutive,
    /// The active lanes are consecutive.
    Compressed,
    /// There is a vector of addresses.
    Scattered,
}

fn masked_division(name: &str) -> Option<Op> {
    let divisions = [("udiv", Op::UDiv), ("sdiv", Op::SDiv), ("urem", Op::URem), ("srem", Op::SRem)];
    divisions.into_iter().find(|division| name.strip_prefix("masked.") == Some(division.0)).map(|division| division.1)
}

impl Lowering<'_> {
    pub(super) fn vector_intrinsic(&mut self, name: &str, call: Inst, arguments: &[Value]) -> Option<Value> {
        let (ty, lanes) = (call.ty, call.ty.lanes());
        let addressing = match name {
            "masked.expandload" | "masked.compressstore" => Addressing::Compressed,
            "masked.gather" | "masked.scatter" => Addressing::Scattered,
            _ => Addressing::Consecutive,
        };
        Some(match (name.trim_start_matches("experimental."), arguments) {
            // Before LLVM 22, an alignment comes before the mask.
            ("masked.load" | "masked.gather" | "masked.expandload", &[address, .., mask, inactive]) => {
                self.masked(addressing, address, mask, inactive, Op::Load)?
            }
            ("masked.store" | "masked.scatter" | "masked.compressstore", &[value, address, .., mask]) => {
                self.masked(addressing, address, mask, value, Op::Store)?
            }
            (name, &[left, right, mask]) if let Some(op) = masked_division(name) => {
                let one = self.int(ty, 1);
                let divisor = self.select(mask, right, one);
                self.op(op, [left, divisor])
            }
            ("cttz.elts", &[mask, _]) if self.ty(mask).bits() == 1 => {
                let bits = self.bitcast(Type::int(self.ty(mask).lanes()), mask);
                let count = self.op(Op::TrailingZeros, [bits]);
                self.resize(count, ty, false)
            }
            ("vector.extract.last.active", &[vector, mask, otherwise]) => {
                let bits = self.bitcast(Type::int(self.ty(mask).lanes()), mask);
                let (last, zeros) =
                    (self.int(self.ty(bits), i64::from(self.ty(mask).lanes()) - 1), self.op(Op::LeadingZeros, [bits]));
                let (position, has_any) = (self.op(Op::Sub, [last, zeros]), self.icmp_int(IntCond::Ne, bits, 0));
                let lane = self.lower_extract(vector, position);
                self.select(has_any, lane, otherwise)
            }
            ("vector.compress", &[vector, mask, rest]) => self.through_memory(Op::Store, vector, mask, rest)?,
            ("stepvector", []) => self.constant_lanes(ty, u128::from),
            ("get.active.lane.mask", &[first, end]) => {
                let remaining = self.op(Op::USubSat, [end, first]);
                let remaining = self.cast(Op::Splat, self.ty(first).vector(lanes), remaining);
                let positions = self.constant_lanes(self.ty(remaining), u128::from);
                self.icmp(IntCond::Ult, positions, remaining)
            }
            ("vector.reverse", &[vector]) => self.shuffle(vector, vector, (0..lanes).rev()),
            ("vector.extract", &[vector, start]) => {
                let start = u32::try_from(self.uniform(start)?).ok()?;
                self.shuffle(vector, vector, start..start.checked_add(lanes)?)
            }
            ("vector.insert", &[vector, piece, start]) => {
                let start = u32::try_from(self.uniform(start)?).ok()?;
                let covered = start..start.checked_add(self.ty(piece).lanes())?;
                let piece = self.shuffle(piece, piece, (0..lanes).map(|lane| lane.wrapping_sub(start)));
                self.shuffle(
                    vector,
                    piece,
                    (0..lanes).map(|lane| if covered.contains(&lane) { lanes + lane } else { lane }),
                )
            }
            ("vector.splice", &[first, second, offset]) => {
                let start = self.function().as_signed(offset)?.rem_euclid(lanes.into()) as u32;
                self.shuffle(first, second, start..start + lanes)
            }
            ("vector.interleave2", &[even, odd]) => {
                self.shuffle(even, odd, (0..lanes).map(|lane| lane / 2 + lane % 2 * lanes / 2))
            }
            ("vector.deinterleave2", &[vector]) => {
                let lanes = self.ty(vector).lanes();
                let halves = [0, 1].map(|first| self.shuffle(vector, vector, (first..lanes).step_by(2)));
                self.tuple(&halves)
            }
            _ => return None,
        })
    }

    /// Packs the active lanes of `values` over the start of `rest` by a `Store`, or by a `Load` spreads the first
    /// lanes of `values` over the active ones of `rest`.
    pub fn through_memory(&mut self, op: Op, values: Value, mask: Value, rest: Value) -> Option<Value> {
        let (ty, is_store) = (self.ty(values), op == Op::Store);
        let buffer = self.scratch(Scratch::Call(0), ty.bytes());
        self.store_at(buffer, 0, if is_store { rest } else { values });
        let loaded =
            self.masked(Addressing::Compressed, buffer.address, mask, if is_store { values } else { rest }, op)?;
        Some(if is_store { self.load_at(ty, buffer, 0) } else { loaded })
    }

    /// The lanes of `table` at the positions in `indices`, all of which are in range.
    pub fn permute(&mut self, table: Value, indices: Value) -> Value {
        let (lane, buffer) = (self.ty(table).lane(), self.scratch(Scratch::Call(0), self.ty(table).bytes()));
        self.store_at(buffer, 0, table);
        self.map_lanes(self.ty(indices).with_lane(lane), &[indices], |ir, index| {
            let index = ir.resize(index[0], ir.limits.word, false);
            let offset = ir.op_int(Op::Mul, index, lane.bytes().into());
            let address = ir.op(Op::PtrAdd, [buffer.address, offset]);
            ir.load(lane, address, Align::ONE)
        })
    }

    /// Loads the active lanes over those of `vector`, or stores them from it.
    pub fn masked(
        &mut self,
        addressing: Addressing,
        mut address: Value,
        mask: Value,
        vector: Value,
        op: Op,
    ) -> Option<Value> {
        let ty = self.ty(vector);
        let size = Some(ty.lane().bytes()).filter(|size| size * 8 == ty.bits())?;
        let bits = self.bitcast(Type::int(ty.lanes()), mask);
        let mut lanes = self.lanes(vector);
        for (lane, position) in lanes.iter_mut().zip(0..) {
            let bit = self.single_bit(self.ty(bits), position);
            let bit = self.op(Op::And, [bits, bit]);
            let is_active = self.icmp_int(IntCond::Ne, bit, 0);
            let own = match addressing {
                Addressing::Consecutive => self.offset(address, (position * size).into()),
                Addressing::Compressed => address,
                Addressing::Scattered => self.extract(address, position),
            };
            *lane = match op {
                Op::Load => self.when(is_active, *lane, |ir| ir.load(ty.lane(), own, Align::ONE)),
                _ => self.when(is_active, Value::NONE, |ir| {
                    ir.store(own, *lane, Align::ONE);
                    Value::NONE
                }),
            };
            if addressing == Addressing::Compressed {
                let next = self.offset(address, size.into());
                address = self.select(is_active, next, address);
            }
        }
        Some(if op == Op::Load { self.join_lanes(ty, &lanes) } else { Value::NONE })
    }
}
