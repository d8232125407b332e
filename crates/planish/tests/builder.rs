//! The builder, by running what it builds.

use planish::build::Type::*;
use planish::build::{Body, FloatCond, IntCond, Linkage, Module, Ordering, Rmw, Signature, Type, Value};
use planish::{Code, Emit, Jit, Level, Options};

const LEVELS: [Level; 2] = [Level::O0, Level::O2];

fn options(level: Level) -> Options<'static> {
    Options { level, verify_each: true, ..Options::default() }
}

/// A module whose function `f` takes two of `ty`, and returns what `build` gives.
fn module(ty: Type, build: impl Fn(&Module, &mut Body, Value, Value) -> Value) -> Module {
    let module = Module::new("test");
    let mut f = module.define(module.function("f", Linkage::Export, &Signature::new(&[ty, ty], &[ty])));
    let (a, b) = (f.param(0), f.param(1));
    let result = build(&module, &mut f, a, b);
    if !f.is_terminated() {
        f.ret(&[result]);
    }
    _ = f.finish();
    module
}

fn call<T>(code: &Code, a: T, b: T) -> T {
    // SAFETY: each test gives `f` two parameters and a result of this type.
    unsafe { code.function::<extern "C" fn(T, T) -> T>("f").unwrap()(a, b) }
}

#[track_caller]
fn check(build: impl Fn(&Module, &mut Body, Value, Value) -> Value, cases: &[(i64, i64, i64)]) {
    for level in LEVELS {
        let code = Jit::new().add(module(I64, &build), &options(level)).unwrap();
        for &(a, b, expected) in cases {
            assert_eq!(call(&code, a, b), expected, "for {a} and {b} at {level:?}");
        }
    }
    // What is built has a text form, which reads back.
    let text = module(I64, &build).compile(Emit::LlvmIr, &options(Level::O0)).unwrap();
    planish::verify(planish::Input { name: "printed", bytes: &text }).unwrap();
}

#[test]
fn integer_operations_agree_with_rust() {
    type Operation = (fn(&mut Body, Value, Value) -> Value, fn(i64, i64) -> i64);
    let operations: [Operation; 27] = [
        (|f, a, b| f.add(a, b), i64::wrapping_add),
        (|f, a, b| f.sub(a, b), i64::wrapping_sub),
        (|f, a, b| f.mul(a, b), i64::wrapping_mul),
        (|f, a, b| f.sdiv(a, b), |a, b| a / b),
        (|f, a, b| f.srem(a, b), |a, b| a % b),
        (|f, a, b| f.udiv(a, b), |a, b| (a as u64 / b as u64) as i64),
        (|f, a, b| f.urem(a, b), |a, b| (a as u64 % b as u64) as i64),
        (|f, a, b| f.and(a, b), |a, b| a & b),
        (|f, a, b| f.or(a, b), |a, b| a | b),
        (|f, a, b| f.xor(a, b), |a, b| a ^ b),
        (|f, a, b| f.shl(a, b), |a, b| a << b),
        (|f, a, b| f.ashr(a, b), |a, b| a >> b),
        (|f, a, b| f.lshr(a, b), |a, b| (a as u64 >> b) as i64),
        (|f, a, b| f.smin(a, b), i64::min),
        (|f, a, b| f.smax(a, b), i64::max),
        (|f, a, b| f.umin(a, b), |a, b| (a as u64).min(b as u64) as i64),
        (|f, a, b| f.umax(a, b), |a, b| (a as u64).max(b as u64) as i64),
        (|f, a, b| f.funnel_left(a, a, b), |a, b| a.rotate_left(b as u32)),
        (|f, a, _| f.count_ones(a), |a, _| a.count_ones().into()),
        (|f, a, _| f.leading_zeros(a), |a, _| a.leading_zeros().into()),
        (|f, a, _| f.trailing_zeros(a), |a, _| a.trailing_zeros().into()),
        (|f, a, _| f.swap_bytes(a), |a, _| a.swap_bytes()),
        (|f, a, b| f.sadd_overflows(a, b), |a, b| a.overflowing_add(b).1.into()),
        (|f, a, b| f.ssub_overflows(a, b), |a, b| a.overflowing_sub(b).1.into()),
        (|f, a, b| f.smul_overflows(a, b), |a, b| a.overflowing_mul(b).1.into()),
        (|f, a, b| f.uadd_overflows(a, b), |a, b| (a as u64).overflowing_add(b as u64).1.into()),
        (|f, a, b| f.umul_overflows(a, b), |a, b| (a as u64).overflowing_mul(b as u64).1.into()),
    ];
    for (build, expected) in operations {
        let cases = [(0, 1), (-1, 3), (-1234, 7), (i64::MAX, 63), (i64::MIN, 2)].map(|(a, b)| (a, b, expected(a, b)));
        let widened = |_: &Module, f: &mut Body, a, b| match build(f, a, b) {
            flag if f.type_of(flag) == Some(Bool) => f.zext(flag, I64),
            value => value,
        };
        check(widened, &cases);
    }
}

