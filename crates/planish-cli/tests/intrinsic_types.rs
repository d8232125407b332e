//! A call to a processor's intrinsic with a wrong type, or with too few or too many arguments, is refused by name.
//!
//! The right calls are those that the file tests of these intrinsics make.

use std::process::Command;

use planish::{Emit, Input, Level, Options};

/// One of each kind and size.
const TYPES: [&str; 10] =
    ["i1", "i16", "i64", "float", "ptr", "<2 x float>", "<4 x i32>", "<4 x double>", "<32 x i16>", "<16 x i1>"];

/// The result comes first.
#[derive(Clone)]
struct Call<'a> {
    name: &'a str,
    types: Vec<&'a str>,
    /// The constant that each argument has in a right call.
    constants: Vec<Option<&'a str>>,
}

impl<'a> Call<'a> {
    fn parse(line: &'a str) -> Option<Call<'a>> {
        let (result, rest) = line.split_once("call ")?.1.split_once(" @llvm.")?;
        let (name, arguments) =
            rest.split_once('(').filter(|_| rest.starts_with("x86.") || rest.starts_with("aarch64."))?;
        let mut call = Call { name, types: vec![result], constants: Vec::new() };
        // A constant vector or expression has commas of its own, and is left out.
        for argument in arguments.rsplit_once(')')?.0.split(", ").filter(|argument| !argument.is_empty()) {
            let end = argument.find(if argument.starts_with('<') { "> " } else { " " })?
                + usize::from(argument.starts_with('<'));
            let (ty, value) = (&argument[..end], argument.rsplit(' ').next()?);
            (!argument.contains("> <") && !argument.contains('(')).then_some(())?;
            call.types.push(ty);
            call.constants.push(Some(value).filter(|value| value.parse::<i64>().is_ok()));
        }
        Some(call)
    }

    fn compile(&self, triple: &str) -> planish::Result<Vec<u8>> {
        let Call { name, types, constants } = self;
        let params: Vec<_> = types[1..].iter().enumerate().map(|(at, ty)| format!("{ty} %a{at}")).collect();
        let argument = |(at, ty): (usize, &&str)| match constants.get(at) {
            Some(Some(constant)) if ty.starts_with('i') => format!("{ty} {constant}"),
            _ => params[at].clone(),
        };
        let arguments: Vec<_> = types[1..].iter().enumerate().map(argument).collect();
        let (result, params, arguments) = (types[0], params.join(", "), arguments.join(", "));
        let [defined, returned] = if result == "void" { ["", ""] } else { ["%result = ", "%result"] };
        let text = format!(
            "target triple = \"{triple}\"
            declare {result} @llvm.{name}({params})
            define {result} @f({params}) \"target-features\"=\"+avx2\" {{
              {defined}call {result} @llvm.{name}({arguments})
              ret {result} {returned}
            }}"
        );
        let options = Options { level: Level::O0, verify_each: true, threads: 1, ..Options::default() };
        planish::compile(Input { name: "call.ll", bytes: text.as_bytes() }, Emit::Assembly, &options)
    }

    /// Each has one type changed, or one argument more or fewer.
    fn variants(&self) -> impl Iterator<Item = Call<'a>> {
        let with = |types: Vec<&'a str>| Call { types, ..self.clone() };
        let changes = (0..self.types.len()).flat_map(|at| TYPES.map(|ty| (at, ty)));
        let changed = changes.filter(|&(at, ty)| !self.may_stand_for(at, ty));
        let changed = changed.map(|(at, ty)| [&self.types[..at], &[ty], &self.types[at + 1..]].concat());
        let fewer = self.types.split_last().map(|(_, rest)| rest.to_vec()).filter(|rest| !rest.is_empty());
        changed.chain(fewer).chain([[&self.types[..], &["i32"]].concat()]).map(with)
    }

    /// Whether the call may mean something with `ty` at a position. An x86 instruction does not care for lanes, or for
    /// the width of a constant. Some intrinsics of NEON take other types than their results say.
    fn may_stand_for(&self, at: usize, ty: &str) -> bool {
        let (old, is_constant) = (self.types[at], at > 0 && self.constants[at - 1].is_some());
        let is_overloaded = self.name.starts_with("aarch64.") && self.name.split('.').count() > 4
            || self.name.contains("gather")
            || self.name.contains("scatter");
        let is_same_kind = ty.starts_with('<') == old.starts_with('<') && ty != "ptr";
        ty == old
            || vector_bits(ty).is_some_and(|bits| Some(bits) == vector_bits(old))
            || (is_constant || is_overloaded) && is_same_kind
    }
}

fn vector_bits(ty: &str) -> Option<u32> {
    let (lanes, lane) = ty.strip_prefix('<')?.strip_suffix('>')?.split_once(" x ")?;
    let bits = match lane {
        "float" => 32,
        "double" => 64,
        _ => lane[1..].parse().ok()?,
    };
    Some(lanes.parse::<u32>().ok()? * bits)
}

fn check(triple: &str, processor: &str, cases: &[&str]) {
    let front_end = |case: &&str| {
        let mut clang = Command::new("clang-22");
        clang.args([&format!("--target={triple}"), processor, "-w", "-S", "-emit-llvm", "-o", "-"]);
        String::from_utf8(
            clang.arg(format!("{}/tests/cases/{case}", env!("CARGO_MANIFEST_DIR"))).output().unwrap().stdout,
        )
        .unwrap()
    };
    let texts: String = cases.iter().map(front_end).collect();
    let mut calls: Vec<_> = texts.lines().filter_map(Call::parse).collect();
    calls.sort_by_key(|call| call.name);
    calls.dedup_by_key(|call| call.name);
    assert!(calls.len() > 80, "only {} intrinsics are called", calls.len());
    let mut faults = Vec::new();
    for call in &calls {
        faults.extend(call.compile(triple).err().map(|error| error.to_string()));
        let name = format!("llvm.{}", planish::ir::stem(call.name));
        for variant in call.variants() {
            match variant.compile(triple) {
                Err(error) if error.to_string().contains(&name) => {}
                outcome => faults.push(format!("{name} with {:?}: {:?}", variant.types, outcome.err())),
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn x86_64() {
    check(
        "x86_64-linux-gnu",
        "-march=icelake-client",
        &["vector/sse.c", "vector/avx.c", "vector/avx512.c", "vector/sha.c"],
    );
}

#[test]
fn aarch64() {
    check("aarch64-linux-gnu", "-march=armv8.2-a+aes+sha2+dotprod", &["aarch64/neon.c"]);
}
