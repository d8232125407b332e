//! Reads compact stack maps in place. `docs/stack-maps.md` defines the format.

pub const VERSION: u32 = 1;
const OWNER: &[u8] = b"PGC\0";
const WORD: isize = size_of::<usize>() as isize;
const DEFAULT_ID: u64 = 0xabcd_ef00;

const FRAME_POINTER_BASE: u64 = 1;
const HAS_DERIVED: u64 = 2;
const HAS_DETAILS: u64 = 4;

#[derive(Clone, Copy)]
struct Numbers<'a>(&'a [u8]);

impl Numbers<'_> {
    /// A LEB128 number and its width in bits.
    fn raw(&mut self) -> (u64, u32) {
        let length = self.0.iter().position(|byte| byte & 0x80 == 0).map_or(self.0.len(), |last| last + 1);
        let bytes = self.0.split_off(..length).unwrap_or_default();
        (bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)), 7 * length as u32)
    }

    fn unsigned(&mut self) -> u64 {
        self.raw().0
    }

    fn signed(&mut self) -> i64 {
        let (number, bits) = self.raw();
        let spare = 64u32.saturating_sub(bits) % 64;
        (number << spare) as i64 >> spare
    }

    /// Whether there are bytes enough for this many numbers.
    fn may_hold(&self, count: u64) -> bool {
        count <= self.0.len() as u64
    }

    fn skip(&mut self, count: u64) -> Option<Self> {
        let start = self.may_hold(count).then_some(*self)?;
        (0..count).for_each(|_| _ = self.raw());
        Some(start)
    }
}

/// The version and the contents of each of our notes among `notes`, which are padded to `align`.
pub fn maps(mut notes: &[u8], align: usize) -> impl Iterator<Item = (u32, &[u8])> {
    let all = std::iter::from_fn(move || {
        let field = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?));
        let (owner_size, size, kind) = (field(0)? as usize, field(4)? as usize, field(8)?);
        let start = (12 + owner_size).next_multiple_of(align);
        let note = (notes.get(12..12 + owner_size)?, kind, notes.get(start..start + size)?);
        notes = notes.get((start + size).next_multiple_of(align)..).unwrap_or_default();
        Some(note)
    });
    all.filter(|&(owner, ..)| owner == OWNER).map(|(_, version, contents)| (version, contents))
}

/// The safepoints of one stretch of code.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub code: usize,
    code_width: usize,
    entry_width: usize,
    entries: &'a [u8],
    records: &'a [u8],
}

fn little_endian(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

impl<'a> Table<'a> {
    pub fn parse(contents: &'a [u8]) -> Option<Table<'a>> {
        let (distance, rest) = contents.split_first_chunk()?;
        let code = (contents.as_ptr() as usize).wrapping_add_signed(i32::from_le_bytes(*distance) as isize);
        let mut numbers = Numbers(rest);
        let head = numbers.unsigned() as usize;
        let (code_width, record_width) = ((head & 3) + 1, (head >> 2 & 3) + 1);
        let (entries, records) = numbers.0.split_at_checked((head >> 4).checked_mul(code_width + record_width)?)?;
        Some(Table { code, code_width, entry_width: code_width + record_width, entries, records })
    }

    pub fn find(&self, return_address: usize) -> Option<Safepoint<'a>> {
        let wanted = return_address.checked_sub(self.code)?;
        let (mut low, mut high) = (0, self.entries.len() / self.entry_width);
        while low < high {
            let middle = low.midpoint(high);
            let (offset, record) =
                self.entries[middle * self.entry_width..][..self.entry_width].split_at(self.code_width);
            match little_endian(offset).cmp(&wanted) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Safepoint::parse(self.records.get(little_endian(record)..)?),
            }
        }
        None
    }
}

/// Where a root is. Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(u16),
    /// This many bytes above the stack pointer at the call.
    AboveStackPointer(isize),
    BelowFramePointer(isize),
}

/// Where a recorded value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    Register(u16),
    /// The value is the sum of a register and an offset.
    Address(u16, i64),
    Memory(u16, i64),
    Constant(i64),
}

