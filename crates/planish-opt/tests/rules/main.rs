//! Checks the rewrite rules: for every input, an optimized function must give what the original gives, unless that is
//! poison or undefined.
//!
//! `PLANISH_ROUNDS` makes the samples larger. With `PLANISH_EXHAUST` set, every instance of every shape is checked.

mod expressions;
mod shapes;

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

/// Values whose neighbourhood is where rules go wrong.
fn edges(bits: u32) -> Vec<i64> {
    let least = -1i64 << (bits - 1);
    let all = [0, 1, 2, 3, 4, 7, 8, 16, 24, 255, 0xff00, -1, -2, -8, least, least + 1, !least, i64::from(bits) - 1];
    all.into_iter().map(|value| value << (64 - bits) >> (64 - bits)).collect()
}

fn run(f: &Function, arguments: &[Option<u64>]) -> Result<u64, Fault> {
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

/// Each value of a parameter if the function has few input bits, and otherwise its edges. `None` is poison.
fn inputs(f: &Function, param: Value) -> Vec<Option<u64>> {
    let (ty, all_bits) = (f.ty(param), f.params.iter().map(|&param| f.ty(param).bits()).sum::<u32>());
    let words: Vec<_> = match ty.bits() <= 4 || all_bits <= 9 {
        true => (0..=ty.mask() as i64).collect(),
        false => edges(ty.bits()).into_iter().chain([0x1234_5678_9abc_def1]).collect(),
    };
    words.into_iter().map(|word| Some(word as u64 & ty.mask())).chain([None]).collect()
}

/// The functions are named `f0`, `f1` and so on.
fn check(functions: &[String]) {
    let text = functions.concat();
    let [before, after] = [Level::O0, Level::O2].map(|level| optimized(&text, level));
    for (name, source) in functions.iter().enumerate() {
        let [old, new] =
            [&before, &after].map(|program| program.body(program.module.find(&format!("f{name}")).unwrap()).unwrap());
        let domains: Vec<_> = old.params.iter().map(|&param| inputs(old, param)).collect();
        let mut arguments = vec![None; domains.len()];
        for mut index in 0..domains.iter().map(Vec::len).product() {
            for (argument, domain) in arguments.iter_mut().zip(&domains) {
                (*argument, index) = (domain[index % domain.len()], index / domain.len());
            }
            let expected = run(old, &arguments);
            if expected == Err(Fault::Undefined) {
                continue;
            }
            let actual = run(new, &arguments);
            assert!(
                actual == expected || (expected.is_err() && actual.is_ok()),
                "{arguments:?} gives {actual:?}, not {expected:?}\n{source}\n{}",
                planish_llvm::print_function(&after.module, new)
            );
        }
    }
}

fn rounds() -> u64 {
    std::env::var("PLANISH_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap())
}

#[test]
fn rules_refine_random_expressions() {
    for seed in 0..rounds() {
        for widths in [[3, 6], [4, 2], [4, 8], [8, 32], [32, 64], [64, 16]] {
            let mut random = Random(seed * 100 + u64::from(widths[1]));
            check(&Vec::from_iter((0..500).map(|name| expressions::expression(&mut random, name, widths))));
        }
    }
}

#[test]
fn rules_refine_their_shapes() {
    if std::env::var_os("PLANISH_EXHAUST").is_some() {
        return shapes::all().for_each(exhaust);
    }
    let mut random = Random(1);
    for _ in 0..rounds() {
        for (bits, count) in [(3, 10), (4, 4), (8, 2), (32, 1), (64, 1)] {
            let chosen = shapes::all().flat_map(|shape| vec![shape; count]).enumerate();
            check(&Vec::from_iter(
                chosen.map(|(name, shape)| shapes::instance(shape, name, bits, &mut |bound| random.below(bound))),
            ));
        }
    }
}

/// Counts through a shape's choices as an odometer does.
fn exhaust(shape: &str) {
    let (mut choices, mut functions, mut total) = (Vec::<(usize, usize)>::new(), Vec::new(), 0);
    loop {
        let mut made = 0;
        functions.push(shapes::instance(shape, functions.len(), 3, &mut |bound| {
            made += 1;
            choices.resize(choices.len().max(made), (0, bound));
            choices[made - 1].0
        }));
        while choices.pop_if(|(choice, bound)| *choice + 1 == *bound).is_some() {}
        if choices.is_empty() || functions.len() == 2000 {
            total += functions.len();
            check(&std::mem::take(&mut functions));
        }
        let Some((choice, _)) = choices.last_mut() else { return println!("{total:7} {shape}") };
        *choice += 1;
    }
}
