//! Times small functions from a builder to callable code, with Planish, Cranelift and LLVM in turn.
//!
//! Each compiler is set up once, optimizes for this processor, and keeps the code. All must agree on every result.

mod cranelift;
mod functions;
mod llvm;
mod ours;

use functions::{Compiled, FUNCTIONS, Recipe};

const ROUNDS: usize = 200;
const FREED_MODULES: usize = 100_000;

trait Compiler {
    /// `salt` makes each function differ from the last.
    fn compile(&mut self, recipe: Recipe, salt: i64) -> Compiled;
}

fn main() {
    // This comes first, since what the peers free would hide a leak.
    if std::env::args().all(|argument| argument != "--quick") {
        free_modules();
    }
    println!("{:10} {:>12} {:>10} {:>16} {:>16}", "function", "instructions", "Planish", "Cranelift", "LLVM");
    for (name, recipe) in FUNCTIONS {
        let mut compilers: [Box<dyn Compiler>; 3] =
            [Box::<ours::Planish>::default(), Box::new(cranelift::Cranelift::new()), Box::new(llvm::Llvm::new())];
        let mut times = [const { Vec::new() }; 3];
        // Ten at a time, so that each mostly finds the caches as it would alone in a process.
        for salt in (0..ROUNDS as i64).step_by(10) {
            let results = [0, 1, 2].map(|which| {
                Vec::from_iter((salt..salt + 10).map(|salt| {
                    let start = microseconds();
                    let function = compilers[which].compile(recipe, salt);
                    times[which].push(microseconds() - start);
                    functions::exercise(function)
                }))
            });
            assert!(results[0] == results[1] && results[0] == results[2], "the compilers disagree on `{name}`");
        }
        let [ours, cranelift, llvm] =
            times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
        let peer = |time: f64| format!("{time:.0} µs {:5.1}x", time / ours);
        let instructions = functions::count(recipe);
        println!("{name:10} {instructions:12} {ours:7.0} µs {:>16} {:>16}", peer(cranelift), peer(llvm));
    }
}

/// The process's CPU time, which other programs on the machine do not lengthen.
fn microseconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
}

fn free_modules() {
    let mut planish = ours::Planish::default();
    for count in 1..=FREED_MODULES {
        functions::exercise(planish.compile(FUNCTIONS[count % FUNCTIONS.len()].1, count as i64));
        planish.kept.clear();
        if [1000, 10_000, FREED_MODULES].contains(&count) {
            let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or_default();
            println!("{count:7} modules compiled, run and freed: {} resident", resident.trim());
        }
    }
}
