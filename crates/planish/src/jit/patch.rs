//! Finds and rewrites patchpoints.
//!
//! A stack map record has a patchpoint's address but not its size, so that is read from the IR.

use std::collections::HashMap;
use std::ops::Range;

use planish_ir::{Op, Program};

use super::Code;
use crate::{Error, Result};

/// `movabs` into `r11`, and a call through it. The compiler's own call has the same instruction boundaries.
const CALL_BYTES: usize = 13;

/// For each id of a patchpoint, the least size that it has; 0 if some other kind of record has the id too.
#[derive(Default)]
pub(super) struct Sites(HashMap<u64, usize>);

impl Sites {
    pub fn of(program: &Program) -> Sites {
        const PATCHPOINT: &str = "experimental.patchpoint";
        let (module, mut sites) = (&program.module, Sites::default());
        if !module
            .symbol_ids()
            .into_iter()
            .any(|id| module[id].intrinsic().is_some_and(|it| it.starts_with(PATCHPOINT)))
        {
            return sites;
        }
        for body in program.bodies.iter().flatten() {
            for call in body.values().filter(|&value| matches!(body[value].op, Op::Call | Op::Invoke)) {
                let word = |position: usize| body.as_word(*body.operands(call).get(position)?);
                let (id, bytes) = match body.intrinsic(module, call) {
                    Some(name) if name.starts_with(PATCHPOINT) => (word(1), word(2).unwrap_or(0) as usize),
                    Some("experimental.stackmap") => (word(1), 0),
                    _ => (Some(body.site(module, call).unwrap_or_default().id), 0),
                };
                if let Some(id) = id {
                    sites.0.entry(id).and_modify(|least| *least = bytes.min(*least)).or_insert(bytes);
                }
            }
        }
        sites
    }
}

/// The id and the address of each record in a section of LLVM's stack maps.
fn records(mut section: &[u8]) -> Option<Vec<(u64, usize)>> {
    let number = |bytes: &[u8], at: usize, size: usize| {
        Some(bytes.get(at..at + size)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    };
    let mut records = Vec::new();
    while !section.is_empty() {
        let (functions, constants) = (number(section, 4, 4)?, number(section, 8, 4)?);
        let mut at = 16 + 24 * functions + 8 * constants;
        for function in (0..functions).map(|index| 16 + 24 * index) {
            for _ in 0..number(section, function + 16, 8)? {
                records.push((
                    number(section, at, 8)? as u64,
                    number(section, function, 8)? + number(section, at + 8, 4)?,
                ));
                at = (at + 16 + 12 * number(section, at + 14, 2)?).next_multiple_of(8);
                at = (at + 4 + 4 * number(section, at + 2, 2)?).next_multiple_of(8);
            }
        }
        section = section.get(at..)?;
    }
    Some(records)
}

/// Patching.
impl Code {
    /// The addresses of each patchpoint with this id. Inlining and unrolling may have made several of one.
    pub fn patchpoints(&self, id: u64) -> Vec<Range<usize>> {
        let Some(&bytes @ 1..) = self.loaded.sites.0.get(&id) else { return Vec::new() };
        let all = self.llvm_stack_maps().filter_map(records).flatten();
        all.filter(|record| record.0 == id).map(|(_, address)| address..address + bytes).collect()
    }

    /// Makes each patchpoint with this id call `function`. One that was a call already may be patched while any thread
    /// is in it, or in the function that it calls.
    ///
    /// # Safety
    /// `function` must take the patchpoint's arguments. No thread may be within a patchpoint that was not a call.
    pub unsafe fn patch_call(&self, id: u64, function: *const ()) -> Result<()> {
        // Elsewhere an address takes several instructions, and a thread between them would get half of each.
        if !cfg!(target_arch = "x86_64") {
            return Err(Error::unsupported("`patch_call` on a processor other than x86-64"));
        }
        let sites = self.patchpoints(id);
        let Some(bytes) = sites.first().map(Range::len) else {
            return Err(Error::new(format_args!("no patchpoint has the id {id} to itself")));
        };
        if bytes < CALL_BYTES {
            return Err(Error::new(format_args!("a call needs {CALL_BYTES} bytes, and patchpoint {id} has {bytes}")));
        }
        let call = [&[0x49, 0xbb][..], &(function as u64).to_le_bytes(), &[0x41, 0xff, 0xd3]].concat();
        for site in sites {
            // SAFETY: the site is within the module's code.
            let is_call = unsafe { std::slice::from_raw_parts(site.start as *const u8, bytes) }[10..13] == call[10..];
            let mut code = call.clone();
            // What follows a call stays, since a thread may be in the middle of it.
            code.resize(if is_call { CALL_BYTES } else { bytes }, 0x90);
            // SAFETY: as the caller promises.
            unsafe { self.patch(site.start, &code)? };
        }
        Ok(())
    }

    /// Writes machine code over some of the module's. Other threads go on running, and see all of it or none.
    ///
    /// # Safety
    /// The new code must be right for any thread that reaches it or is in the middle of it.
    pub unsafe fn patch(&self, address: usize, code: &[u8]) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.loaded.image.patch(address as u64, code) }
    }
}
