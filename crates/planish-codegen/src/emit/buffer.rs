//! Collects a function's code with holes for branches and padding, and then gives each hole its least size.
//!
//! Until [`CodeBuffer::finish`], a hole takes one byte, and all offsets count it so.

use planish_ir::{Align, IdVec, SymbolId};
use planish_object::{CompiledFunction, Line, Piece, Relocation, RelocationKind, Target, Unwind};

use crate::Node;

/// How a target encodes what goes in holes. A branch's condition is the target's own code for it.
pub trait HoleEncoding {
    const ALWAYS: u32;
    /// The size of `nop`, where padding is a row of those. Such assemblers would mark plain bytes as data.
    const NOP_BYTES: Option<u32> = None;

    /// The size of the shortest branch that reaches. `distance` is from the branch's first byte.
    fn branch_bytes(condition: u32, distance: i64) -> u32;
    fn write_branch(code: &mut Vec<u8>, condition: u32, distance: i64, bytes: u32);
    /// The assembly before and after the name of the target.
    fn spell_branch(condition: u32, bytes: u32) -> [String; 2];
    fn write_padding(code: &mut Vec<u8>, bytes: u32);
}

#[derive(Clone, Copy)]
enum Filling {
    Branch {
        target: Node,
        condition: u32,
    },
    /// Pads to `align`, unless that takes more than `limit` bytes.
    Padding {
        align: Align,
        limit: u32,
    },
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
/// Processors fetch instructions, decoded or not, by the cache line.
const FETCH_BLOCK: Align = Align(6);

#[derive(Default)]
pub struct CodeBuffer {
    pub out: CompiledFunction,
    pub wants_listing: bool,
    holes: Vec<Hole>,
    /// Each node's offset, and how many holes come before it.
    starts: IdVec<Node, (u32, u32)>,
    /// The pieces of the listing that name a node: each one's line, its position there, and the node.
    mentions: Vec<(usize, usize, Node)>,
    /// The line of the listing that each branch has, with its hole.
    branch_lines: Vec<(usize, usize)>,
    /// For each aligned loop: its hole, its line of the listing, and the node that follows it.
    loops: Vec<(usize, usize, Node)>,
    sizes: Vec<u32>,
    spare_code: Vec<u8>,
}

impl CodeBuffer {
    pub fn reset(&mut self, symbol: SymbolId, nodes: usize) {
        let code = std::mem::take(&mut self.spare_code);
        self.out = CompiledFunction { symbol, code, ..CompiledFunction::default() };
        self.out.code.clear();
        self.holes.clear();
        self.mentions.clear();
        self.branch_lines.clear();
        self.loops.clear();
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

    /// Notes a change of the frame, which holds for the code that is written next.
    pub fn note(&mut self, step: Unwind) {
        self.out.unwind.push((self.offset(), step));
    }

    /// Adds a relocation for the code that is written next.
    pub fn relocate(&mut self, kind: RelocationKind, target: Target, addend: i64) {
        self.out.relocations.push(Relocation { offset: self.offset(), kind, target, addend });
    }

    /// Adds code that does nothing.
    pub fn no_ops<Encoding: HoleEncoding>(&mut self, bytes: u32) {
        let mut code = Vec::new();
        Encoding::write_padding(&mut code, bytes);
        if let Some(size) = Encoding::NOP_BYTES.filter(|_| self.wants_listing) {
            (0..bytes / size).for_each(|_| self.list(vec![Piece::Text("nop".into())]));
        } else if self.wants_listing && bytes != 0 {
            let spelled: Vec<_> = code.iter().map(u8::to_string).collect();
            self.list(vec![Piece::Text(format!(".byte\t{}", spelled.join(",")))]);
        }
        self.out.code.extend(code);
    }

    /// Makes one piece of the listing's last line the name of `node`.
    pub fn mention(&mut self, piece: usize, node: Node) {
        self.mentions.push((self.out.listing.len() - 1, piece, node));
    }

    fn add_hole(&mut self, filling: Filling, bytes: u32) {
        self.holes.push(Hole { offset: self.offset(), filling, bytes, shift: 0 });
        self.out.code.push(0);
    }

    pub fn branch<Encoding: HoleEncoding>(&mut self, condition: u32, target: Node) {
        if self.wants_listing {
            self.branch_lines.push((self.out.listing.len(), self.holes.len()));
            self.list(vec![Piece::Code(0); 3]);
            self.mention(1, target);
        }
        self.add_hole(Filling::Branch { target, condition }, Encoding::branch_bytes(condition, 0));
    }

    pub fn align(&mut self, align: Align) {
        if self.wants_listing {
            self.list(vec![Piece::Text(format!(".p2align\t{}", align.0))]);
        }
        self.out.align = self.out.align.max(align);
        self.add_hole(Filling::Padding { align, limit: u32::MAX }, 0);
    }

    /// Aligns a loop that starts here, and ends before `after`, or else with the function.
    pub fn align_loop(&mut self, align: Align, after: Node) {
        self.loops.push((self.holes.len(), self.out.listing.len(), after));
        self.align(align);
    }

    /// Pads a loop that fits in one fetch block just where it would otherwise lie in two.
    fn fit_loops(&mut self) {
        for &(hole, line, after) in &self.loops {
            let (end, holes) = self.starts.get(after).copied().unwrap_or((self.offset(), self.holes.len() as u32));
            let growth: u32 = self.holes[hole + 1..holes as usize].iter().take(64).map(|inner| inner.bytes).sum();
            let size = end - self.holes[hole].offset + growth - (holes - hole as u32);
            if size <= FETCH_BLOCK.bytes() as u32 {
                let limit = size.max(2) - 1;
                self.holes[hole].filling = Filling::Padding { align: FETCH_BLOCK, limit };
                self.out.align = self.out.align.max(FETCH_BLOCK);
                if self.wants_listing {
                    self.out.listing[line].pieces = vec![Piece::Text(format!(".p2align\t{},,{limit}", FETCH_BLOCK.0))];
                }
            }
        }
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
                if let Filling::Padding { align, limit } = hole.filling {
                    let gap = hole.offset.wrapping_add_signed(shift).wrapping_neg() % align.bytes() as u32;
                    hole.bytes = if gap <= limit { gap } else { 0 };
                }
                shift += hole.bytes as i32 - 1;
            }
            let caution = if round == PATIENT_ROUNDS { 4 } else { 1 };
            let mut has_grown = false;
            let mut sizes = std::mem::take(&mut self.sizes);
            sizes.clear();
            sizes.extend(self.holes.iter().map(|hole| match hole.filling {
                Filling::Branch { target, condition } => {
                    let bytes = Encoding::branch_bytes(condition, caution * self.distance(hole, target));
                    has_grown |= bytes > hole.bytes;
                    bytes.max(hole.bytes)
                }
                Filling::Padding { .. } => hole.bytes,
            }));
            self.holes.iter_mut().zip(&sizes).for_each(|(hole, &bytes)| hole.bytes = bytes);
            self.sizes = sizes;
            if !has_grown {
                return;
            }
        }
    }

    pub fn finish<Encoding: HoleEncoding>(&mut self) -> CompiledFunction {
        self.fit_loops();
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
                Filling::Padding { .. } => Encoding::write_padding(&mut code, hole.bytes),
            }
        }
        code.extend_from_slice(&out.code[copied..]);
        self.spare_code = std::mem::replace(&mut out.code, code);

        for &(line, hole) in &self.branch_lines {
            if let Hole { filling: Filling::Branch { condition, .. }, bytes, .. } = self.holes[hole] {
                let pieces = &mut out.listing[line].pieces;
                [pieces[0], pieces[2]] = Encoding::spell_branch(condition, bytes).map(Piece::Text);
            }
        }
        for &(line, piece, node) in &self.mentions {
            out.listing[line].pieces[piece] = Piece::Code(self.starts[node].0);
        }
        let fix =
            |offset: &mut u32| *offset = self.moved(*offset, self.holes.partition_point(|hole| hole.offset < *offset));
        for relocation in &mut out.relocations {
            fix(&mut relocation.offset);
            if let Target::Code(offset) = &mut relocation.target {
                fix(offset);
            }
        }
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
