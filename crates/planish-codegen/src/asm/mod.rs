//! Inline assembly: its constraints, the places of its operands, and its text.

mod constraints;
mod place;
mod template;

use planish_ir::Place;
use planish_object::Piece;

pub use self::constraints::{Constraint, Holder};
pub use self::place::{AsmAddress, PlaceOperands, select_statement};
use self::template::Segment;
use crate::{Anchor, CodeBuffer, Emitting, Node, Reg};

/// How a target's statements and constraints are written.
pub struct Dialect {
    /// What starts a comment.
    pub comment: &'static str,
    /// The letters that may say how to print an operand.
    pub modifiers: &'static str,
    /// What a name in braces stands for.
    pub named: fn(&str) -> Option<Holder>,
    /// Applies the target's own code at the start of a constraint's text, and gives its length.
    pub code: fn(&mut Constraint, &str) -> Option<usize>,
}

/// What the template prints for an operand, with its registers of type `R`.
#[derive(Clone, Copy, Debug)]
pub enum AsmOperand<R> {
    Register {
        reg: R,
        bytes: u8,
    },
    Memory {
        anchor: Anchor,
        offset: i32,
        scale: u8,
        base: Option<R>,
        index: Option<R>,
    },
    Integer(i64),
    Address(Place, i64),
    /// This far down a stack of floating-point registers.
    FloatStack(u8),
}

/// A register is given by its position among the instruction's operands.
#[derive(Clone, Copy, Debug)]
enum Placed {
    Operand(AsmOperand<usize>),
    /// The position of a successor of the statement's block.
    Label(usize),
}

pub struct AsmStatement {
    segments: Vec<Segment>,
    pub is_intel: bool,
    operands: Vec<Placed>,
}

/// A statement with its operands filled in.
pub struct SpelledStatement {
    pub pieces: Vec<Piece>,
    /// The pieces that name nodes.
    labels: Vec<(usize, Node)>,
}

impl SpelledStatement {
    /// Its instructions and directives, without comments and with single spaces.
    pub fn lines(&self, dialect: &Dialect) -> Vec<String> {
        let texts = self.pieces.iter().map(|piece| if let Piece::Text(text) = piece { text } else { "(name)" });
        template::statements(&texts.collect::<String>(), dialect.comment)
    }

    /// Leaves it to the system's assembler. Meanwhile `bytes` stand for it, so that labels before and after it differ.
    pub fn defer(self, buffer: &mut CodeBuffer, bytes: usize) {
        buffer.out.needs_assembler = true;
        buffer.list(self.pieces);
        self.labels.into_iter().for_each(|(piece, node)| buffer.mention(piece, node));
        buffer.out.code.extend(std::iter::repeat_n(0, bytes));
    }
}

impl<Payload> Emitting<'_, Payload> {
    /// Fills in the statement with this number, which is the instruction being emitted and is at `offset`.
    pub fn spell_statement(
        &self,
        number: usize,
        offset: u32,
        spell: impl Fn(AsmOperand<Reg>, Option<char>) -> Vec<Piece>,
    ) -> SpelledStatement {
        let (statement, operands) = (&self.findings.asm_statements[number], self.code.operands(self.at.inst));
        let allocated = |position: usize| operands[position].reg;
        let (mut pieces, mut labels) = (Vec::new(), Vec::new());
        for segment in &statement.segments {
            match *segment {
                Segment::Text(ref text) => pieces.push(Piece::Text(text.clone())),
                Segment::Unique => pieces.push(Piece::Text(format!("{}{offset:09}", self.function.symbol.0 + 1))),
                Segment::Operand(operand, modifier) => match statement.operands[operand] {
                    Placed::Label(successor) => {
                        labels.push((pieces.len(), self.allocation.successors(self.at.node)[successor].0));
                        pieces.push(Piece::Code(0));
                    }
                    Placed::Operand(operand) => pieces.extend(spell(operand.map(allocated), modifier)),
                },
            }
        }
        SpelledStatement { pieces, labels }
    }
}

impl<R> AsmOperand<R> {
    fn map<New>(self, change: impl Fn(R) -> New) -> AsmOperand<New> {
        match self {
            AsmOperand::Register { reg, bytes } => AsmOperand::Register { reg: change(reg), bytes },
            AsmOperand::Memory { anchor, offset, scale, base, index } => {
                AsmOperand::Memory { anchor, offset, scale, base: base.map(&change), index: index.map(&change) }
            }
            AsmOperand::Integer(value) => AsmOperand::Integer(value),
            AsmOperand::Address(place, offset) => AsmOperand::Address(place, offset),
            AsmOperand::FloatStack(depth) => AsmOperand::FloatStack(depth),
        }
    }
}
