//! Checks the rewrite rules: for every input, an optimized function must give something that the original may give,
//! unless that is poison or undefined.
//!
//! `PLANISH_ROUNDS` makes the samples larger. With `PLANISH_EXHAUST` set to some text, every instance of each shape
//! that contains that text is checked instead. A width such as `8:` counts as part of the text.

mod expressions;
mod narrow;
mod run;
mod shapes;

use planish_ir::eval::{Datum, Lane};
use planish_ir::{Function, Program, Type};
use planish_opt::{Level, Options};
use planish_random::Random;
use run::Runner;
use shapes::Shape;

/// A function with at most this many bits of input gets every input. A sample has fewer.
const MOST_BITS: u32 = 16;
const MOST_BITS_IN_SAMPLE: u32 = 9;

/// Counts through all the ways to make a series of choices, as an odometer does.
#[derive(Default)]
struct Odometer {
    /// Each choice, with the number of its alternatives.
    digits: Vec<(u32, u32)>,
    made: usize,
}

impl Odometer {
    fn choose(&mut self, bound: u32) -> u32 {
        self.made += 1;
        self.digits.resize(self.digits.len().max(self.made), (0, bound));
        self.digits[self.made - 1].0
    }

    /// Starts the next series, if there is one.
    fn advance(&mut self) -> bool {
        self.made = 0;
        while self.digits.pop_if(|(choice, bound)| *choice + 1 == *bound).is_some() {}
        self.digits.last_mut().map(|(choice, _)| *choice += 1).is_some()
    }
}

/// Values whose neighbourhood is where rules go wrong.
fn edges(bits: u32) -> Vec<i128> {
    let least = -1i128 << (bits - 1);
    let all = [0, 1, 2, 3, 4, 7, 8, 16, 24, 255, 0xff00, -1, -2, -8, least, least + 1, !least, i128::from(bits) - 1];
    all.into_iter().map(|value| wrapped(value, bits)).collect()
}

fn wrapped(number: i128, bits: u32) -> i128 {
    number << (128 - bits) >> (128 - bits)
}

/// Each value of a type, or only its edges. Any lane may be poison.
fn inputs(ty: Type, is_complete: bool) -> Vec<Datum> {
    let numbers: Vec<_> = match is_complete {
        true => (0..1 << ty.bits()).collect(),
        false => edges(ty.bits()).into_iter().chain([0x0fed_cba9_8765_4321_1234_5678_9abc_def1]).collect(),
    };
    let lane = |number: i128| Datum::from_bytes(ty.lane(), &number.to_le_bytes()).lanes[0].clone();
    let lanes: Vec<_> = numbers.into_iter().map(lane).chain([Lane::Poison]).collect();
    let count = lanes.len();
    let datum = |index: usize| {
        let pick =
            |at: u32| if is_complete { index / count.pow(at) } else { index * (1 + 6 * at as usize) + at as usize };
        Datum { ty, lanes: (0..ty.lanes()).map(|at| lanes[pick(at) % count].clone()).collect() }
    };
    (0..if is_complete { count.pow(ty.lanes()) } else { count }).map(datum).collect()
}

fn optimized(text: &str, pointer_bits: u32, level: Level) -> Program {
    let options = Options { level, ..Options::default() };
    if pointer_bits == narrow::POINTER_BITS {
        return narrow::optimize(text, &options);
    }
    let text = format!("target datalayout = \"p:{pointer_bits}:{pointer_bits}\"\n{text}");
    let (module, source) = planish_llvm::read(text.as_bytes()).unwrap();
    planish_opt::optimize(module, &*source, &options, &mut Default::default()).unwrap()
}

