//! A runtime for the managed programs in `xtask/managed`, on MMTk. `cargo xtask gc` builds and runs it.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `MMTK_PLAN` | The collector, such as `SemiSpace`, `GenCopy` or `MarkSweep` |
//! | `GC_STRESS=N` | Collect at every Nth allocation of each thread |
//! | `GC_THREADS=N` | Run the program on this many threads at once |

mod objects;
mod threads;

use std::ffi::{CStr, c_char};
use std::sync::LazyLock;

use mmtk::util::{Address, ObjectReference, VMThread};
use mmtk::vm::VMBinding;
use mmtk::vm::slot::{SimpleSlot, UnimplementedMemorySlice};
use mmtk::{AllocationSemantics, MMTK, MMTKBuilder, memory_manager};
use threads::Thread;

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

static HEAP: LazyLock<Box<MMTK<Runtime>>> = LazyLock::new(|| {
    let mut builder = MMTKBuilder::new();
    builder.set_option("gc_trigger", "FixedHeapSize:256m");
    builder.set_option("threads", "1");
    memory_manager::mmtk_init(&builder)
});

static STRESS: LazyLock<Option<u64>> = LazyLock::new(|| setting("GC_STRESS"));

unsafe extern "C" {
    static default_size: i64;
    fn managed_entry(size: i64) -> u64;
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok()?.parse().ok()
}

#[unsafe(no_mangle)]
extern "C" fn mmtk_allocate(bytes: usize, header: usize) -> Address {
    let thread = Thread::current();
    thread.allocations += 1;
    if STRESS.is_some_and(|period| thread.allocations.is_multiple_of(period)) {
        HEAP.handle_user_collection_request(thread.id(), true, false);
    }
    let is_large = bytes > HEAP.get_plan().constraints().max_non_los_default_alloc_bytes;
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
extern "C" fn mmtk_remember(object: ObjectReference, field: Address, value: Address) {
    let (field, value) = (SimpleSlot::from_address(field), ObjectReference::from_raw_address(value));
    memory_manager::object_reference_write_post(Thread::current().mutator(), object, field, value);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn main(count: i32, arguments: *const *const c_char) -> i32 {
    // SAFETY: these are the arguments of a C program, and every managed program defines the variable.
    let size = unsafe {
        let given = (count > 1).then(|| CStr::from_ptr(*arguments.add(1)).to_string_lossy().parse().ok());
        given.flatten().unwrap_or(default_size)
    };
    planish_runtime::register_loaded().expect("the maps are of this release");
    memory_manager::initialize_collection(&HEAP, VMThread::UNINITIALIZED);
    // SAFETY: the program takes any size.
    let sums = threads::run(setting("GC_THREADS").unwrap_or(1), || unsafe { managed_entry(size) });
    let (collections, stops_at_polls) = threads::statistics();
    eprintln!("collections={collections} stops_at_polls={stops_at_polls}");
    println!("{:016x}", sums[0]);
    i32::from(sums.iter().any(|&sum| sum != sums[0]))
}
