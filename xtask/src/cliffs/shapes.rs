//! Modules of any size, in the shapes that hurt compilers.

/// A name, the larger size, and what writes the module of a size.
type Shape = (&'static str, usize, fn(usize) -> String);

pub const SHAPES: &[Shape] = &[
    ("blocks", 100_000, blocks),
    ("guards", 50_000, guards),
    ("straight", 100_000, straight),
    ("atomics", 50_000, atomics),
    ("switch", 50_000, switch),
    ("interpreter", 5_000, interpreter),
    ("live", 10_000, live),
    ("live-blocks", 10_000, live_across_blocks),
    ("allocas", 10_000, allocas),
    ("variables", 10_000, variables),
    ("pads", 10_000, pads),
    ("one-pad", 20_000, one_pad),
    ("scopes", 10_000, scopes),
    ("condition", 50_000, condition),
    ("described", 50_000, described),
    ("nest", 1_000, nest),
    ("loops", 10_000, loops),
    ("chain", 50_000, |count| calls(count, "%x")),
    ("cycle", 50_000, |count| calls(count, "%again")),
    ("initializer", 1_000_000, initializer),
    ("functions", 100_000, functions),
    ("assembly", 30_000, assembly),
];

pub const DECLARATIONS: &str = "declare void @use(i64)\ndeclare i64 @get()\ndeclare void @touch(ptr)\n";

fn each(count: usize, text: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|i| text(i, i + 1)).collect()
}

fn function(body: &[String]) -> String {
    format!("define i64 @f(i64 %v0, ptr %p) {{\nentry:\n{}}}\n", body.concat())
}

fn blocks(count: usize) -> String {
    let diamonds = each(count / 2, |i, next| {
        format!(
            "b{i}:\n%c{i} = icmp ult i64 %v{i}, {next}\nbr i1 %c{i}, label %t{i}, label %j{i}\nt{i}:\n\
             %g{i} = call i64 @get()\nbr label %j{i}\nj{i}:\n%v{next} = phi i64 [%v{i}, %b{i}], [%g{i}, %t{i}]\n\
             br label %b{next}\n"
        )
    });
    function(&["br label %b0\n".into(), diamonds, format!("b{0}:\nret i64 %v{0}\n", count / 2)])
}

/// Tests that all leave through one block.
fn guards(count: usize) -> String {
    let tests = each(count, |i, next| {
        format!(
            "b{i}:\n%a{i} = getelementptr i64, ptr %p, i64 {i}\n%l{i} = load i64, ptr %a{i}\n\
             %c{i} = icmp ult i64 %v0, %l{i}\nbr i1 %c{i}, label %b{next}, label %out\n"
        )
    });
    let incoming = each(count, |i, _| format!("[%l{i}, %b{i}], "));
    let end = format!("b{count}:\nbr label %out\nout:\n%r = phi i64 {incoming}[0, %b{count}]\nret i64 %r\n");
    function(&["br label %b0\n".into(), tests, end])
}

fn straight(count: usize) -> String {
    let steps = each(count, |i, next| {
        format!(
            "%a{i} = getelementptr i64, ptr %p, i64 {next}\n%l{i} = load i64, ptr %a{i}\n\
             %v{next} = mul i64 %v{i}, %l{i}\nstore i64 %v{next}, ptr %a{i}\n"
        )
    });
    function(&[steps, format!("ret i64 %v{count}\n")])
}

/// Operations in one block that each become a loop.
fn atomics(count: usize) -> String {
    let steps = each(count, |i, next| format!("%v{next} = atomicrmw nand ptr %p, i64 %v{i} seq_cst\n"));
    function(&[steps, format!("ret i64 %v{count}\n")])
}

fn switch(count: usize) -> String {
    function(&[
        format!(
            "switch i64 %v0, label %out [{}]\n",
            each(count, |i, _| format!("i64 {}, label %b{i}\n", i * i / 999 + i))
        ),
        each(count, |i, _| format!("b{i}:\ncall void @use(i64 {i})\nbr label %out\n")),
        format!("out:\n%r = phi i64 {}[0, %entry]\nret i64 %r\n", each(count, |i, _| format!("[{i}, %b{i}], "))),
    ])
}

/// A computed jump in a loop, with state in slots.
fn interpreter(count: usize) -> String {
    let labels = each(count, |i, _| format!("ptr blockaddress(@f, %b{i}), "));
    let table = format!("@table = constant [{} x ptr] [{labels}ptr null]\n", count + 1);
    table
        + &function(&[
            each(8, |i, _| format!("%s{i} = alloca i64\nstore i64 %v0, ptr %s{i}\n")),
            "br label %next\nnext:\n%op = call i64 @get()\n%at = getelementptr ptr, ptr @table, i64 %op\n".into(),
            format!(
                "%to = load ptr, ptr %at\nindirectbr ptr %to, [{}label %out]\n",
                each(count, |i, _| format!("label %b{i}, "))
            ),
            each(count, |i, next| {
                format!(
                    "b{i}:\n%l{i} = load i64, ptr %s{}\n%m{i} = add i64 %l{i}, {i}\nstore i64 %m{i}, ptr %s{}\nbr label %next\n",
                    i % 8,
                    next % 8
                )
            }),
            "out:\n%r = load i64, ptr %s0\nret i64 %r\n".into(),
        ])
}

