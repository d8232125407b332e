//! Thread-local variables of loaded images, which the system's loader knows nothing of.
//!
//! Their code calls [`address`] in place of `__tls_get_addr`. Each thread has a list of blocks, with a position for
//! each image that is loaded, and copies an image's template on first use. A block whose image is gone is freed when
//! another image uses its position, or when its thread ends.

use std::alloc::{self, Layout};
use std::ffi::{CStr, c_void};
use std::sync::{LazyLock, Mutex};

use planish_ir::{Error, Result};

use super::lock;

pub struct Template {
    contents: u64,
    layout: Layout,
    position: usize,
    /// Tells it from the templates that had its position before.
    generation: u64,
    key: libc::pthread_key_t,
}

/// One thread's copy of a template.
struct Block {
    generation: u64,
    layout: Layout,
    variables: *mut u8,
}

#[derive(Default)]
struct Thread {
    blocks: Vec<Option<Block>>,
    /// How often the exiting thread has asked to free this.
    reprieves: u32,
}

/// POSIX promises this many rounds of key destructors. The program's own may use its variables until the last.
const DESTRUCTOR_ROUNDS: u32 = 4;

/// How many positions there are, and each free one with its next generation.
static POSITIONS: Mutex<(usize, Vec<(usize, u64)>)> = Mutex::new((0, Vec::new()));

/// Names each thread's [`Thread`].
static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: `key` is valid for writing.
    (unsafe { libc::pthread_key_create(&mut key, Some(free_thread)) } == 0).then_some(key)
});

impl Template {
    pub fn new(contents: u64, size: u64, align: u64) -> Result<Box<Template>> {
        let layout = Layout::from_size_align(size as usize, align as usize).map_err(Error::new)?;
        let key = KEY.ok_or_else(|| Error::new("the process has no key left for thread-local variables"))?;
        let (count, free) = &mut *lock(&POSITIONS);
        let (position, generation) = free.pop().unwrap_or((*count, 0));
        *count = (*count).max(position + 1);
        Ok(Box::new(Template { contents, layout, position, generation, key }))
    }

    /// What [`address`] takes for the variable at `offset`.
    pub fn index(&self, offset: u64) -> [u64; 2] {
        [std::ptr::from_ref(self) as u64, offset]
    }

    /// # Safety
    /// The template's image is mapped, and its size is not zero.
    unsafe fn copy(&self) -> Block {
        // SAFETY: as the caller promises.
        unsafe {
            let variables = alloc::alloc(self.layout);
            if variables.is_null() {
                alloc::handle_alloc_error(self.layout);
            }
            variables.copy_from(self.contents as *const u8, self.layout.size());
            Block { generation: self.generation, layout: self.layout, variables }
        }
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        lock(&POSITIONS).1.push((self.position, self.generation + 1));
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.variables, self.layout) };
    }
}

/// What [`address`] takes for a variable of a shared library.
pub fn foreign_index(name: &CStr) -> [u64; 2] {
    [0, name.as_ptr() as u64]
}

/// # Safety
/// `index` comes from [`Template::index`] or [`foreign_index`], of an image that is loaded.
pub unsafe extern "C" fn address(&[template, offset]: &[u64; 2]) -> *mut u8 {
    // SAFETY: templates and names live as long as their image, and the key's value is null or this thread's own.
    unsafe {
        let Some(template) = (template as *const Template).as_ref() else {
            return libc::dlsym(libc::RTLD_DEFAULT, offset as *const _).cast();
        };
        if template.layout.size() == 0 {
            return template.contents as *mut u8;
        }
        let mut thread = libc::pthread_getspecific(template.key).cast::<Thread>();
        if thread.is_null() {
            thread = Box::into_raw(Box::default());
            libc::pthread_setspecific(template.key, thread.cast());
        }
        let blocks = &mut (*thread).blocks;
        if blocks.len() <= template.position {
            blocks.resize_with(template.position + 1, || None);
        }
        match &mut blocks[template.position] {
            Some(block) if block.generation == template.generation => block.variables.add(offset as usize),
            stale => stale.insert(template.copy()).variables.add(offset as usize),
        }
    }
}

unsafe extern "C" fn free_thread(thread: *mut c_void) {
    // SAFETY: the key's only values are boxed threads, and the thread has just given this one up.
    let mut thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    thread.reprieves += 1;
    if let Some(key) = KEY.filter(|_| thread.reprieves < DESTRUCTOR_ROUNDS) {
        // SAFETY: the key exists.
        unsafe { libc::pthread_setspecific(key, Box::into_raw(thread).cast()) };
    }
}
