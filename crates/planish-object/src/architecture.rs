//! What object files need to know about a processor.

use object::elf;

use crate::layout::FixupKind;
use crate::{RelocationKind, Unwind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Aarch64,
    Riscv64,
    Mrisc32,
}

/// What all call-frame information of an architecture has in common.
#[derive(Clone, Copy)]
pub(crate) struct FrameRules {
    /// Offsets of saved registers are multiples of this.
    pub data_alignment: i32,
    pub return_address: u8,
    /// The frame at a function's first instruction.
    pub at_entry: &'static [Unwind],
}

pub(crate) struct Facts {
    pub pointer_bytes: u8,
    /// Fills the gaps between functions, and traps.
    pub code_filler: u8,
    pub frame_rules: FrameRules,
    pub elf_machine: elf::Machine,
    pub elf_flags: u32,
    /// The relocations of 1, 2, 4 and 8 bytes of data, by an address and by a distance from the field.
    absolute: [Option<elf::RelocationType>; 4],
    relative: [Option<elf::RelocationType>; 4],
    /// The assembly that lets every instruction of ours follow, whatever came before.
    pub preamble: &'static str,
}

const X86_64: Facts = Facts {
    pointer_bytes: 8,
    code_filler: 0xcc,
    frame_rules: FrameRules {
        data_alignment: -8,
        return_address: 16,
        at_entry: &[Unwind::Cfa { register: 7, offset: 8 }, Unwind::Saved { register: 16, offset: -8 }],
    },
    elf_machine: elf::EM_X86_64,
    elf_flags: 0,
    absolute: [Some(elf::R_X86_64_8), Some(elf::R_X86_64_16), Some(elf::R_X86_64_32), Some(elf::R_X86_64_64)],
    relative: [Some(elf::R_X86_64_PC8), Some(elf::R_X86_64_PC16), Some(elf::R_X86_64_PC32), Some(elf::R_X86_64_PC64)],
    preamble: "\t.att_syntax",
};

const AARCH64: Facts = Facts {
    pointer_bytes: 8,
    code_filler: 0,
    frame_rules: FrameRules {
        data_alignment: -8,
        return_address: 30,
        at_entry: &[Unwind::Cfa { register: 31, offset: 0 }],
    },
    elf_machine: elf::EM_AARCH64,
    elf_flags: 0,
    absolute: [None, Some(elf::R_AARCH64_ABS16), Some(elf::R_AARCH64_ABS32), Some(elf::R_AARCH64_ABS64)],
    relative: [None, Some(elf::R_AARCH64_PREL16), Some(elf::R_AARCH64_PREL32), Some(elf::R_AARCH64_PREL64)],
    preamble: "\t.arch\tarmv8.5-a+crypto+sha3+fp16+dotprod",
};

const RISCV64: Facts = Facts {
    pointer_bytes: 8,
    code_filler: 0,
    frame_rules: FrameRules {
        data_alignment: -8,
        return_address: 1,
        at_entry: &[Unwind::Cfa { register: 2, offset: 0 }],
    },
    elf_machine: elf::EM_RISCV,
    // Compressed instructions, and doubles in registers.
    elf_flags: 5,
    absolute: [None, None, Some(elf::R_RISCV_32), Some(elf::R_RISCV_64)],
    relative: [None, None, Some(elf::R_RISCV_32_PCREL), None],
    preamble: "\t.option\tnorelax\n\t.option\tpic\n\t.option\tarch, +m, +a, +f, +d, +c, +zba, +zbb, +zbs",
};

const MRISC32: Facts = Facts {
    pointer_bytes: 4,
    code_filler: 0,
    frame_rules: FrameRules { data_alignment: -4, return_address: 30, at_entry: &[] },
    elf_machine: elf::Machine(0xc001),
    elf_flags: 0,
    absolute: [None, None, Some(elf::RelocationType(1)), None],
    relative: [None; 4],
    preamble: "",
};

impl Architecture {
    /// Whether data can hold the distance to another section, as unwind tables do.
    pub(crate) fn has_relative_data(self) -> bool {
        self.facts().relative[2].is_some()
    }

    pub(crate) fn facts(self) -> &'static Facts {
        match self {
            Architecture::X86_64 => &X86_64,
            Architecture::Aarch64 => &AARCH64,
            Architecture::Riscv64 => &RISCV64,
            Architecture::Mrisc32 => &MRISC32,
        }
    }

    pub fn pointer_bytes(self) -> u8 {
        self.facts().pointer_bytes
    }

    /// `None` for a field of a size that the architecture cannot relocate.
    pub(crate) fn elf_relocation(self, kind: FixupKind) -> Option<elf::RelocationType> {
        use RelocationKind::*;
        let sized = |table: &[Option<elf::RelocationType>; 4], size: u8| {
            *table.get(size.trailing_zeros() as usize).filter(|_| size.is_power_of_two())?
        };
        Some(match kind {
            FixupKind::Absolute(size) => sized(&self.facts().absolute, size)?,
            FixupKind::Relative(size) => sized(&self.facts().relative, size)?,
            FixupKind::Code(Elf(number)) => elf::RelocationType(number),
            FixupKind::Code(Relative32) => elf::R_X86_64_PC32,
            FixupKind::Code(TlsModuleOffset32) => elf::R_X86_64_DTPOFF32,
            FixupKind::Code(Call32) => elf::R_X86_64_PLT32,
            FixupKind::Code(Got32) => elf::R_X86_64_GOTPCREL,
            FixupKind::Code(GotCall32) => elf::R_X86_64_GOTPCRELX,
            FixupKind::Code(GotLoad32) => elf::R_X86_64_REX_GOTPCRELX,
            FixupKind::Code(TlsGeneralDynamic) => elf::R_X86_64_TLSGD,
            FixupKind::Code(TlsInitialExec) => elf::R_X86_64_GOTTPOFF,
            FixupKind::Code(TlsLocalExec32) => elf::R_X86_64_TPOFF32,
        })
    }
}