#[test]
fn float_operations_and_conversions_agree_with_rust() {
    type Operation = (fn(&mut Body, Value, Value) -> Value, fn(f64, f64) -> f64);
    let operations: [Operation; 18] = [
        (|f, a, b| f.fadd(a, b), |a, b| a + b),
        (|f, a, b| f.fsub(a, b), |a, b| a - b),
        (|f, a, b| f.fmul(a, b), |a, b| a * b),
        (|f, a, b| f.fdiv(a, b), |a, b| a / b),
        (|f, a, b| f.frem(a, b), |a, b| a % b),
        (|f, a, b| f.fmin(a, b), f64::min),
        (|f, a, b| f.fmax(a, b), f64::max),
        (|f, a, b| f.fma(a, b, a), |a, b| a.mul_add(b, a)),
        (|f, a, _| f.fneg(a), |a, _| -a),
        (|f, a, _| f.fabs(a), |a, _| a.abs()),
        (|f, _, b| f.sqrt(b), |_, b| b.sqrt()),
        (|f, a, _| f.floor(a), |a, _| a.floor()),
        (|f, a, _| f.ceil(a), |a, _| a.ceil()),
        (|f, _, _| f.float(F64, 0.1), |_, _| 0.1),
        (
            |f, a, _| {
                let narrow = f.fptrunc(a, F32);
                f.fpext(narrow, F64)
            },
            |a, _| (a as f32).into(),
        ),
        (
            |f, a, _| {
                let byte = f.fptosi_saturating(a, I8);
                f.sitofp(byte, F64)
            },
            |a, _| (a as i8).into(),
        ),
        (
            |f, a, _| {
                let bits = f.bitcast(a, I64);
                f.uitofp(bits, F64)
            },
            |a, _| a.to_bits() as f64,
        ),
        (
            |f, a, b| {
                let is_less = f.fcompare(FloatCond::OLT, a, b);
                f.select(is_less, b, a)
            },
            |a, b| if a < b { b } else { a },
        ),
    ];
    for (level, (build, expected)) in LEVELS.into_iter().flat_map(|level| operations.map(|it| (level, it))) {
        let code = Jit::new().add(module(F64, |_, f, a, b| build(f, a, b)), &options(level)).unwrap();
        [(-2.7, 0.3), (1000.1, 9.0)].into_iter().for_each(|(a, b)| assert_eq!(call(&code, a, b), expected(a, b)));
    }
}

#[test]
fn a_variable_is_zero_where_it_was_never_set() {
    let build = |_: &Module, f: &mut Body, a, b| {
        let (set, other, join, _never_used) = (f.block(), f.block(), f.block(), f.block());
        f.switch(a, &[(-1, set), (5, set), (6, other)], join);
        f.switch_to(set);
        let variable = f.variable(b);
        f.jump(join);
        f.switch_to(other);
        f.set(variable, a);
        f.jump(join);
        f.switch_to(join);
        f.get(variable)
    };
    check(build, &[(-1, 9, 9), (5, 8, 8), (6, 7, 6), (0, 7, 0)]);
}

