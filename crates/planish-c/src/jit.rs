//! The JIT and its modules.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr::null;

use planish::{Code, Jit};

use crate::options::{self, Settings};
use crate::{Failure, Input, array, attempt, given, modules, text};

#[unsafe(no_mangle)]
extern "C" fn planish_jit_new() -> Box<Jit> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn planish_jit_free(_: Option<Box<Jit>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_jit_provide(jit: Option<&Jit>, name: *const c_char, address: *const ()) -> Failure {
    attempt(|| {
        // SAFETY: the caller vouches for the string.
        given(jit, "jit")?.provide(unsafe { text(name, "name")? }, address);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn planish_jit_write_perf_map(jit: Option<&Jit>) -> Failure {
    attempt(|| given(jit, "jit")?.write_perf_map())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_jit_add(
    jit: Option<&Jit>,
    inputs: *const Input,
    count: usize,
    options: Option<&Settings>,
    code: Option<&mut MaybeUninit<Option<Box<Code>>>>,
) -> Failure {
    attempt(|| {
        let (code, jit) = (given(code, "code")?.write(None), given(jit, "jit")?);
        // SAFETY: the caller vouches for the inputs, and for their code.
        let added = options::with(options, |options| unsafe { jit.add_ir(modules(inputs, count)?, options) })?;
        *code = Some(Box::new(added));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_code_symbol(code: Option<&Code>, name: *const c_char) -> *const () {
    // SAFETY: the caller vouches for the string.
    code.zip(unsafe { text(name, "name") }.ok()).and_then(|(code, name)| code.symbol(name)).unwrap_or(null())
}

#[unsafe(no_mangle)]
extern "C" fn planish_code_llvm_stack_maps(
    code: Option<&Code>,
    index: usize,
    size: Option<&mut MaybeUninit<usize>>,
) -> *const u8 {
    let section = code.and_then(|code| code.llvm_stack_maps().nth(index));
    size.into_iter().for_each(|size| _ = size.write(section.map_or(0, <[u8]>::len)));
    section.map_or(null(), <[u8]>::as_ptr)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_code_patch_call(code: Option<&Code>, id: u64, function: *const ()) -> Failure {
    // SAFETY: the caller vouches for the function.
    attempt(|| unsafe { given(code, "code")?.patch_call(id, function) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn planish_code_patch(
    code: Option<&Code>,
    address: *mut u8,
    bytes: *const u8,
    size: usize,
) -> Failure {
    // SAFETY: the caller vouches for the bytes.
    attempt(|| unsafe { given(code, "code")?.patch(address as usize, array(bytes, size, "bytes")?) })
}

#[unsafe(no_mangle)]
extern "C" fn planish_code_free(_: Option<Box<Code>>) {}
