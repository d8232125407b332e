//! Checks the rewrite rules on seeded random expressions: for every input, the optimized function must give what the
//! original gives, unless that is poison or undefined. Set `PLANISH_ROUNDS` for a longer run.

use std::fmt::Write;

use planish_ir::eval::{self, Fault};
use planish_ir::{Function, Op, Program, Value};
use planish_opt::{Level, Options};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

const BINARY: &[&str] = &[
    "add",
    "add nsw",
    "add nuw",
    "sub",
    "sub nsw",
    "sub nuw",
    "mul",
    "mul nsw",
    "mul nuw",
    "and",
    "and",
    "or",
    "or disjoint",
    "xor",
    "shl",
    "shl nuw",
    "shl nsw",
    "lshr",
    "lshr exact",
    "ashr",
    "ashr exact",
    "udiv",
    "sdiv",
    "sdiv exact",
    "urem",
    "srem",
];
/// What idioms are made of.
const BITWISE: &[&str] = &["and", "and", "or", "or", "xor", "xor", "add", "sub", "shl", "lshr", "ashr"];
const CONDITIONS: &[&str] = &["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const INTRINSICS: &[&str] = &["umin", "umax", "smin", "smax", "uadd.sat", "usub.sat"];

/// Values whose neighbourhood is where rules go wrong.
fn edges(bits: u32) -> Vec<i64> {
    let least = -1i64 << (bits - 1);
    let all = [0, 1, 2, 3, 4, 7, 8, 16, 24, 255, 0xff00, -1, -2, -8, least, least + 1, !least, i64::from(bits) - 1];
    all.into_iter().map(|value| value << (64 - bits) >> (64 - bits)).collect()
}

/// A function of two parameters of the first width. It may return early, so that rules see branch conditions too.
fn expression(random: &mut Random, name: usize, widths: [u32; 2]) -> String {
    let mut values = vec![("%a".to_owned(), widths[0]), ("%b".to_owned(), widths[0])];
    let (mut body, is_bitwise) = (String::new(), name.is_multiple_of(3));
    for step in 0..2 + random.below(6) {
        let (x, bits) = values[values.len() - 1 - random.below(2).min(random.below(values.len()))].clone();
        let operand = |random: &mut Random, bits: u32| {
            let known: Vec<_> = values.iter().filter(|value| value.1 == bits).collect();
            if is_bitwise && (known.is_empty() || random.below(3) == 0) {
                random.pick(&[-1, -1, 0, 1, i64::from(bits) - 1, i64::from(bits) / 2]).to_string()
            } else if known.is_empty() || !is_bitwise && random.below(2) == 0 {
                random.pick(&edges(bits)).to_string()
            } else {
                random.pick(&known).0.clone()
            }
        };
        let (y, other) = (operand(random, bits), random.pick(&[1, widths[0], widths[1]]));
        let (x, y) = if random.below(5) == 0 { (y, x) } else { (x, y) };
        let (text, result) = match random.below(if is_bitwise { 30 } else { 12 }) {
            0..=2 if bits > 1 => (format!("icmp {} i{bits} {x}, {y}", random.pick(CONDITIONS)), 1),
            0 | 1 if bits == 1 => {
                let _ =
                    writeln!(body, "br i1 {x}, label %on{step}, label %off{step}\noff{step}:\nret i64 1234\non{step}:");
                values.push(values[random.below(values.len())].clone());
                continue;
            }
            3 | 4 if other < bits => {
                (format!("trunc {} i{bits} {x} to i{other}", random.pick(&["", "", "nuw", "nsw"])), other)
            }
            3 | 4 if other > bits => {
                (format!("{} i{bits} {x} to i{other}", random.pick(&["zext", "sext", "zext nneg"])), other)
            }
            2 | 5..=7 if bits == 1 => (
                format!("select i1 {x}, i{other} {}, i{other} {}", operand(random, other), operand(random, other)),
                other,
            ),
            5 => (format!("call i{bits} @llvm.{}.i{bits}(i{bits} {x}, i{bits} {y})", random.pick(INTRINSICS)), bits),
            _ => (format!("{} i{bits} {x}, {y}", random.pick(if is_bitwise { BITWISE } else { BINARY })), bits),
        };
        let _ = writeln!(body, "%v{step} = {text}");
        values.push((format!("%v{step}"), result));
    }
    let ((last, bits), width) = (&values[values.len() - 1], widths[0]);
    let result = if *bits == 64 { format!("add i64 {last}, 0") } else { format!("zext i{bits} {last} to i64") };
    format!("define i64 @f{name}(i{width} %a, i{width} %b) {{\n{body}%r = {result}\nret i64 %r\n}}\n")
}

fn run(f: &Function, arguments: [Option<u64>; 2]) -> Result<u64, Fault> {
    let constant = |value: Value| f.as_word(value).or((f[value].op == Op::Undef).then_some(0)).ok_or(Fault::Poison);
    let mut values: Vec<_> = f.values().map(constant).collect();
    f.params.iter().zip(arguments).for_each(|(param, word)| values[param.0 as usize] = word.ok_or(Fault::Poison));
    let (mut from, mut block) = (Function::ENTRY, Function::ENTRY);
    loop {
        for value in f.insts(block) {
            let (inst, of) = (&f[value], |value: Value| values[value.0 as usize]);
            let [a, b, c] = [0, 1, 2].map(|at| f.operands(value).get(at).map_or(Ok(0), |&operand| of(operand)));
            let result = match inst.op {
                Op::Return => return a,
                Op::Phi => of(f.incoming_from(value, from).unwrap()),
                Op::Jump | Op::Branch | Op::Switch => {
                    let word = a.map_err(|_| Fault::Undefined)?;
                    let case =
                        f.operands(value).iter().skip(1).position(|&case| of(case) == Ok(word)).map_or(0, |at| at + 1);
                    (from, block) = (
                        block,
                        f.edges(block)[if inst.op == Op::Branch { usize::from(word == 0) } else { case }].target,
                    );
                    break;
                }
                Op::Freeze => a.or(Ok(0)),
                Op::SDiv | Op::SRem if a.is_err() && b == Ok(inst.ty.mask()) => Err(Fault::Undefined),
                Op::Select => a.and_then(|condition| if condition != 0 { b } else { c }),
                Op::UDiv | Op::SDiv | Op::URem | Op::SRem if matches!(b, Err(_) | Ok(0)) => Err(Fault::Undefined),
                _ => a.and_then(|a| eval::words(inst, f.ty(inst.args[0]), [a, b?, c?])),
            };
            if result == Err(Fault::Undefined) {
                return result;
            }
            values[value.0 as usize] = result;
        }
    }
}

fn optimized(text: &str, level: Level) -> Program {
    let (module, source) = planish_llvm::read(text.as_bytes()).unwrap();
    planish_opt::optimize(module, &*source, &Options { level, ..Options::default() }, &mut Default::default()).unwrap()
}

fn check(seed: u64, widths: [u32; 2]) {
    let mut random = Random(seed);
    let functions: Vec<_> = (0..500).map(|name| expression(&mut random, name, widths)).collect();
    let declare = |bits: u32| {
        INTRINSICS.iter().map(move |name| format!("declare i{bits} @llvm.{name}.i{bits}(i{bits}, i{bits})\n"))
    };
    let text: String = widths.into_iter().flat_map(declare).chain(functions.iter().cloned()).collect();
    let [before, after] = [Level::O0, Level::O2].map(|level| optimized(&text, level));
    let mask = u64::MAX >> (64 - widths[0]);
    let words = if widths[0] <= 4 {
        (0..=mask as i64).collect()
    } else {
        edges(widths[0]).into_iter().chain([0x1234_5678_9abc_def1]).collect::<Vec<_>>()
    };
    let inputs: Vec<_> = words.into_iter().map(|word| Some(word as u64 & mask)).chain([None]).collect();
    for (name, source) in functions.iter().enumerate() {
        let [old, new] =
            [&before, &after].map(|program| program.body(program.module.find(&format!("f{name}")).unwrap()).unwrap());
        for arguments in inputs.iter().flat_map(|&a| inputs.iter().map(move |&b| [a, b])) {
            let (expected, actual) = (run(old, arguments), run(new, arguments));
            let is_allowed =
                actual == expected || expected == Err(Fault::Undefined) || (expected.is_err() && actual.is_ok());
            assert!(
                is_allowed,
                "{arguments:?} gives {actual:?}, not {expected:?}\n{source}\n{}",
                planish_llvm::print_function(&after.module, new)
            );
        }
    }
}

#[test]
fn rules_refine_their_input() {
    let rounds = std::env::var("PLANISH_ROUNDS").map_or(6, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        for widths in [[3, 6], [4, 2], [4, 8], [8, 32], [32, 64], [64, 16]] {
            check(seed * 100 + u64::from(widths[1]), widths);
        }
    }
}