/// The functions are named `f0`, `f1` and so on.
fn check(functions: &[String], pointer_bits: u32, most_bits: u32) {
    let programs = [Level::O0, Level::O2].map(|level| optimized(&functions.concat(), pointer_bits, level));
    for (name, source) in functions.iter().enumerate() {
        let [(before, old), (after, new)] = programs
            .each_ref()
            .map(|program| (&program.module, program.body(program.module.find(&format!("f{name}")).unwrap()).unwrap()));
        let (mut original, mut rewritten) = (Runner::new(before, old), Runner::new(after, new));
        for_each_input(old, most_bits, |arguments| {
            let expected = original.outcomes(arguments);
            if expected.iter().any(Result::is_err) {
                return;
            }
            for actual in rewritten.outcomes(arguments) {
                assert!(
                    expected.iter().any(|expected| run::refines(actual, expected)),
                    "{arguments:?} gives {actual:?}, not {expected:?}\n{source}\n{}",
                    planish_llvm::print_function(after, new)
                );
            }
        });
    }
}

fn for_each_input(f: &Function, most_bits: u32, mut visit: impl FnMut(&[&Datum])) {
    let types = || f.params.iter().map(|&param| f.ty(param));
    let is_small = types().map(Type::total_bits).sum::<u32>() <= most_bits;
    let domains: Vec<_> = types().map(|ty| inputs(ty, is_small || ty.total_bits() <= 4)).collect();
    let (mut choices, mut arguments) = (Odometer::default(), Vec::new());
    loop {
        arguments.clear();
        arguments.extend(domains.iter().map(|domain| &domain[choices.choose(domain.len() as u32) as usize]));
        visit(&arguments);
        if !choices.advance() {
            return;
        }
    }
}

fn rounds() -> u64 {
    std::env::var("PLANISH_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap())
}

#[test]
fn rules_refine_random_expressions() {
    for seed in 0..rounds() {
        for widths in [[3, 6], [4, 2], [4, 8], [8, 32], [32, 64], [64, 16]] {
            let random = Random::new(seed * 100 + u64::from(widths[1]));
            let functions = Vec::from_iter((0..500).map(|name| expressions::expression(&random, name, widths)));
            check(&functions, 64, MOST_BITS_IN_SAMPLE);
        }
    }
}

#[test]
fn rules_refine_their_shapes() {
    if let Ok(text) = std::env::var("PLANISH_EXHAUST") {
        let totals: Vec<_> = shapes::all()
            .filter(|shape| format!("{}: {}", shape.bits.unwrap_or(0), shape.words).contains(&text))
            .filter_map(exhaust)
            .collect();
        return println!("{} instances of {} shapes", totals.iter().sum::<usize>(), totals.len());
    }
    let random = Random::new(1);
    for _ in 0..rounds() {
        for (bits, count) in [(3, 10), (4, 3), (8, 2), (16, 1), (32, 1), (64, 1)] {
            for has_pointers in [false, true] {
                let fitting = shapes::all().filter(|shape| shape.has_pointers() == has_pointers && shape.suits(bits));
                let chosen = fitting.flat_map(|shape| vec![shape; count]).enumerate();
                let instance = |(name, shape): (_, Shape)| shape.instance(name, bits, &mut |bound| random.below(bound));
                let functions = Vec::from_iter(chosen.map(instance));
                check(&functions, if has_pointers && !functions.is_empty() { bits } else { 64 }, MOST_BITS_IN_SAMPLE);
            }
        }
    }
}

/// Gives the number of the shape's instances, unless it is only sampled.
fn exhaust(shape: Shape) -> Option<usize> {
    let (bits, mut choices, mut functions, mut total) = (shape.bits?, Odometer::default(), Vec::new(), 0);
    loop {
        functions.push(shape.instance(functions.len(), bits, &mut |bound| choices.choose(bound)));
        let is_last = !choices.advance();
        if is_last || functions.len() == 2000 {
            total += functions.len();
            check(&std::mem::take(&mut functions), if shape.has_pointers() { bits } else { 64 }, MOST_BITS);
        }
        if is_last {
            println!("{total:7} at {bits} bits: {}", shape.words);
            return Some(total);
        }
    }
}
