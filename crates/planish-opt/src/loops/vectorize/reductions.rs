//! Finds the values that a loop only gathers, so that each lane may gather its own share.

use planish_ir::{Flags, Function, Op, Value};

use super::is_lane;
use crate::loops::Shape;

/// A phi of the header whose every use leads, through one kind of operation, to its next value.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub phi: Value,
    pub next: Value,
    pub op: Op,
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

impl Reduction {
    pub fn of(f: &Function, shape: &Shape, phi: Value, next: Value) -> Option<Reduction> {
        let (mut chain, mut kind) = (vec![phi], None);
        for value in shape.insts(f) {
            let operands = f.operands(value);
            let linked: Vec<usize> = (0..operands.len()).filter(|&at| chain.contains(&operands[at])).collect();
            match (f[value].op, &linked[..]) {
                (_, []) => continue,
                (Op::Phi, _) if f.block_of(value) == Some(shape.header) => continue,
                (Op::Select, [1, 2]) => {}
                (Op::Phi, _) if linked.len() == operands.len() => {}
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
        (is_closed && is_lane(f.ty(phi))).then_some(Reduction { phi, next, op: kind? })
    }
}
