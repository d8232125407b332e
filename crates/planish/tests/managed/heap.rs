//! A collector that runs at every safepoint, and wipes whatever it did not find.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

type Object = [usize; 8];

const POISON: usize = 0xdbdb_dbdb_dbdb_dbdb;

#[derive(Default)]
pub struct Heap {
    moves: bool,
    /// What the store barrier adds to each reference that it stores.
    tag: usize,
    collections: usize,
    /// The first thing that was found wrong.
    pub fault: Option<String>,
    live: HashSet<usize>,
    /// No address is used twice, so a stale reference never becomes valid again.
    chunks: Vec<Vec<Object>>,
}

thread_local! {
    pub static HEAP: RefCell<Heap> = RefCell::default();
}

impl Heap {
    pub fn new(moves: bool, tag: usize) -> Heap {
        Heap { moves, tag, ..Heap::default() }
    }

    fn place(&mut self, object: Object) -> usize {
        if self.chunks.last().is_none_or(|chunk| chunk.len() == chunk.capacity()) {
            self.chunks.push(Vec::with_capacity(4096));
        }
        self.chunks.last_mut().unwrap().push_mut(object).as_mut_ptr() as usize
    }

    fn collect(&mut self) {
        self.collections += 1;
        let (mut forwarded, mut pending) = (HashMap::new(), Vec::new());
        let mut forward = |heap: &mut Heap, pending: &mut Vec<usize>, old: usize| {
            if !heap.live.contains(&old) {
                heap.fault.get_or_insert(format!("{old:#x} is no live object, in collection {}", heap.collections));
                return old;
            }
            *forwarded.entry(old).or_insert_with(|| {
                // SAFETY: it is live, so it is an object in one of the chunks.
                *pending.push_mut(if heap.moves { heap.place(unsafe { *(old as *const Object) }) } else { old })
            })
        };
        // SAFETY: `forward` gives each object its one new address.
        unsafe { planish_runtime::update_roots(|root| forward(self, &mut pending, root as usize) as *mut u8) };
        let mut survivors = HashSet::new();
        while let Some(object) = pending.pop() {
            survivors.insert(object);
            // SAFETY: only live objects are pending, and `forward` copies none that it has met before.
            for field in unsafe { &mut (&mut *(object as *mut Object))[1..4] }.iter_mut().filter(|field| **field != 0) {
                *field = forward(self, &mut pending, field.wrapping_sub(self.tag)).wrapping_add(self.tag);
            }
        }
        for &dead in self.live.difference(&survivors) {
            // SAFETY: it is an object in one of the chunks, which are never freed or moved.
            unsafe { *(dead as *mut Object) = [POISON; 8] };
        }
        self.live = survivors;
    }
}

pub extern "C" fn collect() {
    HEAP.with_borrow_mut(Heap::collect);
}

/// Every object has the same size.
pub extern "C" fn allocate(_bytes: usize) -> usize {
    HEAP.with_borrow_mut(|heap| {
        heap.collect();
        let object = heap.place([0; 8]);
        heap.live.insert(object);
        object
    })
}