#[test]
fn data_slots_and_atomics_hold_what_was_put_there() {
    let build = |module: &Module, f: &mut Body, a, b| {
        let primes = module.constant("primes", Linkage::Local, &[2, 3, 5, 7], 1);
        let table = module.global("table", Linkage::Local, &[0xff; 16], 24, 8);
        module.set_address(table, 8, primes);
        let (table, slot, four, nine) = (f.address(table), f.slot(16, 8), f.int(I64, 4), f.int(I8, 9));
        let field = f.offset(table, 8);
        let primes = f.load(Ptr, field);
        let eight = f.add(four, four);
        f.fill(slot, nine, eight);
        f.copy(slot, primes, four);
        let element = f.element(slot, a, 1);
        let byte = f.load(I8, element);
        let (counter, wide) = (f.offset(table, 16), f.sext(byte, I64));
        f.atomic_store(counter, wide, Ordering::Release);
        f.atomic_update(Rmw::Add, counter, b, Ordering::Relaxed);
        f.compare_exchange(counter, eight, four, Ordering::Sequential);
        f.fence(Ordering::Sequential);
        f.atomic_load(I64, counter, Ordering::Acquire)
    };
    check(build, &[(0, 0, 2), (3, 10, 17), (6, 1, 10), (2, 3, 4)]);
}

#[test]
fn calls_take_further_arguments_and_give_several_results() {
    let build = |module: &Module, f: &mut Body, a, b| {
        let divide =
            module.function("divide", Linkage::Local, &Signature::new(&[I64, I64], &[I64, I64]).never_inline());
        let mut inner = module.define(divide);
        let (x, y) = (inner.param(0), inner.param(1));
        let results = [inner.sdiv(x, y), inner.srem(x, y)];
        inner.ret(&results);
        inner.finish().unwrap();

        let print = module.function("sprintf", Linkage::Import, &Signature::new(&[Ptr, Ptr], &[I32]).variadic());
        let parse = Signature::new(&[Ptr], &[I64]);
        let parser = f.address(module.function("atol", Linkage::Import, &parse));
        let (both, seven) = (f.call(divide, &[a, b]), f.float(F64, 7.0));
        let format = f.address(module.constant("format", Linkage::Local, b"%ld%.0f%ld\0", 1));
        let arguments = [f.slot(64, 1), format, f.result(both, 0), seven, f.result(both, 1)];
        f.call(print, &arguments);
        f.call_indirect(&parse, parser, &arguments[..1])
    };
    check(build, &[(47, 5, 972)]);
}

#[test]
fn tail_calls_use_no_stack() {
    let build = |module: &Module, f: &mut Body, a, b| {
        let (more, done, zero, one) = (f.block(), f.block(), f.zero(I64), f.int(I64, 1));
        let is_done = f.compare(IntCond::Eq, a, zero);
        f.branch_unlikely(is_done, done, more);
        f.switch_to(more);
        let own = f.address(module.function("f", Linkage::Export, &Signature::new(&[I64, I64], &[I64])));
        let arguments = [f.sub(a, one), f.add(b, a)];
        f.tail_call(own, &arguments);
        f.switch_to(done);
        b
    };
    check(build, &[(10_000_000, 0, 50_000_005_000_000)]);
}

