//! Runs seeded random loops over arrays that may overlap, and compares optimized code, at each vector width that this
//! processor has, with the interpreter on unoptimized IR. Set `PLANISH_ROUNDS` for a longer run.

use planish_random::Random;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

const KERNELS: usize = 40;
const INTEGERS: &[&str] =
    &["unsigned char", "signed char", "short", "unsigned short", "int", "unsigned", "unsigned long"];

fn element(random: &Random) -> String {
    format!(
        "{}[i{}]",
        random.pick(&["a", "b", "c"]),
        random.pick(&["", "", "", "", "", " + 1", " - 1", " + 9", " * 0", " * 2", " * 2 + 1", " * 3 + 2"])
    )
}

/// Integers are computed as unsigned, and floats stay small and whole, so that nothing is undefined.
fn expression(random: &Random, depth: u32, is_float: bool) -> String {
    let kind = if is_float { "float" } else { "unsigned" };
    if depth == 0 {
        let leaf =
            if random.below(4) == 0 { random.pick(&["k", "i", "3", "255", "k"]).to_owned() } else { element(random) };
        return format!("({kind}){leaf}");
    }
    let [x, y] = [0, random.below(2)].map(|less| expression(random, (depth - 1).saturating_sub(less), is_float));
    match random.below(8) {
        0 => format!("({x} {} {y} ? {x} : {y})", random.pick(&["<", ">", "==", ">="])),
        _ if is_float => format!("({x} {} {y} * 0.25f) * 0.5f", random.pick(&["+", "-"])),
        1 => format!("({x} {} {})", random.pick(&["<<", ">>"]), 1 + random.below(17)),
        2 => format!("(unsigned)((int){x} >> {})", random.below(20)),
        3 => format!(
            "(unsigned)({})",
            random
                .pick(&[
                    "X / 10",
                    "X % 7",
                    "(int)X / 3",
                    "X << 7 | X >> 25",
                    "X >> (k & 15)",
                    "(int)X < 0 ? -X : X",
                    "last"
                ])
                .replace('X', &x)
        ),
        _ => format!("({x} {} {y})", random.pick(&["+", "+", "-", "*", "&", "|", "^"])),
    }
}

fn kernel(random: &Random, name: usize) -> String {
    let is_float = random.below(5) == 0;
    let types = if is_float { &["float"] } else { INTEGERS };
    let first = random.pick(types);
    let [a, b, c] = [(); 3].map(|()| if random.below(3) == 0 { random.pick(types) } else { first });
    let counter = random.pick(&["int", "int", "long", "short"]);
    let header = random.pick(&[
        "i = 0; i < n; i++",
        "i = 0; i < n; i++",
        "i = 2; i <= n; i++",
        "i = 0; i != n; i++",
        "i = n; i > 0; i--",
        "i = 0; i < n; i += 2",
        "i = 0; i < 5; i++",
        "i = 0; i < 64; i++",
    ]);
    let mut body = String::new();
    for _ in 0..1 + random.below(2) {
        let depth = random.below(3);
        let value = expression(random, depth, is_float);
        let _ = match random.below(if is_float { 6 } else { 16 }) {
            0 => write!(body, "if (k & 1) {} = {value}; ", element(random)),
            1 => write!(body, "if (i == k) break; {} = {value}; ", element(random)),
            2 => write!(body, "{} = 0; ", element(random)),
            3 => {
                let (fields, target) = (2 + random.below(3), random.pick(&["a", "b"]));
                let value = value.replace("[i]", &format!("[i * {fields} + $]"));
                let field =
                    |field| format!("{target}[i * {fields} + {field}] = {}; ", value.replace('$', &format!("{field}")));
                write!(body, "{}", (0..fields).map(field).collect::<String>())
            }
            10 => {
                let [test, first, second] = [0, 2, 1].map(|depth| expression(random, depth, false));
                let target = random.pick(&["sum +", "sum ^", "a[i] "]);
                write!(
                    body,
                    "{{ unsigned x = {first}, y = {second}; {target}= {test} & 4 ? x * x + y : x > y ? (x ^ y) + k : y >> 1; }} "
                )
            }
            12 => write!(body, "if ({value} % 64 == 5) sum = 77; "),
            13 => write!(body, "{{ unsigned next = {}; a[i] = {value} + last; last = next; }} ", element(random)),
            11 => write!(body, "if ({} & 1) sum += {value}; ", element(random)),
            6 | 7 => write!(body, "sum {}= {value}; ", random.pick(&["+", "-", "^", "|"])),
            8 => write!(body, "if ({value} > sum) sum = {value}; "),
            9 => write!(body, "a[-3] += {value}; "),
            _ => write!(body, "{} = {value}; ", element(random)),
        };
    }
    let place = |ty: &str, shift: &str| {
        format!(
            "(void *)(({ty} *){} + 32 + {shift})",
            if is_float {
                "floats".to_owned()
            } else {
                format!("memory[{}]", INTEGERS.iter().position(|other| *other == ty).unwrap())
            }
        )
    };
    format!(
        "__attribute__((noinline)) unsigned long f{name}({a} *a, {b} *b, {c} *c, int n, int k) {{
           {} sum = k; unsigned last = 9; {counter} i; for ({header}) {{ {body}}} return sum * 1000ul{}; }}
         static unsigned long g{name}(int n, int gap) {{ return f{name}({}, {}, {}, n, n / 2 + gap); }}\n",
        random.pick(&["unsigned", "unsigned short", "unsigned long"]),
        random.pick(&["", " + i"]),
        place(a, "0"),
        place(b, "gap"),
        place(c, "200"),
    )
}

