//! Linking and freeing code in memory.

use std::sync::Mutex;

use planish::{Code, Input, Jit, Options};

fn try_add(jit: &Jit, text: &str) -> planish::Result<Code> {
    // SAFETY: the constructors and destructors of these tests only call the tests' own functions.
    unsafe { jit.add_ir(Input { name: "test.ll", bytes: text.as_bytes() }, &Options::default()) }
}

#[track_caller]
fn add(jit: &Jit, text: &str) -> Code {
    try_add(jit, text).unwrap()
}

fn call(code: &Code, name: &str) -> i64 {
    // SAFETY: the tests name only functions of this type, and `code` outlives the call.
    unsafe { code.function::<extern "C-unwind" fn() -> i64>(name).unwrap()() }
}

fn returning(name: &str, value: i64) -> String {
    format!("define i64 @{name}() {{ ret i64 {value} }}")
}

fn calling(name: &str, callee: &str) -> String {
    format!(
        "declare i64 @{callee}()\ndefine i64 @{name}() {{ %x = call i64 @{callee}()\n%y = add i64 %x, 1\nret i64 %y }}"
    )
}

#[test]
fn a_name_means_the_newest_module_that_is_left() {
    extern "C" fn host() -> i64 {
        30
    }
    let (jit, user) = (Jit::new(), calling("user", "value"));
    assert_eq!(try_add(&jit, &user).unwrap_err().to_string(), "test.ll: undefined symbol `value`");
    jit.provide("value", host as *const ());
    let (old, new) = (add(&jit, &returning("value", 10)), add(&jit, &returning("value", 20)));
    let of_new = add(&jit, &user);
    drop(new);
    let of_old = add(&jit, &user);
    drop(old);
    assert_eq!([&of_new, &of_old, &add(&jit, &user)].map(|code| call(code, "user")), [21, 11, 31]);
    assert!(try_add(&Jit::new(), &user).is_err());
}

#[test]
fn weak_and_thread_local_variables_are_shared_between_modules() {
    let counter = |variable: &str, place: &str| {
        format!(
            "{variable}\ndefine i64 @next() {{ %p = {place}\n%x = atomicrmw add ptr %p, i64 1 monotonic\nret i64 %x }}"
        )
    };
    let weak = counter("@n = linkonce_odr dso_local global i64 5", "bitcast ptr @n to ptr");
    let local = |variable| counter(variable, "call ptr @llvm.threadlocal.address.p0(ptr @n)");
    for texts in
        [[weak.clone(), weak], ["@n = thread_local global i64 5", "@n = external thread_local global i64"].map(local)]
    {
        // Each round has new variables, which may be where those of the last were.
        for _ in 0..3 {
            let jit = Jit::new();
            let [first, second] = texts.each_ref().map(|text| add(&jit, text));
            assert_eq!([call(&first, "next"), call(&second, "next")], [5, 6]);
            drop(first);
            let elsewhere = std::thread::scope(|scope| scope.spawn(|| call(&second, "next")).join().unwrap());
            assert_eq!(elsewhere, if texts[0].contains("thread_local") { 5 } else { 7 });
        }
    }
}

#[test]
fn destructors_run_when_the_last_user_is_gone() {
    static EVENTS: Mutex<Vec<i64>> = Mutex::new(Vec::new());
    extern "C" fn note(event: i64) {
        EVENTS.lock().unwrap().push(event);
    }
    let jit = Jit::new();
    jit.provide("note", note as *const ());
    let library =
        "declare void @note(i64)\ndeclare i32 @__cxa_atexit(ptr, ptr, ptr)\n@__dso_handle = external hidden global i8
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @start, ptr null}]
        @llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @end, ptr null}]
        define internal void @start() { call void @note(i64 1)
          call i32 @__cxa_atexit(ptr @object, ptr null, ptr @__dso_handle)\n ret void }
        define internal void @object(ptr) { call void @note(i64 3)\n ret void }
        define internal void @end() { call void @note(i64 4)\n ret void }
        define i64 @value() { call void @note(i64 2)\n ret i64 0 }";
    let library = add(&jit, library);
    let user = add(&jit, &calling("user", "value"));
    drop((library, jit));
    call(&user, "user");
    drop(user);
    assert_eq!(*EVENTS.lock().unwrap(), [1, 2, 3, 4]);
}

#[test]
fn a_module_with_an_exit_handler_stays() {
    let text = "declare i32 @atexit(ptr)\ndefine internal void @bye() { ret void }
        define i64 @f() { call i32 @atexit(ptr @bye)\n ret i64 8 }";
    let code = add(&Jit::new(), text);
    // SAFETY: this is its type, and a module that registers an exit handler is never freed.
    let f: extern "C" fn() -> i64 = unsafe { code.function("f").unwrap() };
    drop(code);
    assert_eq!(f(), 8);
}

#[test]
fn a_panic_passes_through() {
    extern "C-unwind" fn throw() -> i64 {
        std::panic::resume_unwind(Box::new(7))
    }
    let jit = Jit::new();
    jit.provide("throw", throw as *const ());
    for _ in 0..3 {
        let code = add(&jit, &calling("f", "throw"));
        let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| call(&code, "f"))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7));
    }
}

#[test]
fn threads_share_a_jit() {
    let jit = Jit::new();
    let _base = add(&jit, &returning("base", 100));
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let jit = &jit;
            scope.spawn(move || {
                for _ in 0..50 {
                    let _own = add(jit, &calling(&format!("own{thread}"), "base"));
                    assert_eq!(call(&add(jit, &calling("f", &format!("own{thread}"))), "f"), 102);
                }
            });
        }
    });
}

#[test]
fn a_long_chain_of_modules_is_freed_on_a_small_stack() {
    let jit = Jit::new();
    let mut last = add(&jit, &returning("f0", 0));
    for n in 1..=2000 {
        last = add(&jit, &calling(&format!("f{n}"), &format!("f{}", n - 1)));
    }
    assert_eq!(call(&last, "f2000"), 2000);
    std::thread::Builder::new().stack_size(32 << 10).spawn(move || drop(last)).unwrap().join().unwrap();
}

#[test]
fn what_was_learned_about_one_module_does_not_affect_the_next() {
    let jit = Jit::new();
    // The two modules number their tags alike. Only in the second may the accesses overlap.
    let overwrite = |parent: u32, distance: usize| {
        let text = format!(
            "define i64 @f(ptr %a, ptr %b) {{
               store i64 1, ptr %a, !tbaa !3
               store i64 2, ptr %b, !tbaa !4
               %x = load i64, ptr %a, !tbaa !3
               ret i64 %x }}
             !0 = !{{!\"char\", !5, i64 0}}
             !1 = !{{!\"one\", !0, i64 0}}
             !2 = !{{!\"other\", !{parent}, i64 0}}
             !3 = !{{!1, !1, i64 0}}
             !4 = !{{!2, !2, i64 0}}
             !5 = !{{!\"root\"}}"
        );
        let (code, mut words) = (add(&jit, &text), [0i64; 2]);
        // SAFETY: `f` takes two pointers, and `code` outlives the call.
        let (f, first) = (unsafe { code.function::<extern "C" fn(_, _) -> i64>("f") }.unwrap(), words.as_mut_ptr());
        f(first, first.wrapping_add(distance))
    };
    assert_eq!([overwrite(0, 1), overwrite(1, 0)], [1, 2]);
}
