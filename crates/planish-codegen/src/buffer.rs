//! Collects a function's code with holes for branches and padding, and then gives each hole its least size.
//!
//! Until [`CodeBuffer::finish`], a hole takes one byte, and all offsets count it so.

use planish_ir::{Align, IdVec, SymbolId};
use planish_object::{CompiledFunction, Line, Piece};

use crate::Node;

/// How a target encodes what goes in holes. A branch's condition is the target's own code for it.
pub trait HoleEncoding {
    const SHORT_BRANCH_BYTES: u32;

    fn long_branch_bytes(condition: u8) -> u32;
    /// `distance` is from the branch's first byte.
    fn is_short_enough(distance: i64) -> bool;
    fn write_branch(code: &mut Vec<u8>, condition: u8, distance: i64, bytes: u32);
    fn write_padding(code: &mut Vec<u8>, bytes: u32);
}

#[derive(Clone, Copy)]
enum Filling {
    Branch { target: Node, condition: u8 },
    Padding(Align),
}

#[derive(Clone, Copy)]
struct Hole {
    offset: u32,
    filling: Filling,
    bytes: u32,
    /// How far the code just before it moves.
    shift: i32,
}

/// After this many rounds, branches that are anywhere near their limit are made long, which ends any chain reaction.
const PATIENT_ROUNDS: usize = 12;

#[derive(Default)]
pub struct CodeBuffer {
    pub out: CompiledFunction,
    holes: Vec<Hole>,
    /// Each node's offset, and how many holes come before it.
    starts: IdVec<Node, (u32, u32)>,
    /// The pieces of the listing that name a node: each one's line, its position there, and the node.
    mentions: Vec<(usize, usize, Node)>,
    spare_code: Vec<u8>,
}

impl CodeBuffer {
    pub fn reset(&mut self, symbol: SymbolId, nodes: usize) {
        let code = std::mem::take(&mut self.spare_code);
        self.out = CompiledFunction { symbol, code, ..CompiledFunction::default() };
        self.out.code.clear();
        self.holes.clear();
        self.mentions.clear();
        self.starts.reset(nodes, (0, 0));
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.out.code.len() as u32
    }

    pub fn start_node(&mut self, node: Node) {
        self.starts[node] = (self.offset(), self.holes.len() as u32);
    }

    pub fn offset_of(&self, node: Node) -> u32 {
        self.starts[node].0
    }

    /// Adds a line to the listing, for the code that is written next.
    pub fn list(&mut self, pieces: Vec<Piece>) {
        self.out.listing.push(Line { offset: self.offset(), pieces });
    }

    /// Makes one piece of the listing's last line the name of `node`.
    pub fn mention(&mut self, piece: usize, node: Node) {
        self.mentions.push((self.out.listing.len() - 1, piece, node));
    }

    fn add_hole(&mut self, filling: Filling, bytes: u32) {
        self.holes.push(Hole { offset: self.offset(), filling, bytes, shift: 0 });
        self.out.code.push(0);
    }

    pub fn branch<Encoding: HoleEncoding>(&mut self, condition: u8, target: Node) {
        self.add_hole(Filling::Branch { target, condition }, Encoding::SHORT_BRANCH_BYTES);
    }

    pub fn align(&mut self, align: Align) {
        self.out.align = self.out.align.max(align);
        self.add_hole(Filling::Padding(align), 0);
    }

    /// Where the code at `offset`, which has `holes` holes before it, ends up.
    #[inline]
    fn moved(&self, offset: u32, holes: usize) -> u32 {
        let shift = holes.checked_sub(1).map_or(0, |last| self.holes[last].shift + self.holes[last].bytes as i32 - 1);
        offset.wrapping_add_signed(shift)
    }

    fn distance(&self, hole: &Hole, target: Node) -> i64 {
        let (offset, holes) = self.starts[target];
        i64::from(self.moved(offset, holes as usize)) - i64::from(hole.offset.wrapping_add_signed(hole.shift))
    }

    fn relax<Encoding: HoleEncoding>(&mut self) {
        for round in 0.. {
            let mut shift = 0;
            for hole in &mut self.holes {
                hole.shift = shift;
                if let Filling::Padding(align) = hole.filling {
                    hole.bytes = hole.offset.wrapping_add_signed(shift).wrapping_neg() % align.bytes() as u32;
                }
                shift += hole.bytes as i32 - 1;
            }
            let caution = if round == PATIENT_ROUNDS { 4 } else { 1 };
            let too_far = |&position: &usize| match self.holes[position] {
                hole @ Hole { filling: Filling::Branch { target, .. }, bytes, .. } => {
                    bytes == Encoding::SHORT_BRANCH_BYTES
                        && !Encoding::is_short_enough(caution * self.distance(&hole, target))
                }
                _ => false,
            };
            let growing: Vec<usize> = (0..self.holes.len()).filter(too_far).collect();
            if growing.is_empty() {
                return;
            }
            for position in growing {
                if let Filling::Branch { condition, .. } = self.holes[position].filling {
                    self.holes[position].bytes = Encoding::long_branch_bytes(condition);
                }
            }
        }
    }

    pub fn finish<Encoding: HoleEncoding>(&mut self) -> CompiledFunction {
        self.relax::<Encoding>();
        let mut out = std::mem::take(&mut self.out);
        let mut code = Vec::with_capacity(self.moved(out.code.len() as u32, self.holes.len()) as usize);
        let mut copied = 0;
        for hole in &self.holes {
            code.extend_from_slice(&out.code[copied..hole.offset as usize]);
            copied = hole.offset as usize + 1;
            match hole.filling {
                Filling::Branch { target, condition } => {
                    Encoding::write_branch(&mut code, condition, self.distance(hole, target), hole.bytes);
                }
                Filling::Padding(_) => Encoding::write_padding(&mut code, hole.bytes),
            }
        }
        code.extend_from_slice(&out.code[copied..]);
        self.spare_code = std::mem::replace(&mut out.code, code);

        for &(line, piece, node) in &self.mentions {
            out.listing[line].pieces[piece] = Piece::Code(self.starts[node].0);
        }
        let fix =
            |offset: &mut u32| *offset = self.moved(*offset, self.holes.partition_point(|hole| hole.offset < *offset));
        out.relocations.iter_mut().for_each(|relocation| fix(&mut relocation.offset));
        out.jump_tables.iter_mut().flatten().for_each(fix);
        out.labels.iter_mut().for_each(|(_, offset)| fix(offset));
        out.unwind.iter_mut().for_each(|(offset, _)| fix(offset));
        out.call_sites.iter_mut().flat_map(|site| [&mut site.start, &mut site.end]).for_each(fix);
        out.landing_pads.iter_mut().for_each(|pad| fix(&mut pad.offset));
        out.value_ranges.iter_mut().flat_map(|range| [&mut range.start, &mut range.end]).for_each(fix);
        out.stack_map.iter_mut().flat_map(|map| &mut map.records).for_each(|record| fix(&mut record.offset));
        out.lines.iter_mut().for_each(|(offset, _)| fix(offset));
        for line in &mut out.listing {
            fix(&mut line.offset);
            for piece in &mut line.pieces {
                if let Piece::Code(offset) = piece {
                    fix(offset);
                }
            }
        }
        out
    }
}
