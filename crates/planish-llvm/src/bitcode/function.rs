//! The block of one function.

use planish_ir::{Error, Flags, Result, Tail, Type};

use super::stream::{Cursor, Entry, Fields, damaged, signed};
use super::{Bitcode, Numbering, alignment, block, constants, metadata};
use crate::syntax::metadata::{Metadata, kind};
use crate::syntax::{Body, BundleTag, Instruction, ListId, NodeId, Opcode, Operand, Shape, Types, Unit, debug};

const BINARY: u32 = 2;
const CAST: u32 = 3;
const EXTRACT_ELEMENT: u32 = 6;
const INSERT_ELEMENT: u32 = 7;
const SHUFFLE: u32 = 8;
const RETURN: u32 = 10;
const BRANCH: u32 = 11;
const SWITCH: u32 = 12;
const INVOKE: u32 = 13;
const UNREACHABLE: u32 = 15;
const PHI: u32 = 16;
const ALLOCA: u32 = 19;
const LOAD: u32 = 20;
const VA_ARG: u32 = 23;
const EXTRACT_VALUE: u32 = 26;
const INSERT_VALUE: u32 = 27;
const COMPARE: u32 = 28;
const SELECT: u32 = 29;
const INDIRECT_BRANCH: u32 = 31;
const CALL: u32 = 34;
const FENCE: u32 = 36;
const RESUME: u32 = 39;
const ATOMIC_LOAD: u32 = 41;
const GEP: u32 = 43;
const STORE: u32 = 44;
const ATOMIC_STORE: u32 = 45;
const COMPARE_EXCHANGE: u32 = 46;
const LANDING_PAD: u32 = 47;
const NEGATE: u32 = 56;
const CALL_BRANCH: u32 = 57;
const FREEZE: u32 = 58;
const ATOMIC_RMW: u32 = 59;

const DECLARE_BLOCKS: u32 = 1;
const LOCATION_AGAIN: u32 = 33;
const LOCATION: u32 = 35;
const OPERAND_BUNDLE: u32 = 55;
const BLOCK_ADDRESS_USERS: u32 = 60;
const DEBUG_VALUE: u32 = 61;
const DEBUG_DECLARE: u32 = 62;
const DEBUG_ASSIGN: u32 = 63;
const DEBUG_SIMPLE_VALUE: u32 = 64;
const DEBUG_LABEL: u32 = 65;
const DEBUG_DECLARE_VALUE: u32 = 66;

impl Bitcode<'_> {
    /// Fills `body` with the module's body at `index`, that of a function with `params` parameters.
    pub fn decode(
        &self,
        unit: &Unit,
        metadata: &Metadata,
        index: u32,
        params: u32,
        record: &mut Vec<u64>,
        body: &mut Body,
    ) -> Result<()> {
        body.clear();
        body.metadata.reset(metadata);
        body.first_constant = params;
        let numbering = Numbering { type_ids: &self.type_ids, module_values: unit.constants.len() as u32 };
        let next_value = numbering.module_values + params;
        let mut reader = Reader {
            numbering,
            types: &unit.types,
            kinds: &self.kinds,
            body,
            next_value,
            has_bundles: false,
            location: NodeId::NONE,
        };
        let mut cursor = self.bodies[index as usize].enter(&self.info);
        loop {
            match cursor.next(record)? {
                Entry::Record(code) => reader.record(code, Fields(record))?,
                Entry::Block(nested) => reader.nested(nested.id, nested.enter(&self.info), record)?,
                Entry::End => break,
            }
        }
        body.local_count = reader.next_value - numbering.module_values;
        let count = body.block_ends.len() as u32;
        if body.block_ends.last() != Some(&(body.instructions.len() as u32)) || body.blocks.iter().any(|&b| b >= count)
        {
            return Err(damaged("a basic block is missing or unfinished"));
        }
        Ok(())
    }
}

struct Reader<'a> {
    numbering: Numbering<'a>,
    types: &'a Types,
    kinds: &'a metadata::Kinds,
    body: &'a mut Body,
    /// The number of the next value to be defined. Operands are relative to it.
    next_value: u32,
    has_bundles: bool,
    /// The last one given.
    location: NodeId,
}

fn volatility(field: u64) -> Flags {
    if field != 0 { Flags::VOLATILE } else { Flags::empty() }
}

