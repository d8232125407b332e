//! What values look like, and the routines that compiled code calls.
//!
//! A value is one word. Nil is 0, the integer `n` is `2n + 1`, and anything else is the address of an object: a
//! header, and then values. A pair has two. A closure has its code, disguised as an integer, and then what it captures.

use std::ffi::{CStr, c_char};

use planish::Jit;
use planish::build::Type::{I64, Ptr, Ref};
use planish::build::{IntCond, Linkage, Module, Signature};

use crate::{Result, heap};

/// The low byte of a pair's header. That of a closure is one more than the number of its parameters.
pub const PAIR: u8 = 0;

/// The header also counts the object's words, and the values among them.
pub fn header(kind: u8, values: usize) -> usize {
    (values + 1) << 32 | values << 8 | usize::from(kind)
}

pub fn provide(jit: &Jit) {
    jit.provide("lisp.print", print as *const ());
    jit.provide("lisp.fail", fail as *const ());
    jit.provide("heap.room", heap::room().cast());
    jit.provide("heap.allocate", heap::allocate as *const ());
    jit.provide("heap.remember", heap::remember as *const ());
}

/// Planish treats a call of this as the making of an object, and inlines it only once it has removed those it can.
pub fn define_allocation(module: &Module) -> Result<()> {
    let signature = allocation_signature();
    let allocate = module.function("heap.allocate", Linkage::Import, &signature.clone().cold());
    let room = module.global("heap.room", Linkage::Import, &[], 16, 8);
    let mut f = module.define(module.function("gc.alloc", Linkage::Local, &signature));
    let (bytes, header, fast, slow) = (f.param(0), f.param(1), f.block(), f.block());
    let top_field = f.address(room);
    let limit_field = f.offset(top_field, 8);
    let (top, limit) = (f.load(I64, top_field), f.load(I64, limit_field));
    let end = f.add(top, bytes);
    let fits = f.compare(IntCond::Ule, end, limit);
    f.branch_likely(fits, fast, slow);

    f.switch_to(fast);
    f.store(top_field, end);
    let object = f.inttoptr(top, Ref);
    f.store(object, header);
    f.ret(&[object]);

    f.switch_to(slow);
    let object = f.call(allocate, &[bytes, header]);
    f.ret(&[object]);
    Ok(f.finish()?)
}

/// Planish puts this in place of each store of a reference into an object, unless the object is new.
pub fn define_store_barrier(module: &Module) -> Result<()> {
    let signature = Signature::new(&[Ref, Ref, Ref], &[]).gc_leaf();
    let remember = module.function("heap.remember", Linkage::Import, &signature);
    let barrier = module.function("gc.store_barrier", Linkage::Local, &signature);
    module.set_attribute(barrier, "gc-skip-fresh", "");
    let mut f = module.define(barrier);
    let (object, field, value) = (f.param(0), f.param(1), f.param(2));
    f.store(field, value);
    f.call(remember, &[object, field, value]);
    f.ret(&[]);
    Ok(f.finish()?)
}

pub fn allocation_signature() -> Signature {
    Signature::new(&[I64, I64], &[Ref]).aligned_result(8)
}

pub fn print_signature() -> Signature {
    Signature::new(&[Ref], &[]).gc_leaf()
}

pub fn fail_signature() -> Signature {
    Signature::new(&[Ptr], &[]).gc_leaf().no_return().cold()
}

extern "C" fn print(value: usize) {
    println!("{}", spell(value));
}

fn pair(value: usize) -> Option<[usize; 2]> {
    // SAFETY: such a value is the address of an object, and nothing moves while this runs.
    unsafe { (value & 1 == 0 && value != 0 && *(value as *const u8) == PAIR).then(|| *((value + 8) as *const _)) }
}

fn spell(mut value: usize) -> String {
    let mut items = Vec::new();
    while let Some([first, rest]) = pair(value) {
        items.push(spell(first));
        value = rest;
    }
    let end = match value {
        0 if !items.is_empty() => return format!("({})", items.join(" ")),
        0 => "nil".to_owned(),
        _ if value & 1 == 1 => (value as isize >> 1).to_string(),
        _ => "<function>".to_owned(),
    };
    if items.is_empty() { end } else { format!("({} . {end})", items.join(" ")) }
}

unsafe extern "C" fn fail(message: *const c_char) -> ! {
    // SAFETY: the compiler passes a string constant.
    eprintln!("error: {}", unsafe { CStr::from_ptr(message) }.to_string_lossy());
    std::process::exit(1)
}
