//! What each thread is working on, for the report of an internal error.

use std::cell::{Cell, RefCell};

thread_local! {
    /// The innermost stage, and whether it is about `FUNCTION` alone.
    static STAGE: Cell<Option<(&'static str, bool)>> = const { Cell::new(None) };
    static FUNCTION: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs one stage of the compiler on the function with this name, or else on the whole module.
#[inline]
pub fn during<'a, T>(stage: &'static str, function: impl Into<Option<&'a str>>, work: impl FnOnce() -> T) -> T {
    let function = function.into();
    function.into_iter().for_each(|function| FUNCTION.with_borrow_mut(|name| function.clone_into(name)));
    let outer = STAGE.replace(Some((stage, function.is_some())));
    let result = work();
    STAGE.set(outer);
    result
}

/// The stage that this thread is in, and its function if it has one. It is meant for a panic hook.
pub fn current() -> Option<(&'static str, Option<String>)> {
    STAGE.get().map(|(stage, has_function)| (stage, has_function.then(|| FUNCTION.with_borrow(String::clone))))
}
