//! The C interface to Planish, which `include/planish_compiler.h` declares and describes.
//!
//! Each function trusts a pointer that is not null to be what the header says, and checks all else.

mod jit;
mod options;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use options::Settings;
use planish::{Emit, Error, Options, Result};

type Failure = Option<Box<CString>>;

#[repr(C)]
struct Input {
    name: *const c_char,
    bytes: *const u8,
    size: usize,
}

#[repr(C)]
struct Buffer {
    bytes: *mut u8,
    size: usize,
}

#[repr(C)]
struct Note {
    text: *const c_char,
    file: *const c_char,
    line: u32,
    column: u32,
}

#[repr(C)]
struct Remark {
    kind: *const c_char,
    symbol: *const c_char,
    notes: *const Note,
    note_count: usize,
    fixes: *const *const c_char,
    fix_count: usize,
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Gives the outcome of `work` as C gets it. No panic may cross into C.
fn attempt(work: impl FnOnce() -> Result<()>) -> Failure {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::new("internal error")));
    outcome.err().map(|error| Box::new(c_string(&error.to_string())))
}

fn given<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Error::new(format_args!("`{name}` is null")))
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: as the caller promises.
    let text = given((!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }), name)?;
    text.to_str().map_err(|_| Error::new(format_args!("`{name}` is not UTF-8")))
}

/// # Safety
/// `pointer` is null or has `count` items.
unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        // SAFETY: as the caller promises.
        _ => given((!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts(pointer, count) }), name),
    }
}

/// # Safety
/// `inputs` is null or has `count` of them, each as the header says.
unsafe fn modules<'a>(inputs: *const Input, count: usize) -> Result<Vec<planish::Input<'a>>> {
    // SAFETY: as the caller promises.
    unsafe {
        let module = |input: &Input| {
            let name = if input.name.is_null() { "<input>" } else { text(input.name, "name")? };
            Ok(planish::Input { name, bytes: array(input.bytes, input.size, "bytes")? })
        };
        array(inputs, count, "inputs")?.iter().map(module).collect()
    }
}

#[unsafe(no_mangle)]
extern "C" fn planish_error_message(error: Option<&CString>) -> *const c_char {
    error.map_or(c"".as_ptr(), |message| message.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn planish_error_free(_: Failure) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_buffer_free(buffer: Option<&mut Buffer>) {
    if let Some(buffer) = buffer.filter(|buffer| !buffer.bytes.is_null()) {
        // SAFETY: `planish_compile` made it, with a zero after the bytes.
        drop(unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(buffer.bytes, buffer.size + 1)) });
        *buffer = Buffer { bytes: std::ptr::null_mut(), size: 0 };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_compile(
    inputs: *const Input,
    count: usize,
    emit: c_int,
    options: Option<&Settings>,
    output: Option<&mut std::mem::MaybeUninit<Buffer>>,
) -> Failure {
    attempt(|| {
        let output = given(output, "output")?.write(Buffer { bytes: std::ptr::null_mut(), size: 0 });
        let emit = [Emit::Object, Emit::Assembly, Emit::LlvmIr].get(emit as usize).copied();
        let emit = emit.ok_or_else(|| Error::new("`emit` is no kind of output"))?;
        // SAFETY: the caller vouches for the inputs.
        let inputs = unsafe { modules(inputs, count)? };
        let mut bytes = options::with(options, |options| planish::compile(inputs, emit, options))?;
        output.size = bytes.len();
        bytes.push(0);
        output.bytes = Box::into_raw(bytes.into_boxed_slice()).cast();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_verify(input: *const Input) -> Failure {
    // SAFETY: the caller vouches for the input.
    attempt(|| unsafe { modules(input, 1)? }.into_iter().try_for_each(planish::verify))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_explain(
    inputs: *const Input,
    count: usize,
    options: Option<&Settings>,
    visit: Option<unsafe extern "C" fn(*const Remark, *mut c_void)>,
    context: *mut c_void,
) -> Failure {
    attempt(|| {
        // SAFETY: the caller vouches for the inputs.
        let inputs = unsafe { modules(inputs, count)? };
        let (visit, remarks) = (given(visit, "visit")?, Mutex::new(Vec::new()));
        let sink = |remark| remarks.lock().unwrap_or_else(PoisonError::into_inner).push(remark);
        options::with(options, |it| planish::compile(inputs, Emit::LlvmIr, &Options { remarks: Some(&sink), ..*it }))?;
        let mut remarks = remarks.into_inner().unwrap_or_else(PoisonError::into_inner);
        remarks.sort();
        remarks.dedup();
        // SAFETY: the caller vouches for `visit`.
        remarks.iter().for_each(|remark| lend(remark, |remark| unsafe { visit(remark, context) }));
        Ok(())
    })
}

fn lend(remark: &planish::Remark, visit: impl FnOnce(&Remark)) {
    let mut strings = Vec::new();
    let mut keep = |text: &str| strings.push_mut(c_string(text)).as_ptr();
    let note = |note: &planish::Note| {
        let (line, column) = note.place.as_ref().map_or((0, 0), |place| (place.line, place.column));
        let file = note.place.as_ref().map_or(std::ptr::null(), |place| keep(&place.file.to_string_lossy()));
        Note { text: keep(&note.text), file, line, column }
    };
    let notes: Vec<_> = [&remark.summary].into_iter().chain(&remark.notes).map(note).collect();
    let fixes: Vec<_> = remark.fixes.iter().map(|fix| keep(fix)).collect();
    visit(&Remark {
        kind: keep(remark.kind.name()),
        symbol: keep(&remark.symbol),
        notes: notes.as_ptr(),
        note_count: notes.len(),
        fixes: fixes.as_ptr(),
        fix_count: fixes.len(),
    });
}
