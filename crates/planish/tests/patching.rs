//! Redirects patchpoints in running code.
#![cfg(target_arch = "x86_64")]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use planish::build::{Linkage, Module, Signature, Type::I64};
use planish::{Code, Jit, Options};

fn run(code: &Code) -> i64 {
    // SAFETY: `with_patchpoint` gives `f` this type.
    unsafe { code.function::<extern "C" fn() -> i64>("f") }.unwrap()()
}

fn with_patchpoint(jit: &Jit, bytes: u16, has_callee: bool) -> Code {
    let module = Module::new("cache");
    let callee = has_callee.then(|| module.function("miss", Linkage::Import, &Signature::new(&[I64], &[I64])));
    let mut f = module.define(module.function("f", Linkage::Export, &Signature::new(&[], &[I64])));
    let five = f.int(I64, 5);
    let result = f.patchpoint(77, bytes, callee, &[five]);
    let sum = f.add(result, five);
    f.ret(&[sum]);
    f.finish().unwrap();
    jit.add(module, &Options::default()).unwrap()
}

extern "C" fn double(x: i64) -> i64 {
    2 * x
}

extern "C" fn triple(x: i64) -> i64 {
    3 * x
}

#[test]
fn a_callee_patches_its_own_call() {
    static CODE: OnceLock<Code> = OnceLock::new();
    extern "C" fn miss(_: i64) -> i64 {
        // SAFETY: `double` takes the patchpoint's argument, and the patchpoint is a call already.
        unsafe { CODE.get().unwrap().patch_call(77, double as *const ()).unwrap() };
        0
    }
    let jit = Jit::new();
    jit.provide("miss", miss as *const ());
    let code = CODE.get_or_init(|| with_patchpoint(&jit, 20, true));
    assert_eq!([run(code), run(code)], [5, 15]);
    // SAFETY: no thread is in the code.
    assert!(unsafe { code.patch_call(78, double as *const ()) }.is_err());
    // SAFETY: as above.
    assert!(unsafe { with_patchpoint(&jit, 12, false).patch_call(77, double as *const ()) }.is_err());
}

#[test]
fn code_is_patched_while_it_runs_and_is_never_writable() {
    let code = with_patchpoint(&Jit::new(), 16, false);
    let site = code.patchpoints(77).pop().unwrap();
    // SAFETY: `double` takes the patchpoint's argument, and no thread is in the code yet.
    unsafe { code.patch_call(77, double as *const ()).unwrap() };
    let (latest, is_done) = (AtomicI64::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let runner = scope.spawn(|| {
            while !is_done.load(SeqCst) {
                latest.store(run(&code), SeqCst);
                let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
                assert!(!maps.contains(" rwx") && [15, 20].contains(&latest.load(SeqCst)), "{maps}");
            }
        });
        for (function, result) in [(triple as *const (), 20), (double as *const (), 15)].repeat(20) {
            // SAFETY: both functions take the patchpoint's argument, and it is a call by now.
            unsafe { code.patch_call(77, function).unwrap() };
            while latest.load(SeqCst) != result && !runner.is_finished() {
                std::thread::yield_now();
            }
        }
        is_done.store(true, SeqCst);
    });
    assert_eq!(site.len(), 16);
}