/// From an ordering and a scope.
fn atomicity(fields: &mut Fields) -> Result<Flags> {
    let ordering = Flags::from_bits_retain(fields.next()?.min(6) as u16);
    Ok(if fields.next()? == 0 { ordering | Flags::SINGLE_THREAD } else { ordering })
}

impl Reader<'_> {
    fn nested(&mut self, id: u64, mut cursor: Cursor, record: &mut Vec<u64>) -> Result<()> {
        match id {
            block::CONSTANTS => {
                if !self.body.instructions.is_empty() || !self.body.constants.is_empty() {
                    return Err(damaged("a function's constants are out of place"));
                }
                constants::read(cursor, record, self.numbering, self.types, &mut self.body.constants)?;
                self.next_value += self.body.constants.len() as u32;
            }
            block::METADATA => metadata::read(cursor, record, self.numbering, &mut self.body.metadata, |_, _| {})?,
            block::ATTACHMENTS => {
                while let Entry::Record(_) = cursor.next(record)? {
                    // The function's own attachments are pairs alone.
                    let (instruction, pairs) = record.split_at(record.len() % 2);
                    let pairs = pairs.as_chunks().0;
                    self.kinds.check(pairs)?;
                    let Some(&instruction) = instruction.first() else {
                        let debug = pairs.iter().find(|pair| pair[0] == kind::DEBUG.into());
                        self.body.subprogram = debug.map_or(NodeId::NONE, |pair| NodeId(pair[1] as u32));
                        continue;
                    };
                    if instruction >= self.body.instructions.len() as u64 {
                        return Err(damaged("metadata is attached to no instruction"));
                    }
                    for pair in pairs {
                        self.body.attach(instruction as u32, pair[0] as u32, NodeId(pair[1] as u32));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// An operand whose type is implied.
    #[inline(always)]
    fn value(&mut self, fields: &mut Fields) -> Result<u32> {
        let number = self.next_value.wrapping_sub(fields.next()? as u32);
        self.body.operands.push(self.numbering.operand(number.into()));
        Ok(number)
    }

    /// An operand that is followed by its type if it is not defined yet.
    #[inline(always)]
    fn typed_value(&mut self, fields: &mut Fields) -> Result<()> {
        if self.value(fields)? >= self.next_value {
            fields.next()?;
        }
        Ok(())
    }

    #[inline]
    fn successor(&mut self, fields: &mut Fields) -> Result<()> {
        self.body.blocks.push(fields.next()? as u32);
        Ok(())
    }

    #[inline(always)]
    fn record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let fields = &mut fields;
        let mut new = Instruction::new(Opcode::Unreachable);
        let mut has_result = true;
        new.opcode = match code {
            LOAD | ATOMIC_LOAD | STORE | ATOMIC_STORE => {
                self.typed_value(fields)?;
                has_result = matches!(code, LOAD | ATOMIC_LOAD);
                match has_result {
                    true => new.ty = self.numbering.ty(fields.next()?)?,
                    false => self.typed_value(fields)?,
                }
                (new.align, new.access) = (alignment(fields.next()?)?, volatility(fields.next()?));
                if matches!(code, ATOMIC_LOAD | ATOMIC_STORE) {
                    new.access |= atomicity(fields)?;
                }
                if has_result { Opcode::Load } else { Opcode::Store }
            }
            BINARY | COMPARE => {
                self.typed_value(fields)?;
                self.value(fields)?;
                (new.variant, new.flags) = (fields.next()? as u8, fields.or_zero() as u8);
                if code == BINARY { Opcode::Binary } else { Opcode::Compare }
            }
            CAST => {
                self.typed_value(fields)?;
                new.ty = self.numbering.ty(fields.next()?)?;
                (new.variant, new.flags) = (fields.next()? as u8, fields.or_zero() as u8);
                Opcode::Cast
            }
            GEP => {
                (new.flags, new.ty) = (fields.next()? as u8, self.numbering.ty(fields.next()?)?);
                while !fields.is_empty() {
                    self.typed_value(fields)?;
                }
                Opcode::ElementPointer
            }
            CALL | INVOKE | CALL_BRANCH => {
                has_result = self.call(code, fields, &mut new)?;
                new.opcode
            }
            BRANCH => {
                self.successor(fields)?;
                if !fields.is_empty() {
                    self.successor(fields)?;
                    self.value(fields)?;
                }
                has_result = false;
                Opcode::Branch
            }
            ALLOCA => {
                let (ty, _count_type, count, packed) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
                new.ty = self.numbering.ty(ty)?;
                self.body.operands.push(self.numbering.operand(count));
                new.align = alignment(packed & 31 | (packed >> 8 & 7) << 5)?;
                Opcode::Alloca
            }
            LOCATION | LOCATION_AGAIN => return self.location(code, fields),
            DEBUG_VALUE | DEBUG_DECLARE | DEBUG_ASSIGN | DEBUG_SIMPLE_VALUE | DEBUG_DECLARE_VALUE => {
                return self.debug_record(code, fields);
            }
            DEBUG_LABEL | DECLARE_BLOCKS | BLOCK_ADDRESS_USERS => return Ok(()),
            OPERAND_BUNDLE => {
                self.has_bundles = true;
                let tag = match fields.next()? {
                    0 => BundleTag::Deopt,
                    2 => BundleTag::Transition,
                    5 => BundleTag::Live,
                    other => BundleTag::Other(other as u32),
                };
                let start = self.body.operands.len();
                while !matches!(tag, BundleTag::Other(_)) && !fields.is_empty() {
                    self.typed_value(fields)?;
                }
                let operands = self.body.operands.split_off(start);
                self.body.add_bundle(tag, operands);
                return Ok(());
            }
            _ => {
                has_result = !matches!(code, RETURN | SWITCH | INDIRECT_BRANCH | RESUME | UNREACHABLE | FENCE);
                self.rarer_instruction(code, fields, &mut new)?
            }
        };
        if has_result {
            new.result = self.next_value - self.numbering.module_values;
            self.next_value += 1;
        }
        self.body.push(new);
        Ok(())
    }

    /// Gives the last instruction a location, as a node like those that text has.
    fn location(&mut self, code: u32, fields: &mut Fields) -> Result<()> {
        if code == LOCATION {
            let (line, column, scope, inlined_at) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
            self.location =
                self.body.metadata.push(debug::LOCATION, &[0, line, column, scope.wrapping_sub(1), inlined_at]);
        }
        self.body.instructions.last_mut().into_iter().for_each(|last| last.location = self.location);
        Ok(())
    }

    /// A record comes after the instruction that it holds just before.
    fn debug_record(&mut self, code: u32, fields: &mut Fields) -> Result<()> {
        let mut node = || fields.next().map(|field| NodeId(field as u32));
        let (location, variable, expression, value) = (node()?, node()?, node()?, node()?);
        let value = match code {
            DEBUG_SIMPLE_VALUE => self.numbering.operand(self.next_value.wrapping_sub(value.0).into()),
            _ => Operand::node(value),
        };
        let (instruction, is_declaration) =
            (self.body.instructions.len().saturating_sub(1) as u32, code == DEBUG_DECLARE);
        self.body.records.push(debug::Record { instruction, is_declaration, value, variable, expression, location });
        Ok(())
    }

    fn rarer_instruction(&mut self, code: u32, fields: &mut Fields, new: &mut Instruction) -> Result<Opcode> {
        Ok(match code {
            RETURN | RESUME => {
                if !fields.is_empty() {
                    self.typed_value(fields)?;
                }
                if code == RETURN { Opcode::Return } else { Opcode::Resume }
            }
            UNREACHABLE => Opcode::Unreachable,
            SWITCH | INDIRECT_BRANCH => {
                fields.next()?;
                self.value(fields)?;
                while !fields.is_empty() {
                    self.successor(fields)?;
                    if code == SWITCH && !fields.is_empty() {
                        self.body.operands.push(self.numbering.operand(fields.next()?));
                    }
                }
                if code == SWITCH { Opcode::Switch } else { Opcode::IndirectBranch }
            }
            PHI => {
                new.ty = self.numbering.ty(fields.next()?)?;
                for pair in fields.0.as_chunks::<2>().0 {
                    let number = self.next_value.wrapping_sub(signed(pair[0]) as u32);
                    self.body.operands.push(self.numbering.operand(number.into()));
                    self.body.blocks.push(pair[1] as u32);
                }
                Opcode::Phi
            }
            SELECT => {
                self.typed_value(fields)?;
                self.value(fields)?;
                self.typed_value(fields)?;
                let start = self.body.operands.len() - 3;
                self.body.operands[start..].rotate_right(1);
                new.flags = fields.or_zero() as u8;
                Opcode::Select
            }
            NEGATE | FREEZE => {
                self.typed_value(fields)?;
                (new.variant, new.flags) = (fields.or_zero() as u8, fields.or_zero() as u8);
                if code == NEGATE { Opcode::Negate } else { Opcode::Freeze }
            }
            EXTRACT_VALUE | INSERT_VALUE => {
                self.typed_value(fields)?;
                if code == INSERT_VALUE {
                    self.typed_value(fields)?;
                }
                self.body.operands.extend(fields.0.iter().map(|&index| Operand(index as u32)));
                if code == INSERT_VALUE { Opcode::InsertValue } else { Opcode::ExtractValue }
            }
            EXTRACT_ELEMENT => {
                self.typed_value(fields)?;
                self.typed_value(fields)?;
                Opcode::ExtractElement
            }
            INSERT_ELEMENT | SHUFFLE => {
                self.typed_value(fields)?;
                self.value(fields)?;
                self.typed_value(fields)?;
                if code == SHUFFLE { Opcode::Shuffle } else { Opcode::InsertElement }
            }
            VA_ARG => {
                fields.next()?;
                self.value(fields)?;
                new.ty = self.numbering.ty(fields.next()?)?;
                Opcode::VaArg
            }
            FENCE => {
                new.access = atomicity(fields)?;
                Opcode::Fence
            }
            ATOMIC_RMW => {
                self.typed_value(fields)?;
                self.typed_value(fields)?;
                new.variant = fields.next()? as u8;
                new.access = volatility(fields.next()?) | atomicity(fields)?;
                new.align = alignment(fields.or_zero())?;
                Opcode::AtomicRmw
            }
            COMPARE_EXCHANGE => {
                self.typed_value(fields)?;
                self.typed_value(fields)?;
                self.value(fields)?;
                new.access = volatility(fields.next()?) | atomicity(fields)?;
                let (failure_ordering, _weak) = (fields.next()?, fields.or_zero());
                (new.variant, new.align) = (failure_ordering.min(6) as u8, alignment(fields.or_zero())?);
                Opcode::CompareExchange
            }
            LANDING_PAD => {
                (new.ty, new.variant) = (self.numbering.ty(fields.next()?)?, u8::from(fields.next()? != 0));
                for _ in 0..fields.next()? {
                    fields.next()?;
                    self.typed_value(fields)?;
                }
                Opcode::LandingPad
            }
            48..=52 => return Err(Error::unsupported("exception handling with funclets, as on Windows,")),
            _ => return Err(Error::unsupported(format_args!("the instruction with bitcode number {code}"))),
        })
    }

    /// Returns whether the call has a result.
    fn call(&mut self, code: u32, fields: &mut Fields, new: &mut Instruction) -> Result<bool> {
        const TAIL: u64 = 1;
        const MUST_TAIL: u64 = 1 << 14;
        const NO_TAIL: u64 = 1 << 16;
        const HAS_FLAGS: u64 = 1 << 17;
        new.attributes = ListId((fields.next()? as u32).wrapping_sub(1));
        new.has_bundles = std::mem::take(&mut self.has_bundles);
        let packed = fields.next()?;
        new.convention = (packed >> u8::from(code != INVOKE) & 0x3ff) as u16;
        match code {
            CALL => {
                let markers = [(MUST_TAIL, Tail::Must), (NO_TAIL, Tail::Never), (TAIL, Tail::May)];
                new.variant = markers.iter().find(|marker| packed & marker.0 != 0).map_or(0, |marker| marker.1 as u8);
                new.flags = if packed & HAS_FLAGS != 0 { fields.next()? as u8 } else { 0 };
                new.opcode = Opcode::Call;
            }
            _ => {
                self.successor(fields)?;
                let others = if code == INVOKE { 1 } else { fields.next()? };
                (0..others).try_for_each(|_| self.successor(fields))?;
                new.opcode = if code == INVOKE { Opcode::Invoke } else { Opcode::CallBranch };
            }
        }
        new.ty = self.numbering.ty(fields.next()?)?;
        let (result, params, _) = self.types.function(new.ty)?;
        self.typed_value(fields)?;
        for &param in params {
            if matches!(self.types[param].shape, Shape::Metadata) {
                self.body.operands.push(Operand::node(NodeId(self.next_value.wrapping_sub(fields.next()? as u32))));
            } else {
                self.value(fields)?;
            }
        }
        while !fields.is_empty() {
            self.typed_value(fields)?;
        }
        Ok(self.types.as_scalar(result) != Some(Type::VOID))
    }
}
