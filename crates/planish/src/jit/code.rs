//! A module in memory, and its end.

use std::collections::HashMap;
use std::sync::Arc;

use planish_object::{Export, Image};

use super::{Jit, patch};
use crate::{Error, Result, StackMapFormat};

/// A module that a [`Jit`] has loaded.
///
/// Dropping it hides its names from later modules. Once no other module that uses it is left, its destructors run
/// and its memory is freed, so no thread may then be in its code. A module that calls `atexit` or has thread-local
/// objects with destructors is never freed.
#[must_use = "dropping it frees the code"]
pub struct Code {
    pub(super) jit: Jit,
    pub(super) arrival: u64,
    /// The module that has each of its exports.
    pub(super) offered: HashMap<Box<str>, Arc<Loaded>>,
    pub(super) loaded: Arc<Loaded>,
}

pub(super) struct Loaded {
    pub image: Image,
    pub sites: patch::Sites,
    /// What its code refers to.
    used: Vec<Arc<Loaded>>,
}

impl Code {
    /// The address of a function or a variable that the module exports.
    pub fn symbol(&self, name: &str) -> Option<*const ()> {
        match self.offered.get(name)?.image.export(name)? {
            Export::Address(address) => Some(address as *const ()),
            Export::ThreadLocal(_) => None,
        }
    }

    /// An exported function as a pointer of type `F`, such as `extern "C" fn(i64) -> i64`. Use `extern "C-unwind"` if
    /// a panic may pass through it.
    ///
    /// # Safety
    /// `F` must be the function's type, and the pointer must not be called once the module is freed.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<*const ()>(), "the type must be a function pointer") };
        let address =
            self.symbol(name).ok_or_else(|| Error::new(format_args!("the module does not export `{name}`")))?;
        // SAFETY: the sizes agree, and the caller vouches for the type.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    /// The sections with stack maps in LLVM's format, for a runtime that reads those itself.
    pub fn llvm_stack_maps(&self) -> impl Iterator<Item = &[u8]> {
        self.loaded.image.stack_maps(StackMapFormat::Llvm)
    }
}

impl std::fmt::Debug for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.offered.keys()).finish()
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // Our own fields outlast this, so no destructor runs under the lock.
        self.jit.symbols().withdraw(self.arrival, self.offered.keys().map(|name| &**name));
    }
}

/// Lets `planish-runtime` find the image's safepoints until they are unregistered.
pub(super) fn register_maps(image: &Image) -> Vec<&'static [u8]> {
    // SAFETY: the maps are unregistered before the image is dropped.
    let maps = image.stack_maps(StackMapFormat::Compact).map(|notes| unsafe { &*std::ptr::from_ref(notes) });
    // SAFETY: they are the relocated maps of the image's code.
    maps.filter(|notes| unsafe { planish_runtime::register(notes) }.is_ok()).collect()
}

impl Loaded {
    /// # Safety
    /// This runs the image's constructors, and its destructors when it is dropped.
    pub unsafe fn start(mut image: Image, mut used: Vec<Arc<Loaded>>, sites: patch::Sites) -> Arc<Loaded> {
        const NO_ARGUMENTS: &[*const std::ffi::c_char] = &[std::ptr::null()];
        used.sort_unstable_by_key(Arc::as_ptr);
        used.dedup_by(|a, b| Arc::ptr_eq(a, b));
        register_maps(&image);
        // SAFETY: as the caller promises.
        unsafe { image.initialize(NO_ARGUMENTS) };
        let loaded = Arc::new(Loaded { image, sites, used });
        if loaded.image.is_permanent() {
            std::mem::forget(Arc::clone(&loaded));
        }
        loaded
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: whoever added the module vouched for its destructors.
        unsafe { self.image.finalize() };
        self.image.stack_maps(StackMapFormat::Compact).for_each(planish_runtime::unregister);
        // A chain of modules may be far longer than the stack is deep.
        let mut pending = std::mem::take(&mut self.used);
        while let Some(used) = pending.pop() {
            if let Some(mut last) = Arc::into_inner(used) {
                pending.append(&mut last.used);
            }
        }
    }
}