#[test]
fn a_collector_sees_references_in_values_and_slots_and_a_safepoint_s_state() {
    static OBJECTS: [[i64; 2]; 2] = [[1, 2], [10, 20]];
    extern "C" fn collect() -> i64 {
        let mut state = Vec::new();
        planish_runtime::walk(|frame| state.extend([frame.safepoint.id].into_iter().chain(frame.deopt_values())));
        // SAFETY: the program only reads its objects, and this one has the same shape.
        unsafe { planish_runtime::update_roots(|root| root.with_addr(OBJECTS[1].as_ptr().addr())) };
        state.iter().product::<u64>() as i64
    }
    let build = |module: &Module, f: &mut Body, address, index| {
        let (object, roots) = (f.inttoptr(address, Ref), f.reference_slot(3));
        let (inside, root) = (f.offset(object, 8), f.element(roots, index, 8));
        f.store(root, object);
        let collect = module.function("collect", Linkage::Import, &Signature::new(&[], &[I64]));
        let state = f.safepoint(500, collect, &[], &[index]);
        let second = f.offset(roots, 16);
        let moved = f.load(Ref, second);
        let (first, second) = (f.load(I64, moved), f.load(I64, inside));
        let sum = f.add(first, second);
        f.add(sum, state)
    };
    for level in LEVELS {
        let jit = Jit::new();
        jit.provide("collect", collect as *const ());
        let code = jit.add(module(I64, build), &options(level)).unwrap();
        assert_eq!(call(&code, OBJECTS[0].as_ptr() as i64, 2), 1030);
    }
}

#[test]
fn a_safepoint_without_state_keeps_its_number() {
    extern "C" fn number() -> u64 {
        let mut number = 0;
        planish_runtime::walk(|frame| number = frame.safepoint.id);
        number
    }
    let build = |module: &Module, f: &mut Body, a, _| {
        let number = module.function("number", Linkage::Import, &Signature::new(&[], &[I64]));
        let (first, second) = (f.safepoint(7, number, &[], &[]), f.safepoint(30, number, &[], &[]));
        let product = f.mul(first, a);
        f.add(product, second)
    };
    let jit = Jit::new();
    jit.provide("number", number as *const ());
    assert_eq!(call(&jit.add(module(I64, build), &options(Level::O2)).unwrap(), 100i64, 0), 730);
}

#[test]
fn a_mistake_is_an_error_that_names_its_line() {
    let other = Module::new("other");
    let foreign_symbol = other.function("g", Linkage::Export, &Signature::new(&[I64], &[]));
    let mut foreign = other.define(foreign_symbol);
    let (foreign_value, foreign_block) = (foreign.param(0), foreign.block());
    let void = |module: &Module| module.function("void", Linkage::Import, &Signature::new(&[], &[]));
    macro_rules! case {
        ($message:literal, |$module:pat_param, $f:ident, $a:pat_param| $body:expr) => {
            let module = module(I64, |$module, $f, $a, b| (_ = $body, b).1);
            let error = module.compile(Emit::Object, &Options::default()).unwrap_err().to_string();
            assert!(error.starts_with(&format!("{}:{}:", file!(), line!())) && error.contains($message), "{error}");
        };
    }
    #[rustfmt::skip]
    {
        case!("FAdd cannot take (i64, i64)", |_, f, a| f.fadd(a, a));
        case!("Add cannot take (i64, i32)", |_, f, a| { let b = f.int(I32, 1); f.add(a, b) });
        case!("256 is no integer of type `i8`", |_, f, _| f.int(I8, 256));
        case!("no parameter 2", |_, f, _| f.param(2));
        case!("value belongs to another function", |_, f, a| f.add(a, foreign_value));
        case!("block belongs to another function", |_, f, _| f.jump(foreign_block));
        case!("symbol belongs to another module", |_, f, a| f.call(foreign_symbol, &[a]));
        case!("takes 0 arguments, not 1", |m, f, a| f.call(void(m), &[a]));
        case!("not have exactly one result", |m, f, a| { let b = f.call(void(m), &[]); f.add(a, b) });
        case!("no call with a result 0", |_, f, a| f.result(a, 0));
        case!("block has ended", |_, f, a| { f.trap(); f.add(a, a) });
        case!("ends without a jump", |_, f, _| { let (x, y) = (f.block(), f.block()); f.jump(x); f.switch_to(y) });
        case!("same case twice", |_, f, a| { let x = f.block(); f.switch(a, &[(1, x), (1, x)], x); f.switch_to(x) });
        case!("does not dominate", |_, f, a| { let (x, y) = (f.block(), f.block()); f.jump(y); f.switch_to(x); let b = f.add(a, a); f.switch_to(y); f.add(b, b) });
        case!("cannot be set to `double`", |_, f, a| { let (v, x) = (f.variable(a), f.zero(F64)); f.set(v, x) });
        case!("alignment 3", |_, f, _| f.slot(8, 3));
        case!("`split-stack` is not supported", |m, _f, _| m.set_attribute(void(m), "split-stack", ""));
        case!("another symbol called `f`", |m, _f, _| m.constant("f", Linkage::Local, &[], 1));
        case!("extend it to I32", |m, _f, _| m.function("g", Linkage::Import, &Signature::new(&[I8], &[])));
        case!("not imported can have a body", |m, _f, _| m.define(void(m)).finish());
        case!("outside the free range", |m, _f, _| m.set_address(m.global("x", Linkage::Local, &[], 8, 8), 1, void(m)));
    };
    let unfinished = Jit::new().add(
        module(I64, |m, _, a, _| (m.function("g", Linkage::Local, &Signature::new(&[], &[])), a).1),
        &Options::default(),
    );
    assert_eq!(unfinished.unwrap_err().to_string(), "test: `g` is not imported, and has no finished body");
}

