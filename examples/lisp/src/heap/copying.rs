//! Cheney's copying collector, for one thread.

use std::cell::{Cell, RefCell};

pub const NEEDS_BARRIER: bool = false;
const LEAST_WORDS: usize = 1 << 12;

thread_local! {
    static SPACE: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static ROOM: Cell<[usize; 2]> = const { Cell::new([0; 2]) };
}

pub fn with<T>(program: impl FnOnce() -> T) -> T {
    program()
}

pub fn room() -> *const [usize; 2] {
    ROOM.with(Cell::as_ptr)
}

pub extern "C" fn remember(_object: usize, _field: usize, _value: usize) {}

pub extern "C" fn allocate(bytes: usize, header: usize) -> usize {
    SPACE.with_borrow_mut(|space| {
        // With room for all that could survive and as much again, the new space never moves.
        let mut new = Vec::with_capacity(3 * space.len() + LEAST_WORDS + bytes / 8);
        // SAFETY: `forward` gives each object's one new address.
        unsafe { planish_runtime::update_roots(|root| forward(root as usize, &mut new) as *mut u8) };
        let mut object = 0;
        while object < new.len() {
            let end = object + (new[object] >> 32);
            for field in object + 1..end {
                new[field] = forward(new[field], &mut new);
            }
            object = end;
        }
        new.push(header);
        new.resize(3 * object + LEAST_WORDS + bytes / 8, 0);
        *space = new;
        let start = space.as_mut_ptr() as usize;
        ROOM.set([start + 8 * object + bytes, start + 8 * space.len()]);
        start + 8 * object
    })
}

/// An object that has been copied has a zero header, and then its new address.
fn forward(value: usize, new: &mut Vec<usize>) -> usize {
    if value == 0 || value & 1 == 1 {
        return value;
    }
    // SAFETY: the value is an object in the old space, which has a header and at least one more word.
    let old = unsafe { std::slice::from_raw_parts_mut(value as *mut usize, (*(value as *const usize) >> 32).max(2)) };
    if old[0] != 0 {
        let address = new.as_mut_ptr_range().end as usize;
        new.extend_from_slice(old);
        (old[0], old[1]) = (0, address);
    }
    old[1]
}
