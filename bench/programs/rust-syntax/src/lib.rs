//! Parses generated Rust source, and prints it again.

use std::fmt::Write;

#[unsafe(no_mangle)]
pub extern "C" fn main() -> i32 {
    let mut source = String::new();
    for n in 0..400 {
        _ = writeln!(source, "pub struct Item{n}<'a, T: Clone> {{ name: &'a str, parts: Vec<(T, [u8; {n}])> }}");
        _ = writeln!(source, "fn step{n}(x: u32, all: &[u32]) -> Option<u32> {{ let mut sum = {n} * (x + 1);");
        _ = writeln!(source, "for y in all.iter().filter(|y| **y % 3 == 0) {{ if sum > *y {{ sum ^= y << 2; }} }}");
        _ = writeln!(source, "match sum {{ 0..=9 => None, odd if odd & 1 == 1 => step{n}(odd, all), _ => Some(x) }} }}");
    }
    let printed = |_| syn::parse_file(&source).map_or(0, |file| prettyplease::unparse(&file).len());
    println!("{}", (0..16).map(printed).sum::<usize>());
    0
}