/// Any sequence of calls, most of which make no sense, ends in an object or an error.
#[test]
fn random_use_never_panics() {
    const TYPES: [Type; 10] = [Bool, I8, I16, I32, I64, I128, F32, F64, Ptr, Ref];
    let (mut state, mut compiled) = (1u64, 0);
    let mut random = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    for round in 0..20_000 {
        let (module, signature) = (Module::new("random"), Signature::new(&[I64, Ptr, Ref, Bool], &[]));
        let own = module.function("f", Linkage::Export, &signature);
        let mut f = module.define(own);
        let (mut values, blocks): (Vec<_>, _) = ((0..4).map(|n| f.param(n)).collect(), [f.block(), f.block()]);
        let params = values.clone();
        for _ in 0..random(7) {
            let ([a, b, c], ty) = ([(); 3].map(|()| values[random(values.len())]), TYPES[random(10)]);
            let [x, y] = [(); 2].map(|()| blocks[random(2)]);
            match random(24) {
                0 => values.push(f.add(a, a)),
                1 => values.push(f.zero(ty)),
                2 => values.push(f.select(params[3], a, b)),
                3 => values.push(f.load(ty, a)),
                4 => values.push(f.bitcast(a, ty)),
                5 => values.push(f.element(a, b, random(9) as u32)),
                6 => values.push(f.call(own, &params)),
                7 => values.push(f.result(a, random(2))),
                8 => values.push(f.patchpoint(1, random(20) as u16, Some(own), &[a, b])),
                9 => values.push(f.safepoint(2, own, &params, &[a])),
                10 => values.push(f.atomic_update(Rmw::ALL[random(15)], a, b, Ordering::Acquire)),
                11 => values.push(f.compare_exchange(a, b, c, Ordering::Relaxed)),
                12 => values.push(f.reference_slot(random(3) as u32)),
                13 => values.push(f.slot(random(3) as u64, 1 << random(8))),
                14 => values.push(f.ptrtoint(a, ty)),
                15 => values.push(f.compare(IntCond::ALL[random(10)], a, b)),
                16 => f.store(a, b),
                17 => f.tail_call(a, &params),
                18 => f.branch(a, x, y),
                19 => f.switch(a, &[(0, x)], y),
                20 => f.copy(a, b, c),
                21 => {
                    let variable = f.variable(a);
                    values.push(f.get(variable));
                }
                _ => f.switch_to(x),
            }
        }
        for block in [None, Some(blocks[0]), Some(blocks[1])] {
            block.into_iter().for_each(|block| f.switch_to(block));
            (!f.is_terminated()).then(|| f.ret(&[]));
        }
        let is_finished = f.finish().is_ok();
        let result = module.compile(Emit::Object, &options(LEVELS[round % 2]));
        assert!(is_finished || result.is_err());
        assert!(result.as_ref().err().is_none_or(|it| !it.message().contains("after the pass")), "{round}: {result:?}");
        compiled += usize::from(result.is_ok());
    }
    assert!(compiled > 4000, "only {compiled} compiled");
}
