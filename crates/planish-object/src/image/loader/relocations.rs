//! Applies the relocations of position-independent code, for each processor.

use std::ffi::CString;

use object::read::elf::{SectionHeader, Sym};
use object::{LittleEndian as LE, SymbolIndex, elf};
use planish_ir::{Error, Result};
use rustc_hash::FxHashMap;

use super::{Loader, STUB, Segment};
use crate::image::{machine, thread_local};

/// One relocation.
#[derive(Clone, Copy)]
struct Site {
    kind: elf::RelocationType,
    field: u64,
    symbol: usize,
    address: u64,
    addend: i64,
}

impl Site {
    fn absolute(self, target: u64) -> i64 {
        target.wrapping_add_signed(self.addend) as i64
    }

    fn relative(self, target: u64) -> i64 {
        self.absolute(target).wrapping_sub(self.field as i64)
    }
}

/// Runs of a value's bits, each with its lowest, its width, and where in the field it goes.
type Runs = &'static [(u32, u32, u32)];

/// What a relocation does to its field.
struct Change {
    value: i64,
    /// The value must fit in as many signed bits.
    reach: u32,
    runs: Runs,
}

const fn change(value: i64, reach: u32, runs: Runs) -> Change {
    Change { value, reach, runs }
}

const WORD: Runs = &[(0, 32, 0)];
const DOUBLE_WORD: Runs = &[(0, 64, 0)];
const NOTHING: Change = change(0, 64, &[]);

fn fits(value: i64, bits: u32) -> bool {
    matches!(value >> (bits - 1), 0 | -1)
}

/// On RISC-V, the low 12 bits of a distance are signed, so the rest are rounded.
fn rounded(distance: i64) -> i64 {
    distance.wrapping_add(0x800) & !0xfff
}

