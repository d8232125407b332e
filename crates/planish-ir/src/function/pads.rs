//! Reads landing pads.

use super::Function;
use crate::{Block, Op, Value};

/// One test of an exception's type. Null stands for every type.
#[derive(Clone, Copy, Debug)]
pub enum PadClause<'a> {
    Catch(Value),
    /// Stops an exception that has none of these types.
    Filter(&'a [Value]),
}

impl Function {
    /// The landing pad of a block that an invoke unwinds to.
    pub fn landing_pad(&self, block: Block) -> Value {
        self.insts(block).find(|&value| self[value].op == Op::LandingPad).expect("an invoke unwinds to a landing pad")
    }

    /// In the order in which they are tried.
    pub fn clauses(&self, pad: Value) -> impl Iterator<Item = PadClause<'_>> {
        let mut operands = self.operands(pad);
        std::iter::from_fn(move || {
            let &first = operands.split_off_first()?;
            match self.as_word(first).filter(|_| self.ty(first).is_int()) {
                Some(count) => operands.split_off(..count as usize).map(PadClause::Filter),
                None => Some(PadClause::Catch(first)),
            }
        })
    }

    pub fn stops_every_exception(&self, pad: Value) -> bool {
        self.clauses(pad).any(|clause| match clause {
            PadClause::Catch(ty) => self.as_word(ty) == Some(0),
            PadClause::Filter(allowed) => allowed.is_empty(),
        })
    }
}
