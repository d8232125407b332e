//! Any bytes can be registered as compact stack maps, and searched.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // SAFETY: they are unregistered below, and nothing that refers to them is kept.
    let notes: &'static [u8] = unsafe { &*std::ptr::from_ref(bytes) };
    // SAFETY: no stack is walked, so nothing relies on what they say.
    if unsafe { planish_runtime::register(notes) }.is_err() {
        return;
    }
    let distance = notes.get(16..).and_then(|rest| rest.first_chunk()).map_or(0, |&it| i32::from_le_bytes(it));
    let code = (notes.as_ptr() as usize + 16).wrapping_add_signed(distance as isize);
    // SAFETY: the notes outlive the loop.
    for safepoint in (0..64).filter_map(|offset| unsafe { planish_runtime::find(code.wrapping_add(offset)) }) {
        let places = safepoint.bases().count() + safepoint.derived().count();
        assert!(places + safepoint.deopt_values().count() + safepoint.listed_slots().count() <= notes.len());
    }
    planish_runtime::unregister(notes);
});