impl Loader<'_> {
    pub(super) fn relocate(&mut self) -> Result<()> {
        let mut high_parts = FxHashMap::default();
        for section in self.sections.iter() {
            let Some((relocations, _)) = section.rela(LE, self.object).map_err(Error::new)? else { continue };
            let start = self.section_addresses[section.sh_info(LE) as usize];
            for relocation in relocations.iter().filter(|_| start != 0) {
                let (symbol, kind) = (relocation.r_sym(LE, false) as usize, relocation.r_type(LE, false));
                let (field, addend) = (start + relocation.r_offset.get(LE), relocation.r_addend.get(LE));
                let site = Site { kind, field, symbol, address: self.symbol_addresses[symbol], addend };
                let change = match machine::ELF_MACHINE {
                    elf::EM_AARCH64 => self.for_aarch64(site),
                    elf::EM_RISCV => self.for_riscv(site, &mut high_parts),
                    _ => self.for_x86_64(site),
                };
                self.apply(site, change)?;
            }
        }
        Ok(())
    }

    /// The 8 bytes from a field on, or as many of them as the mapping has.
    fn field(&mut self, address: u64) -> &mut [u8] {
        let start = (address - self.memory.as_ptr() as u64) as usize;
        let end = self.memory.len().min(start + 8);
        &mut self.memory[start..end]
    }

    fn read(&mut self, address: u64) -> u64 {
        self.field(address).iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    fn apply(&mut self, site: Site, change: Option<Change>) -> Result<()> {
        let name = || String::from_utf8_lossy(self.name(site.symbol));
        let Some(Change { value, reach, runs }) = change else {
            let kind = site.kind.0;
            return Err(Error::unsupported(format_args!("running code with relocation type {kind} to `{}`", name())));
        };
        if !fits(value, reach) {
            return Err(Error::new(format_args!("`{}` is too far away for a {reach}-bit reference", name())));
        }
        let bits = runs.iter().fold(self.read(site.field), |bits, &(from, width, to)| {
            let mask = u64::MAX >> (64 - width);
            bits & !(mask << to) | ((value >> from) as u64 & mask) << to
        });
        let field = self.field(site.field);
        field.copy_from_slice(&bits.to_le_bytes()[..field.len()]);
        Ok(())
    }

    fn is_imported(&self, symbol: usize) -> bool {
        self.symbols.symbol(SymbolIndex(symbol)).is_ok_and(|symbol| symbol.is_undefined(LE))
    }

    /// Writes a jump through the symbol's table entry, and gives its address.
    pub(super) fn stub(&mut self, symbol: usize) -> u64 {
        let (stub, entry) = (self.stubs + symbol as u64 * STUB, self.table_entry(symbol));
        let (distance, pages) = ((entry - stub) as u32, ((entry >> 12) - (stub >> 12)) as u32);
        let words = match machine::ELF_MACHINE {
            // `adrp x16`, `ldr x16` and `br x16`.
            elf::EM_AARCH64 => [
                0x9000_0010 | (pages & 3) << 29 | pages >> 2 << 5,
                0xf940_0210 | (entry as u32 & 0xff8) << 7,
                0xd61f_0200,
                0,
            ],
            // `auipc t1`, `ld t1` and `jr t1`.
            elf::EM_RISCV => [0x317 | rounded(distance.into()) as u32, 0x3_3303 | distance << 20, 0x3_0067, 0],
            // `jmp` through memory, relative to its end.
            _ => [0x25ff | (distance - 6) << 16, (distance - 6) >> 16, 0, 0],
        };
        self.write(stub, &words.map(u32::to_le_bytes).as_flattened()[..STUB as usize]);
        stub
    }

    /// The distance for a call that has `reach` bits: to its target, or else to a stub.
    fn call(&mut self, site: Site, reach: u32) -> i64 {
        let needs_stub = !fits(site.relative(site.address), reach - 1) && self.is_imported(site.symbol);
        site.relative(if needs_stub { self.stub(site.symbol) } else { site.address })
    }

    /// The address of what `__tls_get_addr` takes for a variable.
    fn thread_index(&mut self, Site { symbol, address, .. }: Site) -> u64 {
        if !self.is_imported(symbol) {
            return self.write_index(symbol, self.own_index(address));
        }
        // Another image has the variable, and its index is in place already.
        if address == self.table_entry(symbol) + 8 {
            return address;
        }
        let name = CString::new(self.name(symbol)).unwrap_or_default();
        let index = thread_local::foreign_index(self.foreign_names.push_mut(name));
        self.write_index(symbol, index)
    }

    fn for_x86_64(&mut self, site: Site) -> Option<Change> {
        let block = self.starts[Segment::ThreadLocal as usize];
        let value = match site.kind {
            elf::R_X86_64_NONE => return Some(NOTHING),
            elf::R_X86_64_64 => return Some(change(site.absolute(site.address), 64, DOUBLE_WORD)),
            elf::R_X86_64_PC64 => return Some(change(site.relative(site.address), 64, DOUBLE_WORD)),
            elf::R_X86_64_PLT32 => self.call(site, 32),
            elf::R_X86_64_PC32 => site.relative(site.address),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                site.relative(self.table_entry(site.symbol))
            }
            elf::R_X86_64_DTPOFF32 => site.absolute(site.address.wrapping_sub(block)),
            // No symbol has the first entry, so that stands for the start of the block.
            elf::R_X86_64_TLSLD => site.relative(self.write_index(0, self.own_index(block))),
            elf::R_X86_64_TLSGD => site.relative(self.thread_index(site)),
            _ => return None,
        };
        Some(change(value, 32, WORD))
    }

    fn for_aarch64(&mut self, site: Site) -> Option<Change> {
        /// For each logarithm of the size of an access, the part of an address that it holds.
        const LOW: [Runs; 5] = [&[(0, 12, 10)], &[(1, 11, 10)], &[(2, 10, 10)], &[(3, 9, 10)], &[(4, 8, 10)]];
        let page = |target| {
            change((site.absolute(target) & !0xfff) - (site.field & !0xfff) as i64, 33, &[(12, 2, 29), (14, 19, 5)])
        };
        let low = |target, size: usize| change(site.absolute(target), 64, LOW[size]);
        let (address, entry) = (site.address, self.table_entry(site.symbol));
        Some(match site.kind {
            elf::R_AARCH64_NONE | elf::R_AARCH64_TLSDESC_CALL => NOTHING,
            elf::R_AARCH64_ABS64 => change(site.absolute(address), 64, DOUBLE_WORD),
            elf::R_AARCH64_PREL64 => change(site.relative(address), 64, DOUBLE_WORD),
            elf::R_AARCH64_PREL32 => change(site.relative(address), 32, WORD),
            elf::R_AARCH64_PLT32 => change(self.call(site, 32), 32, WORD),
            elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => change(self.call(site, 28), 28, &[(2, 26, 0)]),
            elf::R_AARCH64_ADR_PREL_PG_HI21 => page(address),
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => low(address, 0),
            elf::R_AARCH64_LDST16_ABS_LO12_NC => low(address, 1),
            elf::R_AARCH64_LDST32_ABS_LO12_NC => low(address, 2),
            elf::R_AARCH64_LDST64_ABS_LO12_NC => low(address, 3),
            elf::R_AARCH64_LDST128_ABS_LO12_NC => low(address, 4),
            elf::R_AARCH64_ADR_GOT_PAGE => page(entry),
            elf::R_AARCH64_LD64_GOT_LO12_NC | elf::R_AARCH64_TLSDESC_LD64_LO12 => low(entry, 3),
            // A thread-local variable has no one address, so its entry is its descriptor.
            elf::R_AARCH64_TLSDESC_ADR_PAGE21 => {
                self.thread_index(site);
                self.write(entry, &machine::descriptor_routine().to_le_bytes());
                page(entry)
            }
            elf::R_AARCH64_TLSDESC_ADD_LO12 => low(entry, 0),
            _ => return None,
        })
    }

    /// `high_parts` has the distance that each `auipc` so far starts on, by its address.
    fn for_riscv(&mut self, site: Site, high_parts: &mut FxHashMap<u64, i64>) -> Option<Change> {
        const JUMP: Runs = &[(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)];
        const BRANCH: Runs = &[(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)];
        const SHORT_BRANCH: Runs = &[(5, 1, 2), (1, 2, 3), (6, 2, 5), (3, 2, 10), (8, 1, 12)];
        const SHORT_JUMP: Runs =
            &[(5, 1, 2), (1, 3, 3), (7, 1, 6), (6, 1, 7), (10, 1, 8), (8, 2, 9), (4, 1, 11), (11, 1, 12)];
        let mut high = |target| {
            high_parts.insert(site.field, site.relative(target));
            change(rounded(site.relative(target)), 32, &[(12, 20, 12)])
        };
        let (absolute, relative) = (site.absolute(site.address), site.relative(site.address));
        let old = self.read(site.field) as i64;
        let (sum, difference) = (old.wrapping_add(absolute), old.wrapping_sub(absolute));
        Some(match site.kind {
            elf::R_RISCV_NONE | elf::R_RISCV_RELAX | elf::R_RISCV_ALIGN => NOTHING,
            elf::R_RISCV_64 => change(absolute, 64, DOUBLE_WORD),
            elf::R_RISCV_32_PCREL => change(relative, 32, WORD),
            elf::R_RISCV_PLT32 => change(self.call(site, 32), 32, WORD),
            elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => {
                let distance = self.call(site, 32);
                self.apply(site, Some(change(distance, 64, &[(0, 12, 52)]))).ok()?;
                change(rounded(distance), 32, &[(12, 20, 12)])
            }
            elf::R_RISCV_PCREL_HI20 => high(site.address),
            elf::R_RISCV_GOT_HI20 => high(self.table_entry(site.symbol)),
            elf::R_RISCV_TLS_GD_HI20 => high(self.thread_index(site)),
            elf::R_RISCV_PCREL_LO12_I => change(*high_parts.get(&(absolute as u64))?, 64, &[(0, 12, 20)]),
            elf::R_RISCV_PCREL_LO12_S => change(*high_parts.get(&(absolute as u64))?, 64, &[(0, 5, 7), (5, 7, 25)]),
            // The rest are left by the system's assembler, which does not count on the size of any code.
            elf::R_RISCV_JAL => change(relative, 21, JUMP),
            elf::R_RISCV_BRANCH => change(relative, 13, BRANCH),
            elf::R_RISCV_RVC_JUMP => change(relative, 12, SHORT_JUMP),
            elf::R_RISCV_RVC_BRANCH => change(relative, 9, SHORT_BRANCH),
            elf::R_RISCV_SET6 => change(absolute, 64, &[(0, 6, 0)]),
            elf::R_RISCV_SUB6 => change(difference, 64, &[(0, 6, 0)]),
            elf::R_RISCV_SET8 => change(absolute, 64, &[(0, 8, 0)]),
            elf::R_RISCV_SUB8 => change(difference, 64, &[(0, 8, 0)]),
            elf::R_RISCV_SET16 => change(absolute, 64, &[(0, 16, 0)]),
            elf::R_RISCV_SUB16 => change(difference, 64, &[(0, 16, 0)]),
            elf::R_RISCV_ADD32 => change(sum, 64, WORD),
            elf::R_RISCV_SUB32 => change(difference, 64, WORD),
            elf::R_RISCV_ADD64 => change(sum, 64, DOUBLE_WORD),
            elf::R_RISCV_SUB64 => change(difference, 64, DOUBLE_WORD),
            _ => return None,
        })
    }
}
