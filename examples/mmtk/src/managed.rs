//! Starts one of the managed programs in `xtask/managed`.

use std::ffi::{CStr, c_char};

use crate::{setting, threads};

unsafe extern "C" {
    static default_size: i64;
    fn managed_entry(size: i64) -> u64;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn main(count: i32, arguments: *const *const c_char) -> i32 {
    // SAFETY: these are the arguments of a C program, and every managed program defines the variable.
    let size = unsafe {
        let given = (count > 1).then(|| CStr::from_ptr(*arguments.add(1)).to_string_lossy().parse().ok());
        given.flatten().unwrap_or(default_size)
    };
    planish_runtime::register_loaded().expect("the maps are of this release");
    crate::start(&[]);
    // SAFETY: the program takes any size.
    let sums = threads::run(setting("GC_THREADS").unwrap_or(1), || unsafe { managed_entry(size) });
    let (collections, stops_at_polls) = threads::statistics();
    eprintln!("collections={collections} stops_at_polls={stops_at_polls}");
    println!("{:016x}", sums[0]);
    i32::from(sums.iter().any(|&sum| sum != sums[0]))
}
