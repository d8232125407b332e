//! Finds the symbols that a program expects from its runtime libraries.

use std::ffi::{CStr, CString, c_char, c_int};

use super::thread_local;

unsafe extern "C" {
    pub static environ: *const *const c_char;
    pub fn __register_frame(entries: *const u8);
    pub fn __deregister_frame(entries: *const u8);
    pub fn __cxa_finalize(handle: *const u8);
    fn at_quick_exit(handler: extern "C" fn()) -> c_int;
}

/// Each is loaded only once a symbol is missing from those before it.
const LIBRARIES: [&CStr; 4] = [c"libm.so.6", c"libgcc_s.so.1", c"libstdc++.so.6", c"libatomic.so.1"];

/// Only libgcc's archive lists the newest processor features, so a program is told that they are absent.
static NO_FEATURES: [u32; 8] = [0; 8];

/// Whether a routine keeps a function to call later, with no way to withdraw it.
pub fn keeps_handler(name: &[u8]) -> bool {
    matches!(name, b"atexit" | b"at_quick_exit" | b"on_exit" | b"pthread_atfork")
        || name.starts_with(b"__cxa_thread_atexit")
}

pub fn find(name: &[u8]) -> Option<u64> {
    // The C library keeps the first three in an archive, so only a linked program has them.
    let own = match name {
        b"atexit" => libc::atexit as *const (),
        b"at_quick_exit" => at_quick_exit as *const (),
        b"pthread_atfork" => libc::pthread_atfork as *const (),
        b"__tls_get_addr" => thread_local::address as *const (),
        b"__cpu_features2" => NO_FEATURES.as_ptr().cast(),
        _ => return find_in_libraries(&CString::new(name).ok()?),
    };
    Some(own as u64)
}

fn find_in_libraries(name: &CStr) -> Option<u64> {
    // SAFETY: the arguments are C strings, and loading the system's runtime libraries harms nothing.
    let find = || unsafe {
        let mut address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        // libgcc shares its processor detection only under the version that first had it.
        if address.is_null() && name.to_bytes().starts_with(b"__cpu_") {
            address = libc::dlvsym(libc::RTLD_DEFAULT, name.as_ptr(), c"GCC_4.8.0".as_ptr());
        }
        (!address.is_null()).then_some(address as u64)
    };
    find().or_else(|| {
        LIBRARIES.iter().find_map(|library| {
            // SAFETY: as above.
            unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
            find()
        })
    })
}
