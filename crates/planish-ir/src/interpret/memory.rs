//! Memory as separate objects. The high half of an address names its object, and is never used again, so an access
//! that strays from an object or outlives it is always caught. Only symbols lie close together, in the lowest 2 GiB,
//! since a program may keep the distance between two of them in 32 bits.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Step, undefined, unsupported};
use crate::eval::{Datum, Lane};
use crate::{Align, SymbolId, Type};

const MAX_OBJECT_BYTES: u64 = 1 << 30;
/// The room between symbols.
const GAP: u64 = 1 << 12;
/// What memory holds before it is written: any value will do, and this one stands out.
const UNWRITTEN: u8 = 0xaa;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Static,
    Constant,
    Stack,
    /// A slot outside its lifetime.
    DeadStack,
    Heap,
    /// A function, or a variable that the module only declares.
    Symbol(SymbolId),
}

struct Object {
    start: u64,
    origin: Origin,
    bytes: Vec<u8>,
    is_poison: Vec<bool>,
}

#[derive(Default)]
pub struct Memory {
    objects: FxHashMap<u32, Object>,
    count: u32,
    /// Where each of the first objects starts.
    symbol_starts: Vec<u64>,
}

impl Memory {
    /// The number of the object that an address belongs to, or 0.
    pub fn number(&self, address: u64) -> u32 {
        match address >> 32 {
            0 => self.symbol_starts.partition_point(|&start| start - GAP / 2 <= address) as u32,
            high if high <= self.symbol_starts.len() as u64 => 0,
            high => high as u32,
        }
    }

    /// Like `allocate`, which must not have been called yet.
    pub fn allocate_symbol(&mut self, size: u64, align: Align, origin: Origin) -> Step<u64> {
        let end = self.objects.get(&self.count).map_or(1 << 20, |last| last.start + last.bytes.len() as u64);
        let start = (end + GAP).next_multiple_of(2 * align.bytes()) + align.bytes();
        if start.saturating_add(size) >= 1 << 31 {
            return Err(unsupported("a program with more than 2 GiB of variables"));
        }
        self.allocate(size, align, origin)?;
        self.objects.entry(self.count).and_modify(|object| object.start = start);
        self.symbol_starts.push(start);
        Ok(start)
    }

    /// The address has no more alignment than is asked for.
    pub fn allocate(&mut self, size: u64, align: Align, origin: Origin) -> Step<u64> {
        if size > MAX_OBJECT_BYTES || align.bytes() > MAX_OBJECT_BYTES || self.count == u32::MAX / 2 {
            return Err(unsupported("an object of more than 1 GiB, or more than 2^31 objects,"));
        }
        self.count += 1;
        let (start, size) = (u64::from(self.count) << 32 | align.bytes(), size as usize);
        self.objects
            .insert(self.count, Object { start, origin, bytes: vec![UNWRITTEN; size], is_poison: vec![false; size] });
        Ok(start)
    }

    pub fn allocate_with(&mut self, bytes: &[u8], origin: Origin) -> Step<u64> {
        let address = self.allocate(bytes.len() as u64, Align::of(64), origin)?;
        self.write(address, bytes).map(|()| address)
    }

    pub fn release(&mut self, address: u64) {
        self.objects.remove(&self.number(address));
    }

    /// The origin of the object that an address belongs to, and that object's bounds.
    pub fn describe(&self, address: u64) -> Option<(Origin, Range<u64>)> {
        let object = self.objects.get(&self.number(address))?;
        Some((object.origin, object.start..object.start + object.bytes.len() as u64))
    }

    pub fn protect(&mut self, address: u64) {
        self.objects.entry(self.number(address)).and_modify(|object| object.origin = Origin::Constant);
    }

    pub fn set_lifetime(&mut self, slot: u64, is_alive: bool) {
        if let Some(object) = self.objects.get_mut(&self.number(slot)) {
            object.origin = if is_alive { Origin::Stack } else { Origin::DeadStack };
            object.bytes.fill(UNWRITTEN);
            object.is_poison.fill(!is_alive);
        }
    }

