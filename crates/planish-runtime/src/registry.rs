//! The maps of all the code in this process.

use std::ffi::{c_int, c_void};
use std::sync::{PoisonError, RwLock};

use crate::Safepoint;
use crate::format::{Table, VERSION, maps};

/// Each table, by the address of its code, and whether the dynamic linker loaded it.
static TABLES: RwLock<Vec<(Table<'static>, bool)>> = RwLock::new(Vec::new());

/// Some code has a map from a newer compiler, so its roots cannot be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnknownVersion(pub u32);

impl std::fmt::Display for UnknownVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a stack map has version {}, but this runtime reads only version {VERSION}", self.0)
    }
}

impl std::error::Error for UnknownVersion {}

fn add(segments: &[(&'static [u8], usize)], replaces_loaded: bool) -> Result<(), UnknownVersion> {
    let mut new = Vec::new();
    for (version, contents) in segments.iter().flat_map(|&(notes, align)| maps(notes, align)) {
        let table = Table::parse(contents).filter(|_| version == VERSION).ok_or(UnknownVersion(version))?;
        // The unwinder indexes registered frames when it is first asked about them, and that allocates.
        crate::stack::prepare_unwinder(table.code);
        new.push((table, replaces_loaded));
    }
    let mut tables = TABLES.write().unwrap_or_else(PoisonError::into_inner);
    tables.retain(|&(_, is_loaded)| !(is_loaded && replaces_loaded));
    tables.append(&mut new);
    tables.sort_by_key(|(table, _)| table.code);
    Ok(())
}

/// Registers the maps of code that is compiled into memory: the contents of its `.note.planish.stackmaps`.
///
/// # Safety
/// They must be the true maps of that code, since a walk of the stack reads and writes wherever they say.
pub unsafe fn register(notes: &'static [u8]) -> Result<(), UnknownVersion> {
    add(&[(notes, 4)], false)
}

/// Forgets what [`register`] was given, before its code is freed.
pub fn unregister(notes: &[u8]) {
    let mut tables = TABLES.write().unwrap_or_else(PoisonError::into_inner);
    for gone in maps(notes, 4).filter_map(|(_, contents)| Table::parse(contents)) {
        if let Ok(position) = tables.binary_search_by_key(&gone.code, |(table, _)| table.code) {
            tables.remove(position);
        }
    }
}

/// Registers the maps of the executable and of the shared libraries that are loaded now, and forgets those of others.
pub fn register_loaded() -> Result<(), UnknownVersion> {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, segments: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker describes a loaded object, and `segments` is the vector below.
        unsafe {
            let (object, segments) = (&*object, &mut *segments.cast::<Vec<(&'static [u8], usize)>>());
            for header in std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) {
                if header.p_type == libc::PT_NOTE {
                    let start = object.dlpi_addr.wrapping_add(header.p_vaddr) as *const u8;
                    segments.push((
                        std::slice::from_raw_parts(start, header.p_memsz as usize),
                        header.p_align.max(4) as usize,
                    ));
                }
            }
        }
        0
    }
    let mut segments: Vec<(&'static [u8], usize)> = Vec::new();
    // SAFETY: `visit` expects this argument.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut segments).cast()) };
    add(&segments, true)
}

/// The safepoint that returns to this address, in registered code.
///
/// # Safety
/// The code must stay loaded for as long as the result is used.
pub unsafe fn find<'a>(return_address: usize) -> Option<Safepoint<'a>> {
    let tables = TABLES.read().unwrap_or_else(PoisonError::into_inner);
    tables[..tables.partition_point(|(table, _)| table.code < return_address)].last()?.0.find(return_address)
}
