//! The C interface, which `include/planish.h` declares and describes.

use std::ffi::c_void;

use crate::{Frame, UnknownVersion};

type Forward = unsafe extern "C" fn(object: *mut u8, context: *mut c_void) -> *mut u8;
type Visit = unsafe extern "C" fn(frame: *mut Frame, context: *mut c_void);

fn status(result: Result<(), UnknownVersion>) -> i32 {
    result.map_or(-1, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn planish_register_loaded() -> i32 {
    status(crate::register_loaded())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_register(notes: *const u8, size: usize) -> i32 {
    // SAFETY: the caller keeps these bytes for good, and they are its code's maps. Code without any may give null.
    if size == 0 { 0 } else { status(unsafe { crate::register(std::slice::from_raw_parts(notes, size)) }) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_update_roots(forward: Forward, context: *mut c_void) -> usize {
    // SAFETY: the caller vouches for `forward`.
    unsafe { crate::update_roots(|object| forward(object, context)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_walk(visit: Visit, context: *mut c_void) {
    // SAFETY: the caller vouches for `visit`.
    crate::walk(|frame| unsafe { visit(frame, context) });
}

#[unsafe(no_mangle)]
extern "C" fn planish_frame_id(frame: &Frame) -> u64 {
    frame.safepoint.id
}

#[unsafe(no_mangle)]
extern "C" fn planish_frame_return_address(frame: &Frame) -> usize {
    frame.return_address
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_frame_deopt_values(frame: &Frame, values: *mut u64, capacity: usize) -> usize {
    for (position, value) in frame.deopt_values().take(capacity).enumerate() {
        // SAFETY: the caller has room for `capacity` values.
        unsafe { values.add(position).write(value) };
    }
    frame.safepoint.deopt_values().count()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_frame_update_roots(frame: &mut Frame, forward: Forward, context: *mut c_void) {
    // SAFETY: the caller vouches for `forward`.
    unsafe { frame.update_roots(|object| forward(object, context)) }
}
