//! Keeps the shortest input for each kind of failure, and lets the fuzzer go on, so that one run finds many.
//!
//! Without `PLANISH_FINDINGS`, which names the folder for them, a failure ends the process as libFuzzer expects.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{fs, panic};

static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os("PLANISH_FINDINGS").map(PathBuf::from));

#[derive(Default)]
struct Current {
    settings: String,
    /// The kind of the failure, and its message.
    failure: Option<(String, String)>,
}

thread_local!(static CURRENT: RefCell<Current> = RefCell::default());

pub fn start() {
    catch_stack_overflows();
    if FOLDER.is_some() {
        panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            let pass = planish::activity().map(|(pass, _)| pass).unwrap_or_default();
            let kind = format!("{} {pass}", place.rsplit("planish-").next().unwrap_or_default());
            CURRENT.with_borrow_mut(|current| _ = current.failure.get_or_insert((kind, panic.to_string())));
        }));
    }
}

/// libFuzzer's handler keeps this flag. Without a stack of its own it could not save the input that overflowed ours.
fn catch_stack_overflows() {
    let stack = vec![0u8; 1 << 18].leak();
    // SAFETY: the stack is never freed, and the action is the default one.
    unsafe {
        let stack = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        libc::sigaltstack(&stack, std::ptr::null_mut());
        let action = libc::sigaction { sa_flags: libc::SA_ONSTACK, ..std::mem::zeroed() };
        libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut());
    }
}

/// Says how the input is being compiled.
pub fn describe(settings: String) {
    CURRENT.with_borrow_mut(|current| current.settings = settings);
}

/// Fails with a message whose words, less its numbers and details, tell its kind.
pub fn fail(message: &str) -> ! {
    let kind = message.chars().filter(|it| !it.is_ascii_digit()).take(60).collect();
    CURRENT.with_borrow_mut(|current| current.failure = Some((kind, message.to_owned())));
    panic!("{message}")
}

pub fn note_any(input: &[u8], check: impl FnOnce() + panic::UnwindSafe) {
    _ = panic::catch_unwind(check);
    let (Some(folder), Current { settings, failure: Some((kind, message)) }) = (&*FOLDER, CURRENT.take()) else {
        return;
    };
    let path = folder.join(kind.trim().replace(|it: char| !it.is_ascii_alphanumeric(), "-"));
    if path.metadata().is_ok_and(|known| known.len() <= input.len() as u64) {
        return;
    }
    fs::write(path.with_extension("txt"), format!("{settings}\n{message}\n"))
        .and_then(|()| fs::write(path, input))
        .expect("the folder of findings can be written");
}