fn live(count: usize) -> String {
    function(&[
        each(count, |i, _| format!("%g{i} = call i64 @get()\n")),
        each(count, |i, _| format!("call void @use(i64 %g{i})\n")),
        "ret i64 0\n".into(),
    ])
}

fn live_across_blocks(count: usize) -> String {
    function(&[
        each(count, |i, _| format!("%g{i} = call i64 @get()\n")),
        each(count, |i, _| {
            format!(
                "%c{i} = icmp eq i64 %g{i}, %v0\nbr i1 %c{i}, label %t{i}, label %j{i}\nt{i}:\n\
                 call void @use(i64 %g{i})\nbr label %j{i}\nj{i}:\n"
            )
        }),
        "ret i64 0\n".into(),
    ])
}

fn allocas(count: usize) -> String {
    function(&[
        each(count, |i, _| format!("%s{i} = alloca [4 x i64]\n")),
        each(count, |i, _| {
            format!(
                "call void @llvm.lifetime.start.p0(ptr %s{i})\nstore i64 {i}, ptr %s{i}\ncall void @touch(ptr %s{i})\n"
            )
        }),
        each(count, |i, _| format!("call void @llvm.lifetime.end.p0(ptr %s{i})\n")),
        "ret i64 0\n".into(),
    ]) + "declare void @llvm.lifetime.start.p0(ptr)\ndeclare void @llvm.lifetime.end.p0(ptr)\n"
}

/// Slots that become values, each assigned in a block of its own.
fn variables(count: usize) -> String {
    function(&[
        each(count, |i, _| format!("%s{i} = alloca i64\nstore i64 0, ptr %s{i}\n")),
        each(count, |i, _| {
            format!(
                "%c{i} = icmp ugt i64 %v0, {i}\nbr i1 %c{i}, label %t{i}, label %j{i}\nt{i}:\n%g{i} = call i64 @get()\n\
                 store i64 %g{i}, ptr %s{i}\nbr label %j{i}\nj{i}:\n"
            )
        }),
        each(count, |i, _| format!("%l{i} = load i64, ptr %s{i}\ncall void @use(i64 %l{i})\n")),
        "ret i64 0\n".into(),
    ])
}

/// Each pad cleans up its own object, and then those before it.
fn pads(count: usize) -> String {
    let body = function(&[
        "%e = alloca {ptr, i32}\n".into(),
        each(count, |i, next| format!("%g{i} = invoke i64 @get() to label %b{next} unwind label %pad{i}\nb{next}:\n")),
        "ret i64 0\n".into(),
        each(count, |i, next| {
            format!(
                "pad{i}:\n%x{i} = landingpad {{ptr, i32}} cleanup\nstore {{ptr, i32}} %x{i}, ptr %e\nbr label %c{i}\n\
                 c{next}:\ncall void @use(i64 %g{i})\nbr label %c{i}\n"
            )
        }),
        "c0:\n%x = load {ptr, i32}, ptr %e\nresume {ptr, i32} %x\n".into(),
    ]);
    with_personality(&body)
}

fn with_personality(function: &str) -> String {
    function.replacen(" {\n", " personality ptr @__gxx_personality_v0 {\n", 1)
        + "declare i32 @__gxx_personality_v0(...)\n"
}

/// Calls that are inlined, and all unwind to the same phis.
fn one_pad(count: usize) -> String {
    let phi = |prefix: &str| each(count, |i, _| format!("[{prefix}{i}, %b{i}], ")) + "[0, %entry]\n";
    with_personality(&function(&[
        "invoke void @use(i64 0) to label %b0 unwind label %pad\nb0:\n".into(),
        each(count, |i, next| {
            format!("%v{next} = invoke i64 @g(i64 %v{i}) to label %b{next} unwind label %pad\nb{next}:\n")
        }),
        format!("ret i64 0\npad:\n%a = phi i64 {}%b = phi i64 {}", phi(""), phi("%v")),
        "%x = landingpad {ptr, i32} cleanup\ncall void @use(i64 %a)\ncall void @use(i64 %b)\nresume {ptr, i32} %x\n"
            .into(),
    ])) + "define internal i64 @g(i64 %x) {\ncall void @use(i64 %x)\n%r = call i64 @get()\nret i64 %r\n}\n"
}

/// Slots that live through many blocks.
fn scopes(count: usize) -> String {
    function(&[
        each(count, |i, _| format!("%s{i} = alloca [4 x i64]\n")),
        each(count, |i, _| {
            format!(
                "call void @llvm.lifetime.start.p0(ptr %s{i})\n%g{i} = call i64 @get()\n%c{i} = icmp eq i64 %g{i}, 0\n\
                 br i1 %c{i}, label %t{i}, label %j{i}\nt{i}:\ncall void @touch(ptr %s{i})\nbr label %j{i}\nj{i}:\n"
            )
        }),
        "ret i64 0\n".into(),
    ]) + "declare void @llvm.lifetime.start.p0(ptr)\n"
}

