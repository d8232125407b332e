//! What object files need to know about a processor.

use object::elf;

use crate::layout::FixupKind;
use crate::{RelocationKind, Unwind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
}

/// What all call-frame information of an architecture has in common.
pub(crate) struct FrameRules {
    /// Offsets of saved registers are multiples of this.
    pub data_alignment: i32,
    pub return_address: u8,
    /// The frame at a function's first instruction.
    pub at_entry: &'static [Unwind],
}

impl Architecture {
    pub fn pointer_bytes(self) -> u8 {
        match self {
            Architecture::X86_64 => 8,
        }
    }

    /// Fills the gaps between functions, and traps.
    pub(crate) fn code_filler(self) -> u8 {
        match self {
            Architecture::X86_64 => 0xcc,
        }
    }

    pub(crate) fn frame_rules(self) -> FrameRules {
        match self {
            Architecture::X86_64 => FrameRules {
                data_alignment: -8,
                return_address: 16,
                at_entry: &[Unwind::Cfa { register: 7, offset: 8 }, Unwind::Saved { register: 16, offset: -8 }],
            },
        }
    }

    pub(crate) fn elf_machine(self) -> elf::Machine {
        match self {
            Architecture::X86_64 => elf::EM_X86_64,
        }
    }

    /// `None` for a field of a size that the architecture cannot relocate.
    pub(crate) fn elf_relocation(self, kind: FixupKind) -> Option<elf::RelocationType> {
        use RelocationKind::*;
        Some(match kind {
            FixupKind::Code(Elf(number)) => elf::RelocationType(number),
            FixupKind::Absolute(1) => elf::R_X86_64_8,
            FixupKind::Absolute(2) => elf::R_X86_64_16,
            FixupKind::Absolute(4) => elf::R_X86_64_32,
            FixupKind::Absolute(8) | FixupKind::Code(Absolute64) => elf::R_X86_64_64,
            FixupKind::Relative(1) => elf::R_X86_64_PC8,
            FixupKind::Relative(2) => elf::R_X86_64_PC16,
            FixupKind::Relative(4) | FixupKind::Code(Relative32) => elf::R_X86_64_PC32,
            FixupKind::Relative(8) => elf::R_X86_64_PC64,
            FixupKind::Code(TlsModuleOffset32) => elf::R_X86_64_DTPOFF32,
            FixupKind::Code(Call32) => elf::R_X86_64_PLT32,
            FixupKind::Code(Got32) => elf::R_X86_64_GOTPCREL,
            FixupKind::Code(GotCall32) => elf::R_X86_64_GOTPCRELX,
            FixupKind::Code(GotLoad32) => elf::R_X86_64_REX_GOTPCRELX,
            FixupKind::Code(TlsGeneralDynamic) => elf::R_X86_64_TLSGD,
            FixupKind::Code(TlsLocalDynamic) => elf::R_X86_64_TLSLD,
            FixupKind::Code(TlsInitialExec) => elf::R_X86_64_GOTTPOFF,
            FixupKind::Code(TlsLocalExec32) => elf::R_X86_64_TPOFF32,
            FixupKind::Absolute(_) | FixupKind::Relative(_) => return None,
        })
    }

    /// The type of the ELF property that lists the control-flow protections which an object supports.
    pub(crate) fn protection_property(self) -> u32 {
        match self {
            Architecture::X86_64 => 0xc000_0002,
        }
    }
}
