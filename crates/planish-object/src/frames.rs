//! `.eh_frame`: how to find the caller's registers from any instruction.

use gimli::leb128::write::Leb128;
use planish_ir::{Align, FnFlags};
use rustc_hash::FxHashMap;

use crate::Unwind;
use crate::layout::{Address, Code, Contents, Fixup, FixupKind, Layout, NameId, SectionKey};

/// The encoding of an address as a 32-bit distance from the field.
pub(crate) const RELATIVE: u8 = gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0;
/// The same, for the address of a word that holds the address.
pub(crate) const INDIRECT_RELATIVE: u8 = gimli::DW_EH_PE_indirect.0 | RELATIVE;

pub(crate) fn push_unsigned(bytes: &mut Vec<u8>, value: u64) {
    bytes.extend(Leb128::unsigned(value).bytes());
}

pub(crate) fn push_signed(bytes: &mut Vec<u8>, value: i64) {
    bytes.extend(Leb128::signed(value).bytes());
}

impl Layout<'_> {
    pub(crate) fn needs_frame_entry(&self, code: &Code) -> bool {
        let flags = self.module.signature_of(code.function.symbol).flags;
        if !self.architecture.has_relative_data() {
            return false;
        }
        let is_debugged = !code.function.lines.is_empty();
        !flags.contains(FnFlags::NO_UNWIND)
            || flags.contains(FnFlags::UNWIND_TABLE)
            || code.handler.is_some()
            || code.function.stack_map.is_some()
            || is_debugged
    }

    pub(crate) fn add_frames(&mut self) {
        let rules = self.architecture.facts().frame_rules;
        let mut frames = Frames { bytes: Vec::new(), fixups: Vec::new(), data_alignment: rules.data_alignment };
        let mut common_entries: FxHashMap<(Option<NameId>, bool), usize> = FxHashMap::default();
        for (item, code) in self.functions.entries().filter(|(_, code)| self.needs_frame_entry(code)) {
            let personality = code.handler.map(|(personality, _)| personality);
            let common = *common_entries.entry((personality, code.function.signs_with_b_key)).or_insert_with(|| {
                frames.entry(|frames| {
                    frames.bytes.extend([0, 0, 0, 0, 1]);
                    frames.bytes.extend(if personality.is_some() { &b"zPLR"[..] } else { b"zR" });
                    frames.bytes.extend(if code.function.signs_with_b_key { &b"B\0"[..] } else { b"\0" });
                    push_unsigned(&mut frames.bytes, 1);
                    push_signed(&mut frames.bytes, rules.data_alignment.into());
                    frames.bytes.push(rules.return_address);
                    if let Some(personality) = personality {
                        frames.bytes.extend([7, INDIRECT_RELATIVE]);
                        frames.address(Address::Name(personality));
                        frames.bytes.extend([RELATIVE, RELATIVE]);
                    } else {
                        frames.bytes.extend([1, RELATIVE]);
                    }
                    rules.at_entry.iter().for_each(|&step| frames.step(step));
                })
            });
            frames.entry(|frames| {
                frames.bytes.extend(((frames.bytes.len() - common) as u32).to_le_bytes());
                frames.address(Address::Item(item, 0));
                frames.bytes.extend((self.items[item].size as u32).to_le_bytes());
                frames.bytes.push(if code.handler.is_some() { 4 } else { 0 });
                code.handler.into_iter().for_each(|(_, table)| frames.address(Address::Item(table, 0)));
                let mut reached = 0;
                for &(offset, step) in &code.function.unwind {
                    frames.advance(offset - std::mem::replace(&mut reached, offset));
                    frames.step(step);
                }
            });
        }
        if !frames.bytes.is_empty() {
            self.add_data(SectionKey::new(".eh_frame", Contents::Frames), Align::of(8), frames.bytes, frames.fixups);
        }
    }
}

struct Frames {
    bytes: Vec<u8>,
    fixups: Vec<Fixup>,
    data_alignment: i32,
}

impl Frames {
    /// Writes an entry between its length and its padding, and returns its offset.
    fn entry(&mut self, write: impl FnOnce(&mut Frames)) -> usize {
        let start = self.bytes.len();
        self.bytes.extend([0; 4]);
        write(self);
        self.bytes.resize(self.bytes.len().next_multiple_of(8), gimli::DW_CFA_nop.0);
        let length = (self.bytes.len() - start - 4) as u32;
        self.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
        start
    }

    fn address(&mut self, target: Address) {
        self.fixups.push(Fixup::new(self.bytes.len(), FixupKind::Relative(4), target));
        self.bytes.extend([0; 4]);
    }

    fn advance(&mut self, distance: u32) {
        let (opcode, size) = match distance {
            0 => return,
            1..64 => (gimli::DW_CFA_advance_loc.0 | distance as u8, 0),
            64..256 => (gimli::DW_CFA_advance_loc1.0, 1),
            256..65536 => (gimli::DW_CFA_advance_loc2.0, 2),
            _ => (gimli::DW_CFA_advance_loc4.0, 4),
        };
        self.bytes.push(opcode);
        self.bytes.extend(&distance.to_le_bytes()[..size]);
    }

    fn step(&mut self, step: Unwind) {
        let factored = |offset: i32| Some(i64::from(offset / self.data_alignment));
        let (opcode, unsigned, signed): (u8, &[u64], _) = match step {
            Unwind::Cfa { register, offset } if offset < 0 => {
                (gimli::DW_CFA_def_cfa_sf.0, &[register.into()], factored(offset))
            }
            Unwind::Cfa { register, offset } => (gimli::DW_CFA_def_cfa.0, &[register.into(), offset as u64], None),
            Unwind::CfaRegister(register) => (gimli::DW_CFA_def_cfa_register.0, &[register.into()], None),
            Unwind::CfaOffset(offset) if offset < 0 => (gimli::DW_CFA_def_cfa_offset_sf.0, &[], factored(offset)),
            Unwind::CfaOffset(offset) => (gimli::DW_CFA_def_cfa_offset.0, &[offset as u64], None),
            Unwind::Saved { register: register @ 0..64, offset } if offset / self.data_alignment >= 0 => {
                (gimli::DW_CFA_offset.0 | register as u8, &[(offset / self.data_alignment) as u64], None)
            }
            Unwind::Saved { register, offset } => {
                (gimli::DW_CFA_offset_extended_sf.0, &[register.into()], factored(offset))
            }
            Unwind::Restored(register @ 0..64) => (gimli::DW_CFA_restore.0 | register as u8, &[], None),
            Unwind::Restored(register) => (gimli::DW_CFA_restore_extended.0, &[register.into()], None),
            Unwind::ToggleSignature => (gimli::DW_CFA_AARCH64_negate_ra_state.0, &[], None),
        };
        self.bytes.push(opcode);
        unsigned.iter().for_each(|&operand| push_unsigned(&mut self.bytes, operand));
        signed.into_iter().for_each(|operand| push_signed(&mut self.bytes, operand));
    }
}