/// What a map says about one call.
#[derive(Clone, Copy)]
pub struct Safepoint<'a> {
    /// Its `statepoint-id`.
    pub id: u64,
    pub is_transition: bool,
    /// The bytes between the stack pointer and the return address, unless that varies.
    pub frame_bytes: Option<usize>,
    from_frame_pointer: bool,
    bases: (u64, Numbers<'a>),
    derived: (u64, Numbers<'a>),
    /// The counts of deoptimization values and of listed slots, and then both.
    values: (u64, u64, Numbers<'a>),
}

impl<'a> Safepoint<'a> {
    fn parse(record: &'a [u8]) -> Option<Safepoint<'a>> {
        let mut numbers = Numbers(record);
        let (head, frame_words) = (numbers.unsigned(), numbers.unsigned());
        let bases = (head >> 3, numbers.skip(head >> 3)?);
        let count = if head & HAS_DERIVED != 0 { numbers.unsigned() } else { 0 };
        let derived = (count, numbers.skip(count.checked_mul(2)?)?);
        let [id, flags, values, slots] =
            if head & HAS_DETAILS != 0 { [(); 4].map(|()| numbers.unsigned()) } else { [DEFAULT_ID, 0, 0, 0] };
        numbers.may_hold(values.checked_add(slots)?).then_some(Safepoint {
            id,
            is_transition: flags & 1 != 0,
            frame_bytes: frame_words.checked_sub(1).map(|words| (words as usize).wrapping_mul(WORD as usize)),
            from_frame_pointer: head & FRAME_POINTER_BASE != 0,
            bases,
            derived,
            values: (values, slots, numbers),
        })
    }

    fn place(&self, number: u64) -> Place {
        match (number & 1, self.from_frame_pointer) {
            (1, _) => Place::Register((number >> 1) as u16),
            (_, false) => Place::AboveStackPointer(((number >> 1) as isize).wrapping_mul(WORD)),
            (_, true) => Place::BelowFramePointer(((number >> 1) as isize).wrapping_mul(WORD)),
        }
    }

    /// The places that hold null or the start of an object. Each is given once.
    pub fn bases(&self) -> impl Iterator<Item = Place> {
        let (count, mut numbers) = self.bases;
        (0..count).map(move |_| self.place(numbers.unsigned()))
    }

    /// The place of each derived pointer, and that of its base.
    pub fn derived(&self) -> impl Iterator<Item = (Place, Place)> {
        let (count, mut numbers) = self.derived;
        (0..count).map(move |_| (self.place(numbers.unsigned()), self.place(numbers.unsigned())))
    }

    /// The operands of the `deopt` bundle, each with its size.
    pub fn deopt_values(&self) -> impl Iterator<Item = (Spot, usize)> {
        self.spots().take(self.values.0 as usize)
    }

    /// The addresses of the `alloca`s that the input listed in `gc-live`. What they hold is the runtime's to know.
    pub fn listed_slots(&self) -> impl Iterator<Item = Spot> {
        self.spots().skip(self.values.0 as usize).map(|(spot, _)| spot)
    }

    fn spots(&self) -> impl Iterator<Item = (Spot, usize)> {
        let (values, slots, mut numbers) = self.values;
        (0..values + slots).map(move |_| {
            let (head, register, number) = (numbers.unsigned(), numbers.unsigned() as u16, numbers.signed());
            let spots = [
                Spot::Register(register),
                Spot::Address(register, number),
                Spot::Memory(register, number),
                Spot::Constant(number),
            ];
            (spots[head as usize & 3], head as usize >> 2)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_beyond_the_record_is_refused() {
        let huge = [0xf8, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
        for head in [&[][..], &[2, 0], &[4, 0, 0, 0]] {
            assert!(Safepoint::parse(&[head, &huge, &huge].concat()).is_none());
        }
        assert!(Table::parse(&[&[0; 4][..], &huge].concat()).is_none());
    }

    /// A map of version 1, written out from the format's definition. Every later release must read it.
    #[test]
    fn reads_version_one() {
        let contents = [
            0x40,
            0,
            0,
            0,
            2 << 4 | 1,
            5,
            0,
            0,
            0x2c,
            1,
            2,
            0,
            1,
            2 << 3 | 6,
            6,
            7,
            4,
            1,
            2,
            7,
            9,
            1,
            1,
            0,
            4 << 2 | 2,
            7,
            0x78,
        ];
        let note = [&[4, 0, 0, 0, contents.len() as u8, 0, 0, 0, 1, 0, 0, 0], OWNER, &contents].concat();
        let (version, contents) = maps(&note, 4).next().unwrap();
        let table = Table::parse(contents).unwrap();
        assert_eq!((version, table.code), (1, contents.as_ptr() as usize + 0x40));

        let empty = table.find(table.code + 5).unwrap();
        assert_eq!((empty.id, empty.frame_bytes, empty.bases().count()), (DEFAULT_ID, Some(0), 0));
        assert!(table.find(table.code + 6).is_none());

        let full = table.find(table.code + 300).unwrap();
        assert_eq!((full.id, full.is_transition, full.frame_bytes), (9, true, Some(40)));
        assert!(full.bases().eq([Place::Register(3), Place::AboveStackPointer(16)]));
        assert!(full.derived().eq([(Place::AboveStackPointer(8), Place::Register(3))]));
        assert!(full.deopt_values().eq([(Spot::Memory(7, -8), 4)]));
    }
}
