//! The bitstream container: blocks of records, which abbreviations pack into bits.
//!
//! Reading past the end gives zeros, and is reported at the next entry, so the hot paths have no errors to pass on.

use planish_ir::{Error, Result};

#[cold]
pub fn damaged(what: &str) -> Error {
    Error::new(format_args!("the bitcode is damaged: {what}"))
}

/// A literal field takes no bits, so without a limit a small file could hold vast records. LLVM's longest has about 20.
const MAX_ABBREVIATED_FIELDS: usize = 64;

#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Field),
    Blob,
}

pub struct Abbreviation {
    code: Field,
    fields: Vec<Field>,
    tail: Tail,
}

/// The abbreviations that every block of a kind starts with, by the kind's number.
#[derive(Default)]
pub struct BlockInfo([Vec<Abbreviation>; 32]);

#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Bits { bytes, position: 0 }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        #[cold]
        fn near_end(bytes: &[u8], at: usize) -> u64 {
            bytes.get(at..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
        }
        let at = self.position / 8;
        let word = match self.bytes.get(at..at + 8).and_then(|bytes| bytes.first_chunk()) {
            Some(chunk) => u64::from_le_bytes(*chunk),
            None => near_end(self.bytes, at),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// A number in chunks of `width` bits, whose top bit says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let (mut value, mut shift) = (chunk & (more - 1), 0u32);
        while chunk & more != 0 {
            chunk = self.fixed(width);
            shift = shift.wrapping_add(width - 1);
            value |= (chunk & (more - 1)).wrapping_shl(shift);
        }
        value
    }

    #[inline(always)]
    fn field(&mut self, field: Field) -> u64 {
        const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match field {
            Field::Literal(value) => value,
            Field::Fixed(width) => self.fixed(width),
            Field::Variable(width) => self.variable(width),
            Field::Char6 => CHAR6[self.fixed(6) as usize].into(),
        }
    }

    /// A count of things that take at least a bit each.
    #[inline(always)]
    fn count(&mut self, width: u32) -> Result<usize> {
        let count = self.variable(width) as usize;
        if count > (self.bytes.len() * 8).saturating_sub(self.position) {
            return Err(damaged("a record runs past the end of the file"));
        }
        Ok(count)
    }

    /// The next `len` bytes, which start and end at a 32-bit boundary.
    fn aligned_bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        let start = self.position.next_multiple_of(32) / 8;
        self.position = (start + len).next_multiple_of(4) * 8;
        self.bytes.get(start..start + len).ok_or_else(|| damaged("the file ends too soon"))
    }

    fn abbreviation(&mut self) -> Result<Abbreviation> {
        let (mut fields, mut tail, mut in_array) = (Vec::new(), Tail::None, false);
        for _ in 0..self.count(5)? {
            let field = match self.fixed(1) {
                1 => Field::Literal(self.variable(8)),
                _ => match self.fixed(3) {
                    encoding @ (1 | 2) => match (encoding, self.variable(5)) {
                        (_, 0) => Field::Literal(0),
                        (1, width @ ..=32) => Field::Fixed(width as u32),
                        (2, width @ 2..=32) => Field::Variable(width as u32),
                        _ => return Err(damaged("an abbreviation has an impossible width")),
                    },
                    3 => {
                        in_array = true;
                        continue;
                    }
                    4 => Field::Char6,
                    5 => {
                        tail = Tail::Blob;
                        continue;
                    }
                    _ => return Err(damaged("an abbreviation has an unknown encoding")),
                },
            };
            if in_array { tail = Tail::Array(field) } else { fields.push(field) }
        }
        if !(1..=MAX_ABBREVIATED_FIELDS).contains(&fields.len()) {
            return Err(damaged("an abbreviation is empty or too long"));
        }
        Ok(Abbreviation { code: fields.remove(0), fields, tail })
    }
}

/// A block that has not been read yet.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub id: u64,
    bits: Bits<'a>,
    end: usize,
    width: u32,
}

impl<'a> Block<'a> {
    /// The whole file, past its magic number.
    pub fn top_level(bytes: &'a [u8]) -> Self {
        Block { id: u64::MAX, bits: Bits { bytes, position: 32 }, end: bytes.len() * 8, width: 2 }
    }

    pub fn enter<'i>(self, info: &'i BlockInfo) -> Cursor<'a, 'i> {
        let inherited = info.0.get(self.id as usize).map_or(&[][..], |list| list);
        Cursor { block: self, inherited, own: Vec::new(), blob: &[] }
    }

    pub fn read_block_info(self) -> Result<BlockInfo> {
        const SET_BLOCK_ID: u32 = 1;
        let (empty, mut info, mut fields) = (BlockInfo::default(), BlockInfo::default(), Vec::new());
        let (mut cursor, mut described) = (self.enter(&empty), None);
        loop {
            let entry = cursor.next(&mut fields)?;
            let defined = std::mem::take(&mut cursor.own);
            if let Some(list) = described.and_then(|id: u64| info.0.get_mut(id as usize)) {
                list.extend(defined);
            }
            match entry {
                Entry::Record(SET_BLOCK_ID) => described = fields.first().copied(),
                Entry::End => return Ok(info),
                _ => {}
            }
        }
    }
}