/// One branch on many tests.
fn condition(count: usize) -> String {
    function(&[
        "%k0 = icmp ne i64 %v0, 1\n".into(),
        each(count, |i, next| {
            format!(
                "%a{i} = getelementptr i64, ptr %p, i64 {i}\n%l{i} = load i64, ptr %a{i}\n\
                 %c{i} = icmp ne i64 %l{i}, {i}\n%k{next} = and i1 %k{i}, %c{i}\n"
            )
        }),
        format!("br i1 %k{count}, label %yes, label %no\nyes:\ncall void @use(i64 0)\nbr label %no\nno:\nret i64 0\n"),
    ])
}

/// Source variables that are all live at once, with debug information.
fn described(count: usize) -> String {
    let at = |line: usize| format!("!DILocation(line: {line}, scope: !2)");
    let body = function(&[
        each(count, |i, next| {
            let (place, variable) = (at(next), format!("!DILocalVariable(name: \"g{i}\", scope: !2, type: !3)"));
            format!(
                "%g{i} = call i64 @get(), !dbg {place}\n#dbg_value(i64 %g{i}, {variable}, !DIExpression(), {place})\n"
            )
        }),
        each(count, |i, next| format!("call void @use(i64 %g{i}), !dbg {}\n", at(count + next))),
        "ret i64 0\n".into(),
    ]);
    body.replacen(" {\n", " !dbg !2 {\n", 1)
        + "!llvm.dbg.cu = !{!0}\n!llvm.module.flags = !{!4}\n\
           !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)\n\
           !1 = !DIFile(filename: \"f.c\", directory: \"\")\n\
           !2 = distinct !DISubprogram(name: \"f\", file: !1, spFlags: DISPFlagDefinition, unit: !0)\n\
           !3 = !DIBasicType(name: \"long\", size: 64, encoding: DW_ATE_signed)\n\
           !4 = !{i32 2, !\"Debug Info Version\", i32 3}\n"
}

fn nest(count: usize) -> String {
    function(&[
        "br label %h0\nh0:\nbr label %h1\n".into(),
        each(count, |outer, i| {
            format!("h{i}:\n%i{i} = phi i64 [0, %h{outer}], [%n{i}, %l{i}]\nbr label %h{}\n", i + 1)
        }),
        format!("h{}:\ncall void @use(i64 %i{count})\nbr label %l{count}\n", count + 1),
        each(count, |outer, i| {
            format!(
                "l{i}:\n%n{i} = add nsw i64 %i{i}, 1\n%c{i} = icmp slt i64 %n{i}, %v0\nbr i1 %c{i}, label %h{i}, label %l{outer}\n"
            )
        }),
        "l0:\nret i64 0\n".into(),
    ])
}

fn loops(count: usize) -> String {
    let loops = each(count, |i, next| {
        format!(
            "b{i}:\nbr label %h{i}\nh{i}:\n%i{i} = phi i64 [0, %b{i}], [%n{i}, %h{i}]\n\
             %a{i} = getelementptr i32, ptr %p, i64 %i{i}\n%l{i} = load i32, ptr %a{i}\n%m{i} = add i32 %l{i}, {next}\n\
             store i32 %m{i}, ptr %a{i}\n%n{i} = add nsw i64 %i{i}, 1\n%c{i} = icmp slt i64 %n{i}, %v0\n\
             br i1 %c{i}, label %h{i}, label %b{next}\n"
        )
    });
    function(&["br label %b0\n".into(), loops, format!("b{count}:\nret i64 0\n")])
}

/// Functions that each call the next. The last gives `result`, which may be that of calling the first.
fn calls(count: usize, result: &str) -> String {
    let again = if result == "%again" { "%again = call i64 @f0(i64 %x)\n" } else { "" };
    each(count, |i, next| {
        format!(
            "define {}i64 @f{i}(i64 %x) {{\n%g = call i64 @get()\n%c = icmp eq i64 %g, {i}\nbr i1 %c, label %out, label %on\n\
             on:\n%r = call i64 @f{next}(i64 %g)\n%s = add i64 %r, %x\nret i64 %s\nout:\nret i64 %x\n}}\n",
            if i == 0 { "" } else { "internal " }
        )
    }) + &format!("define internal i64 @f{count}(i64 %x) {{\n{again}ret i64 {result}\n}}\n")
}

fn initializer(count: usize) -> String {
    let elements =
        each(count, |i, _| format!("{{i32, ptr}} {{i32 {i}, ptr {}}}, ", if i % 4 == 0 { "@get" } else { "null" }));
    format!("@table = constant [{} x {{i32, ptr}}] [{elements}{{i32, ptr}} zeroinitializer]\n", count + 1)
}

fn functions(count: usize) -> String {
    each(count, |i, _| {
        format!("define void @f{i}(i64 %x) {{\n%y = mul i64 %x, {i}\ncall void @use(i64 %y)\nret void\n}}\n")
    })
}

/// Functions beside as many lines of assembly, which may name any of them.
fn assembly(count: usize) -> String {
    each(count, |i, _| format!("module asm \".set s{i}, {i}\"\n")) + &functions(count)
}
