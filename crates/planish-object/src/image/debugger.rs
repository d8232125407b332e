//! Shows loaded objects to debuggers, through the interface that gdb defines for compilers that run in a process.
//!
//! A debugger stops in `__jit_debug_register_code`, and reads the list that `__jit_debug_descriptor` heads. Each entry
//! is a relocatable object whose section headers say where it is loaded.

use std::mem::offset_of;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Mutex;

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::{Header, lock};

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Link,
    first: *mut Link,
}

#[repr(C)]
struct Link {
    next: *mut Link,
    previous: *mut Link,
    object: *const u8,
    size: u64,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

// They are weak, so that a program which also has LLVM or another such compiler still links.
std::arch::global_asm!(
    ".pushsection .text.__jit_debug_register_code, \"ax\"",
    ".weak __jit_debug_register_code",
    ".hidden __jit_debug_register_code",
    ".type __jit_debug_register_code, %function",
    ".balign 4",
    "__jit_debug_register_code: ret",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor, \"aw\"",
    ".weak __jit_debug_descriptor",
    ".hidden __jit_debug_descriptor",
    ".type __jit_debug_descriptor, %object",
    ".balign 8",
    "__jit_debug_descriptor: .long 1, 0, 0, 0, 0, 0",
    ".popsection",
);

unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    fn __jit_debug_register_code();
}

static LIST: Mutex<()> = Mutex::new(());

/// An object that is on the list.
pub struct Entry {
    link: *mut Link,
    object: Vec<u8>,
}

// SAFETY: the link is touched only under the lock.
unsafe impl Send for Entry {}
// SAFETY: as above.
unsafe impl Sync for Entry {}

impl Entry {
    /// `addresses` has one for each section of the object.
    pub fn new(mut object: Vec<u8>, addresses: &[u64]) -> Entry {
        type Section = elf::SectionHeader64<LE>;
        let start = Header::parse(&*object).map_or(object.len(), |header| header.e_shoff(LE) as usize);
        for (header, address) in object[start..].as_chunks_mut::<{ size_of::<Section>() }>().0.iter_mut().zip(addresses)
        {
            header[offset_of!(Section, sh_addr)..][..8].copy_from_slice(&address.to_le_bytes());
        }
        let link = Link { next: null_mut(), previous: null_mut(), object: object.as_ptr(), size: object.len() as u64 };
        let (link, _alone) = (Box::into_raw(Box::new(link)), lock(&LIST));
        // SAFETY: we hold the lock, and every link on the list is alive.
        unsafe {
            (*link).next = __jit_debug_descriptor.first;
            (*link).next.as_mut().into_iter().for_each(|next| next.previous = link);
            __jit_debug_descriptor.first = link;
            announce(REGISTER, link);
        }
        Entry { link, object }
    }

    pub fn functions(&self) -> Option<Vec<(&str, Range<u64>)>> {
        let sections = Header::parse(&*self.object).ok()?.sections(LE, &*self.object).ok()?;
        let symbols = sections.symbols(LE, &*self.object, elf::SHT_SYMTAB).ok()?;
        let functions = symbols.enumerate().filter(|(_, symbol)| symbol.st_type() == elf::STT_FUNC);
        let described = functions.filter_map(|(index, symbol)| {
            let section = sections.section(symbols.symbol_section(LE, symbol, index).ok()??).ok()?;
            let (name, start) = (symbols.symbol_name(LE, symbol).ok()?, section.sh_addr(LE) + symbol.st_value(LE));
            Some((str::from_utf8(name).ok()?, start..start + symbol.st_size(LE)))
        });
        Some(described.collect())
    }
}

/// # Safety
/// The caller holds the lock.
unsafe fn announce(action: u32, link: *mut Link) {
    // SAFETY: the function does nothing, and the compiler cannot know that it reads nothing.
    unsafe {
        (__jit_debug_descriptor.action, __jit_debug_descriptor.relevant) = (action, link);
        __jit_debug_register_code();
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let _alone = lock(&LIST);
        // SAFETY: we hold the lock, and every link on the list is alive.
        unsafe {
            let Link { next, previous, .. } = *self.link;
            next.as_mut().into_iter().for_each(|next| next.previous = previous);
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            announce(UNREGISTER, self.link);
            drop(Box::from_raw(self.link));
        }
    }
}
