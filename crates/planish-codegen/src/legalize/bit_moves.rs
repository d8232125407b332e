//! `llvm.pext`, `llvm.pdep` and `llvm.clmul`, for a target without such instructions.

use planish_ir::{Op, Value};

use super::Lowering;

/// The code grows faster than the width, so a wider one is refused.
const MAX_BITS: u32 = 256;

impl Lowering<'_> {
    pub(super) fn move_bits(&mut self, name: &str, value: Value, other: Value) -> Option<Value> {
        let lane = self.ty(value).lane();
        (lane.is_int() && lane.bits() <= MAX_BITS).then(|| match name {
            "pext" => self.gather_bits(value, other),
            "pdep" => self.spread_bits(value, other),
            _ => self.carryless_product(value, other),
        })
    }

    fn gather_bits(&mut self, value: Value, mask: Value) -> Value {
        let wanted = self.op(Op::And, [value, mask]);
        self.gathering_steps(mask)
            .into_iter()
            .fold(wanted, |bits, (distance, movers)| self.lower_bits(bits, movers, distance))
    }

    /// Takes the steps of gathering backwards. They leave copies behind, but only outside the mask.
    fn spread_bits(&mut self, mut value: Value, mask: Value) -> Value {
        for (distance, places) in self.gathering_steps(mask).into_iter().rev() {
            let raised = self.op_int(Op::Shl, value, distance);
            let difference = self.op(Op::Xor, [value, raised]);
            let changes = self.op(Op::And, [difference, places]);
            value = self.op(Op::Xor, [value, changes]);
        }
        self.op(Op::And, [value, mask])
    }

    /// A bit of the mask must move down by the number of gaps below it. Each step handles one binary digit of those
    /// numbers, the lowest first, and is a distance and the places of the bits that then move by it.
    fn gathering_steps(&mut self, mut mask: Value) -> Vec<(i64, Value)> {
        let bits = i64::from(self.ty(mask).bits());
        let distances = (0..).map(|power| 1 << power).take_while(|&distance| distance < bits);
        let mut gaps = self.not(mask);
        let step = |distance| {
            let is_odd = distances.clone().fold(gaps, |parities, reach| {
                let lower = self.op_int(Op::Shl, parities, reach);
                self.op(Op::Xor, [parities, lower])
            });
            let (movers, is_even) = (self.op(Op::And, [mask, is_odd]), self.not(is_odd));
            // Keeping every second gap halves the numbers.
            (mask, gaps) = (self.lower_bits(mask, movers, distance), self.op(Op::And, [gaps, is_even]));
            (distance, movers)
        };
        distances.clone().map(step).collect()
    }

    fn lower_bits(&mut self, bits: Value, places: Value, distance: i64) -> Value {
        let moving = self.op(Op::And, [bits, places]);
        let (staying, moved) = (self.op(Op::Xor, [bits, moving]), self.op_int(Op::LShr, moving, distance));
        self.op(Op::Or, [staying, moved])
    }

    fn carryless_product(&mut self, left: Value, right: Value) -> Value {
        let bits = i64::from(self.ty(left).bits());
        (0..bits).fold(self.int(self.ty(left), 0), |sum, bit| {
            let (shifted, on_top) = (self.op_int(Op::Shl, left, bit), self.op_int(Op::Shl, right, bits - 1 - bit));
            let is_set = self.sign_fill(on_top);
            let term = self.op(Op::And, [shifted, is_set]);
            self.op(Op::Xor, [sum, term])
        })
    }
}
