//! Which registers are spoken for at each point of a function.
//!
//! Asking about a range and marking one both cost a 64th of its length, plus its ragged ends.

use crate::{Class, Reg, RegSet, Span};

const CHUNK: usize = 64;

/// The registers of one class: those that are some web's home, and those that some web hopes for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claims {
    pub taken: RegSet,
    pub hoped_for: RegSet,
}

/// Each word has the taken registers in its low half, and the hoped-for ones in its high half.
#[derive(Default)]
struct Table {
    points: Vec<u64>,
    /// For each chunk, what is marked at all its points, and what at any.
    chunks: Vec<(u64, u64)>,
}

impl Table {
    /// Calls `visit` with each chunk that `segment` touches, and the points there unless it covers them all.
    #[inline]
    fn pieces(segment: Span, mut visit: impl FnMut(usize, Option<std::ops::Range<usize>>)) {
        let (mut start, end) = (segment.start as usize, segment.end as usize);
        while start < end {
            let stop = end.min((start / CHUNK + 1) * CHUNK);
            visit(start / CHUNK, (stop - start < CHUNK).then_some(start..stop));
            start = stop;
        }
    }
}

#[derive(Default)]
pub struct Reservations {
    tables: [Table; 2],
    points: usize,
}

impl Reservations {
    pub fn reset(&mut self, points: usize) {
        self.points = points;
        for table in &mut self.tables {
            table.points.clear();
            table.chunks.clear();
        }
    }

    pub fn take(&mut self, reg: Reg, segments: &[Span]) {
        self.mark(reg.class(), 1 << reg.number(), segments);
    }

    pub fn hope_for(&mut self, reg: Reg, segments: &[Span]) {
        self.mark(reg.class(), 1 << 32 << reg.number(), segments);
    }

    fn mark(&mut self, class: Class, bit: u64, segments: &[Span]) {
        let table = &mut self.tables[class as usize];
        if table.points.is_empty() {
            table.points.resize(self.points, 0);
            table.chunks.resize(self.points.div_ceil(CHUNK), (0, 0));
        }
        for &segment in segments {
            Table::pieces(segment, |chunk, points| {
                table.chunks[chunk].1 |= bit;
                match points {
                    Some(points) => table.points[points].iter_mut().for_each(|point| *point |= bit),
                    None => table.chunks[chunk].0 |= bit,
                }
            });
        }
    }

    /// The registers of `class` that are claimed anywhere in `segments`.
    #[inline]
    pub fn claims(&self, class: Class, segments: &[Span]) -> Claims {
        let table = &self.tables[class as usize];
        if table.points.is_empty() {
            return Claims::default();
        }
        let mut bits = 0;
        for &segment in segments {
            Table::pieces(segment, |chunk, points| {
                let (everywhere, anywhere) = table.chunks[chunk];
                bits |= points.map_or(anywhere, |points| table.points[points].iter().fold(everywhere, |a, b| a | b));
            });
        }
        let shift = 32 * class as u32;
        Claims { taken: RegSet((bits & u64::from(u32::MAX)) << shift), hoped_for: RegSet(bits >> 32 << shift) }
    }
}