pub enum Entry<'a> {
    Record(u32),
    Block(Block<'a>),
    End,
}

pub struct Cursor<'a, 'i> {
    block: Block<'a>,
    inherited: &'i [Abbreviation],
    own: Vec<Abbreviation>,
    /// Of the last record that had one.
    pub blob: &'a [u8],
}

impl<'a> Cursor<'a, '_> {
    /// The bytes of the file that have not been reached.
    pub fn rest(&self) -> &'a [u8] {
        self.block.bits.bytes.get(self.block.bits.position / 8..).unwrap_or_default()
    }

    /// The next entry. A record's operands replace `fields`, and a block is stepped over.
    #[inline(always)]
    pub fn next(&mut self, fields: &mut Vec<u64>) -> Result<Entry<'a>> {
        let mut bits = self.block.bits;
        fields.clear();
        let entry = loop {
            if bits.position >= self.block.end {
                return Err(damaged("a block has no end"));
            }
            match bits.fixed(self.block.width) as usize {
                0 => break Entry::End,
                1 => return self.nested_block(bits).map(Entry::Block),
                2 => {
                    let mut rest = bits;
                    self.own.push(rest.abbreviation()?);
                    bits = rest;
                }
                3 => {
                    let code = bits.variable(6);
                    for _ in 0..bits.count(6)? {
                        fields.push(bits.variable(6));
                    }
                    break Entry::Record(code as u32);
                }
                id => {
                    let abbreviation = (self.inherited.get(id - 4))
                        .or_else(|| self.own.get(id - 4 - self.inherited.len()))
                        .ok_or_else(|| damaged("a record uses an unknown abbreviation"))?;
                    let code = bits.field(abbreviation.code);
                    for &field in &abbreviation.fields {
                        fields.push(bits.field(field));
                    }
                    match abbreviation.tail {
                        Tail::None => {}
                        Tail::Array(Field::Literal(_)) => return Err(damaged("an array's elements take no bits")),
                        Tail::Array(element) => {
                            for _ in 0..bits.count(6)? {
                                fields.push(bits.field(element));
                            }
                        }
                        Tail::Blob => {
                            let len = bits.count(6)?;
                            let mut rest = bits;
                            self.blob = rest.aligned_bytes(len)?;
                            bits = rest;
                        }
                    }
                    break Entry::Record(code as u32);
                }
            }
        };
        self.block.bits.position = bits.position;
        Ok(entry)
    }

    fn nested_block(&mut self, mut bits: Bits<'a>) -> Result<Block<'a>> {
        let (id, width) = (bits.variable(8), bits.variable(4));
        if !(2..=32).contains(&width) {
            return Err(damaged("a block has an impossible width"));
        }
        bits.position = bits.position.next_multiple_of(32);
        let words = bits.fixed(32) as usize;
        self.block.bits = bits;
        self.block.bits.aligned_bytes(words * 4)?;
        Ok(Block { id, bits, end: self.block.bits.position, width: width as u32 })
    }

    /// The code of the next record, past any nested blocks.
    pub fn next_record(&mut self, fields: &mut Vec<u64>) -> Result<Option<u32>> {
        loop {
            match self.next(fields)? {
                Entry::Record(code) => return Ok(Some(code)),
                Entry::Block(_) => {}
                Entry::End => return Ok(None),
            }
        }
    }
}

/// The operands of a record that are yet to be read.
pub struct Fields<'a>(pub &'a [u64]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(|| damaged("a record is too short"))
    }

    /// A field that older writers leave out.
    #[inline]
    pub fn or_zero(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn take(&mut self, count: u64) -> Result<&'a [u64]> {
        self.0.split_off(..count as usize).ok_or_else(|| damaged("a record is too short"))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bounds of a range of `bits`-wide integers, unless those are wider than 64 bits.
    pub fn range(&mut self, bits: u64) -> Result<Option<(u64, u64)>> {
        if bits <= 64 {
            return Ok(Some((signed(self.next()?), signed(self.next()?))));
        }
        let words = self.next()?;
        self.take((words >> 32) + (words & 0xffff_ffff)).map(|_| None)
    }
}

/// Decodes a number whose sign is its lowest bit.
#[inline]
pub fn signed(field: u64) -> u64 {
    match field {
        1 => 1 << 63,
        _ if field & 1 == 0 => field >> 1,
        _ => (field >> 1).wrapping_neg(),
    }
}

/// A string with one byte in each field.
pub fn text(fields: &[u64]) -> String {
    String::from_utf8_lossy(&bytes(fields)).into_owned()
}

pub fn bytes(fields: &[u64]) -> Vec<u8> {
    fields.iter().map(|&byte| byte as u8).collect()
}
