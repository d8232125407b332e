//! Sets up glibc's heap for a short, busy process.
//!
//! Most compilations last a few milliseconds, and faulting the heap in page by page would take a quarter of that. So
//! the heap grows in large steps that the kernel may back with huge pages, and nothing is given back before the exit.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
const STEP: i32 = 64 << 20;
const LARGEST_IN_HEAP: i32 = 32 << 20;

/// Where the part of the heap that has no advice yet starts. Nothing is advised before [`prepare`].
static ADVISED_END: AtomicUsize = AtomicUsize::new(usize::MAX);

#[global_allocator]
static HEAP: Heap = Heap;

pub fn prepare() {
    // SAFETY: these only tune the allocator, and take blocks from it.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, STEP);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
        // A block that is never used, and never freed, takes up what is left before the first huge page.
        let start = (heap_end() + HUGE_PAGE / 8).next_multiple_of(HUGE_PAGE);
        let probe = libc::malloc(HUGE_PAGE / 8) as usize;
        std::hint::black_box(libc::malloc(start.saturating_sub(probe + HUGE_PAGE / 8 + PAGE).min(2 * HUGE_PAGE)));
        ADVISED_END.store(start, Ordering::Relaxed);
    }
    advise_growth();
}

fn heap_end() -> usize {
    // SAFETY: an increment of zero changes nothing.
    unsafe { libc::sbrk(0) as usize }
}

/// Asks for huge pages in what the heap has gained, which does not inherit the advice of the part before it.
fn advise_growth() {
    let (start, end) = (ADVISED_END.load(Ordering::Relaxed), heap_end() & !(PAGE - 1));
    if start < end {
        ADVISED_END.store(end, Ordering::Relaxed);
        // SAFETY: the advice does not change what the memory holds.
        unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_HUGEPAGE) };
    }
}

/// The system's allocator, with a look at the end of the heap after each block of a page or more.
struct Heap;

fn watched(block: *mut u8, size: usize) -> *mut u8 {
    if size >= PAGE {
        advise_growth();
    }
    block
}

// SAFETY: each call is passed on unchanged, with its caller's promises.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        watched(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        watched(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        watched(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
