//! Finds the values that a loop only gathers, so that each lane may gather its own share.

use planish_ir::{Builder, Flags, Function, Inst, IntCond, Op, Type, Value};

use super::is_lane;
use crate::loops::Shape;

/// A phi of the header whose every use leads, through one kind of operation, to its next value.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub phi: Value,
    pub next: Value,
    /// `Select` where the phi only ever changes to the one value `mark`.
    pub op: Op,
    pub mark: Value,
}

/// The operation that gathers, and the operands through which it may take what is gathered so far.
fn gathering(f: &Function, value: Value) -> Option<(Op, std::ops::Range<usize>)> {
    let may_reorder = f[value].flags.contains(Flags::REASSOCIATE | Flags::NO_SIGNED_ZEROS);
    Some(match f[value].op {
        op @ (Op::Add | Op::And | Op::Or | Op::Xor | Op::UMin | Op::UMax | Op::SMin | Op::SMax) => (op, 0..2),
        Op::Sub => (Op::Add, 0..1),
        Op::FAdd if may_reorder => (Op::FAdd, 0..2),
        Op::FSub if may_reorder => (Op::FAdd, 0..1),
        Op::FMulAdd if may_reorder => (Op::FAdd, 2..3),
        _ => return None,
    })
}

/// Whether a phi of the header is a reduction that adds up integers.
pub fn is_sum(f: &Function, shape: &Shape, phi: Value) -> bool {
    let next = shape.latch.and_then(|latch| f.incoming_from(phi, latch));
    next.and_then(|next| Reduction::of(f, shape, phi, next)).is_some_and(|reduction| reduction.op == Op::Add)
}

impl Reduction {
    pub fn of(f: &Function, shape: &Shape, phi: Value, next: Value) -> Option<Reduction> {
        let (mut chain, mut kind, mut mark) = (vec![phi], None, None);
        for value in shape.insts(f) {
            let operands = f.operands(value);
            let linked: Vec<usize> = (0..operands.len()).filter(|&at| chain.contains(&operands[at])).collect();
            match (f[value].op, &linked[..]) {
                (_, []) => continue,
                (Op::Phi, _) if f.block_of(value) == Some(shape.header) => continue,
                (Op::Select, [1, 2]) => {}
                (Op::Phi, _) if linked.len() == operands.len() => {}
                (Op::Select, &[side @ (1 | 2)])
                    if shape.is_invariant(f, operands[3 - side]) && !f.ty(phi).is_float() =>
                {
                    let other = operands[3 - side];
                    (*kind.get_or_insert(Op::Select) == Op::Select && *mark.get_or_insert(other) == other)
                        .then_some(())?;
                }
                (_, [side]) => {
                    let (op, sides) = gathering(f, value)?;
                    (sides.contains(side) && *kind.get_or_insert(op) == op).then_some(())?;
                }
                _ => return None,
            }
            chain.push(value);
        }
        let takes_share =
            |other: Value| other != phi && f.operands(other).iter().any(|operand| chain.contains(operand));
        let is_closed = chain.contains(&next) && !f.phis(shape.header).any(takes_share);
        (is_closed && (is_lane(f.ty(phi)) || f.ty(phi) == Type::I1)).then_some(Reduction {
            phi,
            next,
            op: kind?,
            mark: mark.unwrap_or_default(),
        })
    }

    /// Computes the scalar from what the lanes have gathered.
    pub fn build_total(&self, b: &mut Builder, start: Value, lanes: Value) -> Value {
        let reduce = |op: Op, ty: Type, lanes: Value| Inst::new(Op::Reduce, ty, [lanes]).with_aux(op as u8);
        if self.op == Op::Select {
            let starts = b.cast(Op::Splat, b.ty(lanes), start);
            let are_marked = b.icmp(IntCond::Ne, lanes, starts);
            let is_marked = b.add(reduce(Op::Or, Type::I1, are_marked));
            return b.select(is_marked, self.mark, start);
        }
        let flags = if self.op == Op::FAdd { Flags::REASSOCIATE | Flags::NO_SIGNED_ZEROS } else { Flags::empty() };
        let gathered = b.add(reduce(self.op, b.ty(start), lanes).with_flags(flags));
        b.op(self.op, [gathered, start])
    }
}
