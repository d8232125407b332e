//! Stops the mutator threads for a collection.
//!
//! A thread walks its own stack twice: it copies its roots out before it parks, and copies them back, as the
//! collector has changed them, when it wakes.

use std::cell::Cell;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard};

use mmtk::util::{Address, OpaquePointer, VMMutatorThread, VMThread, VMWorkerThread};
use mmtk::vm::{ActivePlan, Collection, GCThreadContext};
use mmtk::{Mutator, memory_manager};

use crate::{Runtime, heap};

/// What `gc.safepoint_poll` tests.
#[unsafe(export_name = "gc_poll_requested")]
static STOP_REQUESTED: AtomicI32 = AtomicI32::new(0);

struct World {
    threads: Vec<VMMutatorThread>,
    running: usize,
    collections: u64,
    stops_at_polls: u64,
}

static WORLD: Mutex<World> = Mutex::new(World { threads: Vec::new(), running: 0, collections: 0, stops_at_polls: 0 });
static CHANGED: Condvar = Condvar::new();

thread_local! {
    static CURRENT: Cell<Option<VMMutatorThread>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct Thread {
    mutator: Option<Box<Mutator<Runtime>>>,
    /// Valid while it is parked.
    pub roots: Vec<usize>,
    pub allocations: u64,
}

fn world() -> MutexGuard<'static, World> {
    WORLD.lock().expect("a panic aborts")
}

fn is_stop_requested() -> bool {
    STOP_REQUESTED.load(Ordering::SeqCst) != 0
}

impl Thread {
    pub fn of(id: VMMutatorThread) -> &'static mut Thread {
        // SAFETY: an id is the address of a leaked `Thread`, which the collector touches only while it is parked.
        unsafe { id.0.0.to_address().as_mut_ref() }
    }

    pub fn current() -> &'static mut Thread {
        Thread::of(CURRENT.get().expect("this is a mutator thread"))
    }

    pub fn id(&self) -> VMMutatorThread {
        VMMutatorThread(VMThread(OpaquePointer::from_address(Address::from_ref(self))))
    }

    pub fn mutator(&mut self) -> &mut Mutator<Runtime> {
        self.mutator.as_mut().expect("the thread is bound")
    }
}

/// Waits, with this thread's roots on show, until the collection that is due has finished.
fn park(mut world: MutexGuard<World>) {
    let roots = &mut Thread::current().roots;
    roots.clear();
    // SAFETY: each root stays as it is.
    unsafe { planish_runtime::update_roots(|root| *roots.push_mut(root as usize) as *mut u8) };
    world.running -= 1;
    CHANGED.notify_all();
    let before = world.collections;
    world =
        CHANGED.wait_while(world, |world| world.collections == before || is_stop_requested()).expect("a panic aborts");
    world.running += 1;
    drop(world);
    let mut moved = Thread::current().roots.iter();
    // SAFETY: the walk meets the roots in the same order as before.
    unsafe { planish_runtime::update_roots(|root| moved.next().map_or(root, |&new| new as *mut u8)) };
}

#[unsafe(no_mangle)]
extern "C" fn mmtk_park() {
    let mut world = world();
    if is_stop_requested() {
        world.stops_at_polls += 1;
        park(world);
    }
}

/// Runs `program` on each of `count` mutator threads.
pub fn run<T: Send>(count: u64, program: impl Fn() -> T + Sync) -> Vec<T> {
    let bind = |_| {
        let thread = Box::leak(Box::<Thread>::default());
        thread.mutator = Some(memory_manager::bind_mutator(heap(), thread.id()));
        thread.id()
    };
    let ids: Vec<_> = (0..count).map(bind).collect();
    *world() = World { threads: ids.clone(), running: ids.len(), collections: 0, stops_at_polls: 0 };
    let run_one = |id: VMMutatorThread| {
        CURRENT.set(Some(id));
        let result = program();
        // A finished thread stays bound, as one that is parked for good with no roots.
        Thread::current().roots.clear();
        world().running -= 1;
        CHANGED.notify_all();
        result
    };
    std::thread::scope(|scope| {
        let handles: Vec<_> = ids.into_iter().map(|id| scope.spawn(move || run_one(id))).collect();
        handles.into_iter().map(|handle| handle.join().expect("a panic aborts")).collect()
    })
}

/// How many collections there were, and how often a poll stopped a thread for one.
pub fn statistics() -> (u64, u64) {
    let world = world();
    (world.collections, world.stops_at_polls)
}

impl Collection<Runtime> for Runtime {
    fn stop_all_mutators<Visit: FnMut(&'static mut Mutator<Runtime>)>(_: VMWorkerThread, visit: Visit) {
        let world = world();
        STOP_REQUESTED.store(1, Ordering::SeqCst);
        drop(CHANGED.wait_while(world, |world| world.running != 0));
        Self::mutators().for_each(visit);
    }

    fn resume_mutators(_: VMWorkerThread) {
        let mut world = world();
        world.collections += 1;
        STOP_REQUESTED.store(0, Ordering::SeqCst);
        CHANGED.notify_all();
    }

    fn block_for_gc(_: VMMutatorThread) {
        park(world());
    }

    fn spawn_gc_thread(_: VMThread, GCThreadContext::Worker(worker): GCThreadContext<Runtime>) {
        let id = VMWorkerThread(VMThread(OpaquePointer::from_address(Address::from_ref(&*worker))));
        std::thread::spawn(move || memory_manager::start_worker(heap(), id, worker));
    }
}

impl ActivePlan<Runtime> for Runtime {
    fn is_mutator(id: VMThread) -> bool {
        CURRENT.get() == Some(VMMutatorThread(id))
    }

    fn mutator(id: VMMutatorThread) -> &'static mut Mutator<Runtime> {
        Thread::of(id).mutator()
    }

    fn mutators<'a>() -> Box<dyn Iterator<Item = &'a mut Mutator<Runtime>> + 'a> {
        Box::new(world().threads.clone().into_iter().map(|id| Thread::of(id).mutator()))
    }

    fn number_of_mutators() -> usize {
        world().threads.len()
    }
}