    /// Whether an offset may lead from one address to the other under `inbounds`.
    pub fn is_in_bounds(&self, from: u64, to: u64) -> bool {
        match self.describe(from) {
            _ if from == to => true,
            Some((Origin::Symbol(_), _)) => true,
            Some((_, bounds)) => [from, to].iter().all(|address| (bounds.start..=bounds.end).contains(address)),
            // An object that is gone keeps its bounds, but we have forgotten them.
            None => self.number(from) != 0,
        }
    }

    fn span(&mut self, address: u64, len: u64, writes: bool) -> Step<(&mut [u8], &mut [bool])> {
        let access = if writes { "a write" } else { "a read" };
        let was_allocated = (1..=self.count).contains(&self.number(address));
        let object = match self.objects.get_mut(&self.number(address)) {
            _ if len == 0 => return Ok((&mut [], &mut [])),
            Some(object) => object,
            None if was_allocated => return Err(undefined(format_args!("{access} of memory that no longer exists"))),
            None => {
                return Err(undefined(format_args!("{access} at the address {address:#x}, where there is no object")));
            }
        };
        let (offset, size) = (address.wrapping_sub(object.start), object.bytes.len() as u64);
        match object.origin {
            Origin::Symbol(_) => Err(unsupported("an access to a function or to an external variable")),
            Origin::Constant if writes => Err(undefined("a write to a constant")),
            Origin::DeadStack if writes => Err(undefined("a write to a local outside its lifetime")),
            _ if offset > size || len > size - offset => Err(undefined(format_args!(
                "{access} of {len} bytes at offset {} of an object of {size}",
                offset as i64
            ))),
            _ => {
                let range = offset as usize..(offset + len) as usize;
                Ok((&mut object.bytes[range.clone()], &mut object.is_poison[range]))
            }
        }
    }

    pub fn read(&mut self, address: u64, len: u64) -> Step<Vec<u8>> {
        Ok(self.span(address, len, false)?.0.to_vec())
    }

    pub fn write(&mut self, address: u64, source: &[u8]) -> Step {
        let (bytes, is_poison) = self.span(address, source.len() as u64, true)?;
        bytes.copy_from_slice(source);
        is_poison.fill(false);
        Ok(())
    }

    pub fn fill(&mut self, address: u64, byte: u8, len: u64) -> Step {
        let (bytes, is_poison) = self.span(address, len, true)?;
        bytes.fill(byte);
        is_poison.fill(false);
        Ok(())
    }

    pub fn copy(&mut self, to: u64, from: u64, len: u64) -> Step {
        let source = self.span(from, len, false).map(|(bytes, is_poison)| (bytes.to_vec(), is_poison.to_vec()))?;
        let (bytes, is_poison) = self.span(to, len, true)?;
        bytes.copy_from_slice(&source.0);
        is_poison.copy_from_slice(&source.1);
        Ok(())
    }

    pub fn load(&mut self, ty: Type, address: u64) -> Step<Datum> {
        let (bytes, is_poison) = self.span(address, ty.bytes().into(), false)?;
        let mut datum = Datum::from_bytes(ty, bytes);
        for (index, lane) in datum.lanes.iter_mut().enumerate() {
            if is_poison[bytes_of_lane(ty, index)].contains(&true) {
                *lane = Lane::Poison;
            }
        }
        Ok(datum)
    }

    pub fn store(&mut self, address: u64, datum: &Datum) -> Step {
        let (bytes, is_poison) = self.span(address, datum.ty.bytes().into(), true)?;
        bytes.copy_from_slice(&datum.to_bytes());
        is_poison.fill(false);
        for (index, _) in datum.lanes.iter().enumerate().filter(|(_, lane)| **lane == Lane::Poison) {
            is_poison[bytes_of_lane(datum.ty, index)].fill(true);
        }
        Ok(())
    }

    pub fn word(&mut self, ty: Type, address: u64) -> Step<u64> {
        super::defined(&self.load(ty, address)?, "a value in memory")
    }

    /// The bytes up to a zero, but no more than `most`.
    pub fn string(&mut self, address: u64, most: u64) -> Step<Vec<u8>> {
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < most {
            match self.word(Type::I8, address.wrapping_add(bytes.len() as u64))? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(bytes)
    }
}

fn bytes_of_lane(ty: Type, index: usize) -> Range<usize> {
    index * ty.bits() as usize / 8..((index + 1) * ty.bits() as usize).div_ceil(8)
}
