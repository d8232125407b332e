//! A block of metadata, of the module or of a function.

use planish_ir::{Error, Result};

use super::Numbering;
use super::stream::{Bits, Cursor, Fields, damaged, text};
use crate::syntax::metadata::{code, kind, refusal};
use crate::syntax::{Metadata, NodeId, Unit};

const NAME: u32 = 4;
const DISTINCT_TUPLE: u32 = 5;
const KIND: u32 = 6;
const NAMED_NODE: u32 = 10;
const STRINGS: u32 = 35;
const GLOBAL_ATTACHMENT: u32 = 36;
const INDEX_OFFSET: u32 = 38;
const INDEX: u32 = 39;

/// The kinds of attachment that are refused, by this file's numbers for them.
#[derive(Default)]
pub struct Kinds(Vec<Option<Error>>);

impl Kinds {
    pub fn read(&mut self, mut cursor: Cursor) -> Result<()> {
        // The kinds that LLVM knows come first.
        const KNOWN: u64 = 256;
        let mut record = Vec::new();
        while cursor.next_record(&mut record)?.is_some() {
            if let [number @ ..KNOWN, name @ ..] = &record[..]
                && let Some(error) = refusal(&text(name))
            {
                self.0.resize(self.0.len().max(*number as usize + 1), None);
                self.0[*number as usize] = Some(error);
            }
        }
        Ok(())
    }

    /// Takes pairs of a kind and a node.
    #[inline]
    pub fn check(&self, attachments: &[[u64; 2]]) -> Result<()> {
        attachments.iter().find_map(|pair| self.0.get(pair[0] as usize)?.clone()).map_or(Ok(()), Err)
    }
}

pub fn read_module(cursor: Cursor, numbering: Numbering, kinds: &Kinds, unit: &mut Unit) -> Result<()> {
    let mut name = String::new();
    read(cursor, &mut Vec::new(), numbering, &mut unit.metadata, |code, record| match (code, record) {
        (NAME, _) => name = text(record),
        (NAMED_NODE, _) => {
            let nodes = record.iter().map(|&node| NodeId(node as u32)).collect();
            unit.named_metadata.push((std::mem::take(&mut name), nodes));
        }
        (GLOBAL_ATTACHMENT, [global, pairs @ ..]) => {
            if let Some(global) = unit.globals.get_mut(*global as usize) {
                let pairs = pairs.as_chunks().0;
                global.refusal = global.refusal.take().or(kinds.check(pairs).err());
                let debug = pairs.iter().filter(|pair| pair[0] == kind::DEBUG.into());
                global.debug.extend(debug.map(|pair| NodeId(pair[1] as u32)));
            }
        }
        _ => {}
    })
}

/// Adds the block's nodes to `metadata`, and hands the records that are not nodes to `other`.
pub fn read(
    mut cursor: Cursor,
    record: &mut Vec<u64>,
    numbering: Numbering,
    metadata: &mut Metadata,
    mut other: impl FnMut(u32, &[u64]),
) -> Result<()> {
    while let Some(code) = cursor.next_record(record)? {
        match code {
            STRINGS => read_strings(Fields(record), cursor.blob, metadata)?,
            code::VALUE => _ = metadata.push(code, &[numbering.operand(Fields(record).take(2)?[1]).0.into()]),
            DISTINCT_TUPLE => _ = metadata.push(code::TUPLE, record),
            NAME | KIND | NAMED_NODE | GLOBAL_ATTACHMENT | INDEX_OFFSET | INDEX => other(code, record),
            _ => _ = metadata.push(code, record),
        }
    }
    Ok(())
}

/// The blob holds the length of each string, then all their bytes.
fn read_strings(mut fields: Fields, blob: &[u8], metadata: &mut Metadata) -> Result<()> {
    let cut_short = || damaged("the strings of the metadata are cut short");
    let (count, start) = (fields.next()?, fields.next()? as usize);
    let (lengths, mut bytes) =
        blob.split_at_checked(start).filter(|_| count / 2 <= start as u64).ok_or_else(cut_short)?;
    let mut lengths = Bits::new(lengths);
    for _ in 0..count {
        metadata.push_string(bytes.split_off(..lengths.variable(6) as usize).ok_or_else(cut_short)?);
    }
    Ok(())
}
