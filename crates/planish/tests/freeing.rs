//! Compiling and freeing modules leaves nothing behind. This is alone in its process, so that it can count.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use planish::{Input, Jit, Options};

struct Counting(AtomicIsize);

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller makes the same promises to us.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the block came from `alloc`, and so from the system.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static HEAP: Counting = Counting(AtomicIsize::new(0));

#[test]
fn memory_stays_flat() {
    let jit = Jit::new();
    let round = |n: usize| {
        let text = format!(
            "@local = thread_local global i64 1\n@global = global i64 2\ndeclare i32 @getpid()
            define ptr addrspace(1) @f{n}(ptr addrspace(1) %object) gc \"statepoint-example\" {{
              %place = call ptr @llvm.threadlocal.address.p0(ptr @local)
              store ptr @global, ptr %place
              call i32 @getpid()
              ret ptr addrspace(1) %object }}"
        );
        let code =
            // SAFETY: the module has no constructors, destructors or resolvers.
            unsafe { jit.add_ir(Input { name: "round.ll", bytes: text.as_bytes() }, &Options::default()) }.unwrap();
        // SAFETY: the function takes and gives one word, and `code` outlives the call.
        assert_eq!(unsafe { code.function::<extern "C" fn(usize) -> usize>(&format!("f{n}")) }.unwrap()(n), n);
    };
    let mapped_pages =
        || std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').next().unwrap().parse::<i64>().unwrap();
    // The compiler's own buffers come and go, so peaks are compared.
    let peak = |rounds: std::ops::Range<usize>| rounds.map(round).map(|()| HEAP.0.load(Relaxed)).max().unwrap();
    let (bytes, pages) = (peak(0..100), mapped_pages());
    let growth = (peak(100..2100) - bytes, mapped_pages() - pages);
    assert!(growth.0 < 2000 && growth.1 < 200, "the heap's bytes and the mapped pages grew by {growth:?}");
}
