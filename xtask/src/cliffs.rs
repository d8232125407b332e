//! Compiles the shapes that hurt compilers at two sizes, to show that cost grows no faster than the input.

use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::process::{limited, measure};

/// How much more ten times the input may cost.
const MAX_GROWTH: f64 = 15.0;
/// Shorter times are mostly the cost of starting, and noise.
const SHORTEST_SECONDS: f64 = 0.005;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shapes to measure. The default is all.
    names: Vec<String>,
    /// More flags for the compiler, such as `--flag=-O0` or `--flag=--target=aarch64`.
    #[arg(long = "flag", allow_hyphen_values = true)]
    flags: Vec<String>,
    /// Keep the modules in this folder.
    #[arg(long)]
    keep: Option<PathBuf>,
    /// The program to measure, instead of a fresh release build.
    #[arg(long)]
    planish: Option<PathBuf>,
}

/// A name, the larger size, and what writes the module of a size.
type Shape = (&'static str, usize, fn(usize) -> String);

const SHAPES: [Shape; 16] = [
    ("blocks", 100_000, blocks),
    ("guards", 50_000, guards),
    ("straight", 100_000, straight),
    ("switch", 50_000, switch),
    ("interpreter", 5_000, interpreter),
    ("live", 10_000, live),
    ("live-blocks", 10_000, live_across_blocks),
    ("allocas", 10_000, allocas),
    ("variables", 10_000, variables),
    ("pads", 10_000, pads),
    ("nest", 1_000, nest),
    ("loops", 10_000, loops),
    ("chain", 50_000, |count| calls(count, "%x")),
    ("cycle", 50_000, |count| calls(count, "%again")),
    ("initializer", 1_000_000, initializer),
    ("functions", 100_000, functions),
];

const DECLARATIONS: &str = "declare void @use(i64)\ndeclare i64 @get()\ndeclare void @touch(ptr)\n";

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
    body.replacen(" {\n", " personality ptr @__gxx_personality_v0 {\n", 1) + "declare i32 @__gxx_personality_v0(...)\n"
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

pub fn run(arguments: &Arguments) -> Result<()> {
    let (planish, scratch) = (crate::planish(arguments.planish.as_deref(), "release")?, tempfile::tempdir()?);
    if let Some(name) = arguments.names.iter().find(|name| SHAPES.iter().all(|shape| shape.0 != *name)) {
        return Err(format!("there is no shape called {name}").into());
    }
    let chosen =
        SHAPES.iter().filter(|shape| arguments.names.is_empty() || arguments.names.iter().any(|name| name == shape.0));
    let mut steep = Vec::new();
    println!("{:12}     size  seconds    MiB | ten times the size: time memory", "");
    for &(name, size, write) in chosen {
        // The smaller input is compiled ten times, so that both sizes are exposed to noise for as long.
        let cost = |size: usize, runs: u32| -> Result<[f64; 2]> {
            let input = arguments.keep.as_deref().unwrap_or(scratch.path()).join(format!("{name}-{size}.ll"));
            std::fs::write(&input, write(size) + DECLARATIONS)?;
            let mut command = Command::new(&planish);
            command
                .args(["compile", "-j1"])
                .args(&arguments.flags)
                .arg(input)
                .arg("-o")
                .arg(scratch.path().join("out"));
            let peak_kib = measure(limited(&mut command, 20))?.peak_kib;
            let mut mean =
                || (0..runs).map(|_| Ok(measure(&mut command)?.seconds / f64::from(runs))).sum::<Result<f64>>();
            Ok([mean()?.min(mean()?).max(SHORTEST_SECONDS), peak_kib as f64 / 1024.0])
        };
        match cost(size / 10, 10).and_then(|small| Ok((small, cost(size, 1)?))) {
            Ok((small, [seconds, mib])) => {
                let (time, memory) = (seconds / small[0], mib / small[1]);
                println!("{name:12}{size:9}{seconds:9.2}{mib:7.0} | {time:23.1}x{memory:6.1}x");
                steep.extend((time.max(memory) > MAX_GROWTH).then_some(name));
            }
            Err(error) => {
                println!("{name:12}FAILED: {error}");
                steep.push(name);
            }
        }
    }
    if steep.is_empty() { Ok(()) } else { Err(format!("these grow too fast: {}", steep.join(", ")).into()) }
}
