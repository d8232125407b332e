//! Calls functions with random signatures between Planish's code and GCC's, and compares with GCC's alone.
//!
//! Each seed is a batch of small programs, one to a namespace. `PLANISH_SEEDS=FIRST..END` runs other seeds.

#[expect(dead_code)]
mod common;

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use common::Project;
use planish_random::Random;

const PROGRAMS: usize = 100;
const FUNCTIONS: usize = 4;
const SCALARS: [&str; 12] = [
    "signed char",
    "unsigned short",
    "int",
    "int",
    "long",
    "long",
    "float",
    "double",
    "double",
    "long double",
    "__int128",
    "Floats",
];

const PRELUDE: &str = "typedef unsigned long Hash;
typedef float Floats __attribute__((vector_size(16)));
extern \"C\" int printf(const char *, ...);
#define INLINE inline __attribute__((always_inline))
template <class T> INLINE Hash mix(Hash h, T value) { return h * 1000003 + (long)value; }
INLINE Hash mix(Hash h, Floats value) { return mix(mix(h, value[0]), value[3]); }
template <class T> INLINE void fill(T &value, Hash &h) { h = h * 31 + 7; value = (T)(h >> 9 & 127); }
INLINE void fill(Floats &value, Hash &h) { float x; fill(x, h); value = Floats{x, 1, 2, x + 3}; }
inline Hash cleanups;
inline long *alias;
struct Guard { ~Guard() { cleanups++; } };
";

/// A type's name, with the path to each scalar in it.
#[derive(Clone)]
struct Type {
    name: String,
    leaves: Vec<String>,
}

impl Type {
    fn each(&self, variable: &str, statement: &str) -> String {
        self.leaves.iter().map(|leaf| statement.replace('@', &format!("{variable}{leaf}"))).collect()
    }
}

