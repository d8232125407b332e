//! A runtime on MMTk, for the managed programs in `xtask/managed` and for `examples/lisp`. `cargo xtask gc --mmtk`
//! builds and runs both. A reference whose lowest bit is set is an integer, and is left alone.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `MMTK_PLAN` | The collector, such as `SemiSpace`, `GenCopy` or `MarkSweep` |
//! | `GC_STRESS=N` | Collect at every Nth allocation of each thread |
//! | `GC_THREADS=N` | Run the program on this many threads at once |

#[cfg(feature = "main")]
mod managed;
mod objects;
mod threads;

use std::sync::{LazyLock, OnceLock};

use mmtk::util::alloc::AllocatorInfo;
use mmtk::util::{Address, ObjectReference, VMThread};
use mmtk::vm::VMBinding;
use mmtk::vm::slot::{SimpleSlot, UnimplementedMemorySlice};
use mmtk::{AllocationSemantics, MMTK, MMTKBuilder, memory_manager};
use threads::Thread;
pub use threads::{run, statistics};

#[derive(Default)]
pub struct Runtime;

impl VMBinding for Runtime {
    type VMObjectModel = Runtime;
    type VMScanning = Runtime;
    type VMCollection = Runtime;
    type VMActivePlan = Runtime;
    type VMReferenceGlue = Runtime;
    type VMSlot = SimpleSlot;
    type VMMemorySlice = UnimplementedMemorySlice;

    const MIN_ALIGNMENT: usize = 8;
    const MAX_ALIGNMENT: usize = 8;
}

static HEAP: OnceLock<Box<MMTK<Runtime>>> = OnceLock::new();
static STRESS: LazyLock<Option<u64>> = LazyLock::new(|| setting("GC_STRESS"));

fn heap() -> &'static MMTK<Runtime> {
    HEAP.get().expect("`start` has been called")
}

/// Makes the heap, with these of MMTk's options.
pub fn start(options: &[(&str, &str)]) {
    let mut builder = MMTKBuilder::new();
    for (name, value) in [("gc_trigger", "FixedHeapSize:256m"), ("threads", "1")].iter().chain(options) {
        assert!(builder.set_option(name, value), "MMTk refuses the option {name}={value}");
    }
    memory_manager::initialize_collection(
        HEAP.get_or_init(|| memory_manager::mmtk_init(&builder)),
        VMThread::UNINITIALIZED,
    );
}

/// The start and the end of the zeroed memory that this thread may take small objects from, under a copying plan.
pub fn bump_pointer() -> *const [usize; 2] {
    let allocator = memory_manager::get_allocator_mapping(heap(), AllocationSemantics::Default);
    let AllocatorInfo::BumpPointer { bump_pointer_offset } = AllocatorInfo::new::<Runtime>(allocator) else {
        panic!("the plan does not allocate by bumping a pointer");
    };
    (Address::from_ref(Thread::current().mutator()) + bump_pointer_offset).to_ptr()
}

fn is_integer(value: usize) -> bool {
    value & 1 != 0
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok()?.parse().ok()
}

#[unsafe(no_mangle)]
pub extern "C" fn mmtk_allocate(bytes: usize, header: usize) -> Address {
    let thread = Thread::current();
    thread.allocations += 1;
    if STRESS.is_some_and(|period| thread.allocations.is_multiple_of(period)) {
        heap().handle_user_collection_request(thread.id(), true, false);
    }
    let is_large = bytes > heap().get_plan().constraints().max_non_los_default_alloc_bytes;
    let semantics = if is_large { AllocationSemantics::Los } else { AllocationSemantics::Default };
    let address = memory_manager::alloc(thread.mutator(), bytes, 8, 0, semantics);
    // SAFETY: this many bytes were just allocated.
    unsafe {
        address.to_mut_ptr::<u8>().write_bytes(0, bytes);
        address.store(header);
    }
    let object = ObjectReference::from_raw_address(address).expect("MMTk has memory left");
    memory_manager::post_alloc(thread.mutator(), object, bytes, semantics);
    address
}

#[unsafe(no_mangle)]
pub extern "C" fn mmtk_remember(object: ObjectReference, field: Address, value: Address) {
    if is_integer(value.as_usize()) {
        return;
    }
    let (field, value) = (SimpleSlot::from_address(field), ObjectReference::from_raw_address(value));
    memory_manager::object_reference_write_post(Thread::current().mutator(), object, field, value);
}
