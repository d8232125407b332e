//! Loads a relocatable ELF object into this process, and unloads it.
//!
//! No page is ever writable and executable at once.

mod debugger;
mod host;
mod loader;
mod machine;
mod thread_local;

use std::ffi::{CString, c_char, c_int};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use memmap2::MmapMut;
use object::{LittleEndian as LE, elf};
use planish_ir::{Error, Result};
use rustc_hash::FxHashMap;

use crate::StackMapFormat;

type Header = elf::FileHeader64<LE>;

/// Compiled code and its data in memory, known to the unwinder and to debuggers. Dropping it unmaps them.
pub struct Image {
    exports: FxHashMap<Box<str>, Export>,
    /// Those that have yet to run.
    constructors: Vec<u64>,
    destructors: Vec<u64>,
    stack_maps: Vec<StackMaps>,
    frames: Vec<u64>,
    code: Range<u64>,
    /// What the C++ runtime knows the image's exit handlers by.
    handle: Option<u64>,
    is_permanent: bool,
    entry: Option<debugger::Entry>,
    patching: Mutex<()>,
    _template: Option<Box<thread_local::Template>>,
    _foreign_names: Vec<CString>,
    _memory: MmapMut,
}

/// A symbol that an image may link to.
#[derive(Clone, Copy, Debug)]
pub enum Export {
    Address(u64),
    /// Another image's thread-local variable.
    ThreadLocal([u64; 2]),
}

struct StackMaps {
    format: StackMapFormat,
    address: u64,
    size: u64,
}

/// # Safety
/// Nothing may need the pages as they were.
unsafe fn protect(pages: Range<u64>, protection: c_int) -> Result<()> {
    // SAFETY: the caller vouches for the change.
    let change = || unsafe { libc::mprotect(pages.start as _, (pages.end - pages.start) as _, protection) };
    match pages.is_empty() || change() == 0 {
        true => Ok(()),
        false => Err(Error::new(format_args!("cannot protect the code: {}", std::io::Error::last_os_error()))),
    }
}

impl Image {
    /// Loads `object`. A symbol that it lacks is asked of `provided`, and then looked up in this process and in the
    /// runtime libraries of C and C++.
    ///
    /// # Safety
    /// This runs the resolvers of the object's indirect functions.
    pub unsafe fn load(object: Vec<u8>, provided: &mut dyn FnMut(&str) -> Option<Export>) -> Result<Image> {
        if !cfg!(target_os = "linux") {
            return Err(Error::unsupported("running code on a host other than Linux"));
        }
        // SAFETY: the caller vouches for the resolvers.
        unsafe { loader::load(object, provided) }
    }

    pub fn export(&self, name: &str) -> Option<Export> {
        self.exports.get(name).copied()
    }

    pub fn exported_names(&self) -> impl Iterator<Item = &str> {
        self.exports.keys().map(|name| &**name)
    }

    /// The name and the addresses of each function, exported or not.
    pub fn functions(&self) -> Vec<(&str, Range<u64>)> {
        self.entry.as_ref().and_then(debugger::Entry::functions).unwrap_or_default()
    }

    /// The relocated sections with stack maps of one format.
    pub fn stack_maps(&self, format: StackMapFormat) -> impl Iterator<Item = &[u8]> {
        let sections = self.stack_maps.iter().filter(move |maps| maps.format == format);
        // SAFETY: the sections are part of the mapping, and nothing changes them.
        sections.map(|maps| unsafe { std::slice::from_raw_parts(maps.address as *const u8, maps.size as usize) })
    }

    /// Whether it may hand the C library a handler that cannot be taken back, and so must never be dropped.
    pub fn is_permanent(&self) -> bool {
        self.is_permanent
    }

