//! Runs seeded programs whose callees keep, compare and write through the addresses that they get, and checks that
//! optimizing changes no result. Set `PLANISH_PROGRAMS` for a longer run.

use std::fmt::Write;

use planish::{Input, Level, Options};
use planish_random::Random;

/// Every object is a number and a pointer to an object, and lives until the program ends.
const PRELUDE: &str = "
@anchor = global { i64, ptr } { i64 5, ptr @anchor }, align 8
@kept = global ptr @anchor
@sum = global i64 0
declare noalias ptr @malloc(i64)
declare void @free(ptr)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
define void @mix(i64 %x) noinline {
  %old = load i64, ptr @sum
  %scaled = mul i64 %old, 1000003
  %new = add i64 %scaled, %x
  store i64 %new, ptr @sum
  ret void
}
";
const CALLEES: u32 = 5;

struct Body<'a> {
    random: &'a Random,
    text: String,
    pointers: Vec<String>,
    /// It may call the functions before this one.
    callees: u32,
    names: usize,
}

impl Body<'_> {
    fn pointer(&mut self) -> String {
        self.random.among(&self.pointers).unwrap().clone()
    }

    fn statements(&mut self, count: u32, depth: usize) {
        for _ in 0..count {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: usize) {
        self.names += 1;
        let (p, q, v, n) = (self.pointer(), self.pointer(), format!("%v{}", self.names), self.names);
        let link = format!("{v}.link = getelementptr i8, ptr {p}, i64 8\n");
        let (text, gives_pointer) = match self.random.below(22) {
            0..=2 => (format!("store i64 {n}, ptr {p}"), false),
            3..=6 => (format!("{v} = load i64, ptr {p}\ncall void @mix(i64 {v})"), false),
            7 => (format!("{v} = load i64, ptr {p}\n{v}.more = add i64 {v}, {n}\nstore i64 {v}.more, ptr {q}"), false),
            8 | 9 => (format!("{link}store ptr {q}, ptr {v}.link"), false),
            10 | 11 => (format!("{link}{v} = load ptr, ptr {v}.link"), true),
            12 => (format!("store ptr {p}, ptr @kept"), false),
            13 => (format!("{v} = load ptr, ptr @kept"), true),
            14 => (
                format!("{v} = icmp eq ptr {p}, {q}\n{v}.wide = zext i1 {v} to i64\ncall void @mix(i64 {v}.wide)"),
                false,
            ),
            15 => (format!("call void @llvm.memmove.p0.p0.i64(ptr {p}, ptr {q}, i64 16, i1 false)"), false),
            16 => (format!("{link}{v} = load i64, ptr {v}.link\nstore i64 {v}, ptr @kept"), false),
            17 => (
                format!(
                    "{v}.n = load i64, ptr {p}\n{v}.odd = trunc i64 {v}.n to i1\n{v} = select i1 {v}.odd, ptr {p}, ptr {q}"
                ),
                true,
            ),
            18 if depth > 0 => return self.nested(depth, &p),
            _ if self.callees > 0 => {
                let callee = self.random.below(self.callees);
                let is_constant = self.random.below(3) == 0;
                let [p, q] = if is_constant { ["@anchor", "@anchor"] } else { [&*p, &*q] };
                (format!("{v} = call ptr @f{callee}(ptr {p}, ptr {q})"), true)
            }
            _ => return,
        };
        let _ = writeln!(self.text, "{text}");
        self.pointers.extend(gives_pointer.then_some(v));
    }

    /// A loop that runs up to twice, by what an object holds.
    fn nested(&mut self, depth: usize, p: &str) {
        let (n, known) = (self.names, self.pointers.len());
        let _ = writeln!(
            self.text,
            "%n{n} = load i64, ptr {p}\n%count{n} = urem i64 %n{n}, 3\nbr label %before{n}\nbefore{n}:\nbr label %test{n}\ntest{n}:
             %i{n} = phi i64 [0, %before{n}], [%next{n}, %latch{n}]\n%more{n} = icmp ult i64 %i{n}, %count{n}
             br i1 %more{n}, label %body{n}, label %after{n}\nbody{n}:"
        );
        self.statements(4, depth - 1);
        self.pointers.truncate(known);
        let _ = writeln!(
            self.text,
            "br label %latch{n}\nlatch{n}:\n%next{n} = add i64 %i{n}, 1\nbr label %test{n}\nafter{n}:"
        );
    }
}

fn program(seed: u64) -> String {
    let (random, mut text) = (&Random::new(seed), PRELUDE.to_owned());
    for callees in 0..CALLEES {
        let (linkage, inlining) =
            (random.pick(&["internal", "internal", "weak", ""]), random.pick(&["noinline", "noinline", ""]));
        let count = 1 + random.below(4);
        let mut body =
            Body { random, text: String::new(), pointers: vec!["%p".into(), "%q".into()], callees, names: 0 };
        body.statements(count, 1);
        let result = if body.random.below(3) == 0 { body.pointer() } else { "@anchor".to_owned() };
        let _ = writeln!(
            text,
            "define {linkage} ptr @f{callees}(ptr %p, ptr %q) {inlining} {{\n{}ret ptr {result}\n}}",
            body.text
        );
    }
    let mut body = Body { random, text: String::new(), pointers: Vec::new(), callees: CALLEES, names: 0 };
    for (n, object) in [
        "alloca [2 x i64], align 8",
        "alloca [2 x i64], align 8",
        "alloca [2 x i64], align 8",
        "call ptr @malloc(i64 16)",
    ]
    .iter()
    .enumerate()
    {
        let _ = writeln!(
            body.text,
            "%o{n} = {object}\nstore i64 {n}, ptr %o{n}\n%l{n} = getelementptr i8, ptr %o{n}, i64 8\nstore ptr @anchor, ptr %l{n}"
        );
        body.pointers.push(format!("%o{n}"));
    }
    body.statements(18, 2);
    let end = "call void @free(ptr %o3)\n%sum = load i64, ptr @sum\n%rest = urem i64 %sum, 2147483647\n%status = trunc i64 %rest to i32";
    text + &format!("define i32 @main() {{\n{}{end}\nret i32 %status\n}}\n", body.text)
}

#[test]
fn optimizing_keeps_the_results_of_programs_that_share_addresses() {
    for seed in 0..std::env::var("PLANISH_PROGRAMS").map_or(1000, |count| count.parse().unwrap()) {
        let text = program(seed);
        let [plain, optimized] = [Level::O0, Level::O2].map(|level| {
            let (input, options) = (
                Input { name: "generated", bytes: text.as_bytes() },
                Options { level, verify_each: true, ..Options::default() },
            );
            planish::interpret([input], &options, &[b"generated"], [&mut Vec::new(), &mut Vec::new()])
        });
        assert!(plain.is_ok() && plain == optimized, "seed {seed}: {plain:?} became {optimized:?}\n{text}");
    }
}