struct Function {
    result: Type,
    /// Each with its declarator: by value, `const &` or `const *`.
    params: Vec<(Type, &'static str)>,
    is_variadic: bool,
}

impl Function {
    /// Statements that call it through `callee`, with arguments made from the hash, and mix in the result.
    fn call(&self, callee: &str, random: &Random) -> String {
        let (mut text, mut arguments) = (String::from("{"), Vec::new());
        for (position, (ty, how)) in self.params.iter().enumerate() {
            let name = format!("x{position}");
            write!(text, "{} {name}; {}", ty.name, ty.each(&name, "fill(@, h);")).unwrap();
            if ty.name == "long" && random.below(2) == 0 {
                write!(text, "alias = &{name};").unwrap();
            }
            arguments.push(if how.ends_with('*') { format!("&{name}") } else { name });
        }
        arguments.extend(self.is_variadic.then(|| "(long)(h & 255), 2.5".to_owned()));
        let uses = if random.below(6) == 0 { String::new() } else { self.result.each("r", "h = mix(h, @);") };
        text + &format!("auto r = {callee}({}); alias = 0; {uses} }}\n", arguments.join(", "))
    }
}

/// The shared header, the file for Planish and the file for GCC.
fn program(number: usize, random: &Random) -> [String; 3] {
    let mut files = [(); 3].map(|()| format!("namespace p{number} {{\n"));
    let mut types: Vec<_> =
        SCALARS.iter().map(|&name| Type { name: name.to_owned(), leaves: vec![String::new()] }).collect();
    for index in 0..4 {
        let fields: Vec<_> =
            (0..1 + random.below(5)).map(|_| random.among(types.iter().take(14)).unwrap().clone()).collect();
        let members: String = fields.iter().enumerate().map(|(at, field)| format!("{} m{at}; ", field.name)).collect();
        let destructor = if random.below(8) == 0 { format!("~S{index}() {{}}") } else { String::new() };
        writeln!(files[0], "struct S{index} {{ {members}{destructor} }};").unwrap();
        let paths = fields
            .iter()
            .enumerate()
            .flat_map(|(at, field)| field.leaves.iter().map(move |leaf| format!(".m{at}{leaf}")));
        types.push(Type { name: format!("S{index}"), leaves: paths.collect() });
    }
    let pick =
        |random: &Random| random.among(if random.chance(50) { &types[..12] } else { &types[12..] }).unwrap().clone();
    let mut drivers = [String::new(), String::new()];
    let mut functions: Vec<(Function, bool)> = Vec::new();
    for index in 0..FUNCTIONS {
        let count = if random.below(4) == 0 { 11 } else { 4 };
        let params =
            (0..1 + random.below(count)).map(|_| (pick(random), random.pick(&["", "", " const &", " const *"])));
        let function = Function { params: params.collect(), result: pick(random), is_variadic: random.below(10) == 0 };
        let (specifier, home) = random.pick(&[("", 1), ("", 1), ("static", 1), ("inline", 0), ("", 2)]);
        let mut params: Vec<_> =
            function.params.iter().enumerate().map(|(at, (ty, how))| format!("{}{how} a{at}", ty.name)).collect();
        params.extend(function.is_variadic.then(|| "long last, ...".to_owned()));
        let head =
            format!("__attribute__((noinline)) {specifier} {} f{index}({})", function.result.name, params.join(", "));

        let mut body = format!("Hash h = {index};\n");
        body += random.pick(&["", "", "", "Guard guard;\n", "if (alias) *alias += 1;\n"]);
        for (at, (ty, how)) in function.params.iter().enumerate() {
            let variable = if how.ends_with('*') { format!("(*a{at})") } else { format!("a{at}") };
            for leaf in &ty.leaves {
                let condition = random.pick(&["", "", "", "if (h & 4) ", "if (0) "]);
                writeln!(body, "{condition}h = mix(h, {variable}{leaf});").unwrap();
            }
        }
        if function.is_variadic {
            body += "__builtin_va_list list; __builtin_va_start(list, last); h = mix(h, last * __builtin_va_arg(list, double));\n";
        }
        let earlier = random.below(FUNCTIONS as u32) as usize;
        if let Some((callee, _)) = functions.get(earlier).filter(|(_, is_static)| !is_static || home == 1) {
            body += &callee.call(&format!("f{earlier}"), random);
        }
        body += random.pick(&["", "", "if (h % 3 == 0) throw h;\n"]);
        let make = function.result.each("r", "fill(@, h);");
        writeln!(body, "{} r; if (h & 8) {{ h ^= 99; {make} return r; }} {make} return r;", function.result.name)
            .unwrap();
        if specifier.is_empty() {
            writeln!(files[0], "{head};").unwrap();
        }
        writeln!(files[home], "{head} {{\n{body}}}").unwrap();

        let is_static = specifier == "static";
        for (side, driver) in drivers.iter_mut().enumerate().take(if is_static { 1 } else { 2 }) {
            let mut calls = function.call(&format!("f{index}"), random);
            if !is_static || random.below(2) == 0 {
                writeln!(calls, "static auto *volatile pointer = f{index};").unwrap();
                calls += &function.call("pointer", random);
            }
            let address = format!("addresses[{side}][{index}] = (void *)f{index};");
            let address = if is_static { "" } else { &address };
            writeln!(driver, "{address} try {{ {calls} }} catch (Hash thrown) {{ alias = 0; h = thrown; }}").unwrap();
        }
        functions.push((function, is_static));
    }
    writeln!(files[0], "inline void *addresses[2][{FUNCTIONS}]; Hash ours(Hash h);").unwrap();
    writeln!(files[1], "Hash ours(Hash h) {{\n{}return h; }}", drivers[0]).unwrap();
    writeln!(files[2], "Hash theirs(Hash h) {{\n{}h = ours(h);", drivers[1]).unwrap();
    writeln!(
        files[2],
        "for (int at = 0; at < {FUNCTIONS}; at++) h += addresses[0][at] == addresses[1][at];\nreturn h; }}"
    )
    .unwrap();
    files.map(|file| file + "}\n")
}

fn run(folder: &Path, line: &str) -> String {
    let mut words = line.split(' ').map(|word| if word == "planish" { env!("CARGO_BIN_EXE_planish") } else { word });
    let output = Command::new(words.next().unwrap()).args(words).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "`{line}` in {}: {}", folder.display(), String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns how many functions were split.
fn check(seed: u64) -> usize {
    let (random, mut folder) = (Random::new(seed), tempfile::tempdir().unwrap());
    let include = "#include \"shared.h\"\n";
    let mut files = [PRELUDE, include, include].map(str::to_owned);
    let mut main = String::from("int main() {\n");
    for number in 0..PROGRAMS {
        files.iter_mut().zip(program(number, &random)).for_each(|(file, part)| *file += &part);
        writeln!(main, "for (Hash h : {{1, 2, 3}}) printf(\"{number} %lx\\n\", p{number}::theirs(h));").unwrap();
    }
    files[2] = format!("#include <initializer_list>\n{}{main}printf(\"%lu\\n\", cleanups); }}\n", files[2]);
    ["shared.h", "ours.cpp", "theirs.cpp"]
        .iter()
        .zip(files)
        .for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    // A failure leaves the files behind.
    folder.disable_cleanup(true);
    let run = |line: &str| run(folder.path(), line);
    run("g++ -std=c++17 -w -c theirs.cpp ours.cpp");
    run("clang-22 -std=c++17 -w -O2 -Xclang -disable-llvm-passes -emit-llvm -c ours.cpp");
    run("planish compile --verify-each ours.bc -o planish.o");
    let [expected, first, second] = ["ours.o theirs.o", "planish.o theirs.o", "theirs.o planish.o"].map(|objects| {
        run(&format!("g++ {objects} -o program"));
        run(&folder.path().join("program").display().to_string())
    });
    for actual in [first, second] {
        let difference = expected.lines().zip(actual.lines()).find(|(expected, actual)| expected != actual);
        assert!(actual == expected, "seed {seed} in {}: {difference:?}", folder.path().display());
    }
    let split = run("nm planish.o").matches(".direct").count();
    folder.disable_cleanup(false);
    split
}

#[test]
fn random_signatures_agree_with_gcc() {
    let seeds = std::env::var("PLANISH_SEEDS").unwrap_or("0..2".to_owned());
    let (first, end) = seeds.split_once("..").expect("PLANISH_SEEDS is a range");
    let split: usize = (first.parse().unwrap()..end.parse().unwrap()).map(check).sum();
    println!("{split} functions were split");
    assert!(split > 0);
}

/// Builds `library` as a shared library, and gives what `main` prints with it. Functions are bound lazily.
fn with_library(target: &str, [library, main]: [(&str, &str); 2]) -> String {
    let (flag, [library_name, main_name]) = (format!("--target={target}-linux-gnu"), [library.0, main.0]);
    let runner = if target == "x86_64" { String::new() } else { format!("qemu-{target} -L /usr/{target}-linux-gnu") };
    Project::new(&[library, main]).run(&format!(
        "planish-cc {flag} -O2 -fPIC -c {library_name} -o library.o; planish-cc {flag} -O2 -c {main_name} -o main.o
        clang-22 {flag} -fuse-ld=lld -shared library.o -o library.so
        clang-22 {flag} -fuse-ld=lld -Wl,-z,lazy main.o ./library.so -o main; {runner} ./main"
    ))
}

#[test]
fn the_dynamic_linker_changes_no_register_that_a_convention_counts_on() {
    let library = "__attribute__((preserve_none)) long sum(long a, long b, long c, long d, long e, long f, long g, long h,
        long i, long j, long k, long l, long m, long n, long o, long p, long q, long r, long s, long t, long u, long v)";
    let body = "{ return a + b + c + d + e + f + g + h + i + j + k + l + m + n + o + p + q + r + s + t + u + v; }";
    let main = format!(
        "int printf(const char *, ...); {library};
        int main() {{ printf(\"%ld\", sum(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22)); }}"
    );
    for target in ["x86_64", "aarch64"] {
        assert_eq!(with_library(target, [("a.c", &format!("{library} {body}")), ("b.c", &main)]), "253", "on {target}");
    }
}

#[test]
fn a_shared_library_holds_the_distance_to_another_s_function() {
    let library = r#"
        declare i32 @puts(ptr)
        @table = hidden constant i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @puts to i64),
                                                     i64 ptrtoint (ptr @table to i64)) to i32)
        define void @greet(ptr %text) {
          %distance = load volatile i32, ptr @table
          %function = getelementptr i8, ptr @table, i32 %distance
          call i32 %function(ptr %text)
          ret void
        }
        !llvm.module.flags = !{!0}
        !0 = !{i32 8, !"PIC Level", i32 2}"#;
    let main = r#"void greet(const char *); int main() { greet("hello"); }"#;
    for target in ["x86_64", "aarch64", "riscv64"] {
        let library = format!("target triple = \"{target}-linux-gnu\"{library}");
        assert_eq!(with_library(target, [("a.ll", &library), ("b.c", main)]), "hello\n", "on {target}");
    }
}
