//! Thread-local variables of loaded images, which the system's loader knows nothing of.
//!
//! Their code calls [`address`] in place of `__tls_get_addr`. Each thread copies an image's template on first use.

use std::alloc::{self, Layout};
use std::ffi::{CString, c_void};

use planish_ir::{Error, Result};

pub struct Template {
    contents: u64,
    layout: Layout,
    /// Names each thread's [`Block`].
    key: libc::pthread_key_t,
}

/// One thread's copy of a template.
struct Block {
    template: &'static Template,
    variables: *mut u8,
    /// How often the exiting thread has asked to free it.
    reprieves: u32,
}

/// POSIX promises this many rounds of key destructors. The program's own may use its variables until the last.
const DESTRUCTOR_ROUNDS: u32 = 4;

impl Template {
    pub fn new(contents: u64, size: u64, align: u64) -> Result<&'static Template> {
        let layout = Layout::from_size_align(size as usize, align as usize).map_err(Error::new)?;
        let mut key = 0;
        // SAFETY: `key` is valid for writing.
        if size != 0 && unsafe { libc::pthread_key_create(&mut key, Some(free_block)) } != 0 {
            return Err(Error::new("too many images with thread-local variables are loaded"));
        }
        Ok(Box::leak(Box::new(Template { contents, layout, key })))
    }

    /// What [`address`] takes for the variable at `offset`.
    pub fn index(&'static self, offset: u64) -> [u64; 2] {
        [std::ptr::from_ref(self) as u64, offset]
    }
}

/// What [`address`] takes for a variable of a shared library.
pub fn imported_index(name: &[u8]) -> [u64; 2] {
    [0, CString::new(name).unwrap_or_default().into_raw() as u64]
}

/// # Safety
/// `index` comes from [`Template::index`] or [`imported_index`].
pub unsafe extern "C" fn address(&[template, offset]: &[u64; 2]) -> *mut u8 {
    // SAFETY: templates and names are never freed, and a key's value is null or a block of its template.
    unsafe {
        let Some(template) = (template as *const Template).as_ref() else {
            return libc::dlsym(libc::RTLD_DEFAULT, offset as *const _).cast();
        };
        if template.layout.size() == 0 {
            return template.contents as *mut u8;
        }
        let mut block = libc::pthread_getspecific(template.key).cast::<Block>();
        if block.is_null() {
            let variables = alloc::alloc(template.layout);
            if variables.is_null() {
                alloc::handle_alloc_error(template.layout);
            }
            variables.copy_from(template.contents as *const u8, template.layout.size());
            block = Box::into_raw(Box::new(Block { template, variables, reprieves: 0 }));
            libc::pthread_setspecific(template.key, block.cast());
        }
        (*block).variables.add(offset as usize)
    }
}

unsafe extern "C" fn free_block(block: *mut c_void) {
    // SAFETY: the key's only values are boxed blocks, and the thread has just given this one up.
    unsafe {
        let mut block = Box::from_raw(block.cast::<Block>());
        block.reprieves += 1;
        if block.reprieves < DESTRUCTOR_ROUNDS {
            libc::pthread_setspecific(block.template.key, Box::into_raw(block).cast());
        } else {
            alloc::dealloc(block.variables, block.template.layout);
        }
    }
}
