//! Seeded choices. The sequence is SplitMix64's, written out here so that a seed always means the same program.

#![forbid(unsafe_code)]

pub mod managed;

use std::cell::Cell;

pub struct Random(Cell<u64>);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(Cell::new(seed))
    }

    pub fn word(&self) -> u64 {
        self.0.update(|state| state.wrapping_add(0x9e37_79b9_7f4a_7c15));
        let word = self.0.get();
        let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ word >> 31
    }

    pub fn below(&self, bound: u32) -> u32 {
        (self.word() % u64::from(bound)) as u32
    }

    pub fn chance(&self, percent: u32) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    /// One of the words of a text.
    pub fn word_of<'a>(&self, text: &'a str) -> &'a str {
        self.among(text.split(' ')).expect("a text has at least one word")
    }

    pub fn among<T>(&self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices: Vec<_> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| choices.swap_remove(self.below(choices.len() as u32) as usize))
    }

    /// The text, as often as `percent` says, or else nothing.
    pub fn maybe<'a>(&self, percent: u32, text: &'a str) -> &'a str {
        if self.chance(percent) { text } else { "" }
    }
}
