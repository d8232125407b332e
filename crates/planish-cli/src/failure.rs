//! Ends tidily after an interrupt or an internal error.

use std::ffi::c_int;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use planish::Input;

/// The exit status of a fault in Planish itself.
const INTERNAL_ERROR: i32 = 70;
const SAVE_INPUTS: &str = "PLANISH_SAVE_INPUTS";
/// The last two come from `ulimit -t` and `ulimit -f`.
const INTERRUPTS: [c_int; 6] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGXCPU, libc::SIGXFSZ];

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn folders() -> MutexGuard<'static, Vec<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every [`Scratch`], and keeps another from being made.
fn remove_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    let folders = folders();
    folders.iter().for_each(|folder| _ = std::fs::remove_dir_all(folder));
    folders
}

/// A temporary folder that goes even if the process is interrupted.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> planish::Result<Scratch> {
        static WATCH: Once = Once::new();
        WATCH.call_once(|| _ = watch_for_interrupts());
        let mut folders = folders();
        let folder = tempfile::tempdir().map_err(|error| {
            let (parent, reason) = (std::env::temp_dir(), io::Error::from(error.kind()));
            planish::Error::new(format_args!("cannot create a folder in `{}`: {reason}", parent.display()))
        })?;
        folders.push(folder.path().to_owned());
        Ok(Scratch(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut folders = folders();
        _ = std::fs::remove_dir_all(self.path());
        folders.retain(|folder| folder != self.path());
    }
}

fn watch_for_interrupts() -> io::Result<()> {
    // SAFETY: this only reads the action, into plain data.
    let is_fatal = |&signal: &c_int| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL
    };
    let mut signals = signal_hook::iterator::Signals::new(INTERRUPTS.into_iter().filter(is_fatal))?;
    let watch = move || {
        for signal in &mut signals {
            let (_folders, _writing) = (remove_folders(), WRITING.lock());
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

static WRITING: Mutex<()> = Mutex::new(());

/// Holds interrupts back until `work`, which is brief and starts no thread, is done.
pub fn without_interrupts<T>(work: impl FnOnce() -> T) -> T {
    // The mask is for when this is the only thread, and the lock for when there is one that watches.
    let _writing = WRITING.lock();
    // SAFETY: the sets are plain data, and the old mask is put back.
    unsafe {
        let [mut held, mut old]: [libc::sigset_t; 2] = std::mem::zeroed();
        INTERRUPTS.into_iter().for_each(|signal| _ = libc::sigaddset(&mut held, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut old);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &old, std::ptr::null_mut());
        result
    }
}

pub fn report_panic(panic: &std::panic::PanicHookInfo) {
    let place = panic.location().map(|place| format!(" ({}:{})", place.file(), place.line())).unwrap_or_default();
    let activity = match planish::activity() {
        Some((stage, Some(function))) => format!(" in `{stage}`, on the function `{function}`"),
        Some((stage, None)) => format!(" in `{stage}`"),
        None => String::new(),
    };
    tell!("internal error{activity}: {}{place}\n", panic.payload_as_str().unwrap_or("unknown"));
    tell!("This is a fault in Planish. Please report it with the command line and the input.\n");
    tell!("To get the IR that a front end made, run this again with {SAVE_INPUTS} set to a folder.\n");
    let backtrace = std::backtrace::Backtrace::capture();
    if backtrace.status() == std::backtrace::BacktraceStatus::Captured {
        tell!("{backtrace}\n");
    }
    let _folders = remove_folders();
    std::process::exit(INTERNAL_ERROR);
}

/// Writes each input to the folder that the user has asked for, if any, under a name that follows from its contents.
pub fn save_inputs(inputs: &[Input]) -> planish::Result<()> {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    let Some(folder) = std::env::var_os(SAVE_INPUTS).map(PathBuf::from) else { return Ok(()) };
    inputs.iter().try_for_each(|input| {
        let stem = Path::new(input.name).file_stem().unwrap_or_default().display();
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(input.bytes) as u32;
        let extension = if planish::is_bitcode(input.bytes) { "bc" } else { "ll" };
        crate::files::save(&folder.join(format!("{stem}-{hash:08x}.{extension}")), input.bytes)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The report ends its process, so this test runs itself again to be the one that fails.
    #[test]
    fn an_internal_error_says_where_it_happened_and_leaves_nothing() {
        const IS_CHILD: &str = "PLANISH_TEST_CHILD";
        if std::env::var_os(IS_CHILD).is_some() {
            std::panic::set_hook(Box::new(report_panic));
            let _folder = Scratch::new().unwrap();
            let bytes = b"define void @callee() { ret void } define void @caller() { call void @callee() ret void }";
            // The inliner makes a remark in the middle of its work.
            let options = planish::Options { remarks: Some(&|_| panic!("a planted fault")), ..Default::default() };
            planish::compile(Input { name: "input.ll", bytes }, planish::Emit::Object, &options).unwrap();
            return;
        }
        let temporary = tempfile::tempdir().unwrap();
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let output = child.arg("an_internal_error").env(IS_CHILD, "").env("TMPDIR", temporary.path()).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(70), "{message}");
        assert!(
            message.starts_with("internal error in `inline`, on the function `caller`: a planted fault"),
            "{message}"
        );
        assert!(message.contains("PLANISH_SAVE_INPUTS set to a folder"), "{message}");
        assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
    }
}