fn program(seed: u64) -> String {
    let random = &Random::new(seed);
    let kernels: String = (0..KERNELS).map(|name| kernel(random, name)).collect();
    let names: String = (0..KERNELS).map(|name| format!("g{name}, ")).collect();
    format!(
        "#pragma STDC FP_CONTRACT OFF
         int printf(const char *, ...);
         static char memory[7][4400] __attribute__((aligned(8)));
         static float floats[550];
         {kernels}
         static unsigned long (*const all[])(int, int) = {{ {names} }};
         int main(void) {{
           static const int cases[][2] = {{ {{0, 100}}, {{1, 0}}, {{32, 100}}, {{64, 0}}, {{67, 100}}, {{70, -3}}, {{65, 1}}, {{40, 20}} }};
           typedef unsigned long __attribute__((may_alias)) word;
           for (int f = 0; f < {KERNELS}; f++) {{
             word hash = f, *words = (word *)memory;
             for (int i = 0; i < 7 * 550; i++) words[i] = hash = hash * 6364136223846793005 + 1442695040888963407;
             for (int i = 0; i < 550; i++) floats[i] = i * 7 % 23;
             for (int at = 0; at < 8; at++) hash = hash * 31 + all[f](cases[at][0], cases[at][1]);
             for (int i = 0; i < 7 * 550; i++) hash = hash * 31 + words[i];
             for (int i = 0; i < 550; i++) hash = hash * 31 + (long)(floats[i] * 64);
             printf(\"f%d %lx\\n\", f, hash);
           }}
         }}"
    )
}

fn run(source: &Path, flags: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_planish"))
        .args(["run", "--verify-each"])
        .args(flags)
        .arg(source)
        .output()
        .unwrap();
    assert!(output.status.success(), "{flags:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn optimized_loops_agree_with_the_interpreter() {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("loops.c");
    let widths: &[&[&str]] =
        if is_x86_feature_detected!("avx2") { &[&["-O2"], &["-O2", "--features=+avx2"]] } else { &[&["-O2"]] };
    for seed in 0..std::env::var("PLANISH_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap()) {
        let text = program(seed);
        std::fs::write(&source, &text).unwrap();
        let expected = run(&source, &["-O0", "--interpret"]);
        assert_eq!(expected.lines().count(), KERNELS);
        for flags in widths {
            for (expected, actual) in expected.lines().zip(run(&source, flags).lines()) {
                let name = format!(" {}(", expected.split(' ').next().unwrap());
                let kernel: Vec<_> = text.lines().skip_while(|line| !line.contains(&name)).take(3).collect();
                assert_eq!(expected, actual, "seed {seed}, {flags:?}:\n{}", kernel.join("\n"));
            }
        }
    }
}
