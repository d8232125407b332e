//! Sets up the C library's heap for a short, busy process.
//!
//! Most compilations last a few milliseconds, and faulting the heap in page by page would take a quarter of that. So
//! the heap grows in large steps that the kernel may back with huge pages, and nothing is given back before the exit.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn prepare() {
    const HUGE_PAGE: usize = 2 << 20;
    const STEP: usize = 64 << 20;
    const LARGEST_IN_HEAP: i32 = 32 << 20;
    // SAFETY: these only tune the allocator, and advise on memory that it has just mapped.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, STEP as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
        // A block that is never used, and never freed, takes up what is left before the first huge page.
        let end = libc::sbrk(0) as usize;
        let start = (end + HUGE_PAGE / 8).next_multiple_of(HUGE_PAGE);
        let probe = libc::malloc(HUGE_PAGE / 8) as usize;
        std::hint::black_box(libc::malloc(start.saturating_sub(probe + HUGE_PAGE / 8 + 4096).min(2 * HUGE_PAGE)));
        libc::madvise(start as *mut _, (libc::sbrk(0) as usize).saturating_sub(start), libc::MADV_HUGEPAGE);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn prepare() {}
