//! What each thread is working on, for the report of an internal error.

use std::cell::{Cell, RefCell};

thread_local! {
    static STAGE: Cell<Option<&'static str>> = const { Cell::new(None) };
    static FUNCTION: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs one stage of the compiler on the function with this name.
#[inline]
pub fn during<T>(stage: &'static str, function: &str, work: impl FnOnce() -> T) -> T {
    FUNCTION.with_borrow_mut(|name| function.clone_into(name));
    STAGE.set(Some(stage));
    let result = work();
    STAGE.set(None);
    result
}

/// The stage that this thread is in, and its function. It is meant for a panic hook.
pub fn current() -> Option<(&'static str, String)> {
    Some((STAGE.get()?, FUNCTION.with_borrow(String::clone)))
}