    /// Replaces code. The pages are copied, changed, sealed and only then swapped in, so another thread that runs in
    /// them sees all of the change or none, and never a fault.
    ///
    /// # Safety
    /// The new code must be right for any thread that reaches it or is in the middle of it.
    pub unsafe fn patch(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let end = address.saturating_add(bytes.len() as u64);
        if address < self.code.start || end > self.code.end {
            return Err(Error::new("the patch is not within the module's code"));
        } else if bytes.is_empty() {
            return Ok(());
        }
        let page = machine::page_bytes();
        let pages = address / page * page..end.next_multiple_of(page);
        let (size, _alone) = ((pages.end - pages.start) as usize, lock(&self.patching));
        let failed = |error| Error::new(format_args!("cannot patch the code: {error}"));
        let mut copy = MmapMut::map_anon(size).map_err(failed)?;
        // SAFETY: the pages are part of the mapping, and only the holder of the lock replaces them.
        copy.copy_from_slice(unsafe { std::slice::from_raw_parts(pages.start as *const u8, size) });
        copy[(address - pages.start) as usize..][..bytes.len()].copy_from_slice(bytes);
        let (copy, flags) = (copy.make_exec().map_err(failed)?, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        machine::publish_code(copy.as_ptr() as u64..copy.as_ptr() as u64 + size as u64);
        // SAFETY: as above.
        if unsafe { libc::mremap(copy.as_ptr() as _, size, size, flags, pages.start as *mut u8) } == libc::MAP_FAILED {
            return Err(failed(std::io::Error::last_os_error()));
        }
        std::mem::forget(copy);
        Ok(())
    }

    /// Runs the constructors.
    ///
    /// # Safety
    /// They must be safe to run. `arguments` is an array of C strings that ends with a null, and stays for good.
    pub unsafe fn initialize(&mut self, arguments: &[*const c_char]) {
        type Constructor = extern "C-unwind" fn(c_int, *const *const c_char, *const *const c_char);
        for constructor in self.constructors.drain(..) {
            // SAFETY: the address is that of a loaded function, which may ignore the arguments.
            unsafe {
                let constructor = std::mem::transmute::<u64, Constructor>(constructor);
                constructor(arguments.len() as c_int - 1, arguments.as_ptr(), host::environ);
            }
        }
    }

    /// Runs the destructors of C++ objects, and then the module's own.
    ///
    /// # Safety
    /// They must be safe to run.
    pub unsafe fn finalize(&mut self) {
        // SAFETY: each address is that of a loaded function.
        unsafe {
            self.handle.take().into_iter().for_each(|handle| host::__cxa_finalize(handle as _));
            self.destructors.drain(..).rev().for_each(|it| std::mem::transmute::<u64, extern "C" fn()>(it)());
        }
    }

    /// Runs the image as a program: its constructors, `main`, and then `exit`. Returns only if there is no `main`.
    ///
    /// # Safety
    /// The program may do anything that this process may.
    pub unsafe fn run(&mut self, arguments: Vec<CString>) -> Error {
        type Main = extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;
        let Some(Export::Address(main)) = self.export("main") else {
            return Error::new("there is no function `main` to run");
        };
        let count = arguments.len() as c_int;
        let pointers = arguments.into_iter().map(|argument| argument.into_raw().cast_const());
        let pointers = pointers.chain([std::ptr::null()]).collect::<Vec<_>>().leak();
        // SAFETY: the caller vouches for the program. It starts with the signal handling that any program has.
        unsafe {
            for signal in [libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS] {
                libc::signal(signal, libc::SIG_DFL);
            }
            for destructor in self.destructors.drain(..) {
                libc::atexit(std::mem::transmute::<u64, extern "C" fn()>(destructor));
            }
            self.initialize(pointers);
            libc::exit(std::mem::transmute::<u64, Main>(main)(count, pointers.as_ptr(), host::environ))
        }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: the loader registered each, and they are still mapped.
        self.frames.iter().for_each(|&address| unsafe { host::__deregister_frame(address as *const u8) });
    }
}

/// Locks a mutex whose data is consistent at every step.
fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
